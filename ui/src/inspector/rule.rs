//! The rule builder: a pattern as a row of steps, kept in step with its text.

use egui::{ComboBox, DragValue, Id, Popup, RichText, Sense, Stroke, Ui};
use serde_json::Value;
use weir_engine::studio::{PatternEvent, PatternStart, PatternStep, PatternSteps, describe_pattern};

use super::{
    caret,
    form::{Change, Form, Place},
    language::{self, Vocabulary},
    steps,
    text::CodeField,
};
use crate::{
    graph::{Outlet, value::text_of},
    theme::{self, SMALL, tokens},
    widgets::{self, draft, figures},
};

/// `A` and `B` stand for the node's first two kinds of event.
const TEMPLATES: [(&str, &str); 5] = [
    ("One event, then another", "every a=A -> b=B"),
    ("The same event five times", "every a=A -> [4] b=A"),
    ("An event with no follow-up", "every a=A -> (timer:interval(10m) and not B)"),
    ("Several times, then another", "every a=A -> [2] b=A -> c=B"),
    ("One event, then either of two", "every a=A -> (b=A or c=B)"),
];

const STARTS: [(PatternStart, &str); 3] = [
    (PatternStart::EveryFirstStep, "Start at every first step"),
    (PatternStart::AfterEachMatch, "Start again after each match"),
    (PatternStart::Once, "Match only once"),
];

#[derive(Default)]
pub struct RuleBuilder {
    /// The text last written from steps, and those steps. A half-typed condition cannot be read back from text.
    written: Option<(String, PatternSteps)>,
    /// The steps and the words of the last text that could be read. They stay, dimmed, so that nothing moves while the
    /// text is half typed.
    last_read: Option<PatternSteps>,
    reading: Option<String>,
    selected: usize,
}

/// What the controls of one step need.
struct StepEditor<'a, 'f> {
    form: &'a Form<'f>,
    /// The kinds of event that the node gets.
    names: &'a [String],
    /// The tags of all steps. They are kept here because they cannot be read from the text while a condition is half
    /// typed.
    tags: Vec<String>,
    free_tag: String,
}

