//! A checked rule: its pattern, what its expressions read, and how its matches are reported.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use weir_core::{
    event::{Field, Micros},
    expr::{Expr, aggregate::AggregateCalls},
};

use super::{
    automaton::Automaton,
    syntax::{RowPattern, Term, Variable},
};

/// How many partial matches one key may have, unless a rule says otherwise.
pub const USUAL_MAX_PARTIAL_MATCHES: u64 = 100_000;

/// Which matches are reported, and when.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reporting {
    /// For each first row, the match that backtracking prefers, as soon as no better one is possible.
    Sql { within: Option<Micros> },
    /// A match is reported on the row that completes it; with `interval`, the longest that long after its first row.
    Esper { all_matches: bool, interval: Option<Micros>, rows_leave: bool },
}

/// Where the search goes on after a match.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Skip {
    PastLastRow,
    ToNextRow,
    /// Nothing is dropped, so a match is reported again as it grows.
    ToCurrentRow,
    ToFirst(Variable),
    ToLast(Variable),
}

/// Which results a match gives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum RowsPerMatch {
    /// One for the whole match.
    #[default]
    #[serde(rename = "one")]
    One,
    /// One for each of its events. A match of no events gives one too.
    #[serde(rename = "all")]
    All,
    /// One for each of its events, so a match of no events gives none.
    #[serde(rename = "all omit empty matches")]
    AllOmitEmptyMatches,
    /// As `all`, and an event that is in no match passes with nulls.
    #[serde(rename = "all with unmatched rows")]
    AllWithUnmatchedRows,
}

#[derive(Clone, Copy, Debug)]
pub struct Policy {
    pub reporting: Reporting,
    pub skip: Skip,
    pub max_partial_matches: u64,
}

impl Policy {
    /// How long after its first row a partial match ends.
    #[inline]
    pub(super) fn lifetime(&self) -> Option<Micros> {
        let (Reporting::Sql { within: lifetime } | Reporting::Esper { interval: lifetime, .. }) = self.reporting;
        lifetime
    }

    #[inline]
    pub(super) fn is_sql(&self) -> bool {
        matches!(self.reporting, Reporting::Sql { .. })
    }

    #[inline]
    pub(super) fn reports_all(&self) -> bool {
        matches!(self.reporting, Reporting::Esper { all_matches: true, .. })
    }
}

/// One row of a match: the `offset`th from either end among a variable's rows, or among all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Pick {
    pub variable: Option<Variable>,
    pub from_end: bool,
    pub offset: u64,
}

impl Pick {
    /// The row being tested, or a whole match's last.
    pub const NEWEST: Pick = Pick { variable: None, from_end: true, offset: 0 };

    /// How many numbers a partial match needs in order to follow this pick.
    pub fn width(self) -> usize {
        if self.from_end { self.offset as usize + 1 } else { 2 }
    }
}

/// What a slot of a condition or measure holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Read {
    /// An input of the row that lies `back` rows before a picked one, or after it if that is negative. `tracked_at` is
    /// where a partial match keeps track of the pick, if a condition reads it and it names a variable.
    Cell { pick: Pick, back: i64, input: usize, tracked_at: usize },
    /// An index into [`Rule::running`].
    Running(usize),
    /// An index into [`Rule::totals`].
    Total(usize),
    /// The name of the variable that such a row has in the match.
    Classifier { pick: Pick, back: i64, tracked_at: usize },
    /// The match's number among those of its key, from 1.
    MatchNumber,
    /// The same as on the match's last row, whichever row the result is for.
    Final(Box<Read>),
}

/// An aggregate over the rows of a variable, or over all.
#[derive(Debug)]
pub(super) struct Fold {
    /// Just the one. Its arguments read cells of the newest row, which is each row in turn.
    pub call: AggregateCalls,
    pub variable: Option<Variable>,
    /// How far back each `prev` and `next` in its arguments looks.
    pub backs: Vec<i64>,
}

#[derive(Debug)]
pub(super) struct Condition {
    pub expr: Expr,
    /// Whether it is the same for every partial match, and so is worked out once a row.
    pub is_of_row: bool,
    pub text: String,
}

