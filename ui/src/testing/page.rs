//! The page of tests: each with its verdict, and how the chosen one's results differ.

use egui::{Align, Label, Layout, Panel, RichText, ScrollArea, Sense, Ui};
use weir_engine::TestOutcome;

use super::Testing;
use crate::{
    command::Command,
    editor::{Editor, commands},
    theme::{self, BODY, CODE, ROW, tokens},
    widgets::{self, ListRow, figures},
};

const MOST_DIFF_LINES: usize = 300;

/// The page's title, such as "Tests (1 failing)".
pub fn title(testing: &Testing) -> String {
    match testing.outcomes.iter().filter(|outcome| !outcome.mismatches.is_empty() || outcome.failure.is_some()).count()
    {
        0 if testing.outcomes.is_empty() => "Tests".to_owned(),
        0 => format!("Tests ({})", testing.outcomes.len()),
        failing => format!("Tests ({failing} failing)"),
    }
}

/// The test that the user picked, or else the first that fails.
fn chosen(testing: &Testing) -> Option<&TestOutcome> {
    let picked = testing.outcomes.iter().find(|outcome| Some(&outcome.name) == testing.selected.as_ref());
    picked.or_else(|| testing.outcomes.iter().min_by_key(|outcome| outcome.has_passed()))
}

pub fn header(ui: &mut Ui, testing: &mut Testing, editor: &Editor) {
    ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
        if commands::allows(editor, Command::SaveAsTest)
            && !testing.is_writing()
            && widgets::quiet_button(ui, "flask", Command::SaveAsTest.label()).clicked()
        {
            Command::SaveAsTest.send(ui);
        }
        let outdated = chosen(testing).filter(|outcome| !outcome.mismatches.is_empty() && !testing.is_busy());
        if let Some(outcome) =
            outdated.filter(|_| widgets::quiet_button(ui, "check", "Expect these results").clicked()).cloned()
        {
            testing.selected = Some(outcome.name.clone());
            testing.write(editor, ui, move |tests| {
                tests.accept(&outcome).map(|()| "The test now expects these results.".into())
            });
        }
    });
}

pub fn show(ui: &mut Ui, testing: &mut Testing) {
    let t = tokens(ui);
    if let Some(trouble) = &testing.trouble {
        return widgets::remark(ui, ("x-circle", t.error), trouble);
    }
    let Some(shown) = chosen(testing) else {
        let hint = "Right-click a result, or loop a stretch of the timeline, and save it as a test.";
        return widgets::empty_state(ui, "flask", "No tests yet", hint);
    };
    let mut picked = None;
    let list =
        Panel::left("tests").frame(egui::Frame::new().inner_margin(egui::Margin { right: 8, ..Default::default() }));
    list.resizable(false).exact_size((ui.available_width() * 0.36).min(380.0)).show(ui, |ui| {
        ui.spacing_mut().item_spacing.y = 0.0;
        ScrollArea::vertical().auto_shrink(false).show_rows(ui, ROW, testing.outcomes.len(), |ui, rows| {
            for outcome in &testing.outcomes[rows] {
                let (icon, colour, verdict) = match outcome.has_passed() {
                    true => ("check-circle", t.source, "Passes"),
                    false if outcome.problems.is_empty() => ("x-circle", t.error, "Fails"),
                    false => ("minus-circle", t.weak, "Cannot run"),
                };
                let row = ListRow { icon, colour, name: &outcome.name, remark: "" };
                let row =
                    row.show(ui, &format!("{verdict}: {}", outcome.name), Sense::click(), outcome.name == shown.name);
                picked = row.on_hover_text(&outcome.name).clicked().then(|| outcome.name.clone()).or(picked.take());
            }
        });
    });
    egui::Frame::new().inner_margin(egui::Margin { left: 12, ..Default::default() }).show(ui, |ui| details(ui, shown));
    testing.selected = picked.or(testing.selected.take());
}

fn details(ui: &mut Ui, outcome: &TestOutcome) {
    let t = tokens(ui);
    if outcome.has_passed() {
        return widgets::empty_state(ui, "check-circle", "It passes", "Tests run again as you edit the pipeline.");
    }
    ScrollArea::vertical().id_salt(&outcome.name).auto_shrink(false).show(ui, |ui| {
        ui.spacing_mut().item_spacing.y = 3.0;
        for trouble in outcome
            .problems
            .iter()
            .map(|problem| problem.message.clone())
            .chain(outcome.failure.iter().map(ToString::to_string))
        {
            widgets::remark(ui, ("x-circle", t.error), &trouble);
        }
        for mismatch in &outcome.mismatches {
            let expected = mismatch.expected_count as u64;
            let got = mismatch.got.len() as u64;
            let words = match expected == got {
                true => "something else (+) than was expected (−)".to_owned(),
                false => {
                    format!("{} instead of {}", figures::counted(got, "result", "results"), figures::exact(expected))
                }
            };
            widgets::prose(ui, &format!("`{}` gives {words}.", mismatch.port), BODY - 0.5, t.text);
            for line in mismatch.diff.iter().take(MOST_DIFF_LINES) {
                let (mark, rest) = line.split_at(2);
                let text = RichText::new(&line[..line.floor_char_boundary(2000)]).font(theme::mono(CODE));
                match mark {
                    "- " => ui.add(Label::new(text.color(t.sink)).truncate()),
                    "+ " => ui.add(Label::new(text.color(t.source)).truncate()),
                    "  " => ui.add(Label::new(text.color(t.faint)).truncate()),
                    _ => ui.add(Label::new(RichText::new(format!("     {rest}")).size(12.0).color(t.weak)).truncate()),
                };
            }
            if mismatch.diff.len() > MOST_DIFF_LINES {
                widgets::help(ui, "The rest is left out here.");
            }
            ui.add_space(6.0);
        }
    });
}
