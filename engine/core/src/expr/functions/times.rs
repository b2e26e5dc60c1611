//! Functions on timestamps and durations. Dates are in UTC unless a zone is given.

use jiff::civil::DateTime;

use super::{
    Args, Definition, EvalResult, Nature,
    calendar::{self, Part, Unit},
    define,
};
use crate::{
    event::{
        Micros, Value,
        time::{DAY, HOUR, MILLISECOND, MINUTE, SECOND},
        time_text::parse_instant,
        zone::spelled,
    },
    expr::eval::{instant, quoted, truncated},
};

pub const FUNCTIONS: &[Definition] = &[
    define(
        "epoch|unix_timestamp(t: timestamp) -> float",
        "Seconds since 1970.",
        "epoch(timestamp '1970-01-01 00:01:00.5') → 60.5",
        |args| Ok((args.int(0) as f64 / SECOND as f64).into()),
    ),
    define("epoch(length: duration) -> float", "A duration's seconds.", "epoch(1h 30m) → 5400.0", |args| {
        Ok((args.float(0) / SECOND as f64).into())
    }),
    define(
        "epoch_ms(t: timestamp) -> int",
        "Milliseconds since 1970.",
        "epoch_ms(timestamp '2023-11-14 22:13:20') → 1700000000000",
        |args| Ok(milliseconds(args.int(0)).into()),
    ).on_columns(|args| args.of_ints(|time| Some(milliseconds(time)))),
    define("epoch_ms(length: duration) -> int", "A duration's whole milliseconds.", "epoch_ms(2s) → 2000", |args| {
        whole(args.float(0) / MILLISECOND as f64)
    }),
    define(
        "epoch_ms|make_timestamp_ms(milliseconds: int) -> timestamp",
        "The instant so many milliseconds after 1970.",
        "epoch_ms(1500) → \"1970-01-01T00:00:01.500Z\"",
        |args| checked(args, args.int(0).checked_mul(MILLISECOND)),
    ),
    define("epoch_us(t: timestamp) -> int", "Microseconds since 1970.", "epoch_us(epoch_ms(2)) → 2000", |args| {
        Ok(args.int(0).into())
    }),
    define("epoch_ns(t: timestamp) -> int", "Nanoseconds since 1970.", "epoch_ns(epoch_ms(2)) → 2000000", |args| {
        args.int(0).checked_mul(1000).map(Value::Int).ok_or_else(|| "these nanoseconds overflow an int".to_owned())
    }),
    define("epoch_us(length: duration) -> int", "A duration's microseconds.", "epoch_us(2ms) → 2000", |args| {
        whole(args.float(0))
    }),
    // A `json` value is known to be a number or text only when the event comes.
    define(
        "to_timestamp(value: list or text, [zone: zone]) -> timestamp",
        "",
        "to_timestamp(['2024-07-01', 0][0]) → \"2024-07-01T00:00:00Z\"",
        |args| match args.values[0].as_f64() {
            Some(_) => from_seconds(args),
            None => parse_instant(&args.values[0].to_string(), args.zone()).map(Value::Timestamp),
        },
    ),
    define(
        "to_timestamp|from_unixtime(seconds: float) -> timestamp",
        "The instant so many seconds after 1970. ",
        "to_timestamp(86400) → \"1970-01-02T00:00:00Z\"",
        from_seconds,
    ),
    define(
        "to_timestamp(text: string, [zone: zone]) -> timestamp",
        "Reads any common spelling of a time, in this zone unless the text has its own.",
        "to_timestamp('2024-07-01 12:00', 'Europe/Paris') → \"2024-07-01T10:00:00Z\"",
        |args| parse_instant(args.text(0), args.zone()).map(Value::Timestamp),
    ),
    define(
        "strptime|parse_timestamp(text: string, format: time layout, [zone: zone]) -> timestamp",
        "Reads a time in a strftime format, or in the first of a list of them that fits.",
        "strptime('03/02/2024', '%d/%m/%Y') → \"2024-02-03T00:00:00Z\"",
        |args| parsed(args),
    ),
    define(
        "try_strptime(text: string, format: time layout, [zone: zone]) -> timestamp",
        "As `strptime`, but null for text that doesn't fit.",
        "try_strptime('soon', '%d/%m/%Y') → null",
        |args| Ok(parsed(args).unwrap_or_default()),
    ),
    define(
        "strftime|date_format|format_timestamp(t: timestamp, format: time format, [zone: zone]) -> string",
        "Writes a time in a strftime format.",
        "strftime('2024-03-10 14:35', '%a %H:%M', 'Asia/Tokyo') → \"Sun 23:35\"",
        |args| written(args, args.text(1)),
    ).is(Nature::Stepwise),
    define(
        "strftime(format: time format, t: timestamp) -> string",
        "",
        "strftime('%Y', timestamp '2024-03-10') → \"2024\"",
        |args| {
            args.values.swap(0, 1);
            written(args, args.text(1))
        },
    ).is(Nature::Stepwise),
    define(
        "make_date(year: int, month: int, day: int) -> timestamp",
        "The start of this day in UTC.",
        "make_date(2024, 2, 29) → \"2024-02-29T00:00:00Z\"",
        make_timestamp,
    ),
    define(
        "make_timestamp(microseconds: int) -> timestamp",
        "The instant so many microseconds after 1970.",
        "make_timestamp(1500000) → \"1970-01-01T00:00:01.500Z\"",
        |args| checked(args, Some(args.int(0))),
    ),
    define(
        "make_timestamp_ns(nanoseconds: int) -> timestamp",
        "The instant so many nanoseconds after 1970, cut to a microsecond.",
        "make_timestamp_ns(1500000000) → \"1970-01-01T00:00:01.500Z\"",
        |args| checked(args, Some(args.int(0).div_euclid(1000))),
    ),
    define(
        "make_timestamp|make_timestamptz(year: int, month: int, day: int, [hour: int], [minute: int], [second: float], [zone: zone]) -> timestamp",
        "The instant of a date and time.",
        "make_timestamp(2024, 2, 29, 8, 30) → \"2024-02-29T08:30:00Z\"",
        make_timestamp,
    ),
    define(
        "date_part|datepart|extract(part: part, t: timestamp, [zone: zone]) -> int",
        "One of `year`, `isoyear`, `quarter`, `month`, `week`, `day`, `dow`, `isodow`, `doy`, `hour`, `minute`, `second`, `millisecond` and `epoch`, among others. Also written `extract(hour from t)`.",
        "date_part('doy', '2024-03-10') → 70",
        |args| Ok(args.date_part()(calendar::local(args.int(1), args.zone())?).into()),
    ).is(Nature::Stepwise),
    define(
        "date_part|datepart|extract(unit: unit, length: duration) -> int",
        "The days, hours, minutes or seconds that a duration has beyond its larger units.",
        "extract(hour from 1d 2h 30m) → 2",
        |args| {
            let (unit, larger) = match args.unit() {
                Unit::Days(1) => (DAY, Micros::MAX),
                Unit::Fixed(HOUR) => (HOUR, DAY),
                Unit::Fixed(MINUTE) => (MINUTE, HOUR),
                Unit::Fixed(unit) => (unit, MINUTE),
                _ => return Err("a duration has days, hours, minutes and seconds".to_owned()),
            };
            Ok(Value::Int(args.float(1) as Micros % larger / unit))
        },
    ),
    define("year(t: timestamp, [zone: zone]) -> int", "The year.", "year('2024-03-10') → 2024", |args| {
        part(args, calendar::YEAR)
    }).is(Nature::Stepwise),
    define(
        "quarter(t: timestamp, [zone: zone]) -> int",
        "The quarter, 1 to 4.",
        "quarter('2024-03-10') → 1",
        |args| part(args, calendar::QUARTER),
    ).is(Nature::Stepwise),
    define("month(t: timestamp, [zone: zone]) -> int", "The month, 1 to 12.", "month('2024-03-10') → 3", |args| {
        part(args, calendar::MONTH)
    }).is(Nature::Stepwise),
    define(
        "week|weekofyear(t: timestamp, [zone: zone]) -> int",
        "The ISO week, 1 to 53.",
        "week('2024-03-10') → 10",
        |args| part(args, calendar::WEEK),
    ).is(Nature::Stepwise),
    define(
        "day|dayofmonth(t: timestamp, [zone: zone]) -> int",
        "The day of the month.",
        "day('2024-03-10') → 10",
        |args| part(args, calendar::DAY_OF_MONTH),
    ).is(Nature::Stepwise),
    define(
        "dayofweek|weekday(t: timestamp, [zone: zone]) -> int",
        "The day of the week, from 0 for Sunday.",
        "dayofweek('2024-03-10') → 0",
        |args| part(args, calendar::DAY_OF_WEEK),
    ).is(Nature::Stepwise),
    define(
        "isodow(t: timestamp, [zone: zone]) -> int",
        "The day of the week, from 1 for Monday.",
        "isodow('2024-03-10') → 7",
        |args| part(args, calendar::ISO_DAY_OF_WEEK),
    ).is(Nature::Stepwise),
    define(
        "dayofyear(t: timestamp, [zone: zone]) -> int",
        "The day of the year, from 1.",
        "dayofyear('2024-03-10') → 70",
        |args| part(args, calendar::DAY_OF_YEAR),
    ).is(Nature::Stepwise),
    define(
        "hour(t: timestamp, [zone: zone]) -> int",
        "The hour, 0 to 23.",
        "hour('2024-03-10 14:35:20', 'America/New_York') → 10",
        |args| part(args, calendar::HOUR),
    ).is(Nature::Stepwise),
    define("minute(t: timestamp, [zone: zone]) -> int", "The minute.", "minute('2024-03-10 14:35:20') → 35", |args| {
        part(args, calendar::MINUTE)
    }).is(Nature::Stepwise),
    define(
        "second(t: timestamp, [zone: zone]) -> int",
        "The whole second.",
        "second('2024-03-10 14:35:20') → 20",
        |args| part(args, calendar::WHOLE_SECOND),
    ).is(Nature::Stepwise),
    define(
        "isoyear(t: timestamp, [zone: zone]) -> int",
        "The year of the ISO week.",
        "isoyear('2024-03-10 14:35:20.5') → 2024",
        |args| part(args, calendar::ISO_YEAR),
    ).is(Nature::Stepwise),
    define(
        "yearweek(t: timestamp, [zone: zone]) -> int",
        "The ISO year and week as one number.",
        "yearweek('2024-03-10 14:35:20.5') → 202410",
        |args| part(args, calendar::YEAR_AND_WEEK),
    ).is(Nature::Stepwise),
    define(
        "decade(t: timestamp, [zone: zone]) -> int",
        "The year without its last digit.",
        "decade('2024-03-10 14:35:20.5') → 202",
        |args| part(args, calendar::DECADE),
    ).is(Nature::Stepwise),
    define(
        "century(t: timestamp, [zone: zone]) -> int",
        "The century.",
        "century('2024-03-10 14:35:20.5') → 21",
        |args| part(args, calendar::CENTURY),
    ).is(Nature::Stepwise),
    define(
        "days_in_month(t: timestamp, [zone: zone]) -> int",
        "How long the month is.",
        "days_in_month('2024-03-10 14:35:20.5') → 31",
        |args| part(args, |at| at.days_in_month().into()),
    ).is(Nature::Stepwise),
    define(
        "millisecond(t: timestamp, [zone: zone]) -> int",
        "The milliseconds since the start of the minute.",
        "millisecond('2024-03-10 14:35:20.5') → 20500",
        |args| part(args, |at| calendar::MICROSECOND(at) / MILLISECOND),
    ),
    define(
        "microsecond(t: timestamp, [zone: zone]) -> int",
        "The microseconds since the start of the minute.",
        "microsecond('2024-03-10 14:35:20.5') → 20500000",
        |args| part(args, calendar::MICROSECOND),
    ),
    define(
        "dayname(t: timestamp, [zone: zone]) -> string",
        "The weekday in English.",
        "dayname('2024-03-10') → \"Sunday\"",
        |args| written(args, "%A"),
    ).is(Nature::Stepwise),
    define(
        "monthname(t: timestamp, [zone: zone]) -> string",
        "The month in English.",
        "monthname('2024-03-10') → \"March\"",
        |args| written(args, "%B"),
    ).is(Nature::Stepwise),
    define(
        "date(t: timestamp, [zone: zone]) -> timestamp",
        "The start of the day.",
        "date('2024-03-10 14:35') → \"2024-03-10T00:00:00Z\"",
        |args| Unit::Days(1).start(args.int(0), args.zone()).map(Value::Timestamp),
    ).is(Nature::Stepwise),
    define(
        "last_day(t: timestamp, [zone: zone]) -> timestamp",
        "The start of the month's last day.",
        "last_day('2024-02-10') → \"2024-02-29T00:00:00Z\"",
        |args| {
            let day = calendar::local(args.int(0), args.zone())?.date().last_of_month();
            checked(args, calendar::instant(day.at(0, 0, 0, 0), args.zone()))
        },
    ).is(Nature::Stepwise),
    define(
        "date_trunc|datetrunc(unit: unit, t: timestamp, [zone: zone]) -> timestamp",
        "The start of the `year`, `quarter`, `month`, `week` (on Monday), `day`, `hour`, `minute`, `second` or `millisecond`.",
        "date_trunc('week', '2024-03-10 14:35') → \"2024-03-04T00:00:00Z\"",
        |args| args.unit().start(args.int(1), args.zone()).map(Value::Timestamp),
    ).is(Nature::Stepwise),
    define(
        "date_add|dateadd|timestampadd(unit: unit, amount: int, t: timestamp, [zone: zone]) -> timestamp",
        "So many units later. Days and months keep the local time of day.",
        "date_add('month', 1, '2024-01-31') → \"2024-02-29T00:00:00Z\"",
        |args| args.unit().add(args.int(1), args.int(2), args.zone()).map(Value::Timestamp),
    ),
    define(
        "date_diff|datediff(unit: unit, from: timestamp, to: timestamp, [zone: zone]) -> int",
        "How many times a new unit begins between the two.",
        "date_diff('day', '2024-03-09 23:00', '2024-03-10 01:00') → 1",
        |args| args.unit().boundaries(args.int(1), args.int(2), args.zone()).map(Value::Int),
    ),
    define(
        "timestampdiff|date_sub|datesub(unit: unit, from: timestamp, to: timestamp, [zone: zone]) -> int",
        "How many whole units fit between the two.",
        "timestampdiff('day', '2024-03-09 23:00', '2024-03-10 01:00') → 0",
        |args| args.unit().whole_between(args.int(1), args.int(2), args.zone(), false).map(Value::Int),
    ),
];

