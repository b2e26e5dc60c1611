//! The bar which says what run a tab is attached to, and which of its editions is shown.

use egui::{Align, Frame, Label, Layout, Margin, Panel, Ui};
use weir_engine::studio::ShadowStatus;

use crate::{
    command::Command,
    editor::Editor,
    theme::{icon, tokens},
    widgets::{self, figures},
};

fn shadow_words(shadow: &ShadowStatus) -> String {
    let (gained, lost) =
        shadow.tallies.iter().fold((0, 0), |(gained, lost), tally| (gained + tally.gained, lost + tally.lost));
    match &shadow.failure {
        Some(why) => format!(" Its shadow cannot go on: {why}."),
        None => format!(
            " Its shadow has gained {} and lost {}.",
            figures::counted(gained, "result", "results"),
            figures::compact(lost)
        ),
    }
}

pub fn banner(ui: &mut Ui, editor: &mut Editor) {
    let Some(attached) = &editor.run.attached else { return };
    let t = tokens(ui);
    let is_earlier = attached.edition < attached.latest();
    let shadow = attached.status.iter().flatten().find_map(|status| status.shadow.as_ref());
    let mut text = match &attached.status {
        Some(Err(why)) => format!("Edition {} of the history. Not connected to {why}.", attached.edition),
        _ if is_earlier => format!("Edition {}, as it ran. Edition {} runs now.", attached.edition, attached.latest()),
        _ => format!(
            "Attached to edition {}. This is a muted copy, so pausing and stepping never touch the run.",
            attached.edition
        ),
    };
    if !attached.client.may_deploy() {
        text += " Your token can only read.";
    }
    text.extend(shadow.map(shadow_words));
    let is_cut_off = matches!(attached.status, Some(Err(_)));
    let ends_shadow = shadow.is_some() && attached.can_deploy();
    let fill = if is_cut_off || is_earlier { t.panel.lerp_to_gamma(t.late, 0.15) } else { t.selected };
    Panel::bottom("attached").frame(Frame::new().fill(fill).inner_margin(Margin::symmetric(12, 6))).show(ui, |ui| {
        widgets::row_from_right(ui, |ui| {
            if (is_earlier || !editor.run.is_playing())
                && widgets::button(ui, "broadcast", "Go to the present").clicked()
            {
                Command::GoLive.send(ui);
            }
            if is_earlier && widgets::button(ui, "caret-right", "Next edition").clicked() {
                editor.show_next_edition(ui);
            }
            if ends_shadow && widgets::button(ui, "ghost", "End the shadow").clicked() {
                editor.run.attached.iter_mut().for_each(|attached| attached.end_shadow(ui));
            }
            ui.with_layout(Layout::left_to_right(Align::Center), |ui| {
                ui.colored_label(t.accent, icon(if is_cut_off { "plugs" } else { "broadcast" }));
                ui.add(Label::new(text).truncate());
            });
        });
    });
}
