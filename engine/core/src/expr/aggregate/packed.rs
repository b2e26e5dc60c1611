//! Counts, sums and single numbers in twelve bytes each, for state that has very many keys.

use std::num::NonZeroU32;

use super::{Accumulator, Aggregate, accumulator::Keep, numeric::Sum};
use crate::event::{Plain, PlainKind, Type, Value};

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
const KINDS: [PlainKind; 5] =
    [PlainKind::Null, PlainKind::Bool, PlainKind::Int, PlainKind::Float, PlainKind::Timestamp];

#[inline]
fn pack(summary: &Accumulator) -> Option<(u64, NonZeroU32)> {
    let (number, kind, rest) = match summary {
        Accumulator::Count(count) => (*count as u64, COUNT, 0),
        Accumulator::Sum(sum) => match sum.as_one_number()? {
            (Value::Float(total), count) => (total.to_bits(), FLOAT_SUM, count),
            (Value::Int(total), count) => (total as u64, INT_SUM, count),
            _ => return None,
        },
        Accumulator::Kept(rule, value) => return pack_kept(*rule, Plain::of(value)),
        _ => return None,
    };
    let tag = u32::try_from(rest).ok()?.checked_mul(1 << KIND_BITS)? | kind;
    Some((number, NonZeroU32::new(tag)?))
}

#[inline(always)]
fn pack_kept(rule: Keep, value: Plain) -> Option<(u64, NonZeroU32)> {
    let rest = value.kind as u32 * RULES.len() as u32 + rule as u32;
    Some((value.bits as u64, NonZeroU32::new(rest << KIND_BITS | KEPT)?)).filter(|_| !value.is_other())
}

#[inline(always)]
fn unpack_kept(number: u64, tag: NonZeroU32) -> (Keep, Plain) {
    let rest = (tag.get() >> KIND_BITS) as usize;
    (RULES[rest % RULES.len()], Plain { kind: KINDS[rest / RULES.len()], bits: number as i64 })
}

#[inline]
fn unpack(number: u64, tag: NonZeroU32) -> Option<Accumulator> {
    let rest = tag.get() >> KIND_BITS;
    Some(match tag.get() % (1 << KIND_BITS) {
        COUNT => Accumulator::Count(number as i64),
        INT_SUM => Accumulator::Sum(Sum::of_ints(number as i64, rest.into())),
        FLOAT_SUM => Accumulator::Sum(Sum::of_floats(f64::from_bits(number), rest.into())),
        KEPT => {
            let (rule, value) = unpack_kept(number, tag);
            Accumulator::Kept(rule, value.value())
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

    /// Adds a value that isn't null to summary `index` in place, if that is one of the commonest additions. Says
    /// whether it was.
    #[inline(always)]
    pub(super) fn add_quickly(&mut self, index: usize, value: Plain) -> bool {
        let (number, tag) = (&mut self.numbers[index], &mut self.tags[index]);
        let total = match (tag.get() % (1 << KIND_BITS), value.kind) {
            (COUNT, _) => {
                *number += 1;
                return true;
            }
            (INT_SUM, PlainKind::Int) => (*number as i64).checked_add(value.bits).map(|total| total as u64),
            (FLOAT_SUM, PlainKind::Float) => Some((f64::from_bits(*number) + value.as_f64()).to_bits()),
            // A sum of nothing has yet to learn its type.
            (INT_SUM, PlainKind::Float) if tag.get() == INT_SUM => {
                *tag = tag.saturating_add(FLOAT_SUM - INT_SUM);
                Some((0.0 + value.as_f64()).to_bits())
            }
            (KEPT, _) => {
                let (rule, kept) = unpack_kept(*number, *tag);
                return pack_kept(rule, rule.of_plain(kept, value)).map(|packed| (*number, *tag) = packed).is_some();
            }
            _ => None,
        };
        total.zip(tag.checked_add(1 << KIND_BITS)).map(|added| (*number, *tag) = added).is_some()
    }

    /// What [`Aggregate::plain_result`] gives for summary `index`.
    #[inline(always)]
    pub fn plain_result(&self, aggregates: &[Aggregate], index: usize) -> Plain {
        let (number, tag) = (self.numbers[index], self.tags[index]);
        let count = u64::from(tag.get() >> KIND_BITS);
        match tag.get() % (1 << KIND_BITS) {
            COUNT => Plain::int(number as i64),
            INT_SUM => aggregates[index].of_sum(&Sum::of_ints(number as i64, count)),
            FLOAT_SUM => aggregates[index].of_sum(&Sum::of_floats(f64::from_bits(number), count)),
            _ => unpack_kept(number, tag).1,
        }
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
                    let fits = packed.add_quickly(0, Plain::of(value)) || packed.update(0, |one| one.add(value));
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
