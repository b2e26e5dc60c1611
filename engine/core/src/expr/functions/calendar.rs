//! The units and parts of dates, and arithmetic in them.

use jiff::{
    Span,
    civil::{Date, DateTime},
    tz::TimeZone,
};

use crate::{
    event::{
        Micros,
        time::{DAY, SECOND, format_instant, unit_length, unit_months},
        zone::{clock_reading, instant_of, is_writable, offset_at},
    },
    fault::did_you_mean,
};

/// A step on the calendar or the clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Months(i64),
    Days(i64),
    Fixed(Micros),
}

/// Reads one number off a local date and time.
pub type Part = fn(DateTime) -> i64;

pub const YEAR: Part = |at| at.year().into();
pub const QUARTER: Part = |at| (i64::from(at.month()) + 2) / 3;
pub const MONTH: Part = |at| at.month().into();
pub const WEEK: Part = |at| at.date().iso_week_date().week().into();
pub const DAY_OF_MONTH: Part = |at| at.day().into();
pub const DAY_OF_WEEK: Part = |at| at.weekday().to_sunday_zero_offset().into();
pub const ISO_DAY_OF_WEEK: Part = |at| at.weekday().to_monday_one_offset().into();
pub const DAY_OF_YEAR: Part = |at| at.day_of_year().into();
pub const HOUR: Part = |at| at.hour().into();
pub const MINUTE: Part = |at| at.minute().into();
pub const WHOLE_SECOND: Part = |at| at.second().into();

pub const ISO_YEAR: Part = |at| at.date().iso_week_date().year().into();
pub const YEAR_AND_WEEK: Part = |at| ISO_YEAR(at) * 100 + WEEK(at);
pub const DECADE: Part = |at| YEAR(at) / 10;
pub const CENTURY: Part = |at| (YEAR(at) + 99).div_euclid(100);
/// The microseconds since the start of the minute, so whole seconds are included.
pub const MICROSECOND: Part = |at| WHOLE_SECOND(at) * SECOND + i64::from(at.subsec_nanosecond()) / 1000;

const PARTS: [(&[&str], Part); 17] = [
    (&["century"], CENTURY),
    (&["decade"], DECADE),
    (&["yearweek"], YEAR_AND_WEEK),
    (&["year", "y", "yr"], YEAR),
    (&["isoyear"], ISO_YEAR),
    (&["quarter"], QUARTER),
    (&["month", "mon"], MONTH),
    (&["week", "w", "weekofyear"], WEEK),
    (&["day", "d", "dayofmonth"], DAY_OF_MONTH),
    (&["dow", "dayofweek", "weekday"], DAY_OF_WEEK),
    (&["isodow"], ISO_DAY_OF_WEEK),
    (&["doy", "dayofyear"], DAY_OF_YEAR),
    (&["hour", "h", "hr"], HOUR),
    (&["minute", "min"], MINUTE),
    (&["second", "sec"], WHOLE_SECOND),
    (&["millisecond"], |at| at.millisecond().into()),
    (&["microsecond"], MICROSECOND),
];

pub fn part_named(name: &str) -> Result<Part, String> {
    let is_it = |known: &&str| known.eq_ignore_ascii_case(name.trim_end_matches(['s', 'S']));
    PARTS.iter().find(|(names, _)| names.iter().any(is_it)).map(|(_, part)| *part).ok_or_else(|| {
        let names = PARTS.map(|(names, _)| names[0]);
        let help = did_you_mean(name, names).unwrap_or_else(|| format!("the parts are {}", names.join(", ")));
        format!("a time has no part `{name}`; {help}")
    })
}

pub fn local(time: Micros, zone: &TimeZone) -> Result<DateTime, String> {
    clock_reading(time, zone).ok_or_else(|| out_of_range(time))
}

/// The instant of a local time. A time that a clock change skipped moves forward, and one that it repeated gives the
/// earlier instant.
pub fn instant(local: DateTime, zone: &TimeZone) -> Option<Micros> {
    instant_of(local, zone)
}

/// What the zone's clocks show at this instant, as the instant at which clocks in UTC show the same.
pub fn to_local_time(time: Micros, zone: &TimeZone) -> Result<Micros, String> {
    instant(local(time, zone)?, &TimeZone::UTC).ok_or_else(|| out_of_range(time))
}

