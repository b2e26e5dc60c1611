//! Finds the values that a condition demands of a field, so that many conditions can share one index.

use super::{
    Comparison, Expr,
    term::{FLOAT, INT, JSON, Op, STRING, Term},
};
use crate::event::GroupKey;

/// The values that a condition demands of one slot or field. For any other value, the condition is not true and does
/// not fail, so it need not be evaluated.
#[derive(Clone, Debug, PartialEq)]
pub struct Interest {
    /// The number of a slot or the index of a field, depending on where the interest came from.
    pub place: usize,
    /// The demanded values. They include null if the rest of the condition could still fail on it.
    pub values: Vec<GroupKey>,
    /// Ranges of numbers. If there are any, the event must also lie within one of them.
    pub spans: Vec<Span>,
}

/// A condition is false where one slot or field is a number outside these bounds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span {
    pub place: usize,
    low: f64,
    high: f64,
}

impl Span {
    /// Combines the spans of conditions that must all hold: the result has the first span's place, and all the bounds
    /// that any span puts on that place.
    pub fn of_all(spans: impl Iterator<Item = Span>) -> Option<Span> {
        spans.reduce(|all, one| match one.place == all.place {
            true => Span { low: all.low.max(one.low), high: all.high.min(one.high), ..all },
            false => all,
        })
    }

    pub fn at(self, place: usize) -> Span {
        Span { place, ..self }
    }

    /// Whether `number` may lie in the span. It answers yes for NaN, and at the bounds, where an int may have been
    /// rounded.
    #[inline]
    pub fn admits(&self, number: f64) -> bool {
        !((number < self.low) | (number > self.high))
    }
}

impl Expr {
    /// The values that the condition demands of slots: one interest for each `=` or `in` that must hold and that comes
    /// before anything that can fail. These interests have no spans.
    pub fn interests(&self) -> Vec<Interest> {
        let null = self.can_fail().then(|| GroupKey::of([crate::event::Value::Null]));
        let demanded = self.safe_parts().filter_map(demand);
        demanded.map(|one| Interest { values: one.values.into_iter().chain(null.clone()).collect(), ..one }).collect()
    }

    /// The first bounds that the condition puts on a slot, among those that come before anything that can fail.
    pub fn span(&self) -> Option<Span> {
        Span::of_all(self.safe_parts().filter_map(bound))
    }

    fn safe_parts(&self) -> impl Iterator<Item = &Term> {
        let parts = match &self.term.op {
            Op::Logic { parts, decisive: false } => parts,
            _ => std::slice::from_ref(&*self.term),
        };
        parts.iter().take_while(|part| is_safe(part))
    }

    /// Whether evaluating the expression might fail. It errs on the side of yes for all but the simplest conditions.
    pub fn can_fail(&self) -> bool {
        !is_safe(&self.term)
    }
}

fn is_safe(term: &Term) -> bool {
    match term.op {
        Op::Constant(_) | Op::Slot(_) => term.ty != JSON,
        Op::Not(_) | Op::IsNull(_) | Op::Logic { .. } | Op::Compare(..) | Op::In { .. } => {
            term.children().into_iter().all(is_safe)
        }
        _ => false,
    }
}

fn demand(term: &Term) -> Option<Interest> {
    let (subject, values) = match &term.op {
        Op::Compare(Comparison::Equal, sides, _) => match &**sides {
            [subject, Term { op: Op::Constant(value), .. }] | [Term { op: Op::Constant(value), .. }, subject] => {
                (subject, std::slice::from_ref(value))
            }
            _ => return None,
        },
        Op::In { value, sorted, others } if others.is_empty() => (&**value, &sorted[..]),
        _ => return None,
    };
    let Term { op: Op::Slot(place), ty: INT | STRING } = subject else { return None };
    let values = values.iter().map(|value| GroupKey::of([value.borrowed()])).collect();
    Some(Interest { place: *place, values, spans: Vec::new() })
}

fn bound(term: &Term) -> Option<Span> {
    let Op::Compare(comparison, sides, _) = &term.op else { return None };
    let (subject, limit, is_reversed) = match &**sides {
        [subject, Term { op: Op::Constant(limit), .. }] => (subject, limit, false),
        [Term { op: Op::Constant(limit), .. }, subject] => (subject, limit, true),
        _ => return None,
    };
    let Term { op: Op::Slot(place), ty: INT | FLOAT } = *subject else { return None };
    let is_above = match comparison {
        Comparison::Greater | Comparison::GreaterOrEqual => !is_reversed,
        Comparison::Less | Comparison::LessOrEqual => is_reversed,
        Comparison::Equal | Comparison::NotEqual => return None,
    };
    let limit = limit.as_f64()?;
    let (low, high) = if is_above { (limit, f64::INFINITY) } else { (f64::NEG_INFINITY, limit) };
    Some(Span { place, low, high })
}
