//! The templates of a text field, and a `parse` node that is made by choosing some or by highlighting part of a line.

use std::sync::Arc;

use egui::{Align2, Frame, Id, Label, Margin, Panel, RichText, ScrollArea, Sense, TextEdit, Ui, vec2};
use serde_json::{Value, json};
use weir_engine::{
    Schema, Type,
    studio::explore::{Answer, Facet, Replayable, TemplateGroup, grok_for, literal, sql_name},
};

use super::{Chain, Request, Scope, Table, Then, fields::facet_menu, titled_row};
use crate::{
    debugger::query::Query,
    inspector::language::coloured,
    theme::{self, CODE, SMALL, icon, tokens},
    widgets::{self, draft, figures, one_line, put},
};

const ROW_HEIGHT: f32 = 23.0;
const PREVIEWED: usize = 200;
/// The fields that most often hold a log's message, the likeliest first.
const MESSAGE_FIELDS: [&str; 5] = ["message", "msg", "text", "log", "line"];

#[derive(Default)]
pub struct Templates {
    field: Option<String>,
    groups: Query<(Scope, String), Vec<TemplateGroup>>,
    /// The node that is being made: its patterns, and a line to highlight in.
    patterns: Vec<String>,
    example: String,
    drops_unmatched: bool,
    preview: Query<(Scope, Value), Answer>,
    table: Table,
}

impl Templates {
    pub fn poll(&mut self) {
        self.groups.poll();
        self.preview.poll();
    }

    pub fn is_busy(&self) -> bool {
        self.groups.is_busy() || self.preview.is_busy()
    }

    pub(super) fn show(
        &mut self,
        ui: &mut Ui,
        schema: &Schema,
        input: Arc<Replayable>,
        scope: Scope,
        requests: &mut Vec<Request>,
    ) {
        let texts: Vec<&str> =
            schema.fields.iter().filter(|field| field.ty == Type::String).map(|field| field.name.as_str()).collect();
        let usual = MESSAGE_FIELDS.into_iter().find(|name| texts.contains(name)).or(texts.last().copied());
        let Some(field) =
            self.field.clone().filter(|field| texts.contains(&field.as_str())).or(usual.map(str::to_owned))
        else {
            return widgets::empty_state(
                ui,
                "text-columns",
                "No text",
                "These events have no text field to find templates in.",
            );
        };
        let (asked, question) = (input.clone(), (scope.clone(), field.clone()));
        let answer = self.groups.ask(ui, question, move |(scope, field)| {
            asked.templates(&scope.port, scope.condition.as_deref(), &field).map_err(|error| error.to_string())
        });
        let Some(groups) = self.groups.or_latest(ui, answer) else { return };
        if self.example.is_empty() {
            self.example = groups.first().map(|group| group.example.clone()).unwrap_or_default();
        }
        let frame = Frame::new().inner_margin(Margin { left: 12, ..Margin::ZERO });
        Panel::right("parsing").frame(frame).resizable(false).exact_size((ui.available_width() * 0.5).floor()).show(
            ui,
            |ui| {
                self.parsing(ui, schema, &field, input, scope, requests);
            },
        );
        let controls = |ui: &mut Ui| {
            ui.add_space(8.0);
            if widgets::quiet_button(ui, "bell", "Alert on new ones").clicked() {
                let learner = json!({"kind": "template", "field": field});
                let nodes = [
                    ("templates", learner),
                    ("new", json!({"kind": "filter", "where": "is_new"})),
                    ("alerts", json!({"kind": "table", "title": "New messages"})),
                ];
                requests.push(Request::Add(Chain {
                    nodes: nodes.map(|(name, settings)| (name.to_owned(), settings)).into(),
                    then: Then::Select,
                }));
            }
            if !groups.is_empty() && widgets::quiet_button(ui, "checks", "Choose all").clicked() {
                self.patterns = groups.iter().take(100).map(|group| group.grok.clone()).collect();
            }
        };
        let mut chosen = None;
        titled_row(ui, controls, |ui| {
            ui.label(
                RichText::new(format!("{} of", figures::counted(groups.len() as u64, "template", "templates")))
                    .font(theme::strong(12.5)),
            );
            let list = egui::ComboBox::from_id_salt("text field").selected_text(&field).icon(crate::inspector::caret);
            let list = list.show_ui(ui, |ui| {
                chosen = texts.iter().filter(|name| ui.selectable_label(**name == field, **name).clicked()).last()
            });
            list.response.accessible_name("Text field");
        });
        if let Some(name) = chosen {
            *self = Templates { field: Some((*name).to_owned()), ..Templates::default() };
        }
        self.list(ui, &groups, &field, requests);
    }

