//! The `kafka` source and sink, for Flink's Kafka connector.

use weir_core::{event::Schema, expr::placeholders};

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
    records.options.splice(0..0, cluster(cx)?);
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
            return refuse("Flink cannot adapt its slack to the disorder that it sees", "set `slack` to a duration");
        }
        (Some(time), None) => {
            cx.differs(
                "Flink keeps the events that Weir's adaptive slack would take for late",
                "set `slack` to a duration",
            );
            (time, Disorder::Unbounded)
        }
        (None, _) if cx.wanted.clock || is_time_read(cx) => {
            return refuse(
                "an event's time of arrival would be another in Flink",
                "name the field with its time in `time`",
            );
        }
        (None, _) => (Sql::new("CAST(0 AS BIGINT)", Repr::Time), Disorder::Unbounded),
    };
    if cx.wanted.clock && !matches!(cx.text("idle").as_deref(), Some("off" | "never" | "false")) {
        let message =
            "Flink's time moves only with events, so on a quiet topic windows stay open and absences unreported";
        cx.differs(message, "set `idle: off`, and Weir waits too");
    }
    records.into_ports(cx, &Timing { time: Some(time), disorder, has_parts: true, is_numbered: true })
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
    let mut columns = vec!["line STRING".to_owned()];
    let mut values = vec![sink::line(cx, input, "jsonl", ",")?];
    let mut options = cluster(cx)?;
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

fn cluster(cx: &Context<'_>) -> FlinkResult<Vec<(&'static str, String)>> {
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
        ("connector", sql::text("kafka")),
        ("properties.bootstrap.servers", option("brokers", &brokers.join(","), true)?),
        ("topic", option("topic", &cx.text("topic").unwrap_or_default(), false)?),
    ])
}
