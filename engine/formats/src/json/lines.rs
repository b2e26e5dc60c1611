//! Checks a chunk of JSON Lines and finds the wanted values.
//!
//! Lines from one program differ only in their values. So a line that has been parsed in full leaves a [`LineTemplate`], the
//! literal text between its values, and the next lines are compared with that: no name is parsed or looked up again.

use fearless_simd::Level;
use weir_core::event::{json::unquote, ones};

use super::{
    scan::{self, Classes},
    template::{BlockRows, Example, LineTemplate, Reader, Rule, Token, Tokens},
};
use crate::{
    decoded::{Rows, Unreadable},
    limits::NESTING,
    text::{line_feeds, without_mark},
    words::{BLOCK_LINES, LineStarts},
};

/// How many line templates are remembered. This is enough for a stream that mixes a few kinds of event.
const TEMPLATES_KEPT: usize = 8;

/// One line's object.
#[derive(Clone, Copy, Default)]
pub struct Line {
    pub start: u32,
    pub end: u32,
    /// How many lines of the chunk lie before it.
    index: u32,
}

/// The valid lines of a chunk.
pub struct Lines<'a> {
    text: &'a str,
    first_line: u64,
    lines: Vec<Line>,
    pub unreadable: Vec<Unreadable>,
}

/// A callback that gives the rule for a member, from its name and its value's class. It is called for each member of
/// each valid line that is parsed in full.
type Rules<'r> = &'r mut dyn FnMut(&str, Classes) -> Rule;

/// A group of lines that are read together, small enough to stay in the processor's fastest cache meanwhile.
pub struct Block {
    starts: [u32; BLOCK_LINES],
    /// The index of the block's first line in the chunk.
    first_index: u32,
    lines: [Line; BLOCK_LINES],
    /// A column for each wanted member.
    tokens: Vec<Tokens>,
    valid: BlockRows,
}

impl Block {
    /// The valid lines.
    pub fn lines(&self) -> &[Line] {
        &self.lines[..self.valid.count_ones() as usize]
    }

    /// The token with this index from each of the block's lines.
    pub fn tokens(&self, index: usize) -> &[Token] {
        &self.tokens[index][..self.lines().len()]
    }

    /// Reads the `rows` that fit the template, and returns how many did.
    fn follow(&mut self, level: Level, bytes: &[u8], known: &Known<'_>, rows: BlockRows) -> u32 {
        let mut reader = Reader { level, bytes, places: self.starts, tokens: &mut self.tokens };
        let hits = known.template.follow(&mut reader, rows);
        for row in ones(hits) {
            let start = self.starts[row] + known.before;
            let end = reader.places[row] - known.after;
            self.lines[row] = Line { start, end, index: self.first_index + row as u32 };
        }
        for column in &mut self.tokens {
            ones(rows & !hits).for_each(|row| column[row] = Token::ABSENT);
        }
        self.valid |= hits;
        hits.count_ones()
    }

    fn close_gaps(&mut self) {
        for (kept, row) in ones(self.valid).enumerate() {
            self.lines[kept] = self.lines[row];
            self.tokens.iter_mut().for_each(|column| column[kept] = column[row]);
        }
    }
}

/// The template of a whole line, with its line feed.
struct Known<'a> {
    template: LineTemplate<'a>,
    /// How many bytes of the line come before its object, and how many after.
    before: u32,
    after: u32,
    /// How many of the latest lines fitted this template.
    hits: u32,
}

/// About how many lines a text has, and seldom fewer.
pub fn likely_lines(text: &str) -> usize {
    const SAMPLE_BYTES: usize = 8 << 10;
    let sample = &text.as_bytes()[..text.len().min(SAMPLE_BYTES)];
    let lines = (line_feeds(sample) as usize + 1) * text.len() / sample.len().max(1);
    // Blank lines must not make every column of a wide schema reserve room.
    lines.min(text.len() / 16 + 1) * 17 / 16
}

impl<'a> Lines<'a> {
    /// Reads all the lines of a chunk. `gather` is called with each block once it has been read.
    pub fn scan(
        level: Level,
        text: &'a str,
        (first_line, tokens_per_row): (u64, usize),
        rules: Rules<'_>,
        gather: &mut dyn FnMut(&Block),
    ) -> Self {
        let lines = Vec::with_capacity(likely_lines(text));
        let mut found = Lines { text, first_line, lines, unreadable: Vec::new() };
        let mut starts = LineStarts::new(text.as_bytes());
        let mut templates = Vec::new();
        let tokens = vec![[Token::ABSENT; BLOCK_LINES]; tokens_per_row];
        let mut block = Block { starts: [0; _], first_index: 0, lines: [Line::default(); _], tokens, valid: 0 };
        while let count @ 1.. = starts.next_block(level, &mut block.starts) {
            found.read(level, &mut block, BlockRows::MAX >> (BLOCK_LINES - count), &mut templates, rules);
            found.lines.extend_from_slice(block.lines());
            gather(&block);
            block.tokens.iter_mut().for_each(|column| *column = [Token::ABSENT; BLOCK_LINES]);
            block.first_index += count as u32;
            block.valid = 0;
        }
        found
    }

