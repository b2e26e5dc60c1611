//! Avro's container file: a header with the schema, and then blocks of records.

use std::{
    borrow::Cow,
    io::{self, Read, Write},
    sync::Arc,
};

use super::Schema;
use crate::{
    limits::{UNPACKED_BYTES, XZ_MEMORY_KB},
    records::cursor::{Cursor, Fault, Outcome, invalid, put_zigzag, text},
};

pub const MAGIC: &[u8] = b"Obj\x01";
const CODECS: [&str; 6] = ["null", "deflate", "snappy", "zstandard", "bzip2", "xz"];
const MOST_BLOCK_RECORDS: i64 = 1 << 24;

#[derive(Clone, Debug)]
pub struct Container {
    pub schema: Arc<Schema>,
    codec: &'static str,
    /// The bytes that end each block.
    marker: [u8; 16],
}

fn sized<'a>(cursor: &mut Cursor<'a>) -> Outcome<&'a [u8]> {
    match u64::try_from(cursor.zigzag()?) {
        Ok(length @ ..=UNPACKED_BYTES) => cursor.take(length as usize),
        _ => invalid("the file is damaged: a block has an impossible length"),
    }
}

fn put_sized(bytes: &[u8], out: &mut Vec<u8>) {
    put_zigzag(bytes.len() as i64, out);
    out.extend_from_slice(bytes);
}

impl Container {
    /// Reads the header. The records are read as `reader` has them, if it is given.
    pub fn read(cursor: &mut Cursor<'_>, reader: Option<&Schema>) -> Outcome<Container> {
        cursor.take(MAGIC.len())?;
        let mut schema = None;
        let mut codec = "null";
        while let count @ (..=-1 | 1..) = cursor.zigzag()? {
            if count < 0 {
                cursor.varint()?;
            }
            for _ in 0..count.unsigned_abs() {
                match (sized(cursor)?, sized(cursor)?) {
                    (b"avro.schema", value) => schema = Some(text(value)?),
                    (b"avro.codec", value) => codec = text(value)?,
                    _ => {}
                }
            }
        }
        let marker = cursor.array()?;
        let Some(codec) = CODECS.into_iter().find(|known| *known == codec) else {
            return invalid(format!("the codec `{codec}` is none of {}", CODECS.join(", ")));
        };
        let schema = schema.ok_or("the header has no schema".to_owned()).and_then(|text| Schema::parse(text, &[]));
        let schema = schema.and_then(|own| reader.into_iter().try_fold(own, Schema::read_as));
        Ok(Container { schema: Arc::new(schema.or_else(invalid)?), codec, marker })
    }

    /// The number of records in the next block, and its bytes as they are stored.
    pub fn block<'a>(&self, cursor: &mut Cursor<'a>) -> Outcome<(usize, &'a [u8])> {
        let count = cursor.zigzag()?;
        let stored = sized(cursor)?;
        if cursor.array()? != self.marker || !(0..=MOST_BLOCK_RECORDS).contains(&count) {
            return invalid("the file is damaged: a block does not end where it should");
        }
        Ok((count as usize, stored))
    }

    pub fn is_compressed(&self) -> bool {
        self.codec != "null"
    }

    pub fn unpack<'a>(&self, stored: &'a [u8]) -> Outcome<Cow<'a, [u8]>> {
        let too_large = || io::Error::other(format!("it is larger than {} MB", UNPACKED_BYTES >> 20));
        let all = |reader: &mut dyn Read| {
            let mut plain = Vec::with_capacity(stored.len() * 4);
            let length = reader.take(UNPACKED_BYTES + 1).read_to_end(&mut plain)?;
            if length as u64 > UNPACKED_BYTES { Err(too_large()) } else { Ok(plain) }
        };
        let snappy = || {
            let (packed, checksum) = stored.split_last_chunk().ok_or(io::ErrorKind::UnexpectedEof)?;
            if snap::raw::decompress_len(packed)? as u64 > UNPACKED_BYTES {
                return Err(too_large());
            }
            let plain = snap::raw::Decoder::new().decompress_vec(packed)?;
            if crc32(&plain) == *checksum { Ok(plain) } else { Err(io::Error::other("its checksum is wrong")) }
        };
        let plain = match self.codec {
            "null" => return Ok(stored.into()),
            "snappy" => snappy(),
            "deflate" => all(&mut flate2::bufread::DeflateDecoder::new(stored)),
            "zstandard" => zstd::Decoder::with_buffer(stored).and_then(|mut reader| all(&mut reader)),
            "bzip2" => all(&mut bzip2::bufread::BzDecoder::new(stored)),
            _ => all(&mut lzma_rust2::XzReader::new_mem_limit(stored, true, XZ_MEMORY_KB)),
        };
        plain.map(Cow::Owned).map_err(|error| Fault::Invalid(format!("its block cannot be unpacked: {error}").into()))
    }

    /// A file to write. Every reader has Deflate. The marker follows from the schema, so that runs give the same bytes.
    pub fn new(schema: Arc<Schema>) -> Container {
        let marker = xxhash_rust::xxh3::xxh3_128(schema.text.as_bytes()).to_le_bytes();
        Container { schema, codec: "deflate", marker }
    }

    pub fn header(&self) -> Vec<u8> {
        let mut header = MAGIC.to_vec();
        put_zigzag(2, &mut header);
        for text in ["avro.schema", &self.schema.text, "avro.codec", self.codec] {
            put_sized(text.as_bytes(), &mut header);
        }
        header.push(0);
        header.extend(self.marker);
        header
    }

    /// A block of so many records.
    pub fn pack(&self, count: usize, records: &[u8]) -> io::Result<Vec<u8>> {
        let mut packer = flate2::write::DeflateEncoder::new(Vec::new(), flate2::Compression::fast());
        packer.write_all(records)?;
        let mut block = Vec::new();
        put_zigzag(count as i64, &mut block);
        put_sized(&packer.finish()?, &mut block);
        block.extend(self.marker);
        Ok(block)
    }
}

fn crc32(bytes: &[u8]) -> [u8; 4] {
    let mut checksum = flate2::Crc::new();
    checksum.update(bytes);
    checksum.sum().to_be_bytes()
}
