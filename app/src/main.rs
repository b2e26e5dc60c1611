//! The `weir` command: the studio, and everything that runs without a window.

mod check;
mod cli;
mod console;
mod cut;
mod debug;
mod deploy;
mod diff;
mod explain;
mod export;
mod figures;
mod held_output;
mod help;
mod inspect;
mod metrics;
mod profile;
mod progress;
mod repair;
mod run;
mod sql;
mod state;

mod status;
mod summary;
mod target;
mod test;
mod tune;

use std::{path::PathBuf, process::ExitCode};

use clap::Parser;
use cli::{Cli, Command};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// How the program ends; the numbers are its exit statuses.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Complete = 0,
    Failed = 1,
    /// A wrong pipeline or command line.
    Wrong = 2,
    /// Complete, but events reached a `late` or `errors` port that nothing is wired to, or were refused with no
    /// `rejects` to take them.
    Unhandled = 3,
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    let exit = match cli.command {
        Some(Command::Run(arguments)) => run::run(&arguments, None),
        Some(Command::Sql(arguments)) => sql::sql(&arguments),
        Some(Command::Check(arguments)) => check::check(&arguments),
        Some(Command::Inspect(arguments)) => inspect::inspect(&arguments),
        Some(Command::Explain(arguments)) => explain::explain(&arguments),
        Some(Command::Debug(arguments)) => debug::debug(&arguments),
        Some(Command::Test(arguments)) => test::test(&arguments),
        Some(Command::Diff(arguments)) => diff::diff(&arguments),
        Some(Command::Tune(arguments)) => tune::tune(&arguments),
        Some(Command::Repair(arguments)) => repair::repair(&arguments),
        Some(Command::Export(arguments)) => export::export(&arguments),
        Some(Command::State(arguments)) => state::state(&arguments),
        Some(Command::Status(arguments)) => status::status(&arguments),
        Some(Command::Deploy(arguments)) => deploy::deploy(&arguments),
        Some(Command::Rollback(arguments)) => deploy::rollback(&arguments),
        Some(Command::Cut(arguments)) => cut::cut(&arguments),
        Some(Command::Schema) => console::print(&format!("{:#}\n", weir_engine::json_schema())),
        Some(Command::Completions(arguments)) => help::completions(&arguments),
        Some(Command::Manual(arguments)) => help::manual(&arguments),
        None => open_studio(cli.file),
    };
    ExitCode::from(exit as u8)
}

fn open_studio(file: Option<PathBuf>) -> Exit {
    if let Some(hint) = file.as_deref().and_then(cli::mistyped_command) {
        return console::fail(Exit::Wrong, hint);
    }
    #[cfg(feature = "studio")]
    return weir_ui::launch(file).map_or_else(|why| console::fail(Exit::Failed, why), |()| Exit::Complete);
    #[cfg(not(feature = "studio"))]
    console::fail(Exit::Wrong, "this build of weir has no studio; use `weir run FILE`, or see `weir --help`")
}
