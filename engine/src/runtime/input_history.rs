//! The places in the live sources' journals from which their events can be given again, to rebuild a node after an edit.
//!
//! What a source makes of an entry depends on the entries before it. So each place holds the source's state, and a
//! replay from there gives exactly the events that the run had.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Serialize};
use weir_core::{
    event::{Key, Micros, is_before_time},
    fault::RunError,
};

use super::{Checkpoint, SavedState};
use crate::plan::Plan;

/// This much of a journal is kept however little the nodes remember, since an edit may add a node that remembers more.
const LEAST_BYTES: u64 = 8 << 20;
/// History is kept for this many times as long as the nodes remember, so that a window can be made that much longer.
const SPARE_FACTOR: Micros = 2;
/// A journal has about this many starting points. Every checkpoint holds them all, and they go one at a time.
const POINTS_PER_JOURNAL: u64 = 4;

/// By rank, the oldest first. A source that isn't listed can be replayed from its very beginning.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct InputHistory(BTreeMap<u16, Vec<StartingPoint>>);

/// A source's state between two steps.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct StartingPoint {
    pub source: SavedState,
    /// The last key that its part had handled.
    pub through: Option<Key>,
    /// How many events it had given.
    pub events: u64,
    /// Whether it had given none, to this run or to any before it.
    pub is_beginning: bool,
    /// How much of the journal lies between here and the next point, or what has been read.
    pub bytes: u64,
}

impl StartingPoint {
    fn beginning(rank: u16) -> StartingPoint {
        let source = SavedState::New { rank, joins_at: None };
        StartingPoint { source, through: None, events: 0, is_beginning: true, bytes: 0 }
    }

    fn time(&self) -> Option<Micros> {
        self.through.map(|key| key.time).filter(|time| !is_before_time(*time))
    }

    /// A replay from here lacks events of this time and earlier.
    pub fn missed_until(&self) -> Option<Micros> {
        self.time().filter(|_| !self.is_beginning)
    }

    fn entry(&self) -> u64 {
        match &self.source {
            SavedState::Source(source) => source.tape.map_or(0, |tape| tape.entries),
            _ => 0,
        }
    }
}

impl InputHistory {
    pub(super) fn oldest(&self, rank: u16) -> StartingPoint {
        let oldest = self.0.get(&rank).and_then(|points| points.first());
        oldest.cloned().unwrap_or_else(|| StartingPoint::beginning(rank))
    }

    /// The first entry of a source's journal that must be kept.
    pub fn first_entry(&self, rank: u16) -> u64 {
        self.0.get(&rank).and_then(|points| points.first()).map_or(0, StartingPoint::entry)
    }

    /// The same for each source that is listed, by rank.
    pub fn first_entries(&self) -> impl Iterator<Item = (u16, u64)> {
        self.0.keys().map(|rank| (*rank, self.first_entry(*rank)))
    }

    /// The points that a replay would start from, as text for a recording's table of contents.
    pub fn to_text(&self) -> String {
        let oldest = InputHistory(self.0.keys().map(|rank| (*rank, vec![self.oldest(*rank)])).collect());
        BASE64_STANDARD.encode(postcard::to_stdvec(&oldest).expect("what a checkpoint holds can be written"))
    }

    pub fn from_text(text: &str) -> Result<InputHistory, RunError> {
        let history = BASE64_STANDARD.decode(text).ok().and_then(|bytes| postcard::from_bytes(&bytes).ok());
        history.ok_or_else(|| RunError::new("the recording is damaged where it describes an edit"))
    }

    /// Forgets all that came before the checkpoint, for the live sources whose ranks are `lost`.
    pub fn begin_at(&mut self, checkpoint: &Checkpoint, lost: impl Fn(u16) -> bool) {
        for node in &checkpoint.0.nodes {
            if let Some(rank) = node.rank().filter(|rank| node.tape().is_some() && lost(*rank)) {
                self.0.insert(rank, vec![node.starting_point(false)]);
            }
        }
    }

