//! CBOR, to JSON and from it.

use minicbor::{
    Decoder, Encoder,
    data::{Int, Tag, Token},
};
use weir_core::event::{Type, Value, bytes, decimal, json, writing::widened};

use super::{
    KEY_DEPTH,
    cursor::{Cursor, Fault, Outcome, check_depth, invalid},
    values::{as_list, as_object, float, instant, make_name, scaled, uuid, whole},
};

/// The tag with which a file may say that it is CBOR.
pub const MAGIC: &[u8] = b"\xd9\xd9\xf7";
const BREAK: u8 = 0xff;
const TIME_AS_TEXT: u64 = 0;
const TIME_AS_NUMBER: u64 = 1;
const LARGE_NUMBER: u64 = 2;
const LARGE_NEGATIVE: u64 = 3;
const DECIMAL: u64 = 4;
const UUID: u64 = 37;

fn token<'a>(cursor: &mut Cursor<'a>) -> Outcome<Token<'a>> {
    let mut decoder = Decoder::new(cursor.rest);
    let token = decoder.decode().map_err(|error: minicbor::decode::Error| match error.is_end_of_input() {
        true => Fault::Short,
        false => Fault::Invalid(error.to_string().into()),
    })?;
    cursor.take(decoder.position()).map(|_| token)
}

/// Goes past what stands around records, if that comes next: the head or the end of a list of maps, or the magic.
pub fn enter_list(cursor: &mut Cursor<'_>) -> Outcome<bool> {
    let mut inside = cursor.clone();
    let is_list = match token(&mut inside)? {
        Token::Break | Token::Array(0) => true,
        Token::Tag(_) => cursor.rest.starts_with(MAGIC),
        Token::Array(_) | Token::BeginArray => {
            matches!(token(&mut inside.clone())?, Token::Map(_) | Token::BeginMap | Token::Break)
        }
        _ => false,
    };
    if is_list {
        *cursor = inside;
    }
    Ok(is_list)
}

/// Calls `item` so many times, or else until a break.
fn each<'a>(count: Option<u64>, cursor: &mut Cursor<'a>, mut item: impl FnMut(&mut Cursor<'a>) -> Outcome) -> Outcome {
    if let Some(count) = count {
        return (0..count).try_for_each(|_| item(cursor));
    }
    while *cursor.rest.first().ok_or(Fault::Short)? != BREAK {
        item(cursor)?;
    }
    cursor.byte().map(drop)
}

/// Appends the next value as JSON.
pub fn read(cursor: &mut Cursor<'_>, depth: usize, out: &mut Vec<u8>) -> Outcome {
    check_depth(depth)?;
    let first = token(cursor)?;
    let count = if let Token::Array(count) | Token::Map(count) = first { Some(count) } else { None };
    let value = match first {
        Token::Array(_) | Token::BeginArray | Token::Map(_) | Token::BeginMap => {
            let is_map = matches!(first, Token::Map(_) | Token::BeginMap);
            out.push(if is_map { b'{' } else { b'[' });
            each(count, cursor, |cursor| {
                json::write_separator(out);
                if is_map {
                    let start = out.len();
                    read(cursor, depth + KEY_DEPTH, out)?;
                    make_name(start, out);
                }
                read(cursor, depth + 1, out)
            })?;
            out.push(if is_map { b'}' } else { b']' });
            return Ok(());
        }
        Token::Tag(tag) => {
            let start = out.len();
            read(cursor, depth + 1, out)?;
            let Some(value) = tagged(tag.as_u64(), &out[start..]) else { return Ok(()) };
            out.truncate(start);
            value
        }
        Token::BeginBytes | Token::BeginString => {
            let mut all = Vec::new();
            each(None, cursor, |cursor| {
                all.extend_from_slice(match token(cursor)? {
                    Token::Bytes(piece) => piece,
                    Token::String(piece) => piece.as_bytes(),
                    _ => return invalid("a text has a piece that is no text"),
                });
                Ok(())
            })?;
            if first == Token::BeginBytes {
                bytes::value(&all)
            } else {
                String::from_utf8_lossy(&all).into_owned().into()
            }
        }
        Token::Bool(truth) => Value::Bool(truth),
        Token::U8(number) | Token::Simple(number) => whole(number.into()),
        Token::U16(number) => whole(number.into()),
        Token::U32(number) => whole(number.into()),
        Token::U64(number) => whole(number.into()),
        Token::I8(number) => whole(number.into()),
        Token::I16(number) => whole(number.into()),
        Token::I32(number) => whole(number.into()),
        Token::I64(number) => whole(number.into()),
        Token::Int(number) => whole(number.into()),
        Token::F16(number) => float(number.into()),
        Token::F32(number) => float(widened(number)),
        Token::F64(number) => float(number),
        Token::Bytes(data) => bytes::value(data),
        Token::String(text) => text.into(),
        Token::Null | Token::Undefined => Value::Null,
        Token::Break => return invalid("it has a break where a value should be"),
    };
    json::write_value(&value, out);
    Ok(())
}

