//! Joins a relation with one that reads its columns, as a correlated subquery or a lateral table does.
//!
//! Where the second only tests those columns, the tests become the join's condition. Otherwise it is worked out once for
//! each distinct value of them, and joined back on that value.

use std::ops::Range;

use weir_core::{expr::Node, fault::TextError};

use crate::{
    Outcome,
    catalog::{Catalog, Column, Columns},
    relation::{Definitions, Relation, Step, Style},
    scalar::Scalar,
};

pub fn join(
    outer: Relation,
    inner: Relation,
    style: Style,
    mut on: Vec<Scalar>,
    range: &Range<usize>,
    catalog: &mut Catalog<'_>,
) -> Outcome<Relation> {
    let own = outer.columns(catalog);
    if style == Style::Inner && stands_on_one_row(&inner) {
        return Ok(rebased(inner, outer).filtered(on));
    }
    if !inner.reads_any(&own) {
        let style = if style == Style::Left && on.is_empty() && has_one_row(&inner) { Style::Inner } else { style };
        return Ok(outer.joined(inner, style, on, range));
    }
    if let Some((inner, tests)) = without_tests(inner.clone(), &own) {
        return Ok(outer.joined(inner, style, [tests, on].concat(), range));
    }
    if on.is_empty()
        && matches!(style, Style::Inner | Style::Left)
        && let Some(joined) = by_groups(&outer, inner.clone(), range, catalog)
    {
        return Ok(joined);
    }
    let read: Vec<Column> = own.into_iter().filter(|column| inner.reads_any(&[*column].into())).collect();
    let mut domain = Domain { outer: &outer, read: &read, catalog, range };
    let (inner, copies) = domain.spread(inner)?;
    on.extend(domain.same(&read, &copies));
    Ok(outer.joined(inner, style, on, range))
}

/// Whether it only computes, as `unnest(…)` and `values …` do, so that it can be done to each row of another.
fn stands_on_one_row(relation: &Relation) -> bool {
    match relation.step {
        Step::One => true,
        Step::Filter(_) | Step::Extend(_) | Step::Explode(..) => stands_on_one_row(&relation.inputs[0]),
        _ => false,
    }
}

fn rebased(mut relation: Relation, base: Relation) -> Relation {
    let Some(input) = relation.inputs.pop() else { return base };
    relation.inputs.push(rebased(input, base));
    relation
}

fn has_one_row(relation: &Relation) -> bool {
    match &relation.step {
        Step::One => true,
        Step::Aggregate { keys, .. } => keys.is_empty(),
        Step::Extend(_) => has_one_row(&relation.inputs[0]),
        _ => false,
    }
}

/// The relation without its tests of the outer columns, and those tests. `None` if it needs them in any other way.
fn without_tests(mut relation: Relation, outer: &Columns) -> Option<(Relation, Vec<Scalar>)> {
    if !relation.reads_any(outer) {
        return Some((relation, Vec::new()));
    }
    let (conditions, open_inputs) = match &mut relation.step {
        Step::Filter(conditions) => (Some(conditions), 1),
        Step::Join(join) if join.style == Style::Inner => (Some(&mut join.on), 2),
        Step::Join(join) if join.style != Style::Full => (None, 1),
        Step::Extend(_) | Step::Explode(..) => (None, 1),
        _ => return None,
    };
    let mut tests: Vec<Scalar> =
        conditions.map(|all| all.extract_if(.., |condition| condition.reads_any(outer)).collect()).unwrap_or_default();
    for input in relation.inputs.iter_mut().take(open_inputs) {
        let (plain, own) = without_tests(input.take(), outer)?;
        *input = plain;
        tests.extend(own);
    }
    (!relation.reads_any(outer)).then_some((relation, tests))
}

/// For aggregates of the rows that equal the outer row in something: groups by that, and joins the groups.
fn by_groups(
    outer: &Relation,
    mut inner: Relation,
    range: &Range<usize>,
    catalog: &mut Catalog<'_>,
) -> Option<Relation> {
    let own = outer.columns(catalog);
    let input = inner.inputs.pop()?;
    let calls = match inner.step {
        Step::Extend(definitions) => return Some(by_groups(outer, input, range, catalog)?.extended(definitions)),
        Step::Aggregate { keys, calls, .. }
            if keys.is_empty() && calls.iter().all(|(_, call)| !call.reads_any(&own)) =>
        {
            calls
        }
        _ => return None,
    };
    let (rows, tests) = without_tests(input, &own)?;
    let inside = rows.columns(catalog);
    let (mut keys, mut on) = (Vec::new(), Vec::new());
    for test in tests {
        let (value, other) = test.equates(&inside, catalog.params)?;
        let name = value.as_column().map_or("key", |column| catalog.name(column)).to_owned();
        let key = catalog.add(&name, super::type_of(&value, catalog).ok()?);
        on.push(test.with(format!("{other} = {key}")));
        keys.push((key, value));
    }
    let (calls, defaults) = with_defaults(calls, catalog);
    Some(outer.clone().joined(rows.grouped(keys, calls, &inner.range), Style::Left, on, range).extended(defaults))
}

