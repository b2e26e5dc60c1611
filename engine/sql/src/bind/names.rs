//! What the names in a `select` mean.

use std::ops::Range;

use weir_core::{
    event::Type,
    expr::{Ast, unknown_field},
    fault::{TextError, did_you_mean},
};

use super::{Binder, Planned, advise, fail, subqueries::Subquery};
use crate::{
    Outcome,
    catalog::{Column, Columns, Read, Scan},
    relation::{Definitions, Partitioning},
    scalar::{Scalar, spelled},
    syntax::{Name, WindowSpec},
};

/// One `select`. A call in it that is no plain function stands for a column, which a later step will give.
#[derive(Default)]
pub struct Level {
    pub tables: Vec<Table>,
    pub aliases: Vec<(String, Scalar, Type)>,
    pub named_windows: Vec<(Name, WindowSpec)>,
    pub aggregates: Definitions,
    pub window_calls: Vec<(Column, Partitioning, Scalar)>,
    pub subqueries: Vec<Subquery>,
    pub unnested: Definitions,
    /// After `group by`, the columns that are keys. An alias then wins over any other column of its name.
    pub keys: Option<Columns>,
    /// Once the groups have been made.
    pub grouping: Option<Grouping>,
}

pub struct Grouping {
    pub keys: Vec<(Column, Ast)>,
    /// The columns of the rows that were grouped.
    pub gone: Columns,
}

#[derive(Default)]
pub struct Table {
    pub name: Option<String>,
    pub columns: Vec<Named>,
    /// The scan whose events it holds as they came.
    pub scan: Option<Scan>,
    pub is_open: bool,
}

pub struct Named {
    pub name: String,
    pub column: Column,
    pub reach: Reach,
}

/// `using` makes one column of two, and the two can then be had only by their tables' names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Both,
    Qualified,
    Bare,
}

/// What has this very name, or else this name in any case.
pub fn best<'n, T>(name: &str, known: impl Iterator<Item = (&'n str, T)>) -> Vec<T> {
    let lower = name.to_lowercase();
    let (exact, loose): (Vec<_>, Vec<_>) =
        known.filter(|(known, _)| known.to_lowercase() == lower).partition(|(known, _)| *known == name);
    if exact.is_empty() { loose } else { exact }.into_iter().map(|(_, found)| found).collect()
}

impl Table {
    pub fn of(name: Option<String>, planned: &Planned) -> Table {
        let named =
            |(name, column): &(String, Column)| Named { name: name.clone(), column: *column, reach: Reach::Both };
        Table {
            name,
            columns: planned.columns.iter().map(named).collect(),
            scan: planned.open,
            is_open: planned.open.is_some(),
        }
    }

    pub fn reached(&self, is_qualified: bool) -> impl Iterator<Item = (&str, Column)> {
        let hidden = if is_qualified { Reach::Bare } else { Reach::Qualified };
        self.columns.iter().filter(move |named| named.reach != hidden).map(|named| (&named.name[..], named.column))
    }
}

impl Level {
    pub fn of_result(planned: &Planned) -> Level {
        Level { tables: vec![Table::of(None, planned)], ..Level::default() }
    }

    pub fn table_named(&self, name: &str) -> Option<usize> {
        best(name, self.tables.iter().enumerate().filter_map(|(index, table)| Some((table.name.as_deref()?, index))))
            .pop()
    }

    fn tables_having(&self, name: &str) -> Vec<(usize, Column)> {
        let all = self
            .tables
            .iter()
            .enumerate()
            .flat_map(|(index, table)| table.reached(false).map(move |(name, column)| (name, (index, column))));
        best(name, all)
    }

    /// The advice for a name that several of these tables may have.
    fn qualified(&self, name: &str, tables: impl Iterator<Item = usize>) -> String {
        let names = tables.filter_map(|index| self.tables[index].name.as_deref());
        let spellings: Vec<_> = names.map(|table| format!("`{}.{}`", spelled(table), spelled(name))).collect();
        if spellings.len() < 2 {
            "give the tables names with `as`".to_owned()
        } else {
            format!("write {}", spellings.join(" or "))
        }
    }
}

impl Binder<'_, '_> {
    fn meaning_of(&self, column: Column) -> (String, Type) {
        (column.to_string(), self.catalog.ty(column))
    }

    /// The text and the type that a name stands for. A field that is known comes before one that an open table may have.
    pub(super) fn bare_name(&mut self, name: &str, range: &Range<usize>) -> Outcome<(String, Type)> {
        for depth in (0..self.levels.len()).rev() {
            let level = &self.levels[depth];
            let found = level.tables_having(name);
            let is_ungrouped = |keys: &Columns| found.iter().all(|(_, column)| !keys.contains(column));
            let aliases =
                level.aliases.iter().filter(|_| found.len() != 1 || level.keys.as_ref().is_some_and(is_ungrouped));
            if let Some((value, ty)) = best(name, aliases.map(|(name, value, ty)| (&name[..], (value, ty)))).pop() {
                return Ok((value.to_string(), *ty));
            }
            match found[..] {
                [(_, column)] => return Ok(self.meaning_of(column)),
                [] => {}
                _ => {
                    return advise(
                        range,
                        format!("more than one table has `{name}`"),
                        level.qualified(name, found.iter().map(|(table, _)| *table)),
                    );
                }
            }
            let is_unknown = |table: &Table| {
                table.scan.is_some_and(|scan| table.is_open && self.catalog.input(scan).schema.fields.is_empty())
            };
            if level.tables.iter().any(is_unknown) {
                break;
            }
        }
        for depth in (0..self.levels.len()).rev() {
            let level = &self.levels[depth];
            let open: Vec<usize> = (0..level.tables.len()).filter(|index| level.tables[*index].is_open).collect();
            match open[..] {
                [] => {}
                [only] => return self.column_of(depth, only, name, range).map(|column| self.meaning_of(column)),
                _ => {
                    let help = did_you_mean(name, self.known_names().iter().map(String::as_str));
                    let message = format!("no table is known to have `{name}`");
                    return advise(range, message, help.unwrap_or_else(|| level.qualified(name, open.into_iter())));
                }
            }
        }
        Err(unknown_field(name, range.clone(), &self.known_names()))
    }

