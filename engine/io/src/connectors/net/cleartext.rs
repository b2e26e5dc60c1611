//! Keeps logins from crossing a network unencrypted.

use schemars::JsonSchema;
use serde::Deserialize;
use weir_core::expr::placeholders;
use weir_node::At;

use super::Address;
use crate::connectors::Setup;

#[derive(Deserialize, JsonSchema)]
#[schemars(transform = weir_node::form::Group("Security"))]
pub struct Cleartext {
    /// Allow a password or token to go to another machine without TLS, so that anyone on the way can read it.
    #[serde(default)]
    #[schemars(title = "Allow secrets without TLS")]
    allow_cleartext: bool,
}

impl Cleartext {
    /// Whether secrets may go to this server without TLS.
    pub fn is_allowed_to(&self, server: &Address) -> bool {
        self.allow_cleartext || server.is_loopback()
    }

    /// Refuses the secret in the setting `at`, which would go to `server` without TLS, unless that is this machine.
    ///
    /// `remedy` says how the protocol is made to use TLS.
    pub fn check(&self, setup: &mut Setup<'_, '_>, at: impl Into<At>, server: &Address, remedy: &str) -> Option<()> {
        if self.is_allowed_to(server) {
            return Some(());
        }
        setup
            .cx
            .error(at, format!("this would send a secret to {server} without TLS, for anyone on the way to read"))
            .help(format!("{remedy}, or set `allow_cleartext: true` on a network that you trust"));
        None
    }
}

/// Whether a setting, as it is written, takes a value from the environment. Weir treats all such values as secrets.
pub fn reads_environment(text: &str) -> bool {
    placeholders(text).any(|(_, name)| name.starts_with("env."))
}
