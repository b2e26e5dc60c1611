//! Asks databases for the tables that lookups need. A run only ever reads the answers from files.

use std::path::Path;

use weir_core::{
    disk::{frames::replace_file, private},
    fault::RunError,
};
use xxhash_rust::xxh3::xxh3_128;

use super::{LoadedFrom, Pipeline};

impl Pipeline {
    /// The pipeline with every table that it lacks fetched.
    pub(crate) fn with_tables(&self) -> Result<Pipeline, RunError> {
        if !self.lacks_tables() {
            return Ok(self.clone());
        }
        let folder = private::scratch_folder().map_err(|error| RunError::io("make a temporary folder", &error))?;
        self.with_tables_in(folder.path())
    }

    /// The same, keeping the answers in `folder`, each named after its content.
    pub(crate) fn with_tables_in(&self, folder: &Path) -> Result<Pipeline, RunError> {
        if !self.lacks_tables() {
            return Ok(self.clone());
        }
        let plan = self.runnable_plan()?;
        let mut loaded_from = LoadedFrom::clone(&self.loaded_from);
        for (node, fetch) in plan.nodes.iter().filter_map(|node| Some((node, node.fetch.as_ref()?))) {
            let table = &mut loaded_from.stand_ins.entry(node.id.clone()).or_default().table;
            if table.is_none() {
                let rows = (fetch.query)().map_err(|why| RunError::new(why).in_node(&node.id))?;
                let path = table.insert(folder.join(format!("{:032x}.jsonl", xxh3_128(&rows))));
                let kept = private::create_folder(folder).and_then(|()| replace_file(path, &rows));
                kept.map_err(|error| RunError::io("keep its table", &error).in_node(&node.id))?;
            }
        }
        let fetched = Pipeline::of(loaded_from);
        fetched.runnable_plan().map(|_| fetched)
    }

    pub(crate) fn lacks_tables(&self) -> bool {
        let has_table = |id: &str| self.loaded_from.stand_ins.get(id).is_some_and(|stand_in| stand_in.table.is_some());
        self.plan.iter().flat_map(|plan| &plan.nodes).any(|node| node.fetch.is_some() && !has_table(&node.id))
    }
}
