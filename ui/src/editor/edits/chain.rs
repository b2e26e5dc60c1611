//! Adds nodes that are ready to run, one after another.

use egui::{Rect, vec2};
use serde_json::Value;

use super::placing::{TYPICAL_NODE, edit_places, show_added};
use crate::{
    action::{Action, Reveal},
    editor::Editor,
    graph::{
        Item, Outlet,
        arrange::{COLUMN, first_free},
        edit, kind_of,
        value::{self, entries, identifier, unused_name},
    },
};

pub struct Chain {
    /// The name to give each node, and its settings. Where these have a `from`, its wire is filled in.
    pub nodes: Vec<(String, Value)>,
    pub then: Then,
}

/// Where the user's attention goes once the nodes are there.
#[derive(Clone, Copy, PartialEq)]
pub enum Then {
    Stay,
    /// To the last node that has an output.
    Select,
    /// To that node too, on the page that tunes it.
    Tune,
}

/// A node that is there already, with the same settings and wires, is used and not added again.
pub fn add(editor: &mut Editor, from: &Outlet, Chain { nodes, then }: Chain) {
    let graph = editor.graph.clone();
    let Some(mut rect) = graph.node(&from.node).map(|node| node.rect) else { return };
    let mut taken: Vec<Rect> =
        graph.items().filter(|(item, _)| !matches!(item, Item::Frame(_))).map(|(_, rect)| rect).collect();
    let added = edit_places(editor, |file| {
        let mut ids: Vec<String> = Vec::new();
        for (name, mut settings) in nodes {
            let wire = Value::from(ids.last().cloned().unwrap_or(from.to_string()));
            match value::entry_in_order(&mut settings, "from", &[]) {
                Value::Object(named) => named.values_mut().for_each(|input| input.clone_from(&wire)),
                _ => drop(value::map(&mut settings).shift_insert(1, "from".into(), wire)),
            }
            if let Some(twin) =
                entries(&file["nodes"]).find(|(_, node)| **node == settings).and_then(|(id, _)| graph.node(id))
            {
                rect = twin.rect;
                ids.push(twin.id.clone());
                continue;
            }
            let id = unused_name(&identifier(&name.to_lowercase()), |id| edit::has_node(file, id));
            rect = first_free(Rect::from_min_size(rect.min + vec2(COLUMN, 0.0), TYPICAL_NODE), &taken);
            taken.push(rect);
            *edit::node(file, &id) = settings;
            edit::move_to(file, &Item::Node(id.clone()), rect.min);
            ids.push(id);
        }
        ids
    });
    let Some(ids) = added else { return };
    let is_shown =
        |id: &&String| kind_of(&editor.document.value()["nodes"][id]).is_some_and(|kind| kind.is_on_dashboard());
    let last = ids.iter().rfind(|id| !is_shown(id)).cloned();
    let dashboard = if ids.iter().any(|id| is_shown(&id)) { " The dashboard shows it." } else { "" };
    if then != Then::Stay {
        show_added(editor, last.map(|id| [Item::Node(id)]));
    }
    if then == Then::Tune {
        editor.send(Reveal::Tuning);
    }
    editor.send(Action::Inform(format!("Added {}.{dashboard}", ids.join(", "))));
}
