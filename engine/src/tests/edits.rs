//! Ways to edit any kind's example midway through its run, for the shared harness.

use serde_json::{Map, Value};
use weir_core::event::{Key, Moment, time::parse_duration};

use crate::{
    Checkpoint, LoadOptions, Pipeline, Run, RunOptions,
    journal::{Storage, Streams},
    runtime::{Fate, InputHistory, Past},
    service::Edit,
    testing::Schedule,
};

/// About half of the sample's events come before this time.
fn midway() -> Key {
    Moment::end_of(1_700_000_240_000_000).key()
}

pub fn checkpoint_midway(pipeline: &Pipeline) -> Checkpoint {
    let mut run = Run::start(pipeline, RunOptions { muted: true, ..RunOptions::default() }).unwrap();
    run.run_to(midway(), &mut |_| {}).unwrap();
    run.checkpoint().unwrap()
}

/// What the edited pipeline prints when it takes over midway, and what becomes of each of its stateful nodes.
pub fn rest_after_edit(before: &Pipeline, edited: &Pipeline) -> (String, Vec<Fate>) {
    let streams = Streams::new(Storage::Memory, String::new(), false);
    let past =
        Past { history: &InputHistory::default(), streams: &streams, options: &RunOptions::default(), state: None };
    let edit = Edit::apply(&checkpoint_midway(before), edited, &past).unwrap();
    let plan = edited.runnable_plan().unwrap();
    let stateful = plan.nodes.iter().zip(&edit.carried.nodes).filter(|(node, _)| node.state.is_some());
    let rest = Schedule::PLAIN.run_from(edited, Some(&edit.carried.checkpoint)).unwrap().0;
    (rest, stateful.map(|(_, node)| node.fate).collect())
}

/// The pipeline with each node's id and settings changed by `change`, or without the node if that gives `None`.
pub fn with_nodes(pipeline: &Pipeline, change: impl Fn(&str, &Value) -> Option<(String, Value)>) -> Pipeline {
    let mut document: Value = serde_yaml::from_str(&pipeline.loaded_from.text).unwrap();
    let nodes = document["nodes"].as_object().unwrap();
    document["nodes"] = nodes.iter().filter_map(|(id, node)| change(id, node)).collect::<Map<_, _>>().into();
    Pipeline::parse(&document.to_string(), &LoadOptions::clone(&pipeline.options))
}

pub fn renamed(pipeline: &Pipeline) -> Pipeline {
    fn rewired(from: &Value) -> Value {
        match from {
            Value::Object(inputs) => inputs.iter().map(|(name, from)| (name.clone(), rewired(from))).collect(),
            Value::Array(wires) => wires.iter().map(rewired).collect(),
            wire => format!("new_{}", wire.as_str().unwrap()).into(),
        }
    }
    with_nodes(pipeline, |id, node| {
        let mut node = node.clone();
        node.get_mut("from").into_iter().for_each(|from| *from = rewired(from));
        Some((format!("new_{id}"), node))
    })
}

/// Every node but the source has its settings in reverse order and in other words, with its defaults written out.
pub fn respelled(pipeline: &Pipeline) -> Pipeline {
    with_nodes(pipeline, |id, node| {
        if node.get("from").is_none() {
            return Some((id.to_owned(), node.clone()));
        }
        let info = pipeline.nodes().iter().find(|info| info.id == id).unwrap();
        let schema = &info.kind.unwrap().settings["properties"];
        let written = node.as_object().unwrap().iter().rev();
        let mut settings: Map<_, _> = written.map(|(key, value)| (key.clone(), respell(value, &schema[key]))).collect();
        for (key, property) in schema.as_object().unwrap() {
            let mut trial = settings.clone();
            trial.entry(key).or_insert(property["default"].clone());
            // Some settings are refused, even at their defaults, unless another setting has a certain value.
            let with_trial = |own: &str, node: &Value| {
                Some((own.to_owned(), if own == id { trial.clone().into() } else { node.clone() }))
            };
            if !property["default"].is_null() && with_nodes(pipeline, with_trial).is_runnable() {
                settings = trial;
            }
        }
        Some((id.to_owned(), settings.into()))
    })
}

fn respell(value: &Value, schema: &Value) -> Value {
    match (value, schema["format"].as_str()) {
        (Value::Array(items), _) if items.len() == 1 => respell(&items[0], &schema["items"]),
        (Value::Array(items), _) => items.iter().map(|item| respell(item, &schema["items"])).collect(),
        (Value::Object(entries), _) => {
            entries.iter().map(|(key, value)| (key.clone(), respell(value, &schema["additionalProperties"]))).collect()
        }
        (Value::String(text), Some("duration" | "extent")) if let Ok(micros) = parse_duration(text) => {
            format!("{} ms", micros / 1000).into()
        }
        (Value::String(text), Some("expression" | "pattern" | "row-pattern" | "epl" | "sql")) => {
            let spaced = text.replace(' ', "  ").replace('(', "( ");
            format!(" {} /* the same */", spaced.replace("sum(", "SUM(").replace("every", "EVERY")).into()
        }
        _ => value.clone(),
    }
}
