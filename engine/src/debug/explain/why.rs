//! Provenance: from an event back to the source lines that made it.
//!
//! Only the keys that matter are traced. They are visited in sweeps, each in key order, so that a sweep is one replay.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    ops::Range,
    sync::Arc,
};

use weir_core::{
    event::{EventRef, GroupKey, Key, time::format_instant},
    fault::RunError,
};
use weir_node::{Cause, ERRORS, LATE, Origin};

use super::{
    Factor,
    factors::factors,
    members::{Joined, Members, count_in_words},
    trails::{Trails, causes_of},
};
use crate::{
    debug::{
        Event, EventId,
        position::{group_keys, incoming},
        replay::{Replays, Slice},
    },
    plan::{PlanNode, PortName},
    runtime::Step,
};

/// Why an event exists, as a graph. The first link is that event.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Explanation {
    /// That event, and those that it was made from.
    pub links: Vec<Link>,
}

/// One event in an explanation.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Link {
    /// The port that the event came from.
    pub port: PortName,
    /// The event itself.
    pub event: Event,
    /// Where a source read it.
    pub origin: Option<Origin>,
    /// Whether it went into the explained event, rather than only being context for it.
    pub contributes: bool,
    /// The links that it was made from, in order.
    pub inputs: Vec<usize>,
    /// The input whose arrival made it, if it had several and no timer did.
    pub deciding: Option<usize>,
    /// All its inputs in a few words, if it sums up a stretch of its key's events.
    pub summary: Option<String>,
    /// Whether it has inputs from before the page given.
    pub has_more_inputs: bool,
    /// Whether it has inputs from before a reload, or from before what is kept of a live run.
    pub has_forgotten_inputs: bool,
    /// Links that mattered without contributing, each with how, as in "the previous row".
    pub context: Vec<(usize, &'static str)>,
    /// What it relied on not happening, and from when to when.
    pub absences: Vec<(String, i64, i64)>,
    /// Lookup tables that it drew on, and the row of each.
    pub table_rows: Vec<(String, u64)>,
    /// What its probability is the product of, unless it only has that of its source line or its input.
    pub factors: Vec<Factor>,
}

impl Explanation {
    /// The source events that contributed, in order.
    pub fn sources(&self) -> Vec<&Link> {
        let mut sources: Vec<&Link> =
            self.links.iter().filter(|link| link.contributes && link.origin.is_some()).collect();
        sources.sort_by_key(|link| link.event.id);
        sources
    }
}

impl Link {
    /// Its inputs as a reader wants them. The deciding one leads, and those of a stretch that is cut short go back in time.
    pub fn inputs_by_importance(&self) -> Vec<usize> {
        let mut inputs = self.inputs.clone();
        match self.deciding {
            _ if self.has_more_inputs => inputs.reverse(),
            Some(_) => inputs.rotate_right(1),
            None => {}
        }
        inputs
    }

    /// Its absences, table rows, factors and forgotten inputs in words.
    pub fn remarks(&self) -> Vec<String> {
        let absence = |(what, from, to): &(String, i64, i64)| {
            format!("no {what} from {} to {}", format_instant(*from), format_instant(*to))
        };
        let row = |(table, row): &(String, u64)| format!("row {row} of {table}");
        let factors = self.factors.iter().map(|factor| format!("× {}  {}", factor.probability, factor.what));
        let forgotten = self
            .has_forgotten_inputs
            .then(|| "and earlier events, from before an edit or beyond the journal's reach".to_owned());
        self.absences
            .iter()
            .map(absence)
            .chain(self.table_rows.iter().map(row))
            .chain(factors)
            .chain(forgotten)
            .collect()
    }
}

/// Input events of a node, to look up for `link` when their key is traced.
struct Wanted {
    link: usize,
    node: usize,
    arrivals: Range<u64>,
    /// Set for the members of a group, of which those that failed don't count.
    group: Option<GroupKey>,
    role: Option<&'static str>,
}

/// A stretch of the past that one pipeline replays. State that outlasts an edit has inputs in several.
struct Era {
    replays: Arc<Replays>,
    members: Members,
    trails: Trails,
}

impl Era {
    /// Nothing after `end` can have gone into the event that is explained.
    fn of(replays: Arc<Replays>, end: Key) -> Era {
        Era { members: Members::new(replays.clone(), end), trails: Trails::new(replays.clone()), replays }
    }
}

struct Search<'a> {
    /// The first has the event that is explained.
    eras: Vec<Era>,
    /// By link, the era that its event is of.
    era_of_link: Vec<usize>,
    /// With their ranks.
    sources: Vec<(u16, &'a PlanNode)>,
    page: Range<usize>,
    links: Vec<Link>,
    known: HashMap<(usize, EventId), usize>,
    /// Links whose causes have been looked at, and whether that was as a contributor, which goes further.
    expanded: HashSet<(usize, bool)>,
    /// By era and key.
    wanted: BTreeMap<(usize, Key), Vec<Wanted>>,
}

