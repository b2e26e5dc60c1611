//! The short values that most lines hold, each recognised in a few vector instructions.

use fearless_simd::Simd;

use super::scan::{BOOL, Classes, FLOAT, INT, PLAIN};
use crate::{digits::ShortNumber, words::Load};

/// How much text is looked at for a short value.
pub const SHORT_VALUE_BYTES: usize = 65;

pub type Window = [u8; SHORT_VALUE_BYTES];

/// A value's length, class and decimals.
pub type Found = (usize, Classes, u8);

/// One kind of short value.
pub trait Short {
    /// Every class of value that this recogniser can find.
    const CLASSES: Classes;

    /// The value that this text begins with.
    fn starting<S: Simd>(simd: S, text: &Window) -> Option<Found>;
}

/// A string without escapes.
pub struct PlainText;

impl Short for PlainText {
    const CLASSES: Classes = PLAIN;

    #[inline(always)]
    fn starting<S: Simd>(simd: S, [opening, rest @ ..]: &Window) -> Option<Found> {
        for (number, word) in rest.as_chunks::<32>().0.iter().enumerate() {
            if let specials @ 1.. = word.word(simd).special_in_json_string() as u32 {
                let place = specials.trailing_zeros() as usize;
                return (*opening == b'"' && word[place] == b'"').then_some((
                    number * word.len() + place + 2,
                    PLAIN,
                    0,
                ));
            }
        }
        None
    }
}

/// Digits. If more of a number follows, the text that is expected next won't be found.
pub struct Whole;

impl Short for Whole {
    const CLASSES: Classes = INT;

    #[inline(always)]
    fn starting<S: Simd>(simd: S, text: &Window) -> Option<Found> {
        Some((ShortNumber::whole_len(simd, text.first_chunk()?)?, INT, 0))
    }
}

impl Short for ShortNumber {
    const CLASSES: Classes = INT | FLOAT;

    #[inline(always)]
    fn starting<S: Simd>(simd: S, text: &Window) -> Option<Found> {
        let ShortNumber { len, decimals } = ShortNumber::starting(simd, text.first_chunk()?)?;
        Some((len, if decimals == 0 { INT } else { FLOAT }, decimals))
    }
}

pub struct Boolean;

impl Short for Boolean {
    const CLASSES: Classes = BOOL;

    /// The processor cannot predict `true` or `false`, so the last four letters of either are compared without a branch.
    #[inline(always)]
    fn starting<S: Simd>(_: S, text: &Window) -> Option<Found> {
        let is_false = usize::from(text[0] == b'f');
        (text[is_false..].first_chunk() == Some([b"true", b"alse"][is_false])).then_some((4 + is_false, BOOL, 0))
    }
}
