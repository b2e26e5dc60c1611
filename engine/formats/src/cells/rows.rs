//! Types a table's cells row by row, for a stream, whose later rows cannot be waited for.
//!
//! It weighs the first rows and the rows so far as a survey weighs a whole file. What they leave open stays text,
//! or is refused if that text would pass for a number.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use weir_core::event::{Type, Value, json, time_text::shortened};

use super::{
    CellTally, Convention, Heading, Table,
    grid::Grid,
    is_missing,
    number::{guessed, is_plain_decimal, number},
    survey,
    tally::MARKS,
    typed,
};
use crate::{
    DecimalMark, Diagnostic, ReadOptions,
    decoded::{Rows, Unreadable},
    stamps::Timing,
    tally::Tally,
};

/// What a stream's earlier rows mean for its later ones.
#[derive(Clone, Debug, Default)]
pub struct RowMemory {
    /// The headings of the latest header, if another has followed the first.
    headings: Option<Vec<Heading>>,
    /// A tally for each column.
    tallies: Vec<CellTally>,
    guesses: Vec<ColumnGuess>,
    /// The last line that the tallies have already seen by looking ahead, so that it is not counted twice.
    learnt_through: u64,
    warnings: Vec<Diagnostic>,
}

/// What a stream's first rows say about a column.
#[derive(Clone, Copy, Debug, Default)]
struct ColumnGuess {
    ty: Option<Type>,
    /// The decimal mark. It is known only if the first rows are all the rows there are.
    mark: Option<DecimalMark>,
    /// The decimal mark that the rows already on disk suggest. Later rows need not agree with it.
    likely_mark: Option<DecimalMark>,
    has_content: bool,
}

/// What rows that a stream has not come to yet say about a column. It is stored as JSON in a followed file's cursor.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KnownColumn {
    name: String,
    ty: Option<Type>,
    mark: Option<DecimalMark>,
}

struct Columns {
    headings: Vec<Heading>,
    /// How many columns are written even for a short row.
    required: usize,
    /// How many columns the header names.
    named: usize,
}

impl RowMemory {
    /// Looks ahead over the first lines, before any is written. If they are the whole text, it is typed as a file is.
    pub fn learn(&mut self, table: &Table, head: &str, is_whole: bool, timing: &Timing, options: &ReadOptions) {
        let mut findings = survey(table, head, 1, timing, true);
        let reader = findings.evidence.settle(&timing.reader).unwrap_or_else(|_| timing.reader.clone());
        let is_read_otherwise = reader != timing.reader;
        let timing = &Timing { reader, ..timing.clone() };
        // The rows below another header are weighed when their turn comes.
        let change = findings.headers.iter().find(|header| table.headings_below(header, options) != table.headings);
        let lines = change.map(|header| header.line - 1);
        if lines.is_some() || is_read_otherwise {
            let length =
                head.split_inclusive('\n').take(lines.map_or(usize::MAX, |lines| lines as usize)).map(str::len).sum();
            findings = survey(table, &head[..length], 1, timing, true);
        }
        self.learnt_through = lines.unwrap_or(head.lines().count() as u64);
        let cells = |tally| if let Tally::Cells(cells) = tally { cells } else { CellTally::default() };
        self.tallies = findings.tallies.fields.into_values().map(cells).collect();
        let convention = Convention::of(self.tallies.iter(), options.decimal, table.separator());
        let is_whole = is_whole && lines.is_none();
        let columns = self.columns(table, self.tallies.len(), options).headings;
        for (heading, tally) in columns.iter().zip(&self.tallies) {
            let mut doubts = Vec::new();
            let mark = convention.mark(&heading.name, tally, heading.ty.is_some(), &mut doubts).ok();
            let found = mark.and_then(|mark| tally.verdict(&heading.name, mark).ty);
            // Later rows may still make numbers of a column that has only `NA` so far, or numbers of the other mark.
            let is_final =
                is_whole || found != Some(Type::String) || !tally.may_be_numbers() || tally.spellings.are_versions();
            let ty = heading.ty.or(found.filter(|_| is_final));
            self.guesses.push(ColumnGuess {
                ty,
                mark: mark.filter(|_| is_whole),
                likely_mark: None,
                has_content: tally.has_content(),
            });
            if is_whole && !is_text(heading) {
                self.warnings.append(&mut doubts);
            }
            if heading.ty.is_none() && is_final && !timing.fields.contains(&heading.name) {
                self.warnings.extend(mark.and_then(|mark| tally.surprise(&heading.name, mark)));
            }
        }
    }

