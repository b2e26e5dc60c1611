//! Counts and times what each node does, as steps retire.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use weir_core::event::{Batch, time::format_instant};
use weir_node::{Behaviour, ERRORS, Timings};

use super::{
    NodeReport, PortReport,
    step::{NodeResult, Step},
};
use crate::plan::{Plan, PlanNode, Wire};

const EXAMPLES_PER_PORT: usize = 3;
const EXAMPLE_CHARS: usize = 200;

pub struct Metrics {
    nodes: Vec<NodeMetrics>,
}

#[derive(Clone)]
struct NodeMetrics {
    report: NodeReport,
    latency: Timings,
    end_to_end: Timings,
}

/// A node's figures in a checkpoint. Only its counts go to disk, or over to an edited pipeline.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct SavedMetrics {
    events_in: u64,
    /// Each port's name, count and examples.
    ports: Vec<(String, u64, Vec<String>)>,
    #[serde(skip)]
    whole: Option<NodeMetrics>,
}

impl SavedMetrics {
    pub fn counts_only(&self) -> SavedMetrics {
        SavedMetrics { events_in: self.events_in, ports: self.ports.clone(), whole: None }
    }

    pub fn events_in(&self) -> u64 {
        self.events_in
    }

    /// Each port's name, and how many events have left by it.
    pub fn port_counts(&self) -> impl Iterator<Item = (&str, u64)> {
        self.ports.iter().map(|(name, events, _)| (name.as_str(), *events))
    }

    /// How many events have left by all its ports.
    pub fn events_out(&self) -> u64 {
        self.ports.iter().map(|(_, events, _)| events).sum()
    }

    /// A rebuilt operator numbers its arrivals as its replay did. What it gave in that replay has gone nowhere.
    pub fn count_arrivals_as(&mut self, replayed: &SavedMetrics) {
        self.events_in = replayed.events_in;
    }

    fn restore(&self, node: &mut NodeMetrics) {
        if let Some(whole) = &self.whole {
            return node.clone_from(whole);
        }
        node.report.events_in = self.events_in;
        for port in &mut node.report.ports {
            if let Some((_, events, examples)) = self.ports.iter().find(|(name, ..)| *name == port.name) {
                port.events = *events;
                port.examples = examples.clone();
            }
        }
    }
}

impl Metrics {
    /// `saved` has nothing, or every node's figures.
    pub fn new<'a>(plan: &Plan, saved: impl Iterator<Item = &'a SavedMetrics>) -> Metrics {
        let of_node = |planned: &PlanNode| {
            let port = |(port, name): (usize, &String)| PortReport {
                name: name.clone(),
                events: 0,
                is_wired: planned.is_wired[port],
                examples: Vec::new(),
            };
            let report = NodeReport {
                id: planned.id.clone(),
                kind: planned.kind,
                events_in: 0,
                ports: planned.port_names.iter().enumerate().map(port).collect(),
                busy: Duration::ZERO,
                latency: None,
                end_to_end: None,
                latency_histogram: Vec::new(),
                event_time: None,
                state_entries: None,
                figures: Vec::new(),
                link: None,
                sending: None,
                shed: 0,
                displaced: 0,
                held_back: None,
                holds_time_back: false,
            };
            NodeMetrics { report, latency: Timings::default(), end_to_end: Timings::default() }
        };
        let mut nodes: Vec<NodeMetrics> = plan.nodes.iter().map(of_node).collect();
        saved.zip(&mut nodes).for_each(|(saved, node)| saved.restore(node));
        Metrics { nodes }
    }

    pub fn save(&self, node: usize) -> SavedMetrics {
        let report = &self.nodes[node].report;
        let ports = report.ports.iter().map(|port| (port.name.clone(), port.events, port.examples.clone()));
        SavedMetrics { events_in: report.events_in, ports: ports.collect(), whole: Some(self.nodes[node].clone()) }
    }

    pub fn record(&mut self, plan: &Plan, step: &Step) {
        for (node, outcome) in step.outcomes() {
            let planned = &plan.nodes[node];
            let taken = planned.wires().filter(|_| planned.ports.is_empty()).filter_map(|wire| step.batch(wire));
            let latest = outcome.outputs.batches.iter().flatten().chain(taken).filter(|batch| !batch.is_empty());
            let report = &mut self.nodes[node].report;
            report.event_time = report
                .event_time
                .max(latest.map(|batch| batch.clock(batch.len() - 1)).max())
                .max(outcome.outputs.unread.latest);
            self.nodes[node].record(planned, outcome);
        }
    }

    pub fn set_figures(&mut self, node: usize, figures: Vec<(String, u64)>) {
        self.nodes[node].report.figures = figures;
    }

    pub fn events_on(&self, wire: Wire) -> u64 {
        self.nodes[wire.node].report.ports[wire.port].events
    }

    pub fn busy(&self) -> Duration {
        self.nodes.iter().map(|node| node.report.busy).sum()
    }

    /// How many events have reached each node.
    pub fn arrivals(&self) -> Vec<u64> {
        self.nodes.iter().map(|node| node.report.events_in).collect()
    }

    pub fn reports(&self) -> Vec<NodeReport> {
        let report = |node: &NodeMetrics| NodeReport {
            latency: node.latency.percentiles(),
            latency_histogram: node.latency.buckets(),
            end_to_end: node.end_to_end.percentiles(),
            ..node.report.clone()
        };
        self.nodes.iter().map(report).collect()
    }
}

