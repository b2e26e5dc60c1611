//! The `kafka` source and sink, for Flink's Kafka connector.

use weir_core::{event::Schema, expr::placeholders};
use weir_io::connectors::KafkaSink;
use weir_node::{Kind, LATE};

use super::{
    Ports,
    reading::{Disorder, NUMBER, PART, Records, Timing, option, spelling},
    sink,
};
use crate::export::flink::{
    context::Context,
    sql,
    stream::Stream,
    values::{Repr, Sql},
    verdict::{FlinkResult, refuse},
};

const USUAL_PORT: u16 = 9092;

pub fn source(cx: &Context<'_>) -> FlinkResult<Ports> {
    cx.knows(&[
        "brokers",
        "topic",
        "group",
        "start",
        "format",
        "time",
        "time_format",
        "timezone",
        "fields",
        "slack",
        "idle",
    ])?;
    if let Some(format) = cx.text("format").filter(|format| !matches!(format.as_str(), "json" | "jsonl")) {
        return refuse(
            format!("Flink reads messages as JSON objects, not as {format}"),
            "let Weir write them to another topic as JSON",
        );
    }
    let schema = Schema { open: true, ..Schema::clone(cx.node.ports[0].schema()) };
    let mut records = Records::json(cx, &schema)?;
    records.options.splice(0..0, cluster(cx, "kafka")?);
    let start = cx.text("start").unwrap_or_else(|| "earliest".to_owned());
    records.options.extend(match cx.text("group") {
        Some(group) => vec![
            ("properties.group.id", option("group", &group, false)?),
            ("properties.auto.offset.reset", sql::text(&start)),
            ("scan.startup.mode", sql::text("group-offsets")),
        ],
        None => vec![("scan.startup.mode", sql::text(&format!("{start}-offset")))],
    });
    records.options.push(("properties.isolation.level", sql::text("read_committed")));
    records.columns.extend([
        "weir_partition INT METADATA FROM 'partition' VIRTUAL".to_owned(),
        format!("{NUMBER} BIGINT METADATA FROM 'offset' VIRTUAL"),
        format!("{PART} AS LPAD(CAST(weir_partition AS STRING), 6, '0')"),
    ]);

    let spelling = spelling(cx, None)?;
    records.stream.remainder = spelling.counts_millis().then_some(0);
    let (time, disorder) = match (records.time(cx, &cx.list("time"), spelling)?, cx.duration("slack")) {
        (Some(time), Some(slack)) => (time, Disorder::Slack(slack)),
        (Some(_), None) if cx.wanted.clock => {
            let message = "without `slack`, Weir learns how long to wait, passes later events on, and lets no clock that \
                           is far ahead set the time; Flink waits a fixed time, drops later events, and follows the newest";
            return refuse(message, "set `slack` to a duration, and Weir does as Flink does");
        }
        (Some(time), None) => {
            name_default_time(cx);
            (time, Disorder::Unbounded)
        }
        (None, _) if cx.wanted.clock || is_time_read(cx) => {
            return refuse(
                "an event's time of arrival would be another in Flink",
                "name the field with its time in `time`",
            );
        }
        (None, _) => {
            if cx.wanted.order {
                let message =
                    "Weir takes events in their order of arrival, and Flink orders them by partition and offset";
                cx.differs(message, "this changes nothing if each group's events are in one partition");
            }
            (Sql::new("CAST(0 AS BIGINT)", Repr::Time), Disorder::Unbounded)
        }
    };
    if matches!(disorder, Disorder::Slack(_)) && !matches!(cx.text("idle").as_deref(), Some("off" | "never" | "false"))
    {
        let message = match cx.wanted.clock {
            true => {
                "Flink's time moves only with events, so on a quiet topic windows stay open and absences unreported"
            }
            false => "Flink's time moves only with events, so it keeps those that a silence makes late in Weir",
        };
        cx.differs(message, "set `idle: off`, and Weir waits too");
    }
    records.into_ports(cx, &Timing { time: Some(time), disorder, has_parts: true, is_numbered: true })
}

/// Names what a source with `time` and no `slack` does otherwise, where no node needs a watermark.
fn name_default_time(cx: &Context<'_>) {
    if cx.node.port_names.iter().zip(&cx.node.is_wired).any(|(port, is_wired)| port == LATE && *is_wired) {
        cx.differs(
            "Flink keeps the events that Weir's adaptive slack would take for late",
            "set `slack` to a duration",
        );
    } else if cx.wanted.order {
        let message =
            "Weir takes an event that is very late or far ahead as it comes, and Flink orders it by its own time";
        cx.differs(message, "set `slack` to a duration, and `idle: off`");
    }
}

