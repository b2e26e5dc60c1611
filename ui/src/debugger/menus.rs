//! What the debugger adds to the menus of nodes, ports, wires and events.

use egui::{Button, RichText, Ui};
use weir_engine::{Category, EventId, Target};

use super::{DebugAction, Debugger, View, breakpoints, is_rule};
use crate::{
    action::Action,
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
    let nodes = editor.selection.nodes().map(|id| Target::Node(id.to_owned()));
    nodes.chain(editor.selection.wire.iter().map(wire_target)).collect()
}

/// The end of the canvas's context menu.
pub fn of_canvas(ui: &mut Ui, debugger: &Debugger, editor: &Editor, hit: &Hit) {
    let (name, target) = match hit {
        Hit::Wire(wire) => ("Break on this wire", wire_target(wire)),
        Hit::Outlet(from) => ("Break at this port", Target::Port { node: from.node.clone(), port: from.port.clone() }),
        Hit::Inlet(inlet) => ("Break at this node", Target::Node(inlet.node.clone())),
        Hit::Item(Item::Node(id)) => ("Break at this node", Target::Node(id.clone())),
        _ => return,
    };
    ui.separator();
    switch(ui, debugger, editor, name, target.clone());
    let Target::Node(id) = target else { return };
    let graph = &editor.graph;
    let Some(node) = graph.node(&id).filter(|node| is_rule(node) || node.category() == Some(Category::Operator)) else {
        return;
    };
    ui.menu_button((RichText::new(icon("record")).color(tokens(ui).weak), "Break when"), |ui| {
        happenings(ui, debugger, editor, &id)
    });
    if item(ui, "stack", "Show its state") {
        editor.send(DebugAction::Open(View::State));
    }
    if is_rule(node) && item(ui, "question", "Why didn't it fire?") {
        editor.send(DebugAction::WhyNot(id));
    }
}

/// A switch for each thing that can happen inside a node.
pub(super) fn happenings(ui: &mut Ui, debugger: &Debugger, editor: &Editor, id: &str) {
    let all = editor.graph.node(id).and_then(|node| node.kind).map_or(&[][..], |kind| kind.happenings);
    for what in all {
        let target = Target::Happening { node: id.to_owned(), what: *what };
        switch(ui, debugger, editor, breakpoints::happening(*what), target);
    }
}

pub(super) fn switch(ui: &mut Ui, debugger: &Debugger, editor: &Editor, name: &str, target: Target) {
    if item(ui, if debugger.setup.has(&target) { "check-square" } else { "square" }, name) {
        editor.send(DebugAction::ToggleBreakpoint(target));
    }
}

fn item(ui: &mut Ui, glyph: &str, name: &str) -> bool {
    ui.add(Button::new((RichText::new(icon(glyph)).color(tokens(ui).weak), name))).accessible_name(name).clicked()
}

/// An event from a preview that is being replaced, or from a run since edited, names nothing in today's pipeline.
fn can_ask(debugger: &Debugger, editor: &Editor) -> bool {
    (editor.run.session().is_some() || debugger.can_replay())
        && !editor.sampler.is_busy()
        && !(editor.is_run_stale() && editor.run.is_playing())
}

/// The questions in an event's context menu.
pub fn of_event(ui: &mut Ui, debugger: &Debugger, editor: &Editor, event: EventId) {
    if !can_ask(debugger, editor) {
        return;
    }
    if item(ui, "tree-view", "Why is it here?") {
        editor.send(DebugAction::Why { event, is_forwards: false });
    }
    if item(ui, "path", "What came of it?") {
        editor.send(DebugAction::Why { event, is_forwards: true });
    }
    if item(ui, "crosshair", "Pause at this event") {
        editor.send(Action::GoTo(event));
        editor.send(DebugAction::Open(View::Current));
    }
    if !debugger.is_saving_test && item(ui, "flask", "Save as test…") {
        editor.send(Action::SaveAsTest(event));
    }
}

/// Offers the questions of an event's context menu as buttons, in a row that fills from the right.
pub fn buttons(ui: &mut Ui, debugger: &Debugger, editor: &Editor, event: EventId) {
    if !can_ask(debugger, editor) {
        return;
    }
    for (glyph, name, is_forwards) in [("path", "What next?", true), ("tree-view", "Why?", false)] {
        if widgets::quiet_button(ui, glyph, name).clicked() {
            editor.send(DebugAction::Why { event, is_forwards });
        }
    }
}
