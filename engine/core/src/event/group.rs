//! The keys that events are grouped, joined and sharded by.

use std::{
    borrow::Cow,
    fmt,
    hash::{BuildHasher, Hasher},
    sync::LazyLock,
};

use arrow_array::Array;
use serde::{Deserialize, Serialize};

use super::{
    Column, Value,
    column::whole,
    json,
    key_bytes::{KeyBytes, are_same},
};

/// The values of some fields as bytes that are equal exactly when the values are: 1 is 1.0, and null is null.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct GroupKey(KeyBytes);

const NULL: u8 = 0;
const FALSE: u8 = 1;
const TRUE: u8 = 2;
const INT: u8 = 3;
const FLOAT: u8 = 4;
const TIMESTAMP: u8 = 5;
const STRING: u8 = 6;
const JSON: u8 = 7;
/// Ends a text; UTF-8 never holds this byte.
const TEXT_END: u8 = 0xff;

#[warn(missing_docs)]
impl GroupKey {
    /// The key of these values, in this order.
    pub fn of<'a>(values: impl IntoIterator<Item = Value<'a>>) -> GroupKey {
        let mut key = GroupKey::default();
        values.into_iter().for_each(|value| key.push(&value));
        key
    }

    /// Adds a value.
    #[inline(always)]
    pub fn push(&mut self, value: &Value<'_>) {
        match value {
            Value::Int(int) => self.0.append(&tagged(INT, int.to_be_bytes())),
            other => encode(other, |bytes| self.0.append(bytes)),
        }
    }

    /// Takes back what [`GroupKey::bytes`] gave.
    #[inline]
    pub fn from_bytes(bytes: &[u8]) -> GroupKey {
        let mut key = GroupKey::default();
        key.append(bytes);
        key
    }

    /// Adds the values of another key.
    #[inline(always)]
    #[doc(hidden)]
    pub fn append(&mut self, bytes: &[u8]) {
        // One number is the commonest key, and a copy of known length is made in registers.
        match <&[u8; 9]>::try_from(bytes) {
            Ok(number) => self.0.append(number),
            Err(_) => self.0.append(bytes),
        }
    }

    /// Whether `bytes` encode a key that consists of a single null.
    #[inline]
    pub fn is_null(bytes: &[u8]) -> bool {
        bytes == [NULL]
    }

    /// The int of a key that consists of a single whole number.
    #[inline]
    #[doc(hidden)]
    pub fn int_in(bytes: &[u8]) -> Option<i64> {
        bytes.strip_prefix(&[INT])?.try_into().ok().map(i64::from_be_bytes)
    }

    #[inline]
    #[doc(hidden)]
    pub fn is(&self, bytes: &[u8]) -> bool {
        are_same(&self.0, bytes)
    }

    /// The bytes under which a table keeps this key.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    /// Decodes the key back into its values. A whole float comes back as an int, which a `float` column accepts.
    pub fn values(&self) -> impl Iterator<Item = Value<'_>> {
        GroupKey::values_in(self.bytes())
    }

    /// The [values](GroupKey::values) of the key that has these bytes.
    #[inline]
    #[doc(hidden)]
    pub fn values_in(mut rest: &[u8]) -> impl Iterator<Item = Value<'_>> {
        std::iter::from_fn(move || GroupKey::take_value(&mut rest))
    }

    /// Decodes the first value in a key's bytes, and moves past it.
    #[inline(always)]
    #[doc(hidden)]
    pub fn take_value<'b>(rest: &mut &'b [u8]) -> Option<Value<'b>> {
        let (tag, after) = rest.split_first()?;
        let (value, length) = match *tag {
            INT => (Value::Int(i64::from_be_bytes(*after.first_chunk()?)), 8),
            NULL => (Value::Null, 0),
            FALSE | TRUE => (Value::Bool(*tag == TRUE), 0),
            FLOAT => (Value::Float(f64::from_be_bytes(*after.first_chunk()?)), 8),
            TIMESTAMP => (Value::Timestamp(i64::from_be_bytes(*after.first_chunk()?)), 8),
            _ => {
                let length = memchr::memchr(TEXT_END, after)?;
                let text = Cow::Borrowed(std::str::from_utf8(&after[..length]).ok()?);
                (if *tag == STRING { Value::String(text) } else { Value::Json(text) }, length + 1)
            }
        };
        *rest = &after[length..];
        Some(value)
    }

    /// A hash of a key's bytes that is the same on every machine and in every release.
    #[inline]
    #[doc(hidden)]
    pub fn stable_hash(bytes: &[u8]) -> u64 {
        xxhash_rust::xxh3::xxh3_64(bytes)
    }

    /// A hash for tables. It is seeded anew in every process, so that no input can be crafted to collide.
    #[inline(always)]
    #[doc(hidden)]
    pub fn seeded_hash(bytes: &[u8]) -> u64 {
        static HASHER: LazyLock<foldhash::fast::RandomState> = LazyLock::new(Default::default);
        let mut hasher = HASHER.build_hasher();
        hasher.write(bytes);
        hasher.finish()
    }
}

