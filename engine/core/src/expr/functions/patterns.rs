//! `like` patterns and regular expressions. Matching takes time in proportion to the text, whatever the pattern.

use super::{Args, Definition, Nature, arguments::check_length, define, text::count, writing};
use crate::{
    event::{Value, json},
    expr::pattern::Groups,
};

pub const FUNCTIONS: &[Definition] = &[
    matching(
        "like(text: string, pattern: pattern, [escape: string]) -> bool",
        "Whether the whole text fits: `%` is any characters and `_` is one. Usually written `text like pattern`.",
        "'50%' like '_0!%' escape '!' → true",
    ),
    matching(
        "ilike(text: string, pattern: caseless pattern, [escape: string]) -> bool",
        "As `like`, ignoring case.",
        "'Disk Error' ilike '%error' → true",
    ),
    matching(
        "regexp_matches|regexp_like|regexp(text: string, pattern: regex, [flags: string]) -> bool",
        "Whether the pattern occurs in the text. Flags: `i` ignores case, `m` makes `^` and `$` match at each line, `s` lets `.` match a line break.",
        "regexp_matches('Port 22', 'port \\d+', 'i') → true",
    ),
    matching("CaselessMatch(text: string, pattern: caseless regex) -> bool", "", "'Port' ~* '^p' → true"),
    matching(
        "glob(text: string, pattern: glob) -> bool",
        "Whether the whole text fits: `*` is any characters, `?` is one and `[a-c]` one of these. Usually written `text glob pattern`.",
        "'a/b.log' glob '*.log' → true",
    ),
    define(
        "regexp_escape(text: string) -> string",
        "The regular expression that matches just this text.",
        "regexp_escape('1+1') → \"1\\\\+1\"",
        |args| Ok(regex::escape(args.text(0)).into()),
    ),
    matching(
        "regexp_full_match(text: string, pattern: whole regex, [flags: string]) -> bool",
        "Whether the pattern matches the whole text.",
        "regexp_full_match('a1', '\\d') → false",
    ),
    define(
        "regexp_extract|regexp_substr(text: string, pattern: regex, [group: int], [flags: string]) -> string",
        "The first match, or that group of it. Null if there is none.",
        "regexp_extract('took=12ms', '=(\\d+)', 1) → \"12\"",
        |args| {
            let group = group_number(args)?;
            Ok(args.part(|text, args| {
                let mut groups = Groups::default();
                args.pattern().find(text, 0, &mut groups).then(|| Some(&text[groups.get(group)?]))?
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
    writing(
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

/// A function that says whether its pattern matches.
const fn matching(signature: &'static str, help: &'static str, example: &'static str) -> Definition {
    define(signature, help, example, |args| Ok(args.pattern().is_match(args.text(0)).into()))
        .on_columns(|args| args.matches())
        .is(Nature::Seeking)
}

fn group_number(args: &Args<'_, '_>) -> Result<usize, String> {
    let group = usize::try_from(args.int(2)).ok().filter(|group| *group < args.pattern().group_count());
    group.ok_or_else(|| format!("the pattern has no group {}", args.int(2)))
}

fn replace(args: &Args<'_, '_>, out: &mut String) -> Result<(), String> {
    let text = args.text(0);
    let mut copied = 0;
    args.pattern().each_match(text, |whole, groups| {
        out.push_str(&text[copied..whole.start]);
        copied = whole.end;
        expand(args, groups, out)
    })?;
    out.push_str(&text[copied..]);
    check_length(out.len())
}

/// Appends the replacement for one match.
fn expand(args: &Args<'_, '_>, groups: &Groups, out: &mut String) -> Result<(), String> {
    let mut chars = args.text(2).chars().peekable();
    while let Some(next) = chars.next() {
        let digit = chars.next_if(|digit| matches!(next, '\\' | '$') && digit.is_ascii_digit());
        match digit.and_then(|digit| digit.to_digit(10)) {
            Some(group) if group as usize >= args.pattern().group_count() => {
                return Err(format!("the pattern has no group {group}"));
            }
            Some(group) => out.push_str(groups.get(group as usize).map_or("", |found| &args.text(0)[found])),
            None => out.push(chars.next_if(|escaped| next == '\\' && matches!(escaped, '\\' | '$')).unwrap_or(next)),
        }
        check_length(out.len())?;
    }
    Ok(())
}
