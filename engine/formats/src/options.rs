//! What a user may say about a file, and what reading it may say back.

use std::{fmt, io, sync::Arc};

use encoding_rs::Encoding;
use jiff::tz::TimeZone;
use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use weir_core::event::{Field, Type, time_text::TimeReader};

use super::{RecordSchema, Registry, labels::Labels};

/// How records are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    /// One JSON object a line.
    Jsonl,
    /// A JSON list of objects, which may lie inside an object.
    Json,
    /// A table with commas or another separator.
    Csv,
    /// Apache Parquet.
    Parquet,
    /// Arrow IPC, as a file or a stream.
    Arrow,
    /// An Excel workbook.
    Xlsx,
    /// Apache Avro: a file, or records of a `schema` or a `registry`.
    Avro,
    /// Protocol Buffers, by a `schema` or a `registry`.
    Protobuf,
    /// MessagePack.
    Msgpack,
    /// CBOR.
    Cbor,
    /// XML, in which elements of one name are the records.
    Xml,
    /// A Windows event log.
    Evtx,
    /// Any bytes: each message is an event with the field `payload`.
    Bytes,
    /// ArcSight's Common Event Format, also after a syslog header.
    Cef,
    /// Syslog lines, traditional or RFC 5424.
    Syslog,
    /// Lines of key=value pairs.
    Logfmt,
    /// Apache's and nginx's common or combined log.
    AccessLog,
    /// A program's log: records that have a time and may run over several lines.
    Log,
    /// The access log of Amazon's Classic and Application Load Balancers.
    Elb,
    /// HAProxy's HTTP and TCP logs.
    Haproxy,
    /// Envoy's and Istio's access log.
    Envoy,
    /// A container's log as Kubernetes keeps it.
    Cri,
    /// A container's log as Docker's `json-file` driver keeps it.
    Docker,
    /// What Docker Compose prints: each line after its container's name.
    Compose,
    /// InfluxDB's line protocol.
    Influx,
    /// Any text: the field `line`, plus the named groups of `regex`.
    Lines,
}

impl Format {
    pub fn has_schema(self) -> bool {
        matches!(self, Format::Avro | Format::Protobuf)
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Format::AccessLog => f.write_str("access_log"),
            other => f.write_str(&format!("{other:?}").to_lowercase()),
        }
    }
}

/// The mark before a number's decimals.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DecimalMark {
    /// 1,234.5
    #[default]
    Point,
    /// 1.234,5
    Comma,
}

/// How a table's cell holds a quote.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Quotes {
    /// In a quoted cell, as two quotes.
    Doubled,
    /// In a quoted cell, after a backslash.
    Backslash,
    /// As with `backslash`, which in a cell without quotes also keeps a separator or a line end, as MySQL writes.
    Escaped,
    /// As any other character: no cell is quoted.
    None,
}

/// The settings for reading a file. Whatever is left out is detected.
#[derive(Clone, Debug)]
pub struct ReadOptions {
    pub format: Option<Format>,
    pub regex: Option<Regex>,
    pub record_start: Option<Regex>,
    pub separator: Option<u8>,
    /// The line that holds the header, counted from 1. It is 0 if there is no header.
    pub header_line: Option<u64>,
    pub quotes: Option<Quotes>,
    pub row_names: Option<bool>,
    pub decimal: Option<DecimalMark>,
    pub encoding: Option<&'static Encoding>,
    /// The dotted path to a JSON document's list of records.
    pub records: Option<String>,
    pub sheet: Option<String>,
    /// What Avro or Protobuf records are read by.
    pub schema: Option<RecordSchema>,
    pub registry: Option<Arc<Registry>>,
    /// Which files of an archive are read.
    pub members: Option<glob::Pattern>,
    /// The field that gets the name of each event's file.
    pub file_field: Option<String>,
    /// What the name of the one file that is being read says, such as a date that its rows lack.
    pub labels: Labels,
    pub fields: Vec<Field>,
    /// The fields that together spell the event time.
    pub time: Vec<String>,
    pub times: TimeReader,
    /// The year of the first time, where times have none.
    pub year: Option<i16>,
    /// Whether to ignore even a format's own time, as for a lookup table.
    pub is_timeless: bool,
}

