//! A table of PostgreSQL as JSON lines: the columns' types, and then the rows. So an empty table has columns too.

use indexmap::IndexMap;
use jiff::tz::TimeZone;
use postgres::{Client, fallible_iterator::FallibleIterator, types::Type as SqlType};
use weir_core::event::{Column, Field, Type, Value, json, time_text::TimeReader};
use weir_formats::converted_column;

use super::{Database, catalog, quoted};

/// The snapshot is held in memory.
const MOST_BYTES: usize = 1 << 30;

impl Database {
    /// An error holds no secret.
    pub fn snapshot(&self, table: &str) -> Result<Vec<u8>, String> {
        let fetched =
            self.connect().and_then(|mut client| fetch(&mut client, table).map_err(|error| self.failure(error, 1)));
        match fetched {
            Ok(Some(lines)) => Ok(lines.into_bytes()),
            Ok(None) => {
                Err(format!("the table `{table}` is larger than the limit of 1 GB; look up a view of fewer rows"))
            }
            Err(failure) => Err(self.secrets.hide(&failure.into_story())),
        }
    }
}

fn fetch(client: &mut Client, table: &str) -> Result<Option<String>, postgres::Error> {
    let mut transaction = client.build_transaction().read_only(true).start()?;
    transaction.batch_execute("set local time zone 'UTC'; set local statement_timeout = '10min'")?;
    let table = catalog::locate(&mut transaction, table)?.table;
    let columns = catalog::columns(&mut transaction, &table)?;
    let types = columns.iter().map(|column| (&*column.name, column.base.as_ref().map_or(Type::Json, type_of)));
    let header = json::object_of(types.map(|(name, ty)| (name, ty.to_string().into()))).to_string() + "\n";
    // The spaces that pad a `char(n)` are no part of its value, and the cast takes them off.
    let cast = |column: &catalog::Column| if column.base == Some(SqlType::BPCHAR) { "::text" } else { "" };
    let list: Vec<String> = columns.iter().map(|column| quoted(&column.name) + cast(column)).collect();
    let query = format!("select row_to_json(whole.*)::text from (select {} from {table}) whole", list.join(", "));
    let mut lines = Vec::new();
    let mut bytes = 0;
    let mut rows = transaction.query_typed_raw(&query, std::iter::empty::<(i32, SqlType)>())?;
    while let Some(row) = rows.next()? {
        bytes += lines.push_mut(json::compact(row.try_get(0)?).into_owned() + "\n").len();
        if bytes > MOST_BYTES {
            return Ok(None);
        }
    }
    // The server's order changes when nothing else has.
    lines.sort_unstable();
    Ok(Some(header + &lines.concat()))
}

fn type_of(ty: &SqlType) -> Type {
    match *ty {
        SqlType::INT2 | SqlType::INT4 | SqlType::INT8 => Type::Int,
        SqlType::FLOAT4 | SqlType::FLOAT8 => Type::Float,
        SqlType::BOOL => Type::Bool,
        SqlType::TIMESTAMP | SqlType::TIMESTAMPTZ => Type::Timestamp,
        SqlType::TEXT | SqlType::VARCHAR | SqlType::BPCHAR | SqlType::NAME | SqlType::UUID | SqlType::DATE => {
            Type::String
        }
        _ => Type::Json,
    }
}

/// A value that its type cannot hold, such as the timestamp `infinity`, is null. `None` if this is no snapshot.
pub fn read_snapshot(text: &str) -> Option<(Vec<Field>, Vec<Column>)> {
    let mut lines = text.lines();
    let types: IndexMap<String, Type> = serde_json::from_str(lines.next()?).ok()?;
    let mut values = vec![Vec::<Value<'_>>::new(); types.len()];
    for line in lines {
        let mut members = json::members(line);
        values.iter_mut().try_for_each(|column| members.next().map(|(_, text)| column.push(json::value(text))))?;
    }
    let times = TimeReader::new(TimeZone::UTC);
    let typed = types.into_iter().zip(values).map(|((name, ty), values)| {
        let field = Field::new(name, ty);
        let column = converted_column(values.into_iter(), &field, &times, &mut Vec::new());
        (field, column)
    });
    Some(typed.unzip())
}

#[test]
fn a_stored_snapshot_is_read() {
    let text = "{\"id\":\"int\",\"seen\":\"timestamp\"}\n{\"id\":1,\"seen\":\"1970-01-01T00:00:02+00:00\"}\n{\"id\":2,\"seen\":\"infinity\"}\n";
    let (fields, columns) = read_snapshot(text).unwrap();
    assert_eq!(fields, [Field::new("id", Type::Int), Field::new("seen", Type::Timestamp)]);
    assert_eq!(columns[1].values().collect::<Vec<_>>(), [Value::Timestamp(2_000_000), Value::Null]);
}
