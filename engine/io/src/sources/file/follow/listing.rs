//! Which files there are, and which of them are another's rotated copies.

use std::{
    collections::BTreeSet,
    fs::{File, Metadata},
    io,
    path::{Path, PathBuf},
    sync::{Arc, LazyLock},
};

use regex::Regex;
use weir_core::disk::{file_id, micros_of, read_at};
use weir_node::Location;

use super::bookmark::FIRST_BYTES;
use crate::sources::file::paths;

/// The files that the standard output and error go to. A shell may have put them among the followed ones.
static OWN_STREAMS: LazyLock<Vec<u64>> = LazyLock::new(|| {
    let streams = ["/dev/stdout", "/dev/stderr"].into_iter().filter_map(|stream| Path::new(stream).metadata().ok());
    streams.filter(Metadata::is_file).map(|found| file_id(&found)).collect()
});

/// A file's metadata at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileStat {
    pub id: u64,
    pub length: u64,
    /// When the file was last modified, in microseconds since 1970.
    pub modified: u64,
}

impl FileStat {
    pub fn of(metadata: &Metadata) -> FileStat {
        FileStat { id: file_id(metadata), length: metadata.len(), modified: micros_of(metadata.modified()) }
    }
}

#[derive(Clone)]
pub struct ListedFile {
    pub path: PathBuf,
    /// The name to use for the file in messages and events.
    pub name: String,
    pub stamp: FileStat,
    /// A decompressed copy, if the file is compressed. The stamp then has the length of the copy.
    pub unpacked: Option<Arc<File>>,
}

impl ListedFile {
    pub fn open(&self) -> io::Result<File> {
        self.unpacked.as_ref().map_or_else(|| File::open(&self.path), |text| text.try_clone())
    }

    /// Whether it is anything but text, by its first bytes.
    pub fn is_read_whole(&self) -> bool {
        self.open()
            .and_then(|file| read_at(&file, 0, FIRST_BYTES))
            .is_ok_and(|start| weir_formats::is_read_whole(&start))
    }

    /// Takes a new look at the file that [`ListedFile::open`] gave.
    pub fn refresh(&mut self, file: &File) -> io::Result<()> {
        if self.unpacked.is_none() {
            self.stamp = FileStat::of(&file.metadata()?);
        }
        Ok(())
    }

    /// Its path as the user would write it, if that may have folders such as `site=north`.
    pub fn partitioned_name(&self, location: &Location) -> Option<String> {
        if !self.path.as_os_str().as_encoded_bytes().contains(&b'=') {
            return None;
        }
        // What the wildcards of a secret path match is secret too.
        if location.is_secret {
            return Some(format!("{}{}", location.shown, if location.path.is_dir() { "/" } else { "" }));
        }
        let (depth, folder) =
            location.path.ancestors().enumerate().find(|(_, folder)| self.path.starts_with(folder))?;
        let shown = Path::new(&location.shown).ancestors().nth(depth).unwrap_or(Path::new(""));
        Some(shown.iter().chain(self.path.strip_prefix(folder).ok()?).collect::<PathBuf>().display().to_string())
    }

    fn at(path: PathBuf, location: &Location) -> Option<ListedFile> {
        let stamp = FileStat::of(&path.metadata().ok().filter(Metadata::is_file)?);
        let is_name_secret = location.shown.rsplit('/').next().is_some_and(|last| last.contains("${env."));
        let folder = location.path.ancestors().find(|folder| folder.is_dir()).unwrap_or(Path::new(""));
        let name = match is_name_secret && folder != location.path {
            true => location.shown.clone(),
            false if location.is_secret => path.file_name()?.to_string_lossy().into_owned(),
            false => path.strip_prefix(folder).unwrap_or(&path).display().to_string(),
        };
        Some(ListedFile { path, name, stamp, unpacked: None }).filter(|_| !OWN_STREAMS.contains(&stamp.id))
    }
}

/// The files that are to be followed, oldest first.
pub fn list(location: &Location) -> Result<Vec<ListedFile>, String> {
    let inside = location.path.is_dir().then(|| Location {
        path: location.path.join("*"),
        shown: format!("{}/*", location.shown.trim_end_matches('/')),
        ..*location
    });
    let paths = paths::matching(inside.as_ref().unwrap_or(location))?.0;
    Ok(by_age(paths.into_iter().filter_map(|path| ListedFile::at(path, location))))
}

/// The other files in the folders of those that are listed, oldest first.
pub fn neighbours(location: &Location, listed: &[ListedFile]) -> Vec<ListedFile> {
    let own: BTreeSet<&Path> = listed.iter().map(|seen| seen.path.as_path()).collect();
    let main = Some(location.path.as_path()).filter(|path| !path.is_dir());
    let folders: BTreeSet<&Path> = own.iter().copied().chain(main).filter_map(Path::parent).collect();
    let paths = folders.into_iter().flat_map(|folder| {
        let entries = std::fs::read_dir(Path::new(".").join(folder)).into_iter().flatten().flatten();
        entries.map(|entry| folder.join(entry.file_name()))
    });
    by_age(paths.filter(|path| !own.contains(path.as_path())).filter_map(|path| ListedFile::at(path, location)))
}

fn by_age(files: impl Iterator<Item = ListedFile>) -> Vec<ListedFile> {
    let mut files: Vec<ListedFile> = files.collect();
    files.sort_by(|a, b| (a.stamp.modified, &a.path).cmp(&(b.stamp.modified, &b.path)));
    files
}

/// Where `app.log.1` or `app.log-20240501.gz` came from. With `or_inside`, also `app-2024-05-01.log`.
pub fn rotated_from(path: &Path, or_inside: bool) -> Option<PathBuf> {
    static ROTATED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(.+?)[-._][0-9][-0-9_.T]*?(\.[a-zA-Z]+)??(\.gz|\.zst|\.xz|\.bz2|\.zip)?$")
            .expect("the regex is valid")
    });
    let parts = ROTATED.captures(path.file_name()?.to_str()?)?;
    let ending = parts.get(2).map_or("", |ending| ending.as_str());
    (or_inside || ending.is_empty()).then(|| path.with_file_name(format!("{}{ending}", &parts[1])))
}

/// The ending that hints at a file's format, before any number that rotation has added.
pub fn ending_of(path: &Path) -> String {
    let original = rotated_from(path, false).unwrap_or_else(|| path.to_owned());
    original.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}