/// Lets a map from keys be searched by their bytes.
impl std::borrow::Borrow<[u8]> for GroupKey {
    #[inline]
    fn borrow(&self) -> &[u8] {
        self.bytes()
    }
}

impl fmt::Display for GroupKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.values().map(|value| value.to_string()).collect::<Vec<_>>().join(", "))
    }
}

#[inline(always)]
fn tagged(tag: u8, number: [u8; 8]) -> [u8; 9] {
    let mut tagged = [tag; 9];
    tagged[1..].copy_from_slice(&number);
    tagged
}

fn encode(value: &Value<'_>, mut append: impl FnMut(&[u8])) {
    let mut number = |tag: u8, bytes: [u8; 8]| append(&tagged(tag, bytes));
    match value {
        Value::Null => append(&[NULL]),
        Value::Bool(value) => append(&[if *value { TRUE } else { FALSE }]),
        Value::Int(value) => number(INT, value.to_be_bytes()),
        Value::Timestamp(time) => number(TIMESTAMP, time.to_be_bytes()),
        Value::Float(float) => match whole(*float) {
            Some(int) => number(INT, int.to_be_bytes()),
            None => number(FLOAT, if float.is_nan() { f64::NAN } else { *float }.to_be_bytes()),
        },
        Value::Decimal(decimal) => {
            let key = GroupKey::of([super::decimal::as_plain_number(*decimal)]);
            append(key.bytes());
        }
        Value::String(text) => [&[STRING], text.as_bytes(), &[TEXT_END]].into_iter().for_each(append),
        Value::Json(text) => [&[JSON], json::compact(text).as_bytes(), &[TEXT_END]].into_iter().for_each(append),
    }
}

/// The group keys of a whole batch, in one buffer.
#[derive(Clone, Debug)]
pub enum GroupKeys {
    #[doc(hidden)]
    Empty,
    /// Keys of up to 15 bytes, held inline. The last byte of each array is the key's length.
    #[doc(hidden)]
    Short(Vec<[u8; 16]>),
    #[doc(hidden)]
    Any { bytes: Vec<u8>, bounds: Vec<usize> },
}

/// Arrow keeps a text of up to this many bytes in its view, after its length and before zeros.
const INLINE_TEXT: u32 = 12;

impl GroupKeys {
    /// One key per row, over the given columns. With no columns every key is empty.
    pub fn of(columns: &[Column], rows: usize) -> GroupKeys {
        match columns {
            [] => GroupKeys::Empty,
            [column @ (Column::Int(ints) | Column::Timestamp(ints))] => {
                let tag = if matches!(column, Column::Int(_)) { INT } else { TIMESTAMP };
                let key = |int: &i64| 9 << 120 | u128::from(int.swap_bytes() as u64) << 8 | u128::from(tag);
                GroupKeys::of_short(ints.values().iter().map(key), column)
            }
            [column @ Column::String(texts)] if texts.lengths().max() <= Some(INLINE_TEXT) => {
                let key = |view: &u128| view >> 32 << 8 | TEXT_FRAMES[*view as usize % 16];
                GroupKeys::of_short(texts.views().iter().map(key), column)
            }
            _ => GroupKeys::of_any(columns, rows),
        }
    }

