//! The page that tunes a rule: a sweep of one of its numbers, its alerts and near misses, marks, and repairs.

mod lists;
mod repairs;
mod sweep;

use std::sync::Arc;

use egui::{Frame, Margin, Panel, Ui};
use serde_json::Value;
use weir_engine::{
    Miss,
    studio::explore::{Alert, Labels, Replayable, Score, Verdict},
};

use self::{lists::Lists, repairs::Repairs, sweep::Sweep};
use crate::{
    action::{Action, Reveal},
    debugger::{Debugger, query::Query},
    editor::{Editor, edits::Edit, selection},
    explore::input::{Edition, Input},
    graph::Outlet,
    theme::tokens,
    widgets,
};

/// What is asked about an alert or a near miss, from whichever panel shows it.
#[derive(Clone, PartialEq)]
pub enum TuneAction {
    /// Marks one of a port's results, or takes the mark off if it has it.
    Mark(String, Alert, Verdict),
    Silence(String, Alert),
    Fire(String, Miss),
}

/// All that a question about the rule depends on.
#[derive(Clone, PartialEq)]
struct Subject {
    edition: Edition,
    port: String,
    labels: Arc<Labels>,
}

#[derive(Default)]
pub struct Tuner {
    outlet: Option<Outlet>,
    input: Input,
    /// The marks as the file has them, and as they were read.
    labels: (Value, Arc<Labels>, Option<String>),
    score: Query<Subject, Option<Score>>,
    /// A mark that waits for the input, which says what tells one alert from another.
    pending: Option<(String, Alert, Verdict)>,
    sweep: Sweep,
    lists: Lists,
    repairs: Repairs,
}

/// The entries that tuning adds to the menu of one of a port's events.
pub fn event_menu(ui: &mut Ui, editor: &Editor, port: &Outlet, alert: impl Fn() -> Alert) {
    if widgets::menu_item(ui, "wrench", "This shouldn't fire") {
        editor.send(Action::Tune(TuneAction::Silence(port.to_string(), alert())));
    }
    for (glyph, name, verdict) in
        [("thumbs-up", "Mark as right", Verdict::Right), ("thumbs-down", "Mark as wrong", Verdict::Wrong)]
    {
        if widgets::menu_item(ui, glyph, name) {
            editor.send(Action::Tune(TuneAction::Mark(port.to_string(), alert(), verdict)));
        }
    }
}

impl Tuner {
    pub fn is_busy(&self) -> bool {
        self.score.is_busy() || self.sweep.is_busy() || self.lists.is_busy() || self.repairs.is_busy()
    }

    pub fn apply(&mut self, action: TuneAction, editor: &Editor) {
        let (TuneAction::Mark(port, ..) | TuneAction::Silence(port, _) | TuneAction::Fire(port, _)) = &action;
        let outlet = Outlet::parse(port.split('/').next().unwrap_or_default());
        if editor.graph.node(&outlet.node).is_some_and(|node| node.ports.contains(&outlet.port)) {
            editor.send(Action::Watch(outlet.clone()));
        }
        self.follow(Some(outlet));
        match action {
            TuneAction::Mark(port, alert, verdict) => self.pending = Some((port, alert, verdict)),
            other => self.repairs.begin(other, editor),
        }
        editor.send(Reveal::Tuning);
    }

    fn follow(&mut self, outlet: Option<Outlet>) {
        if outlet != self.outlet {
            *self = Tuner { outlet, ..Tuner::default() };
        }
    }

    /// Takes in answers and edits, and gives what the questions are about.
    fn update(&mut self, ui: &Ui, editor: &Editor) -> Option<Subject> {
        self.score.poll();
        self.sweep.poll();
        self.lists.poll();
        self.repairs.poll();
        self.follow(selection::watched_outlet(editor));
        self.input.update(ui, editor, None, !self.is_busy());
        let written = &editor.document.value()["labels"];
        if *written != self.labels.0 {
            let read = Labels::of_pipeline(editor.document.text(), &editor.title());
            self.labels = (
                written.clone(),
                Arc::new(read.clone().unwrap_or_default()),
                read.err().map(|error| error.to_string()),
            );
        }
        Some(Subject {
            edition: self.input.edition.clone(),
            port: self.outlet.as_ref()?.to_string(),
            labels: self.labels.1.clone(),
        })
    }

    /// The score of the pipeline as it is, if it has marks.
    fn score(&mut self, ui: &Ui, subject: &Subject) -> Option<Score> {
        let input = self.input.get().filter(|_| !subject.labels.0.is_empty())?;
        let answer = self.score.ask(ui, subject.clone(), move |Subject { port, labels, .. }| {
            Ok(input.sweep(&port, &[], &labels).map_err(|error| error.to_string())?.pop().and_then(|trial| trial.score))
        });
        (*answer?.ok()?).clone()
    }

    /// Draws the score beside the dock's titles, so that it is in view after every edit.
    pub fn header(&mut self, ui: &mut Ui, editor: &Editor, has_ports: bool) {
        let Some(subject) = self.update(ui, editor) else { return };
        ui.add(egui::Separator::default().spacing(14.0).shrink(5.0));
        if let Some(score) = self.score(ui, &subject) {
            ui.label(
                egui::RichText::new(format!("By the marks: {}", score.summary())).size(12.0).color(tokens(ui).weak),
            );
            ui.add_space(8.0);
        }
        self.outlet.iter().filter(|_| has_ports).for_each(|outlet| crate::dock::ports::show(ui, editor, outlet));
    }

    pub fn show(&mut self, ui: &mut Ui, debugger: &mut Debugger, editor: &Editor) {
        let Some(subject) = self.update(ui, editor) else {
            return widgets::empty_state(
                ui,
                "sliders",
                "No rule selected",
                "Select a node to try other values of its numbers.",
            );
        };
        let Some(input) = self.input.or_explain(ui) else { return };
        self.labels.2.iter().for_each(|error| widgets::remark(ui, ("x-circle", tokens(ui).error), error));
        let is_current = self.input.is_current;
        if let Some((port, alert, verdict)) = self.pending.take_if(|_| is_current) {
            mark(editor, &input, &subject.labels, &port, &alert, verdict);
        }
        let session = debugger.session(editor).filter(|_| is_current);
        let frame = Frame::new().inner_margin(Margin { left: 12, ..Margin::ZERO });
        Panel::right("judging").frame(frame).resizable(false).exact_size((ui.available_width() * 0.54).floor()).show(
            ui,
            |ui| {
                if !self.repairs.show(ui, editor, &input, session.clone(), &subject) {
                    self.lists.show(ui, editor, &input, session, &subject);
                }
            },
        );
        Frame::new()
            .inner_margin(Margin { right: 12, ..Margin::ZERO })
            .show(ui, |ui| self.sweep.show(ui, editor, input, subject, is_current));
    }
}

fn mark(editor: &Editor, input: &Replayable, labels: &Labels, port: &str, alert: &Alert, verdict: Verdict) {
    let removed = labels.0.iter().position(|label| label.is_on(alert));
    let is_taken_off = removed.is_some_and(|place| labels.0[place].verdict == verdict);
    match input.label(port, alert, verdict) {
        Ok(label) => editor.send(Edit::Mark { added: (!is_taken_off).then_some(label), removed }),
        Err(error) => editor.send(Action::Complain(error.to_string())),
    }
}
