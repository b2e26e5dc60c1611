//! Settings that are typed: code, names of fields, paths, durations, numbers.

use egui::{
    Align2, CompletionPopup, Galley, Id, Key, KeyboardShortcut, Modifiers, Popup, Pos2, RectAlign, Response, RichText,
    ScrollArea, Sense, Ui, pos2,
};
use serde_json::Value;

use super::{
    form::{Change, Form, Place, automatic},
    language::{self, Vocabulary},
    schema::{self, Control},
    signature, wording,
};
use crate::{
    graph::value::text_of,
    studio::modal,
    theme::{self, CODE, ROW, tokens},
    widgets::{self, ListRow, draft},
};

const UNITS: [(&str, &str); 6] =
    [("ms", "milliseconds"), ("s", "seconds"), ("m", "minutes"), ("h", "hours"), ("d", "days"), (" events", "events")];

const PROGRAM_ROWS: usize = 12;
/// The room for line numbers in the full-size editor.
const GUTTER: f32 = 34.0;

/// A field with highlighting and completion.
pub struct CodeField<'a> {
    pub id: Id,
    pub name: &'a str,
    pub format: &'a str,
    pub hint: &'a str,
    /// The bytes to underline.
    pub mistakes: Vec<language::ColourRun>,
    /// With more than one row, Enter begins a new line.
    pub rows: usize,
    /// Whether line numbers are drawn to its left.
    pub is_numbered: bool,
}

impl<'a> CodeField<'a> {
    pub fn new(id: Id, name: &'a str, format: &'a str, hint: &'a str) -> CodeField<'a> {
        let rows = if language::is_program(format) { PROGRAM_ROWS } else { 1 };
        CodeField { id, name, format, hint, mistakes: Vec::new(), rows, is_numbered: false }
    }

    pub fn show(&self, ui: &mut Ui, text: &mut String, vocabulary: impl FnOnce() -> Vocabulary) -> Response {
        let mut layouter = |ui: &Ui, text: &dyn egui::TextBuffer, width: f32| {
            let mut job = language::highlight(text.as_str(), self.format, &self.mistakes, tokens(ui));
            job.wrap.max_width = width;
            job.wrap.break_anywhere = matches!(self.format, "regex" | "path");
            ui.painter().layout_job(job)
        };
        let is_long = self.rows > 1;
        let field = draft::lines(ui, self.id, text, self.hint).font(theme::mono(CODE)).layouter(&mut layouter);
        let field = match is_long {
            true => field.desired_rows(self.rows),
            false => field.return_key(KeyboardShortcut::new(Modifiers::SHIFT, Key::Enter)),
        };
        let has_focus = ui.memory(|memory| memory.has_focus(self.id));
        let popup = CompletionPopup::new(self.id).align(RectAlign::BOTTOM_START);
        let output = popup
            .word_boundary(|c| !c.is_alphanumeric() && !"_.$".contains(c))
            .show(ui, field, |query| if has_focus { vocabulary().complete(query, self.format) } else { Vec::new() });
        if self.is_numbered {
            number_lines(ui, &output.text_edit.galley, output.text_edit.galley_pos);
        }
        let response = output.text_edit.response.response.accessible_name(self.name);
        if let Some(cursor) = output.text_edit.cursor_range.filter(|_| has_focus && !output.is_open)
            && language::is_code(self.format)
            && !is_long
        {
            signature::show(ui, &response, &text.chars().take(cursor.primary.index.0).collect::<String>());
        }
        if has_focus
            && !is_long
            && ui.input_mut(|input| !input.modifiers.any() && input.consume_key(Modifiers::NONE, Key::Enter))
        {
            response.surrender_focus();
        }
        response
    }
}

impl Form<'_> {
    pub fn text(&mut self, ui: &mut Ui, place: &Place, schema: &Value, format: &str, value: &Value) {
        let stored = text_of(value);
        let revealed = self.reveal.take_if(|(path, _)| *path == place.path);
        if revealed.is_some() || self.memory.focus_next.take_if(|next| *next == place.id).is_some() {
            let bytes = revealed.and_then(|(_, bytes)| bytes).unwrap_or(0..stored.len());
            let characters = |at: usize| stored[..stored.floor_char_boundary(at)].chars().count();
            draft::focus(ui, place.id, characters(bytes.start)..characters(bytes.end));
            ui.scroll_to_cursor(Some(egui::Align::Center));
        }
        let default = Some(text_of(&schema["default"])).filter(|default| !default.is_empty());
        let default = default.or(self.implied(&place.path).filter(|found| !found.is_empty()).map(automatic));
        let hint = default.as_deref().unwrap_or(hint(format, !place.is_optional && value.is_null()));
        let name = place.name();
        let field = CodeField { mistakes: self.mistakes(ui, place), ..CodeField::new(place.id, &name, format, hint) };
        let offers = schema::offers(schema, format);
        let has_helper = !offers.is_empty() || matches!(format, "field" | "path" | "duration" | "extent" | "period");
        let mut typed = None;
        let mut was_left = false;
        ui.horizontal_top(|ui| {
            ui.spacing_mut().item_spacing.x = 2.0;
            let size = egui::vec2(ui.available_width() - if has_helper { ROW + 2.0 } else { 0.0 }, ROW);
            ui.allocate_ui(size, |ui| {
                typed = draft::edit(ui, place.id, &stored, |ui, text| {
                    was_left =
                        field.show(ui, text, || Vocabulary::of(self.editor, self.node).offering(&offers)).lost_focus();
                });
            });
            if has_helper {
                self.helper(ui, place, schema, format, &stored, &offers);
            }
        });
        match typed {
            // The key stays while it is being retyped, and with it its place and its comment.
            Some(text) if text.is_empty() && place.is_optional => {
                self.changes.push(Change::Set(place.path.clone(), Value::Null, Some(place.id)));
            }
            Some(text) => {
                self.changes.push(Change::Set(place.path.clone(), schema::typed_value(schema, text), Some(place.id)))
            }
            None if was_left && stored.is_empty() && place.is_optional => {
                self.changes.push(Change::Remove(place.path.clone()))
            }
            None => {}
        }
    }

