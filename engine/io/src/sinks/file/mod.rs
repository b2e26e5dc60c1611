//! The `file` sink.

mod finite;
mod live;
mod names;
mod parts;
pub(super) mod place;
mod plan;
mod signature;
mod spread;
mod template;
#[cfg(test)]
mod tests;
mod uploads;

use std::sync::{Arc, LazyLock};

use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;
use weir_core::{event::Batch, fault::RunError};
use weir_formats::{
    Format,
    encode::{Compression, ParquetLayout},
};
use weir_node::{
    Behaviour, Build, Category, Encoded, Kind, Location, Sink, SinkContext, SinkWriter, Takes, WritesTo,
    setting::{Duration, FilePath, Size},
};

pub use self::live::salvage_rows;
use self::{
    finite::FiniteWriter,
    live::LiveWriter,
    names::FileName,
    parts::Rolling,
    plan::{Encoding, Plan},
    spread::Spread,
    template::PathTemplate,
};
use super::{
    records::Records,
    spelling::{Finality, OutputFields, Spelling},
};
use crate::{s3, schemas::SchemaFile};

/// Writes events to a file.
///
/// A finite run replaces the file when it has succeeded; a live run appends to it.
#[derive(Deserialize, JsonSchema)]
pub struct File {
    /// The file to write. An ending of `.gz` or `.zst` compresses it. Missing folders are made. `{field}`,
    /// `{date}` and `{hour}` stand for those of each event, and the path may begin with `s3://`.
    #[schemars(title = "File")]
    path: FilePath,
    /// How events are written. By default the file's ending decides, and JSON Lines is for any other ending.
    format: Option<FileFormat>,
    #[serde(flatten)]
    schema: SchemaFile,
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
    #[serde(flatten)]
    s3: s3::Settings,
}

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum FileFormat {
    /// One JSON object a line.
    Jsonl,
    /// A header, then one row an event.
    Csv,
    /// Typed, compressed columns.
    Parquet,
    /// An Avro file, of the `schema` or of one that is made from the fields.
    Avro,
    /// Protobuf messages of the `schema`, each after its length.
    Protobuf,
    /// A MessagePack map an event.
    Msgpack,
    /// A CBOR map an event.
    Cbor,
    /// An XML element an event.
    Xml,
    /// A line in the Common Event Format an event.
    Cef,
    /// The field `payload` of each event, as it is.
    Bytes,
}

impl Kind for File {
    const NAME: &'static str = "file";
    const CATEGORY: Category = Category::Sink;
    const ICON: &'static str = "floppy-disk";
    const SEARCH_WORDS: &'static str = "csv json parquet save avro s3 partition";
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
        let store = self.s3.place(cx, &self.path)?;
        let location = cx.path("path", &self.path)?;
        // A replay has the files of every sink written to a folder of its own.
        let is_redirected = !location.path.to_string_lossy().contains(s3::SCHEME) && store.is_some();
        let store = store.filter(|_| !is_redirected);
        let is_folder = location.path.is_dir()
            || self.path.ends_with('/')
            || store.as_ref().is_some_and(|store| store.key.is_empty());
        let Some(name) = FileName::of(&location.path).filter(|_| !is_folder) else {
            cx.error("path", format!("`{location}` is a folder")).help("add the name of a file".to_owned());
            return None;
        };
        if store.is_none() && !is_redirected && is_url(&location) {
            cx.error("path", format!("`{location}` is a URL, and a `file` sink writes only to the file system and S3"))
                .help("write to a folder, and mount the store there or copy the files to it".to_owned());
            return None;
        }
        let format = self.format(cx, &name)?;
        let records = Records::of(cx, format, &self.schema, &self.spelling, &shape.schema)?;
        let format = records.as_ref().map(|records| records.encoder.format).or(format).unwrap_or(Format::Jsonl);
        let encoding = Arc::new(self.encoding(cx, format, &name, &shape)?);
        let rolling = rolling?;
        let template = PathTemplate::of(cx, &location, store.as_ref(), &rolling.zone)?;
        let plan = Plan {
            location,
            name,
            rolling,
            shape: Arc::new(shape),
            encoding,
            records: records.map(Arc::new),
            is_one_of_many: false,
        };
        if store.is_none() {
            plan.declare_files(template.as_ref(), cx)?;
        }
        let plan = Arc::new(plan);
        let spread = template.map(|template| Arc::new(Spread { plan: plan.clone(), template, store }));
        Some(Behaviour::sink(FileSink { plan, spread }))
    }
}

