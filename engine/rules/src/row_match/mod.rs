//! The `match` node: SQL's MATCH_RECOGNIZE.

#[cfg(test)]
mod model;
mod operator;
#[cfg(test)]
mod tests;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use weir_core::{
    event::{Field, Schema, Type},
    expr::EventScope,
    fault::TextError,
};
use weir_node::{
    Behaviour, Build, Category, ERRORS, Kind, MAIN, Takes,
    setting::{Duration, Expression, FieldName, RowPatternText},
};

use self::operator::Recognizer;
use super::row_pattern::{
    Compiler, Policy, Reporting, RowPattern, RowTerm, RowsPerMatch, Rule, Skip, USUAL_MAX_PARTIAL_MATCHES,
};

/// Finds shapes in consecutive events, as SQL's MATCH_RECOGNIZE does.
///
/// Each match gives one event, with the `by` fields and those of `emit`. With `rows: all`, it gives each of its events.
#[derive(Deserialize, JsonSchema)]
pub struct RowMatch {
    /// Events with other values in these fields are searched apart.
    #[serde(default)]
    by: Vec<FieldName>,
    /// Variables in a row, such as `START DOWN+ UP`, with `( )`, `|`, `*`, `+`, `?` and `{2,5}`. A `?` after a
    /// quantifier makes it take as few events as it can. `^` and `$` are the start and the end of a key's events, and
    /// `{- A -}` leaves events out of the results.
    pattern: RowPatternText,
    /// Each variable's condition, such as `price < prev(price)`. A variable without one takes any event.
    #[serde(default)]
    #[schemars(title = "Conditions", extend("x-role" = "definitions"))]
    define: IndexMap<String, Expression>,
    /// Names for the events of several variables together, such as `MOVE: [DOWN, UP]`.
    #[serde(default)]
    subset: IndexMap<String, Vec<String>>,
    /// Whether a match gives one result, or each of its events with the fields of `emit` added.
    #[serde(default)]
    rows: RowsPerMatch,
    /// A match's last event comes less than this after its first.
    within: Option<Duration>,
    /// Where the search goes on after a match: `skip past last row`, `skip to next row`, `skip to first X` or
    /// `skip to last X`.
    #[serde(default = "past_last_row")]
    #[schemars(title = "After a match")]
    #[schemars(extend("x-group" = "Overlaps"))]
    #[schemars(extend("examples" = ["skip past last row", "skip to next row"]))]
    after_match: String,
    /// The fields of a result, such as `last(DOWN.price)` or `count(*)`.
    #[serde(default)]
    emit: IndexMap<String, Expression>,
    /// The run fails if one key has more partial matches than this.
    #[serde(default = "usual_max_partial_matches")]
    #[schemars(range(min = 1))]
    #[schemars(title = "Most partial matches", extend("x-group" = "Limits"))]
    max_partial_matches: u64,
}

fn past_last_row() -> String {
    "skip past last row".to_owned()
}

fn usual_max_partial_matches() -> u64 {
    USUAL_MAX_PARTIAL_MATCHES
}

impl Kind for RowMatch {
    const NAME: &'static str = "match";
    const CATEGORY: Category = Category::Rule;
    const ICON: &'static str = "wave-triangle";
    const TAKES: Takes = Takes::One;
    const PORTS: &'static [&'static str] = &[MAIN, ERRORS];
    const EXAMPLE: &'static str = "dips:
  kind: match
  from: events
  by: [user]
  pattern: START DOWN+ UP+
  define: {DOWN: amount < prev(amount), UP: amount > prev(amount)}
  within: 10m
  emit: {top: START.amount, bottom: last(DOWN.amount), falls: count(DOWN.*)}";

    fn summary(&self) -> String {
        let by = self.by.iter().map(|name| name.0.as_str()).collect::<Vec<_>>().join(", ");
        let by = if by.is_empty() { by } else { format!(" by {by}") };
        let within = self.within.map(|within| format!(" within {within}")).unwrap_or_default();
        format!("{}{by}{within}", self.pattern.split_whitespace().collect::<Vec<_>>().join(" "))
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        let grouping = cx.grouping("by", &self.by, cx.input());
        let mut scope = EventScope::new(cx.input());
        let mut compiler = self.compiler(cx, &mut scope);
        let untyped = || self.by.iter().map(|name| Field::new(&name.0, Type::Json)).collect();
        let mut fields: Vec<Field> = grouping.as_ref().map_or_else(untyped, |grouping| grouping.fields.clone());
        let replaced = |field: &Field| self.emit.contains_key(&field.name);
        let is_key_written: Vec<bool> = fields.iter().map(|field| !replaced(field)).collect();
        fields.retain(|field| self.rows == RowsPerMatch::One && !replaced(field));
        for (name, text) in &self.emit {
            let value = cx.parse(("emit", name), text);
            let ty = cx.checked(("emit", name), |checker| compiler.as_mut()?.measure(name, &value?, checker));
            fields.push(Field::new(name, ty.unwrap_or(Type::Json)));
        }
        let port = match self.rows {
            RowsPerMatch::One => cx.output(MAIN, Schema::closed(fields)),
            _ => cx.output_of_rule(MAIN, &fields),
        };
        let mut compiler = compiler?;
        self.define_all(cx, &mut compiler);
        compiler.describe_state(cx.state().ignores(&["emit", "max_partial_matches"]));
        let rule = compiler.finish()?;
        let span = self.within.filter(|_| !rule.outlasts_time_limit()).map(|within| within.0);
        cx.state().remembers(span).holds_whole_events(rule.holds_events());
        self.warn(cx, &rule);
        let is_whole = rule.fields().len() == self.emit.len();
        let recognizer =
            Recognizer { rule, input: cx.input().clone(), scope, grouping: grouping?, is_key_written, port };
        is_whole.then(|| Behaviour::operator(recognizer))
    }
}