    /// The bytes to underline in the setting at this place.
    pub fn mistakes(&self, ui: &Ui, place: &Place) -> Vec<language::ColourRun> {
        let own = self.problems().filter(|problem| problem.setting == place.path);
        own.filter_map(|problem| Some((problem.range.clone()?, widgets::severity_mark(ui, problem.severity).1)))
            .collect()
    }

    /// The button that opens code in an editor which fills the window, and that editor while it is open.
    pub fn full_size_editor(&mut self, ui: &mut Ui, place: &Place, schema: &Value, value: &Value) {
        let Control::Text(format) = schema::control(schema, value) else { return };
        let id = place.id.with("full size");
        let stored = text_of(value);
        let opener =
            widgets::small_icon_button(ui, "arrows-out-simple", &format!("Edit {} at full size", place.name()));
        if opener.on_hover_text("Open the full-size editor").clicked() {
            self.memory.enlarged = Some(place.id);
            draft::focus(ui, id, stored.chars().count()..stored.chars().count());
        }
        if self.memory.enlarged != Some(place.id) {
            return;
        }
        let room = ui.content_rect().size() * 0.82;
        let height = room.y - 150.0;
        let title = format!("{} of {}", wording::label_of(&place.path[place.path.len() - 1], schema), self.node);
        let is_done = modal(ui.ctx(), &title, room.x.min(1100.0), |ui| {
            if ui.memory(|memory| memory.focused().is_none()) {
                ui.memory_mut(|memory| memory.request_focus(id));
            }
            let field = CodeField {
                mistakes: self.mistakes(ui, place),
                rows: ((height - 12.0) / ui.text_style_height(&egui::TextStyle::Monospace)).max(2.0) as usize,
                is_numbered: true,
                ..CodeField::new(id, "Full-size editor", format, hint(format, false))
            };
            ScrollArea::vertical().max_height(height).min_scrolled_height(height).auto_shrink(false).show(ui, |ui| {
                ui.horizontal_top(|ui| {
                    ui.add_space(GUTTER);
                    let vocabulary = || Vocabulary::of(self.editor, self.node);
                    if let Some(text) = draft::edit(ui, id, &stored, |ui, text| drop(field.show(ui, text, vocabulary)))
                    {
                        self.changes.push(Change::Set(place.path.clone(), text.into(), Some(id)));
                    }
                });
            });
            let problems = ScrollArea::vertical().id_salt("problems").max_height(48.0).min_scrolled_height(48.0);
            problems
                .auto_shrink(false)
                .show(ui, |ui| self.problems().for_each(|problem| super::problem_remark(ui, problem)));
            widgets::row_from_right(ui, |ui| widgets::primary_button(ui, "check", "Done").clicked())
        });
        self.memory.enlarged.take_if(|_| is_done != Some(false));
    }

