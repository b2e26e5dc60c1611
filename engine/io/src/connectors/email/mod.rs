//! The `email` sink.

mod smtp;

use std::sync::LazyLock;

use mail_builder::{MessageBuilder, headers::address::Address as Mailbox};
use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;
use weir_core::event::{json, time_text::shortened};
use weir_node::{
    Behaviour, Build, Category, Kind, Takes,
    setting::{ConnectionText, SecretText, TemplateText},
};

use self::smtp::{Server, Session};
use super::{
    Setup, Tls,
    net::{Address, Cleartext, Remote},
    sending::{Channel, Destination, Dispatch, Failure, Parcel, Sending},
};
use crate::message::Escape;

const SUBMISSION_PORT: u16 = 587;
/// The port at which TLS comes before SMTP.
const TLS_PORT: u16 = 465;
const SUBJECT_LETTERS: usize = 500;

/// Sends an e-mail for each event.
///
/// `{expression}` in `to`, `subject` and `body` stands for a value of the event. The connection is encrypted unless the
/// server is on this machine.
#[derive(Deserialize, JsonSchema)]
pub struct EmailSink {
    /// The SMTP server: `host` for port 587, `host:port`, or `smtps://host` for TLS from the start on port 465.
    #[schemars(title = "Mail server")]
    server: ConnectionText,
    /// Whom the mail is from, as `weir@example.com` or `Weir <weir@example.com>`.
    sender: ConnectionText,
    /// Whom it goes to. Each entry is one address.
    #[schemars(length(min = 1))]
    to: Vec<TemplateText>,
    /// The subject.
    subject: TemplateText,
    /// The text, or HTML if it begins and ends with a tag. By default it lists the event's fields.
    body: Option<TemplateText>,
    /// The name to log in with.
    #[schemars(extend("x-group" = "Login"))]
    user: Option<ConnectionText>,
    /// The password, as `${env.NAME}`.
    #[schemars(extend("x-group" = "Login"))]
    password: Option<SecretText>,
    #[serde(flatten)]
    sending: Sending,
    #[serde(flatten)]
    cleartext: Cleartext,
    #[serde(flatten)]
    tls: Tls,
}

impl Kind for EmailSink {
    const NAME: &'static str = "email";
    const CATEGORY: Category = Category::Sink;
    const ICON: &'static str = "envelope-simple";
    const SEARCH_WORDS: &'static str = "mail e-mail smtp notify alert message";
    const TAKES: Takes = Takes::One;
    const PORTS: &'static [&'static str] = &[];
    const EXAMPLE: &'static str = "\
mail:
  kind: email
  from: events
  server: smtp.example.com
  sender: weir@example.com
  to: [ops@example.com]
  subject: '{user} paid {amount}'
";

    fn summary(&self) -> String {
        format!("Mail to {}", self.to.iter().map(|address| address.trim()).collect::<Vec<_>>().join(", "))
    }

    fn build(mut self, cx: &mut Build<'_>) -> Option<Behaviour> {
        let mut setup = Setup::new(cx);
        let server = self.server(&mut setup);
        let sender = setup.text("sender", &self.sender).and_then(|sender| match mailbox(&sender.real) {
            Ok(_) => Some(sender.real),
            Err(_) => setup.refuse("sender", format!("`{sender}` is not one e-mail address")),
        });
        let body = self.body.as_deref().unwrap_or_default();
        let is_html = Escape::of_template(body, Escape::None, false) == Escape::Html;
        self.sending.add_text(&mut setup, "subject", &self.subject, Escape::Line);
        self.sending.add_text(&mut setup, "body", body, if is_html { Escape::Html } else { Escape::None });
        for (index, text) in self.to.iter().enumerate() {
            let address = self.sending.add_text(&mut setup, ("to", index), text, Escape::Line);
            if let Some(Err(why)) = address.and_then(|address| address.as_constant()).map(mailbox) {
                setup.cx.error(("to", index), why).help("write several addresses as a list".to_owned());
            }
        }
        let has_body = self.body.is_some();
        let mailer =
            server.zip(sender).map(|(server, sender)| (Mailer { server, sender, has_body, is_html }, Vec::new()));
        self.sending.or_batches_of(1).sink(setup, mailer)
    }
}

impl EmailSink {
    fn server(&self, setup: &mut Setup<'_, '_>) -> Option<Server> {
        let written = setup.url("server", &self.server)?;
        let (port, place) = match written.real.trim().split_once("://") {
            Some(("smtps", place)) => (TLS_PORT, place),
            Some(("smtp", place)) => (SUBMISSION_PORT, place),
            _ => (SUBMISSION_PORT, written.real.as_str()),
        };
        let address = Address::parse(place.trim_end_matches('/'), &written.shown, Some(port))
            .or_else(|| setup.refuse("server", format!("`{written}` is not a server; write host or host:port")))?;
        let begins_with_tls = port == TLS_PORT || address.port == TLS_PORT;
        let trust = self.tls.client(setup, begins_with_tls || !self.cleartext.is_allowed_to(&address))?;
        let user = setup.optional(&self.user, |setup, user| setup.text("user", user))?;
        let login = match (user, setup.secret("password", &self.password)?) {
            (Some(_), None) => return setup.refuse("user", "a user needs a `password`"),
            (None, Some(_)) => return setup.refuse("password", "a password needs a `user`"),
            (user, password) => user.map(|user| user.real).zip(password),
        };
        let (trust, start_tls) = if begins_with_tls { (trust, None) } else { (None, trust) };
        Some(Server { remote: Remote { address, trust }, start_tls, login })
    }
}

