//! One aggregate over the rows of a group, which may leave in any order.
//!
//! Each row has a leaf of a binary tree, and leaves by resetting it, so no float is ever subtracted. The root is node 1,
//! and the leaves are the second half of the nodes.

use weir_core::{
    event::{Plain, Value},
    expr::aggregate::{Accumulator, Aggregate, Sum},
};

#[derive(Clone)]
pub enum Summary {
    /// Of rows that never leave, which needs no tree.
    Running(Accumulator),
    /// By leaf, whether its row counts; and how many do.
    Count(Vec<bool>, i64),
    Sum(Addends),
    /// By node, for a summary of a fixed size.
    Nodes(Vec<Accumulator>),
    /// For a summary that grows: each leaf's value, and the summary of all if values can be taken out of it.
    Values(Vec<Accumulator>, Accumulator),
}

/// Whole numbers can be subtracted exactly, so only the floats need the tree.
#[derive(Clone, Default)]
pub struct Addends {
    /// By leaf.
    kinds: Vec<Addend>,
    /// By leaf; empty until a whole number comes.
    ints: Vec<i64>,
    /// By node; empty until a float comes.
    floats: Vec<f64>,
    total_of_ints: i128,
    count: u64,
    count_of_floats: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Addend {
    Nothing,
    Int,
    Float,
}

/// Takes the one value that is added to it. Without one, it is the leaf of no row in [`Summary::Values`].
pub const NO_VALUE: Accumulator = Accumulator::Lone(Value::Null);

impl Addends {
    #[inline]
    fn set(&mut self, leaf: usize, value: &Value<'_>) {
        let leaves = self.kinds.len();
        match self.kinds[leaf] {
            Addend::Nothing => self.count += 1,
            Addend::Int => self.total_of_ints -= i128::from(self.ints[leaf]),
            Addend::Float => {
                self.floats[leaves + leaf] = 0.0;
                self.count_of_floats -= 1;
            }
        }
        self.kinds[leaf] = match value {
            Value::Int(int) => {
                self.ints.resize(leaves, 0);
                self.ints[leaf] = *int;
                self.total_of_ints += i128::from(*int);
                Addend::Int
            }
            value if let Some(float) = value.as_f64() => {
                self.floats.resize(2 * leaves, 0.0);
                self.floats[leaves + leaf] += float;
                self.count_of_floats += 1;
                Addend::Float
            }
            _ => {
                self.count -= 1;
                Addend::Nothing
            }
        };
    }

    fn of_leaf(&self, leaf: usize) -> Sum {
        match self.kinds[leaf] {
            Addend::Nothing => Sum::default(),
            Addend::Int => Sum::of_totals(self.ints[leaf].into(), None, 1),
            Addend::Float => Sum::of_totals(0, Some(self.floats[self.kinds.len() + leaf]), 1),
        }
    }

    #[inline]
    fn total(&self) -> Sum {
        Sum::of_totals(self.total_of_ints, (self.count_of_floats > 0).then(|| self.floats[1]), self.count)
    }
}

/// Makes a tree twice as wide. Its leaves stay the first ones, and the nodes above them are left blank.
fn widen<T: Clone>(nodes: &mut Vec<T>, blank: T) {
    let before = nodes.len() / 2;
    nodes.resize(4 * before, blank);
    let (upper, leaves) = nodes.split_at_mut(2 * before);
    upper[before..].swap_with_slice(&mut leaves[..before]);
}

/// Makes a node the summary of its two children. False if that is known to leave it as it was.
fn summarise(nodes: &mut [Accumulator], node: usize) -> bool {
    let mut summary = nodes[2 * node].clone();
    summary.merge(&nodes[2 * node + 1]);
    match (&std::mem::replace(&mut nodes[node], summary), &nodes[node]) {
        (Accumulator::Kept(_, Value::Float(old)), Accumulator::Kept(_, Value::Float(new))) => {
            old.to_bits() != new.to_bits()
        }
        (Accumulator::Kept(_, old), Accumulator::Kept(_, new)) => old != new,
        _ => true,
    }
}

impl Summary {
    /// That of no rows, in a tree of one leaf.
    pub fn tree_for(aggregate: &Aggregate) -> Summary {
        Summary::of_blank(
            &if aggregate.grows() { NO_VALUE } else { aggregate.empty() },
            aggregate.empty_for_removing(),
            1,
        )
    }

    /// `blank` is what the leaf of no row holds.
    fn of_blank(blank: &Accumulator, running: Accumulator, leaves: usize) -> Summary {
        match blank {
            Accumulator::Count(_) => Summary::Count(vec![false; leaves], 0),
            Accumulator::Sum(_) => Summary::Sum(Addends { kinds: vec![Addend::Nothing; leaves], ..Addends::default() }),
            Accumulator::Lone(_) => Summary::Values(vec![NO_VALUE; leaves], running),
            _ => Summary::Nodes(vec![blank.clone(); 2 * leaves]),
        }
    }

    /// Doubles the leaves. All must then be [settled](Summary::settle_all).
    pub fn widen(&mut self) {
        match self {
            Summary::Running(_) => {}
            Summary::Count(counts, _) => counts.resize(2 * counts.len(), false),
            Summary::Sum(Addends { kinds, ints, floats, .. }) => {
                kinds.resize(2 * kinds.len(), Addend::Nothing);
                ints.resize(2 * ints.len(), 0);
                widen(floats, 0.0);
            }
            Summary::Nodes(nodes) => {
                let blank = nodes[0].clone();
                widen(nodes, blank);
            }
            Summary::Values(values, _) => values.resize(2 * values.len(), NO_VALUE),
        }
    }

