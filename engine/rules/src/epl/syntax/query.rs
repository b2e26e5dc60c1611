//! `[insert into …] select … from … where … group by … having … output … order by … limit …`

use std::ops::Range;

use weir_core::expr::{Ast, Node, Parser};

use super::{From, Named, Read, from, list, refuse, unsupported};

pub struct Query {
    pub insert: Option<Insert>,
    pub is_distinct: bool,
    /// `select rstream`
    pub gives_leaving: bool,
    pub items: Vec<Item>,
    pub from: From,
    pub condition: Option<Ast>,
    pub group_by: Vec<Ast>,
    pub having: Option<Ast>,
    pub output: Option<OutputSyntax>,
    /// Each with whether it descends.
    pub order_by: Vec<(Ast, bool)>,
    pub limit: Option<Ast>,
    pub offset: Option<Ast>,
}

pub struct Insert {
    pub stream: Named,
    pub columns: Vec<Named>,
}

pub enum Item {
    Star(Range<usize>),
    Value(Ast, Option<Named>),
}

pub struct OutputSyntax {
    pub mode: OutputMode,
    pub every: Ast,
    pub counts_events: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutputMode {
    Plain,
    All,
    First,
    Last,
    Snapshot,
}

pub fn read(parser: &mut Parser<'_>) -> Read<Query> {
    let insert = parser.eat("insert").then(|| insert(parser)).transpose()?;
    if !parser.eat("select") {
        return Err(parser.expected(if insert.is_some() {
            "`select`"
        } else {
            "`select`, `insert` or `create schema`"
        }));
    }
    refuse(parser, &[(&["irstream"], "`irstream`")])?;
    let stream_range = parser.peek().range.clone();
    let gives_leaving = !parser.eat("istream") && parser.eat("rstream");
    if gives_leaving && insert.is_some() {
        return Err(unsupported(stream_range, "`rstream` together with `insert into`", ""));
    }
    let is_distinct = parser.eat("distinct");
    let items = list(parser, item)?;
    if !parser.eat("from") {
        return Err(parser.expected("`,` or `from`"));
    }
    let from = from::read(parser)?;
    let condition = clause(parser, "where")?;
    let group_by = if parser.eat_all(&["group", "by"]) { group_by(parser)? } else { Vec::new() };
    let having = clause(parser, "having")?;
    let output = parser.eat("output").then(|| output(parser)).transpose()?;
    let order_by = if parser.eat_all(&["order", "by"]) { list(parser, order)? } else { Vec::new() };
    let (limit, offset) = match clause(parser, "limit")? {
        Some(offset) if parser.eat(",") => (Some(parser.expression()?), Some(offset)),
        Some(limit) => (Some(limit), clause(parser, "offset")?),
        None => (None, None),
    };
    refuse(parser, &[(&["for"], "a `for` clause")])?;
    Ok(Query {
        insert,
        is_distinct,
        gives_leaving,
        items,
        from,
        condition,
        group_by,
        having,
        output,
        order_by,
        limit,
        offset,
    })
}

fn clause(parser: &mut Parser<'_>, keyword: &str) -> Read<Option<Ast>> {
    parser.eat(keyword).then(|| parser.expression()).transpose()
}

fn insert(parser: &mut Parser<'_>) -> Read<Insert> {
    refuse(parser, &[(&["rstream"], "`insert rstream`"), (&["irstream"], "`insert irstream`")])?;
    parser.eat("istream");
    parser.expect("into")?;
    let stream = parser.name("a stream's name")?;
    let mut columns = Vec::new();
    if parser.eat("(") {
        columns = list(parser, |parser| parser.name("a field's name"))?;
        parser.expect(")")?;
    }
    Ok(Insert { stream, columns })
}

fn item(parser: &mut Parser<'_>) -> Read<Item> {
    if parser.is("*") {
        return Ok(Item::Star(parser.advance().range));
    }
    if parser.is("from") {
        return Err(parser.expected("something to select"));
    }
    let value = parser.expression()?;
    if matches!(&value.node, Node::Member(_, name) if name == "*") {
        return Err(unsupported(value.range, "`stream.*`", "name the fields, or write `*` alone"));
    }
    let has_alias = parser.eat("as") || (parser.peek_word().is_some() && !parser.is("from"));
    Ok(Item::Value(value, has_alias.then(|| parser.name("a name for the column")).transpose()?))
}

fn group_by(parser: &mut Parser<'_>) -> Read<Vec<Ast>> {
    list(parser, |parser| {
        let sets: [(&[&str], &str); 3] =
            [(&["rollup", "("], "`rollup`"), (&["cube", "("], "`cube`"), (&["grouping", "sets"], "`grouping sets`")];
        refuse(parser, &sets)?;
        parser.expression()
    })
}

fn output(parser: &mut Parser<'_>) -> Read<OutputSyntax> {
    refuse(parser, &[(&["after"], "`output after`")])?;
    let modes = [
        ("all", OutputMode::All),
        ("first", OutputMode::First),
        ("last", OutputMode::Last),
        ("snapshot", OutputMode::Snapshot),
    ];
    let mode = modes.into_iter().find(|(word, _)| parser.eat(word)).map_or(OutputMode::Plain, |(_, mode)| mode);
    refuse(parser, &[(&["when"], "`output when`"), (&["at"], "`output at`")])?;
    parser.expect("every")?;
    let every = parser.period()?;
    let counts_events = parser.eat("events") || parser.eat("event");
    let has_unit =
        every.any(|part| matches!(part.node, Node::Duration(_) | Node::Literal(weir_core::event::Value::String(_))));
    if counts_events == has_unit {
        return Err(parser.expected("either a unit of time or `events`"));
    }
    refuse(parser, &[(&["and", "when"], "`output when`")])?;
    Ok(OutputSyntax { mode, every, counts_events })
}

fn order(parser: &mut Parser<'_>) -> Read<(Ast, bool)> {
    Ok((parser.expression()?, !parser.eat("asc") && parser.eat("desc")))
}
