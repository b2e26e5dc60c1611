//! What Flink makes of each node, shown before the export asks for a folder.

use std::cmp::Reverse;

use egui::{Context, RichText, ScrollArea, Ui};
use weir_engine::studio::{FlinkStatus, FlinkVerdict};

use super::{Studio, dialogs::modal, file_dialog::Purpose};
use crate::{
    export::{flink, pipeline::ExportFormat},
    graph::Item,
    theme::{BODY, SMALL, icon, tokens},
    widgets::{self, figures},
};

enum Choice {
    Export,
    Close,
    Show(String),
}

impl Studio {
    /// Draws the dialog, and returns whether it stays open.
    pub(super) fn flink_dialog(&mut self, ctx: &Context) -> bool {
        let Some(tab) = self.tab_mut() else { return false };
        let mut allows_differences = tab.flink.allows_differences;
        let export = tab.flink.ask(ctx);
        let mut verdicts: Vec<&FlinkVerdict> = export.into_iter().flat_map(|export| export.verdicts()).collect();
        verdicts.sort_by_key(|verdict| Reverse(verdict.status));
        let count = |status| verdicts.iter().filter(|verdict| verdict.status == status).count() as u64;
        let refused = count(FlinkStatus::Refused);
        let differing = count(FlinkStatus::Differs);
        let is_whole = export.is_some_and(|export| export.sql().is_some());
        let summary = match () {
            _ if export.is_none() => "Checking each node…".to_owned(),
            _ if verdicts.is_empty() => {
                "Set the environment variables that the pipeline reads, so that it can be checked.".to_owned()
            }
            _ if refused > 0 => format!("Flink cannot run {}.", figures::counted(refused, "node", "nodes")),
            _ if !is_whole => "The pipeline writes nothing. Add a `file`, `kafka` or `stdout` sink.".to_owned(),
            _ if differing > 0 => {
                format!("Flink would answer differently in {}.", figures::counted(differing, "node", "nodes"))
            }
            _ => "Flink gives the same rows as Weir.".to_owned(),
        };
        let answer = modal(ctx, "Export to Flink", 560.0, |ui| {
            widgets::prose(ui, &summary, BODY, tokens(ui).text);
            ui.add_space(6.0);
            let mut answer = None;
            ScrollArea::vertical().max_height(360.0).auto_shrink([false, true]).show(ui, |ui| {
                for verdict in verdicts.iter().filter(|verdict| row(ui, verdict)) {
                    answer = verdict.node.split('/').next().map(|id| Choice::Show(id.to_owned()));
                }
            });
            ui.add_space(8.0);
            widgets::row_from_right(ui, |ui| {
                let can_export = is_whole && (allows_differences || differing == 0);
                if ui.add_enabled_ui(can_export, |ui| widgets::primary_button(ui, "export", "Export…")).inner.clicked()
                {
                    answer = Some(Choice::Export);
                }
                if ui.button("Cancel").clicked() {
                    answer = Some(Choice::Close);
                }
                if differing > 0 {
                    ui.checkbox(&mut allows_differences, "Allow differences");
                }
            });
            answer
        });
        tab.flink.allows_differences = allows_differences;
        match answer.unwrap_or(Some(Choice::Close)) {
            None => return true,
            Some(Choice::Export) => {
                self.ask_for_file(Purpose::ExportPipeline(ExportFormat::Flink { allows_differences }), ctx)
            }
            Some(Choice::Show(id)) => {
                tab.editor.select([Item::Node(id)]);
                tab.canvas.scrolls_to_selection = true;
                tab.flink.are_on_canvas = true;
            }
            Some(Choice::Close) => {}
        }
        false
    }
}

/// Whether the node's name was clicked.
fn row(ui: &mut Ui, verdict: &FlinkVerdict) -> bool {
    let (glyph, words) = flink::describe(verdict.status);
    let t = tokens(ui);
    let heading = ui.horizontal(|ui| {
        ui.label(RichText::new(icon(glyph)).color(flink::colour(verdict.status, t)));
        let is_clicked = ui.link(&verdict.node).on_hover_text("Show it on the canvas").clicked();
        ui.label(RichText::new(words).size(SMALL).color(t.weak));
        is_clicked
    });
    for reason in &verdict.reasons {
        ui.horizontal_top(|ui| {
            ui.add_space(21.0);
            ui.vertical(|ui| {
                widgets::prose(ui, &reason.message, SMALL, t.text);
                widgets::remark(ui, ("lightbulb", t.weak), &reason.suggestion);
            });
        });
    }
    heading.inner
}