    fn read(
        &mut self,
        level: Level,
        block: &mut Block,
        all: BlockRows,
        templates: &mut Vec<Known<'a>>,
        rules: Rules<'_>,
    ) {
        let bytes = self.text.as_bytes();
        let mut learnt = 0;
        for known in templates.iter_mut() {
            known.hits = if block.valid == all { 0 } else { block.follow(level, bytes, known, all & !block.valid) };
        }
        templates.sort_by_key(|known| std::cmp::Reverse(known.hits));
        for row in ones(all & !block.valid) {
            // Where every line is different, learning more templates would only cost time.
            if block.valid & 1 << row == 0
                && let Some(known) = self.parse_in_full(block, row, rules, learnt < TEMPLATES_KEPT)
            {
                block.follow(level, bytes, &known, all & !block.valid & BlockRows::MAX << row);
                templates.truncate(TEMPLATES_KEPT - 1);
                templates.insert(0, known);
                learnt += 1;
            }
        }
        if block.valid != all {
            block.close_gaps();
        }
    }

    /// Reads or refuses one row. If it is valid, another line follows and it `learns`, gives its template.
    fn parse_in_full(&mut self, block: &mut Block, row: usize, rules: Rules<'_>, learns: bool) -> Option<Known<'a>> {
        let text = self.text;
        let bytes = self.text.as_bytes();
        let line_start = block.starts[row] as usize;
        let index = block.first_index + row as u32;
        let start = text.len() - without_mark(&text[scan::skip_blanks(bytes, line_start)..]).len();
        let start = scan::skip_blanks(bytes, start);
        let mut members = smallvec::SmallVec::<[_; 32]>::new();
        let note = |name, value, class| members.push((name, value, class));
        let end = text[start..].starts_with('{').then(|| scan::object(bytes, start, 0, note)).flatten();
        let ends = end.map(|end| (end, scan::skip_blanks(bytes, end)));
        let Some((end, feed)) = ends.filter(|(_, feed)| matches!(bytes.get(*feed), None | Some(b'\n'))) else {
            self.refuse(start, index);
            return None;
        };
        block.lines[row] = Line { start: start as u32, end: end as u32, index };
        block.valid |= 1 << row;

        let example = |((name_start, name_end), (start, end), class): ((usize, usize), (usize, usize), Classes)| {
            let rule = rules(&unquote(&text[name_start..name_end]), class);
            if let Some(token) = rule.token {
                block.tokens[token as usize][row] = Token { start: start as u32, end: end as u32, class, decimals: 0 };
            }
            Example { place: (start, end), class, rule }
        };
        let values: smallvec::SmallVec<[_; 32]> = members.into_iter().map(example).collect();
        (learns && feed + 1 < bytes.len()).then(|| Known {
            template: LineTemplate::learn(bytes, line_start..feed + 1, &values, 1),
            before: (start - line_start) as u32,
            after: (feed + 1 - end) as u32,
            hits: 0,
        })
    }

    fn refuse(&mut self, start: usize, index: u32) {
        let rest = &self.text[start..];
        let line = &rest[..rest.find('\n').unwrap_or(rest.len())];
        if !line.trim().is_empty() {
            let raw = line.trim_end().to_owned();
            self.unreadable.push(Unreadable { line: self.first_line + u64::from(index), reason: fault_in(line), raw });
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.lines.len()
    }

    #[inline]
    pub fn object(&self, row: usize) -> &'a str {
        &self.text[self.lines[row].start as usize..self.lines[row].end as usize]
    }
}

impl Rows for Lines<'_> {
    #[inline]
    fn line(&self, row: usize) -> u64 {
        self.first_line + u64::from(self.lines[row].index)
    }

    fn raw(&self, row: usize) -> String {
        self.object(row).to_owned()
    }
}

fn fault_in(line: &str) -> String {
    match serde_json::from_str::<serde::de::IgnoredAny>(line) {
        Err(error) => format!("not valid JSON: {}", error.to_string().replace("at line 1 column", "at column")),
        Ok(_) if line.starts_with('{') => format!("lists and objects lie more than {NESTING} deep"),
        Ok(_) => "an event must be a JSON object, in { }".to_owned(),
    }
}
