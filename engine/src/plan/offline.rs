//! Lets a server's pipeline be replayed where its variables and certificates are missing, since a replay never connects.

use weir_core::fault::{RunError, Severity};
use weir_node::{Behaviour, Declared, NodeKind, Sink, SinkContext, SinkWriter, WritesTo};

/// Takes the place of a sink that cannot be set up here.
struct Unsendable;

impl Sink for Unsendable {
    fn open(&self, _: SinkContext) -> Result<Option<Box<dyn SinkWriter>>, RunError> {
        Err(RunError::new("a replay cannot send"))
    }

    fn is_remote(&self) -> bool {
        true
    }
}

/// Withdraws the errors of a node that lacks only what it would connect with.
pub fn do_without_connecting(kind: &NodeKind, behaviour: &mut Option<Behaviour>, declared: &mut Declared) {
    let connects = match behaviour {
        _ if kind.writes_to == Some(WritesTo::Program) => {
            behaviour.get_or_insert_with(|| Behaviour::sink(Unsendable));
            true
        }
        Some(Behaviour::Source(source)) => source.edge().is_some(),
        Some(_) => declared.fetch.is_some(),
        None => false,
    };
    declared.findings.retain(|finding| !connects || finding.severity != Severity::Error);
}
