//! Reads a `select`, up to its `order by`.

use std::ops::Range;

use weir_core::{
    expr::{Ast, Parser},
    fault::TextError,
};

use super::{Name, Order, Table, alias_name, in_brackets, is_keyword_next, list, name, tables, unsupported};
use crate::Outcome;

#[derive(Default)]
pub struct Select {
    /// `Some` with no values for a plain `distinct`.
    pub distinct_on: Option<Vec<Ast>>,
    pub items: Vec<Item>,
    pub from: Option<Table>,
    pub condition: Option<Ast>,
    /// `Some` with no values for `group by all`.
    pub group_by: Option<Vec<Ast>>,
    pub having: Option<Ast>,
    pub windows: Vec<(Name, WindowSpec)>,
    pub qualify: Option<Ast>,
    pub range: Range<usize>,
    pub group_range: Option<Range<usize>>,
}

pub enum Item {
    Star(Star),
    Value(Ast, Option<Name>),
}

#[derive(Default)]
pub struct Star {
    pub table: Option<Name>,
    pub excluded: Vec<Name>,
    pub replaced: Vec<(Ast, Name)>,
    pub range: Range<usize>,
}

/// What follows `over`.
#[derive(Clone, Default)]
pub struct WindowSpec {
    /// The window of the `window` clause that it adds to.
    pub base: Option<Name>,
    pub by: Vec<Ast>,
    pub order: Order,
    /// The text from `rows`, `range` or `groups` on.
    pub frame: Option<Range<usize>>,
}

pub fn select(parser: &mut Parser<'_>) -> Outcome<Select> {
    let start = parser.offset();
    let mut select = Select { from: clause(parser, "from", tables::tables)?, ..Select::default() };
    if parser.eat("select") {
        if !parser.eat("all") && parser.eat("distinct") {
            select.distinct_on =
                Some(clause(parser, "on", |parser| in_brackets(parser, Parser::expressions))?.unwrap_or_default());
        }
        select.items = list(parser, item)?;
    } else if select.from.is_some() {
        select.items.push(Item::Star(Star { range: parser.range_from(start), ..Star::default() }));
    } else {
        return Err(parser.expected("`select`"));
    }
    select.range = parser.range_from(start);
    if select.from.is_none() {
        select.from = clause(parser, "from", tables::tables)?;
    }
    select.condition = clause(parser, "where", Parser::expression)?;
    let group_start = parser.offset();
    if parser.eat_all(&["group", "by"]) {
        select.group_by = Some(if parser.eat("all") { Vec::new() } else { list(parser, group_key)? });
        select.group_range = Some(parser.range_from(group_start));
    }
    select.having = clause(parser, "having", Parser::expression)?;
    select.windows = clause(parser, "window", |parser| list(parser, named_window))?.unwrap_or_default();
    select.qualify = clause(parser, "qualify", Parser::expression)?;
    Ok(select)
}

fn clause<'t, T>(
    parser: &mut Parser<'t>,
    word: &str,
    read: impl FnOnce(&mut Parser<'t>) -> Outcome<T>,
) -> Outcome<Option<T>> {
    parser.eat(word).then(|| read(parser)).transpose()
}

fn item(parser: &mut Parser<'_>) -> Outcome<Item> {
    let start = parser.offset();
    if parser.is("from") {
        return Err(parser.expected("a value"));
    }
    let table = (parser.is_ahead(1, ".") && parser.is_ahead(2, "*")).then(|| name(parser, "a table")).transpose()?;
    if parser.eat("*") || parser.eat_all(&[".", "*"]) {
        let range = parser.range_from(start);
        let excluded = clause(parser, "exclude", |parser| one_or_several(parser, |parser| name(parser, "a column")))?;
        let replaced = clause(parser, "replace", |parser| one_or_several(parser, named_value))?;
        return Ok(Item::Star(Star {
            table,
            excluded: excluded.unwrap_or_default(),
            replaced: replaced.unwrap_or_default(),
            range,
        }));
    }
    if parser.is_ahead(1, ":") && !is_keyword_next(parser) {
        let alias = name(parser, "a name")?;
        parser.advance();
        return Ok(Item::Value(parser.expression()?, Some(alias)));
    }
    Ok(Item::Value(parser.expression()?, alias_name(parser)?))
}

fn one_or_several<'t, T>(parser: &mut Parser<'t>, read: fn(&mut Parser<'t>) -> Outcome<T>) -> Outcome<Vec<T>> {
    if parser.is("(") { in_brackets(parser, |parser| list(parser, read)) } else { read(parser).map(|one| vec![one]) }
}

/// `value as name`
pub fn named_value(parser: &mut Parser<'_>) -> Outcome<(Ast, Name)> {
    let value = parser.expression()?;
    parser.expect("as")?;
    Ok((value, name(parser, "a name")?))
}

fn group_key(parser: &mut Parser<'_>) -> Outcome<Ast> {
    let is_call = |names: &[&str]| names.iter().any(|name| parser.is(name)) && parser.is_ahead(1, "(");
    if is_call(&["rollup", "cube"]) || (parser.is("grouping") && parser.is_ahead(1, "sets")) {
        return Err(unsupported(
            parser,
            "grouping by several sets",
            "write a query for each, with `union all` between",
        ));
    }
    if is_call(&["tumble", "hop", "session", "cumulate"]) {
        let help = "write `from tumble(orders, ts, interval 1 minute)` and `group by window_start, window_end`";
        return Err(
            TextError::new(parser.peek().range.clone(), "a time window belongs in `from`").with_help(help.to_owned())
        );
    }
    parser.expression()
}

fn named_window(parser: &mut Parser<'_>) -> Outcome<(Name, WindowSpec)> {
    let name = name(parser, "a name for the window")?;
    parser.expect("as")?;
    Ok((name, window_spec(parser)?))
}

pub fn window_spec(parser: &mut Parser<'_>) -> Outcome<WindowSpec> {
    let mut spec = WindowSpec::default();
    if !parser.eat("(") {
        return Ok(WindowSpec { base: Some(name(parser, "a window")?), ..spec });
    }
    let is_frame_next = |parser: &Parser<'_>| ["rows", "range", "groups"].iter().any(|word| parser.is(word));
    if !(parser.is("partition") || parser.is("order") || parser.is(")") || is_frame_next(parser)) {
        spec.base = Some(name(parser, "`partition by`, `order by` or `)`")?);
    }
    if parser.eat_all(&["partition", "by"]) {
        spec.by = parser.expressions()?;
    }
    if parser.eat_all(&["order", "by"]) {
        spec.order = parser.sort_keys()?;
    }
    if is_frame_next(parser) {
        spec.frame = Some(text_until(parser, &[])?);
    }
    parser.expect(")").map(|()| spec)
}

/// Steps over all up to one of the words, or up to the bracket that closes around it.
pub fn text_until(parser: &mut Parser<'_>, words: &[&str]) -> Outcome<Range<usize>> {
    let start = parser.offset();
    while !(parser.is(")") || parser.is_at_end() || words.iter().any(|word| parser.is(word))) {
        if parser.is("(") { parser.skip_brackets()? } else { _ = parser.advance() }
    }
    Ok(parser.range_from(start))
}
