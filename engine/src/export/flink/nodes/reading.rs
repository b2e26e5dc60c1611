//! What all sources share: from records to fields, event times, watermarks, lateness and order.

use std::path::Path;

use weir_core::event::{Micros, Schema, Type, time::MILLISECOND};
use weir_formats::MISSING;
use weir_node::{LATE, MAIN};

use super::Ports;
use crate::export::flink::{
    context::{Context, millis},
    sql::{self, CLOCK, LINE, ORDER, TIME},
    stream::{Clock, Fields, Order, Stream, Unlisted},
    values::{
        Repr, Sql,
        times::{self, REWRITE_TIMES, Spelling},
    },
    verdict::{FlinkResult, reason, refuse},
};

/// The file or the partition that a record is in, as text that sorts as Weir orders them.
pub const PART: &str = "weir_part";
/// A record's place in its part.
pub const NUMBER: &str = "weir_number";
const NEWEST: &str = "weir_newest";

/// How a table's records become fields.
pub struct Records {
    pub columns: Vec<String>,
    pub options: Vec<(&'static str, String)>,
    /// Its fields are computed from the columns.
    pub stream: Stream,
    /// Holds for a record that is no event, such as a header.
    pub skipped: Option<String>,
}

/// How far a source's events may be out of order.
#[derive(Clone, Copy)]
pub enum Disorder {
    /// Those beyond this are late.
    Slack(Micros),
    /// None is beyond this, unless the file has changed.
    Measured(Micros),
    /// Nothing is certain until the input ends.
    Unbounded,
}

pub struct Timing {
    /// `None` if the events are only counted.
    pub time: Option<Sql>,
    pub disorder: Disorder,
    pub has_parts: bool,
    /// Whether the table has [`NUMBER`] already.
    pub is_numbered: bool,
}

impl Records {
    fn new(schema: &Schema, fields: Fields, columns: Vec<String>, format: &str) -> Records {
        let stream = Stream { fields, ..Stream::assumed(schema) };
        Records { columns, options: vec![("format", sql::text(format))], stream, skipped: None }
    }

    /// JSON objects. Flink's own JSON format is faster, but converts leniently and has no type for mixed values.
    pub fn json(cx: &Context<'_>, schema: &Schema) -> FlinkResult<Records> {
        let declared = cx.entries("fields");
        let is_simple =
            |field: &weir_core::event::Field| field.ty != Type::Json && sql::harmless(&field.name) == field.name;
        if !schema.open && declared.is_empty() && schema.fields.iter().all(is_simple) {
            let fields = Stream::assumed(schema).fields;
            let columns = fields.values().map(|value| format!("{value} {}", value.repr.sql_type())).collect();
            return Ok(Records::new(schema, fields, columns, "json"));
        }
        let field = |field: &weir_core::event::Field| {
            let mut value = Sql::new(LINE, Repr::Json).member(&field.name)?;
            value.members = field.members.clone();
            let value = match field.ty {
                Type::Json => value,
                Type::String => value.to(Repr::Text)?,
                _ if declared.iter().any(|(name, _)| *name == field.name) => {
                    cell(cx, &value.to(Repr::Text)?, field.ty)?
                }
                ty => value.read_as(Repr::of(ty))?,
            };
            Ok((field.name.clone(), value))
        };
        let fields = schema.fields.iter().map(field).collect::<FlinkResult<_>>()?;
        let skipped = format!(r"({LINE} IS NULL OR REGEXP({LINE}, '\A\s*\z'))");
        Ok(Records { skipped: Some(skipped), ..Records::new(schema, fields, vec![format!("{LINE} STRING")], "raw") })
    }

    /// Flink's CSV format knows no header, so every cell is read as text.
    pub fn csv(
        cx: &Context<'_>,
        schema: &Schema,
        separator: u8,
        names: &[String],
        has_header: bool,
    ) -> FlinkResult<Records> {
        let field = |field: &weir_core::event::Field| {
            let value = match names.contains(&field.name) {
                true if field.ty == Type::String => {
                    Sql::new(format!("NULLIF({}, '')", sql::name(&field.name)), Repr::Text)
                }
                true => cell(cx, &Sql::new(sql::name(&field.name), Repr::Text), field.ty)?,
                false => Sql::null(Repr::of(field.ty)),
            };
            Ok((field.name.clone(), value))
        };
        let fields = schema.fields.iter().map(field).collect::<FlinkResult<_>>()?;
        let columns = names.iter().map(|name| format!("{} STRING", sql::name(name))).collect();
        let mut records = Records::new(schema, fields, columns, "csv");
        records.stream.unlisted = Unlisted::Absent;
        records
            .options
            .push(("csv.field-delimiter", sql::text(&char::from(separator).to_string()).replace("U&'\\0009", "'\\t")));
        let row = format!("CONCAT_WS('', {})", names.iter().map(|name| sql::name(name)).collect::<Vec<_>>().join(", "));
        let headers =
            [names.concat(), format!("\u{feff}{}", names.concat())].map(|header| format!(", {}", sql::text(&header)));
        records.skipped = Some(format!("({row} IN (''{}))", if has_header { headers.concat() } else { String::new() }));
        Ok(records)
    }

