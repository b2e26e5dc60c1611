//! The `state` node: values that each key carries from one event to the next.

mod binding;
mod running;
#[cfg(test)]
mod tests;
mod trail;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use weir_core::{
    event::{Field, Type, Value},
    expr::{self, Ast, Dialect, Expr},
};
use weir_node::{
    Behaviour, Build, Category, ERRORS, Kind, MAIN, Takes,
    setting::{Duration, Expression, FieldName},
};

use self::{
    binding::{Stage, StateScope},
    running::Running,
};
use super::keys::by_text;

/// Remembers values for each key, and compares events with earlier ones.
///
/// Each event comes out with its key's values and the fields of `set` added. Every expression can use `lag(x)`, which
/// is `x` as it was for the key's previous event. An event on which an expression fails changes nothing.
#[derive(Deserialize, JsonSchema)]
pub struct State {
    /// The fields whose values each have a state of their own. With none, all events share one.
    #[serde(default)]
    by: Vec<FieldName>,
    /// What the values are before a key's first event; null by default.
    #[serde(default)]
    #[schemars(title = "Initial values")]
    initial: IndexMap<String, Expression>,
    /// The values to remember, each with what it becomes on an event. All read the values from before that event.
    #[serde(default)]
    #[schemars(title = "Values to remember")]
    update: IndexMap<String, Expression>,
    /// Further fields to add. They read the updated values, and are not remembered.
    #[serde(default)]
    #[schemars(title = "Add fields")]
    set: IndexMap<String, Expression>,
    /// Passes only the events for which this is true; it can read `set` too. The others still update the state, and
    /// leave by the port `rest`.
    #[serde(rename = "where")]
    condition: Option<Expression>,
    /// Forgets a key after this much silence. By default keys are remembered for ever.
    ttl: Option<Duration>,
}

impl Kind for State {
    const NAME: &'static str = "state";
    const CATEGORY: Category = Category::Operator;
    const ICON: &'static str = "memory";
    const PURPOSE: weir_node::Purpose = weir_node::Purpose::Summarise;
    const SEARCH_WORDS: &'static str = "previous lag delta change counter running total";
    const TAKES: Takes = Takes::One;
    const PORTS: &'static [&'static str] = &[MAIN, "rest", ERRORS];
    const EXAMPLE: &'static str = "\
big_spender:
  kind: state
  from: events
  by: [user]
  initial: {high: false}
  update:
    high: case when amount > 800 then true when amount < 200 then false else high end
  set:
    quiet_for: event_time() - lag(event_time())
  where: high != lag(high)
  ttl: 1h
";

    fn summary(&self) -> String {
        let names: Vec<&str> = self.update.keys().chain(self.set.keys()).map(String::as_str).collect();
        let condition = self.condition.as_ref().map(|text| text.split_whitespace().collect::<Vec<_>>().join(" "));
        let what = if names.is_empty() { condition.unwrap_or_default() } else { names.join(", ") };
        what + &by_text(&self.by)
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        let grouping = cx.grouping("by", &self.by, cx.input());
        let are_names_right = self.check_names(cx);
        let mut scope = StateScope::new(cx.input());
        let (initial, update) = self.values(&mut scope, cx).unzip();
        scope.stage = Stage::Set;
        let (set_fields, set) = cx.named_expressions("set", &self.set, &mut scope);
        scope.stage = Stage::Where;
        scope.set = set_fields;
        let condition = self.condition.as_ref().map(|text| cx.explained_in("where", text, &mut scope));

        let mut added: Vec<Field> = scope.values.iter().map(|value| Field::new(&value.name, value.ty())).collect();
        added.extend(scope.set.iter().filter(|field| !self.update.contains_key(&field.name)).cloned());
        let kept = cx.output_extending(MAIN, &added);
        let rest = cx.output_extending("rest", &added);
        let ttl = self.ttl.map(|ttl| cx.positive("ttl", ttl));
        if ttl.is_none() && !self.by.is_empty() {
            cx.warning("by", "every key is remembered for ever, so memory grows with the number of keys")
                .help("set `ttl` to forget a key after that much silence".to_owned());
        }
        are_names_right.then_some(())?;
        self.describe_state(&scope, cx);
        Some(Behaviour::operator(Running {
            grouping: grouping?,
            initial: initial?,
            update: update?,
            set: set?,
            condition: if let Some(condition) = condition { Some(condition?) } else { None },
            ttl: if let Some(ttl) = ttl { Some(ttl?) } else { None },
            scope,
            kept,
            rest,
            is_rest_wired: cx.is_wired("rest"),
        }))
    }
}

