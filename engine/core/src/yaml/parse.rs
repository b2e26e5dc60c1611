//! Reads YAML text into a tree, within limits, and catches the mistakes that YAML itself lets pass.

use std::{
    collections::{HashMap, HashSet},
    ops::Range,
};

use saphyr_parser::{Event, Parser, ScalarStyle, ScanError, Span, StrInput};

use super::{Content, Entry, Quoting, Yaml};
use crate::fault::TextError;

pub const MAX_FILE_BYTES: usize = 16 << 20;
const MAX_DEPTH: usize = 64;
/// The most that aliases may add to a file, in bytes of text plus a fixed cost per value.
const MAX_ALIASED_BYTES: usize = 64 << 20;

/// The tree, unless the text isn't YAML, and every mistake found. An empty text is a null.
pub fn parse(source: &str) -> (Option<Yaml>, Vec<TextError>) {
    if source.len() > MAX_FILE_BYTES {
        let message = format!("a YAML file may be at most {} MiB", MAX_FILE_BYTES >> 20);
        return (None, vec![TextError::new(0..0, message)]);
    }
    let body = source.strip_prefix('\u{feff}').unwrap_or(source);
    let mut reader = Reader {
        source,
        events: Parser::new_from_str(body),
        places: Places::new(source, source.len() - body.len()),
        anchors: HashMap::new(),
        aliased_bytes: 0,
        mistakes: Vec::new(),
    };
    let tree = reader.document().map_err(|error| reader.mistakes.push(error)).ok();
    (tree, reader.mistakes)
}

/// Turns the parser's lines and columns into byte offsets.
struct Places {
    line_starts: Vec<usize>,
    /// The last line, column and offset found, so that a long line is walked once.
    last: (usize, usize, usize),
}

impl Places {
    fn new(source: &str, first: usize) -> Places {
        let breaks = source.match_indices(['\n', '\r']).filter(|(at, _)| !source[*at..].starts_with("\r\n"));
        Places { line_starts: [first].into_iter().chain(breaks.map(|(at, _)| at + 1)).collect(), last: (1, 0, first) }
    }

    fn offset(&mut self, source: &str, line: usize, column: usize) -> usize {
        let Some(start) = self.line_starts.get(line.saturating_sub(1)) else { return source.len() };
        let end = self.line_starts.get(line).copied().unwrap_or(source.len());
        let (last_line, last_column, last_offset) = self.last;
        let offset = if last_line == line && last_column > column && last_offset < end {
            source[*start..last_offset]
                .char_indices()
                .nth_back(last_column - column - 1)
                .map_or(*start, |c| start + c.0)
        } else {
            let resumes = last_line == line && last_column <= column;
            let (from, skip) = if resumes { (last_offset, column - last_column) } else { (*start, column) };
            source[from..end].char_indices().nth(skip).map_or(end, |(at, _)| from + at)
        };
        self.last = (line, column, offset);
        offset
    }
}

