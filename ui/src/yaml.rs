//! The document as text, edited in place like everything else.

use egui::{Align, Align2, Event, Frame, Id, InputState, Key, Margin, ScrollArea, TextEdit, Ui, pos2, text::CCursor};

use crate::{
    action::Action,
    editor::{Editor, edits::Edit},
    inspector::language::{ColourRun, coloured},
    theme::{self, CODE, Tokens, tokens},
    widgets::draft,
};

const BYTE_ORDER_MARK: &str = "\u{feff}";
const GUTTER: i8 = 56;

/// `revealed` is a range of bytes to select and scroll to.
pub fn show(ui: &mut Ui, editor: &Editor, revealed: Option<std::ops::Range<usize>>) {
    let t = tokens(ui);
    let id = Id::unique("yaml");
    let stored = editor.document.text();
    let mut text = as_edited(stored);
    let place = |at: usize| as_edited(&stored[..stored.floor_char_boundary(at)]).len();
    let is_in_this_file = |problem: &&weir_engine::Problem| problem.node.as_ref().is_none_or(|id| !id.contains('/'));
    let errors = editor
        .checks
        .problems()
        .iter()
        .filter(is_in_this_file)
        .filter(|problem| problem.severity == weir_engine::Severity::Error);
    let mistakes: Vec<_> =
        errors.take(100).map(|problem| (place(problem.span.start)..place(problem.span.end), t.error)).collect();
    let revealed = revealed
        .map(|span| [span.start, span.end].map(|at| text[..text.floor_char_boundary(place(at))].chars().count()));
    revealed.into_iter().for_each(|[start, end]| draft::focus(ui, id, start..end));
    let mut layouter = |ui: &Ui, text: &dyn egui::TextBuffer, _: f32| {
        let mut job = coloured(text.as_str(), &runs(text.as_str(), t), &mistakes, t);
        job.sections.iter_mut().for_each(|section| section.format.line_height = Some(18.0));
        ui.painter().layout_job(job)
    };
    if ui.memory(|memory| memory.has_focus(id)) {
        ui.input_mut(indent_with_spaces);
    }
    let room = ui.available_size();
    let output = ScrollArea::both().auto_shrink(false).show(ui, |ui| {
        let frame = Frame::new().inner_margin(Margin { left: GUTTER, right: 16, top: 12, bottom: 12 });
        let field =
            TextEdit::multiline(&mut text).id(id).code_editor().frame(frame).min_size(room).desired_width(room.x);
        let output = ui.name_inputs("YAML text", |ui| field.layouter(&mut layouter).show(ui));
        for (index, row) in output.galley.rows.iter().enumerate() {
            let at = pos2(output.galley_pos.x - 16.0, output.galley_pos.y + row.min_y());
            if ui.clip_rect().y_range().expand(20.0).contains(at.y) {
                ui.painter().text(at, Align2::RIGHT_TOP, index + 1, theme::mono(CODE), t.faint);
            }
        }
        if let Some([start, _]) = revealed {
            let cursor = output.galley.pos_from_cursor(CCursor::new(start));
            ui.scroll_to_rect(cursor.translate(output.galley_pos.to_vec2()), Some(Align::Center));
        }
        output
    });
    if output.inner.response.response.changed() {
        let text = as_stored(&text, stored);
        editor.send(Action::Typed { field: id, now: ui.time(), edit: Edit::SetText(text) });
    }
}

/// The text for editing: without the byte order mark and carriage returns, which a text field would show as characters.
fn as_edited(stored: &str) -> String {
    stored.strip_prefix(BYTE_ORDER_MARK).unwrap_or(stored).replace("\r\n", "\n")
}

fn as_stored(edited: &str, before: &str) -> String {
    let mark = if before.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK } else { "" };
    let newline = if before.contains("\r\n") { "\r\n" } else { "\n" };
    mark.to_owned() + &edited.replace("\r\n", "\n").replace('\n', newline)
}

/// YAML forbids tabs in indentation, so the Tab key types spaces.
fn indent_with_spaces(input: &mut InputState) {
    for event in &mut input.events {
        if matches!(event, Event::Key { key: Key::Tab, pressed: true, modifiers, .. } if modifiers.is_none()) {
            *event = Event::Text("  ".into());
        }
    }
}

/// Keys, quoted text, numbers and comments, found line by line so that broken text is coloured too.
fn runs(text: &str, t: &Tokens) -> Vec<ColourRun> {
    let mut runs = Vec::new();
    let mut at = 0;
    let mut depth = 0_usize;
    while let Some(first) = text[at..].chars().next() {
        let line = text[at..].split('\n').next().unwrap_or_default();
        let (length, colour) = match first {
            '#' => (line.len(), t.faint),
            '"' | '\'' => (line[1..].find(first).map_or(line.len(), |end| end + 2), t.string),
            '[' | '{' | ']' | '}' | ',' | ':' => {
                depth = (depth + usize::from("[{".contains(first))).saturating_sub(usize::from("]}".contains(first)));
                (1, t.weak)
            }
            '-' if line.starts_with("- ") => (1, t.weak),
            _ if first.is_whitespace() => (first.len_utf8(), t.text),
            _ => {
                let ends = |(index, c): &(usize, char)| {
                    let rest = &line[*index..];
                    *index > 0
                        && (rest == ":"
                            || rest.starts_with(": ")
                            || rest.starts_with(" #")
                            || depth > 0 && ",]}".contains(*c))
                };
                let word = &line[..line.char_indices().find(ends).map_or(line.len(), |(index, _)| index)];
                let is_value = word.parse::<f64>().is_ok() || matches!(word, "true" | "false" | "null");
                (
                    word.len(),
                    if line[word.len()..].starts_with(':') {
                        t.function
                    } else if is_value {
                        t.number
                    } else {
                        t.text
                    },
                )
            }
        };
        runs.extend((colour != t.text).then_some((at..at + length, colour)));
        at += length;
    }
    runs
}
