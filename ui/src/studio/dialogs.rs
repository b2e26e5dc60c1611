//! The few things that need an answer before work goes on, and the command palette.

use egui::{Context, Id, Modal, Ui, pos2, vec2};

use super::{Studio, apply_dialog, consent_dialog, file_dialog::FileDialog};
use crate::{
    command::Command,
    export::pipeline::Receipt,
    graph::Item,
    inspector::details::fact,
    testing::draft::Draft,
    theme::{self, BODY, tokens},
    widgets::{
        self,
        picker::{Choice, Picker, PickerState},
    },
};

const GESTURES: [(&str, &str); 16] = [
    ("Pan", "Right-drag, middle-drag or two fingers"),
    ("Zoom", "Wheel or pinch"),
    ("Select several", "Drag a box, or Shift+click"),
    ("Add a node", "Right-click, or drag from the palette"),
    ("Add a source", "Drop a data file"),
    ("Connect", "Drag from a port to a node"),
    ("Add a connected node", "Drag from a port to empty canvas"),
    ("Insert into a wire", "Drop an unwired node on it"),
    ("Rewire or disconnect", "Drag the wire away"),
    ("Cut wires", "Ctrl+right-drag across them"),
    ("Move off the grid", "Hold Ctrl while dragging"),
    ("Nudge", "Arrow keys"),
    ("Open a sub-pipeline", "Double-click it"),
    ("Zoom the timeline", "Wheel over it"),
    ("Hide or pin a column", "Right-click its name"),
    ("Cancel a drag", "Escape"),
];

pub enum Dialog {
    File(FileDialog),
    /// The tab in front is being closed.
    Unsaved,
    Find(Picker),
    Shortcuts,
    Help(super::help::Help),
    Receipt(Receipt),
    Test(Draft),
    Flink,
    Attach(super::attach_dialog::Attaching),
    /// A deployment to the run that the tab in front is attached to.
    Deploy,
    /// The edits to the live run in front.
    Apply,
    /// What the pipeline in front would send from the environment.
    Consent,
}

enum Found {
    Command(Command),
    Node(String),
}

impl Studio {
    pub(super) fn show_dialog(&mut self, ctx: &Context) {
        let Some(mut dialog) = self.dialog.take() else { return };
        let stays = match &mut dialog {
            Dialog::File(file) => self.file_dialog(ctx, file),
            Dialog::Unsaved => self.unsaved(ctx),
            Dialog::Help(help) => help.show(ctx),
            Dialog::Flink => self.flink_dialog(ctx),
            Dialog::Attach(attaching) => self.attach_dialog(ctx, attaching),
            Dialog::Deploy => self.tab_mut().is_some_and(|tab| super::deploy_dialog::show(ctx, &mut tab.editor)),
            Dialog::Apply => {
                self.tab_mut().is_some_and(|tab| apply_dialog::show(ctx, &mut tab.editor, &tab.debugger.setup))
            }
            Dialog::Consent => self.tab_mut().is_some_and(|tab| consent_dialog::show(ctx, &mut tab.editor.run)),
            Dialog::Find(picker) => self.find(ctx, picker),
            Dialog::Test(draft) => self.tab_mut().is_some_and(|tab| {
                modal(ctx, "Save as test", 440.0, |ui| {
                    draft.show(ui, &mut tab.dock.tests, &mut tab.debugger, &tab.editor)
                }) == Some(true)
            }),
            Dialog::Receipt(Receipt { title, lines }) => {
                let shown = modal(ctx, title, 480.0, |ui| {
                    egui::ScrollArea::vertical().max_height(360.0).show(ui, |ui| {
                        lines.iter().for_each(|line| _ = widgets::prose(ui, line, BODY, tokens(ui).text));
                    });
                    ui.add_space(6.0);
                    widgets::row_from_right(ui, |ui| ui.button("Close").clicked())
                });
                shown == Some(false)
            }
            Dialog::Shortcuts => {
                let shown = modal(ctx, "Gestures and shortcuts", 850.0, |ui| {
                    let height = ctx.content_rect().height() - 150.0;
                    egui::ScrollArea::both().max_height(height).min_scrolled_height(height).show(ui, shortcuts);
                    widgets::row_from_right(ui, |ui| ui.button("Close").clicked())
                });
                shown == Some(false)
            }
        };
        if stays {
            self.dialog = Some(dialog);
        } else {
            ctx.request_repaint();
        }
    }

