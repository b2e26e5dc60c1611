//! Turns a table's cells into typed columns, or surveys them.

use std::{
    ops::Range,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use fearless_simd::{Level, dispatch};
use weir_core::event::{Column, Demand, Field, Remainder, Schema, Selection, Slot, Type, Value, time_text::Evidence};

use super::{
    CellTally, Scrutiny, Table,
    filling::{Filling, add_ints},
    grid::Grid,
    number::plain_int,
    plain_numbers::{self, Plain},
    stored::{Sources, StoredChunk},
};
use crate::{
    DataFile, Guess,
    decoded::{Decoded, Draft, Findings, Placement, Rejects},
    digits::Numbers,
    stamps::{Stamps, Timing},
    tally::{Tallies, Tally},
    text::Text,
};

/// Rows are taken in blocks of about this much text, so that a block stays in the cache while each column is read.
const BLOCK_BYTES: usize = 16 << 10;
/// Looking at one cell takes as long as finding the plain numbers in this much text.
const BYTES_PER_LOOK: usize = 20;
/// A field is decoded with its chunk once more than one in this many of its values has been asked for later.
const COST_OF_DEFERRING: u64 = 3;

pub struct CellDecoder {
    table: Table,
    sources: Arc<Sources>,
    timing: Timing,
    /// Cells beyond this many belong to no field.
    width: usize,
    /// Whether a survey has found all the headers, or is finding them now.
    knows_headers: bool,
    guess: Option<Arc<Guess>>,
    /// For each field, how many of its values have been decoded late. It is `None` if a cell may not fit the field's
    /// type, since such a row must be found before it becomes an event.
    demands: Vec<Option<Demand>>,
    /// For each field, how many of its values have been left for later.
    deferred: Vec<AtomicU64>,
}

impl CellDecoder {
    pub fn new(table: &Table, file: &DataFile, schema: &Arc<Schema>, timing: Timing) -> CellDecoder {
        let marks = file.marks.iter().enumerate();
        let columns: foldhash::HashMap<String, _> =
            marks.map(|(column, mark)| (table.heading(column).name.clone(), (column, *mark))).collect();
        let columns = schema.names().map(|name| columns.get(name).copied()).collect();
        let always_fits = |field: &Field| {
            matches!(field.ty, Type::String | Type::Json) || file.surveyed_types.get(&field.name) == Some(&field.ty)
        };
        CellDecoder {
            table: table.clone(),
            sources: Arc::new(Sources { schema: schema.clone(), columns, times: timing.reader.clone() }),
            timing,
            width: file.marks.len(),
            knows_headers: file.summary.is_some() || file.guess.is_some(),
            guess: file.guess.clone(),
            demands: schema.fields.iter().map(|field| always_fits(field).then(Demand::default)).collect(),
            deferred: schema.fields.iter().map(|_| AtomicU64::new(0)).collect(),
        }
    }

    /// The demand for a field that is best left undecoded in a chunk with this many rows.
    fn defers(&self, field: usize, rows: usize) -> Option<&Demand> {
        let deferred = &self.deferred[field];
        let is_rare = |demand: &&Demand| demand.values_dug_out() * COST_OF_DEFERRING <= deferred.load(Relaxed);
        self.demands[field].as_ref().filter(is_rare).inspect(|_| _ = deferred.fetch_add(rows as u64, Relaxed))
    }

    pub fn decode<'a>(&'a self, text: Text<'a>, first_line: u64, place: Placement) -> Decoded {
        let Sources { schema, columns, times } = &*self.sources;
        let mut grid = self.table.split(text.as_str(), first_line);
        let row_count = grid.len();
        let mut misfits = self.overlong_rows(&grid);
        let demands: Vec<_> = (0..columns.len()).map(|field| self.defers(field, row_count)).collect();
        let filling = |(index, field): (usize, &'a Field)| {
            let (column, mark) = columns[index].filter(|_| demands[index].is_none())?;
            Some(Filling::new(text, field, column, mark, row_count))
        };
        let mut fillings: Vec<_> = schema.fields.iter().enumerate().map(filling).collect();
        for rows in blocks(&grid, 0..row_count) {
            fillings.iter_mut().flatten().for_each(|filling| filling.extend(&grid, rows.clone()));
        }
        let finish = |filling: Option<Filling<'_>>| Some(filling?.finish(&grid, times, &mut misfits));
        let filled: Vec<_> = fillings.into_iter().map(finish).collect();
        let stamps = stamps(&self.table, &grid, &self.timing, None);
        let unknown_header = (!self.knows_headers).then(|| self.table.first_change(&grid)).flatten();
        let surveyed = self.guess.as_ref().map(|guess| {
            let scrutiny = |column| guess.scrutiny.get(column).copied().unwrap_or(Scrutiny::Skim);
            (tallies(&self.table, &grid, &stamps, scrutiny), self.table.headers_in(&grid))
        });

        let unreadable = std::mem::take(&mut grid.unreadable);
        let text_bytes = text.as_str().len() + grid.bytes();
        let chunk = Arc::new(StoredChunk { grid: grid.keep(text), sources: self.sources.clone() });
        let from = Arc::new(Remainder { piece: chunk.clone(), rows: Selection::Range(0..row_count) });
        let slot = |(field, (column, demand)): (usize, (Option<Column>, Option<&Demand>))| match demand.cloned() {
            Some(demand) => Slot::Deferred { from: from.clone(), field, decoded: OnceLock::new(), demand },
            None => Slot::Own(column.unwrap_or_else(|| Column::nulls(schema.fields[field].ty, row_count))),
        };
        let slots = filled.into_iter().zip(demands).enumerate().map(slot).collect();
        let draft = Draft { slots, raw: None, stamps, misfits, unreadable, text_bytes };
        let mut decoded = Decoded { unknown_header, ..draft.finish(schema, &chunk.grid, place) };
        if let Some((tallies, headers)) = surveyed {
            decoded.findings().tallies = tallies;
            decoded.findings().headers = headers;
        }
        decoded
    }

    /// The rows that have something beyond the table's last column, each with the reason to refuse it.
    fn overlong_rows(&self, grid: &Grid<'_>) -> Vec<(u32, String)> {
        let rows = (0..grid.len()).take_while(|_| grid.width > self.width);
        let overlong = rows.filter(|row| grid.row(*row).skip(self.width).any(|cell| !cell.trim().is_empty()));
        let reason =
            |row| format!("the row has {} cells, but the table has {} columns", grid.row_width(row), self.width);
        overlong.map(|row| (row as u32, reason(row))).collect()
    }
}

