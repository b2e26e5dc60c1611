//! How the document differs from the live run that goes on beside it.

use serde_json::Value;

use super::{Editor, run};
use crate::graph::{Wire, edit, value::entries};

impl Editor {
    /// Whether a live run is going on with something else than the document, or the files that it names, now say.
    pub fn has_unapplied_edits(&self) -> bool {
        self.run.differs_from(self.checks.stamp)
    }

    /// Why those edits cannot be applied, if they can't.
    pub fn obstacle_to_applying(&self) -> Option<&'static str> {
        self.checks.latest().and_then(run::obstacle)
    }

    /// What to say of a node that the live run lacks, or has in another form.
    pub fn unapplied_mark(&self, id: &str) -> Option<&'static str> {
        let running = self.run.logic().filter(|_| self.has_unapplied_edits())?;
        let node = &self.logic["nodes"][id];
        let has_new_parameter = || {
            let mut changed = entries(&self.logic["params"]).filter(|(name, value)| running["params"][name] != **value);
            changed.any(|(name, _)| node.to_string().contains(&format!("${{{name}}}")))
        };
        match &running["nodes"][id] {
            old if old == node && !has_new_parameter() => None,
            Value::Null => Some("not running"),
            _ => Some("not applied"),
        }
    }

    /// Whether this is a wire that the live run lacks.
    pub fn is_unapplied(&self, wire: &Wire) -> bool {
        self.run.logic().filter(|_| self.has_unapplied_edits()).is_some_and(|running| {
            let mut inputs = edit::inputs(&running["nodes"][&wire.to.node]).into_iter();
            !inputs.any(|(slot, outlets)| slot == wire.to.slot && outlets.contains(&wire.from))
        })
    }
}