/// Whether any node may put the event time into a field.
fn is_time_read(cx: &Context<'_>) -> bool {
    let mut nodes = cx.job.plan.nodes.iter();
    nodes.any(|node| {
        !node.settings["time_field"].is_null()
            || node.expressions.iter().any(|text| text.to_lowercase().contains("event_time"))
    })
}

pub fn sink(cx: &Context<'_>, input: &Stream) -> FlinkResult<()> {
    // The last three only say how Weir delivers.
    cx.knows(&["brokers", "topic", "key", "time_field", "time_format", "batch", "linger", "give_up_after"])?;
    if input.is_changing() {
        return upserts(cx, input);
    }
    let mut columns = vec!["line STRING".to_owned()];
    let mut values = vec![sink::line(cx, input, "jsonl", ",")?];
    let mut options = cluster(cx, "kafka")?;
    options.push(("value.format", sql::text("raw")));
    if let Some(name) = cx.text("key") {
        columns.push("record_key STRING".to_owned());
        values.push(format!("NULLIF({}, '')", input.value(&cx.field_path(input, &name))?.to(Repr::Text)?));
        let keyed = [("key.format", "raw"), ("key.fields", "record_key"), ("value.fields-include", "EXCEPT_KEY")];
        options.extend(keyed.map(|(option, value)| (option, sql::text(value))));
    }
    cx.insert(&cx.table("", &columns, &options), &sql::select(&values, &input.view));
    Ok(())
}

/// Whether the planner has put this node before a `kafka` sink, to find each key's updates. Flink's sink does that itself.
pub fn is_part_of_sink(cx: &Context<'_>) -> bool {
    let parent = cx.node.id.rsplit_once('/').and_then(|(parent, _)| cx.job.plan.index_of(parent));
    parent.is_some_and(|parent| cx.job.plan.nodes[parent].kind.name == KafkaSink::NAME)
}

/// A record for each key's new row, and a tombstone for a key that is gone.
fn upserts(cx: &Context<'_>, input: &Stream) -> FlinkResult<()> {
    let Some(name) = cx.text("key") else {
        return refuse(
            "Flink writes a changing table to Kafka only by key",
            "name the field that tells rows apart in `key`",
        );
    };
    if !input.is_settled_by(std::slice::from_ref(&name)) {
        let message = "of several rows with one key, Flink may write another than Weir does";
        cx.differs(message, format!("this changes nothing if no two rows have the same `{name}`"));
    }
    let key = format!("COALESCE({}, '') AS record_key", input.value(&cx.field_path(input, &name))?.to(Repr::Text)?);
    let line = sql::column(&sink::line(cx, input, "jsonl", ",")?, "line");
    let records = cx.view("records", &sql::select(&[line, key], &input.view));
    let mut options = cluster(cx, "upsert-kafka")?;
    let formats = [("key.format", "raw"), ("value.format", "raw"), ("value.fields-include", "EXCEPT_KEY")];
    options.extend(formats.map(|(option, value)| (option, sql::text(value))));
    let columns = ["line STRING", "record_key STRING", "PRIMARY KEY (record_key) NOT ENFORCED"].map(str::to_owned);
    // A key's new row can overtake the withdrawal of its old one. Grouping makes that harmless.
    let query = format!("SELECT MAX(line), record_key\nFROM {records}\nGROUP BY record_key");
    cx.insert(&cx.table("", &columns, &options), &query);
    Ok(())
}

fn cluster(cx: &Context<'_>, connector: &str) -> FlinkResult<Vec<(&'static str, String)>> {
    let mut brokers = Vec::new();
    for written in cx.list("brokers") {
        let mut filled = String::new();
        let mut copied = 0;
        for (range, name) in placeholders(&written) {
            let Some(value) = cx.node.params.get(name).map(ToString::to_string) else { continue };
            option("brokers", &value, false)?;
            filled.extend([&written[copied..range.start], &value]);
            copied = range.end;
        }
        filled += &written[copied..];
        let with_port = |broker: &str| match broker.contains([':', '$']) {
            true => broker.to_owned(),
            false => format!("{broker}:{USUAL_PORT}"),
        };
        brokers.extend(filled.split(',').map(str::trim).map(with_port));
    }
    Ok(vec![
        ("connector", sql::text(connector)),
        ("properties.bootstrap.servers", option("brokers", &brokers.join(","), true)?),
        ("topic", option("topic", &cx.list("topic").join(";"), false)?),
    ])
}
