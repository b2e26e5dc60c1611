//! Tight loops over typed columns. One that meets anything unusual gives `None`, and its caller goes row by row.

use arrow_array::{Float64Array, Int64Array, StringViewArray};
use arrow_buffer::{ArrowNativeType, BooleanBuffer, Buffer, ScalarBuffer};
use fearless_simd::{Level, dispatch};

use super::vector::{Gathering, Vector, nulls_outside};
use crate::{
    event::{Column, INLINE_BYTES, Type, Value, zone::is_writable},
    expr::{
        Arithmetic, Comparison,
        eval::{Conversion, scalar, truncated},
    },
};

/// The numbers of a vector, whatever lies under its nulls.
pub enum Numbers<T: ArrowNativeType> {
    Same(T),
    Each(ScalarBuffer<T>),
}

/// Every int up to this is exactly a float.
const EXACT_IN_FLOAT: u64 = 1 << 53;

impl Vector<'_> {
    /// Ints, or the microseconds of timestamps.
    pub fn ints(&self) -> Option<Numbers<i64>> {
        match self {
            Vector::Constant(Value::Int(value) | Value::Timestamp(value)) => Some(Numbers::Same(*value)),
            Vector::Column(Column::Int(array) | Column::Timestamp(array)) => {
                Some(Numbers::Each(array.values().clone()))
            }
            _ => None,
        }
    }

    pub fn floats(&self) -> Option<Numbers<f64>> {
        match self {
            Vector::Constant(value @ (Value::Int(_) | Value::Float(_))) => value.as_f64().map(Numbers::Same),
            Vector::Column(Column::Float(array)) => Some(Numbers::Each(array.values().clone())),
            Vector::Column(Column::Int(array)) => Some(Numbers::Each(map(array.values(), |int| int as f64).into())),
            _ => None,
        }
    }

    /// The values as floats, if the processor's comparison of them agrees with [`Value::compare`]. That excludes NaN,
    /// and ints too large for a float to hold exactly.
    pub fn plain_floats(&self) -> Option<Numbers<f64>> {
        let is_exact = self.ints().is_none_or(|ints| ints.all(|int| int.unsigned_abs() <= EXACT_IN_FLOAT));
        self.floats().filter(|floats| is_exact && floats.all(|float| !float.is_nan()))
    }
}

/// Maps a slice with the widest vector instructions that the processor has.
#[inline(always)]
pub fn map<T: Copy, U: Copy + Default>(values: &[T], each: impl Fn(T) -> U) -> Vec<U> {
    zip(values, values, |value, _| each(value))
}

#[inline(always)]
fn zip<T: Copy, U: Copy + Default>(left: &[T], right: &[T], each: impl Fn(T, T) -> U) -> Vec<U> {
    let mut results = vec![U::default(); left.len()];
    dispatch!(Level::new(), _ => for (result, (a, b)) in results.iter_mut().zip(left.iter().zip(right)) {
        *result = each(*a, *b);
    });
    results
}

/// Tests the pairs of two slices likewise.
#[inline(always)]
fn bits<T: Copy>(left: &[T], right: &[T], test: impl Fn(T, T) -> bool) -> BooleanBuffer {
    let mut words = vec![0_u64; left.len().div_ceil(64)];
    dispatch!(Level::new(), _ => for (word, (left, right)) in words.iter_mut().zip(left.chunks(64).zip(right.chunks(64))) {
        let mut passed = 0;
        for (bit, (a, b)) in left.iter().zip(right).enumerate() {
            passed |= u64::from(test(*a, *b)) << bit;
        }
        *word = passed;
    });
    BooleanBuffer::new(Buffer::from_vec(words), 0, left.len())
}

impl<T: ArrowNativeType> Numbers<T> {
    fn all(&self, test: impl Fn(T) -> bool) -> bool {
        match self {
            Numbers::Same(value) => test(*value),
            Numbers::Each(values) => are_all(values, test),
        }
    }

