//! Resolves a query's names, checks its types, and makes its tree of relations.

mod calls;
mod expressions;
mod joins;
mod matching;
mod names;
mod select;
mod sets;
mod subqueries;
mod tables;

use std::ops::Range;

use weir_core::{
    event::Type,
    expr::{Ast, Checker, Dialect, Node, Parser, SortKey},
    fault::TextError,
};
use weir_node::Build;

use self::names::Level;
use crate::{
    Outcome,
    catalog::{Catalog, Column, Scan},
    relation::{Partitioning, Relation, Step},
    scalar::{Key, Scalar},
    syntax::{self, Body, Definition, Limit, Query},
};

/// These keep a short text from taking long to plan: each use of a `with` is planned anew.
const MOST_NESTED: usize = 32;
const MOST_QUERIES: usize = 400;
const MOST_STEPS: usize = 600;

/// A query's result.
pub struct Planned {
    pub relation: Relation,
    pub columns: Vec<(String, Column)>,
    /// The scan whose unlisted fields it has too.
    pub open: Option<Scan>,
    pub order: Vec<Key>,
    /// The columns that are nothing but the word `null`, and so can take any type.
    untyped: Vec<Column>,
}

struct Binder<'a, 'c> {
    cx: &'c Build<'a>,
    parser: Parser<'c>,
    catalog: Catalog<'a>,
    /// The `select`s around the place that is being read, from the outermost.
    levels: Vec<Level>,
    /// The queries that `with` has named, each with the number of levels around it.
    definitions: Vec<(Definition, usize)>,
    depth: usize,
    queries: usize,
}

pub fn query<'a>(text: &str, cx: &Build<'a>) -> Outcome<(Catalog<'a>, Planned)> {
    if let Some(at) = text.find('\0') {
        return fail(&(at..at + 1), "a query cannot have a NUL character; write chr(0)");
    }
    let mut parser = Parser::new(text, Dialect::Sql, cx.params()).in_query();
    let query = syntax::query(&mut parser)?;
    let is_ended = parser.eat(";");
    if !parser.is_at_end() {
        let error = parser.expected("the end of the query");
        return Err(if is_ended {
            error.with_help("a node has one query; name the others in a `with`".to_owned())
        } else {
            error
        });
    }
    let catalog = Catalog::new(cx.params(), cx.inputs());
    let mut binder = Binder { cx, parser, catalog, levels: Vec::new(), definitions: Vec::new(), depth: 0, queries: 0 };
    let planned = binder.query(query)?;
    check_size(&planned.relation)?;
    Ok((binder.catalog, planned))
}

fn fail<T>(range: &Range<usize>, message: impl Into<String>) -> Outcome<T> {
    Err(TextError::new(range.clone(), message))
}

fn advise<T>(range: &Range<usize>, message: impl Into<String>, help: impl Into<String>) -> Outcome<T> {
    Err(TextError::new(range.clone(), message).with_help(help.into()))
}

fn check_size(relation: &Relation) -> Outcome<()> {
    if relation.size() > MOST_STEPS {
        return advise(
            &relation.range,
            format!("this needs more than {MOST_STEPS} steps"),
            "part it into several `sql` nodes",
        );
    }
    Ok(())
}

impl Planned {
    fn new(relation: Relation, columns: Vec<(String, Column)>) -> Planned {
        Planned { relation, columns, open: None, order: Vec::new(), untyped: Vec::new() }
    }
}

impl Binder<'_, '_> {
    /// Plans the query in the brackets whose inside begins at this mark.
    fn query_at(&mut self, mark: usize) -> Outcome<Planned> {
        self.parser.rewind(mark);
        self.queries += 1;
        if self.depth >= MOST_NESTED || self.queries > MOST_QUERIES {
            let message = format!("a query can have {MOST_QUERIES} others in it, to a depth of {MOST_NESTED}");
            return advise(&self.parser.peek().range, message, "part it into several `sql` nodes");
        }
        let query = syntax::query(&mut self.parser)?;
        self.parser.expect(")")?;
        self.depth += 1;
        let planned = self.query(query)?;
        self.depth -= 1;
        check_size(&planned.relation).map(|()| planned)
    }

