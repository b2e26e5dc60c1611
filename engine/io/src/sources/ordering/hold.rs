//! Keeps events, as sorted runs in memory or on disk, until their turn has come.

use std::{io, sync::Arc};

use weir_core::{
    event::{Batch, KeptBatch, Key, Schema},
    fault::RunError,
    pool::Pool,
};
use weir_node::Supply;

use super::{
    ERROR_SCHEMA, MAIN_PORT, PORTS,
    spill::{Blocks, SpillFile},
};

/// When the runs in memory take more than this, they are merged into one run on disk.
const MEMORY_BYTES: usize = 128 << 20;
/// What a run costs beside its events.
const RUN_BYTES: usize = 1024;
/// The most rows that leave one run at a time while many are held, so that no batch grows huge.
const ROWS_PER_RUN: usize = 512;
const SMALL_RUN_ROWS: usize = 2048;
const USUAL_EVENT_BYTES: usize = 200;
const MANY_RUNS: usize = 16;
/// A live source adds a run for every message, and each release looks at every run. So this many small ones become one.
const RUNS_PER_MERGE: usize = 32;

struct Run {
    port: usize,
    /// The earliest events. It is empty only when the run is.
    front: Batch,
    on_disk: Blocks,
    /// The memory that it holds on to, if it has never been on disk.
    bytes: Option<usize>,
    /// How often its events have been merged with those of other runs in memory.
    merges: u32,
}

pub struct Hold {
    schemas: [Arc<Schema>; PORTS.len()],
    pool: Pool,
    runs: Vec<Run>,
    spill: SpillFile,
    memory_bytes: usize,
    /// Every event up to this key has been supplied.
    through: Key,
    moves_before_events: bool,
}

impl Hold {
    /// Events up to `through` were supplied by an earlier run, and are dropped if they come again.
    pub fn new(events: &Arc<Schema>, pool: &Pool, through: Key) -> Hold {
        let schemas = [events.clone(), events.clone(), ERROR_SCHEMA.clone()];
        Hold {
            schemas,
            pool: pool.clone(),
            runs: Vec::new(),
            spill: SpillFile::default(),
            memory_bytes: MEMORY_BYTES,
            through,
            moves_before_events: false,
        }
    }

    /// Holds less in memory for runs of tiny batches, so that tests with a few events reach the disk too.
    pub fn scaled_to(self, batch_size: usize) -> Hold {
        Hold { memory_bytes: batch_size.saturating_mul(128 << 10).min(MEMORY_BYTES), ..self }
    }

    /// Lets time move before the first event, so that a live source that has had none holds no other back.
    pub fn moving_in_silence(self) -> Hold {
        Hold { moves_before_events: true, ..self }
    }

    pub fn through(&self) -> Key {
        self.through
    }

    /// The schema of each port.
    pub fn schemas(&self) -> &[Arc<Schema>] {
        &self.schemas
    }

    /// Every event that is held, as ordered runs with their port.
    pub fn held(&self) -> io::Result<Vec<(usize, KeptBatch)>> {
        let mut held = Vec::new();
        for run in &self.runs {
            held.push((run.port, KeptBatch(run.front.clone())));
            for block in run.on_disk.iter() {
                held.push((run.port, KeptBatch(block.read()?)));
            }
        }
        Ok(held)
    }

    /// Restores the events that [`Hold::held`] returned.
    pub fn restore(&mut self, runs: Vec<(usize, KeptBatch)>) {
        for (port, events) in runs.into_iter().filter(|(port, _)| *port < PORTS.len()) {
            self.add(port, events.fitted_to(&self.schemas[port]), events.0.len() * USUAL_EVENT_BYTES);
        }
    }

    /// Adds a run of events, which must be in key order.
    pub(super) fn add(&mut self, port: usize, events: Batch, bytes: usize) {
        let supplied = events.keys().partition_point(|key| *key <= self.through);
        if supplied < events.len() {
            let front = if supplied == 0 { events } else { events.slice(supplied..events.len()) };
            self.runs.push(Run { port, front, on_disk: Blocks::default(), bytes: Some(bytes + RUN_BYTES), merges: 0 });
            self.merge_small_runs(port);
        }
    }

    pub(super) fn add_events(&mut self, events: Batch) {
        self.add_to(MAIN_PORT, events);
    }

