//! Which results an edit gains and loses. A result is the same if its end, its time and its JSON are.

use std::{collections::HashMap, sync::Arc};

use weir_core::{
    event::{Key, Micros, Moment},
    fault::RunError,
    pool::with_full_stack,
};

use super::{
    ends::{End, Row, put_in_order},
    pairing::{Pair, by_name, by_place},
};
use crate::{
    debug::Session,
    plan::Pipeline,
    runtime::{Run, RunOptions, Step},
};

/// A result that only one of two pipelines gives.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Difference {
    /// The sink, or the last node of a branch.
    pub node: String,
    /// Whether it is the new pipeline that gives it.
    pub is_gained: bool,
    /// The result's event time, in microseconds since 1970.
    pub time: i64,
    pub json: Arc<str>,
}

/// How many results a sink, or the last node of a branch, has in two pipelines.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Tally {
    pub node: String,
    /// How many results the old pipeline has here, or `None` if only the new one has this node.
    pub before: Option<u64>,
    pub after: Option<u64>,
    pub gained: u64,
    pub lost: u64,
    /// Where only one pipeline has this end, what stands for it in the other.
    pub counterpart: Option<String>,
}

/// How two sessions' results differ.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Changes {
    /// The results that differ, in time order. Only the first 10,000 are listed, but the tallies count them all.
    pub differences: Vec<Difference>,
    pub tallies: Vec<Tally>,
}

const MOST_LISTED: usize = 10_000;

type Results = Vec<(Micros, Arc<str>)>;

impl Changes {
    /// Replays two sessions as far as both have come, and compares all their results. Neither session moves.
    ///
    /// An end that only one has is compared with what the other has in its place. It stops early once `is_wanted` gives
    /// false.
    pub fn between(old: &Session, new: &Session, is_wanted: impl Fn() -> bool + Send) -> Result<Changes, RunError> {
        with_full_stack(move || {
            let [(mut old_run, old_end), (mut new_run, new_end)] = [old.replay()?, new.replay()?];
            let pairs = by_place([old.pipeline(), new.pipeline()]);
            let mut differences = Vec::new();
            let tallies = compare([&mut old_run, &mut new_run], pairs, Micros::MIN, old_end.min(new_end), |found| {
                differences.extend(found.into_iter().take(MOST_LISTED - differences.len()));
                is_wanted()
            })?;
            Ok(Changes { differences, tallies })
        })
    }

    /// Runs two pipelines side by side with their sinks muted, and shows each difference in time order.
    ///
    /// It stops early if `show` gives false. Only a short stretch of results is held at a time.
    pub fn replay(
        old: &Pipeline,
        new: &Pipeline,
        mut show: impl FnMut(Difference) -> bool,
    ) -> Result<Vec<Tally>, RunError> {
        if let Some(live) = old.nodes().iter().chain(new.nodes()).find(|node| node.is_live && node.inputs.is_empty()) {
            let why = "its input is live, so two runs would not get the same; record it, and compare on the recording";
            return Err(RunError::new(why).in_node(&live.id));
        }
        compare([&mut start(old)?, &mut start(new)?], by_name([old, new]), Micros::MIN, Key::MAX, |found| {
            found.into_iter().all(&mut show)
        })
    }

    /// Takes two runs to where they pause, and adds to the tallies what they give from the time `since` on. It shows each
    /// stretch's differences until `show` gives false.
    pub(crate) fn add_stretch(
        tallies: &mut Vec<Tally>,
        [(old, old_run), (new, new_run)]: [(&Pipeline, &mut Run); 2],
        since: Micros,
        show: impl FnMut(Vec<Difference>) -> bool,
    ) -> Result<(), RunError> {
        for tally in compare([old_run, new_run], by_place([old, new]), since, Key::MAX, show)? {
            match tallies.iter_mut().find(|known| known.node == tally.node) {
                Some(known) => {
                    known.count(tally.before.unwrap_or(0), tally.after.unwrap_or(0));
                    known.gained += tally.gained;
                    known.lost += tally.lost;
                }
                None => tallies.push(tally),
            }
        }
        Ok(())
    }

    /// How many were gained, and how many lost.
    pub fn counts(&self) -> (u64, u64) {
        self.tallies.iter().fold((0, 0), |(gained, lost), tally| (gained + tally.gained, lost + tally.lost))
    }
}

impl RunOptions {
    /// For a muted run of an edition of a pipeline.
    pub(crate) fn replaying(pipeline: &Pipeline) -> RunOptions {
        let mut options = RunOptions { muted: true, ..RunOptions::default() };
        // A recording that was stopped ends there for every edition, and not only for the pipeline that it is of.
        options.setting.ends_at =
            pipeline.loaded_from.recording.as_ref().and_then(|recording| recording.epochs.last()?.ended_at.clone());
        options
    }
}

