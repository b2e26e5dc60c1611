//! The types of the operators.

use super::{Checker, SpannedTerm, coerce::advice, terms, text_times};
use crate::{
    event::{Type, Value, decimal, time_text::is_spelled_time},
    expr::{
        Arithmetic, Ast, Comparison, Dialect, Node,
        eval::Conversion,
        functions::Kind,
        term::{BOOL, DECIMAL, FLOAT, INT, JSON, Op, STRING, Step, TIMESTAMP, Term, Ty, Walk},
    },
};

impl Checker {
    /// Checks an operator. `operands` are the tree's children, already checked.
    pub(super) fn operator(&mut self, ast: &Ast, mut operands: Vec<SpannedTerm>) -> Option<SpannedTerm> {
        let range = ast.range.clone();
        match &ast.node {
            Node::Member(_, name) => {
                let object = self.nested_value(operands.pop()?, "fields")?;
                let name = name.strip_suffix('?').filter(|_| self.dialect == Dialect::Epl).unwrap_or(name);
                Some(self.place(Op::Member(Box::new(object.term), name.to_owned()), JSON, range))
            }
            Node::Index(..) => {
                let list = self.nested_value(operands.remove(0), "elements")?;
                self.builtin("Index", vec![list, operands.pop()?], ast)
            }
            Node::Not(_) => {
                let condition = self.coerce(operands.pop()?, BOOL)?;
                Some(self.place(Op::Not(Box::new(condition.term)), BOOL, range))
            }
            Node::Negate(_) => self.negate(operands.pop()?, ast),
            Node::Arithmetic(first, rest) if is_date(first) => {
                let in_days = |checker: &mut Checker, operand: SpannedTerm| match operand.term.ty {
                    INT => checker.builtin("to_days", vec![operand], ast),
                    _ => Some(operand),
                };
                let operands = self.each(operands, in_days)?;
                self.arithmetic(operands, rest.iter().map(|(operator, _)| *operator), ast)
            }
            Node::Arithmetic(_, rest) => self.arithmetic(operands, rest.iter().map(|(operator, _)| *operator), ast),
            Node::Concat(_) if are_lists(&operands) => self.builtin("JoinLists", operands, ast),
            Node::Concat(_) => self.builtin("Concat", operands, ast),
            Node::Compare(comparison, ..) => {
                if self.dialect == Dialect::Sql && operands.iter().any(|operand| operand.term.ty == Ty::Null) {
                    let warning = crate::fault::TextError::new(range.clone(), "a comparison with null is never true");
                    self.warnings.push(warning.with_help("write `is null` or `is not null`".to_owned()));
                }
                self.comparison(*comparison, operands.try_into().ok()?, ast)
            }
            Node::Is(..) if operands[1].term.ty == Ty::Null => {
                Some(self.place(Op::IsNull(Box::new(operands.remove(0).term)), BOOL, range))
            }
            Node::Is(..) => self.builtin("Is", operands, ast),
            Node::In(..) => self.membership(operands, ast),
            Node::Between { includes, is_negated, .. } => self.between(operands, *includes, *is_negated, ast),
            Node::Case { subject, otherwise, .. } => {
                let otherwise = otherwise.as_ref().and_then(|_| operands.pop());
                let subject = subject.as_ref().map(|_| operands.remove(0));
                self.case(subject, operands, otherwise, ast)
            }
            Node::Cast { to, or_null, .. } => self.cast(operands.pop()?, *to, *or_null, ast),
            _ => unreachable!("only operators are checked here"),
        }
    }

    fn nested_value(&mut self, value: SpannedTerm, parts: &str) -> Option<SpannedTerm> {
        match value.term.ty {
            JSON | Ty::Null => Some(value),
            other => {
                let help = (other == STRING).then(|| "if it holds JSON text, read it with cast(x as json)".to_owned());
                self.fail(value.range, format!("this is {other}, which has no {parts}"), help)
            }
        }
    }

