//! Expressions that read noisy fields: a condition then has a chance, and a number has a noise of its own.
//!
//! A [`Checker`] lists every such read. Whatever a node doesn't take from that list is refused, so no kind can take
//! a reading for the true value by oversight.

use std::ops::Range;

use super::{
    Arithmetic, Ast, Checker, Comparison, Expr, Node, Row,
    eval::{Conversion, evaluate, scalar},
    term::{FLOAT, Op, Term},
};
use crate::{
    chance::{Chance, Noise, Noises},
    event::{Noisiness, Type, Value},
    fault::TextError,
};

#[derive(Clone, Debug)]
pub struct NoisyRead {
    range: Range<usize>,
    /// The name that the field has in its own event.
    name: String,
    noise: Noisiness,
    slot: usize,
}

/// The noisy slots of one expression.
#[derive(Clone, Debug, Default)]
pub struct Noisy(Vec<NoisyRead>);

/// Gives the noises of the event that a slot is read from.
pub type NoisesOf<'n> = &'n dyn Fn(usize) -> Option<&'n Noises>;

impl Checker {
    /// Records that the value at `range` is noisy. A scope calls this as it binds the value.
    pub fn note_noise(&mut self, name: &str, noise: Noisiness, range: Range<usize>) {
        if noise != Noisiness::Exact {
            self.noisy.push(NoisyRead { range, name: name.to_owned(), noise, slot: 0 });
        }
    }

    /// Gives a slot the reads that were noted while it was bound. Only a plain field keeps its distribution.
    pub(super) fn place_noise(&mut self, earlier: usize, ast: &Ast, slot: usize, ty: Type) {
        self.noisy.truncate(earlier + 1);
        if let Some(read) = self.noisy.get_mut(earlier) {
            read.slot = slot;
            if ty != Type::Float || !matches!(ast.node, Node::Name(_) | Node::Member(..)) {
                read.noise = Noisiness::Unknown;
            }
        }
    }

    /// Compiles a value that may be noisy.
    pub fn with_noise<T>(&mut self, compile: impl FnOnce(&mut Checker) -> T) -> (T, Noisy) {
        let earlier = self.noisy.len();
        let compiled = compile(self);
        (compiled, Noisy(self.noisy.split_off(earlier)))
    }

    /// Compiles a condition, whose noisy fields must have known distributions.
    pub fn with_known_noise<T>(&mut self, compile: impl FnOnce(&mut Checker) -> T) -> (T, Noisy) {
        let (compiled, noisy) = self.with_noise(compile);
        for read in noisy.0.iter().filter(|read| read.noise == Noisiness::Unknown) {
            let message =
                format!("`{}` is imprecise in a way that Weir cannot follow, so it cannot be tested", read.name);
            let help = "test the noisy fields themselves, or sums and multiples of them";
            self.errors.push(TextError::new(read.range.clone(), message).with_help(help.to_owned()));
        }
        (compiled, noisy)
    }

    /// Reports an error for each read of a noisy field that was made where noise is not supported.
    pub fn refuse_noise(&mut self) {
        for read in std::mem::take(&mut self.noisy) {
            let message = format!("`{}` is imprecise, and an exact value is needed here", read.name);
            let help = "a `decide` node before this one takes readings for true";
            self.errors.push(TextError::new(read.range, message).with_help(help.to_owned()));
        }
    }
}

impl Noisy {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// What is known about the error of the expression's value.
    pub fn of_value(&self, expr: &Expr) -> Noisiness {
        let of_reads = self.0.iter().map(|read| read.noise).max().unwrap_or_default();
        if self.is_linear(&expr.term) { of_reads } else { Noisiness::Unknown }
    }

    /// The error of an expression for which that is [`Noisiness::Known`].
    pub fn noise<'a>(&self, expr: &'a Expr, row: &dyn Row<'a>, noises: NoisesOf<'_>) -> Noise {
        Evaluation { noisy: self, row, noises }.noise(&expr.term).unwrap_or_default()
    }

    /// The chance that the condition `expr` holds for the true values behind the row's readings.
    pub fn chance<'a>(&self, expr: &'a Expr, row: &dyn Row<'a>, noises: NoisesOf<'_>) -> Result<Chance, String> {
        Evaluation { noisy: self, row, noises }.chance(&expr.term, true)
    }

    fn is_in(&self, term: &Term) -> bool {
        match term.op {
            Op::Slot(slot) => self.0.iter().any(|read| read.slot == slot),
            _ => !self.is_empty() && term.children().into_iter().any(|child| self.is_in(child)),
        }
    }

    /// Whether it is a sum of multiples of noisy fields, and of exact values.
    fn is_linear(&self, term: &Term) -> bool {
        use Conversion::{IfPossible, Number, OrNull, To};
        match &term.op {
            _ if !self.is_in(term) => true,
            Op::Slot(_) => true,
            Op::Convert(inner, Number | To(Type::Float) | OrNull(Type::Float) | IfPossible(Type::Float)) => {
                self.is_linear(inner)
            }
            Op::Arithmetic(first, steps, _) => {
                let mut has_noise = self.is_in(first);
                let fits = steps.iter().all(|step| {
                    let before = has_noise;
                    let own = self.is_in(&step.operand);
                    has_noise |= own;
                    let is_allowed = match step.operator {
                        Arithmetic::Add | Arithmetic::Subtract => true,
                        Arithmetic::Multiply => !(before && own),
                        Arithmetic::Divide => !own,
                        Arithmetic::Remainder => !has_noise,
                    };
                    is_allowed && self.is_linear(&step.operand)
                });
                fits && term.ty == FLOAT && self.is_linear(first)
            }
            _ => false,
        }
    }
}

