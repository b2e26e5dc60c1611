//! Counts and sums of uncertain events, as their means over the possible worlds.

use std::sync::Arc;

use weir_core::{
    event::{Noisiness, Schema, Value},
    expr::{
        Arithmetic, Ast, Binding, Call, Checker, Estimate, EventExpr, Node, Scope,
        aggregate::{AggregateCalls, find_aggregate},
    },
    fault::TextError,
};

/// The call, if a tree is an aggregate that doesn't weigh its events by `probability()` itself.
pub fn unweighted(ast: &Ast) -> Option<&Call> {
    let Node::Call(call) = &ast.node else { return None };
    let is_weight = |part: &Ast| matches!(&part.node, Node::Call(call) if Estimate::named(&call.name).is_some());
    (AggregateCalls::is_call(ast) && !call.args.iter().any(|argument| argument.any(is_weight))).then_some(call)
}

/// Binds an aggregate of uncertain events to its expected value. `exact` binds aggregates as they are written.
pub fn bind(call: &Call, ast: &Ast, events: &Arc<Schema>, checker: &mut Checker, exact: &mut dyn Scope) -> Binding {
    let name = find_aggregate(&call.name).map(|definition| definition.name).filter(|_| !call.distinct);
    let expected = match name {
        _ if !events.uncertainty.of_occurrence => ast.clone(),
        Some("count") => count(call, ast),
        Some("sum") => sum(call, call.args.iter().map(|value| weighted(value, ast)).collect(), ast),
        _ => {
            let message = "of events that may not have happened, a window gives only expected counts and sums";
            let help = "write sum(x) / count(x) for a weighted mean, or put a `decide` node before the window";
            return checker.refuse(TextError::new(ast.range.clone(), message).with_help(help.to_owned()));
        }
    };
    let noise = |part: &Ast| {
        let (expr, noisy) =
            Checker::new(checker.dialect).with_noise(|scratch| EventExpr::compile(part, events, scratch));
        expr.map_or(Noisiness::Exact, |compiled| noisy.of_value(&compiled.expr))
    };
    let has_a_mean = matches!(name, Some("count" | "sum" | "avg"))
        && call.args.iter().all(|argument| noise(argument) != Noisiness::Unknown)
        && call.filter.as_deref().is_none_or(|filter| noise(filter) == Noisiness::Exact);
    let mut compile = |checker: &mut Checker| checker.compile(&expected, exact);
    let compiled = if has_a_mean { checker.with_noise(compile).0 } else { compile(checker) };
    compiled.map_or(Binding::Refused, Binding::Expr)
}

fn function(name: &str, args: Vec<Ast>, at: &Ast) -> Ast {
    Ast::new(Node::Call(Call::plain(name, at.range.clone(), args)), at.range.clone())
}

fn weighted(value: &Ast, at: &Ast) -> Ast {
    let weight = (Arithmetic::Multiply, function("probability", Vec::new(), at));
    Ast::new(Node::Arithmetic(Box::new(value.clone()), vec![weight]), value.range.clone())
}

fn sum(call: &Call, args: Vec<Ast>, at: &Ast) -> Ast {
    Ast::new(Node::Call(Call { name: "sum".to_owned(), args, ..call.clone() }), at.range.clone())
}

fn count(call: &Call, at: &Ast) -> Ast {
    if call.args.len() + usize::from(call.star) != 1 {
        return at.clone();
    }
    let node = |node| Ast::new(node, at.range.clone());
    let is_null = |value: &Ast| node(Node::Is(Box::new(value.clone()), Box::new(node(Node::Literal(Value::Null)))));
    let counted = call.args.iter().map(|value| node(Node::Not(Box::new(is_null(value)))));
    let filter = Ast::all_of(call.filter.as_deref().cloned().into_iter().chain(counted).collect()).map(Box::new);
    let total = sum(&Call { filter, star: false, ..call.clone() }, vec![function("probability", Vec::new(), at)], at);
    function("coalesce", vec![total, node(Node::Literal(Value::Float(0.0)))], at)
}
