//! Guesses which field holds the event time. The guess is only ever shown; a source never acts on it by itself.

use std::cmp::Reverse;

use indexmap::IndexMap;
use jiff::tz::TimeZone;
use weir_core::event::{
    Value, json,
    time::DAY,
    time_text::{is_spelled_time, parse_instant},
};

const DEEPEST_MEMBER: usize = 2;
const EXACT_NAMES: [&str; 8] = ["time", "timestamp", "ts", "t", "datetime", "eventtime", "epoch", "date"];
const HINTS: [&str; 7] = ["time", "date", "stamp", "created", "start", "utc", "epoch"];
const OTHER_MOMENTS: [&str; 8] = ["update", "modif", "end", "drop", "expir", "birth", "ingest", "clos"];

/// What a value looks like. A later variant makes a better event time.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Resemblance {
    Other,
    Number,
    TimeOfDay,
    Date,
    Epoch,
    Instant,
}

/// The likeliest field in these JSON objects, or a date and a time of day that belong together.
pub fn among(events: &[String]) -> Vec<String> {
    let mut looks = IndexMap::new();
    events.iter().for_each(|event| collect(event, "", 0, &mut looks));
    let usual = |(name, mut looks): (String, Vec<Resemblance>)| {
        looks.sort();
        (looks.len() * 2 > events.len()).then(|| (name, looks[looks.len() / 5]))
    };
    let fields: Vec<(String, Resemblance)> = looks.into_iter().filter_map(usual).collect();
    let rated =
        fields.iter().enumerate().filter_map(|(index, (name, look))| Some((rate(name, *look)?, Reverse(index))));
    let Some((_, Reverse(best))) = rated.max() else { return Vec::new() };
    let first = |wanted| fields.iter().find(|(_, look)| *look == wanted).map(|(name, _)| name.clone());
    match (fields[best].1, first(Resemblance::Date), first(Resemblance::TimeOfDay)) {
        (Resemblance::Date, _, Some(clock)) => vec![fields[best].0.clone(), clock],
        (Resemblance::TimeOfDay, Some(date), _) => vec![date, fields[best].0.clone()],
        _ => vec![fields[best].0.clone()],
    }
}

fn collect(object: &str, prefix: &str, depth: usize, looks: &mut IndexMap<String, Vec<Resemblance>>) {
    for (name, text) in json::members(object) {
        let name = format!("{prefix}{}", json::unquote(name));
        match json::value(text) {
            Value::Null => {}
            Value::Json(_) if depth < DEEPEST_MEMBER => collect(text, &format!("{name}."), depth + 1, looks),
            value => looks.entry(name).or_default().push(look(&value.to_string())),
        }
    }
}

fn look(text: &str) -> Resemblance {
    let from_1990_to_2050 = 7_305 * DAY..29_220 * DAY;
    if text.parse::<f64>().is_ok() {
        let is_recent = parse_instant(text, &TimeZone::UTC).is_ok_and(|time| from_1990_to_2050.contains(&time));
        return if is_recent { Resemblance::Epoch } else { Resemblance::Number };
    }
    match is_spelled_time(text) {
        true if !text.contains(':') && text.len() <= 12 => Resemblance::Date,
        true if text.split(':').next().is_some_and(|hour| hour.len() <= 2) => Resemblance::TimeOfDay,
        true => Resemblance::Instant,
        // Only after a date do dots make a time of day.
        false if text.len() == 8 && is_spelled_time(&format!("2001-01-01 {text}")) => Resemblance::TimeOfDay,
        false => Resemblance::Other,
    }
}

/// `None` for a field that is no candidate. A number needs its name to speak for it, since ids look the same.
fn rate(name: &str, look: Resemblance) -> Option<i32> {
    let lower = name.to_lowercase();
    let depth = name.matches('.').count() as i32;
    let last = lower.rsplit('.').next().unwrap_or_default();
    let is_exact = EXACT_NAMES.contains(&last.replace(|c: char| !c.is_alphabetic(), "").as_str());
    let has_hint =
        is_exact || HINTS.iter().any(|hint| last.contains(hint)) || last.ends_with("_at") || last.ends_with("_ts");
    let is_other_moment = OTHER_MOMENTS.iter().any(|word| last.contains(word));
    let by_look = match look {
        Resemblance::Instant => 8,
        Resemblance::Epoch if has_hint => 8,
        Resemblance::Date | Resemblance::TimeOfDay => 5,
        Resemblance::Number if is_exact && last != "t" => 0,
        _ => return None,
    };
    Some(by_look + i32::from(is_exact) + i32::from(has_hint) - 3 * i32::from(is_other_moment) - 2 * depth)
}
