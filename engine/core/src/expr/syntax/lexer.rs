//! Cuts a text into tokens. It never fails: what it cannot read becomes a token that says why.

use std::ops::Range;

use super::Dialect;
use crate::{
    event::Value,
    expr::{Params, is_escaped, placeholders, unknown_param},
    fault::TextError,
};

#[derive(Clone, Debug, PartialEq)]
pub struct Token {
    pub kind: TokenKind,
    pub range: Range<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum TokenKind {
    /// A name or a keyword; only its place tells which.
    Word,
    QuotedName(String),
    /// A number, a string or a parameter. `5m` is a number and a word.
    Literal(Value<'static>),
    Symbol(&'static str),
    Comment,
    Invalid(Box<TextError>),
    End,
}

/// The operators and punctuation. Longer symbols come first, so that `<=` is not read as `<`.
const SYMBOLS: &[&str] = &[
    "!~~*", "->>", "!~~", "!~*", "~~*", "->", "<=", ">=", "<>", "!=", "==", "||", "&&", "::", "//", "**", "<<", ">>",
    "~~", "~*", "!~", "^@", "@>", "<@", "(", ")", "[", "]", "{", "}", ",", ".", ";", ":", "#", "@", "+", "-", "*", "/",
    "%", "<", ">", "=", "?", "|", "&", "^", "~", "$", "!",
];

/// Every token of the text, comments included, and then `End`.
pub fn tokenize(text: &str, dialect: Dialect, params: &Params) -> Vec<Token> {
    let mut lexer = Lexer { text, dialect, params, at: 0 };
    let mut tokens = Vec::new();
    loop {
        lexer.skip(char::is_whitespace);
        let start = lexer.at;
        let Some(first) = lexer.rest().chars().next() else {
            tokens.push(Token { kind: TokenKind::End, range: start..start });
            return tokens;
        };
        let kind = lexer.token(first).unwrap_or_else(|error| TokenKind::Invalid(Box::new(error)));
        tokens.push(Token { kind, range: start..lexer.at });
    }
}

struct Lexer<'t> {
    text: &'t str,
    dialect: Dialect,
    params: &'t Params,
    at: usize,
}

fn is_word_part(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

impl<'t> Lexer<'t> {
    fn rest(&self) -> &'t str {
        &self.text[self.at..]
    }

    fn skip(&mut self, wanted: impl Fn(char) -> bool) {
        self.at += self.rest().find(|c| !wanted(c)).unwrap_or(self.rest().len());
    }

    fn has_digit_at(&self, offset: usize) -> bool {
        self.rest().as_bytes().get(offset).is_some_and(u8::is_ascii_digit)
    }

    /// Reads one token. It always consumes at least one character, so that lexing ends.
    fn token(&mut self, first: char) -> Result<TokenKind, TextError> {
        let start = self.at;
        let rest = self.rest();
        let is_epl = self.dialect == Dialect::Epl;
        match first {
            _ if rest.starts_with(if is_epl { "//" } else { "--" }) => {
                self.skip(|c| c != '\n');
                Ok(TokenKind::Comment)
            }
            '/' if rest.starts_with("/*") => {
                let length = rest[2..].find("*/");
                self.at += length.map_or(rest.len(), |length| length + "/**/".len());
                length.map(|_| TokenKind::Comment).ok_or_else(|| never_closed(start..start + 2, "comment", "*/"))
            }
            '$' if rest.starts_with("${") => self.parameter().map(|value| TokenKind::Literal(value.clone())),
            '\'' => self.string(first, is_epl),
            'E' | 'e' if rest[1..].starts_with('\'') => {
                self.at += 1;
                self.string('\'', true)
            }
            '"' if is_epl => self.string(first, true),
            '"' | '`' => self.quoted(first, false, false).map(TokenKind::QuotedName),
            '0'..='9' => self.number(),
            '.' if self.has_digit_at(1) => self.number(),
            _ if is_word_part(first) => {
                self.skip(is_word_part);
                Ok(TokenKind::Word)
            }
            _ => {
                let symbol = SYMBOLS
                    .iter()
                    .copied()
                    .find(|symbol| symbol.as_bytes()[0] == rest.as_bytes()[0] && rest.starts_with(symbol));
                self.at += symbol.map_or(first.len_utf8(), str::len);
                symbol.map(TokenKind::Symbol).ok_or_else(|| {
                    let help = "‘’“”".contains(first).then(|| "use straight quotes: 'text'".to_owned());
                    TextError::new(start..self.at, format!("`{}` has no meaning here", first.escape_debug()))
                        .with_help(help)
                })
            }
        }
    }

    /// The length and name of the `${name}` that comes next, if one does.
    fn placeholder(&self) -> Option<(usize, &'t str)> {
        let inside = self.rest().strip_prefix("${")?;
        let end = inside.find(['}', '$', ' '])? + "${}".len();
        placeholders(&self.rest()[..end]).next().map(|(range, name)| (range.end, name))
    }

    fn parameter(&mut self) -> Result<&'t Value<'static>, TextError> {
        let start = self.at;
        let Some((length, name)) = self.placeholder() else {
            self.at += 2;
            return Err(TextError::new(start..self.at, "a parameter is written ${name}"));
        };
        self.at += length;
        self.params.get(name).ok_or_else(|| unknown_param(name, start..self.at, self.params))
    }

    fn string(&mut self, quote: char, has_escapes: bool) -> Result<TokenKind, TextError> {
        self.quoted(quote, true, has_escapes).map(|text| TokenKind::Literal(text.into()))
    }

    fn quoted(&mut self, quote: char, is_string: bool, has_escapes: bool) -> Result<String, TextError> {
        let start = self.at;
        let mut content = String::new();
        let mut first_error = None;
        self.at += 1;
        while let Some(next) = self.rest().chars().next() {
            if is_string && let Some((length, name)) = self.placeholder() {
                if is_escaped(&self.text[start..self.at], name, self.params) {
                    content.push_str(&self.rest()[1..length]);
                    self.at += length;
                    continue;
                }
                match self.parameter() {
                    Ok(value) => content.push_str(&value.to_string()),
                    Err(error) => first_error = first_error.or(Some(error)),
                }
                continue;
            }
            self.at += next.len_utf8();
            if next == quote && !self.rest().starts_with(quote) {
                return first_error.map_or(Ok(content), Err);
            }
            self.at += usize::from(next == quote);
            content.push(if next == '\\' && has_escapes { self.escape() } else { next });
        }
        Err(never_closed(start..start + 1, "quote", &quote.to_string()))
    }

    /// What follows a backslash. An unknown escape keeps its backslash, so that `'\d'` works in a regex.
    fn escape(&mut self) -> char {
        let code = self.rest().get(1..5).and_then(|hex| char::from_u32(u32::from_str_radix(hex, 16).ok()?));
        let (meant, length) = match (self.rest().chars().next(), code) {
            (Some('n'), _) => ('\n', 1),
            (Some('t'), _) => ('\t', 1),
            (Some('r'), _) => ('\r', 1),
            (Some('u'), Some(code)) => (code, 5),
            (Some(itself @ ('\\' | '\'' | '"')), _) => (itself, 1),
            _ => ('\\', 0),
        };
        self.at += length;
        meant
    }

    fn digits(&mut self) {
        self.skip(|c| c.is_ascii_digit());
        while self.rest().starts_with('_') && self.has_digit_at(1) {
            self.at += 1;
            self.skip(|c| c.is_ascii_digit());
        }
    }

    fn number(&mut self) -> Result<TokenKind, TextError> {
        let start = self.at;
        if self.rest().starts_with("0x") {
            self.skip(is_word_part);
            let value = i64::from_str_radix(&self.text[start + 2..self.at], 16);
            let wrong = |_| TextError::new(start..self.at, "this is not a hexadecimal number that fits an int");
            return value.map(|value| TokenKind::Literal(value.into())).map_err(wrong);
        }
        self.digits();
        let whole_end = self.at;
        if self
            .rest()
            .strip_prefix('.')
            .is_some_and(|after| !after.starts_with(|c: char| c.is_alphabetic() || c == '.'))
        {
            self.at += 1;
            self.digits();
        }
        if let Some(exponent) = self.rest().strip_prefix(['e', 'E']) {
            let marks = 1 + usize::from(exponent.starts_with(['+', '-']));
            if self.has_digit_at(marks) {
                self.at += marks;
                self.digits();
            }
        }
        let digits = self.text[start..self.at].replace('_', "");
        let mut is_float = self.at > whole_end;
        let suffix = self.rest().split(|c| !is_word_part(c)).next().unwrap_or_default();
        let is_float_suffix = self.dialect == Dialect::Epl && matches!(suffix, "d" | "D" | "f" | "F");
        if is_float_suffix || matches!(suffix, "L" | "l") {
            self.at += 1;
            is_float |= is_float_suffix;
        }
        if !is_float {
            let beyond_64_bits = |_| Value::Json(digits.trim_start_matches('0').to_owned().into());
            return Ok(TokenKind::Literal(digits.parse().map_or_else(beyond_64_bits, Value::Int)));
        }
        let float = digits.parse::<f64>().ok().filter(|float| float.is_finite());
        let too_large = || TextError::new(start..self.at, "this number is too large");
        float.map(|float| TokenKind::Literal(float.into())).ok_or_else(too_large)
    }
}

fn never_closed(range: Range<usize>, what: &str, closing: &str) -> TextError {
    TextError::new(range, format!("this {what} is never closed")).with_help(format!("end it with {closing}"))
}
