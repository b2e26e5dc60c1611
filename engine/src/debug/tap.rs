//! The latest events of one port, kept for display.

use std::collections::VecDeque;

use weir_core::{
    event::{Batch, JsonWriter, Key, json},
    fault::guarded,
};

use super::{Event, EventId};
use crate::plan::Wire;

/// A batch pins the chunk of input that it came from, so only this many stay batches; older events become text.
const BATCHES_KEPT: usize = 8;
/// However few events that is.
const MAX_TEXT_BYTES: usize = 16 << 20;

/// The latest events of a wire, oldest first.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Events {
    /// As many of the last events as the session keeps.
    pub latest: Vec<Event>,
    /// How many there have been in all.
    pub total: u64,
}

#[derive(Clone)]
pub struct Tap {
    wire: Wire,
    limit: usize,
    texts: VecDeque<Event>,
    text_bytes: usize,
    batches: VecDeque<Batch>,
}

impl Tap {
    pub fn new(wire: Wire, limit: usize) -> Tap {
        Tap { wire, limit, texts: VecDeque::new(), text_bytes: 0, batches: VecDeque::new() }
    }

    pub fn add(&mut self, batch: Batch) {
        self.batches.push_back(batch);
        if self.batches.len() > BATCHES_KEPT
            && let Some(oldest) = self.batches.pop_front()
        {
            // On a busy wire the newer batches hold all that is wanted, and nothing is ever written out.
            let wanted = self.limit.saturating_sub(self.batches.iter().map(Batch::len).sum());
            for event in self.last_of(&oldest, wanted) {
                self.text_bytes += event.json.len();
                self.texts.push_back(event);
            }
            while self.texts.len() > wanted || self.text_bytes > MAX_TEXT_BYTES {
                self.text_bytes -= self.texts.pop_front().map_or(0, |event| event.json.len());
            }
        }
    }

    /// The latest events up to and including `through`.
    pub fn latest(&self, through: Key) -> Vec<Event> {
        let cut = |batch: &Batch| batch.slice(0..batch.keys().partition_point(|key| *key <= through));
        let batches: Vec<Batch> = self.batches.iter().map(cut).collect();
        let mut newer: usize = batches.iter().map(Batch::len).sum();
        let mut latest: Vec<Event> = self.texts.iter().filter(|event| event.id.key <= through).cloned().collect();
        for batch in &batches {
            newer -= batch.len();
            latest.extend(self.last_of(batch, self.limit.saturating_sub(newer)));
        }
        latest.split_off(latest.len().saturating_sub(self.limit))
    }

    fn last_of(&self, batch: &Batch, count: usize) -> Vec<Event> {
        // A field that no node has read may be damaged in its file, which must not end the thread that only looks.
        let Some(Ok(writer)) = (count > 0).then(|| guarded(|| Ok(JsonWriter::new(batch)))) else { return Vec::new() };
        let event = |row| Event {
            id: EventId::of(self.wire, batch, row),
            time: batch.time(row),
            json: json::written(|out| writer.write(row, out)).into(),
            probability: batch.probability(row),
        };
        (batch.len().saturating_sub(count)..batch.len()).map(event).collect()
    }
}
