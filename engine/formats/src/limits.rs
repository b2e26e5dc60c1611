//! The limits on what is read. All are far above real use; `docs/files.md` states them.

/// The longest line or record, after unpacking.
pub const RECORD_BYTES: usize = 32 << 20;
/// How deep lists and objects may lie inside one another.
pub const NESTING: usize = 256;
/// The most columns of a table; a spreadsheet has as many.
pub const COLUMNS: usize = 16_384;
/// The most different headers in one table.
pub const HEADERS: usize = 1_000;
/// The most fields of JSON events that a schema lists. Further ones are still there, and read by name.
pub const LISTED_FIELDS: usize = 2_000;
/// The most text of a workbook's sheet, which is held in memory.
pub const SHEET_BYTES: usize = 1 << 30;
/// The most files that one pattern may match, counting members of archives. The limit leaves 32 bits of an order key's
/// offset for the line number.
pub const FILES: usize = 1 << 16;
/// The most memory that unpacking xz may take. Its strongest preset needs a quarter of this.
pub const XZ_MEMORY_KB: u32 = 256 << 10;
/// What is unpacked into a temporary file may take this many times its packed size, or else [`UNPACKED_BYTES`].
pub const UNPACKED_RATIO: u64 = 200;
pub const UNPACKED_BYTES: u64 = 256 << 20;

pub fn record_too_long(unit: &str, number: u64) -> std::io::Error {
    let limit = RECORD_BYTES >> 20;
    std::io::Error::other(format!("the record at {unit} {number} is longer than the limit of {limit} MB"))
}
