//! How time passes on a live stream: through silences, past wild timestamps, and with lanes that lag.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use weir_core::event::{
    Micros,
    time::{MINUTE, format_duration, format_instant},
};
use weir_formats::{Decoded, Unreadable};
use weir_node::{Delivery, Entries};

use crate::sources::ordering::Progress;

/// A jump this far ahead is named if it makes later events late.
const SUSPECT_JUMP: Micros = MINUTE;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct StreamClock {
    /// The newest time that an event had, and when that event arrived.
    newest: Option<(Micros, Micros)>,
    goes_by_arrival: bool,
    awaited: Vec<String>,
    newest_by_lane: BTreeMap<String, Micros>,
    /// The line of the last suspect jump, and the times before and after it, until it is blamed.
    jump: Option<(u64, Micros, Micros)>,
    has_blamed_silence: bool,
}

/// One delivery, with its events' times settled.
pub struct Arrived<'a> {
    pub delivery: &'a Delivery,
    pub at: Micros,
    pub has_time: bool,
}

impl StreamClock {
    /// Notes the events' times, and moves those beyond `max_jump` to the unreadable records. `strict` is given if late
    /// events leave by the `late` port.
    pub fn vet(
        &mut self,
        decoded: &mut Decoded,
        arrived: &Arrived<'_>,
        max_jump: Option<Micros>,
        strict: Option<&Progress>,
        entries: &dyn Entries,
    ) {
        let mut wild = Vec::new();
        let mut newest_here = None;
        for (row, key) in decoded.events.keys().iter().enumerate() {
            self.goes_by_arrival = !arrived.has_time;
            let (newest, heard_at) = *self.newest.get_or_insert((key.time, arrived.at));
            // The time that has really passed, say while the program was down, is no jump.
            let jump = key.time.saturating_sub(newest).saturating_sub((arrived.at - heard_at).max(0));
            if arrived.has_time && max_jump.is_some_and(|most| jump > most) {
                let time = format_instant(key.time);
                let ahead = format_duration(key.time - newest);
                let reason = format!("its time, {time}, is {ahead} ahead of the newest event, beyond `max_jump`");
                decoded.unreadable.push(Unreadable { line: key.offset(), raw: decoded.events.json(row), reason });
                wild.push(row as u32);
                continue;
            }
            if jump >= SUSPECT_JUMP {
                self.jump = Some((key.offset(), newest, key.time));
            }
            if let Some(progress) = strict {
                self.blame(key.time, newest, progress, entries);
            }
            if key.time >= newest {
                self.newest = Some((key.time, arrived.at));
            }
            newest_here = newest_here.max(Some(key.time));
        }
        if !wild.is_empty() {
            let rows = (0..decoded.events.len() as u32).filter(|row| wild.binary_search(row).is_err());
            decoded.events = decoded.events.take(&rows.collect::<Vec<_>>());
            decoded.unreadable.sort_by_key(|record| record.line);
        }
        self.note_lane(arrived.delivery, newest_here);
    }

    /// Warns, once, about the jump in time that made an event late although it was in order with the events before it.
    fn blame(&mut self, time: Micros, newest: Micros, progress: &Progress, entries: &dyn Entries) {
        let is_left_behind = |(_, before, after): &mut (u64, Micros, Micros)| {
            self.awaited.is_empty()
                && (*before..*after - progress.slack()).contains(&time)
                && time - *before < *after - time
        };
        if let Some((line, before, after)) = self.jump.take_if(is_left_behind) {
            entries.warn(format!(
                "line {line} moved time {} ahead, to {}, so the events after it are late; \
                 `max_jump` sends such an event to `errors`",
                format_duration(after - before),
                format_instant(after)
            ));
        } else if !self.has_blamed_silence && !self.goes_by_arrival && (newest..progress.floor()).contains(&time) {
            self.has_blamed_silence = true;
            entries.warn(
                "time moved on with the clock during a silence, so the event after it is late; \
                 raise `idle`, or set `idle: off`"
                    .to_owned(),
            );
        }
    }

    fn note_lane(&mut self, delivery: &Delivery, newest: Option<Micros>) {
        if delivery.cursor.as_ref().is_some_and(Vec::is_empty) {
            self.newest_by_lane.remove(&delivery.lane);
        } else if let Some(newest) = newest.filter(|_| !delivery.lane.is_empty()) {
            let known = self.newest_by_lane.entry(delivery.lane.clone()).or_insert(newest);
            *known = newest.max(*known);
        }
    }

    /// The newest time that an event had, and when that event arrived.
    pub fn newest(&self) -> Option<(Micros, Micros)> {
        self.newest
    }

    pub fn goes_by_arrival(&self) -> bool {
        self.goes_by_arrival
    }

    /// Whether its records come from files or partitions, which keep them while the source is away.
    pub fn has_lanes(&self) -> bool {
        !self.newest_by_lane.is_empty()
    }

    pub fn has_events(&self) -> bool {
        self.newest.is_some()
    }

    pub fn await_lanes(&mut self, lanes: &[String]) {
        lanes.clone_into(&mut self.awaited);
    }

    /// How far time may go, which is no further than the slowest lane that is awaited.
    pub fn ceiling(&self) -> Micros {
        let of_lane = |lane| self.newest_by_lane.get(lane).copied().unwrap_or(Micros::MIN);
        self.awaited.iter().filter(|_| !self.goes_by_arrival).map(of_lane).min().unwrap_or(Micros::MAX)
    }

    /// Where a silence moves time to. Before its first event, a source also keeps up with the others.
    pub fn after_silence(
        &self,
        now: Micros,
        length: Micros,
        others: Option<Micros>,
        clock: Option<Micros>,
    ) -> Option<Micros> {
        let by_clock = clock.map(|clock| clock.saturating_add(length));
        match self.newest {
            _ if self.goes_by_arrival => Some(now),
            _ if !self.awaited.is_empty() => None,
            Some(_) => by_clock,
            // They may be waiting for this one, so it cannot only wait for them.
            None => others.max(by_clock),
        }
    }
}
