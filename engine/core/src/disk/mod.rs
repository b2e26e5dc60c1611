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

/// Stays the same when the file is renamed. A later file may get it once this one is deleted and closed.
pub fn file_id(metadata: &Metadata) -> u64 {
    #[cfg(unix)]
    return std::os::unix::fs::MetadataExt::ino(metadata)
        ^ std::os::unix::fs::MetadataExt::dev(metadata).rotate_left(40);
    #[cfg(not(unix))]
    micros_of(metadata.created())
}

/// A name that no other run has.
pub fn new_stream_id() -> String {
    use std::hash::BuildHasher;
    // The standard hasher's keys come from the system's source of randomness.
    format!("{:016x}", std::hash::RandomState::new().hash_one(std::time::SystemTime::now()))
}

/// In microseconds since 1970.
pub fn micros_of(time: io::Result<SystemTime>) -> u64 {
    time.ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok()).map_or(0, |since| since.as_micros() as u64)
}

pub fn read_at(mut file: &File, offset: u64, most: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(most.min(4096));
    file.seek(SeekFrom::Start(offset))?;
    file.take(most as u64).read_to_end(&mut bytes).map(|_| bytes)
}

/// Shortens a file for good. It opens the file anew, since Windows cuts none through a handle that appends.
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

/// What is in a folder, in order. One that cannot be listed has nothing.
pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> =
        fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// The path and each that it leads to, even if the last doesn't exist yet.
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
