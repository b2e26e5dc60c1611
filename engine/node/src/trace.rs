//! What nodes say about their decisions while tracing is on. Ordinary runs build none of it.

use weir_core::event::{EventRef, GroupKey, Key, Micros};

use crate::Trail;

/// One reason why an output exists.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs, reason = "each variant's comment explains its fields")]
pub enum Cause {
    /// This input event contributed.
    Event(EventRef),
    /// This input event mattered without contributing. `role` says how, as in "the previous row".
    Context { event: EventRef, role: &'static str },
    /// Every input event of this group from `first` to `last` contributed, unless it failed.
    Group { key: GroupKey, first: EventRef, last: EventRef },
    /// These two input events contributed, and some between them. The node says which in a run that has
    /// [kept trails](crate::Output::keeps_trails) since `first`.
    Among { first: EventRef, last: EventRef },
    /// All the causes in this trail.
    Trail(Trail),
    /// Something didn't happen in this stretch of time. `what` is the rule's own text for it.
    Absence { what: String, from: Micros, to: Micros },
    /// A row of a lookup table, counted from 1.
    TableRow { table: String, row: u64 },
}

/// Something that a node did other than emit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Happening {
    /// An input event gave nothing on the main port, and never will.
    Dropped,
    /// A window has closed.
    WindowClosed,
    /// An event has begun a partial match.
    MatchStarted,
    /// An event has joined a partial match.
    MatchAdvanced,
    /// A match is complete.
    MatchFired,
    /// A partial match can no longer be completed.
    MatchKilled,
    /// A partial match has run out of time.
    MatchExpired,
    /// Two events had the same key and came in time, but failed the rest of a join's condition.
    PairRefused,
}

/// How near something came to giving a result.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs, reason = "each variant's comment explains its fields")]
pub enum Margin {
    /// Zero for a bare miss, and more the further off it was.
    Gap(f64),
    /// It needed an event of its key on this input in this stretch of time. The debugger looks for the nearest.
    Partner { input: usize, from: Micros, to: Micros },
}

/// A decision, in words that answer "why didn't it fire?".
#[derive(Clone, Debug, PartialEq)]
pub struct Note {
    /// Where in the run it happened.
    pub at: Key,
    /// The kind of decision.
    pub what: Happening,
    /// The input events that it is about.
    pub events: Vec<EventRef>,
    /// Why, in plain words.
    pub reason: String,
    /// Set if the note is about a result that was not given, and the node can tell how near it came.
    pub margin: Option<Margin>,
}
