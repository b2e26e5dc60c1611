//! The ways that a node gets onto the canvas: picked from a list at the pointer, or dragged from the palette.

use egui::{Align2, DragAndDrop, Id, LayerId, Order, Pos2, Rect, Stroke, StrokeKind, Ui, vec2};
use weir_engine::{Category, NodeKind, Takes};

use super::{Canvas, gesture::wire_under, scene::Scene};
use crate::{
    command::Command,
    editor::{
        Editor,
        edits::{Attach, Edit},
        selection,
    },
    graph::{MAIN_PORT_Y, NODE_WIDTH, Wire, snap},
    palette::DraggedKind,
    theme::{self, icon, tokens},
    widgets::{
        self,
        picker::{Choice, Picker, PickerState},
    },
};

pub struct Adding {
    picker: Picker,
    /// Where the list opens, on screen.
    at: Pos2,
    /// Where the new node's top left corner will be, in the graph.
    place: Pos2,
    attach: Attach,
}

enum Addition {
    Node(&'static NodeKind),
    Other(Command),
}

fn fits(kind: &NodeKind, attach: &Attach) -> bool {
    let takes = kind.takes != Takes::Nothing;
    let gives = kind.category != Category::Sink;
    match attach {
        Attach::Nothing => true,
        Attach::After(_) => takes,
        Attach::Before(_) => gives,
        Attach::Into(_) => takes && gives,
    }
}

impl Canvas {
    /// Opens the list of kinds at `at` on screen.
    pub(super) fn start_adding(&mut self, at: Pos2, attach: Attach) {
        let grip = match attach {
            Attach::Before(_) => NODE_WIDTH,
            Attach::Into(_) => NODE_WIDTH / 2.0,
            _ => 0.0,
        };
        let place = snap(self.view.in_graph(at) - vec2(grip, MAIN_PORT_Y));
        self.adding = Some(Adding { picker: Picker::default(), at, place, attach });
    }

    /// Opens the list for a node after the selected one. It goes at the pointer, unless its wire would then run backwards.
    pub(super) fn start_adding_next(&mut self, at: Pos2, editor: &Editor) {
        let outlet = selection::selected_outlet(editor);
        let selected = editor.graph.bounds_of(&editor.selection.items).filter(|_| outlet.is_some());
        self.start_adding(at, outlet.map_or(Attach::Nothing, Attach::After));
        if let Some((adding, selected)) = self.adding.as_mut().zip(selected)
            && adding.place.x < selected.right()
        {
            adding.place = selected.min + vec2(crate::graph::arrange::COLUMN, 0.0);
        }
    }

    pub(super) fn show_adding(&mut self, ui: &Ui, editor: &Editor) {
        let Some(mut adding) = self.adding.take() else { return };
        let t = tokens(ui);
        let kinds = weir_engine::kinds().iter().filter(|kind| fits(kind, &adding.attach)).map(|kind| Choice {
            icon: kind.icon,
            colour: t.category(Some(kind.category)),
            name: kind.name.to_owned(),
            remark: widgets::category_name(kind.category).to_owned(),
            help: kind.help().to_owned(),
            search_words: kind.search_words,
            value: Addition::Node(kind),
        });
        let others = [Command::AddData, Command::AddNote, Command::AddFrame].map(|command| Choice {
            icon: command.icon(),
            colour: t.weak,
            name: command.label().to_owned(),
            remark: String::new(),
            help: String::new(),
            search_words: "",
            value: Addition::Other(command),
        });
        let choices = kinds.chain(others.into_iter().filter(|_| matches!(adding.attach, Attach::Nothing))).collect();
        let title = match &adding.attach {
            Attach::Nothing => "Add a node".to_owned(),
            Attach::After(outlet) => format!("Add a node after {outlet}"),
            Attach::Before(inlet) => format!("Add a node before {}", inlet.node),
            Attach::Into(wire) => format!("Insert a node after {}", wire.from),
        };
        match adding.picker.show(ui, adding.at, 280.0, &title, choices) {
            PickerState::Open => self.adding = Some(adding),
            PickerState::Dismissed => {}
            PickerState::Chosen(Addition::Node(kind)) => {
                editor.send(Edit::AddNode { kind, place: adding.place, attach: adding.attach });
            }
            PickerState::Chosen(Addition::Other(command)) => {
                self.pointer = Some(adding.at);
                self.run(command, editor, ui);
            }
        }
    }

    /// Adds a node after the selected one, wired to it, or else in the middle of the canvas.
    pub fn add_next(&self, kind: &'static NodeKind, editor: &Editor) {
        let attach = selection::selected_outlet(editor).map(Attach::After).filter(|attach| fits(kind, attach));
        let beside = editor.graph.bounds_of(&editor.selection.items).filter(|_| attach.is_some());
        let place = beside.map_or(self.middle(), |rect| rect.min + vec2(crate::graph::arrange::COLUMN, 0.0));
        editor.send(Edit::AddNode { kind, place, attach: attach.unwrap_or(Attach::Nothing) });
    }

    /// Shows a kind being dragged from the palette and adds it when dropped. Gives the wire that it would go into.
    pub(super) fn receive_drag(&self, ui: &Ui, scene: &Scene<'_>, editor: &Editor) -> Option<Wire> {
        let kind = DragAndDrop::payload::<DraggedKind>(ui)?.0;
        let pointer = ui.pointer_latest_pos()?;
        paint_ghost(ui, kind, pointer, self.view.zoom.max(0.7));
        let place = snap(self.view.in_graph(pointer) - vec2(NODE_WIDTH / 2.0, MAIN_PORT_Y));
        let wire = wire_under(scene, pointer, place).filter(|wire| fits(kind, &Attach::Into(wire.clone())));
        if ui.input(|input| input.pointer.any_released()) && self.view.screen.contains(pointer) {
            DragAndDrop::clear_payload(ui);
            editor.send(Edit::AddNode { kind, place, attach: wire.clone().map_or(Attach::Nothing, Attach::Into) });
        }
        wire
    }
}

fn paint_ghost(ui: &Ui, kind: &NodeKind, pointer: Pos2, zoom: f32) {
    let t = tokens(ui);
    let painter = ui.layer_painter(LayerId::new(Order::Tooltip, Id::unique("dragged kind")));
    let colour = t.category(Some(kind.category));
    let rect = Rect::from_center_size(pointer, vec2(NODE_WIDTH, 2.0 * MAIN_PORT_Y) * zoom);
    painter.rect(rect, 8, t.tint(colour).gamma_multiply(0.85), Stroke::new(1.0, colour), StrokeKind::Inside);
    let label = format!("{}  {}", icon(kind.icon), kind.name);
    painter.text(rect.left_center() + vec2(12.0, 0.0), Align2::LEFT_CENTER, label, theme::strong(13.0), t.text);
}
