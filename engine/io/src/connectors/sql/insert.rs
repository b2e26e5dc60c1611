//! The statements that put rows into a table of PostgreSQL.
//!
//! `copy` is several times faster than `insert`, but it cannot update rows, write through a view, or read an array or a
//! record from JSON.

use std::{
    borrow::{Borrow, Cow},
    io::Write,
};

use postgres::{
    GenericClient,
    types::{Kind, Type},
};
use serde::{Deserialize, Serialize};
use weir_core::event::{Value, json};

use super::{
    catalog::Column,
    table::{Rows, Table},
};
use crate::connectors::sending::Failure;

/// A table as a connection has found it.
pub struct Target {
    /// As it is written in SQL.
    pub name: String,
    /// Those that can be written.
    pub columns: Vec<Column>,
    /// Whether `copy` does to it just what `insert` does.
    pub is_plain: bool,
}

/// A statement, and its rows: the lines of a `copy`, or the JSON that is the one parameter of an `insert`.
#[derive(Serialize, Deserialize)]
pub struct Insert {
    statement: String,
    rows: String,
    is_copy: bool,
}

impl Target {
    pub fn takes_copies(&self, table: &Table<'_>) -> bool {
        let is_scalar = |column: &Column| column.base.as_ref().is_some_and(|ty| *ty.kind() == Kind::Simple);
        self.is_plain && table.key.is_empty() && self.columns.iter().all(is_scalar)
    }

    pub fn insert(&self, table: &Table<'_>, rows: &Rows<'_>) -> Insert {
        if self.takes_copies(table) {
            let statement = format!("copy {} ({}) from stdin", self.name, table.names(&rows.columns));
            return Insert { statement, rows: self.as_lines(rows), is_copy: true };
        }
        Insert { statement: self.statement(table, rows), rows: self.as_json(rows), is_copy: false }
    }

    /// Takes the rows as one parameter of JSON, so that the server turns each value into its column's type.
    fn statement(&self, table: &Table<'_>, rows: &Rows<'_>) -> String {
        let Rows { columns, is_deletion, .. } = rows;
        let Target { name, columns: found, .. } = self;
        let listed =
            |columns: &[usize]| columns.iter().map(|column| format!("c{column}")).collect::<Vec<_>>().join(", ");
        let record = columns
            .iter()
            .map(|column| format!("c{column} {}", found[*column].declared))
            .collect::<Vec<_>>()
            .join(", ");
        let rows = format!("rows from (json_to_recordset($1::json) as ({record})) with ordinality");
        let names = table.names(columns);
        let values = listed(columns);
        let upsert = table.upsert(columns);
        match listed(&table.key) {
            key if *is_deletion => format!("delete from {name} where ({names}) in (select {key} from {rows})"),
            key if key.is_empty() => {
                format!("insert into {name} ({names}) select {values} from {rows} order by ordinality")
            }
            // One statement may not change a row twice.
            key => format!(
                "insert into {name} ({names}) select distinct on ({key}) {values} from {rows} order by {key}, ordinality desc {upsert}"
            ),
        }
    }

    fn as_json(&self, rows: &Rows<'_>) -> String {
        let labels: Vec<String> = rows.columns.iter().map(|column| format!("\"c{column}\":")).collect();
        json::written(|out| {
            out.push(b'[');
            for row in rows.values.chunks(rows.columns.len()) {
                json::write_separator(out);
                out.push(b'{');
                for ((label, column), value) in labels.iter().zip(&rows.columns).zip(row) {
                    json::write_separator(out);
                    out.extend_from_slice(label.as_bytes());
                    out.extend_from_slice(fitted(value, &self.columns[*column]).as_bytes());
                }
                out.push(b'}');
            }
            out.push(b']');
        })
    }

    /// The text format of `copy`, with the text for each value that the server would take from its JSON.
    fn as_lines(&self, rows: &Rows<'_>) -> String {
        json::written(|out| {
            for row in rows.values.chunks(rows.columns.len()) {
                for (column, value) in rows.columns.iter().map(|column| &self.columns[*column]).zip(row) {
                    let keeps_json = matches!(column.base, Some(Type::JSON | Type::JSONB));
                    match value.as_bytes().first() {
                        Some(b'n') => out.extend_from_slice(b"\\N"),
                        Some(b'"') if !keeps_json => write_escaped(&json::unquote(value), out),
                        Some(b'"' | b'{' | b'[') => write_escaped(value, out),
                        _ => out.extend_from_slice(fitted(value, column).as_bytes()),
                    }
                    out.push(b'\t');
                }
                out.pop();
                out.push(b'\n');
            }
        })
    }
}

fn write_escaped(text: &str, out: &mut Vec<u8>) {
    let is_special = |byte: u8| (byte < b' ') | (byte == b'\\');
    if !text.bytes().fold(false, |found, byte| found | is_special(byte)) {
        return out.extend_from_slice(text.as_bytes());
    }
    for byte in text.bytes() {
        match is_special(byte) {
            true => out.extend_from_slice(&[b'\\', b'0' + (byte >> 6), b'0' + (byte >> 3 & 7), b'0' + (byte & 7)]),
            false => out.push(byte),
        }
    }
}

/// A whole number that is a float, as `round` gives, is written `3.0`, which the server would not read as an integer.
fn fitted<'a>(text: &'a str, column: &Column) -> Cow<'a, str> {
    let is_integer = matches!(column.base, Some(Type::INT2 | Type::INT4 | Type::INT8));
    match (is_integer && text.bytes().any(|byte| matches!(byte, b'.' | b'e' | b'E'))).then(|| json::value(text)) {
        // Digits beyond those of a float stay as they are.
        Some(Value::Float(_)) if let Some(whole) = text.strip_suffix(".0") => whole.into(),
        Some(Value::Float(number)) if number.fract() == 0.0 => format!("{number:.0}").into(),
        _ => text.into(),
    }
}

/// Runs the statements within a transaction. Neighbours with the same `copy` share it, so the server works on each
/// while the next is made.
pub fn execute<I: Borrow<Insert>>(
    client: &mut impl GenericClient,
    inserts: impl Iterator<Item = Result<I, Failure>>,
    failure: impl Fn(postgres::Error) -> Failure,
) -> Result<(), Failure> {
    let mut inserts = inserts.peekable();
    while let Some(first) = inserts.next().transpose()? {
        let Insert { statement, rows, is_copy } = first.borrow();
        if !is_copy {
            client.execute_typed(statement, &[(rows, Type::TEXT)]).map_err(&failure)?;
            continue;
        }
        let mut copy = client.copy_in(statement).map_err(&failure)?;
        let mut send = |rows: &str| copy.write_all(rows.as_bytes()).and_then(|()| copy.flush());
        let mut sent = send(rows);
        while sent.is_ok()
            && let Some(Ok(next)) =
                inserts.next_if(|next| next.as_ref().is_ok_and(|next| next.borrow().statement == *statement))
        {
            sent = send(&next.borrow().rows);
        }
        copy.finish().map_err(&failure)?;
        sent.map_err(|error| Failure::broken(error.to_string()))?;
    }
    Ok(())
}
