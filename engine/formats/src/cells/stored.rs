//! A chunk of a table that is kept after it has been split, so that a column is decoded only if something reads it.

use std::{fmt, sync::Arc};

use weir_core::{
    event::{Column, Schema, Selection, Undecoded, time_text::TimeReader},
    fault::RunError,
};

use super::{filling::Filling, grid::KeptGrid};
use crate::DecimalMark;

/// Where each field of a schema is in a table, and how its cells are read.
pub(super) struct Sources {
    pub schema: Arc<Schema>,
    /// For each field, the column that it is read from, if the table has it, and that column's decimal mark.
    pub columns: Vec<Option<(usize, DecimalMark)>>,
    pub times: TimeReader,
}

pub(super) struct StoredChunk {
    pub grid: KeptGrid,
    pub sources: Arc<Sources>,
}

impl fmt::Debug for StoredChunk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StoredChunk").finish_non_exhaustive()
    }
}

impl Undecoded for StoredChunk {
    fn column(&self, field: usize, rows: &Selection) -> Column {
        let Sources { schema, columns, times } = &*self.sources;
        let Some((column, mark)) = columns[field] else { return Column::nulls(schema.fields[field].ty, rows.len()) };
        let grid = self.grid.column(column, rows);
        let mut filling = Filling::new(self.grid.text(), &schema.fields[field], 0, mark, rows.len());
        filling.extend(&grid, 0..rows.len());
        let mut misfits = Vec::new();
        let column = filling.finish(&grid, times, &mut misfits);
        // A column is left for later only if a survey has found that all its cells fit.
        if let Some((_, reason)) = misfits.first() {
            RunError::new(format!("a file has changed since it was checked: {reason}")).raise();
        }
        column
    }
}
