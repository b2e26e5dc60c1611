//! The bars that appear above and below the canvas to say what state the document is in.

use egui::{Frame, Margin, Panel, Ui};

use crate::{
    action::Action,
    command::Command,
    editor::{Editor, saving},
    theme::{BODY, tokens},
    widgets,
};

/// The path to the sub-pipeline that is open in place. Each part of it leads back out.
pub fn inside(ui: &mut Ui, editor: &Editor) {
    let (t, Some(id)) = (tokens(ui), editor.inside()) else { return };
    let frame = Frame::new().fill(t.panel).inner_margin(Margin::symmetric(8, 4));
    Panel::top("inside").frame(frame).show(ui, |ui| {
        ui.horizontal(|ui| {
            ui.spacing_mut().item_spacing.x = 2.0;
            widgets::command_button(ui, Command::LeaveInside, false);
            if widgets::chip(ui, &editor.title(), false).accessible_name("Back to the pipeline").clicked() {
                editor.send(Action::LookInside(None));
            }
            let mut end = 0;
            for name in id.split('/') {
                end += name.len() + 1;
                let path = &id[..end - 1];
                ui.colored_label(t.faint, crate::theme::icon("caret-right"));
                if widgets::chip(ui, name, path == id).accessible_name(format!("Inside {path}")).clicked() {
                    editor.send(Action::LookInside(Some(path.to_owned())));
                }
            }
        });
    });
}

/// The bar which says that the document is not what runs.
pub fn unapplied_edits(ui: &mut Ui, editor: &Editor) {
    if !editor.has_unapplied_edits() {
        return;
    }
    let t = tokens(ui);
    let obstacle = editor.obstacle_to_applying();
    let frame = Frame::new().fill(t.selected).inner_margin(Margin::symmetric(12, 6));
    Panel::bottom("unapplied").frame(frame).show(ui, |ui| {
        widgets::row_from_right(ui, |ui| {
            let button = ui.add_enabled_ui(crate::editor::commands::allows(editor, Command::Apply), |ui| {
                widgets::primary_button(ui, "check-circle", "Apply…")
            });
            if widgets::explain(button.inner, Command::Apply).clicked() {
                Command::Apply.send(ui);
            }
            ui.with_layout(egui::Layout::left_to_right(egui::Align::Center), |ui| {
                ui.colored_label(t.accent, crate::theme::icon("pencil-simple"));
                let advice = obstacle.unwrap_or("The live run goes on as it was.");
                ui.add(egui::Label::new(format!("Your edits are not running. {advice}")).truncate());
            });
        });
    });
}

/// The bar which says that the events are recorded ones, and whether the results are those that fired.
pub fn recording(ui: &mut Ui, editor: &Editor) {
    let (t, Some(recorded)) = (tokens(ui), editor.run.recorded.as_ref().filter(|_| editor.run.attached.is_none()))
    else {
        return;
    };
    let fill = if recorded.was_edited { t.panel.lerp_to_gamma(t.late, 0.15) } else { t.selected };
    let frame = Frame::new().fill(fill).inner_margin(Margin::symmetric(12, 6));
    Panel::bottom("recording").frame(frame).show(ui, |ui| {
        let mut text = "This is a recording. It sends nothing, and armed files go into its folder `output`.".to_owned();
        if recorded.was_edited {
            text += " The pipeline was edited during it. The version shown plays over all of it, so its results \
                    can differ from those that really fired; `weir run --replay` gives those.";
        }
        widgets::prose(ui, &text, BODY - 0.5, t.text);
    });
}

/// What must be dealt with before the document can be edited or saved as usual.
pub fn obstacle(ui: &mut Ui, editor: &mut Editor, shows_yaml: &mut bool) {
    let text = match &editor.file.conflict {
        Some(conflict) => format!("The file on disk has other changes to `{}`.", conflict.places.join("`, `")),
        None if editor.document.is_yaml() || *shows_yaml => return,
        None => "The YAML has a syntax error, so the canvas shows its last good state.".into(),
    };
    let t = tokens(ui);
    let frame = Frame::new().fill(t.panel.lerp_to_gamma(t.error, 0.08)).inner_margin(Margin::symmetric(12, 8));
    Panel::top("banner").frame(frame).show(ui, |ui| {
        widgets::row_from_right(ui, |ui| {
            if editor.file.conflict.is_none() {
                *shows_yaml = widgets::button(ui, "code", "Fix it in the text").clicked();
            } else if widgets::button(ui, "hard-drive", "Use the disk's")
                .on_hover_text("Undo brings yours back")
                .clicked()
            {
                saving::settle_conflict(editor, false);
            } else if widgets::button(ui, "pencil-simple", "Keep mine")
                .on_hover_text("The next save replaces the file")
                .clicked()
            {
                saving::settle_conflict(editor, true);
            }
            ui.with_layout(egui::Layout::left_to_right(egui::Align::Center), |ui| {
                ui.colored_label(t.error, crate::theme::icon("x-circle"));
                widgets::prose(ui, &text, BODY - 0.5, t.text);
            });
        });
    });
}
