//! The pieces that the debugger's lists are made of.

use egui::{Align2, Color32, ComboBox, Id, Response, ScrollArea, Sense, Ui, pos2, vec2};

use super::Debugger;
use crate::{
    editor::Editor,
    theme::{self, CODE, icon, tokens},
    widgets::{self, draft, figures, grid::rows, one_line, put},
};

pub const HEIGHT: f32 = 22.0;
pub const INDENT: f32 = 16.0;
/// An event is summed up by about this many bytes of its fields.
const SUMMARY_BYTES: usize = 400;

/// A row in three columns: who, where or when, and what.
pub struct Line<'a> {
    /// Room left before the icon.
    pub indent: f32,
    pub mark: (&'a str, Color32),
    pub name: &'a str,
    pub place: &'a str,
    pub detail: Detail<'a>,
    /// The widths of the first two columns, indent included.
    pub widths: [f32; 2],
}

#[derive(Clone, Copy)]
pub enum Detail<'a> {
    Data(&'a str),
    Words(&'a str),
}

impl Line<'_> {
    pub fn show(&self, ui: &mut Ui, is_current: bool) -> Response {
        let t = tokens(ui);
        let (Detail::Data(detail) | Detail::Words(detail)) = self.detail;
        let label = format!("{}, {}: {detail}", self.name, self.place);
        let response = widgets::surface(ui, vec2(ui.available_width(), HEIGHT), &label, Sense::click(), false);
        let rect = response.rect;
        let painter = ui.painter();
        if is_current {
            painter.rect_filled(rect, theme::RADIUS, t.late.gamma_multiply(0.14));
        }
        let at = |x: f32| pos2(rect.left() + x, rect.center().y);
        painter.text(
            at(self.indent + 11.0),
            Align2::CENTER_CENTER,
            icon(self.mark.0),
            theme::regular(14.0),
            self.mark.1,
        );
        let second = self.widths[0];
        let third = self.widths[0] + self.widths[1];
        let (words, font, colour) = match self.detail {
            Detail::Data(text) => (text.to_owned(), theme::mono(CODE), t.weak),
            Detail::Words(text) => (text.replace('`', ""), theme::regular(12.5), t.text),
        };
        let mut is_cut = false;
        for (text, font, colour, from, to) in [
            (self.name, theme::strong(12.0), t.text, self.indent + 24.0, second),
            (self.place, theme::mono(CODE), t.weak, second, third),
            (&words, font, colour, third, rect.width()),
        ] {
            let galley = one_line(painter, text, font, colour, to.min(rect.width()) - from - 8.0);
            is_cut |= galley.elided;
            put(painter, at(from), Align2::LEFT_CENTER, galley);
        }
        if is_cut { response.on_hover_text(format!("{}  {}\n{words}", self.name, self.place)) } else { response }
    }
}

/// The width of a column of names, each after its indent.
pub fn names_width<'a>(ui: &Ui, names: impl Iterator<Item = (f32, &'a str)>) -> f32 {
    let width = |name| one_line(ui.painter(), name, theme::strong(12.0), Color32::WHITE, f32::INFINITY).size().x;
    // Only the likely longest is measured, since a list may have thousands.
    let longest = names.max_by_key(|(indent, name)| *indent as usize + 7 * name.chars().count());
    longest.map_or(0.0, |(indent, name)| indent + width(name) + 46.0).min(ui.available_width() * 0.4)
}

/// The width of a column of places.
pub fn places_width(characters: usize) -> f32 {
    characters as f32 * CODE * 0.6 + 16.0
}

/// A virtual list, which lays out only the rows on screen.
pub fn list(ui: &mut Ui, height: f32, count: usize, mut row: impl FnMut(&mut Ui, usize)) {
    ui.spacing_mut().item_spacing.y = 0.0;
    let area = ScrollArea::vertical().auto_shrink(false).min_scrolled_height(0.0);
    area.show_rows(ui, height, count, |ui, range| range.for_each(|index| drop(ui.push_id(index, |ui| row(ui, index)))));
}

/// A running node's icon and colour.
pub fn mark_of(ui: &Ui, editor: &Editor, id: &str) -> (&'static str, Color32) {
    let t = tokens(ui);
    let kind = editor.checks.node(id).and_then(|node| node.kind);
    kind.map_or(("question", t.weak), |kind| (kind.icon, t.category(Some(kind.category))))
}

/// An event's fields on one line.
pub fn summary(json: &str) -> String {
    new_fields(json, "{}")
}

/// An event's fields on one line, leaving out those that the event `earlier` had too.
pub fn new_fields(json: &str, earlier: &str) -> String {
    let mut text = String::new();
    let known = rows::cells(earlier);
    for field in rows::cells(json) {
        if text.len() < SUMMARY_BYTES && !known.contains(&field) {
            let (name, value) = field;
            text += &format!("{name}={}  ", rows::for_reading(value));
        }
    }
    text[..text.floor_char_boundary(SUMMARY_BYTES)].trim_end().to_owned()
}

/// A time with its date, to the millisecond.
pub fn moment(time: i64) -> String {
    figures::clock(time.saturating_sub(time.rem_euclid(1000)))
}

/// A time of day, to the millisecond.
pub fn time_of_day(time: i64) -> String {
    moment(time).rsplit(' ').next().unwrap_or_default().to_owned()
}

/// How to write these times: with their dates, unless they all have the same.
pub fn writer_of(mut times: impl Iterator<Item = i64>) -> fn(i64) -> String {
    let day = |time: i64| time.div_euclid(86_400_000_000);
    let first = times.next().map(day);
    if times.all(|time| Some(day(time)) == first) { time_of_day } else { moment }
}

/// A field that takes effect when it is left. Gives its new text then.
pub fn field(ui: &mut Ui, id: Id, name: &str, stored: &str, hint: &str, width: f32) -> Option<String> {
    draft::name(ui, id, stored, |ui, text| {
        ui.add(draft::line(ui, id, text, hint).font(theme::mono(CODE)).desired_width(width)).accessible_name(name)
    })
}

/// A choice among nodes. Gives the one that was just picked.
pub fn pick_node(ui: &mut Ui, name: &str, current: &str, ids: &[String]) -> Option<String> {
    let list =
        ComboBox::from_id_salt(name).width(130.0).truncate().selected_text(current).icon(crate::inspector::caret);
    let list = list.show_ui(ui, |ui| {
        ids.iter().filter(|id| ui.selectable_label(*id == current, *id).clicked()).fold(None, |_, id| Some(id.clone()))
    });
    list.response.accessible_name(name);
    list.inner.flatten()
}

/// The running nodes that `is_wanted` picks by their category.
pub fn nodes(debugger: &Debugger, is_wanted: impl Fn(weir_engine::Category) -> bool) -> Vec<String> {
    let all = debugger.pipeline.iter().flat_map(|pipeline| pipeline.nodes());
    let running = all.filter(|node| !node.is_bypassed && !node.is_sub_pipeline() && node.expansion.is_none());
    running.filter(|node| node.kind.is_some_and(|kind| is_wanted(kind.category))).map(|node| node.id.clone()).collect()
}
