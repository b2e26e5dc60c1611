//! Evaluates a term for many rows. Common typed operators run over whole columns; all else goes row by row.

use std::cell::OnceCell;

use arrow_array::BooleanArray;
use arrow_buffer::{BooleanBuffer, NullBuffer};

use super::{
    Columns, Conversion, Evaluated, Expr, Failures,
    kernels::{self, Operand},
    row, scalar,
};
use crate::{
    event::{Column, ColumnBuilder, Type, Value},
    expr::{
        Dialect,
        term::{INT, JSON, Op, Step, Term, Ty},
    },
};

pub fn evaluate(expr: &Expr, rows: usize, source: &dyn Columns) -> Evaluated {
    let inputs = Inputs { source, slots: expr.slots(), fetched: vec![OnceCell::new(); expr.slots().len()] };
    let mut run = ColumnEvaluator { inputs: &inputs, rows, failures: Vec::new() };
    let mut column = run.column(&expr.term, &BooleanBuffer::new_set(rows));
    let failures = Failures::new(run.failures);
    if !failures.is_empty() {
        let kept = |row| if failures.get(row).is_some() { Value::Null } else { column.get(row) };
        column = Column::from_values(column.ty(), (0..rows).map(kept));
    }
    Evaluated { column, failures }
}

struct Inputs<'a> {
    source: &'a dyn Columns,
    slots: &'a [usize],
    fetched: Vec<OnceCell<Column>>,
}

impl Inputs<'_> {
    #[inline]
    fn get(&self, slot: usize) -> &Column {
        self.fetched[self.slots.partition_point(|known| *known < slot)].get_or_init(|| self.source.column(slot))
    }
}

/// One evaluation over columns. Each method is given the rows that are `wanted`; the other rows get any value and never
/// fail.
///
/// A row's failures are recorded in the order that the row evaluator would meet them, and only the first is kept.
struct ColumnEvaluator<'a> {
    inputs: &'a Inputs<'a>,
    rows: usize,
    failures: Vec<(u32, String)>,
}

/// A `json` column can't hold every value that a `json` term has, so such terms are evaluated by what uses them.
fn is_typed(term: &Term) -> bool {
    !matches!(term.ty, JSON | Ty::Null)
}

impl<'a> ColumnEvaluator<'a> {
    fn column(&mut self, term: &'a Term, wanted: &BooleanBuffer) -> Column {
        match &term.op {
            Op::Slot(slot) => self.inputs.get(*slot).widened(term.ty.stored()),
            Op::Logic { parts, decisive } => self.logic(parts, *decisive, wanted),
            Op::TimeKey(value, times) => {
                let values = self.column(value, wanted);
                let inputs = self.inputs;
                if !times.may_key(&values) {
                    return values;
                }
                self.by_row(term.ty, wanted, |row| times.key(values.get(row), &|slot| inputs.get(slot).get(row)))
            }
            Op::Not(value) => kernels::not(&self.column(value, wanted)),
            Op::IsNull(value) if is_typed(value) => kernels::is_null(&self.column(value, wanted)),
            Op::Convert(value, Conversion::To(Type::Float)) if value.ty == INT => {
                Column::Float(kernels::floats(&self.column(value, wanted)))
            }
            Op::Call { function, args, .. } if let Some(rewrite) = function.as_rewrite() => {
                kernels::rewritten(&self.column(&args[0], wanted), wanted, rewrite)
            }
            Op::Compare(comparison, sides, dialect) if sides.iter().all(is_typed) => {
                let left = self.operand(&sides[0], wanted);
                let right = self.operand(&sides[1], wanted);
                kernels::compare(*comparison, &left, &right, self.rows).unwrap_or_else(|| {
                    self.by_row(term.ty, wanted, |row| {
                        scalar::compare_in(*dialect, *comparison, &left.get(row), &right.get(row)).map(Value::from)
                    })
                })
            }
            Op::Arithmetic(first, steps, dialect) if !steps.is_empty() && term.children().into_iter().all(is_typed) => {
                let first = self.operand(first, wanted);
                let mut result = self.step(&first, &steps[0], *dialect, wanted);
                for step in &steps[1..] {
                    result = self.step(&Operand::Column(result), step, *dialect, wanted);
                }
                result
            }
            _ => {
                let inputs = self.inputs;
                self.by_row(term.ty, wanted, |row| row::evaluate(term, &|slot| inputs.get(slot).get(row)))
            }
        }
    }

    fn operand(&mut self, term: &'a Term, wanted: &BooleanBuffer) -> Operand<'a> {
        term.as_constant().map_or_else(|| Operand::Column(self.column(term, wanted)), Operand::Constant)
    }

    fn step(&mut self, left: &Operand<'_>, step: &'a Step, dialect: Dialect, wanted: &BooleanBuffer) -> Column {
        let right = self.operand(&step.operand, wanted);
        kernels::arithmetic(step.operator, left, &right, step.ty, self.rows).unwrap_or_else(|| {
            self.by_row(step.ty, wanted, |row| {
                scalar::arithmetic(step.operator, &left.get(row), &right.get(row), dialect)
            })
        })
    }

    fn logic(&mut self, parts: &'a [Term], decisive: bool, wanted: &BooleanBuffer) -> Column {
        let mut open = wanted.clone();
        let mut all_known = BooleanBuffer::new_set(self.rows);
        for part in parts {
            if open.count_set_bits() == 0 {
                break;
            }
            let column = self.column(part, &open);
            open = &open & &!&kernels::rows_that_are(decisive, &column);
            if let Some(known) = column.array().nulls() {
                all_known = &all_known & known.inner();
            }
        }
        let decided = !&open;
        let known = NullBuffer::new(&decided | &all_known);
        let values = if decisive { decided } else { open };
        Column::Bool(BooleanArray::new(values, Some(known).filter(|known| known.null_count() > 0)))
    }

    fn by_row<'v>(
        &mut self,
        ty: Ty,
        wanted: &BooleanBuffer,
        value: impl Fn(usize) -> Result<Value<'v>, String>,
    ) -> Column {
        let mut builder = ColumnBuilder::new(ty.stored(), self.rows);
        for (row, is_wanted) in wanted.iter().enumerate() {
            let outcome = if is_wanted { value(row) } else { Ok(Value::Null) };
            builder.push(&outcome.unwrap_or_else(|reason| {
                self.failures.push((row as u32, reason));
                Value::Null
            }));
        }
        builder.finish()
    }
}
