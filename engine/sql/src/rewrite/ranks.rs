//! Finds the window functions of which only the first rows are wanted, for which a `rank` node keeps far less.

use weir_core::{
    event::Type,
    expr::{Checker, Comparison, Dialect, Node, Params},
};

use crate::{
    catalog::{Catalog, Column},
    relation::{Partitioning, Relation, Step},
    scalar::{Key, Scalar},
};

/// The `ties` of a `rank` node that numbers rows as this call does.
pub fn ties_of(call: &Scalar, params: &Params) -> Option<&'static str> {
    let Node::Call(call) = call.tree(params)?.node else { return None };
    let known = [("row_number", "split"), ("rank", "share"), ("dense_rank", "dense")];
    known.into_iter().find(|(name, _)| *name == call.name).map(|(_, ties)| ties)
}

/// A ranking in the place of an `over` step, if one of the conditions limits it. That one is removed if it says no more.
pub fn limited(relation: &mut Relation, conditions: &mut Vec<Scalar>, catalog: &mut Catalog<'_>) -> Option<Relation> {
    let Step::Over(partitioning, calls) = &relation.step else { return None };
    let [(column, call)] = &calls[..] else { return None };
    let (partitioning, column, call, range) =
        (Partitioning { frame: None, ..partitioning.clone() }, *column, call.clone(), relation.range.clone());
    if let Some(ties) = ties_of(&call, catalog.params) {
        let (index, (limit, is_all)) = conditions
            .iter()
            .enumerate()
            .find_map(|(index, condition)| Some((index, limit_in(condition, column, catalog)?)))?;
        if is_all {
            conditions.remove(index);
        }
        return Some(relation.inputs.remove(0).then(Step::Rank { partitioning, limit, ties, rank: column }, &range));
    }
    // As in `price = max(price) over (partition by day)`.
    let Step::Over(Partitioning { frame: None, .. }, _) = relation.step else { return None };
    let tree = call.tree(catalog.params)?;
    let Node::Call(extreme) = &tree.node else { return None };
    let ("min" | "max", [value], true, []) =
        (extreme.name.as_str(), &extreme.args[..], extreme.is_plain(), &partitioning.order[..])
    else {
        return None;
    };
    let value = call.part(value, catalog.params)?;
    let is_test = |condition: &Scalar| {
        condition
            .equates(&[column].into(), catalog.params)
            .is_some_and(|(own, other)| own.as_column().is_some() && other == value)
    };
    let index = conditions.iter().position(is_test)?;
    conditions[index] = conditions[index].with(format!("{value} is not null"));
    let order = vec![Key { value: value.clone(), descends: extreme.name == "max", nulls_first: false }];
    let step = Step::Rank {
        partitioning: Partitioning { order, ..partitioning },
        limit: 1,
        ties: "share",
        rank: catalog.add("place", Type::Int),
    };
    Some(relation.inputs.remove(0).then(step, &range).extended(vec![(column, value)]))
}

/// The highest rank that a condition lets pass, and whether it lets all below that pass too.
fn limit_in(condition: &Scalar, rank: Column, catalog: &Catalog<'_>) -> Option<(u32, bool)> {
    let comparisons = condition.comparisons(catalog.params);
    let (a, comparison, b) = comparisons.last()?;
    let (comparison, bound) = if a.as_column() == Some(rank) {
        (*comparison, b)
    } else {
        (b.as_column() == Some(rank)).then_some((comparison.flipped(), a))?
    };
    let bound = Checker::constant_int(Dialect::Sql, &bound.tree(catalog.params)?)?;
    let (limit, is_all) = match comparison {
        Comparison::LessOrEqual => (bound, true),
        Comparison::Less => (bound.saturating_sub(1), true),
        Comparison::Equal => (bound, bound == 1),
        _ => return None,
    };
    Some((u32::try_from(limit.max(1)).ok()?, is_all && limit >= 1 && comparisons.len() == 1))
}
