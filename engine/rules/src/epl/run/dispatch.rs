//! Tells statements of events and of time in Esper's order, and then handles all that they have caused.
//!
//! First all statements see an event, by priority. Then the readers of named windows learn of their changes, then
//! events are inserted into named windows, one by one, and only then do other inserted events follow.

use weir_core::{
    event::{Micros, Moment, Value, json},
    fault::RunError,
};
use weir_node::Output;

use super::{
    event::Event,
    partitions::Partitions,
    provenance::Provenance,
    row::{Item, ResultRow, RowRef, Step},
    screen::Known,
    shared::{Env, Local, Shared},
    statement::{Occasion, Scratch, StatementState},
    turn::Turn,
};
use crate::epl::plan::{FieldSet, Listener, Plan, Realm, Statement, StoreKind};

/// How many events one event may lead to, so that statements which loop or multiply events come to an end.
const MAX_INSERTED: usize = 4_000_000;

/// The handling of one input event or one instant.
pub struct Dispatch<'a, 'o> {
    pub plan: &'a Plan,
    pub global: &'a Shared,
    pub scratch: &'a mut Scratch,
    pub out: &'a mut Output<'o>,
    /// How many events and changes it has led to.
    pub caused: usize,
}

/// The state of a realm: that of no context, or that of one partition.
pub struct Scene<'s> {
    pub realm: &'s Realm,
    pub statements: &'s mut [StatementState],
    pub contexts: &'s mut [Partitions],
    pub local: Option<&'s Local<'s>>,
}

