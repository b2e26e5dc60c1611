//! Finds the combinations that one trigger makes: each party in turn chooses among its events that fit.

use std::{borrow::Cow, collections::BTreeSet, ops::Range};

use smallvec::SmallVec;
use weir_core::{
    event::{EventRef, GroupKey, Micros, Value},
    expr::{Row, Seek},
};
use weir_node::Cause;

use super::{
    plan::{Kept, OWN_SIDE, Plan, Select, Source, TRIGGER},
    sliding::MOST_SUMMED_AFRESH,
    store::{Filed, Store},
};

/// What one party brings to the combination being made.
#[derive(Default)]
struct Choice<'a> {
    event: Option<&'a Kept>,
    /// The key that its events were found under.
    key: GroupKey,
    aggregates: Vec<Value<'static>>,
    /// Every event that fitted, if they are aggregated or consumed together. Where neither a trace nor `consume` needs
    /// them all, it may have only the one that began earliest.
    fitting: Vec<&'a Kept>,
}

/// A combination that the rule accepts.
pub struct Found {
    pub values: Result<SmallVec<[Value<'static>; 4]>, String>,
    pub since: Micros,
    /// Empty unless tracing.
    pub causes: Vec<Cause>,
}

/// Why a search stopped short.
pub enum Halt {
    Failed(String),
    TooMany,
}

#[derive(Default)]
pub struct Findings {
    pub found: SmallVec<[Found; 1]>,
    /// The party, key and arrival number of each event to use up.
    pub consumed: Vec<(usize, GroupKey, u64)>,
    /// When tracing: the party at which the best combination was given up, the event to blame, and why.
    pub nearest_miss: Option<(usize, Option<EventRef>, String)>,
}

pub struct Search<'a> {
    plan: &'a Plan,
    stores: &'a [Store],
    /// The bytes of the trigger's `by` key.
    group: &'a [u8],
    is_tracing: bool,
    choices: SmallVec<[Choice<'a>; 4]>,
    combinations: u64,
    findings: Findings,
    /// The parties and keys whose events were needed but are not in memory.
    missed: BTreeSet<(usize, GroupKey)>,
}

impl<'s> Row<'s> for &'s Search<'_> {
    #[inline]
    fn get(&self, slot: usize) -> Value<'s> {
        match self.plan.sources[slot] {
            Source::Kept { party, slot } => {
                self.choices[party].event.map_or(Value::Null, |kept| kept.values[slot].borrowed())
            }
            Source::Aggregate { party, index } => self.choices[party].aggregates[index].borrowed(),
        }
    }
}

impl<'a> Search<'a> {
    /// A search holds on to events, so it cannot load more into their tables. It only notes the keys that it misses, and
    /// is run again once they are loaded.
    pub fn run(
        plan: &Plan,
        stores: &mut [Store],
        group: &[u8],
        trigger: &Kept,
        is_tracing: bool,
    ) -> Result<Findings, Halt> {
        loop {
            let mut search = Search {
                plan,
                stores,
                group,
                is_tracing,
                choices: SmallVec::from_iter([Choice { event: Some(trigger), ..Choice::default() }]),
                combinations: 0,
                findings: Findings::default(),
                missed: BTreeSet::new(),
            };
            let outcome = search.go_on();
            if search.missed.is_empty() {
                return outcome.map(|()| search.findings);
            }
            let missed = std::mem::take(&mut search.missed);
            drop(search);
            for (party, key) in missed {
                stores[party - 1].events.get(key.bytes());
            }
        }
    }

