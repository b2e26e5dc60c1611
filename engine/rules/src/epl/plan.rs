//! Checked statements, as they are run. Nothing here changes during a run.

use std::sync::Arc;

use weir_core::{
    event::{Micros, Schema},
    expr::{Expr, aggregate::AggregateCalls},
};
use weir_node::Port;

use super::syntax::OutputMode;
use crate::{pattern, row_pattern};

pub struct Stream {
    pub name: String,
    pub schema: Arc<Schema>,
    /// Whether the node's input events can be of this type, and not only inserted ones.
    pub takes_input: bool,
    /// The statements that read it, in order.
    pub readers: Vec<usize>,
    /// The fields that its events hold.
    pub kept: FieldSet,
    /// The field by which its events are spread over the key groups.
    pub key: Option<usize>,
}

/// Some fields, by their numbers. It has a bit for each of the first 64, and always holds all the later ones.
#[derive(Clone, Copy)]
pub struct FieldSet(u64);

impl FieldSet {
    pub const ALL: FieldSet = FieldSet(u64::MAX);

    pub fn of(fields: impl IntoIterator<Item = usize>) -> FieldSet {
        FieldSet(fields.into_iter().filter(|field| *field < 64).fold(0, |bits, field| bits | 1 << field))
    }

    /// How many of its fields come before this one, if that is one of them.
    #[inline(always)]
    pub fn place_of(self, field: usize) -> Option<usize> {
        match field {
            ..64 => (self.0 >> field & 1 == 1).then(|| (self.0 & !(u64::MAX << field)).count_ones() as usize),
            _ => Some(self.0.count_ones() as usize + field - 64),
        }
    }

    /// In ascending order, without end.
    pub fn fields(self) -> impl Iterator<Item = usize> {
        (0..).filter(move |field| self.place_of(*field).is_some())
    }
}

pub struct Statement {
    /// Its `@name`, or else "statement 3".
    pub label: String,
    /// What the slots of all its expressions hold.
    pub sources: Vec<Source>,
    /// One, or the two sides of a join.
    pub feeds: Vec<Feed>,
    pub join: Option<Join>,
    /// `where`
    pub condition: Option<Expr>,
    pub select: Select,
    pub rate: Option<Rate>,
    pub port: Option<Port>,
    pub target: Option<Target>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Field {
        side: usize,
        index: usize,
    },
    /// One of a side's [`Feed::looks`].
    Look {
        side: usize,
        index: usize,
    },
    Aggregate(usize),
    /// One of [`Select::edges`].
    Edge(usize),
    /// A selected column, which `order by` names by its alias.
    Column(usize),
    /// `current_timestamp`
    Now,
}

/// Where one side's events come from, and how long they stay.
pub struct Feed {
    pub origin: Origin,
    pub window: Option<Window>,
    pub recognize: Option<Recognize>,
    pub looks: Vec<Look>,
}

impl Feed {
    /// The streams that it reads.
    pub fn streams(&self) -> impl Iterator<Item = usize> {
        let (only, of_pattern) = match &self.origin {
            Origin::Stream { stream, .. } => (Some(*stream), None),
            Origin::Pattern { plan, .. } => (None, Some(plan.inputs.keys().copied())),
        };
        only.into_iter().chain(of_pattern.into_iter().flatten())
    }

    /// Whether the rows that it gives can leave again.
    pub fn retires_rows(&self) -> bool {
        self.window.is_some() && self.recognize.is_none()
    }
}

pub enum Origin {
    Stream {
        stream: usize,
        conditions: Vec<Expr>,
    },
    /// A match becomes an event with these fields.
    Pattern {
        plan: pattern::Plan,
        fields: Vec<pattern::Formula>,
    },
}

pub struct Recognize {
    pub rule: row_pattern::Rule,
    pub partition_by: Vec<Expr>,
}

/// `prev(distance, value)` or `prior(distance, value)`.
pub struct Look {
    pub is_prior: bool,
    pub distance: usize,
    pub value: Expr,
}

/// Several data windows in a row. An event stays until any of them lets it go.
#[derive(Default)]
pub struct Window {
    /// `groupwin`: each key has a pane of its own.
    pub pane_by: Vec<Expr>,
    pub time: Option<Micros>,
    pub length: Option<usize>,
    pub unique: Vec<Unique>,
    pub batch: Option<Batching>,
}