    #[inline(always)]
    pub fn combine(&self, other: &Numbers<T>, rows: usize, each: impl Fn(T, T) -> T) -> Vec<T> {
        match (self, other) {
            (Numbers::Each(a), Numbers::Each(b)) => zip(a, b, each),
            (Numbers::Each(a), &Numbers::Same(b)) => map(a, move |a| each(a, b)),
            (&Numbers::Same(a), Numbers::Each(b)) => map(b, move |b| each(a, b)),
            (Numbers::Same(a), Numbers::Same(b)) => vec![each(*a, *b); rows],
        }
    }

    #[inline(always)]
    fn test(&self, other: &Numbers<T>, rows: usize, test: impl Fn(T, T) -> bool) -> BooleanBuffer {
        match (self, other) {
            (Numbers::Each(a), Numbers::Each(b)) => bits(a, b, test),
            (Numbers::Each(a), &Numbers::Same(b)) => bits(a, a, move |a, _| test(a, b)),
            (&Numbers::Same(a), Numbers::Each(b)) => bits(b, b, move |b, _| test(a, b)),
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

#[inline(always)]
fn are_all<T: Copy>(values: &[T], test: impl Fn(T) -> bool) -> bool {
    dispatch!(Level::new(), _ => {
        let mut all = true;
        for value in values {
            all &= test(*value);
        }
        all
    })
}

/// Whether the values of all these rows pass a test.
#[inline(always)]
pub fn hold_in<T: Copy>(values: &[T], rows: &BooleanBuffer, test: impl Fn(T) -> bool) -> bool {
    are_all(values, &test) || rows.set_indices().all(|row| test(values[row]))
}

/// A column that is null outside the `known` rows, unless one of those is infinite or NaN.
pub fn finite(values: Vec<f64>, known: &BooleanBuffer) -> Option<Column> {
    hold_in(&values, known, f64::is_finite)
        .then(|| Column::Float(Float64Array::new(values.into(), nulls_outside(known.clone()))))
}

/// Stands for the result of an operation on ints that has none. The rare true result that equals it goes row by row.
pub const NO_INT: i64 = i64::MIN;

/// An array that is null outside the `known` rows, unless one of those is [`NO_INT`].
pub fn exact(values: Vec<i64>, known: &BooleanBuffer) -> Option<Int64Array> {
    hold_in(&values, known, |int| int != NO_INT).then(|| Int64Array::new(values.into(), nulls_outside(known.clone())))
}

pub fn converted<'p>(values: &Vector<'p>, conversion: Conversion, wanted: &BooleanBuffer) -> Option<Vector<'p>> {
    use Conversion::{IfPossible, List, Number, OrNull, To, Whole};
    let Vector::Column(column) = values else { return None };
    let known = values.known_among(wanted);
    Some(match (conversion, column) {
        (Number | IfPossible(Type::Float), Column::Int(_) | Column::Float(_)) | (Whole, Column::Int(_)) => {
            values.clone()
        }
        (To(ty) | OrNull(ty) | IfPossible(ty), _) if ty == column.ty() && ty != Type::Json => values.clone(),
        (List, Column::Json(texts)) if known.set_indices().all(|row| texts.value(row).starts_with('[')) => {
            values.clone()
        }
        (To(Type::Float) | OrNull(Type::Float), Column::Int(ints)) => {
            finite(map(ints.values(), |int| int as f64), &known)?.into()
        }
        (To(Type::Int) | OrNull(Type::Int), Column::Float(floats)) => {
            Column::Int(exact(map(floats.values(), |float| truncated(float).unwrap_or(NO_INT)), &known)?).into()
        }
        (To(Type::String) | OrNull(Type::String), Column::Int(_) | Column::Float(_)) => {
            let mut texts = Gathering::new(wanted.len(), &[]);
            let mut text = String::new();
            for row in known.set_indices() {
                text.clear();
                column.get(row).write_to(&mut text);
                texts.set(row, &text.as_str().into());
            }
            texts.finish()
        }
        _ => return None,
    })
}

/// Whether the comparison holds in each row where neither side is null.
pub fn compare(comparison: Comparison, left: &Vector<'_>, right: &Vector<'_>, rows: usize) -> Option<BooleanBuffer> {
    Some(match (left, right) {
        (Vector::Column(Column::String(texts)), Vector::Constant(Value::String(text))) => {
            compare_texts(comparison, texts, text)
        }
        (Vector::Constant(Value::String(text)), Vector::Column(Column::String(texts))) => {
            compare_texts(comparison.flipped(), texts, text)
        }
        (Vector::Column(Column::String(left)), Vector::Column(Column::String(right))) => {
            BooleanBuffer::collect_bool(rows, |row| comparison.holds(left.value(row).cmp(right.value(row))))
        }
        (Vector::Column(Column::Bool(truths)), Vector::Constant(Value::Bool(truth))) if !comparison.is_ordering() => {
            if *truth == (comparison == Comparison::Equal) {
                truths.values().clone()
            } else {
                !truths.values()
            }
        }
        _ => match left.ints().zip(right.ints()).filter(|_| left.ty() == right.ty()) {
            Some((left, right)) => left.compare(comparison, &right, rows),
            None => left.plain_floats()?.compare(comparison, &right.plain_floats()?, rows),
        },
    })
}

fn compare_texts(comparison: Comparison, texts: &StringViewArray, text: &str) -> BooleanBuffer {
    let views = &texts.views()[..];
    match comparison {
        Comparison::NotEqual => !&compare_texts(Comparison::Equal, texts, text),
        Comparison::Equal => {
            // A view holds a short text whole, and a longer one's length and first four bytes.
            let wanted = arrow_array::builder::make_view(text.as_bytes(), 0, 0);
            if text.len() <= INLINE_BYTES {
                return bits(views, views, move |view, _| view == wanted);
            }
            let alike = bits(views, views, move |view, _| view as u64 == wanted as u64);
            super::passing(&alike, |row| texts.value(row) == text)
        }
        _ => BooleanBuffer::collect_bool(views.len(), |row| comparison.holds(texts.value(row).cmp(text))),
    }
}

/// Calls `$each` with an operator that is a constant, so that each has a loop of its own.
macro_rules! with_constant {
    ($operator:ident, $each:expr) => {
        with_constant!($operator, $each, Add, Subtract, Multiply, Divide, Remainder)
    };
    ($operator:ident, $each:expr, $($known:ident),*) => {
        match $operator {
            $(Arithmetic::$known => {
                const OPERATOR: Arithmetic = Arithmetic::$known;
                $each
            })*
        }
    };
}

/// The results in the rows that are `known` on both sides.
pub fn arithmetic(
    operator: Arithmetic,
    left: &Vector<'_>,
    right: &Vector<'_>,
    known: &BooleanBuffer,
) -> Option<Column> {
    let rows = known.len();
    let of_ints = |left: Numbers<i64>, right: Numbers<i64>| {
        let values = with_constant!(operator, {
            left.combine(&right, rows, |a, b| scalar::of_ints(OPERATOR, a, b).unwrap_or(NO_INT))
        });
        exact(values, known)
    };
    match (left.ty()?, right.ty()?, right) {
        (Type::Int, Type::Int, _) if operator != Arithmetic::Divide => {
            of_ints(left.ints()?, right.ints()?).map(Column::Int)
        }
        (Type::Timestamp, Type::Timestamp, _) => {
            finite(map(of_ints(left.ints()?, right.ints()?)?.values(), |micros| micros as f64), known)
        }
        (Type::Timestamp, _, Vector::Constant(Value::Float(micros))) => {
            let times = of_ints(left.ints()?, Numbers::Same(truncated(micros.round())?))?;
            hold_in(times.values(), known, is_writable).then_some(Column::Timestamp(times))
        }
        _ => {
            let left = left.floats()?;
            let right = right.floats()?;
            finite(
                with_constant!(operator, left.combine(&right, rows, |a, b| scalar::of_floats(OPERATOR, a, b))),
                known,
            )
        }
    }
}
