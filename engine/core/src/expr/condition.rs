//! A condition on one event that can say, in plain words, why it did not hold.

use std::sync::{Arc, OnceLock};

use super::{
    Ast, Checker, Comparison, Dialect, Evaluated, EventExpr, EventScope, Exprs, Interest, Node, Noisy, SoughtText,
    quoted,
};
use crate::{
    chance::Chance,
    event::{Batch, Schema, Value},
};

/// How many reasons, or fields in one reason, are spelled out.
const MOST_SHOWN: usize = 5;

pub struct Condition {
    test: EventExpr,
    noisy: Noisy,
    ast: Ast,
    text: String,
    schema: Arc<Schema>,
    /// The condition's parts, which are compiled only when someone asks why it did not hold.
    parts: OnceLock<Option<Part>>,
}

/// A piece of the condition, which can be evaluated alone.
struct Part {
    source: String,
    expr: EventExpr,
    structure: Structure,
}

enum Structure {
    /// `and` or `or`, and the value that settles it.
    Logic(Vec<Part>, bool),
    Not(Box<Part>),
    Compare(Comparison, Box<[Part; 2]>),
    /// Anything else, with the fields that it reads.
    Other(Vec<Part>),
}

impl Condition {
    /// `ast` was read from `text`. If the condition [`Self::is_noisy`], only [`Self::chances`] gives its answer.
    pub fn compile(ast: Ast, text: &str, schema: &Arc<Schema>, checker: &mut Checker) -> Option<Condition> {
        let (test, noisy) = checker.with_known_noise(|checker| EventExpr::condition(&ast, schema, checker));
        Some(Condition {
            test: test?,
            noisy,
            ast,
            text: text.to_owned(),
            schema: schema.clone(),
            parts: OnceLock::new(),
        })
    }

    pub fn is_noisy(&self) -> bool {
        !self.noisy.is_empty()
    }

    /// For each event, the chance that the condition holds for the event's true values.
    pub fn chances(&self, batch: &Batch) -> Vec<Result<Chance, String>> {
        let columns = self.test.scope.columns(batch);
        let chance = |row| {
            self.noisy.chance(&self.test.expr, &|slot: usize| columns[slot].get(row), &|_| Some(batch.noises(row)))
        };
        (0..batch.len()).map(chance).collect()
    }

    pub fn evaluate(&self, batch: &Batch) -> Evaluated {
        self.test.evaluate(batch)
    }

    /// The values that this condition demands of fields. Each interest's `place` is a field's index in the schema.
    pub fn interests(&self) -> Vec<Interest> {
        let expr = &self.test.expr;
        let scope = &self.test.scope;
        let spans = Vec::from_iter(expr.span().and_then(|span| Some(span.at(scope.field_in(span.place)?))));
        let by_field =
            |one: Interest| Some(Interest { place: scope.field_in(one.place)?, spans: spans.clone(), ..one });
        expr.interests().into_iter().filter(|_| !self.is_noisy()).filter_map(by_field).collect()
    }

    /// What this condition demands of some text, if anything.
    pub fn sought_text(&self) -> Option<SoughtText> {
        self.test.sought_text().filter(|_| !self.is_noisy())
    }

    /// Why the condition is not true for this event, as in "outcome is 'FAILURE', not 'failure'".
    pub fn why_not(&self, batch: &Batch, row: usize) -> String {
        match self.parts.get_or_init(|| self.part(&self.ast, true)) {
            Some(whole) => whole.why_not(true, &batch.slice(row..row + 1)),
            None => format!("`{}` is not true", self.text),
        }
    }

    fn part(&self, ast: &Ast, is_condition: bool) -> Option<Part> {
        let structure = match &ast.node {
            _ if !is_condition => Structure::Other(Vec::new()),
            Node::And(parts) | Node::Or(parts) => {
                let parts = parts.iter().map(|part| self.part(part, true)).collect::<Option<_>>()?;
                Structure::Logic(parts, matches!(ast.node, Node::Or(_)))
            }
            // `not in`, `not like` and `is not` have no inner text of their own to show.
            Node::Not(inner) if inner.range != ast.range => Structure::Not(Box::new(self.part(inner, true)?)),
            Node::Compare(comparison, left, right) => {
                Structure::Compare(*comparison, Box::new([self.part(left, false)?, self.part(right, false)?]))
            }
            _ => Structure::Other(fields(ast).into_iter().filter_map(|field| self.part(field, false)).collect()),
        };
        let compile = if is_condition { EventExpr::condition } else { EventExpr::compile };
        let expr = compile(ast, &self.schema, &mut Checker::new(Dialect::Sql))?;
        Some(Part {
            source: ast.source(&self.text).lines().map(str::trim).collect::<Vec<_>>().join(" "),
            expr,
            structure,
        })
    }
}

