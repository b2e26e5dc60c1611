//! Finds the aggregate calls in expressions, and computes their arguments.

use std::sync::Arc;

use super::{Accumulator, Aggregate, Argument, Arguments, Definition, arguments::Operand, find_aggregate};
use crate::{
    event::{Type, Value, time_text::TimeReader},
    expr::{Ast, Binding, Call, Checker, Columns, Dialect, Evaluated, Expr, Failures, Node, Row, Scope},
    fault::TextError,
};

/// The distinct aggregate calls of some expressions, numbered as they were met. A [`Scope`] holds one and offers it
/// each tree.
#[derive(Clone, Debug, Default)]
pub struct AggregateCalls {
    written: Vec<Call>,
    /// How the text of each call's arguments is read as a time.
    times: Vec<Option<Arc<TimeReader>>>,
    aggregates: Vec<Aggregate>,
    operands: Vec<Operands>,
}

/// What one call reads from each event.
#[derive(Clone, Debug)]
struct Operands {
    /// `None` for `count(*)`.
    value: Option<Expr>,
    second: Option<Expr>,
    filter: Option<Expr>,
}

/// Keeps aggregates out of an aggregate's arguments.
struct ArgumentScope<'a>(&'a mut dyn Scope);

impl Scope for ArgumentScope<'_> {
    fn bind(&mut self, ast: &Ast, checker: &mut Checker) -> Binding {
        match (self.0.bind(ast, checker), aggregate_call(ast)) {
            (Binding::Pass, Some(_)) => {
                checker.refuse(TextError::new(ast.range.clone(), "an aggregate cannot be used inside another"))
            }
            (binding, _) => binding,
        }
    }

    fn names(&self) -> Vec<String> {
        self.0.names()
    }

    fn functions(&self) -> Vec<String> {
        self.0.functions()
    }

    fn live_time_slot(&mut self) -> Option<usize> {
        self.0.live_time_slot()
    }
}

/// The aggregate that a tree calls, if it is such a call. `min` and `max` of several values are not.
fn aggregate_call(ast: &Ast) -> Option<(&'static Definition, &Call)> {
    let Node::Call(call) = &ast.node else { return None };
    let compares = ["min", "max"].contains(&call.name.as_str()) && call.args.len() > 1;
    find_aggregate(&call.name).filter(|_| !compares).zip(Some(call))
}

impl AggregateCalls {
    /// Whether [`Self::bind`] would take this tree.
    pub fn is_call(ast: &Ast) -> bool {
        aggregate_call(ast).is_some()
    }

    /// Binds an aggregate call to the slot of its number, and passes on any other tree. `events` is the scope of the
    /// call's arguments.
    pub fn bind(&mut self, ast: &Ast, checker: &mut Checker, events: &mut dyn Scope) -> Binding {
        let Some((definition, call)) = aggregate_call(ast) else { return Binding::Pass };
        if let Some(index) = self.written.iter().position(|known| known == call) {
            checker.note_times(self.times[index].as_ref(), &ast.range);
            return Binding::Slot(index, self.aggregates[index].ty());
        }
        let Some((aggregate, operands)) = compile(definition, call, ast, checker, &mut ArgumentScope(events)) else {
            return Binding::Refused;
        };
        self.written.push(call.clone());
        self.times.push(checker.times_within(&ast.range));
        self.operands.push(operands);
        Binding::Slot(self.aggregates.len(), self.aggregates.push_mut(aggregate).ty())
    }

    #[inline]
    pub fn aggregates(&self) -> &[Aggregate] {
        &self.aggregates
    }

    /// The calls, in the order of their numbers.
    pub fn written(&self) -> impl Iterator<Item = Ast> {
        self.written.iter().map(|call| Ast::new(Node::Call(call.clone()), 0..0))
    }

    /// For a window that holds a summary per event, where a sketch each would take far more room than the values.
    pub fn replace_sketches_by_values(&mut self) {
        self.aggregates.iter_mut().for_each(Aggregate::replace_sketch_by_values);
    }

