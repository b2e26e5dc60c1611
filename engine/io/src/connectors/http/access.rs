//! Who may come in, and what a client shows in order to.

use base64::prelude::{BASE64_STANDARD, Engine};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use sha2::{Digest, Sha256};
use ureq::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header::AUTHORIZATION};
use weir_node::{
    At,
    setting::{ConnectionText, SecretText},
};

use crate::connectors::{
    Setup,
    net::{Cleartext, Server, WebUrl, reads_environment},
    setup::{names_a_secret, split_login},
};

/// Further headers, as they are written.
pub type Headers = IndexMap<String, ConnectionText>;

#[derive(Deserialize, JsonSchema)]
#[schemars(transform = weir_node::form::Group("Login"))]
pub struct Access {
    /// A bearer token, as `${env.NAME}`. It is sent to a `url`, and demanded by a listener.
    token: Option<SecretText>,
    /// For `url`: the name to log in with.
    user: Option<ConnectionText>,
    /// For `url`: the password, as `${env.NAME}`.
    password: Option<SecretText>,
    #[serde(flatten)]
    cleartext: Cleartext,
}

impl Access {
    /// For a service whose URL or payload says who may come in.
    pub fn without_login(cleartext: Cleartext) -> Access {
        Access { token: None, user: None, password: None, cleartext }
    }

    /// Refuses such a service's `url` unless it has TLS.
    pub fn check_secret(&self, setup: &mut Setup<'_, '_>, url: &WebUrl) -> Option<()> {
        if url.is_secure { Some(()) } else { self.cleartext.check(setup, "url", &url.address, "use https://") }
    }

    /// Refuses to send a secret to `url` without TLS. `written` is its setting, and `messages` are sent on connecting.
    pub fn check_cleartext(
        &self,
        setup: &mut Setup<'_, '_>,
        (url, written): (&WebUrl, &str),
        further: &Headers,
        messages: &[ConnectionText],
    ) -> Option<()> {
        let (_, _, place) = split_login(written);
        let keys = url.uri.query().unwrap_or_default().split('&').filter_map(|pair| Some(pair.split_once('=')?.0));
        let is_in_url = url.login.is_some()
            || place.find(['/', '?']).is_some_and(|path| reads_environment(&place[path..]))
            || keys.map(|key| key.replace('_', "-")).any(|key| key == "key" || names_a_secret(&key));
        let settings = [
            ("token", self.token.is_some()),
            ("password", self.password.is_some()),
            // Some services take their key as the user's name.
            ("user", self.user.as_ref().is_some_and(|user| reads_environment(user))),
            ("url", is_in_url),
            ("send", messages.iter().any(|text| reads_environment(text))),
        ];
        let in_setting = settings.into_iter().find(|(_, is_secret)| *is_secret).map(|(name, _)| At::from(name));
        let in_header =
            further.iter().find(|(_, text)| reads_environment(text)).map(|(name, _)| ("headers", name).into());
        let remedy = format!("use {}s://", url.uri.scheme_str().unwrap_or_default());
        let at = in_setting.or(in_header).filter(|_| !url.is_secure);
        at.map_or(Some(()), |at| self.cleartext.check(setup, at, &url.address, &remedy))
    }

    /// The login and the further headers, which take nothing from events.
    pub fn headers(&self, setup: &mut Setup<'_, '_>, url: Option<&WebUrl>, further: &Headers) -> Option<HeaderMap> {
        let header = |(name, text): (&String, &ConnectionText)| {
            let key = header_name(setup, name, text)?;
            let value = setup.text(("headers", name), text)?.real;
            Some((key, header_value(setup, name, &value)?))
        };
        let further: Vec<_> = further.iter().map(header).collect();
        let token = setup.secret("token", &self.token);
        let password = setup.secret("password", &self.password);
        let login = match (token?, setup.optional(&self.user, |setup, user| setup.text("user", user))?, password?) {
            (None, None, None) => url?.login.clone(),
            (Some(token), None, None) => Some(format!("Bearer {token}")),
            (Some(_), ..) => return setup.refuse("token", "give a `token` or a `user`, not both"),
            (None, None, Some(_)) => return setup.refuse("password", "a password needs a `user`"),
            (None, Some(user), password) => Some(format!(
                "Basic {}",
                BASE64_STANDARD.encode(format!("{}:{}", user.real, password.unwrap_or_default()))
            )),
        };
        let login = setup.optional(&login, |setup, login| {
            HeaderValue::from_str(login)
                .ok()
                .or_else(|| setup.refuse("token", "the token has a line end or the like in it"))
        })?;
        login.map(|login| Some((AUTHORIZATION, login))).into_iter().chain(further).collect()
    }

    pub fn guard(&self, setup: &mut Setup<'_, '_>, server: Option<&Server>) -> Option<Guard> {
        if self.user.is_some() || self.password.is_some() {
            return setup
                .refuse(if self.user.is_some() { "user" } else { "password" }, "a listener takes only a `token`");
        }
        let token = setup.secret("token", &self.token)?;
        if token.is_none() && !server?.address.is_loopback() {
            setup
                .cx
                .warning("listen", "anyone who can reach this address may send events")
                .help("add a `token`".to_owned());
        }
        Some(Guard(token.map(|token| Sha256::digest(token).to_vec())))
    }
}

pub(super) fn header_name(setup: &mut Setup<'_, '_>, name: &str, text: &str) -> Option<HeaderName> {
    let at = ("headers", name);
    match HeaderName::try_from(name) {
        Ok(_) if names_a_secret(name) && !text.contains("${env.") => {
            setup.refuse_written_secret(at, &format!("`{name}`"))
        }
        Ok(key) if matches!(key.as_str(), "content-length" | "transfer-encoding") => {
            setup.refuse(at, format!("`{name}` is set by Weir"))
        }
        Ok(key) => Some(key),
        Err(_) => setup.refuse(at, format!("`{name}` cannot be the name of a header")),
    }
}

pub(super) fn header_value(setup: &mut Setup<'_, '_>, name: &str, text: &str) -> Option<HeaderValue> {
    let value = HeaderValue::from_str(text).ok();
    value.or_else(|| setup.refuse(("headers", name), "a header cannot have a line end or the like in it"))
}

/// A listener's token, as its hash, so that the time that comparing takes tells nothing.
pub struct Guard(Option<Vec<u8>>);

impl Guard {
    pub fn admit(&self, headers: &HeaderMap) -> Result<(), (StatusCode, &'static str)> {
        let shown = headers.get(AUTHORIZATION).and_then(|value| value.as_bytes().split_at_checked("Bearer ".len()));
        let shown = shown.filter(|(scheme, _)| scheme.eq_ignore_ascii_case(b"Bearer "));
        match &self.0 {
            Some(hash) if shown.is_some_and(|(_, token)| Sha256::digest(token)[..] == hash[..]) => Ok(()),
            Some(_) => Err((StatusCode::UNAUTHORIZED, "send the token as `Authorization: Bearer …`")),
            // Any page that the user has open can reach loopback.
            None if headers.contains_key("origin") => Err((StatusCode::FORBIDDEN, "web pages need a token")),
            None => Ok(()),
        }
    }
}
