//! Functions on text. Positions count characters, from 1.

use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

use super::{Args, Definition, EvalResult, Nature, arguments::check_length, define, general::join, rewriting, writing};
use crate::event::{Value, json};

pub const FUNCTIONS: &[Definition] = &[
    define(
        "length|char_length|character_length|len(text: string) -> int",
        "The number of characters. For a list, the number of elements.",
        "length('naïve') → 5",
        |args| Ok(count(characters(args.text(0)))),
    )
    .on_columns(|args| args.length())
    .is(Nature::Sure),
    define(
        "octet_length|strlen(text: string) -> int",
        "The number of bytes in UTF-8.",
        "octet_length('naïve') → 6",
        |args| Ok(count(args.text(0).len())),
    )
    .is(Nature::Sure),
    define("bit_length(text: string) -> int", "The number of bits in UTF-8.", "bit_length('é') → 16", |args| {
        Ok(count(args.text(0).len() * 8))
    }),
    rewriting("upper|ucase(text: string) -> string", "In capitals.", "upper('Straße') → \"STRASSE\"", upper),
    rewriting("lower|lcase(text: string) -> string", "In small letters.", "lower('GET') → \"get\"", lower),
    rewriting(
        "initcap(text: string) -> string",
        "Each word with a capital, and the rest small.",
        "initcap('new YORK') → \"New York\"",
        initcap,
    ),
    rewriting(
        "strip_accents(text: string) -> string",
        "Without the marks on its letters.",
        "strip_accents('Crème') → \"Creme\"",
        |text, out| out.extend(text.nfd().filter(|c| !is_combining_mark(*c)).nfc()),
    ),
    rewriting(
        "nfc_normalize(text: string) -> string",
        "With each letter and its marks as one character, where Unicode has one.",
        "length(nfc_normalize('e' || chr(769))) → 1",
        |text, out| out.extend(text.nfc()),
    ),
    define(
        "trim|btrim(text: string, [characters: string]) -> string",
        "Without white space, or these characters, at either end.",
        "trim('  a b ') → \"a b\"",
        |args| Ok(args.part(|text, args| Some(text.trim_matches(is_trimmed(args))))),
    )
    .is(Nature::Sure),
    define(
        "ltrim(text: string, [characters: string]) -> string",
        "As `trim`, at the start only.",
        "ltrim('007', '0') → \"7\"",
        |args| Ok(args.part(|text, args| Some(text.trim_start_matches(is_trimmed(args))))),
    )
    .is(Nature::Sure),
    define(
        "rtrim(text: string, [characters: string]) -> string",
        "As `trim`, at the end only.",
        "rtrim('/a/', '/') → \"/a\"",
        |args| Ok(args.part(|text, args| Some(text.trim_end_matches(is_trimmed(args))))),
    )
    .is(Nature::Sure),
    define(
        "substring|substr(text: string, start: int, [length: int]) -> string",
        "The characters from `start`, counted from 1, or from the end if negative.",
        "substring('stream', 2, 3) → \"tre\"",
        substring,
    ),
    define(
        "left(text: string, count: int) -> string",
        "The first characters. If `count` is negative, all but that many at the end.",
        "left('stream', 3) → \"str\"",
        |args| Ok(args.part(|text, args| Some(&text[..offset(text, args.int(1))]))),
    )
    .is(Nature::Sure),
    define(
        "right(text: string, count: int) -> string",
        "The last characters. If `count` is negative, all but that many at the start.",
        "right('stream', 3) → \"eam\"",
        |args| {
            Ok(args.part(|text, args| {
                Some(if args.int(1) == 0 { "" } else { &text[offset(text, args.int(1).saturating_neg())..] })
            }))
        },
    )
    .is(Nature::Sure),
    writing(
        "concat(values: any?...) -> string",
        "The values joined as text. Unlike `||`, it skips nulls.",
        "concat('a', null, 1) → \"a1\"",
        |args, out| join(args.values.iter(), "", out),
    ),
    writing(
        "concat_ws(separator: string, values: any?...) -> string",
        "As `concat`, with a separator.",
        "concat_ws('-', 'a', null, 1) → \"a-1\"",
        |args, out| join(args.values[1..].iter(), args.text(0), out),
    ),
    define(
        "contains(text: string, part: string) -> bool",
        "Whether the part occurs in the text. For a list, whether it is an element.",
        "contains('disk full', 'full') → true",
        |args| Ok(args.text(0).contains(args.text(1)).into()),
    )
    .on_columns(|args| args.contains())
    .is(Nature::Seeking),
    define(
        "starts_with|startswith|prefix(text: string, prefix: string) -> bool",
        "Whether the text begins with the prefix.",
        "starts_with('/api/v1', '/api') → true",
        |args| Ok(args.text(0).starts_with(args.text(1)).into()),
    )
    .on_columns(|args| args.sought().and_then(|prefix| args.test(|text| text.starts_with(prefix))))
    .is(Nature::Seeking),
    define(
        "ends_with|endswith|suffix(text: string, suffix: string) -> bool",
        "Whether the text ends with the suffix.",
        "ends_with('a.png', '.css') → false",
        |args| Ok(args.text(0).ends_with(args.text(1)).into()),
    )
    .on_columns(|args| args.sought().and_then(|suffix| args.test(|text| text.ends_with(suffix))))
    .is(Nature::Seeking),
    define(
        "strpos|instr(text: string, part: string) -> int",
        "Where the part first occurs, or 0. Also written `position(part in text)`.",
        "strpos('a=b', '=') → 2",
        |args| Ok(count(find(args.text(0), args.text(1)).map_or(0, |at| characters(&args.text(0)[..at]) + 1))),
    )
    .is(Nature::Sure),
    writing(
        "replace(text: string, old: string, new: string) -> string",
        "With every `old` replaced by `new`.",
        "replace('a-b-c', '-', '+') → \"a+b+c\"",
        replace,
    ),
    define(
        "translate(text: string, from: string, to: string) -> string",
        "With each character of `from` replaced by the one at its place in `to`, or removed.",
        "translate('1.234,5', ',.', '.') → \"1234.5\"",
        |args| {
            let swap =
                |c| args.text(1).chars().position(|from| from == c).map_or(Some(c), |at| args.text(2).chars().nth(at));
            Ok(args.text(0).chars().filter_map(swap).collect::<String>().into())
        },
    ),
    define(
        "split|string_split|str_split|string_to_array(text: string, separator: string) -> list",
        "The pieces between separators. An empty separator gives the characters.",
        "split('a,b', ',') → [\"a\",\"b\"]",
        |args| Ok(json::list_of(pieces(args.text(0), args.text(1)).map(Value::from))),
    ),
    define(
        "split_part(text: string, separator: string, number: int) -> string",
        "One piece, counted from 1, or from the end if negative. Empty if there is none.",
        "split_part('a.b.c', '.', -1) → \"c\"",
        |args| {
            Ok(args.part(|text, args| {
                let all = || pieces(text, args.text(1));
                let index = if args.int(2) < 0 { all().count() as i64 + args.int(2) } else { args.int(2) - 1 };
                usize::try_from(index).ok().and_then(|index| all().nth(index)).or(Some(""))
            }))
        },
    )
    .is(Nature::Sure),
    writing(
        "lpad(text: string, length: int, [fill: string]) -> string",
        "Filled on the left to this length, with spaces by default, or cut to it.",
        "lpad('7', 3, '0') → \"007\"",
        |args, out| pad(args, true, out),
    ),
    writing(
        "rpad(text: string, length: int, [fill: string]) -> string",
        "As `lpad`, on the right.",
        "rpad('ab', 5, '.-') → \"ab.-.\"",
        |args, out| pad(args, false, out),
    ),
    define(
        "repeat(text: string, times: int) -> string",
        "The text so many times over.",
        "repeat('ab', 2) → \"abab\"",
        |args| {
            let times = usize::try_from(args.int(1)).unwrap_or(0);
            check_length(args.text(0).len().saturating_mul(times))?;
            Ok(args.text(0).repeat(times).into())
        },
    ),
    rewriting(
        "reverse(text: string) -> string",
        "The characters in reverse order.",
        "reverse('abc') → \"cba\"",
        |text, out| out.extend(text.chars().rev()),
    ),
    define(
        "ascii|unicode|ord(text: string) -> int",
        "The code of the first character, or 0.",
        "ascii('A') → 65",
        |args| Ok(Value::Int(args.text(0).chars().next().map_or(0, |c| u32::from(c).into()))),
    )
    .is(Nature::Sure),
    define("chr(code: int) -> string", "The character with this code.", "chr(10) → \"\\n\"", |args| {
        let character = u32::try_from(args.int(0)).ok().and_then(char::from_u32);
        Ok(character.ok_or_else(|| format!("no character has the code {}", args.int(0)))?.to_string().into())
    }),
    define(
        "overlay(text: string, new: string, start: int, [length: int]) -> string",
        "With so many characters from `start` replaced. Also written `overlay(text placing new from start for length)`.",
        "overlay('1234-5678', '****', 1) → \"****-5678\"",
        |args| {
            let length = if args.has(3) { args.int(3) } else { args.text(1).chars().count() as i64 };
            let (before, rest) = args.text(0).split_at(offset(args.text(0), args.int(2).max(1) - 1));
            Ok([before, args.text(1), &rest[offset(rest, length.max(0))..]].concat().into())
        },
    ),
    define(
        "parse_dirpath(path: string) -> string",
        "What comes before the last `/` or `\\`.",
        "parse_dirpath('/var/log/app.log') → \"/var/log\"",
        |args| Ok(args.part(|path, _| Some(path.rsplit_once(['/', '\\']).map_or("", |(folder, _)| folder)))),
    ),
    define(
        "parse_filename(path: string, [drops_extension: bool]) -> string",
        "What follows the last `/` or `\\`.",
        "parse_filename('/var/log/app.log', true) → \"app\"",
        |args| {
            Ok(args.part(|path, args| {
                let name = path.rsplit(['/', '\\']).next()?;
                Some(name.rsplit_once('.').filter(|_| args.flag(1)).map_or(name, |(stem, _)| stem))
            }))
        },
    ),
];

