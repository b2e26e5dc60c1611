//! Finds a result in a state folder's history: by its id, its number, its time or a condition.
//!
//! The history is searched a stretch at a time, from one checkpoint to the next, so only the stretches that can hold
//! the result are replayed.

use std::{cell::LazyCell, collections::HashMap, ops::Range, sync::Arc};

use weir_core::{
    event::{KeptBatch, Key, Micros, Moment, merge_order},
    expr::EventExpr,
    fault::{RunError, guarded},
    pool::with_full_stack,
};

use super::Start;
use crate::{
    debug::{
        Event, Explanation, SessionOptions,
        explain::{self, scan},
        replay::Replays,
        trigger::{compile, find_port, result_ports},
    },
    history::{History, Summary},
    journal::Reach,
    plan::{Plan, PortName, Wire},
    runtime::{Run, RunOptions, Setting, Step},
};

/// Which results are wanted.
#[derive(Clone, Debug)]
pub struct Query {
    /// A sink or a port. By default, whatever reached a sink that writes or sends.
    pub node: Option<PortName>,
    pub times: Range<Micros>,
    pub condition: Option<String>,
}

/// A result, with the edition that made it.
pub struct Found {
    pub edition: u64,
    pub port: PortName,
    pub event: Event,
    replays: Arc<Replays>,
}

impl Found {
    /// As [`crate::Session::why`].
    pub fn why(&self, inputs: Range<usize>) -> Result<Explanation, RunError> {
        with_full_stack(|| guarded(|| explain::why(&self.replays, self.event.id, inputs)))
    }
}

struct Search<'a> {
    history: &'a History,
    query: &'a Query,
    editions: HashMap<u64, Arc<Replays>>,
    /// Why an edition could not answer. That is an error only if none could.
    misfit: Option<String>,
    has_fitted: bool,
}

fn wires_of(replays: &Replays, node: Option<&PortName>) -> Result<Vec<Wire>, String> {
    let plan = &replays.plan;
    let Some(PortName { node, port }) = node else { return Ok(result_ports(plan)) };
    match plan.index_of(node).map(|index| &plan.nodes[index]).filter(|node| node.ports.is_empty()) {
        Some(sink) => Ok(sink.inputs.iter().take(1).flat_map(|input| input.wires.clone()).collect()),
        None => find_port(&replays.pipeline, plan, node, port),
    }
}

