//! Which row patterns Flink can match, and where it would choose other matches than SQL does.

use std::cmp::Ordering;

use weir_core::expr::{Ast, Checker, Comparison, Dialect, Node};
use weir_rules::{RowPattern, RowTerm};

use super::{label, qualified};
use crate::export::flink::{
    context::Context,
    verdict::{FlinkResult, refuse},
};

/// Flink makes a state for each repetition.
const MOST_REPEATS: u32 = 1000;

struct Element {
    variable: u32,
    min: u32,
    max: Option<u32>,
    is_greedy: bool,
    condition: Option<Ast>,
}

/// Variables in a row, each there once.
pub struct VariableSequence<'a> {
    pattern: &'a RowPattern,
    elements: Vec<Element>,
}

/// Whether one row can satisfy two conditions.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Overlap {
    Never,
    Perhaps,
    Surely,
}

impl<'a> VariableSequence<'a> {
    pub fn of(cx: &Context<'_>, pattern: &'a RowPattern) -> FlinkResult<VariableSequence<'a>> {
        let mut shape = VariableSequence { pattern, elements: Vec::new() };
        shape.add(&pattern.term)?;
        for (name, text) in cx.entries("define") {
            let element = shape.elements.iter_mut().find(|element| Some(element.variable) == pattern.variable(&name));
            element.into_iter().try_for_each(|element| cx.parse(&text).map(|ast| element.condition = Some(ast)))?;
        }
        shape.check_end()?;
        if shape.varies() {
            let message = "where attempts overlap, Flink takes the one that ends first, and may report it late or, at the end of the input, never";
            let suggestion = "a pattern of a fixed number of rows is exact";
            cx.differs(message, suggestion);
            let message = "a match that waits for an earlier attempt to fail has the time of its last row in Flink, and in Weir the time at which the wait ends";
            cx.differs(message, suggestion);
        }
        (0..shape.elements.len()).try_for_each(|index| shape.settle_greed(cx, index))?;
        Ok(shape)
    }

    fn add(&mut self, term: &RowTerm) -> FlinkResult<()> {
        let (variable, min, max, is_greedy) = match only_part(term) {
            RowTerm::Sequence(parts) => return parts.iter().try_for_each(|part| self.add(part)),
            RowTerm::Row(variable) => (*variable, 1, Some(1), true),
            RowTerm::Repeat { term, min, max, is_greedy } if let RowTerm::Row(variable) = only_part(term) => {
                (*variable, *min, *max, *is_greedy)
            }
            RowTerm::Repeat { .. } => {
                return refuse("Flink cannot repeat a group", "write the group out, with new variables");
            }
            RowTerm::Empty | RowTerm::Start | RowTerm::End | RowTerm::Excluded(_) => {
                return refuse("Flink has no anchors, exclusions or empty patterns", "write the pattern without them");
            }
            _ => return refuse("Flink has neither `|` nor PERMUTE", "use one variable whose condition has an `or`"),
        };
        let name = self.pattern.name(variable);
        if self.elements.iter().any(|element| element.variable == variable) {
            return refuse(
                format!("Flink takes a variable only once, and `{name}` comes twice"),
                "give the second another name",
            );
        }
        if max == Some(0) || max.unwrap_or(min) > MOST_REPEATS {
            return refuse(
                format!("Flink cannot count `{name}` so often"),
                format!("use bounds from 1 to {MOST_REPEATS}"),
            );
        }
        self.elements.push(Element { variable, min, max, is_greedy, condition: None });
        Ok(())
    }

    /// Flink reports a match with its last row, so that must be known to be the last.
    fn check_end(&mut self) -> FlinkResult<()> {
        match self.elements.last_mut() {
            Some(last) if last.min > 0 && (!last.is_greedy || last.max == Some(last.min)) => last.max = Some(last.min),
            _ => {
                let message = "Flink cannot end a pattern with a variable that may take more rows, or none";
                return refuse(message, "end it with a variable for the row that breaks the run");
            }
        }
        Ok(())
    }

    /// Flink's greedy variables never give a row back. Where no row fits both a variable and those that may follow,
    /// greed makes no difference, and its reluctant ones do the same job without fault.
    fn settle_greed(&mut self, cx: &Context<'_>, index: usize) -> FlinkResult<()> {
        let element = &self.elements[index];
        let after = &self.elements[index + 1..];
        if element.max == Some(element.min) || !element.is_greedy {
            return Ok(());
        }
        let reachable = after.iter().position(|next| next.min > 0).map_or(after.len(), |required| required + 1);
        let overlaps =
            after[..reachable].iter().map(|next| (self.overlap(element, next), self.pattern.name(next.variable)));
        let name = self.pattern.name(element.variable);
        let message = |next| format!("Flink's `{name}` never gives back a row that `{next}` needs");
        let suggestion = |next| format!("make the conditions of `{name}` and `{next}` exclude each other");
        match overlaps.max() {
            Some((Overlap::Surely, next)) => return refuse(message(next), suggestion(next)),
            Some((Overlap::Perhaps, next)) => cx.differs(message(next), suggestion(next)),
            _ => self.elements[index].is_greedy = false,
        }
        Ok(())
    }

    fn overlap(&self, run: &Element, next: &Element) -> Overlap {
        let (Some(first), Some(second)) = (&run.condition, &next.condition) else {
            return if run.condition.is_none() { Overlap::Surely } else { Overlap::Perhaps };
        };
        let tests = |element: &Element, condition: &Ast| -> Vec<Option<Test>> {
            condition.conjuncts().into_iter().map(|part| self.test(part, element, [run, next])).collect()
        };
        let first = tests(run, first);
        let second = tests(next, second);
        let pairs = first.iter().flatten().flat_map(|a| second.iter().flatten().map(|b| a.overlap(b)));
        match pairs.min() {
            Some(Overlap::Never) => Overlap::Never,
            Some(Overlap::Surely) if first.len() == 1 && second.len() == 1 => Overlap::Surely,
            _ => Overlap::Perhaps,
        }
    }

    /// A comparison whose sides have the same values whichever of the two variables the row is tried for.
    fn test(&self, ast: &Ast, own: &Element, [run, next]: [&Element; 2]) -> Option<Test> {
        let Node::Compare(comparison, left, right) = &ast.node else { return None };
        let side = |ast: &Ast| {
            if let Some((_, bare)) = qualified(self.pattern, ast).filter(|(variable, _)| *variable == own.variable) {
                return Some(bare);
            }
            let mut is_stable = true;
            ast.walk(&mut |part| {
                let variable = |ast| qualified(self.pattern, ast).map(|(variable, _)| variable);
                let is_first_row = matches!(&part.node, Node::Call(call) if call.name == "first" && call.is_plain()
                    && call.args.len() == 1 && run.min > 0 && variable(&call.args[0]) == Some(run.variable));
                is_stable &=
                    variable(part).is_none_or(|variable| variable != run.variable && variable != next.variable);
                !is_first_row
            });
            is_stable.then(|| ast.clone())
        };
        Some(Test { comparison: *comparison, left: side(left)?, right: side(right)? })
    }

    /// Whether matches can differ in length.
    pub fn varies(&self) -> bool {
        self.elements.iter().any(|element| element.max != Some(element.min))
    }

    pub fn conditions(&self) -> impl Iterator<Item = (u32, &Ast)> {
        self.elements.iter().filter_map(|element| Some((element.variable, element.condition.as_ref()?)))
    }

    pub fn spelled(&self) -> String {
        let element = |element: &Element| {
            let reluctant = if element.is_greedy { "" } else { "?" };
            let quantifier = match (element.min, element.max) {
                (1, Some(1)) => String::new(),
                (0, Some(1)) => "?".to_owned(),
                (min, Some(max)) if min == max => format!("{{{min}}}"),
                (0, None) => format!("*{reluctant}"),
                (1, None) => format!("+{reluctant}"),
                (min, max) => format!("{{{min},{}}}{reluctant}", max.map(|max| max.to_string()).unwrap_or_default()),
            };
            label(self.pattern, element.variable) + &quantifier
        };
        self.elements.iter().map(element).collect::<Vec<_>>().join(" ")
    }

    pub fn skip(&self, cx: &Context<'_>) -> FlinkResult<String> {
        let text = cx.text("after_match").unwrap_or_else(|| "past last row".to_owned());
        let lower = text.to_lowercase();
        let end = match lower.split_whitespace().skip_while(|word| *word == "skip").collect::<Vec<_>>()[..] {
            ["past", "last", "row"] => return Ok("SKIP PAST LAST ROW".to_owned()),
            ["to", "next", "row"] => return Ok("SKIP TO NEXT ROW".to_owned()),
            ["to", "first", _] => "FIRST",
            _ => "LAST",
        };
        let name = text.split_whitespace().last().unwrap_or_default().trim_matches(['"', '`']);
        let place = self.elements.iter().position(|element| Some(element.variable) == self.pattern.variable(name));
        let rows_before = |index: usize| {
            let own = if end == "LAST" { self.elements[index].min - 1 } else { 0 };
            own + self.elements[..index].iter().map(|element| element.min).sum::<u32>()
        };
        match place.filter(|index| self.elements[*index].min > 0 && rows_before(*index) > 0) {
            Some(index) => Ok(format!("SKIP TO {end} {}", label(self.pattern, self.elements[index].variable))),
            None => refuse(format!("Flink fails if a match lacks `{name}` or begins there"), "use `skip to next row`"),
        }
    }
}

