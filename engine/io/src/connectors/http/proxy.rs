//! Chooses a proxy from the environment as curl does, and sends plain HTTP through it.
//!
//! `ureq` asks a proxy for a tunnel whatever the scheme, and Squid grants those only to the port of HTTPS. A plain request
//! goes to the proxy itself instead, with the whole URL as its target (RFC 9112, section 3.2.2).

use std::net::IpAddr;

use base64::prelude::{BASE64_STANDARD, Engine};
use ipnet::IpNet;
use ureq::{
    Agent, Error, Proxy, ProxyProtocol,
    config::Config,
    unversioned::{
        resolver::DefaultResolver,
        transport::{Buffers, ConnectionDetails, Connector, NextTimeout, Transport},
    },
};

use crate::connectors::net::WebUrl;

/// The proxy for a URL. `variable` reads the environment.
pub fn proxy_for(url: &WebUrl, variable: impl Fn(&str) -> Option<String>) -> Result<Option<Proxy>, String> {
    let setting = |name: &str| {
        let spellings = [name.to_owned(), name.to_uppercase()];
        spellings.into_iter().find_map(|name| variable(&name).filter(|text| !text.is_empty()).map(|text| (name, text)))
    };
    let is_exempt = setting("no_proxy").is_some_and(|(_, list)| is_listed(&url.address.host, &list));
    let chosen = setting(if url.is_secure { "https_proxy" } else { "http_proxy" }).or_else(|| setting("all_proxy"));
    let Some((name, text)) = chosen.filter(|_| !is_exempt && !url.address.is_loopback()) else { return Ok(None) };
    // The text may hold a password, so only its name is shown.
    match Proxy::new(&text) {
        Ok(proxy) if matches!(proxy.protocol(), ProxyProtocol::Http | ProxyProtocol::Https) => Ok(Some(proxy)),
        _ => Err(format!("{name} does not name an HTTP proxy; change it, or list the server in no_proxy")),
    }
}

/// A name in `no_proxy` stands for its subdomains too, and an address may be a network.
fn is_listed(host: &str, list: &str) -> bool {
    let host = host.trim_end_matches('.').to_ascii_lowercase();
    list.split([',', ' ']).filter(|entry| !entry.is_empty()).any(|entry| {
        let name = entry.trim_start_matches('*').trim_matches(['.', '[', ']']).to_ascii_lowercase();
        match host.parse::<IpAddr>() {
            _ if entry == "*" => true,
            Ok(ip) => name.parse() == Ok(ip) || name.parse().is_ok_and(|network: IpNet| network.contains(&ip)),
            Err(_) => host.strip_suffix(&name).is_some_and(|before| before.is_empty() || before.ends_with('.')),
        }
    })
}

/// An agent for `http://` URLs. `config` names the proxy, and `direct` is the same without it.
pub fn forwarding_agent(config: Config, direct: Config, connector: impl Connector<Out = Box<dyn Transport>>) -> Agent {
    Agent::with_parts(config, Forwarding { direct, connector }, DefaultResolver::default())
}

#[derive(Debug)]
struct Forwarding<C> {
    direct: Config,
    connector: C,
}

impl<C: Connector<Out = Box<dyn Transport>>> Connector for Forwarding<C> {
    type Out = Forwarded;

    fn connect(&self, target: &ConnectionDetails<'_>, _: Option<()>) -> Result<Option<Forwarded>, Error> {
        let proxy = target.config.proxy().ok_or(Error::InvalidProxyUrl)?;
        let details = ConnectionDetails {
            uri: proxy.uri(),
            addrs: target.resolver.resolve(proxy.uri(), &self.direct, target.timeout)?,
            config: &self.direct,
            current_time: target.current_time.clone(),
            run_connector: target.run_connector.clone(),
            register_shutdown: target.register_shutdown.clone(),
            ..*target
        };
        let origin = format!("http://{}", target.uri.authority().ok_or(Error::HostNotFound)?);
        let login = proxy.username().map(|user| format!("{user}:{}", proxy.password().unwrap_or_default()));
        let login = login.map(|login| format!("Proxy-Authorization: Basic {}\r\n", BASE64_STANDARD.encode(login)));
        let connection = self.connector.connect(&details, None)?;
        Ok(connection.map(|inner| Forwarded { inner, origin, login: login.unwrap_or_default(), is_between: true }))
    }
}

/// A connection to a proxy, which rewrites the first line of each request.
struct Forwarded {
    inner: Box<dyn Transport>,
    origin: String,
    /// A whole header line, or nothing.
    login: String,
    /// Whether the next output begins a request, as it does at first and after each answer.
    is_between: bool,
}

impl std::fmt::Debug for Forwarded {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Forwarded").finish_non_exhaustive()
    }
}

