//! Puts a source's decoded events in time order, and sorts out the late ones.
//!
//! Each input has a [`Sequencer`], which gives every record its key and port from the records before it alone. All go
//! into one [`Hold`], which lets them out once no earlier one can come. Where chunks are cut thus changes nothing.

mod hold;
mod retimed;
mod spill;

use std::sync::{Arc, LazyLock};

use serde::{Deserialize, Serialize};

pub use hold::Hold;
pub use retimed::{NewTimes, Retimed};

use weir_core::event::{
    Batch, Column, Field, Key, Micros, Schema, Type, Value, before_time, is_before_time,
    time::{DAY, MINUTE},
    time_text::{Calendar, Reading, TimeReader},
};
use weir_formats::{Decoded, Placement, Unreadable, settle};
use weir_node::{Build, ERRORS, LATE, MAIN, SourceContext};

/// The ports of a source that reads records, in this order.
pub const PORTS: &[&str] = &[MAIN, LATE, ERRORS];
pub const MAIN_PORT: usize = 0;
const LATE_PORT: usize = 1;
pub const ERRORS_PORT: usize = 2;

/// An adapting slack stays below this, so that one ancient timestamp cannot hold all later events back.
const MOST_ADAPTED_SLACK: Micros = MINUTE;
/// Unreadable records wait for a first event to take their time from. After this many, time starts at 0.
const MOST_WAITING_FOR_TIME: usize = 10_000;

static ERROR_SCHEMA: LazyLock<Arc<Schema>> = LazyLock::new(|| {
    let fields = [("raw", Type::String), ("file", Type::String), ("line", Type::Int), ("error", Type::String)];
    Arc::new(Schema::closed(fields.map(|(name, ty)| Field::new(name, ty)).into()))
});

/// Declares [`PORTS`].
pub fn declare_ports(cx: &mut Build<'_>, events: &Schema) {
    cx.output(MAIN, events.clone());
    cx.output(LATE, events.clone());
    cx.output(ERRORS, (**ERROR_SCHEMA).clone());
}

/// Where events get their time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeFrom {
    Field,
    /// Each event is a microsecond after the one before.
    Count,
    /// The events take this time, at which they arrived.
    Arrival(Micros),
}

/// The state that one input's earlier records leave behind for ordering its later ones.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Progress {
    calendar: Calendar,
    slack: Micros,
    adapts: bool,
    newest: Option<Micros>,
    /// Events before this time are late.
    floor: Micros,
    /// The floor follows the newest time only this far.
    ceiling: Micros,
    last_offset: u64,
}

impl Progress {
    /// `start` is the time before the first record, if it is known. Without a `slack`, it adapts to the disorder seen.
    pub fn new(calendar: Calendar, slack: Option<Micros>, start: Option<Micros>, place: Placement) -> Progress {
        let adapts = slack.is_none();
        let slack = slack.unwrap_or(0);
        let floor = start.map_or(Micros::MIN, |start| start - slack);
        Progress { calendar, slack, adapts, newest: start, floor, ceiling: Micros::MAX, last_offset: place.base }
    }

    /// Promises that no event comes before `earliest`, so that other inputs need not wait for this one until then.
    pub fn none_before(self, earliest: Micros) -> Progress {
        Progress { floor: self.floor.max(earliest), ..self }
    }

    pub fn newest(&self) -> Option<Micros> {
        self.newest
    }

    pub fn calendar(&self) -> Calendar {
        self.calendar
    }

    pub fn floor(&self) -> Micros {
        self.floor
    }

    pub fn slack(&self) -> Micros {
        self.slack
    }

    /// Sets a fixed slack or, with `None`, lets the slack adapt from here on.
    pub fn set_slack(&mut self, slack: Option<Micros>) {
        self.adapts = slack.is_none();
        self.slack = slack.unwrap_or(0);
    }

