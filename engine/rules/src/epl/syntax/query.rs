//! `[insert into …] select … from … where … group by … having … output … order by … limit …`

use std::ops::Range;

use weir_core::{
    expr::{Ast, Node, Parser},
    fault::TextError,
};

use super::{From, Named, On, OutputSyntax, Read, from, list, output, refuse, values};

/// How many levels `rollup`, `cube` and `grouping sets` may give, and how many keys they may have.
const MOST_LEVELS: usize = 4096;
const MOST_LEVELLED_KEYS: usize = 62;

#[derive(Clone)]
pub struct Query {
    pub into_table: Option<Named>,
    pub insert: Option<Insert>,
    pub is_distinct: bool,
    pub streams: Streams,
    pub items: Vec<Item>,
    pub from: From,
    pub on: Option<On>,
    pub condition: Option<Ast>,
    pub group_by: Vec<Ast>,
    /// Under `rollup`, `cube` or `grouping sets`: for each level, a bit for each key that it leaves out.
    pub levels: Vec<i64>,
    pub having: Option<Ast>,
    pub output: Option<OutputSyntax>,
    /// Each with whether it descends.
    pub order_by: Vec<(Ast, bool)>,
    pub limit: Option<Ast>,
    pub offset: Option<Ast>,
}

/// `istream`, `rstream` or `irstream`
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Streams {
    pub entering: bool,
    pub leaving: bool,
}

impl Streams {
    pub const ENTERING: Streams = Streams { entering: true, leaving: false };

    #[inline]
    pub fn has(self, is_leaving: bool) -> bool {
        if is_leaving { self.leaving } else { self.entering }
    }

    fn read(parser: &mut Parser<'_>) -> Streams {
        if parser.eat("irstream") {
            return Streams { entering: true, leaving: true };
        }
        let leaving = (parser.is_ahead(2, ")") || !parser.eat("istream")) && parser.eat("rstream");
        Streams { entering: !leaving, leaving }
    }
}

#[derive(Clone)]
pub struct Insert {
    pub stream: Named,
    pub columns: Vec<Named>,
    pub streams: Streams,
}

#[derive(Clone)]
pub enum Item {
    Star(Range<usize>),
    /// `x.*`, without a name for the column.
    FieldsOf(Ast),
    Value(Ast, Option<Named>),
}

impl Item {
    pub fn range(&self) -> &Range<usize> {
        match self {
            Item::Star(range) | Item::FieldsOf(Ast { range, .. }) | Item::Value(Ast { range, .. }, _) => range,
        }
    }
}

impl Query {
    /// One that has no other clause yet, and selects nothing.
    pub fn of(from: From) -> Query {
        Query {
            into_table: None,
            insert: None,
            is_distinct: false,
            streams: Streams::ENTERING,
            items: Vec::new(),
            from,
            on: None,
            condition: None,
            group_by: Vec::new(),
            levels: Vec::new(),
            having: None,
            output: None,
            order_by: Vec::new(),
            limit: None,
            offset: None,
        }
    }
}

pub fn read(parser: &mut Parser<'_>) -> Read<Query> {
    let into_table = parser.eat_all(&["into", "table"]).then(|| parser.name("a table's name")).transpose()?;
    let insert = parser.eat("insert").then(|| insert(parser)).transpose()?;
    refuse(parser, &[(&["values"], "`insert … values`, which is a query on demand,")])?;
    if !parser.eat("select") {
        return Err(parser.expected(if insert.is_some() {
            "`select`"
        } else {
            "`select`, `insert`, `on` or `create`"
        }));
    }
    let streams = Streams::read(parser);
    let is_distinct = parser.eat("distinct");
    let items = items(parser, &[])?;
    if !parser.eat("from") {
        return Err(parser.expected("`,` or `from`"));
    }
    let mut query = Query { into_table, insert, streams, is_distinct, items, ..Query::of(from::read(parser)?) };
    later_clauses(parser, &mut query).map(|()| query)
}

/// Reads all that may follow the `from` clause.
pub fn later_clauses(parser: &mut Parser<'_>, query: &mut Query) -> Read<()> {
    query.condition = clause(parser, "where")?;
    if parser.eat_all(&["group", "by"]) {
        group_by(parser, query)?;
    }
    query.having = clause(parser, "having")?;
    query.output = parser.eat("output").then(|| output::read(parser)).transpose()?;
    query.order_by = if parser.eat_all(&["order", "by"]) { list(parser, order)? } else { Vec::new() };
    (query.limit, query.offset) = match clause(parser, "limit")? {
        Some(offset) if parser.eat(",") => (Some(parser.expression()?), Some(offset)),
        Some(limit) => (Some(limit), clause(parser, "offset")?),
        None => (None, None),
    };
    // These say how rows are bundled for a listener. A port gives rows one by one anyway.
    if parser.eat_all(&["for", "grouped_delivery"]) {
        values::enclosed(parser, ["(", ")"])?;
    }
    parser.eat_all(&["for", "discrete_delivery"]);
    Ok(())
}

