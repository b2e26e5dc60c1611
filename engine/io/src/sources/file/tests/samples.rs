//! Small files as other programs write them, each read with no setting but its time field.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use weir_core::event::time_text::parse_time;
use weir_engine::testing::Case;
use weir_formats::inspect;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Expected {
    format: String,
    time: Option<String>,
    #[serde(default)]
    errors: Vec<u64>,
    events: Vec<Map<String, Value>>,
}

fn samples() -> Vec<(PathBuf, Expected)> {
    let folder = weir_engine::testing::data("logs");
    let listed: IndexMap<String, Expected> =
        serde_yaml::from_str(&std::fs::read_to_string(folder.join("expected.yaml")).unwrap()).unwrap();
    assert_eq!(listed.len() + 1, folder.read_dir().unwrap().count(), "a file is not listed");
    listed.into_iter().map(|(name, expected)| (folder.join(name), expected)).collect()
}

/// Each difference from what is expected.
fn faults(path: &Path, expected: &Expected) -> Vec<String> {
    let time = Vec::from_iter(expected.time.clone());
    let format = inspect(path, &time).map(|found| found.format);
    if format.as_ref() != Ok(&expected.format) {
        return vec![format!("the format is {format:?}")];
    }
    let case = Case::new("").node("data", json!({"kind": "file", "path": path, "time": time}));
    let printed = case.printed("from: data, time_field: _time").0;
    let events: Vec<Value> = printed.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let errors: Vec<Value> = case.rows("data.errors").iter().map(|error| error["line"].clone()).collect();
    if events.len() != expected.events.len() || errors != expected.errors {
        return vec![format!("the errors are at {errors:?}, and the events are\n{printed}")];
    }
    let instant = |text: &Value| parse_time(text.as_str().unwrap());
    let fields =
        events.iter().zip(&expected.events).flat_map(|(event, fields)| fields.iter().map(move |field| (event, field)));
    let wrong = fields.filter(|(event, (name, value))| match name.as_str() {
        "at" => instant(&event["_time"]) != instant(value),
        name => event[name] != **value,
    });
    wrong.map(|(event, (name, value))| format!("`{name}` is not {value} in {event}")).collect()
}

#[test]
fn every_sample_is_read_as_its_program_meant_it() {
    let named = |(path, expected): (PathBuf, Expected)| {
        faults(&path, &expected).into_iter().map(move |fault| format!("{}: {fault}", path.display()))
    };
    let faults: Vec<String> = samples().into_iter().flat_map(named).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn no_damaged_line_makes_a_reader_panic() {
    let mut random = fastrand::Rng::with_seed(1);
    let letters = ['é', '日', '"', '\\', ' ', '[', ']', ':', '|', '=', ',', '/', '-', '\n', '\r'];
    for (path, expected) in samples() {
        let text: Vec<char> = std::fs::read_to_string(path).unwrap().chars().collect();
        let format = serde_yaml::from_str(&expected.format).ok();
        for round in 0..40 {
            let mut damaged = text.clone();
            for _ in 0..8 {
                let at = random.usize(..damaged.len());
                damaged.splice(at..at + random.usize(..2), random.choice(letters).filter(|_| random.u8(..4) > 0));
            }
            let options = weir_formats::ReadOptions { format: format.filter(|_| round % 4 > 0), ..Default::default() };
            let records = weir_formats::transcribe_message(String::from_iter(damaged).as_bytes(), &options, 1 << 20);
            assert!(!records.is_empty());
        }
    }
}
