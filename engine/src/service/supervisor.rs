//! Drives one run after another, as if they were one.

use std::{
    path::PathBuf,
    time::{Duration, Instant},
};

use weir_core::{event::Key, fault::RunError};

mod editions;

use super::{
    EpochStart, Exhibit, Launch, Notice, Recorder, StateFolder,
    checkpointer::Checkpointer,
    context::RunContext,
    loader::Loader,
    notices::Notices,
    probe::{Probe, ProbeReport},
    recovery::{About, Phase, Stored},
    unhandled::Unhandled,
};
use crate::{
    control::{Control, ControlOptions},
    history::{Arrival, Cause, Keep},
    plan::Pipeline,
    runtime::{Report, Run, RunOptions, Status},
};

const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(2);
/// How long a stop waits for what has been received to go through, and again for sinks to pass it on.
const STOP_PATIENCE: Duration = Duration::from_secs(3);
const LISTEN_INTERVAL: Duration = Duration::from_millis(50);

/// What a [`Supervisor`] does beyond running its pipeline.
#[derive(Default)]
#[non_exhaustive]
pub struct SupervisorOptions {
    /// How the pipeline runs.
    pub run: RunOptions,
    /// Keep checkpoints here, and go on from them.
    pub state: Option<StateFolder>,
    /// By default 2 s, or longer if they would take more than a tenth of the time.
    pub checkpoint_every: Option<Duration>,
    /// Record the run in this folder, for [`crate::LoadOptions::replay`].
    pub record: Option<PathBuf>,
    /// Swap in the pipeline's file and its lookup tables whenever they change.
    pub watch: bool,
    /// With `state`: keep this much history there, from which the past can be replayed. By default none is kept.
    pub keep: Option<Keep>,
    /// With `keep`: serve the control socket, for `weir status`, `weir deploy` and the studio.
    #[doc(hidden)]
    pub control: Option<ControlOptions>,
    /// Send a probe along the whole path this often.
    #[doc(hidden)]
    pub probe: Option<Duration>,
    /// Gather what the charts and tables show, for [`Supervisor::exhibits`].
    #[doc(hidden)]
    pub has_dashboard: bool,
    /// The caller writes the live sources' journals, with a clock of its own.
    #[cfg(test)]
    pub(crate) has_no_connectors: bool,
}

/// A run that can be recorded, recovered after a crash, and edited as it goes. Dropping it is like a crash.
pub struct Supervisor {
    /// It comes first, so that its socket is gone before another run can have the folder.
    control: Option<Control>,
    launch: Option<Launch>,
    watches: bool,
    probe: Option<Probe>,
    run: Run,
    about: About,
    context: RunContext,
    checkpointer: Option<Checkpointer>,
    loader: Option<Loader>,
    notices: Notices,
    unhandled: Unhandled,
    listened: Instant,
    began: Instant,
    is_finished: bool,
}

impl Supervisor {
    /// Opens the sources and sinks, and goes back to the last checkpoint if there is one.
    pub fn start(source: &Pipeline, options: SupervisorOptions) -> Result<Supervisor, RunError> {
        let began = Instant::now();
        let mut notices = Notices::default();
        let stored: Option<Stored> = match &options.state {
            Some(folder) => folder.load(|warning| notices.warn(warning))?,
            None => None,
        };
        let launch = (options.keep.is_some() || options.watch || source.nodes().iter().any(|node| node.is_live))
            .then(|| Launch::of(source))
            .transpose()?;
        let loaded = editions::to_go_on_with(source, launch.as_ref(), &options, &mut notices)?;
        let source = &loaded.0;
        let mut context = RunContext::open(source, &options, stored.as_ref(), loaded.1.clone())?;
        #[cfg(test)]
        if options.has_no_connectors {
            context.streams.close_for_good();
        }
        let mut about = About::of(&context.pipeline, 0)?;
        let repeats =
            stored.as_ref().is_some_and(|last| last.phase == Phase::Running && last.about.digest == about.digest);
        let unhandled = Unhandled::new(options.state.as_ref().map(StateFolder::path), repeats, source.is_live());
        let mut run_options = options.run;
        run_options.setting = context.setting();
        let run = match (stored, &options.state) {
            (Some(stored), Some(folder)) => context.resume(stored, folder, &about, run_options, &mut notices)?,
            _ => {
                let start = EpochStart::first(&*context.pipeline.runnable_plan()?);
                context.recorder.as_mut().map_or(Ok(()), |recorder| recorder.begin(&context.pipeline, &start))?;
                if let Some(flight) = &mut context.flight {
                    flight.forget();
                    flight.begin(
                        (&context.pipeline, about.digest),
                        Arrival::new(Cause::Start, context.deployment.clone()),
                        None,
                    )?;
                }
                Run::start(&context.pipeline, run_options)?
            }
        };
        about.epochs = context.recorder.as_ref().map_or(0, Recorder::epochs);
        let plan = context.pipeline.runnable_plan()?;
        for node in plan.nodes.iter().filter(|node| node.ports.is_empty() && plan.mutes(node)) {
            notices.info(format!("{}: muted, since this is a replay", node.id));
        }
        let interval = options.checkpoint_every.unwrap_or(CHECKPOINT_INTERVAL);
        let shelf = context.flight.as_ref().map(|flight| flight.shelf().clone());
        let state = options.state.as_ref().map(|folder| folder.path().to_owned()).filter(|_| shelf.is_some());
        let mut supervisor = Supervisor {
            loader: None,
            control: None,
            launch,
            watches: options.watch,
            probe: options.probe.map(Probe::new),
            checkpointer: options
                .state
                .filter(|_| !context.options.muted)
                .map(|folder| Checkpointer::new(folder, interval, shelf)),
            listened: began,
            is_finished: false,
            run,
            about,
            context,
            notices,
            unhandled,
            began,
        };
        supervisor.watch(&loaded)?;
        supervisor.save_afresh()?;
        state.zip(options.control).map_or(Ok(()), |(state, control)| supervisor.serve(&state, control))?;
        Ok(supervisor)
    }

