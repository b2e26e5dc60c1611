//! What a run says of itself.

use weir_core::event::{Micros, time::SECOND};
use weir_node::{Link, LinkStatus};

use super::Run;
use crate::runtime::Report;

/// A source that is merely quiet runs `idle` behind, which is no news.
const NOTABLE_LAG: Micros = 3 * SECOND;

impl Run {
    /// The figures of the steps that have finished.
    pub fn report(&self) -> Report {
        let mut nodes = self.metrics.reports();
        self.links().for_each(|(node, link)| nodes[node].link = link.status());
        for (node, link) in &self.outboxes {
            if let Some(sending) = link.sending() {
                nodes[*node].end_to_end = sending.latency;
                nodes[*node].sending = Some(sending);
            }
        }
        for clock in &self.clocks {
            for intake in &clock.intakes {
                nodes[intake.node].shed = intake.tape.as_ref().map_or(0, |tape| tape.shed());
                nodes[intake.node].displaced = intake.displaced();
                nodes[intake.node].held_back = intake.held_back();
            }
            let furthest =
                clock.intakes.iter().filter(|intake| !intake.has_ended()).map(|intake| intake.through.time).max();
            if let Some(last) = clock.hindmost().filter(|last| last.has_caught_up()) {
                nodes[last.node].holds_time_back = furthest > Some(last.through.time.saturating_add(NOTABLE_LAG));
            }
        }
        let intakes = || self.clocks.iter().flat_map(|clock| &clock.intakes);
        let shares: Option<Vec<f64>> = intakes().map(|intake| intake.progress()).collect();
        let event_time = self.clocks.iter().filter_map(|clock| clock.position.event_time()).max();
        Report {
            events_read: intakes().flat_map(|intake| &nodes[intake.node].ports).map(|port| port.events).sum(),
            event_time,
            progress: shares.map(|shares| shares.iter().sum::<f64>() / shares.len().max(1) as f64),
            elapsed: self.began.elapsed(),
            nodes,
        }
    }

    fn links(&self) -> impl Iterator<Item = (usize, &Link)> {
        let intakes = self.clocks.iter().flat_map(|clock| &clock.intakes);
        let sources = intakes.filter_map(|intake| Some((intake.node, intake.tape.as_ref()?.link())));
        sources.chain(self.outboxes.iter().map(|(node, link)| (*node, link)))
    }

    /// What nodes have warned of since the last call, each with the node's id.
    pub(crate) fn take_warnings(&self) -> Vec<(String, String)> {
        let id = |node: usize| self.scheduler.plan.nodes[node].id.clone();
        self.links()
            .flat_map(|(node, link)| link.take_warnings().into_iter().map(move |text| (id(node), text)))
            .collect()
    }

    /// How each connection stands, with its node's id.
    pub(crate) fn link_statuses(&self) -> Vec<(String, LinkStatus)> {
        self.links()
            .filter_map(|(node, link)| Some((self.scheduler.plan.nodes[node].id.clone(), link.status()?)))
            .collect()
    }

    /// Grows whenever any node takes an event, or a sink delivers one.
    pub(crate) fn events_handled(&self) -> u64 {
        self.metrics.arrivals().into_iter().chain(self.outboxes.iter().map(|(_, link)| link.settled())).sum()
    }
}
