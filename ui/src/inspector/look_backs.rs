//! The builder of a rule that looks back from a trigger: what must have come before it, and what must not.

use egui::{Popup, Ui};
use serde_json::{Value, json};

use super::{
    form::{Change, Form, Place},
    language, steps,
};
use crate::{
    graph::value::{entries, text_of, unused_name},
    widgets,
};

/// The roles of the settings that hold look-backs, each with the words and the icon for adding one.
const ROLES: [(&str, &str, &str); 2] =
    [("before", "Preceded by", "lightning"), ("absent", "Not preceded by", "prohibit")];

/// One entry of such a setting.
struct LookBack<'a> {
    setting: &'static str,
    name: &'a str,
    value: &'a Value,
    is_absent: bool,
}

impl LookBack<'_> {
    fn title(&self) -> String {
        let within = self.value.get("within").map(|within| format!(" in {}", text_of(within))).unwrap_or_default();
        let name = format!("{}{}{within}", if self.is_absent { "no " } else { "" }, self.name);
        steps::title(&name, &text_of(&self.value["where"]))
    }
}

impl<'a> Form<'a> {
    fn look_backs_with_role(&self, role: &str) -> Vec<LookBack<'a>> {
        let Some(setting) = self.setting_with_role(role) else { return Vec::new() };
        let all = entries(&self.settings()[setting]);
        all.map(|(name, value)| LookBack { setting, name, value, is_absent: role == "absent" }).collect()
    }

    /// `place` and `trigger` are those of the setting that names the input which sets the rule off.
    pub fn look_backs(&mut self, ui: &mut Ui, place: &Place, trigger: &Value) {
        let inputs = language::event_names(self.editor, self.node);
        let all: Vec<_> = ROLES.iter().flat_map(|(role, ..)| self.look_backs_with_role(role)).collect();
        let last = if trigger.is_null() { "the trigger".to_owned() } else { format!("then {}", text_of(trigger)) };
        let titles: Vec<_> = all.iter().map(LookBack::title).chain([last]).collect();
        let mut selected = self.memory.step.min(all.len());
        ui.horizontal_wrapped(|ui| {
            if let Some((from, to)) = steps::show(ui, &titles, &[], &mut selected) {
                self.move_look_back(place, &all, from, to);
            }
            Popup::menu(&widgets::icon_button(ui, "plus", "Add a step")).show(|ui| {
                selected = self.add_look_back(ui, place, &all, &inputs).unwrap_or(selected);
            });
        });
        self.memory.step = selected;
        widgets::card(ui).show(ui, |ui| {
            ui.take_available_width();
            let Some(step) = all.get(selected) else {
                widgets::caption(ui, "Set off by each event of");
                let choices: Vec<_> = inputs.iter().map(|name| (name.as_str(), "")).collect();
                return self.choice(ui, place, &choices, trigger, &Value::Null);
            };
            let own = Place::root(place.id).child(step.setting, 0, true).child(step.name, selected, false);
            self.group(ui, &own, &self.properties()[step.setting]["additionalProperties"], step.value);
            if widgets::quiet_button(ui, "trash", "Remove this step").clicked() {
                self.changes.push(Change::Remove(own.path));
            }
        });
    }

    /// The menu of steps to add. It returns the place of the one that was added.
    fn add_look_back(&mut self, ui: &mut Ui, place: &Place, all: &[LookBack<'_>], inputs: &[String]) -> Option<usize> {
        if inputs.is_empty() {
            widgets::help(ui, "Wire some inputs to this node first.");
        }
        for ((role, words, glyph), input) in ROLES.iter().flat_map(|role| inputs.iter().map(move |input| (role, input)))
        {
            if widgets::button(ui, glyph, &format!("{words} {input}")).clicked() {
                let trigger = &self.settings()[&place.path[0]];
                let name = unused_name(input, |name| trigger == name || all.iter().any(|step| step.name == name));
                let step =
                    if name == *input { json!({"within": "1m"}) } else { json!({"within": "1m", "input": input}) };
                self.changes.push(Change::Set(vec![self.setting_with_role(role)?.to_owned(), name], step, None));
                return Some(all.iter().filter(|step| *role == "absent" || !step.is_absent).count());
            }
        }
        None
    }

    /// A step can change places only with another of its setting.
    fn move_look_back(&mut self, place: &Place, all: &[LookBack<'_>], from: usize, to: usize) {
        let Some((moved, _)) = all.get(from).zip(all.get(to)).filter(|(a, b)| a.setting == b.setting) else { return };
        let mut order: Vec<_> = all.iter().collect();
        steps::reorder(&mut order, Some((from, to)), &mut self.memory.step);
        let own = order.into_iter().filter(|step| step.setting == moved.setting);
        let setting = Place::root(place.id).child(moved.setting, 0, true);
        self.set(&setting, own.map(|step| (step.name.to_owned(), step.value.clone())).collect());
    }
}
