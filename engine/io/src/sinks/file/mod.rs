//! The `file` sink.

mod finite;
mod live;
mod names;
mod parts;
pub(super) mod place;
mod signature;
#[cfg(test)]
mod tests;

use std::{
    io,
    path::PathBuf,
    sync::{Arc, LazyLock},
};

use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;
use weir_core::{clock::wall_clock, event::Batch, fault::RunError};
use weir_formats::encode::{Compression, ParquetLayout, TextEncoder};
use weir_node::{
    Behaviour, Build, Category, Encoded, Kind, Location, Sink, SinkContext, SinkWriter, Takes, WritesTo,
    setting::{Duration, FilePath, Size},
};

pub use self::live::salvage_rows;
use self::{
    finite::FiniteWriter,
    live::LiveWriter,
    names::FileName,
    parts::{Part, Rolling, Rows},
};
use super::spelling::{Finality, OutputFields, Spelling};

/// Writes events to a file.
///
/// A finite run replaces the file when it has succeeded; a live run appends to it.
#[derive(Deserialize, JsonSchema)]
pub struct File {
    /// The file to write. An ending of `.gz` or `.zst` compresses it. Missing folders are made.
    #[schemars(title = "File")]
    path: FilePath,
    /// How events are written. By default the file's ending decides, and JSON Lines is for any other ending.
    format: Option<Format>,
    /// Start a new file for each such stretch of event time: `out.csv` becomes `out-2024-05-01.csv` and so on.
    #[schemars(title = "New file every", extend("x-group" = "Rolling"))]
    roll_every: Option<Duration>,
    /// Start a new file when one holds this much before compression, such as `100MB`: `out-0001.csv` and so on.
    #[schemars(title = "New file at size", extend("x-group" = "Rolling"))]
    roll_size: Option<Size>,
    #[serde(flatten)]
    finality: Finality,
    #[serde(flatten)]
    spelling: Spelling,
}

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Format {
    /// One JSON object a line.
    Jsonl,
    /// A header, then one row an event.
    Csv,
    /// Typed, compressed columns.
    Parquet,
}

impl Kind for File {
    const NAME: &'static str = "file";
    const CATEGORY: Category = Category::Sink;
    const ICON: &'static str = "floppy-disk";
    const SEARCH_WORDS: &'static str = "csv json parquet save";
    const TAKES: Takes = Takes::One;
    const WRITES_TO: WritesTo = WritesTo::Files;
    const PORTS: &'static [&'static str] = &[];
    const EXAMPLE: &'static str = "save: {kind: file, from: events, path: out/events.csv.gz, time_field: at}";

    fn summary(&self) -> String {
        match (&self.roll_every, &self.roll_size) {
            (Some(period), _) => format!("Write {}, a file per {period}", self.path),
            (_, Some(size)) => format!("Write {}, a file per {}", self.path, size.0),
            _ => format!("Write {}", self.path),
        }
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        if let Some(preceded) = self.finality.preceded(cx) {
            return Some(preceded);
        }
        let shape = self.spelling.shape(cx);
        let rolling = self.rolling(cx);
        let location = cx.path("path", &self.path)?;
        let name = FileName::of(&location.path).filter(|_| !location.path.is_dir() && !self.path.ends_with('/'));
        let Some(name) = name else {
            cx.error("path", format!("`{location}` is a folder")).help("add the name of a file".to_owned());
            return None;
        };
        if !self.is_plain_path(cx, &location) {
            return None;
        }
        let encoding = self.encoding(cx, &name, &shape);
        let rolling = rolling?;
        if rolling.is_on() && place::is_stream(&location.path) {
            cx.error("path", format!("`{location}` is a device or a pipe, so it cannot be rolled"));
            return None;
        }
        if rolling.is_on() {
            // Inputs exist already, so the files that are there now are all that could be overwritten.
            name.labelled_like(&rolling.label(&Part::new(0, 1)))
                .into_iter()
                .for_each(|part| cx.writes_file("path", part));
            cx.writes_file("path", name.with_label("*"));
        } else if !place::is_stream(&location.path) {
            cx.writes_file("path", location.path.clone());
        }
        let now = wall_clock();
        let numbers = if rolling.is_on() { 1..=2 } else { 2..=2 };
        for number in numbers.filter(|_| rolling.is_on() || matches!(encoding, Some(Encoding::Parquet(_)))) {
            cx.writes_files_like("path", name.with_label(&rolling.label(&Part::new(now, number))));
        }
        Some(Behaviour::sink(FileSink(Arc::new(Plan { location, name, rolling, shape, encoding: encoding? }))))
    }
}

