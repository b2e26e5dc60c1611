//! The `events` source: a few events written in the pipeline itself.

use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use jiff::{Timestamp, tz::TimeZone};
use schemars::JsonSchema;
use serde::Deserialize;
use weir_core::{
    event::{
        Batch, Column, Field, Key, Micros, Schema, Slot, Type, json,
        time::{SECOND, parse_duration},
        time_text::parse_instant,
    },
    fault::RunError,
};
use weir_node::{
    At, AtEnd, Behaviour, Build, Category, Feed, Kind, MAIN, Source, SourceContext, Supply, Takes, setting::scalar_text,
};

/// Gives the events that you type in, for trying a rule without any file.
#[derive(Deserialize, JsonSchema)]
pub struct Events {
    /// The events: each one's time in `at`, and any fields.
    #[serde(default)]
    rows: Vec<Row>,
    /// The time that `at` counts from.
    #[serde(default = "usual_start")]
    #[schemars(extend("x-group" = "Time and order"))]
    start: String,
    /// The name of the field that holds each event's time.
    #[serde(default = "usual_time_field")]
    #[schemars(title = "Time field", extend("x-group" = "Time and order"))]
    time: String,
    /// What happens to time after the last event.
    #[serde(default)]
    #[schemars(title = "When the input ends", extend("x-group" = "Time and order"))]
    at_end: AtEnd,
}

#[derive(Deserialize, JsonSchema)]
struct Row {
    /// When it happens: `90s` after the start, or `+5s` after the row before. By default `+1s`.
    #[schemars(extend("examples" = ["0s", "+1s"]))]
    at: Option<Offset>,
    #[serde(flatten)]
    fields: IndexMap<String, serde_json::Value>,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(extend("type" = ["string", "number"]))]
struct Offset(#[serde(deserialize_with = "scalar_text")] String);

fn usual_start() -> String {
    "2025-01-01T00:00:00Z".to_owned()
}

fn usual_time_field() -> String {
    "ts".to_owned()
}

impl Kind for Events {
    const NAME: &'static str = "events";
    const CATEGORY: Category = Category::Source;
    const ICON: &'static str = "pencil-simple-line";
    const TAKES: Takes = Takes::Nothing;
    const PORTS: &'static [&'static str] = &[MAIN];
    const EXAMPLE: &'static str = "tried:
  kind: events
  rows:
    - {at: 0s, type: Order, id: 1, amount: 25}
    - {at: +5s, type: Order, id: 2, amount: 80}
    - {at: 2m, type: Payment, id: 1}";

    fn summary(&self) -> String {
        match self.rows.len() {
            0 => "No events yet".to_owned(),
            1 => "1 typed event".to_owned(),
            count => format!("{count} typed events"),
        }
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        let times = self.times(cx);
        let mut order: Vec<usize> = (0..self.rows.len()).collect();
        order.sort_by_key(|row| times.as_ref().map(|times| times[*row]));
        let rows: Vec<&Row> = order.iter().map(|row| &self.rows[*row]).collect();
        let names: IndexSet<&String> = self.rows.iter().flat_map(|row| row.fields.keys()).collect();
        let (mut fields, mut slots): (Vec<Field>, Vec<Slot>) =
            names.into_iter().filter(|name| **name != self.time).map(|name| column(name, &rows)).unzip();
        fields.insert(0, Field::new(&self.time, Type::Timestamp));
        let schema = cx.output(MAIN, Schema::closed(fields)).schema().clone();
        if let Some(row) = self.rows.iter().position(|row| row.fields.contains_key(&self.time)) {
            cx.error(
                At::from(("rows", row)).and(&self.time),
                format!("`{}` holds the event's time already", self.time),
            )
            .help("write the row's time in `at`, or give the time field another name with `time`".to_owned());
            return None;
        }
        let times = times?;
        let places: Vec<(Micros, u64)> = order.iter().map(|row| (times[*row], *row as u64 + 1)).collect();
        slots.insert(0, Slot::Own(Column::Timestamp(places.iter().map(|(time, _)| *time).collect())));
        Some(Behaviour::source(Typed { schema, slots, places, at_end: self.at_end }))
    }
}

