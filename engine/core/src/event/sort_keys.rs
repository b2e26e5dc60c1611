//! Values as bytes that sort as the values do, so that ordered state needs only to compare bytes.

use super::{Column, GroupKeys, Value, json};

/// How one expression of an `order by` sorts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Direction {
    pub descends: bool,
    pub nulls_first: bool,
}

const SIGN_BIT: u64 = 1 << 63;
/// Lists and objects that lie deeper than this are ordered as text.
const DEEPEST: usize = 64;

/// For each row, bytes that are in the order of [`Value::total_cmp`] on the columns, one after another.
pub fn sort_keys(columns: &[(Column, Direction)], rows: usize) -> GroupKeys {
    let mut bytes = Vec::with_capacity(rows * columns.len() * 10);
    let mut bounds = vec![0; rows + 1];
    for (row, end) in bounds[1..].iter_mut().enumerate() {
        for (column, direction) in columns {
            let value = column.get(row);
            bytes.push(if value.is_null() { 2 * u8::from(!direction.nulls_first) } else { 1 });
            let start = bytes.len();
            match (&value, column) {
                (Value::Null, _) => {}
                (Value::Int(int) | Value::Timestamp(int), Column::Int(_) | Column::Timestamp(_)) => {
                    bytes.extend_from_slice(&(int.cast_unsigned() ^ SIGN_BIT).to_be_bytes());
                }
                _ => write_any(&value, 0, &mut bytes),
            }
            if direction.descends {
                bytes[start..].iter_mut().for_each(|byte| *byte = !*byte);
            }
        }
        *end = bytes.len();
    }
    GroupKeys::Any { bytes, bounds }
}

/// Writes a value of any type: a byte for its family, and then its place within that.
fn write_any(value: &Value<'_>, depth: usize, out: &mut Vec<u8>) {
    match value {
        Value::Bool(truth) => out.extend([1, u8::from(*truth)]),
        _ if let Some(number) = value.as_f64() => {
            // Adding zero turns -0 into 0, and every NaN becomes the one that sorts last.
            let bits = if number.is_nan() { f64::NAN.abs() } else { number + 0.0 }.to_bits();
            out.push(2);
            out.extend_from_slice(&(if bits & SIGN_BIT == 0 { bits | SIGN_BIT } else { !bits }).to_be_bytes());
            // Numbers that round to one float are told apart by what the rounding lost.
            let lost = match value {
                Value::Int(int) => (i128::from(*int) - number as i128) as f64,
                Value::Decimal(decimal) => super::decimal::lost_as_float(*decimal),
                _ => 0.0,
            };
            out.push(if lost == 0.0 { 1 } else { 2 * u8::from(lost > 0.0) });
            if lost != 0.0 {
                write_any(&Value::Float(lost), depth, out);
            }
        }
        Value::Timestamp(time) => {
            out.push(3);
            out.extend_from_slice(&(time.cast_unsigned() ^ SIGN_BIT).to_be_bytes());
        }
        Value::String(text) => write_text(4, text, out),
        Value::Json(text) if depth < DEEPEST => {
            out.push(if text.starts_with('[') { 5 } else { 6 });
            for part in json::elements(text).chain(json::members(text).flat_map(|(name, value)| [name, value])) {
                write_any(&json::value(part), depth + 1, out);
            }
            out.push(0);
        }
        Value::Json(text) => write_text(7, text, out),
        _ => out.push(8),
    }
}

/// No byte of UTF-8 is 255, so each can be raised by one, which leaves 0 to end the text.
fn write_text(family: u8, text: &str, out: &mut Vec<u8>) {
    out.push(family);
    out.extend(text.bytes().map(|byte| byte + 1));
    out.push(0);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::Type;

    #[test]
    fn the_bytes_sort_as_the_values_do() {
        let texts = r#"false true -1e300 -3 -0.5 0 1 1.0 1.5 9007199254740992 9007199254740993 "" "a" "a\u0000" "ab" "é"
            [] [9] [9,1] [10] ["a"] {"a":1} {"a":2} null"#;
        let column = Column::from_values(Type::Json, texts.split_whitespace().map(json::value));
        for descends in [false, true] {
            let keys = sort_keys(&[(column.clone(), Direction { descends, nulls_first: descends })], column.len());
            for (a, b) in (0..column.len()).flat_map(|a| (0..column.len()).map(move |b| (a, b))) {
                let order = column.get(a).total_cmp(&column.get(b));
                assert_eq!(keys.get(a).cmp(keys.get(b)), if descends { order.reverse() } else { order }, "{a} {b}");
            }
        }
    }
}
