//! What the parser makes of an `order by` inside an aggregate.

use super::{Args, Definition, EvalResult, define};
use crate::event::{Value, json};

pub const FUNCTIONS: &[Definition] = &[
    define("SortKey([keys: any?...]) -> string", "", "", sort_key),
    define("InOrder(entries: list, skips_nulls: bool) -> list", "", "", |args| {
        let pairs = json::elements(args.text(0)).map(json::elements);
        let mut pairs: Vec<_> = pairs.filter_map(|mut pair| pair.next().zip(pair.next())).collect();
        pairs.retain(|(_, value)| !args.flag(1) || *value != "null");
        pairs.sort_by_key(|(key, _)| *key);
        let values = pairs.iter().map(|(_, value)| Value::Json((*value).into()));
        Ok(if pairs.is_empty() { Value::Null } else { json::list_of(values) })
    }),
];

/// A text that sorts as its keys do. Each key comes with whether it descends and whether its nulls come first.
fn sort_key<'a>(args: &mut Args<'a, '_>) -> EvalResult<'a> {
    let mut text = String::new();
    for at in (0..args.values.len()).step_by(3) {
        let Some(bytes) = ordered_bytes(&args.values[at]) else {
            text.push(if args.flag(at + 2) { 'a' } else { 'z' });
            continue;
        };
        text.push('m');
        // Half a byte is a letter from `b` on, and the `a` at the end puts a text before any that it begins.
        let letters = bytes.into_iter().flat_map(|byte| [byte >> 4, byte & 15]).map(|half| half + 1).chain([0]);
        text.extend(letters.map(|letter| char::from(if args.flag(at + 1) { b'z' - letter } else { b'a' + letter })));
    }
    Ok(text.into())
}

/// Bytes that sort as [`Value::total_cmp`] sorts single values. `None` for null.
fn ordered_bytes(value: &Value<'_>) -> Option<Vec<u8>> {
    let signed = |number: i64| (number.cast_unsigned() ^ 1 << 63).to_be_bytes();
    Some(match (value, value.as_f64()) {
        (Value::Null, _) => return None,
        (Value::Bool(truth), _) => vec![0, u8::from(*truth)],
        (_, Some(number)) => {
            let bits = (number + 0.0).to_bits().cast_signed();
            // What a float rounds off a large int is less than 2¹⁰.
            let lost = if let Value::Int(int) = value { i128::from(*int) - number as i128 } else { 0 };
            [&[1], &signed(if bits < 0 { bits ^ i64::MAX } else { bits })[..], &((lost + 2048) as u16).to_be_bytes()]
                .concat()
        }
        (Value::Timestamp(time), _) => [&[2], &signed(*time)[..]].concat(),
        (other, _) => [&[3], other.to_string().as_bytes()].concat(),
    })
}