    #[inline]
    fn raise_floor(&mut self, newest: Micros) {
        self.floor = self.floor.max(newest.min(self.ceiling).saturating_sub(self.slack));
    }

    /// The time in the event's key, and whether it is late.
    #[inline]
    fn admit(&mut self, time: Micros) -> (Micros, bool) {
        let newest = *self.newest.insert(self.newest.map_or(time, |newest| newest.max(time)));
        if time >= self.floor {
            self.raise_floor(newest);
            return (time, false);
        }
        if self.adapts && newest - time <= MOST_ADAPTED_SLACK {
            self.slack = self.slack.max(newest - time);
        }
        (newest, true)
    }
}

/// Places the records of one input.
pub struct Sequencer {
    progress: Progress,
    place: Placement,
    times: TimeReader,
    /// What the `errors` port calls the input.
    name: Option<String>,
    waiting_for_time: Vec<(u64, Unreadable)>,
    /// See [`weir_node::SourceContext::keeps_late_times`].
    keeps_late_times: bool,
}

impl Sequencer {
    pub fn new(progress: Progress, place: Placement, times: TimeReader, name: Option<String>) -> Sequencer {
        Sequencer { progress, place, times, name, waiting_for_time: Vec::new(), keeps_late_times: false }
    }

    /// The same, doing with late events what this run wants.
    pub fn for_run(self, cx: &SourceContext) -> Sequencer {
        Sequencer { keeps_late_times: cx.keeps_late_times, ..self }
    }

    pub fn progress(&self) -> Progress {
        self.progress
    }

    /// The unreadable records that came before any event, and so have no time yet, with their key offsets.
    pub fn waiting(&self) -> &[(u64, Unreadable)] {
        &self.waiting_for_time
    }

    /// Restores the records that [`Sequencer::waiting`] returned.
    pub fn restore_waiting(&mut self, records: Vec<(u64, Unreadable)>) {
        self.waiting_for_time = records;
    }

    /// No record with this key or an earlier one is still to come.
    pub fn watermark(&self) -> Key {
        let Progress { newest, floor, last_offset, .. } = self.progress;
        let is_known = newest.is_some() || (floor != Micros::MIN && is_before_time(floor));
        if is_known { self.key(floor, last_offset) } else { Key::MIN }
    }

    /// No record so far has a later key. `None` while some have no key yet.
    pub fn last_key(&self) -> Option<Key> {
        self.progress.newest.map(|newest| self.key(newest, self.progress.last_offset))
    }

    fn key(&self, time: Micros, offset: u64) -> Key {
        Key::of_event(time, self.place.rank, offset)
    }

    /// Hands the next chunk's records to `hold`.
    pub fn add(&mut self, decoded: Decoded, time_from: TimeFrom, hold: &mut Hold) {
        let decoded = self.settle_times(decoded, time_from);
        self.place(decoded, hold);
    }

    /// The first half of [`Sequencer::add`]: gives every event its time.
    pub fn settle_times(&mut self, decoded: Decoded, time_from: TimeFrom) -> Decoded {
        let Decoded { mut events, open_times, .. } = decoded;
        if time_from != TimeFrom::Field || !open_times.is_empty() {
            let mut times: Vec<Micros> = events.keys().iter().map(|key| key.time).collect();
            let newest = self.progress.newest.unwrap_or(0);
            match time_from {
                TimeFrom::Field => settle(&mut times, &open_times, &mut self.progress.calendar, &self.times),
                TimeFrom::Count => times.iter_mut().zip(newest + 1..).for_each(|(time, count)| *time = count),
                TimeFrom::Arrival(now) => times.fill(now.max(newest)),
            }
            let keys = events.keys().iter().zip(times).map(|(key, time)| self.key(time, key.offset())).collect();
            events = events.with_keys(keys);
        } else {
            self.progress.calendar.pass_all(events.keys());
        }
        Decoded { events, open_times: Vec::new(), ..decoded }
    }

