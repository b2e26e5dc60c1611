//! Evaluates a statement's expressions, and reports what fails.

use weir_core::{
    event::{GroupKey, Micros, Value, json},
    expr::{self, Expr},
};
use weir_node::{Happening, Output};

use super::row::{Provenance, Row};
use crate::epl::plan::{Source, Statement};

/// One statement's handling of one event or instant.
pub struct Turn<'a, 'o> {
    pub statement: &'a Statement,
    pub out: &'a mut Output<'o>,
    pub now: Micros,
}

/// All that an expression may read.
#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    sources: &'a [Source],
    now: Micros,
    pub row: &'a Row,
    /// The aggregates' values, and then those of `first` and `last`.
    pub aggregates: &'a [Value<'static>],
    calls: usize,
    pub columns: &'a [Value<'static>],
}

impl<'a> Inputs<'a> {
    #[inline]
    pub fn new(Statement { sources, select, .. }: &'a Statement, row: &'a Row, now: Micros) -> Inputs<'a> {
        Inputs { sources, now, row, aggregates: &[], calls: select.calls.aggregates().len(), columns: &[] }
    }

    pub fn with_row(self, row: &'a Row) -> Inputs<'a> {
        Inputs { row, ..self }
    }
}

impl<'a> expr::Row<'a> for Inputs<'a> {
    #[inline]
    fn get(&self, slot: usize) -> Value<'a> {
        let item = |side: usize| self.row.0[side].as_ref();
        let value = match self.sources[slot] {
            Source::Field { side, index } => item(side).and_then(|item| item.event.values.get(index)),
            Source::Look { side, index } => item(side).and_then(|item| item.looks.as_ref()?.get(index)),
            Source::Aggregate(index) => self.aggregates.get(index),
            Source::Edge(index) => self.aggregates.get(self.calls + index),
            Source::Column(index) => self.columns.get(index),
            Source::Now => return Value::Int(self.now.div_euclid(1000)),
        };
        value.map_or(Value::Null, Value::borrowed)
    }
}

impl<'a> Turn<'a, '_> {
    #[inline]
    pub fn inputs<'r>(&self, row: &'r Row) -> Inputs<'r>
    where
        'a: 'r,
    {
        Inputs::new(self.statement, row, self.now)
    }

    /// `None` if it fails, which is reported.
    #[inline]
    pub fn value<'r>(&mut self, expr: &'r Expr, inputs: &Inputs<'r>) -> Option<Value<'r>> {
        expr.eval(inputs).map_err(|reason| self.fail(inputs.row, &reason)).ok()
    }

    /// A condition that fails is reported, and doesn't hold.
    #[inline]
    pub fn holds<'r>(&mut self, condition: &'r Expr, inputs: &Inputs<'r>) -> bool {
        self.value(condition, inputs) == Some(Value::Bool(true))
    }

    /// Whether a condition holds for a row that has been through it before, and so is not reported again.
    pub fn still_holds(&self, condition: Option<&Expr>, row: &Row) -> bool {
        condition.is_none_or(|condition| condition.holds(&self.inputs(row)) == Ok(true))
    }

    /// `None` if a value fails, which is reported.
    pub fn key(&mut self, exprs: &[Expr], row: &Row) -> Option<GroupKey> {
        self.try_key(exprs, row).map_err(|reason| self.fail(row, &reason)).ok()
    }

    #[inline]
    pub fn try_key(&self, exprs: &[Expr], row: &Row) -> Result<GroupKey, String> {
        let inputs = self.inputs(row);
        let mut failure = None;
        let key =
            GroupKey::of(exprs.iter().map_while(|expr| expr.eval(&inputs).map_err(|why| failure = Some(why)).ok()));
        failure.map_or(Ok(key), Err)
    }

    pub fn fail(&mut self, row: &Row, reason: &str) {
        let values = json::list_of(row.events().flat_map(|event| &event.values).map(Value::borrowed));
        self.fail_with(values, &row.origin(), reason);
    }

    /// Sends to `errors` the statement's name and the values that it was working on.
    pub fn fail_with(&mut self, values: Value<'_>, origin: &Provenance, reason: &str) {
        let known = json::object_of([("statement", self.statement.label.as_str().into()), ("values", values)]);
        self.out.fail_result(known.to_string(), reason).because(|| origin.causes());
    }

    /// When tracing, notes that a row gives nothing in this statement.
    #[inline]
    pub fn note_dropped(&mut self, row: &Row, reason: &str) {
        self.out.note(Happening::Dropped, || (row.origin().events(), format!("{}: {reason}", self.statement.label)));
    }
}
