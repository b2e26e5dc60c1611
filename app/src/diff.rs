//! `weir diff`.

use std::{
    io::{self, BufWriter, ErrorKind, Write},
    path::{Path, PathBuf},
};

use clap::Args;
use weir_engine::{
    LoadOptions, Pipeline, format_instant,
    studio::{Changes, Difference, Tally},
};

use crate::{Exit, check, cli::Params, console, figures::counted};

#[derive(Args)]
pub struct Arguments {
    /// The pipeline before the edit; if its files aren't beside it, as after `git show`, it reads those of NEW
    old: PathBuf,
    /// The pipeline after the edit
    new: PathBuf,
    /// Read this recording, made by `weir run --record`, in place of the sources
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
    let mut options = arguments.params.load_options();
    options.replay.clone_from(&arguments.replay);
    let Some(new) = check::load(&arguments.new, &options) else { return Exit::Wrong };
    let Some(old) = load_old(arguments, &options) else { return Exit::Wrong };
    let mut out = BufWriter::new(io::stdout().lock());
    let mut written = Ok(());
    let tallies = Changes::replay(&old, &new, |difference| {
        written = writeln!(
            out,
            "{}",
            if arguments.json {
                weir_engine::studio::harmless(&as_json(&difference)).into_owned()
            } else {
                as_text(&difference)
            }
        );
        written.is_ok()
    });
    match (tallies, written.and_then(|()| out.flush())) {
        (_, Err(error)) if error.kind() != ErrorKind::BrokenPipe => {
            console::fail(Exit::Failed, format_args!("cannot write to the standard output: {error}"))
        }
        (Err(error), _) => {
            console::fail(if old.is_live() || new.is_live() { Exit::Wrong } else { Exit::Failed }, error)
        }
        (Ok(tallies), written) => {
            tallies.iter().filter(|_| written.is_ok()).for_each(|tally| console::say(summary(tally, arguments)));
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

fn as_text(Difference { node, is_gained, time, json, .. }: &Difference) -> String {
    console::diff_line(&format!("{} {node} {} {json}", if *is_gained { '+' } else { '-' }, format_instant(*time)))
}

/// The event goes in as it is, so that its numbers keep their digits.
fn as_json(Difference { node, is_gained, time, json, .. }: &Difference) -> String {
    let change = if *is_gained { "gained" } else { "lost" };
    let node = serde_json::Value::from(node.as_str());
    format!(r#"{{"change":"{change}","node":{node},"time":"{}","event":{json}}}"#, format_instant(*time))
}

fn summary(Tally { node, before, after, gained, lost, .. }: &Tally, Arguments { old, new, .. }: &Arguments) -> String {
    let results = |count: &u64| counted(*count, "result");
    match (before, after) {
        (Some(count), Some(_)) if gained + lost == 0 => format!("{node}: the same {}", results(count)),
        (Some(before), Some(after)) => format!("{node}: {gained} gained and {lost} lost; {before} before, {after} now"),
        (Some(count), None) => format!("{node}: {}, only in {}", results(count), old.display()),
        (None, count) => format!("{node}: {}, only in {}", results(&count.unwrap_or(0)), new.display()),
    }
}
