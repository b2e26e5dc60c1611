//! The `sqlite` sink.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use rusqlite::{
    Connection, ErrorCode, OptionalExtension, ToSql, TransactionBehavior, params_from_iter,
    types::{Assign, Null},
};
use schemars::JsonSchema;
use serde::Deserialize;
use weir_core::{
    disk,
    event::{Type, Value, json},
    pool::lock,
};
use weir_node::{
    Behaviour, Build, Category, Kind, Location, Takes,
    setting::{FieldName, FilePath},
};

use super::{
    PROGRESS_TABLE, quoted,
    table::{Table, Wanted, stored_among},
};
use crate::connectors::{
    Setup,
    sending::{Channel, Destination, Dispatch, Failure, Parcel, Sending},
};
use crate::sinks::spelling::keyed_updates;

const LOCK_PATIENCE: Duration = Duration::from_secs(2);
/// Running a statement costs more than storing a row, so each takes as many rows as have about this many values.
const VALUES_AT_ONCE: usize = 512;

/// Adds events to a table of a SQLite database, or updates its rows, each exactly once.
///
/// A missing table is made, with a column for each known field and, if there may be others, `_extra` for those.
#[derive(Deserialize, JsonSchema)]
pub struct SqliteSink {
    /// The database. It is made if it is missing.
    #[schemars(title = "Database file")]
    path: FilePath,
    /// The table.
    table: String,
    /// The fields that name a row. An event then updates the row that has its key, if there is one. A changing
    /// table needs them, and its rows are also deleted.
    #[serde(default)]
    #[schemars(title = "Key fields")]
    key: Vec<FieldName>,
    #[serde(flatten)]
    sending: Sending,
}

impl Kind for SqliteSink {
    const NAME: &'static str = "sqlite";
    const CATEGORY: Category = Category::Sink;
    const ICON: &'static str = "database";
    const SEARCH_WORDS: &'static str = "database";
    const TAKES: Takes = Takes::One;
    const PORTS: &'static [&'static str] = &[];
    const EXAMPLE: &'static str = "latest: {kind: sqlite, from: events, path: out/users.db, table: latest, key: user}";

    fn summary(&self) -> String {
        format!("{} {} in {}", if self.key.is_empty() { "Add to" } else { "Update" }, self.table, self.path)
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        if let Some(preceded) = keyed_updates(cx, &self.key) {
            return Some(preceded);
        }
        let mut setup = Setup::new(cx);
        let file = setup.path("path", &self.path);
        let schema = self.sending.schema(&mut setup);
        file.iter().for_each(|file| setup.cx.shares_file("path", file.path.clone()));
        let wanted = Wanted::of(&mut setup, &self.table, &self.key, schema);
        self.sending.in_bulk().sink(setup, file.zip(wanted).map(|(file, wanted)| (Sqlite { file, wanted }, Vec::new())))
    }
}

struct Sqlite {
    file: Location,
    wanted: Wanted,
}

/// A connection. The sinks of a finite run share one for each file, as its one transaction locks the others out.
#[derive(Default)]
struct Session {
    connection: Option<Connection>,
    /// Whether the transaction of a whole run has begun, and has not been committed.
    has_begun: bool,
}

impl Sqlite {
    fn session(&self, dispatch: &Dispatch) -> Arc<Mutex<Session>> {
        let place = disk::real(&self.file.path);
        dispatch
            .cx
            .all_or_nothing
            .as_ref()
            .map(|shared_resources| shared_resources.get(&place.to_string_lossy()))
            .unwrap_or_default()
    }

