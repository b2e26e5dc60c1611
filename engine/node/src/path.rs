//! Fills in the settings that may read the environment, and turns a path into a place on disk.

use std::{
    fmt,
    path::{Component, Path, PathBuf},
};

use weir_core::expr::{placeholders, unknown_param};

use super::{At, Build, setting::FilePath};

/// A resolved path. Show it only through `Display`, which never reveals what came from the environment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    /// The path to open.
    pub path: PathBuf,
    /// The path as the user wrote it, with parameters filled in and `${env.NAME}` left as it is.
    pub shown: String,
    /// Whether part of `path` came from the environment, so that no part of it may be shown.
    pub is_secret: bool,
}

/// A path setting of a node.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct PathUse {
    pub at: At,
    /// Where it starts, if it is relative.
    pub anchor: PathBuf,
    pub location: Location,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.shown)
    }
}

/// A setting's text with its placeholders filled in. Only `shown` may be shown.
#[derive(Clone, Default)]
pub struct Filled {
    /// The text to use.
    pub real: String,
    /// The setting's text with each `${env.NAME}` left as it is, which is safe to show.
    pub shown: String,
    /// Each `${env.NAME}` and its value.
    pub secrets: Vec<(String, String)>,
}

impl fmt::Display for Filled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.shown)
    }
}

/// The place for a path inside a folder, even if it starts at the root or climbs.
fn within(folder: &Path, path: &Path) -> PathBuf {
    let names = path.components().filter_map(|part| match part {
        Component::Normal(name) => Some(name),
        Component::ParentDir => Some("up".as_ref()),
        _ => None,
    });
    folder.join(names.collect::<PathBuf>())
}

impl Build<'_> {
    /// Fills in `${name}` and `${env.NAME}`, and anchors a relative path.
    pub fn path(&mut self, at: impl Into<At>, text: &FilePath) -> Option<Location> {
        let outputs = self.stand_in.outputs.clone();
        self.path_within(outputs.as_deref(), at, text)
    }

    /// As [`Build::path`], for a file that a sink reads. A replay that writes elsewhere still reads it from its place.
    #[doc(hidden)]
    pub fn path_to_read(&mut self, at: impl Into<At>, text: &FilePath) -> Option<Location> {
        self.path_within(None, at, text)
    }

    fn path_within(&mut self, outputs: Option<&Path>, at: impl Into<At>, text: &FilePath) -> Option<Location> {
        let at = at.into();
        let around = self.around;
        let Filled { real, shown, secrets } = self.fill(at.clone(), text)?;
        if real.trim().is_empty() {
            self.error(at, "the path is empty");
            return None;
        }
        let whole = placeholders(text).find(|(range, _)| range.len() == text.len());
        let folder = whole.and_then(|(_, name)| around.param_folders.get(name)).unwrap_or(&around.folder);
        let copy = self.stand_in.file.as_ref().filter(|(recorded, _)| *recorded == shown);
        let path = copy.map_or_else(|| folder.join(real), |(_, copy)| copy.clone());
        let path = outputs.map(|outputs| within(outputs, &path)).unwrap_or(path);
        let location = Location { path, shown, is_secret: !secrets.is_empty() };
        self.declared.paths.push(PathUse { at, anchor: folder.clone(), location: location.clone() });
        Some(location)
    }

    /// Fills in `${name}` and `${env.NAME}`. In a replay of a server's history, a variable that is not set stays as it is.
    pub fn fill(&mut self, at: impl Into<At>, text: &str) -> Option<Filled> {
        let at = at.into();
        let needs_variables = !self.is_offline();
        let around = self.around;
        let mut filled = Filled::default();
        let mut copied = 0;
        let mut is_complete = true;
        let Filled { real, shown, secrets } = &mut filled;
        for (range, name) in placeholders(text) {
            real.push_str(&text[copied..range.start]);
            shown.push_str(&text[copied..range.start]);
            copied = range.end;
            if let Some(variable) = name.strip_prefix("env.") {
                shown.push_str(&text[range.clone()]);
                match std::env::var(variable) {
                    Ok(value) => {
                        real.push_str(&value);
                        secrets.push((text[range].to_owned(), value));
                    }
                    Err(_) if !needs_variables => real.push_str(&text[range]),
                    Err(_) => {
                        is_complete = false;
                        self.error(at.clone(), format!("the environment variable {variable} is not set")).range(range);
                    }
                }
            } else if let Some(value) = around.params.get(name) {
                real.push_str(&value.to_string());
                shown.push_str(&value.to_string());
            } else {
                is_complete = false;
                self.text_error(at.clone(), unknown_param(name, range, &around.params));
            }
        }
        real.push_str(&text[copied..]);
        shown.push_str(&text[copied..]);
        is_complete.then_some(filled)
    }
}
