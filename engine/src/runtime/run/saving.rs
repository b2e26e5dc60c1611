//! Saving a run, and handing it over to the next.

use std::collections::BTreeMap;

use weir_core::fault::RunError;

use super::Run;
use crate::{
    journal::{Mark, Marks},
    runtime::{
        Checkpoint, Printer,
        checkpoint::{Description, Saved, SavedNode, SavedState, input_fields},
        clock::Position,
        input_history::{InputHistory, StartingPoint},
        intake::Intake,
        outbox::{PreviousSink, SavedSink},
        stage::Memory,
    },
};

impl Run {
    /// Each source's rank in event keys, and its node.
    pub(crate) fn ranks(&self) -> Vec<(u16, usize)> {
        self.clocks.iter().flat_map(|clock| &clock.intakes).map(|intake| (intake.rank, intake.node)).collect()
    }

    /// Saves the state of every node, after finishing the steps under way.
    pub fn checkpoint(&mut self) -> Result<Checkpoint, RunError> {
        self.settle(&mut |_| {})?;
        let plan = &self.scheduler.plan;
        let mut nodes: Vec<(usize, SavedNode)> = Vec::new();
        for (clock, index) in
            self.clocks.iter().flat_map(|clock| clock.part.nodes.iter().map(move |node| (clock, *node)))
        {
            let node = &plan.nodes[index];
            let state =
                match (clock.intakes.iter().find(|intake| intake.node == index), &mut *self.scheduler.memory(index)) {
                    (Some(intake), _) => intake.save().map(SavedState::Source),
                    (_, Memory::Operator(state)) => state.save(&self.scheduler.pool).map(SavedState::Operator),
                    _ => Ok(SavedState::Nothing),
                };
            let saved = SavedNode {
                id: node.id.clone(),
                kind: node.kind.name.to_owned(),
                fingerprint: node.fingerprint,
                inputs: input_fields(node),
                description: Some(Description::of(plan, index)),
                lineage: self.scheduler.lineages[index].clone(),
                position: clock.position,
                metrics: self.metrics.save(index),
                state: state.map_err(|error| error.in_node(&node.id))?,
            };
            nodes.push((index, saved));
        }
        nodes.sort_by_key(|(index, _)| *index);
        Ok(Checkpoint(Saved { nodes: nodes.into_iter().map(|(_, node)| node).collect(), next_rank: self.next_rank }))
    }

    /// Moves the history on to what the live sources have read, keeping at most about `most_bytes` of their journals.
    /// It gives the bytes that they have read since the last call.
    pub(crate) fn extend_history(&mut self, history: &mut InputHistory, most_bytes: u64) -> Result<u64, RunError> {
        let mut live = Vec::new();
        let mut bytes_read = 0;
        for (part, clock) in self.clocks.iter().enumerate() {
            for (place, intake) in clock.intakes.iter().enumerate() {
                let read = intake.tape.as_ref().map(|tape| tape.take_bytes_read());
                bytes_read += read.unwrap_or(0);
                live.extend(read.map(|bytes| (part, place, history.grow(intake.rank, bytes, most_bytes))));
            }
        }
        if live.iter().any(|(.., is_due)| *is_due) {
            self.settle(&mut |_| {})?;
        }
        let spans = self.scheduler.plan.spans_downstream();
        let share = most_bytes / live.len().max(1) as u64;
        for (part, place, is_due) in live {
            let position = self.clocks[part].position;
            let intake = &self.clocks[part].intakes[place];
            if is_due {
                let source = SavedState::Source(intake.save()?);
                let events = self.metrics.save(intake.node).events_out();
                let point = StartingPoint { source, through: position.through, events, is_beginning: false, bytes: 0 };
                history.add(intake.rank, point);
            }
            history.trim(intake.rank, position.event_time(), spans[intake.node], share);
        }
        Ok(bytes_read)
    }

    /// Makes what the sinks have written last, and says how to go back to here. No step may be under way.
    pub(crate) fn save_sinks(&mut self) -> Result<BTreeMap<String, SavedSink>, RunError> {
        let mut saved = BTreeMap::new();
        self.each_outbox(|id, outbox| outbox.save().map(|sink| _ = saved.insert(id.to_owned(), sink)))?;
        self.printer.flush().map(|()| saved)
    }

    /// Where each source stands. No step may be under way.
    pub(crate) fn marks(&self) -> Marks {
        let intakes = self.clocks.iter().flat_map(|clock| clock.intakes.iter().map(|intake| (clock.position, intake)));
        let mark = |(position, intake): (Position, &Intake)| {
            let entries = intake.tape.as_ref().map_or(0, |tape| tape.position().entries);
            (self.scheduler.plan.nodes[intake.node].id.clone(), Mark { through: position.reached(), entries })
        };
        intakes.map(mark).collect()
    }

    /// Has every source read the rest of its sealed journal, as the recorded run had when it was reloaded.
    pub(crate) fn read_ahead(&mut self) -> Result<(), RunError> {
        self.attempt(|run| {
            run.clocks.iter_mut().flat_map(|clock| &mut clock.intakes).try_for_each(|intake| intake.read_ahead())
        })
    }

    /// Gives up the open sinks. No step may be under way, and none may follow.
    pub(crate) fn hand_over(&mut self) -> (BTreeMap<String, PreviousSink>, Printer) {
        let take = |node: usize| match std::mem::replace(&mut *self.scheduler.memory(node), Memory::None) {
            Memory::Writer(outbox) => Some((self.scheduler.plan.nodes[node].id.clone(), PreviousSink::Open(outbox))),
            _ => None,
        };
        let previous_sinks = self.outboxes.iter().filter_map(|(node, _)| take(*node)).collect();
        (previous_sinks, std::mem::replace(&mut self.printer, Printer::new(None)))
    }
}
