//! Reads a whole file into memory, as a table without time.

use std::{path::Path, sync::Arc};

use weir_core::{
    event::{Column, Schema},
    pool::Pool,
};

use super::{Ahead, CHUNK_BYTES, Dataset, Decoded, Depth, Diagnostic, Placement, Position, ReadOptions};

pub struct Table {
    pub schema: Arc<Schema>,
    /// One for each field, with the rows in the file's order.
    pub columns: Vec<Column>,
    pub warnings: Vec<Diagnostic>,
}

/// Reads a file of any format. A row that cannot be read is an error, since a table has no `errors` port.
pub fn read_table(path: &Path, options: &ReadOptions, pool: &Pool) -> Result<Table, Diagnostic> {
    let options = ReadOptions { is_timeless: true, ..options.clone() };
    let dataset = Dataset::of(&[path.to_owned()], &options, Depth::Whole, pool)?;
    let fields = &dataset.schema.fields;
    let mut parts: Vec<Vec<Column>> = fields.iter().map(|field| vec![Column::nulls(field.ty, 0)]).collect();
    for file in &dataset.files {
        let (chunks, _) = file.open(CHUNK_BYTES, Position::default())?;
        let decoder = dataset.decoder(file);
        let mut ahead = Ahead::new(chunks, pool, move |chunk| {
            let Decoded { events, unreadable, .. } = decoder.decode(chunk, Placement::default());
            let columns = (0..events.schema().fields.len()).map(|index| events.column(index).clone());
            (Vec::from_iter(columns), unreadable)
        });
        while let Some(((columns, unreadable), _)) = ahead.next(ahead.full_depth())? {
            if let Some(record) = unreadable.first() {
                let member = file.input.member().map(|member| format!("{member}, ")).unwrap_or_default();
                return Err(Diagnostic::new("path", format!("{member}line {}: {}", record.line, record.reason)));
            }
            parts.iter_mut().zip(columns).for_each(|(parts, column)| parts.push(column));
        }
    }
    let columns = pool.map(parts, |parts| Column::concat(&parts));
    Ok(Table { schema: dataset.schema.clone(), columns, warnings: dataset.warnings.clone() })
}
