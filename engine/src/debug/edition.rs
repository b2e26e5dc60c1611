//! One version of a session's pipeline, with what it read from outside as it was then.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use tempfile::TempDir;
use weir_core::{disk::private, fault::RunError};

use crate::{
    plan::Pipeline,
    service::{Recorder, Stamp, stamps_of},
};

#[derive(Clone)]
pub struct Edition {
    /// With its databases' answers.
    pub pipeline: Pipeline,
    /// By node that read files when it was built, as a lookup does.
    pub stamps: BTreeMap<String, Vec<Stamp>>,
    /// Holds those answers, which a recording or a test may want later.
    _tables: Option<Arc<TempDir>>,
}

/// The present stamps of the files that a pipeline's lookups and models have read.
pub fn stamps_now(pipeline: &Pipeline) -> BTreeMap<String, Vec<Stamp>> {
    let nodes = pipeline.plan.iter().flat_map(|plan| &plan.nodes).filter(|node| node.source().is_none());
    let readers = nodes.filter_map(|node| Some((&node.id, &node.reads.as_ref()?.1)));
    readers.map(|(id, files)| (id.clone(), files.iter().flat_map(|file| stamps_of(file)).collect())).collect()
}

impl Edition {
    /// Asks the databases of its lookups.
    pub fn of(pipeline: &Pipeline) -> Result<Edition, RunError> {
        if pipeline.plan.iter().flat_map(|plan| &plan.nodes).all(|node| node.fetch.is_none()) {
            return Ok(Edition::as_it_is(pipeline));
        }
        let tables = private::scratch_folder().map_err(|error| RunError::io("make a temporary folder", &error))?;
        let fetched = Edition::as_it_is(&pipeline.with_tables_in(tables.path())?);
        Ok(Edition { _tables: Some(Arc::new(tables)), ..fetched })
    }

    pub fn as_it_is(pipeline: &Pipeline) -> Edition {
        Edition { pipeline: pipeline.clone(), stamps: stamps_now(pipeline), _tables: None }
    }

    /// The pipeline as a recording in `folder` holds it. It fails if a file is no longer the one that was read.
    pub fn copied_to(&self, folder: &Path) -> Result<Pipeline, RunError> {
        if let Some(node) = self.reader_of_changed_file() {
            return Err(RunError::new("its file has changed since the run read it; apply that first").in_node(&node));
        }
        Recorder::with_copies(&self.pipeline, folder)
    }

    pub fn reader_of_changed_file(&self) -> Option<String> {
        stamps_now(&self.pipeline).into_iter().find(|(id, now)| self.stamps.get(id) != Some(now)).map(|(id, _)| id)
    }
}
