//! What the matcher says about itself: notes while tracing, and its state as a table.

use indexmap::IndexSet;
use weir_core::event::Value;
use weir_node::{Happening, Output, StateTable};

use super::{
    matcher::Matcher,
    partition::{Attempt, Partition, Rows, Run, Runs, Stage},
    rule::Rule,
    step::runs_of,
    syntax::Variable,
};

impl Rule {
    /// A match's variables, as in `START DOWN×3 UP`.
    pub(super) fn spelled(&self, runs: &Runs) -> String {
        const MOST_SHOWN: usize = 12;
        let hidden = runs.0.len().saturating_sub(MOST_SHOWN);
        let shown = runs.0[hidden..].iter().map(|Run { variable, rows, .. }| match rows.end - rows.start {
            1 => self.pattern.name(*variable).to_owned(),
            count => format!("{}×{count}", self.pattern.name(*variable)),
        });
        let words: Vec<String> = (hidden > 0).then(|| "…".to_owned()).into_iter().chain(shown).collect();
        if words.is_empty() { "no rows".to_owned() } else { words.join(" ") }
    }

    /// The variables that these attempts can go on with, as in `DOWN or UP`.
    pub(super) fn awaited(&self, attempts: &[Attempt], with_conditions: bool) -> String {
        let variables = attempts.iter().flat_map(|attempt| match attempt.stage {
            Stage::At(place) => self.automaton.variables_after(place),
            Stage::Whole(_) | Stage::Followers(_) => Vec::new(),
        });
        let named = variables.collect::<IndexSet<_>>().into_iter().map(|variable| {
            let condition = self.conditions[variable as usize].as_ref().filter(|_| with_conditions);
            let name = self.pattern.name(variable);
            condition.map_or_else(|| name.to_owned(), |condition| format!("{name} ({})", condition.text))
        });
        named.collect::<Vec<_>>().join(" or ")
    }

    /// One note for each first row among these attempts, about all the rows that its attempts held.
    pub(super) fn note_ended(
        &self,
        rows: &Rows,
        ended: &[Attempt],
        what: Happening,
        out: &mut Output<'_>,
        reason: impl Fn(&[Attempt]) -> String,
    ) {
        if out.is_tracing() {
            for group in ended.chunk_by(|a, b| a.start == b.start) {
                let end = group[0].end().unwrap_or(rows.offered());
                out.note(what, || (rows.events(group[0].start..end), reason(group)));
            }
        }
    }

    /// Says what the newest row did to the attempts that were there `before` it, and to the one that it began.
    pub(super) fn note_step(
        &self,
        now: &Partition,
        before: &[Attempt],
        takers: &[(u64, Variable)],
        out: &mut Output<'_>,
    ) {
        let rows = &now.rows;
        let row = now.rows.offered() - 1;
        let taken_as = |start: u64| {
            let taker = takers.get(takers.partition_point(|taker| taker.0 < start)).filter(|taker| taker.0 == start);
            taker.map(|(_, variable)| self.pattern.name(*variable))
        };
        let lives = |start: u64| now.attempts.binary_search_by_key(&start, |attempt| attempt.start).is_ok();
        let first_whole = now.attempts.iter().find(|attempt| attempt.end() == Some(row + 1)).map(|whole| whole.start);
        let event = rows.info(row).event;
        let fresh = [self.attempt_from(row)];
        for group in before.chunk_by(|a, b| a.start == b.start).chain(self.begins_another(before).then_some(&fresh[..]))
        {
            let start = group[0].start;
            let is_fresh = start == row;
            let reason = match (taken_as(start), lives(start)) {
                (Some(name), true) => {
                    let what = if is_fresh { Happening::MatchStarted } else { Happening::MatchAdvanced };
                    let events = (!is_fresh).then(|| rows.info(start).event).into_iter().chain([event]);
                    out.note(what, || (events.collect(), format!("this row is {name}")));
                    continue;
                }
                (None, true) => continue,
                (_, false) if is_fresh && !takers.is_empty() && !now.attempts.is_empty() => continue,
                (Some(name), false) if !self.is_overtaken(now, start) => {
                    format!("this row is {name}, but the pattern's anchor doesn't match after it")
                }
                (Some(_), false) => "a match that began earlier is at the same point, and has priority".to_owned(),
                (None, false) if self.policy.is_sql() && first_whole.is_some_and(|earlier| earlier < start) => {
                    "it overlaps a match that began earlier".to_owned()
                }
                (None, false) if is_fresh && self.awaited(group, false).is_empty() => {
                    "a match begins only on a key's first row".to_owned()
                }
                (None, false) if is_fresh => format!("a match begins with {}", self.awaited(group, true)),
                (None, false) => format!("the next row was not {}", self.awaited(group, true)),
            };
            if is_fresh {
                out.note(Happening::Dropped, || (vec![event], format!("this row goes on with no match, and {reason}")));
            } else {
                self.note_ended(rows, group, Happening::MatchKilled, out, |_| reason.clone());
            }
        }
    }

    /// Whether an attempt is left that began before this row.
    fn is_overtaken(&self, partition: &Partition, start: u64) -> bool {
        partition.attempts.first().is_some_and(|oldest| oldest.start < start)
    }

    /// One row per partial match. `key_names` name the parts of a partition's key.
    pub fn table(&self, matcher: &Matcher, key_names: Vec<String>) -> StateTable {
        let mut table = StateTable { columns: key_names, rows: Vec::new() };
        table.columns.extend(["since", "matched", "waiting for", "deadline"].map(str::to_owned));
        for (key, attempts) in matcher.partitions.sorted(|partition| self.describe_attempts(partition)) {
            let with_key = |cells| key.values().map(Value::into_owned).chain(cells).collect();
            table.rows.extend(attempts.into_iter().map(with_key));
        }
        table
    }

    fn describe_attempts(&self, Partition { rows, attempts, trails, .. }: &Partition) -> Vec<[Value<'static>; 4]> {
        let describe = |attempt: &Attempt| {
            let matched = || self.spelled(&runs_of(self, attempt, rows, trails));
            let (start, matched, awaited) = match &attempt.stage {
                Stage::At(_) => (attempt.start, matched(), self.awaited(std::slice::from_ref(attempt), false)),
                Stage::Whole(_) => (attempt.start, matched(), "a better match to be ruled out".to_owned()),
                Stage::Followers(starts) => {
                    let matched = format!("as far as an earlier match, from {} later rows", starts.len());
                    (starts[0], matched, "that match to run out of time".to_owned())
                }
            };
            let since = rows.info(start).time;
            let deadline = self.policy.lifetime().map(|lifetime| Value::Timestamp(since.saturating_add(lifetime)));
            [Value::Timestamp(since), matched.into(), awaited.into(), deadline.into()]
        };
        let waiting = (rows.offered()..rows.numbers().end).take(1).map(|row| {
            let awaited = "a later row, for `next` or `$` to look at";
            [Value::Timestamp(rows.info(row).time), "not tested yet".into(), awaited.into(), Value::Null]
        });
        attempts.iter().map(describe).chain(waiting).collect()
    }
}
