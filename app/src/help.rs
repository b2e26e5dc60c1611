//! `weir completions` and `weir manual`: help for shells and `man`, drawn from the command line's grammar.

use std::{fs, path::PathBuf};

use clap::{Args, CommandFactory};
use clap_complete::Shell;

use crate::{Exit, cli::Cli, console};

#[derive(Args)]
pub struct CompletionsArguments {
    /// The shell
    shell: Shell,
}

#[derive(Args)]
pub struct ManualArguments {
    /// Write weir.1, and a page for each command, into this folder [default: print weir.1]
    #[arg(long, value_name = "FOLDER")]
    out: Option<PathBuf>,
}

pub fn completions(arguments: &CompletionsArguments) -> Exit {
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut Cli::command(), "weir", &mut script);
    console::print(&String::from_utf8_lossy(&script))
}

pub fn manual(arguments: &ManualArguments) -> Exit {
    let command = Cli::command().disable_help_subcommand(true);
    let mut page = Vec::new();
    let written = match &arguments.out {
        Some(folder) => fs::create_dir_all(folder).and_then(|()| clap_mangen::generate_to(command, folder)),
        None => clap_mangen::Man::new(command).render(&mut page),
    };
    match written {
        Ok(()) => console::print(&String::from_utf8_lossy(&page)),
        Err(error) => console::fail(Exit::Failed, format_args!("cannot write the manual: {error}")),
    }
}
