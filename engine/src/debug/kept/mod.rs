//! Replays of a state folder's history, which start from its checkpoints on disk.

mod find;

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, OnceLock},
};

pub use find::{Found, Query};
use weir_core::{
    event::{Key, Micros, Moment},
    fault::RunError,
    pool::lock,
};

use super::{
    SessionOptions,
    replay::{End, Replays},
};
use crate::{
    history::{History, Summary},
    journal::Streams,
    plan::{Pipeline, Plan},
    runtime::{Checkpoint, InputHistory},
};

const CHECKPOINTS_IN_MEMORY: usize = 3;
/// A session that joins a run plays about this many of its latest source events, to fill its tables and charts.
const EVENTS_PLAYED_AT_FIRST: u64 = 200_000;

/// Where in an edition a session begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    /// At its beginning, and it reads only what is kept by now.
    Beginning,
    /// The same, but questions are also answered with the editions that ran between this event time and its own.
    Since(Micros),
    /// Nothing from long before this event time can be reached, which makes a replay from the start short.
    Only(Micros),
    /// Shortly before this event time. It follows the run as that goes on.
    Near(Micros),
    /// Shortly before the present. It follows the run as that goes on.
    Present,
}

/// What the replays of one kept edition have beyond those of a session.
pub struct Kept {
    history: History,
    edition: u64,
    /// Those of the edition, in order. A rebuild has none.
    checkpoints: Vec<Summary>,
    loaded: Mutex<VecDeque<(u64, Arc<Checkpoint>)>>,
    pub begins_near: Key,
    /// The replays of the edition before it, and those of the rebuild with which it took over.
    previous: OnceLock<Option<Arc<Replays>>>,
    rebuild: OnceLock<Option<Arc<Replays>>>,
}

impl Kept {
    fn new(history: &History, edition: u64, checkpoints: Vec<Summary>) -> Kept {
        Kept {
            history: history.clone(),
            edition,
            checkpoints,
            loaded: Mutex::default(),
            begins_near: Key::MIN,
            previous: OnceLock::new(),
            rebuild: OnceLock::new(),
        }
    }

    pub fn last_before(&self, key: Key) -> Option<&Summary> {
        self.checkpoints.iter().rfind(|summary| summary.through < key)
    }

    pub fn load(&self, summary: &Summary, plan: &Plan) -> Result<Arc<Checkpoint>, RunError> {
        let mut loaded = lock(&self.loaded);
        if let Some((_, checkpoint)) = loaded.iter().find(|(number, _)| *number == summary.number) {
            return Ok(checkpoint.clone());
        }
        loaded.truncate(CHECKPOINTS_IN_MEMORY - 1);
        let checkpoint = Arc::new(self.history.checkpoint(summary)?.fitted_to(plan)?);
        loaded.push_front((summary.number, checkpoint.clone()));
        Ok(checkpoint)
    }
}

impl Replays {
    fn with_kept(
        kept: Kept,
        pipeline: &Pipeline,
        origin: Checkpoint,
        waits: bool,
        options: &SessionOptions,
    ) -> Replays {
        let streams = Streams::new(kept.history.storage(waits), String::new(), false);
        let mut replays =
            Replays::new(pipeline, options, streams, Arc::default(), Some(origin), InputHistory::default());
        replays.kept = Some(kept);
        replays
    }

    fn of_edition(
        history: &History,
        edition: u64,
        start: Start,
        options: &SessionOptions,
    ) -> Result<Replays, RunError> {
        let pipeline = history.pipeline(edition)?;
        let mut checkpoints = history.checkpoints_of(edition).to_vec();
        if let Start::Only(time) = start {
            // One more stretch is kept, for the earlier events that results depend on.
            checkpoints.drain(..checkpoints.partition_point(|summary| summary.through.time < time).saturating_sub(2));
        }
        let first = checkpoints.first().ok_or_else(|| History::forgotten(edition))?;
        let origin = history.checkpoint(first)?.fitted_to(&*pipeline.runnable_plan()?)?;
        let waits = matches!(start, Start::Near(_) | Start::Present);
        let replays = Replays::with_kept(Kept::new(history, edition, checkpoints), &pipeline, origin, waits, options);
        history.end_of(edition).into_iter().for_each(|marks| replays.end_at(End::Edited(marks.clone())));
        Ok(replays)
    }

    /// Also gives the key up to which the session's timeline is to come from the history, rather than from playing.
    pub(super) fn for_session(
        history: &History,
        edition: u64,
        start: Start,
        options: &SessionOptions,
    ) -> Result<(Replays, Key), RunError> {
        let mut replays = Replays::of_edition(history, edition, start, options)?;
        let own = history.checkpoints_of(edition);
        let latest = history.checkpoints().last().map_or(Key::MIN, |last| last.through);
        let (begins_near, counted) = match start {
            Start::Beginning | Start::Only(_) => (Key::MIN, latest),
            Start::Near(time) => (Moment::due(time).key(), latest),
            Start::Since(time) => {
                let earlier =
                    history.kept_editions().filter(|number| (history.edition_at(time)..edition).contains(number));
                let open = |number| Replays::of_edition(history, number, Start::Beginning, options).map(Arc::new);
                replays.set_earlier(earlier.map(open).collect::<Result<_, _>>()?);
                (Key::MIN, latest)
            }
            Start::Present => {
                let events = own.last().map_or(0, |last| last.events_read);
                let first = own.partition_point(|summary| summary.events_read + EVENTS_PLAYED_AT_FIRST < events);
                // That start is passed by any key after it, and the nearest checkpoint before such a key is this one.
                let through = own.get(first).map_or(Key::MIN, |summary| summary.through);
                let next = own.iter().map(|summary| summary.through).find(|later| *later > through);
                (next.unwrap_or(Key::MAX), through)
            }
        };
        replays.kept.iter_mut().for_each(|kept| kept.begins_near = begins_near);
        Ok((replays, counted))
    }

    /// [`Replays::before`] for an edition of a state folder.
    pub(super) fn kept_before(&self, node: usize) -> Option<(Arc<Replays>, usize)> {
        let kept = self.kept.as_ref()?;
        let history = &kept.history;
        let origin = kept.checkpoints.first().filter(|first| first.is_first_of_edition)?;
        let edition = history.edition(kept.edition).ok()?;
        let id = &self.plan.nodes[node].id;
        let options = SessionOptions::default();
        if edition.rebuilt.contains(id) {
            let repeat = || {
                let rebuild = history.rebuild(kept.edition).ok()?;
                let start =
                    Checkpoint(rebuild.start).fitted_to(&self.plan).ok().filter(|start| history.reaches(start))?;
                let own = Kept::new(history, kept.edition, Vec::new());
                let mut replays = Replays::with_kept(own, &self.pipeline, start, false, &options);
                replays.needs_order = Some(rebuild.needs_order);
                replays.end_at(End::Edited(origin.marks.clone()));
                Some(Arc::new(replays))
            };
            return Some((kept.rebuild.get_or_init(repeat).clone()?, node));
        }
        let predecessor = edition.predecessors.get(id)?;
        let open = || {
            let number = history.kept_editions().take_while(|number| *number < kept.edition).last()?;
            Replays::of_edition(history, number, Start::Beginning, &options).ok().map(Arc::new)
        };
        let previous = kept.previous.get_or_init(open).clone()?;
        let node = previous.plan.index_of(predecessor)?;
        Some((previous, node))
    }
}
