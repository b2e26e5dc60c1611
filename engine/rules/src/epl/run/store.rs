//! The rows of a named window, a table or a subquery's window, and the changes to them.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use weir_core::{
    event::{GroupKey, Moment, Value},
    expr::Expr,
    fault::RunError,
};
use weir_node::state::{Table, Tables};

use super::{
    event::Event,
    feed::{Counter, FeedState},
    input::fitted,
    ordered::Ordered,
    provenance::Provenance,
    row::{Item, RowRef, Step, Steps},
    shared::Env,
    statement::Occasion,
    tally::{self, Contributor, Tally},
    turn::{Inputs, Turn},
};
use crate::epl::plan::{FieldSet, Lookup, Store, StoreKind};

/// Some events, by the values of each of several lists of fields.
#[derive(Default, Serialize, Deserialize)]
pub struct Indexes(Vec<Table<Ordered<Item>>>);

fn key_of(fields: &[usize], event: &Event) -> GroupKey {
    GroupKey::of(fields.iter().map(|field| event.get(*field)))
}

impl Lookup {
    /// `None` if no row can have the key.
    pub fn key<'a>(&'a self, inputs: &Inputs<'a>) -> Result<Option<GroupKey>, String> {
        let key = key_from(&self.keys, inputs)?;
        Ok((self.matches_null || !key.values().any(|value| value.is_null())).then_some(key))
    }
}

pub fn key_from<'a>(exprs: &'a [Expr], inputs: &Inputs<'a>) -> Result<GroupKey, String> {
    let mut key = GroupKey::default();
    exprs.iter().try_for_each(|expr| expr.eval(inputs).map(|value| key.push(&value))).map(|()| key)
}

impl Indexes {
    pub fn new(count: usize) -> Indexes {
        Indexes((0..count).map(|_| Table::default()).collect())
    }

    pub fn declare_tables(&mut self, tables: &mut Tables<'_>) {
        self.0.iter_mut().for_each(|index| tables.add("rows", index));
    }

    pub fn find(&self, index: usize, key: &GroupKey) -> Cow<'_, Ordered<Item>> {
        self.0[index].peek(key.bytes()).unwrap_or_default()
    }

    pub fn add(&mut self, fields: &[Vec<usize>], item: &Item) {
        for (index, fields) in self.0.iter_mut().zip(fields) {
            index.get_or_insert_with(key_of(fields, &item.event).bytes(), Ordered::default).insert(item.clone());
        }
    }

    /// Says whether the event was there.
    pub fn remove(&mut self, fields: &[Vec<usize>], item: &Item) -> bool {
        let mut was_there = false;
        for (index, fields) in self.0.iter_mut().zip(fields) {
            let key = key_of(fields, &item.event);
            let Some(items) = index.get_mut(key.bytes()) else { continue };
            was_there |= items.remove(item.number).is_some();
            if items.is_empty() {
                index.remove(key.bytes());
            }
        }
        was_there
    }
}

#[derive(Serialize, Deserialize)]
pub struct StoreState {
    feed: FeedState,
    counter: Counter,
    pub indexes: Indexes,
    pub len: u64,
    /// By a table's primary key, a tally for each aggregate column.
    aggregates: Table<Vec<Tally>>,
    /// For each of [`Store::summaries`], its tallies by the key of its lookup.
    pub summaries: Vec<Table<Vec<Tally>>>,
}

impl StoreState {
    pub fn new(store: &Store) -> StoreState {
        StoreState {
            feed: FeedState::new(&store.keeper.feeds[0], 0),
            counter: Counter::default(),
            indexes: Indexes::new(store.indexes.len()),
            len: 0,
            aggregates: Table::default(),
            summaries: store.summaries.iter().map(|_| Table::default()).collect(),
        }
    }

    pub fn declare_tables(&mut self, tables: &mut Tables<'_>) {
        self.feed.declare_tables(tables);
        self.indexes.declare_tables(tables);
        tables.add("aggregates", &mut self.aggregates);
        self.summaries.iter_mut().for_each(|summary| tables.add("aggregates of a subquery", summary));
    }

    pub fn next_deadline(&self) -> Option<Moment> {
        self.feed.next_deadline()
    }

    /// The number of the row that was added last.
    pub fn last_number(&self) -> u64 {
        self.counter.last()
    }

    /// All its rows, oldest first.
    pub fn rows(&self) -> Vec<Item> {
        let buckets = self.indexes.0[0].sorted(|items| items.iter().cloned().collect::<Vec<_>>());
        let mut rows: Vec<Item> = buckets.into_iter().flat_map(|(_, items)| items).collect();
        rows.sort_by_key(|item| item.number);
        rows
    }

    /// Records that an expression has read this row.
    pub fn note_read(&self, store: &Store, item: &Item, env: &Env<'_>) {
        env.note_read(&item.event.origin(), || {
            let key = key_of(&store.indexes[0], &item.event);
            let tallies = self.aggregates.peek(key.bytes()).filter(|_| !item.event.has_trail())?;
            let mut origin = Provenance::default();
            tallies.iter().for_each(|tally| origin.add(&tally.origin(true)));
            let own = item.event.origin();
            origin.lineage.extend(own.lineage.iter().filter(|(first, last)| first == last).copied());
            Some(origin)
        });
    }

