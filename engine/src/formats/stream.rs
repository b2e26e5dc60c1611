//! Turns stored bytes into a stream of text: unpacked, in UTF-8, with line feeds.

use std::io::{self, Cursor, Read};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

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

/// Unpacks gzip and zstd, which are known by their first bytes, and names the compression.
pub fn unpack(stream: Stream) -> io::Result<(Stream, Option<&'static str>)> {
    let mut peek = Peek::new(stream);
    let needed = if matches!(peek.first(2)?, [0x28, 0xb5] | [0x50, 0x2a]) { 4 } else { 2 };
    Ok(match peek.first(needed)? {
        [0x1f, 0x8b] => (Box::new(flate2::read::MultiGzDecoder::new(peek.into_stream())), Some("gzip")),
        [0x28, 0xb5, 0x2f, 0xfd] | [0x50, 0x2a, 0x4d, 0x18] => {
            (Box::new(zstd::Decoder::new(peek.into_stream())?), Some("zstd"))
        }
        _ => (peek.into_stream(), None),
    })
}

/// The encoding that a text's first two bytes show.
pub fn encoding_of(start: &[u8]) -> &'static Encoding {
    match start {
        [0xff, 0xfe, ..] | [1..=255, 0, ..] => UTF_16LE,
        [0xfe, 0xff, ..] | [0, 1..=255, ..] => UTF_16BE,
        _ => UTF_8,
    }
}

pub fn has_lone_returns(head: &[u8]) -> bool {
    let lone =
        memchr::memchr_iter(b'\r', head).filter(|at| head.get(at + 1).is_some_and(|next| *next != b'\n')).count();
    lone > 0 && lone * 4 >= memchr::memchr_iter(b'\n', head).count()
}

/// The stream in UTF-8. Text that claims to be UTF-8 passes unchecked, to be repaired chunk by chunk.
pub fn transcode(stream: Stream, encoding: &'static Encoding) -> Stream {
    if encoding == UTF_8 {
        return stream;
    }
    let mut decoder = encoding.new_decoder_with_bom_removal();
    rewritten(stream, move |bytes, out| {
        let mut text = String::with_capacity(bytes.len() * 3 + 16);
        // With this much room the whole input is taken.
        let _ = decoder.decode_to_string(bytes, &mut text, bytes.is_empty());
        *out = text.into_bytes();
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
    })
}

/// `rewrite` is given each piece of the stream, and an empty one at the end.
fn rewritten(stream: Stream, rewrite: impl FnMut(&[u8], &mut Vec<u8>) + Send + 'static) -> Stream {
    Box::new(Rewritten { stream: Some(stream), rewrite, ready: Cursor::default() })
}

struct Rewritten<F> {
    stream: Option<Stream>,
    rewrite: F,
    ready: Cursor<Vec<u8>>,
}

impl<F: FnMut(&[u8], &mut Vec<u8>)> Read for Rewritten<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.ready.position() == self.ready.get_ref().len() as u64
            && let Some(stream) = &mut self.stream
        {
            let (mut piece, mut out) = (Vec::new(), Vec::new());
            if read_some(stream, &mut piece, 64 << 10)? == 0 {
                self.stream = None;
            }
            (self.rewrite)(&piece, &mut out);
            self.ready = Cursor::new(out);
        }
        self.ready.read(buffer)
    }
}
