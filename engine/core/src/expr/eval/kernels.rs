//! Tight loops over typed columns. One that meets anything unusual gives `None`, and its caller goes row by row.

use arrow_array::{Array, BooleanArray, Float64Array, Int64Array, StringViewArray, builder::StringViewBuilder};
use arrow_buffer::{BooleanBuffer, NullBuffer, ScalarBuffer};

use super::scalar;
use crate::{
    event::{Column, Type, Value},
    expr::{
        Arithmetic, Comparison,
        functions::Rewrite,
        term::{FLOAT, INT, Ty},
    },
};

pub enum Operand<'a> {
    Constant(&'a Value<'static>),
    Column(Column),
}

/// The numbers of an operand, whatever lies under its nulls.
enum Numbers<T: arrow_buffer::ArrowNativeType> {
    Same(T),
    Each(ScalarBuffer<T>),
}

/// Every int up to this is exactly a float.
const EXACT_IN_FLOAT: u64 = 1 << 53;

impl Operand<'_> {
    #[inline]
    pub fn get(&self, row: usize) -> Value<'_> {
        match self {
            Operand::Constant(value) => value.borrowed(),
            Operand::Column(column) => column.get(row),
        }
    }

    fn nulls(&self) -> Option<&NullBuffer> {
        match self {
            Operand::Constant(_) => None,
            Operand::Column(column) => column.array().nulls(),
        }
    }

    fn ints(&self) -> Option<Numbers<i64>> {
        match self {
            Operand::Constant(Value::Int(value) | Value::Timestamp(value)) => Some(Numbers::Same(*value)),
            Operand::Column(Column::Int(array) | Column::Timestamp(array)) => {
                Some(Numbers::Each(array.values().clone()))
            }
            _ => None,
        }
    }

    fn floats(&self) -> Option<Numbers<f64>> {
        match self {
            Operand::Constant(value @ (Value::Int(_) | Value::Float(_))) => value.as_f64().map(Numbers::Same),
            Operand::Column(column @ (Column::Int(_) | Column::Float(_))) => {
                Some(Numbers::Each(floats(column).into_parts().1))
            }
            _ => None,
        }
    }

    /// The operand as floats, if the processor's comparison of them agrees with [`Value::compare`]. That excludes NaN,
    /// and ints too large for a float to hold exactly.
    fn plain_floats(&self) -> Option<Numbers<f64>> {
        let is_exact = self.ints().is_none_or(|ints| ints.all(|int| int.unsigned_abs() <= EXACT_IN_FLOAT));
        self.floats().filter(|floats| is_exact && floats.all(|float| !float.is_nan()))
    }
}

impl<T: arrow_buffer::ArrowNativeType> Numbers<T> {
    fn all(&self, test: impl Fn(T) -> bool) -> bool {
        match self {
            Numbers::Same(value) => test(*value),
            Numbers::Each(values) => values.iter().fold(true, |all, value| all & test(*value)),
        }
    }

    #[inline]
    fn combine(&self, other: &Numbers<T>, rows: usize, mut each: impl FnMut(T, T) -> T) -> Vec<T> {
        match (self, other) {
            (Numbers::Each(a), Numbers::Each(b)) => a.iter().zip(b.iter()).map(|(a, b)| each(*a, *b)).collect(),
            (Numbers::Each(a), Numbers::Same(b)) => a.iter().map(|a| each(*a, *b)).collect(),
            (Numbers::Same(a), Numbers::Each(b)) => b.iter().map(|b| each(*a, *b)).collect(),
            (Numbers::Same(a), Numbers::Same(b)) => vec![each(*a, *b); rows],
        }
    }

    #[inline]
    fn test(&self, other: &Numbers<T>, rows: usize, test: impl Fn(T, T) -> bool) -> BooleanBuffer {
        match (self, other) {
            (Numbers::Each(a), Numbers::Each(b)) => BooleanBuffer::collect_bool(rows, |row| test(a[row], b[row])),
            (Numbers::Each(a), Numbers::Same(b)) => BooleanBuffer::collect_bool(rows, |row| test(a[row], *b)),
            (Numbers::Same(a), Numbers::Each(b)) => BooleanBuffer::collect_bool(rows, |row| test(*a, b[row])),
            (Numbers::Same(a), Numbers::Same(b)) => BooleanBuffer::collect_bool(rows, |_| test(*a, *b)),
        }
    }

    fn compare(&self, comparison: Comparison, other: &Numbers<T>, rows: usize) -> BooleanBuffer {
        match comparison {
            Comparison::Equal => self.test(other, rows, |a, b| a == b),
            Comparison::NotEqual => !&self.compare(Comparison::Equal, other, rows),
            Comparison::Less => self.test(other, rows, |a, b| a < b),
            Comparison::GreaterOrEqual => !&self.compare(Comparison::Less, other, rows),
            Comparison::Greater | Comparison::LessOrEqual => other.compare(comparison.flipped(), self, rows),
        }
    }
}

