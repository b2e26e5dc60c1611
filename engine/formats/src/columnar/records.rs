//! Files of Avro and Protobuf, as blocks of rows.
//!
//! Cutting a block takes only its lengths. The thread that first needs it unpacks it, checks each record and notes
//! where the fields are. A column is then read only if something wants it.

use std::{
    io::{self, Read},
    ops::Range,
    sync::{Arc, OnceLock},
};

use jiff::tz::TimeZone;
use weir_core::{
    event::{Column, Field, Selection, Type, Value},
    pool::Pool,
};

use super::{Block, Blocks};
use crate::{
    edge::glimpse,
    input::ShareRead,
    limits::UNPACKED_BYTES,
    records::{
        Form, Indexed,
        avro::container::{self, Container},
        cursor::{Cursor, Fault, Outcome},
    },
    stream::Stream,
};

/// How much of a file is read for one block.
const BLOCK_BYTES: usize = 256 << 10;

/// The fields of a form that is read as columns, each with the index of its member.
pub fn fields(form: &Form) -> Option<Vec<(usize, Field)>> {
    match form {
        Form::AvroFile(container) => Some(container.schema.fields()),
        Form::Delimited(schema) => Some(schema.fields().into_iter().enumerate().collect()),
        _ => None,
    }
}

pub struct RecordBlocks {
    form: Form,
    fields: Arc<[(usize, Field)]>,
    input: Stream,
    held: Vec<u8>,
    rows: usize,
    read: ShareRead,
    file_bytes: u64,
}

/// Records that stand one after another in a block's bytes.
#[derive(Debug)]
struct Run {
    count: usize,
    stored: Range<usize>,
}

impl RecordBlocks {
    pub fn new(form: Form, input: Stream, read: ShareRead, file_bytes: u64) -> RecordBlocks {
        let fields = fields(&form).unwrap_or_default().into();
        RecordBlocks { form, fields, input, held: Vec::new(), rows: 0, read, file_bytes }
    }

    /// The whole runs among the bytes that are held, how many bytes they take, and why there are no more.
    fn cut(&self) -> (Vec<Run>, usize, Fault) {
        let mut cursor = Cursor::new(&self.held);
        let mut runs = Vec::new();
        let mut taken = 0;
        let mut next = |cursor: &mut Cursor<'_>| -> Outcome {
            match &self.form {
                Form::AvroFile(_) if self.rows == 0 && cursor.rest.starts_with(container::MAGIC) => {
                    Container::read(cursor, None)?;
                }
                Form::AvroFile(container) => {
                    let (count, stored) = container.block(cursor)?;
                    let start = stored.as_ptr().addr() - self.held.as_ptr().addr();
                    runs.push(Run { count, stored: start..start + stored.len() });
                }
                _ => {
                    let mut count = 0;
                    let mut whole = cursor.clone();
                    let fault = loop {
                        match cursor.delimited() {
                            Ok(_) => (count, whole) = (count + 1, cursor.clone()),
                            Err(fault) => break fault,
                        }
                    };
                    taken = self.held.len() - whole.rest.len();
                    runs.push(Run { count, stored: 0..taken });
                    return Err(fault);
                }
            }
            taken = self.held.len() - cursor.rest.len();
            Ok(())
        };
        let fault = loop {
            if let Err(fault) = next(&mut cursor) {
                break fault;
            }
        };
        (runs, taken, fault)
    }
}

impl Blocks for RecordBlocks {
    fn next(&mut self, _: Option<&(Pool, usize)>) -> io::Result<Option<Arc<dyn Block>>> {
        loop {
            let wanted = BLOCK_BYTES.max(self.held.len());
            self.held.reserve_exact(wanted);
            let has_ended = self.input.by_ref().take(wanted as u64).read_to_end(&mut self.held)? < wanted;
            let (runs, taken, fault) = self.cut();
            let len: usize = runs.iter().map(|run| run.count).sum();
            let rest = self.held.split_off(taken);
            let stored = std::mem::replace(&mut self.held, rest);
            self.rows += len;
            let fields = self.fields.clone();
            match &self.form {
                _ if len == 0 && has_ended && self.held.is_empty() => return Ok(None),
                _ if len == 0 && (has_ended || fault != Fault::Short || self.held.len() as u64 > UNPACKED_BYTES) => {
                    return Err(io::Error::other(format!("after record {}, {fault}", self.rows)));
                }
                Form::AvroFile(container) if len > 0 => {
                    let packing = Some(container.clone()).filter(Container::is_compressed);
                    let schema = container.schema.clone();
                    return Ok(Some(Arc::new(Records {
                        schema,
                        fields,
                        packing,
                        stored,
                        runs,
                        len,
                        index: OnceLock::new(),
                    })));
                }
                Form::Delimited(schema) if len > 0 => {
                    let schema = schema.clone();
                    return Ok(Some(Arc::new(Records {
                        schema,
                        fields,
                        packing: None,
                        stored,
                        runs,
                        len,
                        index: OnceLock::new(),
                    })));
                }
                _ => {}
            }
        }
    }