    fn index(&mut self, store: &Store, item: &Item, turn: &mut Turn<'_, '_>) {
        if store.holds_rows() {
            self.indexes.add(&store.indexes, item);
            self.len += 1;
        }
        for (subquery, summary) in store.summaries.iter().zip(&mut self.summaries) {
            let subquery = &turn.env.plan.subqueries[*subquery];
            let inputs = Inputs::new(&subquery.statement, RowRef::of(0, item), turn.now, turn.env);
            let condition = subquery.summary.as_ref().and_then(|(_, condition)| condition.as_ref());
            if condition.is_none_or(|condition| turn.holds(condition, &inputs)) {
                let key = key_of(&store.indexes[subquery.lookup.index], &item.event);
                let tallies = summary.get_or_insert_with(key.bytes(), Vec::new);
                let added = tally::add_to_all(tallies, &subquery.statement.select.measures, &inputs);
                added.unwrap_or_else(|reason| turn.fail(inputs.row, &reason));
            }
        }
    }

    fn unindex(&mut self, store: &Store, item: &Item, env: &Env<'_>) -> bool {
        if !self.indexes.remove(&store.indexes, item) {
            return false;
        }
        self.len -= 1;
        for (subquery, summary) in store.summaries.iter().zip(&mut self.summaries) {
            let subquery = &env.plan.subqueries[*subquery];
            let key = key_of(&store.indexes[subquery.lookup.index], &item.event);
            let Some(tallies) = summary.get_mut(key.bytes()) else { continue };
            for (tally, measure) in tallies.iter_mut().zip(&subquery.statement.select.measures) {
                tally.remove(measure, (0, RowRef::of(0, item).id()));
            }
            if tallies.iter().all(Tally::is_blank) {
                summary.remove(key.bytes());
            }
        }
        true
    }

    /// Takes an event, the start or the time through a window. Gives the steps that its readers are to be told of.
    pub fn tell(
        &mut self,
        store: &Store,
        occasion: Occasion<'_>,
        turn: &mut Turn<'_, '_>,
    ) -> Result<Vec<Step<Item>>, RunError> {
        let turn = &mut turn.of(&store.keeper);
        let mut steps = Steps::default();
        self.feed.handle(occasion, (&mut steps, &mut self.counter), turn)?;
        let mut steps = steps.into_vec();
        let shows_waiting = store.shows_waiting();
        if let (Occasion::Event(_, event), true) = (occasion, shows_waiting) {
            self.index(store, &Item { number: self.counter.last(), event: event.clone(), looks: None }, turn);
        }
        for step in &steps {
            step.entering.iter().filter(|_| !shows_waiting).for_each(|item| self.index(store, item, turn));
            let gone = if shows_waiting { &step.entering } else { &step.leaving };
            gone.iter().for_each(|item| _ = self.unindex(store, item, turn.env));
        }
        if let (Occasion::Event(_, event), false) = (occasion, store.unique.is_empty()) {
            let item = Item { number: self.counter.last(), event: event.clone(), looks: None };
            self.refuse_duplicate(store, &item, &mut steps, turn);
            steps.retain(|step| !step.is_empty());
        }
        Ok(steps)
    }

    /// Takes out a row, and says whether it was still there. A window's readers are to be told of `step`.
    pub fn delete(&mut self, store: &Store, item: &Item, step: &mut Step<Item>, turn: &mut Turn<'_, '_>) -> bool {
        if !self.unindex(store, item, turn.env) {
            return false;
        }
        if store.kind == StoreKind::Table {
            self.aggregates.remove(key_of(&store.indexes[0], &item.event).bytes());
        } else {
            self.feed.withdraw(item, &mut turn.of(&store.keeper));
            step.leaving.extend((!store.shows_waiting()).then(|| item.clone()));
        }
        true
    }

    /// Refuses an event that has the key of a row other than `own` in a unique index.
    pub fn check_unique(&self, store: &Store, event: &Event, own: Option<&Item>) -> Result<(), String> {
        for index in &store.unique {
            let key = key_of(&store.indexes[*index], event);
            if self.indexes.find(*index, &key).iter().any(|item| own.is_none_or(|own| own.number != item.number)) {
                let kind = if store.kind == StoreKind::Table { "table" } else { "named window" };
                let which = if key.bytes().is_empty() { String::new() } else { format!(" with the key `{key}`") };
                return Err(format!("the {kind} `{}` has a row{which} already", store.keeper.label));
            }
        }
        Ok(())
    }

    /// Takes an arrival out again if it breaks a unique index. That can be told only now, because the window may have
    /// put it in the place of the other row.
    fn refuse_duplicate(&mut self, store: &Store, item: &Item, steps: &mut [Step<Item>], turn: &mut Turn<'_, '_>) {
        if let Err(reason) = self.check_unique(store, &item.event, Some(item))
            && self.delete(store, item, &mut Step::default(), turn)
        {
            steps.iter_mut().for_each(|step| step.entering.retain(|one| one.number != item.number));
            turn.fail(RowRef::of(0, item), &reason);
        }
    }

