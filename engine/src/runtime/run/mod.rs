//! One run of a pipeline, driven by its caller's thread.

mod figures;
mod open;
mod saving;
mod sinks;
mod steering;
mod unhandled;

use std::{
    io::Write,
    sync::Arc,
    time::{Duration, Instant},
};

use crossbeam::{channel::Receiver, sync::Parker};
use weir_core::{
    event::Key,
    fault::{RunError, guarded},
};
use weir_node::{Backlog, Link};

pub use self::{
    open::{Setting, storage_of},
    unhandled::UnhandledEvents,
};
use super::{
    Checkpoint, Report,
    clock::{Clock, Cut},
    memory_limit::MemoryLimit,
    metrics::Metrics,
    pace::{PACE_INTERVAL, Speed},
    printer::Printer,
    scheduler::Scheduler,
    stage::Memory,
    step::{Bounds, NodeResult, Step},
};
use crate::{journal::Streams, plan::Pipeline};

/// How long a run waits for a live source before it lets its caller look around.
const LONGEST_WAIT: Duration = Duration::from_millis(50);

/// How soon it looks again at a sink that is behind.
const SINK_WAIT: Duration = Duration::from_millis(1);
/// A live run whose input never pauses still shows its output this often.
const FLUSH_INTERVAL: Duration = Duration::from_millis(250);

/// How to run a pipeline. Only `muted` changes what is written.
#[derive(Default)]
#[non_exhaustive]
pub struct RunOptions {
    /// How many threads to use. By default there is one for each core.
    pub threads: Option<usize>,
    /// The most events that a step takes from a source; by default 32,768, and more in a graph of very many nodes.
    pub batch_size: Option<usize>,
    /// The bytes of memory that the process may use, beyond which state goes to disk. By default three quarters of the
    /// machine's or the container's.
    pub memory: Option<u64>,
    /// Replay at this multiple of real time, rather than flat out.
    pub speed: Option<f64>,
    /// Sinks count their events, but open and write nothing.
    pub muted: bool,
    /// Where `stdout` sinks write, in place of the standard output.
    pub stdout: Option<Box<dyn Write + Send>>,
    /// Whether a node may leave out the changes that lead only to a final table. Its counts then show only those that it
    /// gave, and a debugger could not follow them.
    #[doc(hidden)]
    pub skips_unseen_changes: bool,
    pub(crate) is_tracing: bool,
    pub(crate) setting: Setting,
}

impl RunOptions {
    /// A copy of these options, without the parts that only one run can have.
    pub(crate) fn copy(&self) -> RunOptions {
        let RunOptions { threads, batch_size, memory, speed, muted, skips_unseen_changes, .. } = *self;
        RunOptions { threads, batch_size, memory, speed, muted, skips_unseen_changes, ..RunOptions::default() }
    }
}

/// Whether a run has more to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    /// There is more to do, or to wait for.
    Running,
    /// All events have been handled and all sinks closed.
    Finished,
}

/// A running pipeline. Dropping it stops the run, and leaves the earlier contents of output files whole.
pub struct Run {
    scheduler: Arc<Scheduler>,
    clocks: Vec<Clock>,
    metrics: Metrics,
    next_rank: u16,
    memory_limit: Arc<MemoryLimit>,
    /// The open sinks, apart from the standard output.
    outboxes: Vec<(usize, Link)>,
    printer: Printer,
    appends: bool,
    flushed: Instant,
    step_finished: Receiver<()>,
    parker: Parker,
    batch_size: usize,
    /// Back-pressure: no source is read while its part has this many steps under way.
    max_in_flight: usize,
    speed: Option<Speed>,
    is_tracing: bool,
    keeps_trails: bool,
    /// Whether the caller looks at the steps, and so may want the events of ports that have no wire.
    is_observed: bool,
    /// Whether a turn that lacks input returns at once, because the caller is the one who has it to give.
    is_fed_by_caller: bool,
    /// The late and failed events that no wire took. It is `None` unless the caller has asked for them.
    unhandled: Option<Vec<UnhandledEvents>>,
    onlooker: Option<Onlooker>,
    began: Instant,
    result: Option<Result<(), RunError>>,
    answers: Option<Arc<dyn weir_node::Answers>>,
    /// Sources stay connected for as long as something holds this.
    _streams: Arc<Streams>,
}

/// A callback that is shown each step once all of its nodes have finished.
pub type Observer<'a> = &'a mut dyn FnMut(&Arc<Step>);

/// Like an [`Observer`], but it stays with a run.
pub type Onlooker = Arc<dyn Fn(&Step) + Send + Sync>;

