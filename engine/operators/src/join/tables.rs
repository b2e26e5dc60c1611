//! Joins without a limit in time, which keep both sides as tables.

use serde::{Deserialize, Serialize};
use weir_core::{
    event::{Batch, EventRef, GroupKey, GroupKeys, Micros, Plain, Value, json},
    expr::{self, Failures, RowValues},
};
use weir_node::{Arrival, Cause, Happening, Keys, Output, StateTable};

use super::{
    Style,
    bag::{Bag, Held},
    pairing::{LEFT, Pairing, PreparedSide, RIGHT, Source},
    threshold::{Level, Levels},
};
use crate::table::{
    per_key::{Flush, PerKey},
    rows::SlotLayout,
};

pub struct TableJoin {
    pub pairing: Pairing,
    pub style: Style,
    pub slots: [SlotLayout; 2],
    /// For each side, whether its equal rows are merged. The others can expire.
    pub merges: [bool; 2],
    /// Whether results can be withdrawn, so that they must wait for the end of the instant.
    pub is_changing: bool,
    pub ttl: Option<Micros>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Bucket {
    sides: [Bag; 2],
    /// What few keys have.
    extras: Option<Box<Extras>>,
    /// It is made when a [threshold](super::threshold) first moves.
    #[serde(skip)]
    levels: Option<Box<Levels>>,
}

#[derive(Default, Serialize, Deserialize)]
struct Extras {
    /// The rows of an outer side that can pair with nothing, because of a null or a condition on themselves.
    lone: [Bag; 2],
    waiting: Vec<Change>,
    /// The time up to which rows are to expire.
    expires: Option<Micros>,
}

#[derive(Serialize, Deserialize)]
struct Change {
    side: usize,
    row: GroupKey,
    id: EventRef,
    sign: i64,
    can_match: bool,
}

/// What `where` and `emit` read.
struct Slots<'r> {
    sources: &'r [Source],
    sides: [&'r [Value<'r>]; 2],
    has_partner: bool,
}

impl<'r> expr::Row<'r> for Slots<'r> {
    #[inline]
    fn get(&self, slot: usize) -> Value<'r> {
        match self.sources[slot] {
            Source::Kept { side, slot } => self.sides[side].get(slot).map_or(Value::Null, Value::borrowed),
            _ => Value::Bool(self.has_partner),
        }
    }

    #[inline]
    fn plain(&self, slot: usize) -> Plain {
        match self.sources[slot] {
            Source::Kept { side, slot } => self.sides[side].get(slot).map_or(Plain::NULL, Plain::of),
            _ => Plain::bool(self.has_partner),
        }
    }
}

/// One result, or several equal ones.
struct Outcome<'r> {
    slots: Slots<'r>,
    /// The rows that it is made from.
    rows: [Option<EventRef>; 2],
    /// How many are added, or withdrawn if it is negative.
    times: i64,
}

/// What sets off some results: a change, or else the expiry of a row.
#[derive(Clone, Copy)]
struct Trigger {
    id: EventRef,
    is_expiry: bool,
}

impl TableJoin {
    fn gives_pairs(&self) -> bool {
        matches!(self.style, Style::Inner | Style::Left | Style::Right | Style::Full)
    }

    /// Whether a row of this side is a result by itself.
    fn stands_alone(&self, side: usize, has_partner: bool) -> bool {
        match self.style {
            Style::Full => !has_partner,
            Style::Right => side == RIGHT && !has_partner,
            Style::Left | Style::Anti => side == LEFT && !has_partner,
            Style::Semi => side == LEFT && has_partner,
            Style::Mark => side == LEFT,
            Style::Inner | Style::Asof => false,
        }
    }

