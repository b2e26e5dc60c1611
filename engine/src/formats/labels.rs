//! The fields that a file's events get from its name: its `key=value` folders, and `file_field`.

use indexmap::IndexMap;
use percent_encoding::percent_decode_str;

use super::{
    DataFile, DecimalMark, ReadOptions, Remark,
    cells::{CellTally, typed},
    convert::convert,
    tally::Found,
};
use crate::event::{Field, Schema, Type, Value};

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
pub fn values(labels: &Labels, schema: &Schema, file: &DataFile) -> Result<Vec<(usize, Value<'static>)>, Remark> {
    let value = |(index, field): (usize, &Field)| {
        let text = labels.get(&field.name)?;
        let value = match typed(text, field.ty, DecimalMark::Point) {
            Some(value) if field.ty != Type::Timestamp => Ok(value),
            _ => convert(text.as_str().into(), field, &file.timing.reader),
        };
        Some(value.map(|value| (index, value.into_owned())).map_err(|why| Remark::new("fields", why)))
    };
    schema.fields.iter().enumerate().filter_map(value).collect()
}
