//! The `drift` node.

mod adwin;
#[cfg(test)]
mod tests;

use schemars::JsonSchema;
use serde::Deserialize;
use weir_core::event::{Type, Value};
use weir_node::{Behaviour, Build, Category, ERRORS, Kind, MAIN, Takes, setting::Expression};

use self::adwin::{Adwin, Cut};
use super::{
    per_key::{Learner, REST, Shared, Verdict},
    readings::{Observation, Readings, Wanted, one_line, rounded},
};
use crate::keys::by_text;

/// Passes the event that shows a lasting change in the mean of a number, by ADWIN.
///
/// Each event gains `drift`, true or false, and `mean`, the mean since the last change. One that shows a change gains
/// `mean_before` and `changed_at` too. The other events leave by the port `rest`.
#[derive(Deserialize, JsonSchema)]
pub struct Drift {
    /// The number to watch, or a condition whose rate to watch, such as `prediction != label`. A null is passed over.
    #[schemars(title = "Value to watch")]
    value: Expression,
    /// A bound on the chance that one event raises a false alarm. A smaller one takes longer to notice a change.
    #[schemars(range(min = 1e-30, max = 0.5), extend("default" = 0.002))]
    #[schemars(title = "Chance of a false alarm")]
    delta: Option<f64>,
    #[serde(flatten)]
    shared: Shared,
}

impl Kind for Drift {
    const NAME: &'static str = "drift";
    const CATEGORY: Category = Category::Operator;
    const ICON: &'static str = "steps";
    const PURPOSE: weir_node::Purpose = weir_node::Purpose::Detect;
    const SEARCH_WORDS: &'static str = "change shift trend";
    const TAKES: Takes = Takes::One;
    const PORTS: &'static [&'static str] = &[MAIN, REST, ERRORS];
    const EXAMPLE: &'static str = "failure_rate_changed: {kind: drift, from: events, value: not ok}\n";

    fn summary(&self) -> String {
        format!("change in {}{}", one_line(&self.value), by_text(&self.shared.by))
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        let readings = Readings::of_expression("value", &self.value, Wanted::Numbers, cx);
        let added = [
            ("drift", Type::Bool),
            ("mean", Type::Float),
            ("mean_before", Type::Float),
            ("changed_at", Type::Timestamp),
        ];
        self.shared.build(&added, true, readings.zip(Some(Detector { delta: self.delta.unwrap_or(0.002) })), cx)
    }
}

struct Detector {
    delta: f64,
}

fn why_not(name: &str, cut: Option<Cut>) -> String {
    let Some(cut) = cut else { return format!("`{name}` has too few values, or has not varied") };
    let [newer, older, bound] = [cut.newer_mean, cut.older_mean, cut.bound].map(rounded);
    format!(
        "nearest to a change: the last {} values of `{name}` average {newer} and the earlier ones {older}, \
         but chance explains a difference of up to {bound}",
        cut.newer_count
    )
}

impl Learner for Detector {
    type Model = Adwin;

    const COLUMNS: &'static [&'static str] = &["values", "mean", "standard deviation", "since"];

    fn new_model(&self) -> Adwin {
        Adwin::default()
    }

    fn observe<'m>(&self, window: &'m mut Adwin, event: &Observation<'_>) -> Result<Verdict<'m>, String> {
        let mean = |window: &Adwin| Value::from(window.values().map(|values| values.mean()));
        let steady = |window: &Adwin| Verdict::pass([false.into(), mean(window)]).since(window.oldest());
        let Some(value) = event.number(0)? else { return Ok(steady(window).set_aside(event, || event.lack())) };
        window.add(event.id, value);
        match window.sharpest_cut(self.delta) {
            Some(cut) if cut.difference > cut.bound => {
                let oldest = window.oldest();
                window.drop_before(&cut);
                let changed_at = Value::Timestamp(cut.first.key.time);
                Ok(Verdict::pass([true.into(), mean(window), cut.older_mean.into(), changed_at]).since(oldest))
            }
            cut => Ok(steady(window).set_aside(event, || why_not(&event.names[0], cut))),
        }
    }

    fn rows(&self, window: &Adwin) -> Vec<Vec<Value<'static>>> {
        let Some((values, oldest)) = window.values().zip(window.oldest()) else { return vec![vec![Value::Int(0)]] };
        let count = values.count() as i64;
        let deviation = values.sample_variance().map(f64::sqrt);
        vec![vec![count.into(), values.mean().into(), deviation.into(), Value::Timestamp(oldest.key.time)]]
    }
}
