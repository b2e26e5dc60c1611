//! Adds the nodes that a kind asks the planner for.

use weir_node::{Expansion, InnerNode, InnerWire, MAIN};

use super::{
    Wire,
    builder::{Builder, Built, FedInput},
    file::Problems,
    outline::Origin,
    wiring::Feed,
};
use crate::kinds::find_kind;

impl Builder<'_> {
    /// The events on these wires of a parent's expansion, whose first node has the index `first`.
    fn inner_input(&self, parent: usize, first: usize, name: &str, wires: &[InnerWire]) -> FedInput {
        let mut input = FedInput { name: name.to_owned(), from: Vec::new(), feed: Feed::default() };
        for wire in wires {
            match *wire {
                InnerWire::Input(number) => {
                    // A node that is not wired as it should be has been blamed already.
                    let Some(outer) = self.inputs[parent].get(number) else { continue };
                    input.from.extend(outer.from.clone());
                    input.feed.wires.extend(&outer.feed.wires);
                    input.feed.is_partial |= outer.feed.is_partial;
                }
                InnerWire::Node(number) => {
                    input.from.push(self.outline.nodes[first + number].name.clone());
                    input.feed.wires.push(Wire { node: first + number, port: 0 });
                }
            }
        }
        input
    }

    fn add_inner(&mut self, parent: usize, first: usize, inner: &InnerNode, problems: &mut Problems) -> usize {
        let kind = find_kind(inner.kind, !inner.from.is_empty()).expect("a kind is planned as built-in ones");
        let origin = Origin { parent, setting: Some(inner.origin.clone()) };
        let node = self.outline.add_inner(&inner.name, kind, &inner.settings, origin, problems);
        let inputs: Vec<FedInput> =
            inner.from.iter().map(|(name, wires)| self.inner_input(parent, first, name, wires)).collect();
        self.wired.extend(inputs.iter().flat_map(|input| &input.feed.wires));
        self.inputs.push(inputs);
        self.built.push(Built::default());
        node
    }

    pub(super) fn expand(&mut self, parent: usize, expansion: &Expansion, problems: &mut Problems) {
        let first = self.built.len();
        let inner: Vec<usize> =
            expansion.nodes.iter().map(|node| self.add_inner(parent, first, node, problems)).collect();
        let feed_of = |name: &String| {
            if name == MAIN {
                return self.resolved(&self.inner_input(parent, first, "", &expansion.output).feed);
            }
            let port_of = |node: &usize| {
                Some(Wire {
                    node: *node,
                    port: self.outline.nodes[*node].ports.as_ref()?.iter().position(|own| own == name)?,
                })
            };
            Feed { wires: inner.iter().filter_map(port_of).collect(), is_partial: false }
        };
        let ports: Vec<Feed> = self.outline.nodes[parent].ports.iter().flatten().map(feed_of).collect();
        for (port, feed) in ports.iter().enumerate() {
            if self.wired.contains(&Wire { node: parent, port }) {
                self.wired.extend(&feed.wires);
            }
        }
        inner.into_iter().for_each(|node| self.build_one(node, problems));
        self.built[parent].expanded = Some(ports);
    }

    pub(super) fn precede(&mut self, node: usize, before: &InnerNode, problems: &mut Problems) {
        let before = self.add_inner(node, self.built.len(), before, problems);
        self.build_one(before, problems);
        self.built[node].preceded_by = Some(before);
        self.build_one(node, problems);
    }
}
