//! What a sink leaves to its successor, in a checkpoint or over a reload.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use weir_core::{
    disk::new_stream_id,
    event::{KeptBatch, Type},
    fault::RunError,
};
use weir_node::SinkFolder;

use super::{Outbox, waiting::Waiting};
use crate::{plan::PlanNode, runtime::checkpoint::input_fields};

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
    pub fn unsent_events(&self) -> u64 {
        self.rest.details().spooled + self.unsent.iter().map(|events| events.0.len() as u64).sum::<u64>()
    }

    /// The two parts of the id that the next event will have.
    pub fn next_id(&self) -> (String, u64) {
        (self.stream_id.clone(), self.first_unsent + self.unsent_events())
    }

    /// Gives a new id to the events that come after the checkpoint. Those that were waiting at it keep theirs.
    pub fn begin_new_stream(&mut self) {
        let mut details = self.rest.details();
        let unsent = self.unsent_events();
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
pub enum PreviousSink {
    Open(Box<Outbox>),
    /// The sink as a checkpoint saved it, with its folder inside the state folder.
    Saved(SavedSink, SinkFolder),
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
    pub fn afresh(folder: SinkFolder) -> Result<Start, RunError> {
        Ok(Start {
            stream_id: new_stream_id(),
            former_streams: Vec::new(),
            waiting: waiting_in(folder, 0..0)?,
            writer: None,
        })
    }
}

fn waiting_in(folder: SinkFolder, numbers: std::ops::Range<u64>) -> Result<Waiting, RunError> {
    let waiting = Waiting::open(folder, numbers);
    waiting.map_err(|error| RunError::io("read its backlog in the state folder", &error))
}

impl PreviousSink {
    /// Closes the predecessor, if it is open.
    pub(super) fn into_start(self) -> Result<Start, RunError> {
        let (saved, folder) = match self {
            PreviousSink::Open(outbox) => return outbox.retire(),
            PreviousSink::Saved(saved, folder) => (saved, folder),
        };
        let Details { writer, spooled, former_streams } = saved.rest.details();
        let mut waiting = waiting_in(folder, saved.first_unsent..saved.first_unsent + spooled)?;
        saved.unsent.into_iter().for_each(|events| waiting.push(events.0, SystemTime::now()));
        Ok(Start {
            stream_id: saved.stream_id,
            former_streams,
            waiting,
            writer: writer.map(|writer| (saved.design, writer)),
        })
    }

    /// Closes a sink that an edit has removed. If it leaves events unsent, gives a warning that says where they are.
    pub fn close_for_good(self, id: &str) -> Result<Option<String>, RunError> {
        let mut waiting = self.into_start().map_err(|error| error.in_node(id))?.waiting;
        let unsent = waiting.numbers().count();
        Ok((unsent > 0)
            .then(|| format!("`{id}` was removed before it could send {unsent} events; {}", waiting.salvage())))
    }
}

#[test]
fn what_the_first_release_saved_of_a_writer_is_read() {
    let read = |writer: Option<Vec<u8>>| postcard::from_bytes(&postcard::to_stdvec(&writer).unwrap()).unwrap();
    assert!(matches!(read(None), Rest::Nothing));
    assert!(matches!(read(Some(vec![7, 8])), Rest::Writer(bytes) if bytes == [7, 8]));
}
