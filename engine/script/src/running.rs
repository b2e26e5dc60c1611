//! A script as a node: a transform if it remembers nothing, and otherwise an operator.

use arrow_array::builder::StringViewBuilder;
use serde::{Deserialize, Serialize};
use weir_core::{
    event::{
        Batch, Column, EventRef, GroupKey, GroupKeys, Micros, Moment, Record, Slot, Type, Value, json,
        time::format_instant,
    },
    fault::RunError,
};
use weir_node::{
    Arrival, Cause, Forward, Grouping, Happening, Inputs, Operator, Output, Port, Profile, StateTable, Transform,
    state::{Queue, State, Table, Tables},
};

use crate::{
    processor::{Objects, Occasion, Outcome, Processor, time_of},
    sandbox::Kept,
};

pub struct Running {
    pub processor: Processor,
    pub grouping: Grouping,
    pub ttl: Option<Micros>,
    /// The main port, and then the named ones.
    pub ports: Vec<Port>,
}

impl Running {
    /// The names of the declared timestamps. JSON has no such type, so they are columns beside an event's text.
    fn time_fields(&self) -> impl Iterator<Item = &str> {
        self.processor.declared.iter().filter(|field| field.ty == Type::Timestamp).map(|field| field.name.as_str())
    }
}

fn time_in(event: &str, name: &str) -> Value<'static> {
    json::member(event, name).map_or(Value::Null, time_of)
}

impl Transform for Running {
    fn apply(&self, input: &Batch, out: &mut Forward<'_>) {
        let objects = Objects::of(input);
        let mut outcome = Outcome::default();
        let mut results = StringViewBuilder::with_capacity(input.len());
        let mut rows = Vec::with_capacity(input.len());
        for row in 0..input.len() {
            let event = objects.get(row);
            if let Err(fault) = self.processor.transform(event, input.time(row), &mut outcome) {
                out.fail(row as u32, fault.to_string());
                continue;
            }
            let before = rows.len();
            for (_, result) in outcome.events() {
                results.append_value(result);
                rows.push(row as u32);
            }
            if rows.len() == before {
                out.dropped(&[row as u32], |_| outcome.reason_for_silence(event).unwrap_or_default());
            }
        }
        let port = &self.ports[0];
        let results = results.finish();
        let times =
            |name| Column::from_values(Type::Timestamp, results.iter().flatten().map(|event| time_in(event, name)));
        let times = self.time_fields().map(times).collect();
        let slots =
            port.schema().names().map(|_| Slot::InRaw { decoded: Default::default(), demand: Default::default() });
        let numbers = || rows.iter().map(|row| *row as usize);
        let keys = numbers().map(|row| input.keys()[row]).collect();
        let mut events = Batch::from_slots(port.schema().clone(), keys, slots.collect(), Some(results))
            .with_own_times(numbers().map(|row| input.time(row)));
        if numbers().any(|row| input.start(row) != input.time(row)) {
            events = events.with_starts(numbers().map(|row| input.start(row)).collect());
        }
        out.send(port, port.extend(events, times), &rows);
    }
}

/// All that is remembered of one key.
#[derive(Clone, Serialize, Deserialize)]
struct Entry {
    state: Kept,
    /// Each timer's name and its time, in the order they were set.
    timers: Vec<(String, Micros)>,
    /// The first and the last event that it has had.
    first: EventRef,
    last: EventRef,
    /// When the queue will next bring this key up. Its other places in the queue are out of date.
    wakes_at: Option<Micros>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Keys {
    entries: Table<Entry>,
    wakings: Queue<GroupKey>,
    timers_set: u64,
}

impl State for Keys {
    fn tables(&mut self, tables: &mut Tables<'_>) {
        tables.add("keys", &mut self.entries);
        tables.add("timers", &mut self.wakings);
    }

    fn entries(&self) -> u64 {
        self.entries.len()
    }

    fn is_settled(&self) -> bool {
        self.timers_set == 0
    }
}

impl Running {
    /// When a key is forgotten. One that has a timer waits for that.
    fn expiry(&self, entry: &Entry) -> Option<Micros> {
        self.ttl.filter(|_| entry.timers.is_empty()).map(|ttl| entry.last.key.time + ttl)
    }

    fn take(keys: &mut Keys, key: &[u8]) -> Option<Entry> {
        keys.entries.remove(key).inspect(|entry| keys.timers_set -= entry.timers.len() as u64)
    }

    fn put_back(&self, keys: &mut Keys, key: &[u8], mut entry: Entry, now: Micros) {
        let expiry = self.expiry(&entry);
        if entry.timers.is_empty() && entry.state == Kept::EMPTY || expiry.is_some_and(|time| time <= now) {
            return;
        }
        let next = entry.timers.iter().map(|(_, time)| *time).min().or(expiry);
        // A timer that moves later keeps its place in the queue, and is put in again when that comes up.
        if let Some(next) = next.filter(|next| entry.wakes_at.is_none_or(|known| *next < known)) {
            entry.wakes_at = Some(next);
            keys.wakings.set(Moment::due(next), GroupKey::from_bytes(key));
        }
        keys.timers_set += entry.timers.len() as u64;
        keys.entries.insert(key, entry);
    }