    pub(super) fn known_names(&self) -> Vec<String> {
        let of_level = |level: &Level| {
            let columns = level.tables.iter().flat_map(|table| table.reached(false)).map(|(name, _)| name.to_owned());
            columns.chain(level.aliases.iter().map(|(name, ..)| name.clone())).collect::<Vec<_>>()
        };
        let mut names = Vec::new();
        for name in self.levels.iter().rev().flat_map(of_level) {
            if !names.contains(&name) {
                names.push(name);
            }
        }
        names
    }

    /// A column of one table. An open table gets it as a new one.
    pub(super) fn column_of(
        &mut self,
        depth: usize,
        table: usize,
        name: &str,
        range: &Range<usize>,
    ) -> Outcome<Column> {
        let table = &mut self.levels[depth].tables[table];
        match (&best(name, table.reached(true))[..], table.scan.filter(|_| table.is_open)) {
            ([column], _) => Ok(*column),
            ([], Some(scan)) => {
                let column = self.catalog.reading(scan, Read::Field(name.to_owned()));
                table.columns.push(Named { name: name.to_owned(), column, reach: Reach::Both });
                Ok(column)
            }
            ([], None) => Err(unknown_field(
                name,
                range.clone(),
                &table.reached(true).map(|(name, _)| name.to_owned()).collect::<Vec<_>>(),
            )),
            _ => fail(range, format!("this table has more than one `{name}`")),
        }
    }

    pub(super) fn find_table(&self, name: &str) -> Option<(usize, usize)> {
        self.levels.iter().enumerate().rev().find_map(|(depth, level)| Some((depth, level.table_named(name)?)))
    }

    pub(super) fn unknown_table(&self, name: &str, range: &Range<usize>) -> TextError {
        let known: Vec<&str> =
            self.levels.iter().flat_map(|level| &level.tables).filter_map(|table| table.name.as_deref()).collect();
        let help = did_you_mean(name, known.iter().copied())
            .unwrap_or_else(|| format!("the tables here are {}", known.join(", ")));
        TextError::new(range.clone(), format!("there is no table or column `{name}` here"))
            .with_help((!known.is_empty()).then_some(help))
    }

    /// What `a.b.c` stands for, where `a` is a table or a column. `None` leaves it to be read as a member of `a.b`.
    pub(super) fn path(&mut self, names: &[&str], range: &Range<usize>) -> Outcome<Option<(String, Type)>> {
        let table = self.find_table(names[0]);
        let own = &names[usize::from(table.is_some())..];
        let whole = own.join(".");
        let flat = match table {
            Some((depth, table)) => best(&whole, self.levels[depth].tables[table].reached(true)),
            None => self
                .levels
                .iter()
                .rev()
                .flat_map(|level| level.tables_having(&whole))
                .map(|(_, column)| column)
                .collect(),
        };
        if let [column] = flat[..] {
            return Ok(Some(self.meaning_of(column)));
        }
        let root = match table {
            Some((depth, table)) => self.column_of(depth, table, own[0], range)?,
            None => match self.bare_name(own[0], range) {
                Ok((text, _)) if let Some(column) = Scalar::new(&text, range).as_column() => column,
                Ok(_) => return Ok(None),
                Err(error) if self.levels.iter().any(|level| !level.tables_having(own[0]).is_empty()) => {
                    return Err(error);
                }
                Err(_) => return Err(self.unknown_table(own[0], range)),
            },
        };
        if own.len() == 1 {
            return Ok(Some(self.meaning_of(root)));
        }
        let is_at_hand =
            |scan: &Scan| self.levels.iter().flat_map(|level| &level.tables).any(|table| table.scan == Some(*scan));
        let Some(scan) = self
            .catalog
            .read(root)
            .map(|(scan, _)| *scan)
            .filter(|scan| is_at_hand(scan) && self.catalog.ty(root) == Type::Json)
        else {
            return Ok(None);
        };
        let path: String = own[1..].iter().map(|name| format!(".{}", spelled(name))).collect();
        let column = self.catalog.reading(scan, Read::Member(root, path));
        Ok(Some(self.meaning_of(column)))
    }

    /// `event_time()` of the only table, or `event_time(table)`.
    pub(super) fn event_time(&mut self, args: &[Ast], range: &Range<usize>) -> Outcome<(String, Type)> {
        let table = match args {
            [] => self
                .levels
                .last()
                .map(|level| &level.tables[..])
                .filter(|tables| tables.len() == 1)
                .map(|tables| &tables[0]),
            [table] => table
                .as_name()
                .and_then(|name| self.find_table(name))
                .map(|(depth, table)| &self.levels[depth].tables[table]),
            _ => None,
        };
        let Some(scan) = table.and_then(|table| table.scan) else {
            return advise(
                range,
                "only the rows of an input have an event time",
                "name the input, as in event_time(orders)",
            );
        };
        let column = self.catalog.reading(scan, Read::Time);
        Ok(self.meaning_of(column))
    }
}
