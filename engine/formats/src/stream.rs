//! Turns stored bytes into a stream of text: unpacked, in UTF-8, with line feeds.

use std::io::{self, BufReader, Cursor, Read};

use encoding_rs::{DecoderResult, Encoding, UTF_8};

use super::{Diagnostic, archive, input::Input, limits::XZ_MEMORY_KB, text::line_feeds};

pub type Stream = Box<dyn Read + Send>;

/// Reads once, taking what has arrived. Gives the number of bytes added, which is 0 only at the end.
pub fn read_some(stream: &mut dyn Read, buffer: &mut Vec<u8>, most: usize) -> io::Result<usize> {
    let start = buffer.len();
    buffer.resize(start + most, 0);
    let read = loop {
        match stream.read(&mut buffer[start..]) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            other => break other,
        }
    };
    buffer.truncate(start + *read.as_ref().unwrap_or(&0));
    read
}

/// A stream whose start can be looked at before it is read.
pub struct Peek {
    stream: Stream,
    seen: Vec<u8>,
}

impl Peek {
    pub fn new(stream: Stream) -> Peek {
        Peek { stream, seen: Vec::new() }
    }

    /// The first `count` bytes, or all if there are fewer.
    pub fn first(&mut self, count: usize) -> io::Result<&[u8]> {
        self.until(|seen| (seen.len() >= count).then_some(count))
    }

    /// Reads until `enough` says how many bytes it wants of those seen, or the stream ends.
    pub fn until(&mut self, enough: impl Fn(&[u8]) -> Option<usize>) -> io::Result<&[u8]> {
        loop {
            if let Some(count) = enough(&self.seen) {
                return Ok(&self.seen[..count]);
            }
            if read_some(&mut self.stream, &mut self.seen, 64 << 10)? == 0 {
                self.stream = Box::new(io::empty());
                return Ok(&self.seen);
            }
        }
    }

    pub fn into_stream(self) -> Stream {
        Box::new(Cursor::new(self.seen).chain(self.stream))
    }
}

/// How text is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Storage {
    pub compression: Option<&'static str>,
    pub encoding: &'static Encoding,
    /// Whether a carriage return alone ends a line.
    pub has_lone_returns: bool,
}

impl Storage {
    pub const PLAIN: Storage = Storage { compression: None, encoding: UTF_8, has_lone_returns: false };
}

/// How each compression's data begins.
const COMPRESSIONS: [(&[u8], &str); 5] = [
    (b"\x1f\x8b", "gzip"),
    (b"\x28\xb5\x2f\xfd", "zstd"),
    (b"\x50\x2a\x4d\x18", "zstd"),
    (b"\xfd7zXZ\0", "xz"),
    (b"BZh", "bzip2"),
];

/// Unpacks data that is compressed, which its first bytes tell, and names the compression.
pub fn unpack(stream: Stream) -> io::Result<(Stream, Option<&'static str>)> {
    let mut peek = Peek::new(stream);
    // A pipe is waited for only while what it has sent could still begin such data.
    let may_begin =
        |seen: &[u8]| COMPRESSIONS.iter().any(|(start, _)| start.starts_with(seen) || seen.starts_with(start));
    let seen = peek.until(|seen| (seen.len() >= 6 || !may_begin(seen)).then_some(seen.len()))?;
    let name = compression_of(seen);
    let packed = peek.into_stream();
    let stream: Stream = match name {
        Some("gzip") => Box::new(flate2::read::MultiGzDecoder::new(packed)),
        Some("zstd") => Box::new(zstd::Decoder::new(packed)?),
        Some("xz") => Box::new(lzma_rust2::XzReader::new_mem_limit(BufReader::new(packed), true, XZ_MEMORY_KB)),
        Some(_) => Box::new(bzip2::read::MultiBzDecoder::new(packed)),
        None => packed,
    };
    Ok((stream, name))
}

/// The compression of data that starts with these bytes.
pub fn compression_of(seen: &[u8]) -> Option<&'static str> {
    let is_word =
        seen.starts_with(b"BZh") && !matches!(seen[3..], [b'1'..=b'9', b'1', b'A', ..] | [b'1'..=b'9', 0x17, ..]);
    COMPRESSIONS.iter().find(|(start, _)| seen.starts_with(start) && !is_word).map(|(_, name)| *name)
}

