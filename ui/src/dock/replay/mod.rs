//! The replay bar: play and pause, the speed, the event clock, and the timeline.

mod sinks;
mod timeline;

use egui::{Align, ComboBox, Label, Layout, RichText, Ui, vec2};
use weir_engine::SessionState;

use crate::{
    action::{Action, Reveal},
    command::Command,
    debugger::Debugger,
    editor::{Editor, Run, commands},
    theme::{self, CODE, ROW, icon, tokens},
    widgets::{self, figures},
};

const GAP: f32 = 6.0;

const SPEEDS: [(Option<f64>, &str); 10] = [
    (Some(0.1), "0.1×"),
    (Some(0.5), "0.5×"),
    (Some(1.0), "Real time"),
    (Some(2.0), "2×"),
    (Some(10.0), "10×"),
    (Some(60.0), "60×"),
    (Some(600.0), "600×"),
    (Some(3600.0), "3,600×"),
    (Some(86_400.0), "86,400×"),
    (None, "Flat out"),
];

pub fn height(debugger: &Debugger, editor: &Editor) -> f32 {
    let timeline = editor.run.snapshot().map_or(0.0, |_| timeline::height(debugger, editor) + GAP);
    ROW + timeline + 2.0 * GAP + 2.0
}

/// The timeline comes with the run. It is above the buttons, so that they stay where they are.
pub fn show(ui: &mut Ui, debugger: &Debugger, editor: &Editor) {
    ui.add_space(GAP);
    // The buttons keep their ids, and with them the keyboard, when the timeline appears.
    if editor.run.snapshot().is_some() {
        ui.push_id("timeline", |ui| timeline::show(ui, debugger, editor));
    } else {
        ui.skip_ahead_auto_ids(1);
    }
    ui.allocate_ui_with_layout(vec2(ui.available_width(), ROW), Layout::left_to_right(Align::Center), |ui| {
        let (glyph, action) = if editor.run.is_playing() { ("pause", "Pause") } else { ("play", "Play") };
        if widgets::explain(widgets::primary_button(ui, glyph, action), Command::Play).clicked() {
            Command::Play.send(ui);
        }
        ui.spacing_mut().item_spacing.x = 1.0;
        for command in [Command::Restart, Command::Stop, Command::PreviousFiring, Command::NextFiring] {
            button(ui, editor, command, false);
        }
        ui.add_space(GAP);
        if commands::allows(editor, Command::Record) {
            record_switch(ui, &editor.run);
        } else {
            speed(ui, editor);
            ui.add_space(3.0);
            button(ui, editor, Command::SkipSilences, editor.run.skips_silences());
            button(ui, editor, Command::Loop, editor.run.looped().is_some());
        }
        ui.spacing_mut().item_spacing.x = GAP;
        ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
            sinks::show(ui, editor);
            clock(ui, editor);
            ui.with_layout(Layout::left_to_right(Align::Center), |ui| status(ui, editor));
        });
    });
}

fn button(ui: &mut Ui, editor: &Editor, command: Command, on: bool) {
    ui.add_enabled_ui(commands::allows(editor, command), |ui| widgets::command_button(ui, command, on));
}

fn speed(ui: &mut Ui, editor: &Editor) {
    let current = SPEEDS.iter().find(|(speed, _)| *speed == editor.run.speed()).map_or("", |(_, name)| name);
    let list =
        ComboBox::from_id_salt("speed").width(92.0).height(400.0).selected_text(current).icon(crate::inspector::caret);
    let list = list.show_ui(ui, |ui| {
        for (speed, name) in SPEEDS {
            if ui.selectable_label(name == current, name).clicked() {
                editor.send(Action::SetSpeed(speed));
            }
        }
    });
    list.response.accessible_name("Speed").on_hover_text("How fast event time passes, against the clock");
}

fn record_switch(ui: &mut Ui, run: &Run) {
    let is_recording = run.is_recording();
    let (name, hint) = match is_recording {
        true if run.session().is_none() => {
            ("Ready to record", "The recording begins when you play. Click to call it off.")
        }
        true => ("Recording", "Click to end the recording and open it. The run goes on."),
        false => ("Record", "Keeps what has come in and all that follows, for replaying."),
    };
    let chip = widgets::chip(ui, &format!("{} {name}", icon("record")), is_recording);
    if chip.accessible_name(name).on_hover_text(hint).clicked() {
        Command::Record.send(ui);
    }
}

/// Draws the event clock, without the date if there is little room.
fn clock(ui: &mut Ui, editor: &Editor) {
    let Some(time) = editor.run.clock().filter(|_| ui.available_width() > 80.0) else { return };
    let whole = figures::clock(time - time.rem_euclid(1_000_000));
    let shown = if ui.available_width() > 300.0 { &whole } else { whole.rsplit(' ').next().unwrap_or_default() };
    ui.label(RichText::new(shown).font(theme::mono(CODE)))
        .on_hover_text(format!("The event clock: {} UTC", figures::clock(time)));
}

fn status(ui: &mut Ui, editor: &Editor) {
    let (t, Some(snapshot)) = (tokens(ui), editor.run.snapshot()) else { return };
    let report = &snapshot.report;
    let events = figures::counted(snapshot.report.events_read, "event", "events");
    let comparison = editor.run.comparison.as_ref().filter(|_| !editor.is_run_stale());
    ui.add_space(GAP);
    if let Some(changes) = comparison.and_then(|comparison| comparison.changes.as_ref()) {
        let summary = match changes.counts() {
            (0, 0) => "Same results".to_owned(),
            (gained, lost) => format!("{} gained, {} lost", figures::compact(gained), figures::compact(lost)),
        };
        if widgets::quiet_button(ui, "git-diff", &summary).on_hover_text("What the latest edits changed").clicked() {
            editor.send(Reveal::Changes);
        }
        if ui.available_width() < 130.0 && !matches!(snapshot.state, SessionState::Failed(_)) {
            return;
        }
    }
    let laggard = report.nodes.iter().find(|node| node.holds_time_back);
    let (text, colour) = match &snapshot.state {
        SessionState::Failed(error) => (format!("{} {error}", icon("x-circle")), t.error),
        _ if editor.is_run_stale() => (format!("{} Edited since this run", icon("pencil-simple")), t.weak),
        SessionState::Paused => (format!("{} Paused at {events}", icon("pause-circle")), t.late),
        SessionState::Playing if let Some(source) = laggard => {
            (format!("{} Time waits for {}", icon("hourglass"), source.id), t.late)
        }
        SessionState::Finished => (format!("{events} in {}", figures::duration(report.elapsed)), t.weak),
        _ => (events, t.weak),
    };
    ui.add(Label::new(RichText::new(text).size(12.0).color(colour)).truncate());
}
