//! The settings that every source of records shares: their format, their types and their time.

use std::{borrow::Cow, fmt};

use indexmap::IndexMap;
use jiff::tz::TimeZone;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, de::Error};
use weir_core::event::{self, Field, Micros, Type, time::parse_duration, time_text::TimeReader};
use weir_formats::{DecimalMark, Format, Quotes, ReadOptions};
use weir_node::{
    AtEnd, Build, TimeField,
    setting::{FieldName, RegexText, Zone, scalar_text},
};

#[derive(Deserialize, JsonSchema)]
pub struct Reading {
    /// How the records are written. By default it is detected from the content.
    pub format: Option<Format>,
    #[serde(flatten)]
    schema: crate::schemas::SchemaFile,
    /// The field with the event time, dotted if nested, or separate date and time columns.
    #[serde(default)]
    #[schemars(title = "Event time")]
    pub time: Vec<FieldName>,
    /// How the time is written, where detection isn't enough: a strftime string such as `%d/%m/%Y %H:%M`,
    /// `epoch_s`, `epoch_ms`, `epoch_us`, `epoch_ns`, `day_first`, `month_first`, `year_first` or `excel`.
    #[schemars(extend("x-group" = "Time and order"))]
    #[schemars(extend("examples" = ["epoch_s", "epoch_ms", "epoch_us", "epoch_ns", "day_first", "month_first", "year_first", "excel"]))]
    time_format: Option<String>,
    /// The zone of times that name none. By default UTC.
    #[schemars(extend("x-group" = "Time and order"))]
    timezone: Option<Zone>,
    /// The year of the first time, where times have none.
    #[schemars(title = "First year", extend("x-group" = "Time and order"))]
    year: Option<i16>,
    /// How far an event may lie behind the newest one before it is late: a duration, or `auto`, which is the default.
    /// With `auto` a file comes out wholly sorted, and a live source learns how long to wait and passes on what is later still.
    #[schemars(title = "Wait for late events", extend("x-group" = "Time and order"))]
    slack: Option<Slack>,
    /// The types of fields, which are otherwise inferred. A record that doesn't fit goes to `errors`.
    #[schemars(title = "Field types", extend("x-group" = "Format details"))]
    pub fields: Option<IndexMap<String, Type>>,
    /// For `lines`: a regular expression whose named groups become fields.
    #[schemars(title = "Regular expression", extend("x-when" = {"format": ["lines"]}))]
    regex: Option<RegexText>,
    /// For logs and `lines`: a regular expression that matches the first line of each record. Other lines continue
    /// the record above them.
    #[schemars(title = "A record starts with")]
    #[schemars(extend("x-group" = "Format details"))]
    #[schemars(extend("x-when" = {"format": ["lines", "log", "syslog", "access_log", "logfmt", "elb", "haproxy", "envoy", "cri", "docker", "compose"]}))]
    record_start: Option<RegexText>,
    /// For CSV: the character between cells, or `tab`.
    #[schemars(extend("x-group" = "Format details"))]
    #[schemars(extend("x-when" = {"format": ["csv"]}))]
    #[schemars(extend("examples" = [",", ";", "|", "tab"]))]
    separator: Option<String>,
    /// For tables: the line with the columns' names, or 0 if there is none.
    #[schemars(extend("x-group" = "Format details", "x-when" = {"format": ["csv", "xlsx"]}))]
    header_line: Option<u32>,
    /// For CSV: how a cell holds a quote. By default it is detected.
    #[schemars(extend("x-group" = "Format details", "x-when" = {"format": ["csv"]}))]
    quotes: Option<Quotes>,
    /// For tables: whether each row begins with a name that the header has no cell for. By default it is detected.
    #[schemars(title = "Rows have names", extend("x-group" = "Format details", "x-when" = {"format": ["csv", "xlsx"]}))]
    row_names: Option<bool>,
    /// For tables: the mark before a number's decimals.
    #[schemars(title = "Decimal mark", extend("x-group" = "Format details", "x-when" = {"format": ["csv", "xlsx"]}))]
    decimal: Option<DecimalMark>,
    /// For JSON: the dotted path to the list of records inside an object. A last name `*` stands for every list there.
    /// For XML: the name of the records' element.
    #[schemars(title = "Path to the records")]
    #[schemars(extend("x-group" = "Format details"))]
    #[schemars(extend("x-when" = {"format": ["json", "jsonl", "xml"]}))]
    records: Option<String>,
    /// The text's encoding, such as `shift_jis`. A byte order mark names it too; otherwise it is detected.
    #[schemars(extend("x-group" = "Format details"))]
    #[schemars(extend("examples" = ["utf-8", "utf-16le", "windows-1252", "windows-1251", "shift_jis", "gbk"]))]
    encoding: Option<String>,
    /// What happens to time when the input ends.
    #[serde(default)]
    #[schemars(extend("default" = "flush"))]
    #[schemars(title = "When the input ends", extend("x-group" = "Time and order"))]
    pub at_end: AtEnd,
}

/// A duration, or `None` for `auto`.
#[derive(Clone, Copy)]
struct Slack(Option<Micros>);

impl JsonSchema for Slack {
    fn schema_name() -> Cow<'static, str> {
        "Slack".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": ["string", "number"], "examples": ["auto", "0s", "5s"]})
    }
}

