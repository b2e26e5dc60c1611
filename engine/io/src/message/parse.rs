//! Reads a template.

use std::ops::Range;

use serde_json::Value;
use weir_core::expr::{self, Dialect, EventExpr, is_escaped, placeholders, unknown_param};
use weir_node::{At, Build};

use super::{Escape, Message, Target};

/// A part of a template's text.
enum Part {
    Text(String),
    /// The value of a parameter.
    Parameter(weir_core::event::Value<'static>),
    Value(Box<EventExpr>),
}

pub struct Compiler<'a, 'b> {
    cx: &'a mut Build<'b>,
    target: Target<'a>,
    message: Message,
}

/// Whether text that starts with `{` starts an expression, and then its length with both braces, if it has an end.
///
/// A brace before a space, a line end, another closing one or a quoted name with a colon is JSON's or CSS's own.
fn expression_in(text: &str) -> Option<Option<usize>> {
    let inside = &text[1..];
    let after_name = inside.strip_prefix('"').and_then(|rest| Some(rest.split_once('"')?.1.trim_start()));
    let is_json = after_name.is_some_and(|rest| rest.starts_with(':') && !rest.starts_with("::"));
    if is_json || inside.is_empty() || inside.starts_with(|next: char| next.is_whitespace() || next == '}') {
        return None;
    }
    let mut depth = 0;
    let mut quote = None;
    for (at, letter) in inside.char_indices() {
        match (quote, letter) {
            (Some(open), _) => quote = Some(open).filter(|_| letter != open),
            (_, '\'' | '"' | '`') => quote = Some(letter),
            (_, '{') => depth += 1,
            (_, '}') if depth > 0 => depth -= 1,
            (_, '}') => return Some(Some(at + "{}".len())),
            _ => {}
        }
    }
    Some(None)
}

impl<'a, 'b> Compiler<'a, 'b> {
    pub fn new(cx: &'a mut Build<'b>, target: Target<'a>) -> Self {
        let message = Message {
            texts: vec![String::new()],
            values: Vec::new(),
            times: target.times.clone(),
            escape: target.plain,
        };
        Compiler { cx, target, message }
    }

    pub fn finish(self, escape: Escape) -> Option<Message> {
        Some(Message { escape, ..self.message })
    }

    fn tail(&mut self) -> &mut String {
        self.message.texts.last_mut().expect("a message starts with a text")
    }

    fn expression(&mut self, at: &At, text: &str, range: Range<usize>) -> Option<EventExpr> {
        // With spaces before it, the expression's mistakes have their places in the whole template.
        let placed = " ".repeat(range.start) + &text[range];
        let parsed = expr::parse(&placed, Dialect::Sql, self.cx.params());
        let ast = parsed.map_err(|error| self.cx.text_error(at.clone(), error)).ok()?;
        let schema = self.target.schema;
        self.cx.checked(at.clone(), |checker| EventExpr::compile(&ast, schema, checker))
    }

    /// Other tools write a field as `{{name}}`.
    fn warn_of_mustache(&mut self, at: &At, text: &str, open: usize) {
        let name = text[open + 2..].split_once("}}").map_or("", |(inside, _)| inside.trim());
        if !name.is_empty() && name.chars().all(|letter| letter.is_alphanumeric() || "_.".contains(letter)) {
            let finding =
                self.cx.warning(at.clone(), format!("two braces stand for one, so this writes `{{{name}}}` itself"));
            finding.range(open..open + 2).help(format!("write {{{name}}} for the field's value"));
        }
    }

    fn parts(&mut self, at: &At, text: &str) -> Option<Vec<Part>> {
        let mut parts = Vec::new();
        let mut done = 0;
        let mut has_doubled_braces = false;
        while let Some(open) = text[done..].find('{').map(|found| done + found) {
            let dollar = open.saturating_sub(1);
            let named = text
                .get(dollar..)
                .and_then(|rest| placeholders(rest).next())
                .filter(|(range, _)| range.start == 0 && dollar < open);
            if let Some((range, name)) = named {
                let range = dollar..dollar + range.end;
                parts.push(Part::Text(text[done..dollar].to_owned()));
                done = range.end;
                match self.cx.params().get(name) {
                    Some(value) => parts.push(Part::Parameter(value.clone())),
                    None if is_escaped(&text[..dollar], name, self.cx.params()) => {
                        parts.push(Part::Text(text[open..done].to_owned()))
                    }
                    // A price, as in `${amount}`.
                    None if self.target.schema.index_of(name).is_some() => {
                        parts.push(Part::Text("$".to_owned()));
                        parts.push(Part::Value(Box::new(self.expression(at, text, open + 1..done - 1)?)));
                    }
                    None => {
                        self.cx.text_error(at.clone(), unknown_param(name, range, self.cx.params()));
                        return None;
                    }
                }
                continue;
            }
            if text[open..].starts_with("{{") {
                self.warn_of_mustache(at, text, open);
                parts.push(Part::Text(text[done..=open].to_owned()));
                has_doubled_braces = true;
                done = open + 2;
                continue;
            }
            let Some(found) = expression_in(&text[open..]) else {
                parts.push(Part::Text(text[done..=open].to_owned()));
                done = open + 1;
                continue;
            };
            let Some(length) = found else {
                let help = "write {{ for a brace that is only text".to_owned();
                self.cx.error(at.clone(), "this `{` is never closed").range(open..open + 1).help(help);
                return None;
            };
            parts.push(Part::Text(text[done..open].to_owned()));
            parts.push(Part::Value(Box::new(self.expression(at, text, open + 1..open + length - 1)?)));
            done = open + length;
        }
        parts.push(Part::Text(text[done..].to_owned()));
        // JSON often ends in two braces, so these stand for one only in a template that doubles its opening ones too.
        for part in parts.iter_mut().filter(|_| has_doubled_braces) {
            if let Part::Text(text) = part {
                *text = text.replace("}}", "}");
            }
        }
        parts.retain(|part| !matches!(part, Part::Text(text) if text.is_empty()));
        Some(parts)
    }

