//! An open sink, and what it takes to carry it over a checkpoint or a reload without losing an event.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc, time::Instant};

use serde::{Deserialize, Serialize};

use super::checkpoint::input_fields;
use crate::{
    event::{Batch, KeptBatch, Type},
    fault::RunError,
    journal::new_stream_id,
    node::{Backlog, Backoff, Behaviour, Encoded, Link, Sink, SinkContext, SinkFolder, SinkWriter},
    plan::{Plan, PlanNode},
};

/// The sources are held back once this many events wait for a sink that cannot be opened.
const MOST_WAITING: usize = 50_000;

/// How all the sinks of a run are opened.
#[derive(Clone, Default)]
pub struct Terms {
    pub appends: bool,
    pub has_live_source: bool,
    /// The folder in which checkpoints are kept, so that a later run may resume this one.
    pub state: Option<PathBuf>,
    /// Whether the run that saved the checkpoint may have written more after it.
    pub follows_crash: bool,
    /// Whether events wait for a sink that cannot be opened, since an edit may yet put it right.
    pub is_patient: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct SavedSink {
    pub stream_id: String,
    design: Design,
    first_unsent: u64,
    unsent: Vec<KeptBatch>,
    writer: Option<Vec<u8>>,
}

/// A sink's fingerprint and input fields. While they stay the same, so does its writer.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Design(u64, Vec<Vec<(String, Type)>>);

/// What a sink's predecessor left.
pub enum Legacy {
    Open(Box<Outbox>),
    Saved(SavedSink),
}

pub struct Outbox {
    sink: Arc<dyn Sink>,
    design: Design,
    cx: SinkContext,
    is_patient: bool,
    /// `None` until it could be opened.
    writer: Option<Box<dyn SinkWriter>>,
    waiting: Vec<Batch>,
    retry: (Instant, Backoff),
    /// How many events it has been given, in this run and those before.
    given: u64,
}

impl Outbox {
    /// `sink` is the node's, and doesn't write to the standard output.
    pub fn open(
        node: &PlanNode,
        sink: &Arc<dyn Sink>,
        mut terms: Terms,
        legacy: Option<Legacy>,
    ) -> Result<Outbox, RunError> {
        let (design, schema) = (Design(node.fingerprint, input_fields(node)), node.inputs[0].schema.clone());
        let saved = match legacy {
            Some(Legacy::Open(outbox)) if outbox.design == design => {
                return Ok(Outbox { sink: sink.clone(), ..*outbox });
            }
            Some(Legacy::Open(outbox)) => {
                terms.appends = true;
                Some(outbox.retire()?)
            }
            Some(Legacy::Saved(saved)) => Some(saved),
            None => None,
        };
        let (stream_id, first_event, unsent, writer) = match saved {
            Some(saved) => {
                let writer = saved.writer.filter(|_| saved.design == design);
                (saved.stream_id, saved.first_unsent, saved.unsent, writer)
            }
            None => (new_stream_id(), 0, Vec::new(), None),
        };
        let waiting: Vec<Batch> = unsent.iter().map(|events| events.fitted_to(&schema)).collect();
        let is_patient = terms.is_patient;
        let mut outbox = Outbox {
            cx: SinkContext {
                is_live: terms.appends,
                has_live_source: terms.has_live_source,
                is_durable: terms.state.is_some(),
                follows_crash: terms.follows_crash,
                saved: writer,
                stream_id,
                first_event,
                link: Link::default(),
                folder: SinkFolder::of(&node.id, terms.state.as_deref()),
            },
            given: first_event + count(&waiting),
            sink: sink.clone(),
            retry: (Instant::now(), Backoff::default()),
            writer: None,
            design,
            is_patient,
            waiting,
        };
        outbox.try_opening().map(|()| outbox)
    }

