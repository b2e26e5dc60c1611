//! What each node on the canvas has done, and how fast, worked out from a snapshot.

use std::{
    collections::{HashMap, HashSet, VecDeque},
    time::Duration,
};

use weir_engine::{Category, Latency, LinkStatus, NodeInfo, Pipeline, Report, SendingReport, Session, Snapshot};

use crate::{
    editor::inside,
    graph::{Node, SIDE_PORTS},
    widgets::figures,
};

/// Counts are noted this often, in playing time.
const SAMPLE_INTERVAL: Duration = Duration::from_millis(200);
const SAMPLES_KEPT: usize = 48;
/// A rate is taken over about this many samples.
const RATE_SAMPLES: usize = 5;

/// What one node on the canvas has done. For a sub-pipeline, that is all its nodes together.
#[derive(Default)]
pub struct Figures {
    pub events_in: u64,
    pub ports: Vec<(String, u64)>,
    pub busy: Duration,
    /// Its share of the time that threads have spent on all nodes.
    pub share: f64,
    pub is_bottleneck: bool,
    pub latency: Option<Latency>,
    pub latency_histogram: Vec<(Duration, u64)>,
    pub end_to_end: Option<Latency>,
    pub lag: Option<Duration>,
    pub state_entries: Option<u64>,
    /// Counts that the node keeps itself.
    pub own: Vec<(String, u64)>,
    /// The state of the node's connection. For a sub-pipeline, it is down if any of its nodes' connections is.
    pub link: Option<LinkStatus>,
    /// How sending is going, for an armed sink that sends to another program.
    pub sending: Option<SendingReport>,
    pub shed: u64,
    /// The events that a live source passed on out of order.
    pub displaced: u64,
    pub holds_time_back: bool,
    /// Recent samples of the counts, oldest first. The last is the present.
    samples: VecDeque<CountSample>,
}

struct CountSample {
    at: Duration,
    /// Events handled, then those on each port.
    counts: Vec<u64>,
}

impl CountSample {
    fn rate_since(&self, earlier: &CountSample, index: usize) -> f64 {
        let count = |sample: &CountSample| sample.counts.get(index).copied().unwrap_or(0);
        let time = self.at.saturating_sub(earlier.at).as_secs_f64();
        if time > 0.0 { count(self).saturating_sub(count(earlier)) as f64 / time } else { 0.0 }
    }
}

impl Figures {
    pub fn count(&self, port: &str) -> u64 {
        self.ports.iter().find(|(name, _)| name == port).map_or(0, |(_, count)| *count)
    }

    fn events_out(&self) -> u64 {
        let is_result = |name: &str| !SIDE_PORTS.contains(&name);
        match self.ports.iter().find(|(name, _)| name.is_empty()) {
            Some((_, count)) => *count,
            None => self.ports.iter().filter(|(name, _)| is_result(name)).map(|(_, count)| count).sum(),
        }
    }

    /// The recent rate in events a second: those taken in or, for a source, those given out.
    pub fn rate(&self) -> f64 {
        self.recent_rate(0)
    }

    pub fn port_rate(&self, port: &str) -> f64 {
        self.ports.iter().position(|(name, _)| name == port).map_or(0.0, |index| self.recent_rate(index + 1))
    }

    fn recent_rate(&self, index: usize) -> f64 {
        let earlier = self.samples.get(self.samples.len().saturating_sub(RATE_SAMPLES + 1));
        self.samples.back().zip(earlier).map_or(0.0, |(now, earlier)| now.rate_since(earlier, index))
    }

    /// The rate over the last ten seconds of playing, oldest first.
    pub fn rates(&self) -> Vec<f64> {
        let whole = self.samples.iter().take(self.samples.len().saturating_sub(1));
        whole.clone().zip(whole.skip(1)).map(|(earlier, later)| later.rate_since(earlier, 0)).collect()
    }

    /// The events in and out, such as "1,204 → 37".
    pub fn flow(&self, node: &Node) -> String {
        let taken = figures::compact(self.events_in);
        let given = figures::compact(self.events_out());
        match node.category() {
            Some(Category::Source) => format!("{given} out"),
            Some(Category::Sink) => format!("{taken} in"),
            _ => format!("{taken} → {given}"),
        }
    }

    /// `is_from_start` says that all its counts were made in the playing time so far.
    fn sample(&mut self, earlier: VecDeque<CountSample>, at: Duration, is_from_start: bool) {
        let handled = if self.events_in > 0 { self.events_in } else { self.events_out() };
        let now = CountSample {
            at,
            counts: [handled].into_iter().chain(self.ports.iter().map(|(_, count)| *count)).collect(),
        };
        self.samples = earlier;
        match (self.samples.len().checked_sub(2).map(|index| &self.samples[index]), self.samples.back()) {
            (_, None) if is_from_start => {
                self.samples.push_back(CountSample { at: Duration::ZERO, counts: Vec::new() })
            }
            // After going back, earlier counts say nothing of the pace.
            (_, Some(last)) if last.counts.first() > Some(&handled) => self.samples.clear(),
            (Some(before), Some(last)) if last.at.saturating_sub(before.at) < SAMPLE_INTERVAL => {
                drop(self.samples.pop_back())
            }
            _ if self.samples.len() >= SAMPLES_KEPT => drop(self.samples.pop_front()),
            _ => {}
        }
        self.samples.push_back(now);
    }
}

