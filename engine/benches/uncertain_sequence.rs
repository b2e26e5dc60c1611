//! Measures a three-step `pattern` on events with probabilities from 0.5 to 1, against the same events as certain.
//!
//! The job reads JSON Lines and writes JSON Lines, on all cores and then on one. Run it with
//! `cargo bench --bench uncertain_sequence`; a number after `--` sets how many events there are.

use std::{error::Error, fmt::Write, path::Path, time::Instant};

use weir_engine::{LoadOptions, Pipeline, Run, RunOptions};

/// That of the `weir` program.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const EVENTS: u64 = 3_000_000;
/// These stay the same with any number of events, and so does the share of them that match.
const SPAN_MS: u64 = 300_000;
const EVENTS_PER_ACCOUNT: u64 = 30;
const RUNS: usize = 5;

/// Each one's name, and what it adds to the source, to the rule and to the nodes.
const VARIANTS: [[&str; 4]; 3] = [
    ["certain", "", "", ""],
    ["uncertain", "probability: p", "min_probability: 0.1", ""],
    ["with `expired` read", "probability: p", "min_probability: 0.1", "lapsed: {kind: table, from: rule.expired}"],
];

type BenchResult<T> = Result<T, Box<dyn Error>>;

fn write_events(count: u64, folder: &Path) -> BenchResult<()> {
    let mut rng = fastrand::Rng::with_seed(7);
    let mut lines = String::new();
    for id in 0..count {
        let kind = ["Login", "Order", "Payment", "View"][rng.usize(..4)];
        let ts = 1_700_000_000_000 + id * SPAN_MS / count;
        let account = rng.u64(..count.div_ceil(EVENTS_PER_ACCOUNT));
        let amount = f64::from(rng.u32(..100_000)) / 100.0;
        let country = ["us", "de", "fr", "br", "jp"][rng.usize(..5)];
        let p = f64::from(rng.u32(5000..10_000)) / 10_000.0;
        writeln!(
            lines,
            r#"{{"type":"{kind}","ts":{ts},"id":{id},"account":{account},"amount":{amount:?},"country":"{country}","p":{p}}}"#
        )?;
    }
    Ok(std::fs::write(folder.join("payments.jsonl"), lines)?)
}

fn pipeline([_, of_source, of_rule, more]: [&str; 4], folder: &Path) -> Pipeline {
    let text = format!(
        "weir: 1
nodes:
  events:
    kind: file
    path: payments.jsonl
    time: ts
    slack: 0s
    fields: {{type: string, ts: int, id: int, account: int, amount: float, country: string, p: float}}
    {of_source}
  rule:
    kind: pattern
    from: events
    type_field: type
    pattern: every a=Login(country != 'us') -> b=Order(account = a.account) -> c=Payment(account = a.account and amount > 800)
    within: 60s
    emit: {{account: a.account, amount: c.amount, delay: c.ts - a.ts}}
    {of_rule}
  out: {{kind: stdout, from: rule}}
  {more}"
    );
    let mut options = LoadOptions::default();
    options.path = Some(folder.join("pipeline.yaml"));
    Pipeline::parse(&text, &options)
}

/// Events a second, and how many matches there were.
fn measure(pipeline: &Pipeline, threads: Option<usize>) -> BenchResult<(f64, u64)> {
    let mut options = RunOptions::default();
    options.threads = threads;
    options.stdout = Some(Box::new(std::io::sink()));
    let began = Instant::now();
    let report = Run::start(pipeline, options)?.finish()?;
    let speed = report.events_read as f64 / began.elapsed().as_secs_f64();
    Ok((speed, report.nodes.iter().find(|node| node.id == "out").ok_or("the report has no sink")?.events_in))
}

fn main() -> BenchResult<()> {
    let folder = tempfile::tempdir()?;
    let count = std::env::args().find_map(|argument| argument.parse().ok());
    write_events(count.unwrap_or(EVENTS), folder.path())?;
    let pipelines = VARIANTS.map(|variant| pipeline(variant, folder.path()));
    println!("{:<10}  {:<20}  {:>10}  {:>10}  {:>9}", "threads", "", "M events/s", "of certain", "matches");
    for (cores, threads) in [("all", None), ("one", Some(1))] {
        let mut runs = VARIANTS.map(|_| Vec::new());
        for _ in 0..RUNS {
            for (runs, pipeline) in runs.iter_mut().zip(&pipelines) {
                runs.push(measure(pipeline, threads)?);
            }
        }
        let medians = runs.map(|mut runs| *runs.select_nth_unstable_by(RUNS / 2, |a, b| a.0.total_cmp(&b.0)).1);
        for ([name, ..], (speed, matches)) in VARIANTS.into_iter().zip(medians) {
            println!("{cores:<10}  {name:<20}  {:>10.2}  {:>10.2}  {matches:>9}", speed / 1e6, speed / medians[0].0);
        }
    }
    Ok(())
}