    /// Gives a leaf the argument of a row, or null when its row leaves. It must then be [settled](Summary::settle).
    #[inline(always)]
    pub fn set(&mut self, leaf: usize, value: &Value<'_>) {
        match self {
            Summary::Running(running) => running.add(value),
            Summary::Count(counts, count) => {
                *count +=
                    i64::from(!value.is_null()) - i64::from(std::mem::replace(&mut counts[leaf], !value.is_null()));
            }
            Summary::Sum(addends) => addends.set(leaf, value),
            Summary::Nodes(nodes) => Summary::set_node(nodes, leaf, value),
            Summary::Values(values, running) => Summary::set_value(&mut values[leaf], running, value),
        }
    }

    fn set_node(nodes: &mut [Accumulator], leaf: usize, value: &Value<'_>) {
        let node = nodes.len() / 2 + leaf;
        nodes[node] = nodes[0].clone();
        nodes[node].add(value);
    }

    fn set_value(leaf: &mut Accumulator, running: &mut Accumulator, value: &Value<'_>) {
        let old = std::mem::replace(leaf, Accumulator::Lone(value.clone().into_owned()));
        if running.can_remove() {
            if !matches!(old, Accumulator::Lone(Value::Null)) {
                running.remove(&old);
            }
            running.add(value);
        }
    }

    /// Brings up to date the nodes above a leaf.
    #[inline]
    pub fn settle(&mut self, leaf: usize) {
        match self {
            Summary::Sum(Addends { floats, .. }) if !floats.is_empty() => {
                let mut node = floats.len() / 2 + leaf;
                let mut total = floats[node];
                while node > 1 {
                    total += floats[node ^ 1];
                    node /= 2;
                    floats[node] = total;
                }
            }
            Summary::Nodes(nodes) => {
                let mut node = (nodes.len() / 2 + leaf) / 2;
                while node > 0 && summarise(nodes, node) {
                    node /= 2;
                }
            }
            _ => {}
        }
    }

    pub fn settle_all(&mut self) {
        match self {
            Summary::Sum(Addends { floats, .. }) => {
                (1..floats.len() / 2).rev().for_each(|node| floats[node] = floats[2 * node] + floats[2 * node + 1]);
            }
            Summary::Nodes(nodes) => (1..nodes.len() / 2).rev().for_each(|node| _ = summarise(nodes, node)),
            _ => {}
        }
    }

    /// What [`Summary::result`] gives, if that is a plain value that takes no work.
    #[inline]
    pub fn plain_result(&self, aggregate: &Aggregate) -> Plain {
        match self {
            Summary::Count(_, count) => Plain::int(*count),
            Summary::Sum(addends) => aggregate.of_sum(&addends.total()),
            Summary::Nodes(nodes) => aggregate.plain_result(&nodes[1]),
            Summary::Running(running) => aggregate.plain_result(running),
            Summary::Values(..) => Plain::OTHER,
        }
    }

    /// `leaves` are those of the rows, oldest first.
    #[inline]
    pub fn result(&self, aggregate: &Aggregate, leaves: impl Iterator<Item = usize>) -> Result<Value<'static>, String> {
        match self {
            Summary::Count(_, count) => Ok(Value::Int(*count)),
            Summary::Sum(addends) => aggregate.result(&Accumulator::Sum(addends.total())),
            Summary::Nodes(nodes) => aggregate.result(&nodes[1]),
            Summary::Values(values, running) if !running.can_remove() => {
                let mut total = aggregate.empty();
                leaves.for_each(|leaf| total.merge(&values[leaf]));
                aggregate.result(&total)
            }
            Summary::Running(running) | Summary::Values(_, running) => aggregate.result(running),
        }
    }

    /// As it is stored: the summary of all rows unless the tree has that, and the nodes of the tree.
    pub fn to_stored(&self) -> (Accumulator, Vec<Accumulator>) {
        let tree = |blank: Accumulator, leaves: Vec<Accumulator>| {
            let mut nodes = vec![blank.clone(); leaves.len()];
            nodes.extend(leaves);
            (1..nodes.len() / 2).rev().for_each(|node| _ = summarise(&mut nodes, node));
            (blank, nodes)
        };
        match self {
            Summary::Running(running) => (running.clone(), Vec::new()),
            Summary::Count(counts, _) => {
                tree(Accumulator::Count(0), counts.iter().map(|counts| Accumulator::Count((*counts).into())).collect())
            }
            Summary::Sum(addends) => {
                let leaves = (0..addends.kinds.len()).map(|leaf| Accumulator::Sum(addends.of_leaf(leaf)));
                tree(Accumulator::Sum(Sum::default()), leaves.collect())
            }
            Summary::Nodes(nodes) => tree(nodes[0].clone(), nodes[nodes.len() / 2..].to_vec()),
            Summary::Values(values, running) => {
                (running.clone(), [vec![NO_VALUE; values.len()], values.clone()].concat())
            }
        }
    }

    /// Takes back what [`Summary::to_stored`] gave.
    pub fn of_stored(running: Accumulator, mut nodes: Vec<Accumulator>) -> Summary {
        let leaves = nodes.len() / 2;
        let mut summary = match nodes.first() {
            None => return Summary::Running(running),
            Some(Accumulator::Lone(_)) => return Summary::Values(nodes.split_off(leaves), running),
            Some(blank @ (Accumulator::Count(_) | Accumulator::Sum(_))) => Summary::of_blank(blank, running, leaves),
            Some(_) => return Summary::Nodes(nodes),
        };
        for (leaf, stored) in nodes[leaves..].iter().enumerate() {
            match stored {
                Accumulator::Count(1..) => summary.set(leaf, &Value::Bool(true)),
                Accumulator::Sum(sum) => summary.set(leaf, &sum.total().unwrap_or_default()),
                _ => {}
            }
        }
        summary.settle_all();
        summary
    }
}
