//! Applies a step to the groups, and makes the rows that it gives.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};
use weir_core::{
    event::{GroupKey, KeyMap, Value},
    expr::aggregate::Accumulator,
};
use weir_node::state::{Table, Tables};

use super::{
    group::Group,
    measures::Measures,
    provenance::Provenance,
    row::{AsRow, ResultRow, Row, RowRef, Step},
    stored::since_version3,
    summary::NO_VALUE,
    turn::{Inputs, Turn},
};
use crate::epl::{
    plan::{Aggregation, Feed, Select, Statement},
    syntax::OutputMode,
};

/// Up to so many rows of a step are compared with one another, and more are looked up in a map.
const FEW_ROWS: usize = 8;

/// A statement's groups. Without `group by` there is one at most, whose key is empty.
#[derive(Default, Serialize, Deserialize)]
pub struct Groups {
    table: Table<Group>,
    #[serde(deserialize_with = "since_version3")]
    measures: Measures,
    /// The arguments of one row's aggregates.
    #[serde(skip)]
    arguments: Vec<Accumulator>,
    /// The values of one group's aggregates.
    #[serde(skip)]
    values: Vec<Value<'static>>,
}

/// The rows of a step that have a group, and the groups that they touch. Its buffers are used again for each step.
#[derive(Default)]
pub struct Changes {
    /// Those that enter, then those that leave, and then those that are retracted.
    rows: Vec<Change>,
    /// For each group its first row in `rows`, and how many enter and leave.
    touched: Vec<(usize, [u64; 2])>,
}

struct Change {
    key: GroupKey,
    way: Way,
    /// Its place among the rows of the step that go that way.
    index: usize,
    empties_group: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Way {
    Entering,
    Leaving,
    Retracted,
}

impl Change {
    #[inline]
    fn row<'s>(&self, step: &'s Step<impl AsRow>) -> RowRef<'s> {
        match self.way {
            Way::Entering => step.entering[self.index].as_row(),
            Way::Leaving => step.leaving[self.index].as_row(),
            Way::Retracted => step.retracted[self.index].as_row(),
        }
    }
}

impl Changes {
    #[inline]
    fn add(&mut self, way: Way, rows: &[impl AsRow], turn: &mut Turn<'_, '_>) {
        let group_by = &turn.statement.select.group_by;
        for (index, row) in rows.iter().enumerate() {
            let change = self.rows.push_mut(Change { key: GroupKey::default(), way, index, empties_group: false });
            if let Err(reason) = turn.try_fill_key(&mut change.key, group_by, row.as_row()) {
                self.rows.pop();
                // A row whose key failed as it entered is in no group.
                if way == Way::Entering {
                    turn.fail(row.as_row(), &reason);
                }
            }
        }
    }

    #[inline]
    fn find_touched(&mut self) {
        self.touched.clear();
        let mut places = (self.rows.len() > FEW_ROWS).then(KeyMap::default);
        for (index, change) in self.rows.iter().enumerate().filter(|(_, change)| change.way != Way::Retracted) {
            let next = self.touched.len();
            let place = match &mut places {
                Some(places) => *places.get_or_insert_with(change.key.bytes(), || next),
                None => self.touched.iter().position(|(first, _)| self.rows[*first].key == change.key).unwrap_or(next),
            };
            if place == next {
                self.touched.push((index, [0, 0]));
            }
            self.touched[place].1[change.way as usize] += 1;
        }
    }
}

/// Is told of each row or group that a step touches: the key, how many rows entered and left, and the result, unless
/// `having` refused it or it failed.
pub trait Report: FnMut(&GroupKey, [u64; 2], Option<ResultRow>) {}

impl<F: FnMut(&GroupKey, [u64; 2], Option<ResultRow>)> Report for F {}

impl Groups {
    pub fn new(select: &Select) -> Groups {
        Groups { measures: Measures::new(select), ..Groups::default() }
    }

