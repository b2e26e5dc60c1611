//! Asks before a pipeline sends a value of the environment to a host.

use egui::{Context, ScrollArea};
use weir_engine::studio::Disclosure;

use super::dialogs::modal;
use crate::{
    editor::Run,
    theme::{BODY, tokens},
    widgets,
};

/// Draws the dialog, and returns whether it stays open.
pub fn show(ctx: &Context, run: &mut Run) -> bool {
    let Some(question) = &run.consent.question else { return false };
    let answer = modal(ctx, "Send values from your environment?", 480.0, |ui| {
        let t = tokens(ui);
        widgets::prose(
            ui,
            "They may be passwords or tokens. Allow this only for hosts that you trust with them.",
            BODY,
            t.text,
        );
        ui.add_space(6.0);
        ScrollArea::vertical().max_height(300.0).auto_shrink([false, true]).show(ui, |ui| {
            for Disclosure { node, host, variables, .. } in &question.disclosures {
                let variables = Vec::from_iter(variables.iter().map(String::as_str)).join("`, `");
                widgets::card(ui).fill(t.sunken).show(ui, |ui| {
                    ui.take_available_width();
                    widgets::prose(ui, &format!("`{node}` would send `{variables}` to `{host}`"), BODY, t.text);
                });
            }
        });
        ui.add_space(4.0);
        widgets::help(ui, "If you allow it, you won't be asked again for this pipeline and these hosts.");
        ui.add_space(8.0);
        widgets::row_from_right(ui, |ui| {
            let allows = widgets::primary_button(ui, "key", "Allow").clicked();
            let refuses = ui.button("Don't send").clicked();
            (allows || refuses).then_some(allows)
        })
    });
    let answer = answer.unwrap_or(Some(false));
    answer.into_iter().for_each(|allows| run.answer(allows));
    answer.is_none()
}
