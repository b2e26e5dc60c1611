//! Checks what a statement gives: its columns, groups, order and rate.

use std::ops::Range;

use weir_core::{
    event::Field,
    expr::{Ast, Expr, Node},
};

use super::{
    Compiler, each,
    scope::{Names, ResultScope},
    sound,
};
use crate::epl::{
    plan::{Aggregation, Period, Rate, Select, Source},
    syntax::{Item, OutputSyntax, Query},
};

/// A column's name, what it holds, and where to point if the name is taken.
type Column = (String, Ast, Range<usize>);

impl Compiler<'_> {
    pub(super) fn select(&mut self, query: &Query, names: &mut Names) -> Option<(Select, Vec<Field>)> {
        let listed = self.columns(query, names)?;
        let group_by = each(&query.group_by, |ast| self.checker.compile(ast, &mut names.of_row()));
        let mut scope =
            ResultScope { row: names.of_row(), calls: Default::default(), edges: Vec::new(), columns: Vec::new() };
        let columns = each(&listed, |(_, ast, _)| self.checker.compile(ast, &mut scope));
        let having = query.having.as_ref().map(|ast| self.checker.condition(ast, &mut scope));
        let columns = columns?;
        scope.columns =
            listed.into_iter().zip(&columns).map(|((name, ..), expr)| Field::new(name, expr.ty())).collect();
        let order_by =
            each(&query.order_by, |(ast, descends)| Some((self.checker.compile(ast, &mut scope)?, *descends)));
        let ResultScope { calls, edges, columns: fields, .. } = scope;

        // As in Esper, a negative limit is none.
        let limit = query.limit.as_ref().map_or(Some(-1), |limit| self.count(limit, i64::MIN));
        let offset = query.offset.as_ref().map_or(Some(0), |offset| self.count(offset, 0));
        let mut select = Select {
            shape: Aggregation::Plain,
            columns,
            group_by: group_by?,
            calls,
            edges,
            having: sound(having)?,
            order_by: order_by?,
            is_distinct: query.is_distinct,
            gives_leaving: query.gives_leaving,
            offset: offset? as usize,
            limit: usize::try_from(limit?).unwrap_or(usize::MAX),
        };
        select.shape = shape(&select, &names.sources);
        Some((select, fields))
    }

    fn columns(&mut self, query: &Query, names: &Names) -> Option<Vec<Column>> {
        let mut columns: Vec<Column> = Vec::new();
        for item in &query.items {
            match (item, &names.sides[..]) {
                (Item::Value(ast, Some((alias, range))), _) => {
                    columns.push((alias.clone(), ast.clone(), range.clone()))
                }
                (Item::Value(ast, None), _) => {
                    let name = ast.as_name().unwrap_or(ast.source(self.text));
                    columns.push((name.to_owned(), ast.clone(), ast.range.clone()));
                }
                (Item::Star(range), [side]) => {
                    let tags = side.pattern.iter().flat_map(|pattern| pattern.draft.tags.names());
                    for name in side.fields.iter().map(|field| field.name.as_str()).chain(tags) {
                        columns.push((
                            name.to_owned(),
                            Ast::new(Node::Name(name.to_owned()), range.clone()),
                            range.clone(),
                        ));
                    }
                }
                (Item::Star(range), _) => {
                    return self.refuse(range, "`select *` is not supported in a join", "name the fields");
                }
            }
        }
        let is_renamed = query.insert.as_ref().is_some_and(|insert| !insert.columns.is_empty());
        let mut seen = std::collections::BTreeSet::new();
        match columns.iter().find(|(name, ..)| !is_renamed && !seen.insert(name)) {
            Some((name, _, range)) => {
                self.refuse(range, format!("two columns are named `{name}`"), "rename one with `as`")
            }
            None => Some(columns),
        }
    }

    pub(super) fn rate(&mut self, output: &OutputSyntax) -> Option<Rate> {
        let every = match output.counts_events {
            true => Period::Events(self.count(&output.every, 1)? as u64),
            false => Period::Time(self.period(&output.every)?),
        };
        Some(Rate { mode: output.mode, every })
    }
}

fn shape(select: &Select, sources: &[Source]) -> Aggregation {
    if select.calls.aggregates().is_empty() && select.edges.is_empty() && select.group_by.is_empty() {
        return Aggregation::Plain;
    }
    let is_of_event = |slot: &usize| {
        matches!(sources[*slot], Source::Field { .. } | Source::Look { .. })
            && !select.group_by.iter().any(|key| key.slots().contains(slot))
    };
    // Esper lets `order by` decide this only for groups.
    let ordering = select.order_by.iter().map(|(key, _)| key).filter(|_| !select.group_by.is_empty());
    let mut read = select.columns.iter().chain(&select.having).chain(ordering).flat_map(Expr::slots);
    match (read.any(is_of_event), select.group_by.is_empty()) {
        (true, _) => Aggregation::PerEvent,
        (false, true) => Aggregation::Total,
        (false, false) => Aggregation::PerGroup,
    }
}
