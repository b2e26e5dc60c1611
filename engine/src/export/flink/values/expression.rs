//! Translates the typed tree that Weir's own checker makes of an expression, so both agree on every conversion.

use weir_core::{
    event::Type,
    expr::{Arithmetic, Ast, Binding, Checker, Comparison, Dialect, Op, Scope, Step, Term, Ty},
};

use super::{Repr, Sql, functions, listed, refuse_decimal};
use crate::export::flink::verdict::{FlinkReason, FlinkResult, KEEP_IN_WEIR, reason, refuse};

/// Checks and null tests repeat their operands, so deep nesting multiplies the text.
const LONGEST_SQL: usize = 100_000;

/// Is offered every tree, outermost first, and gives the value of those that name one.
pub type Resolver<'a> = &'a mut dyn FnMut(&Ast) -> FlinkResult<Option<Sql>>;

struct Slots<'a> {
    resolve: Resolver<'a>,
    values: Vec<Sql>,
    refusal: Option<FlinkReason>,
}

impl Scope for Slots<'_> {
    fn bind(&mut self, ast: &Ast, _: &mut Checker) -> Binding {
        match (self.resolve)(ast) {
            Ok(None) => Binding::Pass,
            Ok(Some(value)) => Binding::Slot(self.values.len(), self.values.push_mut(value).ty),
            Err(refusal) => {
                self.refusal.get_or_insert(refusal);
                Binding::Refused
            }
        }
    }
}

/// An expression of the type that is `wanted`, or of any.
pub fn translate(ast: &Ast, wanted: Option<Type>, resolve: Resolver<'_>) -> FlinkResult<Sql> {
    let mut checker = Checker::new(Dialect::Sql);
    let mut slots = Slots { resolve, values: Vec::new(), refusal: None };
    let expr = match wanted {
        Some(ty) => checker.compile_as(ast, ty, &mut slots),
        None => checker.compile(ast, &mut slots),
    };
    let Some(expr) = expr else {
        // Weir accepted the expression, so it uses something that only this kind of node provides.
        let detail = checker.errors.first().map_or("", |error| &error.message);
        return Err(slots.refusal.unwrap_or_else(|| reason(format!("in Flink, {detail}"), KEEP_IN_WEIR)));
    };
    let value = Terms(&slots.values).value(expr.term())?;
    wanted.map_or(Ok(value.clone()), |ty| value.to(Repr::of(ty)))
}

pub(super) struct Terms<'a>(&'a [Sql]);

