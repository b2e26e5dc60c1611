//! `weir repair`.

use std::path::PathBuf;

use clap::{ArgGroup, Args};
use serde_json::{Value, json};
use weir_engine::{
    RunError, Session, SessionOptions, format_instant,
    studio::explore::{Alert, Change, Goal, Repair, Replayable},
};

use crate::{Exit, cli::Params, console, tune};

/// How many of the results that an edit gains or loses are shown on a terminal.
const SHOWN: usize = 3;

#[derive(Args)]
#[command(group(ArgGroup::new("goal").required(true)))]
pub struct Arguments {
    /// The pipeline
    file: PathBuf,
    /// The rule
    #[arg(long, value_name = "ID")]
    node: String,
    /// Make the node's nearest miss fire
    #[arg(long, group = "goal")]
    fire: bool,
    /// Only a miss of this key: the node's `by` values, or else the value of any field
    #[arg(long, value_name = "K", conflicts_with = "silence")]
    key: Option<String>,
    /// Only a miss at or after this time
    #[arg(long, value_name = "TIME", conflicts_with = "silence", value_parser = weir_engine::parse_time)]
    from: Option<i64>,
    /// Only a miss before this time
    #[arg(long, value_name = "TIME", conflicts_with = "silence", value_parser = weir_engine::parse_time)]
    to: Option<i64>,
    /// Keep the node's Nth result, from 1, from firing
    #[arg(long, value_name = "N", group = "goal")]
    silence: Option<std::num::NonZeroUsize>,
    /// Print the pipeline with the Nth proposal made, in place of the list
    #[arg(long, value_name = "N", conflicts_with = "json")]
    pipeline: Option<std::num::NonZeroUsize>,
    /// Read this recording, made by `weir run --record`, in place of the sources
    #[arg(long, value_name = "DIR")]
    replay: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    params: Params,
}

pub fn repair(arguments: &Arguments) -> Exit {
    let Some(input) = tune::load(&arguments.file, &arguments.params, arguments.replay.as_ref(), false) else {
        return Exit::Wrong;
    };
    let (goal, labels) = match goal(arguments, &input).and_then(|goal| Ok((goal, input.labels()?))) {
        Ok(found) => found,
        Err(error) => return console::fail(Exit::Wrong, error),
    };
    let repairs = match input.repairs(&goal, &labels) {
        Ok(repairs) => repairs,
        Err(error) => return console::fail(Exit::Failed, error),
    };
    let printed = match arguments.pipeline.map(|number| repairs.get(number.get() - 1)) {
        Some(Some(repair)) => console::print(&input.text_with(&repair.changes)),
        Some(None) => console::fail(Exit::Wrong, format_args!("there are only {} proposals", repairs.len())),
        None if arguments.json => console::print(&tune::json_list(repairs.iter().map(as_json))),
        None => console::print_painted(&(1..).zip(&repairs).map(as_text).collect::<String>()),
    };
    if repairs.is_empty() { console::fail(Exit::Failed, "no small edit does that") } else { printed }
}

fn goal(arguments: &Arguments, input: &Replayable) -> Result<Goal, RunError> {
    input.check_port(&arguments.node)?;
    if let Some(number) = arguments.silence {
        let (alerts, total) = input.alerts(&arguments.node, number.get())?;
        let lacking = || RunError::new(format!("there is no result {number}; it has {total}")).in_node(&arguments.node);
        let alert = alerts.get(number.get() - 1).ok_or_else(lacking)?;
        console::say(format_args!("To silence {} {:.200}", format_instant(alert.time), alert.json));
        return input.goal_to_silence(&arguments.node, alert);
    }
    let session = Session::start(input.pipeline(), SessionOptions::default());
    let times = arguments.from.unwrap_or(i64::MIN)..arguments.to.unwrap_or(i64::MAX);
    let nearest = input.near_misses(&session, &arguments.node, arguments.key.as_deref(), times, 1)?;
    let (node, miss) =
        nearest.first().ok_or_else(|| RunError::new("it has no such near miss").in_node(&arguments.node))?;
    console::say(format_args!("To fire at {} {}: {}", format_instant(miss.time), miss.key, miss.reason));
    input.goal_to_fire(&session, node, miss)
}

fn as_text((number, repair): (usize, &Repair)) -> String {
    let score = repair.score.as_ref().map(|score| format!("; {}", score.summary())).unwrap_or_default();
    let mut text = format!("{number}. {}\n   {}{score}\n", console::printable(&repair.describe()), repair.effect());
    for (sign, alerts) in [('+', &repair.first_gained), ('-', &repair.first_lost)] {
        let line =
            |alert: &Alert| console::diff_line(&format!("{sign} {} {:.160}", format_instant(alert.time), alert.json));
        text.extend(alerts.iter().take(SHOWN).map(|alert| format!("   {}\n", line(alert))));
    }
    text
}

fn as_json(repair: &Repair) -> Value {
    let alert = |alert: &Alert| json!({"time": format_instant(alert.time), "event": serde_json::from_str::<Value>(&alert.json).unwrap_or_default()});
    let set = repair.changes.iter().filter_map(|change| {
        if let Change::Set(knob, value) = change { Some((&knob.name, tune::typed(value))) } else { None }
    });
    let entry = json!({
        "edit": repair.describe(),
        "set": set.collect::<Value>(),
        "fires": repair.fired.as_ref().map(alert),
        "gained": repair.gained,
        "lost": repair.lost,
        "changed": repair.changed,
        "first_gained": repair.first_gained.iter().map(alert).collect::<Value>(),
        "first_lost": repair.first_lost.iter().map(alert).collect::<Value>(),
    });
    tune::with_score(entry, repair.score.as_ref())
}
