//! The inspector: the settings of whatever is selected, or else of the pipeline itself.

mod controls;
pub mod details;
mod footnote;
mod form;
mod inside;
pub mod language;
mod look_backs;
mod messages;
mod outline;
pub mod performance;
mod results;
mod row_rule;
mod rule;
pub mod schema;
mod scripts;
mod sheet;
mod signature;
mod steps;
mod text;
mod wiring;
pub mod wording;

use egui::{Align2, Id, Rect, RichText, ScrollArea, Sense, Ui, style::WidgetVisuals, vec2};
use serde_json::{Value, json};
use weir_engine::{Problem, Severity};

use crate::{
    action::{Action, Reveal},
    command::Command,
    debugger::Debugger,
    editor::{Editor, commands, edits::Edit},
    graph::{Item, Node, Wire, value::entries},
    theme::{self, icon, tokens},
    widgets::{self, ListRow, draft, figures},
};
use form::{Change, Form, Place};
pub use wording::problem_text;

/// Keys that any node may have beside its kind's settings.
const COMMON_KEYS: [&str; 4] = ["kind", "from", "bypass", "description"];

#[derive(Default)]
pub struct Inspector {
    memory: form::Memory,
    message: messages::Preview,
    shown: Option<Item>,
    /// The selected node's problems that its form has no room for, the worst first.
    unsaid: Vec<(Severity, String)>,
    /// The name or the setting that gets the keyboard when it is next drawn.
    pub reveal: Option<Reveal>,
}

impl Inspector {
    pub fn show(&mut self, ui: &mut Ui, debugger: &Debugger, editor: &Editor) {
        let subject = editor.selection.only_item().cloned();
        if subject != self.shown {
            *self = Inspector { shown: subject.clone(), reveal: self.reveal.take(), ..Inspector::default() };
        }
        let area = ui.available_rect_before_wrap();
        self.unsaid.clear();
        ScrollArea::vertical()
            .id_salt(&subject)
            .auto_shrink(false)
            .content_margin(egui::Margin::symmetric(14, 12))
            .show(ui, |ui| match (subject, editor.selection.wire.clone()) {
                (Some(Item::Node(id)), _) if editor.inside().is_some() => inside::node_page(ui, editor, &id),
                (None, None) if let Some(parent) = editor.inside() => inside::page(ui, editor, parent),
                (Some(item), _) => self.item(ui, debugger, editor, &item),
                (None, Some(wire)) => wire_page(ui, editor, &wire),
                (None, None) if editor.selection.items.is_empty() => self.pipeline_page(ui, debugger, editor),
                (None, None) => selection_page(ui, editor),
            });
        self.unsaid.dedup();
        footnote::card(ui, area, &self.unsaid);
    }

    fn reveals_name(&mut self) -> bool {
        self.reveal.take_if(|reveal| *reveal == Reveal::Name).is_some()
    }

    fn item(&mut self, ui: &mut Ui, debugger: &Debugger, editor: &Editor, item: &Item) {
        let graph = editor.graph.clone();
        match item {
            Item::Node(id) => graph.node(id).into_iter().for_each(|node| self.node_page(ui, debugger, editor, node)),
            Item::Note(index) => graph
                .notes
                .get(*index)
                .into_iter()
                .for_each(|note| annotation_page(ui, editor, item, &note.text, self.reveals_name())),
            Item::Frame(index) => graph
                .frames
                .get(*index)
                .into_iter()
                .for_each(|frame| annotation_page(ui, editor, item, &frame.text, self.reveals_name())),
        }
    }

    fn node_page(&mut self, ui: &mut Ui, debugger: &Debugger, editor: &Editor, node: &Node) {
        let settings = editor.document.value()["nodes"][&node.id].clone();
        node_header(ui, editor, node, self.reveals_name());
        let schema = node.kind.map_or(&Value::Null, |kind| &kind.settings);
        if let Some(info) = editor.checks.node(&node.id).filter(|info| !info.implied.is_empty()) {
            self.memory.implied.clone_from(&info.implied);
        }
        let mut said = Vec::new();
        if !node.slots.is_empty() {
            widgets::section(ui, "From");
            wiring::inputs(ui, editor, node);
        }
        if !node.is_entry {
            ui.add_space(4.0);
            ui.separator();
            said = self.form(ui, debugger, editor, &node.id, |form, ui, root| {
                form.group(ui, root, schema, &settings);
                let is_stray =
                    |key: &String| schema["properties"].get(key).is_none() && !COMMON_KEYS.contains(&key.as_str());
                for (position, (key, value)) in entries(&settings)
                    .enumerate()
                    .filter(|(_, (key, _))| is_stray(key) || *key == "kind" && node.kind.is_none())
                {
                    form.setting(ui, &root.child(key, 1000 + position, true), &json!({}), value, false);
                }
            });
        }
        self.message.show(ui, editor, &node.id);
        if let Some(figures) = editor.run.figures(&node.id) {
            widgets::section(ui, "This run");
            performance::show(ui, node, figures);
        }
        widgets::section(ui, "Ports and their fields");
        wiring::ports(ui, editor, node);
        if !node.is_entry {
            ui.separator();
            self.form(ui, debugger, editor, &node.id, |form, ui, root| {
                let schema = json!({"type": "string", "format": "prose", "description": "Why this node is here, for the next reader."});
                form.setting(ui, &root.child("description", 999, true), &schema, &settings["description"], false);
            });
        }
        ui.add_space(footnote::CARD_ROOM);
        let unsaid = editor
            .checks
            .problems_of(&node.id)
            .filter(|problem| !said.iter().any(|said| std::ptr::eq(*said, *problem)));
        let in_words = |problem: &Problem| match problem.node.as_deref().and_then(|id| id.split_once('/')) {
            Some((_, inner)) => (problem.severity, format!("In {inner}: {}", problem_text(problem))),
            None => (problem.severity, wording::problem_in_form(problem, &schema["properties"])),
        };
        self.unsaid = unsaid.map(in_words).collect();
        self.unsaid.sort_by_key(|(severity, _)| *severity != Severity::Error);
    }

