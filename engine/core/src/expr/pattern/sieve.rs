//! Finds in one pass over a text which of many tests it may pass, so that only those need to be made.

use aho_corasick::{
    Anchored,
    automaton::{Automaton, StateID},
    dfa::DFA,
};
use arrow_array::StringViewArray;
use regex_syntax::hir::{Hir, HirKind, literal::Extractor};

/// A longer needle would hardly rule out more texts, and would make the automaton larger.
const LONGEST_NEEDLE: usize = 24;
/// How many places in a pattern are tried for its needles.
const MOST_PLACES: usize = 16;
/// Each step of the automaton waits for the one before, so this many texts go through it side by side.
const SIDE_BY_SIDE: usize = 4;

/// Texts of which a text must have one to pass some test. The case of ASCII letters doesn't count.
#[derive(Clone, Debug, PartialEq)]
pub struct Needles(Vec<Vec<u8>>);

impl Needles {
    /// `None` if one is empty, as every text has that.
    pub fn new<'t>(texts: impl IntoIterator<Item = &'t [u8]>) -> Option<Needles> {
        let shortened = |text: &[u8]| text[..text.len().min(LONGEST_NEEDLE)].to_ascii_lowercase();
        let mut needles: Vec<Vec<u8>> = texts.into_iter().map(shortened).collect();
        needles.sort();
        needles.dedup();
        needles.iter().all(|needle| !needle.is_empty()).then_some(Needles(needles))
    }

    /// The needles of a test that passes if any of these does.
    pub fn of_any(tests: impl IntoIterator<Item = Option<Needles>>) -> Option<Needles> {
        let all: Vec<Needles> = tests.into_iter().collect::<Option<_>>()?;
        Needles::new(all.iter().flat_map(|needles| &needles.0).map(Vec::as_slice))
    }

    /// The longer the shortest needle is, the fewer texts have one by chance.
    pub fn shortest(&self) -> usize {
        self.0.iter().map(Vec::len).min().unwrap_or(usize::MAX)
    }

    pub(super) fn of_syntax(syntax: &Hir) -> Option<Needles> {
        let openings = |syntax: &Hir| {
            Needles::new(Extractor::new().extract(syntax).literals()?.iter().map(|literal| literal.as_bytes()))
        };
        match syntax.kind() {
            HirKind::Capture(group) => Needles::of_syntax(&group.sub),
            HirKind::Alternation(options) => Needles::of_any(options.iter().map(Needles::of_syntax)),
            HirKind::Concat(parts) => {
                let places = 0..parts.len().min(MOST_PLACES);
                let found = places.filter_map(|place| openings(&Hir::concat(parts[place..].to_vec())));
                found.max_by_key(|needles| (needles.shortest(), std::cmp::Reverse(needles.0.len())))
            }
            _ => openings(syntax),
        }
    }
}

/// One automaton for the needles of many tests.
#[derive(Debug)]
pub struct Sieve {
    automaton: DFA,
    start: StateID,
    /// The test that each needle belongs to.
    owners: Vec<usize>,
}

impl Sieve {
    /// Fewer tests than this are made as quickly one by one.
    pub const FEWEST_TESTS: usize = 4;

    /// `None` if there are too many needles.
    pub fn new<'n>(tests: impl IntoIterator<Item = &'n Needles>) -> Option<Sieve> {
        const MOST_NEEDLES: usize = 20_000;
        let owned = tests.into_iter().enumerate().flat_map(|(test, all)| all.0.iter().map(move |one| (test, one)));
        let (owners, needles): (Vec<usize>, Vec<_>) = owned.unzip();
        if needles.len() > MOST_NEEDLES {
            return None;
        }
        let automaton = DFA::builder().ascii_case_insensitive(true).prefilter(false).build(needles).ok()?;
        Some(Sieve { start: automaton.start_state(Anchored::No).ok()?, automaton, owners })
    }

    /// Calls `found` with a test and a row whenever that row's text has one of the test's needles. The rows come in
    /// no fixed order, and may repeat.
    pub fn sift(&self, texts: &StringViewArray, rows: &[u32], mut found: impl FnMut(usize, u32)) {
        let automaton = &self.automaton;
        let mut step = |state: &mut StateID, byte: u8, row: u32| {
            *state = automaton.next_state(Anchored::No, *state, byte);
            if automaton.is_special(*state) {
                self.report(*state, &mut |test| found(test, row));
            }
        };
        let (groups, others) = rows.as_chunks::<SIDE_BY_SIDE>();
        for rows in groups {
            let texts = rows.map(|row| texts.value(row as usize).as_bytes());
            let mut states = [self.start; SIDE_BY_SIDE];
            let common = texts.iter().map(|text| text.len()).min().unwrap_or(0);
            let heads = texts.map(|text| &text[..common]);
            for bytes in (0..common).map(|at| heads.map(|head| head[at])) {
                (0..SIDE_BY_SIDE).for_each(|lane| step(&mut states[lane], bytes[lane], rows[lane]));
            }
            for ((text, mut state), row) in texts.into_iter().zip(states).zip(rows) {
                text[common..].iter().for_each(|byte| step(&mut state, *byte, *row));
            }
        }
        for row in others {
            let mut state = self.start;
            texts.value(*row as usize).bytes().for_each(|byte| step(&mut state, byte, *row));
        }
    }

    #[cold]
    fn report(&self, state: StateID, found: &mut dyn FnMut(usize)) {
        let count = if self.automaton.is_match(state) { self.automaton.match_len(state) } else { 0 };
        (0..count).for_each(|nth| found(self.owners[self.automaton.match_pattern(state, nth).as_usize()]));
    }
}
