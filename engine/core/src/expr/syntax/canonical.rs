//! One spelling for all the ways to write the same expression or rule, so that an edit to the spelling can be told
//! from an edit to the meaning. Checkpoints store hashes of these texts, so a change here makes nodes rebuild their state.

use super::{Ast, Call, Dialect, Node, TokenKind, tokenize};
use crate::{
    event::{Value, time::parse_duration},
    expr::{Params, aggregate::find_aggregate, functions},
};

/// The words of patterns and EPL that may be written in any case.
const KEYWORDS: &str = "after all and as asc batch between boolean by case create define delete desc distinct double \
    else end escape events every false first float from full group having in inner insert int integer interval into \
    irstream is istream join last left like limit long match_recognize matches measures not null nulls offset on or \
    order outer output partition pattern regexp right rstream schema select skip snapshot string then timer true \
    unidirectional until when where while";

impl Ast {
    /// The tree as text, without the spaces, case, brackets and comments that it was written with.
    pub fn canonical(&self) -> String {
        self.canonical_with(&|_| None)
    }

    /// As [`Ast::canonical`], with each name replaced by what `replacement` gives for it, if anything.
    pub fn canonical_with(&self, replacement: &dyn Fn(&str) -> Option<String>) -> String {
        let head = match &self.node {
            Node::Literal(value) => return literal(value),
            Node::Duration(micros) => return format!("{micros}us"),
            Node::Name(name) => return replacement(name).unwrap_or_else(|| format!("`{name}`")),
            Node::Member(_, name) => format!("member `{name}`"),
            Node::Index(..) => "index".to_owned(),
            Node::Each(_) => "each".to_owned(),
            Node::Lambda(parameters, _) => {
                format!("lambda {}", parameters.iter().map(Ast::canonical).collect::<Vec<_>>().join(" "))
            }
            Node::Call(call) => format!("call {}", call.head()),
            Node::Method(_, call) => format!("method {}", call.head()),
            Node::Not(_) => "not".to_owned(),
            Node::Negate(_) => "negate".to_owned(),
            Node::And(_) => "and".to_owned(),
            Node::Or(_) => "or".to_owned(),
            Node::Arithmetic(_, steps) => steps.iter().map(|(operator, _)| operator.symbol()).collect(),
            Node::Concat(_) => "concat".to_owned(),
            Node::Compare(comparison, ..) => format!("{comparison:?}"),
            Node::Is(..) => "is".to_owned(),
            Node::In(..) => "in".to_owned(),
            Node::Between { includes, is_negated, .. } => format!("between {includes:?} {is_negated}"),
            Node::Case { subject, otherwise, .. } => format!("case {} {}", subject.is_some(), otherwise.is_some()),
            Node::Cast { to, or_null, .. } => format!("cast {to} {or_null}"),
        };
        let parts: Vec<String> = self.children().iter().map(|part| part.canonical_with(replacement)).collect();
        format!("{head}({})", parts.join(", "))
    }
}

impl Call {
    /// All but its arguments and its filter's condition.
    fn head(&self) -> String {
        let aggregate = find_aggregate(&self.name).map(|aggregate| aggregate.name);
        let name = aggregate.unwrap_or(&self.name);
        format!("{name} {} {} {}", self.star, self.distinct, self.filter.is_some())
    }
}

fn literal(value: &Value<'_>) -> String {
    let ty = value.ty().map(|ty| ty.to_string()).unwrap_or_default();
    format!("{ty}{:?}", value.to_string())
}

/// A rule's text as a list of tokens, in which keywords, functions, durations and parameters have one spelling.
/// A word for which `keeps_case` holds is never taken for a keyword or a function.
pub fn canonical_tokens(
    text: &str,
    dialect: Dialect,
    params: &Params,
    keeps_case: &dyn Fn(&str) -> bool,
) -> Vec<String> {
    let mut tokens = tokenize(text, dialect, params);
    tokens.retain(|token| !matches!(token.kind, TokenKind::Comment | TokenKind::End));
    let written = |index: usize| tokens.get(index).map_or("", |token| &text[token.range.clone()]);
    let duration_at = |index: usize| match (&tokens.get(index)?.kind, &tokens.get(index + 1)?.kind) {
        (TokenKind::Literal(number @ (Value::Int(_) | Value::Float(_))), TokenKind::Word) => {
            parse_duration(&format!("{number} {}", written(index + 1).to_lowercase())).ok()
        }
        _ => None,
    };
    let word = |index: usize| {
        let lower = written(index).to_lowercase();
        let before = index.checked_sub(1).map_or("", written);
        let is_function = find_aggregate(&lower).is_some() || functions::named(&lower).next().is_some();
        let is_built_in = match written(index + 1) {
            // These are `timer:interval(`, `#time(` and `@name(`.
            "(" if [":", "#", "@"].contains(&before) => true,
            _ if before == "." || keeps_case(written(index)) => false,
            "(" if is_function => true,
            _ => KEYWORDS.split_whitespace().any(|keyword| keyword == lower),
        };
        if is_built_in { lower } else { written(index).to_owned() }
    };
    let mut canonical = Vec::new();
    let mut index = 0;
    while index < tokens.len() {
        let mut total = None;
        while let Some(micros) = duration_at(index) {
            total = Some(micros.saturating_add(total.unwrap_or(0)));
            index += 2;
        }
        if let Some(micros) = total {
            canonical.push(format!("{micros}us"));
            continue;
        }
        canonical.push(match &tokens[index].kind {
            TokenKind::Word => word(index),
            TokenKind::QuotedName(name) => name.clone(),
            TokenKind::Literal(value) => literal(value),
            TokenKind::Symbol("<>") => "!=".to_owned(),
            TokenKind::Symbol("==") => "=".to_owned(),
            _ => written(index).to_owned(),
        });
        index += 1;
    }
    if canonical.last().is_some_and(|last| last == ";") {
        canonical.pop();
    }
    canonical
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::expr::parse;

    #[test]
    fn only_the_meaning_of_an_expression_shows() {
        let canonical = |text| parse(text, Dialect::Sql, &Params::default()).unwrap().canonical();
        assert_eq!(canonical("SUM( (x) ) FILTER (WHERE a<>1h) -- why"), canonical("sum(x) filter (where a != 60m)"));
        let different = ["x", "X", "'x'", "1", "1.0", "'1'", "a - b", "b - a", "a + b", "sum(x)", "sum(distinct x)"];
        let texts: std::collections::BTreeSet<String> = different.into_iter().map(canonical).collect();
        assert_eq!(texts.len(), different.len());
    }

    #[test]
    fn a_rule_keeps_the_case_of_its_names_only() {
        let canonical = |text| canonical_tokens(text, Dialect::Epl, &Params::default(), &|name| name == "End");
        let rule = canonical("every a=A(abs(x) > 1) -> timer:interval(90 sec)");
        assert_eq!(canonical("EVERY a = A( ABS(x)>1 )\n-> TIMER:INTERVAL(1 min 30 seconds) // why"), rule);
        assert_ne!(canonical("a=A(x > 1)"), canonical("a=A(X > 1)"));
        assert_ne!(canonical("a=A(End > 1)"), canonical("a=A(end > 1)"));
    }
}
