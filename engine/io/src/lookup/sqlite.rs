//! Reads a table or view of a SQLite database.

use std::{collections::BTreeSet, io, path::Path};

use rusqlite::{Connection, OpenFlags, params_from_iter, types::ValueRef};
use weir_core::{
    event::{Column, Field, Type, Value},
    fault::did_you_mean,
};
use weir_formats::Diagnostic;

use crate::connectors::PROGRESS_TABLE;

/// Why a database could not be read.
pub struct Unreadable(pub Diagnostic);

impl From<rusqlite::Error> for Unreadable {
    fn from(error: rusqlite::Error) -> Unreadable {
        // SQLite's own text for this one has the path, which may have come from the environment.
        let cannot_open = error.sqlite_error_code() == Some(rusqlite::ErrorCode::CannotOpen);
        let why = if cannot_open { "the database cannot be opened".to_owned() } else { error.to_string() };
        Unreadable(Diagnostic::new("path", why))
    }
}

/// The columns of the named table, or of the only one.
pub fn read(path: &Path, table: Option<&str>) -> Result<(Vec<Field>, Vec<Column>), Unreadable> {
    let database = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    let table = choose(&database, table)?;
    let mut query = database.prepare(&format!("select * from {}", quoted(&table)))?;
    let names: Vec<String> = query.column_names().map(str::to_owned).collect();
    let mut columns = vec![Vec::new(); names.len()];
    let mut rows = query.query([])?;
    while let Some(row) = rows.next()? {
        for (index, column) in columns.iter_mut().enumerate() {
            column.push(value(row.get_ref(index)?));
        }
    }
    let typed = names.into_iter().zip(columns).map(|(name, values)| {
        let ty = values.iter().filter_map(Value::ty).reduce(Type::union).unwrap_or(Type::Json);
        (Field::new(name, ty), Column::from_values(ty, values))
    });
    Ok(typed.unzip())
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// Writes a new database with the rows of these tables or views, and nothing else of the original.
pub fn extract(from: &Path, tables: &[Option<&str>], to: &Path) -> io::Result<()> {
    let copy = || -> Result<(), Unreadable> {
        let original = Connection::open_with_flags(from, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        // The dot keeps a relative path from being taken for a URI.
        let mut database = Connection::open(Path::new(".").join(to))?;
        let copy = database.transaction()?;
        let tables = tables.iter().map(|table| choose(&original, *table)).collect::<Result<BTreeSet<_>, _>>()?;
        for name in &tables {
            let table = quoted(name);
            let mut query = original.prepare(&format!("select * from {table}"))?;
            // Columns without a type keep every value as it is.
            let columns: Vec<String> = query.column_names().map(quoted).collect();
            copy.execute(&format!("create table {table} ({})", columns.join(", ")), [])?;
            // A sink that updates the table needs its keys.
            for (number, key) in keys_of(&original, name)?.iter().enumerate() {
                let index = quoted(&format!("{name} key {number}"));
                copy.execute(&format!("create unique index {index} on {table} ({key})"), [])?;
            }
            let mut insert =
                copy.prepare(&format!("insert into {table} values ({})", vec!["?"; columns.len()].join(", ")))?;
            let mut rows = query.query([])?;
            while let Some(row) = rows.next()? {
                let cells = (0..columns.len()).map(|index| row.get_ref(index));
                insert.execute(params_from_iter(cells.collect::<Result<Vec<_>, _>>()?))?;
            }
        }
        Ok(copy.commit()?)
    };
    copy().map_err(|Unreadable(remark)| io::Error::other(remark.message))
}

/// Each set of columns that no two rows share, as it is written in SQL.
fn keys_of(database: &Connection, table: &str) -> rusqlite::Result<Vec<String>> {
    let mut query = database.prepare(
        r#"select group_concat(format('"%w"', name)) from pragma_table_info(?1) where pk > 0 group by pk > 0
        union select group_concat(format('"%w"', part.name))
        from pragma_index_list(?1) as list, pragma_index_info(list.name) as part
        where list."unique" and not list.partial group by list.name having count(part.name) = count(*)"#,
    )?;
    query.query_map([table], |row| row.get(0))?.collect()
}

fn choose(database: &Connection, wanted: Option<&str>) -> Result<String, Unreadable> {
    let mut query = database.prepare(
        "select name from sqlite_schema where type in ('table', 'view') and name not glob 'sqlite_*' order by name",
    )?;
    let mut names: Vec<String> = query.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?;
    names.retain(|name| name != PROGRESS_TABLE);
    let listed = || format!("it has {}", if names.is_empty() { "none".to_owned() } else { names.join(", ") });
    let chosen = match (wanted, &names[..]) {
        (None, [only]) => Ok(only.clone()),
        (None, _) => Err(Diagnostic::new("path", "say which `table` of the database to read").with_help(listed())),
        (Some(wanted), _) => names.iter().find(|name| name.eq_ignore_ascii_case(wanted)).cloned().ok_or_else(|| {
            let help = did_you_mean(wanted, names.iter().map(String::as_str)).unwrap_or_else(listed);
            Diagnostic::new("table", format!("the database has no table `{wanted}`")).with_help(help)
        }),
    };
    chosen.map_err(Unreadable)
}

/// A blob becomes hexadecimal text.
fn value(cell: ValueRef<'_>) -> Value<'static> {
    match cell {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(int) => Value::Int(int),
        ValueRef::Real(float) => Value::Float(float),
        ValueRef::Text(text) => String::from_utf8_lossy(text).into_owned().into(),
        ValueRef::Blob(bytes) => bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>().into(),
    }
}