/// Whether [`unpack`] might change these bytes.
pub fn may_be_packed(bytes: &[u8]) -> bool {
    COMPRESSIONS.iter().any(|(start, _)| bytes.starts_with(start))
}

/// A file's name without the ending of its compression.
pub fn unpacked_name(name: &str) -> &str {
    [".gz", ".zst", ".bz2", ".xz"].iter().find_map(|ending| name.strip_suffix(ending)).unwrap_or(name)
}

/// The text of a compressed file, or of the only file in an archive. `None` for any other file.
pub fn unpacked_text(path: &std::path::Path) -> Result<Option<Stream>, Diagnostic> {
    let members = match archive::members(Input::File(path.to_owned()), None) {
        Err(remark) if remark.setting == "members" => return Ok(None),
        other => other?,
    };
    let [only] = &members[..] else { return Ok(None) };
    let (text, compression) = unpack(only.open()?)?;
    Ok((compression.is_some() || only.member().is_some()).then_some(text))
}

/// The [`unpacked_text`] in a private temporary file. A file that has none is an error.
pub fn unpacked_copy(path: &std::path::Path) -> io::Result<std::fs::File> {
    let mut text = unpacked_text(path).map_err(io::Error::other)?.ok_or(io::ErrorKind::InvalidData)?;
    let mut copy = tempfile::tempfile()?;
    io::copy(&mut text, &mut copy).map(|_| copy)
}

/// The encoding that a text's byte order mark names, or else UTF-8.
pub fn encoding_of(start: &[u8]) -> &'static Encoding {
    Encoding::for_bom(start).map_or(UTF_8, |(encoding, _)| encoding)
}

pub fn has_lone_returns(head: &[u8]) -> bool {
    let lone =
        memchr::memchr_iter(b'\r', head).filter(|at| head.get(at + 1).is_some_and(|next| *next != b'\n')).count();
    lone > 0 && lone * 4 >= memchr::memchr_iter(b'\n', head).count()
}

/// The stream in UTF-8; bytes that are not valid in the encoding are an error. UTF-8 passes, to be checked by chunks.
pub fn transcode(stream: Stream, encoding: &'static Encoding) -> Stream {
    if encoding == UTF_8 {
        return stream;
    }
    let mut decoder = encoding.new_decoder_with_bom_removal();
    let mut line = 1;
    rewritten(stream, move |bytes, out| {
        // With this much room the whole input is taken.
        let mut text = String::with_capacity(bytes.len() * 3 + 16);
        let (result, _) = decoder.decode_to_string_without_replacement(bytes, &mut text, bytes.is_empty());
        line += line_feeds(text.as_bytes());
        *out = text.into_bytes();
        (result == DecoderResult::InputEmpty).then_some(()).ok_or_else(|| {
            let remark = Diagnostic::new("encoding", format!("line {line} is not valid {}", encoding.name()));
            io::Error::other(remark.with_help("`encoding` names the one that it is written in".to_owned()))
        })
    })
}

/// The stream with every kind of line end as one line feed.
pub fn with_line_feeds(stream: Stream) -> Stream {
    let mut follows_return = false;
    rewritten(stream, move |bytes, out| {
        for byte in bytes {
            if !(follows_return && *byte == b'\n') {
                out.push(if *byte == b'\r' { b'\n' } else { *byte });
            }
            follows_return = *byte == b'\r';
        }
        Ok(())
    })
}

/// `rewrite` is given each piece of the stream, and an empty one at the end.
fn rewritten(stream: Stream, rewrite: impl FnMut(&[u8], &mut Vec<u8>) -> io::Result<()> + Send + 'static) -> Stream {
    Box::new(Rewritten { stream: Some(stream), rewrite, ready: Cursor::default() })
}

struct Rewritten<F> {
    stream: Option<Stream>,
    rewrite: F,
    ready: Cursor<Vec<u8>>,
}

impl<F: FnMut(&[u8], &mut Vec<u8>) -> io::Result<()>> Read for Rewritten<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.ready.position() == self.ready.get_ref().len() as u64
            && let Some(stream) = &mut self.stream
        {
            let mut piece = Vec::new();
            let mut out = Vec::new();
            if read_some(stream, &mut piece, 64 << 10)? == 0 {
                self.stream = None;
            }
            (self.rewrite)(&piece, &mut out)?;
            self.ready = Cursor::new(out);
        }
        self.ready.read(buffer)
    }
}
