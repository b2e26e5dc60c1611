//! An alarm's message: text with expressions in braces.

use std::sync::Arc;

use weir_core::{
    event::{Batch, Schema},
    expr::{self, Dialect, EventExpr},
};
use weir_node::Build;

enum Part {
    Text(String),
    Value(EventExpr),
}

pub struct Message(Vec<Part>);

impl Message {
    pub fn build(cx: &mut Build<'_>, written: &str, schema: &Arc<Schema>) -> Option<Message> {
        let mut parts = Vec::new();
        let mut rest = written;
        while let Some(brace) = rest.find(['{', '}']) {
            let at = written.len() - rest.len() + brace;
            let (text, from_brace) = rest.split_at(brace);
            parts.push(Part::Text(text.to_owned()));
            if from_brace.starts_with("{{") || from_brace.starts_with("}}") {
                parts.push(Part::Text(from_brace[..1].to_owned()));
                rest = &from_brace[2..];
                continue;
            }
            let Some(close) = closing_brace(from_brace) else {
                cx.error("message", "this brace has no partner")
                    .range(at..at + 1)
                    .help("write {temp} for a value, and {{ or }} for a brace".to_owned());
                return None;
            };
            // Spaces take the place of the text before it, so that a mistake is underlined where it stands.
            let source = " ".repeat(at + 1) + &from_brace[1..close];
            let ast = expr::parse(&source, Dialect::Sql, cx.params())
                .map_err(|error| cx.text_error("message", error))
                .ok()?;
            parts.push(Part::Value(cx.checked("message", |checker| EventExpr::compile(&ast, schema, checker))?));
            rest = &from_brace[close + 1..];
        }
        parts.push(Part::Text(rest.to_owned()));
        Some(Message(parts))
    }

    /// The message for a batch of one event. A value that fails is written as its reason, since the alarm must go out.
    pub fn write(&self, event: &Batch) -> String {
        let mut message = String::new();
        for part in &self.0 {
            match part {
                Part::Text(text) => message += text,
                Part::Value(expr) => match expr.evaluate(event).get(0) {
                    Ok(value) => value.write_to(&mut message),
                    Err(reason) => message += &format!("({reason})"),
                },
            }
        }
        message
    }
}

/// Where the brace closes that opens this text. Braces in quotes don't count.
fn closing_brace(text: &str) -> Option<usize> {
    let mut depth = 0;
    let mut quote = None;
    for (at, letter) in text.char_indices() {
        match letter {
            _ if quote.is_some() => quote = quote.filter(|quote| *quote != letter),
            '\'' | '"' => quote = Some(letter),
            '{' => depth += 1,
            '}' if depth <= 1 => return (depth == 1).then_some(at),
            '}' => depth -= 1,
            _ => {}
        }
    }
    None
}