pub fn clause(parser: &mut Parser<'_>, keyword: &str) -> Read<Option<Ast>> {
    parser.eat(keyword).then(|| parser.expression()).transpose()
}

pub fn insert(parser: &mut Parser<'_>) -> Read<Insert> {
    let streams = Streams::read(parser);
    parser.expect("into")?;
    let insert = Insert { stream: parser.name("a stream's name")?, columns: column_names(parser)?, streams };
    refuse(parser, &[(&["event", "-", "precedence"], "`event-precedence`")]).map(|()| insert)
}

pub fn column_names(parser: &mut Parser<'_>) -> Read<Vec<Named>> {
    if !parser.eat("(") {
        return Ok(Vec::new());
    }
    let columns = list(parser, |parser| parser.name("a field's name"))?;
    parser.expect(")").map(|()| columns)
}

/// A select list. `keywords` may follow it, besides `from`.
pub fn items(parser: &mut Parser<'_>, keywords: &[&str]) -> Read<Vec<Item>> {
    list(parser, |parser| {
        if parser.is("*") {
            return Ok(Item::Star(parser.advance().range));
        }
        if parser.is("from") {
            return Err(parser.expected("something to select"));
        }
        let value = parser.expression()?;
        let is_keyword = parser.is("from") || keywords.iter().any(|word| parser.is(word));
        let has_alias = parser.eat("as") || (parser.peek_word().is_some() && !is_keyword);
        let alias = has_alias.then(|| parser.name("a name for the column")).transpose()?;
        parser.eat_all(&["@", "eventbean"]);
        Ok(match value.node {
            Node::Member(whole, name) if name == "*" && alias.is_none() => Item::FieldsOf(*whole),
            _ => Item::Value(value, alias),
        })
    })
}

/// One key, or any number of them in brackets.
pub fn keys(parser: &mut Parser<'_>) -> Read<Vec<Ast>> {
    let mark = parser.mark();
    if parser.is("(")
        && let Ok(keys) = values::enclosed(parser, ["(", ")"])
        && keys.len() != 1
    {
        return Ok(keys);
    }
    parser.rewind(mark);
    Ok(vec![parser.expression()?])
}

fn group_by(parser: &mut Parser<'_>, query: &mut Query) -> Read<()> {
    let start = parser.offset();
    let mut levels = vec![Vec::new()];
    let mut is_levelled = false;
    for choices in list(parser, |parser| sets(parser, &mut is_levelled))? {
        let widened = levels.iter().flat_map(|level| choices.iter().map(move |keys| [&level[..], keys].concat()));
        levels = widened.take(MOST_LEVELS + 1).collect();
    }
    for key in levels.iter().flatten() {
        if !is_levelled || !query.group_by.contains(key) {
            query.group_by.push(key.clone());
        }
    }
    if is_levelled {
        if levels.len() > MOST_LEVELS || query.group_by.len() > MOST_LEVELLED_KEYS {
            return Err(TextError::new(parser.range_from(start), "this gives too many levels of groups"));
        }
        let left_out = |level: &Vec<Ast>| {
            (0..).zip(&query.group_by).filter(|(_, key)| !level.contains(key)).map(|(bit, _)| 1_i64 << bit).sum()
        };
        query.levels = levels.iter().map(left_out).collect::<indexmap::IndexSet<i64>>().into_iter().collect();
    }
    Ok(())
}

/// The sets of keys that one part of `group by` stands for.
fn sets(parser: &mut Parser<'_>, is_levelled: &mut bool) -> Read<Vec<Vec<Ast>>> {
    let sets = if parser.eat_all(&["rollup", "("]) {
        let parts = list(parser, keys)?;
        (0..=parts.len()).rev().map(|count| parts[..count].concat()).collect()
    } else if parser.eat_all(&["cube", "("]) {
        list(parser, keys)?.iter().rev().fold(vec![Vec::new()], |sets: Vec<Vec<Ast>>, part| {
            let with = sets.iter().map(|set| [&part[..], set].concat());
            with.chain(sets.iter().cloned()).take(MOST_LEVELS + 1).collect()
        })
    } else if parser.eat_all(&["grouping", "sets", "("]) {
        parser.nested(|parser| list(parser, |parser| sets(parser, &mut false)))?.concat()
    } else {
        return Ok(vec![keys(parser)?]);
    };
    *is_levelled = true;
    parser.expect(")").map(|()| sets)
}

fn order(parser: &mut Parser<'_>) -> Read<(Ast, bool)> {
    Ok((parser.expression()?, !parser.eat("asc") && parser.eat("desc")))
}
