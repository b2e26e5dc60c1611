//! Small pieces that every panel is made of.

pub mod draft;
pub mod figures;
pub mod grid;
pub mod markdown;
pub mod picker;
pub mod sparkline;

use std::sync::Arc;

use egui::{
    Align, Align2, Button, Color32, FontId, Frame, Galley, Label, Layout, Margin, Painter, Pos2, Rect, Response,
    RichText, Role, Sense, Stroke, StrokeKind, TextFormat, Ui, WidgetInfo,
    text::{LayoutJob, TextWrapping},
    vec2,
};
use weir_engine::{Category, NodeKind, Severity};

use crate::{
    command::Command,
    theme::{self, BODY, RADIUS, ROW, SMALL, icon, tokens},
};

/// Text on one line, cut short with an ellipsis.
pub fn one_line(painter: &Painter, text: &str, font: FontId, colour: Color32, width: f32) -> Arc<Galley> {
    let text = &text[..text.floor_char_boundary(1000)];
    let mut job = LayoutJob::simple_singleline(text.replace(char::is_control, " "), font, colour);
    job.wrap = TextWrapping::truncate_at_width(width.max(0.0).round());
    painter.layout_job(job)
}

pub fn put(painter: &Painter, at: Pos2, anchor: Align2, text: Arc<Galley>) -> Rect {
    let rect = anchor.anchor_size(at, text.size());
    painter.galley(rect.min, text, Color32::PLACEHOLDER);
    rect
}

/// A button that its caller paints, lit when it is hovered, focused or `on`.
pub fn surface(ui: &mut Ui, size: egui::Vec2, name: &str, sense: Sense, on: bool) -> Response {
    let (rect, response) = ui.allocate_exact_size(size, sense);
    response.widget_info(|| WidgetInfo::labeled(Role::Button, ui.is_enabled(), name));
    let t = tokens(ui);
    if on || response.hovered() {
        ui.painter().rect_filled(rect, RADIUS, if on { t.selected } else { t.hover });
    }
    if response.has_focus() {
        ui.painter().rect_stroke(rect, RADIUS, Stroke::new(1.0, t.accent), StrokeKind::Inside);
    }
    response
}

pub fn glyph_button(ui: &mut Ui, glyph: &str, name: &str, on: bool) -> Response {
    let response = surface(ui, vec2(ROW, ROW), name, Sense::click(), on);
    let t = tokens(ui);
    let colour = if on { t.accent } else { t.weak };
    ui.painter().text(response.rect.center(), Align2::CENTER_CENTER, icon(glyph), theme::regular(16.0), colour);
    response
}

pub fn icon_button(ui: &mut Ui, glyph: &str, name: &str) -> Response {
    glyph_button(ui, glyph, name, false).on_hover_text(name)
}

/// An icon that fits in a line of text, and that Tab passes over.
pub fn small_icon_button(ui: &mut Ui, glyph: &str, name: &str) -> Response {
    let response = surface(ui, vec2(22.0, 18.0), name, Sense::CLICK, false);
    ui.painter().text(
        response.rect.center(),
        Align2::CENTER_CENTER,
        icon(glyph),
        theme::regular(14.0),
        tokens(ui).weak,
    );
    response
}

/// The heading of a group that opens and closes, with a summary of what is in it.
pub fn fold(ui: &mut Ui, title: &str, summary: &str, is_open: bool, has_error: bool) -> Response {
    let t = tokens(ui);
    let response = surface(ui, vec2(ui.available_width(), 24.0), &format!("Group {title}"), Sense::click(), false);
    let painter = ui.painter();
    let rect = response.rect;
    painter.hline(rect.x_range(), rect.top() - 3.0, Stroke::new(1.0, t.line));
    let text = format!("{}  {title}", icon(if is_open { "caret-down" } else { "caret-right" }));
    let text = one_line(painter, &text, theme::strong(12.0), if has_error { t.error } else { t.weak }, rect.width());
    let used = put(painter, rect.left_center(), Align2::LEFT_CENTER, text);
    let summary = one_line(painter, summary, theme::regular(SMALL), t.accent, rect.right() - used.right() - 18.0);
    put(painter, rect.right_center() - vec2(4.0, 0.0), Align2::RIGHT_CENTER, summary);
    response
}

