//! A slow question and its answer, worked out off the UI thread.

use std::sync::Arc;

use egui::{Context, Ui};

use crate::{job::Job, widgets};

/// A question that is answered in the background. One is worked on at a time, since a replay can't be cancelled, and
/// the latest is asked next.
pub struct Query<Q, A> {
    job: Job<Result<A, String>>,
    under_way: Option<Q>,
    answered: Option<(Q, Result<Arc<A>, String>)>,
}

impl<Q, A> Default for Query<Q, A> {
    fn default() -> Self {
        Query { job: Job::default(), under_way: None, answered: None }
    }
}

impl<Q: PartialEq + Clone + Send + 'static, A: Send + 'static> Query<Q, A> {
    pub fn poll(&mut self) {
        let answer = self.job.take();
        if let Some(question) = self.under_way.take_if(|_| !self.job.is_running()) {
            let answer = answer.unwrap_or_else(|| Err("the question could not be answered".to_owned()));
            self.answered = Some((question, answer.map(Arc::new)));
        }
    }

    /// The answer to this question once there is one. `work` is only run if it hasn't been asked yet.
    pub fn ask(
        &mut self,
        ctx: &Context,
        question: Q,
        work: impl FnOnce(Q) -> Result<A, String> + Send + 'static,
    ) -> Option<Result<Arc<A>, String>> {
        if let Some((_, answer)) = self.answered.as_ref().filter(|(asked, _)| *asked == question) {
            return Some(answer.clone());
        } else if self.under_way.is_none() {
            self.under_way = Some(question.clone());
            self.job.start(ctx, move || work(question));
        }
        None
    }

    /// The last question answered, which may since have been replaced.
    pub fn latest(&self) -> Option<(&Q, &Arc<A>)> {
        self.answered.as_ref().and_then(|(question, answer)| Some((question, answer.as_ref().ok()?)))
    }

    pub fn is_busy(&self) -> bool {
        self.under_way.is_some()
    }
}

/// Gives the answer, or else draws why there is none.
pub fn or_explain<A>(ui: &mut Ui, answer: Option<Result<Arc<A>, String>>) -> Option<Arc<A>> {
    match answer {
        Some(Ok(answer)) => return Some(answer),
        Some(Err(reason)) => widgets::empty_state(ui, "x-circle", "No answer", &reason.replace('`', "")),
        None => widgets::empty_state(ui, "hourglass", "Replaying…", "The answer is on its way."),
    }
    None
}

pub fn cannot_ask(ui: &mut Ui) {
    widgets::empty_state(ui, "x-circle", "No answer", "The pipeline cannot be replayed until its errors are fixed.");
}
