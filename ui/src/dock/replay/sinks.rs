//! The switch that says how many sinks are armed, and its list, in which each is armed or muted.

use egui::{Checkbox, Label, Popup, PopupCloseBehavior, RectAlign, RichText, ScrollArea, Ui};

use crate::{
    editor::{Run, Standing},
    theme::{SMALL, icon, tokens},
    widgets::{self, figures},
};

pub fn show(ui: &mut Ui, run: &mut Run) {
    let (glyph, name) = match run.armed_count() {
        0 => ("prohibit", "Sinks muted".to_owned()),
        armed => ("export", format!("{} armed", figures::counted(armed as u64, "sink", "sinks"))),
    };
    let chip = widgets::chip(ui, &format!("{} {name}", icon(glyph)), run.armed_count() > 0).accessible_name(&name);
    let list = Popup::menu(&chip).align(RectAlign::TOP_END).close_behavior(PopupCloseBehavior::CloseOnClickOutside);
    list.width(340.0).show(|ui| self::list(ui, run));
    chip.on_hover_text("Only armed sinks write outside the studio. Click to choose them.");
}

fn list(ui: &mut Ui, run: &mut Run) {
    ui.set_width(340.0);
    if run.sinks().is_empty() {
        widgets::help(ui, "No sink here writes outside the studio.");
        return;
    }
    widgets::help(ui, "An armed sink writes what follows, and nothing from while it was muted.");
    ScrollArea::vertical().max_height(320.0).auto_shrink([false, true]).show(ui, |ui| {
        for sink in run.sinks().to_vec() {
            let standing = run.standing(&sink.id);
            let mut is_armed = standing != Standing::Muted;
            ui.horizontal(|ui| {
                let switch = ui.add(Checkbox::new(&mut is_armed, (icon(sink.icon), sink.id.as_str())));
                if switch.accessible_name(format!("Arm {}", sink.id)).changed() {
                    run.toggle_sinks(vec![sink.id.clone()]);
                    if run.consent.question.is_some() {
                        ui.close();
                    }
                }
                let remark = if standing == Standing::ArmedForNextRun {
                    "writes when played from the start"
                } else {
                    &sink.summary
                };
                ui.add(Label::new(RichText::new(remark).size(SMALL).color(tokens(ui).weak)).truncate());
            });
        }
    });
    if run.armed_count() > 0 && widgets::quiet_button(ui, "prohibit", "Mute all").clicked() {
        run.mute_all();
    }
}
