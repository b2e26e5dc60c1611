//! The typed tree that the checker builds and both evaluators run.

use std::{fmt, ops::Range, sync::Arc};

use super::{
    Arithmetic, Comparison, Dialect,
    eval::{Conversion, TextTimes},
    functions::{Function, Prepared},
};
use crate::event::{Type, Value, time_text::TimeReader};

/// The type of a term: a field's type, or one of two that exist only inside expressions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ty {
    /// The type of the literal `null`, which fits anywhere.
    Null,
    /// Held as a float of microseconds, so that it needs no arithmetic of its own.
    Duration,
    Of(Type),
}

pub const BOOL: Ty = Ty::Of(Type::Bool);
pub const INT: Ty = Ty::Of(Type::Int);
pub const FLOAT: Ty = Ty::Of(Type::Float);
pub const DECIMAL: Ty = Ty::Of(Type::Decimal);
pub const BYTES: Ty = Ty::Of(Type::Bytes);
pub const STRING: Ty = Ty::Of(Type::String);
pub const TIMESTAMP: Ty = Ty::Of(Type::Timestamp);
pub const JSON: Ty = Ty::Of(Type::Json);

impl Ty {
    /// The type of a column that holds such values.
    pub fn stored(self) -> Type {
        match self {
            Ty::Null => Type::Json,
            Ty::Duration => Type::Float,
            Ty::Of(ty) => ty,
        }
    }
}

/// Writes the type with its article, as in "an int", for messages.
impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Ty::Null => f.write_str("null"),
            Ty::Duration => f.write_str("a duration"),
            INT => f.write_str("an int"),
            JSON => f.write_str("a json value"),
            Ty::Of(ty) => write!(f, "a {ty}"),
        }
    }
}

/// A term's value is null or of its type. A `json` term's may be of any type.
#[derive(Clone, Debug)]
pub struct Term {
    pub op: Op,
    pub ty: Ty,
}

#[derive(Clone, Debug)]
pub enum Op {
    Constant(Value<'static>),
    Slot(usize),
    /// A parameter of a lambda, counted from the outermost.
    Local(usize),
    /// `parts` are a list, a lambda's body and perhaps a reduction's first value. `locals` are the lambda's parameters.
    Walk {
        walk: Walk,
        parts: Vec<Term>,
        locals: Range<usize>,
    },
    Member(Box<Term>, String),
    Convert(Box<Term>, Conversion),
    /// A conversion to a timestamp that reads text as its source reads the event time.
    SourceTime(Box<Term>, Conversion, Arc<TimeReader>),
    /// A comparison, a subtraction, `least` or `greatest`, which goes by what its operands' text turns out to spell.
    OfText(Box<Term>, Box<TextTimes>),
    /// The value, but text that spells a time becomes text that sorts as that time.
    TimeKey(Box<Term>, Box<TextTimes>),
    Not(Box<Term>),
    IsNull(Box<Term>),
    /// The term's value, or null if evaluating it fails.
    Try(Box<Term>),
    /// `and` or `or`: the first part that is `decisive` settles it, and later parts are not evaluated.
    Logic {
        parts: Vec<Term>,
        decisive: bool,
    },
    Arithmetic(Box<Term>, Vec<Step>, Dialect),
    Compare(Comparison, Box<[Term; 2]>, Dialect),
    /// `sorted` has the list's constants other than null, and `others` the rest.
    In {
        value: Box<Term>,
        sorted: Vec<Value<'static>>,
        others: Vec<Term>,
    },
    Case {
        subject: Option<Box<Term>>,
        branches: Vec<(Term, Term)>,
        otherwise: Box<Term>,
        dialect: Dialect,
    },
    Coalesce(Vec<Term>),
    /// `prepared` has the costly arguments that are constant, each with its place.
    Call {
        function: &'static Function,
        args: Vec<Term>,
        prepared: Vec<(usize, Prepared)>,
    },
}

/// What is made of a lambda's values for the elements of a list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Walk {
    Transform,
    Filter,
    Reduce,
}

/// One operator in a chain such as `a + b - c`, with its right operand and the type of the result so far.
#[derive(Clone, Debug)]
pub struct Step {
    pub operator: Arithmetic,
    pub operand: Term,
    pub ty: Ty,
}

impl Term {
    pub fn constant(value: Value<'static>) -> Term {
        Term { ty: value.ty().map_or(Ty::Null, Ty::Of), op: Op::Constant(value) }
    }

    pub fn as_constant(&self) -> Option<&Value<'static>> {
        match &self.op {
            Op::Constant(value) => Some(value),
            _ => None,
        }
    }

    pub fn children(&self) -> Vec<&Term> {
        match &self.op {
            Op::Constant(_) | Op::Slot(_) | Op::Local(_) => Vec::new(),
            Op::Member(value, _) | Op::Convert(value, _) | Op::Not(value) | Op::IsNull(value) | Op::Try(value) => {
                vec![value]
            }
            Op::SourceTime(value, ..) => vec![value],
            Op::OfText(value, times) | Op::TimeKey(value, times) => {
                [&**value].into_iter().chain(&times.event_time).collect()
            }
            Op::Logic { parts, .. } | Op::Walk { parts, .. } | Op::Coalesce(parts) | Op::Call { args: parts, .. } => {
                parts.iter().collect()
            }
            Op::Arithmetic(first, steps, _) => {
                [&**first].into_iter().chain(steps.iter().map(|step| &step.operand)).collect()
            }
            Op::Compare(_, sides, _) => sides.iter().collect(),
            Op::In { value, others, .. } => [&**value].into_iter().chain(others).collect(),
            Op::Case { subject, branches, otherwise, .. } => {
                let branches = branches.iter().flat_map(|(when, then)| [when, then]);
                subject.as_deref().into_iter().chain(branches).chain([&**otherwise]).collect()
            }
        }
    }
}
