//! A group's events in little memory, for windows that have very many groups.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use weir_core::{
    event::{EventRef, Plain, Value},
    expr::aggregate::{Aggregate, Packed},
};
use weir_node::Arrival;

use super::{
    contents::{Contents, Slice, Span},
    report::{Prepared, Report, Run},
};

/// A [`Slice`] with room for `N` simple aggregates. It is stored as a plain one, whatever its form in memory.
pub enum PackedSlice<const N: usize> {
    Packed(Span, Packed<N>),
    /// A summary has outgrown its packed form, as a sum of both whole numbers and fractions does.
    Unpacked(Box<Slice>),
}

impl<const N: usize> PackedSlice<N> {
    /// A slice that `first` is about to be added to. `empty` is given if the aggregates can be packed.
    #[inline(always)]
    pub fn new(report: &Report, empty: Option<&Packed<N>>, first: EventRef) -> Self {
        match empty {
            Some(empty) => PackedSlice::Packed(Span { first, last: first }, *empty),
            None => PackedSlice::Unpacked(Box::new(Slice::new(report, first))),
        }
    }

    #[inline]
    pub fn events(&self) -> &Span {
        match self {
            PackedSlice::Packed(span, _) => span,
            PackedSlice::Unpacked(slice) => &slice.span,
        }
    }

    pub fn of(slice: Slice) -> Self {
        match Packed::of(&slice.summaries) {
            Some(packed) => PackedSlice::Packed(slice.span, packed),
            None => PackedSlice::Unpacked(Box::new(slice)),
        }
    }

    #[inline]
    fn with_slice<T>(&self, read: impl FnOnce(&Slice) -> T) -> T {
        match self {
            PackedSlice::Packed(span, packed) => read(&Slice { span: *span, summaries: packed.summaries().collect() }),
            PackedSlice::Unpacked(slice) => read(slice),
        }
    }

    #[inline(always)]
    pub fn add(&mut self, prepared: &Prepared, event: Arrival) {
        match self {
            PackedSlice::Packed(span, packed) => {
                span.last = event.id;
                if let Err(unfit) = prepared.arguments.add_to_packed(event.row, packed) {
                    self.unpack_and_add(prepared, Run { rows: &[event.row as u32], last: event.id }, unfit);
                }
            }
            PackedSlice::Unpacked(slice) => slice.add(prepared, event),
        }
    }

    pub fn add_run(&mut self, prepared: &Prepared, run: Run<'_>) {
        match self {
            PackedSlice::Packed(span, packed) => {
                span.last = run.last;
                if let Err(unfit) = prepared.arguments.add_rows_to_packed(run.rows, packed) {
                    self.unpack_and_add(prepared, run, unfit);
                }
            }
            PackedSlice::Unpacked(slice) => slice.add_run(prepared, run, 0),
        }
    }

    /// Adds the events to the aggregates from `first` on, as those before have had them.
    #[cold]
    fn unpack_and_add(&mut self, prepared: &Prepared, run: Run<'_>, first: usize) {
        let mut slice = self.with_slice(Slice::clone);
        slice.add_run(prepared, run, first);
        *self = PackedSlice::Unpacked(Box::new(slice));
    }
}

impl<const N: usize> Contents for PackedSlice<N> {
    #[inline]
    fn span(&self) -> Option<Span> {
        Some(*self.events())
    }

    fn result(&self, aggregates: &[Aggregate], index: usize) -> Result<Value<'static>, String> {
        self.with_slice(|slice| slice.result(aggregates, index))
    }

    #[inline]
    fn plain_result(&self, aggregates: &[Aggregate], index: usize) -> Plain {
        match self {
            PackedSlice::Packed(_, packed) => packed.plain_result(aggregates, index),
            PackedSlice::Unpacked(slice) => slice.plain_result(aggregates, index),
        }
    }
}

impl<const N: usize> Serialize for PackedSlice<N> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.with_slice(|slice| slice.serialize(serializer))
    }
}

impl<'de, const N: usize> Deserialize<'de> for PackedSlice<N> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Slice::deserialize(deserializer).map(PackedSlice::of)
    }
}
