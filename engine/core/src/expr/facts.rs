//! What can be known about a term before it is evaluated.

use super::{
    eval::Conversion,
    pattern::Needles,
    term::{INT, JSON, Op, Term},
};
use crate::event::Type;

impl Term {
    /// Whether evaluating it might fail. It errs on the side of yes.
    pub fn can_fail(&self) -> bool {
        let can_fail_itself = match &self.op {
            Op::Try(_) => return false,
            Op::Constant(_) | Op::Slot(_) | Op::Local(_) | Op::Member(..) | Op::Not(_) | Op::IsNull(_) => false,
            Op::Logic { .. } | Op::In { .. } | Op::Case { .. } | Op::Coalesce(_) => false,
            Op::Compare(comparison, sides, _) => comparison.is_ordering() && sides.iter().any(|side| side.ty == JSON),
            Op::Convert(_, Conversion::OrNull(_) | Conversion::IfPossible(_) | Conversion::To(Type::String)) => false,
            Op::Convert(value, Conversion::To(Type::Float)) => value.ty != INT,
            Op::Call { function, prepared, .. } => function.can_fail(prepared),
            _ => true,
        };
        can_fail_itself || self.children().into_iter().any(Term::can_fail)
    }

    /// For a test of text: that text, and needles without which the test is false.
    pub fn needles(&self) -> Option<(&Term, Needles)> {
        let Op::Call { function, args, prepared } = &self.op else { return None };
        Some((args.first()?, function.needles(args, prepared)?))
    }
}
