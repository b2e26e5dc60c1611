//! Describes a data file, and how a `file` source should read it.

mod likely_time;

use std::path::Path;

use serde_json::json;
use weir_core::{
    event::{Field, Micros},
    pool::Pool,
};

use super::{
    CHUNK_BYTES, DataFile, Dataset, Depth, Diagnostic, Placement, Position, ReadOptions, ahead::unless_raised,
};

const EVENTS_SAMPLED: usize = 100;

/// What a data file holds.
#[derive(Clone, Debug)]
pub struct Inspection {
    /// The format's name, as the `format` setting spells it.
    pub format: String,
    /// What else was detected, in words: the compression, the encoding, the separator.
    pub details: Vec<String>,
    /// Whether all of the file was read. If not, the counts are 0 and the rest describes its start.
    pub is_whole: bool,
    pub events: u64,
    /// How many records would go to `errors`.
    pub unreadable: u64,
    pub fields: Vec<Field>,
    /// The first events, as JSON objects, in the file's order.
    pub samples: Vec<String>,
    /// The fields that hold the time, or most likely do.
    pub time: Vec<String>,
    pub times: Option<TimeRange>,
    pub warnings: Vec<String>,
    /// The settings of a node that reads the file, with its path as it was given.
    pub source: serde_json::Value,
}

/// When a file's events happened, in microseconds.
#[derive(Clone, Copy, Debug)]
pub struct TimeRange {
    pub earliest: Micros,
    pub latest: Micros,
    /// How many events have an earlier time than an event that was written before them.
    pub out_of_order: u64,
    /// The largest amount by which such an event is out of order.
    pub disorder: Micros,
}

/// Reads a file whole and describes it. Unless `time` names the time fields, the likeliest are taken.
///
/// The error says why the file cannot be read, without naming it.
pub fn inspect(path: &Path, time: &[String]) -> Result<Inspection, String> {
    describe(path, time, Depth::Whole).map_err(|remark| remark.to_string())
}

/// Describes a file as [`inspect`] does, but a large one by its start alone, which takes no time.
pub fn glance_at(path: &Path) -> Result<Inspection, String> {
    describe(path, &[], Depth::Sample).map_err(|remark| remark.to_string())
}

fn describe(path: &Path, time: &[String], depth: Depth) -> Result<Inspection, Diagnostic> {
    let pool = &Pool::new(weir_core::pool::cores());
    let read = |options: ReadOptions, depth| Dataset::of(&[path.to_owned()], &options, depth, pool);
    let timeless = || ReadOptions { is_timeless: true, ..ReadOptions::default() };
    let is_guessing = time.is_empty();
    let mut time = time.to_vec();
    if is_guessing {
        let head = read(timeless(), Depth::Head)?;
        if !head.files[0].layout.has_own_time() {
            time = likely_time::among(&samples(&head)?);
        }
    }
    let mut source = json!({"kind": "file", "path": path.to_string_lossy()});
    match &time[..] {
        [] => {}
        [field] => source["time"] = json!(field),
        fields => source["time"] = json!(fields),
    }
    let mut warnings = Vec::new();
    let dataset = match read(ReadOptions { time: time.clone(), ..ReadOptions::default() }, depth) {
        Err(remark) if remark.setting == "time_format" || (is_guessing && remark.setting == "time") => {
            warnings.push(remark.to_string());
            read(timeless(), depth)?
        }
        other => other?,
    };
    let file = &dataset.files[0];
    let summary = dataset.files[0].summary.clone().unwrap_or_default();
    warnings.extend(dataset.warnings.iter().map(Diagnostic::to_string));
    let first_unreadable =
        [&summary.malformed, &summary.timeless].into_iter().filter_map(|trouble| trouble.first.as_ref());
    warnings.extend(first_unreadable.map(|record| format!("line {}: {}", record.line, record.reason)));
    if let (Some(first), 2..) = (file.input.member(), dataset.files.len()) {
        warnings.push(format!(
            "the archive has {} files, and the counts and times are those of {first}",
            dataset.files.len()
        ));
    }
    if summary.lacks_year {
        warnings.push("the times have no year, so one is assumed; `year` gives the real one".to_owned());
    }
    Ok(Inspection {
        format: file.layout.format.to_string(),
        details: details(file),
        is_whole: !dataset.is_guessed(),
        events: summary.events,
        unreadable: summary.malformed.count + summary.timeless.count,
        fields: dataset.schema.fields.clone(),
        samples: samples(&dataset)?,
        time: if dataset.has_time() { file.timing.fields.clone() } else { time },
        times: summary.span.map(|span| TimeRange {
            earliest: span.earliest,
            latest: span.latest,
            out_of_order: span.behind,
            disorder: span.disorder,
        }),
        warnings,
        source,
    })
}

fn samples(dataset: &Dataset) -> Result<Vec<String>, Diagnostic> {
    let file = &dataset.files[0];
    let (mut chunks, _) = file.open(CHUNK_BYTES, Position::default())?;
    let Some(chunk) = chunks.next()? else { return Ok(Vec::new()) };
    let events = unless_raised(|| dataset.decoder(file).decode(chunk, Placement::default()))?.events;
    Ok((0..events.len().min(EVENTS_SAMPLED)).map(|row| events.json(row)).collect())
}

fn details(file: &DataFile) -> Vec<String> {
    let layout = &file.layout;
    let storage = file.layout.storage;
    let separator = layout.separator().filter(|_| layout.sheet.is_none()).map(|separator| match separator {
        b'\t' => "separated by tabs".to_owned(),
        b' ' => "separated by spaces".to_owned(),
        other => format!("separated by `{}`", other as char),
    });
    let encoding = (storage.encoding != encoding_rs::UTF_8).then(|| storage.encoding.name().to_owned());
    let sheet = layout.sheet.as_ref().map(|sheet| format!("sheet `{sheet}`"));
    [storage.compression.map(str::to_owned), encoding, separator, sheet].into_iter().flatten().collect()
}
