//! Nodes that bring events in.

use std::sync::Arc;

use crossbeam::sync::Unparker;
use schemars::JsonSchema;
use serde::Deserialize;
use weir_core::{
    event::{Batch, Key, Micros},
    fault::RunError,
    pool::Pool,
};
use weir_formats::Dataset;

use super::{Edge, Entries, Outage};

/// What happens to time when the input ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum AtEnd {
    /// Time runs on until every open window has closed and every pending timer has fired.
    #[default]
    Flush,
    /// Time stops at the last event.
    Hold,
}

/// A source's fixed plan. Each run opens it anew.
pub trait Source: Send + Sync + 'static {
    /// Starts from the beginning, or from what [`Feed::save`] gave.
    fn open(&self, cx: SourceContext, saved: Option<&[u8]>) -> Result<Box<dyn Feed>, RunError>;

    /// What happens to time when its input ends.
    fn at_end(&self) -> AtEnd {
        AtEnd::Flush
    }

    /// Set if events come from outside as they happen, so that the run needs a journal and may never end.
    #[doc(hidden)]
    fn edge(&self) -> Option<&Edge> {
        None
    }

    /// The times of the first and the last event, if they are known before the run.
    fn time_span(&self) -> Option<(Micros, Micros)> {
        None
    }

    /// The files that it reads, as they were surveyed.
    #[doc(hidden)]
    fn dataset(&self) -> Option<&Dataset> {
        None
    }

    /// How much more slack an event on the `late` port would have needed.
    fn lateness(&self, _late: &Batch, _row: usize) -> Option<Micros> {
        None
    }

    /// Where the event with this key offset stands in the source's input.
    fn origin(&self, offset: u64) -> Origin {
        Origin { file: None, line: offset }
    }
}

/// The place of an event in a source's input.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    /// The file as it may be shown, if the source reads files.
    pub file: Option<String>,
    /// The record's line, counted from 1. In a format without lines, it is the record's number.
    pub line: u64,
}

/// What a source is told about the run that opens it.
pub struct SourceContext {
    /// The `source` of [`Key::of_event`].
    pub rank: u16,
    /// The thread pool, for decoding chunks ahead in parallel.
    #[doc(hidden)]
    pub pool: Pool,
    /// Unpark it when there is news after [`Supply::Waiting`].
    pub waker: Unparker,
    /// About how many events the runtime takes at a time. Small values are used to test, so that small chunks are too.
    pub batch_size: usize,
    /// What a source with an [`Edge`] reads.
    #[doc(hidden)]
    pub journal: Option<Arc<dyn Entries>>,
    /// Set for a live source that a reload adds: the clock has reached this time, so earlier events are late.
    #[doc(hidden)]
    pub joins_at: Option<Micros>,
    /// By port, whether anything downstream depends on the order of its events.
    pub needs_order: Vec<bool>,
    /// Whether the events of its `late` port keep their own times, for a window that revises its results.
    #[doc(hidden)]
    pub keeps_late_times: bool,
}

/// An open source.
pub trait Feed: Send {
    /// The next stretch of events. It may wait for a disk or the pool, but never for the outside world.
    fn poll(&mut self) -> Result<Supply, RunError>;

    /// What it takes to go on after the events supplied so far.
    fn save(&self) -> Result<Vec<u8>, RunError>;

    /// The share of the input supplied so far, from 0 to 1, if its size is known.
    fn progress(&self) -> Option<f64> {
        None
    }

    /// What only a live source has to tell.
    #[doc(hidden)]
    fn live(&self) -> Option<LiveStatus<'_>> {
        None
    }

    /// What a live source holds back to put it in order.
    #[doc(hidden)]
    fn held_back(&self) -> Option<HeldBack> {
        None
    }
}

/// What a live source holds back, to put it in order.
#[derive(Clone, Copy, Debug)]
pub struct HeldBack {
    /// How many events it holds.
    pub events: u64,
    /// How far it keeps time behind its senders' clocks, in microseconds.
    pub wait: Micros,
}

#[derive(Clone, Copy)]
#[doc(hidden)]
pub struct LiveStatus<'a> {
    /// The source's outages. Every outage that begins before the last key supplied is listed.
    pub outages: &'a Arc<Vec<Outage>>,
    /// How many events have had a place in the order other than their own time.
    pub displaced: u64,
    /// Whether it has been stopped for good, and has supplied all that it had.
    pub has_stopped: bool,
}

/// What a source has to give when it is asked.
pub enum Supply {
    /// The next stretch of its events.
    Events {
        /// One batch per port, each in key order and after every earlier `through`. Any or all may be empty.
        /// No two events of a source have the same key.
        ports: Vec<Batch>,
        /// No event with this key or an earlier one will follow. It is at or after every key in `ports`.
        /// Only an idle live source moves it past the time of its newest event.
        through: Key,
    },
    /// Nothing has come in yet.
    Waiting,
    /// No event will follow.
    Ended,
}
