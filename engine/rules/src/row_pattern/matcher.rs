//! The state of a rule over many keys, and everything that a host does to it.

use serde::{Deserialize, Serialize};
use weir_core::{
    event::{GroupKey, Micros, Moment, time::format_duration},
    fault::RunError,
};
use weir_node::{
    Happening, Output,
    state::{Queue, State, Table, Tables},
};

use super::{
    followers,
    partition::{Attempt, Cell, Partition, RowInfo},
    report::{Match, Occasion},
    rule::{Rule, USUAL_MAX_PARTIAL_MATCHES},
    step::{self, Scratch, Stepped},
};

/// One key may hold this many rows for each partial match that it is allowed.
const ROWS_PER_PARTIAL_MATCH: u64 = 100;
const MOST_SPARES: usize = 32;

/// The partial matches of one rule.
#[derive(Default, Serialize, Deserialize)]
pub struct Matcher {
    pub(super) partitions: Table<Partition>,
    timers: Queue<GroupKey>,
    attempts: u64,
    /// The partitions of keys that fell idle, so that a new key allocates nothing.
    #[serde(skip)]
    spares: Vec<Partition>,
    #[serde(skip)]
    scratch: Scratch,
}

impl State for Matcher {
    fn tables(&mut self, tables: &mut Tables<'_>) {
        tables.add("partitions", &mut self.partitions);
        tables.add("deadlines", &mut self.timers);
    }

    fn entries(&self) -> u64 {
        self.attempts
    }
}

impl Matcher {
    pub fn next_deadline(&self) -> Option<Moment> {
        self.timers.next()
    }

    pub fn keys(&self) -> u64 {
        self.partitions.len()
    }

    /// The next key whose timer rings at `moment`.
    pub(super) fn next_due(&mut self, moment: Moment) -> Option<GroupKey> {
        loop {
            let key = self.timers.pop(moment)?;
            if self
                .partitions
                .get(key.bytes())
                .and_then(|partition| partition.alarm)
                .is_some_and(|at| at <= moment.time)
            {
                return Some(key);
            }
        }
    }

    /// The keys that have a partial match or a row that waits. No timer is left for them.
    pub(super) fn unfinished_keys(&mut self) -> impl Iterator<Item = GroupKey> + use<> {
        self.timers.clear();
        let keys =
            self.partitions.sorted(|partition| !partition.attempts.is_empty() || partition.rows.progress.waiting > 0);
        keys.into_iter().filter_map(|(key, is_unfinished)| is_unfinished.then_some(key))
    }

    /// Changes a key's partition, then sets its timer and frees what is no longer needed.
    #[inline]
    pub(super) fn change<T>(
        &mut self,
        rule: &Rule,
        key: &[u8],
        change: impl FnOnce(&mut Partition, &mut Scratch) -> T,
    ) -> T {
        let partition = self.partitions.get_or_insert_with(key, || self.spares.pop().unwrap_or_default());
        self.attempts -= partition.attempts.len() as u64;
        let result = change(partition, &mut self.scratch);
        self.attempts += partition.attempts.len() as u64;

        let Partition { rows, attempts, trails, alarm } = partition;
        trails.sweep(attempts, &mut self.scratch.trail_places);
        rows.forget_before(attempts.first().map_or(rows.offered(), |oldest| oldest.start).saturating_sub(rule.reach));
        // A rule that looks ahead always has a row that waits, and whether that is in time decides, not the clock.
        if let Some(lifetime) = rule.policy.lifetime().filter(|_| alarm.is_none() && rule.lookahead == 0)
            && let Some(oldest) = attempts.iter().find(|attempt| !rule.policy.is_sql() || attempt.end().is_none())
        {
            let deadline = *alarm.insert(rows.info(oldest.start).time.saturating_add(lifetime));
            self.timers.set(Moment::due(deadline), GroupKey::from_bytes(key));
        }
        if rows.numbers().is_empty()
            && let Some(mut idle) = self.partitions.remove(key)
            && self.spares.len() < MOST_SPARES
        {
            idle.reset();
            self.spares.push(idle);
        }
        result
    }
}

impl Rule {
    /// Adds the next row of a key, and emits the matches that it decides. `fill` sets its cell for one of [`Rule::inputs`].
    ///
    /// Gives the reason if a condition failed on this row; it has then counted as false.
    #[inline]
    pub fn push(
        &self,
        matcher: &mut Matcher,
        key: &[u8],
        (info, fill): (RowInfo, impl FnMut(usize, &mut Cell)),
        out: &mut Output<'_>,
        mut emit: impl FnMut(&Match<'_>, &mut Output<'_>),
    ) -> Result<Option<String>, RunError> {
        matcher.change(self, key, |partition, scratch| {
            partition.rows.push(info, self.inputs.len(), fill);
            let stepped = self.advance(partition, scratch, out);
            if stepped.has_whole {
                self.settle(key, partition, Occasion::Row, out, &mut emit);
            }
            self.check_size(key, partition).map(|()| stepped.failure)
        })
    }