/// The term without the groups of one part around it.
fn only_part(term: &RowTerm) -> &RowTerm {
    match term {
        RowTerm::Choice(parts) | RowTerm::Sequence(parts) if parts.len() == 1 => only_part(&parts[0]),
        other => other,
    }
}

struct Test {
    comparison: Comparison,
    left: Ast,
    right: Ast,
}

impl Test {
    fn overlap(&self, other: &Test) -> Overlap {
        use Ordering::{Equal, Greater, Less};
        let constant = |ast: &Ast| Checker::new(Dialect::Sql).compile(ast, &mut ())?.as_constant().cloned();
        // Where a value can lie, as how it compares with this test's right side and with the other's.
        let places: &[(Ordering, Ordering)] = match constant(&self.right).zip(constant(&other.right)) {
            _ if self.left == other.right && self.right == other.left => {
                &[(Less, Greater), (Equal, Equal), (Greater, Less)]
            }
            _ if self.left != other.left => return Overlap::Perhaps,
            _ if self.right == other.right => &[(Less, Less), (Equal, Equal), (Greater, Greater)],
            Some((a, b)) if a.compare(&b) == Some(Less) => {
                &[(Less, Less), (Equal, Less), (Greater, Less), (Greater, Equal), (Greater, Greater)]
            }
            Some((a, b)) if a.compare(&b) == Some(Greater) => {
                &[(Less, Less), (Less, Equal), (Less, Greater), (Equal, Greater), (Greater, Greater)]
            }
            _ => return Overlap::Perhaps,
        };
        let fits_both =
            places.iter().any(|(own, others)| self.comparison.holds(*own) && other.comparison.holds(*others));
        if fits_both { Overlap::Surely } else { Overlap::Never }
    }
}
