//! The conversions that need no `cast`.

use std::{ops::Range, sync::Arc};

use super::{Checker, SpannedTerm, duration};
use crate::{
    event::{Type, Value, time::parse_duration, time_text::TimeReader},
    expr::{
        eval::Conversion,
        term::{BOOL, BYTES, DECIMAL, FLOAT, INT, JSON, Op, STRING, TIMESTAMP, Term, Ty},
    },
};

impl Checker {
    pub(super) fn converted(&mut self, placed: SpannedTerm, conversion: Conversion, ty: Ty) -> SpannedTerm {
        let times = (ty == TIMESTAMP).then(|| self.take_times(&placed.range)).flatten();
        let op = match times {
            Some(times) => Op::SourceTime(Box::new(placed.term), conversion, times),
            None => Op::Convert(Box::new(placed.term), conversion),
        };
        self.place(op, ty, placed.range)
    }

    /// Records that the field at `range` in the expression is read as a time with its source's reader, `times`.
    pub fn note_times(&mut self, times: Option<&Arc<TimeReader>>, range: &Range<usize>) {
        self.source_times.extend(times.map(|times| (range.clone(), times.clone())));
    }

    /// How to read text that is made from the fields within this range.
    pub fn times_within(&self, range: &Range<usize>) -> Option<Arc<TimeReader>> {
        let within = self.source_times.iter().find(|(read, _)| range.start <= read.start && read.end <= range.end);
        within.map(|(_, times)| times.clone())
    }

    /// Gives what [`Checker::times_within`] gives, and removes the records of the fields in `range`.
    pub fn take_times(&mut self, range: &Range<usize>) -> Option<Arc<TimeReader>> {
        let within = self.source_times.extract_if(.., |(read, _)| range.start <= read.start && read.end <= range.end);
        within.map(|(_, times)| times).reduce(|first, _| first)
    }

    /// Converts a term as `converted` does, but reports an error if the term is a constant that doesn't convert.
    pub(super) fn required(&mut self, placed: SpannedTerm, conversion: Conversion, ty: Ty) -> Option<SpannedTerm> {
        match placed.term.as_constant().map(|value| conversion.apply(value.borrowed())) {
            Some(Err(reason)) => self.fail(placed.range.clone(), reason, None),
            _ => Some(self.converted(placed, conversion, ty)),
        }
    }

    pub(super) fn coerce(&mut self, placed: SpannedTerm, to: Ty) -> Option<SpannedTerm> {
        match (placed.term.ty, to) {
            (from, _) if from == to => Some(placed),
            (Ty::Null, _) | (BOOL | INT | FLOAT | DECIMAL | STRING | BYTES, JSON) => Some(retyped(placed, to)),
            (JSON, Ty::Duration) if placed.may_be_duration() => Some(placed.into_duration()),
            (JSON, INT) => self.required(placed, Conversion::Whole, to),
            (JSON, Ty::Of(_))
            | (INT | DECIMAL, FLOAT)
            | (INT | FLOAT, DECIMAL)
            | (STRING, TIMESTAMP | BYTES)
            | (TIMESTAMP, JSON) => self.required(placed, Conversion::To(to.stored()), to),
            (STRING, Ty::Duration) if let Some(text) = placed.as_text_literal() => match parse_duration(text) {
                Ok(micros) => Some(SpannedTerm { term: duration(micros), ..placed }),
                Err(why) => self.fail(placed.range, why, None),
            },
            (from, BOOL) => {
                let help = "compare it with something, or test it with `is not null`".to_owned();
                self.fail(placed.range, format!("expected a condition, but this is {from}"), help)
            }
            (from, _) => self.fail(placed.range, format!("expected {to}, but this is {from}"), advice(from, to)),
        }
    }

    /// Requires a number: an int, a float, or a `json` value that is checked to be one of those when it is evaluated.
    pub(super) fn number(&mut self, placed: SpannedTerm) -> Option<SpannedTerm> {
        match placed.term.ty {
            INT | FLOAT => Some(placed),
            DECIMAL => self.coerce(placed, FLOAT),
            Ty::Null => Some(retyped(placed, INT)),
            JSON => self.required(placed, Conversion::Number, JSON),
            other => self.fail(placed.range, format!("expected a number, but this is {other}"), advice(other, FLOAT)),
        }
    }

    /// Converts every value, even after an error, so that all errors are reported at once.
    pub(super) fn each(
        &mut self,
        values: Vec<SpannedTerm>,
        mut convert: impl FnMut(&mut Checker, SpannedTerm) -> Option<SpannedTerm>,
    ) -> Option<Vec<SpannedTerm>> {
        let converted: Vec<_> = values.into_iter().map(|value| convert(self, value)).collect();
        converted.into_iter().collect()
    }

