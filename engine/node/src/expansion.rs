//! Nodes that the planner makes on a kind's behalf.

use std::{ops::Range, sync::Arc};

use weir_core::{event::Schema, fault::Severity};

use super::{At, Build, Finding, Input, Kind};

/// The nodes that one node is planned as. They get ids of the form `parent/child`.
#[derive(Clone, Debug, Default)]
pub struct Expansion {
    /// Each comes after all that feed it.
    pub nodes: Vec<InnerNode>,
    /// What the parent's main port carries. Its other ports carry those of the same name of all inner nodes.
    pub output: Vec<InnerWire>,
    /// The order of the table's rows, as a setting `order` has it, if they have one.
    pub order: Option<String>,
}

/// One node of an [`Expansion`], as it would be written in a file.
#[derive(Clone, Debug)]
pub struct InnerNode {
    pub name: String,
    pub kind: &'static str,
    /// Each input's name, which is empty if `from` isn't a map, and its wires.
    pub from: Vec<(String, Vec<InnerWire>)>,
    pub settings: serde_json::Value,
    /// The parent's setting at which its problems are shown, and perhaps the part of that setting's text.
    pub origin: (&'static str, Option<Range<usize>>),
}

/// Where an inner node's events come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InnerWire {
    /// The parent's input with this number.
    Input(usize),
    /// The main port of the inner node with this number.
    Node(usize),
}

impl InnerNode {
    /// A node to put before the parent's first input, on account of one of the parent's settings.
    pub fn before(kind: &'static str, settings: serde_json::Value, setting: &'static str) -> InnerNode {
        let from = vec![(String::new(), vec![InnerWire::Input(0)])];
        InnerNode { name: kind.to_owned(), kind, from, settings, origin: (setting, None) }
    }
}

impl Build<'_> {
    /// What a node of another kind would give on its main port for this input, or the first of its errors.
    #[doc(hidden)]
    pub fn trial<K: Kind>(&self, settings: &serde_json::Value, input: Schema) -> Result<Arc<Schema>, Box<Finding>> {
        let inputs = [Input::new("", Arc::new(input))];
        let ports: Vec<String> = K::PORTS.iter().map(|name| (*name).to_owned()).collect();
        let mut cx = Build::new(self.around, &inputs, &ports);
        match K::deserialize(settings) {
            Ok(kind) => drop(kind.build(&mut cx)),
            Err(error) => _ = cx.error(At::NODE, error.to_string()),
        }
        let given = cx.outputs().next().map_or_else(|| inputs[0].schema.clone(), |(_, port)| port.schema().clone());
        let error = cx.declared.findings.into_iter().find(|finding| finding.severity == Severity::Error);
        error.map_or(Ok(given), |error| Err(Box::new(error)))
    }
}