    /// The button beside a field that offers what may go in it.
    fn helper(&mut self, ui: &mut Ui, place: &Place, schema: &Value, format: &str, stored: &str, offers: &[String]) {
        if format == "path" {
            if widgets::icon_button(ui, "folder-open", "Choose a file…").clicked() {
                self.changes.push(Change::Browse(place.path.clone()));
            }
            return;
        }
        let button = widgets::icon_button(ui, "caret-down", &format!("Choose {}", place.name()));
        Popup::menu(&button).align(RectAlign::BOTTOM_END).width(240.0).show(|ui| {
            let mut choices: Vec<_> = offers.iter().map(|name| ("tag", name.clone(), String::new())).collect();
            if format == "field" {
                choices.extend(
                    Vocabulary::of(self.editor, self.node)
                        .fields
                        .into_iter()
                        .map(|(name, ty)| (language::type_icon(ty), name, ty.to_string())),
                );
            } else if matches!(format, "duration" | "extent" | "period") {
                let number = stored
                    .trim()
                    .split(|c: char| c.is_alphabetic() || c == ' ')
                    .next()
                    .filter(|number| number.parse::<f64>().is_ok());
                let units = UNITS.iter().filter(|(_, name)| format == "extent" || *name != "events");
                choices.extend(
                    units.map(|(unit, name)| ("timer", format!("{}{unit}", number.unwrap_or("1")), (*name).to_owned())),
                );
            }
            if choices.is_empty() {
                ui.label(RichText::new("No fields are known yet. Wire a working node to this one.").weak());
            }
            ui.spacing_mut().item_spacing.y = 0.0;
            ScrollArea::vertical().max_height(12.0 * ROW).show_rows(ui, ROW, choices.len(), |ui, rows| {
                for (icon, name, remark) in &choices[rows] {
                    let row = ListRow { icon, colour: tokens(ui).weak, name, remark };
                    if row.show(ui, &format!("Use {name}"), Sense::click(), name == stored).clicked() {
                        self.set(place, schema::typed_value(schema, name.clone()));
                    }
                }
            });
        });
    }
}

fn number_lines(ui: &Ui, galley: &Galley, at: Pos2) {
    let lines = galley.rows.split_inclusive(|row| row.ends_with_newline);
    for (number, rows) in (1..).zip(lines) {
        let place = pos2(at.x - 14.0, at.y + rows[0].pos.y);
        ui.painter().text(place, Align2::RIGHT_TOP, format!("{number}"), theme::mono(CODE), tokens(ui).faint);
    }
}

fn hint(format: &str, is_new_item: bool) -> &'static str {
    match format {
        "field" if is_new_item => "Add a field",
        "field" => "A field",
        "duration" | "period" => "Such as 30s or 5m",
        "extent" => "Such as 5m or 100 events",
        "timezone" => "Such as Europe/Paris or +05:30",
        "expression" => "An expression",
        "template" if !is_new_item => "Such as {sensor} is at {temp}",
        "javascript" => "function process(event, state, context) { return event }",
        "regex" => "A pattern",
        "path" => "A file",
        "secret" => "Such as ${env.PASSWORD}",
        "pattern" => "Such as every a=Order -> b=Payment",
        "row-pattern" => "Such as START DOWN+ UP",
        _ if is_new_item => "Add a value",
        _ => "",
    }
}
