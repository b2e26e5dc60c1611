//! Finds the places in a step where a breakpoint or a move would stop.

use std::sync::Arc;

use weir_core::{
    event::{Key, Moment, Schema},
    expr::{self, Checker, Dialect, EventExpr, Params},
    fault::{TextError, did_you_mean},
};
use weir_node::{Behaviour, Category, ERRORS, Happening, LATE};

use super::{
    Breakpoint, Target,
    position::{EventId, Position},
};
use crate::{
    plan::{Pipeline, Plan, Wire},
    runtime::Step,
};

#[derive(Clone, Default)]
pub struct Trigger {
    watches: Vec<Watch>,
    /// For a breakpoint on the Nth hit.
    countdown: Option<Countdown>,
}

#[derive(Clone)]
enum Watch {
    /// Events of a port: where they leave, or at the node that takes them.
    Port {
        wire: Wire,
        at: Option<usize>,
        condition: Option<Arc<EventExpr>>,
    },
    Notes {
        node: usize,
        what: Happening,
    },
    Passing(Key),
}

#[derive(Clone)]
struct Countdown {
    remaining: u64,
    /// Hits up to here have been counted.
    counted: Position,
    found: Option<Position>,
}

/// Compiles an expression that the user typed into the debugger.
pub fn compile(text: &str, schema: &Arc<Schema>, params: &Params, is_condition: bool) -> Result<EventExpr, String> {
    let in_words = |error: &TextError| {
        [Some(&error.message), error.help.as_ref()].into_iter().flatten().cloned().collect::<Vec<_>>().join("; ")
    };
    let ast = expr::parse(text, Dialect::Sql, params).map_err(|error| in_words(&error))?;
    let mut checker = Checker::new(Dialect::Sql);
    let compiled = if is_condition { EventExpr::condition } else { EventExpr::compile }(&ast, schema, &mut checker);
    compiled.ok_or_else(|| checker.errors.first().map(in_words).unwrap_or_default())
}

/// The plan's node with this id, or a message.
pub fn find_node(plan: &Plan, id: &str) -> Result<usize, String> {
    plan.index_of(id).ok_or_else(|| {
        let help = did_you_mean(id, plan.nodes.iter().map(|node| node.id.as_str()));
        format!("no node `{id}` is running{}", help.map(|help| format!("; {help}")).unwrap_or_default())
    })
}

/// The plan's ports that a port stands for, or a message.
pub fn find_port(pipeline: &Pipeline, plan: &Plan, node: &str, port: &str) -> Result<Vec<Wire>, String> {
    if let Some(found) = pipeline.port(node, port) {
        return Ok(found.wires.clone());
    }
    let ports: Vec<String> = plan.ports_of(find_node(plan, node)?).map(|wire| plan.name_of(wire).to_string()).collect();
    Err(match port {
        _ if ports.is_empty() => format!("`{node}` has no output"),
        "" => format!("`{node}` has no main port; it has {}", ports.join(", ")),
        _ => format!("`{node}` has no port `{port}`; it has {}", ports.join(", ")),
    })
}

fn all_ports(plan: &Plan) -> impl Iterator<Item = Wire> {
    (0..plan.nodes.len()).flat_map(|node| plan.ports_of(node))
}

pub fn is_trouble(plan: &Plan, wire: Wire) -> bool {
    [LATE, ERRORS].contains(&plan.nodes[wire.node].port_names[wire.port].as_str())
}

/// The ports on which rules fire; with no rules, those that feed sinks, of which charts and tables come last.
pub fn firing_ports(plan: &Plan) -> Vec<Wire> {
    let fires = |wire: &Wire| {
        let node = &plan.nodes[wire.node];
        let has_main = node.port_names.iter().any(String::is_empty);
        node.kind.category == Category::Rule
            && !is_trouble(plan, *wire)
            && (!has_main || node.port_names[wire.port].is_empty())
    };
    let mut ports: Vec<Wire> = all_ports(plan).filter(fires).collect();
    // A chart often draws every reading, which would bury the few results.
    for only_shows in [false, true] {
        if ports.is_empty() {
            let is_wanted = |behaviour: &Behaviour| matches!(behaviour, Behaviour::Sink(sink) if sink.collector().is_some() == only_shows);
            let sinks = plan.nodes.iter().filter(|node| is_wanted(&node.behaviour));
            ports = sinks.flat_map(|sink| sink.wires()).filter(|wire| !is_trouble(plan, *wire)).collect();
        }
    }
    ports.sort_unstable();
    ports.dedup();
    ports
}

impl Trigger {
    fn on_ports(ports: impl IntoIterator<Item = (Wire, Option<usize>)>) -> Trigger {
        let watches = ports.into_iter().map(|(wire, at)| Watch::Port { wire, at, condition: None });
        Trigger { watches: watches.collect(), countdown: None }
    }

    /// Every output of every node, and every node that an event reaches.
    pub fn visits(plan: &Plan) -> Trigger {
        let taken =
            plan.nodes.iter().enumerate().flat_map(|(index, node)| node.wires().map(move |wire| (wire, Some(index))));
        Trigger::on_ports(all_ports(plan).map(|wire| (wire, None)).chain(taken))
    }

    pub fn source_events(plan: &Plan) -> Trigger {
        Trigger::on_ports(
            all_ports(plan).filter(|wire| plan.nodes[wire.node].source().is_some()).map(|wire| (wire, None)),
        )
    }

