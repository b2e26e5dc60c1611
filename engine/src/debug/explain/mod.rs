//! Answers to "why?" and "why not?", from replays with tracing on.

mod attempts;
mod factors;
mod find;
mod follow;
mod members;
mod misses;
mod partners;
mod trails;
mod values;
mod why;

pub use attempts::{Attempt, Mark, attempts};
pub use factors::Factor;
pub use find::{event_at_line, nth_event, read_through};
pub use follow::{Journey, Stage, follow};
pub use misses::{Miss, Misses, Question, misses};
pub use why::{Explanation, Link, why};

use weir_core::{
    event::{Key, Micros, time::format_margin},
    fault::RunError,
};

use super::progress;
use crate::runtime::{Run, Step};

/// Shows a run's steps to `look` until that says it has seen enough, or `limit` is reached. True in the first case.
pub fn scan(run: &mut Run, limit: Key, mut look: impl FnMut(&Step) -> bool) -> Result<bool, RunError> {
    let mut is_enough = false;
    loop {
        let advanced = progress::advance(run, limit, &mut |step| is_enough = is_enough || look(step));
        if is_enough || advanced? {
            return Ok(is_enough);
        }
    }
}

/// What is added to the reason why a match expired, once its key is heard from again.
fn came_later(by: Micros) -> String {
    match by {
        0 => "; the key's next event came just as it passed".to_owned(),
        _ => format!("; the key's next event came {} after that", format_margin(by)),
    }
}
