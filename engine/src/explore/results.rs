//! A rule's results, and what makes a result of one edition the same alert as a result of another.

use std::sync::Arc;

use weir_core::{
    event::{Batch, Micros, Value, json, row_of_change},
    fault::RunError,
};
use weir_node::Behaviour;

use super::{Replayable, replay::Branch};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Alert {
    pub time: Micros,
    pub json: Arc<str>,
}

impl Alert {
    pub(super) fn of(events: &Batch, row: usize) -> Alert {
        let json = events.json(row);
        let json = if events.schema().is_changing { row_of_change(&json).1.into() } else { json.into() };
        Alert { time: events.time(row), json }
    }
}

/// The numbers and texts in a JSON object with their names: its own first, and then those inside its members.
pub fn leaves(object: &str) -> Vec<(String, Value<'_>)> {
    let mut leaves = Vec::new();
    let mut pending = std::collections::VecDeque::from([(String::new(), object)]);
    while let Some((path, text)) = pending.pop_front() {
        let inner = |name: &str| if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") };
        match text.as_bytes().first() {
            Some(b'{') => pending.extend(json::members(text).map(|(name, value)| (inner(&json::unquote(name)), value))),
            Some(b'[') => pending.extend(json::elements(text).map(|element| (path.clone(), element))),
            _ => leaves.push((path, json::value(text))),
        }
    }
    leaves
}

/// Fields with their values, which say whom an alert is about.
pub type AlertKey = Vec<(String, Value<'static>)>;

fn find<'a, 'v>(leaves: &'a [(String, Value<'v>)], name: &str) -> Option<&'a Value<'v>> {
    let is_it = |path: &str| path.strip_suffix(name).is_some_and(|outer| outer.is_empty() || outer.ends_with('.'));
    leaves.iter().find(|(path, _)| is_it(path)).map(|(_, value)| value)
}

/// Whether a result is about this key. A field that the rule has renamed is found by its value.
pub fn has_key(leaves: &[(String, Value<'_>)], key: &AlertKey) -> bool {
    key.iter().all(|(name, wanted)| {
        let is_it = |value: &Value<'_>| {
            value.compare(wanted).is_some_and(|order| order.is_eq()) || value.to_string() == wanted.to_string()
        };
        find(leaves, name).map_or_else(|| leaves.iter().any(|(_, value)| is_it(value)), is_it)
    })
}

impl Branch {
    /// The fields that the nearest node with keys groups by.
    pub fn key_fields(&self) -> Vec<String> {
        let by = |node: usize| self.plan.nodes[node].settings["by"].as_array().filter(|by| !by.is_empty());
        self.upstream().find_map(by).into_iter().flatten().filter_map(|name| Some(name.as_str()?.to_owned())).collect()
    }

    pub fn is_stateless(&self) -> bool {
        self.upstream().all(|node| !matches!(self.plan.nodes[node].behaviour, Behaviour::Operator(_)))
    }

    /// The key of a result. Where no node has state, a result is one event, and all its fields tell it from others.
    pub fn key_of(&self, json: &str) -> AlertKey {
        let leaves = leaves(json);
        if self.is_stateless() {
            let own = leaves.into_iter().filter(|(name, value)| {
                json::member(json, name).is_some_and(|text| !text.starts_with('[')) && !value.is_null()
            });
            return own.map(|(name, value)| (name, value.into_owned())).collect();
        }
        let value_of = |name: String| find(&leaves, &name).map(|value| (name.clone(), value.clone().into_owned()));
        let key: AlertKey = self.key_fields().into_iter().filter_map(value_of).collect();
        if !key.is_empty() || self.key_fields().is_empty() {
            return key;
        }
        // The keys have other names here, as after a query. Text is then the best guess at whom a result is about.
        let is_name = |value: &Value<'_>| value.as_str().is_some_and(|text| crate::parse_time(text).is_err());
        let names = leaves.into_iter().filter(|(name, value)| !name.contains('.') && is_name(value));
        names.take(self.key_fields().len()).map(|(name, value)| (name, value.into_owned())).collect()
    }
}

impl Replayable {
    /// How far apart two alerts of a key can be, and still come of the same events.
    pub(super) fn reach(&self, port: &str, branch: &Branch) -> Micros {
        let spans = branch.upstream().filter_map(|node| branch.plan.nodes[node].state?.span);
        let lengths = || self.knobs(port).into_iter().filter_map(|knob| knob.amount?.length()).min();
        spans.max().filter(|span| *span > 1).or_else(|| lengths().filter(|_| !branch.is_stateless())).unwrap_or(0)
    }

    /// The fields that say whom a node's results are about.
    pub fn key_fields(&self, port: &str) -> Vec<String> {
        Branch::of(&self.pipeline, port).map(|branch| branch.key_fields()).unwrap_or_default()
    }

    /// The first `most` results of a node, and how many it has.
    pub fn alerts(&self, port: &str, most: usize) -> Result<(Vec<Alert>, u64), RunError> {
        let answer = self.events(port, None, most)?;
        Ok((answer.rows.into_iter().map(|(time, json)| Alert { time, json }).collect(), answer.total))
    }
}
