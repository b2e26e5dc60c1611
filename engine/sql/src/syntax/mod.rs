//! Reads one query. A query inside it is stepped over and kept as a mark, from which it is read when it is needed.

mod matching;
mod select;
mod tables;

use std::ops::Range;

use weir_core::{
    expr::{Ast, Parser, SortKey},
    fault::TextError,
};

pub use self::{
    matching::Matching,
    select::{Item, Select, Star, WindowSpec, window_spec},
    tables::{Join, JoinOn, JoinType, Source, Table, WindowShape, Windowed},
};
use crate::Outcome;

/// No run of joins or of set operations may be longer, which keeps every recursion over a plan shallow.
const LONGEST_CHAIN: usize = 100;

/// The words that end a value or a table, and so are no alias without `as`.
const KEYWORDS: &str = "from where group having window qualify order limit offset fetch union intersect except select \
                        on using join inner left right full cross natural semi anti asof match_recognize for emit";

#[derive(Clone)]
pub struct Name {
    pub text: String,
    pub range: Range<usize>,
}

pub struct Query {
    pub with: Vec<Definition>,
    pub body: Body,
    pub order: Order,
    pub limit: Option<Limit>,
}

/// One `name as (query)` of a `with`.
#[derive(Clone)]
pub struct Definition {
    pub alias: Alias,
    pub mark: usize,
}

#[derive(Clone)]
pub struct Alias {
    pub name: Name,
    pub columns: Vec<Name>,
}

pub enum Body {
    Select(Box<Select>),
    Bracketed(usize),
    Values(Vec<Vec<Ast>>, Range<usize>),
    Set(Box<SetOperation>),
}

pub struct SetOperation {
    pub operation: &'static str,
    pub keeps_duplicates: bool,
    pub is_by_name: bool,
    pub sides: [Body; 2],
    pub range: Range<usize>,
}

/// The keys of `order by`. `order by all` has one, which is the name `all`.
pub type Order = Vec<SortKey>;

pub struct Limit {
    pub count: Option<Ast>,
    pub offset: Option<Ast>,
    pub has_ties: bool,
    pub range: Range<usize>,
}

pub fn query(parser: &mut Parser<'_>) -> Outcome<Query> {
    let with = if parser.eat("with") { definitions(parser)? } else { Vec::new() };
    let body = set_operations(parser, &["union", "except"])?;
    let order = if parser.eat_all(&["order", "by"]) { parser.sort_keys()? } else { Vec::new() };
    Ok(Query { with, body, order, limit: limit(parser)? })
}

fn definitions(parser: &mut Parser<'_>) -> Outcome<Vec<Definition>> {
    if parser.is("recursive") {
        return Err(unsupported(
            parser,
            "`with recursive`",
            "wire the node's output back to it through a `delay` node",
        ));
    }
    list(parser, |parser| {
        let alias = Alias { name: name(parser, "a name for the query")?, columns: column_names(parser)? };
        parser.expect("as")?;
        let _ = parser.eat("materialized") || parser.eat_all(&["not", "materialized"]);
        Ok(Definition { alias, mark: bracketed(parser)? })
    })
}

/// `intersect` binds more tightly than the other two.
fn set_operations(parser: &mut Parser<'_>, operations: &[&'static str]) -> Outcome<Body> {
    let side = |parser: &mut Parser<'_>| {
        if operations.len() > 1 { set_operations(parser, &["intersect"]) } else { term(parser) }
    };
    let mut body = side(parser)?;
    for length in 1.. {
        let start = parser.offset();
        let Some(operation) = operations.iter().find(|word| parser.eat(word)) else { break };
        let keeps_duplicates = !parser.eat("distinct") && parser.eat("all");
        let is_by_name = parser.eat_all(&["by", "name"]);
        let range = parser.range_from(start);
        check_chain(length, &range)?;
        body = Body::Set(Box::new(SetOperation {
            operation,
            keeps_duplicates,
            is_by_name,
            sides: [body, side(parser)?],
            range,
        }));
    }
    Ok(body)
}