fn start(pipeline: &Pipeline) -> Result<Run, RunError> {
    Run::start(pipeline, RunOptions::replaying(pipeline))
}

/// Takes both runs to `end` a stretch at a time, and shows each stretch's differences until `show` gives false.
fn compare(
    [old, new]: [&mut Run; 2],
    pairs: Vec<Pair>,
    since: Micros,
    end: Key,
    mut show: impl FnMut(Vec<Difference>) -> bool,
) -> Result<Vec<Tally>, RunError> {
    let mut sides = [Side::new(old, &pairs, 0, since), Side::new(new, &pairs, 1, since)];
    let mut tallies: Vec<Tally> = pairs.into_iter().map(Tally::of).collect();
    let mut limit = Key::MIN;
    while limit < end {
        let behind = sides[0].advance_past(limit, end)?.min(sides[1].advance_past(limit, end)?);
        limit = if behind >= end { end } else { Moment::end_of(behind.time).key().min(end) };
        let before = sides[0].take_through(limit)?;
        let after = sides[1].take_through(limit)?;
        let mut differences = Vec::new();
        for ((tally, before), after) in tallies.iter_mut().zip(before).zip(after) {
            tally.count(before.len() as u64, after.len() as u64);
            tally.compare(&before, &after, &mut differences);
        }
        differences.sort_by_key(|difference| difference.time);
        if !show(differences) {
            break;
        }
    }
    Ok(tallies)
}

impl Tally {
    fn of(Pair { name, ends, counterpart }: Pair) -> Tally {
        let [before, after] = ends.map(|end| end.map(|_| 0));
        Tally { node: name, before, after, counterpart, ..Tally::default() }
    }

    fn is_shared(&self) -> bool {
        self.before.is_some() && self.after.is_some()
    }

    fn count(&mut self, before: u64, after: u64) {
        self.before = self.before.map(|count| count + before);
        self.after = self.after.map(|count| count + after);
    }

    fn compare(&mut self, before: &Results, after: &Results, differences: &mut Vec<Difference>) {
        if !self.is_shared() || before == after {
            return;
        }
        for (is_gained, own, others, count) in
            [(false, before, after, &mut self.lost), (true, after, before, &mut self.gained)]
        {
            // Each result of the other run can be matched only once.
            let mut twins = HashMap::<_, usize>::new();
            others.iter().for_each(|result| *twins.entry(result).or_default() += 1);
            for result @ (time, json) in own {
                match twins.get_mut(result).filter(|left| **left > 0) {
                    Some(left) => *left -= 1,
                    None => {
                        *count += 1;
                        differences.push(Difference {
                            node: self.node.clone(),
                            is_gained,
                            time: *time,
                            json: json.clone(),
                        });
                    }
                }
            }
        }
    }
}

/// One of two runs, and its results that have yet to be compared.
struct Side<'r> {
    run: &'r mut Run,
    /// Earlier results are left out.
    since: Micros,
    ends: Vec<End>,
    rows: Vec<Vec<Row>>,
}

impl<'r> Side<'r> {
    fn new(run: &'r mut Run, pairs: &[Pair], side: usize, since: Micros) -> Side<'r> {
        let ends = pairs.iter().map(|pair| pair.ends[side].clone().unwrap_or_default()).collect();
        Side { run, since, ends, rows: vec![Vec::new(); pairs.len()] }
    }

    fn gatherer<'a>(ends: &'a [End], rows: &'a mut [Vec<Row>]) -> impl FnMut(&Arc<Step>) {
        |step| ends.iter().zip(rows.iter_mut()).for_each(|(end, rows)| end.gather(step, |_| true, rows))
    }

    /// Runs this side past `limit`, and returns the key that it has reached.
    fn advance_past(&mut self, limit: Key, end: Key) -> Result<Key, RunError> {
        while self.run.through() <= limit {
            if self.run.advance_to(end, &mut Side::gatherer(&self.ends, &mut self.rows))? {
                return Ok(end);
            }
        }
        Ok(self.run.through())
    }

    fn take_through(&mut self, limit: Key) -> Result<Vec<Results>, RunError> {
        self.run.run_to(limit, &mut Side::gatherer(&self.ends, &mut self.rows))?;
        let take = |rows: &mut Vec<Row>| {
            put_in_order(rows);
            let taken = rows.drain(..rows.partition_point(|row| row.key <= limit));
            taken.filter(|row| row.key.time >= self.since).map(|row| (row.key.time, row.json.into())).collect()
        };
        Ok(self.rows.iter_mut().map(take).collect())
    }
}
