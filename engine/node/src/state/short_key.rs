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
    #[inline]
    pub fn new(key: &[u8]) -> ShortKey {
        let mut bytes = [0; INLINE_BYTES];
        let Some(room) = bytes.get_mut(..key.len()) else { return ShortKey::Heap(key.into()) };
        room.copy_from_slice(key);
        ShortKey::Inline { len: key.len() as u8, bytes }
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
