//! The command line's grammar.

use std::{
    net::SocketAddr,
    num::NonZeroUsize,
    path::{Path, PathBuf},
    time::Duration,
};

use clap::{Args, CommandFactory, Parser, Subcommand};
use weir_engine::LoadOptions;

const EXIT_STATUSES: &str = "Exit status:
  0  complete
  1  failed while running
  2  a wrong pipeline or command line
  3  complete, but events reached a `late` or `errors` port that nothing is wired to,
     or were refused by a destination and no `rejects` file is named";

/// A studio for event processing. With no command, it opens the window.
#[derive(Parser)]
#[command(name = "weir", version, args_conflicts_with_subcommands = true, after_help = EXIT_STATUSES)]
pub struct Cli {
    /// A pipeline or a data file to open in the studio, or the state folder or URL of a run to attach to
    pub file: Option<PathBuf>,
    #[command(subcommand)]
    pub command: Option<Command>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a pipeline without a window
    ///
    /// Data goes to the standard output; progress, warnings and the summary go to the standard error.
    #[command(after_help = EXIT_STATUSES)]
    Run(RunArguments),
    /// Print the result of a SQL query on data files, as in "select count(*) from 'orders.csv'"
    Sql(crate::sql::Arguments),
    /// Report every problem in pipelines, without running them
    Check(CheckArguments),
    /// Describe a data file: its format, time range, a profile of each field, and a source node that reads it
    Inspect(InspectArguments),
    /// Say why an event exists, or why one doesn't
    Explain(ExplainArguments),
    /// Step through a pipeline in both directions; commands come from the standard input
    Debug(DebugArguments),
    /// Run the tests kept beside pipelines, with nothing read from or sent to the outside
    ///
    /// The tests of NAME.weir.yaml are in NAME.tests.yaml. The exit status is 1 if one fails, and 2 if one cannot run.
    Test(crate::test::Arguments),
    /// Show which results an edit gains and loses on the same input, with sinks muted
    Diff(crate::diff::Arguments),
    /// Count a rule's results for many values of its numbers, reading the input once
    Tune(crate::tune::Arguments),
    /// Propose the smallest edits that make a near miss fire, or an alert not fire
    Repair(crate::repair::Arguments),
    /// Make a pipeline into something that runs, or shows, elsewhere
    Export(crate::export::Arguments),
    /// Show what a state folder holds, or reset one node in it
    State(crate::state::Arguments),
    /// Print the figures of a run, and the editions that it has had
    Status(crate::status::Arguments),
    /// Show what an edit would do to a run and to its past results, then swap it in with no event lost
    Deploy(crate::deploy::Arguments),
    /// Take a run back to the edition before its last deployment
    Rollback(crate::deploy::RollbackArguments),
    /// Cut a stretch out of a run's history, as a recording or a test
    Cut(crate::cut::Arguments),
    /// Print a JSON Schema of pipeline files, for text editors
    Schema,
    /// Print the script with which a shell completes this command line
    Completions(crate::help::CompletionsArguments),
    /// Print the manual page
    Manual(crate::help::ManualArguments),
}

