//! The edits that would make a near miss fire, or an alert not fire, each with what else it changes.

use std::sync::Arc;

use egui::{Label, RichText, ScrollArea, Ui};
use serde_json::Value;
use weir_engine::{
    Session,
    studio::explore::{Repair, Replayable},
};

use super::{
    Subject, TuneAction,
    lists::{gist, time_label},
};
use crate::{
    action::Action,
    debugger::query::Query,
    editor::{Editor, edits::Edit},
    explore::titled_row,
    theme::{self, BODY, CODE, SMALL, icon, tokens},
    widgets,
};

#[derive(Default)]
pub struct Repairs {
    /// What is wanted, and the pipeline that it is wanted of. Any edit ends the question.
    wanted: Option<(TuneAction, Arc<Value>)>,
    found: Query<(), Vec<Repair>>,
    /// The proposal whose gains and losses are listed.
    opened: Option<usize>,
}

impl Repairs {
    pub fn poll(&mut self) {
        self.found.poll();
    }

    pub fn is_busy(&self) -> bool {
        self.found.is_busy()
    }

    pub fn begin(&mut self, action: TuneAction, editor: &Editor) {
        *self = Repairs { wanted: Some((action, editor.logic().clone())), ..Repairs::default() };
    }

    /// Returns whether it has anything to show.
    pub(super) fn show(
        &mut self,
        ui: &mut Ui,
        editor: &Editor,
        input: &Arc<Replayable>,
        session: Option<Arc<Session>>,
        subject: &Subject,
    ) -> bool {
        self.wanted.take_if(|(_, logic)| logic != editor.logic());
        let Some((action, _)) = self.wanted.clone() else { return false };
        let (title, time, about) = match &action {
            TuneAction::Fire(_, miss) => {
                ("To make this fire", miss.time, format!("{} {}", miss.key, miss.reason.replace('`', "")))
            }
            TuneAction::Silence(_, alert) | TuneAction::Mark(_, alert, _) => {
                ("To keep this from firing", alert.time, gist(&alert.json))
            }
        };
        let mut is_closed = false;
        titled_row(
            ui,
            |ui| is_closed = widgets::icon_button(ui, "x", "Close the proposals").clicked(),
            |ui| {
                ui.label(RichText::new(title).font(theme::strong(BODY)));
                time_label(ui, time);
                ui.add(Label::new(RichText::new(about.trim()).size(12.0).color(tokens(ui).weak)).truncate());
            },
        );
        if is_closed {
            *self = Repairs::default();
        }
        let Some(session) = session.filter(|_| !is_closed) else { return true };
        let (input, labels) = (input.clone(), subject.labels.clone());
        let answer = self.found.ask(ui, (), move |()| {
            let goal = match &action {
                TuneAction::Fire(node, miss) => input.goal_to_fire(&session, node, miss),
                TuneAction::Silence(port, alert) | TuneAction::Mark(port, alert, _) => {
                    input.goal_to_silence(port, alert)
                }
            };
            goal.and_then(|goal| input.repairs(&goal, &labels)).map_err(|error| error.to_string())
        });
        match self.found.or_explain(ui, answer) {
            Some(repairs) if repairs.is_empty() => {
                widgets::empty_state(
                    ui,
                    "wrench",
                    "No small edit does that",
                    "Each number and time limit was tried, alone and in pairs.",
                );
            }
            Some(repairs) => drop(ScrollArea::vertical().id_salt("repairs").auto_shrink(false).show(ui, |ui| {
                repairs.iter().enumerate().for_each(|(place, repair)| {
                    drop(widgets::card(ui).show(ui, |ui| self.proposal(ui, editor, place, repair)))
                });
            })),
            None => {}
        }
        true
    }

    fn proposal(&mut self, ui: &mut Ui, editor: &Editor, place: usize, repair: &Repair) {
        let t = tokens(ui);
        ui.spacing_mut().item_spacing.y = 1.0;
        let controls = |ui: &mut Ui| {
            let apply = if place == 0 {
                widgets::primary_button(ui, "check", "Apply")
            } else {
                widgets::button(ui, "check", "Apply")
            };
            if apply.accessible_name(format!("Apply proposal {}", place + 1)).clicked() {
                editor.send(Edit::Change(repair.changes.clone()));
                editor.send(Action::Inform(format!("Changed {}.", repair.describe())));
            }
        };
        titled_row(ui, controls, |ui| {
            drop(ui.add(Label::new(RichText::new(repair.describe()).font(theme::mono(CODE))).truncate()))
        });
        let is_open = self.opened == Some(place);
        ui.horizontal(|ui| {
            let words = format!("Replayed: {}", repair.effect());
            if widgets::quiet_button(ui, if is_open { "caret-down" } else { "caret-right" }, &words).clicked() {
                self.opened = Some(place).filter(|_| !is_open);
            }
            repair.score.iter().for_each(|score| {
                drop(ui.add(Label::new(RichText::new(score.summary()).size(SMALL).color(t.weak)).truncate()))
            });
        });
        for (glyph, colour, alerts) in
            [("plus-circle", t.source, &repair.first_gained), ("minus-circle", t.sink, &repair.first_lost)]
        {
            for alert in alerts.iter().filter(|_| is_open) {
                titled_row(
                    ui,
                    |_| {},
                    |ui| {
                        ui.label(RichText::new(icon(glyph)).color(colour));
                        time_label(ui, alert.time);
                        ui.add(Label::new(RichText::new(gist(&alert.json)).font(theme::mono(CODE))).truncate());
                    },
                );
            }
        }
    }
}
