//! Reads a row pattern such as `START (DOWN | FLAT){2,}? UP`.

use std::ops::Range;

use indexmap::{IndexMap, IndexSet};
use weir_core::{
    event::Value,
    expr::{Dialect, Params, Parser, TokenKind},
    fault::TextError,
};

/// `PERMUTE` stands for every order of its parts, so they must be few.
const MAX_PERMUTED: usize = 6;

/// An index into [`RowPattern::variables`], or one that goes on into [`RowPattern::subsets`].
pub type Variable = u32;

#[derive(Clone, Debug)]
pub enum Term {
    Row(Variable),
    Sequence(Vec<Term>),
    /// The earlier a branch, the more it is preferred.
    Choice(Vec<Term>),
    /// The parts in any order, the written order first.
    Permutation(Vec<Term>),
    Repeat {
        term: Box<Term>,
        min: u32,
        max: Option<u32>,
        is_greedy: bool,
    },
    /// `()`, which matches no rows.
    Empty,
    /// `^`, which matches before a key's first row.
    Start,
    /// `$`, which matches after a key's last row.
    End,
    /// `{- … -}`, whose rows are matched but not given out.
    Excluded(Box<Term>),
}

#[derive(Clone, Debug)]
pub struct RowPattern {
    pub term: Term,
    /// In order of first appearance.
    pub variables: IndexSet<String>,
    /// Names for the rows of several variables together.
    pub subsets: IndexMap<String, Vec<Variable>>,
    /// Where it stands in the text that it was read from.
    pub range: Range<usize>,
}

impl Term {
    /// Whether a variable stands under a quantifier that allows several rows.
    pub fn repeats(&self, variable: Variable, is_repeated: bool) -> bool {
        match self {
            Term::Row(own) => is_repeated && *own == variable,
            Term::Sequence(parts) | Term::Choice(parts) | Term::Permutation(parts) => {
                parts.iter().any(|part| part.repeats(variable, is_repeated))
            }
            Term::Repeat { term, max, .. } => term.repeats(variable, is_repeated || *max != Some(1)),
            Term::Excluded(term) => term.repeats(variable, is_repeated),
            Term::Empty | Term::Start | Term::End => false,
        }
    }

    /// Whether it, or any part of it, passes the test.
    pub fn has(&self, test: fn(&Term) -> bool) -> bool {
        test(self)
            || match self {
                Term::Sequence(parts) | Term::Choice(parts) | Term::Permutation(parts) => {
                    parts.iter().any(|part| part.has(test))
                }
                Term::Repeat { term, .. } | Term::Excluded(term) => term.has(test),
                Term::Row(_) | Term::Empty | Term::Start | Term::End => false,
            }
    }
}

impl RowPattern {
    /// Reads a text that is one pattern.
    pub fn parse(text: &str, params: &Params) -> Result<RowPattern, TextError> {
        let mut parser = Parser::new(text, Dialect::Sql, params);
        let pattern = RowPattern::read(&mut parser)?;
        if parser.is_at_end() { Ok(pattern) } else { Err(unexpected(&parser, "a variable")) }
    }

    /// Reads as much as is a pattern.
    pub fn read(parser: &mut Parser<'_>) -> Result<RowPattern, TextError> {
        let start = parser.offset();
        let mut variables = IndexSet::new();
        let term = choice(parser, &mut variables)?;
        Ok(RowPattern { term, variables, subsets: IndexMap::new(), range: parser.range_from(start) })
    }

    /// The variable or the subset of this name.
    pub fn variable(&self, name: &str) -> Option<Variable> {
        let subset = || Some(self.variables.len() + self.subsets.get_index_of(name)?);
        self.variables.get_index_of(name).or_else(subset).map(|index| index as Variable)
    }

    /// Whether the rows of `variable` are among those of `named`, which may be a subset. `None` stands for all rows.
    #[inline]
    pub fn covers(&self, named: Option<Variable>, variable: Variable) -> bool {
        named.is_none_or(|named| match (named as usize).checked_sub(self.variables.len()) {
            None => named == variable,
            Some(subset) => self.subsets[subset].contains(&variable),
        })
    }

    pub fn name(&self, variable: Variable) -> &str {
        &self.variables[variable as usize]
    }
}