impl Dispatch<'_, '_> {
    /// Does some work that evaluates a statement's expressions.
    #[inline]
    pub fn with_turn<T>(
        &mut self,
        (statement, known): (&Statement, Known<'_>),
        local: Option<&Local<'_>>,
        work: impl FnOnce(&mut Scratch, &mut Turn<'_, '_>) -> T,
    ) -> T {
        let env = Env { plan: self.plan, global: self.global, local, outer: &[], is_tracing: self.out.is_tracing() };
        let mut turn = Turn::new(statement, &env, self.out, known);
        let result = work(self.scratch, &mut turn);
        if statement.reads_shared {
            env.take_reads().failure.inspect(|reason| turn.fail(RowRef::default(), reason));
        }
        result
    }

    #[inline]
    pub fn tell(
        &mut self,
        (statement, known): (&Statement, Known<'_>),
        (own, local): (&mut StatementState, Option<&Local<'_>>),
        occasion: Occasion<'_>,
    ) -> Result<(), RunError> {
        self.with_turn((statement, known), local, |scratch, turn| {
            own.handle(occasion, scratch, turn).map_err(|error| in_statement(statement, error.message()))?;
            if !scratch.results().is_empty() {
                pass_on(scratch.results(), turn);
            }
            Ok(())
        })
    }

    /// Counts something that the event in hand has led to.
    #[inline]
    pub fn count_caused(&mut self, stream: Option<usize>) -> Result<(), RunError> {
        self.caused += 1;
        if self.caused + self.global.pending.borrow().inserted.len() <= MAX_INSERTED {
            return Ok(());
        }
        let last = stream.map_or("a variable".to_owned(), |stream| format!("`{}`", self.plan.streams[stream].name));
        Err(RunError::new(format!(
            "one event has led to more than {MAX_INSERTED} inserted events or changes, the last of them to {last}; \
             statements that feed one another need a condition that ends the loop"
        )))
    }

    /// Tells a realm of an occasion, and then of all that follows from it.
    pub fn run(&mut self, scene: &mut Scene<'_>, occasion: Occasion<'_>) -> Result<(), RunError> {
        self.deliver(scene, occasion)?;
        let pending = &scene.local.map_or(self.global, |local| local.shared).pending;
        loop {
            let mut next = pending.borrow_mut();
            if let Some((stream, step)) = next.changes.pop_front() {
                drop(next);
                self.count_caused(Some(stream))?;
                self.deliver(scene, Occasion::Change(stream, &step))?;
            } else if std::mem::take(&mut next.has_new_variables) {
                drop(next);
                self.count_caused(None)?;
                self.deliver(scene, Occasion::Variables)?;
            } else if let Some((store, event)) = next.into_windows.pop_front() {
                drop(next);
                let stream = self.plan.stores[store].stream;
                let event = self.amended(scene, stream, &event)?;
                self.tell_store(store, scene.local, Occasion::Event(stream, &event))?;
            } else if let Some((stream, event)) = next.inserted.pop_front() {
                drop(next);
                self.count_caused(Some(stream))?;
                self.deliver(scene, Occasion::Event(stream, &event))?;
            } else {
                return Ok(());
            }
        }
    }

    fn tell_store(&mut self, number: usize, local: Option<&Local<'_>>, occasion: Occasion<'_>) -> Result<(), RunError> {
        let store = &self.plan.stores[number];
        self.with_turn((&store.keeper, Known::default()), local, |_, turn| {
            let steps = turn.env.store(number).borrow_mut().tell(store, occasion, turn)?;
            turn.env.announce(store, steps);
            Ok(())
        })
    }

    /// An event after the `update istream` statements of its stream.
    fn amended(&mut self, scene: &mut Scene<'_>, stream: usize, event: &Event) -> Result<Event, RunError> {
        let mut event = event.clone();
        for statement in scene.realm.audiences[stream].amendments.iter().map(|index| &self.plan.statements[*index]) {
            let own = &mut scene.statements[statement.home.place];
            let amended = self.with_turn((statement, Known::default()), scene.local, |scratch, turn| {
                own.handle(Occasion::Event(stream, &event), scratch, turn)?;
                let amended = scratch.results().last().cloned();
                pass_on(scratch.results(), turn);
                Ok::<_, RunError>(amended)
            })?;
            event = amended.map_or(event, |row| Event::new(FieldSet::ALL, row.values.into_iter(), row.origin));
        }
        Ok(event)
    }

    fn deliver(&mut self, scene: &mut Scene<'_>, occasion: Occasion<'_>) -> Result<(), RunError> {
        let plan = self.plan;
        let realm = scene.realm;
        let amended;
        let (occasion, stores, listeners) = match occasion {
            Occasion::Event(stream, event) => {
                amended = self.amended(scene, stream, event)?;
                let audience = &realm.audiences[stream];
                (Occasion::Event(stream, &amended), &audience.stores[..], &audience.listeners)
            }
            Occasion::Change(stream, _) => (occasion, &[][..], &realm.audiences[stream].listeners),
            _ => (occasion, &realm.stores[..], &realm.listeners),
        };
        if matches!(occasion, Occasion::Start) {
            realm.variables.iter().for_each(|variable| self.initialise(*variable, scene.local));
        }
        // Filters are decided before any statement can change what they read.
        let decide = |listener: &Listener| match (*listener, occasion) {
            (Listener::Statement(index), Occasion::Event(stream, event)) => {
                let statement = &plan.statements[index];
                (statement.reads_shared || statement.drops)
                    .then(|| self.admitted(statement, (stream, event), scene.local))
            }
            _ => None,
        };
        let decisions: smallvec::SmallVec<[Option<u32>; 8]> = listeners.iter().map(decide).collect();
        for store in stores.iter().filter(|store| plan.stores[**store].kind != StoreKind::Table) {
            self.tell_store(*store, scene.local, occasion)?;
        }
        let now = Moment::due(self.out.time());
        for (listener, admitted) in listeners.iter().zip(decisions) {
            let index = match *listener {
                Listener::Statement(index) => index,
                Listener::Context(context) => {
                    scene.contexts[context].tell(&plan.contexts[context], occasion, self)?;
                    continue;
                }
            };
            let statement = &plan.statements[index];
            let own = &mut scene.statements[statement.home.place];
            if !matches!(occasion, Occasion::Time) || own.next_deadline().is_some_and(|deadline| deadline <= now) {
                self.tell((statement, Known { admitted, ..Known::default() }), (own, scene.local), occasion)?;
            }
            if scene.local.is_some() {
                if matches!(occasion, Occasion::Start) {
                    self.catch_up(statement, own, scene.local)?;
                }
                let counts = &mut self.global.counts.borrow_mut()[index];
                *counts = [counts[0] + std::mem::take(&mut own.events_in), counts[1] + own.rows_out];
                own.rows_out = 0;
            }
            if statement.drops && admitted.is_some_and(|sides| sides != 0) {
                break;
            }
        }
        Ok(())
    }

    /// Shows a statement of a new partition the rows that named windows have already. It gives nothing for them.
    fn catch_up(
        &mut self,
        statement: &Statement,
        own: &mut StatementState,
        local: Option<&Local<'_>>,
    ) -> Result<(), RunError> {
        let followed = statement.feeds.iter().filter(|feed| feed.follows_window && feed.retires_rows());
        let streams: std::collections::BTreeSet<usize> = followed.flat_map(|feed| feed.streams()).collect();
        streams.into_iter().try_for_each(|stream| {
            self.with_turn((statement, Known::default()), local, |scratch, turn| {
                let store =
                    turn.env.plan.streams[stream].store.filter(|store| !turn.env.plan.stores[*store].shows_waiting());
                let entering = store.map(|store| turn.env.store(store).borrow().rows()).unwrap_or_default();
                if !entering.is_empty() {
                    own.handle(Occasion::Change(stream, &Step { entering, ..Step::default() }), scratch, turn)?;
                    scratch.results().clear();
                    own.rate.forget_held();
                }
                Ok(())
            })
        })
    }

    fn initialise(&mut self, variable: usize, local: Option<&Local<'_>>) {
        let initial = &self.plan.variables[variable].initial;
        self.with_turn((initial, Known::default()), local, |_, turn| {
            let value = initial.select.columns[0].eval(&turn.inputs(RowRef::default()));
            let set = value.and_then(|value| turn.env.set_variable(variable, value, Provenance::default()));
            set.unwrap_or_else(|reason| turn.fail(RowRef::default(), &reason));
            turn.env.shared(turn.env.plan.variables[variable].home).pending.borrow_mut().has_new_variables = false;
        });
    }

    /// A bit for each side of a statement whose filter an event passes.
    pub fn admitted(
        &mut self,
        statement: &Statement,
        (stream, event): (usize, &Event),
        local: Option<&Local<'_>>,
    ) -> u32 {
        self.with_turn((statement, Known::default()), local, |_, turn| {
            let admits = |side: &usize| {
                let feed = &statement.feeds[*side];
                let Some(event) = feed.own_form(turn.env.plan, stream, event) else { return false };
                let item = Item { number: 0, event, looks: None };
                feed.conditions().iter().all(|condition| turn.holds(condition, &turn.inputs(RowRef::of(*side, &item))))
            };
            (0..statement.feeds.len()).filter(admits).fold(0, |bits, side| bits | 1 << side)
        })
    }
}

fn in_statement(statement: &Statement, message: &str) -> RunError {
    RunError::new(format!("{}: {message}", statement.label))
}

/// Sends a statement's results to its port and into its stream.
fn pass_on(results: &mut Vec<ResultRow>, turn: &mut Turn<'_, '_>) {
    let statement = turn.statement;
    let outages = turn.out.outages();
    let is_partial = |span: Micros| outages.misses_events_since(turn.now.saturating_sub(span - 1));
    if outages.missed_until.is_some() && statement.span_needed_whole().is_some_and(is_partial) {
        results.clear();
    }
    let gives_both = statement.select.gives_entering && statement.select.gives_leaving;
    for ResultRow { values, origin, traced, rank, is_leaving, .. } in &mut *results {
        if let Some(port) = statement.port.as_ref().filter(|_| !gives_both || statement.selected.has(*is_leaving)) {
            let mut made = turn.out.emit(port, values.iter().map(Value::borrowed));
            made.because(|| traced.as_deref().unwrap_or(origin).causes());
            origin.since.inspect(|start| _ = made.since(*start));
            rank.inspect(|event| _ = made.ranked_by(*event));
        }
        let Some(target) = statement.target.as_ref().filter(|target| !gives_both || target.streams.has(*is_leaving))
        else {
            continue;
        };
        if let Err(reason) =
            turn.inserted_event(target, values, origin).and_then(|event| turn.insert(target.stream, event))
        {
            turn.fail_with(json::list_of(values.iter().map(Value::borrowed)), origin, *rank, &reason);
        }
    }
    results.clear();
}
