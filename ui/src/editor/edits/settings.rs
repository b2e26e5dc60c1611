//! Edits to one setting, given by a node's id and a path of keys. An empty id stands for the file itself.

use serde_json::{Value, json};

use crate::{
    editor::Editor,
    graph::{
        edit, kind_of,
        value::{self, entries, replace_in_texts},
    },
};

fn edit_settings(editor: &mut Editor, node: &str, change: impl FnOnce(&mut Value)) {
    editor.edit(|file| {
        if node.is_empty() {
            return change(file);
        }
        let before = file["nodes"][node].clone();
        change(edit::node(file, node));
        edit::follow_renamed_port(file, node, &before);
    });
}

/// A new setting is written where its kind lists it.
pub fn set_setting(editor: &mut Editor, node: &str, path: &[String], new: Value) {
    let Some((key, rest)) = path.split_first() else { return };
    edit_settings(editor, node, |settings| {
        let order = kind_of(settings).into_iter().flat_map(|kind| entries(&kind.settings["properties"]));
        let order: Vec<_> = order.map(|(name, _)| name.as_str()).collect();
        let top =
            if node.is_empty() { edit::section(settings, key) } else { value::entry_in_order(settings, key, &order) };
        *value::place(top, rest) = new;
        if key == "type_field" {
            unname_only_input(settings);
        }
    });
}

/// A list or a map goes with its last member.
pub fn remove_setting(editor: &mut Editor, node: &str, path: &[String]) {
    let Some((key, parent)) = path.split_last() else { return };
    edit_settings(editor, node, |settings| {
        let members = value::place(settings, parent);
        value::remove(members, key);
        if let ([top], true) = (parent, [json!([]), json!({}), Value::Null].contains(members)) {
            value::remove(settings, top);
        }
    });
}

pub fn rename_setting(editor: &mut Editor, node: &str, path: &[String], new: &str) {
    let Some((key, parent)) = path.split_last() else { return };
    edit_settings(editor, node, |settings| {
        value::rename_key(value::place(settings, parent), key, new);
        if node.is_empty() && parent == ["params"] && settings["params"].get(key).is_none() {
            replace_in_texts(edit::section(settings, "nodes"), &format!("${{{key}}}"), &format!("${{{new}}}"));
        }
    });
}

/// Replaces a node's setting by a new parameter that has its value.
pub fn make_parameter(editor: &mut Editor, id: &str, key: &str) {
    editor.edit(|file| {
        let name = value::unused_name(key, |name| file["params"].get(name).is_some());
        let old = std::mem::replace(value::place(edit::node(file, id), &[key]), format!("${{{name}}}").into());
        value::map(edit::section(file, "params")).insert(name, old);
    });
}

/// A rule tells kinds of event apart by its inputs' names or by a field, never both, and wiring it gave a name.
fn unname_only_input(settings: &mut Value) {
    let only =
        settings["from"].as_object().filter(|inputs| inputs.len() == 1).and_then(|inputs| inputs.values().next());
    if let Some(sources) = only.filter(|_| !settings["type_field"].is_null()).cloned() {
        settings["from"] = sources;
    }
}