impl Run {
    /// Opens the sources and sinks. Nothing flows until [`Run::advance`] or [`Run::finish`].
    pub fn start(pipeline: &Pipeline, options: RunOptions) -> Result<Run, RunError> {
        guarded(|| Run::open(&pipeline.with_tables()?, options, crate::history::origin_of(pipeline)?.as_ref()))
    }

    /// Goes on from a checkpoint of the same pipeline and input. Sinks start afresh, and write only what follows.
    pub fn resume(pipeline: &Pipeline, options: RunOptions, checkpoint: &Checkpoint) -> Result<Run, RunError> {
        guarded(|| Run::open(&pipeline.with_tables()?, options, Some(checkpoint)))
    }

    /// Runs to the end.
    pub fn finish(mut self) -> Result<Report, RunError> {
        while self.advance()? == Status::Running {}
        Ok(self.report())
    }

    /// Does a little work and returns, so that the caller can show progress or stop.
    pub fn advance(&mut self) -> Result<Status, RunError> {
        self.advance_unobserved(Key::MAX)?;
        Ok(if self.is_over() { Status::Finished } else { Status::Running })
    }

    /// Does a little work, and never waits for a source. True once there is none left to do without more input.
    pub(crate) fn advance_without_waiting(&mut self) -> Result<bool, RunError> {
        self.is_fed_by_caller = true;
        let is_idle = self.advance_unobserved(Key::MAX);
        self.is_fed_by_caller = false;
        if is_idle.clone()? {
            self.attempt(Run::flush_sinks)?;
        }
        is_idle
    }

    /// Unless it is observed, the events of ports with no wire are only counted.
    pub(crate) fn set_observed(&mut self, is_observed: bool) {
        self.is_observed = is_observed;
    }

    /// Like [`Run::advance_to`], but results that no node reads are only counted.
    pub(crate) fn advance_unobserved(&mut self, limit: Key) -> Result<bool, RunError> {
        self.is_observed = self.is_tracing;
        let is_there = self.advance_to(limit, &mut |_| {});
        self.is_observed = true;
        is_there
    }

    #[cfg(any(test, feature = "testing"))]
    pub(crate) fn advance_observed(&mut self, observer: &mut dyn FnMut(&Step)) -> Result<Status, RunError> {
        self.advance_to(Key::MAX, &mut |step| observer(step))?;
        Ok(if self.is_over() { Status::Finished } else { Status::Running })
    }

    /// Does a little work, going no further than `limit`. True once it stands there, or has finished.
    pub(crate) fn advance_to(&mut self, limit: Key, observer: Observer<'_>) -> Result<bool, RunError> {
        let mut is_there = true;
        self.attempt(|run| run.take_turn(limit, observer).map(|reached| is_there = reached))?;
        Ok(is_there)
    }

    /// Finishes the steps under way, so that the figures and the state stand still.
    pub(crate) fn settle(&mut self, observer: Observer<'_>) -> Result<(), RunError> {
        self.attempt(|run| {
            while run.await_a_step(observer)? {}
            run.take_figures();
            Ok(())
        })
    }

    /// Does `job` unless the run is over. A failure ends the run.
    fn attempt(&mut self, job: impl FnOnce(&mut Run) -> Result<(), RunError>) -> Result<(), RunError> {
        if self.result.is_none()
            && let Err(error) = guarded(|| job(self))
        {
            self.abandon();
            self.result = Some(Err(error));
        }
        self.result.clone().unwrap_or(Ok(()))
    }

    fn take_turn(&mut self, limit: Key, observer: Observer<'_>) -> Result<bool, RunError> {
        let mut has_moved = false;
        let mut wait = LONGEST_WAIT;
        let mut stopped = 0;
        let max_in_flight = if self.is_tracing { 1 } else { self.max_in_flight };
        for part in 0..self.clocks.len() {
            self.retire_finished(part, observer)?;
            if self.clocks[part].in_flight.len() >= if self.clocks[part].loops.is_some() { 1 } else { max_in_flight } {
                continue;
            }
            if self.backlog_of(part)? == Backlog::Full {
                wait = SINK_WAIT;
                continue;
            }
            let clock = &mut self.clocks[part];
            for intake in &mut clock.intakes {
                let id = &self.scheduler.plan.nodes[intake.node].id;
                has_moved |= guarded(|| intake.refill()).map_err(|error| error.in_node(id))?;
            }
            clock.share_time();
            if let Some(loops) =
                clock.loops.as_mut().filter(|_| clock.position.has_passed_input() && !clock.position.is_done)
            {
                loops.look(&self.scheduler)?;
            }
            match clock.cut(self.batch_size, self.speed, limit) {
                Cut::Step(bounds) => {
                    self.launch(part, bounds)?;
                    has_moved = true;
                }
                Cut::TooEarly => wait = wait.min(PACE_INTERVAL),
                Cut::AtLimit | Cut::Done => stopped += 1,
                Cut::NeedsInput if self.is_fed_by_caller => stopped += 1,
                Cut::AfterRetiring | Cut::NeedsInput => {}
            }
        }
        if has_moved || self.await_a_step(observer)? {
            if self.appends && self.flushed.elapsed() >= FLUSH_INTERVAL {
                self.flush_sinks()?;
            }
            return Ok(false);
        }
        if self.clocks.iter().all(|clock| clock.position.is_done) {
            if !self.is_drained()? {
                self.flush_sinks()?;
                self.parker.park_timeout(SINK_WAIT);
                return Ok(false);
            }
            self.take_figures();
            self.close_sinks()?;
            self.result = Some(Ok(()));
        } else if stopped < self.clocks.len() {
            self.flush_sinks()?;
            self.parker.park_timeout(wait);
        }
        Ok(stopped == self.clocks.len())
    }