fn milliseconds(time: Micros) -> i64 {
    time.div_euclid(MILLISECOND)
}

fn part(args: &Args<'_, '_>, part: Part) -> EvalResult<'static> {
    Ok(part(calendar::local(args.int(0), args.zone())?).into())
}

fn whole(float: f64) -> EvalResult<'static> {
    truncated(float).map(Value::Int).ok_or_else(|| "this duration is too long to count".to_owned())
}

pub(super) fn checked(args: &Args<'_, '_>, time: Option<Micros>) -> EvalResult<'static> {
    time.and_then(instant)
        .ok_or_else(|| format!("{} gives a time outside the years -9999 to 9999", quoted(&args.values[0])))
}

fn from_seconds<'a>(args: &mut Args<'a, '_>) -> EvalResult<'a> {
    checked(args, truncated((args.float(0) * SECOND as f64).round()))
}

fn parsed(args: &Args<'_, '_>) -> EvalResult<'static> {
    let read =
        args.time_readers().iter().map(|reader| reader.clone().in_zone(args.zone().clone()).instant(args.text(0)));
    read.reduce(Result::or).unwrap_or_else(|| Err("the list of formats is empty".to_owned())).map(Value::Timestamp)
}

fn written(args: &Args<'_, '_>, format: &str) -> EvalResult<'static> {
    // As in Python and DuckDB, `%f` always has six digits.
    let padded = format
        .contains("%f")
        .then(|| format.split("%%").map(|part| part.replace("%f", "%6f")).collect::<Vec<_>>().join("%%"));
    spelled(args.int(0), args.zone(), padded.as_deref().unwrap_or(format))
        .map(Value::from)
        .map_err(|error| error.to_string())
}

fn make_timestamp<'a>(args: &mut Args<'a, '_>) -> EvalResult<'a> {
    let made = || {
        let [month, day, hour, minute] = [1, 2, 3, 4].map(|index| i8::try_from(args.int(index)).ok());
        let local = DateTime::new(args.int(0).try_into().ok()?, month?, day?, hour?, minute?, 0, 0).ok()?;
        let second = Some(args.float(5)).filter(|second| (0.0..=60.0).contains(second))?;
        instant(calendar::instant(local, args.zone())? + (second * SECOND as f64).round() as i64)
    };
    made().ok_or_else(|| format!("there is no time {}", args.values.iter().map(quoted).collect::<Vec<_>>().join(", ")))
}
