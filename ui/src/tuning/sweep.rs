//! A chart of a rule's results against one of its numbers, in which a click sets the number.

use std::sync::Arc;

use egui::{Align2, Color32, Id, Pos2, Rect, Sense, Ui, UiBuilder, pos2, vec2};
use weir_engine::studio::explore::{Amount, Change, Knob, Replayable, Score, Trial, values_in};

use super::Subject;
use crate::{
    debugger::query::Query,
    editor::{Editor, edits::Edit},
    explore::titled_row,
    theme::{self, CODE, SMALL, tokens},
    widgets::{self, draft, figures, one_line, put},
};

/// More bars than this would be too narrow to click.
const MOST_VALUES: usize = 60;

#[derive(Default)]
pub struct Sweep {
    /// The name of the knob that is swept, and its values as they are typed. They stay put while one after another is tried.
    chosen: Option<(String, String)>,
    trials: Query<(Subject, Knob, String), Vec<Trial>>,
}

impl Sweep {
    pub fn poll(&mut self) {
        self.trials.poll();
    }

    pub fn is_busy(&self) -> bool {
        self.trials.is_busy()
    }

    pub(super) fn show(
        &mut self,
        ui: &mut Ui,
        editor: &Editor,
        input: Arc<Replayable>,
        subject: Subject,
        is_current: bool,
    ) {
        let mut knobs = input.knobs(&subject.port);
        // A threshold is what is tuned most often, so it leads.
        knobs.sort_by_key(|knob| {
            (knob.is_code, knob.node != subject.port, knob.amount.is_some_and(|amount| amount.length().is_some()))
        });
        let named = knobs.iter().find(|knob| self.chosen.as_ref().is_some_and(|(name, _)| *name == knob.name));
        let Some(mut knob) = named.or(knobs.first()) else {
            return widgets::empty_state(
                ui,
                "sliders",
                "No numbers to tune",
                "Neither this node nor any before it has a threshold or a duration.",
            );
        };
        ui.horizontal_wrapped(|ui| {
            ui.spacing_mut().item_spacing = vec2(2.0, 2.0);
            for other in knobs.iter().take(12) {
                let title = format!("{} {}", other.title, other.amount.map(Amount::text).unwrap_or_default());
                let chip = widgets::chip(ui, &title, other == knob).accessible_name(format!("Sweep {}", other.name));
                if chip.on_hover_text(format!("In {}", other.node)).clicked() {
                    knob = other;
                }
            }
        });
        if self.chosen.take_if(|(name, _)| *name != knob.name).is_some() {
            self.trials = Query::default();
        }
        let (_, values) = self.chosen.get_or_insert_with(|| (knob.name.clone(), knob.usual_values().join(", ")));
        let field = |ui: &mut Ui| {
            ui.label(egui::RichText::new("Try").size(SMALL).color(tokens(ui).weak));
            let id = Id::unique("swept values");
            let typed = draft::name(ui, id, values, |ui, text| {
                let field = draft::line(ui, id, text, "2, 3, 4 or 1m..1h:5m").font(theme::mono(CODE));
                ui.add(field.desired_width(ui.available_width())).accessible_name("Values to try")
            });
            typed.into_iter().for_each(|typed| *values = typed);
        };
        titled_row(ui, |_| {}, field);
        let answer = self.trials.ask(ui, (subject, knob.clone(), values.clone()), move |(subject, knob, values)| {
            let values = Some(values_in(&values)?).filter(|values| values.len() <= MOST_VALUES);
            let values = values.ok_or(format!("the chart has room for {MOST_VALUES} values"))?;
            input.sweep(&subject.port, &[(knob, values)], &subject.labels).map_err(|error| error.to_string())
        });
        if let Some(trials) = self.trials.or_latest(ui, answer)
            && let Some(value) = chart(ui, knob, &trials).filter(|_| is_current)
        {
            editor.send(Edit::Change(vec![Change::Set(knob.clone(), value)]));
        }
    }
}