/// A count of no rows is 0, but a group that a join lacks gives null. So counts get other columns, from which theirs are made.
fn with_defaults(mut calls: Definitions, catalog: &mut Catalog<'_>) -> (Definitions, Definitions) {
    const COUNTS: [&str; 2] = ["count", "approx_count_distinct"];
    let mut defaults = Vec::new();
    for (column, call) in &mut calls {
        let default = match call.tree(catalog.params).map(|tree| tree.node) {
            Some(Node::Call(call)) if COUNTS.contains(&call.name.as_str()) => "0",
            // The planner's own tests of counts, for `not in`, do not hold for no rows.
            Some(Node::Compare(..)) => "false",
            _ => continue,
        };
        let raw = catalog.copy(*column);
        defaults.push((std::mem::replace(column, raw), call.with(format!("coalesce({raw}, {default})"))));
    }
    (calls, defaults)
}

/// The distinct values of the outer columns that a relation reads.
struct Domain<'d, 'a> {
    outer: &'d Relation,
    read: &'d [Column],
    catalog: &'d mut Catalog<'a>,
    range: &'d Range<usize>,
}

impl Domain<'_, '_> {
    fn scalar(&self, text: impl ToString) -> Scalar {
        Scalar::new(text, self.range)
    }

    fn same(&self, these: &[Column], those: &[Column]) -> Vec<Scalar> {
        these.iter().zip(those).map(|(this, that)| self.scalar(format!("{this} is not distinct from {that}"))).collect()
    }

    fn copies(&mut self) -> Vec<Column> {
        self.read.iter().map(|column| self.catalog.copy(*column)).collect()
    }

    fn values(&mut self) -> (Relation, Vec<Column>) {
        let copies = self.copies();
        let keys = copies.iter().zip(self.read).map(|(copy, column)| (*copy, self.scalar(column))).collect();
        (self.outer.clone().grouped(keys, Vec::new(), self.range), copies)
    }

    /// The relation's rows for each of the values, and the columns that say for which.
    fn spread(&mut self, mut relation: Relation) -> Outcome<(Relation, Vec<Column>)> {
        let read: Columns = self.read.iter().copied().collect();
        if !relation.reads_any(&read) {
            let (values, copies) = self.values();
            let range = relation.range.clone();
            return Ok((join(values, relation, Style::Inner, Vec::new(), &range, self.catalog)?, copies));
        }
        let (first, mut copies) = self.spread(relation.inputs[0].take())?;
        relation.inputs[0] = first;
        let is_set = matches!(relation.step, Step::Set { .. });
        let mut of_second = Vec::new();
        if let Some(second) = relation.inputs.get_mut(1).filter(|second| is_set || second.reads_any(&read)) {
            (*second, of_second) = self.spread(second.take())?;
        }
        for scalar in relation.step.scalars() {
            *scalar =
                scalar.replaced(|column| Some(copies[self.read.iter().position(|read| *read == column)?].to_string()));
        }
        let own: Vec<Scalar> = copies.iter().map(|copy| self.scalar(copy)).collect();
        match &mut relation.step {
            Step::Filter(_) | Step::Extend(_) | Step::Explode(..) => {}
            Step::Join(join) if !matches!(join.style, Style::Full | Style::AsOf) => {
                join.on.extend(self.same(&copies, &of_second))
            }
            Step::Over(partitioning, _) => partitioning.by.extend(own),
            Step::Set { columns, .. } => {
                let merged = self.copies();
                let sides = own.into_iter().zip(&of_second).map(|(first, second)| [first, self.scalar(second)]);
                columns.extend(merged.iter().copied().zip(sides));
                copies = merged;
            }
            Step::Aggregate { keys, calls, .. } => {
                let is_total = keys.is_empty();
                // The copies stand for any key that is an outer column.
                keys.retain(|(key, _)| !read.contains(key));
                keys.extend(copies.iter().copied().zip(own));
                if is_total {
                    let defaults;
                    (*calls, defaults) = with_defaults(std::mem::take(calls), self.catalog);
                    let (values, all) = self.values();
                    return Ok((
                        values.joined(relation, Style::Left, self.same(&all, &copies), self.range).extended(defaults),
                        all,
                    ));
                }
            }
            _ => {
                return Err(TextError::new(
                    relation.range,
                    "this cannot be used in a subquery that reads the query around it",
                ));
            }
        }
        Ok((relation, copies))
    }
}
