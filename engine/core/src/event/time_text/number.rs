//! Times written as one number.

use jiff::{civil::Date, tz::TimeZone};

use super::{Civil, Reading};
use crate::event::{
    Micros,
    time::{DAY, MILLISECOND, SECOND},
    zone::is_writable,
};

/// What a number in a time field counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Numbers {
    /// The date that its digits spell, if they spell one, and otherwise as [`Numbers::Epochs`].
    BySize,
    /// The epoch unit that puts the number between 1973 and 5138; seconds for smaller ones.
    Epochs,
    Seconds,
    Millis,
    Micros,
    Nanos,
    /// Local days since the end of 1899, as spreadsheets count.
    SpreadsheetDays,
    /// The digits of a local date and time: 20240131, 202401311530, 20240131153000 or 20240131153000250.
    Digits,
    /// The digits of a year and a month: 202401.
    Months,
}

pub const EPOCH_UNITS: [Numbers; 4] = [Numbers::Seconds, Numbers::Millis, Numbers::Micros, Numbers::Nanos];

const BILLION: i128 = 1_000_000_000;

/// A number with nine exact decimals, since a float would move the microseconds of an epoch time.
#[derive(Clone, Copy, Debug)]
pub struct Decimal {
    pub billionths: i128,
}

impl Decimal {
    pub fn parse(text: &str) -> Option<Decimal> {
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let digits = |text: &str| text.bytes().take_while(u8::is_ascii_digit).count();
        let (whole, rest) = unsigned.split_at(digits(unsigned));
        let rest = if rest.len() > 1 { rest.strip_prefix(['.', ',']).unwrap_or(rest) } else { rest };
        let (fraction, rest) = rest.split_at(digits(rest));
        let exponent: i8 = if rest.is_empty() { 0 } else { rest.strip_prefix(['e', 'E'])?.parse().ok()? };
        let kept = (whole.len() as i64 + i64::from(exponent) + 9).max(0) as usize;
        if whole.is_empty() || kept > 30 {
            return None;
        }
        let padded = whole.bytes().chain(fraction.bytes()).chain(std::iter::repeat(b'0')).take(kept);
        let size = padded.fold(0, |size: i128, digit| size * 10 + i128::from(digit - b'0'));
        Some(Decimal { billionths: if text.starts_with('-') { -size } else { size } })
    }

    pub fn has_fraction(self) -> bool {
        self.billionths % BILLION != 0
    }

    pub fn whole(self) -> Option<i64> {
        i64::try_from(self.billionths / BILLION).ok()
    }
}

/// The index in [`EPOCH_UNITS`] of the unit that a number's size suggests.
#[inline]
pub fn unit_by_size(number: i64) -> usize {
    match number.unsigned_abs() {
        ..100_000_000_000 => 0,
        100_000_000_000..100_000_000_000_000 => 1,
        100_000_000_000_000..100_000_000_000_000_000 => 2,
        _ => 3,
    }
}

/// Whether the number has as many digits as a date with or without its time, and begins with a year from 1900 to 2199.
#[inline]
pub fn may_spell_date(number: i64) -> bool {
    matches!(
        number,
        19_000_000..22_000_000
            | 99_991_231
            | 190_000_000_000..220_000_000_000
            | 19_000_000_000_000..22_000_000_000_000
            | 19_000_000_000_000_000..22_000_000_000_000_000
    )
}

#[inline]
pub fn spells_month(number: i64) -> bool {
    (190_000..220_000).contains(&number) && (1..=12).contains(&(number % 100))
}

impl Numbers {
    /// The instant of a whole epoch number; `None` where [`Numbers::read`] must decide.
    #[inline]
    pub fn read_plain(self, number: i64) -> Option<Micros> {
        let unit = match self {
            Numbers::BySize if may_spell_date(number) => return None,
            Numbers::BySize | Numbers::Epochs => EPOCH_UNITS[unit_by_size(number)],
            other => other,
        };
        let time = match unit {
            Numbers::Seconds => number.checked_mul(SECOND)?,
            Numbers::Millis => number.checked_mul(MILLISECOND)?,
            Numbers::Micros => number,
            Numbers::Nanos => number.div_euclid(1000),
            _ => return None,
        };
        is_writable(time).then_some(time)
    }

    pub fn read(self, number: Decimal, zone: &TimeZone) -> Option<Reading> {
        let whole = number.whole()?;
        let per_micro = match self {
            // As milliseconds or microseconds, the longer ones would lie beyond the 25th century.
            Numbers::BySize if may_spell_date(whole) && (whole >= 10_i64.pow(13) || date_digits(whole).is_some()) => {
                return Numbers::Digits.read(number, zone);
            }
            Numbers::BySize | Numbers::Epochs => return EPOCH_UNITS[unit_by_size(whole)].read(number, zone),
            Numbers::Digits => {
                let mut civil = date_digits(whole)?;
                civil.since_midnight += (number.billionths % BILLION / 1000) as i64;
                return civil.reading(zone);
            }
            Numbers::Months => return date_digits(spells_month(whole).then(|| whole * 100 + 1)?)?.reading(zone),
            Numbers::SpreadsheetDays => {
                // A spreadsheet's days are floats, good to the millisecond.
                let millis = (number.billionths.checked_mul(86_400_000)? + BILLION / 2).div_euclid(BILLION);
                let since_1970 = i64::try_from(millis * 1000).ok()?.checked_sub(25_569 * DAY)?;
                let civil = Civil { since_midnight: Some(since_1970).filter(|t| is_writable(*t))?, ..Civil::default() };
                return civil.on(Date::constant(1970, 1, 1), zone);
            }
            Numbers::Seconds => 1_000,
            Numbers::Millis => 1_000_000,
            Numbers::Micros => BILLION,
            Numbers::Nanos => BILLION * 1000,
        };
        let time = i64::try_from(number.billionths.div_euclid(per_micro)).ok()?;
        is_writable(time).then_some(Reading::Exact(time))
    }
}

/// The time that 8, 10, 12, 14 or 17 digits spell, if it is a real one.
pub fn date_digits(number: i64) -> Option<Civil> {
    let (padded, millis) = match number.checked_ilog10()? + 1 {
        digits @ (8 | 10 | 12 | 14) => (number * 10_i64.pow(14 - digits), 0),
        17 => (number / 1000, number % 1000),
        _ => return None,
    };
    let [month, day, hour, minute, second] = [8, 6, 4, 2, 0].map(|place| padded / 10_i64.pow(place) % 100);
    let date = Date::new((padded / 10_000_000_000) as i16, month as i8, day as i8).ok()?;
    (hour < 24 && minute < 60 && second < 60).then_some(Civil {
        year: Some(date.year()),
        month_and_day: Some((date.month(), date.day())),
        since_midnight: ((hour * 60 + minute) * 60 + second) * SECOND + millis * MILLISECOND,
        offset: None,
    })
}