    /// Adds one event of a rule to the summary of call `index`.
    pub fn add<'a>(&'a self, index: usize, event: &impl Row<'a>, summary: &mut Accumulator) -> Result<(), String> {
        if let Some((value, second)) = self.arguments_of(index, event)? {
            summary.add_pair(&self.aggregates[index].of_match(value), &second.unwrap_or_default());
        }
        Ok(())
    }

    /// One event's arguments for call `index`, unless the call's filter rules the event out.
    #[inline]
    pub fn arguments_of<'a>(
        &'a self,
        index: usize,
        event: &impl Row<'a>,
    ) -> Result<Option<(Value<'a>, Option<Value<'a>>)>, String> {
        let Operands { value, second, filter } = &self.operands[index];
        if !filter.as_ref().map_or(Ok(true), |filter| filter.holds(event))? {
            return Ok(None);
        }
        let read = |expr: &'a Option<Expr>| expr.as_ref().map(|expr| expr.eval(event)).transpose();
        Ok(Some((read(value)?.unwrap_or(Value::Bool(true)), read(second)?)))
    }

    /// Every call's arguments for `rows` events at once.
    pub fn arguments(&self, rows: usize, columns: &impl Columns) -> Arguments {
        let mut failures = Failures::default();
        let of_call = |operands: &Operands| {
            let evaluate = |expr: &Option<Expr>| expr.as_ref().map(|expr| expr.eval_columns(rows, columns));
            let filter = evaluate(&operands.filter);
            let mut column = |values: Evaluated| {
                let counts = |row: u32| filter.as_ref().is_none_or(|filter| filter.is_true(row as usize));
                let counted = values.failures.iter().filter(|(row, _)| counts(*row));
                failures.merge(Failures::new(counted.map(|(row, reason)| (row, reason.to_owned())).collect()));
                values.column
            };
            let [value, second] = [&operands.value, &operands.second].map(|expr| evaluate(expr).map(&mut column));
            let filter = filter.map(|filter| {
                failures.merge(filter.failures);
                filter.column
            });
            Operand::of(value, second, filter)
        };
        Arguments { operands: self.operands.iter().map(of_call).collect(), failures }
    }
}

fn compile(
    definition: &'static Definition,
    call: &Call,
    ast: &Ast,
    checker: &mut Checker,
    events: &mut dyn Scope,
) -> Option<(Aggregate, Operands)> {
    let mut args = &call.args[..];
    let mut filter = call.filter.as_deref();
    // EPL gives the filter as one more argument.
    if checker.dialect == Dialect::Epl && filter.is_none() && args.len() + usize::from(call.star) == 2 {
        (filter, args) = args.split_last().map(|(last, others)| (Some(last), others))?;
    }
    if call.star && (definition.name != "count" || call.distinct || !args.is_empty()) {
        checker.refuse(TextError::new(ast.range.clone(), "only `count(*)` takes a star, and then nothing else"));
        return None;
    }
    let mut value_of = |arg: &Ast| match (checker.compile(arg, events)?, definition.needs()) {
        (expr, Some(Type::Bool)) if expr.ty() == Type::Json => checker.condition(arg, events),
        (expr, Some(Type::Int)) if expr.ty() == Type::Json => checker.compile_as(arg, Type::Int, events),
        (expr, _) if expr.ty() == Type::Bool && matches!(definition.name, "sum" | "avg") => {
            checker.compile(&arg.clone().cast(Type::Int, false), events)
        }
        (expr, Some(_)) if expr.ty() == Type::Json => checker.compile_number(arg, events),
        (expr, _) => Some(expr),
    };
    let values: Vec<Option<Expr>> = args.iter().map(&mut value_of).collect();
    let filter = match filter {
        Some(filter) => Some(checker.condition(filter, events)?),
        None => None,
    };
    let values: Vec<Expr> = values.into_iter().collect::<Option<_>>()?;
    let known = values.iter().map(|value| Argument { ty: value.ty(), constant: value.as_constant().cloned() });
    let star = call.star.then_some(Argument { ty: Type::Bool, constant: None });
    let bound = definition.bind(&known.chain(star).collect::<Vec<_>>(), call.distinct);
    let aggregate = bound.map_err(|reason| checker.refuse(TextError::new(ast.range.clone(), reason))).ok()?;
    let ordered = |(index, (value, arg))| match definition.orders_by() == Some(index) {
        true => checker.sort_key(value, arg, events),
        false => value,
    };
    let mut values = values.into_iter().zip(args).enumerate().map(ordered);
    let operands = Operands { value: values.next(), second: values.next().filter(|_| aggregate.reads_two()), filter };
    Some((aggregate, operands))
}
