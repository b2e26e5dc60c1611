//! Rebuilds the state of edited nodes by replaying the input that is kept, muted, through the edited pipeline.
//!
//! The replay ends just where the run stands. Only the nodes to be rebuilt take their state from it: sources and sinks go
//! on from the run's own checkpoint, so no event is read or sent twice.

use std::{path::Path, sync::Arc};

use weir_core::{
    event::{Key, Micros},
    fault::RunError,
};

use super::{
    Checkpoint, InputHistory, Run, RunOptions, Setting, Terms,
    carry::{Carried, Fate},
    checkpoint::{Saved, SavedNode, SavedState},
    clock::Position,
    input_history::StartingPoint,
    parts::parts,
};
use crate::{
    journal::{Reach, Streams},
    plan::{Pipeline, Plan},
};

/// Where the events for a rebuild come from.
pub struct Past<'a> {
    pub history: &'a InputHistory,
    /// Those that hold the journals.
    pub streams: &'a Arc<Streams>,
    /// Those of the run. The replay takes their threads and their limit on memory.
    pub options: &'a RunOptions,
    /// The state folder, for what doesn't fit in memory.
    pub state: Option<&'a Path>,
}

/// How a rebuild replayed the input. With it, the replay can be repeated to explain what the rebuilt nodes hold.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct Rebuild {
    pub start: Saved,
    /// See [`Setting::needs_order`].
    pub needs_order: std::collections::BTreeMap<usize, Vec<bool>>,
}

/// What a replay would do for one node.
struct Prospect {
    /// Set for a source that goes on.
    start: Option<StartingPoint>,
    /// Until when its input would lack events. [`Micros::MAX`] if it may be wrong all the way.
    missed_until: Option<Micros>,
    /// Set if the node would take its state from the replay.
    fate: Option<Fate>,
}

impl Carried {
    /// Says of each node what [`Carried::rebuild`] is expected to make of it, without replaying anything.
    pub fn expected_fates(&self, plan: &Plan, history: &InputHistory) -> Vec<Fate> {
        let prospects = self.prospects(plan, history);
        prospects.iter().zip(&self.nodes).map(|(prospect, node)| prospect.fate.unwrap_or(node.fate)).collect()
    }

    /// Rebuilds the nodes that it can. False if there was nothing to replay. After a failure nothing has changed.
    pub fn rebuild(&mut self, pipeline: &Pipeline, past: &Past<'_>) -> Result<bool, RunError> {
        let plan = pipeline.runnable_plan()?;
        let prospects = self.prospects(&plan, past.history);
        if prospects.iter().all(|prospect| prospect.fate.is_none()) {
            return Ok(false);
        }
        let needed_order = self.nodes.iter().enumerate();
        let setting = Setting {
            streams: Some(past.streams.clone()),
            reach: Reach::SoFar,
            terms: Terms { state: past.state.map(Path::to_owned), ..Terms::default() },
            pauses_at: Some(self.checkpoint.marks()),
            needs_order: needed_order.filter_map(|(index, node)| Some((index, node.needed_order.clone()?))).collect(),
            ..Setting::default()
        };
        let needs_order = setting.needs_order.clone();
        let start = self.start_of_replay(&plan, &prospects);
        let options = RunOptions { muted: true, speed: None, setting, ..past.options.copy() };
        let mut replay = Run::resume(pipeline, options, &start)?;
        while !replay.advance_unobserved(Key::MAX)? {}
        self.take_from(replay.checkpoint()?, &plan, &prospects);
        self.replayed = Some(Rebuild { start: start.0, needs_order });
        Ok(true)
    }

    /// Has the nodes that start afresh, and those after them, withhold the results that need the events they missed.
    pub fn note_missed_events(&mut self) {
        for (saved, node) in self.checkpoint.0.nodes.iter_mut().zip(&self.nodes) {
            if node.fate == Fate::StartsAfresh && saved.signature().is_some() {
                saved.lineage.missed_until = node.fed_until;
            }
        }
        self.checkpoint.pass_on_missed_events();
    }

