//! Draws the controls for any settings from their JSON Schema, and collects the changes that the user makes.

use std::{collections::HashSet, ops::Range};

use egui::{Align, Id, Response, RichText, Ui};
use serde_json::{Value, json};
use weir_engine::{NodeKind, Problem, Severity};

use super::{
    language,
    outline::{Outline, Setting},
    row_rule::RowStep,
    rule::RuleBuilder,
    schema::{self, Control},
    wording,
};
use crate::{
    debugger::Debugger,
    editor::Editor,
    graph::value::{entries, text_of},
    theme, widgets,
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
    /// The groups that are open.
    opened: HashSet<Id>,
    /// What was last detected for the node. It outlasts an error, so that settings don't come and go with that.
    pub implied: Vec<(String, String)>,
    /// The setting whose full-size editor is open.
    pub enlarged: Option<Id>,
    /// The step that the builder of a `match` or a `correlate` shows.
    pub step: usize,
    /// The steps of the last row pattern that could be read.
    pub row_steps: Option<Vec<RowStep>>,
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
    /// The problems that have been shown in full.
    pub said: Vec<&'a Problem>,
}

/// How a value that was detected is shown in a control that has been left empty.
pub fn automatic(found: &str) -> String {
    format!("{found} (automatic)")
}

impl<'a> Form<'a> {
    pub fn problems(&self) -> impl Iterator<Item = &'a Problem> + use<'a> {
        let node = self.node;
        self.editor.checks.problems_of(node).filter(move |problem| problem.node.as_deref() == Some(node))
    }

    pub fn set(&mut self, place: &Place, value: Value) {
        self.changes.push(Change::Set(place.path.clone(), value, None));
    }

