//! The figures of a run, at its end or at any moment before.

use std::time::Duration;

use weir_node::{ERRORS, HeldBack, LATE, Latency, LinkStatus, NodeKind, SendingReport};

/// What a run has done so far.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// A report for each node, in the order that events flow. A sub-pipeline appears as its nodes, and a bypassed node
    /// not at all.
    pub nodes: Vec<NodeReport>,
    /// Events from all ports of all sources.
    pub events_read: u64,
    /// The time of the latest event read, in microseconds since 1970.
    pub event_time: Option<i64>,
    /// The share of the input read, from 0 to 1, if its size is known.
    pub progress: Option<f64>,
    /// Wall time since the run began.
    pub elapsed: Duration,
}

/// What one node has done so far.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NodeReport {
    /// Inside a sub-pipeline, `parent/child`.
    pub id: String,
    /// The node's kind.
    pub kind: &'static NodeKind,
    /// How many events have reached it, over all its inputs.
    pub events_in: u64,
    /// What has left by each of its ports.
    pub ports: Vec<PortReport>,
    /// The time that threads have spent on it, added up.
    pub busy: Duration,
    /// How long its events took from reaching it to leaving it. For a source: to be read and decoded.
    pub latency: Option<Latency>,
    /// For a sink, how long its events took from leaving their source to being written or, if it sends them, delivered.
    pub end_to_end: Option<Latency>,
    /// How many of its events had each latency: a bucket's upper bound, which doubles from one to the next, and its count.
    pub latency_histogram: Vec<(Duration, u64)>,
    /// The event time of the latest event that it gave or, for a sink, took.
    pub event_time: Option<i64>,
    /// How many keys, windows, events or partial matches it holds, if it has state.
    pub state_entries: Option<u64>,
    /// Counts of its own, such as each EPL statement's. They are taken when the run ends or is paused.
    pub figures: Vec<(String, u64)>,
    /// How its connection stands, if it has one.
    pub link: Option<LinkStatus>,
    /// What has become of its events, if it is a sink that sends them to another program.
    pub sending: Option<SendingReport>,
    /// How many records a live source has dropped under overload.
    pub shed: u64,
    /// How many events a live source has passed on out of order, since they came too late or from too far ahead.
    pub displaced: u64,
    /// What the node is holding back, if it is a live source.
    pub held_back: Option<HeldBack>,
    /// Whether it is a live source that others are waiting for, being over three seconds behind them in event time.
    pub holds_time_back: bool,
}

/// What has left by one port.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PortReport {
    /// Empty for the main port.
    pub name: String,
    /// How many events have left by it.
    pub events: u64,
    /// Whether any node reads it.
    pub is_wired: bool,
    /// For `late` and `errors`: where the first few events came from and what was wrong.
    pub examples: Vec<String>,
}

impl PortReport {
    /// Whether this is `late` or `errors`.
    pub fn is_for_trouble(&self) -> bool {
        self.name == LATE || self.name == ERRORS
    }
}

impl NodeReport {
    /// Events on its main port or, if it has none, on all the ports that its settings name.
    pub fn events_out(&self) -> u64 {
        match self.ports.iter().find(|port| port.name.is_empty()) {
            Some(main) => main.events,
            None => self
                .ports
                .iter()
                .filter(|port| !port.is_for_trouble() && port.name != "rest")
                .map(|port| port.events)
                .sum(),
        }
    }
}

impl Report {
    /// The node that threads have spent the most time on, once there are two to choose from.
    pub fn bottleneck(&self) -> Option<&NodeReport> {
        self.nodes.iter().max_by_key(|node| node.busy).filter(|node| self.nodes.len() > 1 && !node.busy.is_zero())
    }

    /// How far a node's latest event is behind the event clock.
    pub fn lag(&self, node: &NodeReport) -> Option<Duration> {
        Some(Duration::from_micros(self.event_time?.saturating_sub(node.event_time?).max(0) as u64))
    }

    /// The `late` and `errors` ports that events reached with nothing wired to them.
    pub fn unhandled(&self) -> impl Iterator<Item = (&NodeReport, &PortReport)> {
        let ports = self.nodes.iter().flat_map(|node| node.ports.iter().map(move |port| (node, port)));
        ports.filter(|(_, port)| port.is_for_trouble() && !port.is_wired && port.events > 0)
    }
}
