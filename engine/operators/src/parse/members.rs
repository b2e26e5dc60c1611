//! Parses text that names its own fields: JSON objects and logfmt.
//!
//! Fields that no schema lists can only live in an event's raw JSON, so each event is written anew with its members.

use std::{borrow::Cow, sync::OnceLock};

use arrow_array::StringViewArray;
use weir_core::event::{
    Batch, Column, Demand, Field, JsonWriter, Schema, Slot, Type, Value, json, time_text::TimeReader,
};
use weir_formats::{converted_column, json_object, logfmt_object};
use weir_node::{Build, MAIN, Port};

use super::Parsed;

pub struct Members {
    is_logfmt: bool,
    declared: Vec<Field>,
    port: Port,
}

/// The members of one event's text, as quoted name, name and value.
type Found<'a> = Vec<(&'a str, Cow<'a, str>, &'a str)>;

impl Members {
    pub fn declare(cx: &mut Build<'_>, is_logfmt: bool, declared: Vec<Field>) -> Members {
        // Which fields the text replaces is not known beforehand.
        if cx.input().has_noise() {
            cx.error("as", "JSON and logfmt cannot be parsed into events with noisy fields");
        }
        let schema = Schema { open: true, ..cx.input().with(&declared) };
        Members { is_logfmt, declared, port: cx.output(MAIN, schema) }
    }

    fn is_declared(&self, name: &str) -> bool {
        self.declared.iter().any(|field| field.name == name)
    }

    fn object(&self, text: Value<'_>) -> Option<String> {
        let is_string =
            |key: &str| self.port.schema().fields.iter().any(|field| field.name == key && field.ty == Type::String);
        match text {
            Value::String(text) if self.is_logfmt => logfmt_object(&text, |key, _| is_string(key)),
            Value::String(text) | Value::Json(text) if !self.is_logfmt => json_object(&text),
            _ => None,
        }
    }

    pub fn parse(&self, input: &Batch, texts: &Column, times: &TimeReader, keeps_unmatched: bool) -> Parsed<'_> {
        let object = |text| self.object(text).or_else(|| keeps_unmatched.then(|| "{}".to_owned()));
        let objects = (0..).zip(texts.values()).filter_map(|(row, text)| Some((row, object(text)?)));
        let (rows, objects): (Vec<u32>, Vec<String>) = objects.unzip();
        let members =
            |object| json::members(object).map(|(quoted, value)| (quoted, json::unquote(quoted), value)).collect();
        let found: Vec<Found<'_>> = objects.iter().map(|object| members(object)).collect();
        let before = input.take(&rows);
        let writer = JsonWriter::new(&before);
        let merged = |(row, found)| Some(merge(&json::written(|out| writer.write(row, out)), found));
        let raw: StringViewArray = found.iter().enumerate().map(merged).collect();

        let mut misfits = Vec::new();
        let slot = |(index, field): (usize, &Field)| {
            let parsed = |row: usize| {
                found[row].iter().rfind(|(_, name, _)| *name == field.name).map(|(.., value)| json::value(value))
            };
            if field.ty == Type::Json {
                return Slot::InRaw { decoded: OnceLock::new(), demand: Demand::default() };
            }
            let earlier = match index < before.schema().fields.len() {
                true => before.column(index).clone(),
                false => before.unlisted_column(&field.name),
            };
            let values = (0..rows.len()).map(|row| parsed(row).unwrap_or_else(|| earlier.get(row)));
            let column = converted_column(values, field, times, &mut misfits);
            // Sinks spell timestamps in their own way, and a declared field is written as its type.
            let is_written = |row| match parsed(row) {
                Some(_) => self.is_declared(&field.name),
                None => {
                    field.ty == Type::Timestamp
                        && !earlier.get(row).is_null()
                        && before.raw(row).and_then(|raw| json::member(raw, &field.name)).is_none()
                }
            };
            Slot::Mixed { column, written: (0..rows.len()).map(is_written).collect() }
        };
        let slots = self.port.schema().fields.iter().enumerate().map(slot).collect();
        let mut events = Batch::from_slots(self.port.schema().clone(), before.keys().to_vec(), slots, Some(raw));
        if let Some(times) = before.own_times() {
            events = events.with_own_times(times.iter().copied());
        }
        if (0..rows.len()).any(|row| before.start(row) != before.time(row)) {
            events = events.with_starts((0..rows.len()).map(|row| before.start(row)).collect());
        }
        if before.has_doubts() {
            events = events.with_doubts((0..rows.len()).map(|row| before.doubt(row)).collect());
        }
        Parsed { port: &self.port, events, rows, misfits }
    }
}

/// The event's members that nothing replaces, then the parsed ones.
fn merge(event: &str, found: &Found<'_>) -> String {
    let is_replaced = |quoted| found.iter().any(|(_, name, _)| *name == json::unquote(quoted));
    let kept = json::members(event).filter(|(quoted, _)| !is_replaced(quoted));
    let mut merged = String::from("{");
    for (quoted, value) in kept.chain(found.iter().map(|(quoted, _, value)| (*quoted, *value))) {
        merged.extend([if merged.len() > 1 { "," } else { "" }, quoted, ":", value]);
    }
    merged + "}"
}