    /// The schemas of the node's settings, by name.
    pub fn properties(&self) -> &'static Value {
        self.kind().map_or(&Value::Null, |kind| &kind.settings["properties"])
    }

    fn kind(&self) -> Option<&'static NodeKind> {
        self.editor.graph.node(self.node)?.kind
    }

    pub fn settings(&self) -> &'a Value {
        &self.editor.document.value()["nodes"][self.node]
    }

    /// Whether the form has shown this problem in full.
    pub fn has_said(&self, problem: &Problem) -> bool {
        self.said.iter().any(|said| std::ptr::eq(*said, problem))
    }

    /// What was detected for the setting at this place.
    pub fn implied(&self, path: &[String]) -> Option<&str> {
        let name = path.join(".");
        self.memory.implied.iter().find(|(key, _)| *key == name).map(|(_, value)| value.as_str())
    }

    /// The named settings of a node, or of one setting that has its own.
    pub fn group(&mut self, ui: &mut Ui, place: &Place, schema: &Value, value: &Value) {
        let kind = self.kind().filter(|_| place.path.is_empty());
        let implied = |key: &str| match key {
            "live" => kind.is_some_and(|kind| kind.may_be_live(value)).into(),
            key => self.implied(&place.child(key, 0, true).path).into(),
        };
        let outline = Outline::of(schema, value, kind.map_or("", |kind| kind.example), implied);
        let place_of = |setting: &Setting<'_>| place.child(setting.key, setting.position, true);
        let show = |form: &mut Self, ui: &mut Ui, settings: &[Setting<'_>]| {
            for setting in settings {
                form.setting(ui, &place_of(setting), setting.schema, &value[setting.key], setting.is_required);
            }
        };
        show(self, ui, &outline.main);
        for (title, settings) in &outline.groups {
            let id = place.id.with(title);
            let holds = |path: &[String]| settings.iter().any(|setting| path.starts_with(&place_of(setting).path));
            if self.reveal.as_ref().is_some_and(|(path, _)| holds(path)) {
                self.memory.opened.insert(id);
            }
            let has_error =
                self.problems().any(|problem| problem.severity == Severity::Error && holds(&problem.setting));
            let set = settings.iter().filter(|setting| !value[setting.key].is_null());
            let set: Vec<_> = set.map(|setting| wording::label_of(setting.key, setting.schema)).collect();
            if self.fold(ui, id, title, &set.join(", "), has_error) {
                show(self, ui, settings);
            }
        }
    }

    /// Draws the heading of a group, with `summary` while it is closed, and returns whether it is open.
    fn fold(&mut self, ui: &mut Ui, id: Id, title: &str, summary: &str, has_error: bool) -> bool {
        let is_open = self.memory.opened.contains(&id);
        if widgets::fold(ui, title, if is_open { "" } else { summary }, is_open, has_error).clicked()
            && !self.memory.opened.remove(&id)
        {
            self.memory.opened.insert(id);
        }
        is_open
    }

    /// A label, a control, and a footnote.
    pub fn setting(&mut self, ui: &mut Ui, place: &Place, schema: &Value, value: &Value, is_required: bool) {
        let key = &place.path[place.path.len() - 1];
        let help = text_of(&schema["description"]);
        let control = schema::control(schema, value);
        if !matches!(control, Control::Text(_)) && self.reveal.as_ref().is_some_and(|(path, _)| *path == place.path) {
            self.memory.focus_next = Some(place.id);
        }
        let is_missing = is_required && value.is_null();
        if is_missing {
            // "Required" already says what the checker would.
            self.said.extend(self.problems().filter(|problem| problem.setting == place.path));
        }
        let drawn = ui.scope_builder(egui::UiBuilder::new().scope_id(place.id.with("setting")), |ui| {
            ui.spacing_mut().item_spacing.y = 4.0;
            let is_switch = matches!(control, Control::Switch);
            ui.spacing_mut().interact_size.y = 18.0;
            ui.horizontal(|ui| {
                if is_switch {
                    self.control(ui, place, schema, value);
                }
                let label = ui.label(RichText::new(wording::label_of(key, schema)).font(theme::strong(12.0)));
                label.on_hover_ui(|ui| drop(widgets::help(ui, &format!("`{key}` in the YAML text.\n\n{help}"))));
                if is_missing {
                    ui.label(RichText::new("required").small().weak());
                }
                ui.with_layout(egui::Layout::right_to_left(Align::Center), |ui| {
                    self.setting_menu(ui, place, schema, value);
                    if matches!(control, Control::Text(format) if language::is_code(format)) {
                        self.full_size_editor(ui, place, schema, value);
                    }
                });
            });
            ui.spacing_mut().interact_size.y = theme::ROW;
            if !is_switch {
                self.control(ui, place, schema, value);
            }
            // A choice that has been made explains itself.
            self.footnote(ui, place, schema, value, schema::chosen_help(schema, value).unwrap_or(&help));
            ui.add_space(4.0);
        });
        if self.reveal.take_if(|(path, _)| path.starts_with(&place.path)).is_some() {
            drawn.response.scroll_to_me(Some(Align::Center));
        }
    }

    /// Gives a control the keyboard, if that was asked for.
    pub fn take_focus(&mut self, place: &Place, control: Response) -> Response {
        if self.memory.focus_next.take_if(|next| *next == place.id).is_some() {
            control.request_focus();
        }
        control
    }

    /// The parameters that a sub-pipeline declares, each with its default, and any others that are given.
    pub fn parameters(&mut self, ui: &mut Ui, place: &Place, value: &Value) {
        let prefix = format!("{}.", place.path.join("."));
        let declared =
            self.memory.implied.iter().filter_map(|(key, default)| Some((key.strip_prefix(&prefix)?, default)));
        let mut all: Vec<_> = declared.map(|(name, default)| (name.to_owned(), json!({"default": default}))).collect();
        for (name, _) in entries(value) {
            all.extend(all.iter().all(|(known, _)| known != name).then(|| (name.clone(), json!({}))));
        }
        widgets::card(ui).show(ui, |ui| {
            ui.take_available_width();
            for (position, (name, schema)) in all.iter().enumerate() {
                self.setting(ui, &place.child(name, position, true), schema, &value[name], false);
            }
            if all.is_empty() {
                widgets::help(ui, "The file declares no parameters.");
            }
        });
    }

    fn setting_menu(&mut self, ui: &mut Ui, place: &Place, schema: &Value, value: &Value) {
        let shapes = schema::shapes(schema);
        if value.is_null() && shapes.is_empty() {
            return;
        }
        let button = widgets::small_icon_button(ui, "dots-three", &format!("Options for {}", place.name()));
        egui::Popup::menu(&button).show(|ui| {
            if !value.is_null() && widgets::button(ui, "eraser", "Clear").clicked() {
                self.changes.push(Change::Remove(place.path.clone()));
            }
            let can_be_parameter = !self.node.is_empty() && !value.is_null() && !value.to_string().contains("${");
            let is_code = match schema::control(schema, value) {
                Control::Text(format) => language::is_code(format),
                control => matches!(control, Control::Map(_)),
            };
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
    }
}