pub(super) fn count(count: usize) -> Value<'static> {
    Value::Int(count as i64)
}

#[inline]
pub(super) fn characters(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.chars().count() }
}

/// As `str::find`, which takes longer to get ready than a short text takes to search.
#[inline]
fn find(text: &str, part: &str) -> Option<usize> {
    const SHORT: usize = 64;
    let text = text.as_bytes();
    match part.as_bytes() {
        [only] if text.len() <= SHORT => text.iter().position(|byte| byte == only),
        part @ [first, ..] if text.len() <= SHORT => {
            (0..text.len()).find(|at| text[*at] == *first && text[*at..].starts_with(part))
        }
        part => memchr::memmem::find(text, part),
    }
}

/// The byte offset after so many characters, or before so many from the end if negative.
fn offset(text: &str, characters: i64) -> usize {
    let skipped = usize::try_from(characters.unsigned_abs()).unwrap_or(usize::MAX);
    if text.is_ascii() {
        if characters < 0 { text.len().saturating_sub(skipped) } else { text.len().min(skipped) }
    } else if characters < 0 {
        text.char_indices().nth_back(skipped - 1).map_or(0, |(at, _)| at)
    } else {
        text.char_indices().nth(skipped).map_or(text.len(), |(at, _)| at)
    }
}