impl Form<'_> {
    pub fn rule(&mut self, ui: &mut Ui, place: &Place, schema: &Value, value: &Value) {
        let text = text_of(value);
        let names = language::event_names(self.editor, self.node);
        let kept = self.memory.rule.written.clone().filter(|(written, _)| *written == text).map(|(_, steps)| steps);
        if text.trim().is_empty() {
            widgets::help(ui, "Start from a template, or type a pattern.");
            self.templates(ui, place, &names);
        } else if let Some(mut steps) = kept.or_else(|| PatternSteps::parse(&text)) {
            let before = steps.clone();
            self.steps(ui, place, &mut steps, &names);
            self.memory.rule.last_read = Some(steps.clone());
            self.unseen_types(ui, &steps, &names);
            if steps != before {
                let typed_into = ui.memory(|memory| memory.focused()).or(ui.dragged_id());
                self.changes.push(Change::Set(place.path.clone(), steps.to_string().into(), typed_into));
                self.memory.rule.written = Some((steps.to_string(), steps));
            }
        } else if describe_pattern(&text).is_some() {
            widgets::help(ui, "This pattern says more than a row of steps can, so it is edited as text.");
        } else if let Some(mut steps) = self.memory.rule.last_read.clone() {
            ui.add_enabled_ui(false, |ui| self.steps(ui, place, &mut steps, &names));
        }
        ui.scope_builder(egui::UiBuilder::new().scope_id(place.id.with("text")), |ui| {
            self.text(ui, place, schema, "pattern", value)
        });
        let reading = describe_pattern(&text);
        let is_current = reading.is_some();
        self.memory.rule.reading = reading.or(self.memory.rule.reading.take()).filter(|_| !text.trim().is_empty());
        if let Some(reading) = &self.memory.rule.reading {
            ui.add_enabled_ui(is_current, |ui| self.reading(ui, reading));
        }
    }

    fn templates(&mut self, ui: &mut Ui, place: &Place, names: &[String]) {
        for (title, template) in TEMPLATES {
            let row = widgets::ListRow { icon: "magic-wand", colour: tokens(ui).rule, name: title, remark: "" };
            if row.show(ui, title, Sense::click(), false).clicked()
                && let Some(mut steps) = PatternSteps::parse(template)
            {
                for event in steps.steps.iter_mut().flat_map(|step| step.events.iter_mut().chain(&mut step.unless)) {
                    let name = names.get(usize::from(event.name == "B")).or(names.first());
                    event.name = name.map_or("Event".into(), String::clone);
                }
                self.memory.rule.selected = steps.steps.len() - 1;
                self.set(place, steps.to_string().into());
            }
        }
    }

    /// Any name is a valid value of a `type_field`, so the checker cannot point out one that never comes.
    fn unseen_types(&self, ui: &mut Ui, steps: &PatternSteps, names: &[String]) {
        let settings = &self.editor.document.value()["nodes"][self.node];
        let Some(field) = settings["type_field"].as_str().filter(|_| !names.is_empty()) else { return };
        let mut events = steps.steps.iter().flat_map(|step| step.events.iter().chain(&step.unless));
        if let Some(PatternEvent { name, .. }) = events.find(|event| !names.contains(&event.name)) {
            widgets::remark(ui, ("info", tokens(ui).weak), &format!("No sample event has `{name}` as its `{field}`."));
        }
    }

    /// The rule in plain English, and how often it matches the sample.
    fn reading(&self, ui: &mut Ui, reading: &str) {
        let t = tokens(ui);
        let node = &self.editor.document.value()["nodes"][self.node];
        let sample = &self.editor.sampler.latest;
        let keys: Vec<_> = crate::graph::value::items(&node["by"]).iter().map(text_of).collect();
        let within = Some(text_of(&node["within"]))
            .filter(|within| !within.is_empty())
            .map(|within| format!(" All within {within}."));
        let by = (!keys.is_empty()).then(|| format!(" Separately for each {}.", keys.join(" and ")));
        widgets::card(ui).fill(t.tint(t.rule)).stroke(Stroke::NONE).show(ui, |ui| {
            ui.take_available_width();
            widgets::prose(
                ui,
                &format!("{reading}{}{}", within.unwrap_or_default(), by.unwrap_or_default()),
                12.5,
                t.text,
            );
            if let Some(events) = sample.events(&Outlet::new(self.node, "")) {
                let read = figures::counted(sample.events_read, "event", "events");
                let count = format!(
                    "{} in {}{read}",
                    figures::counted(events.total, "match", "matches"),
                    if sample.is_whole { "" } else { "the first " }
                );
                ui.label(RichText::new(count).font(theme::strong(SMALL)));
            } else {
                ui.label(RichText::new("Not tried on sample events").font(theme::strong(SMALL)).color(t.faint));
            }
        });
    }

    fn steps(&mut self, ui: &mut Ui, place: &Place, steps: &mut PatternSteps, names: &[String]) {
        let used: Vec<_> = steps.steps.iter().flat_map(|step| &step.events).map(|event| event.tag.clone()).collect();
        let free_tag = ('a'..='z').map(String::from).find(|tag| !used.contains(tag)).unwrap_or_default();
        let mut selected = self.memory.rule.selected.min(steps.steps.len().saturating_sub(1));
        let waiting = crate::debugger::waiting_at_steps(self.debugger, self.editor, self.node, &steps.steps);
        let editor = StepEditor { form: self, names, tags: used, free_tag };
        ui.horizontal_wrapped(|ui| {
            let titles: Vec<_> = steps.steps.iter().map(step_title).collect();
            let moved = steps::show(ui, &titles, &waiting, &mut selected);
            steps::reorder(&mut steps.steps, moved, &mut selected);
            if let Some(step) = editor.add_step_menu(ui) {
                selected = steps.steps.len();
                steps.steps.push(step);
            }
        });
        let mut removes = false;
        let can_remove = steps.steps.len() > 1;
        if let Some(step) = steps.steps.get_mut(selected) {
            widgets::card(ui).show(ui, |ui| {
                ui.take_available_width();
                editor.step(ui, place.id.with(("step", selected)), step);
                removes = can_remove && widgets::quiet_button(ui, "trash", "Remove this step").clicked();
            });
        }
        if removes {
            steps.steps.remove(selected);
        }
        let start = STARTS.iter().find(|(start, _)| *start == steps.start).map_or("", |(_, title)| title);
        let list = ComboBox::from_id_salt("start").width(ui.available_width()).selected_text(start).icon(caret);
        let list =
            list.show_ui(ui, |ui| STARTS.map(|(start, title)| ui.selectable_value(&mut steps.start, start, title)));
        list.response.accessible_name("When a match starts");
        self.memory.rule.selected = selected;
    }
}

