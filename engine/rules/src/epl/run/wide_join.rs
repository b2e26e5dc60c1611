//! Joins any number of streams, named windows and tables. Each row becomes one event, so the rest of the statement
//! sees a single stream.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use weir_core::event::{GroupKey, Value};
use weir_node::state::{Table, Tables};

use super::{
    event::Event,
    feed::Counter,
    ordered::Ordered,
    provenance::Provenance,
    row::{Item, RowRef, Step},
    store::Indexes,
    turn::Turn,
};
use crate::epl::plan::{FieldSet, Origin, Probe, Source, WideJoin};

/// By side, the event that a row has so far.
type Partial = Vec<Option<Item>>;

#[derive(Serialize, Deserialize)]
pub struct WideJoinState {
    /// By side.
    held: Vec<Indexes>,
    /// By the side and the number of an event that may leave, the rows that it is in.
    rows: Table<Ordered<Item>>,
}

fn key_of(side: usize, number: Value<'_>) -> GroupKey {
    GroupKey::of([Value::Int(side as i64), number])
}

fn flattened(join: &WideJoin, partial: &Partial, origin: Provenance) -> Item {
    let numbers = partial.iter().map(|item| item.as_ref().map(|item| item.number as i64).into());
    let values = join.values.iter().map(|source| match *source {
        Source::Field { side, index } => partial[side].as_ref().map(|item| item.event.get(index)).into(),
        Source::Look { side, index } => {
            partial[side].as_ref().and_then(|item| item.looks.as_ref()?.get(index)).map(Value::borrowed).into()
        }
        _ => Value::Null,
    });
    let values: smallvec::SmallVec<[Value<'_>; 8]> = numbers.chain(values).collect();
    Item { number: 0, event: Event::new(FieldSet::ALL, values.into_iter(), origin), looks: None }
}

impl WideJoinState {
    pub fn new(join: &WideJoin) -> WideJoinState {
        WideJoinState { held: join.indexes.iter().map(|all| Indexes::new(all.len())).collect(), rows: Table::default() }
    }

    pub fn declare_tables(&mut self, tables: &mut Tables<'_>) {
        self.held.iter_mut().for_each(|side| side.declare_tables(tables));
        tables.add("rows of join", &mut self.rows);
    }

    /// Takes in one step of each side, and gives the rows that enter and leave.
    pub fn apply(
        &mut self,
        join: &WideJoin,
        (steps, counter): (&[&Step<Item>], &mut Counter),
        turn: &mut Turn<'_, '_>,
    ) -> Step<Item> {
        for ((held, fields), step) in self.held.iter_mut().zip(&join.indexes).zip(steps) {
            step.entering.iter().for_each(|item| held.add(fields, item));
            step.leaving.iter().for_each(|item| _ = held.remove(fields, item));
        }
        let mut result = Step::default();
        let mut seen = BTreeSet::new();
        for (side, (probes, step)) in join.probes.iter().zip(steps).enumerate() {
            for (item, probes) in step.entering.iter().filter_map(|item| Some((item, probes.as_ref()?))) {
                let mut alone = vec![None; steps.len()];
                alone[side] = Some(item.clone());
                for partial in self.extend(join, vec![alone], probes, turn) {
                    if seen.insert(partial.iter().map(|item| Some(item.as_ref()?.number)).collect::<Vec<_>>()) {
                        self.add(join, (&partial, counter.next()), &mut result, turn);
                    }
                }
            }
        }
        for (side, step) in steps.iter().enumerate() {
            for item in &step.leaving {
                let mut rows =
                    self.rows.remove(key_of(side, Value::Int(item.number as i64)).bytes()).unwrap_or_default();
                result.leaving.extend(rows.drain().inspect(|row| self.forget(row)));
            }
        }
        result
    }

    fn add(&mut self, join: &WideJoin, (partial, number): (&Partial, u64), step: &mut Step<Item>, turn: &Turn<'_, '_>) {
        let mut origin = Provenance::default();
        partial.iter().flatten().for_each(|item| origin.add(&item.event.origin()));
        let row = Item { number, ..flattened(join, partial, origin) };
        let sides = 0..partial.len();
        let is_part = |padded: &&Item| {
            sides.clone().all(|side| padded.event.get(side).is_null() || padded.event.get(side) == row.event.get(side))
        };
        let may_leave = |side: &usize| partial[*side].is_some() && turn.statement.feeds[*side].retires_rows();
        for side in
            sides.clone().filter(may_leave).filter(|_| !join.is_unidirectional && turn.statement.heeds_leaving())
        {
            let rows = self.rows.get_or_insert_with(key_of(side, row.event.get(side)).bytes(), Ordered::default);
            // A null-padded row no longer counts once it has a partner.
            let padded: Vec<Item> = rows.iter().take_while(|_| join.is_outer).filter(is_part).cloned().collect();
            rows.insert(row.clone());
            step.retracted.extend(padded.into_iter().inspect(|padded| self.forget(padded)));
        }
        step.entering.push(row);
    }

    fn forget(&mut self, row: &Item) {
        for side in 0..self.held.len() {
            let key = key_of(side, row.event.get(side));
            if self.rows.get_mut(key.bytes()).is_some_and(|rows| rows.remove(row.number).is_some() && rows.is_empty()) {
                self.rows.remove(key.bytes());
            }
        }
    }

    fn extend(&self, join: &WideJoin, rows: Vec<Partial>, probes: &[Probe], turn: &mut Turn<'_, '_>) -> Vec<Partial> {
        probes.iter().fold(rows, |rows, probe| {
            let mut extended = Vec::new();
            for row in rows {
                let partners = self.partners(join, &row, probe, turn);
                let found = self.extend(join, partners, &probe.further, turn);
                extended.extend((found.is_empty() && probe.is_optional).then_some(row));
                extended.extend(found);
            }
            extended
        })
    }

    /// A copy of the row with each event that the probe finds for it.
    fn partners(&self, join: &WideJoin, row: &Partial, probe: &Probe, turn: &mut Turn<'_, '_>) -> Vec<Partial> {
        let so_far = flattened(join, row, Provenance::default());
        let inputs = turn.inputs(RowRef::of(0, &so_far));
        let found = match turn.statement.feeds[probe.side].origin {
            Origin::Store(store) => turn.env.rows_found(store, &probe.lookup, &inputs),
            _ => probe.lookup.key(&inputs).map(|key| {
                let items = key.map(|key| self.held[probe.side].find(probe.lookup.index, &key));
                items.unwrap_or_default().iter().cloned().collect()
            }),
        };
        let found = found.map_err(|reason| turn.fail(inputs.row, &reason)).unwrap_or_default();
        let with = |item| {
            let mut row = row.clone();
            row[probe.side] = Some(item);
            row
        };
        let fits = |row: &Partial| {
            probe.conditions.iter().all(|on| {
                let item = flattened(join, row, Provenance::default());
                turn.holds(on, &turn.inputs(RowRef::of(0, &item)))
            })
        };
        found.into_iter().map(with).filter(fits).collect()
    }

    /// All the rows that the windows make now, oldest first.
    pub fn rows(&self) -> Vec<Item> {
        let lists = self.rows.sorted(|rows| rows.iter().cloned().collect::<Vec<_>>());
        let mut rows: Vec<Item> = lists.into_iter().flat_map(|(_, rows)| rows).collect();
        rows.sort_by_key(|row| row.number);
        rows.dedup_by_key(|row| row.number);
        rows
    }
}
