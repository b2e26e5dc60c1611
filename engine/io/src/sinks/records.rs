//! What the `file` and `stdout` sinks share in writing the formats that are made from each event's JSON.

use weir_core::{event::Schema, fault::RunError};
use weir_formats::{
    Format,
    encode::{AvroFile, RecordEncoder},
};
use weir_node::{Build, Encoded};

use super::spelling::Spelling;
use crate::schemas::SchemaFile;

pub struct Records {
    pub encoder: RecordEncoder,
    pub avro: Option<AvroFile>,
}

impl Records {
    /// The inner `None` is for JSON Lines, CSV and Parquet.
    pub fn of(
        cx: &mut Build<'_>,
        format: Option<Format>,
        schema: &SchemaFile,
        spelling: &Spelling,
        fields: &Schema,
    ) -> Option<Option<Records>> {
        let encoder = schema.encoder(cx, format, spelling.as_spelled(fields.clone()))?;
        encoder.iter().for_each(|encoder| spelling.refuse_body(cx, &encoder.format.to_string()));
        Some(encoder.map(|encoder| Records { avro: encoder.container(), encoder }))
    }

    /// With `is_alone`, each Avro record gets a block of its own, as nothing gathers them later.
    pub fn encode(&self, lines: &Encoded, is_alone: bool) -> Result<Encoded, RunError> {
        let mut encoded =
            Encoded { bytes: Vec::with_capacity(lines.bytes.len()), ends: Vec::with_capacity(lines.ends.len()) };
        for event in String::from_utf8_lossy(&lines.bytes).lines() {
            let start = encoded.bytes.len();
            self.encoder.write_framed(event, &mut encoded.bytes).map_err(|why| {
                RunError::new(format!(
                    "cannot write the event {}: {why}",
                    weir_core::event::time_text::shortened(event)
                ))
            })?;
            if let Some(file) = self.avro.as_ref().filter(|_| is_alone) {
                let block = file.pack(1, &encoded.bytes.split_off(start));
                encoded.bytes.extend(block.map_err(|error| RunError::io("compress", &error))?);
            }
            encoded.ends.push(encoded.bytes.len());
        }
        Ok(encoded)
    }
}
