//! Time zones as people write them, and the way between instants and what a zone's clocks show.
//!
//! A `jiff::Timestamp` ends on 30 December 9999, but tables often say "for ever" with the day after. The functions here
//! reach the end of that year.

use jiff::{
    SignedDuration, Timestamp,
    civil::{DateTime, date},
    fmt::strtime::BrokenDownTime,
    tz::{AmbiguousOffset, Offset, TimeZone},
};

use super::{
    Micros,
    time::{DAY, SECOND},
};
use crate::fault::did_you_mean;

const EPOCH: DateTime = date(1970, 1, 1).at(0, 0, 0, 0);

/// The last microsecond of the year 9999.
pub const LAST_INSTANT: Micros = 2_932_897 * DAY - 1;

/// Whether an instant lies within the years that can be written, about ±9999.
#[inline]
pub fn is_writable(time: Micros) -> bool {
    (-4_371_000 * DAY..=LAST_INSTANT).contains(&time)
}

/// The nearest `Timestamp`, which is good enough to look an offset up with.
pub fn nearest_timestamp(time: Micros) -> Timestamp {
    Timestamp::from_microsecond(time).unwrap_or(if time < 0 { Timestamp::MIN } else { Timestamp::MAX })
}

pub fn offset_at(time: Micros, zone: &TimeZone) -> Offset {
    zone.to_offset(nearest_timestamp(time))
}

/// What the zone's clocks show at this instant.
pub fn clock_reading(time: Micros, zone: &TimeZone) -> Option<DateTime> {
    if let Ok(instant) = Timestamp::from_microsecond(time) {
        return Some(zone.to_datetime(instant));
    }
    let local = time.checked_add(i64::from(offset_at(time, zone).seconds()) * SECOND)?;
    EPOCH.checked_add(SignedDuration::from_micros(local)).ok()
}

/// The instant in a strftime format.
pub fn spelled(time: Micros, zone: &TimeZone, format: &str) -> Result<String, jiff::Error> {
    let parts = match Timestamp::from_microsecond(time) {
        Err(_) if let Some(clock) = clock_reading(time, zone) => {
            let mut parts = BrokenDownTime::from(clock);
            parts.set_offset(Some(offset_at(time, zone)));
            parts
        }
        instant => BrokenDownTime::from(&instant?.to_zoned_datetime(zone.clone())),
    };
    parts.to_string(format)
}

/// The first and last instants at which the zone's clocks showed this, which differ only when they went back.
///
/// A skipped time comes from a clock that has not been put forward yet. West of Greenwich the last hours of the year
/// 9999 lie beyond the last instant, and count as that.
pub fn instants_of(clock: DateTime, zone: &TimeZone) -> [Micros; 2] {
    let local = clock.duration_since(EPOCH).as_nanos().div_euclid(1000) as Micros;
    let offsets = match zone.to_ambiguous_timestamp(clock).offset() {
        AmbiguousOffset::Unambiguous { offset } | AmbiguousOffset::Gap { before: offset, .. } => [offset; 2],
        AmbiguousOffset::Fold { before, after } => [before, after],
    };
    offsets.map(|offset| (local - i64::from(offset.seconds()) * SECOND).min(LAST_INSTANT))
}

/// The first instant at which the zone's clocks showed this.
pub fn instant_of(clock: DateTime, zone: &TimeZone) -> Option<Micros> {
    Some(instants_of(clock, zone)[0]).filter(|time| is_writable(*time))
}

/// A zone by its name (`Europe/Paris`) or its offset (`+05:30`, `UTC+2`), which counts eastwards as people do.
pub fn parse_zone(text: &str) -> Result<TimeZone, String> {
    let name = text.trim();
    if let Some(seconds) = written_offset(name) {
        return Offset::from_seconds(seconds).map(TimeZone::fixed).map_err(|error| error.to_string());
    }
    // POSIX would read `CET+1` as an hour west, so its notation is taken only with the rules that mark it as such.
    let posix = || TimeZone::posix(name).ok().filter(|_| name.contains(','));
    TimeZone::get(name).ok().or_else(posix).ok_or_else(|| {
        let names: Vec<String> = jiff::tz::db().available().map(|name| name.to_string()).collect();
        let is_offset = name.contains(|c: char| c.is_ascii_digit());
        let hint = did_you_mean(text, names.iter().map(String::as_str)).filter(|_| !is_offset);
        let usual = "write it like Europe/Paris, +05:30 or UTC-3";
        format!("`{text}` is not a time zone; {}", hint.as_deref().unwrap_or(usual))
    })
}

