//! Says why a condition did not hold, with its values and its margin.
//!
//! Binding a name may change a scope, as a `lag` does by asking for more state. So the bindings are noted while the
//! whole condition is compiled, and its parts are compiled from those notes when someone first asks.

use std::sync::OnceLock;

use super::{Ast, Binding, Checker, Comparison, Dialect, Expr, Node, Row, Scope, quoted};
use crate::event::{
    Value,
    time::{SECOND, format_duration, format_margin},
};

/// How many reasons, or fields in one reason, are spelled out.
const MOST_SHOWN: usize = 5;

/// Why something gave no result, and how near it came to giving one.
#[derive(Clone, Debug, PartialEq)]
pub struct Shortfall {
    /// In plain words, as in "hits is 3, not at least 7 (4 short)".
    pub reason: String,
    /// Zero for a bare miss. Each failed test adds up to one, which is what a test with no margin adds.
    pub gap: f64,
}

impl Shortfall {
    /// A number that had to reach `target`.
    pub fn of_number(reason: String, value: f64, target: f64) -> Shortfall {
        let distance = (value - target).abs();
        let scale = if target == 0.0 { 1.0 } else { target.abs() };
        Shortfall { reason, gap: if distance.is_finite() { distance / (distance + scale) } else { 1.0 } }
    }

    /// The same shortfall in other words.
    pub fn worded(self, words: impl FnOnce(String) -> String) -> Shortfall {
        Shortfall { reason: words(self.reason), ..self }
    }
}

impl From<String> for Shortfall {
    fn from(reason: String) -> Shortfall {
        Shortfall { reason, gap: 1.0 }
    }
}

/// A number with no more digits than a reader can use, so that `59.03999999999999` is `59.04`.
pub fn readable(number: f64) -> String {
    let rounded = format!("{number:.11e}").parse().unwrap_or(number);
    if rounded == 0.0 || (1e-6..1e15).contains(&rounded.abs()) { rounded.to_string() } else { format!("{rounded:e}") }
}

/// A condition in any scope that can say why it did not hold.
pub struct Explained {
    /// The condition itself.
    pub expr: Expr,
    ast: Ast,
    /// The stretch of the text that the tree was read from, and where that begins.
    text: (String, usize),
    dialect: Dialect,
    bindings: Bindings,
    parts: OnceLock<Part>,
}

/// What a scope said of each tree that it gave a meaning.
#[derive(Default)]
struct Bindings {
    trees: Vec<(Ast, Binding)>,
    live_time_slot: Option<usize>,
}

struct Noting<'a> {
    scope: &'a mut dyn Scope,
    bindings: Bindings,
}

impl Scope for Noting<'_> {
    fn bind(&mut self, ast: &Ast, checker: &mut Checker) -> Binding {
        let binding = self.scope.bind(ast, checker);
        if !matches!(binding, Binding::Pass) {
            self.bindings.trees.push((ast.clone(), binding.clone()));
        }
        binding
    }

    fn names(&self) -> Vec<String> {
        self.scope.names()
    }

    fn functions(&self) -> Vec<String> {
        self.scope.functions()
    }

    fn live_time_slot(&mut self) -> Option<usize> {
        self.bindings.live_time_slot = self.scope.live_time_slot();
        self.bindings.live_time_slot
    }
}

impl Scope for &Bindings {
    fn bind(&mut self, ast: &Ast, _: &mut Checker) -> Binding {
        self.trees.iter().find(|(known, _)| known == ast).map_or(Binding::Pass, |(_, binding)| binding.clone())
    }

    fn live_time_slot(&mut self) -> Option<usize> {
        self.live_time_slot
    }
}

/// A piece of the condition, which can be evaluated alone.
struct Part {
    source: String,
    expr: Expr,
    structure: Structure,
}

enum Structure {
    /// `and` or `or`, and the value that settles it.
    Logic(Vec<Part>, bool),
    Not(Box<Part>),
    Compare(Comparison, Box<[Part; 2]>),
    /// The value and its two bounds, and whether each bound is inside the range.
    Between(Box<[Part; 3]>, [bool; 2]),
    /// Anything else, with the values that it reads.
    Other(Vec<Part>),
}

