//! Checked statements, as they are run. Nothing here changes during a run.

mod context;
mod shared;
mod window;

use std::sync::Arc;

use weir_core::{
    event::{Micros, Schema},
    expr::{Expr, aggregate::AggregateCalls},
};
use weir_node::Port;

pub use self::{context::*, shared::*, window::*};
use super::syntax::{OutputMode, Streams};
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
    /// The named window or the table whose rows these are.
    pub store: Option<usize>,
    /// All the streams that it inherits from, each with where this one has that one's fields.
    pub supertypes: Vec<(usize, Vec<usize>)>,
    /// Whether what a partition inserts into it stays in that partition, as a view's statistics do.
    pub is_local: bool,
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

#[derive(Default)]
pub struct Statement {
    /// Its `@name`, or else "statement 3".
    pub label: String,
    /// What the slots of all its expressions hold.
    pub sources: Vec<Source>,
    /// One for each side.
    pub feeds: Vec<Feed>,
    pub join: Option<Join>,
    pub wide_join: Option<WideJoin>,
    pub reaction: Option<Reaction>,
    /// `where`
    pub condition: Option<Expr>,
    pub select: Select,
    pub rate: Option<Rate>,
    pub port: Option<Port>,
    /// The rows that its port gives.
    pub selected: Streams,
    pub target: Option<Target>,
    pub home: Home,
    /// Whether the events that pass its filter are hidden from statements of lower priority.
    pub drops: bool,
    /// Whether it reads variables, stores, a context's properties or measures, whose origin and failures are noted apart.
    pub reads_shared: bool,
    /// Whether a row can enter and leave in one step.
    pub has_passing_rows: bool,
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
    /// One of [`Select::measures`].
    Measure(usize),
    /// The number of a side's event, or null if the row has none.
    Number(usize),
    /// `istream()`
    IsEntering,
    Variable(usize),
    Subquery(usize),
    /// One of [`Subquery::outer`].
    Outer(usize),
    /// A property of the context.
    Property(usize),
    /// A selected column, which `order by` names by its alias; or else a value that only one clause has.
    Column(usize),
    /// `current_timestamp`
    Now,
}

impl Source {
    /// The side whose event it is read from.
    pub fn side(self) -> Option<usize> {
        match self {
            Source::Field { side, .. } | Source::Look { side, .. } | Source::Number(side) => Some(side),
            _ => None,
        }
    }

    /// See [`Statement::reads_shared`].
    pub fn is_shared(self) -> bool {
        matches!(self, Source::Variable(_) | Source::Subquery(_) | Source::Property(_) | Source::Measure(_))
    }
}

/// Where one side's events come from, and how long they stay.
pub struct Feed {
    pub origin: Origin,
    pub window: Option<Window>,
    pub recognize: Option<Recognize>,
    pub looks: Vec<Look>,
    pub contained: Option<Contained>,
    /// Whether its stream is a named window's, whose rows it copies.
    pub follows_window: bool,
}

/// `Stream[list][list]`
pub struct Contained {
    pub levels: Vec<ContainedLevel>,
    /// Which of the last level's values an event has.
    pub fields: Vec<usize>,
}

pub struct ContainedLevel {
    pub list: Expr,
    /// The stream whose fields the elements have.
    pub record: Option<usize>,
    pub condition: Option<Expr>,
    pub columns: Vec<Expr>,
}

impl Feed {
    pub fn of(origin: Origin) -> Feed {
        Feed { origin, window: None, recognize: None, looks: Vec::new(), contained: None, follows_window: false }
    }

    /// The streams that it reads.
    pub fn streams(&self) -> impl Iterator<Item = usize> {
        let (only, of_pattern) = match &self.origin {
            Origin::Stream { stream, .. } => (Some(*stream), None),
            Origin::Pattern { plan, .. } => (None, Some(plan.inputs.keys().copied())),
            Origin::Store(_) => (None, None),
        };
        only.into_iter().chain(of_pattern.into_iter().flatten())
    }

    /// Its stream's filter.
    pub fn conditions(&self) -> &[Expr] {
        if let Origin::Stream { conditions, .. } = &self.origin { conditions } else { &[] }
    }

