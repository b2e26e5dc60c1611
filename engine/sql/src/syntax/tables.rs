//! Reads what follows `from`.

use std::ops::Range;

use weir_core::{
    expr::{Ast, Parser, TokenKind},
    fault::TextError,
};

use super::{
    Alias, Matching, Name, alias_name, bracketed, check_chain, column_names, in_brackets, is_keyword_next, matching,
    name, unsupported,
};
use crate::Outcome;

pub struct Table {
    pub source: Source,
    pub alias: Option<Alias>,
    pub range: Range<usize>,
}

pub enum Source {
    Named(String),
    File(String),
    Query(usize),
    /// `unnest`, `range` or `generate_series`, with the expression that gives the list.
    Elements(&'static str, Ast),
    Join(Box<Join>),
    Windowed(Box<Windowed>),
    Matched(Box<Matching>),
}

pub struct Join {
    pub sides: [Table; 2],
    pub kind: JoinType,
    pub is_as_of: bool,
    pub on: JoinOn,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum JoinType {
    Inner,
    Left,
    Right,
    Full,
    Semi,
    Anti,
}

pub enum JoinOn {
    Nothing,
    Condition(Ast),
    Using(Vec<Name>),
    SharedNames,
}

/// A call such as `tumble(orders, ts, interval 1 minute)`.
pub struct Windowed {
    pub shape: WindowShape,
    pub table: Table,
    pub time: Ast,
    pub lengths: Vec<Ast>,
    /// A session's `partition by`.
    pub by: Vec<Ast>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WindowShape {
    Tumbling,
    Hopping,
    Session,
    Cumulating,
}

const WINDOWS: [(&str, WindowShape, &str); 4] = [
    ("tumble", WindowShape::Tumbling, "size"),
    ("hop", WindowShape::Hopping, "slide, size"),
    ("session", WindowShape::Session, "gap"),
    ("cumulate", WindowShape::Cumulating, "step, size"),
];
const READERS: [&str; 7] =
    ["read_csv", "read_csv_auto", "read_json", "read_json_auto", "read_ndjson", "read_parquet", "read_text"];
const JOIN_TYPES: [(&str, JoinType); 7] = [
    ("inner", JoinType::Inner),
    ("cross", JoinType::Inner),
    ("left", JoinType::Left),
    ("right", JoinType::Right),
    ("full", JoinType::Full),
    ("semi", JoinType::Semi),
    ("anti", JoinType::Anti),
];

/// Tables with commas or joins between. A comma joins from left to right as `cross join` does.
pub fn tables(parser: &mut Parser<'_>) -> Outcome<Table> {
    let mut left = table(parser)?;
    for length in 1.. {
        let start = parser.offset();
        let is_cross = parser.is(",") || parser.is("cross");
        let is_natural = parser.eat("natural");
        let is_as_of = parser.eat("asof");
        let kind = JOIN_TYPES.iter().find(|(word, _)| parser.eat(word)).map(|(_, kind)| *kind);
        if is_natural || is_as_of || kind.is_some() || parser.is("join") {
            parser.eat("outer");
            parser.expect("join")?;
        } else if !parser.eat(",") || is_keyword_next(parser) {
            break;
        }
        let right = table(parser)?;
        let on = match () {
            _ if is_natural => JoinOn::SharedNames,
            _ if is_cross => JoinOn::Nothing,
            _ if parser.eat("using") && parser.is("(") => JoinOn::Using(column_names(parser)?),
            _ => JoinOn::Condition(parser.expect("on").and_then(|()| parser.expression())?),
        };
        let range = parser.range_from(start);
        check_chain(length, &range)?;
        let join = Join { sides: [left, right], kind: kind.unwrap_or(JoinType::Inner), is_as_of, on };
        left = Table { source: Source::Join(Box::new(join)), alias: None, range };
    }
    Ok(left)
}

fn table(parser: &mut Parser<'_>) -> Outcome<Table> {
    parser.eat("lateral");
    let mut table = unaliased(parser)?;
    if parser.is("for") {
        return Err(unsupported(parser, "`for system_time`", "write `asof join … on a.key = b.key and a.ts >= b.ts`"));
    }
    table.alias = alias(parser)?;
    let start = parser.offset();
    if parser.eat("match_recognize") {
        let range = parser.range_from(start);
        let source = Source::Matched(Box::new(in_brackets(parser, |parser| matching::matching(parser, table))?));
        table = Table { source, alias: alias(parser)?, range };
    }
    Ok(table)
}

fn alias(parser: &mut Parser<'_>) -> Outcome<Option<Alias>> {
    alias_name(parser)?.map(|name| Ok(Alias { name, columns: column_names(parser)? })).transpose()
}

fn unaliased(parser: &mut Parser<'_>) -> Outcome<Table> {
    let start = parser.offset();
    let is_call = parser.is_ahead(1, "(");
    let source = if let Some(path) = text(parser) {
        Source::File(path)
    } else if is_query_next(parser) {
        Source::Query(bracketed(parser)?)
    } else if parser.is("(") || (is_call && parser.eat("table")) {
        return in_brackets(parser, tables);
    } else if is_call && READERS.iter().any(|reader| parser.eat(reader)) {
        Source::File(in_brackets(parser, file_argument)?)
    } else if is_call && parser.eat("unnest") {
        Source::Elements("unnest", in_brackets(parser, Parser::expression)?)
    } else if let Some(name) = ["range", "generate_series"].into_iter().find(|name| is_call && parser.is(name)) {
        Source::Elements(name, parser.expression()?)
    } else if let Some(window) = WINDOWS.iter().find(|(name, ..)| is_call && parser.eat(name)) {
        Source::Windowed(Box::new(in_brackets(parser, |parser| windowed(parser, window, start))?))
    } else if is_keyword_next(parser) {
        return Err(parser.expected("a table"));
    } else {
        Source::Named(name(parser, "a table")?.text)
    };
    Ok(Table { source, alias: None, range: parser.range_from(start) })
}

/// `((select …) union (select …))` is a query, and `((select …) a join b on …)` is not.
fn is_query_next(parser: &mut Parser<'_>) -> bool {
    let mark = parser.mark();
    let is_query = parser.is_query_ahead(0)
        || (parser.eat("(")
            && parser.is("(")
            && parser.skip_brackets().is_ok()
            && ["union", "intersect", "except", "order", "limit", ")"].iter().any(|word| parser.is(word)));
    parser.rewind(mark);
    is_query
}

fn text(parser: &mut Parser<'_>) -> Option<String> {
    let TokenKind::Literal(value) = &parser.peek().kind else { return None };
    let text = value.as_str()?.to_owned();
    parser.advance();
    Some(text)
}

fn file_argument(parser: &mut Parser<'_>) -> Outcome<String> {
    let path = text(parser).ok_or_else(|| parser.expected("a file's path in single quotes"))?;
    if parser.is(",") {
        return Err(unsupported(parser, "an option here", "read the file with a `file` node, which has settings"));
    }
    Ok(path)
}

/// The arguments of a time window, as Flink or as RisingWave writes them.
fn windowed(
    parser: &mut Parser<'_>,
    (function, shape, lengths_wanted): &(&str, WindowShape, &str),
    start: usize,
) -> Outcome<Windowed> {
    let label = |parser: &mut Parser<'_>| {
        if parser.is_ahead(1, "=") && parser.is_ahead(2, ">") {
            parser.rewind(parser.mark() + 3);
        }
    };
    label(parser);
    parser.eat("table");
    let table = unaliased(parser)?;
    let by = match parser.eat_all(&["partition", "by"]) {
        true if parser.is("(") => in_brackets(parser, Parser::expressions)?,
        true => vec![parser.expression()?],
        false => Vec::new(),
    };
    parser.expect(",")?;
    label(parser);
    parser.eat("descriptor");
    let time = parser.expression()?;
    let mut lengths = Vec::new();
    while parser.eat(",") {
        label(parser);
        lengths.push(parser.expression()?);
    }
    let needed = lengths_wanted.split(',').count();
    if !(needed..=needed + usize::from(*shape != WindowShape::Session)).contains(&lengths.len()) {
        return Err(TextError::new(
            parser.range_from(start),
            format!("this is written {function}(table, time, {lengths_wanted})"),
        ));
    }
    Ok(Windowed { shape: *shape, table, time, lengths, by })
}
