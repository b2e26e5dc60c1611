//! `like` patterns and regular expressions. Matching takes time in proportion to the text, whatever the pattern.

use regex::Captures;

use super::{Args, Definition, EvalResult, arguments::check_length, define, text::count};
use crate::event::{Value, json};

pub const FUNCTIONS: &[Definition] = &[
    define(
        "like(text: string, pattern: pattern, [escape: string]) -> bool",
        "Whether the whole text fits: `%` is any characters and `_` is one. Usually written `text like pattern`.",
        "'50%' like '_0!%' escape '!' → true",
        is_match,
    ),
    define(
        "ilike(text: string, pattern: caseless pattern, [escape: string]) -> bool",
        "As `like`, ignoring case.",
        "'Disk Error' ilike '%error' → true",
        is_match,
    ),
    define(
        "regexp_matches|regexp_like|regexp(text: string, pattern: regex, [flags: string]) -> bool",
        "Whether the pattern occurs in the text. Flags: `i` ignores case, `m` makes `^` and `$` match at each line, `s` lets `.` match a line break.",
        "regexp_matches('Port 22', 'port \\d+', 'i') → true",
        is_match,
    ),
    define("CaselessMatch(text: string, pattern: caseless regex) -> bool", "", "'Port' ~* '^p' → true", is_match),
    define(
        "glob(text: string, pattern: glob) -> bool",
        "Whether the whole text fits: `*` is any characters, `?` is one and `[a-c]` one of these. Usually written `text glob pattern`.",
        "'a/b.log' glob '*.log' → true",
        is_match,
    ),
    define(
        "regexp_escape(text: string) -> string",
        "The regular expression that matches just this text.",
        "regexp_escape('1+1') → \"1\\\\+1\"",
        |args| Ok(regex::escape(args.text(0)).into()),
    ),
    define(
        "regexp_full_match(text: string, pattern: whole regex, [flags: string]) -> bool",
        "Whether the pattern matches the whole text.",
        "regexp_full_match('a1', '\\d') → false",
        is_match,
    ),
    define(
        "regexp_extract|regexp_substr(text: string, pattern: regex, [group: int], [flags: string]) -> string",
        "The first match, or that group of it. Null if there is none.",
        "regexp_extract('took=12ms', '=(\\d+)', 1) → \"12\"",
        |args| {
            let group = group_number(args)?;
            Ok(args.part(|text, args| {
                let found = if group == 0 { args.regex().find(text) } else { args.regex().captures(text)?.get(group) };
                found.map(|found| found.as_str())
            }))
        },
    ),
    define(
        "regexp_extract_all(text: string, pattern: regex, [group: int], [flags: string]) -> list",
        "Every match, or that group of each.",
        "regexp_extract_all('1 and 22', '\\d+') → [\"1\",\"22\"]",
        |args| {
            let group = group_number(args)?;
            let matches = args.regex().captures_iter(args.text(0));
            Ok(json::list_of(matches.map(|groups| groups.get(group).map(|found| found.as_str()).into())))
        },
    ),
    define(
        "regexp_count(text: string, pattern: regex, [flags: string]) -> int",
        "The number of matches.",
        "regexp_count('a1b22', '\\d+') → 2",
        |args| Ok(count(args.regex().find_iter(args.text(0)).count())),
    ),
    define(
        "regexp_replace(text: string, pattern: regex, replacement: string, [flags: string]) -> string",
        "With every match replaced. `\\1` or `$1` in the replacement is the first group.",
        "regexp_replace('a=1 b=2', '(\\w)=(\\d)', '\\2$1') → \"1a 2b\"",
        replace,
    ),
    define(
        "regexp_split|regexp_split_to_array|string_split_regex|str_split_regex(text: string, pattern: regex, [flags: string]) -> list",
        "The pieces between matches.",
        "regexp_split('a, b;c', '[,;] *') → [\"a\",\"b\",\"c\"]",
        |args| Ok(json::list_of(args.regex().split(args.text(0)).map(Value::from))),
    ),
];

fn is_match<'a>(args: &mut Args<'a, '_>) -> EvalResult<'a> {
    Ok(args.regex().is_match(args.text(0)).into())
}

fn group_number(args: &Args<'_, '_>) -> Result<usize, String> {
    let group = usize::try_from(args.int(2)).ok().filter(|group| *group < args.regex().captures_len());
    group.ok_or_else(|| format!("the pattern has no group {}", args.int(2)))
}

fn replace<'a>(args: &mut Args<'a, '_>) -> EvalResult<'a> {
    let text = args.text(0);
    let mut result = String::new();
    let mut copied = 0;
    for groups in args.regex().captures_iter(text) {
        let whole = groups.get_match();
        result.push_str(&text[copied..whole.start()]);
        copied = whole.end();
        expand(args.text(2), &groups, &mut result)?;
    }
    Ok((result + &text[copied..]).into())
}

fn expand(replacement: &str, groups: &Captures<'_>, out: &mut String) -> Result<(), String> {
    let mut chars = replacement.chars().peekable();
    while let Some(next) = chars.next() {
        let digit = chars.next_if(|digit| matches!(next, '\\' | '$') && digit.is_ascii_digit());
        match digit.and_then(|digit| digit.to_digit(10)) {
            Some(group) if group as usize >= groups.len() => return Err(format!("the pattern has no group {group}")),
            Some(group) => out.push_str(groups.get(group as usize).map_or("", |found| found.as_str())),
            None => out.push(chars.next_if(|escaped| next == '\\' && matches!(escaped, '\\' | '$')).unwrap_or(next)),
        }
        check_length(out.len())?;
    }
    Ok(())
}