    fn slots<'r>(&'r self, side: usize, own: &'r [Value<'r>], other: &'r [Value<'r>], has_partner: bool) -> Slots<'r> {
        Slots {
            sources: &self.pairing.sources,
            sides: if side == LEFT { [own, other] } else { [other, own] },
            has_partner,
        }
    }

    fn describe_row(&self, side: usize, values: &[Value<'_>]) -> Value<'static> {
        let kept = &self.pairing.sides[side].kept;
        json::object_of(values.iter().enumerate().map(|(slot, value)| (kept.slot_name(slot), value.borrowed())))
    }

    fn fail(&self, slots: &Slots<'_>, reason: &str, trigger: Trigger, out: &mut Output<'_>) {
        let sides =
            [LEFT, RIGHT].map(|side| (self.pairing.sides[side].name(), self.describe_row(side, slots.sides[side])));
        out.fail_result(json::object_of(sides).to_string(), reason)
            .ranked_by(trigger.id)
            .because(|| vec![Cause::Event(trigger.id)]);
    }

    #[inline]
    fn emit(&self, Outcome { slots, rows, times }: Outcome<'_>, trigger: Trigger, out: &mut Output<'_>) {
        let mut values = RowValues::default();
        if let Err(reason) = self.pairing.emit.iter().try_for_each(|expr| values.compute(expr, &slots)) {
            // A result that cannot be made was never added, so it needs no withdrawal.
            return if times > 0 {
                self.fail(&slots, &reason, trigger, out)
            };
        }
        values.push_plain(Plain::int(times.signum()));
        let time = out.time();
        let causes = || {
            let from = trigger.id.key.time;
            let what = format!("partner in `{}`", self.pairing.sides[usize::from(rows[LEFT].is_some())].name());
            let absence = (times > 0 && !slots.has_partner).then_some(Cause::Absence { what, from, to: time });
            let expiry =
                trigger.is_expiry.then(|| Cause::Absence { what: "renewal within `ttl`".to_owned(), from, to: time });
            let rows = rows.into_iter().flatten().filter(|row| *row != trigger.id);
            let row = |event| {
                if times > 0 { Cause::Event(event) } else { Cause::Context { event, role: "in the withdrawn row" } }
            };
            [Cause::Event(trigger.id)].into_iter().chain(rows.map(row)).chain(absence).chain(expiry).collect()
        };
        for _ in 0..times.abs() {
            out.emit_row(&self.pairing.port, &values).ranked_by(trigger.id).because(causes);
        }
    }

    /// Adds or withdraws a row that is a result by itself, if it is one.
    #[inline]
    fn emit_alone(
        &self,
        side: usize,
        (id, values): (EventRef, &[Value<'_>]),
        has_partner: bool,
        times: i64,
        trigger: Trigger,
        out: &mut Output<'_>,
    ) {
        if self.stands_alone(side, has_partner) {
            let rows = if side == LEFT { [Some(id), None] } else { [None, Some(id)] };
            self.emit(Outcome { slots: self.slots(side, values, &[], has_partner), rows, times }, trigger, out);
        }
    }

    /// Gives the results of one row's coming or going, and says how many partners it has. `is_first_or_last` says
    /// that no equal row is there besides it.
    fn pair(
        &self,
        others: &mut Bag,
        change: &Change,
        is_first_or_last: bool,
        trigger: Trigger,
        out: &mut Output<'_>,
    ) -> u32 {
        let Change { side, id, sign, .. } = *change;
        let tells_others =
            is_first_or_last && (self.stands_alone(1 - side, false) || self.stands_alone(1 - side, true));
        let is_read = self.gives_pairs() || tells_others || self.pairing.between_sides.is_some();
        let is_alone_ever = self.stands_alone(side, false) || self.stands_alone(side, true);
        if !is_alone_ever && (others.rows.is_empty() || !(self.gives_pairs() || tells_others)) {
            return 0;
        }
        let own = self.slots[side].decode(change.row.bytes());
        let mut partners = 0;
        for held in others.rows.iter_mut().filter(|_| change.can_match) {
            let other = if is_read { self.slots[1 - side].decode(held.row.bytes()) } else { Default::default() };
            let slots = self.slots(side, &own, &other, true);
            match self.pairing.between_sides.as_ref().map_or(Ok(true), |condition| condition.expr.holds(&slots)) {
                Ok(true) => partners += 1,
                Err(reason) if sign > 0 => {
                    self.fail(&slots, &reason, trigger, out);
                    continue;
                }
                _ => continue,
            }
            if self.gives_pairs() {
                let rows = if side == LEFT { [id, held.id] } else { [held.id, id] };
                self.emit(Outcome { slots, rows: rows.map(Some), times: sign * i64::from(held.count) }, trigger, out);
            }
            if tells_others {
                let had_partner = held.partners > 0;
                held.partners = held.partners.saturating_add_signed(sign as i32);
                if had_partner != (held.partners > 0) {
                    let times = i64::from(held.count);
                    self.emit_alone(1 - side, (held.id, &other), had_partner, -times, trigger, out);
                    self.emit_alone(1 - side, (held.id, &other), !had_partner, times, trigger, out);
                }
            }
        }
        self.emit_alone(side, (id, &own), partners > 0, sign, trigger, out);
        partners
    }

    fn change(&self, bucket: &mut Bucket, change: Change, out: &mut Output<'_>) {
        let Change { side, id, sign, can_match, .. } = change;
        let [left, right] = &mut bucket.sides;
        let (own, others) = if side == LEFT { (left, right) } else { (right, left) };
        let own = if can_match { own } else { &mut bucket.extras.get_or_insert_default().lone[side] };
        let place = self.merges[side].then(|| own.find(change.row.bytes())).flatten();
        let count = place.map_or(0, |place| own.rows[place].count);
        let Some(new_count) = count.checked_add_signed(sign as i32) else { return };
        let change = Change { id: place.filter(|_| sign < 0).map_or(id, |place| own.rows[place].id), ..change };
        let partners = self.pair(others, &change, count == 0 || new_count == 0, Trigger { id, is_expiry: false }, out);
        if partners == 0 && sign > 0 && side == LEFT && !self.stands_alone(side, false) {
            out.note(Happening::Dropped, || {
                let row = self.describe_row(side, &self.slots[side].decode(change.row.bytes()));
                let other = self.pairing.sides[1 - side].name();
                (
                    vec![id],
                    format!("{row} has no partner yet among the {} rows of `{other}` with its key", others.rows.len()),
                )
            });
        }
        if let Some(levels) = bucket.levels.as_mut().filter(|_| side == LEFT && can_match) {
            let id = place.map_or(id, |place| own.rows[place].id);
            self.note_level(levels, &Held { row: change.row.clone(), id, count: new_count, partners });
        }
        match place {
            Some(place) if new_count == 0 => _ = own.remove(place),
            Some(place) => own.rows[place].count = new_count,
            None => own.push(Held { row: change.row, id, count: 1, partners }),
        }
    }

    fn level(&self, side: usize, row: &GroupKey) -> Option<Level> {
        let values = self.slots[side].decode(row.bytes());
        self.pairing.threshold.as_ref()?.level(side, &self.slots(side, &values, &[], true))
    }

    fn note_level(&self, levels: &mut Levels, held: &Held) {
        self.level(LEFT, &held.row).into_iter().for_each(|level| levels.set(level, held));
    }

    /// Takes the withdrawal of a right row and the addition of another out of an instant's changes, if the two amount to
    /// the move of a threshold.
    fn take_move(&self, changes: &mut Vec<Change>) -> Option<[(Change, Level); 2]> {
        self.pairing.threshold.as_ref()?;
        let find = |sign: i64| {
            let place =
                changes.iter().position(|change| change.side == RIGHT && change.can_match && change.sign == sign)?;
            Some((place, self.level(RIGHT, &changes[place].row)?))
        };
        let ((old, from), (new, to)) = (find(-1)?, find(1)?);
        let old_change = changes.remove(old);
        Some([(old_change, from), (changes.remove(new - usize::from(old < new)), to)])
    }

    fn move_threshold(
        &self,
        bucket: &mut Bucket,
        [(old, from), (new, to)]: [(Change, Level); 2],
        out: &mut Output<'_>,
    ) {
        let [left, right] = &mut bucket.sides;
        let place = right.find(old.row.bytes()).filter(|place| right.rows[*place].count == 1);
        let Some(place) = place.filter(|_| right.find(new.row.bytes()).is_none()) else {
            return [old, new].into_iter().for_each(|change| self.change(bucket, change, out));
        };
        let levels = bucket.levels.get_or_insert_with(|| {
            let mut levels = Box::<Levels>::default();
            left.rows.iter().for_each(|held| self.note_level(&mut levels, held));
            levels
        });
        let [before, after] = [&old, &new].map(|change| self.slots[RIGHT].decode(change.row.bytes()));
        for (row, id, count) in levels.between(from, to) {
            let own = self.slots[LEFT].decode(row.bytes());
            let passes = |other| {
                self.pairing
                    .between_sides
                    .as_ref()
                    .is_some_and(|test| test.expr.holds(&self.slots(LEFT, &own, other, true)) == Ok(true))
            };
            let times = (i64::from(passes(&after)) - i64::from(passes(&before))) * i64::from(count);
            let outcome =
                Outcome { slots: self.slots(LEFT, &own, &after, true), rows: [Some(id), Some(new.id)], times };
            self.emit(outcome, Trigger { id: new.id, is_expiry: false }, out);
        }
        drop((before, after));
        right.remove(place);
        right.push(Held { row: new.row, id: new.id, count: 1, partners: 0 });
    }

    fn drop_expired(&self, bucket: &mut Bucket, time: Micros, out: &mut Output<'_>) {
        for (side, can_match) in
            [LEFT, RIGHT].into_iter().filter(|side| !self.merges[*side]).flat_map(|side| [(side, true), (side, false)])
        {
            let [left, right] = &mut bucket.sides;
            let (own, others) = if side == LEFT { (left, right) } else { (right, left) };
            let own = if can_match { own } else { &mut bucket.extras.get_or_insert_default().lone[side] };
            while let Some(Held { row, id, .. }) = own.rows.pop_front_if(|held| held.id.key.time <= time) {
                if let Some(levels) = bucket.levels.as_mut().filter(|_| side == LEFT && can_match) {
                    self.note_level(levels, &Held { row: row.clone(), id, count: 0, partners: 0 });
                }
                if self.is_changing {
                    self.pair(
                        others,
                        &Change { side, row, id, sign: -1, can_match },
                        true,
                        Trigger { id, is_expiry: true },
                        out,
                    );
                }
            }
        }
    }

    fn bags<'b>(&self, bucket: &'b Bucket) -> impl Iterator<Item = (usize, &'b Bag)> {
        bucket.sides.iter().enumerate().chain(bucket.extras.iter().flat_map(|extras| extras.lone.iter().enumerate()))
    }
}

impl PerKey for TableJoin {
    type Prepared = (PreparedSide, GroupKeys);
    type Group = Bucket;

    fn keys(&self) -> Keys {
        if self.pairing.is_keyed() { Keys::Hidden } else { Keys::None }
    }

    fn prepare(&self, side: usize, batch: &Batch) -> (GroupKeys, Failures, Self::Prepared) {
        let mut prepared = self.pairing.sides[side].prepare(batch, false);
        let (keys, failures, kept) = prepared.take_parts();
        (keys, failures, (prepared, SlotLayout::encode(kept, batch.len())))
    }

    fn new_group(&self, _: EventRef) -> Bucket {
        Bucket::default()
    }

    #[inline]
    fn apply(
        &self,
        bucket: &mut Bucket,
        (prepared, rows): &Self::Prepared,
        event: Arrival,
        sign: i64,
        out: &mut Output<'_>,
    ) -> bool {
        let side = event.input;
        let can_match = prepared.can_match(event.row);
        let row = rows.get(event.row);
        if !can_match && !self.stands_alone(side, false) {
            out.note(Happening::Dropped, || {
                let row = self.describe_row(side, &self.slots[side].decode(row));
                (
                    vec![event.id],
                    format!("{row} can pair with nothing, since its key is null or it fails `where` by itself"),
                )
            });
            return false;
        }
        let change = Change { side, row: GroupKey::from_bytes(row), id: event.id, sign, can_match };
        let waits = self.is_changing && !(out.defers_changes() && self.ttl.is_none());
        if waits {
            bucket.extras.get_or_insert_default().waiting.push(change)
        } else {
            self.change(bucket, change, out)
        }
        waits
    }

    fn flush(&self, bucket: &mut Bucket, _: &Flush<'_>, out: &mut Output<'_>) {
        let Some(extras) = &mut bucket.extras else { return };
        let expires = extras.expires.take();
        let mut changes = std::mem::take(&mut extras.waiting);
        let moved = self.take_move(&mut changes);
        changes.into_iter().for_each(|change| self.change(bucket, change, out));
        moved.into_iter().for_each(|moved| self.move_threshold(bucket, moved, out));
        expires.into_iter().for_each(|time| self.drop_expired(bucket, time, out));
        bucket.extras.take_if(|extras| extras.lone.iter().all(|bag| bag.rows.is_empty()));
    }

    fn is_empty(&self, bucket: &Bucket) -> bool {
        self.bags(bucket).all(|(_, bag)| bag.rows.is_empty())
    }

    fn expire(&self, bucket: &mut Bucket, time: Micros) {
        bucket.extras.get_or_insert_default().expires = Some(time);
    }

    fn oldest(&self, bucket: &Bucket) -> Option<Micros> {
        let expiring = self.bags(bucket).filter(|(side, _)| !self.merges[*side]);
        expiring.filter_map(|(_, bag)| Some(bag.rows.front()?.id.key.time)).min()
    }

    fn table(&self, rows: Vec<(GroupKey, Vec<Value<'static>>)>) -> StateTable {
        let cells = |(key, cells): (GroupKey, Vec<_>)| [vec![key.to_string().into()], cells].concat();
        StateTable {
            columns: ["key", "input", "since", "until", "times", "row"].map(str::to_owned).into(),
            rows: rows.into_iter().map(cells).collect(),
        }
    }

    fn describe(&self, bucket: &Bucket) -> Vec<Vec<Value<'static>>> {
        let cells = |side: usize, held: &Held| {
            let since = held.id.key.time;
            vec![
                self.pairing.sides[side].name().to_owned().into(),
                Value::Timestamp(since),
                self.ttl.filter(|_| !self.merges[side]).map_or(Value::Null, |ttl| Value::Timestamp(since + ttl)),
                Value::Int(held.count.into()),
                self.describe_row(side, &self.slots[side].decode(held.row.bytes())),
            ]
        };
        self.bags(bucket).flat_map(|(side, bag)| bag.rows.iter().map(move |held| cells(side, held))).collect()
    }
}
