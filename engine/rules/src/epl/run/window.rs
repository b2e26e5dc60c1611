//! Data windows: which events enter, and when they leave.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use weir_core::event::{GroupKey, KeyMap, Micros, Moment};
use weir_node::{
    Happening,
    state::{Queue, Table, Tables},
};

use super::{
    ordered::{Numbered, Ordered},
    row::{Item, RowRef, Step},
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
    /// What is in the window, or waits for its batch.
    items: Ordered<Held>,
    /// For every `unique`, the number of each key's event.
    by_key: Vec<KeyMap<u64>>,
    previous_batch: Vec<Item>,
    /// A time on the grid of batches.
    anchor: Option<Micros>,
    has_batch_end: bool,
}

#[derive(Clone, Serialize, Deserialize)]
struct Held {
    item: Item,
    /// Its key for every `unique`.
    keys: Box<[GroupKey]>,
}

impl Numbered for Held {
    type Number = u64;

    #[inline]
    fn number(&self) -> u64 {
        self.item.number
    }
}

impl Pane {
    #[inline]
    fn remove(&mut self, number: u64) -> Option<Item> {
        let Held { item, keys } = self.items.remove(number)?;
        self.items.first().inspect(|next| next.item.event.prefetch());
        self.by_key.iter_mut().zip(&keys).for_each(|(numbers, key)| _ = numbers.remove(key.bytes()));
        Some(item)
    }

    #[inline]
    fn len(&self) -> u64 {
        (self.items.len() + self.previous_batch.len()) as u64
    }

    /// The waiting events enter, and the batch before them leaves.
    fn release_batch(&mut self, step: &mut Step<Item>) {
        self.by_key.fill_with(KeyMap::default);
        step.leaving.append(&mut self.previous_batch);
        step.entering.extend(self.items.drain().map(|held| held.item));
        self.previous_batch.extend_from_slice(&step.entering);
    }

    /// Adds an event, and appends to `leaving` those that it pushes out. False if `firstunique` turns it away.
    #[inline]
    fn admit(&mut self, window: &Window, item: &Item, keys: Box<[GroupKey]>, leaving: &mut Vec<Item>) -> bool {
        let is_full = window.length.is_some_and(|length| self.items.len() >= length);
        let oldest = self.items.first().filter(|_| is_full).map(Held::number);
        if !keys.is_empty() && !self.retire_duplicates(window, &keys, leaving) {
            return false;
        }
        if let Some(item) = oldest.and_then(|number| self.remove(number)) {
            leaving.push(item);
        }
        self.by_key.iter_mut().zip(&keys).for_each(|(numbers, key)| numbers.insert(key.bytes(), item.number));
        self.items.insert(Held { item: item.clone(), keys });
        true
    }

