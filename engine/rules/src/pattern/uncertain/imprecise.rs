//! Matches events whose times are imprecise, so that one recorded later may have come first.
//!
//! Events are kept for a while. Once all that may have come before a last step's event is in, the matches that end
//! with it are sought among them. "A before B" is then a chance like any other, and certain where they are far apart.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use weir_core::{
    chance::Chance,
    event::{EventRef, GroupKey, KeyMap, Micros, Moment},
    fault::RunError,
};
use weir_node::{Happening, state::Timers};

use super::{
    chain::{Chain, Step},
    stored::{Arriving, Stored},
};
use crate::pattern::{
    Binding, Candidate, Found, Reading,
    binding::SpareLinks,
    matcher::{Search, UncertainMatch, Waiting},
    plan::Plan,
};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Recent {
    /// By the key that a match's events share; an event is there once for each filter that it fits.
    events: KeyMap<VecDeque<Stored>>,
    /// The events that may end a match.
    endings: Timers<(GroupKey, EventRef)>,
    /// One for each stored event.
    lapses: Timers<GroupKey>,
}

impl Recent {
    pub fn len(&self) -> u64 {
        self.lapses.len() as u64
    }

    pub fn is_settled(&self) -> bool {
        self.endings.is_empty()
    }

    pub fn next_deadline(&self) -> Option<Moment> {
        Moment::earlier(self.endings.next(), self.lapses.next())
    }

    /// Returns whether the event fits any step.
    pub fn add(
        &mut self,
        chain: &Chain,
        (by, event, chance): Arriving<'_, impl Candidate>,
        search: &mut Search<'_>,
    ) -> Result<bool, RunError> {
        let plan = search.plan;
        let mut ending_keys = Vec::new();
        let mut is_used = false;
        let decided = search.clock.now.saturating_add(chain.delay());
        let lapse = Moment::end_of(decided.saturating_add(chain.within).saturating_add(chain.slack.saturating_mul(2)));
        for filter in (0..plan.filters.len()).filter(|filter| event.fits(*filter)) {
            let key = chain.layout.key(by, filter, event);
            let events = self.events.get_or_insert_with(key.bytes(), VecDeque::new);
            events.push_back(chain.layout.store(filter, event, chance));
            if events.len() as u64 > plan.policy.max_partial_matches {
                return Err(plan.runaway(&GroupKey::from_bytes(by)));
            }
            if chain.steps[chain.steps.len() - 1].takers.contains(&filter) && !ending_keys.contains(&key) {
                ending_keys.push(key.clone());
            }
            if filter == 0 && search.listener.is_tracing() {
                let reason =
                    format!("1 of {} steps matched, with {}", plan.steps, plan.node(plan.filters[0].node).text);
                search.listener.note(Happening::MatchStarted, vec![event.id()], reason);
            }
            self.lapses.set(lapse, key);
            is_used = true;
        }
        ending_keys.into_iter().for_each(|key| self.endings.set(Moment::end_of(decided), (key, event.id())));
        Ok(is_used)
    }

    pub fn fire(&mut self, chain: &Chain, moment: Moment, search: &mut Search<'_>) -> Result<(), RunError> {
        while let Some((key, ending)) = self.endings.pop(moment) {
            let Some(events) = self.events.get_mut(key.bytes()) else { continue };
            let by = chain.layout.by_of(&key);
            let mut seeker = Seeker { chain, events: events.make_contiguous(), ending, by: &by, search, tried: 0 };
            seeker.seek(0, &Partial::default())?;
        }
        while let Some(key) = self.lapses.pop(moment) {
            let Some(events) = self.events.get_mut(key.bytes()) else { continue };
            if let Some(first) = events.pop_front().filter(|event| event.filter == 0 && search.listener.is_tracing()) {
                search.listener.note(
                    Happening::MatchExpired,
                    vec![first.id],
                    "no later event can match with it".to_owned(),
                );
            }
            if events.is_empty() {
                self.events.remove(key.bytes());
            }
        }
        Ok(())
    }