    fn negate(&mut self, value: SpannedTerm, ast: &Ast) -> Option<SpannedTerm> {
        let minus_one = SpannedTerm { term: Term::constant(Value::Int(-1)), range: ast.range.clone() };
        let value = if matches!(value.term.ty, Ty::Duration | DECIMAL) { value } else { self.number(value)? };
        let mut negated = self.arithmetic(vec![value, minus_one], [Arithmetic::Multiply].into_iter(), ast)?;
        // The least int is written as the negation of a number that is no int.
        if negated.term.as_constant() == Some(&Value::Int(i64::MIN)) {
            negated.term.ty = INT;
        }
        Some(negated)
    }

    fn arithmetic(
        &mut self,
        operands: Vec<SpannedTerm>,
        operators: impl Iterator<Item = Arithmetic>,
        ast: &Ast,
    ) -> Option<SpannedTerm> {
        let operators: Vec<Arithmetic> = operators.collect();
        let are_times = subtracts_times(&operands, &operators);
        let may_be_times = operators == [Arithmetic::Subtract]
            && self.dialect == Dialect::Sql
            && operands.iter().all(|operand| operand.term.ty == JSON && operand.term.as_constant().is_none());
        let mut operators = operators.into_iter().peekable();
        let mut operands = operands.into_iter().peekable();
        let first = operands.next()?;
        let (Some(operator), Some(second)) = (operators.peek(), operands.peek()) else { return Some(first) };
        let first = self.arithmetic_operand(first, *operator, if are_times { TIMESTAMP } else { second.term.ty })?;
        let mut ty = first.term.ty;
        let mut steps = Vec::new();
        for (operator, operand) in operators.zip(operands) {
            let operand = self.arithmetic_operand(operand, operator, ty)?;
            let Some(result) = arithmetic_type(operator, ty, operand.term.ty) else {
                let other = operand.term.ty;
                let range = first.range.start..operand.range.end;
                let wanted = if ty == TIMESTAMP || other == TIMESTAMP { Ty::Duration } else { TIMESTAMP };
                let message = format!("`{}` does not work on {ty} and {other}", operator.symbol());
                return self.fail(range, message, advice(INT, wanted));
            };
            ty = result;
            steps.push(Step { operator, operand: operand.term, ty });
        }
        let result = self.place(Op::Arithmetic(Box::new(first.term), steps, self.dialect), ty, ast.range.clone());
        Some(if may_be_times { self.minding_times(result) } else { result })
    }

    /// Makes an operand a number, a timestamp or a duration, going by the type on the operator's `other` side.
    fn arithmetic_operand(&mut self, operand: SpannedTerm, operator: Arithmetic, other: Ty) -> Option<SpannedTerm> {
        let is_shift = matches!(operator, Arithmetic::Add | Arithmetic::Subtract);
        let is_duration =
            operand.as_text_literal().is_some_and(|text| crate::event::time::parse_duration(text).is_ok());
        match (operand.term.ty, other) {
            (TIMESTAMP | Ty::Duration, _) | (DECIMAL, INT | FLOAT | DECIMAL | JSON | Ty::Null) => Some(operand),
            // A constant such as 0.19 is meant exactly, so it keeps a decimal's arithmetic exact.
            (FLOAT, DECIMAL) if operand.term.as_constant().is_some_and(|value| decimal::of(value).is_some()) => {
                self.coerce(operand, DECIMAL)
            }
            (JSON, DECIMAL) => self.coerce(operand, DECIMAL),
            (STRING | Ty::Null, TIMESTAMP | Ty::Duration) if is_duration || operand.term.ty == Ty::Null => {
                self.coerce(operand, Ty::Duration)
            }
            (JSON | STRING, TIMESTAMP | Ty::Duration) if is_shift => self.coerce(operand, TIMESTAMP),
            (JSON, Ty::Duration) if operator != Arithmetic::Multiply && operand.may_be_duration() => {
                Some(operand.into_duration())
            }
            (JSON, Ty::Duration) => self.coerce(operand, FLOAT),
            (STRING, _) if operator == Arithmetic::Add => {
                let help = "join text with ||, or convert it with cast(x as float)".to_owned();
                self.fail(operand.range, "expected a number, but this is a string", help)
            }
            _ => self.number(operand),
        }
    }