    fn query(&mut self, query: Query) -> Outcome<Planned> {
        let outer = self.definitions.len();
        self.definitions.extend(query.with.into_iter().map(|definition| (definition, self.levels.len())));
        let mut planned = match query.body {
            Body::Select(select) => self.select(*select, &query.order)?,
            body => {
                let mut planned = self.body(body)?;
                if !query.order.is_empty() {
                    planned.order = self.order_of_result(&planned, &query.order)?;
                }
                planned
            }
        };
        if let Some(limit) = query.limit {
            planned.relation = self.limited(planned.relation, &planned.order, &limit)?;
        }
        self.definitions.truncate(outer);
        Ok(planned)
    }

    fn body(&mut self, body: Body) -> Outcome<Planned> {
        match body {
            Body::Select(select) => self.select(*select, &[]),
            Body::Bracketed(mark) => self.query_at(mark),
            Body::Values(rows, range) => self.values(&rows, &range),
            Body::Set(set) => self.set_operation(*set),
        }
    }

    /// An `order by` that sees only the result's columns.
    fn order_of_result(&mut self, planned: &Planned, order: &[SortKey]) -> Outcome<Vec<Key>> {
        self.levels.push(Level::of_result(planned));
        let range = &order[0].value.range;
        let items: Vec<_> =
            planned.columns.iter().map(|(name, column)| (name.clone(), Scalar::new(column, range))).collect();
        let keys = self.order(order, &items)?;
        self.refuse_calls(keys.iter().map(|key| &key.value), "this `order by`")?;
        self.levels.pop();
        Ok(keys)
    }

    fn order(&mut self, order: &[SortKey], items: &[(String, Scalar)]) -> Outcome<Vec<Key>> {
        let key = |key: &SortKey, value: Scalar| Key { value, descends: key.descends, nulls_first: key.nulls_first };
        if let [only] = order
            && only.value.source(self.parser.text()).eq_ignore_ascii_case("all")
        {
            return Ok(items.iter().map(|(_, value)| key(only, value.clone())).collect());
        }
        order.iter().map(|sorted| Ok(key(sorted, self.item_or_value(&sorted.value, items)?))).collect()
    }

    /// A value in a place where a column of the result can be given by its number or its name.
    fn item_or_value(&mut self, ast: &Ast, items: &[(String, Scalar)]) -> Outcome<Scalar> {
        let named = ast
            .as_name()
            .and_then(|name| names::best(name, items.iter().map(|(name, value)| (&name[..], value))).pop());
        match named {
            Some(value) => Ok(value.clone()),
            None => self.numbered_or_value(ast, items),
        }
    }

    fn numbered_or_value(&mut self, ast: &Ast, items: &[(String, Scalar)]) -> Outcome<Scalar> {
        let Node::Literal(weir_core::event::Value::Int(number)) = ast.node else { return Ok(self.value(ast)?.0) };
        match usize::try_from(number).ok().and_then(|number| items.get(number.checked_sub(1)?)) {
            Some((_, value)) => Ok(value.clone()),
            None => fail(&ast.range, format!("the result's columns are numbered from 1 to {}", items.len())),
        }
    }

    fn limited(&mut self, relation: Relation, order: &[Key], limit: &Limit) -> Outcome<Relation> {
        let count = |ast: &Ast| match Checker::constant_int(Dialect::Sql, ast).filter(|count| *count >= 0) {
            Some(count) => Ok(count),
            None => fail(&ast.range, "this must be a constant whole number, from 0"),
        };
        let skipped = limit.offset.as_ref().map_or(Ok(0), count)?;
        let last = limit.count.as_ref().map(count).transpose()?.map(|count| count.saturating_add(skipped));
        let partitioning = Partitioning { order: order.to_vec(), ..Partitioning::default() };
        let function = if limit.has_ties { "rank()" } else { "row_number()" };
        Ok(self.first_rows(relation, partitioning, Scalar::new(function, &limit.range), skipped, last))
    }

    /// The rows whose number is above `skipped` and at most `last`.
    fn first_rows(
        &mut self,
        relation: Relation,
        partitioning: Partitioning,
        number: Scalar,
        skipped: i64,
        last: Option<i64>,
    ) -> Relation {
        let place = self.catalog.add("place", Type::Int);
        let bounds =
            [last.map(|last| format!("{place} <= {last}")), (skipped > 0).then(|| format!("{place} > {skipped}"))];
        let conditions = bounds.into_iter().flatten().map(|bound| number.with(bound)).collect();
        let range = number.range.clone();
        relation.then(Step::Over(partitioning, vec![(place, number)]), &range).filtered(conditions)
    }

    fn level(&mut self) -> &mut Level {
        self.levels.last_mut().expect("expressions are read only inside a level")
    }
}
