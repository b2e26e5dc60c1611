//! Wraps any source, so that the events it supplies carry their doubts.

use std::sync::Arc;

use weir_core::{
    event::{Batch, Column, Field, Key, Micros, Schema, Value, merge_order},
    fault::RunError,
};
use weir_node::{AtEnd, Edge, Feed, HeldBack, LiveStatus, Origin, Source, SourceContext, Supply};

use super::marks::{Marking, Memory};

#[derive(Clone)]
pub struct DoubtfulSource {
    source: Arc<dyn Source>,
    marking: Arc<Marking>,
    /// The schema of each port.
    schemas: Arc<[Arc<Schema>]>,
    /// The port for records that cannot be read. Without one, a wrong event stops the run.
    errors: Option<usize>,
}

/// An event whose doubts cannot be read: its key, its JSON and the reason.
type Wrong = (Key, String, String);

impl DoubtfulSource {
    pub fn new(source: Arc<dyn Source>, marking: Marking, schemas: Arc<[Arc<Schema>]>, errors: Option<usize>) -> Self {
        DoubtfulSource { source, marking: Arc::new(marking), schemas, errors }
    }

    fn mark(&self, memory: &mut Memory, ports: &mut [Batch]) -> Result<(), RunError> {
        let mut unmarked = Vec::new();
        for (port, batch) in ports.iter_mut().enumerate().filter(|(port, _)| Some(*port) != self.errors) {
            *batch = batch.clone().with_columns(self.schemas[port].clone(), []);
            match self.marking.mark_simply(batch) {
                Some(marked) => *batch = marked,
                None => unmarked.push(port),
            }
        }
        // Late events are related to the others too, so all go in one order.
        let columns: Vec<_> = unmarked.iter().map(|port| self.marking.columns(&ports[*port])).collect();
        let mut marked = vec![(Vec::new(), Vec::new()); unmarked.len()];
        let mut wrong = Vec::new();
        for (part, row) in merge_order(&unmarked.iter().map(|port| ports[*port].keys()).collect::<Vec<_>>()) {
            let batch = &ports[unmarked[part]];
            match self.marking.doubt(memory, &columns[part], row) {
                Ok(doubt) => marked[part].extend([(row as u32, doubt)]),
                Err(reason) => wrong.push((batch.keys()[row], batch.json(row), reason)),
            }
        }
        for (port, (rows, doubts)) in unmarked.into_iter().zip(marked) {
            ports[port] = ports[port].take(&rows).with_doubts(doubts);
        }
        self.set_aside(&wrong, ports)
    }

    fn set_aside(&self, wrong: &[Wrong], ports: &mut [Batch]) -> Result<(), RunError> {
        let Some((first, json, reason)) = wrong.first() else { return Ok(()) };
        let Some(port) = self.errors else {
            return Err(RunError::new(format!("event {}, {json}: {reason}", self.origin(first.offset()).line)));
        };
        let column = |field: &Field| {
            let values = wrong.iter().map(|(key, json, reason)| match field.name.as_str() {
                "raw" => json.as_str().into(),
                "file" => self.origin(key.offset()).file.into(),
                "line" => Value::Int(self.origin(key.offset()).line as i64),
                "error" => reason.as_str().into(),
                _ => Value::Null,
            });
            Column::from_values(field.ty, values)
        };
        let schema = &self.schemas[port];
        let keys = wrong.iter().map(|(key, ..)| *key).collect();
        let added = Batch::new(schema.clone(), keys, schema.fields.iter().map(column).collect());
        ports[port] = Batch::merge(schema, &[&ports[port], &added]);
        Ok(())
    }
}

/// Ends a saved position that has a memory after the source's own bytes. A reload can make a live source uncertain or
/// certain, so each must be able to read what the other saved.
const MARK: &[u8] = b"doubts 1";

/// Splits a saved state into the wrapped source's own bytes and the bytes of the memory of earlier events.
fn split(saved: &[u8]) -> (&[u8], Option<&[u8]>) {
    let parts = saved.strip_suffix(MARK).and_then(|marked| {
        let (both, length) = marked.split_last_chunk()?;
        both.split_at_checked(both.len().checked_sub(u64::from_le_bytes(*length) as usize)?)
    });
    parts.map_or((saved, None), |(own, memory)| (own, Some(memory)))
}

impl Source for DoubtfulSource {
    fn open(&self, mut cx: SourceContext, saved: Option<&[u8]>) -> Result<Box<dyn Feed>, RunError> {
        // An event's chance may depend on the one before it.
        cx.needs_order.iter_mut().take(1).for_each(|main| *main = true);
        let (saved, memory) = saved.map(split).unzip();
        let memory = memory.flatten().map_or(Ok(Memory::default()), postcard::from_bytes);
        let memory = memory.map_err(|_| RunError::new("the saved position is not that of uncertain events"))?;
        Ok(Box::new(DoubtfulFeed { feed: self.source.open(cx, saved)?, plan: self.clone(), memory }))
    }

    fn at_end(&self) -> AtEnd {
        self.source.at_end()
    }

    fn edge(&self) -> Option<&Edge> {
        self.source.edge()
    }

    fn time_span(&self) -> Option<(Micros, Micros)> {
        self.source.time_span()
    }

    fn lateness(&self, late: &Batch, row: usize) -> Option<Micros> {
        self.source.lateness(late, row)
    }

    fn origin(&self, offset: u64) -> Origin {
        self.source.origin(offset)
    }
}

struct DoubtfulFeed {
    feed: Box<dyn Feed>,
    plan: DoubtfulSource,
    memory: Memory,
}

impl Feed for DoubtfulFeed {
    fn poll(&mut self) -> Result<Supply, RunError> {
        let mut supply = self.feed.poll()?;
        if let Supply::Events { ports, .. } = &mut supply {
            self.plan.mark(&mut self.memory, ports)?;
        }
        Ok(supply)
    }

    fn save(&self) -> Result<Vec<u8>, RunError> {
        let memory = postcard::to_stdvec(&self.memory).map_err(|error| RunError::new(error.to_string()))?;
        Ok([&self.feed.save()?[..], &memory, &(memory.len() as u64).to_le_bytes(), MARK].concat())
    }

    fn progress(&self) -> Option<f64> {
        self.feed.progress()
    }

    fn live(&self) -> Option<LiveStatus<'_>> {
        self.feed.live()
    }

    fn held_back(&self) -> Option<HeldBack> {
        self.feed.held_back()
    }
}
