//! Checks a syntax tree's names and types against a scope, and compiles it.

mod calls;
mod coerce;
mod epl_methods;
mod lambdas;
mod months;
mod operators;
mod text_times;

use std::{ops::Range, sync::Arc};

pub use epl_methods::{is_enumeration_method, is_interval_method};
pub(super) use lambdas::walk_of;

use super::{
    Arithmetic, Ast, Binding, Dialect, Expr, Node, Scope,
    eval::{self, Conversion},
    noisy::NoisyRead,
    term::{BOOL, FLOAT, INT, JSON, Op, STRING, Step, TIMESTAMP, Term, Ty},
};
use crate::{
    event::{Type, Value, time::SECOND, time_text::TimeReader},
    fault::{TextError, did_you_mean},
};

/// A longer constant is not worked out in advance, so that a short text cannot fill the memory when it is checked.
const LONGEST_FOLDED: usize = 1 << 20;

const ALWAYS_FAILS: &str = "this always fails";

/// Compiles the expressions of one text, and gathers all that is wrong with them.
#[derive(Debug)]
pub struct Checker {
    pub dialect: Dialect,
    pub errors: Vec<TextError>,
    pub warnings: Vec<TextError>,
    pub(super) noisy: Vec<NoisyRead>,
    /// The ranges of text that name fields whose source has its own way to read times, each with that source's reader.
    source_times: Vec<(Range<usize>, Arc<TimeReader>)>,
    /// The parameters of the lambdas around the tree that is being checked.
    locals: Vec<(Ast, Ty)>,
}

/// A term and the text it came from.
#[derive(Clone)]
struct SpannedTerm {
    term: Term,
    range: Range<usize>,
}

impl Checker {
    pub fn new(dialect: Dialect) -> Checker {
        Checker {
            dialect,
            errors: Vec::new(),
            warnings: Vec::new(),
            noisy: Vec::new(),
            source_times: Vec::new(),
            locals: Vec::new(),
        }
    }

    /// Records an error, and returns the binding with which a scope refuses the tree.
    pub fn refuse(&mut self, error: TextError) -> Binding {
        self.errors.push(error);
        Binding::Refused
    }

    /// An expression of any type; `None` after recording its errors. A duration comes out as seconds.
    pub fn compile(&mut self, ast: &Ast, scope: &mut dyn Scope) -> Option<Expr> {
        let placed = self.check(ast, scope)?;
        Some(Expr::new(self.storable(placed).term))
    }

    /// The value of a tree that is a constant int. Anything else gives `None`, and the caller says what is wrong.
    pub fn constant_int(dialect: Dialect, ast: &Ast) -> Option<i64> {
        match Checker::new(dialect).compile(ast, &mut ())?.as_constant()? {
            Value::Int(int) => Some(*int),
            _ => None,
        }
    }

    pub fn condition(&mut self, ast: &Ast, scope: &mut dyn Scope) -> Option<Expr> {
        self.compile_as(ast, Type::Bool, scope)
    }

    /// An expression of this type, or of one that turns into it without a `cast`.
    pub fn compile_as(&mut self, ast: &Ast, ty: Type, scope: &mut dyn Scope) -> Option<Expr> {
        let placed = self.check(ast, scope)?;
        let placed = self.storable(placed);
        Some(Expr::new(self.coerce(placed, Ty::Of(ty))?.term))
    }

    /// An int, a float, or `json` that is checked to be a number event by event.
    pub fn compile_number(&mut self, ast: &Ast, scope: &mut dyn Scope) -> Option<Expr> {
        let placed = self.check(ast, scope)?;
        let placed = self.storable(placed);
        Some(Expr::new(self.number(placed)?.term))
    }

    /// The two sides of an `=`, each in its own scope, converted so that their group keys are equal when it holds.
    pub fn comparable_sides(&mut self, sides: [(&Ast, &mut dyn Scope); 2]) -> Option<[Expr; 2]> {
        let [left, right] = sides.map(|(ast, scope)| self.check(ast, scope));
        let sides = self.comparable(vec![left?, right?])?;
        sides.into_iter().map(|side| Expr::new(side.term)).collect::<Vec<_>>().try_into().ok()
    }

    /// A length of time, as an int of microseconds. A bare number counts seconds.
    pub fn duration(&mut self, ast: &Ast, scope: &mut dyn Scope) -> Option<Expr> {
        let placed = self.check(ast, scope)?;
        let micros = if matches!(placed.term.ty, INT | FLOAT | JSON) {
            let seconds = self.coerce(placed, FLOAT)?;
            self.scaled(seconds, Arithmetic::Multiply)
        } else {
            self.coerce(placed, Ty::Duration)?
        };
        let rounded =
            self.builtin("round", vec![SpannedTerm { term: Term { ty: FLOAT, ..micros.term }, ..micros }], ast)?;
        Some(Expr::new(self.converted(rounded, Conversion::To(Type::Int), INT).term))
    }

    fn fail<T>(
        &mut self,
        range: Range<usize>,
        message: impl Into<String>,
        help: impl Into<Option<String>>,
    ) -> Option<T> {
        self.errors.push(TextError::new(range, message).with_help(help));
        None
    }