/// A row pattern with its conditions and measures. [`super::Compiler`] makes one.
#[derive(Debug)]
pub struct Rule {
    pub(super) pattern: RowPattern,
    pub(super) automaton: Automaton,
    pub(super) policy: Policy,
    /// By variable. One without a condition takes any row.
    pub(super) conditions: Vec<Option<Condition>>,
    pub(super) measures: Vec<(String, Expr)>,
    pub(super) inputs: Vec<Expr>,
    pub(super) reads: Vec<Read>,
    /// The picks that conditions read, in the order that a partial match keeps them.
    pub(super) tracked: Vec<Pick>,
    /// The aggregates that conditions read.
    pub(super) running: Vec<Fold>,
    /// The aggregates that measures read.
    pub(super) totals: Vec<Fold>,
    /// How many rows before a match's first one `prev` can reach.
    pub(super) reach: u64,
    /// How many later rows must have come before a row can be tested, because of `next` or `$`.
    pub(super) lookahead: u64,
    pub(super) rows_per_match: RowsPerMatch,
    /// Whether anything reads `match_number()`.
    pub(super) numbers_matches: bool,
    /// Whether a condition does. A match's number is known only when the earlier rows' matches are, so the search then
    /// follows one first row at a time, and goes back over the rows after it.
    pub(super) tries_starts_in_turn: bool,
    /// The rows, other than the one being tested, whose variables conditions read: each a pick and how far before it.
    pub(super) classified: Vec<(Pick, i64)>,
    /// Whether a partial match makes an equal one with a later first row needless.
    pub(super) earlier_stands_for_later: bool,
    /// Whether it does so only until it runs out of time; see [`super::followers`].
    pub(super) gathers_followers: bool,
}

impl Rule {
    /// The expressions on one event whose values [`Rule::push`] needs. They are in the host's scope.
    pub fn inputs(&self) -> &[Expr] {
        &self.inputs
    }

    /// Whether results may concern a row other than the newest, so that [`Rule::offer`] must be given each event.
    pub fn holds_events(&self) -> bool {
        self.rows_per_match != RowsPerMatch::One || self.lookahead > 0 || self.tries_starts_in_turn
    }

    /// Whether a key's matches come in the order of their first rows, through [`Rule::offer`] and not [`Rule::push`].
    pub fn is_ordered(&self) -> bool {
        self.holds_events() || self.numbers_matches
    }

    pub fn looks_ahead(&self) -> bool {
        self.lookahead > 0
    }

    /// Whether a result can depend on rows any length of time away, whatever the time limit.
    pub fn outlasts_time_limit(&self) -> bool {
        self.numbers_matches || self.lookahead > 0 || self.pattern.term.has(|term| matches!(term, Term::Start))
    }

    /// The names and types of the measures.
    pub fn fields(&self) -> Vec<Field> {
        self.measures.iter().map(|(name, expr)| Field::new(name, expr.ty())).collect()
    }

    /// Variables that may repeat without bound, and whose condition no other row can make false.
    pub fn endless_variables(&self) -> Vec<&str> {
        let looks_at_other_rows =
            |slot: &usize| !matches!(self.reads[*slot], Read::Cell { pick: Pick::NEWEST, back: 0, .. });
        let repeated = self.automaton.places.iter().filter(|place| place.is_in_loop).map(|place| place.variable);
        let endless = repeated.collect::<std::collections::BTreeSet<_>>().into_iter().filter(|variable| {
            let condition = self.conditions[*variable as usize].as_ref();
            condition.is_none_or(|condition| !condition.expr.slots().iter().any(looks_at_other_rows))
        });
        endless.map(|variable| self.pattern.name(variable)).collect()
    }

    pub fn skip(&self) -> Skip {
        self.policy.skip
    }

    pub fn can_match_no_rows(&self) -> bool {
        self.automaton.can_end_without(|_| true)
    }

    pub fn can_match_without(&self, named: Variable) -> bool {
        self.automaton.can_end_without(|variable| self.pattern.covers(Some(named), variable))
    }

    /// Whether this variable or subset may take a match's first row.
    pub fn can_begin_with(&self, named: Variable) -> bool {
        let mut first = self.automaton.starts().into_iter().flat_map(|start| self.automaton.variables_after(start));
        first.any(|variable| self.pattern.covers(Some(named), variable))
    }
}