/// Conditions without noise on the same events, which share the work that they have in common.
pub struct Conditions {
    scope: EventScope,
    tests: Exprs,
    count: usize,
}

impl Conditions {
    /// `None` if there are none, or one is noisy.
    pub fn new(conditions: &[&Condition]) -> Option<Conditions> {
        let mut scope = EventScope::new(&conditions.first()?.schema);
        let compile = |condition: &&Condition| {
            Checker::new(Dialect::Sql).condition(&condition.ast, &mut scope).filter(|_| !condition.is_noisy())
        };
        let tests: Vec<_> = conditions.iter().map(compile).collect::<Option<_>>()?;
        Some(Conditions { scope, tests: Exprs::new(&tests), count: tests.len() })
    }

    /// Each condition's verdicts.
    pub fn evaluate(&self, batch: &Batch) -> Vec<Evaluated> {
        let columns = self.scope.over(batch);
        let mut evaluation = self.tests.on(batch.len(), &columns);
        (0..self.count).map(|number| evaluation.result(number)).collect()
    }
}

fn fields(ast: &Ast) -> Vec<&Ast> {
    let mut found = Vec::new();
    ast.walk(&mut |part| {
        let is_field = matches!(part.node, Node::Name(_) | Node::Member(..) | Node::Index(..));
        if is_field && found.len() < MOST_SHOWN && !found.contains(&part) {
            found.push(part);
        }
        !is_field
    });
    found
}

impl Part {
    fn value(&self, event: &Batch) -> Value<'static> {
        self.expr.evaluate(event).column.get(0).into_owned()
    }

    fn is_constant(&self) -> bool {
        self.expr.expr.as_constant().is_some()
    }

    fn stated(&self, event: &Batch) -> String {
        let unit = if self.expr.expr.is_duration() && !self.value(event).is_null() { "s" } else { "" };
        format!("{} is {}{unit}", self.source, quoted(&self.value(event)))
    }

    fn why_not(&self, wanted: bool, event: &Batch) -> String {
        match &self.structure {
            Structure::Not(inner) => inner.why_not(!wanted, event),
            Structure::Logic(parts, decisive) => {
                let at_fault = parts.iter().filter(|part| part.value(event) != wanted.into());
                let shown = if wanted == *decisive { MOST_SHOWN } else { 1 };
                let mut reasons: Vec<_> = at_fault.take(shown).map(|part| part.why_not(wanted, event)).collect();
                if shown > 1 && parts.len() > shown {
                    reasons.push(format!("{} more alternatives fail", parts.len() - shown));
                }
                reasons.join("; ")
            }
            Structure::Compare(comparison, sides) => match &**sides {
                [left, right] if left.is_constant() => mismatch(comparison.flipped(), wanted, [right, left], event),
                [left, right] => mismatch(*comparison, wanted, [left, right], event),
            },
            Structure::Other(fields) if fields.iter().all(|field| field.source == self.source) => self.stated(event),
            Structure::Other(fields) => {
                let facts: Vec<_> = fields.iter().map(|field| field.stated(event)).collect();
                format!("{}, so `{}` is {}", facts.join(" and "), self.source, self.value(event))
            }
        }
    }
}

fn mismatch(comparison: Comparison, wanted: bool, [subject, other]: [&Part; 2], event: &Batch) -> String {
    if let Some(null) = [subject, other].into_iter().find(|side| side.value(event).is_null()) {
        return null.stated(event);
    }
    let relation = match (comparison, wanted) {
        (Comparison::Equal, true) | (Comparison::NotEqual, false) => "",
        (Comparison::Equal, false) | (Comparison::NotEqual, true) => "different from ",
        (Comparison::Less, true) | (Comparison::GreaterOrEqual, false) => "less than ",
        (Comparison::LessOrEqual, true) | (Comparison::Greater, false) => "at most ",
        (Comparison::Greater, true) | (Comparison::LessOrEqual, false) => "more than ",
        (Comparison::GreaterOrEqual, true) | (Comparison::Less, false) => "at least ",
    };
    let value = quoted(&other.value(event));
    let target = match other.is_constant() {
        true if other.source.contains("${") => value,
        true => other.source.clone(),
        false => format!("{} ({value})", other.source),
    };
    format!("{}, not {relation}{target}", subject.stated(event))
}
