//! A run on a thread of its own, which takes commands and publishes snapshots.

mod excerpt;
mod opening;
mod player;
mod pointing;
mod questions;
mod recording;
mod rows;
mod stopped;

use std::{
    collections::BTreeSet,
    path::PathBuf,
    sync::{Arc, Mutex, atomic::AtomicBool},
    time::Duration,
};

use crossbeam::channel::{Sender, bounded};
use weir_core::{fault::RunError, pool::lock};
use weir_node::DashboardItem;

use super::{
    Breakpoint, EventId, Events, Focus, Timeline,
    edition::Edition,
    history::History,
    position::Position,
    replay::{CHECKPOINT_INTERVAL, JOURNAL_BYTES, Replays},
    trigger::Trigger,
};
use crate::{
    journal::Marks,
    plan::{PortName, Wire},
    runtime::{Report, RunOptions},
    service::EpochStart,
};
use player::Command;
pub use stopped::Stopped;

/// How a [`Session`] runs its pipeline.
#[non_exhaustive]
pub struct SessionOptions {
    /// By default sinks are muted. Those that aren't get each event once, however the session moves.
    pub run: RunOptions,
    /// The sinks that write although the run is muted. [`Session::set_armed`] changes them as it goes.
    pub armed: BTreeSet<String>,
    /// How many of each port's latest events are kept; by default 10,000.
    pub events_kept: usize,
    /// Pause once about this many events have been read, as when taking a sample.
    pub pause_after: Option<u64>,
    /// Called from the session's thread whenever there is a new snapshot.
    pub on_change: Box<dyn Fn() + Send>,
    /// Record the run in this folder from its start, as [`Session::record`] does.
    pub record: Option<PathBuf>,
    pub(crate) checkpoint_interval: Duration,
    pub(crate) journal_bytes: usize,
}

impl Default for SessionOptions {
    fn default() -> Self {
        SessionOptions {
            run: RunOptions { muted: true, ..RunOptions::default() },
            armed: BTreeSet::new(),
            events_kept: 10_000,
            pause_after: None,
            on_change: Box::new(|| {}),
            record: None,
            checkpoint_interval: CHECKPOINT_INTERVAL,
            journal_bytes: JOURNAL_BYTES,
        }
    }
}

/// What a session is doing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum SessionState {
    /// Never moved: nothing has been opened.
    #[default]
    Ready,
    /// Playing, or on its way to where it was sent.
    Playing,
    /// Standing still, between the start and the end.
    Paused,
    /// At the end of the input.
    Finished,
    /// It can still be sent back.
    Failed(RunError),
}

/// A way to move. Each ends early at a breakpoint, or at the start or the end of the input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Move {
    /// To the next thing that any node does.
    NextNode,
    /// To the next event of any source.
    NextEvent,
    /// To the next result of any rule; with no rules, to the next that is bound for a sink.
    NextFiring,
    /// On, flat out.
    Continue,
    /// Back to the last thing that any node did.
    PreviousNode,
    /// Back to the last event of any source.
    PreviousEvent,
    /// Back to the last result of any rule.
    PreviousFiring,
    /// Back, as far as it goes.
    ContinueBackwards,
}

/// A session at one moment.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Snapshot {
    /// What it is doing.
    pub state: SessionState,
    /// Its `elapsed` counts only the time spent playing.
    pub report: Report,
    /// What a node has just done, if the session stopped at an event. Nodes after it haven't had that event yet.
    pub focus: Option<Focus>,
    /// Which breakpoint stopped it.
    pub breakpoint: Option<usize>,
    /// What each `chart` and `table` sink has to show, by its id, muted or not. Going back takes nothing away.
    #[doc(hidden)]
    pub exhibits: Vec<(String, DashboardItem)>,
    /// The latest things that nodes have warned of, each with the node's id.
    pub warnings: Vec<(String, String)>,
    /// The sinks that are open and writing.
    pub armed: Vec<String>,
    /// Goes up when the counts change by going back or skipping ahead. Two snapshots give a rate only if it is equal.
    pub jumps: u64,
    pub(super) position: Option<Position>,
}

impl Snapshot {
    fn count(&self, wires: &[Wire]) -> u64 {
        wires.iter().filter_map(|wire| Some(self.report.nodes.get(wire.node)?.ports[wire.port].events)).sum()
    }
}

/// A node's state as text: its open windows, buffered events or partial matches.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Table {
    /// The headings.
    pub columns: Vec<String>,
    /// One cell for each column.
    pub rows: Vec<Vec<String>>,
}

/// A run that can be played, stepped in both directions and questioned. Dropping it stops the run.
///
/// A command returns at once and replaces the move under way; [`Session::wait`] waits for it.
/// Of a live source it keeps the last 256 MB to go back through.
pub struct Session {
    replays: Arc<Replays>,
    history: Arc<Mutex<History>>,
    snapshot: Arc<Mutex<Arc<Snapshot>>>,
    commands: Sender<Command>,
    edition: Edition,
    /// How its edition came to run.
    start: EpochStart,
    /// The editions that ran before it, and how each came to.
    earlier: Vec<(Edition, EpochStart)>,
    /// Where each source stood when it began.
    began_at: Marks,
    /// Whether another session has taken over its sources.
    is_succeeded: AtomicBool,
}

impl Session {
    /// Runs on at the set speed, to a breakpoint or the end.
    pub fn play(&self) {
        self.send(Command::Play);
    }

    /// Stops playing, where it stands.
    pub fn pause(&self) {
        self.send(Command::Pause);
    }

