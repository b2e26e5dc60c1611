//! Nodes that ask another program about each event.

use weir_core::event::Batch;

use super::Forward;

/// What other programs have answered in a run. A node reads an answer only from here, so a replay sees the same.
pub trait Answers: Send + Sync {
    /// The answer that is kept under this hash of a question.
    fn get(&self, question: u128) -> Option<String>;

    /// Keeps answers to questions that have none yet. They are on disk when this returns, if the run's journals are.
    fn keep(&self, answers: &[(u128, String)]);

    /// Why no new question may be asked, as in a replay.
    fn why_not_ask(&self) -> Option<&str>;

    /// For a copy that follows another run: waits a little for that run's answers. False once waiting is no use, where
    /// the caller began to wait at `since`.
    fn wait_for_more(&self, _since: std::time::Instant) -> bool {
        false
    }
}

/// The work of a [`Transform`](super::Transform) that needs answers.
pub trait Asking: Send + Sync {
    /// Takes the place of [`Transform::apply`](super::Transform::apply). It may wait for the other program.
    fn apply(&self, input: &Batch, answers: &dyn Answers, out: &mut Forward<'_>);
}
