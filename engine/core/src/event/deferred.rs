//! Fields that a source has left in the form in which it read them, to be decoded only for the rows that need them.

use std::{fmt::Debug, ops::Range, sync::Arc};

use super::Column;

/// A piece of an input, such as some lines of a CSV file or a row group of a Parquet file.
pub trait Undecoded: Send + Sync + Debug {
    /// The values of one of the piece's fields in these of its rows. The piece chooses how its fields are numbered.
    fn column(&self, field: usize, rows: &Selection) -> Column;
}

/// Some rows of a piece, in the order in which a batch has them.
#[derive(Clone, Debug)]
pub enum Selection {
    Range(Range<usize>),
    /// The rows may repeat.
    List(Vec<u32>),
}

impl Selection {
    pub fn len(&self) -> usize {
        match self {
            Selection::Range(range) => range.len(),
            Selection::List(rows) => rows.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The row of the piece that stands at `index` in this selection.
    #[inline]
    pub fn row(&self, index: usize) -> usize {
        match self {
            Selection::Range(range) => range.start + index,
            Selection::List(rows) => rows[index] as usize,
        }
    }

    pub(super) fn slice(&self, part: Range<usize>) -> Selection {
        match self {
            Selection::Range(range) => Selection::Range(range.start + part.start..range.start + part.end),
            Selection::List(rows) => Selection::List(rows[part].to_vec()),
        }
    }

    pub(super) fn take(&self, picked: &[u32]) -> Selection {
        Selection::List(picked.iter().map(|index| self.row(*index as usize) as u32).collect())
    }
}

/// A batch's rows within a piece. All the fields that the batch has left in that piece share one of these.
#[derive(Debug)]
pub struct Remainder {
    pub piece: Arc<dyn Undecoded>,
    pub rows: Selection,
}

/// Narrows each of a batch's remainders once, however many fields share it.
pub(super) struct Narrowing<F> {
    narrow: F,
    last: Option<(*const Remainder, Arc<Remainder>)>,
}

impl<F: Fn(&Selection) -> Selection> Narrowing<F> {
    pub fn new(narrow: F) -> Self {
        Narrowing { narrow, last: None }
    }

    pub fn of(&mut self, whole: &Arc<Remainder>) -> Arc<Remainder> {
        self.last.take_if(|(known, _)| *known != Arc::as_ptr(whole));
        let narrowed = || Arc::new(Remainder { piece: whole.piece.clone(), rows: (self.narrow)(&whole.rows) });
        self.last.get_or_insert_with(|| (Arc::as_ptr(whole), narrowed())).1.clone()
    }
}
