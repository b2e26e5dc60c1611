//! Keeps the rows of a partition in order, and works out again only those from the first change on.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use weir_core::{
    event::{Batch, Direction, EventRef, GroupKey, GroupKeys, Micros, RowLayout, Value},
    expr::{
        EventExpr, EventScope, Expr, Failures,
        aggregate::{Accumulator, Aggregate, AggregateCalls, Removable},
    },
};
use weir_node::{Arrival, Cause, Grouping, Keys, Output, Profile, StateTable};

use super::{
    binding::Source,
    frame::{Frame, Place},
};
use crate::table::{
    ordering::{Entry, Order, Sortable},
    per_key::{Flush, PerKey},
    rows::{RowPort, SlotLayout},
};

pub struct Partitions {
    pub grouping: Grouping,
    pub order: Order,
    pub position: Option<(EventExpr, Direction)>,
    pub frame: Frame,
    /// What the expressions read of a row, and how that is kept.
    pub fields: EventScope,
    pub slots: SlotLayout,
    pub calls: AggregateCalls,
    pub sources: Vec<Source>,
    pub results: Vec<Expr>,
    /// The layout of the results.
    pub added: RowLayout,
    pub port: RowPort,
}

pub struct Prepared {
    rows: Sortable,
    slots: GroupKeys,
    positions: Vec<f64>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Partition {
    /// The first `sorted` rows are in order. The others have come since the last flush.
    rows: Vec<Row>,
    sorted: usize,
    withdrawn: Vec<Entry>,
    /// The summaries of the last frame, from which that of a row at the end can go on.
    #[serde(skip)]
    running: Option<Box<Running>>,
}

#[derive(Serialize, Deserialize)]
struct Row {
    entry: Entry,
    slots: GroupKey,
    position: f64,
    rank: u32,
    dense_rank: u32,
    shown: Shown,
}

#[derive(PartialEq, Serialize, Deserialize)]
enum Shown {
    Not,
    With(GroupKey),
    Failed,
}

struct Running {
    frame: Range<usize>,
    summaries: Vec<Summary>,
}

enum Summary {
    /// No row ever leaves the frame.
    Growing(Accumulator),
    Moving(Removable),
    /// The order of the values matters, so it is made anew for each frame.
    Refolded(Accumulator),
}

fn place(row: &Row) -> Place {
    Place { group: row.dense_rank, value: row.position }
}

impl Partitions {
    fn has_frames(&self) -> bool {
        self.sources.iter().any(|source| matches!(source, Source::InFrame { .. } | Source::Aggregate(_)))
    }

    fn evaluate(&self, expr: &Expr, row: &Row) -> Result<Value<'static>, String> {
        let slots = self.slots.decode(row.slots.bytes());
        expr.eval(&|slot: usize| slots[slot].borrowed()).map(Value::into_owned)
    }

    fn has_value(&self, expr: &Expr, row: &Row) -> bool {
        !self.evaluate(expr, row).is_ok_and(|value| value.is_null())
    }

