//! Feeds a `match` node's events to its rule, and emits what that finds.

use std::sync::Arc;

use weir_core::{
    event::{Batch, GroupKey, GroupKeys, Micros, Moment, Record, Schema, Value, json},
    expr::{Evaluated, EventScope},
    fault::RunError,
};
use weir_node::{Arrival, Cause, Grouping, Inputs, Keyed, Operator, Output, Port, Profile, StateTable};

use crate::row_pattern::{Match, Matcher, Outcome, RowInfo, Rule};

pub struct Recognizer {
    pub rule: Rule,
    pub input: Arc<Schema>,
    pub scope: EventScope,
    pub grouping: Grouping,
    /// By `by` field; false where `emit` has a field of that name.
    pub is_key_written: Vec<bool>,
    pub port: Port,
}

pub struct Prepared {
    keys: GroupKeys,
    inputs: Vec<Evaluated>,
    batch: Batch,
}

impl Recognizer {
    fn emit(&self, found: &Match<'_>, out: &mut Output<'_>) {
        let key = GroupKey::from_bytes(found.key);
        let mut made = match found.measures() {
            Ok(measures) => {
                let by = key.values().zip(&self.is_key_written).filter_map(|(value, is_on)| is_on.then_some(value));
                out.emit(&self.port, by.chain(measures.iter().map(Value::borrowed)))
            }
            Err(reason) => {
                let by = self.grouping.fields.iter().map(|field| field.name.as_str()).zip(key.values());
                out.fail_result(json::object_of(by).to_string(), &reason)
            }
        };
        made.since(found.since()).ranked_by(found.first_event()).because(|| found.causes());
    }

    fn emit_outcome(&self, outcome: Outcome<'_, '_>, out: &mut Output<'_>) {
        let as_json = |event: &Record| Batch::from_records(&self.input, std::slice::from_ref(event)).json(0);
        match outcome {
            Outcome::Match(found) => self.emit(found, out),
            Outcome::Row { event, measures, rank, causes } => {
                let mut made = match measures {
                    Ok(measures) => out.release(&self.port, event.clone(), measures.iter().map(Value::borrowed)),
                    Err(reason) => out.fail_result(as_json(event), reason),
                };
                made.ranked_by(rank).because(|| causes);
            }
            Outcome::Failure { event: None, reason, .. } => out.fail(&reason),
            Outcome::Failure { event: Some(event), id, reason } => {
                out.fail_result(as_json(event), &reason).ranked_by(id).because(|| vec![Cause::Event(id)]);
            }
        }
    }
}

impl Keyed for Prepared {
    #[inline(always)]
    fn key(&self, _: usize, row: usize) -> &[u8] {
        self.keys.get(row)
    }
}

impl Operator for Recognizer {
    type Prepared = Prepared;
    type State = Matcher;

    fn new_state(&self) -> Matcher {
        Matcher::default()
    }

    fn prepare(&self, inputs: &Inputs) -> Prepared {
        let batch = &inputs.batches()[0];
        let columns = |slot| self.scope.column(batch, slot);
        let inputs = self.rule.inputs().iter().map(|input| input.eval_columns(batch.len(), &columns)).collect();
        Prepared { keys: self.grouping.keys(batch), inputs, batch: batch.clone() }
    }

    fn profile(&self) -> Profile {
        // The end of the input tells `next` and `$` that no row follows, which a later one would belie.
        Profile { finishes_for_good: self.rule.looks_ahead(), ..Profile::by(&self.grouping) }
    }

    #[inline]
    fn prefetch(&self, _: &mut Matcher, prepared: &Prepared, events: &mut [Arrival]) {
        for input in &prepared.inputs {
            input.column.prefetch(events.iter().map(|event| event.row));
        }
    }

    fn event(
        &self,
        state: &mut Matcher,
        prepared: &Prepared,
        event: Arrival,
        out: &mut Output<'_>,
    ) -> Result<(), RunError> {
        let since = prepared.batch.start(event.row);
        let info = RowInfo { event: event.id, time: event.time(), since, serial: event.id.arrival };
        let fill = |input: usize, cell: &mut Result<Value<'static>, String>| {
            let Evaluated { column, failures } = &prepared.inputs[input];
            match (failures.get(event.row), cell) {
                (None, Ok(value)) => column.copy_into(event.row, value),
                (reason, cell) => *cell = Err(reason.unwrap_or_default().to_owned()),
            }
        };
        let key = prepared.keys.get(event.row);
        if self.rule.is_ordered() {
            let held = self.rule.holds_events().then(|| prepared.batch.record(event.row));
            return self.rule.offer(state, key, (info, fill), held, out, &mut |one, out| self.emit_outcome(one, out));
        }
        if let Some(reason) = self.rule.push(state, key, (info, fill), out, |found, out| self.emit(found, out))? {
            out.fail(&reason);
        }
        Ok(())
    }

    #[inline]
    fn next_deadline(&self, state: &Matcher) -> Option<Moment> {
        state.next_deadline()
    }

    fn fire(&self, state: &mut Matcher, moment: Moment, out: &mut Output<'_>) -> Result<(), RunError> {
        if self.rule.is_ordered() {
            return self.rule.wake(state, moment, out, &mut |one, out| self.emit_outcome(one, out));
        }
        self.rule.fire(state, moment, out, |found, out| self.emit(found, out));
        Ok(())
    }

    fn finish(&self, state: &mut Matcher, _: Micros, out: &mut Output<'_>) -> Result<(), RunError> {
        if self.rule.is_ordered() {
            return self.rule.conclude(state, out, &mut |one, out| self.emit_outcome(one, out));
        }
        self.rule.finish(state, out, |found, out| self.emit(found, out));
        Ok(())
    }

    fn figures(&self, state: &Matcher) -> Vec<(String, u64)> {
        vec![("keys".to_owned(), state.keys())]
    }

    fn table(&self, state: &Matcher) -> StateTable {
        self.rule.table(state, self.grouping.fields.iter().map(|field| field.name.clone()).collect())
    }
}
