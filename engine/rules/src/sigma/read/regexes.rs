//! Compiles a rule's regular expression, and finds text that its matches must have.

use regex::{Regex, RegexBuilder};
use regex_syntax::hir::{Class, Hir, HirKind};

use crate::sigma::matching::fold;

/// The expression, and texts in lower case of which each match has one. There are none if that cannot be told.
pub fn compile(written: &str, flags: &str) -> Result<(Regex, Vec<String>), String> {
    let flags: String = "ims".chars().filter(|flag| flags.contains(*flag)).collect();
    let source = if flags.is_empty() { from_pcre(written) } else { format!("(?{flags}){}", from_pcre(written)) };
    // A class such as `\w` has all of Unicode's letters, so repeating it takes room.
    let regex = RegexBuilder::new(&source).size_limit(64 << 20).build().map_err(|error| {
        let cause = error.to_string().lines().last().unwrap_or_default().replace("error: ", "");
        format!("this regular expression cannot be run: {cause}")
    })?;
    Ok((regex, regex_syntax::parse(&source).ok().and_then(|tree| clues(&tree)).unwrap_or_default()))
}

/// Escapes the signs that are plain in PCRE, which rules are written for, and special in the `regex` crate.
fn from_pcre(written: &str) -> String {
    let mut source = String::new();
    let mut class_start = None;
    let mut letters = written.char_indices();
    while let Some((at, letter)) = letters.next() {
        let rest = &written[at + letter.len_utf8()..];
        let up_to = |end: &str| rest.find(end).map(|length| &rest[..length + end.len()]);
        let copied = match (letter, class_start) {
            ('\\', _) if rest.starts_with(['p', 'P', 'x']) && rest[1..].starts_with('{') => up_to("}"),
            ('\\', _) if rest.starts_with(|next: char| "<>".contains(next) || !next.is_ascii()) => continue,
            ('\\', _) => rest.get(..1),
            ('{', None) => up_to("}").filter(|count| is_count(&count[..count.len() - 1])),
            ('[', Some(_)) if rest.starts_with(':') => up_to(":]"),
            _ => None,
        };
        let is_special = match class_start {
            None => matches!(letter, '{' | '}'),
            Some(_) => "[&~".contains(letter) || (letter == '-' && is_plain_dash(&written[..at], rest)),
        };
        if is_special && copied.is_none() {
            source.push('\\');
        }
        source.push(letter);
        source.extend(letters.by_ref().take(copied.map_or(0, |text| text.chars().count())).map(|(_, letter)| letter));
        class_start = match (letter, class_start) {
            ('[', None) => Some(at + 1 + usize::from(rest.starts_with('^'))),
            (']', Some(start)) if at > start => None,
            (_, start) => start,
        };
    }
    source
}

fn is_count(text: &str) -> bool {
    let (least, most) = text.split_once(',').unwrap_or((text, ""));
    least.parse::<u32>().is_ok() && most.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether a `-` in brackets stands beside a class such as `\w`, where it makes no range.
fn is_plain_dash(before: &str, after: &str) -> bool {
    ["\\w", "\\d", "\\s"].iter().any(|class| before.ends_with(class) || after.starts_with(class))
}

/// The text that a tree always matches, once that is in lower case.
fn exact(tree: &Hir) -> Option<String> {
    match tree.kind() {
        HirKind::Literal(literal) => Some(str::from_utf8(&literal.0).ok()?.chars().map(fold).collect()),
        // Under `(?i)` each letter is the class of its cases.
        HirKind::Class(Class::Unicode(class)) => {
            let mut letters = class.iter().flat_map(|range| range.start()..=range.end()).map(fold);
            letters.next().filter(|first| letters.all(|other| other == *first)).map(String::from)
        }
        _ => None,
    }
}

fn clues(tree: &Hir) -> Option<Vec<String>> {
    match tree.kind() {
        HirKind::Capture(group) => clues(&group.sub),
        HirKind::Repetition(repeated) if repeated.min > 0 => clues(&repeated.sub),
        HirKind::Alternation(branches) => Some(branches.iter().map(clues).collect::<Option<Vec<_>>>()?.concat()),
        HirKind::Concat(parts) => {
            let stretches = parts.split(|part| exact(part).is_none()).filter(|stretch| !stretch.is_empty());
            let stretches = stretches.map(|stretch| vec![stretch.iter().filter_map(exact).collect()]);
            let choices = stretches.chain(parts.iter().filter_map(clues));
            choices.max_by_key(|texts: &Vec<String>| texts.iter().map(String::len).min())
        }
        _ => exact(tree).map(|text| vec![text]),
    }
}
