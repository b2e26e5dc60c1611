//! Parquet and Arrow IPC. A file is cut into blocks, whose columns are read whole, and each block into chunks.

mod arrow;
mod decode;
mod nested;
mod parquet;
pub mod records;
#[cfg(test)]
mod tests;
mod values;

use std::{
    fmt::Debug,
    io,
    ops::Range,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use arrow_array::{ArrayRef, UInt32Array};
use arrow_schema::{DataType, SchemaRef};
use jiff::tz::TimeZone;
use weir_core::{
    event::{Column, Field, Selection},
    pool::Pool,
};

use self::{arrow::ArrowBlocks, parquet::ParquetBlocks, records::RecordBlocks};
pub use self::{
    decode::{ColumnDecoder, survey},
    values::parsed,
};
use super::{
    Format,
    chunks::{Chunk, Chunks, Content, Position},
    input::{Input, ShareRead},
    limits::COLUMNS,
    records::Form,
    stream::{Storage, unpack},
};

/// A chunk has a row for each so many bytes that a chunk of text would have, whatever its width, since most columns of
/// a wide file are never read.
const BYTES_PER_ROW: usize = 48;
const MOST_CHUNK_ROWS: usize = 8192;
const MOST_CHUNK_VALUES: usize = 1 << 20;

/// Consecutive rows of a file.
trait Block: Send + Sync + Debug {
    fn names(&self) -> Vec<&str>;

    fn len(&self) -> usize;

    /// About how much memory each row may take.
    fn row_bytes(&self) -> usize;

    /// A timestamp without a zone is a reading of the clocks in `zone`.
    fn column(&self, index: usize, rows: &Selection, zone: &TimeZone) -> Column;

    fn has_no_zone(&self, _column: usize) -> bool {
        false
    }

    /// The rows that give no event, in order, with the reason and what to show of them.
    fn failures(&self) -> &[(Range<usize>, String, String)] {
        &[]
    }
}

impl<B: ArrowBlock> Block for B {
    fn names(&self) -> Vec<&str> {
        self.schema().fields().iter().map(|field| field.name().as_str()).collect()
    }

    fn len(&self) -> usize {
        ArrowBlock::len(self)
    }

    fn row_bytes(&self) -> usize {
        ArrowBlock::row_bytes(self)
    }

    fn column(&self, index: usize, rows: &Selection, zone: &TimeZone) -> Column {
        let field = self.schema().field(index);
        let picked = match rows {
            _ if rows.is_empty() => arrow_array::new_empty_array(field.data_type()),
            Selection::Range(range) => self.array(index).slice(range.start, range.len()),
            Selection::List(rows) => {
                arrow_select::take::take(self.array(index), &UInt32Array::from(rows.clone()), None)
                    .expect("Arrow can take from every type that is read")
            }
        };
        values::column(field, &picked, zone)
    }

    fn has_no_zone(&self, column: usize) -> bool {
        matches!(self.schema().field(column).data_type(), DataType::Timestamp(_, None))
    }
}

/// A block whose columns are Arrow's arrays.
trait ArrowBlock: Send + Sync + Debug {
    fn schema(&self) -> &SchemaRef;

    fn len(&self) -> usize;

    /// About how much memory each row may take.
    fn row_bytes(&self) -> usize;

    /// All values of one column. If they cannot be read, it raises a `RunError`.
    fn array(&self, column: usize) -> &ArrayRef;
}

trait Blocks: Send {
    /// `helpers` is a pool, and how many tasks it may be given for the blocks after this one.
    fn next(&mut self, helpers: Option<&(Pool, usize)>) -> io::Result<Option<Arc<dyn Block>>>;

    /// The share of the file that has been read when this many rows have.
    fn share(&self, rows: u64) -> f64;
}

/// The rows of a chunk.
pub struct BlockRows {
    block: Arc<dyn Block>,
    rows: Range<usize>,
    row_bytes: usize,
}

fn damaged() -> io::Error {
    io::Error::other("the file is damaged")
}

/// Turns a panic into an error, because Arrow's readers panic on some damaged files.
fn guarded<T>(read: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    catch_unwind(AssertUnwindSafe(read)).unwrap_or_else(|_| Err(damaged()))
}

pub fn fields(input: &Input, format: Format, storage: Storage) -> io::Result<Vec<Field>> {
    let file = input.unpacked(storage.compression.is_some())?;
    let schema = guarded(|| match format {
        Format::Parquet => parquet::schema(&file),
        _ => Ok(ArrowBlocks::open(file)?.schema()),
    })?;
    if schema.fields().len() > COLUMNS {
        return Err(io::Error::other(format!("there are more columns than the limit of {COLUMNS}")));
    }
    let mut names = foldhash::HashSet::default();
    let field = |field: &Arc<arrow_schema::Field>| {
        let refuse = |why: String| io::Error::other(format!("the column `{}` {why}", field.name()));
        if !names.insert(field.name().clone()) {
            return Err(refuse("occurs twice".to_owned()));
        }
        values::field_of(field, 0)
            .ok_or_else(|| refuse(format!("has the type {}, which cannot be read", field.data_type())))
    };
    schema.fields().iter().map(field).collect()
}

pub fn open(
    input: &Input,
    (format, storage, form): (Format, Storage, Option<&Form>),
    columns: usize,
    chunk_bytes: usize,
    from: Position,
) -> io::Result<(Box<dyn Chunks>, ShareRead)> {
    let file = || input.unpacked(storage.compression.is_some());
    let chunk_rows = (chunk_bytes / BYTES_PER_ROW).min(MOST_CHUNK_VALUES / columns.max(1)).clamp(1, MOST_CHUNK_ROWS);
    let blocks = guarded(|| match format {
        _ if let Some(form) = form => {
            let (stored, read) = input.open_watched()?;
            Ok(Box::new(RecordBlocks::new(form.clone(), unpack(stored)?.0, read, input.size()?)) as Box<dyn Blocks>)
        }
        Format::Parquet => Ok(Box::new(ParquetBlocks::open(file()?, input.name(), chunk_rows)?) as Box<dyn Blocks>),
        _ => Ok(Box::new(ArrowBlocks::open(file()?)?)),
    })?;
    let bytes_read = Arc::new(AtomicU64::new(0));
    let mut chunks = RowChunks {
        blocks,
        rest: None,
        helpers: None,
        chunk_rows,
        rows_read: 0,
        file_bytes: input.size()?,
        bytes_read: bytes_read.clone(),
    };
    // No column of a Parquet file is loaded for the rows that are passed over.
    while chunks.rows_read < from.lines && chunks.take((from.lines - chunks.rows_read) as usize)?.is_some() {}
    Ok((Box::new(chunks), ShareRead::counted_in(bytes_read)))
}

struct RowChunks {
    blocks: Box<dyn Blocks>,
    /// The rows of the latest block that no chunk has had yet.
    rest: Option<BlockRows>,
    helpers: Option<(Pool, usize)>,
    chunk_rows: usize,
    rows_read: u64,
    file_bytes: u64,
    bytes_read: Arc<AtomicU64>,
}

impl RowChunks {
    fn take(&mut self, most: usize) -> io::Result<Option<BlockRows>> {
        loop {
            if let Some(rest) = self.rest.as_mut().filter(|rest| !rest.rows.is_empty()) {
                let rows = rest.rows.start..rest.rows.start + rest.rows.len().min(most);
                rest.rows.start = rows.end;
                self.rows_read += rows.len() as u64;
                return Ok(Some(BlockRows { block: rest.block.clone(), rows, row_bytes: rest.row_bytes }));
            }
            self.rest = None;
            let Some(block) = self.blocks.next(self.helpers.as_ref())? else { return Ok(None) };
            self.rest = Some(BlockRows { rows: 0..block.len(), row_bytes: block.row_bytes(), block });
        }
    }
}

impl Chunks for RowChunks {
    fn next(&mut self) -> io::Result<Option<Chunk>> {
        let first_line = self.rows_read + 1;
        let rows = self.take(self.chunk_rows)?;
        self.bytes_read.store((self.blocks.share(self.rows_read) * self.file_bytes as f64) as u64, Relaxed);
        Ok(rows.map(|rows| Chunk { first_line, content: Content::Rows(rows) }))
    }

    fn position(&self) -> Position {
        Position { bytes: 0, lines: self.rows_read }
    }

    fn work_ahead_on(&mut self, pool: &Pool, depth: usize) {
        self.helpers = (depth > 1).then(|| (pool.clone(), depth));
    }
}
