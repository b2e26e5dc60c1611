//! A list that narrows as you type, for adding nodes and for finding commands.

use egui::{Area, Color32, Context, Frame, Id, Key, Modifiers, Order, Pos2, ScrollArea, Sense, Ui};

use super::{ListRow, draft, first_paragraph, help};
use crate::theme::ROW;

const VISIBLE_ROWS: usize = 10;

pub struct Choice<T> {
    pub icon: &'static str,
    pub colour: Color32,
    pub name: String,
    pub remark: String,
    /// The choice's help. All of it is searched, and its first paragraph is shown.
    pub help: String,
    /// Other words for it, the most apt first.
    pub search_words: &'static str,
    pub value: T,
}

pub enum PickerState<T> {
    Open,
    Dismissed,
    Chosen(T),
}

#[derive(Default)]
pub struct Picker {
    query: String,
    cursor: usize,
    has_opened: bool,
}

/// Words that mean the same as a name, whatever has that name.
const SYNONYMS: [(&str, &str); 3] = [("alert", "alarm"), ("alerts", "alarm"), ("query", "sql")];

/// How well something answers a search, lower being better. Its name counts for most, and then its search words.
pub fn rank(query: &str, name: &str, search_words: &str, more: &str) -> Option<usize> {
    let name = name.to_lowercase();
    let more = more.to_lowercase();
    let rank_word = |word: &str| match name.find(word) {
        Some(0) => Some(usize::from(name != word)),
        _ if SYNONYMS.iter().any(|(other, meant)| *meant == name && other.starts_with(word) && word.len() > 2) => {
            Some(1)
        }
        Some(_) => Some(2),
        None if more.starts_with(word) => Some(3),
        None if let Some(place) = search_words.split(' ').position(|other| other.starts_with(stem(word))) => {
            Some(4 + place)
        }
        None => more.contains(word).then_some(20).or_else(|| more.contains(stem(word)).then_some(21)),
    };
    query.to_lowercase().split_whitespace().map(rank_word).sum()
}

/// "followed" also finds "follow".
fn stem(word: &str) -> &str {
    ["ing", "ed", "s"].iter().find_map(|ending| word.strip_suffix(ending)).filter(|stem| stem.len() > 3).unwrap_or(word)
}

impl Picker {
    pub fn show<T>(
        &mut self,
        ctx: &Context,
        at: Pos2,
        width: f32,
        title: &str,
        choices: Vec<Choice<T>>,
    ) -> PickerState<T> {
        let area = Area::new(Id::unique("picker")).order(Order::Foreground).fixed_pos(at).fade_in(false);
        let shown = area.accessible_name(title).show(ctx, |ui| {
            Frame::menu(ui.style()).show(ui, |ui| {
                ui.set_width(width);
                self.contents(ui, title, choices)
            })
        });
        let pressed_outside = ctx.input(|input| input.pointer.any_pressed()) && !shown.response.contains_pointer();
        let was_open = std::mem::replace(&mut self.has_opened, true);
        let outcome = match shown.inner.inner {
            Some(value) => PickerState::Chosen(value),
            None if was_open && pressed_outside || ctx.input(|input| input.key_pressed(Key::Escape)) => {
                PickerState::Dismissed
            }
            None => return PickerState::Open,
        };
        ctx.memory_mut(|memory| memory.surrender_focus(Id::unique("picker query")));
        ctx.request_repaint();
        outcome
    }

    fn contents<T>(&mut self, ui: &mut Ui, title: &str, choices: Vec<Choice<T>>) -> Option<T> {
        let presses = |key| ui.input_mut(|input| input.count_and_consume_key(Modifiers::NONE, key));
        let down = presses(Key::ArrowDown);
        let up = presses(Key::ArrowUp);
        let enter = presses(Key::Enter);
        let field = ui.add(draft::line(ui, Id::unique("picker query"), &mut self.query, title)).accessible_name(title);
        field.request_focus();
        let height = choices.len().min(VISIBLE_ROWS) as f32 * ROW;
        let has_help = choices.iter().any(|choice| !choice.help.is_empty());
        let ranked = |choice: Choice<T>| {
            Some((
                rank(&self.query, &choice.name, choice.search_words, &format!("{} {}", choice.remark, choice.help))?,
                choice,
            ))
        };
        let mut found: Vec<_> = choices.into_iter().filter_map(ranked).collect();
        found.sort_by_key(|(rank, _)| *rank);
        let count = found.len().max(1);
        self.cursor = if field.changed() { 0 } else { (self.cursor + down + count - up % count) % count };
        let mut chosen = (enter > 0 && !found.is_empty()).then_some(self.cursor);
        ScrollArea::vertical().max_height(height).min_scrolled_height(height).auto_shrink(false).show(ui, |ui| {
            ui.spacing_mut().item_spacing.y = 0.0;
            for (index, (_, choice)) in found.iter().enumerate() {
                let row =
                    ListRow { icon: choice.icon, colour: choice.colour, name: &choice.name, remark: &choice.remark };
                let name = format!("{} {}", choice.name, choice.remark);
                let response = row.show(ui, name.trim(), Sense::CLICK, index == self.cursor);
                if index == self.cursor && (down + up > 0 || field.changed() || !self.has_opened) {
                    response.scroll_to_me(None);
                }
                if response.hovered() && ui.input(|input| input.pointer.delta() != egui::Vec2::ZERO) {
                    self.cursor = index;
                }
                chosen = chosen.or(response.clicked().then_some(index));
            }
            if found.is_empty() {
                help(ui, "Nothing matches that.");
            }
        });
        if has_help {
            ui.separator();
            ui.scope(|ui| {
                ui.set_min_height(48.0);
                help(ui, found.get(self.cursor).map_or("", |(_, choice)| first_paragraph(&choice.help)));
            });
        }
        chosen.map(|index| found.swap_remove(index).1.value)
    }
}

#[cfg(test)]
mod tests {
    use super::rank;

    #[test]
    fn an_alarm_comes_first_for_alert_though_it_declares_no_words() {
        let alarm = rank("alert", "alarm", "", "Raises and clears.").unwrap();
        assert!(alarm < rank("alert", "pattern", "alert", "alert when").unwrap());
    }
}
