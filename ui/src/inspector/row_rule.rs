//! The builder of a row pattern: a row of variables, each with how often it repeats and its condition.

use egui::{ComboBox, Sense, Ui, UiBuilder};
use serde_json::{Value, json};

use super::{
    caret,
    form::{Change, Form, Place},
    steps,
};
use crate::{
    graph::value::{entries, identifier, text_of},
    theme::{self, CODE, tokens},
    widgets::{self, ListRow, draft},
};

const TEMPLATES: [(&str, &str); 3] = [
    ("A run of events", "RUN{3,}"),
    ("A start, a run, then an end", "START RUN+ STOP"),
    ("A fall, then a rise", "START DOWN+ UP+"),
];

const REPEATS: [(&str, &str); 6] = [
    ("", "Once"),
    ("+", "Once or more"),
    ("*", "Any number of times"),
    ("?", "At most once"),
    ("{2,}", "Twice or more"),
    ("{3,}", "Three times or more"),
];

/// One variable of a row pattern, and its quantifier as it is written.
#[derive(Clone, PartialEq)]
pub struct RowStep {
    variable: String,
    repeats: String,
}

/// The steps of a pattern that is only variables in a row.
fn parse(text: &str) -> Option<Vec<RowStep>> {
    let step = |word: &str| {
        let (variable, repeats) = word.split_at(word.find(['+', '*', '?', '{']).unwrap_or(word.len()));
        let is_quantifier = repeats.chars().all(|c| c.is_ascii_digit() || "+*?{,}".contains(c));
        (identifier(variable) == variable && is_quantifier)
            .then(|| RowStep { variable: variable.to_owned(), repeats: repeats.to_owned() })
    };
    text.split_whitespace().map(step).collect()
}

fn write(steps: &[RowStep]) -> String {
    steps.iter().map(|step| format!("{}{}", step.variable, step.repeats)).collect::<Vec<_>>().join(" ")
}

impl Form<'_> {
    /// The name of the node's setting that has this part in a builder.
    pub fn setting_with_role(&self, role: &str) -> Option<&'static str> {
        entries(self.properties()).find(|(_, schema)| schema["x-role"] == role).map(|(key, _)| key.as_str())
    }

    pub fn row_rule(&mut self, ui: &mut Ui, place: &Place, schema: &Value, value: &Value) {
        let text = text_of(value);
        ui.scope_builder(UiBuilder::new().scope_id(place.id.with("text")), |ui| {
            self.text(ui, place, schema, "row-pattern", value)
        });
        let Some(definitions) = self.setting_with_role("definitions") else { return };
        let definitions = Place::root(place.id).child(definitions, 0, true);
        match parse(&text) {
            Some(steps) if steps.is_empty() => {
                for (name, template) in TEMPLATES {
                    let row = ListRow { icon: "magic-wand", colour: tokens(ui).rule, name, remark: "" };
                    if row.show(ui, name, Sense::click(), false).clicked() {
                        self.set(place, template.into());
                    }
                }
            }
            Some(before) => {
                let mut steps = before.clone();
                self.row_steps(ui, &definitions, &mut steps);
                if steps != before {
                    self.set(place, write(&steps).into());
                }
                self.memory.row_steps = Some(steps);
            }
            None if self.problems().all(|problem| problem.setting != place.path) => {
                widgets::help(
                    ui,
                    "This pattern says more than a row of steps can. Its conditions are in the list below.",
                );
            }
            None => {
                if let Some(mut steps) = self.memory.row_steps.clone() {
                    ui.add_enabled_ui(false, |ui| self.row_steps(ui, &definitions, &mut steps));
                }
            }
        }
    }

    fn row_steps(&mut self, ui: &mut Ui, definitions: &Place, steps: &mut Vec<RowStep>) {
        let conditions = &self.settings()[&definitions.path[0]];
        // Variables are the same in either case.
        let defined = |variable: &str| entries(conditions).find(|(name, _)| name.eq_ignore_ascii_case(variable));
        let mut selected = self.memory.step.min(steps.len() - 1);
        ui.horizontal_wrapped(|ui| {
            let title = |step: &RowStep| {
                let condition = defined(&step.variable).map(|(_, text)| text_of(text)).unwrap_or_default();
                steps::title(&write(std::slice::from_ref(step)), &condition)
            };
            let moved = steps::show(ui, &steps.iter().map(title).collect::<Vec<_>>(), &[], &mut selected);
            steps::reorder(steps, moved, &mut selected);
            if widgets::icon_button(ui, "plus", "Add a step").clicked() {
                let is_free = |name: &String| steps.iter().all(|step| !step.variable.eq_ignore_ascii_case(name));
                let variable = ('A'..='Z').map(String::from).find(is_free).unwrap_or("NEXT".to_owned());
                selected = steps.len();
                steps.push(RowStep { variable, repeats: String::new() });
            }
        });
        self.memory.step = selected;
        let variable = steps[selected].variable.clone();
        let (key, condition) = defined(&variable).unwrap_or((&variable, &Value::Null));
        let place = definitions.child(key, selected, true);
        let uses = |steps: &[RowStep], name: &str| steps.iter().filter(|step| step.variable == name).count();
        widgets::card(ui).show(ui, |ui| {
            ui.take_available_width();
            if let Some(new) = name_and_repeats(ui, &place, &mut steps[selected]) {
                if uses(steps, &variable) == 1 && uses(steps, &new) == 0 && !condition.is_null() {
                    self.changes.push(Change::Rename(place.path.clone(), new.clone()));
                }
                steps[selected].variable = new;
            }
            let schema = json!({"type": "string", "format": "expression"});
            self.text(ui, &place, &schema, "expression", condition);
            self.footnote(ui, &place, &schema, condition, "Such as `price < prev(price)`. Empty takes any event.");
            if steps.len() > 1 && widgets::quiet_button(ui, "trash", "Remove this step").clicked() {
                if uses(steps, &variable) == 1 {
                    self.changes.push(Change::Remove(place.path.clone()));
                }
                steps.remove(selected);
            }
        });
    }
}

/// Returns the step's new name, once one has been typed.
fn name_and_repeats(ui: &mut Ui, place: &Place, step: &mut RowStep) -> Option<String> {
    let row = ui.horizontal(|ui| {
        let id = place.id.with("name");
        let renamed = draft::name(ui, id, &step.variable, |ui, text| {
            let field = draft::line(ui, id, text, "Name").font(theme::mono(CODE)).desired_width(96.0);
            ui.add(field).accessible_name("Step name")
        });
        let known = REPEATS.iter().find(|(written, _)| *written == step.repeats);
        let shown = known.map_or(step.repeats.clone(), |(_, words)| (*words).to_owned());
        let list = ComboBox::from_id_salt(place.id.with("repeats")).width(ui.available_width()).truncate();
        let list = list.selected_text(shown).icon(caret).show_ui(ui, |ui| {
            REPEATS.map(|(written, words)| ui.selectable_value(&mut step.repeats, written.to_owned(), words))
        });
        list.response.accessible_name("How often");
        renamed.filter(|name| !name.is_empty()).map(|name| identifier(&name))
    });
    row.inner
}