    fn try_opening(&mut self) -> Result<(), RunError> {
        match self.sink.open(self.cx.clone()) {
            Ok(writer) => self.writer = writer,
            Err(error) if self.is_patient => {
                self.cx.link.down(error.message());
                self.retry.0 = Instant::now() + self.retry.1.next_wait();
                return Ok(());
            }
            Err(error) => return Err(error),
        }
        if self.retry.1.has_failed() {
            self.cx.link.up("open");
        }
        let Some(writer) = &mut self.writer else { return Ok(()) };
        self.waiting.drain(..).try_for_each(|events| writer.write(&events, self.sink.encode(&events)?))
    }

    pub fn write(&mut self, events: &Batch, encoded: Encoded, other_inputs: &[Batch]) -> Result<(), RunError> {
        self.given += events.len() as u64;
        let Some(writer) = &mut self.writer else {
            self.waiting.push(events.clone());
            return Ok(());
        };
        (1..).zip(other_inputs).for_each(|(input, events)| writer.write_other(input, events));
        writer.write(events, encoded)
    }

    pub fn backlog(&mut self) -> Result<Backlog, RunError> {
        if self.writer.is_none() && Instant::now() >= self.retry.0 {
            self.try_opening()?;
        }
        match &mut self.writer {
            Some(writer) => writer.backlog(),
            None if count(&self.waiting) as usize >= MOST_WAITING => Ok(Backlog::Full),
            None => Ok(Backlog::Some),
        }
    }

    pub fn link(&self) -> &Link {
        &self.cx.link
    }

    pub fn flush(&mut self) -> Result<(), RunError> {
        self.writer.as_mut().map_or(Ok(()), |writer| writer.flush())
    }

    /// Stops sending, and says how many events it has not passed on.
    pub fn halt(&mut self) -> u64 {
        self.writer.iter_mut().for_each(|writer| writer.halt());
        count(&self.unsent())
    }

    fn unsent(&self) -> Vec<Batch> {
        self.writer.as_ref().map_or_else(|| self.waiting.clone(), |writer| writer.unsent())
    }

    pub fn save(&mut self) -> Result<SavedSink, RunError> {
        let writer = self.writer.as_mut().map(|writer| writer.save()).transpose()?;
        Ok(SavedSink { writer: writer.or_else(|| self.cx.saved.clone()), ..self.legacy() })
    }

    fn legacy(&self) -> SavedSink {
        let unsent = self.unsent();
        SavedSink {
            stream_id: self.cx.stream_id.clone(),
            design: self.design.clone(),
            first_unsent: self.given - count(&unsent),
            unsent: unsent.into_iter().map(KeptBatch).collect(),
            writer: None,
        }
    }

    /// Closes it for good, and gives what its successor is to send.
    fn retire(mut self) -> Result<SavedSink, RunError> {
        if self.writer.is_some() && self.backlog() == Ok(Backlog::Empty) {
            let legacy = self.legacy();
            return self.finish().map(|()| legacy);
        }
        self.halt();
        Ok(self.legacy())
    }

    pub fn finish(self) -> Result<(), RunError> {
        self.writer.map_or(Ok(()), SinkWriter::finish)
    }
}

impl Legacy {
    /// Closes the sinks that the plan no longer has, with a warning for each that leaves events unsent.
    pub fn retire_removed(legacies: &mut BTreeMap<String, Legacy>, plan: &Plan) -> Result<Vec<String>, RunError> {
        let has_heir = |id: &String| {
            let heir = plan.index_of(id).map(|node| &plan.nodes[node].behaviour);
            matches!(heir, Some(Behaviour::Sink(sink)) if !sink.is_standard_output())
        };
        let mut warnings = Vec::new();
        for (id, legacy) in legacies.extract_if(.., |id, _| !has_heir(id)) {
            let saved = match legacy {
                Legacy::Open(outbox) => outbox.retire().map_err(|error| error.in_node(&id))?,
                Legacy::Saved(saved) => saved,
            };
            if let unsent @ 1.. = saved.unsent.iter().map(|events| events.0.len()).sum::<usize>() {
                warnings.push(format!("`{id}` was removed before it could send {unsent} events"));
            }
        }
        Ok(warnings)
    }
}

fn count(batches: &[Batch]) -> u64 {
    batches.iter().map(|events| events.len() as u64).sum()
}
