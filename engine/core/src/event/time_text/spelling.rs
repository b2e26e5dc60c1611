//! Takes apart a written date and time, whatever the order and punctuation of its parts.

use jiff::{Timestamp, tz::TimeZone};
use smallvec::SmallVec;

use super::{Civil, Reading, number::Decimal};
use crate::event::{
    Micros,
    time::{DAY, HOUR, MILLISECOND, SECOND},
    zone::{leading_offset, nearest_timestamp},
};

/// Which comes first in a date such as 01/02/2024.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DayOrder {
    DayFirst,
    MonthFirst,
    YearFirst,
}

/// What a text says.
#[derive(Clone, Copy, Debug)]
pub enum Spelling {
    Plain(Civil),
    /// The day and month are numbers before the year, held as (first, second).
    Unordered {
        civil: Civil,
        has_short_year: bool,
        /// Whether every part has two digits, and the first could be the year as well.
        may_start_with_year: bool,
    },
}

impl Spelling {
    /// Whether the year could stand first as well as last.
    pub fn may_start_with_year(self) -> bool {
        matches!(self, Spelling::Unordered { may_start_with_year: true, .. })
    }

    /// The order of day and month that this date proves, which it does if one of the two numbers is above 12.
    pub fn proves(self) -> Option<DayOrder> {
        match self {
            Spelling::Unordered { civil: Civil { month_and_day: Some((13..=31, ..=12)), .. }, .. } => {
                Some(DayOrder::DayFirst)
            }
            Spelling::Unordered { civil: Civil { month_and_day: Some((..=12, 13..=31)), .. }, .. } => {
                Some(DayOrder::MonthFirst)
            }
            _ => None,
        }
    }

    /// The date and time under this order of day and month, or `None` if the order matters and is unknown.
    pub fn civil(self, order: Option<DayOrder>) -> Option<Civil> {
        let (Spelling::Plain(civil) | Spelling::Unordered { civil, .. }) = self;
        let (Spelling::Unordered { .. }, Some((first, second))) = (self, civil.month_and_day) else {
            return Some(civil);
        };
        let has_short_year = matches!(self, Spelling::Unordered { has_short_year: true, .. });
        match order.filter(|order| has_short_year || *order != DayOrder::YearFirst).or(self.proves()) {
            Some(DayOrder::DayFirst) => Some(Civil { month_and_day: Some((second, first)), ..civil }),
            Some(DayOrder::YearFirst) => {
                let year = Number { value: first.into(), digits: 2 }.year();
                Some(Civil { year, month_and_day: Some((second, (civil.year? % 100) as i8)), ..civil })
            }
            None if first != second && (1..=12).contains(&first) && (1..=12).contains(&second) => None,
            _ => Some(civil),
        }
    }

    /// One of the times that the text may mean.
    pub fn any_civil(self) -> Civil {
        let (Spelling::Plain(civil) | Spelling::Unordered { civil, .. }) = self;
        self.civil(None).unwrap_or(civil)
    }
}

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const FILLERS: [&str; 7] = ["t", "at", "of", "st", "nd", "rd", "th"];

/// Abbreviations with one usual meaning, and RFC 2822's American ones, in hours east of UTC.
#[rustfmt::skip]
const ZONES: [(&str, i32); 30] = [
    ("Z", 0), ("UTC", 0), ("UT", 0), ("GMT", 0), ("WET", 0), ("WEST", 1), ("BST", 1), ("CET", 1), ("CEST", 2),
    ("EET", 2), ("EEST", 3), ("MSK", 3), ("SGT", 8), ("HKT", 8), ("JST", 9), ("KST", 9), ("AEST", 10), ("AEDT", 11),
    ("NZST", 12), ("NZDT", 13), ("EDT", -4), ("EST", -5), ("CDT", -5), ("CST", -6), ("MDT", -6), ("MST", -7),
    ("PDT", -7), ("PST", -8), ("AKST", -9), ("HST", -10),
];

/// Takes a written time apart. `zone` decides what its own abbreviations mean.
pub fn parse(text: &str, zone: &TimeZone) -> Option<Spelling> {
    if text.len() > 100 {
        return None;
    }
    let mut parts = Parts { rest: text, ..Parts::default() };
    while let Some(next) = parts.rest.chars().next() {
        match next {
            '0'..='9' => parts.number()?,
            'a'..='z' | 'A'..='Z' => parts.word()?,
            '+' | '-' | '−' if parts.clock.is_some() && parts.offset.is_none() => parts.offset()?,
            '-' | '/' | '.' | ',' | ':' | '_' | '[' | ']' | '(' | ')' | '年' | '月' | '日' => parts.skip(next),
            _ if next.is_whitespace() => parts.skip(next),
            _ => return None,
        }
    }
    parts.finish(zone)
}

/// A run of digits in a date.
#[derive(Clone, Copy)]
struct Number {
    value: i16,
    digits: usize,
}

