//! Measures the time from a socket through a rule to a socket: `cargo bench --bench socket_latency`.
//!
//! Each result is timed from when its last event was due to be sent, so a sender that is held up hides nothing.

use std::{
    error::Error,
    io::{self, BufRead, BufReader, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant, SystemTime},
};

const EVENTS_PER_SECOND: u64 = 100_000;
const SECONDS: u64 = 20;
const ACCOUNTS: u64 = 1_000;
/// Results of this first stretch are left out, as the sink is still connecting.
const WARM_UP: Duration = Duration::from_secs(1);

type BenchResult<T> = Result<T, Box<dyn Error>>;

fn pipeline(source: SocketAddr, sink: SocketAddr) -> String {
    format!(
        "weir: 1
nodes:
  events:
    kind: tcp
    listen: '{source}'
    format: jsonl
    time: ts
    fields: {{ts: int, due: int, type: string, account: int}}
  paid:
    kind: pattern
    from: events
    type_field: type
    by: account
    pattern: every a=Order -> b=Payment
    within: 1s
    emit: {{due: b.due}}
  out: {{kind: tcp, from: paid, address: '{sink}'}}
"
    )
}

/// An event's `due` is in microseconds since `began`.
fn send(mut socket: &TcpStream, began: Instant) -> io::Result<()> {
    let epoch = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_micros() as u64;
    let mut sent = 0;
    let mut lines = Vec::new();
    while sent < SECONDS * EVENTS_PER_SECOND {
        let owed = began.elapsed().as_micros() as u64 * EVENTS_PER_SECOND / 1_000_000;
        for number in sent..owed {
            let due = number * 1_000_000 / EVENTS_PER_SECOND;
            let account = number % ACCOUNTS;
            let kind = ["Order", "View", "Payment", "View"][((number / ACCOUNTS + account) % 4) as usize];
            writeln!(lines, r#"{{"ts":{},"due":{due},"type":"{kind}","account":{account}}}"#, epoch + due)?;
        }
        socket.write_all(&lines)?;
        lines.clear();
        sent = owed;
        thread::sleep(Duration::from_micros(20));
    }
    Ok(())
}

/// The latencies of the results, until the last stretch of events has been answered.
fn receive(listener: &TcpListener, began: Instant) -> BenchResult<Vec<Duration>> {
    let (socket, _) = listener.accept()?;
    socket.set_read_timeout(Some(Duration::from_secs(10)))?;
    let mut latencies = Vec::new();
    for line in BufReader::new(socket).lines() {
        let due = Duration::from_micros(line?.trim_matches(|letter: char| !letter.is_ascii_digit()).parse()?);
        if due > WARM_UP {
            latencies.push(began.elapsed() - due);
        }
        if due + Duration::from_millis(10) > Duration::from_secs(SECONDS) {
            return Ok(latencies);
        }
    }
    Err("the results stopped early".into())
}

fn connect(address: SocketAddr) -> io::Result<TcpStream> {
    for _ in 0..100 {
        match TcpStream::connect(address) {
            Ok(socket) => return socket.set_nodelay(true).map(|()| socket),
            Err(_) => thread::sleep(Duration::from_millis(50)),
        }
    }
    TcpStream::connect(address)
}

fn measure(source: SocketAddr, results: &TcpListener) -> BenchResult<Vec<Duration>> {
    let socket = connect(source)?;
    let began = Instant::now();
    thread::scope(|scope| {
        scope.spawn(|| send(&socket, began));
        receive(results, began)
    })
}

fn main() -> BenchResult<()> {
    let source = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
    let results = TcpListener::bind("127.0.0.1:0")?;
    let path = std::env::temp_dir().join(format!("weir-latency-{}.yaml", std::process::id()));
    std::fs::write(&path, pipeline(source, results.local_addr()?))?;
    let mut weir = Command::new(env!("CARGO_BIN_EXE_weir")).arg("run").arg(&path).stderr(Stdio::null()).spawn()?;
    let measured = measure(source, &results);
    weir.kill()?;
    weir.wait()?;
    std::fs::remove_file(path)?;

    let mut latencies = measured?;
    latencies.sort_unstable();
    print!("{} results at {EVENTS_PER_SECOND} events/s:", latencies.len());
    for (name, share) in [("p50", 0.5), ("p90", 0.9), ("p99", 0.99), ("p99.9", 0.999), ("max", 1.0)] {
        print!("  {name} {:.2} ms", latencies[((latencies.len() - 1) as f64 * share) as usize].as_secs_f64() * 1e3);
    }
    println!();
    Ok(())
}
