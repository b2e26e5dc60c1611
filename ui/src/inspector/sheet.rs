//! A list of records as a table to type in: a column for each setting that the schema names, and any more by name.

use egui::{Align, Id, Label, Layout, Margin, RichText, ScrollArea, Ui, vec2};
use serde_json::{Value, json};

use super::{
    form::{Change, Form, Place},
    schema,
};
use crate::{
    graph::value::{self, entries, items, text_of},
    theme::{self, CODE, ROW, tokens},
    widgets::{self, draft},
};

const GAP: f32 = 2.0;

/// Whether this is a list of records that may have fields of any name.
pub fn suits(schema: &Value) -> bool {
    schema["items"]["properties"].is_object()
        && schema["items"].get("additionalProperties").is_some_and(|others| *others != false)
}

struct Sheet<'a> {
    place: &'a Place,
    /// The schemas of the columns that every table has.
    fixed: &'a Value,
    /// The name and the width of each column.
    columns: Vec<(&'a str, f32)>,
    stored: &'a [Value],
    rows: Vec<Value>,
    typed_in: Option<Id>,
}

impl Form<'_> {
    pub fn sheet(&mut self, ui: &mut Ui, place: &Place, schema: &Value, value: &Value) {
        let fixed = &schema["items"]["properties"];
        let stored = items(value);
        let mut sheet =
            Sheet { place, fixed, columns: columns(fixed, stored), stored, rows: stored.to_vec(), typed_in: None };
        ScrollArea::horizontal().id_salt(place.id).auto_shrink([false, true]).show(ui, |ui| {
            ui.spacing_mut().item_spacing = vec2(GAP, GAP);
            ui.horizontal(|ui| sheet.header(ui, &mut self.memory.focus_next));
            (0..stored.len()).for_each(|row| drop(ui.horizontal(|ui| sheet.row(ui, row, &mut self.memory.focus_next))));
            ui.add_space(4.0);
        });
        if widgets::quiet_button(ui, "plus", "Add a row")
            .accessible_name(format!("Add a row to {}", place.name()))
            .clicked()
        {
            // Rows that try out a rule mostly differ from the one before in a field or two.
            let mut copy = sheet.rows.last().cloned().unwrap_or(json!({}));
            entries(fixed).for_each(|(name, _)| value::remove(&mut copy, name));
            self.memory.focus_next = sheet.columns.first().map(|(name, _)| sheet.cell_id(stored.len(), name));
            sheet.rows.push(copy);
        }
        if sheet.rows != stored {
            self.changes.push(Change::Set(place.path.clone(), sheet.rows.into(), sheet.typed_in));
        }
    }
}

fn columns<'a>(fixed: &'a Value, rows: &'a [Value]) -> Vec<(&'a str, f32)> {
    let mut columns: Vec<(&str, f32)> = Vec::new();
    for (name, _) in entries(fixed).chain(rows.iter().flat_map(entries)) {
        if columns.iter().all(|(known, _)| known != name) {
            let longest =
                rows.iter().map(|row| cell_text(&row[name]).chars().count()).fold(name.chars().count(), usize::max);
            columns.push((name, longest.clamp(5, 24) as f32 * CODE * 0.6 + 14.0));
        }
    }
    columns
}

/// Text that would read as something else, such as `"12"`, keeps its quotes.
fn cell_text(value: &Value) -> String {
    match value {
        Value::String(text) if typed_value(text) != *value => value.to_string(),
        other => text_of(other),
    }
}

/// What is typed is JSON if it is spelled as JSON would be, and else text.
fn typed_value(text: &str) -> Value {
    match serde_json::from_str::<Value>(text) {
        Ok(Value::Number(number)) if number.is_f64() && !text.contains('.') => text.into(),
        Ok(Value::Null) | Err(_) => text.into(),
        Ok(value) => value,
    }
}

