//! Regular expressions, which `like` patterns and globs become too.

mod sieve;
mod straight;
#[cfg(test)]
mod tests;

use std::{
    ops::Range,
    sync::{
        OnceLock,
        atomic::{AtomicUsize, Ordering},
    },
};

use regex::{CaptureLocations, Regex, RegexBuilder};
use regex_syntax::hir::Hir;

pub use self::sieve::{Needles, Sieve};
use self::straight::Straight;

/// A compiled regular expression that many threads can use at full speed.
#[derive(Debug)]
pub struct Pattern {
    regex: Regex,
    flags: String,
    /// Only the first thread to use a regex gets its scratch space without a lock, so each thread uses a copy.
    copies: [OnceLock<Regex>; 16],
    straight: OnceLock<Option<Straight>>,
}

/// Where the groups of the last match lie. Group 0 is the whole match.
#[derive(Default)]
pub struct Groups {
    /// The start and the end of each group, unless the library made the match.
    bounds: smallvec::SmallVec<[usize; 8]>,
    of_library: Option<CaptureLocations>,
}

impl Groups {
    #[inline]
    pub fn get(&self, group: usize) -> Option<Range<usize>> {
        match self.bounds.get(2 * group..2 * group + 2) {
            Some(bounds) => Some(bounds[0]..bounds[1]),
            None => self.of_library.as_ref()?.get(group).map(|(start, end)| start..end),
        }
    }
}

impl Pattern {
    /// Of the `flags`, `i` ignores case, `m` makes `^` and `$` match at each line, and `s` lets `.` match a line break.
    pub fn new(text: &str, flags: &str) -> Result<Pattern, regex::Error> {
        let mut builder = RegexBuilder::new(text);
        builder.case_insensitive(flags.contains('i')).multi_line(flags.contains('m'));
        let regex = builder.dot_matches_new_line(flags.contains('s')).build()?;
        Ok(Pattern { flags: flags.to_owned(), ..Pattern::from(regex) })
    }

    /// The library's regex, for the calling thread.
    #[inline]
    pub fn regex(&self) -> &Regex {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        thread_local! {
            static THREAD: usize = THREADS.fetch_add(1, Ordering::Relaxed);
        }
        self.copies[THREAD.with(|thread| *thread) % self.copies.len()].get_or_init(|| self.regex.clone())
    }

    /// The expression as it was written.
    pub fn as_str(&self) -> &str {
        self.regex.as_str()
    }

    /// How many groups it has, counting the whole match.
    #[inline]
    pub fn group_count(&self) -> usize {
        self.regex.captures_len()
    }

    fn syntax(&self) -> Option<Hir> {
        let mut builder = regex_syntax::ParserBuilder::new();
        builder.case_insensitive(self.flags.contains('i')).multi_line(self.flags.contains('m'));
        builder.dot_matches_new_line(self.flags.contains('s')).build().parse(self.regex.as_str()).ok()
    }

    #[inline]
    fn straight(&self) -> Option<&Straight> {
        self.straight.get_or_init(|| Straight::of(&self.syntax()?, self.group_count())).as_ref()
    }

    #[inline]
    pub fn is_match(&self, text: &str) -> bool {
        let straight = self.straight().filter(|straight| straight.knows_where_to_start());
        let found = straight.and_then(|straight| straight.find(text.as_bytes(), 0, &mut []).ok());
        found.unwrap_or_else(|| self.regex().is_match(text))
    }

    /// Whether there is a match that starts at `from` or later. If so, `groups` has the first.
    #[inline]
    pub fn find(&self, text: &str, from: usize, groups: &mut Groups) -> bool {
        if let Some(straight) = self.straight() {
            if groups.bounds.is_empty() {
                groups.bounds.resize(2 * straight.groups, 0);
            }
            if let Ok(is_found) = straight.find(text.as_bytes(), from, &mut groups.bounds) {
                return is_found;
            }
        }
        groups.bounds.clear();
        let found = groups.of_library.get_or_insert_with(|| self.regex.capture_locations());
        self.regex().captures_read_at(found, text, from).is_some()
    }

    /// Calls `each` with every match, from left to right.
    pub fn each_match<E>(
        &self,
        text: &str,
        mut each: impl FnMut(Range<usize>, &Groups) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut groups = Groups::default();
        let mut from = 0;
        let mut last_end = None;
        while from <= text.len()
            && self.find(text, from, &mut groups)
            && let Some(whole) = groups.get(0)
        {
            // No empty match counts right after another match.
            if whole.is_empty() && last_end == Some(whole.end) {
                from += text[from..].chars().next().map_or(1, char::len_utf8);
                continue;
            }
            from = whole.end;
            last_end = Some(from);
            each(whole, &groups)?;
        }
        Ok(())
    }

    /// Texts of which every match has one, if there are such.
    pub fn needles(&self) -> Option<Needles> {
        Needles::of_syntax(&self.syntax()?)
    }
}

/// The regex must have been built without flags.
impl From<Regex> for Pattern {
    fn from(regex: Regex) -> Pattern {
        Pattern { regex, flags: String::new(), copies: Default::default(), straight: OnceLock::new() }
    }
}
