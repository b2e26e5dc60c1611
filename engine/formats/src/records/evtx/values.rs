//! The typed values of an event log, as the text that Windows shows for them.

use weir_core::event::{bytes::hex_digits, writing::widened};

use crate::records::values::{instant, uuid};

pub const BINARY_XML: u8 = 0x21;
/// Added to the type of an array's items.
pub const ARRAY: u8 = 0x80;

const WIDE_TEXT: u8 = 0x01;
const ANSI_TEXT: u8 = 0x02;
const FLOAT: u8 = 0x0b;
const DOUBLE: u8 = 0x0c;
const BOOL: u8 = 0x0d;
const GUID: u8 = 0x0f;
const SIZE: u8 = 0x10;
const FILE_TIME: u8 = 0x11;
const SYSTEM_TIME: u8 = 0x12;
const SID: u8 = 0x13;
const HEX_32: u8 = 0x14;
const HEX_64: u8 = 0x15;
/// The signed and the unsigned integers take turns, from 8 bits to 64.
const FIRST_INTEGER: u8 = 0x03;
const LAST_INTEGER: u8 = 0x0a;
/// A file time counts tenths of microseconds from 1601.
const MICROS_BEFORE_1970: i128 = 11_644_473_600_000_000;

pub fn wide_text(bytes: &[u8]) -> String {
    encoding_rs::UTF_16LE.decode_without_bom_handling(bytes).0.trim_end_matches('\0').to_owned()
}

fn unsigned(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |number, byte| number << 8 | u64::from(*byte))
}

pub fn text(ty: u8, bytes: &[u8]) -> String {
    let number = unsigned(&bytes[..bytes.len().min(8)]);
    match (ty, bytes.len()) {
        (0, _) | (_, 0) => String::new(),
        (WIDE_TEXT, _) => wide_text(bytes),
        (ANSI_TEXT, _) => encoding_rs::WINDOWS_1252.decode(bytes).0.trim_end_matches('\0').to_owned(),
        (FIRST_INTEGER..=LAST_INTEGER, length @ ..=8) if ty % 2 == 1 => {
            ((number << (64 - 8 * length)).cast_signed() >> (64 - 8 * length)).to_string()
        }
        (FIRST_INTEGER..=LAST_INTEGER, _) => number.to_string(),
        (FLOAT, 4) => widened(f32::from_bits(number as u32)).to_string(),
        (DOUBLE, 8) => f64::from_bits(number).to_string(),
        (BOOL, _) => (number != 0).to_string(),
        (SIZE | HEX_32 | HEX_64, _) => format!("{number:#x}"),
        (GUID, 16) => {
            let mut id = bytes.to_vec();
            [0..4, 4..6, 6..8].into_iter().for_each(|part| id[part].reverse());
            format!("{{{}}}", uuid(&id).to_uppercase())
        }
        (FILE_TIME, 8) => instant(i128::from(number / 10) - MICROS_BEFORE_1970).to_string().replace("null", ""),
        (SYSTEM_TIME, 16) => {
            let [year, month, _, day, hour, minute, second, milli] =
                std::array::from_fn(|at| unsigned(&bytes[2 * at..][..2]));
            format!("{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}.{milli:03}Z")
        }
        (SID, 8..) => {
            let authority = bytes[2..8].iter().fold(0, |number, byte| number << 8 | u64::from(*byte));
            let parts = bytes[8..].chunks(4).map(|part| format!("-{}", unsigned(part)));
            format!("S-{}-{authority}{}", bytes[0], parts.collect::<String>())
        }
        _ => hex_digits(bytes).collect::<String>().to_uppercase(),
    }
}

pub fn items(ty: u8, bytes: &[u8]) -> Vec<String> {
    let size = match ty {
        WIDE_TEXT | ANSI_TEXT => return text(ty, bytes).split('\0').map(str::to_owned).collect(),
        FIRST_INTEGER..=LAST_INTEGER => 1 << ((ty - FIRST_INTEGER) / 2),
        FLOAT | BOOL | HEX_32 => 4,
        DOUBLE | FILE_TIME | HEX_64 | SIZE => 8,
        GUID | SYSTEM_TIME => 16,
        _ => 0,
    };
    let mut rest = bytes;
    let next = || {
        let size = if ty == SID { 8 + 4 * usize::from(*rest.get(1)?) } else { size };
        let item = rest.split_off(..if size == 0 { rest.len() } else { size })?;
        (!item.is_empty()).then(|| text(ty, item))
    };
    std::iter::from_fn(next).collect()
}