pub fn why(replays: &Arc<Replays>, event: EventId, page: Range<usize>) -> Result<Explanation, RunError> {
    replays.check_reaches(event)?;
    let mut run = replays.run_up_to(event.key, None, &mut |_| {})?;
    let mut search = Search {
        eras: vec![Era::of(replays.clone(), event.key)],
        era_of_link: Vec::new(),
        sources: run.ranks().into_iter().map(|(rank, node)| (rank, &replays.plan.nodes[node])).collect(),
        page,
        links: Vec::new(),
        known: HashMap::new(),
        expanded: HashSet::new(),
        wanted: BTreeMap::new(),
    };
    let slice = Slice::take(&mut run, event.key)?;
    let step =
        slice.steps.iter().find(|step| event.wire.node < replays.plan.nodes.len() && event.locate(step).is_some());
    search.add(0, step.ok_or_else(|| RunError::new("this run has no such event"))?, event, true)?;
    search.resolve(0, &slice)?;
    let mut last = Some((0, run));
    while !search.wanted.is_empty() {
        for (era, key) in search.wanted.keys().copied().collect::<Vec<_>>() {
            let current = last.take().filter(|(own, _)| *own == era).map(|(_, run)| run);
            let mut run = search.eras[era].replays.run_up_to(key, current, &mut |_| {})?;
            search.resolve(era, &Slice::take(&mut run, key)?)?;
            last = Some((era, run));
        }
    }
    let ids: Vec<EventId> = search.links.iter().map(|link| link.event.id).collect();
    for link in &mut search.links {
        link.inputs.sort_by_key(|input| ids[*input]);
        link.inputs.dedup();
        let has_several = link.inputs.len() > 1 || link.has_more_inputs;
        link.deciding = link.inputs.last().copied().filter(|last| has_several && ids[*last].key == link.event.id.key);
        link.context.sort_by_key(|(context, role)| (ids[*context], *role));
        link.context.dedup();
    }
    let is_repeated = |link: &Link| {
        link.origin.is_some() || matches!(link.inputs[..], [only] if search.links[only].factors == link.factors)
    };
    let repeated: Vec<bool> = search.links.iter().map(is_repeated).collect();
    search
        .links
        .iter_mut()
        .zip(repeated)
        .filter(|(_, is_repeated)| *is_repeated)
        .for_each(|(link, _)| link.factors.clear());
    Ok(Explanation { links: search.links })
}

