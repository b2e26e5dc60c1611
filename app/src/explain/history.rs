//! `weir explain` on a run's history: finds the result, and explains it with the edition that made it.

use std::io::{self, BufWriter, Write};

use serde_json::Value;
use weir_engine::{
    PortName, RunError, Session, SessionOptions, format_instant,
    studio::{Found, History, Query, Start, harmless},
};

use super::{INPUTS_SHOWN, json, text};
use crate::{Exit, cli::ExplainArguments, console, target};

/// Whether a result is picked by anything but its node and its number.
pub fn searches(arguments: &ExplainArguments) -> bool {
    let ExplainArguments { at, id, condition, from, to, .. } = arguments;
    at.is_some() || id.is_some() || condition.is_some() || from.is_some() || to.is_some()
}

pub fn explain(arguments: &ExplainArguments) -> Exit {
    if !arguments.params.load_options().params.is_empty() {
        return console::fail(
            Exit::Wrong,
            "a history is replayed with the parameters that it had, so --set cannot apply",
        );
    }
    match target::history(&arguments.file).map(|history| answer(&history, arguments)) {
        Ok(Ok(text)) => console::print(&text),
        Ok(Err(error)) => console::fail(Exit::Wrong, error),
        Err(exit) => exit,
    }
}

fn answer(history: &History, arguments: &ExplainArguments) -> Result<String, RunError> {
    history.first_kept()?;
    let times = arguments.from.unwrap_or(i64::MIN)..arguments.to.unwrap_or(i64::MAX);
    if arguments.why_not || arguments.line.is_some() {
        let start = Start::Since(times.start);
        return super::answer(
            &Session::of_history(history, history.edition_at(times.end), start, SessionOptions::default())?,
            arguments,
        );
    }
    let query =
        Query { node: arguments.node.as_deref().map(PortName::from), times, condition: arguments.condition.clone() };
    if arguments.list {
        return list(history, &query, arguments.json).map(|()| String::new());
    }
    let number = arguments.event.unwrap_or(1);
    let found = match (&arguments.id, arguments.at, &query.node) {
        (Some(id), ..) => Some(history.find_id(id)?),
        (_, Some(time), _) if let Some(begins) = history.begins_at().filter(|begins| time < *begins) => {
            return Err(RunError::new(format!("the history has only what came after {}", format_instant(begins))));
        }
        (_, Some(time), _) => history.find_nearest(&query, time)?,
        (.., Some(node)) if !searches(arguments) && arguments.event.is_some() => Some(history.find_nth(node, number)?),
        _ => {
            let mut numbers = 1..;
            let mut found = None;
            history.find_all(&query, |one| {
                found = (numbers.next() == Some(number)).then_some(one);
                found.is_some()
            })?;
            found
        }
    };
    let found = found.ok_or_else(|| RunError::new("the history has no such result"))?;
    let explanation = found.why(0..if arguments.json { usize::MAX } else { INPUTS_SHOWN })?;
    if arguments.json {
        let mut all = json::explanation(&explanation);
        all["edition"] = found.edition.into();
        return Ok(format!("{all:#}\n"));
    }
    let line = history.log().find(|line| line.edition == found.edition);
    let since = line.map(|line| format!(" ({}, {})", line.cause.word(), line.at)).unwrap_or_default();
    let ties = if arguments.at.is_some() { ties(history, query, found.event.time)? } else { String::new() };
    Ok(format!("edition {}{since}\n{}{ties}", found.edition, text::explanation(&explanation)))
}

/// Says that a time does not tell this result from others, if that is so.
fn ties(history: &History, query: Query, time: i64) -> Result<String, RunError> {
    let mut count = 0;
    history.find_all(&Query { times: time..time.saturating_add(1), ..query }, |_| {
        count += 1;
        false
    })?;
    Ok(if count > 1 {
        format!("{count} results have this time. Choose among them with --where.\n")
    } else {
        String::new()
    })
}

fn list(history: &History, query: &Query, as_json: bool) -> Result<(), RunError> {
    let mut out = BufWriter::new(io::stdout());
    history.find_all(query, |Found { edition, port, event, .. }| {
        let time = format_instant(event.time);
        let line = match as_json {
            true => format!(
                r#"{{"time":"{time}","edition":{edition},"node":{},"event":{}}}"#,
                Value::from(port.to_string()),
                event.json
            ),
            false => format!("{time}  edition {edition}  {port}  {}", text::fields(&event)),
        };
        // A reader that stops early, as `head` does, has seen enough.
        writeln!(out, "{}", harmless(&line)).is_err()
    })?;
    _ = out.flush();
    Ok(())
}