    fn pipeline_page(&mut self, ui: &mut Ui, debugger: &Debugger, editor: &Editor) {
        let nodes = figures::counted(editor.graph.nodes.len() as u64, "node", "nodes");
        heading(
            ui,
            "flow-arrow",
            "Pipeline",
            &if editor.graph.nodes.is_empty() {
                "No nodes yet.".into()
            } else {
                format!("{nodes}. Select one to edit it.")
            },
        );
        editor
            .checks
            .problems()
            .iter()
            .filter(|problem| problem.node.is_none())
            .for_each(|problem| problem_remark(ui, problem));
        ui.separator();
        let named =
            |help: &str, values: Value| json!({"type": "object", "description": help, "additionalProperties": values});
        let settings = [
            ("name", json!({"type": "string", "format": "prose"})),
            ("description", json!({"type": "string", "format": "prose"})),
            ("params", named("Values that settings use as `${name}`. The command line can change them.", json!({}))),
            (
                "functions",
                named(
                    "Functions for expressions. Name each like `fahrenheit(c)`, and give its body in SQL or JavaScript.",
                    json!({"anyOf": [{"type": "string", "format": "expression"}, {"type": "object", "properties": {
                        "sql": {"type": "string", "format": "expression"},
                        "javascript": {"type": "string", "format": "javascript", "title": "JavaScript"},
                        "returns": {"enum": ["int", "float", "decimal", "bool", "string", "timestamp", "json"]},
                    }}]}),
                ),
            ),
            (
                "inputs",
                json!({"type": "array", "items": {"type": "string"}, "description": "For use as a sub-pipeline: the inputs that it takes."}),
            ),
            (
                "outputs",
                named(
                    "For use as a sub-pipeline: its ports, each a `node` or `node.port`. The first is usually `main`.",
                    json!({"type": "string"}),
                ),
            ),
        ];
        self.form(ui, debugger, editor, "", |form, ui, root| {
            let file = form.editor.document.value();
            for (position, (key, schema)) in settings.iter().enumerate() {
                form.setting(ui, &root.child(key, position, true), schema, &file[key], false);
            }
        });
    }

    /// Draws the settings of a node, or of the file if `node` is empty, and sends the changes that the user asks for.
    /// It returns the problems that it has shown in full.
    fn form<'e>(
        &mut self,
        ui: &mut Ui,
        debugger: &Debugger,
        editor: &'e Editor,
        node: &str,
        draw: impl FnOnce(&mut Form<'_>, &mut Ui, &Place),
    ) -> Vec<&'e Problem> {
        let reveal = self.reveal.take_if(|reveal| matches!(reveal, Reveal::Setting(..)));
        let reveal = if let Some(Reveal::Setting(path, range)) = reveal { Some((path, range)) } else { None };
        let mut form =
            Form { editor, debugger, node, memory: &mut self.memory, reveal, changes: Vec::new(), said: Vec::new() };
        draw(&mut form, ui, &Place::root(Id::unique(("settings", node))));
        let said = editor.checks.problems_of(node).filter(|problem| form.has_said(problem)).collect();
        let mut changes = form.changes;
        changes.sort_by_key(|change| matches!(change, Change::Rename(..)));
        changes.into_iter().for_each(|change| editor.send(action_for(change, node.to_owned(), ui.time())));
        said
    }
}

fn action_for(change: Change, node: String, now: f64) -> Action {
    match change {
        Change::Set(path, value, None) => Edit::SetSetting { node, path, value }.into(),
        Change::Set(path, value, Some(field)) => {
            Action::Typed { field, now, edit: Edit::SetSetting { node, path, value } }
        }
        Change::Remove(path) => Edit::RemoveSetting { node, path }.into(),
        Change::Rename(path, new) => Edit::RenameSetting { node, path, new }.into(),
        Change::Browse(path) => Reveal::Browse(node, path).into(),
        Change::MakeParameter(key) => Edit::MakeParameter { node, key }.into(),
    }
}

