//! Finds which of many literals a text has, at a cost that hardly depends on how many there are.
//!
//! Each literal is filed under its rarest few consecutive bytes, its gram. A text's grams are looked up in a table of
//! bits, and only where one is set are literals compared. Unlike the states of an automaton, these look-ups don't wait
//! for one another, and the table of a whole rule collection fits in the processor's cache.

use foldhash::HashMap;

use super::Mark;

/// Where in a text a literal must stand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Anchor {
    Whole,
    Start,
    End,
    Anywhere,
}

impl Anchor {
    pub fn new(is_at_start: bool, is_at_end: bool) -> Anchor {
        match (is_at_start, is_at_end) {
            (true, true) => Anchor::Whole,
            (true, false) => Anchor::Start,
            (false, true) => Anchor::End,
            (false, false) => Anchor::Anywhere,
        }
    }

    pub fn finds(self, literal: &str, text: &str) -> bool {
        match self {
            Anchor::Whole => text == literal,
            Anchor::Start => text.starts_with(literal),
            Anchor::End => text.ends_with(literal),
            Anchor::Anywhere => text.contains(literal),
        }
    }
}

/// A literal has the widest of these grams that fits in it.
const WIDTHS: [usize; 4] = [8, 4, 2, 1];
/// Follows a text that is searched, so that a word can be read at each of its bytes.
pub const PADDING: &str = "\0\0\0\0\0\0\0";

struct Entry {
    gram: u64,
    /// Where the gram stands in the literal.
    offset: usize,
    literal: Box<[u8]>,
    anchor: Anchor,
    mark: Mark,
}

/// The literals whose grams have one width.
struct Sieve {
    /// Keeps a gram's bytes of a word.
    mask: u64,
    /// Turns a hash into the number of a bit.
    shift: u32,
    /// About one word for each literal, so that a gram of no literal seldom finds its bit set.
    bits: Vec<u64>,
    /// For each of those words, where its entries begin.
    starts: Vec<u32>,
    entries: Vec<Entry>,
}

#[derive(Default)]
pub struct Literals {
    whole: HashMap<Box<[u8]>, Mark>,
    sieves: Vec<Sieve>,
}

impl Literals {
    /// Only a literal that is a whole text may be empty.
    pub fn new(literals: &[(Anchor, &str, Mark)]) -> Literals {
        let (whole, parts): (Vec<_>, Vec<_>) =
            literals.iter().copied().partition(|(anchor, ..)| *anchor == Anchor::Whole);
        let width_of = |literal: &str| WIDTHS.into_iter().find(|width| *width <= literal.len());
        let sieves = WIDTHS.into_iter().filter_map(|width| {
            let own: Vec<_> =
                parts.iter().copied().filter(|(_, literal, _)| width_of(literal) == Some(width)).collect();
            (!own.is_empty()).then(|| Sieve::new(width, &own))
        });
        let whole = whole.into_iter().map(|(_, literal, mark)| (literal.as_bytes().into(), mark)).collect();
        Literals { whole, sieves: sieves.collect() }
    }

    /// Gives the mark of each literal in a text that ends with the [`PADDING`], perhaps more than once.
    #[inline]
    pub fn find(&self, padded: &[u8], mut found: impl FnMut(Mark)) {
        let text = &padded[..padded.len() - PADDING.len()];
        if let Some(mark) = self.whole.get(text) {
            found(*mark);
        }
        for sieve in &self.sieves {
            for (at, word) in padded.array_windows().enumerate() {
                let gram = u64::from_le_bytes(*word) & sieve.mask;
                let bit = bit_of(gram, sieve.shift);
                if sieve.bits[bit / 64] >> (bit % 64) & 1 == 1 {
                    sieve.compare(bit / 64, gram, text, at, &mut found);
                }
            }
        }
    }
}

#[inline]
fn bit_of(gram: u64, shift: u32) -> usize {
    (gram.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> shift) as usize
}

impl Sieve {
    fn new(width: usize, literals: &[(Anchor, &str, Mark)]) -> Sieve {
        let word_of = |gram: &[u8]| gram.iter().rev().fold(0, |word, byte| word << 8 | u64::from(*byte));
        let mut uses = HashMap::<u64, u32>::default();
        for gram in literals.iter().flat_map(|(_, literal, _)| literal.as_bytes().windows(width)) {
            *uses.entry(word_of(gram)).or_default() += 1;
        }
        let entry = |&(anchor, literal, mark): &(Anchor, &str, Mark)| {
            let grams = literal.as_bytes().windows(width).map(word_of).enumerate();
            let (offset, gram) = grams.min_by_key(|(_, gram)| uses[gram]).expect("a literal is as long as its gram");
            // A gram that has been chosen counts for more, so that like literals spread over their grams.
            uses.entry(gram).and_modify(|uses| *uses += 4);
            Entry { gram, offset, literal: literal.as_bytes().into(), anchor, mark }
        };
        let mut entries: Vec<Entry> = literals.iter().map(entry).collect();
        let words = entries.len().next_power_of_two().max(64);
        let shift = 64 - (words * 64).ilog2();
        entries.sort_by_key(|entry| bit_of(entry.gram, shift));
        let mut bits = vec![0; words];
        for bit in entries.iter().map(|entry| bit_of(entry.gram, shift)) {
            bits[bit / 64] |= 1 << (bit % 64);
        }
        let start = |word| entries.partition_point(|entry| bit_of(entry.gram, shift) / 64 < word) as u32;
        Sieve { mask: u64::MAX >> (64 - 8 * width), shift, bits, starts: (0..=words).map(start).collect(), entries }
    }

    /// Compares the literals of one word of bits with the text that has `gram` at `at`.
    #[inline(never)]
    fn compare(&self, word: usize, gram: u64, text: &[u8], at: usize, found: &mut impl FnMut(Mark)) {
        let entries = &self.entries[self.starts[word] as usize..self.starts[word + 1] as usize];
        for entry in entries.iter().filter(|entry| entry.gram == gram && entry.offset <= at) {
            let start = at - entry.offset;
            let end = start + entry.literal.len();
            let is_in_place = match entry.anchor {
                Anchor::Start => start == 0,
                Anchor::End => end == text.len(),
                Anchor::Anywhere | Anchor::Whole => true,
            };
            if is_in_place && text.get(start..end) == Some(&entry.literal) {
                found(entry.mark);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn it_finds_what_a_search_for_each_literal_finds() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut text = |most: usize| -> String {
            let length = rng.usize(1..most);
            (0..length).map(|_| ['a', 'a', 'b', 'b', '\0', 'é'][rng.usize(..6)]).collect()
        };
        let anchors = [Anchor::Whole, Anchor::Start, Anchor::End, Anchor::Anywhere];
        let texts: BTreeSet<String> = (0..300).map(|_| text(11)).collect();
        let all = texts.iter().flat_map(|literal| anchors.map(|anchor| (anchor, literal.as_str())));
        let all: Vec<_> = all.zip(0..).map(|((anchor, literal), mark)| (anchor, literal, mark)).collect();
        let literals = Literals::new(&all);
        for searched in (0..200).map(|_| text(40)).chain(texts.iter().cloned()) {
            let mut found = BTreeSet::new();
            literals.find(format!("{searched}{PADDING}").as_bytes(), |mark| _ = found.insert(mark));
            let expected = all.iter().filter(|(anchor, literal, _)| anchor.finds(literal, &searched));
            assert_eq!(found, expected.map(|(.., mark)| *mark).collect(), "{searched:?}");
        }
    }
}
