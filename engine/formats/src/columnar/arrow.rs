//! Arrow IPC, as a file or as a stream. Each of its record batches is a block.

use std::{
    fs::File,
    io::{self, Seek},
    sync::Arc,
};

use arrow_array::{ArrayRef, RecordBatch, RecordBatchReader};
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_schema::SchemaRef;
use weir_core::pool::Pool;

use super::{ArrowBlock, Block, Blocks, guarded};
use crate::stream::Peek;

pub struct ArrowBlocks {
    reader: Box<dyn RecordBatchReader + Send>,
    /// The reader's file, whose cursor tells how far it has come.
    file: File,
    file_bytes: u64,
}

impl ArrowBlocks {
    pub fn open(mut file: File) -> io::Result<ArrowBlocks> {
        let is_file = Peek::new(Box::new(file.try_clone()?)).first(6)? == b"ARROW1";
        file.rewind()?;
        let reader: Box<dyn RecordBatchReader + Send> = if is_file {
            Box::new(FileReader::try_new_buffered(file.try_clone()?, None).map_err(io::Error::other)?)
        } else {
            Box::new(StreamReader::try_new_buffered(file.try_clone()?, None).map_err(io::Error::other)?)
        };
        Ok(ArrowBlocks { reader, file_bytes: file.metadata()?.len(), file })
    }

    pub fn schema(&self) -> SchemaRef {
        self.reader.schema()
    }
}

impl Blocks for ArrowBlocks {
    fn next(&mut self, _: Option<&(Pool, usize)>) -> io::Result<Option<Arc<dyn Block>>> {
        let rows = guarded(|| self.reader.next().transpose().map_err(io::Error::other))?;
        Ok(rows.map(|rows| Arc::new(rows) as Arc<dyn Block>))
    }

    fn share(&self, _: u64) -> f64 {
        (&self.file).stream_position().unwrap_or(0) as f64 / self.file_bytes.max(1) as f64
    }
}

impl ArrowBlock for RecordBatch {
    fn schema(&self) -> &SchemaRef {
        self.schema_ref()
    }

    fn len(&self) -> usize {
        self.num_rows()
    }

    fn row_bytes(&self) -> usize {
        let bytes = |array: &ArrayRef| array.to_data().get_slice_memory_size().unwrap_or(0);
        self.columns().iter().map(bytes).sum::<usize>() / self.num_rows().max(1)
    }

    fn array(&self, column: usize) -> &ArrayRef {
        self.column(column)
    }
}
