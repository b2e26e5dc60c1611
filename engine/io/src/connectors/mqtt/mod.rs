//! The `mqtt` source and sink, which speak MQTT 5, or 3.1.1 to a broker that doesn't.

mod broker;
mod session;
mod sink;
mod source;
mod subscriber;
mod topics;
mod version5;

use schemars::JsonSchema;
use serde::Deserialize;
pub use sink::MqttSink;
pub use source::MqttSource;
use weir_node::setting::{ConnectionText, SecretText};

use self::broker::Broker;
use super::{
    Setup, Tls,
    net::{Address, Cleartext, Remote, reads_environment},
    setup::split_login,
};

/// The longest text that a packet can hold.
const LONGEST_TEXT: usize = 65_535;

#[derive(Deserialize, JsonSchema)]
#[schemars(transform = weir_node::form::Group("Login"))]
struct Login {
    /// 1 has each message acknowledged, so that it arrives at least once. With 0 it arrives at most once, and with
    /// 2 exactly once.
    #[serde(default = "usual_qos")]
    #[schemars(range(max = 2))]
    #[schemars(title = "Quality of service", extend("x-group" = "Delivery", "examples" = [0, 1, 2]))]
    qos: u8,
    /// The name to log in with.
    user: Option<ConnectionText>,
    /// The password, as `${env.NAME}`.
    password: Option<SecretText>,
    /// The name by which the broker knows this client. By default one is made up.
    client_id: Option<ConnectionText>,
    #[serde(flatten)]
    tls: Tls,
    #[serde(flatten)]
    cleartext: Cleartext,
}

fn usual_qos() -> u8 {
    1
}

impl Login {
    fn broker(&self, setup: &mut Setup<'_, '_>, written: &str) -> Option<Broker> {
        let user = setup.optional(&self.user, |setup, user| Some(setup.text("user", user)?.real));
        let client_id = setup.optional(&self.client_id, |setup, id| Some(setup.text("client_id", id)?.real));
        let password = setup.secret("password", &self.password);
        let filled = setup.url("broker", written)?;
        let (scheme, login, place) = split_login(filled.real.trim());
        let trust = self.tls.client(setup, matches!(scheme, "mqtts://" | "ssl://"))?;
        let address =
            Address::parse(place.trim_end_matches('/'), &filled.shown, Some(if trust.is_some() { 8883 } else { 1883 }));
        let Some(address) = address.filter(|_| matches!(scheme, "" | "mqtt://" | "mqtts://" | "tcp://" | "ssl://"))
        else {
            return setup.refuse("broker", format!("`{filled}` is not a broker; write host:port or mqtts://host"));
        };
        let login = match (user?, password?) {
            _ if !login.is_empty() => return setup.refuse("broker", "give the login as `user` and `password`"),
            (None, Some(_)) => return setup.refuse("password", "a password needs a `user`"),
            (user, password) => user.map(|user| rumqttc::Login::new(user, password.unwrap_or_default())),
        };
        // Some brokers take a device's token as the user's name.
        if trust.is_none()
            && (self.password.is_some() || self.user.as_ref().is_some_and(|user| reads_environment(user)))
        {
            let at = if self.password.is_some() { "password" } else { "user" };
            self.cleartext.check(setup, at, &address, "use mqtts://")?;
        }
        let qos = rumqttc::qos(self.qos).ok().or_else(|| setup.refuse("qos", "`qos` is 0, 1 or 2"))?;
        Some(Broker {
            remote: Remote { address, trust },
            login,
            client_id: client_id?.filter(|id| !id.is_empty()),
            qos,
            has_spoken_5: false.into(),
        })
    }
}
