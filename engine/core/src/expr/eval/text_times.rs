//! Orders and subtracts texts that spell times as those times. A source leaves its time fields as they were written.

use std::{borrow::Cow, sync::Arc};

use super::{Conversion, Row, quoted, row::evaluate, scalar};
use crate::{
    event::{
        Column, Micros, Type, Value,
        time::SECOND,
        time_text::{Calendar, DayOrder, Reading, TimeReader, is_spelled_time},
    },
    expr::{
        Comparison,
        term::{Op, Term, Ty},
    },
};

type EvalResult<'a> = Result<Value<'a>, String>;

/// A key is an instant in this many bytes, then a zero byte, then the text that it was made from.
const INSTANT_BYTES: usize = "2024-03-10T14:35:20.000000".len();

/// How the texts of one operation are read as times.
#[derive(Clone, Debug)]
pub struct TextTimes {
    pub reader: Arc<TimeReader>,
    /// What each side of a comparison says, if it is a constant time.
    pub constants: [Option<Reading>; 2],
    /// A live source learns the order of its dates as it runs, so only an event's time can show that order here.
    pub event_time: Option<Term>,
}

impl TextTimes {
    /// `None` for text that is no time, and an error for a date that could be read in several ways.
    pub fn read(&self, text: &str) -> Option<Result<Reading, String>> {
        if self.reader.numbers().is_none()
            && let Ok(reading) = self.reader.read(text)
        {
            return Some(Ok(reading));
        }
        if starts_as_iso(text) {
            return self.reader.read_leniently(text).ok().map(Ok);
        }
        let is_version = text.len() < 8 && text.contains('.');
        if is_version || !text.bytes().any(|byte| byte.is_ascii_digit()) || !is_spelled_time(text) {
            return None;
        }
        // Unless the source writes its dates this way, 01-02-03 is more likely a code than a date.
        let may_be_code = text.len() <= 8 && !text.contains('/');
        Some(self.reader.read_leniently(text)).filter(|reading| reading.is_ok() || !may_be_code)
    }

    /// Reads a date in the order in which one of the `witnesses` gives the event's time.
    fn in_shown_order<'a>(&'a self, text: &str, witnesses: &[&str], row: &dyn Row<'a>) -> Option<Reading> {
        let Ok(Value::Timestamp(time)) = evaluate(self.event_time.as_ref()?, row) else { return None };
        let orders = [DayOrder::DayFirst, DayOrder::MonthFirst, DayOrder::YearFirst];
        let readers = orders.into_iter().map(|order| (*self.reader).clone().or_in_order(order));
        let shown = readers.filter(|reader| witnesses.iter().any(|witness| reader.instant(witness) == Ok(time)));
        let mut readings = shown.filter_map(|reader| reader.read(text).ok());
        readings.next().filter(|first| readings.all(|other| other == *first))
    }

    /// The instants of two values, if both are texts that spell times.
    fn instants<'a>(&'a self, values: [&Value<'_>; 2], row: &dyn Row<'a>) -> Option<Result<[Micros; 2], String>> {
        let [Value::String(left), Value::String(right)] = values else { return None };
        let texts = [left.as_ref(), right.as_ref()];
        let read = |side: usize| self.constants[side].map(Ok).or_else(|| self.read(texts[side]));
        let settled = |reading: Result<Reading, String>, text| {
            reading.or_else(|why| self.in_shown_order(text, &texts, row).ok_or(why))
        };
        let first = read(0)?;
        let second = read(1)?;
        Some(settled(first, texts[0]).and_then(|first| {
            let readings = [first, settled(second, texts[1])?];
            match readings.map(Reading::first_instant) {
                [Some(left), Some(right)] => Ok([left, right]),
                [None, None] => Ok(readings.map(|reading| self.in_any_year(reading))),
                _ => Err(format!(
                    "only one of {} and {} has a full date; use event_time()",
                    quoted(values[0]),
                    quoted(values[1])
                )),
            }
        }))
    }

    /// The time of a reading that may lack its year. A missing year is taken to be a leap year, so that 29 February is
    /// valid.
    fn in_any_year(&self, reading: Reading) -> Micros {
        Calendar::starting_in(2000).settle(reading, self.reader.zone())
    }

    /// Evaluates a comparison, a subtraction, `least` or `greatest`. The result is that of the `plain` term, unless the
    /// operands are texts that spell times.
    pub(super) fn apply<'a>(&'a self, plain: &'a Term, row: &dyn Row<'a>) -> EvalResult<'a> {
        match &plain.op {
            Op::Compare(comparison, sides, _) => self.compare(*comparison, sides, row),
            Op::Arithmetic(first, steps, _) => {
                let sides = [&**first, &steps[0].operand];
                if plain.ty == Ty::Duration {
                    return self.difference(sides, 1, row).unwrap_or_else(|| Err("these are not two times".to_owned()));
                }
                evaluate(plain, row).or_else(|why| self.difference(sides, SECOND, row).unwrap_or(Err(why)))
            }
            _ => evaluate(plain, row).map(without_time_key),
        }
    }

    /// The difference between two times, counted in units of `unit` microseconds.
    fn difference<'a>(&'a self, sides: [&'a Term; 2], unit: Micros, row: &dyn Row<'a>) -> Option<EvalResult<'a>> {
        match sides.map(|side| evaluate(unconverted(side).0, row)) {
            [Err(why), _] | [_, Err(why)] => Some(Err(why)),
            [Ok(Value::Null), _] | [_, Ok(Value::Null)] => Some(Ok(Value::Null)),
            [Ok(left), Ok(right)] => {
                let instants = self.instants([&left, &right], row)?;
                Some(instants.map(|[left, right]| Value::Float((left - right) as f64 / unit as f64)))
            }
        }
    }

    fn compare<'a>(&'a self, comparison: Comparison, sides: &'a [Term; 2], row: &dyn Row<'a>) -> EvalResult<'a> {
        let [(left, to_left), (right, to_right)] = sides.each_ref().map(unconverted);
        let left = evaluate(left, row)?;
        let right = evaluate(right, row)?;
        if comparison.is_ordering()
            && !(self.reader.numbers().is_some() && are_days_apart(&left, &right))
            && let Some(instants) = self.instants([&left, &right], row)
        {
            return instants.map(|[left, right]| comparison.holds(left.cmp(&right)).into());
        }
        // A quoted constant takes the type of a number or a bool, as it does where that type is known in advance.
        let fitted = |constant: Value<'a>, other: &Value<'_>| match other {
            Value::Bool(_) => Conversion::IfPossible(Type::Bool).apply(constant),
            _ => Conversion::IfPossible(Type::Float).apply(constant),
        };
        let is_typed = |value: &Value<'_>| matches!(value, Value::Bool(_)) || value.as_f64().is_some();
        let converted = |value: Value<'a>, conversion: Option<Conversion>| match conversion {
            Some(conversion) => conversion.apply(value),
            None => Ok(value),
        };
        let (left, right) = match sides.each_ref().map(|side| side.as_constant().is_some()) {
            [true, false] if is_typed(&right) => (fitted(left, &right)?, right),
            [false, true] if is_typed(&left) => {
                let right = fitted(right, &left)?;
                (left, right)
            }
            _ => (converted(left, to_left)?, converted(right, to_right)?),
        };
        scalar::compare(comparison, &left, &right).map(Value::from)
    }

    /// A text that sorts as the time that this value spells, or else the value itself.
    pub(super) fn key<'a>(&'a self, value: Value<'a>, row: &dyn Row<'a>) -> EvalResult<'a> {
        let Value::String(text) = &value else { return Ok(value) };
        let Some(reading) = Some(text).filter(|text| !sorts_as_it_is(text)).and_then(|text| self.read(text)) else {
            return Ok(value);
        };
        let reading = reading.or_else(|why| self.in_shown_order(text, &[text.as_ref()], row).ok_or(why))?;
        let time = reading.first_instant().unwrap_or_else(|| self.in_any_year(reading));
        let clock = crate::event::zone::clock_reading(time, &jiff::tz::TimeZone::UTC);
        let key = clock.map(|clock| format!("{clock:.6}\0{text}"));
        Ok(key.filter(|key| has_time_key(key)).map_or(value, Value::from))
    }

    /// Whether [`TextTimes::key`] may change any of these values.
    pub(super) fn may_key(&self, column: &Column) -> bool {
        let is_time = |text: &str| !sorts_as_it_is(text) && self.read(text).is_some();
        match column {
            Column::String(texts) => texts.iter().flatten().any(is_time),
            Column::Json(texts) => texts.iter().flatten().any(|text| text.starts_with('"')),
            _ => false,
        }
    }
}

