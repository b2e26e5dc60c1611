//! The functions of bytes. Offsets count from 0, as data sheets do.

use base64::{Engine, prelude::BASE64_STANDARD};
use sha2::Digest;

use super::{
    Args, Definition, EvalResult, define,
    hashes::{base64_bytes, crc32, hex},
};
use crate::{
    event::{Value, bytes, json},
    expr::eval::quoted,
};

pub const FUNCTIONS: &[Definition] = &[
    define(
        "unpack(data: bytes, type: string, [offset: int]) -> json",
        "The number at an offset, counted from 0. The types are `u8`, `u16`, `u24` and so on to `u64`, the same with `i` \
         for a sign, `f32` and `f64`. They are big-endian unless they end in `le`.",
        "unpack('\\x01feff', 'i16le', 1) → -2",
        unpack,
    ),
    define(
        "pack(x: number, type: string) -> bytes",
        "A number as bytes, in one of the types of `unpack`.",
        "pack(258, 'u16') → \"\\\\x0102\"",
        pack,
    ),
    define(
        "get_byte(data: bytes, offset: int) -> int",
        "One byte, from 0 to 255.",
        "get_byte('\\x01ff', 1) → 255",
        |args| Ok(Value::Int(stretch(&args.bytes(0), args.int(1), 1)?[0].into())),
    ),
    define(
        "get_bits(data: bytes, offset: int, count: int) -> int",
        "Up to 63 bits as a number. Bit 0 is the highest of the first byte.",
        "get_bits('\\x0fa0', 4, 8) → 250",
        |args| {
            let data = args.bytes(0);
            let (first @ 0.., count @ 1..=63) = (args.int(1), args.int(2)) else {
                return Err("get_bits takes an offset from 0, and 1 to 63 bits".to_owned());
            };
            let end = first % 8 + count;
            let part = stretch(&data, first / 8, (end as usize).div_ceil(8))?;
            let all = part.iter().fold(0_u128, |all, byte| all << 8 | u128::from(*byte));
            Ok(Value::Int((all >> (8 * part.len() as i64 - end) & ((1 << count) - 1)) as i64))
        },
    ),
    define(
        "byte_slice(data: bytes, offset: int, [length: int]) -> bytes",
        "So many bytes from an offset on, or all the rest. A negative offset counts from the end.",
        "byte_slice('\\x010203', 1) → \"\\\\x0203\"",
        |args| {
            let data = args.bytes(0);
            let size = data.len() as i64;
            let start = if args.int(1) < 0 { size + args.int(1) } else { args.int(1) };
            let length = if args.has(2) { args.int(2) } else { size.saturating_sub(start).max(0) };
            let length = length.try_into().map_err(|_| "the length cannot be negative")?;
            stretch(&data, start, length).map(bytes::value)
        },
    ),
    define(
        "byte_concat(parts: bytes...) -> bytes",
        "The bytes of all parts, one after another.",
        "byte_concat('\\x01', 'A') → \"\\\\x0141\"",
        |args| Ok(bytes::value(&(0..args.values.len()).map(|index| args.bytes(index)).collect::<Vec<_>>().concat())),
    ),
    define(
        "byte_list(data: bytes) -> list",
        "The bytes as a list of numbers. A cast to `bytes` is the way back.",
        "byte_list('\\x01ff') → [1,255]",
        |args| Ok(json::list_of(args.bytes(0).iter().map(|byte| Value::Int((*byte).into())))),
    ),
    define("byte_length(data: bytes) -> int", "The number of bytes.", "byte_length('\\x01ff') → 2", length),
    define("encode(text: string) -> bytes", "A text's bytes in UTF-8.", "encode('é') → \"\\\\xc3a9\"", |args| {
        Ok(bytes::value(args.text(0).as_bytes()))
    }),
    define(
        "decode(data: bytes) -> string",
        "The text that bytes are in UTF-8.",
        "decode('\\xc3a9') → \"é\"",
        |args| {
            let text = String::from_utf8(args.bytes(0).into_owned());
            text.map(Value::from).map_err(|_| format!("{} is not text in UTF-8", quoted(&args.values[0])))
        },
    ),
    define(
        "unhex(digits: string) -> bytes",
        "The bytes that hexadecimal digits stand for. Spaces, `:` and `-` between them are passed over.",
        "unhex('01:FF') → \"\\\\x01ff\"",
        |args| {
            let digits = args.text(0).trim().trim_start_matches("0x").replace([' ', ':', '-'], "");
            let data = bytes::from_hex(&digits).or_else(|| bytes::parse(&digits));
            data.map(|data| bytes::value(&data))
                .ok_or_else(|| format!("{} is not pairs of hexadecimal digits", quoted(&args.values[0])))
        },
    ),
    define(
        "unbase64(encoded: string) -> bytes",
        "The bytes that Base64 stands for, in the standard or the URL alphabet.",
        "unbase64('Af8=') → \"\\\\x01ff\"",
        |args| {
            let data = base64_bytes(args.text(0)).map(|data| bytes::value(&data));
            data.ok_or_else(|| format!("{} is not Base64", quoted(&args.values[0])))
        },
    ),
    define("length|len|octet_length(data: bytes) -> int", "", "length(unhex('01ff')) → 2", length),
    define("to_hex|hex(data: bytes) -> string", "", "to_hex(unhex('01ff')) → \"01ff\"", |args| {
        Ok(hex(&args.bytes(0)))
    }),
    define("to_base64|base64(data: bytes) -> string", "", "to_base64(unhex('01ff')) → \"Af8=\"", |args| {
        Ok(BASE64_STANDARD.encode(args.bytes(0)).into())
    }),
    define("md5(data: bytes) -> string", "", "md5(encode('abc')) = md5('abc') → true", digest::<md5::Md5>),
    define("sha1(data: bytes) -> string", "", "sha1(encode('abc')) = sha1('abc') → true", digest::<sha1::Sha1>),
    define("sha256(data: bytes) -> string", "", "sha256(encode('a')) = sha256('a') → true", digest::<sha2::Sha256>),
    define("sha512(data: bytes) -> string", "", "sha512(encode('a')) = sha512('a') → true", digest::<sha2::Sha512>),
    define("crc32(data: bytes) -> int", "", "crc32(encode('123456789')) → 3421780262", |args| {
        Ok(crc32(&args.bytes(0)))
    }),
    define("TypeOfBytes(data: bytes) -> string", "", "typeof(encode('a')) → \"bytes\"", |_| Ok("bytes".into())),
];

