//! Appends numbers, instants and short texts to a buffer.
//!
//! A copy of a length that is known when compiling is one instruction, and any other is a call. So each of these
//! appends a fixed number of bytes, and then drops those that are too many.

use arrow_array::StringViewArray;

use super::time::{DAY, HOUR, MILLISECOND, MINUTE, Micros, SECOND, format_instant};

const ZEROS: u64 = u64::from_ne_bytes([b'0'; 8]);
const EIGHT_DIGITS: u64 = 100_000_000;

/// The float that has the shortest digits of a single-precision one, so that 0.1 doesn't become 0.10000000149.
pub fn widened(float: f32) -> f64 {
    fast_float2::parse(ryu::Buffer::new().format(float)).unwrap_or(f64::NAN)
}

/// Appends the first `len` of these bytes.
#[inline(always)]
pub fn write_first<const N: usize>(bytes: &[u8; N], len: usize, out: &mut Vec<u8>) {
    let end = out.len() + len;
    out.extend_from_slice(bytes);
    out.truncate(end);
}

/// The eight decimal digits of a number below 10^8, one to a byte, with the first in the lowest.
#[inline(always)]
fn digits(number: u64) -> u64 {
    let fours = (number / 10_000) | ((number % 10_000) << 32);
    let hundreds = ((fours * 10_486) >> 20) & 0x7f_0000_007f;
    digits_of_pairs(hundreds | ((fours - 100 * hundreds) << 16))
}

/// Turns four numbers below 100, each in 16 bits, into two digits each.
#[inline(always)]
fn digits_of_pairs(pairs: u64) -> u64 {
    let tens = ((pairs * 103) >> 10) & 0x000f_000f_000f_000f;
    tens | ((pairs - 10 * tens) << 8)
}

#[inline(always)]
fn write_short(number: u64, out: &mut Vec<u8>) {
    let digits = digits(number);
    let zeros = (digits | (1 << 56)).trailing_zeros() / 8;
    write_first(&((digits | ZEROS) >> (8 * zeros)).to_le_bytes(), 8 - zeros as usize, out);
}

#[inline(always)]
pub fn write_int(number: i64, out: &mut Vec<u8>) {
    match number as u64 {
        short @ ..EIGHT_DIGITS => write_short(short, out),
        _ => write_long(number, out),
    }
}

fn write_long(number: i64, out: &mut Vec<u8>) {
    write_first(b"-", usize::from(number < 0), out);
    let size = number.unsigned_abs();
    if size < EIGHT_DIGITS {
        return write_short(size, out);
    }
    write_int((size / EIGHT_DIGITS) as i64, out);
    out.extend_from_slice(&(digits(size % EIGHT_DIGITS) | ZEROS).to_le_bytes());
}

/// Appends the shortest digits that read back as this float, as in `0.1`, `2.0`, `1e21` and `NaN`.
#[inline(always)]
pub fn write_float(float: f64, out: &mut Vec<u8>) {
    const MILLION: u64 = 1_000_000;
    // No two decimals of up to 15 digits read as the same float, so one that reads as this float is its shortest.
    let size = float.abs();
    let millionths = (size * 1e6 + 0.5) as i64;
    if !((1e-5..1e8).contains(&size) || size == 0.0) || millionths as f64 / 1e6 != size {
        return write_any_float(float, out);
    }
    write_first(b"-", usize::from(float.is_sign_negative()), out);
    write_short(millionths as u64 / MILLION, out);
    let decimals = digits(millionths as u64 % MILLION) >> 16;
    let len = 9 - (decimals | 1).leading_zeros() as usize / 8;
    write_first(&(((decimals | ZEROS) << 8) | u64::from(b'.')).to_le_bytes(), len, out);
}

fn write_any_float(float: f64, out: &mut Vec<u8>) {
    // The faster library spells exponents in another way.
    match (1e-5..1e16).contains(&float.abs()) {
        true => out.extend_from_slice(zmij::Buffer::new().format_finite(float).as_bytes()),
        false => out.extend_from_slice(ryu::Buffer::new().format(float).as_bytes()),
    }
}

/// Appends what [`format_instant`] gives.
#[inline]
pub fn write_instant(time: Micros, out: &mut Vec<u8>) {
    /// The days from 1 March of the year 0 to 1970, and the times that have such a day and a year of four digits.
    const EPOCH: i64 = 719_468;
    const USUAL: std::ops::Range<Micros> = -EPOCH * DAY..2_932_896 * DAY;
    if !USUAL.contains(&time) {
        return out.extend_from_slice(format_instant(time).as_bytes());
    }
    let since = (time - USUAL.start) as u64;
    let clock = since % DAY as u64;
    let [year, month, day] = civil_date((since / DAY as u64) as u32).map(u64::from);
    let date = digits_of_pairs((year / 100) | ((year % 100) << 16) | (month << 32) | (day << 48));
    let [hour, minute, second] = [HOUR, MINUTE, SECOND].map(|unit| clock / unit as u64);
    let clock_digits = digits_of_pairs(hour | ((minute - 60 * hour) << 16) | ((second - 60 * minute) << 32));
    let fraction = clock % SECOND as u64;
    let [y0, y1, y2, y3, m0, m1, d0, d1] = (date | ZEROS).to_le_bytes();
    let [h0, h1, n0, n1, s0, s1, ..] = (clock_digits | ZEROS).to_le_bytes();
    let [.., f0, f1, f2, f3, f4, f5] = (digits(fraction) | ZEROS).to_le_bytes();
    let len = 19 + 4 * usize::from(fraction != 0) + 3 * usize::from(!fraction.is_multiple_of(MILLISECOND as u64));
    out.extend_from_slice(&[y0, y1, y2, y3, b'-', m0, m1, b'-']);
    out.extend_from_slice(&[d0, d1, b'T', h0, h1, b':', n0, n1]);
    write_first(&[b':', s0, s1, b'.', f0, f1, f2, f3, f4, f5], len - 16, out);
    out.push(b'Z');
}

