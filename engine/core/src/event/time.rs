//! Instants and durations, both in microseconds.

use jiff::tz::TimeZone;

use super::zone::clock_reading;
pub use super::zone::parse_zone;

/// Microseconds: since 1970 UTC for an instant, or a length of time.
pub type Micros = i64;

pub const MILLISECOND: Micros = 1_000;
pub const SECOND: Micros = 1_000 * MILLISECOND;
pub const MINUTE: Micros = 60 * SECOND;
pub const HOUR: Micros = 60 * MINUTE;
pub const DAY: Micros = 24 * HOUR;

/// The longest duration, 10,000 years. An instant plus or minus a few of these cannot overflow.
pub const MAX_DURATION: Micros = 3_652_500 * DAY;

/// Some programs write this unit for minutes and others for months, so Weir refuses to guess which is meant.
const DOUBTFUL_UNIT: &str = "M";

/// The length of a unit in any of its usual spellings.
pub fn unit_length(unit: &str) -> Option<Micros> {
    Some(match unit.to_lowercase().as_str() {
        _ if unit == DOUBTFUL_UNIT => return None,
        "us" | "µs" | "usec" | "microsecond" | "microseconds" => 1,
        "ms" | "msec" | "millisecond" | "milliseconds" => MILLISECOND,
        "s" | "sec" | "secs" | "second" | "seconds" => SECOND,
        "m" | "min" | "mins" | "minute" | "minutes" => MINUTE,
        "h" | "hr" | "hrs" | "hour" | "hours" => HOUR,
        "d" | "day" | "days" => DAY,
        "w" | "week" | "weeks" => 7 * DAY,
        _ => return None,
    })
}

/// The months in a unit of the calendar, in any of its usual spellings.
pub fn unit_months(unit: &str) -> Option<i64> {
    Some(match unit.to_lowercase().as_str() {
        "mo" | "mon" | "mons" | "month" | "months" => 1,
        "q" | "quarter" | "quarters" => 3,
        "y" | "yr" | "yrs" | "year" | "years" => 12,
        _ => return None,
    })
}

/// Whether a word after a number is meant as a unit of time.
pub fn is_unit(word: &str) -> bool {
    unit_length(word).is_some() || unit_months(word).is_some() || word == DOUBTFUL_UNIT
}

/// A stretch of time whose length may depend on where in the calendar it lies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Period {
    pub months: i64,
    pub fixed: Micros,
}

/// Reads `500ms`, `10 min`, `1.5h`, `1h 30m` or `-5s`.
pub fn parse_duration(text: &str) -> Result<Micros, String> {
    match parse_period(text)? {
        Period { months: 0, fixed } => Ok(fixed),
        _ => Err(format!("`{text}` has no fixed length, since months and years vary; write it in days, as in 30d")),
    }
}

/// Reads a duration that may also have months, quarters and years, such as `3mo` or `1 year 2 days`.
pub fn parse_period(text: &str) -> Result<Period, String> {
    const MOST_MONTHS: i64 = 120_000;
    let wrong = || format!("`{text}` is not a duration; write it like 500ms, 2s, 10m, 1h or 1d");
    let (sign, mut rest) = text.trim().strip_prefix('-').map_or((1, text.trim()), |rest| (-1, rest));
    let mut total = Period::default();
    if rest == "0" {
        return Ok(total);
    }
    loop {
        let (number, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(rest.len()));
        let amount: f64 = number.parse().map_err(|_| wrong())?;
        let after = after.trim_start();
        let (unit, after) = after.split_at(after.find(|c: char| !c.is_alphabetic()).unwrap_or(after.len()));
        if unit.is_empty() && after.is_empty() && total == Period::default() {
            return Err(format!("`{text}` needs a unit, as in {number}s or {number}ms"));
        }
        if unit == DOUBTFUL_UNIT {
            return Err(format!("`{number}M` could be minutes or months; write {number}m or {number}mo"));
        }
        if let Some(months) = unit_months(unit).map(|months| amount * months as f64) {
            if months.fract() != 0.0 {
                return Err(format!("`{text}` is not a whole number of months"));
            }
            total.months = total.months.saturating_add(months as i64);
        } else {
            let unit = unit_length(unit).ok_or_else(wrong)?;
            let part = number.parse::<i64>().map_or((amount * unit as f64).round() as i64, |n| n.saturating_mul(unit));
            total.fixed = total.fixed.saturating_add(part);
        }
        if total.fixed > MAX_DURATION || total.months > MOST_MONTHS {
            return Err(format!("`{text}` is longer than the limit of 10,000 years"));
        }
        rest = after.trim_start();
        if rest.is_empty() {
            return Ok(Period { months: sign * total.months, fixed: sign * total.fixed });
        }
    }
}