    /// The row that a `lag` or a `lead` reads for the row of this number.
    fn shifted<'r>(&self, source: &Source, rows: &'r [Row], number: usize) -> Option<&'r Row> {
        let Source::Shifted { value, by, skips_nulls, .. } = source else { return None };
        let counts = |other: &&Row| self.has_value(value, other);
        match by {
            ..=-1 if *skips_nulls => rows[..number].iter().rev().filter(counts).nth(by.unsigned_abs() - 1),
            1.. if *skips_nulls => rows[number + 1..].iter().filter(counts).nth(by.unsigned_abs() - 1),
            _ => rows.get(number.checked_add_signed(*by)?),
        }
    }

    /// Puts the new rows in their places and takes out the withdrawn ones. Gives the number of the first row that moved.
    fn merge(&self, partition: &mut Partition, flush: &Flush<'_>, out: &mut Output<'_>) -> usize {
        let Partition { rows, sorted, withdrawn, .. } = partition;
        withdrawn.sort_unstable();
        let least = rows[*sorted..].iter().map(|row| &row.entry).chain(withdrawn.first()).map(Entry::bytes).min();
        let first = rows[..*sorted].partition_point(|row| least.is_none_or(|least| row.entry.bytes() < least));
        rows[first..].sort_by(|a, b| a.entry.cmp(&b.entry));
        let mut withdrawn = withdrawn.drain(..).peekable();
        let is_withdrawn = |row: &mut Row| {
            while withdrawn.next_if(|entry| entry.bytes() < row.entry.bytes()).is_some() {}
            withdrawn.next_if(|entry| entry.bytes() == row.entry.bytes()).is_some()
        };
        rows.extract_if(first.., is_withdrawn).for_each(|row| self.withdraw(&row, flush, out));
        *sorted = rows.len();
        for number in first..rows.len() {
            (rows[number].rank, rows[number].dense_rank) = match number.checked_sub(1).map(|before| &rows[before]) {
                Some(before) if before.entry.key() == rows[number].entry.key() => (before.rank, before.dense_rank),
                before => (number as u32 + 1, before.map_or(0, |before| before.dense_rank) + 1),
            };
        }
        first
    }

    /// The first row whose results may differ, if those from `moved` on are not as they were.
    fn first_affected(&self, rows: &[Row], moved: usize) -> usize {
        let of_source = |source: &Source| match source {
            Source::PercentRank | Source::CumulativeShare | Source::Tile(_) => 0,
            Source::Shifted { value, by: by @ 1.., skips_nulls: true, .. } => (0..moved)
                .rev()
                .filter(|number| self.has_value(value, &rows[*number]))
                .nth(by.unsigned_abs() - 1)
                .unwrap_or(0),
            Source::Shifted { by, .. } => moved.saturating_sub((*by).max(0).cast_unsigned()),
            Source::InFrame { .. } | Source::Aggregate(_) => {
                let reaches = |number: &usize| self.frame.of(rows, place, *number, None).end >= moved;
                (0..moved).rev().take_while(reaches).last().unwrap_or(moved)
            }
            _ => moved,
        };
        self.sources.iter().map(of_source).min().unwrap_or(moved)
    }

    /// Moves the summaries on to a frame.
    fn move_to(&self, running: &mut Option<Box<Running>>, rows: &[Row], frame: &Range<usize>) {
        let aggregates = self.calls.aggregates();
        running.take_if(|running| {
            running.frame.start > frame.start || running.frame.end > frame.end || running.frame.end < frame.start
        });
        let empty = |aggregate: &Aggregate| match self.frame.start.is_infinite() {
            true => Summary::Growing(aggregate.empty()),
            false if aggregate.minds_order() => Summary::Refolded(aggregate.empty()),
            false => Summary::Moving(aggregate.empty_removable()),
        };
        let start =
            || Box::new(Running { frame: frame.start..frame.start, summaries: aggregates.iter().map(empty).collect() });
        let running = running.get_or_insert_with(start);
        let old = std::mem::replace(&mut running.frame, frame.clone());
        for (index, summary) in running.summaries.iter_mut().enumerate() {
            // A row whose arguments fail has gone to `errors`, so none does here.
            let each = |numbers: Range<usize>, take: &mut dyn FnMut(Value<'_>, Option<Value<'_>>)| {
                for row in &rows[numbers] {
                    let slots = self.slots.decode(row.slots.bytes());
                    if let Ok(Some((value, second))) =
                        self.calls.arguments_of(index, &|slot: usize| slots[slot].borrowed())
                    {
                        take(value, second);
                    }
                }
            };
            let fold = |numbers, summary: &mut Accumulator| {
                each(numbers, &mut |value, second| summary.add_pair(&value, &second.unwrap_or_default()))
            };
            match summary {
                Summary::Growing(summary) => fold(old.end..frame.end, summary),
                Summary::Refolded(summary) => {
                    *summary = aggregates[index].empty();
                    fold(frame.clone(), summary);
                }
                Summary::Moving(summary) => {
                    each(old.end..frame.end, &mut |value, second| summary.change(&value, second.as_ref(), 1));
                    each(old.start..frame.start, &mut |value, second| summary.change(&value, second.as_ref(), -1));
                }
            }
        }
    }

    fn value_of(
        &self,
        source: &Source,
        rows: &[Row],
        number: usize,
        frame: &Range<usize>,
        running: Option<&Running>,
    ) -> Result<Value<'static>, String> {
        let row = &rows[number];
        let count = rows.len();
        Ok(match source {
            Source::Own(slot) => self.slots.decode(row.slots.bytes()).swap_remove(*slot).into_owned(),
            Source::RowNumber => Value::Int(number as i64 + 1),
            Source::Rank => Value::Int(row.rank.into()),
            Source::DenseRank => Value::Int(row.dense_rank.into()),
            Source::PercentRank => Value::Float(f64::from(row.rank - 1) / (count - 1).max(1) as f64),
            Source::CumulativeShare => {
                Value::Float(Frame::USUAL.of(rows, place, number, None).end as f64 / count as f64)
            }
            Source::Tile(tiles) => {
                // The first tiles have one row more than the others.
                let size = count / tiles;
                let in_larger = count % tiles * (size + 1);
                let tile =
                    if number < in_larger { number / (size + 1) } else { count % tiles + (number - in_larger) / size };
                Value::Int(tile as i64 + 1)
            }
            Source::Shifted { value, default, .. } => match (self.shifted(source, rows, number), default) {
                (Some(other), _) => self.evaluate(value, other)?,
                (None, Some(default)) => self.evaluate(default, row)?,
                (None, None) => Value::Null,
            },
            Source::InFrame { value, number, skips_nulls } => {
                let mut counted = rows[frame.clone()].iter();
                let found = match (number, skips_nulls) {
                    (None, false) => counted.next_back(),
                    (Some(number), false) => counted.nth(*number),
                    (None, true) => counted.rfind(|other| self.has_value(value, other)),
                    (Some(number), true) => counted.filter(|other| self.has_value(value, other)).nth(*number),
                };
                found.map_or(Ok(Value::Null), |other| self.evaluate(value, other))?
            }
            Source::Aggregate(index) => {
                let aggregate = &self.calls.aggregates()[*index];
                match running.map(|running| &running.summaries[*index]) {
                    Some(Summary::Growing(summary) | Summary::Refolded(summary)) => aggregate.result(summary)?,
                    Some(Summary::Moving(summary)) => aggregate.result_of_removable(summary)?,
                    None => Value::Null,
                }
            }
        })
    }

    fn results_of(
        &self,
        rows: &[Row],
        number: usize,
        frame: &Range<usize>,
        running: Option<&Running>,
    ) -> Result<GroupKey, String> {
        let mut values = SmallVec::<[Value<'_>; 4]>::new();
        for source in &self.sources {
            values.push(self.value_of(source, rows, number, frame, running)?);
        }
        let mut results = SmallVec::<[Value<'_>; 4]>::new();
        for expr in &self.results {
            results.push(expr.eval(&|slot: usize| values[slot].borrowed())?);
        }
        Ok(self.added.encode_values(results.into_iter()))
    }

    fn withdraw(&self, row: &Row, flush: &Flush<'_>, out: &mut Output<'_>) {
        if let Shown::With(results) = &row.shown {
            flush.explain_row(
                self.port.emit(out, row.entry.row(), self.added.values(results.bytes()), -1),
                row.entry.id,
                -1,
            );
        }
    }

    fn causes(&self, rows: &[Row], number: usize, frame: &Range<usize>) -> Vec<Cause> {
        let shifted = self.sources.iter().filter_map(|source| self.shifted(source, rows, number));
        let mut ids: Vec<EventRef> =
            rows[frame.clone()].iter().chain(shifted).chain([&rows[number]]).map(|row| row.entry.id).collect();
        ids.sort_unstable();
        ids.dedup();
        ids.into_iter().map(Cause::Event).collect()
    }
}

impl PerKey for Partitions {
    type Prepared = Prepared;
    type Group = Partition;

    fn keys(&self) -> Keys {
        Profile::by(&self.grouping).keys
    }

    fn prepare(&self, _: usize, batch: &Batch) -> (GroupKeys, Failures, Prepared) {
        let (rows, mut failures) = self.order.prepare(batch, &self.port.layout, 0);
        let columns = self.fields.columns(batch);
        failures.merge(self.calls.arguments(batch.len(), &|slot: usize| columns[slot].clone()).failures);
        let positions = self.position.as_ref().map(|(expr, direction)| {
            let values = expr.evaluate(batch);
            failures.merge(values.failures);
            let of_null = if direction.nulls_first { f64::NEG_INFINITY } else { f64::INFINITY };
            let number =
                |value: Value<'_>| if let Value::Timestamp(time) = value { Some(time as f64) } else { value.as_f64() };
            let sign = if direction.descends { -1.0 } else { 1.0 };
            values.column.values().map(|value| number(value).map_or(of_null, |number| sign * number)).collect()
        });
        let slots = SlotLayout::encode(columns, batch.len());
        (self.grouping.keys(batch), failures, Prepared { rows, slots, positions: positions.unwrap_or_default() })
    }

    fn new_group(&self, _: EventRef) -> Partition {
        Partition::default()
    }

    #[inline]
    fn apply(
        &self,
        partition: &mut Partition,
        prepared: &Prepared,
        event: Arrival,
        sign: i64,
        _: &mut Output<'_>,
    ) -> bool {
        let entry = prepared.rows.entry(event);
        if sign < 0 {
            partition.withdrawn.push(entry);
        } else {
            let slots = GroupKey::from_bytes(prepared.slots.get(event.row));
            let position = prepared.positions.get(event.row).copied().unwrap_or_default();
            partition.rows.push(Row { entry, slots, position, rank: 0, dense_rank: 0, shown: Shown::Not });
        }
        true
    }

    fn flush(&self, partition: &mut Partition, flush: &Flush<'_>, out: &mut Output<'_>) {
        let moved = self.merge(partition, flush, out);
        let Partition { rows, running, .. } = partition;
        running.take_if(|running| running.frame.end > moved);
        let has_frames = self.has_frames();
        let mut before = None;
        for number in self.first_affected(rows, moved)..rows.len() {
            let frame = if has_frames { self.frame.of(rows, place, number, before.as_ref()) } else { 0..0 };
            let frame = before.insert(frame);
            if !self.calls.aggregates().is_empty() {
                self.move_to(running, rows, frame);
            }
            let results = self.results_of(rows, number, frame, running.as_deref());
            let shown = results.clone().map_or(Shown::Failed, Shown::With);
            let row = &rows[number];
            if shown == row.shown {
                continue;
            }
            self.withdraw(row, flush, out);
            let made = match &results {
                Ok(results) => self.port.emit(out, row.entry.row(), self.added.values(results.bytes()), 1),
                Err(reason) => out.fail_result(self.port.layout.describe(row.entry.row()).to_string(), reason),
            };
            flush.explain(made, || self.causes(rows, number, frame));
            rows[number].shown = shown;
        }
    }

    fn is_empty(&self, partition: &Partition) -> bool {
        partition.rows.is_empty()
    }

    fn expire(&self, partition: &mut Partition, _: Micros) {
        partition.withdrawn = partition.rows.iter().map(|row| row.entry.clone()).collect();
    }

    fn table(&self, rows: Vec<(GroupKey, Vec<Value<'static>>)>) -> StateTable {
        self.grouping.state_table(["number", "row", "added"], rows)
    }

    fn describe(&self, partition: &Partition) -> Vec<Vec<Value<'static>>> {
        let cells = |(number, row): (i64, &Row)| {
            let added =
                if let Shown::With(results) = &row.shown { self.added.describe(results.bytes()) } else { Value::Null };
            vec![Value::Int(number), self.port.layout.describe(row.entry.row()), added]
        };
        (1..).zip(&partition.rows).map(cells).collect()
    }
}
