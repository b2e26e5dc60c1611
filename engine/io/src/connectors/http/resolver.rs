//! Remembers a server's addresses for a moment. The library looks them up, on a new thread, for every request, even one
//! that goes over a connection that is open.

use std::{
    sync::Mutex,
    time::{Duration, Instant},
};

use ureq::{
    Error,
    config::Config,
    http::{
        Uri,
        uri::{Authority, Scheme},
    },
    unversioned::{
        resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver},
        transport::NextTimeout,
    },
};
use weir_core::pool::lock;

const REMEMBERED_FOR: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
pub struct RememberingResolver(Mutex<Option<Answer>>);

#[derive(Debug)]
struct Answer {
    server: (Option<Scheme>, Option<Authority>),
    addresses: ResolvedSocketAddrs,
    given: Instant,
}

impl Resolver for RememberingResolver {
    fn resolve(&self, uri: &Uri, config: &Config, timeout: NextTimeout) -> Result<ResolvedSocketAddrs, Error> {
        let server = (uri.scheme().cloned(), uri.authority().cloned());
        let mut last = lock(&self.0);
        if let Some(answer) =
            last.as_ref().filter(|last| last.server == server && last.given.elapsed() < REMEMBERED_FOR)
        {
            return Ok(answer.addresses.clone());
        }
        let addresses = DefaultResolver::default().resolve(uri, config, timeout)?;
        Ok(last.insert(Answer { server, addresses, given: Instant::now() }).addresses.clone())
    }
}
