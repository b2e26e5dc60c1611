//! Gathers the events that reach a `late` or `errors` port with no wire, for whoever supervises the run.

use weir_core::event::Batch;
use weir_node::{ERRORS, LATE};

use super::Run;
use crate::runtime::{metrics::example, step::Step};

/// What one such port gave in one step.
pub struct UnhandledEvents {
    /// The port's full name, such as `sensors.errors`.
    pub port: String,
    /// How many events the port had given before these.
    pub earlier: u64,
    pub batch: Batch,
    /// Where the first came from, and what was wrong with it.
    pub example: String,
}

impl Run {
    /// The unhandled events since the last call. The run gathers them only from the first call on.
    pub(crate) fn take_unhandled(&mut self) -> Vec<UnhandledEvents> {
        std::mem::take(self.unhandled.get_or_insert_default())
    }

    /// The step must not have been counted yet.
    pub(super) fn gather_unhandled(&mut self, step: &Step) {
        let (Some(gathered), plan) = (&mut self.unhandled, &self.scheduler.plan) else { return };
        for (index, _) in step.outcomes().filter(|(_, outcome)| outcome.outputs.batches.iter().any(Option::is_some)) {
            let node = &plan.nodes[index];
            for wire in plan.ports_of(index).filter(|wire| !node.is_wired[wire.port]) {
                let name = node.port_names[wire.port].as_str();
                let Some(batch) = step.batch(wire).filter(|_| name == LATE || name == ERRORS) else { continue };
                gathered.push(UnhandledEvents {
                    port: plan.name_of(wire).to_string(),
                    earlier: self.metrics.events_on(wire),
                    batch: batch.clone(),
                    example: example(node, name == ERRORS, batch, 0),
                });
            }
        }
    }
}
