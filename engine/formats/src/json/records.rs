//! Tells where JSON has its records: on its lines, at the top of a document, or in lists inside an object.

use std::io::Cursor;

use weir_core::event::json::{elements, member, members};

use super::{
    document::{EVERY_LIST, List, lists_in},
    is_event, nested_time,
};
use crate::{Diagnostic, ReadOptions, detect::Sample, layout::Body, stream::Stream};

/// How many of the lists that are passed over a warning names.
const LISTS_NAMED: usize = 5;

/// Finds where the sample has its records. A warning comes with it if the document has other lists, which are not read.
pub fn find_records(sample: Sample<'_>, options: &ReadOptions) -> (Body, Option<Diagnostic>) {
    if let Some(path) = &options.records {
        return (Body::JsonDocument(path.split('.').map(str::to_owned).collect()), None);
    }
    let text = sample.text.trim_start();
    if !text.starts_with('{') {
        let is_list = text.starts_with('[') && (sample.starts_like_json() || !text.lines().any(is_event));
        return (if is_list { Body::JsonDocument(Vec::new()) } else { Body::JsonLines }, None);
    }
    let is_named_lines = matches!(sample.ending, "jsonl" | "ndjson");
    let values = format!("[{text}");
    let mut values = elements(&values);
    let first = values.next().unwrap_or_default();
    let is_alone = values.next().is_none();
    let mut lines = text.lines().map(str::trim_end).filter(|line| !line.is_empty());
    let first_line = lines.next().unwrap_or_default();
    let lists = if first.contains('[') { lists_in(Box::new(Cursor::new(first.to_owned()))) } else { Vec::new() };
    if !lists.is_empty() {
        // An event may itself hold a list of objects. Where the time is tells them apart.
        let is_inside = lists.iter().any(|list| has_time(&list.first, options));
        let is_outside = has_time(first, options);
        let may_be_event =
            is_named_lines || !is_alone || (sample.is_live && sample.ending != "json" && is_event(first_line));
        if (is_inside && !is_outside) || (!may_be_event && (is_inside || !is_outside)) {
            return choose(&lists, options);
        }
    }
    let is_first_line_broken =
        first_line.len() > 1 && !first_line.ends_with(',') && (is_named_lines || lines.next().is_some_and(is_event));
    (if is_event(first_line) || is_first_line_broken { Body::JsonLines } else { Body::JsonDocument(Vec::new()) }, None)
}

/// Chooses again, from all of a document that is longer than the sample.
pub fn find_records_in_all(document: Stream, options: &ReadOptions) -> (Body, Option<Diagnostic>) {
    choose(&lists_in(document), options)
}

pub fn has_time(object: &str, options: &ReadOptions) -> bool {
    options.time.first().is_some_and(|time| member(object, time).is_some() || !nested_time(object, time).is_null())
}

/// Chooses the list of records: the longest, among the lists whose records have the time field. If all the lists beside
/// it hold the same kind of record, they are one collection that has been grouped, and all are read.
fn choose(lists: &[List], options: &ReadOptions) -> (Body, Option<Diagnostic>) {
    let is_any_timed = lists.iter().any(|list| has_time(&list.first, options));
    let candidates = || lists.iter().filter(|list| !is_any_timed || has_time(&list.first, options));
    let Some(longest) = candidates().max_by_key(|list| list.bytes) else {
        return (Body::JsonDocument(Vec::new()), None);
    };
    let parent = &longest.path[..longest.path.len() - 1];
    let is_beside = |list: &&List| list.path[..list.path.len() - 1] == *parent;
    let names =
        |list: &List| members(&list.first).map(|(name, _)| name.to_owned()).collect::<std::collections::BTreeSet<_>>();
    let beside = || lists.iter().filter(is_beside);
    let is_grouped = beside().count() > 1 && beside().all(|list| names(list) == names(longest));
    let every_list = [parent, &[EVERY_LIST.to_owned()]].concat();
    let path = if is_grouped { every_list.clone() } else { longest.path.clone() };
    let is_passed_over = |list: &&List| list.path != longest.path && !(is_grouped && is_beside(list));
    let others: Vec<_> =
        candidates().filter(is_passed_over).take(LISTS_NAMED).map(|list| list.path.join(".")).collect();
    let warning = (!others.is_empty()).then(|| {
        let message =
            format!("the records are taken from `{}`, and not from `{}`", path.join("."), others.join("`, `"));
        let help =
            format!("`records` names the list to read; `records: '{}'` reads every list there", every_list.join("."));
        Diagnostic::new("records", message).with_help(help)
    });
    (Body::JsonDocument(path), warning)
}
