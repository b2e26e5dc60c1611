//! What a node does with files, which it declares so that no other node can get in its way.

use std::{
    io,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use super::{At, Build};

/// Says whether a source would read a file at this path, if there were one. The path is absolute and has no links.
pub type Reach = Arc<dyn Fn(&Path) -> bool + Send + Sync>;

/// Writes a new database, at the last path, with only these tables of the first. `None` stands for the only one.
pub type Extract = fn(&Path, &[Option<&str>], &Path) -> io::Result<()>;

/// Says whether a file is one that the pipeline writes. It is set once all nodes have been built.
pub type OwnFiles = Arc<OnceLock<Box<dyn Fn(&Path) -> bool + Send + Sync>>>;

/// One table of a database that is a file.
#[derive(Clone, Debug)]
pub struct TableRead {
    pub database: PathBuf,
    pub table: Option<String>,
    pub extract: Extract,
}

/// What a node has declared beyond the files that it reads and writes.
#[derive(Clone, Default)]
pub struct FileUses {
    pub reach: Option<Reach>,
    /// Examples of the files that it will write beside those that it has named.
    pub will_write: Vec<(At, PathBuf)>,
    /// Databases that it writes to.
    pub shared: Vec<(At, PathBuf)>,
    pub table: Option<TableRead>,
    pub own_files: Option<OwnFiles>,
}

#[doc(hidden)]
impl Build<'_> {
    /// Says that the node reads whatever matches a pattern, now or in a later run, so that no sink may write there.
    pub fn reads_matches(&mut self, reach: Reach) {
        self.declared.uses.reach = Some(reach);
    }

    /// Says that the node will write files with names like this one.
    pub fn writes_files_like(&mut self, at: impl Into<At>, example: PathBuf) {
        self.declared.uses.will_write.push((at.into(), example));
    }

    /// Says that the node writes to this database, which others may do too, but only as a database.
    pub fn shares_file(&mut self, at: impl Into<At>, path: PathBuf) {
        self.declared.uses.shared.push((at.into(), path));
    }

    /// Says that the node reads only this table of its file, so that a recording or a bundle takes no other.
    pub fn reads_table(&mut self, table: TableRead) {
        self.declared.uses.table = Some(table);
    }

    /// For a source that looks for files beyond its pattern, and must pass over the pipeline's own.
    pub fn own_files(&mut self) -> OwnFiles {
        self.declared.uses.own_files.get_or_insert_default().clone()
    }
}

impl std::fmt::Debug for FileUses {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("FileUses").field("shared", &self.shared).field("table", &self.table).finish_non_exhaustive()
    }
}
