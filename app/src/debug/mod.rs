//! `weir debug`: the debugger in a terminal, taking commands from the standard input.

mod command;

use std::io::{self, BufRead, IsTerminal};

use command::Command;
use weir_engine::{Breakpoint, EventId, RunError, Session, SessionOptions, SessionState, Snapshot, format_instant};

use crate::{
    Exit, check,
    cli::DebugArguments,
    console::{self, printable},
    explain::{self, text},
    figures::counted,
    summary,
};

const EVENTS_SHOWN: usize = 20;
/// How far `follow` looks, in source events.
const PATIENCE: usize = 1_000_000;

struct Terminal {
    session: Session,
    /// The breakpoints, each with the command that set it.
    breakpoints: Vec<(String, Breakpoint)>,
    watches: Vec<String>,
}

pub fn debug(arguments: &DebugArguments) -> Exit {
    let Some(pipeline) = check::load(&arguments.file, &arguments.params.load_options()) else { return Exit::Wrong };
    if let Some(live) = pipeline.nodes().iter().find(|node| node.is_live && node.inputs.is_empty()) {
        return console::fail(
            Exit::Wrong,
            format_args!(
                "`{}` is live; record it with `weir run --record DIR`, then debug DIR/pipeline.weir.yaml",
                live.id
            ),
        );
    }
    let mut options = SessionOptions::default();
    options.run.muted = !arguments.arm;
    options.run.stdout = console::guarded_output(None);
    let mut terminal =
        Terminal { session: Session::start(&pipeline, options), breakpoints: Vec::new(), watches: Vec::new() };
    let is_interactive = io::stdin().is_terminal();
    let prompt = || is_interactive.then(|| console::print("(weir) "));
    if is_interactive {
        console::say("Type `help` for the commands.");
    }
    let mut exit = Exit::Complete;
    prompt();
    for (number, line) in (1..).zip(io::stdin().lock().lines().map_while(Result::ok)) {
        let is_blank = line.trim().is_empty() || line.trim().starts_with('#');
        let done = match command::parse(&line) {
            _ if is_blank => Ok(String::new()),
            Ok(Command::Quit) => break,
            parsed => parsed.and_then(|command| terminal.obey(command, &line)),
        };
        match done {
            Ok(text) => drop(console::print(&text)),
            Err(message) if is_interactive => drop(console::fail(Exit::Wrong, message)),
            Err(message) => exit = console::fail(Exit::Wrong, format_args!("command {number}: {message}")),
        }
        prompt();
    }
    if matches!(terminal.session.wait().state, SessionState::Failed(_)) { Exit::Failed } else { exit }
}

impl Terminal {
    fn obey(&mut self, command: Command, line: &str) -> Result<String, String> {
        match command {
            Command::Go(how) => self.session.go(how),
            Command::Seek(time) => self.session.seek(time),
            Command::Restart => self.session.rewind(),
            Command::Break(breakpoint) => return self.add_breakpoint(line, breakpoint),
            Command::Delete(number) => {
                remove(&mut self.breakpoints, number, "breakpoint")?;
                self.send_breakpoints();
                return Ok(String::new());
            }
            Command::Watch(expression) => {
                self.watches.push(expression);
                self.session.set_watches(self.watches.clone());
            }
            Command::Unwatch(number) => {
                remove(&mut self.watches, number, "watch")?;
                self.session.set_watches(self.watches.clone());
            }
            question => return self.answer(question),
        }
        Ok(describe(&self.session.wait()))
    }

