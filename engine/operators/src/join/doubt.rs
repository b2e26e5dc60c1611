//! Pairs of uncertain events: in which worlds two are a pair, and in which one stays alone.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use weir_core::{
    chance::{Chance, Doubt, Noise, Noises},
    event::Micros,
    expr::Noisy,
};
use weir_node::{NoisyResults, Output};

use super::pairing::{Pair, Pairing, Row, Source};

/// What a join of uncertain events needs besides.
pub struct PairDoubts {
    /// Of the part of `where` that is tested on pairs.
    pub condition: Noisy,
    pub results: NoisyResults,
    /// The bounds on the difference of the true times, if recorded times may be off.
    pub between: Option<RangeInclusive<Micros>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct RowDoubt {
    own: Doubt,
    /// That it happened and has found no partner so far.
    pub alone: Chance,
}

impl RowDoubt {
    pub fn new(own: Doubt) -> Box<RowDoubt> {
        Box::new(RowDoubt { alone: own.chance.clone(), own })
    }
}

impl Row {
    pub fn chance(&self) -> Chance {
        self.doubt.as_ref().map_or(Chance::CERTAIN, |doubt| doubt.own.chance.clone())
    }

    #[inline]
    pub fn is_certain(&self) -> bool {
        self.doubt.as_ref().is_none_or(|doubt| doubt.own.chance.is_certain())
    }

    /// Says that it has a partner in these worlds. True if that leaves none in which it is alone.
    pub fn pair_in(&mut self, worlds: &Chance) -> bool {
        self.doubt.as_mut().is_none_or(|doubt| {
            doubt.alone = doubt.alone.and(&worlds.not());
            doubt.alone.is_impossible()
        })
    }

    fn noises(&self) -> &Noises {
        self.doubt.as_ref().map_or(Noises::none(), |doubt| &doubt.own.noises)
    }
}

impl Pairing {
    fn noises<'a>(&self, pair: Pair<'a>, slot: usize) -> Option<&'a Noises> {
        let Source::Kept { side, .. } = self.sources[slot] else { return None };
        pair[side].map(Row::noises)
    }

    /// That two events with the same key both happened and are a pair. If that can't be computed, it is reported.
    pub fn chance_of_pair(&self, left: &Row, right: &Row, out: &mut Output<'_>) -> Chance {
        let pair = [Some(left), Some(right)];
        let mut chance = left.chance().and(&right.chance());
        let Some(doubts) = &self.doubts else { return chance };
        if let Some(between) = &doubts.between {
            chance = chance.and(&is_between(left, right, between));
        }
        let Some(condition) = self.between_sides.as_ref().filter(|_| !chance.is_impossible()) else { return chance };
        let condition = &condition.expr;
        let slots = self.slots(pair, out.time(), Some(&chance));
        match doubts.condition.chance(condition, &slots, &|slot| self.noises(pair, slot)) {
            Ok(holds) => chance.and(&holds),
            Err(reason) => {
                self.fail_pair(left, right, &reason, out).doubted(chance.clone().into());
                Chance::IMPOSSIBLE
            }
        }
    }

    pub fn doubt_of_result(&self, pair: Pair<'_>, time: Micros, chance: &Chance) -> Doubt {
        let slots = self.slots(pair, time, Some(chance));
        let noises = |slot| self.noises(pair, slot);
        let noises = self.doubts.iter().flat_map(|doubts| doubts.results.of_row(&self.emit, &slots, &noises));
        Doubt { chance: chance.clone(), noises: noises.collect() }
    }
}

fn is_between(left: &Row, right: &Row, between: &RangeInclusive<Micros>) -> Chance {
    let of_time = |row: &Row| row.noises().of_time().cloned().unwrap_or_default();
    let noise: Noise = of_time(right).plus(-1.0, &of_time(left));
    let gap = right.time() - left.time();
    if noise.is_none() {
        return between.contains(&gap).into();
    }
    noise.between((between.start() - gap) as f64, (between.end() - gap) as f64)
}
