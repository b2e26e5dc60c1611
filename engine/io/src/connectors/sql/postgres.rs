//! The `postgres` sink.

use std::sync::{Arc, Mutex};

use postgres::{Client, types::Type as SqlType};
use schemars::JsonSchema;
use serde::Deserialize;
use weir_core::{event::Type, pool::lock};
use weir_node::{
    Behaviour, Build, Category, Kind, Takes,
    setting::{ConnectionText, FieldName, SecretText},
};

use super::{
    Database, PROGRESS_TABLE, catalog,
    database::STATEMENT_LIMIT,
    insert::{Insert, Target, execute},
    table::{Table, Wanted, stored_among},
    whole_run::{Receipt, WholeRun},
};
use crate::connectors::{
    Setup, Tls,
    sending::{Channel, Destination, Dispatch, Failure, Parcel, Sending},
};
use crate::sinks::spelling::keyed_updates;

/// A `copy` is sent in pieces of this many rows, each as soon as it is made.
const ROWS_PER_PIECE: usize = 500;

/// Adds events to a table of PostgreSQL, or updates its rows, each exactly once.
///
/// A missing table is made, with a column for each known field and, if there may be others, `_extra` for those.
#[derive(Deserialize, JsonSchema)]
pub struct PostgresSink {
    /// The database, as `postgres://user@host:5432/name`.
    #[schemars(title = "Database URL")]
    url: ConnectionText,
    /// The table, as `name` or `schema.name`.
    table: String,
    /// The fields that name a row. An event then updates the row that has its key, if there is one. A changing
    /// table needs them, and its rows are also deleted.
    #[serde(default)]
    #[schemars(title = "Key fields")]
    key: Vec<FieldName>,
    /// The password, as `${env.NAME}`.
    password: Option<SecretText>,
    #[serde(flatten)]
    sending: Sending,
    #[serde(flatten)]
    tls: Tls,
}

impl Kind for PostgresSink {
    const NAME: &'static str = "postgres";
    const CATEGORY: Category = Category::Sink;
    const ICON: &'static str = "hard-drives";
    const SEARCH_WORDS: &'static str = "database";
    const TAKES: Takes = Takes::One;
    const PORTS: &'static [&'static str] = &[];
    const EXAMPLE: &'static str =
        "latest: {kind: postgres, from: events, url: 'postgres://weir@db.example/shop', table: latest, key: user}";

    fn summary(&self) -> String {
        format!("{} {} in PostgreSQL", if self.key.is_empty() { "Add to" } else { "Update" }, self.table)
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        if let Some(preceded) = keyed_updates(cx, &self.key) {
            return Some(preceded);
        }
        let mut setup = Setup::new(cx);
        let database = Database::of(&mut setup, &self.url, &self.password, &self.tls);
        let schema = self.sending.schema(&mut setup);
        let wanted = Wanted::of(&mut setup, &self.table, &self.key, schema);
        let target = database.zip(wanted).map(|(database, wanted)| (Postgres { database, wanted }, Vec::new()));
        self.sending.in_bulk().sink(setup, target)
    }
}

struct Postgres {
    database: Database,
    wanted: Wanted,
}

/// What a connection has found in the database.
struct Found {
    target: Target,
    progress: Receipt,
}

impl Postgres {
    fn prepare(&self, client: &mut Client, dispatch: &Dispatch) -> Result<Found, postgres::Error> {
        let definition = self.wanted.definition(|ty, is_key| match ty {
            Type::Int => "bigint",
            Type::Float => "double precision",
            Type::Decimal => "numeric",
            Type::Bytes => "bytea",
            Type::Bool => "boolean",
            Type::Timestamp => "timestamptz",
            Type::Json if !is_key => "jsonb",
            Type::String | Type::Json => "text",
        });
        let mut transaction = client.transaction()?;
        transaction.batch_execute(STATEMENT_LIMIT)?;
        let place = catalog::locate(&mut transaction, &self.wanted.name)?;
        let progress = Receipt { table: place.prefix + PROGRESS_TABLE, stream: dispatch.cx.stream_id.clone() };
        let of_progress = "stream text primary key, next_event bigint not null";
        for (table, definition) in [(&place.table, &*definition), (&progress.table, of_progress)] {
            // `if not exists` would need the right to make tables.
            if !catalog::exists(&mut transaction, table)? {
                transaction.batch_execute(&format!("create table {table} ({definition})"))?;
            }
        }
        if dispatch.cx.all_or_nothing.is_none() {
            let insert = format!("insert into {} values ($1, 0) on conflict do nothing", progress.table);
            for stream in dispatch.cx.former_streams.iter().map(|(stream, _)| stream).chain([&progress.stream]) {
                transaction.execute_typed(&insert, &[(stream, SqlType::TEXT)])?;
            }
        }
        let mut columns = catalog::columns(&mut transaction, &place.table)?;
        columns.retain(|column| column.is_writable);
        let is_plain = catalog::is_plain(&mut transaction, &place.table)?;
        transaction.commit().map(|()| Found { target: Target { name: place.table, columns, is_plain }, progress })
    }

