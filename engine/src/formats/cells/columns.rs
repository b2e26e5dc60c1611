//! Turns a table's cells into typed columns, or surveys them.

use std::sync::Arc;

use fearless_simd::{Level, dispatch};

use super::{CellTally, Table, grid::Grid, number::plain_int, typed};
use crate::{
    event::{Column, ColumnBuilder, Field, Schema, Slot, Type, Value, time_text::Evidence},
    formats::{
        DecimalMark,
        convert::{converted_column, misfit},
        decoded::{Decoded, Draft, Findings, Placement, Rows, Trouble},
        digits::{decimal_at, int_at, numbers},
        stamps::{Stamps, Timing},
        tally::{Tallies, Tally},
        text::{Text, Views},
    },
};

pub struct CellDecoder {
    table: Table,
    schema: Arc<Schema>,
    timing: Timing,
    /// By field: the column that it is read from, if this file has it, and that column's decimal mark.
    sources: Vec<Option<(usize, DecimalMark)>>,
    /// Cells beyond this many belong to no field.
    width: usize,
}

impl CellDecoder {
    /// `marks` has one entry for each column of the file.
    pub fn new(table: Table, marks: &[DecimalMark], schema: Arc<Schema>, timing: Timing) -> CellDecoder {
        let columns =
            marks.iter().enumerate().map(|(column, mark)| (table.heading(column).name.clone(), (column, *mark)));
        let columns: foldhash::HashMap<String, _> = columns.collect();
        let sources = schema.names().map(|name| columns.get(name).copied()).collect();
        CellDecoder { table, schema, timing, sources, width: marks.len() }
    }

    pub fn decode(&self, text: Text<'_>, first_line: u64, place: Placement) -> Decoded {
        let mut grid = self.table.split(text.as_str(), first_line);
        let mut misfits = Vec::new();
        for row in (0..grid.len()).take_while(|_| grid.width > self.width) {
            if grid.row(row).skip(self.width).any(|cell| !cell.trim().is_empty()) {
                let reason =
                    format!("the row has {} cells, but the table has {} columns", grid.row_width(row), self.width);
                misfits.push((row as u32, reason));
            }
        }
        let slot = |(field, source): (&Field, &Option<(usize, DecimalMark)>)| match *source {
            Some((column, mark)) => {
                Slot::Own(self.column(text, Cells { grid: &grid, column, mark, field }, &mut misfits))
            }
            None => Slot::Own(Column::nulls(field.ty, grid.len())),
        };
        let draft = Draft {
            slots: self.schema.fields.iter().zip(&self.sources).map(slot).collect(),
            raw: None,
            stamps: stamps(&self.table, &grid, &self.timing, None),
            misfits,
            unreadable: std::mem::take(&mut grid.unreadable),
            text_bytes: text.as_str().len(),
        };
        draft.finish(&self.schema, &grid, place)
    }

    fn column(&self, text: Text<'_>, cells: Cells<'_>, misfits: &mut Vec<(u32, String)>) -> Column {
        let Cells { grid, column, mark, field } = cells;
        let bytes = text.as_str().as_bytes();
        let texts = (0..grid.len()).map(|row| grid.cell(row, column));
        match field.ty {
            Type::String => {
                let mut views = Views::new(text, grid.len());
                texts.for_each(|cell| if cell.is_empty() { views.push_null() } else { views.push(cell) });
                Column::String(views.finish())
            }
            Type::Int => Column::Int(dispatch!(Level::new(), simd => numbers(0..grid.len(), #[inline(always)] |row| {
                match grid.short_number(simd, row, column) {
                    Some((place, 0)) => Some(int_at(simd, bytes, place)),
                    _ if let Value::Int(int) = cells.value(row, misfits) => Some(int),
                    _ => None,
                }
            }))),
            Type::Float => {
                Column::Float(dispatch!(Level::new(), simd => numbers(0..grid.len(), #[inline(always)] |row| {
                    match (grid.short_number(simd, row, column), mark) {
                        (Some((place, 0)), _) => Some(int_at(simd, bytes, place) as f64),
                        (Some((place, decimals)), DecimalMark::Point) => Some(decimal_at(simd, bytes, place, decimals)),
                        _ => cells.value(row, misfits).as_f64(),
                    }
                })))
            }
            Type::Timestamp => converted_column(texts.map(Value::from), field, &self.timing.reader, misfits),
            Type::Bool | Type::Json => {
                let mut values = ColumnBuilder::new(field.ty, grid.len());
                (0..grid.len()).for_each(|row| values.push(&cells.value(row, misfits)));
                values.finish()
            }
        }
    }
}

/// One column of a grid, to be read as a field.
#[derive(Clone, Copy)]
struct Cells<'a> {
    grid: &'a Grid<'a>,
    column: usize,
    mark: DecimalMark,
    field: &'a Field,
}

impl<'a> Cells<'a> {
    fn value(self, row: usize, misfits: &mut Vec<(u32, String)>) -> Value<'a> {
        let cell = self.grid.cell(row, self.column);
        typed(cell, self.field.ty, self.mark).unwrap_or_else(|| {
            misfits.push((row as u32, misfit(self.field, cell)));
            Value::Null
        })
    }
}

fn stamps(table: &Table, grid: &Grid<'_>, timing: &Timing, evidence: Option<&mut Evidence>) -> Stamps {
    let column = |name: &String| (0..grid.width).find(|column| table.heading(*column).name == *name);
    let columns: Vec<Option<usize>> = timing.fields.iter().map(column).collect();
    let value = |row, part: usize| {
        let Some(column) = columns[part] else { return Value::Null };
        let int = dispatch!(Level::baseline(), simd => match grid.short_number(simd, row, column) {
            Some((place, 0)) => Some(int_at(simd, grid.text.as_bytes(), place)),
            _ => None,
        });
        if let Some(int) = int {
            return Value::Int(int);
        }
        match grid.cell(row, column) {
            "" => Value::Null,
            cell => plain_int(cell).map_or(cell.into(), Value::Int),
        }
    };
    timing.stamps(grid.len(), value, evidence)
}

pub fn survey(table: &Table, text: &str, first_line: u64, timing: &Timing) -> Findings {
    let mut grid = table.split(text, first_line);
    let mut evidence = Evidence::default();
    let stamps = stamps(table, &grid, timing, Some(&mut evidence));
    // A row without a time, such as one of units or totals, is no event and says nothing about types.
    let mut timeless = stamps.failed.iter().map(|(row, _)| *row as usize).peekable();
    let rows: Vec<usize> = (0..grid.len()).filter(|row| timeless.next_if_eq(row).is_none()).collect();
    let mut tallies = Tallies::default();
    for column in 0..grid.width.max(table.headings.len()) {
        let mut tally = CellTally::default();
        for row in &rows {
            tally.see(grid.cell(*row, column), || grid.line(*row));
            if tally.is_settled() {
                break;
            }
        }
        tallies.fields.insert(table.heading(column).name.clone(), Tally::Cells(tally));
    }
    let malformed = Trouble::of(std::mem::take(&mut grid.unreadable));
    Findings { malformed, ..Findings::new(tallies, stamps, evidence, &grid) }
}
