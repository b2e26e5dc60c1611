//! Connects to PostgreSQL, and tells what its errors mean.

use std::{
    error::Error as _,
    time::{Duration, Instant},
};

use postgres::{Client, Config, config::SslMode};
use weir_node::setting::SecretText;

use super::ssl::{Parameters, Ssl};
use crate::connectors::{
    Setup, Tls,
    net::{PATIENCE, explain_tls, unless_stopped},
    secrets::Secrets,
    sending::Failure,
};

/// It holds for one transaction.
pub(super) const STATEMENT_LIMIT: &str = "set local statement_timeout = '60s'";

#[derive(Clone)]
pub struct Database {
    config: Config,
    ssl: Ssl,
    /// The same for settings that name the same database and user. It may be secret.
    pub(super) identity: String,
    pub shown: String,
    pub(super) secrets: Secrets,
}

impl Database {
    pub fn of(setup: &mut Setup<'_, '_>, url: &str, password: &Option<SecretText>, tls: &Tls) -> Option<Database> {
        let password = setup.secret("password", password);
        let filled = setup.url("url", url)?;
        let (parameters, rest) = Parameters::take_from(filled.real.trim());
        let mut config = match rest.parse::<Config>() {
            Ok(config) if !config.get_hosts().is_empty() || !config.get_hostaddrs().is_empty() => config,
            wrong => {
                // The library's other complaints may quote a piece of a password.
                let cause = wrong.err().and_then(|error| error.source().map(|cause| format!(": {cause}")));
                let cause = setup.secrets.hide(&cause.filter(|cause| cause.contains(" option ")).unwrap_or_default());
                return setup
                    .refuse("url", format!("`{filled}` is not a URL like postgres://user@host/database{cause}"));
            }
        };
        let trust = tls.client(setup, false)?;
        if let Some(password) = password? {
            config.password(password);
        }
        let ssl =
            Ssl::of(parameters.or_defaults(), trust, &config).map_or_else(|why| setup.refuse("url", why), Some)?;
        if config.get_application_name().is_none() {
            config.application_name("weir");
        }
        config.connect_timeout(Duration::from_secs(10)).keepalives_idle(PATIENCE).tcp_user_timeout(2 * PATIENCE);
        Some(Database { config, ssl, identity: filled.real, shown: filled.shown, secrets: setup.secrets.clone() })
    }

    pub(super) fn connect(&self) -> Result<Client, Failure> {
        let error = match self.connect_with(self.ssl.attempts[0])? {
            Ok(client) => return Ok(client),
            Err(error) => error,
        };
        // The server's rules may admit a user only with TLS, or only without.
        let is_tls_failure = error.to_string().contains("TLS");
        let is_turned_down = is_tls_failure || error.code().is_some_and(|code| code.code() == "28000");
        if let Some(mode) = self.ssl.attempts.get(1).filter(|_| is_turned_down) {
            return self.connect_with(*mode)?.map_err(|error| self.failure(error, 1));
        }
        let lacks_tls = error.source().is_some_and(|cause| cause.to_string().contains("does not support TLS"));
        if lacks_tls && self.ssl.guards_password {
            return Err(Failure::Fatal(format!(
                "{} has no TLS, so the password is not sent; to send it in the clear, add `sslmode=disable` to the URL",
                self.shown
            )));
        }
        Err(self.failure(error, 1))
    }

    fn connect_with(&self, mode: SslMode) -> Result<Result<Client, postgres::Error>, Failure> {
        let tls = self.ssl.connector().map_err(Failure::Fatal)?;
        let mut config = self.config.clone();
        config.ssl_mode(mode);
        // The library's own limit does not cover the login.
        let began = Instant::now();
        let connected = unless_stopped(|| began.elapsed() > PATIENCE, move || config.connect(tls));
        connected.map_err(|_| Failure::broken(format!("{} does not answer", self.shown)))
    }

    /// `count` events were being written.
    pub(super) fn failure(&self, error: postgres::Error, count: usize) -> Failure {
        let Some(said) = error.as_db_error() else {
            let cause = error.source().map(|cause| format!(": {}", explain_tls(cause))).unwrap_or_default();
            let story = format!("cannot reach {}: {error}{cause}", self.shown);
            return if cause.contains("password missing") { Failure::Fatal(story) } else { Failure::broken(story) };
        };
        let story = format!("{} says: {}", self.shown, said.message());
        match said.code().code().get(..2).unwrap_or_default() {
            // Two sinks have made the same table at once.
            _ if matches!(said.code().code(), "42P07" | "42710") => Failure::broken(story),
            // A value, a constraint, a limit, a view's check or a trigger.
            "22" | "23" | "54" | "44" | "P0" => Failure::Refused(said.message().to_owned(), count),
            // The login, the database, the schema, the table or the right to it.
            "28" | "3D" | "3F" | "42" | "0A" => Failure::Fatal(story),
            _ => Failure::broken(story),
        }
    }
}
