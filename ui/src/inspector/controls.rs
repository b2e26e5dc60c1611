//! The control for each shape of setting: a choice, a switch, a list or a map.

use egui::{Align, ComboBox, Key, Modifiers, RichText, Ui, vec2};
use serde_json::Value;

use super::{
    caret,
    form::{Change, Form, Place, automatic},
    schema::{self, Control},
};
use crate::{
    graph::value::{entries, items, text_of, unused_name},
    theme::{self, tokens},
    widgets::{self, draft},
};

impl Form<'_> {
    pub fn control(&mut self, ui: &mut Ui, place: &Place, schema: &Value, value: &Value) {
        match schema::control(schema, value) {
            _ if schema["x-role"] == "trigger" => self.look_backs(ui, place, value),
            _ if schema["x-role"] == "parameters" => self.parameters(ui, place, value),
            Control::Choice(choices) => {
                let is_detected = schema["default"].is_null() && text_of(&schema["description"]).contains("By default");
                let default = if is_detected { &"Automatic".into() } else { &schema["default"] };
                self.choice(ui, place, &choices, value, default);
            }
            Control::Switch => {
                let mut is_on = value.as_bool().or(schema["default"].as_bool()).unwrap_or(false);
                let switch = ui.add(egui::Checkbox::without_text(&mut is_on)).accessible_name(place.name());
                if self.take_focus(place, switch).changed() {
                    match schema["default"] == is_on && place.is_optional {
                        true => self.changes.push(Change::Remove(place.path.clone())),
                        false => self.set(place, is_on.into()),
                    }
                }
            }
            Control::Text("pattern") => self.rule(ui, place, schema, value),
            Control::Text("row-pattern") => self.row_rule(ui, place, schema, value),
            Control::Text(format) => self.text(ui, place, schema, format, value),
            Control::List if super::sheet::suits(schema) => self.sheet(ui, place, schema, value),
            Control::List => self.list(ui, place, schema::variant_for(schema, value), value),
            Control::Map(values) => self.map(ui, place, values, value),
            Control::Group => self.group(ui, place, schema::variant_for(schema, value), value),
        }
    }

    pub fn choice(&mut self, ui: &mut Ui, place: &Place, choices: &[(&str, &str)], value: &Value, default: &Value) {
        let shown = match (value, default) {
            (Value::Null, _) if let Some(found) = self.implied(&place.path) => RichText::new(automatic(found)).weak(),
            (Value::Null, Value::Null) => RichText::new("Choose…").weak(),
            (Value::Null, default) => RichText::new(text_of(default)).weak(),
            (value, _) => RichText::new(text_of(value)),
        };
        let list =
            ComboBox::from_id_salt(place.id).width(ui.available_width()).truncate().selected_text(shown).icon(caret);
        let list = list.show_ui(ui, |ui| {
            ui.spacing_mut().item_spacing.y = 0.0;
            if !value.is_null()
                && self.implied(&place.path).is_some()
                && ui.selectable_label(false, "Automatic").clicked()
            {
                self.changes.push(Change::Remove(place.path.clone()));
            }
            for (name, help) in choices {
                let mut row = ui.selectable_label(value == name, *name);
                if !help.is_empty() {
                    row = row.on_hover_ui(|ui| drop(widgets::help(ui, help)));
                }
                if row.clicked() {
                    self.set(place, (*name).into());
                }
            }
        });
        self.take_focus(place, list.response.accessible_name(place.name()));
    }

    /// A list of text ends in an empty field, and typing there adds an item.
    fn list(&mut self, ui: &mut Ui, place: &Place, schema: &Value, value: &Value) {
        let item_schema = |index: usize| schema["items"].get(index).unwrap_or(&schema["items"]);
        let old = items(value);
        for (index, item) in old.iter().enumerate() {
            let child = place.child(index, index, false);
            let before = self.changes.len();
            self.row(ui, &child, |form, ui| form.control(ui, &child, item_schema(index), item));
            if !value.is_array() && self.changes.len() > before {
                self.changes.insert(before, Change::Set(place.path.clone(), old.to_vec().into(), None));
            }
        }
        if schema["maxItems"].as_u64().is_some_and(|most| old.len() as u64 >= most) {
            return;
        }
        let next = place.child(old.len(), old.len(), false);
        let schema = item_schema(old.len());
        let with = |item: Value| old.iter().cloned().chain([item]).collect();
        if let Control::Text(format) = schema::control(schema, &Value::Null) {
            let before = self.changes.len();
            if self.memory.focus_next == Some(place.id) {
                self.memory.focus_next = Some(next.id);
            }
            ui.push_id(next.id, |ui| self.text(ui, &next, schema, format, &Value::Null));
            if let Some(Change::Set(path, item, _)) = self.changes.get_mut(before) {
                *path = place.path.clone();
                *item = with(item.take());
            }
        } else if widgets::quiet_button(ui, "plus", "Add").accessible_name(format!("Add to {}", place.name())).clicked()
        {
            self.set(place, with(schema::blank(schema)));
        }
    }

    /// Contents with a button beside them that removes what is at `place`.
    fn row(&mut self, ui: &mut Ui, place: &Place, contents: impl FnOnce(&mut Self, &mut Ui)) {
        ui.horizontal_top(|ui| {
            ui.spacing_mut().item_spacing.x = 2.0;
            let size = vec2(ui.available_width() - theme::ROW - 2.0, theme::ROW);
            ui.allocate_ui_with_layout(size, egui::Layout::top_down(Align::Min), |ui| {
                ui.set_width(size.x);
                contents(self, ui);
            });
            if widgets::icon_button(ui, "x", &format!("Remove {}", place.name())).clicked() {
                self.changes.push(Change::Remove(place.path.clone()));
            }
        });
    }

    fn map(&mut self, ui: &mut Ui, place: &Place, values: &Value, value: &Value) {
        for (position, (key, member)) in entries(value).enumerate() {
            let child = place.child(key, position, false);
            widgets::card(ui).inner_margin(5).show(ui, |ui| {
                self.row(ui, &child, |form, ui| {
                    form.key(ui, &child, &format!("{} name {}", place.name(), position + 1), value)
                });
                self.control(ui, &child, values, member);
                if !matches!(schema::control(values, member), Control::Group) {
                    self.footnote(ui, &child, values, member, "");
                }
            });
        }
        let button = widgets::quiet_button(ui, "plus", "Add").accessible_name(format!("Add to {}", place.name()));
        if self.take_focus(place, button).clicked() {
            let added =
                place.child(unused_name("name", |name| value.get(name).is_some()), entries(value).count(), false);
            self.memory.focus_next = Some(added.id.with("key"));
            self.set(&added, schema::blank(values));
        }
    }

    fn key(&mut self, ui: &mut Ui, place: &Place, name: &str, map: &Value) {
        let id = place.id.with("key");
        let key = &place.path[place.path.len() - 1];
        if self.memory.focus_next.take_if(|next| *next == id).is_some() {
            draft::focus(ui, id, 0..key.chars().count());
        }
        let renamed = draft::name(ui, id, key, |ui, text| {
            let field = draft::line(ui, id, text, "Name").font(theme::strong(12.0)).background_color(tokens(ui).raised);
            let response = ui.add(field).accessible_name(name);
            let moves_on = |input: &egui::InputState| {
                !input.modifiers.shift && [Key::Tab, Key::Enter].iter().any(|key| input.key_pressed(*key))
            };
            if response.lost_focus() && ui.input(moves_on) {
                ui.input_mut(|input| input.consume_key(Modifiers::NONE, Key::Enter));
                self.memory.focus_next = Some(place.id);
            }
            if text != key && map.get(text.trim()).is_some() {
                response.show_tooltip_text(RichText::new("That name is taken.").color(tokens(ui).error));
            }
            response
        });
        self.changes.extend(renamed.filter(|new| !new.is_empty()).map(|new| Change::Rename(place.path.clone(), new)));
    }
}
