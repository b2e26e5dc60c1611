//! Edits that put things on the canvas or move them.

use egui::{Pos2, Rect, Vec2, vec2};
use serde_json::Value;
use weir_engine::NodeKind;

use crate::{
    action::{Action, Reveal},
    editor::Editor,
    graph::{
        Graph, Inlet, Item, Items, NODE_WIDTH, Outlet, Wire,
        arrange::{self, COLUMN},
        edit, snap,
        value::entries,
    },
};

/// How a new node is wired.
pub enum Attach {
    Nothing,
    After(Outlet),
    Before(Inlet),
    Into(Wire),
}

pub(super) const TYPICAL_NODE: Vec2 = vec2(NODE_WIDTH, 80.0);

/// An edit that places something, and so writes down where everything else is too.
pub fn edit_places<T>(editor: &mut Editor, change: impl FnOnce(&mut Value) -> T) -> Option<T> {
    let graph = editor.graph.clone();
    editor.edit(|file| {
        edit::pin_places(file, &graph);
        change(file)
    })
}

pub fn free_place(editor: &Editor, rect: Rect) -> Pos2 {
    let taken = editor.graph.items().filter(|(item, _)| !matches!(item, Item::Frame(_)));
    arrange::first_free(rect, &taken.map(|(_, rect)| rect).collect::<Vec<_>>()).min
}

pub fn show_added(editor: &mut Editor, added: Option<impl IntoIterator<Item = Item>>) {
    if let Some(items) = added {
        editor.select(items);
        editor.send(Action::ScrollToSelection);
    }
}

pub fn add_node(editor: &mut Editor, kind: &NodeKind, place: Pos2, attach: &Attach) {
    let is_spliced = matches!(attach, Attach::Into(_));
    let place = if is_spliced { place } else { free_place(editor, Rect::from_min_size(place, TYPICAL_NODE)) };
    let graph = editor.graph.clone();
    let added = edit_places(editor, |file| {
        let id = edit::add_node(file, kind, kind.name);
        edit::move_to(file, &Item::Node(id.clone()), place);
        match (attach, edit::ends(file, &id)) {
            (Attach::After(from), (Some(to), _)) => edit::connect(file, &Wire { from: from.clone(), to }),
            (Attach::Before(to), (_, Some(from))) => edit::connect(file, &Wire { from, to: to.clone() }),
            (Attach::Into(wire), _) => splice(file, &graph, &id, place, wire),
            _ => {}
        }
        [Item::Node(id)]
    });
    // Whatever is typed next is meant for the new node.
    let first = || entries(&kind.settings["properties"]).next().map(|(key, _)| key.as_str());
    if let Some(key) = kind.settings["required"][0].as_str().or_else(first).filter(|_| added.is_some()) {
        editor.send(Reveal::Setting(vec![key.to_owned()], None));
    }
    show_added(editor, added);
}

pub fn add_note(editor: &mut Editor, place: Pos2) {
    let rect = Rect::from_min_size(place, vec2(NODE_WIDTH, 80.0));
    let added = edit_places(editor, |file| [Item::Note(edit::add_annotation(file, "notes", "Note", rect))]);
    show_added(editor, added);
    editor.send(Reveal::Name);
}

/// Frames the selection, if there is one.
pub fn add_frame(editor: &mut Editor, place: Pos2) {
    let around = |rect: Rect| Rect::from_min_max(snap(rect.min - vec2(20.0, 40.0)), snap(rect.max + vec2(25.0, 25.0)));
    let rect =
        editor.graph.bounds_of(&editor.selection.items).map_or(Rect::from_min_size(place, vec2(500.0, 200.0)), around);
    let added = edit_places(editor, |file| [Item::Frame(edit::add_annotation(file, "frames", "Frame", rect))]);
    show_added(editor, added);
    editor.send(Reveal::Name);
}

/// With `into`, the one node that is moved goes into the middle of that wire.
pub fn move_items(editor: &mut Editor, items: &Items, shift: Vec2, into: Option<&Wire>) {
    if items.is_empty() || shift == Vec2::ZERO && into.is_none() {
        return;
    }
    let graph = editor.graph.clone();
    edit_places(editor, |file| {
        for (item, place) in items.iter().filter_map(|item| Some((item, graph.rect(item)?.min + shift))) {
            edit::move_to(file, item, place);
            if let (Item::Node(id), Some(wire)) = (item, into) {
                splice(file, &graph, id, place, wire);
            }
        }
    });
}

pub fn arrange(editor: &mut Editor) {
    let graph = editor.graph.clone();
    let mut places = vec![None; graph.nodes.len()];
    arrange::place_missing(&graph, &mut places);
    let rects: Vec<_> = graph
        .nodes
        .iter()
        .zip(places)
        .map(|(node, place)| Rect::from_min_size(place.unwrap_or_default(), node.rect.size()))
        .collect();
    editor.edit(|file| {
        for (node, rect) in graph.nodes.iter().zip(&rects) {
            edit::move_to(file, &Item::Node(node.id.clone()), rect.min);
        }
        // Frames go with the nodes that they hold, and notes get out of the way.
        for (index, frame) in graph.frames.iter().enumerate() {
            let held = graph.nodes.iter().zip(&rects).filter(|(node, _)| frame.rect.contains_rect(node.rect));
            if let Some(held) = held.map(|(_, rect)| *rect).reduce(Rect::union) {
                edit::move_to(file, &Item::Frame(index), held.min - vec2(20.0, 40.0));
                edit::set_annotation(
                    file,
                    &Item::Frame(index),
                    "size",
                    edit::pair(snap(held.size().to_pos2() + vec2(45.0, 65.0))),
                );
            }
        }
        let mut taken = rects.clone();
        for (index, note) in graph.notes.iter().enumerate() {
            taken.push(arrange::first_free(note.rect, &taken));
            edit::move_to(file, &Item::Note(index), taken[taken.len() - 1].min);
        }
    });
}

/// Puts a node into a wire, and pushes what follows to the right if there is no room.
fn splice(file: &mut Value, graph: &Graph, id: &str, mut place: Pos2, wire: &Wire) {
    edit::splice(file, id, wire);
    let (Some(before), Some(after)) = (graph.node(&wire.from.node), graph.index_of(&wire.to.node)) else { return };
    let target = graph.nodes[after].rect;
    if target.left() < before.rect.right() {
        return;
    }
    if place.x < before.rect.right() + 20.0 {
        place.x = before.rect.left() + COLUMN;
        edit::move_to(file, &Item::Node(id.to_owned()), place);
    }
    if target.left() < place.x + NODE_WIDTH + 20.0 {
        for node in graph.downstream([after]).into_iter().map(|node| &graph.nodes[node]) {
            edit::move_to(
                file,
                &Item::Node(node.id.clone()),
                node.rect.min + vec2(place.x + COLUMN - target.left(), 0.0),
            );
        }
    }
}