    /// Lets the next party choose, or finishes the combination if all have.
    fn go_on(&mut self) -> Result<(), Halt> {
        let party = self.choices.len();
        if party == self.plan.parties.len() {
            return self.accept();
        }
        self.choices.push(Choice::default());
        let chosen =
            self.choose(party).map_err(|why| Halt::Failed(format!("{}: {why}", self.plan.parties[party].name)))?;
        match self.plan.parties[party].select {
            Select::All => self.go_on()?,
            Select::Absent if chosen.is_empty() => self.go_on()?,
            Select::Absent => {
                self.miss(party, Some(chosen[0].id), |plan| format!("ruled out by a {}", plan.sought(party)))
            }
            _ if chosen.is_empty() => self.miss(party, None, |plan| format!("there was no {}", plan.sought(party))),
            _ => {
                self.combinations += chosen.len() as u64 - 1;
                if self.combinations >= self.plan.max_partial_matches {
                    return Err(Halt::TooMany);
                }
                for event in chosen {
                    self.choices[party].event = Some(event);
                    self.go_on()?;
                }
            }
        }
        self.choices.pop();
        Ok(())
    }

    /// The events that a party selects, oldest first. It also works out the party's aggregates.
    fn choose(&mut self, party: usize) -> Result<SmallVec<[&'a Kept; 4]>, String> {
        let plan = self.plan;
        let own = &plan.parties[party];
        let look_back = plan.look_back(party);
        let filed = self.candidates(party)?;
        let needs_all = own.select == Select::All || !own.aggregates.aggregates().is_empty();
        let (most, newest_first) = match own.select {
            Select::First(most) => (most, false),
            Select::Last(most) => (most, true),
            Select::Absent => (1, true),
            Select::All => (0, false),
        };
        let mut fitting = SmallVec::<[&Kept; 4]>::new();
        if let Some((filed, places)) = filed {
            let events = &filed.events;
            if let Some(length) = look_back.sliding.filter(|_| needs_all && places.len() > MOST_SUMMED_AFRESH)
                && let now = self.event(TRIGGER).time()
                && let Some((aggregates, earliest)) = filed.slide(&own.aggregates, places.start, now, length)
            {
                let choice = &mut self.choices[party];
                choice.aggregates = aggregates;
                choice.fitting = if self.is_tracing { events.range(places.clone()).collect() } else { vec![earliest] };
                let skipped = if newest_first { places.len().saturating_sub(most) } else { 0 };
                return Ok(events.range(places.start + skipped..places.end).take(most).collect());
            }
            let seek = match newest_first {
                true => Seek::Newest,
                false if needs_all || own.select == Select::EACH => Seek::All,
                false => Seek::Oldest,
            };
            let mut candidates = events.candidates(places, seek, || {
                let bounds = look_back.bounds.as_ref()?;
                let measure = move |event: &Kept| {
                    bounds.measure(OWN_SIDE, &|slot: usize| match plan.sources[slot] {
                        Source::Kept { slot, .. } => event.values[slot].borrowed(),
                        Source::Aggregate { .. } => Value::Null,
                    })
                };
                Some((bounds.measure(1 - OWN_SIDE, &&*self), measure))
            });
            while (needs_all || fitting.len() < most)
                && let Some(event) = candidates.next().map(|place| &events[place])
            {
                self.choices[party].event = Some(event);
                if look_back.rest.as_ref().map_or(Ok(true), |rest| rest.holds(&&*self))? {
                    fitting.push(event);
                }
            }
        }
        self.choices[party].event = None;
        if newest_first {
            fitting.reverse();
        }
        if !needs_all {
            return Ok(fitting);
        }
        let aggregates = own.aggregates.aggregates().iter().enumerate().map(|(index, aggregate)| {
            let mut summary = aggregate.empty();
            for event in &fitting {
                own.aggregates.add(index, &|slot: usize| event.values[slot].borrowed(), &mut summary)?;
            }
            aggregate.result(&summary)
        });
        self.choices[party].aggregates = aggregates.collect::<Result<_, _>>()?;
        let skipped = if newest_first { fitting.len().saturating_sub(most) } else { 0 };
        let chosen = fitting.iter().skip(skipped).take(most).copied().collect();
        self.choices[party].fitting = fitting.into_vec();
        Ok(chosen)
    }

