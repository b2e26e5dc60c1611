//! Cuts one part's stretch of the order into steps.

use std::{collections::VecDeque, sync::Arc};

use serde::{Deserialize, Serialize};
use weir_core::event::{Key, Micros, Moment, TIME_BEGINS, is_before_time};

use super::{
    intake::Intake,
    loops::{Loops, Phase},
    pace::{Pace, Speed},
    step::{Bounds, Part, Step},
    stride::Stride,
};

/// How far a part has come. Checkpoints keep it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    /// The last key given to a step.
    pub through: Option<Key>,
    pub input_ended_at: Option<Micros>,
    /// The earliest timer of any node, as of the last step retired.
    pub next_deadline: Option<Moment>,
    pub is_done: bool,
}

impl Position {
    /// Where the event clock stands, leaving aside time that runs on after the input.
    pub fn event_time(&self) -> Option<Micros> {
        self.input_ended_at.or(self.started().map(|key| key.time))
    }

    /// Whether the input has ended, and its last instant is over.
    pub fn has_passed_input(&self) -> bool {
        self.input_ended_at.is_some_and(|time| self.through >= Some(Moment::end_of(time).key()))
    }

    /// The last key that the part has handled; [`Key::MAX`] once it is done.
    pub fn reached(&self) -> Key {
        if self.is_done { Key::MAX } else { self.through.unwrap_or(Key::MIN) }
    }

    /// The last key given to a step, once time has begun. Steps before that hold only records that could not be read.
    pub fn started(&self) -> Option<Key> {
        self.through.filter(|key| !is_before_time(key.time))
    }
}

pub struct Clock {
    pub part: Arc<Part>,
    pub intakes: Vec<Intake>,
    pub position: Position,
    /// Whether time stops at the last event.
    pub holds: bool,
    /// Where a recorded run was stopped or reloaded, and whether this one ends there.
    pub limit: Key,
    pub ends_at_limit: bool,
    /// `None` if no node has timers.
    pub stride: Option<Stride>,
    pub loops: Option<Loops>,
    pub pace: Pace,
    pub in_flight: VecDeque<Arc<Step>>,
    pub steps_cut: u64,
}

pub enum Cut {
    Step(Bounds),
    /// What comes next depends on the steps in flight.
    AfterRetiring,
    /// A source has yet to say what comes next.
    NeedsInput,
    /// The next step isn't due yet at this speed.
    TooEarly,
    /// All up to the run's limit has been given to steps.
    AtLimit,
    Done,
}

impl Clock {
    /// The next step, which goes no further than `limit`.
    pub fn cut(&mut self, batch_size: usize, speed: Option<Speed>, limit: Key) -> Cut {
        if self.position.is_done {
            return Cut::Done;
        }
        let cut = self.cut_within(batch_size, speed, limit.min(self.limit));
        let is_over = match cut {
            Cut::AtLimit => self.ends_at_limit && self.limit <= limit && self.limit != Key::MAX,
            Cut::NeedsInput => self.hindmost().is_some_and(Intake::is_dry),
            _ => false,
        };
        self.position.is_done |= is_over;
        match cut {
            _ if is_over => Cut::Done,
            // What has not happened yet cannot be reached.
            Cut::NeedsInput if limit != Key::MAX && self.hindmost().is_some_and(Intake::has_caught_up) => Cut::AtLimit,
            other => other,
        }
    }

    fn cut_within(&mut self, batch_size: usize, speed: Option<Speed>, limit: Key) -> Cut {
        if self.position.through.unwrap_or(Key::MIN) >= limit {
            return Cut::AtLimit;
        }
        match self.cut_freely(batch_size, speed) {
            Cut::Step(bounds) if bounds.starts_at.is_some_and(|start| limit < Moment::due(start).key()) => Cut::AtLimit,
            Cut::Step(bounds) if limit < bounds.through => {
                Cut::Step(Bounds { through: limit, is_cut_by_time: false, ..bounds })
            }
            other => other,
        }
    }

    /// The source that the others wait for.
    pub fn hindmost(&self) -> Option<&Intake> {
        self.intakes
            .iter()
            .filter(|intake| !intake.has_ended())
            .min_by_key(|intake| (intake.has_stopped(), intake.through))
    }

    /// Lets a live source that has had no event yet keep up with the others.
    pub fn share_time(&self) {
        let live = || self.intakes.iter().filter_map(|intake| Some((intake.tape.as_ref()?, intake.through.time)));
        let furthest = live().map(|(_, time)| time).max().filter(|time| !is_before_time(*time));
        live().zip(furthest.into_iter().cycle()).for_each(|((tape, _), time)| tape.tell_of_others(time));
    }

