//! One field of many events, as an Arrow array.

use std::borrow::Cow;

use arrow_array::{
    Array, ArrayRef, ArrowPrimitiveType, BooleanArray, Float64Array, Int64Array, PrimitiveArray, StringViewArray,
    UInt32Array,
    builder::{BooleanBuilder, Float64Builder, Int64Builder, StringViewBuilder},
    cast::AsArray,
};
use arrow_buffer::NullBuffer;

use super::{Pick, Type, Value, decimal, json};
use crate::pool::prefetch;

/// The values of one field. Cloning and slicing share the data.
#[derive(Clone, Debug)]
pub enum Column {
    /// Of the type `bool`.
    Bool(BooleanArray),
    /// Of the type `int`.
    Int(Int64Array),
    /// Of the type `float`.
    Float(Float64Array),
    /// Of the type `timestamp`, in microseconds since 1970.
    Timestamp(Int64Array),
    /// Of the type `string`.
    String(StringViewArray),
    /// Each value as valid JSON text on one line. JSON's `null` is stored as a null.
    Json(StringViewArray),
    /// Of the type `decimal`, each value as its digits.
    Decimal(StringViewArray),
    /// Of the type `bytes`, each value as [`super::bytes::spelled`] writes it.
    Bytes(StringViewArray),
}