impl RowMatch {
    fn compiler<'h>(&self, cx: &mut Build<'_>, scope: &'h mut EventScope) -> Option<Compiler<'h>> {
        let within = self.within.and_then(|within| cx.positive("within", within));
        let pattern = RowPattern::parse(&self.pattern, cx.params());
        let mut pattern = pattern.map_err(|error| cx.text_error("pattern", error)).ok()?;
        pattern.subsets = self.subsets(cx, &pattern);
        if self.rows == RowsPerMatch::AllWithUnmatchedRows
            && pattern.term.has(|term| matches!(term, RowTerm::Excluded(_)))
        {
            cx.error("rows", "a pattern that excludes rows cannot give the unmatched ones")
                .help("write `rows: all`, or take `{- -}` out of the pattern".to_owned());
        }
        let skip = self.skip(&pattern).map_err(|error| cx.text_error("after_match", error));
        let policy = Policy {
            reporting: Reporting::Sql { within },
            skip: skip.unwrap_or(Skip::PastLastRow),
            max_partial_matches: self.max_partial_matches,
        };
        let compiler = Compiler::new(pattern, policy, scope).map_err(|error| cx.text_error("pattern", error)).ok()?;
        Some(compiler.giving(self.rows))
    }

    fn subsets(&self, cx: &mut Build<'_>, pattern: &RowPattern) -> IndexMap<String, Vec<u32>> {
        let mut subsets = IndexMap::new();
        for (name, names) in &self.subset {
            if pattern.variable(name).is_some() {
                cx.error(
                    ("subset", name),
                    format!("`{name}` is a variable of the pattern, so no subset can have that name"),
                );
            } else if names.is_empty() {
                cx.error(("subset", name), "a subset needs at least one variable");
            }
            let mut members = Vec::new();
            for member in names {
                match pattern.known_variable(member, 0..0) {
                    Ok(variable) => members.push(variable),
                    Err(unknown) => _ = cx.error(("subset", name), unknown.message).help(unknown.help),
                }
            }
            subsets.insert(name.clone(), members);
        }
        subsets
    }

    fn skip(&self, pattern: &RowPattern) -> Result<Skip, TextError> {
        let text = self.after_match.trim_end();
        let lower = text.to_lowercase();
        let words: Vec<&str> = lower.split_whitespace().skip_while(|word| *word == "skip").collect();
        let name = text.split_whitespace().last().unwrap_or_default();
        let variable = || pattern.known_variable(name.trim_matches(['"', '`']), text.len() - name.len()..text.len());
        match words[..] {
            ["past", "last", "row"] => Ok(Skip::PastLastRow),
            ["to", "next", "row"] => Ok(Skip::ToNextRow),
            ["to", "first", _] => variable().map(Skip::ToFirst),
            ["to", "last", _] | ["to", _] => variable().map(Skip::ToLast),
            _ => Err(TextError::new(0..text.len(), format!("`{text}` is no way to go on after a match")).with_help(
                "write `skip past last row`, `skip to next row`, `skip to first X` or `skip to last X`".to_owned(),
            )),
        }
    }

    fn define_all(&self, cx: &mut Build<'_>, compiler: &mut Compiler<'_>) {
        for (name, text) in &self.define {
            match (compiler.pattern().known_variable(name, 0..0), cx.parse(("define", name), text)) {
                (Err(unknown), _) => _ = cx.error(("define", name), unknown.message).help(unknown.help),
                (Ok(_), _) if self.subset.contains_key(name) => {
                    cx.error(("define", name), format!("`{name}` is a subset, and only a variable has a condition"));
                }
                (Ok(variable), Some(condition)) => {
                    cx.checked(("define", name), |checker| compiler.define(variable, &condition, text, checker));
                }
                (Ok(_), None) => {}
            }
        }
    }

    fn warn(&self, cx: &mut Build<'_>, rule: &Rule) {
        if let Some(name) = rule.endless_variables().first().filter(|_| self.within.is_none()) {
            cx.warning("pattern", format!("`{name}` can repeat without end, so this rule can hold a match for ever"))
                .help("add `within`, or give the repetition an upper bound".to_owned());
        }
        if rule.can_match_no_rows() && self.rows != RowsPerMatch::AllOmitEmptyMatches {
            cx.warning("pattern", "this pattern also matches no events at all, which gives results full of nulls")
                .help("make one part required, with `+` in place of `*`".to_owned());
        }
        let (Skip::ToFirst(variable) | Skip::ToLast(variable)) = rule.skip() else { return };
        if rule.can_match_without(variable) {
            cx.warning("after_match", "a match may lack this variable; the search then goes on past its last row");
        }
        if rule.can_begin_with(variable) {
            cx.warning("after_match", "this may be a match's first row; the search then goes on at the next row");
        }
    }
}
