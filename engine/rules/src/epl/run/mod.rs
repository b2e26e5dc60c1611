//! Runs checked statements as one node.
//!
//! An event goes to every statement that reads its stream, in order. What they insert into streams waits in a queue,
//! and is handled in the same way before the next input event.

mod feed;
mod group;
mod input;
mod join;
mod matching;
mod rate;
mod row;
mod select;
mod statement;
mod table;
mod turn;
mod window;

use std::{collections::VecDeque, sync::Arc};

use serde::{Deserialize, Serialize};
use weir_core::{
    event::{Micros, Moment, Value, json},
    fault::RunError,
};
use weir_node::{
    Arrival, Happening, Inputs, Keyed, Operator, Output, Profile, StateTable,
    state::{self, Tables},
};

pub use self::input::Typing;
use self::{
    input::{PreparedInput, fitted},
    row::{Event, ResultRow},
    statement::{Occasion, StatementState},
    turn::Turn,
};
use super::plan::{Batching, Origin, Period, Statement, Stream};

/// How many inserted events may wait at once, so that statements which multiply events can't use up all memory.
const MAX_INSERTED: usize = 4_000_000;

pub struct Program {
    pub streams: Vec<Stream>,
    pub statements: Vec<Statement>,
    pub typing: Typing,
}

#[derive(Serialize, Deserialize)]
pub struct ProgramState {
    statements: Vec<StatementState>,
    /// No statement has an earlier deadline.
    deadline: Option<Moment>,
    /// Empty between events.
    #[serde(skip)]
    inserted: VecDeque<(usize, Arc<Event>)>,
    #[serde(skip)]
    results: Vec<ResultRow>,
}

impl Program {
    fn tell(
        &self,
        state: &mut ProgramState,
        index: usize,
        occasion: Occasion<'_>,
        out: &mut Output<'_>,
    ) -> Result<(), RunError> {
        let statement = &self.statements[index];
        let own = &mut state.statements[index];
        let mut turn = Turn { statement, now: out.time(), out };
        let in_statement = |message: &str| RunError::new(format!("{}: {message}", statement.label));
        own.handle(occasion, &mut state.results, &mut turn).map_err(|error| in_statement(error.message()))?;
        state.deadline = Moment::earlier(state.deadline, own.next_deadline());
        let outages = turn.out.outages();
        let is_partial = |span: Micros| outages.misses_events_since(turn.now.saturating_sub(span - 1));
        if outages.missed_until.is_some() && statement.span_needed_whole().is_some_and(is_partial) {
            state.results.clear();
        }
        for ResultRow { values, origin, traced, .. } in state.results.drain(..) {
            if let Some(port) = &statement.port {
                let mut made = turn.out.emit(port, values.iter().map(Value::borrowed));
                made.because(|| traced.as_deref().unwrap_or(&origin).causes());
                origin.since.inspect(|start| _ = made.since(*start));
            }
            if let Some(target) = &statement.target {
                let placed = target.columns.iter().map(|column| column.map_or(Value::Null, |at| values[at].borrowed()));
                match fitted(&self.streams[target.stream], placed) {
                    Ok(values) => state.inserted.push_back((target.stream, Arc::new(Event { values, origin }))),
                    Err(reason) => turn.fail_with(json::list_of(values), &origin, &reason),
                }
            }
        }
        if state.inserted.len() > MAX_INSERTED {
            return Err(in_statement(&format!("one event has led to more than {MAX_INSERTED} inserted events")));
        }
        Ok(())
    }

    fn tick(&self) -> Option<Micros> {
        let mut periods = Vec::new();
        for Statement { feeds, rate, .. } in &self.statements {
            if let Some(Period::Time(period)) = rate.as_ref().map(|rate| rate.every) {
                periods.push(period);
            }
            for feed in feeds {
                if let Origin::Pattern { plan, .. } = &feed.origin {
                    periods.extend(plan.tick);
                }
                if let Some(Batching::Time { period, forces_update: true, .. }) =
                    feed.window.as_ref().and_then(|one| one.batch)
                {
                    periods.push(period);
                }
            }
        }
        periods.into_iter().min()
    }