impl Search<'_> {
    /// Looks up all that is wanted of the slice's key, and what that in turn wants of it.
    fn resolve(&mut self, era: usize, slice: &Slice) -> Result<(), RunError> {
        let plan = &self.eras[era].replays.plan.clone();
        let mut arrived = HashMap::new();
        while let Some(all) = self.wanted.remove(&(era, slice.key)) {
            for wanted in all {
                let node = wanted.node;
                let Some(step) = slice.step_of(node) else { continue };
                let (events, groups, failed) = arrived.entry(node).or_insert_with(|| {
                    (incoming(plan, step, node), group_keys(plan, step, node), self.failed(era, step, node))
                });
                let first = step.first_arrival(node);
                let index = |arrival: u64| (arrival.saturating_sub(first) as usize).min(events.len());
                for index in index(wanted.arrivals.start)..index(wanted.arrivals.end) {
                    let is_member =
                        |group: &GroupKey| is_in(group, &groups[index]) && !failed.contains(&(first + index as u64));
                    if wanted.group.as_ref().is_none_or(is_member) {
                        let contributes = wanted.role.is_none() && self.links[wanted.link].contributes;
                        let found = self.add(era, step, events[index].id(), contributes)?;
                        match wanted.role {
                            Some(role) => self.links[wanted.link].context.push((found, role)),
                            None => self.links[wanted.link].inputs.push(found),
                        }
                    }
                }
            }
        }
        Ok(())
    }

    /// The arrivals that the node sent to its `errors` or `late` port.
    fn failed(&self, era: usize, step: &Step, node: usize) -> HashSet<u64> {
        let names = self.eras[era].replays.plan.nodes[node].port_names.iter().enumerate();
        let ports = names.filter(|(_, name)| *name == ERRORS || *name == LATE);
        let causes = ports.filter_map(|(port, _)| step.outcome(node)?.outputs.causes.get(port));
        let sole_event =
            |causes: &Vec<Cause>| if let [Cause::Event(event)] = causes[..] { Some(event.arrival) } else { None };
        causes.flatten().filter_map(sole_event).collect()
    }

    /// The link of an event of this step, with its causes put on the wanted list.
    fn add(&mut self, era: usize, step: &Step, id: EventId, contributes: bool) -> Result<usize, RunError> {
        let (batch, row) = id.locate(step).ok_or_else(|| RunError::new("the input changed since it was played"))?;
        let plan = &self.eras[era].replays.plan;
        let link = *self.known.entry((era, id)).or_insert_with(|| {
            self.era_of_link.push(era);
            self.links.push(Link {
                port: plan.name_of(id.wire),
                event: Event::of(id.wire, batch, row),
                origin: plan.nodes[id.wire.node].source().map(|source| source.origin(id.key.offset())),
                contributes,
                inputs: Vec::new(),
                deciding: None,
                summary: None,
                has_more_inputs: false,
                has_forgotten_inputs: false,
                context: Vec::new(),
                absences: Vec::new(),
                table_rows: Vec::new(),
                factors: factors(&self.sources, &batch.chance(row)),
            });
            self.links.len() - 1
        });
        self.links[link].contributes |= contributes;
        if self.expanded.insert((link, self.links[link].contributes)) {
            let causes = causes_of(step, id);
            let causes =
                if self.links[link].contributes { self.eras[era].trails.resolve(id, causes)? } else { causes.to_vec() };
            self.expand(link, &causes)?;
        }
        Ok(link)
    }

    /// The era in which a node took its events of this key, and the node's number there.
    fn locate(&mut self, (mut era, mut node): (usize, usize), key: Key) -> Option<(usize, usize)> {
        while key <= self.eras[era].replays.horizon_of(node) {
            let (replays, earlier) = self.eras[era].replays.before(node)?;
            let horizon = self.eras[era].replays.horizon();
            era = self.eras.iter().position(|known| Arc::ptr_eq(&known.replays, &replays)).unwrap_or_else(|| {
                self.eras.push(Era::of(replays, horizon));
                self.eras.len() - 1
            });
            node = earlier;
        }
        Some((era, node))
    }

    /// The keys of the latest `most` events of a group, from `first` to `last`. It sums them all up on the link.
    fn members(
        &mut self,
        (link, maker): (usize, (usize, usize)),
        group: &GroupKey,
        (first, mut last): (Key, Key),
        most: usize,
    ) -> Result<Vec<Key>, RunError> {
        let mut keys = Vec::new();
        let mut all = Joined::default();
        while first <= last {
            let Some((era, node)) = self.locate(maker, last) else {
                self.links[link].has_forgotten_inputs = true;
                break;
            };
            let Era { replays, members, .. } = &mut self.eras[era];
            let stretch = members.of(node, group, first, last)?;
            keys.extend(stretch.latest_keys(most - keys.len()));
            all.prepend(&stretch);
            last = replays.horizon_of(node);
        }
        self.links[link].summary = all.summary();
        Ok(keys)
    }

    fn expand(&mut self, link: usize, causes: &[Cause]) -> Result<(), RunError> {
        let Link { contributes, event: Event { id, .. }, .. } = self.links[link];
        let page = if link == 0 { self.page.clone() } else { 0..self.page.len() };
        let era = self.era_of_link[link];
        let node = self.eras[era].replays.plan.maker_of(id.wire.node);
        let one = |event: &EventRef, role| {
            (event.key, Wanted { link, node, arrivals: event.arrival..event.arrival + 1, group: None, role })
        };
        let mut inputs = Vec::new();
        let mut others = Vec::new();
        for cause in causes {
            match cause {
                // Context is followed only as far as the line it came from; its own history is another question.
                Cause::Event(event) if contributes || event.key == id.key => inputs.push(one(event, None)),
                _ if !contributes => {}
                Cause::Event(_) | Cause::Trail(_) => {}
                Cause::Among { first, last } => {
                    self.links[link].has_forgotten_inputs = true;
                    inputs.extend([one(first, None), one(last, None)]);
                }
                Cause::Context { event, role } => others.push(one(event, Some(*role))),
                Cause::Group { key, first, last } => {
                    let wanted = |at| {
                        let arrivals = first.arrival..last.arrival + 1;
                        (at, Wanted { link, node, arrivals, group: Some(key.clone()), role: None })
                    };
                    if first.key == last.key {
                        inputs.push(wanted(first.key));
                        continue;
                    }
                    let most = page.end.saturating_add(1);
                    inputs.extend(
                        self.members((link, (era, node)), key, (first.key, last.key), most)?.into_iter().map(wanted),
                    );
                }
                Cause::Absence { what, from, to } => self.links[link].absences.push((what.clone(), *from, *to)),
                Cause::TableRow { table, row } => self.links[link].table_rows.push((table.clone(), *row)),
            }
        }
        inputs.sort_by_key(|(key, wanted)| (*key, wanted.arrivals.start));
        inputs.dedup_by(|(a, one), (b, other)| a == b && one.arrivals == other.arrivals && one.group == other.group);
        self.links[link].has_more_inputs = inputs.len() > page.end;
        if let ([(first, _), .., (last, _)], Link { has_more_inputs: true, summary: summary @ None, .. }) =
            (&inputs[..], &mut self.links[link])
        {
            *summary = Some(count_in_words(inputs.len(), *first, *last));
        }
        for (key, wanted) in inputs.into_iter().rev().take(page.end).skip(page.start).chain(others) {
            match self.locate((era, node), key) {
                Some((era, node)) => self.wanted.entry((era, key)).or_default().push(Wanted { node, ..wanted }),
                None => self.links[link].has_forgotten_inputs = true,
            }
        }
        Ok(())
    }
}

/// An empty group stands for all of a node's events.
pub(super) fn is_in(group: &GroupKey, key: &GroupKey) -> bool {
    group.bytes().is_empty() || group == key
}
