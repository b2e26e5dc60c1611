//! What takes the place of each source and sink in a test.

use std::sync::{Arc, Mutex, PoisonError};

use jiff::tz::TimeZone;
use serde_json::Value as Json;
use weir_core::{
    event::{
        Batch, Column, Field, Key, Micros, Moment, Schema, Slot, Type, Value, json,
        time::parse_zone,
        time_text::{TimeReader, parse_time},
    },
    fault::{RunError, TextError},
};
use weir_node::{
    At, AtEnd, Behaviour, Build, Category, ERRORS, Encoded, Feed, LATE, MAIN, Sink, SinkContext, SinkWriter, Source,
    SourceContext, Supply, WritesTo,
};

use super::{
    file::{Events, Test},
    line::{Line, When},
};
use crate::{
    document::SourceText,
    plan::{Doubles, PortName, Replaced},
};

/// The stand-ins of one test.
pub struct StandIns {
    test: Arc<Test>,
    file: Arc<SourceText>,
    findings: Mutex<Findings>,
}

/// What came to light while the stand-ins were built.
#[derive(Debug, Default)]
pub struct Findings {
    pub mistakes: Vec<TextError>,
    /// The time of the last event given.
    pub latest: Option<Micros>,
}

impl StandIns {
    pub fn new(test: &Arc<Test>, file: &Arc<SourceText>) -> StandIns {
        StandIns { test: test.clone(), file: file.clone(), findings: Mutex::default() }
    }

