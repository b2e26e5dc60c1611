//! What Weir needs of the file system beyond reading and writing.

pub mod private;