fn tile(ui: &mut Ui, glyph: &str, colour: egui::Color32) {
    let (rect, _) = ui.allocate_exact_size(vec2(30.0, 30.0), Sense::hover());
    ui.painter().rect_filled(rect, 7, tokens(ui).tint(colour));
    ui.painter().text(rect.center(), Align2::CENTER_CENTER, icon(glyph), theme::regular(18.0), colour);
}

fn heading(ui: &mut Ui, glyph: &str, title: &str, remark: &str) {
    ui.horizontal(|ui| {
        tile(ui, glyph, tokens(ui).weak);
        ui.add(egui::Label::new(RichText::new(title).heading()).truncate());
    });
    widgets::help(ui, remark);
}

fn node_header(ui: &mut Ui, editor: &Editor, node: &Node, takes_keyboard: bool) {
    let t = tokens(ui);
    let id = Id::unique(("node name", &node.id));
    if takes_keyboard {
        draft::focus(ui, id, 0..node.id.chars().count());
        ui.scroll_to_cursor(Some(egui::Align::Max));
    }
    ui.horizontal(|ui| {
        tile(ui, node.icon(), t.category(node.category()));
        let renamed = draft::name(ui, id, &node.id, |ui, text| {
            let field = draft::line(ui, id, text, "Name").font(theme::strong(14.0));
            ui.add(field.desired_width(ui.available_width() - 32.0)).accessible_name("Node name")
        });
        renamed.into_iter().for_each(|new| editor.send(Action::RenameNode { old: node.id.clone(), new }));
        widgets::command_button(ui, Command::Bypass, node.is_bypassed);
    });
    let Some(kind) = node.kind else {
        if node.is_entry {
            widgets::help(ui, "An input of this sub-pipeline. Its events come from the pipeline that uses it.");
        }
        return;
    };
    let about = format!("`{}` · {}", kind.name, widgets::first_paragraph(kind.help()));
    widgets::help(ui, &about).on_hover_ui(|ui| drop(widgets::help(ui, kind.help())));
    inside::buttons(ui, editor, &node.id);
}

fn annotation_page(ui: &mut Ui, editor: &Editor, item: &Item, stored: &str, takes_keyboard: bool) {
    let id = Id::unique(("annotation", item));
    match item {
        Item::Note(_) => heading(ui, "note", "Note", "Drag its corner to resize it."),
        _ => heading(ui, "bounding-box", "Frame", "Drag it by its title to move everything inside it."),
    }
    if takes_keyboard {
        draft::focus(ui, id, 0..stored.chars().count());
    }
    let typed = draft::edit(ui, id, stored, |ui, text| {
        let field = if matches!(item, Item::Note(_)) {
            draft::lines(ui, id, text, "").desired_rows(6)
        } else {
            draft::line(ui, id, text, "")
        };
        ui.add(field).accessible_name("Text");
    });
    if let Some(text) = typed {
        let edit = Edit::SetAnnotation { item: item.clone(), key: "text", value: text.into() };
        editor.send(Action::Typed { field: id, now: ui.time(), edit });
    }
}

fn wire_page(ui: &mut Ui, editor: &Editor, wire: &Wire) {
    let count = editor
        .run
        .figures(&wire.from.node)
        .map(|figures| figures::counted(figures.count(&wire.from.port), "event", "events"));
    let remark = count.map_or("Drag it to another node to rewire it.".into(), |count| format!("{count} in this run."));
    heading(ui, "bezier-curve", &format!("{} → {}", wire.from, wire.to.node), &remark);
    actions(ui, editor, &[Command::Delete]);
    widgets::section(ui, "Fields");
    details::fields(ui, editor.checks.output_schema(&wire.from), 300);
}

fn selection_page(ui: &mut Ui, editor: &Editor) {
    use Command::*;
    heading(
        ui,
        "selection-all",
        &format!("{} selected", editor.selection.items.len()),
        "Drag any of them to move them all.",
    );
    actions(ui, editor, &[Duplicate, Copy, Bypass, AddFrame, Group, Dissolve, Delete]);
}

fn actions(ui: &mut Ui, editor: &Editor, commands: &[Command]) {
    for command in commands.iter().filter(|command| commands::allows(editor, **command)) {
        let row = ListRow {
            icon: command.icon(),
            colour: tokens(ui).weak,
            name: command.label(),
            remark: &command.shortcut_text(ui),
        };
        if row.show(ui, command.label(), Sense::click(), false).clicked() {
            command.send(ui);
        }
    }
}

pub fn problem_remark(ui: &mut Ui, problem: &Problem) {
    let inside = problem.node.as_deref().and_then(|id| id.split_once('/')).map(|(_, inner)| format!("In {inner}: "));
    let text = inside.unwrap_or_default() + &problem_text(problem);
    widgets::remark(ui, widgets::severity_mark(ui, problem.severity), &text);
}

/// The arrow of a list that drops down.
pub fn caret(ui: &Ui, rect: Rect, _: &WidgetVisuals, _is_open: bool) {
    ui.painter().text(rect.center(), Align2::CENTER_CENTER, icon("caret-down"), theme::regular(13.0), tokens(ui).weak);
}
