//! Bounds the memory that a listener's connections take together.

use std::sync::{Arc, Condvar, Mutex, PoisonError};

use weir_core::pool::lock;
use weir_formats::Transcript;
use weir_node::LinkError;

use super::TURN;
use crate::connectors::receiving::{Gathered, Label, Reception};

const BUDGET_BYTES: usize = 64 << 20;
/// About the most that one push of a stream makes.
const PIECE_BYTES: usize = 2 << 20;

/// Counts bytes. Whoever comes while some are left may overdraw it, so that nothing is too large to get through.
#[derive(Default)]
pub struct Budget {
    used: Mutex<usize>,
    has_room: Condvar,
}

impl Budget {
    pub fn is_spent(&self) -> bool {
        *lock(&self.used) >= BUDGET_BYTES
    }
}

/// One connection's part of a budget, which it gives back when it is dropped.
pub struct Share {
    budget: Arc<Budget>,
    bytes: usize,
}

impl Share {
    pub fn of(budget: &Arc<Budget>) -> Share {
        Share { budget: budget.clone(), bytes: 0 }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn set(&mut self, bytes: usize) {
        let mut used = lock(&self.budget.used);
        let was_spent = *used >= BUDGET_BYTES;
        *used = *used - std::mem::replace(&mut self.bytes, bytes) + bytes;
        if was_spent && *used < BUDGET_BYTES {
            self.budget.has_room.notify_all();
        }
    }

    /// False if the budget is spent and, with `waits`, stays so for a turn.
    fn try_add(&mut self, bytes: usize, waits: bool) -> bool {
        let mut used = lock(&self.budget.used);
        if waits {
            let waited = self.budget.has_room.wait_timeout_while(used, TURN, |used| *used >= BUDGET_BYTES);
            used = waited.unwrap_or_else(PoisonError::into_inner).0;
        }
        let has_room = *used < BUDGET_BYTES;
        if has_room {
            *used += bytes;
            self.bytes += bytes;
        }
        has_room
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.set(0);
    }
}

/// The records of one connection on their way to the journal. They are made only when the budget has room for them.
pub struct Metered<'a> {
    to: &'a Reception<'a>,
    gathered: Gathered,
    share: Share,
}

impl<'a> Metered<'a> {
    pub fn new(to: &'a Reception<'a>, budget: &Arc<Budget>) -> Metered<'a> {
        Metered { to, gathered: Gathered::default(), share: Share::of(budget) }
    }

    fn reserve(&mut self, bytes: usize) -> Result<(), LinkError> {
        if self.share.try_add(bytes, false) {
            return Ok(());
        }
        // Connections that waited while they held records could wait for one another for ever.
        self.deliver()?;
        while !self.share.try_add(bytes, true) {
            self.to.check_open()?;
        }
        Ok(())
    }

    /// Waits until a piece of a stream may be transcribed.
    pub fn reserve_piece(&mut self) -> Result<(), LinkError> {
        self.reserve(PIECE_BYTES)
    }

    /// Waits until this message may be transcribed and labelled.
    pub fn reserve_message(&mut self, message: &[u8], labels: &[Label<'_>]) -> Result<(), LinkError> {
        let named = labels.iter().filter(|(name, _)| name.is_some());
        let label_bytes: usize = named.map(|(_, value)| value.to_string().len()).sum();
        // A table grows most if half of it is header and the rest is rows of two bytes. What is packed may grow more.
        let growth = if simdutf8::basic::from_utf8(message).is_ok() { message.len() / 8 + 64 } else { BUDGET_BYTES };
        self.reserve(message.len().saturating_mul(growth + label_bytes).min(BUDGET_BYTES))
    }

    pub fn add_message(&mut self, message: &[u8], labels: &[Label<'_>]) -> Result<(), LinkError> {
        self.reserve_message(message, labels)?;
        self.add(self.to.labelled(self.to.message(message), labels))
    }

    /// Takes the records that the last reservation was for.
    pub fn add(&mut self, records: Transcript) -> Result<(), LinkError> {
        let reasons =
            records.unreadable.iter().map(|record| size_of_val(record) + record.raw.len() + record.reason.len());
        self.share.set(self.gathered.0.records.json_lines.len() + records.json_lines.len() + reasons.sum::<usize>());
        self.gathered.add(records, self.to)
    }

    pub fn is_full(&self) -> bool {
        self.gathered.is_full()
    }

    pub fn deliver(&mut self) -> Result<(), LinkError> {
        let delivered = self.gathered.deliver(self.to);
        self.share.set(0);
        delivered
    }
}
