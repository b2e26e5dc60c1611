//! Reads times as people and programs write them.
//!
//! A [`TimeReader`] looks at one value alone, so it can run on any thread. What one value leaves open is settled by
//! its neighbours ([`Calendar`]: the year, a repeated hour) or by the whole column ([`Evidence`]: the unit, whether
//! the day or the month comes first).

mod calendar;
mod evidence;
mod iso;
mod number;
mod pace;
mod spelling;
#[cfg(test)]
mod tests;

use jiff::{
    Timestamp,
    civil::Date,
    fmt::strtime::BrokenDownTime,
    tz::{Offset, TimeZone},
};

pub use calendar::Calendar;
pub use evidence::Evidence;
pub use iso::IsoTimes;
pub use number::Numbers;
pub use spelling::DayOrder;

use super::{
    Micros,
    time::SECOND,
    zone::{LAST_INSTANT, clock_reading, instants_of, is_writable},
};
use crate::fault::did_you_mean;

/// What one value says about its instant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    Exact(Micros),
    /// A local time that happened twice, because the clocks went back.
    Repeated {
        earlier: Micros,
        later: Micros,
    },
    /// A time without a year, or without any date.
    Partial(Civil),
    /// The record has no time, in a format where that means the same time as the record before.
    Absent,
}

impl Reading {
    /// The instant, or `None` if it can be settled only from neighbouring records. A local time that happened twice
    /// gives its first occurrence.
    pub fn first_instant(self) -> Option<Micros> {
        match self {
            Reading::Exact(time) | Reading::Repeated { earlier: time, .. } => Some(time),
            _ => None,
        }
    }
}

/// A time as it stands on a calendar and a clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Civil {
    year: Option<i16>,
    month_and_day: Option<(i8, i8)>,
    since_midnight: Micros,
    /// Seconds east of UTC, if the text says.
    offset: Option<i32>,
}

impl Civil {
    fn on(self, date: Date, zone: &TimeZone) -> Option<Reading> {
        let midnight = date.duration_since(Date::constant(1970, 1, 1)).as_secs() * SECOND;
        let local = Some(midnight + self.since_midnight).filter(|local| is_writable(*local))?;
        if let Some(seconds) = self.offset.or_else(|| (*zone == TimeZone::UTC).then_some(0)) {
            return Some(Reading::Exact((local - i64::from(seconds) * SECOND).min(LAST_INSTANT)));
        }
        let [earlier, later] = instants_of(clock_reading(local, &TimeZone::UTC)?, zone);
        Some(if earlier == later { Reading::Exact(earlier) } else { Reading::Repeated { earlier, later } })
    }

    fn reading(self, zone: &TimeZone) -> Option<Reading> {
        match (self.year, self.month_and_day) {
            (Some(year), Some((month, day))) => self.on(Date::new(year, month, day).ok()?, zone),
            (_, Some((month, day))) => Date::new(2000, month, day).ok().map(|_| Reading::Partial(self)),
            (_, None) => Some(Reading::Partial(self)),
        }
    }
}

/// Reads an instant in any usual spelling, as microseconds since 1970. One without a zone is in UTC.
pub fn parse_time(text: &str) -> Result<Micros, String> {
    parse_instant(text, &TimeZone::UTC)
}

/// Reads any usual spelling that has a full date, or an epoch number. Zone-less times are in `zone`.
pub fn parse_instant(text: &str, zone: &TimeZone) -> Result<Micros, String> {
    TimeReader::new(zone.clone()).instant(text)
}

/// How to read the values of one time field.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TimeReader {
    zone: TimeZone,
    pattern: Option<String>,
    numbers: Numbers,
    day_order: Option<DayOrder>,
}

const NAMED_FORMATS: [(&str, Numbers); 7] = [
    ("epoch_s", Numbers::Seconds),
    ("epoch_ms", Numbers::Millis),
    ("epoch_us", Numbers::Micros),
    ("epoch_ns", Numbers::Nanos),
    ("excel", Numbers::SpreadsheetDays),
    ("auto", Numbers::BySize),
    ("rfc3339", Numbers::BySize),
];

