//! `weir cut`.

use std::path::{Path, PathBuf};

use weir_engine::{
    LoadOptions, RunError, Session, SessionOptions, Tests,
    studio::{Excerpt, History, Start},
};

use crate::{Exit, console, target};

#[derive(clap::Args)]
#[command(after_help = target::HELP)]
pub struct Arguments {
    /// The run
    #[arg(value_name = "DIR-or-URL")]
    target: PathBuf,
    /// The first event time [default: where the history begins]
    #[arg(long, value_name = "TIME", value_parser = weir_engine::parse_time)]
    from: Option<i64>,
    /// The last event time [default: the present]
    #[arg(long, value_name = "TIME", value_parser = weir_engine::parse_time)]
    to: Option<i64>,
    /// The new folder for the recording; with --test, the pipeline whose tests it joins
    #[arg(long, value_name = "PATH")]
    out: PathBuf,
    /// Make a test of this name, which expects the results that the run gave
    #[arg(long, value_name = "NAME", requires_all = ["from", "to"])]
    test: Option<String>,
}

pub fn cut(arguments: &Arguments) -> Exit {
    let history = match target::history(&arguments.target) {
        Ok(history) => history,
        Err(exit) => return exit,
    };
    let from = arguments.from.unwrap_or(i64::MIN);
    let to = arguments.to.unwrap_or(i64::MAX);
    if let Some(begins) = history.begins_at().filter(|begins| arguments.from.is_some() && from <= *begins) {
        let why = format!("the history has only what came after {}", weir_engine::format_instant(begins));
        return console::fail(Exit::Wrong, why);
    }
    let out = arguments.out.display();
    let written = arguments.out.join("output").display().to_string();
    let done = match &arguments.test {
        Some(name) => add_test(&history, (from, to), name, &arguments.out),
        None => history.cut(from, to, &arguments.out).map(|()| {
            format!("Wrote {out}. `weir run --replay {out}` replays it, and writes its files into {written}.")
        }),
    };
    done.map_or_else(target::failed, |news| console::print(&format!("{news}\n")))
}

fn add_test(history: &History, (from, to): (i64, i64), name: &str, pipeline: &Path) -> Result<String, RunError> {
    let edition = history.edition_at(from);
    if history.edition_at(to) != edition {
        return Err(RunError::new(format!(
            "edition {edition} gave way to another in that stretch, and a test is of one pipeline"
        )));
    }
    let mut tests = Tests::load(pipeline, &LoadOptions::default())?;
    let session = Session::of_history(history, edition, Start::Only(from), SessionOptions::default())?;
    let holds = tests.add(name, &session, Excerpt::Stretch(from, to))?;
    tests.save().map(|()| format!("Added `{name}` to {}. {holds}", tests.path().display()))
}
