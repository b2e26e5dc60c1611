//! The `map` node.

mod later;
mod nested;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

pub(super) use self::nested::set_path;
use weir_core::{
    chance::Doubt,
    event::{Batch, CHANGE, Field, Schema, Slot},
    expr::{EventScope, Failures},
};
use weir_node::{
    At, Behaviour, Build, Category, ERRORS, Forward, Kind, MAIN, NoisyResults, Port, Takes, Transform,
    setting::{Expression, FieldName},
};

use self::{
    later::Computing,
    nested::{Edits, Setting},
};

/// Computes, renames and removes fields.
///
/// Every expression reads the event as it came in, so one cannot use another's result.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Map {
    /// Fields to add or replace, by name or by a path such as `user.name` or `items[].card`. The others stay.
    #[serde(default)]
    #[schemars(title = "Set fields")]
    set: IndexMap<String, Expression>,
    /// The only fields of the result.
    #[serde(default)]
    #[schemars(title = "Keep only")]
    emit: IndexMap<String, Expression>,
    /// Fields to remove, by name or by path.
    #[serde(default)]
    #[schemars(title = "Remove fields")]
    drop: Vec<FieldName>,
}

impl Kind for Map {
    const NAME: &'static str = "map";
    const CATEGORY: Category = Category::Operator;
    const ICON: &'static str = "function";
    const SEARCH_WORDS: &'static str = "rename compute calculate select project convert";
    const TAKES: Takes = Takes::One;
    const TAKES_UNCERTAIN: bool = true;
    const TAKES_CHANGES: bool = true;
    const PORTS: &'static [&'static str] = &[MAIN, ERRORS];
    const EXAMPLE: &'static str = "\
priced:
  kind: map
  from: events
  set:
    with_tax: round(amount * 1.2, 2)
    user: upper(user)
  drop: [line]
";

    fn summary(&self) -> String {
        let lists = [
            ("emit", self.emit.keys().map(String::as_str).collect::<Vec<_>>()),
            ("set", self.set.keys().map(String::as_str).collect()),
            ("drop", self.drop.iter().map(|name| &**name).collect()),
        ];
        let used = lists.iter().filter(|(_, names)| !names.is_empty());
        used.map(|(verb, names)| format!("{verb} {}", names.join(", "))).collect::<Vec<_>>().join("; ")
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        let mut scope = EventScope::new(cx.input());
        let is_emit = !self.emit.is_empty();
        if is_emit && !(self.set.is_empty() && self.drop.is_empty()) {
            cx.error("emit", "`emit` gives all the fields of the result, so it cannot go with `set` or `drop`");
            return None;
        }
        let mut kept = Schema::clone(cx.input());
        let dropped: Vec<_> =
            self.drop.iter().enumerate().map(|(index, name)| nested::dropped(index, name, &mut kept, cx)).collect();
        let mut whole = self.emit;
        let mut paths = Vec::new();
        for (key, text) in self.set {
            match set_path(&key, &kept) {
                Some(path) => paths.push((key, text, path)),
                None => _ = whole.insert(key, text),
            }
        }
        let (mut fields, exprs, noisy) = cx.noisy_expressions(if is_emit { "emit" } else { "set" }, &whole, &mut scope);
        for field in fields.iter_mut().filter(|field| !is_emit && kept.index_of(&field.name).is_none()) {
            field.name = nested::unquoted(&field.name);
        }
        let emitted = Schema { uncertainty: kept.uncertainty, ..Schema::closed(fields.clone()) };
        let is_changing = cx.input().is_changing;
        if is_changing && (kept.index_of(CHANGE).is_none() || fields.iter().any(|field| field.name == CHANGE)) {
            cx.error(
                At::NODE,
                format!("`{CHANGE}` is the sign of this table's changes, so it cannot be set or dropped"),
            )
            .help("put a `changelog` node first, to work on the changes as events".to_owned());
            return None;
        }
        let extended = match is_emit {
            true if is_changing => emitted.changing(),
            true => emitted,
            false => kept.with(&fields),
        };
        let mut output = extended.clone();
        let compile = |(key, text, path): (String, Expression, _)| {
            Setting::compile((&key, &text), path, &mut scope, &mut output, cx)
        };
        let settings: Vec<_> = paths.into_iter().map(compile).collect();
        let port = cx.output(MAIN, output);
        let edits = Edits {
            dropped: dropped.into_iter().collect::<Option<_>>()?,
            settings: settings.into_iter().collect::<Option<_>>()?,
        };
        let kept = (!is_emit).then(|| Arc::new(kept));
        let extended = if edits.settings.is_empty() { port.schema().clone() } else { Arc::new(extended) };
        let computing = Computing::new(scope, exprs?);
        Some(Behaviour::transform(Mapping { fields, computing, noisy, kept, extended, edits, port }))
    }
}

struct Mapping {
    fields: Vec<Field>,
    computing: Arc<Computing>,
    noisy: NoisyResults,
    /// The input's fields that stay; `None` for `emit`.
    kept: Option<Arc<Schema>>,
    /// Those, and the whole fields that are computed.
    extended: Arc<Schema>,
    edits: Edits,
    port: Port,
}

impl Mapping {
    /// Each event's doubt, with the noise of the fields that stay and of those that are computed.
    fn doubts(&self, input: &Batch) -> Vec<Doubt> {
        let columns = if self.noisy.is_empty() { Vec::new() } else { self.computing.scope.columns(input) };
        let is_kept = |name: &str| self.kept.as_ref().is_some_and(|kept| kept.index_of(name).is_some());
        let stays = |name: &str| is_kept(name) && self.fields.iter().all(|field| field.name != name);
        let doubt = |row: usize| {
            let values = |slot: usize| columns[slot].get(row);
            let noises = |_| Some(input.noises(row));
            let computed = self.noisy.of_row(&self.computing.exprs, &values, &noises);
            Doubt { chance: input.chance(row), noises: input.noises(row).kept(stays).chain(computed).collect() }
        };
        (0..input.len()).map(doubt).collect()
    }
}

impl Transform for Mapping {
    fn apply(&self, input: &Batch, out: &mut Forward<'_>) {
        let mut failures = Failures::default();
        let mut slots = Vec::new();
        for (field, (slot, failed)) in self.fields.iter().zip(self.computing.slots(input)) {
            failures.merge(failed.of_setting(&field.name));
            slots.push(slot);
        }
        let schema = &self.extended;
        let mut events = input.clone();
        events = match &self.kept {
            None => {
                slots.extend(input.signs().cloned().map(Slot::Own));
                events.with_only(schema.clone(), Vec::new()).with_slots(schema.clone(), (0..).zip(slots))
            }
            Some(kept) => {
                events = self.edits.drop_from(events, kept);
                let places = self.fields.iter().filter_map(|field| schema.index_of(&field.name));
                events.with_slots(schema.clone(), places.zip(slots))
            }
        };
        events = self.edits.set_in(events, self.port.schema(), (&self.computing.scope, input), &mut failures);
        if input.has_doubts() && input.schema().has_noise() {
            events = events.with_doubts(self.doubts(input));
        }
        let mut rows: Vec<u32> = (0..input.len() as u32).collect();
        if !failures.is_empty() {
            rows.retain(|row| failures.get(*row as usize).is_none());
        }
        out.send(&self.port, if failures.is_empty() { events } else { events.take(&rows) }, &rows);
        out.fail_all(&failures);
    }
}
