//! Which results an edit has gained and lost: two sessions are taken to one moment, and what they give is compared.

use std::sync::Arc;

use egui::Context;
use serde_json::Value;
use weir_engine::{Session, SessionState, studio::Changes};

use crate::job::Job;

pub struct Comparison {
    before: Arc<Session>,
    moment: i64,
    job: Job<Option<Changes>>,
    /// A token that the comparison under way watches. Dropping it cancels that work.
    asker: Arc<()>,
    /// The results gained and lost. It is `None` until they are known, or if either run did not reach the moment.
    pub changes: Option<Changes>,
    /// The edited pipeline, once it has been played again. The next edit is compared with that.
    closed_on: Option<Arc<Value>>,
}

impl Comparison {
    pub fn new(session: &Arc<Session>, moment: i64) -> Comparison {
        session.seek(moment);
        Comparison {
            before: session.clone(),
            moment,
            job: Job::default(),
            asker: Arc::default(),
            changes: None,
            closed_on: None,
        }
    }

    pub fn moment(&self) -> i64 {
        self.moment
    }

    /// Keeps what it found on show, for as long as the pipeline stays as it is.
    pub fn close(self, logic: Arc<Value>) -> Option<Comparison> {
        self.changes.is_some().then_some(Comparison { closed_on: Some(logic), ..self })
    }

    pub fn is_outdated(&self, logic: &Arc<Value>) -> bool {
        self.closed_on.as_ref().is_some_and(|closed_on| !Arc::ptr_eq(closed_on, logic) && closed_on != logic)
    }

    pub fn is_busy(&self) -> bool {
        self.job.is_running()
    }

    pub fn compare(&mut self, ctx: &Context, session: &Arc<Session>) {
        session.seek(self.moment);
        let sides = [self.before.clone(), session.clone()];
        let moment = self.moment;
        let has_arrived = move |session: &Arc<Session>| {
            let snapshot = session.wait();
            snapshot.state == SessionState::Finished || snapshot.report.event_time == Some(moment)
        };
        self.changes = None;
        self.asker = Arc::default();
        let asker = Arc::downgrade(&self.asker);
        let compare =
            move |[old, new]: &[Arc<Session>; 2]| Changes::between(old, new, || asker.strong_count() > 0).ok();
        self.job.start(ctx, move || sides.iter().all(has_arrived).then(|| compare(&sides)).flatten());
    }

    pub fn update(&mut self) {
        if let Some(changes) = self.job.take() {
            self.changes = changes;
        }
    }
}
