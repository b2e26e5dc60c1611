//! Files of checksummed frames, behind a name and a version.

use std::{
    fs,
    io::{self, ErrorKind, Read, Write},
    path::Path,
};

use serde::Serialize;
use xxhash_rust::xxh3::xxh3_64;

use crate::disk::{self, private};

/// A frame starts with its length, the checksum of its body, and the checksum of its length.
const HEAD_BYTES: usize = 24;
/// The size of a frame's header in version 1 of every format, in which the length had no checksum of its own.
const FIRST_HEAD_BYTES: usize = 16;

/// What a kind of file starts with.
pub struct Format {
    pub magic: &'static [u8; 12],
    /// The version that is written. Every earlier one is read too.
    pub version: u32,
}

/// What was found on trying to read a frame.
pub enum Frame {
    /// An intact frame: its body, and the number of bytes that it takes in the file.
    Whole(Vec<u8>, u64),
    End,
    /// The file ends inside the frame, as it does after a crash.
    Torn,
    Damaged,
}

impl Format {
    pub const BYTES: u64 = 16;

    pub fn header(&self) -> Vec<u8> {
        [&self.magic[..], &self.version.to_le_bytes()].concat()
    }

    /// Checks a file's header and returns its version. A version newer than this program's is `Unsupported`, and
    /// anything else that is wrong is `InvalidData`.
    fn check(&self, file: &mut impl Read) -> io::Result<u32> {
        let header = read_up_to(file, Format::BYTES)?;
        let version = header.strip_prefix(self.magic).and_then(|rest| rest.try_into().ok()).map(u32::from_le_bytes);
        match version {
            Some(version) if (1..=self.version).contains(&version) => Ok(version),
            Some(newer) if newer > self.version && newer < 1000 => Err(io::Error::new(
                ErrorKind::Unsupported,
                format!("it is in format {newer}, and this Weir reads format {}; install a newer Weir", self.version),
            )),
            _ => Err(damaged("its start is damaged")),
        }
    }

    /// The bytes of a file with one frame.
    pub fn encode(&self, value: &impl Serialize) -> io::Result<Vec<u8>> {
        let mut bytes = self.header();
        push(value, &mut bytes).map(|()| bytes)
    }

    /// Reads a file's first frame. `layout` is given the file's version and the frame's body.
    pub fn decode<T>(
        &self,
        file: &mut impl Read,
        layout: impl FnOnce(u32, &[u8]) -> postcard::Result<T>,
    ) -> io::Result<T> {
        let version = self.check(file)?;
        match read(file, version)? {
            Frame::Whole(body, _) => layout(version, &body).map_err(|_| damaged("its contents make no sense")),
            Frame::End | Frame::Torn => Err(damaged("it is cut short")),
            Frame::Damaged => Err(damaged("its checksum is wrong")),
        }
    }
}

pub fn damaged(why: impl Into<String>) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, why.into())
}

pub fn push(value: &impl Serialize, out: &mut Vec<u8>) -> io::Result<()> {
    let start = out.len();
    out.resize(start + HEAD_BYTES, 0);
    postcard::to_io(value, &mut *out).map_err(io::Error::other)?;
    let (head, body) = out[start..].split_at_mut(HEAD_BYTES);
    let length = (body.len() as u64).to_le_bytes();
    head[..8].copy_from_slice(&length);
    head[8..16].copy_from_slice(&xxh3_64(body).to_le_bytes());
    head[16..].copy_from_slice(&xxh3_64(&length).to_le_bytes());
    Ok(())
}

/// Reads the next frame of a file of this version.
pub fn read(file: &mut impl Read, version: u32) -> io::Result<Frame> {
    let head_bytes = head_bytes(version);
    let head = read_up_to(file, head_bytes as u64)?;
    if head.len() < head_bytes {
        return Ok(if head.is_empty() { Frame::End } else { Frame::Torn });
    }
    let Some((length, checksum)) = read_head(&head) else { return Ok(Frame::Damaged) };
    let body = read_up_to(file, length)?;
    Ok(if (body.len() as u64) < length {
        Frame::Torn
    } else if xxh3_64(&body) != checksum {
        Frame::Damaged
    } else {
        Frame::Whole(body, head_bytes as u64 + length)
    })
}

/// The body of the intact frame that these bytes start with, and the bytes that follow the frame.
pub fn first_in(bytes: &[u8], version: u32) -> Option<(&[u8], &[u8])> {
    let (head, rest) = bytes.split_at_checked(head_bytes(version))?;
    let (length, checksum) = read_head(head)?;
    rest.split_at_checked(usize::try_from(length).ok()?).filter(|(body, _)| xxh3_64(body) == checksum)
}

fn head_bytes(version: u32) -> usize {
    if version == 1 { FIRST_HEAD_BYTES } else { HEAD_BYTES }
}

/// The length and the checksum of the body, unless the length is damaged.
fn read_head(head: &[u8]) -> Option<(u64, u64)> {
    let (words, _) = head.as_chunks();
    let is_sound = words.get(2).is_none_or(|checksum| u64::from_le_bytes(*checksum) == xxh3_64(&words[0]));
    is_sound.then(|| (u64::from_le_bytes(words[0]), u64::from_le_bytes(words[1])))
}

/// Reads up to `length` bytes. The length comes from a file that may be damaged, so memory is taken only as bytes
/// arrive.
fn read_up_to(file: &mut impl Read, length: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(length.min(1 << 20) as usize);
    file.take(length).read_to_end(&mut bytes).map(|_| bytes)
}

/// Replaces a file atomically: after a crash or a power cut it is as it was, or has all of `bytes`. Only its owner can
/// open it.
pub fn replace_file(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let draft = path.with_added_extension("draft");
    let written =
        private::create_file(&draft).and_then(|mut file| file.write_all(bytes).and_then(|()| file.sync_all()));
    written.and_then(|()| fs::rename(&draft, path)).inspect_err(|_| _ = fs::remove_file(&draft))?;
    disk::sync_folder_of(path);
    Ok(())
}
