//! MessagePack, to JSON and from it.

use rmp::{Marker, encode};
use weir_core::event::{Type, Value, bytes, json, time::SECOND, writing::widened};

use super::{
    KEY_DEPTH,
    cursor::{Cursor, Outcome, check_depth, invalid, text},
    values::{as_list, as_object, as_time, float, instant, make_name, whole},
};

const TIMESTAMP: i8 = -1;

fn unsigned(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |number, byte| number << 8 | u64::from(*byte))
}

/// The next value's marker, and the number or the length that goes with it.
fn head(cursor: &mut Cursor<'_>) -> Outcome<(Marker, u64)> {
    use Marker::*;
    let marker = Marker::from_u8(cursor.byte()?);
    let width = match marker {
        FixPos(number) | FixStr(number) | FixArray(number) | FixMap(number) => return Ok((marker, number.into())),
        FixExt1 | FixExt2 | FixExt4 | FixExt8 | FixExt16 => {
            return Ok((marker, 1 << (marker.to_u8() - FixExt1.to_u8())));
        }
        U8 | I8 | Str8 | Bin8 | Ext8 => 1,
        U16 | I16 | Str16 | Bin16 | Ext16 | Array16 | Map16 => 2,
        U32 | I32 | F32 | Str32 | Bin32 | Ext32 | Array32 | Map32 => 4,
        U64 | I64 | F64 => 8,
        FixNeg(_) | Null | True | False | Reserved => 0,
    };
    Ok((marker, unsigned(cursor.take(width)?)))
}

/// Goes past the head of a list of maps, if one comes next. Each of its maps is a record.
pub fn enter_list(cursor: &mut Cursor<'_>) -> Outcome<bool> {
    let mut inside = cursor.clone();
    let is_list = match head(&mut inside)? {
        (Marker::FixArray(_) | Marker::Array16 | Marker::Array32, count) => {
            count == 0 || matches!(head(&mut inside.clone())?.0, Marker::FixMap(_) | Marker::Map16 | Marker::Map32)
        }
        _ => false,
    };
    if is_list {
        *cursor = inside;
    }
    Ok(is_list)
}

/// Appends the next value as JSON.
pub fn read(cursor: &mut Cursor<'_>, depth: usize, out: &mut Vec<u8>) -> Outcome {
    use Marker::*;
    check_depth(depth)?;
    let (marker, number) = head(cursor)?;
    let value = match marker {
        FixArray(_) | Array16 | Array32 | FixMap(_) | Map16 | Map32 => {
            let is_map = matches!(marker, FixMap(_) | Map16 | Map32);
            out.push(if is_map { b'{' } else { b'[' });
            for _ in 0..number {
                json::write_separator(out);
                if is_map {
                    let start = out.len();
                    read(cursor, depth + KEY_DEPTH, out)?;
                    make_name(start, out);
                }
                read(cursor, depth + 1, out)?;
            }
            out.push(if is_map { b'}' } else { b']' });
            return Ok(());
        }
        Null => Value::Null,
        True | False => Value::Bool(marker == True),
        FixPos(_) | U8 | U16 | U32 | U64 => whole(number.into()),
        FixNeg(small) => Value::Int(small.into()),
        I8 => Value::Int((number as i8).into()),
        I16 => Value::Int((number as i16).into()),
        I32 => Value::Int((number as i32).into()),
        I64 => Value::Int(number.cast_signed()),
        F32 => float(widened(f32::from_bits(number as u32))),
        F64 => float(f64::from_bits(number)),
        // The first version of the format had one type for text and for bytes.
        FixStr(_) | Str8 | Str16 | Str32 => {
            let data = cursor.take(number as usize)?;
            text(data).map_or_else(|_| bytes::value(data), Value::from)
        }
        Bin8 | Bin16 | Bin32 => bytes::value(cursor.take(number as usize)?),
        Reserved => return invalid("it has the byte c1, which MessagePack never uses"),
        _ => extension(cursor.byte()?.cast_signed(), cursor.take(number as usize)?),
    };
    json::write_value(&value, out);
    Ok(())
}

fn extension(kind: i8, data: &[u8]) -> Value<'static> {
    let (seconds, nanos) = match (kind, data.len()) {
        (TIMESTAMP, 4 | 8) => ((unsigned(data) & ((1 << 34) - 1)).cast_signed(), unsigned(data) >> 34),
        (TIMESTAMP, 12) => (unsigned(&data[4..]).cast_signed(), unsigned(&data[..4])),
        _ => return json::object_of([("type", Value::Int(kind.into())), ("data", bytes::value(data))]),
    };
    instant(i128::from(seconds) * i128::from(SECOND) + i128::from(nanos / 1000))
}

/// Appends a JSON value. `types` gives the type of each of its members, where that is known.
pub fn write(value: &str, ty: Option<Type>, types: &dyn Fn(&str) -> Option<Type>, out: &mut Vec<u8>) -> Outcome {
    // Writing to memory cannot fail.
    match json::value(value) {
        Value::Json(_) if value.starts_with('{') => {
            let members = as_object(value)?;
            _ = encode::write_map_len(out, members.len() as u32);
            for (name, value) in members {
                _ = encode::write_str(out, &name);
                write(value, types(&name), &|_| None, out)?;
            }
        }
        Value::Json(_) if value.starts_with('[') => {
            let items = as_list(value)?;
            _ = encode::write_array_len(out, items.len() as u32);
            items.into_iter().try_for_each(|item| write(item, None, &|_| None, out))?;
        }
        Value::String(_) if ty == Some(Type::Timestamp) => {
            let time = as_time(value)?;
            _ = encode::write_ext_meta(out, 12, TIMESTAMP);
            out.extend((time.rem_euclid(SECOND) as u32 * 1000).to_be_bytes());
            out.extend(time.div_euclid(SECOND).to_be_bytes());
        }
        Value::String(text) if let Some(data) = bytes::parse(&text) => _ = encode::write_bin(out, &data),
        Value::String(text) => _ = encode::write_str(out, &text),
        Value::Null => _ = encode::write_nil(out),
        Value::Bool(truth) => _ = encode::write_bool(out, truth),
        // The format has no exact number beyond 64 bits, so the digits are kept as text.
        _ if ty == Some(Type::Decimal) => _ = encode::write_str(out, value),
        Value::Int(number) => _ = encode::write_sint(out, number),
        Value::Float(number) => _ = encode::write_f64(out, number),
        _ if let Ok(number) = value.parse() => _ = encode::write_uint(out, number),
        _ => _ = encode::write_str(out, value),
    }
    Ok(())
}
