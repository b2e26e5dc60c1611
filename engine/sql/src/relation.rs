//! The tree of relations that a query is planned as.

use std::ops::Range;

use weir_core::event::Micros;

use crate::{
    catalog::{Catalog, Column, Columns, Scan},
    scalar::{Key, Scalar},
    syntax::WindowShape,
};

/// Columns, each with the expression that gives it.
pub type Definitions = Vec<(Column, Scalar)>;

#[derive(Clone, Debug)]
pub struct Relation {
    pub step: Step,
    pub inputs: Vec<Relation>,
    /// The part of the query at which its problems are shown.
    pub range: Range<usize>,
}

#[derive(Clone, Debug)]
pub enum Step {
    Scan(Scan),
    /// One row with no columns.
    One,
    Filter(Vec<Scalar>),
    /// Adds columns. No step drops any, since each node is given only those that are read after it.
    Extend(Definitions),
    /// A row for each element of a list.
    Explode(Column, Scalar),
    Join(Join),
    /// Without calls, it is a `distinct`.
    Aggregate {
        keys: Definitions,
        calls: Definitions,
        window: Option<TimeWindow>,
    },
    Over(Partitioning, Definitions),
    Rank {
        partitioning: Partitioning,
        limit: u32,
        ties: &'static str,
        rank: Column,
    },
    /// Each column, with its value on either side.
    Set {
        operation: &'static str,
        keeps_duplicates: bool,
        columns: Vec<(Column, [Scalar; 2])>,
    },
    /// A row for each window that an event is in. It is rewritten to other steps.
    Windowed(TimeWindow),
    /// A `match` node, with the names by which its settings know the columns.
    Match {
        settings: serde_json::Value,
        reads: Vec<(String, Column)>,
        gives: Vec<(String, Column)>,
    },
}

#[derive(Clone, Debug)]
pub struct Join {
    pub style: Style,
    pub on: Vec<Scalar>,
    /// The least and the most that the right event's time minus the left one's may be.
    pub between: Option<[Micros; 2]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    Inner,
    Left,
    Full,
    AsOf,
    Semi,
    Anti,
    /// Each left row, with whether it has a partner in this column.
    Mark(Column),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Partitioning {
    pub by: Vec<Scalar>,
    pub order: Vec<Key>,
    pub frame: Option<String>,
}

#[derive(Clone, Debug)]
pub struct TimeWindow {
    pub shape: WindowShape,
    pub time: Scalar,
    /// For a session, its gap.
    pub size: Micros,
    pub every: Micros,
    pub offset: Micros,
    pub by: Vec<Column>,
    /// `window_start` and `window_end`.
    pub bounds: [Column; 2],
}

impl Style {
    pub fn gives_right(self) -> bool {
        matches!(self, Style::Inner | Style::Left | Style::Full | Style::AsOf)
    }
}

impl Partitioning {
    pub fn scalars(&mut self) -> impl Iterator<Item = &mut Scalar> {
        self.by.iter_mut().chain(self.order.iter_mut().map(|key| &mut key.value))
    }
}

pub fn values(definitions: &mut Definitions) -> impl Iterator<Item = &mut Scalar> {
    definitions.iter_mut().map(|(_, value)| value)
}

pub fn defined(definitions: &Definitions) -> impl Iterator<Item = Column> {
    definitions.iter().map(|(column, _)| *column)
}

impl Step {
    pub fn scalars(&mut self) -> Vec<&mut Scalar> {
        match self {
            Step::Scan(_) | Step::One | Step::Match { .. } => Vec::new(),
            Step::Filter(conditions) | Step::Join(Join { on: conditions, .. }) => conditions.iter_mut().collect(),
            Step::Extend(definitions) => values(definitions).collect(),
            Step::Explode(_, value) | Step::Windowed(TimeWindow { time: value, .. }) => vec![value],
            Step::Aggregate { keys, calls, .. } => values(keys).chain(values(calls)).collect(),
            Step::Over(partitioning, calls) => partitioning.scalars().chain(values(calls)).collect(),
            Step::Rank { partitioning, .. } => partitioning.scalars().collect(),
            Step::Set { columns, .. } => columns.iter_mut().flat_map(|(_, sides)| sides).collect(),
        }
    }