    /// The keys of one column, given those of its values as if none were null.
    fn of_short(keys: impl Iterator<Item = u128>, column: &Column) -> GroupKeys {
        let mut keys: Vec<_> = keys.map(u128::to_le_bytes).collect();
        if let Some(known) = column.array().nulls() {
            (!known.inner()).set_indices().for_each(|row| keys[row] = (1 << 120 | u128::from(NULL)).to_le_bytes());
        }
        GroupKeys::Short(keys)
    }

    fn of_any(columns: &[Column], rows: usize) -> GroupKeys {
        let mut bytes = Vec::with_capacity((rows + 1) * columns.len() * 16);
        let mut bounds = vec![0; rows + 1];
        for (row, end) in bounds[1..].iter_mut().enumerate() {
            for column in columns {
                match column {
                    Column::Int(ints) if ints.is_valid(row) => {
                        bytes.extend_from_slice(&tagged(INT, ints.value(row).to_be_bytes()));
                    }
                    Column::String(texts) if texts.is_valid(row) => {
                        let view = texts.views()[row];
                        let start = bytes.len();
                        if let len @ ..=INLINE_TEXT = view as u32 {
                            bytes.extend_from_slice(&(view >> 32 << 8 | u128::from(STRING)).to_le_bytes());
                            bytes.truncate(start + 1 + len as usize);
                        } else {
                            bytes.push(STRING);
                            bytes.extend_from_slice(texts.value(row).as_bytes());
                        }
                        bytes.push(TEXT_END);
                    }
                    _ => encode(&column.get(row), |more| bytes.extend_from_slice(more)),
                }
            }
            *end = bytes.len();
        }
        GroupKeys::Any { bytes, bounds }
    }

    /// The bytes of one row's [`GroupKey`].
    #[inline(always)]
    pub fn get(&self, row: usize) -> &[u8] {
        match self {
            GroupKeys::Short(keys) => &keys[row][..usize::from(keys[row][15] % 16)],
            GroupKeys::Any { bytes, bounds } => &bytes[bounds[row]..bounds[row + 1]],
            GroupKeys::Empty => &[],
        }
    }
}

/// For each length of a short text, its [`GroupKeys::Short`] key with the text left blank: the type tag, the end mark
/// and the length.
const TEXT_FRAMES: [u128; 16] = {
    let mut frames = [0; 16];
    let mut len = 0;
    while len <= INLINE_TEXT as usize {
        frames[len] = (len as u128 + 2) << 120 | (TEXT_END as u128) << (8 * (len + 1)) | STRING as u128;
        len += 1;
    }
    frames
};

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::Type;

    #[test]
    fn keys_are_equal_exactly_when_their_values_are() {
        assert_eq!(GroupKey::of([Value::Int(1)]), GroupKey::of([Value::Float(1.0)]));
        assert_ne!(GroupKey::of([Value::Int(1)]), GroupKey::of(["1".into()]));
        assert_ne!(GroupKey::of(["ab".into(), "c".into()]), GroupKey::of(["a".into(), "bc".into()]));
        assert_ne!(GroupKey::of([Value::Int(228930314431312345)]), GroupKey::of([Value::Int(228930314431312346)]));
    }

    #[test]
    fn a_batch_has_the_keys_of_its_rows() {
        let ints = Column::from_values(Type::Int, [7, -1, 0].map(Value::Int));
        let texts = Column::from_values(Type::String, ["twelve bytes".into(), "thirteen bytes".into(), Value::Null]);
        let short = Column::from_values(Type::String, ["twelve bytes", "", "é\0"].map(Value::from));
        let with_null = |ty, value: Value<'_>| vec![Column::from_values(ty, [value.clone(), Value::Null, value])];
        for columns in [
            vec![],
            vec![short],
            vec![ints.clone()],
            vec![texts.clone()],
            vec![texts, ints],
            with_null(Type::Timestamp, Value::Timestamp(-5)),
            with_null(Type::String, "a".into()),
        ] {
            let keys = GroupKeys::of(&columns, 3);
            (0..3).for_each(|row| assert!(GroupKey::of(columns.iter().map(|one| one.get(row))).is(keys.get(row))));
        }
    }

    #[test]
    fn values_come_back_out() {
        let values = [Value::Null, true.into(), (-7).into(), 0.5.into(), Value::Timestamp(9), "é\0".into()];
        assert_eq!(GroupKey::of(values.clone()).values().collect::<Vec<_>>(), values);
    }
}
