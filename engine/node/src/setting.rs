//! The types of settings. Each names a JSON Schema `format`, which picks its control in the inspector.

use std::{borrow::Cow, fmt, ops::Deref};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, de::Error};
use weir_core::event::{Micros, time};

/// Formats whose `${name}` is left in place, for the reader of that text to treat as a value and not as syntax.
pub const FORMATS_THAT_READ_PARAMS: [&str; 10] =
    ["expression", "pattern", "row-pattern", "epl", "sql", "path", "connection", "secret", "javascript", "template"];

/// Any YAML scalar as text, so that `emit: {weight: 5}` and `by: [2024]` need no quotes.
pub fn scalar_text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    match serde_json::Value::deserialize(deserializer)? {
        serde_json::Value::String(text) => Ok(text),
        serde_json::Value::Array(_) | serde_json::Value::Object(_) => Err(D::Error::custom("expected text")),
        other => Ok(other.to_string()),
    }
}

/// Implements `JsonSchema` for a setting that is written as one scalar.
macro_rules! scalar_schema {
    ($name:ident, $format:literal) => {
        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn inline_schema() -> bool {
                true
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({"type": ["string", "number", "boolean"], "format": $format})
            }
        }
    };
}

macro_rules! text_settings {
    ($($(#[$doc:meta])* $name:ident = $format:literal;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
        pub struct $name(#[serde(deserialize_with = "scalar_text")] pub String);

        scalar_schema!($name, $format);

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.0)
            }
        }
    )*};
}

text_settings! {
    /// A SQL expression.
    Expression = "expression";
    /// A field of the input, dotted if nested.
    FieldName = "field";
    /// A file's path; [`super::Build::path`] resolves it.
    FilePath = "path";
    /// An address or the like, which may read the environment; [`super::Build::fill`] resolves it.
    ConnectionText = "connection";
    /// A password or a token, which must be `${env.NAME}`.
    SecretText = "secret";
    /// A regular expression.
    RegexText = "regex";
    /// A pattern in Esper's grammar.
    PatternText = "pattern";
    /// A pattern of SQL's MATCH_RECOGNIZE.
    RowPatternText = "row-pattern";
    /// Statements in Esper's EPL.
    EplText = "epl";
    /// A query in SQL.
    QueryText = "sql";
    /// A program in JavaScript.
    JavaScriptText = "javascript";
    /// Text in which `{expression}` stands for a value of the event.
    TemplateText = "template";
}

/// A length of time: `500ms`, `10 min`. It may be zero or negative; [`super::Build::positive`] refuses those.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Duration(pub Micros);

scalar_schema!(Duration, "duration");

impl<'de> Deserialize<'de> for Duration {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        time::parse_duration(&scalar_text(deserializer)?).map(Duration).map_err(D::Error::custom)
    }
}

impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&time::format_duration(self.0))
    }
}

/// A stretch of a stream: a duration, or a count such as `100 events`. Always more than nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// A length of event time.
    Time(Micros),
    /// A number of events.
    Events(u64),
}

scalar_schema!(Extent, "extent");

impl<'de> Deserialize<'de> for Extent {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = scalar_text(deserializer)?;
        let extent = match text.trim().strip_suffix("events").or(text.trim().strip_suffix("event")) {
            Some(count) => count.trim().parse().map(Extent::Events).map_err(|_| format!("`{text}` is not a count")),
            None => time::parse_duration(&text).map(Extent::Time).map_err(|why| match why.contains("months") {
                true => why,
                false => format!("{why}, or count: 100 events"),
            }),
        };
        match extent.map_err(D::Error::custom)? {
            Extent::Time(..=0) | Extent::Events(0) => Err(D::Error::custom(format!("`{text}` must be more than zero"))),
            extent => Ok(extent),
        }
    }
}

impl fmt::Display for Extent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Extent::Time(length) => Duration(*length).fmt(f),
            Extent::Events(1) => f.write_str("1 event"),
            Extent::Events(count) => write!(f, "{count} events"),
        }
    }
}

/// An [`Extent`], or some months of the calendar: `1mo`, `1 quarter`, `1y`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CalendarExtent {
    /// One whose length never varies.
    Fixed(Extent),
    /// A number of calendar months.
    Months(i64),
}

scalar_schema!(CalendarExtent, "extent");

impl<'de> Deserialize<'de> for CalendarExtent {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = scalar_text(deserializer)?;
        match time::parse_period(&text) {
            Ok(time::Period { months: 0, .. }) | Err(_) => {
                Extent::deserialize(serde_json::Value::from(text)).map(CalendarExtent::Fixed).map_err(D::Error::custom)
            }
            Ok(time::Period { months: months @ 1.., fixed: 0 }) => Ok(CalendarExtent::Months(months)),
            Ok(_) => Err(D::Error::custom(format!("`{text}` must be a whole number of months, and more than zero"))),
        }
    }
}

impl fmt::Display for CalendarExtent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            CalendarExtent::Fixed(extent) => extent.fmt(f),
            CalendarExtent::Months(months) if months % 12 == 0 => write!(f, "{}y", months / 12),
            CalendarExtent::Months(months) => write!(f, "{months}mo"),
        }
    }
}

/// A duration that may also have months, such as `3mo 5d`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Period(pub time::Period);

scalar_schema!(Period, "period");

impl<'de> Deserialize<'de> for Period {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        time::parse_period(&scalar_text(deserializer)?).map(Period).map_err(D::Error::custom)
    }
}

/// A time zone: a name such as `Europe/Paris`, or an offset such as `+05:30`.
#[derive(Clone, Debug)]
pub struct Zone(pub jiff::tz::TimeZone);

scalar_schema!(Zone, "timezone");

impl<'de> Deserialize<'de> for Zone {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        time::parse_zone(&scalar_text(deserializer)?).map(Zone).map_err(D::Error::custom)
    }
}

/// A number of bytes, such as `500kB` or `2MiB`.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("type" = ["string", "number"]))]
pub struct Size(#[serde(deserialize_with = "scalar_text")] pub String);

impl Size {
    /// `None` unless it is more than zero, and written like `500kB` or `2MiB`.
    pub fn bytes(&self) -> Option<u64> {
        parse_size(&self.0)
    }
}

/// The bytes in a size such as `500kB`, `2G` or `2MiB`. `None` unless it is written so, and is more than zero.
pub fn parse_size(text: &str) -> Option<u64> {
    let text = text.trim();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let unit: u64 = match unit.to_lowercase().as_str() {
        "" | "b" => 1,
        "k" | "kb" => 1_000,
        "m" | "mb" => 1_000_000,
        "g" | "gb" => 1_000_000_000,
        "kib" => 1 << 10,
        "mib" => 1 << 20,
        "gib" => 1 << 30,
        _ => return None,
    };
    Some((number.trim().parse::<f64>().ok()? * unit as f64) as u64).filter(|bytes| *bytes > 0)
}

/// Reads a setting's text as its format would, so that the checker can point at each wrong one.
pub fn check_format(format: &str, text: &str) -> Result<(), String> {
    let text = serde_json::Value::from(text);
    let read = match format {
        "duration" => Duration::deserialize(text).map(drop),
        "extent" => CalendarExtent::deserialize(text).map(drop),
        "period" => Period::deserialize(text).map(drop),
        "timezone" => Zone::deserialize(text).map(drop),
        _ => Ok(()),
    };
    read.map_err(|error| error.to_string())
}

/// The names of the time zones that a [`Zone`] may have.
pub fn zone_names() -> Vec<String> {
    jiff::tz::db().available().map(|name| name.to_string()).collect()
}