#[derive(Args, Default)]
pub struct RunArguments {
    /// The pipeline; with --replay, by default the one that was recorded
    #[arg(required_unless_present = "replay")]
    pub file: Option<PathBuf>,
    #[command(flatten)]
    pub params: Params,
    /// How many threads to work on [default: one per core]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZeroUsize>,
    /// The most events taken from a source at a time [default: 32768]
    #[arg(long, value_name = "N")]
    pub batch_size: Option<NonZeroUsize>,
    /// The most memory to use, such as 500MB; beyond it state goes to disk [default: 3/4 of the machine's or container's]
    #[arg(long, value_name = "SIZE", value_parser = parse_memory)]
    pub memory: Option<u64>,
    /// Replay at this multiple of real time, such as 10x [default: flat out]
    #[arg(long, value_name = "Nx", value_parser = parse_speed)]
    pub speed: Option<f64>,
    /// Keep checkpoints in this folder, and go on from them after a stop or a crash
    #[arg(long, value_name = "DIR")]
    pub state: Option<PathBuf>,
    /// Time between checkpoints, such as 500ms or 1m [default: 2s]
    #[arg(long, value_name = "DURATION", requires = "state", value_parser = weir_engine::studio::parse_duration)]
    pub checkpoint_every: Option<Duration>,
    /// How much history the state folder keeps: a time, a size, both as in 30d,10GB, or off [default: 7d,2GB]
    #[arg(long, value_name = "LIMIT", requires = "state")]
    pub keep: Option<weir_engine::Keep>,
    /// Also serve the control socket here, for the tokens in WEIR_CONTROL_TOKEN and WEIR_CONTROL_READ_TOKEN
    #[arg(long, value_name = "ADDR", requires = "state", value_parser = crate::metrics::parse_address)]
    pub control: Option<SocketAddr>,
    /// A PEM file with the certificate for --control, which needs TLS unless only this machine can reach it
    #[arg(long, value_name = "FILE", requires_all = ["control", "control_key"])]
    pub control_certificate: Option<PathBuf>,
    /// A PEM file with that certificate's key
    #[arg(long, value_name = "FILE", requires = "control_certificate")]
    pub control_key: Option<PathBuf>,
    /// If another run has the state folder, follow its checkpoints and take over when it ends
    #[arg(long, requires = "state")]
    pub standby: bool,
    /// Record the run in this folder, so that it can be replayed and debugged
    #[arg(long, value_name = "DIR")]
    pub record: Option<PathBuf>,
    /// Read a recording in place of the sources; only files and the standard output are written
    #[arg(long, value_name = "DIR", conflicts_with_all = ["state", "record", "watch"])]
    pub replay: Option<PathBuf>,
    /// Swap in the pipeline and its lookup tables whenever they are edited
    #[arg(long)]
    pub watch: bool,
    /// Write each node's figures to this file as JSON
    #[arg(long, value_name = "FILE")]
    pub stats: Option<PathBuf>,
    /// Serve /metrics for Prometheus, and /health; a bare port is open to this machine only
    #[arg(long, value_name = "[HOST:]PORT", value_parser = crate::metrics::parse_address)]
    pub metrics: Option<SocketAddr>,
    /// Also serve the dashboard at the address of --metrics, to whoever can reach that
    #[arg(long, requires = "metrics")]
    pub dashboard: bool,
    /// Serve a column of a `table` sink as a gauge; may be repeated
    #[arg(long, value_name = "TABLE.FIELD", requires = "metrics", value_parser = crate::metrics::parse_gauge)]
    pub gauge: Vec<(String, String)>,
    /// Send a probe along the whole path this often; /health fails when three in a row don't arrive
    #[arg(long, value_name = "DURATION", value_parser = crate::metrics::parse_probe)]
    pub probe: Option<Duration>,
    /// Print no progress and no summary; warnings and errors are still shown
    #[arg(long, short)]
    pub quiet: bool,
}

#[derive(Args)]
pub struct CheckArguments {
    /// The pipelines
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    #[command(flatten)]
    pub params: Params,
}

#[derive(Args)]
pub struct InspectArguments {
    /// The data file or, with --node, a pipeline
    #[arg(value_name = "DATA")]
    pub file: PathBuf,
    /// The field with the event time; repeat it for separate date and time columns [default: the likeliest]
    #[arg(long, value_name = "FIELD")]
    pub time: Vec<String>,
    /// Profile the events of this node of a pipeline, or of `node.port`
    #[arg(long, value_name = "ID", conflicts_with = "time")]
    pub node: Option<String>,
    /// Profile only the events for which this is true
    #[arg(long = "where", value_name = "CONDITION")]
    pub condition: Option<String>,
    /// List the message templates of this text field, in place of the profile
    #[arg(long, value_name = "FIELD")]
    pub templates: Option<String>,
    /// Print only the profile, or the templates, as JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub params: Params,
}