    /// Takes note of the live sources that an edit has added and removed, and of those whose input begins again.
    pub fn follow(&mut self, checkpoint: &Checkpoint, plan: &Plan) {
        let mut before = std::mem::take(&mut self.0);
        for (saved, _) in checkpoint.0.nodes.iter().zip(&plan.nodes).filter(|(_, node)| node.edge().is_some()) {
            let Some(rank) = saved.rank() else { continue };
            let points = match saved.state {
                SavedState::New { .. } => Some(vec![saved.starting_point(saved.metrics.events_out() == 0)]),
                _ => before.remove(&rank),
            };
            self.0.extend(points.map(|points| (rank, points)));
        }
    }

    /// Counts what a source has read since the last call. True if it is time for another starting point.
    pub(super) fn grow(&mut self, rank: u16, bytes: u64, most_bytes: u64) -> bool {
        let points = self.0.entry(rank).or_insert_with(|| vec![StartingPoint::beginning(rank)]);
        let total = bytes_of(points) + bytes;
        points.last_mut().is_some_and(|last| {
            last.bytes += bytes;
            last.bytes >= LEAST_BYTES.min(most_bytes / POINTS_PER_JOURNAL).max(total / POINTS_PER_JOURNAL)
        })
    }

    pub(super) fn add(&mut self, rank: u16, point: StartingPoint) {
        self.0.entry(rank).or_default().push(point);
    }

    /// Drops the oldest points while the rest reach back as far as is needed, or while there are over `most_bytes`.
    /// `span` is how long the nodes that the source feeds remember, and `None` if they do for ever.
    pub(super) fn trim(&mut self, rank: u16, now: Option<Micros>, span: Option<Micros>, most_bytes: u64) {
        let Some(points) = self.0.get_mut(&rank) else { return };
        let needed_from = now.zip(span).map(|(now, span)| now.saturating_sub(span.saturating_mul(SPARE_FACTOR)));
        while let [_, rest @ ..] = &points[..]
            && let Some(next) = rest.first()
        {
            let reaches_back = span == Some(0) || needed_from.is_some_and(|from| next.time() <= Some(from));
            let is_enough = reaches_back && bytes_of(rest) >= LEAST_BYTES;
            if !is_enough && bytes_of(points) <= most_bytes {
                break;
            }
            points.remove(0);
        }
    }
}

fn bytes_of(points: &[StartingPoint]) -> u64 {
    points.iter().map(|point| point.bytes).sum()
}

#[cfg(test)]
mod tests {
    use weir_core::event::{Moment, time::SECOND};

    use super::*;

    /// How many seconds are kept, at the least and at the most, of a source that reads a megabyte a second.
    fn seconds_kept(span: Option<Micros>, most_bytes: u64) -> (i64, i64) {
        let mut history = InputHistory::default();
        let mut kept = Vec::new();
        for second in 1..2000 {
            if history.grow(0, 1 << 20, u64::MAX) {
                let through = Some(Moment::end_of(second * SECOND).key());
                history.add(0, StartingPoint { through, is_beginning: false, ..StartingPoint::beginning(0) });
            }
            history.trim(0, Some(second * SECOND), span, most_bytes);
            assert!(history.0[&0].len() < 20);
            kept.extend(history.oldest(0).missed_until().map(|time| second - time / SECOND));
        }
        (*kept.iter().min().unwrap(), *kept.iter().max().unwrap())
    }

    #[test]
    fn history_reaches_twice_as_far_as_the_nodes_remember_within_its_bound() {
        assert_eq!(seconds_kept(Some(0), 1 << 30), (8, 15));
        let (least, most) = seconds_kept(Some(60 * SECOND), 1 << 30);
        assert!(least == 120 && most < 180, "{least} to {most}");
        let (least, most) = seconds_kept(None, 200 << 20);
        assert!(least >= 140 && most == 200, "{least} to {most}");
    }
}
