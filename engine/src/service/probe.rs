//! Measures a live run's whole path with an entry that holds no event.
//!
//! The probe is written to each connected source's journal as a delivery is. It has arrived once the run has read it,
//! every node has finished the steps before it, and every sink has delivered what it had been given by then. No node
//! sees it as an event, so it changes no state and reaches no destination.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use weir_core::fault::RunError;
use weir_node::{LinkStatus, SendingReport};

use crate::{
    journal::Streams,
    runtime::{Report, Run},
};

/// It counts as lost after this many intervals.
const PATIENCE: u32 = 3;

/// How the probe fares.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProbeReport {
    /// How long the last one took to arrive.
    pub latency: Option<Duration>,
    /// The time since then, or since the run began.
    pub age: Duration,
    /// Set once it is overdue: where it is held up.
    pub fault: Option<String>,
    /// How long it may stay away.
    pub patience: Duration,
}

enum Leg {
    /// It waits to be sent, for a reason if it is due.
    Resting(Option<String>),
    /// Each source's id, and how far it must have read.
    InJournals(Vec<(String, u64)>),
    /// Each sink's id, and how many events it must have settled.
    InSinks(Vec<(String, u64)>),
}

pub struct Probe {
    interval: Duration,
    leg: Leg,
    sent: Instant,
    looked: Instant,
    arrived: Instant,
    latency: Option<Duration>,
}

fn settled(sending: &SendingReport) -> u64 {
    sending.delivered + sending.rejected
}

impl Probe {
    pub fn new(interval: Duration) -> Probe {
        let now = Instant::now();
        Probe {
            interval,
            leg: Leg::Resting(Some("it has not been sent yet".to_owned())),
            sent: now,
            looked: now,
            arrived: now,
            latency: None,
        }
    }

    /// Forgets the one that is on its way, because the nodes have changed.
    pub fn restart(&mut self) {
        self.leg = Leg::Resting(None);
    }

    fn send(&mut self, run: &Run, streams: &Streams) -> Leg {
        self.sent = Instant::now();
        let Report { nodes, .. } = run.report();
        let mut awaited = Vec::new();
        for (rank, node) in run.ranks() {
            let node = &nodes[node];
            match &node.link {
                Some(link) if !link.is_up => return Leg::Resting(Some(format!("`{}` is not connected", node.id))),
                Some(link) if link.detail != LinkStatus::ENDED => {
                    awaited.extend(streams.add_probe(rank).map(|length| (node.id.clone(), length)))
                }
                _ => {}
            }
        }
        Leg::InJournals(awaited)
    }

    /// Sends it if it is due, and moves it on as far as it has come.
    pub fn follow(&mut self, run: &mut Run, streams: &Streams) -> Result<(), RunError> {
        const RETRY: Duration = Duration::from_millis(50);
        // Looking costs a report, so a probe that is held up is looked at less and less often.
        if !matches!(self.leg, Leg::Resting(_)) && self.looked.elapsed() < (self.sent.elapsed() / 10).min(RETRY) {
            return Ok(());
        }
        self.looked = Instant::now();
        if let Leg::Resting(reason) = &self.leg
            && self.sent.elapsed() >= if reason.is_some() { RETRY } else { self.interval }
        {
            self.leg = self.send(run, streams);
        }
        if let Leg::InJournals(awaited) = &mut self.leg {
            let marks = run.marks();
            awaited.retain(|(id, length)| marks.get(id).is_some_and(|mark| mark.entries < *length));
            if awaited.is_empty() {
                run.settle(&mut |_| {})?;
                run.flush_sinks()?;
                let senders = run.report().nodes.into_iter().filter_map(|node| Some((node.id, node.sending?)));
                self.leg =
                    Leg::InSinks(senders.map(|(id, sending)| (id, settled(&sending) + sending.backlog)).collect());
            }
        }
        if let Leg::InSinks(awaited) = &mut self.leg {
            let nodes = run.report().nodes;
            let sending = |id: &String| nodes.iter().find(|node| node.id == *id)?.sending.as_ref();
            awaited.retain(|(id, count)| sending(id).is_some_and(|sending| settled(sending) < *count));
            if awaited.is_empty() {
                self.arrived = Instant::now();
                self.latency = Some(self.sent.elapsed());
                self.leg = Leg::Resting(None);
            }
        }
        Ok(())
    }

    pub fn report(&self) -> ProbeReport {
        let first = |awaited: &[(String, u64)]| awaited.first().map(|(id, _)| id.clone()).unwrap_or_default();
        let place = || match &self.leg {
            Leg::Resting(reason) => reason.clone().unwrap_or_else(|| "the run was held up".to_owned()),
            Leg::InJournals(awaited) => format!("it waits in the journal of `{}`", first(awaited)),
            Leg::InSinks(awaited) => format!("it waits behind the events of `{}`", first(awaited)),
        };
        let age = self.arrived.elapsed();
        let fault = (age > self.interval * PATIENCE)
            .then(|| format!("no probe has arrived for {} s: {}", age.as_secs(), place()));
        ProbeReport { latency: self.latency, age, fault, patience: self.interval * PATIENCE }
    }
}