/// Writes a duration exactly, in as few units as read well: `90s`, `2h`, `43m 53s`.
pub fn format_duration(duration: Micros) -> String {
    if duration == 0 {
        return "0s".to_owned();
    }
    let units = [(DAY, "d"), (HOUR, "h"), (MINUTE, "m"), (SECOND, "s"), (MILLISECOND, "ms")];
    let (length, unit) = units.into_iter().find(|(length, _)| duration % length == 0).unwrap_or((1, "us"));
    match units.into_iter().find(|(larger, _)| *larger > length && duration > *larger) {
        Some((larger, name)) if duration / length > 120 && larger > SECOND => {
            format!("{}{name} {}", duration / larger, format_duration(duration % larger))
        }
        _ => format!("{}{unit}", duration / length),
    }
}

/// A margin for people to read. A window's result is a microsecond short of its end, which would otherwise show.
pub fn format_margin(duration: Micros) -> String {
    let rounded = duration.saturating_add(MILLISECOND / 2) / MILLISECOND * MILLISECOND;
    format_duration(if duration < 100 * MILLISECOND { duration } else { rounded })
}

/// RFC 3339 in UTC, with 0, 3 or 6 decimals. An instant beyond year ±9999 is shown as its microseconds.
pub fn format_instant(time: Micros) -> String {
    let decimals = if time % SECOND == 0 {
        0
    } else if time % MILLISECOND == 0 {
        3
    } else {
        6
    };
    clock_reading(time, &TimeZone::UTC).map_or_else(|| time.to_string(), |at| format!("{at:.decimals$}Z"))
}

/// Reads a length of real time as pipelines write it, such as `500ms` or `10 min`.
pub fn parse_wall_duration(text: &str) -> Result<std::time::Duration, String> {
    let micros = u64::try_from(parse_duration(text)?).map_err(|_| "it cannot be negative".to_owned())?;
    Ok(std::time::Duration::from_micros(micros))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_read_in_every_spelling() {
        for (text, micros) in [
            ("500ms", 500_000),
            ("10 min", 10 * MINUTE),
            ("2 sec", 2 * SECOND),
            ("1.5h", 90 * MINUTE),
            ("1h 30m", 90 * MINUTE),
            ("-12s", -12 * SECOND),
            ("0", 0),
        ] {
            assert_eq!(parse_duration(text), Ok(micros), "{text}");
            assert_eq!(parse_duration(&format_duration(micros)), Ok(micros));
        }
        for text in ["", "-", "10", "s", "1x", "1s2", "1..2s", "99999999999999999999d"] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_month_is_never_taken_for_a_minute() {
        assert_eq!(parse_period("1 year 1q 2mo 5m"), Ok(Period { months: 17, fixed: 5 * MINUTE }));
        assert_eq!(parse_period("1M").unwrap_err(), "`1M` could be minutes or months; write 1m or 1mo");
        assert!(parse_duration("1mo").unwrap_err().contains("no fixed length"));
        assert!(parse_period("1.5 months").is_err());
    }

    #[test]
    fn long_durations_are_spelt_in_several_units() {
        assert_eq!([90 * SECOND, 1500 * MILLISECOND, 2633 * SECOND].map(format_duration), ["90s", "1500ms", "43m 53s"]);
    }

    #[test]
    fn instants_show_only_the_decimals_they_need() {
        assert_eq!(format_instant(0), "1970-01-01T00:00:00Z");
        assert_eq!(format_instant(1_500_000), "1970-01-01T00:00:01.500Z");
        assert_eq!(format_instant(-1), "1969-12-31T23:59:59.999999Z");
    }
}
