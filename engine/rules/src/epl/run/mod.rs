//! Runs checked statements as one node.
//!
//! An event goes to every statement that reads its stream, in order. What they insert into streams waits in a queue,
//! and is handled in the same way before the next input event.

mod boundary;
mod contained;
mod dispatch;
mod event;
mod feed;
mod group;
mod input;
mod join;
mod matching;
mod measures;
mod ordered;
mod partitions;
mod provenance;
mod rate;
mod react;
mod row;
mod screen;
mod select;
mod shared;
mod statement;
mod store;
mod stored;
mod subquery;
mod summary;
mod table;
mod tally;
mod turn;
mod views;
mod wide_join;
mod window;

use serde::{Deserialize, Serialize};
use weir_core::{
    event::{Micros, Moment, time::SECOND},
    fault::RunError,
};
use weir_node::{
    Arrival, Happening, Inputs, Keys, Operator, Output, Profile, StateTable,
    state::{self, Tables},
};

pub use self::input::Typing;
use self::{
    dispatch::{Dispatch, Scene},
    input::PreparedInput,
    partitions::Partitions,
    screen::{Known, Verdict},
    shared::{Env, Shared},
    statement::{Occasion, Scratch, StatementState},
    stored::since_version3,
};
use super::plan::{Division, Plan, Statement, StoreKind};

pub struct Program {
    pub plan: Plan,
    pub typing: Typing,
}

#[derive(Serialize, Deserialize)]
pub struct ProgramState {
    /// Those of no context.
    statements: Vec<StatementState>,
    /// Nothing has an earlier deadline.
    deadline: Option<Moment>,
    #[serde(deserialize_with = "since_version3")]
    shared: Shared,
    #[serde(deserialize_with = "since_version3")]
    contexts: Vec<Partitions>,
    #[serde(skip)]
    scratch: Scratch,
}

impl ProgramState {
    #[inline]
    fn find_deadline(&mut self) {
        let of_statements = self.statements.iter().map(StatementState::next_deadline);
        self.deadline = of_statements.fold(self.shared_deadline(), Moment::earlier);
    }

    #[inline]
    fn shared_deadline(&self) -> Option<Moment> {
        self.contexts.iter().map(Partitions::next_deadline).fold(self.shared.next_deadline(), Moment::earlier)
    }
}

impl Program {
    fn run(&self, state: &mut ProgramState, occasion: Occasion<'_>, out: &mut Output<'_>) -> Result<(), RunError> {
        let ProgramState { statements, shared, contexts, scratch, .. } = state;
        let mut dispatch = Dispatch { plan: &self.plan, global: shared, scratch, out, caused: 0 };
        dispatch.run(&mut Scene { realm: &self.plan.global, statements, contexts, local: None }, occasion)?;
        state.find_deadline();
        Ok(())
    }

    /// In a [basic](Plan::is_basic) plan, tells one statement of an occasion.
    #[inline]
    fn tell(
        &self,
        state: &mut ProgramState,
        index: usize,
        (occasion, known): (Occasion<'_>, Known<'_>),
        out: &mut Output<'_>,
    ) -> Result<(), RunError> {
        let own = &mut state.statements[index];
        let mut dispatch =
            Dispatch { plan: &self.plan, global: &state.shared, scratch: &mut state.scratch, out, caused: 0 };
        dispatch.tell((&self.plan.statements[index], known), (own, None), occasion)?;
        state.deadline = Moment::earlier(state.deadline, own.next_deadline());
        self.plan.statements[index].target.as_ref().map_or(Ok(()), |target| dispatch.count_caused(Some(target.stream)))
    }

    /// In a basic plan, handles the inserted events.
    #[inline]
    fn pass_on_inserted(&self, state: &mut ProgramState, out: &mut Output<'_>) -> Result<(), RunError> {
        while let Some((stream, event)) = state.shared.pending.get_mut().inserted.pop_front() {
            for reader in &self.plan.streams[stream].readers {
                self.tell(state, *reader, (Occasion::Event(stream, &event), Known::default()), out)?;
            }
        }
        Ok(())
    }

    fn tick(&self) -> Option<Micros> {
        let Plan { statements, stores, contexts, .. } = &self.plan;
        let levels = || contexts.iter().flat_map(|context| &context.levels);
        let others = stores.iter().map(|store| &store.keeper).chain(levels().flat_map(|level| level.statements()));
        let of_contexts = levels().filter(|level| matches!(level.division, Division::Timed { .. })).map(|_| SECOND);
        statements.iter().chain(others).flat_map(Statement::ticks).chain(of_contexts).min()
    }
}

impl state::State for ProgramState {
    const VERSION: u32 = 3;

    fn tables(&mut self, tables: &mut Tables<'_>) {
        self.statements.iter_mut().for_each(|statement| statement.declare_tables(tables));
        self.shared.declare_tables(tables);
        self.contexts.iter_mut().for_each(|partitions| partitions.declare_tables(tables));
    }

    fn entries(&self) -> u64 {
        let of_stores = self.shared.stores.iter().map(|store| store.borrow().len);
        let of_contexts = self.contexts.iter().map(|partitions| partitions.table.len());
        self.statements.iter().map(StatementState::entries).chain(of_stores).chain(of_contexts).sum()
    }

