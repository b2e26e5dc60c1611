//! The `filter` node.

use schemars::JsonSchema;
use serde::Deserialize;
use weir_core::{
    event::Batch,
    expr::{Condition, Interest, SoughtText},
};
use weir_node::{Behaviour, Build, Category, ERRORS, Forward, Kind, MAIN, Port, Takes, Transform, setting::Expression};

/// Keeps the events for which a condition is true.
///
/// The others, including those for which it is null, leave by the port `rest`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Filter {
    /// The condition, such as `status >= 500 and method = 'GET'`.
    #[serde(rename = "where")]
    condition: Expression,
}

impl Kind for Filter {
    const NAME: &'static str = "filter";
    const CATEGORY: Category = Category::Operator;
    const ICON: &'static str = "funnel";
    const PURPOSE: weir_node::Purpose = weir_node::Purpose::Select;
    const SEARCH_WORDS: &'static str = "threshold condition where limit keep drop";
    const TAKES: Takes = Takes::One;
    const TAKES_UNCERTAIN: bool = true;
    const TAKES_CHANGES: bool = true;
    const PORTS: &'static [&'static str] = &[MAIN, "rest", ERRORS];
    const EXAMPLE: &'static str = "\
large_orders:
  kind: filter
  from: events
  where: type = 'Order' and amount > 50
";

    fn summary(&self) -> String {
        self.condition.split_whitespace().collect::<Vec<_>>().join(" ")
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        let condition = cx.explained_condition("where", &self.condition);
        let [kept, rest] =
            [MAIN, "rest"].map(|port| cx.output_doubting(port, condition.as_ref().is_some_and(Condition::is_noisy)));
        Some(Behaviour::transform(Filtering { condition: condition?, kept, rest }))
    }
}

struct Filtering {
    condition: Condition,
    kept: Port,
    rest: Port,
}

impl Filtering {
    /// An event may leave by both ports, in different worlds.
    fn apply_noisy(&self, input: &Batch, out: &mut Forward<'_>) {
        let tested = (0..).zip(self.condition.chances(input));
        let chances: Vec<_> =
            tested.filter_map(|(row, chance)| Some((row, chance.map_err(|why| out.fail(row, why)).ok()?))).collect();
        out.pass_if(&self.rest, chances.iter().map(|(row, chance)| (*row, chance.not())));
        let dropped = out.pass_if(&self.kept, chances.into_iter());
        out.dropped(&dropped, |_| "the condition holds in no world in which the event happened".to_owned());
    }
}

impl Transform for Filtering {
    fn apply(&self, input: &Batch, out: &mut Forward<'_>) {
        if self.condition.is_noisy() {
            return self.apply_noisy(input, out);
        }
        let verdicts = self.condition.evaluate(input);
        let kept = verdicts.trues();
        let rest = verdicts.failures.others_among(!&kept);
        out.pass_where(&self.kept, &kept);
        out.pass_where(&self.rest, &rest);
        out.dropped_where(&rest, |row| self.condition.shortfall(input, row));
        out.fail_all(&verdicts.failures);
    }

    fn interests(&self) -> Option<(Vec<Interest>, &Port)> {
        Some((self.condition.interests(), &self.rest))
    }

    fn sought_text(&self) -> Option<SoughtText> {
        self.condition.sought_text()
    }
}

#[cfg(test)]
mod tests {
    use weir_engine::testing::Case;

    #[test]
    fn every_event_leaves_by_exactly_one_port_as_it_came() {
        let lines = [r#"{"ts":1,"v":2.50}"#, r#"{"ts":2,"v":0}"#, r#"{"ts":3}"#, r#"{"ts":4,"v":"many"}"#];
        let case = Case::new("out: {kind: filter, from: events, where: v > 1}").events("events", lines.join("\n"));
        assert_eq!(case.text("out").trim(), lines[0]);
        assert_eq!(case.text("out.rest").trim(), lines[1..3].join("\n"));
        assert_eq!(case.text("out.errors").trim(), r#"{"ts":4,"v":"many","error":"cannot compare 'many' with 1"}"#);
    }
}