fn length<'a>(args: &mut Args<'a, '_>) -> EvalResult<'a> {
    Ok(Value::Int(args.bytes(0).len() as i64))
}

fn digest<'a, D: Digest>(args: &mut Args<'a, '_>) -> EvalResult<'a> {
    Ok(hex(&D::digest(args.bytes(0))))
}

fn stretch(data: &[u8], offset: i64, length: usize) -> Result<&[u8], String> {
    let part = usize::try_from(offset).ok().and_then(|start| data.get(start..)?.get(..length));
    part.ok_or_else(|| format!("cannot take {length} from offset {offset} of {} bytes", data.len()))
}

/// How a number is stored.
struct Layout {
    /// `u`, `i` or `f`.
    family: char,
    bits: u32,
    is_little_endian: bool,
}

impl Layout {
    fn named(name: &str) -> Result<Layout, String> {
        let bare = name.strip_suffix("le").or(name.strip_suffix("be")).unwrap_or(name);
        let mut letters = bare.chars();
        match (letters.next(), letters.as_str().parse()) {
            (Some(family @ ('u' | 'i')), Ok(bits @ (8 | 16 | 24 | 32 | 40 | 48 | 56 | 64)))
            | (Some(family @ 'f'), Ok(bits @ (32 | 64))) => {
                Ok(Layout { family, bits, is_little_endian: name.ends_with("le") })
            }
            _ => Err(format!("`{name}` is not a type of number; write it like u8, i16, u32le or f32")),
        }
    }
}

fn unpack<'a>(args: &mut Args<'a, '_>) -> EvalResult<'a> {
    let Layout { family, bits, is_little_endian } = Layout::named(args.text(1))?;
    let data = args.bytes(0);
    let part = stretch(&data, args.int(2), bits as usize / 8)?.iter();
    let shift_in = |all: u64, byte: &u8| all << 8 | u64::from(*byte);
    let raw = if is_little_endian { part.rev().fold(0, shift_in) } else { part.fold(0, shift_in) };
    let finite = |float: f64| Some(float).filter(|float| float.is_finite()).into();
    Ok(match (family, bits) {
        ('f', 32) => finite(crate::event::writing::widened(f32::from_bits(raw as u32))),
        ('f', _) => finite(f64::from_bits(raw)),
        ('i', _) => Value::Int((raw << (64 - bits)).cast_signed() >> (64 - bits)),
        _ => i64::try_from(raw).map_or_else(|_| Value::Json(raw.to_string().into()), Value::Int),
    })
}

fn pack<'a>(args: &mut Args<'a, '_>) -> EvalResult<'a> {
    let Layout { family, bits, is_little_endian } = Layout::named(args.text(1))?;
    let range = if family == 'i' { -(1 << (bits - 1))..1 << (bits - 1) } else { 0..1 << bits };
    let whole = || match &args.values[0] {
        Value::Float(float) => (float.fract() == 0.0).then_some(*float as i128),
        other => other.to_string().parse().ok(),
    };
    let raw = match (family, bits) {
        ('f', 32) => Some(args.float(0) as f32).filter(|float| float.is_finite()).map(|float| float.to_bits().into()),
        ('f', _) => Some(args.float(0).to_bits()),
        _ => whole().filter(|whole| range.contains(whole)).map(|whole| whole as u64),
    };
    let raw = raw.ok_or_else(|| format!("{} does not fit {}", args.values[0], args.text(1)))?;
    let mut data = raw.to_le_bytes()[..bits as usize / 8].to_vec();
    if !is_little_endian {
        data.reverse();
    }
    Ok(bytes::value(&data))
}