impl Events {
    /// Each row's time, in the order written.
    fn times(&self, cx: &mut Build<'_>) -> Option<Vec<Micros>> {
        let start = parse_instant(&self.start, &TimeZone::UTC).map_err(|why| _ = cx.error("start", why)).ok()?;
        let mut previous = None;
        let time_of = |(index, row): (usize, &Row)| {
            let time = match row.at.as_ref().map(|at| at.0.trim()) {
                None | Some("") => Ok(previous.map_or(start, |previous| previous + SECOND)),
                Some(text) => match text.strip_prefix('+') {
                    Some(gap) => parse_duration(gap).map(|gap| previous.unwrap_or(start) + gap),
                    None => parse_duration(text).map(|offset| start + offset),
                },
            };
            let time = time.and_then(|time| match Timestamp::from_microsecond(time) {
                Ok(_) => Ok(time),
                Err(_) => Err("this time is beyond the year 9999".to_owned()),
            });
            let time = time.map_err(|why| _ = cx.error(At::from(("rows", index)).and("at"), why)).ok()?;
            previous.replace(time);
            Some(time)
        };
        let times: Vec<Option<Micros>> = self.rows.iter().enumerate().map(time_of).collect();
        times.into_iter().collect()
    }
}

/// One field of all rows. A row that lacks it is written without it, not with a null.
fn column(name: &str, rows: &[&Row]) -> (Field, Slot) {
    let texts: Vec<Option<String>> = rows.iter().map(|row| row.fields.get(name).map(ToString::to_string)).collect();
    let values = || texts.iter().map(|text| json::value(text.as_deref().unwrap_or("null")));
    let ty = values().filter_map(|value| value.ty()).reduce(Type::union).unwrap_or(Type::Json);
    let written = texts.iter().map(Option::is_some).collect();
    (Field::new(name, ty), Slot::Mixed { column: Column::from_values(ty, values()), written })
}

struct Typed {
    schema: Arc<Schema>,
    slots: Vec<Slot>,
    /// Each event's time and the number of its row, in time order.
    places: Vec<(Micros, u64)>,
    at_end: AtEnd,
}

impl Source for Typed {
    fn open(&self, cx: SourceContext, saved: Option<&[u8]>) -> Result<Box<dyn Feed>, RunError> {
        let saved = saved.map(|bytes| bytes.try_into().map(u64::from_le_bytes)).transpose();
        let supplied = saved.map_err(|_| RunError::new("the saved position is not that of typed events"))?.unwrap_or(0);
        let keys = self.places.iter().map(|(time, row)| Key::of_event(*time, cx.rank, *row)).collect();
        let events = Batch::from_slots(self.schema.clone(), keys, self.slots.clone(), None);
        Ok(Box::new(EventsFeed { events, supplied: supplied as usize, batch_size: cx.batch_size.max(1) }))
    }

    fn at_end(&self) -> AtEnd {
        self.at_end
    }
}

struct EventsFeed {
    events: Batch,
    supplied: usize,
    batch_size: usize,
}

impl Feed for EventsFeed {
    fn poll(&mut self) -> Result<Supply, RunError> {
        let rows = self.supplied..self.events.len().min(self.supplied.saturating_add(self.batch_size));
        if rows.is_empty() {
            return Ok(Supply::Ended);
        }
        self.supplied = rows.end;
        Ok(Supply::Events { through: self.events.keys()[rows.end - 1], ports: vec![self.events.slice(rows)] })
    }

    fn save(&self) -> Result<Vec<u8>, RunError> {
        Ok((self.supplied as u64).to_le_bytes().to_vec())
    }

    fn progress(&self) -> Option<f64> {
        Some(self.supplied as f64 / self.events.len().max(1) as f64)
    }
}

#[cfg(test)]
mod tests {
    use weir_engine::testing::Case;

    #[test]
    fn rows_come_in_time_order_with_only_their_own_fields() {
        let case = Case::new(
            "tried:
               kind: events
               start: 2030-05-01
               rows:
                 - {id: 228930314431312345, code: '007'}
                 - {at: 1m, v: 1, tags: [a]}
                 - {at: +500ms, v: 1.5}
                 - {v: null}
                 - {at: 0, id: 2}",
        );
        let expected = [
            r#"{"ts":"2030-05-01T00:00:00Z","id":228930314431312345,"code":"007"}"#,
            r#"{"ts":"2030-05-01T00:00:00Z","id":2}"#,
            r#"{"ts":"2030-05-01T00:01:00Z","v":1,"tags":["a"]}"#,
            r#"{"ts":"2030-05-01T00:01:00.500Z","v":1.5}"#,
            r#"{"ts":"2030-05-01T00:01:01.500Z","v":null}"#,
        ];
        assert_eq!(case.text("tried").lines().collect::<Vec<_>>(), expected);
        assert_eq!(Case::new("none: {kind: events}").text("none"), "");
    }

    #[test]
    fn each_wrong_time_is_reported() {
        let problems = Case::new("a: {kind: events, rows: [{at: 5}, {at: soon}, {at: 3000000d}, {ts: 1}]}").problems();
        for words in ["needs a unit", "not a duration", "beyond the year 9999", "holds the event's time"] {
            assert!(problems.iter().any(|problem| problem.contains(words)), "{words}: {problems:?}");
        }
    }
}
