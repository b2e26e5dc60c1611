//! An open `file` sink: cuts the events into parts, and puts each part in its place.

use std::{
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom},
    ops::Range,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    Encoding, Plan,
    ledger::Ledger,
    place::{self, Draft},
};
use crate::{
    event::{Batch, Micros},
    fault::RunError,
    formats::encode::{Compression, Compressor, ParquetRows, ParquetWriter},
    node::{Encoded, SinkContext, SinkWriter},
};

enum Body {
    Text(Compressor<File>),
    Parquet(Box<ParquetWriter<File>>),
}

/// The file being written.
struct Part {
    body: Body,
    draft: Option<Draft>,
    period: Micros,
    number: u64,
    /// Before compression, without the header.
    bytes: u64,
}

/// One batch, ready for either kind of body.
enum Rows {
    Text(Encoded),
    Parquet(ParquetRows),
}

impl Rows {
    /// The size of all the rows before this one.
    fn offset(&self, row: usize) -> usize {
        let (Rows::Text(Encoded { ends, .. }) | Rows::Parquet(ParquetRows { ends, .. })) = self;
        row.checked_sub(1).map_or(0, |before| ends[before])
    }
}

pub struct FileWriter {
    plan: Arc<Plan>,
    is_live: bool,
    is_durable: bool,
    part: Option<Part>,
    /// The period and the number of the last part, which a checkpoint may have ended.
    last_part: Option<(Micros, u64)>,
    /// The files that were added to or made since the last checkpoint.
    unsynced: Vec<PathBuf>,
    /// The complete parts of a finite run.
    drafts: Vec<Draft>,
    /// Each period of a finite run with its last part's number. Higher numbers are left from an earlier run.
    last_numbers: Vec<(Micros, u64)>,
}

impl FileWriter {
    pub fn open(plan: Arc<Plan>, cx: &SinkContext) -> Result<FileWriter, RunError> {
        let mut writer = FileWriter {
            plan,
            is_live: cx.is_live,
            is_durable: cx.is_durable,
            part: None,
            last_part: None,
            unsynced: Vec::new(),
            drafts: Vec::new(),
            last_numbers: Vec::new(),
        };
        writer.begin(cx).map_err(|error| writer.failure(&error))?;
        Ok(writer)
    }

    fn begin(&mut self, cx: &SinkContext) -> io::Result<()> {
        let ledger: Option<Ledger> =
            cx.saved.as_deref().map(postcard::from_bytes).transpose().map_err(io::Error::other)?;
        if let Some(ledger) = ledger.as_ref().filter(|_| cx.follows_crash)
            && !ledger.cut_back(&self.plan)?
        {
            cx.link.warn(format!(
                "{} is shorter than at the checkpoint; what it has lost is not written again",
                self.plan.location
            ));
        }
        match ledger.and_then(|ledger| ledger.open_part) {
            Some((period, number, bytes)) => {
                self.open_part(period, number)?;
                self.part.iter_mut().for_each(|part| part.bytes = bytes);
                Ok(())
            }
            // A Parquet part with no rows would be litter.
            None if self.plan.rolling.period.is_some() || self.is_parquet() && cx.saved.is_some() => Ok(()),
            None => self.start_part(0, 1),
        }
    }

    fn is_parquet(&self) -> bool {
        matches!(self.plan.encoding, Encoding::Parquet(_))
    }

    fn failure(&self, error: &io::Error) -> RunError {
        RunError::io(format_args!("write {}", self.plan.location), error)
    }

    fn path(&self, period: Micros, number: u64) -> PathBuf {
        match self.plan.rolling.label(period, number).as_str() {
            "" => self.plan.location.path.clone(),
            label => self.plan.name.with_label(label),
        }
    }

    fn start_part(&mut self, period: Micros, mut number: u64) -> io::Result<()> {
        self.end_part()?;
        // A live run adds to what is there. It cannot add to Parquet, nor tell how full a compressed part is.
        if self.is_live && (self.is_parquet() || self.plan.rolling.bytes.is_some()) {
            while self.path(period, number).is_file() {
                number += 1;
            }
        }
        self.open_part(period, number)
    }

    fn open_part(&mut self, period: Micros, number: u64) -> io::Result<()> {
        let (path, is_parquet) = (self.path(period, number), self.is_parquet());
        let is_stream = place::is_stream(&path);
        self.last_part = Some((period, number));
        self.unsynced.extend(Some(path.clone()).filter(|_| self.is_durable && !is_stream));
        let (file, draft) = if is_stream || (self.is_live && !is_parquet) {
            (place::append(&path)?, None)
        } else {
            Draft::beside(&path).map(|(file, draft)| (file, Some(draft)))?
        };
        let body = match &self.plan.encoding {
            Encoding::Parquet(layout) => Body::Parquet(Box::new(ParquetWriter::new(file, layout)?)),
            Encoding::Text(encoder) => {
                let (compression, mut opening) = (self.plan.name.compression, encoder.header());
                if !is_stream && file.metadata()?.len() > 0 {
                    opening = continuation(&path, &opening, compression)?.to_vec();
                }
                let mut body = Compressor::new(file, compression);
                body.write(&opening)?;
                Body::Text(body)
            }
        };
        self.part = Some(Part { body, draft, period, number, bytes: 0 });
        Ok(())
    }

    fn end_part(&mut self) -> io::Result<()> {
        let Some(part) = self.part.take() else { return Ok(()) };
        match part.body {
            Body::Text(mut text) => text.end_frame()?,
            Body::Parquet(table) => table.finish()?,
        }
        if self.is_live {
            return part.draft.map_or(Ok(()), Draft::publish);
        }
        self.drafts.extend(part.draft);
        self.last_numbers.pop_if(|(period, _)| *period == part.period);
        self.last_numbers.push((part.period, part.number));
        Ok(())
    }