struct Evaluation<'e, 'a, 'n> {
    noisy: &'e Noisy,
    row: &'e dyn Row<'a>,
    noises: NoisesOf<'n>,
}

impl<'a, 'n> Evaluation<'_, 'a, 'n> {
    fn of_slot(&self, slot: usize) -> Option<&'n Noise> {
        (self.noises)(slot)?.of_field(&self.noisy.0.iter().find(|read| read.slot == slot)?.name)
    }

    /// The noise of a term, which must be linear in the noisy values.
    fn noise(&self, term: &'a Term) -> Result<Noise, String> {
        match &term.op {
            Op::Slot(slot) => Ok(self.of_slot(*slot).cloned().unwrap_or_default()),
            Op::Convert(inner, _) => self.noise(inner),
            Op::Arithmetic(first, steps, dialect) => {
                let mut value = evaluate(first, self.row)?;
                let mut noise = self.noise(first)?;
                for step in steps {
                    let operand = evaluate(&step.operand, self.row)?;
                    let own = self.noise(&step.operand)?;
                    let [left, right] = [&value, &operand].map(|number| number.as_f64().unwrap_or_default());
                    noise = match step.operator {
                        Arithmetic::Add => noise.plus(1.0, &own),
                        Arithmetic::Subtract => noise.plus(-1.0, &own),
                        Arithmetic::Multiply => noise.times(right).plus(left, &own),
                        Arithmetic::Divide | Arithmetic::Remainder => noise.times(1.0 / right),
                    };
                    value = scalar::arithmetic(step.operator, &value, &operand, *dialect)?;
                }
                Ok(if value.is_null() { Noise::default() } else { noise })
            }
            _ => Ok(Noise::default()),
        }
    }

    /// The chance that a condition has the value `wanted`. Where it is null it is neither true nor false.
    fn chance(&self, term: &'a Term, wanted: bool) -> Result<Chance, String> {
        let are_linear = |terms: &[Term]| terms.iter().all(|term| self.noisy.is_linear(term));
        match &term.op {
            Op::IsNull(inner) if self.noisy.is_linear(inner) => self.as_read(term, wanted),
            _ if !self.noisy.is_in(term) => self.as_read(term, wanted),
            Op::Not(inner) => self.chance(inner, !wanted),
            Op::Logic { parts, decisive } => {
                let needs_one = wanted == *decisive;
                let mut chance = Chance::from(!needs_one);
                for part in parts {
                    // What an exact part rules out is not evaluated, as in `x != 0 and y / x > 1`.
                    if !self.noisy.is_in(part) && evaluate(part, self.row)? == Value::Bool(*decisive) {
                        return Ok(needs_one.into());
                    }
                    let own = self.chance(part, wanted)?;
                    chance = if needs_one { chance.or(&own) } else { chance.and(&own) };
                }
                Ok(chance)
            }
            Op::Compare(comparison, sides, _) if are_linear(&**sides) => {
                self.compare(*comparison, &sides[0], &sides[1], wanted)
            }
            Op::Call { function, args, .. } if function.name() == "Between" && are_linear(args) => {
                let flag = |index: usize| args[index].as_constant() == Some(&Value::Bool(true));
                let order = |index| if flag(index) { Comparison::LessOrEqual } else { Comparison::Less };
                let is_inside = wanted != flag(5);
                let from = self.compare(order(3), &args[1], &args[0], is_inside)?;
                let to = self.compare(order(4), &args[0], &args[2], is_inside)?;
                Ok(if is_inside { from.and(&to) } else { from.or(&to) })
            }
            _ => self.sample(term, wanted),
        }
    }

    fn as_read(&self, term: &'a Term, wanted: bool) -> Result<Chance, String> {
        Ok((evaluate(term, self.row)? == Value::Bool(wanted)).into())
    }

    fn compare(&self, comparison: Comparison, left: &'a Term, right: &'a Term, wanted: bool) -> Result<Chance, String> {
        let a = evaluate(left, self.row)?;
        let b = evaluate(right, self.row)?;
        let as_read = scalar::compare(comparison, &a, &b)?;
        let noise = self.noise(left)?.plus(-1.0, &self.noise(right)?);
        let gap = a.as_f64().zip(b.as_f64()).map(|(a, b)| b - a).filter(|gap| gap.is_finite() && !noise.is_none());
        let Some(gap) = gap else { return Ok((as_read == Some(wanted)).into()) };
        Ok(match comparison {
            Comparison::Equal | Comparison::NotEqual => (wanted == (comparison == Comparison::NotEqual)).into(),
            _ if wanted == matches!(comparison, Comparison::Less | Comparison::LessOrEqual) => noise.below(gap),
            _ => noise.times(-1.0).below(-gap),
        })
    }

    /// A world in which the condition cannot be computed counts as one in which it is null.
    fn sample(&self, term: &'a Term, wanted: bool) -> Result<Chance, String> {
        let as_read = self.as_read(term, wanted)?;
        let slots = Expr::new(term.clone());
        let noises: Vec<_> = slots.slots().iter().filter_map(|slot| Some((*slot, self.of_slot(*slot)?))).collect();
        if noises.is_empty() {
            return Ok(as_read);
        }
        let errors: Vec<(usize, Vec<f64>)> = noises.iter().map(|(slot, noise)| (*slot, noise.in_worlds())).collect();
        Ok(Chance::of_worlds(noises.iter().map(|(_, noise)| *noise), |world| {
            let true_values = |slot: usize| match errors.iter().find(|(noisy, _)| *noisy == slot) {
                Some((_, errors)) => self.row.get(slot).as_f64().map(|reading| reading + errors[world]).into(),
                None => self.row.get(slot),
            };
            evaluate(term, &true_values) == Ok(Value::Bool(wanted))
        }))
    }
}
