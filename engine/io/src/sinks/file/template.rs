//! A path with fields and times in it. Whatever an event supplies stays a part of one name.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use jiff::{Timestamp, tz::TimeZone};
use weir_core::{
    event::{Batch, Column, Micros, Value, time::SECOND},
    expr::EventExpr,
};
use weir_node::{Build, Location, setting::FieldName};

use crate::s3;

const TIMES: [(&str, &str); 6] =
    [("date", "%F"), ("year", "%Y"), ("month", "%m"), ("day", "%d"), ("hour", "%H"), ("minute", "%M")];
/// What Hive, Spark and Weir's own source take for null in a folder's name.
const NULL: &str = "__HIVE_DEFAULT_PARTITION__";
/// No other value gives this, since each `%` of a value is escaped.
const EMPTY: &str = "%";
/// File systems take names of 255 bytes, and one may have two values and a part's label.
const LONGEST_VALUE: usize = 100;

enum Piece {
    Text(String),
    Field(EventExpr),
    /// The event time, in a strftime format.
    Time(String),
}

pub struct PathTemplate {
    /// The folder that holds all its files. In an object store, the start of their keys.
    pub root: PathBuf,
    pieces: Vec<Piece>,
    zone: TimeZone,
}

impl PathTemplate {
    /// The inner `None` is for the path of one file on disk.
    pub fn of(
        cx: &mut Build<'_>,
        location: &Location,
        store: Option<&s3::Place>,
        zone: &TimeZone,
    ) -> Option<Option<PathTemplate>> {
        let text = store.map_or_else(|| location.path.to_string_lossy(), |store| store.key.as_str().into());
        // A folder that has braces in its name already is meant as it stands.
        let existing = location.path.ancestors().skip(1).find(|folder| store.is_none() && folder.is_dir());
        let fixed = existing.map_or(0, |folder| folder.to_string_lossy().len());
        let first = text[fixed..].find('{').map(|at| fixed + at).filter(|at| text[*at..].contains('}'));
        let Some(first) = first.or(store.map(|_| text.len())) else { return Some(None) };
        let (root, mut rest) = text.split_at(text[..first].rfind(std::path::is_separator).map_or(0, |at| at + 1));
        if Path::new(rest).components().any(|part| part == std::path::Component::ParentDir) {
            cx.error("path", "`..` cannot follow a field in a path");
            return None;
        }
        let mut pieces = Vec::new();
        while let Some((before, after)) = rest.split_once('{') {
            let Some((name, after)) = after.split_once('}').filter(|(name, _)| !name.is_empty()) else {
                cx.error("path", "`{` must be followed by a field's name and `}`");
                return None;
            };
            pieces.extend([Piece::Text(before.to_owned()), piece(name, cx)?]);
            rest = after;
        }
        pieces.push(Piece::Text(rest.to_owned()));
        Some(Some(PathTemplate { root: root.into(), pieces, zone: zone.clone() }))
    }

    /// The files that are there now and that some event could name, and an example of those to come.
    pub fn declare_files(&self, has_parts: bool, cx: &mut Build<'_>) {
        let spelled = |literal: fn(&str) -> String, value: &str, digit: &str| -> String {
            let piece = |piece: &Piece| match piece {
                Piece::Text(text) => literal(text),
                Piece::Field(_) => value.to_owned(),
                Piece::Time(format) => self.time(format, 0).replace(|letter: char| letter.is_ascii_digit(), digit),
            };
            self.pieces.iter().map(piece).collect()
        };
        let pattern = spelled(glob::Pattern::escape, "?*", "[0-9]");
        let name = super::FileName::of(Path::new(&pattern)).filter(|_| has_parts);
        for pattern in name.map(|name| name.with_label("[0-9]*")).into_iter().chain([pattern.into()]) {
            let pattern = Path::new(&glob::Pattern::escape(&self.root.to_string_lossy())).join(pattern);
            let found = glob::glob(&pattern.to_string_lossy()).into_iter().flatten().flatten();
            found.filter(|path| path.is_file()).for_each(|path| cx.writes_file("path", path));
        }
        cx.writes_file("path", self.root.join(spelled(str::to_owned, "*", "0")));
    }

    /// Its one file, if it has neither fields nor times.
    pub fn only_name(&self) -> Option<&str> {
        if let [Piece::Text(name)] = &self.pieces[..] { Some(name) } else { None }
    }

