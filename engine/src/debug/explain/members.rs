//! The events of one key that a result sums up, such as a window's. There may be millions, so only their places and a
//! few of their numbers are kept.

use std::{collections::HashMap, sync::Arc};

use weir_core::{
    event::{GroupKey, Key, Type, time::format_instant},
    expr::readable,
    fault::RunError,
};

use super::{scan, why::is_in};
use crate::debug::{
    position::{group_keys, incoming},
    replay::Replays,
};

/// How many numeric fields a summary gives the range of.
const FIELDS_SUMMED_UP: usize = 3;

/// The events of one key that reached one node in a stretch of the order.
struct Group {
    from: Key,
    through: Key,
    names: Vec<String>,
    /// Each event with the values of the named fields. A null is not a number.
    events: Vec<(Key, [f64; FIELDS_SUMMED_UP])>,
}

/// The groups that one explanation has looked up.
pub struct Members {
    replays: Arc<Replays>,
    /// The key of the event that is being explained. Nothing later can have gone into it.
    end: Key,
    groups: HashMap<(usize, GroupKey), Group>,
}

/// The events that one result was made from.
pub struct Stretch<'a> {
    names: &'a [String],
    events: &'a [(Key, [f64; FIELDS_SUMMED_UP])],
}

/// The stretches that one result has in several editions.
#[derive(Default)]
pub struct Joined {
    names: Vec<String>,
    events: Vec<(Key, [f64; FIELDS_SUMMED_UP])>,
}

impl Joined {
    /// Adds a stretch that comes before those so far. The latest decides which fields are summed up.
    pub fn prepend(&mut self, earlier: &Stretch<'_>) {
        if self.events.is_empty() {
            self.names = earlier.names.to_vec();
        }
        let places: [Option<usize>; FIELDS_SUMMED_UP] =
            std::array::from_fn(|place| earlier.names.iter().position(|name| Some(name) == self.names.get(place)));
        let fitted =
            earlier.events.iter().map(|(key, values)| (*key, places.map(|at| at.map_or(f64::NAN, |at| values[at]))));
        self.events.splice(0..0, fitted);
    }

    pub fn summary(&self) -> Option<String> {
        Stretch { names: &self.names, events: &self.events }.summary()
    }
}

impl Members {
    pub fn new(replays: Arc<Replays>, end: Key) -> Members {
        Members { replays, end, groups: HashMap::new() }
    }

    /// The events of a group that reached `node` from `first` to `last`.
    pub fn of(&mut self, node: usize, group: &GroupKey, first: Key, last: Key) -> Result<Stretch<'_>, RunError> {
        let name = (node, group.clone());
        let wanted = match self.groups.get(&name) {
            Some(known) if known.from <= first && last <= known.through => None,
            // A group that is wanted twice is likely to be wanted often, so all of it is read.
            Some(known) => Some((known.from.min(first), self.end)),
            None => Some((first, last)),
        };
        if let Some((from, through)) = wanted {
            self.groups.insert(name.clone(), self.read(node, group, from, through)?);
        }
        let Group { names, events, .. } = &self.groups[&name];
        let events = &events[..events.partition_point(|(key, _)| *key <= last)];
        Ok(Stretch { names, events: &events[events.partition_point(|(key, _)| *key < first)..] })
    }

    fn read(&self, node: usize, group: &GroupKey, from: Key, through: Key) -> Result<Group, RunError> {
        let plan = &self.replays.plan;
        let planned = &plan.nodes[node];
        let is_read = |name: &str| {
            let mut words =
                planned.expressions.iter().flat_map(|text| text.split(|c: char| !c.is_alphanumeric() && c != '_'));
            words.any(|word| word == name)
        };
        let fields = planned.inputs.iter().take(1).flat_map(|input| &input.schema.fields);
        let numeric = fields.filter(|field| matches!(field.ty, Type::Int | Type::Float) && is_read(&field.name));
        let names: Vec<String> = numeric.take(FIELDS_SUMMED_UP).map(|field| field.name.clone()).collect();
        let mut events = Vec::new();
        scan(&mut self.replays.run_up_to(from, None, &mut |_| {})?, through, |step| {
            let arrived = incoming(plan, step, node).into_iter().zip(group_keys(plan, step, node));
            for (event, _) in arrived.filter(|(_, key)| is_in(group, key)) {
                let number = |place: usize| {
                    event.batch.column(event.batch.schema().index_of(names.get(place)?)?).get(event.row).as_f64()
                };
                events.push((event.key(), std::array::from_fn(|place| number(place).unwrap_or(f64::NAN))));
            }
            false
        })?;
        Ok(Group { from, through, names, events })
    }
}

impl Stretch<'_> {
    /// The last `most` of their keys, in order and each once.
    pub fn latest_keys(&self, most: usize) -> Vec<Key> {
        let mut keys: Vec<Key> =
            self.events.chunk_by(|a, b| a.0 == b.0).rev().take(most).map(|same| same[0].0).collect();
        keys.reverse();
        keys
    }

    /// As in "57 events from … to …, with temperature from 20.1 to 99.3".
    fn summary(&self) -> Option<String> {
        let [(first, _), .., (last, _)] = self.events else { return None };
        let range = |(place, name): (usize, &String)| {
            let values = self.events.iter().map(|(_, values)| values[place]).filter(|value| !value.is_nan());
            let least = values.clone().reduce(f64::min)?;
            Some(format!(", {name} from {} to {}", readable(least), readable(values.fold(least, f64::max))))
        };
        let ranges: String = self.names.iter().enumerate().filter_map(range).collect();
        Some(count_in_words(self.events.len(), *first, *last) + &ranges)
    }
}

/// As in "57 events in all, from … to …".
pub fn count_in_words(count: usize, first: Key, last: Key) -> String {
    format!("{count} events in all, from {} to {}", format_instant(first.time), format_instant(last.time))
}
