//! Reads a whole file into memory, as a table without time.

use std::{path::Path, sync::Arc};

use weir_core::{
    event::{Batch, Schema},
    pool::Pool,
};

use super::{Ahead, CHUNK_BYTES, Dataset, Depth, Diagnostic, Placement, Position, ReadOptions};

pub struct Table {
    pub schema: Arc<Schema>,
    /// The rows, in the file's order. Each key's offset is the row's line, or its number in a format without lines.
    pub batches: Vec<Batch>,
    pub warnings: Vec<Diagnostic>,
}

/// Reads a file of any format. A row that cannot be read is an error, since a table has no `errors` port.
pub fn read_table(path: &Path, options: &ReadOptions, pool: &Pool) -> Result<Table, Diagnostic> {
    let options = ReadOptions { is_timeless: true, ..options.clone() };
    let dataset = Dataset::of(&[path.to_owned()], &options, Depth::Whole, pool)?;
    let mut batches = Vec::new();
    for file in &dataset.files {
        let (chunks, _) = file.open(CHUNK_BYTES, Position::default())?;
        let decoder = dataset.decoder(file);
        let mut ahead = Ahead::new(chunks, pool, move |chunk| {
            let decoded = decoder.decode(chunk, Placement::default());
            // Every column will be read, so each is decoded here, where many threads share the work.
            (0..decoded.events.schema().fields.len()).for_each(|index| _ = decoded.events.column(index));
            decoded
        });
        while let Some((decoded, _)) = ahead.next(ahead.full_depth())? {
            if let Some(record) = decoded.unreadable.first() {
                let member = file.input.member().map(|member| format!("{member}, ")).unwrap_or_default();
                return Err(Diagnostic::new("path", format!("{member}line {}: {}", record.line, record.reason)));
            }
            batches.extend(Some(decoded.events).filter(|events| !events.is_empty()));
        }
    }
    Ok(Table { schema: dataset.schema.clone(), batches, warnings: dataset.warnings.clone() })
}
