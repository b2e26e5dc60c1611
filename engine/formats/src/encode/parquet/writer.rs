//! Gathers rows into row groups that the data alone decides, and has the pool encode each column of each group.

use std::{
    collections::VecDeque,
    io::{self, Write},
    ops::Range,
    sync::Arc,
};

use parquet::{arrow::arrow_writer::ArrowColumnChunk, file::writer::SerializedFileWriter, schema::types::TypePtr};
use weir_core::{
    event::Type,
    pool::{Pool, Task},
};

use super::{
    ParquetRows,
    column::{Gathered, leaf, root},
};

const GROUP_ROWS: usize = 128 << 10;
const GROUP_BYTES: usize = 64 << 20;
/// Groups that wait to be encoded may hold about this much.
const MOST_WAITING_BYTES: usize = 128 << 20;

/// One Parquet file being written.
pub struct ParquetWriter<W: Write + Send> {
    file: SerializedFileWriter<W>,
    pool: Pool,
    /// Each column's type in the file, and its values in the group that is open.
    columns: Vec<(TypePtr, Gathered)>,
    group_rows: usize,
    group_bytes: usize,
    encoding: VecDeque<Group>,
}

struct Group {
    columns: Vec<Task<parquet::errors::Result<ArrowColumnChunk>>>,
    bytes: usize,
}

impl<W: Write + Send> ParquetWriter<W> {
    pub fn new(out: W, columns: &[(String, Type)]) -> io::Result<Self> {
        let column = |(name, ty): &(String, Type)| Ok((Arc::new(leaf(name, *ty)?), Gathered::new(*ty)));
        let columns = columns.iter().map(column).collect::<io::Result<Vec<_>>>()?;
        let schema = root(columns.iter().map(|(leaf, _)| leaf.clone()).collect())?;
        let file = SerializedFileWriter::new(out, schema, Arc::default())?;
        Ok(ParquetWriter {
            file,
            pool: Pool::new(1),
            columns,
            group_rows: 0,
            group_bytes: 0,
            encoding: VecDeque::new(),
        })
    }

    /// Encodes on the pool's threads, and not just on that of the caller.
    pub fn helped_by(self, pool: Option<Pool>) -> Self {
        ParquetWriter { pool: pool.unwrap_or(self.pool), ..self }
    }

    pub fn write(&mut self, rows: &ParquetRows, mut range: Range<usize>) -> io::Result<()> {
        while !range.is_empty() {
            let before = range.start.checked_sub(1).map_or(0, |row| rows.ends[row]);
            let leave_room =
                rows.ends[range.clone()].partition_point(|end| self.group_bytes + end - before < GROUP_BYTES);
            let count = (leave_room + 1).min(range.len()).min(GROUP_ROWS - self.group_rows);
            for ((_, gathered), column) in self.columns.iter_mut().zip(&rows.columns) {
                gathered.add(&column.slice(range.start, count));
            }
            range.start += count;
            self.group_rows += count;
            self.group_bytes += rows.ends[range.start - 1] - before;
            if self.group_rows == GROUP_ROWS || self.group_bytes >= GROUP_BYTES {
                self.end_group()?;
            }
        }
        Ok(())
    }

    fn end_group(&mut self) -> io::Result<()> {
        let start = |(leaf, gathered): &mut (TypePtr, Gathered)| {
            let leaf = leaf.clone();
            let values = gathered.take();
            self.pool.spawn_ahead(move || values.encode(leaf))
        };
        let columns = self.columns.iter_mut().map(start).collect();
        self.encoding.push_back(Group { columns, bytes: std::mem::take(&mut self.group_bytes) });
        self.group_rows = 0;
        while self.encoding.len() >= self.pool.threads()
            || self.encoding.iter().map(|group| group.bytes).sum::<usize>() > MOST_WAITING_BYTES
        {
            self.write_group()?;
        }
        Ok(())
    }

    fn write_group(&mut self) -> io::Result<()> {
        let Some(group) = self.encoding.pop_front() else { return Ok(()) };
        let mut writer = self.file.next_row_group()?;
        for column in group.columns {
            column.wait()?.append_to_row_group(&mut writer)?;
        }
        writer.close()?;
        Ok(())
    }

    /// Completes the file, and returns the writer that it was written to.
    pub fn finish(mut self) -> io::Result<W> {
        if self.group_rows > 0 {
            self.end_group()?;
        }
        while !self.encoding.is_empty() {
            self.write_group()?;
        }
        let mut out = self.file.into_inner()?;
        out.flush().map(|()| out)
    }
}

#[cfg(test)]
mod tests {
    use arrow_array::{Int64Array, cast::AsArray, types::Int64Type};
    use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
    use weir_core::event::{Column, Value};

    use super::*;

    #[test]
    fn a_file_of_several_groups_is_the_same_however_it_is_cut_and_shared_out() {
        let count = GROUP_ROWS + 500;
        let numbers: Int64Array = (0..count as i64).map(|row| (row != 9).then_some(row * row)).collect();
        let words = (0..count).map(|row| Value::from(["a", "a longer word than fits a view"][row % 2]));
        let rows = ParquetRows::of(vec![Column::Int(numbers.clone()), Column::from_values(Type::String, words)], count);
        let written = |threads, step: usize| {
            let columns = [("n".to_owned(), Type::Int), ("s".to_owned(), Type::String)];
            let mut file = ParquetWriter::new(Vec::new(), &columns).unwrap().helped_by(Some(Pool::new(threads)));
            (0..count).step_by(step).for_each(|start| file.write(&rows, start..count.min(start + step)).unwrap());
            file.finish().unwrap()
        };
        let bytes = written(1, count);
        assert!(bytes == written(3, 777));
        let reader = ParquetRecordBatchReaderBuilder::try_new(bytes::Bytes::from(bytes)).unwrap();
        assert_eq!(reader.metadata().num_row_groups(), 2);
        let read = reader.with_batch_size(count).build().unwrap().next().unwrap().unwrap();
        assert!(read.column(0).as_primitive::<Int64Type>() == &numbers);
        assert_eq!(read.column(1).as_string::<i32>().value(count - 1), "a longer word than fits a view");
    }
}