    fn dispatch(&self, state: &mut ProgramState, out: &mut Output<'_>) -> Result<(), RunError> {
        while let Some((stream, event)) = state.inserted.pop_front() {
            for reader in &self.streams[stream].readers {
                self.tell(state, *reader, Occasion::Event(stream, &event), out)?;
            }
        }
        Ok(())
    }
}

impl Keyed for PreparedInput {}

impl state::State for ProgramState {
    fn tables(&mut self, tables: &mut Tables<'_>) {
        self.statements.iter_mut().for_each(|statement| statement.declare_tables(tables));
    }

    fn entries(&self) -> u64 {
        self.statements.iter().map(StatementState::entries).sum()
    }

    fn is_settled(&self) -> bool {
        self.statements.iter().all(StatementState::is_settled)
    }
}

impl Operator for Program {
    type Prepared = Vec<PreparedInput>;
    type State = ProgramState;

    fn new_state(&self) -> ProgramState {
        let statements = self.statements.iter().map(StatementState::new).collect();
        ProgramState { statements, deadline: None, inserted: VecDeque::new(), results: Vec::new() }
    }

    fn prepare(&self, inputs: &Inputs) -> Vec<PreparedInput> {
        let batches = inputs.batches().iter().enumerate();
        batches.map(|(input, batch)| PreparedInput::new(batch, input, &self.typing, &self.streams)).collect()
    }

    fn profile(&self) -> Profile {
        Profile { tick: self.tick(), ..Profile::default() }
    }

    fn start(&self, state: &mut ProgramState, _: Micros, out: &mut Output<'_>) -> Result<(), RunError> {
        (0..self.statements.len()).try_for_each(|index| self.tell(state, index, Occasion::Start, out))?;
        self.dispatch(state, out)
    }

    fn event(
        &self,
        state: &mut ProgramState,
        prepared: &Vec<PreparedInput>,
        event: Arrival,
        out: &mut Output<'_>,
    ) -> Result<(), RunError> {
        match prepared[event.input].event(event, &self.streams) {
            Some(Ok((stream, event))) => state.inserted.push_back((stream, Arc::new(event))),
            Some(Err(reason)) => out.fail(&reason),
            None => {
                out.note(Happening::Dropped, || (vec![event.id], "no statement reads events of its type".to_owned()))
            }
        }
        self.dispatch(state, out)
    }

    fn next_deadline(&self, state: &ProgramState) -> Option<Moment> {
        state.deadline
    }

    fn fire(&self, state: &mut ProgramState, moment: Moment, out: &mut Output<'_>) -> Result<(), RunError> {
        for index in 0..self.statements.len() {
            if state.statements[index].next_deadline().is_some_and(|deadline| deadline <= moment) {
                self.tell(state, index, Occasion::Time, out)?;
            }
        }
        self.dispatch(state, out)?;
        state.deadline = state.statements.iter().filter_map(StatementState::next_deadline).min();
        Ok(())
    }

    fn figures(&self, state: &ProgramState) -> Vec<(String, u64)> {
        let of_statement = |(statement, state): (&Statement, &StatementState)| {
            let figures = [("in", state.events_in), ("out", state.rows_out), ("held", state.entries())];
            figures.map(|(name, count)| (format!("{}: {name}", statement.label), count))
        };
        self.statements.iter().zip(&state.statements).flat_map(of_statement).collect()
    }

    fn table(&self, state: &ProgramState) -> StateTable {
        let rows =
            self.statements.iter().zip(&state.statements).flat_map(|(statement, state)| table::rows(statement, state));
        StateTable { columns: table::COLUMNS.map(str::to_owned).into(), rows: rows.collect() }
    }
}
