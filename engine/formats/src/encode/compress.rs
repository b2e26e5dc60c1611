//! gzip and zstd, fed in blocks of one size, since a compressor's output depends on how its input is cut.

use std::io::{self, Read, Write};

use flate2::{read::MultiGzDecoder, write::GzEncoder};

const BLOCK_BYTES: usize = 128 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    None,
    Gzip,
    Zstd,
}

impl Compression {
    /// The text as one whole frame, which may be added to others.
    pub fn pack(self, text: Vec<u8>) -> io::Result<Vec<u8>> {
        if self == Compression::None {
            return Ok(text);
        }
        let mut packed = Compressor::new(Vec::new(), self);
        packed.write(&text)?;
        packed.end_frame().map(|()| packed.out)
    }

    /// Whether a frame of this compression could start with these bytes.
    pub fn starts_frame(self, bytes: &[u8]) -> bool {
        match self {
            Compression::None => false,
            Compression::Gzip => bytes.starts_with(&[0x1f, 0x8b]),
            Compression::Zstd => bytes.starts_with(&[0x28, 0xb5, 0x2f, 0xfd]),
        }
    }

    /// Reads back what a [`Compressor`] wrote.
    pub fn reader<'a>(self, packed: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
        Ok(match self {
            Compression::None => Box::new(packed),
            Compression::Gzip => Box::new(MultiGzDecoder::new(packed)),
            Compression::Zstd => Box::new(zstd::Decoder::new(packed)?),
        })
    }
}

enum Frame {
    Gzip(Box<GzEncoder<Vec<u8>>>),
    Zstd(zstd::Encoder<'static, Vec<u8>>),
}

/// A buffered writer that compresses. Readers take its frames, one after another, as a single text.
pub struct Compressor<W> {
    out: W,
    compression: Compression,
    block: Vec<u8>,
    frame: Option<Frame>,
    has_frames: bool,
}

impl<W: Write> Compressor<W> {
    pub fn new(out: W, compression: Compression) -> Self {
        Compressor { out, compression, block: Vec::new(), frame: None, has_frames: false }
    }

    pub fn write(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        if self.compression == Compression::None && self.block.len() + bytes.len() >= BLOCK_BYTES {
            self.write_block()?;
            return self.out.write_all(bytes);
        }
        while !bytes.is_empty() {
            let (taken, rest) = bytes.split_at(bytes.len().min(BLOCK_BYTES - self.block.len()));
            self.block.extend_from_slice(taken);
            bytes = rest;
            if self.block.len() == BLOCK_BYTES {
                self.write_block()?;
            }
        }
        Ok(())
    }

    /// Writes out everything so far, so that the output is a whole file as it stands.
    pub fn end_frame(&mut self) -> io::Result<()> {
        // An empty file is not valid gzip, so even no text gets a frame.
        if !self.block.is_empty() || !self.has_frames {
            self.write_block()?;
        }
        match self.frame.take() {
            None => {}
            Some(Frame::Gzip(encoder)) => self.out.write_all(&encoder.finish()?)?,
            Some(Frame::Zstd(encoder)) => self.out.write_all(&encoder.finish()?)?,
        }
        self.out.flush()
    }

    fn write_block(&mut self) -> io::Result<()> {
        let frame = match (&mut self.frame, self.compression) {
            (Some(frame), _) => Some(frame),
            (_, Compression::None) => None,
            (empty, Compression::Gzip) => {
                Some(empty.insert(Frame::Gzip(Box::new(GzEncoder::new(Vec::new(), flate2::Compression::default())))))
            }
            (empty, Compression::Zstd) => {
                let mut encoder = zstd::Encoder::new(Vec::new(), zstd::DEFAULT_COMPRESSION_LEVEL)?;
                encoder.include_checksum(true)?;
                Some(empty.insert(Frame::Zstd(encoder)))
            }
        };
        let ready = match frame {
            None => &mut self.block,
            Some(Frame::Gzip(encoder)) => encoder.write_all(&self.block).map(|()| encoder.get_mut())?,
            Some(Frame::Zstd(encoder)) => encoder.write_all(&self.block).map(|()| encoder.get_mut())?,
        };
        let written = self.out.write_all(ready);
        ready.clear();
        self.block.clear();
        self.has_frames = true;
        written
    }
}
