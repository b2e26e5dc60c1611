//! Draws the controls for any settings from their JSON Schema, and collects the changes that the user makes.

use std::{collections::HashSet, ops::Range};

use egui::{Align, ComboBox, Id, Key, Modifiers, RichText, Ui, vec2};
use serde_json::Value;
use weir_engine::Problem;

use super::{
    caret, problem_remark,
    rule::RuleBuilder,
    schema::{self, Control},
};
use crate::{
    debugger::Debugger,
    editor::Editor,
    graph::value::{entries, items, text_of, unused_name},
    theme::{self, tokens},
    widgets::{self, draft},
};

pub enum Change {
    /// Sets the setting at this path. The id is that of the text field, if the value was typed.
    Set(Vec<String>, Value, Option<Id>),
    Remove(Vec<String>),
    Rename(Vec<String>, String),
    Browse(Vec<String>),
    MakeParameter(String),
}

/// Where a control stands among the settings.
#[derive(Clone)]
pub struct Place {
    pub path: Vec<String>,
    /// The id of the setting's widget. It goes by position rather than by name, so that renaming an entry doesn't take
    /// the focus from its field.
    pub id: Id,
    /// Whether leaving it empty removes it.
    pub is_optional: bool,
}

impl Place {
    pub fn root(id: Id) -> Place {
        Place { path: Vec::new(), id, is_optional: false }
    }

    pub fn child(&self, key: impl ToString, position: usize, is_optional: bool) -> Place {
        let path = self.path.iter().cloned().chain([key.to_string()]).collect();
        Place { path, id: self.id.with(position), is_optional }
    }

    /// The setting's name for screen readers.
    pub fn name(&self) -> String {
        let part = |key: &String| key.parse::<u16>().map_or(key.clone(), |index| (u32::from(index) + 1).to_string());
        self.path.iter().map(part).collect::<Vec<_>>().join(" ")
    }
}

/// What the form remembers between frames.
#[derive(Default)]
pub struct Memory {
    /// Settings that aren't set but have been asked for.
    opened: HashSet<Id>,
    /// A field that gets the keyboard as soon as it is drawn.
    pub focus_next: Option<Id>,
    pub rule: RuleBuilder,
}

pub struct Form<'a> {
    pub editor: &'a Editor,
    pub debugger: &'a Debugger,
    /// The id of the node whose settings these are, or empty for the pipeline's own settings.
    pub node: &'a str,
    pub memory: &'a mut Memory,
    /// A setting to scroll to and give the keyboard, with the bytes to select in it.
    pub reveal: Option<(Vec<String>, Option<Range<usize>>)>,
    pub changes: Vec<Change>,
}

impl<'a> Form<'a> {
    pub fn problems(&self) -> impl Iterator<Item = &'a Problem> + use<'a> {
        let node = self.node;
        self.editor.checks.problems_of(node).filter(move |problem| problem.node.as_deref() == Some(node))
    }

    pub fn set(&mut self, place: &Place, value: Value) {
        self.changes.push(Change::Set(place.path.clone(), value, None));
    }

    /// The named settings of a node, or of one setting that has its own.
    pub fn group(&mut self, ui: &mut Ui, place: &Place, schema: &Value, value: &Value) {
        let kind = self.editor.graph.node(self.node).and_then(|node| node.kind).filter(|_| place.path.is_empty());
        let likely = schema::likely_settings(schema, value, kind.map(|kind| kind.example));
        let mut hidden = Vec::new();
        for (position, (key, property)) in entries(&schema["properties"]).enumerate() {
            let child = place.child(key, position, true);
            let is_required = items(&schema["required"]).iter().any(|name| name == key);
            if self.problems().any(|problem| problem.setting.starts_with(&child.path)) || value.get(key).is_some() {
                self.memory.opened.insert(child.id);
            }
            if likely.contains(&key.as_str()) || is_required || self.memory.opened.contains(&child.id) {
                self.setting(ui, &child, property, &value[key], is_required);
            } else {
                hidden.push((child, property));
            }
        }
        self.more(ui, &hidden);
    }

    fn more(&mut self, ui: &mut Ui, hidden: &[(Place, &Value)]) {
        if hidden.is_empty() {
            return;
        }
        ui.horizontal_wrapped(|ui| {
            ui.spacing_mut().item_spacing = vec2(2.0, 0.0);
            for (place, property) in hidden {
                let label = schema::label(&place.path[place.path.len() - 1]);
                let button = widgets::quiet_button(ui, "plus", &label).accessible_name(format!("Set {}", place.name()));
                if button.on_hover_ui(|ui| drop(widgets::help(ui, &text_of(&property["description"])))).clicked() {
                    self.memory.opened.insert(place.id);
                    self.memory.focus_next = Some(place.id);
                }
            }
        });
    }