    /// The event time, if `time` names a field.
    pub fn time(&self, cx: &Context<'_>, names: &[String], spelling: Spelling) -> FlinkResult<Option<Sql>> {
        match names {
            [] => Ok(None),
            [name] => times::read(&self.stream.value(&cx.field_path(&self.stream, name))?, spelling).map(Some),
            _ => refuse("Flink cannot read a time that is spread over several fields", REWRITE_TIMES),
        }
    }

    /// Creates the table, and the views of the source's ports.
    pub fn into_ports(mut self, cx: &Context<'_>, timing: &Timing) -> FlinkResult<Ports> {
        let counts = timing.time.is_none() || (cx.wanted.order && !timing.is_numbered);
        let has_slack = matches!(timing.disorder, Disorder::Slack(_));
        let is_time_costly = timing.time.as_ref().is_some_and(|time| sql::is_costly(&time.text));
        let mut faults = Vec::new();
        if self.columns.contains(&format!("{LINE} STRING")) {
            faults.push((format!("{LINE} IS NOT JSON OBJECT"), "a line is not a JSON object"));
        }
        if let Some(time) = &timing.time {
            faults.push((format!("{TIME} IS NULL"), "an event has no time"));
            let time = self
                .skipped
                .as_ref()
                .map_or(time.text.clone(), |skipped| format!("CASE WHEN NOT {skipped} THEN {time} END"));
            self.columns.push(format!("{TIME} AS {time}"));
            self.add_clock(
                cx,
                &format!("COALESCE({}, 0) / 1000", sql::plus(&time, cx.job.clock_lead)),
                timing.disorder,
            )?;
        } else {
            self.add_clock(cx, &(cx.job.clock_lead / MILLISECOND).to_string(), Disorder::Unbounded)?;
        }
        if cx.wanted.clock && has_slack {
            faults.push((format!("{TIME} <= {}", -cx.job.clock_lead), "an event is too long before 1970"));
        }
        if cx.wanted.clock && matches!(timing.disorder, Disorder::Measured(_)) {
            let why = "an event is further out of order than at the export, so export again or set slack";
            faults.push((format!("{CLOCK} <= CURRENT_WATERMARK({CLOCK})"), why));
        }
        if counts || has_slack {
            self.columns.insert(0, "weir_arrival AS PROCTIME()".to_owned());
        }
        let table = cx.table("table", &self.columns, &self.options);

        let mut like = self.stream.clone();
        like.clock = if cx.wanted.clock { Clock::Kept } else { Clock::Unwanted };
        like.ends_unevenly &= !counts && !has_slack;
        like.order = if cx.wanted.order { Order::OfSource } else { Order::Unwanted };
        let is_event = self.skipped.as_ref().map(|skipped| format!("NOT {skipped} AND ")).unwrap_or_default();
        let faults: Vec<(String, &str)> =
            faults.into_iter().map(|(fault, why)| (format!("{is_event}{fault}"), why)).collect();
        let faults: Vec<(&str, &str)> = faults.iter().map(|(fault, why)| (fault.as_str(), *why)).collect();
        let mut from = match faults.is_empty() {
            true => format!("{table}\nWHERE {is_event}TRUE"),
            false => format!("{table}\nWHERE {is_event}COALESCE({}, 0) = 0", sql::stop(&faults)),
        };
        if counts || has_slack {
            let so_far = sql::over_arrivals(&Vec::from_iter(timing.has_parts.then(|| PART.to_owned())));
            let mut columns = vec!["*".to_owned()];
            columns.extend(counts.then(|| format!("COUNT(*) {so_far} AS {NUMBER}")));
            columns.extend(has_slack.then(|| format!("MAX({TIME}) {so_far} AS {NEWEST}")));
            from = cx.view("records", &sql::select(&columns, &from));
        } else if is_time_costly {
            let all = ["*".to_owned()];
            from = cx.fenced("records", &sql::select(&all, &from), &all, &[]);
        }

        let rank = cx.job.plan.nodes.iter().filter(|node| node.source().is_some() && node.id < cx.node.id).count();
        let part = if timing.has_parts { format!("{PART} || U&'\\0003' || ") } else { String::new() };
        let mut hidden = vec![(ORDER, format!("'{rank:04}' || {part}LPAD(CAST({NUMBER} AS STRING), 16, '0')"))];
        hidden.extend(timing.time.is_none().then(|| (TIME, NUMBER.to_owned())));
        let Disorder::Slack(slack) = timing.disorder else {
            // With `slack: auto`, no event of a file is late.
            let main = cx.events(MAIN, &like, &like.fields, &hidden, &from);
            let late = cx.uses(LATE).then(|| (LATE.to_owned(), cx.filtered(LATE, &main, "FALSE")));
            return Ok([(MAIN.to_owned(), main)].into_iter().chain(late).collect());
        };
        let is_on_time = format!("{TIME} >= {}", sql::plus(NEWEST, -slack));
        let main = cx.events(MAIN, &like, &like.fields, &hidden, &format!("{from}\nWHERE {is_on_time}"));
        let late = cx.uses(LATE).then(|| {
            like.clock = Clock::Lost(format!("the late events of `{}`", cx.node.id));
            hidden.push((TIME, NEWEST.to_owned()));
            (LATE.to_owned(), cx.events(LATE, &like, &like.fields, &hidden, &format!("{from}\nWHERE NOT {is_on_time}")))
        });
        Ok([(MAIN.to_owned(), main)].into_iter().chain(late).collect())
    }

