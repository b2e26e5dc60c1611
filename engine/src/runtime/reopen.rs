//! Lets a run go on whose standard input has ended, since the next process has another.

use weir_core::event::Moment;

use super::{
    Checkpoint,
    checkpoint::{SavedNode, SavedState},
    clock::Position,
    parts::parts,
};
use crate::plan::{Plan, PlanNode};

/// If the node is a source whose input is new in each process, and all of the last has gone through: its rank, and how
/// many entries its journal has.
fn spent_journal(saved: &SavedNode, node: &PlanNode) -> Option<(u16, u64)> {
    let SavedState::Source(source) = &saved.state else { return None };
    let is_spent = source.has_ended && source.waiting.iter().all(|events| events.0.is_empty());
    (is_spent && node.edge()?.connector.is_new_in_each_process()).then_some((source.rank, source.tape?.entries))
}

impl Checkpoint {
    /// Makes the sources whose standard input has ended begin again, and returns their journals, which must begin again
    /// too. The checkpoint must fit the plan.
    pub(crate) fn reopen(&mut self, plan: &Plan) -> Vec<(u16, u64)> {
        let mut journals = Vec::new();
        for part in parts(plan) {
            let nodes = &mut self.0.nodes;
            let position = nodes[part.nodes[0]].position;
            let spent = |node: &usize| spent_journal(&nodes[*node], &plan.nodes[*node]);
            let is_running_on = position.input_ended_at.is_some() && !position.is_done;
            if is_running_on || !part.nodes.iter().any(|node| spent(node).is_some()) {
                continue;
            }
            // Time that ran on after the input is taken back, or the next input would come too late for all of it.
            let joins_at = position.event_time();
            let through = joins_at.map(|time| Moment::end_of(time).key());
            for index in &part.nodes {
                let saved = &mut nodes[*index];
                let node = &plan.nodes[*index];
                if position.is_done {
                    saved.position = Position { through, ..Position::default() };
                }
                if let Some((rank, entries)) = spent_journal(saved, node) {
                    saved.state = SavedState::New { rank, joins_at };
                    journals.push((rank, entries));
                } else if let SavedState::Operator(operator) = &mut saved.state
                    && position.is_done
                    && !operator.reopen(node, joins_at)
                {
                    saved.state = SavedState::New { rank: 0, joins_at };
                    saved.metrics = Default::default();
                }
            }
        }
        journals
    }
}