    /// Opens the dialog that the pipeline in front is waiting for, if there is one.
    pub(super) fn open_waiting_dialog(&mut self, ctx: &Context) {
        let Some(super::Tab { editor, dock, export, .. }) = self.tab_mut() else { return };
        match dock.tests.draft.take() {
            Some(_) if editor.run.attached.is_some() => {
                editor.complain("`weir cut --test` makes a test of a stretch of this run.")
            }
            Some(draft) if editor.file.path.is_some() => self.dialog = Some(Dialog::Test(draft)),
            Some(draft) if draft.has_asked_for_file => {
                editor.complain("The test was not saved, since the pipeline wasn't.")
            }
            Some(mut draft) => {
                draft.has_asked_for_file = true;
                dock.tests.draft = Some(draft);
                editor.inform("Tests are kept beside the pipeline, so it needs a file first.");
                self.save(false, ctx);
            }
            None if editor.run.consent.question.is_some() => self.dialog = Some(Dialog::Consent),
            None if editor.run.attached.as_ref().is_some_and(|attached| attached.deployment.is_some()) => {
                self.dialog = Some(Dialog::Deploy)
            }
            None if editor.run.review.is_some() => self.dialog = Some(Dialog::Apply),
            None if let Some(receipt) = export.receipt.take() => self.dialog = Some(Dialog::Receipt(receipt)),
            None => return,
        }
        ctx.request_repaint();
    }

    fn unsaved(&mut self, ctx: &Context) -> bool {
        let Some(title) = self.tab().map(|tab| tab.editor.title()) else { return false };
        let answer = modal(ctx, &format!("Save the changes to {title}?"), 400.0, |ui| {
            widgets::prose(ui, "They will be lost if you don't.", BODY, tokens(ui).weak);
            ui.add_space(10.0);
            widgets::row_from_right(ui, |ui| {
                [widgets::primary_button(ui, "floppy-disk", "Save"), ui.button("Don't save"), ui.button("Cancel")]
                    .map(|button| button.clicked())
            })
        });
        match answer {
            Some([false, false, false]) => return true,
            Some([true, ..]) => {
                self.save(true, ctx);
                self.is_quitting &=
                    self.dialog.is_some() || self.tab().is_none_or(|tab| !tab.editor.has_unsaved_changes());
            }
            Some([_, true, _]) => {
                self.tab_mut().into_iter().for_each(|tab| tab.editor.set_text(tab.editor.file.saved.clone()));
                self.close_tab();
            }
            _ => self.is_quitting = false,
        }
        false
    }

    fn find(&mut self, ctx: &Context, picker: &mut Picker) -> bool {
        let t = tokens(ctx);
        let commands =
            Command::ALL.iter().filter(|command| self.allows(**command) && **command != Command::Find).map(|command| {
                Choice {
                    icon: command.icon(),
                    colour: t.weak,
                    name: command.label().to_owned(),
                    remark: command.shortcut_text(ctx),
                    help: String::new(),
                    search_words: "",
                    value: Found::Command(*command),
                }
            });
        let nodes = self.tab().into_iter().flat_map(|tab| &tab.editor.graph.nodes).map(|node| Choice {
            icon: node.icon(),
            colour: t.category(node.category()),
            name: node.id.clone(),
            remark: format!("{} node", node.kind_name),
            help: String::new(),
            search_words: "",
            value: Found::Node(node.id.clone()),
        });
        let at = pos2(ctx.content_rect().center().x - 226.0, 56.0);
        match (picker.show(ctx, at, 440.0, "Find a command or node", commands.chain(nodes).collect()), self.tab_mut()) {
            (PickerState::Open, _) => return true,
            (PickerState::Chosen(Found::Command(command)), _) => command.send(ctx),
            (PickerState::Chosen(Found::Node(id)), Some(tab)) => {
                tab.editor.select([Item::Node(id)]);
                tab.canvas.scrolls_to_selection = true;
            }
            _ => {}
        }
        false
    }
}

/// Shows a modal dialog, and returns what its contents return, or `None` once it has been dismissed.
pub fn modal<R>(ctx: &Context, title: &str, width: f32, contents: impl FnOnce(&mut Ui) -> R) -> Option<R> {
    let frame = egui::Frame::window(&ctx.global_style());
    let shown = Modal::new(Id::unique(("dialog", title))).frame(frame).show(ctx, |ui| {
        ui.set_width(width.min(ctx.content_rect().width() - 60.0));
        ui.heading(title);
        ui.add_space(4.0);
        contents(ui)
    });
    (!shown.should_close()).then_some(shown.inner)
}

fn shortcuts(ui: &mut Ui) {
    let bound = Command::ALL.iter().filter(|command| !command.shortcuts().is_empty());
    let keys: Vec<_> =
        bound.map(|command| (command.label().trim_end_matches('…'), command.shortcut_text(ui))).collect();
    let (first, second) = keys.split_at(keys.len().div_ceil(2));
    let gestures = GESTURES.map(|(name, how)| (name, how.to_owned()));
    ui.horizontal_top(|ui| {
        ui.spacing_mut().item_spacing = vec2(24.0, 0.0);
        for (width, lines) in [(350.0, &gestures[..]), (220.0, first), (232.0, second)] {
            ui.vertical(|ui| {
                ui.set_width(width);
                lines.iter().for_each(|(name, how)| fact(ui, name, theme::regular(12.0), how));
            });
        }
    });
}