    /// `own_text` is how the template's own text is written. Without `escape`, a value is a whole JSON value.
    fn add(&mut self, part: Part, own_text: Escape, escape: Option<Escape>) {
        match part {
            Part::Text(text) => own_text.write(&text, self.tail()),
            Part::Parameter(value) => {
                let mut text = String::new();
                self.message.write_value(&value, escape, &mut text);
                self.tail().push_str(&text);
            }
            Part::Value(value) => {
                self.message.values.push((*value, escape));
                self.message.texts.push(String::new());
            }
        }
    }

    /// Adds a template that is text. YAML ends a block with a line end, which is no part of the message.
    pub fn text(&mut self, at: At, text: &str, escape: Escape) -> Option<()> {
        let mut is_in_string = false;
        let mut is_escaped = false;
        // JSON with a stand-in for each value, by which to check the template.
        let mut sample = String::new();
        for part in self.parts(&at, text.strip_suffix('\n').unwrap_or(text))? {
            if let Part::Text(text) = &part {
                for letter in text.chars() {
                    is_in_string ^= letter == '"' && !is_escaped;
                    is_escaped = letter == '\\' && !is_escaped;
                }
            }
            sample += if let Part::Text(text) = &part { text } else { "0" };
            self.add(part, Escape::None, Some(escape).filter(|_| escape != Escape::Json || is_in_string));
        }
        if escape == Escape::Json
            && let Err(error) = serde_json::from_str::<serde::de::IgnoredAny>(&sample)
        {
            let why = error.to_string();
            let why = why.split(" at line").next().unwrap_or_default();
            let help = "correct it, or set `escape: line` if it is plain text".to_owned();
            self.cx.error(at, format!("this would not be JSON: {why}")).help(help);
            return None;
        }
        Some(())
    }

    /// Adds a map or a list, as JSON or as a form.
    pub fn structure(&mut self, at: At, value: &Value, escape: Escape) -> Option<()> {
        let members = value.as_object().into_iter().flatten();
        if let [(name, Value::Null)] = members.clone().collect::<Vec<_>>()[..] {
            self.cx
                .error(at, format!("YAML reads this as a map, in which `{name}` has no value"))
                .help(format!("write '{{{name}}}' in quotes"));
            return None;
        }
        match (value, escape) {
            (Value::Object(_), Escape::Form) => {
                for (index, (name, value)) in members.enumerate() {
                    self.tail().push_str(if index > 0 { "&" } else { "" });
                    escape.write(name, self.tail());
                    self.tail().push('=');
                    let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
                    self.parts(&at.clone().and(name), &text)?
                        .into_iter()
                        .for_each(|part| self.add(part, escape, Some(escape)));
                }
            }
            (Value::Object(_), Escape::Json) => {
                self.tail().push('{');
                for (index, (name, value)) in members.enumerate() {
                    self.tail().extend([
                        if index > 0 { "," } else { "" },
                        &Value::from(name.as_str()).to_string(),
                        ":",
                    ]);
                    self.structure(at.clone().and(name), value, escape)?;
                }
                self.tail().push('}');
            }
            (Value::Array(items), Escape::Json) => {
                self.tail().push('[');
                for (index, item) in items.iter().enumerate() {
                    self.tail().push_str(if index > 0 { "," } else { "" });
                    self.structure(at.clone().and(index), item, escape)?;
                }
                self.tail().push(']');
            }
            (Value::Object(_) | Value::Array(_), _) => {
                self.cx.error("escape", "a map is written as `json` or as a `form`, and a list as `json`");
                return None;
            }
            (Value::String(text), _) => {
                let parts = self.parts(&at, text)?;
                // A value that stands alone keeps its type.
                let is_alone = matches!(parts[..], [Part::Value(_) | Part::Parameter(_)]);
                let quote = if is_alone { "" } else { "\"" };
                self.tail().push_str(quote);
                parts.into_iter().for_each(|part| self.add(part, escape, Some(escape).filter(|_| !is_alone)));
                self.tail().push_str(quote);
            }
            (constant, _) => self.tail().push_str(&constant.to_string()),
        }
        Some(())
    }
}
