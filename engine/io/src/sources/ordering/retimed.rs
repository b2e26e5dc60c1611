//! Puts a source's records in the order of the time that a `retime` node will give their events.
//!
//! The whole run has one clock, so it is the source that must follow the new time. It works that time out ahead, and
//! places each record at the earliest new time of its events. The record keeps its own time until it reaches the node.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use weir_core::{
    event::{Batch, KeptBatch, Key, Micros, Moment, Schema, before_time, is_before_time, time::SECOND},
    fault::RunError,
};
use weir_formats::Dataset;
use weir_node::{AtEnd, Edge, Feed, HeldBack, LiveStatus, Origin, Source, SourceContext, Supply};

use super::Hold;

/// How long a live source waits for earlier events, unless it is told.
const USUAL_WAIT: Micros = 5 * SECOND;
/// Begins what a retimed source has saved, which no other source's state does.
const MARK: &[u8] = b"\xffretimed\xff";

/// Gives the earliest new time of each record on a port, or `None` for one whose events reach no `retime` node.
pub type NewTimes = Arc<dyn Fn(usize, &Batch) -> Vec<Option<Micros>> + Send + Sync>;

pub struct Retimed {
    pub source: Arc<dyn Source>,
    pub events: Arc<Schema>,
    pub ports: usize,
    pub new_times: NewTimes,
    pub slack: Option<Micros>,
}

