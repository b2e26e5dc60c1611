//! Fits events to a table's columns, whichever database has it.

use std::{
    borrow::Cow,
    collections::{HashMap, HashSet},
    ops::Range,
};

use weir_core::{
    event::{CHANGE, Field, Schema, Type, json},
    fault::did_you_mean,
};
use weir_node::setting::FieldName;

use super::quoted;
use crate::connectors::{
    Setup,
    sending::{Dispatch, Failure, Parcel},
};

/// Holds, as a JSON object, the fields that have no column.
const EXTRA: &str = "_extra";
/// A float holds any number that is written in this many characters.
const FLOAT_DIGITS: usize = 15;
const MOST_WARNINGS: usize = 20;

/// The table as the settings describe it.
pub struct Wanted {
    pub name: String,
    schema: Schema,
    key: Vec<String>,
    /// Whether the events are a changing table's updates, of which those with `_change` as -1 delete their key.
    follows_changes: bool,
}

impl Wanted {
    pub fn of(setup: &mut Setup<'_, '_>, name: &str, key: &[FieldName], mut schema: Schema) -> Option<Wanted> {
        if name.trim().is_empty() {
            return setup.refuse("table", "the table needs a name");
        }
        if schema.is_changing {
            let help = "name the fields that tell its rows apart, as in `key: [user]`; or keep each change, with a `changelog` node before this";
            setup
                .cx
                .error("key", "the rows of this table change, so they need a `key` to be found by")
                .help(help.to_owned());
            return None;
        }
        let follows_changes = setup.cx.is_preceded();
        schema.fields.retain(|field| !follows_changes || field.name != CHANGE);
        for (index, field) in key.iter().enumerate() {
            match schema.index_of(field) {
                _ if key[..index].contains(field) => {
                    return setup.refuse(("key", index), format!("`{field}` is listed twice"));
                }
                Some(_) => {}
                None if schema.open => schema.fields.push(Field::new(&field.0, Type::Json)),
                None => {
                    setup
                        .cx
                        .error(("key", index), format!("there is no field `{field}`"))
                        .help(did_you_mean(field, schema.names()));
                    return None;
                }
            }
        }
        Some(Wanted {
            name: name.to_owned(),
            schema,
            key: key.iter().map(|field| field.0.clone()).collect(),
            follows_changes,
        })
    }

    /// What stands in the brackets of `create table`. `type_of` is also told whether the column is part of the key.
    pub fn definition(&self, type_of: impl Fn(Type, bool) -> &'static str) -> String {
        let needs_extra = (self.schema.open || self.schema.fields.is_empty()) && self.schema.index_of(EXTRA).is_none();
        let extra = needs_extra.then(|| Field::new(EXTRA, Type::Json));
        let column =
            |field: &Field| format!("{} {}", quoted(&field.name), type_of(field.ty, self.key.contains(&field.name)));
        let key = self.key.iter().map(|name| quoted(name)).collect::<Vec<_>>().join(", ");
        let key = (!key.is_empty()).then(|| format!("primary key ({key})"));
        self.schema.fields.iter().chain(&extra).map(column).chain(key).collect::<Vec<_>>().join(", ")
    }
}

/// The table as it is.
pub struct Table<'a> {
    wanted: &'a Wanted,
    pub columns: Vec<String>,
    pub key: Vec<usize>,
    /// The columns of the schema's fields, which are null where an event lacks them. Others then keep their default.
    listed: Vec<usize>,
    decimals: Vec<usize>,
    extra: Option<usize>,
    left_out: HashSet<String>,
    /// The quoted names of the last event's members, each with its column.
    last_members: Vec<(String, Option<usize>)>,
}

/// Neighbouring events that fill the same columns.
pub struct Rows<'a> {
    pub columns: Vec<usize>,
    /// The JSON text for each of those columns, one row after another.
    pub values: Vec<Cow<'a, str>>,
    /// Whether they are the keys of rows to delete.
    pub is_deletion: bool,
}

