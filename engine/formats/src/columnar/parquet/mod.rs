//! Cuts a Parquet file into blocks, and has the pool load the columns of the coming blocks that are likely to be read.

mod block;
mod footer;
mod shared_file;

use std::{collections::VecDeque, fs::File, io, ops::Range, sync::Arc};

use arrow_schema::SchemaRef;
use weir_core::pool::{Pool, Task};

use self::block::{ParquetBlock, ParquetFile, Stretch};
use super::{ArrowBlock, Block, Blocks};

/// A block has at most this many chunks, so that it is worth a task for each column.
const CHUNKS_PER_BLOCK: usize = 16;
/// About the most memory that a block takes when all its columns are loaded.
const BLOCK_BYTES: usize = 64 << 20;

pub fn schema(file: &File) -> io::Result<SchemaRef> {
    Ok(footer::metadata(file)?.schema().clone())
}

pub struct ParquetBlocks {
    file: Arc<ParquetFile>,
    /// The number of rows in each row group.
    group_rows: Vec<usize>,
    most_block_rows: usize,
    next_group: usize,
    /// The stretch that is being cut, and the numbers of its blocks that are left.
    stretch: Option<(Arc<Stretch>, Range<usize>)>,
    blocks_made: u64,
    coming: VecDeque<Coming>,
}

struct Coming {
    block: Arc<ParquetBlock>,
    /// For each column, the task that loads it, if one has been started.
    loads: Vec<Option<Task<()>>>,
}

impl ParquetBlocks {
    /// `name` is what errors call the file.
    pub fn open(file: File, name: String, chunk_rows: usize) -> io::Result<ParquetBlocks> {
        let file = ParquetFile::new(footer::metadata(&file)?, file, name)?;
        let rows = file.row_groups().iter().map(|group| usize::try_from(group.num_rows()).ok());
        let group_rows = rows.collect::<Option<Vec<usize>>>().ok_or_else(super::damaged)?;
        group_rows.iter().try_fold(0_usize, |sum, rows| sum.checked_add(*rows)).ok_or_else(super::damaged)?;
        Ok(ParquetBlocks {
            group_rows,
            most_block_rows: chunk_rows * CHUNKS_PER_BLOCK,
            file: Arc::new(file),
            next_group: 0,
            stretch: None,
            blocks_made: 0,
            coming: VecDeque::new(),
        })
    }

    /// The next row group, together with those after it that fit in one block with it.
    fn next_stretch(&mut self) -> Option<Arc<Stretch>> {
        let first = self.next_group;
        let row_bytes = self.file.row_bytes(self.file.row_groups().get(first)?);
        let block_rows = (BLOCK_BYTES / row_bytes).clamp(1, self.most_block_rows);
        let mut rows = self.group_rows[first];
        self.next_group += 1;
        while let Some(more) = self.group_rows.get(self.next_group).filter(|more| rows + **more <= block_rows) {
            rows += more;
            self.next_group += 1;
        }
        Some(Arc::new(Stretch::new(self.file.clone(), first..self.next_group, rows, block_rows)))
    }

    fn make_block(&mut self) -> Option<Coming> {
        loop {
            if let Some((stretch, left)) = &mut self.stretch
                && let Some(index) = left.next()
            {
                self.blocks_made += 1;
                return Some(Coming { block: stretch.block(index, self.blocks_made), loads: Vec::new() });
            }
            self.stretch = self.next_stretch().map(|stretch| (stretch.clone(), 0..stretch.block_count()));
            self.stretch.as_ref()?;
        }
    }

    fn fill(&mut self, count: usize) {
        while self.coming.len() < count
            && let Some(block) = self.make_block()
        {
            self.coming.push_back(block);
        }
    }

    /// Starts enough tasks to keep `depth` threads busy.
    fn load_ahead(&mut self, pool: &Pool, depth: usize) {
        let wanted = self.file.lately_read(self.blocks_made - self.coming.len() as u64);
        if wanted.is_empty() {
            return;
        }
        self.fill(1 + depth.div_ceil(wanted.len()));
        for Coming { block, loads } in &mut self.coming {
            loads.resize_with(block.schema().fields().len(), || None);
            for &column in &wanted {
                loads[column].get_or_insert_with(|| {
                    let block = block.clone();
                    pool.spawn_ahead(move || _ = block.load(column))
                });
            }
        }
    }
}

impl Blocks for ParquetBlocks {
    fn next(&mut self, helpers: Option<&(Pool, usize)>) -> io::Result<Option<Arc<dyn Block>>> {
        if let Some((pool, depth)) = helpers {
            self.load_ahead(pool, *depth);
        }
        self.fill(1);
        Ok(self.coming.pop_front().map(|Coming { block, loads }| {
            // Waiting here does other work meanwhile, which waiting for a column's lock would not.
            loads.into_iter().flatten().for_each(Task::wait);
            block as Arc<dyn Block>
        }))
    }

    fn share(&self, rows: u64) -> f64 {
        rows as f64 / self.file.rows().max(1) as f64
    }
}