/// The year, month and day that lie this many days after 1 March of the year 0, by the method of Neri and Schneider.
#[inline(always)]
fn civil_date(days: u32) -> [u32; 3] {
    let century = (4 * days + 3) / 146_097;
    let quarter_days = ((4 * days + 3) % 146_097) | 3;
    let day_of_year = quarter_days % 1_461 / 4;
    let month_and_day = 2_141 * day_of_year + 197_913;
    let is_next_year = u32::from(day_of_year >= 306);
    [
        100 * century + quarter_days / 1_461 + is_next_year,
        (month_and_day >> 16) - 12 * is_next_year,
        (month_and_day & 0xffff) / 2_141 + 1,
    ]
}

/// A text of up to 12 bytes, which Arrow keeps within its view.
#[derive(Clone, Copy)]
pub struct ShortText {
    bytes: u128,
    len: usize,
}

impl ShortText {
    const MOST_BYTES: usize = 12;
    const ONES: u128 = u128::from_ne_bytes([1; 16]);

    /// `None` if the row's text is longer.
    #[inline(always)]
    pub fn of(texts: &StringViewArray, row: usize) -> Option<ShortText> {
        let view = texts.views()[row];
        let len = view as u32 as usize;
        (len <= Self::MOST_BYTES).then_some(ShortText { bytes: view >> 32, len })
    }

    /// Whether it has a control character, or one of these ASCII characters.
    #[inline(always)]
    pub fn has_control_or(self, marks: [u8; 2]) -> bool {
        let below = |bytes: u128, limit: u8| bytes.wrapping_sub(Self::ONES * u128::from(limit)) & !bytes;
        let equal = |mark: u8| below(self.bytes ^ u128::from_ne_bytes([mark; 16]), 1);
        let found = (below(self.bytes, b' ') | equal(marks[0]) | equal(marks[1])) & (Self::ONES << 7);
        (found.trailing_zeros() as usize) < 8 * self.len
    }

    #[inline(always)]
    pub fn write(self, out: &mut Vec<u8>) {
        write_first(&self.bytes.to_le_bytes(), self.len, out);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::json::written;

    #[test]
    fn numbers_and_instants_are_spelled_as_the_plain_ways_spell_them() {
        let mut random = fastrand::Rng::with_seed(1);
        let check_float =
            |float: f64| assert_eq!(written(|out| write_float(float, out)), ryu::Buffer::new().format(float));
        let edges = [0.0, 1e-6, 1e-5, 1e8, 1e15, 1e16, f64::INFINITY, f64::NAN];
        edges.into_iter().flat_map(|edge| [edge, -edge, edge.next_up(), edge.next_down()]).for_each(check_float);
        let ends = [i64::MIN, i64::MAX, 99_999_999, 100_000_000, -719_468 * DAY, 2_932_896 * DAY - 1];
        let drawn: Vec<i64> = (0..50_000).map(|_| random.i64(..) >> random.u32(..64)).collect();
        for int in ends.into_iter().chain(drawn) {
            assert_eq!(written(|out| write_int(int, out)), int.to_string());
            let time = int / [1, MILLISECOND, SECOND][random.usize(..3)];
            for time in [int, time.wrapping_mul(MILLISECOND), time.wrapping_mul(SECOND)] {
                assert_eq!(written(|out| write_instant(time, out)), format_instant(time));
            }
            check_float(int as f64 / 10_f64.powi(random.i32(0..12)));
            check_float(int as f64 / 2_f64.powi(random.i32(0..30)));
            check_float(f64::from_bits(random.u64(..)));
        }
    }

    #[test]
    fn a_short_text_finds_just_its_own_special_characters() {
        let mut random = fastrand::Rng::with_seed(1);
        let letters = ['a', 'b', 'c', 'd', ' ', '!', '#', '\0', '\u{1f}', '"', ',', 'é', '¬'];
        for _ in 0..5_000 {
            let text: String =
                (0..random.usize(..14)).map(|_| letters[random.usize(..13).min(random.usize(..20))]).collect();
            let short = ShortText::of(&StringViewArray::from_iter_values([&text]), 0);
            let found = short.map(|short| (written(|out| short.write(out)), short.has_control_or(*b"\",")));
            let has_special = text.contains(['\0', '\u{1f}', '"', ',']);
            assert_eq!(found, (text.len() <= 12).then_some((text, has_special)));
        }
    }
}