struct Reader<'a> {
    source: &'a str,
    events: Parser<'a, StrInput<'a>>,
    places: Places,
    anchors: HashMap<usize, Yaml>,
    aliased_bytes: usize,
    mistakes: Vec<TextError>,
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Result<(Event<'a>, Range<usize>), TextError> {
        match self.events.next_event() {
            Some(Ok((event, Span { start, end, .. }))) => {
                let start = self.places.offset(self.source, start.line(), start.col());
                Ok((event, start..self.places.offset(self.source, end.line(), end.col()).max(start)))
            }
            Some(Err(error)) => Err(self.syntax_error(&error)),
            None => Ok((Event::StreamEnd, self.source.len()..self.source.len())),
        }
    }

    fn syntax_error(&mut self, error: &ScanError) -> TextError {
        let at = self.places.offset(self.source, error.marker().line(), error.marker().col());
        let (before, after) = self.source.split_at(at);
        let before = before.rsplit(['\n', '\r']).next().unwrap_or_default();
        let line = format!("{before}{}", after.lines().next().unwrap_or_default());
        let help = if line.trim_start_matches(' ').starts_with('\t') {
            Some("indent with spaces, not tabs")
        } else if self.source.contains(":\u{a0}") {
            Some("the file has a no-break space after a colon, where YAML needs a plain space")
        } else if error.info().contains("escape") {
            Some("a backslash is special inside \"double quotes\"; use 'single quotes'")
        } else if error.info().contains("flow") && after.starts_with(['[', '{']) {
            Some("inside {} or [], put a value that has a bracket, brace or comma in quotes")
        } else if error.info().contains("mapping values") {
            Some("check the indentation, and put a value that contains `: ` in quotes")
        } else if before.contains(": '") || before.contains(": \"") || before.contains(": [") {
            Some("a value that starts with a quote or bracket but goes on after it needs quotes around the whole")
        } else {
            None
        };
        TextError::new(at..self.source.ceil_char_boundary(at + 1), format!("this is not valid YAML: {}", error.info()))
            .with_help(help.map(str::to_owned))
    }

    fn document(&mut self) -> Result<Yaml, TextError> {
        let mut root = None;
        loop {
            match self.next()? {
                (Event::StreamEnd, _) => break,
                (Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd, _) => {}
                (event, span) if root.is_none() => root = Some(self.value(event, span, 0)?),
                (event, span) => {
                    if !self.value(event, span.clone(), 0)?.is_null() {
                        return Err(TextError::new(span, "a pipeline file holds one YAML document; this is a second"));
                    }
                }
            }
        }
        Ok(root
            .unwrap_or(Yaml { span: 0..0, content: Content::Scalar { text: String::new(), quoting: Quoting::Plain } }))
    }

    fn value(&mut self, event: Event<'a>, span: Range<usize>, depth: usize) -> Result<Yaml, TextError> {
        if depth > MAX_DEPTH {
            return Err(too_deep(span));
        }
        let span = self.without_properties(span);
        let (anchor, value) = match event {
            Event::Scalar(text, style, anchor, _) => (anchor, self.scalar(text.into_owned(), style, span.clone())),
            Event::SequenceStart(anchor, _) => (anchor, self.list(span.clone(), depth)?),
            Event::MappingStart(anchor, _) => (anchor, self.map(span.clone(), depth)?),
            Event::Alias(anchor) => {
                let found = self.anchors.get(&anchor).cloned();
                let value =
                    found.ok_or_else(|| TextError::new(span.clone(), "an alias cannot be inside its anchor"))?;
                self.count_copy(&value, span, depth)?;
                return Ok(value);
            }
            _ => return Err(TextError::new(span, "this is not valid YAML: a value is missing")),
        };
        if anchor != 0 {
            self.count_copy(&value, span, depth)?;
            self.anchors.insert(anchor, value.clone());
        }
        Ok(value)
    }

    /// The parser's span of a value includes its anchor and its tag.
    fn without_properties(&self, mut span: Range<usize>) -> Range<usize> {
        while self.source[span.clone()].starts_with(['&', '!']) {
            let end = self.source[span.clone()].find(char::is_whitespace).map_or(span.end, |at| span.start + at);
            span.start = self.next_token(end).min(span.end);
        }
        span
    }

    /// The first place from `at` that isn't white space, a comma or a comment.
    fn next_token(&self, at: usize) -> usize {
        let mut rest = &self.source[at..];
        loop {
            rest = rest.trim_start_matches(|c: char| c.is_whitespace() || c == ',');
            if !rest.starts_with('#') {
                return self.source.len() - rest.len();
            }
            rest = rest.trim_start_matches(|c| c != '\n');
        }
    }

    fn count_copy(&mut self, value: &Yaml, span: Range<usize>, depth: usize) -> Result<(), TextError> {
        let (bytes, height) = measure(value);
        self.aliased_bytes += bytes;
        if self.aliased_bytes > MAX_ALIASED_BYTES {
            let limit = MAX_ALIASED_BYTES >> 20;
            return Err(TextError::new(span, format!("aliases expand to more than the limit of {limit} MiB")));
        }
        if depth + height > MAX_DEPTH { Err(too_deep(span)) } else { Ok(()) }
    }

    fn scalar(&self, mut text: String, style: ScalarStyle, span: Range<usize>) -> Yaml {
        let written = &self.source[span.clone()];
        let (quoting, length) = match style {
            ScalarStyle::Plain if !text.contains(' ') && !written.starts_with(&text) || text.is_empty() => {
                // The parser makes up a `~` for a value that was left out.
                text.clear();
                (Quoting::Plain, 0)
            }
            ScalarStyle::Plain => (Quoting::Plain, written.trim_end().len()),
            ScalarStyle::SingleQuoted => (Quoting::Single, quoted_length(written, b'\'')),
            ScalarStyle::DoubleQuoted => (Quoting::Double, quoted_length(written, b'"')),
            _ => (Quoting::Block, written.trim_end().len()),
        };
        Yaml { span: span.start..span.start + length, content: Content::Scalar { text, quoting } }
    }

    fn list(&mut self, opening: Range<usize>, depth: usize) -> Result<Yaml, TextError> {
        let is_flow = self.source[opening.clone()].starts_with('[');
        let mut items: Vec<Yaml> = Vec::new();
        let end = loop {
            match self.next()? {
                (Event::SequenceEnd, closing) if is_flow => break self.source.ceil_char_boundary(closing.start + 1),
                (Event::SequenceEnd, _) => break items.last().map_or(opening.end, |item| item.span.end),
                (event, span) => items.push(self.value(event, span, depth + 1)?),
            }
        };
        Ok(Yaml { span: opening.start..end.max(opening.start), content: Content::List { items, is_flow } })
    }

    fn map(&mut self, opening: Range<usize>, depth: usize) -> Result<Yaml, TextError> {
        let is_flow = self.source[opening.clone()].starts_with('{');
        let mut entries = Vec::<Entry>::new();
        let mut merged = Vec::new();
        let mut seen = HashSet::new();
        let end = loop {
            let key = match self.next()? {
                // After a trailing comma, the parser points at that and not at the brace.
                (Event::MappingEnd, closing) if is_flow => {
                    break self.source.ceil_char_boundary(self.next_token(closing.start) + 1);
                }
                (Event::MappingEnd, _) => break entries.last().map_or(opening.end, |entry| entry.value.span.end),
                (event, span) => self.value(event, span, depth + 1)?,
            };
            let (event, span) = self.next()?;
            let mut value = self.value(event, span, depth + 1)?;
            let after_key = &self.source[key.span.end..];
            let colon = after_key.trim_start().starts_with(':').then(|| after_key.find(':')).flatten();
            if value.span.is_empty() {
                let at = key.span.end + colon.map_or(0, |colon| colon + 1);
                value.span = at..at;
            }
            match key.text() {
                None => self.mistakes.push(TextError::new(key.span, "a key must be a name, not a list or a map")),
                Some(_) if is_flow && colon.is_none() && self.rejoin(entries.last_mut(), &key) => {}
                Some("<<") => merged.extend(value.items().iter().flat_map(Yaml::entries).cloned()),
                Some(name) if !seen.insert(name.to_owned()) => {
                    self.mistakes.push(TextError::new(key.span.clone(), format!("`{name}` is given twice")));
                }
                Some(name) => entries.push(Entry { key: name.to_owned(), key_span: key.span.clone(), value }),
            }
        };
        entries.extend(merged.into_iter().filter(|entry| seen.insert(entry.key.clone())));
        Ok(Yaml { span: opening.start..end.max(opening.start), content: Content::Map { entries, is_flow } })
    }

    /// In `{x: round(a, 2)}` YAML sees a key `2)`. Reports that, and mends the value so that checking can go on.
    fn rejoin(&mut self, previous: Option<&mut Entry>, piece: &Yaml) -> bool {
        let Some(Yaml { span, content: Content::Scalar { text, quoting: Quoting::Plain } }) =
            previous.map(|entry| &mut entry.value)
        else {
            return false;
        };
        if text.matches('(').count() <= text.matches(')').count() && text.matches('\'').count() % 2 == 0 {
            return false;
        }
        span.end = piece.span.end.max(span.end);
        *text = self.source[span.clone()].to_owned();
        self.mistakes.pop_if(|mistake| mistake.range.start == span.start);
        self.mistakes.push(
            TextError::new(span.clone(), "inside {} a comma ends the value, so this needs quotes")
                .with_help(format!("write {}", serde_json::Value::from(text.as_str()))),
        );
        true
    }
}

