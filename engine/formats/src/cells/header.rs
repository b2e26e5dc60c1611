//! Works out a table's header from its first rows.

use std::collections::{BTreeMap, BTreeSet};

use weir_core::event::{Type, Value, time_text::is_spelled_time};

use super::{
    Dialect, Heading, Splitter, Table, csv::is_rule, directives::described_table, grid::Grid, is_missing,
    number::truth, sections::Frame, typed,
};
use crate::{DecimalMark, Diagnostic, ReadOptions, decoded::Rows, limits::COLUMNS, options::find_name};

pub(super) const ROWS_SAMPLED: usize = 200;

pub(super) fn sample(head: &str, dialect: Dialect) -> Grid<'_> {
    let end = memchr::memchr_iter(b'\n', head.as_bytes()).nth(ROWS_SAMPLED).unwrap_or(head.len());
    let mut grid = Grid::new(&head[..end], 1);
    dialect.split(&mut grid, false, |line, raw| line > 1 || announced_separator(raw).is_none());
    grid
}

/// The separator that Excel announces in a first line such as `sep=;`.
pub(super) fn announced_separator(head: &str) -> Option<u8> {
    match head.lines().next()?.trim_matches('"').strip_prefix("sep=")?.as_bytes() {
        [separator] => Some(*separator),
        _ => None,
    }
}

/// The commonest value and how often it occurs. The larger wins a tie.
pub(super) fn commonest(values: impl Iterator<Item = usize>) -> (usize, usize) {
    let mut counts = BTreeMap::new();
    values.for_each(|value| *counts.entry(value).or_insert(0) += 1);
    counts.into_iter().max_by_key(|(_, count)| *count).unwrap_or((0, 0))
}

/// The first row that has a cell named like the time field.
pub(super) fn named_row(grid: &Grid<'_>, options: &ReadOptions) -> Option<usize> {
    let time = options.time.first()?;
    let (usual_width, _) = commonest((0..grid.len()).map(|row| filled_width(grid, row)));
    let is_wide = |row: &usize| grid.row_width(*row) * 2 > usual_width;
    (0..grid.len()).filter(is_wide).find(|row| {
        let names = grid.row(*row).map(|cell| cell.trim_start_matches('#'));
        find_name(time, names).is_some() && !(grid.row_width(*row) == 2 && is_value(grid.cell(*row, 1)))
    })
}

fn filled_width(grid: &Grid<'_>, row: usize) -> usize {
    (0..grid.row_width(row)).rfind(|column| !grid.cell(row, *column).trim().is_empty()).map_or(0, |last| last + 1)
}

fn filled_cells(grid: &Grid<'_>, row: usize) -> usize {
    grid.row(row).filter(|cell| !cell.trim().is_empty()).count()
}

/// Whether a cell is a number, a truth value or a time, which a name is not.
pub(super) fn is_value(cell: &str) -> bool {
    let is = |ty, mark| typed(cell, ty, mark).is_some_and(|value| !value.is_null());
    is(Type::Float, DecimalMark::Point)
        || is(Type::Float, DecimalMark::Comma)
        || truth(cell.trim()).is_some()
        || is_spelled_time(cell)
}

/// The first row that is as wide as the table, unlike a title.
fn first_table_row(grid: &Grid<'_>) -> usize {
    let (width, _) = commonest((0..grid.len()).map(|row| filled_width(grid, row)));
    let is_comment =
        |row| grid.cell(row, 0).starts_with("# ") && row + 1 < grid.len() && !grid.row(row + 1).any(is_value);
    let is_full = |row: &usize| {
        let filled = filled_cells(grid, *row);
        filled_width(grid, *row) >= width
            && (filled * 2 > width || grid.row(*row).any(is_value) || width == 2)
            && !is_comment(*row)
    };
    let first = (0..grid.len()).find(is_full).unwrap_or(0);
    if is_names(grid, first) {
        // A narrower table may come first, under a header with some of the same names.
        let is_earlier_header = |row: &usize| {
            let shared =
                grid.row(*row).filter(|name| !name.is_empty() && find_name(name, grid.row(first)).is_some()).count();
            let has_rows = filled_width(grid, row + 1) == filled_width(grid, *row) && grid.row(row + 1).any(is_value);
            filled_cells(grid, *row) > 1
                && shared * 2 >= filled_cells(grid, *row)
                && has_rows
                && !grid.row(*row).any(is_value)
        };
        return (0..first).find(is_earlier_header).unwrap_or(first);
    }
    // The rows before it may be short ones, or a header that lacks its last names.
    (0..first).find(|row| filled_cells(grid, *row) > 1 && !is_comment(*row)).unwrap_or(first)
}