    /// The columns whose cells cannot be typed one at a time, with what is known about them. Call [`RowMemory::learn`]
    /// first.
    pub fn known_columns(&mut self, table: &Table, options: &ReadOptions) -> Vec<KnownColumn> {
        let convention = Convention::of(self.tallies.iter(), options.decimal, table.separator());
        let headings = self.columns(table, 0, options).headings;
        let mut known = Vec::new();
        for ((heading, tally), guess) in headings.into_iter().zip(&self.tallies).zip(&self.guesses) {
            let mut doubts = Vec::new();
            let is_two_way = !is_text(&heading) && tally.marked.two_way.iter().any(|cells| cells.count > 0);
            let mark = convention.mark(&heading.name, tally, heading.ty.is_some(), &mut doubts).ok();
            let mark = mark.filter(|mark| is_two_way && (!doubts.is_empty() || convention.proven() == Some(*mark)));
            let ty = guess.ty.filter(|ty| matches!(ty, Type::String | Type::Float) && tally.has_typed_cells());
            self.warnings.extend(doubts.into_iter().filter(|_| mark.is_some()));
            known.extend((ty.is_some() || mark.is_some()).then_some(KnownColumn { name: heading.name, ty, mark }));
        }
        known
    }

    /// Adopts the column types that a look at more rows has found, except where a type is declared. Call
    /// [`RowMemory::learn`] first.
    pub fn adopt(&mut self, table: &Table, known: &[KnownColumn], options: &ReadOptions) {
        let known: foldhash::HashMap<_, _> = known.iter().map(|column| (&column.name, column)).collect();
        for (heading, guess) in self.columns(table, 0, options).headings.iter().zip(&mut self.guesses) {
            if let Some(column) = known.get(&heading.name) {
                guess.ty = heading.ty.or(column.ty).or(guess.ty);
                guess.likely_mark = column.mark;
            }
        }
    }

    /// What there is to tell the user since this was last asked.
    pub fn take_warnings(&mut self) -> Vec<Diagnostic> {
        std::mem::take(&mut self.warnings)
    }

    /// The names in the last header, if it is not the first.
    pub fn later_header(&self) -> Option<Vec<String>> {
        Some(self.headings.as_ref()?.iter().map(|heading| heading.name.clone()).collect())
    }

    /// Goes on below a header that [`RowMemory::later_header`] gave.
    pub fn resume_below(&mut self, names: &[String], table: &Table, options: &ReadOptions) {
        self.change_headings(table, table.headings_named(names, options));
    }

