//! Evaluates a statement's expressions, and reports what fails.

use weir_core::{
    event::{EventRef, GroupKey, Micros, Value, json},
    expr::{self, Expr, Op},
};
use weir_node::{Happening, Output};

use super::{event::Event, provenance::Provenance, row::RowRef, screen::Known, shared::Env, subquery};
use crate::epl::plan::{Source, Statement};

/// One statement's handling of one event or instant.
pub struct Turn<'a, 'o> {
    pub statement: &'a Statement,
    pub env: &'a Env<'a>,
    pub out: &'a mut Output<'o>,
    pub now: Micros,
    /// What has been worked out for the event in hand.
    pub known: Known<'a>,
    /// How many failures have been reported.
    pub failures: usize,
    /// Whether the result that is being made is of a row that leaves.
    pub is_leaving: bool,
}

/// All that an expression may read.
#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    pub sources: &'a [Source],
    pub env: &'a Env<'a>,
    pub now: Micros,
    pub is_leaving: bool,
    pub row: RowRef<'a>,
    /// The aggregates' values, then those of `first` and `last`, and then those of the measures.
    pub aggregates: &'a [Value<'static>],
    pub calls: u32,
    pub edges: u32,
    pub columns: &'a [Value<'static>],
}

impl<'a> Inputs<'a> {
    #[inline]
    pub fn new(
        Statement { sources, select, .. }: &'a Statement,
        row: RowRef<'a>,
        now: Micros,
        env: &'a Env<'a>,
    ) -> Inputs<'a> {
        let calls = select.calls.aggregates().len() as u32;
        let edges = select.edges.len() as u32;
        Inputs { sources, env, now, is_leaving: false, row, aggregates: &[], calls, edges, columns: &[] }
    }

    pub fn with_row(self, row: RowRef<'a>) -> Inputs<'a> {
        Inputs { row, ..self }
    }

    #[inline(never)]
    fn get_rare(&self, source: Source) -> Value<'a> {
        match source {
            Source::Measure(index) => {
                self.aggregates.get((self.calls + self.edges) as usize + index).map(Value::borrowed).into()
            }
            Source::Number(side) => self.row.0[side].map(|item| item.number as i64).into(),
            Source::IsEntering => Value::Bool(!self.is_leaving),
            Source::Variable(variable) => self.env.variable(variable),
            Source::Subquery(index) => subquery::value(index, self),
            Source::Outer(index) => self.env.outer.get(index).map(Value::borrowed).into(),
            Source::Property(index) => self.env.property(index),
            _ => unreachable!("`get` reads the common sources itself"),
        }
    }
}

impl<'a> expr::Row<'a> for Inputs<'a> {
    #[inline]
    fn get(&self, slot: usize) -> Value<'a> {
        let value = match self.sources[slot] {
            Source::Field { side, index } => return self.row.0[side].map_or(Value::Null, |item| item.event.get(index)),
            Source::Look { side, index } => self.row.0[side].and_then(|item| item.looks.as_ref()?.get(index)),
            Source::Aggregate(index) => self.aggregates.get(index),
            Source::Edge(index) => self.aggregates.get(self.calls as usize + index),
            Source::Column(index) => self.columns.get(index),
            Source::Now => return Value::Int(self.now.div_euclid(1000)),
            rare => return self.get_rare(rare),
        };
        value.map_or(Value::Null, Value::borrowed)
    }
}

impl<'a, 'o> Turn<'a, 'o> {
    #[inline]
    pub fn new(statement: &'a Statement, env: &'a Env<'a>, out: &'a mut Output<'o>, known: Known<'a>) -> Turn<'a, 'o> {
        Turn { statement, env, now: out.time(), out, known, failures: 0, is_leaving: !statement.select.gives_entering }
    }

    /// A turn of another statement within this one.
    pub fn of<'t>(&'t mut self, statement: &'t Statement) -> Turn<'t, 'o> {
        Turn::new(statement, self.env, self.out, Known::default())
    }

    /// Fails a result if a subquery has failed on the way to it.
    #[inline]
    fn checked<T>(&self, result: Result<T, String>) -> Result<T, String> {
        match self.statement.reads_shared {
            true => self.env.global.reads.borrow_mut().failure.take().map_or(result, Err),
            false => result,
        }
    }

    /// The microseconds of a length of time that reads no event. `None` if it is null or fails, which is reported.
    pub fn length(&mut self, length: &Expr) -> Option<Micros> {
        if let Value::Int(length) = self.value(length, &self.inputs(RowRef::default()))? {
            return Some(length);
        }
        self.fail(RowRef::default(), "the length of a timer is null");
        None
    }

    #[inline]
    pub fn inputs<'r>(&self, row: RowRef<'r>) -> Inputs<'r>
    where
        'a: 'r,
    {
        Inputs::new(self.statement, row, self.now, self.env)
    }

    /// `None` if it fails, which is reported.
    #[inline]
    pub fn value<'r>(&mut self, expr: &'r Expr, inputs: &Inputs<'r>) -> Option<Value<'r>> {
        self.checked(expr.eval(inputs)).map_err(|reason| self.fail(inputs.row, &reason)).ok()
    }

    /// A condition that fails is reported, and doesn't hold.
    #[inline]
    pub fn holds<'r>(&mut self, condition: &'r Expr, inputs: &Inputs<'r>) -> bool {
        let peek = |slot: usize| match inputs.sources[slot] {
            Source::Aggregate(index) => inputs.aggregates.get(index),
            _ => None,
        };
        condition.holds_plainly(peek).unwrap_or_else(|| {
            self.checked(condition.holds(inputs)).map_err(|reason| self.fail(inputs.row, &reason)) == Ok(true)
        })
    }

    /// Whether a condition holds for a row that has been through it before, and so is not reported again.
    #[inline]
    pub fn still_holds(&self, condition: Option<&Expr>, row: RowRef<'_>) -> bool {
        condition.is_none_or(|condition| self.checked(condition.holds(&self.inputs(row))) == Ok(true))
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
