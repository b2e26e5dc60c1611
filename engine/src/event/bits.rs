//! Small sets of rows, as the bits of a number.

/// The places of the bits that are set, from the lowest.
#[inline(always)]
pub fn ones(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(
        #[inline(always)]
        move || {
            // The remainder tells the compiler that a place needs no check against an array of 64.
            let place = (bits != 0).then_some(bits.trailing_zeros() as usize % 64);
            bits &= bits.wrapping_sub(1);
            place
        },
    )
}
