//! What all nodes share that keep a table by key: taking changes, giving theirs at the end of the instant, and `ttl`.

use arrow_buffer::BooleanBuffer;
use serde::{Deserialize, Serialize};
use weir_core::{
    event::{Batch, EventRef, GroupKey, GroupKeys, Micros, Moment, Value},
    expr::Failures,
    fault::RunError,
};
use weir_node::{
    Arrival, At, Behaviour, Build, Cause, ChangeUse, Inputs, Keyed, Keys, Made, Operator, Output, Profile, StateTable,
    prefetch_keys,
    setting::Duration,
    state::{self, ExpiringTable, Stored, Tables},
};

/// A node whose rows of one key follow from its inputs' rows of that key.
pub trait PerKey: Send + Sync + 'static {
    /// Whatever it computes over whole columns, for one input.
    type Prepared: Send + Sync + 'static;
    /// What it keeps for one key.
    type Group: Stored;

    fn keys(&self) -> Keys;

    /// Each event's key, the events that fail, and whatever else it needs.
    fn prepare(&self, input: usize, batch: &Batch) -> (GroupKeys, Failures, Self::Prepared);

    fn new_group(&self, first: EventRef) -> Self::Group;

    /// The group that is there even before any event, for a node without keys that has one.
    fn standing_group(&self) -> Option<Self::Group> {
        None
    }

    /// Takes in an event that adds a row, with a `sign` of 1, or withdraws one, with -1. It must not mind the withdrawal
    /// of a row that it doesn't have. True if the group has something to flush at the end of the instant.
    fn apply(
        &self,
        group: &mut Self::Group,
        prepared: &Self::Prepared,
        event: Arrival,
        sign: i64,
        out: &mut Output<'_>,
    ) -> bool;

    /// Gives the changes to the group's rows since the last flush.
    fn flush(&self, group: &mut Self::Group, flush: &Flush<'_>, out: &mut Output<'_>);

    fn is_empty(&self, group: &Self::Group) -> bool;

    /// Forgets what came up to and including `time`, which is all unless [`Self::oldest`] says otherwise. A flush follows.
    fn expire(&self, group: &mut Self::Group, time: Micros);

    /// The time of the oldest row, where rows expire one by one.
    fn oldest(&self, _group: &Self::Group) -> Option<Micros> {
        None
    }

    /// The state table, in which [`Self::describe`] gives the rows of each key.
    fn table(&self, rows: Vec<(GroupKey, Vec<Value<'static>>)>) -> StateTable;

    fn describe(&self, group: &Self::Group) -> Vec<Vec<Value<'static>>>;
}

/// Why a group is flushed.
pub struct Flush<'a> {
    pub key: &'a [u8],
    /// The first and the last of its events since the flush before, if it has had any.
    pub events: Option<[EventRef; 2]>,
    /// Its latest event, or none if it has never had one.
    pub latest: Option<EventRef>,
    time: Micros,
    is_keyed: bool,
}