    fn prospects(&self, plan: &Plan, history: &InputHistory) -> Vec<Prospect> {
        let mut prospects = Vec::new();
        // By node, until when its output in the replay may differ from that of a run that had seen everything.
        let mut wrong_until: Vec<Option<Micros>> = Vec::new();
        for ((node, saved), carried) in plan.nodes.iter().zip(&self.checkpoint.0.nodes).zip(&self.nodes) {
            // A file is never in the history, so it is read again from its beginning.
            let start =
                if let SavedState::Source(source) = &saved.state { Some(history.oldest(source.rank)) } else { None };
            let missed_until = match &start {
                Some(start) => start.missed_until(),
                // What a loop has missed may go round for ever.
                None if node.fed_back_by.is_some() => wrong_until.iter().flatten().next().map(|_| Micros::MAX),
                None => node.wires().filter_map(|wire| wrong_until[wire.node]).max(),
            };
            let span = node.state.map_or(Some(0), |state| state.span);
            let settles_at = missed_until.map(|time| span.map_or(Micros::MAX, |span| time.saturating_add(span)));
            wrong_until.push(settles_at);
            let now = saved.position.event_time().filter(|_| carried.wants_rebuild && carried.fed_until.is_some());
            let fate = now.and_then(|now| match missed_until {
                _ if settles_at <= Some(now) => Some(Fate::Rebuilt),
                // State that fits is worth more than a part of the right one.
                Some(since) if since < now && carried.fate != Fate::Kept => Some(Fate::RebuiltSince(since)),
                _ => None,
            });
            prospects.push(Prospect { start, missed_until, fate });
        }
        prospects
    }

    /// A checkpoint from before the history. The operators that no rebuilt node needs take no part in it, nor do the
    /// sources of other parts.
    fn start_of_replay(&self, plan: &Plan, prospects: &[Prospect]) -> Checkpoint {
        let mut is_needed: Vec<bool> = prospects.iter().map(|prospect| prospect.fate.is_some()).collect();
        plan.mark_upstream(&mut is_needed);
        let mut nodes = self.checkpoint.0.nodes.clone();
        for part in parts(plan) {
            let is_replayed = part.nodes.iter().any(|node| is_needed[*node]);
            let starts = part.nodes.iter().filter_map(|node| prospects[*node].start.as_ref());
            let through = starts.map(|start| start.through).min().flatten();
            let position = Position { through, is_done: !is_replayed, ..Position::default() };
            for index in part.nodes {
                let node = &mut nodes[index];
                node.state = match &prospects[index].start {
                    Some(start) if is_replayed => start.source.clone(),
                    None if is_needed[index] && plan.nodes[index].state.is_some() => {
                        SavedState::New { rank: 0, joins_at: position.event_time() }
                    }
                    _ => SavedState::Nothing,
                };
                node.lineage.missed_until = prospects[index].missed_until;
                node.position = position;
                node.metrics = Default::default();
            }
        }
        Checkpoint(Saved { nodes, next_rank: self.checkpoint.0.next_rank })
    }

    /// Gives nodes their state from the replay, if their sources gave it just the events that they have given the run.
    /// They may not have if a source's own settings were edited, or if the edit joined parts that stood at different times.
    fn take_from(&mut self, replayed: Checkpoint, plan: &Plan, prospects: &[Prospect]) {
        let nodes = &mut self.checkpoint.0.nodes;
        let mut is_faithful: Vec<bool> = Vec::new();
        for (index, replayed) in replayed.0.nodes.into_iter().enumerate() {
            let saved = &mut nodes[index];
            is_faithful.push(match &prospects[index].start {
                Some(start) => {
                    has_caught_up(&replayed, saved)
                        && start.events + replayed.metrics.events_out() == saved.metrics.events_out()
                }
                None => plan.nodes[index].wires().all(|wire| is_faithful[wire.node]),
            });
            if let Some(fate) = prospects[index].fate.filter(|_| is_faithful[index]) {
                self.nodes[index].fate = fate;
                saved.state = replayed.state;
                saved.lineage.missed_until = prospects[index].missed_until;
                saved.metrics.count_arrivals_as(&replayed.metrics);
                saved.position.next_deadline =
                    saved.position.next_deadline.into_iter().chain(replayed.position.next_deadline).min();
            }
        }
        for part in parts(plan) {
            let earliest = part.nodes.iter().filter_map(|node| nodes[*node].position.next_deadline).min();
            part.nodes.iter().for_each(|node| nodes[*node].position.next_deadline = earliest);
        }
    }
}

/// Once the input has ended, time runs on only as far as the nodes' timers take it, and those differ in the replay.
fn has_caught_up(replayed: &SavedNode, running: &SavedNode) -> bool {
    match running.position.input_ended_at {
        Some(end) => replayed.position.input_ended_at == Some(end),
        None => replayed.position.through == running.position.through && replayed.position.input_ended_at.is_none(),
    }
}