    fn launch(&mut self, part: usize, bounds: Bounds) -> Result<(), RunError> {
        let clock = &mut self.clocks[part];
        let plan = &self.scheduler.plan;
        let mut step = Step::new(plan, clock.part.clone(), clock.steps_cut, bounds);
        step.first_arrivals = self.is_tracing.then(|| self.metrics.arrivals());
        step.keeps_trails = self.keeps_trails;
        step.is_observed = self.is_observed;
        step.answers.clone_from(&self.answers);
        step.outages = clock.intakes.iter().filter_map(|intake| Some((intake.node, intake.outages()?))).collect();
        let take = |intake: &mut super::intake::Intake| {
            let taken = intake.take(bounds.through, plan.nodes[intake.node].ports.len());
            (intake.node, NodeResult { ended_at: bounds.input_ended_at, ..taken })
        };
        let mut sources: Vec<_> = clock.intakes.iter_mut().map(take).collect();
        if let Some(loops) = &clock.loops {
            sources.extend(loops.release(&self.scheduler, &step)?);
        }
        clock.steps_cut += 1;
        clock.position.through = Some(bounds.through);
        self.scheduler.launch(clock.in_flight.push_back_mut(Arc::new(step)), sources);
        Ok(())
    }

    /// Works until some step has finished, and retires what can be. False if none is under way.
    fn await_a_step(&mut self, observer: Observer<'_>) -> Result<bool, RunError> {
        if self.clocks.iter().all(|clock| clock.in_flight.is_empty()) {
            return Ok(false);
        }
        while !self.clocks.iter().any(|clock| clock.in_flight.front().is_some_and(|step| step.is_finished())) {
            self.scheduler.pool.work_until(&self.step_finished);
        }
        (0..self.clocks.len()).try_for_each(|part| self.retire_finished(part, observer)).map(|()| true)
    }

    fn retire_finished(&mut self, part: usize, observer: Observer<'_>) -> Result<(), RunError> {
        self.step_finished.try_iter().for_each(drop);
        while let Some(step) = self.clocks[part].in_flight.pop_front_if(|step| step.is_finished()) {
            if let Some(failure) = step.outcomes().find_map(|(_, outcome)| outcome.failure.clone()) {
                return Err(failure);
            }
            self.clocks[part].retire(&step);
            self.gather_unhandled(&step);
            self.metrics.record(&self.scheduler.plan, &step);
            self.printer
                .print(&step.outcomes().filter_map(|(_, outcome)| outcome.printed.as_ref()).collect::<Vec<_>>())?;
            self.onlooker.iter().for_each(|onlooker| onlooker(&step));
            observer(&step);
        }
        Ok(())
    }

    /// The limit on memory, if the process has been above it with all state that can go to disk there.
    pub(crate) fn exceeded_memory(&self) -> Option<u64> {
        self.memory_limit.is_exceeded().then(|| self.memory_limit.bytes())
    }

    fn take_figures(&mut self) {
        for node in 0..self.scheduler.plan.nodes.len() {
            if let Memory::Operator(state) = &*self.scheduler.memory(node) {
                self.metrics.set_figures(node, state.figures());
            }
        }
    }

    /// Lets the steps under way run out, then drops the sinks unfinished, here and now rather than on some worker.
    fn abandon(&mut self) {
        for step in self.clocks.iter_mut().flat_map(|clock| clock.in_flight.drain(..)) {
            while !step.is_finished() {
                self.scheduler.pool.work_until(&self.step_finished);
            }
        }
        self.outboxes.iter().for_each(|(node, _)| *self.scheduler.memory(*node) = Memory::None);
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.abandon();
    }
}
