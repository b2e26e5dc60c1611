//! Tables that describe themselves in lines beginning with `#`: Zeek's logs, and the W3C's, which IIS and others write.

use weir_core::event::Type;

use super::{Dialect, Splitter, Table, header::named_headings, sections::Frame};
use crate::{Quotes, ReadOptions};

fn directives(text: &str) -> impl Iterator<Item = &str> {
    text.lines().take_while(|line| line.starts_with('#') || line.trim().is_empty())
}

/// Whether the text begins with directives that name its columns.
pub fn has_directives(text: &str) -> bool {
    directives(text).any(|line| listed_fields(line).is_some())
}

/// The separator and the items of one of Zeek's directives, in which the first separator follows the name.
fn zeek_list<'a>(line: &'a str, name: &str) -> Option<(u8, Vec<&'a str>)> {
    let list = line.strip_prefix(name)?;
    let separator = list.bytes().next().filter(|byte| b"\t,;|".contains(byte))?;
    Some((separator, list[1..].trim_end().split(char::from(separator)).collect()))
}

/// The names in a directive that gives the columns.
pub(super) fn listed_fields(line: &str) -> Option<Vec<&str>> {
    let Some(list) = line.strip_prefix("#Fields:").map(str::trim) else { return Some(zeek_list(line, "#fields")?.1) };
    Some(if list.contains(',') { list.split(',').map(str::trim).collect() } else { list.split_whitespace().collect() })
}

/// The table that a text's directives describe, or `None` unless it [has directives](has_directives).
pub(super) fn described_table(text: &str, options: &ReadOptions) -> Option<Table> {
    let (index, line) = directives(text).enumerate().find(|(_, line)| listed_fields(line).is_some())?;
    let mut headings = named_headings(listed_fields(line)?.into_iter(), options);
    let first_row = text.lines().nth(directives(text).count()).unwrap_or(line);
    let (separator, quotes, nulls): (_, _, &[&str]) = match zeek_list(line, "#fields") {
        Some((separator, _)) => (separator, Quotes::None, &["-", "(empty)"]),
        None if first_row.contains('\t') => (b'\t', Quotes::Doubled, &["-"]),
        None => (if line.contains(',') { b',' } else { b' ' }, Quotes::Doubled, &["-"]),
    };
    let types = directives(text).find_map(|line| zeek_list(line, "#types")).map(|(_, types)| types);
    for (heading, name) in headings.iter_mut().zip(types.unwrap_or_default()) {
        heading.ty = match name {
            "bool" => Some(Type::Bool),
            "double" | "interval" | "time" => Some(Type::Float),
            "int" | "port" => Some(Type::Int),
            // A count may be too large for an int.
            "count" => None,
            _ => Some(Type::String),
        };
    }
    let dialect = Dialect::guessed(options.separator.unwrap_or(separator));
    let dialect = Dialect { quotes: options.quotes.unwrap_or(quotes), ..dialect };
    let frame = Frame { first_data_line: index as u64 + 2, has_directives: true, nulls, ..Frame::default() };
    Some(Table { splitter: Splitter::Csv { dialect, frame }, headings })
}
