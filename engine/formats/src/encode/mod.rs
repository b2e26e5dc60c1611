//! Turns events into the bytes of a file. No encoder's bytes depend on where batches are cut.

mod compress;
mod csv;
mod members;
mod parquet;
mod times;

pub use crate::records::{RecordEncoder, avro::container::Container as AvroFile};
pub use compress::{Compression, Compressor};
pub use csv::CsvEncoder;
pub(crate) use members::Columns;
pub use parquet::{ParquetLayout, ParquetRows, ParquetWriter};
pub use times::TimeStyle;

use weir_core::event::{Batch, JsonWriter};

/// A format with one record of text per event.
pub enum TextEncoder {
    JsonLines(TimeStyle),
    Csv(CsvEncoder),
}

impl TextEncoder {
    /// What comes before the first event.
    pub fn header(&self) -> Vec<u8> {
        match self {
            TextEncoder::JsonLines(_) => Vec::new(),
            TextEncoder::Csv(csv) => csv.header(),
        }
    }

    /// The events' records, and where each one ends.
    pub fn encode(&self, events: &Batch) -> (Vec<u8>, Vec<usize>) {
        match self {
            TextEncoder::JsonLines(TimeStyle::Rfc3339(None)) => {
                let writer = JsonWriter::new(events);
                records(events.len(), |row, out| writer.write(row, out))
            }
            TextEncoder::JsonLines(times) => {
                let write_time = |time, out: &mut Vec<u8>| times.write_json(time, out);
                let writer = JsonWriter::new(events).with_times(&write_time);
                records(events.len(), |row, out| writer.write(row, out))
            }
            TextEncoder::Csv(csv) => {
                let mut writer = csv.rows_of(events);
                records(events.len(), |row, out| writer.write(row, out))
            }
        }
    }
}

fn records(count: usize, mut write: impl FnMut(usize, &mut Vec<u8>)) -> (Vec<u8>, Vec<usize>) {
    const SAMPLE_ROWS: usize = 16;
    const MOST_RESERVED: usize = 16 << 20;
    let mut bytes = Vec::new();
    let mut ends = Vec::with_capacity(count);
    for row in 0..count {
        if row == SAMPLE_ROWS {
            // The first rows foretell the size, which saves copying the buffer as it grows.
            bytes.reserve((bytes.len() * count / (SAMPLE_ROWS - 2)).min(MOST_RESERVED));
        }
        write(row, &mut bytes);
        bytes.push(b'\n');
        ends.push(bytes.len());
    }
    (bytes, ends)
}
