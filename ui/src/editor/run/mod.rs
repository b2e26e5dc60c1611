//! A pipeline being played: commands go to the engine's thread, and figures come back in snapshots.

mod attached;
mod changes;
mod consent;
mod figures;
mod live;
mod sinks;

use std::{
    collections::{BTreeSet, HashMap},
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use egui::Context;
use serde_json::Value;
use weir_engine::{
    EventId, Focus, Move, Pipeline, Session, SessionOptions, SessionState, Snapshot,
    studio::{Recorded, Stopped, Timeline},
};

use self::consent::{Consent, Intent};
pub use self::{
    attached::{Attached, Opened},
    changes::Comparison,
    consent::Consents,
    figures::Figures,
    live::{Edition, Review, obstacle},
    sinks::{ArmState, Sink},
};
use crate::debugger::DebugSetup;

/// Seeking here runs to the end of the input, and past it.
pub const END: i64 = i64::MAX;
/// Typing pauses this long before an edit is replayed.
const EDIT_PAUSE: Duration = Duration::from_millis(300);
/// While dragging along the timeline, a seek under way is replaced at most this often.
const SEEK_INTERVAL: Duration = Duration::from_millis(150);

struct Playback {
    session: Arc<Session>,
    logic: Arc<Value>,
    is_live: bool,
    /// Whether it is a copy of the edition that was the newest of an attached run when it was opened.
    is_open_ended: bool,
    /// The pipeline that it runs, with its stamp and its sinks.
    pipeline: Pipeline,
    stamp: u64,
    sinks: Vec<Sink>,
    snapshot: Arc<Snapshot>,
    timeline: Timeline,
    figures: HashMap<String, Figures>,
    /// The most events that have been read, at any moment visited.
    furthest: u64,
    /// The breakpoints and watches that the session has.
    setup: DebugSetup,
}

/// What is to be done as soon as there is a session to do it with.
#[derive(Clone, Copy)]
enum Request {
    Play,
    Seek(i64),
    Go(Move),
    GoTo(EventId),
}

#[derive(Default)]
pub struct Run {
    /// The sinks that may write.
    armed: BTreeSet<String>,
    /// The sinks of the document, as it was last checked.
    drawn_sinks: Vec<Sink>,
    /// The run elsewhere of which this one is a copy.
    pub attached: Option<Attached>,
    pub consent: Consent,
    pub review: Option<Review>,

    /// How the latest edits have changed the results.
    pub comparison: Option<Comparison>,
    speed: Option<f64>,
    skips_silences: bool,
    looped: Option<(i64, i64)>,
    request: Option<Request>,
    sought_at: Option<Instant>,
    /// The edit that waits to be replayed, and when it was first seen.
    edit: Option<(Arc<Value>, Instant)>,
    /// The folder that the run is being recorded in or, while there is none, that the next will be.
    recording: Option<PathBuf>,
    /// The recording that the document replays, as it was last checked.
    pub recorded: Option<Recorded>,
    /// The events of a live run that was stopped, until the next run begins.
    pub stopped: Option<Arc<Stopped>>,
    playback: Option<Playback>,
}

impl Run {
    pub fn toggle(&mut self) {
        match self.playback.as_ref().map(|playback| (&playback.snapshot.state, &playback.session)) {
            Some((SessionState::Playing | SessionState::Ready, session)) => session.pause(),
            Some((SessionState::Paused, session)) => session.play(),
            Some((SessionState::Finished, session)) if self.looped.is_some() => session.play(),
            _ => self.restart(),
        }
    }

    pub fn restart(&mut self) {
        if self.attached.is_some() {
            return self.session().into_iter().for_each(|session| session.rewind());
        }
        // Pressing Play is a natural way to ask what an edit changed, so it must not wipe the answer.
        let kept = self.comparison.take().zip(self.logic().cloned()).and_then(|(kept, logic)| kept.close(logic));
        let awaited = self.recording.take_if(|_| self.playback.is_none());
        self.stop();
        self.request = Some(Request::Play);
        self.comparison = kept;
        self.recording = awaited;
    }

    pub fn stop(&mut self) {
        if self.attached.is_some() {
            // It could not be started again from the document, which may have edits.
            return self.session().into_iter().for_each(|session| session.pause());
        }
        // A comparison under way holds on to the session, which would otherwise run on.
        if let Some(stopped) = self.session().map(|session| session.stop()) {
            self.stopped = self.is_live().then(|| Arc::new(stopped));
        }
        self.playback = None;
        self.request = None;
        self.edit = None;
        self.comparison = None;
        self.recording = None;
        self.review = None;
        self.mute_what_is_gone();
    }

    /// Goes to just after everything of this event time.
    pub fn seek(&mut self, time: i64) {
        self.request = Some(Request::Seek(time));
    }

    pub fn go(&mut self, how: Move) {
        self.request = Some(Request::Go(how));
    }

    /// Goes to where this event leaves its node.
    pub fn go_to(&mut self, event: EventId) {
        self.request = Some(Request::GoTo(event));
    }

    /// Hands the session any change of breakpoints or watches.
    pub(super) fn send_setup(&mut self, setup: &DebugSetup) {
        self.playback.iter_mut().for_each(|playback| setup.send(&playback.session, &mut playback.setup));
    }

    /// Does what has been asked for. An edited pipeline is replayed to the same moment, unless the run is live.
    pub fn follow(&mut self, ctx: &Context, edition: Edition<'_>, setup: &DebugSetup) -> Result<(), String> {
        self.comparison.take_if(|comparison| comparison.is_outdated(edition.logic));
        match self.is_live() {
            true => self.follow_live(ctx, edition),
            false => self.replay_edit(ctx, edition),
        }
        let pipeline = edition.pipeline;
        let Some(request) = self.request.take() else { return Ok(()) };
        let session = match self.session() {
            Some(session) => session.clone(),
            None if !pipeline.is_runnable() => {
                return Err("The pipeline cannot play until its errors are fixed.".into());
            }
            None if pipeline.nodes().is_empty() => {
                return Err("There is nothing to play yet. Add a source first.".into());
            }
            None => {
                let lacking = self.consent.lacking(pipeline, |id| self.armed.contains(id));
                if !self.consent.is_given(lacking, Intent::Start(request)) {
                    return Ok(());
                }
                self.start(ctx, edition)
            }
        };
        self.send_setup(setup);
        match request {
            Request::Play => session.play(),
            Request::Go(how) => session.go(how),
            Request::GoTo(event) => session.go_to(event),
            Request::Seek(time)
                if self.is_playing() && self.sought_at.is_some_and(|at| at.elapsed() < SEEK_INTERVAL) =>
            {
                self.seek(time);
                ctx.request_repaint_after(SEEK_INTERVAL);
            }
            Request::Seek(time) => {
                self.sought_at = Some(Instant::now());
                session.seek(time);
            }
        }
        Ok(())
    }

    fn options(&self, ctx: &Context) -> SessionOptions {
        let ctx = ctx.clone();
        let mut options = SessionOptions::default();
        options.armed.clone_from(&self.armed);
        options.record.clone_from(&self.recording);
        options.on_change = Box::new(move || ctx.request_repaint());
        options
    }

    fn start(&mut self, ctx: &Context, edition: Edition<'_>) -> Arc<Session> {
        self.adopt(Session::start(edition.pipeline, self.options(ctx)), edition)
    }

    fn adopt(&mut self, session: Session, Edition { pipeline, stamp, logic }: Edition<'_>) -> Arc<Session> {
        let session = Arc::new(session);
        let is_live = pipeline.is_live() || self.attached.is_some();
        session.set_speed(self.speed.filter(|_| !is_live));
        session.set_skips_silences(self.skips_silences);
        session.set_loop(self.looped);
        self.stopped = None;
        self.playback = Some(Playback {
            session: session.clone(),
            logic: logic.clone(),
            is_live,
            is_open_ended: self.attached.as_ref().is_some_and(|attached| attached.edition == attached.latest()),
            stamp,
            pipeline: pipeline.clone(),
            sinks: sinks::sinks_of(pipeline),
            snapshot: Arc::default(),
            timeline: Timeline::default(),
            figures: HashMap::new(),
            furthest: 0,
            setup: DebugSetup::default(),
        });
        self.mute_what_is_gone();
        session
    }

    /// Armed sinks would write at every key press, and a source or a database would be asked, so those wait for Play.
    fn replay_edit(&mut self, ctx: &Context, edition: Edition<'_>) {
        let edit = self.edit.take();
        let Edition { pipeline, logic, .. } = edition;
        let Some(old) = self.playback.as_ref().filter(|old| !Arc::ptr_eq(&old.logic, logic) && old.logic != *logic)
        else {
            return;
        };
        let under_way = self.comparison.as_ref().filter(|comparison| comparison.is_busy()).map(Comparison::moment);
        let moment = under_way.or(if old.snapshot.state == SessionState::Finished { Some(END) } else { self.clock() });
        let can_replay = self.armed.is_empty()
            && pipeline.nodes().iter().all(|node| !node.is_live && !node.is_slow)
            && pipeline.is_runnable();
        let Some(moment) = moment.filter(|_| can_replay) else { return };
        let since = edit.filter(|(edit, _)| Arc::ptr_eq(edit, logic)).map_or_else(Instant::now, |(_, since)| since);
        if since.elapsed() < EDIT_PAUSE {
            self.edit = Some((logic.clone(), since));
            return ctx.request_repaint_after(EDIT_PAUSE);
        }
        old.session.pause();
        // A run of edits at one moment is compared with what came before the first.
        let kept = self.comparison.take().filter(|comparison| comparison.moment() == moment);
        let mut comparison = kept.unwrap_or_else(|| Comparison::new(&old.session, moment));
        let session = self.start(ctx, edition);
        comparison.compare(ctx, &session);
        self.comparison = Some(comparison);
    }

    pub fn update(&mut self) {
        self.comparison.iter_mut().for_each(Comparison::update);
        let Some(playback) = &mut self.playback else { return };
        let snapshot = playback.session.snapshot();
        if !Arc::ptr_eq(&snapshot, &playback.snapshot) {
            // Counts that a reload carried over, or that a seek skipped to, say nothing about the rate.
            let earlier = (snapshot.jumps == playback.snapshot.jumps).then(|| std::mem::take(&mut playback.figures));
            playback.figures =
                figures::measure(&playback.session, &snapshot, &playback.pipeline, earlier.unwrap_or_default());
            playback.timeline = playback.session.timeline();
            playback.furthest = playback.furthest.max(snapshot.report.events_read);
            playback.snapshot = snapshot;
        }
    }

    pub fn speed(&self) -> Option<f64> {
        self.speed
    }

    pub fn set_speed(&mut self, speed: Option<f64>) {
        self.speed = speed;
        self.session().into_iter().for_each(|session| session.set_speed(speed));
    }

    pub fn skips_silences(&self) -> bool {
        self.skips_silences
    }

    pub fn toggle_silences(&mut self) {
        self.skips_silences = !self.skips_silences;
        self.session().into_iter().for_each(|session| session.set_skips_silences(self.skips_silences));
    }

    pub fn looped(&self) -> Option<(i64, i64)> {
        self.looped
    }

    pub fn set_loop(&mut self, range: Option<(i64, i64)>) {
        self.looped = range.filter(|(from, to)| from < to && !self.is_live());
        self.session().into_iter().for_each(|session| session.set_loop(self.looped));
    }

    /// Loops over everything, unless there is a loop to end.
    pub fn toggle_loop(&mut self) {
        self.set_loop(self.timeline().and_then(|timeline| timeline.span).filter(|_| self.looped.is_none()));
    }

    pub fn is_playing(&self) -> bool {
        let is_playing =
            |snapshot: &Arc<Snapshot>| matches!(snapshot.state, SessionState::Ready | SessionState::Playing);
        matches!(self.request, Some(Request::Play)) || self.snapshot().is_some_and(is_playing)
    }

    /// Whether anything is under way or about to be.
    pub fn is_busy(&self) -> bool {
        self.attached.as_ref().is_some_and(Attached::is_busy)
            || self.is_playing()
            || self.request.is_some()
            || self.is_comparing()
    }

    /// Whether an edit is being replayed, or is about to be.
    pub fn is_comparing(&self) -> bool {
        self.edit.is_some() || self.comparison.as_ref().is_some_and(Comparison::is_busy)
    }

    /// Whether its events come as they happen.
    pub fn is_live(&self) -> bool {
        self.playback.as_ref().is_some_and(|playback| playback.is_live)
    }

    /// Whether it stands before the furthest moment that it has been to.
    pub fn has_gone_back(&self) -> bool {
        self.playback.as_ref().is_some_and(|playback| playback.snapshot.report.events_read < playback.furthest)
    }

    /// The event time that the run stands at.
    pub fn clock(&self) -> Option<i64> {
        self.snapshot().and_then(|snapshot| snapshot.report.event_time.filter(|time| *time > i64::MIN))
    }

    pub fn session(&self) -> Option<&Arc<Session>> {
        self.playback.as_ref().map(|playback| &playback.session)
    }

    pub fn snapshot(&self) -> Option<&Arc<Snapshot>> {
        self.playback.as_ref().map(|playback| &playback.snapshot)
    }

    /// What a node has just done, if the run is paused at an event.
    pub fn focus(&self) -> Option<&Focus> {
        self.snapshot().filter(|snapshot| snapshot.state != SessionState::Playing)?.focus.as_ref()
    }

    pub fn timeline(&self) -> Option<&Timeline> {
        self.playback.as_ref().map(|playback| &playback.timeline)
    }

    /// The pipeline that runs.
    pub fn logic(&self) -> Option<&Arc<Value>> {
        self.playback.as_ref().map(|playback| &playback.logic)
    }

    pub fn figures(&self, id: &str) -> Option<&Figures> {
        self.playback.as_ref()?.figures.get(id)
    }
}
