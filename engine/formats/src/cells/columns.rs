//! Turns a table's cells into typed columns, or surveys them.

use std::sync::Arc;

use fearless_simd::{Level, dispatch};
use weir_core::event::{Column, Field, Schema, Slot, Value, time_text::Evidence};

use super::{
    CellTally, Table,
    filling::{Filling, add_ints},
    grid::Grid,
    number::plain_int,
};
use crate::{
    DecimalMark,
    decoded::{Decoded, Draft, Findings, Placement, Rejects, Rows},
    digits::Numbers,
    stamps::{Stamps, Timing},
    tally::{Tallies, Tally},
    text::Text,
};

/// Rows are decoded in blocks of this many, so that a block stays in the cache while each of its columns is read.
const BLOCK_ROWS: usize = 128;

pub struct CellDecoder {
    table: Table,
    schema: Arc<Schema>,
    timing: Timing,
    /// For each field, the column that it is read from, if this file has it, and that column's decimal mark.
    sources: Vec<Option<(usize, DecimalMark)>>,
    /// Cells beyond this many belong to no field.
    width: usize,
    /// Whether a survey has found all the headers.
    pub knows_headers: bool,
}

impl CellDecoder {
    /// `marks` has one entry for each column of the file.
    pub fn new(table: Table, marks: &[DecimalMark], schema: Arc<Schema>, timing: Timing) -> CellDecoder {
        let columns =
            marks.iter().enumerate().map(|(column, mark)| (table.heading(column).name.clone(), (column, *mark)));
        let columns: foldhash::HashMap<String, _> = columns.collect();
        let sources = schema.names().map(|name| columns.get(name).copied()).collect();
        CellDecoder { table, schema, timing, sources, width: marks.len(), knows_headers: false }
    }

    pub fn decode<'a>(&'a self, text: Text<'a>, first_line: u64, place: Placement) -> Decoded {
        let mut grid = self.table.split(text.as_str(), first_line);
        let mut misfits = Vec::new();
        for row in (0..grid.len()).take_while(|_| grid.width > self.width) {
            if grid.row(row).skip(self.width).any(|cell| !cell.trim().is_empty()) {
                let reason =
                    format!("the row has {} cells, but the table has {} columns", grid.row_width(row), self.width);
                misfits.push((row as u32, reason));
            }
        }
        let filling = |(field, source): (&'a Field, &Option<(usize, DecimalMark)>)| {
            source.map(|(column, mark)| Filling::new(text, field, column, mark, grid.len()))
        };
        let mut fillings: Vec<_> = self.schema.fields.iter().zip(&self.sources).map(filling).collect();
        // Read apart from the `int` field of that column, which also takes spellings such as 1,000 that are no time.
        let mut epochs = match time_columns(&self.table, &grid, &self.timing)[..] {
            [Some(column)] => Some((column, Numbers::new(grid.len()))),
            _ => None,
        };
        for first in (0..grid.len()).step_by(BLOCK_ROWS) {
            let rows = first..grid.len().min(first + BLOCK_ROWS);
            fillings.iter_mut().flatten().for_each(|filling| filling.extend(&grid, rows.clone()));
            epochs.take_if(|(column, ints)| {
                add_ints(&grid, *column, rows, ints, |_| None);
                ints.has_nulls()
            });
        }
        let slot = |(field, filling): (&Field, Option<Filling<'_>>)| match filling {
            Some(filling) => Slot::Own(filling.finish(&grid, &self.timing.reader, &mut misfits)),
            None => Slot::Own(Column::nulls(field.ty, grid.len())),
        };
        let epochs = epochs.and_then(|(_, ints)| self.timing.epoch_stamps(&ints.finish()));
        let draft = Draft {
            slots: self.schema.fields.iter().zip(fillings).map(slot).collect(),
            raw: None,
            stamps: epochs.unwrap_or_else(|| stamps(&self.table, &grid, &self.timing, None)),
            misfits,
            unreadable: std::mem::take(&mut grid.unreadable),
            text_bytes: text.as_str().len(),
        };
        let unknown_header = (!self.knows_headers).then(|| self.table.first_change(&grid)).flatten();
        Decoded { unknown_header, ..draft.finish(&self.schema, &grid, place) }
    }
}

/// For each time field, the index of the column that holds it.
fn time_columns(table: &Table, grid: &Grid<'_>, timing: &Timing) -> Vec<Option<usize>> {
    let column = |name: &String| (0..grid.width).find(|column| table.heading(*column).name == *name);
    timing.fields.iter().map(column).collect()
}

fn stamps(table: &Table, grid: &Grid<'_>, timing: &Timing, evidence: Option<&mut Evidence>) -> Stamps {
    let columns = time_columns(table, grid, timing);
    let value = |row, part: usize| {
        let Some(column) = columns[part] else { return Value::Null };
        if let Some(int) = dispatch!(Level::baseline(), simd => grid.short_int(simd, row, column)) {
            return Value::Int(int);
        }
        match grid.cell(row, column) {
            "" => Value::Null,
            cell => plain_int(cell).map_or(cell.into(), Value::Int),
        }
    };
    timing.stamps(grid.len(), value, evidence)
}

/// Surveys one chunk of a table. Comparing the spellings of decimals is slow, so it is done only if `is_second_look`.
pub fn survey(table: &Table, text: &str, first_line: u64, timing: &Timing, is_second_look: bool) -> Findings {
    let mut grid = table.split(text, first_line);
    let mut evidence = Evidence::default();
    let stamps = stamps(table, &grid, timing, Some(&mut evidence));
    // A row without a time, such as one of units or totals, is no event and says nothing about types.
    let mut timeless = stamps.failed.iter().map(|(row, _)| *row as usize).peekable();
    let rows: Vec<usize> = (0..grid.len()).filter(|row| timeless.next_if_eq(row).is_none()).collect();
    let mut tallies = Tallies::default();
    for column in 0..grid.width.max(table.headings.len()) {
        let mut tally = if is_second_look { CellTally::default() } else { CellTally::skimming() };
        for row in &rows {
            if grid.is_typed && grid.is_quoted(*row, column) {
                tally.see_text(grid.cell(*row, column), grid.line(*row));
            } else {
                tally.see(grid.cell(*row, column), || grid.line(*row));
            }
            if tally.is_settled() {
                break;
            }
        }
        tallies.fields.insert(table.heading(column).name.clone(), Tally::Cells(tally));
    }
    let malformed = Rejects::of(std::mem::take(&mut grid.unreadable));
    Findings { malformed, headers: table.headers_in(&grid), ..Findings::new(tallies, stamps, evidence, &grid) }
}