pub fn command_button(ui: &mut Ui, command: Command, on: bool) {
    if explain(glyph_button(ui, command.icon(), command.label(), on), command).clicked() {
        command.send(ui);
    }
}

/// Gives a control the tooltip of the command that it stands for.
pub fn explain(response: Response, command: Command) -> Response {
    response.on_hover_ui(|ui| {
        ui.horizontal(|ui| {
            ui.label(command.label());
            ui.weak(command.shortcut_text(ui));
        });
    })
}

pub fn button(ui: &mut Ui, glyph: &str, text: &str) -> Response {
    ui.add(Button::new((icon(glyph), text))).accessible_name(text)
}

/// Draws a line of a menu, and says whether it was chosen.
pub fn menu_item(ui: &mut Ui, glyph: &str, name: &str) -> bool {
    ui.add(Button::new((RichText::new(icon(glyph)).color(tokens(ui).weak), name))).accessible_name(name).clicked()
}

pub fn primary_button(ui: &mut Ui, glyph: &str, text: &str) -> Response {
    let t = tokens(ui);
    let ink = |text: &str| RichText::new(text).font(theme::strong(BODY)).color(t.on_accent);
    let button = Button::new((ink(icon(glyph)), ink(text))).fill(t.accent).min_size(vec2(76.0, ROW));
    ui.add(button.stroke(Stroke::new(1.0, t.accent))).accessible_name(text)
}

/// A button with no frame, for lesser actions such as adding a row.
pub fn quiet_button(ui: &mut Ui, glyph: &str, text: &str) -> Response {
    let text_shown = format!("{}  {text}", icon(glyph));
    let galley =
        one_line(ui.painter(), &text_shown, theme::regular(12.0), tokens(ui).accent, ui.available_width() - 10.0);
    let response = surface(ui, vec2(galley.size().x + 10.0, 22.0), text, Sense::click(), false);
    put(ui.painter(), response.rect.center(), Align2::CENTER_CENTER, galley);
    response
}

/// Draws a small toggle button, which is one of a row of choices.
pub fn chip(ui: &mut Ui, text: &str, on: bool) -> Response {
    let t = tokens(ui);
    let galley = one_line(ui.painter(), text, theme::regular(12.5), if on { t.accent } else { t.weak }, 220.0);
    let response = surface(ui, vec2(galley.size().x + 18.0, 24.0), text, Sense::click(), on);
    put(ui.painter(), response.rect.center(), Align2::CENTER_CENTER, galley);
    response
}

/// A line of a list: an icon, a name, and a remark after it.
pub struct ListRow<'a> {
    pub icon: &'a str,
    pub colour: Color32,
    pub name: &'a str,
    pub remark: &'a str,
}

impl ListRow<'_> {
    pub fn show(&self, ui: &mut Ui, accessible_name: &str, sense: Sense, on: bool) -> Response {
        let response = surface(ui, vec2(ui.available_width(), ROW), accessible_name, sense, on);
        let rect = response.rect;
        let painter = ui.painter();
        let t = tokens(ui);
        let icon_at = rect.left_center() + vec2(15.0, 0.0);
        painter.text(icon_at, Align2::CENTER_CENTER, icon(self.icon), theme::regular(16.0), self.colour);
        let name = one_line(painter, self.name, theme::regular(BODY), t.text, rect.width() - 38.0);
        let used = put(painter, rect.left_center() + vec2(32.0, 0.0), Align2::LEFT_CENTER, name);
        let room = rect.right() - used.right() - 22.0;
        if room > 30.0 && !self.remark.is_empty() {
            let remark = one_line(painter, self.remark, theme::regular(SMALL), t.weak, room);
            put(painter, rect.right_center() - vec2(8.0, 0.0), Align2::RIGHT_CENTER, remark);
        }
        response
    }
}

