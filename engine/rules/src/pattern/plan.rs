//! A checked pattern, as the matcher runs it. It never changes during a run.

use std::collections::BTreeMap;

use weir_core::{
    chance::Chance,
    event::{GroupKey, Micros, Value},
    expr::{EventScope, Explained, Shortfall},
    fault::RunError,
};

use super::{
    Candidate, Reading,
    binding::{Rarities, Taken},
    calendar::Calendar,
    formula::{Formula, Source},
    ranges::Ranges,
};

/// An index into [`Plan::nodes`].
pub type NodeId = u16;

pub struct Plan {
    pub nodes: Vec<Node>,
    pub root: NodeId,
    pub filters: Vec<Filter>,
    pub tags: Vec<Tag>,
    /// By input, what the matcher reads from its events. [`super::Candidate::field`] takes these scopes' slots.
    pub inputs: BTreeMap<usize, EventScope>,
    pub policy: Policy,
    /// The fewest events and waits that make a match.
    pub steps: u64,
    /// Whether starting the pattern sets a timer or matches, so that a key's first event matters whatever it is.
    pub acts_at_start: bool,
    /// Whether it has an `and`.
    pub has_conjunctions: bool,
    /// The shortest fixed time after which the pattern sets a timer again by itself.
    pub tick: Option<Micros>,
}

impl Plan {
    #[inline]
    pub fn node(&self, id: NodeId) -> &Node {
        &self.nodes[usize::from(id)]
    }

    /// Sets what a step keeps of an event that it takes.
    #[inline(always)]
    pub fn keep(&self, filter: usize, event: &impl Candidate, taken: &mut Taken) {
        event.read_as(self.filters[filter].input);
        taken.tag = self.filters[filter].tag;
        taken.id = event.id();
        taken.start = event.start();
        let kept = taken.tag.map_or(&[][..], |tag| &self.tags[usize::from(tag)].kept);
        Value::make_room(&mut taken.values, kept.len());
        for (slot, value) in kept.iter().zip(&mut taken.values) {
            event.copy_field(*slot, value);
        }
        let lineage = event.lineage();
        let noises = event.noises();
        let is_rare = lineage.is_some() || !noises.is_empty();
        taken.rarities = is_rare.then(|| Box::new(Rarities { lineage: lineage.cloned(), noises: noises.clone() }));
    }

    /// Whether this event starts the pattern for a key that has none running.
    #[inline]
    pub fn is_opened_by(&self, event: &impl Candidate) -> bool {
        self.acts_at_start
            || self.filters.iter().enumerate().any(|(index, filter)| filter.is_initial && event.fits(index))
    }

    /// Why no step took an event.
    pub fn why_unused(&self, event: &impl Candidate, has_ended: bool) -> String {
        let filters = self.filters.iter().enumerate().filter(|(index, _)| event.fits(*index));
        let steps: Vec<&str> = filters.map(|(_, filter)| &*self.node(filter.node).text).collect();
        if has_ended {
            "the pattern had ended; only `every` starts it again".to_owned()
        } else if steps.is_empty() {
            "it fits no step of the pattern".to_owned()
        } else {
            format!("no partial match was waiting for it at {}", steps.join(" or "))
        }
    }

    pub fn runaway(&self, key: &GroupKey) -> RunError {
        let whose = if self.policy.is_keyed { format!("the key `{key}`") } else { "the pattern".to_owned() };
        RunError::new(format!(
            "{whose} holds more than {} partial matches; give the pattern a time limit, or raise `max_partial_matches`",
            self.policy.max_partial_matches
        ))
    }
}

/// What applies to the pattern as a whole.
#[derive(Clone, Copy, Debug)]
pub struct Policy {
    pub is_keyed: bool,
    pub within: Option<Micros>,
    pub suppresses_overlaps: bool,
    pub consumes: bool,
    pub max_partial_matches: u64,
}

/// One subexpression.
pub struct Node {
    pub op: Op,
    pub children: Vec<NodeId>,
    /// Which child of its parent it is.
    pub place: usize,
    /// After `-[n]>`, how many partial matches may wait for it.
    pub most_waiting: Option<u32>,
    /// Whether it stands inside a `not`, so that its events never become part of a match.
    pub is_negated: bool,
    /// As the user wrote it.
    pub text: String,
}

/// A length of time is a formula that gives microseconds.
pub enum Op {
    /// An index into [`Plan::filters`].
    Filter(usize),
    Interval(Formula),
    At(Calendar),
    Every(Option<Distinct>),
    Sequence,
    And,
    Or,
    Not,
    /// The first child repeats until the second, if there is one, matches.
    Repeat {
        low: u32,
        high: Option<u32>,
    },
    Within {
        length: Formula,
        max: Option<u32>,
    },
    While(Formula),
}

pub struct Distinct {
    pub keys: Vec<Formula>,
    pub lapse: Option<Formula>,
}

/// A step that waits for one event. Its conditions are split by what they need.
pub struct Filter {
    pub node: NodeId,
    /// Where its events come from, and what the pattern calls them.
    pub input: usize,
    pub name: String,
    pub tag: Option<u16>,
    /// Its level of `@consume`. An event goes only to the steps of the highest level that take it.
    pub level: u32,
    /// Conditions on the event alone.
    pub own: Vec<Formula>,
    /// Pairs that must be equal: a value of the event, and one of earlier events. Waiting steps are indexed by them.
    pub equalities: Vec<(Formula, Formula)>,
    /// All other conditions, tried on each waiting step that the index finds.
    pub residual: Vec<Formula>,
    /// The ranges and distances in the residual conditions, by which a crowd of waiting steps is indexed.
    pub ranges: Option<Ranges>,
    /// Conditions on noisy fields, which hold in some worlds only.
    pub noisy: Vec<Formula>,
    /// All its conditions once more, for the debugger.
    pub(super) explained: Option<(Explained, Vec<Source>)>,
    /// Whether it waits as soon as the pattern starts.
    pub is_initial: bool,
    /// Whether its only equality is with the implied key of the first event, so that neither side need be computed.
    pub awaits_implied_key: bool,
}

impl Filter {
    /// Why an event doesn't meet its conditions.
    pub fn shortfall(&self, reading: &Reading<'_>) -> Option<Shortfall> {
        let (condition, sources) = self.explained.as_ref()?;
        Some(condition.shortfall(&|slot: usize| reading.read(&sources[slot]).unwrap_or_default()))
    }

    /// That the conditions other than its own and its equalities hold.
    pub fn chance(&self, reading: &Reading<'_>) -> Result<Chance, String> {
        for condition in &self.residual {
            if condition.holds(reading)? != Some(true) {
                return Ok(Chance::IMPOSSIBLE);
            }
        }
        self.noisy.iter().try_fold(Chance::CERTAIN, |chance, condition| Ok(chance.and(&condition.chance(reading)?)))
    }

    /// Tests the equalities, where no index has.
    pub fn has_equal_values(&self, reading: &Reading<'_>) -> Result<bool, String> {
        for (own, earlier) in &self.equalities {
            let own = own.value(reading)?;
            let earlier = earlier.value(reading)?;
            if own.is_null() || GroupKey::of([own]) != GroupKey::of([earlier]) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

pub struct Tag {
    pub name: String,
    pub input: usize,
    /// Whether it holds a list of events.
    pub is_repeated: bool,
    /// Whether any expression reads its events, if only their times.
    pub is_read: bool,
    /// The slots of its input's scope that are used later.
    pub kept: Vec<usize>,
}
