//! What follows from how a plan's nodes use changing tables and late events.

use weir_core::fault::Severity;
use weir_node::{At, AtEnd, ChangeUse, Finding, LATE};

use super::{Plan, PlanNode, Wire, outline::finding};

/// The sources' ports whose events can reach a node.
fn source_ports(nodes: &[PlanNode], node: usize) -> Vec<Wire> {
    let mut is_upstream = vec![false; node + 1];
    is_upstream[node] = true;
    let mut ports = Vec::new();
    for index in (0..=node).rev() {
        for wire in nodes[index].wires().filter(|_| is_upstream[index]).collect::<Vec<_>>() {
            is_upstream[wire.node] = true;
            ports.extend(nodes[wire.node].source().map(|_| wire));
        }
    }
    ports
}

/// The problems of nodes that wait for an end that never comes, or for late events that never do.
pub fn check(nodes: &[PlanNode]) -> Vec<(usize, Finding)> {
    let mut found = Vec::new();
    for (index, node) in
        nodes.iter().enumerate().filter(|(_, node)| node.change_use == ChangeUse::Final || node.takes_late_events)
    {
        let ports = source_ports(nodes, index);
        for source in ports.iter().map(|wire| wire.node) {
            let PlanNode { id, port_names, settings, .. } = &nodes[source];
            let has_late = ports.iter().any(|wire| wire.node == source && port_names[wire.port] == LATE);
            let (severity, at, message, help) = match node.change_use {
                ChangeUse::Final if nodes[source].source().is_some_and(|source| source.at_end() == AtEnd::Hold) => (
                    Severity::Error,
                    At::NODE,
                    format!("the final table would never be given, since `{id}` has `at_end: hold`"),
                    "remove that".to_owned(),
                ),
                ChangeUse::Final
                    if nodes[source].edge().is_some_and(|edge| !edge.connector.is_new_in_each_process()) =>
                {
                    let message =
                        format!("the final table is given only when the input ends, and `{id}` may never do so");
                    (
                        Severity::Warning,
                        At::NODE,
                        message,
                        "write the changes, or keep the table in a `sqlite` or `postgres` sink with a `key`".to_owned(),
                    )
                }
                _ if node.takes_late_events
                    && !has_late
                    && settings["slack"].as_str().is_some_and(|slack| slack != "auto") =>
                {
                    let message =
                        format!("`{id}` has a `slack`, so its late events leave by `{id}.late` and never come here");
                    (
                        Severity::Warning,
                        "revise".into(),
                        message,
                        format!("wire that port too, as in `from: [{id}, {id}.late]`"),
                    )
                }
                _ => continue,
            };
            found.push((index, finding(severity, at, message, Some(help))));
        }
    }
    found
}

impl Plan {
    /// By node, whether nothing depends on when its table changes, because only final tables are made from it.
    pub fn leads_only_to_final_tables(&self) -> Vec<bool> {
        let mut is_unseen: Vec<bool> = vec![true; self.nodes.len()];
        for (index, node) in self.nodes.iter().enumerate().rev() {
            let is_blind =
                node.change_use == ChangeUse::Final || (node.change_use == ChangeUse::Table && is_unseen[index]);
            node.wires().for_each(|wire| is_unseen[wire.node] &= is_blind);
        }
        is_unseen
    }

    /// Whether a source's `late` port leads to a node that counts late events by their own time.
    pub fn revises_by(&self, source: usize) -> bool {
        let is_late_port = |wire: &Wire| wire.node == source && self.nodes[source].port_names[wire.port] == LATE;
        (0..self.nodes.len())
            .any(|node| self.nodes[node].takes_late_events && source_ports(&self.nodes, node).iter().any(is_late_port))
    }
}