    fn check(&mut self, ast: &Ast, scope: &mut dyn Scope) -> Option<SpannedTerm> {
        if let Some(term) = self.local(ast) {
            return Some(SpannedTerm { term, range: ast.range.clone() });
        }
        // A scope works out what it binds once for each event, so it is not offered what depends on an element.
        if self.reads_local(ast) {
            return self.usual_meaning(ast, scope);
        }
        let noisy_before = self.noisy.len();
        let term = match scope.bind(ast, self) {
            Binding::Pass => return self.usual_meaning(ast, scope),
            Binding::Slot(slot, ty) => {
                self.place_noise(noisy_before, ast, slot, ty);
                Term { op: Op::Slot(slot), ty: Ty::Of(ty) }
            }
            Binding::Expr(expr) => (*expr.term).clone(),
            Binding::Rewrite(other) => self.check(&other, scope)?.term,
            Binding::Refused => return None,
        };
        Some(SpannedTerm { term, range: ast.range.clone() })
    }

    /// Checks every tree, even after an error, so that all errors are reported at once.
    fn check_all<'a>(
        &mut self,
        asts: impl IntoIterator<Item = &'a Ast>,
        scope: &mut dyn Scope,
    ) -> Option<Vec<SpannedTerm>> {
        let checked: Vec<_> = asts.into_iter().map(|ast| self.check(ast, scope)).collect();
        checked.into_iter().collect()
    }

    fn usual_meaning(&mut self, ast: &Ast, scope: &mut dyn Scope) -> Option<SpannedTerm> {
        let range = ast.range.clone();
        match &ast.node {
            Node::Literal(value) => Some(SpannedTerm { term: Term::constant(value.clone()), range }),
            Node::Duration(micros) => Some(SpannedTerm { term: duration(*micros), range }),
            Node::Name(name) => {
                self.errors.push(unknown_field(name, range, &scope.names()));
                None
            }
            Node::Member(..) | Node::Index(..) | Node::Each(_) if let Some(each) = self.spread(ast) => {
                self.usual_meaning(&each, scope)
            }
            Node::Arithmetic(..) if let Some(shifted) = months::shifted(ast) => self.usual_meaning(&shifted, scope),
            _ if self.dialect == Dialect::Epl
                && let Some(quantified) = self.epl_quantified(ast, scope) =>
            {
                self.usual_meaning(&quantified, scope)
            }
            Node::Lambda(..) => self.fail(range, "a lambda cannot be used here", None),
            Node::Call(call) if call.name == Ast::IGNORE_NULLS => self.check(&call.args[0], scope),
            Node::Call(call) => self.call(call, ast, scope),
            Node::Method(receiver, call) => self.method(receiver, call, ast, scope),
            Node::And(parts) | Node::Or(parts) => {
                let conditions: Vec<_> =
                    parts.iter().map(|part| self.check(part, scope).and_then(|part| self.coerce(part, BOOL))).collect();
                let parts = terms(conditions.into_iter().collect::<Option<_>>()?);
                Some(self.place(Op::Logic { parts, decisive: matches!(ast.node, Node::Or(_)) }, BOOL, range))
            }
            _ => {
                let operands = self.check_all(ast.children(), scope)?;
                let mut placed = self.operator(ast, operands)?;
                text_times::give_event_time(&mut placed.term, scope);
                Some(placed)
            }
        }
    }

    /// Makes a term, and works it out now if its operands are constant.
    fn place(&mut self, op: Op, ty: Ty, range: Range<usize>) -> SpannedTerm {
        if ty == TIMESTAMP {
            // Text that is made from this time is no longer its source's.
            self.take_times(&range);
        }
        let mut term = Term { op, ty };
        if term.children().iter().all(|child| child.as_constant().is_some()) {
            match eval::evaluate(&term, &|_| Value::Null).map(Value::into_owned) {
                Ok(Value::String(text) | Value::Json(text)) if text.len() > LONGEST_FOLDED => {}
                Ok(value) => term.op = Op::Constant(value),
                Err(reason) => self.warnings.push(TextError::new(range.clone(), format!("{ALWAYS_FAILS}: {reason}"))),
            }
        }
        SpannedTerm { term, range }
    }

    /// The value in a type that a field can have.
    fn storable(&mut self, placed: SpannedTerm) -> SpannedTerm {
        if placed.term.ty == Ty::Duration { self.scaled(placed, Arithmetic::Divide) } else { placed }
    }

    /// Converts between seconds and microseconds, by multiplying or dividing as `operator` says.
    fn scaled(&mut self, placed: SpannedTerm, operator: Arithmetic) -> SpannedTerm {
        let step = Step { operator, operand: duration(SECOND), ty: FLOAT };
        self.place(Op::Arithmetic(Box::new(placed.term), vec![step], self.dialect), FLOAT, placed.range)
    }
}

impl SpannedTerm {
    fn as_text_literal(&self) -> Option<&str> {
        self.term.as_constant().filter(|_| self.term.ty == STRING).and_then(Value::as_str)
    }
}

fn duration(micros: i64) -> Term {
    Term { op: Op::Constant(Value::Float(micros as f64)), ty: Ty::Duration }
}

fn terms(placed: Vec<SpannedTerm>) -> Vec<Term> {
    placed.into_iter().map(|placed| placed.term).collect()
}

/// The error for a name that is none of `known`.
pub fn unknown_field(name: &str, range: Range<usize>, known: &[String]) -> TextError {
    const MOST_LISTED: usize = 12;
    let is_clock = ["current_date", "current_timestamp"].contains(&name.to_lowercase().as_str());
    let advice = is_clock.then(|| super::functions::elsewhere("now", 0)).flatten().map(str::to_owned);
    let help = advice.or_else(|| did_you_mean(name, known.iter().map(String::as_str))).or_else(|| {
        let more = if known.len() > MOST_LISTED { ", …" } else { "" };
        let listed = known[..known.len().min(MOST_LISTED)].join(", ");
        (!known.is_empty()).then(|| format!("the fields are {listed}{more}; text goes in single quotes"))
    });
    TextError::new(range, format!("there is no field `{name}`")).with_help(help)
}
