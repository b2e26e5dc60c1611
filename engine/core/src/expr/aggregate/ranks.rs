//! Counted values in ascending order, for finding the one at any rank while they change.

use crate::event::Value;

/// A change moves the entries of one block, and recounts the blocks after it.
const BLOCK: usize = 64;

#[derive(Debug)]
pub struct Ranks {
    /// Each block, with the number of values before it. None is empty.
    blocks: Vec<(u64, Block)>,
    len: u64,
}

/// Distinct values, each with the number of values before it in the block.
type Block = Vec<(u64, Value<'static>)>;

impl Ranks {
    /// `counts` are in ascending order.
    pub fn of(counts: &[(Value<'_>, u64)]) -> Ranks {
        let mut ranks = Ranks { blocks: Vec::new(), len: 0 };
        for counts in counts.chunks(BLOCK) {
            let start = ranks.len;
            let entry = |(value, times): &(Value<'_>, u64)| {
                ranks.len += times;
                (ranks.len - times - start, value.clone().into_owned())
            };
            ranks.blocks.push((start, counts.iter().map(entry).collect()));
        }
        ranks
    }

    /// Notes that a value's count has changed.
    pub fn recount(&mut self, value: &Value<'_>, [before, after]: [u64; 2]) {
        if self.blocks.is_empty() {
            *self = Ranks::of(&[(value.borrowed(), after)]);
            return;
        }
        let index = self.blocks.partition_point(|(_, block)| block[0].1.total_cmp(value).is_le()).saturating_sub(1);
        let end = self.blocks.get(index + 1).map_or(self.len, |(start, _)| *start);
        let (start, block) = &mut self.blocks[index];
        let place = block.partition_point(|(_, other)| other.total_cmp(value).is_lt());
        if before == 0 {
            block.insert(place, (block.get(place).map_or(end - *start, |next| next.0), value.clone().into_owned()));
        }
        let shift = |rank: &mut u64| *rank = *rank + after - before;
        block[place + 1..].iter_mut().for_each(|(rank, _)| shift(rank));
        if after == 0 {
            block.remove(place);
        }
        self.blocks[index + 1..].iter_mut().for_each(|(start, _)| shift(start));
        shift(&mut self.len);
        self.tidy(index);
    }

    /// Drops an empty block, and splits one that has grown long.
    fn tidy(&mut self, index: usize) {
        let (start, block) = &mut self.blocks[index];
        if block.is_empty() {
            self.blocks.remove(index);
        } else if block.len() >= 2 * BLOCK {
            let mut upper = block.split_off(BLOCK);
            let below = upper[0].0;
            upper.iter_mut().for_each(|(rank, _)| *rank -= below);
            let start = *start + below;
            self.blocks.insert(index + 1, (start, upper));
        }
    }

    /// The value with `rank` others before it.
    fn nth(&self, rank: u64) -> &Value<'static> {
        let (start, block) = &self.blocks[self.blocks.partition_point(|(start, _)| *start <= rank) - 1];
        &block[block.partition_point(|(below, _)| *below <= rank - start) - 1].1
    }

    /// The first value up to which this fraction of all lie, counting from the largest if the fraction is negative.
    pub fn quantile(&self, fraction: f64) -> Value<'static> {
        // A product such as 0.07 * 100 may come out just above the whole number that it stands for.
        let rank = ((fraction.abs() * self.len as f64 * (1.0 - 4.0 * f64::EPSILON)).ceil() as u64).saturating_sub(1);
        self.nth(if fraction.is_sign_negative() { self.len - 1 - rank } else { rank }).clone()
    }

    /// The median distance from the median.
    pub fn median_deviation(&self) -> Option<f64> {
        let number = |rank| self.nth(rank).as_f64().unwrap_or_default();
        let [low, high] = [(self.len - 1) / 2, self.len / 2];
        let centre = number(low).midpoint(number(high));
        let distance = |rank| (number(rank) - centre).abs();
        // The values nearest to the centre have neighbouring ranks, so the first of them is found by bisection.
        let nth_distance = |rank: u64| {
            let (mut first, mut last) = (0, self.len - 1 - rank);
            while first < last {
                let middle = first.midpoint(last);
                if centre - number(middle) > number(middle + rank + 1) - centre {
                    first = middle + 1;
                } else {
                    last = middle;
                }
            }
            distance(first).max(distance(first + rank))
        };
        Some(nth_distance(low).midpoint(nth_distance(high))).filter(|deviation| deviation.is_finite())
    }
}