/// Cuts a stretch of rows into blocks.
fn blocks(grid: &Grid<'_>, rows: Range<usize>) -> impl Iterator<Item = Range<usize>> + use<> {
    let block_rows = (BLOCK_BYTES * grid.len() / grid.text.len().max(1)).max(16);
    rows.clone().step_by(block_rows).map(move |first| first..rows.end.min(first + block_rows))
}

/// For each time field, the index of the column that holds it.
fn time_columns(table: &Table, grid: &Grid<'_>, timing: &Timing) -> Vec<Option<usize>> {
    let column = |name: &String| (0..grid.width).find(|column| table.heading(*column).name == *name);
    timing.fields.iter().map(column).collect()
}

fn stamps(table: &Table, grid: &Grid<'_>, timing: &Timing, mut evidence: Option<&mut Evidence>) -> Stamps {
    let columns = time_columns(table, grid, timing);
    if let [Some(column)] = columns[..] {
        // The `int` field of this column also takes spellings such as 1,000, which are no time, so it is read apart.
        let epochs = || {
            let mut ints = Numbers::new(grid.len());
            let are_ints = blocks(grid, 0..grid.len()).all(|rows| {
                add_ints(grid, column, rows, &mut ints, |_| None);
                !ints.has_nulls()
            });
            let ints = are_ints.then(|| ints.finish())?;
            let mut stamps = timing.epoch_stamps(&ints)?;
            if let Some(evidence) = &mut evidence {
                evidence.merge(stamps.evidence.take().unwrap_or_else(|| Evidence::of_ints(ints.values())));
            }
            Some(stamps)
        };
        if let Some(stamps) = timing.iso_stamps(grid.column_bytes(column)).or_else(epochs) {
            return stamps;
        }
    }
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
    let scrutiny = if is_second_look { Scrutiny::Full } else { Scrutiny::Skim };
    let tallies = tallies(table, &grid, &stamps, |_| scrutiny);
    let malformed = Rejects::of(std::mem::take(&mut grid.unreadable));
    Findings { malformed, headers: table.headers_in(&grid), ..Findings::new(tallies, stamps, evidence, &grid) }
}

/// The scrutiny that most columns of numbers have, if this chunk has no cell in them that it would look at.
fn plain_as_expected(grid: &Grid<'_>, separator: u8, scrutiny: impl Fn(usize) -> Scrutiny) -> Option<Scrutiny> {
    let columns_of = |set: &Plain| (0..grid.width).filter(|column| scrutiny(*column) == Scrutiny::Beyond(*set)).count();
    let set = [Plain::Ints, Plain::Unpadded, Plain::Decimals].into_iter().max_by_key(columns_of)?;
    // Going through all the text pays only if these cells are a good part of it.
    let pays = columns_of(&set) * grid.len() * BYTES_PER_LOOK > grid.text.len();
    let is_meant = |column| matches!(scrutiny(column), Scrutiny::Beyond(own) if own <= set);
    (pays && plain_numbers::are_all(set, grid, separator, is_meant)).then_some(Scrutiny::Beyond(set))
}

/// A tally for each column that needs any `scrutiny`.
fn tallies(table: &Table, grid: &Grid<'_>, stamps: &Stamps, scrutiny: impl Fn(usize) -> Scrutiny) -> Tallies {
    let as_expected = table.separator().and_then(|separator| plain_as_expected(grid, separator, &scrutiny));
    let is_open = |column: &usize| scrutiny(*column) != Scrutiny::None && Some(scrutiny(*column)) != as_expected;
    let columns = (0..grid.width.max(table.headings.len())).filter(is_open);
    let mut tallies: Vec<_> = columns.map(|column| (column, CellTally::new(scrutiny(column)))).collect();
    // A row without a time, such as one of units or totals, is no event and says nothing about types.
    let mut first = 0;
    for end in stamps.failed.iter().map(|(row, _)| *row as usize).chain([grid.len()]) {
        for rows in blocks(grid, first..end) {
            for (column, tally) in &mut tallies {
                dispatch!(Level::new(), simd => tally.see_rows(simd, grid, rows.clone(), *column));
            }
        }
        first = end + 1;
    }
    let named = |(column, tally)| (table.heading(column).name.clone(), Tally::Cells(tally));
    Tallies { fields: tallies.into_iter().map(named).collect(), has_unlisted: false }
}
