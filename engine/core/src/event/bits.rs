//! Sets of rows, as bits.

use arrow_array::Array;
use arrow_buffer::BooleanBuffer;
use fearless_simd::{Level, dispatch};
use smallvec::SmallVec;

use super::{Column, Value};

/// A set of row numbers of a batch. Unlike Arrow's bitmaps it is changed in place, and a few rows take no allocation.
#[derive(Default)]
pub struct RowSet(SmallVec<[u64; 2]>);

impl RowSet {
    pub fn none(rows: usize) -> RowSet {
        RowSet(SmallVec::from_elem(0, rows.div_ceil(64)))
    }

    pub fn set_all(&mut self, rows: usize) {
        self.0.clear();
        self.0.extend((0..rows).step_by(64).map(|first| u64::MAX >> (first + 64).saturating_sub(rows)));
    }

    /// The set as words of 64 rows each. The first row is the lowest bit.
    pub fn words(&self) -> &[u64] {
        &self.0
    }

    pub fn len(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn has(&self, row: usize) -> bool {
        self.0[row / 64] >> (row % 64) & 1 != 0
    }

    #[inline]
    pub fn add(&mut self, row: usize) {
        self.0[row / 64] |= 1 << (row % 64);
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = usize> {
        self.0.iter().enumerate().flat_map(|(nth, word)| ones(*word).map(move |bit| nth * 64 + bit))
    }

    pub fn add_all(&mut self, other: &RowSet) {
        self.0.iter_mut().zip(&other.0).for_each(|(word, other)| *word |= other);
    }

    pub fn keep_true(&mut self, truths: &Column) {
        let Column::Bool(truths) = truths else { return self.0.fill(0) };
        self.keep(truths.values());
        truths.nulls().into_iter().for_each(|known| self.keep(known.inner()));
    }

    /// Keeps the rows whose value, as a person reads it, is this name.
    pub fn keep_named(&mut self, names: &Column, name: &str) {
        match names {
            Column::String(texts) if texts.null_count() == 0 && name.len() <= 12 => {
                // Arrow keeps a short text in its view.
                let wanted = arrow_array::builder::make_view(name.as_bytes(), 0, 0);
                dispatch!(Level::new(), _ => for (word, views) in self.0.iter_mut().zip(texts.views().chunks(64)) {
                    let mut named = 0;
                    for (bit, view) in views.iter().enumerate() {
                        named |= u64::from(*view == wanted) << bit;
                    }
                    *word &= named;
                });
            }
            _ => self.keep(&BooleanBuffer::collect_bool(names.len(), |row| match names.get(row) {
                Value::String(text) => text == name,
                other => !other.is_null() && other.to_string() == name,
            })),
        }
    }

    fn keep(&mut self, kept: &BooleanBuffer) {
        self.0.iter_mut().zip(kept.bit_chunks().iter_padded()).for_each(|(word, kept)| *word &= kept);
    }
}

/// The positions of the bits that are set, from the lowest.
#[inline(always)]
pub fn ones(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(
        #[inline(always)]
        move || {
            // The remainder tells the compiler that a place needs no check against an array of 64.
            let place = (bits != 0).then_some(bits.trailing_zeros() as usize % 64);
            bits &= bits.wrapping_sub(1);
            place
        },
    )
}
