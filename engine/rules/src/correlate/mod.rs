//! The `correlate` node: a rule that looks back from a trigger, in the style of TESLA.

mod build;
#[cfg(test)]
mod model;
mod operator;
mod plan;
mod scope;
mod search;
mod sliding;
mod store;
#[cfg(test)]
mod tests;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use weir_node::{
    Behaviour, Build, Category, ERRORS, Kind, MAIN, Takes,
    setting::{Duration, Expression, FieldName},
};

pub use self::store::{Filed, Store, Stores};

/// When an event comes, looks back for others that explain it.
///
/// Each combination that is found gives one event, with the `by` fields and those of `emit`.
#[derive(Deserialize, JsonSchema)]
pub struct Correlate {
    /// The input whose events set the rule off.
    #[schemars(title = "Steps", extend("x-role" = "trigger"))]
    when: String,
    /// What must have come before, each under the name of its input.
    #[serde(default)]
    #[schemars(extend("x-role" = "before"))]
    with: IndexMap<String, Wanted>,
    /// What must not have come before, each under the name of its input.
    #[serde(default)]
    #[schemars(extend("x-role" = "absent"))]
    unless: IndexMap<String, Reach>,
    /// A condition on a whole combination, such as `avg(temp.value) > 45`.
    having: Option<Expression>,
    /// Names from `with` whose events, once in a result, are not used again.
    #[serde(default)]
    #[schemars(extend("x-group" = "Overlaps"))]
    consume: Vec<String>,
    /// Only events with the same values in these fields go together.
    #[serde(default)]
    by: Vec<FieldName>,
    /// The fields of a result, such as `temp.value`. An aggregate covers every event of a look-back that fits.
    emit: IndexMap<String, Expression>,
    /// The run fails if one key holds more events than this, or one trigger makes more combinations.
    #[serde(default = "usual_max_partial_matches")]
    #[schemars(range(min = 1))]
    #[schemars(title = "Most partial matches", extend("x-group" = "Limits"))]
    max_partial_matches: u64,
}

fn usual_max_partial_matches() -> u64 {
    1_000_000
}

#[derive(Deserialize, JsonSchema)]
struct Wanted {
    /// Which of the events that fit give a result: `each`, `first`, `last`, `first 3` or `last 3`. With `all` they
    /// are only aggregated, and there need be none.
    #[serde(default = "last")]
    #[schemars(extend("examples" = ["last", "first", "each", "all", "last 3"]))]
    select: String,
    #[serde(flatten)]
    reach: Reach,
}

fn last() -> String {
    "last".to_owned()
}

#[derive(Deserialize, JsonSchema)]
struct Reach {
    /// What an event must satisfy. Its own fields need no name in front; those of the trigger and of earlier
    /// entries in `with` do.
    #[serde(rename = "where")]
    condition: Option<Expression>,
    /// The event came less than this before the trigger.
    within: Option<Duration>,
    /// Look back from this earlier entry of `with`, and not from the trigger.
    #[schemars(extend("x-group" = "Relative to other steps"))]
    before: Option<String>,
    /// Look back no further than this earlier entry of `with`.
    #[schemars(extend("x-group" = "Relative to other steps"))]
    after: Option<String>,
    /// The input to look at, if it isn't the one of this name.
    #[schemars(extend("x-group" = "Relative to other steps"))]
    input: Option<String>,
}

impl Kind for Correlate {
    const NAME: &'static str = "correlate";
    const CATEGORY: Category = Category::Rule;
    const ICON: &'static str = "clock-counter-clockwise";
    const TAKES: Takes = Takes::Named;
    const PORTS: &'static [&'static str] = &[MAIN, ERRORS];
    const EXAMPLE: &'static str = r#"split:
  kind: route
  from: events
  routes: {login: "type = 'Login'", order: "type = 'Order'", payment: "type = 'Payment'"}
paid:
  kind: correlate
  from: {payment: split.payment, purchase: split.order, login: split.login}
  when: payment
  with:
    purchase: {select: last, where: user = payment.user, within: 10m}
  unless:
    login: {where: user = payment.user, after: purchase}
  consume: [purchase]
  emit: {user: payment.user, order: purchase.id, open_orders: count(purchase.*)}"#;

    fn summary(&self) -> String {
        let with = self.with.iter().map(|(name, wanted)| format!(" with {} {name}", wanted.select));
        let unless = self.unless.keys().map(|name| format!(" unless {name}"));
        [self.when.clone()].into_iter().chain(with).chain(unless).collect()
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        let plan = build::plan(&self, cx)?;
        describe_state(&plan, cx);
        Some(Behaviour::operator(plan))
    }
}

/// `emit` and `having` count only through the fields that they make the rule keep, unless results use events up.
fn describe_state(plan: &plan::Plan, cx: &mut Build<'_>) {
    let span = plan.look_backs.iter().map(|look_back| look_back.span.horizon).max().unwrap_or(0);
    let state = cx.state().remembers(Some(span));
    state.ignores(&["emit", "having", "max_partial_matches"]).withholds_results(plan.span_needed_whole().is_some());
    if plan.parties.iter().any(|party| party.is_consumed) {
        state.is_tuned_by(&["having"]);
    }
    for party in &plan.parties[1..] {
        state.depends_on("kept", (&party.name, party.kept.layout(), party.aggregates.aggregates().is_empty()));
    }
}
