//! Events as the cells of a table, searched and sorted. Numbers keep the digits that they came with.

use std::{cmp::Ordering, collections::HashMap, fmt, sync::Arc};

use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::{Map, Value, value::RawValue};
use weir_engine::{Event, Schema, Type, parse_time, studio::expression};

use crate::widgets::figures;

const MAX_COLUMNS: usize = 200;
/// An object with more members stays one cell, so as not to crowd out the fields after it.
const MAX_OPENED: usize = 50;

#[derive(Default)]
pub struct Rows {
    /// Each event's time and its JSON object.
    pub all: Vec<(i64, Arc<str>)>,
    /// The indices of the rows to show, in order.
    pub shown: Vec<usize>,
    pub columns: Vec<Column>,
    pub time_characters: usize,
    /// The line that each event was read from. It is empty unless they are a source's.
    pub lines: Vec<u64>,
    /// What is wrong with the search.
    pub problem: Option<String>,
}

pub struct Column {
    pub name: String,
    /// The column's width, in characters.
    pub longest: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Sort {
    /// The column to sort by, or `None` for the event time.
    pub field: Option<String>,
    pub is_descending: bool,
}

impl Rows {
    pub fn new(all: Vec<(i64, Arc<str>)>) -> Rows {
        let mut columns = Vec::new();
        let mut places = HashMap::new();
        for (name, value) in all.iter().flat_map(|(_, json)| cells(json)) {
            if !places.contains_key(&name) && columns.len() < MAX_COLUMNS {
                places.insert(name.clone(), columns.len());
                columns.push(Column { longest: name.chars().count() + 1, name: name.clone() });
            }
            if let Some(column) = places.get(&name).map(|place| &mut columns[*place]) {
                column.longest = column.longest.max(without_noise(value.trim_matches('"')).len());
            }
        }
        let has_finer_than = |unit: i64| usize::from(all.iter().any(|(time, _)| time % unit != 0));
        let time_characters = 19 + 4 * has_finer_than(1_000_000) + 3 * has_finer_than(1000);
        Rows { shown: (0..all.len()).collect(), all, columns, time_characters, lines: Vec::new(), problem: None }
    }

    pub fn of(events: &[Event]) -> Rows {
        Rows::new(events.iter().map(|event| (event.time, event.with_probability())).collect())
    }

    /// Puts the fields that a node added before those of its `input`, if it passed most of those on.
    pub fn with_new_fields_first(mut self, input: &Schema) -> Rows {
        let is_named = |column: &Column, name: &str| column.name.split('.').next() == Some(name) || column.name == name;
        let kept = input.fields.iter().filter(|field| self.columns.iter().any(|column| is_named(column, &field.name)));
        if kept.count() * 2 > input.fields.len() {
            self.columns.sort_by_key(|column| input.fields.iter().any(|field| is_named(column, &field.name)));
        }
        self
    }

    /// Keeps the rows for which a condition holds. What is no condition, and doesn't look like one, is text to find.
    pub fn search(mut self, text: &str, schema: &Schema, params: &Map<String, Value>) -> Rows {
        let text = text.trim();
        if text.is_empty() {
            return self;
        }
        let looks_like_code = text.contains(['=', '<', '>', '(', '\'']);
        match expression::preview(text, schema, params, self.all.iter().map(|(time, json)| (*time, &**json))) {
            Ok(found) if found.ty == Type::Bool => self.shown.retain(|row| found.values[*row].as_deref() == Ok("true")),
            Ok(found) if looks_like_code => {
                self.problem = Some(format!("this is not a condition: it gives {}", found.ty))
            }
            Err(reason) if looks_like_code => self.problem = Some(reason),
            _ => {
                let text = text.to_lowercase();
                let has_text = |json: &str| {
                    cells(json).iter().any(|(_, value)| {
                        [shown(value), for_reading(value)].iter().any(|value| value.to_lowercase().contains(&text))
                    })
                };
                self.shown.retain(|row| has_text(&self.all[*row].1));
            }
        }
        self
    }

    /// Rows without the field go last either way, and ties keep their order.
    pub fn sort(mut self, sort: Option<&Sort>) -> Rows {
        let Some(Sort { field, is_descending }) = sort else { return self };
        let key = |(time, json): &(i64, Arc<str>)| match field {
            None => Some(Key::of(&time.to_string())),
            Some(field) => cells(json)
                .into_iter()
                .find(|(name, json)| name == field && *json != "null")
                .map(|(_, json)| Key::of(json)),
        };
        let keys: Vec<Option<Key>> = self.all.iter().map(key).collect();
        self.shown.sort_by(|a, b| match (&keys[*a], &keys[*b]) {
            (Some(a), Some(b)) if *is_descending => b.order(a),
            (Some(a), Some(b)) => a.order(b),
            (a, b) => a.is_none().cmp(&b.is_none()),
        });
        self
    }

