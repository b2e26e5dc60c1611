//! What an `on` statement does for one event: deletes, updates, inserts, and sets variables.

use weir_core::{event::Value, expr::Expr, fault::RunError};

use super::{
    event::Event,
    input::fitted,
    provenance::Provenance,
    row::{Item, ResultRow, RowRef, Step},
    statement::Occasion,
    turn::{Inputs, Turn},
};
use crate::epl::{
    plan::{Action, Change, Clause, FieldSet, Reaction, Store, StoreKind, Target},
    syntax::OnKind,
};

/// Runs the clauses for an event and the rows that match it. What the statement gives goes to `outcomes`.
pub fn react(
    reaction: &Reaction,
    (trigger, matches): (&Item, Vec<Item>),
    outcomes: &mut Vec<ResultRow>,
    turn: &mut Turn<'_, '_>,
) -> Result<(), RunError> {
    let store = reaction.store.as_ref().map(|(store, _)| (*store, &turn.env.plan.stores[*store]));
    let mut acting = Acting { reaction, store, trigger, row: None, step: Step::default(), outcomes, turn };
    if matches.is_empty() {
        acting.run_clauses(None)?;
    }
    matches.into_iter().try_for_each(|row| acting.run_clauses(Some(row)))?;
    if let Some((_, store)) = store.filter(|_| !acting.step.is_empty()) {
        acting.turn.env.announce(store, [acting.step]);
    }
    Ok(())
}

struct Acting<'a, 't, 'o> {
    reaction: &'a Reaction,
    store: Option<(usize, &'t Store)>,
    trigger: &'a Item,
    /// The matched row, as the actions so far have left it.
    row: Option<Item>,
    /// All that has changed in a named window, which its readers see as one step.
    step: Step<Item>,
    outcomes: &'a mut Vec<ResultRow>,
    turn: &'a mut Turn<'t, 'o>,
}

