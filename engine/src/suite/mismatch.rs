//! How the results on one port differ from those expected.

use similar::{Algorithm, DiffTag, capture_diff_slices, group_diff_ops};
use weir_core::event::{Micros, json, time::format_instant};

use super::{
    ends::Row,
    line::{self, Line, When, canonical},
};

/// How many unchanged results are shown around a change.
const CONTEXT: usize = 2;

/// A port whose results are not the expected ones.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mismatch {
    /// The name of the sink, node or `node.port` whose results differ.
    pub port: String,
    /// How many events the test expects there.
    pub expected_count: usize,
    /// What it gave, as lines of a tests file.
    pub got: Vec<String>,
    /// Lines that start with `-` (expected, but missing), `+` (not expected), `?` (what differs between those two),
    /// `@` (results left out) or a space (as expected).
    pub diff: Vec<String>,
}

/// A time, unless times aren't compared, and an event's JSON.
type Entry<'a> = (Option<Micros>, &'a str);

impl Mismatch {
    pub(super) fn between(port: &str, expected: &[Line], got: &[Row]) -> Option<Mismatch> {
        let is_timed = expected.first().is_none_or(|line| line.when != When::Unsaid);
        let mut previous = None;
        let mut entry = |when: When| is_timed.then(|| *previous.insert(when.after(previous)));
        let old: Vec<Entry<'_>> = expected.iter().map(|line| (entry(line.when), &*line.json)).collect();
        let new: Vec<Entry<'_>> = got.iter().map(|row| (is_timed.then_some(row.key.time), &*row.json)).collect();
        let [old_meanings, new_meanings] =
            [&old, &new].map(|entries| entries.iter().map(|(time, json)| (*time, canonical(json))).collect::<Vec<_>>());
        if old_meanings == new_meanings {
            return None;
        }
        let mut diff = Vec::new();
        let mut shown_to = 0;
        let skipped = |count: usize| (count > 0).then(|| format!("@ {count} more as expected"));
        let marked = |mark: char| move |(time, json): &Entry<'_>| format!("{mark} {}", line::written(*time, json));
        let changes = capture_diff_slices(Algorithm::Myers, &old_meanings, &new_meanings);
        for change in group_diff_ops(changes, CONTEXT).into_iter().flatten() {
            let before = &old[change.old_range()];
            let after = &new[change.new_range()];
            diff.extend(skipped(change.old_range().start.saturating_sub(shown_to)));
            shown_to = shown_to.max(change.old_range().end);
            match change.tag() {
                DiffTag::Equal => diff.extend(after.iter().map(marked(' '))),
                _ if before.len() == after.len() => {
                    for (before, after) in before.iter().zip(after) {
                        diff.extend([marked('-')(before), marked('+')(after)].into_iter().chain(hint(before, after)));
                    }
                }
                _ => diff.extend(before.iter().map(marked('-')).chain(after.iter().map(marked('+')))),
            }
        }
        diff.extend(skipped(old.len() - shown_to));
        let got = new.iter().map(|(time, json)| line::written(*time, json)).collect();
        Some(Mismatch { port: port.to_owned(), expected_count: old.len(), got, diff })
    }
}

/// Names what differs between two results, if they have anything in common.
fn hint((old_time, old): &Entry<'_>, (new_time, new): &Entry<'_>) -> Option<String> {
    let names: indexmap::IndexSet<_> =
        json::members(old).chain(json::members(new)).map(|(name, _)| json::unquote(name)).collect();
    let of_field = |name: &str| {
        let [old, new] = [old, new].map(|event| json::member(event, name).map_or("nothing".to_owned(), canonical));
        (old != new).then(|| format!("{name}: {old} → {new}"))
    };
    let mut changes: Vec<String> = names.iter().filter_map(|name| of_field(name)).collect();
    let is_alike = changes.len() < names.len();
    let times = old_time.zip(*new_time).filter(|(old, new)| old != new);
    changes.extend(times.map(|(old, new)| format!("the time: {} → {}", format_instant(old), format_instant(new))));
    is_alike.then(|| format!("? {}", changes.join(", ")))
}
