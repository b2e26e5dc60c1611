//! Finds a table of PostgreSQL and its columns.
//!
//! Here and in the sink nothing that is prepared or set lasts beyond a transaction: behind a pooler
//! such as pgbouncer, the next transaction on the same connection is another client's.

use postgres::{Error, Transaction, types::Type};

use super::quoted;

/// Each column's name, its type, the type beneath any domains, and whether it can be written.
const COLUMNS: &str = "select attname::text, format_type(atttypid, atttypmod), \
        (with recursive under(id) as (select atttypid union all \
            select typbasetype from pg_type, under where pg_type.oid = under.id and typbasetype <> 0) \
        select id from under, pg_type where pg_type.oid = under.id and typbasetype = 0), \
        attgenerated = '' and attidentity <> 'a' \
    from pg_attribute where attrelid = to_regclass($1) and attnum > 0 and not attisdropped order by attnum";

/// A table's name as it is written in SQL.
pub struct Place {
    /// What puts another name in the same schema.
    pub prefix: String,
    pub table: String,
}

pub struct Column {
    pub name: String,
    /// As it is written in SQL.
    pub declared: String,
    /// `None` for a type that isn't built in.
    pub base: Option<Type>,
    pub is_writable: bool,
}

/// `written` is `name` or `schema.name`.
pub fn locate(transaction: &mut Transaction<'_>, written: &str) -> Result<Place, Error> {
    let (prefix, name) = match written.split_once('.') {
        Some((schema, name)) => (spelled(transaction, "to_regnamespace", "", schema)? + ".", name),
        None => (String::new(), written),
    };
    Ok(Place { table: spelled(transaction, "to_regclass", &prefix, name)?, prefix })
}

/// `create table Sales` makes `sales`, so a name stands for that unless something has exactly its spelling.
fn spelled(transaction: &mut Transaction<'_>, finder: &str, prefix: &str, name: &str) -> Result<String, Error> {
    let exact = format!("{prefix}{}", quoted(name));
    let folded = format!("{prefix}{}", quoted(&name.to_ascii_lowercase()));
    let query = format!("select {finder}($1) is null and {finder}($2) is not null");
    let is_folded = transaction.query_typed_one(&query, &[(&exact, Type::TEXT), (&folded, Type::TEXT)])?.try_get(0)?;
    Ok(if is_folded { folded } else { exact })
}

pub fn exists(transaction: &mut Transaction<'_>, table: &str) -> Result<bool, Error> {
    transaction.query_typed_one("select to_regclass($1) is not null", &[(&table, Type::TEXT)])?.try_get(0)
}

/// Whether it is a table without rules or policies, and not a view or the like.
pub fn is_plain(transaction: &mut Transaction<'_>, table: &str) -> Result<bool, Error> {
    let query = "select relkind in ('r', 'p') and not relhasrules and not relrowsecurity from pg_class where oid = to_regclass($1)";
    transaction.query_typed_one(query, &[(&table, Type::TEXT)])?.try_get(0)
}

pub fn columns(transaction: &mut Transaction<'_>, table: &str) -> Result<Vec<Column>, Error> {
    let column = |row: &postgres::Row| {
        Ok(Column {
            name: row.try_get(0)?,
            declared: row.try_get(1)?,
            base: Type::from_oid(row.try_get(2)?),
            is_writable: row.try_get(3)?,
        })
    };
    transaction.query_typed(COLUMNS, &[(&table, Type::TEXT)])?.iter().map(column).collect()
}
