//! The state of one [`Measure`] for one group.

use std::{cmp::Ordering, collections::BTreeMap};

use serde::{Deserialize, Serialize};
use weir_core::{
    event::{Micros, Value, json, time::SECOND},
    expr::aggregate::Accumulator,
};

use super::{
    event::Event,
    group::Group,
    provenance::Provenance,
    row::{Item, RowId, RowRef},
    select::compare_keys,
    turn::Inputs,
};
use crate::epl::plan::{FieldSet, Function, Measure};

/// Tells apart the rows of the statements that share a tally: a hash of the statement, and its row.
pub type Contributor = (u64, RowId);

#[derive(Clone, Serialize, Deserialize)]
pub struct Tally {
    /// Each of its rows is an event that has the measure's values.
    group: Group,
    /// The number of each row that may leave.
    numbers: BTreeMap<Contributor, u64>,
    added: u64,
    ranking: Ranking,
    departed: Value<'static>,
    /// Where its values came from, if it doesn't hold them all.
    origin: Provenance,
}

/// Events in the order of some keys, and among equals in the order they came.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Ranking(pub Vec<(Vec<Value<'static>>, Item)>);

impl Ranking {
    fn place(&self, keys: &[Value<'_>], number: u64, descends: &[bool]) -> Result<usize, usize> {
        self.0.binary_search_by(|(own, item)| {
            compare_keys(own, keys, descends.iter().copied()).then(item.number.cmp(&number))
        })
    }

    pub fn insert(&mut self, keys: Vec<Value<'static>>, item: Item, descends: &[bool]) {
        let (Ok(place) | Err(place)) = self.place(&keys, item.number, descends);
        self.0.insert(place, (keys, item));
    }

    pub fn remove(&mut self, keys: &[Value<'_>], number: u64, descends: &[bool]) {
        self.place(keys, number, descends).into_iter().for_each(|place| _ = self.0.remove(place));
    }

    /// The oldest of the events that come last.
    pub fn worst(&self, descends: &[bool]) -> Option<&Item> {
        let (last, _) = self.0.last()?;
        let is_better = |keys: &[Value<'_>]| compare_keys(keys, last, descends.iter().copied()) == Ordering::Less;
        Some(&self.0[self.0.partition_point(|(keys, _)| is_better(keys))].1)
    }
}

impl Measure {
    /// What a row gives it, unless its filter refuses the row.
    pub fn values_of<'a>(&'a self, inputs: &Inputs<'a>) -> Result<Option<Event>, String> {
        if !self.filter.as_ref().map_or(Ok(true), |filter| filter.holds(inputs))? {
            return Ok(None);
        }
        let values = self.values.iter().map(|value| value.eval(inputs)).collect::<Result<Vec<_>, _>>()?;
        let is_skipped = match self.function {
            Function::Nth(_) => values[0].is_null(),
            Function::Best(_) => values[1..].iter().all(Value::is_null),
            _ => false,
        };
        Ok((!is_skipped).then(|| Event::new(FieldSet::ALL, values.into_iter(), inputs.row.origin())))
    }

    fn holds_rows(&self) -> bool {
        self.rows_leave || !matches!(self.function, Function::Plain(_) | Function::Best(_) | Function::Departed)
    }
}

fn keys_of(item: &Item) -> Vec<Value<'static>> {
    item.event.values().skip(1).map(Value::into_owned).collect()
}

fn id_of(number: u64) -> RowId {
    (number, number, 0)
}

impl Tally {
    pub fn new(measure: &Measure) -> Tally {
        let aggregates = if let Function::Plain(one) = &measure.function { std::slice::from_ref(one) } else { &[] };
        Tally {
            group: Group::new(aggregates, id_of(0), measure.holds_rows()),
            numbers: BTreeMap::new(),
            added: 0,
            ranking: Ranking::default(),
            departed: Value::Null,
            origin: Provenance::default(),
        }
    }

    /// Whether a new one would do as well.
    pub fn is_blank(&self) -> bool {
        self.group.is_empty() && self.departed.is_null()
    }