    fn add_clock(&mut self, cx: &Context<'_>, millis_since_1970: &str, disorder: Disorder) -> FlinkResult<()> {
        if !cx.wanted.clock {
            return Ok(());
        }
        // Flink takes a row at the watermark for late, so that stays a millisecond further back.
        let watermark = match disorder {
            Disorder::Slack(lag) => sql::moved(CLOCK, -millis("slack", lag)? - 1),
            Disorder::Measured(lag) if lag < sql::LONGEST_INTERVAL => sql::moved(CLOCK, -(lag + 999) / MILLISECOND - 1),
            _ => "TIMESTAMP '1970-01-01 00:00:00.000'".to_owned(),
        };
        self.columns.push(format!("{CLOCK} AS CAST(TO_TIMESTAMP_LTZ({millis_since_1970}, 3) AS TIMESTAMP(3))"));
        self.columns.push(format!("WATERMARK FOR {CLOCK} AS {watermark}"));
        Ok(())
    }
}

/// Text as a table's cell of this type.
fn cell(cx: &Context<'_>, text: &Sql, ty: Type) -> FlinkResult<Sql> {
    // Flink would make a list of constants into far more code than a pattern.
    let missing = sql::text(&format!(r"(?i)\A *({}) *\z", MISSING.map(regex::escape).join("|")));
    let is_given = format!("NOT REGEXP({text}, {missing})");
    let value = match ty {
        Type::String => return Ok(text.clone()),
        Type::Json | Type::Decimal | Type::Bytes => {
            return refuse("a column has no one type that Flink could read", "give every column's type in `fields`");
        }
        Type::Timestamp => {
            return times::read(&text.at(format!("CASE WHEN {is_given} THEN TRIM({text}) END")), spelling(cx, None)?);
        }
        Type::Int => text.at(format!(r"REGEXP_REPLACE(TRIM({text}), '(?<=\d)\.0*\z', '')")),
        Type::Float | Type::Bool => text.at(format!("TRIM({text})")),
    };
    // Flink would cut the decimals off an int, so the spelling is tested first.
    let (pattern, sql_type) = match ty {
        Type::Int => (r"[-+]?\d+", "BIGINT"),
        Type::Float => (r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", "DOUBLE"),
        _ => ("(?i:true|false)", "BOOLEAN"),
    };
    let fits = format!(r"REGEXP({value}, '\A{pattern}\z')");
    let read = Sql::new(format!("CASE WHEN {fits} THEN CAST({value} AS {sql_type}) END"), Repr::of(ty));
    Ok(read.unless(&format!("NOT {fits} AND {is_given}"), &format!("a value is not a plain {ty}")))
}

/// How the source's times are written: as a survey `settled` it, or else as its settings say.
pub fn spelling(cx: &Context<'_>, settled: Option<&weir_core::event::time_text::TimeReader>) -> FlinkResult<Spelling> {
    let zone = cx.text("timezone").and_then(|name| weir_core::event::time::parse_zone(&name).ok());
    let is_utc = zone.is_none_or(|zone| zone == jiff::tz::TimeZone::UTC);
    let format = cx.text("time_format").unwrap_or_else(|| "auto".to_owned());
    let written = weir_core::event::time_text::TimeReader::with_format(&format, jiff::tz::TimeZone::UTC).ok();
    let numbers = settled.or(written.as_ref()).and_then(|reader| reader.numbers());
    let numbers = numbers.ok_or_else(|| reason("Flink cannot read times by a strftime format", REWRITE_TIMES))?;
    Ok(Spelling { numbers, is_utc })
}

/// The value of a connector's option. The submit script fills in `${env.NAME}`, but only where it `reads_environment`.
pub fn option(setting: &str, value: &str, reads_environment: bool) -> FlinkResult<String> {
    if value.contains(|c: char| c.is_control()) || (value.contains("${") && !reads_environment) {
        return refuse(
            format!("`{setting}` has a control character or `${{`, which cannot go into a Flink option"),
            "rename it",
        );
    }
    Ok(format!("'{}'", value.replace('\'', "''")))
}

/// The option for a file of the node, or for the folder that `rename` makes of its path.
pub fn path_option(cx: &Context<'_>, rename: impl Fn(&Path) -> String) -> FlinkResult<String> {
    let used = cx.paths.first().ok_or_else(|| reason("the path is unknown", "check the pipeline"))?;
    let shown = &used.location.shown;
    if used.location.is_secret && shown.starts_with("${env.") {
        return option("path", &rename(Path::new(shown)), true);
    }
    let path =
        std::path::absolute(used.anchor.join(shown)).map_err(|error| reason(error.to_string(), "give a whole path"))?;
    option("path", &format!("file://{}", rename(&path)), used.location.is_secret)
}