fn too_deep(span: Range<usize>) -> TextError {
    TextError::new(span, format!("this is nested more than the limit of {MAX_DEPTH} levels deep"))
}

/// About how many bytes a copy takes, and how many levels lie below it.
fn measure(value: &Yaml) -> (usize, usize) {
    let add = |(bytes, height): (usize, usize), (name, child): (&str, &Yaml)| {
        let (child_bytes, child_height) = measure(child);
        (bytes + name.len() + child_bytes, height.max(child_height + 1))
    };
    let own = (size_of::<Entry>(), 0);
    match &value.content {
        Content::Scalar { text, .. } => (own.0 + text.len(), 0),
        Content::List { items, .. } => items.iter().map(|item| ("", item)).fold(own, add),
        Content::Map { entries, .. } => entries.iter().map(|entry| (entry.key.as_str(), &entry.value)).fold(own, add),
    }
}

/// The length of the quoted scalar that `written` starts with; the parser's span may run on past it.
fn quoted_length(written: &str, quote: u8) -> usize {
    let mut at = 1;
    while let Some(rest) = written.as_bytes().get(at..) {
        match (quote, rest) {
            (b'\'', [b'\'', b'\'', ..]) | (b'"', [b'\\', ..]) => at += 2,
            (_, [byte, ..]) if *byte == quote => return at + 1,
            _ => at += 1,
        }
    }
    written.len()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn mistakes(source: &str) -> Vec<(&str, String)> {
        parse(source).1.into_iter().map(|mistake| (&source[mistake.range], mistake.message)).collect()
    }

    #[test]
    fn spans_are_bytes_whatever_the_line_ends_and_letters() {
        let source = "\u{feff}é: |\r\n  ü ö\r\n  x\r\nb: {ç: 'it''s' , d: [1, \"\\u00e9 = z\"]}  # c\r\ne:\r\nf: 1";
        let tree = parse(source).0.unwrap();
        let flow = tree.get("b").unwrap();
        let text = |value: &Yaml| &source[value.span.clone()];
        assert_eq!(text(flow), "{ç: 'it''s' , d: [1, \"\\u00e9 = z\"]}");
        assert_eq!(text(flow.get("ç").unwrap()), "'it''s'");
        assert_eq!(&source[flow.get("d").unwrap().items()[1].span_of(5..6, source)], "z");
        assert_eq!(&source[tree.get("é").unwrap().span_of(6..7, source)], "x");
        assert!(source[..tree.get("e").unwrap().span.start].ends_with("e:"));
        assert_eq!(tree.to_json(), json!({"é": "ü ö\nx\n", "b": {"ç": "it's", "d": [1, "é = z"]}, "e": null, "f": 1}));
    }

    #[test]
    fn plain_scalars_take_their_types() {
        let tree = parse("[1, 1.5, true, no, ~, 007, 10m, '2', 123456789012345678901234567890]").0.unwrap();
        assert_eq!(
            tree.to_json(),
            json!([1, 1.5, true, "no", null, "007", "10m", "2", "123456789012345678901234567890"])
        );
    }

    #[test]
    fn aliases_and_merges_are_followed() {
        let tree = parse("a: &base {x: 1, y: 2}\nb: {<<: *base, y: 3}").0.unwrap();
        assert_eq!(tree.get("b").unwrap().to_json(), json!({"y": 3, "x": 1}));
    }

    #[test]
    fn anchors_and_trailing_commas_leave_values_and_spans_whole() {
        let source = "a: &w 1m\nb: &m {x: *w, }\nc: &q !!str 'z'";
        let tree = parse(source).0.unwrap();
        assert_eq!(tree.to_json(), json!({"a": "1m", "b": {"x": "1m"}, "c": "z"}));
        let written: Vec<_> = tree.entries().iter().map(|entry| &source[entry.value.span.clone()]).collect();
        assert_eq!(written, ["1m", "{x: *w, }", "'z'"]);
    }

    #[test]
    fn silent_yaml_mistakes_are_reported() {
        assert_eq!(mistakes("a: 1\na: 2"), [("a", "`a` is given twice".to_owned())]);
        let [(text, message)] = &mistakes("m: {x: substring(a, 1, 2), y: b}")[..] else { panic!("one mistake") };
        assert_eq!(*text, "substring(a, 1, 2)");
        assert!(message.contains("needs quotes"));
        assert!(parse("m: {x: a[0]}").1[0].help.as_ref().unwrap().contains("quotes"));
    }

    #[test]
    fn bombs_are_refused() {
        let mut wide = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n".to_owned();
        for level in 1..12 {
            wide += &format!("a{level}: &a{level} [{}]\n", format!("*a{}, ", level - 1).repeat(9));
        }
        assert!(mistakes(&wide)[0].1.contains("aliases expand"));
        assert!(mistakes(&format!("{}{}", "[".repeat(100), "]".repeat(100)))[0].1.contains("nested"));
    }
}