    /// `values` are what [`Measure::values_of`] gave.
    pub fn add(&mut self, measure: &Measure, contributor: Contributor, values: Event, now: Micros) {
        self.added += 1;
        let mut item = Item { number: self.added, event: values, looks: None };
        if measure.rows_leave {
            self.numbers.insert(contributor, item.number);
        } else if !measure.holds_rows() {
            self.origin.absorb(&item.event.origin());
        }
        let mut value = Value::Null;
        match &measure.function {
            Function::Plain(aggregate) => value = aggregate.of_match(item.event.get(0)).into_owned(),
            Function::Sorted(descends) | Function::Best(descends) => {
                self.ranking.insert(keys_of(&item), item.clone(), descends);
                self.ranking.0.truncate(if measure.holds_rows() { usize::MAX } else { 1 });
            }
            Function::Rate(span) => {
                let is_old = |row: RowRef<'_>| has_aged(&row, now, *span).then(|| row.id());
                while let Some(id) = self.group.oldest().and_then(is_old) {
                    self.group.remove(id);
                    self.departed = true.into();
                }
                item.event = Event::new(FieldSet::ALL, [Value::Int(now)].into_iter(), item.event.origin().into_owned());
            }
            Function::Nth(offset) | Function::Edge { is_last: true, offset } if !measure.rows_leave => {
                let first_kept = self.added.saturating_sub(*offset as u64);
                self.group.remove(id_of(first_kept.saturating_sub(1)));
            }
            Function::Edge { offset, .. } if !measure.rows_leave && self.added > *offset as u64 + 1 => return,
            _ => {}
        }
        self.group.add(RowRef::of(0, &item), &[Accumulator::Lone(value)]);
        self.group.settle();
    }

    pub fn remove(&mut self, measure: &Measure, contributor: Contributor) {
        let Some(number) = self.numbers.remove(&contributor) else { return };
        let Some(item) = self.group.remove(id_of(number)).and_then(|row| row.0.into_iter().next()?) else { return };
        self.group.settle();
        match &measure.function {
            Function::Sorted(descends) | Function::Best(descends) => {
                self.ranking.remove(&keys_of(&item), number, descends)
            }
            Function::Departed => self.departed = item.event.get(0).into_owned(),
            _ => {}
        }
    }

    pub fn read(&self, measure: &Measure, now: Micros) -> Result<Value<'static>, String> {
        let mut values = self.group.rows().flat_map(RowRef::events).map(|event| event.get(0));
        let mut ranked = self.ranking.0.iter().map(|(_, item)| item.event.get(0));
        let value = match &measure.function {
            Function::Plain(aggregate) => {
                let mut value = Value::Null;
                self.group.read(0, aggregate, &mut value).map(|()| value)?
            }
            Function::Departed => self.departed.clone(),
            Function::Rate(span) => {
                let aged = self.group.rows().take_while(|row| has_aged(row, now, *span)).count();
                let rate = (self.group.len() - aged) as f64 * SECOND as f64 / *span as f64;
                (aged > 0 || !self.departed.is_null()).then_some(rate).into()
            }
            _ if self.group.is_empty() => Value::Null,
            Function::Window => json::list_of(values),
            Function::Edge { is_last: false, offset } => values.nth(*offset).into(),
            Function::Edge { offset, .. } | Function::Nth(offset) => values.nth_back(*offset).into(),
            Function::Sorted(_) => json::list_of(ranked),
            Function::Best(_) => ranked.next().into(),
            Function::MeanDeviation => {
                let numbers: Vec<f64> = values.filter_map(|value| value.as_f64()).collect();
                let mean = numbers.iter().sum::<f64>() / numbers.len() as f64;
                let deviation = numbers.iter().map(|number| (number - mean).abs()).sum::<f64>() / numbers.len() as f64;
                (!numbers.is_empty()).then_some(deviation).into()
            }
        };
        Ok(value.into_owned())
    }

    /// Where its values came from. Unless `is_exact`, many events are given as the stretch that they span.
    pub fn origin(&self, is_exact: bool) -> Provenance {
        if !self.origin.lineage.is_empty() {
            return self.origin.clone();
        }
        let is_listed = is_exact || self.group.len() <= Provenance::MOST_LISTED;
        is_listed.then(|| self.group.members()).flatten().unwrap_or_else(|| self.group.span())
    }
}

fn has_aged(row: &RowRef<'_>, now: Micros, span: Micros) -> bool {
    row.events().any(|event| matches!(event.get(0), Value::Int(time) if now.saturating_sub(time) >= span))
}

/// Adds a row to a tally for each measure. If a value fails, it is added to none.
pub fn add_to_all(tallies: &mut Vec<Tally>, measures: &[Measure], inputs: &Inputs<'_>) -> Result<(), String> {
    let all = measures.iter().map(|measure| measure.values_of(inputs)).collect::<Result<Vec<_>, _>>()?;
    tallies.extend(measures[tallies.len()..].iter().map(Tally::new));
    for ((tally, measure), values) in tallies.iter_mut().zip(measures).zip(all) {
        values.into_iter().for_each(|values| tally.add(measure, (0, inputs.row.id()), values, inputs.now));
    }
    Ok(())
}

/// The value of each measure. One without a tally has had no rows.
pub fn read_all(tallies: &[Tally], measures: &[Measure], now: Micros) -> Result<Vec<Value<'static>>, String> {
    let read = |(index, measure)| match tallies.get(index) {
        Some(tally) => Tally::read(tally, measure, now),
        None => Tally::new(measure).read(measure, now),
    };
    measures.iter().enumerate().map(read).collect()
}
