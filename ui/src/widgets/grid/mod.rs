//! A virtual table of events, with a column for each field. Only the rows on screen are laid out.

mod columns;
pub mod rows;
pub mod tree;

use egui::{
    Align, Align2, Color32, Id, Layout, Response, RichText, Role, ScrollArea, Sense, Ui, WidgetInfo,
    scroll_area::ScrollBarVisibility, vec2,
};
use egui_extras::{Column, TableBuilder};

use self::{
    columns::{Arrangement, Heading},
    rows::{Rows, Sort},
};
use super::{figures, one_line, put};
use crate::theme::{self, CODE, SMALL, icon, tokens};

const ROW_HEIGHT: f32 = 21.0;
const CHARACTER_WIDTH: f32 = CODE * 0.6;

pub struct Grid<'a> {
    /// What the arrangement of the columns is remembered under.
    pub id: Id,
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

/// What the two halves of a table share.
struct Shared<'a> {
    arrangement: Arrangement,
    shown: Vec<Heading>,
    on_row: &'a mut dyn FnMut(usize, Response),
}

impl Grid<'_> {
    /// `on_row` is given each visible row's index in [`Rows::all`], and its response.
    pub fn show(mut self, ui: &mut Ui, mut on_row: impl FnMut(usize, Response)) {
        let mut all: Vec<_> = self.rows.columns.iter().map(|column| Heading::Field(column.name.clone())).collect();
        all.insert(if self.time_is_last { all.len() } else { 0 }, Heading::Time);
        if !self.rows.lines.is_empty() {
            all.insert(0, Heading::Line);
        }
        let (arrangement, offset): (Arrangement, f32) = ui.data(|data| data.get_temp(self.id)).unwrap_or_default();
        let (mut pinned, mut others) = arrangement.apply(all);
        let mut shared = Shared { arrangement, shown: [&pinned[..], &others].concat(), on_row: &mut on_row };
        if others.is_empty() {
            others = std::mem::take(&mut pinned);
        }
        ui.spacing_mut().item_spacing.y = 0.0;
        let room = ui.available_size();
        let column = Layout::top_down(Align::Min);
        let mut left = offset;
        let right = ui.horizontal_top(|ui| {
            if !pinned.is_empty() {
                let gap = ui.spacing().item_spacing.x;
                let width = pinned.iter().map(|heading| self.width(heading) + gap).sum::<f32>().min(room.x * 0.7);
                let rect = ui.allocate_space(vec2(width, room.y)).1;
                let mut half = ui.new_child(egui::UiBuilder::new().id_salt("pinned").max_rect(rect).layout(column));
                half.shrink_clip_rect(rect);
                left = self.table(&mut half, &pinned, Some(offset), true, &mut shared);
                ui.painter().vline(rect.right(), rect.y_range(), (1.0, tokens(ui).strong_line));
            }
            // The halves scroll together, whichever of them the wheel is over.
            let moved = Some(left).filter(|left| *left != offset);
            let half = ui.allocate_ui_with_layout(vec2(ui.available_width(), room.y), column, |ui| {
                ScrollArea::horizontal()
                    .auto_shrink(false)
                    .show(ui, |ui| self.table(ui, &others, moved, false, &mut shared))
            });
            half.inner.inner
        });
        if !pinned.is_empty() && right.inner != offset {
            ui.request_repaint();
        }
        ui.data_mut(|data| data.insert_temp(self.id, (shared.arrangement, right.inner)));
    }

    fn width(&self, heading: &Heading) -> f32 {
        let characters = match heading {
            Heading::Line => self.rows.lines.iter().max().map_or(0, |line| line.to_string().len()),
            Heading::Time => self.rows.time_characters,
            Heading::Field(name) => {
                self.rows.columns.iter().find(|column| column.name == *name).map_or(0, |column| column.longest)
            }
        };
        characters.clamp(4, 90) as f32 * CHARACTER_WIDTH + 20.0
    }

    /// Draws some of the columns, scrolled to `offset` if there is one, and returns how far down they are scrolled.
    fn table(
        &mut self,
        ui: &mut Ui,
        headings: &[Heading],
        offset: Option<f32>,
        is_pinned: bool,
        shared: &mut Shared<'_>,
    ) -> f32 {
        let t = tokens(ui);
        let Rows { all, shown, lines, .. } = self.rows;
        let widths: Vec<_> = headings.iter().map(|heading| self.width(heading)).collect();
        // Widths are remembered until the contents outgrow them.
        let salt: Vec<_> = headings.iter().zip(&widths).map(|(heading, width)| (heading, *width as u32 / 15)).collect();
        let mut table = TableBuilder::new(ui).id_salt(salt).striped(true).resizable(!is_pinned).sense(Sense::CLICK);
        table = table.auto_shrink(false).min_scrolled_height(0.0).stick_to_bottom(self.follows_end && !is_pinned);
        if is_pinned {
            table = table.scroll_bar_visibility(ScrollBarVisibility::AlwaysHidden);
        }
        if let Some(offset) = offset {
            table = table.vertical_scroll_offset(offset);
        }
        let table = widths.iter().fold(table, |table, width| table.column(Column::initial(*width).clip(true)));
        let table = table.cell_layout(Layout::left_to_right(Align::Center)).header(ROW_HEIGHT, |mut header| {
            for heading in headings {
                header.col(|ui| self.heading(ui, heading, shared));
            }
        });
        let body = table.body(|body| {
            body.rows(ROW_HEIGHT, shown.len(), |mut row| {
                let index = shown[row.index()];
                let members = rows::cells(&all[index].1);
                row.set_selected(self.selected == Some(index));
                for heading in headings {
                    row.col(|ui| match heading {
                        Heading::Line => cell(ui, &lines[index].to_string(), None, t.faint),
                        Heading::Time => cell(ui, &figures::clock(all[index].0), None, t.weak),
                        Heading::Field(field) => {
                            let json = members.iter().find(|(name, _)| name == field).map_or("", |(_, json)| json);
                            cell(ui, &rows::for_reading(json), Some(&rows::shown(json)), ink(ui, json));
                        }
                    });
                }
                (shared.on_row)(index, row.response());
            });
        });
        body.state.clamped_offset().y
    }

    /// A click sorts up, then down, then not at all. A drag moves the column.
    fn heading(&mut self, ui: &mut Ui, heading: &Heading, shared: &mut Shared<'_>) {
        let t = tokens(ui);
        let name = heading.name();
        let field = if let Heading::Field(field) = heading { Some(field) } else { None };
        let can_sort = *heading != Heading::Line;
        let sort = self.sort.as_ref().filter(|sort| can_sort && sort.field.as_ref() == field);
        let is_descending = sort.map(|sort| sort.is_descending);
        let (rect, response) = ui.allocate_exact_size(ui.available_size(), Sense::click_and_drag());
        response.widget_info(|| WidgetInfo::labeled(Role::ColumnHeader, true, format!("Sort by {name}")));
        let arrow =
            is_descending.map_or("", |is_descending| icon(if is_descending { "arrow-down" } else { "arrow-up" }));
        let colour =
            if is_descending.is_some() || response.hovered() || response.has_focus() { t.accent } else { t.weak };
        response.dnd_set_drag_payload(heading.clone());
        if response.dnd_hover_payload::<Heading>().is_some() {
            ui.painter().rect_filled(rect, 3, t.selected);
            if let Some(moved) = response.dnd_release_payload::<Heading>() {
                shared.arrangement.move_to(&shared.shown, &moved, heading);
            }
        }
        let text = one_line(ui.painter(), &format!("{name} {arrow}"), theme::strong(SMALL), colour, rect.width());
        put(ui.painter(), rect.left_center(), Align2::LEFT_CENTER, text);
        response.context_menu(|ui| shared.arrangement.menu(ui, &shared.shown, heading));
        if response.clicked() {
            *self.sort = (can_sort && is_descending != Some(true))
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

/// Pointing at a cell shows its `exact` value, where that is not what is drawn.
fn cell(ui: &mut Ui, text: &str, exact: Option<&str>, colour: Color32) {
    let (rect, response) = ui.allocate_exact_size(ui.available_size(), Sense::hover());
    if ui.is_rect_visible(rect) && !text.is_empty() {
        let galley = one_line(ui.painter(), text, theme::mono(CODE), colour, rect.width());
        response.widget_info(|| WidgetInfo::labeled(Role::Cell, true, text));
        let exact = exact.unwrap_or(text);
        if galley.elided || exact != text {
            response.on_hover_text(RichText::new(&exact[..exact.floor_char_boundary(2000)]).monospace());
        }
        put(ui.painter(), rect.left_center(), Align2::LEFT_CENTER, galley);
    }
}
