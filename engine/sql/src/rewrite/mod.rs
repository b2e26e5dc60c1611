//! Rewrites a tree of relations so that its nodes do less work and keep less state.

pub mod dependent;
mod early_groups;
mod joins;
mod ranks;
mod windows;

use weir_core::{
    event::Type,
    expr::{Ast, Binding, Checker, Dialect, Scope, parse},
    fault::TextError,
};

pub use self::ranks::ties_of;
use crate::{
    Outcome,
    catalog::{Catalog, Column, Columns},
    relation::{Relation, Step},
    scalar::Scalar,
};

/// With `forgets`, the query has a `ttl`, which means something else for a group than for a joined event.
pub fn improved(relation: Relation, forgets: bool, catalog: &mut Catalog<'_>) -> Relation {
    let relation = with_conditions(windows::planned(relation, catalog), Vec::new(), catalog);
    if forgets { relation } else { early_groups::planned(relation, catalog) }
}

/// The relation's rows that meet the conditions, each of which is tested as early as it can be.
fn with_conditions(mut relation: Relation, mut conditions: Vec<Scalar>, catalog: &mut Catalog<'_>) -> Relation {
    let passed: Columns = match &mut relation.step {
        Step::Filter(own) => {
            return with_conditions(relation.inputs.remove(0), [std::mem::take(own), conditions].concat(), catalog);
        }
        Step::Join(_) => return joins::with_conditions(relation, conditions, catalog),
        Step::Extend(definitions) => {
            // A column that is a constant or another's copy need not hold a condition back.
            let plain = |column: Column| {
                let (_, value) = definitions.iter().find(|(own, _)| *own == column)?;
                (value.as_column().is_some() || value.text == "true").then(|| value.text.clone())
            };
            conditions = conditions
                .iter()
                .map(|condition| condition.replaced(plain))
                .filter(|condition| condition.text != "true")
                .collect();
            relation.inputs[0].columns(catalog)
        }
        Step::Explode(..) => relation.inputs[0].columns(catalog),
        Step::Aggregate { keys, .. } => {
            keys.iter().filter(|(key, value)| value.as_column() == Some(*key)).map(|(key, _)| *key).collect()
        }
        Step::Over(partitioning, _) => {
            let by = partitioning.by.iter().filter_map(Scalar::as_column).collect();
            if let Some(ranked) = ranks::limited(&mut relation, &mut conditions, catalog) {
                return with_conditions(ranked, conditions, catalog);
            }
            by
        }
        Step::Rank { partitioning, .. } => partitioning.by.iter().filter_map(Scalar::as_column).collect(),
        _ => Columns::new(),
    };
    let mut early: Vec<Scalar> =
        conditions.extract_if(.., |condition| condition.reads_any(&passed) && condition.reads_only(&passed)).collect();
    for input in &mut relation.inputs {
        *input = with_conditions(input.take(), std::mem::take(&mut early), catalog);
    }
    relation.filtered(conditions)
}

struct Typed<'c>(&'c Catalog<'c>);

impl Scope for Typed<'_> {
    fn bind(&mut self, ast: &Ast, _: &mut Checker) -> Binding {
        let column = ast.as_name().and_then(|name| Scalar::new(format!("\"{name}\""), &ast.range).as_column());
        column.map_or(Binding::Pass, |column| Binding::Slot(0, self.0.ty(column)))
    }
}

/// The type of an expression with no aggregate in it.
pub fn type_of(scalar: &Scalar, catalog: &Catalog<'_>) -> Outcome<Type> {
    let mut checker = Checker::new(Dialect::Sql);
    let compiled =
        parse(&scalar.text, Dialect::Sql, catalog.params).map(|tree| checker.compile(&tree, &mut Typed(catalog)));
    let placed = |error: TextError| TextError { range: scalar.range.clone(), ..error };
    let expr = compiled.map_err(placed)?;
    checker.errors.into_iter().next().map_or(Ok(expr.map_or(Type::Json, |expr| expr.ty())), |error| Err(placed(error)))
}
