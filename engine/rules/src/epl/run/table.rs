//! The state of statements, stores, variables and partitions as rows of a table.

use weir_core::event::{GroupKey, Value, json};

use super::{
    partitions::Partitions,
    shared::{Env, Local},
    statement::StatementState,
    turn::Inputs,
};
use crate::epl::plan::{Context, Origin, Realm, Statement, StoreKind};

pub const COLUMNS: [&str; 5] = ["statement", "holds", "key", "contents", "deadline"];

type Rows = Vec<Vec<Value<'static>>>;

pub fn of_realm(realm: &Realm, states: &[StatementState], env: &Env<'_>) -> Rows {
    let mut rows = Rows::new();
    let mut add = |name: &str, holds: &'static str, key, contents| {
        rows.push(vec![name.to_owned().into(), holds.into(), key, contents, Value::Null]);
    };
    for variable in &realm.variables {
        add(&env.plan.variables[*variable].field.name, "a variable", Value::Null, env.variable(*variable));
    }
    for (number, store) in realm.stores.iter().map(|number| (*number, &env.plan.stores[*number])) {
        let holds = match store.kind {
            StoreKind::Window => "a row of a named window",
            StoreKind::Table => "a row of a table",
            StoreKind::OfSubquery => "an event in a subquery's window",
        };
        for row in env.store(number).borrow().rows() {
            let key = GroupKey::of(store.indexes[0].iter().map(|field| row.event.get(*field)));
            let contents = json::object_of(env.plan.streams[store.stream].schema.names().zip(row.event.values()));
            add(&store.keeper.label, holds, (!key.bytes().is_empty()).then(|| key.to_string()).into(), contents);
        }
    }
    for statement in realm.statements.iter().map(|index| &env.plan.statements[*index]) {
        rows.extend(of_statement(statement, &states[statement.home.place], env));
    }
    env.take_reads();
    rows
}

/// A row for each partition, and then those of what it holds, with the partition before their keys.
pub fn of_context(context: &Context, partitions: &Partitions, env: &Env<'_>) -> Rows {
    let mut all = partitions.table.sorted(|whole| {
        let partition = &whole.0;
        let known =
            context.property_names.iter().map(String::as_str).zip(partition.properties.iter().map(Value::borrowed));
        let properties = json::object_of(known.filter(|(_, value)| !value.is_null()));
        let deadline = partition.next_deadline().map(|next| Value::Timestamp(next.time));
        let mut rows =
            vec![vec![context.name.clone().into(), "a partition".into(), Value::Null, properties, deadline.into()]];
        let local = Local { shared: &partition.shared, properties: &partition.properties, origin: &partition.origin };
        rows.extend(match &partition.nested {
            Some(nested) => of_context(context, nested, env),
            None => of_realm(&context.realm, &partition.statements, &Env { local: Some(&local), ..*env }),
        });
        (partition.number, rows)
    });
    all.sort_by_key(|(_, (number, _))| *number);
    for (key, (_, rows)) in &mut all {
        for row in rows {
            row[2] =
                if row[2].as_str().is_none_or(str::is_empty) { key.to_string() } else { format!("{key} / {}", row[2]) }
                    .into();
        }
    }
    all.into_iter().flat_map(|(_, (_, rows))| rows).collect()
}

fn of_statement(statement: &Statement, state: &StatementState, env: &Env<'_>) -> Rows {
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
        for item in own.window.items().into_iter().filter(|_| !feed.follows_window) {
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
        let aggregates =
            state.groups.aggregates(&key, &statement.select, Inputs::new(statement, row.borrowed(), 0, env));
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
