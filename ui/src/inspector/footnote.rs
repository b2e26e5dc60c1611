//! The line under a control, which has its problem, or else its results, or else its help.
//!
//! Its height depends on the help alone, so nothing moves when a problem comes or goes. A problem that doesn't fit is
//! spelled out in a card that floats over the foot of the inspector.

use std::sync::Arc;

use egui::{Align, Align2, Color32, Galley, Layout, Rect, Role, Sense, Stroke, Ui, UiBuilder, WidgetInfo, vec2};
use serde_json::Value;
use weir_engine::{Problem, Severity};

use super::{
    form::{Form, Place},
    results::Outcome,
    schema::{self, Control},
    wording,
};
use crate::{
    theme::{SMALL, icon, tokens},
    widgets,
};

const LINE: f32 = 16.0;
const MOST_LINES: usize = 2;
const MOST_IN_CARD: usize = 3;
/// The room after a form, so that it can be scrolled clear of the card.
pub const CARD_ROOM: f32 = 96.0;

fn fitted(ui: &Ui, text: &str, colour: Color32, lines: usize) -> Arc<Galley> {
    let mut job = widgets::prose_job(text, SMALL, colour);
    job.wrap.max_width = ui.available_width();
    job.wrap.max_rows = lines;
    ui.painter().layout_job(job)
}

impl Form<'_> {
    pub fn footnote(&mut self, ui: &mut Ui, place: &Place, schema: &Value, value: &Value, help: &str) {
        let t = tokens(ui);
        let control = schema::control(schema, value);
        let help = wording::in_form(help, self.properties());
        let lines = fitted(ui, widgets::first_paragraph(&help), t.faint, MOST_LINES).rows.len().max(1);
        let is_own = |problem: &&Problem| match control {
            Control::List => problem.setting.starts_with(&place.path),
            _ => problem.setting == place.path,
        };
        let unsaid = self.problems().filter(is_own).filter(|problem| !self.has_said(problem));
        let problem = unsaid.min_by_key(|problem| problem.severity != Severity::Error);
        let expression =
            value.as_str().filter(|text| !text.is_empty() && matches!(control, Control::Text("expression")));
        let (name, shown, colour) = match problem {
            Some(problem) => {
                let (glyph, colour) = widgets::severity_mark(ui, problem.severity);
                let row = problem.setting.get(place.path.len()).and_then(|row| row.parse::<usize>().ok());
                let row = row.map(|row| format!("Row {}: ", row + 1)).unwrap_or_default();
                let text = row + &wording::problem_in_form(problem, self.properties());
                (text.clone(), format!("{} {text}", icon(glyph)), colour)
            }
            None if let Some(outcome) = expression.and_then(|text| self.results(ui, place, text)) => match outcome {
                Outcome::Values(values) => (format!("Result: {values}"), format!("→ {values}"), t.number),
                Outcome::Misspelling(text) => {
                    let (glyph, colour) = widgets::severity_mark(ui, Severity::Warning);
                    (text.clone(), format!("{} {text}", icon(glyph)), colour)
                }
            },
            None => (help.clone(), widgets::first_paragraph(&help).to_owned(), t.faint),
        };
        let galley = fitted(ui, &shown, colour, lines);
        self.said.extend(problem.filter(|_| !galley.elided));
        let (rect, response) = ui.allocate_exact_size(vec2(ui.available_width(), lines as f32 * LINE), Sense::hover());
        response.widget_info(|| WidgetInfo::labeled(Role::Label, true, name.replace('`', "")));
        if galley.elided || problem.is_none() && name.contains("\n\n") {
            response.on_hover_ui(|ui| drop(widgets::help(ui, &name)));
        }
        widgets::put(ui.painter(), rect.left_top(), Align2::LEFT_TOP, galley);
    }
}

/// Draws problems over the foot of `area`, each with its severity.
pub fn card(ui: &mut Ui, area: Rect, problems: &[(Severity, String)]) {
    let Some((worst, _)) = problems.first() else { return };
    let t = tokens(ui);
    let mut ui = ui.new_child(UiBuilder::new().max_rect(area.shrink(10.0)).layout(Layout::top_down(Align::Min)));
    let frame = widgets::card(&ui).shadow(ui.visuals().popup_shadow);
    let frame = frame.stroke(Stroke::new(1.0, if *worst == Severity::Error { t.error } else { t.strong_line }));
    let width = ui.available_width() - frame.total_margin().sum().x;
    let line = |(severity, text): &(Severity, String)| {
        let (glyph, colour) = widgets::severity_mark(&ui, *severity);
        let mut job = widgets::prose_job(&format!("{} {text}", icon(glyph)), SMALL, colour);
        job.wrap.max_width = width;
        ui.painter().layout_job(job)
    };
    let lines: Vec<_> = problems.iter().take(MOST_IN_CARD).map(line).collect();
    let gaps = (lines.len() - 1) as f32 * ui.spacing().item_spacing.y;
    let height = lines.iter().map(|line| line.size().y).sum::<f32>() + gaps + frame.total_margin().sum().y;
    ui.add_space((ui.available_height() - height).max(0.0));
    frame.show(&mut ui, |ui| {
        ui.set_width(width);
        lines.into_iter().for_each(|line| drop(ui.label(line)));
    });
}
