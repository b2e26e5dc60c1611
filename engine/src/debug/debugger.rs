//! Moves a run forwards and back.
//!
//! Travelling forwards runs at full speed in whole batches, and so overshoots. Once the place to stop is known, the run
//! is replayed from a checkpoint to exactly there.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use weir_core::{event::Key, fault::RunError, pool::lock};
use weir_node::{Backlog, DashboardItem, StateTable};

use super::{
    EventId, Focus,
    history::History,
    outlet::{OpenSinks, Outlet},
    position::Position,
    replay::{Foothold, Replays, Slice},
    trigger::Trigger,
};
use crate::{
    journal::Reach,
    runtime::{Checkpoint, Report, Run, Speed, Step},
};

/// How soon a move looks again at a sink that is behind.
const SINK_WAIT: Duration = Duration::from_millis(2);

pub struct Debugger {
    replays: Arc<Replays>,
    recorder: Recorder,
    run: Option<Run>,
    /// Set while an event is in focus; the run has then handled all of that key.
    stop: Option<Stop>,
    pub breakpoints: Vec<Trigger>,
}

struct Stop {
    position: Position,
    slice: Slice,
    /// The figures from just before its key.
    before: Report,
}

/// A move under way.
pub struct Travel {
    pub is_backwards: bool,
    /// What ends it besides a breakpoint.
    pub goal: Option<Trigger>,
    pub heeds_breakpoints: bool,
    /// Going forwards, it ends here at the latest.
    pub limit: Key,
    pub speed: Option<Speed>,
    /// All between here and the start of the move has been searched.
    from: Position,
    /// The nearest stop found so far, and the breakpoint that asked for it.
    found: Option<(Position, Option<usize>)>,
    has_begun: bool,
    /// The foothold that a seek has yet to leave.
    foothold: Option<Foothold>,
}

/// Why a move ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arrival {
    Breakpoint(usize),
    Goal,
    /// The limit, or the start or the end of the input.
    Edge,
}

/// Shows steps to the history and the sinks.
struct Recorder {
    replays: Arc<Replays>,
    history: Arc<Mutex<History>>,
    outlet: Outlet,
    /// The furthest key that it has seen.
    furthest: Key,
    failure: Option<RunError>,
}

impl Recorder {
    fn record(&mut self, step: &Step, as_far_as: Position) {
        self.furthest = self.furthest.max(step.through());
        lock(&self.history).record(&self.replays.plan, step);
        self.feed(step, as_far_as);
    }

    fn feed(&mut self, step: &Step, as_far_as: Position) {
        if self.failure.is_none() {
            self.failure = self.outlet.feed(&self.replays.plan, step, as_far_as).err();
        }
    }

    fn check(&self) -> Result<(), RunError> {
        self.failure.clone().map_or(Ok(()), Err)
    }
}

impl Travel {
    /// Forwards and flat out, to a breakpoint or the end.
    pub fn new() -> Travel {
        Travel {
            is_backwards: false,
            goal: None,
            heeds_breakpoints: true,
            limit: Key::MAX,
            speed: None,
            from: Position::START,
            found: None,
            has_begun: false,
            foothold: None,
        }
    }

    /// The same move, to begin again from wherever the debugger stands.
    pub fn afresh(self) -> Travel {
        Travel { found: None, has_begun: false, foothold: None, ..self }
    }

    fn triggers<'a>(
        &'a mut self,
        breakpoints: &'a mut [Trigger],
    ) -> impl Iterator<Item = (Option<usize>, &'a mut Trigger)> {
        let heeded = breakpoints.iter_mut().enumerate().filter(|_| self.heeds_breakpoints);
        heeded.map(|(index, trigger)| (Some(index), trigger)).chain(self.goal.iter_mut().map(|goal| (None, goal)))
    }

    /// Looks in a step for a stop nearer than the one found, and beyond `after`.
    fn search(&mut self, step: &Step, breakpoints: &mut [Trigger], after: Position) {
        let from = self.from;
        let is_backwards = self.is_backwards;
        let hits = self
            .triggers(breakpoints)
            .flat_map(|(index, trigger)| trigger.hits(step).into_iter().map(move |hit| (hit, index)));
        let hits: Vec<_> = hits.filter(|(hit, _)| *hit > after && (!is_backwards || *hit < from)).collect();
        let nearer = |a: (Position, _), b: (Position, _)| if a.0 != b.0 && (b.0 < a.0) != is_backwards { b } else { a };
        self.found = self.found.into_iter().chain(hits).reduce(nearer);
    }

    fn stop_at(&self) -> Position {
        self.found.map_or(Position::END, |(position, _)| position)
    }
}

