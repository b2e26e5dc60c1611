//! Copies the files that a pipeline reads, for a recording or a bundle.

use std::{io, path::Path};

use weir_core::disk::private;
use weir_node::Extract;

use super::Pipeline;

/// What a copy of one file must hold.
#[derive(Clone, Debug)]
pub enum Portion {
    Whole,
    /// A database often has tables that are nobody else's business, so only those that are read are copied.
    Tables(Extract, Vec<Option<String>>),
}

impl Pipeline {
    pub(crate) fn portion_of(&self, file: &Path) -> Portion {
        let reads = self.nodes().iter().filter_map(|node| node.files.uses.table.as_ref());
        let reads: Vec<_> =
            reads.filter(|read| weir_core::disk::real(&read.database) == weir_core::disk::real(file)).collect();
        match reads.first() {
            Some(first) => Portion::Tables(first.extract, reads.iter().map(|read| read.table.clone()).collect()),
            None => Portion::Whole,
        }
    }
}

impl Portion {
    /// The copy is private to its owner.
    pub fn copy(&self, from: &Path, to: &Path) -> io::Result<()> {
        let Portion::Tables(extract, tables) = self else { return private::copy(from, to) };
        private::create_file(to)?;
        extract(from, &tables.iter().map(Option::as_deref).collect::<Vec<_>>(), to)
    }
}
