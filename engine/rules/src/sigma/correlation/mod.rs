//! Correlation rules, which count or order the hits of other rules within a timespan.

mod follow;
mod window;

use weir_core::{
    event::{Micros, Value, json, path},
    expr::Comparison,
};

pub use self::{
    follow::Occurrence,
    window::{Hit, Window},
};
use super::{
    matching::Test,
    read::{Environment, compare},
};

/// What a correlation works out over the hits of one group.
#[derive(Clone, Copy, PartialEq)]
pub enum Measure {
    Events,
    Values,
    Sum,
    Average,
    Percentile(f64),
    /// How many of its rules have a hit.
    Rules,
    /// How many have, from the first on, each after the one before.
    RulesInOrder,
}

impl Measure {
    pub fn counts_rules(self) -> bool {
        matches!(self, Measure::Rules | Measure::RulesInOrder)
    }

    /// What a result calls it.
    pub fn name(self) -> &'static str {
        match self {
            Measure::Events => "count",
            Measure::Values => "values",
            Measure::Sum => "sum",
            Measure::Average => "average",
            Measure::Percentile(_) => "percentile",
            Measure::Rules | Measure::RulesInOrder => "rules",
        }
    }
}

/// The field that a name in a correlation stands for in the events of one of its rules.
pub struct Alias {
    pub name: String,
    pub rule: String,
    pub field: String,
}

pub struct Correlation {
    /// Begins the keys of its windows, so that a rule that has been changed starts afresh and the others go on.
    pub digest: u64,
    pub measure: Measure,
    /// The ids or names of the rules that it follows.
    pub rules: Vec<String>,
    pub group_by: Vec<String>,
    /// The fields whose values it measures.
    pub fields: Vec<String>,
    pub aliases: Vec<Alias>,
    pub timespan: Micros,
    /// How long an event can matter to it.
    pub memory: Micros,
    pub bounds: Vec<(Comparison, Value<'static>)>,
    /// A condition on which rules have a hit. Its marks are indexes into `rules`.
    pub logic: Option<Test>,
    /// Whether one more hit could make the condition false, as with `lt`. It is then judged when the timespan is over.
    pub is_judged_at_close: bool,
    /// Whether the rules that it follows give results of their own too.
    pub generates: bool,
}

impl Correlation {
    /// Makes the aliases call one of its rules as `rules` does. `references` are that rule's id and name.
    pub fn resolve_aliases(&mut self, part: usize, references: &[&String]) {
        for alias in self.aliases.iter_mut().filter(|alias| references.contains(&&alias.rule)) {
            alias.rule.clone_from(&self.rules[part]);
        }
    }

    /// The values that some of its fields have in an event, which is a hit of one of its rules.
    pub fn values<'e>(
        &self,
        fields: &[String],
        part: usize,
        event: &'e str,
        source: Option<usize>,
        environment: &Environment,
    ) -> Vec<Value<'e>> {
        let value = |field: &String| {
            let alias = self.aliases.iter().find(|alias| alias.name == *field && alias.rule == self.rules[part]);
            let names = environment.names_of(alias.map_or(field, |alias| &alias.field), source);
            let found = names.iter().filter_map(|name| path::find(event, &name.split('.').collect::<Vec<_>>()));
            found.map(json::value).find(|value| !value.is_null()).unwrap_or_default()
        };
        fields.iter().map(value).collect()
    }

    pub fn holds(&self, window: &Window) -> bool {
        let has_hit = |leaf: &Test| matches!(leaf, Test::Mark(part) if window.has_hit_of(*part as usize));
        let measured = window.measured(self.measure);
        self.logic.iter().all(|logic| logic.holds(&has_hit))
            && self.bounds.iter().all(|(comparison, limit)| compare(&measured, *comparison, limit))
    }
}
