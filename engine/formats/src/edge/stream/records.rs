//! A stream in one of the formats that have no lines.

use super::{PIECE_BYTES, StreamTranscriber};
use crate::{
    Transcript,
    detect::{HEAD_BYTES, Sample},
    records::{Form, Sniffed, Splitter, cursor::Fault, message::transcript, sniff, xml},
    text::BYTE_ORDER_MARK,
};

impl StreamTranscriber {
    /// The form that the stream's first bytes show. With `is_silent`, no more of them are coming soon.
    pub(super) fn sniff(&self, head: &[u8], is_silent: bool) -> Result<Sniffed, String> {
        let ending = self.ending.as_deref().unwrap_or_default();
        let sniffed = sniff(head, self.has_ended, ending, &self.options).map_err(|remark| remark.to_string())?;
        let start = head.strip_prefix(BYTE_ORDER_MARK.as_bytes()).unwrap_or(head).trim_ascii_start();
        if !matches!(sniffed, Sniffed::Other) || !(start.is_empty() || start.starts_with(b"<")) {
            return Ok(sniffed);
        }
        let text = String::from_utf8_lossy(start);
        let sample = Sample { text: &text, ending, is_whole: self.has_ended, is_live: true };
        let is_final = self.has_ended || head.len() >= HEAD_BYTES;
        Ok(match xml::find_records(sample, false, &self.options) {
            Some(found) if found.is_sure && found.has_record || is_final || is_silent && found.has_record => {
                Sniffed::Found(Form::Xml { name: found.name, is_windows: found.is_windows })
            }
            Some(_) => Sniffed::Unsure,
            None => Sniffed::Other,
        })
    }

    /// The records that the held bytes complete, or `None` if the stream is lines of text.
    pub(super) fn split_records(&mut self, is_silent: bool) -> Result<Option<Transcript>, String> {
        if self.splitter.is_none() && self.reader.is_none() && self.mark.lines == 0 {
            let sniffed =
                if self.held.bytes.is_empty() { Sniffed::Unsure } else { self.sniff(&self.held.bytes, is_silent)? };
            match sniffed {
                Sniffed::Found(form) => self.splitter = Some(Splitter::new(form, self.options.clone())),
                Sniffed::Unsure => return Ok(Some(Transcript::default())),
                Sniffed::Other => return Ok(None),
            }
            self.mark.head_bytes = self.held_bytes();
        }
        let Some(splitter) = &self.splitter else { return Ok(None) };
        let mut lines = Vec::new();
        let room = if self.has_ended { usize::MAX } else { PIECE_BYTES };
        let (taken, outcome) = splitter.split(&self.held.bytes, self.has_ended, room, &mut lines);
        let records = transcript(&splitter.form, &lines);
        let format = splitter.form.format();
        self.held.remove(taken);
        self.mark.lines += records.lines();
        // The records before a fault are given first, and the next call meets it again.
        self.has_more = taken > 0 && self.held_bytes() > 0 && outcome != Err(Fault::Short);
        let number = self.mark.lines + 1;
        match outcome {
            Err(Fault::Invalid(why)) if taken == 0 => Err(format!("record {number} is not valid {format}: {why}")),
            Err(Fault::Short) if taken == 0 && self.held_bytes() > self.most_bytes => {
                Err(format!("record {number} is longer than the limit of {} bytes", self.most_bytes))
            }
            _ => Ok(Some(records)),
        }
    }

    /// Gives up the bytes that are left when a stream of such records ends.
    pub(super) fn with_remainder(&mut self, mut records: Transcript) -> Transcript {
        if self.held_bytes() > 0 {
            records.append(Transcript::of_unreadable(
                &self.held.bytes,
                "the input broke off in the middle of this record",
            ));
            self.held.remove(self.held_bytes());
        }
        self.has_more = false;
        records
    }
}
