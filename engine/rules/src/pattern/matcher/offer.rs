//! Makes runs wait for events, and gives each event to those that wait for it.

use weir_core::event::GroupKey;

use super::{
    Candidate, FINISHED, Turn,
    arena::{Handle, NO_RUN, RunId},
    crowds::CROWD,
    index::Line,
};
use crate::pattern::{
    binding::{Binding, SharedLink},
    formula::{Formula, Reading},
    plan::{Filter, Op, Plan},
};

/// What all the partial matches that an event can touch have in common; see [`Plan::implied_key`].
#[derive(Clone, Copy)]
pub(super) struct ImpliedKey<'a> {
    bytes: &'a [u8],
    line: Option<Line>,
}

impl<'a> Turn<'a> {
    /// Gives the event to the steps that were waiting for it, oldest first. Returns whether any took it.
    #[inline]
    pub(super) fn offer(&mut self, key: &'a [u8], event: &impl Candidate) -> bool {
        let Some(partition) = self.partition_for(key, event) else { return false };
        self.state.takers.clear();
        let mut level = 0;
        for (index, filter) in self.plan.filters.iter().enumerate() {
            if event.fits(index) && self.state.index.is_awaited(index) && filter.level >= level {
                let earlier = self.state.takers.len();
                event.read_as(filter.input);
                self.find_takers(index, filter, partition, event);
                if filter.level > level && self.state.takers.len() > earlier {
                    self.state.takers.drain(..earlier);
                    level = filter.level;
                }
            }
        }
        let count = self.state.takers.len();
        if !self.state.takers.is_sorted_by_key(|taker| taker.serial) {
            self.state.takers.sort_by_key(|taker| taker.serial);
        }
        let mut made: Option<(usize, SharedLink)> = None;
        for number in 0..count {
            let taker = self.state.takers[number];
            if !self.state.is_running(taker) || self.overflow.is_some() {
                continue;
            }
            let Op::Filter(filter) = self.op(taker.id) else { continue };
            let link = match made.take() {
                Some((made_for, link)) if made_for == *filter => link,
                _ => self.state.spare_links.holding(|taken| self.plan.keep(*filter, event, taken)),
            };
            made = (number + 1 < count).then(|| (*filter, link.clone()));
            self.take(taker.id, link);
        }
        count > 0
    }

    #[inline]
    fn partition_for(&mut self, key: &'a [u8], event: &impl Candidate) -> Option<u32> {
        if !self.plan.policy.is_keyed {
            if !key.is_empty() && !GroupKey::is_null(key) {
                self.implied_key = Some(ImpliedKey { bytes: key, line: self.state.index.find(key) });
            }
            return (self.state.partitions.len() > 0).then_some(0);
        }
        let partition = match self.state.keys.get(key) {
            Some(&FINISHED) => return None,
            Some(partition) => *partition,
            None if self.plan.is_opened_by(event) => self.open(key, Some(event.id())),
            None => return None,
        };
        self.touch(partition);
        Some(partition)
    }

    /// The line in which the runs wait whose equalities with a step the event meets.
    #[inline]
    pub(super) fn line_for(&mut self, filter: &Filter, partition: u32, event: &impl Candidate) -> Option<Line> {
        match self.implied_key {
            Some(key) if filter.awaits_implied_key => key.line,
            _ if filter.equalities.is_empty() => Some(self.state.partitions[partition].line),
            _ => self.line_of_event(filter, partition, event),
        }
    }

    #[inline]
    fn find_takers(&mut self, index: usize, filter: &Filter, partition: u32, event: &impl Candidate) {
        let Some(line) = self.line_for(filter, partition, event) else { return };
        if let Some(ranges) = filter.ranges.as_ref().filter(|_| !self.state.crowds.is_empty())
            && let Some(candidates) = self.state.search_crowd((line, index), ranges, event, self.clock.now)
        {
            for taker in candidates {
                if self.meets_residual(filter, taker.id, event) {
                    self.state.takers.push(taker);
                }
            }
            return;
        }
        let mut refusals = 0;
        let mut next = self.state.index.queue(line, index).first;
        while next != NO_RUN {
            let run = &self.state.runs[next];
            let taker = Handle { id: std::mem::replace(&mut next, run.next_waiting()), serial: run.serial };
            if filter.residual.is_empty() || self.meets_residual(filter, taker.id, event) {
                self.state.takers.push(taker);
            } else {
                refusals += 1;
            }
        }
        if refusals >= CROWD && filter.ranges.is_some() {
            self.state.index_crowd(line, index);
        }
    }