impl Terms<'_> {
    pub fn value(&self, term: &Term) -> FlinkResult<Sql> {
        let truth = |text: String| Sql::new(text, Repr::Bool);
        let value = match &term.op {
            _ if term.ty == Ty::Of(Type::Decimal) => return refuse_decimal("a value"),
            Op::Constant(value) => Sql::constant(value),
            Op::Slot(slot) => self.0[*slot].clone(),
            Op::Local(_) | Op::Walk { .. } => return refuse("Flink has no lambdas", KEEP_IN_WEIR),
            Op::Try(_) => return refuse("Flink has no `try`", "use try_cast, or test the value first"),
            Op::Member(object, name) => self.value(object)?.member(name)?,
            Op::Convert(value, conversion) => self.value(value)?.converted(*conversion)?,
            Op::SourceTime(value, conversion, times) if *times.zone() == jiff::tz::TimeZone::UTC => {
                self.value(value)?.converted(*conversion)?
            }
            Op::SourceTime(..) => return refuse("Flink cannot read text as a time in the source's zone", KEEP_IN_WEIR),
            Op::OfText(..) if term.ty == Ty::Duration => {
                return refuse("Flink must know that these are times", "cast them to timestamps");
            }
            Op::OfText(plain, _) | Op::TimeKey(plain, _) => self.value(plain)?,
            Op::Not(condition) => truth(format!("(NOT {})", self.value(condition)?.to(Repr::Bool)?)),
            Op::IsNull(value) => truth(format!("({} IS NULL)", self.value(value)?)),
            Op::Logic { parts, decisive } => {
                let parts = self.all_as(parts, Repr::Bool)?;
                truth(format!("({})", listed(&parts, if *decisive { " OR " } else { " AND " })))
            }
            Op::Arithmetic(first, steps, _) => self.arithmetic(term, first, steps)?,
            Op::Compare(comparison, sides, _) => {
                compare(*comparison, &self.value(&sides[0])?, &self.value(&sides[1])?)?
            }
            Op::In { value, sorted, others } => {
                let value = self.value(value)?;
                membership(&value, sorted.iter().map(Sql::constant).collect(), self.all(others)?)?
            }
            Op::Case { subject, branches, otherwise, .. } => {
                let subject = subject.as_ref().map(|subject| self.value(subject)).transpose()?;
                let test = |(when, _): &(Term, Term)| match &subject {
                    Some(subject) => compare(Comparison::Equal, subject, &self.value(when)?),
                    None => self.value(when)?.to(Repr::Bool),
                };
                let tests = branches.iter().map(test).collect::<FlinkResult<Vec<_>>>()?;
                choice(&tests, self.all(branches.iter().map(|(_, then)| then).chain([&**otherwise]))?)
            }
            Op::Coalesce(parts) if parts.len() == 1 => self.value(&parts[0])?,
            Op::Coalesce(parts) => {
                // Flink's own COALESCE may evaluate every part, also one that would stop the job.
                let parts = self.all(parts)?;
                let tests = parts[..parts.len() - 1].iter().map(|part| truth(format!("{part} IS NOT NULL")));
                choice(&tests.collect::<Vec<_>>(), parts)
            }
            Op::Call { function, args, prepared } => functions::call(self, function.name(), args, prepared)?,
        };
        if value.text.len() > LONGEST_SQL {
            return refuse("this expression is too long for Flink", "compute its parts in a `map` node first");
        }
        Ok(match term.ty {
            Ty::Null | Ty::Of(Type::Json) => value.typed(Type::Json),
            ty => value.to(Repr::of(ty.stored()))?.typed(ty.stored()),
        })
    }

    pub fn all<'t>(&self, terms: impl IntoIterator<Item = &'t Term>) -> FlinkResult<Vec<Sql>> {
        terms.into_iter().map(|term| self.value(term)).collect()
    }

    pub fn all_as(&self, terms: &[Term], repr: Repr) -> FlinkResult<Vec<Sql>> {
        terms.iter().map(|term| self.value(term)?.to(repr)).collect()
    }

    fn arithmetic(&self, whole: &Term, first: &Term, steps: &[Step]) -> FlinkResult<Sql> {
        let result = self.unchecked(first, steps)?.checked();
        let may_be_int = whole.ty == Ty::Of(Type::Json) && result.repr == Repr::Float;
        Ok(if may_be_int { result.kept_exact() } else { result })
    }

    fn unchecked(&self, first: &Term, steps: &[Step]) -> FlinkResult<Operand> {
        let operand = |term: &Term| match &term.op {
            Op::Arithmetic(first, steps, _) if term.ty == Ty::Of(Type::Int) => self.unchecked(first, steps),
            _ => self.value(term).map(|value| Operand { value, estimate: None }),
        };
        steps.iter().try_fold(operand(first)?, |left, step| left.apply(step.operator, operand(&step.operand)?))
    }
}

/// Part of a sum or a product.
pub(super) struct Operand {
    pub value: Sql,
    /// For ints, the same worked out in floats. Flink's ints wrap around in silence, which puts the two far apart.
    pub estimate: Option<String>,
}

impl Operand {
    pub fn checked(self) -> Sql {
        match self.estimate {
            Some(estimate) => {
                self.value.unless(&format!("ABS({estimate} - {}) > 1E18", self.value), "an int overflows")
            }
            None => self.value,
        }
    }

