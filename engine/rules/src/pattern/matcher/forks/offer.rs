//! Gives an uncertain event to the branches that wait for it.

use foldhash::HashMap;
use smallvec::SmallVec;
use weir_core::{
    chance::Chance,
    event::{GroupKey, Micros},
    fault::RunError,
};
use weir_node::Happening;

use super::{FINISHED, Forks, Lane, MOST_BRANCHES, Search, Touched, UncertainMatch};
use crate::pattern::{
    Candidate, Found,
    binding::{Binding, SharedLink},
    formula::Reading,
    matcher::{
        arena::{Handle, NO_RUN, RunId},
        offer::fill_index_key,
    },
    plan::{Op, Plan},
};

/// A waiting run that takes the event, if that happened and meets the conditions on noisy fields.
struct Taker {
    handle: Handle,
    partition: u32,
    /// Whether it is an `every` over one event, with nothing above it but the pattern's own sequence.
    starts_a_family: bool,
    link: SharedLink,
    condition: Chance,
}

type Takers<'t> = SmallVec<[&'t Taker; 2]>;

/// The handling of one event.
struct Offer<'o> {
    present: &'o Chance,
    touched: Touched,
    /// The families that it has started: by the family that started each, and by how many that branch started before.
    started: SmallVec<[((u32, usize), u32); 2]>,
}

impl Forks {
    /// Offers an event that happened by this `chance`. Returns whether any run waited for it.
    pub fn offer(
        &mut self,
        key: &[u8],
        event: &impl Candidate,
        chance: &Chance,
        search: &mut Search<'_>,
    ) -> Result<bool, RunError> {
        let mut offer = Offer { present: chance, touched: Touched::new(), started: SmallVec::new() };
        let Some(lane) = self.lane_for(key, event, &mut offer, search)? else { return Ok(false) };
        let mut takers = self.find_takers(lane, event, search);
        takers.sort_by_key(|taker| taker.handle.serial);
        for takers in by_branch(&takers) {
            let present = self.branches[takers[0].partition as usize].chance.and(chance);
            if present.is_impossible() {
                continue;
            }
            let (starters, others): (Takers<'_>, Takers<'_>) = takers.into_iter().partition(|one| one.starts_a_family);
            for (nth, taker) in starters.into_iter().enumerate() {
                self.start_family(taker, nth, present.and(&taker.condition), &mut offer, search)?;
            }
            if !others.is_empty() {
                self.fork(&others, present, &mut offer, search)?;
            }
        }
        self.tidy(offer.touched, search)?;
        Ok(!takers.is_empty())
    }

    /// Notes that no run took an event.
    pub fn note_unused(&self, key: &[u8], event: &impl Candidate, search: &mut Search<'_>) {
        let has_ended = match search.plan.policy.is_keyed {
            true => self.keys.get(key) == Some(&FINISHED),
            false => self.families.len() == 0,
        };
        let reason = search.plan.why_unused(event, has_ended);
        search.listener.note(Happening::Dropped, vec![event.id()], reason);
    }

    fn lane_for(
        &mut self,
        key: &[u8],
        event: &impl Candidate,
        offer: &mut Offer<'_>,
        search: &mut Search<'_>,
    ) -> Result<Option<u32>, RunError> {
        let plan = search.plan;
        if !plan.policy.is_keyed {
            return Ok((self.lanes.len() > 0).then_some(0));
        }
        let lane = match self.keys.get(key) {
            Some(&FINISHED) => return Ok(None),
            Some(lane) => *lane,
            None if !plan.is_opened_by(event) => return Ok(None),
            None => {
                let line = self.matcher.index.lend();
                let opened_by = Some(event.id());
                let unopened = Some(Chance::CERTAIN);
                let lane = self.lanes.insert(Lane {
                    key: GroupKey::from_bytes(key),
                    line,
                    opened_by,
                    unopened,
                    ..Lane::default()
                });
                self.keys.insert(key, lane);
                lane
            }
        };
        if let Some(unopened) = self.lanes[lane].unopened.take() {
            // A pattern that only waits for events stands the same whether or not it has begun.
            let opens = if plan.acts_at_start { offer.present } else { &Chance::CERTAIN };
            self.lanes[lane].unopened = Some(unopened.and(&opens.not())).filter(|rest| !rest.is_impossible());
            let opened = unopened.and(opens);
            if !opened.is_impossible() {
                self.open(lane, opened, &mut offer.touched, search)?;
            }
        }
        Ok(Some(lane))
    }

