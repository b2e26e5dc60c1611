//! Opens a place on disk so that what is there comes to no harm.

use std::{
    fs::{self, File, OpenOptions},
    io::{self, ErrorKind},
    path::{Path, PathBuf},
};

use tempfile::TempPath;
use weir_core::disk::{behind_links, folder_of, links_from};

/// A file that waits beside its target. If it is dropped, it is deleted and the target is as it was.
pub struct Draft {
    path: TempPath,
    target: PathBuf,
}

impl Draft {
    /// The draft takes the permissions of its target, and a link to the target stays a link.
    pub fn beside(path: &Path) -> io::Result<(File, Draft)> {
        let target = behind_links(path);
        // A rename would replace even a read-only file, so ask the file itself.
        let permissions = match OpenOptions::new().append(true).open(&target) {
            Ok(existing) => Some(existing.metadata()?.permissions()),
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            Err(error) => return Err(error),
        };
        let mut builder = tempfile::Builder::new();
        let create = |path: &Path| OpenOptions::new().write(true).create_new(true).open(path);
        let (file, path) = builder.prefix(".weir-").suffix(".tmp").make_in(made_folder(&target)?, create)?.into_parts();
        if let Some(permissions) = permissions {
            file.set_permissions(permissions)?;
        }
        Ok((file, Draft { path, target }))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn target(&self) -> &Path {
        &self.target
    }

    pub fn publish(mut self) -> io::Result<()> {
        // On Windows, `TempPath::persist` fails while any program has the target open, and `fs::rename` does not.
        fs::rename(&self.path, &self.target)?;
        self.path.disable_cleanup(true);
        Ok(())
    }
}

pub fn append(path: &Path) -> io::Result<File> {
    made_folder(path)?;
    OpenOptions::new().append(true).create(true).open(path)
}

/// Whether the path is a device, a pipe or an open descriptor such as `/dev/stdout`, which no rename may replace.
pub fn is_stream(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|found| !found.is_file() && !found.is_dir())
        || links_from(path).any(|link| link.starts_with("/proc") || link.starts_with("/dev/fd"))
}

/// Whether a file is there that has something in it.
pub fn is_taken(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|found| found.is_file() && found.len() > 0)
}

pub fn made_folder(path: &Path) -> io::Result<&Path> {
    let folder = folder_of(path);
    fs::create_dir_all(folder).map(|()| folder)
}