    fn whole_run(&self, dispatch: &Dispatch) -> Option<Arc<Mutex<WholeRun>>> {
        dispatch.cx.all_or_nothing.as_ref().map(|shared_resources| shared_resources.get(&self.database.identity))
    }
}

impl Destination for Postgres {
    fn name(&self) -> String {
        self.database.shown.clone()
    }

    fn connect(&self, dispatch: &Dispatch) -> Result<Box<dyn Channel + '_>, Failure> {
        let mut client = self.database.connect()?;
        let whole_run = self.whole_run(dispatch);
        let mut prepare = || self.prepare(&mut client, dispatch).map_err(|error| self.database.failure(error, 1));
        let found = match &whole_run {
            Some(run) => lock(run).make_way(prepare)?,
            None => prepare()?,
        };
        let table = Table::new(&self.wanted, found.target.columns.iter().map(|column| column.name.clone()).collect())?;
        let route = whole_run.map_or_else(|| Route::EachBatch(Box::new(client)), Route::WholeRun);
        Ok(Box::new(Writing { route, table, found, database: &self.database }))
    }

    fn commit(&self, dispatch: &Dispatch) -> Result<(), Failure> {
        self.whole_run(dispatch).map_or(Ok(()), |run| lock(&run).commit(&self.database))
    }

    fn roll_back(&self, dispatch: &Dispatch) {
        self.whole_run(dispatch).iter().for_each(|run| lock(run).roll_back());
    }
}

/// What is committed at once.
enum Route {
    EachBatch(Box<Client>),
    WholeRun(Arc<Mutex<WholeRun>>),
}

struct Writing<'a> {
    route: Route,
    table: Table<'a>,
    found: Found,
    database: &'a Database,
}

impl Channel for Writing<'_> {
    fn send(&mut self, parcels: &[Parcel<'_>], dispatch: &Dispatch) -> Result<usize, Failure> {
        let Writing { route, table, found, database } = self;
        let piece = if found.target.takes_copies(table) { ROWS_PER_PIECE } else { parcels.len() };
        let client = match route {
            Route::EachBatch(client) => client,
            Route::WholeRun(run) => {
                let groups = table.rows(parcels, 0..parcels.len(), dispatch)?;
                let inserts: Vec<Insert> = groups.iter().map(|rows| found.target.insert(table, rows)).collect();
                return lock(run).write(database, &found.progress, &inserts, parcels.len()).map(|()| parcels.len());
            }
        };
        let progress = &found.progress.table;
        let stream = &dispatch.cx.stream_of(parcels[0].number).0;
        let failure = |error| database.failure(error, parcels.len());
        let mut transaction = client.transaction().map_err(failure)?;
        transaction.batch_execute(STATEMENT_LIMIT).map_err(failure)?;
        // The lock makes this wait for an earlier connection whose commit is still under way.
        let query = format!("select next_event from {progress} where stream = $1 for update");
        let stored = transaction.query_typed_opt(&query, &[(stream, SqlType::TEXT)]).map_err(failure)?;
        let stored = stored.ok_or_else(|| Failure::broken(format!("the row in {progress} is gone")))?;
        let next: i64 = stored.try_get(0).map_err(failure)?;
        let inserts_of = |start: usize| match table.rows(parcels, start..parcels.len().min(start + piece), dispatch) {
            Ok(groups) => groups.iter().map(|rows| Ok(found.target.insert(table, rows))).collect(),
            Err(refusal) => vec![Err(refusal)],
        };
        let starts = (stored_among(parcels, next as u64)..parcels.len()).step_by(piece);
        execute(&mut transaction, starts.flat_map(inserts_of), failure)?;
        let end = next.max(parcels[0].number as i64 + parcels.len() as i64);
        let update = format!("update {progress} set next_event = $2 where stream = $1");
        transaction.execute_typed(&update, &[(stream, SqlType::TEXT), (&end, SqlType::INT8)]).map_err(failure)?;
        transaction.commit().map_err(failure)?;
        table.check_progress(next as u64, parcels, dispatch);
        Ok(parcels.len())
    }

    fn tend(&mut self, _: &Dispatch) -> Result<(), Failure> {
        let Route::EachBatch(client) = &mut self.route else { return Ok(()) };
        client.check_connection().map_err(|error| self.database.failure(error, 1))
    }

    fn close(&mut self, dispatch: &Dispatch) {
        // Nothing resumes such a run, and a sink that a reload puts in this one's place may share the row.
        if let Route::EachBatch(client) = &mut self.route
            && !dispatch.cx.is_durable
            && dispatch.has_finished()
        {
            self.found.progress.delete(client);
        }
    }
}
