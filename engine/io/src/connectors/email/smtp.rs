//! The client's side of SMTP, over Weir's own sockets, so that TLS and stopping work as in every other connector.

use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use weir_core::event::time_text::shortened;

use crate::connectors::{
    net::{Remote, Socket, Trust},
    sending::{Dispatch, Failure},
};

/// A server may scan a message before it answers, and giving up early would send that message twice.
const ANSWER_TIME: Duration = Duration::from_secs(120);
const REPLY_BYTES: usize = 64 << 10;

pub struct Server {
    /// It has a `trust` if the connection is encrypted from its start.
    pub remote: Remote,
    /// Set if the connection must change to TLS before anything else is said.
    pub start_tls: Option<Trust>,
    /// The user and the password.
    pub login: Option<(String, String)>,
}

struct Reply {
    code: u16,
    /// Its lines, without their codes.
    lines: Vec<String>,
}

pub struct Session<'a> {
    server: &'a Server,
    socket: Socket,
}

impl Reply {
    fn is_good(&self) -> bool {
        self.code < 400
    }

    fn words(&self, dispatch: &Dispatch) -> String {
        format!("{} {}", self.code, shortened(&dispatch.hide(&self.lines.join(" ")).replace(char::is_control, " ")))
    }

    /// The words after this keyword in an answer to `EHLO`.
    fn extension(&self, keyword: &str) -> Option<String> {
        self.lines.iter().skip(1).find_map(|line| Some(line.to_uppercase().strip_prefix(keyword)?.to_owned()))
    }
}

impl<'a> Session<'a> {
    pub fn open(server: &'a Server, dispatch: &Dispatch) -> Result<Session<'a>, Failure> {
        let name = &server.remote.address;
        let mut session = Session { server, socket: server.remote.connect(|| dispatch.should_stop())? };
        session.demand("", dispatch)?;
        let mut offer = session.demand("EHLO [127.0.0.1]\r\n", dispatch)?;
        if let Some(trust) = &server.start_tls {
            if offer.extension("STARTTLS").is_none() {
                let remedy = "set `allow_cleartext: true` on a network that you trust";
                return Err(Failure::Fatal(format!("{name} does not offer TLS; {remedy}")));
            }
            session.demand("STARTTLS\r\n", dispatch)?;
            let secured = session.socket.start_tls(trust, &name.host, || dispatch.should_stop());
            session.socket = secured.map_err(|error| server.remote.lost(error))?;
            offer = session.demand("EHLO [127.0.0.1]\r\n", dispatch)?;
        }
        let Some((user, password)) = &server.login else { return Ok(session) };
        let ways = offer.extension("AUTH").unwrap_or_default();
        let encoded = |text: &str| BASE64_STANDARD.encode(text) + "\r\n";
        let lines = match () {
            _ if ways.contains("PLAIN") => vec![format!("AUTH PLAIN {}", encoded(&format!("\0{user}\0{password}")))],
            _ if ways.contains("LOGIN") => vec!["AUTH LOGIN\r\n".to_owned(), encoded(user), encoded(password)],
            _ => return Err(Failure::Fatal(format!("{name} offers no login with a password on this connection"))),
        };
        for line in lines {
            // The server's own words are left out, as they may repeat the encoded password.
            match session.say(&line, dispatch)?.code {
                ..400 => {}
                code @ 400..500 => return Err(Failure::broken(format!("{name} cannot check the login now ({code})"))),
                code => return Err(Failure::Fatal(format!("{name} refuses the user or the password ({code})"))),
            }
        }
        Ok(session)
    }

    /// Sends some lines, and reads the reply.
    fn say(&mut self, lines: &str, dispatch: &Dispatch) -> Result<Reply, Failure> {
        let remote = &self.server.remote;
        let began = Instant::now();
        let is_over = || dispatch.should_stop() || began.elapsed() > ANSWER_TIME;
        self.socket.send(lines.as_bytes(), is_over).map_err(|error| remote.lost(error))?;
        let mut received = Vec::new();
        let mut buffer = [0; 4096];
        loop {
            let text = String::from_utf8_lossy(&received);
            // Every line of a reply but the last has a `-` after its code.
            if let Some(last) =
                text.lines().next_back().filter(|last| text.ends_with('\n') && last.get(3..4) != Some("-"))
            {
                let code = last.get(..3).and_then(|code| code.parse().ok());
                let code = code.ok_or_else(|| Failure::Fatal(format!("{} is not a mail server", remote.address)))?;
                return Ok(Reply {
                    code,
                    lines: text.lines().map(|line| line.get(4..).unwrap_or_default().to_owned()).collect(),
                });
            }
            match self.socket.read_turn(&mut buffer).map_err(|error| remote.lost(error))? {
                Some(0) => return Err(remote.lost("the other side closed it").into()),
                _ if is_over() || received.len() > REPLY_BYTES => return Err(remote.lost("it does not answer").into()),
                count => received.extend_from_slice(&buffer[..count.unwrap_or(0)]),
            }
        }
    }

    /// Says something without which no mail can be sent.
    fn demand(&mut self, lines: &str, dispatch: &Dispatch) -> Result<Reply, Failure> {
        let reply = self.say(lines, dispatch)?;
        match reply.code {
            ..400 => Ok(reply),
            400..500 => Err(Failure::broken(self.story(&reply, dispatch))),
            _ => Err(Failure::Fatal(self.story(&reply, dispatch))),
        }
    }

    fn story(&self, reply: &Reply, dispatch: &Dispatch) -> String {
        format!("{} answers {}", self.server.remote.address, reply.words(dispatch))
    }

    /// Hands one message over. If only some recipients are refused, the others get it, and the user a warning.
    pub fn send(
        &mut self,
        sender: &str,
        recipients: &[&str],
        message: &str,
        dispatch: &Dispatch,
    ) -> Result<(), Failure> {
        self.demand(&format!("MAIL FROM:<{sender}>\r\n"), dispatch)?;
        let mut refusals = Vec::new();
        for recipient in recipients {
            match self.say(&format!("RCPT TO:<{recipient}>\r\n"), dispatch)? {
                reply if reply.is_good() => {}
                reply if reply.code < 500 => return Err(Failure::broken(self.story(&reply, dispatch))),
                reply => refusals.push(format!("{} for {recipient}", self.story(&reply, dispatch))),
            }
        }
        if refusals.len() == recipients.len() {
            // A server says so of one address, and also of all while it will not relay for this client.
            let why = refusals.join("; ");
            return Err(Failure::Doubtful { story: why.clone(), why, count: 1 });
        }
        self.demand("DATA\r\n", dispatch)?;
        // A line with only a dot would end the message, so a dot at the start of a line is doubled.
        let lines = message.lines().flat_map(|line| line.split('\r'));
        let data: String =
            lines.flat_map(|line| [if line.starts_with('.') { "." } else { "" }, line, "\r\n"]).collect();
        match self.say(&(data + ".\r\n"), dispatch)? {
            reply if reply.is_good() => {
                refusals.into_iter().for_each(|refusal| dispatch.warn(refusal));
                Ok(())
            }
            reply if reply.code < 500 => Err(Failure::broken(self.story(&reply, dispatch))),
            reply => Err(Failure::Refused(reply.words(dispatch), 1)),
        }
    }

    pub fn quit(mut self, dispatch: &Dispatch) {
        _ = self.socket.send(b"QUIT\r\n", || true);
        self.socket.close_gently(|| dispatch.should_stop());
    }
}
