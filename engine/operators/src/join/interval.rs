//! Joins that pair every two events whose times are near enough.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use weir_core::{
    event::{Micros, Moment, Value},
    expr::{Bounds, Measures},
    fault::RunError,
};
use weir_node::{
    Arrival, Happening, Inputs, Keyed, Operator, Output, PREFETCHED, Profile, StateTable, TimerUse,
    state::{State, Tables},
};

use super::{
    buffer::{Buffer, Held, Ranges, short_hash},
    pairing::{LEFT, Pairing, Prepared, RIGHT, Row},
};

/// A join without a key may hold thousands of candidates for each event, which are too many to put into words.
const REFUSALS_COMPARED: usize = 16;

pub struct IntervalJoin {
    pub pairing: Pairing,
    /// The right event's time minus the left one's.
    pub between: RangeInclusive<Micros>,
    /// By side, whether its events are given even without a partner.
    pub is_outer: [bool; 2],
}

/// One event's search for partners within the bounds of the condition.
struct Search<'a> {
    pairing: &'a Pairing,
    bounds: &'a Bounds,
    side: usize,
    row: &'a Row,
}

impl Ranges for Search<'_> {
    #[inline]
    fn sought(&self) -> Measures {
        self.pairing.measure(self.bounds, self.side, self.row)
    }

    #[inline]
    fn measure(&self, held: &Held) -> Measures {
        self.pairing.measure(self.bounds, 1 - self.side, &held.row)
    }
}

impl IntervalJoin {
    /// When the partners of an event at `time` on `side` may come.
    #[inline]
    fn reach(&self, side: usize, time: Micros) -> RangeInclusive<Micros> {
        let least = *self.between.start();
        let most = *self.between.end();
        let (from, to) = [(least, most), (-most, -least)][side];
        time + from..=time + to
    }

    #[inline]
    fn expiry(&self, buffers: &[Buffer; 2], side: usize) -> Option<Micros> {
        buffers[side].oldest_time().map(|time| *self.reach(side, time).end())
    }

    /// Pairs an event with those that the other side holds, and says whether there were any.
    #[inline]
    fn pair(&self, others: &mut Buffer, side: usize, row: &mut Row, key: &[u8], out: &mut Output<'_>) -> bool {
        let mut is_matched = false;
        let times = self.reach(side, row.time());
        if self.pairing.doubts.is_some() {
            others.visit(key, times, None::<&Search<'_>>, |other| {
                let (left, right) = if side == LEFT { (&*row, &other.row) } else { (&other.row, &*row) };
                let chance = self.pairing.chance_of_pair(left, right, out);
                if !chance.is_impossible() {
                    self.pairing.emit_pair(left, right, Some(&chance), out);
                    is_matched |= !self.is_outer[side] || row.pair_in(&chance);
                    other.is_matched |= !self.is_outer[1 - side] || other.row.pair_in(&chance);
                }
            });
            return is_matched;
        }
        let row = &*row;
        let search = self.pairing.bounds.as_ref().map(|bounds| Search { pairing: &self.pairing, bounds, side, row });
        others.visit(key, times, search.as_ref(), |other| {
            let (left, right) = if side == LEFT { (row, &other.row) } else { (&other.row, row) };
            if self.pairing.accepts(left, right, out) {
                self.pairing.emit_pair(left, right, None, out);
                is_matched = true;
                other.is_matched = true;
            }
        });
        if !is_matched && out.is_tracing() && self.pairing.compares_pairs() {
            self.note_nearest_refusal(others, side, row, key, out);
        }
        is_matched
    }

    /// Says why an event made no pair with the held event that came nearest to being its partner.
    #[cold]
    fn note_nearest_refusal(&self, others: &mut Buffer, side: usize, row: &Row, key: &[u8], out: &mut Output<'_>) {
        let mut refusals = Vec::new();
        others.visit(key, self.reach(side, row.time()), None::<&Search<'_>>, |other| {
            let (left, right) = if side == LEFT { (row, &other.row) } else { (&other.row, row) };
            if refusals.len() < REFUSALS_COMPARED {
                refusals.extend(self.pairing.shortfall_of_pair(left, right, out.time()).zip(Some(other.row.id)));
            }
        });
        if let Some((shortfall, other)) = refusals.into_iter().min_by(|a, b| a.0.gap.total_cmp(&b.0.gap)) {
            let shortfall = shortfall.worded(|reason| format!("a partner came in time, but {reason}"));
            out.note_shortfall(Happening::PairRefused, || (vec![row.id, other], shortfall));
        }
    }

    fn give_up(&self, side: usize, row: &Row, out: &mut Output<'_>) {
        let reach = self.reach(side, row.time());
        if self.is_outer[side] {
            self.pairing.emit_alone(side, row, reach, out);
        } else {
            self.pairing.note_absence(side, row, reach, out);
        }
    }

    /// Drops the events that no partner can come for after `time`.
    fn expire(&self, buffer: &mut Buffer, side: usize, time: Micros, out: &mut Output<'_>) {
        let is_noticed = self.is_outer[side] || out.is_tracing();
        buffer.drop_through(time.saturating_sub(*self.reach(side, 0).end()), |held| {
            if is_noticed && !held.is_matched {
                self.give_up(side, &held.row, out);
            }
        });
    }
}

