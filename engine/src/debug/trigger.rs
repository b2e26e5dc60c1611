//! Finds the places in a step where a breakpoint or a move would stop.

use std::sync::Arc;

use weir_core::{
    event::{Key, Moment, Schema},
    expr::{self, Checker, Dialect, EventExpr, Params},
    fault::{TextError, did_you_mean},
};
use weir_node::{Behaviour, Category, ERRORS, Happening, LATE, Note};

use super::{
    Breakpoint, Target,
    filter::Filter,
    position::{EventId, Position},
};
use crate::{
    plan::{Pipeline, Plan, PlanNode, Wire},
    runtime::Step,
};

#[derive(Clone, Default)]
pub struct Trigger {
    watches: Vec<Watch>,
    /// For a breakpoint on the Nth hit.
    countdown: Option<Countdown>,
    filter: Option<Filter>,
}

#[derive(Clone)]
enum Watch {
    /// Events of a port: where they leave, or at the node that takes them.
    Port {
        wire: Wire,
        at: Option<usize>,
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

/// The wires that enter a sub-pipeline, each with the node inside that takes it. It is `None` for any other node.
fn entries_of(plan: &Plan, id: &str) -> Option<Vec<(Wire, Option<usize>)>> {
    let is_inside = |node: usize| plan.nodes[node].id.strip_prefix(id).is_some_and(|rest| rest.starts_with('/'));
    let taken = (0..plan.nodes.len()).filter(|node| is_inside(*node));
    let taken = taken.flat_map(|node| plan.nodes[node].wires().map(move |wire| (wire, Some(node))));
    Some(taken.filter(|(wire, _)| !is_inside(wire.node)).collect::<Vec<_>>()).filter(|entries| !entries.is_empty())
}

pub fn is_trouble(plan: &Plan, wire: Wire) -> bool {
    [LATE, ERRORS].contains(&plan.nodes[wire.node].port_names[wire.port].as_str())
}

/// Whether a port has its node's results, rather than what the node sets aside.
pub fn is_result(plan: &Plan, wire: Wire) -> bool {
    let names = &plan.nodes[wire.node].port_names;
    match names.iter().any(String::is_empty) {
        true => names[wire.port].is_empty(),
        false => !is_trouble(plan, wire) && names[wire.port] != "rest",
    }
}

/// The ports on which rules fire; with no rules, those that feed sinks, of which charts and tables come last.
pub fn firing_ports(plan: &Plan) -> Vec<Wire> {
    let fires = |wire: &Wire| plan.nodes[wire.node].kind.category == Category::Rule && is_result(plan, *wire);
    let mut ports: Vec<Wire> = all_ports(plan).filter(fires).collect();
    // A table on the dashboard counts only if nothing else takes results. A chart draws readings, which are no firings.
    for only_shows in [false, true] {
        if ports.is_empty() {
            let is_wanted = |node: &&PlanNode| match &node.behaviour {
                Behaviour::Sink(sink) if sink.collector().is_some() => only_shows && !node.kind.writes_files(),
                Behaviour::Sink(_) => !only_shows,
                _ => false,
            };
            let sinks = plan.nodes.iter().filter(is_wanted);
            ports = sinks.flat_map(|sink| sink.wires()).filter(|wire| !is_trouble(plan, *wire)).collect();
        }
    }
    ports.sort_unstable();
    ports.dedup();
    ports
}

/// The ports that feed sinks which write or send; with none, those on which rules fire.
pub fn result_ports(plan: &Plan) -> Vec<Wire> {
    let sinks =
        plan.nodes.iter().filter(|node| matches!(node.behaviour, Behaviour::Sink(_)) && !node.kind.is_on_dashboard());
    let mut wires: Vec<Wire> = sinks.flat_map(|sink| sink.wires()).filter(|wire| !is_trouble(plan, *wire)).collect();
    wires.sort_unstable();
    wires.dedup();
    if wires.is_empty() { firing_ports(plan) } else { wires }
}

impl Trigger {
    fn on_ports(ports: impl IntoIterator<Item = (Wire, Option<usize>)>) -> Trigger {
        let watches = ports.into_iter().map(|(wire, at)| Watch::Port { wire, at });
        Trigger { watches: watches.collect(), ..Trigger::default() }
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

    pub fn of(breakpoint: &Breakpoint, pipeline: &Pipeline, plan: &Arc<Plan>) -> Result<Trigger, String> {
        let leaving = |wires: Vec<Wire>| Trigger::on_ports(wires.into_iter().map(|wire| (wire, None)));
        let only = |watch| Trigger { watches: vec![watch], ..Trigger::default() };
        let mut trigger = match &breakpoint.on {
            Target::Node(id) if let Some(entries) = entries_of(plan, id) => Trigger::on_ports(entries),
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
        let watched = trigger.watches.iter().flat_map(|watch| watch.wires(plan)).collect();
        trigger.filter = Filter::of(breakpoint, watched, plan)?;
        let mut hit = breakpoint.hit;
        if let Target::Time(time) = breakpoint.on {
            hit = None;
            if let Some(filter) = &mut trigger.filter {
                filter.since = time;
                trigger.watches = Trigger::source_events(plan).watches;
                hit = Some(1);
            }
        }
        trigger.countdown = match hit {
            Some(0) => return Err("hits are counted from 1".to_owned()),
            hit => hit.map(|remaining| Countdown { remaining, counted: Position::START, found: None }),
        };
        Ok(trigger)
    }

    pub fn needs_tracing(&self) -> bool {
        self.watches.iter().any(|watch| matches!(watch, Watch::Notes { .. }))
    }

    /// Where a replay must go on from, if it counts hits or has to know the events that a node already holds.
    pub fn counted_through(&self) -> Option<Key> {
        let counted = self.countdown.iter().filter(|countdown| countdown.found.is_none());
        let seen = self.filter.iter().filter(|_| self.needs_tracing()).map(|filter| filter.seen_through);
        counted.map(|countdown| countdown.counted.key).chain(seen).min()
    }

    /// Notes that every hit up to this key has been shown to [`Trigger::hits`].
    pub fn set_counted_through(&mut self, key: Key) {
        self.filter.iter_mut().for_each(|filter| filter.seen_through = filter.seen_through.max(key));
        self.countdown.iter_mut().for_each(|countdown| countdown.counted = countdown.counted.max(Position::after(key)));
    }

    /// The step's hits, in no order. For counting, steps must come without gaps.
    pub fn hits(&mut self, step: &Step) -> Vec<Position> {
        if let Some(found) = self.countdown.as_ref().and_then(|countdown| countdown.found) {
            return Vec::from_iter((found.key <= step.through()).then_some(found));
        }
        let mut hits: Vec<Position> =
            self.watches.iter().flat_map(|watch| watch.hits(step, self.filter.as_mut())).collect();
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
    /// The wires whose events a condition on it is about.
    fn wires(&self, plan: &Plan) -> Vec<Wire> {
        match self {
            Watch::Port { wire, .. } => vec![*wire],
            Watch::Notes { node, .. } => plan.nodes[*node].wires().collect(),
            Watch::Passing(_) => all_ports(plan).filter(|wire| plan.nodes[wire.node].source().is_some()).collect(),
        }
    }

    fn hits(&self, step: &Step, filter: Option<&mut Filter>) -> Vec<Position> {
        match self {
            Watch::Port { wire, at } => {
                let Some(batch) = step.batch(*wire) else { return Vec::new() };
                let position = |row: usize| match *at {
                    Some(node) => Position { key: batch.keys()[row], node, ordinal: 0 },
                    None => EventId::of(*wire, batch, row).position(step),
                };
                match filter {
                    Some(filter) => filter.rows(step, *wire, *at).into_iter().map(position).collect(),
                    None => (0..batch.len()).map(position).collect(),
                }
            }
            Watch::Notes { node, what } => {
                let fitting = filter.map(|filter| filter.arrivals(step, *node));
                let fits = |note: &&Note| {
                    fitting.is_none_or(|fitting| note.events.iter().any(|event| fitting.contains(&event.arrival)))
                };
                let notes = step.outcome(*node).into_iter().flat_map(|outcome| &outcome.outputs.notes);
                let notes = notes.filter(|note| note.what == *what).filter(fits);
                notes.map(|note| Position { key: note.at, node: *node, ordinal: 0 }).collect()
            }
            Watch::Passing(key) => Vec::from_iter((*key <= step.through()).then_some(Position::after(*key))),
        }
    }
}
