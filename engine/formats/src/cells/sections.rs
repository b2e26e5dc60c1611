//! What lies around a table's rows, and headers that change on the way, as when exports are joined end to end.

use std::sync::Arc;

use indexmap::IndexMap;

use super::{
    Dialect, Heading, Splitter, Table,
    directives::listed_fields,
    grid::Grid,
    header::{is_value, named_headings},
};
use crate::{
    Diagnostic, ReadOptions,
    decoded::Rows,
    limits::{COLUMNS, HEADERS},
    options::{find_name, is_alike},
};

/// What is known of a table's text beside its dialect.
#[derive(Clone, Debug, Default)]
pub struct Frame {
    /// The line on which the rows begin. Titles and the header come before it.
    pub first_data_line: u64,
    /// The text of each header, which is passed over wherever it stands.
    pub headers: Vec<String>,
    /// Whether lines that begin with `#` describe the table, as in Zeek's and the W3C's logs.
    pub has_directives: bool,
    /// The cells that mean null even among text.
    pub nulls: &'static [&'static str],
    /// Whether the text was written from a workbook's typed cells.
    pub is_typed: bool,
    /// A column whose first cells all begin with a digit, so that a row with a name there may be another header.
    pub(super) column_of_digits: Option<usize>,
    /// The stretches of rows under each header. It is empty unless the header changes.
    pub(super) sections: Vec<Section>,
}

/// The rows below one header.
#[derive(Clone, Debug)]
pub(super) struct Section {
    line: u64,
    /// For each column of the section, its index among all the table's headings.
    places: Arc<[usize]>,
}

/// A line that names the columns of the rows below it.
#[derive(Clone, Debug)]
pub struct Header {
    pub line: u64,
    text: String,
    /// The column names, or `None` if this header repeats the table's first.
    names: Option<Vec<String>>,
}

impl Header {
    pub fn has_new_names(&self) -> bool {
        self.names.is_some()
    }
}

impl Frame {
    pub(super) fn split(&self, dialect: Dialect, columns: usize, grid: &mut Grid<'_>) {
        let mut headers = Vec::new();
        let is_data = |line, raw: &str| {
            let is_directive = self.has_directives && raw.starts_with('#');
            if line < self.first_data_line || !(is_directive || self.headers.iter().any(|header| header == raw)) {
                return line >= self.first_data_line;
            }
            headers.push((line, raw.to_owned()));
            false
        };
        dialect.split(grid, columns > 1 && !self.has_directives, is_data);
        grid.headers = headers;
        grid.is_typed = self.is_typed;
        if !self.nulls.is_empty() {
            grid.blank_out(self.nulls);
        }
        if !self.sections.is_empty() {
            let section = |line| self.sections.partition_point(|section| section.line < line).saturating_sub(1);
            grid.rearrange(columns, |line| &self.sections[section(line)].places);
        }
    }

    pub fn has_sections(&self) -> bool {
        !self.sections.is_empty()
    }
}

impl Table {
    pub fn frame(&self) -> Option<&Frame> {
        match &self.splitter {
            Splitter::Csv { frame, .. } => Some(frame),
            Splitter::Lines(..) => None,
        }
    }

    /// The headers among a chunk's lines, in order. Those that were not known as such are among its rows too.
    pub(super) fn headers_in(&self, grid: &Grid<'_>) -> Vec<Header> {
        let Some(frame) = self.frame().filter(|frame| !frame.has_sections()) else { return Vec::new() };
        let known = grid.headers.iter().filter_map(|(line, text)| {
            let names = if frame.has_directives { Some(listed_fields(text)?) } else { None };
            let names = names.map(|names| names.into_iter().map(str::to_owned).collect());
            Some(Header { line: *line, text: text.clone(), names })
        });
        let mut headers: Vec<Header> = known.collect();
        if let Some(column) = frame.column_of_digits {
            let lacks_digit = |row: &usize| !grid.cell(*row, column).bytes().next().is_some_and(|b| b.is_ascii_digit());
            for row in (0..grid.len()).filter(lacks_digit).filter(|row| self.is_another_header(frame, grid, *row)) {
                let names = Some(grid.row(row).map(str::to_owned).collect());
                headers.push(Header { line: grid.line(row), text: grid.raw(row), names });
            }
            headers.sort_by_key(|header| header.line);
        }
        headers
    }