/// A spelling that [`parse_zone`] takes for this zone, unless it has POSIX rules.
pub fn name_of(zone: &TimeZone) -> Option<String> {
    zone.iana_name().map(str::to_owned).or_else(|| Some(zone.to_fixed_offset().ok()?.to_string()))
}

/// The seconds east of UTC, if the whole text is an offset.
fn written_offset(text: &str) -> Option<i32> {
    let text = text.trim_start_matches('(').trim_end_matches(')').replace(' ', "").to_uppercase();
    let offset = ["UTC", "GMT", "UT", "Z"].iter().find_map(|name| text.strip_prefix(name));
    let signed = match offset {
        Some("") => return Some(0),
        Some(offset) => offset.to_owned(),
        // YAML takes `+2` for a number, and drops its sign.
        None if text.starts_with(|c: char| c.is_ascii_digit()) => format!("+{text}"),
        None => text.clone(),
    };
    let (seconds, rest) = leading_offset(&signed)?;
    let minutes = match rest {
        "" => 0,
        ".5" if seconds % 3600 == 0 => 30,
        ".75" if seconds % 3600 == 0 => 45,
        _ => return None,
    };
    Some(seconds + minutes * if signed.starts_with('+') { 60 } else { -60 })
}

/// The seconds east of UTC that the text begins with, as in `+2`, `-0330` or `+05:30`, and what follows them.
pub fn leading_offset(text: &str) -> Option<(i32, &str)> {
    fn split_digits(text: &str) -> (&str, &str) {
        text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
    }
    let (digits, mut rest) = split_digits(text.strip_prefix(['+', '-', '−', '–'])?);
    let mut parts = [digits, "00", "00"];
    match digits.len() {
        1 | 2 => {
            for part in &mut parts[1..] {
                match rest.strip_prefix(':').map(split_digits) {
                    Some((digits, after)) if digits.len() == 2 => (*part, rest) = (digits, after),
                    Some(("", _)) | None => break,
                    Some(_) => return None,
                }
            }
        }
        3 | 4 => (parts[0], parts[1]) = digits.split_at(digits.len() - 2),
        _ => return None,
    }
    let [hours, minutes, seconds] = parts.map(|part| part.parse().unwrap_or(0));
    let size: i32 = (hours * 60 + minutes) * 60 + seconds;
    (hours <= 18 && minutes < 60 && seconds < 60).then_some((if text.starts_with('+') { size } else { -size }, rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn offsets_count_eastwards_in_every_spelling() {
        for (spellings, minutes) in [
            (&["UTC+2", "utc+02", "GMT+2:00", "UTC +2", "+0200", "+02", "+2", "2", "(UTC+02:00)"][..], 120),
            (&["GMT-03:30", "UTC−3:30", "-0330", "-330", "UTC-3.5"], -210),
            (&["Z", "UTC", "GMT+0", "GMT0", "-00:00"], 0),
            (&["Etc/GMT+2"], -120),
            (&["CET-1CEST,M3.5.0,M10.5.0/3", "europe/paris"], 60),
        ] {
            for text in spellings {
                assert_eq!(offset_at(0, &parse_zone(text).unwrap()).seconds(), minutes * 60, "{text}");
            }
        }
        for text in ["CET+1", "IST+5:30", "UTC+25", "UTC+2:7", "UTC+5.3", "UTC2", "+", ""] {
            assert!(parse_zone(text).unwrap_err().contains("write it like"), "{text}");
        }
    }

    #[test]
    fn the_first_and_last_days_have_instants() {
        let [tokyo, new_york] = ["Asia/Tokyo", "America/New_York"].map(|name| parse_zone(name).unwrap());
        for clock in [date(1, 1, 1).at(0, 0, 0, 0), date(9999, 12, 31).at(18, 59, 59, 999_999_000)] {
            for zone in [&TimeZone::UTC, &tokyo, &new_york] {
                assert_eq!(clock_reading(instant_of(clock, zone).unwrap(), zone), Some(clock));
            }
        }
        assert_eq!(instant_of(DateTime::MAX, &TimeZone::UTC), Some(LAST_INSTANT));
        assert_eq!(instant_of(DateTime::MAX, &new_york), Some(LAST_INSTANT));
    }
}