    /// Moves, and then pauses.
    pub fn go(&self, how: Move) {
        self.send(Command::Go(how));
    }

    /// Goes to just after everything of this event time, past any breakpoints, and pauses. `i64::MAX` is the end.
    pub fn seek(&self, time: i64) {
        self.send(Command::Seek(time));
    }

    /// Goes to before the first event, and pauses.
    pub fn rewind(&self) {
        self.go_to_position(Position::START);
    }

    pub(super) fn go_to_position(&self, position: Position) {
        self.send(Command::Stand(position));
    }

    /// Goes to where this event leaves its node, and pauses.
    pub fn go_to(&self, event: EventId) {
        // The session's moves begin at its last edit, so it goes as near as it can to an event from before that.
        if event.key > self.replays.horizon() { self.send(Command::GoTo(event)) } else { self.rewind() }
    }

    /// A multiple of real time, or `None` for flat out.
    pub fn set_speed(&self, speed: Option<f64>) {
        self.send(Command::Speed(speed.filter(|speed| *speed > 0.0)));
    }

    /// Whether playing at a set speed jumps over stretches in which nothing happens.
    pub fn set_skips_silences(&self, skips: bool) {
        self.send(Command::SkipSilences(skips));
    }

    /// Makes playing go round between two event times.
    pub fn set_loop(&self, range: Option<(i64, i64)>) {
        self.send(Command::Loop(range.filter(|(from, to)| from < to)));
    }

    /// Replaces the breakpoints. For each, gives what is wrong with it, if anything; a wrong one never stops the run.
    pub fn set_breakpoints(&self, breakpoints: &[Breakpoint]) -> Vec<Option<String>> {
        let compile = |breakpoint| Trigger::of(breakpoint, &self.replays.pipeline, &self.replays.plan);
        let compiled: Vec<Result<Trigger, String>> = breakpoints.iter().map(compile).collect();
        let problems = compiled.iter().map(|result| result.as_ref().err().cloned()).collect();
        self.send(Command::Breakpoints(compiled.into_iter().map(Result::unwrap_or_default).collect()));
        problems
    }

    /// Lets one sink write, or mutes it, while the run goes on. It gets nothing that was played or received before.
    ///
    /// A finite run that is under way leaves its files alone, since they would lack their beginning.
    pub fn set_armed(&self, sink: &str, is_armed: bool) {
        self.replays.plan.index_of(sink).into_iter().for_each(|node| self.send(Command::Arm(node, is_armed)));
    }

    /// Expressions to work out on the event in focus.
    pub fn set_watches(&self, expressions: Vec<String>) {
        self.send(Command::Watches(expressions));
    }

    /// Where it stands now. It doesn't wait for the move under way.
    pub fn snapshot(&self) -> Arc<Snapshot> {
        lock(&self.snapshot).clone()
    }

    /// Blocks until the session has obeyed every command so far, and isn't playing.
    pub fn wait(&self) -> Arc<Snapshot> {
        let (reply, rested) = bounded::<()>(1);
        self.send(Command::ReportRest(reply));
        let _ = rested.recv();
        self.snapshot()
    }

    /// The latest events on a port, as of where the session stands. The main port's name is empty.
    pub fn events(&self, node: &str, port: &str) -> Events {
        let taps = lock(&self.history).taps(self.wires(node, port));
        let latest = self.snapshot().position.map(|position| taps.latest(position)).unwrap_or_default();
        Events { latest, total: self.count(node, port) }
    }

    /// How many events have left by a port, which may be a sub-pipeline's or a bypassed node's.
    pub fn count(&self, node: &str, port: &str) -> u64 {
        self.snapshot().count(self.wires(node, port))
    }

    fn wires(&self, node: &str, port: &str) -> &[Wire] {
        self.replays.pipeline.port(node, port).map_or(&[], |port| &port.wires)
    }

    /// The port that an event of this session is on.
    pub fn port_of(&self, event: EventId) -> Option<PortName> {
        let edition = self.replays.edition_at(event.key);
        let node = edition.plan.nodes.get(event.wire.node)?;
        Some(PortName::new(&node.id, node.port_names.get(event.wire.port)?))
    }

    #[doc(hidden)]
    pub fn timeline(&self) -> Timeline {
        lock(&self.history).timeline(&self.replays.plan)
    }

    /// When a node gave its results, or a sink or a sub-pipeline's last node did, in the buckets' `events`.
    #[doc(hidden)]
    pub fn lane(&self, node: &str) -> Timeline {
        let plan = &self.replays.plan;
        let of_sink = || plan.nodes[plan.index_of(node)?].wires().next();
        let own = plan.index_of(node).filter(|index| !plan.nodes[*index].ports.is_empty());
        let giver = own.or_else(|| Some(self.wires(node, "").first().copied().or_else(of_sink)?.node));
        giver.map(|giver| lock(&self.history).lane(giver)).unwrap_or_default()
    }

    /// The line of its source that an event was read from, if it is a source's event.
    #[doc(hidden)]
    pub fn line_of(&self, event: EventId) -> Option<u64> {
        self.replays.edition_at(event.key).pipeline.line_of(event)
    }

    /// A node's state, if it has any and the session has moved. Blocks until the session's thread answers.
    pub fn state(&self, node: &str) -> Option<Table> {
        let (reply, table) = bounded(1);
        self.send(Command::State(self.replays.plan.index_of(node)?, reply));
        table.recv().ok()
    }

    fn send(&self, command: Command) {
        // The thread ends only when the session is dropped or succeeded.
        let _ = self.commands.send(command);
    }
}
