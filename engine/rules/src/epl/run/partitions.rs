//! The partitions of a context: when they open and close, and which of them an event reaches.

use serde::{Deserialize, Serialize};
use weir_core::{
    event::{GroupKey, Micros, Moment, Value},
    fault::RunError,
};
use weir_node::state::{Queue, Table, Tables, inline};

use super::{
    boundary::{Crossing, Waiting},
    dispatch::{Dispatch, Scene},
    event::Event,
    provenance::Provenance,
    shared::{Local, Shared},
    statement::{Occasion, StatementState},
};
use crate::epl::plan::{
    Boundary, Context, Division, END_TIME, FIXED_PROPERTIES, ID, LABEL, Level, Route, START_TIME, Source,
};

/// The partitions of one level, within one partition of the level above.
#[derive(Default, Serialize, Deserialize)]
pub struct Partitions {
    pub table: Table<Whole>,
    /// The key of each partition that has a timer, no later than its first. Entries that are out of date stay listed.
    deadlines: Queue<GroupKey>,
    /// By a route and a value, the numbers of the partitions that wait for events with it.
    routes: Table<Vec<i64>>,
    /// The keys of `distinct` that have a partition open.
    open_keys: Table<()>,
    start: Option<Waiting>,
    opened: i64,
}

/// A partition is one record, with all the tables of its statements.
#[derive(Serialize, Deserialize)]
pub struct Whole(#[serde(with = "inline")] pub Box<Partition>);

#[derive(Serialize, Deserialize)]
pub struct Partition {
    /// Counts the partitions of its level as they open.
    pub number: i64,
    /// Those of the levels above, and then its own.
    pub properties: Vec<Value<'static>>,
    pub origin: Provenance,
    distinct_key: Option<GroupKey>,
    end: Option<Waiting>,
    /// When it is listed among the deadlines.
    listed: Option<Micros>,
    pub shared: Shared,
    pub statements: Vec<StatementState>,
    /// Those of the next level, in place of statements.
    pub nested: Option<Partitions>,
}

impl Partition {
    pub fn next_deadline(&self) -> Option<Moment> {
        let others = [
            self.shared.next_deadline(),
            self.end.as_ref().and_then(Waiting::next_deadline),
            self.nested.as_ref().and_then(Partitions::next_deadline),
        ];
        self.statements.iter().map(StatementState::next_deadline).chain(others).fold(None, Moment::earlier)
    }

    fn tell(&mut self, at: Place<'_>, occasion: Occasion<'_>, dispatch: &mut Dispatch<'_, '_>) -> Result<(), RunError> {
        let local = Local { shared: &self.shared, properties: &self.properties, origin: &self.origin };
        if let Some(nested) = &mut self.nested {
            return nested.tell_at(Place { depth: at.depth + 1, outer: Some(&local), ..at }, occasion, dispatch);
        }
        let statements = &mut self.statements;
        dispatch
            .run(&mut Scene { realm: &at.context.realm, statements, contexts: &mut [], local: Some(&local) }, occasion)
    }
}

/// Where in a context some partitions are.
#[derive(Clone, Copy)]
struct Place<'a> {
    context: &'a Context,
    depth: usize,
    outer: Option<&'a Local<'a>>,
}

impl<'a> Place<'a> {
    fn level(&self) -> &'a Level {
        &self.context.levels[self.depth]
    }

    fn first_property(&self) -> usize {
        self.outer.map_or(0, |outer| outer.properties.len())
    }
}

fn key_of(number: i64) -> GroupKey {
    GroupKey::of([Value::Int(number)])
}

fn route_key(stream: usize, index: usize, value: Value<'_>) -> GroupKey {
    GroupKey::of([Value::Int(stream as i64), Value::Int(index as i64), value])
}

