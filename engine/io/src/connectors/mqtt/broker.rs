//! Logs in to a broker, in the newest version of the protocol that it speaks.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rumqttc::{Connect, ConnectReturnCode, Login, Packet, QoS};
use weir_node::LinkError;

use super::{
    session::{KEEP_ALIVE, Session},
    version5::Version5,
};
use crate::connectors::net::Remote;

pub struct Broker {
    pub remote: Remote,
    pub login: Option<Login>,
    pub client_id: Option<String>,
    pub qos: QoS,
    pub has_spoken_5: AtomicBool,
}

/// How long the broker is asked to keep a client's subscriptions, and the messages that it misses.
#[derive(Clone, Copy, PartialEq)]
pub enum Keeping {
    Not,
    /// Long enough to outlast a broken connection. MQTT 3.1.1 cannot say so, and then nothing is kept.
    Briefly,
    ForGood,
}

/// Why one attempt to log in has failed.
enum Refusal {
    Version,
    Other(LinkError),
}

impl From<LinkError> for Refusal {
    fn from(error: LinkError) -> Refusal {
        Refusal::Other(error)
    }
}

impl Broker {
    /// Also says whether the broker had kept a session. A payload is cut off somewhere beyond `most_bytes`.
    ///
    /// A guest goes without `client_id`, since a second client of that name would throw the first off the broker.
    pub fn connect(
        &self,
        stream_id: &str,
        is_guest: bool,
        keeping: Keeping,
        most_bytes: usize,
        should_stop: impl Fn() -> bool,
    ) -> Result<(Session<'_>, bool), LinkError> {
        // Only 23 letters and digits are sure to be accepted.
        let made_up = || format!("weir{:016x}", xxhash_rust::xxh3::xxh3_64(stream_id.as_bytes()));
        let connect = |is_kept: bool| Connect {
            keep_alive: KEEP_ALIVE.as_secs() as u16,
            clean_session: !is_kept,
            login: self.login.clone(),
            ..Connect::new(self.client_id.clone().filter(|_| !is_guest).unwrap_or_else(made_up))
        };
        let open = |version5| Session::open(&self.remote, version5, most_bytes, &should_stop);
        let newer = open(Some(Version5::keeping(keeping)))?;
        match self.log_in(newer, connect(keeping != Keeping::Not), &should_stop) {
            Ok(connected) => {
                self.has_spoken_5.store(true, Relaxed);
                return Ok(connected);
            }
            Err(Refusal::Version) => {}
            // Some older brokers just hang up, or answer in a form that MQTT 5 doesn't have.
            Err(Refusal::Other(LinkError::Broken(_))) if !self.has_spoken_5.load(Relaxed) => {}
            Err(Refusal::Other(error)) => return Err(error),
        }
        self.log_in(open(None)?, connect(keeping == Keeping::ForGood), &should_stop).map_err(|refusal| match refusal {
            Refusal::Version => LinkError::Fatal(self.refuses("it speaks neither MQTT 5 nor 3.1.1")),
            Refusal::Other(error) => error,
        })
    }

    fn refuses(&self, why: &str) -> String {
        format!("{} refuses the connection: {why}", self.remote.address)
    }

    fn log_in<'a>(
        &self,
        mut session: Session<'a>,
        connect: Connect,
        should_stop: impl Fn() -> bool,
    ) -> Result<(Session<'a>, bool), Refusal> {
        session.write([Packet::Connect(connect)], &should_stop)?;
        while !should_stop() {
            let Some(Packet::ConnAck(answer)) = session.read(true)? else { continue };
            return Err(Refusal::Other(match answer.code {
                ConnectReturnCode::Success => return Ok((session, answer.session_present)),
                ConnectReturnCode::RefusedProtocolVersion => return Err(Refusal::Version),
                ConnectReturnCode::ServiceUnavailable => LinkError::Broken(self.refuses("it is unavailable")),
                ConnectReturnCode::BadClientId => LinkError::Fatal(self.refuses("it does not take the `client_id`")),
                _ => LinkError::Fatal(self.refuses("check `user` and `password`")),
            }));
        }
        Err(LinkError::Closed.into())
    }
}
