//! `--metrics`: a run's figures for Prometheus, and a health check.

mod exposition;
mod health;

use std::{
    io,
    net::{Ipv4Addr, SocketAddr, ToSocketAddrs},
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use weir_engine::{
    Report,
    studio::{Response, serve_pages},
};

const UPDATE_INTERVAL: Duration = Duration::from_millis(250);

/// Reads `9100` and `:9100`, which only this machine can reach, or `host:9100`.
pub fn parse_address(text: &str) -> Result<SocketAddr, String> {
    if let Ok(port) = text.strip_prefix(':').unwrap_or(text).parse() {
        return Ok((Ipv4Addr::LOCALHOST, port).into());
    }
    let address = text.to_socket_addrs().ok().and_then(|mut addresses| addresses.next());
    address.ok_or_else(|| "write a port such as 9100, or an address such as 0.0.0.0:9100".to_owned())
}

/// Answers requests, on threads of its own, until the program ends.
pub struct Metrics {
    latest: Arc<Mutex<Latest>>,
    updated: Option<Instant>,
}

type Latest = (Instant, Arc<Report>);

impl Metrics {
    /// Starts the server. Unless `is_quiet`, it says where it listens, since the system picks the port for port 0.
    pub fn serve(address: SocketAddr, is_quiet: bool) -> Result<Metrics, String> {
        let (metrics, bound) =
            Metrics::listen(address).map_err(|error| format!("cannot serve metrics at {address}: {error}"))?;
        if !is_quiet {
            crate::console::say(format_args!("Metrics at http://{bound}/metrics"));
        }
        Ok(metrics)
    }

    fn listen(address: SocketAddr) -> io::Result<(Metrics, SocketAddr)> {
        let latest = Arc::new(Mutex::new((Instant::now(), Arc::default())));
        let metrics = Metrics { latest: latest.clone(), updated: None };
        let bound = serve_pages(address, move |path| {
            let (taken, report) = latest.lock().unwrap_or_else(PoisonError::into_inner).clone();
            respond(path, &report, taken.elapsed())
        })?;
        Ok((metrics, bound))
    }

    pub fn update(&mut self, report: impl FnOnce() -> Report) {
        if self.updated.is_none_or(|updated| updated.elapsed() >= UPDATE_INTERVAL) {
            let latest = (*self.updated.insert(Instant::now()), Arc::new(report()));
            *self.latest.lock().unwrap_or_else(PoisonError::into_inner) = latest;
        }
    }
}

fn respond(path: &str, report: &Report, silence: Duration) -> Response {
    match path {
        "/metrics" => {
            Response { content_type: exposition::CONTENT_TYPE, ..Response::new(200, exposition::text(report)) }
        }
        "/health" => match health::faults(report, silence) {
            faults if faults.is_empty() => Response::new(200, "ok\n"),
            faults => Response::new(503, faults.join("\n") + "\n"),
        },
        _ => Response::new(404, "The pages here are /metrics and /health.\n"),
    }
}

#[cfg(test)]
mod tests {
    use std::{
        io::{Read, Write},
        net::TcpStream,
    };

    use weir_engine::{LoadOptions, Pipeline, Run, RunOptions, StateFolder, Status, Supervisor, SupervisorOptions};

    use super::*;

    fn ask(address: SocketAddr, request: &str) -> String {
        let mut stream = TcpStream::connect(address).unwrap();
        let mut answer = String::new();
        stream.write_all(request.as_bytes()).unwrap();
        stream.read_to_string(&mut answer).unwrap();
        answer
    }

    #[test]
    fn the_endpoint_gives_true_counts_and_refuses_what_is_not_a_request() {
        let text = "weir: 1
nodes:
  ticks: {kind: generator, count: 100}
  few: {kind: filter, from: ticks, where: id % 10 = 0}
  seen: {kind: table, from: few}";
        let mut run = Run::start(&Pipeline::parse(text, &LoadOptions::default()), RunOptions::default()).unwrap();
        while run.advance().unwrap() == Status::Running {}
        let (mut metrics, address) = Metrics::listen(parse_address("0").unwrap()).unwrap();
        metrics.update(|| run.report());
        assert!(address.ip().is_loopback());

        let _silent_client = TcpStream::connect(address).unwrap();
        let page = ask(address, "GET /metrics?a=1 HTTP/1.1\r\nHost: here\r\n\r\n");
        for line in [
            "weir_events_read_total 100",
            r#"weir_node_events_in_total{node="seen",kind="table"} 10"#,
            r#"weir_port_events_total{node="few",kind="filter",port="rest"} 90"#,
            r#"weir_node_event_latency_seconds_bucket{node="few",kind="filter",le="+Inf"} 100"#,
        ] {
            assert!(page.lines().any(|found| found == line), "{line} in {page}");
        }
        let bounds = |node: &str| {
            let start = format!("weir_node_event_latency_seconds_bucket{{node=\"{node}\"");
            let buckets = page.lines().filter(|line| line.starts_with(&start));
            buckets.map(|line| line.split('"').nth(5).unwrap()).collect::<Vec<_>>()
        };
        assert!(bounds("few").starts_with(&["0.000001", "0.000002"]) && bounds("few") == bounds("seen"), "{page}");
        assert!(page.contains(r#"weir_node_event_latency_seconds_sum{node="few",kind="filter"} "#));
        for (request, status) in [
            ("GET /health HTTP/1.0\n\n", 200),
            ("GET /other HTTP/1.1\r\n\r\n", 404),
            ("POST /metrics HTTP/1.1\r\n\r\n", 405),
            ("hello\r\n\r\n", 400),
            (&"x".repeat(20_000), 431),
        ] {
            assert!(ask(address, request).starts_with(&format!("HTTP/1.1 {status} ")), "{status}");
        }
    }

    #[test]
    fn health_names_a_source_that_is_down_and_a_sink_that_is_not_delivering() {
        // Nothing can listen on port 0.
        let text = "weir: 1
nodes:
  beat: {kind: clock, every: 5ms}
  feed: {kind: tcp, address: '127.0.0.1:0'}
  hook: {kind: tcp, from: beat, address: '127.0.0.1:0'}
  seen: {kind: table, from: feed}";
        let folder = tempfile::tempdir().unwrap();
        let mut options = SupervisorOptions::default();
        options.state = StateFolder::claim(folder.path()).unwrap();
        let mut run = Supervisor::start(&Pipeline::parse(text, &LoadOptions::default()), options).unwrap();
        let began = Instant::now();
        loop {
            run.advance().unwrap();
            let health = respond("/health", &run.report(), Duration::ZERO);
            let page = respond("/metrics", &run.report(), Duration::ZERO).body;
            let backlog = page.lines().find_map(|line| line.strip_prefix(r#"weir_sink_backlog_events{node="hook""#));
            let names = |node: &str| health.body.contains(&format!("`{node}`: cannot connect"));
            if names("feed") && names("hook") && !backlog.unwrap().ends_with(" 0") {
                assert!(health.status == 503 && !health.body.contains("beat"), "{}", health.body);
                assert!(page.contains(r#"weir_sink_delivery_seconds_count{node="hook",kind="tcp"} 0"#), "{page}");
                break;
            }
            assert!(began.elapsed() < Duration::from_secs(60), "{}", health.body);
        }
    }

    #[test]
    fn a_stuck_run_is_unhealthy() {
        assert_eq!(respond("/health", &Report::default(), health::STUCK_AFTER).status, 503);
    }

    #[test]
    fn only_a_named_address_is_open_to_other_machines() {
        assert_eq!(parse_address(":9100"), parse_address("127.0.0.1:9100"));
        assert!(parse_address("0.0.0.0:9100").unwrap().ip().is_unspecified());
        assert!(parse_address("70000").is_err());
    }
}
