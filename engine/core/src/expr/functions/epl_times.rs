//! The functions that EPL's date-time methods are rewritten to. A time is milliseconds since 1970, and is read in UTC.

use jiff::{Span, Timestamp, civil::DateTime, tz::Offset};

use super::{Definition, define};
use crate::event::{Value, json};

pub const RELATIONS: [&str; 13] = [
    "after",
    "before",
    "coincides",
    "during",
    "finishes",
    "finishedby",
    "includes",
    "meets",
    "metby",
    "overlaps",
    "overlappedby",
    "starts",
    "startedby",
];

pub const FUNCTIONS: &[Definition] = &[
    define("Time.get(t: int, field: string) -> int", "", "", |args| {
        Ok(get(civil(args.int(0))?, field(args.text(1))?).into())
    }),
    define("Time.set(t: int, field: string, value: int?) -> int", "", "", |args| match args.values[2] {
        Value::Int(value) => Ok(set(args.int(0), field(args.text(1))?, value)?.into()),
        _ => Ok(args.int(0).into()),
    }),
    define("Time.withdate(t: int, year: int?, month: int?, day: int?) -> int", "", "", |args| {
        let mut time = set(args.int(0), Field::Day, 1)?;
        for (index, field) in [(1, Field::Year), (2, Field::Month), (3, Field::Day)] {
            let value = if args.values[index].is_null() { get(civil(args.int(0))?, field) } else { args.int(index) };
            time = set(time, field, value)?;
        }
        Ok(time.into())
    }),
    define("Time.plus(t: int, period: any, sign: int) -> int", "", "", |args| {
        let (months, length) = period(&args.values[1])?;
        let moved = add(args.int(0), Field::Month, months.saturating_mul(args.int(2)))?;
        Ok(moved.checked_add(length.saturating_mul(args.int(2))).ok_or(OUT_OF_RANGE)?.into())
    }),
    define("Time.adjust(t: int, field: string, method: string) -> int", "", "", |args| {
        Ok(adjust(args.int(0), field(args.text(1))?, args.text(2))?.into())
    }),
    define("Time.between(t: int, low: any, high: any, has_low: bool, has_high: bool) -> bool", "", "", |args| {
        let time = args.int(0);
        let mut ends = [interval(&args.values[1])?.0, interval(&args.values[2])?.0];
        ends.sort_unstable();
        let is_after_low = time > ends[0] || (args.flag(3) && time == ends[0]);
        Ok((is_after_low && (time < ends[1] || (args.flag(4) && time == ends[1]))).into())
    }),
    define("Time.relate(method: string, a: any, b: any, [limits: any...]) -> bool", "", "", |args| {
        let has_null = |value: &Value<'_>| matches!(value, Value::Json(ends) if ends.contains("null"));
        if args.values.iter().any(has_null) {
            return Ok(Value::Null);
        }
        let limits = args.values[3..].iter().map(|limit| match (limit, period(limit)?) {
            (_, (1.., _)) => Err("a limit cannot be in months or years".to_owned()),
            (Value::Json(_), (_, length)) => Ok(i128::from(length)),
            (seconds, _) => Ok((seconds.as_f64().unwrap_or_default() * 1000.0) as i128),
        });
        let limits = limits.collect::<Result<Vec<_>, _>>()?;
        Ok(relate(args.text(0), interval(&args.values[1])?, interval(&args.values[2])?, &limits)?.into())
    }),
    define("Time.format(t: int, pattern: string) -> string", "", "", |args| {
        Ok(format(civil(args.int(0))?, args.text(1))?.into())
    }),
];

const OUT_OF_RANGE: &str = "the time is out of range";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd)]
enum Field {
    Millisecond,
    Second,
    Minute,
    Hour,
    Day,
    Month,
    Year,
    Week,
    DayOfWeek,
    DayOfYear,
    Era,
}

pub fn is_time_field(name: &str) -> bool {
    field(name).is_ok()
}

fn field(name: &str) -> Result<Field, String> {
    let lower = name.trim().to_lowercase();
    Ok(match lower.strip_suffix('s').unwrap_or(&lower) {
        "msec" | "millisecond" => Field::Millisecond,
        "sec" | "second" => Field::Second,
        "min" | "minute" => Field::Minute,
        "hour" => Field::Hour,
        "day" => Field::Day,
        "month" => Field::Month,
        "year" => Field::Year,
        "week" => Field::Week,
        "dayofweek" => Field::DayOfWeek,
        "dayofyear" => Field::DayOfYear,
        "era" => Field::Era,
        _ => return Err(format!("a time has no field `{name}`")),
    })
}