/// What a tag makes of the JSON that it is on. `None` leaves that as it is.
fn tagged(tag: u64, content: &[u8]) -> Option<Value<'static>> {
    let content = str::from_utf8(content).ok()?;
    let data = || bytes::parse(json::value(content).as_str()?);
    Some(match tag {
        TIME_AS_NUMBER => instant((content.parse::<f64>().ok()? * 1e6).round() as i128),
        LARGE_NUMBER | LARGE_NEGATIVE => {
            let number =
                data()?.iter().try_fold(0_i128, |all, byte| Some(all.checked_mul(256)? + i128::from(*byte)))?;
            whole(if tag == LARGE_NUMBER { number } else { -1 - number })
        }
        DECIMAL => match serde_json::from_str(content).ok()? {
            (exponent @ -1000_i32..=0, units) => scaled(units, exponent.unsigned_abs() as usize),
            (exponent, units) => whole(units.checked_mul(10_i128.checked_pow(exponent.try_into().ok()?)?)?),
        },
        UUID => uuid(&data().filter(|id| id.len() == 16)?).into(),
        _ => return None,
    })
}

fn put_whole(number: i128, out: &mut Vec<u8>) {
    let mut encoder = Encoder::new(out);
    if let Ok(small) = Int::try_from(number) {
        _ = encoder.int(small);
    } else {
        let (tag, magnitude) = if number < 0 { (LARGE_NEGATIVE, -1 - number) } else { (LARGE_NUMBER, number) };
        let digits = &magnitude.to_be_bytes()[magnitude.leading_zeros() as usize / 8..];
        _ = encoder.tag(Tag::new(tag)).and_then(|encoder| encoder.bytes(digits));
    }
}

/// Appends a JSON value. `types` gives the type of each of its members, where that is known.
pub fn write(value: &str, ty: Option<Type>, types: &dyn Fn(&str) -> Option<Type>, out: &mut Vec<u8>) -> Outcome {
    // Writing to memory cannot fail.
    let mut encoder = Encoder::new(&mut *out);
    match json::value(value) {
        Value::Json(_) if value.starts_with('{') => {
            let members = as_object(value)?;
            _ = encoder.map(members.len() as u64);
            for (name, value) in members {
                _ = Encoder::new(&mut *out).str(&name);
                write(value, types(&name), &|_| None, out)?;
            }
        }
        Value::Json(_) if value.starts_with('[') => {
            let items = as_list(value)?;
            _ = encoder.array(items.len() as u64);
            items.into_iter().try_for_each(|item| write(item, None, &|_| None, out))?;
        }
        Value::String(text) if ty == Some(Type::Timestamp) => {
            _ = encoder.tag(Tag::new(TIME_AS_TEXT)).and_then(|encoder| encoder.str(&text));
        }
        Value::String(text) if let Some(data) = bytes::parse(&text) => _ = encoder.bytes(&data),
        Value::String(text) => _ = encoder.str(&text),
        Value::Null => _ = encoder.null(),
        Value::Bool(truth) => _ = encoder.bool(truth),
        _ if ty == Some(Type::Decimal)
            && let Some(exact) = decimal::parse(value) =>
        {
            _ = encoder.tag(Tag::new(DECIMAL)).and_then(|encoder| encoder.array(2)?.i64(-i64::from(exact.scale())));
            put_whole(exact.mantissa(), out);
        }
        Value::Float(number) => _ = encoder.f64(number),
        _ if let Ok(number) = value.parse() => put_whole(number, out),
        _ => _ = encoder.str(value),
    }
    Ok(())
}
