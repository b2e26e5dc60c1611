//! Which of the results in a history another pipeline would have gained and lost.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde::{Deserialize, Serialize};
use weir_core::{
    event::{Key, Micros, is_before_time, time::format_instant},
    fault::{RunError, guarded},
    pool::with_full_stack,
};

use super::History;
use crate::{
    journal::{Mark, Marks, Reach, Streams},
    plan::Pipeline,
    runtime::{Checkpoint, Fate, Rules, Run, RunOptions, SavedState, Setting},
    suite::{Changes, Difference, Tally},
};

/// How two pipelines differ on a history.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Comparison {
    pub tallies: Vec<Tally>,
    /// What the reader must know about the stretch that was compared, in sentences.
    pub notes: Vec<String>,
}

/// A muted pipeline that is taken through another run's journals, a stretch at a time.
pub struct Follower {
    pub pipeline: Pipeline,
    pub checkpoint: Checkpoint,
}

/// Where the sources of a run stood, by rank.
type Places = BTreeMap<u16, Mark>;

impl Follower {
    fn resume(&self, streams: &Arc<Streams>, until: &Places, threads: Option<usize>) -> Result<Run, RunError> {
        let ranks = self.checkpoint.ranks().into_iter();
        let pauses_at: Marks = ranks.filter_map(|(id, rank)| Some((id, *until.get(&rank)?))).collect();
        let setting = Setting {
            streams: Some(streams.clone()),
            reach: Reach::SoFar,
            pauses_at: Some(pauses_at),
            ..Setting::default()
        };
        Run::resume(
            &self.pipeline,
            RunOptions { muted: true, threads, setting, ..RunOptions::default() },
            &self.checkpoint,
        )
    }

    /// Takes two followers to the same places, and adds what they give from the time `since` on to the tallies.
    pub fn compare(
        [old, new]: [&mut Follower; 2],
        (streams, until, threads): (&Arc<Streams>, &Places, Option<usize>),
        (tallies, since): (&mut Vec<Tally>, Micros),
        show: impl FnMut(Vec<Difference>) -> bool,
    ) -> Result<(), RunError> {
        let mut old_run = old.resume(streams, until, threads)?;
        let mut new_run = new.resume(streams, until, threads)?;
        Changes::add_stretch(tallies, [(&old.pipeline, &mut old_run), (&new.pipeline, &mut new_run)], since, show)?;
        old.checkpoint = old_run.checkpoint()?;
        new.checkpoint = new_run.checkpoint()?;
        Ok(())
    }

    pub fn places(marks: &Marks, ranks: &BTreeMap<String, u16>) -> Places {
        marks.iter().filter_map(|(id, mark)| Some((*ranks.get(id)?, *mark))).collect()
    }
}

/// The time until which a follower's results are incomplete, since its nodes lack earlier events, if they do and it
/// will pass. Such results are left out of a comparison.
pub fn ignore_time(follower: &Follower, notes: &mut Vec<String>) -> Result<Micros, RunError> {
    let plan = follower.pipeline.runnable_plan()?;
    let mut since = Micros::MIN;
    for (saved, node) in follower.checkpoint.0.nodes.iter().zip(&plan.nodes) {
        let missed_until = saved.lineage.missed_until.filter(|_| matches!(saved.state, SavedState::New { .. }));
        match missed_until.zip(node.state).map(|(time, state)| (time, state.span)) {
            Some((time, Some(span))) => since = since.max(time.saturating_add(span)),
            Some((_, None)) => notes.push(format!(
                "`{}` lacks the events from before the history, which may explain some differences.",
                node.id
            )),
            None => {}
        }
    }
    if !is_before_time(since) {
        notes.push(format!(
            "Results before {} are not compared, since they depend on events that are no longer kept.",
            format_instant(since)
        ));
    }
    Ok(since)
}

impl History {
    /// Replays all that is kept through two pipelines, and shows the differences in time order, some or none at a time,
    /// until `show` gives false. `None` stands for the editions that ran, each in its own time.
    pub fn compare(
        &self,
        pipelines: [Option<&Pipeline>; 2],
        threads: Option<usize>,
        mut show: impl FnMut(Vec<Difference>) -> bool + Send,
    ) -> Result<Comparison, RunError> {
        with_full_stack(|| guarded(|| self.compare_here(pipelines, threads, &mut show)))
    }

