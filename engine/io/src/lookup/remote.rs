//! A table in PostgreSQL. Checking never connects, so its columns are known only once a run has fetched it.

use schemars::JsonSchema;
use serde::Deserialize;
use weir_core::event::{Batch, Schema};
use weir_node::{
    Behaviour, Build, Forward, MAIN, Transform,
    setting::{ConnectionText, Duration, SecretText},
};

use super::Table;
use crate::connectors::{self, Setup};

#[derive(Deserialize, JsonSchema)]
#[schemars(transform = weir_node::form::Group("Database"))]
pub struct Remote {
    /// In place of `path`: the PostgreSQL database that has the `table`, as `postgres://user@host:5432/name`.
    #[schemars(title = "Database URL")]
    url: Option<ConnectionText>,
    /// For `url`: the password, as `${env.NAME}`.
    password: Option<SecretText>,
    /// For `url` or an `s3://` path: how often a run fetches the table again. By default never.
    #[schemars(title = "Refresh every")]
    refresh: Option<Duration>,
    #[cfg(feature = "postgres")]
    #[serde(flatten)]
    tls: connectors::Tls,
}

impl Remote {
    /// Reports an error for each database setting that is given, in a lookup that reads a file.
    pub fn refuse_all(&self, cx: &mut Build<'_>) {
        if self.url.is_some() {
            cx.error("url", "give either `path` or `url`");
            return;
        }
        let mut setup = Setup::new(cx);
        setup.only_for("url", [("password", self.password.is_some()), ("refresh", self.refresh.is_some())]);
        #[cfg(feature = "postgres")]
        setup.only_for("url", [("tls", self.tls.is_on())]);
    }

    /// How often a table in an object store is fetched again.
    pub fn refresh_of_object(&self, cx: &mut Build<'_>) -> Option<Option<weir_core::event::Micros>> {
        let mut setup = Setup::new(cx);
        setup.only_for("url", [("password", self.password.is_some())]);
        if self.url.is_some() {
            return setup.refuse("url", "give either `path` or `url`");
        }
        self.refresh(&mut setup)
    }

    fn refresh(&self, setup: &mut Setup<'_, '_>) -> Option<Option<weir_core::event::Micros>> {
        if self.refresh.is_some() && setup.cx.has_changing_input() {
            setup.cx.refuse_changes("refresh", "a lookup whose own table is refreshed");
        }
        setup.optional(&self.refresh, |setup, refresh| setup.cx.positive("refresh", *refresh))
    }

    /// The table's name, and the table if it has been fetched.
    pub(super) fn fetch(
        &self,
        table: Option<&str>,
        file_settings: [(&str, bool); 3],
        cx: &mut Build<'_>,
    ) -> Option<(String, Option<Table>)> {
        let mut setup = Setup::new(cx);
        let Some(url) = &self.url else {
            return setup.refuse("path", "a `lookup` node needs `path`, or the `url` of a PostgreSQL database");
        };
        setup.only_for("path", file_settings);
        self.fetch_from(url, table, setup)
    }

    #[cfg(not(feature = "postgres"))]
    fn fetch_from(&self, _: &str, _: Option<&str>, setup: Setup<'_, '_>) -> Option<(String, Option<Table>)> {
        setup
            .cx
            .error("url", "this build of Weir has no PostgreSQL client")
            .help(connectors::how_to_enable("postgres"));
        None
    }

    #[cfg(feature = "postgres")]
    fn fetch_from(&self, url: &str, table: Option<&str>, mut setup: Setup<'_, '_>) -> Option<(String, Option<Table>)> {
        let refresh = self.refresh(&mut setup);
        let database = connectors::Database::of(&mut setup, url, &self.password, &self.tls);
        let name =
            table.map(str::to_owned).or_else(|| setup.refuse("table", "say which `table` of the database to read"))?;
        let database = if setup.cx.is_offline() { database } else { Some(database?) };
        let table = name.clone();
        let query = move || database.as_ref().ok_or("its database cannot be reached from here")?.snapshot(&table);
        let Some(file) = setup.cx.fetched(query, refresh?) else {
            return Some((name, None));
        };
        match std::fs::read_to_string(file).map(|text| connectors::read_snapshot(&text)) {
            Ok(Some((fields, columns))) => Some((name, Some(Table { fields, columns, warnings: Vec::new() }))),
            Ok(None) => setup.refuse("url", format!("the saved copy of `{name}` is damaged")),
            Err(error) => setup.refuse("url", format!("cannot read the saved copy of `{name}`: {error}")),
        }
    }
}

/// Lets the rest of the pipeline be checked: any field may be one of the table's.
pub fn unfetched(cx: &mut Build<'_>) -> Behaviour {
    cx.output(MAIN, Schema { open: true, ..Schema::clone(cx.input()) });
    Behaviour::transform(Unfetched)
}

/// A run fetches the table and builds the node again before it starts.
struct Unfetched;

impl Transform for Unfetched {
    fn apply(&self, input: &Batch, out: &mut Forward<'_>) {
        out.dropped(&Vec::from_iter(0..input.len() as u32), |_| "the table has not been fetched".to_owned());
    }
}
