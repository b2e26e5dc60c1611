//! Checks an expression, and writes a column in the place of each name and each call that a node must answer.

use std::ops::Range;

use weir_core::{
    event::{Micros, Type, Value},
    expr::{Ast, Binding, Checker, Dialect, Expr, Node, QueryPart, Scope, aggregate::AggregateCalls, paths::names_of},
};

use super::{Binder, advise, fail};
use crate::{
    Outcome,
    scalar::{Scalar, spliced},
};

/// An alias may stand for an expression that uses an alias twice, and so on.
const LONGEST_EXPRESSION: usize = 1 << 20;

/// The scope in which the checker finds a query's names. Its slots are the places of its edits.
pub struct Splicer<'s, 'a, 'c> {
    binder: &'s mut Binder<'a, 'c>,
    edits: Vec<(Range<usize>, String, Type)>,
}

/// The scope of an aggregate's call.
pub struct Aggregating<'s>(pub &'s mut dyn Scope, pub AggregateCalls);

impl Scope for Aggregating<'_> {
    fn bind(&mut self, ast: &Ast, checker: &mut Checker) -> Binding {
        if AggregateCalls::is_call(ast) { self.1.bind(ast, checker, self.0) } else { self.0.bind(ast, checker) }
    }
}

impl Scope for Splicer<'_, '_, '_> {
    fn bind(&mut self, ast: &Ast, checker: &mut Checker) -> Binding {
        if matches!(ast.node, Node::Literal(_)) {
            return Binding::Pass;
        }
        match self.binder.meaning(ast) {
            Ok(None) => Binding::Pass,
            Ok(Some((text, ty))) => Binding::new_slot(&mut self.edits, (ast.range.clone(), text, ty), ty),
            Err(error) => checker.refuse(error),
        }
    }

    fn functions(&self) -> Vec<String> {
        weir_core::expr::aggregate::AGGREGATES.iter().map(|aggregate| aggregate.name.to_owned()).collect()
    }
}

impl Binder<'_, '_> {
    fn meaning(&mut self, ast: &Ast) -> Outcome<Option<(String, Type)>> {
        let range = &ast.range;
        if let Some(part) = ast.query_part() {
            let column = match part {
                QueryPart::Aggregate(call) => self.aggregate(call)?,
                QueryPart::Window(mark) => self.window_call(mark, range)?,
                subquery => self.subquery(subquery, false, range)?,
            };
            return Ok(Some((column.to_string(), self.catalog.ty(column))));
        }
        match &ast.node {
            Node::Name(name) => self.bare_name(name, range).map(Some),
            Node::Member(..) if let Some(names) = names_of(ast) => self.path(&names, range),
            Node::Not(inner) if let Some(part @ (QueryPart::Any(..) | QueryPart::Exists(_))) = inner.query_part() => {
                Ok(Some((self.subquery(part, true, range)?.to_string(), Type::Bool)))
            }
            Node::Call(call) if call.name == "event_time" => self.event_time(&call.args, range).map(Some),
            Node::Call(call) if call.name == "unnest" && call.args.len() == 1 => {
                Ok(Some((self.unnest(&call.args[0])?.to_string(), Type::Json)))
            }
            Node::Call(call) if super::calls::needs_over(&call.name) => {
                advise(range, format!("`{}` needs `over`", call.name), "add `over (partition by … order by …)`")
            }
            _ => Ok(None),
        }
    }

