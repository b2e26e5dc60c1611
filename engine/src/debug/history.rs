//! What a session remembers of the events it has played, for tables and the timeline.

use std::{collections::HashMap, sync::Arc};

use weir_core::event::Key;
use weir_node::{ERRORS, LATE, MAIN};

use super::{
    Event, Timeline,
    position::Position,
    tap::Tap,
    timeline::{Count, Density},
    trigger::{firing_ports, is_result},
};
use crate::{
    plan::{Pipeline, Plan, Wire},
    runtime::Step,
};

pub struct History {
    limit: usize,
    /// How often the run has been put somewhere else, rather than played there.
    pub jumps: u64,
    /// By node, the furthest key ever played.
    seen: Vec<Key>,
    /// The events leading up to there. On a quiet wire, such as that of alerts, they reach a long way back.
    furthest: HashMap<Wire, Tap>,
    /// The events replayed since the last rewind.
    replayed: HashMap<Wire, Tap>,
    firing_ports: Vec<Wire>,
    density: Density,
    /// The density has the events up to here from a state folder, so playing them adds nothing.
    counted: Key,
    /// By node, when it gave results.
    lanes: Vec<Density>,
    /// What each port gave under earlier editions. The ids of those events are of the editions that gave them.
    inherited: HashMap<Wire, Arc<[Event]>>,
}

impl History {
    pub fn new(plan: &Plan, limit: usize) -> History {
        History {
            limit,
            jumps: 0,
            seen: vec![Key::MIN; plan.nodes.len()],
            furthest: HashMap::new(),
            replayed: HashMap::new(),
            firing_ports: firing_ports(plan),
            density: Density::default(),
            counted: Key::MIN,
            lanes: vec![Density::default(); plan.nodes.len()],
            inherited: HashMap::new(),
        }
    }

    /// Takes over what the edition before this one played. `former_ids` has the id that each node had there.
    pub fn inherit(
        &mut self,
        (own, former_ids): (&Pipeline, &[Option<String>]),
        previous: &Pipeline,
        history: &History,
    ) {
        let Some((plan, previous)) = own.plan.as_ref().zip(previous.plan.as_ref()) else { return };
        self.density = history.density.clone();
        for (index, (node, former_id)) in plan.nodes.iter().zip(former_ids).enumerate() {
            let Some(before) = previous.index_of(former_id.as_ref().unwrap_or(&node.id)) else { continue };
            self.lanes[index] = history.lanes[before].clone();
            for wire in plan.ports_of(index) {
                let same = previous.ports_of(before).find(|old| previous.name_of(*old).port == plan.name_of(wire).port);
                self.inherited.insert(wire, history.taps(same.as_slice()).latest(Position::END).into());
            }
        }
    }

    /// Puts on the timeline what a server has counted, up to the key `through`.
    pub fn count_in<'a>(&mut self, buckets: impl Iterator<Item = &'a super::Bucket>, through: Key) {
        buckets.for_each(|bucket| self.density.add_bucket(bucket));
        self.counted = through;
    }

    /// The furthest key that a node has been played to.
    pub fn furthest_of(&self, node: usize) -> Key {
        self.seen[node]
    }

    /// The steps that follow don't continue those before.
    pub fn jump(&mut self) {
        self.jumps += 1;
        self.replayed.clear();
    }

    pub fn record(&mut self, plan: &Plan, step: &Step) {
        for (node, _) in step.outcomes() {
            let seen = self.seen[node];
            self.seen[node] = seen.max(step.through());
            for (wire, batch) in plan.ports_of(node).filter_map(|wire| Some((wire, step.batch(wire)?))) {
                let known = batch.keys().partition_point(|key| *key <= seen);
                let tap = || Tap::new(wire, self.limit);
                if known > 0 {
                    self.replayed.entry(wire).or_insert_with(tap).add(batch.slice(0..known));
                }
                if known < batch.len() {
                    let fresh = batch.slice(known..batch.len());
                    let uncounted = &fresh.keys()[fresh.keys().partition_point(|key| *key <= self.counted)..];
                    counts(plan, wire, self.firing_ports.contains(&wire))
                        .for_each(|count| self.density.add(uncounted, count));
                    if let Some(times) = fresh.own_times().filter(|_| is_main_of_source(plan, wire)) {
                        let displaced = fresh.keys().iter().zip(times).filter(|(key, time)| key.time != **time);
                        self.density
                            .add(&displaced.map(|(key, _)| *key).collect::<Vec<_>>(), |bucket| &mut bucket.late);
                    }
                    if is_result(plan, wire) {
                        self.lanes[node].add(fresh.keys(), |bucket| &mut bucket.events);
                    }
                    self.furthest.entry(wire).or_insert_with(tap).add(fresh);
                }
            }
        }
    }

    /// Copies of the taps, cheap to take, so that their events can be written out without holding up the run.
    pub fn taps(&self, wires: &[Wire]) -> Taps {
        let both = |wire: &Wire| (*wire, [&self.furthest, &self.replayed].map(|taps| taps.get(wire).cloned()));
        let inherited = wires.iter().filter_map(|wire| self.inherited.get(wire).cloned()).collect();
        Taps { taps: wires.iter().map(both).collect(), inherited, limit: self.limit }
    }

    /// When a node gave its results.
    pub fn lane(&self, node: usize) -> Timeline {
        self.lanes[node].timeline(std::iter::empty())
    }

    pub fn timeline(&self, plan: &Plan) -> Timeline {
        self.density.timeline(plan.nodes.iter().filter_map(|node| node.source()?.time_span()))
    }
}

fn is_main_of_source(plan: &Plan, wire: Wire) -> bool {
    plan.nodes[wire.node].source().is_some() && plan.nodes[wire.node].port_names[wire.port] == MAIN
}

fn counts(plan: &Plan, wire: Wire, is_firing: bool) -> impl Iterator<Item = Count> {
    let node = &plan.nodes[wire.node];
    let by_port: Option<Count> = match node.port_names[wire.port].as_str() {
        LATE => Some(|bucket| &mut bucket.late),
        ERRORS => Some(|bucket| &mut bucket.errors),
        _ if node.source().is_some() => Some(|bucket| &mut bucket.events),
        _ => None,
    };
    let firing: Count = |bucket| &mut bucket.firings;
    by_port.into_iter().chain(is_firing.then_some(firing))
}

pub struct Taps {
    taps: Vec<(Wire, [Option<Tap>; 2])>,
    inherited: Vec<Arc<[Event]>>,
    limit: usize,
}

impl Taps {
    /// The latest events as of a position, in order.
    pub fn latest(&self, position: Position) -> Vec<Event> {
        let of_port = |(wire, taps): &(Wire, [Option<Tap>; 2])| {
            let candidates = taps.iter().flatten().map(|tap| tap.latest(position.through(wire.node)));
            candidates.max_by_key(|events| (events.last().map(|event| event.id), events.len())).unwrap_or_default()
        };
        let inherited = self.inherited.iter().flat_map(|events| events.iter().cloned());
        let mut all: Vec<Event> = inherited.chain(self.taps.iter().flat_map(of_port)).collect();
        all.sort_by_key(|event| event.id.key);
        all.split_off(all.len().saturating_sub(self.limit))
    }
}
