//! Formulas as ordered decision diagrams, held flat: the root first, and each node before its children.
//!
//! A node asks whether a variable is below a cut. Along any path variables ascend, and so do one variable's cuts.

use std::{cmp::Ordering, ops::Deref, sync::Arc};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::{Support, Variable, markov::Reading, worlds::Worlds};

/// The index of a node in its diagram, or one of the terminals `TRUE` and `FALSE`.
pub type Edge = u16;
pub const TRUE: Edge = Edge::MAX;
pub const FALSE: Edge = Edge::MAX - 1;

/// Joining two diagrams is given up after meeting this many pairs of their nodes.
const MOST_STEPS: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Connective {
    And,
    Or,
}

impl Connective {
    pub fn of_independent(self, a: f64, b: f64) -> f64 {
        if self == Connective::And { a * b } else { a + b - a * b }
    }

    /// The two terminals as this connective sees them: the one that leaves the result to the other operand, and the one
    /// that decides the result alone.
    fn ends(self) -> (Edge, Edge) {
        if self == Connective::And { (TRUE, FALSE) } else { (FALSE, TRUE) }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Node {
    pub variable: Variable,
    pub cut: f64,
    /// The reading of a Markov chain that this node tests, if it tests one. The reading happened on the `below` edge.
    pub reading: Option<Arc<Reading>>,
    pub below: Edge,
    pub above: Edge,
}

impl Node {
    pub fn negated(&self) -> Node {
        self.redirected(|edge| if edge >= FALSE { edge ^ 1 } else { edge })
    }

    #[inline]
    fn redirected(&self, to: impl Fn(Edge) -> Edge) -> Node {
        Node { below: to(self.below), above: to(self.above), ..self.clone() }
    }

    fn order(&self, other: &Node) -> Ordering {
        self.variable.cmp(&other.variable).then(self.cut.total_cmp(&other.cut))
    }
}

/// The nodes of a formula: borrowed from its diagram, or built on the spot for a formula that is a plain range.
pub enum Nodes<'a> {
    Shared(&'a [Node]),
    One([Node; 1]),
    Two([Node; 2]),
}

impl Nodes<'_> {
    #[inline]
    pub fn of_range(variable: Variable, from: f64, to: f64) -> Self {
        let node = |cut, below, above| Node { variable, cut, reading: None, below, above };
        match (from, to) {
            (0.0, _) => Nodes::One([node(to, TRUE, FALSE)]),
            (_, 1.0) => Nodes::One([node(from, FALSE, TRUE)]),
            _ => Nodes::Two([node(from, FALSE, 1), node(to, TRUE, FALSE)]),
        }
    }
}

impl Deref for Nodes<'_> {
    type Target = [Node];

    #[inline]
    fn deref(&self) -> &[Node] {
        match self {
            Nodes::Shared(nodes) => nodes,
            Nodes::One(nodes) => nodes,
            Nodes::Two(nodes) => nodes,
        }
    }
}

/// Joins two diagrams in one allocation, if all the variables of one arose before those of the other.
#[inline]
pub fn concatenate(connective: Connective, a: &[Node], b: &[Node]) -> Option<Arc<[Node]>> {
    let (first, second) = if a[0].variable < b[0].variable { (a, b) } else { (b, a) };
    let boundary = second[0].variable.origin();
    let shift = first.len() as Edge;
    let (open, _) = connective.ends();
    first.iter().all(|node| node.variable < boundary).then(|| {
        let first = first.iter().map(|node| node.redirected(|edge| if edge == open { shift } else { edge }));
        let second = second.iter().map(|node| node.redirected(|edge| if edge < FALSE { edge + shift } else { edge }));
        first.chain(second).collect()
    })
}

/// Joins any two diagrams. `Err` is an answer that is the same in every world, and `None` says that it costs too much.
pub fn apply(connective: Connective, a: &[Node], b: &[Node]) -> Option<Result<Arc<[Node]>, bool>> {
    let mut joiner = Joiner { connective, a, b, made: Vec::new(), met: HashMap::default(), known: HashMap::default() };
    let root = joiner.join(0, 0)?;
    Some(if root >= FALSE { Err(root == TRUE) } else { Ok(from_root(joiner.made, root)) })
}

struct Joiner<'a> {
    connective: Connective,
    a: &'a [Node],
    b: &'a [Node],
    /// The nodes of the result so far, with children before their parents.
    made: Vec<Node>,
    met: HashMap<(Edge, Edge), Edge>,
    known: HashMap<(Variable, u64, Edge, Edge), Edge>,
}

