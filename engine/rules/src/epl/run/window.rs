//! Data windows: which events enter, and when they leave.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use weir_core::event::{GroupKey, KeyMap, Micros, Moment};
use weir_node::{
    Happening,
    state::{Queue, Table, Tables},
};

use super::{
    row::{Item, Row, Step, Steps},
    turn::Turn,
};
use crate::epl::plan::{Batching, Window};

#[derive(Default, Serialize, Deserialize)]
pub struct WindowState {
    panes: Table<Pane>,
    /// A pane, and the number of the event that expires in it.
    expiries: Queue<(GroupKey, u64)>,
    /// The panes whose batches end.
    batch_ends: Queue<GroupKey>,
    held: u64,
}

/// The window of one `groupwin` key.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Pane {
    /// By number: what is in the window, or waits for its batch. Each has its key for every `unique`.
    items: BTreeMap<u64, (Item, Vec<GroupKey>)>,
    /// For every `unique`, the number of each key's event.
    by_key: Vec<KeyMap<u64>>,
    previous_batch: Vec<Item>,
    /// A time on the grid of batches.
    anchor: Option<Micros>,
    has_batch_end: bool,
}

impl Pane {
    fn remove(&mut self, number: u64) -> Option<Item> {
        let (item, keys) = self.items.remove(&number)?;
        self.by_key.iter_mut().zip(keys).for_each(|(numbers, key)| _ = numbers.remove(key.bytes()));
        Some(item)
    }

    fn len(&self) -> u64 {
        (self.items.len() + self.previous_batch.len()) as u64
    }

    /// The waiting events enter, and the batch before them leaves.
    fn release_batch(&mut self) -> Step<Item> {
        self.by_key.fill_with(KeyMap::default);
        let entering: Vec<Item> = std::mem::take(&mut self.items).into_values().map(|(item, _)| item).collect();
        let leaving = std::mem::replace(&mut self.previous_batch, entering.clone());
        Step { entering: entering.into(), leaving: leaving.into() }
    }

    /// Adds an event and gives those that it pushes out; `None` if `firstunique` turns it away.
    fn admit(&mut self, window: &Window, item: Item, keys: Vec<GroupKey>) -> Option<SmallVec<[Item; 1]>> {
        self.by_key.resize_with(keys.len(), KeyMap::default);
        let mut retired: SmallVec<[u64; 2]> = SmallVec::new();
        for ((unique, numbers), key) in window.unique.iter().zip(&self.by_key).zip(&keys) {
            match numbers.get(key.bytes()) {
                Some(_) if unique.keeps_first => return None,
                older => retired.extend(older.copied()),
            }
        }
        if window.length.is_some_and(|length| self.items.len() >= length) {
            retired.extend(self.items.keys().next().copied());
        }
        let leaving = retired.into_iter().filter_map(|number| self.remove(number)).collect();
        self.by_key.iter_mut().zip(&keys).for_each(|(numbers, key)| numbers.insert(key.bytes(), item.number));
        self.items.insert(item.number, (item, keys));
        Some(leaving)
    }
}

/// The first time after `now` on a grid.
pub fn next_on_grid(anchor: Micros, period: Micros, now: Micros) -> Micros {
    let behind = (i128::from(now) - i128::from(anchor)).rem_euclid(period.into()) as Micros;
    now.saturating_add(period - behind)
}

impl WindowState {
    pub fn len(&self) -> u64 {
        self.held
    }

    pub fn declare_tables(&mut self, tables: &mut Tables<'_>) {
        tables.add("windows", &mut self.panes);
        tables.add("deadlines", &mut self.expiries);
        tables.add("batch ends", &mut self.batch_ends);
    }

    pub fn next_deadline(&self) -> Option<Moment> {
        Moment::earlier(self.expiries.next(), self.batch_ends.next())
    }

    /// What is in the window or waits for its batch, oldest first.
    pub fn items(&self) -> Vec<Item> {
        let panes = self.panes.sorted(|pane| pane.items.values().map(|(item, _)| item.clone()).collect::<Vec<_>>());
        let mut items: Vec<Item> = panes.into_iter().flat_map(|(_, items)| items).collect();
        items.sort_by_key(|item| item.number);
        items
    }