/// Draws the bars, and gives the value that was clicked.
fn chart(ui: &mut Ui, knob: &Knob, trials: &[Trial]) -> Option<String> {
    let t = tokens(ui);
    let rect = ui.available_rect_before_wrap();
    // Precision and recall have a band of their own above the bars.
    let band = if trials.iter().any(|trial| trial.score.is_some()) { (rect.height() * 0.3).floor() } else { 0.0 };
    let shares_plot = Rect::from_min_size(rect.min + vec2(0.0, 26.0), vec2(rect.width(), (band - 10.0).max(0.0)));
    let plot = Rect::from_min_max(rect.min + vec2(0.0, 40.0 + band), rect.max - vec2(0.0, 22.0));
    let plot = plot.with_max_y(plot.bottom().max(plot.top() + 10.0));
    let pitch = plot.width() / trials.len() as f32;
    let tallest = trials.iter().filter_map(|trial| trial.results.as_ref().ok()).max().map_or(1, |most| (*most).max(1));
    let widest = trials.iter().map(|trial| trial.values[0].len()).max().unwrap_or(1) as f32 * 7.0 + 6.0;
    let mut clicked = None;
    for (place, Trial { values, results, score }) in trials.iter().enumerate() {
        let value = &values[0];
        let is_own = Amount::parse(value).map(Amount::as_f64) == knob.amount.map(Amount::as_f64);
        let column = Rect::from_min_size(
            pos2(plot.left() + pitch * place as f32, plot.top() - 18.0 - band),
            vec2(pitch, plot.height() + 38.0 + band),
        );
        let outcome =
            results.as_ref().map_or_else(String::clone, |count| figures::counted(*count, "result", "results"));
        let name = format!("Set it to {value}: {outcome}");
        let mut cell = ui.new_child(UiBuilder::new().id_salt(place).max_rect(column));
        let response = widgets::surface(&mut cell, column.size(), &name, Sense::click(), false);
        let painter = ui.painter();
        let middle = column.center().x;
        let top = plot.bottom()
            - results.as_ref().map_or(0.0, |count| (plot.height() * *count as f32 / tallest as f32).max(1.0));
        let half = (pitch * 0.34).min(28.0);
        let colour = if is_own { t.accent } else { t.accent.gamma_multiply(0.32) };
        painter.rect_filled(
            Rect::from_min_max(pos2(middle - half, top), pos2(middle + half, plot.bottom())),
            2,
            colour,
        );
        let (font, ink) = if is_own { (theme::strong(SMALL), t.text) } else { (theme::regular(SMALL), t.weak) };
        let count = results.as_ref().map_or("×".to_owned(), |count| figures::compact(*count));
        if is_own || count.len() as f32 * 6.5 < pitch {
            put(
                painter,
                pos2(middle, top - 2.0),
                Align2::CENTER_BOTTOM,
                one_line(painter, &count, font.clone(), ink, 80.0),
            );
        }
        if place.is_multiple_of((widest / pitch).ceil() as usize) {
            put(
                painter,
                pos2(middle, plot.bottom() + 4.0),
                Align2::CENTER_TOP,
                one_line(painter, value, font, ink, widest + 10.0),
            );
        }
        let judged = score.as_ref().map(|score| format!("\n{}", score.summary())).unwrap_or_default();
        if response.on_hover_text(format!("{name}{judged}")).clicked() && results.is_ok() {
            clicked = Some(value.clone());
        }
    }
    let painter = ui.painter();
    painter.hline(plot.x_range(), plot.bottom() + 0.5, (1.0, t.strong_line));
    let caption = one_line(
        painter,
        "Results for each value. Click one to set it.",
        theme::regular(SMALL),
        t.weak,
        rect.width() * 0.6,
    );
    put(painter, rect.left_top() + vec2(0.0, 2.0), Align2::LEFT_TOP, caption);
    for (y, share) in [(shares_plot.top(), "100%"), (shares_plot.bottom(), "0%")].into_iter().filter(|_| band > 0.0) {
        painter.hline(plot.x_range(), y, (1.0, t.line));
        let label = one_line(painter, share, theme::regular(10.0), t.faint, 40.0);
        put(painter, pos2(plot.right(), y + 3.0), Align2::RIGHT_TOP, label);
    }
    let mut right = rect.right_top() + vec2(0.0, 2.0);
    let shares: [(&str, Color32, Share); 2] =
        [("recall", t.sink, Score::recall), ("precision", t.source, Score::precision)];
    for (name, colour, share) in shares {
        let at = |(place, trial): (usize, &Trial)| {
            Some(pos2(
                plot.left() + pitch * (place as f32 + 0.5),
                shares_plot.bottom() - shares_plot.height() * share(trial.score.as_ref()?)? as f32,
            ))
        };
        let points: Vec<Pos2> = trials.iter().enumerate().filter_map(at).collect();
        points.windows(2).for_each(|ends| _ = painter.line_segment([ends[0], ends[1]], (1.5, colour)));
        points.iter().for_each(|point| _ = painter.circle(*point, 3.0, colour, (1.0, t.panel)));
        if !points.is_empty() {
            let legend = one_line(painter, name, theme::strong(SMALL), colour, 80.0);
            right = put(painter, right, Align2::RIGHT_TOP, legend).left_top() - vec2(12.0, 0.0);
        }
    }
    clicked
}

type Share = fn(&Score) -> Option<f64>;
