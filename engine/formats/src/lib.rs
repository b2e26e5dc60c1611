//! Decoders, encoders, and the detection of formats, types and times.
//!
//! Reading goes in four stages. A [`Layout`] is detected from an input's first bytes. The input is cut into chunks of
//! whole records, one after another. A finite file's chunks are surveyed, in parallel, for types and disorder, which
//! gives a [`Dataset`]. Then a [`Decoder`] turns chunks into batches, again in parallel. A run whose results can be
//! thrown away surveys only a sample first, and tests that [`Guess`] as it decodes.

mod ahead;
mod archive;
mod candidates;
mod cells;
mod chunks;
mod columnar;
mod convert;
mod dataset;
mod day_order;
mod decoded;
mod decoder;
mod detect;
mod digits;
mod edge;
pub mod encode;
mod gathering;
mod guess;
mod input;
mod inspect;
mod json;
mod labels;
mod layout;
mod limits;
mod logs;
mod options;
mod plain;
mod records;
mod stamps;
mod stream;
mod survey;
mod table;
mod tally;
mod text;
mod transcript;
mod words;
mod workbook;
mod years;

pub use ahead::Ahead;
pub use cells::{LineForm, MISSING, plain_int};
pub use chunks::{CHUNK_BYTES, Position};
pub use convert::converted_column;
pub use dataset::{DataFile, Dataset, Depth};
pub use day_order::ShownOrder;
pub use decoded::{Decoded, Placement, Unreadable};
pub use decoder::Decoder;
pub use edge::{
    Member, StreamMark, StreamTranscriber, Transcripts, expanded_limit, is_read_whole, lines_packed_in,
    transcribe_message,
};
pub use guess::{Guess, Trial};
pub use input::ShareRead;
pub use inspect::{Inspection, TimeRange, glance_at, inspect};
pub use json::json_object;
pub use labels::Partitions;
pub use limits::FILES as MOST_FILES;
pub use logs::{application::TimePlace, logfmt::logfmt_object};
pub use options::{DecimalMark, Diagnostic, Format, Quotes, ReadOptions};
pub use plain::Plain;
pub use records::{RecordSchema, Registered, Registry, xml::Element as XmlElement};
pub use stamps::settle;
pub use stream::{unpacked_copy, unpacked_name, unpacked_text};
pub use survey::Span;
pub use table::{Table, read_table};
pub use transcript::{Transcript, TranscriptDecoder};
