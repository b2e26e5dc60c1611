//! The list of node kinds, to be dragged or clicked onto the canvas.

use egui::{CursorIcon, Id, RichText, ScrollArea, Sense, Ui};
use weir_engine::{Category, NodeKind};

use crate::{
    theme::{self, BODY, icon, tokens},
    widgets::{self, ListRow, draft, picker::rank},
};

/// The few rules come before the many operators, which would push them off the screen.
const GROUPS: [(Category, &str); 4] = [
    (Category::Source, "Sources"),
    (Category::Rule, "Rules"),
    (Category::Operator, "Operators"),
    (Category::Sink, "Sinks"),
];

/// What a drag from the palette carries.
pub struct DraggedKind(pub &'static NodeKind);

#[derive(Default)]
pub struct Palette {
    query: String,
}

impl Palette {
    /// Draws the palette, and returns the kind that was clicked.
    pub fn show(&mut self, ui: &mut Ui) -> Option<&'static NodeKind> {
        let lens = RichText::new(icon("magnifying-glass")).color(tokens(ui).faint);
        let search = draft::line(ui, Id::unique("palette search"), &mut self.query, "Search nodes").prefix(lens);
        let search = ui.add(search).accessible_name("Search nodes");
        let rank_of = |kind: &NodeKind| {
            rank(&self.query, kind.name, &format!("{} {}", widgets::category_name(kind.category), kind.help()))
        };
        let found: Vec<_> = weir_engine::kinds().iter().filter(|kind| rank_of(kind).is_some()).collect();
        let entered = search.lost_focus() && ui.input(|input| input.key_pressed(egui::Key::Enter));
        let mut chosen = found.iter().copied().filter(|_| entered).min_by_key(|kind| rank_of(kind));
        ScrollArea::vertical().auto_shrink(false).show(ui, |ui| {
            ui.spacing_mut().item_spacing.y = 0.0;
            for (category, title) in GROUPS {
                let mut kinds = found.iter().filter(|kind| kind.category == category).peekable();
                if kinds.peek().is_some() {
                    ui.add_space(8.0);
                    ui.horizontal(|ui| {
                        ui.add_space(7.0);
                        widgets::caption(ui, title);
                    });
                }
                chosen = kinds.filter(|kind| entry(ui, kind)).last().copied().or(chosen);
            }
            if found.is_empty() {
                widgets::help(ui, "No node matches that.");
            }
        });
        chosen
    }
}

fn entry(ui: &mut Ui, kind: &'static NodeKind) -> bool {
    let row =
        ListRow { icon: kind.icon, colour: tokens(ui).category(Some(kind.category)), name: kind.name, remark: "" };
    let response = row.show(ui, &format!("Add {}", widgets::kind_title(kind)), Sense::click_and_drag(), false);
    response.dnd_set_drag_payload(DraggedKind(kind));
    let response = response.on_hover_cursor(CursorIcon::Grab).on_hover_ui(|ui| {
        ui.label(RichText::new(widgets::kind_title(kind)).font(theme::strong(BODY)));
        widgets::prose(ui, kind.help(), 12.0, tokens(ui).weak);
    });
    response.clicked()
}