const NAMED_ORDERS: [(&str, DayOrder); 3] =
    [("day_first", DayOrder::DayFirst), ("month_first", DayOrder::MonthFirst), ("year_first", DayOrder::YearFirst)];

impl TimeReader {
    /// A reader that detects how each value is spelled, and takes times without a zone to be in `zone`.
    pub fn new(zone: TimeZone) -> TimeReader {
        TimeReader { zone, pattern: None, numbers: Numbers::BySize, day_order: None }
    }

    /// `format` is a strftime string, an epoch unit such as `epoch_ms`, `excel`, or an order such as `day_first`.
    pub fn with_format(format: &str, zone: TimeZone) -> Result<TimeReader, String> {
        let detecting = TimeReader::new(zone);
        if let Some((_, numbers)) = NAMED_FORMATS.iter().find(|(name, _)| *name == format) {
            return Ok(TimeReader { numbers: *numbers, ..detecting });
        }
        match NAMED_ORDERS.iter().find(|(name, _)| *name == format) {
            Some((_, order)) => Ok(TimeReader { day_order: Some(*order), ..detecting }),
            _ if format.contains('%') => {
                let sample = Timestamp::UNIX_EPOCH.to_zoned_datetime(TimeZone::UTC);
                jiff::fmt::strtime::format(format, &sample)
                    .map_err(|error| format!("`{format}` is not a time format: {error}"))?;
                Ok(TimeReader { pattern: Some(format.to_owned()), ..detecting })
            }
            _ => {
                let names = NAMED_FORMATS.iter().map(|(name, _)| *name).chain(NAMED_ORDERS.map(|(name, _)| name));
                let usual = "write it like `%d/%m/%Y %H:%M:%S`, `epoch_ms` or `day_first`";
                Err(format!("`{format}` is not a time format; {}", did_you_mean(format, names).unwrap_or(usual.into())))
            }
        }
    }

    pub fn in_zone(self, zone: TimeZone) -> TimeReader {
        TimeReader { zone, ..self }
    }

    /// This reader, set to read dates in `order`. An order that `time_format` already fixes takes precedence.
    pub fn or_in_order(self, order: DayOrder) -> TimeReader {
        TimeReader { day_order: self.day_order.or(Some(order)), ..self }
    }

    /// Whether it is left to the dates to show if the day or the month comes first.
    pub fn lacks_day_order(&self) -> bool {
        self.pattern.is_none() && self.day_order.is_none()
    }

    pub fn zone(&self) -> &TimeZone {
        &self.zone
    }

    /// The reader for the text in a source's other fields, unless that is read like any text.
    pub fn for_other_fields(&self) -> Option<TimeReader> {
        Some(TimeReader { numbers: Numbers::BySize, ..self.clone() })
            .filter(|own| *own != TimeReader::new(TimeZone::UTC))
    }

    /// Reads a time in this reader's format if the text fits it, or else in any usual spelling.
    pub fn read_leniently(&self, text: &str) -> Result<Reading, String> {
        self.read(text).or_else(|why| TimeReader::new(self.zone.clone()).read(text).map_err(|_| why))
    }

    /// What a number counts, unless a strftime string says how times are written.
    pub fn numbers(&self) -> Option<Numbers> {
        self.pattern.is_none().then_some(self.numbers)
    }

    /// Reads one time. The error quotes the text and says what is wrong with it.
    pub fn read(&self, text: &str) -> Result<Reading, String> {
        if let Some(time) = self.read_iso(&mut IsoTimes::default(), text.as_bytes()) {
            return Ok(Reading::Exact(time));
        }
        let text = text.trim();
        let reading = if let Some(pattern) = &self.pattern {
            let parts = BrokenDownTime::parse(pattern, text)
                .map_err(|error| format!("`{}` does not fit the time format `{pattern}`: {error}", shortened(text)))?;
            self.read_parts(&parts)
        } else if let Some(number) = number::Decimal::parse(text) {
            self.numbers.read(number, &self.zone)
        } else {
            let spelling = spelling::parse(text, &self.zone).ok_or_else(|| not_a_time(text))?;
            if self.day_order.is_none() && spelling.may_start_with_year() {
                return Err(year_at_either_end(text));
            }
            spelling.civil(self.day_order).ok_or_else(|| either_way_round(text))?.reading(&self.zone)
        };
        reading.ok_or_else(|| not_a_time(text))
    }

