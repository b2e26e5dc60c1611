//! The edits that sweeps and repairs make to a pipeline's file.

use serde_json::{Value, json};
use weir_core::expression::{self, Token};
use weir_node::Kind;

use super::{Knob, knobs::Place};
use crate::document::plain_value;

/// One edit to a pipeline.
#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    Set(Knob, String),
    /// Adds a condition to the one that a setting of a node has.
    Narrow {
        node: String,
        setting: String,
        condition: String,
    },
    /// Puts a filter with this id before a node.
    FilterBefore {
        node: String,
        id: String,
        condition: String,
    },
}

impl Change {
    pub fn apply(changes: &[Change], file: &mut Value) {
        // Later parts of a text go first, so that the places of earlier ones stay right.
        let mut changes: Vec<&Change> = changes.iter().collect();
        changes.sort_by_key(|change| match change {
            Change::Set(Knob { place: Place::Within(range), .. }, _) => std::cmp::Reverse(range.start),
            _ => std::cmp::Reverse(0),
        });
        changes.into_iter().for_each(|change| _ = change.apply_one(file));
    }

    fn apply_one(&self, file: &mut Value) -> Option<()> {
        match self {
            Change::Set(Knob { place: Place::Parameter(name), .. }, text) => {
                *file.get_mut("params")?.get_mut(name)? = plain_value(text)
            }
            Change::Set(Knob { node, path, place, .. }, text) => {
                let mut setting = file.get_mut("nodes")?.get_mut(node)?;
                for key in path {
                    setting = match setting {
                        Value::Array(items) => items.get_mut(key.parse::<usize>().ok()?)?,
                        other => other.as_object_mut()?.entry(key).or_insert(Value::Null),
                    };
                }
                match (place, setting) {
                    (Place::Within(range), Value::String(whole)) => {
                        // Two dashes would begin a comment.
                        let gap =
                            if text.starts_with('-') && whole.get(..range.start)?.ends_with('-') { " " } else { "" };
                        whole.get(range.clone())?;
                        whole.replace_range(range.clone(), &format!("{gap}{text}"));
                    }
                    (_, setting) => *setting = plain_value(text),
                }
            }
            Change::Narrow { node, setting, condition } => {
                let setting = file.get_mut("nodes")?.get_mut(node)?.get_mut(setting)?;
                let old = setting.as_str()?.trim_end();
                let tokens = expression::tokens(old, "expression");
                let has_or = tokens.iter().any(|(range, _)| old[range.clone()].eq_ignore_ascii_case("or"));
                let end = if matches!(tokens.last(), Some((_, Token::Comment))) { "\n" } else { "" };
                *setting = if has_or {
                    format!("({old}{end}) and {condition}")
                } else {
                    format!("{old}{end} and {condition}")
                }
                .into();
            }
            Change::FilterBefore { node, id, condition } => {
                let nodes = file.get_mut("nodes")?.as_object_mut()?;
                let place = nodes.keys().position(|key| key == node)?;
                let from = match nodes[node].get_mut("from")? {
                    Value::Object(inputs) => inputs.values_mut().next()?,
                    from => from,
                };
                let from = std::mem::replace(from, id.as_str().into());
                nodes.shift_insert(
                    place,
                    id.clone(),
                    json!({"kind": weir_operators::Filter::NAME, "from": from, "where": condition}),
                );
            }
        }
        Some(())
    }

    pub(super) fn parameter(&self) -> Option<(String, String)> {
        if let Change::Set(knob, text) = self { Some((knob.parameter()?.to_owned(), text.clone())) } else { None }
    }

    /// The edit in a few words.
    pub fn describe(&self) -> String {
        match self {
            Change::Set(Knob { node, title, amount: Some(old), .. }, new) => {
                format!("{node}: {title} {} → {new}", old.text())
            }
            Change::Set(Knob { node, title, .. }, new) => format!("{node}: {title} {new}"),
            Change::Narrow { node, condition, .. } => format!("{node}: only if {condition}"),
            Change::FilterBefore { node, condition, .. } => format!("before {node}: only if {condition}"),
        }
    }
}
