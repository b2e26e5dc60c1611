//! What statements share: named windows, tables and variables, and the ways in which they are read and changed.

use weir_core::{
    event::{Field, Micros, Type},
    expr::{Expr, aggregate::Aggregate},
};

use super::{Context, Statement, Stream, Target};
use crate::epl::syntax::OnKind;

/// All that a node's statements declare.
#[derive(Default)]
pub struct Plan {
    pub streams: Vec<Stream>,
    pub statements: Vec<Statement>,
    pub stores: Vec<Store>,
    pub variables: Vec<Variable>,
    pub subqueries: Vec<Subquery>,
    pub contexts: Vec<Context>,
    /// What belongs to no context.
    pub global: Realm,
    /// Whether statements meet only through streams, which go one way. Each event then takes a shorter path.
    pub is_basic: bool,
}

/// The statements, stores and variables of one context, or those of none.
#[derive(Default)]
pub struct Realm {
    /// Highest priority first.
    pub listeners: Vec<Listener>,
    /// Each list is in the order of its members' [places](Home::place).
    pub statements: Vec<usize>,
    pub stores: Vec<usize>,
    pub variables: Vec<usize>,
    /// By stream.
    pub audiences: Vec<Audience>,
    /// Whether an `output when` or an `expr` window in it must be told when a variable changes.
    pub watches_variables: bool,
}

/// Who is told of one stream's events.
#[derive(Default)]
pub struct Audience {
    /// The `update istream` statements, which come before all others.
    pub amendments: Vec<usize>,
    /// The windows of subqueries.
    pub stores: Vec<usize>,
    pub listeners: Vec<Listener>,
}

impl Audience {
    pub fn is_empty(&self) -> bool {
        self.amendments.is_empty() && self.stores.is_empty() && self.listeners.is_empty()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Listener {
    Statement(usize),
    Context(usize),
}

/// Where something's state is kept.
#[derive(Clone, Copy, Default)]
pub struct Home {
    /// If there is one, each of its partitions has a state of its own.
    pub context: Option<usize>,
    /// Its number among the others of its kind there.
    pub place: usize,
}

pub struct Variable {
    pub field: Field,
    pub home: Home,
    /// Its only column is the first value.
    pub initial: Statement,
}

/// Rows that can be looked up: a named window, a table, or the window of a subquery.
pub struct Store {
    pub kind: StoreKind,
    /// The stream that has its rows' fields.
    pub stream: usize,
    /// Its only feed has the filter and the data window, and its label is the store's name.
    pub keeper: Statement,
    /// The fields of each index. A table's first is its primary key, and a window's first has none.
    pub indexes: Vec<Vec<usize>>,
    /// The indexes in which no two rows may have one key.
    pub unique: Vec<usize>,
    /// A table's aggregate columns, each with its field.
    pub aggregated: Vec<(usize, Measure)>,
    /// The subqueries whose aggregates it keeps up to date.
    pub summaries: Vec<usize>,
}

impl Store {
    /// A subquery without a data window keeps only its aggregates.
    pub fn holds_rows(&self) -> bool {
        self.kind != StoreKind::OfSubquery || self.keeper.feeds[0].window.is_some()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StoreKind {
    Window,
    Table,
    OfSubquery,
}

/// Finds the rows whose indexed fields equal some values.
#[derive(Clone)]
pub struct Lookup {
    pub index: usize,
    pub keys: Vec<Expr>,
    /// Whether null finds null, as it does for a table's key in brackets.
    pub matches_null: bool,
}

pub struct Subquery {
    /// Side 0 is a row of the store.
    pub statement: Statement,
    pub store: usize,
    pub lookup: Lookup,
    /// What it reads of the statement around it, in that one's slots.
    pub outer: Vec<Expr>,
    pub form: SubqueryForm,
    /// Its place among the store's summaries, with the part of `where` that reads only the row.
    pub summary: Option<(usize, Option<Expr>)>,
}

pub enum SubqueryForm {
    /// The only row's value.
    Value,
    Exists,
    List,
    /// `x in (…)`, by an index whose last field is the selected one. The lookup's last key is `x`.
    Has(Lookup),
}

/// An aggregate that keeps the values which it needs, and so doesn't depend on one statement's rows.
#[derive(Clone)]
pub struct Measure {
    pub function: Function,
    pub ty: Type,
    /// What is aggregated, and then any values to order by.
    pub values: Vec<Expr>,
    pub filter: Option<Expr>,
    /// `group_by:`, in place of the statement's.
    pub keys: Option<Vec<Expr>>,
    /// Whether rows that leave are taken out of it.
    pub rows_leave: bool,
}

#[derive(Clone)]
pub enum Function {
    Plain(Aggregate),
    Window,
    Edge {
        is_last: bool,
        offset: usize,
    },
    /// The value so many before the last, of those that aren't null.
    Nth(usize),
    /// With whether each of its keys descends.
    Sorted(Vec<bool>),
    /// `maxby` and `minby`: the first in this order.
    Best(Vec<bool>),
    Rate(Micros),
    /// The value of the row that left last.
    Departed,
    MeanDeviation,
}

/// What an `on` statement does for each event. Side 0 is the event, and side 1 a row of the store.
pub struct Reaction {
    pub kind: OnKind,
    pub store: Option<(usize, Lookup)>,
    pub clauses: Vec<Clause>,
}

pub struct Clause {
    pub is_matched: bool,
    pub condition: Option<Expr>,
    /// Each with its own `where`.
    pub actions: Vec<(Action, Option<Expr>)>,
}

pub enum Action {
    Delete,
    Update(Vec<Change>),
    /// Variables, each with its new value.
    Set(Vec<(usize, Expr)>),
    Insert(Target, Vec<Expr>),
}

pub enum Change {
    Field(usize, Expr),
    /// Empties one of a table's [aggregates](Store::aggregated).
    Reset(usize),
}

/// A join of any number of streams and stores. Each of its rows is one event, which has the number of each side's
/// event and then `values`.
pub struct WideJoin {
    pub values: Vec<super::Source>,
    /// By side, how its events find their partners; `None` if it doesn't trigger.
    pub probes: Vec<Option<Vec<Probe>>>,
    /// By side, the fields of each index on the events that it holds.
    pub indexes: Vec<Vec<Vec<usize>>>,
    pub is_outer: bool,
    pub is_unidirectional: bool,
}

/// Adds one side to a row that has some already.
pub struct Probe {
    pub side: usize,
    pub lookup: Lookup,
    pub conditions: Vec<Expr>,
    /// Whether the row stands without this side and those that are found through it.
    pub is_optional: bool,
    pub further: Vec<Probe>,
}
