//! Gives the nodes that ask other programs the answers of their run.

use std::sync::Arc;

use weir_core::event::Batch;
use weir_node::{Answers, Asking, Forward, Transform};

use crate::{journal::Streams, plan::Pipeline};

/// The most events in a step of a pipeline that asks. A run can be stopped or saved only between steps.
pub const BATCH_SIZE: usize = 512;

/// A node that asks, together with its run's answers. It borrows neither, so that it can be a [`Transform`].
struct Answered {
    node: Arc<dyn Transform>,
    answers: Arc<dyn Answers>,
}

impl Transform for Answered {
    fn apply(&self, input: &Batch, out: &mut Forward<'_>) {
        self.node.asking().into_iter().for_each(|asking| Asking::apply(asking, input, &*self.answers, out));
    }
}

/// The answers for a run of this pipeline, if it has a node that asks.
pub fn answers_for(pipeline: &Pipeline, streams: &Streams) -> Option<Arc<dyn Answers>> {
    let plan = pipeline.plan.as_ref().filter(|plan| plan.asks())?;
    let why_not_ask = match () {
        _ if pipeline.loaded_from.doubles.is_some() => Some("a test asks no service"),
        _ if plan.replay.is_some() => Some("the recording has no answer to this request, and a replay asks no service"),
        _ if pipeline.loaded_from.is_offline() => {
            Some("the history has no answer to this request, and a replay asks no service")
        }
        _ => None,
    };
    Some(streams.answers.access(why_not_ask))
}

/// What to run for a transform.
pub fn with_answers(node: &Arc<dyn Transform>, answers: Option<&Arc<dyn Answers>>) -> Option<impl Transform + use<>> {
    answers.filter(|_| node.asking().is_some()).map(|answers| Answered { node: node.clone(), answers: answers.clone() })
}
