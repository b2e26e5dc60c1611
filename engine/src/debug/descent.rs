//! Where the state of an edition that a session has run came from, so that "why?" can be followed back across the edit.

use std::sync::{Arc, OnceLock};

use super::replay::Replays;
use crate::{
    journal::Marks,
    runtime::{Carried, Checkpoint, Fate, Rebuild},
};

pub struct Descent {
    /// By node, the id that it had before, and what became of its state.
    nodes: Vec<(Option<String>, Fate)>,
    rebuild: Option<Rebuild>,
    /// Where the edition before it ended, and so where the rebuild did.
    pub marks: Marks,
    repeated: OnceLock<Arc<Replays>>,
}

impl Descent {
    /// Also gives the checkpoint that the edition starts from.
    pub fn of(Carried { checkpoint, nodes, replayed }: Carried, marks: Marks) -> (Descent, Checkpoint) {
        let nodes = nodes.into_iter().map(|node| (node.predecessor, node.fate)).collect();
        (Descent { nodes, rebuild: replayed, marks, repeated: OnceLock::new() }, checkpoint)
    }

    pub fn former_ids(&self) -> Vec<Option<String>> {
        self.nodes.iter().map(|(id, _)| id.clone()).collect()
    }

    /// Where a node of `own` took the events that it held at the edit: the replays, and its number in them.
    pub fn before(&self, node: usize, own: &Replays, previous: Arc<Replays>) -> Option<(Arc<Replays>, usize)> {
        match &self.nodes[node] {
            (_, Fate::Rebuilt | Fate::RebuiltSince(_)) => {
                let Rebuild { start, needs_order } = self.rebuild.as_ref()?;
                let repeat =
                    || Arc::new(own.repeating(Checkpoint(start.clone()), needs_order.clone(), self.marks.clone()));
                Some((self.repeated.get_or_init(repeat).clone(), node))
            }
            (Some(id), Fate::Kept) => previous.plan.index_of(id).map(|node| (previous.clone(), node)),
            _ => None,
        }
    }
}
