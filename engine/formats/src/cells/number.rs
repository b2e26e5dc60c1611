//! Reads a cell as a number or a truth value, in the spellings that spreadsheets and people use.

use std::borrow::Cow;

use weir_core::event::{Type, Value, decimal};

use crate::{DecimalMark, digits::any_int_at, words::skip_digits};

#[rustfmt::skip]
pub const MISSING: [&str; 21] = [
    "", "na", "n/a", "n.a.", "nan", "null", "none", "nil", "missing", "-", "--", "–", "—", "?", ".", "\\n",
    "#n/a", "#div/0!", "#value!", "#ref!", "#num!",
];

/// Whether trimmed text is a usual way to say that there is no value. In a column of text it is text.
pub fn is_missing(text: &str) -> bool {
    text.len() <= 7 && MISSING.iter().any(|missing| missing.eq_ignore_ascii_case(text))
}

#[derive(Clone, Debug, PartialEq)]
pub enum Number {
    Int(i64),
    Float(f64),
    /// A number with more digits than an int or a float keeps, spelled as in JSON.
    Long(String),
}

/// A number as it is written.
#[derive(Clone, Debug, PartialEq)]
pub struct Written {
    pub number: Number,
    /// Whether it is spelled like a code, as 007 and +4915112345678 are, which a number would change.
    pub is_like_code: bool,
    /// Whether it may as well be a word or a part number, as INF and 32E0134 may.
    pub is_like_word: bool,
}

/// The value of the commonest spelling of a whole number, which needs no second look.
#[inline]
pub fn plain_int(text: &str) -> Option<i64> {
    let digits = text.strip_prefix('-').unwrap_or(text).as_bytes();
    let is_plain =
        matches!(digits, [b'1'..=b'9', ..] | [b'0']) && digits.len() < 16 && digits.iter().all(u8::is_ascii_digit);
    is_plain.then(|| any_int_at(text.as_bytes(), 0..text.len()))
}

/// Whether the text is just digits around a point.
#[inline]
pub fn is_plain_decimal(text: &str) -> bool {
    let digits = text.strip_prefix('-').unwrap_or(text).as_bytes();
    let whole = skip_digits(digits, 0);
    digits.get(whole) == Some(&b'.')
        && (whole == 1 || (whole > 1 && digits[0] != b'0'))
        && skip_digits(digits, whole + 1) == digits.len()
}

/// Whether a float tells this plain decimal from its neighbours, or is what it was printed from.
#[inline]
pub fn fits_float(decimal: &str) -> bool {
    decimal.len() <= 16 || long_decimal_fits_float(decimal)
}

fn long_decimal_fits_float(decimal: &str) -> bool {
    let (whole, fraction) = decimal.split_once('.').unwrap_or((decimal, ""));
    let digits = decimal.trim_start_matches(['-', '0', '.']).trim_end_matches('0');
    match digits.len() - usize::from(digits.contains('.')) {
        ..=15 => true,
        16 if digits < "4" => true,
        // Programs print floats with up to 17 digits, while such a long whole part is an amount or a count.
        16 | 17 if whole.len() < 10 => true,
        _ => fast_float2::parse(decimal).is_ok_and(|float: f64| {
            ryu::Buffer::new().format(float) == decimal || format!("{float:.*}", fraction.len()) == decimal
        }),
    }
}

/// Reads trimmed text that may have thousands separators, an exponent, or an accountant's minus.
pub fn number(text: &str, mark: DecimalMark) -> Option<Written> {
    let negative = text.strip_prefix(['-', '−']).or_else(|| text.strip_suffix('-'));
    let negative = negative.or_else(|| text.strip_prefix('(')?.strip_suffix(')'));
    let unsigned = negative.or_else(|| text.strip_prefix('+')).unwrap_or(text);
    let sign = if negative.is_some() { "-" } else { "" };
    if unsigned.eq_ignore_ascii_case("inf") || unsigned.eq_ignore_ascii_case("infinity") {
        let number = Number::Float(if negative.is_some() { f64::NEG_INFINITY } else { f64::INFINITY });
        return Some(Written { number, is_like_code: false, is_like_word: true });
    }
    let (decimal, grouping) = if mark == DecimalMark::Point { ('.', ',') } else { (',', '.') };
    if !unsigned.starts_with(|first: char| first.is_ascii_digit() || first == decimal) {
        return None;
    }
    let (whole, rest) = unsigned.split_at(unsigned.find([decimal, 'e', 'E']).unwrap_or(unsigned.len()));
    let whole = ungrouped(whole, grouping)?;
    let is_like_code =
        (whole.len() > 1 && whole.starts_with('0')) || (text.starts_with('+') && whole.len() > 7 && rest.is_empty());
    // Programs that write an exponent without its sign also write a point, or at least one digit and a small e.
    let is_like_word = match rest.as_bytes() {
        [b'E', b'0'..=b'9', ..] | [b'e', b'0', _, ..] => true,
        [b'e', b'0'..=b'9', ..] => whole.len() > 1,
        _ => false,
    };
    let rest = rest.strip_prefix(decimal).map_or(Cow::Borrowed(rest), |rest| format!(".{rest}").into());
    let digits = format!("{sign}{whole}{rest}");
    let number = if rest.is_empty() {
        digits.parse().map_or_else(|_| Number::Long(digits.clone()), Number::Int)
    } else if is_plain_decimal(&digits) && !fits_float(&digits) {
        Number::Long(digits)
    } else {
        let is_zero = || !digits.split(['e', 'E']).next().unwrap_or_default().contains(|c| matches!(c, '1'..='9'));
        Number::Float(digits.parse().ok().filter(|float: &f64| float.is_finite() && (*float != 0.0 || is_zero()))?)
    };
    Some(Written { number, is_like_code, is_like_word })
}

