//! Loops through a `delay`.
//!
//! Such a node is planned as two. A holder takes its input, and comes after the rest of the loop. The node itself has
//! no input in the plan, and gives what the holder releases, as a source would.

use std::{collections::HashSet, sync::Arc};

use weir_core::{event::Batch, fault::Severity};
use weir_node::{At, Behaviour, Forward, Input, Transform};

use super::{
    builder::{Builder, Built},
    file::Problems,
    outline::{Origin, finding},
};

/// The fields of the events in a loop depend on themselves, so it is built this often at most until they stay the same.
const MOST_PASSES: usize = 6;

/// The behaviour of the node that a loop's events leave by. The runtime supplies them.
struct Outlet;

impl Transform for Outlet {
    fn apply(&self, _: &Batch, _: &mut Forward<'_>) {}
}

impl Builder<'_> {
    fn feeds_itself(&self, node: usize) -> bool {
        let mut seen = HashSet::new();
        let mut pending = vec![node];
        while let Some(next) = pending.pop() {
            let upstream = self.inputs[next].iter().flat_map(|input| &input.feed.wires);
            pending.extend(upstream.map(|wire| wire.node).filter(|from| seen.insert(*from)));
        }
        seen.contains(&node)
    }

    /// Gives a holder to each node that closes a loop.
    pub(super) fn open_loops(&mut self) {
        for node in 0..self.inputs.len() {
            let declaration = &self.outline.nodes[node];
            if let Some(kind) = declaration.kind.filter(|kind| kind.may_close_loop && self.feeds_itself(node)) {
                let settings = declaration.settings.clone().unwrap_or_default();
                let origin = Origin { parent: node, setting: None };
                // What is wrong with the settings has been said of the node itself.
                let holder = self.outline.add_inner("held", kind, &settings, origin, &mut Problems::default());
                self.inputs.push(self.inputs[node].clone());
                self.built.push(Built::default());
                self.loops.push((node, holder));
            }
        }
    }

    /// Builds every node, in this order.
    pub(super) fn build_until_loops_settle(&mut self, order: &[usize], problems: &mut Problems) {
        if self.loops.is_empty() {
            return order.iter().for_each(|node| self.build_one(*node, problems));
        }
        // Sources survey their files, so they are built only once.
        let (sources, others): (Vec<usize>, Vec<usize>) = order.iter().partition(|node| self.inputs[**node].is_empty());
        sources.iter().for_each(|node| self.build_one(*node, problems));
        let counts = (self.built.len(), self.running.len());
        let mut assumed: Vec<Vec<Input>> = Vec::new();
        for pass in 1.. {
            let mut found = Problems::default();
            for node in others.iter().copied() {
                self.built[node] = Built::default();
                match self.loops.iter().position(|(outlet, _)| *outlet == node) {
                    Some(number) => {
                        assumed.get(number).into_iter().for_each(|inputs| self.build_outlet(node, inputs.clone()))
                    }
                    None => self.build_in_loop(node, assumed.is_empty(), &mut found),
                }
            }
            let actual: Vec<Vec<Input>> =
                self.loops.iter().map(|(_, holder)| self.built[*holder].inputs.clone()).collect();
            let schemas = |all: &[Vec<Input>]| -> Vec<Arc<_>> {
                all.iter().flatten().map(|input| input.schema.clone()).collect()
            };
            let has_settled = pass > 1 && schemas(&actual) == schemas(&assumed);
            if has_settled || pass == MOST_PASSES {
                problems.0.append(&mut found.0);
                let message = "the events get other fields each time that they go round this loop".to_owned();
                let unsettled = finding(
                    Severity::Error,
                    At::NODE,
                    message,
                    Some("give them fixed ones, with `emit` in a `map` node".to_owned()),
                );
                return (!has_settled)
                    .then_some(unsettled)
                    .into_iter()
                    .for_each(|one| self.outline.report(self.loops[0].0, one, problems));
            }
            assumed = actual;
            self.outline.nodes.truncate(counts.0);
            self.inputs.truncate(counts.0);
            self.built.truncate(counts.0);
            self.running.truncate(counts.1);
        }
    }

    /// In the first pass nothing is known of the events that come back, so a node goes by its other wires.
    fn build_in_loop(&mut self, node: usize, is_first_pass: bool, problems: &mut Problems) {
        let written = self.inputs[node].clone();
        for input in self.inputs[node].iter_mut().filter(|_| is_first_pass) {
            input.feed.wires.retain(|wire| self.loops.iter().all(|(outlet, _)| *outlet != wire.node));
        }
        self.build_one(node, problems);
        self.inputs[node] = written;
    }

    fn build_outlet(&mut self, node: usize, inputs: Vec<Input>) {
        // The holder has the same settings and input, and reports what is wrong with them.
        self.build_with(node, inputs, &mut Problems::default());
        self.built[node].behaviour = Some(Behaviour::transform(Outlet));
    }
}