    /// The second half: gives every record its port.
    pub fn place(&mut self, Decoded { events, unreadable, bytes, .. }: Decoded, hold: &mut Hold) {
        if unreadable.is_empty() && self.waiting_for_time.is_empty() && self.follows_in_order(events.keys()) {
            if let Some(last) = events.keys().last() {
                self.progress.admit(last.time);
                self.progress.last_offset = last.offset();
            }
            return hold.add(MAIN_PORT, events, bytes);
        }
        self.sort_out(&events, unreadable, bytes, hold);
    }

    fn follows_in_order(&self, keys: &[Key]) -> bool {
        keys.first().is_none_or(|first| first.time >= self.progress.floor) && keys.is_sorted_by_key(|key| key.time)
    }

    fn sort_out(&mut self, events: &Batch, unreadable: Vec<Unreadable>, bytes: usize, hold: &mut Hold) {
        let mut on_time = Vec::with_capacity(events.len());
        let mut late = Vec::new();
        let mut errors = Vec::new();
        let base = self.place.base;
        let mut unreadable = unreadable.into_iter().peekable();
        for (row, key) in events.keys().iter().enumerate() {
            while let Some(record) = unreadable.next_if(|record| base + record.line < key.offset()) {
                self.refuse(record, &mut errors);
            }
            let (time, is_late) = self.progress.admit(key.time);
            self.stamp_waiting(time, &mut errors);
            self.progress.last_offset = key.offset();
            if is_late { &mut late } else { &mut on_time }.push((self.key(time, key.offset()), row as u32));
        }
        unreadable.for_each(|record| self.refuse(record, &mut errors));
        on_time.sort_by_key(|(key, _)| key.time);
        for (port, placed) in
            [(MAIN_PORT, on_time), (LATE_PORT, late)].into_iter().filter(|(_, placed)| !placed.is_empty())
        {
            let (keys, rows): (Vec<Key>, Vec<u32>) = placed.into_iter().unzip();
            let events = events.take(&rows);
            let own_times = (port == LATE_PORT && self.keeps_late_times).then(|| events.times());
            let events = events.with_keys(keys);
            hold.add(
                port,
                own_times.into_iter().fold(events, |events, times| events.with_own_times(times.to_vec())),
                bytes,
            );
        }
        self.hold_errors(errors, hold);
    }

    fn refuse(&mut self, record: Unreadable, errors: &mut Vec<(Key, Unreadable)>) {
        self.progress.last_offset = self.place.base + record.line;
        self.waiting_for_time.push((self.progress.last_offset, record));
        if self.progress.newest.is_none() && self.waiting_for_time.len() >= MOST_WAITING_FOR_TIME {
            self.progress.admit(0);
        }
        if let Some(newest) = self.progress.newest {
            self.stamp_waiting(newest, errors);
        }
    }

    #[inline]
    fn stamp_waiting(&mut self, time: Micros, errors: &mut Vec<(Key, Unreadable)>) {
        if !self.waiting_for_time.is_empty() {
            let keyed = |(offset, record)| (Key::of_event(time, self.place.rank, offset), record);
            errors.extend(self.waiting_for_time.drain(..).map(keyed));
        }
    }

    /// Gives a first time that has no year the last one in which it was not more than a day ahead of its arrival.
    pub fn date_by_arrival(&mut self, first: Reading, arrived: Micros) {
        let year =
            jiff::Timestamp::from_microsecond(arrived).map_or(1970, |at| jiff::tz::Offset::UTC.to_datetime(at).year());
        let is_past = |year: &i16| Calendar::starting_in(*year).settle(first, self.times.zone()) <= arrived + DAY;
        self.progress.calendar =
            Calendar::starting_in([year + 1, year, year - 1].into_iter().find(is_past).unwrap_or(year));
    }