impl Acting<'_, '_, '_> {
    fn holds(&mut self, condition: Option<&Expr>, initial: &[Value<'static>]) -> bool {
        let inputs = Inputs { columns: initial, ..self.turn.inputs(RowRef([Some(self.trigger), self.row.as_ref()])) };
        condition.is_none_or(|condition| self.turn.holds(condition, &inputs))
    }

    fn run_clauses(&mut self, row: Option<Item>) -> Result<(), RunError> {
        let initial: Vec<_> = row.iter().flat_map(|row| row.event.values().map(Value::into_owned)).collect();
        let is_matched = row.is_some();
        self.row = row;
        let mut is_taken = false;
        for Clause { condition, actions, .. } in self.reaction.clauses.iter().filter(|one| one.is_matched == is_matched)
        {
            self.turn.env.take_reads();
            if !self.holds(condition.as_ref(), &initial) {
                continue;
            }
            is_taken = true;
            for (action, condition) in actions {
                if self.holds(condition.as_ref(), &initial) {
                    self.act(action, &initial)?;
                }
            }
            if self.reaction.kind != (OnKind::Split { takes_all: true }) {
                break;
            }
        }
        match self.reaction.kind {
            _ if is_taken => {}
            OnKind::Split { .. } => self.give(&self.trigger.event),
            OnKind::Select => {}
            _ if is_matched => self.turn.note_dropped(RowRef::of(0, self.trigger), "no `when matched` holds"),
            _ => self.turn.note_dropped(RowRef::of(0, self.trigger), "no row matches"),
        }
        Ok(())
    }

    fn give(&mut self, event: &Event) {
        let mut origin = event.origin().into_owned();
        origin.absorb(&self.trigger.event.origin());
        self.outcomes.push(ResultRow::of(event.values().map(Value::into_owned).collect(), origin));
    }

    fn act(&mut self, action: &Action, initial: &[Value<'static>]) -> Result<(), RunError> {
        let row = self.row.clone();
        let both = RowRef([Some(self.trigger), row.as_ref()]);
        let inputs = Inputs { columns: initial, ..self.turn.inputs(both) };
        let written = match (action, self.store.zip(row.as_ref())) {
            (Action::Delete, Some(((number, store), row))) => {
                let was_there = self.turn.env.store(number).borrow_mut().delete(store, row, &mut self.step, self.turn);
                if was_there && self.reaction.kind == OnKind::Delete {
                    self.give(&row.event);
                }
                Ok(())
            }
            (Action::Delete, None) => Ok(()),
            (Action::Update(changes), _) => match self.updated(changes, inputs) {
                Ok(event) => self.write(row.as_ref(), changes, event)?,
                Err(reason) => Err(reason),
            },
            (Action::Set(assignments), _) => self.turn.assign(assignments, &inputs).and_then(|values| {
                self.turn.origin_with_reads(both).map(|origin| self.outcomes.push(ResultRow::of(values, origin)))
            }),
            (Action::Insert(target, columns), _) => match self.turn.event_for(target, columns, &inputs) {
                Ok(event) if self.store.is_some_and(|(_, store)| store.stream == target.stream) => {
                    self.write(None, &[], event)?
                }
                made => made.and_then(|event| self.turn.insert(target.stream, event)),
            },
        };
        written.unwrap_or_else(|reason| self.turn.fail(both, &reason));
        Ok(())
    }

    /// The matched row after some assignments, each of which sees those before it.
    fn updated(&self, changes: &[Change], inputs: Inputs<'_>) -> Result<Event, String> {
        let own = usize::from(self.store.is_some());
        let mut item = self.row.clone().unwrap_or_else(|| self.trigger.clone());
        let stream = self.store.map(|(_, store)| store.stream).or(self.turn.statement.feeds[0].streams().next());
        let stream = &self.turn.env.plan.streams[stream.unwrap_or_default()];
        let mut values: Vec<_> = item.event.values().map(Value::into_owned).collect();
        for change in changes {
            let Change::Field(field, value) = change else { continue };
            let mut row = inputs.row;
            row.0[own] = Some(&item);
            let value = value.eval(&inputs.with_row(row))?;
            values[*field] = fitted(stream, &stream.schema.fields[*field], value)?.into_owned();
            item.event = Event::new(FieldSet::ALL, values.iter().map(Value::borrowed), Provenance::default());
        }
        Ok(Event::new(FieldSet::ALL, values.into_iter(), self.turn.origin_with_reads(inputs.row)?))
    }

    /// Puts an event in the store, in the place of `old` if there is one. The inner error concerns only this row.
    fn write(&mut self, old: Option<&Item>, changes: &[Change], event: Event) -> Result<Result<(), String>, RunError> {
        if let Some((number, store)) = self.store {
            let mut state = self.turn.env.store(number).borrow_mut();
            if store.kind == StoreKind::Table {
                let reset = changes.iter().filter_map(|one| if let Change::Reset(at) = one { Some(*at) } else { None });
                let written = state.write_row(store, (old, &reset.collect::<Vec<_>>()), &event, self.turn);
                return Ok(written.map(|item| {
                    self.give(&item.event);
                    self.row = old.map(|_| item).or(self.row.take());
                }));
            }
            // An update that is refused must leave the old row in place.
            if let (Some(_), Err(reason)) = (old, state.check_unique(store, &event, old)) {
                return Ok(Err(reason));
            }
            if old.is_some_and(|old| !state.delete(store, old, &mut self.step, self.turn)) {
                return Ok(Ok(()));
            }
            for mut step in state.tell(store, Occasion::Event(store.stream, &event), self.turn)? {
                self.step.entering.append(&mut step.entering);
                self.step.leaving.append(&mut step.leaving);
            }
            if old.is_some() {
                self.row = Some(Item { number: state.last_number(), event: event.clone(), looks: None });
            }
        }
        self.give(&event);
        Ok(Ok(()))
    }
}

impl Turn<'_, '_> {
    /// Where a value comes from that has just been worked out for a row, or why shared state could not be read for it.
    fn origin_with_reads(&self, row: RowRef<'_>) -> Result<Provenance, String> {
        let mut reads = self.env.global.reads.borrow_mut();
        reads.failure.take().map_or(Ok(()), Err)?;
        let mut origin = reads.origin.clone();
        origin.absorb(&row.origin());
        Ok(Provenance { since: None, ..origin })
    }

    /// Sets variables from left to right, and gives their new values.
    pub fn assign(&self, assignments: &[(usize, Expr)], inputs: &Inputs<'_>) -> Result<Vec<Value<'static>>, String> {
        for (variable, value) in assignments {
            self.env.take_reads();
            let value = value.eval(inputs)?.into_owned();
            self.env.set_variable(*variable, value, self.origin_with_reads(inputs.row)?)?;
        }
        let variables: indexmap::IndexSet<usize> = assignments.iter().map(|(variable, _)| *variable).collect();
        Ok(variables.into_iter().map(|variable| self.env.variable(variable)).collect())
    }

    fn event_for(&self, target: &Target, columns: &[Expr], inputs: &Inputs<'_>) -> Result<Event, String> {
        let values = columns.iter().map(|column| column.eval(inputs)).collect::<Result<Vec<_>, _>>()?;
        self.inserted_event(target, &values, &mut self.origin_with_reads(inputs.row)?)
    }

    /// The event that a result makes in a stream.
    #[inline]
    pub fn inserted_event(
        &self,
        target: &Target,
        values: &[Value<'_>],
        origin: &mut Provenance,
    ) -> Result<Event, String> {
        let stream = &self.env.plan.streams[target.stream];
        let mut kept = smallvec::SmallVec::<[Value<'_>; 4]>::new();
        for (index, (field, column)) in stream.schema.fields.iter().zip(&target.columns).enumerate() {
            let value = fitted(stream, field, column.map_or(Value::Null, |at| values[at].borrowed()))?;
            if stream.kept.place_of(index).is_some() {
                kept.push(value);
            }
        }
        // A table may yet refuse the event, and the origin is then needed to report that.
        let origin = if stream.store.is_some() { origin.clone() } else { std::mem::take(origin) };
        Ok(Event::new(stream.kept, kept.into_iter(), origin))
    }

    /// A table takes an event at once. For a named window or a stream it is queued.
    #[inline]
    pub fn insert(&mut self, stream: usize, event: Event) -> Result<(), String> {
        let env = self.env;
        let own = &env.plan.streams[stream];
        match own.store.map(|number| (number, &env.plan.stores[number])) {
            None if own.is_local => {
                env.shared(self.statement.home).pending.borrow_mut().inserted.push_back((stream, event))
            }
            None => env.global.pending.borrow_mut().inserted.push_back((stream, event)),
            Some((number, store)) if store.kind == StoreKind::Table => {
                env.store(number).borrow_mut().write_row(store, (None, &[]), &event, self)?;
            }
            Some((number, store)) => {
                env.shared(store.keeper.home).pending.borrow_mut().into_windows.push_back((number, event));
            }
        }
        Ok(())
    }
}