impl Column {
    /// A value that doesn't fit the type becomes null.
    pub fn from_values<'a>(ty: Type, values: impl IntoIterator<Item = Value<'a>>) -> Column {
        let values = values.into_iter();
        let mut builder = ColumnBuilder::new(ty, values.size_hint().0);
        values.for_each(|value| builder.push(&value));
        builder.finish()
    }

    /// A column in which every value is null.
    pub fn nulls(ty: Type, len: usize) -> Column {
        Column::from_values(ty, std::iter::repeat_n(Value::Null, len))
    }

    /// The type of its values.
    pub fn ty(&self) -> Type {
        match self {
            Column::Bool(_) => Type::Bool,
            Column::Int(_) => Type::Int,
            Column::Float(_) => Type::Float,
            Column::Timestamp(_) => Type::Timestamp,
            Column::String(_) => Type::String,
            Column::Json(_) => Type::Json,
            Column::Decimal(_) => Type::Decimal,
            Column::Bytes(_) => Type::Bytes,
        }
    }

    /// Its values as an Arrow array.
    pub fn array(&self) -> &dyn Array {
        match self {
            Column::Bool(array) => array,
            Column::Int(array) | Column::Timestamp(array) => array,
            Column::Float(array) => array,
            Column::String(array) | Column::Json(array) | Column::Decimal(array) | Column::Bytes(array) => array,
        }
    }

    /// How many values it has, counting nulls.
    pub fn len(&self) -> usize {
        self.array().len()
    }

    /// Whether it has no values.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// One value. From a `json` column, numbers, booleans and strings come as their own types.
    #[inline(always)]
    pub fn get(&self, row: usize) -> Value<'_> {
        match self {
            Column::Bool(array) if array.is_valid(row) => Value::Bool(array.value(row)),
            Column::Int(array) if array.is_valid(row) => Value::Int(array.values()[row]),
            Column::Float(array) if array.is_valid(row) => Value::Float(array.values()[row]),
            Column::Timestamp(array) if array.is_valid(row) => Value::Timestamp(array.values()[row]),
            Column::String(array) | Column::Bytes(array) if array.is_valid(row) => {
                Value::String(Cow::Borrowed(array.value(row)))
            }
            Column::Json(array) if array.is_valid(row) => json::value(array.value(row)),
            Column::Decimal(array) if array.is_valid(row) => decimal_in(array.value(row)),
            _ => Value::Null,
        }
    }

    /// The values of a column of numbers as the nearest floats, with NaN for null.
    pub fn numbers(&self) -> Vec<f64> {
        let mut numbers = match self {
            Column::Int(array) => array.values().iter().map(|int| *int as f64).collect(),
            Column::Float(array) => array.values().to_vec(),
            Column::Decimal(_) => self.values().map(|value| value.as_f64().unwrap_or(f64::NAN)).collect(),
            _ => vec![f64::NAN; self.len()],
        };
        let unknown = self.array().nulls().map(|known| !known.inner());
        unknown.iter().flat_map(|unknown| unknown.set_indices()).for_each(|row| numbers[row] = f64::NAN);
        numbers
    }

    /// Copies one row's value straight into `place`. Returning the value and then moving it would stall the processor.
    #[inline(always)]
    #[doc(hidden)]
    pub fn copy_into(&self, row: usize, place: &mut Value<'static>) {
        match self {
            Column::Int(array) if array.is_valid(row) => *place = Value::Int(array.values()[row]),
            Column::Float(array) if array.is_valid(row) => *place = Value::Float(array.values()[row]),
            _ => *place = self.owned(row),
        }
    }

    #[inline(never)]
    fn owned(&self, row: usize) -> Value<'static> {
        self.get(row).into_owned()
    }

    /// Prefetches the values of these rows into the processor's cache.
    #[inline]
    #[doc(hidden)]
    pub fn prefetch(&self, rows: impl Iterator<Item = usize>) {
        match self {
            Column::Bool(_) => {}
            Column::Int(array) | Column::Timestamp(array) => rows.for_each(|row| prefetch(&array.values()[row])),
            Column::Float(array) => rows.for_each(|row| prefetch(&array.values()[row])),
            Column::String(array) | Column::Json(array) | Column::Decimal(array) | Column::Bytes(array) => {
                rows.for_each(|row| prefetch(&array.views()[row]))
            }
        }
    }

    /// Each value, as [`Column::get`] gives it.
    pub fn values(&self) -> impl ExactSizeIterator<Item = Value<'_>> {
        (0..self.len()).map(|row| self.get(row))
    }

    /// The same values in a type that can hold them; see [`ColumnBuilder::push`].
    #[doc(hidden)]
    pub fn widened(&self, ty: Type) -> Column {
        if self.ty() == ty { self.clone() } else { Column::from_values(ty, self.values()) }
    }

    /// A stretch of its values, which shares the data.
    pub fn slice(&self, start: usize, len: usize) -> Column {
        match self {
            Column::Bool(array) => Column::Bool(array.slice(start, len)),
            Column::Int(array) => Column::Int(array.slice(start, len)),
            Column::Float(array) => Column::Float(array.slice(start, len)),
            Column::Timestamp(array) => Column::Timestamp(array.slice(start, len)),
            Column::String(array) => Column::String(array.slice(start, len)),
            Column::Json(array) => Column::Json(array.slice(start, len)),
            Column::Decimal(array) => Column::Decimal(array.slice(start, len)),
            Column::Bytes(array) => Column::Bytes(array.slice(start, len)),
        }
    }

    /// The values at the given row numbers. A null row number gives a null value.
    #[doc(hidden)]
    pub fn take(&self, rows: &UInt32Array) -> Column {
        match self {
            Column::Int(array) if rows.null_count() == 0 => Column::Int(take_numbers(array, rows.values())),
            Column::Float(array) if rows.null_count() == 0 => Column::Float(take_numbers(array, rows.values())),
            Column::Timestamp(array) if rows.null_count() == 0 => Column::Timestamp(take_numbers(array, rows.values())),
            _ => {
                let taken = arrow_select::take::take(self.array(), rows, None);
                Column::wrap(self.ty(), &taken.expect("Arrow can take from every column type"))
            }
        }
    }

    /// Picks values out of one or more columns of the same type.
    #[doc(hidden)]
    pub fn interleave(parts: &[&Column], picks: &[Pick]) -> Column {
        let arrays: Vec<&dyn Array> = parts.iter().map(|column| column.array()).collect();
        let picked = arrow_select::interleave::interleave(&arrays, picks);
        Column::wrap(parts[0].ty(), &picked.expect("the parts have one type"))
    }

    /// The values of one or more columns of the same type, one after another.
    #[doc(hidden)]
    pub fn concat(parts: &[Column]) -> Column {
        let arrays: Vec<&dyn Array> = parts.iter().map(Column::array).collect();
        Column::wrap(parts[0].ty(), &arrow_select::concat::concat(&arrays).expect("the parts have one type"))
    }

    fn wrap(ty: Type, array: &ArrayRef) -> Column {
        match ty {
            Type::Bool => Column::Bool(array.as_boolean().clone()),
            Type::Int => Column::Int(array.as_primitive().clone()),
            Type::Float => Column::Float(array.as_primitive().clone()),
            Type::Timestamp => Column::Timestamp(array.as_primitive().clone()),
            Type::String => Column::String(array.as_string_view().clone()),
            Type::Json => Column::Json(array.as_string_view().clone()),
            Type::Decimal => Column::Decimal(array.as_string_view().clone()),
            Type::Bytes => Column::Bytes(array.as_string_view().clone()),
        }
    }
}

#[inline(never)]
fn decimal_in(digits: &str) -> Value<'static> {
    decimal::parse(digits).map_or(Value::Null, Value::Decimal)
}

