//! `weir debug`: the debugger in a terminal, taking commands from the standard input.

mod command;

use std::io::{self, BufRead, IsTerminal};

use command::Command;
use weir_engine::{
    Breakpoint, EventId, Move, RunError, Session, SessionOptions, SessionState, Snapshot, format_instant,
    studio::{Client, History, Start},
};

use crate::{
    Exit, check,
    cli::DebugArguments,
    console::{self, printable},
    explain::{self, text},
    figures::counted,
    summary, target,
};

const EVENTS_SHOWN: usize = 20;
/// How far `follow` looks, in source events.
const PATIENCE: usize = 1_000_000;

struct Terminal {
    session: Session,
    /// The breakpoints, each with the command that set it.
    breakpoints: Vec<(String, Breakpoint)>,
    watches: Vec<String>,
    /// Set if it steps through a run's history, with the edition that the session is of.
    history: Option<(History, u64)>,
}

fn open(arguments: &DebugArguments) -> Result<(Session, Option<(History, u64)>), Exit> {
    if Client::is_target(&arguments.file) {
        if arguments.arm || !arguments.params.load_options().params.is_empty() {
            return Err(console::fail(
                Exit::Wrong,
                "a history is replayed muted and as it ran, so --arm and --set cannot apply",
            ));
        }
        let history = target::history(&arguments.file)?;
        let edition = history.first_kept().map_err(target::failed)?;
        let session = Session::of_history(&history, edition, Start::Beginning, SessionOptions::default());
        return Ok((session.map_err(target::failed)?, Some((history, edition))));
    }
    let pipeline = check::load(&arguments.file, &arguments.params.load_options()).ok_or(Exit::Wrong)?;
    if let Some(live) = pipeline.nodes().iter().find(|node| node.is_live && node.inputs.is_empty()) {
        return Err(console::fail(
            Exit::Wrong,
            format_args!(
                "`{}` is live; debug the folder of `weir run --state DIR`, or record it with `weir run --record DIR` and debug DIR/pipeline.weir.yaml",
                live.id
            ),
        ));
    }
    let mut options = SessionOptions::default();
    options.run.muted = !arguments.arm;
    options.run.stdout = console::guarded_output(None);
    Ok((Session::start(&pipeline, options), None))
}

pub fn debug(arguments: &DebugArguments) -> Exit {
    let mut terminal = match open(arguments) {
        Ok((session, history)) => Terminal { session, history, breakpoints: Vec::new(), watches: Vec::new() },
        Err(exit) => return exit,
    };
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
        let mut news = String::new();
        match command {
            Command::Go(how) => news = self.go(how)?,
            Command::Seek(time) => {
                news = self.enter(|history, _| Some(history.edition_at(time)))?;
                self.session.seek(time);
            }
            Command::Restart => {
                news = self.enter(|history, _| history.kept_editions().next())?;
                self.session.rewind();
            }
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
        Ok(news + &describe(&self.session.wait()))
    }

    /// Goes over to the edition of the history that `pick` gives, and says so. It is empty if that is no other.
    fn enter(&mut self, pick: impl FnOnce(&History, u64) -> Option<u64>) -> Result<String, String> {
        let Some((history, edition)) = &mut self.history else { return Ok(String::new()) };
        let Some(other) = pick(history, *edition).filter(|other| other != edition) else { return Ok(String::new()) };
        let session = Session::of_history(history, other, Start::Beginning, SessionOptions::default());
        self.session = session.map_err(|error| error.to_string())?;
        *edition = other;
        self.send_breakpoints();
        self.session.set_watches(self.watches.clone());
        Ok(format!("edition {other}\n"))
    }

    /// In a history, a move that finds no stop in one edition goes on in the next.
    fn go(&mut self, how: Move) -> Result<String, String> {
        let is_backwards =
            matches!(how, Move::PreviousNode | Move::PreviousEvent | Move::PreviousFiring | Move::ContinueBackwards);
        let mut news = String::new();
        loop {
            self.session.go(how);
            let snapshot = self.session.wait();
            if snapshot.focus.is_some()
                || snapshot.breakpoint.is_some()
                || matches!(snapshot.state, SessionState::Failed(_))
            {
                return Ok(news);
            }
            let entered = self.enter(|history, edition| match is_backwards {
                true => history.kept_editions().take_while(|other| *other < edition).last(),
                false => history.kept_editions().find(|other| *other > edition),
            })?;
            if entered.is_empty() {
                return Ok(news);
            } else if is_backwards {
                self.session.seek(i64::MAX);
                self.session.wait();
            }
            news = entered;
        }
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