    fn membership(&mut self, operands: Vec<SpannedTerm>, ast: &Ast) -> Option<SpannedTerm> {
        // A value of unknown type is sought among quoted constants in each type that they can take.
        let quoted: Option<Vec<&str>> = operands[1..].iter().map(SpannedTerm::as_text_literal).collect();
        let quoted = quoted.filter(|_| operands[0].term.ty == JSON && self.dialect == Dialect::Sql);
        let mut sorted: Vec<Value<'static>> = quoted.into_iter().flatten().flat_map(text_times::unquoted).collect();
        let mut list = terms(if sorted.is_empty() { self.comparable(operands)? } else { operands }).into_iter();
        let value = Box::new(list.next()?);
        let mut others = Vec::new();
        for item in list {
            match item.op {
                Op::Constant(constant) if !constant.is_null() => sorted.push(constant),
                _ => others.push(item),
            }
        }
        sorted.sort_by(Value::total_cmp);
        Some(self.place(Op::In { value, sorted, others }, BOOL, ast.range.clone()))
    }

    fn between(
        &mut self,
        operands: Vec<SpannedTerm>,
        includes: [bool; 2],
        is_negated: bool,
        ast: &Ast,
    ) -> Option<SpannedTerm> {
        let range = ast.range.clone();
        let comparisons =
            includes.map(|may_be_equal| if may_be_equal { Comparison::LessOrEqual } else { Comparison::Less });
        // The value is read twice, which must not double again with each level of nesting.
        if let [value, low, high] = &operands[..]
            && [low, high].iter().any(|bound| self.depends_on_text(Comparison::Less, [value, bound], ast))
            && !text_times::minds_times(&value.term)
        {
            let above = self.comparison(comparisons[0], [low.clone(), value.clone()], ast)?;
            let below = self.comparison(comparisons[1], [value.clone(), high.clone()], ast)?;
            return Some(self.both([above.term, below.term], is_negated, ast));
        }
        let mut args = terms(self.comparable(operands)?);
        let is_epl = self.dialect == Dialect::Epl;
        // Two comparisons run over whole columns, but only a slot is cheap to read twice.
        if is_epl || !matches!(args[0].op, Op::Slot(_)) {
            args.extend([includes[0], includes[1], is_negated, is_epl].map(|flag| Term::constant(flag.into())));
            let function = crate::expr::functions::named("Between").next()?;
            return Some(self.place(Op::Call { function, args, prepared: Vec::new() }, BOOL, range));
        }
        let [value, low, high] = args.try_into().ok()?;
        let ordered = |sides: [Term; 2], comparison| Term {
            op: Op::Compare(comparison, Box::new(sides), Dialect::Sql),
            ty: BOOL,
        };
        let parts = [ordered([low, value.clone()], comparisons[0]), ordered([value, high], comparisons[1])];
        Some(self.both(parts, is_negated, ast))
    }

    fn both(&mut self, parts: [Term; 2], is_negated: bool, ast: &Ast) -> SpannedTerm {
        let inside = self.place(Op::Logic { parts: parts.into(), decisive: false }, BOOL, ast.range.clone());
        if is_negated { self.place(Op::Not(Box::new(inside.term)), BOOL, ast.range.clone()) } else { inside }
    }

    /// Checks a `case` expression. `branches` has each `when` followed by its `then`.
    pub(super) fn case(
        &mut self,
        subject: Option<SpannedTerm>,
        branches: Vec<SpannedTerm>,
        otherwise: Option<SpannedTerm>,
        ast: &Ast,
    ) -> Option<SpannedTerm> {
        let has_subject = subject.is_some();
        let mut tests = Vec::from_iter(subject);
        let mut results = Vec::new();
        for (index, part) in branches.into_iter().enumerate() {
            if index % 2 == 0 { tests.push(part) } else { results.push(part) }
        }
        results.push(otherwise.unwrap_or(SpannedTerm { term: Term::constant(Value::Null), range: ast.range.clone() }));
        let tests = if has_subject {
            self.comparable(tests)
        } else {
            self.each(tests, |checker, test| checker.coerce(test, BOOL))
        };
        let (results, ty) = self.unify(results)?;
        let mut tests = terms(tests?);
        let mut results = terms(results);
        let subject = has_subject.then(|| Box::new(tests.remove(0)));
        let otherwise = Box::new(results.pop()?);
        let branches = tests.into_iter().zip(results).collect();
        Some(self.place(Op::Case { subject, branches, otherwise, dialect: self.dialect }, ty, ast.range.clone()))
    }

