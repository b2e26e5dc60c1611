//! The sample of possible worlds.
//!
//! A variable's value in each is a hash of the two, so formulas that were sampled apart still agree on what they share.
//! Its binary digits are drawn for 64 worlds at a time, and only as far as a comparison needs them.

use serde::{Deserialize, Serialize};

use super::{Variable, diagram::Connective};

/// How many worlds are sampled.
pub const WORLDS: usize = 4096;
const WORDS: usize = WORLDS / 64;
/// How many digits of a variable [`levels`] gives.
pub const LEVEL_BITS: u64 = 12;

/// A set of sampled worlds, with one bit for each world.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Worlds(Box<[u64]>);

/// One binary digit of a variable's value in each of 64 worlds, generated with SplitMix64.
#[inline]
fn digits(seed: u64, word: usize, depth: u64) -> u64 {
    let mut bits = seed.wrapping_add((word as u64 * 64 + depth).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}

/// The leading digits of a variable in each world.
pub fn levels(variable: Variable) -> Vec<u16> {
    let seed = variable.seed();
    let mut levels = vec![0; WORLDS];
    for (word, levels) in levels.chunks_mut(64).enumerate() {
        for bits in (0..LEVEL_BITS).map(|depth| digits(seed, word, depth)) {
            levels.iter_mut().enumerate().for_each(|(world, level)| *level = *level << 1 | (bits >> world & 1) as u16);
        }
    }
    levels
}

impl Worlds {
    pub fn all_or_none(is_true: bool) -> Worlds {
        Worlds(vec![if is_true { u64::MAX } else { 0 }; WORDS].into())
    }

    pub fn of(mut is_true: impl FnMut(usize) -> bool) -> Worlds {
        let word = |word: usize| (0..64).fold(0, |bits, world| bits | u64::from(is_true(word * 64 + world)) << world);
        Worlds((0..WORDS).map(word).collect())
    }

    /// The worlds in which `variable` is below `cut`.
    pub fn below(variable: Variable, cut: f64) -> Worlds {
        let seed = variable.seed();
        let cut = (cut * (u64::MAX as f64)) as u64;
        let word = |word: usize| {
            let mut below = 0;
            let mut undecided = u64::MAX;
            for depth in 0..64 {
                let own = digits(seed, word, depth);
                let of_cut = ((cut << depth) as i64 >> 63) as u64;
                below |= undecided & of_cut & !own;
                undecided &= !(own ^ of_cut);
                if undecided == 0 {
                    break;
                }
            }
            below
        };
        Worlds((0..WORDS).map(word).collect())
    }

    pub fn contains(&self, world: usize) -> bool {
        self.0[world / 64] >> (world % 64) & 1 == 1
    }

    pub fn not(&self) -> Worlds {
        Worlds(self.0.iter().map(|bits| !bits).collect())
    }

    pub fn joined(mut self, connective: Connective, other: &Worlds) -> Worlds {
        for (own, other) in self.0.iter_mut().zip(&other.0) {
            *own = if connective == Connective::And { *own & other } else { *own | other };
        }
        self
    }

    /// A set that agrees with `inside` in the worlds of `self`, and with `outside` in all other worlds.
    pub fn choose(mut self, inside: &Worlds, outside: &Worlds) -> Worlds {
        for (own, (inside, outside)) in self.0.iter_mut().zip(inside.0.iter().zip(&outside.0)) {
            *own = *own & inside | !*own & outside;
        }
        self
    }

    pub fn share(&self) -> f64 {
        f64::from(self.0.iter().map(|bits| bits.count_ones()).sum::<u32>()) / WORLDS as f64
    }
}
