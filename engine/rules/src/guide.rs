//! Runs the examples in the guides, and checks each timeline against what its rule really gives.

use serde_json::{Map, Value, json};
use weir_core::event::time::{MILLISECOND, parse_duration};
use weir_engine::testing::{Case, sample};

/// The contents of a page's code blocks in one language.
fn blocks(page: &str, language: &str) -> Vec<String> {
    let text = std::fs::read_to_string(format!("{}/../../docs/{page}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    text.split("```").skip(1).step_by(2).filter_map(|block| block.strip_prefix(language)).map(str::to_owned).collect()
}

fn object<'a>(time_field: &str, time: i64, cells: impl Iterator<Item = (&'a str, &'a str)>) -> Value {
    let fields = cells.map(|(name, text)| (name.to_owned(), text.parse().unwrap_or_else(|_| json!(text))));
    fields.chain([(time_field.to_owned(), json!(time))]).collect()
}

/// A timeline's events as JSON Lines, and its results.
fn read_timeline(timeline: &str) -> (String, Vec<Value>) {
    let mut lines = timeline.lines().filter_map(|line| line.split_once('│'));
    let names: Vec<&str> = lines.next().unwrap().0.split_whitespace().skip(1).collect();
    let mut events = String::new();
    let mut results = Vec::new();
    for (event, result) in lines {
        let cells: Vec<&str> = event.split_whitespace().collect();
        let time = parse_duration(cells[0]).unwrap() / MILLISECOND;
        if cells.len() > 1 {
            events += &format!("{}\n", object("ts", time, names.iter().copied().zip(cells[1..].iter().copied())));
        }
        if !result.is_empty() {
            results.push(object("_time", time, result.split_whitespace().map(|pair| pair.split_once('=').unwrap())));
        }
    }
    (events, results)
}

#[test]
fn every_timeline_shows_what_its_rule_gives() {
    let examples = blocks("rules.md", "yaml");
    let timelines = blocks("rules.md", "text");
    assert!(examples.len() == timelines.len() && examples.len() >= 4);
    for (nodes, timeline) in examples.iter().zip(&timelines) {
        let (events, results) = read_timeline(timeline);
        let (id, rule) = serde_yaml::from_str::<Map<_, _>>(nodes).unwrap().into_iter().next_back().unwrap();
        let case = Case::new(nodes).events("events", events);
        assert_eq!(case.problems(), [""; 0], "{nodes}");
        assert_eq!(case.timed_rows(&if rule["kind"] == "epl" { id + ".out" } else { id }), results, "{nodes}");
    }
}

#[test]
fn the_examples_of_writing_and_generating_pass_the_checker() {
    for page in ["writing.md", "generator.md"] {
        let [nodes] = &blocks(page, "yaml")[..] else { panic!("{page} has one example") };
        assert_eq!(sample::case(nodes, 0).problems(), [""; 0], "{page}");
    }
}
