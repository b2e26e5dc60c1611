//! Runs checked statements as one node.
//!
//! An event goes to every statement that reads its stream, in order. What they insert into streams waits in a queue,
//! and is handled in the same way before the next input event.

mod event;
mod feed;
mod group;
mod input;
mod join;
mod matching;
mod ordered;
mod rate;
mod row;
mod screen;
mod select;
mod statement;
mod summary;
mod table;
mod turn;
mod window;

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use weir_core::{
    event::{Micros, Moment, Value, json},
    fault::RunError,
};
use weir_node::{
    Arrival, Happening, Inputs, Keys, Operator, Output, Profile, StateTable,
    state::{self, Tables},
};

pub use self::input::Typing;
use self::{
    event::Event,
    input::{PreparedInput, fitted},
    row::ResultRow,
    screen::{Known, Verdict},
    statement::{Occasion, Scratch, StatementState},
    turn::Turn,
};
use super::plan::{Batching, Origin, Period, Statement, Stream, Target};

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
    inserted: VecDeque<(usize, Event)>,
    #[serde(skip)]
    scratch: Scratch,
}

impl ProgramState {
    #[inline]
    fn find_deadline(&mut self) {
        self.deadline = self.statements.iter().map(StatementState::next_deadline).fold(None, Moment::earlier);
    }
}

impl Program {
    fn tell(
        &self,
        state: &mut ProgramState,
        index: usize,
        (occasion, known): (Occasion<'_>, Known<'_>),
        out: &mut Output<'_>,
    ) -> Result<(), RunError> {
        let statement = &self.statements[index];
        let own = &mut state.statements[index];
        let mut turn = Turn { statement, now: out.time(), out, known, failures: 0 };
        let in_statement = |message: &str| RunError::new(format!("{}: {message}", statement.label));
        own.handle(occasion, &mut state.scratch, &mut turn).map_err(|error| in_statement(error.message()))?;
        state.deadline = Moment::earlier(state.deadline, own.next_deadline());
        if !state.scratch.results().is_empty() {
            self.pass_on(state, &mut turn);
        }
        if state.inserted.len() > MAX_INSERTED {
            return Err(in_statement(&format!("one event has led to more than {MAX_INSERTED} inserted events")));
        }
        Ok(())
    }

    /// Sends a statement's results to its port and into its stream.
    fn pass_on(&self, state: &mut ProgramState, turn: &mut Turn<'_, '_>) {
        let statement = turn.statement;
        let results = state.scratch.results();
        let outages = turn.out.outages();
        let is_partial = |span: Micros| outages.misses_events_since(turn.now.saturating_sub(span - 1));
        if outages.missed_until.is_some() && statement.span_needed_whole().is_some_and(is_partial) {
            results.clear();
        }
        for ResultRow { values, origin, traced, rank, .. } in &mut *results {
            if let Some(port) = &statement.port {
                let mut made = turn.out.emit(port, values.iter().map(Value::borrowed));
                made.because(|| traced.as_deref().unwrap_or(origin).causes());
                origin.since.inspect(|start| _ = made.since(*start));
                rank.inspect(|event| _ = made.ranked_by(*event));
            }
            let Some(target) = &statement.target else { continue };
            match self.inserted_values(target, values) {
                Ok(kept) => {
                    let event = Event::new(self.streams[target.stream].kept, kept.into_iter(), std::mem::take(origin));
                    state.inserted.push_back((target.stream, event));
                }
                Err(reason) => {
                    turn.fail_with(json::list_of(values.iter().map(Value::borrowed)), origin, *rank, &reason)
                }
            }
        }
        results.clear();
    }

    /// What a result gives the fields that its stream keeps.
    #[inline]
    fn inserted_values<'v>(
        &self,
        target: &Target,
        values: &'v [Value<'_>],
    ) -> Result<SmallVec<[Value<'v>; 4]>, String> {
        let stream = &self.streams[target.stream];
        let mut kept = SmallVec::new();
        for (index, (field, column)) in stream.schema.fields.iter().zip(&target.columns).enumerate() {
            let value = fitted(stream, field, column.map_or(Value::Null, |at| values[at].borrowed()))?;
            if stream.kept.place_of(index).is_some() {
                kept.push(value);
            }
        }
        Ok(kept)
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

    #[inline]
    fn dispatch(&self, state: &mut ProgramState, out: &mut Output<'_>) -> Result<(), RunError> {
        while let Some((stream, event)) = state.inserted.pop_front() {
            for reader in &self.streams[stream].readers {
                self.tell(state, *reader, (Occasion::Event(stream, &event), Known::default()), out)?;
            }
        }
        Ok(())
    }
}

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
        ProgramState { statements, deadline: None, inserted: VecDeque::new(), scratch: Scratch::default() }
    }

    fn prepare(&self, inputs: &Inputs) -> Vec<PreparedInput> {
        let batches = inputs.batches().iter().enumerate();
        batches.map(|(input, batch)| PreparedInput::new(batch, input, self)).collect()
    }

    fn profile(&self) -> Profile {
        let keys = if self.streams.iter().any(|stream| stream.key.is_some()) { Keys::Hidden } else { Keys::None };
        Profile { keys, tick: self.tick(), ..Profile::default() }
    }

    #[inline]
    fn prefetch(&self, _: &mut ProgramState, prepared: &Vec<PreparedInput>, events: &mut [Arrival]) {
        for (part, row) in events.iter().filter_map(|event| prepared[event.input].find(event.row)) {
            part.prefetch(row);
        }
    }

    fn start(&self, state: &mut ProgramState, _: Micros, out: &mut Output<'_>) -> Result<(), RunError> {
        (0..self.statements.len())
            .try_for_each(|index| self.tell(state, index, (Occasion::Start, Known::default()), out))?;
        self.dispatch(state, out)
    }

    fn event(
        &self,
        state: &mut ProgramState,
        prepared: &Vec<PreparedInput>,
        event: Arrival,
        out: &mut Output<'_>,
    ) -> Result<(), RunError> {
        let Some((part, row)) = prepared[event.input].find(event.row) else {
            out.note(Happening::Dropped, || (vec![event.id], "no statement reads events of its type".to_owned()));
            return Ok(());
        };
        if let Some(reason) = part.misfits.get(row) {
            out.fail(reason);
            return Ok(());
        }
        let stream = &self.streams[part.stream];
        let mut made = None;
        for (reader, screening) in stream.readers.iter().zip(&part.screenings) {
            let known = screening.of_row(row);
            if known.verdict == Verdict::Useless && !out.is_tracing() {
                state.statements[*reader].pass_over();
            } else {
                let made = made.get_or_insert_with(|| part.event(stream, row, event));
                self.tell(state, *reader, (Occasion::Event(part.stream, made), known), out)?;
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
                self.tell(state, index, (Occasion::Time, Known::default()), out)?;
            }
        }
        self.dispatch(state, out)?;
        state.find_deadline();
        Ok(())
    }

    fn finish(&self, state: &mut ProgramState, time: Micros, _: &mut Output<'_>) -> Result<(), RunError> {
        self.statements.iter().zip(&mut state.statements).for_each(|(statement, own)| own.finish(statement, time));
        state.find_deadline();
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
