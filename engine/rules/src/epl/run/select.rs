//! Applies a step to the groups, and makes the rows that it gives.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use weir_core::{
    event::{GroupKey, KeyMap, Value},
    expr::aggregate::Accumulator,
};
use weir_node::state::{Table, Tables};

use super::{
    group::{Group, leaf_for},
    row::{ResultRow, Row, Step},
    turn::{Inputs, Turn},
};
use crate::epl::{
    plan::{Aggregation, Feed, Select, Statement},
    syntax::OutputMode,
};

/// A statement's groups. Without `group by` there is one at most, whose key is empty.
#[derive(Default, Serialize, Deserialize)]
pub struct Groups(Table<Group>);

/// A row or a group that a step touched.
pub struct Touch {
    pub key: GroupKey,
    /// How many rows entered and left.
    pub counts: [u64; 2],
    /// `None` if `having` refused it, or if it failed.
    pub outcome: Option<ResultRow>,
}

pub type Touches = SmallVec<[Touch; 1]>;

type Keyed<'r> = SmallVec<[(GroupKey, &'r Row); 2]>;

impl Groups {
    pub fn len(&self) -> u64 {
        self.0.len()
    }

    pub fn declare_tables(&mut self, tables: &mut Tables<'_>) {
        tables.add("groups", &mut self.0);
    }

    /// `retracted` rows leave the aggregates without counting as leaving. `wants_rows` is false if the rows would be
    /// thrown away, and then only the touches are given.
    pub fn apply(&mut self, step: &Step<Row>, retracted: &[Row], wants_rows: bool, turn: &mut Turn<'_, '_>) -> Touches {
        let select = &turn.statement.select;
        let entering: Keyed<'_> =
            step.entering.iter().filter_map(|row| Some((turn.key(&select.group_by, row)?, row))).collect();
        let leaving = known_keys(&step.leaving, turn);
        let retracted = known_keys(retracted, turn);
        let is_per_group = matches!(select.shape, Aggregation::Total | Aggregation::PerGroup);
        let mut touches = Touches::new();
        let touched = if is_per_group { touched_groups(select, &entering, &leaving) } else { Vec::new() };
        let mut report_groups = |groups: &mut Groups, turn: &mut Turn<'_, '_>| {
            touches.extend(touched.iter().map(|(key, row, counts)| {
                let outcome = wants_rows.then(|| groups.outcome(key, row.unwrap_or(&Row::default()), turn)).flatten();
                Touch { key: key.clone(), counts: *counts, outcome }
            }));
        };
        if select.gives_leaving {
            report_groups(self, turn);
        }
        if select.shape != Aggregation::Plain {
            self.update(&entering, leaving.iter().chain(&retracted), turn);
        }
        if !select.gives_leaving {
            report_groups(self, turn);
        }
        if !is_per_group {
            let (rows, counts) = if select.gives_leaving { (&leaving, [0, 1]) } else { (&entering, [1, 0]) };
            touches.extend(rows.iter().map(|(key, row)| Touch {
                key: key.clone(),
                counts,
                outcome: wants_rows.then(|| self.outcome(key, row, turn)).flatten(),
            }));
        }
        leaving.iter().chain(&retracted).for_each(|(key, _)| self.forget_if_empty(key, turn.statement));
        touches
    }

