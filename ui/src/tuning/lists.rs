//! A rule's alerts, its near misses and the marks on them, each with what can be done about it.

use std::sync::Arc;

use egui::{Label, RichText, ScrollArea, Ui};
use weir_engine::{
    Miss, Session,
    studio::explore::{Alert, Label as Mark, Replayable, Verdict},
};

use super::{Subject, TuneAction};
use crate::{
    action::Action,
    debugger::{DebugAction, query::Query},
    editor::{Editor, edits::Edit},
    explore::{input::Edition, titled_row, why::Likeness},
    theme::{self, CODE, ROW, icon, tokens},
    widgets::{self, figures},
};

const MOST_ALERTS: usize = 2_000;
const MOST_MISSES: usize = 200;

#[derive(Clone, Copy, Default, PartialEq)]
enum List {
    #[default]
    Alerts,
    Misses,
    Marks,
}

struct Found {
    first: Vec<Alert>,
    total: u64,
    key_fields: Vec<String>,
}

#[derive(Default)]
pub struct Lists {
    shown: List,
    alerts: Query<Edition, Found>,
    misses: Query<Edition, Vec<(String, Miss)>>,
}

pub fn time_label(ui: &mut Ui, time: i64) {
    let whole = figures::clock(time);
    let short = whole.get(5..19).unwrap_or(&whole);
    ui.label(RichText::new(short).font(theme::mono(CODE)).color(tokens(ui).weak)).on_hover_text(&whole);
}

/// An alert's fields on one line. What the rule computed comes last in an alert, and first here.
pub fn gist(json: &str) -> String {
    gist_about(&[], json)
}

/// As [`gist`], after the values that say whom the alert is about.
fn gist_about(key_fields: &[String], json: &str) -> String {
    use widgets::grid::rows::{cells, for_reading};
    let mut cells = cells(json);
    cells.retain(|(name, value)| !name.starts_with("window_") && *value != "null");
    let keys = cells.extract_if(.., |(name, _)| key_fields.iter().any(|key| **key == **name));
    let whom: String = keys.map(|(_, value)| format!("{:.80}  ", for_reading(value))).collect();
    let last = cells.pop();
    let rest =
        last.into_iter().chain(cells).take(12).map(|(name, value)| format!("{name}={:.80}  ", for_reading(value)));
    [whom].into_iter().chain(rest).collect()
}

fn rows(ui: &mut Ui, name: &str, count: usize, mut row: impl FnMut(&mut Ui, usize)) {
    ui.spacing_mut().item_spacing.y = 0.0;
    ScrollArea::vertical().id_salt(name).auto_shrink(false).show_rows(ui, ROW, count, |ui, shown| {
        shown.for_each(|index| drop(ui.push_id(index, |ui| row(ui, index))));
    });
}

impl Lists {
    pub fn poll(&mut self) {
        self.alerts.poll();
        self.misses.poll();
    }

    pub fn is_busy(&self) -> bool {
        self.alerts.is_busy() || self.misses.is_busy()
    }

    pub(super) fn show(
        &mut self,
        ui: &mut Ui,
        editor: &Editor,
        input: &Arc<Replayable>,
        session: Option<Arc<Session>>,
        subject: &Subject,
    ) {
        let (asked, port) = (input.clone(), subject.port.clone());
        let alerts = self.alerts.ask(ui, subject.edition.clone(), move |_| {
            let (first, total) = asked.alerts(&port, MOST_ALERTS).map_err(|error| error.to_string())?;
            Ok(Found { first, total, key_fields: asked.key_fields(&port) })
        });
        let count = self
            .alerts
            .latest()
            .map(|(_, answer)| format!(" ({})", figures::compact(answer.total)))
            .unwrap_or_default();
        let marks = if subject.labels.0.is_empty() {
            "Marks".to_owned()
        } else {
            format!("Marks ({})", subject.labels.0.len())
        };
        ui.horizontal(|ui| {
            ui.spacing_mut().item_spacing.x = 2.0;
            for (list, name) in [
                (List::Alerts, format!("Alerts{count}")),
                (List::Misses, "Near misses".to_owned()),
                (List::Marks, marks),
            ] {
                if widgets::chip(ui, &name, self.shown == list).clicked() {
                    self.shown = list;
                }
            }
        });
        match (self.shown, session) {
            (List::Alerts, _) => self
                .alerts
                .or_latest(ui, alerts)
                .into_iter()
                .for_each(|answer| alert_rows(ui, editor, &answer, subject)),
            (List::Marks, _) => mark_rows(ui, editor, subject),
            (List::Misses, None) => {}
            (List::Misses, Some(session)) => {
                let (input, port) = (input.clone(), subject.port.clone());
                let answer = self.misses.ask(ui, subject.edition.clone(), move |_| {
                    input
                        .near_misses(&session, &port, None, i64::MIN..i64::MAX, MOST_MISSES)
                        .map_err(|error| error.to_string())
                });
                self.misses.or_latest(ui, answer).into_iter().for_each(|misses| miss_rows(ui, editor, &misses));
            }
        }
    }
}

