//! Everyday SQL, compared with the answers that were recorded from DuckDB. See `testdata/duckdb`.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use weir_core::event::{Field, Schema, Type};

use crate::{studio::expression::preview, testing::Case, tests::conformance::agree};

fn read(path: &str) -> String {
    std::fs::read_to_string(format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn events() -> String {
    read("testdata/duckdb/events.jsonl")
}

fn failed() -> Value {
    json!({"failed": true})
}

/// `answer` gives Weir's values for a question, or why it refuses it.
fn compare(file: &str, answer: impl Fn(&str) -> Result<Vec<Value>, String>) {
    let recorded = read("testdata/duckdb/answers.jsonl");
    let recorded: BTreeMap<_, _> =
        recorded.lines().map(|line| serde_json::from_str::<(String, Value)>(line).unwrap()).collect();
    let manual = read("../docs/expressions.md");
    let differences = manual.split_once("## Where DuckDB differs").unwrap().1;
    let mut faults = Vec::new();
    for line in
        read(&format!("testdata/duckdb/{file}")).lines().filter(|line| !line.is_empty() && !line.starts_with("--"))
    {
        let (question, phrase) =
            line.split_once(" -- ").map_or((line, None), |(question, phrase)| (question, Some(phrase)));
        let expected = recorded.get(question).unwrap_or_else(|| panic!("run scripts/record_duckdb.py for {question}"));
        let got = answer(question).map(Value::from);
        match (got.as_ref().is_ok_and(|got| agree(got, expected)), phrase) {
            (true, None) => {}
            (true, Some(_)) => faults.push(format!("{question} is marked as different, but agrees")),
            (false, Some(phrase)) if differences.contains(phrase) => {}
            (false, Some(phrase)) => faults.push(format!("{question}: the manual does not list {phrase}")),
            (false, None) => {
                faults
                    .push(format!("{question}: {}, not {expected}", got.map_or_else(|why| why, |got| got.to_string())));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn expressions_agree_unless_the_manual_says_otherwise() {
    let typed = [
        (Type::Int, "id i n"),
        (Type::Float, "x"),
        (Type::String, "s p g d raw"),
        (Type::Bool, "b"),
        (Type::Timestamp, "t u"),
        (Type::Json, "l w j"),
    ];
    let fields = typed.into_iter().flat_map(|(ty, names)| names.split(' ').map(move |name| Field::new(name, ty)));
    let schema = Schema::closed(fields.collect());
    let events = events();
    compare("expressions.sql", |question| {
        let values = preview(question, &schema, &Default::default(), events.lines().map(|line| (0, line)))?.values;
        Ok(values.into_iter().map(|value| value.map_or_else(|_| failed(), |text| text.parse().unwrap())).collect())
    });
}

#[test]
fn aggregates_agree_unless_the_manual_says_otherwise() {
    let fields = json!({"t": "timestamp", "u": "timestamp"});
    let source =
        json!({"kind": "file", "path": "events.jsonl", "time": "id", "time_format": "epoch_s", "fields": fields});
    let events = events();
    compare("aggregates.sql", |question| {
        let window = json!({"kind": "window", "from": "events", "type": "tumbling", "size": "1h", "aggregate": {"answer": question}});
        let case = Case::new("out: {kind: stdout, from: all}").file("events.jsonl", &events);
        let (text, _) =
            case.node("events", source.clone()).node("all", window).run().map_err(|error| error.to_string())?;
        Ok(vec![text.parse::<Value>().map_or_else(|_| failed(), |row| row["answer"].clone())])
    });
}