pub struct Unique {
    pub keys: Vec<Expr>,
    pub keeps_first: bool,
}

#[derive(Clone, Copy)]
pub enum Batching {
    Length(usize),
    Time { period: Micros, anchor: Option<Micros>, forces_update: bool, starts_eagerly: bool },
}

pub struct Join {
    /// By side, the values that must be equal.
    pub keys: [Vec<Expr>; 2],
    pub on: Option<Expr>,
    /// By side, whether an event without a partner gives a row.
    pub is_outer: [bool; 2],
    /// The only side that triggers, if there is one.
    pub unidirectional: Option<usize>,
}

pub struct Select {
    pub shape: Aggregation,
    pub columns: Vec<Expr>,
    pub group_by: Vec<Expr>,
    pub calls: AggregateCalls,
    pub edges: Vec<Edge>,
    pub having: Option<Expr>,
    /// Each with whether it descends.
    pub order_by: Vec<(Expr, bool)>,
    pub is_distinct: bool,
    pub gives_leaving: bool,
    pub offset: usize,
    pub limit: usize,
}

/// Which rows a step gives.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Aggregation {
    /// No aggregates: one per event.
    Plain,
    /// Aggregates beside an event's own fields: one per event.
    PerEvent,
    /// Only aggregates: one.
    Total,
    /// Only aggregates and group keys: one per group touched.
    PerGroup,
}

/// `first(value)` or `last(value)`, which unlike other aggregates don't skip nulls.
pub struct Edge {
    pub is_last: bool,
    pub value: Expr,
}

/// The `output` clause.
pub struct Rate {
    pub mode: OutputMode,
    pub every: Period,
}

#[derive(Clone, Copy)]
pub enum Period {
    Time(Micros),
    Events(u64),
}

/// `insert into`
pub struct Target {
    pub stream: usize,
    /// By field of the stream, the column that fills it.
    pub columns: Vec<Option<usize>>,
}

impl Window {
    /// The longest that a row stays, if time takes it out.
    fn span(&self) -> Option<Micros> {
        match self.batch {
            Some(Batching::Time { period, .. }) => Some(period),
            _ => self.time,
        }
    }
}

impl Statement {
    /// The fields of a stream that it may read.
    pub fn fields_read(&self, stream: usize) -> Vec<usize> {
        let mut fields = Vec::new();
        for (own, feed) in self.feeds.iter().enumerate().filter(|(_, feed)| feed.streams().any(|read| read == stream)) {
            match &feed.origin {
                Origin::Pattern { plan, .. } => fields.extend(plan.inputs[&stream].fields_read()),
                Origin::Stream { .. } => fields.extend(self.sources.iter().filter_map(|source| match source {
                    Source::Field { side, index } if *side == own => Some(*index),
                    _ => None,
                })),
            }
        }
        fields
    }

    pub fn reads_only_fields(&self, expr: &Expr) -> bool {
        expr.slots().iter().all(|slot| matches!(self.sources[*slot], Source::Field { .. }))
    }

    /// How long an event can matter to it; `None` if no limit is known.
    pub fn span(&self) -> Option<Micros> {
        let is_stateless = self.select.shape == Aggregation::Plain && self.join.is_none();
        let of_feed = |feed: &Feed| match (&feed.origin, &feed.window) {
            _ if feed.recognize.is_some() || !feed.looks.is_empty() => None,
            (Origin::Pattern { .. }, _) => None,
            (_, Some(window)) => window.span(),
            (_, None) => is_stateless.then_some(0),
        };
        let of_feeds = self.feeds.iter().try_fold(0, |longest: Micros, feed| Some(longest.max(of_feed(feed)?)))?;
        match self.rate.as_ref().map(|rate| rate.every) {
            Some(Period::Events(_)) => None,
            Some(Period::Time(period)) => Some(of_feeds.saturating_add(period)),
            None => Some(of_feeds),
        }
    }

    /// How far back it must have seen every event for an aggregate or an outer join over a window of time to be right.
    pub fn span_needed_whole(&self) -> Option<Micros> {
        let is_outer = self.join.as_ref().is_some_and(|join| join.is_outer.contains(&true));
        let windows = self.feeds.iter().filter_map(|feed| feed.window.as_ref()?.span());
        windows.max().filter(|_| is_outer || self.select.shape != Aggregation::Plain)
    }
}