    fn find_takers(&mut self, lane: u32, event: &impl Candidate, search: &mut Search<'_>) -> SmallVec<[Taker; 4]> {
        let plan = search.plan;
        let nothing = Binding::default();
        let mut takers = SmallVec::new();
        let reading = Reading { event: Some(event), ..Reading::of(&nothing, search.clock.now) };
        let found = Found { key: &self.lanes[lane].key, binding: &nothing, key_opened_by: None };
        for (index, filter) in plan.filters.iter().enumerate().filter(|(index, _)| event.fits(*index)) {
            let mut line = Some(self.lanes[lane].line);
            if !filter.equalities.is_empty() {
                let mut key = GroupKey::default();
                let own = filter.equalities.iter().map(|(own, _)| own);
                let has_key = fill_index_key(&mut key, plan, self.lanes[lane].line, own, &reading);
                let has_key = has_key.map_err(|reason| search.listener.failed(found, &reason)) == Ok(true);
                line = self.matcher.index.find(key.bytes()).filter(|_| has_key);
            }
            let mut next = line.map_or(NO_RUN, |line| self.matcher.index.queue(line, index).first);
            let mut link = None;
            while next != NO_RUN {
                let run = &self.matcher.runs[next];
                match filter.chance(&Reading { binding: &run.binding, ..reading }) {
                    Ok(condition) if condition.is_impossible() => {}
                    Ok(condition) => takers.push(Taker {
                        handle: Handle { id: next, serial: run.serial },
                        partition: run.partition,
                        starts_a_family: self.starts_a_family(plan, run.parent),
                        link: link
                            .get_or_insert_with(|| {
                                self.matcher.spare_links.holding(|taken| plan.keep(index, event, taken))
                            })
                            .clone(),
                        condition,
                    }),
                    Err(reason) => search.listener.failed(Found { binding: &run.binding, ..found }, &reason),
                }
                next = run.next_waiting();
            }
        }
        takers
    }

    fn starts_a_family(&self, plan: &Plan, parent: RunId) -> bool {
        let runs = &self.matcher.runs;
        let is_top =
            |id: RunId| id == NO_RUN || (runs[id].parent == NO_RUN && matches!(plan.node(plan.root).op, Op::Sequence));
        parent != NO_RUN && matches!(plan.node(runs[parent].node).op, Op::Every(None)) && is_top(runs[parent].parent)
    }

    /// Goes on from an `every` in a branch of its own, which holds only what comes after.
    fn start_family(
        &mut self,
        taker: &Taker,
        nth: usize,
        chance: Chance,
        offer: &mut Offer<'_>,
        search: &mut Search<'_>,
    ) -> Result<(), RunError> {
        if chance.is_impossible() {
            return Ok(());
        }
        let parent = self.branches[taker.partition as usize].family;
        // Only the branches of one family can start the same one.
        let has_kin = self.families[parent].members.len() > 1;
        let known = offer.started.iter().find(|(by, _)| has_kin && *by == (parent, nth)).map(|(_, family)| *family);
        let family = known.unwrap_or_else(|| self.add_family(self.families[parent].lane));
        offer.started.extend((has_kin && known.is_none()).then_some(((parent, nth), family)));
        let partition = self.add_branch(family, chance);
        let run = &self.matcher.runs[taker.handle.id];
        let every = self.matcher.runs[run.parent].node;
        let binding = run.binding.clone().with(taker.link.clone());
        let root = self.add_root(partition, search.plan.root);
        let step = if every == search.plan.root {
            root
        } else {
            self.matcher.add_run(every, root, partition, Binding::default())
        };
        self.on_branch(partition, &mut offer.touched, search, |turn| {
            if turn.listener.is_tracing() {
                turn.note_progress(taker.handle.id, &taker.link);
            }
            turn.matched(step, binding, true);
        })
    }

