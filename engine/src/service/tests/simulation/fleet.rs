//! Senders: their clocks, their batches, and what they do when nobody listens.

use weir_core::event::time::{DAY, HOUR};

use super::*;

pub struct Sender {
    source: usize,
    /// How far its clock is ahead.
    pub skew: Micros,
    period: Micros,
    /// It gathers events for this long before it sends them.
    flush_interval: Micros,
    /// Whether it keeps what it could not send, and tries again.
    retries: bool,
    pub dies_at: Option<Micros>,
    next_event: Micros,
    next_post: Micros,
    backoff: Micros,
    unsent: Vec<Sent>,
}

impl std::fmt::Display for Sender {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Sender { source, skew, flush_interval, retries, dies_at, .. } = self;
        let skew = skew / SECOND;
        let flush = flush_interval / SECOND;
        write!(f, "to s{source}, {skew} s ahead, flushes every {flush} s, retries: {retries}, dies: {dies_at:?}")
    }
}

impl Sender {
    pub fn is_sound(&self) -> bool {
        self.skew.abs() < SECOND
    }
}

#[derive(Clone, Debug)]
pub struct Sent {
    pub id: u64,
    pub sender: usize,
    /// By its sender's clock, or that of its arrival if it states none.
    pub time: Micros,
    pub probability: f64,
}

pub struct Fleet {
    pub senders: Vec<Sender>,
    is_timed: bool,
    last_id: u64,
    pub acknowledged: Vec<Sent>,
    /// How many of the acknowledged records were no events.
    pub garbled: u64,
}

impl Fleet {
    /// Each source has three or more senders with sound clocks, and up to two others.
    pub fn random(random: &mut fastrand::Rng, design: &Design) -> Fleet {
        let wrong_skews = [
            4 * SECOND,
            -9 * SECOND,
            45 * SECOND,
            -40 * SECOND,
            10 * MINUTE,
            2 * HOUR,
            -3 * HOUR,
            26_000 * DAY,
            -BEGAN,
        ];
        let longest_flush = if design.is_timed { [0, 0, 4, 15, 30, 120][random.usize(..6)] } else { 0 };
        let mut senders = Vec::new();
        for source in 0..design.sources {
            let sound = random.usize(3..6);
            for index in 0..sound + random.usize(..3) {
                let skew = if index < sound {
                    random.i64(-300_000..300_000)
                } else {
                    wrong_skews[random.usize(..wrong_skews.len())]
                };
                let flush_interval = if random.u8(..3) == 0 { longest_flush * SECOND } else { 0 };
                senders.push(Sender {
                    source,
                    skew: if design.is_timed { skew } else { 0 },
                    period: random.i64(1_500_000..5_000_000),
                    flush_interval,
                    retries: random.u8(..4) > 0,
                    dies_at: None,
                    next_event: BEGAN + random.i64(0..3 * SECOND),
                    next_post: BEGAN + random.i64(0..=flush_interval),
                    backoff: STEP,
                    unsent: Vec::new(),
                });
            }
        }
        let mut fleet = Fleet { senders, is_timed: design.is_timed, last_id: 0, acknowledged: Vec::new(), garbled: 0 };
        // A source that has heard only a wrong clock has nothing to tell it by, so a sound one speaks early.
        for source in 0..design.sources {
            fleet.senders.iter_mut().find(|sender| sender.source == source).unwrap().next_post = BEGAN;
        }
        fleet.senders[0].dies_at = random.bool().then_some(BEGAN + fleet.time_to_learn() + random.i64(0..3 * MINUTE));
        fleet
    }

    /// By then a source has seen each sender's delay three times.
    pub fn time_to_learn(&self) -> Micros {
        3 * self.senders.iter().map(|sender| sender.flush_interval).max().unwrap_or(0) + 20 * SECOND
    }

    /// The messages that a source acknowledges at this moment, in a random order.
    pub fn posts(&mut self, random: &mut fastrand::Rng, source: usize, now: Micros, is_up: bool) -> Vec<String> {
        let mut posts = Vec::new();
        for (index, sender) in self.senders.iter_mut().enumerate().filter(|(_, sender)| sender.source == source) {
            while sender.next_event <= now.min(sender.dies_at.unwrap_or(now)) {
                self.last_id += 1;
                let time = (sender.next_event + sender.skew) / 1000 * 1000;
                sender.unsent.push(Sent {
                    id: self.last_id,
                    sender: index,
                    time,
                    probability: [0.25, 0.5, 1.0][random.usize(..3)],
                });
                sender.next_event += sender.period;
            }
            // The network now and then holds a message up for a step or more.
            if sender.unsent.is_empty() || now < sender.next_post || random.u8(..5) == 0 {
                continue;
            }
            if !is_up && sender.retries {
                sender.next_post = now + sender.backoff;
                sender.backoff = (2 * sender.backoff).min(10 * SECOND);
                continue;
            }
            sender.next_post = now + sender.flush_interval;
            sender.backoff = STEP;
            let events = std::mem::take(&mut sender.unsent);
            if is_up {
                posts.push(events.iter().map(line).collect());
                let stamped = |sent: Sent| Sent { time: if self.is_timed { sent.time } else { now }, ..sent };
                self.acknowledged.extend(events.into_iter().map(stamped));
            }
        }
        if is_up && random.u8(..200) == 0 {
            self.garbled += 1;
            posts.push("{\"ts\":\n".to_owned());
        }
        random.shuffle(&mut posts);
        posts
    }
}

fn line(sent: &Sent) -> String {
    let Sent { id, sender, time, probability } = sent;
    format!(
        "{}\n",
        serde_json::json!({"ts": weir_core::event::time::format_instant(*time), "id": id, "sender": sender, "p": probability})
    )
}
