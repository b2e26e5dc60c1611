//! Edits that take the selected part of a pipeline elsewhere: to the clipboard and back, or into a sub-pipeline.

use std::path::Path;

use egui::{Pos2, Rect, Vec2};
use weir_engine::{Severity, studio::Document};

use super::placing::{edit_places, free_place, show_added};
use crate::{
    editor::{Editor, disk, inside},
    graph::{
        Graph, Item, arrange,
        excerpt::{self, Group},
        ungroup,
    },
};

pub fn selection_as_yaml(editor: &mut Editor) -> Option<String> {
    let copied = excerpt::copy(
        editor.document.value(),
        &editor.graph,
        &editor.selection.items,
        &disk::absolute(&editor.file.folder),
    );
    copied.map_err(|reason| editor.complain(reason)).ok()
}

pub fn duplicate(editor: &mut Editor) {
    if let Some((text, bounds)) = selection_as_yaml(editor).zip(editor.graph.bounds_of(&editor.selection.items)) {
        paste(editor, &text, bounds.min);
    }
}

pub fn paste(editor: &mut Editor, text: &str, place: Pos2) {
    let Some(mut part) = excerpt::read_clipboard(text) else {
        return editor.complain("The clipboard holds no nodes. Copy some here, or YAML from any pipeline file.");
    };
    excerpt::folder_of(text).into_iter().for_each(|from| editor.file.adopt_paths(&mut part, &from));
    let bounds = Graph::read(&part, |_| Vec::new(), &mut Default::default()).bounds();
    let place = free_place(editor, Rect::from_min_size(place, bounds.map_or(Vec2::ZERO, |bounds| bounds.size())));
    let added = edit_places(editor, |file| excerpt::paste(file, part, place));
    show_added(editor, added);
}

pub fn group_refusal(editor: &Editor) -> Option<String> {
    Group::of(editor.document.value(), &editor.graph, &editor.selection.items).err()
}

/// Moves the selected nodes to a new file at `path`, and uses that file in their place.
pub fn group(editor: &mut Editor, path: &Path) -> Result<(), String> {
    if editor.file.path.as_deref() == Some(path) {
        return Err("A sub-pipeline needs a file of its own.".into());
    }
    let graph = editor.graph.clone();
    let name = disk::bare_name(path);
    let group = Group::of(editor.document.value(), &graph, &editor.selection.items)?;
    let mut inner = editor.document.clone();
    let mut outer = editor.document.clone();
    inner.update(|file| {
        group.make_inner(file, &graph, &name);
        editor.file.move_paths(file, path);
    })?;
    let mut id = String::new();
    outer.update(|file| id = group.make_outer(file, &graph, &name, &editor.file.written_path(path)))?;
    let stays_outside = |line: &str| line.trim_start().starts_with('#') && outer.text().contains(line);
    let text: String = inner.text().split_inclusive('\n').filter(|line| !stays_outside(line)).collect();
    let is_same = Document::new(text.as_str()).value() == inner.value();
    disk::write(path, if is_same { &text } else { inner.text() })?;
    editor.set_text(outer.text().to_owned());
    editor.select([Item::Node(id)]);
    Ok(())
}

/// Puts the nodes of the selected sub-pipeline in its place. Its file stays, since other pipelines may use it.
pub fn ungroup(editor: &mut Editor) -> Result<(), String> {
    let Some(id) = editor.selection.only_node().map(str::to_owned) else { return Ok(()) };
    let Some((path, node)) = inside::file_of(editor, &id).zip(editor.graph.node(&id)) else { return Ok(()) };
    if node.is_bypassed || editor.checks.worst_problem(&id).is_some_and(|problem| problem.severity == Severity::Error) {
        return Err(format!("{id} can be ungrouped only while it has no errors and is not bypassed."));
    }
    let mut part = Document::new(disk::read(&path)?).value().clone();
    editor.file.adopt_paths(&mut part, &disk::absolute(path.parent().unwrap_or(&path)));
    put_in_place(editor, &id, node.rect.min, part)
}

/// Puts the nodes that the selected one is planned as in its place.
pub fn expand(editor: &mut Editor) -> Result<(), String> {
    let Some(id) = editor.selection.only_node().map(str::to_owned) else { return Ok(()) };
    let Some((info, node)) = editor.checks.node(&id).zip(editor.graph.node(&id)) else { return Ok(()) };
    let has_order = info.expansion.as_ref().is_some_and(|expansion| expansion.order.is_some());
    let part = weir_engine::studio::expansion_of(info)
        .ok_or_else(|| format!("{id} can be expanded only while it has no errors."))?;
    put_in_place(editor, &id, node.rect.min, part)?;
    if has_order {
        editor.send(crate::action::Action::Inform(
            "The rows no longer have the query's order. A final node can sort them.".to_owned(),
        ));
    }
    Ok(())
}

fn put_in_place(editor: &mut Editor, id: &str, at: Pos2, mut part: serde_json::Value) -> Result<(), String> {
    let outputs = ungroup::prepare(editor.document.value(), id, &mut part)?;
    let size =
        Graph::read(&part, |_| Vec::new(), &mut Default::default()).bounds().map_or(Vec2::ZERO, |all| all.size());
    let others = editor.graph.nodes.iter().filter(|other| other.id != id).map(|other| other.rect);
    let place = arrange::first_free(Rect::from_min_size(at, size), &others.collect::<Vec<_>>()).min;
    let added = edit_places(editor, |file| ungroup::replace(file, id, part, &outputs, place));
    show_added(editor, added);
    Ok(())
}
