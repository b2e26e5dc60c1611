//! `weir check`, and the checking that every command does first.

use std::path::Path;

use weir_engine::{LoadOptions, Pipeline, Problem, Severity};

use crate::{Exit, cli::CheckArguments, console, figures::counted};

pub fn check(arguments: &CheckArguments) -> Exit {
    let mut exit = Exit::Complete;
    for file in &arguments.files {
        match load(file, &arguments.params.load_options()) {
            Some(pipeline) => {
                let warnings = Some(pipeline.problems().len() as u64).filter(|count| *count > 0);
                let warnings = warnings.map(|count| format!(", {}", counted(count, "warning"))).unwrap_or_default();
                let nodes = counted(pipeline.nodes().len() as u64, "node");
                console::say(format_args!("{}: ok ({nodes}{warnings})", file.display()));
            }
            None => exit = Exit::Wrong,
        }
    }
    exit
}

/// Shows the pipeline's problems, and gives it unless it has errors.
pub fn load(file: &Path, options: &LoadOptions) -> Option<Pipeline> {
    read(file, options).filter(|pipeline| is_sound(file, pipeline.problems()))
}

/// As [`load`], for another machine, whose environment may have the variables that this one lacks.
pub fn load_for_elsewhere(file: &Path, options: &LoadOptions) -> Option<Pipeline> {
    let is_relevant = |problem: &&Problem| !problem.is_unset_variable();
    read(file, options).filter(|pipeline| is_sound(file, pipeline.problems().iter().filter(is_relevant)))
}

pub fn read(file: &Path, options: &LoadOptions) -> Option<Pipeline> {
    let cannot_read = |error| console::fail(Exit::Wrong, format_args!("cannot read {}: {error}", file.display()));
    Pipeline::load(file, options).map_err(cannot_read).ok()
}

/// Shows a file's problems, and says whether none is an error.
pub fn is_sound<'a>(file: &Path, problems: impl IntoIterator<Item = &'a Problem>) -> bool {
    let mut errors = 0;
    for problem in problems {
        show(problem);
        errors += u64::from(problem.severity == Severity::Error);
    }
    if errors > 0 {
        console::say(format_args!("{}: {}", file.display(), counted(errors, "error")));
    }
    errors == 0
}

pub fn show(problem: &Problem) {
    console::say_painted(format_args!("{}\n", problem.render(console::has_colours())));
}
