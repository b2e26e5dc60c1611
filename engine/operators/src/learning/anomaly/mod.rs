//! The `anomaly` node.

mod baseline;
mod half_space;
mod latest;
mod recent;
#[cfg(test)]
mod tests;
mod watch;

use schemars::JsonSchema;
use serde::Deserialize;
use weir_core::event::Type;
use weir_node::{
    At, Behaviour, Build, Category, ERRORS, Kind, MAIN, Takes,
    setting::{Duration, Expression, Extent, FieldName},
};

use self::{baseline::Reference, half_space::HalfSpace, watch::Watch};
use super::{
    forecast::{Rates, Smoothing},
    per_key::{REST, Shared},
    readings::{Readings, Wanted, listed, one_line},
};
use crate::keys::by_text;

const LONGEST_WINDOW: u64 = 100_000;
const ROBUST_WINDOW: u64 = 500;

/// Passes the events whose numbers are unusual for their key.
///
/// Each event gains `anomaly`, true or false, and `score`: how many standard deviations it lies from what is usual.
/// With `value` it gains `expected` too. The usual events leave by the port `rest`.
#[derive(Deserialize, JsonSchema)]
pub struct Anomaly {
    /// The number to watch. An event where it is null gets no score.
    #[schemars(title = "Value to watch")]
    value: Option<Expression>,
    /// Instead of `value`, several numeric fields to watch together.
    #[serde(default)]
    #[schemars(title = "Or several fields")]
    features: Vec<FieldName>,
    /// What an event is compared with. By default `half_space` with `features`, `seasonal` with a `season`, and
    /// otherwise `combined`.
    method: Option<Method>,
    /// The score beyond which an event is an anomaly: 3 by default, or 4 for `half_space`.
    #[schemars(range(min = 0.0))]
    threshold: Option<f64>,
    /// Flags only the values on this side of what is expected.
    #[schemars(title = "Only on one side", extend("x-group" = "Tuning"))]
    only: Option<Side>,
    /// How far back the comparison goes. By default, all the way for `combined` and `zscore`, 500 events for `robust`
    /// and 250 events for `half_space`.
    #[schemars(title = "Compare with the last")]
    #[schemars(extend("x-group" = "Tuning"))]
    #[schemars(extend("x-when" = {"method": ["combined", "zscore", "robust", "half_space"]}))]
    window: Option<Extent>,
    /// How many values a comparison needs before it scores any.
    #[schemars(range(min = 2), extend("default" = 30))]
    #[schemars(title = "Warm-up", extend("x-group" = "Tuning"))]
    warmup: Option<u32>,
    /// For `ewma`: the weight of the latest value.
    #[schemars(range(min = 0.0, max = 1.0), extend("default" = 0.1))]
    #[schemars(title = "Weight of the latest value", extend("x-group" = "Tuning"))]
    alpha: Option<f64>,
    /// For `seasonal`: how long the pattern takes to repeat, such as `1d` or `24 events`.
    season: Option<Extent>,
    /// For `seasonal`: the usual time between a key's events. For a `season` of time it is by default measured on the
    /// first ten.
    #[schemars(extend("x-group" = "Tuning"))]
    step: Option<Duration>,
    #[serde(flatten)]
    shared: Shared,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Method {
    /// Both `zscore` and a forecast from the recent level and trend. The further of the two counts.
    Combined,
    /// The mean and standard deviation.
    Zscore,
    /// The median and the median absolute deviation, which earlier anomalies don't sway.
    Robust,
    /// A moving average that weighs recent values most.
    Ewma,
    /// A forecast from the level, trend and season. It learns for two seasons first.
    Seasonal,
    /// How crowded the event's surroundings are in the previous window, by half-space trees.
    HalfSpace,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Side {
    Above,
    Below,
}

impl Method {
    fn name(self) -> &'static str {
        match self {
            Method::Combined => "combined",
            Method::Zscore => "zscore",
            Method::Robust => "robust",
            Method::Ewma => "ewma",
            Method::Seasonal => "seasonal",
            Method::HalfSpace => "half_space",
        }
    }
}

impl Kind for Anomaly {
    const NAME: &'static str = "anomaly";
    const CATEGORY: Category = Category::Operator;
    const ICON: &'static str = "warning-diamond";
    const PURPOSE: weir_node::Purpose = weir_node::Purpose::Detect;
    const SEARCH_WORDS: &'static str = "spike outlier unusual dip";
    const TAKES: Takes = Takes::One;
    const PORTS: &'static [&'static str] = &[MAIN, REST, ERRORS];
    const EXAMPLE: &'static str = "unusual: {kind: anomaly, from: events, value: amount, by: [user], ttl: 1d}\n";

