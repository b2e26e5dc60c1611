//! A virtual table of events, with a column for each field. Only the rows on screen are laid out.

pub mod rows;
pub mod tree;

use egui::{Align, Align2, Color32, Layout, Response, RichText, Role, ScrollArea, Sense, Ui, WidgetInfo};
use egui_extras::{Column, TableBuilder};

use self::rows::{Rows, Sort};
use super::{figures, one_line, put};
use crate::theme::{self, CODE, SMALL, icon, tokens};

const ROW_HEIGHT: f32 = 21.0;
const CHARACTER_WIDTH: f32 = CODE * 0.6;
const TIME_COLUMN: &str = "Event time (UTC)";

pub struct Grid<'a> {
    pub rows: &'a Rows,
    /// How the rows are sorted. Clicking a column's name changes it.
    pub sort: &'a mut Option<Sort>,
    /// An index into [`Rows::all`].
    pub selected: Option<usize>,
    /// Where there is little room, the fields matter more than the event time.
    pub time_is_last: bool,
    /// Whether it stays scrolled to the last row as more come, unless the user scrolls away.
    pub follows_end: bool,
}

impl Grid<'_> {
    /// `on_row` is given each visible row's index in [`Rows::all`], and its response.
    pub fn show(mut self, ui: &mut Ui, mut on_row: impl FnMut(usize, Response)) {
        let t = tokens(ui);
        let Rows { all, shown, columns, time_characters, .. } = self.rows;
        let width =
            |characters: usize| Column::initial(characters.clamp(4, 90) as f32 * CHARACTER_WIDTH + 20.0).clip(true);
        let mut layout: Vec<_> = columns.iter().map(|column| (Some(&column.name), column.longest)).collect();
        layout.insert(if self.time_is_last { layout.len() } else { 0 }, (None, *time_characters));
        // Widths are remembered until the contents outgrow them.
        let salt: Vec<_> = layout.iter().map(|(field, characters)| (field, characters / 2)).collect();
        ui.spacing_mut().item_spacing.y = 0.0;
        ScrollArea::horizontal().auto_shrink(false).show(ui, |ui| {
            let table = TableBuilder::new(ui).id_salt(salt).striped(true).resizable(true);
            let table =
                table.sense(Sense::CLICK).auto_shrink(false).min_scrolled_height(0.0).stick_to_bottom(self.follows_end);
            let table = layout.iter().fold(table, |table, (_, characters)| table.column(width(*characters)));
            let table = table.cell_layout(Layout::left_to_right(Align::Center)).header(ROW_HEIGHT, |mut header| {
                for (field, _) in &layout {
                    header.col(|ui| self.heading(ui, *field));
                }
            });
            table.body(|body| {
                body.rows(ROW_HEIGHT, shown.len(), |mut row| {
                    let index = shown[row.index()];
                    let time = all[index].0;
                    let members = rows::cells(&all[index].1);
                    row.set_selected(self.selected == Some(index));
                    for (field, _) in &layout {
                        let json = members.iter().find(|(name, _)| Some(name) == *field).map_or("", |(_, json)| json);
                        row.col(|ui| match field {
                            Some(_) => cell(ui, &rows::shown(json), ink(ui, json)),
                            None => cell(ui, &figures::clock(time), t.weak),
                        });
                    }
                    on_row(index, row.response());
                });
            });
        });
    }

    /// A click sorts up, then down, then not at all.
    fn heading(&mut self, ui: &mut Ui, field: Option<&String>) {
        let t = tokens(ui);
        let name = field.map_or(TIME_COLUMN, String::as_str);
        let is_descending =
            self.sort.as_ref().filter(|sort| sort.field.as_ref() == field).map(|sort| sort.is_descending);
        let (rect, response) = ui.allocate_exact_size(ui.available_size(), Sense::click());
        response.widget_info(|| WidgetInfo::labeled(Role::ColumnHeader, true, format!("Sort by {name}")));
        let arrow =
            is_descending.map_or("", |is_descending| icon(if is_descending { "arrow-down" } else { "arrow-up" }));
        let colour =
            if is_descending.is_some() || response.hovered() || response.has_focus() { t.accent } else { t.weak };
        let text = one_line(ui.painter(), &format!("{name} {arrow}"), theme::strong(SMALL), colour, rect.width());
        put(ui.painter(), rect.left_center(), Align2::LEFT_CENTER, text);
        if response.clicked() {
            *self.sort = (is_descending != Some(true))
                .then(|| Sort { field: field.cloned(), is_descending: is_descending.is_some() });
            ui.request_repaint();
        }
    }
}

/// The colour of a JSON value.
fn ink(ui: &Ui, json: &str) -> Color32 {
    match json.bytes().next() {
        Some(b'n') => tokens(ui).faint,
        Some(b'"' | b'{' | b'[') => tokens(ui).text,
        _ => tokens(ui).number,
    }
}

fn cell(ui: &mut Ui, text: &str, colour: Color32) {
    let (rect, response) = ui.allocate_exact_size(ui.available_size(), Sense::hover());
    if ui.is_rect_visible(rect) && !text.is_empty() {
        let galley = one_line(ui.painter(), text, theme::mono(CODE), colour, rect.width());
        response.widget_info(|| WidgetInfo::labeled(Role::Cell, true, text));
        if galley.elided {
            response.on_hover_text(RichText::new(&text[..text.floor_char_boundary(2000)]).monospace());
        }
        put(ui.painter(), rect.left_center(), Align2::LEFT_CENTER, galley);
    }
}