impl Sheet<'_> {
    fn cell_id(&self, row: usize, column: &str) -> Id {
        self.place.id.with(("cell", row, column))
    }

    fn header(&mut self, ui: &mut Ui, focus_next: &mut Option<Id>) {
        let t = tokens(ui);
        for (name, width) in self.columns.clone() {
            if let Some(schema) = self.fixed.get(name) {
                ui.allocate_ui_with_layout(vec2(width, ROW), Layout::left_to_right(Align::Center), |ui| {
                    ui.set_width(width);
                    ui.add_space(5.0);
                    let label = ui.add(Label::new(RichText::new(name).font(theme::strong(12.0)).color(t.weak)));
                    label.on_hover_ui(|ui| drop(widgets::help(ui, &text_of(&schema["description"]))));
                });
                continue;
            }
            match self.name_field(ui, name, width, &format!("Column {name}")) {
                Some(new) if new.is_empty() => self.rows.iter_mut().for_each(|row| value::remove(row, name)),
                Some(new) => self.rows.iter_mut().for_each(|row| value::rename_key(row, name, &new)),
                None => {}
            }
        }
        if let Some(new) = self.name_field(ui, "", 58.0, "New column") {
            self.rows.resize(self.rows.len().max(1), json!({}));
            *focus_next = Some(self.cell_id(0, &new));
            value::map(&mut self.rows[0]).insert(new, Value::Null);
        }
    }

    /// Gives a new name that no other column has.
    fn name_field(&self, ui: &mut Ui, name: &str, width: f32, label: &str) -> Option<String> {
        let id = self.place.id.with(("column", name));
        let renamed = draft::name(ui, id, name, |ui, text| {
            let field =
                draft::line(ui, id, text, "+ field").font(theme::strong(12.0)).background_color(tokens(ui).hover);
            let hint = if name.is_empty() {
                "Type a name to add a field"
            } else {
                "Rename the field, or clear the name to remove it"
            };
            ui.add_sized([width, ROW], field.margin(Margin::same(5))).accessible_name(label).on_hover_text(hint)
        });
        renamed.filter(|new| self.columns.iter().all(|(known, _)| known != new))
    }

    fn row(&mut self, ui: &mut Ui, row: usize, focus_next: &mut Option<Id>) {
        for (name, width) in self.columns.clone() {
            let id = self.cell_id(row, name);
            let stored = cell_text(&self.stored[row][name]);
            if focus_next.take_if(|next| *next == id).is_some() {
                draft::focus(ui, id, 0..stored.chars().count());
            }
            let hint = text_of(&self.fixed[name]["examples"][row.min(1)]);
            let typed = draft::edit(ui, id, &stored, |ui, text| {
                let field = draft::line(ui, id, text, &hint).font(theme::mono(CODE)).margin(Margin::same(5));
                ui.add_sized([width, ROW], field).accessible_name(format!("Row {} {name}", row + 1));
            });
            if let Some(text) = typed.filter(|_| row < self.rows.len()) {
                self.typed_in = Some(id);
                self.fill(row, name, text);
            }
        }
        let button = widgets::icon_button(ui, "x", &format!("Remove row {}", row + 1));
        ui.memory_mut(|memory| memory.ignore_focus(button.id));
        if button.clicked() && row < self.rows.len() {
            self.rows.remove(row);
        }
    }

    /// An emptied cell is left out of its row, unless its column would go with it.
    fn fill(&mut self, row: usize, name: &str, text: String) {
        let is_last =
            self.fixed.get(name).is_none() && self.rows.iter().filter(|row| row.get(name).is_some()).count() == 1;
        let new = match self.fixed.get(name) {
            _ if text.is_empty() && !is_last => return value::remove(&mut self.rows[row], name),
            _ if text.is_empty() => Value::Null,
            Some(schema) => schema::typed_value(schema, text),
            None => typed_value(&text),
        };
        let order: Vec<&str> = self.columns.iter().map(|(name, _)| *name).collect();
        *value::entry_in_order(&mut self.rows[row], name, &order) = new;
    }
}
