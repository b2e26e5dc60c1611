//! What a pipeline is made of, for those who take it elsewhere: its own files, and the files that its nodes name.

use std::{path::PathBuf, sync::Arc};

use weir_core::expr::Params;
use weir_node::{FileUses, PathUse};

use super::outline::Outline;
use crate::document::SourceText;

/// One use of one pipeline file. The top file comes first.
#[derive(Clone)]
pub struct PipelineFile {
    pub source: Arc<SourceText>,
    /// The `pipeline` node that uses it.
    pub parent: Option<usize>,
    /// Where its relative paths start.
    pub folder: PathBuf,
    pub params: Params,
}

/// Where a node is written, and what it has to do with the disk.
#[derive(Clone, Debug)]
pub struct NodeFiles {
    /// Which [`PipelineFile`] it is in, and its name there.
    pub file: usize,
    pub name: String,
    pub paths: Vec<PathUse>,
    pub read: Vec<PathBuf>,
    pub written: Vec<PathBuf>,
    pub uses: FileUses,
}

pub fn files_of(outline: &Outline) -> Vec<PipelineFile> {
    let files = outline.scopes.iter().map(|scope| PipelineFile {
        source: scope.file.source.clone(),
        parent: scope.parent,
        folder: scope.file.around.folder.clone(),
        params: scope.file.around.params.clone(),
    });
    files.collect()
}