    pub(super) fn add_to(&mut self, port: usize, events: Batch) {
        let bytes = events.len() * USUAL_EVENT_BYTES;
        self.add(port, events, bytes);
    }

    fn merge_small_runs(&mut self, port: usize) {
        for merges in 0.. {
            let is_small = |run: &Run| {
                run.port == port && run.merges == merges && run.bytes.is_some() && run.front.len() < SMALL_RUN_ROWS
            };
            if self.runs.len() < RUNS_PER_MERGE || self.runs.iter().filter(|run| is_small(run)).count() < RUNS_PER_MERGE
            {
                return;
            }
            let small: Vec<Run> = self.runs.extract_if(.., |run| is_small(run)).collect();
            let front = Batch::merge(&self.schemas[port], &small.iter().map(|run| &run.front).collect::<Vec<_>>());
            let bytes = small.iter().filter_map(|run| run.bytes).sum::<usize>() - (small.len() - 1) * RUN_BYTES;
            self.runs.push(Run { port, front, on_disk: Blocks::default(), bytes: Some(bytes), merges: merges + 1 });
        }
    }

    /// How many events it holds in memory.
    pub fn len(&self) -> usize {
        self.runs.iter().map(|run| run.front.len()).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    /// The next events at or before `watermark`, which is [`Key::MAX`] once the input has ended.
    /// `None` if there is nothing new to say.
    pub fn release(&mut self, watermark: Key) -> Result<Option<Supply>, RunError> {
        let sorting = |error: io::Error| RunError::io("sort on disk, in the folder for temporary files", &error);
        let supply = self.take_through(watermark).map_err(sorting)?;
        if supply.is_none() && self.runs.iter().filter_map(|run| run.bytes).sum::<usize>() > self.memory_bytes {
            self.move_to_disk().map_err(sorting)?;
        }
        Ok(supply)
    }

    fn take_through(&mut self, watermark: Key) -> io::Result<Option<Supply>> {
        let most_rows = if self.runs.len() > MANY_RUNS { ROWS_PER_RUN } else { usize::MAX };
        let reach = |run: &Run| {
            let keys = run.front.keys();
            keys.get(most_rows).or(keys.last().filter(|_| !run.on_disk.is_empty())).copied()
        };
        let bound = self.runs.iter().filter_map(reach).fold(watermark, Key::min);
        let mut parts: [Vec<Batch>; PORTS.len()] = Default::default();
        for run in &mut self.runs {
            let due = run.front.keys().partition_point(|key| *key <= bound);
            let all = run.front.len();
            if due > 0 {
                let next = if due == all { run.on_disk.take(&self.pool)? } else { None };
                let rest = next.unwrap_or_else(|| run.front.slice(due..all));
                let front = std::mem::replace(&mut run.front, rest);
                parts[run.port].push(if due == all { front } else { front.slice(0..due) });
            }
        }
        self.runs.retain(|run| !run.front.is_empty());
        let last = parts.iter().flatten().filter_map(|part| part.keys().last().copied()).max();
        // Time starts with the first event, and stops with the last.
        let moves_time = bound != Key::MAX && (last.is_some() || self.through != Key::MIN || self.moves_before_events);
        let Some(through) = if moves_time { Some(bound) } else { last }.filter(|through| *through > self.through)
        else {
            return Ok(None);
        };
        self.through = through;
        let merge = |(parts, schema): (&Vec<Batch>, _)| Batch::merge(schema, &parts.iter().collect::<Vec<_>>());
        Ok(Some(Supply::Events { ports: parts.iter().zip(&self.schemas).map(merge).collect(), through }))
    }

    fn move_to_disk(&mut self) -> io::Result<()> {
        for port in 0..PORTS.len() {
            let runs: Vec<Run> = self.runs.extract_if(.., |run| run.port == port && run.bytes.is_some()).collect();
            let bytes = runs.iter().filter_map(|run| run.bytes).sum();
            let batches = runs.into_iter().map(|run| run.front).collect();
            let mut on_disk = self.spill.write(batches, bytes, self.memory_bytes / 256, &self.pool)?;
            if let Some(front) = on_disk.take(&self.pool)? {
                self.runs.push(Run { port, front, on_disk, bytes: None, merges: 0 });
            }
        }
        Ok(())
    }
}
