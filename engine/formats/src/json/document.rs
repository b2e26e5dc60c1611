//! Streams the records out of a JSON document, as lines for the JSON Lines decoder.
//!
//! A document is any number of values in a row. Each is a record, a list of records, or an object that holds the list.

use std::io::{self, BufRead, BufReader};

use weir_core::event::json::{member, unquote};

use crate::{
    chunks::{Chunk, Chunks, Content, Pace, Position},
    limits::{RECORD_BYTES, record_too_long},
    stream::Stream,
    text::{BYTE_ORDER_MARK, repaired},
};

/// When a path to records ends in this name, it stands for every list of objects at that place.
pub const EVERY_LIST: &str = "*";
/// The field that then says which list a record is from. A record's own field of that name counts instead.
const LIST_FIELD: &str = "list";
/// The limits on the search for lists: how deep it goes into objects, and how many lists it notes.
const DEEPEST_LIST: usize = 5;
const MOST_LISTS: usize = 1000;

/// A list of objects inside an object.
pub struct List {
    pub path: Vec<String>,
    pub first: String,
    /// The list's approximate length.
    pub bytes: u64,
}

/// The lists in the object that a text starts with, as far as it can be read: it may be cut short.
pub fn lists_in(text: Stream) -> Vec<List> {
    let mut lists = Vec::new();
    if let Ok(mut reader) = DocumentChunks::new(text, Vec::new(), Pace::Live, Position::default())
        && let Ok(Some(b'{')) = reader.peek()
    {
        _ = reader.note_lists(&mut Vec::new(), &mut lists);
    }
    lists
}

pub struct DocumentChunks {
    input: BufReader<Stream>,
    /// The names that lead to the list; empty if objects at the top are records themselves.
    path: Vec<String>,
    pace: Pace,
    /// How many of the objects around the list are open.
    depth: usize,
    is_in_list: bool,
    has_found_list: bool,
    /// The list's name in its quotes, if the records are from several.
    list_name: Option<Vec<u8>>,
    /// How many bytes of values have been read.
    bytes: u64,
    records: u64,
}

impl DocumentChunks {
    pub fn new(stream: Stream, path: Vec<String>, pace: Pace, from: Position) -> io::Result<Self> {
        let input = BufReader::with_capacity(64 << 10, stream);
        let mut chunks = DocumentChunks {
            input,
            path,
            pace,
            depth: 0,
            is_in_list: false,
            has_found_list: false,
            list_name: None,
            bytes: 0,
            records: 0,
        };
        let mut skipped = Vec::new();
        while chunks.records < from.lines && chunks.record(&mut skipped)? {
            skipped.clear();
        }
        Ok(chunks)
    }

    /// The next byte that starts or closes a value.
    fn peek(&mut self) -> io::Result<Option<u8>> {
        let is_at_top = self.depth == 0 && !self.is_in_list;
        loop {
            match self.input.fill_buf()?.first() {
                Some(b' ' | b'\t' | b'\r' | b'\n' | b',' | b':') => self.input.consume(1),
                Some(byte) if is_at_top && BYTE_ORDER_MARK.as_bytes().contains(byte) => self.input.consume(1),
                next => return Ok(next.copied()),
            }
        }
    }

    /// Appends the next record as one line. False at the end.
    fn record(&mut self, out: &mut Vec<u8>) -> io::Result<bool> {
        while let Some(next) = self.peek()? {
            match (next, self.is_in_list, self.depth) {
                (b']', true, _) => self.is_in_list = false,
                (b'[', false, 0) => self.is_in_list = true,
                (b'{', false, 0) if !self.path.is_empty() => (self.depth, self.has_found_list) = (1, false),
                (b'}', false, 1) if !self.has_found_list => {
                    let path = self.path.join(".");
                    return Err(io::Error::other(format!("there is no list at `{path}`; `records` says where it is")));
                }
                (b'}', false, 1..) => self.depth -= 1,
                (_, false, 1..) => {
                    self.member()?;
                    continue;
                }
                _ => {
                    let start = out.len();
                    if !self.copy_value(Some(out))? {
                        // The decoder reports the piece that is there.
                        self.depth = 0;
                        self.is_in_list = false;
                    } else if let Some(name) = self.list_name.as_ref().filter(|_| self.depth > 0) {
                        add_list_name(out, start, name);
                    }
                    out.push(b'\n');
                    self.records += 1;
                    return Ok(true);
                }
            }
            self.input.consume(1);
        }
        if self.depth > 0 || self.is_in_list {
            return Err(io::Error::other(format!("the JSON is cut short after record {}", self.records)));
        }
        Ok(false)
    }

    /// Enters a member that leads to the list, and passes over any other.
    fn member(&mut self) -> io::Result<()> {
        let mut name = Vec::new();
        self.copy_value(Some(&mut name))?;
        let is_on_path = unquote(&repaired(&name)) == self.path[self.depth - 1];
        let takes_every_list = self.path[self.depth - 1] == EVERY_LIST;
        match (self.peek()?, self.depth == self.path.len()) {
            (Some(b'['), true) if takes_every_list => {
                self.input.consume(1);
                self.has_found_list = true;
                self.is_in_list = self.peek()? == Some(b'{');
                self.list_name = Some(name);
                return if self.is_in_list { Ok(()) } else { self.pass_rest_of_list() };
            }
            (Some(b'['), true) if is_on_path => (self.is_in_list, self.has_found_list) = (true, true),
            (Some(b'{'), false) if is_on_path => self.depth += 1,
            _ => return self.copy_value(None).map(drop),
        }
        self.input.consume(1);
        Ok(())
    }

    fn pass_rest_of_list(&mut self) -> io::Result<()> {
        while let Some(next) = self.peek()? {
            if next == b']' {
                self.input.consume(1);
                break;
            }
            self.copy_value(None)?;
        }
        Ok(())
    }