impl File {
    /// Refuses a path that asks for more than a file, which would quietly become an oddly named one.
    fn is_plain_path(&self, cx: &mut Build<'_>, location: &Location) -> bool {
        static URL: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(^|/)[a-zA-Z][-+a-zA-Z0-9]+://").expect("it is valid"));
        static FIELD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?:^|[^$])(\{[^{}/]*\})").expect("it is valid"));
        if URL.is_match(&location.shown) || URL.is_match(&location.path.to_string_lossy()) {
            cx.error("path", format!("`{location}` is a URL, and a `file` sink writes only to the file system"))
                .help("write to a folder, and mount the store there or copy the files to it".to_owned());
            return false;
        }
        // A folder that has braces in its name already is meant as it stands.
        let is_meant = |braces: &str| {
            let mut folders = location.path.ancestors().skip(1).filter(|folder| folder.is_dir());
            folders.next().is_some_and(|folder| folder.to_string_lossy().contains(braces))
        };
        let mut fields = FIELD.captures_iter(&location.shown).map(|found| found.extract::<1>().1[0]);
        let Some(field) = fields.find(|braces| !is_meant(braces)) else { return true };
        cx.error("path", format!("a sink's path cannot depend on its events, so `{field}` would not be filled in"))
            .help(
            "use a `route` with a sink for each file, `roll_every` for a file per period, or `${name}` for a parameter"
                .to_owned(),
        );
        false
    }

    fn rolling(&self, cx: &mut Build<'_>) -> Option<Rolling> {
        let period = self.roll_every.map(|period| cx.positive("roll_every", period));
        let bytes = self.roll_size.as_ref().map(Size::bytes);
        if let (Some(None), Some(size)) = (bytes, &self.roll_size) {
            cx.error("roll_size", format!("`{}` is not a size; write it like 500kB, 100MB or 2GB", size.0));
        }
        let zone = self.spelling.timezone.clone().map_or(jiff::tz::TimeZone::UTC, |zone| zone.0);
        (period != Some(None) && bytes != Some(None)).then(|| Rolling {
            period: period.flatten(),
            bytes: bytes.flatten(),
            zone,
        })
    }

    fn encoding(&self, cx: &mut Build<'_>, name: &FileName, shape: &OutputFields) -> Option<Encoding> {
        let format = match (self.format, name.format_ending.as_str()) {
            (Some(format), _) => format,
            (_, "csv" | "tsv") => Format::Csv,
            (_, "parquet" | "pq") => Format::Parquet,
            (_, ending @ ("xlsx" | "xls" | "arrow" | "feather" | "avro" | "orc" | "zip" | "bz2" | "xz" | "lz4")) => {
                cx.error("path", format!("Weir does not write .{ending} files"))
                    .help("end the name with .jsonl, .csv or .parquet; add .gz or .zst to compress".to_owned());
                return None;
            }
            _ => Format::Jsonl,
        };
        cx.imply("format", format!("{format:?}").to_lowercase());
        let spelling = &self.spelling;
        match format {
            Format::Jsonl => spelling.json_lines(cx).map(Encoding::Text),
            Format::Csv => {
                spelling.csv(cx, shape, if name.format_ending == "tsv" { b'\t' } else { b',' }).map(Encoding::Text)
            }
            Format::Parquet if name.compression != Compression::None => {
                cx.error("path", "Parquet is compressed inside already").help("end the name with .parquet".to_owned());
                None
            }
            Format::Parquet if shape.schema.fields.is_empty() && !shape.schema.open => {
                cx.error("path", "Parquet needs a field, and these events have none");
                None
            }
            Format::Parquet => {
                spelling.refuse_body(cx, "Parquet");
                let times = Some(spelling.times(cx)?).filter(|_| spelling.time_format.is_some());
                Some(Encoding::Parquet(ParquetLayout::new(shape.schema.clone(), times)))
            }
        }
    }
}

