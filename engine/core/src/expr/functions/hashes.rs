//! Hashes and encodings.

use base64::{Engine, engine::general_purpose as base64_style};
use md5::Md5;
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha512};

use super::{Definition, define};
use crate::{
    event::{GroupKey, Value},
    expr::eval::quoted,
};

pub const FUNCTIONS: &[Definition] = &[
    define(
        "hash(values: any?...) -> int",
        "A fast hash that is never negative and never changes between runs, machines or releases. Not for secrets.",
        "hash('ann', 1) = hash('ann', 1.0) → true",
        |args| {
            let key = GroupKey::of(args.values.iter().map(Value::borrowed));
            Ok(Value::Int((GroupKey::stable_hash(key.bytes()) >> 1) as i64))
        },
    ),
    define(
        "md5(text: string) -> string",
        "The MD5 digest, in hexadecimal.",
        "md5('abc') → \"900150983cd24fb0d6963f7d28e17f72\"",
        |args| Ok(hex(&Md5::digest(args.text(0)))),
    ),
    define(
        "sha1(text: string) -> string",
        "The SHA-1 digest, in hexadecimal.",
        "left(sha1('abc'), 16) → \"a9993e364706816a\"",
        |args| Ok(hex(&Sha1::digest(args.text(0)))),
    ),
    define(
        "sha256(text: string) -> string",
        "The SHA-256 digest, in hexadecimal.",
        "left(sha256('abc'), 16) → \"ba7816bf8f01cfea\"",
        |args| Ok(hex(&Sha256::digest(args.text(0)))),
    ),
    define(
        "sha512(text: string) -> string",
        "The SHA-512 digest, in hexadecimal.",
        "left(sha512('abc'), 16) → \"ddaf35a193617aba\"",
        |args| Ok(hex(&Sha512::digest(args.text(0)))),
    ),
    define("crc32(text: string) -> int", "The CRC-32 checksum.", "crc32('123456789') → 3421780262", |args| {
        Ok(crc32(args.text(0).as_bytes()))
    }),
    define("to_hex|hex(x: int) -> string", "A number in hexadecimal.", "to_hex(255) → \"ff\"", |args| {
        Ok(format!("{:x}", args.int(0)).into())
    }),
    define(
        "to_hex|hex(text: string) -> string",
        "A text's bytes in hexadecimal.",
        "to_hex('Hi') → \"4869\"",
        |args| Ok(hex(args.text(0).as_bytes())),
    ),
    define("to_binary|bin(x: int) -> string", "A number in binary.", "to_binary(5) → \"101\"", |args| {
        Ok(format!("{:b}", args.int(0)).into())
    }),
    define(
        "to_base(x: int, base: int, [digits: int]) -> string",
        "A number that is not negative in a base from 2 to 36, with zeros in front up to so many digits.",
        "to_base(255, 36, 3) → \"073\"",
        |args| {
            let (Ok(number), base @ 2..=36, width @ 0..=64) = (u64::try_from(args.int(0)), args.int(1), args.int(2))
            else {
                return Err("to_base takes a number from 0, a base from 2 to 36 and up to 64 digits".to_owned());
            };
            let base = base as u64;
            let quotients = std::iter::successors(Some(number), |rest| Some(rest / base).filter(|rest| *rest > 0));
            let digits: Vec<char> = quotients.filter_map(|rest| char::from_digit((rest % base) as u32, 36)).collect();
            let text: String = digits.iter().rev().map(char::to_ascii_uppercase).collect();
            Ok(format!("{text:0>0$}", width as usize).into())
        },
    ),
    define(
        "from_hex(digits: string) -> int",
        "The number that hexadecimal digits stand for.",
        "from_hex('0x1F') → 31",
        |args| {
            let digits = args.text(0).trim();
            let number = i64::from_str_radix(digits.strip_prefix("0x").unwrap_or(digits), 16);
            number.map(Value::Int).map_err(|_| format!("cannot read {} as a hexadecimal int", quoted(&args.values[0])))
        },
    ),
    define("to_base64|base64(text: string) -> string", "The text in Base64.", "to_base64('hi') → \"aGk=\"", |args| {
        Ok(base64_style::STANDARD.encode(args.text(0)).into())
    }),
    define(
        "from_base64(encoded: string) -> string",
        "The text that Base64 stands for, in the standard or the URL alphabet.",
        "from_base64('aGk=') → \"hi\"",
        |args| {
            let text = base64_bytes(args.text(0)).and_then(|bytes| String::from_utf8(bytes).ok());
            text.map(Value::from).ok_or_else(|| format!("{} is not text in Base64", quoted(&args.values[0])))
        },
    ),
];

pub fn hex(bytes: &[u8]) -> Value<'static> {
    crate::event::bytes::hex_digits(bytes).collect::<String>().into()
}

/// Reads the standard or the URL alphabet, with or without padding.
pub fn base64_bytes(text: &str) -> Option<Vec<u8>> {
    let standard = text.trim().trim_end_matches('=').replace('-', "+").replace('_', "/");
    base64_style::STANDARD_NO_PAD.decode(standard).ok()
}

pub fn crc32(bytes: &[u8]) -> Value<'static> {
    let mut checksum = flate2::Crc::new();
    checksum.update(bytes);
    Value::Int(checksum.sum().into())
}