impl Debugger {
    pub fn new(replays: Arc<Replays>, history: Arc<Mutex<History>>, outlet: Outlet) -> Result<Debugger, RunError> {
        let run = Some(replays.run_reaching(Reach::Onwards, replays.begins_near(), None)?);
        let recorder = Recorder { replays: replays.clone(), history, outlet, furthest: Key::MIN, failure: None };
        Ok(Debugger { replays, recorder, run, stop: None, breakpoints: Vec::new() })
    }

    pub fn position(&self) -> Position {
        let of_run = Position::after(self.run.as_ref().map_or(Key::MAX, Run::through));
        self.stop.as_ref().map_or(of_run, |stop| stop.position)
    }

    /// Does a little of a move, so that it can be interrupted.
    pub fn travel(&mut self, travel: &mut Travel) -> Result<Option<Arrival>, RunError> {
        if !travel.has_begun {
            self.begin(travel)?;
        }
        let was_at_end = self.position() == Position::END;
        if was_at_end && !travel.is_backwards {
            self.recorder.outlet.wind_down();
        }
        let too_much = if was_at_end { Backlog::Some } else { Backlog::Full };
        if !travel.is_backwards && self.recorder.outlet.backlog(&self.replays.plan)? >= too_much {
            std::thread::sleep(SINK_WAIT);
            return Ok(None);
        }
        let is_over = match travel.found {
            // What is in hand is nearer than anything else.
            Some((position, _)) if self.stop.as_ref().is_some_and(|stop| stop.slice.key == position.key) => true,
            _ if travel.is_backwards => self.search_back(travel)?,
            _ => self.go_forwards(travel)?,
        };
        // On reaching the end it takes one more turn, to wait for the sinks.
        let is_over = is_over && (was_at_end || self.position() != Position::END);
        if is_over { self.arrive(travel).map(Some) } else { Ok(None) }
    }

    /// Ends a move early: where the run has got to, or at a stop on the way there.
    pub fn interrupt(&mut self, travel: &mut Travel) -> Result<Arrival, RunError> {
        if travel.is_backwards || !travel.has_begun {
            return Ok(Arrival::Edge);
        }
        self.run.iter_mut().for_each(|run| run.set_speed(None));
        // Parts that share no clock are brought level, unless they are live and can't be made to.
        let reached = if self.replays.plan.is_live() { Key::MIN } else { self.position().key };
        while !self.run_on(travel, reached)? {}
        self.arrive(travel)
    }

    pub fn set_speed(&mut self, speed: Option<Speed>) {
        self.run.iter_mut().for_each(|run| run.set_speed(speed));
    }

    fn begin(&mut self, travel: &mut Travel) -> Result<(), RunError> {
        travel.has_begun = true;
        travel.from = self.position();
        if travel.heeds_breakpoints {
            self.count_hits_so_far()?;
        }
        let after = if travel.is_backwards { Position::START } else { travel.from };
        if let Some(Stop { slice, .. }) = &self.stop {
            slice.steps.iter().for_each(|step| travel.search(step, &mut self.breakpoints, after));
            travel.found = travel.found.filter(|(position, _)| position.key == slice.key && position.has_focus());
        }
        if travel.found.is_none() && !travel.is_backwards {
            self.leave_stop();
            let needs_tracing = travel.triggers(&mut self.breakpoints).any(|(_, trigger)| trigger.needs_tracing());
            self.run.iter_mut().for_each(|run| run.set_tracing(needs_tracing));
            self.set_speed(travel.speed);
        }
        self.recorder.check()
    }

    /// Lets the sinks have the rest of the key in focus.
    fn leave_stop(&mut self) {
        let steps = self.stop.take().into_iter().flat_map(|stop| stop.slice.steps);
        steps.for_each(|step| self.recorder.feed(&step, Position::END));
    }

    /// A breakpoint on an Nth hit counts from the start, whenever it was set.
    fn count_hits_so_far(&mut self) -> Result<(), RunError> {
        let here = self.position().key;
        for trigger in &mut self.breakpoints {
            let Some(counted) = trigger.counted_through().filter(|counted| *counted < here) else { continue };
            let mut run = self.replays.run_short_of(counted, None)?;
            run.set_tracing(trigger.needs_tracing());
            run.run_to(here, &mut |step| drop(trigger.hits(step)))?;
            trigger.set_counted_through(here);
        }
        Ok(())
    }

