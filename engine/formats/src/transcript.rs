//! The records of a live source as JSON, which is how a journal keeps them, and the events that they become.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use weir_core::event::Schema;

use super::{
    Diagnostic, ReadOptions, ShownOrder,
    decoded::{Decoded, Placement, Unreadable},
    json::JsonDecoder,
    stamps::Timing,
    text::{Text, line_feeds},
};

/// Records of any format, written out as JSON.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Transcript {
    /// The records as UTF-8 JSON Lines, with every line ended. A line that isn't an object goes to the `errors` port. A
    /// blank line stands in for a header or an unreadable record, so that line numbers stay true.
    pub json_lines: String,
    /// The records that could not be read. Each one's `line` counts from 1 within `json_lines`.
    pub unreadable: Vec<Unreadable>,
    /// Whether the format has a field `time` that is the event time unless another is named.
    pub has_own_time: bool,
    /// What the user is told when the records are delivered. A journal doesn't keep it.
    #[serde(skip)]
    pub warnings: Vec<Diagnostic>,
}

/// Turns transcripts into events.
pub struct TranscriptDecoder {
    /// A decoder for formats whose records have no time of their own, and a decoder for those whose records have one.
    decoders: [JsonDecoder; 2],
    schema: Arc<Schema>,
    options: ReadOptions,
}

impl TranscriptDecoder {
    /// `schema` is open, and lists the declared fields.
    pub fn new(schema: &Arc<Schema>, options: &ReadOptions) -> TranscriptDecoder {
        let has_time_field = !options.time.is_empty();
        let own = if has_time_field { options.time.clone() } else { vec!["time".to_owned()] };
        let decoder = |fields, may_be_absent| {
            JsonDecoder::new(
                schema.clone(),
                Timing {
                    fields,
                    reader: options.times.clone(),
                    may_be_absent,
                    from_folders: Vec::new(),
                    gathers_evidence: false,
                },
            )
        };
        let may_be_absent = own == ["time"];
        let decoders = [decoder(options.time.clone(), false), decoder(own, may_be_absent)];
        TranscriptDecoder { decoders, schema: schema.clone(), options: options.clone() }
    }

    /// Whether its events say when they happened.
    pub fn has_time(&self, records: &Transcript) -> bool {
        !self.options.time.is_empty() || records.has_own_time
    }

    /// Learns the order of the records' dates. If it is known, and some were unreadable, decodes them again with it.
    ///
    /// Transcripts can be decoded in any order, but must come here in the order in which they arrived.
    pub fn with_dates_in_order(
        &self,
        decoded: Decoded,
        (records, first_line): (&Transcript, u64),
        place: Placement,
        shown: &mut ShownOrder,
    ) -> Decoded {
        shown.learn(records, &self.options);
        let has_failures = decoded.unreadable.len() > records.unreadable.len();
        let Some(options) = has_failures.then(|| shown.applied_to(&self.options)).flatten() else { return decoded };
        TranscriptDecoder::new(&self.schema, &options).decode(records, first_line, place)
    }

    pub fn decode(&self, records: &Transcript, first_line: u64, place: Placement) -> Decoded {
        let decoder = &self.decoders[usize::from(records.has_own_time)];
        let mut decoded =
            Text::with(records.json_lines.clone().into(), |text, _| decoder.decode(text, first_line, place));
        let placed = |record: &Unreadable| Unreadable { line: record.line + first_line - 1, ..record.clone() };
        decoded.unreadable.extend(records.unreadable.iter().map(placed));
        decoded.unreadable.sort_by_key(|record| record.line);
        decoded
    }
}

impl Transcript {
    pub fn lines(&self) -> u64 {
        let ended = line_feeds(self.json_lines.as_bytes());
        let written = ended + u64::from(!self.json_lines.is_empty() && !self.json_lines.ends_with('\n'));
        self.unreadable.iter().map(|record| record.line).fold(written, u64::max)
    }
}