    pub fn columns_read(&self) -> Columns {
        match self {
            Step::Match { reads, .. } => reads.iter().map(|(_, column)| *column).collect(),
            _ => self.clone().scalars().iter().flat_map(|scalar| scalar.columns()).collect(),
        }
    }
}

impl Relation {
    pub fn leaf(step: Step, range: &Range<usize>) -> Relation {
        Relation { step, inputs: Vec::new(), range: range.clone() }
    }

    pub fn then(self, step: Step, range: &Range<usize>) -> Relation {
        Relation { step, inputs: vec![self], range: range.clone() }
    }

    pub fn filtered(self, conditions: Vec<Scalar>) -> Relation {
        let starts = conditions.iter().map(|condition| condition.range.start).min();
        let ends = conditions.iter().map(|condition| condition.range.end).max();
        match starts.zip(ends) {
            Some((start, end)) => self.then(Step::Filter(conditions), &(start..end)),
            None => self,
        }
    }

    pub fn extended(self, definitions: Definitions) -> Relation {
        match definitions.first().map(|(_, value)| value.range.clone()) {
            Some(range) => self.then(Step::Extend(definitions), &range),
            None => self,
        }
    }

    pub fn grouped(self, keys: Definitions, calls: Definitions, range: &Range<usize>) -> Relation {
        self.then(Step::Aggregate { keys, calls, window: None }, range)
    }

    pub fn joined(self, right: Relation, style: Style, on: Vec<Scalar>, range: &Range<usize>) -> Relation {
        Relation {
            step: Step::Join(Join { style, on, between: None }),
            inputs: vec![self, right],
            range: range.clone(),
        }
    }

    /// Leaves a placeholder, so that a relation behind a reference can be built upon.
    pub fn take(&mut self) -> Relation {
        std::mem::replace(self, Relation::leaf(Step::One, &(0..0)))
    }

    pub fn columns(&self, catalog: &Catalog<'_>) -> Columns {
        let (passed, own): (usize, Vec<Column>) = match &self.step {
            Step::Scan(scan) => (0, catalog.reads(*scan).map(|(column, _)| column).collect()),
            Step::One | Step::Filter(_) => (1, Vec::new()),
            Step::Extend(definitions) | Step::Over(_, definitions) => (1, defined(definitions).collect()),
            Step::Explode(column, _)
            | Step::Rank { rank: column, .. }
            | Step::Join(Join { style: Style::Mark(column), .. }) => (1, vec![*column]),
            Step::Join(join) => (1 + usize::from(join.style.gives_right()), Vec::new()),
            Step::Aggregate { keys, calls, window } => {
                (0, defined(keys).chain(defined(calls)).chain(window.iter().flat_map(|window| window.bounds)).collect())
            }
            Step::Set { columns, .. } => (0, columns.iter().map(|(column, _)| *column).collect()),
            Step::Windowed(window) => (1, window.bounds.to_vec()),
            Step::Match { gives, .. } => (0, gives.iter().map(|(_, column)| *column).collect()),
        };
        self.inputs.iter().take(passed).flat_map(|input| input.columns(catalog)).chain(own).collect()
    }

    /// Whether it, or a relation beneath it, reads one of these columns.
    pub fn reads_any(&self, columns: &Columns) -> bool {
        !self.step.columns_read().is_disjoint(columns) || self.inputs.iter().any(|input| input.reads_any(columns))
    }

    pub fn size(&self) -> usize {
        1 + self.inputs.iter().map(Relation::size).sum::<usize>()
    }

    /// The scan whose events it gives, at their own time and never to be withdrawn.
    pub fn events_of(&self, catalog: &Catalog<'_>) -> Option<Scan> {
        match &self.step {
            Step::Scan(scan) => Some(*scan).filter(|scan| !catalog.input(*scan).schema.is_changing),
            Step::Filter(_) | Step::Extend(_) | Step::Explode(..) => self.inputs[0].events_of(catalog),
            _ => None,
        }
    }

    /// Whether it gives events, and this is their time.
    pub fn is_timed_by(&self, time: &Scalar, catalog: &Catalog<'_>) -> bool {
        let column = time.as_column().filter(|column| catalog.is_event_time(*column));
        column.and_then(|column| catalog.read(column)).is_some_and(|(scan, _)| Some(*scan) == self.events_of(catalog))
    }
}
