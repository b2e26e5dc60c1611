//! Adds an event's values to a reason that has none, so that no node answers with its settings alone.

use std::collections::HashSet;

use weir_core::event::Value;
use weir_node::{Category, Happening, Note};

use crate::{debug::position::Incoming, plan::PlanNode};

const MOST_VALUES: usize = 4;
const LONGEST_VALUE: usize = 60;

/// Tells the reasons of one node.
pub struct Teller {
    /// The words in its settings, among which are the fields that it reads.
    settings: HashSet<String>,
    /// A rule's reasons cite its conditions, so a number in one need not be a value.
    cites_conditions: bool,
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
}

impl Teller {
    pub fn new(node: &PlanNode) -> Teller {
        let settings = node.settings.as_object().into_iter().flatten().filter(|(name, _)| *name != "by");
        let text: String = settings.map(|(_, value)| value.to_string().replace("\\n", " ") + " ").collect();
        // Rules tell the types of events apart by this field, without naming it.
        let settings = words(&text).chain(["type"]).map(str::to_owned).collect();
        Teller { settings, cites_conditions: node.kind.category == Category::Rule }
    }

    /// The reason of a note. `arrived` are the node's events in the note's step, each with anything else.
    pub fn reason<T>(&self, note: &Note, arrived: &[(Incoming<'_>, T)]) -> String {
        let is_bare =
            matches!(note.what, Happening::Dropped | Happening::MatchKilled) && !self.has_values(&note.reason);
        let first = arrived.partition_point(|(event, _)| event.key() < note.at);
        let event = arrived.get(first).map(|(event, _)| *event).filter(|event| is_bare && event.key() == note.at);
        let values = event.map(|event| self.values(event, &note.reason)).unwrap_or_default();
        if values.is_empty() { note.reason.clone() } else { format!("{}; {}", note.reason, values.join(", ")) }
    }

    fn has_values(&self, reason: &str) -> bool {
        let own: String = reason.split('`').step_by(2).collect();
        let is_value = |rest: &str| {
            rest.starts_with(|c: char| c.is_ascii_digit() || "'-".contains(c))
                || ["null", "true", "false", "empty"].iter().any(|word| rest.starts_with(word))
        };
        own.split(" is ").skip(1).any(is_value)
            || !self.cites_conditions && (own.contains(|c: char| c.is_ascii_digit()) || own.contains(" '"))
    }

    /// The fields that the reason names or, if it names none, those that the settings do.
    fn values(&self, event: Incoming<'_>, reason: &str) -> Vec<String> {
        let fields = || event.batch.schema().fields.iter().enumerate();
        let is_cited = |name: &str| words(reason).any(|word| word == name);
        let cites_any = fields().any(|(_, field)| is_cited(&field.name));
        let read = fields()
            .filter(|(_, field)| if cites_any { is_cited(&field.name) } else { self.settings.contains(&*field.name) });
        let stated = |(column, field): (usize, &weir_core::event::Field)| {
            let value = event.batch.column(column).get(event.row);
            let text = value.to_string();
            let text = &text[..text.floor_char_boundary(LONGEST_VALUE)];
            match value {
                Value::Null => format!("{} is null", field.name),
                Value::String(_) => format!("{} is '{text}'", field.name),
                _ => format!("{} is {text}", field.name),
            }
        };
        read.take(MOST_VALUES).map(stated).collect()
    }
}