pub fn caption(ui: &mut Ui, text: &str) -> Response {
    ui.label(RichText::new(text).font(theme::strong(SMALL)).color(tokens(ui).weak))
}

/// A rule and a heading, which start a part of a panel.
pub fn section(ui: &mut Ui, title: &str) {
    ui.add_space(4.0);
    ui.separator();
    ui.label(RichText::new(title).font(theme::strong(BODY)));
}

/// Wrapped text in which `backticks` mark code.
pub fn prose(ui: &mut Ui, text: &str, size: f32, colour: Color32) -> Response {
    ui.add(Label::new(prose_job(text, size, colour)).wrap())
}

pub fn prose_job(text: &str, size: f32, colour: Color32) -> LayoutJob {
    let mut job = LayoutJob::default();
    let text = text.trim().split("\n\n").map(|paragraph| paragraph.replace('\n', " ")).collect::<Vec<_>>().join("\n");
    for (index, piece) in text.split('`').enumerate() {
        let font = if index % 2 == 1 { theme::mono(size - 0.5) } else { theme::regular(size) };
        let format = TextFormat { line_height: Some((size * 1.4).round()), ..TextFormat::simple(font, colour) };
        job.append(piece, 0.0, format);
    }
    job
}

pub fn help(ui: &mut Ui, text: &str) -> Response {
    prose(ui, text, SMALL, tokens(ui).weak)
}

pub fn first_paragraph(text: &str) -> &str {
    text.split("\n\n").next().unwrap_or_default()
}

/// Warnings are not amber, which is kept for late and paused.
pub fn severity_mark(ui: &Ui, severity: Severity) -> (&'static str, Color32) {
    match severity {
        Severity::Error => ("x-circle", tokens(ui).error),
        _ => ("warning", tokens(ui).weak),
    }
}

/// An icon with wrapped text beside it.
pub fn remark(ui: &mut Ui, (glyph, colour): (&str, Color32), text: &str) {
    ui.horizontal_top(|ui| {
        ui.spacing_mut().item_spacing.x = 4.0;
        ui.label(RichText::new(icon(glyph)).size(BODY).color(colour));
        prose(ui, text, SMALL, colour);
    });
}

pub fn card(ui: &Ui) -> Frame {
    let t = tokens(ui);
    Frame::new().fill(t.raised).stroke(Stroke::new(1.0, t.line)).corner_radius(7).inner_margin(Margin::symmetric(8, 7))
}

/// Fills an empty panel with a message that says what would be here, and how to get it.
pub fn empty_state(ui: &mut Ui, glyph: &str, title: &str, hint: &str) {
    let t = tokens(ui);
    ui.vertical_centered(|ui| {
        ui.add_space(((ui.available_height() - 84.0) / 2.0).max(0.0));
        ui.label(RichText::new(icon(glyph)).size(26.0).color(t.faint));
        ui.label(RichText::new(title).font(theme::strong(BODY)));
        ui.label(RichText::new(hint).size(12.0).color(t.weak));
    });
}

/// A row that fills from the right, so that the last control added takes the room that is left.
pub fn row_from_right<R>(ui: &mut Ui, add: impl FnOnce(&mut Ui) -> R) -> R {
    ui.allocate_ui_with_layout(vec2(ui.available_width(), ROW), Layout::right_to_left(Align::Min), add).inner
}

pub fn category_name(category: Category) -> &'static str {
    match category {
        Category::Source => "source",
        Category::Rule => "rule",
        Category::Sink => "sink",
        _ => "operator",
    }
}

/// A kind's name with its category, such as "file source", which tells it from the sink of that name.
pub fn kind_title(kind: &NodeKind) -> String {
    format!("{} {}", kind.name, category_name(kind.category))
}