impl Transport for Forwarded {
    fn buffers(&mut self) -> &mut dyn Buffers {
        self.inner.buffers()
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), Error> {
        if !std::mem::take(&mut self.is_between) {
            return self.inner.transmit_output(amount, timeout);
        }
        let output = self.inner.buffers().output();
        let room = output.len();
        let head = &output[..amount];
        let after = |byte| memchr::memchr(byte, head).map(|at| at + 1).ok_or(Error::ConnectionFailed);
        let target = after(b' ')?;
        let line_end = after(b'\n')?;
        let parts = [
            &head[..target],
            self.origin.as_bytes(),
            &head[target..line_end],
            self.login.as_bytes(),
            &head[line_end..],
        ];
        parts.concat().chunks(room).try_for_each(|piece| {
            self.inner.buffers().output()[..piece.len()].copy_from_slice(piece);
            self.inner.transmit_output(piece.len(), timeout)
        })
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, Error> {
        self.is_between = true;
        self.inner.await_input(timeout)
    }

    fn is_open(&mut self) -> bool {
        self.inner.is_open()
    }
}

#[cfg(test)]
mod tests {
    use std::{
        io::{BufRead, BufReader, Read, Write},
        net::TcpListener,
    };

    use super::*;
    use crate::connectors::http::client::Client;

    fn url(text: &str) -> WebUrl {
        WebUrl::parse(text, text, "http").unwrap()
    }

    #[test]
    fn the_environment_is_read_as_curl_reads_it() {
        for (target, environment, expected) in [
            ("http://a.example", "http_proxy=plain:1 https_proxy=secure:1", Ok(Some("plain"))),
            ("https://a.example", "http_proxy=plain:1 HTTPS_PROXY=secure:1 all_proxy=any:1", Ok(Some("secure"))),
            ("http://a.example", "https_proxy=secure:1", Ok(None)),
            ("http://a.example", "http_proxy= ALL_PROXY=any:1", Ok(Some("any"))),
            ("http://www.a.example", "http_proxy=plain:1 no_proxy=b.example,A.example", Ok(None)),
            ("http://banana.example", "http_proxy=plain:1 no_proxy=a.example", Ok(Some("plain"))),
            ("http://192.0.2.7", "http_proxy=plain:1 NO_PROXY=192.0.2.0/24", Ok(None)),
            ("http://a.example", "http_proxy=plain:1 no_proxy=*", Ok(None)),
            ("http://localhost", "http_proxy=plain:1", Ok(None)),
            ("http://a.example", "all_proxy=socks5://u:hunter2@any:1", Err(false)),
        ] {
            let variable = |name: &str| {
                environment.split(' ').find_map(|pair| Some(pair.strip_prefix(name)?.strip_prefix('=')?.to_owned()))
            };
            let chosen = proxy_for(&url(target), variable);
            let chosen = chosen.as_ref().map(|proxy| proxy.as_ref().map(Proxy::host));
            assert_eq!(chosen.map_err(|why| why.contains("hunter2")), expected, "{target} with {environment}");
        }
    }

    #[test]
    fn plain_requests_go_to_the_proxy_with_their_whole_url() {
        let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = format!("http://ann:p%40ss@{}", proxy.local_addr().unwrap());
        let requests = std::thread::spawn(move || {
            let mut stream = BufReader::new(proxy.accept().unwrap().0);
            [0, 300_000].map(|length| {
                let mut text = String::new();
                while !text.ends_with("\r\n\r\n") && stream.read_line(&mut text).unwrap() > 0 {}
                stream.by_ref().take(length).read_to_string(&mut text).unwrap();
                stream.get_mut().write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok").unwrap();
                text
            })
        });
        // Nothing answers at the target, so only the proxy can.
        let unused = TcpListener::bind("127.0.0.1:0").unwrap();
        let origin = format!("http://{}", unused.local_addr().unwrap());
        let client = Client { url: url(&origin), trust: None, headers: Default::default() };
        let agent = client.agent_through(&client.url, Some(Proxy::new(&address).unwrap())).unwrap();
        let body = "a b\n".repeat(75_000);
        assert_eq!(agent.get(format!("{origin}/a?b=1")).call().unwrap().body_mut().read_to_string().unwrap(), "ok");
        assert_eq!(agent.post(format!("{origin}/c")).send(&body).unwrap().status(), 200);
        let [get, post] = requests.join().unwrap();
        let login = "HTTP/1.1\r\nProxy-Authorization: Basic YW5uOnBAc3M=\r\n";
        assert!(get.starts_with(&format!("GET {origin}/a?b=1 {login}")), "{get}");
        assert!(post.starts_with(&format!("POST {origin}/c {login}")) && post.ends_with(&body));
    }
}
