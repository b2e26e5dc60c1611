//! `weir status`.

use std::path::PathBuf;

use indicatif::HumanCount;
use serde_json::{Value, json};
use weir_engine::{
    format_instant,
    studio::{History, LogLine, RunStatus, ShadowStatus},
};

use crate::{
    Exit,
    console::{self, printable},
    deploy, figures, target,
};

const EDITIONS_SHOWN: usize = 10;

#[derive(clap::Args)]
#[command(after_help = target::HELP)]
pub struct Arguments {
    /// The run. The exit status is 1 if it is not running
    #[arg(value_name = "DIR-or-URL")]
    target: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn status(arguments: &Arguments) -> Exit {
    let client = match target::client(&arguments.target) {
        Ok(client) => client,
        Err(exit) => return exit,
    };
    let status = client.status();
    let history = match (&status, client.folder()) {
        (Err(error), None) => Err(error.clone()),
        _ => client.history(),
    };
    let printed = match history {
        Ok(history) if arguments.json => console::print(&format!("{:#}\n", as_json(status.as_ref().ok(), &history))),
        Ok(history) => console::print(&as_text(status.as_ref().ok(), &history)),
        Err(error) => return target::failed(status.err().unwrap_or(error)),
    };
    status.map_or_else(target::failed, |_| printed)
}

fn as_json(status: Option<&RunStatus>, history: &History) -> Value {
    let mut all = json!({"running": status.is_some(), "edition": history.latest()});
    if let Some(RunStatus { name, figures, probe, shadow, .. }) = status {
        all["name"] = json!(name);
        figures.as_object().into_iter().flatten().for_each(|(key, value)| all[key] = value.clone());
        all["probe"] = json!(probe.as_ref().map(|probe| {
            let latency = probe.latency.map(|latency| latency.as_secs_f64());
            json!({"latency_seconds": latency, "age_seconds": probe.age.as_secs_f64(), "fault": probe.fault})
        }));
        all["shadow"] = json!(shadow);
    }
    all["history"] = json!({"editions": history.kept_editions().collect::<Vec<_>>(), "after": history.begins_at().map(format_instant)});
    all["editions"] = json!(history.log().collect::<Vec<_>>());
    all
}

fn as_text(status: Option<&RunStatus>, history: &History) -> String {
    let state = if status.is_some() { "running" } else { "not running" };
    let name = status.and_then(|status| status.name.as_deref()).map(|name| format!("{}: ", printable(name)));
    let mut text = format!("{}edition {}, {state}\n", name.unwrap_or_default(), history.latest());
    let kept = match (history.first_kept(), history.begins_at()) {
        (Err(_), _) => "none is kept".to_owned(),
        (Ok(_), None) => "from the start".to_owned(),
        (Ok(edition), Some(time)) => format!("from {}, in edition {edition}", format_instant(time)),
    };
    text += &format!("history     {kept}\n");
    if let Some(RunStatus { figures, probe, shadow, .. }) = status {
        text += &format!("event time  {}\n", figures["event_time"].as_str().unwrap_or("-"));
        if let Some(probe) = probe {
            let arrived =
                || probe.latency.map_or("on its way".to_owned(), |latency| format!("took {}", figures::time(latency)));
            text += &format!("probe       {}\n", printable(&probe.fault.clone().unwrap_or_else(arrived)));
        }
        let headings = ["node", "kind", "in", "out", "state", "unsent", "connection"].map(str::to_owned).into();
        let nodes = figures["nodes"].as_object().into_iter().flatten().map(|(id, node)| node_row(id, node));
        text += &format!("\n{}", console::columns(&[headings].into_iter().chain(nodes).collect::<Vec<_>>(), 2..6));
        text.extend(shadow.iter().map(shadow_text));
    }
    let log: Vec<&LogLine> = history.log().collect();
    let row = |line: &&LogLine| {
        [&line.edition.to_string(), &line.at, line.cause.word(), &line.by, &line.remarks].map(printable).into()
    };
    let headings = ["edition", "since", "cause", "by", ""].map(str::to_owned).into();
    let rows: Vec<Vec<String>> =
        [headings].into_iter().chain(log[log.len().saturating_sub(EDITIONS_SHOWN)..].iter().map(row)).collect();
    text + "\n" + &console::columns(&rows, 0..1)
}

fn node_row(id: &str, node: &Value) -> Vec<String> {
    let count = |value: &Value| value.as_u64().map_or("-".to_owned(), |count| HumanCount(count).to_string());
    let words = |value: &Value| printable(value.as_str().unwrap_or_default());
    let counts =
        [&node["events_in"], &node["events_out"], &node["state_entries"], &node["sending"]["backlog"]].map(count);
    [printable(id), words(&node["kind"])]
        .into_iter()
        .chain(counts)
        .chain([words(&node["connection"]["detail"])])
        .collect()
}

fn shadow_text(shadow: &ShadowStatus) -> String {
    let failure = shadow.failure.iter().map(|why| format!("It cannot go on: {why}"));
    let notes: Vec<String> = shadow.notes.iter().cloned().chain(failure).collect();
    let differences = deploy::differences_text(&shadow.tallies, &shadow.differences, &notes, false);
    format!("\nA shadow has run since {}, by {}:\n{differences}", shadow.since, printable(&shadow.by))
}