    fn cast(&mut self, value: SpannedTerm, to: Type, or_null: bool, ast: &Ast) -> Option<SpannedTerm> {
        let value = SpannedTerm { range: ast.range.clone(), ..self.storable(value) };
        match (value.term.ty, Ty::Of(to)) {
            (JSON, JSON) => Some(self.converted(value, Conversion::IfPossible(to), JSON)),
            (FLOAT, STRING) if self.dialect == Dialect::Epl => self.builtin("Double.toString", vec![value], ast),
            (from, to) if from == to => Some(value),
            (from @ TIMESTAMP, to @ (INT | FLOAT | DECIMAL | BOOL)) | (from @ BOOL, to @ TIMESTAMP) => self.fail(
                value.range,
                format!("cannot cast {from} to {to}"),
                advice(TIMESTAMP, INT).filter(|_| to != BOOL && from != BOOL),
            ),
            (_, ty) => {
                Some(self.converted(value, if or_null { Conversion::OrNull(to) } else { Conversion::To(to) }, ty))
            }
        }
    }
}

/// Text can be subtracted only as a time, which is how a time field often comes. So can a value of unknown type from
/// another, if the next step is by a duration.
fn subtracts_times(operands: &[SpannedTerm], operators: &[Arithmetic]) -> bool {
    let ([first, second, rest @ ..], [Arithmetic::Subtract, ..]) = (operands, operators) else { return false };
    match (first.term.ty, second.term.ty) {
        (STRING, STRING) => true,
        (STRING, JSON) | (JSON, STRING) => {
            [first, second].iter().all(|side| side.as_text_literal().is_none_or(is_spelled_time))
        }
        (JSON, JSON) => rest.first().is_some_and(|next| next.term.ty == Ty::Duration),
        _ => false,
    }
}

/// Whether SQL would give this the type `date`, to which an int adds days.
fn is_date(ast: &Ast) -> bool {
    matches!(&ast.node, Node::Call(call) if matches!(call.name.as_str(), "date" | "make_date" | "last_day"))
}

/// Whether `||` joins lists: one operand is known to be a list, and the others may be.
fn are_lists(operands: &[SpannedTerm]) -> bool {
    let is_list = |operand: &SpannedTerm| match &operand.term.op {
        Op::Constant(Value::Json(text)) => text.starts_with('['),
        Op::Call { function, .. } => function.returns == Kind::List,
        Op::Walk { walk, .. } => *walk != Walk::Reduce,
        _ => false,
    };
    operands.iter().all(|operand| operand.term.ty == JSON) && operands.iter().any(is_list)
}

fn arithmetic_type(operator: Arithmetic, left: Ty, right: Ty) -> Option<Ty> {
    use Arithmetic::{Add, Divide, Multiply, Remainder, Subtract};
    Some(match (left, operator, right) {
        (TIMESTAMP, Add | Subtract, Ty::Duration) | (Ty::Duration, Add, TIMESTAMP) => TIMESTAMP,
        (TIMESTAMP, Subtract, TIMESTAMP)
        | (Ty::Duration, Add | Subtract | Remainder, Ty::Duration)
        | (Ty::Duration, Multiply | Divide, INT | FLOAT)
        | (INT | FLOAT | JSON, Multiply, Ty::Duration) => Ty::Duration,
        (Ty::Duration, Divide, Ty::Duration) => FLOAT,
        (TIMESTAMP | Ty::Duration, ..) | (.., TIMESTAMP | Ty::Duration) => return None,
        (FLOAT, ..) | (.., FLOAT) | (_, Divide, _) => FLOAT,
        (INT, _, INT) => INT,
        (DECIMAL, _, INT | DECIMAL) | (INT, _, DECIMAL) => DECIMAL,
        _ => JSON,
    })
}
