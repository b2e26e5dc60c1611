//! Shows how far a question's replay has come, and lets another thread cancel it.

use std::{
    cell::RefCell,
    sync::{Arc, Mutex},
};

use weir_core::{
    event::{Key, Micros, is_before_time},
    fault::RunError,
    pool::lock,
};

use crate::{
    plan::Plan,
    runtime::{Observer, Run},
};

thread_local! {
    /// A question replays in many places, none of which need know who is watching.
    static WATCHING: RefCell<Progress> = RefCell::default();
}

/// A handle on the questions that are asked within [`Progress::watch`]. Its clones are the same handle.
#[derive(Clone, Default)]
pub struct Progress(Arc<Mutex<Standing>>);

#[derive(Default)]
struct Standing {
    is_cancelled: bool,
    time: Option<Micros>,
    span: Option<(Micros, Micros)>,
}

impl Progress {
    /// Runs `ask`, and follows the questions that it puts to any session from this thread.
    pub fn watch<T>(&self, ask: impl FnOnce() -> T) -> T {
        let outer = WATCHING.replace(self.clone());
        let answer = ask();
        WATCHING.set(outer);
        answer
    }

    /// Makes the question under way, and any later one, fail soon.
    pub fn cancel(&self) {
        lock(&self.0).is_cancelled = true;
    }

    /// The event time that the replay has reached, in microseconds since 1970.
    pub fn time(&self) -> Option<i64> {
        lock(&self.0).time
    }

    /// How far through the input's stretch of time that is, from 0 to 1, if the sources know their stretch.
    pub fn share(&self) -> Option<f32> {
        let standing = lock(&self.0);
        let (from, to) = standing.span.filter(|(from, to)| from < to)?;
        Some(((standing.time? as f64 - from as f64) / (to as f64 - from as f64)).clamp(0.0, 1.0) as f32)
    }

    /// [`Run::advance_to`] for a replay outside the debugger.
    pub(crate) fn advance(run: &mut Run, limit: Key, observer: Observer<'_>) -> Result<bool, RunError> {
        advance(run, limit, observer)
    }

    /// The handle that watches this thread, made ready for a question about `plan`.
    pub(crate) fn of_question(plan: &Plan) -> Progress {
        let progress = WATCHING.with_borrow(Progress::clone);
        let spans = plan.nodes.iter().filter_map(|node| node.source()?.time_span());
        lock(&progress.0).span = spans.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        progress
    }
}

/// [`Run::advance_to`] for a replay that answers a question.
pub(super) fn advance(run: &mut Run, limit: Key, observer: Observer<'_>) -> Result<bool, RunError> {
    let time = Some(run.through().time).filter(|time| !is_before_time(*time) && !run.is_over());
    let is_cancelled = WATCHING.with_borrow(|progress| {
        let mut standing = lock(&progress.0);
        standing.time = time.or(standing.time);
        standing.is_cancelled
    });
    if is_cancelled { Err(RunError::new("the question was cancelled")) } else { run.advance_to(limit, observer) }
}
