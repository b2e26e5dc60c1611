//! Runs a test pipeline with tracing on, and gathers what each node emitted and said.

use std::collections::BTreeMap;

use weir_node::{Cause, Happening, Note, StateTable};

use crate::{Run, RunOptions, Status, runtime::Step, testing::Case};

#[derive(Default)]
pub struct Traced {
    /// The events on its first port, with their causes.
    pub rows: Vec<(serde_json::Value, Vec<Cause>)>,
    pub notes: Vec<Note>,
    pub most_entries: u64,
    /// Its state when that was at its largest.
    pub table: StateTable,
    /// Its state at the end.
    pub last_table: StateTable,
}

impl Traced {
    pub fn reasons(&self, what: Happening) -> Vec<&str> {
        self.notes.iter().filter(|note| note.what == what).map(|note| note.reason.as_str()).collect()
    }
}

/// By node id.
pub fn traced(case: &Case, batch_size: usize) -> BTreeMap<String, Traced> {
    let pipeline = case.pipeline();
    let options = RunOptions { is_tracing: true, threads: Some(1), batch_size: Some(batch_size), ..Default::default() };
    let mut run = Run::start(&pipeline, options).unwrap_or_else(|_| panic!("{:?}", case.problems()));
    let plan = pipeline.plan.clone().unwrap();
    let mut nodes: Vec<Traced> = plan.nodes.iter().map(|_| Traced::default()).collect();
    loop {
        let mut observe = |step: &Step| {
            for (node, outcome) in step.outcomes() {
                let traced = &mut nodes[node];
                let outputs = &outcome.outputs;
                if let Some((Some(batch), causes)) = outputs.batches.first().zip(outputs.causes.first()) {
                    let row = |row| (batch.json(row).parse().unwrap(), causes.get(row).cloned().unwrap_or_default());
                    traced.rows.extend((0..batch.len()).map(row));
                }
                traced.notes.extend(outputs.notes.iter().cloned());
                traced.most_entries = traced.most_entries.max(outcome.entries.unwrap_or(0));
            }
        };
        if run.advance_observed(&mut observe).unwrap() != Status::Running {
            nodes
                .iter_mut()
                .enumerate()
                .for_each(|(node, traced)| traced.last_table = run.state_table(node).unwrap_or_default());
            return plan.nodes.iter().map(|node| node.id.to_string()).zip(nodes).collect();
        }
        run.settle(&mut |step| observe(step)).unwrap();
        for (node, traced) in nodes.iter_mut().enumerate() {
            if let Some(table) = run.state_table(node).filter(|table| table.rows.len() > traced.table.rows.len()) {
                traced.table = table;
            }
        }
    }
}

/// The arrival numbers of the events that contributed.
pub fn contributors(causes: &[Cause]) -> Vec<u64> {
    causes.iter().filter_map(|cause| if let Cause::Event(event) = cause { Some(event.arrival) } else { None }).collect()
}