fn civil(time: i64) -> Result<DateTime, String> {
    Ok(Offset::UTC.to_datetime(Timestamp::from_millisecond(time).map_err(|_| OUT_OF_RANGE)?))
}

/// As in Java's `Calendar`, months count from 0, and weeks begin on Sunday, which is day 1.
fn get(time: DateTime, field: Field) -> i64 {
    let weekday = i64::from(time.weekday().to_sunday_one_offset());
    match field {
        Field::Millisecond => time.millisecond().into(),
        Field::Second => time.second().into(),
        Field::Minute => time.minute().into(),
        Field::Hour => time.hour().into(),
        Field::Day => time.day().into(),
        Field::Month => i64::from(time.month()) - 1,
        Field::Year => time.year().into(),
        Field::DayOfWeek => weekday,
        Field::DayOfYear => time.day_of_year().into(),
        Field::Era => (time.year() > 0).into(),
        Field::Week => {
            let saturday = i64::from(time.day_of_year()) + 7 - weekday;
            if saturday > time.days_in_year().into() { 1 } else { (saturday + 6) / 7 }
        }
    }
}

fn add(time: i64, field: Field, amount: i64) -> Result<i64, String> {
    let length = match field {
        _ if amount == 0 => 0,
        Field::Millisecond => 1,
        Field::Second => 1_000,
        Field::Minute => 60_000,
        Field::Hour => 3_600_000,
        Field::Day | Field::DayOfWeek | Field::DayOfYear => 86_400_000,
        Field::Week => 7 * 86_400_000,
        Field::Month | Field::Year | Field::Era => {
            let months = amount.saturating_mul(if field == Field::Month { 1 } else { 12 });
            let start = civil(time)?;
            let moved = Span::new().try_months(months).and_then(|span| start.checked_add(span));
            return Ok(moved
                .and_then(|moved| Offset::UTC.to_timestamp(moved))
                .map_err(|_| OUT_OF_RANGE)?
                .as_millisecond());
        }
    };
    Ok(amount.checked_mul(length).and_then(|added| time.checked_add(added)).ok_or(OUT_OF_RANGE)?)
}

/// A value beyond a field's range carries over into the next field, and so does a day that the new month lacks.
fn set(time: i64, field: Field, value: i64) -> Result<i64, String> {
    let before = civil(time)?;
    let days = if matches!(field, Field::Month | Field::Year) { get(before, Field::Day) - 1 } else { 0 };
    let moved = add(add(time, Field::Day, -days)?, field, value.saturating_sub(get(before, field)))?;
    add(moved, Field::Day, days)
}

fn least(field: Field) -> i64 {
    (field >= Field::Day && field != Field::Month).into()
}

fn adjust(time: i64, field: Field, method: &str) -> Result<i64, String> {
    if method == "withmin" {
        return set(time, field, least(field));
    }
    if method == "withmax" {
        let last_day = civil(time)?.last_of_year();
        let most = match field {
            Field::Millisecond => 999,
            Field::Second | Field::Minute => 59,
            Field::Hour => 23,
            Field::Day => civil(time)?.days_in_month().into(),
            Field::Week => get(last_day, Field::Week).max(52),
            Field::DayOfWeek => 7,
            Field::Year | Field::Era => return Err(OUT_OF_RANGE.to_owned()),
            Field::Month | Field::DayOfYear => get(last_day, field),
        };
        return set(time, field, most);
    }
    if field > Field::Year {
        return Err("a time is rounded to a year, month, day, hour, minute, second or millisecond".to_owned());
    }
    let finer = [Field::Millisecond, Field::Second, Field::Minute, Field::Hour, Field::Day, Field::Month];
    let floor = finer.into_iter().filter(|one| *one < field).try_fold(time, |time, one| set(time, one, least(one)))?;
    let ceiling = add(floor, field, 1)?;
    Ok(if method == "roundfloor" || (method == "roundhalf" && time - floor < ceiling - time) { floor } else { ceiling })
}

/// The months and the milliseconds of a period, which is a list of those two or else a number of milliseconds.
fn period(value: &Value<'_>) -> Result<(i64, i64), String> {
    pair(value).map(|(first, second)| second.map_or((0, first), |second| (first, second)))
}

/// The start and the end of an interval, which is a list of those two or else one time.
fn interval(value: &Value<'_>) -> Result<(i64, i64), String> {
    pair(value).map(|(start, end)| (start, end.unwrap_or(start)))
}