#[derive(Args)]
pub struct ExplainArguments {
    /// The pipeline, or the state folder or URL of a run
    pub file: PathBuf,
    #[command(flatten)]
    pub params: Params,
    /// The node to ask about, or `node.port`; with --line, the source if there are several
    #[arg(long, value_name = "ID", required_unless_present_any = ["line", "why_not", "at", "id", "condition", "list", "from", "to"])]
    pub node: Option<String>,
    /// Which of that node's outputs to explain, from 1 [default: 1]
    #[arg(long, value_name = "N", conflicts_with_all = ["why_not", "line"])]
    pub event: Option<u64>,
    /// Show what became of a source line, or the nearest misses of a node or, without --node, of every node
    #[arg(long)]
    pub why_not: bool,
    /// The source line to follow
    #[arg(long, value_name = "N")]
    pub line: Option<u64>,
    /// Only this key: a node's `by` values, or else the value of any field
    #[arg(long, value_name = "K", requires = "why_not", conflicts_with = "line")]
    pub key: Option<String>,
    /// Only events at or after this time
    #[arg(long, value_name = "TIME", conflicts_with = "line", value_parser = weir_engine::parse_time)]
    pub from: Option<i64>,
    /// Only events before this time
    #[arg(long, value_name = "TIME", conflicts_with = "line", value_parser = weir_engine::parse_time)]
    pub to: Option<i64>,
    /// In a run's history: the result that is nearest to this time
    #[arg(long, value_name = "TIME", conflicts_with_all = ["why_not", "line", "event"], value_parser = weir_engine::parse_time)]
    pub at: Option<i64>,
    /// In a run's history: the result that was sent with this id, as in the header Weir-Id
    #[arg(long, conflicts_with_all = ["why_not", "line", "event", "node", "at", "condition", "from", "to", "list"])]
    pub id: Option<String>,
    /// In a run's history: only results that meet this condition
    #[arg(long = "where", value_name = "CONDITION", conflicts_with_all = ["why_not", "line"])]
    pub condition: Option<String>,
    /// In a run's history: list the results, rather than explain one
    #[arg(long, conflicts_with_all = ["why_not", "line", "event", "at"])]
    pub list: bool,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct DebugArguments {
    /// The pipeline, or the state folder or URL of a run
    pub file: PathBuf,
    #[command(flatten)]
    pub params: Params,
    /// Let the sinks write, each event once; without this they are muted
    #[arg(long)]
    pub arm: bool,
}

#[derive(Args, Default)]
pub struct Params {
    /// Give a parameter a value; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_param)]
    set: Vec<(String, String)>,
}

impl Params {
    pub fn load_options(&self) -> LoadOptions {
        let mut options = LoadOptions::default();
        options.params = self.set.clone();
        options
    }
}

fn parse_param(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

fn parse_memory(text: &str) -> Result<u64, &'static str> {
    // Less would hardly hold the program and the events that it is working on.
    const LEAST_BYTES: u64 = 50_000_000;
    weir_engine::studio::parse_size(text)
        .filter(|bytes| *bytes >= LEAST_BYTES)
        .ok_or("write a size of at least 50MB, such as 500MB or 2GiB")
}

fn parse_speed(text: &str) -> Result<f64, &'static str> {
    let speed = text.trim_end_matches(['x', 'X', '×']).parse::<f64>().ok();
    speed.filter(|speed| speed.is_finite() && *speed > 0.0).ok_or("write a number above zero, such as 10x or 0.5x")
}

/// A bare word that names no file is more likely a command gone wrong than something for the studio to open.
pub fn mistyped_command(file: &Path) -> Option<String> {
    let word = file.to_str().filter(|word| !file.exists() && word.chars().all(char::is_alphabetic))?;
    let commands: Vec<String> = Cli::command().get_subcommands().map(|command| command.get_name().to_owned()).collect();
    Some(format!("`{word}` is neither a file nor a command; the commands are {}", commands.join(", ")))
}
