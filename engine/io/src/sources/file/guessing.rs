//! Reads a file of which only the start was surveyed, and fails as soon as the rest proves to be different.
//!
//! With `slack: auto` a file comes out wholly sorted, so any watermark gives the same events in the same order, as long
//! as no event comes that belongs before one already supplied. The watermark here stays well behind the disorder so far.

use std::io;

use weir_core::event::{Key, Micros};
use weir_formats::{DataFile, Decoded, Placement, Position, Span, Trial};

use super::Files;
use crate::sources::ordering::Progress;

/// The watermark trails the newest event by this many times the worst disorder so far.
const CAUTION: Micros = 8;

pub struct Guessing {
    trial: Trial,
    /// The times so far, the sample's included. It is `None` if the order needs no guess: the events have no times, or
    /// the user has set the slack.
    order: Option<Order>,
    /// Whether other files are read too, whose incomplete times may depend on this one's.
    has_siblings: bool,
}

struct Order {
    sample: Span,
    newest: Option<Key>,
    disorder: Micros,
    place: Placement,
}

fn misled() -> io::Error {
    io::Error::other("its start is not like the rest of it")
}

fn require(holds: bool) -> io::Result<()> {
    holds.then_some(()).ok_or_else(misled)
}

impl Guessing {
    pub fn of(files: &Files, file: &DataFile, place: Placement) -> Option<Guessing> {
        let guess = file.guess.clone()?;
        let order = |sample: Span| Order { sample, newest: None, disorder: sample.disorder, place };
        Some(Guessing {
            order: guess.span.filter(|_| files.slack.is_none()).map(order),
            trial: Trial::new(guess),
            has_siblings: files.names.len() > 1,
        })
    }

    pub fn watermark(&self) -> Option<Key> {
        let Order { sample, newest, disorder, place } = self.order.as_ref()?;
        let newest = newest.unwrap_or_else(|| Key::of_event(sample.earliest, place.rank, place.base));
        Some(Key::of_event(newest.time - disorder * CAUTION, place.rank, newest.offset()))
    }

    pub fn test_types(&mut self, decoded: &mut Decoded, after: Position) -> io::Result<()> {
        require(self.trial.add(decoded, after) && (!self.has_siblings || decoded.open_times.is_empty()))
    }

    /// Takes a chunk whose times are settled. Every event up to `supplied` has left the source.
    pub fn test_order(&mut self, decoded: &Decoded, supplied: Key) -> io::Result<()> {
        let keys = decoded.events.keys();
        let (Some(order), Some(first), Some(last)) = (&mut self.order, keys.first(), keys.last()) else {
            return Ok(());
        };
        let mut newest = order.newest.map_or(first.time, |newest| newest.time);
        let mut earliest = *first;
        for key in keys {
            newest = newest.max(key.time);
            order.disorder = order.disorder.max(newest - key.time);
            if key.time < earliest.time {
                earliest = *key;
            }
        }
        order.newest = Some(Key::of_event(newest, order.place.rank, last.offset()));
        require(earliest > supplied)
    }

    pub fn finish(&self, progress: Progress) -> io::Result<()> {
        // A 29 February among times without a year makes a survey choose another year for them.
        require(self.trial.holds() && progress.calendar().years_to_real_leap_day().is_none())
    }
}
