//! The first events of a node's input, for a kind that learns its fields from them while the pipeline is checked.

use std::{cell::Cell, sync::Arc};

use crossbeam::sync::Parker;
use weir_core::{
    event::{Batch, Schema},
    fault::guarded,
};
use weir_node::{
    AnyOperator, Behaviour, ERRORS, Emitted, Forward, Inputs, Outages, Outputs, Port, Readers, Source, SourceContext,
    StepTimes, Supply,
};

use super::{Wire, builder::Builder, wiring::Feed};

const EVENTS: usize = 500;
/// A source that sorts its whole file gives nothing for long, and checking must stay quick.
const MOST_POLLS: usize = 8;
const MOST_NODES: usize = 32;

/// `None` where the events would have to come from outside, or none come soon.
pub fn first_events(builder: &Builder<'_>, node: usize, schema: &Arc<Schema>) -> Option<Batch> {
    let sampler = Sampler { builder, nodes_left: Cell::new(MOST_NODES) };
    let feed = builder.feeds(node).into_iter().next()?;
    guarded(|| Ok(sampler.events_on(&feed, schema))).ok().filter(|events| !events.is_empty())
}

struct Sampler<'a, 'b> {
    builder: &'a Builder<'b>,
    nodes_left: Cell<usize>,
}

impl Sampler<'_, '_> {
    fn events_on(&self, feed: &Feed, schema: &Arc<Schema>) -> Batch {
        let given: Vec<Batch> = feed.wires.iter().filter_map(|wire| self.events_of(*wire)).collect();
        let all = Batch::merge(schema, &given.iter().collect::<Vec<_>>());
        all.slice(0..all.len().min(EVENTS))
    }

    fn events_of(&self, Wire { node, port }: Wire) -> Option<Batch> {
        self.nodes_left.set(self.nodes_left.get().checked_sub(1)?);
        let built = &self.builder.built[node];
        let behaviour = built.behaviour.as_ref().filter(|one| !one.asks() && !built.declared.is_too_slow_to_sample)?;
        if let Behaviour::Source(source) = behaviour {
            return self.read(&**source, node, port);
        }
        let feeds = self.builder.feeds(node);
        let inputs: Vec<Batch> =
            feeds.iter().zip(&built.inputs).map(|(feed, input)| self.events_on(feed, &input.schema)).collect();
        let ports: Vec<Port> = built.declared.ports.iter().cloned().collect::<Option<_>>()?;
        let errors = self.builder.outline.nodes[node].ports.iter().flatten().position(|name| name == ERRORS);
        let errors = errors.map(|index| &ports[index]);
        let mut outputs = match behaviour {
            Behaviour::Transform(transform) => {
                let readers = Readers { is_wired: &vec![true; ports.len()], is_observed: true };
                Forward::run(&**transform, inputs.first().filter(|events| !events.is_empty())?, readers, errors, None)
            }
            Behaviour::Operator(operator) => operate(&**operator, inputs, &ports, errors)?,
            _ => return None,
        };
        outputs.batches.get_mut(port)?.take()
    }

    fn read(&self, source: &dyn Source, node: usize, port: usize) -> Option<Batch> {
        // Only such a source can be read twice, and without waiting.
        if source.edge().is_some() || source.dataset().is_none() && source.time_span().is_none() {
            return None;
        }
        let cx = SourceContext {
            rank: 0,
            pool: self.builder.outline.file_of(node).around.pool.clone(),
            waker: Parker::new().unparker().clone(),
            batch_size: EVENTS,
            journal: None,
            joins_at: None,
            needs_order: vec![true; self.builder.built[node].declared.ports.len()],
            keeps_late_times: false,
        };
        let mut feed = source.open(cx, None).ok()?;
        let supplies = std::iter::from_fn(|| match feed.poll().ok()? {
            Supply::Events { ports, .. } => ports.into_iter().nth(port),
            _ => None,
        });
        supplies.take(MOST_POLLS).find(|events| !events.is_empty())
    }
}

/// What an operator gives for these events, up to the last of them.
fn operate(operator: &dyn AnyOperator, inputs: Vec<Batch>, ports: &[Port], errors: Option<&Port>) -> Option<Outputs> {
    let keys = || inputs.iter().flat_map(Batch::keys);
    let times = StepTimes {
        starts_at: Some(keys().min()?.time),
        through: *keys().max()?,
        first_arrival: 0,
        input_ends_at: None,
        input_ended_earlier: false,
        is_tracing: false,
        keeps_trails: false,
        is_observed: true,
        defers_changes: false,
    };
    let work = Arc::new(operator.prepare(Inputs::new(inputs), false));
    let step = |group| {
        let share = work.has_events_for(group).then_some((&*work, group));
        Some(operator.step(&mut operator.new_state(), share, times, errors, &Outages::default()).ok()?.output)
    };
    let groups = (0..operator.key_groups()).map(step).collect::<Option<_>>()?;
    Some(Emitted { groups, work: Some(work) }.assemble(ports))
}
