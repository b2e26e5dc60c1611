//! Lengths of time, the buckets that they cut time into, and changes of zone.

use jiff::tz::TimeZone;

use super::{
    Args, Definition, EvalResult,
    calendar::{Unit, from_local_time, to_local_time},
    define,
    general::evaluated_lazily,
    times::checked,
};
use crate::{
    event::{
        Micros, Type, Value,
        time::{DAY, HOUR, MILLISECOND, MINUTE, Period, SECOND},
        time_text::parse_instant,
    },
    expr::{
        eval::{Conversion, quoted, truncated},
        syntax::read_interval,
    },
};

pub const FUNCTIONS: &[Definition] = &[
    define(
        "to_microseconds(count: float) -> duration",
        "A duration of so many microseconds.",
        "to_microseconds(2000) → 0.002",
        |args| length(args, 1),
    ),
    define(
        "to_milliseconds(count: float) -> duration",
        "A duration of so many milliseconds.",
        "to_milliseconds(2) → 0.002",
        |args| length(args, MILLISECOND),
    ),
    define("to_seconds(count: float) -> duration", "A duration of so many seconds.", "to_seconds(2) → 2.0", |args| {
        length(args, SECOND)
    }),
    define(
        "to_minutes(count: float) -> duration",
        "A duration of so many minutes.",
        "to_minutes(2) → 120.0",
        |args| length(args, MINUTE),
    ),
    define("to_hours(count: float) -> duration", "A duration of so many hours.", "to_hours(2) → 7200.0", |args| {
        length(args, HOUR)
    }),
    define("to_days(count: float) -> duration", "A duration of so many days.", "to_days(2) → 172800.0", |args| {
        length(args, DAY)
    }),
    define("to_weeks(count: float) -> duration", "A duration of so many weeks.", "to_weeks(2) → 1209600.0", |args| {
        length(args, 7 * DAY)
    }),
    define(
        "to_months|to_quarters|to_years(count: int) -> duration",
        "So many months, quarters or years, to add to a time or subtract from one.",
        "timestamp '2024-01-31' + to_months(1) → \"2024-02-29T00:00:00Z\"",
        evaluated_lazily,
    ),
    define("Interval(text: string, or_null: bool) -> duration", "", "('1 ' || 'day')::interval → 86400.0", |args| {
        match read_interval(args.text(0)) {
            Ok(Period { months: 0, fixed }) => Ok(Value::Float(fixed as f64)),
            _ if args.flag(1) => Ok(Value::Null),
            Ok(_) => Err(format!("{} has no fixed length; write t + to_months(n)", quoted(&args.values[0]))),
            Err(why) => Err(why),
        }
    }),
    define(
        "time_bucket(size: duration, t: timestamp, [offset: duration]) -> timestamp",
        "The start of the period of this size, counted from 1970 and any offset. The size may be months or years.",
        "time_bucket(15m, '2024-03-10 14:35') → \"2024-03-10T14:30:00Z\"",
        |args| checked(args, bucket(args, args.int(1), args.float(2) as Micros)?),
    ),
    define(
        "time_bucket(size: duration, t: timestamp, zone: zone) -> timestamp",
        "Likewise on a zone's clock.",
        "time_bucket(1d, '2024-03-10 14:35', 'Europe/Paris') → \"2024-03-09T23:00:00Z\"",
        |args| {
            let time = args.int(1);
            let reading = to_local_time(time, args.zone())?;
            let Some(start) = bucket(args, reading, 0)? else { return checked(args, None) };
            // In an hour that a clock change repeats, the bucket starts in the same pass through that hour as the time
            // itself.
            let same_round = time - (reading - start);
            let is_right = to_local_time(same_round, args.zone()) == Ok(start);
            checked(args, Some(if is_right { same_round } else { from_local_time(start, args.zone())? }))
        },
    ),
    define(
        "time_bucket(size: duration, t: timestamp, origin: timestamp) -> timestamp",
        "Likewise, counted from the origin.",
        "time_bucket(1w, '2024-03-10', timestamp '2024-01-01') → \"2024-03-04T00:00:00Z\"",
        |args| checked(args, bucket(args, args.int(1), args.int(2))?),
    ),
    define(
        "MonthBucket(months: int, t: timestamp, [zone: zone]) -> timestamp",
        "",
        "time_bucket(3mo, '2024-05-10') → \"2024-04-01T00:00:00Z\"",
        |args| match args.int(0) {
            months @ 1..=120_000 => Unit::Months(months).start(args.int(1), args.zone()).map(Value::Timestamp),
            _ => Err("a bucket's size must be more than zero, and at most 10,000 years".to_owned()),
        },
    ),
    define(
        "AtZone(t: any, zone: zone) -> timestamp",
        "",
        "'2024-07-01T10:00Z' at time zone 'Europe/Paris' → \"2024-07-01T12:00:00Z\"",
        at_zone,
    ),
    define(
        "FromZone(t: timestamp, zone: zone) -> timestamp",
        "",
        "make_date(2024, 7, 2) at time zone 'Europe/Paris' → \"2024-07-01T22:00:00Z\"",
        |args| from_local_time(args.int(0), args.zone()).map(Value::Timestamp),
    ),
];

fn length(args: &Args<'_, '_>, unit: Micros) -> EvalResult<'static> {
    let micros = args.float(0) * unit as f64;
    if micros.is_finite() { Ok(micros.into()) } else { Err("this duration is too long".to_owned()) }
}

/// The start of the bucket that holds `time`, or `None` if computing it overflows.
fn bucket(args: &Args<'_, '_>, time: Micros, origin: Micros) -> Result<Option<Micros>, String> {
    let size = truncated(args.float(0)).filter(|size| *size > 0).ok_or("a bucket's size must be more than zero")?;
    Ok(time.checked_sub(origin).and_then(|since| time.checked_sub(since.rem_euclid(size))))
}

/// Text that names no zone is a local time, and gives its instant. Anything else is an instant.
fn at_zone<'a>(args: &mut Args<'a, '_>) -> EvalResult<'a> {
    if let Some(text) = args.values[0].as_str() {
        let in_zone = parse_instant(text, args.zone())?;
        if parse_instant(text, &TimeZone::UTC)? != in_zone {
            return Ok(Value::Timestamp(in_zone));
        }
    }
    args.values[0] = Conversion::To(Type::Timestamp).apply(args.take(0))?;
    to_local_time(args.int(0), args.zone()).map(Value::Timestamp)
}
