//! Evaluates a statement's expressions, and reports what fails.

use weir_core::{
    event::{EventRef, GroupKey, Micros, Value, json},
    expr::{self, Expr, Op},
};
use weir_node::{Happening, Output};

use super::{
    event::{Event, Provenance},
    row::RowRef,
    screen::Known,
};
use crate::epl::plan::{Source, Statement};

/// One statement's handling of one event or instant.
pub struct Turn<'a, 'o> {
    pub statement: &'a Statement,
    pub out: &'a mut Output<'o>,
    pub now: Micros,
    /// What has been worked out for the event in hand.
    pub known: Known<'a>,
    /// How many failures have been reported.
    pub failures: usize,
}

/// All that an expression may read.
#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    sources: &'a [Source],
    now: Micros,
    pub row: RowRef<'a>,
    /// The aggregates' values, and then those of `first` and `last`.
    pub aggregates: &'a [Value<'static>],
    calls: usize,
    pub columns: &'a [Value<'static>],
}

impl<'a> Inputs<'a> {
    #[inline]
    pub fn new(Statement { sources, select, .. }: &'a Statement, row: RowRef<'a>, now: Micros) -> Inputs<'a> {
        Inputs { sources, now, row, aggregates: &[], calls: select.calls.aggregates().len(), columns: &[] }
    }

    pub fn with_row(self, row: RowRef<'a>) -> Inputs<'a> {
        Inputs { row, ..self }
    }
}

impl<'a> expr::Row<'a> for Inputs<'a> {
    #[inline]
    fn get(&self, slot: usize) -> Value<'a> {
        let value = match self.sources[slot] {
            Source::Field { side, index } => return self.row.0[side].map_or(Value::Null, |item| item.event.get(index)),
            Source::Look { side, index } => self.row.0[side].and_then(|item| item.looks.as_ref()?.get(index)),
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
    pub fn inputs<'r>(&self, row: RowRef<'r>) -> Inputs<'r>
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
        let peek = |slot: usize| match inputs.sources[slot] {
            Source::Aggregate(index) => inputs.aggregates.get(index),
            _ => None,
        };
        condition
            .holds_plainly(peek)
            .unwrap_or_else(|| condition.holds(inputs).map_err(|reason| self.fail(inputs.row, &reason)) == Ok(true))
    }

    /// Whether a condition holds for a row that has been through it before, and so is not reported again.
    #[inline]
    pub fn still_holds(&self, condition: Option<&Expr>, row: RowRef<'_>) -> bool {
        condition.is_none_or(|condition| condition.holds(&self.inputs(row)) == Ok(true))
    }

    /// Appends some values to a key. False if one fails, which is reported.
    #[inline]
    pub fn fill_key(&mut self, key: &mut GroupKey, exprs: &[Expr], row: RowRef<'_>) -> bool {
        self.try_fill_key(key, exprs, row).map_err(|reason| self.fail(row, &reason)).is_ok()
    }

    /// The key is filled where it lies, because moving one that has just been written stalls the processor.
    #[inline]
    pub fn try_fill_key(&self, key: &mut GroupKey, exprs: &[Expr], row: RowRef<'_>) -> Result<(), String> {
        for expr in exprs {
            let field = match expr.term().op {
                Op::Slot(slot) if let Source::Field { side, index } = self.statement.sources[slot] => {
                    row.0[side].map(|item| item.event.get(index))
                }
                _ => None,
            };
            match &field {
                None | Some(Value::Json(_)) => key.push(&expr.eval(&self.inputs(row))?),
                Some(value) => key.push(value),
            }
        }
        Ok(())
    }

    pub fn try_key(&self, exprs: &[Expr], row: RowRef<'_>) -> Result<GroupKey, String> {
        let mut key = GroupKey::default();
        self.try_fill_key(&mut key, exprs, row).map(|()| key)
    }

    #[cold]
    pub fn fail(&mut self, row: RowRef<'_>, reason: &str) {
        self.fail_with(json::list_of(row.events().flat_map(Event::values)), &row.origin(), row.rank(), reason);
    }

    /// Sends to `errors` the statement's name and the values that it was working on.
    #[cold]
    pub fn fail_with(&mut self, values: Value<'_>, origin: &Provenance, rank: Option<EventRef>, reason: &str) {
        self.failures += 1;
        let known = json::object_of([("statement", self.statement.label.as_str().into()), ("values", values)]);
        let mut made = self.out.fail_result(known.to_string(), reason);
        made.because(|| origin.causes());
        rank.inspect(|event| _ = made.ranked_by(*event));
    }

    /// When tracing, notes that a row gives nothing in this statement.
    #[inline]
    pub fn note_dropped(&mut self, row: RowRef<'_>, reason: &str) {
        self.out.note(Happening::Dropped, || (row.origin().events(), format!("{}: {reason}", self.statement.label)));
    }
}
