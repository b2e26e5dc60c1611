//! A statement's state as rows of a table.

use weir_core::event::{Value, json};

use super::{statement::StatementState, turn::Inputs};
use crate::epl::plan::{Origin, Statement};

pub const COLUMNS: [&str; 5] = ["statement", "holds", "key", "contents", "deadline"];

pub fn rows(statement: &Statement, state: &StatementState) -> Vec<Vec<Value<'static>>> {
    let mut rows = Vec::new();
    let mut add = |holds: &'static str, key: Value<'static>, contents: Value<'static>, deadline: Value<'static>| {
        rows.push(vec![statement.label.clone().into(), holds.into(), key, contents, deadline]);
    };
    for (feed, own) in statement.feeds.iter().zip(&state.feeds) {
        if let Origin::Pattern { plan, .. } = &feed.origin {
            for waiting in own.pattern.waiting(plan) {
                let contents = format!("{} steps matched; waiting for {}", waiting.steps_matched, waiting.awaited);
                add("a partial match", Value::Null, contents.into(), waiting.deadline.map(Value::Timestamp).into());
            }
        }
        for item in own.window.items() {
            add("an event in a window", Value::Null, json::list_of(item.event.values()), Value::Null);
        }
        if let Some(recognize) = &feed.recognize {
            for row in recognize.rule.table(&own.rows, Vec::new()).rows {
                if let [key @ .., _since, matched, awaited, deadline] = &row[..] {
                    let key = key.iter().map(Value::to_string).collect::<Vec<_>>().join(", ");
                    let contents = format!("matched {matched}; waiting for {awaited}");
                    add("a partial match", key.into(), contents.into(), deadline.clone());
                }
            }
        }
    }
    for (key, row) in state.groups.listed(false) {
        let aggregates = state.groups.aggregates(&key, &statement.select, Inputs::new(statement, row.borrowed(), 0));
        add(
            "a group's aggregates",
            key.to_string().into(),
            aggregates.map_or_else(Value::from, json::list_of),
            Value::Null,
        );
    }
    if state.rate.len() > 0 || state.rate.due.is_some() {
        add(
            "rows held back",
            Value::Null,
            Value::Int(state.rate.len() as i64),
            state.rate.due.map(Value::Timestamp).into(),
        );
    }
    rows
}
