//! Finds the operations whose operands may turn out to be times that are written as text.

use std::{ops::Range, sync::Arc};

use jiff::tz::TimeZone;

use super::{Checker, Scope, SpannedTerm, terms};
use crate::{
    event::{Type, Value, time_text::TimeReader},
    expr::{
        Ast, Comparison, Dialect, Expr, Node,
        eval::{Conversion, TextTimes},
        term::{BOOL, JSON, Op, STRING, TIMESTAMP, Term, Ty},
    },
};

impl Checker {
    /// An expression to sort by, in which text that spells a time sorts as that time.
    pub fn sort_key(&mut self, expr: Expr, ast: &Ast, scope: &mut dyn Scope) -> Expr {
        if is_cast_to_text(ast) || expr.as_constant().is_some() {
            return expr;
        }
        let mut key = self.time_key(SpannedTerm { term: (*expr.term).clone(), range: ast.range.clone() }).term;
        give_event_time(&mut key, scope);
        Expr::new(key)
    }

    pub(super) fn time_key(&self, value: SpannedTerm) -> SpannedTerm {
        if self.dialect == Dialect::Epl || !matches!(value.term.ty, STRING | JSON) {
            return value;
        }
        let ty = value.term.ty;
        let times = self.text_times(&value.range);
        SpannedTerm { term: Term { op: Op::TimeKey(Box::new(value.term), Box::new(times)), ty }, range: value.range }
    }

    /// How to read text as times within `range`: as the source of the first field there does, or else in UTC.
    fn text_times(&self, range: &Range<usize>) -> TextTimes {
        let reader = self.times_within(range).unwrap_or_else(|| Arc::new(TimeReader::new(TimeZone::UTC)));
        TextTimes { reader, constants: [None; 2], event_time: None }
    }

    /// Wraps an operation so that, when it runs, it treats operands that spell times as times.
    pub(super) fn minding_times(&mut self, plain: SpannedTerm) -> SpannedTerm {
        let mut times = self.text_times(&plain.range);
        if let Op::Compare(_, sides, _) = &plain.term.op {
            times.constants = sides.each_ref().map(|side| times.read(side.as_constant()?.as_str()?)?.ok());
        }
        let ty = plain.term.ty;
        self.place(Op::OfText(Box::new(plain.term), Box::new(times)), ty, plain.range)
    }

    /// Whether only the values can tell if these are to be compared as text, or as times, numbers or bools.
    pub(super) fn depends_on_text(&self, comparison: Comparison, sides: [&SpannedTerm; 2], ast: &Ast) -> bool {
        let is_text = sides.iter().all(|side| matches!(side.term.ty, STRING | JSON));
        if self.dialect == Dialect::Epl || !is_text || ast.children().into_iter().any(is_cast_to_text) {
            return false;
        }
        let times = self.text_times(&ast.range);
        let may_be_time = |side: &&SpannedTerm| side.as_text_literal().is_none_or(|text| times.read(text).is_some());
        let has_json = sides.iter().any(|side| side.term.ty == JSON);
        let is_quoted_value =
            |side: &&SpannedTerm| side.as_text_literal().is_some_and(|text| !unquoted(text).is_empty());
        (comparison.is_ordering() && sides.iter().all(may_be_time)) || (has_json && sides.iter().any(is_quoted_value))
    }

    pub(super) fn comparison(
        &mut self,
        comparison: Comparison,
        sides: [SpannedTerm; 2],
        ast: &Ast,
    ) -> Option<SpannedTerm> {
        let depends_on_text = self.depends_on_text(comparison, sides.each_ref(), ast);
        let sides = terms(self.comparable(sides.into())?).try_into().ok()?;
        let op = Op::Compare(comparison, Box::new(sides), self.dialect);
        let range = ast.range.clone();
        Some(match depends_on_text {
            true => self.minding_times(SpannedTerm { term: Term { op, ty: BOOL }, range }),
            false => self.place(op, BOOL, range),
        })
    }
}

impl SpannedTerm {
    /// Whether it subtracts two values of unknown types, which are times if a duration is due.
    pub(super) fn may_be_duration(&self) -> bool {
        self.term.ty == JSON && matches!(&self.term.op, Op::OfText(plain, _) if matches!(plain.op, Op::Arithmetic(..)))
    }

    pub(super) fn into_duration(mut self) -> SpannedTerm {
        if let Op::OfText(plain, _) = &mut self.term.op {
            plain.ty = Ty::Duration;
            self.term.ty = Ty::Duration;
        }
        self
    }
}

/// The number and the bool that a quoted constant stands for beside such a value.
pub(super) fn unquoted(text: &str) -> Vec<Value<'static>> {
    let conversions = [Conversion::Number, Conversion::To(Type::Bool)].into_iter();
    conversions.filter_map(|conversion| conversion.apply(text.into()).ok()).map(Value::into_owned).collect()
}

/// Whether the tree is an explicit cast to text, by which the user asks for text order even if the text spells a time.
pub(super) fn is_cast_to_text(ast: &Ast) -> bool {
    matches!(ast.node, Node::Cast { to: Type::String, .. })
}

pub(super) fn minds_times(term: &Term) -> bool {
    matches!(term.op, Op::OfText(..)) || term.children().into_iter().any(minds_times)
}

/// Lets an operation that was just made read the event's time, if the scope offers it.
pub(super) fn give_event_time(term: &mut Term, scope: &mut dyn Scope) {
    match &mut term.op {
        Op::OfText(_, times) | Op::TimeKey(_, times) if times.event_time.is_none() => {
            times.event_time = scope.live_time_slot().map(|slot| Term { op: Op::Slot(slot), ty: TIMESTAMP });
        }
        Op::Not(inside) => give_event_time(inside, scope),
        Op::Logic { parts, .. } => parts.iter_mut().for_each(|part| give_event_time(part, scope)),
        _ => {}
    }
}
