//! What the debugger adds to the menus of nodes, ports, wires and events.

use egui::{RichText, Ui};
use weir_engine::{Category, EventId, Target};

use super::{DebugAction, Debugger, View, breakpoints};
use crate::{
    action::Action,
    canvas::Hit,
    editor::Editor,
    graph::{Item, Wire},
    theme::{icon, tokens},
    widgets::{self, grid::rows, menu_item as item},
};

/// How many of a row's values are offered as keys, and how long one may be.
const MOST_KEYS: usize = 12;
const LONGEST_KEY: usize = 48;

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
    let Some(category) = editor.graph.node(&id).and_then(|node| node.category()) else { return };
    if item(ui, if debugger.setup.lanes.contains(&id) { "check-square" } else { "square" }, "Lane on the timeline") {
        editor.send(DebugAction::ToggleLane(id.clone()));
    }
    if !matches!(category, Category::Rule | Category::Operator) {
        return;
    }
    ui.menu_button((RichText::new(icon("record")).color(tokens(ui).weak), "Break when"), |ui| {
        happenings(ui, debugger, editor, &id)
    });
    if item(ui, "stack", "Show its state") {
        editor.send(DebugAction::Open(View::State));
    }
    if item(ui, "question", "Why didn't it fire?") {
        editor.send(DebugAction::WhyNot { node: Some(id), key: String::new() });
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

/// The question in the menu of any table's row, about its event or about one of its values as a key.
pub fn why_not(ui: &mut Ui, editor: &Editor, event: Option<EventId>, values: impl Iterator<Item = (String, String)>) {
    let title = (RichText::new(icon("question")).color(tokens(ui).weak), "Why didn't it fire?");
    let menu = ui.menu_button(title, |ui| {
        if let Some(event) = event
            && item(ui, "path", "For this event")
        {
            editor.send(DebugAction::Why { event, is_forwards: true });
        }
        let is_key = |value: &str| {
            let is_measure = value.contains('.') && value.parse::<f64>().is_ok();
            let is_time = value.contains(':') && weir_engine::parse_time(value).is_ok();
            (1..=LONGEST_KEY).contains(&value.len())
                && !value.starts_with(['[', '{'])
                && value != "null"
                && !is_measure
                && !is_time
        };
        for (name, key) in values.filter(|(_, value)| is_key(value)).take(MOST_KEYS) {
            if item(ui, "key", &format!("For {name} {key}")) {
                editor.send(DebugAction::WhyNot { node: None, key });
            }
        }
    });
    menu.response.accessible_name("Why didn't it fire?");
}

/// [`why_not`] for a row that is a JSON object.
pub fn why_not_of_json(ui: &mut Ui, editor: &Editor, event: Option<EventId>, json: &str) {
    why_not(ui, editor, event, rows::cells(json).into_iter().map(|(name, value)| (name, rows::shown(value))));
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