/// The digits without the marks that group them in threes, or in the Indian way.
fn ungrouped(whole: &str, grouping: char) -> Option<Cow<'_, str>> {
    let Some(mark) = whole.chars().find(|c| !c.is_ascii_digit()) else { return Some(Cow::Borrowed(whole)) };
    let groups: Vec<&str> = whole.split(mark).collect();
    let [first, middle @ .., last] = &groups[..] else { return None };
    let is_grouped = (mark == grouping || matches!(mark, ' ' | '\u{a0}' | '\u{202f}' | '\'' | '’'))
        && groups.iter().all(|group| group.bytes().all(|byte| byte.is_ascii_digit()))
        && (1..=3).contains(&first.len())
        && !first.starts_with('0')
        && last.len() == 3
        && (middle.iter().all(|group| group.len() == 3)
            || (mark == ',' && middle.iter().all(|group| group.len() == 2)));
    is_grouped.then(|| groups.concat().into())
}

pub fn truth(text: &str) -> Option<bool> {
    [true, false].into_iter().find(|truth| text.eq_ignore_ascii_case(if *truth { "true" } else { "false" }))
}

/// A cell as a value of a type other than `timestamp`, or `None` if it isn't one.
#[inline]
pub fn typed(cell: &str, ty: Type, mark: DecimalMark) -> Option<Value<'_>> {
    match ty {
        _ if cell.is_empty() => Some(Value::Null),
        Type::String | Type::Timestamp => Some(cell.into()),
        Type::Bytes => weir_core::event::bytes::converted(&cell.into()),
        Type::Json => Some(guessed(cell, mark)),
        Type::Int if let Some(int) = plain_int(cell) => Some(Value::Int(int)),
        Type::Float if let Some(int) = plain_int(cell) => Some(Value::Float(int as f64)),
        Type::Float if mark == DecimalMark::Point && is_plain_decimal(cell) => {
            fast_float2::parse(cell).ok().map(Value::Float)
        }
        Type::Decimal
            if mark == DecimalMark::Point
                && let Some(exact) = decimal::parse(cell) =>
        {
            Some(Value::Decimal(exact))
        }
        _ => unusual(cell.trim(), ty, mark),
    }
}

fn unusual(text: &str, ty: Type, mark: DecimalMark) -> Option<Value<'static>> {
    if is_missing(text) {
        return Some(Value::Null);
    }
    if ty == Type::Bool {
        let is_any = |words: [&str; 5]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
        let is_true = is_any(["true", "t", "yes", "y", "1"]);
        let is_false = is_any(["false", "f", "no", "n", "0"]);
        return (is_true || is_false).then_some(Value::Bool(is_true));
    }
    match (number(text, mark)?.number, ty) {
        (Number::Int(int), Type::Int) => Some(Value::Int(int)),
        (Number::Float(float), Type::Int) if float.fract() == 0.0 && float.abs() < 9e15 => {
            Some(Value::Int(float as i64))
        }
        (Number::Int(int), Type::Float) => Some(Value::Float(int as f64)),
        (Number::Float(float), Type::Float) => Some(Value::Float(float)),
        (Number::Long(digits), Type::Float) => digits.parse().ok().map(Value::Float),
        // Whatever else the cell has, such as marks between thousands, its digits are read as they stand.
        (number, Type::Decimal) => {
            let point = if mark == DecimalMark::Point { '.' } else { ',' };
            let digits: String = text.chars().filter(|c| c.is_ascii_digit() || *c == point || *c == '-').collect();
            let rough = match number {
                Number::Int(int) => decimal::of(&int.into()),
                Number::Float(float) => decimal::of(&float.into()),
                Number::Long(digits) => decimal::parse(&digits),
            }?;
            let exact = decimal::parse(&digits.replace(point, "."));
            let agrees = |exact: &decimal::Decimal| decimal::as_f64(*exact) == decimal::as_f64(rough);
            Some(Value::Decimal(exact.filter(agrees).unwrap_or(rough)))
        }
        _ => None,
    }
}

/// A cell of a column whose type is unknown: a number or truth value where it can be nothing else, and otherwise text.
pub fn guessed(cell: &str, mark: DecimalMark) -> Value<'_> {
    let text = cell.trim();
    let read = || number(text, mark).filter(|written| !written.is_like_code && !written.is_like_word);
    match plain_int(text).map(Number::Int).or_else(|| Some(read()?.number)) {
        _ if text.is_empty() => Value::Null,
        Some(Number::Int(int)) => Value::Int(int),
        Some(Number::Long(digits)) => Value::Json(digits.into()),
        Some(Number::Float(float)) => Value::Float(float),
        _ => truth(text).map_or(cell.into(), Value::Bool),
    }
}

/// Whether a cell with this text could be taken for a number or a truth value.
pub fn is_typeable(cell: &str) -> bool {
    let text = cell.trim();
    truth(text).is_some() || [DecimalMark::Point, DecimalMark::Comma].iter().any(|mark| number(text, *mark).is_some())
}