    /// The line of the first header in a chunk that has other names than the table's first.
    pub(super) fn first_change(&self, grid: &Grid<'_>) -> Option<u64> {
        let is_same = |names: &Vec<String>| {
            names.iter().zip(&self.headings).all(|(name, known)| known.is_optional || is_alike(name, &known.name))
        };
        self.headers_in(grid).into_iter().find(|header| !header.names.iter().all(is_same)).map(|header| header.line)
    }

    /// Whether a row has nothing but names, of which at least half are the first header's.
    fn is_another_header(&self, frame: &Frame, grid: &Grid<'_>, row: usize) -> bool {
        let names = || grid.row(row).map(str::trim).filter(|name| !name.is_empty());
        if names().any(is_value) {
            return false;
        }
        let shared = self.headings.iter().filter(|heading| names().any(|name| is_alike(name, &heading.name))).count();
        // The row just below a header often gives units, and may name the time again.
        let least = if grid.line(row) == frame.first_data_line { 2 } else { 1 };
        shared >= least && names().count() > 1 && shared * 2 >= names().count().min(self.headings.len())
    }

    /// The headings of the rows below a later header, spelled as the first one spells them.
    pub(super) fn headings_below(&self, header: &Header, options: &ReadOptions) -> Vec<Heading> {
        header.names.as_ref().map_or_else(|| self.headings.clone(), |names| self.headings_named(names, options))
    }

    pub(super) fn headings_named(&self, names: &[String], options: &ReadOptions) -> Vec<Heading> {
        let mut headings = named_headings(names.iter().map(String::as_str), options);
        for known in &self.headings {
            let index = find_name(&known.name, headings.iter().map(|heading| heading.name.as_str()));
            let is_other = |name: &str| name != known.name && self.headings.iter().any(|other| other.name == name);
            if let Some(index) = index.filter(|index| !is_other(&headings[*index].name)) {
                headings[index] = known.clone();
            }
        }
        headings
    }

    /// Makes the table follow all of its file's later headers. True if that changes how it is read.
    pub fn follow(&mut self, headers: &[Header], options: &ReadOptions) -> Result<bool, Diagnostic> {
        let first: Arc<[usize]> = (0..self.headings.len()).collect();
        let mut sections = vec![Section { line: 0, places: first.clone() }];
        let mut known = IndexMap::<&str, Arc<[usize]>>::new();
        let mut all: IndexMap<_, _> =
            self.headings.iter().map(|heading| (heading.name.clone(), heading.clone())).collect();
        for header in headers {
            let places = known.entry(&header.text).or_insert_with(|| {
                let place = |heading: Heading| {
                    let entry = all.entry(heading.name.clone());
                    let index = entry.index();
                    entry.or_insert(heading);
                    index
                };
                self.headings_below(header, options).into_iter().map(place).collect()
            });
            if sections.last().is_some_and(|last| last.places != *places) {
                sections.push(Section { line: header.line, places: places.clone() });
            }
            if known.len() > HEADERS || all.len() > COLUMNS {
                let limits = format!("{HEADERS} different headers or {COLUMNS} columns");
                return Err(Diagnostic::new(
                    "path",
                    format!("at line {}, the table has more than {limits}", header.line),
                ));
            }
        }
        let Splitter::Csv { frame, .. } = &mut self.splitter else { return Ok(false) };
        if !frame.has_directives {
            let unknown =
                headers.iter().filter(|header| header.names.is_some() && known.swap_remove(&*header.text).is_some());
            frame.headers.extend(unknown.map(|header| header.text.clone()));
        }
        if sections.len() > 1 {
            frame.sections = sections;
            self.headings = all.into_values().collect();
        }
        Ok(frame.has_sections() || frame.headers.len() > 1)
    }
}
