//! Contexts, which run their statements once for each partition.

use weir_core::expr::Expr;

use super::{Realm, Source, Statement};
use crate::pattern::Calendar;

/// Where a level's properties are, counted from its first. Its keys and its events follow them.
pub const ID: usize = 0;
pub const START_TIME: usize = 1;
pub const END_TIME: usize = 2;
pub const LABEL: usize = 3;
pub const FIXED_PROPERTIES: usize = 4;

pub struct Context {
    pub name: String,
    /// Outermost first.
    pub levels: Vec<Level>,
    pub property_names: Vec<String>,
    pub realm: Realm,
    /// By stream, the equalities of which an event must meet one to matter to a partition; `None` if there are none such.
    pub routes: Vec<Option<Vec<Route>>>,
}

pub struct Level {
    pub division: Division,
    pub end: Option<Boundary>,
    /// How many properties it and the levels above have. The last are the events that its end names.
    pub properties_end: usize,
}

/// The statements here have no state, and only filter an event and work out values from it.
pub enum Division {
    Keyed {
        /// The columns of each are the key.
        keys: Vec<Statement>,
        /// Each gives the event that opens a partition as a property.
        starts: Vec<Statement>,
        /// Whether only an event of `starts` opens a partition.
        is_initiated: bool,
    },
    /// The only column of each statement is the partition's number.
    Hashed { hashes: Vec<Statement>, preallocated: i64 },
    /// The statement has a condition for each label.
    Categories { conditions: Box<Statement>, labels: Vec<String> },
    Timed {
        starts_now: bool,
        start: Option<Boundary>,
        overlaps: bool,
        /// For each event that the start names, its stream. The start's further columns are the keys of `distinct`.
        tags: Vec<usize>,
        /// Whether a partition sees the events of the pattern that started it.
        is_inclusive: bool,
    },
}

/// What starts or ends a partition.
pub enum Boundary {
    /// The statement's only column is the length of time.
    After(Box<Statement>),
    At(Vec<Calendar>),
    /// A row of this statement, whose columns are the events that it names.
    Row(Box<Statement>),
}

/// A field of an event that must equal a value which is fixed for each partition.
pub struct Route {
    pub field: usize,
    pub value: Expr,
    pub sources: Vec<Source>,
}

impl Boundary {
    pub fn statement(&self) -> Option<&Statement> {
        if let Boundary::Row(statement) = self { Some(statement) } else { None }
    }
}

impl Level {
    /// The statements that decide on its partitions by events.
    pub fn statements(&self) -> Vec<&Statement> {
        let mut all = match &self.division {
            Division::Keyed { keys, starts, .. } => keys.iter().chain(starts).collect(),
            Division::Hashed { hashes, .. } => hashes.iter().collect(),
            Division::Categories { conditions, .. } => vec![&**conditions],
            Division::Timed { start, .. } => start.iter().filter_map(Boundary::statement).collect(),
        };
        all.extend(self.end.iter().filter_map(Boundary::statement));
        all
    }
}
