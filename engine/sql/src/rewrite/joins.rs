//! Moves conditions into and through joins, and finds the joins that are bounded in time.

use weir_core::{
    event::{Micros, Value},
    expr::{Arithmetic, Checker, Comparison, Dialect, Node},
};

use crate::{
    catalog::{Catalog, Columns},
    relation::{Join, Relation, Step, Style},
    scalar::Scalar,
};

pub fn with_conditions(mut relation: Relation, mut conditions: Vec<Scalar>, catalog: &mut Catalog<'_>) -> Relation {
    let [left, right] = [0, 1].map(|side| relation.inputs[side].columns(catalog));
    let Step::Join(join) = &mut relation.step else { return relation };
    let early = match join.style {
        Style::Inner => return inner(relation, conditions, catalog),
        Style::Full => Default::default(),
        Style::AsOf => [taken(&mut conditions, &left), Vec::new()],
        _ => [taken(&mut conditions, &left), taken(&mut join.on, &right)],
    };
    for (input, early) in relation.inputs.iter_mut().zip(early) {
        *input = super::with_conditions(input.take(), early, catalog);
    }
    relation.filtered(conditions)
}

/// Takes out the conditions that read only these columns.
fn taken(conditions: &mut Vec<Scalar>, columns: &Columns) -> Vec<Scalar> {
    conditions.extract_if(.., |condition| condition.reads_only(columns)).collect()
}

/// Takes a run of inner joins apart into its tables, each with the place of the join that brought it in.
fn flatten(
    relation: Relation,
    place: &std::ops::Range<usize>,
    tables: &mut Vec<(Relation, std::ops::Range<usize>)>,
    conditions: &mut Vec<Scalar>,
) {
    match relation.step {
        Step::Join(Join { style: Style::Inner, on, .. }) => {
            relation.inputs.into_iter().for_each(|input| flatten(input, &relation.range, tables, conditions));
            conditions.extend(on);
        }
        _ => tables.push((relation, place.clone())),
    }
}

/// Joins the tables as they are written, but puts off one that nothing equates with those before it.
fn inner(relation: Relation, later: Vec<Scalar>, catalog: &mut Catalog<'_>) -> Relation {
    let (mut tables, mut conditions) = (Vec::new(), Vec::new());
    flatten(relation, &(0..0), &mut tables, &mut conditions);
    conditions.extend(later);
    for (table, _) in &mut tables {
        let own = taken(&mut conditions, &table.columns(catalog));
        *table = super::with_conditions(table.take(), own, catalog);
    }
    let (mut joined, _) = tables.remove(0);
    while !tables.is_empty() {
        let mut known = joined.columns(catalog);
        let is_equated = |(table, _): &(Relation, _)| {
            let own = table.columns(catalog);
            let mut others = conditions
                .iter()
                .filter(|condition| condition.reads_any(&own))
                .filter_map(|condition| condition.equates(&own, catalog.params));
            others.any(|(_, other)| other.reads_any(&known) && other.reads_only(&known))
        };
        let (next, range) = tables.remove(tables.iter().position(is_equated).unwrap_or(0));
        known.extend(next.columns(catalog));
        let on = taken(&mut conditions, &known);
        let between = bounds_in_time(&on, [&joined, &next], catalog);
        joined =
            Relation { step: Step::Join(Join { style: Style::Inner, on, between }), inputs: vec![joined, next], range };
    }
    joined.filtered(conditions)
}

/// The least and the most by which the conditions let the right event be later than the left, if they bound that.
fn bounds_in_time(on: &[Scalar], sides: [&Relation; 2], catalog: &Catalog<'_>) -> Option<[Micros; 2]> {
    let (mut least, mut most): (Option<Micros>, Option<Micros>) = (None, None);
    let time_of = |scalar: &Scalar| {
        let (time, shift) = shifted(scalar, catalog)?;
        let is_instant = time.as_column().is_some_and(|column| !catalog.ty(column).is_number());
        Some((sides.iter().position(|side| is_instant && side.is_timed_by(&time, catalog))?, shift))
    };
    for (a, comparison, b) in on.iter().flat_map(|condition| condition.comparisons(catalog.params)) {
        let (comparison, difference) = match (time_of(&a), time_of(&b)) {
            (Some((1, right)), Some((0, left))) => (comparison, left.checked_sub(right)?),
            (Some((0, left)), Some((1, right))) => (comparison.flipped(), left.checked_sub(right)?),
            _ => continue,
        };
        if matches!(comparison, Comparison::Equal | Comparison::Greater | Comparison::GreaterOrEqual) {
            least = least.max(Some(difference));
        }
        if matches!(comparison, Comparison::Equal | Comparison::Less | Comparison::LessOrEqual) {
            most = Some(most.map_or(difference, |most| most.min(difference)));
        }
    }
    Some([least?, most?]).filter(|[least, most]| least <= most)
}

/// A column, and the constant length of time that is added to it.
fn shifted(scalar: &Scalar, catalog: &Catalog<'_>) -> Option<(Scalar, Micros)> {
    let tree = scalar.tree(catalog.params)?;
    let Node::Arithmetic(first, rest) = &tree.node else { return Some((scalar.clone(), 0)) };
    let [(operator @ (Arithmetic::Add | Arithmetic::Subtract), length)] = &rest[..] else { return None };
    // A bare number is in the unit of the field, which is not known.
    length.any(|part| matches!(part.node, Node::Duration(_))).then_some(())?;
    let length = Checker::new(Dialect::Sql).duration(length, &mut ())?;
    let Value::Int(length) = length.as_constant()? else { return None };
    Some((
        scalar.part(first, catalog.params)?,
        if *operator == Arithmetic::Add { *length } else { length.checked_neg()? },
    ))
}