    /// The events that may yet begin a match.
    pub fn waiting(&self, chain: &Chain, plan: &Plan) -> Vec<(Waiting, f64)> {
        let later = plan.node(plan.root).children.iter().skip(1).map(|step| &*plan.node(*step).text);
        let awaited = later.collect::<Vec<_>>().join(" -> ");
        let mut all = Vec::new();
        for (key, events) in self.events.sorted() {
            all.extend(events.iter().filter(|event| event.filter == 0).map(|first| {
                let waiting = Waiting {
                    key: chain.layout.by_of(key),
                    steps_matched: format!("1 of {}", plan.steps),
                    awaited: awaited.clone(),
                    since: Some(first.time()),
                    deadline: Some(
                        [chain.within, chain.slack, chain.delay()]
                            .into_iter()
                            .fold(first.time(), Micros::saturating_add),
                    ),
                };
                (waiting, first.doubt.chance.probability())
            }));
        }
        all
    }
}

#[derive(Clone, Default)]
struct Partial<'e> {
    binding: Binding,
    /// What the conditions of the latest step saw.
    seen: Binding,
    first_and_last: Option<(&'e Stored, &'e Stored)>,
    chance: Chance,
    /// A hash of the events that `every` took. Matches that agree in those exclude one another.
    family: u64,
}

/// The search for the matches that end with one event.
struct Seeker<'e, 's, 'a> {
    chain: &'e Chain,
    events: &'e [Stored],
    ending: EventRef,
    by: &'e GroupKey,
    search: &'s mut Search<'a>,
    tried: u64,
}

/// That `b` truly came less than `length` after `a`. `None` if their times are exact or have the same error.
fn is_within(a: &Stored, b: &Stored, length: Micros) -> Option<Chance> {
    let of_time = |event: &Stored| event.doubt.noises.of_time().cloned().unwrap_or_default();
    let noise = of_time(b).plus(-1.0, &of_time(a));
    (!noise.is_none()).then(|| noise.below((length - (b.time() - a.time())) as f64))
}

fn is_less_than(a: &Stored, b: &Stored, length: Micros) -> Chance {
    is_within(a, b, length).unwrap_or_else(|| (b.time() - a.time() < length).into())
}

fn is_before(a: &Stored, b: &Stored) -> Chance {
    is_within(b, a, 0).unwrap_or_else(|| (a.id.arrival < b.id.arrival).into())
}

impl<'e> Seeker<'e, '_, '_> {
    fn seek(&mut self, place: usize, partial: &Partial<'e>) -> Result<(), RunError> {
        self.tried += 1;
        if self.tried > self.search.plan.policy.max_partial_matches {
            return Err(self.search.plan.runaway(self.by));
        }
        let chain = self.chain;
        let is_last = place + 1 == self.chain.steps.len();
        let Some(step) = chain.steps.get(place) else {
            self.finish(partial);
            return Ok(());
        };
        let seen = if step.repeats { &partial.seen } else { &partial.binding };
        let last = partial.first_and_last.map(|(_, last)| last);
        let until = self.ending.key.time.saturating_add(chain.slack);
        // Where the last step is the first, no other event is a rival.
        let only = Some(self.ending).filter(|_| is_last && step.takes_every);
        let candidates = self.candidates(step, seen, last, until, only);
        for (event, fits) in &candidates {
            if !step.takers.contains(&event.filter.into()) || (is_last && event.id != self.ending) {
                continue;
            }
            let mut chance = partial.chance.and(fits);
            if let Some((first, _)) = partial.first_and_last.filter(|_| is_last) {
                chance = chance.and(&is_less_than(first, event, chain.within));
            }
            let rivals = candidates
                .iter()
                .take_while(|(rival, _)| !step.takes_every && rival.time() <= event.time() + chain.slack);
            for (rival, fits) in rivals {
                // Of the sides that one event fits, the first written takes it.
                let is_first =
                    if rival.id == event.id { (rival.filter < event.filter).into() } else { is_before(rival, event) };
                chance = chance.and(&fits.and(&is_first).not());
            }
            if chance.is_impossible() || (place == 0 && !self.search.belief.admits(chance.probability())) {
                continue;
            }
            let keep = |taken: &mut _| self.search.plan.keep(event.filter.into(), &chain.layout.offer(event), taken);
            let link = SpareLinks::default().holding(keep);
            let named = [partial.family, event.id.arrival].map(u64::to_le_bytes);
            let next = Partial {
                binding: partial.binding.clone().with(link),
                seen: seen.clone(),
                first_and_last: Some((partial.first_and_last.map_or(*event, |(first, _)| first), event)),
                chance,
                family: if step.takes_every { GroupKey::stable_hash(named.as_flattened()) } else { partial.family },
            };
            self.seek(place + 1, &next)?;
        }
        Ok(())
    }

