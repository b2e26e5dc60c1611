//! Rewrites a regular expression for Java, whose `$`, `.`, `\d` and letter case all mean something else.

use std::fmt::Write;

use regex_syntax::{
    ParserBuilder,
    hir::{Class, Hir, HirKind, Look},
};

use crate::export::flink::verdict::{FlinkResult, refuse};

/// Classes that would take thousands of characters to write out.
const NAMED_CLASSES: [&str; 6] = [r"\w", r"\W", r"\d", r"\D", r"\s", r"\S"];

pub fn for_java(pattern: &str, flags: &str) -> FlinkResult<String> {
    let mut parser = ParserBuilder::new();
    parser
        .case_insensitive(flags.contains('i'))
        .multi_line(flags.contains('m'))
        .dot_matches_new_line(flags.contains('s'));
    let mut written = String::new();
    match parser.build().parse(pattern).ok().and_then(|tree| write(&tree, &mut written)) {
        Some(()) => Ok(written),
        None => refuse(format!("Java has no equal of the pattern `{pattern}`"), "use only the anchors ^, $ and \\b"),
    }
}

fn write(tree: &Hir, out: &mut String) -> Option<()> {
    match tree.kind() {
        HirKind::Empty => {}
        HirKind::Literal(literal) => str::from_utf8(&literal.0).ok()?.chars().for_each(|c| write_char(c, out)),
        HirKind::Class(class) => write_class(tree, class, out)?,
        HirKind::Look(look) => {
            *out += match look {
                Look::Start => r"\A",
                Look::End => r"\z",
                Look::StartLF => r"(?<![^\n])",
                Look::EndLF => r"(?![^\n])",
                Look::WordUnicode => r"(?U:\b)",
                Look::WordUnicodeNegate => r"(?U:\B)",
                _ => return None,
            }
        }
        HirKind::Repetition(repetition) => {
            let is_single = matches!(repetition.sub.kind(), HirKind::Class(_) | HirKind::Capture(_));
            *out += if is_single { "" } else { "(?:" };
            write(&repetition.sub, out)?;
            *out += if is_single { "" } else { ")" };
            match (repetition.min, repetition.max) {
                (0, None) => out.push('*'),
                (1, None) => out.push('+'),
                (min, max) => write!(out, "{{{min},{}}}", max.map(|max| max.to_string()).unwrap_or_default()).ok()?,
            }
            out.extend((!repetition.greedy).then_some('?'));
        }
        HirKind::Capture(capture) => {
            out.push('(');
            write(&capture.sub, out)?;
            out.push(')');
        }
        HirKind::Concat(parts) => parts.iter().try_for_each(|part| write(part, out))?,
        HirKind::Alternation(parts) => {
            for (index, part) in parts.iter().enumerate() {
                *out += if index == 0 { "(?:" } else { "|" };
                write(part, out)?;
            }
            out.push(')');
        }
    }
    Some(())
}

fn write_class(tree: &Hir, class: &Class, out: &mut String) -> Option<()> {
    if let Some(name) = NAMED_CLASSES.iter().find(|name| regex_syntax::parse(name).is_ok_and(|named| named == *tree)) {
        return write!(out, "(?U:{name})").ok();
    }
    let class = match class {
        Class::Unicode(class) => class.clone(),
        Class::Bytes(class) => class.to_unicode_class()?,
    };
    class.ranges().first()?;
    out.push('[');
    for range in class.ranges() {
        write_char(range.start(), out);
        if range.end() > range.start() {
            out.push('-');
            write_char(range.end(), out);
        }
    }
    out.push(']');
    Some(())
}

fn write_char(c: char, out: &mut String) {
    match c {
        _ if c.is_ascii_alphanumeric() || c == ' ' => out.push(c),
        _ if c.is_ascii_punctuation() => out.extend(['\\', c]),
        _ => _ = write!(out, "\\x{{{:x}}}", u32::from(c)),
    }
}
