//! The state of a `pattern` node: a matcher for the keys in use, and a table for all the others.
//!
//! A checkpoint or a shortage of memory moves every key out of the matcher into the table. A key comes back when an
//! event or one of its alarms needs it. So the matcher holds just what has been touched since the last flush, and a
//! run without checkpoints never leaves it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use weir_core::event::{GroupKey, KeyMap, Micros, Moment};
use weir_node::state::{AnyTable, Queue, Records, State, Table, Tables, version1};

use super::{
    Matcher, Waiting,
    record::{Export, Record},
};
use crate::pattern::plan::Plan;

/// A flush encodes its records after this many, which bounds the memory that it needs.
const MOST_PENDING_RECORDS: u64 = 1 << 14;

/// See [`Plan::implied_key`].
type ImpliedKey = BTreeMap<usize, usize>;

#[derive(Serialize, Deserialize)]
pub struct PatternState {
    pub matcher: Matcher,
    /// Known from the first event or timer on, since neither a flush nor a migration has the plan.
    #[serde(deserialize_with = "version1::or_default")]
    split: Option<Split>,
    /// The keys that are not in the matcher.
    #[serde(deserialize_with = "version1::or_default")]
    stored: Table<Record>,
    /// Each stored key that has an alarm, no later than its first. Entries that are out of date stay listed.
    #[serde(deserialize_with = "version1::or_default")]
    deadlines: Queue<GroupKey>,
    /// For keys in the matcher, when they are still listed in `deadlines`, so that a flush need not list them again.
    #[serde(skip)]
    listed: KeyMap<Micros>,
}

/// How the runs are divided into records.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
enum Split {
    /// Any event may touch any run, so the matcher is saved whole.
    Whole,
    ByPartition,
    /// By the implied key, which has this place among the values kept of a partial match's first event.
    ByFirstEvent(usize),
}

impl PatternState {
    pub fn new(plan: &Plan) -> PatternState {
        PatternState {
            matcher: Matcher::new(plan),
            split: None,
            stored: Table::default(),
            deadlines: Queue::default(),
            listed: KeyMap::default(),
        }
    }

    #[inline]
    pub fn next_deadline(&self) -> Option<Moment> {
        if self.deadlines.is_empty() {
            return self.matcher.next_deadline();
        }
        Moment::earlier(self.matcher.next_deadline(), self.deadlines.next())
    }

    /// Brings into the matcher all that an event with this key can touch.
    #[inline]
    pub fn ready_key(&mut self, plan: &Plan, implied_key: Option<&ImpliedKey>, key: &[u8]) {
        if self.split.is_none() {
            self.choose_split(plan, implied_key);
        }
        if !self.stored.is_empty() {
            self.recall(plan, key);
        }
    }

    /// Brings into the matcher every key that may have an alarm by `moment`.
    #[inline]
    pub fn ready_alarms(&mut self, plan: &Plan, implied_key: Option<&ImpliedKey>, moment: Moment) {
        if self.split.is_none() {
            self.choose_split(plan, implied_key);
        }
        while let Some(key) = self.deadlines.pop(moment) {
            self.recall(plan, key.bytes());
            self.listed.remove(key.bytes());
        }
    }

    /// As [`Matcher::waiting`], for the stored keys too.
    pub fn waiting(&self, plan: &Plan) -> Vec<Waiting> {
        if self.stored.is_empty() {
            return self.matcher.waiting(plan);
        }
        let mut all = self.matcher.clone();
        // The empty key sorts first, as an implied key needs.
        for (key, record) in self.stored.sorted(Record::clone) {
            all.import(plan, key.bytes(), record);
        }
        all.waiting(plan)
    }

    #[cold]
    fn choose_split(&mut self, plan: &Plan, implied_key: Option<&ImpliedKey>) {
        let split = match implied_key.and_then(|key| plan.place_of_key(key)) {
            Some(place) => Split::ByFirstEvent(place),
            None if plan.policy.is_keyed => Split::ByPartition,
            None => Split::Whole,
        };
        self.split = Some(split);
        self.matcher.numbers_limits = split != Split::Whole;
    }

    #[inline(never)]
    fn recall(&mut self, plan: &Plan, key: &[u8]) {
        if plan.policy.is_keyed {
            if self.matcher.keys.get(key).is_some() {
                return;
            }
        } else if self.matcher.keys.is_empty() {
            // The partial matches of every implied key hang below the runs of the empty key.
            self.import_if_stored(plan, &[]);
        }
        self.import_if_stored(plan, key);
    }

    fn import_if_stored(&mut self, plan: &Plan, key: &[u8]) {
        let Some(record) = self.stored.remove(key) else { return };
        if let Some(time) = record.wakes_at {
            self.listed.insert(key, time);
        }
        self.matcher.import(plan, key, record);
    }

    fn store(&mut self, key: &[u8], mut record: Record) {
        record.wakes_at = self.listed.get(key).copied();
        if let Some(first) = record.first_alarm()
            && record.wakes_at.is_none_or(|listed| first < listed)
        {
            record.wakes_at = Some(first);
            self.deadlines.set(Moment::due(first), GroupKey::from_bytes(key));
        }
        self.stored.insert(key, record);
        if self.stored.decoded_rows() >= MOST_PENDING_RECORDS {
            self.encode_records();
        }
    }

    /// A record is read only once more, by the import that removes it, so none stays decoded.
    fn encode_records(&mut self) {
        self.stored.flush();
        self.stored.drop_decoded();
    }

    /// How many keys a flush would store. The implied keys are not counted anywhere, so their runs stand for them.
    fn keys_in_matcher(&self) -> u64 {
        match self.split {
            Some(Split::ByPartition) => self.matcher.keys.len() as u64,
            Some(Split::ByFirstEvent(_)) => self.matcher.runs.len() as u64,
            Some(Split::Whole) | None => 0,
        }
    }
}

impl AnyTable for PatternState {
    fn rows(&self) -> u64 {
        self.stored.len() + self.keys_in_matcher()
    }

    fn decoded_rows(&self) -> u64 {
        self.keys_in_matcher() + self.stored.decoded_rows()
    }

    fn flush(&mut self) {
        match self.split {
            Some(Split::ByPartition) => {
                Export::take_from(&mut self.matcher).by_partition(|key, record| self.store(key, record));
            }
            Some(Split::ByFirstEvent(place)) => {
                Export::take_from(&mut self.matcher).by_first_event(place, |key, record| self.store(key, record));
            }
            Some(Split::Whole) | None => return,
        }
        self.listed = KeyMap::default();
        self.encode_records();
    }

    /// A flush has left nothing decoded.
    fn drop_decoded(&mut self) {}

    fn records(&mut self) -> &mut Records {
        self.stored.records()
    }
}

impl State for PatternState {
    fn tables(&mut self, tables: &mut Tables<'_>) {
        // Flushing the keys adds to the queue, so that comes second.
        tables.add("keys", self);
        tables.add("deadlines", &mut self.deadlines);
    }

    fn entries(&self) -> u64 {
        self.matcher.partial_matches()
    }

    fn is_settled(&self) -> bool {
        self.matcher.is_settled()
    }
}