    pub fn firings(plan: &Plan) -> Trigger {
        Trigger::on_ports(firing_ports(plan).into_iter().map(|wire| (wire, None)))
    }

    pub fn of(breakpoint: &Breakpoint, pipeline: &Pipeline, plan: &Plan) -> Result<Trigger, String> {
        let leaving = |wires: Vec<Wire>| Trigger::on_ports(wires.into_iter().map(|wire| (wire, None)));
        let only = |watch| Trigger { watches: vec![watch], countdown: None };
        let mut trigger = match &breakpoint.on {
            Target::Node(id) => match find_node(plan, id)? {
                source if plan.nodes[source].source().is_some() => leaving(plan.ports_of(source).take(1).collect()),
                node => Trigger::on_ports(plan.nodes[node].wires().map(|wire| (wire, Some(node)))),
            },
            Target::Port { node, port } => leaving(find_port(pipeline, plan, node, port)?),
            Target::Wire { node, port, to } => {
                let wires = find_port(pipeline, plan, node, port)?;
                Trigger::on_ports(wires.into_iter().map(|wire| (wire, plan.index_of(to))))
            }
            Target::Trouble => leaving(all_ports(plan).filter(|wire| is_trouble(plan, *wire)).collect()),
            Target::Happening { node, what } => only(Watch::Notes { node: find_node(plan, node)?, what: *what }),
            Target::Time(time) => only(Watch::Passing(Moment::due(*time).key().before())),
        };
        if let Some(text) = breakpoint.condition.as_ref().filter(|text| !text.trim().is_empty()) {
            trigger.add_condition(text, plan)?;
        }
        let has_hits = !matches!(breakpoint.on, Target::Time(_));
        trigger.countdown = match breakpoint.hit.filter(|_| has_hits) {
            Some(0) => return Err("hits are counted from 1".to_owned()),
            hit => hit.map(|remaining| Countdown { remaining, counted: Position::START, found: None }),
        };
        Ok(trigger)
    }

    /// A port whose events lack the condition's fields can't meet it, but the condition must fit some port.
    fn add_condition(&mut self, text: &str, plan: &Plan) -> Result<(), String> {
        let mut problem = "this kind of breakpoint takes no condition".to_owned();
        self.watches.retain_mut(|watch| {
            let Watch::Port { wire, condition, .. } = watch else { return false };
            let node = &plan.nodes[wire.node];
            let compiled = compile(text, node.ports[wire.port].schema(), &node.params, true);
            *condition = compiled.map_err(|message| problem = message).ok().map(Arc::new);
            condition.is_some()
        });
        if self.watches.is_empty() { Err(problem) } else { Ok(()) }
    }

    pub fn needs_tracing(&self) -> bool {
        self.watches.iter().any(|watch| matches!(watch, Watch::Notes { .. }))
    }

    /// Where counting must go on from, if the hit that it waits for hasn't been found.
    pub fn counted_through(&self) -> Option<Key> {
        self.countdown.as_ref().filter(|countdown| countdown.found.is_none()).map(|countdown| countdown.counted.key)
    }

    /// Notes that every hit up to this key has been shown to [`Trigger::hits`].
    pub fn set_counted_through(&mut self, key: Key) {
        self.countdown.iter_mut().for_each(|countdown| countdown.counted = countdown.counted.max(Position::after(key)));
    }

    /// The step's hits, in no order. For counting, steps must come without gaps.
    pub fn hits(&mut self, step: &Step) -> Vec<Position> {
        if let Some(found) = self.countdown.as_ref().and_then(|countdown| countdown.found) {
            return Vec::from_iter((found.key <= step.through()).then_some(found));
        }
        let mut hits: Vec<Position> = self.watches.iter().flat_map(|watch| watch.hits(step)).collect();
        let Some(countdown) = &mut self.countdown else { return hits };
        hits.retain(|hit| *hit > countdown.counted);
        hits.sort_unstable();
        countdown.found = usize::try_from(countdown.remaining - 1).ok().and_then(|index| hits.get(index)).copied();
        countdown.remaining = countdown.remaining.saturating_sub(hits.len() as u64);
        countdown.counted = hits.last().map_or(countdown.counted, |last| Position::after(last.key));
        Vec::from_iter(countdown.found)
    }
}

impl Watch {
    fn hits(&self, step: &Step) -> Vec<Position> {
        match self {
            Watch::Port { wire, at, condition } => {
                let Some(batch) = step.batch(*wire) else { return Vec::new() };
                let position = |row: usize| match *at {
                    Some(node) => Position { key: batch.keys()[row], node, ordinal: 0 },
                    None => EventId::of(*wire, batch, row).position(step),
                };
                match condition {
                    Some(condition) => {
                        condition.evaluate(batch).true_rows().into_iter().map(|row| position(row as usize)).collect()
                    }
                    None => (0..batch.len()).map(position).collect(),
                }
            }
            Watch::Notes { node, what } => {
                let notes = step.outcome(*node).into_iter().flat_map(|outcome| &outcome.outputs.notes);
                notes
                    .filter(|note| note.what == *what)
                    .map(|note| Position { key: note.at, node: *node, ordinal: 0 })
                    .collect()
            }
            Watch::Passing(key) => Vec::from_iter((*key <= step.through()).then_some(Position::after(*key))),
        }
    }
}
