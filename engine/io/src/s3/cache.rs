//! Copies the objects that a source reads to a private folder, since a file is surveyed before it is read, and read
//! again in the debugger. A copy serves later runs for as long as its object stays the same.

use std::{
    fs::{self, File},
    io::{self, Seek},
    path::{Path, PathBuf},
    thread,
    time::{Duration, SystemTime},
};

use glob::{MatchOptions, Pattern};
use weir_core::disk::{self, private};
use weir_formats::MOST_FILES;
use xxhash_rust::xxh3::xxh3_128;

use super::{
    Copy, Place, SCHEME,
    client::{Bucket, Object},
};

/// A copy that no run has wanted for this long is deleted.
const KEPT_FOR: Duration = Duration::from_secs(7 * 86_400);
const DOWNLOADS_AT_ONCE: usize = 8;
/// A file in each copy's folder, whose time says when a run last wanted the copy.
const USED: &str = ".used";

fn cache_folder() -> io::Result<PathBuf> {
    let named = ["XDG_CACHE_HOME", "LOCALAPPDATA"].into_iter().filter_map(std::env::var_os).map(PathBuf::from);
    let base = named.chain(std::env::home_dir().map(|home| home.join(".cache"))).find(|base| base.is_absolute());
    let folder =
        base.ok_or_else(|| io::Error::other("set XDG_CACHE_HOME to a folder for them"))?.join("weir").join("s3");
    private::create_folder(&folder).map(|()| folder)
}

fn remove_unused(cache: &Path) {
    let is_old = |path: &Path| {
        path.metadata().and_then(|found| found.modified()).is_ok_and(|time| time + KEPT_FOR < SystemTime::now())
    };
    disk::entries(cache)
        .iter()
        .filter(|folder| is_old(&folder.join(USED)))
        .for_each(|folder| _ = fs::remove_dir_all(folder));
}

impl Place {
    /// The objects that it names, in the order of their keys. A key that ends in `/` names all that begin with it.
    fn objects(&self, bucket: &Bucket<'_>) -> Result<Vec<Object>, String> {
        let is_folder = self.key.is_empty() || self.key.ends_with('/');
        if !is_folder && !self.key.contains(['*', '?', '[']) {
            return bucket.object(&self.key).map(|object| vec![object]);
        }
        let text = if is_folder { format!("{}**/*", self.key) } else { self.key.clone() };
        let pattern = Pattern::new(&text).map_err(|error| format!("it is not a pattern: {}", error.msg))?;
        let options =
            MatchOptions { require_literal_separator: true, require_literal_leading_dot: true, ..MatchOptions::new() };
        let mut objects = Vec::new();
        bucket.list(text.split(['*', '?', '[']).next().unwrap_or_default(), |object| {
            // Empty objects stand for folders, or say that a job has succeeded.
            if object.size > 0 && (object.key == self.key || pattern.matches_with(&object.key, options)) {
                objects.push(object);
            }
            if objects.len() > MOST_FILES {
                Err(format!("more than the limit of {MOST_FILES} objects match"))
            } else {
                Ok(())
            }
        })?;
        if objects.is_empty() { Err("no object matches".to_owned()) } else { Ok(objects) }
    }

    pub fn copies(&self) -> Result<Vec<Copy>, String> {
        self.with_bucket("read", |bucket| {
            let objects = self.objects(bucket)?;
            let cache = cache_folder().map_err(|error| format!("cannot keep copies of its objects: {error}"))?;
            let copy_all = |share: &[Object]| {
                share.iter().map(|object| copy(bucket, object, &cache)).collect::<Result<Vec<_>, _>>()
            };
            let paths: Vec<Vec<PathBuf>> = thread::scope(|scope| {
                let shares = objects.chunks(objects.len().div_ceil(DOWNLOADS_AT_ONCE));
                let threads: Vec<_> = shares.map(|share| scope.spawn(|| copy_all(share))).collect();
                threads
                    .into_iter()
                    .map(|thread| thread.join().unwrap_or(Err("copying panicked".to_owned())))
                    .collect::<Result<_, _>>()
            })?;
            remove_unused(&cache);
            let named = |((object, path), number): ((&Object, PathBuf), usize)| match self.is_secret {
                true => Copy { name: format!("file {number} of {}", self.shown), path },
                false => Copy { name: format!("{SCHEME}{}/{}", self.bucket, object.key), path },
            };
            Ok(objects.iter().zip(paths.concat()).zip(1..).map(named).collect())
        })
    }
}

fn copy(bucket: &Bucket<'_>, object: &Object, cache: &Path) -> Result<PathBuf, String> {
    const LONGEST_ENDING: usize = 24;
    let identity = format!("{:?}", (bucket.url(), &object.key, &object.tag, object.size));
    let folder = cache.join(format!("{:032x}", xxh3_128(identity.as_bytes())));
    // Only the end of the key is kept, which tells the format, so no key can name a file elsewhere.
    let plain = object.key.replace(|letter: char| !letter.is_ascii_alphanumeric() && letter != '.', "_");
    let path =
        folder.join(format!("object-{}", plain[plain.len().saturating_sub(LONGEST_ENDING)..].trim_end_matches('.')));
    let unkept = |error: io::Error| format!("cannot keep a copy in {}: {error}", cache.display());
    private::create_folder(&folder).and_then(|()| fs::write(folder.join(USED), "\n")).map_err(unkept)?;
    if object.tag.is_empty() || !path.metadata().is_ok_and(|found| found.len() == object.size) {
        let draft = tempfile::NamedTempFile::new_in(&folder).map_err(unkept)?;
        let mut file: &File = draft.as_file();
        bucket.download(&object.key, |body| {
            file.set_len(0).and_then(|()| file.rewind()).and_then(|()| io::copy(body, &mut file))
        })?;
        draft.persist(&path).map_err(|error| unkept(error.error))?;
    }
    Ok(path)
}
