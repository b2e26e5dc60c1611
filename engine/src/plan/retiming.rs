//! Has each source that feeds a `retime` node put its records in the order of the new time.

use std::{collections::BTreeMap, sync::Arc};

use weir_core::{
    event::{Batch, Micros, Schema, Value},
    expr::EventExpr,
    fault::Severity,
};
use weir_io::sources::Retimed;
use weir_node::{Behaviour, Finding, Forward, Port, Readers, Retiming, Transform};

use super::{PlanNode, Wire, outline::finding};

const MOST_ROUTES: usize = 256;

/// A node without state, and the port by which a route leaves it.
#[derive(Clone)]
struct Stage {
    transform: Arc<dyn Transform>,
    input: Arc<Schema>,
    errors: Option<Port>,
    is_taken: Vec<bool>,
    port: usize,
}

/// One way from a source's port to a `retime` node.
#[derive(Clone)]
struct Route {
    from: Wire,
    /// From the last to the first.
    stages: Vec<Stage>,
    input: Arc<Schema>,
    time: EventExpr,
    slack: Option<Micros>,
    /// A hash of the settings on the way.
    meaning: u64,
}

impl Route {
    /// Lowers each record's entry in `earliest` to the new time of any event that it gives.
    fn note_times(&self, records: &Batch, earliest: &mut [Option<Micros>]) -> Option<()> {
        let mut events = records.clone();
        for Stage { transform, input, errors, is_taken, port } in self.stages.iter().rev() {
            let readers = Readers { is_wired: is_taken, is_observed: false };
            let mut outputs =
                Forward::run(&**transform, &Batch::merge(input, &[&events]), readers, errors.as_ref(), None);
            events = outputs.batches[*port].take()?;
        }
        let times = self.time.evaluate(&Batch::merge(&self.input, &[&events])).column;
        let mut record = 0;
        for (key, time) in events.keys().iter().zip(times.values()) {
            record += records.keys()[record..].iter().take_while(|earlier| *earlier < key).count();
            if let Value::Timestamp(time) = time {
                earliest[record] = Some(earliest[record].map_or(time, |known| known.min(time)));
            }
        }
        Some(())
    }
}

/// The routes into a `retime` node, or what stands in their way.
fn routes_into(nodes: &[PlanNode], index: usize, retiming: &Retiming) -> Result<Vec<Route>, String> {
    let node = &nodes[index];
    let start = |from| Route {
        from,
        stages: Vec::new(),
        input: node.inputs[0].schema.clone(),
        time: retiming.time.clone(),
        slack: retiming.slack,
        meaning: node.meaning,
    };
    let mut pending: Vec<Route> = node.wires().map(start).collect();
    let mut routes = Vec::new();
    while let Some(mut route) = pending.pop() {
        let before = &nodes[route.from.node];
        match &before.behaviour {
            _ if routes.len() + pending.len() > MOST_ROUTES => {
                return Err(format!("more than {MOST_ROUTES} ways lead here from its sources"));
            }
            Behaviour::Source(_) => routes.push(route),
            asking if asking.asks() => return Err(format!("`{}` before it waits for answers", before.id)),
            Behaviour::Transform(transform) if before.fed_back_by.is_none() => {
                let port = route.from.port;
                let is_taken = (0..before.ports.len()).map(|other| other == port).collect();
                let errors = before.errors_port().cloned();
                route.stages.push(Stage {
                    transform: transform.clone(),
                    input: before.inputs[0].schema.clone(),
                    errors,
                    is_taken,
                    port,
                });
                route.meaning = route.meaning.rotate_left(7) ^ before.meaning;
                pending.extend(before.wires().map(|from| Route { from, ..route.clone() }));
            }
            _ => return Err(format!("`{}` before it has state, and goes by the old time", before.id)),
        }
    }
    Ok(routes)
}

/// Wraps the sources, and gives the problems, each with its node. `retimings` is by node.
pub fn retime_sources(nodes: &mut [PlanNode], retimings: &[Option<&Retiming>]) -> Vec<(usize, Finding)> {
    let mut found = Vec::new();
    let mut refuse = |node, message, help: &str| {
        found.push((node, finding(Severity::Error, "from", message, Some(help.to_owned()))))
    };
    let mut by_source = BTreeMap::<usize, Vec<Route>>::new();
    for (index, retiming) in retimings.iter().enumerate().filter_map(|(index, retiming)| Some((index, (*retiming)?))) {
        match routes_into(nodes, index, retiming) {
            Ok(routes) => {
                routes.into_iter().for_each(|route| by_source.entry(route.from.node).or_default().push(route))
            }
            Err(why) => refuse(
                index,
                format!("events cannot get a new time here: {why}"),
                "put `retime` as near to the source as it can be",
            ),
        }
    }
    // By node, a source whose events it gives in their new order but with their old times.
    let mut displaced: Vec<Option<usize>> = Vec::new();
    for (index, node) in nodes.iter().enumerate() {
        let source = node.wires().find_map(|wire| displaced[wire.node]).filter(|_| retimings[index].is_none());
        if let (Some(source), Behaviour::Operator(_)) = (source, &node.behaviour) {
            let message = format!(
                "`{}` gives its events in the order of a `retime` node's time, and these still have their old one",
                nodes[source].id
            );
            refuse(index, message, "take them from that node, or read them with a second source");
        }
        displaced.push(by_source.contains_key(&index).then_some(index).or(source.filter(|_| node.state.is_none())));
    }
    for (index, routes) in by_source {
        let node = &mut nodes[index];
        let Behaviour::Source(source) = node.behaviour.clone() else { continue };
        let meaning = routes.iter().fold(0, |all: u64, route| all.rotate_left(1) ^ route.meaning);
        node.meaning ^= meaning;
        node.fingerprint ^= meaning;
        node.is_retimed = true;
        let slack = routes.iter().try_fold(0, |most, route| Some(route.slack?.max(most)));
        let new_times = Arc::new(move |port: usize, records: &Batch| {
            let mut earliest = vec![None; records.len()];
            let taken = routes.iter().filter(|route| route.from.port == port && !records.is_empty());
            taken.for_each(|route| _ = route.note_times(records, &mut earliest));
            earliest
        });
        let events = node.ports[0].schema().clone();
        node.behaviour = Behaviour::source(Retimed { source, events, ports: node.ports.len(), new_times, slack });
    }
    found
}
