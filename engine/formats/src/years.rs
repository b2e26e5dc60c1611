//! Gives years to several files whose times have none.
//!
//! A log and its rotated copies are one series, read oldest first, so that its year rolls over as within one file.
//! Several series, such as those of several hosts, are placed so that they lie close together.

use std::{cmp::Reverse, sync::LazyLock};

use indexmap::IndexMap;
use regex::Regex;
use weir_core::event::{Micros, time::DAY};

use super::stream::unpacked_name;

/// The files' indices by series, each oldest first.
pub fn series<'a>(names: impl Iterator<Item = &'a str>) -> Vec<Vec<usize>> {
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\.([0-9]{1,3})(\.log)?$").expect("it is valid"));
    static DATE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"[-_.]?(19|20)[0-9]{2}[-/]?(0[1-9]|1[0-2])([-/]?[0-9]{2})?(-[0-9]{10})?").expect("it is valid")
    });
    let mut series = IndexMap::<String, Vec<_>>::new();
    for (index, name) in names.map(unpacked_name).enumerate() {
        let undated = DATE.replace_all(name, "");
        let dates: Vec<&str> = DATE.find_iter(name).map(|date| date.as_str()).collect();
        let number: Option<u16> = NUMBER.captures(&undated).and_then(|parts| parts[1].parse().ok());
        let age = (dates.is_empty(), dates, Reverse(number), index);
        series.entry(NUMBER.replace(&undated, "$2").into_owned()).or_default().push(age);
    }
    let oldest_first = |mut files: Vec<(bool, Vec<&str>, _, usize)>| {
        files.sort();
        files.into_iter().map(|(.., index)| index).collect()
    };
    series.into_values().map(oldest_first).collect()
}

/// Given the earliest and latest time of series that all start in one year: those that start before the time that
/// this gives belong to the next year. As within a file, a step back of less than three months is taken as it is.
pub fn new_year_before(mut spans: Vec<(Micros, Micros)>) -> Option<Micros> {
    spans.sort_unstable();
    let first = spans.first()?.0;
    let last = spans.iter().map(|(_, latest)| *latest).max()?;
    let lengths = spans.iter().scan(Micros::MIN, |moved_end, (start, end)| {
        let length = last.max(*moved_end) - start;
        *moved_end = (*moved_end).max(end + 365 * DAY);
        Some((length, *start))
    });
    lengths.min().filter(|(length, _)| length + 92 * DAY < last - first).map(|(_, start)| start)
}