/// A URL would quietly become an oddly named file.
fn is_url(location: &Location) -> bool {
    static URL: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(^|/)[a-zA-Z][-+a-zA-Z0-9]+://").expect("it is valid"));
    URL.is_match(&location.shown) || URL.is_match(&location.path.to_string_lossy())
}

impl File {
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

    /// The inner `None` is for a name that says nothing.
    fn format(&self, cx: &mut Build<'_>, name: &FileName) -> Option<Option<Format>> {
        use Format::*;
        let given = self
            .format
            .map(|format| [Jsonl, Csv, Parquet, Avro, Protobuf, Msgpack, Cbor, Xml, Cef, Bytes][format as usize]);
        Some(Some(match (given, name.format_ending.as_str()) {
            (Some(format), _) => format,
            (_, "csv" | "tsv") => Csv,
            (_, "parquet" | "pq") => Parquet,
            (_, "avro") => Avro,
            (_, "pb" | "binpb") => Protobuf,
            (_, "msgpack" | "mpk") => Msgpack,
            (_, "cbor") => Cbor,
            (_, "xml") => Xml,
            (_, "cef") => Cef,
            (_, ending @ ("xlsx" | "xls" | "arrow" | "feather" | "evtx" | "orc" | "zip" | "bz2" | "xz" | "lz4")) => {
                cx.error("path", format!("Weir does not write .{ending} files"))
                    .help("end the name with .jsonl, .csv, .parquet or .avro; add .gz or .zst to compress".to_owned());
                return None;
            }
            _ => return Some(None),
        }))
    }

    fn encoding(&self, cx: &mut Build<'_>, format: Format, name: &FileName, shape: &OutputFields) -> Option<Encoding> {
        cx.imply("format", format.to_string());
        let spelling = &self.spelling;
        match format {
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
            _ => spelling.json_lines(cx).map(Encoding::Text),
        }
    }
}

struct FileSink {
    plan: Arc<Plan>,
    /// Set if the path has fields or times, or is in an object store.
    spread: Option<Arc<Spread>>,
}

impl Sink for FileSink {
    fn encode(&self, events: &Batch) -> Result<Encoded, RunError> {
        Ok(match &*self.plan.encoding {
            Encoding::Text(encoder) => {
                let lines = self.plan.shape.encode(events, encoder);
                match &self.plan.records {
                    Some(records) => records.encode(&lines, false)?,
                    None => lines,
                }
            }
            Encoding::Parquet(_) => {
                // Decoding raw fields is the costly part, and here it runs in parallel. The batch keeps the result.
                (0..events.schema().fields.len()).for_each(|index| _ = events.column(index));
                Encoded::default()
            }
        })
    }

    fn preview(&self, events: &Batch) -> Option<Result<String, String>> {
        self.plan.shape.preview(events)
    }

    fn writes_only_on_success(&self) -> bool {
        let path = &self.plan.location.path;
        !place::is_stream(path) || path.as_os_str() == "/dev/null"
    }

    fn is_remote(&self) -> bool {
        self.spread.as_ref().is_some_and(|spread| spread.store.is_some())
    }

    fn needs_order(&self) -> bool {
        self.plan.rolling.period.is_some()
    }

    fn open(&self, cx: SinkContext) -> Result<Option<Box<dyn SinkWriter>>, RunError> {
        if let Some(spread) = &self.spread {
            return spread.open(cx).map(Some).map_err(|error| self.plan.failure(&error));
        }
        let plan = self.plan.clone();
        // Parquet cannot wait beside a pipe, so it goes straight in.
        let appends = cx.is_live && !(plan.is_parquet() && place::is_stream(&plan.location.path));
        let opened = match appends {
            true => LiveWriter::open(plan, cx).map(|writer| Box::new(writer) as Box<dyn SinkWriter>),
            false => FiniteWriter::open(plan, cx).map(|writer| Box::new(writer) as _),
        };
        opened.map(Some).map_err(|error| self.plan.failure(&error))
    }
}
