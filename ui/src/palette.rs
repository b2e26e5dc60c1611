//! The list of node kinds, to be dragged or clicked onto the canvas.

use egui::{CursorIcon, Id, RichText, ScrollArea, Sense, Ui};
use weir_engine::{NodeKind, Purpose};

use crate::{
    theme::{self, BODY, icon, tokens},
    widgets::{self, ListRow, draft, picker::rank},
};

/// What a drag from the palette carries.
pub struct DraggedKind(pub &'static NodeKind);

#[derive(Default)]
pub struct Palette {
    query: String,
    /// The titles of the groups that are closed.
    closed: Vec<&'static str>,
}

impl Palette {
    /// Draws the palette, and returns the kind that was clicked.
    pub fn show(&mut self, ui: &mut Ui) -> Option<&'static NodeKind> {
        let lens = RichText::new(icon("magnifying-glass")).color(tokens(ui).faint);
        let search = draft::line(ui, Id::unique("palette search"), &mut self.query, "Search nodes").prefix(lens);
        let search = ui.add(search).accessible_name("Search nodes");
        let rank_of = |kind: &NodeKind| {
            let more = format!("{} {} {}", widgets::category_name(kind.category), kind.purpose.title(), kind.help());
            rank(&self.query, kind.name, kind.search_words, &more)
        };
        let mut found: Vec<_> = weir_engine::kinds().iter().filter(|kind| rank_of(kind).is_some()).collect();
        // Rules come straight after sources, since the many operators would push them off the screen.
        found.sort_by_cached_key(|kind| {
            (rank_of(kind), ![Purpose::Read, Purpose::Detect].contains(&kind.purpose), kind.purpose)
        });
        let is_search = !self.query.trim().is_empty();
        let entered = search.lost_focus() && ui.input(|input| input.key_pressed(egui::Key::Enter));
        let mut chosen = found.first().copied().filter(|_| entered && is_search);
        ScrollArea::vertical().auto_shrink(false).show(ui, |ui| {
            ui.spacing_mut().item_spacing.y = 0.0;
            for group in found.chunk_by(|a, b| is_search || a.purpose == b.purpose) {
                if is_search || self.heading(ui, group[0].purpose.title()) {
                    chosen = group.iter().filter(|kind| entry(ui, kind, is_search)).last().copied().or(chosen);
                }
            }
            if found.is_empty() {
                widgets::help(ui, "No node matches that.");
            }
        });
        chosen
    }

    /// Draws a group's heading, and returns whether the group is open.
    fn heading(&mut self, ui: &mut Ui, title: &'static str) -> bool {
        let is_open = !self.closed.contains(&title);
        ui.add_space(7.0);
        if widgets::fold(ui, title, "", is_open, false)
            .accessible_name(format!("Nodes to {}", title.to_lowercase()))
            .clicked()
        {
            self.closed.retain(|other| *other != title);
            self.closed.extend(is_open.then_some(title));
        }
        is_open
    }
}

/// Among the results of a search, a source must be told from the sink of the same name.
fn entry(ui: &mut Ui, kind: &'static NodeKind, is_found: bool) -> bool {
    let remark = if is_found { widgets::category_name(kind.category) } else { "" };
    let row = ListRow { icon: kind.icon, colour: tokens(ui).category(Some(kind.category)), name: kind.name, remark };
    let response = row.show(ui, &format!("Add {}", widgets::kind_title(kind)), Sense::click_and_drag(), false);
    response.dnd_set_drag_payload(DraggedKind(kind));
    let response = response.on_hover_cursor(CursorIcon::Grab).on_hover_ui(|ui| {
        ui.label(RichText::new(widgets::kind_title(kind)).font(theme::strong(BODY)));
        widgets::prose(ui, kind.help(), 12.0, tokens(ui).weak);
    });
    response.clicked()
}
