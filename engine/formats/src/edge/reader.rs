//! Writes the records of a text whose layout is known out as JSON Lines.

use std::io::{self, Cursor};

use weir_core::event::{Type, time_text::Evidence};

use crate::{
    Diagnostic, ReadOptions, Transcript, cells,
    chunks::{Chunks, Content, Pace, Position},
    detect::{self, LINES_SAMPLED, Sample},
    json::DocumentChunks,
    layout::{Body, Layout},
    logs::{MemberForm, decimals::Decimals},
    stamps::Timing,
    text::{BYTE_ORDER_MARK, line_feeds, repaired, without_colours},
};

pub struct Reader {
    pub layout: Layout,
    rows: cells::RowMemory,
    decimals: Decimals,
    /// The keys of logfmt that the first lines showed to hold versions.
    versions: Vec<String>,
    has_checked_times: bool,
}

/// The first records of a text.
pub struct Piece {
    pub records: Transcript,
    /// How many lines they took, if there was no room for the rest.
    pub stopped_after: Option<u64>,
}

impl Reader {
    /// A reader for the text that begins with `sample`.
    pub fn of(sample: Sample<'_>, options: &ReadOptions) -> Result<Reader, String> {
        let mut layout = detect::text_layout(sample, options).map_err(|remark| remark.message)?;
        respell_time(&mut layout, options);
        Ok(Reader {
            layout,
            rows: cells::RowMemory::default(),
            decimals: Decimals::default(),
            versions: Vec::new(),
            has_checked_times: false,
        })
    }

    /// Learns the fields' types from its first lines, which may be all that it has.
    pub fn learn(&mut self, head: &str, is_whole: bool, options: &ReadOptions) {
        if let Body::Cells(table) = &self.layout.body {
            self.rows.learn(table, head, is_whole, &Timing::of(&self.layout, options), options);
        }
        if let Body::Members(form @ MemberForm::Logfmt) = &self.layout.body {
            form.as_json(head, 1, |key, value| options.declared(key).is_none() && self.decimals.see(key, value));
            for (key, warning) in self.decimals.versions() {
                self.versions.push(key.to_owned());
                self.layout.warnings.push(warning);
            }
        }
    }

    /// What a table's first rows say about its columns, for another reader to [`Reader::adopt`].
    pub fn preview(&mut self, text: &str, options: &ReadOptions) -> (Vec<cells::KnownColumn>, Vec<Diagnostic>) {
        self.learn(text.trim_start_matches(BYTE_ORDER_MARK), false, options);
        let Body::Cells(table) = &self.layout.body else { return Default::default() };
        (self.rows.known_columns(table, options), self.rows.take_warnings())
    }

    pub fn adopt(&mut self, columns: &[cells::KnownColumn], options: &ReadOptions) {
        if let Body::Cells(table) = &self.layout.body {
            self.rows.adopt(table, columns, options);
        }
    }

    pub fn later_header(&self) -> Option<Vec<String>> {
        self.rows.later_header()
    }

    pub fn resume_below(&mut self, names: &[String], options: &ReadOptions) {
        if let Body::Cells(table) = &self.layout.body {
            self.rows.resume_below(names, table, options);
        }
    }

    pub fn is_json(&self) -> bool {
        matches!(self.layout.body, Body::JsonLines | Body::JsonDocument(_))
    }

    /// Whole records, which start at `first_line` of their input.
    ///
    /// Rows stop once they fill `room` bytes. The other formats grow by a small factor at most.
    pub fn transcribe(&mut self, text: &str, first_line: u64, options: &ReadOptions, room: usize) -> Piece {
        let layout = &mut self.layout;
        let plain = layout.is_log().then(|| repaired(&without_colours(text.as_bytes())));
        let text = plain.as_deref().unwrap_or(text).trim_start_matches(BYTE_ORDER_MARK);
        let mut next_line = None;
        let (mut objects, mut unreadable) = match &layout.body {
            Body::Cells(table) => {
                let (objects, unreadable, next) = self.rows.rows_as_json(table, text, first_line, options, room);
                next_line = next;
                (objects, unreadable)
            }
            Body::Members(form) => form.as_json(text, first_line, |key, value| match options.declared(key) {
                Some(ty) => ty == Type::String,
                None => self.versions.iter().any(|known| known == key) || self.decimals.see(key, value),
            }),
            Body::JsonDocument(path) => {
                let mut records = records_of_document(text, path);
                records.warnings.append(&mut layout.warnings);
                return Piece { records, stopped_after: None };
            }
            _ => (text.as_bytes().to_vec(), Vec::new()),
        };
        let stopped_after = next_line.map(|line| line - first_line);
        let all_lines = || line_feeds(text.as_bytes()) + u64::from(!text.is_empty() && !text.ends_with('\n'));
        let lines = stopped_after.unwrap_or_else(all_lines);
        unreadable.iter_mut().for_each(|record| record.line -= first_line - 1);
        objects.resize(objects.len() + lines.saturating_sub(line_feeds(&objects)) as usize, b'\n');
        let json_lines = String::from_utf8(objects).unwrap_or_else(|invalid| repaired(invalid.as_bytes()));
        let warnings = [std::mem::take(&mut layout.warnings), self.rows.take_warnings()].concat();
        let mut records = Transcript { json_lines, unreadable, has_own_time: layout.has_own_time(), warnings };
        if !self.has_checked_times && !records.json_lines.trim_start().is_empty() {
            self.has_checked_times = true;
            records.warnings.extend(doubt_about_times(&records, options));
        }
        Piece { records, stopped_after }
    }
}

/// A stream's numbers are each read by themselves, so years and months would be taken for seconds.
fn doubt_about_times(records: &Transcript, options: &ReadOptions) -> Option<Diagnostic> {
    let mut evidence = Evidence::default();
    records.time_texts(options).take(LINES_SAMPLED).for_each(|time| evidence.see(&time));
    Some(Diagnostic::new("time_format", evidence.doubt(&options.times)?))
}

/// The journal is read without the layout, so a time column takes the spelling that the settings have.
fn respell_time(layout: &mut Layout, options: &ReadOptions) {
    let in_table = Timing::of(layout, options).fields;
    if let Body::Cells(table) = &mut layout.body {
        for (wanted, found) in options.time.iter().zip(&in_table) {
            let headings = table.headings.iter_mut().filter(|heading| heading.name == *found);
            headings.for_each(|heading| heading.name.clone_from(wanted));
        }
    }
}

fn records_of_document(text: &str, path: &[String]) -> Transcript {
    let read = || -> io::Result<String> {
        let text = Box::new(Cursor::new(text.to_owned()));
        let mut chunks = DocumentChunks::new(text, path.to_vec(), Pace::Bytes(usize::MAX), Position::default())?;
        Ok(match chunks.next()?.map(|chunk| chunk.content) {
            Some(Content::Text(lines)) => repaired(&lines),
            _ => String::new(),
        })
    };
    match read() {
        Ok(json_lines) => Transcript { json_lines, ..Transcript::default() },
        Err(error) => Transcript::of_unreadable(text.as_bytes(), error.to_string()),
    }
}
