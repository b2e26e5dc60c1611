//! What a sink leaves to its successor, in a checkpoint or over a reload.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::SystemTime,
};

use serde::{Deserialize, Serialize};
use weir_core::{
    disk::new_stream_id,
    event::{KeptBatch, Type},
    fault::RunError,
};
use weir_node::{Behaviour, SinkFolder};

use super::{Outbox, waiting::Waiting};
use crate::{
    plan::{Plan, PlanNode},
    runtime::checkpoint::input_fields,
};

#[derive(Clone, Serialize, Deserialize)]
pub struct SavedSink {
    pub(super) stream_id: String,
    pub(super) design: Design,
    pub(super) first_unsent: u64,
    /// Empty if they are in the sink's folder.
    pub(super) unsent: Vec<KeptBatch>,
    pub(super) rest: Rest,
}

/// The first two are only read. They are stored as `None` and `Some` are, which the first release has in this place.
#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Rest {
    Nothing,
    Writer(Vec<u8>),
    Full(Details),
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Details {
    pub writer: Option<Vec<u8>>,
    /// How many of the unsent events are in the sink's folder.
    pub spooled: u64,
    pub former_streams: Vec<(String, u64)>,
}

impl Rest {
    fn details(&self) -> Details {
        match self {
            Rest::Nothing => Details::default(),
            Rest::Writer(writer) => Details { writer: Some(writer.clone()), ..Details::default() },
            Rest::Full(details) => details.clone(),
        }
    }
}

impl SavedSink {
    /// Gives a new id to the events that come after the checkpoint. Those that were waiting at it keep theirs.
    pub fn begin_new_stream(&mut self) {
        let mut details = self.rest.details();
        let unsent = details.spooled + self.unsent.iter().map(|events| events.0.len() as u64).sum::<u64>();
        let former = std::mem::replace(&mut self.stream_id, new_stream_id());
        details.former_streams.push((former, self.first_unsent + unsent));
        self.rest = Rest::Full(details);
    }
}

/// A sink's fingerprint and input fields. While they stay the same, so does its writer.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Design(u64, Vec<Vec<(String, Type)>>);

impl Design {
    pub fn of(node: &PlanNode) -> Design {
        Design(node.fingerprint, input_fields(node))
    }
}

/// What a sink's predecessor left.
pub enum Legacy {
    Open(Box<Outbox>),
    /// With the state folder that it is from.
    Saved(SavedSink, PathBuf),
}

/// What a sink begins with.
pub(super) struct Start {
    pub stream_id: String,
    pub former_streams: Vec<(String, u64)>,
    pub waiting: Waiting,
    /// What a writer saved, and the design that it had.
    pub writer: Option<(Design, Vec<u8>)>,
}

impl Start {
    pub fn afresh(node: &str, state: Option<&Path>) -> Result<Start, RunError> {
        Ok(Start {
            stream_id: new_stream_id(),
            former_streams: Vec::new(),
            waiting: waiting_in(node, state, 0..0)?,
            writer: None,
        })
    }
}

fn waiting_in(node: &str, state: Option<&Path>, numbers: std::ops::Range<u64>) -> Result<Waiting, RunError> {
    let waiting = Waiting::open(SinkFolder::of(node, state), numbers);
    waiting.map_err(|error| RunError::io("read its backlog in the state folder", &error))
}

impl Legacy {
    /// Closes the predecessor, if it is open.
    pub(super) fn into_start(self, node: &str) -> Result<Start, RunError> {
        let (saved, state) = match self {
            Legacy::Open(outbox) => return outbox.retire(),
            Legacy::Saved(saved, state) => (saved, state),
        };
        let Details { writer, spooled, former_streams } = saved.rest.details();
        let mut waiting = waiting_in(node, Some(&state), saved.first_unsent..saved.first_unsent + spooled)?;
        saved.unsent.into_iter().for_each(|events| waiting.push(events.0, SystemTime::now()));
        Ok(Start {
            stream_id: saved.stream_id,
            former_streams,
            waiting,
            writer: writer.map(|writer| (saved.design, writer)),
        })
    }

    /// Closes the sinks that the plan no longer has. For each that leaves events unsent, a warning says where they are.
    pub fn retire_removed(legacies: &mut BTreeMap<String, Legacy>, plan: &Plan) -> Result<Vec<String>, RunError> {
        let has_heir = |id: &String| {
            let heir = plan.index_of(id).map(|node| &plan.nodes[node].behaviour);
            matches!(heir, Some(Behaviour::Sink(sink)) if !sink.is_standard_output())
        };
        let mut warnings = Vec::new();
        for (id, legacy) in legacies.extract_if(.., |id, _| !has_heir(id)) {
            let mut waiting = legacy.into_start(&id).map_err(|error| error.in_node(&id))?.waiting;
            if let unsent @ 1.. = waiting.numbers().count() {
                warnings
                    .push(format!("`{id}` was removed before it could send {unsent} events; {}", waiting.salvage()));
            }
        }
        Ok(warnings)
    }
}

#[test]
fn what_the_first_release_saved_of_a_writer_is_read() {
    let read = |writer: Option<Vec<u8>>| postcard::from_bytes(&postcard::to_stdvec(&writer).unwrap()).unwrap();
    assert!(matches!(read(None), Rest::Nothing));
    assert!(matches!(read(Some(vec![7, 8])), Rest::Writer(bytes) if bytes == [7, 8]));
}