    /// Gives the alternatives of a `case` or `coalesce` one type.
    pub(super) fn unify(&mut self, values: Vec<SpannedTerm>) -> Option<(Vec<SpannedTerm>, Ty)> {
        let has = |ty: Ty| values.iter().any(|value| value.term.ty == ty);
        let first = values.iter().map(|value| value.term.ty).find(|ty| *ty != Ty::Null).unwrap_or(Ty::Null);
        let ty = [Ty::Duration, TIMESTAMP, JSON, BYTES].into_iter().find(|ty| has(*ty));
        let has_inexact = values.iter().any(|value| value.term.ty == FLOAT && value.term.as_constant().is_none());
        let ty = ty.unwrap_or(match first {
            INT | FLOAT | DECIMAL if has(DECIMAL) && !has_inexact => DECIMAL,
            INT | DECIMAL if has(FLOAT) => FLOAT,
            first => first,
        });
        Some((self.each(values, |checker, value| checker.coerce(value, ty))?, ty))
    }

    /// Readies values to be compared with the first. Ints and floats stay as they are, since they compare exactly.
    pub(super) fn comparable(&mut self, mut values: Vec<SpannedTerm>) -> Option<Vec<SpannedTerm>> {
        // Only beside a field do 1 and 0 stand for bools, so that `0 < x < 1` stays a mistake.
        if values.iter().any(|value| value.term.ty == BOOL && matches!(value.term.op, Op::Slot(_))) {
            for value in &mut values {
                if let Op::Constant(Value::Int(digit @ 0..=1)) = value.term.op {
                    value.term = Term::constant(Value::Bool(digit == 1));
                }
            }
        }
        let family = |value: &SpannedTerm| if matches!(value.term.ty, INT | DECIMAL) { FLOAT } else { value.term.ty };
        let known: Vec<Ty> = values.iter().map(family).filter(|ty| !matches!(*ty, JSON | Ty::Null)).collect();
        let is_mixed_list = values[0].term.ty == JSON && known.iter().any(|ty| *ty != known[0]);
        let shared = [Ty::Duration, TIMESTAMP, BYTES].into_iter().find(|ty| known.contains(ty));
        let Some(shared) = shared.or_else(|| {
            let unquoted = values.iter().filter(|value| value.as_text_literal().is_none()).map(family);
            unquoted.chain(known.first().copied()).find(|ty| known.contains(ty)).filter(|_| !is_mixed_list)
        }) else {
            return Some(values);
        };
        let named = values.iter().find(|value| family(value) == shared).map_or(shared, |value| value.term.ty);
        self.each(values, |checker, value| match (family(&value), shared) {
            (own, _) if own == shared => Some(value),
            (Ty::Null, _) | (JSON | STRING, TIMESTAMP | BYTES) => checker.coerce(value, shared),
            (JSON, Ty::Duration) if value.may_be_duration() => Some(value.into_duration()),
            (JSON, Ty::Of(ty)) => Some(checker.converted(value, Conversion::IfPossible(ty), JSON)),
            (STRING, Ty::Duration) if value.as_text_literal().is_some() => checker.coerce(value, shared),
            (STRING, FLOAT) if value.as_text_literal().is_some() => checker.required(value, Conversion::Number, JSON),
            (STRING, BOOL) if value.as_text_literal().is_some() => {
                checker.required(value, Conversion::To(Type::Bool), BOOL)
            }
            _ => {
                let own = value.term.ty;
                checker.fail(value.range, format!("cannot compare {named} with {own}"), advice(own, named))
            }
        })
    }
}

/// Gives a term a wider type without changing its values.
fn retyped(placed: SpannedTerm, ty: Ty) -> SpannedTerm {
    let op = match placed.term.op {
        constant @ Op::Constant(_) => constant,
        op => Op::Coalesce(vec![Term { op, ty: placed.term.ty }]),
    };
    SpannedTerm { term: Term { op, ty }, range: placed.range }
}

/// Advice for an error message on how to convert a value from one type to another.
pub(super) fn advice(from: Ty, to: Ty) -> Option<String> {
    Some(match (from, to) {
        (INT | FLOAT | JSON, Ty::Duration) => {
            "a duration has a unit, as in 5s or n * 1ms; epoch_ms(d) turns one into a number".to_owned()
        }
        (Ty::Duration | TIMESTAMP, INT | FLOAT) => {
            "epoch(x) gives its seconds, and epoch_ms(x) its milliseconds".to_owned()
        }
        (INT | FLOAT, TIMESTAMP) => "use event_time(), or convert the number with cast(x as timestamp)".to_owned(),
        (BYTES, STRING) => "decode(x) reads bytes as UTF-8, and to_hex(x) gives their digits".to_owned(),
        (Ty::Of(_), Ty::Of(to)) => format!("convert it with cast(x as {to})"),
        _ => return None,
    })
}
