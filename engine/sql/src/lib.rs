//! The `sql` kind, which plans a query as ordinary nodes and runs nothing itself.
//!
//! A query is read by `syntax`, and `bind` makes a tree of relations from it. `rewrite` improves that tree, and `lower`
//! writes it as nodes. Expressions stay text throughout, so the nodes show what their author wrote.

mod bind;
mod catalog;
mod files;
mod lower;
mod relation;
mod rewrite;
mod scalar;
mod syntax;

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use weir_core::fault::TextError;
use weir_node::{
    At, Behaviour, Build, Category, ERRORS, Expansion, Kind, LATE, MAIN, Takes,
    setting::{Duration, QueryText},
};

pub use self::files::{QueriedFile, queried_files};

type Outcome<T> = Result<T, TextError>;

/// Keeps the result of a SQL query up to date as events come.
///
/// Each input is a table, named by its key in `from`. A single input is named `input`, and also by its node's id.
#[derive(Deserialize, JsonSchema)]
pub struct Sql {
    /// One `select`, in DuckDB's dialect, with the time windows and the `match_recognize` of streaming SQL.
    query: QueryText,
    /// Forgets a group after this much silence, and a joined event this long after it came.
    ttl: Option<Duration>,
    /// Gives only the table that stands when the input ends, in the query's order.
    #[serde(default, rename = "final")]
    is_final: bool,
}

impl Kind for Sql {
    const NAME: &'static str = "sql";
    const PURPOSE: weir_node::Purpose = weir_node::Purpose::Summarise;
    const SEARCH_WORDS: &'static str = "query select group join table";
    const CATEGORY: Category = Category::Operator;
    const ICON: &'static str = "database";
    const TAKES: Takes = Takes::OneOrNamed;
    const TAKES_CHANGES: bool = true;
    const HAS_OPTIONAL_LATE_PORT: bool = true;
    const PORTS: &'static [&'static str] = &[MAIN, LATE, ERRORS];
    const EXAMPLE: &'static str = "\
spending:
  kind: sql
  from: events
  query: |
    select user, count(*) as orders, sum(amount) as total
    from events
    where type = 'Order'
    group by user
  ttl: 1h
";

    fn summary(&self) -> String {
        self.query.split_whitespace().collect::<Vec<_>>().join(" ")
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        let expansion = self.expansion(cx).map_err(|error| cx.text_error("query", error)).ok()?;
        if cx.is_wired(LATE) && expansion.nodes.iter().all(|node| node.kind != "window") {
            cx.error(At::NODE, "its port `late` is wired, but the query has no time window to be late for");
            return None;
        }
        Some(Behaviour::Expansion(Arc::new(expansion)))
    }
}

impl Sql {
    fn expansion(&self, cx: &mut Build<'_>) -> Outcome<Expansion> {
        let (mut catalog, mut result) = bind::query(&self.query, cx)?;
        result.relation = rewrite::improved(result.relation, &mut catalog);
        let (expansion, warnings) = lower::nodes(&result, &catalog, self.ttl, self.is_final)?;
        for warning in catalog.warnings.into_iter().chain(warnings) {
            cx.warning("query", warning.message).range(warning.range).help(warning.help);
        }
        Ok(expansion)
    }
}
