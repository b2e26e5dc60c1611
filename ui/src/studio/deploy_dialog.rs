//! Shows what deploying will do to an attached run and what it would have done to its past results, and deploys.

use egui::{Context, Label, RichText, ScrollArea, Ui};
use weir_engine::{
    format_instant,
    studio::{Difference, Preview, Tally},
};

use super::{apply_dialog, dialogs::modal};
use crate::{
    editor::Editor,
    theme::{self, CODE, tokens},
    widgets::{self, figures},
};

const DIFFERENCES_SHOWN: usize = 50;

/// Draws the dialog, and returns whether it stays open.
pub fn show(ctx: &Context, editor: &mut Editor) -> bool {
    let Some(attached) = &mut editor.run.attached else { return false };
    let Some(deployment) = &attached.deployment else { return false };
    let (title, verb) = if deployment.is_rollback {
        ("Roll the run back?", "Roll back")
    } else {
        ("Deploy the edits to the run?", "Deploy")
    };
    let answer = modal(ctx, title, apply_dialog::WIDTH, |ui| {
        match &deployment.preview {
            Some(Ok((_, preview))) => describe(ui, preview),
            Some(Err(reason)) => widgets::remark(ui, ("x-circle", tokens(ui).error), reason),
            None => drop(widgets::help(ui, "Comparing with the history…")),
        }
        ui.add_space(8.0);
        let is_ready = matches!(&deployment.preview, Some(Ok((_, preview))) if !preview.is_same);
        widgets::row_from_right(ui, |ui| {
            let deploys = ui.add_enabled_ui(is_ready, |ui| widgets::primary_button(ui, "check", verb)).inner.clicked();
            let shadows = !deployment.is_rollback
                && ui.add_enabled_ui(is_ready, |ui| widgets::button(ui, "ghost", "Run in the shadow")).inner.clicked();
            [deploys, shadows, ui.button("Cancel").clicked()]
        })
    });
    match answer {
        Some([false, false, false]) => return true,
        Some([true, ..]) => attached.deploy(ctx, false),
        Some([_, true, _]) => attached.deploy(ctx, true),
        _ => attached.deployment = None,
    }
    false
}

fn describe(ui: &mut Ui, preview: &Preview) {
    let t = tokens(ui);
    if preview.is_same {
        return drop(widgets::help(ui, &format!("Edition {} is this very pipeline.", preview.edition)));
    }
    preview.goes_back_to.iter().for_each(|earlier| {
        _ = widgets::help(ui, &format!("From edition {} back to edition {earlier}.", preview.edition))
    });
    let height = (ui.ctx().content_rect().height() - 260.0).clamp(120.0, 600.0);
    ScrollArea::vertical().max_height(height).min_scrolled_height(height).auto_shrink([false, true]).show(ui, |ui| {
        apply_dialog::nodes(ui, &preview.edits, &|_| true);
        widgets::section(ui, "On the history that is kept");
        for Tally { node, gained, lost, after, .. } in &preview.comparison.tallies {
            let words = match gained + lost {
                0 => format!(
                    "`{node}` would have had the same {}.",
                    figures::counted(after.unwrap_or(0), "result", "results")
                ),
                _ => format!(
                    "`{node}` would have gained {} and lost {}.",
                    figures::counted(*gained, "result", "results"),
                    figures::compact(*lost)
                ),
            };
            widgets::remark(ui, ("git-diff", if gained + lost == 0 { t.weak } else { t.accent }), &words);
        }
        preview.comparison.notes.iter().for_each(|note| widgets::remark(ui, ("info", t.weak), note));
        for Difference { node, is_gained, time, json, .. } in preview.differences.iter().rev().take(DIFFERENCES_SHOWN) {
            let (sign, colour) = if *is_gained { ("+", t.source) } else { ("−", t.sink) };
            let text = format!("{sign} {}  {node}  {json}", format_instant(*time));
            ui.add(Label::new(RichText::new(text).font(theme::mono(CODE)).color(colour)).truncate());
        }
    });
    widgets::remark(ui, ("export", t.sink), "The run's sinks write the new results at once. No event is lost.");
}
