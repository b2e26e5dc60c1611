//! Adds to a state folder's history as the run goes on. Nothing that fails here stops the run, except an edition that
//! cannot be written, since a restart would then run another.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, Weak},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use crossbeam::channel::{RecvTimeoutError, Sender, bounded};
use weir_core::{
    clock::wall_clock,
    disk::{self, frames::replace_file, private},
    event::Key,
    fault::RunError,
    pool::lock,
};

use super::{
    Keep,
    catalog::{self, CHECKPOINTS, Catalog, HISTORY, JOURNALS, KeptEdition, REBUILDS, Results, Summary, name_of},
    editions::{self, Arrival, Deployment, hidden_epoch},
};
use crate::{
    debug::Bucket,
    journal::Streams,
    plan::{Pipeline, PortName},
    runtime::{Checkpoint, Run, Saved, SavedSink},
    service::Edit,
};

/// A question replays from the checkpoint before its answer, so one is kept after this many events have reached
/// nodes, after this much work, and in a quiet run after this long.
const EVENTS_PER_CHECKPOINT: u64 = 1_000_000;
const EFFORT_PER_CHECKPOINT: Duration = Duration::from_secs(1);
const LONGEST_INTERVAL: Duration = Duration::from_secs(600);
/// The history goes a stretch at a time, so it has at least about this many.
const FEWEST_STRETCHES: u32 = 10;
const MOST_COPIED_BYTES: u64 = 256 << 20;
const TIDY_INTERVAL: Duration = Duration::from_millis(500);

/// What a recovery still needs, which the history must leave alone.
#[derive(Clone, Default)]
pub struct Needs {
    /// By rank, the first entry of each journal that going on from the checkpoint needs, and that rebuilding does.
    pub entries: BTreeMap<u16, (u64, u64)>,
    pub records: BTreeSet<u64>,
    /// A source with this rank or a higher one has come since.
    pub next_rank: u16,
}

/// The history on disk, which the run, the writer of checkpoints and the thread that tidies all share.
pub struct Shelf {
    pub(super) state: PathBuf,
    pub(super) keep: Keep,
    /// Whether the journals are the state folder's, rather than those of a recording, which keeps all of them.
    pub(super) owns_journals: bool,
    pub(super) streams: Weak<Streams>,
    /// Held while copies are made or deleted.
    pub(super) editions: Mutex<Vec<KeptEdition>>,
    /// Each with the size of its files.
    pub(super) checkpoints: Mutex<Vec<(Summary, u64)>>,
    /// Those of the checkpoint before the newest, until the history has been tidied with them.
    pub(super) needs: Mutex<Option<Needs>>,
    /// Held while it is being tidied. It says whether the disk was short of room the last time.
    pub(super) was_cramped: Mutex<bool>,
    pub(super) warnings: Mutex<Vec<String>>,
}

pub struct FlightRecorder {
    shelf: Arc<Shelf>,
    next_number: u64,
    /// The last checkpoint that this run has kept, if it has: when, and the events and the effort until then.
    last: Option<(Instant, u64, Duration)>,
    is_new_edition: bool,
    journal_bytes: u64,
    tidier: Option<(Sender<()>, JoinHandle<()>)>,
}

fn sized(state: &Path, summary: Summary) -> (Summary, u64) {
    let bytes =
        catalog::files_of(state, summary.number).iter().flat_map(|path| path.metadata()).map(|file| file.len()).sum();
    (summary, bytes)
}

impl Shelf {
    pub(super) fn warn(&self, warning: String) {
        let mut warnings = lock(&self.warnings);
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }

    /// Writes a checkpoint whose segments are in the state folder already.
    pub fn keep(&self, (mut summary, results): (Summary, Results), nodes: &Saved) {
        summary.records = nodes.segments().filter_map(|segment| segment.file_number()).collect();
        let [path, of_results] = catalog::files_of(&self.state, summary.number);
        match catalog::write(&path, &summary, nodes) {
            Ok(()) => {
                // Without them, a search replays the stretch.
                _ = (!results.is_empty()).then(|| catalog::write(&of_results, &(), &results));
                lock(&self.checkpoints).push(sized(&self.state, summary));
            }
            Err(error) => self.warn(format!("cannot add a checkpoint to the history: {error}")),
        }
        self.streams.upgrade().iter().filter(|_| self.owns_journals).for_each(|streams| streams.end_files());
    }

