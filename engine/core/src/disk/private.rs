//! Files and folders that only their owner can open. Whatever holds copies of a user's events is made here.
//!
//! On Windows a new file has the rights of its folder, and a user's own folders are private already.

use std::{
    fs::{DirBuilder, File, OpenOptions},
    io,
    path::{Path, PathBuf},
};

use tempfile::TempDir;

/// Makes the folder and any missing parents. A folder that already exists keeps its permissions.
pub fn create_folder(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// Restricts a folder to its owner. Use it only on a folder that holds nothing but what Weir put there.
pub fn close_folder(path: &Path) {
    // A folder that has another owner, or is on a file system without permissions, stays as it is.
    #[cfg(unix)]
    let _ = std::fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o700));
    #[cfg(not(unix))]
    let _ = path;
}

/// Options for writing. A file that they create is private.
pub fn options() -> OpenOptions {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true);
    options
}

/// Creates or truncates a file as [`File::create`] does, but a new file is private.
pub fn create_file(path: &Path) -> io::Result<File> {
    options().create(true).truncate(true).open(path)
}

/// Copies a file. Unlike [`std::fs::copy`], it makes the copy private instead of giving it the original's permissions.
pub fn copy(from: &Path, to: &Path) -> io::Result<()> {
    io::copy(&mut File::open(from)?, &mut create_file(to)?).map(|_| ())
}

/// A new folder inside `parent`, which is deleted when it is dropped.
pub fn scratch_folder_in(parent: &Path) -> io::Result<TempDir> {
    folder_of_new_name(parent, ".weir-")
}

/// Makes a private folder in the system's temporary folder, which is not deleted afterwards.
pub fn lasting_folder(prefix: &str) -> io::Result<PathBuf> {
    folder_of_new_name(&std::env::temp_dir(), prefix).map(TempDir::keep)
}

fn folder_of_new_name(parent: &Path, prefix: &str) -> io::Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.prefix(prefix).tempdir_in(parent)
}

/// Makes a private scratch folder in the system's temporary folder.
pub fn scratch_folder() -> io::Result<TempDir> {
    scratch_folder_in(&std::env::temp_dir())
}