    pub fn is_pattern(&self) -> bool {
        matches!(self.origin, Origin::Pattern { .. })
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
        /// The variables and the like that the pattern reads.
        outside: Vec<Expr>,
    },
    /// A side that gives no steps, and whose rows are looked up.
    Store(usize),
}

pub struct Recognize {
    pub rule: row_pattern::Rule,
    pub partition_by: Vec<Expr>,
}

/// `prev(distance, value)` or `prior(distance, value)`.
pub struct Look {
    pub is_prior: bool,
    pub reach: Reach,
    pub distance: usize,
    pub value: Expr,
}

/// Which events of a window `prev`, `prevtail`, `prevwindow` and `prevcount` look at.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    FromNewest,
    FromOldest,
    All,
    Count,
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

#[derive(Default)]
pub struct Select {
    pub shape: Aggregation,
    pub columns: Vec<Expr>,
    pub group_by: Vec<Expr>,
    pub calls: AggregateCalls,
    pub edges: Vec<Edge>,
    pub measures: Vec<Measure>,
    /// The table that the measures go to, and for each of them its place among that table's aggregates.
    pub into_table: Option<(usize, Vec<usize>)>,
    /// Under `rollup` and its like, each row counts once for each of these, which is the only field of its side 1.
    pub levels: Vec<i64>,
    pub having: Option<Expr>,
    /// Each with whether it descends.
    pub order_by: Vec<(Expr, bool)>,
    pub is_distinct: bool,
    pub gives_entering: bool,
    pub gives_leaving: bool,
    pub offset: usize,
    pub limit: usize,
    /// The offset and the limit, if they are worked out for each delivery.
    pub varying_limits: Option<[Expr; 2]>,
}

/// Which rows a step gives.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Aggregation {
    /// No aggregates: one per event.
    #[default]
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
    /// `after`
    pub delay: Option<Period>,
    /// `when terminated`
    pub at_end: Option<When>,
}

pub enum Period {
    Time(Micros),
    Events(u64),
    /// A length of time that is worked out for each period.
    Varying(Expr),
    At(pattern::Calendar),
    When(When),
    Never,
}

/// Its expressions read [`OUTPUT_FACTS`] as columns.
pub struct When {
    pub condition: Option<Expr>,
    /// Whether the condition reads a variable, and so is worked out again when one changes.
    pub watches_variables: bool,
    /// Variables, each with its new value.
    pub then: Vec<(usize, Expr)>,
}

pub const OUTPUT_FACTS: [&str; 5] =
    ["count_insert", "count_remove", "count_insert_total", "count_remove_total", "last_output_timestamp"];

/// `insert into`
pub struct Target {
    pub stream: usize,
    /// By field of the stream, the column that fills it.
    pub columns: Vec<Option<usize>>,
    pub streams: Streams,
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
                Origin::Store(_) => {}
            }
        }
        fields
    }

    /// Whether the rows that leave a join make any difference.
    #[inline]
    pub fn heeds_leaving(&self) -> bool {
        self.select.shape != Aggregation::Plain || self.select.gives_leaving || self.rate.is_some()
    }

    /// Whether its groups last for one step.
    #[inline]
    pub fn starts_afresh(&self) -> bool {
        self.reaction.is_some()
            || self.join.as_ref().is_some_and(|join| join.unidirectional.is_some())
            || self.wide_join.as_ref().is_some_and(|join| join.is_unidirectional)
    }

    /// The periods at which it can go on giving rows without any event.
    pub fn ticks(&self) -> impl Iterator<Item = Micros> {
        let of_rate = self.rate.iter().filter_map(|rate| match rate.every {
            Period::Time(period) => Some(period),
            Period::At(_) | Period::Varying(_) => Some(weir_core::event::time::SECOND),
            _ => None,
        });
        let of_feed = |feed: &Feed| {
            let of_pattern = if let Origin::Pattern { plan, .. } = &feed.origin { plan.tick } else { None };
            of_pattern.into_iter().chain(feed.window.as_ref().and_then(Window::tick))
        };
        of_rate.chain(self.feeds.iter().flat_map(of_feed))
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
        match self.rate.as_ref().map(|rate| &rate.every) {
            Some(Period::Time(period)) => Some(of_feeds.saturating_add(*period)),
            Some(_) => None,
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