/// How many of the first parcels a database has already, if the number of its next event is `next`.
pub fn stored_among(parcels: &[Parcel<'_>], next: u64) -> usize {
    parcels.partition_point(|parcel| parcel.number < next)
}

impl<'a> Table<'a> {
    pub fn new(wanted: &'a Wanted, columns: Vec<String>) -> Result<Table<'a>, Failure> {
        let mut table = Table {
            wanted,
            columns,
            key: Vec::new(),
            listed: Vec::new(),
            decimals: Vec::new(),
            extra: None,
            left_out: HashSet::new(),
            last_members: Vec::new(),
        };
        let missing =
            |name| Failure::Fatal(format!("the table `{}` has no column `{name}`, which is in `key`", wanted.name));
        table.key =
            wanted.key.iter().map(|name| table.column(name).ok_or_else(|| missing(name))).collect::<Result<_, _>>()?;
        table.listed = wanted.schema.names().filter_map(|name| table.column(name)).collect();
        let decimals = wanted.schema.fields.iter().filter(|field| field.ty == Type::Decimal);
        table.decimals = decimals.filter_map(|field| table.column(&field.name)).collect();
        table.extra = table.column(EXTRA).filter(|_| wanted.schema.index_of(EXTRA).is_none());
        Ok(table)
    }

    /// SQL folds the case of a name that isn't quoted.
    fn column(&self, field: &str) -> Option<usize> {
        let exact = self.columns.iter().position(|column| column == field);
        exact.or_else(|| {
            let is_free = |column: &String| self.wanted.schema.index_of(column).is_none();
            self.columns.iter().position(|column| column.eq_ignore_ascii_case(field) && is_free(column))
        })
    }

    /// The column for an event's member at this place, which most often has the name that it had in the event before.
    fn column_at(&mut self, place: usize, quoted: &str) -> Option<usize> {
        if let Some((_, column)) = self.last_members.get(place).filter(|(known, _)| known == quoted) {
            return *column;
        }
        let column = self.column(&json::unquote(quoted)).filter(|column| Some(*column) != self.extra);
        self.last_members.truncate(place);
        self.last_members.push((quoted.to_owned(), column));
        column
    }

    /// Fills `row`, which has an empty place for each column.
    fn fill<'e>(
        &mut self,
        row: &mut [Option<Cow<'e, str>>],
        event: &'e str,
        dispatch: &Dispatch,
    ) -> Result<(), String> {
        let mut others = String::new();
        for (place, (quoted, text)) in json::members(event).enumerate() {
            match self.column_at(place, quoted) {
                _ if self.wanted.follows_changes && json::unquote(quoted) == CHANGE => {}
                // As text, a decimal keeps the digits that a float would lose.
                Some(column)
                    if text.len() > FLOAT_DIGITS && !text.starts_with('"') && self.decimals.contains(&column) =>
                {
                    row[column] = Some(format!("\"{text}\"").into());
                }
                Some(column) => row[column] = Some(text.into()),
                None if self.extra.is_some() => {
                    others.extend([if others.is_empty() { "{" } else { "," }, quoted, ":", text])
                }
                None if self.left_out.len() < MOST_WARNINGS && self.left_out.insert(json::unquote(quoted).into()) => {
                    let table = &self.wanted.name;
                    dispatch.warn(format!(
                        "the table `{table}` has no column {quoted} or `{EXTRA}`, so that field is left out"
                    ));
                }
                None => {}
            }
        }
        if let Some(extra) = self.extra {
            row[extra] = Some(if others.is_empty() { "null".into() } else { (others + "}").into() });
        }
        self.listed.iter().for_each(|column| _ = row[*column].get_or_insert("null".into()));
        match self.key.iter().find(|column| row[**column].as_deref() == Some("null")) {
            Some(column) => Err(format!("its key `{}` is null", self.columns[*column])),
            None if row.iter().all(Option::is_none) => Err("the table has a column for none of its fields".to_owned()),
            None => Ok(()),
        }
    }

    /// The rows of the events at these places.
    pub fn rows<'e>(
        &mut self,
        parcels: &'e [Parcel<'_>],
        places: Range<usize>,
        dispatch: &Dispatch,
    ) -> Result<Vec<Rows<'e>>, Failure> {
        let mut groups: Vec<Rows<'e>> = Vec::new();
        let mut row = vec![None; self.columns.len()];
        // Only the last change of each key counts, so that all deletions can go in one statement.
        let mut last: HashMap<Vec<&str>, usize> = HashMap::new();
        let key_of = |place: usize| {
            self.wanted
                .key
                .iter()
                .map(|name| json::member(&parcels[place].json, name).unwrap_or("null"))
                .collect::<Vec<_>>()
        };
        last.extend(places.clone().filter(|_| self.wanted.follows_changes).map(|place| (key_of(place), place)));
        let last: HashSet<usize> = last.into_values().collect();
        let mut deleted = Rows { columns: self.key.clone(), values: Vec::new(), is_deletion: true };
        for place in places.filter(|place| last.is_empty() || last.contains(place)) {
            self.fill(&mut row, &parcels[place].json, dispatch).map_err(|why| Failure::Refused(why, place + 1))?;
            if self.wanted.follows_changes && json::member(&parcels[place].json, CHANGE) == Some("-1") {
                deleted.values.extend(self.key.iter().filter_map(|column| row[*column].take()));
                row.fill(None);
                continue;
            }
            let filled = (0..row.len()).filter(|column| row[*column].is_some());
            let group = match groups.last_mut().filter(|group| filled.clone().eq(group.columns.iter().copied())) {
                Some(group) => group,
                None => groups.push_mut(Rows { columns: filled.collect(), values: Vec::new(), is_deletion: false }),
            };
            group.values.extend(row.iter_mut().filter_map(Option::take));
        }
        groups.splice(0..0, Some(deleted).filter(|deleted| !deleted.values.is_empty()));
        Ok(groups)
    }

    pub fn names(&self, columns: &[usize]) -> String {
        columns.iter().map(|column| quoted(&self.columns[*column])).collect::<Vec<_>>().join(", ")
    }

    /// The end of an `insert` of these columns.
    pub fn upsert(&self, columns: &[usize]) -> String {
        let others =
            columns.iter().filter(|column| !self.key.contains(column)).map(|column| quoted(&self.columns[*column]));
        let changes = others.map(|name| format!("{name} = excluded.{name}")).collect::<Vec<_>>().join(", ");
        match self.names(&self.key) {
            key if key.is_empty() => key,
            key if changes.is_empty() => format!("on conflict ({key}) do nothing"),
            key => format!("on conflict ({key}) do update set {changes}"),
        }
    }

    /// On resuming, the database should have all that was sent before.
    pub fn check_progress(&self, next: u64, parcels: &[Parcel<'_>], dispatch: &Dispatch) {
        let first = parcels[0].number;
        let is_new_stream = dispatch.cx.former_streams.iter().any(|(_, end)| *end == first);
        if dispatch.cx.is_durable && !is_new_stream && first == dispatch.cx.first_event && next < first {
            let table = &self.wanted.name;
            let from = next + 1;
            dispatch.warn(format!(
                "the table `{table}` lacks events {from} to {first}: they were refused, or it has been replaced"
            ));
        }
    }
}