    pub fn len(&self) -> u64 {
        self.table.len()
    }

    pub fn declare_tables(&mut self, tables: &mut Tables<'_>) {
        tables.add("groups", &mut self.table);
        self.measures.declare_tables(tables);
    }

    pub fn clear(&mut self) {
        if !self.table.is_empty() {
            self.table = Table::default();
        }
        self.measures.clear();
    }

    /// `wants_rows` is false if the results would be thrown away, and then none is made.
    #[inline]
    pub fn apply(
        &mut self,
        (step, changes): (&Step<impl AsRow>, &mut Changes),
        wants_rows: bool,
        turn: &mut Turn<'_, '_>,
        mut report: impl Report,
    ) {
        let select = &turn.statement.select;
        changes.rows.clear();
        changes.add(Way::Entering, &step.entering, turn);
        changes.add(Way::Leaving, &step.leaving, turn);
        changes.add(Way::Retracted, &step.retracted, turn);
        let is_per_group = matches!(select.shape, Aggregation::Total | Aggregation::PerGroup);
        if is_per_group && select.gives_leaving {
            turn.is_leaving = true;
            self.report_groups((step, changes), wants_rows, turn, &mut report);
        }
        if select.shape != Aggregation::Plain {
            self.update(step, &mut changes.rows, turn);
        }
        if !is_per_group {
            let is_given = |change: &&Change| match change.way {
                Way::Entering => select.gives_entering,
                way => select.gives_leaving && way == Way::Leaving,
            };
            for change in changes.rows.iter().filter(is_given) {
                turn.is_leaving = change.way == Way::Leaving;
                let counts = if turn.is_leaving { [0, 1] } else { [1, 0] };
                report(&change.key, counts, self.outcome_if(wants_rows, &change.key, change.row(step), turn));
            }
        } else if select.gives_entering {
            turn.is_leaving = false;
            self.report_groups((step, changes), wants_rows, turn, &mut report);
        }
        turn.is_leaving = !select.gives_entering;
        for change in changes.rows.iter().filter(|change| change.empties_group) {
            self.forget_if_empty(&change.key, turn.statement);
        }
    }

    fn report_groups(
        &mut self,
        (step, changes): (&Step<impl AsRow>, &mut Changes),
        wants_rows: bool,
        turn: &mut Turn<'_, '_>,
        report: &mut impl Report,
    ) {
        if turn.statement.select.shape == Aggregation::Total {
            let key = GroupKey::default();
            let row = step.entering.last().or(step.leaving.last()).map(AsRow::as_row).unwrap_or_default();
            let counts = [step.entering.len() as u64, step.leaving.len() as u64];
            return report(&key, counts, self.outcome_if(wants_rows, &key, row, turn));
        }
        changes.find_touched();
        for (first, counts) in &changes.touched {
            let change = &changes.rows[*first];
            report(&change.key, *counts, self.outcome_if(wants_rows, &change.key, change.row(step), turn));
        }
    }

    #[inline]
    fn update(&mut self, step: &Step<impl AsRow>, changes: &mut [Change], turn: &mut Turn<'_, '_>) {
        let Statement { select: Select { calls, measures, .. }, feeds, has_passing_rows, .. } = turn.statement;
        let (entering, leaving) = changes.split_at_mut(changes.partition_point(|change| change.way == Way::Entering));
        if !has_passing_rows {
            self.remove(step, leaving, turn);
        }
        for change in entering {
            let row = change.row(step);
            self.arguments.resize_with(calls.aggregates().len(), || NO_VALUE);
            let evaluated = self.arguments.iter_mut().enumerate().try_for_each(|(index, argument)| {
                if let Accumulator::Lone(value) = argument {
                    *value = Value::Null;
                }
                match turn.known.arguments {
                    Some((all, row)) => all.add(index, row, argument),
                    None => calls.add(index, &turn.inputs(row), argument)?,
                }
                Ok::<_, String>(())
            });
            let new = || Group::new(calls.aggregates(), row.id(), feeds.iter().any(Feed::retires_rows));
            match evaluated
                .and_then(|()| if measures.is_empty() { Ok(()) } else { self.measures.add(&change.key, row, turn) })
            {
                Ok(()) => self.table.get_or_insert_with(change.key.bytes(), new).add(row, &self.arguments),
                Err(reason) => turn.fail(row, &reason),
            }
        }
        if *has_passing_rows {
            self.remove(step, leaving, turn);
        }
    }