    /// Keeps the watermark from passing this time, less the slack.
    pub fn set_ceiling(&mut self, ceiling: Micros) {
        self.progress.ceiling = ceiling;
        self.progress.newest.into_iter().for_each(|newest| self.progress.raise_floor(newest));
    }

    /// Moves time on as an event of this time would.
    pub fn pass_to(&mut self, time: Micros, hold: &mut Hold) {
        let time = self.progress.newest.map_or(time, |newest| newest.max(time));
        let mut errors = Vec::new();
        self.progress.admit(time);
        self.stamp_waiting(time, &mut errors);
        self.hold_errors(errors, hold);
    }

    /// Until there is an event, lets unreadable records out with places before all time.
    pub fn pass_before_time(&mut self, now: Micros, hold: &mut Hold) {
        if self.progress.newest.is_none() {
            self.progress.floor = self.progress.floor.max(before_time(now));
            let mut errors = Vec::new();
            self.stamp_waiting(self.progress.floor, &mut errors);
            self.hold_errors(errors, hold);
        }
    }

    /// Gives events the places that a live source has chosen, none of them before the floor. They keep their own times.
    pub fn place_at(&mut self, mut events: Batch, places: &[Micros], hold: &mut Hold) {
        let Some(last) = events.keys().last() else { return };
        self.progress.last_offset = self.progress.last_offset.max(last.offset());
        if !events.keys().iter().map(|key| key.time).eq(places.iter().copied()) {
            let times = events.times();
            let keys = events.keys().iter().zip(places).map(|(key, place)| self.key(*place, key.offset())).collect();
            events = events.with_keys(keys).with_own_times(times.iter().copied());
        }
        if !places.is_sorted() {
            let mut rows: Vec<u32> = (0..events.len() as u32).collect();
            rows.sort_by_key(|row| places[*row as usize]);
            events = events.take(&rows);
        }
        hold.add_events(events);
    }

    /// Hands records that could not be read to `hold`, each at the time that has been decided for it.
    pub fn refuse_at(&mut self, records: impl Iterator<Item = (Micros, Unreadable)>, hold: &mut Hold) {
        let errors: Vec<_> =
            records.map(|(place, record)| (self.key(place, self.place.base + record.line), record)).collect();
        self.progress.last_offset =
            errors.iter().map(|(key, _)| key.offset()).fold(self.progress.last_offset, u64::max);
        self.hold_errors(errors, hold);
    }

    /// Promises that nothing will be placed before `floor`.
    pub fn move_to(&mut self, floor: Micros, newest: Option<Micros>) {
        self.progress.floor = self.progress.floor.max(floor);
        if !is_before_time(floor) {
            self.progress.newest = newest.max(Some(floor));
        }
    }

    /// Says that the input has ended.
    pub fn finish(&mut self, hold: &mut Hold) {
        let mut errors = Vec::new();
        self.stamp_waiting(0, &mut errors);
        self.hold_errors(errors, hold);
    }

    fn hold_errors(&self, errors: Vec<(Key, Unreadable)>, hold: &mut Hold) {
        if errors.is_empty() {
            return;
        }
        let (keys, records): (Vec<Key>, Vec<Unreadable>) = errors.into_iter().unzip();
        let bytes = records.iter().map(|record| record.raw.len() + record.reason.len() + 80).sum();
        let columns = vec![
            Column::from_values(Type::String, records.iter().map(|record| record.raw.as_str().into())),
            Column::from_values(Type::String, records.iter().map(|_| self.name.as_deref().into())),
            Column::from_values(Type::Int, records.iter().map(|record| Value::Int(record.line as i64))),
            Column::from_values(Type::String, records.iter().map(|record| record.reason.as_str().into())),
        ];
        let errors = Batch::new(ERROR_SCHEMA.clone(), keys, columns);
        let times: Vec<Micros> = (0..errors.len()).map(|row| errors.clock(row)).collect();
        hold.add(ERRORS_PORT, errors.with_own_times(times), bytes);
    }
}
