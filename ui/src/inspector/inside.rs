//! The inspector's pages while a sub-pipeline is open in place. Its nodes are defined elsewhere, so they are only shown.

use egui::Ui;

use super::{heading, performance, problem_remark, wiring};
use crate::{
    action::{Action, Reveal},
    command::Command,
    editor::{Editor, commands, inside},
    widgets,
};

/// What can be done with a node that has others inside it.
pub fn buttons(ui: &mut Ui, editor: &Editor, id: &str) {
    let file = inside::file_of(editor, id);
    let can_open = inside::can_open(editor, id) && editor.inside() != Some(id);
    if !can_open && file.is_none() {
        return;
    }
    ui.horizontal_wrapped(|ui| {
        if can_open && widgets::quiet_button(ui, "sign-in", "Look inside").clicked() {
            editor.send(Action::LookInside(Some(id.to_owned())));
        }
        if commands::allows(editor, Command::Expand)
            && widgets::quiet_button(ui, Command::Expand.icon(), "Expand").clicked()
        {
            Command::Expand.send(ui);
        }
        let Some(file) = file else { return };
        if widgets::quiet_button(ui, "arrow-square-out", "Edit its file").clicked() {
            editor.send(Reveal::File(file));
        }
        if editor.inside().is_none() && widgets::quiet_button(ui, Command::Ungroup.icon(), "Ungroup").clicked() {
            Command::Ungroup.send(ui);
        }
    });
}

pub fn page(ui: &mut Ui, editor: &Editor, parent: &str) {
    heading(ui, "package", parent, "These nodes run as part of the pipeline. Select one to see what it has done.");
    buttons(ui, editor, parent);
}

pub fn node_page(ui: &mut Ui, editor: &Editor, id: &str) {
    let Some(node) = editor.graph.node(id) else { return };
    let about =
        node.kind.map_or(String::new(), |kind| format!("`{}` · {}", kind.name, widgets::first_paragraph(kind.help())));
    heading(ui, node.icon(), &node.title, if node.kind.is_some() { &about } else { &node.kind_name });
    if node.kind.is_some() {
        widgets::prose(ui, &format!("`{}`", editor.checks.summary(id)), 12.5, crate::theme::tokens(ui).text);
    }
    editor.checks.problems_of(id).for_each(|problem| problem_remark(ui, problem));
    buttons(ui, editor, id);
    editor.inside().into_iter().for_each(|parent| buttons(ui, editor, parent));
    if let Some(figures) = editor.run.figures(id) {
        widgets::section(ui, "This run");
        performance::show(ui, node, figures);
    }
    widgets::section(ui, "Ports and their fields");
    wiring::ports(ui, editor, node);
}