impl Number {
    fn year(self) -> Option<i16> {
        match (self.digits, self.value) {
            (4, year) => Some(year),
            (2, year @ ..69) => Some(2000 + year),
            (2, year) => Some(1900 + year),
            _ => None,
        }
    }

    fn small(self) -> Option<i8> {
        (self.digits <= 2).then_some(self.value as i8)
    }
}

#[derive(Default)]
struct Parts<'a> {
    rest: &'a str,
    numbers: SmallVec<[Number; 3]>,
    /// The character after the date's first number.
    separator: Option<u8>,
    month: Option<i8>,
    clock: Option<Micros>,
    offset: Option<i32>,
    zone_name: Option<&'a str>,
}

impl<'a> Parts<'a> {
    fn skip(&mut self, character: char) {
        self.rest = &self.rest[character.len_utf8()..];
    }

    fn take_while(&mut self, belongs: impl Fn(&u8) -> bool) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_at(self.rest.bytes().take_while(belongs).count());
        taken
    }

    /// The digits after one of the separators, if that is what comes next.
    fn digits_after(&mut self, separators: &[u8]) -> Option<&'a str> {
        let [separator, b'0'..=b'9', ..] = self.rest.as_bytes() else { return None };
        self.rest = self.rest.get(1..).filter(|_| separators.contains(separator))?;
        Some(self.take_while(u8::is_ascii_digit))
    }

    fn has_date(&self) -> bool {
        self.numbers.len() + usize::from(self.month.is_some()) >= 3
    }

    fn number(&mut self) -> Option<()> {
        let digits = self.take_while(u8::is_ascii_digit);
        let next = self.rest.bytes().next();
        if self.clock.is_none() && (self.has_date() || (digits.len() <= 2 && next == Some(b':'))) {
            return self.clock(digits);
        }
        if self.numbers.is_empty() {
            self.separator = next;
        }
        let mut push = |digits: &str| {
            self.numbers.push(Number { value: value_of(digits) as i16, digits: digits.len() });
        };
        match digits.len() {
            ..=4 => push(digits),
            8 => [&digits[..4], &digits[4..6], &digits[6..]].into_iter().for_each(push),
            _ => return None,
        }
        (self.numbers.len() <= 3).then_some(())
    }

    fn clock(&mut self, digits: &'a str) -> Option<()> {
        let (hour, minute, second) = match (digits.len(), self.rest.bytes().next()) {
            (4, _) => (&digits[..2], Some(&digits[2..]), None),
            (6, _) => (&digits[..2], Some(&digits[2..4]), Some(&digits[4..])),
            (..=2, Some(mark @ (b':' | b'.' | b'-' | b'h'))) => {
                (digits, Some(self.digits_after(&[mark])?), self.digits_after(&[mark]))
            }
            (..=2, _) => (digits, None, None),
            _ => return None,
        };
        let follows_colon = self.rest.starts_with(':');
        let fraction = second.and_then(|_| self.digits_after(b".,:")).unwrap_or("");
        let below = |digits: Option<&str>, limit| match digits {
            Some(digits) => Some(digits).filter(|digits| digits.len() <= 2).map(value_of).filter(|n| *n < limit),
            None => Some(0),
        };
        // A leap second counts as the second before it.
        let seconds = (value_of(hour) * 60 + below(minute, 60)?) * 60 + below(second, 61)?.min(59);
        let kept = fraction.len().min(6);
        // After a colon stands a count of milliseconds, which programs don't always pad.
        let unit = if follows_colon && kept < 3 { MILLISECOND } else { 10_i64.pow(6 - kept as u32) };
        let clock = seconds * SECOND + value_of(&fraction[..kept]) * unit;
        self.clock = Some(clock);
        (clock <= DAY).then_some(())
    }

    fn offset(&mut self) -> Option<()> {
        let (seconds, rest) = leading_offset(self.rest)?;
        self.offset = Some(seconds);
        self.rest = rest;
        // Go repeats the offset in place of a zone that has no abbreviation.
        if let Some((_, rest)) = rest.strip_prefix(' ').and_then(leading_offset).filter(|(again, _)| *again == seconds)
        {
            self.rest = rest;
        }
        // JavaScript follows the offset with the zone's long name.
        if self.rest.starts_with(" (") && self.rest.find(')') == Some(self.rest.len() - 1) {
            self.rest = "";
        }
        Some(())
    }

    fn word(&mut self) -> Option<()> {
        let from_word = self.rest;
        let word = self.take_while(u8::is_ascii_alphabetic);
        let is = |other: &str| word.eq_ignore_ascii_case(other);
        let starts = |name: &&str| word.len() >= 3 && name.get(..word.len()).is_some_and(is);
        if FILLERS.into_iter().any(is) || WEEKDAYS.iter().any(starts) {
            return Some(());
        }
        if let Some(index) = MONTHS.iter().position(starts) {
            return self.month.replace(index as i8 + 1).is_none().then_some(());
        }
        let clock = self.clock?;
        // Go ends a time with the reading of its monotonic clock, which says nothing about the instant.
        if word == "m" && self.rest.strip_prefix('=').and_then(Decimal::parse).is_some() {
            self.rest = "";
            return Some(());
        }
        let is_dotted = (is("a") || is("p")) && self.rest.get(..2).is_some_and(|m| m.eq_ignore_ascii_case(".m"));
        if is("am") || is("pm") || is_dotted {
            self.rest = &self.rest[if is_dotted { 2 } else { 0 }..];
            let is_afternoon = word.starts_with(['p', 'P']);
            self.clock = Some(clock % (12 * HOUR) + if is_afternoon { 12 * HOUR } else { 0 });
            return (clock < 13 * HOUR || (is_afternoon && clock < DAY)).then_some(());
        }
        let mut name = word;
        if self.rest.starts_with('/') {
            self.rest = from_word;
            name = self.take_while(|byte| byte.is_ascii_alphanumeric() || b"/_-+".contains(byte));
        }
        let earlier = self.zone_name.replace(name);
        earlier.is_none_or(|earlier| earlier == "Z" && name == "UTC").then_some(())
    }

    fn finish(self, zone: &TimeZone) -> Option<Spelling> {
        let mut spelling = self.date()?;
        let any = spelling.any_civil();
        let (Spelling::Plain(civil) | Spelling::Unordered { civil, .. }) = &mut spelling;
        let Some(name) = self.zone_name else { return Some(spelling) };
        if name.contains('/') {
            let named = TimeZone::get(name).ok()?;
            if civil.offset.is_none() {
                civil.offset = Some(named.to_offset(instants(any, &named)?[0]).seconds());
            }
        } else if civil.offset.is_some() {
            // Beside an offset a name adds nothing, but an ordinary word is not part of a time.
            (name.len() <= 5 && name.bytes().all(|byte| byte.is_ascii_uppercase())).then_some(())?;
        } else {
            let own = || {
                let infos = instants(any, zone)?.map(|at| zone.to_offset_info(at));
                infos.iter().find(|info| info.abbreviation() == name).map(|info| info.offset().seconds())
            };
            let known = || ZONES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, h)| h * 3600);
            civil.offset = Some(if name == "Z" { 0 } else { own().or_else(known)? });
        }
        Some(spelling)
    }

    fn date(&self) -> Option<Spelling> {
        let time = Civil { since_midnight: self.clock.unwrap_or(0), offset: self.offset, ..Civil::default() };
        let civil = |year, month, day| Civil { year, month_and_day: Some((month, day)), ..time };
        let has_clock = self.clock.is_some();
        let has_dots = self.separator == Some(b'.');
        let has_marks = !self.separator.is_some_and(|byte| byte == b' ' || byte == b',');
        Some(Spelling::Plain(match (self.month, &self.numbers[..]) {
            (None, []) if has_clock => time,
            (Some(month), [year]) if year.digits == 4 => civil(year.year(), month, 1),
            (Some(month), [day]) if has_clock => civil(None, month, day.small()?),
            (Some(month), [year, day]) if year.digits == 4 => civil(year.year(), month, day.small()?),
            (Some(month), [day, year]) => civil(Some(year.year()?), month, day.small()?),
            (None, [year, month]) if year.digits == 4 && month.digits == 2 && !has_dots && has_marks && !has_clock => {
                civil(year.year(), month.small()?, 1)
            }
            (None, [month, day]) if has_clock && self.separator == Some(b'-') => {
                civil(None, month.small()?, day.small()?)
            }
            (None, [year, month, day]) if year.digits == 4 => civil(year.year(), month.small()?, day.small()?),
            // Nobody who writes dots puts the month first, and 1.2.10 is a version.
            (None, [day, month, year]) if has_dots => {
                (year.digits == 4 || month.digits == 2).then_some(())?;
                civil(Some(year.year()?), month.small()?, day.small()?)
            }
            (None, [year, month, day]) if has_marks && year.digits == 2 && year.value > 31 => {
                civil(year.year(), month.small()?, day.small()?)
            }
            (None, [first, second, year]) if has_marks => {
                let is_padded = [first, second, year].iter().all(|number| number.digits == 2);
                return Some(Spelling::Unordered {
                    civil: civil(Some(year.year()?), first.small()?, second.small()?),
                    has_short_year: year.digits == 2,
                    may_start_with_year: is_padded && second.value <= 12 && (1..=31).contains(&year.value),
                });
            }
            _ => return None,
        }))
    }
}

/// The first and last instants at which a zone's clocks showed this time.
fn instants(civil: Civil, zone: &TimeZone) -> Option<[Timestamp; 2]> {
    let (earlier, later) = match civil.reading(zone)? {
        Reading::Exact(time) => (time, time),
        Reading::Repeated { earlier, later } => (earlier, later),
        Reading::Partial(_) | Reading::Absent => return None,
    };
    Some([earlier, later].map(nearest_timestamp))
}

/// The number that `digits` spell. There must be at most 18 of them, so that it cannot overflow.
fn value_of(digits: &str) -> i64 {
    digits.bytes().fold(0, |value, digit| value * 10 + i64::from(digit - b'0'))
}
