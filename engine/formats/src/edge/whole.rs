//! A file that cannot be read as it grows, such as a compressed one, for a live source. The finite readers read it.

use std::{
    io::{self, Read},
    path::Path,
    sync::Arc,
};

use weir_core::{
    event::{JsonWriter, Micros, Type, Value, json},
    pool::Pool,
};

use crate::{
    DataFile, Dataset, Decoded, Decoder, Depth, Diagnostic, Placement, Position, ReadOptions, ShownOrder, Span,
    Transcript, Unreadable,
    ahead::unless_raised,
    chunks::Chunks,
    detect, gathering, stream,
    text::{line_feeds, repaired},
};

/// Whether a file that starts with these bytes is anything but text.
pub fn is_read_whole(start: &[u8]) -> bool {
    stream::compression_of(start).is_some()
        || start.starts_with(crate::records::EVTX_MAGIC)
        || detect::binary_format(start, &ReadOptions::default()) != Ok(None)
}

/// A file, or a member of an archive, that has been surveyed.
pub struct Member {
    dataset: Arc<Dataset>,
    index: usize,
    /// The source's options, with which the records will be decoded.
    options: Arc<ReadOptions>,
    reader: Option<(Box<dyn Chunks>, Decoder)>,
    shown: ShownOrder,
    pub position: Position,
    /// The records in this many lines at the start are left out.
    pub skipped_lines: u64,
}

impl Member {
    /// Surveys a file, and returns its members with any warnings. It fails unless the file is complete.
    pub fn all_of(path: &Path, name: &str, options: ReadOptions) -> Result<(Vec<Member>, Vec<Diagnostic>), Diagnostic> {
        let survey = |options: &ReadOptions| {
            gathering::dataset(&[path.to_owned()], &[name.to_owned()], options, Depth::Whole, &Pool::new(1))
        };
        // The journal is decoded with the source's time format. If that takes no other spelling, timestamps keep theirs.
        let is_strict = options.times.read(&Value::Timestamp(0).to_string()).is_err();
        let fields = options.fields.iter().filter(|field| !is_strict || field.ty != Type::Timestamp).cloned().collect();
        let finite = ReadOptions { fields, ..options.clone() };
        let mut dataset = match survey(&finite) {
            // Earlier files may have shown how dates are written. If not, each record says what is wrong with its time.
            Err(remark) if matches!(remark.setting, "time" | "time_format") => {
                survey(&ReadOptions { time: Vec::new(), is_timeless: true, ..finite })?
            }
            other => other?,
        };
        let warnings = std::mem::take(&mut dataset.warnings);
        let dataset = Arc::new(dataset);
        let options = Arc::new(options);
        let member = |index| Member {
            dataset: dataset.clone(),
            index,
            options: options.clone(),
            reader: None,
            shown: ShownOrder::default(),
            position: Position::default(),
            skipped_lines: 0,
        };
        Ok(((0..dataset.files.len()).map(member).collect(), warnings))
    }

    fn file(&self) -> &DataFile {
        &self.dataset.files[self.index]
    }

    /// The name to use for the member in messages and events.
    pub fn name(&self) -> &str {
        &self.file().name
    }

    /// The member's name inside its archive, if it is in one.
    pub fn inner_name(&self) -> Option<&str> {
        self.file().input.member()
    }

    pub fn span(&self) -> Option<Span> {
        self.file().summary.as_ref()?.span
    }

    /// Whether having it open takes much memory.
    pub fn is_sheet(&self) -> bool {
        self.file().layout.sheet.is_some()
    }

    pub fn is_open(&self) -> bool {
        self.reader.is_some()
    }

    pub fn open(&mut self, chunk_bytes: usize) -> io::Result<()> {
        let (chunks, _) = self.file().open(chunk_bytes, self.position)?;
        self.reader = Some((chunks, self.dataset.decoder(self.file())));
        Ok(())
    }

    pub fn close(&mut self) {
        self.reader = None;
    }

