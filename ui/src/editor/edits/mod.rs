//! Changes to the document. Each is one step of the undo history.

pub mod chain;
pub mod data;
pub mod excerpts;
pub mod nodes;
pub mod placing;
pub mod settings;

use egui::{Pos2, Vec2};
use serde_json::Value;
use weir_engine::{
    NodeKind,
    studio::explore::{Change, Label, Labels},
};

pub use placing::Attach;

use super::Editor;
use crate::graph::{Item, Items, Wire, edit, value};

/// A change that a panel asks for. In the variants for settings, an empty `node` stands for the pipeline itself.
pub enum Edit {
    SetText(String),
    AddNode {
        kind: &'static NodeKind,
        place: Pos2,
        attach: Attach,
    },
    AddChain {
        from: crate::graph::Outlet,
        chain: chain::Chain,
    },
    /// Changes that a sweep or a repair has tried.
    Change(Vec<Change>),
    /// `removed` is a place among all the file's marks.
    Mark {
        added: Option<Label>,
        removed: Option<usize>,
    },
    AddNote(Pos2),
    AddFrame(Pos2),
    /// With `into`, the one node that is moved goes into the middle of that wire.
    Move {
        items: Items,
        shift: Vec2,
        into: Option<Wire>,
    },
    /// Sets a key of a note or a frame.
    SetAnnotation {
        item: Item,
        key: &'static str,
        value: Value,
    },
    Rewire {
        removed: Vec<Wire>,
        added: Option<Wire>,
    },
    SetInputsNamed {
        node: String,
        are_named: bool,
    },
    RenameInput {
        node: String,
        old: String,
        new: String,
    },
    RemoveInput {
        node: String,
        name: String,
    },
    SetSetting {
        node: String,
        path: Vec<String>,
        value: Value,
    },
    RemoveSetting {
        node: String,
        path: Vec<String>,
    },
    RenameSetting {
        node: String,
        path: Vec<String>,
        new: String,
    },
    MakeParameter {
        node: String,
        key: String,
    },
}

impl Edit {
    pub fn apply(self, editor: &mut Editor) {
        match self {
            Edit::SetText(text) => editor.set_text(text),
            Edit::AddNode { kind, place, attach } => placing::add_node(editor, kind, place, &attach),
            Edit::AddChain { from, chain } => chain::add(editor, &from, chain),
            Edit::Change(changes) => _ = editor.edit(|file| Change::apply(&changes, file)),
            Edit::Mark { added, removed } => {
                let known = Labels::of_pipeline(editor.document.text(), "").unwrap_or_default();
                editor.edit(|file| {
                    removed
                        .filter(|place| *place < known.0.len())
                        .into_iter()
                        .for_each(|place| known.remove(file, place));
                    added.iter().for_each(|label| Labels::add(file, label));
                });
            }
            Edit::AddNote(place) => placing::add_note(editor, place),
            Edit::AddFrame(place) => placing::add_frame(editor, place),
            Edit::Move { items, shift, into } => placing::move_items(editor, &items, shift, into.as_ref()),
            Edit::SetAnnotation { item, key, value } => {
                editor.edit(|file| edit::set_annotation(file, &item, key, value));
            }
            Edit::Rewire { removed, added } => nodes::rewire(editor, &removed, added.as_ref()),
            Edit::SetInputsNamed { node, are_named } => nodes::set_inputs_named(editor, &node, are_named),
            Edit::RenameInput { node, old, new } => {
                editor.edit(|file| edit::rename_input(edit::node(file, &node), &old, &new));
            }
            Edit::RemoveInput { node, name } => {
                editor.edit(|file| value::remove(value::place(edit::node(file, &node), &["from"]), &name));
            }
            Edit::SetSetting { node, path, value } => settings::set_setting(editor, &node, &path, value),
            Edit::RemoveSetting { node, path } => settings::remove_setting(editor, &node, &path),
            Edit::RenameSetting { node, path, new } => settings::rename_setting(editor, &node, &path, &new),
            Edit::MakeParameter { node, key } => settings::make_parameter(editor, &node, &key),
        }
    }
}