fn term(parser: &mut Parser<'_>) -> Outcome<Body> {
    let start = parser.offset();
    if parser.is("(") {
        return bracketed(parser).map(Body::Bracketed);
    }
    if parser.eat("values") {
        let rows = list(parser, |parser| in_brackets(parser, Parser::expressions))?;
        return Ok(Body::Values(rows, parser.range_from(start)));
    }
    select::select(parser).map(|select| Body::Select(Box::new(select)))
}

fn limit(parser: &mut Parser<'_>) -> Outcome<Option<Limit>> {
    let start = parser.offset();
    let mut limit = Limit { count: None, offset: None, has_ties: false, range: start..start };
    let eat_rows = |parser: &mut Parser<'_>| parser.eat("rows") || parser.eat("row");
    loop {
        if parser.eat("limit") {
            limit.count = if parser.eat("all") { None } else { Some(parser.expression()?) };
        } else if parser.eat("offset") {
            limit.offset = Some(parser.expression()?);
            eat_rows(parser);
        } else if parser.eat_all(&["fetch", "first"]) || parser.eat_all(&["fetch", "next"]) {
            limit.count = Some(if eat_rows(parser) { Ast::literal(1, &limit.range) } else { parser.expression()? });
            eat_rows(parser);
            limit.has_ties = !parser.eat("only") && parser.eat_all(&["with", "ties"]);
        } else {
            limit.range = parser.range_from(start);
            return Ok((limit.count.is_some() || limit.offset.is_some()).then_some(limit));
        }
    }
}

/// Steps over a query in brackets, and gives the mark at its start.
fn bracketed(parser: &mut Parser<'_>) -> Outcome<usize> {
    let mark = parser.mark() + 1;
    parser.skip_brackets().map(|()| mark)
}

fn in_brackets<'t, T>(parser: &mut Parser<'t>, read: impl FnOnce(&mut Parser<'t>) -> Outcome<T>) -> Outcome<T> {
    parser.expect("(")?;
    let inside = parser.nested(read)?;
    parser.expect(")").map(|()| inside)
}

/// One or more with commas between, and perhaps a comma after the last.
fn list<'t, T>(parser: &mut Parser<'t>, mut read: impl FnMut(&mut Parser<'t>) -> Outcome<T>) -> Outcome<Vec<T>> {
    let mut items = vec![read(parser)?];
    while parser.eat(",") && !is_keyword_next(parser) && !parser.is(")") && !parser.is_at_end() {
        items.push(read(parser)?);
    }
    Ok(items)
}

fn name(parser: &mut Parser<'_>, what: &str) -> Outcome<Name> {
    parser.name(what).map(|(text, range)| Name { text, range })
}

fn column_names(parser: &mut Parser<'_>) -> Outcome<Vec<Name>> {
    if !parser.is("(") {
        return Ok(Vec::new());
    }
    in_brackets(parser, |parser| list(parser, |parser| name(parser, "a column's name")))
}

/// `left(…)` and `right(…)` are functions.
fn is_keyword_next(parser: &Parser<'_>) -> bool {
    let is_call = (parser.is("left") || parser.is("right")) && parser.is_ahead(1, "(");
    !is_call && KEYWORDS.split_whitespace().any(|word| parser.is(word))
}

/// `as name`, or the name alone.
fn alias_name(parser: &mut Parser<'_>) -> Outcome<Option<Name>> {
    if parser.eat("as") {
        return name(parser, "a name").map(Some);
    }
    Ok(if is_keyword_next(parser) { None } else { name(parser, "a name").ok() })
}

fn check_chain(length: usize, range: &Range<usize>) -> Outcome<()> {
    if length >= LONGEST_CHAIN {
        return Err(TextError::new(
            range.clone(),
            format!("at most {LONGEST_CHAIN} tables can be put together in a row"),
        ));
    }
    Ok(())
}

/// The error for a part of SQL that begins with the next token.
fn unsupported(parser: &Parser<'_>, what: &str, help: &str) -> TextError {
    TextError::new(parser.peek().range.clone(), format!("{what} is not supported")).with_help(help.to_owned())
}
