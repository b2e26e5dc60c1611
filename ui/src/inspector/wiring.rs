//! A node's inputs and outputs in the inspector. Every wire can be made here too, without a pointer.

use egui::{CollapsingHeader, Id, Popup, RichText, ScrollArea, Ui};

use weir_engine::Takes;

use super::details;
use crate::{
    action::Action,
    editor::{Editor, edits::Edit},
    graph::{Inlet, Node, Outlet, Slot, Wire, edit, value::identifier},
    theme::{self, CODE, icon, tokens},
    widgets::{self, draft, figures},
};

const MOST_FIELDS: usize = 300;

pub fn inputs(ui: &mut Ui, editor: &Editor, node: &Node) {
    for (position, inlet) in (0..node.slots.len()).filter_map(|slot| node.inlet(slot)).enumerate() {
        let Slot::Named(name) = &inlet.slot else {
            wires(ui, editor, &inlet);
            continue;
        };
        ui.horizontal_top(|ui| {
            ui.allocate_ui(egui::vec2(104.0, theme::ROW), |ui| input_name(ui, editor, node, name, position));
            ui.vertical(|ui| wires(ui, editor, &inlet));
        });
    }
    if node.kind.is_some_and(|kind| kind.takes == Takes::OneOrNamed) {
        let is_named = node.slots.contains(&Slot::New);
        let (action, hint) = match is_named {
            true => ("Merge into one input", "For events that say their own kind in a field"),
            false => ("Name each input", "For wires that each carry one kind of event"),
        };
        if widgets::quiet_button(ui, "swap", action).on_hover_text(hint).clicked() {
            editor.send(Edit::SetInputsNamed { node: node.id.clone(), are_named: !is_named });
        }
    }
}

fn input_name(ui: &mut Ui, editor: &Editor, node: &Node, name: &str, position: usize) {
    let id = Id::unique(("input name", &node.id, position));
    let show = |ui: &mut Ui, text: &mut String| {
        ui.add(draft::line(ui, id, text, "Name").font(theme::mono(CODE)))
            .accessible_name(format!("Name of input {}", position + 1))
    };
    match draft::name(ui, id, name, show) {
        Some(new) if new != identifier(&new) => editor.send(Action::Complain(
            "An input's name starts with a letter, and has only letters, digits and _".to_owned(),
        )),
        Some(new) if node.slots.contains(&Slot::Named(new.clone())) => {
            editor.send(Action::Complain(format!("There is already an input called {new}")))
        }
        Some(new) => editor.send(Edit::RenameInput { node: node.id.clone(), old: name.to_owned(), new }),
        None => {}
    }
}

fn wires(ui: &mut Ui, editor: &Editor, inlet: &Inlet) {
    let written =
        edit::inputs(&editor.document.value()["nodes"][&inlet.node]).into_iter().find(|(slot, _)| *slot == inlet.slot);
    let sources = written.map(|(_, sources)| sources).unwrap_or_default();
    ui.horizontal_wrapped(|ui| {
        ui.spacing_mut().item_spacing.x = 4.0;
        for from in &sources {
            let chip = ui.add(egui::Button::new((from.to_string(), RichText::new(icon("x")).weak())).truncate());
            if chip.accessible_name(format!("Disconnect {from}")).on_hover_text("Disconnect").clicked() {
                let wire = Wire { from: from.clone(), to: inlet.clone() };
                editor.send(Edit::Rewire { removed: vec![wire], added: None });
            }
        }
        let button = match &inlet.slot {
            Slot::New => widgets::quiet_button(ui, "plus", "Add an input"),
            _ if sources.is_empty() => widgets::quiet_button(ui, "plus", "Connect"),
            _ => widgets::icon_button(ui, "plus", "Connect another"),
        };
        Popup::menu(&button)
            .show(|ui| ScrollArea::vertical().max_height(320.0).show(ui, |ui| source_menu(ui, editor, inlet)));
        if let (Slot::Named(name), true) = (&inlet.slot, sources.is_empty())
            && widgets::icon_button(ui, "trash", "Remove this input").clicked()
        {
            editor.send(Edit::RemoveInput { node: inlet.node.clone(), name: name.clone() });
        }
    });
}

fn source_menu(ui: &mut Ui, editor: &Editor, inlet: &Inlet) {
    let graph = editor.graph.clone();
    let fed = graph.downstream(graph.index_of(&inlet.node));
    let others = graph.nodes.iter().enumerate().filter(|(index, _)| !fed.contains(index));
    let outlets = others.flat_map(|(_, node)| node.ports.iter().map(|port| Outlet::new(&node.id, port)));
    let wires: Vec<_> = outlets
        .map(|from| Wire { from, to: inlet.clone() })
        .filter(|wire| graph.wires().all(|other| other != wire))
        .collect();
    if wires.is_empty() {
        ui.weak("No other node has an output to offer.");
    }
    for wire in wires {
        if ui.button(wire.from.to_string()).accessible_name(format!("Connect {}", wire.from)).clicked() {
            editor.send(Edit::Rewire { removed: Vec::new(), added: Some(wire) });
        }
    }
}

/// Every port's fields and types.
pub fn ports(ui: &mut Ui, editor: &Editor, node: &Node) {
    let weak = tokens(ui).weak;
    let mut port = |title: String, remark: String, is_open: bool, schema| {
        let header = CollapsingHeader::new((title.as_str(), RichText::new(remark).small().color(weak)))
            .id_salt((&node.id, &title));
        header.default_open(is_open).show_unindented(ui, |ui| details::fields(ui, schema, MOST_FIELDS));
    };
    for outlet in (0..node.ports.len()).filter_map(|port| node.outlet(port)) {
        let count = editor
            .run
            .figures(&node.id)
            .map(|figures| figures::counted(figures.count(&outlet.port), "event", "events"));
        let title = if outlet.port.is_empty() { "Output".into() } else { format!("Output “{}”", outlet.port) };
        port(title, count.unwrap_or_default(), outlet.port == node.ports[0], editor.checks.output_schema(&outlet));
    }
    for inlet in (0..node.slots.len()).filter_map(|slot| node.inlet(slot)) {
        let title = match &inlet.slot {
            Slot::Main => "Input".into(),
            Slot::Named(name) => format!("Input “{name}”"),
            Slot::New => continue,
        };
        port(title, String::new(), node.ports.is_empty(), editor.checks.input_schema(&inlet));
    }
}
