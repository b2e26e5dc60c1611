//! Tries a node on a wire without adding it: a SQL query, or a `parse` node that is being made.

use std::sync::Arc;

use serde_json::{Value, json};
use weir_core::{
    event::{Batch, row_of_change},
    expression,
    fault::{RunError, Severity},
};
use weir_node::Kind;

use super::{
    Replayable,
    replay::{Branch, Extent},
};

const TRIED: &str = "tried_node";
const NARROWED: &str = "tried_events";

/// The first of a node's results, and how many there are.
#[derive(Clone, Debug, Default)]
pub struct Answer {
    /// Each with its time and its JSON object.
    pub rows: Vec<(i64, Arc<str>)>,
    pub total: u64,
    /// How many events the node was given.
    pub given: u64,
    /// How many of them failed.
    pub failed: u64,
}

/// The settings of a node that runs a query on the wire `from`. The query may call that `input`, or else `table`.
pub fn query_node(query: &str, from: &str, table: &str, is_final: bool) -> Value {
    let mentions = |name: &str| {
        expression::tokens(query, "sql").into_iter().any(|(range, _)| query[range].trim_matches('"') == name)
    };
    let from = if from == table || !mentions(table) { json!(from) } else { json!({table: from}) };
    let mut settings = json!({"kind": weir_sql::Sql::NAME, "from": from, "query": query});
    if is_final {
        settings["final"] = true.into();
    }
    settings
}

impl Replayable {
    /// The first `most` events of a wire that meet a condition.
    pub fn events(&self, port: &str, condition: Option<&str>, most: usize) -> Result<Answer, RunError> {
        self.ask(|this| this.answer([Branch::of(&this.pipeline, port)?.meeting(condition)].into(), most))
    }

    /// What a node would make of those events. `settings` is given the wire that it is to take them from.
    pub fn try_node(
        &self,
        port: &str,
        condition: Option<&str>,
        settings: impl Fn(&str) -> Value + Send,
        most: usize,
    ) -> Result<Answer, RunError> {
        self.ask(move |this| {
            let from = if condition.is_some() { NARROWED } else { port };
            let edition = this.edition(&[], |file| {
                if let Some(condition) = condition {
                    file["nodes"][NARROWED] =
                        json!({"kind": weir_operators::Filter::NAME, "from": port, "where": condition});
                }
                file["nodes"][TRIED] = settings(from);
            });
            if let Some(problem) = edition.problems().iter().find(|problem| problem.severity == Severity::Error) {
                let help = problem.help.as_ref().map(|help| format!("; {help}")).unwrap_or_default();
                return Err(RunError::new(format!("{}{help}", problem.message)));
            }
            let mut branches = vec![Branch::of(&edition, TRIED)?, Branch::of(&edition, from)?];
            branches.extend(Branch::of(&edition, &format!("{TRIED}.{}", weir_node::ERRORS)));
            this.answer(branches, most)
        })
    }

    /// The branches are those of the results, and perhaps of the input and of the errors.
    fn answer(&self, branches: Vec<Branch>, most: usize) -> Result<Answer, RunError> {
        let see = |rows: &mut Vec<(i64, Arc<str>)>, events: &Batch| {
            let wanted = 0..events.len().min(most - rows.len());
            rows.extend(wanted.map(|row| (events.time(row), row_of_change(&events.json(row)).1.into())));
        };
        let gathered: Vec<_> =
            self.gather(&branches, Extent::WHOLE, &Vec::new, &see)?.into_iter().collect::<Result<_, _>>()?;
        let [total, given, failed] = [0, 1, 2].map(|branch| gathered.get(branch).map_or(0, |(count, _)| *count));
        Ok(Answer { rows: gathered.into_iter().next().map(|(_, rows)| rows).unwrap_or_default(), total, given, failed })
    }
}
