//! Finds the values that a condition demands of a field, so that many conditions can share one index.

use super::{
    Comparison, EventExpr, Expr,
    pattern::Needles,
    term::{FLOAT, INT, Op, STRING, Term},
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
        safe_parts(&self.term)
    }

    /// Whether evaluating the expression might fail. It errs on the side of yes.
    pub fn can_fail(&self) -> bool {
        self.term.can_fail()
    }
}

/// The parts that must all hold, up to the first that can fail.
fn safe_parts(term: &Term) -> impl Iterator<Item = &Term> {
    let parts = match &term.op {
        Op::Logic { parts, decisive: false } => parts,
        _ => std::slice::from_ref(term),
    };
    parts.iter().take_while(|part| !part.can_fail())
}

/// A text that must have one of some needles. Where it has none, the condition is false and does not fail.
#[derive(Clone, Debug)]
pub struct SoughtText {
    /// The same for the same text in any condition on the same events.
    pub name: String,
    pub text: EventExpr,
    pub needles: Needles,
    /// Whether the condition could still fail where the text is null.
    pub minds_null: bool,
}

impl EventExpr {
    /// What this condition demands of some text, if anything.
    #[doc(hidden)]
    pub fn sought_text(&self) -> Option<SoughtText> {
        let (name, text, needles) = self.needles_of(self.expr.term())?;
        let text = EventExpr { expr: Expr::new(text.clone()), scope: self.scope.clone() };
        Some(SoughtText { name, text, needles, minds_null: self.expr.can_fail() })
    }

    fn needles_of<'t>(&self, term: &'t Term) -> Option<(String, &'t Term, Needles)> {
        match &term.op {
            Op::Logic { decisive: false, .. } => {
                safe_parts(term).filter_map(|part| self.needles_of(part)).max_by_key(|(.., needles)| needles.shortest())
            }
            Op::Logic { parts, .. } => {
                let (name, text, _) = self.needles_of(parts.first()?)?;
                let of_part =
                    |part| self.needles_of(part).filter(|(own, ..)| *own == name).map(|(.., needles)| needles);
                let needles = Needles::of_any(parts.iter().map(of_part))?;
                Some((name, text, needles))
            }
            _ => {
                let (text, needles) = term.needles().filter(|(text, _)| !text.can_fail())?;
                Some((self.name_of(text)?, text, needles))
            }
        }
    }

    /// Spells a simple term in a way that doesn't depend on how its scope numbers the slots.
    fn name_of(&self, term: &Term) -> Option<String> {
        let own = match &term.op {
            Op::Slot(slot) => format!("`{:?}", self.scope.slot_name(*slot)),
            Op::Constant(value) => format!("{value:?}"),
            Op::Member(_, name) => format!(".{name:?}"),
            Op::Convert(_, conversion) => format!("{conversion:?}"),
            Op::Call { function, .. } => format!("{:p}", *function),
            _ => return None,
        };
        let operands: Vec<String> =
            term.children().into_iter().map(|part| self.name_of(part)).collect::<Option<_>>()?;
        Some(format!("{own}({})", operands.join(",")))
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
