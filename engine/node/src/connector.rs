//! The edge of a live source: the part that talks to the outside world.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use weir_formats::Transcript;

use super::{Link, LinkError};

/// Receives a live source's records. Whatever depends on when they come ends here, at the journal.
pub trait Connector: Send + Sync + 'static {
    /// Connects, says [`Link::up`], and delivers until the input ends, which is `Ok`.
    ///
    /// It has a thread of its own. After [`LinkError::Broken`] it is called again, with back-off. Within a quarter of a
    /// second of the inlet closing it must return, with its sockets closed and any threads of its own ended.
    fn receive(&self, inlet: &Arc<dyn Inlet>) -> Result<(), LinkError>;

    /// Whether the next process has more to read after the input has ended, as it has on its standard input.
    fn is_new_in_each_process(&self) -> bool {
        false
    }
}

/// Takes a connector's records, from any number of threads.
pub trait Inlet: Send + Sync {
    /// Returns once the records and the cursor are in the journal, so that they may be acknowledged. It waits while
    /// the run is behind. With a journal on disk each call costs a sync, so deliver all that has arrived at once.
    fn deliver(&self, delivery: Delivery) -> Result<(), LinkError>;

    /// Delivers each of these in turn, at the cost of one sync.
    #[doc(hidden)]
    fn deliver_together(&self, deliveries: Vec<Delivery>) -> Result<(), LinkError> {
        deliveries.into_iter().try_for_each(|delivery| self.deliver(delivery))
    }

    /// Delivers records that their sender will not send again, so they are accepted even while the inlet is closing.
    fn deliver_only_copy(&self, delivery: Delivery) -> Result<(), LinkError>;

    /// The last cursor delivered on each lane, by this run or the one that it resumes.
    fn cursors(&self) -> BTreeMap<String, Vec<u8>>;

    /// Time waits for the slowest of these lanes, until the next call. Name those known to have more to come, such as
    /// partitions that are behind, so that reading one ahead of another makes nothing late.
    fn await_lanes(&self, lanes: Vec<String>) -> Result<(), LinkError>;

    /// Sleeps, unless the inlet closes first.
    fn pause(&self, length: Duration) -> Result<(), LinkError>;

    fn is_closed(&self) -> bool;

    fn link(&self) -> &Link;

    /// Letters, digits and `-`: the same in every run that resumes this one, and in no other. Names a session at a broker.
    fn stream_id(&self) -> &str;

    /// Whether the journal is on disk, so that a later run may resume this one.
    fn is_durable(&self) -> bool;

    /// Whether the run only looks at the stream, as the studio, the debugger and any muted run do. Another run of the
    /// same pipeline may be at work, so a guest takes over no session, takes no share of messages, and commits nothing.
    fn is_guest(&self) -> bool;
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Delivery {
    pub records: Transcript,
    /// The partition or file that the records are from. Empty if the source has no such parts.
    pub lane: String,
    /// The position from which to resume this lane after these records. An empty cursor forgets the lane.
    pub cursor: Option<Vec<u8>>,
}
