//! The fields that a file's events get from its name: its `key=value` folders, and `file_field`.

use indexmap::IndexMap;
use percent_encoding::percent_decode_str;
use weir_core::event::{Field, Schema, Type, Value, json};

use super::{
    DataFile, DecimalMark, Diagnostic, ReadOptions, Transcript,
    cells::{CellTally, typed},
    convert::convert,
    json::{is_object, with_valid_numbers},
    tally::Found,
    text::BYTE_ORDER_MARK,
};

/// How Hive and Spark name the folder for null.
const NULL_FOLDER: &str = "__HIVE_DEFAULT_PARTITION__";

/// Names with their values as text, which is empty for null.
pub type Labels = IndexMap<String, String>;

/// A column of the file's own, as `is_own` tells, goes before a folder of that name.
pub fn of_file(name: &str, options: &ReadOptions, is_own: impl Fn(&str) -> bool) -> Labels {
    let decoded = |text| percent_decode_str(text).decode_utf8().map_or_else(|_| text.to_owned(), String::from);
    let folders = name.rsplit_once(['/', '\\']).map_or("", |(folders, _)| folders).split(['/', '\\']);
    // A name that stands for a secret path has its wildcards and placeholders still in it.
    let is_literal = |folder: &&str| !folder.contains(['*', '?', '[', '{']);
    let pairs =
        folders.filter(is_literal).filter_map(|folder| folder.split_once('=').filter(|(key, _)| !key.contains(' ')));
    let pairs = pairs.map(|(key, value)| (decoded(key), decoded(if value == NULL_FOLDER { "" } else { value })));
    let mut labels: Labels = pairs.filter(|(key, _)| !key.is_empty() && !is_own(key)).collect();
    labels.extend(options.file_field.clone().map(|field| (field, name.to_owned())));
    labels
}

/// Each label's type, which is that of a column with all the files' values.
pub fn fields<'a>(files: impl Iterator<Item = &'a Labels>, options: &ReadOptions) -> Vec<Found> {
    let mut tallies = IndexMap::<&String, CellTally>::new();
    for (name, value) in files.flatten() {
        tallies.entry(name).or_default().see(value, || 0);
    }
    let found = |(name, tally): (&String, CellTally)| match tally.verdict(name, DecimalMark::Point) {
        found if options.file_field.as_ref() == Some(name) => Found { ty: Some(Type::String), ..found },
        found => found,
    };
    tallies.into_iter().map(found).collect()
}

/// A file's labels as values, each with the index of its field.
pub fn values(labels: &Labels, schema: &Schema, file: &DataFile) -> Result<Vec<(usize, Value<'static>)>, Diagnostic> {
    let value = |(index, field): (usize, &Field)| {
        let text = labels.get(&field.name)?;
        let value = match typed(text, field.ty, DecimalMark::Point) {
            Some(value) if field.ty != Type::Timestamp => Ok(value),
            _ => convert(text.as_str().into(), field, &file.timing.reader),
        };
        Some(value.map(|value| (index, value.into_owned())).map_err(|why| Diagnostic::new("fields", why)))
    };
    schema.fields.iter().enumerate().filter_map(value).collect()
}

/// The `key=value` folders of followed files. A key's type is that of a column with the values seen so far.
#[derive(Default)]
pub struct Partitions(IndexMap<String, CellTally>);

impl Partitions {
    pub fn see(&mut self, name: &str, options: &ReadOptions) {
        for (key, value) in of_file(name, options, |_| false) {
            self.0.entry(key).or_default().see(&value, || 0);
        }
    }

    /// Gives each event the fields of its file's folders, but for those that it has itself.
    pub fn label(&self, mut records: Transcript, name: &str, options: &ReadOptions) -> Transcript {
        let member = |(key, text): (String, String)| {
            let found = || self.0.get(&key)?.verdict(&key, DecimalMark::Point).ty;
            let ty = options.declared(&key).or_else(found).unwrap_or(Type::String);
            let value = typed(&text, ty, DecimalMark::Point).unwrap_or(text.as_str().into());
            let object = json::object_of([(key.as_str(), value)]).to_string();
            (key, object[1..object.len() - 1].to_owned())
        };
        let members: Vec<_> = of_file(name, options, |_| false).into_iter().map(member).collect();
        if members.is_empty() {
            return records;
        }
        for line in with_valid_numbers(&std::mem::take(&mut records.json_lines)).lines() {
            let object = line.trim_start_matches(BYTE_ORDER_MARK).trim();
            let out = &mut records.json_lines;
            if is_object(object) {
                out.push_str(object[..object.len() - 1].trim_end());
                for (_, member) in members.iter().filter(|(key, _)| json::member(object, key).is_none()) {
                    out.extend([if out.ends_with('{') { "" } else { "," }, member.as_str()]);
                }
                out.push('}');
            } else {
                out.push_str(line);
            }
            out.push('\n');
        }
        records
    }
}