/// By side.
#[derive(Default, Serialize, Deserialize)]
pub struct Buffers([Buffer; 2]);

impl State for Buffers {
    fn tables(&mut self, tables: &mut Tables<'_>) {
        self.0[LEFT].declare_tables("left events", tables);
        self.0[RIGHT].declare_tables("right events", tables);
    }

    fn entries(&self) -> u64 {
        self.0.iter().map(Buffer::len).sum()
    }
}

impl Operator for IntervalJoin {
    type Prepared = Prepared;
    type State = Buffers;

    fn new_state(&self) -> Buffers {
        Default::default()
    }

    fn prepare(&self, inputs: &Inputs) -> Prepared {
        self.pairing.prepare(inputs)
    }

    fn profile(&self) -> Profile {
        let timers = if self.is_outer == [false; 2] { TimerUse::FreeMemory } else { TimerUse::GiveResults };
        self.pairing.profile().with_timers(timers)
    }

    #[inline]
    fn prefetch(&self, Buffers(buffers): &mut Buffers, prepared: &Prepared, events: &mut [Arrival]) {
        prepared.prefetch(events);
        let mut hashes = [None; PREFETCHED];
        for (event, hash) in events.iter().zip(&mut hashes) {
            let hash = *hash.insert(short_hash(prepared.key(event.input, event.row)));
            buffers.iter().for_each(|buffer| buffer.prefetch_bucket(hash));
        }
        for (event, hash) in events.iter().zip(hashes.into_iter().flatten()) {
            buffers[1 - event.input].prefetch_chain(hash);
        }
    }

    #[inline]
    fn event(
        &self,
        Buffers(buffers): &mut Buffers,
        prepared: &Prepared,
        event: Arrival,
        out: &mut Output<'_>,
    ) -> Result<(), RunError> {
        let Some(key) = prepared.admit(event, out) else { return Ok(()) };
        let side = event.input;
        let [own, others] = buffers.get_disjoint_mut([side, 1 - side]).expect("a join has two sides");
        // Most events are held, so each is made where it would stay.
        let held = own.push(event.id, key);
        prepared.keep(event, &mut held.row);
        held.is_matched = key.is_some_and(|key| self.pair(others, side, &mut held.row, key, out));
        let has_a_chance = *self.reach(side, event.time()).end() >= event.time();
        if has_a_chance && (key.is_some() || self.is_outer[side]) {
            return Ok(());
        }
        let unmatched = own.take_back().filter(|held| !held.is_matched);
        if key.is_none() && !self.is_outer[side] {
            self.pairing.note_unmatchable(prepared, event, out);
        } else if let Some(held) = unmatched {
            self.give_up(side, &held.row, out);
        }
        Ok(())
    }

    #[inline]
    fn next_deadline(&self, Buffers(buffers): &Buffers) -> Option<Moment> {
        let left = self.expiry(buffers, LEFT);
        let right = self.expiry(buffers, RIGHT);
        let earliest = left.unwrap_or(Micros::MAX).min(right.unwrap_or(Micros::MAX));
        (left.is_some() | right.is_some()).then(|| Moment::end_of(earliest))
    }

    fn fire(&self, Buffers(buffers): &mut Buffers, moment: Moment, out: &mut Output<'_>) -> Result<(), RunError> {
        for side in [LEFT, RIGHT] {
            self.expire(&mut buffers[side], side, moment.time, out);
        }
        Ok(())
    }

    /// Only the events that may still be given alone are worth waiting for.
    fn finish(&self, Buffers(buffers): &mut Buffers, _: Micros, out: &mut Output<'_>) -> Result<(), RunError> {
        for side in [LEFT, RIGHT].into_iter().filter(|side| !self.is_outer[*side]) {
            self.expire(&mut buffers[side], side, Micros::MAX, out);
        }
        Ok(())
    }

    fn table(&self, Buffers(buffers): &Buffers) -> StateTable {
        let mut table = self.pairing.empty_table(&["until", "matched"]);
        for side in [LEFT, RIGHT] {
            table.rows.extend(buffers[side].to_vec().iter().map(|held| {
                let until = Value::Timestamp(*self.reach(side, held.row.time()).end());
                self.pairing.table_row(side, held.key.as_ref(), &held.row, [until, held.is_matched.into()])
            }));
        }
        table
    }
}
