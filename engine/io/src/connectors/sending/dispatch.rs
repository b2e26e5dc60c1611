//! What a channel is told about its run.

use std::{sync::Arc, time::Duration};

use weir_node::SinkContext;

use super::{Parcel, Plan, queue::Queue};

/// How long a request under way may go on after the run has stopped.
const GRACE: Duration = Duration::from_secs(2);

/// What a channel may know about the run that it sends for.
pub struct Dispatch {
    pub cx: SinkContext,
    pub(super) plan: Arc<Plan>,
    pub(super) queue: Arc<Queue>,
}

impl Dispatch {
    pub fn id(&self, parcel: &Parcel<'_>) -> String {
        format!("{}-{}", self.cx.stream_of(parcel.number).0, parcel.number)
    }

    pub fn should_stop(&self) -> bool {
        self.queue.state().halted.is_some_and(|halted| halted.elapsed() > GRACE)
    }

    /// Whether the input has ended, as against the run being stopped or reloaded.
    pub fn has_finished(&self) -> bool {
        self.queue.state().has_finished
    }

    pub fn hide(&self, message: &str) -> String {
        self.plan.secrets.hide(message)
    }

    pub fn warn(&self, message: String) {
        self.cx.link.warn(self.hide(&message));
    }

    pub(super) fn say_up(&self, words: &str) {
        self.cx.link.up(format!("{words} {}", self.plan.destination.name()));
    }
}