    /// Sends what a call gave, and sets its timers. `own_times` are the start and the time of its event.
    fn apply_outcome(
        &self,
        (key, entry): (&[u8], &mut Entry),
        outcome: &Outcome<'_>,
        own_times: Option<(Micros, Micros)>,
        out: &mut Output<'_>,
    ) {
        let now = out.time();
        for (port, event) in outcome.events() {
            let times = self.time_fields().map(|name| time_in(event, name));
            let record = Record::of_json(Moment::due(now).key(), event.to_owned());
            let mut made = out.release(&self.ports[port], record, times);
            if let Some((start, time)) = own_times.filter(|times| *times != (now, now)) {
                made.timed(time).since(start);
            }
            made.ranked_by(entry.last).because(|| causes(key, entry));
        }
        for (name, delay) in &outcome.timers {
            entry.timers.retain(|(known, _)| known != name);
            // A timer that sets itself again would keep a finished run going for ever.
            if *delay > 0 && !out.input_has_ended() {
                entry.timers.push((name.clone(), now + delay));
            }
        }
    }
}

fn causes(key: &[u8], Entry { first, last, .. }: &Entry) -> Vec<Cause> {
    let earlier = Cause::Group { key: GroupKey::from_bytes(key), first: *first, last: *last };
    vec![if first == last { Cause::Event(*last) } else { earlier }]
}

impl Operator for Running {
    type Prepared = (GroupKeys, (Objects, Batch));
    type State = Keys;

    fn profile(&self) -> Profile {
        Profile::by(&self.grouping)
    }

    fn new_state(&self) -> Keys {
        Keys::default()
    }

    fn prepare(&self, inputs: &Inputs) -> Self::Prepared {
        let events = &inputs.batches()[0];
        (self.grouping.keys(events), (Objects::of(events), events.clone()))
    }

    fn event(
        &self,
        keys: &mut Keys,
        (group_keys, (objects, events)): &Self::Prepared,
        event: Arrival,
        out: &mut Output<'_>,
    ) -> Result<(), RunError> {
        let key = group_keys.get(event.row);
        let object = objects.get(event.row);
        let time = events.time(event.row);
        let mut outcome = Outcome::default();
        let empty = Kept::EMPTY;
        let before = keys.entries.get(key).map_or(&empty, |entry| &entry.state);
        let state = match self.processor.handle(Occasion::Event(object), time, (key, before), &mut outcome) {
            Ok(state) => state,
            Err(fault) => {
                out.fail(&fault.to_string());
                return Ok(());
            }
        };
        let mut entry = match Running::take(keys, key) {
            Some(entry) => Entry { state, last: event.id, ..entry },
            None => Entry { state, timers: Vec::new(), first: event.id, last: event.id, wakes_at: None },
        };
        self.apply_outcome((key, &mut entry), &outcome, Some((events.start(event.row), time)), out);
        if out.is_tracing()
            && let Some(reason) = outcome.reason_for_silence(object)
        {
            out.note(Happening::Dropped, || (vec![event.id], reason));
        }
        self.put_back(keys, key, entry, out.time());
        Ok(())
    }

    fn next_deadline(&self, keys: &Keys) -> Option<Moment> {
        keys.wakings.next()
    }

    fn fire(&self, keys: &mut Keys, moment: Moment, out: &mut Output<'_>) -> Result<(), RunError> {
        let Some(key) = keys.wakings.pop(moment) else { return Ok(()) };
        let key = key.bytes();
        let is_due = keys.entries.get(key).is_some_and(|entry| entry.wakes_at == Some(moment.time));
        let Some(mut entry) = is_due.then(|| Running::take(keys, key)).flatten() else { return Ok(()) };
        entry.wakes_at = None;
        while let Some(due) = entry.timers.iter().position(|(_, time)| *time <= moment.time) {
            let (name, _) = entry.timers.remove(due);
            let mut outcome = Outcome::default();
            match self.processor.handle(Occasion::Timer(&name), moment.time, (key, &entry.state), &mut outcome) {
                Ok(state) => {
                    entry.state = state;
                    self.apply_outcome((key, &mut entry), &outcome, None, out);
                }
                Err(fault) => {
                    let names = self.grouping.fields.iter().map(|field| field.name.as_str());
                    let known =
                        json::object_of(names.zip(GroupKey::values_in(key)).chain([("timer", name.as_str().into())]));
                    out.fail_result(known.to_string(), &fault.to_string())
                        .ranked_by(entry.last)
                        .because(|| causes(key, &entry));
                }
            }
        }
        self.put_back(keys, key, entry, moment.time);
        Ok(())
    }

    fn table(&self, keys: &Keys) -> StateTable {
        let cells = |entry: &Entry| {
            let timers = entry.timers.iter().map(|(name, time)| format!("{name} at {}", format_instant(*time)));
            vec![Value::Json(entry.state.shown().into()), timers.collect::<Vec<_>>().join(", ").into()]
        };
        self.grouping.state_table(["state", "timers"], keys.entries.sorted(cells))
    }
}