    /// The instant of a time that is written like `2024-03-15T09:30:00Z`. `None` where [`TimeReader::read`] must decide.
    #[inline(always)]
    pub fn read_iso(&self, times: &mut IsoTimes, text: &[u8]) -> Option<Micros> {
        match times.read(text).filter(|_| self.pattern.is_none())? {
            (local, Some(offset)) => Some(local - i64::from(offset) * SECOND),
            (local, None) if self.zone == TimeZone::UTC => Some(local),
            (local, None) => {
                let [earlier, later] = instants_of(clock_reading(local, &TimeZone::UTC)?, &self.zone);
                (earlier == later).then_some(earlier)
            }
        }
    }

    /// Gives what [`TimeReader::read`] gives for the number's digits, but faster.
    #[inline(always)]
    pub fn read_int(&self, number: i64) -> Result<Reading, String> {
        self.read_epoch(number)
            .map_or_else(|| self.read(itoa::Buffer::new().format(number)), |time| Ok(Reading::Exact(time)))
    }

    /// The instant of a number that is clearly a count of units since 1970, or else `None`.
    #[inline(always)]
    pub fn read_epoch(&self, number: i64) -> Option<Micros> {
        self.numbers.read_plain(number).filter(|_| self.pattern.is_none())
    }

    /// A value that is an instant already.
    pub fn read_micros(&self, time: Micros) -> Result<Reading, String> {
        if is_writable(time) { Ok(Reading::Exact(time)) } else { Err("it lies beyond the year 9999".to_owned()) }
    }

    /// The instant of a value that stands alone. A repeated local time is its first occurrence.
    pub fn instant(&self, text: &str) -> Result<Micros, String> {
        self.read(text)?.first_instant().ok_or_else(|| format!("`{}` has no year", shortened(text)))
    }

    fn read_parts(&self, parts: &BrokenDownTime) -> Option<Reading> {
        if let Some(instant) = parts.timestamp() {
            let fraction = i64::from(parts.subsec_nanosecond().unwrap_or(0) / 1000);
            return Some(instant.as_second() * SECOND + fraction).filter(|time| is_writable(*time)).map(Reading::Exact);
        }
        let clock = parts.to_time().ok()?;
        let seconds = (i64::from(clock.hour()) * 60 + i64::from(clock.minute())) * 60 + i64::from(clock.second());
        let (year, month_and_day) = match (parts.to_date(), parts.year(), parts.month()) {
            (Ok(date), ..) => (Some(date.year()), Some((date.month(), date.day()))),
            (_, None, None) if parts.day().is_none() && parts.day_of_year().is_none() => (None, None),
            _ if parts.day_of_year().is_some() => return None,
            (_, year, month) => (year, Some((month.unwrap_or(1), parts.day().unwrap_or(1)))),
        };
        let civil = Civil {
            year,
            month_and_day,
            since_midnight: seconds * SECOND + i64::from(clock.subsec_nanosecond() / 1000),
            offset: parts.offset().map(Offset::seconds),
        };
        match parts.iana_time_zone() {
            Some(name) => civil.reading(&TimeZone::get(name).ok()?),
            None => civil.reading(&self.zone),
        }
    }
}

/// Whether the text spells a date or a time of day, in whatever order. Bare numbers don't count.
pub fn is_spelled_time(text: &str) -> bool {
    let spelled = || spelling::parse(text.trim(), &TimeZone::UTC)?.any_civil().reading(&TimeZone::UTC);
    number::Decimal::parse(text.trim()).is_none() && spelled().is_some()
}

fn not_a_time(text: &str) -> String {
    format!("`{}` is not a time", shortened(text))
}

fn either_way_round(text: &str) -> String {
    format!(
        "`{}` could have the day or the month first; set `time_format` to `day_first` or `month_first`",
        shortened(text)
    )
}

fn year_at_either_end(text: &str) -> String {
    format!(
        "`{}` could have the year first or last; set `time_format` to `year_first`, `day_first` or `month_first`",
        shortened(text)
    )
}

/// The start of a value, for a message.
pub fn shortened(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
