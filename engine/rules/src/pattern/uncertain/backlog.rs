//! Puts off forking until a match is in sight.
//!
//! Most partial matches of `every a=A -> B -> C` expire. So a key's events only queue here, at no allocation, until one
//! comes that can complete a match. They are then offered in their order, which gives just what offering each at once
//! would. Those that outlive `within` first are never offered at all.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use weir_core::{
    event::{KeyMap, Micros, Moment},
    fault::RunError,
    pool::{prefetch, push_in_place},
};
use weir_node::PREFETCHED;

use super::stored::{Arriving, Layout, Stored};
use crate::pattern::{
    Candidate,
    matcher::{Forks, Search},
    plan::{Op, Plan},
};

/// How many of one key's waiting events are readied.
const CHAIN_DEPTH: usize = 3;

/// A pattern whose events can wait. Its filters are its steps.
pub struct Deferral {
    layout: Layout,
    within: Micros,
}

impl Deferral {
    /// A sequence of single events after one `every`, in which nothing can fail before the last step.
    pub fn of(plan: &Plan) -> Option<Deferral> {
        let root = plan.node(plan.root);
        let (every, later) = root.children.split_first()?;
        let is_filter = |id: &u16| matches!(plan.node(*id).op, Op::Filter(_));
        let mut equalities = plan.filters.iter().flat_map(|filter| &filter.equalities);
        let fits = matches!((&root.op, &plan.node(*every).op), (Op::Sequence, Op::Every(None)))
            && plan.node(*every).children.iter().chain(later).all(is_filter)
            && plan.filters.iter().rev().skip(1).all(|filter| filter.residual.is_empty())
            && equalities.all(|(own, earlier)| own.is_plain() && earlier.is_plain());
        plan.policy.within.filter(|_| fits).map(|within| Deferral { layout: Layout::of(plan), within })
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Backlog {
    /// In the order they came, each with the number of its key's event before it. Those that were offered are gone.
    events: VecDeque<(Micros, Option<(Stored, u64)>)>,
    /// Events are numbered from 1 as they come; this many have left the front.
    forgotten: u64,
    waiting: u64,
    keys: KeyMap<Progress>,
    /// How many keys were left when the stale ones were last swept out.
    keys_kept: usize,
}

#[derive(Clone, Serialize, Deserialize)]
struct Progress {
    /// The number of the key's latest event that was put in the backlog, or 0.
    latest: u64,
    /// By step but the last: until when some partial match may have come that far.
    limits: SmallVec<[Micros; 2]>,
}

impl Backlog {
    pub fn len(&self) -> u64 {
        self.waiting
    }

    /// Returns whether the event is of use. It doesn't wait if expiries or notes are wanted, which must come at
    /// their time.
    #[inline]
    pub fn offer(
        &mut self,
        deferral: &Deferral,
        forks: &mut Forks,
        (by, event, chance): Arriving<'_, impl Candidate>,
        search: &mut Search<'_>,
    ) -> Result<bool, RunError> {
        let last = search.plan.filters.len() - 1;
        let now = search.clock.now;
        let mut is_used = false;
        let is_eager = search.wants_expired || search.listener.is_tracing();
        // From the last step back, so that no match takes the event twice.
        for step in (0..=last).rev().filter(|step| event.fits(*step)) {
            let key = deferral.layout.key(by, step, event);
            let (progress, limit) = match step.checked_sub(1) {
                None => {
                    let fresh = || Progress { latest: 0, limits: SmallVec::from_elem(Micros::MIN, last) };
                    (self.keys.get_or_insert_with(key.bytes(), fresh), now.saturating_add(deferral.within))
                }
                Some(before) => {
                    match self.keys.get_mut(key.bytes()).map(|progress| (progress.limits[before], progress)) {
                        Some((limit, progress)) if limit > now => (progress, limit),
                        _ => continue,
                    }
                }
            };
            if let Some(own) = progress.limits.get_mut(step) {
                *own = limit;
            }
            if step < last && !is_eager {
                let (_, place) = push_in_place(&mut self.events, || (now, None));
                let (stored, _) = place.insert((Stored::blank(step, event, chance), progress.latest));
                deferral.layout.fill(stored, event);
                progress.latest = self.forgotten + self.events.len() as u64;
                self.waiting += 1;
                continue;
            }
            let mut latest = progress.latest;
            // First events that no second step has followed yet can go on waiting.
            while !is_eager
                && last > 1
                && latest > self.forgotten
                && let Some((Stored { filter: 0, .. }, earlier)) =
                    &self.events[(latest - self.forgotten - 1) as usize].1
            {
                latest = *earlier;
            }
            for earlier in self.take_from(latest).iter().rev() {
                catch_up(deferral, forks, by, earlier, search)?;
            }
            is_used |= catch_up(deferral, forks, by, &deferral.layout.store(step, event, chance), search)?;
        }
        Ok(is_used)
    }

    /// Readies the keys of the coming events, the waiting events that they will have offered, and the next to be
    /// forgotten. Each event is its likely key and the first step that it fits.
    #[inline(never)]
    pub fn prefetch(&self, events: &[(&[u8], usize)], last: usize) {
        self.events.iter().take(events.len()).for_each(prefetch);
        events.iter().for_each(|(key, _)| self.keys.prefetch(key));
        let completing = events.iter().filter(|(_, step)| *step == last);
        let mut numbers: SmallVec<[u64; PREFETCHED]> =
            completing.filter_map(|(key, _)| Some(self.keys.get(key)?.latest)).collect();
        let event = |number: u64| self.events.get(number.checked_sub(self.forgotten + 1)? as usize);
        for _ in 0..CHAIN_DEPTH {
            numbers.iter().filter_map(|number| event(*number)).for_each(prefetch);
            numbers.retain(|number| match event(*number) {
                Some((_, Some((_, earlier)))) => {
                    *number = *earlier;
                    true
                }
                _ => false,
            });
        }
    }

    /// Takes out the event of this number and its key's earlier ones, latest first.
    fn take_from(&mut self, mut number: u64) -> SmallVec<[Stored; 4]> {
        let mut taken = SmallVec::new();
        while number > self.forgotten
            && let Some((stored, earlier)) = self.events[(number - self.forgotten - 1) as usize].1.take()
        {
            taken.push(stored);
            number = earlier;
        }
        self.waiting -= taken.len() as u64;
        taken
    }

    #[inline]
    pub fn next_deadline(&self, deferral: &Deferral) -> Option<Moment> {
        self.events.front().map(|(time, _)| Moment::due(time.saturating_add(deferral.within)))
    }

    pub fn forget(&mut self, deferral: &Deferral, now: Micros) {
        let known = self.forgotten;
        let too_old = |time: &Micros| time.saturating_add(deferral.within) <= now;
        for (_, event) in self.events.iter().take_while(|(time, _)| too_old(time)) {
            self.forgotten += 1;
            self.waiting -= u64::from(event.is_some());
        }
        self.events.drain(..(self.forgotten - known) as usize);
        if self.keys.len() > 2 * self.keys_kept + 64 {
            self.keys.retain(|progress| progress.limits[0] > now);
            self.keys_kept = self.keys.len();
        }
    }

    /// Offers every waiting event to a copy of the forks, which then stand as they would with no backlog.
    pub fn show(&self, deferral: &Deferral, forks: &mut Forks, search: &mut Search<'_>) -> Result<(), RunError> {
        let mut copy = self.clone();
        for (key, progress) in self.keys.sorted() {
            let by = deferral.layout.by_of(key);
            for stored in copy.take_from(progress.latest).iter().rev() {
                catch_up(deferral, forks, by.bytes(), stored, search)?;
            }
        }
        Ok(())
    }
}

/// Offers an event as of its own time.
fn catch_up(
    deferral: &Deferral,
    forks: &mut Forks,
    by: &[u8],
    stored: &Stored,
    search: &mut Search<'_>,
) -> Result<bool, RunError> {
    search.clock.now = stored.time();
    forks.offer(by, &deferral.layout.offer(stored), &stored.doubt.chance, search)
}
