//! An open source, and the events that it has supplied but no step has taken yet.

use std::{sync::Arc, time::Duration};

use weir_core::{
    event::{Batch, KeptBatch, Key, Moment},
    fault::RunError,
    pool::Meter,
};
use weir_node::{Feed, HeldBack, Outage, Outputs, Port, Supply};

use super::{checkpoint::SavedSource, step::NodeResult};
use crate::journal::Tape;

pub struct Intake {
    pub node: usize,
    pub rank: u16,
    feed: Box<dyn Feed>,
    /// The source's position in its journal, if it is live.
    pub tape: Option<Arc<Tape>>,
    pub meter: Meter,
    /// For each port, the events that the source has supplied and no step has taken.
    pub waiting: Vec<Batch>,
    /// No key up to this one will be supplied any more.
    pub through: Key,
    has_ended: bool,
    /// Whether the source had nothing to say when it was last asked.
    is_silent: bool,
    /// The size of the last supply, and the progress before it, so that a slow replay's progress moves smoothly.
    supplied: usize,
    progress_before: f64,
    /// How long the last supply took to read, which is the latency of all its events, however many steps take them.
    latency: Duration,
    is_fresh: bool,
}

impl Intake {
    pub fn new(node: usize, rank: u16, feed: Box<dyn Feed>, tape: Option<Arc<Tape>>, meter: Meter) -> Intake {
        Intake {
            node,
            rank,
            feed,
            tape,
            meter,
            waiting: Vec::new(),
            through: Key::MIN,
            has_ended: false,
            is_silent: false,
            supplied: 0,
            progress_before: 0.0,
            latency: Duration::ZERO,
            is_fresh: false,
        }
    }

    pub(super) fn save(&self) -> Result<SavedSource, RunError> {
        Ok(SavedSource {
            rank: self.rank,
            feed: self.feed.save()?,
            waiting: self.waiting.iter().cloned().map(KeptBatch).collect(),
            through: self.through,
            has_ended: self.has_ended,
            tape: self.tape.as_ref().map(|tape| tape.position()),
        })
    }

    pub(super) fn restore(&mut self, saved: &SavedSource, ports: &[Port]) {
        self.waiting = saved.waiting.iter().zip(ports).map(|(events, port)| events.fitted_to(port.schema())).collect();
        self.through = saved.through;
        self.has_ended = saved.has_ended;
    }

    /// The share of the input that steps have taken, if its size is known.
    pub fn progress(&self) -> Option<f64> {
        if self.has_ended() {
            return Some(1.0);
        }
        let now = self.feed.progress()?;
        let untaken = self.waiting.iter().map(Batch::len).sum::<usize>() as f64 / self.supplied.max(1) as f64;
        Some(now - (now - self.progress_before) * untaken.min(1.0))
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// Whether it is live and has been stopped for good, and steps have taken all that it had.
    pub fn has_stopped(&self) -> bool {
        self.next_key().is_none() && self.feed.live().is_some_and(|live| live.has_stopped)
    }

    /// The source's outages, or `None` if it has had none.
    pub fn outages(&self) -> Option<Arc<Vec<Outage>>> {
        self.feed.live().map(|live| live.outages).filter(|outages| !outages.is_empty()).cloned()
    }

    /// What the source is holding back, counting the events that wait here for other sources.
    pub fn held_back(&self) -> Option<HeldBack> {
        let waiting: usize = self.waiting.iter().map(Batch::len).sum();
        self.feed.held_back().map(|held| HeldBack { events: held.events + waiting as u64, ..held })
    }

    pub fn displaced(&self) -> u64 {
        self.feed.live().map_or(0, |live| live.displaced)
    }

    /// Whether it is live, and has given all that its journal has.
    pub fn has_caught_up(&self) -> bool {
        self.is_silent && self.tape.is_some() && self.next_key().is_none()
    }

    /// Whether it will never give more, though it has not ended: its recording stops here.
    pub fn is_dry(&self) -> bool {
        self.has_caught_up() && self.tape.as_ref().is_some_and(|tape| tape.is_sealed())
    }

    /// Asks the source for more if all has been taken. True if it had news.
    pub fn refill(&mut self) -> Result<bool, RunError> {
        if self.has_ended || self.next_key().is_some() {
            return Ok(false);
        }
        self.progress_before = self.feed.progress().unwrap_or_default();
        let supply = self.meter.timing(|| self.feed.poll())?;
        self.is_silent = matches!(supply, Supply::Waiting);
        match supply {
            Supply::Events { ports, through } => {
                debug_assert!(ports.iter().all(|batch| batch.keys().is_sorted()));
                self.supplied = ports.iter().map(Batch::len).sum();
                self.waiting = ports;
                self.is_fresh = true;
                self.pass(through);
            }
            Supply::Waiting => return Ok(false),
            Supply::Ended => self.has_ended = true,
        }
        Ok(true)
    }

    /// The instant stays open, as the input may turn out to end in it.
    fn pass(&mut self, through: Key) {
        self.through = self.through.max(through.min(Moment::end_of(through.time).key().before()));
    }

    /// Takes in all that a sealed journal has left.
    pub fn read_ahead(&mut self) -> Result<(), RunError> {
        while self.tape.as_ref().is_some_and(|tape| tape.is_sealed())
            && let Supply::Events { mut ports, through } = self.feed.poll()?
        {
            for (events, earlier) in ports.iter_mut().zip(&self.waiting) {
                *events = Batch::merge(events.schema(), &[earlier, events]);
            }
            self.waiting = ports;
            self.pass(through);
        }
        Ok(())
    }

    pub fn next_key(&self) -> Option<Key> {
        self.waiting.iter().filter_map(|batch| batch.keys().first().copied()).min()
    }

    /// The furthest that a step can go without taking more than `batch_size` events from a port, or outrunning the source.
    pub fn reach(&self, batch_size: usize) -> Key {
        let last_keys = self.waiting.iter().filter_map(|batch| batch.keys().last().copied());
        let full = self.waiting.iter().filter_map(|batch| batch.keys().get(batch_size - 1).copied());
        full.chain(last_keys.max()).min().unwrap_or(if self.has_ended { Key::MAX } else { self.through })
    }

    /// Takes the events up to and including `through`.
    pub fn take(&mut self, through: Key, ports: usize) -> NodeResult {
        let mut outputs = Outputs::none(ports);
        for (waiting, taken) in self.waiting.iter_mut().zip(&mut outputs.batches) {
            let count = waiting.keys().partition_point(|key| *key <= through);
            if count > 0 {
                *taken = Some(waiting.slice(0..count));
                *waiting = waiting.slice(count..waiting.len());
            }
        }
        let busy = self.meter.take();
        if std::mem::take(&mut self.is_fresh) {
            self.latency = busy;
        }
        NodeResult { outputs, busy, latency: self.latency, ..NodeResult::default() }
    }
}
