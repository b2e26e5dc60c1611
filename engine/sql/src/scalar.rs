//! Expressions whose names have been resolved.

use std::{fmt, ops::Range};

use weir_core::expr::{Ast, Comparison, Dialect, Node, Params, parse};

use crate::catalog::{Column, Columns, MARKER};

/// An expression's text with a [`Column`] in the place of each name, and the part of the query that it stands for.
#[derive(Clone, Debug)]
pub struct Scalar {
    pub text: String,
    pub range: Range<usize>,
}

/// One key of an order.
#[derive(Clone, Debug, PartialEq)]
pub struct Key {
    pub value: Scalar,
    pub descends: bool,
    pub nulls_first: bool,
}

impl PartialEq for Scalar {
    fn eq(&self, other: &Scalar) -> bool {
        self.text == other.text
    }
}

/// It is displayed as an operand, which has brackets unless it is one column or one number.
impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_whole = self.as_column().is_some() || self.text.bytes().all(|byte| byte.is_ascii_digit());
        if is_whole { f.write_str(&self.text) } else { write!(f, "({})", self.text) }
    }
}

impl Scalar {
    pub fn new(text: impl ToString, range: &Range<usize>) -> Scalar {
        Scalar { text: text.to_string(), range: range.clone() }
    }

    /// Another expression that stands for the same part of the query.
    pub fn with(&self, text: impl ToString) -> Scalar {
        Scalar::new(text, &self.range)
    }

    pub fn as_column(&self) -> Option<Column> {
        let (column, rest) = Column::read(self.text.strip_prefix(MARKER)?)?;
        rest.is_empty().then_some(column)
    }

    pub fn columns(&self) -> impl Iterator<Item = Column> {
        self.text.split(MARKER).skip(1).filter_map(|rest| Some(Column::read(rest)?.0))
    }

    pub fn reads_only(&self, columns: &Columns) -> bool {
        self.columns().all(|column| columns.contains(&column))
    }

    pub fn reads_any(&self, columns: &Columns) -> bool {
        self.columns().any(|column| columns.contains(&column))
    }

    /// The expression with other text in the place of some columns.
    pub fn replaced(&self, mut replacement: impl FnMut(Column) -> Option<String>) -> Scalar {
        let mut pieces = self.text.split(MARKER);
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for (column, rest) in pieces.filter_map(Column::read) {
            text += &replacement(column).unwrap_or_else(|| column.to_string());
            text += rest;
        }
        self.with(text)
    }

    pub fn tree(&self, params: &Params) -> Option<Ast> {
        parse(&self.text, Dialect::Sql, params).ok()
    }

    /// A part of its [tree](Self::tree). `None` for a part that the parser made up, and that has no text of its own.
    pub fn part(&self, tree: &Ast, params: &Params) -> Option<Scalar> {
        let part = match &tree.node {
            Node::Name(name) => self.with(format!("\"{name}\"")),
            _ => self.with(tree.source(&self.text)),
        };
        (part.tree(params)? == *tree).then_some(part)
    }

    /// The comparisons that it amounts to: one, or the two of a `between`.
    pub fn comparisons(&self, params: &Params) -> Vec<(Scalar, Comparison, Scalar)> {
        let Some(tree) = self.tree(params) else { return Vec::new() };
        let compared = match &tree.node {
            Node::Compare(comparison, left, right) => vec![(&**left, *comparison, &**right)],
            Node::Between { parts, includes: [true, true], is_negated: false } => {
                vec![
                    (&parts[0], Comparison::GreaterOrEqual, &parts[1]),
                    (&parts[0], Comparison::LessOrEqual, &parts[2]),
                ]
            }
            _ => Vec::new(),
        };
        let own = |(left, comparison, right)| Some((self.part(left, params)?, comparison, self.part(right, params)?));
        compared.into_iter().map(own).collect::<Option<_>>().unwrap_or_default()
    }

    /// The two sides of an `=`, with the one that reads only these columns first. The other reads none of them.
    pub fn equates(&self, columns: &Columns, params: &Params) -> Option<(Scalar, Scalar)> {
        let (left, Comparison::Equal, right) = self.comparisons(params).pop()? else { return None };
        let sides = [(left.clone(), right.clone()), (right, left)];
        sides
            .into_iter()
            .find(|(own, other)| own.reads_any(columns) && own.reads_only(columns) && !other.reads_any(columns))
    }
}

/// A text with some parts replaced. A part inside another is dropped.
pub fn spliced(text: &str, range: Range<usize>, mut edits: Vec<(Range<usize>, String)>) -> String {
    edits.sort_by_key(|(part, _)| (part.start, usize::MAX - part.end));
    let (mut result, mut done) = (String::new(), range.start);
    for (part, new) in edits {
        if part.start >= done && part.end <= range.end {
            // The grammar may need the brackets around a part, as in `interval (n) hour`.
            let is_bracketed = part != range && text[part.clone()].starts_with('(') && !new.starts_with('(');
            result += &text[done..part.start];
            result += &if is_bracketed { format!("({new})") } else { new };
            done = part.end;
        }
    }
    result + &text[done..range.end]
}

/// A name as an expression spells it.
pub fn spelled(name: &str) -> String {
    const WORDS: [&str; 9] = ["and", "or", "not", "null", "true", "false", "case", "interval", "distinct"];
    let is_word = name.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_alphanumeric() || c == '_');
    if is_word && !WORDS.iter().any(|word| word.eq_ignore_ascii_case(name)) {
        return name.to_owned();
    }
    format!("\"{}\"", name.replace('"', "\"\""))
}

pub fn symbol(comparison: Comparison) -> &'static str {
    match comparison {
        Comparison::Equal => "=",
        Comparison::NotEqual => "<>",
        Comparison::Less => "<",
        Comparison::LessOrEqual => "<=",
        Comparison::Greater => ">",
        Comparison::GreaterOrEqual => ">=",
    }
}

/// The `and` of some conditions, which is `true` if there are none.
pub fn all_of(conditions: &[Scalar], range: &Range<usize>) -> Scalar {
    let operand = |condition: &Scalar| match condition
        .text
        .to_lowercase()
        .split(|c: char| !c.is_alphanumeric())
        .any(|word| word == "or")
    {
        true => condition.to_string(),
        false => condition.text.clone(),
    };
    match conditions {
        [] => Scalar::new("true", range),
        [only] => only.clone(),
        _ => Scalar::new(conditions.iter().map(operand).collect::<Vec<_>>().join(" and "), range),
    }
}
