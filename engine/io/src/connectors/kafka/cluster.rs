//! Turns the settings for reaching a cluster into librdkafka's properties.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use weir_node::{
    Location,
    setting::{ConnectionText, SecretText},
};

use crate::connectors::{
    Setup, Tls,
    net::{Address, Cleartext},
    setup::names_a_secret,
};

/// These load code or run commands, which a pipeline never does, or else the guarantees rest on them.
const RESERVED: [&str; 12] = [
    "plugin.",
    "sasl.kerberos.kinit",
    "ssl.engine",
    "ssl.providers",
    "bootstrap.servers",
    "metadata.broker.list",
    "group.id",
    "enable.auto.",
    "auto.offset.reset",
    "enable.partition.eof",
    "transactional.id",
    "delivery.report.",
];

#[derive(Deserialize, JsonSchema)]
#[schemars(transform = weir_node::form::Group("Login"))]
pub struct Login {
    /// The name to log in with.
    user: Option<ConnectionText>,
    /// The password, as `${env.NAME}`.
    password: Option<SecretText>,
    /// How the login is proved.
    #[serde(default)]
    #[schemars(extend("default" = "plain"))]
    mechanism: Mechanism,
    #[serde(flatten)]
    tls: Tls,
    #[serde(flatten)]
    cleartext: Cleartext,
    /// Further properties of librdkafka, such as `compression.type`.
    #[serde(default)]
    #[schemars(title = "Client properties", extend("x-group" = "Advanced"))]
    properties: IndexMap<String, ConnectionText>,
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
enum Mechanism {
    #[default]
    #[serde(rename = "plain")]
    Plain,
    #[serde(rename = "scram-sha-256")]
    Scram256,
    #[serde(rename = "scram-sha-512")]
    Scram512,
}

pub struct Cluster {
    pub topic: String,
    /// The topic and the brokers.
    pub shown: String,
    pub properties: Vec<(String, String)>,
    /// Whether a sink's events are a changing table's updates, of which those with `_change` as -1 become tombstones.
    pub follows_changes: bool,
}

impl Login {
    pub fn cluster(&self, setup: &mut Setup<'_, '_>, brokers: &[ConnectionText], topic: String) -> Option<Cluster> {
        let security = self.security(setup);
        let further = self.further(setup);
        let brokers: Vec<_> = brokers.iter().map(|broker| setup.url("brokers", broker)).collect::<Option<_>>()?;
        let mut servers = Vec::new();
        for (filled, one) in brokers.iter().flat_map(|filled| filled.real.split(',').map(move |one| (filled, one))) {
            let Some(server) = Address::parse(one, &filled.shown, Some(9092)) else {
                return setup.refuse("brokers", format!("`{filled}` is not a broker; write host:port"));
            };
            servers.push(server);
        }
        let spelled = |Address { host, port, .. }: &Address| {
            if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
        };
        let addresses: Vec<String> = servers.iter().map(spelled).collect();
        if !(1..250).contains(&topic.len()) || !topic.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c)) {
            return setup.refuse("topic", "a topic's name has only letters, digits, `.`, `_` and `-`");
        }
        let shown = format!("{topic} at {}", brokers.iter().map(|filled| &*filled.shown).collect::<Vec<_>>().join(","));
        let own = security?.into_iter().chain([("bootstrap.servers", addresses.join(","))]);
        let cluster = Cluster {
            follows_changes: setup.cx.is_preceded(),
            topic,
            shown,
            properties: own.map(|(name, value)| (name.to_owned(), value)).chain(further?).collect(),
        };
        // `properties` may choose the protocol too, and the last one that is given counts.
        let protocol = cluster.properties.iter().rfind(|(name, _)| name == "security.protocol");
        if protocol.is_some_and(|(_, protocol)| protocol.trim().eq_ignore_ascii_case("sasl_plaintext")) {
            let at = if self.password.is_some() { "password" } else { "properties" };
            servers.iter().try_for_each(|server| self.cleartext.check(setup, at, server, "set `tls: true`"))?;
        }
        cluster.check(setup).map(|()| cluster)
    }

    fn security(&self, setup: &mut Setup<'_, '_>) -> Option<Vec<(&'static str, String)>> {
        let user = setup.optional(&self.user, |setup, user| Some(setup.text("user", user)?.real));
        let password = setup.secret("password", &self.password);
        let trust = self.tls.client(setup, false)?;
        let mechanism = ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"][self.mechanism as usize].to_owned();
        let mut properties = match (user?, password?) {
            (None, None) => Vec::new(),
            (Some(user), Some(password)) => {
                vec![("sasl.mechanisms", mechanism), ("sasl.username", user), ("sasl.password", password)]
            }
            _ => return setup.refuse("user", "a login needs both `user` and `password`"),
        };
        let login = if properties.is_empty() { "" } else { "sasl_" };
        let wire = if trust.is_some() { "ssl" } else { "plaintext" };
        properties.push(("security.protocol", format!("{login}{wire}")));
        let trust = trust.unwrap_or_default();
        let path = |file: Location| file.path.display().to_string();
        properties.extend(trust.authorities.map(|file| ("ssl.ca.location", path(file))));
        if let Some((certificate, key)) = trust.identity {
            properties.extend([("ssl.certificate.location", path(certificate)), ("ssl.key.location", path(key))]);
        }
        Some(properties)
    }

    fn further(&self, setup: &mut Setup<'_, '_>) -> Option<Vec<(String, String)>> {
        let property = |(name, text): (&String, &ConnectionText)| match ("properties", name) {
            at if RESERVED.iter().any(|start| name.trim_start_matches("topic.").starts_with(start)) => {
                setup.refuse(at, format!("`{name}` cannot be set here"))
            }
            at if names_a_secret(name) && !text.contains("${env.") => {
                setup.refuse_written_secret(at, &format!("`{name}`"))
            }
            at => Some((name.clone(), setup.text(at, text)?.real)),
        };
        self.properties.iter().map(property).collect::<Vec<_>>().into_iter().collect()
    }
}