    #[inline(always)]
    fn remove(&mut self, step: &Step<impl AsRow>, leaving: &mut [Change], turn: &mut Turn<'_, '_>) {
        for change in leaving {
            if let Some(group) = self.table.get_mut(change.key.bytes()) {
                group.remove(change.row(step).id());
                change.empties_group = group.is_empty();
            }
            if !turn.statement.select.measures.is_empty() {
                self.measures.remove(&change.key, change.row(step), turn);
            }
        }
    }

    fn forget_if_empty(&mut self, key: &GroupKey, statement: &Statement) {
        let lists_all = statement.rate.as_ref().is_some_and(|rate| rate.mode == OutputMode::All);
        if !lists_all && self.table.get(key.bytes()).is_some_and(Group::is_empty) {
            self.table.remove(key.bytes());
        }
    }

    /// The groups' keys and samples, in the order they first appeared; or with `only_filled`, of their oldest rows.
    pub fn listed(&self, only_filled: bool) -> Vec<(GroupKey, Row)> {
        let groups = self.table.sorted(|group| {
            let rank = if only_filled { group.oldest()?.id() } else { group.first_seen };
            Some((rank, group.sample().clone()))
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
        let mut group = self.table.peek(key.bytes()).map(std::borrow::Cow::into_owned);
        group.iter_mut().for_each(Group::settle);
        let mut values = Vec::new();
        read_aggregates(group.as_ref(), select, inputs, &mut values)?;
        self.measures.read(select, key, &inputs, &mut values).map(|()| values)
    }

    #[inline]
    fn outcome_if(
        &mut self,
        is_wanted: bool,
        key: &GroupKey,
        row: RowRef<'_>,
        turn: &mut Turn<'_, '_>,
    ) -> Option<ResultRow> {
        if is_wanted { self.outcome(key, row, turn) } else { None }
    }

    /// The result for a row beside its group's aggregates as they are now, unless `having` refuses it.
    pub fn outcome(&mut self, key: &GroupKey, row: RowRef<'_>, turn: &mut Turn<'_, '_>) -> Option<ResultRow> {
        let Statement { select, rate, target, port, reads_shared, .. } = turn.statement;
        let mut group = if select.shape == Aggregation::Plain { None } else { self.table.get_mut(key.bytes()) };
        group.iter_mut().for_each(|group| group.settle());
        let group = group.as_deref();
        let mut inputs = Inputs { is_leaving: turn.is_leaving, ..turn.inputs(row) };
        let is_tracing = turn.out.is_tracing();
        let needs_origin = is_tracing || rate.is_some() || target.is_some() || port.is_none();
        if *reads_shared && needs_origin {
            note_conditions(row, turn);
        }
        read_aggregates(group, select, inputs, &mut self.values).map_err(|reason| turn.fail(row, &reason)).ok()?;
        if !select.measures.is_empty() {
            self.measures
                .read(select, key, &inputs, &mut self.values)
                .map_err(|reason| turn.fail(row, &reason))
                .ok()?;
        }
        inputs.aggregates = &self.values;
        if select.having.as_ref().is_some_and(|having| !turn.holds(having, &inputs)) {
            turn.note_dropped(row, "`having` doesn't hold");
            return None;
        }
        let mut values = Vec::with_capacity(select.columns.len());
        for column in &select.columns {
            values.push(turn.value(column, &inputs)?.into_owned());
        }
        inputs.columns = &values;
        let mut sort_keys = Vec::new();
        for (key, _) in &select.order_by {
            sort_keys.push(turn.value(key, &inputs)?.into_owned());
        }
        let origin = match (group, needs_origin) {
            (Some(group), true) => group.span(),
            (Some(_), false) => Provenance::default(),
            (None, true) => row.origin(),
            (None, false) => Provenance { since: row.since(), ..Provenance::default() },
        };
        let traced = group.filter(|_| is_tracing).and_then(Group::members).map(Box::new);
        let mut result = ResultRow { values, sort_keys, origin, traced, rank: row.rank(), is_leaving: turn.is_leaving };
        if *reads_shared && needs_origin {
            let mut reads = turn.env.take_reads();
            reads.traced.add(result.traced.as_deref().unwrap_or(&result.origin));
            result.traced = is_tracing.then(|| Box::new(reads.traced));
            result.origin.absorb(&reads.origin);
        }
        Some(result)
    }
}

/// Works out a row's conditions again, so that the shared state which they read is noted for this row alone.
#[inline(never)]
fn note_conditions(row: RowRef<'_>, turn: &Turn<'_, '_>) {
    let Statement { feeds, condition, wide_join, .. } = turn.statement;
    turn.env.take_reads();
    let filters =
        feeds.iter().filter(|feed| wide_join.is_none() && feed.contained.is_none()).flat_map(Feed::conditions);
    filters.chain(condition).for_each(|condition| _ = turn.still_holds(Some(condition), row));
}

/// Compares two lists of values to sort by, of which some descend. Null is lowest.
#[inline]
pub fn compare_keys(a: &[Value<'_>], b: &[Value<'_>], descends: impl Iterator<Item = bool>) -> Ordering {
    let orders = a.iter().zip(b).zip(descends).map(|((a, b), descends)| {
        let order = b.is_null().cmp(&a.is_null()).then_with(|| a.total_cmp(b));
        if descends { order.reverse() } else { order }
    });
    orders.fold(Ordering::Equal, Ordering::then)
}

/// Replaces `values` by those of a settled group's aggregates and edges. One that isn't there counts as having no rows.
#[inline]
fn read_aggregates(
    group: Option<&Group>,
    select: &Select,
    inputs: Inputs<'_>,
    values: &mut Vec<Value<'static>>,
) -> Result<(), String> {
    let aggregates = select.calls.aggregates();
    values.resize(aggregates.len(), Value::Null);
    for (index, (aggregate, value)) in aggregates.iter().zip(&mut *values).enumerate() {
        match group {
            Some(group) => group.read(index, aggregate, value)?,
            None => *value = aggregate.result(&aggregate.empty())?,
        }
    }
    for edge in &select.edges {
        let row = group.and_then(|group| if edge.is_last { group.newest() } else { group.oldest() });
        values.push(row.map_or(Ok(Value::Null), |row| edge.value.eval(&inputs.with_row(row)).map(Value::into_owned))?);
    }
    Ok(())
}

/// `order by`, `distinct` and `limit`, which apply within one delivery.
#[inline]
pub fn arrange(select: &Select, [offset, limit]: [usize; 2], outcomes: &mut Vec<ResultRow>) {
    if !select.order_by.is_empty() {
        let descends = || select.order_by.iter().map(|(_, descends)| *descends);
        outcomes.sort_by(|a, b| compare_keys(&a.sort_keys, &b.sort_keys, descends()));
    }
    if select.is_distinct && outcomes.len() > 1 {
        let mut seen = std::collections::BTreeSet::new();
        outcomes.retain(|outcome| seen.insert(GroupKey::of(outcome.values.iter().map(Value::borrowed))));
    }
    if offset > 0 {
        outcomes.drain(..offset.min(outcomes.len()));
    }
    outcomes.truncate(limit);
}