fn unexpected(parser: &Parser<'_>, wanted: &str) -> TextError {
    let help = match parser.peek().kind {
        TokenKind::Invalid(_) => return parser.expected(wanted),
        TokenKind::Symbol("*" | "**" | "+" | "?" | "{") => "a quantifier follows a variable or a group in parentheses",
        TokenKind::Symbol("->" | ",") => "variables follow one another with only a space between",
        TokenKind::Symbol("|" | "||") => "one `|` goes between two choices; `?` marks a part that may be missing",
        _ => "a pattern is variables in a row, as in START (DOWN | FLAT)+ UP{2}",
    };
    parser.expected(wanted).with_help(help.to_owned())
}

fn choice(parser: &mut Parser<'_>, variables: &mut IndexSet<String>) -> Result<Term, TextError> {
    let mut branches = Vec::new();
    loop {
        let mut terms = Vec::new();
        while let Some(term) = primary(parser, variables)? {
            terms.push(quantified(parser, term)?);
        }
        if terms.is_empty() {
            return Err(unexpected(parser, "a variable"));
        }
        branches.push(Term::Sequence(terms));
        if !parser.eat("|") {
            return Ok(Term::Choice(branches));
        }
    }
}

fn primary(parser: &mut Parser<'_>, variables: &mut IndexSet<String>) -> Result<Option<Term>, TextError> {
    let start = parser.offset();
    let term = if parser.eat_all(&["(", ")"]) {
        return Ok(Some(Term::Empty));
    } else if parser.eat("^") {
        return Ok(Some(Term::Start));
    } else if parser.eat("$") {
        return Ok(Some(Term::End));
    } else if parser.eat_all(&["{", "-"]) {
        let term = Term::Excluded(Box::new(parser.nested(|parser| choice(parser, variables))?));
        return if parser.eat_all(&["-", "}"]) { Ok(Some(term)) } else { Err(unexpected(parser, "`-}`")) };
    } else if parser.eat("(") {
        parser.nested(|parser| choice(parser, variables))?
    } else if parser.eat_all(&["permute", "("]) || parser.eat_all(&["match_recognize_permute", "("]) {
        let mut parts = Vec::new();
        while parts.is_empty() || parser.eat(",") {
            parts.push(parser.nested(|parser| choice(parser, variables))?);
        }
        if parts.len() > MAX_PERMUTED {
            return Err(TextError::new(
                parser.range_from(start),
                format!("PERMUTE takes at most {MAX_PERMUTED} parts"),
            ));
        }
        Term::Permutation(parts)
    } else if matches!(parser.peek().kind, TokenKind::Word | TokenKind::QuotedName(_)) {
        return Ok(Some(Term::Row(variables.insert_full(parser.name("a variable")?.0).0 as Variable)));
    } else {
        return Ok(None);
    };
    if parser.eat(")") { Ok(Some(term)) } else { Err(unexpected(parser, "`)`")) }
}

fn quantified(parser: &mut Parser<'_>, term: Term) -> Result<Term, TextError> {
    let start = parser.offset();
    let (min, max) = if parser.eat("*") {
        (0, None)
    } else if parser.eat("+") {
        (1, None)
    } else if parser.eat("?") {
        (0, Some(1))
    } else if !parser.is_ahead(1, "-") && parser.eat("{") {
        let low = count(parser)?;
        let is_range = parser.eat(",");
        let high = if is_range { count(parser)? } else { low };
        if (low.is_none() && !is_range) || !parser.eat("}") {
            let help = "write a repetition as {3}, {3,}, {,5} or {3,5}".to_owned();
            return Err(parser.expected(if high.is_some() { "`}`" } else { "a number" }).with_help(help));
        }
        (low.unwrap_or(0), high)
    } else {
        return Ok(term);
    };
    if max.is_some_and(|max| max < min) {
        return Err(TextError::new(parser.range_from(start), "the least number of repetitions is more than the most"));
    }
    Ok(Term::Repeat { term: Box::new(term), min, max, is_greedy: !parser.eat("?") })
}

fn count(parser: &mut Parser<'_>) -> Result<Option<u32>, TextError> {
    let count = match &parser.peek().kind {
        TokenKind::Literal(Value::Int(count)) => u32::try_from(*count).ok(),
        TokenKind::Literal(_) => None,
        _ => return Ok(None),
    };
    let range = parser.advance().range;
    count.map(Some).ok_or_else(|| TextError::new(range, "this is no possible number of repetitions"))
}
