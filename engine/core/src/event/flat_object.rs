//! Finds a member of a JSON object by searching for its name, which is several times as fast as passing the others.
//!
//! Without a backslash every quote opens or closes a string, and without an inner object every string before a colon
//! names one of the object's own members.

use fearless_simd::{Level, dispatch, prelude::*, u8x16};

use super::are_same_bytes;

const WORD: usize = 16;
/// For more names than this, one walk through the members is faster than a search for each.
const MOST_NAMES: usize = 4;

/// An object without an escape or an inner object.
pub struct FlatObject<'a>(&'a [u8]);

/// A bit for each of the [`WORD`] bytes from `at` on that is `sought`.
#[inline(always)]
fn places_of(sought: u8, bytes: &[u8], at: usize) -> u32 {
    let word = &bytes[at..at + WORD];
    dispatch!(Level::baseline(), simd => u8x16::from_slice(simd, word).simd_eq(sought).to_bitmask()) as u32
}

impl<'a> FlatObject<'a> {
    /// `None` unless the text is such an object, and these names can be sought in it.
    #[inline]
    pub fn of(text: &'a str, names: &[impl AsRef<str>]) -> Option<FlatObject<'a>> {
        let bytes = text.as_bytes();
        // What follows a closing quote cannot begin such a name, so the quote before it opens a string.
        let can_be_sought = |name: &str| {
            let is_plain_start = |first: u8| first > b' ' && !matches!(first, b',' | b':' | b']' | b'}');
            name.bytes().next().is_some_and(is_plain_start) && name.len() + 1 + WORD <= bytes.len()
        };
        let are_few = (1..=MOST_NAMES).contains(&names.len());
        (are_few && bytes.first() == Some(&b'{') && names.iter().all(|name| can_be_sought(name.as_ref())))
            .then_some(())?;
        let is_plain = |at: usize| places_of(b'{', bytes, at) | places_of(b'\\', bytes, at) == 0;
        let last = bytes.len() - WORD;
        ((1..last).step_by(WORD).all(is_plain) && is_plain(last)).then_some(FlatObject(bytes))
    }

    /// The place just after the name of the last member that has it.
    #[inline]
    pub fn after_name(&self, name: &str) -> Option<usize> {
        let bytes = self.0;
        let closing = name.len() + 1;
        let mut at = bytes.len() - closing - WORD;
        loop {
            let mut openings = places_of(b'"', bytes, at) & places_of(b'"', bytes, at + closing);
            while let Some(last) = openings.checked_ilog2() {
                openings ^= 1 << last;
                let (quoted, rest) = bytes[at + last as usize..].split_at(closing + 1);
                if are_same_bytes(&quoted[1..closing], name.as_bytes())
                    && rest.trim_ascii_start().first() == Some(&b':')
                    && !name.contains('"')
                {
                    return Some(bytes.len() - rest.len());
                }
            }
            at = at.checked_sub(1)?.saturating_sub(WORD - 1);
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::event::json;

    #[test]
    fn a_search_finds_the_member_that_a_walk_does() {
        let mut random = fastrand::Rng::with_seed(1);
        let names = ["a", "id", ",", ": ", "", "a longer name than a word", "a\":\"id", "é"];
        let values = ["1", "-2.5e3", "null", r#""a""#, r#"":id""#, r#"["a", "id"]"#, r#""x\"id\":""#, r#"{"id":7}"#];
        for _ in 0..5_000 {
            let mut pick = |all: &[&'static str]| all[random.usize(..all.len()).min(random.usize(..all.len() + 4))];
            let space = pick(&["", "", " "]);
            let members = (0..pick(&["", "..", "....", "......."]).len())
                .map(|_| format!("{}{space}:{space}{}", json::text_of(&pick(&names).into()), pick(&values)));
            let object = format!("{{{space}{}{space}}}", members.collect::<Vec<_>>().join(","));
            for name in names {
                let walked = json::members(&object).filter(|(own, _)| json::unquote(own) == name).last();
                assert_eq!(json::member(&object, name), walked.map(|(_, value)| value), "{name} in {object}");
            }
        }
    }
}