/// An operand as it was before the checker converted it for the plain operation.
fn unconverted(term: &Term) -> (&Term, Option<Conversion>) {
    match &term.op {
        Op::Convert(value, conversion @ (Conversion::Number | Conversion::IfPossible(Type::String))) => {
            (value, Some(*conversion))
        }
        _ => (term, None),
    }
}

fn starts_as_iso(text: &str) -> bool {
    matches!(text.as_bytes(), [b'0'..=b'9', _, _, _, b'-', _, _, b'-', _, b'0'..=b'9', ..])
}

/// Whether both begin with ISO dates so far apart that no zone can turn their order, which saves reading them.
fn are_days_apart(left: &Value<'_>, right: &Value<'_>) -> bool {
    let day = |value: &Value<'_>| {
        let date = value.as_str().filter(|text| starts_as_iso(text))?;
        let part = |at: std::ops::Range<usize>| date.get(at)?.parse::<u32>().ok();
        Some((part(0..4)? * 12 + part(5..7)?) * 31 + part(8..10)?)
    };
    // Counting every month as 31 days adds up to three, and zones differ by less than three more.
    day(left).zip(day(right)).is_some_and(|(left, right)| left.abs_diff(right) > 6)
}

/// Whether text already sorts in time order, as times of day and ISO dates without a zone do, and so needs no sort key.
fn sorts_as_it_is(text: &str) -> bool {
    let is_clock = |bytes: &[u8]| bytes.iter().all(|byte| byte.is_ascii_digit() || b":.".contains(byte));
    match text.as_bytes() {
        bytes if starts_as_iso(text) => bytes.len() == 10 || (bytes.get(13) == Some(&b':') && is_clock(&bytes[11..])),
        bytes => bytes.get(2) == Some(&b':') && is_clock(bytes),
    }
}

fn has_time_key(text: &str) -> bool {
    text.as_bytes().get(INSTANT_BYTES) == Some(&0) && starts_as_iso(text)
}

/// The value that a sort key was made from.
pub fn without_time_key(value: Value<'_>) -> Value<'_> {
    match value {
        Value::String(key) if has_time_key(&key) => Value::String(Cow::Owned(key[INSTANT_BYTES + 1..].to_owned())),
        value => value,
    }
}