impl Default for ReadOptions {
    fn default() -> Self {
        ReadOptions {
            format: None,
            regex: None,
            record_start: None,
            separator: None,
            header_line: None,
            quotes: None,
            row_names: None,
            decimal: None,
            encoding: None,
            records: None,
            sheet: None,
            schema: None,
            registry: None,
            members: None,
            file_field: None,
            labels: Labels::new(),
            fields: Vec::new(),
            time: Vec::new(),
            times: TimeReader::new(TimeZone::UTC),
            year: None,
            is_timeless: false,
        }
    }
}

impl ReadOptions {
    /// The fields that the format or the schema gives every record.
    pub fn known_fields(&self) -> Vec<Field> {
        match (&self.schema, self.format) {
            (Some(schema), _) => schema.fields(),
            (None, Some(Format::Bytes)) => vec![Field::new("payload", Type::Bytes)],
            _ => Vec::new(),
        }
    }

    pub(super) fn declared(&self, name: &str) -> Option<Type> {
        self.fields.iter().find(|field| field.name == name).map(|field| field.ty)
    }

    /// Whether the settings mention a field of about this name.
    pub(super) fn mentions(&self, name: &str) -> bool {
        let mut names = self.time.iter().chain(self.fields.iter().map(|field| &field.name));
        names.any(|known| is_alike(known, name))
    }
}

/// Whether two names differ at most in letter case, spaces, hyphens and underscores.
pub(super) fn is_alike(a: &str, b: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = char> {
        name.chars().filter(|c| !c.is_whitespace() && *c != '_' && *c != '-').flat_map(char::to_lowercase)
    }
    letters(a).eq(letters(b))
}

/// The place of `wanted` among the names, or else of the only name that is alike.
pub(super) fn find_name<'a>(wanted: &str, names: impl Iterator<Item = &'a str> + Clone) -> Option<usize> {
    names.clone().position(|name| name == wanted).or_else(|| {
        let mut alike = names.enumerate().filter(|(_, name)| is_alike(wanted, name));
        alike.next().filter(|_| alike.next().is_none()).map(|(index, _)| index)
    })
}

/// An error or a warning about a file. It never names the file, since a path may be secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    /// The setting that is at fault, or that would settle the matter.
    pub setting: &'static str,
    pub message: String,
    pub help: Option<String>,
    /// The index of the file that this is about, among those that are read together.
    pub file: usize,
    /// The member that this is about, if the file is an archive.
    pub member: Option<String>,
}

impl Diagnostic {
    pub fn new(setting: &'static str, message: impl Into<String>) -> Diagnostic {
        Diagnostic { setting, message: message.into(), help: None, file: 0, member: None }
    }

    pub fn with_help(self, help: impl Into<Option<String>>) -> Diagnostic {
        Diagnostic { help: help.into(), ..self }
    }
}

impl From<io::Error> for Diagnostic {
    fn from(error: io::Error) -> Diagnostic {
        match error.kind() {
            io::ErrorKind::NotFound => Diagnostic::new("path", "there is no such file"),
            io::ErrorKind::UnexpectedEof => Diagnostic::new("path", format!("the data is cut short ({error})")),
            _ => error.downcast().unwrap_or_else(|error| Diagnostic::new("path", error.to_string())),
        }
    }
}

impl std::error::Error for Diagnostic {}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.member.iter().try_for_each(|member| write!(f, "in {member}, "))?;
        f.write_str(&self.message)?;
        self.help.iter().try_for_each(|help| write!(f, "; {help}"))
    }
}
