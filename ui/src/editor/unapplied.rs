//! How the document differs from the live run that goes on beside it.

use serde_json::Value;

use super::Editor;
use crate::graph::{Wire, edit, excerpt::used_functions, value::entries};

/// What to say of a node that the live run lacks, or has in another form.
pub fn node_mark(editor: &Editor, id: &str) -> Option<&'static str> {
    let running = editor.run.logic().filter(|_| editor.has_unapplied_edits())?;
    let node = &editor.logic["nodes"][id];
    let has_new_parameter = || {
        let mut changed = entries(&editor.logic["params"]).filter(|(name, value)| running["params"][name] != **value);
        changed.any(|(name, _)| node.to_string().contains(&format!("${{{name}}}")))
    };
    let has_new_function = || used_functions(running, node) != used_functions(&editor.logic, node);
    match &running["nodes"][id] {
        old if old == node && !has_new_parameter() && !has_new_function() => None,
        Value::Null => Some("not running"),
        _ => Some("not applied"),
    }
}

/// Whether this is a wire that the live run lacks.
pub fn is_new_wire(editor: &Editor, wire: &Wire) -> bool {
    editor.run.logic().filter(|_| editor.has_unapplied_edits() && editor.inside().is_none()).is_some_and(|running| {
        let mut inputs = edit::inputs(&running["nodes"][&wire.to.node]).into_iter();
        !inputs.any(|(slot, outlets)| slot == wire.to.slot && outlets.contains(&wire.from))
    })
}