    /// Takes out the events that have one of these keys. False, with nothing changed, if one of them is to stay.
    fn retire_duplicates(&mut self, window: &Window, keys: &[GroupKey], leaving: &mut Vec<Item>) -> bool {
        self.by_key.resize_with(keys.len(), KeyMap::default);
        let mut retired: SmallVec<[u64; 2]> = SmallVec::new();
        for ((unique, numbers), key) in window.unique.iter().zip(&self.by_key).zip(keys) {
            match numbers.get(key.bytes()) {
                Some(_) if unique.keeps_first => return false,
                older => retired.extend(older.copied()),
            }
        }
        leaving.extend(retired.into_iter().filter_map(|number| self.remove(number)));
        true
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

    #[inline]
    pub fn next_deadline(&self) -> Option<Moment> {
        Moment::earlier(self.expiries.next(), self.batch_ends.next())
    }

    /// What is in the window or waits for its batch, oldest first.
    pub fn items(&self) -> Vec<Item> {
        let panes = self.panes.sorted(|pane| pane.items.iter().map(|held| held.item.clone()).collect::<Vec<_>>());
        let mut items: Vec<Item> = panes.into_iter().flat_map(|(_, items)| items).collect();
        items.sort_by_key(|item| item.number);
        items
    }

    /// The event that is `distance` before the newest in a pane.
    pub fn back(&self, pane: &GroupKey, distance: usize) -> Option<Item> {
        self.panes.peek(pane.bytes())?.items.before_last(distance).map(|held| held.item.clone())
    }

    /// How many events a pane has, and so many of the oldest.
    pub fn oldest(&self, pane: &GroupKey, most: usize) -> (usize, Vec<Item>) {
        let pane = self.panes.peek(pane.bytes()).unwrap_or_default();
        (pane.items.len(), pane.items.iter().take(most).map(|held| held.item.clone()).collect())
    }

    pub fn remove(&mut self, pane: &GroupKey, number: u64) -> Option<Item> {
        self.change(pane, |pane| pane.remove(number))
    }

    /// Ends a pane's batch.
    pub fn release(&mut self, pane: &GroupKey, step: &mut Step<Item>) {
        self.change(pane, |pane| pane.release_batch(step));
    }

    /// Changes a pane, and frees it if nothing is left to remember.
    #[inline]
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

    /// Says whether an arrival causes a step. It fills in that step and the key of the pane, which must both be empty.
    #[inline]
    pub fn insert(
        &mut self,
        window: &Window,
        (side, item): (usize, Item),
        (pane, step): (&mut GroupKey, &mut Step<Item>),
        turn: &mut Turn<'_, '_>,
    ) -> bool {
        let row = RowRef::of(side, &item);
        if !turn.fill_key(pane, &window.pane_by, row) {
            return false;
        }
        let mut keys = Box::default();
        if !window.unique.is_empty() {
            keys = vec![GroupKey::default(); window.unique.len()].into_boxed_slice();
            if !window.unique.iter().zip(&mut keys).all(|(unique, key)| turn.fill_key(key, &unique.keys, row)) {
                return false;
            }
        }
        let admit = |pane: &mut Pane| {
            pane.admit(window, &item, keys, &mut step.leaving).then(|| (pane.items.len(), pane.has_batch_end))
        };
        let Some((waiting, has_batch_end)) = self.change(pane, admit) else {
            turn.note_dropped(row, "`firstunique` holds an event with this key already");
            return false;
        };
        if let Some(length) = window.time {
            self.expiries.set(Moment::due(turn.now.saturating_add(length)), (pane.clone(), item.number));
        }
        let Some(batching) = window.batch else {
            step.entering.push(item);
            return true;
        };
        // What is pushed out before its batch has never entered.
        step.leaving.clear();
        match batching {
            Batching::Length(size) if waiting >= size => {
                self.change(pane, |pane| pane.release_batch(step));
                return true;
            }
            Batching::Time { .. } if !has_batch_end => self.await_batch_end(window, pane, turn.now),
            _ => {}
        }
        false
    }

    /// Says whether the expiries that are due cause a step, and fills it in.
    #[inline]
    pub fn expire(&mut self, window: &Window, now: Micros, step: &mut Step<Item>) -> bool {
        while let Some((pane, number)) = self.expiries.pop(Moment::due(now)) {
            if let Some(item) = self.change(&pane, |pane| pane.remove(number)).filter(|_| window.batch.is_none()) {
                step.leaving.push(item);
            }
        }
        !step.is_empty()
    }

    /// Says whether another batch ends now, and fills in its step. Only `FORCE_UPDATE` gives an empty one.
    #[inline]
    pub fn end_batch(&mut self, window: &Window, step: &mut Step<Item>, turn: &mut Turn<'_, '_>) -> bool {
        let is_forced = matches!(window.batch, Some(Batching::Time { forces_update: true, .. }));
        while let Some(key) = self.batch_ends.pop(Moment::due(turn.now)) {
            self.change(&key, |pane| {
                pane.has_batch_end = false;
                pane.release_batch(step);
            });
            // Time cannot pass the end of its range, so a batch there would end for ever.
            let goes_on = !step.entering.is_empty() || (is_forced && !turn.out.input_has_ended());
            if goes_on && turn.now < Micros::MAX {
                self.await_batch_end(window, &key, turn.now);
            }
            if !step.is_empty() || is_forced {
                turn.out.note(Happening::WindowClosed, || {
                    let events = step.entering.iter().flat_map(|item| item.event.origin().events()).collect();
                    (events, format!("{}: a batch of {} ended", turn.statement.label, step.entering.len()))
                });
                return true;
            }
        }
        false
    }
}