    fn update<'r>(
        &mut self,
        entering: &Keyed<'_>,
        leaving: impl Iterator<Item = &'r (GroupKey, &'r Row)>,
        turn: &mut Turn<'_, '_>,
    ) {
        let Statement { select: Select { calls, .. }, feeds, .. } = turn.statement;
        let aggregates = calls.aggregates();
        for (key, row) in leaving {
            self.0.get_mut(key.bytes()).into_iter().for_each(|group| group.remove(aggregates, row.id()));
        }
        let rows_leave = feeds.iter().any(Feed::retires_rows);
        for (key, row) in entering {
            let mut summaries: SmallVec<[Accumulator; 4]> = aggregates.iter().map(leaf_for).collect();
            let inputs = turn.inputs(row);
            match summaries.iter_mut().enumerate().try_for_each(|(index, summary)| calls.add(index, &inputs, summary)) {
                Ok(()) => {
                    let group = self.0.get_or_insert_with(key.bytes(), || Group::new(aggregates, row, rows_leave));
                    group.add(aggregates, row, summaries);
                }
                Err(reason) => turn.fail(row, &reason),
            }
        }
    }

    fn forget_if_empty(&mut self, key: &GroupKey, statement: &Statement) {
        let lists_all = statement.rate.as_ref().is_some_and(|rate| rate.mode == OutputMode::All);
        if !lists_all && self.0.get(key.bytes()).is_some_and(Group::is_empty) {
            self.0.remove(key.bytes());
        }
    }

    /// The groups' keys and samples, in the order they first appeared; or with `only_filled`, of their oldest rows.
    pub fn listed(&self, only_filled: bool) -> Vec<(GroupKey, Row)> {
        let groups = self.0.sorted(|group| {
            let rank = if only_filled { group.oldest()?.id() } else { group.first_seen };
            Some((rank, group.newest().unwrap_or(&group.sample).clone()))
        });
        let mut groups: Vec<_> = groups.into_iter().filter_map(|(key, ranked)| Some((key, ranked?))).collect();
        groups.sort_by_key(|(_, (rank, _))| *rank);
        groups.into_iter().map(|(key, (_, sample))| (key, sample)).collect()
    }

    /// The values of a group's aggregates, and then of its `first` and `last` calls.
    pub fn aggregates(
        &self,
        key: &GroupKey,
        select: &Select,
        inputs: Inputs<'_>,
    ) -> Result<Vec<Value<'static>>, String> {
        aggregates_of(self.0.peek(key.bytes()).as_deref(), select, inputs)
    }

    /// The result for a row beside its group's aggregates as they are now, unless `having` refuses it.
    pub fn outcome(&mut self, key: &GroupKey, row: &Row, turn: &mut Turn<'_, '_>) -> Option<ResultRow> {
        let select = &turn.statement.select;
        let group = self.0.get(key.bytes());
        let aggregates =
            aggregates_of(group, select, turn.inputs(row)).map_err(|reason| turn.fail(row, &reason)).ok()?;
        let mut inputs = turn.inputs(row);
        inputs.aggregates = &aggregates;
        if select.having.as_ref().is_some_and(|having| !turn.holds(having, &inputs)) {
            turn.note_dropped(row, "`having` doesn't hold");
            return None;
        }
        let columns = select.columns.iter().map(|column| turn.value(column, &inputs).map(Value::into_owned));
        let values: Vec<Value<'static>> = columns.collect::<Option<_>>()?;
        inputs.columns = &values;
        let sort_keys = select.order_by.iter().map(|(key, _)| turn.value(key, &inputs).map(Value::into_owned));
        let sort_keys = sort_keys.collect::<Option<_>>()?;
        let traced = group.filter(|_| turn.out.is_tracing()).and_then(Group::members).map(Box::new);
        Some(ResultRow { values, sort_keys, origin: group.map_or_else(|| row.origin(), Group::span), traced })
    }
}

/// A group that isn't there counts as one without rows.
fn aggregates_of(group: Option<&Group>, select: &Select, inputs: Inputs<'_>) -> Result<Vec<Value<'static>>, String> {
    let calls = select.calls.aggregates().iter().enumerate().map(|(index, aggregate)| match group {
        Some(group) => group.result(index, aggregate),
        None => aggregate.result(&aggregate.empty()),
    });
    let edges = select.edges.iter().map(|edge| {
        let row = group.and_then(if edge.is_last { Group::newest } else { Group::oldest });
        row.map_or(Ok(Value::Null), |row| edge.value.eval(&inputs.with_row(row)).map(Value::into_owned))
    });
    calls.chain(edges).collect()
}

/// The keys of rows that entered earlier. One whose key failed then is in no group.
fn known_keys<'r>(rows: &'r [Row], turn: &Turn<'_, '_>) -> Keyed<'r> {
    rows.iter().filter_map(|row| Some((turn.try_key(&turn.statement.select.group_by, row).ok()?, row))).collect()
}

/// Each group that a step touches, with one of its rows and how many enter and leave.
fn touched_groups<'r>(
    select: &Select,
    entering: &Keyed<'r>,
    leaving: &Keyed<'r>,
) -> Vec<(GroupKey, Option<&'r Row>, [u64; 2])> {
    if select.shape == Aggregation::Total {
        let row = entering.last().or(leaving.last()).map(|(_, row)| *row);
        return vec![(GroupKey::default(), row, [entering.len() as u64, leaving.len() as u64])];
    }
    if let ([(key, row)], []) = (&entering[..], &leaving[..]) {
        return vec![(key.clone(), Some(row), [1, 0])];
    }
    let mut touched = Vec::new();
    let mut places = KeyMap::default();
    for (way, rows) in [entering, leaving].into_iter().enumerate() {
        for (key, row) in rows {
            let place = *places.get_or_insert_with(key.bytes(), || touched.len());
            if place == touched.len() {
                touched.push((key.clone(), Some(*row), [0, 0]));
            }
            touched[place].2[way] += 1;
        }
    }
    touched
}

/// `order by`, `distinct` and `limit`, which apply within one delivery.
pub fn arrange(select: &Select, outcomes: &mut Vec<ResultRow>) {
    if !select.order_by.is_empty() {
        outcomes.sort_by(|a, b| {
            let orders = a.sort_keys.iter().zip(&b.sort_keys).zip(&select.order_by).map(|((a, b), (_, descends))| {
                let order = b.is_null().cmp(&a.is_null()).then_with(|| a.total_cmp(b));
                if *descends { order.reverse() } else { order }
            });
            orders.fold(Ordering::Equal, Ordering::then)
        });
    }
    if select.is_distinct && outcomes.len() > 1 {
        let mut seen = std::collections::BTreeSet::new();
        outcomes.retain(|outcome| seen.insert(GroupKey::of(outcome.values.iter().map(Value::borrowed))));
    }
    outcomes.drain(..select.offset.min(outcomes.len()));
    outcomes.truncate(select.limit);
}