    /// The connection, which for a whole run is in that run's transaction.
    fn enter<'s>(&self, session: &'s mut Session, dispatch: &Dispatch) -> Result<&'s mut Connection, Failure> {
        // A trigger, a full disk or the failure of another sink can end a transaction.
        if session.has_begun && session.connection.as_ref().is_none_or(Connection::is_autocommit) {
            return Err(Failure::Fatal(format!(
                "nothing is stored in {}, since the transaction was rolled back",
                self.file
            )));
        }
        let connection = session.connection.take().map_or_else(|| self.open(dispatch), Ok);
        let connection = session.connection.insert(connection.map_err(|error| self.failure(error, 1))?);
        if dispatch.cx.all_or_nothing.is_some() && !session.has_begun {
            connection.execute_batch("begin immediate").map_err(|error| self.failure(error, 1))?;
            session.has_begun = true;
        }
        Ok(connection)
    }

    fn open(&self, dispatch: &Dispatch) -> rusqlite::Result<Connection> {
        static OPENING: Mutex<()> = Mutex::new(());
        let _one_at_a_time = lock(&OPENING);
        let is_new = !self.file.path.exists();
        if is_new {
            // Another sink may still use this index, for a database that has been moved away.
            let mut index = disk::real(&self.file.path).into_os_string();
            index.push("-shm");
            _ = std::fs::remove_file(index);
        }
        // The dot keeps a relative path from being taken for a URI or for `:memory:`.
        let connection = Connection::open(std::path::Path::new(".").join(&self.file.path))?;
        connection.busy_timeout(LOCK_PATIENCE)?;
        if is_new && dispatch.cx.is_live {
            // Others can then read while the run writes.
            connection.pragma_update_and_check(None, "journal_mode", "wal", |_| Ok(()))?;
        }
        Ok(connection)
    }

    /// Makes the tables that are missing, and gives the columns.
    fn prepare(&self, connection: &Connection, dispatch: &Dispatch) -> rusqlite::Result<Vec<String>> {
        let definition = self.wanted.definition(|ty, _| match ty {
            Type::Int | Type::Bool => "integer",
            Type::Float => "real",
            Type::String | Type::Timestamp | Type::Bytes => "text",
            // A `numeric` column would make a float of a long decimal.
            Type::Json | Type::Decimal => "",
        });
        connection.execute(&format!("create table if not exists {} ({definition})", quoted(&self.wanted.name)), [])?;
        if dispatch.cx.is_durable {
            let columns = "stream text primary key, next_event integer not null";
            connection.execute(&format!("create table if not exists {PROGRESS_TABLE} ({columns})"), [])?;
        }
        let mut query = connection.prepare("select name from pragma_table_info(?1)")?;
        query.query_map([&self.wanted.name], |row| row.get(0))?.collect()
    }

    fn file_id(&self) -> Option<u64> {
        std::fs::metadata(&self.file.path).ok().map(|metadata| disk::file_id(&metadata))
    }

    fn failure(&self, error: rusqlite::Error, count: usize) -> Failure {
        let story = |why: &dyn std::fmt::Display| format!("cannot write {}: {why}", self.file);
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => Failure::broken(story(&error)),
            Some(ErrorCode::ConstraintViolation | ErrorCode::TypeMismatch | ErrorCode::TooBig) => {
                Failure::Refused(error.to_string(), count)
            }
            // SQLite's own text for this one has the path.
            Some(ErrorCode::CannotOpen) => Failure::Fatal(story(&"it cannot be opened")),
            _ => Failure::Fatal(story(&error)),
        }
    }
}

impl Destination for Sqlite {
    fn name(&self) -> String {
        self.file.to_string()
    }

    fn connect(&self, dispatch: &Dispatch) -> Result<Box<dyn Channel + '_>, Failure> {
        let folder = self.file.path.parent().map_or(Ok(()), std::fs::create_dir_all);
        folder.map_err(|error| Failure::Fatal(format!("cannot make the folder of {}: {error}", self.file)))?;
        let session = self.session(dispatch);
        let columns = self.prepare(self.enter(&mut lock(&session), dispatch)?, dispatch);
        let table = Table::new(&self.wanted, columns.map_err(|error| self.failure(error, 1))?)?;
        Ok(Box::new(Writing { session, file_id: self.file_id(), table, sqlite: self }))
    }

    fn commit(&self, dispatch: &Dispatch) -> Result<(), Failure> {
        let session = self.session(dispatch);
        let mut session = lock(&session);
        if session.has_begun {
            self.enter(&mut session, dispatch)?.execute_batch("commit").map_err(|error| {
                match self.failure(error, 1) {
                    Failure::Refused(why, _) => Failure::Fatal(format!("cannot write {}: {why}", self.file)),
                    other => other,
                }
            })?;
            *session = Session::default();
        }
        Ok(())
    }

    fn roll_back(&self, dispatch: &Dispatch) {
        *lock(&self.session(dispatch)) = Session { connection: None, has_begun: true };
    }

    fn is_remote(&self) -> bool {
        false
    }
}

struct Writing<'a> {
    session: Arc<Mutex<Session>>,
    /// Of the file that it has open.
    file_id: Option<u64>,
    table: Table<'a>,
    sqlite: &'a Sqlite,
}

