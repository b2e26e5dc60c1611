//! What every type of join shares: reading each side's events, testing a pair, and making its result.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use weir_core::{
    chance::Chance,
    event::{Batch, Column, EventRef, GroupKey, GroupKeys, Micros, Plain, Value, json, time::format_instant},
    expr::{self, Bounds, Estimate, Evaluated, EventScope, Explained, Expr, Failures, Measures, RowValues, Shortfall},
};
use weir_node::{
    Arrival, Cause, Happening, Input, Inputs, Keyed, Keys, Made, Margin, Output, PREFETCHED, Port, Profile, StateTable,
};

use super::doubt::{PairDoubts, RowDoubt};

pub const LEFT: usize = 0;
pub const RIGHT: usize = 1;

/// A join's compiled `where` and `emit`.
pub struct Pairing {
    pub sides: [Side; 2],
    /// What each slot of `between_sides` and `emit` holds.
    pub sources: Vec<Source>,
    /// The part of `where` that needs both events and is no equality.
    pub between_sides: Option<Explained>,
    /// The ranges and distances in that part, by which an index rules out pairs.
    pub bounds: Option<Bounds>,
    /// That part's operands, if it is one comparison of the two sides and the results show only the left one.
    pub threshold: Option<super::threshold::Threshold>,
    /// All of `where`.
    pub text: Option<String>,
    pub emit: Vec<Expr>,
    /// Present if an input is uncertain.
    pub doubts: Option<PairDoubts>,
    pub port: Port,
}

#[derive(Clone, Copy)]
pub enum Source {
    Kept {
        side: usize,
        slot: usize,
    },
    Time,
    Probability(Estimate),
    /// Whether the row of a `mark` join has a partner.
    Matched,
}

impl Source {
    /// The side whose event it is read from, if any.
    pub fn side(self) -> Option<usize> {
        if let Source::Kept { side, .. } = self { Some(side) } else { None }
    }
}

/// What is computed from one input's events alone.
pub struct Side {
    name: String,
    /// The scope of `guard` and `keys`.
    pub tested: EventScope,
    /// The part of `where` that reads this side only.
    pub guard: Option<Explained>,
    /// This side of each equality.
    pub keys: Vec<Expr>,
    /// The numbers of the equalities under which a null equals a null.
    pub null_safe: Vec<usize>,
    /// The fields that a pair needs.
    pub kept: EventScope,
}

/// What is kept of one event.
#[derive(Clone, Serialize, Deserialize)]
pub struct Row {
    pub id: EventRef,
    values: SmallVec<[Value<'static>; 2]>,
    pub doubt: Option<Box<RowDoubt>>,
}

impl Row {
    /// For [`Prepared::keep`] to fill.
    #[inline(always)]
    pub fn blank(id: EventRef) -> Row {
        Row { id, values: SmallVec::new(), doubt: None }
    }