    fn is_settled(&self) -> bool {
        self.statements.iter().all(StatementState::is_settled) && self.shared_deadline().is_none()
    }

    fn migrate(version: u32, stored: &[u8]) -> Option<ProgramState> {
        stored::migrate(version, stored)
    }
}

impl Operator for Program {
    type Prepared = Vec<PreparedInput>;
    type State = ProgramState;

    fn new_state(&self) -> ProgramState {
        let plan = &self.plan;
        let statements = plan.global.statements.iter().map(|index| StatementState::new(&plan.statements[*index]));
        let mut shared = Shared::new(plan, &plan.global);
        shared.counts.get_mut().extend(plan.statements.iter().filter(|_| !plan.contexts.is_empty()).map(|_| [0, 0]));
        let contexts = plan.contexts.iter().map(|_| Partitions::default()).collect();
        ProgramState { statements: statements.collect(), deadline: None, shared, contexts, scratch: Scratch::default() }
    }

    fn prepare(&self, inputs: &Inputs) -> Vec<PreparedInput> {
        let batches = inputs.batches().iter().enumerate();
        batches.map(|(input, batch)| PreparedInput::new(batch, input, self)).collect()
    }

    fn profile(&self) -> Profile {
        let keys = if self.plan.streams.iter().any(|stream| stream.key.is_some()) { Keys::Hidden } else { Keys::None };
        Profile { keys, tick: self.tick(), ..Profile::default() }
    }

    #[inline]
    fn prefetch(&self, _: &mut ProgramState, prepared: &Vec<PreparedInput>, events: &mut [Arrival]) {
        for (part, row) in events.iter().filter_map(|event| prepared[event.input].find(event.row)) {
            part.prefetch(row);
        }
    }

    fn start(&self, state: &mut ProgramState, _: Micros, out: &mut Output<'_>) -> Result<(), RunError> {
        self.run(state, Occasion::Start, out)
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
        let stream = &self.plan.streams[part.stream];
        if !self.plan.is_basic {
            return self.run(state, Occasion::Event(part.stream, &part.event(stream, row, event, out)), out);
        }
        let mut made = None;
        for (reader, screening) in stream.readers.iter().zip(&part.screenings) {
            let known = screening.of_row(row);
            if known.verdict == Verdict::Useless && !out.is_tracing() {
                state.statements[*reader].pass_over();
            } else {
                let made = made.get_or_insert_with(|| part.event(stream, row, event, out));
                self.tell(state, *reader, (Occasion::Event(part.stream, made), known), out)?;
            }
        }
        self.pass_on_inserted(state, out)
    }

    fn next_deadline(&self, state: &ProgramState) -> Option<Moment> {
        state.deadline
    }

    fn fire(&self, state: &mut ProgramState, moment: Moment, out: &mut Output<'_>) -> Result<(), RunError> {
        if !self.plan.is_basic {
            return self.run(state, Occasion::Time, out);
        }
        for index in 0..state.statements.len() {
            if state.statements[index].next_deadline().is_some_and(|deadline| deadline <= moment) {
                self.tell(state, index, (Occasion::Time, Known::default()), out)?;
            }
        }
        self.pass_on_inserted(state, out)?;
        state.find_deadline();
        Ok(())
    }

    fn finish(&self, state: &mut ProgramState, time: Micros, out: &mut Output<'_>) -> Result<(), RunError> {
        self.run(state, Occasion::Finish(time), out)
    }

    fn figures(&self, state: &ProgramState) -> Vec<(String, u64)> {
        let mut figures = Vec::new();
        let mut add = |owner: &str, name: &str, count: u64| figures.push((format!("{owner}: {name}"), count));
        for (index, Statement { label, home, .. }) in self.plan.statements.iter().enumerate() {
            let own = home.context.is_none().then(|| &state.statements[home.place]);
            let [events, rows] =
                own.map_or_else(|| state.shared.counts.borrow()[index], |own| [own.events_in, own.rows_out]);
            add(label, "in", events);
            add(label, "out", rows);
            own.inspect(|own| add(label, "held", own.entries()));
        }
        for (store, own) in
            self.plan.global.stores.iter().map(|store| &self.plan.stores[*store]).zip(&state.shared.stores)
        {
            if store.kind != StoreKind::OfSubquery {
                add(&store.keeper.label, "rows", own.borrow().len);
            }
        }
        self.plan
            .contexts
            .iter()
            .zip(&state.contexts)
            .for_each(|(one, own)| add(&one.name, "partitions", own.table.len()));
        figures
    }

    fn table(&self, state: &ProgramState) -> StateTable {
        let env = Env { plan: &self.plan, global: &state.shared, local: None, outer: &[], is_tracing: false };
        let mut rows = table::of_realm(&self.plan.global, &state.statements, &env);
        for (context, partitions) in self.plan.contexts.iter().zip(&state.contexts) {
            rows.extend(table::of_context(context, partitions, &env));
        }
        StateTable { columns: table::COLUMNS.map(str::to_owned).into(), rows }
    }
}