    /// Adds a row to a table, or puts it in the place of `old`, with the aggregates that aren't `reset`.
    pub fn write_row(
        &mut self,
        store: &Store,
        (old, reset): (Option<&Item>, &[usize]),
        event: &Event,
        turn: &mut Turn<'_, '_>,
    ) -> Result<Item, String> {
        self.check_unique(store, event, old)?;
        let kept = old.and_then(|old| self.aggregates.remove(key_of(&store.indexes[0], &old.event).bytes()));
        let mut tallies = kept.unwrap_or_else(|| blank_tallies(store));
        reset.iter().for_each(|column| tallies[*column] = Tally::new(&store.aggregated[*column].1));
        let values = event.values().map(Value::into_owned).collect();
        self.put_row(store, (old, tallies), (values, event.origin().into_owned()), turn)
    }

    fn put_row(
        &mut self,
        store: &Store,
        (old, tallies): (Option<&Item>, Vec<Tally>),
        (mut values, origin): (Vec<Value<'static>>, Provenance),
        turn: &mut Turn<'_, '_>,
    ) -> Result<Item, String> {
        let mut failure = None;
        for ((field, measure), tally) in store.aggregated.iter().zip(&tallies) {
            values[*field] = tally.read(measure, turn.now).map_err(|reason| failure = Some(reason)).unwrap_or_default();
        }
        let event = Event::new(FieldSet::ALL, values.into_iter(), origin);
        if !tallies.is_empty() {
            self.aggregates.insert(key_of(&store.indexes[0], &event).bytes(), tallies);
        }
        old.inspect(|old| _ = self.unindex(store, old, turn.env));
        let item = Item { number: old.map_or_else(|| self.counter.next(), |old| old.number), event, looks: None };
        self.index(store, &item, turn);
        failure.map_or(Ok(item), Err)
    }

    /// `into table`: adds a row's values to some columns of a key's row, or without values takes them out again.
    pub fn aggregate(
        &mut self,
        store: &Store,
        (key, contributor): (&GroupKey, Contributor),
        added: Option<Vec<(usize, Event)>>,
        turn: &mut Turn<'_, '_>,
    ) -> Result<(), String> {
        let old = self.indexes.find(0, key).first().cloned();
        let stream = &turn.env.plan.streams[store.stream];
        let mut values = vec![Value::Null; stream.schema.fields.len()];
        match &old {
            Some(old) => values = old.event.values().map(Value::into_owned).collect(),
            None if added.is_none() => return Ok(()),
            None => {
                for (field, value) in store.indexes[0].iter().zip(key.values()) {
                    values[*field] = fitted(stream, &stream.schema.fields[*field], value)?.into_owned();
                }
            }
        }
        let mut tallies = self.aggregates.remove(key.bytes()).unwrap_or_else(|| blank_tallies(store));
        if added.is_none() {
            tallies.iter_mut().zip(&store.aggregated).for_each(|(tally, (_, one))| tally.remove(one, contributor));
        }
        for (column, event) in added.into_iter().flatten() {
            tallies[column].add(&store.aggregated[column].1, contributor, event, turn.now);
        }
        // What wrote a plain column cannot be told from the rest any more, so it all stays.
        let has_plain_columns = store.indexes[0].len() + store.aggregated.len() < values.len();
        let written = old.as_ref().filter(|_| has_plain_columns).map(|old| old.event.origin().into_owned());
        let mut origin = written.unwrap_or_default();
        tallies.iter().for_each(|tally| origin.absorb(&tally.origin(false)));
        self.put_row(store, (old.as_ref(), tallies), (values, origin), turn).map(drop)
    }
}

fn blank_tallies(store: &Store) -> Vec<Tally> {
    store.aggregated.iter().map(|(_, measure)| Tally::new(measure)).collect()
}

impl Store {
    /// Whether its rows are those that wait for their batch, which its readers haven't been told of.
    pub fn shows_waiting(&self) -> bool {
        self.kind == StoreKind::Window && self.keeper.feeds[0].window.as_ref().is_some_and(|one| one.batch.is_some())
    }
}

impl Env<'_> {
    /// Queues a named window's steps for its readers.
    pub fn announce(&self, store: &Store, steps: impl IntoIterator<Item = Step<Item>>) {
        if store.kind == StoreKind::Window {
            let changes = &mut self.shared(store.keeper.home).pending.borrow_mut().changes;
            changes.extend(steps.into_iter().map(|step| (store.stream, step)));
        }
    }

    /// The rows of a store that a lookup finds.
    pub fn rows_found(&self, store: usize, lookup: &Lookup, inputs: &Inputs<'_>) -> Result<Vec<Item>, String> {
        let Some(key) = lookup.key(inputs)? else { return Ok(Vec::new()) };
        Ok(self.store(store).borrow().indexes.find(lookup.index, &key).iter().cloned().collect())
    }
}