    pub fn take_findings(&self) -> Findings {
        std::mem::take(&mut self.findings.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Builds the same lookup node, but reading from a temporary file that holds the test's rows.
    fn lookup(&self, node: &Replaced<'_>, table: &Events, cx: &mut Build<'_>) -> Option<Behaviour> {
        let rows: String = table.lines.iter().map(|line| line.json.clone() + "\n").collect();
        let file = tempfile::NamedTempFile::new().and_then(|file| std::fs::write(&file, rows).map(|()| file));
        let file =
            file.map_err(|error| _ = cx.error(At::NODE, format!("cannot write the test's table: {error}"))).ok()?;
        let listed = self.test.fields.get(&node.id).into_iter().flat_map(|schema| schema.fields.clone());
        let fields: Json =
            listed.chain(declared_fields(node.settings)).map(|field| (field.name, field.ty.to_string())).collect();
        let mut settings =
            serde_json::json!({"path": file.path().to_string_lossy(), "format": "jsonl", "fields": fields});
        for key in ["match", "type"].into_iter().filter(|key| !node.settings[key].is_null()) {
            settings[key] = node.settings[key].clone();
        }
        cx.double = None;
        node.kind.build(settings, cx).ok()?.1
    }

    fn source(&self, node: &Replaced<'_>, cx: &mut Build<'_>) -> Behaviour {
        let findings = &mut *self.findings.lock().unwrap_or_else(PoisonError::into_inner);
        let mut ports = Vec::<PortEvents>::new();
        let mut offset = 0;
        let mut own_ports = None;
        for (index, port) in node.ports.iter().enumerate() {
            let name = PortName::new(&node.id, port).to_string();
            let given = self.test.given.iter().find(|events| events.port == name);
            let lines = given.map_or(&[][..], |events| &events.lines);
            let mut schema = match (self.test.fields.get(&name), ports.first()) {
                (Some(listed), _) => listed.clone(),
                (None, Some(main)) if port == LATE => (*main.schema).clone(),
                // Listing a source's fields says that it is not to be looked at.
                (None, Some(_)) if self.test.fields.contains_key(&node.id) => inferred(lines),
                _ => (own_ports.get_or_insert_with(|| node.own_schemas())[index].clone())
                    .unwrap_or_else(|| inferred(lines)),
            };
            if port == MAIN {
                schema = schema.with(&declared_fields(node.settings));
            }
            let timing = Timing::of(node, &schema, port != ERRORS);
            let schema = cx.output(port, schema).schema().clone();
            let events = PortEvents::of(schema.clone(), lines, &timing, offset).unwrap_or_else(|(line, why)| {
                let place = |events: &Events| events.block.span_of(line.range.clone(), &self.file.text);
                findings.mistakes.push(TextError::new(given.map(place).unwrap_or_default(), why));
                PortEvents { places: Vec::new(), events: Batch::empty(schema.clone()), schema }
            });
            findings.latest = findings.latest.max(events.places.last().map(|(time, _)| *time));
            offset += lines.len() as u64;
            ports.push(events);
        }
        let at_end = serde_json::from_value(node.settings["at_end"].clone()).unwrap_or_default();
        Behaviour::source(ScriptedSource { ports, at_end, falls_silent: self.test.until != When::Unsaid })
    }
}

impl Doubles for StandIns {
    fn build(&self, node: &Replaced<'_>, cx: &mut Build<'_>) -> Option<Behaviour> {
        match node.kind.category {
            Category::Source => Some(self.source(node, cx)),
            Category::Sink if node.ports.is_empty() => Some(Behaviour::sink(Muted {
                is_standard_output: node.kind.writes_to == Some(WritesTo::StandardOutput),
            })),
            _ if node.kind.looks_up_rows => {
                self.lookup(node, self.test.tables.iter().find(|table| table.port == node.id)?, cx)
            }
            _ => None,
        }
    }
}

/// The types that the source's own settings fix.
fn declared_fields(settings: &Json) -> Vec<Field> {
    let typed = |(name, ty): (&String, &Json)| Some(Field::new(name, serde_json::from_value(ty.clone()).ok()?));
    settings["fields"].as_object().into_iter().flatten().filter_map(typed).collect()
}

/// The fields that the lines have. Others may exist.
fn inferred(lines: &[Line]) -> Schema {
    let mut schema = Schema::unknown();
    for (name, text) in lines.iter().flat_map(|line| json::members(&line.json)) {
        let name = json::unquote(name);
        let Some(ty) = json::value(text).ty() else { continue };
        match schema.index_of(&name).map(|index| &mut schema.fields[index].ty) {
            Some(known) if known.is_number() && ty.is_number() && *known != ty => *known = Type::Float,
            Some(known) => *known = known.union(ty),
            None => schema.fields.push(Field::new(name, ty)),
        }
    }
    schema
}

/// Where a source finds its events' times, and how it reads them.
struct Timing {
    field: Option<String>,
    reader: TimeReader,
    /// If the field is a number, the nanoseconds in its unit.
    unit: Option<Micros>,
}

impl Timing {
    fn of(Replaced { settings, kind, .. }: &Replaced<'_>, schema: &Schema, has_field: bool) -> Timing {
        let field = match &settings["time"] {
            Json::Array(names) if names.len() == 1 => names[0].as_str(),
            Json::Null => kind.settings["properties"]["time"]["default"].as_str(),
            name => name.as_str(),
        };
        let format = settings["time_format"].as_str().unwrap_or("auto");
        let zone = settings["timezone"].as_str().and_then(|zone| parse_zone(zone).ok()).unwrap_or(TimeZone::UTC);
        let is_number = field.and_then(|name| schema.index_of(name)).is_some_and(|at| schema.fields[at].ty.is_number());
        let units = [("epoch_s", 1_000_000_000), ("epoch_ms", 1_000_000), ("epoch_us", 1_000), ("epoch_ns", 1)];
        Timing {
            field: field.filter(|_| has_field).map(str::to_owned),
            reader: TimeReader::with_format(format, zone.clone()).unwrap_or_else(|_| TimeReader::new(zone)),
            unit: units
                .iter()
                .find(|(name, _)| *name == format)
                .map(|(_, unit)| *unit)
                .or(is_number.then_some(1_000_000)),
        }
    }

    /// The event with its time field, if the line leaves that out.
    fn completed(&self, event: &str, time: Micros) -> String {
        let lacking = self.field.as_deref().filter(|name| !name.contains('.') && json::member(event, name).is_none());
        let Some(name) = lacking else { return event.to_owned() };
        let value =
            self.unit.map_or(Value::Timestamp(time), |unit| Value::Int(time.saturating_mul(1000).div_euclid(unit)));
        let comma = if json::members(event).next().is_some() { "," } else { "" };
        format!("{{{}:{}{comma}{}", json::text_of(&name.into()), json::text_of(&value), &event[1..])
    }

    /// The line's own time, or else what its time field says.
    fn when(&self, line: &Line) -> Result<When, String> {
        let Some(name) = self.field.as_deref().filter(|_| line.when == When::Unsaid) else { return Ok(line.when) };
        let member = json::member(&line.json, name).or_else(|| name.split('.').try_fold(&*line.json, json::member));
        let Some(text) = member.map(unquoted) else { return Ok(When::Unsaid) };
        self.reader.instant(&text).or_else(|why| parse_time(&text).map_err(|_| why)).map(When::At)
    }
}

fn unquoted(text: &str) -> std::borrow::Cow<'_, str> {
    if text.starts_with('"') { json::unquote(text) } else { text.into() }
}

/// What a piece of JSON is as a value of this type; `None` if it is not one.
pub fn read_as(ty: Type, text: &str) -> Option<Value<'_>> {
    match (ty, json::value(text)) {
        (_, Value::Null) => Some(Value::Null),
        (Type::Json, _) => Some(Value::Json(text.into())),
        (Type::Timestamp, _) => parse_time(&unquoted(text)).ok().map(Value::Timestamp),
        (Type::Float, Value::Int(number)) => Some(Value::Float(number as f64)),
        (_, value) => (value.ty() == Some(ty)).then_some(value),
    }
}