    /// The next records, or `None` if the member has ended or is not open.
    pub fn read(&mut self) -> io::Result<Option<Transcript>> {
        let Some((chunks, decoder)) = &mut self.reader else { return Ok(None) };
        let Some(chunk) = chunks.next()? else { return Ok(None) };
        let decoded = unless_raised(|| decoder.decode(chunk, Placement::default()))?;
        self.position = chunks.position();
        let records = self.transcribe(&decoded, false);
        if self.file().timing.reader == self.options.times {
            return Ok(Some(records));
        }
        self.shown.learn(&records, &self.options);
        Ok(Some(if self.shown.order().is_some() { records } else { self.transcribe(&decoded, true) }))
    }

    /// `is_order_unknown` says that only later records of the file show whether its dates start with the day.
    fn transcribe(&self, decoded: &Decoded, is_order_unknown: bool) -> Transcript {
        let timing = &self.file().timing;
        let is_respelled = std::iter::zip(&timing.fields, &self.options.time).any(|(own, given)| own != given);
        let mut records = Transcript { has_own_time: self.file().layout.has_own_time(), ..Transcript::default() };
        let mut unreadable = decoded.unreadable.iter().filter(|record| record.line > self.skipped_lines).peekable();
        let writer = JsonWriter::new(&decoded.events);
        let mut text = Vec::new();
        let mut lines = 0;
        let keys = decoded.events.keys();
        for row in 0..=keys.len() {
            let line = keys.get(row).map_or(u64::MAX, |key| key.offset());
            while let Some(record) = unreadable.next_if(|record| record.line < line) {
                lines += 1;
                text.push(b'\n');
                records.unreadable.push(Unreadable { line: lines, ..record.clone() });
            }
            if row == keys.len() || line <= self.skipped_lines {
                continue;
            }
            if is_respelled || is_order_unknown {
                let is_exact = || decoded.open_times.binary_search_by_key(&(row as u32), |(row, _)| *row).is_err();
                let instant = (is_order_unknown && timing.fields.len() == 1 && is_exact()).then(|| keys[row].time);
                self.write_with_readable_time(&json::written(|out| writer.write(row, out)), instant, &mut text);
            } else {
                writer.write(row, &mut text);
            }
            lines += 1;
            text.push(b'\n');
        }
        Transcript { json_lines: repaired(&text), ..records }
    }

    /// The journal is decoded without the survey. So time fields take the spelling that the settings have, and a date
    /// that would be read otherwise is written as its `instant`.
    fn write_with_readable_time(&self, event: &str, instant: Option<Micros>, out: &mut Vec<u8>) {
        out.push(b'{');
        for (quoted, value) in json::members(event) {
            let name = json::unquote(quoted);
            let mut times = std::iter::zip(&self.file().timing.fields, &self.options.time);
            let given = times.find(|(own, _)| **own == name).map(|(_, given)| given.as_str());
            json::write_separator(out);
            json::write_string(given.unwrap_or(&name), out);
            out.push(b':');
            let as_it_is = || self.options.times.instant(&json::value(value).to_string());
            match instant.filter(|instant| given.is_some() && as_it_is() != Ok(*instant)) {
                Some(instant) => json::write_value(&Value::Timestamp(instant), out),
                None => out.extend_from_slice(value.as_bytes()),
            }
        }
        out.push(b'}');
    }
}

/// How many lines the file's first `bytes` unpack to. `None` unless they are complete compressed data.
pub fn lines_packed_in(path: &Path, bytes: u64) -> Option<u64> {
    let (mut text, compression) = stream::unpack(Box::new(std::fs::File::open(path).ok()?.take(bytes))).ok()?;
    compression?;
    let mut lines = 0;
    let mut piece = Vec::new();
    while stream::read_some(&mut text, &mut piece, 64 << 10).ok()? > 0 {
        lines += line_feeds(&piece);
        piece.clear();
    }
    Some(lines)
}