    fn list(&mut self, ui: &mut Ui, groups: &[TemplateGroup], field: &str, requests: &mut Vec<Request>) {
        let t = tokens(ui);
        let total: u64 = groups.iter().map(|group| group.count).sum();
        ui.spacing_mut().item_spacing.y = 0.0;
        ScrollArea::vertical().id_salt("templates").auto_shrink(false).show_rows(
            ui,
            ROW_HEIGHT,
            groups.len(),
            |ui, rows| {
                for group in &groups[rows] {
                    let is_chosen = self.patterns.contains(&group.grok);
                    let row = widgets::surface(
                        ui,
                        vec2(ui.available_width() - 8.0, ROW_HEIGHT),
                        &group.template,
                        Sense::click(),
                        is_chosen,
                    );
                    let painter = ui.painter();
                    let left = row.rect.left_center();
                    let (glyph, ink) = if is_chosen { ("check-square", t.accent) } else { ("square", t.faint) };
                    painter.text(left + vec2(13.0, 0.0), Align2::CENTER_CENTER, icon(glyph), theme::regular(15.0), ink);
                    let count = one_line(painter, &figures::compact(group.count), theme::regular(SMALL), t.weak, 44.0);
                    put(painter, left + vec2(62.0, 0.0), Align2::RIGHT_CENTER, count);
                    let rare = (group.count * 100 <= total)
                        .then(|| one_line(painter, "rare", theme::regular(SMALL), t.rule, 40.0));
                    let right = rare.map_or(row.rect.right(), |rare| {
                        put(painter, row.rect.right_center() - vec2(6.0, 0.0), Align2::RIGHT_CENTER, rare).left()
                    });
                    let text = &group.template[..group.template.floor_char_boundary(400)];
                    let variables: Vec<_> =
                        text.match_indices("<*>").map(|(at, part)| (at..at + part.len(), t.accent)).collect();
                    let mut job = coloured(text, &variables, &[], t);
                    job.wrap = egui::text::TextWrapping::truncate_at_width(right - left.x - 80.0);
                    put(painter, left + vec2(72.0, 0.0), Align2::LEFT_CENTER, painter.layout_job(job));
                    row.context_menu(|ui| {
                        let condition =
                            format!("regexp_matches({}, {})", sql_name(field), literal(&group.regex.as_str().into()));
                        facet_menu(ui, Facet::of_condition(group.template.clone(), condition), None, requests);
                    });
                    if row
                        .on_hover_text(format!("{:.400}\nFirst at {}", group.example, figures::clock(group.first)))
                        .clicked()
                    {
                        self.patterns.retain(|pattern| *pattern != group.grok);
                        self.patterns.extend((!is_chosen).then(|| group.grok.clone()));
                        self.example.clone_from(&group.example);
                        ui.request_repaint();
                    }
                }
            },
        );
    }

    /// Draws a line in which the user can highlight a part, which then becomes the node's pattern.
    fn highlighter(&mut self, ui: &mut Ui, schema: &Schema) {
        let line = &self.example[..self.example.floor_char_boundary(1000)];
        let output = TextEdit::multiline(&mut &*line)
            .font(theme::mono(CODE))
            .desired_rows(1)
            .desired_width(ui.available_width())
            .show(ui);
        let response = output.response.response.accessible_name("Example line");
        let Some(range) = output.cursor_range.filter(|_| response.drag_stopped() || response.double_clicked()) else {
            return;
        };
        let part = range.slice_str(line);
        let start = part.as_ptr() as usize - line.as_ptr() as usize;
        let fields: Vec<String> = schema.names().map(str::to_owned).collect();
        if let Some(pattern) = grok_for(&self.example, start..start + part.len(), &fields) {
            self.patterns = vec![pattern];
        }
    }

    fn parsing(
        &mut self,
        ui: &mut Ui,
        schema: &Schema,
        field: &str,
        input: Arc<Replayable>,
        scope: Scope,
        requests: &mut Vec<Request>,
    ) {
        ui.add_space(4.0);
        widgets::help(ui, "Choose templates on the left, or highlight a part of this line.");
        self.highlighter(ui, schema);
        if self.patterns.is_empty() {
            return;
        }
        ScrollArea::vertical().id_salt("patterns").max_height(86.0).show(ui, |ui| {
            ui.spacing_mut().item_spacing.y = 3.0;
            for (number, pattern) in (1..).zip(&mut self.patterns) {
                let editor = draft::line(ui, Id::unique(("grok pattern", number)), pattern, "").font(theme::mono(CODE));
                ui.add(editor.desired_width(ui.available_width())).accessible_name(format!("Pattern {number}"));
            }
        });
        let grok = if let [only] = &self.patterns[..] { json!(only) } else { json!(self.patterns) };
        let mut settings = json!({"kind": "parse", "field": field, "grok": grok});
        let answer = self.preview.ask(ui, (scope, settings.clone()), move |(scope, settings)| {
            let wired = |from: &str| {
                let mut settings = settings.clone();
                settings["from"] = from.into();
                settings
            };
            input
                .try_node(&scope.port, scope.condition.as_deref(), wired, PREVIEWED)
                .map_err(|error| error.message().to_owned())
        });
        let Some(answer) = self.preview.or_latest(ui, answer) else { return };
        let controls = |ui: &mut Ui| {
            if widgets::primary_button(ui, "plus", "Add the parse node").clicked() {
                if !self.drops_unmatched {
                    settings["keep_unmatched"] = true.into();
                }
                requests.push(Request::Add(Chain { nodes: vec![("parsed".to_owned(), settings)], then: Then::Select }));
            }
            ui.add_space(8.0);
            let mut keeps = !self.drops_unmatched;
            self.drops_unmatched ^= ui
                .checkbox(&mut keeps, "Keep the rest")
                .on_hover_text("Otherwise, what doesn't match leaves by the port rest")
                .changed();
        };
        titled_row(ui, controls, |ui| {
            let failed =
                if answer.failed > 0 { format!(", {} fail", figures::exact(answer.failed)) } else { String::new() };
            let words = format!("{} of {} match{failed}", figures::exact(answer.total), figures::exact(answer.given));
            ui.add(Label::new(RichText::new(words).font(theme::strong(12.5))).truncate());
        });
        self.table.show(ui, &answer, |rows| rows.with_new_fields_first(schema), |_, _| {});
    }
}