    fn write_events(&mut self, events: &Batch, encoded: Encoded) -> io::Result<()> {
        let plan = self.plan.clone();
        let rows = match &plan.encoding {
            Encoding::Text(_) => Rows::Text(encoded),
            Encoding::Parquet(layout) => Rows::Parquet(layout.rows(&plan.shape.apply(events))?),
        };
        if self.part.is_none() && !events.is_empty() {
            let period = plan.rolling.period_of(events.clock(0));
            let (period, number) = self.last_part.filter(|(last, _)| period <= *last).unwrap_or((period, 1));
            self.start_part(period, number)?;
        }
        let mut unwritten = 0;
        for row in (0..events.len()).take_while(|_| plan.rolling.is_on()) {
            let period = plan.rolling.period_of(events.clock(row));
            let (period, number) = match &self.part {
                // When clocks are put back, the repeated hour stays in the part that is open.
                Some(part) if period <= part.period => {
                    let bytes = part.bytes + (rows.offset(row) - rows.offset(unwritten)) as u64;
                    if plan.rolling.bytes.is_none_or(|limit| bytes < limit) {
                        continue;
                    }
                    (part.period, part.number + 1)
                }
                _ => (period, 1),
            };
            self.write_rows(&rows, unwritten..row)?;
            self.start_part(period, number)?;
            unwritten = row;
        }
        self.write_rows(&rows, unwritten..events.len())
    }

    fn write_rows(&mut self, rows: &Rows, range: Range<usize>) -> io::Result<()> {
        let Some(part) = &mut self.part else { return Ok(()) };
        let bytes = rows.offset(range.start)..rows.offset(range.end);
        part.bytes += bytes.len() as u64;
        match (&mut part.body, rows) {
            (Body::Text(text), Rows::Text(encoded)) => text.write(&encoded.bytes[bytes]),
            (Body::Parquet(table), Rows::Parquet(rows)) => table.write(rows, range),
            _ => unreachable!("the body and the rows come from one encoding"),
        }
    }

    /// Ends the compression frame or the Parquet part, so that the files are whole as they stand.
    fn take_stock(&mut self) -> io::Result<Ledger> {
        let mut open_part = None;
        match &mut self.part {
            Some(Part { body: Body::Text(text), period, number, bytes, .. }) => {
                text.end_frame()?;
                open_part = Some((*period, *number, *bytes));
            }
            Some(Part { bytes: 1.., draft: Some(_), .. }) => self.end_part()?,
            _ => {}
        }
        self.sync()?;
        Ok(Ledger::of(&self.plan, open_part))
    }

    fn sync(&mut self) -> io::Result<()> {
        let still_open = self.unsynced.last().filter(|_| self.part.is_some()).cloned();
        for path in std::mem::replace(&mut self.unsynced, still_open.into_iter().collect()) {
            // A file that has been moved away, or is still a draft, isn't there.
            File::open(path).ok().map_or(Ok(()), |file| file.sync_data())?;
        }
        Ok(())
    }

    fn publish(&mut self) -> io::Result<()> {
        self.end_part()?;
        self.sync()?;
        self.drafts.drain(..).try_for_each(Draft::publish)?;
        for (period, last) in self.last_numbers.iter().filter(|_| self.plan.rolling.bytes.is_some()) {
            let stale = (last + 1..).map(|number| self.path(*period, number));
            stale.take_while(|path| path.is_file()).try_for_each(fs::remove_file)?;
        }
        Ok(())
    }
}

/// What to write before adding to a file that has text: a line end, if its last line was cut short.
fn continuation(path: &Path, header: &[u8], compression: Compression) -> io::Result<&'static [u8]> {
    let mut file = File::open(path)?;
    let mut found = Vec::new();
    compression.reader(&file)?.take(header.len() as u64).read_to_end(&mut found)?;
    if found != header {
        let header = String::from_utf8_lossy(header);
        return Err(io::Error::other(format!(
            "a live run adds to the file, but its columns are not {}; move it away or choose another path",
            header.trim_end()
        )));
    }
    let mut last = [b'\n'];
    if compression == Compression::None {
        file.seek(SeekFrom::End(-1))?;
        file.read_exact(&mut last)?;
    }
    Ok(if last == [b'\n'] { b"" } else { b"\n" })
}

impl SinkWriter for FileWriter {
    fn write(&mut self, events: &Batch, encoded: Encoded) -> Result<(), RunError> {
        self.write_events(events, encoded).map_err(|error| self.failure(&error))
    }

    fn flush(&mut self) -> Result<(), RunError> {
        let Some(Part { body: Body::Text(text), draft: None, .. }) = &mut self.part else { return Ok(()) };
        text.end_frame().map_err(|error| self.failure(&error))
    }

    fn save(&mut self) -> Result<Vec<u8>, RunError> {
        let saved = self.take_stock().and_then(|ledger| postcard::to_stdvec(&ledger).map_err(io::Error::other));
        saved.map_err(|error| self.failure(&error))
    }

    fn finish(mut self: Box<Self>) -> Result<(), RunError> {
        self.publish().map_err(|error| self.failure(&error))
    }
}

impl Drop for FileWriter {
    /// A live run's events cannot be had again, so what was written is kept even when the run fails.
    fn drop(&mut self) {
        let is_empty_draft = matches!(self.part, Some(Part { bytes: 0, draft: Some(_), .. }));
        if self.is_live && !(self.is_durable && is_empty_draft) {
            let _ = self.end_part();
        }
    }
}
