//! The arguments of aggregate calls for a batch of events, and how they are added to summaries.

use arrow_buffer::{BooleanBuffer, ScalarBuffer};

use super::{Accumulator, Packed, Removable};
use crate::{
    event::{Column, Plain, Value},
    expr::Failures,
    pool::prefetch,
};

/// The arguments of every call, for the events of one batch.
pub struct Arguments {
    pub(super) operands: Vec<Operand>,
    /// The events that must not be added. An argument that a filter rules out does not fail its event.
    pub failures: Failures,
}

/// One call's arguments.
pub(super) struct Operand {
    values: Values,
    /// The events that the filter lets through and whose value isn't null, unless that is all of them.
    counted: Option<BooleanBuffer>,
}

enum Values {
    Star,
    Ints(ScalarBuffer<i64>),
    Floats(ScalarBuffer<f64>),
    Any(Box<Column>),
    Pairs(Box<[Column; 2]>),
}

impl Operand {
    /// There is no value for `count(*)`.
    pub(super) fn of(value: Option<Column>, second: Option<Column>, filter: Option<Column>) -> Operand {
        let known = |column: &Column| column.array().nulls().filter(|nulls| nulls.null_count() > 0).cloned();
        let let_through = filter.as_ref().map(|filter| match filter {
            Column::Bool(truths) => truths.values().clone(),
            other => other.values().map(|value| value == Value::Bool(true)).collect(),
        });
        let known = value.iter().chain(&filter).filter_map(known).map(|nulls| nulls.into_inner());
        let counted = known.chain(let_through).reduce(|a, b| &a & &b);
        let values = match (value, second) {
            (None, _) => Values::Star,
            (Some(value), Some(second)) => Values::Pairs(Box::new([value, second])),
            (Some(Column::Int(ints)), None) => Values::Ints(ints.into_parts().1),
            (Some(Column::Float(floats)), None) => Values::Floats(floats.into_parts().1),
            (Some(value), None) => Values::Any(Box::new(value)),
        };
        Operand { values, counted }
    }

    #[inline(always)]
    fn counts(&self, row: usize) -> bool {
        self.counted.as_ref().is_none_or(|counted| counted.value(row))
    }

    #[inline(always)]
    fn add(&self, row: usize, summary: &mut Accumulator) {
        match &self.values {
            _ if !self.counts(row) => {}
            Values::Star => summary.add(&Value::Bool(true)),
            Values::Ints(ints) => summary.add(&Value::Int(ints[row])),
            Values::Floats(floats) => summary.add(&Value::Float(floats[row])),
            _ => self.add_any(row, summary),
        }
    }

    #[inline(never)]
    fn add_any(&self, row: usize, summary: &mut Accumulator) {
        match &self.values {
            Values::Any(column) => summary.add(&column.get(row)),
            Values::Pairs(columns) => summary.add_pair(&columns[0].get(row), &columns[1].get(row)),
            _ => unreachable!("numbers are added without a call"),
        }
    }

    fn add_rows(&self, rows: &[u32], summary: &mut Accumulator) {
        let Some(counted) = &self.counted else { return self.add_counted(rows, summary) };
        // Which rows count cannot be foreseen, so they are picked without branching on it.
        let mut kept = [0; 256];
        for rows in rows.chunks(kept.len()) {
            let mut count = 0;
            for row in rows {
                kept[count % kept.len()] = *row;
                count += usize::from(counted.value(*row as usize));
            }
            self.add_counted(&kept[..count], summary);
        }
    }