    /// The event that is `distance` before the newest in a pane.
    pub fn back(&self, pane: &GroupKey, distance: usize) -> Option<Item> {
        self.panes.peek(pane.bytes())?.items.values().nth_back(distance).map(|(item, _)| item.clone())
    }

    /// Changes a pane, and frees it if nothing is left to remember.
    fn change<T>(&mut self, key: &GroupKey, change: impl FnOnce(&mut Pane) -> T) -> T {
        let pane = self.panes.get_or_insert_with(key.bytes(), Pane::default);
        self.held -= pane.len();
        let result = change(pane);
        self.held += pane.len();
        if pane.len() == 0 && pane.anchor.is_none() {
            self.panes.remove(key.bytes());
        }
        result
    }

    pub fn start(&mut self, window: &Window, now: Micros) {
        if matches!(window.batch, Some(Batching::Time { starts_eagerly: true, .. })) && window.pane_by.is_empty() {
            self.await_batch_end(window, &GroupKey::default(), now);
        }
    }

    fn await_batch_end(&mut self, window: &Window, key: &GroupKey, now: Micros) {
        let Some(Batching::Time { period, anchor, .. }) = window.batch else { return };
        let pane = self.panes.get_or_insert_with(key.bytes(), Pane::default);
        if !std::mem::replace(&mut pane.has_batch_end, true) {
            let anchor = *pane.anchor.get_or_insert(anchor.unwrap_or(now));
            self.batch_ends.set(Moment::due(next_on_grid(anchor, period, now)), key.clone());
        }
    }

    /// The step that an arrival causes, if any, and its pane.
    pub fn insert(
        &mut self,
        window: &Window,
        side: usize,
        item: Item,
        turn: &mut Turn<'_, '_>,
    ) -> Option<(Step<Item>, GroupKey)> {
        let row = Row::of(side, item.clone());
        let pane = turn.key(&window.pane_by, &row)?;
        let keys = window.unique.iter().map(|unique| turn.key(&unique.keys, &row)).collect::<Option<_>>()?;
        let Some(leaving) = self.change(&pane, |pane| pane.admit(window, item.clone(), keys)) else {
            turn.note_dropped(&row, "`firstunique` holds an event with this key already");
            return None;
        };
        if let Some(length) = window.time {
            self.expiries.set(Moment::due(turn.now.saturating_add(length)), (pane.clone(), item.number));
        }
        let step = match window.batch {
            None => Step { entering: [item].into(), leaving },
            Some(Batching::Length(size)) => {
                self.change(&pane, |pane| (pane.items.len() >= size).then(|| pane.release_batch()))?
            }
            Some(Batching::Time { .. }) => {
                self.await_batch_end(window, &pane, turn.now);
                return None;
            }
        };
        Some((step, pane))
    }

    /// The steps that are due: all expiries as one, then each batch. Only `FORCE_UPDATE` gives an empty one.
    pub fn fire(&mut self, window: &Window, turn: &mut Turn<'_, '_>) -> Steps<Item> {
        let due = Moment::due(turn.now);
        let mut steps = Steps::new();
        let mut expired = Step::default();
        while let Some((pane, number)) = self.expiries.pop(due) {
            expired.leaving.extend(self.change(&pane, |pane| pane.remove(number)));
        }
        if !expired.is_empty() && window.batch.is_none() {
            steps.push(expired);
        }
        let is_forced = matches!(window.batch, Some(Batching::Time { forces_update: true, .. }));
        while let Some(key) = self.batch_ends.pop(due) {
            let batch = self.change(&key, |pane| {
                pane.has_batch_end = false;
                pane.release_batch()
            });
            // Time cannot pass the end of its range, so a batch there would end for ever.
            let goes_on = !batch.entering.is_empty() || (is_forced && !turn.out.input_has_ended());
            if goes_on && turn.now < Micros::MAX {
                self.await_batch_end(window, &key, turn.now);
            }
            if !batch.is_empty() || is_forced {
                turn.out.note(Happening::WindowClosed, || {
                    let events = batch.entering.iter().flat_map(|item| item.event.origin.events()).collect();
                    (events, format!("{}: a batch of {} ended", turn.statement.label, batch.entering.len()))
                });
                steps.push(batch);
            }
        }
        steps
    }
}
