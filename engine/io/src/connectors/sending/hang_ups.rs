//! Finds the event that a server hangs up on, in protocols that have no other way to refuse one.
//!
//! Mostly it is too large. So an event that is larger than any before it goes alone, and no other is repeated for its sake.

use std::time::{Duration, Instant};

use super::{Channel, Destination, Dispatch, Failure, Parcel};

/// How many new connections in a row must end on the same event.
const MOST_HANG_UPS: u32 = 3;
/// A connection that ends later than this was not closed for what it was sent.
const PROMPT: Duration = Duration::from_secs(10);

/// A channel that connects again by itself, to see whether the same happens.
pub struct Reconnecting<'a> {
    destination: &'a dyn Destination,
    channel: Option<Box<dyn Channel + 'a>>,
    largest_taken: usize,
    /// The events before this number go one by one.
    alone_until: u64,
}

impl<'a> Reconnecting<'a> {
    pub fn new(destination: &'a dyn Destination, channel: Box<dyn Channel + 'a>) -> Reconnecting<'a> {
        Reconnecting { destination, channel: Some(channel), largest_taken: 0, alone_until: 0 }
    }

    fn channel(&mut self, dispatch: &Dispatch) -> Result<&mut (dyn Channel + 'a), Failure> {
        let channel = self.channel.take().map_or_else(|| self.destination.connect(dispatch), Ok)?;
        Ok(&mut **self.channel.insert(channel))
    }
}

fn size(parcel: &Parcel<'_>) -> usize {
    parcel.json.len() + parcel.labels.iter().map(|label| label.len()).sum::<usize>()
}

impl Channel for Reconnecting<'_> {
    fn send(&mut self, parcels: &[Parcel<'_>], dispatch: &Dispatch) -> Result<usize, Failure> {
        let first = &parcels[0];
        let is_usual = |parcel: &&Parcel<'_>| size(parcel) <= self.largest_taken && first.number >= self.alone_until;
        let mut parcels = &parcels[..parcels.iter().take_while(is_usual).count().max(1)];
        let mut hang_ups = 0;
        let story = loop {
            let channel = self.channel(dispatch)?;
            let began = Instant::now();
            let story = match channel.send(parcels, dispatch) {
                Err(Failure::Broken(story, None)) if began.elapsed() < PROMPT && !dispatch.should_stop() => story,
                Ok(count) => {
                    self.largest_taken = parcels[..count].iter().map(size).fold(self.largest_taken, usize::max);
                    return Ok(count);
                }
                other => return other,
            };
            self.channel = None;
            hang_ups += 1;
            // Once may be an ordinary break.
            if parcels.len() > 1 && hang_ups > 1 {
                self.alone_until = first.number + parcels.len() as u64;
                parcels = &parcels[..1];
                hang_ups = 0;
            }
            if hang_ups == MOST_HANG_UPS {
                break story;
            }
        };
        let why = format!("it hangs up whenever it is sent these {} bytes", size(first));
        let stands_out = self.largest_taken > 0 && size(first) > 2 * self.largest_taken;
        Err(if stands_out { Failure::Refused(why, 1) } else { Failure::Doubtful { story, why, count: 1 } })
    }

    fn tend(&mut self, dispatch: &Dispatch) -> Result<(), Failure> {
        self.channel(dispatch)?.tend(dispatch)
    }

    fn close(&mut self, dispatch: &Dispatch) {
        self.channel.iter_mut().for_each(|channel| channel.close(dispatch));
    }
}
