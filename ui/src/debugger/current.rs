//! The event that the run is paused at: its fields before and after the node, the node's expressions, and watches.

use egui::{Align, Align2, Color32, Layout, Role, ScrollArea, Sense, Ui, WidgetInfo, pos2, vec2};
use weir_engine::{Focus, SessionState};

use super::{Debugger, line, menus};
use crate::{
    editor::Editor,
    theme::{self, CODE, SMALL, tokens},
    widgets::{self, figures, grid::rows, one_line, put},
};

const ROW_HEIGHT: f32 = 19.0;

pub fn show(ui: &mut Ui, debugger: &mut Debugger, editor: &Editor) {
    let snapshot = editor.run.snapshot().cloned().unwrap_or_default();
    let Some(focus) = snapshot.focus.as_ref().filter(|_| snapshot.state != SessionState::Playing) else {
        let (title, hint) = match snapshot.state {
            SessionState::Playing => ("Playing", "It stops at the next breakpoint."),
            SessionState::Finished => ("At the end", "Step back, or continue backwards to a breakpoint."),
            _ => ("No current event", "Step with the buttons above, or set a breakpoint and play."),
        };
        return widgets::empty_state(ui, "crosshair", title, hint);
    };
    widgets::row_from_right(ui, |ui| {
        editor.current_event().into_iter().for_each(|event| menus::buttons(ui, debugger, editor, event));
        ui.with_layout(Layout::left_to_right(Align::Min), |ui| {
            widgets::prose(ui, &story(focus), 12.5, tokens(ui).text)
        });
    });
    let width = ui.available_width();
    ui.horizontal_top(|ui| {
        ui.spacing_mut().item_spacing.x = 14.0;
        column(ui, "fields", width * 0.58, |ui| fields(ui, focus));
        column(ui, "expressions", ui.available_width(), |ui| {
            decisions(ui, focus);
            watches(ui, &mut debugger.setup.watches, focus);
        });
    });
}

fn column(ui: &mut Ui, name: &str, width: f32, add: impl FnOnce(&mut Ui)) {
    ui.allocate_ui_with_layout(vec2(width.max(0.0), ui.available_height()), Layout::top_down(Align::Min), |ui| {
        ui.spacing_mut().item_spacing = vec2(4.0, 0.0);
        ScrollArea::vertical().id_salt(name).auto_shrink(false).min_scrolled_height(0.0).show(ui, add);
    });
}

fn story(focus: &Focus) -> String {
    let took = match &focus.before[..] {
        [] => None,
        [(port, _)] => Some(format!("took an event from `{port}`")),
        _ => Some("took several events".to_owned()),
    };
    let gave = match &focus.after {
        Some((port, _)) if port.port.is_empty() => "gave one".to_owned(),
        Some((port, _)) => format!("sent one to `{}`", port.port),
        None => "gave nothing".to_owned(),
    };
    let deeds = took.map_or(gave.replace("one", "an event"), |took| format!("{took} and {gave}"));
    format!("At {}, `{}` {deeds}.", figures::clock(focus.time), focus.node)
}

/// A row of cells, each with its share of the width.
fn cells(ui: &mut Ui, is_heading: bool, cells: &[(f32, &str, Color32)]) {
    let (rect, response) = ui.allocate_exact_size(vec2(ui.available_width(), ROW_HEIGHT), Sense::hover());
    let texts = || cells.iter().map(|(_, text, _)| &text[..text.floor_char_boundary(2000)]).collect::<Vec<_>>();
    response.widget_info(|| WidgetInfo::labeled(Role::Row, true, texts().join(" | ")));
    let mut left = rect.left();
    let mut is_cut = false;
    for (share, text, colour) in cells.iter().filter(|_| ui.is_rect_visible(rect)) {
        let font = if is_heading { theme::strong(SMALL) } else { theme::mono(CODE) };
        let galley = one_line(ui.painter(), text, font, *colour, share * rect.width() - 8.0);
        is_cut |= galley.elided;
        put(ui.painter(), pos2(left, rect.center().y), Align2::LEFT_CENTER, galley);
        left += share * rect.width();
    }
    if is_cut {
        response.on_hover_text(egui::RichText::new(texts().join("\n")).monospace());
    }
}