/// Whether a row names the columns, which it doesn't if it has values wherever the rows below have them.
fn is_names(grid: &Grid<'_>, row: usize) -> bool {
    let year = |cell: &str| matches!(typed(cell, Type::Int, DecimalMark::Point), Some(Value::Int(1900..2100)));
    let values = grid.row(row).filter(|cell| is_value(cell));
    if values.clone().next().is_none() || (values.clone().count() > 1 && values.clone().all(year)) {
        return true;
    }
    let below = row + 1..grid.len().min(row + 20);
    grid.row(row).enumerate().any(|(column, cell)| {
        let mut filled =
            below.clone().map(|row| grid.cell(row, column).trim()).filter(|cell| !is_missing(cell)).peekable();
        !is_value(cell) && !is_missing(cell.trim()) && filled.peek().is_some() && filled.all(is_value)
    })
}

/// The table that starts in `head`, and a warning if lines above it are passed over.
pub fn csv_table(
    head: &str,
    mut dialect: Dialect,
    options: &ReadOptions,
) -> Result<(Table, Option<Diagnostic>), Diagnostic> {
    if let Some(table) = described_table(head, options).filter(|_| options.header_line.is_none()) {
        return Ok((table, None));
    }
    let grid = sample(head, dialect);
    if let Some(wide) = grid
        .unreadable
        .first()
        .filter(|first| first.line == 1 && first.raw.split(dialect.separator as char).count() > COLUMNS)
    {
        return Err(Diagnostic::new("path", format!("line {}: {}", wide.line, wide.reason)));
    }
    let (first, has_header) = match (options.header_line, named_row(&grid, options)) {
        (Some(0), _) => (0, false),
        (Some(line), _) => {
            let row = (0..grid.len()).find(|row| grid.line(*row) == line);
            (row.ok_or_else(|| Diagnostic::new("header_line", format!("line {line} holds no names")))?, true)
        }
        (None, Some(row)) => (row, true),
        _ if grid.len() == 0 => (0, false),
        (None, None) => (first_table_row(&grid), is_names(&grid, first_table_row(&grid))),
    };
    if first == grid.len() {
        let splitter = Splitter::Csv { dialect, frame: Frame::default() };
        return Ok((Table { splitter, headings: Vec::new() }, None));
    }
    let line = grid.line(first);
    let text = grid.raw(first);
    let mut after_separators = text.split(dialect.separator as char).skip(1).filter(|cell| !cell.is_empty()).peekable();
    dialect.is_padded |= after_separators.peek().is_some() && after_separators.all(|cell| cell.starts_with(' '));
    let is_underlined = has_header && first + 1 < grid.len() && is_rule(&grid.raw(first + 1));
    let rows = first + usize::from(has_header) + usize::from(is_underlined)..grid.len();
    let has_row_names = has_header && options.row_names.unwrap_or_else(|| has_row_names(&grid, first, options));
    let headings = if has_header {
        named_headings(has_row_names.then_some("row_name").into_iter().chain(grid.row(first)), options)
    } else {
        (0..grid.row_width(first)).map(Heading::unnamed).collect()
    };
    let has_title = options.header_line.is_none() && (0..first).any(|row| !is_rule(&grid.raw(row)));
    let warning = if has_row_names && options.row_names.is_none() && !grid.is_quoted(first, 0) {
        let message = "every row has one cell more than the header, so the first is taken for the row's name";
        Some(Diagnostic::new("row_names", message).with_help("`row_names` confirms or denies that".to_owned()))
    } else {
        has_title.then(|| {
            Diagnostic::new("header_line", format!("the table is taken to start at line {line}, below a title"))
                .with_help(has_header.then(|| format!("set `header_line: {line}` to confirm it")))
        })
    };
    let has_digits = |column: &usize| {
        let has_digit = |row: &usize| grid.cell(*row, *column).trim_start().starts_with(|c: char| c.is_ascii_digit());
        !is_value(grid.cell(first, *column)) && rows.clone().filter(has_digit).count() * 2 >= rows.len().max(1)
    };
    let frame = Frame {
        first_data_line: if is_underlined { grid.line(first + 1) + 1 } else { line + u64::from(has_header) },
        headers: has_header.then_some(text).into_iter().collect(),
        nulls: if head.contains("\\N") { &["\\N"] } else { &[] },
        column_of_digits: (0..headings.len()).filter(|_| has_header && !has_row_names).find(has_digits),
        ..Frame::default()
    };
    Ok((Table { splitter: Splitter::Csv { dialect, frame }, headings }, warning))
}