impl<'a> Flush<'a> {
    /// For a node that keeps its groups by itself, and whose keys are shown.
    pub fn of(key: &'a [u8], events: [EventRef; 2], time: Micros) -> Flush<'a> {
        Flush { key, events: Some(events), latest: Some(events[1]), time, is_keyed: true }
    }

    /// The events of this group from `first` to `last`.
    pub fn stretch(&self, [first, last]: [EventRef; 2]) -> Cause {
        let key = if self.is_keyed { GroupKey::from_bytes(self.key) } else { GroupKey::default() };
        if first == last { Cause::Event(first) } else { Cause::Group { key, first, last } }
    }

    /// What has made the group change: its events of this instant, or else their absence.
    pub fn reason(&self) -> Cause {
        let from = self.latest.map_or(self.time, |latest| latest.key.time);
        let silence = || Cause::Absence { what: "event of its key".to_owned(), from, to: self.time };
        self.events.map_or_else(silence, |events| self.stretch(events))
    }

    /// Places a change among those of other keys, and says what made it.
    #[inline]
    pub fn explain(&self, mut made: Made<'_>, causes: impl FnOnce() -> Vec<Cause>) {
        if let Some(latest) = self.latest {
            made.ranked_by(latest);
        }
        made.because(causes);
    }

    /// Explains the addition or the withdrawal of the row that came as `row`.
    #[inline]
    pub fn explain_row(&self, made: Made<'_>, row: EventRef, sign: i64) {
        self.explain(made, || match self.events {
            _ if sign < 0 => vec![self.reason(), Cause::Context { event: row, role: "the row that is withdrawn" }],
            Some([first, last]) if row.arrival < first.arrival => {
                vec![Cause::Event(row), Cause::Context { event: last, role: "the change that moved it" }]
            }
            _ => vec![Cause::Event(row)],
        });
    }
}

/// Checks a node's `ttl`, and warns if its state has no bound without one. `growth` completes "memory grows with".
/// The outer `None` stands for an error.
pub fn checked_ttl(cx: &mut Build<'_>, ttl: Option<Duration>, growth: Option<&str>) -> Option<Option<Micros>> {
    cx.state().remembers(None);
    let has_events = cx.inputs().iter().any(|input| !input.schema.is_changing);
    match (ttl, growth) {
        (Some(_), _) if !has_events => {
            cx.warning("ttl", "this node holds only what its input's table has, so `ttl` has no effect here")
                .help("set it on the node that makes the table".to_owned());
        }
        (Some(ttl), _) => {
            cx.uses_changes(ChangeUse::Timed);
            return cx.positive("ttl", ttl).map(Some);
        }
        (None, Some(growth)) if has_events => {
            cx.warning(At::NODE, format!("nothing is ever forgotten here, so memory grows with {growth}"))
                .help("set `ttl` to forget what has been still for that long".to_owned());
        }
        (None, _) => {}
    }
    Some(None)
}

/// Runs a [`PerKey`] as an operator.
pub struct TableOperator<T> {
    node: T,
    ttl: Option<Micros>,
}

pub fn behaviour(node: impl PerKey, ttl: Option<Micros>) -> Behaviour {
    Behaviour::operator(TableOperator { node, ttl })
}

pub struct Prepared<P> {
    keys: GroupKeys,
    failures: Failures,
    withdrawals: Option<BooleanBuffer>,
    own: P,
}

impl<P: Send + Sync + 'static> Keyed for Prepared<P> {
    #[inline(always)]
    fn key(&self, _: usize, row: usize) -> &[u8] {
        self.keys.get(row)
    }
}

#[derive(Serialize, Deserialize)]
struct Slot<G> {
    group: G,
    /// Its first event since the last flush, if it has something to flush.
    changed_by: Option<EventRef>,
    latest: Option<EventRef>,
    /// When its silence began to count towards `ttl`.
    active_at: Micros,
}

#[derive(Serialize, Deserialize)]
#[serde(bound = "G: Stored")]
pub struct State<G> {
    groups: ExpiringTable<Slot<G>>,
    /// The keys to flush at the end of the instant, and that moment.
    changed: Vec<GroupKey>,
    due: Option<Moment>,
    /// Whether groups that are not listed in `changed` wait for the end of the input.
    has_deferred: bool,
}

impl<G: Stored> state::State for State<G> {
    fn tables(&mut self, tables: &mut Tables<'_>) {
        tables.add("groups", &mut self.groups);
    }

    fn entries(&self) -> u64 {
        self.groups.len()
    }

    /// Nothing expires once the input has ended, so the final table is that of the last instant.
    fn is_settled(&self) -> bool {
        self.due.is_none()
    }
}

impl<T: PerKey> TableOperator<T> {
    /// A table changes only at the end of an instant, so a `ttl` runs out at the end of the microsecond before.
    fn deadline(&self, since: Micros) -> Option<Moment> {
        self.ttl.map(|ttl| Moment::end_of(since.saturating_add(ttl - 1)))
    }

    fn deadline_of(&self, slot: &Slot<T::Group>) -> Option<Moment> {
        self.deadline(self.node.oldest(&slot.group).unwrap_or(slot.active_at))
    }

    fn flush(&self, key: &[u8], slot: &mut Slot<T::Group>, out: &mut Output<'_>) {
        let events = slot.changed_by.take().zip(slot.latest).map(<[_; 2]>::from);
        let is_keyed = self.node.keys() == Keys::Shown;
        self.node.flush(&mut slot.group, &Flush { key, events, latest: slot.latest, time: out.time(), is_keyed }, out);
    }

    /// What expires must have been flushed first, so a node with a `ttl` never waits for the end of the input.
    fn defers(&self, out: &Output<'_>) -> bool {
        out.defers_changes() && self.ttl.is_none()
    }

    /// A key with a deadline leaves only when that has come.
    fn stays(&self, slot: &Slot<T::Group>) -> bool {
        self.ttl.is_some() || !self.node.is_empty(&slot.group)
    }
}

impl<T: PerKey> Operator for TableOperator<T> {
    type Prepared = Vec<Prepared<T::Prepared>>;
    type State = State<T::Group>;

    fn profile(&self) -> Profile {
        Profile { keys: self.node.keys(), ..Profile::default() }
    }