    /// The files in `records` that kept checkpoints need.
    pub fn records(&self) -> BTreeSet<u64> {
        lock(&self.checkpoints).iter().flat_map(|(summary, _)| summary.records.iter().copied()).collect()
    }

    pub fn note(&self, needs: Needs) {
        *lock(&self.needs) = Some(needs);
    }
}

impl FlightRecorder {
    /// The newest edition of a state folder.
    pub fn last_edition(state: &Path) -> Option<KeptEdition> {
        catalog::read_edition(state, *catalog::numbers_in(state, catalog::EDITIONS).last()?).ok()
    }

    /// `recorded` is the folder of the journals, if they are in a recording.
    pub fn open(
        state: &Path,
        keep: Keep,
        recorded: Option<&Path>,
        streams: &Arc<Streams>,
    ) -> Result<FlightRecorder, RunError> {
        let failed = |error| RunError::io(format_args!("keep a history in {}", state.display()), &error);
        private::create_folder(&state.join(HISTORY)).map_err(failed)?;
        match recorded {
            Some(journals) => {
                let place = disk::real(journals);
                replace_file(&state.join(HISTORY).join(JOURNALS), place.to_string_lossy().as_bytes())
                    .map_err(failed)?;
            }
            None if keep.bytes > 0 => streams.limit_files_to((keep.bytes / u64::from(FEWEST_STRETCHES)).max(32 << 10)),
            None => {}
        }
        let Catalog { editions, checkpoints, .. } = Catalog::read(state).map_err(failed)?;
        let numbers = catalog::numbers_in(state, CHECKPOINTS);

        let unusable =
            numbers.iter().filter(|number| checkpoints.binary_search_by_key(*number, |one| one.number).is_err());
        unusable.for_each(|number| catalog::remove_checkpoint(state, *number));
        let shelf = Arc::new(Shelf {
            state: state.to_owned(),
            keep,
            owns_journals: recorded.is_none(),
            streams: Arc::downgrade(streams),
            editions: Mutex::new(editions),
            checkpoints: Mutex::new(checkpoints.into_iter().map(|summary| sized(state, summary)).collect()),
            needs: Mutex::default(),
            was_cramped: Mutex::default(),
            warnings: Mutex::default(),
        });
        let (keep_going, going) = bounded::<()>(0);
        let own = shelf.clone();
        let tidy = move || {
            while going.recv_timeout(TIDY_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                own.tidy(&|| going.try_recv().is_err_and(|error| error.is_disconnected()));
            }
        };
        let tidier = thread::Builder::new().name("weir-history".to_owned()).spawn(tidy).map_err(failed)?;
        Ok(FlightRecorder {
            shelf,
            next_number: numbers.last().map_or(1, |last| last + 1),
            last: None,
            is_new_edition: false,
            journal_bytes: 0,
            tidier: Some((keep_going, tidier)),
        })
    }

    pub fn shelf(&self) -> &Arc<Shelf> {
        &self.shelf
    }

    /// The number of the edition that runs.
    pub fn edition(&self) -> u64 {
        lock(&self.shelf.editions).last().map_or(0, |last| last.log.edition)
    }

    /// Whether the newest edition is this very pipeline, so that a restart can go on with it.
    pub fn has_edition(&self, (pipeline, digest): (&Pipeline, u64), deployment: Option<&Deployment>) -> bool {
        let editions = lock(&self.shelf.editions);
        let same =
            editions.last().filter(|last| last.digest == digest && last.replaces == deployment.map(|own| own.replaces));
        same.is_some_and(|last| hidden_epoch(pipeline, deployment).is_ok_and(|epoch| last.has_texts_of(&epoch)))
    }

