//! What the pointer learns by resting on the canvas.

use egui::{Response, RichText, Ui};

use super::scene::Hit;
use crate::{
    editor::Editor,
    export::flink::{self, Verdicts},
    graph::{Item, Slot, Wire, value::text_of},
    inspector::{details, performance, problem_remark},
    theme::{self, BODY},
    widgets::{self, figures},
};

pub fn show(canvas: &Response, hover: &Hit, editor: &Editor, verdicts: &Verdicts) {
    let title = |ui: &mut Ui, text: String| ui.label(RichText::new(text).font(theme::strong(BODY)));
    if matches!(hover, Hit::Nothing | Hit::Corner(_) | Hit::Item(Item::Note(_) | Item::Frame(_))) {
        return;
    }
    canvas.clone().on_hover_ui_at_pointer(|ui| {
        ui.set_width(260.0);
        match hover {
            Hit::Outlet(outlet) | Hit::Wire(Wire { from: outlet, .. }) => {
                title(ui, outlet.to_string());
                if let Some(figures) = editor.run.figures(&outlet.node) {
                    let count = figures::counted(figures.count(&outlet.port), "event", "events");
                    widgets::help(ui, &format!("{count} · {}", figures::rate(figures.port_rate(&outlet.port))));
                }
                details::fields(ui, editor.checks.output_schema(outlet), 16);
            }
            Hit::Inlet(inlet) if inlet.slot == Slot::New => drop(ui.label("Wire a node here to add a named input.")),
            Hit::Inlet(inlet) => {
                title(ui, format!("Into {}", inlet.node));
                details::fields(ui, editor.checks.input_schema(inlet), 16);
            }
            Hit::Item(Item::Node(id)) => {
                title(ui, id.clone());
                let description = text_of(&editor.document.value()["nodes"][id]["description"]);
                for text in [editor.checks.summary(id), &description].into_iter().filter(|text| !text.is_empty()) {
                    widgets::help(ui, text);
                }
                editor.checks.problems_of(id).for_each(|problem| problem_remark(ui, problem));
                if let Some(verdict) = verdicts.mark(id) {
                    let mark = (flink::describe(verdict.status).0, flink::colour(verdict.status, theme::tokens(ui)));
                    verdict.reasons.iter().for_each(|reason| widgets::remark(ui, mark, &reason.to_string()));
                }
                if let Some((node, figures)) = editor.graph.node(id).zip(editor.run.figures(id)) {
                    performance::brief(ui, node, figures);
                }
            }
            _ => {}
        }
    });
}
