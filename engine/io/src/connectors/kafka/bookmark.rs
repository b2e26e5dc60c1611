//! Where reading a partition goes on, and how to know that it is still the same partition.
//!
//! A topic that is deleted and made again counts its offsets from 0, so an offset alone would skip its first records. A
//! bookmark therefore also has the last records that were read, which are fetched again and compared.

use std::fmt;

/// Two, since every other offset may be a transaction's marker, which cannot be fetched.
const RECORDS_KEPT: usize = 2;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Bookmark {
    /// The offset to read next.
    pub next: i64,
    /// The offsets and hashes of the last records before it, in order.
    last: Vec<(i64, u64)>,
}

/// Why reading does not go on where it was meant to.
#[derive(Debug, PartialEq)]
pub enum Gap {
    /// Retention has deleted the records up to this offset.
    Deleted(i64),
    /// The partition ends at this offset, so it is not the one that was read.
    Shorter(i64),
}

impl Bookmark {
    pub fn at(next: i64) -> Bookmark {
        Bookmark { next, last: Vec::new() }
    }

    /// Reads what `Display` writes. Format 1 has the first number alone.
    pub fn parse(cursor: &[u8]) -> Option<Bookmark> {
        let mut words = str::from_utf8(cursor).ok()?.split(' ');
        let record = |word: &str| {
            let (offset, hash) = word.split_once(':')?;
            Some((offset.parse().ok()?, u64::from_str_radix(hash, 16).ok()?))
        };
        Some(Bookmark { next: words.next()?.parse().ok()?, last: words.map(record).collect::<Option<_>>()? })
    }

    /// The bookmark to go on from, in a partition whose oldest offset is `first`.
    ///
    /// `stable_end` is where the first open transaction begins. Other readers may be beyond it, so before an offset is
    /// taken to be beyond the partition, `written_end` is asked where that really ends.
    pub fn placed<E>(
        self,
        first: i64,
        stable_end: i64,
        written_end: impl FnOnce() -> Result<i64, E>,
    ) -> Result<(Bookmark, Option<Gap>), E> {
        if self.next < first {
            return Ok((Bookmark::at(first), Some(Gap::Deleted(first - 1))));
        }
        let end = if self.next > stable_end { written_end()? } else { stable_end };
        Ok(if self.next > end { (Bookmark::at(first), Some(Gap::Shorter(end))) } else { (self, None) })
    }

    /// Where to fetch from: at the records to compare or, if it has none yet, at some to remember.
    pub fn fetch_from(&self, first: i64) -> i64 {
        self.last.first().map_or(self.next - RECORDS_KEPT as i64, |(offset, _)| *offset).max(first)
    }

    /// Whether a record that was fetched again shows that this is another partition. A missing one shows nothing, as
    /// compaction may have removed it.
    pub fn is_refuted_by(&self, offset: i64, hash: u64) -> bool {
        offset < self.next && !self.last.is_empty() && !self.last.contains(&(offset, hash))
    }

    pub fn note(&mut self, offset: i64, hash: u64) {
        if self.last.last().is_none_or(|(latest, _)| offset > *latest) {
            if self.last.len() >= RECORDS_KEPT {
                self.last.remove(0);
            }
            self.last.push((offset, hash));
            self.next = self.next.max(offset + 1);
        }
    }
}

impl fmt::Display for Bookmark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.next)?;
        self.last.iter().try_for_each(|(offset, hash)| write!(f, " {offset}:{hash:x}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_offset_beyond_an_open_transaction_goes_on() {
        let placed = |next| Bookmark::at(next).placed(10, 50, || Ok::<_, ()>(80)).unwrap();
        for next in [10, 50, 51, 80] {
            assert_eq!(placed(next), (Bookmark::at(next), None));
        }
        assert_eq!(placed(81), (Bookmark::at(10), Some(Gap::Shorter(80))));
        assert_eq!(placed(9), (Bookmark::at(10), Some(Gap::Deleted(9))));
    }

    #[test]
    fn only_another_record_refutes_a_bookmark() {
        let mut bookmark = Bookmark::parse(b"5").unwrap();
        assert_eq!((bookmark.fetch_from(0), bookmark.fetch_from(4), bookmark.is_refuted_by(4, 1)), (3, 4, false));
        [(4, 0xa), (6, 0xb), (8, 0xc), (6, 0xb)].into_iter().for_each(|(offset, hash)| bookmark.note(offset, hash));
        assert_eq!(bookmark.to_string(), "9 6:b 8:c");
        let bookmark = Bookmark::parse(b"9 6:b 8:c").unwrap();
        assert_eq!(bookmark.fetch_from(0), 6);
        let verdicts =
            [(6, 0xb), (7, 0xb), (8, 0xd), (9, 0xd)].map(|(offset, hash)| bookmark.is_refuted_by(offset, hash));
        assert_eq!(verdicts, [false, true, true, false]);
    }
}
