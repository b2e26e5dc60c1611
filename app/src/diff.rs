//! `weir diff`.

use std::{
    io::{self, BufWriter, ErrorKind, Write},
    path::{Path, PathBuf},
};

use clap::Args;
use weir_engine::{
    LoadOptions, Pipeline, format_instant,
    studio::{Changes, Client, Difference, Tally},
};

use crate::{Exit, check, cli::Params, console, figures::counted, target};

#[derive(Args)]
pub struct Arguments {
    /// The pipeline before the edit; if its files aren't beside it, as after `git show`, it reads those of NEW.
    /// The state folder or URL of a run stands for the results that it gave
    old: PathBuf,
    /// The pipeline after the edit
    new: PathBuf,
    /// Read this recording, made by `weir run --record`, or the history of this run, in place of the sources
    #[arg(long, value_name = "DIR")]
    replay: Option<PathBuf>,
    /// Print each difference as a line of JSON
    #[arg(long)]
    json: bool,
    /// Exit with status 1 if anything differs
    #[arg(long)]
    exit_code: bool,
    #[command(flatten)]
    params: Params,
}

pub fn diff(arguments: &Arguments) -> Exit {
    let Arguments { old, new, replay, .. } = arguments;
    let mut options = arguments.params.load_options();
    let mut out = BufWriter::new(io::stdout());
    let mut written = Ok(());
    let mut show = |difference: Difference| {
        let line = match arguments.json {
            true => weir_engine::studio::harmless(&as_json(&difference)).into_owned(),
            false => console::diff_line(&line(&difference)),
        };
        written = writeln!(out, "{line}");
        written.is_ok()
    };
    let mut exit_of_failure = Exit::Failed;
    let runs: Vec<&PathBuf> = [old, new].into_iter().chain(replay).filter(|path| Client::is_target(path)).collect();
    let tallies = match runs[..] {
        [] => {
            options.replay.clone_from(replay);
            let Some(new) = check::load(new, &options) else { return Exit::Wrong };
            let Some(old) = load_old(arguments, &options) else { return Exit::Wrong };
            exit_of_failure = if old.is_live() || new.is_live() { Exit::Wrong } else { Exit::Failed };
            Changes::replay(&old, &new, show)
        }
        [run] if replay.as_ref().is_none_or(|replay| replay == run) => {
            let history = match target::history(run) {
                Ok(history) => history,
                Err(exit) => return exit,
            };
            options.is_offline = true;
            let load = |file: &PathBuf| if file == run { Some(None) } else { check::load(file, &options).map(Some) };
            let Some((old, new)) = load(old).zip(load(new)) else { return Exit::Wrong };
            let compared =
                history.compare([old.as_ref(), new.as_ref()], None, |found| found.into_iter().all(&mut show));
            compared.inspect(|compared| compared.notes.iter().for_each(console::say)).map(|compared| compared.tallies)
        }
        _ => return console::fail(Exit::Wrong, "the input can come from only one run or recording"),
    };
    match (tallies, written.and_then(|()| out.flush())) {
        (_, Err(error)) if error.kind() != ErrorKind::BrokenPipe => {
            console::fail(Exit::Failed, format_args!("cannot write to the standard output: {error}"))
        }
        (Err(error), _) => console::fail(exit_of_failure, error),
        (Ok(tallies), written) => {
            let names = [old, new].map(|file| file.display().to_string());
            tallies
                .iter()
                .filter(|_| written.is_ok())
                .for_each(|tally| console::say(summary(tally, [&names[0], &names[1]])));
            let differs = tallies.iter().any(|tally| tally.gained + tally.lost > 0 || tally.before != tally.after);
            if differs && arguments.exit_code { Exit::Failed } else { Exit::Complete }
        }
    }
}

fn load_old(Arguments { old, new, .. }: &Arguments, options: &LoadOptions) -> Option<Pipeline> {
    let own = check::read(old, options)?;
    let folder = new.parent().unwrap_or(Path::new(""));
    let moved = (!own.is_runnable() && old.parent() != new.parent()).then(|| own.moved_to(folder));
    let pipeline = moved.filter(Pipeline::is_runnable).unwrap_or(own);
    check::is_sound(old, pipeline.problems()).then_some(pipeline)
}

pub fn line(Difference { node, is_gained, time, json, .. }: &Difference) -> String {
    format!("{} {node} {} {json}", if *is_gained { '+' } else { '-' }, format_instant(*time))
}

/// The event goes in as it is, so that its numbers keep their digits.
fn as_json(Difference { node, is_gained, time, json, .. }: &Difference) -> String {
    let change = if *is_gained { "gained" } else { "lost" };
    let node = serde_json::Value::from(node.as_str());
    format!(r#"{{"change":"{change}","node":{node},"time":"{}","event":{json}}}"#, format_instant(*time))
}

pub fn summary(Tally { node, before, after, gained, lost, .. }: &Tally, [old, new]: [&str; 2]) -> String {
    let results = |count: &u64| counted(*count, "result");
    match (before, after) {
        (Some(count), Some(_)) if gained + lost == 0 => format!("{node}: the same {}", results(count)),
        (Some(before), Some(after)) => format!("{node}: {gained} gained and {lost} lost; {before} before, {after} now"),
        (Some(count), None) => format!("{node}: {}, only in {old}", results(count)),
        (None, count) => format!("{node}: {}, only in {new}", results(&count.unwrap_or(0))),
    }
}
