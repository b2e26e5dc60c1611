//! What kind of input this is, and how to cut it into chunks.

use std::{
    io::{self, Cursor, Read, Seek, SeekFrom},
    sync::Arc,
};

use encoding_rs::{Encoding, UTF_8};
use weir_core::event::Field;

use super::{
    Diagnostic, Format, Quotes, ReadOptions,
    cells::{Frame, RecordStart, Splitter, Table},
    chunks::{Chunks, Framing, Pace, Position, TextChunks},
    columnar,
    detect::{self, HEAD_BYTES, Sample},
    input::{Input, ShareRead, Stored},
    json::{self, DocumentChunks},
    logs::MemberForm,
    records::{self, Form, Sniffed, xml},
    stream::{self, Peek, Storage, Stream},
    text::{BYTE_ORDER_MARK, repaired, without_colours},
    workbook,
};

#[derive(Clone, Debug)]
pub struct Layout {
    pub format: Format,
    pub(super) storage: Storage,
    pub(super) body: Body,
    /// The workbook's sheet that is read.
    pub(super) sheet: Option<String>,
    /// What cuts the records of a format that has no lines.
    pub(super) splitter: Option<records::Splitter>,
    pub warnings: Vec<Diagnostic>,
}

#[derive(Clone, Debug)]
pub(super) enum Body {
    JsonLines,
    /// A JSON document, with the path to its list of records.
    JsonDocument(Vec<String>),
    Members(MemberForm),
    Cells(Table),
    Columns(Vec<Field>),
}

impl Layout {
    pub fn of_file(input: &Input, options: &ReadOptions) -> Result<Layout, Diagnostic> {
        let (stream, compression) = stream::unpack(input.open()?)?;
        let mut peek = Peek::new(stream);
        let storage = Storage { compression, ..Storage::PLAIN };
        let head = peek.first(HEAD_BYTES)?;
        if let Sniffed::Found(form) = records::sniff(head, head.len() < HEAD_BYTES, &input.ending(), options)? {
            return Ok(Layout::of_records(form, storage, options));
        }
        match detect::binary_format(peek.first(8)?, options)? {
            Some(Format::Xlsx) => {
                let (sheet, warning) = workbook::choose_sheet(input, options)?;
                let head = workbook::sheet_as_csv(input, &sheet, HEAD_BYTES)?;
                let options = ReadOptions {
                    format: Some(Format::Csv),
                    separator: Some(b','),
                    quotes: Some(Quotes::Doubled),
                    ..options.clone()
                };
                let mut layout =
                    detect::text_layout(Sample { text: &head, ending: "", is_whole: true, is_live: false }, &options)?;
                layout.warnings.extend(warning);
                if let Body::Cells(Table { splitter: Splitter::Csv { frame, .. }, .. }) = &mut layout.body {
                    frame.is_typed = true;
                }
                Ok(Layout { format: Format::Xlsx, sheet: Some(sheet), ..layout })
            }
            Some(format) => {
                let body = Body::Columns(columnar::fields(input, format, storage)?);
                Ok(Layout { format, storage, body, sheet: None, splitter: None, warnings: Vec::new() })
            }
            None => Layout::of_text(peek, storage, &input.ending(), options),
        }
    }

    fn of_records(form: Form, storage: Storage, options: &ReadOptions) -> Layout {
        let body = match columnar::records::fields(&form) {
            Some(fields) => Body::Columns(fields.into_iter().map(|(_, field)| field).collect()),
            None => Body::Members(MemberForm::Rewritten { is_timed: form.has_own_time() }),
        };
        let format = form.format();
        let splitter = Some(records::Splitter::new(form, Arc::new(options.clone())));
        Layout { format, storage, body, sheet: None, splitter, warnings: Vec::new() }
    }

    fn of_text(
        mut peek: Peek,
        mut storage: Storage,
        ending: &str,
        options: &ReadOptions,
    ) -> Result<Layout, Diagnostic> {
        let start = peek.first(200)?;
        storage.encoding = Encoding::for_bom(start)
            .map(|(marked, _)| marked)
            .or(options.encoding)
            .or_else(|| xml::declared_encoding(start))
            .unwrap_or(UTF_8);
        let mut peek = Peek::new(stream::transcode(peek.into_stream(), storage.encoding));
        let head = peek.first(HEAD_BYTES)?;
        storage.has_lone_returns = stream::has_lone_returns(head);
        let is_whole = head.len() < HEAD_BYTES;
        let mut head = repaired(&without_colours(head));
        if storage.has_lone_returns {
            head = head.replace("\r\n", "\n").replace('\r', "\n");
        }
        let text = head.trim_start_matches(BYTE_ORDER_MARK);
        let sample = Sample { text, ending, is_whole, is_live: false };
        if let Some(found) = xml::find_records(sample, false, options) {
            let layout =
                Layout::of_records(Form::Xml { name: found.name, is_windows: found.is_windows }, storage, options);
            return Ok(Layout { warnings: Vec::from_iter(found.warning), ..layout });
        }
        let mut layout = detect::text_layout(sample, options)?;
        let has_chosen_list = matches!(&layout.body, Body::JsonDocument(path) if !path.is_empty());
        if has_chosen_list && options.records.is_none() && !is_whole {
            let (body, warning) = json::find_records_in_all(peek.into_stream(), options);
            layout.body = body;
            layout.warnings = Vec::from_iter(warning);
        }
        Ok(Layout { storage, ..layout })
    }

