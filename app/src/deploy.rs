//! `weir deploy` and `weir rollback`.

use std::{
    io::{self, IsTerminal},
    path::PathBuf,
};

use clap::Args;
use weir_engine::studio::{Change, Client, Difference, NodeEdit, Preview, Tally};

use crate::{
    Exit, check,
    cli::Params,
    console::{self, printable},
    diff,
    figures::counted,
    target::{self, failed},
};

const DIFFERENCES_SHOWN: usize = 20;

#[derive(Args)]
#[command(after_help = target::HELP)]
pub struct Arguments {
    /// The pipeline. It and its sub-pipelines are sent; its other paths are those of the run's machine
    file: PathBuf,
    /// The run
    #[arg(long, value_name = "DIR-or-URL")]
    to: PathBuf,
    /// Only run it muted beside the edition that runs; `weir status` then counts their differences
    #[arg(long)]
    shadow: bool,
    #[command(flatten)]
    asking: Asking,
    #[command(flatten)]
    params: Params,
}

#[derive(Args)]
#[command(after_help = target::HELP)]
pub struct RollbackArguments {
    /// The run
    #[arg(value_name = "DIR-or-URL", required_unless_present = "to")]
    target: Option<PathBuf>,
    /// The run, as `weir deploy` names it
    #[arg(long, value_name = "DIR-or-URL", conflicts_with = "target")]
    to: Option<PathBuf>,
    /// Go back to this edition of those that `weir status` lists
    #[arg(long, value_name = "N")]
    edition: Option<u64>,
    /// Only end the shadow
    #[arg(long, conflicts_with_all = ["edition", "dry_run"])]
    shadow: bool,
    #[command(flatten)]
    asking: Asking,
}

#[derive(Args)]
struct Asking {
    /// Don't ask
    #[arg(long, short)]
    yes: bool,
    /// Only show what it would do
    #[arg(long, conflicts_with = "yes")]
    dry_run: bool,
}

pub fn deploy(arguments: &Arguments) -> Exit {
    let go = || {
        let client = target::client(&arguments.to)?;
        // Only the run can check it, since it has the variables and the files.
        let pipeline = check::read(&arguments.file, &arguments.params.load_options()).ok_or(Exit::Wrong)?;
        // In a text that cannot be read, no secret can be found and held back.
        if pipeline.nodes().is_empty() && !check::is_sound(&arguments.file, pipeline.problems()) {
            return Err(Exit::Wrong);
        }
        carry_out(&client, &Change::to(&pipeline).map_err(failed)?, &arguments.asking, arguments.shadow)
    };
    go().unwrap_or_else(|exit| exit)
}

pub fn rollback(arguments: &RollbackArguments) -> Exit {
    let go = || {
        let client = target::client(arguments.target.as_ref().or(arguments.to.as_ref()).ok_or(Exit::Wrong)?)?;
        if arguments.shadow {
            return client.shadow(None).map_err(failed).map(|()| console::print("The shadow has ended.\n"));
        }
        carry_out(&client, &Change::back(arguments.edition), &arguments.asking, false)
    };
    go().unwrap_or_else(|exit| exit)
}

fn carry_out(client: &Client, change: &Change, asking: &Asking, is_shadow: bool) -> Result<Exit, Exit> {
    if io::stderr().is_terminal() {
        console::say("Comparing it with the history…");
    }
    let preview = client.preview(change, &|| true).map_err(failed)?;
    if preview.is_same {
        return Ok(console::print(&format!(
            "Edition {} is this very pipeline, so there is nothing to do.\n",
            preview.edition
        )));
    }
    console::print_painted(&preview_text(&preview));
    if asking.dry_run {
        return Ok(Exit::Complete);
    } else if is_shadow {
        client.shadow(Some(change)).map_err(failed)?;
        return Ok(console::print("It runs in the shadow now, muted. `weir status` counts the differences.\n"));
    } else if !asking.yes && !is_confirmed() {
        return Err(console::fail(Exit::Failed, "nothing was changed; answer y, or give --yes"));
    }
    let line = client.apply(change, &preview).map_err(failed)?;
    let remarks = if line.remarks.is_empty() { String::new() } else { format!("; {}", printable(&line.remarks)) };
    Ok(console::print(&format!("Edition {} runs now{remarks}.\n", line.edition)))
}

fn is_confirmed() -> bool {
    console::print("Swap it in? [y/N] ");
    let mut answer = String::new();
    _ = io::stdin().read_line(&mut answer);
    if !io::stdin().is_terminal() {
        console::print("\n");
    }
    ["y", "yes"].contains(&answer.trim().to_lowercase().as_str())
}

fn preview_text(preview: &Preview) -> String {
    let mut text = match preview.goes_back_to {
        Some(earlier) => format!("From edition {} back to edition {earlier}:\n", preview.edition),
        None => format!("The edit to edition {}:\n", preview.edition),
    };
    let (touched, others): (Vec<&NodeEdit>, _) = preview.edits.iter().partition(|edit| edit.is_touched());
    for edit in &touched {
        let before = edit.renamed_from.as_ref().map(|id| format!(" from {id}")).unwrap_or_default();
        text += &format!("  {}\n", printable(&format!("{}: {}{before}", edit.node, edit.verb.word())));
        for setting in &edit.settings {
            for (sign, value) in [('-', &setting.before), ('+', &setting.after)] {
                text.extend(value.iter().map(|value| {
                    format!("    {}\n", console::diff_line(&format!("{sign} {}: {value}", setting.name)))
                }));
            }
        }
        text.extend(edit.effects.iter().map(|effect| format!("    {}\n", effect.sentence())));
    }
    if touched.is_empty() {
        text += "  No node changes.\n";
    }
    for edit in others {
        text.extend(edit.effects.iter().map(|effect| format!("  {}: {}\n", printable(&edit.node), effect.sentence())));
    }
    let comparison = &preview.comparison;
    format!(
        "{text}\nOn the history that is kept:\n{}\n",
        differences_text(&comparison.tallies, &preview.differences, &comparison.notes, true)
    )
}

/// The latest differences, and how many there are at each sink.
pub fn differences_text(tallies: &[Tally], latest: &[Difference], notes: &[String], has_colours: bool) -> String {
    let shown = &latest[latest.len().saturating_sub(DIFFERENCES_SHOWN)..];
    let all: u64 = tallies.iter().map(|tally| tally.gained + tally.lost).sum();
    let earlier = Some(all.saturating_sub(shown.len() as u64)).filter(|count| *count > 0);
    let earlier = earlier.map(|count| format!("… {}", counted(count, "earlier difference")));
    let line = |difference| {
        if has_colours { console::diff_line(&diff::line(difference)) } else { printable(&diff::line(difference)) }
    };
    let summaries =
        tallies.iter().map(|tally| printable(&diff::summary(tally, ["the old edition", "the new edition"])));
    let lines = earlier
        .into_iter()
        .chain(shown.iter().map(line))
        .chain(summaries)
        .chain(notes.iter().map(|note| printable(note)));
    lines.map(|line| format!("  {line}\n")).collect()
}
