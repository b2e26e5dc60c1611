//! Turns a journal's entries into ordered events. It reads no clock, so the same entries always give the same events.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use weir_core::{
    event::{
        Batch, KeptBatch, Key, Micros, is_before_time,
        time_text::{Calendar, Reading},
    },
    fault::RunError,
    pool::Pool,
};
use weir_formats::{Decoded, Placement, ShownOrder, TranscriptDecoder, Unreadable};
use weir_node::{Entries, Entry, Feed, HeldBack, LiveStatus, SourceContext, Supply};

use super::{
    Live,
    listening::{Listening, TimeStatus},
    lossless::{Downstream, Lossless},
    placer::{Placer, Places, Rules},
    stream_clock::{Arrived, StreamClock},
};
use crate::sources::ordering::{ERRORS_PORT, Hold, MAIN_PORT, Progress, Sequencer, TimeFrom};

/// The most that one poll decodes.
const BYTES_PER_POLL: usize = 1 << 20;
/// A delivery smaller than this is decoded on the spot, which is faster than handing it to another thread.
const BYTES_WORTH_SHARING: usize = 32 << 10;

/// The journal before a checkpoint may be deleted, so the events that wait for their turn are saved whole.
#[derive(Serialize, Deserialize)]
struct Saved {
    through: Key,
    progress: Progress,
    /// The `slack` setting at the time of saving.
    slack: Option<Micros>,
    waiting_for_time: Vec<(u64, Unreadable)>,
    held: Vec<(usize, KeptBatch)>,
    stream_clock: StreamClock,
    lines: u64,
    has_ended: bool,
}

/// Stands between [`Saved`] and [`Clocked`]. Format 1 saved only the first, and other bytes may follow that.
const CLOCKED_MARK: &[u8] = b"live 2";

/// What a source knows once its journal says when it listens.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Clocked {
    listening: Listening,
    /// `None` under a policy that sends late events to the `late` port.
    lossless: Option<Lossless>,
    has_stopped: bool,
    day_order: ShownOrder,
}

pub struct LiveFeed {
    entries: Arc<dyn Entries>,
    decoder: Arc<TranscriptDecoder>,
    pool: Pool,
    place: Placement,
    slack: Option<Micros>,
    max_jump: Option<Micros>,
    has_year: bool,
    is_lossless: bool,
    idle: Option<Micros>,
    needs_order: Vec<bool>,
    clocked: Option<Clocked>,
    sequencer: Sequencer,
    hold: Hold,
    stream_clock: StreamClock,
    lines: u64,
    has_ended: bool,
}

impl LiveFeed {
    pub(super) fn open(live: &Live, cx: SourceContext, saved: Option<&[u8]>) -> Result<LiveFeed, RunError> {
        let place = Placement { rank: cx.rank, base: 0 };
        let damaged = |_| RunError::new("the saved state is damaged");
        let mut clocked: Option<Clocked> = None;
        let mut saved = match saved {
            Some(bytes) => {
                let (saved, rest) = postcard::take_from_bytes(bytes).map_err(damaged)?;
                clocked = rest.strip_prefix(CLOCKED_MARK).map(postcard::from_bytes).transpose().map_err(damaged)?;
                saved
            }
            None => {
                let calendar = live.options.year.map_or_else(Calendar::default, Calendar::starting_in);
                let progress = Progress::new(calendar, live.slack, cx.joins_at, place);
                Saved {
                    through: Key::MIN,
                    progress: progress.none_before(cx.joins_at.unwrap_or(Micros::MIN)),
                    slack: live.slack,
                    waiting_for_time: Vec::new(),
                    held: Vec::new(),
                    stream_clock: StreamClock::default(),
                    lines: 0,
                    has_ended: false,
                }
            }
        };
        if saved.slack != live.slack {
            saved.progress.set_slack(live.slack);
        }
        let mut hold = Hold::new(&live.schema, &cx.pool, saved.through).scaled_to(cx.batch_size).moving_in_silence();
        hold.restore(saved.held);
        let mut sequencer = Sequencer::new(saved.progress, place, live.options.times.clone(), None).for_run(&cx);
        sequencer.restore_waiting(saved.waiting_for_time);
        clocked.iter_mut().flat_map(|clocked| &mut clocked.lossless).for_each(|held| held.fit_to(&live.schema));
        let mut feed = LiveFeed {
            is_lossless: live.is_lossless,
            idle: live.edge.idle,
            needs_order: cx.needs_order,
            clocked,
            entries: cx.journal.ok_or_else(|| RunError::new("a live source needs a journal"))?,
            decoder: Arc::new(TranscriptDecoder::new(&live.schema, &live.options)),
            pool: cx.pool,
            place,
            slack: live.slack,
            max_jump: live.max_jump,
            has_year: live.options.year.is_some(),
            sequencer,
            hold,
            stream_clock: saved.stream_clock,
            lines: saved.lines,
            has_ended: saved.has_ended,
        };
        feed.follow_settings();
        Ok(feed)
    }

