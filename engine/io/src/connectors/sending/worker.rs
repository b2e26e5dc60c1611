//! The thread that sends: it connects, batches, backs off, and finds the event that a batch was refused for.

use std::{
    ops::Range,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    time::{Duration, Instant},
};

use weir_core::event::{
    time::{format_duration, format_instant},
    time_text::shortened,
};
use weir_node::{Backoff, SinkContext};

use super::{
    Channel, Dispatch, Failure, Parcel, Plan,
    doubts::{Doubts, Verdict},
    hang_ups::Reconnecting,
    queue::{Chunk, Queue, State},
    rejects,
};

const BETWEEN_TENDING: Duration = Duration::from_secs(1);
const FINITE_PATIENCE: Duration = Duration::from_secs(30);
/// A destination that refuses this many events in a row counts as down.
const MOST_REFUSALS: u32 = 10;
/// Only so many new events cut short the wait of one that is in doubt, so that an outage is not met with a flood.
const MOST_WAKING: usize = 100;

pub fn work(plan: Arc<Plan>, queue: Arc<Queue>, cx: SinkContext) {
    let dispatch = Dispatch { cx, plan, queue };
    let mut worker = Worker {
        dispatch: &dispatch,
        plan: &dispatch.plan,
        channel: None,
        backoff: Backoff::default(),
        failing_since: None,
        suspects: None,
        doubts: Doubts::default(),
        awaits_more_than: None,
        has_delivered: false,
        refused_in_a_row: 0,
    };
    let result = catch_unwind(AssertUnwindSafe(|| worker.run())).unwrap_or_else(|_| Err("sending panicked".to_owned()));
    if result.is_err() || !dispatch.has_finished() {
        dispatch.plan.destination.roll_back(&dispatch);
    }
    let failure = result.err().map(|why| dispatch.plan.secrets.hide(&why));
    failure.iter().for_each(|why| dispatch.cx.link.down(why));
    dispatch.queue.change(|state| (state.failure, state.is_sending) = (failure, false));
}

/// An error ends the connection. `Ok` may hold a failure that leaves it sound.
type Sent = Result<Option<Failure>, Failure>;

struct Worker<'a> {
    dispatch: &'a Dispatch,
    plan: &'a Plan,
    channel: Option<Box<dyn Channel + 'a>>,
    backoff: Backoff,
    /// Since when events have waited in vain.
    failing_since: Option<Instant>,
    /// After a refusal: how many events to send at once, and up to which number.
    suspects: Option<(usize, u64)>,
    doubts: Doubts,
    /// If the next event to come may settle a doubt, how many wait so far.
    awaits_more_than: Option<usize>,
    has_delivered: bool,
    refused_in_a_row: u32,
}

