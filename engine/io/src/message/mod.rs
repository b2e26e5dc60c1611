//! Templates for what a sink writes: text in which `{expression}` stands for a value of the event.

// A build without the network has no use for some of the ways to escape.
#![cfg_attr(not(feature = "network"), allow(dead_code))]

mod escape;
mod parse;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use weir_core::{
    event::{Batch, Schema, Value, json},
    expr::{Evaluated, EventExpr},
};
use weir_formats::encode::TimeStyle;
use weir_node::{At, Build, Encoded};

pub use self::escape::Escape;
use self::parse::Compiler;

/// The settings of a sink that can write a template in place of each event's JSON.
#[derive(Default, Deserialize, JsonSchema)]
pub struct Body {
    /// What to write for each event, in place of its JSON: text in which `{expression}` stands for a value, such as
    /// `{sensor} is at {round(temp)}`. A map or a list is written as JSON, with such text in its values.
    #[schemars(extend("type" = ["string", "number", "boolean", "object", "array", "null"], "format" = "template"))]
    #[schemars(extend("x-group" = "Template"))]
    pub body: Option<serde_json::Value>,
    /// How values are escaped in `body`. By default JSON and markup are recognised, and a value stays on its line.
    #[schemars(title = "Escape values as", extend("x-group" = "Template", "x-when" = {"body": true}))]
    pub escape: Option<Escape>,
}

/// What a template is compiled for.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub schema: &'a Arc<Schema>,
    pub times: &'a TimeStyle,
    /// How values are escaped in plain text.
    pub plain: Escape,
    /// Whether text such as `a={a}&b={b}` is taken for a form.
    pub takes_forms: bool,
}

impl Body {
    /// The outer `None` is for a wrong template, the inner for none.
    pub fn compile(&self, cx: &mut Build<'_>, target: Target<'_>) -> Option<Option<Message>> {
        let Some(body) = &self.body else {
            if self.escape.is_some() {
                cx.error("escape", "`escape` applies only with `body`");
            }
            return Some(None);
        };
        let message = match body.as_str() {
            Some(text) => {
                let escape = self.escape.unwrap_or_else(|| Escape::of_template(text, target.plain, target.takes_forms));
                Message::of_text(cx, "body", text, Target { plain: escape, ..target })
            }
            None => {
                let mut compiler = Compiler::new(cx, target);
                compiler.structure(At::from("body"), body, self.escape.unwrap_or(Escape::Json))?;
                compiler.finish(self.escape.unwrap_or(Escape::Json))
            }
        }?;
        cx.imply("escape", format!("{:?}", message.escape).to_lowercase());
        Some(Some(message))
    }
}

/// A template that is ready to be filled in.
pub struct Message {
    /// One more than there are values, which stand between them.
    texts: Vec<String>,
    /// Each with its escape. One without is written as a whole JSON value.
    values: Vec<(EventExpr, Option<Escape>)>,
    times: TimeStyle,
    pub escape: Escape,
}

/// A template with its values for one batch.
pub struct Filling<'a> {
    message: &'a Message,
    columns: Vec<Evaluated>,
}

impl Message {
    /// Compiles text whose values are escaped as `target.plain` says.
    pub fn of_text(cx: &mut Build<'_>, at: impl Into<At>, text: &str, target: Target<'_>) -> Option<Message> {
        let mut compiler = Compiler::new(cx, target);
        compiler.text(at.into(), text, target.plain)?;
        compiler.finish(target.plain)
    }

    /// The text, if no event changes it.
    pub fn as_constant(&self) -> Option<&str> {
        self.values.is_empty().then(|| self.texts[0].as_str())
    }

    pub fn content_type(&self) -> &'static str {
        self.escape.content_type(&self.texts.concat())
    }

    pub fn over(&self, events: &Batch) -> Filling<'_> {
        Filling { message: self, columns: self.values.iter().map(|(value, _)| value.evaluate(events)).collect() }
    }

    /// Each event's text with a line end. A file has no place to reject an event to, so a value that cannot be worked
    /// out is replaced by the reason.
    pub fn lines(&self, events: &Batch) -> Encoded {
        let filling = self.over(events);
        let mut text = String::new();
        let line = |row| {
            _ = filling.write(row, &mut text);
            text.push('\n');
            text.len()
        };
        let ends = (0..events.len()).map(line).collect();
        Encoded { bytes: text.into_bytes(), ends }
    }

    fn write_value(&self, value: &Value<'_>, escape: Option<Escape>, out: &mut String) {
        let spelled = match value {
            Value::Timestamp(time) => json::written(|out| self.times.write(*time, out)),
            Value::Null => return out.push_str(if escape.is_some() { "" } else { "null" }),
            Value::String(text) if let Some(escape) = escape => return escape.write(text, out),
            other if escape.is_none() => return out.push_str(&json::text_of(other)),
            other => other.to_string(),
        };
        match escape {
            Some(escape) => escape.write(&spelled, out),
            None if matches!(self.times, TimeStyle::Epoch(_)) => out.push_str(&spelled),
            None => out.push_str(&json::text_of(&spelled.into())),
        }
    }
}

impl Filling<'_> {
    /// Appends one event's text. If a value cannot be worked out, the reason is both written in its place and returned.
    pub fn write(&self, row: usize, out: &mut String) -> Result<(), String> {
        let Message { texts, values, .. } = self.message;
        let mut result = Ok(());
        out.push_str(&texts[0]);
        for ((column, (_, escape)), text) in self.columns.iter().zip(values).zip(&texts[1..]) {
            let value = column.get(row).unwrap_or_else(|why| {
                result = Err(format!("its template fails: {why}"));
                format!("[error: {why}]").into()
            });
            self.message.write_value(&value, *escape, out);
            out.push_str(text);
        }
        result
    }

    /// One event's text, or why it has none.
    pub fn text(&self, row: usize) -> Result<String, String> {
        let mut text = String::new();
        self.write(row, &mut text).map(|()| text)
    }
}
