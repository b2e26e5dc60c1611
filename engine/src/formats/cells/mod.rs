//! Formats whose records are rows of text cells: CSV, logs, and lines read by a regular expression.

mod columns;
mod csv;
mod filling;
mod grid;
mod header;
mod lines;
mod number;
mod objects;
mod tally;

pub use columns::{CellDecoder, survey};
pub use csv::Dialect;
pub use grid::{Grid, Heading, Splitter, Table};
pub use header::{csv_table, find_dialect};
pub use lines::{LineForm, RecordStart};
pub use number::{MISSING, is_missing, typed};
pub use objects::first_rows_as_json;
pub use tally::{CellTally, Convention};