    fn time(&self, format: &str, time: Micros) -> String {
        let zoned = Timestamp::from_microsecond(time).unwrap_or_default().to_zoned_datetime(self.zone.clone());
        jiff::fmt::strtime::format(format, &zoned).unwrap_or_default()
    }

    /// All the times in the path, as they are at this instant.
    pub fn period(&self, time: Micros) -> String {
        let time = |piece: &Piece| if let Piece::Time(format) = piece { Some(self.time(format, time)) } else { None };
        self.pieces.iter().filter_map(time).collect()
    }

    /// The rows of each file, by its path below the root.
    pub fn sort(&self, events: &Batch) -> IndexMap<String, Vec<u32>, foldhash::fast::RandomState> {
        let column =
            |piece: &Piece| if let Piece::Field(field) = piece { Some(field.evaluate(events).column) } else { None };
        let columns: Vec<Option<Column>> = self.pieces.iter().map(column).collect();
        let mut times = vec![(None, String::new()); self.pieces.len()];
        let mut files = IndexMap::<String, Vec<u32>, _>::default();
        let mut path = String::new();
        for row in 0..events.len() {
            path.clear();
            for ((piece, column), (second, spelled)) in self.pieces.iter().zip(&columns).zip(&mut times) {
                match (piece, column) {
                    (Piece::Text(text), _) => path.push_str(text),
                    (Piece::Time(format), _) => {
                        let own = events.time(row).div_euclid(SECOND);
                        if second.replace(own) != Some(own) {
                            *spelled = self.time(format, own * SECOND);
                        }
                        path.push_str(spelled);
                    }
                    (_, column) => {
                        write_value(&column.as_ref().map_or(Value::Null, |column| column.get(row)), &mut path)
                    }
                }
            }
            match files.get_mut(&path) {
                Some(rows) => rows.push(row as u32),
                None => _ = files.insert(path.clone(), vec![row as u32]),
            }
        }
        files
    }
}

/// A field that the events are known to have goes before a time of the same name.
fn piece(name: &str, cx: &mut Build<'_>) -> Option<Piece> {
    let time = TIMES.iter().find(|(own, _)| *own == name && cx.input().index_of(name).is_none());
    let Some(format) = time.map(|(_, format)| *format).or(name.starts_with('%').then_some(name)) else {
        return cx.field("path", &FieldName(name.to_owned()), cx.input()).map(Piece::Field);
    };
    let sample = jiff::fmt::strtime::format(format, &Timestamp::UNIX_EPOCH.to_zoned_datetime(TimeZone::UTC));
    sample
        .map(|_| Piece::Time(format.to_owned()))
        .map_err(|error| cx.error("path", format!("`{name}` is not a format of times: {error}")))
        .ok()
}

/// Escapes all that could leave a folder, hide a file, or be refused by some file system.
fn write_value(value: &Value<'_>, out: &mut String) {
    let start = out.len();
    let text = value.as_str().map_or_else(|| value.to_string().into(), std::borrow::Cow::Borrowed);
    match &*text {
        _ if value.is_null() => return out.push_str(NULL),
        "" => return out.push_str(EMPTY),
        _ => {}
    }
    let stem = text.split('.').next().unwrap_or_default();
    let is_device = |name: &str| stem.get(..3).is_some_and(|own| own.eq_ignore_ascii_case(name));
    let is_numbered = stem.len() == 4 && stem.ends_with(|last: char| last.is_ascii_digit());
    let is_reserved = text == NULL
        || cfg!(windows)
            && (stem.len() == 3 && ["con", "prn", "aux", "nul"].into_iter().any(is_device)
                || is_numbered && ["com", "lpt"].into_iter().any(is_device));
    for (at, letter) in text.char_indices() {
        if out.len() - start > LONGEST_VALUE {
            return out.push_str(&format!("~{:016x}", xxhash_rust::xxh3::xxh3_64(text.as_bytes())));
        }
        let is_at_edge = at == 0 || at + 1 == text.len();
        if letter.is_control()
            || r#"/\:*?"<>|%={}"#.contains(letter)
            || is_at_edge && ". ".contains(letter)
            || is_reserved && at == 0
        {
            out.extend(letter.encode_utf8(&mut [0; 4]).bytes().map(percent_encoding::percent_encode_byte));
        } else {
            out.push(letter);
        }
    }
}
