//! The `match` node: SQL's MATCH_RECOGNIZE with one row per match.

#[cfg(test)]
mod model;
#[cfg(test)]
mod tests;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use weir_core::{
    event::{Batch, Field, GroupKey, GroupKeys, Micros, Moment, Schema, Type, Value, json},
    expr::{Evaluated, EventScope},
    fault::{RunError, TextError},
};
use weir_node::{
    Arrival, Behaviour, Build, Category, ERRORS, Grouping, Inputs, Keyed, Kind, MAIN, Operator, Output, Port, Profile,
    StateTable, Takes,
    setting::{Duration, Expression, FieldName, RowPatternText},
};

use super::row_pattern::{
    Compiler, Match, Matcher, Policy, Reporting, RowInfo, RowPattern, Rule, Skip, USUAL_MAX_PARTIAL_MATCHES,
};

/// Finds shapes in consecutive events, as SQL's MATCH_RECOGNIZE does.
///
/// Each match gives one event, with the `by` fields and those of `emit`.
#[derive(Deserialize, JsonSchema)]
pub struct RowMatch {
    /// Events with other values in these fields are searched apart.
    #[serde(default)]
    by: Vec<FieldName>,
    /// Variables in a row, such as `START DOWN+ UP`, with `( )`, `|`, `*`, `+`, `?` and `{2,5}`. A `?` after a
    /// quantifier makes it take as few events as it can.
    pattern: RowPatternText,
    /// Each variable's condition, such as `price < prev(price)`. A variable without one takes any event.
    #[serde(default)]
    #[schemars(title = "Conditions", extend("x-role" = "definitions"))]
    define: IndexMap<String, Expression>,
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
        fields.retain(|field| !replaced(field));
        for (name, text) in &self.emit {
            let value = cx.parse(("emit", name), text);
            let ty = cx.checked(("emit", name), |checker| compiler.as_mut()?.measure(name, &value?, checker));
            fields.push(Field::new(name, ty.unwrap_or(Type::Json)));
        }
        let port = cx.output(MAIN, Schema::closed(fields));
        let mut compiler = compiler?;
        self.define_all(cx, &mut compiler);
        let state = cx.state().remembers(self.within.map(|within| within.0)).ignores(&["emit", "max_partial_matches"]);
        compiler.describe_state(state);
        let rule = compiler.finish()?;
        self.warn(cx, &rule);
        let is_whole = rule.fields().len() == self.emit.len();
        let recognizer = Recognizer { rule, scope, grouping: grouping?, is_key_written, port };
        is_whole.then(|| Behaviour::operator(recognizer))
    }
}

impl RowMatch {
    fn compiler<'h>(&self, cx: &mut Build<'_>, scope: &'h mut EventScope) -> Option<Compiler<'h>> {
        let within = self.within.and_then(|within| cx.positive("within", within));
        let pattern = RowPattern::parse(&self.pattern, cx.params());
        let pattern = pattern.map_err(|error| cx.text_error("pattern", error)).ok()?;
        let skip = self.skip(&pattern).map_err(|error| cx.text_error("after_match", error));
        let policy = Policy {
            reporting: Reporting::Sql { within },
            skip: skip.unwrap_or(Skip::PastLastRow),
            max_partial_matches: self.max_partial_matches,
        };
        Compiler::new(pattern, policy, scope).map_err(|error| cx.text_error("pattern", error)).ok()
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
        if rule.can_match_no_rows() {
            cx.warning("pattern", "this pattern also matches no events at all, which gives results full of nulls")
                .help("make one part required, with `+` in place of `*`".to_owned());
        }
        let (Skip::ToFirst(variable) | Skip::ToLast(variable)) = rule.skip() else { return };
        if rule.can_match_without(variable) {
            cx.warning("after_match", "a match may lack this variable; the search then goes on past its last row");
        }
        if rule.first_variables().contains(&variable) {
            cx.warning("after_match", "this may be a match's first row; the search then goes on at the next row");
        }
    }
}

