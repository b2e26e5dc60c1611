//! `--metrics`: a run's figures for Prometheus, a health check, and the dashboard.

mod dashboard;
mod exposition;
mod health;

use std::{
    io,
    net::{Ipv4Addr, SocketAddr, ToSocketAddrs},
    sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc},
    time::{Duration, Instant},
};

use weir_engine::{
    NodeInfo, Pipeline, Report, Supervisor,
    studio::{Exhibit, ProbeReport, Response, serve_pages},
};

use crate::cli::RunArguments;

const UPDATE_INTERVAL: Duration = Duration::from_millis(250);

/// Reads `9100` and `:9100`, which only this machine can reach, or `host:9100`.
pub fn parse_address(text: &str) -> Result<SocketAddr, String> {
    if let Ok(port) = text.strip_prefix(':').unwrap_or(text).parse() {
        return Ok((Ipv4Addr::LOCALHOST, port).into());
    }
    let address = text.to_socket_addrs().ok().and_then(|mut addresses| addresses.next());
    address.ok_or_else(|| "write a port such as 9100, or an address such as 0.0.0.0:9100".to_owned())
}

/// Reads `TABLE.FIELD`.
pub fn parse_gauge(text: &str) -> Result<(String, String), &'static str> {
    let (table, field) = text.split_once('.').ok_or("write it as TABLE.FIELD, with the id of a `table` sink")?;
    Ok((table.to_owned(), field.to_owned()))
}

pub fn parse_probe(text: &str) -> Result<Duration, String> {
    let interval = weir_engine::studio::parse_duration(text)?;
    let is_sensible = (Duration::from_millis(100)..=Duration::from_secs(86_400)).contains(&interval);
    if is_sensible { Ok(interval) } else { Err("write a time from 100ms to 1d".to_owned()) }
}

/// Fails unless the pipeline has a table on its dashboard with this field.
pub fn check_gauge((table, field): &(String, String), pipeline: &Pipeline) -> Result<(), String> {
    let is_table = |node: &&NodeInfo| node.kind.is_some_and(|kind| kind.is_on_dashboard() && !kind.writes_files());
    let node = pipeline.nodes().iter().filter(is_table).find(|node| node.id == *table);
    let node =
        node.ok_or_else(|| format!("--gauge {table}.{field}: the pipeline has no `table` sink with the id `{table}`"))?;
    match node.inputs.iter().all(|input| input.schema.open || input.schema.index_of(field).is_some()) {
        true => Ok(()),
        false => Err(format!("--gauge {table}.{field}: the events of `{table}` have no field `{field}`")),
    }
}

/// Answers requests, on threads of its own, until the program ends.
pub struct Metrics {
    pages: Arc<Pages>,
    updated: Option<Instant>,
}

/// What the run has last said of itself.
#[derive(Default)]
struct Figures {
    report: Report,
    probe: Option<ProbeReport>,
}

