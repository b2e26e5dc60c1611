//! Values without text, in a form that the processor keeps in two registers.

use arrow_array::Array;

use super::{Column, ColumnBuilder, Value};

/// What a [`Plain`] holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PlainKind {
    Null,
    Bool,
    Int,
    Float,
    Timestamp,
    /// Something else, which must be got as a [`Value`].
    Other,
}

/// A null, a bool, a number or a timestamp.
///
/// A [`Value`] is passed through memory, and reading one back that has only just been written stalls the processor.
/// Nodes that compute event by event therefore try these first.
#[derive(Clone, Copy, Debug)]
pub struct Plain {
    pub kind: PlainKind,
    pub bits: i64,
}

impl Plain {
    pub const NULL: Plain = Plain { kind: PlainKind::Null, bits: 0 };
    pub const OTHER: Plain = Plain { kind: PlainKind::Other, bits: 0 };

    #[inline(always)]
    pub fn bool(truth: bool) -> Plain {
        Plain { kind: PlainKind::Bool, bits: truth.into() }
    }

    #[inline(always)]
    pub fn int(int: i64) -> Plain {
        Plain { kind: PlainKind::Int, bits: int }
    }

    #[inline(always)]
    pub fn float(float: f64) -> Plain {
        Plain { kind: PlainKind::Float, bits: float.to_bits().cast_signed() }
    }

    #[inline(always)]
    pub fn timestamp(time: i64) -> Plain {
        Plain { kind: PlainKind::Timestamp, bits: time }
    }

    #[inline(always)]
    pub fn of(value: &Value<'_>) -> Plain {
        match value {
            Value::Null => Plain::NULL,
            Value::Bool(truth) => Plain::bool(*truth),
            Value::Int(int) => Plain::int(*int),
            Value::Float(float) => Plain::float(*float),
            Value::Timestamp(time) => Plain::timestamp(*time),
            Value::String(_) | Value::Json(_) | Value::Decimal(_) => Plain::OTHER,
        }
    }

    #[inline(always)]
    pub fn is_other(self) -> bool {
        self.kind == PlainKind::Other
    }

    /// Whether it is true, as a condition, unless it is [`PlainKind::Other`].
    #[inline(always)]
    pub fn holds(self) -> Option<bool> {
        (!self.is_other()).then_some(self.kind == PlainKind::Bool && self.bits != 0)
    }

    /// A number or a timestamp as the nearest float.
    #[inline(always)]
    pub fn as_f64(self) -> f64 {
        if self.kind == PlainKind::Float { f64::from_bits(self.bits.cast_unsigned()) } else { self.bits as f64 }
    }

    /// Null if it is [`PlainKind::Other`].
    #[inline(always)]
    pub fn value(self) -> Value<'static> {
        match self.kind {
            PlainKind::Null | PlainKind::Other => Value::Null,
            PlainKind::Bool => Value::Bool(self.bits != 0),
            PlainKind::Int => Value::Int(self.bits),
            PlainKind::Float => Value::Float(self.as_f64()),
            PlainKind::Timestamp => Value::Timestamp(self.bits),
        }
    }

    /// Writes [`Plain::value`] straight into `place`.
    #[inline(always)]
    pub fn copy_into(self, place: &mut Value<'static>) {
        match self.kind {
            PlainKind::Null | PlainKind::Other => *place = Value::Null,
            PlainKind::Bool => *place = Value::Bool(self.bits != 0),
            PlainKind::Int => *place = Value::Int(self.bits),
            PlainKind::Float => *place = Value::Float(self.as_f64()),
            PlainKind::Timestamp => *place = Value::Timestamp(self.bits),
        }
    }
}

#[doc(hidden)]
impl Column {
    #[inline(always)]
    pub fn plain(&self, row: usize) -> Plain {
        match self {
            Column::Bool(array) if array.is_valid(row) => Plain::bool(array.value(row)),
            Column::Int(array) if array.is_valid(row) => Plain::int(array.values()[row]),
            Column::Float(array) if array.is_valid(row) => Plain::float(array.values()[row]),
            Column::Timestamp(array) if array.is_valid(row) => Plain::timestamp(array.values()[row]),
            Column::String(_) | Column::Json(_) | Column::Decimal(_) | Column::Bytes(_) => Plain::OTHER,
            _ => Plain::NULL,
        }
    }
}

#[doc(hidden)]
impl ColumnBuilder {
    /// Appends [`Plain::value`].
    #[inline]
    pub fn push_plain(&mut self, plain: Plain) {
        match (self, plain.kind) {
            (ColumnBuilder::Int(out), PlainKind::Int) | (ColumnBuilder::Timestamp(out), PlainKind::Timestamp) => {
                out.append_value(plain.bits);
            }
            (ColumnBuilder::Float(out), PlainKind::Float) => out.append_value(plain.as_f64()),
            (out, _) => out.push(&plain.value()),
        }
    }
}
