//! The recent hits of one group of one correlation. Adding or dropping a hit doesn't go over the others.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use weir_core::event::{EventRef, GroupKey, Micros, Record, Value};

use super::{Correlation, Measure};
use crate::sigma::read::number;

#[derive(Clone, Serialize, Deserialize)]
pub struct Hit {
    /// For a chain of hits, the time of the first.
    pub time: Micros,
    /// Its event, or several if it is the hit of another correlation.
    pub events: SmallVec<[EventRef; 1]>,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    hit: Hit,
    /// The values that a `value_count` tells apart.
    distinct: GroupKey,
    number: f64,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Window {
    /// For a correlation that counts or measures, its hits, oldest first.
    entries: VecDeque<Entry>,
    /// How many of the entries have each of their distinct values.
    uses: BTreeMap<GroupKey, u64>,
    /// Their numbers in ascending order, for a percentile.
    sorted: Vec<f64>,
    /// The sums of the last 1, 2, 3 … of the older entries. Dropping the oldest pops one, so no rounding is left behind.
    older_sums: Vec<f64>,
    newer_sum: f64,
    /// For a temporal correlation, each rule's latest hit. In order, the chain up to that rule that began latest.
    chains: Vec<Option<Hit>>,
    /// The last instant at which it is kept.
    pub ends_at: Micros,
    pub reported_at: Option<Micros>,
    /// For a correlation that is judged at the close, what its result is made of: the last hit's event, which of the
    /// rules that hit, and its log source.
    pub last: Option<(EventRef, Record, usize, Option<usize>)>,
}

impl Window {
    /// Adds a hit of these of the correlation's rules, in ascending order. `values` are those of the measured fields.
    pub fn add(&mut self, correlation: &Correlation, parts: &[usize], hit: Hit, values: &[Value<'_>]) {
        let measure = correlation.measure;
        self.drop_before(hit.time - correlation.timespan, measure);
        if measure.counts_rules() {
            self.chains.resize(correlation.rules.len(), None);
            // Going backwards keeps one event from being two links of a chain.
            return parts.iter().rev().for_each(|part| self.extend_chain(*part, &hit, measure));
        }
        let mut entry = Entry { hit, distinct: GroupKey::default(), number: 0.0 };
        match measure {
            Measure::Events => {}
            _ if values.iter().all(Value::is_null) => return,
            Measure::Values => {
                entry.distinct = GroupKey::of(values.iter().map(Value::borrowed));
                *self.uses.entry(entry.distinct.clone()).or_default() += 1;
            }
            _ => {
                let Some(number) = number(&values[0].to_string()).and_then(|number| number.as_f64()) else { return };
                entry.number = number;
                self.newer_sum += number;
                if let Measure::Percentile(_) = measure {
                    self.sorted.insert(self.sorted.partition_point(|other| *other <= number), number);
                }
            }
        }
        self.entries.push_back(entry);
    }

    fn extend_chain(&mut self, part: usize, hit: &Hit, measure: Measure) {
        if measure == Measure::Rules || part == 0 {
            self.chains[part] = Some(hit.clone());
        } else if let Some(mut chain) = self.chains[part - 1].clone() {
            chain.events.extend_from_slice(&hit.events);
            self.chains[part] = Some(chain);
        }
    }

    fn drop_before(&mut self, time: Micros, measure: Measure) {
        self.chains.iter_mut().for_each(|chain| _ = chain.take_if(|chain| chain.time < time));
        while self.entries.front().is_some_and(|oldest| oldest.hit.time < time) {
            if matches!(measure, Measure::Sum | Measure::Average) && self.older_sums.is_empty() {
                self.newer_sum = 0.0;
                for entry in self.entries.iter().rev() {
                    self.older_sums.push(self.older_sums.last().unwrap_or(&0.0) + entry.number);
                }
            }
            self.older_sums.pop();
            let Some(oldest) = self.entries.pop_front() else { break };
            match self.uses.get_mut(&oldest.distinct) {
                Some(1) => _ = self.uses.remove(&oldest.distinct),
                Some(uses) => *uses -= 1,
                None => {}
            }
            if let Measure::Percentile(_) = measure {
                self.sorted.remove(self.sorted.partition_point(|other| *other < oldest.number));
            }
        }
    }

    pub fn has_hit_of(&self, part: usize) -> bool {
        self.chains.get(part).is_some_and(Option::is_some)
    }

    pub fn measured(&self, measure: Measure) -> Value<'static> {
        let count = |count: usize| Value::Int(count as i64);
        let sum = self.older_sums.last().unwrap_or(&0.0) + self.newer_sum;
        match measure {
            Measure::Events => count(self.entries.len()),
            Measure::Values => count(self.uses.len()),
            Measure::Rules => count(self.chains.iter().flatten().count()),
            Measure::RulesInOrder => count(self.chains.iter().rposition(Option::is_some).map_or(0, |last| last + 1)),
            _ if self.entries.is_empty() => Value::Null,
            Measure::Sum => Value::Float(sum),
            Measure::Average => Value::Float(sum / self.entries.len() as f64),
            Measure::Percentile(rank) => {
                let place = rank / 100.0 * (self.sorted.len() - 1) as f64;
                let [below, above] = [place.floor(), place.ceil()].map(|at| self.sorted[at as usize]);
                Value::Float(below + (above - below) * place.fract())
            }
        }
    }

    /// The events that the measure rests on, in order. Of more than `most`, the latest.
    pub fn events(&self, measure: Measure, most: usize) -> Vec<EventRef> {
        let chains =
            self.chains.iter().flatten().rev().take(if measure == Measure::RulesInOrder { 1 } else { usize::MAX });
        let hits = self.entries.iter().rev().map(|entry| &entry.hit).chain(chains);
        let mut events: Vec<EventRef> = hits.flat_map(|hit| hit.events.iter().rev().copied()).take(most).collect();
        events.sort_unstable();
        events.dedup();
        events
    }
}
