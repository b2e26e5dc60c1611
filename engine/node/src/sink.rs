//! Nodes that send events out.

use std::{
    any::Any,
    collections::HashMap,
    sync::{Arc, Mutex},
    time::{Duration, SystemTime},
};

use weir_core::{event::Batch, fault::RunError, pool::lock};

use super::{Link, SinkFolder};
use crate::chart::Chart;

/// A sink's fixed plan. Batches are encoded on any thread in any order, then written in order.
pub trait Sink: Send + Sync + 'static {
    /// Each event's bytes must not depend on the other events of the batch. By default there are none, for a writer that
    /// reads the events themselves.
    fn encode(&self, _events: &Batch) -> Result<Encoded, RunError> {
        Ok(Encoded::default())
    }

    /// `None` stands for the standard output, which the runtime writes, as several sinks may share it.
    fn open(&self, cx: SinkContext) -> Result<Option<Box<dyn SinkWriter>>, RunError>;

    /// Whether `open` would give `None`.
    fn is_standard_output(&self) -> bool {
        false
    }

    /// Whether a finite run that fails leaves nothing of this sink's behind.
    #[doc(hidden)]
    fn writes_only_on_success(&self) -> bool {
        false
    }

    /// Whether `open` connects to another program.
    #[doc(hidden)]
    fn is_remote(&self) -> bool {
        false
    }

    /// For a sink that sends, and so cannot take an event back: the most bytes that may wait for it on disk.
    #[doc(hidden)]
    fn backlog_limit(&self) -> Option<u64> {
        None
    }

    /// Whether what it writes where depends on its events being in time order.
    fn needs_order(&self) -> bool {
        false
    }

    /// What goes on the standard output before the first event, such as a CSV header.
    fn preamble(&self) -> Vec<u8> {
        Vec::new()
    }

    /// The message that the first of these events makes, without secrets, or why it makes none. It is `None` for a sink
    /// that has no template.
    #[doc(hidden)]
    fn preview(&self, _events: &Batch) -> Option<Result<String, String>> {
        None
    }

    /// Something to gather what the studio shows of this sink, whether or not sinks are muted.
    #[doc(hidden)]
    fn collector(&self) -> Option<Box<dyn Collector>> {
        None
    }
}

/// Gathers what a sink shows on the dashboard. It is given each of the sink's events exactly once, in order.
pub trait Collector: Send {
    /// What results must not depend on where batches are cut.
    fn collect(&mut self, input: usize, events: &Batch);

    /// What it has gathered so far.
    fn exhibit(&self) -> DashboardItem;
}

/// What a sink has to show. It stays the same `Arc` until there are more events.
#[derive(Clone, Debug)]
pub enum DashboardItem {
    /// That of a `chart` sink.
    Chart(Arc<Chart>),
    /// That of a `table` sink.
    Table(Arc<LatestEvents>),
}

/// What a `table` sink holds.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LatestEvents {
    /// What the dashboard shows above it.
    pub title: String,
    /// Each event's time and its JSON object: the newest first or, with `by`, in the order of the keys.
    pub rows: Vec<(i64, Arc<str>)>,
    /// How many events have come in.
    pub total: u64,
    /// Whether the limit has pushed rows out.
    pub is_partial: bool,
}

/// A batch as bytes. A format that is encoded while it is written leaves this empty.
#[derive(Default)]
pub struct Encoded {
    /// The bytes of all events, one after another.
    pub bytes: Vec<u8>,
    /// Where each event's bytes end.
    pub ends: Vec<usize>,
}

/// What a sink is told about the run that opens it.
#[derive(Clone, Default)]
pub struct SinkContext {
    /// Whether to append as events come. If not, the sink writes beside its target and replaces that at the end.
    pub is_live: bool,
    /// Whether the run has a live source, and so must outlast whatever goes wrong at the destination.
    pub has_live_source: bool,
    /// Whether the run is the studio's or the debugger's, which must not throw a server's sink off a broker.
    pub is_guest: bool,
    /// Whether checkpoints are kept on disk, so that a later run may resume this one.
    pub is_durable: bool,
    /// Whether the run that saved the checkpoint may have written more after it.
    pub follows_crash: bool,
    /// Set if no run will go on from this one, so that it had best leave nothing behind unless it gets to its end.
    #[doc(hidden)]
    pub all_or_nothing: Option<SharedResources>,
    /// What [`SinkWriter::save`] gave at the checkpoint that is resumed.
    pub saved: Option<Vec<u8>>,
    /// Letters, digits and `-`: the same for this sink in every run that resumes this one, and for no other.
    pub stream_id: String,
    /// The ids that earlier events keep, each with the number at which the next id takes over. A sink gets a new one when
    /// a crash is followed by an edit, as the numbers since the checkpoint may then stand for other events.
    #[doc(hidden)]
    pub former_streams: Vec<(String, u64)>,
    /// The number, from 0, of the first event that it will be given. After a crash, the events since the checkpoint come
    /// again under the same numbers, so this and `stream_id` make a stable id, and tell what a database already has.
    pub first_event: u64,
    /// Where it says how its connection stands, and gives warnings.
    pub link: Link,
    #[doc(hidden)]
    pub folder: SinkFolder,
    /// The threads of a finite run, for work that need not be done in the sink's turn.
    #[doc(hidden)]
    pub pool: Option<weir_core::pool::Pool>,
}