/// Whether each row begins with a name of its own that the header has no cell for, as R writes tables.
fn has_row_names(grid: &Grid<'_>, header: usize, options: &ReadOptions) -> bool {
    let rows = header + 1..grid.len();
    let names = grid.row_width(header);
    let is_time = |cell: &str| is_spelled_time(cell) || cell.parse().is_ok_and(|number: f64| number >= 1e9);
    let is_time_in_place = || {
        let column = options.time.first().and_then(|time| find_name(time, grid.row(header)));
        column
            .is_some_and(|column| is_time(grid.cell(header + 1, column)) && !is_time(grid.cell(header + 1, column + 1)))
    };
    rows.len() >= if grid.is_quoted(header, 0) { 1 } else { 2 }
        && rows.clone().all(|row| grid.row_width(row) == names + 1)
        && rows.clone().any(|row| !grid.cell(row, names).trim().is_empty())
        && rows.clone().map(|row| grid.cell(row, 0)).collect::<BTreeSet<_>>().len() == rows.len()
        && !is_time_in_place()
}

/// Tidies the names, makes them distinct, and spells them as `fields` does.
pub(super) fn named_headings<'a>(cells: impl Iterator<Item = &'a str>, options: &ReadOptions) -> Vec<Heading> {
    let mut names: Vec<String> = cells.map(|cell| cell.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    if let Some(first) =
        names.first_mut().filter(|first| first.starts_with("# ") || options.mentions(first.trim_start_matches('#')))
    {
        *first = first.trim_start_matches(['#', ' ']).to_owned();
    }
    for field in &options.fields {
        let found = find_name(&field.name, names.iter().map(String::as_str));
        if let Some(index) = found.filter(|index| options.declared(&names[*index]).is_none()) {
            names[index].clone_from(&field.name);
        }
    }
    let mut taken: BTreeSet<String> = names.iter().cloned().collect();
    let mut uses = BTreeMap::<String, usize>::new();
    let heading = |(index, name): (usize, String)| {
        let is_optional = name.chars().all(|c| matches!(c, ',' | ';'));
        let stem = if is_optional { Heading::unnamed(index).name } else { name };
        let count = uses.entry(stem.clone()).or_default();
        *count += 1;
        let mut name = stem.clone();
        if *count > 1 || is_optional {
            while !taken.insert(name.clone()) {
                *count = (*count).max(2) + usize::from(name != stem);
                name = format!("{stem}_{count}");
            }
        }
        Heading { name, ty: None, is_optional }
    };
    names.into_iter().enumerate().map(heading).collect()
}