    fn share(&self, _: u64) -> f64 {
        self.read.bytes() as f64 / self.file_bytes.max(1) as f64
    }
}

#[derive(Debug)]
struct Records<S> {
    schema: Arc<S>,
    fields: Arc<[(usize, Field)]>,
    /// The file, if its runs are compressed.
    packing: Option<Container>,
    stored: Vec<u8>,
    runs: Vec<Run>,
    len: usize,
    index: OnceLock<Index>,
}

#[derive(Debug, Default)]
struct Index {
    /// All runs, if they were compressed.
    unpacked: Vec<u8>,
    /// The bytes of each row, which are `None` if it cannot be read. The last such rows may be left out.
    records: Vec<Option<Range<u32>>>,
    /// Row by row, where each member is in its record.
    places: Vec<u32>,
    /// The rows that cannot be read, with the reason and a glimpse of their bytes.
    failures: Vec<(Range<usize>, String, String)>,
}

impl<S: Indexed> Records<S> {
    fn index(&self) -> &Index {
        self.index.get_or_init(|| {
            let mut index = Index::default();
            let mut unpacked = Vec::new();
            let mut first = 0;
            for run in &self.runs {
                let rows = first..first + run.count;
                first = rows.end;
                let stored = &self.stored[run.stored.clone()];
                match self.packing.as_ref().map(|packing| packing.unpack(stored)) {
                    None => self.add(&mut index, rows, &self.stored[..run.stored.end], run.stored.start),
                    Some(Ok(plain)) if unpacked.len() + plain.len() <= u32::MAX as usize => {
                        let start = unpacked.len();
                        unpacked.extend_from_slice(&plain);
                        self.add(&mut index, rows, &unpacked, start);
                    }
                    Some(Ok(_)) => index.failures.push((rows, "its block is too large".to_owned(), glimpse(stored))),
                    Some(Err(fault)) => index.failures.push((rows, fault.to_string(), glimpse(stored))),
                }
            }
            Index { unpacked, ..index }
        })
    }

    /// Indexes these rows, which are in `bytes` from `start` on.
    fn add(&self, index: &mut Index, rows: Range<usize>, bytes: &[u8], start: usize) {
        const MOST_PLACES: usize = 1 << 28;
        let width = self.schema.width();
        let mut cursor = Cursor::new(&bytes[start..]);
        if rows.end.saturating_mul(width.max(1)) > MOST_PLACES {
            return index.failures.push((rows, "its block is too large".to_owned(), glimpse(cursor.rest)));
        }
        index.records.resize(rows.end, None);
        index.places.resize(rows.end * width, 0);
        for row in rows.clone() {
            let before = cursor.rest;
            match self.schema.index(&mut cursor, &mut index.places[row * width..][..width]) {
                Ok(record) => {
                    let start = record.as_ptr().addr() - bytes.as_ptr().addr();
                    index.records[row] = Some(start as u32..(start + record.len()) as u32);
                }
                Err(fault) if S::GOES_ON_AFTER_FAULT => {
                    let record = Cursor::new(before).delimited().unwrap_or_default();
                    index.failures.push((row..row + 1, fault.to_string(), glimpse(record)));
                }
                Err(fault) => {
                    return index.failures.push((
                        row..rows.end,
                        format!("its block is damaged: {fault}"),
                        glimpse(before),
                    ));
                }
            }
        }
    }
}

impl<S: Indexed> Block for Records<S> {
    fn names(&self) -> Vec<&str> {
        self.fields.iter().map(|(_, field)| field.name.as_str()).collect()
    }

    fn len(&self) -> usize {
        self.len
    }

    fn row_bytes(&self) -> usize {
        let growth = if self.packing.is_some() { 5 } else { 1 };
        growth * self.stored.len() / self.len.max(1) + 4 * (self.schema.width() + 3)
    }

    fn column(&self, column: usize, rows: &Selection, _: &TimeZone) -> Column {
        let index = self.index();
        let bytes = if self.packing.is_some() { &index.unpacked } else { &self.stored };
        let (member, field) = &self.fields[column];
        let width = self.schema.width();
        let value = |at: usize| {
            let row = rows.row(at);
            let Some(Some(range)) = index.records.get(row) else { return Value::Null };
            let record = &bytes[range.start as usize..range.end as usize];
            self.schema.value(*member, record, index.places[row * width + member]).unwrap_or_default()
        };
        let values = (0..rows.len()).map(value);
        let int = |value| if let Value::Int(int) | Value::Timestamp(int) = value { Some(int) } else { None };
        match field.ty {
            Type::Int => Column::Int(values.map(int).collect()),
            Type::Timestamp => Column::Timestamp(values.map(int).collect()),
            ty => Column::from_values(ty, values),
        }
    }

    fn failures(&self) -> &[(Range<usize>, String, String)] {
        &self.index().failures
    }
}
