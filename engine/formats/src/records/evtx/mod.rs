//! Windows event logs. A file is a header and then chunks, each of which holds records in binary XML.

mod binary_xml;
mod values;

use self::binary_xml::Chunk;
use super::{
    cursor::{Cursor, Fault, Outcome, invalid},
    mark_unreadable, windows,
};
use crate::ReadOptions;

pub const MAGIC: &[u8] = b"ElfFile\0";
const HEADER_BYTES: usize = 4096;
const CHUNK_BYTES: usize = 64 << 10;
const FIRST_RECORD: usize = 512;
/// Where a chunk says how far its records go.
const FREE_SPACE_AT: usize = 48;
/// A record has its magic, size, number and time before its XML, and its size again after it.
const RECORD_HEAD: usize = 24;
const RECORD_TAIL: usize = 4;

fn word_at(bytes: &[u8], at: usize) -> usize {
    bytes.get(at..).and_then(<[u8]>::first_chunk).map_or(0, |word| u32::from_le_bytes(*word) as usize)
}

/// Goes past the header or the next chunk, and appends a line for each of its records.
pub fn read(cursor: &mut Cursor<'_>, options: &ReadOptions, out: &mut Vec<u8>) -> Outcome {
    if cursor.rest.starts_with(MAGIC) {
        return cursor.take(HEADER_BYTES).map(drop);
    }
    let bytes = cursor.take(CHUNK_BYTES)?;
    if !bytes.starts_with(b"ElfChnk\0") {
        // Windows sets room aside for later chunks.
        if bytes.iter().any(|byte| *byte != 0) {
            mark_unreadable("a chunk of the log is damaged", bytes, out);
        }
        return Ok(());
    }
    let mut chunk = Chunk::new(bytes);
    let mut at = FIRST_RECORD;
    while at + RECORD_HEAD < word_at(bytes, FREE_SPACE_AT).min(CHUNK_BYTES) {
        let size = word_at(bytes, at + 4);
        let is_sound = bytes[at..].starts_with(b"**\0\0")
            && size > RECORD_HEAD + RECORD_TAIL
            && word_at(bytes, at + size - RECORD_TAIL) == size;
        if !is_sound {
            if bytes[at..].iter().any(|byte| *byte != 0) {
                mark_unreadable("a record of the log is damaged", &bytes[at..], out);
            }
            let Some(next) = memchr::memmem::find(&bytes[at + 1..], b"**\0\0") else { break };
            at += 1 + next;
            continue;
        }
        let event = chunk.record(at + RECORD_HEAD..at + size - RECORD_TAIL).and_then(|mut top| {
            top.children.pop().filter(windows::is_event).map_or_else(|| invalid("it holds no event"), Ok)
        });
        match event.map_err(Fault::settled) {
            Ok(event) => {
                windows::write(&event, options, out);
                out.push(b'\n');
            }
            Err(fault) => {
                let number = word_at(bytes, at + 8);
                mark_unreadable(&format!("record {number} is damaged: {fault}"), &bytes[at..at + size], out);
            }
        }
        at += size;
    }
    Ok(())
}