fn pair(value: &Value<'_>) -> Result<(i64, Option<i64>), String> {
    let whole = |value: &Value<'_>| match value {
        Value::Int(int) => Ok(*int),
        Value::Timestamp(time) => Ok(time.div_euclid(1000)),
        Value::Float(float) => Ok(float.round() as i64),
        other => Err(format!("{} is neither a time nor a period", crate::expr::quoted(other))),
    };
    match value {
        Value::Json(list) if let [first, second] = json::elements(list).collect::<Vec<_>>()[..] => {
            Ok((whole(&json::value(first))?, Some(whole(&json::value(second))?)))
        }
        _ => Ok((whole(value)?, None)),
    }
}

/// Allen's relations, each with the limits on distances that Esper lets it take.
fn relate(method: &str, a: (i64, i64), b: (i64, i64), limits: &[i128]) -> Result<bool, String> {
    let converses = [
        ("after", "before"),
        ("includes", "during"),
        ("finishedby", "finishes"),
        ("metby", "meets"),
        ("overlappedby", "overlaps"),
        ("startedby", "starts"),
    ];
    if let Some((_, converse)) = converses.iter().find(|(name, _)| *name == method) {
        return relate(converse, b, a, limits);
    }
    let [a_start, a_end, b_start, b_end] = [a.0, a.1, b.0, b.1].map(i128::from);
    let starts = a_start - b_start;
    let ends = b_end - a_end;
    let gap = b_start - a_end;
    let overlaps = starts < 0 && gap < 0 && ends > 0;
    let within = |distance: i128, low: i128, high: i128| (low.min(high)..=low.max(high)).contains(&distance);
    Ok(match (method, limits) {
        ("before", []) => gap > 0,
        ("before", &[least]) => gap >= least,
        ("before", &[low, high]) => within(gap, low, high),
        ("coincides", []) => starts == 0 && ends == 0,
        ("coincides", &[most]) => starts.abs() <= most && ends.abs() <= most,
        ("coincides", &[start, end]) => starts.abs() <= start && ends.abs() <= end,
        ("during", []) => starts > 0 && ends > 0,
        ("during", &[most]) => starts > 0 && ends > 0 && starts <= most && ends <= most,
        ("during", &[low, high]) => within(starts, low, high) && within(ends, low, high),
        ("during", &[low, high, end_low, end_high]) => within(starts, low, high) && within(ends, end_low, end_high),
        ("finishes", [] | [_]) => starts > 0 && ends.abs() <= limits.iter().sum(),
        ("meets", [] | [_]) => gap.abs() <= limits.iter().sum(),
        ("starts", [] | [_]) => ends > 0 && starts.abs() <= limits.iter().sum(),
        ("overlaps", []) => overlaps,
        ("overlaps", &[most]) => overlaps && -gap <= most,
        ("overlaps", &[low, high]) => overlaps && within(-gap, low, high),
        _ => return Err(format!("this relation doesn't take {} limits", limits.len())),
    })
}

/// Writes a time by a pattern of Java's `SimpleDateFormat`.
fn format(time: DateTime, pattern: &str) -> Result<String, String> {
    let mut text = String::new();
    let mut is_quoted = false;
    let letters: Vec<char> = pattern.chars().collect();
    for run in letters.chunk_by(|a, b| a == b) {
        let width = run.len();
        let number = |number: i64| format!("{number:0width$}");
        let spelled = |short, long| time.strftime(if width < 4 { short } else { long }).to_string();
        text += &match run[0] {
            '\'' => {
                is_quoted ^= width % 2 == 1;
                "'".repeat(width / 2)
            }
            other if is_quoted || !other.is_ascii_alphabetic() => run.iter().collect(),
            'y' if width == 2 => number(get(time, Field::Year) % 100),
            'y' => number(get(time, Field::Year)),
            'M' if width > 2 => spelled("%b", "%B"),
            'M' => number(time.month().into()),
            'w' => number(get(time, Field::Week)),
            'D' => number(get(time, Field::DayOfYear)),
            'd' => number(get(time, Field::Day)),
            'E' => spelled("%a", "%A"),
            'u' => number(time.weekday().to_monday_one_offset().into()),
            'a' => spelled("%p", "%p"),
            'H' => number(get(time, Field::Hour)),
            'k' => number((get(time, Field::Hour) + 23) % 24 + 1),
            'K' => number(get(time, Field::Hour) % 12),
            'h' => number((get(time, Field::Hour) + 11) % 12 + 1),
            'm' => number(get(time, Field::Minute)),
            's' => number(get(time, Field::Second)),
            'S' => number(get(time, Field::Millisecond)),
            'G' => "AD".to_owned(),
            'z' => "UTC".to_owned(),
            'Z' => "+0000".to_owned(),
            'X' => "Z".to_owned(),
            other => return Err(format!("`{other}` has no meaning in a time's format")),
        };
    }
    Ok(text)
}
