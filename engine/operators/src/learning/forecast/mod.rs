//! The `forecast` node.

mod holt_winters;
mod series;
#[cfg(test)]
mod tests;

use schemars::JsonSchema;
use serde::Deserialize;
use weir_core::event::{Type, Value, time::format_duration};
use weir_node::{
    Behaviour, Build, Category, ERRORS, Kind, MAIN, Takes,
    setting::{Duration, Expression, Extent},
};

pub use self::{
    holt_winters::{ROUNDING, Rates},
    series::{Series, Smoothing},
};
use super::{
    per_key::{Learner, Shared, Verdict},
    readings::{Observation, Readings, Wanted, one_line},
};
use crate::keys::by_text;

/// Standard deviations either side of a forecast that hold 95% of outcomes.
const INTERVAL: f64 = 1.96;
/// Misses to be seen before they give an interval.
const MISSES_NEEDED: u64 = 10;
const FURTHEST_STEP: i64 = 1 << 40;

/// Predicts a number from its level, trend and season, by Holt-Winters smoothing.
///
/// Each event gains `expected`, which is what was predicted for it, and `forecast`, which looks `horizon` ahead from
/// it, with a 95% interval from `forecast_low` to `forecast_high`. With a `season`, they are null for the first two.
#[derive(Deserialize, JsonSchema)]
pub struct Forecast {
    /// The number to predict. A null is passed over.
    #[schemars(title = "Value to predict")]
    value: Expression,
    /// How far ahead `forecast` looks: a duration, or a count of steps. One step by default.
    horizon: Option<Extent>,
    /// How long the pattern takes to repeat, such as `1d` or `24 events`. By default there is none.
    season: Option<Extent>,
    /// The usual time between a key's events. By default each event is a step or, if `season` or `horizon` is a
    /// duration, the step is measured on the first ten events.
    #[schemars(extend("x-group" = "Tuning"))]
    step: Option<Duration>,
    /// Makes the trend and the season shares of the level, rather than amounts. Values must then be above zero.
    #[serde(default)]
    #[schemars(extend("x-group" = "Tuning"))]
    multiplicative: bool,
    /// How quickly the level follows the values. By default, whichever of several rates has lately predicted best.
    #[schemars(range(min = 0.0, max = 1.0))]
    #[schemars(title = "Level rate (alpha)", extend("x-group" = "Tuning"))]
    alpha: Option<f64>,
    /// How quickly the trend follows; 0 for no trend. By default it is chosen as `alpha` is.
    #[schemars(range(min = 0.0, max = 1.0))]
    #[schemars(title = "Trend rate (beta)", extend("x-group" = "Tuning"))]
    beta: Option<f64>,
    /// How quickly the season follows.
    #[schemars(range(min = 0.0, max = 1.0), extend("default" = 0.2))]
    #[schemars(title = "Season rate (gamma)", extend("x-group" = "Tuning"))]
    gamma: Option<f64>,
    #[serde(flatten)]
    shared: Shared,
}

impl Kind for Forecast {
    const NAME: &'static str = "forecast";
    const CATEGORY: Category = Category::Operator;
    const ICON: &'static str = "trend-up";
    const PURPOSE: weir_node::Purpose = weir_node::Purpose::Learn;
    const SEARCH_WORDS: &'static str = "predict trend season";
    const TAKES: Takes = Takes::One;
    const PORTS: &'static [&'static str] = &[MAIN, ERRORS];
    const EXAMPLE: &'static str = "ahead: {kind: forecast, from: events, value: amount, season: 1m, horizon: 10s}\n";

    fn summary(&self) -> String {
        let horizon = self.horizon.map(|horizon| format!(" {horizon} ahead")).unwrap_or_default();
        format!("{}{horizon}{}", one_line(&self.value), by_text(&self.shared.by))
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        let readings = Readings::of_expression("value", &self.value, Wanted::Numbers, cx);
        let horizon = self.horizon.unwrap_or(Extent::Events(1));
        if self.gamma.is_some() && self.season.is_none() {
            cx.warning("gamma", "`gamma` has no effect without a `season`");
        }
        let rates = Rates::choices(self.alpha, self.beta, self.gamma);
        let is_timed = matches!(horizon, Extent::Time(_));
        cx.state().depends_on("horizon", is_timed);
        let smoothing = Smoothing::new(rates, self.season, self.step, is_timed, cx);
        let learner = smoothing.map(|smoothing| Forecaster { smoothing, horizon, takes_logs: self.multiplicative });
        let added = ["expected", "forecast", "forecast_low", "forecast_high"].map(|name| (name, Type::Float));
        self.shared.build(&added, false, readings.zip(learner), cx)
    }
}