    fn summary(&self) -> String {
        let watched = self.value.as_ref().map_or_else(|| listed(&self.features), |value| one_line(value));
        format!("unusual {watched}{}", by_text(&self.shared.by))
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        let method = self.method.unwrap_or(match (&self.value, self.season) {
            (None, _) if !self.features.is_empty() => Method::HalfSpace,
            (_, Some(_)) => Method::Seasonal,
            _ => Method::Combined,
        });
        cx.imply("method", method.name());
        let settings_fit = self.check_settings(method, cx);
        cx.state().depends_on("method", method.name()).ignores(&["only"]);
        let added = [("anomaly", Type::Bool), ("score", Type::Float), ("expected", Type::Float)];
        if method == Method::HalfSpace {
            let readings = settings_fit.then(|| Readings::of_features(&self.features, Wanted::Numbers, cx)).flatten();
            let window = if let Some(Extent::Events(count)) = self.window { count as usize } else { 250 };
            cx.state().depends_on("window", window).ignores(&["threshold"]);
            let learner = HalfSpace { window, threshold: self.threshold.unwrap_or(4.0) };
            return self.shared.build(&added[..2], true, readings.zip(Some(learner)), cx);
        }
        // A value beyond the threshold is learned from less, once the warm-up is over.
        cx.state().is_tuned_by(&["threshold", "warmup"]);
        if method == Method::Robust {
            cx.state().depends_on("window", self.window.unwrap_or(Extent::Events(ROBUST_WINDOW)));
        }
        let readings = self.value.as_ref().and_then(|text| Readings::of_expression("value", text, Wanted::Numbers, cx));
        let learner = self.references(method, cx).filter(|_| settings_fit).map(|references| {
            let held = if let Some(Extent::Events(count)) = self.window { count } else { u64::MAX };
            let warmup = self.warmup.map_or(held.min(30), u64::from);
            Watch {
                references,
                warmup,
                threshold: self.threshold.unwrap_or(3.0),
                only: self.only,
                minds_bursts: method == Method::Combined,
            }
        });
        self.shared.build(&added, true, readings.zip(learner), cx)
    }
}

impl Anomaly {
    /// Refuses settings that are missing, out of range, or meaningless for this method.
    fn check_settings(&self, method: Method, cx: &mut Build<'_>) -> bool {
        use Method::{Ewma, HalfSpace, Robust, Seasonal};
        let name = method.name();
        let mut faults: Vec<(At, String)> = Vec::new();
        for (setting, is_given, applies, needed_as) in [
            ("value", self.value.is_some(), method != HalfSpace, Some("temperature")),
            ("features", !self.features.is_empty(), method == HalfSpace, Some("[load, temperature]")),
            ("season", self.season.is_some(), method == Seasonal, Some("1d")),
            ("step", self.step.is_some(), method == Seasonal, None),
            ("alpha", self.alpha.is_some(), method == Ewma, None),
            ("window", self.window.is_some(), !matches!(method, Ewma | Seasonal), None),
            ("only", self.only.is_some(), method != HalfSpace, None),
            ("warmup", self.warmup.is_some(), method != HalfSpace, None),
        ] {
            if is_given && !applies {
                faults.push((setting.into(), format!("`{setting}` does not apply to the method `{name}`")));
            } else if let Some(example) = needed_as.filter(|_| applies && !is_given) {
                faults.push((At::NODE, format!("the method `{name}` needs `{setting}`, as in `{setting}: {example}`")));
            }
        }
        let held = match self.window {
            Some(Extent::Events(count)) => Some(count),
            None if method == Robust => Some(ROBUST_WINDOW),
            Some(Extent::Time(_)) if method == HalfSpace => {
                faults.push(("window".into(), "`half_space` needs a count, as in `window: 250 events`".to_owned()));
                None
            }
            _ => None,
        };
        if let Some(count) = held {
            let least = if method == HalfSpace { half_space::SHORTEST_WINDOW } else { 2 };
            if !(least..=LONGEST_WINDOW).contains(&count) {
                faults.push(("window".into(), format!("`window` must hold from {least} to {LONGEST_WINDOW} events")));
            } else if self.warmup.is_some_and(|warmup| u64::from(warmup) > count) {
                faults.push(("warmup".into(), format!("`warmup` is more than the {count} events that `window` holds")));
            }
        }
        let fits = faults.is_empty();
        faults.into_iter().for_each(|(at, fault)| _ = cx.error(at, fault));
        fits
    }

    fn references(&self, method: Method, cx: &mut Build<'_>) -> Option<Vec<Reference>> {
        let tuned = || Rates::choices(None, None, None);
        Some(match method {
            Method::Combined => vec![Reference::mean(self.window), Reference::Forecast(Smoothing::plain(tuned()))],
            Method::Zscore => vec![Reference::mean(self.window)],
            Method::Robust => vec![Reference::Median(self.window.unwrap_or(Extent::Events(ROBUST_WINDOW)))],
            Method::Ewma => {
                vec![Reference::Forecast(Smoothing::plain(Rates::choices(self.alpha.or(Some(0.1)), Some(0.0), None)))]
            }
            Method::Seasonal => vec![Reference::Forecast(Smoothing::new(tuned(), self.season, self.step, false, cx)?)],
            Method::HalfSpace => Vec::new(),
        })
    }
}
