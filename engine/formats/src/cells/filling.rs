//! Reads one column of a grid as a field, some rows at a time.

use std::ops::Range;

use arrow_array::types::{Float64Type, Int64Type};
use fearless_simd::{Level, dispatch};
use weir_core::event::{Column, ColumnBuilder, Field, Type, Value, time_text::TimeReader};

use super::{grid::Grid, typed};
use crate::{
    DecimalMark,
    convert::{converted_column, misfit},
    digits::{Numbers, decimal_at, int_at},
    text::{Text, Views},
};

pub(super) struct Filling<'a> {
    field: &'a Field,
    column: usize,
    mark: DecimalMark,
    values: Values<'a>,
    /// The rows whose cell is not of the field's type, with the reason.
    misfits: Vec<(u32, String)>,
}

enum Values<'a> {
    Strings(Views<'a>),
    Ints(Numbers<Int64Type>),
    Floats(Numbers<Float64Type>),
    Others(ColumnBuilder),
    /// Timestamps are not gathered row by row. The whole column is read at the end.
    Timestamps,
}

impl<'a> Filling<'a> {
    pub fn new(text: Text<'a>, field: &'a Field, column: usize, mark: DecimalMark, rows: usize) -> Self {
        let values = match field.ty {
            Type::String => Values::Strings(Views::new(text, rows)),
            Type::Int => Values::Ints(Numbers::new(rows)),
            Type::Float => Values::Floats(Numbers::new(rows)),
            Type::Bool | Type::Json | Type::Decimal | Type::Bytes => Values::Others(ColumnBuilder::new(field.ty, rows)),
            Type::Timestamp => Values::Timestamps,
        };
        Filling { field, column, mark, values, misfits: Vec::new() }
    }

    pub fn extend(&mut self, grid: &Grid<'_>, rows: Range<usize>) {
        let field = self.field;
        let column = self.column;
        let mark = self.mark;
        let bytes = grid.text.as_bytes();
        let mut value = |row: usize| {
            let cell = grid.cell(row, column);
            let mark = if grid.is_typed && !grid.is_quoted(row, column) { DecimalMark::Point } else { mark };
            typed(cell, field.ty, mark).unwrap_or_else(|| {
                self.misfits.push((row as u32, misfit(field, cell)));
                Value::Null
            })
        };
        match &mut self.values {
            Values::Strings(views) => match grid.filled_places(rows.clone(), column) {
                Some(places) => views.push_pieces(places),
                None => rows.for_each(|row| match grid.cell(row, column) {
                    "" => views.push_null(),
                    cell => views.push(cell),
                }),
            },
            Values::Ints(ints) => {
                add_ints(
                    grid,
                    column,
                    rows,
                    ints,
                    |row| if let Value::Int(int) = value(row) { Some(int) } else { None },
                );
            }
            Values::Floats(floats) => dispatch!(Level::new(), simd => floats.extend(rows, #[inline(always)] |row| {
                match (grid.short_number(simd, row, column), mark) {
                    (Some((place, 0)), _) => Some(int_at(simd, bytes, place) as f64),
                    (Some((place, decimals)), DecimalMark::Point) => Some(decimal_at(simd, bytes, place, decimals)),
                    _ => value(row).as_f64(),
                }
            })),
            Values::Others(values) => rows.for_each(|row| values.push(&value(row))),
            Values::Timestamps => {}
        }
    }

    pub fn finish(mut self, grid: &Grid<'_>, times: &TimeReader, misfits: &mut Vec<(u32, String)>) -> Column {
        misfits.append(&mut self.misfits);
        match self.values {
            Values::Strings(views) => Column::String(views.finish()),
            Values::Ints(ints) => Column::Int(ints.finish()),
            Values::Floats(floats) => Column::Float(floats.finish()),
            Values::Others(values) => values.finish(),
            Values::Timestamps => {
                let cells = (0..grid.len()).map(|row| Value::from(grid.cell(row, self.column)));
                converted_column(cells, self.field, times, misfits)
            }
        }
    }
}

/// Appends a column's cells as ints. `otherwise` is called for each row whose cell is more than a few digits and a
/// minus.
pub(super) fn add_ints(
    grid: &Grid<'_>,
    column: usize,
    rows: Range<usize>,
    ints: &mut Numbers<Int64Type>,
    mut otherwise: impl FnMut(usize) -> Option<i64>,
) {
    dispatch!(Level::new(), simd => ints.extend(rows, #[inline(always)] |row| {
        grid.short_int(simd, row, column).or_else(|| otherwise(row))
    }));
}