    /// Splits a branch by which of its runs take the event. `present` is where it stands and the event happened.
    fn fork(
        &mut self,
        takers: &[&Taker],
        present: Chance,
        offer: &mut Offer<'_>,
        search: &mut Search<'_>,
    ) -> Result<(), RunError> {
        let original = takers[0].partition;
        let (mut unmoved, family) = {
            let branch = &self.branches[original as usize];
            (branch.chance.and(&offer.present.not()), branch.family)
        };
        let mut cells = cells(takers, present);
        if let Some(idle) = cells.iter().position(|(_, takers)| takers.is_empty()) {
            unmoved = unmoved.or_else(&cells.remove(idle).0);
        }
        offer.touched.push(family);
        let last = cells.len();
        self.branches[original as usize].chance = unmoved.clone();
        for (nth, (chance, takers)) in (1..).zip(cells) {
            if let [only] = takers[..]
                && self.completes(search.plan, only.handle.id, search.clock.now)
            {
                self.complete(only, chance, search);
                continue;
            }
            let mut handles: SmallVec<[Handle; 2]> = takers.iter().map(|taker| taker.handle).collect();
            let partition = if nth == last && unmoved.is_impossible() {
                self.branches[original as usize].chance = chance;
                original
            } else {
                let copy = self.add_branch(family, chance);
                self.matcher.copy_runs(search.plan, original, copy, &mut handles);
                copy
            };
            self.on_branch(partition, &mut offer.touched, search, |turn| {
                for (handle, taker) in handles.into_iter().zip(takers) {
                    if turn.state.is_running(handle) && turn.overflow.is_none() {
                        turn.take(handle.id, taker.link.clone());
                    }
                }
            })?;
        }
        Ok(())
    }

    /// Whether a waiting run is all that is left of its branch, and the last step.
    fn completes(&self, plan: &Plan, id: RunId, now: Micros) -> bool {
        let run = &self.matcher.runs[id];
        let root = plan.node(plan.root);
        matches!(root.op, Op::Sequence)
            && root.children.last() == Some(&run.node)
            && run.is_only_child()
            && run.limit > now
    }

    /// Gives such a run's match without the copy that would end at once.
    fn complete(&mut self, taker: &Taker, chance: Chance, search: &mut Search<'_>) {
        let family = self.branches[taker.partition as usize].family;
        let partition = &self.matcher.partitions[taker.partition];
        self.families[family].is_whole = false;
        search.outcomes.push(UncertainMatch {
            has_expired: false,
            key: partition.key.clone(),
            key_opened_by: partition.opened_by,
            binding: self.matcher.runs[taker.handle.id].binding.clone().with(taker.link.clone()),
            chance,
            family: family.into(),
            branch: taker.partition,
        });
    }
}

/// Each branch's takers, in the order of their first.
fn by_branch(takers: &[Taker]) -> SmallVec<[Takers<'_>; 4]> {
    let mut groups = SmallVec::<[Takers<'_>; 4]>::new();
    let mut places = HashMap::default();
    for taker in takers {
        let place = match takers.len() {
            ..=8 => groups.iter().take_while(|group| group[0].partition != taker.partition).count(),
            _ => *places.entry(taker.partition).or_insert(groups.len()),
        };
        groups.resize_with(groups.len().max(place + 1), SmallVec::new);
        groups[place].push(taker);
    }
    groups
}

/// Divides some worlds by which of the takers' conditions hold in them.
fn cells<'t>(takers: &[&'t Taker], worlds: Chance) -> SmallVec<[(Chance, Takers<'t>); 1]> {
    let mut cells: SmallVec<[(Chance, Takers<'t>); 1]> = [(worlds, Takers::new())].into();
    for taker in takers {
        if taker.condition.is_certain() {
            cells.iter_mut().for_each(|(_, takers)| takers.push(taker));
            continue;
        }
        let fails = taker.condition.not();
        let is_crowded = cells.len() > MOST_BRANCHES;
        for (chance, takers) in std::mem::take(&mut cells) {
            let chance = if is_crowded { chance.estimated() } else { chance };
            let with_it = takers.iter().copied().chain([*taker]).collect();
            cells.extend([(chance.and(&taker.condition), with_it), (chance.and(&fails), takers)]);
        }
        cells.retain(|(chance, _)| !chance.is_impossible());
    }
    cells
}
