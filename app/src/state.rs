//! `weir state`.

use std::{
    path::PathBuf,
    time::{SystemTime, UNIX_EPOCH},
};

use indicatif::{DecimalBytes, HumanCount};
use serde_json::json;
use weir_engine::{
    StateFolder, format_instant,
    studio::{NodeContents, StateContents},
};

use crate::{Exit, console, figures::counted};

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder that was given to `weir run --state`
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Empty this node's state; no run may be using the folder
    #[arg(long, value_name = "ID", conflicts_with = "json")]
    reset: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn state(arguments: &Arguments) -> Exit {
    let contents = match StateContents::of(&arguments.folder) {
        Ok(contents) => contents,
        Err(error) => return console::fail(Exit::Failed, error),
    };
    match &arguments.reset {
        Some(id) => reset(arguments, id),
        None if arguments.json => console::print(&format!("{:#}\n", as_json(&contents))),
        None => console::print(&as_text(&contents)),
    }
}

fn reset(arguments: &Arguments, id: &str) -> Exit {
    let done = match StateFolder::claim(&arguments.folder) {
        Ok(Some(mut folder)) => folder.reset_node(id, console::warn),
        Ok(None) => {
            let folder = arguments.folder.display();
            return console::fail(Exit::Failed, format_args!("a run is using {folder}; stop it first"));
        }
        Err(error) => Err(error),
    };
    match done {
        Ok(()) => console::print(&format!("`{}` starts afresh at the next run.\n", console::printable(id))),
        Err(error) => console::fail(Exit::Failed, error),
    }
}

fn shown_time(time: SystemTime) -> Option<String> {
    Some(format_instant(time.duration_since(UNIX_EPOCH).ok()?.as_secs() as i64 * 1_000_000))
}

fn as_json(contents: &StateContents) -> serde_json::Value {
    json!({
        "checkpoint": contents.checkpoint.to_string_lossy(),
        "saved_at": contents.saved_at.and_then(shown_time),
        "phase": contents.phase,
        "time": contents.time.map(format_instant),
        "bytes": contents.bytes,
        "nodes": contents.nodes,
    })
}

fn as_text(contents: &StateContents) -> String {
    let saved_at = contents.saved_at.and_then(shown_time).unwrap_or_default();
    let phase = if contents.phase == "running" { "while running" } else { &format!("when it {}", contents.phase) };
    let time = contents.time.map(|time| format!("event time  {}\n", format_instant(time))).unwrap_or_default();
    let parts = contents.bytes.iter().filter(|(_, bytes)| **bytes > 0);
    let sizes: Vec<String> = parts.map(|(part, bytes)| format!("{part} {}", DecimalBytes(*bytes))).collect();
    let headings = ["node", "kind", "entries", "size", "holds"].map(str::to_owned).into();
    let rows: Vec<Vec<String>> = [headings].into_iter().chain(contents.nodes.iter().map(row)).collect();
    let table = console::columns(&rows, 2..4);
    format!("saved       {saved_at}, {phase}\n{time}on disk     {}\n\n{table}", sizes.join(", "))
}

fn row(node: &NodeContents) -> Vec<String> {
    let tables = node.tables.iter().map(|(name, rows)| format!("{name}: {}", HumanCount(*rows)));
    let unsent = (node.unsent > 0).then(|| format!("{} to send", counted(node.unsent, "event")));
    vec![
        console::printable(&node.id),
        console::printable(&node.kind),
        node.entries.map_or("-".to_owned(), |entries| HumanCount(entries).to_string()),
        if node.is_stateful { DecimalBytes(node.bytes).to_string() } else { "-".to_owned() },
        console::printable(&tables.chain(unsent).collect::<Vec<_>>().join(", ")),
    ]
}