    #[inline]
    pub(super) fn advance(&self, partition: &mut Partition, scratch: &mut Scratch, out: &mut Output<'_>) -> Stepped {
        let before = out.is_tracing().then(|| partition.attempts.clone());
        let stepped = step::advance(self, partition, scratch, out.is_tracing());
        if let Some(before) = before {
            self.note_step(partition, &before, &stepped.takers, out);
        }
        stepped
    }

    #[inline]
    pub(super) fn check_size(&self, key: &[u8], partition: &Partition) -> Result<(), RunError> {
        let limit = self.policy.max_partial_matches;
        let rows = partition.rows.numbers();
        let most_rows = limit.max(USUAL_MAX_PARTIAL_MATCHES).saturating_mul(ROWS_PER_PARTIAL_MATCH);
        let excess = if partition.attempts.len() as u64 > limit {
            format!("more than {limit} partial matches")
        } else if rows.end - rows.start > most_rows {
            format!("a partial match of more than {most_rows} rows")
        } else {
            return Ok(());
        };
        let owner = if key.is_empty() { "the rule".to_owned() } else { format!("key `{}`", GroupKey::from_bytes(key)) };
        let remedy = "limit how long a match may take, narrow its conditions, or raise `max_partial_matches`";
        Err(RunError::new(format!("{owner} has {excess}; {remedy}")))
    }

    /// Handles the timers set for `moment`: partial matches run out of time, and the whole ones behind them are emitted.
    pub fn fire(
        &self,
        matcher: &mut Matcher,
        moment: Moment,
        out: &mut Output<'_>,
        mut emit: impl FnMut(&Match<'_>, &mut Output<'_>),
    ) {
        let now = moment.time;
        while let Some(key) = matcher.next_due(moment) {
            matcher.change(self, key.bytes(), |partition, _| {
                partition.alarm = None;
                self.expire_by(partition, now, out);
                self.settle(key.bytes(), partition, Occasion::Time(now), out, &mut emit);
            });
        }
    }

    /// The row with this serial has left a data window, and ends the partial matches that hold it.
    pub fn leave(&self, matcher: &mut Matcher, key: &[u8], serial: u64, out: &mut Output<'_>) {
        if matcher.partitions.get(key).is_some() {
            let reason = || "one of its rows left the window".to_owned();
            matcher
                .change(self, key, |partition, _| self.expire(partition, |first| first.serial <= serial, reason, out));
        }
    }

    /// No row will follow, so every whole match that waited for a better one is emitted.
    pub fn finish(
        &self,
        matcher: &mut Matcher,
        out: &mut Output<'_>,
        mut emit: impl FnMut(&Match<'_>, &mut Output<'_>),
    ) {
        for key in matcher.unfinished_keys() {
            matcher.change(self, key.bytes(), |partition, _| {
                self.expire(partition, |_| true, || "the input ended".to_owned(), out);
                self.settle(key.bytes(), partition, Occasion::Time(Micros::MAX), out, &mut emit);
            });
        }
    }

    /// Ends the partial matches that have run out of time by `now`.
    pub(super) fn expire_by(&self, partition: &mut Partition, now: Micros, out: &mut Output<'_>) {
        let Some(lifetime) = self.policy.lifetime() else { return };
        let reason = || format!("the {} since its first row ran out", format_duration(lifetime));
        self.expire(partition, |first| first.time.saturating_add(lifetime) <= now, reason, out);
    }

    /// Ends the partial matches whose first row is too old. Whole ones stay.
    pub(super) fn expire(
        &self,
        partition: &mut Partition,
        is_too_old: impl Fn(&RowInfo) -> bool,
        reason: impl Fn() -> String,
        out: &mut Output<'_>,
    ) {
        let Partition { rows, attempts, .. } = partition;
        let old = attempts.partition_point(|attempt| is_too_old(rows.info(attempt.start)));
        if out.is_tracing() {
            let is_lost = |group: &&[Attempt]| group.iter().all(|attempt| attempt.end().is_none());
            for group in attempts[..old].chunk_by(|a, b| a.start == b.start).filter(is_lost) {
                self.note_ended(rows, group, Happening::MatchExpired, out, |group| {
                    format!("{} while it waited for {}", reason(), self.awaited(group, false))
                });
            }
        }
        let old = followers::take_over(attempts, old, |start| is_too_old(rows.info(start)));
        attempts.extract_if(..old, |attempt| attempt.end().is_none()).for_each(drop);
    }
}
