//! Some rows of a Parquet file, each of whose columns is loaded when it is first read.

use std::{
    collections::BTreeMap,
    fmt,
    fs::File,
    io,
    ops::Range,
    sync::{
        Arc, Mutex, OnceLock, Weak,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use arrow_array::ArrayRef;
use arrow_schema::SchemaRef;
use parquet::{
    arrow::{
        ProjectionMask,
        arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder},
    },
    file::metadata::RowGroupMetaData,
};
use weir_core::{fault::RunError, pool::lock};

use super::shared_file::SharedFile;
use crate::columnar::{ArrowBlock, guarded};

/// A column is expected to be read again until this many blocks have passed without that.
const BLOCKS_REMEMBERED: u64 = 4;

pub struct ParquetFile {
    file: SharedFile,
    name: String,
    metadata: ArrowReaderMetadata,
    /// For each column, the number from 1 of the latest block in which it was read, or else 0.
    last_read: Vec<AtomicU64>,
}

impl ParquetFile {
    pub fn new(metadata: ArrowReaderMetadata, file: File, name: String) -> io::Result<ParquetFile> {
        let last_read = metadata.schema().fields().iter().map(|_| AtomicU64::new(0)).collect();
        Ok(ParquetFile { file: SharedFile::new(file)?, name, metadata, last_read })
    }

    pub fn row_groups(&self) -> &[RowGroupMetaData] {
        self.metadata.metadata().row_groups()
    }

    pub fn rows(&self) -> i64 {
        self.metadata.metadata().file_metadata().num_rows()
    }

    /// About how much memory a row of this group takes when all its columns are loaded.
    pub fn row_bytes(&self, group: &RowGroupMetaData) -> usize {
        let stored = group.total_byte_size() / group.num_rows().max(1);
        usize::try_from(stored).unwrap_or(0).clamp(8 * self.last_read.len() + 1, u32::MAX as usize)
    }

    /// The columns that were read in the block of this number, or shortly before.
    pub fn lately_read(&self, block: u64) -> Vec<usize> {
        let is_lately_read =
            |column: &usize| self.last_read[*column].load(Relaxed) > block.saturating_sub(BLOCKS_REMEMBERED);
        (0..self.last_read.len()).filter(is_lately_read).collect()
    }
}

/// Several small row groups that make one block, or one row group that makes any number of them.
pub struct Stretch {
    file: Arc<ParquetFile>,
    groups: Range<usize>,
    rows: usize,
    block_rows: usize,
    /// For each column, its reader and the index of the block that this will give next.
    readers: Vec<Mutex<(Option<ParquetRecordBatchReader>, usize)>>,
    /// The blocks that something still holds, by their index.
    blocks: Mutex<BTreeMap<usize, Weak<ParquetBlock>>>,
}

impl Stretch {
    pub fn new(file: Arc<ParquetFile>, groups: Range<usize>, rows: usize, block_rows: usize) -> Stretch {
        let readers = file.last_read.iter().map(|_| Mutex::default()).collect();
        Stretch { file, groups, rows, block_rows, readers, blocks: Mutex::default() }
    }

    pub fn block_count(&self) -> usize {
        self.rows.div_ceil(self.block_rows)
    }

    /// Blocks must be made in order. `number` counts those of the whole file, from 1.
    pub fn block(self: &Arc<Self>, index: usize, number: u64) -> Arc<ParquetBlock> {
        let columns = self.readers.iter().map(|_| OnceLock::new()).collect();
        let block = Arc::new(ParquetBlock { stretch: self.clone(), index, number, columns });
        lock(&self.blocks).insert(index, Arc::downgrade(&block));
        block
    }

    fn reader(&self, column: usize, first_block: usize) -> io::Result<ParquetRecordBatchReader> {
        let ParquetFile { file, metadata, .. } = &*self.file;
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(file.clone(), metadata.clone())
            .with_row_groups(self.groups.clone().collect())
            .with_projection(ProjectionMask::roots(metadata.parquet_schema(), [column]))
            .with_batch_size(self.block_rows.min(self.rows));
        Ok(if first_block == 0 { builder } else { builder.with_offset(first_block * self.block_rows) }.build()?)
    }
}

pub struct ParquetBlock {
    stretch: Arc<Stretch>,
    index: usize,
    number: u64,
    columns: Vec<OnceLock<io::Result<ArrayRef>>>,
}

impl ParquetBlock {
    /// Pages are read only forwards, so the earlier blocks that may still want this column get it first.
    pub fn load(&self, column: usize) -> &io::Result<ArrayRef> {
        loop {
            if let Some(loaded) = self.columns[column].get() {
                return loaded;
            }
            let (reader, next) = &mut *lock(&self.stretch.readers[column]);
            if *next > self.index {
                continue;
            }
            let earlier = lock(&self.stretch.blocks).range(*next..self.index).find_map(|(_, block)| block.upgrade());
            let block = earlier.as_deref().unwrap_or(self);
            reader.take_if(|_| block.index != *next);
            block.columns[column].get_or_init(|| guarded(|| block.read(column, reader)));
            *next = block.index + 1;
        }
    }

    /// `kept` is the reader that stands at this block, if there is one. It is left standing at the next.
    fn read(&self, column: usize, kept: &mut Option<ParquetRecordBatchReader>) -> io::Result<ArrayRef> {
        let mut reader = kept.take().map_or_else(|| self.stretch.reader(column, self.index), Ok)?;
        let rows = reader.next().transpose().map_err(io::Error::other)?;
        let is_last = self.index + 1 == self.stretch.block_count();
        let rows = rows.filter(|rows| rows.num_rows() == self.len() && !(is_last && reader.next().is_some()));
        let rows = rows.ok_or_else(|| io::Error::other("it has not as many values as the footer says"))?;
        *kept = Some(reader).filter(|_| !is_last);
        Ok(rows.column(0).clone())
    }
}

impl ArrowBlock for ParquetBlock {
    fn schema(&self) -> &SchemaRef {
        self.stretch.file.metadata.schema()
    }

    fn len(&self) -> usize {
        self.stretch.block_rows.min(self.stretch.rows - self.index * self.stretch.block_rows)
    }

    fn row_bytes(&self) -> usize {
        let file = &self.stretch.file;
        file.row_bytes(&file.row_groups()[self.stretch.groups.start])
    }

    fn array(&self, column: usize) -> &ArrayRef {
        let file = &self.stretch.file;
        file.last_read[column].fetch_max(self.number, Relaxed);
        self.load(column).as_ref().unwrap_or_else(|error| {
            let name = self.schema().field(column).name();
            RunError::io(format_args!("read the column `{name}` of {}", file.name), error).raise()
        })
    }
}

impl Drop for ParquetBlock {
    fn drop(&mut self) {
        lock(&self.stretch.blocks).remove(&self.index);
    }
}

impl fmt::Debug for ParquetBlock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "block {} of {}", self.number, self.stretch.file.name)
    }
}