    /// Runs the checker, and gives the text of `range` with what it found replaced.
    pub(super) fn checked<T>(
        &mut self,
        range: &Range<usize>,
        check: impl FnOnce(&mut Checker, &mut dyn Scope) -> Option<T>,
    ) -> Outcome<(Scalar, T)> {
        let text = self.parser.text();
        let mut checker = Checker::new(Dialect::Sql);
        let mut splicer = Splicer { binder: self, edits: Vec::new() };
        let result = check(&mut checker, &mut splicer);
        if let Some(error) = checker.errors.into_iter().next() {
            return Err(error);
        }
        if splicer.edits.iter().map(|(_, text, _)| text.len()).sum::<usize>() > LONGEST_EXPRESSION {
            return fail(range, "this is too long once its aliases are written out");
        }
        let text =
            spliced(text, range.clone(), splicer.edits.into_iter().map(|(range, text, _)| (range, text)).collect());
        result.map_or_else(|| fail(range, "this cannot be used here"), |result| Ok((Scalar::new(text, range), result)))
    }

    pub(super) fn value(&mut self, ast: &Ast) -> Outcome<(Scalar, Type)> {
        self.checked(&ast.range, |checker, scope| checker.compile(ast, scope).as_ref().map(Expr::ty))
    }

    pub(super) fn values_of(&mut self, asts: &[Ast]) -> Outcome<Vec<Scalar>> {
        asts.iter().map(|ast| Ok(self.value(ast)?.0)).collect()
    }

    /// The parts of a condition that `and` joins.
    pub(super) fn conditions(&mut self, ast: Option<&Ast>) -> Outcome<Vec<Scalar>> {
        let (text, params) = (self.parser.text(), self.catalog.params);
        let stands_alone = |part: &&Ast| {
            let again = weir_core::expr::Parser::new(part.source(text), Dialect::Sql, params).in_query().expression();
            again.is_ok() && ast.is_some_and(|whole| whole.range != part.range)
        };
        let parts = ast
            .map(Ast::conjuncts)
            .filter(|parts| parts.iter().all(stands_alone))
            .unwrap_or_else(|| Vec::from_iter(ast));
        parts
            .into_iter()
            .map(|part| Ok(self.checked(&part.range, |checker, scope| checker.condition(part, scope))?.0))
            .collect()
    }

    /// The type of an expression that the planner has put together.
    pub(super) fn type_of(&self, scalar: &Scalar) -> Outcome<Type> {
        crate::rewrite::type_of(scalar, &self.catalog)
    }

    pub(super) fn duration(&self, ast: &Ast) -> Outcome<Micros> {
        let mut checker = Checker::new(Dialect::Sql);
        match checker.duration(ast, &mut ()).as_ref().and_then(Expr::as_constant) {
            Some(Value::Int(length)) => Ok(*length),
            _ => advise(
                &ast.range,
                "this must be a constant length of time",
                "write it as in `interval 5 minutes` or `5m`",
            ),
        }
    }

    /// Refuses aggregates and window functions in a place that comes before them.
    pub(super) fn refuse_calls<'s>(
        &mut self,
        scalars: impl IntoIterator<Item = &'s Scalar>,
        place: &str,
    ) -> Outcome<()> {
        let level = self.level();
        for scalar in scalars {
            if let Some((_, call)) =
                level.aggregates.iter().find(|(own, _)| scalar.columns().any(|column| column == *own))
            {
                let range = if scalar.range.contains(&call.range.start) { &call.range } else { &scalar.range };
                return advise(
                    range,
                    format!("an aggregate cannot be used in {place}"),
                    "`having` tests groups; or aggregate in a subquery first",
                );
            }
            Self::refuse_window_calls(level, scalar, place)?;
        }
        Ok(())
    }

    pub(super) fn refuse_window_calls(level: &super::Level, scalar: &Scalar, place: &str) -> Outcome<()> {
        let reads = |own| scalar.columns().any(|column| column == own);
        if level.window_calls.iter().any(|(own, ..)| reads(*own)) {
            return advise(
                &scalar.range,
                format!("a window function cannot be used in {place}"),
                "`qualify` tests its result; or call it in a subquery first",
            );
        }
        if level.unnested.iter().any(|(own, _)| reads(*own)) {
            return advise(
                &scalar.range,
                format!("`unnest` cannot be used in {place}"),
                "write `from orders, unnest(items) as each(item)`",
            );
        }
        Ok(())
    }
}
