//! The bytes of a group key, which are usually few.

use std::{
    cmp::Ordering,
    fmt,
    hash::{Hash, Hasher},
    ops::Deref,
};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

const INLINE_BYTES: usize = 30;

/// The bytes of a group key, held inline while they are few. Unlike a `SmallVec`, this appends a number without calling
/// `memcpy`, which matters because a rule appends several per event.
#[derive(Clone)]
pub enum KeyBytes {
    Inline { len: u8, bytes: [u8; INLINE_BYTES] },
    Heap(Vec<u8>),
}

impl KeyBytes {
    #[inline(always)]
    pub fn append(&mut self, more: &[u8]) {
        if let KeyBytes::Inline { len, bytes } = self
            && let Some(room) = bytes.get_mut(usize::from(*len)..usize::from(*len) + more.len())
        {
            room.copy_from_slice(more);
            *len += more.len() as u8;
        } else {
            self.append_on_heap(more);
        }
    }

    #[inline(never)]
    fn append_on_heap(&mut self, more: &[u8]) {
        match self {
            KeyBytes::Heap(bytes) => bytes.extend_from_slice(more),
            inline => {
                // A text's end mark is still to come.
                let mut bytes = Vec::with_capacity(inline.len() + more.len() + 1);
                [inline, more].iter().for_each(|part| bytes.extend_from_slice(part));
                *inline = KeyBytes::Heap(bytes);
            }
        }
    }
}

/// Compares without calling `memcmp` where two overlapping words cover the keys.
#[inline(always)]
pub fn are_same(a: &[u8], b: &[u8]) -> bool {
    match a.len() {
        len if len != b.len() => false,
        8..=16 => a.first_chunk::<8>() == b.first_chunk() && a.last_chunk::<8>() == b.last_chunk(),
        17..=32 => a.first_chunk::<16>() == b.first_chunk() && a.last_chunk::<16>() == b.last_chunk(),
        4..8 => a.first_chunk::<4>() == b.first_chunk() && a.last_chunk::<4>() == b.last_chunk(),
        _ => a == b,
    }
}

impl Default for KeyBytes {
    #[inline]
    fn default() -> Self {
        KeyBytes::Inline { len: 0, bytes: [0; INLINE_BYTES] }
    }
}

impl Deref for KeyBytes {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match self {
            KeyBytes::Inline { len, bytes } => &bytes[..usize::from(*len)],
            KeyBytes::Heap(bytes) => bytes,
        }
    }
}

impl PartialEq for KeyBytes {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        are_same(self, other)
    }
}

impl Eq for KeyBytes {}

impl PartialOrd for KeyBytes {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for KeyBytes {
    fn cmp(&self, other: &Self) -> Ordering {
        (**self).cmp(other)
    }
}

impl Hash for KeyBytes {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (**self).hash(state);
    }
}

impl fmt::Debug for KeyBytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

impl Serialize for KeyBytes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (**self).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for KeyBytes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut key = KeyBytes::default();
        key.append(&smallvec::SmallVec::<[u8; 32]>::deserialize(deserializer)?);
        Ok(key)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_of_any_length_hold_their_bytes_and_differ_by_any_one() {
        for len in 0..40 {
            let bytes: Vec<u8> = (0..len).collect();
            let mut key = KeyBytes::default();
            bytes.chunks(7).for_each(|part| key.append(part));
            assert!(*key == *bytes && are_same(&key, &bytes));
            for place in 0..bytes.len() {
                let mut other = bytes.clone();
                other[place] = 99;
                assert!(!are_same(&key, &other) && !are_same(&key, &bytes[..place]));
            }
        }
    }
}
