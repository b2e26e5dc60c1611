//! "Save as test": choosing what of the replay to keep, and naming it.

use egui::{Id, Key, Ui};
use weir_engine::{EventId, SessionState, Tests, studio::Excerpt};

use super::Testing;
use crate::{
    action::Action,
    debugger::Debugger,
    editor::{END, Editor},
    theme::{BODY, tokens},
    widgets::{self, figures},
};

pub struct Draft {
    /// What can be saved: a label, and a sentence about it.
    choices: Vec<(&'static str, String, Excerpt)>,
    chosen: usize,
    name: String,
    needs_focus: bool,
    /// Whether the user has been asked for a file for the pipeline, beside which tests are kept.
    pub has_asked_for_file: bool,
}

/// Starts a draft of a test. `event` is the event that the user pointed at, if any.
pub fn begin(testing: &mut Testing, editor: &Editor, event: Option<EventId>) {
    let run = &editor.run;
    let mut choices = Vec::new();
    let firing = event.or(editor.current_event()).map(|event| {
        let words = "The source events that this event was made from, and what they give.";
        ("This event", words.to_owned(), Excerpt::Firing(event))
    });
    let looped = run.looped().map(|(from, to)| {
        let words = format!("Every event and result from {} to {}.", figures::clock(from), figures::clock(to));
        ("The loop", words, Excerpt::Stretch(from, to))
    });
    choices.extend(if event.is_some() { [firing, looped] } else { [looped, firing] }.into_iter().flatten());
    let is_finished = run.snapshot().is_some_and(|snapshot| snapshot.state == SessionState::Finished);
    choices.extend(run.clock().filter(|_| !is_finished).map(|now| {
        let words = format!("Every event and result from the start to {}.", figures::clock(now));
        ("Up to now", words, Excerpt::Stretch(i64::MIN, now))
    }));
    if is_finished || editor.checks.current().is_some_and(|pipeline| !pipeline.is_live()) {
        let words = "Every event and result. For a shorter test, Shift-drag along the timeline first.";
        choices.push(("The whole replay", words.to_owned(), Excerpt::Stretch(i64::MIN, END)));
    }
    let is_free = |name: &String| testing.outcomes.iter().all(|outcome| outcome.name != *name);
    let name = (testing.outcomes.len() + 1..).map(|number| format!("test {number}")).find(is_free);
    let draft =
        Draft { choices, chosen: 0, name: name.unwrap_or_default(), needs_focus: true, has_asked_for_file: false };
    match draft.choices.is_empty() {
        true => editor
            .send(Action::Complain("There is nothing to save yet. Play until some events have come in.".to_owned())),
        false => testing.draft = Some(draft),
    }
}

impl Draft {
    /// Draws the dialog, and returns whether it stays open.
    pub fn show(&mut self, ui: &mut Ui, testing: &mut Testing, debugger: &mut Debugger, editor: &Editor) -> bool {
        let t = tokens(ui);
        let id = Id::unique("test name");
        widgets::caption(ui, "Name");
        if !ui.is_sizing_pass() && std::mem::take(&mut self.needs_focus) {
            widgets::draft::focus(ui, id, 0..self.name.chars().count());
        }
        let field = widgets::draft::line(ui, id, &mut self.name, "Such as: smoke and then heat is a fire");
        let confirms =
            ui.add(field).accessible_name("Test name").lost_focus() && ui.input(|input| input.key_pressed(Key::Enter));
        let name = self.name.trim().to_owned();
        let is_taken = testing.outcomes.iter().any(|outcome| outcome.name == name);
        if is_taken {
            widgets::remark(ui, ("x-circle", t.error), "Another test has this name.");
        }
        ui.add_space(6.0);
        widgets::caption(ui, "What it holds");
        ui.horizontal(|ui| {
            ui.spacing_mut().item_spacing.x = 2.0;
            for (index, (label, ..)) in self.choices.iter().enumerate() {
                if widgets::chip(ui, label, index == self.chosen).clicked() {
                    self.chosen = index;
                    self.needs_focus = true;
                }
            }
        });
        let (_, words, excerpt) = self.choices[self.chosen].clone();
        widgets::prose(ui, &words, BODY - 0.5, t.text);
        let file = editor.file.path.as_deref().map(Tests::file_of).unwrap_or_default();
        let file = file.file_name().unwrap_or_default().display().to_string();
        widgets::help(ui, &format!("The events are copied into `{file}`, as they are."));
        ui.add_space(8.0);
        let session = debugger.session(editor).filter(|_| !is_taken && !name.is_empty());
        let (saves, cancels) = widgets::row_from_right(ui, |ui| {
            let save = ui.add_enabled_ui(session.is_some(), |ui| widgets::primary_button(ui, "check", "Save the test"));
            (save.inner.clicked(), ui.button("Cancel").clicked())
        });
        self.needs_focus |= confirms;
        let Some(session) = session.filter(|_| saves || confirms) else { return !cancels };
        editor.send(Action::Inform("Saving the test…".to_owned()));
        testing.selected = Some(name.clone());
        testing
            .write(editor, ui, move |tests| Ok(format!("Saved in {file}. {}", tests.add(&name, &session, excerpt)?)));
        false
    }
}