impl<'de> Deserialize<'de> for Slack {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match scalar_text(deserializer)?.as_str() {
            "auto" => Ok(Slack(None)),
            text => parse_duration(text)
                .map(|slack| Slack(Some(slack)))
                .map_err(|why| D::Error::custom(format!("{why}, or `auto`"))),
        }
    }
}

impl Reading {
    /// The `slack` setting, or `None` for `auto`.
    pub fn slack(&self) -> Option<Micros> {
        self.slack.and_then(|slack| slack.0)
    }

    pub fn summary(&self, input: impl fmt::Display) -> String {
        let names: Vec<&str> = self.time.iter().map(|name| &**name).collect();
        if names.is_empty() { input.to_string() } else { format!("{input} by {}", names.join(" ")) }
    }

    /// The options for the decoder, or `None` if a setting is wrong.
    pub fn options(&self, cx: &mut Build<'_>) -> Option<ReadOptions> {
        cx.takes_time_from(match &self.time[..] {
            [] => TimeField::None,
            [only] => TimeField::Named(only.0.clone()),
            _ => TimeField::Unknown,
        });
        let regex = self.regex.as_ref().map(|text| cx.regex("regex", text));
        let record_start = self.record_start.as_ref().map(|text| cx.regex("record_start", text));
        let schema = self.schema.load(cx, self.format);
        let mut is_right = !matches!(regex, Some(None)) && !matches!(record_start, Some(None));
        let mut refuse = |setting: &str, message: String| {
            cx.error(setting, message);
            is_right = false;
        };
        self.mistakes().into_iter().for_each(|(setting, message)| refuse(setting, message));
        let zone = self.timezone.as_ref().map_or(TimeZone::UTC, |zone| zone.0.clone());
        let times = TimeReader::with_format(self.time_format.as_deref().unwrap_or("auto"), zone);
        let times = times.map_err(|why| refuse("time_format", why)).ok();
        let separator =
            self.separator.as_deref().and_then(|text| separator(text).map_err(|why| refuse("separator", why)).ok());
        let encoding =
            self.encoding.as_deref().and_then(|name| encoding(name).map_err(|why| refuse("encoding", why)).ok());
        let options = ReadOptions {
            format: self.format,
            schema: schema?,
            regex: regex.flatten(),
            record_start: record_start.flatten(),
            separator,
            header_line: self.header_line.map(u64::from),
            quotes: self.quotes,
            row_names: self.row_names,
            decimal: self.decimal,
            encoding,
            records: self.records.clone(),
            fields: self.fields.iter().flatten().map(|(name, ty)| Field::new(name, *ty)).collect(),
            time: self.time.iter().map(|name| name.0.clone()).collect(),
            times: times?,
            year: self.year,
            ..ReadOptions::default()
        };
        is_right.then_some(options)
    }

    fn mistakes(&self) -> Vec<(&'static str, String)> {
        use Format::*;
        let of_formats: [(&str, bool, &[Format]); 7] = [
            ("regex", self.regex.is_some(), &[Lines]),
            (
                "record_start",
                self.record_start.is_some(),
                &[Lines, Log, Syslog, AccessLog, Elb, Haproxy, Envoy, Compose],
            ),
            ("separator", self.separator.is_some(), &[Csv]),
            ("header_line", self.header_line.is_some(), &[Csv, Xlsx]),
            ("quotes", self.quotes.is_some(), &[Csv]),
            ("row_names", self.row_names.is_some(), &[Csv, Xlsx]),
            ("records", self.records.is_some(), &[Json, Xml]),
        ];
        let misplaced = of_formats.into_iter().filter_map(|(setting, is_given, formats)| {
            let format = self.format.filter(|format| is_given && !formats.contains(format))?;
            Some((setting, format!("`{setting}` belongs to `format: {}`, not `{format}`", formats[0])))
        });
        let mut mistakes: Vec<_> = misplaced.collect();
        if self.slack().is_some_and(|slack| slack < 0) {
            mistakes.push(("slack", "the slack cannot be negative".to_owned()));
        }
        if self.year.is_some_and(|year| !(1..=9999).contains(&year)) {
            mistakes.push(("year", "write the year like 2024".to_owned()));
        }
        mistakes
    }
}

fn separator(text: &str) -> Result<u8, String> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        b"space" => Ok(b' '),
        [byte] if !matches!(byte, b'"' | b'\n' | b'\r') => Ok(*byte),
        _ => Err(format!("`{text}` cannot separate cells; write one character such as `;`, or `tab`")),
    }
}

/// The fields of a source that cannot look at its records before the run: those that its settings name, and any others.
pub fn stream_schema(cx: &Build<'_>, options: &ReadOptions) -> event::Schema {
    let mut known = options.known_fields();
    known.retain(|known| options.fields.iter().all(|field| field.name != known.name));
    let listed = [known, options.fields.clone()].concat();
    let undeclared = cx.named_fields.iter().filter(|name| !listed.iter().any(|field| field.name == **name));
    let undeclared = undeclared.map(|name| Field::new(name, Type::Json));
    event::Schema::open(listed.iter().cloned().chain(undeclared).collect()).with_times_read_by(&options.times)
}

fn encoding(name: &str) -> Result<&'static encoding_rs::Encoding, String> {
    let known = |name: &str| encoding_rs::Encoding::for_label_no_replacement(name.as_bytes());
    known(name).or_else(|| known(&name.replace(['-', '_'], ""))).ok_or_else(|| {
        format!("`{name}` is not a known encoding; write it like `utf-16`, `windows-1251` or `shift_jis`")
    })
}
