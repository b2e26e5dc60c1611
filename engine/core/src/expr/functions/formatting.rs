//! Writes values into a template, with widths and decimals: `format` as in Python, and `printf` as in C.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{Args, Definition, EvalResult, arguments::check_length, define};
use crate::{
    event::Value,
    expr::eval::{Conversion, quoted},
};

pub const FUNCTIONS: &[Definition] = &[
    define(
        "format(template: string, [values: any?...]) -> string",
        "The template with each `{}` replaced by the next value. `{1}` is the second value, and `{:>8,.2f}` gives a \
         width, commas and decimals.",
        "format('{} is at {:.1f}%', 'disk', 93) → \"disk is at 93.0%\"",
        |args| fill(args, &BRACES),
    ),
    define(
        "printf(template: string, [values: any...]) -> string",
        "As `format`, with `%s`, `%d`, `%x`, `%f` and `%e` for the values, and `%%` for a percent sign.",
        "printf('%05d %.2f', 42, 1.5) → \"00042 1.50\"",
        |args| fill(args, &PERCENTS),
    ),
    define(
        "format_bytes(bytes: int) -> string",
        "A size in KiB, MiB and so on.",
        "format_bytes(1500000) → \"1.4 MiB\"",
        |args| {
            let size = args.int(0).unsigned_abs();
            let sign = if args.int(0) < 0 { "-" } else { "" };
            let power = size.max(1).ilog(1024);
            let tenths = u128::from(size) * 10 / 1024_u128.pow(power);
            Ok(Value::from(match power.checked_sub(1).and_then(|index| "KMGTPE".chars().nth(index as usize)) {
                Some(prefix) => format!("{sign}{}.{} {prefix}iB", tenths / 10, tenths % 10),
                None => format!("{sign}{size} byte{}", if size == 1 { "" } else { "s" }),
            }))
        },
    ),
];

/// Braces that fit nothing here are plain text, so that a template can be JSON.
static BRACES: LazyLock<Regex> = LazyLock::new(|| {
    let style =
        r"(?:(?<fill>[^{}])?(?<align>[<>^]))?(?<flags>[+ ]?0?)(?<width>[0-9]*)(?<commas>,?)(?:\.(?<decimals>[0-9]+))?";
    Regex::new(&format!(r"\{{(?<place>[0-9]*)(?::{style}(?<kind>[a-zA-Z%]?))?\}}")).expect("the pattern is right")
});

static PERCENTS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"%(?<flags>[-+ 0,]*)(?<width>[0-9]*)(?:\.(?<decimals>[0-9]+))?l*(?<kind>.?)")
        .expect("the pattern is right")
});

fn fill<'a>(args: &mut Args<'a, '_>, places: &Regex) -> EvalResult<'a> {
    let template = args.text(0);
    let values = &args.values[1..];
    let mut filled = String::new();
    let mut copied = 0;
    let mut wanted = 0;
    let mut is_numbered = false;
    for place in places.captures_iter(template) {
        let whole = place.get_match();
        filled.push_str(&template[copied..whole.start()]);
        copied = whole.end();
        if whole.as_str() == "%%" {
            filled.push('%');
            continue;
        }
        let number = part(&place, "place").parse::<usize>().ok();
        is_numbered |= number.is_some();
        match values.get(number.unwrap_or(wanted)) {
            Some(value) => filled += &styled(value, &place)?,
            None if is_numbered => return Err(format!("the template has no value for {}", whole.as_str())),
            None => {}
        }
        wanted += usize::from(number.is_none());
        check_length(filled.len())?;
    }
    if wanted != values.len() && !is_numbered {
        return Err(format!("the template has {wanted} places, for {} values", values.len()));
    }
    Ok((filled + &template[copied..]).into())
}

fn part<'t>(place: &Captures<'t>, name: &str) -> &'t str {
    place.name(name).map_or("", |found| found.as_str())
}

fn styled(value: &Value<'_>, place: &Captures<'_>) -> Result<String, String> {
    const WIDEST: usize = 1000;
    let size = |name| match part(place, name) {
        "" => Ok(None),
        digits => digits.parse().ok().filter(|size| *size <= WIDEST).map(Some).ok_or("a width is at most 1000"),
    };
    let flags = part(place, "flags");
    let written = place.get_match().as_str();
    let (mut text, is_number) = plain(value, part(place, "kind"), size("decimals")?, written)?;
    let mut sign = "";
    if is_number {
        sign = if text.starts_with('-') {
            "-"
        } else {
            ["+", " "].into_iter().find(|own| flags.contains(own)).unwrap_or("")
        };
        text = text.trim_start_matches('-').to_owned();
        if flags.contains(',') || part(place, "commas") == "," {
            let whole = text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len());
            (1..whole).rev().skip(2).step_by(3).for_each(|at| text.insert(at, ','));
        }
    }
    let missing = size("width")?.unwrap_or(0).saturating_sub(sign.len() + text.chars().count());
    let before = match part(place, "align") {
        "<" => 0,
        "^" => missing / 2,
        ">" => missing,
        _ if flags.contains('-') => 0,
        _ if is_number && flags.contains('0') => return Ok([sign, &"0".repeat(missing), &text].concat()),
        _ if is_number || written.starts_with('%') => missing,
        _ => 0,
    };
    let filler = Some(part(place, "fill")).filter(|fill| !fill.is_empty()).unwrap_or(" ");
    Ok([&filler.repeat(before), sign, &text, &filler.repeat(missing - before)].concat())
}

/// The value before it is padded, and whether it is a number.
fn plain(value: &Value<'_>, kind: &str, decimals: Option<usize>, written: &str) -> Result<(String, bool), String> {
    let float = || Conversion::Number.apply(value.borrowed()).map(|number| number.as_f64().unwrap_or_default());
    let int = || match Conversion::Whole.apply(value.borrowed())? {
        Value::Int(int) => Ok(int),
        other => Err(format!("{} is not a whole number", quoted(&other))),
    };
    let places = decimals.unwrap_or(6);
    let number = match kind {
        _ if value.is_null() => return Ok((value.to_string(), false)),
        "" if written.starts_with('%') => return Err("the template ends with `%`; write %% for that sign".to_owned()),
        "" | "g" if decimals.is_some() && value.as_f64().is_some() => {
            let rounded = format!("{:.*e}", places.saturating_sub(1), float()?);
            rounded.parse::<f64>().unwrap_or_default().to_string()
        }
        "g" => float()?.to_string(),
        "" if value.as_f64().is_some() => value.to_string(),
        "" | "s" => return Ok((value.to_string().chars().take(decimals.unwrap_or(usize::MAX)).collect(), false)),
        "d" | "i" => int()?.to_string(),
        "x" => format!("{:x}", int()?),
        "X" => format!("{:X}", int()?),
        "o" => format!("{:o}", int()?),
        "b" => format!("{:b}", int()?),
        "f" | "F" => format!("{:.places$}", float()?),
        "%" => format!("{:.places$}%", float()? * 100.0),
        "e" => {
            let text = format!("{:.places$e}", float()?);
            let parts = text.split_once('e').and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?)));
            parts.map_or_else(|| text.clone(), |(digits, power)| format!("{digits}e{power:+03}"))
        }
        _ => return Err(format!("`{written}` is no way to write a value; the letters are s, d, x, o, b, f, e and g")),
    };
    Ok((number, true))
}
