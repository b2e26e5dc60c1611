//! Measures what an event costs a `pattern` node while 10 thousand, 100 thousand and 1 million matches wait.
//!
//! Orders and payments come for random accounts, as JSON Lines. About half of the orders are paid and the others
//! expire, so matches start, end and time out at a steady rate. Run it with `cargo bench --bench waiting_matches`.

use std::{error::Error, fmt::Write, path::Path, time::Instant};

use weir_engine::{LoadOptions, NodeReport, Pipeline, Report, Run, RunOptions, Status};

/// That of the `weir` program.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const SIZES: [u64; 3] = [10_000, 100_000, 1_000_000];
const MEASURED_EVENTS: u64 = 3_000_000;
const RUNS: usize = 3;

type BenchResult<T> = Result<T, Box<dyn Error>>;

struct Cost {
    waiting: u64,
    /// Nanoseconds per event, of the whole run on one thread and of the rule alone.
    whole: f64,
    rule: f64,
}

/// The time limit, in milliseconds and so in events, under which about this many orders wait.
fn limit_for(waiting: u64) -> u64 {
    waiting * 11 / 4
}

fn write_pipeline(waiting: u64, folder: &Path) -> BenchResult<Pipeline> {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut lines = String::new();
    for ts in 0..limit_for(waiting) + MEASURED_EVENTS {
        let kind = if rng.bool() { "Order" } else { "Payment" };
        let account = 10_000_000 + rng.u64(..2 * waiting);
        writeln!(lines, r#"{{"type":"{kind}","ts":{},"account":{account}}}"#, 1_700_000_000_000 + ts)?;
    }
    std::fs::write(folder.join("events.jsonl"), lines)?;
    let text = format!(
        "weir: 1
nodes:
  events: {{kind: file, path: events.jsonl, time: ts, slack: 0s, at_end: hold, fields: {{type: string, ts: int, account: int}}}}
  rule:
    kind: pattern
    from: events
    type_field: type
    pattern: every a=Order -> b=Payment(account = a.account)
    within: {}ms
    emit: {{account: a.account, delay: b.ts - a.ts}}
  paid: {{kind: stdout, from: rule}}",
        limit_for(waiting)
    );
    let mut options = LoadOptions::default();
    options.path = Some(folder.join("pipeline.yaml"));
    Ok(Pipeline::parse(&text, &options))
}

fn rule(report: &Report) -> BenchResult<&NodeReport> {
    Ok(report.nodes.iter().find(|node| node.id == "rule").ok_or("the report has no rule")?)
}

/// Times the events that come once the first orders have begun to expire.
fn measure(pipeline: &Pipeline, waiting: u64) -> BenchResult<Cost> {
    let mut options = RunOptions::default();
    options.threads = Some(1);
    options.stdout = Some(Box::new(std::io::sink()));
    let mut run = Run::start(pipeline, options)?;
    while run.advance()? == Status::Running && run.report().events_read < limit_for(waiting) {}
    let warm = run.report();
    let began = Instant::now();
    while run.advance()? == Status::Running {}
    let whole = began.elapsed();
    let last = run.report();
    let events = (last.events_read - warm.events_read) as f64;
    Ok(Cost {
        waiting: rule(&last)?.state_entries.unwrap_or_default(),
        whole: whole.as_nanos() as f64 / events,
        rule: (rule(&last)?.busy - rule(&warm)?.busy).as_nanos() as f64 / events,
    })
}

fn main() -> BenchResult<()> {
    let folder = tempfile::tempdir()?;
    let mut costs = Vec::new();
    println!("{:>9}  {:>20}  {:>20}", "waiting", "whole run, ns/event", "rule alone, ns/event");
    for waiting in SIZES {
        let pipeline = write_pipeline(waiting, folder.path())?;
        let mut runs = (0..RUNS).map(|_| measure(&pipeline, waiting)).collect::<BenchResult<Vec<Cost>>>()?;
        runs.sort_by(|a, b| a.whole.total_cmp(&b.whole));
        costs.push(runs.swap_remove(RUNS / 2));
        let base = &costs[0];
        let Cost { waiting, whole, rule } = &costs[costs.len() - 1];
        println!("{waiting:>9}  {whole:>12.0} ({:.2}x)  {rule:>12.0} ({:.2}x)", whole / base.whole, rule / base.rule);
    }
    Ok(())
}