    /// Changes to the policy that the settings have, which may have been edited since the state was saved.
    fn follow_settings(&mut self) {
        if !self.is_lossless {
            self.place_with(|lossless, rules, places| lossless.placer.finish(rules, places));
        }
        let progress = self.sequencer.progress();
        let begin = || Lossless::new(Placer::after(progress.floor(), progress.slack(), self.stream_clock.newest()));
        if let Some(Clocked { lossless, .. }) = &mut self.clocked {
            *lossless = self.is_lossless.then(|| lossless.take().unwrap_or_else(begin));
        }
    }

    fn lossless(&self) -> Option<&Lossless> {
        self.clocked.as_ref()?.lossless.as_ref()
    }

    /// Under the default policy, lets the placer act, and hands on the records that it has placed.
    fn place_with(&mut self, act: impl FnOnce(&mut Lossless, Rules, &mut Places)) {
        let rules = self.rules();
        let Some(Clocked { listening, lossless: Some(lossless), .. }) = &mut self.clocked else { return };
        let mut places = Places::default();
        act(lossless, rules, &mut places);
        places.skipped.take().into_iter().for_each(|skipped| listening.skip(skipped));
        let sequencer = &mut self.sequencer;
        let hold = &mut self.hold;
        let entries = &*self.entries;
        lossless.hand_on(places, Downstream { sequencer, hold, entries, now: listening.now() });
    }

    fn status(&self) -> TimeStatus {
        let floor = self.sequencer.progress().floor();
        match self.lossless() {
            Some(Lossless { placer, .. }) => {
                TimeStatus { floor, newest: placer.newest(), goes_by_arrival: placer.goes_by_arrival() }
            }
            None => TimeStatus {
                floor,
                newest: self.stream_clock.newest(),
                goes_by_arrival: self.stream_clock.goes_by_arrival(),
            },
        }
    }

    /// Reads the entries that are there, up to a limit. False if there were none.
    fn read(&mut self) -> Result<bool, RunError> {
        let mut taken = Vec::new();
        let mut bytes = 0;
        while bytes < BYTES_PER_POLL {
            let entry = match self.entries.next() {
                Ok(Some(entry)) => entry,
                Err(error) if taken.is_empty() => return Err(error),
                // A failure is met again once the events before it have gone through.
                _ => break,
            };
            let first_line = self.lines + 1;
            if let Entry::Records { delivery, .. } = &*entry {
                self.lines += delivery.records.lines();
            }
            bytes += entry.bytes();
            taken.push((entry, first_line));
        }
        let decoder = self.decoder.clone();
        let place = self.place;
        let is_worth_sharing = bytes > taken.len() * BYTES_WORTH_SHARING;
        let decode = move |(entry, first_line): (Arc<Entry>, u64)| {
            let decoded = match &*entry {
                Entry::Records { delivery, .. } => Some(decoder.decode(&delivery.records, first_line, place)),
                _ => None,
            };
            (entry, decoded.map(|decoded| (decoded, first_line)))
        };
        let decoded =
            if is_worth_sharing { self.pool.map(taken, decode) } else { taken.into_iter().map(decode).collect() };
        decoded.into_iter().for_each(|(entry, decoded)| self.apply(&entry, decoded));
        Ok(bytes > 0)
    }

