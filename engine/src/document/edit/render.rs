//! Writes new values as YAML in a file's own manner, with quotes only where they are needed.

use serde_json::Value;

use crate::document::{Quoting, plain_value};

#[derive(Clone, Copy)]
pub struct Style {
    pub newline: &'static str,
    /// How many spaces each level is indented by.
    pub step: usize,
    /// Whether the file is JSON, and so must stay JSON.
    pub is_json: bool,
}

impl Style {
    /// Text on one line, in the quotes it had before if they can hold it.
    pub fn string(self, text: &str, in_flow: bool, before: Quoting) -> String {
        let needs_escapes = text.chars().any(is_unprintable);
        let prefers_double = text.contains('\'') && !text.contains(['\\', '"']);
        match before {
            _ if self.is_json || needs_escapes => double_quoted(text),
            Quoting::Double if !text.contains('\\') => double_quoted(text),
            Quoting::Plain | Quoting::Block if can_be_plain(text, in_flow) => text.to_owned(),
            _ if prefers_double => double_quoted(text),
            _ => format!("'{}'", text.replace('\'', "''")),
        }
    }

    pub fn key(self, key: &str, in_flow: bool) -> String {
        self.string(key, in_flow, Quoting::Plain)
    }

    /// A value on one line.
    pub fn inline(self, value: &Value, in_flow: bool) -> String {
        match value {
            Value::String(text) => self.string(text, in_flow, Quoting::Plain),
            Value::Array(items) => {
                format!("[{}]", items.iter().map(|item| self.inline(item, true)).collect::<Vec<_>>().join(", "))
            }
            Value::Object(map) => {
                let entries: Vec<_> = map.iter().map(|(key, value)| self.flow_entry(key, value)).collect();
                format!("{{{}}}", entries.join(", "))
            }
            _ => value.to_string(),
        }
    }

    pub fn flow_entry(self, key: &str, value: &Value) -> String {
        format!("{}: {}", self.key(key, true), self.inline(value, true))
    }

    /// An entry of a block map whose keys stand `indent` spaces in.
    pub fn block_entry(self, key: &str, value: &Value, indent: usize) -> String {
        format!("{}:{}", self.key(key, false), self.after_key(key, value, indent))
    }

    /// An item of a block list whose dashes stand `indent` spaces in.
    pub fn block_item(self, value: &Value, indent: usize) -> String {
        match value {
            Value::Object(map) if !map.is_empty() => format!("- {}", self.block_map(map, indent + 2)),
            _ => format!("- {}", self.inline(value, false)),
        }
    }

    pub fn block_map(self, map: &serde_json::Map<String, Value>, indent: usize) -> String {
        let entries: Vec<_> = map.iter().map(|(key, value)| self.block_entry(key, value, indent)).collect();
        entries.join(&self.break_to(indent))
    }

    /// What follows the colon of a block map's entry.
    pub fn after_key(self, key: &str, value: &Value, indent: usize) -> String {
        let inner = indent + self.step;
        let next = self.break_to(inner);
        match value {
            _ if !takes_lines(key, value) => format!(" {}", self.inline(value, false)),
            Value::Object(map) => format!("{next}{}", self.block_map(map, inner)),
            Value::Array(items) => items.iter().map(|item| format!("{next}{}", self.block_item(item, inner))).collect(),
            _ => {
                let text = value.as_str().unwrap_or_default();
                let line = |line: &str| if line.is_empty() { self.newline.into() } else { format!("{next}{line}") };
                let header = if text.ends_with('\n') { " |" } else { " |-" };
                header.to_owned() + &text.lines().map(line).collect::<String>()
            }
        }
    }

    pub fn break_to(self, indent: usize) -> String {
        format!("{}{:indent$}", self.newline, "")
    }
}

/// Whether a value reads better below its key than beside it.
pub fn takes_lines(key: &str, value: &Value) -> bool {
    match value {
        Value::Object(map) => !map.is_empty() && key != "from",
        Value::Array(items) => items.iter().any(Value::is_object),
        Value::String(text) => {
            let body = text.strip_suffix('\n').unwrap_or(text);
            body.contains('\n') && body.trim() == body && !text.chars().any(|c| c != '\n' && is_unprintable(c))
        }
        _ => false,
    }
}

fn is_unprintable(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

fn can_be_plain(text: &str, in_flow: bool) -> bool {
    let starts_well = match text.as_bytes() {
        [b'-', next, ..] => next.is_ascii_alphanumeric(),
        [first, ..] => !b"-?:,[]{}#&*!|>'\"%@`".contains(first) && !text.starts_with("..."),
        [] => false,
    };
    let ends_early = text.contains(": ") || text.contains(" #") || text.ends_with(':');
    let breaks_flow = in_flow && (text.contains([',', '[', ']', '{', '}']) || text.ends_with(" -"));
    starts_well && !ends_early && !breaks_flow && text.trim() == text && plain_value(text).is_string()
}

fn double_quoted(text: &str) -> String {
    let escape = |c: char| if is_unprintable(c) { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() };
    Value::from(text).to_string().chars().map(escape).collect()
}
