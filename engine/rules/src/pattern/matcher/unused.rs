//! Says why no step took an event, and how near it came to being taken.

use weir_core::expr::Shortfall;
use weir_node::Happening;

use super::{Candidate, FINISHED, Turn, arena::NO_RUN};
use crate::pattern::{binding::Binding, formula::Reading, plan::Filter};

/// Of the partial matches that wait at a step, only so many of the oldest are compared with the event.
const MOST_COMPARED: usize = 16;
/// The gap of an event that nothing was waiting for, which is beyond that of any partial match.
const UNAWAITED: f64 = 2.0;

impl Turn<'_> {
    pub(super) fn note_unused(&mut self, key: &[u8], event: &impl Candidate) {
        let events = event.lineage().map_or(vec![event.id()], |lineage| lineage.iter().map(|span| span.1).collect());
        let plan = self.plan;
        let partition = if plan.policy.is_keyed { self.state.keys.get(key).copied() } else { Some(0) };
        let partition = partition.filter(|at| *at == FINISHED || (*at as usize) < self.state.partitions.len());
        if partition.is_some_and(|at| at == FINISHED || self.state.partitions[at].root == NO_RUN) {
            return self.listener.note(Happening::Dropped, events, plan.why_unused(event, true));
        }
        let steps = plan.filters.iter().enumerate();
        let typed = steps.filter(|(_, filter)| event.has_type_of(filter) && !plan.node(filter.node).is_negated);
        let refusals: Vec<Shortfall> = typed.flat_map(|step| self.refusals(step, partition, event)).collect();
        let fits_any = (0..plan.filters.len()).any(|index| event.fits(index));
        match refusals.into_iter().min_by(|a, b| a.gap.total_cmp(&b.gap)) {
            // A gap under a half is that of a partial match, and not of the pattern's first step.
            Some(nearest) if nearest.gap < 0.5 || !fits_any => self.listener.note_refusal(events, nearest),
            _ if fits_any => self.listener.note(Happening::Dropped, events, plan.why_unused(event, false)),
            _ => {
                self.listener.note_refusal(events, Shortfall { reason: plan.why_unused(event, false), gap: UNAWAITED })
            }
        }
    }

    /// Why each partial match that waits at a step refuses the event. A match that held n events has the gap
    /// 1 / (1 + n), so an event that it nearly took ranks between that match and one that is a step further.
    fn refusals(
        &mut self,
        (index, filter): (usize, &Filter),
        partition: Option<u32>,
        event: &impl Candidate,
    ) -> Vec<Shortfall> {
        event.read_as(filter.input);
        let line = partition.and_then(|partition| self.line_for(filter, partition, event));
        let first = line.map(|line| self.state.index.queue(line, index).first).filter(|run| *run != NO_RUN);
        let next = |run: &_| Some(self.state.runs[*run].next_waiting()).filter(|run| *run != NO_RUN);
        let waiting = std::iter::successors(first, next).take(MOST_COMPARED).map(|run| &self.state.runs[run].binding);
        let nothing = Binding::default();
        let step = &self.plan.node(filter.node).text;
        let refusal = |binding: &Binding| {
            let reading = Reading { event: Some(event), ..self.state.reading(binding, self.clock.now) };
            let Shortfall { reason, gap } = filter.shortfall(&reading).filter(|found| !found.reason.is_empty())?;
            let held = binding.events().count();
            let reason = match held {
                0 => format!("it doesn't fit {step}: {reason}"),
                _ => format!("a partial match was waiting at {step}, but {reason}"),
            };
            Some(Shortfall { reason, gap: 1.0 / (2.0 + held as f64 - gap / (1.0 + gap)) })
        };
        waiting.chain((partition.is_none() && filter.is_initial).then_some(&nothing)).filter_map(refusal).collect()
    }
}
