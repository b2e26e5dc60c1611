//! Events as the engine holds them: values, columns, batches, and the order that places every event.

#[warn(missing_docs)]
mod batch;
mod bits;
pub mod bytes;
mod changes;
#[warn(missing_docs)]
mod column;
pub mod decimal;
mod deferred;
mod doubts;
mod flat_object;
mod group;
pub mod json;
mod json_writer;
mod kept;
mod key_bytes;
mod key_index;
mod key_map;
mod key_runs;
mod made_up;
mod merge;
#[warn(missing_docs)]
mod order;
mod packed;
pub mod path;
mod plain;
mod record;
#[warn(missing_docs)]
mod schema;
mod slot;
mod sort_keys;
mod standing;
pub mod time;
pub mod time_text;
#[warn(missing_docs)]
mod value;
mod views;
pub mod writing;
pub mod zone;

pub use batch::Batch;
pub use bits::{RowSet, ones};
pub use changes::{CHANGE, RowLayout, as_spelled, from_spelled, push_spelled, row_of_change};
pub use column::{Column, ColumnBuilder};
pub use deferred::{Remainder, Selection, Undecoded};
pub use group::{GroupKey, GroupKeys};
pub use json_writer::JsonWriter;
pub use kept::KeptBatch;
pub use key_bytes::are_same as are_same_bytes;
pub use key_index::KeyIndex;
pub use key_map::{KeyMap, KeyRef};
pub use key_runs::KeyRuns;
pub use merge::{Pick, all_picks, merge_order, sort_picks};
pub use order::{EventRef, Key, Moment, Phase, TIME_BEGINS, before_time, is_before_time};
pub use plain::{Plain, PlainKind};
pub use record::Record;
pub use schema::{Field, Noisiness, Schema, Timing, Type, Uncertainty};
pub use slot::{Demand, Slot};
pub use sort_keys::{Direction, sort_keys};
pub use standing::Standing;
pub use time::Micros;
pub use value::Value;
pub use views::{INLINE_BYTES, TextViews};
