//! The temporary file of a sort that doesn't fit in memory.

use std::{
    collections::VecDeque,
    fs::File,
    io::{self, Read, Seek, SeekFrom, Write},
    sync::Arc,
};

use weir_core::{
    event::{Batch, Pick, Record, Schema, merge_order},
    pool::Pool,
};

/// The position in the file of a run of consecutive events.
#[derive(Clone, Copy)]
pub struct Block {
    start: u64,
    length: usize,
}

/// A temporary file that has no name, so the system removes it however the process ends.
#[derive(Default)]
pub struct SpillFile(Option<File>);

impl SpillFile {
    fn file(&mut self) -> io::Result<&mut File> {
        let file = self.0.take().map_or_else(tempfile::tempfile, Ok)?;
        Ok(self.0.insert(file))
    }

    /// Merges ordered batches that take `bytes` of memory into blocks that take about `block_bytes` each.
    pub fn write(
        &mut self,
        batches: Vec<Batch>,
        bytes: usize,
        block_bytes: usize,
        pool: &Pool,
    ) -> io::Result<VecDeque<Block>> {
        let picks = merge_order(&batches.iter().map(Batch::keys).collect::<Vec<_>>());
        let rows_per_block = (picks.len() * block_bytes / bytes.max(1)).max(1);
        let batches = Arc::new(batches);
        let mut blocks = VecDeque::new();
        for several in picks.chunks(rows_per_block * 4 * pool.threads()) {
            let batches = batches.clone();
            let encode = move |picks: Vec<Pick>| {
                postcard::to_stdvec(
                    &picks.iter().map(|(part, row)| batches[*part].record(*row)).collect::<Vec<Record>>(),
                )
            };
            for encoded in pool.map(several.chunks(rows_per_block).map(<[Pick]>::to_vec).collect(), encode) {
                let encoded = encoded.map_err(io::Error::other)?;
                let file = self.file()?;
                blocks.push_back(Block { start: file.seek(SeekFrom::End(0))?, length: encoded.len() });
                file.write_all(&encoded)?;
            }
        }
        Ok(blocks)
    }

    fn records(&self, block: Block) -> io::Result<Vec<Record>> {
        let mut file = self.0.as_ref().ok_or(io::ErrorKind::NotFound)?;
        let mut encoded = vec![0; block.length];
        file.seek(SeekFrom::Start(block.start))?;
        file.read_exact(&mut encoded)?;
        postcard::from_bytes(&encoded).map_err(io::Error::other)
    }

    pub fn read(&self, block: Block, schema: &Arc<Schema>) -> io::Result<Batch> {
        Ok(Batch::from_records(schema, &self.records(block)?))
    }
}
