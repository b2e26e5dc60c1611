//! The temporary file of a sort that doesn't fit in memory.

use std::{
    collections::VecDeque,
    fs::File,
    io::{self, Read, Seek, SeekFrom, Write},
    sync::{Arc, Mutex},
};

use weir_core::{
    event::{Batch, Pick, Schema, merge_order},
    pool::{Pool, Task, lock},
};

/// Picking events out of many batches has a cost for each batch, so it is done for this many blocks at once.
const BLOCKS_PER_TASK: usize = 8;

/// A run of consecutive events in a temporary file.
#[derive(Clone)]
pub struct Block {
    file: Arc<Mutex<File>>,
    start: u64,
    length: usize,
    schema: Arc<Schema>,
}

impl Block {
    fn write(file: &Arc<Mutex<File>>, events: &Batch) -> io::Result<Block> {
        let bytes = events.pack().map_err(io::Error::other)?;
        let mut locked = lock(file);
        let start = locked.seek(SeekFrom::End(0))?;
        locked.write_all(&bytes)?;
        Ok(Block { file: file.clone(), start, length: bytes.len(), schema: events.schema().clone() })
    }

    pub fn read(&self) -> io::Result<Batch> {
        let mut bytes = Vec::with_capacity(self.length);
        let mut file = lock(&self.file);
        file.seek(SeekFrom::Start(self.start))?;
        (&mut *file).take(self.length as u64).read_to_end(&mut bytes)?;
        drop(file);
        Batch::unpack(&self.schema, &bytes).ok_or_else(|| io::ErrorKind::InvalidData.into())
    }
}

/// The blocks of one sorted run that have not been taken yet.
#[derive(Default)]
pub struct Blocks {
    blocks: VecDeque<Block>,
    /// The reading of the first block, which another thread may have begun.
    ahead: Option<Task<io::Result<Batch>>>,
}

impl Blocks {
    pub fn is_empty(&self) -> bool {
        self.blocks.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Block> {
        self.blocks.iter()
    }

    /// The events of the first block.
    pub fn take(&mut self, pool: &Pool) -> io::Result<Option<Batch>> {
        let Some(first) = self.blocks.pop_front() else { return Ok(None) };
        let next = self.blocks.front().cloned().map(|block| pool.spawn_ahead(move || block.read()));
        std::mem::replace(&mut self.ahead, next).map_or_else(|| first.read(), Task::wait).map(Some)
    }
}

/// A temporary file that has no name, so the system removes it however the process ends.
#[derive(Default)]
pub struct SpillFile(Option<Arc<Mutex<File>>>);

impl SpillFile {
    /// Merges ordered batches that take `bytes` of memory into blocks that take about `block_bytes` each.
    pub fn write(&mut self, batches: Vec<Batch>, bytes: usize, block_bytes: usize, pool: &Pool) -> io::Result<Blocks> {
        let Some(schema) = batches.first().map(|batch| batch.schema().clone()) else { return Ok(Blocks::default()) };
        let file = match &self.0 {
            Some(file) => file.clone(),
            None => self.0.insert(Arc::new(Mutex::new(tempfile::tempfile()?))).clone(),
        };
        let picks: Vec<Pick> = merge_order(&batches.iter().map(Batch::keys).collect::<Vec<_>>());
        let block_rows = (picks.len() * block_bytes / bytes.max(1)).max(1);
        let task_rows = block_rows * BLOCKS_PER_TASK;
        let firsts = (0..picks.len()).step_by(task_rows).collect();
        let write = move |first: usize| {
            let picks = &picks[first..picks.len().min(first + task_rows)];
            let events = Batch::interleave(&schema, &batches.iter().collect::<Vec<_>>(), picks);
            // Every field is written, so each is decoded for all of the blocks at once.
            events.decode_deferred();
            let block = |first: usize| Block::write(&file, &events.slice(first..events.len().min(first + block_rows)));
            (0..events.len()).step_by(block_rows).map(block).collect::<Vec<_>>()
        };
        let blocks = pool.map(firsts, write).into_iter().flatten().collect::<io::Result<_>>()?;
        Ok(Blocks { blocks, ahead: None })
    }
}