    /// Does a little work and returns, so that the caller can show progress or stop.
    pub fn advance(&mut self) -> Result<Status, RunError> {
        let advanced = self.take_turn();
        if advanced != Ok(Status::Running) || self.listened.elapsed() >= LISTEN_INTERVAL {
            self.listened = Instant::now();
            self.notices.listen_to(&self.run);
            self.unhandled.report(&mut self.notices);
            self.listen();
        }
        advanced
    }

    fn take_turn(&mut self) -> Result<Status, RunError> {
        let is_at_reload = self.advance_to(Key::MAX)?;
        if self.run.is_over() {
            return self.finish().map(|()| Status::Finished);
        }
        if let Some(next) = self.context.epoch.filter(|_| is_at_reload).map(|epoch| epoch + 1)
            && let Some(loaded_from) = self.context.pipeline.loaded_from.of_epoch(next)
        {
            self.run.read_ahead()?;
            self.context.epoch = Some(next);
            self.swap(Pipeline::of(loaded_from), Arrival::new(Cause::Reload, None))?;
        }
        match self.loader.as_ref().and_then(|loader| loader.news.try_recv().ok()) {
            Some(Ok((edited, deployment))) => self.swap(edited, Arrival::new(Cause::Reload, deployment))?,
            Some(Err(notice)) => self.notices.unread.push(notice),
            None => {}
        }
        self.obey()?;
        if let Some(probe) = &mut self.probe {
            probe.follow(&mut self.run, &self.context.streams)?;
        }
        if self.listened.elapsed() >= LISTEN_INTERVAL {
            self.context.extend_history(&mut self.run)?;
        }
        let is_wanted = || self.context.flight.as_ref().is_some_and(|flight| flight.is_due(&self.run));
        if self.checkpointer.as_mut().map_or(Ok(false), |checkpointer| checkpointer.is_due(&self.run, is_wanted))? {
            self.begin_saving(Phase::Running)?;
        }
        Ok(Status::Running)
    }

    /// Stops taking input, lets what has come in go through, and saves a checkpoint to go on from.
    pub fn stop(&mut self) -> Result<(), RunError> {
        match self.checkpointer {
            // The checkpoint keeps what is held back, so the next run can still put it in order.
            Some(_) => self.context.streams.close_for_good(),
            None => self.context.streams.stop_for_good(),
        }
        if self.context.pipeline.runnable_plan()?.is_live() {
            self.drain_journals()?;
        }
        if self.run.is_over() {
            return self.finish();
        }
        self.run.settle(&mut |_| {})?;
        self.run.flush_sinks()?;
        let settled = Instant::now();
        while settled.elapsed() < STOP_PATIENCE && !self.run.is_drained()? {
            std::thread::sleep(Duration::from_millis(5));
        }
        self.run.halt_sinks()?.into_iter().for_each(|warning| self.notices.warn(warning));
        self.save(Phase::Stopped)?;
        self.tidy();
        for node in self.run.report().nodes.iter().filter(|_| self.checkpointer.is_some()) {
            if let Some(events @ 1..) = node.held_back.map(|held| held.events) {
                let id = &node.id;
                self.notices
                    .warn(format!("node `{id}`: {events} events wait for earlier ones, and are kept for the next run"));
            }
        }
        self.context.recorder.as_mut().map_or(Ok(()), |recorder| recorder.stop_at(Some(self.run.marks())))
    }