    /// Does a little of a move forwards. True once it is over.
    fn go_forwards(&mut self, travel: &mut Travel) -> Result<bool, RunError> {
        let Some(planned) = travel.foothold else { return self.run_on(travel, travel.limit) };
        if self.run_on(travel, planned.at)? {
            travel.foothold = None;
            self.run.iter_mut().try_for_each(|run| self.replays.leave_foothold(run, planned))?;
        }
        Ok(false)
    }

    /// The move to `key` in either direction, which heeds no breakpoint.
    pub fn seek(&mut self, key: Key) -> Result<Travel, RunError> {
        self.approach(key)?;
        let foothold = self.run.as_ref().and_then(|run| Replays::plan_foothold(run, key));
        Ok(Travel { limit: key, heeds_breakpoints: false, foothold, ..Travel::new() })
    }

    /// True once the run has reached `limit`, its end, or the stop found.
    fn run_on(&mut self, travel: &mut Travel, limit: Key) -> Result<bool, RunError> {
        let Debugger { run: Some(run), replays, recorder, breakpoints, .. } = self else { return Ok(true) };
        let limit = limit.min(travel.stop_at().key);
        let mut observe = |step: &Arc<Step>| {
            travel.search(step, breakpoints, travel.from);
            recorder.record(step, travel.stop_at());
        };
        let result = run.advance_to(limit, &mut observe).and_then(|is_there| {
            let is_due = replays.is_checkpoint_due(run);
            if is_there || is_due {
                run.settle(&mut observe)?;
            }
            Ok((is_there, is_due))
        });
        recorder.check()?;
        match result {
            // The run failed while overshooting, and will again if it is let go that far.
            Err(_) if travel.found.is_some() => Ok(true),
            Err(error) => Err(error),
            // Past a stop, the sinks are behind the run, and a later seek must not skip what they are owed.
            Ok((is_there, true)) if travel.found.is_none() => replays.checkpoint(run).map(|()| is_there),
            Ok((is_there, _)) => Ok(is_there),
        }
    }

    /// Searches the stretch from the nearest checkpoint. True once a stop is found or the start is reached.
    fn search_back(&mut self, travel: &mut Travel) -> Result<bool, RunError> {
        let mut run = self.replays.run_short_of(travel.from.key, None)?;
        let after = Position::after(run.through());
        run.set_tracing(travel.triggers(&mut self.breakpoints).any(|(_, trigger)| trigger.needs_tracing()));
        let key = travel.from.key;
        let is_first_stretch = travel.from == self.position();
        let mut search = |step: &Arc<Step>| travel.search(step, &mut self.breakpoints, after);
        let searched = match is_first_stretch {
            true => self.replays.run_leaving_foothold(&mut run, key, &mut search),
            false => run.run_to(key, &mut search),
        };
        // A run that failed can be stepped back from.
        if travel.from != Position::END {
            searched?;
        }
        travel.from = Position { ordinal: 1, ..after };
        Ok(travel.found.is_some() || after.key <= self.replays.horizon())
    }

    fn arrive(&mut self, travel: &Travel) -> Result<Arrival, RunError> {
        match travel.found {
            Some((position, breakpoint)) => {
                self.go_to(position)?;
                return Ok(breakpoint.map_or(Arrival::Goal, Arrival::Breakpoint));
            }
            None if travel.is_backwards => self.go_to(Position::START)?,
            None if self.position() == Position::END => self.recorder.outlet.finish(&self.replays.plan)?,
            None => {}
        }
        Ok(Arrival::Edge)
    }

    /// Readies a move to `key` in either direction: afterwards the run is short of it, from the nearest checkpoint.
    fn approach(&mut self, key: Key) -> Result<(), RunError> {
        if self.position().key < key {
            self.leave_stop();
        }
        self.stop = None;
        let was_at = self.position().key;
        let run = self.replays.run_reaching(Reach::Onwards, key, self.run.take())?;
        let run = self.run.insert(run);
        if run.through() != was_at {
            lock(&self.recorder.history).jump();
        }
        self.recorder.check()
    }

    pub fn go_to(&mut self, position: Position) -> Result<(), RunError> {
        let position = position.max(Position::after(self.replays.horizon()));
        if let Some(stop) = self.stop.as_mut().filter(|stop| stop.slice.key == position.key && position.has_focus()) {
            stop.position = position;
            stop.slice.steps.iter().for_each(|step| self.recorder.feed(step, position));
            return self.recorder.check();
        }
        self.approach(position.key)?;
        let Debugger { run: Some(run), replays, recorder, .. } = self else { return Ok(()) };
        let last_whole = if position.has_focus() { position.key.before() } else { position.key };
        replays.run_leaving_foothold(run, last_whole, &mut |step| recorder.record(step, position))?;
        if position.has_focus() {
            let before = run.report();
            let slice = Slice::take(run, position.key)?;
            slice.steps.iter().for_each(|step| recorder.record(step, position));
            self.stop = Some(Stop { position, slice, before });
        }
        self.recorder.check()
    }

