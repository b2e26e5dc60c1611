//! Finds the lines and punctuation around the values of a YAML tree. The text ends with a line break.

use std::ops::Range;

use crate::document::{Content, Entry, Quoting, Yaml};

#[derive(Clone, Copy)]
pub struct Lines<'a>(pub &'a str);

impl<'a> Lines<'a> {
    pub fn start(self, at: usize) -> usize {
        let after_mark = if self.0.starts_with('\u{feff}') { at.min(3) } else { 0 };
        self.0[..at].rfind('\n').map_or(after_mark, |found| found + 1)
    }

    pub fn next(self, at: usize) -> usize {
        self.0[at..].find('\n').map_or(self.0.len(), |found| at + found + 1)
    }

    /// What stands from `at` to the line's break.
    pub fn rest(self, at: usize) -> &'a str {
        self.0[at..self.next(at)].trim_end_matches(['\r', '\n'])
    }

    pub fn end(self, at: usize) -> usize {
        at + self.rest(at).len()
    }

    pub fn column(self, at: usize) -> usize {
        at - self.start(at)
    }

    pub fn begins_line(self, at: usize) -> bool {
        self.0[self.start(at)..at].trim().is_empty()
    }

    /// Whether nothing but a comma and a comment follows on the line.
    pub fn ends_line(self, at: usize) -> bool {
        let rest = self.rest(at).trim_start().trim_start_matches(',').trim_start();
        rest.is_empty() || rest.starts_with('#')
    }

    pub fn follows_blank_line(self, at: usize) -> bool {
        let start = self.start(at);
        self.0[..start].ends_with('\n') && self.rest(self.start(start - 1)).trim().is_empty()
    }

    pub fn comma_after(self, at: usize) -> Option<usize> {
        self.after(at, ',').map(|end| end - 1)
    }

    pub fn after_colon(self, entry: &Entry) -> Option<usize> {
        self.after(entry.key_span.end, ':')
    }

    fn after(self, at: usize, mark: char) -> Option<usize> {
        self.0[at..].trim_start().strip_prefix(mark).map(|rest| self.0.len() - rest.len())
    }

    /// Where an entry's value is written, if it is an alias.
    pub fn alias(self, entry: &Entry) -> Option<Range<usize>> {
        let name = self.after(self.after_colon(entry)?, '*')?;
        let length = self.0[name..].find(|c: char| c.is_whitespace() || ",]}".contains(c))?;
        Some(name - 1..name + length)
    }

    /// The end of the last line of the block entry or item that starts at `start`.
    ///
    /// This goes by indentation, since the spans of aliases lie elsewhere.
    pub fn block_end(self, start: usize, value: &Yaml) -> usize {
        let indent = self.column(start);
        let is_item = self.0[start..].starts_with("- ");
        let mut end = self.end(written_end(value).max(start));
        let mut line = self.next(end);
        while line < self.0.len() {
            let content = self.rest(line).trim_start();
            let column = self.rest(line).len() - content.len();
            if !content.is_empty() && !content.starts_with('#') {
                if column < indent || column == indent && (is_item || !content.starts_with("- ")) {
                    break;
                }
                end = self.end(line);
            }
            line = self.next(line);
        }
        end
    }

    /// Whether a block map has a `<<` entry, which the tree doesn't show.
    pub fn has_merge_key(self, map: &Yaml) -> bool {
        let indent = " ".repeat(self.column(map.span.start));
        let mut lines = self.0[self.start(map.span.start)..].lines().map_while(|line| line.strip_prefix(&indent));
        lines.any(|line| line.starts_with("<<"))
    }

    /// Where the dash before an item of a block list stands.
    pub fn dash(self, item: &Yaml) -> Option<usize> {
        self.0[..item.span.start].trim_end().strip_suffix('-').map(str::len).filter(|_| !item.span.is_empty())
    }
}

/// The end of a value's last character; an empty block scalar's span lies on the line after it.
fn written_end(value: &Yaml) -> usize {
    match &value.content {
        Content::Map { entries, is_flow: false } => entries.last().map_or(0, |entry| written_end(&entry.value)),
        Content::List { items, is_flow: false } => items.last().map_or(0, written_end),
        _ if value.span.is_empty() => 0,
        _ => value.span.end,
    }
}

/// Whether a value is written beside its key and ends where its span does.
pub fn is_inline(value: &Yaml) -> bool {
    match value.content {
        Content::Scalar { quoting, .. } => quoting != Quoting::Block,
        Content::List { is_flow, .. } | Content::Map { is_flow, .. } => is_flow,
    }
}
