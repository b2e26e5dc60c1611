//! Finds the files that a path or a pattern names.

use std::path::{Component, Path, PathBuf};

use glob::{MatchOptions, Pattern};

use crate::{formats::MOST_FILES, node::Location};

/// The files in the order of their paths, and what to call each. A file that exists is never taken for a pattern.
pub fn expand(location: &Location) -> Result<(Vec<PathBuf>, Vec<String>), String> {
    Some(matching(location)?)
        .filter(|(paths, _)| !paths.is_empty())
        .ok_or_else(|| format!("no file matches {location}"))
}

/// As [`expand`], but a pattern may match nothing.
pub fn matching(location: &Location) -> Result<(Vec<PathBuf>, Vec<String>), String> {
    let is_pattern = |text: &str| text.contains(['*', '?', '[']);
    let (path, shown) = (&location.path, &location.shown);
    if path.exists() || !is_pattern(if location.is_secret { path.to_str().unwrap_or_default() } else { shown }) {
        return Ok((vec![path.clone()], vec![shown.clone()]));
    }
    // Brackets in the name of a folder that exists are part of that name.
    let folder = path.ancestors().find(|folder| folder.exists()).unwrap_or(Path::new(""));
    let inside = path.strip_prefix(folder).unwrap_or(path);
    let pattern = Path::new(&Pattern::escape(&folder.to_string_lossy())).join(inside);
    let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
    let matches = glob::glob_with(&pattern.to_string_lossy(), options)
        .map_err(|error| format!("{shown} is not a pattern: {}", error.msg))?;
    let matches = matches.filter(|found| !found.as_ref().is_ok_and(|path| path.is_dir())).take(MOST_FILES + 1);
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
