//! A group key as a table holds it.

use weir_core::event::are_same_bytes;

const INLINE_BYTES: usize = 22;

/// It cannot grow, so it takes a quarter less room than a `GroupKey`.
#[derive(Clone)]
pub enum ShortKey {
    Inline { len: u8, bytes: [u8; INLINE_BYTES] },
    Heap(Box<[u8]>),
}

impl ShortKey {
    pub const EMPTY: ShortKey = ShortKey::Inline { len: 0, bytes: [0; INLINE_BYTES] };

    /// Fills an empty key where it lies, because moving one that has just been written stalls the processor.
    #[inline(always)]
    pub fn fill(&mut self, key: &[u8]) {
        match self {
            ShortKey::Inline { len, bytes } if key.len() <= INLINE_BYTES => {
                *len = key.len() as u8;
                // One number is the commonest key, and a copy of known length is made in registers.
                match <&[u8; 9]>::try_from(key) {
                    Ok(number) => bytes[..9].copy_from_slice(number),
                    Err(_) => bytes[..key.len()].copy_from_slice(key),
                }
            }
            _ => *self = ShortKey::Heap(key.into()),
        }
    }

    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        match self {
            ShortKey::Inline { len, bytes } => &bytes[..usize::from(*len)],
            ShortKey::Heap(bytes) => bytes,
        }
    }

    #[inline(always)]
    pub fn is(&self, key: &[u8]) -> bool {
        are_same_bytes(self.bytes(), key)
    }
}
