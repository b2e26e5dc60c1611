//! Months and years in arithmetic. They have no length of their own, so adding them to a time becomes a `date_add`.

use crate::{
    event::Value,
    expr::{
        Arithmetic, Ast, Node,
        syntax::{period_tree, read_interval},
    },
};

/// The most steps that one sum with months may have. It is limited because each step nests the tree one level deeper.
const MOST_STEPS: usize = 8;

fn is_sum(rest: &[(Arithmetic, Ast)]) -> bool {
    rest.iter().all(|(operator, _)| matches!(operator, Arithmetic::Add | Arithmetic::Subtract))
}

/// How many months a tree stands for, if it is nothing but months.
pub(super) fn months(ast: &Ast) -> Option<Ast> {
    let tree = |node| Ast::new(node, ast.range.clone());
    match &ast.node {
        Node::Call(call) if call.args.len() == 1 && call.is_plain() => {
            let each = match call.name.as_str() {
                "to_months" => 1,
                "to_quarters" => 3,
                "to_years" => 12,
                _ => return None,
            };
            let factor = (Arithmetic::Multiply, Ast::literal(each, &ast.range));
            Some(tree(Node::Arithmetic(Box::new(call.args[0].clone()), vec![factor])))
        }
        Node::Literal(Value::String(text)) => {
            let period = read_interval(text).ok().filter(|period| period.months != 0)?;
            months(&period_tree(period, &ast.range))
        }
        Node::Negate(inner) => Some(tree(Node::Negate(Box::new(months(inner)?)))),
        Node::Arithmetic(_, rest) if rest.iter().all(|(operator, _)| *operator == Arithmetic::Multiply) => {
            let factors = ast.children();
            let (place, count) =
                factors.iter().enumerate().find_map(|(place, factor)| Some((place, months(factor)?)))?;
            let others = factors.into_iter().enumerate().filter(|(other, _)| *other != place);
            Some(tree(Node::Arithmetic(
                Box::new(count),
                others.map(|(_, factor)| (Arithmetic::Multiply, factor.clone())).collect(),
            )))
        }
        _ => None,
    }
}

/// The terms of a sum, each with whether it is subtracted.
fn terms(ast: &Ast) -> Option<Vec<(bool, &Ast)>> {
    let Node::Arithmetic(first, rest) = &ast.node else { return None };
    let later = rest.iter().map(|(operator, term)| (*operator == Arithmetic::Subtract, term));
    is_sum(rest).then(|| [(false, &**first)].into_iter().chain(later).collect())
}

fn is_period(ast: &Ast) -> bool {
    matches!(ast.node, Node::Duration(_)) || months(ast).is_some()
}

/// A sum with months in it, as the calls that move its time step by step.
pub(super) fn shifted(ast: &Ast) -> Option<Ast> {
    let mut steps = Vec::new();
    for (is_subtracted, term) in terms(ast)? {
        match terms(term).filter(|inner| inner.iter().all(|(_, part)| is_period(part))) {
            Some(inner) => steps.extend(inner.into_iter().map(|(own, part)| (own != is_subtracted, part))),
            None => steps.push((is_subtracted, term)),
        }
    }
    if steps.len() > MOST_STEPS || steps.iter().all(|(_, term)| months(term).is_none()) {
        return None;
    }
    let (is_subtracted, time) = steps.remove(steps.iter().position(|(_, term)| !is_period(term))?);
    let tree = |node| Ast::new(node, ast.range.clone());
    let step = |time, (is_subtracted, term): (bool, &Ast)| match months(term) {
        Some(count) => {
            let count = if is_subtracted { tree(Node::Negate(Box::new(count))) } else { count };
            Ast::call("date_add", vec![Ast::literal("month", &term.range), count, time], &ast.range)
        }
        None => {
            let operator = if is_subtracted { Arithmetic::Subtract } else { Arithmetic::Add };
            tree(Node::Arithmetic(Box::new(time), vec![(operator, term.clone())]))
        }
    };
    (!is_subtracted).then(|| steps.into_iter().fold(time.clone(), step))
}