impl Explained {
    /// `ast` was read from `text`. The scope is asked nothing that compiling the condition alone would not ask.
    pub fn compile(ast: Ast, text: &str, scope: &mut dyn Scope, checker: &mut Checker) -> Option<Explained> {
        let mut noting = Noting { scope, bindings: Bindings::default() };
        let mut stretch = ast.range.clone();
        ast.walk(&mut |part| {
            stretch = stretch.start.min(part.range.start)..stretch.end.max(part.range.end);
            true
        });
        Some(Explained {
            expr: checker.condition(&ast, &mut noting)?,
            ast,
            text: (text.get(stretch.clone()).unwrap_or_default().to_owned(), stretch.start),
            dialect: checker.dialect,
            bindings: noting.bindings,
            parts: OnceLock::new(),
        })
    }

    /// Why the condition is not true for this row.
    pub fn shortfall<'a>(&'a self, row: &impl Row<'a>) -> Shortfall {
        let whole = self.parts.get_or_init(|| self.condition(&self.ast, self.expr.clone()));
        whole.shortfall(true, &|part: &'a Part| part.expr.eval(row).map(Value::into_owned).unwrap_or_default())
    }

    fn source(&self, ast: &Ast) -> String {
        let (text, start) = &self.text;
        text.get(ast.range.start - start..ast.range.end - start)
            .unwrap_or_default()
            .lines()
            .map(str::trim)
            .collect::<Vec<_>>()
            .join(" ")
    }

    fn value(&self, ast: &Ast) -> Option<Part> {
        let expr = Checker::new(self.dialect).compile(ast, &mut &self.bindings)?;
        Some(Part { source: self.source(ast), expr, structure: Structure::Other(Vec::new()) })
    }

    fn inner_condition(&self, ast: &Ast) -> Option<Part> {
        Some(self.condition(ast, Checker::new(self.dialect).condition(ast, &mut &self.bindings)?))
    }

    fn condition(&self, ast: &Ast, expr: Expr) -> Part {
        let structure = self.structure(ast).unwrap_or_else(|| Structure::Other(self.values_read_by(ast)));
        Part { source: self.source(ast), expr, structure }
    }

    fn structure(&self, ast: &Ast) -> Option<Structure> {
        Some(match &ast.node {
            Node::And(parts) | Node::Or(parts) => {
                let parts = parts.iter().map(|part| self.inner_condition(part)).collect::<Option<_>>()?;
                Structure::Logic(parts, matches!(ast.node, Node::Or(_)))
            }
            // `not in`, `not like` and `is not` have no inner text of their own to show.
            Node::Not(inner) if inner.range != ast.range => Structure::Not(Box::new(self.inner_condition(inner)?)),
            Node::Compare(comparison, left, right) => {
                Structure::Compare(*comparison, Box::new([self.value(left)?, self.value(right)?]))
            }
            Node::Between { parts, includes, is_negated: false } => {
                let [value, low, high] = &**parts;
                Structure::Between(Box::new([self.value(value)?, self.value(low)?, self.value(high)?]), *includes)
            }
            _ => return None,
        })
    }

    fn values_read_by(&self, ast: &Ast) -> Vec<Part> {
        let mut found = Vec::new();
        ast.walk(&mut |part| {
            let is_value = matches!(part.node, Node::Name(_) | Node::Member(..) | Node::Index(..))
                || self.bindings.trees.iter().any(|(bound, _)| bound == part);
            if is_value && found.len() < MOST_SHOWN && !found.contains(&part) {
                found.push(part);
            }
            !is_value
        });
        found.into_iter().filter_map(|part| self.value(part)).collect()
    }
}

/// Works out a part's value for the row in question.
type Evaluate<'a, 'f> = &'f dyn Fn(&'a Part) -> Value<'static>;

impl Part {
    fn is_constant(&self) -> bool {
        self.expr.as_constant().is_some()
    }

    fn shown(&self, value: &Value<'_>) -> String {
        match value {
            Value::Float(seconds) if self.expr.is_duration() => format_duration((seconds * SECOND as f64) as i64),
            Value::Float(number) => readable(*number),
            value => quoted(value),
        }
    }