/// What is new or changed stands out; the rest is dim.
fn fields(ui: &mut Ui, focus: &Focus) {
    let t = tokens(ui);
    let sides = [focus.before.last(), focus.after.as_ref()].map(|side| side.map(|(_, event)| event.with_probability()));
    let [before, after] = sides.each_ref().map(|side| side.as_deref().map(rows::cells).unwrap_or_default());
    let value = |side: &[(String, &str)], name: &str| {
        side.iter().find(|field| field.0 == name).map(|field| rows::for_reading(field.1))
    };
    let has_both = !focus.before.is_empty() && focus.after.is_some();
    if has_both {
        cells(ui, true, &[(0.2, "Field", t.weak), (0.4, "Before", t.weak), (0.4, "After", t.weak)]);
    } else {
        cells(
            ui,
            true,
            &[(0.2, "Field", t.weak), (0.8, if focus.after.is_some() { "After" } else { "Before" }, t.weak)],
        );
    }
    let added = after.iter().filter(|(name, _)| before.iter().all(|(other, _)| other != name));
    for (name, json) in before.iter().chain(added) {
        if has_both {
            let old = value(&before, name);
            let new = value(&after, name);
            let colour = if old == new || new.is_none() { t.weak } else { t.accent };
            let [old, new] = [old, new].map(|value| value.unwrap_or_else(|| "–".to_owned()));
            cells(ui, false, &[(0.2, name, t.text), (0.4, &old, t.weak), (0.4, &new, colour)]);
        } else {
            cells(ui, false, &[(0.2, name, t.text), (0.8, &rows::for_reading(json), t.weak)]);
        }
    }
    if focus.before.len() > 1 {
        ui.add_space(6.0);
        cells(ui, true, &[(1.0, "Taken before that one", t.weak)]);
        for (port, event) in focus.before.iter().rev().skip(1) {
            cells(ui, false, &[(0.2, &port.to_string(), t.text), (0.8, &line::summary(&event.json), t.weak)]);
        }
    }
}

fn ink(ui: &Ui, value: &str) -> Color32 {
    match value {
        "true" => tokens(ui).string,
        "false" | "null" => tokens(ui).keyword,
        _ => tokens(ui).number,
    }
}

fn decisions(ui: &mut Ui, focus: &Focus) {
    let t = tokens(ui);
    if !focus.notes.is_empty() {
        cells(ui, true, &[(1.0, "Decisions", t.weak)]);
        focus.notes.iter().for_each(|note| drop(widgets::prose(ui, note, 12.0, t.text)));
        ui.add_space(6.0);
    }
    if !focus.parts.is_empty() {
        cells(ui, true, &[(0.62, "Expression", t.weak), (0.38, "Value", t.weak)]);
        for (part, value) in &focus.parts {
            cells(ui, false, &[(0.62, part, t.text), (0.38, value, ink(ui, value))]);
        }
        ui.add_space(6.0);
    }
}

fn watches(ui: &mut Ui, watches: &mut Vec<String>, focus: &Focus) {
    let t = tokens(ui);
    cells(ui, true, &[(1.0, "Watches", t.weak)]);
    watches.retain(|watch| {
        widgets::row_from_right(ui, |ui| {
            let is_removed = widgets::icon_button(ui, "x", &format!("Stop watching {watch}")).clicked();
            let (value, colour) = match focus.watches.iter().find(|(text, _)| text == watch) {
                Some((_, Ok(value))) => (value.clone(), ink(ui, value)),
                Some((_, Err(reason))) => (reason.replace('`', ""), t.faint),
                None => (String::new(), t.faint),
            };
            ui.with_layout(Layout::left_to_right(Align::Center), |ui| {
                cells(ui, false, &[(0.5, watch, t.text), (0.5, &value, colour)]);
            });
            !is_removed
        })
    });
    ui.add_space(2.0);
    let id = ui.make_persistent_id("new watch");
    let width = ui.available_width() - 4.0;
    let added = line::field(ui, id, "New watch", "", "Watch an expression…", width);
    watches.extend(added.filter(|text| !watches.contains(text)).into_iter().collect::<Vec<_>>());
}