    /// The stream's next whole records as JSON Lines. Each keeps its line, with empty ones where there is no record.
    ///
    /// It stops after the row that fills `room` bytes, and then gives the line of the next row.
    pub fn rows_as_json(
        &mut self,
        table: &Table,
        text: &str,
        first_line: u64,
        options: &ReadOptions,
        room: usize,
    ) -> (Vec<u8>, Vec<Unreadable>, Option<u64>) {
        let mut grid = table.split(text, first_line);
        let mut unreadable = std::mem::take(&mut grid.unreadable);
        let mut headers = table.headers_in(&grid).into_iter().peekable();
        let mut out = Vec::with_capacity(text.len() * 2);
        let mut line = first_line;
        let mut columns = self.columns(table, grid.width, options);
        let mut next_line = None;
        for row in 0..=grid.len() {
            let row_line = if row < grid.len() { grid.line(row) } else { u64::MAX };
            let mut is_header = false;
            while let Some(header) = headers.next_if(|header| header.line <= row_line) {
                is_header = header.line == row_line;
                self.change_headings(table, table.headings_below(&header, options));
                columns = self.columns(table, grid.width, options);
            }
            if row == grid.len() || is_header {
                continue;
            }
            if out.len() >= room {
                unreadable.retain(|record| record.line < row_line);
                next_line = Some(row_line);
                break;
            }
            out.resize(out.len() + (row_line - line) as usize, b'\n');
            line = row_line;
            let start = out.len();
            if let Err(reason) = self.write_row(&grid, row, &columns, (options.decimal, table.separator()), &mut out) {
                out.truncate(start);
                unreadable.push(grid.unreadable((row as u32, reason)));
            }
        }
        unreadable.sort_by_key(|record| record.line);
        (out, unreadable, next_line)
    }

    fn change_headings(&mut self, table: &Table, headings: Vec<Heading>) {
        let earlier = self.headings.as_ref().unwrap_or(&table.headings);
        if *earlier == headings {
            return;
        }
        // A column keeps what is known of it, wherever it moves.
        let place = |heading: &Heading| earlier.iter().position(|known| known.name == heading.name);
        let places: Vec<_> = headings.iter().map(place).collect();
        self.tallies =
            places.iter().map(|at| at.and_then(|at| self.tallies.get(at).cloned()).unwrap_or_default()).collect();
        self.guesses =
            places.iter().map(|at| at.and_then(|at| self.guesses.get(at).copied()).unwrap_or_default()).collect();
        self.headings = Some(headings);
    }

    /// The headings of at least `width` columns, with the declared types.
    fn columns(&self, table: &Table, width: usize, options: &ReadOptions) -> Columns {
        let named = self.headings.as_ref().unwrap_or(&table.headings);
        let column = |index| {
            let heading = Heading::among(named, index).into_owned();
            Heading { ty: options.declared(&heading.name).or(heading.ty), ..heading }
        };
        let has_content = |index: usize| self.guesses.get(index).is_some_and(|column| column.has_content);
        let required =
            (0..named.len()).rfind(|at| !named[*at].is_optional || has_content(*at)).map_or(0, |last| last + 1);
        Columns { headings: (0..width.max(named.len())).map(column).collect(), required, named: named.len() }
    }

    fn write_row(
        &mut self,
        grid: &Grid<'_>,
        row: usize,
        Columns { headings: columns, required, named }: &Columns,
        (given, separator): (Option<DecimalMark>, Option<u8>),
        out: &mut Vec<u8>,
    ) -> Result<(), String> {
        if self.tallies.len() < columns.len() {
            self.tallies.resize_with(columns.len(), CellTally::default);
        }
        for ((tally, heading), cell) in self.tallies.iter_mut().zip(columns).zip(grid.row(row)) {
            if !is_text(heading) && grid.line(row) > self.learnt_through {
                tally.see(cell, || grid.line(row));
            }
        }
        let convention = std::cell::LazyCell::new(|| Convention::of(self.tallies.iter(), given, separator));
        out.push(b'{');
        let width = grid.row_width(row).max(*required);
        for (column, (heading, tally)) in columns.iter().zip(&self.tallies).enumerate().take(width) {
            let cell = grid.cell(row, column);
            let guess = self.guesses.get(column).copied().unwrap_or_default();
            if heading.is_optional && !guess.has_content && cell.chars().all(|c| matches!(c, ',' | ';')) {
                continue;
            }
            if column >= *named && !cell.trim().is_empty() && self.warnings.iter().all(|known| known.setting != "path")
            {
                self.warnings.push(surplus_cells(&heading.name));
            }
            let value = match (guess.ty, guess.mark) {
                (Some(ty), Some(mark)) => typed(cell, ty, mark).unwrap_or(cell.into()),
                (Some(Type::String), _) if !cell.is_empty() => cell.into(),
                _ => match value_of(cell, heading, tally, given.or(guess.likely_mark), || *convention)? {
                    Value::Int(int) if guess.ty == Some(Type::Float) && int.unsigned_abs() <= 1 << 53 => {
                        Value::Float(int as f64)
                    }
                    text @ Value::String(_) if heading.ty.is_none() && tally.has_typed_cells() => {
                        note_text(&mut self.warnings, heading, cell, grid.line(row));
                        text
                    }
                    value => value,
                },
            };
            json::write_separator(out);
            json::write_string(&heading.name, out);
            out.push(b':');
            json::write_value(&value, out);
        }
        out.push(b'}');
        Ok(())
    }
}