impl Channel for Writing<'_> {
    fn send(&mut self, parcels: &[Parcel<'_>], dispatch: &Dispatch) -> Result<usize, Failure> {
        self.tend(dispatch)?;
        let sqlite = self.sqlite;
        let failure = |error| sqlite.failure(error, parcels.len());
        let session = self.session.clone();
        let mut session = lock(&session);
        let connection = sqlite.enter(&mut session, dispatch)?;
        if dispatch.cx.all_or_nothing.is_some() {
            let savepoint = connection.savepoint().map_err(failure)?;
            self.insert(&savepoint, parcels, 0, dispatch)?;
            return savepoint.commit().map(|()| parcels.len()).map_err(failure);
        }
        let stream = dispatch.cx.stream_of(parcels[0].number).0;
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate).map_err(failure)?;
        let mut next = 0;
        if dispatch.cx.is_durable {
            let query = format!("select next_event from {PROGRESS_TABLE} where stream = ?1");
            next =
                transaction.query_row(&query, [stream], |row| row.get(0)).optional().map_err(failure)?.unwrap_or(0_i64);
            let end = next.max(parcels[0].number as i64 + parcels.len() as i64);
            transaction
                .execute(&format!("replace into {PROGRESS_TABLE} values (?1, ?2)"), (stream, end))
                .map_err(failure)?;
        }
        self.insert(&transaction, parcels, next as u64, dispatch)?;
        transaction.commit().map_err(failure)?;
        self.table.check_progress(next as u64, parcels, dispatch);
        Ok(parcels.len())
    }

    /// SQLite would go on writing to a file that has been rotated or deleted.
    fn tend(&mut self, dispatch: &Dispatch) -> Result<(), Failure> {
        if self.sqlite.file_id() == self.file_id {
            return Ok(());
        }
        let story = format!("{} has been moved or deleted", self.sqlite.file);
        if dispatch.cx.all_or_nothing.is_some() {
            return Err(Failure::Fatal(story));
        }
        // The latest rows are in a log that has not moved with the file.
        if let Some(connection) = &lock(&self.session).connection {
            _ = connection.query_row("pragma wal_checkpoint(full)", [], |_| Ok(()));
        }
        Err(Failure::broken(story))
    }
}

impl Writing<'_> {
    /// Writes the events from the number `next` on.
    fn insert(
        &mut self,
        connection: &Connection,
        parcels: &[Parcel<'_>],
        next: u64,
        dispatch: &Dispatch,
    ) -> Result<(), Failure> {
        let failure = |error| self.sqlite.failure(error, parcels.len());
        for rows in self.table.rows(parcels, stored_among(parcels, next)..parcels.len(), dispatch)? {
            let width = rows.columns.len();
            let table = quoted(&self.sqlite.wanted.name);
            let names = self.table.names(&rows.columns);
            let marks = format!("({})", vec!["?"; width].join(", "));
            let upsert = self.table.upsert(&rows.columns);
            // SQLite would not use the key to find a list of rows.
            let at_once = if rows.is_deletion { 1 } else { (VALUES_AT_ONCE / width).max(1) };
            let (many, rest) = rows.values.split_at(rows.values.len() - rows.values.len() % (at_once * width));
            for (values, count) in [(many, at_once), (rest, 1)].into_iter().filter(|(values, _)| !values.is_empty()) {
                let marks = vec![marks.as_str(); count].join(", ");
                let insert = match rows.is_deletion {
                    true => format!("delete from {table} where ({names}) = {marks}"),
                    false => format!("insert into {table} ({names}) values {marks} {upsert}"),
                };
                let mut insert = connection.prepare(&insert).map_err(failure)?;
                for values in values.chunks(count * width) {
                    insert.execute(params_from_iter(values.iter().map(|text| Cell(text)))).map_err(failure)?;
                }
            }
        }
        Ok(())
    }
}

/// A value as JSON text.
struct Cell<'a>(&'a str);

impl ToSql for Cell<'_> {
    fn to_sql(&self, assign: Assign) -> rusqlite::Result<()> {
        match json::value(self.0) {
            Value::Null => Null.to_sql(assign),
            Value::Bool(value) => value.to_sql(assign),
            Value::Int(value) => value.to_sql(assign),
            Value::Float(value) => value.to_sql(assign),
            Value::String(text) => text.as_ref().to_sql(assign),
            other => other.to_string().to_sql(assign),
        }
    }
}
