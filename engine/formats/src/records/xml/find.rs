//! Tells whether a text is XML, and which of its elements are the records.

use super::Element;
use crate::{
    Diagnostic, Format, ReadOptions,
    detect::Sample,
    records::{cursor::Fault, windows},
};

pub struct Found {
    /// The name of the records' elements.
    pub name: String,
    /// Whether more text could not change that.
    pub is_sure: bool,
    /// Whether the first record has ended.
    pub has_record: bool,
    pub is_windows: bool,
    pub warning: Option<Diagnostic>,
}

/// `None` if the text is not XML. With `is_message`, a root that has fields of its own is the one record.
pub fn find_records(sample: Sample<'_>, is_message: bool, options: &ReadOptions) -> Option<Found> {
    let text = sample.text.trim_start();
    let is_given = options.format == Some(Format::Xml);
    let is_other = options.format.is_some() || options.regex.is_some() || options.record_start.is_some();
    let begins_with_tag =
        text.strip_prefix('<').is_some_and(|tag| tag.starts_with(|c: char| c.is_alphabetic() || "?!".contains(c)));
    if !is_given && (is_other || !begins_with_tag) {
        return None;
    }
    let (top, outcome) = Element::parse(text);
    let none = Element::default();
    let root = top.children.first().unwrap_or(&none);
    // A log's lines may begin with a word in angle brackets, but then text follows that nothing closes.
    let is_sound = !matches!(outcome, Err(Fault::Invalid(_)))
        && top.text.trim().is_empty()
        && (root.text.trim().is_empty() || !root.is_open)
        && (root.is_structured() || root.is_open && !sample.is_whole);
    if !(is_given || text.starts_with("<?xml") || sample.ending == "xml" || is_sound) {
        return None;
    }
    let found = |record: &Element, is_sure| Found {
        name: record.name.clone(),
        is_sure,
        has_record: !record.is_open && !record.name.is_empty(),
        is_windows: windows::is_event(record),
        warning: None,
    };
    if let Some(path) = &options.records {
        let name = super::local(path.rsplit(['.', '/']).next().unwrap_or(path));
        let first = descendants(&top).into_iter().find(|element| element.name == name);
        let missing = Diagnostic::new("records", format!("there is no element <{name}>"));
        let warning = (first.is_none() && sample.is_whole).then_some(missing);
        return Some(Found { name: name.to_owned(), warning, ..found(first.unwrap_or(&none), true) });
    }
    if top.children.len() > 1 || windows::is_event(root) {
        return Some(found(root, true));
    }
    let mut list = root;
    while let Some(item) = only_item(list) {
        if list.children.len() > 1 {
            return Some(found(item, true));
        }
        list = item;
    }
    if let Some(record) = most_repeated(root).filter(|_| !is_message) {
        let message = format!("the <{}> elements are the events, and what is around them is left out", record.name);
        let warning = Diagnostic::new("records", message).with_help("`records` names the element".to_owned());
        return Some(Found { warning: Some(warning), ..found(record, true) });
    }
    // A list of one record is told from a record with one part by its name, as in <orders><order>.
    let is_list =
        |item: &&Element| root.attributes.is_empty() || root.name.to_lowercase().contains(&item.name.to_lowercase());
    Some(found(only_item(root).filter(is_list).unwrap_or(root), !root.is_open && !root.name.is_empty()))
}

/// The first child, if all have one name and it has parts of its own.
fn only_item(list: &Element) -> Option<&Element> {
    let first = list.children.first()?;
    (first.is_structured() && list.children.iter().all(|child| child.name == first.name)).then_some(first)
}

/// Level by level.
fn descendants(top: &Element) -> Vec<&Element> {
    let mut all = vec![top];
    let mut next = 0;
    while let Some(element) = all.get(next).copied() {
        all.extend(&element.children);
        next += 1;
    }
    all
}

/// One of the elements with parts that repeat most often in the outermost element in which any do.
fn most_repeated(root: &Element) -> Option<&Element> {
    descendants(root).into_iter().find_map(|parent| {
        let mut counts = indexmap::IndexMap::<&str, (usize, &Element)>::new();
        for child in parent.children.iter().filter(|child| child.is_structured()) {
            counts.entry(&child.name).or_insert((0, child)).0 += 1;
        }
        counts.into_values().rev().max_by_key(|(count, _)| *count).filter(|(count, _)| *count > 1).map(|(_, one)| one)
    })
}