    fn advance_to(&mut self, limit: Key) -> Result<bool, RunError> {
        let is_there = self.run.advance_unobserved(limit);
        self.keep_unhandled().and(is_there)
    }

    fn keep_unhandled(&mut self) -> Result<(), RunError> {
        self.run.take_unhandled().into_iter().try_for_each(|events| self.unhandled.add(events))
    }

    /// Without a state folder, what the run has not read would be lost, so it goes on for as long as it gets anywhere.
    fn drain_journals(&mut self) -> Result<(), RunError> {
        let mut moved_at = Instant::now();
        let mut unread = self.context.streams.unread_bytes();
        while moved_at.elapsed() < STOP_PATIENCE && !self.advance_to(Key::MAX.before())? {
            let before = std::mem::replace(&mut unread, self.context.streams.unread_bytes());
            if unread < before && self.checkpointer.is_none() {
                moved_at = Instant::now();
            }
        }
        Ok(())
    }

    /// The figures so far. Counts include those of the runs that this one goes on from.
    pub fn report(&self) -> Report {
        Report { elapsed: self.began.elapsed(), ..self.run.report() }
    }

    /// Whether it has a standard input that it never read, since the last process had read its own to the end.
    pub fn has_unread_input(&self) -> bool {
        let plan = self.context.pipeline.plan.iter().flat_map(|plan| &plan.nodes);
        let mut piped = plan.filter(|node| node.edge().is_some_and(|edge| edge.connector.is_new_in_each_process()));
        let statuses = self.run.link_statuses();
        piped.any(|node| statuses.iter().all(|(id, _)| *id != node.id))
    }

    /// What the charts and tables show, if [`SupervisorOptions::has_dashboard`].
    #[doc(hidden)]
    pub fn exhibits(&self) -> Vec<Exhibit> {
        self.context.display.exhibits(&self.run)
    }

    #[doc(hidden)]
    pub fn probe(&self) -> Option<ProbeReport> {
        self.probe.as_ref().map(Probe::report)
    }

    /// What has happened since the last call.
    pub fn take_notices(&mut self) -> Vec<Notice> {
        std::mem::take(&mut self.notices.unread)
    }

    fn finish(&mut self) -> Result<(), RunError> {
        if std::mem::replace(&mut self.is_finished, true) {
            return Ok(());
        }
        // Twice, so that the folder doesn't keep for ever the records of the state from before the end.
        self.save(Phase::Finished).and_then(|()| self.save(Phase::Finished)).map(|()| self.tidy())
    }

    /// Takes a checkpoint, and waits until it is on disk.
    fn save(&mut self, phase: Phase) -> Result<(), RunError> {
        self.begin_saving(phase)?;
        self.checkpointer.as_mut().map_or(Ok(()), Checkpointer::wait)
    }

    fn begin_saving(&mut self, phase: Phase) -> Result<(), RunError> {
        self.run.settle(&mut |_| {})?;
        self.keep_unhandled()?;
        self.context.extend_history(&mut self.run)?;
        let Some(checkpointer) = &mut self.checkpointer else { return Ok(()) };
        self.unhandled.sync()?;
        let RunContext { history, streams, flight, display, .. } = &mut self.context;
        checkpointer.begin(&mut self.run, (&self.about, history, phase), streams, |run, checkpoint, sinks| {
            let flight = flight
                .as_mut()
                .filter(|flight| flight.is_due(run) || phase != Phase::Running && flight.is_behind(run))?;
            let (buckets, results) = display.take_stretch();
            Some((flight.summary(run, checkpoint, sinks, buckets), results))
        })
    }

    /// Twice, so that falling back from a damaged checkpoint never leads to another pipeline or another state of the sinks.
    fn save_afresh(&mut self) -> Result<(), RunError> {
        self.save(Phase::Running).and_then(|()| self.save(Phase::Running))
    }
}

#[cfg(test)]
impl Supervisor {
    /// Writes to the journal of the source with this rank.
    pub(super) fn append(&self, rank: usize, entry: weir_node::Entry) {
        self.context.streams.append(rank as u16, entry);
    }

    /// Does what the bound on the history does in a long run.
    pub(super) fn forget_history(&mut self) {
        self.context.extend_history(&mut self.run).unwrap();
        self.context.history.begin_at(&self.run.checkpoint().unwrap(), |_| true);
    }

    /// Works through all that the journals have.
    pub(super) fn catch_up(&mut self, saves: bool) -> Result<(), RunError> {
        while !self.advance_to(Key::MAX.before())? {}
        self.run.flush_sinks()?;
        if saves { self.save(Phase::Running) } else { Ok(()) }
    }
}
