//! Marks a numbered part as Weir's, so that a later run knows which files it may remove.
//!
//! The mark is an extended attribute, or a named stream on Windows, so the folder holds nothing but the results. It
//! covers the file's name, length and time of writing, so a part that was renamed or changed is no longer Weir's.

use std::{fs, io, path::Path};

use xxhash_rust::xxh3::xxh3_64;

fn signature(file: &Path, name: &Path) -> io::Result<[u8; 8]> {
    let found = fs::metadata(file)?;
    let written = found.modified()?.duration_since(std::time::UNIX_EPOCH).unwrap_or_default().as_nanos();
    let name = name.file_name().unwrap_or_default().as_encoded_bytes();
    Ok(xxh3_64(&[name, &found.len().to_le_bytes(), &written.to_le_bytes()].concat()).to_le_bytes())
}

/// Signs a complete draft. Where the file system keeps no marks, the part is simply never removed.
pub fn sign(draft: &Path, target: &Path) {
    _ = signature(draft, target).and_then(|signature| attribute::set(draft, &signature));
}

pub fn is_signed(path: &Path) -> bool {
    signature(path, path).is_ok_and(|signature| attribute::get(path).is_ok_and(|found| found == signature))
}

#[cfg(any(target_os = "linux", target_os = "macos"))]
mod attribute {
    use std::{io, path::Path};

    use rustix::fs::{XattrFlags, getxattr, setxattr};

    const NAME: &str = "user.weir.part";

    pub fn set(path: &Path, value: &[u8]) -> io::Result<()> {
        Ok(setxattr(path, NAME, value, XattrFlags::empty())?)
    }

    pub fn get(path: &Path) -> io::Result<Vec<u8>> {
        let mut value = [0; 8];
        let length = getxattr(path, NAME, &mut value[..])?;
        Ok(value[..length].to_vec())
    }
}

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
mod attribute {
    use std::{ffi::OsString, fs, io, path::Path};

    fn stream_of(path: &Path) -> io::Result<OsString> {
        let mut stream = path.as_os_str().to_owned();
        stream.push(":weir.part");
        if cfg!(windows) { Ok(stream) } else { Err(io::ErrorKind::Unsupported.into()) }
    }

    pub fn set(path: &Path, value: &[u8]) -> io::Result<()> {
        // Writing a stream counts as writing the file.
        let written = fs::metadata(path)?.modified()?;
        fs::write(stream_of(path)?, value)?;
        fs::File::options().write(true).open(path)?.set_modified(written)
    }

    pub fn get(path: &Path) -> io::Result<Vec<u8>> {
        fs::read(stream_of(path)?)
    }
}