    #[inline]
    pub fn time(&self) -> Micros {
        self.id.key.time
    }
}

/// One step's events, ready to be paired.
pub struct Prepared([PreparedSide; 2]);

pub struct PreparedSide {
    keys: GroupKeys,
    /// The key's columns, if any of them has a null.
    nullable: Vec<Column>,
    guard: Option<Evaluated>,
    /// The events, if there is a guard that may have to say why it ruled one out.
    guarded: Option<Batch>,
    kept: Vec<Column>,
    failures: Failures,
    /// The events, if they are uncertain.
    doubtful: Option<Batch>,
}

impl Side {
    pub fn new(input: &Input) -> Side {
        let scope = EventScope::new(&input.schema);
        Side {
            name: input.name.clone(),
            tested: scope.clone(),
            guard: None,
            keys: Vec::new(),
            null_safe: Vec::new(),
            kept: scope,
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn prepare(&self, batch: &Batch, is_uncertain: bool) -> PreparedSide {
        let evaluate = |expr: &Expr| expr.eval_columns(batch.len(), &|slot| self.tested.column(batch, slot));
        let guard = self.guard.as_ref().map(|guard| evaluate(&guard.expr));
        let mut failures = guard.as_ref().map(|guard| guard.failures.clone()).unwrap_or_default();
        let mut columns = Vec::new();
        for key in self.keys.iter().map(evaluate) {
            let is_needed = |row: u32| guard.as_ref().is_none_or(|guard| guard.is_true(row as usize));
            let needed = key.failures.iter().filter(|(row, _)| is_needed(*row));
            failures.merge(Failures::new(needed.map(|(row, reason)| (row, reason.to_owned())).collect()));
            columns.push(key.column);
        }
        let keys = GroupKeys::of(&columns, batch.len());
        self.null_safe.iter().rev().for_each(|number| _ = columns.remove(*number));
        columns.retain(|column| column.array().null_count() > 0);
        let doubtful = is_uncertain.then(|| batch.clone());
        let guarded = guard.as_ref().map(|_| batch.clone());
        PreparedSide { keys, nullable: columns, guard, guarded, kept: self.kept.columns(batch), failures, doubtful }
    }
}

impl PreparedSide {
    #[inline]
    fn has_null_key(&self, row: usize) -> bool {
        self.nullable.iter().any(|column| column.get(row).is_null())
    }

    #[inline(always)]
    pub fn can_match(&self, row: usize) -> bool {
        !self.has_null_key(row) && self.guard.as_ref().is_none_or(|guard| guard.is_true(row))
    }

    /// Takes out the keys, the failures and the kept fields.
    pub fn take_parts(&mut self) -> (GroupKeys, Failures, Vec<Column>) {
        (
            std::mem::replace(&mut self.keys, GroupKeys::Empty),
            std::mem::take(&mut self.failures),
            std::mem::take(&mut self.kept),
        )
    }
}

impl Keyed for Prepared {
    #[inline(always)]
    fn key(&self, side: usize, row: usize) -> &[u8] {
        self.0[side].keys.get(row)
    }

    fn can_pair(&self, side: usize, row: usize) -> bool {
        self.0[side].can_match(row)
    }
}

impl Prepared {
    /// Has the processor fetch what [`Prepared::keep`] will read.
    #[inline]
    pub fn prefetch(&self, events: &[Arrival]) {
        // Which side comes next can't be foreseen, so the rows are dealt out without branching on it.
        let mut rows = [[0; PREFETCHED]; 2];
        let mut counts = [0; 2];
        for event in events {
            rows[event.input][counts[event.input]] = event.row;
            counts[event.input] += 1;
        }
        for ((side, rows), count) in self.0.iter().zip(&rows).zip(counts) {
            side.kept.iter().for_each(|column| column.prefetch(rows[..count].iter().copied()));
        }
    }

    /// An event's key unless it can match nothing; or `None`, after sending it to `errors`.
    #[inline(always)]
    pub fn admit(&self, event: Arrival, out: &mut Output<'_>) -> Option<Option<&[u8]>> {
        let side = &self.0[event.input];
        let row = event.row;
        if let Some(reason) = side.failures.get(row) {
            out.fail(reason);
            return None;
        }
        Some(side.can_match(row).then(|| side.keys.get(row)))
    }

    /// Fills a [blank](Row::blank) row with what is kept of an event.
    #[inline(always)]
    pub fn keep(&self, event: Arrival, row: &mut Row) {
        let side = &self.0[event.input];
        Value::make_room(&mut row.values, side.kept.len());
        for (column, value) in side.kept.iter().zip(&mut row.values) {
            column.copy_into(event.row, value);
        }
        if let Some(batch) = &side.doubtful {
            row.doubt = Some(RowDoubt::new(batch.doubt(event.row)));
        }
    }
}

pub type Pair<'a> = [Option<&'a Row>; 2];

/// What the expressions on a pair read.
pub struct Slots<'a> {
    sources: &'a [Source],
    pair: Pair<'a>,
    time: Micros,
    chance: Option<&'a Chance>,
}

impl<'a> expr::Row<'a> for Slots<'a> {
    #[inline]
    fn get(&self, slot: usize) -> Value<'a> {
        match self.sources[slot] {
            Source::Kept { side, slot } => self.pair[side].map_or(Value::Null, |row| row.values[slot].borrowed()),
            Source::Time => Value::Timestamp(self.time),
            Source::Matched => Value::Null,
            Source::Probability(estimate) => Value::Float(self.chance.map_or(1.0, |chance| estimate.of(chance))),
        }
    }

    #[inline]
    fn plain(&self, slot: usize) -> Plain {
        match self.sources[slot] {
            Source::Kept { side, slot } => self.pair[side].map_or(Plain::NULL, |row| Plain::of(&row.values[slot])),
            _ => Plain::of(&self.get(slot)),
        }
    }
}