    fn cut_freely(&mut self, batch_size: usize, speed: Option<Speed>) -> Cut {
        // Sources that have stopped for good let one another's last events through.
        let live = || self.intakes.iter().filter(|intake| intake.tape.is_some()).map(|intake| intake.through);
        let reach_of = |intake: &Intake| match intake.has_stopped() {
            true => live().fold(intake.through, Key::max),
            false => intake.reach(batch_size),
        };
        let mut reach = self.intakes.iter().map(reach_of).min().unwrap_or(Key::MAX);
        if reach == Key::MAX {
            // A silence may have taken time past the last event.
            match live().max().filter(|last| self.position.started().is_some_and(|through| through < *last)) {
                Some(last) => reach = last,
                None => return self.cut_after_input(),
            }
        }
        let next_event = self.intakes.iter().filter_map(Intake::next_key).min().filter(|key| *key <= reach);
        if let Some(first) = next_event.filter(|first| is_before_time(first.time)) {
            let through = reach.min(Moment::due(TIME_BEGINS).key().before());
            return Cut::Step(Bounds {
                from: first.time,
                through,
                starts_at: None,
                input_ended_at: None,
                is_cut_by_time: false,
            });
        }
        let mut from = match (self.position.started(), next_event) {
            (Some(through), _) if through < reach => through.time,
            (None, Some(first)) => first.time,
            _ => return Cut::NeedsInput,
        };
        let next_deadline = self.position.next_deadline.map_or(Micros::MAX, |next| next.time);
        let next_happening = next_event.unwrap_or(reach).time.min(next_deadline);
        let known = Some(next_happening).filter(|_| self.in_flight.is_empty());
        let mut until = speed.map_or(Micros::MAX, |speed| self.pace.allowed(speed, from, known));
        if self.position.through.is_some_and(|through| through >= Moment::end_of(until).key()) {
            return Cut::TooEarly;
        }
        if let Some(stride) = self.stride.as_ref().map(Stride::length) {
            let silent_until = next_event.unwrap_or(reach).time.min(until);
            if silent_until.saturating_sub(from) > stride {
                if !self.in_flight.is_empty() {
                    return Cut::AfterRetiring;
                }
                from = next_deadline.clamp(from, silent_until);
            }
            until = until.min(from.saturating_add(stride));
        }
        if let Some(loops) = &self.loops {
            // A node that has just joined may have timers that the position doesn't know of.
            let first_happening = if self.steps_cut == 0 { from } else { next_happening.max(from) };
            until = until.min(first_happening.saturating_add(loops.shortest_delay() - 1));
        }
        let is_cut_by_time = until < reach.time;
        Cut::Step(Bounds {
            from,
            through: if is_cut_by_time { Moment::end_of(until).key() } else { reach },
            starts_at: self.position.started().is_none().then_some(from),
            input_ended_at: None,
            is_cut_by_time,
        })
    }

    /// Ends the input's last instant, then lets time run on from timer to timer until every node has ended.
    fn cut_after_input(&mut self) -> Cut {
        let Some(through) = self.position.started() else {
            self.position.is_done = true;
            return Cut::Done;
        };
        let input_ended_at = *self.position.input_ended_at.get_or_insert(through.time);
        let (from, until) = match self.position.next_deadline.zip(self.stride.as_ref()).filter(|_| !self.holds) {
            _ if through < Moment::end_of(through.time).key() => (through.time, through.time),
            _ if !self.in_flight.is_empty() => return Cut::AfterRetiring,
            _ if !self.holds && self.loops.as_ref().is_some_and(|loops| loops.phase == Phase::Quiet) => {
                (through.time + 1, through.time + 1)
            }
            Some((next, stride)) => {
                let from = next.time.max(through.time + 1);
                // When a loop falls quiet must not depend on how long the steps are.
                (from, from.saturating_add(if self.loops.is_some() { 0 } else { stride.length() }))
            }
            None => {
                self.position.is_done = true;
                return Cut::Done;
            }
        };
        Cut::Step(Bounds {
            from,
            through: Moment::end_of(until).key(),
            starts_at: None,
            input_ended_at: (!self.holds).then_some(input_ended_at),
            is_cut_by_time: from < until,
        })
    }

    /// Learns from the oldest step in flight, which has finished.
    pub fn retire(&mut self, step: &Step) {
        let events_of = |node: usize| {
            let batches = step.outcome(node).into_iter().flat_map(|outcome| outcome.outputs.batches.iter().flatten());
            batches.map(|batch| batch.len()).sum::<usize>()
        };
        self.position.next_deadline = step.outcomes().filter_map(|(_, outcome)| outcome.next_deadline).min();
        if let Some(stride) = &mut self.stride {
            let from_sources = self.intakes.iter().map(|intake| events_of(intake.node)).sum();
            // A timer that gives no result may still bring a key back from disk, which only a step's end can undo.
            let firings = step.outcomes().map(|(_, outcome)| outcome.firings);
            let most = self.part.nodes.iter().copied().map(events_of).chain(firings).max();
            stride.adapt(&step.bounds, from_sources, most.unwrap_or(0));
        }
    }
}
