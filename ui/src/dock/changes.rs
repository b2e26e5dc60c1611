//! The page of results that the latest edits have gained and lost.

use egui::{Align2, RichText, ScrollArea, Sense, Ui, vec2};
use weir_engine::studio::{Changes, Tally};

use crate::{
    action::Action,
    debugger::summary,
    editor::Editor,
    theme::{self, CODE, icon, tokens},
    widgets::{self, figures, one_line, put},
};

const ROW_HEIGHT: f32 = 22.0;

/// The page's title, such as "Changes (+3 −1)".
pub fn title(changes: Option<&Changes>) -> String {
    match changes.map(Changes::counts) {
        Some((gained, lost)) => format!("Changes (+{} −{})", figures::compact(gained), figures::compact(lost)),
        None => "Changes".to_owned(),
    }
}

pub fn show(ui: &mut Ui, editor: &Editor) {
    let t = tokens(ui);
    let comparison = editor.run.comparison.as_ref();
    let changes = comparison.and_then(|comparison| comparison.changes.as_ref());
    let Some(changes) = changes.filter(|_| !editor.is_run_stale()) else {
        return match editor.run.is_comparing() {
            false if editor.is_run_stale() => widgets::empty_state(
                ui,
                "git-diff",
                "Not compared",
                "An edit is replayed only if it has no errors, no sink is armed, and nothing has to connect.",
            ),
            true => widgets::empty_state(
                ui,
                "git-diff",
                "Replaying…",
                "The edited pipeline is on its way to the same moment.",
            ),
            false => widgets::empty_state(
                ui,
                "git-diff",
                "Nothing to compare",
                "Play, then edit a node, to see what that changes.",
            ),
        };
    };
    for Tally { node, counterpart, .. } in &changes.tallies {
        if let Some(other) = counterpart {
            let words = format!("Only one version has `{node}`, so it is compared with `{other}` in the other.");
            widgets::remark(ui, ("info", t.weak), &words);
        }
    }
    let (gained, lost) = changes.counts();
    if gained + lost == 0 {
        return widgets::empty_state(
            ui,
            "equals",
            "The same results",
            "Up to this moment, the edits gain and lose none.",
        );
    } else if gained + lost > changes.differences.len() as u64 {
        let [listed, all] = [changes.differences.len() as u64, gained + lost].map(figures::exact);
        widgets::remark(ui, ("info", t.weak), &format!("The first {listed} of {all} are listed."));
    }
    let mut chosen = None;
    ui.spacing_mut().item_spacing.y = 0.0;
    ScrollArea::vertical().auto_shrink(false).show_rows(ui, ROW_HEIGHT, changes.differences.len(), |ui, rows| {
        for difference in &changes.differences[rows] {
            let (glyph, word, colour) = if difference.is_gained {
                ("plus-circle", "Gained", t.source)
            } else {
                ("minus-circle", "Lost", t.sink)
            };
            let time = figures::clock(difference.time);
            let name = format!("{word} at {}: {}", difference.node, difference.json);
            let row = widgets::surface(ui, vec2(ui.available_width(), ROW_HEIGHT), &name, Sense::click(), false);
            let mut at = row.rect.left_center() + vec2(6.0, 0.0);
            for (text, font, colour, width) in [
                (&*format!("{} {word}", icon(glyph)), theme::strong(12.0), colour, 76.0),
                (&difference.node, theme::regular(12.0), t.weak, 96.0),
                (&time, theme::mono(CODE), t.weak, 182.0),
                (&summary(&difference.json), theme::mono(CODE), t.text, f32::MAX),
            ] {
                let room = width.min(row.rect.right() - at.x) - 6.0;
                put(ui.painter(), at, Align2::LEFT_CENTER, one_line(ui.painter(), text, font, colour, room));
                at.x += room + 6.0;
            }
            let whole = RichText::new(&difference.json[..difference.json.floor_char_boundary(2000)]).monospace();
            if row.on_hover_text(whole).on_hover_text("Click to go to this moment").clicked() {
                chosen = Some(difference.time);
            }
        }
    });
    chosen.into_iter().for_each(|time| editor.send(Action::Seek(time)));
}
