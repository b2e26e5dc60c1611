//! Joins that pair each left event with the latest right one.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use weir_core::{
    event::{GroupKey, Micros, Moment},
    expr::{IndexedQueue, Seek},
    fault::RunError,
    pool::{prefetch, push_in_place},
};
use weir_node::{
    Arrival, Inputs, Operator, Output, Profile, StateTable, prefetch_keys_and,
    state::ExpiringTable,
    state::{self, Tables},
};

use super::pairing::{LEFT, Pairing, Prepared, RIGHT, Row};

pub struct AsofJoin {
    pub pairing: Pairing,
    /// How much older than the left event the right one must be, and may be.
    pub least_age: Micros,
    pub most_age: Option<Micros>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct State {
    /// This instant's left events, which a right one of the same instant may still come for.
    waiting: VecDeque<(Row, Option<GroupKey>)>,
    /// Each key's right events, oldest first.
    rights: ExpiringTable<IndexedQueue<Row>>,
    rights_held: u64,
}

impl AsofJoin {
    /// When a right event of `time` becomes too old.
    fn expiry(&self, time: Micros) -> Option<Moment> {
        self.most_age.map(|age| Moment::due(time + age + 1))
    }

    #[inline]
    fn keep_right(&self, state: &mut State, prepared: &Prepared, event: Arrival, key: &[u8]) {
        let now = event.time();
        let rights = state.rights.entry(key, || (IndexedQueue::with_capacity(1), self.expiry(now)));
        // Making room first lets a key that needs only its latest event stay within its first allocation.
        if self.least_age == 0 && !self.pairing.compares_pairs() && self.pairing.doubts.is_none() {
            state.rights_held -= rights.len() as u64;
            rights.clear();
        }
        prepared.keep(event, rights.push_with(|| Row::blank(event.id)));
        state.rights_held += 1;
        while let Some(next) = rights.get(1) {
            let supersedes = |later: &Row| later.time() <= now - self.least_age && later.is_certain();
            let is_superseded =
                !self.pairing.compares_pairs() && (supersedes(next) || rights.back().is_some_and(supersedes));
            if !is_superseded && self.most_age.is_none_or(|age| rights[0].time() >= now - age) {
                break;
            }
            rights.pop_front();
            state.rights_held -= 1;
        }
    }

    fn settle(&self, left: &mut Row, rights: Option<&IndexedQueue<Row>>, out: &mut Output<'_>) {
        let reach = self.most_age.map_or(Micros::MIN, |age| left.time() - age)..=left.time() - self.least_age;
        let Some(rights) = rights else { return self.pairing.emit_alone(LEFT, left, reach, out) };
        let end = rights.partition_point(|row| row.time() <= *reach.end());
        let places = rights.partition_point(|row| row.time() < *reach.start())..end;
        let candidates = rights.candidates(places, Seek::Newest, || {
            let bounds = self.pairing.bounds.as_ref()?;
            Some((self.pairing.measure(bounds, LEFT, left), |right: &Row| self.pairing.measure(bounds, RIGHT, right)))
        });
        let mut candidates = candidates.map(|place| &rights[place]);
        if self.pairing.doubts.is_some() {
            for right in candidates {
                let Some(alone) = left.doubt.as_ref().map(|doubt| &doubt.alone).filter(|alone| !alone.is_impossible())
                else {
                    break;
                };
                let chance = alone.and(&self.pairing.chance_of_pair(left, right, out));
                if !chance.is_impossible() {
                    self.pairing.emit_pair(left, right, Some(&chance), out);
                    left.pair_in(&chance);
                }
            }
            return self.pairing.emit_alone(LEFT, left, reach, out);
        }
        match candidates.find(|right| self.pairing.accepts(left, right, out)) {
            Some(right) => self.pairing.emit_pair(left, right, None, out),
            None => self.pairing.emit_alone(LEFT, left, reach, out),
        }
    }
}

impl state::State for State {
    fn tables(&mut self, tables: &mut Tables<'_>) {
        tables.add("right events", &mut self.rights);
    }

    fn entries(&self) -> u64 {
        self.waiting.len() as u64 + self.rights_held
    }

    fn is_settled(&self) -> bool {
        self.waiting.is_empty()
    }
}

impl Operator for AsofJoin {
    type Prepared = Prepared;
    type State = State;

    fn new_state(&self) -> State {
        State::default()
    }

    fn prepare(&self, inputs: &Inputs) -> Prepared {
        self.pairing.prepare(inputs)
    }

    fn profile(&self) -> Profile {
        self.pairing.profile()
    }

    #[inline]
    fn prefetch(&self, state: &mut State, prepared: &Prepared, events: &mut [Arrival]) {
        prepared.prefetch(events);
        prefetch_keys_and(&state.rights, prepared, events, |rights| rights.back().into_iter().for_each(prefetch));
    }

    fn event(
        &self,
        state: &mut State,
        prepared: &Prepared,
        event: Arrival,
        out: &mut Output<'_>,
    ) -> Result<(), RunError> {
        match prepared.admit(event, out) {
            Some(key) if event.input == LEFT => {
                let (row, own_key) = push_in_place(&mut state.waiting, || (Row::blank(event.id), None));
                prepared.keep(event, row);
                key.into_iter().for_each(|key| own_key.insert(GroupKey::default()).append(key));
            }
            Some(Some(key)) => self.keep_right(state, prepared, event, key),
            Some(None) => {
                self.pairing.note_unmatchable(prepared, event, out);
            }
            None => {}
        }
        Ok(())
    }

    fn next_deadline(&self, state: &State) -> Option<Moment> {
        let instant_ends = state.waiting.front().map(|(left, _)| Moment::end_of(left.time()));
        Moment::earlier(instant_ends, state.rights.next_deadline())
    }

    fn fire(&self, state: &mut State, moment: Moment, out: &mut Output<'_>) -> Result<(), RunError> {
        let deadline =
            |rights: &IndexedQueue<Row>| rights.back().and_then(|last| self.expiry(last.time())).unwrap_or(moment);
        while let Some((_, rights)) = state.rights.take_expired(moment, deadline) {
            state.rights_held -= rights.len() as u64;
        }
        for (left, key) in &mut state.waiting {
            let rights = key.as_ref().and_then(|key| state.rights.get(key.bytes()));
            self.settle(left, rights, out);
        }
        state.waiting.clear();
        Ok(())
    }

    fn table(&self, state: &State) -> StateTable {
        let mut table = self.pairing.empty_table(&[]);
        table.rows.extend(state.waiting.iter().map(|(left, key)| self.pairing.table_row(LEFT, key.as_ref(), left, [])));
        for (key, rights) in state.rights.sorted(IndexedQueue::clone) {
            table.rows.extend(rights.iter().map(|right| self.pairing.table_row(RIGHT, Some(&key), right, [])));
        }
        table
    }
}
