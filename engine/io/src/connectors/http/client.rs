//! Makes requests, and tells what an answer means.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use ureq::{
    Agent, Body, Proxy,
    http::{HeaderMap, Response, StatusCode},
};
use weir_core::event::time_text::parse_time;

use super::{
    proxy::{forwarding_agent, proxy_for},
    resolver::RememberingResolver,
    tls,
};
use crate::connectors::net::{Check, PATIENCE, Trust, WebUrl, explain_tls};

const LONGEST_ASKED_WAIT: Duration = Duration::from_secs(3600);

pub struct Client {
    pub url: WebUrl,
    pub trust: Option<Trust>,
    pub headers: HeaderMap,
}

impl Client {
    /// It follows no redirect, as that would carry the headers to whoever the server names.
    pub fn agent(&self) -> Result<Agent, String> {
        self.agent_for(&self.url)
    }

    /// An agent for the server of another URL, which may need another proxy.
    pub fn agent_for(&self, url: &WebUrl) -> Result<Agent, String> {
        self.agent_through(url, proxy_for(url, |name| std::env::var(name).ok())?)
    }

    pub(super) fn agent_through(&self, url: &WebUrl, proxy: Option<Proxy>) -> Result<Agent, String> {
        let trust = self.trust.clone().unwrap_or_default();
        let connector = tls::connector(trust.client_config(Check::AuthorityAndName)?);
        let config = |proxy| {
            Agent::config_builder()
                .http_status_as_error(false)
                .max_redirects(0)
                .user_agent(concat!("weir/", env!("CARGO_PKG_VERSION")))
                .timeout_global(Some(PATIENCE))
                .proxy(proxy)
                .build()
        };
        Ok(match proxy {
            Some(_) if !url.is_secure => forwarding_agent(config(proxy), config(None), connector),
            _ => Agent::with_parts(config(proxy), connector, RememberingResolver::default()),
        })
    }

    pub fn unreachable(&self, error: ureq::Error) -> String {
        let why = match error {
            ureq::Error::Io(error) => explain_tls(&error),
            // This would repeat the URL, with its query.
            ureq::Error::BadUri(_) => "the URL is malformed".to_owned(),
            other => other.to_string(),
        };
        format!("cannot reach {}: {why}", self.url.address)
    }
}

/// Whether the same request may do better later.
pub fn is_passing(status: StatusCode) -> bool {
    status.is_server_error() || matches!(status.as_u16(), 408 | 423 | 425 | 429)
}

/// Whether no request will do until the settings change.
pub fn is_misdirected(status: StatusCode) -> bool {
    status.is_redirection() || matches!(status.as_u16(), 401 | 403 | 405 | 407)
}

/// `Retry-After`, in seconds or as a date. Without it, the time until a rate limit that is used up is reset.
pub fn asked_wait(response: &Response<Body>) -> Option<Duration> {
    let header = |name: &str| response.headers().get(name)?.to_str().ok().map(str::trim);
    let until =
        |since_1970| Some(UNIX_EPOCH.checked_add(since_1970)?.duration_since(SystemTime::now()).unwrap_or_default());
    let retry_after = header("retry-after").and_then(|text| {
        let date = || until(Duration::from_micros(parse_time(text).ok()?.try_into().ok()?));
        text.parse().ok().map(Duration::from_secs).or_else(date)
    });
    let reset = || {
        let text = header("x-ratelimit-reset").filter(|_| header("x-ratelimit-remaining") == Some("0"))?;
        // Some servers count from 1970, and others from now.
        let seconds = Duration::from_secs(text.parse().ok()?);
        if seconds.as_secs() > 1_000_000_000 { until(seconds) } else { Some(seconds) }
    };
    retry_after.or_else(reset).map(|wait| wait.min(LONGEST_ASKED_WAIT))
}