    fn stated<'a>(&'a self, evaluate: Evaluate<'a, '_>) -> String {
        format!("{} is {}", self.source, self.shown(&evaluate(self)))
    }

    fn shortfall<'a>(&'a self, wanted: bool, evaluate: Evaluate<'a, '_>) -> Shortfall {
        match &self.structure {
            Structure::Not(inner) => inner.shortfall(!wanted, evaluate),
            Structure::Logic(parts, decisive) => {
                let at_fault = parts.iter().filter(|part| evaluate(part) != wanted.into());
                joined(at_fault.map(|part| part.shortfall(wanted, evaluate)).collect(), wanted == *decisive)
            }
            Structure::Compare(comparison, sides) => match &**sides {
                [left, right] if left.is_constant() => mismatch(comparison.flipped(), wanted, [right, left], evaluate),
                [left, right] => mismatch(*comparison, wanted, [left, right], evaluate),
            },
            Structure::Between(parts, includes) if wanted => {
                let [value, low, high] = &**parts;
                let (comparison, bound) = match (evaluate(value).total_cmp(&evaluate(low)).is_le(), includes) {
                    (true, [true, _]) => (Comparison::GreaterOrEqual, low),
                    (true, _) => (Comparison::Greater, low),
                    (false, [_, true]) => (Comparison::LessOrEqual, high),
                    (false, _) => (Comparison::Less, high),
                };
                mismatch(comparison, true, [value, bound], evaluate)
            }
            Structure::Between(parts, _) => self.consequence_of(&parts[..1], evaluate),
            Structure::Other(values) if values.iter().all(|value| value.source == self.source) => {
                self.stated(evaluate).into()
            }
            Structure::Other(values) => self.consequence_of(values, evaluate),
        }
    }

    fn consequence_of<'a>(&'a self, values: &'a [Part], evaluate: Evaluate<'a, '_>) -> Shortfall {
        let facts: Vec<_> = values.iter().map(|value| value.stated(evaluate)).collect();
        format!("{}, so `{}` is {}", facts.join(" and "), self.source, evaluate(self)).into()
    }
}

/// Of alternatives, the nearest decides the gap. Otherwise every failure has to be made good.
fn joined(failures: Vec<Shortfall>, are_alternatives: bool) -> Shortfall {
    let gaps = failures.iter().map(|failure| failure.gap);
    let gap = if are_alternatives { gaps.reduce(f64::min).unwrap_or(1.0) } else { gaps.sum() };
    let mut reasons: Vec<String> = failures.iter().take(MOST_SHOWN).map(|failure| failure.reason.clone()).collect();
    if let more @ 1.. = failures.len() - reasons.len() {
        reasons.push(format!("{more} more {} fail", if are_alternatives { "alternatives" } else { "tests" }));
    }
    reasons.dedup();
    Shortfall { reason: reasons.join("; "), gap }
}

fn mismatch<'a>(comparison: Comparison, wanted: bool, sides: [&'a Part; 2], evaluate: Evaluate<'a, '_>) -> Shortfall {
    if let Some(null) = sides.into_iter().find(|side| evaluate(side).is_null()) {
        return null.stated(evaluate).into();
    }
    let [subject, other] = sides;
    let (relation, side) = match (comparison, wanted) {
        (Comparison::Equal, true) | (Comparison::NotEqual, false) => ("", None),
        (Comparison::Equal, false) | (Comparison::NotEqual, true) => ("different from ", None),
        (Comparison::Less, true) | (Comparison::GreaterOrEqual, false) => ("less than ", Some("over")),
        (Comparison::LessOrEqual, true) | (Comparison::Greater, false) => ("at most ", Some("over")),
        (Comparison::Greater, true) | (Comparison::LessOrEqual, false) => ("more than ", Some("short")),
        (Comparison::GreaterOrEqual, true) | (Comparison::Less, false) => ("at least ", Some("short")),
    };
    let values = sides.map(evaluate);
    let target = match other.is_constant() {
        true if other.source.contains("${") => subject.shown(&values[1]),
        true => other.source.clone(),
        false => format!("{} ({})", other.source, other.shown(&values[1])),
    };
    let reason = format!("{}, not {relation}{target}", subject.stated(evaluate));
    let (shortfall, margin) = match &values {
        [Value::Timestamp(time), Value::Timestamp(bound)] => {
            let distance = time.saturating_sub(*bound).saturating_abs();
            (Shortfall::of_number(reason, distance as f64 / SECOND as f64, 0.0), format_margin(distance))
        }
        [value, bound] if let Some((value, bound)) = value.as_f64().zip(bound.as_f64()) => {
            (Shortfall::of_number(reason, value, bound), subject.shown(&Value::Float((value - bound).abs())))
        }
        _ => return reason.into(),
    };
    match side.filter(|_| shortfall.gap > 0.0) {
        Some(side) => shortfall.worded(|reason| format!("{reason} ({margin} {side})")),
        None => shortfall,
    }
}
