//! What the debugger adds to the menus of nodes, ports, wires and events.

use egui::{Button, RichText, Ui};
use weir_engine::{Category, EventId, Target};

use super::{View, breakpoints, go_to, is_rule, open, why};
use crate::{
    canvas::Hit,
    editor::Editor,
    graph::{Item, Wire},
    theme::{icon, tokens},
    widgets,
};

pub(super) fn wire_target(wire: &Wire) -> Target {
    Target::Wire { node: wire.from.node.clone(), port: wire.from.port.clone(), to: wire.to.node.clone() }
}

pub(super) fn selected_targets(editor: &Editor) -> Vec<Target> {
    let node = |item: &Item| if let Item::Node(id) = item { Some(Target::Node(id.clone())) } else { None };
    editor.selection.iter().filter_map(node).chain(editor.wire.iter().map(wire_target)).collect()
}

/// The end of the canvas's context menu.
pub fn of_canvas(ui: &mut Ui, editor: &mut Editor, hit: &Hit) {
    let (name, target) = match hit {
        Hit::Wire(wire) => ("Break on this wire", wire_target(wire)),
        Hit::Outlet(from) => ("Break at this port", Target::Port { node: from.node.clone(), port: from.port.clone() }),
        Hit::Inlet(inlet) => ("Break at this node", Target::Node(inlet.node.clone())),
        Hit::Item(Item::Node(id)) => ("Break at this node", Target::Node(id.clone())),
        _ => return,
    };
    ui.separator();
    switch(ui, editor, name, target.clone());
    let Target::Node(id) = target else { return };
    let graph = editor.graph.clone();
    let Some(node) = graph.node(&id).filter(|node| is_rule(node) || node.category() == Some(Category::Operator)) else {
        return;
    };
    ui.menu_button((RichText::new(icon("record")).color(tokens(ui).weak), "Break when"), |ui| {
        happenings(ui, editor, &id)
    });
    if item(ui, "stack", "Show its state") {
        open(editor, View::State);
    }
    if is_rule(node) && item(ui, "question", "Why didn't it fire?") {
        editor.debugger.why_not.ask_about_rule(&id);
        open(editor, View::WhyNot);
    }
}

/// A switch for each thing that can happen inside a node.
pub(super) fn happenings(ui: &mut Ui, editor: &mut Editor, id: &str) {
    let all = editor.graph.node(id).and_then(|node| node.kind).map_or(&[][..], |kind| kind.happenings);
    for what in all {
        switch(ui, editor, breakpoints::happening(*what), Target::Happening { node: id.to_owned(), what: *what });
    }
}

pub(super) fn switch(ui: &mut Ui, editor: &mut Editor, name: &str, target: Target) {
    if item(ui, if editor.run.setup.has(&target) { "check-square" } else { "square" }, name) {
        editor.run.setup.toggle(target);
    }
}

fn item(ui: &mut Ui, glyph: &str, name: &str) -> bool {
    ui.add(Button::new((RichText::new(icon(glyph)).color(tokens(ui).weak), name))).accessible_name(name).clicked()
}

/// An event from a preview that is being replaced, or from a run since edited, names nothing in today's pipeline.
fn can_ask(editor: &Editor) -> bool {
    (editor.run.session().is_some() || editor.debugger.can_replay())
        && !editor.sampler.is_busy()
        && !(editor.is_run_stale() && editor.run.is_playing())
}

/// The questions in an event's context menu.
pub fn of_event(ui: &mut Ui, editor: &mut Editor, event: EventId) {
    if !can_ask(editor) {
        return;
    }
    if item(ui, "tree-view", "Why is it here?") {
        why::ask(editor, event, false);
    }
    if item(ui, "path", "What came of it?") {
        why::ask(editor, event, true);
    }
    if item(ui, "crosshair", "Pause at this event") {
        go_to(editor, event);
        open(editor, View::Current);
    }
    if !editor.testing.is_writing() && item(ui, "flask", "Save as test…") {
        crate::testing::draft::begin(editor, Some(event));
    }
}

/// The same questions as buttons, in a row that fills from the right.
pub fn buttons(ui: &mut Ui, editor: &mut Editor, event: EventId) {
    if !can_ask(editor) {
        return;
    }
    for (glyph, name, is_forwards) in [("path", "What next?", true), ("tree-view", "Why?", false)] {
        if widgets::quiet_button(ui, glyph, name).clicked() {
            why::ask(editor, event, is_forwards);
        }
    }
}
