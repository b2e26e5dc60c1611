//! A stream that is read rather than pushed, such as the standard input.
//!
//! It may be compressed, and may be one JSON document of any length. Otherwise it is read as any other stream is.

use std::{
    io::{self, Cursor, Read},
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use crossbeam::channel::{Receiver, RecvTimeoutError, bounded, never, select};
use encoding_rs::UTF_8;

use super::StreamTranscriber;
use crate::{
    Diagnostic, ReadOptions, Transcript,
    chunks::{Chunks, Content, Pace, Position},
    detect::{self, HEAD_BYTES, Sample},
    json::{self, DocumentChunks},
    layout::Body,
    limits::RECORD_BYTES,
    stream::{self, Peek, Stream},
    text::{BYTE_ORDER_MARK, repaired},
};

/// The first bytes wait this long for more, so that a short file that is piped in is seen whole.
const GATHERING_TIME: Duration = Duration::from_millis(50);
const READ_BYTES: usize = 64 << 10;

/// The records of a stream, as they arrive.
pub struct Transcripts {
    mode: Mode,
    /// A message on this channel says that the stream has fallen silent, so held records should be given out.
    hurry: Receiver<()>,
}

enum Mode {
    Pushed {
        pieces: Pieces,
        stream: Box<StreamTranscriber>,
        has_ended: bool,
    },
    /// A JSON document, with the warnings about its lists.
    Document(DocumentChunks, Vec<Diagnostic>),
    Failed(Diagnostic),
    Over,
}

/// The text, which a thread of its own reads, since a read cannot be told to give up after a silence.
struct Pieces {
    arriving: Receiver<io::Result<Vec<u8>>>,
    /// What has arrived and is read first.
    at_hand: Cursor<Vec<u8>>,
}

impl Transcripts {
    /// Waits for the stream's first bytes.
    pub fn of_stream(stream: Stream, options: &ReadOptions) -> Result<Transcripts, Diagnostic> {
        let mut pieces = Pieces::of(text_of(stream, options)?)?;
        let has_ended = pieces.gather();
        let head = repaired(pieces.at_hand.get_ref());
        let text = head.trim_start_matches(BYTE_ORDER_MARK);
        let is_live = !has_ended && text.len() < HEAD_BYTES;
        let sample = Sample { text, ending: "", is_whole: has_ended, is_live };
        if sample.starts_like_json()
            && let Ok(layout) = detect::text_layout(sample, options)
            && let Body::JsonDocument(path) = layout.body
        {
            let chunks = DocumentChunks::new(Box::new(pieces), path, Pace::Live, Position::default())?;
            return Ok(Transcripts { mode: Mode::Document(chunks, layout.warnings), hurry: never() });
        }
        let options = Arc::new(ReadOptions { encoding: Some(UTF_8), ..options.clone() });
        let mut stream = Box::new(StreamTranscriber::new(options, RECORD_BYTES, None));
        if has_ended {
            stream.expect_end();
        }
        Ok(Transcripts { mode: Mode::Pushed { pieces, stream, has_ended }, hurry: never() })
    }

    /// Lets another thread ask for the records that wait for a silence, as a run does when it stops.
    pub fn hurried_by(self, hurry: Receiver<()>) -> Transcripts {
        Transcripts { hurry, ..self }
    }

    /// Waits for at least one whole record. `None` at the end.
    pub fn next_records(&mut self) -> Result<Option<Transcript>, Diagnostic> {
        loop {
            let (pieces, stream, has_ended) = match &mut self.mode {
                Mode::Pushed { pieces, stream, has_ended } => (pieces, stream, has_ended),
                Mode::Document(chunks, warnings) => {
                    let Some(Content::Text(lines)) = chunks.next()?.map(|chunk| chunk.content) else { return Ok(None) };
                    let warnings = std::mem::take(warnings);
                    return Ok(Some(Transcript { json_lines: repaired(&lines), warnings, ..Transcript::default() }));
                }
                Mode::Failed(remark) => return Err(remark.clone()),
                Mode::Over => return Ok(None),
            };
            let at_hand = std::mem::take(pieces.at_hand.get_mut());
            let records = if stream.has_more() || !at_hand.is_empty() {
                stream.push(&at_hand)
            } else if *has_ended {
                let last = stream.finish();
                self.mode = Mode::Over;
                last
            } else {
                let piece = select! {
                    recv(pieces.arriving) -> piece => piece.map_err(|_| RecvTimeoutError::Disconnected),
                    recv(self.hurry) -> _ => Err(RecvTimeoutError::Timeout),
                    default(StreamTranscriber::SETTLING_TIME) => Err(RecvTimeoutError::Timeout),
                };
                match piece {
                    Ok(Ok(bytes)) => stream.push(&bytes),
                    Ok(Err(error)) => {
                        let last = stream.break_off();
                        self.mode = Mode::Failed(error.into());
                        Ok(last)
                    }
                    Err(RecvTimeoutError::Timeout) => stream.settle(),
                    Err(RecvTimeoutError::Disconnected) => {
                        *has_ended = true;
                        stream.expect_end();
                        stream.push(&[])
                    }
                }
            };
            let records = records.map_err(|why| Diagnostic::new("format", why))?;
            if !records.is_empty() {
                return Ok(Some(records));
            }
        }
    }
}

/// The stream's text, decompressed and converted to UTF-8.
fn text_of(stream: Stream, options: &ReadOptions) -> Result<Stream, Diagnostic> {
    let mut peek = Peek::new(stream::unpack(stream)?.0);
    let has_line_end = |seen: &[u8]| seen.iter().take(8).position(|byte| *byte == b'\n');
    let start = peek.until(|seen| has_line_end(seen).or((seen.len() >= 8).then_some(8)))?;
    if let Some(format) = detect::binary_format(start, options)? {
        return Err(Diagnostic::new("format", format!("{format} cannot be read from a pipe; use a `file` source")));
    }
    let encoding = options.encoding.unwrap_or(stream::encoding_of(peek.first(2)?));
    Ok(stream::transcode(peek.into_stream(), encoding))
}

impl Pieces {
    fn of(mut text: Stream) -> io::Result<Pieces> {
        let (sender, arriving) = bounded(2);
        let read_all = move || {
            loop {
                let mut bytes = Vec::new();
                let read = stream::read_some(&mut text, &mut bytes, READ_BYTES);
                let has_failed = read.is_err();
                if matches!(read, Ok(0)) || sender.send(read.map(|_| bytes)).is_err() || has_failed {
                    break;
                }
            }
        };
        thread::Builder::new().name("weir-pipe".to_owned()).spawn(read_all)?;
        Ok(Pieces { arriving, at_hand: Cursor::default() })
    }

    /// Takes in what comes at once, and the rest of a JSON object that has begun. True if the stream has ended.
    fn gather(&mut self) -> bool {
        let head = self.at_hand.get_mut();
        let deadline = Instant::now() + GATHERING_TIME;
        while head.len() < HEAD_BYTES {
            let piece = match self.arriving.recv_deadline(deadline) {
                Err(RecvTimeoutError::Timeout) if !is_unfinished_json(head) => break,
                Err(RecvTimeoutError::Timeout) => self.arriving.recv().ok(),
                other => other.ok(),
            };
            match piece {
                Some(Ok(bytes)) => head.extend(bytes),
                Some(Err(error)) => {
                    // What came before the failure is read first.
                    let (sender, arriving) = bounded(1);
                    _ = sender.send(Err(error));
                    self.arriving = arriving;
                    break;
                }
                None => return true,
            }
        }
        false
    }
}

/// Whether it is too early to tell JSON Lines from a document, or where a document has its records.
fn is_unfinished_json(head: &[u8]) -> bool {
    let text = repaired(head);
    let text = text.trim_start_matches(BYTE_ORDER_MARK).trim_start();
    let is_open = || json::whole_values(text.as_bytes()) == 0 && !text.lines().any(json::is_event);
    matches!(text.trim_end(), "" | "[") || (text.starts_with('{') && is_open())
}

impl Read for Pieces {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.at_hand.position() == self.at_hand.get_ref().len() as u64
            && let Ok(piece) = self.arriving.recv()
        {
            self.at_hand = Cursor::new(piece?);
        }
        self.at_hand.read(buffer)
    }
}
