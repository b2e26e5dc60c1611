//! Scores one number against one or more baselines.

use weir_core::{
    event::{EventRef, Value},
    expr::Shortfall,
};

use super::{
    Side,
    baseline::{Baseline, Estimate, Reference},
    latest::Latest,
};
use crate::learning::{
    per_key::{Learner, Verdict},
    readings::{Observation, rounded},
};

pub struct Watch {
    pub references: Vec<Reference>,
    pub warmup: u64,
    pub threshold: f64,
    pub only: Option<Side>,
    /// Whether the latest values are asked too, which an earlier burst no longer sways.
    pub minds_bursts: bool,
}

impl Watch {
    /// How far a score goes in a direction that is watched.
    fn excess(&self, score: f64) -> f64 {
        match self.only {
            None => score.abs(),
            Some(Side::Above) => score,
            Some(Side::Below) => -score,
        }
    }

    fn why_usual(&self, name: &str, value: f64, reference: &Reference, estimate: Estimate) -> Shortfall {
        let score = estimate.score(value);
        let side = if score < 0.0 { "below" } else { "above" };
        let rule = match self.only {
            None => "",
            Some(Side::Above) => " above",
            Some(Side::Below) => " below",
        };
        let reason = format!(
            "`{name}` is {}: {:.2} standard deviations of {} {side} {}, {}; an anomaly is more than {}{rule}",
            Value::Float(value),
            score.abs(),
            rounded(estimate.spread),
            reference.describe(),
            rounded(estimate.expected),
            self.threshold,
        );
        Shortfall::of_number(reason, self.excess(score), self.threshold)
    }

    fn why_unscored(&self, values: Option<u64>) -> String {
        match (values, &self.references[..]) {
            (None, [Reference::Forecast(smoothing)]) if smoothing.has_season() => {
                "not scored: the first two seasons are for learning".to_owned()
            }
            _ => format!("not scored: fewer than {} values to compare with, which `warmup` asks for", self.warmup),
        }
    }
}

impl Learner for Watch {
    /// A baseline for each reference.
    type Model = Vec<Baseline>;

    const COLUMNS: &'static [&'static str] = &["compared with", "expected", "standard deviation", "values"];

    fn new_model(&self) -> Vec<Baseline> {
        self.references.iter().map(Reference::new_baseline).collect()
    }

    fn observe<'m>(&self, baselines: &'m mut Vec<Baseline>, event: &Observation<'_>) -> Result<Verdict<'m>, String> {
        let unscored = Verdict::pass([false.into()]);
        let Some(value) = event.number(0)? else {
            baselines.iter_mut().for_each(Baseline::pass_over);
            return Ok(unscored.set_aside(event, || event.lack()).since(Some(event.id)));
        };
        let time = event.id.key.time;
        let mut values = None;
        let mut furthest: Option<(f64, Estimate, &Reference, Option<EventRef>)> = None;
        if self.minds_bursts && baselines.len() == self.references.len() {
            baselines.push(Baseline::Latest(Latest::default()));
        }
        let (baselines, extra) = baselines.split_at_mut(self.references.len());
        let latest = if let [Baseline::Latest(latest)] = extra { Some(latest) } else { None };
        for (baseline, reference) in baselines.iter_mut().zip(&self.references) {
            baseline.forget(reference, time);
            let estimate = baseline.estimate(Some(time));
            values = values.max(estimate.map(|estimate| estimate.values));
            let mut surprise = None;
            if let Some(estimate) = estimate.filter(|estimate| estimate.values >= self.warmup) {
                surprise = (estimate.score(value).abs() > self.threshold).then_some(self.threshold * estimate.spread);
                let estimate = match (latest.as_deref(), reference) {
                    (Some(latest), Reference::Forecast(_)) => {
                        Some(estimate).filter(|_| surprise.is_none() || !latest.is_return(value, estimate.expected))
                    }
                    (Some(latest), _) if surprise.is_none() => {
                        let mut others = latest.estimates(value, estimate.spread, self.threshold);
                        others.find(|other| self.excess(other.score(value)) > self.threshold).or(Some(estimate))
                    }
                    _ => Some(estimate),
                };
                if let Some((score, estimate)) = estimate.map(|estimate| (estimate.score(value), estimate))
                    && furthest.is_none_or(|(known, ..)| self.excess(score) > self.excess(known))
                {
                    furthest = Some((score, estimate, reference, baseline.oldest()));
                }
            }
            baseline.learn(reference, event.id, value, surprise);
        }
        latest.into_iter().for_each(|latest| latest.push(value));
        let Some((score, estimate, reference, oldest)) = furthest else {
            return Ok(unscored.set_aside(event, || self.why_unscored(values)).since(Some(event.id)));
        };
        let is_anomaly = self.excess(score) > self.threshold;
        let verdict = Verdict::pass([is_anomaly.into(), score.into(), estimate.expected.into()]).since(oldest);
        Ok(match is_anomaly {
            true => verdict,
            false => verdict.set_aside(event, || self.why_usual(&event.names[0], value, reference, estimate)),
        })
    }

    fn rows(&self, baselines: &Vec<Baseline>) -> Vec<Vec<Value<'static>>> {
        let row = |(baseline, reference): (&Baseline, &Reference)| {
            let cells = |known: Estimate| [known.expected.into(), known.spread.into(), (known.values as i64).into()];
            [reference.describe().into()]
                .into_iter()
                .chain(baseline.estimate(None).into_iter().flat_map(cells))
                .collect()
        };
        baselines.iter().zip(&self.references).map(row).collect()
    }
}
