//! Random numbers that are looked up by position rather than drawn in turn. They are the same on every machine.

use weir_core::event::GroupKey;

/// The length of a random walk, and so of a generator.
pub const MAX_EVENTS: u64 = 1 << WALK_LEVELS;
const WALK_LEVELS: u32 = 40;

/// 64 random bits, from which any number of others derive.
#[derive(Clone, Copy)]
pub struct Random(u64);

impl Random {
    pub fn new(seed: i64) -> Random {
        Random(0).at(seed as u64)
    }

    /// The random numbers for the field with this name. Each field has its own, so adding or moving a field changes no
    /// other.
    pub fn named(self, name: impl AsRef<[u8]>) -> Random {
        self.at(GroupKey::stable_hash(name.as_ref()))
    }

    /// SplitMix64's output at a position.
    #[inline]
    pub fn at(self, position: u64) -> Random {
        let mut bits = self.0.wrapping_add(position.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        Random(bits ^ (bits >> 31))
    }

    #[inline]
    pub fn below(self, bound: u64) -> u64 {
        ((u128::from(self.0) * u128::from(bound)) >> 64) as u64
    }

    /// A whole number from `min` to `max`, both included.
    #[inline]
    pub fn between(self, min: i64, max: i64) -> i64 {
        min.wrapping_add(max.abs_diff(min).checked_add(1).map_or(self.0, |count| self.below(count)) as i64)
    }

    /// A number that is at least 0 and less than 1.
    #[inline]
    pub fn share(self) -> f64 {
        (self.0 >> 11) as f64 / (1_u64 << 53) as f64
    }

    /// Standard normal, by the Box-Muller transform.
    pub fn normal(self) -> f64 {
        (-2.0 * libm::log(1.0 - self.share())).sqrt() * libm::cos(std::f64::consts::TAU * self.at(0).share())
    }

    /// Where a walk from 0 stands after `steps` steps of standard deviation 1.
    ///
    /// The walk's end is drawn first, then the middle of each half that holds `steps`, so no earlier step is needed.
    pub fn walk(self, steps: u64) -> f64 {
        let mut spread = (MAX_EVENTS as f64).sqrt();
        let mut from = 0;
        let mut at_from = 0.0;
        let mut at_to = spread * self.at(MAX_EVENTS).bell();
        spread /= 2.0;
        for level in (steps.trailing_zeros()..WALK_LEVELS).rev() {
            let middle = from + (1 << level);
            let at_middle = (at_from + at_to) / 2.0 + spread * self.at(middle).bell();
            if steps >= middle {
                from = middle;
                at_from = at_middle;
            } else {
                at_to = at_middle;
            }
            spread *= std::f64::consts::FRAC_1_SQRT_2;
        }
        at_from
    }

    /// Nearly standard normal, and cheap: four uniform numbers added up.
    #[inline]
    fn bell(self) -> f64 {
        let sum: u32 = [0, 16, 32, 48].into_iter().map(|shift| u32::from((self.0 >> shift) as u16)).sum();
        (f64::from(sum) / f64::from(u16::MAX) - 2.0) * 3_f64.sqrt()
    }
}