impl<'a> Search<'a> {
    fn new(history: &'a History, query: &'a Query) -> Search<'a> {
        Search { history, query, editions: HashMap::new(), misfit: None, has_fitted: false }
    }

    /// The checkpoint after this one, if it is of the same edition.
    fn end_of(&self, index: usize) -> Option<&'a Summary> {
        let all = self.history.checkpoints();
        all.get(index + 1).filter(|next| next.edition == all[index].edition)
    }

    /// The event times that the stretch from a checkpoint may have.
    fn span(&self, index: usize) -> (Micros, Micros) {
        let all = self.history.checkpoints();
        (all[index].earliest.time, all.get(index + 1).map_or(Micros::MAX, |next| next.through.time))
    }

    /// Whether it is known without a replay that no event of these ports in the stretch meets its condition.
    fn is_fruitless(&self, index: usize, plan: &Plan, wires: &[(Wire, Option<EventExpr>)]) -> bool {
        let Some(end) = self.end_of(index) else { return false };
        let results = LazyCell::new(|| self.history.results_before(end).unwrap_or_default());
        wires.iter().all(|(wire, condition)| {
            let name = plan.name_of(*wire).to_string();
            let counts = self.history.checkpoints()[index].counts.get(&name).zip(end.counts.get(&name));
            let Some(count) = counts.and_then(|(before, after)| after.checked_sub(*before)) else { return false };
            let Some(condition) = condition.as_ref().filter(|_| count > 0) else { return count == 0 };
            let encoded = results.iter().filter(|(port, _)| *port == name);
            let batches = encoded.filter_map(|(_, bytes)| postcard::from_bytes::<KeptBatch>(bytes).ok());
            let batches = batches.map(|kept| kept.fitted_to(plan.nodes[wire.node].ports[wire.port].schema()));
            let unfitting = batches.filter(|batch| condition.evaluate(batch).true_rows().is_empty());
            // The list is whole only if it agrees with the counts.
            unfitting.map(|batch| batch.len() as u64).sum::<u64>() == count
        })
    }

    fn replays(&mut self, edition: u64) -> Result<Arc<Replays>, RunError> {
        if !self.editions.contains_key(&edition) {
            let replays = Replays::of_edition(self.history, edition, Start::Beginning, &SessionOptions::default())?;
            self.editions.insert(edition, Arc::new(replays));
        }
        Ok(self.editions[&edition].clone())
    }

    /// Shows the results of one stretch in order, after the first `skipped`, until `show` has seen enough. True in that
    /// case.
    fn read(&mut self, index: usize, mut skipped: u64, show: &mut dyn FnMut(Found) -> bool) -> Result<bool, RunError> {
        let start = &self.history.checkpoints()[index];
        let replays = self.replays(start.edition)?;
        let plan = &replays.plan;
        let mut wires = Vec::new();
        for wire in
            wires_of(&replays, self.query.node.as_ref()).map_err(|why| self.misfit = Some(why)).unwrap_or_default()
        {
            let node = &plan.nodes[wire.node];
            let compiled = self
                .query
                .condition
                .as_ref()
                .map(|text| compile(text, node.ports[wire.port].schema(), &node.params, true));
            match compiled.transpose() {
                Ok(condition) => wires.push((wire, condition)),
                Err(why) => self.misfit = Some(why),
            }
        }
        self.has_fitted |= !wires.is_empty();
        let Some(kept) = replays.kept.as_ref().filter(|_| !wires.is_empty() && !self.is_fruitless(index, plan, &wires))
        else {
            return Ok(false);
        };

        let end = self.end_of(index).map(|next| &next.marks).or(self.history.end_of(start.edition));
        let streams = Some(replays.streams.clone());
        let setting = Setting { streams, reach: Reach::SoFar, pauses_at: end.cloned(), ..Setting::default() };
        let options = RunOptions { muted: true, setting, ..RunOptions::default() };
        let mut run = Run::resume(&replays.pipeline, options, &*kept.load(start, plan)?)?;
        let times = &self.query.times;
        let mut look = |step: &Step| {
            let mut parts = Vec::new();
            for (wire, condition) in &wires {
                let Some(batch) = step.batch(*wire) else { continue };
                let mut rows: Vec<usize> = match condition {
                    Some(condition) => {
                        condition.evaluate(batch).true_rows().into_iter().map(|row| row as usize).collect()
                    }
                    None => (0..batch.len()).collect(),
                };
                rows.retain(|row| times.contains(&batch.keys()[*row].time));
                let keys: Vec<Key> = rows.iter().map(|row| batch.keys()[*row]).collect();
                parts.push((*wire, batch, rows, keys));
            }
            let order = merge_order(&parts.iter().map(|(.., keys)| &keys[..]).collect::<Vec<_>>());
            let passed = skipped.min(order.len() as u64);
            skipped -= passed;
            order.into_iter().skip(passed as usize).any(|(part, at)| {
                let (wire, batch, rows, _) = &parts[part];
                let event = Event::of(*wire, batch, rows[at]);
                show(Found { edition: start.edition, port: plan.name_of(*wire), event, replays: replays.clone() })
            })
        };
        let limit = if times.end == Micros::MAX { Key::MAX } else { Moment::end_of(times.end).key() };
        let mut is_enough = scan(&mut run, limit, &mut look)?;
        if !is_enough {
            run.settle(&mut |step| is_enough = is_enough || look(step))?;
        }
        Ok(is_enough)
    }

    /// The stretches that may hold a result.
    fn stretches(&self) -> Vec<usize> {
        let times = &self.query.times;
        let fits = |index: &usize| self.span(*index).0 < times.end && self.span(*index).1 >= times.start;
        (0..self.history.checkpoints().len()).filter(fits).collect()
    }

    fn check_fitted(self) -> Result<(), RunError> {
        self.misfit.filter(|_| !self.has_fitted).map_or(Ok(()), |why| Err(RunError::new(why)))
    }

    fn nth(mut self, index: usize, skipped: u64) -> Result<Option<Found>, RunError> {
        let mut found = None;
        self.read(index, skipped, &mut |one| found.replace(one).is_none())?;
        self.check_fitted().map(|()| found)
    }
}

fn of_node(node: PortName) -> Query {
    Query { node: Some(node), times: Micros::MIN..Micros::MAX, condition: None }
}