/// The name and the address in `Name <address>` or `address`. An event's text cannot make a second address of it.
fn mailbox(text: &str) -> Result<(Option<&str>, &str), String> {
    static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^[-A-Za-z0-9._+=#$&'*/?^`|~]{1,64}@[A-Za-z0-9][-A-Za-z0-9.]{0,252}$")
            .expect("the pattern is sound")
    });
    let named = text.trim().strip_suffix('>').and_then(|rest| rest.split_once('<'));
    let (name, address) = named.unwrap_or(("", text.trim()));
    let name = name.trim().trim_matches('"');
    match ADDRESS.is_match(address) && !name.contains(|letter: char| letter.is_control() || "@>".contains(letter)) {
        true => Ok((Some(name).filter(|name| !name.is_empty()), address)),
        false => Err(format!("`{}` is not one e-mail address", shortened(text))),
    }
}

struct Mailer {
    server: Server,
    sender: String,
    has_body: bool,
    is_html: bool,
}

/// One event's mail.
struct Mail<'a> {
    sender: (Option<&'a str>, &'a str),
    recipients: Vec<(Option<&'a str>, &'a str)>,
    subject: String,
    body: String,
}

impl Mailer {
    fn mail<'a>(&'a self, parcel: &'a Parcel<'_>) -> Result<Mail<'a>, String> {
        let [subject, body, recipients @ ..] = &parcel.texts[..] else { unreachable!("the kind adds these texts") };
        // An event may lack the field of one recipient, and the others should still hear of it.
        let named = recipients.iter().filter(|text| !text.trim().is_empty());
        let recipients = named.map(|text| mailbox(text)).collect::<Result<Vec<_>, _>>()?;
        if recipients.is_empty() {
            return Err("`to` is empty".to_owned());
        }
        let field = |(name, value)| format!("{}: {}\n", json::unquote(name), json::value(value));
        let body = if self.has_body { format!("{body}\n") } else { json::members(&parcel.json).map(field).collect() };
        let subject = subject.replace(char::is_control, " ").chars().take(SUBJECT_LETTERS).collect();
        Ok(Mail { sender: mailbox(&self.sender)?, recipients, subject, body })
    }
}

impl Destination for Mailer {
    fn name(&self) -> String {
        self.server.remote.address.to_string()
    }

    fn connect(&self, _: &Dispatch) -> Result<Box<dyn Channel + '_>, Failure> {
        Ok(Box::new(Mailing { mailer: self, session: None }))
    }

    fn preview(&self, parcel: &Parcel<'_>) -> Result<String, String> {
        let Mail { recipients, subject, body, .. } = self.mail(parcel)?;
        let to: Vec<&str> = recipients.iter().map(|(_, address)| *address).collect();
        Ok(format!("To: {}\nSubject: {subject}\n\n{}", to.join(", "), body.trim_end()))
    }
}

struct Mailing<'a> {
    mailer: &'a Mailer,
    /// Servers hang up on an idle client, so it lasts only while mails follow one another.
    session: Option<Session<'a>>,
}

impl Channel for Mailing<'_> {
    fn send(&mut self, parcels: &[Parcel<'_>], dispatch: &Dispatch) -> Result<usize, Failure> {
        let refused = |why: String| Failure::Refused(why, 1);
        let Mail { sender, recipients, subject, body } = self.mailer.mail(&parcels[0]).map_err(refused)?;
        let domain = sender.1.rsplit('@').next().unwrap_or_default();
        let to = recipients.iter().map(|(name, address)| Mailbox::new_address(*name, *address));
        let message = MessageBuilder::new()
            .from(Mailbox::new_address(sender.0, sender.1))
            .to(Mailbox::new_list(to.collect()))
            .subject(subject)
            // A mail that is sent again after a crash has the same id, by which many mailboxes drop it.
            .message_id(format!("{}@{domain}", dispatch.id(&parcels[0])))
            .header("Auto-Submitted", mail_builder::headers::raw::Raw::new("auto-generated"));
        let message = if self.mailer.is_html { message.html_body(body) } else { message.text_body(body) };
        let message = message.write_to_string().map_err(|error| refused(error.to_string()))?;
        let addresses: Vec<&str> = recipients.iter().map(|(_, address)| *address).collect();
        let mut session = self.session.take().map_or_else(|| Session::open(&self.mailer.server, dispatch), Ok)?;
        session.send(sender.1, &addresses, &message, dispatch)?;
        self.session = Some(session);
        Ok(1)
    }

    fn tend(&mut self, dispatch: &Dispatch) -> Result<(), Failure> {
        self.close(dispatch);
        Ok(())
    }

    fn close(&mut self, dispatch: &Dispatch) {
        self.session.take().into_iter().for_each(|session| session.quit(dispatch));
    }

    fn is_connected(&self) -> bool {
        false
    }
}
