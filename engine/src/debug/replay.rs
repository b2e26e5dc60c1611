//! Checkpoints of a session's run, and muted runs started from them.

use std::{
    collections::{BTreeMap, HashSet},
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use weir_core::{
    event::{Key, Micros, Moment},
    fault::RunError,
    pool::lock,
};

use super::{SessionOptions, descent::Descent, kept::Kept, progress, recording::Recording};
use crate::{
    journal::{Marks, Reach, Streams},
    plan::{Pipeline, Plan},
    runtime::{Checkpoint, InputHistory, Observer, Run, RunOptions, Setting, Step},
};

/// How much replaying a step back costs, unless the state is so large that saving it this often would slow the run.
pub const CHECKPOINT_INTERVAL: Duration = Duration::from_millis(50);
/// The run works this many times longer than it spends on checkpoints.
const WORK_PER_CHECKPOINT: u32 = 20;
/// A longer replay would make a move feel slow. To avoid one, the run may spend more on checkpoints, down to this ratio.
const QUICK_REPLAY: Duration = Duration::from_millis(80);
const LEAST_WORK_PER_CHECKPOINT: u32 = 4;
/// A foothold lies this share of the way back to the checkpoint before it.
const FOOTHOLD_SHARE: Micros = 16;
/// Past this, every other checkpoint is dropped.
const MAX_CHECKPOINT_BYTES: usize = 256 << 20;
/// Past this, the oldest part of a live run is forgotten.
pub const JOURNAL_BYTES: usize = 256 << 20;

pub struct Replays {
    pub pipeline: Pipeline,
    pub plan: Arc<Plan>,
    pub streams: Arc<Streams>,
    /// Shared with the sessions that succeed this one, as the streams are.
    pub recording: Arc<Mutex<Option<Recording>>>,
    /// Set if it replays an edition of a state folder's history.
    pub kept: Option<Kept>,
    /// Set if it took over from another edition in this session.
    descent: Option<Descent>,
    /// Set if it repeats a rebuild; see [`Setting::needs_order`].
    pub needs_order: Option<BTreeMap<usize, Vec<bool>>>,
    threads: Option<usize>,
    batch_size: Option<usize>,
    memory: Option<u64>,
    journal_bytes: usize,
    saved: Mutex<Saved>,
}

/// A checkpoint that a replay is to leave just short of its goal, since a step back from there is likely.
#[derive(Clone, Copy)]
pub struct Foothold {
    pub at: Key,
    effort_before: Duration,
}

/// Where the replays of an edition stop.
#[derive(Clone)]
pub enum End {
    Edited(Marks),
    Stopped(Marks),
}

struct Saved {
    /// Where the journals begin. That may be before the origin, since a reload forgets none of them.
    history: InputHistory,
    /// The earliest that can be reached, if that is not the start: a reload, or where the journal begins.
    origin: Option<Arc<Checkpoint>>,
    /// In order.
    checkpoints: Vec<Arc<Checkpoint>>,
    /// One more, just short of where the last replay went, since the user is likely to step back from there.
    foothold: Option<Arc<Checkpoint>>,
    interval: Duration,
    /// Where this edition gave way to the next, or where its recording ends.
    end: Option<End>,
    /// The editions that ran before it, oldest first, for as long as the journals reach them.
    earlier: Vec<Arc<Replays>>,
    /// The run's effort when the next is due.
    next_at: Duration,
}

/// Roughly how much memory the checkpoints take together. A segment that several share counts once.
fn bytes_of(checkpoints: &[Arc<Checkpoint>]) -> usize {
    let mut seen = HashSet::new();
    let segments = checkpoints.iter().flat_map(|checkpoint| checkpoint.0.segments());
    let shared = segments.filter(|segment| seen.insert(Arc::as_ptr(segment))).map(|segment| segment.bytes_in_memory());
    shared.chain(checkpoints.iter().map(|checkpoint| checkpoint.own_bytes())).sum()
}

/// How long a run works after a checkpoint that has taken this long.
fn work_after(cost: Duration) -> Duration {
    let least = cost * LEAST_WORK_PER_CHECKPOINT;
    // Where moves are slow in any case, playing should not be as well.
    if least > Duration::from_secs(1) {
        cost * WORK_PER_CHECKPOINT
    } else {
        QUICK_REPLAY.clamp(least, cost * WORK_PER_CHECKPOINT)
    }
}

impl Replays {
    pub fn new(
        pipeline: &Pipeline,
        options: &SessionOptions,
        streams: Arc<Streams>,
        recording: Arc<Mutex<Option<Recording>>>,
        origin: Option<Checkpoint>,
        history: InputHistory,
    ) -> Replays {
        // An origin that cannot be read fails the first run, which says why.
        let origin = origin.or_else(|| crate::history::origin_of(pipeline).ok().flatten()).map(Arc::new);
        let interval = options.checkpoint_interval;
        Replays {
            plan: pipeline.plan.clone().unwrap_or_default(),
            pipeline: pipeline.clone(),
            streams,
            recording,
            kept: None,
            descent: None,
            needs_order: None,
            threads: options.run.threads,
            batch_size: options.run.batch_size,
            memory: options.run.memory,
            journal_bytes: options.journal_bytes,
            saved: Mutex::new(Saved {
                history,
                origin,
                checkpoints: Vec::new(),
                foothold: None,
                interval,
                end: None,
                earlier: Vec::new(),
                next_at: interval,
            }),
        }
    }

    pub fn end_at(&self, end: End) {
        lock(&self.saved).end = Some(end);
    }

    /// Takes over from `previous`, which goes on answering questions about the time before the edit.
    pub fn succeed(&mut self, previous: &Arc<Replays>, descent: Descent) {
        previous.end_at(End::Edited(descent.marks.clone()));
        self.descent = Some(descent);
        // Each edition could otherwise hold as much memory as the one that runs.
        lock(&previous.saved).checkpoints.clear();
        let earlier = lock(&previous.saved).earlier.clone();
        lock(&self.saved).earlier = earlier.into_iter().chain([previous.clone()]).collect();
    }

    /// Replays of the same pipeline that repeat the rebuild with which it took over.
    pub fn repeating(&self, start: Checkpoint, needs_order: BTreeMap<usize, Vec<bool>>, end: Marks) -> Replays {
        let (options, history) = (SessionOptions::default(), InputHistory::default());
        let replays =
            Replays::new(&self.pipeline, &options, self.streams.clone(), Arc::default(), Some(start), history);
        replays.end_at(End::Edited(end));
        Replays { needs_order: Some(needs_order), ..replays }
    }

    /// Where a node took the events that it held when this edition began: the replays, and its number in them.
    pub fn before(&self, node: usize) -> Option<(Arc<Replays>, usize)> {
        match &self.descent {
            Some(descent) => {
                let previous = lock(&self.saved).earlier.last().cloned()?;
                descent.before(node, self, previous)
            }
            None => self.kept_before(node),
        }
    }

    /// The editions that can be replayed, oldest first. This one is the last.
    pub fn editions(self: &Arc<Self>) -> Vec<Arc<Replays>> {
        lock(&self.saved).earlier.iter().chain([self]).cloned().collect()
    }

    /// The edition that ran at `key`.
    pub fn edition_at(self: &Arc<Self>, key: Key) -> Arc<Replays> {
        self.editions().into_iter().rfind(|edition| edition.horizon() < key).unwrap_or_else(|| self.clone())
    }

    /// Nothing at or before this key can be replayed.
    pub fn horizon(&self) -> Key {
        lock(&self.saved).origin.as_ref().map_or(Key::MIN, |origin| origin.through())
    }

    /// The same for one node. In a state folder's history, parts that share no clock may stand at different times.
    pub fn horizon_of(&self, node: usize) -> Key {
        let origin = lock(&self.saved).origin.clone().filter(|_| self.kept.is_some() || self.needs_order.is_some());
        let own = origin.and_then(|origin| Some(origin.0.nodes.get(node)?.position.through.unwrap_or(Key::MIN)));
        own.unwrap_or_else(|| self.horizon())
    }

    /// A session's first move starts from the last checkpoint before this key.
    pub fn begins_near(&self) -> Key {
        self.kept.as_ref().map_or(Key::MIN, |kept| kept.begins_near)
    }

    /// Makes these the editions that ran before it, oldest first.
    pub fn set_earlier(&self, editions: Vec<Arc<Replays>>) {
        lock(&self.saved).earlier = editions;
    }

    /// Where the events that the journals still hold can be replayed from.
    pub fn input_history(&self) -> InputHistory {
        lock(&self.saved).history.clone()
    }

    pub fn check_reaches(&self, event: super::EventId) -> Result<(), RunError> {
        if event.key > self.horizon_of(event.wire.node) {
            Ok(())
        } else {
            Err(RunError::new("the journal no longer reaches that far back"))
        }
    }

    /// An untraced, unpaced run that has not yet handled `key`, unless that is behind the horizon: `current` if no
    /// checkpoint is nearer. A new one ends with what live sources have received so far.
    pub fn run_short_of(&self, key: Key, current: Option<Run>) -> Result<Run, RunError> {
        self.run_reaching(Reach::SoFar, key, current)
    }

    pub fn run_reaching(&self, reach: Reach, key: Key, current: Option<Run>) -> Result<Run, RunError> {
        let checkpoint = {
            let saved = lock(&self.saved);
            let usual = saved.checkpoints.iter().rfind(|saved| saved.through() < key).or(saved.origin.as_ref());
            let foothold = saved.foothold.iter().filter(|foothold| foothold.through() < key);
            foothold.chain(usual).max_by_key(|saved| saved.through()).cloned()
        };
        let nearest = checkpoint.as_ref().map_or(Key::MIN, |checkpoint| checkpoint.through());
        let on_disk = self.kept.as_ref().and_then(|kept| Some((kept, kept.last_before(key)?)));
        let on_disk = on_disk.filter(|(_, summary)| summary.through > nearest);
        let nearest = on_disk.map_or(nearest, |(_, summary)| summary.through);
        if let Some(mut run) = current.filter(|run| (nearest..key).contains(&run.through())) {
            run.set_speed(None);
            run.set_tracing(false);
            return Ok(run);
        }
        let checkpoint = on_disk.map(|(kept, summary)| kept.load(summary, &self.plan)).transpose()?.or(checkpoint);
        let needs_order = self.needs_order.clone().unwrap_or_default();
        let mut setting = Setting { streams: Some(self.streams.clone()), reach, needs_order, ..Setting::default() };
        match lock(&self.saved).end.clone() {
            Some(End::Edited(marks)) => setting.pauses_at = Some(marks),
            Some(End::Stopped(marks)) => setting.ends_at = Some(marks),
            None => {}
        }
        let options = RunOptions {
            threads: self.threads,
            batch_size: self.batch_size,
            memory: self.memory,
            muted: true,
            setting,
            ..Default::default()
        };
        match checkpoint {
            Some(checkpoint) => Run::resume(&self.pipeline, options, &checkpoint),
            None => Run::start(&self.pipeline, options),
        }
    }

    /// A run that has handled all before `key`, and nothing else.
    pub fn run_up_to(&self, key: Key, current: Option<Run>, observer: Observer<'_>) -> Result<Run, RunError> {
        let mut run = self.run_short_of(key, current)?;
        while !progress::advance(&mut run, key.before(), observer)? {}
        run.settle(observer)?;
        Ok(run)
    }

    /// Where a replay on its way to `key` should leave a foothold, if it has far enough to go.
    pub fn plan_foothold(run: &Run, key: Key) -> Option<Foothold> {
        let from = run.through();
        let near = key.time.saturating_sub(1 + key.time.saturating_sub(from.time) / FOOTHOLD_SHARE);
        let has_room = from != Key::MIN && key != Key::MAX && from.time < key.time;
        has_room.then(|| Foothold { at: Moment::end_of(near).key(), effort_before: run.effort() })
    }

    /// Leaves the foothold that the run has reached, if that saves later replays much.
    pub fn leave_foothold(&self, run: &mut Run, planned: Foothold) -> Result<(), RunError> {
        let is_worthwhile = run.effort() - planned.effort_before >= lock(&self.saved).interval / 8;
        if is_worthwhile && !run.is_over() {
            let foothold = Arc::new(run.checkpoint()?);
            lock(&self.saved).foothold = Some(foothold);
        }
        Ok(())
    }

    /// Takes a replay to `key`, and leaves a foothold on the way.
    pub fn run_leaving_foothold(&self, run: &mut Run, key: Key, observer: Observer<'_>) -> Result<(), RunError> {
        // Only its first step shows where the input begins.
        while run.through() == Key::MIN && !run.advance_to(key, observer)? {}
        if let Some(planned) = Replays::plan_foothold(run, key) {
            run.run_to(planned.at, observer)?;
            self.leave_foothold(run, planned)?;
        }
        run.run_to(key, observer)
    }

    /// By node, the last key of all that the live sources which share its clock have received after `from`.
    pub fn received_after(&self, from: Key) -> Result<Vec<Key>, RunError> {
        let mut received = vec![Key::MIN; self.plan.nodes.len()];
        let mut note = |step: &Arc<Step>| {
            let sources = step.outcomes().map(|(node, _)| node).filter(|node| self.plan.nodes[*node].edge().is_some());
            let batches = sources.flat_map(|node| self.plan.ports_of(node)).filter_map(|wire| step.batch(wire));
            if let Some(last) = batches.filter_map(|batch| batch.keys().last().copied()).max() {
                step.outcomes().for_each(|(node, _)| received[node] = received[node].max(last));
            }
        };
        self.run_short_of(from, None)?.run_to(Key::MAX, &mut note)?;
        Ok(received)
    }

    pub fn is_checkpoint_due(&self, run: &Run) -> bool {
        let saved = lock(&self.saved);
        let is_further = saved.checkpoints.last().map_or(Key::MIN, |last| last.through()) < run.through();
        let is_journal_full = || self.plan.is_live() && self.streams.bytes_in_memory() > self.journal_bytes / 4 * 5;
        is_further && !run.is_over() && (run.effort() >= saved.next_at || is_journal_full())
    }

    /// The run must have no step under way.
    pub fn checkpoint(&self, run: &mut Run) -> Result<(), RunError> {
        let began = Instant::now();
        let checkpoint = Arc::new(run.checkpoint()?);
        // Held to the end, so that no recording begins between this look and the forgetting below.
        let mut recording = lock(&self.recording);
        let saved = &mut *lock(&self.saved);
        saved.checkpoints.push(checkpoint);
        while saved.checkpoints.len() > 1 && bytes_of(&saved.checkpoints) > MAX_CHECKPOINT_BYTES {
            saved.checkpoints = saved.checkpoints.iter().rev().step_by(2).rev().cloned().collect();
            saved.interval *= 2;
        }
        while !saved.checkpoints.is_empty() && self.streams.bytes_in_memory() > self.journal_bytes {
            recording.iter_mut().for_each(Recording::catch_up);
            saved.earlier.clear();
            let origin = saved.origin.insert(saved.checkpoints.remove(0));
            origin.journal_needs().for_each(|(rank, entry)| self.streams.forget_before(rank, entry));
            saved.history.begin_at(origin, |_| true);
        }
        let affordable = if saved.interval.is_zero() { Duration::ZERO } else { work_after(began.elapsed()) };
        saved.next_at = run.effort() + saved.interval.max(affordable);
        Ok(())
    }
}

/// One key, traced: a step for each part of the graph, holding only that key.
#[derive(Clone)]
pub struct Slice {
    pub key: Key,
    pub steps: Vec<Arc<Step>>,
}

impl Slice {
    /// The run must have handled all before `key`, and nothing else.
    pub fn take(run: &mut Run, key: Key) -> Result<Slice, RunError> {
        let mut steps = Vec::new();
        run.set_tracing(true);
        run.run_to(key, &mut |step| steps.push(step.clone()))?;
        Ok(Slice { key, steps })
    }

    pub fn step_of(&self, node: usize) -> Option<&Step> {
        self.steps.iter().find(|step| step.outcome(node).is_some()).map(Arc::as_ref)
    }
}