pub fn surplus_cells(column: &str) -> Diagnostic {
    Diagnostic::new("path", format!("some rows have more cells than the first; they are kept as `{column}`"))
}

fn is_text(heading: &Heading) -> bool {
    matches!(heading.ty, Some(Type::String | Type::Timestamp))
}

/// Says that a cell stays text in a column that has had numbers, where a whole file would settle it for all.
fn note_text(warnings: &mut Vec<Diagnostic>, heading: &Heading, cell: &str, line: u64) {
    let readings = MARKS.map(|mark| number(cell.trim(), mark));
    let (setting, why, help) = match readings[1].is_some() && readings[0] != readings[1] {
        true => ("decimal", "its decimal mark is not known", "set `decimal` to `point` (1,234.5) or `comma` (1.234,5)"),
        false => ("fields", "it is not like the cells above it", "declare the column's type in `fields`"),
    };
    if warnings.iter().all(|known| known.setting != setting) {
        let message = format!("`{}` in the column `{}`, line {line}, stays text: {why}", shortened(cell), heading.name);
        warnings.push(Diagnostic::new(setting, message).with_help(help.to_owned()));
    }
}

fn unclear_point(text: &str, heading: &Heading) -> String {
    format!(
        "`{text}` in the column `{}` could have a decimal point or a thousands separator; \
         set `decimal` to `point` (1,234.5) or `comma` (1.234,5)",
        heading.name
    )
}

/// A cell that doesn't fit its declared type stays text, for the decoder to refuse.
fn value_of<'a>(
    cell: &'a str,
    heading: &Heading,
    tally: &CellTally,
    given: Option<DecimalMark>,
    convention: impl Fn() -> Convention,
) -> Result<Value<'a>, String> {
    let text = cell.trim();
    let as_text = Value::String(Cow::Borrowed(cell));
    let is_free = heading.ty.is_none();
    if cell.is_empty() || (is_free && is_missing(text) && tally.has_typed_cells() && !tally.is_mostly_text()) {
        return Ok(Value::Null);
    }
    let is_version = || is_plain_decimal(text) && tally.spellings.is_another_version(text);
    if is_text(heading) || (is_free && (tally.is_mostly_text() || is_version())) {
        return Ok(as_text);
    }
    let may_have_comma = text.contains(',') || text.rsplit_once('.').is_some_and(|(_, rest)| rest.len() >= 3);
    let mark = match given {
        Some(mark) => mark,
        None if !may_have_comma => DecimalMark::Point,
        None => {
            let mut doubts = Vec::new();
            match MARKS.map(|mark| number(text, mark).is_some()) {
                [_, false] => DecimalMark::Point,
                [false, true] if !is_free => DecimalMark::Comma,
                [_, true] => match convention().mark_of_numbers(&heading.name, tally, &mut doubts) {
                    Ok(mark) if doubts.is_empty() || !is_free => mark,
                    Err(remark) if !is_free => return Err(remark.to_string()),
                    // An expression would read such text with a decimal point, which may be the wrong guess.
                    _ if !text.contains(',') => return Err(unclear_point(text, heading)),
                    _ => return Ok(as_text),
                },
            }
        }
    };
    Ok(heading.ty.map_or_else(|| Some(guessed(cell, mark)), |ty| typed(cell, ty, mark)).unwrap_or(as_text))
}
