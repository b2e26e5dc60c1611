//! A YAML document as a tree that knows where each part stands in the text.

use std::ops::Range;

/// One value. An alias is a copy of what it refers to, with that one's spans.
#[derive(Clone, Debug, PartialEq)]
pub struct Yaml {
    /// Bytes of the text, with any quotes or brackets. Empty for a value that was left out.
    pub span: Range<usize>,
    pub content: Content,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Content {
    Scalar { text: String, quoting: Quoting },
    List { items: Vec<Yaml>, is_flow: bool },
    Map { entries: Vec<Entry>, is_flow: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quoting {
    Plain,
    Single,
    Double,
    /// Lines after a `|` or `>`, which is where the span starts.
    Block,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub key: String,
    pub key_span: Range<usize>,
    pub value: Yaml,
}

impl Yaml {
    /// The entries of a map; none for anything else.
    pub fn entries(&self) -> &[Entry] {
        match &self.content {
            Content::Map { entries, .. } => entries,
            _ => &[],
        }
    }

    pub fn entry(&self, key: &str) -> Option<&Entry> {
        self.entries().iter().find(|entry| entry.key == key)
    }

    pub fn get(&self, key: &str) -> Option<&Yaml> {
        self.entry(key).map(|entry| &entry.value)
    }

    /// The items of a list. Any other value counts as a list of one, and null as an empty one.
    pub fn items(&self) -> &[Yaml] {
        match &self.content {
            Content::List { items, .. } => items,
            _ if self.is_null() => &[],
            _ => std::slice::from_ref(self),
        }
    }

    /// A scalar as it reads, whatever its type.
    pub fn text(&self) -> Option<&str> {
        match &self.content {
            Content::Scalar { text, .. } => Some(text),
            _ => None,
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(&self.content, Content::Scalar { text, quoting: Quoting::Plain } if plain_value(text).is_null())
    }

    pub fn is_map(&self) -> bool {
        matches!(self.content, Content::Map { .. })
    }

    /// The value with its YAML types.
    pub fn to_json(&self) -> serde_json::Value {
        match &self.content {
            Content::Scalar { text, quoting: Quoting::Plain } => plain_value(text),
            Content::Scalar { text, .. } => text.as_str().into(),
            Content::List { items, .. } => items.iter().map(Yaml::to_json).collect(),
            Content::Map { entries, .. } => {
                entries.iter().map(|entry| (entry.key.clone(), entry.value.to_json())).collect()
            }
        }
    }

    /// Where some bytes of a scalar's text stand in the file, past its quotes, escapes and folded lines.
    pub fn span_of(&self, range: Range<usize>, source: &str) -> Range<usize> {
        let (Content::Scalar { text, quoting }, Some(written)) = (&self.content, source.get(self.span.clone())) else {
            return self.span.clone();
        };
        let mut at = match quoting {
            Quoting::Plain => 0,
            Quoting::Single | Quoting::Double => 1,
            Quoting::Block => written.find('\n').map_or(written.len(), |header| header + 1),
        };
        let mut start = None;
        let mut end = None;
        for (offset, char) in text.char_indices().take_while(|(offset, _)| *offset < range.end.max(range.start + 1)) {
            let mut rest = written.get(at..).unwrap_or_default();
            if !char.is_whitespace() {
                rest = rest.trim_start();
                at = written.len() - rest.len();
            }
            if offset >= range.start {
                start.get_or_insert(at);
            }
            at += written_length(rest, *quoting);
            end = Some(at);
        }
        let end = end.unwrap_or(at);
        let in_file = |at: usize| self.span.start + written.floor_char_boundary(at);
        in_file(start.unwrap_or(end))..in_file(end)
    }
}

/// How many bytes at the start of `written` stand for one character.
fn written_length(written: &str, quoting: Quoting) -> usize {
    match (quoting, written.as_bytes()) {
        (Quoting::Double, [b'\\', b'x', ..]) => 4,
        (Quoting::Double, [b'\\', b'u', ..]) => 6,
        (Quoting::Double, [b'\\', b'U', ..]) => 10,
        (Quoting::Double, [b'\\', ..]) | (Quoting::Single, [b'\'', b'\'', ..]) | (_, [b'\r', b'\n', ..]) => 2,
        _ => written.chars().next().map_or(0, char::len_utf8),
    }
}

/// What an unquoted scalar means: null, a boolean, a number, or else its text.
pub fn plain_value(text: &str) -> serde_json::Value {
    let is_one_word =
        text.len() <= 40 && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+-.~".contains(&byte));
    // Digits that no 64-bit integer holds stay text, rather than turn into a rounded float.
    let is_whole = !text.contains(['.', 'e', 'E']);
    match Some(text).filter(|_| is_one_word && text != "---").and_then(|text| serde_yaml::from_str(text).ok()) {
        Some(serde_yaml::Value::Null) => serde_json::Value::Null,
        Some(serde_yaml::Value::Bool(value)) => value.into(),
        Some(serde_yaml::Value::Number(number)) => match (number.as_i64(), number.as_u64(), number.as_f64()) {
            (Some(int), ..) => int.into(),
            (_, Some(int), _) => int.into(),
            (.., Some(float)) if float.is_finite() && !is_whole => float.into(),
            _ => text.into(),
        },
        _ => text.into(),
    }
}