    #[inline(never)]
    fn line_of_event(&mut self, filter: &Filter, partition: u32, event: &impl Candidate) -> Option<Line> {
        let nothing = Binding::default();
        let mut key = GroupKey::default();
        let reading = Reading { event: Some(event), ..Reading::of(&nothing, self.clock.now) };
        let own = filter.equalities.iter().map(|(own, _)| own);
        let own_line = self.state.partitions[partition].line;
        match fill_index_key(&mut key, self.plan, own_line, own, &reading) {
            Ok(true) => return self.state.index.find(key.bytes()),
            Ok(false) => {}
            Err(reason) => self.listener.failed(self.state.found(partition, &nothing), &reason),
        }
        None
    }

    #[inline(never)]
    fn meets_residual(&mut self, filter: &Filter, id: RunId, event: &impl Candidate) -> bool {
        let run = &self.state.runs[id];
        let reading = Reading { event: Some(event), ..self.state.reading(&run.binding, self.clock.now) };
        let mut verdicts = filter.residual.iter().map(|condition| condition.holds(&reading));
        let Some(objection) = verdicts.find(|verdict| *verdict != Ok(Some(true))) else { return true };
        if let Err(reason) = objection {
            self.listener.failed(self.state.found(run.partition, &run.binding), &reason);
        }
        false
    }

    #[inline]
    pub(super) fn take(&mut self, id: RunId, link: SharedLink) {
        if self.is_tracing {
            self.note_progress(id, &link);
        }
        let parent = Some(self.state.runs[id].parent).filter(|parent| *parent != NO_RUN).map(|parent| self.op(parent));
        let binding = &mut self.state.runs[id].binding;
        let binding = match parent {
            // Such a step is over now, and only a trace would ask what it held.
            Some(Op::Sequence) if !self.is_tracing => std::mem::take(binding),
            _ => binding.clone(),
        };
        // Under `every`, waiting on is the same as starting anew.
        self.matched(id, binding.with(link), !matches!(parent, Some(Op::Every(_))));
    }

    #[inline]
    pub(super) fn wait_for_event(&mut self, id: RunId, filter: usize) {
        let line = match &mut self.implied_key {
            Some(ImpliedKey { bytes, line }) if self.plan.filters[filter].awaits_implied_key => {
                Some(*line.get_or_insert_with(|| self.state.index.find_or_add(bytes)))
            }
            _ if self.plan.filters[filter].equalities.is_empty() => {
                Some(self.state.partitions[self.state.runs[id].partition].line)
            }
            _ => self.line_of_run(id, filter),
        };
        if let Some(line) = line {
            self.state.join_queue(line, filter, id);
        }
    }

    #[inline(never)]
    fn line_of_run(&mut self, id: RunId, filter: usize) -> Option<Line> {
        let run = &self.state.runs[id];
        let earlier = self.plan.filters[filter].equalities.iter().map(|(_, earlier)| earlier);
        let mut key = GroupKey::default();
        let own_line = self.state.partitions[run.partition].line;
        match fill_index_key(&mut key, self.plan, own_line, earlier, &Reading::of(&run.binding, self.clock.now)) {
            Ok(true) => return Some(self.state.index.find_or_add(key.bytes())),
            Ok(false) => {}
            Err(reason) => self.listener.failed(self.state.found(run.partition, &run.binding), &reason),
        }
        None
    }
}

/// Makes an empty key the one under which the index keeps these values. False if one is null, which equals nothing.
#[inline(always)]
pub(super) fn fill_index_key<'f>(
    key: &mut GroupKey,
    plan: &Plan,
    own_line: Line,
    formulas: impl Iterator<Item = &'f Formula>,
    reading: &Reading<'f>,
) -> Result<bool, String> {
    if plan.policy.is_keyed {
        key.push(&own_line.as_value());
    }
    for formula in formulas {
        if !formula.extend_key(key, reading)? {
            return Ok(false);
        }
    }
    Ok(true)
}