impl Retimed {
    /// What goes on from a retimed source's state once no node retimes its events, if `saved` is such a state.
    pub fn undone(source: &Arc<dyn Source>, events: &Arc<Schema>, ports: usize, saved: &[u8]) -> Option<Retimed> {
        let new_times: NewTimes = Arc::new(|_, events| events.keys().iter().map(|key| Some(key.time)).collect());
        saved.starts_with(MARK).then(|| Retimed {
            source: source.clone(),
            events: events.clone(),
            ports,
            new_times,
            slack: Some(0),
        })
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Progress {
    /// No record is placed before this.
    floor: Micros,
    /// The new times of the last two records that had one, and the place that the source gave the last.
    latest: Option<([Micros; 2], Micros)>,
    /// Whether an edit has brought the `retime`, so that time cannot go back behind the source's own.
    has_joined: bool,
    has_ended: bool,
}

#[derive(Serialize, Deserialize)]
struct Saved {
    source: Vec<u8>,
    progress: Progress,
    through: Key,
    held: Vec<(usize, KeptBatch)>,
}

impl Source for Retimed {
    fn open(&self, cx: SourceContext, saved: Option<&[u8]>) -> Result<Box<dyn Feed>, RunError> {
        let own = saved.and_then(|saved| saved.strip_prefix(MARK)).map(postcard::from_bytes::<Saved>).transpose();
        let own = own.map_err(|_| RunError::new("the saved state is not that of this source"))?;
        let through = own.as_ref().map_or(Key::MIN, |own| own.through);
        let mut hold = Hold::new(&self.events, &cx.pool, through).scaled_to(cx.batch_size);
        let has_joined = saved.is_some() || cx.joins_at.is_some();
        let progress = own
            .as_ref()
            .map_or(Progress { floor: Micros::MIN, latest: None, has_joined, has_ended: false }, |own| own.progress);
        let rank = cx.rank;
        let needs_order = vec![true; cx.needs_order.len()];
        let feed =
            self.source.open(SourceContext { needs_order, ..cx }, own.as_ref().map(|own| &own.source[..]).or(saved))?;
        own.into_iter().for_each(|own| hold.restore(own.held));
        let is_live = self.source.edge().is_some();
        Ok(Box::new(RetimedFeed {
            feed,
            hold,
            progress,
            rank,
            ports: self.ports,
            new_times: self.new_times.clone(),
            slack: self.slack,
            is_live,
        }))
    }

    fn at_end(&self) -> AtEnd {
        self.source.at_end()
    }

    fn edge(&self) -> Option<&Edge> {
        self.source.edge()
    }

    fn dataset(&self) -> Option<&Dataset> {
        self.source.dataset()
    }

    fn origin(&self, offset: u64) -> Origin {
        self.source.origin(offset)
    }
}

struct RetimedFeed {
    feed: Box<dyn Feed>,
    hold: Hold,
    progress: Progress,
    rank: u16,
    ports: usize,
    new_times: NewTimes,
    slack: Option<Micros>,
    is_live: bool,
}

impl RetimedFeed {
    /// Moves the floor as far as it is when the source's own clock stands at `now`. That is a function of the records
    /// before, so where the source cuts its supplies changes nothing.
    fn pass_to(&mut self, now: Micros) {
        let Progress { floor, latest, has_joined, .. } = &mut self.progress;
        let reached = match (*latest, self.slack) {
            (None, _) if *has_joined || is_before_time(now) => now,
            (None, _) => before_time(now),
            (Some(([_, last], _)), Some(slack)) if !self.is_live => last.saturating_sub(slack),
            (Some(_), None) if !self.is_live => *floor,
            (Some(([_, last], then)), Some(slack)) => last.saturating_sub(slack) + (now - then),
            // One event from a clock that is far ahead must not make all the others late.
            (Some(([before, last], then)), None) => before.min(last) - USUAL_WAIT + (now - then),
        };
        *floor = reached.max(*floor);
    }

    fn place(&mut self, now: Micros, time: Option<Micros>) -> Micros {
        self.pass_to(now);
        let last = self.progress.latest.map(|([_, last], _)| last);
        if let Some(time) = time {
            self.progress.latest = Some(([last.unwrap_or(time), time], now));
        }
        let place = time.or(last).unwrap_or(Micros::MIN).max(self.progress.floor);
        self.pass_to(now);
        place
    }

    fn take_in(&mut self, ports: &[Batch]) {
        let times: Vec<_> = ports.iter().enumerate().map(|(port, events)| (self.new_times)(port, events)).collect();
        let mut placed: Vec<Vec<(Key, u32)>> = vec![Vec::new(); ports.len()];
        for (port, row) in weir_core::event::merge_order(&ports.iter().map(Batch::keys).collect::<Vec<_>>()) {
            let key = ports[port].keys()[row];
            placed[port]
                .push((Key::of_event(self.place(key.time, times[port][row]), self.rank, key.offset()), row as u32));
        }
        for (port, (events, mut placed)) in ports.iter().zip(placed).enumerate() {
            placed.sort_unstable();
            let (keys, rows): (Vec<Key>, Vec<u32>) = placed.into_iter().unzip();
            let events = events.take(&rows);
            let own_times = events.times();
            self.hold.add_to(port, events.with_keys(keys).with_own_times(own_times.to_vec()));
        }
    }
}

impl Feed for RetimedFeed {
    fn poll(&mut self) -> Result<Supply, RunError> {
        loop {
            let is_over = self.progress.has_ended || self.feed.live().is_some_and(|live| live.has_stopped);
            let watermark = if is_over { Key::MAX } else { Moment::due(self.progress.floor).key() };
            if let Some(Supply::Events { mut ports, through }) = self.hold.release(watermark)? {
                ports.truncate(self.ports);
                return Ok(Supply::Events { ports, through });
            }
            if self.progress.has_ended {
                return Ok(Supply::Ended);
            }
            match self.feed.poll()? {
                Supply::Events { ports, through } => {
                    self.take_in(&ports);
                    self.pass_to(through.time);
                }
                Supply::Ended => self.progress.has_ended = true,
                Supply::Waiting if !is_over && self.feed.live().is_some_and(|live| live.has_stopped) => {}
                Supply::Waiting => return Ok(Supply::Waiting),
            }
        }
    }

    fn save(&self) -> Result<Vec<u8>, RunError> {
        let held =
            self.hold.held().map_err(|error| RunError::io("read back the events that are being sorted", &error))?;
        let saved = Saved { source: self.feed.save()?, progress: self.progress, through: self.hold.through(), held };
        postcard::to_extend(&saved, MARK.to_vec())
            .map_err(|error| RunError::new(format!("cannot save the source: {error}")))
    }

    fn progress(&self) -> Option<f64> {
        self.feed.progress()
    }

    fn live(&self) -> Option<LiveStatus<'_>> {
        self.feed.live().map(|live| LiveStatus { has_stopped: live.has_stopped && self.hold.is_empty(), ..live })
    }

    fn held_back(&self) -> Option<HeldBack> {
        let wait = self.slack.unwrap_or(USUAL_WAIT);
        self.feed
            .held_back()
            .map(|held| HeldBack { events: held.events + self.hold.len() as u64, wait: held.wait + wait })
    }
}
