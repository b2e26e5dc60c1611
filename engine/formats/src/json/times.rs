//! Reads the events' times from their tokens.

use arrow_array::types::Int64Type;
use fearless_simd::{Level, dispatch};
use weir_core::event::{Value, json, time_text::Evidence};

use super::{
    columns::add_ints,
    lines::Block,
    scan::{ESCAPED, NULL, PLAIN},
    template::Token,
};
use crate::{
    digits::{Numbers, int_at},
    stamps::{Stamps, Timing},
};

/// The times of a chunk's lines, as they are written.
pub struct Times {
    /// A column for each of [`TimeTokens::names`].
    pub tokens: Vec<Vec<Token>>,
    /// The time field's values as ints, for as long as every one has been a whole number, as is usual.
    pub ints: Option<Numbers<Int64Type>>,
}

impl Times {
    pub fn new(time: &TimeTokens<'_>, capacity: usize) -> Times {
        let tokens = time.names.iter().map(|_| Vec::with_capacity(capacity)).collect();
        Times { tokens, ints: time.sole_token().map(|_| Numbers::new(capacity)) }
    }

    pub fn add_tokens(&mut self, block: &Block) {
        self.tokens.iter_mut().enumerate().for_each(|(index, tokens)| tokens.extend_from_slice(block.tokens(index)));
    }

    pub fn add(&mut self, level: Level, text: &str, block: &Block) {
        self.add_tokens(block);
        self.ints.take_if(|ints| {
            add_ints(level, ints, text.as_bytes(), block.tokens(0));
            ints.has_nulls()
        });
    }
}

/// The members that hold the time. They are the first tokens of each row.
pub struct TimeTokens<'a> {
    timing: &'a Timing,
    pub names: Vec<&'a str>,
    parts: Vec<TimePart<'a>>,
}

/// A dotted name is a member of exactly that name or, failing that, a path.
struct TimePart<'a> {
    token: usize,
    nested: Option<(usize, &'a str)>,
}

impl<'a> TimeTokens<'a> {
    pub fn new(timing: &'a Timing) -> Self {
        let mut names = Vec::new();
        let mut token = |name: &'a str| {
            names.iter().position(|known| *known == name).unwrap_or_else(|| {
                names.push(name);
                names.len() - 1
            })
        };
        let part = |field: &'a String| TimePart {
            token: token(field),
            nested: field.split_once('.').map(|(outer, path)| (token(outer), path)),
        };
        let parts = timing.fields.iter().map(part).collect();
        TimeTokens { timing, names, parts }
    }

    pub fn token_of(&self, name: &str) -> Option<usize> {
        self.names.iter().position(|known| *known == name)
    }

    /// The index of the time's token, if the time is a single field.
    pub fn sole_token(&self) -> Option<usize> {
        (self.parts.len() == 1).then_some(0)
    }

    pub fn stamps(&self, text: &str, rows: usize, tokens: &[Vec<Token>], evidence: Option<&mut Evidence>) -> Stamps {
        let content = |token: &Token| match token.class {
            PLAIN => &text.as_bytes()[token.without_quotes().place()],
            _ => &[],
        };
        if let Some(stamps) =
            self.sole_token().and_then(|sole| self.timing.iso_stamps(tokens[sole].iter().map(content)))
        {
            return stamps;
        }
        let value = |row: usize, part: usize| {
            let TimePart { token, nested } = self.parts[part];
            let token = tokens[token][row];
            match (token.class, nested) {
                _ if token.is_int() => {
                    Value::Int(dispatch!(Level::baseline(), simd => int_at(simd, text.as_bytes(), token.place())))
                }
                (NULL, Some((outer, path))) => nested_time(&text[tokens[outer][row].place()], path),
                (NULL | PLAIN | ESCAPED, _) => json::value(&text[token.place()]),
                _ => text[token.place()].into(),
            }
        };
        self.timing.stamps(rows, value, evidence)
    }
}

/// The value at a dotted path in an object. A float stays text, which has all its digits.
pub fn nested_time<'a>(object: &'a str, path: &str) -> Value<'a> {
    let text = json::member(object, path).or_else(|| path.split('.').try_fold(object, json::member)).unwrap_or("");
    match json::value(text) {
        Value::Float(_) => text.into(),
        value => value,
    }
}