    pub fn go_to_event(&mut self, event: EventId) -> Result<(), RunError> {
        self.replays.check_reaches(event)?;
        self.go_to(Position { key: event.key, node: event.wire.node, ordinal: 0 })?;
        let step = self.stop.as_ref().and_then(|stop| stop.slice.step_of(event.wire.node));
        step.map(|step| event.position(step)).map_or(Ok(()), |position| self.go_to(position))
    }

    pub fn report(&self) -> Report {
        let mut report = self.run.as_ref().map(Run::report).unwrap_or_default();
        if let Some(Stop { position, before, .. }) = &self.stop {
            let yet_to_come = report.nodes.iter_mut().zip(&before.nodes).skip(position.node + 1);
            yet_to_come.for_each(|(node, earlier)| node.clone_from(earlier));
        }
        for (node, link) in self.recorder.outlet.links() {
            let Some(node) = report.nodes.get_mut(node) else { continue };
            node.link = link.status();
            node.sending = link.sending();
            node.end_to_end = node.sending.as_ref().map_or(node.end_to_end, |sending| sending.latency);
        }
        report
    }

    /// What nodes have warned of since the last call, each with the node's id.
    pub fn take_warnings(&self) -> Vec<(String, String)> {
        let of_sink = |(node, link): (usize, &weir_node::Link)| {
            let id = &self.replays.plan.nodes[node].id;
            link.take_warnings().into_iter().map(|text| (id.clone(), text)).collect::<Vec<_>>()
        };
        self.run.iter().flat_map(Run::take_warnings).chain(self.recorder.outlet.links().flat_map(of_sink)).collect()
    }

    /// Goes to the furthest that it has been.
    pub fn go_to_front(&mut self) -> Result<(), RunError> {
        let front = Position::after(self.recorder.furthest);
        self.leave_stop();
        if self.position() < front {
            self.go_to(front)?;
        }
        Ok(())
    }

    /// Opens a sink. `is_behind` says that live events may be waiting to be played: they came while it was muted, so it
    /// doesn't get them either.
    pub fn arm(&mut self, node: usize, is_behind: bool) -> Result<(), RunError> {
        let after = match is_behind && self.replays.plan.is_live() {
            true => self.replays.received_after(self.recorder.furthest)?[node],
            false => Key::MIN,
        };
        self.recorder.outlet.arm(&self.replays.plan, node, after)
    }

    /// Closes a sink, and says what becomes of any events that it had not sent yet.
    pub fn mute(&mut self, node: usize) -> Result<Option<String>, RunError> {
        self.recorder.outlet.mute(&self.replays.plan, node)
    }

    pub fn armed(&self) -> Vec<String> {
        self.recorder.outlet.armed().map(|node| self.replays.plan.nodes[node].id.clone()).collect()
    }

    /// Whether it stands before the furthest that it has been.
    pub fn has_gone_back(&self) -> bool {
        self.position().key < self.recorder.furthest
    }

    /// No move may be under way.
    pub fn checkpoint(&mut self) -> Result<Checkpoint, RunError> {
        self.run.as_mut().ok_or_else(|| RunError::new("the run has failed"))?.checkpoint()
    }

    /// Gives up the run and its sinks. It must stand at the front.
    pub fn hand_over(mut self) -> Result<(Checkpoint, OpenSinks), RunError> {
        Ok((self.checkpoint()?, self.recorder.outlet.hand_over(&self.replays.plan)))
    }

    pub fn exhibits(&self) -> Vec<(String, DashboardItem)> {
        let plan = &self.replays.plan;
        let states = self.run.iter().flat_map(|run| super::shown_state::exhibits(plan, run));
        states.chain(self.recorder.outlet.exhibits(plan)).collect()
    }

    pub fn focus(&self, watches: &[String]) -> Option<Focus> {
        self.stop.as_ref().and_then(|stop| Focus::at(stop.position, &stop.slice, &self.replays.plan, watches))
    }

    /// While the run is moving, this is the state after whichever step the node did last.
    pub fn state(&self, node: usize) -> Option<StateTable> {
        match &self.stop {
            Some(stop) if node > stop.position.node => {
                self.replays.run_up_to(stop.position.key, None, &mut |_| {}).ok()?.state_table(node)
            }
            _ => self.run.as_ref()?.state_table(node),
        }
    }
}
