//! The literal text between a line's values, and the test of other lines against it.
//!
//! Many lines are taken through one member before any goes on to the next. Within a line each step must wait for the
//! place that the last one found; across lines the processor can overlap them.

use std::ops::Range;

use fearless_simd::{Level, Simd, dispatch};
use weir_core::event::ones;

use super::{
    scan::{self, Classes},
    short::{Boolean, PlainText, SHORT_VALUE_BYTES, Short, Whole},
};
use crate::{
    digits::ShortNumber,
    words::{BLOCK_LINES, Load, padded},
};

/// Lists and objects get templates of their own down to this depth, if they have no more items than this.
const DEEPEST_TEMPLATE: usize = 4;
const MOST_NESTED_ITEMS: usize = 32;

/// A literal up to this long is compared in one go.
const LITERAL_BYTES: usize = 32;

/// Where a value stands in the chunk. One that is absent is a null.
#[derive(Clone, Copy)]
pub struct Token {
    pub start: u32,
    pub end: u32,
    pub class: Classes,
    /// How many decimals the value has, if it is a number that is known to be short and plain. Otherwise it is 0.
    pub decimals: u8,
}

impl Token {
    pub const ABSENT: Token = Token { start: 0, end: 0, class: scan::NULL, decimals: 0 };

    /// A string's content, with any escapes.
    #[inline]
    pub fn without_quotes(self) -> Token {
        Token { start: self.start + 1, end: self.end - 1, ..self }
    }

    #[inline]
    pub fn place(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    #[inline]
    pub fn is_int(self) -> bool {
        self.class & (scan::INT | scan::LONG) != 0
    }
}

/// What to do with a member of some name.
#[derive(Clone, Copy)]
pub struct Rule {
    /// A line with a value of any other class is parsed in full, so that the rule is asked for again.
    pub expects: Classes,
    /// The index of the member's value among a row's tokens, if the value is wanted.
    pub token: Option<u32>,
}

/// A set of a block's lines, with one bit for each line.
pub type BlockRows = u64;

/// One member of each line of a block.
pub type Tokens = [Token; BLOCK_LINES];

/// A block of lines that is being compared with a template.
pub struct Reader<'r> {
    pub level: Level,
    pub bytes: &'r [u8],
    /// How far each line has been read.
    pub places: [u32; BLOCK_LINES],
    /// A column for each wanted member.
    pub tokens: &'r mut [Tokens],
}

/// Text that a line is expected to repeat.
#[derive(Clone, Copy)]
struct Literal<'a>(&'a [u8]);

impl Literal<'_> {
    /// Moves these rows over it and over the length that `value` finds after it. Gives the rows where that failed, or
    /// that are too near the end. It calls nothing, so all that it needs stays in registers.
    #[inline(always)]
    fn pass<S: Simd>(
        self,
        simd: S,
        (bytes, places): (&[u8], &mut [u32; BLOCK_LINES]),
        rows: BlockRows,
        mut value: impl FnMut(usize, u32, &[u8; SHORT_VALUE_BYTES]) -> Option<usize>,
    ) -> BlockRows {
        let len @ ..=LITERAL_BYTES = self.0.len() else { return rows };
        let expected = padded::<LITERAL_BYTES>(self.0).word(simd);
        let counted = ((1_u64 << len) - 1) as u32;
        let mut failed = 0;
        for row in ones(rows) {
            let at = places[row] as usize;
            if let Some(window) = bytes.get(at..at + LITERAL_BYTES + SHORT_VALUE_BYTES)
                && let (Some(first), Some(rest)) = (window.first_chunk::<LITERAL_BYTES>(), window[len..].first_chunk())
                && !(first.word(simd).same_as(expected) as u32) & counted == 0
                && let Some(value_len) = value(row, (at + len) as u32, rest)
            {
                places[row] = (at + len + value_len) as u32;
            } else {
                std::hint::cold_path();
                failed |= 1 << row;
            }
        }
        failed
    }

    /// The place after it, if it stands at `at`.
    #[inline]
    fn skip(self, bytes: &[u8], at: u32) -> Option<usize> {
        bytes.get(at as usize..)?.starts_with(self.0).then_some(at as usize + self.0.len())
    }
}

/// A value, and the text before it.
struct Member<'a> {
    literal: Literal<'a>,
    rule: Rule,
    /// The class that the value had in the line which the template was learnt from.
    usual_class: Classes,
    /// If the value is a list or an object, its own template, which begins at the start of `literal`.
    inside: Option<LineTemplate<'a>>,
}

pub struct LineTemplate<'a> {
    members: Vec<Member<'a>>,
    closing: Literal<'a>,
    /// How many lists and objects its values are in.
    depth: usize,
}

/// A value that a template is learnt from.
pub struct Example {
    pub place: (usize, usize),
    pub class: Classes,
    pub rule: Rule,
}

