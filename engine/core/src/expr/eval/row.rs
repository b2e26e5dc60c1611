//! Evaluates a term for one row. This defines what every expression means.

use std::borrow::Cow;

use smallvec::{SmallVec, smallvec};

use super::{Row, scalar, walk};
use crate::{
    event::{Value, json, path, time_text::Reading},
    expr::{
        Comparison, Dialect,
        functions::Values,
        term::{FLOAT, Op, Term},
    },
};

type EvalResult<'a> = Result<Value<'a>, String>;

/// Evaluates a term for one row. Leaves are most of a tree, so they are handled here without a further call.
#[inline]
pub fn evaluate<'a>(term: &'a Term, row: &dyn Row<'a>) -> EvalResult<'a> {
    match &term.op {
        Op::Constant(value) => Ok(value.borrowed()),
        // State may hold a whole float as an int, and a `json` scalar as its text.
        Op::Slot(slot) => Ok(match row.get(*slot) {
            Value::Int(whole) if term.ty == FLOAT => Value::Float(whole as f64),
            Value::Json(text) => scalar::json_part(text, |all| Some(all)),
            value => value,
        }),
        _ => operate(term, row),
    }
}

fn operate<'a>(term: &'a Term, row: &dyn Row<'a>) -> EvalResult<'a> {
    match &term.op {
        Op::Constant(_) | Op::Slot(_) => evaluate(term, row),
        Op::Local(index) => Ok(row.get(walk::slot_of_local(*index))),
        Op::Walk { walk, parts, locals } => walk::walk(*walk, parts, locals, row),
        Op::Member(object, name) if matches!(object.op, Op::Member(..)) => nested_member(object, name, row),
        Op::Member(object, name) => Ok(member(evaluate(object, row)?, name)),
        Op::Convert(value, conversion) => conversion.apply(evaluate(value, row)?),
        Op::SourceTime(value, conversion, times) => {
            let value = evaluate(value, row)?;
            let reading = if let Value::String(text) = &value { times.read_leniently(text).ok() } else { None };
            reading
                .and_then(Reading::first_instant)
                .map_or_else(|| conversion.apply(value), |time| Ok(Value::Timestamp(time)))
        }
        Op::OfText(plain, times) => times.apply(plain, row),
        Op::TimeKey(value, times) => times.key(evaluate(value, row)?, row),
        Op::Not(value) => Ok(match evaluate(value, row)? {
            Value::Bool(value) => Value::Bool(!value),
            _ => Value::Null,
        }),
        Op::IsNull(value) => Ok(evaluate(value, row)?.is_null().into()),
        Op::Try(value) => Ok(evaluate(value, row).unwrap_or_default()),
        Op::Logic { parts, decisive } => logic(parts, *decisive, row),
        Op::Arithmetic(first, steps, dialect) => steps.iter().try_fold(evaluate(first, row)?, |left, step| {
            scalar::arithmetic(step.operator, &left, &evaluate(&step.operand, row)?, *dialect)
        }),
        Op::Compare(comparison, sides, dialect) => {
            scalar::compare_in(*dialect, *comparison, &evaluate(&sides[0], row)?, &evaluate(&sides[1], row)?)
                .map(Value::from)
        }
        Op::In { value, sorted, others } => is_in(&evaluate(value, row)?, sorted, others, row),
        Op::Case { subject, branches, otherwise, dialect } => {
            case(subject.as_deref(), branches, otherwise, *dialect, row)
        }
        Op::Coalesce(parts) => {
            let mut values = parts.iter().map(|part| evaluate(part, row));
            values.find(|value| !matches!(value, Ok(Value::Null))).unwrap_or(Ok(Value::Null))
        }
        Op::Call { function, args, prepared } => {
            let mut values = Values::new();
            for arg in args {
                values.push(evaluate(arg, row)?);
            }
            function.call(&mut values, prepared)
        }
    }
}

fn member<'a>(object: Value<'a>, name: &str) -> Value<'a> {
    match object {
        Value::Json(Cow::Borrowed(text)) => json::member(text, name).map_or(Value::Null, json::value),
        Value::Json(text) => scalar::json_part(text, |text| json::member(text, name)),
        _ => Value::Null,
    }
}

/// Evaluates a path such as `a.b.c`. Its names are looked up together, since `b.c` may be a single key.
fn nested_member<'a>(mut object: &'a Term, last: &'a str, row: &dyn Row<'a>) -> EvalResult<'a> {
    let mut names: SmallVec<[&str; 4]> = smallvec![last];
    while let Op::Member(outer, name) = &object.op {
        names.insert(0, name);
        object = outer;
    }
    Ok(match evaluate(object, row)? {
        Value::Json(text) => scalar::json_part(text, |text| path::find(text, &names)),
        _ => Value::Null,
    })
}

fn logic<'a>(parts: &'a [Term], decisive: bool, row: &dyn Row<'a>) -> EvalResult<'a> {
    let mut is_unknown = false;
    for part in parts {
        match evaluate(part, row)? {
            Value::Bool(value) if value == decisive => return Ok(decisive.into()),
            Value::Bool(_) => {}
            _ => is_unknown = true,
        }
    }
    Ok((!is_unknown).then_some(!decisive).into())
}

pub(super) fn is_listed(value: &Value<'_>, sorted: &[Value<'_>]) -> bool {
    let is_there = |value: &Value<'_>| sorted.binary_search_by(|item| item.total_cmp(value)).is_ok();
    is_there(value) || matches!(value, Value::Bool(truth) if is_there(&Value::Int(i64::from(*truth))))
}

fn is_in<'a>(value: &Value<'a>, sorted: &[Value<'_>], others: &'a [Term], row: &dyn Row<'a>) -> EvalResult<'a> {
    if value.is_null() {
        return Ok(Value::Null);
    }
    if is_listed(value, sorted) {
        return Ok(true.into());
    }
    let mut is_unknown = false;
    for other in others {
        match scalar::compare(Comparison::Equal, value, &evaluate(other, row)?)? {
            Some(true) => return Ok(true.into()),
            Some(false) => {}
            None => is_unknown = true,
        }
    }
    Ok((!is_unknown).then_some(false).into())
}

fn case<'a>(
    subject: Option<&'a Term>,
    branches: &'a [(Term, Term)],
    otherwise: &'a Term,
    dialect: Dialect,
    row: &dyn Row<'a>,
) -> EvalResult<'a> {
    let subject = subject.map_or(Ok(Value::Bool(true)), |subject| evaluate(subject, row))?;
    for (when, then) in branches {
        let when = evaluate(when, row)?;
        if scalar::are_equal(&subject, &when) || (dialect == Dialect::Epl && subject.is_null() && when.is_null()) {
            return evaluate(then, row);
        }
    }
    evaluate(otherwise, row)
}