/// The keys under which a partition is found by events.
fn route_keys(context: &Context, properties: &[Value<'static>]) -> Vec<GroupKey> {
    let mut keys = Vec::new();
    for (stream, routes) in context.routes.iter().enumerate() {
        for (index, Route { value, sources, .. }) in routes.iter().flatten().enumerate() {
            let read = |slot: usize| if let Source::Property(at) = sources[slot] { properties.get(at) } else { None };
            let value = value.eval(&|slot| read(slot).map_or(Value::Null, Value::borrowed));
            keys.push(route_key(stream, index, value.unwrap_or_default()));
        }
    }
    keys
}

impl Partitions {
    pub fn declare_tables(&mut self, tables: &mut Tables<'_>) {
        tables.add("partitions", &mut self.table);
        tables.add("deadlines", &mut self.deadlines);
        tables.add("partitions by value", &mut self.routes);
        tables.add("distinct keys", &mut self.open_keys);
    }

    pub fn next_deadline(&self) -> Option<Moment> {
        Moment::earlier(self.deadlines.next(), self.start.as_ref().and_then(Waiting::next_deadline))
    }

    pub fn tell(
        &mut self,
        context: &Context,
        occasion: Occasion<'_>,
        dispatch: &mut Dispatch<'_, '_>,
    ) -> Result<(), RunError> {
        self.tell_at(Place { context, depth: 0, outer: None }, occasion, dispatch)
    }

    fn tell_at(
        &mut self,
        at: Place<'_>,
        occasion: Occasion<'_>,
        dispatch: &mut Dispatch<'_, '_>,
    ) -> Result<(), RunError> {
        let keys = match occasion {
            Occasion::Start => return self.begin(at, dispatch),
            Occasion::Time => self.due_keys(dispatch.out.time()),
            Occasion::Event(stream, event) => match self.keys_reached(at, (stream, event), dispatch)? {
                Some(keys) => keys,
                None => self.all_keys(),
            },
            Occasion::Variables if !at.context.realm.watches_variables => return Ok(()),
            _ => self.all_keys(),
        };
        let mut has_closed = false;
        for key in &keys {
            has_closed |= self.visit(at, key, occasion, dispatch)?;
        }
        let Division::Timed { starts_now, start, overlaps, .. } = &at.level().division else { return Ok(()) };
        if matches!(occasion, Occasion::End | Occasion::Finish(_)) || dispatch.out.input_has_ended() {
            self.start = None;
        } else if has_closed && !overlaps && *starts_now {
            self.open_timed(at, Crossing::default(), Some(occasion), dispatch)?;
        } else if has_closed && !overlaps {
            self.await_start(at, dispatch)?;
        } else if let Some((waiting, start)) = self.start.as_mut().zip(start.as_ref()) {
            let crossings = waiting.tell(start, at.outer, occasion, dispatch)?;
            self.started(at, crossings, Some(occasion), dispatch)?;
        }
        Ok(())
    }

    fn all_keys(&self) -> Vec<GroupKey> {
        let mut keys = self.table.sorted(|partition| partition.0.number);
        keys.sort_by_key(|(_, number)| *number);
        keys.into_iter().map(|(key, _)| key).collect()
    }

    fn due_keys(&mut self, now: Micros) -> Vec<GroupKey> {
        let mut keys = Vec::new();
        while let Some(key) = self.deadlines.pop(Moment::due(now)) {
            let listed = self.table.get_mut(key.bytes()).and_then(|one| one.0.listed.take_if(|listed| *listed <= now));
            keys.extend(listed.map(|_| key));
        }
        keys
    }

    /// The partitions that an event goes to; `None` for all. One that the event opens by its key has seen it already.
    fn keys_reached(
        &mut self,
        at: Place<'_>,
        event: (usize, &Event),
        dispatch: &mut Dispatch<'_, '_>,
    ) -> Result<Option<Vec<GroupKey>>, RunError> {
        let (selectors, starts, is_initiated) = match &at.level().division {
            Division::Keyed { keys, starts, is_initiated } => (&keys[..], &starts[..], *is_initiated),
            Division::Hashed { hashes, .. } => (&hashes[..], &[][..], false),
            Division::Categories { conditions, .. } => (std::slice::from_ref(&**conditions), &[][..], false),
            Division::Timed { .. } => return Ok(self.routed(at.context, event)),
        };
        let plan = dispatch.plan;
        let mut own = selectors.iter().filter(|one| one.feeds[0].own_form(plan, event.0, event.1).is_some()).peekable();
        if own.peek().is_none() {
            return Ok(None);
        }
        let Some(mut values) = own.find_map(|selector| dispatch.selected(selector, event, at.outer)) else {
            return Ok(Some(Vec::new()));
        };
        if matches!(at.level().division, Division::Categories { .. }) {
            let fitting = (0..).zip(&values).filter(|(_, holds)| **holds == Value::Bool(true));
            return Ok(Some(fitting.map(|(number, _)| key_of(number)).collect()));
        }
        let key = GroupKey::of(values.iter().map(Value::borrowed));
        if self.table.get(key.bytes()).is_some() {
            return Ok(Some(vec![key]));
        }
        let tags: Vec<_> = starts.iter().map(|start| dispatch.selected(start, event, at.outer)?.pop()).collect();
        if !is_initiated || tags.iter().any(Option::is_some) {
            values.extend(tags.into_iter().map(Value::from));
            let opening = Crossing { values, origin: event.1.origin().into_owned() };
            self.open(at, &key, opening, &[(event.0, event.1.clone())], dispatch)?;
        }
        Ok(Some(Vec::new()))
    }

    fn routed(&mut self, context: &Context, (stream, event): (usize, &Event)) -> Option<Vec<GroupKey>> {
        let mut numbers = std::collections::BTreeSet::new();
        for (index, route) in context.routes.get(stream)?.as_ref()?.iter().enumerate() {
            numbers.extend(
                self.routes.get(route_key(stream, index, event.get(route.field)).bytes()).into_iter().flatten(),
            );
        }
        Some(numbers.into_iter().map(key_of).collect())
    }

    fn begin(&mut self, at: Place<'_>, dispatch: &mut Dispatch<'_, '_>) -> Result<(), RunError> {
        let count = match &at.level().division {
            Division::Keyed { .. } => 0,
            Division::Hashed { preallocated, .. } => *preallocated,
            Division::Categories { labels, .. } => labels.len() as i64,
            Division::Timed { starts_now, start, overlaps, .. } => {
                let now = dispatch.out.time();
                let is_under_way = match (start, &at.level().end) {
                    (Some(start @ Boundary::At(_)), Some(end @ Boundary::At(_))) => {
                        end.next_after(now) <= start.next_after(now)
                    }
                    _ => false,
                };
                if *starts_now || (is_under_way && !overlaps) {
                    self.open_timed(at, Crossing::default(), None, dispatch)?;
                }
                return if *overlaps || self.table.is_empty() { self.await_start(at, dispatch) } else { Ok(()) };
            }
        };
        (0..count).try_for_each(|number| {
            let opening = Crossing { values: vec![Value::Int(number)], ..Crossing::default() };
            self.open(at, &key_of(number), opening, &[], dispatch)
        })
    }

    fn await_start(&mut self, at: Place<'_>, dispatch: &mut Dispatch<'_, '_>) -> Result<(), RunError> {
        let Division::Timed { start: Some(start), .. } = &at.level().division else { return Ok(()) };
        let (waiting, crossings) = Waiting::begin(start, at.outer, dispatch)?;
        self.start = Some(waiting);
        self.started(at, crossings, None, dispatch)
    }

    fn started(
        &mut self,
        at: Place<'_>,
        crossings: Vec<Crossing>,
        occasion: Option<Occasion<'_>>,
        dispatch: &mut Dispatch<'_, '_>,
    ) -> Result<(), RunError> {
        let overlaps = matches!(at.level().division, Division::Timed { overlaps: true, .. });
        for crossing in crossings {
            self.open_timed(at, crossing, occasion, dispatch)?;
            if !overlaps && !self.table.is_empty() {
                self.start = None;
                break;
            }
        }
        Ok(())
    }

    fn open_timed(
        &mut self,
        at: Place<'_>,
        mut opening: Crossing,
        occasion: Option<Occasion<'_>>,
        dispatch: &mut Dispatch<'_, '_>,
    ) -> Result<(), RunError> {
        let Division::Timed { start, tags, is_inclusive, .. } = &at.level().division else { return Ok(()) };
        let distinct = opening.values.split_off(tags.len().min(opening.values.len()));
        let distinct = (!distinct.is_empty()).then(|| GroupKey::of(distinct));
        if distinct.as_ref().is_some_and(|key| self.open_keys.get(key.bytes()).is_some()) {
            return Ok(());
        }
        opening.values.resize(tags.len(), Value::Null);
        let is_pattern = start.as_ref().and_then(Boundary::statement).is_some_and(|one| one.feeds[0].is_pattern());
        let seen = match occasion {
            _ if *is_inclusive => opening.events(tags, dispatch.plan),
            Some(Occasion::Event(stream, event)) if !is_pattern => vec![(stream, event.clone())],
            _ => Vec::new(),
        };
        let key = key_of(self.opened);
        self.open(at, &key, opening, &seen, dispatch)?;
        if let Some((partition, distinct)) = self.table.get_mut(key.bytes()).zip(distinct) {
            self.open_keys.insert(distinct.bytes(), ());
            partition.0.distinct_key = Some(distinct);
        }
        Ok(())
    }

    /// Opens a partition, and shows it some events, which cannot end it.
    fn open(
        &mut self,
        at: Place<'_>,
        key: &GroupKey,
        Crossing { values, mut origin }: Crossing,
        seen: &[(usize, Event)],
        dispatch: &mut Dispatch<'_, '_>,
    ) -> Result<(), RunError> {
        let mut own = vec![Value::Null; FIXED_PROPERTIES];
        own[ID] = Value::Int(self.opened);
        own[START_TIME] = Value::Int(dispatch.out.time().div_euclid(1000));
        match &at.level().division {
            Division::Hashed { .. } => own[ID] = values[0].clone(),
            Division::Categories { labels, .. } => own[LABEL] = labels[self.opened as usize].clone().into(),
            _ => own.extend(values),
        }
        let mut properties = [at.outer.map_or(&[][..], |outer| outer.properties), &own].concat();
        properties.resize(at.level().properties_end, Value::Null);
        at.outer.inspect(|outer| origin.absorb(outer.origin));
        origin.since = None;
        let plan = dispatch.plan;
        let realm = &at.context.realm;
        let is_last = at.depth + 1 == at.context.levels.len();
        let statements =
            realm.statements.iter().filter(|_| is_last).map(|one| StatementState::new(&plan.statements[*one]));
        let mut partition = Partition {
            number: self.opened,
            properties,
            origin,
            distinct_key: None,
            end: None,
            listed: None,
            shared: if is_last { Shared::new(plan, realm) } else { Shared::default() },
            statements: statements.collect(),
            nested: (!is_last).then(Partitions::default),
        };
        if let Some(end) = &at.level().end {
            let local =
                Local { shared: &partition.shared, properties: &partition.properties, origin: &partition.origin };
            let (waiting, crossings) = Waiting::begin(end, Some(&local), dispatch)?;
            // A partition covers [start, end), so one that ends at once has nothing.
            if !crossings.is_empty() {
                return Ok(());
            }
            partition.properties[at.first_property() + END_TIME] =
                waiting.time().map(|end| end.div_euclid(1000)).into();
            partition.end = Some(waiting);
        }
        self.opened += 1;
        partition.tell(at, Occasion::Start, dispatch)?;
        seen.iter().try_for_each(|(stream, event)| partition.tell(at, Occasion::Event(*stream, event), dispatch))?;
        for route in route_keys(at.context, &partition.properties) {
            self.routes.get_or_insert_with(route.bytes(), Vec::new).push(partition.number);
        }
        list(&mut partition, key, &mut self.deadlines);
        self.table.insert(key.bytes(), Whole(Box::new(partition)));
        Ok(())
    }

    /// Tells one partition of an occasion, unless that ends it. Says whether it has ended.
    fn visit(
        &mut self,
        at: Place<'_>,
        key: &GroupKey,
        occasion: Occasion<'_>,
        dispatch: &mut Dispatch<'_, '_>,
    ) -> Result<bool, RunError> {
        let Some(Whole(partition)) = self.table.get_mut(key.bytes()) else { return Ok(false) };
        let mut ending = matches!(occasion, Occasion::End).then(Crossing::default);
        if let Some((waiting, end)) = partition.end.as_mut().zip(at.level().end.as_ref()).filter(|_| ending.is_none()) {
            let local =
                Local { shared: &partition.shared, properties: &partition.properties, origin: &partition.origin };
            ending = waiting.tell(end, Some(&local), occasion, dispatch)?.into_iter().next();
        }
        let Some(ending) = ending else {
            partition.tell(at, occasion, dispatch)?;
            list(partition, key, &mut self.deadlines);
            return Ok(false);
        };
        for route in route_keys(at.context, &partition.properties) {
            let Some(numbers) = self.routes.get_mut(route.bytes()) else { continue };
            numbers.retain(|number| *number != partition.number);
            if numbers.is_empty() {
                self.routes.remove(route.bytes());
            }
        }
        partition.distinct_key.iter().for_each(|key| _ = self.open_keys.remove(key.bytes()));
        let first_tag = at.level().properties_end - ending.values.len();
        partition.properties.splice(first_tag.., ending.values);
        partition.properties[at.first_property() + END_TIME] = Value::Int(dispatch.out.time().div_euclid(1000));
        partition.origin.absorb(&Provenance { since: None, ..ending.origin });
        partition.tell(at, Occasion::End, dispatch)?;
        self.table.remove(key.bytes());
        Ok(true)
    }
}

/// Makes sure that a partition is visited no later than its first timer.
fn list(partition: &mut Partition, key: &GroupKey, deadlines: &mut Queue<GroupKey>) {
    if let Some(next) =
        partition.next_deadline().filter(|next| partition.listed.is_none_or(|listed| next.time < listed))
    {
        partition.listed = Some(next.time);
        deadlines.set(Moment::due(next.time), key.clone());
    }
}
