//! The message that a sink's template makes of a real event, and the button that sends it as a test.

use std::{ops::Range, sync::Arc};

use egui::{Label, RichText, ScrollArea, Ui};
use weir_engine::{
    Events, Severity,
    studio::{
        SampleMessage,
        expression::{self, Token},
    },
};

use crate::{editor::Editor, job::Job, widgets};

const MOST_BYTES_SHOWN: usize = 8000;

#[derive(Default)]
pub struct Preview {
    /// Which of the input's events it shows.
    position: usize,
    /// What `message` was made from: the number of the check, the address of the events, and the position.
    made_from: Option<(u64, Option<usize>, usize)>,
    message: Option<(SampleMessage, Result<String, String>)>,
    /// Whether the user is being asked to allow values of the environment to be sent.
    is_asking: bool,
    sending: Job<Result<(), String>>,
    outcome: Option<Result<(), String>>,
}

impl Preview {
    pub fn show(&mut self, ui: &mut Ui, editor: &Editor, node: &str) {
        let feeds = editor.graph.wires().filter(|wire| wire.to.node == node);
        let events =
            feeds.filter_map(|wire| editor.sampler.latest.events(&wire.from)).find(|all| !all.latest.is_empty());
        self.refresh(editor, node, events);
        self.outcome = self.sending.take().or(self.outcome.take());
        let Some((message, text)) = self.message.clone() else { return };
        widgets::section(ui, "Message");
        self.pager(ui, events.map_or(0, |events| events.latest.len()));
        match &text {
            Ok(text) => {
                widgets::card(ui).show(ui, |ui| {
                    ui.take_available_width();
                    let shown =
                        Label::new(RichText::new(&text[..text.floor_char_boundary(MOST_BYTES_SHOWN)]).monospace());
                    ScrollArea::vertical().id_salt("message").max_height(220.0).show(ui, |ui| ui.add(shown.wrap()));
                });
            }
            Err(why) => widgets::remark(ui, widgets::severity_mark(ui, Severity::Error), &format!("Not sent: {why}")),
        }
        if message.can_be_sent() && text.is_ok() {
            self.test(ui, editor, node, message);
        }
    }

    fn refresh(&mut self, editor: &Editor, node: &str, events: Option<&Arc<Events>>) {
        let made_from = Some((editor.checks.finished, events.map(|events| Arc::as_ptr(events).addr()), self.position));
        if std::mem::replace(&mut self.made_from, made_from) == made_from {
            return;
        }
        let event = events.map(|events| &events.latest[self.position % events.latest.len()]);
        let event = event.map(|event| (event.time, &*event.json));
        let message = editor.checks.latest().and_then(|pipeline| SampleMessage::of(pipeline, node, event));
        self.message = message.and_then(|message| Some((message.clone(), message.text()?.map(laid_out))));
        self.is_asking = false;
    }

    fn pager(&mut self, ui: &mut Ui, count: usize) {
        if count == 0 {
            widgets::help(ui, "No event has come here yet, so this has made-up values.");
            return;
        }
        ui.horizontal(|ui| {
            for (glyph, name, step) in
                [("caret-left", "Previous message", count - 1), ("caret-right", "Next message", 1)]
            {
                if widgets::small_icon_button(ui, glyph, name).clicked() {
                    self.position = (self.position + step) % count;
                }
            }
            ui.label(RichText::new(format!("For event {} of {count}", self.position % count + 1)).small().weak());
        });
    }

    /// The button, and what came of it. Nothing of the environment is sent until the user has seen where it goes.
    fn test(&mut self, ui: &mut Ui, editor: &Editor, node: &str, message: SampleMessage) {
        let disclosures =
            || editor.checks.latest().into_iter().flat_map(|all| all.disclosures()).filter(|one| one.node == node);
        for one in disclosures().take_while(|_| self.is_asking) {
            let variables = Vec::from_iter(one.variables).join(", ");
            let text = format!("This would send {variables} to {}.", one.host);
            widgets::remark(ui, widgets::severity_mark(ui, Severity::Warning), &text);
        }
        // After an edit, the message is that of the pipeline before it until the check is done.
        let is_ready = editor.checks.previewed().is_some() && !self.sending.is_running();
        let label = if self.is_asking { "Allow and send" } else { "Send a test" };
        if ui.add_enabled_ui(is_ready, |ui| widgets::button(ui, "paper-plane-tilt", label).clicked()).inner {
            self.outcome = None;
            self.is_asking = !self.is_asking && disclosures().next().is_some();
            if !self.is_asking {
                self.sending.start(ui.ctx(), move || message.send());
            }
        }
        match &self.outcome {
            _ if self.sending.is_running() => drop(widgets::help(ui, "Sending…")),
            Some(Ok(())) => drop(widgets::help(ui, "The test message was delivered.")),
            Some(Err(why)) => {
                widgets::remark(ui, widgets::severity_mark(ui, Severity::Error), &format!("The test failed: {why}"))
            }
            None => {}
        }
    }
}

/// Long JSON is easier to read with a member on each line.
fn laid_out(text: String) -> String {
    let value =
        serde_json::from_str::<serde_json::Value>(&text).ok().filter(|value| value.is_object() && text.len() > 80);
    value.map_or(text, |value| format!("{value:#}"))
}

/// The tokens of the expressions in a template.
pub fn tokens(template: &str) -> Vec<(Range<usize>, Token)> {
    let mut tokens = Vec::new();
    for (close, _) in template.match_indices('}') {
        let open = template[..close].rfind(['{', '}']).filter(|open| template[*open..].starts_with('{'));
        if let Some(start) = open.map(|open| open + 1).filter(|start| !template[*start..].starts_with([' ', '"', '\n']))
        {
            let inside = expression::tokens(&template[start..close], "expression").into_iter();
            let as_value = |token| if token == Token::Field { Token::Parameter } else { token };
            tokens.extend(inside.map(|(range, token)| (start + range.start..start + range.end, as_value(token))));
        }
    }
    tokens
}
