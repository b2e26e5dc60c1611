//! Where to listen or connect.

use std::{
    fmt, io,
    net::{IpAddr, SocketAddr, ToSocketAddrs},
};

use base64::prelude::{BASE64_STANDARD, Engine};
use ureq::http::Uri;

use crate::connectors::{Setup, setup::split_login};

#[derive(Clone)]
pub struct Address {
    pub host: String,
    pub port: u16,
    shown: String,
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.shown)
    }
}

impl Address {
    /// `host:port`. A port alone is on loopback, and a host alone has the `usual_port`.
    pub fn parse(text: &str, shown: &str, usual_port: Option<u16>) -> Option<Address> {
        let text = text.trim();
        let (host, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
            Some((host, port)) => (host, port.parse().ok()?),
            None if text.bytes().all(|byte| byte.is_ascii_digit()) => ("", text.parse().ok()?),
            None => (text, usual_port?),
        };
        let host = match host.strip_prefix('[') {
            Some(inside) => inside.strip_suffix(']')?,
            None if host.is_empty() => "127.0.0.1",
            None => Some(host).filter(|host| host.chars().all(|c| c.is_alphanumeric() || "-._".contains(c)))?,
        };
        Some(Address { host: host.to_owned(), port, shown: shown.to_owned() })
    }

    pub fn of(setup: &mut Setup<'_, '_>, at: &str, text: &str) -> Option<Address> {
        let filled = setup.url(at, text)?;
        Address::parse(&filled.real, &filled.shown, None)
            .or_else(|| setup.refuse(at, format!("`{filled}` is not an address; write host:port, or a port alone")))
    }

    pub fn resolve(&self) -> io::Result<Vec<SocketAddr>> {
        (self.host.as_str(), self.port).to_socket_addrs().map(Vec::from_iter)
    }

    pub fn is_loopback(&self) -> bool {
        self.host.eq_ignore_ascii_case("localhost")
            || self.host.parse().is_ok_and(|ip: IpAddr| ip.to_canonical().is_loopback())
    }
}

/// An HTTP or WebSocket URL.
#[derive(Clone)]
pub struct WebUrl {
    /// Without the login.
    pub uri: Uri,
    pub address: Address,
    pub is_secure: bool,
    /// The `Authorization` header for a login in the URL.
    pub login: Option<String>,
}

impl WebUrl {
    pub fn of(setup: &mut Setup<'_, '_>, text: &str, scheme: &str) -> Option<WebUrl> {
        let filled = setup.url("url", text)?;
        WebUrl::parse(&filled.real, &filled.shown, scheme).map_or_else(|why| setup.refuse("url", why), Some)
    }

    /// `scheme` is the one without TLS.
    pub fn parse(text: &str, shown: &str, scheme: &str) -> Result<WebUrl, String> {
        let wrong = || format!("`{shown}` is not a URL like {scheme}s://host/path");
        let (start, login, rest) = split_login(text.trim());
        let uri: Uri = format!("{start}{rest}").parse().map_err(|_| wrong())?;
        let is_secure = match uri.scheme_str().and_then(|own| own.strip_prefix(scheme)) {
            Some("") => false,
            Some("s") => true,
            _ => return Err(wrong()),
        };
        let usual_port = Some(if is_secure { 443 } else { 80 });
        let address = uri.authority().and_then(|host| Address::parse(host.as_str(), shown, usual_port));
        let login: Vec<u8> = percent_encoding::percent_decode_str(login).collect();
        let login = (!login.is_empty()).then(|| format!("Basic {}", BASE64_STANDARD.encode(login)));
        Ok(WebUrl { address: address.ok_or_else(wrong)?, uri, is_secure, login })
    }
}
