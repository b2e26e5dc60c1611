//! EPL's `match_recognize (…)` clause.

use std::ops::Range;

use weir_core::{
    event::{Micros, Value},
    expr::{Ast, Checker, Parser, Scope},
    fault::TextError,
};

use super::{
    compile::Compiler,
    rule::{Policy, Reporting, Rule, Skip},
    syntax::RowPattern,
};

/// An expression with its name, and where that stands.
type Named = ((String, Range<usize>), Ast);

#[derive(Clone, Debug)]
pub struct MatchRecognize {
    /// The host works these out for each event, and gives their values as the key.
    pub partition_by: Vec<Ast>,
    measures: Vec<Named>,
    all_matches: bool,
    skip: Skip,
    pattern: RowPattern,
    interval: Option<Ast>,
    defines: Vec<Named>,
}

fn list<T>(
    parser: &mut Parser<'_>,
    item: impl Fn(&mut Parser<'_>) -> Result<T, TextError>,
) -> Result<Vec<T>, TextError> {
    let mut items = vec![item(parser)?];
    while parser.eat(",") {
        items.push(item(parser)?);
    }
    Ok(items)
}

fn measure(parser: &mut Parser<'_>) -> Result<Named, TextError> {
    let value = parser.expression()?;
    parser.expect("as")?;
    Ok((parser.name("a name for the measure")?, value))
}

fn define(parser: &mut Parser<'_>) -> Result<Named, TextError> {
    let name = parser.name("a variable")?;
    parser.expect("as")?;
    Ok((name, parser.expression()?))
}

fn skip(parser: &mut Parser<'_>) -> Result<Skip, TextError> {
    let modes = [
        (["past", "last", "row"], Skip::PastLastRow),
        (["to", "next", "row"], Skip::ToNextRow),
        (["to", "current", "row"], Skip::ToCurrentRow),
    ];
    let mode = modes.into_iter().find(|(words, _)| parser.eat_all(words));
    mode.map(|(_, skip)| skip).ok_or_else(|| parser.expected("`past last row`, `to next row` or `to current row`"))
}

impl MatchRecognize {
    /// Reads the parentheses that follow the word `match_recognize`.
    pub fn read(parser: &mut Parser<'_>) -> Result<MatchRecognize, TextError> {
        parser.expect("(")?;
        let partition_by =
            if parser.eat_all(&["partition", "by"]) { list(parser, |parser| parser.expression())? } else { Vec::new() };
        parser.expect("measures")?;
        let measures = list(parser, measure)?;
        let all_matches = parser.eat_all(&["all", "matches"]);
        let skip = if parser.eat_all(&["after", "match", "skip"]) { skip(parser)? } else { Skip::PastLastRow };
        parser.expect("pattern")?;
        parser.expect("(")?;
        let pattern = RowPattern::read(parser)?;
        parser.expect(")")?;
        let interval = parser.eat("interval").then(|| parser.period()).transpose()?;
        let start = parser.offset();
        if parser.eat_all(&["or", "terminated"]) {
            return Err(TextError::new(parser.range_from(start), "`or terminated` is not supported")
                .with_help("a `match` node with `within` reports a match as soon as it cannot grow".to_owned()));
        }
        let defines = if parser.eat("define") { list(parser, define)? } else { Vec::new() };
        parser.expect(")")?;
        Ok(MatchRecognize { partition_by, measures, all_matches, skip, pattern, interval, defines })
    }

    /// The rule; `None` after recording its errors. `text` is what the clause was read from, `events` binds the fields
    /// of one event, and `rows_leave` says whether there is a data window, so that [`Rule::leave`] will be called.
    pub fn compile(
        &self,
        text: &str,
        events: &mut dyn Scope,
        rows_leave: bool,
        max_partial_matches: u64,
        checker: &mut Checker,
    ) -> Option<Rule> {
        let errors_before = checker.errors.len();
        let interval = self.interval.as_ref().and_then(|interval| constant_length(interval, checker));
        let reporting = Reporting::Esper { all_matches: self.all_matches, interval, rows_leave };
        let policy = Policy { reporting, skip: self.skip, max_partial_matches };
        let compiler = Compiler::new(self.pattern.clone(), policy, events);
        let mut compiler = compiler.map_err(|error| checker.errors.push(error)).ok()?;
        for ((name, range), value) in &self.measures {
            compiler.measure(name, value, checker);
            checker.errors.extend(repeated(&self.measures, name, range));
        }
        for ((name, range), condition) in &self.defines {
            match self.pattern.known_variable(name, range.clone()) {
                Ok(variable) => compiler.define(variable, condition, text, checker),
                Err(error) => checker.errors.push(error),
            }
            checker.errors.extend(repeated(&self.defines, name, range));
        }
        compiler.finish().filter(|_| checker.errors.len() == errors_before)
    }
}

fn repeated(all: &[Named], name: &str, range: &Range<usize>) -> Option<TextError> {
    let is_repeat = all.iter().any(|((other, place), _)| other == name && place.start < range.start);
    is_repeat.then(|| TextError::new(range.clone(), format!("`{name}` is given twice")))
}

fn constant_length(interval: &Ast, checker: &mut Checker) -> Option<Micros> {
    if let Some(Value::Int(length @ 1..)) = checker.duration(interval, &mut ())?.as_constant() {
        return Some(*length);
    }
    checker.errors.push(TextError::new(interval.range.clone(), "the interval must be more than zero"));
    None
}