impl Pairing {
    pub fn is_keyed(&self) -> bool {
        !self.sides[LEFT].keys.is_empty()
    }

    pub fn profile(&self) -> Profile {
        Profile { keys: if self.is_keyed() { Keys::Shown } else { Keys::None }, ..Profile::default() }
    }

    /// Whether two events with the same key may still be no pair.
    pub fn compares_pairs(&self) -> bool {
        self.between_sides.is_some()
    }

    pub fn prepare(&self, inputs: &Inputs) -> Prepared {
        Prepared([LEFT, RIGHT].map(|side| self.sides[side].prepare(&inputs.batches()[side], self.doubts.is_some())))
    }

    #[inline]
    pub fn slots<'a>(&'a self, pair: Pair<'a>, time: Micros, chance: Option<&'a Chance>) -> Slots<'a> {
        Slots { sources: &self.sources, pair, time, chance }
    }

    /// What an event of `side` measures for the [bounds](Pairing::bounds).
    #[inline]
    pub fn measure(&self, bounds: &Bounds, side: usize, row: &Row) -> Measures {
        bounds.measure(side, &self.slots([Some(row); 2], row.time(), None))
    }

    /// Whether two events with the same key are a pair. If that can't be computed they are not, and it is reported.
    #[inline]
    pub fn accepts(&self, left: &Row, right: &Row, out: &mut Output<'_>) -> bool {
        let Some(condition) = &self.between_sides else { return true };
        let pair = [Some(left), Some(right)];
        condition.expr.holds(&self.slots(pair, out.time(), None)).unwrap_or_else(|reason| {
            self.fail_pair(left, right, &reason, out);
            false
        })
    }

    pub fn fail_pair<'o>(&self, left: &Row, right: &Row, reason: &str, out: &'o mut Output<'_>) -> Made<'o> {
        let pair = [Some(left), Some(right)];
        let mut made = out.fail_result(self.identify(pair), reason);
        made.ranked_by(left.id).because(|| contributions(pair));
        made
    }

    #[inline]
    pub fn emit_pair(&self, left: &Row, right: &Row, chance: Option<&Chance>, out: &mut Output<'_>) {
        self.emit([Some(left), Some(right)], left.id, chance, || None, out);
    }

    /// Gives an event for which no partner came in the time `reach`.
    pub fn emit_alone(&self, side: usize, row: &Row, reach: RangeInclusive<Micros>, out: &mut Output<'_>) {
        // An `asof` join without a limit looks back for ever, and would never give such an event again.
        if *reach.start() != Micros::MIN && out.outages().misses_events_since(*reach.start()) {
            let reason = "its partner may have come before the node started afresh, so it is withheld";
            return out.note(Happening::Dropped, || (vec![row.id], reason.to_owned()));
        }
        let absence = || Some(Cause::Absence { what: self.partner(side), from: *reach.start(), to: *reach.end() });
        let chance = row.doubt.as_ref().map(|doubt| &doubt.alone);
        if !chance.is_some_and(Chance::is_impossible) {
            self.emit([LEFT, RIGHT].map(|place| (place == side).then_some(row)), row.id, chance, absence, out);
        }
    }

    #[inline]
    fn emit(
        &self,
        pair: Pair<'_>,
        rank: EventRef,
        chance: Option<&Chance>,
        absence: impl FnOnce() -> Option<Cause>,
        out: &mut Output<'_>,
    ) {
        let doubt = chance.map(|chance| self.doubt_of_result(pair, out.time(), chance));
        let slots = self.slots(pair, out.time(), chance);
        let mut values = RowValues::default();
        let computed =
            self.emit.iter().zip(self.port.schema().names()).try_for_each(|(expr, name)| {
                values.compute(expr, &slots).map_err(|reason| format!("{name}: {reason}"))
            });
        let mut made = match computed {
            Ok(()) => out.emit_row(&self.port, &values),
            Err(reason) => out.fail_result(self.identify(pair), &reason),
        };
        made.ranked_by(rank).because(|| contributions(pair).into_iter().chain(absence()).collect());
        if let Some(doubt) = doubt {
            made.doubted(doubt);
        }
    }

    /// The kept fields of each event, under its input's name.
    fn identify(&self, pair: Pair<'_>) -> String {
        let of_side = |side: usize| pair[side].map_or(Value::Null, |row| self.fields(side, row));
        json::object_of([LEFT, RIGHT].map(|side| (self.sides[side].name.as_str(), of_side(side)))).to_string()
    }

    fn fields(&self, side: usize, row: &Row) -> Value<'static> {
        let names = (0..row.values.len()).map(|slot| self.sides[side].kept.slot_name(slot));
        json::object_of(names.zip(row.values.iter().map(Value::borrowed)))
    }

    fn partner(&self, side: usize) -> String {
        let condition = self.text.as_ref().map(|text| format!(" with {text}")).unwrap_or_default();
        format!("an event of `{}`{condition}", self.sides[1 - side].name)
    }

    /// Notes that no partner came for an event in the time `reach`.
    pub fn note_absence(&self, side: usize, row: &Row, reach: RangeInclusive<Micros>, out: &mut Output<'_>) {
        out.note_miss(Happening::Dropped, || {
            let (from, to) = reach.into_inner();
            let stretch = format!("from {} to {}", format_instant(from), format_instant(to));
            let reason = format!("it found no partner: that needed {} {stretch}", self.partner(side));
            (vec![row.id], reason, Margin::Partner { input: 1 - side, from, to })
        });
    }

    /// Why two events with the same key are no pair.
    pub fn shortfall_of_pair(&self, left: &Row, right: &Row, time: Micros) -> Option<Shortfall> {
        Some(self.between_sides.as_ref()?.shortfall(&self.slots([Some(left), Some(right)], time, None)))
    }

    /// Notes that an event can be nobody's partner.
    pub fn note_unmatchable(&self, prepared: &Prepared, event: Arrival, out: &mut Output<'_>) {
        out.note_shortfall(Happening::Dropped, || {
            let side = &self.sides[event.input];
            let events = &prepared.0[event.input];
            let shortfall = match side.guard.as_ref().zip(events.guarded.as_ref()) {
                Some((guard, batch)) if !events.has_null_key(event.row) => {
                    let shortfall = guard.shortfall_of_event(&side.tested, batch, event.row);
                    shortfall.worded(|reason| format!("its own fields rule it out: {reason}"))
                }
                _ => {
                    let text = self.text.as_deref().unwrap_or_default();
                    format!("its key in `{text}` is null, and null equals nothing").into()
                }
            };
            (vec![event.id], shortfall)
        });
    }

    pub fn empty_table(&self, more: &[&str]) -> StateTable {
        let probability = self.doubts.as_ref().map(|_| &"probability");
        let columns =
            ["input", "key", "time", "fields"].iter().chain(more).chain(probability).map(|name| (*name).to_owned());
        StateTable { columns: columns.collect(), rows: Vec::new() }
    }

    pub fn table_row(
        &self,
        side: usize,
        key: Option<&GroupKey>,
        row: &Row,
        more: impl IntoIterator<Item = Value<'static>>,
    ) -> Vec<Value<'static>> {
        let input = self.sides[side].name.clone().into();
        let key = key.map(GroupKey::to_string).into();
        let probability = self.doubts.as_ref().map(|_| row.chance().probability().into());
        [input, key, Value::Timestamp(row.time()), self.fields(side, row)]
            .into_iter()
            .chain(more)
            .chain(probability)
            .collect()
    }
}

fn contributions(pair: Pair<'_>) -> Vec<Cause> {
    pair.into_iter().flatten().map(|row| Cause::Event(row.id)).collect()
}
