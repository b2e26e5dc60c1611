//! Reads the commonest spelling of a time, `2024-03-15T09:30:00.250Z`, much faster than the parser of all spellings.

use jiff::civil::Date;

use crate::event::{Micros, time::SECOND};

/// The bytes of `2024-03-15`.
const DATE_BYTES: usize = 10;
/// What each digit of a fraction is worth, in microseconds. Later digits are dropped.
const DIGIT_MICROS: [Micros; 9] = [100_000, 10_000, 1_000, 100, 10, 1, 0, 0, 0];

/// Reads one time after another. It remembers the last date, which the next time nearly always shares.
#[derive(Clone, Copy, Default)]
pub struct IsoTimes {
    last_date: Option<([u8; DATE_BYTES], Micros)>,
}

impl IsoTimes {
    /// What the clock shows, in microseconds since 1970, and the seconds east of UTC if the text says.
    ///
    /// It gives `None` for any other spelling, and for the rare cases of this one, such as a leap second.
    #[inline(always)]
    pub(super) fn read(&mut self, text: &[u8]) -> Option<(Micros, Option<i32>)> {
        let (date, [b'T' | b' ', rest @ ..]) = text.split_first_chunk::<DATE_BYTES>()? else { return None };
        let (clock, mut rest) = rest.split_first_chunk()?;
        let midnight = match self.last_date {
            Some((last, midnight)) if last == *date => midnight,
            _ => self.last_date.insert((*date, midnight_of(date)?)).1,
        };
        let mut local = midnight + seconds_of(*clock)? * SECOND;
        if let [b'.', b'0'..=b'9', ..] = rest {
            rest = &rest[1..];
            for worth in DIGIT_MICROS {
                let [digit @ b'0'..=b'9', later @ ..] = rest else { break };
                local += Micros::from(digit - b'0') * worth;
                rest = later;
            }
        }
        let offset = match *rest {
            [] => None,
            [b'Z'] => Some(0),
            [sign, h1, h2, b':', m1, m2] | [sign, h1, h2, m1, m2] => Some(offset_of(sign, [h1, h2], [m1, m2])?),
            [sign, h1, h2] => Some(offset_of(sign, [h1, h2], *b"00")?),
            _ => return None,
        };
        Some((local, offset))
    }
}

#[inline]
fn two_digits([tens, ones]: [u8; 2]) -> Option<u8> {
    (tens.is_ascii_digit() && ones.is_ascii_digit()).then(|| (tens - b'0') * 10 + (ones - b'0'))
}

/// The first and last years are left out, since an offset can move their times off the calendar.
fn midnight_of(date: &[u8; DATE_BYTES]) -> Option<Micros> {
    let [y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2] = *date else { return None };
    let year = i16::from(two_digits([y1, y2])?) * 100 + i16::from(two_digits([y3, y4])?);
    let date = Date::new(year, two_digits([m1, m2])? as i8, two_digits([d1, d2])? as i8).ok()?;
    (2..9999).contains(&year).then(|| date.duration_since(Date::constant(1970, 1, 1)).as_secs() * SECOND)
}

/// The seconds since midnight of `09:30:00`. All eight bytes are checked and added up together, as one number.
#[inline(always)]
fn seconds_of(clock: [u8; 8]) -> Option<i64> {
    const HIGH_BITS: u64 = u64::from_le_bytes([0x80; 8]);
    // Adding this sets the high bit of a digit above 9, and of anything but a colon where one belongs.
    const EXCESS: u64 = u64::from_le_bytes([0x76, 0x76, 0x7f, 0x76, 0x76, 0x7f, 0x76, 0x76]);
    let digits = u64::from_le_bytes(clock) ^ u64::from_le_bytes(*b"00:00:00");
    if (digits | digits.wrapping_add(EXCESS)) & HIGH_BITS != 0 {
        return None;
    }
    let [hour, _, _, minute, _, _, second, _] = (digits * 10 + (digits >> 8)).to_le_bytes().map(i64::from);
    (hour < 24 && minute < 60 && second < 60).then_some(hour * 3600 + minute * 60 + second)
}

#[inline]
fn offset_of(sign: u8, hours: [u8; 2], minutes: [u8; 2]) -> Option<i32> {
    let hours = two_digits(hours).filter(|hours| *hours <= 14)?;
    let minutes = two_digits(minutes).filter(|minutes| *minutes < 60)?;
    let seconds = i32::from(hours) * 3600 + i32::from(minutes) * 60;
    match sign {
        b'+' => Some(seconds),
        b'-' => Some(-seconds),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use jiff::tz::TimeZone;

    use super::{super::spelling, *};
    use crate::event::time_text::{Reading, TimeReader};

    #[test]
    fn whatever_it_reads_the_parser_of_all_spellings_reads_alike() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut read = 0;
        for zone in [TimeZone::UTC, TimeZone::get("Europe/Berlin").unwrap()] {
            let reader = TimeReader::new(zone.clone());
            let mut times = IsoTimes::default();
            for _ in 0..20_000 {
                let date = ["2024-10-27T", "1969-12-31 ", "2023-02-28T", "9998-12-31T"][random.usize(..4)];
                let fraction = ["", ".5", ".250", ".123456", ".123456789"][random.usize(..5)];
                let offset = ["", "Z", "+05:30", "-0800", "+01"][random.usize(..5)];
                let mut text = format!("{date}02:{:02}:59{fraction}{offset}", random.u8(..60)).into_bytes();
                for _ in 0..random.usize(..3) {
                    let place = random.usize(..text.len());
                    text[place] = random.choice(*b"0123456789:-+.;TZ /").unwrap();
                }
                let Some(time) = reader.read_iso(&mut times, &text) else { continue };
                let text = String::from_utf8(text).unwrap();
                let slowly = spelling::parse(&text, &zone).and_then(|spelling| spelling.civil(None)?.reading(&zone));
                assert_eq!(Some(Reading::Exact(time)), slowly, "{text}");
                read += 1;
            }
        }
        assert!(read > 15_000, "{read}");
    }
}
