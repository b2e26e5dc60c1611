//! What Weir needs of the file system beyond reading and writing.

pub mod frames;
pub mod kept;
pub mod private;

use std::{
    fs::{self, File, Metadata},
    io::{self, Read, Seek, SeekFrom},
    path::{Component, Path, PathBuf},
    time::{SystemTime, UNIX_EPOCH},
};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

/// A node's id as part of a file name. An id may hold any character, and one inside a sub-pipeline holds a slash, so
/// all but letters, digits, `_` and `-` are percent-encoded. State folders and recordings depend on this spelling.
pub fn escape_node_id(id: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-');
    utf8_percent_encode(id, ESCAPED).to_string()
}

/// A file's identity, such as its inode, which stays the same when the file is renamed. A later file may get the same
/// id once this one is deleted and closed.
pub fn file_id(metadata: &Metadata) -> u64 {
    #[cfg(unix)]
    return std::os::unix::fs::MetadataExt::ino(metadata)
        ^ std::os::unix::fs::MetadataExt::dev(metadata).rotate_left(40);
    #[cfg(not(unix))]
    micros_of(metadata.created())
}

/// A random id, which tells this run's output stream from that of any other run.
pub fn new_stream_id() -> String {
    use std::hash::BuildHasher;
    // The standard hasher's keys come from the system's source of randomness.
    format!("{:016x}", std::hash::RandomState::new().hash_one(std::time::SystemTime::now()))
}

/// A file's time in microseconds since 1970, or 0 if the file system doesn't give it.
pub fn micros_of(time: io::Result<SystemTime>) -> u64 {
    time.ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok()).map_or(0, |since| since.as_micros() as u64)
}

pub fn read_at(mut file: &File, offset: u64, most: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(most.min(4096));
    file.seek(SeekFrom::Start(offset))?;
    file.take(most as u64).read_to_end(&mut bytes).map(|_| bytes)
}

/// Truncates a file durably. It opens the file anew, since Windows cannot truncate through a handle that was opened for
/// appending.
pub fn cut(path: &Path, length: u64) -> io::Result<()> {
    let file = File::options().write(true).open(path)?;
    file.set_len(length).and_then(|()| file.sync_data())
}

/// The folder that a file is in, which for a bare name is the working one.
pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Makes a file's new name last through a power cut, on the systems that can sync a folder.
pub fn sync_folder_of(path: &Path) {
    _ = File::open(folder_of(path)).and_then(|folder| folder.sync_all());
}

/// The paths in a folder, sorted. A folder that cannot be listed counts as empty.
pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> =
        fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// The path itself, and then the target of each symbolic link that it leads through, even if the last doesn't exist
/// yet.
pub fn links_from(path: &Path) -> impl Iterator<Item = PathBuf> {
    const MOST_LINKS: usize = 64;
    let follow = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    std::iter::successors(Some(path.to_owned()), follow).take(MOST_LINKS)
}

/// Where writing to the path would put a file.
pub fn behind_links(path: &Path) -> PathBuf {
    links_from(path).last().unwrap_or_else(|| path.to_owned())
}

/// The path without links, `.` or `..`, whether or not all of it exists.
pub fn real(path: &Path) -> PathBuf {
    let path = behind_links(path);
    let mut real = PathBuf::new();
    for component in std::path::absolute(Path::new(".").join(&path)).as_deref().unwrap_or(&path).components() {
        if component == Component::ParentDir {
            real.pop();
        } else {
            real.push(component);
            real = real.canonicalize().unwrap_or(real);
        }
    }
    real
}