impl Joiner<'_> {
    fn join(&mut self, left: Edge, right: Edge) -> Option<Edge> {
        let (open, decisive) = self.connective.ends();
        if left == decisive || right == decisive {
            return Some(decisive);
        }
        let sides = [self.a.get(usize::from(left)), self.b.get(usize::from(right))];
        let Some(test) = sides.into_iter().flatten().min_by(|a, b| a.order(b)) else { return Some(open) };
        if let Some(edge) = self.met.get(&(left, right)) {
            return Some(*edge);
        }
        // A variable that is below the lower of two cuts is below the higher one too.
        let split = |side: Option<&Node>, edge: Edge| match side {
            Some(node) if node.variable != test.variable => (edge, edge),
            Some(node) => (node.below, if node.cut == test.cut { node.above } else { edge }),
            None => (edge, edge),
        };
        let lefts = split(sides[0], left);
        let rights = split(sides[1], right);
        let below = self.join(lefts.0, rights.0)?;
        let above = self.join(lefts.1, rights.1)?;
        let edge = self.node(test, below, above);
        self.met.insert((left, right), edge);
        (self.met.len() <= MOST_STEPS).then_some(edge)
    }

    fn node(&mut self, test: &Node, below: Edge, above: Edge) -> Edge {
        let next = self.made.get(usize::from(above));
        if below == above || next.is_some_and(|next| next.variable == test.variable && next.below == below) {
            return above;
        }
        *self.known.entry((test.variable, test.cut.to_bits(), below, above)).or_insert_with(|| {
            self.made.push(Node { below, above, ..test.clone() });
            self.made.len() as Edge - 1
        })
    }
}

/// Turns nodes that were made children first into a diagram.
fn from_root(mut made: Vec<Node>, root: Edge) -> Arc<[Node]> {
    made.truncate(usize::from(root) + 1);
    let mut places = SmallVec::<[Option<Edge>; 32]>::from_elem(None, made.len());
    let mut count = 0;
    places[usize::from(root)] = Some(0);
    for index in (0..made.len()).rev() {
        if places[index].is_some() {
            places[index] = Some(count);
            count += 1;
            let children = [made[index].below, made[index].above].into_iter().filter(|edge| *edge < FALSE);
            children.for_each(|child| places[usize::from(child)] = Some(0));
        }
    }
    let place = |edge: Edge| places.get(usize::from(edge)).copied().flatten().unwrap_or(edge);
    made.iter()
        .zip(&places)
        .rev()
        .filter(|(_, place)| place.is_some())
        .map(|(node, _)| node.redirected(place))
        .collect()
}

pub fn probability(nodes: &[Node]) -> f64 {
    // For each node: the formula's probability if its variable is below the cut, and if it isn't.
    let mut given = SmallVec::<[(f64, f64); 32]>::from_elem((0.0, 0.0), nodes.len());
    for (index, node) in nodes.iter().enumerate().rev() {
        let beyond = |edge: Edge, is_below: bool| {
            let Some(next) = nodes.get(usize::from(edge)) else { return f64::from(edge == TRUE) };
            let share_below = match (&node.reading, &next.reading) {
                _ if next.variable == node.variable => (next.cut - node.cut) / (1.0 - node.cut),
                (Some(earlier), Some(later)) if next.variable.origin() == node.variable.origin() => {
                    later.given(earlier, is_below)
                }
                _ => next.cut,
            };
            let (below, above) = given[usize::from(edge)];
            share_below * below + (1.0 - share_below) * above
        };
        given[index] = (beyond(node.below, true), beyond(node.above, false));
    }
    nodes[0].cut * given[0].0 + (1.0 - nodes[0].cut) * given[0].1
}

pub fn worlds(nodes: &[Node]) -> Worlds {
    let all = Worlds::all_or_none(true);
    let none = Worlds::all_or_none(false);
    let mut from_last: Vec<Worlds> = Vec::with_capacity(nodes.len());
    for node in nodes.iter().rev() {
        let beyond = |edge: Edge| match edge {
            TRUE => &all,
            FALSE => &none,
            _ => &from_last[nodes.len() - 1 - usize::from(edge)],
        };
        let of_reading = node.reading.as_ref().map(|reading| reading.worlds.clone());
        let below = of_reading.unwrap_or_else(|| Worlds::below(node.variable, node.cut));
        from_last.push(below.choose(beyond(node.below), beyond(node.above)));
    }
    from_last.pop().unwrap_or(none)
}

pub fn support(nodes: &[Node]) -> Support {
    let mut support: Support = nodes.iter().map(|node| (node.variable.origin(), node.variable.origin())).collect();
    support.sort_unstable();
    support.dedup();
    support
}
