//! The summary of a set of numbers that gains and loses them.
//!
//! Each number has its place in a binary tree by its bits alone. So floats are added up in the same order however the
//! set came about, and none is ever subtracted.

use super::Accumulator;
use crate::event::{Type, Value};

#[derive(Debug)]
pub struct NumberSet {
    root: Node,
    empty: Accumulator,
    ty: Type,
}

#[derive(Debug, Default)]
enum Node {
    #[default]
    Empty,
    /// A number and its path from the root.
    Leaf(u64, Value<'static>),
    /// At least two numbers, divided by the next bit of their paths, and their summary.
    Branch(Box<([Node; 2], Accumulator)>),
}

impl NumberSet {
    /// The numbers will be of type `ty`, which is int or float.
    pub fn new(empty: Accumulator, ty: Type) -> NumberSet {
        NumberSet { root: Node::Empty, empty, ty }
    }

    pub fn set(&mut self, number: &Value<'_>, is_member: bool) {
        let (bits, number) = match (number, number.as_f64()) {
            (Value::Int(int), _) if self.ty == Type::Int => (int.cast_unsigned(), Value::Int(*int)),
            (_, Some(float)) => (float.to_bits(), Value::Float(float)),
            (_, None) => return,
        };
        // Both steps can be undone, so no two numbers share a path, and they spread close numbers over the tree.
        let path = (bits ^ bits >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        self.root.set(path, 1 << 63, is_member.then_some(number), &self.empty);
    }

    pub fn summary(&self) -> Accumulator {
        let mut summary = self.empty.clone();
        self.root.add_to(&mut summary);
        summary
    }
}

impl Node {
    fn add_to(&self, summary: &mut Accumulator) {
        match self {
            Node::Empty => {}
            Node::Leaf(_, number) => summary.add(number),
            Node::Branch(branch) => summary.merge(&branch.1),
        }
    }

    /// `bit` is the one of the paths that divides this node's numbers.
    fn set(&mut self, path: u64, bit: u64, number: Option<Value<'static>>, empty: &Accumulator) {
        let side = |path: u64| usize::from(path & bit != 0);
        let mut branch = match std::mem::take(self) {
            Node::Branch(branch) => branch,
            Node::Leaf(own, other) if own != path => {
                let mut children = [Node::Empty, Node::Empty];
                children[side(own)] = Node::Leaf(own, other);
                Box::new((children, Accumulator::Count(0)))
            }
            _ => return *self = number.map_or(Node::Empty, |number| Node::Leaf(path, number)),
        };
        let (children, summary) = &mut *branch;
        children[side(path)].set(path, bit >> 1, number, empty);
        *self = match children {
            [only @ Node::Leaf(..), Node::Empty] | [Node::Empty, only @ Node::Leaf(..)] => std::mem::take(only),
            _ => {
                *summary = empty.clone();
                children.iter().for_each(|child| child.add_to(summary));
                Node::Branch(branch)
            }
        };
    }
}
