//! Measures the debugger on a recording of 10 million events: `cargo bench -p weir-engine --bench time_travel`.
//!
//! Playing is compared with a headless run of the same pipeline. Seeks, steps and explanations are timed at places
//! spread over the recording, once it has been played.

use std::{
    error::Error,
    fs::File,
    io::{BufWriter, Write},
    path::Path,
    time::{Duration, Instant},
};

use weir_engine::{Breakpoint, LoadOptions, Move, Pipeline, Run, RunOptions, Session, SessionOptions, Target};

/// That of the `weir` program.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const EVENTS: i64 = 10_000_000;
const START_MS: i64 = 1_700_000_000_000;
const PLACES: i64 = 20;
const RUNS: usize = 3;

/// One event a millisecond. Each case has its name, its number of keys, and the node that remembers them.
const CASES: [(&str, u32, &str); 3] = [
    ("a pattern whose matches wait 2 s", 1_000, "pattern: 'every a=F -> [2] b=F', within: 2s"),
    ("a pattern whose matches wait 10 min", 100_000, "pattern: 'every a=F -> [2] b=F', within: 10m"),
    (
        "a window of 10 min",
        100_000,
        "type: tumbling, size: 10m, aggregate: {n: count(*), ports: sum(port)}, having: n > 6",
    ),
];

type BenchResult<T> = Result<T, Box<dyn Error>>;

fn write_pipeline(folder: &Path, accounts: u32, settings: &str) -> BenchResult<Pipeline> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut file = BufWriter::new(File::create(folder.join("log.jsonl"))?);
    for ts in START_MS..START_MS + EVENTS {
        let outcome = if random.u8(..5) == 0 { "failure" } else { "success" };
        let account = random.u32(..accounts);
        writeln!(file, r#"{{"ts":{ts},"outcome":"{outcome}","account":{account},"port":{}}}"#, random.u16(..))?;
    }
    file.flush()?;
    let node = match settings.starts_with("pattern") {
        true => "kind: pattern, from: {F: failures}, emit: {account: a.account}",
        false => "kind: window, from: failures",
    };
    let text = format!(
        "weir: 1
nodes:
  log: {{kind: file, path: log.jsonl, time: ts}}
  failures: {{kind: filter, from: log, where: outcome = 'failure'}}
  rule: {{{node}, by: account, {settings}}}
  alerts: {{kind: stdout, from: rule}}"
    );
    let mut options = LoadOptions::default();
    options.path = Some(folder.join("pipeline.yaml"));
    Ok(Pipeline::parse(&text, &options))
}

fn timed<T>(job: impl FnOnce() -> T) -> Duration {
    let began = Instant::now();
    job();
    began.elapsed()
}

fn headless(pipeline: &Pipeline) -> BenchResult<Duration> {
    let mut options = RunOptions::default();
    options.stdout = Some(Box::new(std::io::sink()));
    Ok(Run::start(pipeline, options)?.finish()?.elapsed)
}

fn played(pipeline: &Pipeline, breakpoints: &[Breakpoint]) -> (Session, Duration) {
    let session = Session::start(pipeline, SessionOptions::default());
    session.set_breakpoints(breakpoints);
    let time = timed(|| {
        session.play();
        session.wait()
    });
    (session, time)
}

fn compare_speeds(pipeline: &Pipeline) -> BenchResult<()> {
    let mut never = Breakpoint::on(Target::Node("log".to_owned()));
    never.condition = Some("port < 0".to_owned());
    let mut plain = Vec::new();
    let mut watched = Vec::new();
    for _ in 0..RUNS {
        let base = headless(pipeline)?;
        plain.push(base.div_duration_f64(played(pipeline, &[]).1));
        watched.push(base.div_duration_f64(played(pipeline, std::slice::from_ref(&never)).1));
    }
    for (name, mut ratios) in [("playing", plain), ("with a conditional breakpoint", watched)] {
        ratios.sort_by(f64::total_cmp);
        println!("  {name:<30} {:.0}% of headless speed", 100.0 * ratios[RUNS / 2]);
    }
    Ok(())
}

fn time_moves(pipeline: &Pipeline) -> BenchResult<()> {
    let (session, _) = played(pipeline, &[]);
    let mut times = [("seek", Vec::new()), ("step back", Vec::new()), ("why", Vec::new())];
    for place in (0..PLACES).map(|index| index * 7 % PLACES) {
        times[0].1.push(timed(|| {
            session.seek((START_MS + (2 * place + 1) * EVENTS / (2 * PLACES)) * 1000);
            session.wait()
        }));
        session.go(Move::NextFiring);
        let (_, firing) = session.wait().focus.clone().and_then(|focus| focus.after).ok_or("the rule didn't fire")?;
        // The first step only goes to the start of the event in focus.
        for _ in 0..3 {
            times[1].1.push(timed(|| {
                session.go(Move::PreviousEvent);
                session.wait()
            }));
        }
        let began = Instant::now();
        session.why(firing.id, 0..100)?;
        times[2].1.push(began.elapsed());
    }
    for (name, mut times) in times {
        times.sort();
        println!("  {name:<30} median {:.0?}, worst {:.0?}", times[times.len() / 2], times[times.len() - 1]);
    }
    Ok(())
}

fn main() -> BenchResult<()> {
    for (name, accounts, settings) in CASES {
        let folder = tempfile::tempdir()?;
        let pipeline = write_pipeline(folder.path(), accounts, settings)?;
        println!("{name}, with {accounts} keys");
        compare_speeds(&pipeline)?;
        time_moves(&pipeline)?;
    }
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    status
        .lines()
        .filter_map(|line| line.strip_prefix("VmHWM:"))
        .for_each(|peak| println!("peak memory {}", peak.trim()));
    Ok(())
}
