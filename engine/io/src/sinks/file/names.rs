//! What a file's name says about its format, and the names of the parts that it is rolled into.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
};

use weir_core::disk;
use weir_formats::encode::Compression;

/// A path, split where the label of a part goes: `out` and `.csv.gz`.
pub struct FileName {
    folder: PathBuf,
    stem: String,
    endings: String,
    /// The extension that tells the format: in lower case, and without the dot or a compression's extension.
    pub format_ending: String,
    pub compression: Compression,
}

impl FileName {
    pub fn of(path: &Path) -> Option<FileName> {
        let name = path.file_name()?.to_string_lossy();
        let split = |name: &str| match name.rsplit_once('.') {
            Some((stem, ending)) if !stem.is_empty() => (stem.to_owned(), ending.to_lowercase()),
            _ => (name.to_owned(), String::new()),
        };
        let (before, last) = split(&name);
        let compression = match last.as_str() {
            "gz" | "gzip" => Compression::Gzip,
            "zst" | "zstd" => Compression::Zstd,
            _ => Compression::None,
        };
        let (stem, format_ending) = if compression == Compression::None { (before, last) } else { split(&before) };
        let endings = name[stem.len()..].to_owned();
        Some(FileName { folder: path.parent()?.to_owned(), stem, endings, format_ending, compression })
    }

    pub fn with_label(&self, label: &str) -> PathBuf {
        let dash = if label.is_empty() { "" } else { "-" };
        self.folder.join(format!("{}{dash}{label}{}", self.stem, self.endings))
    }

    /// The same name for Parquet.
    pub fn as_parquet(&self) -> FileName {
        let folder = self.folder.clone();
        let stem = self.stem.clone();
        let endings = ".parquet".to_owned();
        let format_ending = "parquet".to_owned();
        FileName { folder, stem, endings, format_ending, compression: Compression::None }
    }

    /// The other files beside one of its parts that rotating it could have made.
    pub fn namesakes(&self, part: &Path) -> Vec<PathBuf> {
        let mut paths = disk::entries(disk::folder_of(part));
        let is_alike = |name: &OsStr| Some(name) != part.file_name() && name.to_string_lossy().starts_with(&self.stem);
        paths.retain(|path| path.file_name().is_some_and(is_alike) && path.is_file());
        paths
    }

    /// The files that are there now and whose label differs from this one only in its digits.
    pub fn labelled_like(&self, label: &str) -> Vec<PathBuf> {
        let shape = |label: &str| label.replace(|c: char| c.is_ascii_digit(), "0");
        let sample = shape(label);
        let is_part = |name: &str| {
            let label = name.strip_prefix(&self.stem)?.strip_prefix('-')?.strip_suffix(&self.endings)?;
            // A part's number may outgrow its four digits.
            Some(shape(label).strip_prefix(&sample)?.bytes().all(|digit| digit == b'0'))
        };
        let folder = if self.folder.as_os_str().is_empty() { Path::new(".") } else { &self.folder };
        let names = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.file_name());
        let parts = names.filter(|name| is_part(&name.to_string_lossy()) == Some(true));
        let mut parts: Vec<PathBuf> = parts.map(|name| self.folder.join(name)).collect();
        parts.sort();
        parts
    }
}
