//! The aggregates of one group, over rows that may leave in any order.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use weir_core::{
    event::Value,
    expr::aggregate::{Accumulator, Aggregate},
};

use super::row::{Provenance, Row, RowId};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Group {
    /// The row that last entered or left, from which the group's keys are read.
    pub sample: Row,
    /// The id of the first row that it ever had.
    pub first_seen: RowId,
    /// By aggregate: the summary of all rows, unless the tree has it.
    running: Vec<Accumulator>,
    /// The rows, each with its leaf. If rows never leave, only the first and the last.
    rows: BTreeMap<RowId, (Row, usize)>,
    tree: Option<Tree>,
}

/// A binary tree of summaries, whose leaves are rows. One leaves by resetting its leaf, so no float is ever subtracted.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Tree {
    /// By aggregate, by node. The root is node 1, and the leaves are the second half.
    nodes: Vec<Vec<Accumulator>>,
    leaves: usize,
    free: Vec<usize>,
}

/// The summary of no rows, to which one row may be added.
pub fn leaf_for(aggregate: &Aggregate) -> Accumulator {
    if aggregate.grows() { Accumulator::Lone(Value::Null) } else { aggregate.empty() }
}

impl Tree {
    fn new(aggregates: &[Aggregate]) -> Tree {
        Tree {
            nodes: aggregates.iter().map(|aggregate| vec![leaf_for(aggregate); 2]).collect(),
            leaves: 1,
            free: vec![0],
        }
    }

    fn free_leaf(&mut self, aggregates: &[Aggregate]) -> usize {
        if let Some(leaf) = self.free.pop() {
            return leaf;
        }
        let before = self.leaves;
        self.leaves *= 2;
        for (nodes, aggregate) in self.nodes.iter_mut().zip(aggregates) {
            let leaves = nodes.split_off(before);
            nodes.resize(self.leaves, leaf_for(aggregate));
            nodes.extend(leaves);
            nodes.resize(2 * self.leaves, leaf_for(aggregate));
            (1..self.leaves).rev().filter(|_| !aggregate.grows()).for_each(|node| summarise(nodes, node));
        }
        self.free.extend((before + 1..self.leaves).rev());
        before
    }

    /// Gives the summary that the leaf had.
    fn replace(&mut self, index: usize, aggregate: &Aggregate, leaf: usize, summary: Accumulator) -> Accumulator {
        let nodes = &mut self.nodes[index];
        let mut node = self.leaves + leaf;
        let old = std::mem::replace(&mut nodes[node], summary);
        while node > 1 && !aggregate.grows() {
            node /= 2;
            summarise(nodes, node);
        }
        old
    }
}

fn summarise(nodes: &mut [Accumulator], node: usize) {
    let mut summary = nodes[2 * node].clone();
    summary.merge(&nodes[2 * node + 1]);
    nodes[node] = summary;
}

impl Group {
    pub fn new(aggregates: &[Aggregate], first: &Row, rows_leave: bool) -> Group {
        Group {
            sample: first.clone(),
            first_seen: first.id(),
            running: aggregates.iter().map(Aggregate::empty).collect(),
            rows: BTreeMap::new(),
            tree: rows_leave.then(|| Tree::new(aggregates)),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn oldest(&self) -> Option<&Row> {
        self.rows.values().next().map(|(row, _)| row)
    }

    pub fn newest(&self) -> Option<&Row> {
        self.rows.values().next_back().map(|(row, _)| row)
    }

    /// `summaries` has the row's own, one per aggregate.
    pub fn add(&mut self, aggregates: &[Aggregate], row: &Row, summaries: impl IntoIterator<Item = Accumulator>) {
        let leaf = self.tree.as_mut().map_or(0, |tree| tree.free_leaf(aggregates));
        for (index, summary) in summaries.into_iter().enumerate() {
            if self.tree.is_none() || self.running[index].can_remove() {
                self.running[index].merge(&summary);
            }
            if let Some(tree) = &mut self.tree {
                tree.replace(index, &aggregates[index], leaf, summary);
            }
        }
        if self.tree.is_none() && self.rows.len() > 1 {
            self.rows.pop_last();
        }
        self.rows.insert(row.id(), (row.clone(), leaf));
        self.sample.clone_from(row);
    }

    pub fn remove(&mut self, aggregates: &[Aggregate], id: RowId) {
        let Some(tree) = &mut self.tree else { return };
        let Some((row, leaf)) = self.rows.remove(&id) else { return };
        for (index, (aggregate, running)) in aggregates.iter().zip(&mut self.running).enumerate() {
            let summary = tree.replace(index, aggregate, leaf, leaf_for(aggregate));
            if running.can_remove() {
                running.remove(&summary);
            }
        }
        tree.free.push(leaf);
        self.sample = row;
    }

    pub fn result(&self, index: usize, aggregate: &Aggregate) -> Result<Value<'static>, String> {
        match &self.tree {
            Some(tree) if !aggregate.grows() => aggregate.result(&tree.nodes[index][1]),
            Some(tree) if !self.running[index].can_remove() => {
                let mut total = aggregate.empty();
                self.rows.values().for_each(|(_, leaf)| total.merge(&tree.nodes[index][tree.leaves + leaf]));
                aggregate.result(&total)
            }
            _ => aggregate.result(&self.running[index]),
        }
    }

    /// The stretch of input that its rows span. An emptied group has the row that left last.
    pub fn span(&self) -> Provenance {
        let ends = [self.oldest(), self.newest()].map(|row| row.unwrap_or(&self.sample));
        let stretches = || ends.iter().flat_map(|row| row.events()).flat_map(|event| &event.origin.lineage);
        let span = stretches().map(|(first, _)| *first).min().zip(stretches().map(|(_, last)| *last).max());
        Provenance { lineage: span.into_iter().collect(), ..Provenance::default() }
    }

    /// All that its rows came from, if it has them all.
    pub fn members(&self) -> Option<Provenance> {
        self.tree.as_ref().filter(|_| !self.is_empty())?;
        let mut members = Provenance::default();
        self.rows.values().flat_map(|(row, _)| row.events()).for_each(|event| members.add(&event.origin));
        Some(members)
    }
}