enum Encoding {
    Text(TextEncoder),
    Parquet(ParquetLayout),
}

struct Plan {
    location: Location,
    name: FileName,
    rolling: Rolling,
    shape: OutputFields,
    encoding: Encoding,
}

impl Plan {
    fn is_parquet(&self) -> bool {
        matches!(self.encoding, Encoding::Parquet(_))
    }

    fn header(&self) -> Vec<u8> {
        match &self.encoding {
            Encoding::Text(encoder) => encoder.header(),
            Encoding::Parquet(_) => Vec::new(),
        }
    }

    fn rows(&self, events: &Batch, encoded: Encoded) -> io::Result<Rows> {
        match &self.encoding {
            Encoding::Text(_) => Ok(Rows::Text(encoded)),
            Encoding::Parquet(layout) => layout.rows(&self.shape.apply(events)).map(Rows::Parquet),
        }
    }

    fn path(&self, part: &Part) -> PathBuf {
        match self.rolling.label(part).as_str() {
            "" => self.location.path.clone(),
            label => self.name.with_label(label),
        }
    }

    /// The part that a live run begins in place of this one. It adds to a file that is there, except that it cannot add
    /// to Parquet, nor tell how full a compressed part is.
    fn first_free(&self, mut part: Part) -> Part {
        while (self.is_parquet() || self.rolling.bytes.is_some()) && place::is_taken(&self.path(&part)) {
            part.number += 1;
        }
        part
    }

    /// The files that are there now and have the name of one of a live run's parts.
    fn existing_parts(&self) -> Vec<PathBuf> {
        let last_number = if self.is_parquet() && self.rolling.bytes.is_none() { 2 } else { 1 };
        let labels = (1..=last_number).map(|number| self.rolling.label(&Part::new(0, number)));
        labels.filter(|label| !label.is_empty()).flat_map(|label| self.name.labelled_like(&label)).collect()
    }

    fn failure(&self, error: &io::Error) -> RunError {
        RunError::io(format_args!("write {}", self.location), error)
    }
}

struct FileSink(Arc<Plan>);

impl Sink for FileSink {
    fn encode(&self, events: &Batch) -> Result<Encoded, RunError> {
        Ok(match &self.0.encoding {
            Encoding::Text(encoder) => self.0.shape.encode(events, encoder),
            Encoding::Parquet(_) => {
                // Decoding raw fields is the costly part, and here it runs in parallel. The batch keeps the result.
                (0..events.schema().fields.len()).for_each(|index| _ = events.column(index));
                Encoded::default()
            }
        })
    }

    fn preview(&self, events: &Batch) -> Option<Result<String, String>> {
        self.0.shape.preview(events)
    }

    fn writes_only_on_success(&self) -> bool {
        let path = &self.0.location.path;
        !place::is_stream(path) || path.as_os_str() == "/dev/null"
    }

    fn needs_order(&self) -> bool {
        self.0.rolling.period.is_some()
    }

    fn open(&self, cx: SinkContext) -> Result<Option<Box<dyn SinkWriter>>, RunError> {
        let plan = self.0.clone();
        // Parquet cannot wait beside a pipe, so it goes straight in.
        let appends = cx.is_live && !(plan.is_parquet() && place::is_stream(&plan.location.path));
        let opened = match appends {
            true => LiveWriter::open(plan, cx).map(|writer| Box::new(writer) as Box<dyn SinkWriter>),
            false => FiniteWriter::open(plan, cx).map(|writer| Box::new(writer) as _),
        };
        opened.map(Some).map_err(|error| self.0.failure(&error))
    }
}
