//! The other end of the control socket, which the command line and the studio share.

use std::{
    fmt, io,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use weir_core::{fault::RunError, pool::lock};

use super::{
    Change, Preview, RunStatus,
    mirror::Mirror,
    protocol::{Channel, Hello, Reply, Request, VERSION},
};
use crate::history::{History, LogLine};

const REPLY_BYTES: u64 = 1 << 30;

/// What a client needs for a run that it reaches over a network.
#[derive(Clone, Default)]
pub struct Credentials {
    pub token: Option<String>,
    /// A PEM file with the authorities to trust, in place of the system's.
    pub authorities: Option<PathBuf>,
}

impl Credentials {
    /// Those that `WEIR_TOKEN` and `WEIR_CA` give.
    pub fn from_environment() -> Credentials {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        Credentials { token: variable("WEIR_TOKEN"), authorities: variable("WEIR_CA").map(PathBuf::from) }
    }
}

#[cfg_attr(not(all(unix, feature = "network")), allow(dead_code))]
enum Place {
    Folder(PathBuf),
    Network { address: String, uses_tls: bool },
    Ssh { host: String, folder: String },
}

/// A run, or the state folder that one has left. It connects when it is first asked, and again after a break.
#[derive(Clone)]
pub struct Client(Arc<Inner>);

struct Inner {
    shown: String,
    place: Place,
    credentials: Credentials,
    /// Connections that are not in use. Each question has its own, so a slow one holds up no other.
    idle: Mutex<Vec<Channel>>,
    may_deploy: Mutex<bool>,
    #[cfg(unix)]
    tunnel: Mutex<Option<super::socket::Tunnel>>,
}

impl fmt::Display for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.shown)
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

pub(super) fn unexpected() -> io::Error {
    io::Error::other("its answer makes no sense")
}

impl Client {
    /// Whether an argument names a run, rather than a pipeline's file.
    pub fn is_target(argument: &Path) -> bool {
        argument.to_string_lossy().contains("://") || History::is_state_folder(argument)
    }

    /// `target` is a state folder, `weir://host:port`, `weirs://host:port` with TLS, or `ssh://host/folder`.
    pub fn new(target: &Path, credentials: Credentials) -> Result<Client, RunError> {
        let shown = target.to_string_lossy().into_owned();
        let place = match shown.split_once("://") {
            None if History::is_state_folder(target) => Place::Folder(target.to_owned()),
            None => return Err(RunError::new(format!("{shown} is neither a state folder nor the URL of a run"))),
            Some((scheme @ ("weir" | "weirs"), address)) if !address.contains('@') => {
                Place::Network { address: address.trim_end_matches('/').to_owned(), uses_tls: scheme == "weirs" }
            }
            Some(("ssh", rest)) if let Some(at) = rest.find('/').filter(|at| *at > 0) => {
                Place::Ssh { host: rest[..at].to_owned(), folder: rest[at..].to_owned() }
            }
            Some(_) => {
                return Err(RunError::new(
                    "a run's URL is weirs://host:port, weir://localhost:port or ssh://host/state/folder",
                ));
            }
        };
        Ok(Client(Arc::new(Inner {
            shown,
            place,
            credentials,
            idle: Mutex::default(),
            may_deploy: Mutex::new(true),
            #[cfg(unix)]
            tunnel: Mutex::default(),
        })))
    }

    /// The state folder, if it is on this machine.
    pub fn folder(&self) -> Option<&Path> {
        if let Place::Folder(folder) = &self.0.place { Some(folder) } else { None }
    }

    /// False once the run has said that this client may only read.
    pub fn may_deploy(&self) -> bool {
        *lock(&self.0.may_deploy)
    }

    fn dial(&self) -> io::Result<Channel> {
        match &self.0.place {
            #[cfg(unix)]
            Place::Folder(folder) => super::socket::connect(folder).map_err(|error| match error.kind() {
                io::ErrorKind::NotFound | io::ErrorKind::ConnectionRefused => io::Error::other("no run is using it"),
                _ => error,
            }),
            #[cfg(unix)]
            Place::Ssh { host, folder } => {
                let mut tunnel = lock(&self.0.tunnel);
                let open = tunnel.take().and_then(|mut tunnel| tunnel.is_up().then_some(tunnel));
                tunnel.insert(open.map_or_else(|| super::socket::Tunnel::open(host, folder), Ok)?).connect()
            }
            #[cfg(feature = "network")]
            Place::Network { address, uses_tls } => {
                weir_io::connectors::call(address, *uses_tls, self.0.credentials.authorities.as_deref())
                    .map(Channel::new)
            }
            #[cfg(not(all(unix, feature = "network")))]
            _ => Err(io::Error::other("this build of Weir cannot connect that way")),
        }
    }

