//! The `route` node.

use arrow_buffer::BooleanBuffer;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use weir_core::{
    chance::Chance,
    event::Batch,
    expr::{Condition, Conditions, Failures, Shortfall},
};
use weir_node::{Behaviour, Build, Category, ERRORS, Forward, Kind, LATE, Port, Takes, Transform, setting::Expression};

/// Sends each event to every port whose condition it meets.
///
/// An event that meets none leaves by the port `rest`. One on which a condition fails goes to `errors`, and to the
/// other routes whose conditions it meets.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Route {
    /// Each port's name and its condition.
    routes: IndexMap<String, Expression>,
}

const REST: &str = "rest";

fn is_port_name(name: &str) -> bool {
    !name.is_empty() && !name.contains('.') && ![REST, ERRORS, LATE].contains(&name)
}

impl Kind for Route {
    const NAME: &'static str = "route";
    const CATEGORY: Category = Category::Operator;
    const ICON: &'static str = "arrows-split";
    const PURPOSE: weir_node::Purpose = weir_node::Purpose::Select;
    const SEARCH_WORDS: &'static str = "split switch branch if";
    const TAKES: Takes = Takes::One;
    const TAKES_UNCERTAIN: bool = true;
    const TAKES_CHANGES: bool = true;
    const PORTS: &'static [&'static str] = &[REST, ERRORS];
    const EXAMPLE: &'static str = "\
split:
  kind: route
  from: events
  routes:
    failed: not ok
    large: amount > 50
";

    fn named_ports(settings: &serde_json::Value) -> Vec<String> {
        let names = settings["routes"].as_object().into_iter().flat_map(|routes| routes.keys());
        names.filter(|name| is_port_name(name)).cloned().collect()
    }

    fn summary(&self) -> String {
        self.routes.keys().map(String::as_str).collect::<Vec<_>>().join(" | ")
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        cx.output_extending(REST, &[]);
        if self.routes.is_empty() {
            cx.error("routes", "there are no routes").help("add one, as in `large: amount > 50`".to_owned());
            return None;
        }
        let branch = |(name, text): (String, Expression)| {
            let condition = cx.explained_condition(("routes", &name), &text);
            if !is_port_name(&name) {
                cx.error(("routes", &name), format!("a route cannot be named `{name}`"))
                    .help("choose a name without a dot, other than `rest`, `errors` and `late`".to_owned());
                return None;
            }
            let port = cx.output_doubting(&name, condition.as_ref().is_some_and(Condition::is_noisy));
            Some(Branch { port, condition: condition?, name })
        };
        let branches: Vec<_> = self.routes.into_iter().map(branch).collect();
        let branches: Vec<Branch> = branches.into_iter().collect::<Option<_>>()?;
        let rest = cx.output_doubting(REST, branches.iter().any(|branch| branch.condition.is_noisy()));
        let exact = Conditions::new(&branches.iter().map(|branch| &branch.condition).collect::<Vec<_>>());
        Some(Behaviour::transform(Routing { branches, exact, rest }))
    }
}

struct Branch {
    name: String,
    condition: Condition,
    port: Port,
}

struct Routing {
    branches: Vec<Branch>,
    /// The branches' conditions, unless one is noisy.
    exact: Option<Conditions>,
    rest: Port,
}

impl Routing {
    fn apply_noisy(&self, input: &Batch, out: &mut Forward<'_>) {
        let by_branch: Vec<_> = self.branches.iter().map(|branch| branch.condition.chances(input)).collect();
        let mut routed: Vec<(u32, Vec<&Chance>)> = Vec::new();
        for row in 0..input.len() as u32 {
            let chances = self.branches.iter().zip(&by_branch).map(|(branch, chances)| {
                chances[row as usize].as_ref().map_err(|why| format!("{}: {why}", branch.name))
            });
            match chances.collect() {
                Ok(chances) => routed.push((row, chances)),
                Err(why) => out.fail(row, why),
            }
        }
        for (branch, chances) in self.branches.iter().zip(&by_branch) {
            out.pass_if(&branch.port, (0..).zip(chances).filter_map(|(row, chance)| Some((row, chance.clone().ok()?))));
        }
        let none = |chances: &[&Chance]| chances.iter().fold(Chance::CERTAIN, |none, chance| none.and(&chance.not()));
        out.pass_if(&self.rest, routed.iter().map(|(row, chances)| (*row, none(chances))));
        let unrouted = routed.iter().filter(|(_, chances)| chances.iter().all(|chance| chance.is_impossible()));
        out.dropped(&unrouted.map(|(row, _)| *row).collect::<Vec<_>>(), |_| "no route's condition can hold".to_owned());
    }
}

impl Transform for Routing {
    fn apply(&self, input: &Batch, out: &mut Forward<'_>) {
        let Some(conditions) = &self.exact else { return self.apply_noisy(input, out) };
        let mut failures = Failures::default();
        let mut is_left = BooleanBuffer::new_set(input.len());
        for (branch, verdicts) in self.branches.iter().zip(conditions.evaluate(input)) {
            let chosen = verdicts.trues();
            out.pass_where(&branch.port, &chosen);
            is_left = &is_left & &!&chosen;
            failures.merge(verdicts.failures.of_setting(&branch.name));
        }
        let rest = failures.others_among(is_left);
        out.pass_where(&self.rest, &rest);
        out.dropped_where(&rest, |row| {
            let missed = |branch: &Branch| {
                branch.condition.shortfall(input, row).worded(|reason| format!("not `{}`, as {reason}", branch.name))
            };
            let both =
                |a: Shortfall, b: Shortfall| Shortfall { reason: a.reason + "; " + &b.reason, gap: a.gap.min(b.gap) };
            self.branches.iter().map(missed).reduce(both).unwrap_or_else(|| String::new().into())
        });
        out.fail_all(&failures);
    }
}

#[cfg(test)]
mod tests {
    use weir_engine::testing::Case;

    fn case(routes: &str) -> Case {
        let lines = ["3", "2", "1", "null", "\"x\""].map(|v| format!("{{\"ts\":0,\"v\":{v}}}\n")).concat();
        Case::new(&format!("out: {{kind: route, from: events, routes: {{{routes}}}}}")).events("events", lines)
    }

    #[test]
    fn an_event_takes_every_route_that_fits_even_if_another_fails() {
        let case = case("not_one: v != 1, large: v > 2");
        let values =
            |port| serde_json::Value::from_iter(case.rows(port).iter().map(|row| row["v"].clone())).to_string();
        assert_eq!(["out.not_one", "out.large", "out.rest"].map(values), [r#"[3,2,"x"]"#, "[3]", "[1,null]"]);
        assert_eq!(case.rows("out.errors")[0]["error"], "large: cannot compare 'x' with 2");
    }

    #[test]
    fn names_that_cannot_be_ports_are_refused() {
        assert_eq!(case("rest: true, a.b: true, errors: true").problems().len(), 3);
        assert!(case("").problems()[0].contains("no routes"));
    }
}