struct Recognizer {
    rule: Rule,
    scope: EventScope,
    grouping: Grouping,
    /// By `by` field; false where `emit` has a field of that name.
    is_key_written: Vec<bool>,
    port: Port,
}

struct Prepared {
    keys: GroupKeys,
    inputs: Vec<Evaluated>,
    batch: Batch,
}

impl Recognizer {
    fn emit(&self, found: &Match<'_>, out: &mut Output<'_>) {
        let key = GroupKey::from_bytes(found.key);
        let mut made = match found.measures() {
            Ok(measures) => {
                let by = key.values().zip(&self.is_key_written).filter_map(|(value, is_on)| is_on.then_some(value));
                out.emit(&self.port, by.chain(measures.iter().map(Value::borrowed)))
            }
            Err(reason) => {
                let by = self.grouping.fields.iter().map(|field| field.name.as_str()).zip(key.values());
                out.fail_result(json::object_of(by).to_string(), &reason)
            }
        };
        made.since(found.since()).ranked_by(found.first_event()).because(|| found.causes());
    }
}

impl Keyed for Prepared {
    #[inline(always)]
    fn key(&self, _: usize, row: usize) -> &[u8] {
        self.keys.get(row)
    }
}

impl Operator for Recognizer {
    type Prepared = Prepared;
    type State = Matcher;

    fn new_state(&self) -> Matcher {
        Matcher::default()
    }

    fn prepare(&self, inputs: &Inputs) -> Prepared {
        let batch = &inputs.batches()[0];
        let columns = |slot| self.scope.column(batch, slot);
        let inputs = self.rule.inputs().iter().map(|input| input.eval_columns(batch.len(), &columns)).collect();
        Prepared { keys: self.grouping.keys(batch), inputs, batch: batch.clone() }
    }

    fn profile(&self) -> Profile {
        Profile::by(&self.grouping)
    }

    #[inline]
    fn prefetch(&self, _: &mut Matcher, prepared: &Prepared, events: &mut [Arrival]) {
        for input in &prepared.inputs {
            input.column.prefetch(events.iter().map(|event| event.row));
        }
    }

    fn event(
        &self,
        state: &mut Matcher,
        prepared: &Prepared,
        event: Arrival,
        out: &mut Output<'_>,
    ) -> Result<(), RunError> {
        let since = prepared.batch.start(event.row);
        let info = RowInfo { event: event.id, time: event.time(), since, serial: event.id.arrival };
        let fill = |input: usize, cell: &mut Result<Value<'static>, String>| {
            let Evaluated { column, failures } = &prepared.inputs[input];
            match (failures.get(event.row), cell) {
                (None, Ok(value)) => column.copy_into(event.row, value),
                (reason, cell) => *cell = Err(reason.unwrap_or_default().to_owned()),
            }
        };
        let key = prepared.keys.get(event.row);
        if let Some(reason) = self.rule.push(state, key, (info, fill), out, |found, out| self.emit(found, out))? {
            out.fail(&reason);
        }
        Ok(())
    }

    #[inline]
    fn next_deadline(&self, state: &Matcher) -> Option<Moment> {
        state.next_deadline()
    }

    fn fire(&self, state: &mut Matcher, moment: Moment, out: &mut Output<'_>) -> Result<(), RunError> {
        self.rule.fire(state, moment, out, |found, out| self.emit(found, out));
        Ok(())
    }

    fn finish(&self, state: &mut Matcher, _: Micros, out: &mut Output<'_>) -> Result<(), RunError> {
        self.rule.finish(state, out, |found, out| self.emit(found, out));
        Ok(())
    }

    fn figures(&self, state: &Matcher) -> Vec<(String, u64)> {
        vec![("keys".to_owned(), state.keys())]
    }

    fn table(&self, state: &Matcher) -> StateTable {
        self.rule.table(state, self.grouping.fields.iter().map(|field| field.name.clone()).collect())
    }
}