    /// Passes over the object that comes next, which lies at `path`.
    fn note_lists(&mut self, path: &mut Vec<String>, lists: &mut Vec<List>) -> io::Result<()> {
        self.input.consume(1);
        while let Some(next) = self.peek()?.filter(|_| lists.len() < MOST_LISTS) {
            if next == b'}' {
                self.input.consume(1);
                break;
            }
            let mut name = Vec::new();
            self.copy_value(Some(&mut name))?;
            path.push(unquote(&repaired(&name)).into_owned());
            match self.peek()? {
                Some(b'{') if path.len() < DEEPEST_LIST => self.note_lists(path, lists)?,
                Some(b'[') => {
                    self.input.consume(1);
                    let before = self.bytes;
                    let mut first = Vec::new();
                    if self.peek()? == Some(b'{') {
                        self.copy_value(Some(&mut first))?;
                    }
                    self.pass_rest_of_list()?;
                    if !first.is_empty() {
                        lists.push(List { path: path.clone(), first: repaired(&first), bytes: self.bytes - before });
                    }
                }
                _ => drop(self.copy_value(None)?),
            }
            path.pop();
        }
        Ok(())
    }

    /// Reads past one value, copying it to `out` if that is given. Returns false if the input ends inside the value.
    fn copy_value(&mut self, mut out: Option<&mut Vec<u8>>) -> io::Result<bool> {
        let mut copier = Copier::default();
        let mut dropped = Vec::new();
        let mut length = 0;
        loop {
            let piece = self.input.fill_buf()?;
            if piece.is_empty() {
                return Ok(false);
            }
            dropped.clear();
            let end = copier.copy(piece, out.as_deref_mut().unwrap_or(&mut dropped));
            let used = end.unwrap_or(piece.len());
            self.input.consume(used);
            self.bytes += used as u64;
            length += used;
            if length > RECORD_BYTES && out.is_some() {
                return Err(record_too_long("number", self.records + 1));
            }
            if end.is_some() {
                return Ok(true);
            }
        }
    }
}

/// Adds the name to the record that starts at `start`, if that is an object.
fn add_list_name(out: &mut Vec<u8>, start: usize, name: &[u8]) {
    let record = repaired(&out[start..]);
    if record.starts_with('{') && record.ends_with('}') && member(&record, LIST_FIELD).is_none() {
        out.pop();
        let separator = if record == "{}" { "" } else { "," };
        out.extend_from_slice(format!("{separator}\"{LIST_FIELD}\":").as_bytes());
        out.extend_from_slice(name);
        out.push(b'}');
    }
}

/// Copies one value without its white space, piece by piece. Checking it is left to the decoder.
#[derive(Default)]
struct Copier {
    depth: usize,
    has_begun: bool,
    is_in_string: bool,
    follows_backslash: bool,
    follows_word: bool,
    follows_blank: bool,
}

impl Copier {
    /// Where in `piece` the value ends, if it does.
    fn copy(&mut self, piece: &[u8], out: &mut Vec<u8>) -> Option<usize> {
        for (at, &byte) in piece.iter().enumerate() {
            if self.is_in_string {
                // A line end shows that the closing quote is missing. A tab keeps the string invalid and on one line.
                self.is_in_string = byte != b'\n' && (byte != b'"' || self.follows_backslash);
                self.follows_backslash = byte == b'\\' && !self.follows_backslash;
                out.push(if byte == b'\n' { b'\t' } else { byte });
                if self.depth == 0 && !self.is_in_string {
                    return Some(at + 1);
                }
                continue;
            }
            let is_blank = byte.is_ascii_whitespace();
            let is_word = !is_blank && !matches!(byte, b'{' | b'}' | b'[' | b']' | b'"' | b',' | b':');
            if self.depth == 0 && self.has_begun && !is_word {
                return Some(at);
            }
            if !is_blank {
                // Closing the gap in `1 2` would make it valid.
                if is_word && self.follows_word && self.follows_blank {
                    out.push(b' ');
                }
                out.push(byte);
                self.follows_word = is_word;
            }
            self.has_begun = true;
            self.follows_blank = is_blank;
            match byte {
                b'"' => self.is_in_string = true,
                b'{' | b'[' => self.depth += 1,
                b'}' | b']' if self.depth <= 1 => return Some(at + 1),
                b'}' | b']' => self.depth -= 1,
                _ => {}
            }
        }
        None
    }
}

impl Chunks for DocumentChunks {
    fn next(&mut self) -> io::Result<Option<Chunk>> {
        let first_line = self.records + 1;
        let mut lines = Vec::new();
        while self.record(&mut lines)? && matches!(self.pace, Pace::Bytes(size) if lines.len() < size) {}
        Ok((!lines.is_empty()).then_some(Chunk { first_line, content: Content::Text(lines) }))
    }

    fn position(&self) -> Position {
        Position { bytes: 0, lines: self.records }
    }
}

/// The length of the lines at whose end no JSON value is open.
pub fn whole_values(text: &[u8]) -> usize {
    let mut whole = 0;
    let mut depth = 0_usize;
    let mut is_in_string = false;
    let mut is_escaped = false;
    for (at, byte) in text.iter().enumerate() {
        match (byte, is_in_string) {
            (b'\n', _) => (whole, is_in_string) = (if depth == 0 { at + 1 } else { whole }, false),
            (b'"', _) if !is_escaped => is_in_string = !is_in_string,
            (b'{' | b'[', false) => depth += 1,
            (b'}' | b']', false) => depth = depth.saturating_sub(1),
            _ => {}
        }
        is_escaped = is_in_string && *byte == b'\\' && !is_escaped;
    }
    whole
}