    /// The rows shown, as JSON Lines.
    pub fn lines(&self) -> String {
        self.shown.iter().map(|row| format!("{}\n", self.all[*row].1)).collect()
    }
}

enum Key {
    /// A number, with its whole part to tell apart large numbers that round to the same float.
    Number(f64, i128),
    Text(String),
}

impl Key {
    fn of(json: &str) -> Key {
        json.parse().map_or_else(
            |_| Key::Text(shown(json)),
            |number| Key::Number(number, json.parse().unwrap_or(number as i128)),
        )
    }

    fn order(&self, other: &Key) -> Ordering {
        match (self, other) {
            (Key::Number(a, a_whole), Key::Number(b, b_whole)) => a.total_cmp(b).then(a_whole.cmp(b_whole)),
            (Key::Text(a), Key::Text(b)) => a.cmp(b),
            (Key::Number(..), Key::Text(_)) => Ordering::Less,
            (Key::Text(_), Key::Number(..)) => Ordering::Greater,
        }
    }
}

/// An object's names, and their values as written.
pub fn members(json: &str) -> Vec<(String, &str)> {
    struct InOrder;

    impl<'de> Visitor<'de> for InOrder {
        type Value = Vec<(String, &'de str)>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an event")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
            let entry = || map.next_entry::<String, &RawValue>().transpose();
            std::iter::from_fn(entry).map(|entry| entry.map(|(name, value)| (name, value.get()))).collect()
        }
    }

    serde_json::Deserializer::from_str(json).deserialize_map(InOrder).unwrap_or_default()
}

/// An object's members, with each nested object opened one level into names such as `a.mag`. A rule's result holds its
/// events as nested objects.
pub fn cells(json: &str) -> Vec<(String, &str)> {
    let mut cells = Vec::new();
    for (name, value) in members(json) {
        let inner = if value.starts_with('{') { members(value) } else { Vec::new() };
        if inner.is_empty() || inner.len() > MAX_OPENED {
            cells.push((name, value));
        } else {
            cells.extend(inner.into_iter().map(|(member, value)| (format!("{name}.{member}"), value)));
        }
    }
    cells
}

/// A value as it is shown: text without its quotes, and anything else as written.
pub fn shown(json: &str) -> String {
    serde_json::from_str(json).unwrap_or_else(|_| json.to_owned())
}

/// A value as a person would write it. Its exact text is what is copied and exported.
pub fn for_reading(json: &str) -> String {
    let text = shown(json);
    let is_instant = text.as_bytes().get(10) == Some(&b'T') && text.ends_with('Z');
    match is_instant.then(|| parse_time(&text)) {
        Some(Ok(time)) => figures::clock(time),
        _ if json.starts_with('"') => text,
        _ => without_noise(json),
    }
}

/// Rounds a fraction that has all the digits that a float can hold, since its last ones come from arithmetic.
pub fn without_noise(text: &str) -> String {
    let digits = text.trim_start_matches(['-', '0', '.']).bytes().filter(u8::is_ascii_digit).count();
    let is_long = digits >= 15 && text.contains('.') && !text.contains(['e', 'E']);
    let Some(Ok(number)) = is_long.then(|| text.parse::<f64>()).filter(|_| text.find('.') < Some(13)) else {
        return text.to_owned();
    };
    let decimals = (5.0 - number.abs().log10().floor()).max(6.0) as usize;
    format!("{number:.decimals$}").trim_end_matches('0').trim_end_matches('.').to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digits_stay_intact() {
        let json = r#"{"z":228930314431312345,"big":123456789012345678901234567890,"a":"x\"y","n":{"k":1.50}}"#;
        let cells: Vec<_> = members(json).into_iter().map(|(_, value)| shown(value)).collect();
        assert_eq!(cells, ["228930314431312345", "123456789012345678901234567890", "x\"y", "{\"k\":1.50}"]);
    }

    #[test]
    fn numbers_and_times_are_shown_for_reading() {
        for (json, read) in [
            ("59.03999999999999", "59.04"),
            ("-0.00033333333333333335", "-0.000333333"),
            ("51.5073509", "51.5073509"),
            ("228930314431312345", "228930314431312345"),
            ("228930314431312345.5", "228930314431312345.5"),
            ("\"59.03999999999999\"", "59.03999999999999"),
            ("\"2026-03-01T10:42:00Z\"", "2026-03-01 10:42:00"),
        ] {
            assert_eq!(for_reading(json), read);
        }
    }

    #[test]
    fn numbers_sort_by_value_to_the_last_digit_and_gaps_go_last() {
        let values = ["228930314431312346", "null", "\"a\"", "228930314431312345", "9.5", "10"];
        let sorted = |is_descending| {
            let rows = Rows::new(values.iter().map(|value| (0, format!(r#"{{"v":{value}}}"#).into())).collect());
            rows.sort(Some(&Sort { field: Some("v".into()), is_descending })).shown
        };
        assert_eq!(sorted(false), [4, 5, 3, 0, 2, 1]);
        assert_eq!(sorted(true), [2, 0, 3, 5, 4, 1]);
    }
}
