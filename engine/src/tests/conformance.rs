//! Cases whose answers were recorded from Esper, Flink and DuckDB, or worked out by brute force.

use serde_json::{Value, json};

use crate::testing::{Case, Schedule};

fn read(file: &str) -> String {
    std::fs::read_to_string(format!("{}/testdata/conformance/{file}.jsonl", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn cases(file: &str, topic: &str) -> Vec<Value> {
    let text = read(file);
    let marker = format!("\"{topic}\"");
    let cases = text.lines().filter(|line| line.contains(&marker)).map(|line| line.parse::<Value>().unwrap());
    cases.filter(|case| case["topic"] == topic).collect()
}

fn entries(map: &Value) -> impl Iterator<Item = (&String, &Value)> {
    map.as_object().into_iter().flatten()
}

/// An EPL case in the form of the others.
fn as_pipeline_case(case: &Value) -> Value {
    json!({
        "inputs": {"events": case["events"]},
        "sources": {"events": {"at_end": "hold"}},
        "nodes": {"rules": {"kind": "epl", "from": "events", "type_field": "type", "statements": case["epl"]}},
        "output": "rules.out",
    })
}

/// Every case that is a pipeline, rather than EPL.
pub fn pipeline_cases() -> impl Iterator<Item = Value> {
    ["sql", "model"]
        .into_iter()
        .flat_map(|file| read(file).lines().map(|line| line.parse().unwrap()).collect::<Vec<_>>())
}

pub fn lay_out(case: &Value) -> Case {
    let mut laid_out = Case::new("");
    for (id, events) in entries(&case["inputs"]) {
        let mut source = json!({"kind": "file", "path": format!("{id}.jsonl"), "time": "ts"});
        entries(&case["sources"][id]).for_each(|(key, value)| source[key] = value.clone());
        let lines: String = events.as_array().unwrap().iter().map(|event| format!("{event}\n")).collect();
        laid_out = laid_out.file(&format!("{id}.jsonl"), lines).node(id, source);
    }
    let laid_out = entries(&case["files"]).fold(laid_out, |out, (name, text)| out.file(name, text.as_str().unwrap()));
    entries(&case["nodes"]).fold(laid_out, |out, (id, settings)| out.node(id, settings.clone()))
}

/// Every `stride`th case, with its name and the port that it is about.
pub fn spread(stride: usize) -> Vec<(String, Case, String)> {
    let texts = ["sql", "model", "esper", "esper_more"].map(read);
    let recorded =
        texts.iter().flat_map(|text| text.lines()).step_by(stride).map(|line| line.parse::<Value>().unwrap());
    let laid_out = recorded.map(|recorded| {
        let case = if recorded.get("epl").is_some() { &as_pipeline_case(&recorded) } else { &recorded };
        (recorded["name"].to_string(), lay_out(case), case["output"].as_str().unwrap().to_owned())
    });
    laid_out.collect()
}

/// A missing field is null, and numbers that aren't whole agree to nine digits.
pub fn agree(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Object(x), Value::Object(y)) => x.keys().chain(y.keys()).all(|key| agree(&a[key], &b[key])),
        (Value::Array(x), Value::Array(y)) => x.len() == y.len() && x.iter().zip(y).all(|(a, b)| agree(a, b)),
        (Value::Number(x), Value::Number(y)) if x.is_f64() || y.is_f64() => {
            let x = x.as_f64().unwrap();
            let y = y.as_f64().unwrap();
            x == y || (x.fract() != 0.0 || y.fract() != 0.0) && (x - y).abs() <= 1e-9 * x.abs().max(y.abs()).max(1.0)
        }
        _ => a == b,
    }
}

fn check(recorded: &Value) {
    let is_epl = recorded.get("epl").is_some();
    let case = if is_epl { &as_pipeline_case(recorded) } else { recorded };
    let sink = format!("from: {}, time_field: _time, time_format: epoch_ms", case["output"]);
    let (text, report) = lay_out(case).printed(&sink);
    assert_eq!(report.unhandled().next().is_some(), recorded["exit"] == 3, "unhandled late or failed events");
    let mut rows: Vec<Value> = text.lines().map(|line| line.parse().unwrap()).collect();
    assert!(rows.iter().map(|row| row["_time"].as_f64()).is_sorted(), "rows are out of time order");
    rows.iter_mut().filter(|_| !is_epl).for_each(|row| row["_time"] = Value::Null);
    for expected in recorded["expected"].as_array().unwrap() {
        let twin = rows.iter().position(|row| agree(row, expected));
        rows.remove(twin.unwrap_or_else(|| panic!("{expected} is missing from\n{text}")));
    }
    assert_eq!(rows, [Value::Null; 0], "rows beyond those expected");
}

fn check_topic(file: &str, topic: &str) {
    let cases = cases(file, topic);
    assert!(!cases.is_empty());
    let failed = cases.iter().filter(|case| std::panic::catch_unwind(|| check(case)).is_err());
    assert_eq!(failed.map(|case| case["name"].as_str().unwrap()).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn a_case_gives_the_same_rows_live_as_on_its_files() {
    let stride = if std::env::var_os("WEIR_SEEDS").is_some() { 1 } else { 5 };
    let faults = spread(stride).into_iter().filter_map(|(name, case, port)| {
        let replay = case.node("printed", json!({"kind": "stdout", "from": port, "time_field": "_time"}));
        let pipeline = replay.pipeline();
        let replayed = Schedule::PLAIN.run(&pipeline).unwrap().0;
        match Schedule::PLAIN.run(&super::live_twin::live_twin(&pipeline, 0)) {
            Ok((live, _)) if live.lines().count() != replayed.lines().count() => Some(format!("{name}: other rows")),
            Ok((live, _)) => {
                let differs = |(a, b): &(&str, &str)| !agree(&a.parse().unwrap(), &b.parse().unwrap());
                replayed.lines().zip(live.lines()).find(differs).map(|rows| format!("{name}: {rows:?}"))
            }
            Err(error) => Some(format!("{name}: {error}")),
        }
    });
    let faults: Vec<String> = faults.collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn shared_state_of_epl_shows_alike_from_memory_and_from_its_records() {
    for recorded in read("esper_more").lines().step_by(3).map(|line| line.parse::<Value>().unwrap()) {
        crate::testing::storage::assert_state_shows_alike(&lay_out(&as_pipeline_case(&recorded)), 9);
    }
}

macro_rules! topics {
    ($($file:ident: $($name:ident = $topic:literal),+;)+) => {$(
        mod $file {$(
            #[test]
            fn $name() {
                super::check_topic(stringify!($file), $topic);
            }
        )+}
    )+};
}

topics! {
    sql: expression = "expression", tumbling = "tumbling", hopping = "hopping", session = "session",
        sliding = "sliding", global = "global", count = "count", top = "top", dedup = "dedup", lookup = "lookup",
        join = "join", row_patterns = "match", chain = "chain";
    corrections: output = "output", select = "select", expression = "expression";
    model: time = "time", correlate = "correlate", uncertainty = "uncertainty";
    esper: lecture = "lecture", select = "select", window = "window", output = "output", join = "join",
        pattern = "pattern", pattern_random = "pattern-random", match_recognize = "match-recognize";
    esper_more: named_window = "named-window", table = "table", context = "context", subquery = "subquery",
        variable = "variable", stream = "stream", data_window = "data-window", aggregate = "aggregate",
        methods = "methods";
}