#[doc(hidden)]
impl SinkContext {
    pub const USUAL_BACKLOG_LIMIT: u64 = 10_000_000_000;

    /// The id of the stream that this event is in, and the number at which that stream ends.
    pub fn stream_of(&self, event: u64) -> (&str, u64) {
        let former = self.former_streams.iter().find(|(_, end)| event < *end);
        former.map_or((&self.stream_id, u64::MAX), |(id, end)| (id, *end))
    }
}

/// What the sinks of one run share, such as a transaction. Clones share the same values.
#[derive(Clone, Default)]
pub struct SharedResources(Arc<Mutex<HashMap<String, Arc<dyn Any + Send + Sync>>>>);

impl SharedResources {
    /// The one thing of this type and name, which is made when it is first asked for.
    pub fn get<T: Default + Send + Sync + 'static>(&self, name: &str) -> Arc<T> {
        let key = format!("{} {name}", std::any::type_name::<T>());
        let thing = lock(&self.0).entry(key).or_insert_with(|| Arc::new(T::default())).clone();
        thing.downcast().expect("its type is part of its key")
    }
}

/// The events that a sink has been given and has not passed on yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Backlog {
    /// There are none.
    Empty,
    /// There are some, and there is room for more.
    Some,
    /// No new step begins until it has shrunk. The steps under way still add to it.
    Full,
}

/// An open sink. If it is dropped without `finish`, the run failed or was stopped, and earlier output stays whole.
pub trait SinkWriter: Send {
    /// The bytes that result must not depend on where batches are cut.
    fn write(&mut self, events: &Batch, encoded: Encoded) -> Result<(), RunError>;

    /// Writes as [`SinkWriter::write`] does, and says when the events left their source, for a writer that measures
    /// latency.
    #[doc(hidden)]
    fn write_since(&mut self, _left_source: SystemTime, events: &Batch, encoded: Encoded) -> Result<(), RunError> {
        self.write(events, encoded)
    }

    /// The events of an input after the first, for a sink that has several.
    fn write_other(&mut self, _input: usize, _events: &Batch) {}

    /// The input of a live run has paused: make what was written visible.
    fn flush(&mut self) -> Result<(), RunError> {
        Ok(())
    }

    /// A sink that waits for a network does so on a thread of its own, never in `write`. This is asked often, and a
    /// failure that it reports ends the run. `finish` is called only once it is [`Backlog::Empty`].
    fn backlog(&mut self) -> Result<Backlog, RunError> {
        Ok(Backlog::Empty)
    }

    /// The events of the backlog, as it was given them. A checkpoint keeps them, and writes them again on resuming.
    fn unsent(&self) -> Vec<(SystemTime, Batch)> {
        Vec::new()
    }

    /// How many events its backlog has.
    fn unsent_count(&self) -> u64 {
        self.unsent().iter().map(|(_, events)| events.len() as u64).sum()
    }

    /// How long it has had the first event of its backlog. One that cannot tell counts as behind once it is full.
    #[doc(hidden)]
    fn longest_wait(&self) -> Duration {
        Duration::MAX
    }

    /// The events after those that it has cannot be read, so it must not wait for them.
    #[doc(hidden)]
    fn expect_gap(&mut self) {}

    /// The next event has this number, since those before it are lost. The backlog is empty.
    #[doc(hidden)]
    fn skip_to(&mut self, _number: u64) {}

    /// The run is being stopped or its input has ended, so no event need wait for others to come.
    fn wind_down(&mut self, _has_input_ended: bool) {}

    /// Stops sending, after any request under way, so that [`SinkWriter::unsent`] is exact. It is dropped next.
    fn halt(&mut self) {}

    /// Makes all that was written last through a power cut, and gives what it takes to go back to this point.
    fn save(&mut self) -> Result<Vec<u8>, RunError> {
        Ok(Vec::new())
    }

    /// The input has ended, and every event has been written.
    fn finish(self: Box<Self>) -> Result<(), RunError> {
        Ok(())
    }
}
