//! Turns a pipeline into something that runs, or shows, elsewhere.

mod bundle;
mod flink;
mod picture;
mod report;

pub use bundle::{Bundle, SpeltSecrets, without_secrets};
pub use flink::{FlinkExport, FlinkReason, FlinkStatus, FlinkVerdict};

use weir_core::fault::{RunError, Severity};

use crate::plan::Pipeline;

/// An export is for another machine, so a variable that isn't set on this one is no obstacle.
fn check_exportable(pipeline: &Pipeline) -> Result<(), RunError> {
    let mut errors = pipeline.problems().iter().filter(|problem| problem.severity == Severity::Error);
    errors.find(|error| !error.is_unset_variable()).map_or(Ok(()), |error| Err(RunError::new(error.to_string())))
}
