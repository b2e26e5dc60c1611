//! `weir export`.

use std::{fs, path::PathBuf};

use clap::{Args, ValueEnum};
use weir_engine::{
    Pipeline,
    studio::{Bundle, FlinkExport, FlinkStatus},
};

use crate::{Exit, check, cli::Params, console};

#[derive(Args)]
pub struct Arguments {
    /// The pipeline
    file: PathBuf,
    /// What to make
    #[arg(long, value_name = "WHAT")]
    to: Target,
    /// The new folder, or for a picture or a report the file, with - for the standard output
    #[arg(long, value_name = "PATH")]
    out: PathBuf,
    /// For Flink: also export the nodes that it would answer a little differently, and name each difference
    #[arg(long)]
    allow_differences: bool,
    #[command(flatten)]
    params: Params,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Target {
    /// A folder that runs by itself: the pipeline, its files, this program, a script, a systemd unit and a Dockerfile
    Bundle,
    /// A folder with the pipeline as Flink SQL, and a script that submits it to a cluster
    Flink,
    /// A picture of the graph
    Svg,
    /// One HTML page with the graph, the charts, and the alerts with their explanations
    Report,
}

pub fn export(arguments: &Arguments) -> Exit {
    if arguments.allow_differences && arguments.to != Target::Flink {
        return console::fail(Exit::Wrong, "--allow-differences goes with --to flink");
    }
    let Some(pipeline) = check::load_for_elsewhere(&arguments.file, &arguments.params.load_options()) else {
        return Exit::Wrong;
    };
    if matches!(arguments.to, Target::Svg | Target::Report)
        && arguments.out.as_os_str() != "-"
        && let Err(error) = pipeline.check_output(&arguments.out)
    {
        return console::fail(Exit::Wrong, error);
    }
    match arguments.to {
        Target::Bundle => bundle(&pipeline, arguments),
        Target::Flink => flink(&pipeline, arguments),
        Target::Svg => one_file(pipeline.to_svg(), &["svg"], arguments),
        Target::Report => one_file(pipeline.to_report(), &["html", "htm"], arguments),
    }
}

fn bundle(pipeline: &Pipeline, Arguments { out, .. }: &Arguments) -> Exit {
    let program = match std::env::current_exe() {
        Ok(program) => program,
        Err(error) => return console::fail(Exit::Failed, format_args!("cannot find this program's file: {error}")),
    };
    let bundle = match Bundle::of(pipeline).and_then(|bundle| bundle.write(out, &program).map(|()| bundle)) {
        Ok(bundle) => bundle,
        Err(error) => return console::fail(Exit::Failed, error),
    };
    bundle.notes().iter().for_each(console::warn);
    console::say(format_args!("Wrote {}. Start it with {}", out.display(), out.join("run").display()));
    let variables: Vec<&str> = bundle.variables().collect();
    if !variables.is_empty() {
        console::say(format_args!("It needs these environment variables: {}", variables.join(", ")));
    }
    Exit::Complete
}

fn flink(pipeline: &Pipeline, Arguments { out, allow_differences, .. }: &Arguments) -> Exit {
    if let Some(unset) = pipeline.problems().iter().find(|problem| problem.is_unset_variable()) {
        let why = "Weir needs it to check the pipeline, and does not export its value";
        return console::fail(Exit::Wrong, format_args!("{unset}\n  help: {why}"));
    }
    let export = FlinkExport::of(pipeline, *allow_differences);
    for verdict in export.verdicts() {
        let node = &verdict.node;
        if verdict.status == FlinkStatus::LeftOut {
            console::say(format_args!("`{node}` is left out, since nothing that it gives is written"));
        }
        let verb = if verdict.status == FlinkStatus::Refused { "is refused" } else { "differs" };
        for reason in &verdict.reasons {
            console::say(format_args!("`{node}` {verb}: {}\n  help: {}", reason.message, reason.suggestion));
        }
    }
    match export.obstacles().map(|verdict| verdict.status).max() {
        Some(FlinkStatus::Differs) => {
            return console::fail(Exit::Wrong, "nothing was written; --allow-differences accepts these differences");
        }
        Some(_) => return console::fail(Exit::Wrong, "nothing was written, since Flink cannot run every node"),
        None => {}
    }
    if let Err(error) = export.write(out) {
        let exit = if export.sql().is_some() { Exit::Failed } else { Exit::Wrong };
        return console::fail(exit, format_args!("cannot write {}: {error}", out.display()));
    }
    console::say(format_args!("Wrote {}. Start it with {}", out.display(), out.join("submit").display()));
    Exit::Complete
}

fn one_file(made: Result<String, weir_engine::RunError>, endings: &[&str], Arguments { out, .. }: &Arguments) -> Exit {
    let text = match made {
        Ok(text) if out.as_os_str() == "-" => return console::print(&text),
        Ok(text) => text,
        Err(error) => return console::fail(Exit::Wrong, error),
    };
    if out.is_file()
        && !out.extension().is_some_and(|ending| endings.iter().any(|own| ending.eq_ignore_ascii_case(own)))
    {
        return console::fail(
            Exit::Wrong,
            format_args!("{} exists, and is not an .{} file to replace", out.display(), endings[0]),
        );
    }
    match out.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(out, text)) {
        Ok(()) => Exit::Complete,
        Err(error) => console::fail(Exit::Failed, format_args!("cannot write {}: {error}", out.display())),
    }
}
