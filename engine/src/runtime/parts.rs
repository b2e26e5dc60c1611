//! Finds which nodes share a clock.

use weir_node::Behaviour;

use super::step::Part;
use crate::plan::{Plan, PlanNode};

/// The graph's connected parts. Sinks that share the standard output are connected by it, as their lines interleave.
pub fn parts(plan: &Plan) -> Vec<Part> {
    let mut leaders: Vec<usize> = (0..plan.nodes.len()).collect();
    let leader_of = |leaders: &mut [usize], mut node: usize| {
        while leaders[node] != node {
            leaders[node] = leaders[leaders[node]];
            node = leaders[node];
        }
        node
    };
    let prints = |node: &PlanNode| matches!(&node.behaviour, Behaviour::Sink(sink) if sink.is_standard_output());
    let first_printer = plan.nodes.iter().position(prints);
    for (index, node) in plan.nodes.iter().enumerate() {
        for other in node
            .wires()
            .map(|wire| wire.node)
            .chain(first_printer.filter(|_| prints(node)))
            .chain([plan.maker_of(index)])
        {
            let a = leader_of(&mut leaders, index);
            let b = leader_of(&mut leaders, other);
            leaders[a.max(b)] = a.min(b);
        }
    }
    let mut parts = indexmap::IndexMap::<usize, Vec<usize>>::new();
    (0..plan.nodes.len()).for_each(|node| parts.entry(leader_of(&mut leaders, node)).or_default().push(node));
    parts.into_values().map(|nodes| Part { nodes }).collect()
}
