//! Lets a test put its own nodes in place of those that reach outside.

use weir_core::event::{Field, Schema};
use weir_io::sources::Stdin;
use weir_node::{Behaviour, Build, FileContext, Kind, NodeKind};

use super::file::File;
use crate::document::{Content, Entry, Quoting, Yaml};

pub trait Doubles: Send + Sync {
    /// Declares the node's ports and gives what takes its place; `None` leaves it to its kind.
    fn build(&self, node: &Replaced<'_>, cx: &mut Build<'_>) -> Option<Behaviour>;
}

/// A node that a stand-in may replace.
pub struct Replaced<'a> {
    pub id: String,
    pub kind: &'static NodeKind,
    pub settings: &'a serde_json::Value,
    pub ports: &'a [String],
    pub(super) around: &'a FileContext,
}

impl Replaced<'_> {
    /// The fields of a source's own ports, where it can tell without what it lacks here, such as its file.
    pub fn own_schemas(&self) -> Vec<Option<Schema>> {
        let mut cx = Build::new(self.around, &[], self.ports);
        let _ = self.kind.build(self.settings.clone(), &mut cx);
        let plain = |schema: &Schema| {
            let mut plain =
                Schema::closed(schema.fields.iter().map(|field| Field::new(&field.name, field.ty)).collect());
            plain.open = schema.open;
            plain
        };
        cx.into_declared().ports.iter().map(|port| Some(plain(port.as_ref()?.schema()))).collect()
    }
}

/// Makes each of a sub-pipeline's `inputs` a source, so that the file can be tested by itself.
pub fn make_inputs_sources(file: &mut File) {
    let Content::Map { entries, .. } = &mut file.tree.content else { return };
    let Some(inputs) = entries.iter().position(|entry| entry.key == "inputs").map(|at| entries.remove(at)) else {
        return;
    };
    let Some(Content::Map { entries: nodes, .. }) =
        entries.iter_mut().find(|entry| entry.key == "nodes").map(|entry| &mut entry.value.content)
    else {
        return;
    };
    for input in inputs.value.items() {
        let entry = |key: &str, content| Entry {
            key: key.to_owned(),
            key_span: input.span.clone(),
            value: Yaml { span: input.span.clone(), content },
        };
        let kind = entry("kind", Content::Scalar { text: Stdin::NAME.to_owned(), quoting: Quoting::Plain });
        nodes.extend(input.text().map(|name| entry(name, Content::Map { entries: vec![kind], is_flow: true })));
    }
}
