//! Whether a file is simple enough for a reader that detects nothing, such as another engine's.

use super::{
    CHUNK_BYTES, DataFile, Dataset, DecimalMark, Placement, Position, Quotes,
    ahead::unless_raised,
    cells::{Splitter, Table},
    layout::Body,
    stream::Storage,
};

/// UTF-8 text with line feeds, perhaps in a `.gz` file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Plain {
    JsonLines,
    Csv { separator: u8, names: Vec<String>, has_header: bool },
}

impl DataFile {
    /// The file's format, if it is plain enough for another system to read. The error says what is special about the
    /// file.
    pub fn plain(&self) -> Result<Plain, String> {
        let Storage { compression, .. } = self.layout.storage;
        if self.input.member().is_some() {
            return Err("lies in an archive".to_owned());
        }
        if !self.labels.is_empty() {
            return Err("gets fields from its path".to_owned());
        }
        if (Storage { compression: None, ..self.layout.storage }) != Storage::PLAIN {
            return Err("is not UTF-8 text with line feeds".to_owned());
        }
        if compression != self.path.extension().is_some_and(|ending| ending == "gz").then_some("gzip") {
            return Err("is compressed other than as a `.gz` file".to_owned());
        }
        match &self.layout.body {
            Body::JsonLines => Ok(Plain::JsonLines),
            Body::Cells(Table { splitter: Splitter::Csv { dialect, frame }, headings })
                if self.layout.sheet.is_none() =>
            {
                let names: Vec<String> = headings.iter().map(|heading| heading.name.clone()).collect();
                let header = frame.headers.first();
                let separator = char::from(dialect.separator);
                let is_as_written = |header: &String| {
                    header.trim_end_matches(['\r', '\n']).split(separator).map(|cell| cell.trim_matches('"')).eq(&names)
                };
                let oddities = [
                    (frame.has_directives, "names its columns in a comment"),
                    (frame.headers.len() > 1, "has a header that changes"),
                    (!frame.nulls.is_empty(), "writes null as `\\N`"),
                    (dialect.quotes != Quotes::Doubled, "has quotes that are not doubled"),
                    (dialect.is_padded, "has its columns lined up with spaces"),
                    (frame.first_data_line > 1 + u64::from(header.is_some()), "has lines above its table"),
                    (!header.into_iter().all(is_as_written), "has a header with padded, blank or repeated names"),
                    (self.marks.len() > names.len(), "has rows with more cells than the first"),
                    (self.marks.contains(&DecimalMark::Comma), "has numbers with a decimal comma"),
                ];
                match oddities.into_iter().find(|(applies, _)| *applies) {
                    Some((_, oddity)) => Err(oddity.to_owned()),
                    None => Ok(Plain::Csv { separator: dialect.separator, names, has_header: header.is_some() }),
                }
            }
            _ => Err(format!("is in the format `{}`", self.layout.format)),
        }
    }

    /// How many records the survey could not make an event of.
    pub fn unreadable_records(&self) -> u64 {
        self.summary.as_ref().map_or(0, |summary| summary.malformed.count + summary.timeless.count)
    }
}

impl Dataset {
    /// A file's first event, as JSON.
    pub fn first_event(&self, file: &DataFile) -> Option<String> {
        let (mut chunks, _) = file.open(CHUNK_BYTES, Position::default()).ok()?;
        let chunk = chunks.next().ok()??;
        let events = unless_raised(|| self.decoder(file).decode(chunk, Placement::default())).ok()?.events;
        (!events.is_empty()).then(|| events.json(0))
    }
}
