//! Feeds the parsers mutated text, and runs what they accept: `cargo bench -p weir-engine --bench fuzz -- TARGET SECONDS`.
//!
//! The seeds are the conformance cases. It stops at the first panic or hang, and prints the text that caused it.

use std::{
    error::Error,
    panic::catch_unwind,
    path::Path,
    sync::mpsc,
    time::{Duration, Instant},
};

use fastrand::Rng;
use serde_json::{Value, json};
use weir_engine::{LoadOptions, Pipeline, Run, RunOptions};

const HANG: Duration = Duration::from_secs(60);
const PIECES: &[&str] = &[
    "(",
    ")",
    "[",
    "]",
    "{",
    "}",
    ",",
    ":",
    "\"",
    "'",
    "\\",
    "\n",
    ".",
    "*",
    "?",
    "|",
    "-",
    "->",
    " not ",
    " every ",
    " and ",
    " or ",
    " until ",
    "0",
    "-1",
    "1e999",
    "9223372036854775807",
    "null",
    "é",
    "\u{feff}",
    "\\ud800",
];

/// A node, the setting of it that is mutated, and its input. With no setting, the input is mutated.
#[derive(Clone)]
struct Seed {
    node: Value,
    setting: Option<&'static str>,
    events: String,
}

fn lines(events: &Value) -> String {
    events.as_array().into_iter().flatten().take(25).map(|event| format!("{event}\n")).collect()
}

fn seeds(target: &str) -> Result<Vec<Seed>, Box<dyn Error>> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("testdata/conformance");
    let text =
        std::fs::read_to_string(folder.join("esper.jsonl"))? + &std::fs::read_to_string(folder.join("sql.jsonl"))?;
    let cases = text.lines().map(str::parse).collect::<Result<Vec<Value>, _>>()?;
    let seed = |case: &Value| {
        let epl = case["epl"].as_str();
        let first = case["nodes"].as_object().and_then(|nodes| nodes.values().next());
        let own = |kind: &str| first.filter(|node| node["kind"] == kind && node["from"] == "events");
        let (node, setting) = match target {
            "epl" => {
                (json!({"kind": "epl", "from": "events", "type_field": "type", "statements": epl?}), Some("statements"))
            }
            "pattern" => {
                let pattern = epl?.split_once("pattern [")?.1.rsplit_once(']')?.0;
                (
                    json!({"kind": "pattern", "from": "events", "type_field": "type", "pattern": pattern}),
                    Some("pattern"),
                )
            }
            "match" => (own("match")?.clone(), Some("pattern")),
            "expression" => {
                let expression = own("map")?["emit"].as_object()?.values().next_back()?;
                (
                    json!({"kind": "filter", "from": "events", "where": format!("({}) is null", expression.as_str()?)}),
                    Some("where"),
                )
            }
            "json" => (json!({"kind": "map", "from": "events", "set": {"at": "event_time()"}}), None),
            _ => return None,
        };
        Some(Seed { node, setting, events: lines(&case["events"]) + &lines(&case["inputs"]["events"]) })
    };
    Ok(cases.iter().filter_map(seed).filter(|seed| !seed.events.is_empty()).collect())
}

fn mutated(text: &str, donor: &str, random: &mut Rng) -> String {
    let mut chars: Vec<char> = text.chars().collect();
    let donor: Vec<char> = donor.chars().collect();
    for _ in 0..random.usize(1..4) {
        let stretch = |of: &[char], random: &mut Rng| {
            let start = random.usize(..=of.len());
            start..(start + random.usize(..12) * random.usize(..3)).min(of.len())
        };
        let place = stretch(&chars, random);
        let new: Vec<char> = match random.u8(..8) {
            0..2 => Vec::new(),
            2..5 => PIECES[random.usize(..PIECES.len())].chars().collect(),
            5..7 => donor[stretch(&donor, random)].to_vec(),
            _ => chars[place.clone()].repeat(random.usize(2..40)),
        };
        chars.splice(place, new);
    }
    chars.into_iter().collect()
}

/// Whether it could run. Any failure is fine but a panic.
fn attempt(seed: &Seed, folder: &Path) -> Result<bool, String> {
    std::fs::write(folder.join("events.jsonl"), &seed.events).map_err(|error| error.to_string())?;
    let source = json!({"kind": "file", "path": "events.jsonl", "time": "ts", "at_end": "hold"});
    let mut options = LoadOptions::default();
    options.path = Some(folder.join("fuzz.yaml"));
    options.threads = Some(1);
    let pipeline =
        Pipeline::parse(&json!({"weir": 1, "nodes": {"events": source, "node": seed.node}}).to_string(), &options);
    pipeline.problems().iter().for_each(|problem| drop(problem.render(false)));
    let mut options = RunOptions::default();
    options.threads = Some(1);
    match Run::start(&pipeline, options).and_then(Run::finish) {
        Err(error) if error.message().contains("a fault in Weir") => Err(error.to_string()),
        result => Ok(result.is_ok()),
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let [target, seconds] = &arguments[..] else {
        println!("give a target (json, expression, pattern, match or epl) and a number of seconds");
        return Ok(());
    };
    let seeds = seeds(target)?;
    let length = Duration::from_secs(seconds.parse()?);
    let folder = tempfile::tempdir()?;
    let (to_try, tries) = mpsc::channel::<Seed>();
    let (verdict, verdicts) = mpsc::channel();
    std::thread::Builder::new().stack_size(8 << 20).spawn(move || {
        for seed in tries {
            let _ = verdict.send(catch_unwind(|| attempt(&seed, folder.path())).unwrap_or(Err("a panic".to_owned())));
        }
    })?;
    let text = |seed: &Seed| seed.setting.and_then(|name| seed.node[name].as_str()).unwrap_or(&seed.events).to_owned();
    let began = Instant::now();
    let mut random = Rng::new();
    let mut tried = 0;
    let mut ran = 0;
    while began.elapsed() < length {
        let mut seed = random.choice(&seeds).ok_or("there is no such target")?.clone();
        let changed = mutated(&text(&seed), &text(&seeds[random.usize(..seeds.len())]), &mut random);
        match seed.setting {
            Some(name) => seed.node[name] = changed.as_str().into(),
            None => seed.events.clone_from(&changed),
        }
        to_try.send(seed)?;
        let outcome = verdicts.recv_timeout(HANG).unwrap_or(Err("a hang".to_owned()));
        ran += u64::from(outcome.map_err(|fault| format!("{fault}, after {tried} texts, on: {changed}"))?);
        tried += 1;
    }
    println!("{target}: {tried} texts, of which {ran} ran; no panic and no hang");
    Ok(())
}