    fn add_counted(&self, rows: &[u32], summary: &mut Accumulator) {
        let rows = rows.iter().map(|row| *row as usize);
        match (&self.values, summary) {
            (Values::Star | Values::Ints(_) | Values::Floats(_), Accumulator::Count(count)) => {
                *count += rows.len() as i64;
            }
            (Values::Ints(ints), Accumulator::Sum(sum)) => sum.add_ints(rows.map(|row| ints[row])),
            (Values::Floats(floats), Accumulator::Sum(sum)) => sum.add_floats(rows.map(|row| floats[row])),
            (Values::Ints(ints), Accumulator::Tally(tally)) => tally.add_ints(rows.map(|row| ints[row])),
            (Values::Ints(ints), Accumulator::Quantile(all)) => all.add_all(rows.map(|row| ints[row] as f64)),
            (Values::Floats(floats), Accumulator::Quantile(all)) => all.add_all(rows.map(|row| floats[row])),
            (Values::Ints(ints), summary) => rows.for_each(|row| summary.add(&Value::Int(ints[row]))),
            (Values::Floats(floats), summary) => rows.for_each(|row| summary.add(&Value::Float(floats[row]))),
            (_, summary) => rows.for_each(|row| self.add(row, summary)),
        }
    }
}

impl Arguments {
    /// Has the processor fetch the arguments of these events.
    #[inline]
    pub fn prefetch(&self, rows: impl Iterator<Item = usize> + Clone) {
        for operand in &self.operands {
            match &operand.values {
                Values::Star => {}
                Values::Ints(ints) => rows.clone().for_each(|row| prefetch(&ints[row])),
                Values::Floats(floats) => rows.clone().for_each(|row| prefetch(&floats[row])),
                Values::Any(column) => column.prefetch(rows.clone()),
                Values::Pairs(columns) => columns.iter().for_each(|column| column.prefetch(rows.clone())),
            }
        }
    }

    /// Adds one event to the summary of call `index`.
    #[inline(always)]
    pub fn add(&self, index: usize, row: usize, summary: &mut Accumulator) {
        self.operands[index].add(row, summary);
    }

    /// Adds these events, in this order, to the summary of call `index`.
    pub fn add_rows(&self, index: usize, rows: &[u32], summary: &mut Accumulator) {
        self.operands[index].add_rows(rows, summary);
    }

    /// Adds one event to every call's summary.
    #[inline(always)]
    pub fn add_to_all(&self, row: usize, summaries: &mut [Accumulator]) {
        for (operand, summary) in self.operands.iter().zip(summaries) {
            operand.add(row, summary);
        }
    }

    /// Adds one event to every call's summary with a `sign` of 1, and withdraws it with -1.
    #[inline]
    pub fn change_all(&self, row: usize, summaries: &mut [Removable], sign: i64) {
        for (operand, summary) in self.operands.iter().zip(summaries).filter(|(operand, _)| operand.counts(row)) {
            match &operand.values {
                Values::Star => summary.change(&Value::Bool(true), None, sign),
                Values::Ints(ints) => summary.change(&Value::Int(ints[row]), None, sign),
                Values::Floats(floats) => summary.change(&Value::Float(floats[row]), None, sign),
                Values::Any(column) => summary.change(&column.get(row), None, sign),
                Values::Pairs(columns) => summary.change(&columns[0].get(row), Some(&columns[1].get(row)), sign),
            }
        }
    }

    /// Like [`Arguments::add_to_all`]. It stops at the first summary that would no longer fit, and gives its index.
    #[inline(always)]
    pub fn add_to_packed<const N: usize>(&self, row: usize, packed: &mut Packed<N>) -> Result<(), usize> {
        for (index, operand) in (0..N).zip(&self.operands) {
            let is_added = match &operand.values {
                _ if !operand.counts(row) => true,
                Values::Star => packed.add_quickly(index, Plain::bool(true)),
                Values::Ints(ints) => packed.add_quickly(index, Plain::int(ints[row])),
                Values::Floats(floats) => packed.add_quickly(index, Plain::float(floats[row])),
                Values::Any(column) => packed.add_quickly(index, column.plain(row)),
                Values::Pairs(_) => false,
            };
            if !is_added && !packed.update(index, |summary| operand.add(row, summary)) {
                return Err(index);
            }
        }
        Ok(())
    }

    /// Like [`Arguments::add_to_packed`], for several events.
    pub fn add_rows_to_packed<const N: usize>(&self, rows: &[u32], packed: &mut Packed<N>) -> Result<(), usize> {
        let mut operands = self.operands.iter().enumerate();
        let unfit = operands.position(|(index, operand)| !packed.update(index, |one| operand.add_rows(rows, one)));
        unfit.map_or(Ok(()), Err)
    }
}
