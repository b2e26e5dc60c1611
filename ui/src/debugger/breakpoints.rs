//! The list of breakpoints, each with its condition, key and hit count.

use egui::{Align, Checkbox, Label, Layout, Popup, RichText, ScrollArea, Ui, vec2};
use weir_engine::{Breakpoint, Happening, PortName, Target};

use super::{Debugger, line, menus};
use crate::{
    action::Action,
    editor::{Editor, selection},
    theme::{BODY, ROW, tokens},
    widgets::{self, figures},
};

/// Finds what is wrong with each breakpoint, whenever they or the pipeline have changed.
pub fn check(debugger: &mut Debugger) {
    let setup = &debugger.setup;
    let is_checked = |(checked, edition): &(_, u64)| checked == setup && *edition == debugger.edition;
    if setup.stops.is_empty() || debugger.checked.as_ref().is_some_and(is_checked) {
        return;
    }
    let all: Vec<_> = setup.stops.iter().map(|stop| stop.breakpoint.clone()).collect();
    let problems = debugger.idle_session().map(|session| session.set_breakpoints(&all));
    debugger.checked = problems.is_some().then(|| (debugger.setup.clone(), debugger.edition));
    debugger.problems = problems.unwrap_or_default();
}

pub fn happening(what: Happening) -> &'static str {
    match what {
        Happening::MatchStarted => "A match starts",
        Happening::MatchAdvanced => "A match advances",
        Happening::MatchFired => "A match fires",
        Happening::MatchKilled => "A match is killed",
        Happening::MatchExpired => "A match expires",
        Happening::WindowClosed => "A window closes",
        Happening::PairRefused => "A pair is refused",
        _ => "An event is dropped",
    }
}

pub fn title(target: &Target) -> String {
    match target {
        Target::Node(node) => format!("At {node}"),
        Target::Port { node, port } => format!("Leaving {}", PortName::new(node, port)),
        Target::Wire { node, port, to } => format!("{} → {to}", PortName::new(node, port)),
        Target::Happening { node, what } => format!("{} in {node}", happening(*what)),
        Target::Time(time) => format!("At {}", figures::clock(*time)),
        _ => "A late or failed event".to_owned(),
    }
}

pub fn show(ui: &mut Ui, debugger: &mut Debugger, editor: &Editor) {
    ui.horizontal(|ui| {
        Popup::menu(&widgets::quiet_button(ui, "plus", "Add a breakpoint")).show(|ui| add_menu(ui, debugger, editor));
        if !debugger.setup.stops.is_empty() && widgets::quiet_button(ui, "trash", "Remove all").clicked() {
            debugger.setup.stops.clear();
        }
    });
    if debugger.setup.stops.is_empty() {
        let hint = "Right-click a node, a port or a wire, or select one and press F9.";
        return widgets::empty_state(ui, "record", "No breakpoints", hint);
    }
    let mut removed = None;
    ScrollArea::vertical().auto_shrink(false).min_scrolled_height(0.0).show(ui, |ui| {
        ui.spacing_mut().item_spacing.y = 4.0;
        for place in 0..debugger.setup.stops.len() {
            if ui.push_id(place, |ui| row(ui, debugger, editor, place)).inner {
                removed = Some(place);
            }
            if let Some(Some(problem)) = debugger.problems.get(place) {
                widgets::remark(ui, ("x-circle", tokens(ui).error), problem);
            }
        }
    });
    removed.into_iter().for_each(|place| drop(debugger.setup.stops.remove(place)));
}

fn add_menu(ui: &mut Ui, debugger: &mut Debugger, editor: &Editor) {
    if widgets::button(ui, "warning", &title(&Target::Trouble)).clicked() {
        debugger.setup.add(Target::Trouble);
    }
    if widgets::button(ui, "clock", "An event time").clicked() {
        let shown = || {
            editor.sampler.latest.events(&selection::watched_outlet(editor)?)?.latest.first().map(|event| event.time)
        };
        let time = editor.run.clock().or_else(shown).unwrap_or(0);
        debugger.setup.add(Target::Time(time));
    }
    if let Some(id) = editor.selection.only_node().map(str::to_owned) {
        ui.separator();
        menus::switch(ui, debugger, editor, &format!("At {id}"), Target::Node(id.clone()));
        menus::happenings(ui, debugger, editor, &id);
    }
}

/// Draws one breakpoint's row, and returns whether the user asked to remove the breakpoint.
fn row(ui: &mut Ui, debugger: &mut Debugger, editor: &Editor, place: usize) -> bool {
    let t = tokens(ui);
    let number = place + 1;
    let mut complaint = None;
    let stop = &mut debugger.setup.stops[place];
    let is_removed = widgets::row_from_right(ui, |ui| {
        let is_removed = widgets::icon_button(ui, "x", &format!("Remove breakpoint {number}")).clicked();
        ui.with_layout(Layout::left_to_right(Align::Center), |ui| {
            let width = (ui.available_width() * 0.3).min(230.0);
            ui.allocate_ui_with_layout(vec2(width, ROW), Layout::left_to_right(Align::Center), |ui| {
                ui.set_min_width(width);
                ui.add(Checkbox::without_text(&mut stop.is_enabled))
                    .accessible_name(format!("Enable breakpoint {number}"));
                let name = match &stop.breakpoint.on {
                    Target::Time(_) => "At an event time".to_owned(),
                    target => title(target),
                };
                let colour = if stop.is_enabled { t.text } else { t.faint };
                ui.add(Label::new(RichText::new(name).size(BODY).color(colour)).truncate());
            });
            complaint = details(ui, &mut stop.breakpoint, number).err();
        });
        is_removed
    });
    complaint.into_iter().for_each(|complaint| editor.send(Action::Complain(complaint)));
    is_removed
}

fn details(ui: &mut Ui, breakpoint: &mut Breakpoint, number: usize) -> Result<(), String> {
    let field = |ui: &mut Ui, what: &str, stored: &str, hint: &str, width: f32| {
        line::field(ui, ui.make_persistent_id(what), &format!("{what} of breakpoint {number}"), stored, hint, width)
    };
    if let Target::Time(time) = &mut breakpoint.on
        && let Some(text) = field(ui, "Time", &figures::clock(*time), "In UTC", 170.0)
    {
        *time = weir_engine::parse_time(&text)?;
    }
    let key_width = (ui.available_width() * 0.2).clamp(50.0, 130.0);
    let width = (ui.available_width() - key_width - 118.0).max(40.0);
    if let Some(text) =
        field(ui, "Condition", breakpoint.condition.as_deref().unwrap_or_default(), "Only if… (optional)", width)
    {
        breakpoint.condition = Some(text).filter(|text| !text.is_empty());
    }
    if let Some(text) = field(ui, "Key", breakpoint.key.as_deref().unwrap_or_default(), "Any key", key_width) {
        breakpoint.key = Some(text).filter(|text| !text.is_empty());
    }
    ui.label(RichText::new("on hit").size(12.0).color(tokens(ui).weak));
    if let Some(text) = field(ui, "Hit", &breakpoint.hit.map(|hit| hit.to_string()).unwrap_or_default(), "any", 58.0) {
        let hit = Some(text.replace(',', "")).filter(|text| !text.is_empty()).map(|text| text.parse()).transpose();
        breakpoint.hit = hit.map_err(|_| format!("A hit count is a whole number, and {text} is not."))?;
    }
    Ok(())
}