    /// Says that from now on this pipeline runs, which has this digest.
    pub fn begin(&mut self, pipeline: (&Pipeline, u64), arrival: Arrival, edit: Option<&Edit>) -> Result<(), RunError> {
        let Shelf { state, keep, editions, .. } = &*self.shelf;
        let mut editions = lock(editions);
        let mut edition = KeptEdition::after(editions.last(), pipeline, arrival, edit)?;
        edition.copy_inputs(pipeline.0, state, self.shelf.room().min(keep.bytes / 4).min(MOST_COPIED_BYTES));
        if let Some(rebuild) = edit.and_then(|edit| edit.carried.replayed.as_ref()).filter(|_| keep.bytes > 0) {
            // Without it, an explanation says that it has inputs from before the edit.
            _ = catalog::write(&state.join(name_of(REBUILDS, edition.log.edition)), &(), rebuild);
        }
        let failed = |error| RunError::io(format_args!("write an edition in {}", state.display()), &error);
        catalog::write_edition(state, &edition).map_err(failed)?;
        // A table that is refreshed makes an edition each time, and is no deployment.
        let is_new =
            editions.last().is_none_or(|last| !last.has_texts_of(&edition.epoch)) || !edition.log.by.is_empty();
        if is_new && let Err(error) = editions::log(state, &edition.log) {
            self.shelf.warn(format!("cannot add to the log of deployments: {error}"));
        }
        editions.push(edition);
        self.last = None;
        self.is_new_edition = true;
        Ok(())
    }

    /// Drops the kept checkpoints, because the journals that they refer to have begun again.
    pub fn forget(&mut self) {
        for (summary, _) in lock(&self.shelf.checkpoints).drain(..) {
            catalog::remove_checkpoint(&self.shelf.state, summary.number);
        }
    }

    pub fn count_journal(&mut self, bytes: u64) {
        self.journal_bytes += bytes;
    }

    /// Whether the next checkpoint should be kept.
    pub fn is_due(&self, run: &Run) -> bool {
        let Keep { age, bytes } = self.shelf.keep;
        bytes > 0
            && self.last.is_none_or(|(at, events, effort)| {
                run.events_handled().saturating_sub(events) >= EVENTS_PER_CHECKPOINT
                    || run.effort().saturating_sub(effort) >= EFFORT_PER_CHECKPOINT
                    || self.journal_bytes >= bytes / u64::from(FEWEST_STRETCHES)
                    || at.elapsed() >= LONGEST_INTERVAL.min(age / FEWEST_STRETCHES)
            })
    }

    /// Whether the run has handled anything since the last checkpoint that was kept.
    pub fn is_behind(&self, run: &Run) -> bool {
        self.shelf.keep.bytes > 0 && self.last.is_none_or(|(_, events, _)| events != run.events_handled())
    }

    /// Describes a checkpoint that is about to be kept.
    pub fn summary(
        &mut self,
        run: &Run,
        checkpoint: &Checkpoint,
        sinks: &BTreeMap<String, SavedSink>,
        buckets: Vec<Bucket>,
    ) -> Summary {
        self.last = Some((Instant::now(), run.events_handled(), run.effort()));
        self.journal_bytes = 0;
        self.next_number += 1;
        let nodes = &checkpoint.0.nodes;
        let mut counts = BTreeMap::new();
        for node in nodes {
            let ports =
                node.metrics.port_counts().map(|(port, count)| (PortName::new(&node.id, port).to_string(), count));
            let taken = node.metrics.port_counts().next().is_none() && node.inputs.len() == 1;
            counts.extend(ports.chain(taken.then(|| (node.id.clone(), node.metrics.events_in()))));
        }
        Summary {
            number: self.next_number - 1,
            edition: self.edition(),
            is_first_of_edition: std::mem::take(&mut self.is_new_edition),
            saved_at: wall_clock(),
            earliest: nodes.iter().map(|node| node.position.through.unwrap_or(Key::MIN)).min().unwrap_or(Key::MIN),
            through: checkpoint.through(),
            marks: checkpoint.marks(),
            entries: checkpoint.journal_needs().collect(),
            events_read: nodes.iter().filter(|node| node.inputs.is_empty()).map(|node| node.metrics.events_out()).sum(),
            next_ids: sinks.iter().map(|(id, sink)| (id.clone(), sink.next_id())).collect(),
            records: BTreeSet::new(),
            counts,
            buckets,
        }
    }

    pub fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.shelf.warnings))
    }
}

impl Drop for FlightRecorder {
    /// The folder is about to be given up, so nothing may be deleted in it any more.
    fn drop(&mut self) {
        if let Some((keep_going, tidier)) = self.tidier.take() {
            drop(keep_going);
            _ = tidier.join();
        }
    }
}
