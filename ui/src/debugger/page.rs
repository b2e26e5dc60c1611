//! The debugger's page of the dock: the stepping buttons, and a choice of views.

use egui::{Frame, Label, Margin, Panel, RichText, ScrollArea, Sense, Separator, Ui};

use super::{Debugger, View, breakpoints, current, state, why, why_not};
use crate::{
    command::Command,
    editor::{Editor, commands},
    theme::{icon, tokens},
    widgets::{self, ListRow},
};

const VIEWS: [(View, &str, &str); 5] = [
    (View::Current, "crosshair", "This event"),
    (View::State, "stack", "State"),
    (View::Why, "tree-view", "Why?"),
    (View::WhyNot, "question", "Why not?"),
    (View::Breakpoints, "record", "Breakpoints"),
];

const STEPS: [[Command; 3]; 2] = [
    [Command::ContinueBackwards, Command::PreviousEvent, Command::PreviousNode],
    [Command::NextNode, Command::NextEvent, Command::Continue],
];

pub fn header(ui: &mut Ui, debugger: &Debugger, editor: &Editor) {
    for group in STEPS {
        ui.add(Separator::default().spacing(12.0).shrink(5.0));
        for command in group {
            ui.add_enabled_ui(commands::allows(editor, command), |ui| widgets::command_button(ui, command, false));
        }
    }
    let Some(snapshot) = editor.run.snapshot() else { return };
    let stop = snapshot.breakpoint.and_then(|sent| debugger.setup.place_of(sent));
    let text = match (stop, editor.run.focus()) {
        (Some(place), _) => {
            format!("Stopped by a breakpoint: {}", breakpoints::title(&debugger.setup.stops[place].breakpoint.on))
        }
        (None, Some(focus)) => format!("Paused at {}", focus.node),
        (None, None) => return,
    };
    ui.add_space(10.0);
    let text = RichText::new(format!("{} {text}", icon("pause-circle"))).size(12.0).color(tokens(ui).late);
    ui.add(Label::new(text).truncate());
}

pub fn show(ui: &mut Ui, debugger: &mut Debugger, editor: &Editor) {
    debugger.is_shown = true;
    let before = (debugger.view, debugger.setup.clone());
    let frame = Frame::new().inner_margin(Margin { right: 8, ..Margin::ZERO });
    Panel::left("debugger views").frame(frame).exact_size(132.0).resizable(false).show(ui, |ui| {
        ui.spacing_mut().item_spacing.y = 0.0;
        ScrollArea::vertical().min_scrolled_height(0.0).show(ui, |ui| {
            for (view, icon, name) in VIEWS {
                let t = tokens(ui);
                let is_on = debugger.view == view;
                let row = ListRow { icon, colour: if is_on { t.accent } else { t.weak }, name, remark: "" };
                if row.show(ui, &format!("Debugger: {name}"), Sense::click(), is_on).clicked() {
                    debugger.view = view;
                }
            }
        });
    });
    let frame = Frame::new().inner_margin(Margin { left: 10, ..Margin::ZERO });
    egui::CentralPanel::no_frame().frame(frame).show(ui, |ui| match debugger.view {
        View::Current => current::show(ui, debugger, editor),
        View::State => state::show(ui, debugger, editor),
        View::Why => why::show(ui, debugger, editor),
        View::WhyNot => why_not::show(ui, debugger, editor),
        View::Breakpoints => breakpoints::show(ui, debugger, editor),
    });
    if before.0 != debugger.view || before.1 != debugger.setup {
        ui.request_repaint();
    }
}
