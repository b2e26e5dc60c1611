//! Evaluates a lambda for each element of a list.

use std::ops::Range;

use super::{Row, evaluate};
use crate::{
    event::{Value, json},
    expr::{
        functions::check_length,
        term::{Term, Walk},
    },
};

/// The slot from which a lambda's parameter is read. No scope has so many slots.
pub(super) fn slot_of_local(index: usize) -> usize {
    usize::MAX - index
}

/// A row with the parameters of one more lambda.
struct LambdaRow<'r, 'a> {
    outer: &'r dyn Row<'a>,
    locals: &'r Range<usize>,
    values: [Value<'a>; 2],
}

impl<'a> Row<'a> for LambdaRow<'_, 'a> {
    fn get(&self, slot: usize) -> Value<'a> {
        match self.locals.clone().position(|local| slot_of_local(local) == slot) {
            Some(place) => self.values[place].clone(),
            None => self.outer.get(slot),
        }
    }
}

/// Evaluates a lambda over a list. `parts` are the list, the lambda's body and perhaps a reduction's first value.
pub(super) fn walk<'a>(
    walk: Walk,
    parts: &'a [Term],
    locals: &Range<usize>,
    row: &dyn Row<'a>,
) -> Result<Value<'a>, String> {
    let Value::Json(list) = evaluate(&parts[0], row)? else { return Ok(Value::Null) };
    let body = |values| evaluate(&parts[1], &LambdaRow { outer: row, locals, values });
    let mut elements = json::elements(&list).map(|text| (text, json::value(text).into_owned()));
    if walk == Walk::Reduce {
        let first = match parts.get(2) {
            Some(initial) => evaluate(initial, row)?,
            None => elements.next().map(|(_, element)| element).unwrap_or_default(),
        };
        return elements.try_fold(first, |so_far, (_, element)| body([so_far, element]));
    }
    let mut results = Vec::new();
    let mut bytes = 0;
    for (place, (text, element)) in (1..).zip(elements) {
        match (walk, body([element, Value::Int(place)])?) {
            (Walk::Filter, verdict) => results.extend((verdict == true.into()).then_some(Value::Json(text.into()))),
            (_, result) => {
                if let Value::String(text) | Value::Json(text) = &result {
                    bytes += text.len();
                    check_length(bytes)?;
                }
                results.push(result);
            }
        }
    }
    Ok(json::list_of(results))
}
