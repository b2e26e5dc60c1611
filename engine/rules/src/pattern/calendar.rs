//! The times that `timer:at` names, as in a crontab.

use jiff::{Timestamp, civil::Date, tz::TimeZone};
use weir_core::{
    event::{Micros, Value, time::parse_zone},
    expr::{Parser, TokenKind},
    fault::TextError,
};

/// The parts of a calendar in the order they are written, each with its lowest and highest value.
const PARTS: [Part; 6] =
    [("minute", 0, 59), ("hour", 0, 23), ("day", 1, 31), ("month", 1, 12), ("weekday", 0, 6), ("second", 0, 59)];

/// Any date that can fall on a given weekday does so within this many days.
const LONGEST_WAIT_DAYS: usize = 41 * 366;

#[derive(Clone, Debug, PartialEq)]
pub struct Calendar {
    /// For each of [`PARTS`], one bit per value that it allows. Sunday is weekday 0.
    allowed: [u64; 6],
    zone: TimeZone,
}

impl Calendar {
    /// Reads `minute, hour, day, month, weekday[, second[, 'zone']]`.
    pub fn read(parser: &mut Parser<'_>) -> Result<Calendar, TextError> {
        let start = parser.offset();
        let mut calendar = Calendar { allowed: [1; 6], zone: TimeZone::UTC };
        for (index, part) in PARTS.into_iter().enumerate() {
            if index > 0 && !parser.eat(",") {
                if part.0 == "second" {
                    break;
                }
                let help = "write timer:at(minute, hour, day, month, weekday), with * for any".to_owned();
                return Err(parser.expected(&format!("`,` and the {}", part.0)).with_help(help));
            }
            calendar.allowed[index] = read_part(parser, part)?;
        }
        if parser.eat(",") {
            let TokenKind::Literal(Value::String(zone)) = parser.peek().kind.clone() else {
                return Err(parser.expected("a time zone in quotes"));
            };
            let range = parser.advance().range;
            calendar.zone = parse_zone(&zone).map_err(|why| TextError::new(range, why))?;
        }
        match calendar.next_after(0) {
            Some(_) => Ok(calendar),
            None => Err(TextError::new(parser.range_from(start), "no date fits all of these")),
        }
    }

    /// The first such time after `now`.
    pub fn next_after(&self, now: Micros) -> Option<Micros> {
        let local = self.zone.to_datetime(Timestamp::from_microsecond(now).ok()?);
        let days = std::iter::successors(Some(local.date()), |date| date.tomorrow().ok()).take(LONGEST_WAIT_DAYS);
        days.filter(|date| self.allows(*date)).find_map(|date| {
            let from = if date == local.date() { (local.hour(), local.minute()) } else { (0, 0) };
            let minutes = self.values(1).flat_map(|hour| self.values(0).map(move |minute| (hour, minute)));
            minutes
                .filter(|minute| *minute >= from)
                .flat_map(|(hour, minute)| self.values(5).map(move |second| date.at(hour, minute, second, 0)))
                .filter_map(|time| self.zone.to_timestamp(time).ok())
                .map(|time| time.as_microsecond())
                .find(|time| *time > now)
        })
    }

    fn allows(&self, date: Date) -> bool {
        let values = [date.day(), date.month(), date.weekday().to_sunday_zero_offset()];
        values.iter().zip(&self.allowed[2..]).all(|(value, allowed)| allowed >> value & 1 == 1)
    }

    fn values(&self, part: usize) -> impl Iterator<Item = i8> {
        let allowed = self.allowed[part];
        (0..=PARTS[part].2 as i8).filter(move |value| allowed >> value & 1 == 1)
    }
}

type Part = (&'static str, u8, u8);

fn read_part(parser: &mut Parser<'_>, part: Part) -> Result<u64, TextError> {
    if !parser.eat("[") {
        return read_values(parser, part);
    }
    let mut allowed = read_values(parser, part)?;
    while parser.eat(",") {
        allowed |= read_values(parser, part)?;
    }
    parser.expect("]").map(|()| allowed)
}

/// `*`, `*/5`, `8` or `8:17`.
fn read_values(parser: &mut Parser<'_>, part: Part) -> Result<u64, TextError> {
    let (low, high, step) = if parser.eat("*") {
        (part.1, part.2, if parser.eat("/") { read_number(parser, ("step", 1, 60))? } else { 1 })
    } else {
        let low = read_number(parser, part)?;
        (low, if parser.eat(":") { read_number(parser, (part.0, low, part.2))? } else { low }, 1)
    };
    Ok((low..=high).filter(|value| value % step == 0).fold(0, |allowed, value| allowed | 1 << value))
}

fn read_number(parser: &mut Parser<'_>, (name, low, high): Part) -> Result<u8, TextError> {
    match parser.peek().kind {
        TokenKind::Literal(Value::Int(number)) if (low.into()..=high.into()).contains(&number) => {
            parser.advance();
            Ok(number as u8)
        }
        _ => Err(parser.expected(&format!("a number from {low} to {high} for the {name}"))),
    }
}
