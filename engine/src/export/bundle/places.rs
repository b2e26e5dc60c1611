//! Finds the files that a bundle carries, and makes the paths to them relative.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Component, Path, PathBuf},
};

use weir_core::expr::placeholders;
use weir_node::{At, Category, PathUse};

use super::texts::{Spot, Texts};
use crate::plan::{NodeInfo, Pipeline, Portion};

/// Its places are [`lexical`] paths on this machine.
#[derive(Default)]
pub struct Gathered {
    /// Each place, and the file to copy to it.
    pub copies: BTreeMap<PathBuf, PathBuf>,
    /// By file to copy.
    pub portions: BTreeMap<PathBuf, Portion>,
    /// Those that sinks write to, and those that a path passes through on its way to a `..`.
    pub folders: BTreeSet<PathBuf>,
    /// The settings, by node, whose files are carried.
    pub settings: Vec<(String, At)>,
    pub uses: Vec<RelativePath>,
}

/// A setting with a path that leads to somewhere in the bundle.
pub struct RelativePath {
    pub spot: Spot,
    /// Where it starts.
    pub anchor: PathBuf,
    pub place: PathBuf,
    pub is_output: bool,
}

impl Gathered {
    pub fn add_output(&mut self, spot: Spot, anchor: &Path, path: &str) {
        let place = lexical(&anchor.join(path));
        self.folders.extend(place.parent().map(Path::to_owned));
        self.uses.push(RelativePath { spot, anchor: anchor.to_owned(), place, is_output: true });
    }

    /// The innermost folder that holds everything.
    pub fn root<'p>(&'p self, pipeline_files: impl Iterator<Item = &'p Path>) -> PathBuf {
        let files = pipeline_files.chain(self.copies.keys().map(PathBuf::as_path));
        let folders = files.filter_map(Path::parent).chain(self.folders.iter().map(PathBuf::as_path));
        folders.map(Path::to_owned).reduce(|a, b| a.components().take(shared(&a, &b)).collect()).unwrap_or_default()
    }
}

pub fn gather(pipeline: &Pipeline, texts: &mut Texts<'_>, notes: &mut Vec<String>) -> Gathered {
    let mut gathered = Gathered::default();
    for node in pipeline.nodes() {
        let is_sink = node.kind.is_some_and(|kind| kind.category == Category::Sink);
        for path in &node.files.paths {
            let spot = Spot::of_setting(node, &path.at.0);
            let is_from_environment = texts.current(&spot).as_str().is_some_and(|text| text.contains("${env."));
            let is_object = path.location.shown.starts_with("s3://");
            if is_object || path.location.is_secret || is_from_environment || !texts.holds(node) {
                continue;
            }
            let shown = &path.location.shown;
            let files = files_of(node, path, is_sink);
            let origin = texts.origin(spot.clone());
            // A path from `--set` started at the working folder. As a default, it starts at the top file's.
            let is_given = path.anchor.as_os_str().is_empty() && origin.file == 0 && origin.keys[0] == "params";
            let anchor = if is_given { &pipeline.files[0].folder } else { &path.anchor };
            let is_absolute = Path::new(shown).is_absolute();
            let is_carried = node.is_sub_pipeline() || !files.is_empty();
            if is_absolute && (is_sink || node.is_live || !is_carried) {
                notes.push(format!("`{}` uses {shown}, which is outside the bundle.", node.id));
                continue;
            }
            let written = if is_absolute { PathBuf::new() } else { anchor.join(shown) };
            let passed = written.ancestors().filter(|part| part.ends_with("..") && part.starts_with(anchor));
            gathered.folders.extend(passed.filter(|part| part != anchor).filter_map(Path::parent).map(lexical));
            if !is_carried {
                if is_sink {
                    gathered.add_output(spot, anchor, shown);
                }
                continue;
            }
            let place = lexical(&path.location.path);
            gathered.uses.push(RelativePath { spot, anchor: anchor.clone(), place, is_output: false });
            if is_absolute || *anchor != path.anchor {
                let text = texts.original(&origin).as_str().unwrap_or_default();
                texts.set(&origin, moved(text, &path.anchor, anchor));
            }
            gathered.portions.extend(files.iter().map(|file| (file.clone(), pipeline.portion_of(file))));
            gathered.copies.extend(files.into_iter().map(|file| (lexical(&file), file)));
            gathered.settings.push((node.id.clone(), path.at.clone()));
        }
    }
    gathered
}

/// The data files that one setting names. A device or a pipe is not one.
fn files_of(node: &NodeInfo, path: &PathUse, is_sink: bool) -> Vec<PathBuf> {
    let named = &path.location.path;
    let read = &node.files.read;
    let mut files = match named.exists() {
        _ if node.is_sub_pipeline() || is_sink && !read.contains(named) => return Vec::new(),
        true if named.is_dir() && !node.is_live => {
            read.iter().filter(|file| file.starts_with(named)).cloned().collect()
        }
        // A script comes with the files that it imports.
        true if node.files.paths.len() == 1 && !node.inputs.is_empty() && read.contains(named) => read.clone(),
        true => vec![named.clone()],
        false => {
            let is_match = |file: &&PathBuf| node.files.paths.iter().all(|other| other.location.path != **file);
            read.iter().filter(is_match).cloned().collect()
        }
    };
    files.retain(|file| file.is_file() && !file.starts_with("/dev"));
    files
}

/// The beginning of a path that started at `from`, as it is written to start at `to`.
fn moved(text: &str, from: &Path, to: &Path) -> String {
    let literal = placeholders(text).next().map_or(text, |(range, _)| &text[..range.start]);
    let (folder, rest) = text.split_at(literal.rfind(std::path::is_separator).map_or(0, |at| at + 1));
    let folder = lexical(&from.join(folder));
    let to = lexical(to);
    let shared = shared(&folder, &to);
    let down = folder.components().skip(shared).map(|part| format!("{}/", part.as_os_str().display()));
    let way: String = to.components().skip(shared).map(|_| "../".to_owned()).chain(down).collect();
    Some(way + rest).filter(|path| !path.is_empty()).unwrap_or_else(|| "./".to_owned())
}

fn shared(a: &Path, b: &Path) -> usize {
    a.components().zip(b.components()).take_while(|(a, b)| a == b).count()
}

/// The path from the root without `.` or `..`. Links are not followed, since the bundle has copies in their places.
pub fn lexical(path: &Path) -> PathBuf {
    let mut whole = PathBuf::new();
    for component in std::env::current_dir().unwrap_or_default().join(path).components() {
        match component {
            Component::ParentDir => _ = whole.pop(),
            other => whole.push(other),
        }
    }
    whole
}
