//! Precision, recall and time to detect.

use std::cell::OnceCell;

use weir_core::event::{
    Batch, Micros,
    time::{SECOND, format_duration},
};

use super::{
    Label, Labels, Verdict,
    results::{AlertKey, has_key, leaves},
};

/// How a rule's alerts compare with some marks.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Score {
    /// The alerts that are marked right, or fall in an incident.
    pub right: u64,
    /// Those that are marked wrong and, if any incident is marked, those that fall in none.
    pub wrong: u64,
    /// How many incidents and right alerts were to be found, and how many were.
    pub wanted: u64,
    pub found: u64,
    /// The mean time from the beginning of an incident to its first alert, over those that have one.
    pub time_to_detect: Option<Micros>,
    /// For each mark, whether the rule does what it asks.
    pub are_met: Vec<bool>,
}

impl Score {
    pub fn precision(&self) -> Option<f64> {
        (self.right + self.wrong > 0).then(|| self.right as f64 / (self.right + self.wrong) as f64)
    }

    /// Its precision, its recall and its time to detect, as far as the marks tell them.
    pub fn in_words(&self) -> [Option<String>; 3] {
        let share = |share: f64| format!("{:.0}%", share * 100.0);
        let unit = |time: Micros| if time < 10 * SECOND { 1000 } else { SECOND };
        let delay = self.time_to_detect.map(|time| format_duration((time + unit(time) / 2) / unit(time) * unit(time)));
        [self.precision().map(share), self.recall().map(share), delay]
    }

    pub fn summary(&self) -> String {
        let named = ["precision", "recall", "detected after"].into_iter().zip(self.in_words());
        named.filter_map(|(name, figure)| Some(format!("{name} {}", figure?))).collect::<Vec<_>>().join(", ")
    }

    pub fn recall(&self) -> Option<f64> {
        (self.wanted > 0).then(|| self.found as f64 / self.wanted as f64)
    }
}

/// Scores alerts as they come.
pub(super) struct Judge<'l> {
    labels: &'l [Label],
    /// For each mark, the time of the first alert that it applies to.
    pub firsts: Vec<Option<Micros>>,
    score: Score,
}

impl<'l> Judge<'l> {
    pub fn new(labels: &'l Labels) -> Judge<'l> {
        Judge { labels: &labels.0, firsts: vec![None; labels.0.len()], score: Score::default() }
    }

    pub fn see(&mut self, events: &Batch) {
        let has_incidents = self.labels.iter().any(|label| label.verdict == Verdict::Incident);
        for row in (0..events.len()).take_while(|_| !self.labels.is_empty()) {
            let time = events.time(row);
            let json = OnceCell::new();
            let values = OnceCell::new();
            let is_about = |key: &AlertKey| {
                key.is_empty() || has_key(values.get_or_init(|| leaves(json.get_or_init(|| events.json(row)))), key)
            };
            let near = self.labels.iter().enumerate().filter_map(|(place, label)| Some((label.distance(time)?, place)));
            let (incidents, alerts): (Vec<_>, Vec<_>) = near
                .filter(|(_, place)| is_about(&self.labels[*place].key))
                .partition(|(_, place)| self.labels[*place].verdict == Verdict::Incident);
            // Of the marks on alerts, the nearest decides, even inside an incident.
            let nearest = alerts.iter().min().map(|(_, place)| *place);
            let is_marked_wrong = nearest.is_some_and(|place| self.labels[place].verdict == Verdict::Wrong);
            let met = incidents.iter().chain(&alerts).map(|(_, place)| *place);
            let met: Vec<usize> =
                met.filter(|place| !is_marked_wrong && self.labels[*place].verdict != Verdict::Wrong).collect();
            self.score.right += u64::from(!met.is_empty());
            self.score.wrong += u64::from(met.is_empty() && (is_marked_wrong || has_incidents));
            for place in met.into_iter().chain(nearest) {
                self.firsts[place] = Some(self.firsts[place].map_or(time, |first| first.min(time)));
            }
        }
    }

    pub fn finish(self) -> Score {
        let marks = || self.labels.iter().zip(&self.firsts);
        let incidents = || marks().filter(|(label, _)| label.verdict == Verdict::Incident);
        // A right alert in an incident is that incident, and must not count twice.
        let is_in_incident = |alert: &Label| {
            incidents()
                .any(|(incident, _)| incident.distance(alert.from).is_some() && has_key(&alert.key, &incident.key))
        };
        let alone = marks().filter(|(label, _)| label.verdict == Verdict::Right && !is_in_incident(label));
        let wanted: Vec<bool> = incidents().chain(alone).map(|(_, first)| first.is_some()).collect();
        let delays: Vec<Micros> = incidents().filter_map(|(incident, first)| Some((*first)? - incident.from)).collect();
        Score {
            wanted: wanted.len() as u64,
            found: wanted.iter().filter(|is_found| **is_found).count() as u64,
            time_to_detect: delays.iter().sum::<Micros>().checked_div(delays.len() as i64),
            are_met: marks().map(|(label, first)| first.is_some() != (label.verdict == Verdict::Wrong)).collect(),
            ..self.score
        }
    }
}
