//! Formats whose records are rows of text cells: CSV, logs, and lines read by a regular expression.

mod columns;
mod csv;
mod dialect;
mod directives;
mod filling;
mod grid;
mod header;
mod lines;
mod marks;
mod number;
mod plain_lines;
mod plain_numbers;
mod rows;
mod sections;
mod spans;
mod spellings;
mod stored;
mod tally;

pub use columns::{CellDecoder, survey};
pub use csv::Dialect;
pub use dialect::find_dialect;
pub use directives::has_directives;
pub use grid::{Grid, Heading, Splitter, Table};
pub use header::csv_table;
pub use lines::{LineForm, RecordStart};
pub use marks::Convention;
pub use number::{MISSING, is_missing, is_plain_decimal, is_typeable, plain_int, typed};
pub use rows::{KnownColumn, RowMemory, surplus_cells};
pub use sections::{Frame, Header};
pub use spellings::Spellings;
pub use tally::{CellTally, Scrutiny};
