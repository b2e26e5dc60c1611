//! Counts, sums and single numbers in twelve bytes each, for state that has very many keys.

use std::num::NonZeroU32;

use super::{Accumulator, Aggregate, accumulator::Keep, numeric::Sum};
use crate::event::{Type, Value};

/// Up to `N` summaries, each as a 64-bit number and a tag. An [`Accumulator`] takes four times the room.
#[derive(Clone, Copy)]
pub struct Packed<const N: usize> {
    numbers: [u64; N],
    /// The lowest bits say what the number is. The rest is a sum's count, or a kept value's rule and type.
    tags: [NonZeroU32; N],
}

const KIND_BITS: u32 = 3;
const UNUSED: u32 = 1;
const COUNT: u32 = 2;
const INT_SUM: u32 = 3;
const FLOAT_SUM: u32 = 4;
const KEPT: u32 = 5;
const RULES: [Keep; 4] = [Keep::Least, Keep::Greatest, Keep::First, Keep::Last];

#[inline]
fn pack(summary: &Accumulator) -> Option<(u64, NonZeroU32)> {
    let (number, kind, rest) = match summary {
        Accumulator::Count(count) => (*count as u64, COUNT, 0),
        Accumulator::Sum(sum) => match sum.as_one_number()? {
            (Value::Float(total), count) => (total.to_bits(), FLOAT_SUM, count),
            (Value::Int(total), count) => (total as u64, INT_SUM, count),
            _ => return None,
        },
        Accumulator::Kept(rule, value) => {
            let (number, ty) = match value {
                Value::Null => (0, 0),
                Value::Bool(truth) => (u64::from(*truth), 1),
                Value::Int(int) => (*int as u64, 2),
                Value::Float(float) => (float.to_bits(), 3),
                Value::Timestamp(time) => (*time as u64, 4),
                Value::String(_) | Value::Json(_) => return None,
            };
            (number, KEPT, ty * RULES.len() as u64 + *rule as u64)
        }
        _ => return None,
    };
    let tag = u32::try_from(rest).ok()?.checked_mul(1 << KIND_BITS)? | kind;
    Some((number, NonZeroU32::new(tag)?))
}

#[inline]
fn unpack(number: u64, tag: NonZeroU32) -> Option<Accumulator> {
    let rest = tag.get() >> KIND_BITS;
    Some(match tag.get() % (1 << KIND_BITS) {
        COUNT => Accumulator::Count(number as i64),
        INT_SUM => Accumulator::Sum(Sum::of_ints(number as i64, rest.into())),
        FLOAT_SUM => Accumulator::Sum(Sum::of_floats(f64::from_bits(number), rest.into())),
        KEPT => {
            let value = match rest as usize / RULES.len() {
                0 => Value::Null,
                1 => Value::Bool(number != 0),
                2 => Value::Int(number as i64),
                3 => Value::Float(f64::from_bits(number)),
                _ => Value::Timestamp(number as i64),
            };
            Accumulator::Kept(RULES[rest as usize % RULES.len()], value)
        }
        _ => return None,
    })
}

impl<const N: usize> Packed<N> {
    /// The empty summaries of these aggregates, if all of them will usually fit.
    pub fn empty(aggregates: &[Aggregate]) -> Option<Self> {
        let may_keep_text = aggregates
            .iter()
            .any(|one| matches!(one.empty(), Accumulator::Kept(..)) && matches!(one.ty(), Type::String | Type::Json));
        Packed::of(&aggregates.iter().map(Aggregate::empty).collect::<Vec<_>>()).filter(|_| !may_keep_text)
    }

    /// `None` unless all of the summaries fit.
    pub fn of(summaries: &[Accumulator]) -> Option<Self> {
        let mut packed = Packed { numbers: [0; N], tags: [NonZeroU32::new(UNUSED)?; N] };
        for (index, summary) in summaries.iter().enumerate() {
            (*packed.numbers.get_mut(index)?, packed.tags[index]) = pack(summary)?;
        }
        Some(packed)
    }

    #[inline]
    pub fn summaries(&self) -> impl Iterator<Item = Accumulator> {
        self.numbers.into_iter().zip(self.tags).map_while(|(number, tag)| unpack(number, tag))
    }

    /// Adds a value to summary `index` in place, if that is one of the commonest additions. Says whether it was.
    #[inline(always)]
    pub(super) fn add_quickly(&mut self, index: usize, value: Value<'_>) -> bool {
        let (number, tag) = (&mut self.numbers[index], &mut self.tags[index]);
        let total = match (tag.get() % (1 << KIND_BITS), value) {
            (COUNT, _) => {
                *number += 1;
                return true;
            }
            (INT_SUM, Value::Int(int)) => (*number as i64).checked_add(int).map(|total| total as u64),
            (FLOAT_SUM, Value::Float(float)) => Some((f64::from_bits(*number) + float).to_bits()),
            _ => None,
        };
        total.zip(tag.checked_add(1 << KIND_BITS)).map(|added| (*number, *tag) = added).is_some()
    }

    /// Changes summary `index`. If the result doesn't fit, it stays as it was and this gives false.
    #[inline]
    pub(super) fn update(&mut self, index: usize, change: impl FnOnce(&mut Accumulator)) -> bool {
        let Some(mut summary) = unpack(self.numbers[index], self.tags[index]) else { return false };
        change(&mut summary);
        pack(&summary).map(|packed| (self.numbers[index], self.tags[index]) = packed).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_packed_summary_is_the_plain_one_for_as_long_as_it_fits() {
        let ints = [0, -3, 7, i64::MAX / 2, i64::MIN / 3].map(Value::Int);
        let floats = [0.1, -0.0, 1e300, f64::NAN].map(Value::Float);
        let mixed = [Value::Int(1), Value::Float(0.5), Value::Bool(true), Value::Timestamp(-4), "text".into()];
        let kept = RULES.map(|rule| Accumulator::Kept(rule, Value::Null));
        let mut random = fastrand::Rng::with_seed(1);
        let mut added = 0;
        for empty in [Accumulator::Count(0), Accumulator::Sum(Sum::default())].iter().chain(&kept) {
            for values in [&ints[..], &floats, &mixed].into_iter().cycle().take(60) {
                let mut plain = empty.clone();
                let mut packed = Packed::<2>::of(std::slice::from_ref(empty)).unwrap();
                for value in (0..12).map(|_| &values[random.usize(..values.len())]) {
                    let fits = packed.add_quickly(0, value.borrowed()) || packed.update(0, |one| one.add(value));
                    if fits {
                        plain.add(value);
                        added += 1;
                    }
                    assert_eq!(format!("{:?}", Vec::from_iter(packed.summaries())), format!("{:?}", [&plain]));
                }
            }
        }
        assert!(added > 3_000, "{added}");
    }
}