/// The pieces between separators. An empty separator gives the characters.
#[inline]
fn pieces<'t>(text: &'t str, separator: &str) -> impl Iterator<Item = &'t str> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest?;
        let end = if separator.is_empty() { Some(text.chars().next()?.len_utf8()) } else { find(text, separator) };
        rest = end.map(|end| &text[end + separator.len()..]);
        Some(&text[..end.unwrap_or(text.len())])
    })
}

fn is_trimmed(args: &Args<'_, '_>) -> impl Fn(char) -> bool {
    move |c| if args.has(1) { args.text(1).contains(c) } else { c.is_whitespace() }
}

pub(super) fn upper(text: &str, out: &mut String) {
    if text.is_ascii() {
        let start = out.len();
        out.push_str(text);
        out[start..].make_ascii_uppercase();
    } else {
        *out += &text.to_uppercase()
    }
}

pub(super) fn lower(text: &str, out: &mut String) {
    if text.is_ascii() {
        let start = out.len();
        out.push_str(text);
        out[start..].make_ascii_lowercase();
    } else {
        *out += &text.to_lowercase()
    }
}

fn initcap(text: &str, out: &mut String) {
    let mut is_in_word = false;
    for c in text.chars() {
        if is_in_word {
            out.extend(c.to_lowercase())
        } else {
            out.extend(c.to_uppercase())
        }
        is_in_word = c.is_alphanumeric();
    }
}

fn substring<'a>(args: &mut Args<'a, '_>) -> EvalResult<'a> {
    if args.int(2) < 0 {
        return Err(format!("a substring cannot have the length {}", args.int(2)));
    }
    Ok(args.part(|text, args| {
        let start = if args.int(1) < 0 { characters(text) as i64 + args.int(1) } else { args.int(1) - 1 };
        let rest = &text[offset(text, start.max(0))..];
        // Places before the first character count towards the length.
        Some(if args.has(2) { &rest[..offset(rest, (args.int(2) + start.min(0)).max(0))] } else { rest })
    }))
}

fn replace(args: &Args<'_, '_>, out: &mut String) -> Result<(), String> {
    let [mut rest, old, new] = [0, 1, 2].map(|index| args.text(index));
    while let Some(at) = find(rest, old).filter(|_| !old.is_empty()) {
        out.push_str(&rest[..at]);
        out.push_str(new);
        rest = &rest[at + old.len()..];
        check_length(out.len())?;
    }
    out.push_str(rest);
    if rest.len() == args.text(0).len() { Ok(()) } else { check_length(out.len()) }
}

fn pad(args: &Args<'_, '_>, is_left: bool, out: &mut String) -> Result<(), String> {
    let length = args.int(1).max(0);
    let fill = if args.has(2) { args.text(2) } else { " " };
    let text = &args.text(0)[..offset(args.text(0), length)];
    let missing = usize::try_from(length).unwrap_or(usize::MAX) - characters(text);
    check_length(missing)?;
    out.push_str(if is_left { "" } else { text });
    out.extend(fill.chars().cycle().take(missing));
    out.push_str(if is_left { text } else { "" });
    check_length(out.len())
}
