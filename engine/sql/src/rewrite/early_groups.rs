//! Aggregates one side of a join before the join, where that gives the same.
//!
//! For the count of each auction's bids, the join then keeps a row for each auction, and not one for each bid.

use weir_core::{event::Type, expr::Node};

use crate::{
    catalog::{Catalog, Column},
    relation::{Definitions, Relation, Step, Style},
    scalar::Scalar,
};

pub fn planned(mut relation: Relation, catalog: &mut Catalog<'_>) -> Relation {
    relation.inputs = relation.inputs.into_iter().map(|input| planned(input, catalog)).collect();
    [1, 0].into_iter().find_map(|side| with_side_grouped(&relation, side, catalog)).unwrap_or(relation)
}

fn with_side_grouped(relation: &Relation, side: usize, catalog: &mut Catalog<'_>) -> Option<Relation> {
    let Step::Aggregate { keys, calls, window: None } = &relation.step else { return None };
    let mut joined = relation.inputs[0].clone();
    let own = joined.inputs.get(side).filter(|rows| rows.events_of(catalog).is_some())?.columns(catalog);
    let Step::Join(join) = &mut joined.step else { return None };
    let is_outer = join.style == Style::Left && side == 1;
    let is_apart =
        keys.iter().all(|(_, key)| !key.reads_any(&own)) && calls.iter().all(|(_, call)| call.reads_only(&own));
    if !(is_outer || join.style == Style::Inner)
        || join.between.is_some()
        || !is_apart
        || calls.is_empty()
        || join.on.is_empty()
    {
        return None;
    }
    let mut early_keys = Definitions::new();
    for condition in &mut join.on {
        // Equality may convert a value of any other type, and groups do not.
        let (value, other) = condition.equates(&own, catalog.params)?;
        let column = value.as_column().filter(|column| catalog.ty(*column) != Type::Json)?;
        early_keys.extend(early_keys.iter().all(|(known, _)| *known != column).then_some((column, value.clone())));
        *condition = condition.with(format!("{other} = {value}"));
    }
    let (mut early, mut late) = (Definitions::new(), Definitions::new());
    for (column, call) in calls {
        let part = catalog.copy(*column);
        late.push((*column, call.with(merging(call, part, is_outer, catalog)?)));
        early.push((part, call.clone()));
    }
    joined.inputs[side] = joined.inputs[side].take().grouped(early_keys, early, &relation.range);
    Some(joined.grouped(keys.clone(), late, &relation.range))
}

/// The call that makes an aggregate of its parts. In an outer join, a row without a partner has null for its part.
fn merging(call: &Scalar, part: Column, is_outer: bool, catalog: &Catalog<'_>) -> Option<String> {
    let Node::Call(call) = call.tree(catalog.params)?.node else { return None };
    // An expression could make something of the nulls of a missing partner.
    let is_plain = call.filter.is_none() && call.args.iter().all(|argument| argument.as_name().is_some());
    match call.name.as_str() {
        _ if call.distinct || (is_outer && !is_plain) || call.args.len() > 1 => None,
        "count" if is_outer => Some(format!("coalesce(sum(coalesce({part}, {})), 0)", u8::from(call.args.is_empty()))),
        "count" => Some(format!("coalesce(sum({part}), 0)")),
        "min" | "max" if catalog.ty(part) != Type::Json && catalog.ty(part) != Type::String => {
            Some(format!("{}({part})", call.name))
        }
        // A sum of sums of floats would be rounded twice.
        "sum" if matches!(catalog.ty(part), Type::Int | Type::Decimal) => Some(format!("sum({part})")),
        _ => None,
    }
}
