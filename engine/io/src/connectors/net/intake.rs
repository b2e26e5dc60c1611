//! Bounds the bytes that a listener's connections have read and not yet delivered.
//!
//! Each may always hold a little, so small messages never wait. Once large ones have spent the budget, they are read one
//! at a time, and the others' senders wait.

use std::{
    io,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use weir_core::pool::lock;

use super::budget::{Budget, Share};

/// What a connection may hold whatever the others do.
const OWN_BYTES: usize = 32 << 10;
/// While others wait for memory, a sender may pause this long in the middle of a large message.
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// And the one whose turn it is may take this long to finish its message.
const LONGEST_TURN: Duration = Duration::from_secs(30);

/// What the connections of one listener share.
#[derive(Default)]
pub struct Intakes {
    budget: Arc<Budget>,
    /// Whether a connection is reading beyond the budget.
    is_overdrawn: AtomicBool,
    /// When a connection last had bytes to read and no room for them.
    last_wait: Mutex<Option<Instant>>,
}

pub struct Intake {
    all: Arc<Intakes>,
    share: Share,
    overdraws_since: Option<Instant>,
    heard: Instant,
}

impl Intake {
    pub fn among(all: &Arc<Intakes>) -> Intake {
        Intake { all: all.clone(), share: Share::of(&all.budget), overdraws_since: None, heard: Instant::now() }
    }

    /// How many bytes may be read now. `has_input` may wait a turn for some, and is asked only when memory is short.
    pub fn room(&mut self, has_input: impl FnOnce() -> bool) -> io::Result<usize> {
        if !self.all.budget.is_spent() {
            return Ok(usize::MAX);
        }
        if let own @ 1.. = OWN_BYTES.saturating_sub(self.share.bytes()) {
            return Ok(own);
        }
        let has_input = has_input();
        if has_input {
            self.heard = Instant::now();
        }
        let is_slow = self.heard.elapsed() > LONGEST_PAUSE
            || self.overdraws_since.is_some_and(|since| since.elapsed() > LONGEST_TURN);
        if is_slow && lock(&self.all.last_wait).is_some_and(|at| at.elapsed() < Duration::from_secs(1)) {
            return Err(io::Error::other("it stalls in the middle of a large message, while others wait for memory"));
        }
        if has_input && self.overdraws_since.is_none() {
            if self.all.is_overdrawn.swap(true, Relaxed) {
                *lock(&self.all.last_wait) = Some(Instant::now());
            } else {
                self.overdraws_since = Some(Instant::now());
            }
        }
        Ok(if has_input && self.overdraws_since.is_some() { usize::MAX } else { 0 })
    }

    pub fn held(&self) -> usize {
        self.share.bytes()
    }

    pub fn hold(&mut self, bytes: usize) {
        if bytes > self.share.bytes() {
            self.heard = Instant::now();
        } else if bytes < self.share.bytes() {
            self.end_turn();
        }
        self.share.set(bytes);
    }

    fn end_turn(&mut self) {
        if self.overdraws_since.take().is_some() {
            self.all.is_overdrawn.store(false, Relaxed);
        }
    }
}

impl Drop for Intake {
    fn drop(&mut self) {
        self.end_turn();
    }
}

#[test]
fn once_the_budget_is_spent_large_messages_take_turns_and_small_ones_pass() {
    let all = Arc::default();
    let [mut first, mut second, mut small, mut stalled] = [(); 4].map(|()| Intake::among(&all));
    for large in [&mut first, &mut second, &mut stalled] {
        assert_eq!(large.room(|| true).unwrap(), usize::MAX);
        large.hold(30 << 20);
    }
    assert_eq!([&mut first, &mut second, &mut small].map(|one| one.room(|| true).unwrap()), [usize::MAX, 0, OWN_BYTES]);
    first.hold(20 << 20);
    assert_eq!([&mut second, &mut first].map(|one| one.room(|| true).unwrap()), [usize::MAX, 0]);
    stalled.heard -= 2 * LONGEST_PAUSE;
    assert!(stalled.room(|| false).is_err());
    drop(stalled);
    assert_eq!(first.room(|| true).unwrap(), usize::MAX);
}
