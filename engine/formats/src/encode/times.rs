//! How timestamps are written.

use jiff::{
    Timestamp,
    fmt::{strtime::BrokenDownTime, temporal::DateTimePrinter},
    tz::TimeZone,
};
use weir_core::{
    event::{
        Micros, json,
        time::{MILLISECOND, SECOND, format_instant},
        writing::{write_first, write_instant, write_int},
        zone::spelled,
    },
    fault::did_you_mean,
};

const NAMES: [&str; 5] = ["rfc3339", "epoch_s", "epoch_ms", "epoch_us", "epoch_ns"];

/// The spelling of timestamps in an output.
#[derive(Clone, Debug)]
pub enum TimeStyle {
    /// RFC 3339, with the zone's offset if there is a zone, or else with `Z`.
    Rfc3339(Option<TimeZone>),
    /// Whole units of this many nanoseconds since 1970, rounded down.
    Epoch(i64),
    Strftime(String, TimeZone),
}

impl TimeStyle {
    /// Reads a `time_format` setting.
    pub fn new(format: Option<&str>, zone: Option<TimeZone>) -> Result<TimeStyle, String> {
        Ok(match format.unwrap_or("rfc3339") {
            "rfc3339" => TimeStyle::Rfc3339(zone),
            "epoch_s" => TimeStyle::Epoch(1_000_000_000),
            "epoch_ms" => TimeStyle::Epoch(1_000_000),
            "epoch_us" => TimeStyle::Epoch(1_000),
            "epoch_ns" => TimeStyle::Epoch(1),
            pattern if pattern.contains('%') => {
                let zone = zone.unwrap_or(TimeZone::UTC);
                let sample = BrokenDownTime::from(&Timestamp::UNIX_EPOCH.to_zoned_datetime(zone.clone()));
                sample.to_string(pattern).map_err(|why| format!("`{pattern}` is not a strftime format: {why}"))?;
                TimeStyle::Strftime(pattern.to_owned(), zone)
            }
            other => {
                let choices = || format!("write {}, or a strftime format such as %Y-%m-%d %H:%M", NAMES.join(", "));
                return Err(format!(
                    "`{other}` is not a time format; {}",
                    did_you_mean(other, NAMES).unwrap_or_else(choices)
                ));
            }
        })
    }

    /// Appends the bare text or number. An instant that the calendar doesn't reach is written as its microseconds.
    #[inline]
    pub fn write(&self, time: Micros, out: &mut Vec<u8>) {
        let start = out.len();
        let instant = || Timestamp::from_microsecond(time);
        let written = match self {
            TimeStyle::Epoch(1) => {
                write_int(time, out);
                return write_first(b"000", if time == 0 { 0 } else { 3 }, out);
            }
            TimeStyle::Epoch(nanos) => return write_int(time.div_euclid(nanos / 1_000), out),
            TimeStyle::Rfc3339(None) => return write_instant(time, out),
            TimeStyle::Rfc3339(Some(zone)) => instant().and_then(|at| {
                let decimals = [(SECOND, 0), (MILLISECOND, 3)].into_iter().find(|(unit, _)| time % unit == 0);
                let printer = DateTimePrinter::new().precision(Some(decimals.map_or(6, |(_, digits)| digits)));
                match zone.to_offset(at) {
                    // RFC 3339 cannot spell the offsets with seconds that zones had before standard time.
                    offset if offset.seconds() % 60 == 0 => printer.print_timestamp_with_offset(&at, offset, &mut *out),
                    _ => printer.print_timestamp(&at, &mut *out),
                }
            }),
            TimeStyle::Strftime(pattern, zone) => instant()
                .and_then(|at| BrokenDownTime::from(&at.to_zoned_datetime(zone.clone())).format(pattern, &mut *out)),
        };
        if written.is_err() {
            out.truncate(start);
            out.extend_from_slice(self.beyond_timestamps(time).as_bytes());
        }
    }

    /// The spelling of an instant that is too late for a `Timestamp`, as the last day of the year 9999 is.
    #[cold]
    fn beyond_timestamps(&self, time: Micros) -> String {
        let TimeStyle::Strftime(pattern, zone) = self else { return format_instant(time) };
        spelled(time, zone, pattern).unwrap_or_else(|_| format_instant(time))
    }

    #[inline]
    pub(super) fn write_json(&self, time: Micros, out: &mut Vec<u8>) {
        let start = out.len();
        if let TimeStyle::Epoch(_) = self {
            return self.write(time, out);
        }
        out.push(b'"');
        self.write(time, out);
        let needs_escape = |byte: &u8| matches!(byte, ..0x20 | b'"' | b'\\');
        if matches!(self, TimeStyle::Strftime(..)) && out[start + 1..].iter().any(needs_escape) {
            let text = out.split_off(start);
            return json::write_string(&String::from_utf8_lossy(&text[1..]), out);
        }
        out.push(b'"');
    }
}

#[cfg(test)]
mod tests {
    use weir_core::event::time::parse_zone;

    use super::*;

    #[test]
    fn each_style_writes_its_spelling() {
        let time = 1_700_000_000_250_000;
        for (format, zone, time, expected) in [
            (None, None, time, r#""2023-11-14T22:13:20.250Z""#),
            (None, Some("Asia/Kolkata"), time, r#""2023-11-15T03:43:20.250+05:30""#),
            (None, None, i64::MAX, r#""9223372036854775807""#),
            (None, None, 253_402_300_799_000_000, r#""9999-12-31T23:59:59Z""#),
            (Some("%d.%m.%Y"), None, 253_402_300_799_000_000, r#""31.12.9999""#),
            (Some("epoch_s"), None, -1, "-1"),
            (Some("epoch_ms"), None, time, "1700000000250"),
            (Some("epoch_us"), None, time, "1700000000250000"),
            (Some("epoch_ns"), None, i64::MAX, "9223372036854775807000"),
            (Some("%d/%m \"%H\""), Some("Europe/Paris"), time, r#""14/11 \"23\"""#),
        ] {
            let style = TimeStyle::new(format, zone.map(|zone| parse_zone(zone).unwrap())).unwrap();
            assert_eq!(json::written(|out| style.write_json(time, out)), expected);
        }
        assert!(TimeStyle::new(Some("epoch_mss"), None).unwrap_err().contains("`epoch_ms`"));
        assert!(TimeStyle::new(Some("%Y-%"), None).is_err());
    }
}
