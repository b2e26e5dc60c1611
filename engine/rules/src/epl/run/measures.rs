//! Keeps a statement's [measures](crate::epl::plan::Measure) up to date, in its own tables or in the one that it fills.

use serde::{Deserialize, Serialize};
use weir_core::event::{GroupKey, Value};
use weir_node::state::{Table, Tables};

use super::{
    row::RowRef,
    store::key_from,
    tally::{Contributor, Tally},
    turn::{Inputs, Turn},
};
use crate::epl::plan::{Measure, Select};

/// By measure, by group.
#[derive(Default, Serialize, Deserialize)]
pub struct Measures(Vec<Table<Tally>>);

fn key_for<'a>(measure: &'a Measure, group: &GroupKey, inputs: &Inputs<'a>) -> Result<GroupKey, String> {
    measure.keys.as_ref().map_or_else(|| Ok(group.clone()), |keys| key_from(keys, inputs))
}

/// Each statement numbers its own rows, and so does each of its partitions.
fn contributor(row: RowRef<'_>, turn: &Turn<'_, '_>) -> Contributor {
    let properties = turn.env.local.iter().flat_map(|local| local.properties.iter().map(Value::borrowed));
    let writer = GroupKey::of([Value::from(turn.statement.label.as_str())].into_iter().chain(properties));
    (GroupKey::stable_hash(writer.bytes()), row.id())
}

impl Measures {
    pub fn new(select: &Select) -> Measures {
        Measures(select.measures.iter().filter(|_| select.into_table.is_none()).map(|_| Table::default()).collect())
    }

    pub fn declare_tables(&mut self, tables: &mut Tables<'_>) {
        self.0.iter_mut().for_each(|table| tables.add("aggregates", table));
    }

    pub fn clear(&mut self) {
        self.0.iter_mut().filter(|table| !table.is_empty()).for_each(|table| *table = Table::default());
    }

    #[inline(never)]
    pub fn add(&mut self, group: &GroupKey, row: RowRef<'_>, turn: &mut Turn<'_, '_>) -> Result<(), String> {
        let select = &turn.statement.select;
        let inputs = turn.inputs(row);
        let all = select.measures.iter().map(|measure| measure.values_of(&inputs)).collect::<Result<Vec<_>, _>>()?;
        if let Some((store, columns)) = &select.into_table {
            let added = columns.iter().zip(all).filter_map(|(column, values)| Some((*column, values?))).collect();
            let mut table = turn.env.store(*store).borrow_mut();
            return table.aggregate(&turn.env.plan.stores[*store], (group, contributor(row, turn)), Some(added), turn);
        }
        for ((measure, table), values) in select.measures.iter().zip(&mut self.0).zip(all) {
            let Some(values) = values else { continue };
            let tally = table.get_or_insert_with(key_for(measure, group, &inputs)?.bytes(), || Tally::new(measure));
            tally.add(measure, (0, row.id()), values, turn.now);
        }
        Ok(())
    }

    #[inline(never)]
    pub fn remove(&mut self, group: &GroupKey, row: RowRef<'_>, turn: &mut Turn<'_, '_>) {
        let select = &turn.statement.select;
        if let Some((store, _)) = select.into_table {
            let mut table = turn.env.store(store).borrow_mut();
            let removed = table.aggregate(&turn.env.plan.stores[store], (group, contributor(row, turn)), None, turn);
            removed.unwrap_or_else(|reason| turn.fail(row, &reason));
        }
        for (measure, table) in select.measures.iter().zip(&mut self.0).filter(|(measure, _)| measure.rows_leave) {
            let Ok(key) = key_for(measure, group, &turn.inputs(row)) else { continue };
            let Some(tally) = table.get_mut(key.bytes()) else { continue };
            tally.remove(measure, (0, row.id()));
            if tally.is_blank() {
                table.remove(key.bytes());
            }
        }
    }

    /// Appends the value of each measure for a group, or for a row where a measure has keys of its own.
    #[inline(never)]
    pub fn read(
        &self,
        select: &Select,
        group: &GroupKey,
        inputs: &Inputs<'_>,
        values: &mut Vec<Value<'static>>,
    ) -> Result<(), String> {
        let env = inputs.env;
        if let Some((number, columns)) = &select.into_table {
            let store = &env.plan.stores[*number];
            let state = env.store(*number).borrow();
            let rows = state.indexes.find(0, group);
            rows.iter().for_each(|row| state.note_read(store, row, env));
            let value =
                |column: &usize| Value::from(rows.first().map(|row| row.event.get(store.aggregated[*column].0)));
            values.extend(columns.iter().map(value).map(Value::into_owned));
        }
        for (measure, table) in select.measures.iter().zip(&self.0) {
            values.push(match table.peek(key_for(measure, group, inputs)?.bytes()) {
                Some(tally) => {
                    // The other measures have just the rows of the group, which names them itself.
                    if measure.keys.is_some() || !measure.rows_leave {
                        env.note_read(&tally.origin(false), || Some(tally.origin(true)));
                    }
                    tally.read(measure, inputs.now)?
                }
                None => Tally::new(measure).read(measure, inputs.now)?,
            });
        }
        Ok(())
    }
}
