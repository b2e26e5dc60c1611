//! What a stateful kind says about its state, so that an edit can keep that state, or rebuild it.

use std::{collections::BTreeSet, fmt::Debug};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use weir_core::{
    event::{Field, Micros, Noisiness, Schema, Type},
    expr::{Ast, Params},
};
use xxhash_rust::xxh3::xxh3_64;

use super::{
    Input,
    spelling::{Speller, add_names},
};

/// What gives a node's state its form and its meaning. A kind fills it in through [`super::Build::state`].
///
/// Every setting counts, in any spelling, unless the kind says otherwise. So do the input fields that those settings
/// name. Of a kind that never calls [`StateShape::remembers`], the least is assumed: that it holds whole events for ever.
#[derive(Clone, Debug, Default)]
pub struct StateShape {
    is_declared: bool,
    span: Option<Micros>,
    ignored: Vec<&'static str>,
    tuning: Vec<&'static str>,
    facts: Vec<String>,
    names: BTreeSet<String>,
    holds_whole_events: bool,
    withholds_results: bool,
}

/// A [`StateShape`] as checkpoints keep it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StateSignature {
    /// While this hash stays the same, the node can go on with the state that it has.
    pub layout: u64,
    /// While this one does too, that state is also what the edited node would have made of the same events.
    pub tuning: u64,
    /// How long an event can matter to the node; `None` for ever.
    pub span: Option<Micros>,
    /// Whether its state has each input field at that field's place, so that fields can only be added at the end.
    pub holds_whole_events: bool,
    /// Whether it gives no result that needs events which it has missed.
    pub withholds_results: bool,
    /// Whether its kind has said all this, so that it was not assumed. Checkpoints don't keep it.
    #[serde(skip)]
    pub is_declared: bool,
}

impl StateShape {
    /// Says how long after its time an event can still matter to a result; `None` if there is no limit.
    /// That much input is kept, to rebuild the state from.
    pub fn remembers(&mut self, span: Option<Micros>) -> &mut Self {
        self.is_declared = true;
        self.span = span;
        self
    }

    /// Names settings that don't shape the state, or only through what [`StateShape::depends_on`] is told.
    pub fn ignores(&mut self, settings: &[&'static str]) -> &mut Self {
        self.ignored.extend(settings);
        self
    }

    /// Names settings that affect what the state holds, but not its form. After an edit to one, the state is rebuilt if
    /// there is enough history for that, and is kept otherwise.
    pub fn is_tuned_by(&mut self, settings: &[&'static str]) -> &mut Self {
        self.tuning.extend(settings);
        self.ignores(settings)
    }

    /// Adds something that the kind has worked out, such as which fields it copies from an event, and in what order.
    /// If `name` is that of a setting, this takes the setting's place. `fact` must print the same in every process.
    pub fn depends_on(&mut self, name: &'static str, fact: impl Debug) -> &mut Self {
        self.facts.push(format!("{name} {fact:?}"));
        self.ignores(&[name])
    }

    /// Says that the state holds values of this expression, so that the types of the fields in it count.
    pub fn reads(&mut self, ast: &Ast) -> &mut Self {
        add_names(ast, &mut self.names);
        self
    }

    /// Says whether the state holds [`weir_core::event::Record`]s.
    pub fn holds_whole_events(&mut self, holds: bool) -> &mut Self {
        self.holds_whole_events = holds;
        self
    }

    /// Says whether the node withholds the results for which [`super::Outages::misses_events_since`] holds. The nodes
    /// after it then know that they miss events too.
    pub fn withholds_results(&mut self, withholds: bool) -> &mut Self {
        self.withholds_results = withholds;
        self
    }

    /// `schema` is the JSON Schema of the node's `settings`.
    pub fn signature(&self, settings: &Value, schema: &Value, params: &Params, inputs: &[Input]) -> StateSignature {
        let only = |is_wanted: &dyn Fn(&str) -> bool| -> Value {
            let entries = settings.as_object().into_iter().flatten().filter(|(name, _)| is_wanted(name));
            entries.map(|(name, value)| (name.clone(), value.clone())).collect()
        };
        let mut speller = Speller::new(params, inputs.iter().map(|input| &input.schema).collect(), self.is_declared);
        let shaping = speller.spell(&only(&|name| !self.ignored.contains(&name)), schema);
        let tuning = speller.spell(&only(&|name| self.tuning.contains(&name)), schema);
        let names = &speller.names | &self.names;
        let inputs: Vec<_> = inputs.iter().map(|input| (&input.name, fields_read(&input.schema, &names))).collect();
        StateSignature {
            layout: xxh3_64(format!("{shaping} {:?} {inputs:?}", self.facts).as_bytes()),
            tuning: xxh3_64(tuning.as_bytes()),
            span: self.span,
            holds_whole_events: self.holds_whole_events || !self.is_declared,
            withholds_results: self.withholds_results,
            is_declared: self.is_declared,
        }
    }
}

/// The types of the fields with these names, and what is uncertain about the events.
fn fields_read(schema: &Schema, names: &BTreeSet<String>) -> Vec<String> {
    // `a.b` may be one field of a flattened file.
    let is_read = |field: &&Field| field.name.split('.').take(1).chain([&*field.name]).any(|name| names.contains(name));
    // A field that an open schema doesn't list is `json`, so listing it as that changes nothing.
    let has_a_type = |field: &&Field| field.ty != Type::Json || field.noise != Noisiness::Exact;
    let fields = schema.fields.iter().filter(is_read).filter(has_a_type);
    let mut fields: Vec<String> =
        fields.map(|field| format!("{} {} {:?}", field.name, field.ty, field.noise)).collect();
    fields.sort();
    fields.push(format!("{:?} {}", schema.uncertainty, schema.has_noise()));
    fields
}

/// A hash that is the same for settings that differ only in their spelling. `schema` is their JSON Schema.
pub fn meaning_of(settings: &Value, schema: &Value, params: &Params, inputs: &[Input]) -> u64 {
    let mut speller = Speller::new(params, inputs.iter().map(|input| &input.schema).collect(), false);
    xxh3_64(speller.spell(settings, schema).as_bytes())
}