    fn new_state(&self) -> Self::State {
        State { groups: ExpiringTable::default(), changed: Vec::new(), due: None, has_deferred: false }
    }

    fn prepare(&self, inputs: &Inputs) -> Self::Prepared {
        let prepare = |(input, batch): (usize, &Batch)| {
            let (keys, failures, own) = self.node.prepare(input, batch);
            Prepared { keys, failures, withdrawals: batch.withdrawals(), own }
        };
        inputs.batches().iter().enumerate().map(prepare).collect()
    }

    #[inline]
    fn prefetch(&self, state: &mut Self::State, prepared: &Self::Prepared, events: &mut [Arrival]) {
        prefetch_keys(&state.groups, prepared, events);
    }

    fn start(&self, state: &mut Self::State, time: Micros, out: &mut Output<'_>) -> Result<(), RunError> {
        if let Some(group) = self.node.standing_group() {
            state
                .groups
                .entry(&[], || (Slot { group, changed_by: None, latest: None, active_at: time }, self.deadline(time)));
            state.has_deferred = self.defers(out);
            if !state.has_deferred {
                state.changed.push(GroupKey::default());
                state.due = Some(Moment::end_of(time));
            }
        }
        Ok(())
    }

    #[inline]
    fn event(
        &self,
        state: &mut Self::State,
        prepared: &Self::Prepared,
        event: Arrival,
        out: &mut Output<'_>,
    ) -> Result<(), RunError> {
        let prepared = &prepared[event.input];
        let is_withdrawal = prepared.withdrawals.as_ref().is_some_and(|withdrawals| withdrawals.value(event.row));
        if let Some(reason) = prepared.failures.get(event.row) {
            // A row that fails has been reported when it was added.
            if !is_withdrawal {
                out.fail(reason);
            }
            return Ok(());
        }
        let key = prepared.keys.get(event.row);
        let time = event.time();
        let slot = match state.groups.get_mut_at(event.guess, key) {
            Some(slot) => slot,
            None => state.groups.entry(key, || {
                let group = self.node.new_group(event.id);
                (Slot { group, changed_by: None, latest: None, active_at: time }, self.deadline(time))
            }),
        };
        slot.latest = Some(event.id);
        slot.active_at = time;
        let sign = if is_withdrawal { -1 } else { 1 };
        if !self.node.apply(&mut slot.group, &prepared.own, event, sign, out) {
            if slot.changed_by.is_none() && !self.stays(slot) {
                state.groups.remove(key);
            }
        } else if slot.changed_by.is_none() {
            slot.changed_by = Some(event.id);
            if self.defers(out) {
                state.has_deferred = true;
            } else {
                state.changed.push(GroupKey::from_bytes(key));
                state.due = Some(Moment::end_of(time));
            }
        }
        Ok(())
    }

    #[inline]
    fn next_deadline(&self, state: &Self::State) -> Option<Moment> {
        state.due.or_else(|| state.groups.next_deadline())
    }

    fn fire(&self, state: &mut Self::State, moment: Moment, out: &mut Output<'_>) -> Result<(), RunError> {
        state.due = None;
        for key in state.changed.drain(..) {
            let Some(slot) = state.groups.get_mut(key.bytes()) else { continue };
            self.flush(key.bytes(), slot, out);
            if !self.stays(slot) {
                state.groups.remove(key.bytes());
            }
        }
        let Some(ttl) = self.ttl else { return Ok(()) };
        while let Some((key, mut slot)) =
            state.groups.take_expired(moment, |slot| self.deadline_of(slot).unwrap_or(moment))
        {
            self.node.expire(&mut slot.group, moment.time - (ttl - 1));
            self.flush(key.bytes(), &mut slot, out);
            if !self.node.is_empty(&slot.group) {
                slot.active_at = moment.time + 1;
                let deadline = self.deadline_of(&slot);
                state.groups.entry(key.bytes(), || (slot, deadline));
            }
        }
        Ok(())
    }

    fn finish(&self, state: &mut Self::State, _: Micros, out: &mut Output<'_>) -> Result<(), RunError> {
        if std::mem::take(&mut state.has_deferred) {
            state.groups.retain(|key, slot| {
                if slot.changed_by.is_some() || slot.latest.is_none() {
                    self.flush(key, slot, out);
                }
                self.stays(slot)
            });
        }
        Ok(())
    }

    fn table(&self, state: &Self::State) -> StateTable {
        let groups = state.groups.sorted(|slot| self.node.describe(&slot.group));
        self.node.table(groups.into_iter().flat_map(|(key, rows)| std::iter::repeat(key).zip(rows)).collect())
    }
}