impl<'a> LineTemplate<'a> {
    /// The template of some valid text with these values, which are inside `depth` lists and objects.
    pub fn learn(bytes: &'a [u8], text: Range<usize>, values: &[Example], depth: usize) -> LineTemplate<'a> {
        let mut at = text.start;
        let member = |&Example { place: (start, end), class, rule }: &Example| {
            let before = std::mem::replace(&mut at, end);
            let inside = items_of(bytes, start, class, depth)
                .map(|items| LineTemplate::learn(bytes, before..end, &items, depth + 1));
            Member { literal: Literal(&bytes[before..start]), rule, usual_class: class, inside }
        };
        let members = values.iter().map(member).collect();
        LineTemplate { members, closing: Literal(&bytes[at..text.end]), depth }
    }

    /// Returns the `rows` that fit this template, and moves their read positions to its end. The other rows' tokens may
    /// have been overwritten.
    pub fn follow(&self, reader: &mut Reader<'_>, mut rows: BlockRows) -> BlockRows {
        for member in &self.members {
            if rows == 0 {
                return 0;
            }
            let unusual = member.pass_usual(reader, rows);
            if unusual != 0 {
                rows &= !member.pass_any(reader, unusual, self.depth);
            }
        }
        let Reader { level, bytes, places, .. } = reader;
        for row in ones(dispatch!(*level, simd => self.closing.pass(simd, (bytes, places), rows, |_, _, _| Some(0)))) {
            match self.closing.skip(bytes, places[row]) {
                Some(end) => places[row] = end as u32,
                None => rows &= !(1 << row),
            }
        }
        rows
    }
}

/// The values in a list or an object, if it is to get a template. None of them is wanted on its own.
fn items_of(bytes: &[u8], start: usize, class: Classes, depth: usize) -> Option<Vec<Example>> {
    let mut items = Vec::new();
    let mut note = |place, class| items.push(Example { place, class, rule: Rule { expects: scan::ANY, token: None } });
    match class {
        scan::OBJECT if depth < DEEPEST_TEMPLATE => {
            scan::object(bytes, start, depth, |_, place, class| note(place, class))?
        }
        scan::LIST if depth < DEEPEST_TEMPLATE => scan::list(bytes, start, depth, note)?,
        _ => return None,
    };
    (items.len() <= MOST_NESTED_ITEMS).then_some(items)
}

impl Member<'_> {
    /// Advances the rows whose value is of the same class as the one that this member was learnt from, and returns the
    /// other rows.
    fn pass_usual(&self, reader: &mut Reader<'_>, rows: BlockRows) -> BlockRows {
        match (self.usual_class, &self.inside) {
            (scan::PLAIN | scan::ESCAPED, _) => self.pass_short::<PlainText>(reader, rows),
            (scan::INT, _) if self.rule.expects & scan::FLOAT == 0 => self.pass_short::<Whole>(reader, rows),
            (scan::INT | scan::FLOAT, _) => self.pass_short::<ShortNumber>(reader, rows),
            (scan::BOOL, _) => self.pass_short::<Boolean>(reader, rows),
            (class, Some(inside)) if class & self.rule.expects != 0 => self.pass_nested(inside, reader, rows),
            _ => rows,
        }
    }

    #[inline(never)]
    fn pass_short<Value: Short>(&self, reader: &mut Reader<'_>, rows: BlockRows) -> BlockRows {
        let Reader { level, bytes, places, tokens } = reader;
        let expects = self.rule.expects;
        if Value::CLASSES & expects == 0 {
            return rows;
        }
        let mut column = self.rule.token.map(|index| &mut tokens[index as usize]);
        dispatch!(*level, simd => self.literal.pass(simd, (bytes, places), rows, #[inline(always)] |row, start, text| {
            let (len, class, decimals) = Value::starting(simd, text)?;
            if let Some(column) = &mut column {
                column[row] = Token { start, end: start + len as u32, class, decimals };
            }
            (Value::CLASSES.is_power_of_two() || class & expects != 0).then_some(len)
        }))
    }

    fn pass_nested(&self, inside: &LineTemplate<'_>, reader: &mut Reader<'_>, rows: BlockRows) -> BlockRows {
        let before = reader.places;
        let passed = inside.follow(reader, rows);
        ones(rows & !passed).for_each(|row| reader.places[row] = before[row]);
        if let Some(index) = self.rule.token {
            for row in ones(passed) {
                let start = before[row] + self.literal.0.len() as u32;
                let end = reader.places[row];
                reader.tokens[index as usize][row] = Token { start, end, class: self.usual_class, decimals: 0 };
            }
        }
        rows & !passed
    }

    /// Advances `rows` over a value of any class, and returns the rows that have no value of an expected class.
    fn pass_any(&self, reader: &mut Reader<'_>, rows: BlockRows, depth: usize) -> BlockRows {
        let mut failed = 0;
        for row in ones(rows) {
            if let Some(start) = self.literal.skip(reader.bytes, reader.places[row])
                && let Some((end, class)) = scan::value(reader.bytes, start, depth)
                && class & self.rule.expects != 0
            {
                reader.places[row] = end as u32;
                if let Some(index) = self.rule.token {
                    reader.tokens[index as usize][row] =
                        Token { start: start as u32, end: end as u32, class, decimals: 0 };
                }
            } else {
                failed |= 1 << row;
            }
        }
        failed
    }
}
