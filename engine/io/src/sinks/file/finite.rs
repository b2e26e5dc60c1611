//! The writer of a finite run: its parts wait beside their targets, and replace them once the run has succeeded.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::PathBuf,
    sync::Arc,
};

use weir_core::{event::Batch, fault::RunError, pool::Pool};
use weir_formats::encode::{Compressor, ParquetWriter};
use weir_node::{Encoded, Link, SinkContext, SinkWriter};

use super::{
    Encoding, Plan,
    parts::{Part, Rows},
    place::{self, Draft},
    signature,
};

/// An Avro block ends once its records take this much.
const AVRO_BLOCK_BYTES: usize = 128 << 10;

enum Output {
    Open(File),
    /// It is opened for each write, since a sink may have more files than a process may have open.
    Closed(PathBuf),
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Output::Open(file) => file.write(bytes),
            Output::Closed(path) => File::options().append(true).open(path)?.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

enum Body {
    Text(Compressor<Output>),
    Parquet(Box<ParquetWriter<Output>>),
}

/// The Avro records that wait for their block to fill.
#[derive(Default)]
struct Block {
    count: usize,
    bytes: Vec<u8>,
}

impl Block {
    fn write(&mut self, plan: &Plan, text: &mut Compressor<Output>) -> io::Result<()> {
        let Block { count, bytes } = std::mem::take(self);
        plan.avro().filter(|_| count > 0).map_or(Ok(()), |file| text.write(&file.pack(count, &bytes)?))
    }
}

pub struct FiniteWriter {
    plan: Arc<Plan>,
    link: Link,
    pool: Option<Pool>,
    /// Set for Parquet that a live run sends into a pipe, which gets its footer however the run ends.
    is_live: bool,
    open: Option<(Part, Body)>,
    block: Block,
    drafts: Vec<Draft>,
    /// The last part of each period. Higher numbers are left from an earlier run.
    last_parts: Vec<Part>,
}

impl FiniteWriter {
    pub fn open(plan: Arc<Plan>, cx: SinkContext) -> io::Result<FiniteWriter> {
        let mut writer = FiniteWriter {
            plan,
            link: cx.link,
            pool: cx.pool,
            is_live: cx.is_live,
            open: None,
            block: Block::default(),
            drafts: Vec::new(),
            last_parts: Vec::new(),
        };
        if writer.plan.rolling.period.is_none() {
            writer.start_part(Part::new(0, 1))?;
        }
        Ok(writer)
    }

    fn start_part(&mut self, part: Part) -> io::Result<()> {
        self.end_part()?;
        let path = self.plan.path(&part);
        let file = if place::is_stream(&path) {
            Output::Open(place::append(&path)?)
        } else {
            let (file, draft) = Draft::beside(&path)?;
            let draft = self.drafts.push_mut(draft);
            if self.plan.is_one_of_many { Output::Closed(draft.path().to_owned()) } else { Output::Open(file) }
        };
        let body = match &*self.plan.encoding {
            Encoding::Parquet(layout) => {
                Body::Parquet(Box::new(ParquetWriter::new(file, &layout.columns())?.helped_by(self.pool.clone())))
            }
            Encoding::Text(_) => {
                let mut text = Compressor::new(file, self.plan.name.compression);
                text.write(&self.plan.header())?;
                text.write(self.around_xml(b"<events>\n"))?;
                Body::Text(text)
            }
        };
        self.open = Some((part, body));
        Ok(())
    }

    /// A document needs one element around all others, which only a file that ends can have.
    fn around_xml(&self, tag: &'static [u8]) -> &'static [u8] {
        if self.plan.records.as_ref().is_some_and(|records| records.encoder.format == weir_formats::Format::Xml) {
            tag
        } else {
            &[]
        }
    }

    pub fn end_part(&mut self) -> io::Result<()> {
        let Some((part, body)) = self.open.take() else { return Ok(()) };
        self.last_parts.pop_if(|last| last.period == part.period);
        self.last_parts.push(part);
        match body {
            Body::Text(mut text) => {
                self.block.write(&self.plan, &mut text)?;
                text.write(self.around_xml(b"</events>\n"))?;
                text.end_frame()
            }
            Body::Parquet(table) => table.finish().map(drop),
        }
    }

    fn write_events(&mut self, events: &Batch, encoded: Encoded) -> io::Result<()> {
        let rows = self.plan.rows(events, encoded)?;
        let mut unwritten = 0;
        while unwritten < events.len() {
            let last = self.open.as_ref().map(|(part, _)| part);
            if let Some(next) = self.plan.rolling.next_part(last, events, unwritten) {
                self.start_part(next)?;
            }
            let Some((part, body)) = &mut self.open else { break };
            let taken = self.plan.rolling.fill(part, events, &rows, unwritten);
            unwritten = taken.end;
            match (body, &rows) {
                (Body::Text(text), Rows::Text(encoded)) if self.plan.avro().is_some() => {
                    for row in taken {
                        self.block.bytes.extend_from_slice(&encoded.bytes[rows.span(&(row..row + 1))]);
                        self.block.count += 1;
                        if self.block.bytes.len() >= AVRO_BLOCK_BYTES {
                            self.block.write(&self.plan, text)?;
                        }
                    }
                }
                (Body::Text(text), Rows::Text(encoded)) => text.write(&encoded.bytes[rows.span(&taken)])?,
                (Body::Parquet(table), Rows::Parquet(rows)) => table.write(rows, taken)?,
                _ => unreachable!("the body and the rows come from one encoding"),
            }
        }
        Ok(())
    }

    fn publish(&mut self) -> io::Result<()> {
        self.end_part()?;
        let is_numbered = self.plan.rolling.bytes.is_some();
        for draft in self.drafts.drain(..) {
            if is_numbered {
                signature::sign(draft.path(), draft.target());
            }
            draft.publish()?;
        }
        self.last_parts.iter().filter(|_| is_numbered).try_for_each(|last| self.remove_parts_after(last))
    }

    /// Removes what a longer run left, so that nobody takes it for a part of this run's result.
    fn remove_parts_after(&self, last: &Part) -> io::Result<()> {
        let later = (last.number + 1..).map(|number| Part::new(last.period, number));
        for part in later.take_while(|part| self.plan.path(part).is_file()) {
            let path = self.plan.path(&part);
            if signature::is_signed(&path) {
                fs::remove_file(path)?;
            } else {
                self.link.warn(format!(
                    "part {} of {} is not from this run; it stays, since Weir cannot tell that it wrote it",
                    self.plan.rolling.label(&part),
                    self.plan.location
                ));
            }
        }
        Ok(())
    }
}

impl SinkWriter for FiniteWriter {
    fn write(&mut self, events: &Batch, encoded: Encoded) -> Result<(), RunError> {
        self.write_events(events, encoded).map_err(|error| self.plan.failure(&error))
    }

    fn flush(&mut self) -> Result<(), RunError> {
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<(), RunError> {
        self.publish().map_err(|error| self.plan.failure(&error))
    }
}

impl Drop for FiniteWriter {
    fn drop(&mut self) {
        if self.is_live {
            _ = self.end_part();
        }
    }
}