/// The events of one port, in order.
#[derive(Clone)]
struct PortEvents {
    schema: Arc<Schema>,
    /// Each event's time and offset. A key needs the source's rank too, which only a run knows.
    places: Vec<(Micros, u64)>,
    events: Batch,
}

/// A test's line with its time and offset.
struct Placed<'l> {
    time: Micros,
    offset: u64,
    event: String,
    line: &'l Line,
}

impl<'l> Placed<'l> {
    fn value(&self, field: &Field, is_time: bool) -> Result<Value<'_>, (&'l Line, String)> {
        let reading = self.line.readings.as_deref().and_then(|readings| json::member(readings, &field.name));
        let Some(text) = reading.or_else(|| json::member(&self.event, &field.name)) else { return Ok(Value::Null) };
        // The source's settings have been applied to its time field already.
        let settled = (is_time && reading.is_none() && self.line.when == When::Unsaid).then_some(self.time);
        let value = settled.map(Value::Timestamp).or_else(|| read_as(field.ty, text));
        let misfit = || (self.line, format!("`{}` is of the type {}, and {text} is not", field.name, field.ty));
        value.or(is_time.then_some(Value::Timestamp(self.time))).ok_or_else(misfit)
    }
}

impl PortEvents {
    fn of<'l>(
        schema: Arc<Schema>,
        lines: &'l [Line],
        timing: &Timing,
        first: u64,
    ) -> Result<PortEvents, (&'l Line, String)> {
        let mut rows = Vec::new();
        let mut previous = None;
        for (offset, line) in (first + 1..).zip(lines) {
            let time = *previous.insert(timing.when(line).map_err(|why| (line, why))?.after(previous));
            rows.push(Placed { time, offset, event: timing.completed(&line.json, time), line });
        }
        rows.sort_by_key(|row| row.time);
        let mut slots = Vec::new();
        for field in &schema.fields {
            let is_time = field.ty == Type::Timestamp && timing.field.as_ref() == Some(&field.name);
            let values: Vec<Value<'_>> = rows.iter().map(|row| row.value(field, is_time)).collect::<Result<_, _>>()?;
            slots.push(Slot::reading(Column::from_values(field.ty, values)));
        }
        let raw = rows.iter().map(|row| Some(row.event.as_str())).collect();
        let events = Batch::from_slots(schema.clone(), vec![Key::MIN; rows.len()], slots, Some(raw));
        Ok(PortEvents { schema, places: rows.iter().map(|row| (row.time, row.offset)).collect(), events })
    }
}

struct ScriptedSource {
    ports: Vec<PortEvents>,
    at_end: AtEnd,
    /// Whether it stays open after its events, as a live source does, so that the test can say where time stops.
    falls_silent: bool,
}

impl Source for ScriptedSource {
    fn open(&self, cx: SourceContext, _: Option<&[u8]>) -> Result<Box<dyn Feed>, RunError> {
        let keyed = |port: &PortEvents| {
            let keys = port.places.iter().map(|(time, offset)| Key::of_event(*time, cx.rank, *offset));
            port.events.clone().with_keys(keys.collect())
        };
        let ports: Vec<Batch> = self.ports.iter().map(keyed).collect();
        let last = ports.iter().filter_map(|events| events.keys().last().copied()).max();
        let waits = self.falls_silent && last.is_some();
        let through = if waits { Some(Moment::due(Micros::MAX / 2).key()) } else { last };
        Ok(Box::new(Playing { supply: through.map(|through| Supply::Events { ports, through }), waits }))
    }

    fn at_end(&self) -> AtEnd {
        self.at_end
    }
}

struct Playing {
    supply: Option<Supply>,
    waits: bool,
}

impl Feed for Playing {
    fn poll(&mut self) -> Result<Supply, RunError> {
        Ok(self.supply.take().unwrap_or(if self.waits { Supply::Waiting } else { Supply::Ended }))
    }

    fn save(&self) -> Result<Vec<u8>, RunError> {
        Err(RunError::new("a test is not resumed"))
    }
}

/// Tests are run muted, so this is never opened.
struct Muted {
    /// Whether the sink that this replaces prints. It matters because sinks that print share a clock.
    is_standard_output: bool,
}

impl Sink for Muted {
    fn encode(&self, _: &Batch) -> Result<Encoded, RunError> {
        Ok(Encoded::default())
    }

    fn open(&self, _: SinkContext) -> Result<Option<Box<dyn SinkWriter>>, RunError> {
        Ok(None)
    }

    fn is_standard_output(&self) -> bool {
        self.is_standard_output
    }
}