#[derive(Default)]
struct Pages {
    latest: Mutex<Option<(Instant, Arc<Figures>)>>,
    /// The requests that wait for the dashboard, which the run puts together only when it is asked for.
    waiting: Mutex<Vec<mpsc::Sender<Arc<Vec<Exhibit>>>>>,
    /// The dashboard's title, if it is served.
    dashboard: Option<String>,
    gauges: Vec<(String, String)>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Metrics {
    /// Starts the server. Unless it is to be quiet, it says where it listens, since the system picks the port for port 0.
    pub fn serve(address: SocketAddr, arguments: &RunArguments, pipeline: &Pipeline) -> Result<Metrics, String> {
        let dashboard = arguments.dashboard.then(|| pipeline.name().unwrap_or("Weir").to_owned());
        let pages = Pages { dashboard, gauges: arguments.gauge.clone(), ..Pages::default() };
        let (metrics, bound) =
            Metrics::listen(address, pages).map_err(|error| format!("cannot serve metrics at {address}: {error}"))?;
        if !arguments.quiet {
            crate::console::say(format_args!("Metrics at http://{bound}/metrics"));
            metrics
                .pages
                .dashboard
                .iter()
                .for_each(|_| crate::console::say(format_args!("Dashboard at http://{bound}/")));
        }
        Ok(metrics)
    }

    fn listen(address: SocketAddr, pages: Pages) -> io::Result<(Metrics, SocketAddr)> {
        *lock(&pages.latest) = Some((Instant::now(), Arc::default()));
        let pages = Arc::new(pages);
        let metrics = Metrics { pages: pages.clone(), updated: None };
        serve_pages(address, move |path| pages.respond(path)).map(|bound| (metrics, bound))
    }

    pub fn update(&mut self, run: &Supervisor) {
        if self.updated.is_some_and(|updated| updated.elapsed() < UPDATE_INTERVAL) {
            return;
        }
        let figures = Arc::new(Figures { report: run.report(), probe: run.probe() });
        *lock(&self.pages.latest) = Some((Instant::now(), figures));
        let waiting = std::mem::take(&mut *lock(&self.pages.waiting));
        if !waiting.is_empty() {
            let exhibits = Arc::new(run.exhibits());
            waiting.into_iter().for_each(|request| _ = request.send(exhibits.clone()));
        }
        self.updated = Some(Instant::now());
    }
}

impl Pages {
    /// `None` if the run is held up.
    fn exhibits(&self) -> Option<Arc<Vec<Exhibit>>> {
        const MOST_WAITING: usize = 64;
        let (sender, exhibits) = mpsc::channel();
        Some(lock(&self.waiting)).filter(|waiting| waiting.len() < MOST_WAITING)?.push(sender);
        exhibits.recv_timeout(8 * UPDATE_INTERVAL).ok()
    }

    fn respond(&self, path: &str) -> Response {
        let (taken, figures) = lock(&self.latest).clone().unwrap_or_else(|| (Instant::now(), Arc::default()));
        self.page(path, &figures, taken.elapsed())
    }

    /// `silence` is the time since the figures were taken.
    fn page(&self, path: &str, Figures { report, probe }: &Figures, silence: Duration) -> Response {
        let mut faults = health::faults(report, silence);
        faults.extend(probe.as_ref().and_then(|probe| health::of_probe(probe, silence)));
        match (path, &self.dashboard) {
            ("/metrics", _) => {
                let exhibits = (!self.gauges.is_empty()).then(|| self.exhibits()).flatten().unwrap_or_default();
                let text =
                    exposition::text(report) + &exposition::values(report, probe.as_ref(), &self.gauges, &exhibits);
                Response { content_type: exposition::CONTENT_TYPE, ..Response::new(200, text) }
            }
            ("/health", _) if faults.is_empty() => Response::new(200, "ok\n"),
            ("/health", _) => Response::new(503, faults.join("\n") + "\n"),
            ("/", Some(title)) => {
                let page = dashboard::page(title, report, &faults, &self.exhibits().unwrap_or_default());
                Response { content_type: "text/html; charset=utf-8", ..Response::new(200, page) }
            }
            _ => Response::new(404, "The pages here are /metrics and /health, and with --dashboard /.\n"),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::{
        io::{Read, Write},
        net::TcpStream,
    };

    use weir_engine::{LoadOptions, StateFolder, Status, SupervisorOptions};

    use super::*;

    fn respond(path: &str, report: &Report, silence: Duration) -> Response {
        Pages::default().page(path, &Figures { report: report.clone(), probe: None }, silence)
    }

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
        let mut run =
            Supervisor::start(&Pipeline::parse(text, &LoadOptions::default()), SupervisorOptions::default()).unwrap();
        while run.advance().unwrap() == Status::Running {}
        let (mut metrics, address) = Metrics::listen(parse_address("0").unwrap(), Pages::default()).unwrap();
        metrics.update(&run);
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