fn asking<T: Send>(question: impl FnOnce() -> Result<T, RunError> + Send) -> Result<T, RunError> {
    with_full_stack(|| guarded(question))
}

impl History {
    /// Shows the results that fit, oldest first, until `show` says that it has seen enough.
    pub fn find_all(&self, query: &Query, mut show: impl FnMut(Found) -> bool + Send) -> Result<(), RunError> {
        asking(move || {
            let mut search = Search::new(self, query);
            for index in search.stretches() {
                if search.read(index, 0, &mut show)? {
                    break;
                }
                search.editions.retain(|edition, _| *edition == self.checkpoints()[index].edition);
            }
            search.check_fitted()
        })
    }

    /// Of the results that fit, the one that is nearest to an event time.
    pub fn find_nearest(&self, query: &Query, time: Micros) -> Result<Option<Found>, RunError> {
        asking(|| {
            let mut search = Search::new(self, query);
            let distance = |(from, to): (Micros, Micros)| time.abs_diff(time.clamp(from, to.max(from)));
            let mut stretches: Vec<_> =
                search.stretches().into_iter().map(|index| (distance(search.span(index)), index)).collect();
            stretches.sort_unstable();
            let mut best: Option<(u64, Found)> = None;
            for (nearest_possible, index) in stretches {
                if best.as_ref().is_some_and(|(distance, _)| *distance <= nearest_possible) {
                    break;
                }
                search.read(index, 0, &mut |found| {
                    let distance = time.abs_diff(found.event.id.place());
                    if best.as_ref().is_none_or(|(least, _)| distance < *least) {
                        best = Some((distance, found));
                    }
                    distance == 0
                })?;
            }
            search.check_fitted().map(|()| best.map(|(_, found)| found))
        })
    }

    /// A port's Nth event since the state folder was made, from 1. For a sink, the Nth that it took.
    pub fn find_nth(&self, node: &PortName, number: u64) -> Result<Found, RunError> {
        let query = of_node(node.clone());
        let name = node.to_string();
        let counts = self
            .checkpoints()
            .iter()
            .enumerate()
            .filter_map(|(index, summary)| Some((index, *summary.counts.get(&name)?)));
        let counts: Vec<(usize, u64)> = counts.collect();
        let missing = |why: String| RunError::new(format!("there is no event {number}{why}")).in_node(&node.node);
        match (counts.iter().rfind(|(_, count)| *count < number), counts.first()) {
            _ if number == 0 => Err(RunError::new("events are counted from 1")),
            (Some((index, count)), _) => asking(|| Search::new(self, &query).nth(*index, number - count - 1))?
                .ok_or_else(|| missing(" yet".to_owned())),
            (None, Some((_, count))) => Err(missing(format!(" in the history, which begins with event {}", count + 1))),
            // The ports of a sub-pipeline have no counts of their own.
            (None, None) => {
                let mut left = number;
                let mut found = None;
                self.find_all(&query, |one| {
                    left -= 1;
                    found = (left == 0).then_some(one);
                    found.is_some()
                })?;
                found.ok_or_else(|| missing(String::new()))
            }
        }
    }

    /// The result that a sink sent with this id, as in the header `Weir-Id`.
    pub fn find_id(&self, id: &str) -> Result<Found, RunError> {
        let parts = id.trim().rsplit_once('-').and_then(|(stream, number)| Some((stream, number.parse::<u64>().ok()?)));
        let (stream, number) =
            parts.ok_or_else(|| RunError::new(format!("`{id}` is not an id, which looks like 5f1c09e2a7b3d604-17")))?;
        let missing = || RunError::new(format!("no result with the id {id} is kept"));
        let start = self.checkpoints().iter().enumerate().rev().find_map(|(index, summary)| {
            let mut sinks = summary.next_ids.iter().filter(|(_, (own, next))| own == stream && *next <= number);
            sinks.next().map(|(sink, (_, next))| (index, sink, number - next))
        });
        let (index, sink, skipped) = start.ok_or_else(missing)?;
        // What an edition sent just before a crash lies beyond the place where an edited one took over.
        let history = self.with_crashed_edition_running_on(index, stream);
        asking(|| Search::new(&history, &of_node(PortName::new(sink, ""))).nth(index, skipped))?.ok_or_else(missing)
    }
}