    pub fn apply(self, operator: Arithmetic, right: Operand) -> FlinkResult<Operand> {
        let symbol = operator.symbol();
        let is_exact = !matches!(operator, Arithmetic::Divide | Arithmetic::Remainder);
        if (self.value.repr, right.value.repr) == (Repr::Int, Repr::Int) && is_exact {
            let float = self.estimate.unwrap_or_else(|| format!("CAST({} AS DOUBLE)", self.value));
            let estimate = format!("({float} {symbol} {})", right.estimate.as_ref().unwrap_or(&right.value.text));
            let value = Sql::new(format!("({} {symbol} {})", self.value.stored(), right.value), Repr::Int);
            return Ok(Operand { value, estimate: Some(estimate) });
        }
        let left = self.checked();
        let right = right.checked();
        let micros = |length: &Sql| format!("CAST(ROUND({length}, 0) AS BIGINT)");
        let (text, repr) = match (left.repr, operator, right.repr) {
            (Repr::Time, _, Repr::Time) => (format!("CAST({left} - {right} AS DOUBLE)"), Repr::Float),
            (Repr::Time, ..) => (format!("({left} {symbol} {})", micros(&right)), Repr::Time),
            (.., Repr::Time) => (format!("({} + {right})", micros(&left)), Repr::Time),
            (Repr::Int, Arithmetic::Remainder, Repr::Int) => {
                (format!("CAST(MOD({left}, {}) AS BIGINT)", divisor(&right)), Repr::Int)
            }
            (_, Arithmetic::Remainder, _) => {
                return refuse("Flink takes remainders only of ints", "cast both sides to int");
            }
            (_, Arithmetic::Divide, _) => (format!("({} / {})", left.to(Repr::Float)?, divisor(&right)), Repr::Float),
            _ => (format!("({} {symbol} {})", left.to_number()?, right.to_number()?), Repr::Float),
        };
        Ok(Operand { value: Sql::new(text, repr), estimate: None })
    }
}

/// Null in place of zero.
pub(super) fn divisor(value: &Sql) -> String {
    match value.text.parse::<f64>() {
        Ok(constant) if constant != 0.0 => value.text.clone(),
        _ => format!("CASE WHEN {value} <> 0 THEN {value} END"),
    }
}

pub fn compare(comparison: Comparison, left: &Sql, right: &Sql) -> FlinkResult<Sql> {
    let symbol = match comparison {
        Comparison::Equal => "=",
        Comparison::NotEqual => "<>",
        Comparison::Less => "<",
        Comparison::LessOrEqual => "<=",
        Comparison::Greater => ">",
        Comparison::GreaterOrEqual => ">=",
    };
    let is_equality = matches!(comparison, Comparison::Equal | Comparison::NotEqual);
    let (left, right) = match (left.repr, right.repr) {
        (Repr::Null, _) | (_, Repr::Null) => return Ok(Sql::null(Repr::Bool)),
        (a, b) if a == b && a != Repr::Json => (left.clone(), right.clone()),
        (a, b) if a.is_number() && b.is_number() => (left.to(Repr::Float)?, right.to(Repr::Float)?),
        _ if is_equality => (left.to_json().to_key(), right.to_json().to_key()),
        _ => return refuse("Flink cannot order values whose type is unknown", "cast one side, as in `a::float < b`"),
    };
    // Flink may test an equality by hashing, which tells 0 from -0.
    let [left, right] = [left, right].map(|side| match side.repr {
        Repr::Float if is_equality && side.text.parse::<f64>().is_err() => side.to_key(),
        _ => side,
    });
    Ok(Sql::new(format!("({left} {symbol} {right})"), Repr::Bool))
}

fn membership(value: &Sql, constants: Vec<Sql>, others: Vec<Sql>) -> FlinkResult<Sql> {
    let is_listable = |constant: &Sql| constant.repr == value.repr && matches!(value.repr, Repr::Int | Repr::Text);
    let (list, unlisted): (Vec<Sql>, Vec<Sql>) = constants.into_iter().partition(is_listable);
    let mut tests = Vec::from_iter((!list.is_empty()).then(|| format!("{value} IN ({})", listed(&list, ", "))));
    for other in unlisted.iter().chain(&others) {
        tests.push(compare(Comparison::Equal, value, other)?.text);
    }
    Ok(Sql::new(format!("({})", if tests.is_empty() { "FALSE".to_owned() } else { tests.join(" OR ") }), Repr::Bool))
}

/// The result of the first test that holds, or else the last result.
pub(super) fn choice(tests: &[Sql], results: Vec<Sql>) -> Sql {
    let repr = Repr::common(results.iter().map(|result| result.repr));
    let mut results = results.iter().map(|result| result.widened(repr));
    let branches: String =
        tests.iter().zip(&mut results).map(|(test, then)| format!("WHEN {test} THEN {then} ")).collect();
    let otherwise = results.next().unwrap_or_else(|| Sql::null(repr));
    let case = format!("CASE {branches}ELSE {} END", otherwise.stored());
    Sql::new(case, repr)
}
