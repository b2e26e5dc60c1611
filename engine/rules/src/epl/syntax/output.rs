//! The `output` clause.

use weir_core::{
    event::Value,
    expr::{Ast, Node, Parser},
};

use super::{
    Assignment, Read, context, on,
    values::{WHEN_TERMINATED, arguments_of},
};
use crate::pattern::Calendar;

#[derive(Clone)]
pub struct OutputSyntax {
    pub after: Option<Amount>,
    pub mode: OutputMode,
    pub timing: Option<Timing>,
    /// `when terminated`
    pub at_end: Option<When>,
}

#[derive(Clone)]
pub enum Timing {
    Every(Amount),
    At(Calendar),
    When(When),
}

/// A length of time, or a number of events.
#[derive(Clone)]
pub struct Amount {
    pub value: Ast,
    pub counts_events: bool,
}

#[derive(Clone, Default)]
pub struct When {
    pub condition: Option<Ast>,
    pub then: Vec<Assignment>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutputMode {
    Plain,
    All,
    First,
    Last,
    Snapshot,
}

pub fn read(parser: &mut Parser<'_>) -> Read<OutputSyntax> {
    let after = parser.eat("after").then(|| amount(parser)).transpose()?;
    let modes = [
        ("all", OutputMode::All),
        ("first", OutputMode::First),
        ("last", OutputMode::Last),
        ("snapshot", OutputMode::Snapshot),
    ];
    let mode = modes.into_iter().find(|(word, _)| parser.eat(word)).map_or(OutputMode::Plain, |(_, mode)| mode);
    let mut output = OutputSyntax { after, mode, timing: None, at_end: None };
    if parser.eat("every") {
        output.timing = Some(Timing::Every(amount(parser)?));
    } else if parser.eat("at") {
        output.timing = Some(Timing::At(context::crontab(parser)?));
    } else if !parser.is_ahead(1, "terminated") && parser.eat("when") {
        let mut when = When { condition: Some(before_end(parser.expression()?, &mut output.at_end)), then: Vec::new() };
        if output.at_end.is_none() && parser.eat("then") {
            when.then = on::assignments(parser)?;
            let last = when.then.last_mut().and_then(|last| last.value.as_mut());
            last.into_iter().for_each(|value| *value = before_end(value.clone(), &mut output.at_end));
        }
        output.timing = Some(Timing::When(when));
    }
    if parser.eat_all(&["and", "when", "terminated"]) || parser.eat_all(&["when", "terminated"]) {
        let condition = parser.eat("and").then(|| parser.expression()).transpose()?;
        output.at_end = Some(When { condition, then: Vec::new() });
    }
    if let Some(at_end) = output.at_end.as_mut().filter(|_| parser.eat("then")) {
        at_end.then = on::assignments(parser)?;
    }
    if output.timing.is_none() && output.at_end.is_none() && (output.after.is_none() || mode != OutputMode::Plain) {
        return Err(parser.expected("`every`, `at` or `when`"));
    }
    Ok(output)
}

/// An expression runs on into an `and when terminated` that follows it. This takes that off again.
fn before_end(ast: Ast, at_end: &mut Option<When>) -> Ast {
    let (Node::And(parts) | Node::Or(parts)) = &ast.node else { return ast };
    let mut parts = parts.clone();
    let Some(end) = parts.iter().position(|part| arguments_of(WHEN_TERMINATED, part).is_some()) else {
        let last = parts.pop().map(|last| before_end(last, at_end));
        parts.extend(last);
        return if matches!(ast.node, Node::Or(_)) { Ast::new(Node::Or(parts), ast.range) } else { ast };
    };
    *at_end = Some(When { condition: Ast::all_of(parts.split_off(end + 1)), then: Vec::new() });
    parts.pop();
    Ast::all_of(parts).unwrap_or(ast)
}

fn amount(parser: &mut Parser<'_>) -> Read<Amount> {
    let value = parser.period()?;
    let counts_events = parser.eat("events") || parser.eat("event");
    let has_unit = value.any(|part| matches!(part.node, Node::Duration(_) | Node::Literal(Value::String(_))));
    if counts_events == has_unit {
        return Err(parser.expected("either a unit of time or `events`"));
    }
    Ok(Amount { value, counts_events })
}
