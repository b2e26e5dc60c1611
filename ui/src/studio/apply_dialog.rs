//! Shows what applying edits will do to a live run, and applies them.

use egui::{Context, Grid, Label, RichText, ScrollArea, Ui};
use weir_engine::{
    Category,
    studio::{Effect, NodeEdit, SettingEdit, Verb},
};

use super::dialogs::modal;
use crate::{
    debugger::DebugSetup,
    editor::{ArmState, Editor, Run},
    theme::{self, BODY, CODE, SMALL, icon, tokens},
    widgets,
};

pub const WIDTH: f32 = 620.0;
const NAME_WIDTH: f32 = 120.0;
/// A longer value, such as a table of rows, is cut short.
const LONGEST_VALUE: usize = 2000;

/// Draws the dialog, and returns whether it stays open.
pub fn show(ctx: &Context, editor: &mut Editor, setup: &DebugSetup) -> bool {
    let run = &editor.run;
    let Some(review) = run.review.as_ref().filter(|_| run.consent.question.is_none()) else { return false };
    let is_ready = matches!(review.edits, Some(Ok(_))) && editor.checks.current().is_some();
    let answer = modal(ctx, "Apply the edits to the live run?", WIDTH, |ui| {
        match &review.edits {
            Some(Ok(edits)) => describe(ui, edits, run),
            Some(Err(reason)) => widgets::remark(ui, ("x-circle", tokens(ui).error), reason),
            None => drop(widgets::help(ui, "Working out what will change…")),
        }
        ui.add_space(8.0);
        widgets::row_from_right(ui, |ui| {
            let applies =
                ui.add_enabled_ui(is_ready, |ui| widgets::primary_button(ui, "check", "Apply")).inner.clicked();
            let cancels = ui.button("Cancel").clicked();
            (applies || cancels).then_some(applies)
        })
    });
    match answer.unwrap_or(Some(false)) {
        None => return true,
        Some(false) => editor.run.review = None,
        Some(true) => match editor.run.apply(ctx, setup) {
            Ok(()) => editor.inform("The edits are applied."),
            Err(reason) => editor.complain(format!("Not applied, so the run goes on as it was: {reason}")),
        },
    }
    false
}

/// A card for each node that the edit touches, and a line for those that go on as they are.
pub fn nodes(ui: &mut Ui, edits: &[NodeEdit], will_be_armed: &dyn Fn(&NodeEdit) -> bool) {
    let t = tokens(ui);
    for edit in edits.iter().filter(|edit| edit.is_touched()) {
        widgets::card(ui).fill(t.sunken).show(ui, |ui| node(ui, edit, will_be_armed(edit)));
    }
    ui.add_space(2.0);
    for (effect, glyph, words) in [
        (Effect::KeepsState, "stack", "State is kept in"),
        (Effect::StaysConnected, "plugs-connected", "Still connected:"),
    ] {
        let untouched = edits.iter().filter(|edit| !edit.is_touched() && edit.effects.contains(&effect));
        let names: Vec<&str> = untouched.map(|edit| edit.node.as_str()).collect();
        if !names.is_empty() {
            widgets::remark(ui, (glyph, t.weak), &format!("{words} `{}`.", names.join("`, `")));
        }
    }
}

fn describe(ui: &mut Ui, edits: &[NodeEdit], run: &Run) {
    let t = tokens(ui);
    let height = (ui.ctx().content_rect().height() - 320.0).clamp(120.0, 520.0);
    let area = ScrollArea::vertical().max_height(height).min_scrolled_height(height).auto_shrink([false, true]);
    area.show(ui, |ui| nodes(ui, edits, &|edit| will_be_armed(edit, run)));
    let staying = edits.iter().filter(|edit| ![Verb::Removed, Verb::Bypassed].contains(&edit.verb));
    match staying.filter(|edit| will_be_armed(edit, run)).map(|edit| edit.node.as_str()).collect::<Vec<_>>() {
        none if none.is_empty() => widgets::remark(ui, ("prohibit", t.weak), "All sinks are muted."),
        armed => widgets::remark(
            ui,
            ("export", t.sink),
            &format!("Armed, so the new results go out at once: `{}`.", armed.join("`, `")),
        ),
    }
    widgets::remark(ui, ("info", t.weak), "Stepping back will end at this moment. Earlier events stay in the tables.");
}

