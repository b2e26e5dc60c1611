//! Plans `union`, `intersect`, `except` and `values`.

use std::ops::Range;

use weir_core::{event::Type, expr::Ast};

use super::{Binder, Level, Planned, advise, check_size, fail, names::best};
use crate::{
    Outcome,
    catalog::Column,
    relation::{Relation, Step},
    scalar::Scalar,
    syntax::SetOperation,
};

impl Binder<'_, '_> {
    pub(super) fn set_operation(&mut self, set: SetOperation) -> Outcome<Planned> {
        let SetOperation { operation, keeps_duplicates, is_by_name, sides: [left, right], range } = set;
        let (left, right) = (self.body(left)?, self.body(right)?);
        if [&left, &right]
            .iter()
            .any(|side| side.open.is_some_and(|scan| self.catalog.input(scan).schema.fields.is_empty()))
        {
            return advise(
                &range,
                "the columns of a `*` here are not known before it runs",
                "name them, or list them in the source's `fields`",
            );
        }
        let mut paired: Vec<(String, [Option<Column>; 2])> =
            left.columns.iter().map(|(name, column)| (name.clone(), [Some(*column), None])).collect();
        if !is_by_name && paired.len() != right.columns.len() {
            return fail(
                &range,
                format!("the first query has {} columns, and the second {}", paired.len(), right.columns.len()),
            );
        }
        for (index, (name, column)) in right.columns.iter().enumerate() {
            let place = if is_by_name {
                best(name, left.columns.iter().map(|(name, _)| &name[..]).zip(0..)).pop()
            } else {
                Some(index)
            };
            match place {
                Some(place) => paired[place].1[1] = Some(*column),
                None => paired.push((name.clone(), [None, Some(*column)])),
            }
        }
        let (mut shown, mut columns, mut untyped) = (Vec::new(), Vec::new(), Vec::new());
        for (name, sides) in paired {
            let sides = sides
                .map(|side| side.filter(|column| !left.untyped.contains(column) && !right.untyped.contains(column)));
            let types: Vec<Type> = sides.iter().flatten().map(|column| self.catalog.ty(*column)).collect();
            let ty = types.iter().copied().reduce(common_type).unwrap_or(Type::Json);
            let value = |side: Option<Column>| match side {
                Some(column) if self.catalog.ty(column) == ty => Scalar::new(column, &range),
                Some(column) if ty == Type::Json => Scalar::new(format!("to_json({column})"), &range),
                Some(column) => Scalar::new(format!("cast({column} as {ty})"), &range),
                None => Scalar::new(format!("cast(null as {ty})"), &range),
            };
            let values = sides.map(value);
            let column = self.catalog.add(&name, ty);
            untyped.extend(types.is_empty().then_some(column));
            columns.push((column, values));
            shown.push((name, column));
        }
        let relation = Relation {
            step: Step::Set { operation, keeps_duplicates, columns },
            inputs: vec![left.relation, right.relation],
            range,
        };
        check_size(&relation).map(|()| Planned { untyped, ..Planned::new(relation, shown) })
    }

    /// A row for each number up to their count, and a `case` on that number for each column.
    pub(super) fn values(&mut self, rows: &[Vec<Ast>], range: &Range<usize>) -> Outcome<Planned> {
        if let Some(odd) = rows.iter().find(|row| row.len() != rows[0].len()) {
            return fail(
                &odd[0].range,
                format!("this row has {} values, and the first has {}", odd.len(), rows[0].len()),
            );
        }
        self.levels.push(Level::default());
        let rows = rows.iter().map(|row| self.values_of(row)).collect::<Outcome<Vec<_>>>()?;
        self.refuse_calls(rows.iter().flatten(), "`values`")?;
        let mut relation = Relation::leaf(Step::One, range);
        rows.iter().flatten().try_for_each(|value| self.resolved(&mut relation, value).map(drop))?;
        self.levels.pop();
        let [element, number] = [Type::Json, Type::Int].map(|ty| self.catalog.add("row", ty));
        relation = relation.then(Step::Explode(element, Scalar::new(format!("range({})", rows.len()), range)), range);
        relation = relation.extended(vec![(number, Scalar::new(format!("{element}::bigint"), range))]);
        let (mut columns, mut definitions) = (Vec::new(), Vec::new());
        for place in 0..rows[0].len() {
            let branches: String =
                rows.iter().enumerate().map(|(index, row)| format!(" when {index} then {}", row[place].text)).collect();
            let value = Scalar::new(format!("case {number}{branches} end"), range);
            let name = format!("col{place}");
            let column = self.catalog.add(&name, self.type_of(&value)?);
            definitions.push((column, value));
            columns.push((name, column));
        }
        Ok(Planned::new(relation.extended(definitions), columns))
    }
}

fn common_type(a: Type, b: Type) -> Type {
    match (a, b) {
        _ if a == b => a,
        (Type::Json, _) | (_, Type::Json) => Type::Json,
        (Type::Int, other) | (other, Type::Int) if other.is_number() => other,
        (Type::String, Type::Timestamp) | (Type::Timestamp, Type::String) => Type::Timestamp,
        _ if a.is_number() && b.is_number() => Type::Float,
        _ => Type::String,
    }
}