    fn answer(&self, question: Command) -> Result<String, String> {
        let session = &self.session;
        let in_words = |error: RunError| error.to_string();
        Ok(match question {
            Command::Breakpoints => {
                (1..).zip(&self.breakpoints).map(|(number, (text, _))| format!("{number}  {text}\n")).collect()
            }
            Command::Nodes => summary::table(&session.wait().report) + "\n",
            Command::State(node) => {
                let table = session.state(&node).ok_or(format!("`{node}` has no state here"))?;
                let rows = table.rows.iter().map(|row| row.iter().map(|cell| printable(cell)).collect());
                console::columns(&[table.columns.clone()].into_iter().chain(rows).collect::<Vec<_>>(), 0..0)
            }
            Command::Events(port) => {
                let events = session.events(&port.node, &port.port);
                let latest = &events.latest[events.latest.len().saturating_sub(EVENTS_SHOWN)..];
                let lines =
                    latest.iter().map(|event| format!("{}  {}\n", format_instant(event.time), text::fields(event)));
                lines.collect::<String>() + &format!("{} on `{port}` so far\n", counted(events.total, "event"))
            }
            Command::Why => {
                text::explanation(&session.why(self.current_event()?, 0..explain::INPUTS_SHOWN).map_err(in_words)?)
            }
            Command::Follow(line) => {
                let event = line
                    .map_or_else(|| self.current_event(), |line| session.event_at_line(None, line).map_err(in_words))?;
                text::journey(&session.follow(event, PATIENCE as u64).map_err(in_words)?)
            }
            Command::Misses(node, key) => {
                let key = key.as_deref();
                let node = Some(node.as_str()).filter(|node| *node != "*");
                text::misses(
                    &session.misses(node, key, i64::MIN..i64::MAX, explain::MISSES_SHOWN).map_err(in_words)?,
                    key,
                )
            }
            _ => command::HELP.to_owned(),
        })
    }

    fn current_event(&self) -> Result<EventId, String> {
        let snapshot = self.session.wait();
        let shown = snapshot.focus.as_ref().and_then(|focus| focus.after.as_ref().or(focus.before.first()));
        shown.map(|(_, event)| event.id).ok_or_else(|| "there is no current event; step to one first".to_owned())
    }

    fn add_breakpoint(&mut self, line: &str, breakpoint: Breakpoint) -> Result<String, String> {
        self.breakpoints.push((line.trim().to_owned(), breakpoint));
        if let Some(problem) = self.send_breakpoints() {
            self.breakpoints.pop();
            self.send_breakpoints();
            return Err(problem);
        }
        Ok(format!("breakpoint {}\n", self.breakpoints.len()))
    }

    /// Sends the breakpoints to the session, and returns what is wrong with the last one, if anything.
    fn send_breakpoints(&self) -> Option<String> {
        let breakpoints: Vec<Breakpoint> = self.breakpoints.iter().map(|(_, breakpoint)| breakpoint.clone()).collect();
        self.session.set_breakpoints(&breakpoints).pop().flatten()
    }
}

fn remove<T>(list: &mut Vec<T>, number: usize, noun: &str) -> Result<T, String> {
    (1..=list.len()).contains(&number).then(|| list.remove(number - 1)).ok_or(format!("there is no {noun} {number}"))
}

/// Where the session stands, and what the node in focus has just done.
fn describe(snapshot: &Snapshot) -> String {
    let read = counted(snapshot.report.events_read, "event");
    let time = snapshot.report.event_time.map_or("the start".to_owned(), format_instant);
    let hit = snapshot.breakpoint.map(|index| format!("breakpoint {}: ", index + 1)).unwrap_or_default();
    let Some(focus) = &snapshot.focus else {
        return match &snapshot.state {
            SessionState::Finished => format!("finished after {read}\n"),
            SessionState::Failed(error) => format!("failed: {error}\n"),
            _ => format!("{hit}at {time}, after {read}\n"),
        };
    };
    let mut lines = vec![format!("{hit}{} at {}", focus.node, format_instant(focus.time))];
    lines.extend(focus.before.iter().map(|(port, event)| format!("  in     {port}  {}", text::fields(event))));
    lines
        .extend(focus.parts.iter().map(|(part, value)| format!("  part   {} → {}", printable(part), printable(value))));
    lines.extend(focus.notes.iter().map(|note| format!("  note   {}", printable(note))));
    lines.extend(focus.after.iter().map(|(port, event)| format!("  out    {port}  {}", text::fields(event))));
    for (expression, value) in &focus.watches {
        lines.push(format!("  watch  {expression} → {}", printable(value.as_ref().unwrap_or_else(|why| why))));
    }
    lines.join("\n") + "\n"
}
