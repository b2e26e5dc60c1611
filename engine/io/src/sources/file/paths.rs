//! Finds the files that a path or a pattern names.

use std::{
    path::{Component, Path, PathBuf},
    sync::Arc,
};

use glob::{MatchOptions, Pattern};
use weir_core::disk::{self, kept};
use weir_formats::MOST_FILES;
use weir_node::{Location, Reach};

/// The files in the order of their paths, and what to call each. A file that exists is never taken for a pattern.
pub fn expand(location: &Location) -> Result<(Vec<PathBuf>, Vec<String>), String> {
    Some(matching(location)?)
        .filter(|(paths, _)| !paths.is_empty())
        .ok_or_else(|| format!("no file matches {location}"))
}

const OPTIONS: MatchOptions =
    MatchOptions { case_sensitive: true, require_literal_separator: true, require_literal_leading_dot: true };

/// The folder that a pattern starts in, and the rest of it. `None` if the path is no pattern.
fn split_pattern(location: &Location) -> Option<(&Path, &Path)> {
    let path = &location.path;
    let text = if location.is_secret { path.to_str().unwrap_or_default() } else { &location.shown };
    if path.exists() || !text.contains(['*', '?', '[']) {
        return None;
    }
    // Brackets in the name of a folder that exists are part of that name.
    let folder = path.ancestors().find(|folder| folder.exists()).unwrap_or(Path::new(""));
    Some((folder, path.strip_prefix(folder).unwrap_or(path)))
}

fn pattern_in(folder: &Path, inside: &Path) -> String {
    Path::new(&Pattern::escape(&folder.to_string_lossy())).join(inside).to_string_lossy().into_owned()
}

/// Which files the path would name if they were there. With `may_be_folder`, those inside it too.
pub fn reach(location: &Location, may_be_folder: bool) -> Reach {
    let place = disk::real(&location.path);
    let pattern = match split_pattern(location) {
        Some((folder, inside)) => Some(pattern_in(&disk::real(folder), inside)),
        None => (may_be_folder && !place.is_file()).then(|| pattern_in(&place, Path::new("*"))),
    };
    let pattern = pattern.and_then(|pattern| Pattern::new(&pattern).ok());
    Arc::new(move |path| {
        path == place || pattern.as_ref().is_some_and(|pattern| pattern.matches_path_with(path, OPTIONS))
    })
}

/// Lists files as [`expand`] does, except that a pattern may match nothing.
pub fn matching(location: &Location) -> Result<(Vec<PathBuf>, Vec<String>), String> {
    let path = &location.path;
    let shown = &location.shown;
    let Some((folder, inside)) = split_pattern(location) else { return Ok((vec![path.clone()], vec![shown.clone()])) };
    let matches = glob::glob_with(&pattern_in(folder, inside), OPTIONS)
        .map_err(|error| format!("{shown} is not a pattern: {}", error.msg))?;
    let top: PathBuf = folder.components().filter(|part| *part != Component::CurDir).collect();
    let is_data = |path: &Path| !path.is_dir() && !kept::is_kept(path.strip_prefix(".").unwrap_or(path), &top);
    let matches = matches.filter(|found| found.as_deref().ok().is_none_or(is_data)).take(MOST_FILES + 1);
    let paths: Vec<PathBuf> =
        matches.collect::<Result<_, _>>().map_err(|error| format!("cannot list {shown}: {}", error.error()))?;
    if paths.len() > MOST_FILES {
        return Err(format!("more than the limit of {MOST_FILES} files match {shown}"));
    }
    let named = |path: &Path| path.components().filter(|part| *part != Component::CurDir).count();
    let shown_folder = Path::new(shown).ancestors().nth(named(inside)).unwrap_or(Path::new(""));
    let name = |(index, path): (usize, &PathBuf)| match location.is_secret {
        true => format!("file {} of {shown}", index + 1),
        false => {
            let parts = path.components().filter(|part| *part != Component::CurDir).skip(named(folder));
            shown_folder.join(parts.collect::<PathBuf>()).display().to_string()
        }
    };
    let names = paths.iter().enumerate().map(name).collect();
    Ok((paths, names))
}