impl State {
    fn check_names(&self, cx: &mut Build<'_>) -> bool {
        let mut mistakes = Vec::new();
        for name in self.initial.keys().filter(|name| !self.update.contains_key(*name)) {
            let help = weir_core::fault::did_you_mean(name, self.update.keys().map(String::as_str));
            mistakes.push((("initial", name), format!("`update` has no value `{name}`"), help));
        }
        for name in self.update.keys() {
            let help = || Some(format!("give the value another name, such as `last_{name}`"));
            if cx.input().index_of(name).is_some() {
                mistakes.push((("update", name), format!("`{name}` is a field of the input already"), help()));
            } else if self.set.contains_key(name) {
                mistakes.push((("set", name), format!("`{name}` is in `update` already"), None));
            }
        }
        for name in self.set.keys().filter(|name| super::map::set_path(name, cx.input()).is_some()).collect::<Vec<_>>()
        {
            cx.warning(("set", name), format!("`{name}` is added as one field, and nothing nested is changed"))
                .help("give it a plain name, and move it into place with a `map` after this node".to_owned());
        }
        let has_work = !self.update.is_empty() || !self.set.is_empty() || self.condition.is_some();
        if !has_work {
            cx.error(weir_node::At::NODE, "a `state` node needs `update`, `set` or `where`")
                .help("add one, as in `set: {change: amount - lag(amount)}`".to_owned());
        }
        let is_right = has_work && mistakes.is_empty();
        for (at, message, help) in mistakes {
            cx.error(at, message).help(help);
        }
        is_right
    }

    /// The state holds the values of `update` and of each `lag` by their places, so their names don't count. `set` and
    /// `where` count only through what they give to `lag`.
    fn describe_state(&self, scope: &StateScope, cx: &mut Build<'_>) {
        let params = cx.params();
        let parse = |text: &Expression| expr::parse(text, Dialect::Sql, params).ok();
        let place_of = |name: &str| self.update.get_index_of(name).map(|place| format!("value {place}"));
        // Even with a `ttl`, a key that is never silent for so long carries its values on for ever.
        let state = cx.state().remembers(None).ignores(&["initial", "update", "set", "where"]);
        for (value, text) in scope.values.iter().zip(self.update.values()) {
            let Some(update) = parse(text) else { continue };
            let initial = self.initial.get(&value.name).and_then(parse);
            let initial = initial.unwrap_or_else(|| Ast::literal(Value::Null, &(0..0))).canonical();
            state.depends_on("value", (value.ty(), initial, update.canonical_with(&place_of))).reads(&update);
        }
        for lag in &scope.lags {
            let (call, stage) = &lag.written;
            let set = |name: &str| parse(self.set.get(name).filter(|_| *stage == Stage::Where)?);
            let meaning = |name: &str| set(name).map(|ast| ast.canonical_with(&place_of)).or_else(|| place_of(name));
            let lagged = call.args[0].canonical_with(&meaning);
            state.depends_on("lag", (lag.value.ty(), lagged, lag.distance, *stage == Stage::Update));
        }
    }

    /// Declares the values in the scope, and gives their initial values and updates.
    fn values(&self, scope: &mut StateScope, cx: &mut Build<'_>) -> Option<(Vec<Value<'static>>, Vec<Expr>)> {
        let mut texts = Vec::new();
        for (name, text) in &self.update {
            let initial = cx.parse(("initial", name), self.initial.get(name).map_or("null", |text| text));
            let constant = initial.as_ref().and_then(|ast| cx.checked(("initial", name), |c| c.compile(ast, &mut ())));
            scope.declare(name, constant.as_ref());
            texts.push((name, initial.filter(|_| constant.is_some()), cx.parse(("update", name), text)));
        }
        scope.infer_types(&texts.iter().map(|(_, _, update)| update.as_ref()).collect::<Vec<_>>());
        let types: Vec<Type> = scope.values.iter().map(|value| value.ty()).collect();
        let mut compiled = Vec::new();
        for (index, (name, initial, _)) in texts.iter().enumerate() {
            let at = ("initial", name);
            let expr = initial.as_ref().and_then(|ast| cx.checked(at, |c| c.compile_as(ast, types[index], &mut ())));
            let value = expr.as_ref().map(|expr| expr.eval(&|_| Value::Null).map(Value::into_owned));
            let value = value.and_then(|value| value.map_err(|reason| _ = cx.error(at, reason)).ok());
            scope.values[index].initial = expr;
            compiled.push(value);
        }
        let updates = texts.iter().zip(types).map(|((name, _, update), ty)| {
            cx.checked(("update", name), |checker| checker.compile_as(update.as_ref()?, ty, scope))
        });
        let updates: Vec<_> = updates.collect();
        compiled.into_iter().collect::<Option<_>>().zip(updates.into_iter().collect())
    }
}