fn alert_rows(ui: &mut Ui, editor: &Editor, found: &Found, Subject { port, labels, .. }: &Subject) {
    let alerts = &found.first;
    if alerts.is_empty() {
        return widgets::empty_state(ui, "bell-slash", "No alerts", "The near misses say what came closest.");
    }
    rows(ui, "alerts", alerts.len(), |ui, index| {
        let alert = &alerts[index];
        let number = index + 1;
        let marked = labels.0.iter().find(|label| label.is_on(alert)).map(|label| label.verdict);
        let controls = |ui: &mut Ui| {
            ui.add_space(10.0);
            if widgets::quiet_button(ui, "wrench", "This shouldn't fire")
                .accessible_name(format!("Alert {number} shouldn't fire"))
                .clicked()
            {
                editor.send(Action::Tune(TuneAction::Silence(port.clone(), alert.clone())));
            }
            for (glyph, word, verdict) in
                [("thumbs-down", "wrong", Verdict::Wrong), ("thumbs-up", "right", Verdict::Right)]
            {
                let name = format!("Mark alert {number} as {word}");
                if widgets::glyph_button(ui, glyph, &name, marked == Some(verdict))
                    .on_hover_text(format!("This alert is {word}"))
                    .clicked()
                {
                    editor.send(Action::Tune(TuneAction::Mark(port.clone(), alert.clone(), verdict)));
                }
            }
            if widgets::icon_button(ui, "tree-view", &format!("Why alert {number}?")).clicked() {
                editor.send(Action::WhyLike(Likeness::of_row(port, alert.time, &alert.json)));
            }
        };
        titled_row(ui, controls, |ui| {
            time_label(ui, alert.time);
            ui.add(
                Label::new(RichText::new(gist_about(&found.key_fields, &alert.json)).font(theme::mono(CODE)))
                    .truncate(),
            );
        });
    });
}

fn miss_rows(ui: &mut Ui, editor: &Editor, misses: &[(String, Miss)]) {
    if misses.is_empty() {
        return widgets::empty_state(ui, "question", "No near misses", "Nothing was held back on the way here.");
    }
    rows(ui, "misses", misses.len(), |ui, index| {
        let (node, miss) = &misses[index];
        let controls = |ui: &mut Ui| {
            ui.add_space(10.0);
            if widgets::quiet_button(ui, "wrench", "Make this fire")
                .accessible_name(format!("Make miss {} fire", index + 1))
                .clicked()
            {
                editor.send(Action::Tune(TuneAction::Fire(node.clone(), miss.clone())));
            }
            if let Some(event) = miss.event
                && widgets::icon_button(ui, "path", &format!("What came of miss {}?", index + 1)).clicked()
            {
                editor.send(DebugAction::Why { event, is_forwards: true });
            }
        };
        titled_row(ui, controls, |ui| {
            time_label(ui, miss.time);
            let key = if miss.key.is_empty() { String::new() } else { format!("{}: ", miss.key) };
            ui.add(Label::new(RichText::new(format!("{key}{}", miss.reason.replace('`', ""))).size(12.0)).truncate());
        });
    });
}

fn mark_rows(ui: &mut Ui, editor: &Editor, Subject { labels, .. }: &Subject) {
    if let Some((from, to)) = editor.run.looped()
        && widgets::quiet_button(ui, "flag", "Mark the looped stretch as an incident").clicked()
    {
        editor.send(Edit::Mark { added: Some(Mark::incident(from, to)), removed: None });
    }
    if labels.0.is_empty() {
        return widgets::empty_state(
            ui,
            "flag",
            "No marks",
            "Mark alerts right or wrong, or drag across time on the Explore page.",
        );
    }
    rows(ui, "marks", labels.0.len(), |ui, index| {
        let label = &labels.0[index];
        let controls = |ui: &mut Ui| {
            ui.add_space(10.0);
            if widgets::icon_button(ui, "trash", &format!("Remove mark {}", index + 1)).clicked() {
                editor.send(Edit::Mark { added: None, removed: Some(index) });
            }
        };
        titled_row(ui, controls, |ui| {
            ui.label(
                RichText::new(icon(["thumbs-up", "thumbs-down", "flag"][label.verdict as usize]))
                    .color(tokens(ui).weak),
            );
            ui.add(Label::new(RichText::new(label.describe().replacen('t', "T", 1)).size(12.0)).truncate());
        });
    });
}