    /// The events up to `until` that a step listens to, each with the chance that it happened, fits, and came after `last`.
    fn candidates(
        &mut self,
        step: &Step,
        seen: &Binding,
        last: Option<&Stored>,
        mut until: Micros,
        only: Option<EventRef>,
    ) -> Vec<(&'e Stored, Chance)> {
        let plan = self.search.plan;
        let slack = self.chain.slack;
        let mut candidates = Vec::new();
        let earliest = self.ending.key.time.saturating_sub(self.chain.within);
        let from = last.map_or(earliest, Stored::time).saturating_sub(slack);
        for event in &self.events[self.events.partition_point(|event| event.time() < from)..] {
            if event.time() > until {
                break;
            }
            if !step.listens_to(event.filter.into()) || only.is_some_and(|only| only != event.id) {
                continue;
            }
            let offered = self.chain.layout.offer(event);
            let reading = Reading { event: Some(&offered), ..Reading::of(seen, event.time()) };
            let filter = &plan.filters[usize::from(event.filter)];
            let fits = filter
                .has_equal_values(&reading)
                .and_then(|are_equal| if are_equal { filter.chance(&reading) } else { Ok(Chance::IMPOSSIBLE) });
            let fits = fits.unwrap_or_else(|reason| {
                self.search.listener.failed(Found { key: self.by, binding: seen, key_opened_by: None }, &reason);
                Chance::IMPOSSIBLE
            });
            let chance = match last {
                _ if fits.is_impossible() => continue,
                Some(last) => event.doubt.chance.and(&fits).and(&is_before(last, event)),
                None => event.doubt.chance.and(&fits),
            };
            if chance.is_certain() && !step.takes_every {
                // Whatever surely came after this one can neither be taken nor be a rival of one that is.
                until = until.min(event.time().saturating_add(slack));
            }
            candidates.extend((!chance.is_impossible()).then_some((event, chance)));
        }
        candidates
    }

    fn finish(&mut self, partial: &Partial<'e>) {
        let mut chance = partial.chance.clone();
        if let Some(((length, step), (_, last))) = self.chain.wait.as_ref().zip(partial.first_and_last) {
            for (event, fits) in self.candidates(step, &partial.binding, Some(last), Micros::MAX, None) {
                chance = chance.and(&fits.and(&is_less_than(last, event, *length)).not());
            }
        }
        if !chance.is_impossible() {
            let family =
                GroupKey::stable_hash([partial.family, self.ending.arrival].map(u64::to_le_bytes).as_flattened());
            let key = self.by.clone();
            let binding = partial.binding.clone();
            let branch = self.search.outcomes.len() as u32;
            self.search.outcomes.push(UncertainMatch {
                has_expired: false,
                key,
                key_opened_by: None,
                binding,
                chance,
                family,
                branch,
            });
        }
    }
}
