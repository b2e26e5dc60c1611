//! `weir tune`.

use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::{Value, json};
use weir_engine::{
    Pipeline, RunError,
    studio::explore::{Labels, Replayable, Score, Trial, values_in},
};

use crate::{Exit, check, cli::Params, console};

#[derive(Args)]
pub struct Arguments {
    /// The pipeline
    file: PathBuf,
    /// The node whose results are counted, or `node.port`
    #[arg(long, value_name = "ID")]
    node: String,
    /// A parameter or a setting, and its values: limit=2,3,4 or size=1m..1h:5m. Repeat it to try every combination
    #[arg(long, value_name = "NAME=VALUES", value_parser = parse_vary)]
    vary: Vec<(String, Vec<String>)>,
    /// Score each choice against the pipeline's marks, or those in this file
    #[arg(long, value_name = "FILE", num_args = 0..=1)]
    labels: Option<Option<PathBuf>>,
    /// Read this recording, made by `weir run --record`, in place of the sources
    #[arg(long, value_name = "DIR")]
    replay: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    params: Params,
}

fn parse_vary(text: &str) -> Result<(String, Vec<String>), String> {
    let (name, values) = text.split_once('=').ok_or("write it as NAME=VALUE,VALUE")?;
    Ok((name.trim().to_owned(), values_in(values)?))
}

/// The pipeline, ready to be replayed. With `reads_once`, a large file is surveyed while it is read.
pub fn load(file: &Path, params: &Params, replay: Option<&PathBuf>, reads_once: bool) -> Option<Replayable> {
    let mut options = params.load_options();
    options.replay = replay.cloned();
    options.samples_files = reads_once;
    let pipeline = check::read(file, &options)?;
    let pipeline = if pipeline.is_runnable() { pipeline } else { Pipeline::surveyed_whole(pipeline) };
    check::is_sound(file, pipeline.problems()).then_some(())?;
    Replayable::of(&pipeline).map_err(|error| console::fail(Exit::Wrong, error)).ok()
}

pub fn tune(arguments: &Arguments) -> Exit {
    let Some(input) = load(&arguments.file, &arguments.params, arguments.replay.as_ref(), true) else {
        return Exit::Wrong;
    };
    let prepared = || {
        input.check_port(&arguments.node)?;
        let mut knobs = Vec::new();
        for (name, values) in &arguments.vary {
            let knob = input.knob(&arguments.node, name)?;
            if knobs.iter().any(|(known, _)| *known == knob) {
                return Err(RunError::new(format!("`{name}` is varied twice")));
            }
            knobs.push((knob, values.clone()));
        }
        Ok((knobs, labels(arguments, &input)?))
    };
    let (knobs, labels) = match prepared() {
        Ok(prepared) => prepared,
        Err(error) => return console::fail(Exit::Wrong, error),
    };
    let trials = match input.sweep(&arguments.node, &knobs, &labels) {
        Ok(trials) => trials,
        Err(error) => return console::fail(Exit::Failed, error),
    };
    let names: Vec<&str> = arguments.vary.iter().map(|(name, _)| name.as_str()).collect();
    let printed = console::print(&if arguments.json { as_json(&names, &trials) } else { as_table(&names, &trials) });
    if names.is_empty() {
        for knob in input.knobs(&arguments.node) {
            let value = knob.amount.map(|amount| amount.text()).unwrap_or_default();
            console::say(format_args!("--vary {}=…  is now {value}", knob.name));
        }
    }
    let failures = trials.iter().filter_map(|trial| Some((trial, trial.results.as_ref().err()?)));
    failures.fold(printed, |_, (trial, why)| {
        let set: Vec<String> = names.iter().zip(&trial.values).map(|(name, value)| format!("{name}={value}")).collect();
        console::fail(Exit::Wrong, format_args!("with {}: {why}", set.join(" ")))
    })
}

fn labels(arguments: &Arguments, input: &Replayable) -> Result<Labels, RunError> {
    let (labels, file) = match &arguments.labels {
        None => return Ok(Labels::default()),
        Some(None) => (input.labels()?, &arguments.file),
        Some(Some(file)) => (Labels::load(file)?, file),
    };
    labels
        .0
        .iter()
        .filter_map(|label| label.node.as_deref())
        .try_for_each(|node| input.check_port(node).map_err(|error| error.at("a mark")))?;
    match input.labels_about(&arguments.node, &labels).0.is_empty() {
        true => Err(RunError::new(format!("{} has no marks about `{}`", file.display(), arguments.node))),
        false => Ok(labels),
    }
}

/// Adds a score to an object. The time to detect is in seconds.
pub fn with_score(mut object: Value, score: Option<&Score>) -> Value {
    if let Some(score) = score {
        object["precision"] = json!(score.precision());
        object["recall"] = json!(score.recall());
        object["time_to_detect"] = json!(score.time_to_detect.map(|time| time as f64 / 1e6));
        object["right"] = score.right.into();
        object["wrong"] = score.wrong.into();
        object["missed"] = (score.wanted - score.found).into();
    }
    object
}

/// A list with an entry on each line.
pub fn json_list(entries: impl Iterator<Item = Value>) -> String {
    let lines: Vec<String> = entries.map(|entry| format!("\n  {entry}")).collect();
    format!("[{}{}]\n", lines.join(","), if lines.is_empty() { "" } else { "\n" })
}

/// A number as a number, and a duration as text.
pub fn typed(text: &str) -> Value {
    serde_json::from_str(text)
        .ok()
        .filter(|value: &Value| value.is_number() || value.is_boolean())
        .unwrap_or(json!(text))
}

fn as_json(names: &[&str], trials: &[Trial]) -> String {
    json_list(trials.iter().map(|trial| {
        let set: Value = names.iter().copied().zip(trial.values.iter().map(|value| typed(value))).collect();
        match &trial.results {
            Ok(count) => with_score(json!({"set": set, "results": count}), trial.score.as_ref()),
            Err(why) => json!({"set": set, "results": null, "error": why}),
        }
    }))
}

fn as_table(names: &[&str], trials: &[Trial]) -> String {
    let is_scored = trials.iter().any(|trial| trial.score.is_some());
    let headings = ["results", "precision", "recall", "time to detect"].into_iter().take(if is_scored { 4 } else { 1 });
    let mut rows: Vec<Vec<String>> = vec![names.iter().copied().chain(headings).map(str::to_owned).collect()];
    for trial in trials {
        let count = trial.results.as_ref().map_or("error".to_owned(), u64::to_string);
        let score = trial.score.iter().flat_map(Score::in_words).map(|cell| cell.unwrap_or("-".to_owned()));
        rows.push(trial.values.iter().cloned().chain([count]).chain(score).collect());
    }
    console::columns(&rows, 0..usize::MAX)
}
