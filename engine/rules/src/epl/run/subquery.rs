//! Evaluates a subquery for one row of the statement around it.

use indexmap::IndexMap;
use weir_core::event::{GroupKey, Value, json};

use super::{
    row::{Item, RowRef},
    shared::Env,
    store::{StoreState, key_from},
    tally::{self, Tally},
    turn::Inputs,
};
use crate::epl::plan::{Aggregation, Lookup, Statement, Subquery, SubqueryForm};

/// A subquery's value. If it fails it is null, and the reason is kept among the [reads](super::shared::Reads).
#[inline(never)]
pub fn value(subquery: usize, around: &Inputs<'_>) -> Value<'static> {
    evaluate(&around.env.plan.subqueries[subquery], around).unwrap_or_else(|reason| {
        around.env.global.reads.borrow_mut().failure.get_or_insert(reason);
        Value::Null
    })
}

fn evaluate<'a>(subquery: &'a Subquery, around: &Inputs<'a>) -> Result<Value<'static>, String> {
    let outer = subquery.outer.iter().map(|value| value.eval(around).map(Value::into_owned));
    let outer = outer.collect::<Result<Vec<_>, _>>()?;
    let env = Env { outer: &outer, ..*around.env };
    let state = env.store(subquery.store).borrow();
    let inputs = Inputs::new(&subquery.statement, RowRef::default(), around.now, &env);
    let search = Search { subquery, state: &state, inputs };
    Ok(match &subquery.form {
        SubqueryForm::Exists => (!search.values(1)?.is_empty()).into(),
        SubqueryForm::List => json::list_of(search.values(usize::MAX)?),
        SubqueryForm::Value => <[_; 1]>::try_from(search.values(2)?).map_or(Value::Null, |[only]| only),
        SubqueryForm::Has(lookup) => search.has(lookup)?,
    })
}

/// The last row of a group, and the values of its aggregates.
type Summed = (Option<Item>, Vec<Value<'static>>);

struct Search<'a> {
    subquery: &'a Subquery,
    state: &'a StoreState,
    inputs: Inputs<'a>,
}

impl Search<'_> {
    /// Visits the rows under a key that pass `where`, for as long as `visit` says to go on.
    fn scan(
        &self,
        (index, key): (usize, Option<GroupKey>),
        mut visit: impl FnMut(&Item, &Inputs<'_>) -> Result<bool, String>,
    ) -> Result<(), String> {
        let Some(key) = key else { return Ok(()) };
        for item in self.state.indexes.find(index, &key).iter() {
            let inputs = self.inputs.with_row(RowRef::of(0, item));
            if self.subquery.statement.condition.as_ref().map_or(Ok(true), |condition| condition.holds(&inputs))? {
                self.state.note_read(&self.inputs.env.plan.stores[self.subquery.store], item, self.inputs.env);
                if !visit(item, &inputs)? {
                    break;
                }
            }
        }
        Ok(())
    }

    fn place(&self) -> Result<(usize, Option<GroupKey>), String> {
        Ok((self.subquery.lookup.index, self.subquery.lookup.key(&self.inputs)?))
    }

    fn has(&self, lookup: &Lookup) -> Result<Value<'static>, String> {
        let exists = |place| {
            let mut is_found = false;
            self.scan(place, |_, _| Ok(std::mem::replace(&mut is_found, true))).map(|()| is_found)
        };
        let (index, Some(others)) = self.place()? else { return Ok(false.into()) };
        let place_of_null = match lookup.key(&self.inputs)? {
            Some(key) if exists((lookup.index, Some(key.clone())))? => return Ok(true.into()),
            Some(_) => (lookup.index, Some(GroupKey::of(others.values().chain([Value::Null])))),
            None => (index, Some(others)),
        };
        Ok((!exists(place_of_null)?).then_some(false).into())
    }

    /// The selected value of each row or group, up to so many.
    fn values(&self, most: usize) -> Result<Vec<Value<'static>>, String> {
        let Statement { select, .. } = &self.subquery.statement;
        let mut values = Vec::new();
        let mut seen = std::collections::BTreeSet::new();
        let mut add = |inputs: &Inputs<'_>| {
            if select.having.as_ref().map_or(Ok(true), |having| having.holds(inputs))? {
                let value = select.columns[0].eval(inputs)?.into_owned();
                values.extend((!select.is_distinct || seen.insert(GroupKey::of([value.borrowed()]))).then_some(value));
            }
            Ok(values.len() < most)
        };
        if select.shape == Aggregation::Plain {
            self.scan(self.place()?, |_, inputs| add(inputs))?;
            return Ok(values);
        }
        for (sample, aggregates) in self.groups()? {
            let row = sample.as_ref().map(|item| RowRef::of(0, item)).unwrap_or_default();
            add(&Inputs { aggregates: &aggregates, ..self.inputs.with_row(row) })?;
        }
        Ok(values)
    }

    fn groups(&self) -> Result<Vec<Summed>, String> {
        let select = &self.subquery.statement.select;
        let read = |tallies: &[Tally]| tally::read_all(tallies, &select.measures, self.inputs.now);
        if let Some((summary, _)) = self.subquery.summary {
            let tallies = self.place()?.1.and_then(|key| self.state.summaries[summary].peek(key.bytes()));
            let tallies = tallies.unwrap_or_default();
            tallies.iter().for_each(|one| self.inputs.env.note_read(&one.origin(false), || Some(one.origin(true))));
            return Ok(vec![(None, read(&tallies)?)]);
        }
        let mut groups: IndexMap<GroupKey, (Option<Item>, Vec<Tally>)> = IndexMap::new();
        groups.extend(select.group_by.is_empty().then(Default::default));
        self.scan(self.place()?, |item, inputs| {
            let (sample, tallies) = groups.entry(key_from(&select.group_by, inputs)?).or_default();
            *sample = Some(item.clone());
            tally::add_to_all(tallies, &select.measures, inputs).map(|()| true)
        })?;
        groups.into_values().map(|(sample, tallies)| Ok((sample, read(&tallies)?))).collect()
    }
}
