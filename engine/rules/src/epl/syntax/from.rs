//! The `from` clause: streams, patterns, data windows and joins.

use std::ops::Range;

use weir_core::{
    expr::{Ast, Parser},
    fault::did_you_mean,
};

use super::{Named, Read, list, refuse, unsupported};
use crate::{pattern::Syntax, row_pattern::MatchRecognize};

/// The words that may follow a stream, and so can't be its alias without `as`.
const KEYWORDS: [&str; 19] = [
    "where",
    "group",
    "having",
    "output",
    "order",
    "limit",
    "for",
    "on",
    "join",
    "inner",
    "left",
    "right",
    "full",
    "outer",
    "unidirectional",
    "match_recognize",
    "retain",
    "select",
    "insert",
];

pub struct From {
    /// One, or the two of a join.
    pub streams: Vec<StreamSyntax>,
    pub join: JoinKind,
    pub on: Option<Ast>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum JoinKind {
    Inner,
    Left,
    Right,
    Full,
}

pub struct StreamSyntax {
    pub origin: Origin,
    pub windows: Vec<WindowSyntax>,
    pub alias: Option<Named>,
    pub is_unidirectional: bool,
    pub recognize: Option<MatchRecognize>,
    pub range: Range<usize>,
}

pub enum Origin {
    Stream { name: Named, conditions: Vec<Ast> },
    Pattern { syntax: Box<Syntax>, suppresses_overlaps: bool, consumes: bool },
}

pub struct WindowSyntax {
    pub name: WindowName,
    pub arguments: Vec<Ast>,
    pub range: Range<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WindowName {
    Time,
    Length,
    TimeBatch,
    LengthBatch,
    Unique,
    FirstUnique,
    LastEvent,
    KeepAll,
    GroupWin,
}

const WINDOWS: [(&str, WindowName); 9] = [
    ("time", WindowName::Time),
    ("length", WindowName::Length),
    ("time_batch", WindowName::TimeBatch),
    ("length_batch", WindowName::LengthBatch),
    ("unique", WindowName::Unique),
    ("firstunique", WindowName::FirstUnique),
    ("lastevent", WindowName::LastEvent),
    ("keepall", WindowName::KeepAll),
    ("groupwin", WindowName::GroupWin),
];

pub fn read(parser: &mut Parser<'_>) -> Read<From> {
    let mut from = From { streams: vec![stream(parser)?], join: JoinKind::Inner, on: None };
    if let Some(join) = join_words(parser) {
        from.join = join;
        from.streams.push(stream(parser)?);
        from.on = parser.eat("on").then(|| parser.expression()).transpose()?;
        let start = parser.offset();
        if join_words(parser).is_some() {
            let help = "join two, insert the result into a stream, and join that with the third";
            return Err(unsupported(parser.range_from(start), "a join of more than two streams", help));
        }
    }
    Ok(from)
}

fn join_words(parser: &mut Parser<'_>) -> Option<JoinKind> {
    if parser.eat(",") || parser.eat("join") || parser.eat_all(&["inner", "join"]) {
        return Some(JoinKind::Inner);
    }
    let kinds = [("left", JoinKind::Left), ("right", JoinKind::Right), ("full", JoinKind::Full)];
    let found =
        kinds.into_iter().find(|(side, _)| parser.eat_all(&[side, "outer", "join"]) || parser.eat_all(&[side, "join"]));
    found.map(|(_, kind)| kind)
}

fn stream(parser: &mut Parser<'_>) -> Read<StreamSyntax> {
    let start = parser.offset();
    refuse(parser, &[(&["sql", ":"], "a join with a database"), (&["method", ":"], "a join with a method")])?;
    let origin = if parser.eat("pattern") { pattern(parser)? } else { filtered_stream(parser)? };
    refuse(parser, &[(&["["], "selecting contained events")])?;
    let mut windows = Vec::new();
    while parser.is("#") || parser.is(".") {
        windows.push(window(parser)?);
    }
    let range = parser.range_from(start);
    let is_alias = parser.eat("as") || (parser.peek_word().is_some() && !KEYWORDS.iter().any(|word| parser.is(word)));
    let alias = is_alias.then(|| parser.name("a name for the stream")).transpose()?;
    let is_unidirectional = parser.eat("unidirectional");
    refuse(parser, &[(&["retain", "-", "union"], "`retain-union`")])?;
    parser.eat_all(&["retain", "-", "intersection"]);
    let recognize = parser.eat("match_recognize").then(|| MatchRecognize::read(parser)).transpose()?;
    Ok(StreamSyntax { origin, windows, alias, is_unidirectional, recognize, range })
}

fn filtered_stream(parser: &mut Parser<'_>) -> Read<Origin> {
    let name = parser.name("a stream's name or `pattern`")?;
    let mut conditions = Vec::new();
    if parser.eat("(") && !parser.eat(")") {
        conditions = parser.expressions()?;
        parser.expect(")")?;
    }
    Ok(Origin::Stream { name, conditions })
}

fn pattern(parser: &mut Parser<'_>) -> Read<Origin> {
    let mut suppresses_overlaps = false;
    let mut consumes = false;
    while parser.eat("@") {
        let (annotation, range) = parser.name("an annotation")?;
        match annotation.to_lowercase().as_str() {
            "suppressoverlappingmatches" => suppresses_overlaps = true,
            "discardpartialsonmatch" => consumes = true,
            _ => {
                let help = "a pattern takes @SuppressOverlappingMatches and @DiscardPartialsOnMatch";
                return Err(unsupported(range, &format!("the annotation `@{annotation}`"), help));
            }
        }
    }
    parser.expect("[")?;
    let syntax = Box::new(Syntax::read(parser)?);
    if !parser.eat("]") {
        return Err(parser.expected("`->`, `and`, `or` or `]`"));
    }
    Ok(Origin::Pattern { syntax, suppresses_overlaps, consumes })
}

/// `#time(5 sec)`, `#keepall` or `.win:time(5 sec)`.
fn window(parser: &mut Parser<'_>) -> Read<WindowSyntax> {
    let start = parser.offset();
    parser.advance();
    if parser.is_ahead(1, ":") {
        parser.name("`win` or `std`")?;
        parser.advance();
    }
    let (written, range) = parser.name("a window's name")?;
    let Some(&(_, name)) = WINDOWS.iter().find(|(known, _)| known.eq_ignore_ascii_case(&written)) else {
        let names = WINDOWS.map(|(name, _)| name);
        let help = did_you_mean(&written, names).unwrap_or_else(|| format!("the windows are {}", names.join(", ")));
        return Err(unsupported(range, &format!("the window `{written}`"), &help));
    };
    let mut arguments = Vec::new();
    if parser.eat("(") && !parser.eat(")") {
        arguments = list(parser, |parser| parser.period())?;
        parser.expect(")")?;
    }
    Ok(WindowSyntax { name, arguments, range: parser.range_from(start) })
}
