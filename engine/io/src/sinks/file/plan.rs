//! What is fixed about one file of a sink, or about the parts that it is rolled into.

use std::{io, path::PathBuf, sync::Arc};

use weir_core::{clock::wall_clock, event::Batch, fault::RunError};
use weir_formats::encode::{AvroFile, ParquetLayout, TextEncoder};
use weir_node::{Build, Encoded, Location};

use super::{
    names::FileName,
    parts::{Part, Rolling, Rows},
    place,
    template::PathTemplate,
};
use crate::sinks::{records::Records, spelling::OutputFields};

pub enum Encoding {
    Text(TextEncoder),
    Parquet(ParquetLayout),
}

pub struct Plan {
    pub location: Location,
    pub name: FileName,
    pub rolling: Rolling,
    pub shape: Arc<OutputFields>,
    pub encoding: Arc<Encoding>,
    /// What the JSON lines of the encoding are rewritten as.
    pub records: Option<Arc<Records>>,
    /// Whether it is for one of the files that a path with fields names.
    pub is_one_of_many: bool,
}

impl Plan {
    /// The same for one of the files that its path names.
    pub fn for_file(&self, path: PathBuf) -> io::Result<Arc<Plan>> {
        Ok(Arc::new(Plan {
            name: FileName::of(&path).ok_or(io::ErrorKind::InvalidFilename)?,
            location: Location { path, ..self.location.clone() },
            rolling: self.rolling.clone(),
            shape: self.shape.clone(),
            encoding: self.encoding.clone(),
            records: self.records.clone(),
            is_one_of_many: true,
        }))
    }

    /// Says which files it writes, so that no other node reads or writes them.
    pub fn declare_files(&self, template: Option<&PathTemplate>, cx: &mut Build<'_>) -> Option<()> {
        let Plan { location, name, rolling, .. } = self;
        if let Some(template) = template {
            template.declare_files(rolling.is_on() || self.is_parquet(), cx);
            return Some(());
        }
        if rolling.is_on() && place::is_stream(&location.path) {
            cx.error("path", format!("`{location}` is a device or a pipe, so it cannot be rolled"));
            return None;
        }
        if rolling.is_on() {
            // Inputs exist already, so the files that are there now are all that could be overwritten.
            name.labelled_like(&rolling.label(&Part::new(0, 1)))
                .into_iter()
                .for_each(|part| cx.writes_file("path", part));
            cx.writes_file("path", name.with_label("*"));
        } else if !place::is_stream(&location.path) {
            cx.writes_file("path", location.path.clone());
        }
        let now = wall_clock();
        let numbers = if rolling.is_on() { 1..=2 } else { 2..=2 };
        for number in numbers.filter(|_| rolling.is_on() || self.is_parquet()) {
            cx.writes_files_like("path", name.with_label(&rolling.label(&Part::new(now, number))));
        }
        Some(())
    }

    pub fn avro(&self) -> Option<&AvroFile> {
        self.records.as_ref()?.avro.as_ref()
    }

    /// Whether its records are not lines, so that nothing can follow half of one.
    pub fn is_binary(&self) -> bool {
        self.records.as_ref().is_some_and(|records| !records.encoder.is_text())
    }

    pub fn is_parquet(&self) -> bool {
        matches!(*self.encoding, Encoding::Parquet(_))
    }

    pub fn header(&self) -> Vec<u8> {
        match &*self.encoding {
            _ if let Some(file) = self.avro() => file.header(),
            Encoding::Text(encoder) => encoder.header(),
            Encoding::Parquet(_) => Vec::new(),
        }
    }

    pub fn rows(&self, events: &Batch, encoded: Encoded) -> io::Result<Rows> {
        match &*self.encoding {
            Encoding::Text(_) => Ok(Rows::Text(encoded)),
            Encoding::Parquet(layout) => layout.rows(&self.shape.apply(events)).map(Rows::Parquet),
        }
    }

    pub fn path(&self, part: &Part) -> PathBuf {
        match self.rolling.label(part).as_str() {
            "" => self.location.path.clone(),
            label => self.name.with_label(label),
        }
    }

    /// The part that a live run begins in place of this one. It adds to a file that is there, except that it cannot add
    /// to Parquet, nor tell how full a compressed part is.
    pub fn first_free(&self, mut part: Part) -> Part {
        while (self.is_parquet() || self.rolling.bytes.is_some()) && place::is_taken(&self.path(&part)) {
            part.number += 1;
        }
        part
    }

    /// The files that are there now and have the name of one of a live run's parts.
    pub fn existing_parts(&self) -> Vec<PathBuf> {
        let last_number = if self.is_parquet() && self.rolling.bytes.is_none() { 2 } else { 1 };
        let labels = (1..=last_number).map(|number| self.rolling.label(&Part::new(0, number)));
        labels.filter(|label| !label.is_empty()).flat_map(|label| self.name.labelled_like(&label)).collect()
    }

    pub fn failure(&self, error: &io::Error) -> RunError {
        RunError::io(format_args!("write {}", self.location), error)
    }
}