fn step_title(step: &PatternStep) -> String {
    let name = |event: &PatternEvent| steps::title(&event.name, &event.condition);
    let names = |events: &[PatternEvent]| events.iter().map(name).collect::<Vec<_>>().join(" or ");
    let within = step.within.as_deref().unwrap_or_default();
    match (step.events.is_empty(), step.unless.is_empty()) {
        (true, true) => format!("wait {within}"),
        (true, false) => format!("no {} for {within}", names(&step.unless)),
        _ if step.times > 1 => format!("{}× {}", step.times, names(&step.events)),
        _ => names(&step.events),
    }
}

impl StepEditor<'_, '_> {
    fn new_event(&self, is_tagged: bool) -> PatternEvent {
        PatternEvent::new(
            if is_tagged { &self.free_tag } else { "" },
            self.names.last().map_or("Event", |name| name),
            "",
        )
    }

    fn add_step_menu(&self, ui: &mut Ui) -> Option<PatternStep> {
        let mut added = None;
        Popup::menu(&widgets::icon_button(ui, "plus", "Add a step")).show(|ui| {
            let mut step = PatternStep::default();
            if widgets::button(ui, "lightning", "An event").clicked() {
                step.events.push(self.new_event(true));
            } else if widgets::button(ui, "prohibit", "No event for a while").clicked() {
                step.unless = vec![self.new_event(false)];
                step.within = Some("1m".into());
            } else if widgets::button(ui, "hourglass", "A wait").clicked() {
                step.within = Some("1m".into());
            } else {
                return;
            }
            added = Some(step);
        });
        added
    }

    fn step(&self, ui: &mut Ui, id: Id, step: &mut PatternStep) {
        let is_wait = step.events.is_empty();
        self.events(ui, id.with("events"), &mut step.events, true);
        ui.horizontal(|ui| {
            if !is_wait {
                ui.add(DragValue::new(&mut step.times).range(1..=1_000_000).speed(0.05)).accessible_name("Times");
                ui.label(if step.times == 1 { "time" } else { "times" });
            }
            ui.label(if is_wait { "Wait for" } else { "within" });
            let id = id.with("within");
            let hint = if is_wait { "Such as 10m" } else { "no limit" };
            let typed = draft::edit(ui, id, step.within.as_deref().unwrap_or_default(), |ui, text| {
                ui.add(draft::line(ui, id, text, hint).font(theme::mono(theme::CODE)))
                    .accessible_name("Step time limit");
            });
            if let Some(text) = typed {
                step.within = Some(text).filter(|text| !text.trim().is_empty());
            }
        });
        self.events(ui, id.with("unless"), &mut step.unless, false);
        ui.horizontal_wrapped(|ui| {
            if !is_wait && widgets::quiet_button(ui, "plus", "Or another event").clicked() {
                step.events.push(self.new_event(true));
            }
            if widgets::quiet_button(ui, "plus", "Unless").clicked() {
                step.unless.push(self.new_event(false));
            }
        });
    }

    /// The events that a step waits for, or those that end the match.
    fn events(&self, ui: &mut Ui, id: Id, events: &mut Vec<PatternEvent>, are_awaited: bool) {
        let can_remove = events.len() > 1 || !are_awaited;
        let mut index = 0;
        events.retain_mut(|event| {
            index += 1;
            let id = id.with(index);
            let name = format!("{} {index}", if are_awaited { "Event" } else { "Forbidden event" });
            let mut stays = true;
            ui.horizontal(|ui| {
                if index > 1 || !are_awaited {
                    ui.label(if are_awaited { "or" } else { "unless" });
                }
                let beside = if are_awaited { 78.0 } else { 0.0 } + if can_remove { 32.0 } else { 0.0 };
                let list = ComboBox::from_id_salt(id)
                    .width(ui.available_width() - beside)
                    .truncate()
                    .selected_text(&event.name)
                    .icon(caret);
                let list = list.show_ui(ui, |ui| {
                    self.names.iter().for_each(|name| drop(ui.selectable_value(&mut event.name, name.clone(), name)))
                });
                list.response.accessible_name(&name);
                if are_awaited {
                    ui.label("as");
                    ui.add(
                        draft::line(ui, id.with("tag"), &mut event.tag, "tag")
                            .font(theme::mono(theme::CODE))
                            .desired_width(50.0),
                    )
                    .accessible_name(format!("{name} tag"));
                }
                stays = !(can_remove
                    && widgets::icon_button(ui, "x", &format!("Remove {}", name.to_lowercase())).clicked());
            });
            let name = format!("{name} condition");
            let field = CodeField::new(id.with("where"), &name, "expression", "Where… (optional)");
            field.show(ui, &mut event.condition, || {
                Vocabulary::of(self.form.editor, self.form.node).with_tags(&self.tags)
            });
            stays
        });
    }
}