    fn connect(&self) -> io::Result<Channel> {
        let mut channel = self.dial()?;
        let is_network = matches!(self.0.place, Place::Network { .. });
        let user = ["USER", "USERNAME", "LOGNAME"].into_iter().find_map(|name| std::env::var(name).ok());
        let token = self.0.credentials.token.clone().filter(|_| is_network);
        let hello = Hello { weir_control: VERSION, token, user: user.unwrap_or_else(|| "someone".to_owned()) };
        let reply =
            channel.send(&hello).and_then(|()| channel.receive(REPLY_BYTES)).map_err(|error| match &self.0.place {
                Place::Ssh { .. } => io::Error::other("no run is using that folder, or it is another user's"),
                Place::Network { uses_tls: false, .. } => {
                    io::Error::other(format!("{error}; if it has TLS, write weirs://"))
                }
                _ => error,
            });
        match reply? {
            Reply::Welcome { may_deploy } => *lock(&self.0.may_deploy) = may_deploy,
            Reply::Refused(why) => return Err(io::Error::other(why)),
            _ => return Err(unexpected()),
        }
        Ok(channel)
    }

    /// Sends a request, and hands its reply to `read`, which must take any bytes that follow. It gives up, and so
    /// does the run, once `is_wanted` gives false.
    pub(super) fn ask<T>(
        &self,
        request: &Request,
        is_wanted: &dyn Fn() -> bool,
        read: impl FnOnce(Reply, &mut Channel) -> io::Result<T>,
    ) -> io::Result<T> {
        let begin = |mut channel: Channel| -> io::Result<(Reply, Channel)> {
            channel.send(request)?;
            Ok((channel.receive(REPLY_BYTES)?, channel))
        };
        // The run closes a connection that has been idle. An order is never sent twice, so it gets a new one.
        let idle = lock(&self.0.idle).pop().filter(|_| !matches!(request, Request::Apply { .. }));
        let (mut reply, mut channel) =
            idle.and_then(|idle| begin(idle).ok()).map_or_else(|| begin(self.connect()?), Ok)?;
        while matches!(reply, Reply::Working) {
            if !is_wanted() {
                return Err(io::Error::other("the question was cancelled"));
            }
            reply = channel.receive(REPLY_BYTES)?;
        }
        let answer =
            if let Reply::Refused(why) = reply { Err(io::Error::other(why)) } else { Ok(read(reply, &mut channel)?) };
        lock(&self.0.idle).push(channel);
        answer
    }

    fn order<T>(
        &self,
        request: &Request,
        is_wanted: &dyn Fn() -> bool,
        pick: impl FnOnce(Reply) -> Option<T>,
    ) -> Result<T, RunError> {
        let answer = self.ask(request, is_wanted, |reply, _| pick(reply).ok_or_else(unexpected));
        answer.map_err(|error| RunError::new(format!("{self}: {error}")))
    }

    pub fn status(&self) -> Result<RunStatus, RunError> {
        self.order(
            &Request::Status,
            &|| true,
            |reply| if let Reply::Status(status) = reply { Some(*status) } else { None },
        )
    }

    /// What the run has kept. A folder on this machine needs no run.
    pub fn history(&self) -> Result<History, RunError> {
        match self.folder() {
            Some(folder) => History::open(folder),
            None => self.status().and_then(|_| History::of(Arc::new(Mirror::of(self.clone())?))),
        }
    }

    /// What a change would do. It takes as long as replaying the history does, unless `is_wanted` gives false.
    pub fn preview(&self, change: &Change, is_wanted: &dyn Fn() -> bool) -> Result<Preview, RunError> {
        let pick = |reply| if let Reply::Preview(preview) = reply { Some(*preview) } else { None };
        self.order(&Request::Preview(change.clone()), is_wanted, pick)
    }

    /// Swaps the change in, unless another has been since the preview.
    pub fn apply(&self, change: &Change, preview: &Preview) -> Result<LogLine, RunError> {
        let request = Request::Apply { change: change.clone(), over: preview.over };
        self.order(&request, &|| true, |reply| if let Reply::Applied(line) = reply { Some(line) } else { None })
    }

    /// Runs a change muted beside the run, in the place of any that does, or with `None` ends that.
    pub fn shadow(&self, change: Option<&Change>) -> Result<(), RunError> {
        self.order(&Request::Shadow(change.cloned()), &|| true, |reply| matches!(reply, Reply::Done).then_some(()))
    }
}
