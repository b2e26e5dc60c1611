//! Colours and completions for JavaScript.

use std::ops::Range;

use egui::{RichText, Suggestion};
use weir_engine::{Type, studio::expression::Token};

const KEYWORDS: &str = "break case catch class const continue default delete do else export extends false finally for \
    from function if import in instanceof let new null of return switch this throw true try typeof undefined var while";
const CONTEXT: [(&str, &str); 5] = [
    ("time", "milliseconds"),
    ("key", "the value of `by`"),
    ("emit(", "(port, event)"),
    ("setTimer(", "(delay, name)"),
    ("clearTimer(", "(name)"),
];

/// The tokens that have a colour, in order.
pub fn tokens(code: &str) -> Vec<(Range<usize>, Token)> {
    let is_of_word = |letter: char| letter.is_alphanumeric() || "_$".contains(letter);
    let mut tokens = Vec::new();
    let mut start = 0;
    while let Some(first) = code[start..].chars().next() {
        let rest = &code[start..];
        let through = |end: &str, from: usize| rest[from..].find(end).map_or(rest.len(), |at| from + at + end.len());
        let word = &rest[..rest.find(|letter| !is_of_word(letter)).unwrap_or(rest.len())];
        let (length, token) = match first {
            '/' if rest.starts_with("//") => (through("\n", 0), Token::Comment),
            '/' if rest.starts_with("/*") => (through("*/", 2), Token::Comment),
            '`' => (through("`", 1), Token::Text),
            '\'' | '"' => (through(&rest[..1], 1).min(through("\n", 0)), Token::Text),
            '0'..='9' => (word.len(), Token::Number),
            _ if KEYWORDS.split_whitespace().any(|keyword| keyword == word) => (word.len(), Token::Keyword),
            _ if word.is_empty() => (first.len_utf8(), Token::Symbol),
            _ if rest[word.len()..].starts_with('(') => (word.len(), Token::Function),
            _ => (word.len(), Token::Field),
        };
        tokens.push((start..start + length, token));
        start += length;
    }
    tokens
}

/// The members of `event` or of `context` that begin as this word's last part does.
pub fn complete(word: &str, fields: &[(String, Type)]) -> Vec<Suggestion> {
    let Some((owner, begun)) = word.split_once('.') else { return Vec::new() };
    let members: Vec<(&str, String)> = match owner {
        "event" => fields.iter().map(|(name, ty)| (name.as_str(), ty.to_string())).collect(),
        "context" => CONTEXT.iter().map(|(name, remark)| (*name, (*remark).to_owned())).collect(),
        _ => Vec::new(),
    };
    let is_whole = members.iter().any(|(name, _)| *name == begun);
    let suggest = |(name, remark): (&str, String)| {
        let content = RichText::new(name.trim_end_matches('(')).monospace();
        Suggestion::new(format!("{owner}.{name}")).content(content).description(RichText::new(remark).small())
    };
    members.into_iter().filter(|(name, _)| name.starts_with(begun) && !is_whole).map(suggest).collect()
}
