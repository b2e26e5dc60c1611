//! A checked `correlate` rule, and what it keeps of an event.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use weir_core::{
    event::{EventRef, Micros, Value, time::format_duration},
    expr::{Bounds, EventScope, Expr, aggregate::AggregateCalls},
};
use weir_node::{Grouping, Port};

/// The parties of a rule are numbered: the trigger, the entries of `with`, then those of `unless`.
pub const TRIGGER: usize = 0;
/// The side of a party's [bounds](LookBack::bounds) that reads its own event. The other reads those chosen before.
pub const OWN_SIDE: usize = 1;

pub struct Plan {
    pub parties: Vec<Party>,
    /// For each party after the trigger.
    pub look_backs: Vec<LookBack>,
    /// What each slot of the rule's expressions holds.
    pub sources: Vec<Source>,
    /// By input.
    pub groupings: Vec<Grouping>,
    /// By `by` field; false where `emit` has a field of that name.
    pub is_key_written: Vec<bool>,
    pub having: Option<(Expr, String)>,
    pub emit: Vec<(String, Expr)>,
    pub max_partial_matches: u64,
    pub port: Port,
}

#[derive(Clone)]
pub struct Party {
    pub name: String,
    pub input: usize,
    pub select: Select,
    pub is_consumed: bool,
    /// The values that are copied out of each of its events.
    pub kept: EventScope,
    /// Over all its events that fit; their arguments read `kept`.
    pub aggregates: AggregateCalls,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Select {
    First(usize),
    Last(usize),
    /// One result for them all, however few.
    All,
    /// There must be none.
    Absent,
}

impl Select {
    pub const EACH: Select = Select::First(usize::MAX);

    /// Whether a combination has one event of this party.
    pub fn chooses(self) -> bool {
        matches!(self, Select::First(_) | Select::Last(_))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Kept { party: usize, slot: usize },
    Aggregate { party: usize, index: usize },
}

/// Where a party's events are sought. Its `where` is taken apart, so that most of it runs once for each event.
pub struct LookBack {
    pub span: Span,
    /// The scope of `guard` and `keys`.
    pub tested: EventScope,
    /// The part that reads only the party's own event.
    pub guard: Option<Expr>,
    /// The own side of each equality, by which events are filed.
    pub keys: Vec<Expr>,
    /// The other side, by which they are found.
    pub probes: Vec<Expr>,
    pub rest: Option<Expr>,
    /// The ranges and distances in `rest`, with the party's own event as [`OWN_SIDE`].
    pub bounds: Option<Bounds>,
    /// The length of the span, if the party's aggregates are of a window that only slides on from trigger to trigger.
    pub sliding: Option<Micros>,
    /// All of `where`.
    pub text: Option<String>,
}

#[derive(Clone, Copy)]
pub struct Span {
    pub before: usize,
    pub after: Option<usize>,
    pub within: Option<Micros>,
    /// How old an event can be and still be of use.
    pub horizon: Micros,
}

/// What is kept of one event.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Kept {
    pub id: EventRef,
    pub since: Micros,
    pub values: SmallVec<[Value<'static>; 2]>,
}

impl Kept {
    #[inline]
    pub fn time(&self) -> Micros {
        self.id.key.time
    }
}

impl Plan {
    pub fn look_back(&self, party: usize) -> &LookBack {
        &self.look_backs[party - 1]
    }

    /// How far back the rule must have seen every event for a result to be right. `None` if missing an event can only
    /// cost a result, as with `each` and `last`, and not make a wrong one, as with `unless`, `first` and aggregates.
    pub fn span_needed_whole(&self) -> Option<Micros> {
        let needs_all = |party: &Party| {
            !party.aggregates.aggregates().is_empty() || !matches!(party.select, Select::EACH | Select::Last(_))
        };
        let look_backs = self.parties[1..].iter().zip(&self.look_backs).filter(|(party, _)| needs_all(party));
        look_backs.map(|(_, look_back)| look_back.span.horizon).max()
    }

    /// What a party looks for, as in "`temp` with area = smoke.area, less than 1m before `smoke`".
    pub fn sought(&self, party: usize) -> String {
        let name = |party: usize| &self.parties[party].name;
        let LookBack { span, text, .. } = self.look_back(party);
        let condition = text.as_ref().map(|text| format!(" with {text},")).unwrap_or_default();
        let within = span.within.map(|within| format!(" less than {}", format_duration(within))).unwrap_or_default();
        let after = span.after.map(|after| format!(" and after `{}`", name(after))).unwrap_or_default();
        format!("`{}`{condition}{within} before `{}`{after}", name(party), name(span.before))
    }
}
