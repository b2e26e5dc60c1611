//! Everything that the checker found, and what a live run has warned of. A click on a problem goes to the field.

use egui::{ScrollArea, Sense, Ui};
use weir_engine::Severity;

use crate::{
    action::Action,
    editor::Editor,
    inspector::{problem_remark, problem_text, wording},
    theme::ROW,
    widgets::{self, ListRow},
};

/// How many of a live run's latest warnings are shown.
const WARNINGS_SHOWN: usize = 4;

pub fn show(ui: &mut Ui, editor: &Editor, in_text: bool) {
    let problems = editor.checks.problems();
    let warnings = editor.run.snapshot().map_or(&[][..], |snapshot| &snapshot.warnings);
    for (node, warning) in warnings.iter().rev().take(WARNINGS_SHOWN) {
        let separator = if node.is_empty() { "" } else { ":  " };
        widgets::remark(ui, widgets::severity_mark(ui, Severity::Warning), &format!("{node}{separator}{warning}"));
    }
    if problems.is_empty() && warnings.is_empty() {
        return widgets::empty_state(ui, "check-circle", "No problems", "The pipeline is checked as you edit it.");
    }
    let mut chosen = None;
    ui.spacing_mut().item_spacing.y = 0.0;
    ScrollArea::vertical().auto_shrink(false).show_rows(ui, ROW, problems.len(), |ui, range| {
        for problem in &problems[range] {
            let (icon, colour) = widgets::severity_mark(ui, problem.severity);
            let kind = problem.node.as_deref().and_then(|id| editor.checks.node(id)?.kind).filter(|_| !in_text);
            let properties = kind.map(|kind| &kind.settings["properties"]);
            let label =
                |key: &String| properties.map_or(key.clone(), |properties| wording::label_of(key, &properties[key]));
            let setting = problem.setting.first().map(label);
            let words = properties
                .map_or_else(|| problem_text(problem), |properties| wording::problem_in_form(problem, properties));
            let place = problem.node.iter().cloned().chain(setting).collect::<Vec<_>>().join(" › ");
            let separator = if place.is_empty() { "" } else { ":  " };
            let text = format!("{place}{separator}{words}").replace('`', "");
            let row = ListRow { icon, colour, name: &text, remark: &format!("line {}", problem.line()) };
            let response = row.show(ui, &format!("Problem: {text}"), Sense::click(), false);
            if response.on_hover_ui(|ui| problem_remark(ui, problem)).clicked() {
                chosen = Some(problem.clone());
            }
        }
    });
    chosen.into_iter().for_each(|problem| editor.send(Action::ShowProblem { problem, in_text }));
}
