//! Every column of a query, under a number that is the same wherever it is used.

use std::{collections::BTreeSet, fmt};

use weir_core::{event::Type, expr::Params, fault::TextError};
use weir_node::{Input, TimeField};

/// It is displayed as a quoted name that no user can write, since a query may have no NUL character.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Column(usize);

pub type Columns = BTreeSet<Column>;

/// What a [`Column`] in a text begins with.
pub const MARKER: &str = "\"\0";

impl fmt::Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{MARKER}{}\"", self.0)
    }
}

impl Column {
    /// The column whose number a text begins with, and the text after its closing quote.
    pub fn read(text: &str) -> Option<(Column, &str)> {
        let (number, rest) = text.split_once('"')?;
        Some((Column(number.parse().ok()?), rest))
    }
}

/// One mention of an input in a query.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scan(usize);

/// What a column reads from an event.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Read {
    Field(String),
    /// A path into a field, as in `.user.name`. It is read at the source, where a flat key may stand for it.
    Member(Column, String),
    Time,
    /// All the fields that the query does not name, which `*` passes on from an open schema.
    Rest,
}

struct Entry {
    name: String,
    ty: Type,
    read: Option<(Scan, Read)>,
}

pub struct Catalog<'a> {
    pub params: &'a Params,
    pub inputs: &'a [Input],
    pub warnings: Vec<TextError>,
    /// The unlisted fields that a `*` leaves out.
    pub excluded: Columns,
    entries: Vec<Entry>,
    /// By scan, the number of its input.
    scans: Vec<usize>,
}

impl<'a> Catalog<'a> {
    pub fn new(params: &'a Params, inputs: &'a [Input]) -> Self {
        Catalog {
            params,
            inputs,
            warnings: Vec::new(),
            excluded: Columns::new(),
            entries: Vec::new(),
            scans: Vec::new(),
        }
    }

    pub fn add(&mut self, name: &str, ty: Type) -> Column {
        self.entries.push(Entry { name: name.to_owned(), ty, read: None });
        Column(self.entries.len() - 1)
    }

    /// Another column of the same name and type.
    pub fn copy(&mut self, column: Column) -> Column {
        let name = self.name(column).to_owned();
        self.add(&name, self.ty(column))
    }

    pub fn scan(&mut self, input: usize) -> Scan {
        self.scans.push(input);
        Scan(self.scans.len() - 1)
    }

    /// The column that reads this, which is added if it is new.
    pub fn reading(&mut self, scan: Scan, read: Read) -> Column {
        let known = self.reads(scan).find(|(_, known)| **known == read).map(|(column, _)| column);
        known.unwrap_or_else(|| {
            let schema = &self.input(scan).schema;
            let (name, ty) = match &read {
                Read::Field(name) => (&name[..], schema.index_of(name).map_or(Type::Json, |at| schema.fields[at].ty)),
                Read::Member(_, path) => (path.rsplit('.').next().unwrap_or_default().trim_matches('"'), Type::Json),
                Read::Time => ("event_time", Type::Timestamp),
                Read::Rest => ("*", Type::Json),
            };
            self.entries.push(Entry { name: name.to_owned(), ty, read: Some((scan, read)) });
            Column(self.entries.len() - 1)
        })
    }

    pub fn reads(&self, scan: Scan) -> impl Iterator<Item = (Column, &Read)> {
        let all =
            self.entries.iter().enumerate().filter_map(|(index, entry)| Some((Column(index), entry.read.as_ref()?)));
        all.filter(move |(_, (own, _))| *own == scan).map(|(column, (_, read))| (column, read))
    }

    pub fn read(&self, column: Column) -> Option<&(Scan, Read)> {
        self.entries.get(column.0)?.read.as_ref()
    }

    /// The unlisted fields that the query names, and that a `*` on their scan passes on like all the others.
    pub fn passed_on(&self, rest: Column) -> Vec<&str> {
        let Some((scan, _)) = self.read(rest) else { return Vec::new() };
        let schema = &self.input(*scan).schema;
        let kept = self
            .reads(*scan)
            .filter(|(column, read)| matches!(read, Read::Field(_)) && !self.excluded.contains(column));
        kept.map(|(column, _)| self.name(column)).filter(|name| schema.index_of(name).is_none()).collect()
    }

    pub fn is_rest(&self, column: Column) -> bool {
        matches!(self.read(column), Some((_, Read::Rest)))
    }

    /// Whether the column holds the time of its input's events.
    pub fn is_event_time(&self, column: Column) -> bool {
        self.read(column).is_some_and(|(scan, read)| {
            let is_named = |name: &str| matches!(&self.input(*scan).time_field, TimeField::Named(own) if own == name);
            match read {
                Read::Time => true,
                Read::Field(name) => is_named(name),
                Read::Member(root, path) => is_named(&format!("{}{path}", self.name(*root))),
                Read::Rest => false,
            }
        })
    }

    pub fn input_number(&self, scan: Scan) -> usize {
        self.scans[scan.0]
    }

    pub fn input(&self, scan: Scan) -> &'a Input {
        &self.inputs[self.input_number(scan)]
    }

    /// Columns that are none of the query's, for values that one node needs as fields.
    pub fn helpers(&self) -> impl Iterator<Item = Column> + use<> {
        (self.entries.len()..).map(Column)
    }

    /// What the nodes should call its field.
    pub fn name(&self, column: Column) -> &str {
        self.entries.get(column.0).map_or("value", |entry| &entry.name)
    }

    /// A column that is read from an event keeps its field's name.
    pub fn rename(&mut self, column: Column, name: &str) {
        if self.read(column).is_none() {
            name.clone_into(&mut self.entries[column.0].name);
        }
    }

    pub fn ty(&self, column: Column) -> Type {
        self.entries[column.0].ty
    }
}