/// The reverse of [`to_local_time`].
pub fn from_local_time(reading: Micros, zone: &TimeZone) -> Result<Micros, String> {
    instant(local(reading, &TimeZone::UTC)?, zone).ok_or_else(|| out_of_range(reading))
}

fn out_of_range(time: Micros) -> String {
    format!("the result for {} is outside the years -9999 to 9999", format_instant(time))
}

impl Unit {
    pub fn named(name: &str) -> Result<Unit, String> {
        let decade = name.trim_end_matches(['s', 'S']).eq_ignore_ascii_case("decade").then_some(120);
        match (unit_months(name).or(decade), unit_length(name)) {
            (Some(months), _) => Ok(Unit::Months(months)),
            (_, Some(length)) => Ok(if length >= DAY { Unit::Days(length / DAY) } else { Unit::Fixed(length) }),
            _ => Err(format!(
                "`{name}` is not a unit; the units are year, quarter, month, week, day, hour, minute, second, \
                 millisecond and microsecond"
            )),
        }
    }

    /// The start of the unit that holds this instant. Weeks start on Monday.
    pub fn start(self, time: Micros, zone: &TimeZone) -> Result<Micros, String> {
        let date = local(time, zone)?.date();
        let first_day = match self {
            Unit::Fixed(length) => {
                let offset = i64::from(offset_at(time, zone).seconds()) * SECOND;
                return Ok(time - (time + offset).rem_euclid(length));
            }
            Unit::Months(months) => {
                let number = i64::from(date.year()) * 12 + i64::from(date.month()) - 1;
                // Counted from the year 2000, as DuckDB counts them, which matters only for odd lengths.
                let first = number - (number - 2000 * 12).rem_euclid(months);
                Date::new(first.div_euclid(12).clamp(-10_000, 10_000) as i16, first.rem_euclid(12) as i8 + 1, 1)
            }
            Unit::Days(1) => Ok(date),
            Unit::Days(_) => date.checked_sub(Span::new().days(date.weekday().to_monday_zero_offset())),
        };
        first_day.ok().and_then(|day| instant(day.at(0, 0, 0, 0), zone)).ok_or_else(|| out_of_range(time))
    }

    /// Days and months keep the local time of day; a day beyond the month's end becomes its last.
    pub fn add(self, amount: i64, time: Micros, zone: &TimeZone) -> Result<Micros, String> {
        let from = local(time, zone)?;
        let moved = |span: Result<Span, jiff::Error>| instant(from.checked_add(span.ok()?).ok()?, zone);
        let result = match self {
            _ if amount == 0 => Some(time),
            Unit::Fixed(length) => amount.checked_mul(length).and_then(|micros| time.checked_add(micros)),
            Unit::Days(days) => moved(Span::new().try_days(amount.saturating_mul(days))),
            Unit::Months(months) => moved(Span::new().try_months(amount.saturating_mul(months))),
        };
        result.filter(|result| is_writable(*result)).ok_or_else(|| out_of_range(time))
    }

    /// How many starts of the unit lie after `from` and up to `to`.
    pub fn boundaries(self, from: Micros, to: Micros, zone: &TimeZone) -> Result<i64, String> {
        self.whole_between(self.start(from, zone)?, self.start(to, zone)?, zone, true)
    }

    /// How many whole units fit between the two. With `dates_only`, the time of day is left out.
    pub fn whole_between(self, from: Micros, to: Micros, zone: &TimeZone, dates_only: bool) -> Result<i64, String> {
        if from > to {
            return self.whole_between(to, from, zone, dates_only).map(|count| -count);
        }
        let first = local(from, zone)?;
        let last = local(to, zone)?;
        let falls_short = !dates_only && last.time() < first.time();
        Ok(match self {
            Unit::Fixed(length) => (to - from) / length,
            Unit::Days(days) => {
                (last.date().duration_since(first.date()).as_hours() / 24 - i64::from(falls_short)).max(0) / days
            }
            Unit::Months(months) => {
                let number = |at: DateTime| i64::from(at.year()) * 12 + i64::from(at.month());
                let due_day = first.day().min(last.days_in_month());
                let is_partial = last.day() < due_day || (last.day() == due_day && falls_short);
                (number(last) - number(first) - i64::from(is_partial)).max(0) / months
            }
        })
    }
}