    /// What it has found, by the settings that would say the same.
    pub fn as_settings(&self) -> Vec<(&'static str, String)> {
        let separator =
            self.separator().map(|byte| if byte == b'\t' { "tab".to_owned() } else { char::from(byte).into() });
        let records = if let Body::JsonDocument(path) = &self.body { Some(path.join(".")) } else { None };
        let found = [
            ("format", Some(self.format.to_string())),
            ("sheet", self.sheet.clone()),
            ("separator", separator),
            ("records", records.filter(|path| !path.is_empty())),
            ("encoding", Some(self.storage.encoding.name().to_lowercase())),
            ("time", self.has_own_time().then(|| "time".to_owned())),
        ];
        found.into_iter().filter_map(|(setting, value)| Some((setting, value?))).collect()
    }

    /// Whether the format has a field `time` that is the event time unless another is named.
    pub fn has_own_time(&self) -> bool {
        match &self.body {
            Body::Members(form) => form.has_own_time(),
            // The column is optional in a log none of whose first lines has a time.
            Body::Cells(table) => self.is_log() && table.headings.first().is_some_and(|time| !time.is_optional),
            _ => false,
        }
    }

    /// Whether colour codes are dropped from the text.
    pub(super) fn is_log(&self) -> bool {
        match &self.body {
            Body::Cells(Table { splitter: Splitter::Lines(..), .. }) => self.format != Format::Lines,
            body => matches!(body, Body::Members(_)),
        }
    }

    /// The file's chunks from a position on.
    pub fn open(&self, input: &Input, chunk_bytes: usize, from: Position) -> io::Result<(Box<dyn Chunks>, ShareRead)> {
        let columns = match &self.body {
            Body::Columns(fields) => {
                let form = self.splitter.as_ref().map(|splitter| &splitter.form);
                return columnar::open(input, (self.format, self.storage, form), fields.len(), chunk_bytes, from);
            }
            Body::Cells(table) => table.headings.len(),
            _ => 1,
        };
        let shrunk = || io::Error::other("the file has become shorter since the run was saved");
        let (mut file, share) = input.open_watched()?;
        let text: Stream = if let Some(sheet) = &self.sheet {
            // A sheet's lines are its rows, however its cells are spelled.
            let mut text = Cursor::new(workbook::sheet_as_csv(input, sheet, usize::MAX)?);
            let mut ends = memchr::memchr_iter(b'\n', text.get_ref().as_bytes()).map(|feed| feed + 1);
            let start = from.lines.checked_sub(1).map_or(Some(0), |last| ends.nth(last as usize)).ok_or_else(shrunk)?;
            text.set_position(start as u64);
            Box::new(text)
        } else if self.storage == Storage::PLAIN && self.splitter.is_none() {
            (input.size()? >= from.bytes).then_some(()).ok_or_else(shrunk)?;
            file.seek(SeekFrom::Start(from.bytes))?;
            file
        } else {
            let mut text = self.unpacked_text(file)?;
            (io::copy(&mut text.by_ref().take(from.bytes), &mut io::sink())? == from.bytes)
                .then_some(text)
                .ok_or_else(shrunk)?
        };
        // Short rows of a wide table take far more room as columns than as text.
        let pace = Pace::Bytes(chunk_bytes.min((16 << 20) / columns.max(1)));
        Ok((self.text_chunks(text, pace, from)?, share))
    }

    fn unpacked_text(&self, file: Box<dyn Stored>) -> io::Result<Stream> {
        let text = stream::transcode(stream::unpack(file)?.0, self.storage.encoding);
        Ok(match &self.splitter {
            Some(splitter) => splitter.rewritten(text),
            None if self.storage.has_lone_returns => stream::with_line_feeds(text),
            None => text,
        })
    }

    fn text_chunks(&self, text: Stream, pace: Pace, from: Position) -> io::Result<Box<dyn Chunks>> {
        Ok(match &self.body {
            Body::JsonDocument(path) => Box::new(DocumentChunks::new(text, path.clone(), pace, from)?),
            _ => Box::new(TextChunks::new(text, self.framing(), pace, from)),
        })
    }

    /// Where the records end, in any text but a JSON document.
    pub(super) fn framing(&self) -> Framing {
        match &self.body {
            Body::Cells(Table { splitter: Splitter::Csv { dialect, .. }, .. }) => Framing::Csv(*dialect),
            Body::Cells(Table { splitter: Splitter::Lines(_, start), .. }) => Framing::Lines(start.clone()),
            Body::Members(MemberForm::Container(runtime)) => Framing::Lines(RecordStart::AfterPieces(*runtime)),
            _ => Framing::Lines(RecordStart::EveryLine),
        }
    }

    pub(super) fn table(&self) -> Option<&Table> {
        if let Body::Cells(table) = &self.body { Some(table) } else { None }
    }

    pub(super) fn separator(&self) -> Option<u8> {
        self.table()?.separator()
    }

    pub(super) fn frame(&self) -> Option<&Frame> {
        self.table()?.frame()
    }
}
