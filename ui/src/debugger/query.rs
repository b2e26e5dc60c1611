//! A slow question and its answer, worked out off the UI thread.

use std::sync::Arc;

use egui::{Context, ProgressBar, Ui};
use weir_engine::Progress;

use super::line;
use crate::{job::Job, theme::tokens, widgets};

/// A question that is answered in the background. One is worked on at a time, and a new one cancels it.
pub struct Query<Q, A> {
    job: Job<Result<A, String>>,
    under_way: Option<Q>,
    progress: Progress,
    /// Whether the question under way was cancelled because another was asked.
    is_replaced: bool,
    answered: Option<(Q, Result<Arc<A>, String>)>,
}

impl<Q, A> Default for Query<Q, A> {
    fn default() -> Self {
        Query {
            job: Job::default(),
            under_way: None,
            progress: Progress::default(),
            is_replaced: false,
            answered: None,
        }
    }
}

impl<Q, A> Drop for Query<Q, A> {
    fn drop(&mut self) {
        self.progress.cancel();
    }
}

impl<Q: PartialEq + Clone + Send + 'static, A: Send + 'static> Query<Q, A> {
    pub fn poll(&mut self) {
        let answer = self.job.take();
        if let Some(question) = self.under_way.take_if(|_| !self.job.is_running()) {
            let answer = answer.unwrap_or_else(|| Err("the question could not be answered".to_owned()));
            if answer.is_ok() || !self.is_replaced {
                self.answered = Some((question, answer.map(Arc::new)));
            }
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
            self.progress = Progress::default();
            self.is_replaced = false;
            let progress = self.progress.clone();
            self.job.start(ctx, move || progress.watch(|| work(question)));
        } else if self.under_way.as_ref() != Some(&question) {
            self.is_replaced = true;
            self.progress.cancel();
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

    /// Gives the answer, or else draws why there is none, or how far the replay has come.
    pub fn or_explain(&mut self, ui: &mut Ui, answer: Option<Result<Arc<A>, String>>) -> Option<Arc<A>> {
        match answer {
            Some(Ok(answer)) => return Some(answer),
            Some(Err(reason)) => {
                ui.horizontal_wrapped(|ui| {
                    ui.label(format!("No answer: {}.", reason.replace('`', "")));
                    if widgets::quiet_button(ui, "arrow-clockwise", "Ask again").clicked() {
                        self.answered = None;
                        ui.request_repaint();
                    }
                });
            }
            None => self.show_progress(ui),
        }
        None
    }

    /// As [`Query::or_explain`], but the last answer stays in view while the next is worked out.
    pub fn or_latest(&mut self, ui: &mut Ui, answer: Option<Result<Arc<A>, String>>) -> Option<Arc<A>> {
        match self.latest().filter(|_| answer.is_none()) {
            Some((_, latest)) => {
                let rect = ui.available_rect_before_wrap();
                let done = rect.left()..=rect.left() + rect.width() * self.progress.share().unwrap_or(0.1);
                ui.painter().hline(done, rect.top() - 2.0, (2.0, tokens(ui).accent));
                ui.request_repaint_after_secs(0.1);
                Some(latest.clone())
            }
            None => self.or_explain(ui, answer),
        }
    }

    fn show_progress(&self, ui: &mut Ui) {
        ui.horizontal(|ui| {
            if widgets::button(ui, "x", "Cancel the question").clicked() {
                self.progress.cancel();
            }
            if let Some(share) = self.progress.share() {
                ui.add(ProgressBar::new(share).desired_width(180.0).desired_height(6.0).fill(tokens(ui).accent));
            }
            let reached = self.progress.time().map(|time| format!(" It has reached {}.", line::moment(time)));
            widgets::help(ui, &format!("Replaying…{}", reached.unwrap_or_default()));
        });
        ui.request_repaint_after_secs(0.1);
    }
}

pub fn cannot_ask(ui: &mut Ui) {
    widgets::empty_state(ui, "x-circle", "No answer", "The pipeline cannot be replayed until its errors are fixed.");
}
