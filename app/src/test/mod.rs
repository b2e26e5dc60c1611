//! `weir test`.

mod junit;

use std::{
    collections::HashSet,
    fs, io,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use clap::Args;
use weir_engine::{TestOutcome, Tests};

use crate::{Exit, check, cli::Params, console, figures::counted};

/// A longer diff is cut short on the terminal.
const MOST_DIFF_LINES: usize = 200;

#[derive(Args)]
pub struct Arguments {
    /// Pipelines, their tests files, or folders to search for tests
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Run only the tests whose names contain this
    #[arg(long, value_name = "TEXT")]
    only: Option<String>,
    /// Make the tests expect what the pipeline now gives
    #[arg(long)]
    update: bool,
    /// Also write the results to this file as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    #[command(flatten)]
    params: Params,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Verdict {
    Passed,
    Updated,
    Failed,
    /// The pipeline or the test is wrong, so it didn't run.
    Wrong,
}

struct Case {
    name: String,
    verdict: Verdict,
    /// Why it didn't pass.
    details: Vec<String>,
    took: Duration,
}

pub fn test(arguments: &Arguments) -> Exit {
    let mut pipelines = Vec::new();
    for file in &arguments.files {
        if let Err(error) = find(file, &mut pipelines) {
            return console::fail(Exit::Wrong, format_args!("cannot search {}: {error}", file.display()));
        }
    }
    let mut seen = HashSet::new();
    pipelines.retain(|file| seen.insert(file.canonicalize().unwrap_or(file.clone())));
    if let Some(Err(error)) =
        arguments.junit.as_ref().map(|path| junit::check_path(path, &pipelines, &arguments.params))
    {
        return console::fail(Exit::Wrong, error);
    }
    let suites: Vec<(&Path, Vec<Case>)> = pipelines.iter().map(|file| (&**file, run_file(file, arguments))).collect();

    let count = |verdict| suites.iter().flat_map(|(_, cases)| cases).filter(|case| case.verdict == verdict).count();
    let verdicts = [
        (Verdict::Passed, "passed"),
        (Verdict::Updated, "updated"),
        (Verdict::Failed, "failed"),
        (Verdict::Wrong, "could not run"),
    ];
    let counts: Vec<String> = verdicts
        .iter()
        .filter(|(verdict, _)| count(*verdict) > 0)
        .map(|(verdict, word)| format!("{} {word}", count(*verdict)))
        .collect();
    if counts.is_empty() {
        return console::fail(Exit::Wrong, "no test was found to run");
    }
    console::print(&format!("\n{}\n", counts.join(", ")));
    if let Some(path) = &arguments.junit
        && let Err(error) =
            path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, junit::report(&suites)))
    {
        return console::fail(Exit::Failed, format_args!("cannot write {}: {error}", path.display()));
    }
    match (count(Verdict::Wrong), count(Verdict::Failed)) {
        (0, 0) => Exit::Complete,
        (0, _) => Exit::Failed,
        _ => Exit::Wrong,
    }
}

/// Adds the pipeline that a file stands for, or those in a folder that have tests. Links to folders are not followed.
fn find(path: &Path, pipelines: &mut Vec<PathBuf>) -> io::Result<()> {
    if !path.is_dir() {
        pipelines.push(Tests::pipeline_of(path).unwrap_or(path.to_owned()));
        return Ok(());
    }
    let mut entries = path.read_dir()?.collect::<Result<Vec<_>, _>>()?;
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries.iter().filter(|entry| !entry.file_name().to_string_lossy().starts_with('.')) {
        match entry.file_type()?.is_dir() {
            true => find(&entry.path(), pipelines)?,
            false if has_marks(&entry.path()) => pipelines.push(entry.path()),
            false => pipelines.extend(Tests::pipeline_of(&entry.path())),
        }
    }
    Ok(())
}

fn has_marks(file: &Path) -> bool {
    let is_pipeline = file.to_string_lossy().ends_with(".weir.yaml");
    is_pipeline && fs::read_to_string(file).is_ok_and(|text| text.lines().any(|line| line.starts_with("labels:")))
}

fn run_file(file: &Path, arguments: &Arguments) -> Vec<Case> {
    let wrong =
        |name: &str, details| Case { name: name.to_owned(), verdict: Verdict::Wrong, details, took: Duration::ZERO };
    let mut tests = match Tests::load(file, &arguments.params.load_options()) {
        Ok(tests) if check::is_sound(tests.path(), tests.problems()) => tests,
        Ok(tests) => return vec![wrong("the tests file", tests.problems().iter().map(ToString::to_string).collect())],
        Err(error) => {
            console::fail(Exit::Wrong, &error);
            return vec![wrong("the files", vec![error.to_string()])];
        }
    };
    if tests.names().next().is_none() {
        console::warn(format_args!("{} has no tests; they would be in {}", file.display(), tests.path().display()));
    }
    let is_chosen = |name: &&str| arguments.only.as_ref().is_none_or(|text| name.contains(text));
    let names: Vec<String> = tests.names().filter(is_chosen).map(str::to_owned).collect();
    let mut cases = Vec::<Case>::new();
    let mut shown_problems = HashSet::new();
    for name in names {
        let began = Instant::now();
        let Some(outcome) = tests.run(&name) else { continue };
        let mut case = Case { name, verdict: verdict(&outcome), details: details(&outcome), took: began.elapsed() };
        if arguments.update && !outcome.mismatches.is_empty() {
            match tests.accept(&outcome).and_then(|()| tests.save()) {
                Ok(()) => case.verdict = Verdict::Updated,
                Err(error) => case.details.insert(0, error.to_string()),
            }
        }
        if cases.is_empty() {
            console::print(&format!("{}\n", file.display()));
        }
        show(&case);
        // A mistake in the pipeline stops every test, and is shown once.
        for problem in outcome.problems.iter().filter(|problem| shown_problems.insert(problem.to_string())) {
            check::show(problem);
        }
        cases.push(case);
    }
    cases
}

fn verdict(outcome: &TestOutcome) -> Verdict {
    match outcome.has_passed() {
        true => Verdict::Passed,
        false if outcome.problems.is_empty() => Verdict::Failed,
        false => Verdict::Wrong,
    }
}

fn details(outcome: &TestOutcome) -> Vec<String> {
    let mut lines: Vec<String> = outcome.problems.iter().map(ToString::to_string).collect();
    lines.extend(outcome.failure.iter().map(ToString::to_string));
    for mismatch in &outcome.mismatches {
        let expected = counted(mismatch.expected_count as u64, "result");
        lines.push(format!("{}: expected {expected}, got {}", mismatch.port, mismatch.got.len()));
        lines.extend(mismatch.diff.iter().cloned());
    }
    lines
}

fn show(case: &Case) {
    let word = match case.verdict {
        Verdict::Passed => console::good("ok     "),
        Verdict::Updated => console::good("updated"),
        Verdict::Failed => console::bad("FAILED "),
        Verdict::Wrong => console::bad("ERROR  "),
    };
    let mut text = format!("  {word} {}\n", console::printable(&case.name));
    let details = if case.verdict == Verdict::Wrong { &[][..] } else { &case.details };
    for line in details.iter().take(MOST_DIFF_LINES) {
        text += &format!("    {}\n", console::diff_line(line));
    }
    if details.len() > MOST_DIFF_LINES {
        text += &format!("    and {}\n", counted((details.len() - MOST_DIFF_LINES) as u64, "more line"));
    }
    console::print_painted(&text);
}