fn will_be_armed(edit: &NodeEdit, run: &Run) -> bool {
    run.arm_state(&edit.node) != ArmState::Muted || run.stays_armed(edit)
}

fn node(ui: &mut Ui, edit: &NodeEdit, is_armed: bool) {
    let t = tokens(ui);
    let verb = edit.verb.word();
    let (glyph, colour) = match edit.verb {
        Verb::Added => ("plus-circle", t.source),
        Verb::Removed => ("minus-circle", t.sink),
        Verb::Bypassed => ("arrow-arc-right", t.sink),
        Verb::Edited => ("pencil-simple", t.accent),
        Verb::Renamed => ("pencil-simple", t.accent),
        Verb::Unchanged => ("arrow-elbow-down-right", t.weak),
    };
    ui.take_available_width();
    ui.spacing_mut().interact_size.y = 0.0;
    ui.horizontal(|ui| {
        ui.label(RichText::new(icon(glyph)).color(colour));
        ui.label(RichText::new(&edit.node).font(theme::strong(BODY)));
        let verb = edit.renamed_from.as_ref().map_or(verb.to_owned(), |before| format!("{verb} from {before}"));
        ui.label(RichText::new(verb).size(SMALL).color(t.weak));
    });
    if !edit.settings.is_empty() {
        Grid::new(&edit.node)
            .num_columns(2)
            .min_row_height(0.0)
            .show(ui, |ui| edit.settings.iter().for_each(|one| setting(ui, one, edit.verb)));
    }

    for (glyph, words, is_loss) in edit.effects.iter().filter_map(|effect| words(*effect, is_armed)) {
        widgets::remark(ui, (glyph, if is_loss { t.text } else { t.weak }), words);
    }
    if edit.category == Category::Sink && matches!(edit.verb, Verb::Added | Verb::Renamed) && !is_armed {
        widgets::remark(ui, ("prohibit", t.weak), "It writes nothing until you arm it.");
    }
}

/// One row: the name, then the value before and the value after, each on a line of its own.
fn setting(ui: &mut Ui, SettingEdit { name, before, after, .. }: &SettingEdit, verb: Verb) {
    let t = tokens(ui);
    ui.vertical(|ui| {
        ui.set_width(NAME_WIDTH);
        ui.add(Label::new(RichText::new(name).font(theme::mono(CODE)).color(t.weak)).truncate());
    });
    ui.vertical(|ui| {
        ui.set_width(WIDTH - NAME_WIDTH - 50.0);
        ui.spacing_mut().item_spacing.y = 2.0;
        for (sign, value, colour) in [("−", before, t.sink), ("+", after, t.source)] {
            let Some(value) = value.as_deref().or(matches!(verb, Verb::Edited | Verb::Renamed).then_some("(not set)"))
            else {
                continue;
            };
            let text = format!("{sign} {}", value[..value.floor_char_boundary(LONGEST_VALUE)].trim());
            ui.add(Label::new(RichText::new(text).font(theme::mono(CODE)).color(colour)).wrap());
        }
    });
    ui.end_row();
}

/// An icon, a sentence, and whether something is lost or interrupted.
fn words(effect: Effect, is_armed: bool) -> Option<(&'static str, &'static str, bool)> {
    let (glyph, is_loss) = match effect {
        Effect::KeepsState => ("stack", false),
        Effect::IsRebuilt => ("stack", false),
        Effect::IsRebuiltInPart => ("warning", true),
        Effect::StartsAfresh => ("warning", true),
        Effect::LosesState => ("warning", true),
        Effect::StaysConnected => ("plugs-connected", false),
        Effect::Connects => ("plugs-connected", false),
        Effect::Reconnects => ("warning", true),
        Effect::Disconnects => ("plugs", true),
        Effect::ReadsFromStart => ("warning", true),
        Effect::ReadsTable => ("table", false),
        Effect::Reopens if is_armed => ("export", true),
        Effect::Reopens => return None,
    };
    Some((glyph, effect.sentence(), is_loss))
}
