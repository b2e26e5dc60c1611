//! The forms of aggregate calls that are short for plainer ones, which are all that nodes need to know.

use super::{Arithmetic, Ast, Call, Node, Parser};
use crate::{
    expr::aggregate::{AggregateCalls, find_aggregate},
    fault::TextError,
};

/// One key of an `order by`.
#[derive(Clone, Debug)]
pub struct SortKey {
    pub value: Ast,
    pub descends: bool,
    pub nulls_first: bool,
}

impl SortKey {
    pub fn direction(&self) -> crate::event::Direction {
        crate::event::Direction { descends: self.descends, nulls_first: self.nulls_first }
    }
}

impl Parser<'_> {
    /// Values with commas between, each perhaps with `asc` or `desc` and with `nulls first` or `nulls last`.
    pub fn sort_keys(&mut self) -> Result<Vec<SortKey>, TextError> {
        let mut keys = Vec::new();
        while keys.is_empty() || self.eat(",") {
            let value = self.expression()?;
            let descends = !self.eat("asc") && self.eat("desc");
            let nulls_first = !self.eat_all(&["nulls", "last"]) && self.eat_all(&["nulls", "first"]);
            keys.push(SortKey { value, descends, nulls_first });
        }
        Ok(keys)
    }
}

/// Rewrites an aggregate call that has the `order by` keys `order` into a call without them.
pub(super) fn plain_form(mut call: Call, mut order: Vec<SortKey>) -> Result<Node, TextError> {
    let range = call.name_range.clone();
    let Some(definition) = find_aggregate(&call.name) else {
        let message = format!("`order by` is for aggregates, and `{}` is not one", call.name);
        return if order.is_empty() { Ok(Node::Call(call)) } else { Err(TextError::new(range, message)) };
    };
    let takes_values_from_order = match definition.name {
        "percentile" | "quantile_disc" => call.args.len() == 1,
        name => name == "mode" && call.args.is_empty(),
    };
    if takes_values_from_order && order.len() == 1 {
        let key = order.remove(0);
        call.args.insert(0, key.value);
        return each_fraction(call, key.descends);
    }
    let named = |name: &str, args, call: &Call| {
        Ast::new(Node::Call(Call { name: name.to_owned(), args, ..call.clone() }), range.clone())
    };
    let scalar = |name, args| Ast::call(name, args, &range);
    let is_ordered = !order.is_empty();
    let parts = order
        .into_iter()
        .flat_map(|key| [key.value, Ast::literal(key.descends, &range), Ast::literal(key.nulls_first, &range)]);
    let key = scalar("SortKey", parts.collect());
    let mut args = std::mem::take(&mut call.args);
    let in_order = |value, key, skips_nulls: bool| {
        let entries = named("collect", vec![scalar("list_value", vec![key, value])], &call);
        scalar("InOrder", vec![entries, Ast::literal(skips_nulls, &range)])
    };
    let plain = match (definition.name, args.len()) {
        _ if call.star => named(&call.name, args, &call),
        ("count", 0) => Ast::new(Node::Call(Call { star: true, ..call }), range.clone()),
        ("count_if", 1) if !call.distinct => {
            let filter = Ast::all_of(call.filter.take().map(|filter| *filter).into_iter().chain(args).collect());
            let count = Call { name: "count".to_owned(), star: true, filter: filter.map(Box::new), ..call };
            Ast::new(Node::Call(count), range.clone())
        }
        ("regr_count", 2) => {
            let both = Node::Arithmetic(Box::new(args.remove(0)), vec![(Arithmetic::Add, args.remove(0))]);
            named("count", vec![Ast::new(both, range.clone())], &call)
        }
        ("json_group_object", 2) => scalar("ObjectOf", vec![named("collect", vec![scalar("list_value", args)], &call)]),
        ("list", 1) => in_order(args.remove(0), key, false),
        ("collect", 1) if is_ordered => in_order(args.remove(0), key, false),
        ("string_agg", 1 | 2) if is_ordered => {
            let values = in_order(args.remove(0), key, true);
            scalar("list_join", vec![values, args.pop().unwrap_or_else(|| Ast::literal(",", &range))])
        }
        ("first", 1) if is_ordered => named("min_by", vec![args.remove(0), key], &call),
        ("last", 1) if is_ordered => named("max_by", vec![args.remove(0), key], &call),
        ("min_by" | "max_by" | "mode", _) if is_ordered => {
            return Err(TextError::new(range, format!("`{}` cannot take `order by`", call.name))
                .with_help("first(x order by a, b) settles ties".to_owned()));
        }
        ("percentile" | "quantile_disc" | "approx_percentile", 2) => {
            return each_fraction(Call { args, ..call }, false);
        }
        // The order makes no difference to any other aggregate.
        _ => named(&call.name, args, &call),
    };
    Ok(plain.node)
}

/// A quantile's call, or with a list of fractions a list of calls.
fn each_fraction(mut call: Call, descends: bool) -> Result<Node, TextError> {
    let range = call.name_range.clone();
    let Some(given) = (call.args.len() == 2).then(|| call.args.remove(1)) else { return Ok(Node::Call(call)) };
    let is_discrete = find_aggregate(&call.name).is_some_and(|definition| definition.name == "quantile_disc");
    let with = |fraction: Ast| {
        let mut call = call.clone();
        let at = fraction.range.clone();
        let from = |whole: i64, fraction| {
            Ast::new(
                Node::Arithmetic(Box::new(Ast::literal(whole, &at)), vec![(Arithmetic::Subtract, fraction)]),
                at.clone(),
            )
        };
        match (descends, is_discrete) {
            (false, _) => call.args.push(fraction),
            (true, false) => call.args.push(from(1, fraction)),
            (true, true) => call.args.extend([fraction, Ast::literal(true, &at)]),
        }
        Ast::new(Node::Call(call), range.clone())
    };
    match given.node {
        Node::Call(list) if list.name == "list_value" => {
            // Each fraction gets a copy of the values, so copies of copies would multiply.
            if call.args.iter().chain(call.filter.as_deref()).any(|part| part.any(AggregateCalls::is_call)) {
                return Err(TextError::new(range, "an aggregate cannot be used inside another"));
            }
            Ok(Ast::call("list_value", list.args.into_iter().map(with).collect(), &range).node)
        }
        _ => Ok(with(given).node),
    }
}