impl Worker<'_> {
    fn run(&mut self) -> Result<(), String> {
        // It connects at least once, so that even a run without events makes its table.
        loop {
            if let Err(failure) = self.take_turn() {
                let wait = self.wait_after(failure)?;
                let so_far = self.awaits_more_than.take().unwrap_or(usize::MAX);
                drop(self.dispatch.queue.wait(wait, |state| state.halted.is_some() || state.len() > so_far));
            }
            if self.dispatch.queue.state().halted.is_some() {
                break;
            }
        }
        self.channel.iter_mut().for_each(|channel| channel.close(self.dispatch));
        while self.dispatch.has_finished()
            && let Err(failure) = self.plan.destination.commit(self.dispatch)
        {
            std::thread::sleep(self.wait_after(failure)?);
        }
        Ok(())
    }

    fn take_turn(&mut self) -> Result<(), Failure> {
        let dispatch = self.dispatch;
        let mut channel = match self.channel.take() {
            Some(channel) => channel,
            None => {
                let channel = self.plan.destination.connect(dispatch)?;
                // While events wait in vain, only sending them shows that all is well again.
                if channel.is_connected() && self.failing_since.is_none() {
                    dispatch.say_up("connected to");
                }
                match self.plan.destination.refuses_by_hanging_up() {
                    true => Box::new(Reconnecting::new(&*self.plan.destination, channel)),
                    false => channel,
                }
            }
        };
        match self.await_batch() {
            None => {
                channel.tend(dispatch)?;
                if self.failing_since.take().is_some() && channel.is_connected() {
                    dispatch.say_up("connected to");
                }
            }
            Some((numbers, chunks)) => {
                dispatch.cx.link.tally(|tally| _ = tally.trying_since.get_or_insert_with(Instant::now));
                let sent = self.send(&mut *channel, numbers, &chunks);
                dispatch.queue.change(|state| state.is_sending = false);
                if let Some(setback) = sent? {
                    self.channel = Some(channel);
                    return Err(setback);
                }
            }
        }
        self.channel = Some(channel);
        if self.failing_since.is_none() {
            self.backoff.reset();
        }
        Ok(())
    }

    /// The numbers of the events to send, and their chunks, unless it is time to tend the channel or to stop.
    fn await_batch(&self) -> Option<(Range<u64>, Vec<Arc<Chunk>>)> {
        let queue = &self.dispatch.queue;
        let batch = self.plan.batch;
        // A finite run has its next events at hand.
        let linger = if self.dispatch.cx.is_live { self.plan.linger } else { Duration::ZERO };
        let time_left = |state: &State| state.longest_wait().map(|waited| linger.saturating_sub(waited));
        let is_due = |state: &State| {
            let is_ready = |left: Duration| match state.in_doubt() {
                Some(numbers) => numbers.end <= state.waiting.end,
                None => left.is_zero() || state.len() >= batch,
            };
            time_left(state).is_some_and(|left| is_ready(left) || state.is_full(batch) || state.is_winding_down)
        };
        let left = time_left(&queue.wait(BETWEEN_TENDING, |state| state.halted.is_some() || state.len() > 0))?;
        let longest = left.clamp(Duration::from_millis(1), BETWEEN_TENDING);
        let mut state = queue.wait(longest, |state| state.halted.is_some() || is_due(state));
        state.is_sending = state.halted.is_none() && is_due(&state);
        if !state.is_sending {
            return None;
        }
        let first = state.waiting.start;
        let most = self.suspects.filter(|(_, end)| first < *end).map_or(batch, |(most, _)| most);
        let end = state.in_doubt().map_or(first + most as u64, |numbers| numbers.end).min(state.waiting.end);
        let end = end.min(self.doubts.next_ahead().unwrap_or(u64::MAX)).min(self.dispatch.cx.stream_of(first).1);
        state.attempted = first..end;
        Some((first..end, state.chunks.iter().take_while(|chunk| chunk.first_number < end).cloned().collect()))
    }

    fn parcels<'c>(&self, first: u64, chunks: &'c [Arc<Chunk>]) -> impl Iterator<Item = Parcel<'c>> {
        let texts = chunks.iter().flat_map(move |chunk| chunk.rows_from(first).map(|row| chunk.text(row)));
        texts.zip(first..).map(|(text, number)| {
            let mut parcel = self.plan.unpack(number, text);
            if let Some(name) = &self.plan.id_field {
                parcel.add_id(name, &self.dispatch.id(&parcel));
            }
            parcel
        })
    }

    fn send(&mut self, channel: &mut dyn Channel, numbers: Range<u64>, chunks: &[Arc<Chunk>]) -> Sent {
        let first = numbers.start;
        if self.doubts.next_ahead() == Some(first) {
            self.note_delivered(first, 1);
            return Ok(None);
        }
        let mut bytes = 0;
        let fits = |parcel: &Parcel<'_>| {
            bytes += parcel.payload().len();
            bytes <= self.plan.batch_bytes && parcel.failure.is_none() || parcel.number == first
        };
        let parcels: Vec<_> = self.parcels(first, chunks).take(numbers.count()).take_while(fits).collect();
        if let Some(why) = parcels[0].failure {
            return Ok(self.reject(&parcels[0], &chunks[0], why).err());
        }
        let (why, count) = match channel.send(&parcels, self.dispatch) {
            Ok(count) => {
                self.note_delivered(first, count);
                return Ok(None);
            }
            Err(Failure::Refused(why, count)) => (why, count),
            Err(Failure::Doubtful { story, why, count }) => match self.doubts.judge(first) {
                Verdict::TryAgain => return Ok(Some(Failure::broken(story))),
                Verdict::Probe if count == 1 => return self.probe(channel, story),
                Verdict::Probe | Verdict::Blame => (why, count),
            },
            Err(failure) => return Err(failure),
        };
        if count > 1 {
            self.suspects = Some((count / 2, first + count as u64));
            self.dispatch.queue.state().attempted = 0..0;
            return Ok(None);
        }
        Ok(self.reject(&parcels[0], &chunks[0], &why).err())
    }

    /// Tries later events, to learn whether the first or the destination is to blame.
    fn probe(&mut self, channel: &mut dyn Channel, story: String) -> Sent {
        let state = self.dispatch.queue.state();
        let numbers = state.waiting.clone();
        let chunks = Vec::from(state.chunks.clone());
        let is_last_chance = !self.outlasts_failures(&state);
        let may_grow = !state.has_input_ended && !state.is_full(self.plan.batch);
        drop(state);

        let waiting: Vec<_> = self.parcels(numbers.start, &chunks).collect();
        let (probes, are_all) = self.doubts.probes(&waiting, is_last_chance);
        for parcel in probes.into_iter().filter(|parcel| parcel.failure.is_none()) {
            if self.dispatch.queue.state().halted.is_some() {
                return Ok(None);
            }
            match channel.send(std::slice::from_ref(parcel), self.dispatch) {
                Ok(1..) => {
                    self.doubts.note_taken_ahead(parcel.number);
                    return Ok(None);
                }
                Ok(0) | Err(Failure::Refused(..) | Failure::Doubtful { .. }) => {}
                Err(failure) => return Err(failure),
            }
        }
        if !are_all {
            self.doubts.note_failed_round();
            return Ok(Some(Failure::Fatal(story)));
        }
        if may_grow {
            self.awaits_more_than = Some(waiting.len()).filter(|so_far| *so_far < MOST_WAKING);
            return Ok(Some(Failure::broken(story)));
        }
        if !(is_last_chance && self.has_delivered) {
            return Ok(Some(Failure::Fatal(story)));
        }
        // No other event will come to tell, and the destination has worked in this run.
        self.doubts.blame_until(numbers.end);
        Ok(None)
    }

    fn note_delivered(&mut self, first: u64, count: usize) {
        if count > 0 {
            self.has_delivered = true;
            self.refused_in_a_row = 0;
            self.dispatch.say_up("sending to");
            self.settle(first, count, true);
        }
    }

    /// Takes the first events off the backlog.
    fn settle(&mut self, first: u64, count: usize, were_taken: bool) {
        self.failing_since = None;
        self.doubts.note_settled(first + count as u64, were_taken);
        self.dispatch.queue.change(|state| state.remove(count, were_taken, &self.dispatch.cx.link));
    }

    fn reject(&mut self, parcel: &Parcel<'_>, chunk: &Chunk, why: &str) -> Result<(), Failure> {
        let dispatch = self.dispatch;
        let name = self.plan.destination.name();
        let file = rejects::append(self.plan.rejects.as_ref(), parcel, &dispatch.hide(why), dispatch);
        let file = file.map_err(Failure::Fatal)?;
        let so_far = dispatch.cx.link.tally(|tally| tally.rejected) + 1;
        if so_far == 10_u64.pow(so_far.ilog10()) {
            let time = format_instant(chunk.events.time(chunk.rows_from(parcel.number).start));
            let event = format!("event {}, of {time}, {}", parcel.number + 1, shortened(&parcel.json));
            let story = dispatch.hide(&format!("{name} refuses {event}: {why}"));
            dispatch.cx.link.warn(format!("{story}; {file} has it ({so_far} so far)"));
        }
        self.refused_in_a_row = self.refused_in_a_row.saturating_add(1);
        match self.refused_in_a_row < MOST_REFUSALS {
            true => dispatch.say_up("sending to"),
            false => dispatch.cx.link.down(format!("{name} refuses every event; {file} has them")),
        }
        self.settle(parcel.number, 1, false);
        Ok(())
    }

    /// Whether it keeps trying even where only a change at the other side, or an edit, can help.
    fn outlasts_failures(&self, state: &State) -> bool {
        self.dispatch.cx.has_live_source && !state.has_input_ended
    }

    /// How long to wait before the next try, unless it is time to give up.
    fn wait_after(&mut self, failure: Failure) -> Result<Duration, String> {
        let Dispatch { cx, queue, .. } = self.dispatch;
        let (why, asked) = match failure {
            Failure::Fatal(why) if !self.outlasts_failures(&queue.state()) => return Err(why),
            Failure::Broken(why, asked) => (why, asked),
            other => (other.into_story(), None),
        };
        cx.link.down(self.plan.secrets.hide(&why));
        let wait = self.backoff.next_wait().max(asked.unwrap_or_default());
        if queue.state().len() == 0 && !self.dispatch.has_finished() {
            return Ok(wait);
        }
        let failing_for = self.failing_since.get_or_insert_with(Instant::now).elapsed();
        let Some(patience) = self.plan.give_up_after.or((!cx.is_live).then_some(FINITE_PATIENCE)) else {
            return Ok(wait);
        };
        if failing_for >= patience {
            let time = format_duration(patience.as_micros() as i64);
            let unsent = cx.link.tally(|tally| tally.given.saturating_sub(tally.settled));
            return Err(format!("{why}; gave up after {time}, with {unsent} of its events unsent"));
        }
        Ok(wait.min(patience - failing_for))
    }
}
