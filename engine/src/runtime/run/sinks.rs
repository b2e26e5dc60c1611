//! Looks after a run's sinks between steps.

use std::time::Instant;

use weir_core::fault::RunError;
use weir_node::Backlog;

use super::Run;
use crate::runtime::{outbox::Outbox, stage::Memory};

impl Run {
    pub(super) fn each_outbox(
        &self,
        mut job: impl FnMut(&str, &mut Outbox) -> Result<(), RunError>,
    ) -> Result<(), RunError> {
        for (node, _) in &self.outboxes {
            let id = &self.scheduler.plan.nodes[*node].id;
            if let Memory::Writer(outbox) = &mut *self.scheduler.memory(*node) {
                job(id, outbox).map_err(|error| error.in_node(id))?;
            }
        }
        Ok(())
    }

    /// The worst backlog among a part's sinks. One that is writing just now isn't waited for.
    pub(super) fn backlog_of(&self, part: usize) -> Result<Backlog, RunError> {
        let mut worst = Backlog::Empty;
        let is_in_part = |node: &usize| self.clocks[part].part.nodes.binary_search(node).is_ok();
        for node in self.outboxes.iter().map(|(node, _)| *node).filter(is_in_part) {
            if let Some(Memory::Writer(outbox)) = self.scheduler.idle_memory(node).as_deref_mut() {
                worst =
                    worst.max(outbox.backlog().map_err(|error| error.in_node(&self.scheduler.plan.nodes[node].id))?);
            }
        }
        Ok(worst)
    }

    /// Whether every sink has passed on all that it was given. It is asked only when the run is about to end.
    pub(crate) fn is_drained(&self) -> Result<bool, RunError> {
        let has_input_ended = self.clocks.iter().all(|clock| clock.position.is_done);
        let mut worst = Backlog::Empty;
        self.each_outbox(|_, outbox| {
            outbox.wind_down(has_input_ended);
            outbox.backlog().map(|backlog| worst = worst.max(backlog))
        })?;
        Ok(worst == Backlog::Empty)
    }

    pub(crate) fn flush_sinks(&mut self) -> Result<(), RunError> {
        self.flushed = Instant::now();
        if self.appends {
            self.each_outbox(|_, outbox| outbox.flush())?;
        }
        self.printer.flush()
    }

    /// Stops the sinks from sending, with a warning for each that has events left.
    pub(crate) fn halt_sinks(&mut self) -> Result<Vec<String>, RunError> {
        let mut unsent = Vec::new();
        self.each_outbox(|id, outbox| {
            unsent.extend(outbox.halt().map(|warning| format!("node `{id}`: {warning}")));
            Ok(())
        })?;
        Ok(unsent)
    }

    pub(super) fn close_sinks(&mut self) -> Result<(), RunError> {
        for (node, _) in &self.outboxes {
            if let Memory::Writer(outbox) = std::mem::replace(&mut *self.scheduler.memory(*node), Memory::None) {
                outbox.finish().map_err(|error| error.in_node(&self.scheduler.plan.nodes[*node].id))?;
            }
        }
        self.printer.flush()
    }
}
