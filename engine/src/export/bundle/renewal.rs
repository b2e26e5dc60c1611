//! Exports a bundle over an earlier one, which may be running. Its state and its output stay as they are.

use std::{
    collections::BTreeSet,
    fs, io,
    path::{Component, Path, PathBuf},
};

use weir_core::disk::{self, private};

use super::PIPELINE_FOLDER;

/// Lists the files that were exported, so that the next export can tell them from those that a run has made.
const CONTENTS: &str = ".exported";

/// A bundle of the first release has no list of its contents.
pub fn is_bundle(folder: &Path) -> bool {
    let has = |name: &str| folder.join(name).exists();
    has(CONTENTS) || ["run", "bin", "environment.example", PIPELINE_FOLDER].into_iter().all(has)
}

/// The folders below `top` that are empty, and all files, by their paths within it.
fn entries_in(top: &Path, inside: &Path) -> Vec<PathBuf> {
    let entries =
        disk::entries(&top.join(inside)).into_iter().map(|path| inside.join(path.file_name().unwrap_or_default()));
    let below: Vec<PathBuf> = entries.flat_map(|entry| entries_in(top, &entry)).collect();
    if below.is_empty() { vec![inside.to_owned()] } else { below }
}

pub fn list_contents(draft: &Path) -> io::Result<()> {
    let files = entries_in(draft, Path::new("")).into_iter().filter(|entry| draft.join(entry).is_file());
    let names: Vec<String> = files.map(|file| file.to_string_lossy().into_owned()).collect();
    serde_json::to_writer_pretty(private::create_file(&draft.join(CONTENTS))?, &names).map_err(io::Error::from)
}

/// Replaces each file in one step, apart from those of `own_data` that are there already.
pub fn renew(bundle: &Path, draft: &Path, own_data: &BTreeSet<PathBuf>) -> io::Result<()> {
    let list = bundle.join(CONTENTS);
    let exported_at = list.metadata().and_then(|file| file.modified()).ok();
    let before: Vec<PathBuf> =
        fs::read(&list).ok().and_then(|text| serde_json::from_slice(&text).ok()).unwrap_or_default();
    let mut entries = entries_in(draft, Path::new(""));
    // A run that watches its pipeline must find that pipeline's tables in place.
    entries
        .sort_by_key(|entry| (entry == Path::new(CONTENTS), entry.extension().is_some_and(|ending| ending == "yaml")));
    // A pattern would go on matching a file that the pipeline no longer has. One that has changed since is the user's.
    for spent in before.iter().filter(|old| !entries.contains(old) && !own_data.contains(*old)) {
        let is_inside = spent.components().all(|part| matches!(part, Component::Normal(_)));
        if is_inside && bundle.join(spent).metadata().is_ok_and(|file| file.modified().ok() <= exported_at) {
            fs::remove_file(bundle.join(spent))?;
        }
    }
    for entry in entries {
        let (from, to) = (draft.join(&entry), bundle.join(&entry));
        if from.is_dir() {
            private::create_folder(&to)?;
        } else if !(own_data.contains(&entry) && to.exists()) {
            private::create_folder(disk::folder_of(&to))?;
            // The README has the owner open an installed bundle to the service's group.
            if let Ok(old) = to.metadata() {
                fs::set_permissions(&from, old.permissions())?;
                #[cfg(unix)]
                {
                    use std::os::unix::fs::MetadataExt;
                    _ = std::os::unix::fs::chown(&from, Some(old.uid()), Some(old.gid()));
                }
            }
            fs::rename(from, to)?;
        }
    }
    Ok(())
}
