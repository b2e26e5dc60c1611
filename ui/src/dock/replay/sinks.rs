//! The switch that says how many sinks are armed, and its list, in which each is armed or muted.

use egui::{Frame, Popup, PopupCloseBehavior, RectAlign, ScrollArea, Sense, Ui};

use crate::{
    action::Action,
    editor::{ArmState, Editor},
    theme::{icon, tokens},
    widgets::{self, ListRow, figures},
};

const WIDTH: f32 = 420.0;

pub fn show(ui: &mut Ui, editor: &Editor) {
    let run = &editor.run;
    let (glyph, name) = match run.armed_count() {
        0 => ("prohibit", "Sinks muted".to_owned()),
        armed => ("export", format!("{} armed", figures::counted(armed as u64, "sink", "sinks"))),
    };
    let chip = widgets::chip(ui, &format!("{} {name}", icon(glyph)), run.armed_count() > 0).accessible_name(&name);
    let list = Popup::menu(&chip).align(RectAlign::TOP_END).close_behavior(PopupCloseBehavior::CloseOnClickOutside);
    list.width(WIDTH).show(|ui| self::list(ui, editor));
    // A check finds the parts of a rolled file, which the last run may have made.
    if chip.clicked() && !run.is_live_and_under_way() {
        editor.send(Action::Check);
    }
    chip.on_hover_text("Only armed sinks write outside the studio. Click to choose them.");
}

fn list(ui: &mut Ui, editor: &Editor) {
    let run = &editor.run;
    ui.set_width(WIDTH);
    let t = tokens(ui);
    let advice = match run.sinks() {
        [] => "No sink here writes outside the studio.",
        _ if run.recorded.is_some() => "Files go into the recording's folder `output`, never over the live run's.",
        _ => "An armed sink writes what follows, and nothing from while it was muted.",
    };
    Frame::new().inner_margin(6).show(ui, |ui| ui.vertical(|ui| widgets::help(ui, advice)));
    ui.spacing_mut().item_spacing.y = 0.0;
    ScrollArea::vertical().max_height(320.0).auto_shrink([false, true]).show(ui, |ui| {
        for sink in run.sinks() {
            let (icon, colour, remark) = match run.arm_state(&sink.id) {
                _ if !sink.can_be_armed() => ("prohibit", t.faint, sink.remark()),
                ArmState::Muted => ("square", t.weak, sink.remark()),
                ArmState::Armed => ("check-square", t.sink, sink.remark()),
                ArmState::ArmedForNextRun => ("check-square", t.sink, format!("At the next start: {}", sink.remark())),
            };
            let row = ListRow { icon, colour, name: &sink.id, remark: &remark };
            let row = row.show(ui, &format!("Arm {}", sink.id), Sense::click(), false);
            if row.on_hover_text(&remark).clicked() {
                editor.send(Action::ToggleSink(sink.id.clone()));
            }
        }
    });
    if run.consent.question.is_some() {
        ui.close();
    }
    // The list grows upwards, so this is always there: nothing moves when the first sink is armed.
    if !run.sinks().is_empty() {
        ui.separator();
        let mutes = ui.add_enabled_ui(run.armed_count() > 0, |ui| widgets::quiet_button(ui, "prohibit", "Mute all"));
        if mutes.inner.clicked() {
            editor.send(Action::MuteAll);
        }
    }
}
