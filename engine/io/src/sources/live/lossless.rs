//! The default policy of a live source, under which every event leaves by the main port. It keeps the records that the
//! placer has not decided yet, and hands each on when it has a place.

use std::{collections::VecDeque, sync::Arc};

use serde::{Deserialize, Serialize};
use weir_core::event::{
    Batch, KeptBatch, Micros, Schema,
    time::{MINUTE, format_duration, format_instant},
};
use weir_formats::{Decoded, Unreadable};
use weir_node::Entries;

use super::placer::{Arrival, Placer, Places, Rules, Stamp};
use crate::sources::ordering::{Hold, Sequencer};

/// An event that is this far from its place points to a wrong clock or a backlog, which is worth a warning.
const NOTABLE_DISTANCE: Micros = MINUTE;
const BETWEEN_WARNINGS: Micros = MINUTE;

#[derive(Clone, Serialize, Deserialize)]
pub struct Lossless {
    pub placer: Placer,
    /// The records that have no place yet. An event's key has its own time.
    events: VecDeque<KeptBatch>,
    unreadable: VecDeque<Unreadable>,
    /// How many events have had a place other than their own time.
    pub displaced: u64,
    warned_at: Option<Micros>,
}

/// Where records go once they have a place.
pub struct Downstream<'a> {
    pub sequencer: &'a mut Sequencer,
    pub hold: &'a mut Hold,
    pub entries: &'a dyn Entries,
    pub now: Micros,
}

impl Lossless {
    pub fn new(placer: Placer) -> Lossless {
        Lossless { placer, events: VecDeque::new(), unreadable: VecDeque::new(), displaced: 0, warned_at: None }
    }

    /// Gives the waiting events the fields that the source has now.
    pub fn fit_to(&mut self, schema: &Arc<Schema>) {
        self.events.iter_mut().for_each(|events| events.0 = events.fitted_to(schema));
    }

    /// Takes the records of one delivery, whose times are settled.
    pub fn take(&mut self, decoded: Decoded, has_time: bool, at: Micros, rules: Rules, places: &mut Places) {
        let stamp = if has_time { Stamp::Own } else { Stamp::Given };
        let mut unreadable = decoded.unreadable.iter().peekable();
        places.events.reserve(decoded.events.len());
        for key in decoded.events.keys() {
            while unreadable.next_if(|record| record.line < key.offset()).is_some() {
                self.placer.take(Arrival { stamp: Stamp::Unreadable, at }, rules, places);
            }
            self.placer.take(Arrival { stamp: stamp(key.time), at }, rules, places);
        }
        unreadable.for_each(|_| self.placer.take(Arrival { stamp: Stamp::Unreadable, at }, rules, places));
        self.unreadable.extend(decoded.unreadable);
        self.events.extend(Some(KeptBatch(decoded.events)).filter(|events| !events.0.is_empty()));
    }

    /// Hands on the records that these are the places of, and moves time to the placer's floor.
    pub fn hand_on(&mut self, places: Places, to: Downstream<'_>) {
        self.warn_of(self.placer.lead_in_doubt().unwrap_or(0), &to, |lead| {
            format!(
                "its first events are {lead} ahead of this machine's clock, so they wait up to a minute for other \
                 senders. If their times are local, set `timezone`"
            )
        });
        let mut decided = &places.events[..];
        while !decided.is_empty()
            && let Some(KeptBatch(mut events)) = self.events.pop_front()
        {
            if decided.len() < events.len() {
                self.events.push_front(KeptBatch(events.slice(decided.len()..events.len())));
                events = events.slice(0..decided.len());
            }
            let (own, later) = decided.split_at(events.len());
            self.note_displaced(&events, own, &to);
            to.sequencer.place_at(events, own, to.hold);
            decided = later;
        }
        let records = self.unreadable.drain(..places.unreadable.len());
        to.sequencer.refuse_at(places.unreadable.into_iter().zip(records), to.hold);
        to.sequencer.move_to(self.placer.floor(), self.placer.newest().map(|(time, _)| time));
    }

    /// How many records have no place yet.
    pub fn undecided(&self) -> usize {
        self.events.iter().map(|events| events.0.len()).sum::<usize>() + self.unreadable.len()
    }

    fn note_displaced(&mut self, events: &Batch, places: &[Micros], to: &Downstream<'_>) {
        for (key, place) in events.keys().iter().zip(places).filter(|(key, place)| key.time != **place) {
            self.displaced += 1;
            let line = key.offset();
            let time = key.time;
            let now = to.now;
            self.warn_of(time - place, to, |distance| match (time - now).abs() < NOTABLE_DISTANCE && *place > time {
                true => format!(
                    "line {line} is on time, but earlier events took the time {distance} ahead. Events go on, and time \
                     runs at half speed until it is right again; until then, windows send them to `late`"
                ),
                false => format!(
                    "line {line} has the time {}, which is {distance} {} the others; it goes on with that time, and \
                     doesn't move theirs",
                    format_instant(time),
                    if time > *place { "ahead of" } else { "behind" },
                ),
            });
        }
    }

    /// Warns of a distance between two times, if it is notable and there has been no warning lately.
    fn warn_of(&mut self, distance: Micros, to: &Downstream<'_>, message: impl FnOnce(String) -> String) {
        let distance = distance.abs();
        if distance >= NOTABLE_DISTANCE && self.warned_at.is_none_or(|then| to.now - then >= BETWEEN_WARNINGS) {
            self.warned_at = Some(to.now);
            to.entries.warn(message(format_duration((distance + MINUTE / 2) / MINUTE * MINUTE)));
        }
    }
}
