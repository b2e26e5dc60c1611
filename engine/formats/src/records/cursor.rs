//! Reads binary data without ever going beyond its end.

use std::fmt;

/// How deep binary records may lie inside one another.
pub const DEEPEST: usize = 100;

/// Why a record cannot be read or written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The bytes end inside it, so more of them may mend that.
    Short,
    Invalid(Box<str>),
}

pub type Outcome<T = ()> = Result<T, Fault>;

#[cold]
pub fn invalid<T>(why: impl Into<Box<str>>) -> Outcome<T> {
    Err(Fault::Invalid(why.into()))
}

impl Fault {
    /// The same fault, said of a field.
    #[cold]
    pub fn within(self, field: &str) -> Fault {
        match self {
            Fault::Invalid(why) => Fault::Invalid(match why.strip_prefix("in `") {
                Some(inner) => format!("in `{field}.{inner}").into(),
                None => format!("in `{field}`, {why}").into(),
            }),
            short => short,
        }
    }

    /// For bytes that are all there, such as those of a block whose length is known.
    pub fn settled(self) -> Fault {
        Fault::Invalid(self.to_string().into())
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Fault::Short => "the data ends in the middle of a record",
            Fault::Invalid(why) => why,
        })
    }
}

pub fn check_depth(depth: usize) -> Outcome {
    if depth > DEEPEST { invalid(format!("values lie more than {DEEPEST} deep inside one another")) } else { Ok(()) }
}

#[derive(Clone)]
pub struct Cursor<'a> {
    pub rest: &'a [u8],
    /// How many more values may be read. Some take no bytes, so a tiny record could otherwise stand for endless ones.
    fuel: usize,
}

impl<'a> Cursor<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Cursor<'a> {
        Cursor { rest: bytes, fuel: (1 << 16) + 16 * bytes.len() }
    }

    #[inline]
    pub fn spend(&mut self) -> Outcome {
        if self.fuel == 0 {
            return invalid("the record has far more values than bytes");
        }
        self.fuel -= 1;
        Ok(())
    }

    #[inline(always)]
    pub fn take(&mut self, count: usize) -> Outcome<&'a [u8]> {
        let (taken, rest) = self.rest.split_at_checked(count).ok_or(Fault::Short)?;
        self.rest = rest;
        Ok(taken)
    }

    #[inline(always)]
    pub fn array<const N: usize>(&mut self) -> Outcome<[u8; N]> {
        let (taken, rest) = self.rest.split_first_chunk().ok_or(Fault::Short)?;
        self.rest = rest;
        Ok(*taken)
    }

    #[inline(always)]
    pub fn byte(&mut self) -> Outcome<u8> {
        self.array().map(|[byte]| byte)
    }

    /// A number in groups of seven bits, the lowest first.
    #[inline(always)]
    pub fn varint(&mut self) -> Outcome<u64> {
        if let [byte @ ..0x80, rest @ ..] = self.rest {
            self.rest = rest;
            return Ok((*byte).into());
        }
        // A number of up to eight bytes is put together without a loop, whose length would be mispredicted.
        if let Some(word) = self.rest.first_chunk().map(|word| u64::from_le_bytes(*word))
            && let ends @ 1.. = !word & 0x8080_8080_8080_8080
        {
            self.rest = &self.rest[ends.trailing_zeros() as usize / 8 + 1..];
            let sevens = word & (ends ^ (ends - 1));
            let pairs = (sevens & 0x007f_007f_007f_007f) | (sevens & 0x7f00_7f00_7f00_7f00) >> 1;
            let fours = (pairs & 0x0000_3fff_0000_3fff) | (pairs & 0x3fff_0000_3fff_0000) >> 2;
            return Ok((fours & 0x0fff_ffff) | (fours & 0x0fff_ffff_0000_0000) >> 4);
        }
        self.long_varint()
    }

    #[inline(never)]
    fn long_varint(&mut self) -> Outcome<u64> {
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(number);
            }
        }
        invalid("a number has more than 64 bits")
    }

    #[inline(always)]
    pub fn zigzag(&mut self) -> Outcome<i64> {
        self.varint().map(unzigzag)
    }

    /// Bytes after their length as a varint.
    #[inline(always)]
    pub fn delimited(&mut self) -> Outcome<&'a [u8]> {
        let length = self.varint()?;
        self.take(length as usize)
    }
}

#[inline(always)]
pub fn unzigzag(number: u64) -> i64 {
    (number >> 1).cast_signed() ^ -(number & 1).cast_signed()
}

#[inline]
pub fn text(bytes: &[u8]) -> Outcome<&str> {
    str::from_utf8(bytes).or_else(|_| invalid("a text is not UTF-8"))
}

#[inline(always)]
pub fn check_text(bytes: &[u8]) -> Outcome {
    if bytes.is_ascii() { Ok(()) } else { text(bytes).map(drop) }
}

pub fn put_varint(mut number: u64, out: &mut Vec<u8>) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

pub fn put_zigzag(number: i64, out: &mut Vec<u8>) {
    put_varint((number << 1 ^ number >> 63).cast_unsigned(), out);
}

pub fn put_delimited(bytes: &[u8], out: &mut Vec<u8>) {
    put_varint(bytes.len() as u64, out);
    out.extend_from_slice(bytes);
}

#[test]
fn numbers_of_every_length_come_back_with_and_without_bytes_after_them() {
    for number in (0..64).flat_map(|bits| [1 << bits, u64::MAX >> bits]) {
        for after in [0, 9] {
            let mut bytes = Vec::new();
            put_varint(number, &mut bytes);
            bytes.extend(vec![0xff; after]);
            let mut cursor = Cursor::new(&bytes);
            assert_eq!((cursor.varint(), cursor.rest.len()), (Ok(number), after));
        }
    }
}
