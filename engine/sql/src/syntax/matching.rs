//! Reads a `match_recognize`. Its pattern and expressions stay text, which the `match` kind reads.

use std::ops::Range;

use weir_core::{
    expr::{Ast, Parser},
    fault::TextError,
};

use super::{Name, Table, column_names, in_brackets, list, name, select::text_until};
use crate::Outcome;

pub struct Matching {
    pub table: Table,
    pub by: Vec<Ast>,
    /// The first key of its `order by`.
    pub time: Option<Ast>,
    pub measures: Vec<(Name, Range<usize>)>,
    /// The `rows` setting of a `match` node.
    pub rows: &'static str,
    pub after_match: Option<Range<usize>>,
    pub pattern: Range<usize>,
    pub within: Option<Ast>,
    pub subsets: Vec<(Name, Vec<Name>)>,
    pub definitions: Vec<(Name, Range<usize>)>,
}

pub fn matching(parser: &mut Parser<'_>, table: Table) -> Outcome<Matching> {
    let by = if parser.eat_all(&["partition", "by"]) { parser.expressions()? } else { Vec::new() };
    let order = if parser.eat_all(&["order", "by"]) { parser.sort_keys()? } else { Vec::new() };
    if let Some(key) = order.iter().find(|key| key.descends).or(order.get(1)) {
        return Err(TextError::new(
            key.value.range.clone(),
            "events are matched in the order of their time, and of their arrival where that ties",
        ));
    }
    let measures = if parser.eat("measures") { list(parser, measure)? } else { Vec::new() };
    let rows = rows_per_match(parser);
    let after_match = parser.eat_all(&["after", "match"]).then(|| text_until(parser, &["pattern"])).transpose()?;
    parser.expect("pattern")?;
    let pattern = in_brackets(parser, |parser| text_until(parser, &[]))?;
    let within = parser.eat("within").then(|| parser.expression()).transpose()?;
    let subsets = if parser.eat("subset") { list(parser, subset)? } else { Vec::new() };
    let definitions = if parser.eat("define") { list(parser, definition)? } else { Vec::new() };
    let time = order.into_iter().next().map(|key| key.value);
    Ok(Matching { table, by, time, measures, rows, after_match, pattern, within, subsets, definitions })
}

fn rows_per_match(parser: &mut Parser<'_>) -> &'static str {
    if parser.eat_all(&["one", "row", "per", "match"]) || !parser.eat_all(&["all", "rows", "per", "match"]) {
        return "one";
    }
    parser.eat_all(&["show", "empty", "matches"]);
    match () {
        _ if parser.eat_all(&["omit", "empty", "matches"]) => "all omit empty matches",
        _ if parser.eat_all(&["with", "unmatched", "rows"]) => "all with unmatched rows",
        _ => "all",
    }
}

fn measure(parser: &mut Parser<'_>) -> Outcome<(Name, Range<usize>)> {
    let text = text_until(parser, &["as", ",", "pattern"])?;
    parser.expect("as")?;
    Ok((name(parser, "a name")?, text))
}

fn subset(parser: &mut Parser<'_>) -> Outcome<(Name, Vec<Name>)> {
    let name = name(parser, "a name")?;
    parser.expect("=")?;
    Ok((name, column_names(parser)?))
}

fn definition(parser: &mut Parser<'_>) -> Outcome<(Name, Range<usize>)> {
    let variable = name(parser, "a variable")?;
    parser.expect("as")?;
    Ok((variable, text_until(parser, &[","])?))
}