/// Picks rows of a column of numbers. For a few rows this is faster than Arrow's `take`, which has a high fixed cost.
fn take_numbers<T: ArrowPrimitiveType>(array: &PrimitiveArray<T>, rows: &[u32]) -> PrimitiveArray<T> {
    let all = &array.values()[..];
    let rows = rows.iter().map(|row| *row as usize);
    let nulls = array.nulls().map(|nulls| rows.clone().map(|row| nulls.is_valid(row)).collect::<NullBuffer>());
    let values: Vec<_> = rows.map(|row| all[row]).collect();
    PrimitiveArray::new(values.into(), nulls.filter(|nulls| nulls.null_count() > 0))
}

/// Builds a column value by value.
#[derive(Debug)]
#[doc(hidden)]
pub enum ColumnBuilder {
    Bool(BooleanBuilder),
    Int(Int64Builder),
    Float(Float64Builder),
    Timestamp(Int64Builder),
    String(StringViewBuilder),
    Json(StringViewBuilder),
    Decimal(StringViewBuilder),
    Bytes(StringViewBuilder),
}

#[doc(hidden)]
impl ColumnBuilder {
    pub fn new(ty: Type, capacity: usize) -> ColumnBuilder {
        match ty {
            Type::Bool => ColumnBuilder::Bool(BooleanBuilder::with_capacity(capacity)),
            Type::Int => ColumnBuilder::Int(Int64Builder::with_capacity(capacity)),
            Type::Float => ColumnBuilder::Float(Float64Builder::with_capacity(capacity)),
            Type::Timestamp => ColumnBuilder::Timestamp(Int64Builder::with_capacity(capacity)),
            Type::String => ColumnBuilder::String(StringViewBuilder::with_capacity(capacity)),
            Type::Json => ColumnBuilder::Json(StringViewBuilder::with_capacity(capacity)),
            Type::Decimal => ColumnBuilder::Decimal(StringViewBuilder::with_capacity(capacity)),
            Type::Bytes => ColumnBuilder::Bytes(StringViewBuilder::with_capacity(capacity)),
        }
    }

    /// Appends a value. Any number fits a `float` column, a whole float an `int` one, and anything a `string` or
    /// `json` one. What doesn't fit becomes null: callers check types first, where they can report the event.
    #[inline]
    pub fn push(&mut self, value: &Value<'_>) {
        match (self, value) {
            (ColumnBuilder::Bool(out), Value::Bool(value)) => out.append_value(*value),
            (ColumnBuilder::Bool(out), _) => out.append_null(),
            (ColumnBuilder::Int(out), Value::Int(value)) | (ColumnBuilder::Timestamp(out), Value::Timestamp(value)) => {
                out.append_value(*value);
            }
            (ColumnBuilder::Int(out), Value::Float(float)) => out.append_option(whole(*float)),
            (ColumnBuilder::Int(out) | ColumnBuilder::Timestamp(out), _) => out.append_null(),
            (ColumnBuilder::Float(out), value) => out.append_option(value.as_f64()),
            (ColumnBuilder::String(out) | ColumnBuilder::Json(out), Value::Null) => out.append_null(),
            (ColumnBuilder::String(out), Value::String(text)) | (ColumnBuilder::Json(out), Value::Json(text)) => {
                out.append_value(text);
            }
            (ColumnBuilder::String(out), other) => out.append_value(other.to_string()),
            (ColumnBuilder::Json(out), Value::Float(float)) if !float.is_finite() => out.append_null(),
            (ColumnBuilder::Json(out), other) => out.append_value(json::text_of(other)),
            (ColumnBuilder::Bytes(out), value) => out.append_option(value.as_str()),
            (ColumnBuilder::Decimal(out), value) => {
                out.append_option(decimal::of(value).map(|exact| exact.to_string()))
            }
        }
    }

    pub fn finish(self) -> Column {
        match self {
            ColumnBuilder::Bool(mut out) => Column::Bool(out.finish()),
            ColumnBuilder::Int(mut out) => Column::Int(out.finish()),
            ColumnBuilder::Float(mut out) => Column::Float(out.finish()),
            ColumnBuilder::Timestamp(mut out) => Column::Timestamp(out.finish()),
            ColumnBuilder::String(mut out) => Column::String(out.finish()),
            ColumnBuilder::Json(mut out) => Column::Json(out.finish()),
            ColumnBuilder::Decimal(mut out) => Column::Decimal(out.finish()),
            ColumnBuilder::Bytes(mut out) => Column::Bytes(out.finish()),
        }
    }
}

/// The integer that a float equals exactly, if there is one.
#[inline]
pub(super) fn whole(float: f64) -> Option<i64> {
    let int = float as i64;
    (int as f64 == float && int != i64::MAX).then_some(int)
}
