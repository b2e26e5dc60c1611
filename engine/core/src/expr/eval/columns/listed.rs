//! Finds values among the constants of an `in`.

use arrow_buffer::BooleanBuffer;
use foldhash::HashSet;

use super::{
    kernels,
    vector::{Marks, Vector},
};
use crate::{
    event::{Column, Value},
    expr::{Comparison, eval::row},
};

/// Comparing a whole column with up to this many constants is quicker than looking each value up.
const MOST_COMPARED: usize = 8;

#[derive(Debug)]
pub struct Listed {
    pub sorted: Vec<Value<'static>>,
    /// The constants, if all are ints.
    ints: Option<HashSet<i64>>,
    texts: HashSet<Box<str>>,
}

impl Listed {
    pub fn new(sorted: &[Value<'static>]) -> Listed {
        let int = |value: &Value<'_>| if let Value::Int(int) = value { Some(*int) } else { None };
        Listed {
            sorted: sorted.to_vec(),
            ints: sorted.iter().map(int).collect(),
            texts: sorted.iter().filter_map(Value::as_str).map(Box::from).collect(),
        }
    }

    /// Whether each value is listed. Only the answers for `rows` count.
    pub fn find(&self, values: &Vector<'_>, rows: &BooleanBuffer) -> BooleanBuffer {
        let or_equal = |found: BooleanBuffer, constant| {
            Some(&found | &kernels::compare(Comparison::Equal, values, &Vector::Constant(constant), rows.len())?)
        };
        if self.sorted.len() <= MOST_COMPARED
            && let Some(found) = self.sorted.iter().try_fold(BooleanBuffer::new_unset(rows.len()), or_equal)
        {
            return found;
        }
        match (values, &self.ints) {
            (Vector::Column(Column::Int(ints)), Some(listed)) => passing(rows, |row| listed.contains(&ints.value(row))),
            (Vector::Column(Column::String(texts)), _) => passing(rows, |row| self.texts.contains(texts.value(row))),
            _ => passing(rows, |row| row::is_listed(&values.get(row), &self.sorted)),
        }
    }
}

/// Those of these rows that pass a test.
#[inline]
pub fn passing(rows: &BooleanBuffer, mut test: impl FnMut(usize) -> bool) -> BooleanBuffer {
    let mut passed = Marks::none(rows.len());
    rows.set_indices().for_each(|row| passed.mark_if(row, test(row)));
    passed.finish()
}