impl NodeMetrics {
    fn record(&mut self, node: &PlanNode, outcome: &NodeResult) {
        let mut events_out = 0;
        for (port, batch) in self.report.ports.iter_mut().zip(&outcome.outputs.batches) {
            let Some(batch) = batch else { continue };
            events_out += batch.len();
            port.events += batch.len() as u64;
            if port.is_for_trouble() {
                let wanted = (EXAMPLES_PER_PORT - port.examples.len()).min(batch.len());
                port.examples.extend((0..wanted).map(|row| example(node, port.name == ERRORS, batch, row)));
            }
        }
        for (port, events) in self.report.ports.iter_mut().zip(&outcome.outputs.unread.counts) {
            events_out += events;
            port.events += *events as u64;
        }
        self.report.events_in += outcome.events_in as u64;
        self.report.busy += outcome.busy;
        self.report.state_entries = outcome.entries;
        let events = if outcome.events_in > 0 { outcome.events_in } else { events_out };
        if events > 0 {
            self.latency.record(outcome.latency, events);
            if matches!(node.behaviour, Behaviour::Sink(_)) {
                self.end_to_end.record(outcome.age, events);
            }
        }
    }
}

/// One late or failed event in a line. On an `errors` port the reason is the last field.
pub(super) fn example(node: &PlanNode, has_reason: bool, batch: &Batch, row: usize) -> String {
    let shortened = |text: String| match text.char_indices().nth(EXAMPLE_CHARS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    };
    let last_field = batch.schema().fields.len().checked_sub(1).filter(|_| has_reason);
    let reason = last_field.map(|index| batch.column(index).get(row).to_string());
    let Behaviour::Source(source) = &node.behaviour else {
        let names = last_field.map(|index| batch.schema().fields[index].name.clone());
        let event = weir_core::event::json::without_members(&batch.json(row), names.as_slice());
        let reason = reason.unwrap_or_else(|| format!("no window was open for {}", format_instant(batch.time(row))));
        return format!("{reason}, in {}", shortened(event));
    };
    let origin = source.origin(batch.keys()[row].offset());
    let file = origin.file.map(|file| format!("{file}, ")).unwrap_or_default();
    format!("{file}line {}: {}", origin.line, shortened(reason.unwrap_or_else(|| batch.json(row))))
}
