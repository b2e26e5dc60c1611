//! The `cluster` node.

mod k_means;
#[cfg(test)]
mod tests;

use schemars::JsonSchema;
use serde::Deserialize;
use weir_core::event::{Type, Value, json};
use weir_node::{Behaviour, Build, Category, ERRORS, Kind, MAIN, Takes, setting::FieldName};

use self::k_means::{Centre, KMeans, Settings};
use super::{
    per_key::{Learner, Shared, Verdict},
    readings::{Observation, Readings, Wanted, listed},
};
use crate::keys::by_text;

const DEFAULT_K: u32 = 3;

/// Sorts events into groups of similar ones, by online k-means.
///
/// Each event gains `cluster`, the number from 1 of its nearest centre, and `distance` from that centre. The centres
/// follow the events, so early numbers are provisional.
#[derive(Deserialize, JsonSchema)]
pub struct Cluster {
    /// The numeric fields to compare. An event where one is null gets no cluster.
    features: Vec<FieldName>,
    /// How many clusters to form.
    #[schemars(range(min = 1, max = 1000), extend("default" = DEFAULT_K))]
    #[schemars(title = "Number of clusters")]
    k: Option<u32>,
    /// Measures each field in its own standard deviations, so that units don't matter.
    #[schemars(extend("default" = true))]
    #[schemars(extend("x-group" = "Tuning"))]
    scale: Option<bool>,
    /// About how many of a key's latest events the centres reflect.
    #[schemars(range(min = 10), extend("default" = 5000))]
    #[schemars(extend("x-group" = "Tuning"))]
    memory: Option<u32>,
    #[serde(flatten)]
    shared: Shared,
}

impl Kind for Cluster {
    const NAME: &'static str = "cluster";
    const CATEGORY: Category = Category::Operator;
    const ICON: &'static str = "circles-three";
    const PURPOSE: weir_node::Purpose = weir_node::Purpose::Learn;
    const SEARCH_WORDS: &'static str = "k-means segment";
    const TAKES: Takes = Takes::One;
    const PORTS: &'static [&'static str] = &[MAIN, ERRORS];
    const EXAMPLE: &'static str = "segments: {kind: cluster, from: events, features: [amount, ok], k: 4}\n";

    fn summary(&self) -> String {
        format!("{} groups of {}{}", self.k.unwrap_or(DEFAULT_K), listed(&self.features), by_text(&self.shared.by))
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        let readings = Readings::of_features(&self.features, Wanted::Numbers, cx);
        let settings = Settings {
            k: self.k.unwrap_or(DEFAULT_K) as usize,
            fading: 1.0 - 1.0 / f64::from(self.memory.unwrap_or(5000)),
            scales: self.scale.unwrap_or(true),
        };
        let learner = Clusterer { features: self.features.iter().map(|name| name.0.clone()).collect(), settings };
        self.shared.build(&[("cluster", Type::Int), ("distance", Type::Float)], false, readings.zip(Some(learner)), cx)
    }
}

struct Clusterer {
    features: Vec<String>,
    settings: Settings,
}

impl Learner for Clusterer {
    type Model = KMeans;

    const COLUMNS: &'static [&'static str] = &["cluster", "centre", "events"];

    fn new_model(&self) -> KMeans {
        KMeans::default()
    }

    fn observe<'m>(&self, model: &'m mut KMeans, event: &Observation<'_>) -> Result<Verdict<'m>, String> {
        let Some(point) = event.numbers()? else { return Ok(Verdict::pass([]).since(Some(event.id))) };
        let (index, distance) = model.assign(&self.settings, &point);
        Ok(Verdict::pass([Value::Int(index as i64 + 1), distance.into()]))
    }

    fn rows(&self, model: &KMeans) -> Vec<Vec<Value<'static>>> {
        let row = |(number, centre): (i64, &Centre)| {
            let place = self.features.iter().zip(&centre.place).map(|(name, value)| (name.as_str(), (*value).into()));
            vec![number.into(), json::object_of(place), Value::Int(centre.members as i64)]
        };
        (1..).zip(&model.centres).map(row).collect()
    }
}