/// A column of numbers as floats.
pub fn floats(column: &Column) -> Float64Array {
    match column {
        Column::Float(array) => array.clone(),
        Column::Int(array) => array.unary(|int| int as f64),
        other => Float64Array::new_null(other.len()),
    }
}

pub fn rows_that_are(truth: bool, column: &Column) -> BooleanBuffer {
    let Column::Bool(array) = column else { return BooleanBuffer::new_unset(column.len()) };
    let matching = if truth { array.values().clone() } else { !array.values() };
    array.nulls().map_or_else(|| matching.clone(), |known| &matching & known.inner())
}

pub fn not(column: &Column) -> Column {
    Column::Bool(BooleanArray::new(rows_that_are(false, column), column.array().nulls().cloned()))
}

pub fn is_null(column: &Column) -> Column {
    let nulls = column.array().nulls().map_or_else(|| BooleanBuffer::new_unset(column.len()), |known| !known.inner());
    Column::Bool(BooleanArray::new(nulls, None))
}

pub fn rewritten(column: &Column, wanted: &BooleanBuffer, rewrite: Rewrite) -> Column {
    let Column::String(texts) = column else { return Column::nulls(Type::String, column.len()) };
    let mut builder = StringViewBuilder::with_capacity(texts.len());
    let mut result = String::new();
    for (text, is_wanted) in texts.iter().zip(wanted) {
        result.clear();
        builder.append_option(text.filter(|_| is_wanted).map(|text| {
            rewrite(text, &mut result);
            &result
        }));
    }
    Column::String(builder.finish())
}

pub fn compare(comparison: Comparison, left: &Operand<'_>, right: &Operand<'_>, rows: usize) -> Option<Column> {
    let values = match (left, right) {
        (Operand::Column(Column::String(texts)), Operand::Constant(Value::String(text))) => {
            compare_texts(comparison, texts, text)
        }
        (Operand::Constant(Value::String(text)), Operand::Column(Column::String(texts))) => {
            compare_texts(comparison.flipped(), texts, text)
        }
        _ => match left.ints().zip(right.ints()) {
            Some((left, right)) => left.compare(comparison, &right, rows),
            None => left.plain_floats()?.compare(comparison, &right.plain_floats()?, rows),
        },
    };
    Some(Column::Bool(BooleanArray::new(values, NullBuffer::union(left.nulls(), right.nulls()))))
}

fn compare_texts(comparison: Comparison, texts: &StringViewArray, text: &str) -> BooleanBuffer {
    const LONGEST_INLINE: usize = 12;
    let rows = texts.len();
    match comparison {
        Comparison::NotEqual => !&compare_texts(Comparison::Equal, texts, text),
        Comparison::Equal => {
            // A view holds a short text whole, and a longer one's length and first four bytes.
            let views = texts.views();
            let wanted = arrow_array::builder::make_view(text.as_bytes(), 0, 0);
            if text.len() <= LONGEST_INLINE {
                return BooleanBuffer::collect_bool(rows, |row| views[row] == wanted);
            }
            BooleanBuffer::collect_bool(rows, |row| views[row] as u64 == wanted as u64 && texts.value(row) == text)
        }
        _ => BooleanBuffer::collect_bool(rows, |row| comparison.holds(texts.value(row).cmp(text))),
    }
}

pub fn arithmetic(
    operator: Arithmetic,
    left: &Operand<'_>,
    right: &Operand<'_>,
    ty: Ty,
    rows: usize,
) -> Option<Column> {
    let nulls = NullBuffer::union(left.nulls(), right.nulls());
    let is_null = |row: usize| nulls.as_ref().is_some_and(|nulls| nulls.is_null(row));
    match ty {
        INT => {
            let mut is_exact = true;
            let values = left.ints()?.combine(&right.ints()?, rows, |a, b| {
                let result = scalar::of_ints(operator, a, b);
                is_exact &= result.is_some();
                result.unwrap_or_default()
            });
            is_exact.then(|| Column::Int(Int64Array::new(values.into(), nulls)))
        }
        FLOAT => {
            let values = left.floats()?.combine(&right.floats()?, rows, |a, b| scalar::of_floats(operator, a, b));
            let is_finite = values.iter().enumerate().all(|(row, value)| value.is_finite() || is_null(row));
            is_finite.then(|| Column::Float(Float64Array::new(values.into(), nulls)))
        }
        _ => None,
    }
}