    /// A party's events that are filed under the right key, if there are any, and the places of those in its span.
    fn candidates(&mut self, party: usize) -> Result<Option<(&'a Filed, Range<usize>)>, String> {
        let look_back = self.plan.look_back(party);
        let this = &*self;
        let probes = look_back.probes.iter().map(|probe| probe.eval(&this));
        let probes: SmallVec<[Value<'_>; 2]> = probes.collect::<Result<_, _>>()?;
        let group = GroupKey::from_bytes(self.group);
        // Events with a null in an equality are never filed, so a null finds nothing.
        let key = GroupKey::of(group.values().chain(probes.iter().map(Value::borrowed)));
        drop(probes);
        let filed = self.filed_under(party, &key);
        self.choices[party].key = key;
        let Some(filed @ Filed { events, .. }) = filed else { return Ok(None) };

        let span = look_back.span;
        let before = self.event(look_back.span.before);
        let is_too_old = |event: &Kept| {
            span.within.is_some_and(|within| event.time() <= before.time().saturating_sub(within))
                || span.after.is_some_and(|after| event.id.arrival <= self.event(after).id.arrival)
        };
        let end = events.partition_point(|event| event.id.arrival < before.id.arrival);
        Ok(Some((filed, events.partition_point(is_too_old).min(end)..end)))
    }

    /// A party's events with this key, or none if they are not in memory.
    #[inline]
    fn filed_under(&mut self, party: usize, key: &GroupKey) -> Option<&'a Filed> {
        if self.missed.is_empty() || !self.missed.contains(&(party, key.clone())) {
            match self.stores[party - 1].events.peek(key.bytes()) {
                Some(Cow::Borrowed(filed)) => return Some(filed),
                Some(Cow::Owned(_)) => _ = self.missed.insert((party, key.clone())),
                None => {}
            }
        }
        None
    }

    fn event(&self, party: usize) -> &'a Kept {
        self.choices[party].event.expect("a span is bounded only by parties that have chosen")
    }

    fn miss(&mut self, party: usize, culprit: Option<EventRef>, reason: impl FnOnce(&Plan) -> String) {
        if self.is_tracing && self.findings.nearest_miss.as_ref().is_none_or(|(furthest, ..)| *furthest < party) {
            self.findings.nearest_miss = Some((party, culprit, reason(self.plan)));
        }
    }

    fn accept(&mut self) -> Result<(), Halt> {
        let plan = self.plan;
        if let Some((having, text)) = &plan.having
            && !having.holds(&&*self).map_err(|why| Halt::Failed(format!("having: {why}")))?
        {
            self.miss(plan.parties.len(), None, |_| format!("{text} did not hold"));
            return Ok(());
        }
        let this = &*self;
        let values = plan
            .emit
            .iter()
            .map(|(name, expr)| expr.eval(&this).map(Value::into_owned).map_err(|why| format!("{name}: {why}")));
        let found = Found {
            values: values.collect(),
            since: self.events().map(|event| event.since).min().unwrap_or_default(),
            causes: if self.is_tracing { self.causes() } else { Vec::new() },
        };
        for (party, choice) in
            self.choices.iter().enumerate().skip(1).filter(|(party, _)| plan.parties[*party].is_consumed)
        {
            let used = if choice.event.is_some() { choice.event.as_slice() } else { &choice.fitting };
            self.findings.consumed.extend(used.iter().map(|event| (party, choice.key.clone(), event.id.arrival)));
        }
        self.findings.found.push(found);
        Ok(())
    }

    /// The events that the combination is made of, some perhaps twice.
    fn events(&self) -> impl Iterator<Item = &Kept> {
        self.choices.iter().flat_map(|choice| choice.event.iter().chain(&choice.fitting).copied())
    }

    fn causes(&self) -> Vec<Cause> {
        let events: BTreeSet<EventRef> = self.events().map(|event| event.id).collect();
        let absent = (0..self.choices.len()).filter(|party| self.plan.parties[*party].select == Select::Absent);
        let absences = absent.map(|party| {
            let span = self.plan.look_back(party).span;
            let to = self.event(span.before).time();
            let starts =
                [span.within.map(|within| to.saturating_sub(within)), span.after.map(|after| self.event(after).time())];
            Cause::Absence { what: self.plan.sought(party), from: starts.into_iter().flatten().max().unwrap_or(to), to }
        });
        events.into_iter().map(Cause::Event).chain(absences).collect()
    }
}
