//! The JSON Schema of a whole pipeline file, for text editors.

use serde_json::{Value, json};
use weir_node::{NodeKind, Takes};

use super::file::FORMAT_VERSION;
use crate::kinds::kinds;

/// A JSON Schema (draft 7) that gives editors completion and help for pipeline files.
pub fn json_schema() -> Value {
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Weir pipeline",
        "type": "object",
        "required": ["weir", "nodes"],
        "additionalProperties": false,
        "properties": {
            "weir": {"const": FORMAT_VERSION, "description": "The version of the format."},
            "name": {"type": "string"},
            "description": {"type": "string"},
            "params": {"type": "object", "description": "Defaults for ${name}; --set overrides them."},
            "functions": {"type": "object", "description": "Functions for expressions, each as `name(a, b): body`."},
            "inputs": {"type": "array", "items": {"type": "string"}, "description": "What a parent pipeline feeds in."},
            "outputs": {"type": "object", "additionalProperties": wires(), "description": "The ports that a parent sees."},
            "nodes": {
                "type": "object",
                "additionalProperties": {"anyOf": kinds().iter().map(node_schema).collect::<Vec<_>>()},
            },
            "layout": {"type": "object", "description": "Where each node stands on the canvas."},
            "notes": {"description": "Notes on the canvas."},
            "frames": {"description": "Frames on the canvas."},
    "dashboard": {"type": "object", "description": "The column, row, width and height of each card."},
    "labels": {"description": "Alerts that are marked right or wrong, and incidents."},
        },
    })
}

fn wires() -> Value {
    json!({"type": ["string", "array"], "items": {"type": "string"}})
}

fn node_schema(kind: &NodeKind) -> Value {
    let mut schema = kind.settings.clone();
    schema["properties"].as_object_mut().into_iter().flat_map(|settings| settings.values_mut()).for_each(loosen);
    schema["title"] = kind.name.into();
    schema["additionalProperties"] = false.into();
    schema["required"] = schema["required"].as_array().into_iter().flatten().cloned().chain(["kind".into()]).collect();
    let properties = &mut schema["properties"];
    properties["kind"] = json!({"const": kind.name, "description": kind.help()});
    properties["description"] = json!({"type": "string", "description": "What this node is for."});
    properties["bypass"] =
        json!({"type": "boolean", "description": "Leave the node out, and pass its input straight on."});
    let named = json!({"type": "object", "additionalProperties": wires()});
    properties["from"] = match kind.takes {
        Takes::Nothing => return schema,
        Takes::One => wires(),
        Takes::Named => named,
        Takes::OneOrNamed => json!({"anyOf": [wires(), named]}),
    };
    properties["from"]["description"] = "Where its events come from: `node`, `node.port`, or a list of those.".into();
    schema
}

/// Allows what the checker allows beyond a setting's own type: a `${parameter}`, and one value for a list.
fn loosen(setting: &mut Value) {
    let description = setting["description"].clone();
    let mut forms = vec![setting.clone(), json!({"type": "string", "pattern": "\\$\\{"})];
    forms.extend(setting.get("items").filter(|items| items.is_object()).cloned());
    *setting = json!({"anyOf": forms});
    if description.is_string() {
        setting["description"] = description;
    }
}