    fn apply(&mut self, entry: &Entry, decoded: Option<(Decoded, u64)>) {
        match (entry, decoded) {
            _ if self.has_ended => {}
            (Entry::Records { arrived, delivery }, Some((mut decoded, first_line))) => {
                if let Some(Clocked { day_order, .. }) = &mut self.clocked {
                    day_order.learn_from_cursor(&delivery.lane, delivery.cursor.as_deref());
                    let records = (&delivery.records, first_line);
                    decoded = self.decoder.with_dates_in_order(decoded, records, self.place, day_order);
                }
                let has_time = self.decoder.has_time(&delivery.records);
                self.take_records(decoded, &Arrived { delivery, at: *arrived, has_time });
            }
            (Entry::Silence { now, length, others }, _) => {
                let clock = self.sequencer.progress().newest();
                let time = self.stream_clock.after_silence(*now, *length, *others, clock);
                match time {
                    Some(time) if self.lossless().is_some() => {
                        self.place_with(|lossless, _, _| lossless.placer.keep_up(time))
                    }
                    Some(time) => self.sequencer.pass_to(time, &mut self.hold),
                    None => {}
                }
                self.pass_to(*now, true);
                self.follow_others(*others, *now);
            }
            (Entry::Tick { now, others }, _) => {
                self.pass_to(*now, false);
                self.follow_others(*others, *now);
            }
            (Entry::Listening { now, is_up }, _) => self.listen(*now, *is_up),
            (Entry::Awaiting(lanes), _) => {
                self.stream_clock.await_lanes(lanes);
                match self.clocked.as_ref().filter(|clocked| clocked.lossless.is_some()) {
                    Some(clocked) => self.pass_to(clocked.listening.now(), false),
                    None => self.sequencer.set_ceiling(self.stream_clock.ceiling()),
                }
            }
            (Entry::Stop, _) => self.stop(),
            (Entry::End, _) => {
                self.place_with(|lossless, rules, places| lossless.placer.finish(rules, places));
                self.sequencer.finish(&mut self.hold);
                self.has_ended = true;
            }
            (Entry::Records { .. } | Entry::Shed { .. }, _) => {}
        }
    }

    fn take_records(&mut self, decoded: Decoded, arrived: &Arrived<'_>) {
        let time_from = if arrived.has_time { TimeFrom::Field } else { TimeFrom::Arrival(arrived.at) };
        let first_open = decoded.open_times.iter().find(|(_, reading)| *reading != Reading::Absent);
        if let Some((_, first)) = first_open.filter(|_| !self.has_year && !self.stream_clock.has_events()) {
            self.sequencer.date_by_arrival(*first, arrived.at);
        }
        let mut decoded = self.sequencer.settle_times(decoded, time_from);
        let strict = self.lossless().is_none().then(|| self.sequencer.progress());
        self.stream_clock.vet(&mut decoded, arrived, self.max_jump, strict.as_ref(), &*self.entries);
        // A node that counts unreadable records by time cannot wait for an event to start the clock.
        let has_only_errors = decoded.events.is_empty() && !decoded.unreadable.is_empty();
        let starts_time = has_only_errors && self.needs_order[ERRORS_PORT] && self.clocked.is_some();
        let starts_time = starts_time && !self.stream_clock.has_events();
        if strict.is_some() {
            if starts_time {
                self.sequencer.pass_to(arrived.at, &mut self.hold);
            }
            self.sequencer.place(decoded, &mut self.hold);
            self.sequencer.set_ceiling(self.stream_clock.ceiling());
            return self.pass_to(arrived.at, false);
        }
        self.clocked.iter_mut().for_each(|clocked| clocked.listening.note(arrived.at));
        self.place_with(|lossless, rules, places| {
            if starts_time {
                lossless.placer.keep_up(arrived.at);
            }
            lossless.take(decoded, arrived.has_time, arrived.at, rules, places);
            // Senders with wrong clocks may go on while the others are silent.
            lossless.placer.settle(arrived.at, rules, places);
            lossless.placer.pass_silence(arrived.at, rules);
        });
    }

    /// The arrival clock has reached `now`.
    fn pass_to(&mut self, now: Micros, is_silent: bool) {
        let Some(clocked) = &mut self.clocked else { return };
        clocked.listening.note(now);
        self.sequencer.pass_before_time(now, &mut self.hold);
        self.place_with(|lossless, rules, places| {
            lossless.placer.settle(now, rules, places);
            if is_silent {
                lossless.placer.pass_silence(now, rules);
            }
        });
    }