/// Works out the figures of each node on the canvas, by id. `earlier` is what this returned for the previous snapshot.
pub fn measure(
    session: &Session,
    snapshot: &Snapshot,
    pipeline: &Pipeline,
    mut earlier: HashMap<String, Figures>,
) -> HashMap<String, Figures> {
    let mut all = gather(&snapshot.report);
    let parents: HashSet<&str> = pipeline.nodes().iter().filter_map(|node| Some(node.id.rsplit_once('/')?.0)).collect();
    let taken = |node: &NodeInfo| -> u64 {
        let feeds = node.inputs.iter().flat_map(|input| &input.from).flat_map(|from| inside::feeds(pipeline, from));
        feeds.map(|from| session.count(&from.node, &from.port)).sum()
    };
    // A node that an edit has rebuilt also counts the earlier events that were replayed to it, which no wire shows.
    for node in pipeline.nodes().iter().filter(|node| snapshot.jumps > 0 && !node.inputs.is_empty()) {
        all.get_mut(&node.id).into_iter().for_each(|figures| figures.events_in = figures.events_in.min(taken(node)));
    }
    let stand_ins = pipeline.nodes().iter().filter(|node| node.is_bypassed || parents.contains(node.id.as_str()));
    for node in stand_ins.filter(|_| !snapshot.report.nodes.is_empty()) {
        let figures = all.entry(node.id.clone()).or_default();
        figures.events_in = taken(node);
        figures.ports =
            node.outputs.iter().map(|port| (port.name.clone(), session.count(&node.id, &port.name))).collect();
    }
    for (id, figures) in &mut all {
        figures.sample(earlier.remove(id).unwrap_or_default().samples, snapshot.report.elapsed, snapshot.jumps == 0);
    }
    all
}

fn gather(report: &Report) -> HashMap<String, Figures> {
    let all_busy = report.nodes.iter().map(|node| node.busy.as_secs_f64()).sum::<f64>().max(1e-12);
    let mut all = HashMap::<String, Figures>::new();
    let bottleneck = report.bottleneck().map(|node| &node.id);
    let holders = |id| std::iter::successors(Some(id), |id: &&str| Some(id.rsplit_once('/')?.0));
    for (node, holder) in
        report.nodes.iter().flat_map(|node| holders(node.id.as_str()).map(move |holder| (node, holder)))
    {
        let figures = all.entry(holder.to_owned()).or_default();
        figures.busy += node.busy;
        figures.share = figures.busy.as_secs_f64() / all_busy;
        figures.is_bottleneck |= bottleneck == Some(&node.id);
        if node.latency.map(|latency| latency.p99) > figures.latency.map(|latency| latency.p99) {
            figures.latency = node.latency;
            figures.latency_histogram = node.latency_histogram.clone();
        }
        figures.end_to_end = figures.end_to_end.or(node.end_to_end);
        figures.lag = figures.lag.max(report.lag(node));
        figures.state_entries = figures.state_entries.into_iter().chain(node.state_entries).reduce(|a, b| a + b);
        figures.own.extend(node.figures.iter().cloned());
        figures.link = figures.link.take().filter(|link| !link.is_up).or_else(|| node.link.clone());
        figures.sending = figures.sending.take().or_else(|| node.sending.clone());
        figures.shed += node.shed;
        figures.displaced += node.displaced;
        figures.holds_time_back |= node.holds_time_back;
        // A node that the planner has put before another takes that one's input, but the ports are still the other's.
        figures.events_in = figures.events_in.max(node.events_in);
        if holder == node.id {
            figures.ports = node.ports.iter().map(|port| (port.name.clone(), port.events)).collect();
        }
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rates_follow_the_recent_pace_and_start_afresh_after_going_back() {
        let mut node = Figures::default();
        let at = |node: &mut Figures, millis: u64, events: u64| {
            let earlier = std::mem::take(&mut node.samples);
            node.events_in = events;
            node.ports = vec![(String::new(), events / 2)];
            node.sample(earlier, Duration::from_millis(millis), true);
        };
        (1..=100).for_each(|tick| at(&mut node, tick * 50, tick * 50));
        (1..=100).for_each(|tick| at(&mut node, 5000 + tick * 50, 5000 + tick * 200));
        let rates: Vec<f64> = node.rates().into_iter().map(f64::round).collect();
        assert_eq!((node.rate().round(), node.port_rate("").round()), (4000.0, 2000.0));
        assert_eq!((rates[0], rates[rates.len() - 1]), (1000.0, 4000.0));
        at(&mut node, 10_050, 10);
        assert_eq!((node.rate(), node.rates().len()), (0.0, 0));
    }

    #[test]
    fn counts_that_were_carried_over_are_no_part_of_the_rate() {
        let mut node = Figures::default();
        let rates = [(0, 2900), (250, 2903), (500, 2906)].map(|(millis, events)| {
            let earlier = std::mem::take(&mut node.samples);
            node.events_in = events;
            node.sample(earlier, Duration::from_millis(millis) + Duration::from_micros(1), false);
            node.rate()
        });
        assert_eq!(rates, [0.0, 12.0, 12.0]);
    }
}