    /// A label, a control, its problems and its help.
    pub fn setting(&mut self, ui: &mut Ui, place: &Place, schema: &Value, value: &Value, is_required: bool) {
        let key = &place.path[place.path.len() - 1];
        let help = text_of(&schema["description"]);
        let drawn = ui.scope_builder(egui::UiBuilder::new().scope_id(place.id.with("setting")), |ui| {
            ui.spacing_mut().item_spacing.y = 4.0;
            let is_switch = matches!(schema::control(schema, value), Control::Switch);
            ui.spacing_mut().interact_size.y = 18.0;
            ui.horizontal(|ui| {
                if is_switch {
                    self.control(ui, place, schema, value);
                }
                ui.label(RichText::new(schema::label(key)).font(theme::strong(12.0)));
                if is_required && value.is_null() {
                    ui.label(RichText::new("required").small().weak());
                }
                self.setting_menu(ui, place, schema, value);
            });
            ui.spacing_mut().interact_size.y = theme::ROW;
            if !is_switch {
                self.control(ui, place, schema, value);
            }
            // "Required" already says what the checker would.
            self.problems_at(ui, place, |_| !(is_required && value.is_null()));
            // A choice that has been made explains itself.
            let help = schema::chosen_help(schema, value).map_or(help, str::to_owned);
            if !help.is_empty() {
                let summary = widgets::help(ui, widgets::first_paragraph(&help));
                if help.contains("\n\n") {
                    summary.on_hover_ui(|ui| drop(widgets::help(ui, &help)));
                }
            }
            ui.add_space(6.0);
        });
        if self.reveal.take_if(|(path, _)| path.starts_with(&place.path)).is_some() {
            drawn.response.scroll_to_me(Some(Align::Center));
        }
    }

    fn problems_at(&self, ui: &mut Ui, place: &Place, keep: impl Fn(&&Problem) -> bool) {
        self.problems()
            .filter(|problem| problem.setting == place.path)
            .filter(keep)
            .for_each(|problem| problem_remark(ui, problem));
    }

    fn setting_menu(&mut self, ui: &mut Ui, place: &Place, schema: &Value, value: &Value) {
        let shapes = schema::shapes(schema);
        if value.is_null() && shapes.is_empty() {
            return;
        }
        ui.with_layout(egui::Layout::right_to_left(Align::Center), |ui| {
            let button = widgets::surface(
                ui,
                vec2(theme::ROW, 18.0),
                &format!("Options for {}", place.name()),
                egui::Sense::CLICK,
                false,
            );
            ui.painter().text(
                button.rect.center(),
                egui::Align2::CENTER_CENTER,
                theme::icon("dots-three"),
                theme::regular(16.0),
                tokens(ui).weak,
            );
            egui::Popup::menu(&button).show(|ui| {
                if !value.is_null() && widgets::button(ui, "eraser", "Clear").clicked() {
                    self.changes.push(Change::Remove(place.path.clone()));
                }
                let can_be_parameter = !self.node.is_empty() && !value.is_null() && !value.to_string().contains("${");
                let is_code = matches!(
                    schema::control(schema, value),
                    Control::Text("expression" | "pattern" | "row-pattern" | "epl") | Control::Map(_)
                );
                if let ([key], true) = (&place.path[..], can_be_parameter && !is_code)
                    && widgets::button(ui, "brackets-curly", "Make it a parameter").clicked()
                {
                    self.changes.push(Change::MakeParameter(key.clone()));
                }
                for (name, empty) in shapes {
                    if widgets::button(ui, "swap", name).clicked() {
                        self.set(place, empty);
                    }
                }
            });
        });
    }

    pub fn control(&mut self, ui: &mut Ui, place: &Place, schema: &Value, value: &Value) {
        match schema::control(schema, value) {
            Control::Choice(choices) => self.choice(ui, place, &choices, value, &schema["default"]),
            Control::Switch => {
                let mut is_on = value.as_bool().or(schema["default"].as_bool()).unwrap_or(false);
                if ui.add(egui::Checkbox::without_text(&mut is_on)).accessible_name(place.name()).changed() {
                    match schema["default"] == is_on && place.is_optional {
                        true => self.changes.push(Change::Remove(place.path.clone())),
                        false => self.set(place, is_on.into()),
                    }
                }
            }
            Control::Text("pattern") => self.rule(ui, place, schema, value),
            Control::Text(format) => self.text(ui, place, schema, format, value),
            Control::List if super::sheet::suits(schema) => self.sheet(ui, place, schema, value),
            Control::List => self.list(ui, place, schema::variant_for(schema, value), value),
            Control::Map(values) => self.map(ui, place, values, value),
            Control::Group => self.group(ui, place, schema::variant_for(schema, value), value),
        }
    }

    fn choice(&mut self, ui: &mut Ui, place: &Place, choices: &[(&str, &str)], value: &Value, default: &Value) {
        let shown = match (value, default) {
            (Value::Null, Value::Null) => RichText::new("Not set").weak(),
            (Value::Null, default) => RichText::new(text_of(default)).weak(),
            (value, _) => RichText::new(text_of(value)),
        };
        let list =
            ComboBox::from_id_salt(place.id).width(ui.available_width()).truncate().selected_text(shown).icon(caret);
        let list = list.show_ui(ui, |ui| {
            ui.spacing_mut().item_spacing.y = 0.0;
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
        list.response.accessible_name(place.name());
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
            self.problems_at(ui, &child, |_| true);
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
                self.problems_at(ui, &child, |_| true);
            });
        }
        if widgets::quiet_button(ui, "plus", "Add").accessible_name(format!("Add to {}", place.name())).clicked() {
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
                widgets::remark(ui, ("x-circle", tokens(ui).error), "That name is taken.");
            }
            response
        });
        self.changes.extend(renamed.filter(|new| !new.is_empty()).map(|new| Change::Rename(place.path.clone(), new)));
    }
}
