//! The welcome screen: ways to start, the examples, and recent files.

use std::sync::LazyLock;

use egui::{
    Align, Align2, CentralPanel, Frame, Layout, Rect, RichText, ScrollArea, Sense, Stroke, StrokeKind, Ui, UiBuilder,
    vec2,
};
use weir_engine::studio::Document;

use super::{Studio, gallery::EXAMPLES};
use crate::{
    command::Command,
    graph::value::text_of,
    theme::{self, icon, tokens},
    widgets::{self, ListRow},
};

const CARD_WIDTH: f32 = 360.0;
const CARD_HEIGHT: f32 = 76.0;
const GAP: f32 = 10.0;
const MARGIN: f32 = 28.0;
/// The approximate height of the whole column when it has three cards in a row.
const USUAL_HEIGHT: f32 = 680.0;

/// Each example's name and description.
static ABOUT: LazyLock<Vec<[String; 2]>> = LazyLock::new(|| {
    let about = |file: Document| ["name", "description"].map(|key| text_of(&file.value()[key]));
    EXAMPLES.iter().map(|example| about(Document::new(example.text))).collect()
});

impl Studio {
    pub(super) fn welcome(&mut self, ui: &mut Ui) {
        CentralPanel::no_frame().frame(Frame::new().fill(tokens(ui).canvas)).show(ui, |ui| {
            let room = ui.available_size();
            ScrollArea::vertical().auto_shrink(false).show(ui, |ui| {
                let cards_in_row = ((room.x - 2.0 * MARGIN + GAP) / (CARD_WIDTH + GAP)).floor().clamp(1.0, 3.0);
                let width = cards_in_row * (CARD_WIDTH + GAP) - GAP;
                let inset = vec2((room.x - width) / 2.0, ((room.y - USUAL_HEIGHT) * 0.35).max(MARGIN));
                let column = UiBuilder::new()
                    .max_rect(Rect::from_min_size(ui.cursor().min + inset.round(), vec2(width + 1.0, 0.0)))
                    .layout(Layout::top_down(Align::Min));
                ui.scope_builder(column, |ui| self.welcome_column(ui));
            });
        });
    }

    fn welcome_column(&mut self, ui: &mut Ui) {
        let t = tokens(ui);
        ui.horizontal(|ui| {
            ui.label(RichText::new(icon("waves")).size(34.0).color(t.accent));
            ui.label(RichText::new("Weir").font(theme::strong(30.0)));
        });
        ui.label(
            RichText::new("Wire up a pipeline, replay your events through it, and watch its rules fire.")
                .size(15.0)
                .color(t.weak),
        );
        ui.add_space(12.0);
        ui.horizontal(|ui| {
            if widgets::primary_button(ui, "plus", "Start a new pipeline").clicked() {
                Command::New.send(ui);
            }
            if widgets::button(ui, "folder-open", "Open a pipeline or data file…").clicked() {
                Command::Open.send(ui);
            }
            if widgets::button(ui, "broadcast", "Attach…").clicked() {
                Command::AttachToRun.send(ui);
            }
        });
        ui.add_space(18.0);
        if !self.preferences.recent.is_empty() {
            widgets::caption(ui, "Recent");
            ui.scope(|ui| self.recent_files(ui));
            ui.add_space(18.0);
        }
        widgets::caption(ui, "Examples, ready to play");
        ui.horizontal_wrapped(|ui| {
            ui.spacing_mut().item_spacing = vec2(GAP, GAP);
            for (example, [name, description]) in EXAMPLES.iter().zip(ABOUT.iter()) {
                if example_card(ui, example.icon, name, description) {
                    self.open_example(example);
                }
            }
        });
        ui.add_space(24.0);
    }

    pub(super) fn recent_files(&mut self, ui: &mut Ui) {
        ui.spacing_mut().item_spacing.y = 0.0;
        for path in self.preferences.recent.clone() {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let folder = path.parent().unwrap_or(&path).to_string_lossy();
            let row = ListRow { icon: "file-code", colour: tokens(ui).weak, name: &name, remark: &folder };
            if row.show(ui, &format!("Open {name}"), Sense::click(), false).clicked() {
                self.open(&path);
            }
        }
    }
}

fn example_card(ui: &mut Ui, glyph: &str, name: &str, description: &str) -> bool {
    let response =
        widgets::surface(ui, vec2(CARD_WIDTH, CARD_HEIGHT), &format!("Example: {name}"), Sense::click(), false);
    let t = tokens(ui);
    let rect = response.rect;
    let painter = ui.painter();
    let line = if response.hovered() || response.has_focus() { t.accent } else { t.line };
    painter.rect(rect, 8, t.raised, Stroke::new(1.0, line), StrokeKind::Inside);
    let tile = Rect::from_min_size(rect.min + vec2(12.0, 11.0), vec2(38.0, 38.0));
    painter.rect_filled(tile, 8, t.tint(t.rule));
    painter.text(tile.center(), Align2::CENTER_CENTER, icon(glyph), theme::regular(22.0), t.rule);
    let title = painter.text(tile.right_top() + vec2(12.0, 0.0), Align2::LEFT_TOP, name, theme::strong(14.0), t.text);
    let description =
        painter.layout(description.to_owned(), theme::regular(12.5), t.weak, rect.right() - title.left() - 14.0);
    widgets::put(painter, title.left_bottom() + vec2(0.0, 4.0), Align2::LEFT_TOP, description);
    response.on_hover_cursor(egui::CursorIcon::PointingHand).clicked()
}