    fn compare_here(
        &self,
        pipelines: [Option<&Pipeline>; 2],
        threads: Option<usize>,
        show: &mut dyn FnMut(Vec<Difference>) -> bool,
    ) -> Result<Comparison, RunError> {
        let mut comparison = Comparison::default();
        self.first_kept()?;
        let latest = self.checkpoint(&self.checkpoints()[self.checkpoints().len() - 1])?;
        let mut ranks = [BTreeMap::new(), BTreeMap::new()];
        for (pipeline, ranks) in pipelines.iter().zip(&mut ranks) {
            let Some(pipeline) = pipeline else { continue };
            *ranks = latest.carried_to(&*pipeline.runnable_plan()?, Rules::Current).checkpoint.ranks();
        }
        // The comparison begins once all the live sources that the pipelines read were there.
        let live: BTreeSet<u16> = latest.journal_needs().map(|(rank, _)| rank).collect();
        let read: Vec<&u16> = ranks.iter().flat_map(BTreeMap::values).filter(|rank| live.contains(rank)).collect();
        let has_sources =
            |edition: &u64| read.iter().all(|rank| self.checkpoints_of(*edition)[0].entries.contains_key(rank));
        let editions: Vec<u64> = self.kept_editions().filter(has_sources).collect();
        let Some(first) = editions.first().map(|edition| &self.checkpoints_of(*edition)[0]) else {
            return Ok(comparison);
        };
        if first.number != self.checkpoints()[0].number {
            comparison
                .notes
                .push(format!("It is compared from edition {} on, which added one of its sources.", first.edition));
        }

        let origin = self.checkpoint(first)?;
        let mut since = Micros::MIN;
        let mut followers = [None, None];
        for ((pipeline, ranks), follower) in pipelines.iter().zip(&ranks).zip(&mut followers) {
            let Some(pipeline) = pipeline.map(Pipeline::with_tables).transpose()? else { continue };
            let plan = pipeline.runnable_plan()?;
            let mut carried = origin.carried_to(&plan, Rules::Current);
            carried.note_missed_events();
            for ((saved, node), carried) in carried.checkpoint.0.nodes.iter_mut().zip(&plan.nodes).zip(&carried.nodes) {
                let (SavedState::New { rank, .. }, Some(own)) = (&mut saved.state, ranks.get(&node.id)) else {
                    continue;
                };
                *rank = *own;
                if node.edge().is_some() && !live.contains(own) && carried.fate != Fate::Kept {
                    comparison
                        .notes
                        .push(format!("`{}` is a new source, so the history has none of its events.", node.id));
                }
            }
            since = since.max(ignore_time(
                follower.insert(Follower { pipeline, checkpoint: carried.checkpoint }),
                &mut comparison.notes,
            )?);
        }

        let streams = Streams::new(self.storage(false), String::new(), false);
        let mut is_wanted = true;
        for edition in editions {
            let until = match self.end_of(edition) {
                Some(marks) => Follower::places(marks, &self.edition(edition)?.epoch.ranks),
                None => self.ends_of(&live)?,
            };
            for (_, follower) in pipelines.iter().zip(&mut followers).filter(|(pipeline, _)| pipeline.is_none()) {
                let pipeline = self.pipeline(edition)?;
                let checkpoint =
                    self.checkpoint(&self.checkpoints_of(edition)[0])?.fitted_to(&*pipeline.runnable_plan()?)?;
                *follower = Some(Follower { pipeline, checkpoint });
            }
            let [Some(old), Some(new)] = &mut followers else { break };
            Follower::compare([old, new], (&streams, &until, threads), (&mut comparison.tallies, since), |found| {
                is_wanted = show(found);
                is_wanted
            })?;
            if !is_wanted {
                break;
            }
        }
        Ok(comparison)
    }

    /// How far these journals reach by now.
    fn ends_of(&self, ranks: &BTreeSet<u16>) -> Result<Places, RunError> {
        let journals = self.store.journals();
        let end = |rank: &u16| {
            let entries = journals.length(*rank).map_err(|error| super::unreadable(&error))?.unwrap_or(0);
            Ok((*rank, Mark { through: Key::MAX, entries }))
        };
        ranks.iter().map(end).collect()
    }
}