    fn follow_others(&mut self, others: Option<Micros>, now: Micros) {
        if let Some(others) = others {
            self.place_with(|lossless, rules, _| lossless.placer.follow_others(others, now, rules));
        }
    }

    fn rules(&self) -> Rules {
        Rules::new(self.needs_order[MAIN_PORT], self.idle, self.stream_clock.ceiling())
    }

    fn listen(&mut self, now: Micros, is_up: bool) {
        if self.clocked.is_none() {
            self.clocked = Some(Clocked::default());
            self.follow_settings();
        }
        let status = self.status();
        let Some(Clocked { listening, lossless, .. }) = &mut self.clocked else { return };
        if !is_up {
            listening.go_down(now, status);
            lossless.iter_mut().for_each(|lossless| lossless.placer.await_return());
        } else {
            let outage = listening.come_up(now, status);
            lossless.iter_mut().for_each(|lossless| lossless.placer.resume(now, outage, self.stream_clock.has_lanes()));
        }
        self.pass_to(now, false);
    }

    /// Releases every event that is held. The time that this skips counts as an outage, since the source was not
    /// listening.
    fn stop(&mut self) {
        let floor = self.sequencer.progress().floor();
        self.place_with(|lossless, rules, places| lossless.placer.finish(rules, places));
        let newest = self.sequencer.progress().newest();
        let furthest = self.lossless().map(|lossless| lossless.placer.furthest()).max(newest);
        furthest.into_iter().for_each(|furthest| self.sequencer.move_to(furthest, newest));
        if let Some(clocked) = &mut self.clocked {
            clocked.has_stopped = true;
            clocked.listening.stop(if is_before_time(floor) { furthest.unwrap_or(floor) } else { floor });
        }
    }

    /// Time goes as far as the last silence took it, even if the end is known already.
    fn release(&mut self) -> Result<Option<Supply>, RunError> {
        match self.hold.release(self.sequencer.watermark())? {
            None if self.has_ended => Ok(Some(self.hold.release(Key::MAX)?.unwrap_or(Supply::Ended))),
            released => Ok(released),
        }
    }
}

impl Feed for LiveFeed {
    fn poll(&mut self) -> Result<Supply, RunError> {
        if let Some(supply) = self.release()? {
            return Ok(supply);
        }
        if !self.read()? {
            return Ok(Supply::Waiting);
        }
        // More entries may be there, so this is not yet `Waiting`.
        let nothing = |hold: &Hold| Supply::Events {
            ports: hold.schemas().iter().cloned().map(Batch::empty).collect(),
            through: hold.through(),
        };
        Ok(self.release()?.unwrap_or_else(|| nothing(&self.hold)))
    }

    fn save(&self) -> Result<Vec<u8>, RunError> {
        let saved = Saved {
            through: self.hold.through(),
            progress: self.sequencer.progress(),
            slack: self.slack,
            waiting_for_time: self.sequencer.waiting().to_vec(),
            held: self.hold.held().map_err(|error| RunError::io("save the events that are held back", &error))?,
            stream_clock: self.stream_clock.clone(),
            lines: self.lines,
            has_ended: self.has_ended,
        };
        let failed = |error| RunError::new(format!("cannot save the events that are held back: {error}"));
        let mut bytes = postcard::to_stdvec(&saved).map_err(failed)?;
        if let Some(clocked) = &self.clocked {
            bytes.extend_from_slice(CLOCKED_MARK);
            bytes = postcard::to_extend(clocked, bytes).map_err(failed)?;
        }
        Ok(bytes)
    }

    fn live(&self) -> Option<LiveStatus<'_>> {
        let clocked = self.clocked.as_ref()?;
        Some(LiveStatus {
            outages: clocked.listening.outages(),
            displaced: clocked.lossless.as_ref().map_or(0, |lossless| lossless.displaced),
            has_stopped: clocked.has_stopped && self.hold.is_empty(),
        })
    }

    fn held_back(&self) -> Option<HeldBack> {
        Some(HeldBack {
            events: (self.hold.len() + self.lossless().map_or(0, Lossless::undecided)) as u64,
            wait: self
                .lossless()
                .map_or(self.sequencer.progress().slack(), |lossless| lossless.placer.wait(self.rules())),
        })
    }
}
