//! Settings that are typed: code, names of fields, paths, durations, numbers.

use egui::{
    CompletionPopup, Id, Key, KeyboardShortcut, Modifiers, Popup, RectAlign, Response, RichText, ScrollArea, Sense, Ui,
};
use serde_json::Value;

use super::{
    form::{Change, Form, Place},
    language::{self, Vocabulary},
    schema, signature,
};
use crate::{
    graph::value::text_of,
    theme::{self, CODE, ROW, tokens},
    widgets::{self, ListRow, draft},
};

const UNITS: [(&str, &str); 6] =
    [("ms", "milliseconds"), ("s", "seconds"), ("m", "minutes"), ("h", "hours"), ("d", "days"), (" events", "events")];

/// A field with highlighting and completion.
pub struct CodeField<'a> {
    pub id: Id,
    pub name: &'a str,
    pub format: &'a str,
    pub hint: &'a str,
    /// The bytes to underline.
    pub mistakes: Vec<language::ColourRun>,
}

impl CodeField<'_> {
    pub fn show(&self, ui: &mut Ui, text: &mut String, vocabulary: impl FnOnce() -> Vocabulary) -> Response {
        let mut layouter = |ui: &Ui, text: &dyn egui::TextBuffer, width: f32| {
            let mut job = language::highlight(text.as_str(), self.format, &self.mistakes, tokens(ui));
            job.wrap.max_width = width;
            job.wrap.break_anywhere = matches!(self.format, "regex" | "path");
            ui.painter().layout_job(job)
        };
        let is_long = self.format == "epl";
        let field = draft::lines(ui, self.id, text, self.hint).font(theme::mono(CODE)).layouter(&mut layouter);
        let field = match is_long {
            true => field.desired_rows(8),
            false => field.return_key(KeyboardShortcut::new(Modifiers::SHIFT, Key::Enter)),
        };
        let has_focus = ui.memory(|memory| memory.has_focus(self.id));
        let popup = CompletionPopup::new(self.id).align(RectAlign::BOTTOM_START);
        let output = popup
            .word_boundary(|c| !c.is_alphanumeric() && !"_.$".contains(c))
            .show(ui, field, |query| if has_focus { vocabulary().complete(query, self.format) } else { Vec::new() });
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
        let default = text_of(&schema["default"]);
        let is_new_item = !place.is_optional && value.is_null();
        let own = self.problems().filter(|problem| problem.setting == place.path);
        let field = CodeField {
            id: place.id,
            name: &place.name(),
            format,
            hint: if default.is_empty() { hint(format, is_new_item) } else { &default },
            mistakes: own
                .filter_map(|problem| Some((problem.range.clone()?, widgets::severity_mark(ui, problem.severity).1)))
                .collect(),
        };
        let offers = schema::choices(schema);
        let has_helper = !offers.is_empty() || matches!(format, "field" | "path" | "duration" | "extent" | "period");
        let mut typed = None;
        let mut was_left = false;
        ui.horizontal_top(|ui| {
            ui.spacing_mut().item_spacing.x = 2.0;
            let size = egui::vec2(ui.available_width() - if has_helper { ROW + 2.0 } else { 0.0 }, ROW);
            ui.allocate_ui(size, |ui| {
                typed = draft::edit(ui, place.id, &stored, |ui, text| {
                    was_left = field.show(ui, text, || Vocabulary::of(self.editor, self.node)).lost_focus();
                });
            });
            if has_helper {
                self.helper(ui, place, format, &stored, &offers);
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
        if format == "expression" && !stored.is_empty() && self.problems().all(|problem| problem.setting != place.path)
        {
            self.results(ui, place, &stored);
        }
    }

    /// The button beside a field that offers what may go in it.
    fn helper(&mut self, ui: &mut Ui, place: &Place, format: &str, stored: &str, offers: &[(&str, &str)]) {
        if format == "path" {
            if widgets::icon_button(ui, "folder-open", "Choose a file…").clicked() {
                self.changes.push(Change::Browse(place.path.clone()));
            }
            return;
        }
        let button = widgets::icon_button(ui, "caret-down", &format!("Choose {}", place.name()));
        Popup::menu(&button).align(RectAlign::BOTTOM_END).width(240.0).show(|ui| {
            let mut choices: Vec<_> =
                offers.iter().map(|(name, _)| ("tag", (*name).to_owned(), String::new())).collect();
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
            ScrollArea::vertical().max_height(12.0 * ROW).show(ui, |ui| {
                for (icon, name, remark) in choices {
                    let row = ListRow { icon, colour: tokens(ui).weak, name: &name, remark: &remark };
                    if row.show(ui, &format!("Use {name}"), Sense::click(), name == stored).clicked() {
                        self.set(place, name.into());
                    }
                }
            });
        });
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
        "regex" => "A regular expression",
        "path" => "A file",
        "secret" => "Such as ${env.PASSWORD}",
        "pattern" => "Such as every a=Order -> b=Payment",
        "row-pattern" => "Such as START DOWN+ UP",
        _ if is_new_item => "Add a value",
        _ => "",
    }
}
