//! The `from` clause: streams, patterns, data windows and joins.

use std::ops::Range;

use weir_core::{
    expr::{Ast, Node, Parser, TokenKind},
    fault::did_you_mean,
};

use super::{DESCENDING, Item, Named, Read, list, query, refuse, unsupported};
use crate::{
    pattern::{Marks, Syntax},
    row_pattern::MatchRecognize,
};

const MOST_JOINED: usize = 32;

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

#[derive(Clone)]
pub struct From {
    pub streams: Vec<StreamSyntax>,
    /// For each stream after the first, how it is joined and its `on`.
    pub joins: Vec<(JoinKind, Option<Ast>)>,
}

impl From {
    pub fn only(stream: StreamSyntax) -> From {
        From { streams: vec![stream], joins: Vec::new() }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum JoinKind {
    Inner,
    Left,
    Right,
    Full,
}

#[derive(Clone)]
pub struct StreamSyntax {
    pub origin: Origin,
    pub contained: Vec<ContainedSyntax>,
    pub windows: Vec<WindowSyntax>,
    /// `retain-union`
    pub is_union: bool,
    pub alias: Option<Named>,
    pub is_unidirectional: bool,
    pub recognize: Option<MatchRecognize>,
    pub range: Range<usize>,
}

impl StreamSyntax {
    /// A stream by its name alone.
    pub fn named(name: Named) -> StreamSyntax {
        StreamSyntax {
            range: name.1.clone(),
            origin: Origin::Stream { name, conditions: Vec::new() },
            contained: Vec::new(),
            windows: Vec::new(),
            is_union: false,
            alias: None,
            is_unidirectional: false,
            recognize: None,
        }
    }
}

#[derive(Clone)]
pub enum Origin {
    Stream { name: Named, conditions: Vec<Ast> },
    Pattern { syntax: Box<Syntax>, marks: Marks, suppresses_overlaps: bool, consumes: bool },
}

/// `[select … from list as alias where …]`, in which only the list is needed.
#[derive(Clone)]
pub struct ContainedSyntax {
    pub items: Vec<Item>,
    pub list: Ast,
    pub record: Option<Named>,
    pub alias: Option<Named>,
    pub condition: Option<Ast>,
}

#[derive(Clone)]
pub struct WindowSyntax {
    /// One of [`WINDOWS`].
    pub name: &'static str,
    pub arguments: Vec<Ast>,
    pub range: Range<usize>,
}

/// Each data window, and the arguments that it takes.
pub const WINDOWS: [(&str, &str); 27] = [
    ("time", "one duration"),
    ("length", "one count"),
    ("time_batch", "a duration, and then perhaps a reference point and flags"),
    ("length_batch", "one count"),
    ("time_length_batch", "a duration, a count and perhaps flags"),
    ("ext_timed", "a timestamp and a duration"),
    ("ext_timed_batch", "a timestamp, a duration and perhaps a reference point"),
    ("time_accum", "one duration"),
    ("time_order", "a timestamp and a duration"),
    ("timetolive", "one timestamp"),
    ("unique", "one or more keys"),
    ("firstunique", "one or more keys"),
    ("lastevent", "no arguments"),
    ("firstevent", "no arguments"),
    ("firstlength", "one count"),
    ("firsttime", "one duration"),
    ("keepall", "no arguments"),
    ("groupwin", "one or more keys"),
    ("sort", "a count and one or more values to sort by"),
    ("rank", "one or more keys, a count, and one or more values to sort by"),
    ("expr", "one condition"),
    ("expr_batch", "a condition, and perhaps whether its batch has the event that ends it"),
    ("size", "any values to pass on"),
    ("uni", "a value, and then any values to pass on"),
    ("weighted_avg", "a value and its weight, and then any values to pass on"),
    ("linest", "two values, and then any values to pass on"),
    ("correl", "two values, and then any values to pass on"),
];

pub fn read(parser: &mut Parser<'_>) -> Read<From> {
    let mut from = From::only(stream(parser, &[])?);
    while let Some(kind) = join_words(parser) {
        if from.streams.len() == MOST_JOINED {
            return Err(parser.expected(&format!("at most {MOST_JOINED} streams in a join")));
        }
        from.streams.push(stream(parser, &[])?);
        from.joins.push((kind, query::clause(parser, "on")?));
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

/// `keywords` may follow it, besides the usual ones.
pub fn stream(parser: &mut Parser<'_>, keywords: &[&str]) -> Read<StreamSyntax> {
    let start = parser.offset();
    refuse(parser, &[(&["sql", ":"], "a join with a database"), (&["method", ":"], "a join with a method")])?;
    let origin = if parser.eat("pattern") { pattern(parser)? } else { filtered_stream(parser)? };
    let mut contained = Vec::new();
    while parser.eat("[") {
        contained.push(contained_events(parser)?);
    }
    let windows = windows(parser)?;
    let range = parser.range_from(start);
    let alias = alias(parser, keywords)?;
    let is_unidirectional = parser.eat("unidirectional");
    let is_union = retention(parser);
    let recognize = parser.eat("match_recognize").then(|| MatchRecognize::read(parser)).transpose()?;
    Ok(StreamSyntax { origin, contained, windows, is_union, alias, is_unidirectional, recognize, range })
}

pub fn alias(parser: &mut Parser<'_>, keywords: &[&str]) -> Read<Option<Named>> {
    let is_keyword = KEYWORDS.iter().chain(keywords).any(|word| parser.is(word));
    let is_alias = parser.eat("as") || (parser.peek_word().is_some() && !is_keyword);
    is_alias.then(|| parser.name("a name for the stream")).transpose()
}

/// Takes `retain-union` or `retain-intersection`, and says whether it was the first.
pub fn retention(parser: &mut Parser<'_>) -> bool {
    !parser.eat_all(&["retain", "-", "intersection"]) && parser.eat_all(&["retain", "-", "union"])
}

pub fn windows(parser: &mut Parser<'_>) -> Read<Vec<WindowSyntax>> {
    let mut windows = Vec::new();
    while parser.is("#") || parser.is(".") {
        windows.push(window(parser)?);
    }
    Ok(windows)
}

fn contained_events(parser: &mut Parser<'_>) -> Read<ContainedSyntax> {
    let mut items = Vec::new();
    if parser.eat("select") {
        items = query::items(parser, &[])?;
        parser.expect("from")?;
    }
    let list = parser.expression()?;
    let record = parser.eat_all(&["@", "type", "("]).then(|| parser.name("a schema's name")).transpose()?;
    record.iter().try_for_each(|_| parser.expect(")"))?;
    let alias = alias(parser, &[])?;
    let condition = query::clause(parser, "where")?;
    parser.expect("]").map(|()| ContainedSyntax { items, list, record, alias, condition })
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
    let mut marks = Marks::default();
    let syntax = Box::new(Syntax::read_marked(parser, Some(&mut marks))?);
    if !parser.eat("]") {
        return Err(parser.expected("`->`, `and`, `or` or `]`"));
    }
    Ok(Origin::Pattern { syntax, marks, suppresses_overlaps, consumes })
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
    let Some(&(name, _)) = WINDOWS.iter().find(|(known, _)| known.eq_ignore_ascii_case(&written)) else {
        let names = WINDOWS.map(|(name, _)| name);
        let help = did_you_mean(&written, names).unwrap_or_else(|| format!("the windows are {}", names.join(", ")));
        return Err(unsupported(range, &format!("the window `{written}`"), &help));
    };
    let mut arguments = Vec::new();
    // In `create window W#keepall (id int)`, the brackets are those of the fields.
    let has_fields = matches!(name, "keepall" | "lastevent" | "firstevent")
        && [1, 2]
            .iter()
            .all(|ahead| matches!(parser.peek_ahead(*ahead).kind, TokenKind::Word | TokenKind::QuotedName(_)));
    if !has_fields && parser.eat("(") && !parser.eat(")") {
        arguments = list(parser, |parser| {
            if parser.is("*") {
                return Ok(Ast::new(Node::Name("*".to_owned()), parser.advance().range));
            }
            let value = parser.period()?;
            let range = value.range.clone();
            Ok(if !parser.eat("asc") && parser.eat("desc") {
                Ast::call(DESCENDING, vec![value], &range)
            } else {
                value
            })
        })?;
        parser.expect(")")?;
    }
    Ok(WindowSyntax { name, arguments, range: parser.range_from(start) })
}
