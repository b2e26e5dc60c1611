//! `weir sql`, which makes a pipeline around a query and runs it.

use std::{
    io::{self, IsTerminal},
    num::NonZeroUsize,
};

use clap::{Args, ValueEnum};
use serde_json::{Map, Value, json};
use weir_engine::{
    Pipeline, Severity,
    studio::{QueriedFile, queried_files},
};

use crate::{
    Exit, check,
    cli::RunArguments,
    console,
    figures::counted,
    held_output::HeldOutput,
    run::{self, MadeUp},
};

const QUERY_NODE: &str = "query";

#[derive(Args)]
pub struct Arguments {
    /// The query. A table is a file's path or pattern in single quotes, or '-' for the standard input
    query: String,
    /// How to print the rows [default: table on a terminal, else jsonl]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Print the pipeline that runs the query, to save and build on
    #[arg(long)]
    pipeline: bool,
    /// How many threads to work on [default: one per core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    Table,
    Jsonl,
    Csv,
}

pub fn sql(arguments: &Arguments) -> Exit {
    let format = arguments.format.unwrap_or(if io::stdout().is_terminal() { Format::Table } else { Format::Jsonl });
    let text = pipeline_text(&arguments.query, format);
    if arguments.pipeline {
        return console::print(&text);
    }
    let is_sound = |pipeline: &Pipeline| {
        // The files end, so there is no need to hear that nothing is forgotten.
        for problem in pipeline.problems().iter().filter(|problem| !problem.is_about_growth()) {
            let is_in_query = problem.node.as_deref() == Some(QUERY_NODE);
            match (is_in_query, problem.severity) {
                (true, _) => check::show(&problem.in_setting(QUERY_NODE, &arguments.query)),
                (false, Severity::Error) => _ = console::fail(Exit::Wrong, console::printable(&problem.message)),
                (false, _) => console::warn(console::printable(&problem.message)),
            }
        }
        pipeline.is_runnable()
    };
    let made_up = MadeUp { text, is_sound: &is_sound, output: (format == Format::Table).then(HeldOutput::new) };
    let exit =
        run::run(&RunArguments { threads: arguments.threads, quiet: true, ..RunArguments::default() }, Some(&made_up));
    match made_up.output.filter(|_| matches!(exit, Exit::Complete | Exit::Unhandled)).map(|output| output.text()) {
        Some(Ok(lines)) => {
            Some(console::print(&table(&lines))).filter(|printed| *printed != Exit::Complete).unwrap_or(exit)
        }
        Some(Err(error)) => console::fail(Exit::Failed, format_args!("cannot hold the result: {error}")),
        None => exit,
    }
}

fn source(file: &QueriedFile) -> Value {
    let mut source = match file.path.as_str() {
        "-" | "/dev/stdin" => json!({"kind": "stdin"}),
        path => json!({"kind": "file", "path": path}),
    };
    if let Some(time) = &file.time {
        source["time"] = json!(time);
    }
    source
}

fn pipeline_text(query: &str, format: Format) -> String {
    let files = queried_files(query);
    let mut sources: Vec<(&str, Value)> = files.iter().map(|file| (file.input.as_str(), source(file))).collect();
    if sources.is_empty() {
        // A node needs an input, even if its query reads none.
        sources.push(("nothing", json!({"kind": "events", "rows": [{}]})));
    }
    let from: Map<String, Value> = sources.iter().map(|(id, _)| ((*id).to_owned(), json!(id))).collect();
    let sources: String = sources.iter().map(|(id, source)| format!("  {id}: {source}\n")).collect();
    let format = if format == Format::Csv { "csv" } else { "jsonl" };
    format!(
        "weir: 1\nnodes:\n{sources}  {QUERY_NODE}:\n    kind: sql\n    from: {}\n    query: {}\n    final: true\n  \
         print: {{kind: stdout, from: {QUERY_NODE}, format: {format}}}\n",
        json!(from),
        json!(query)
    )
}

/// JSON Lines as aligned columns.
fn table(lines: &str) -> String {
    let rows: Vec<Vec<(String, String)>> = lines.lines().map(weir_engine::studio::cells_of).collect();
    let mut names: Vec<&String> = Vec::new();
    for (name, _) in rows.iter().flatten() {
        if !names.contains(&name) {
            names.push(name);
        }
    }
    let cell = |row: &[(String, String)], name: &String| {
        row.iter().find(|(own, _)| own == name).map(|(_, text)| console::printable(text))
    };
    let heading = names.iter().map(|name| console::printable(name)).collect();
    let cells = rows.iter().map(|row| names.iter().map(|name| cell(row, name).unwrap_or_default()).collect());
    let lines: Vec<Vec<String>> = [heading].into_iter().chain(cells).collect();
    format!(
        "{}({})\n",
        if rows.is_empty() { String::new() } else { console::columns(&lines, 0..0) },
        counted(rows.len() as u64, "row")
    )
}