struct Forecaster {
    smoothing: Smoothing,
    horizon: Extent,
    takes_logs: bool,
}

impl Forecaster {
    /// A number of the series in the values' own terms; null if it has overflowed.
    fn shown(&self, number: f64) -> Value<'static> {
        Some(if self.takes_logs { libm::exp(number) } else { number }).filter(|number| number.is_finite()).into()
    }

    /// The forecast from an event at `position`, and its interval.
    fn look_ahead(&self, series: &Series, position: i64) -> Option<[Value<'static>; 3]> {
        let smoothed = series.smoothed()?;
        let steps = match self.horizon {
            Extent::Events(count) => i64::try_from(count).unwrap_or(i64::MAX),
            Extent::Time(length) => (length as f64 / series.step()?).round() as i64,
        };
        let target = position + steps.clamp(1, FURTHEST_STEP);
        let forecast = smoothed.expect(target);
        let (miss, misses) = smoothed.typical_miss();
        let margin = INTERVAL * miss * smoothed.widening(&self.smoothing.rates, target - smoothed.position());
        let bound = |number| if misses < MISSES_NEEDED { Value::Null } else { self.shown(number) };
        Some([self.shown(forecast), bound(forecast - margin), bound(forecast + margin)])
    }
}

impl Learner for Forecaster {
    type Model = Series;

    const COLUMNS: &'static [&'static str] = &["level", "trend per step", "alpha", "beta", "typical miss", "step"];

    fn new_model(&self) -> Series {
        Series::default()
    }

    fn observe<'m>(&self, series: &'m mut Series, event: &Observation<'_>) -> Result<Verdict<'m>, String> {
        let time = event.id.key.time;
        let value = event.number(0)?;
        if let Some(value) = value.filter(|value| self.takes_logs && *value <= 0.0) {
            return Err(format!("`{}` is {value}, and `multiplicative` needs values above zero", event.names[0]));
        }
        let before = series.at(time).map(|(smoothed, position)| (smoothed.expect(position), position));
        match value {
            Some(value) => series.learn(&self.smoothing, time, if self.takes_logs { libm::log(value) } else { value }),
            None => series.pass_over(),
        }
        let position = before.map(|(_, position)| position).or(series.smoothed().map(|smoothed| smoothed.position()));
        let ahead = position.and_then(|position| self.look_ahead(series, position));
        let expected = before.map_or(Value::Null, |(expected, _)| self.shown(expected));
        Ok(Verdict::pass([expected].into_iter().chain(ahead.into_iter().flatten())))
    }

    fn rows(&self, series: &Series) -> Vec<Vec<Value<'static>>> {
        let Some(smoothed) = series.smoothed() else { return vec![Vec::new()] };
        let [level, trend, alpha, beta] = smoothed.describe(&self.smoothing.rates);
        let (miss, _) = smoothed.typical_miss();
        let step = series.step().map_or("1 event".to_owned(), |step| format_duration(step.round() as i64));
        vec![vec![self.shown(level), self.shown(trend), alpha.into(), beta.into(), self.shown(miss), step.into()]]
    }
}
