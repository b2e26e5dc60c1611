//! A folder that runs a pipeline on another machine.
//!
//! Under `pipeline/`, files keep their places relative to one another, so relative paths, patterns and parameters work
//! as written. The text changes only where a path leads from outside, or a secret is spelt out.

mod image;
mod launchers;
mod places;
mod renewal;
mod results;
mod secrets;
#[cfg(test)]
mod tests;
mod texts;

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    io::Write,
    path::{Path, PathBuf},
};

use weir_core::{disk::private, fault::RunError};

pub use self::secrets::{SpeltSecrets, without_secrets};
use self::{image::Image, places::Gathered, texts::Texts};
use super::check_exportable;
use crate::plan::{LoadOptions, Pipeline};

const PIPELINE_FOLDER: &str = "pipeline";
const IMAGE_FOLDER: &str = "image";

/// A pipeline with all that it needs to run without a display: its files, the program, and ways to start it.
pub struct Bundle {
    /// Fit for a file, a service or an image.
    name: String,
    title: String,
    is_live: bool,
    /// Whether its script keeps a state folder beside itself unless it is told of another.
    keeps_state: bool,
    /// The places of the files that it carries and that a run then follows or writes, so that they become the run's own.
    own_data: BTreeSet<PathBuf>,
    /// The folder that `pipeline/` stands for.
    root: PathBuf,
    top_file: PathBuf,
    texts: BTreeMap<PathBuf, String>,
    gathered: Gathered,
    image: Image,
    /// Each with the settings that read it.
    variables: BTreeMap<String, BTreeSet<String>>,
    notes: Vec<String>,
}

impl Bundle {
    /// Works out what goes in. Values given for parameters become their defaults.
    pub fn of(pipeline: &Pipeline) -> Result<Bundle, RunError> {
        check_exportable(pipeline)?;
        let mut texts = Texts::of(pipeline);
        let mut notes = secrets::move_to_environment(pipeline, &mut texts, &mut SpeltSecrets::default());
        let mut gathered = places::gather(pipeline, &mut texts, &mut notes);
        results::make_visible(pipeline, &mut texts, &mut gathered, &mut notes)?;
        let root = gathered.root(texts.places());
        let top_file = texts.top_file();
        let stem = top_file.file_prefix().unwrap_or_default().to_string_lossy();
        let nodes = || pipeline.plan.iter().flat_map(|plan| &plan.nodes);
        // What comes through a pipe is one job, which must not remember the last.
        let is_piped = nodes().any(|node| node.edge().is_some_and(|edge| edge.connector.is_new_in_each_process()));
        let is_live = pipeline.nodes().iter().any(|node| node.is_live && node.inputs.is_empty())
            || secrets::may_hide_live_source(pipeline);
        let changing = pipeline.nodes().iter().filter(|node| node.is_live || node.outputs.is_empty());
        let own_data = changing.flat_map(|node| {
            let followed = node.files.paths.iter().filter(|path| path.at.0 == ["path"]).map(|path| &path.location.path);
            let matched =
                node.files.read.iter().filter(|file| {
                    node.files.uses.reach.as_ref().is_some_and(|reach| reach(&weir_core::disk::real(file)))
                });
            followed.chain(matched).map(|file| places::lexical(file))
        });
        Ok(Bundle {
            is_live,
            keeps_state: is_live && !is_piped,
            own_data: own_data.collect(),
            name: launchers::plain_name(&stem),
            title: pipeline.name().unwrap_or(&stem).split_whitespace().collect::<Vec<_>>().join(" "),
            image: Image::of(pipeline, &texts, &gathered, &root, &mut notes)?,
            root,
            variables: secrets::variables(pipeline, &texts),
            texts: texts.finish()?,
            top_file,
            gathered,
            notes,
        })
    }

    /// The environment variables that it needs.
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.variables.keys().map(String::as_str)
    }

    /// What was changed or left out, in sentences.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Writes the folder, whole or not at all, with a copy of `program`, the `weir` binary. It must be new or empty,
    /// or else a bundle, whose state and output then stay as they are.
    pub fn write(&self, folder: &Path, program: &Path) -> Result<(), RunError> {
        let is_bundle = renewal::is_bundle(folder);
        if !is_bundle
            && folder.symlink_metadata().is_ok()
            && !folder.read_dir().is_ok_and(|mut entries| entries.next().is_none())
        {
            return Err(RunError::new(format!("{} exists already; remove it, or name a new folder", folder.display())));
        }
        let cannot_write = |error| RunError::io(format_args!("write {}", folder.display()), &error);
        let target = folder.canonicalize().or_else(|_| std::path::absolute(folder)).map_err(cannot_write)?;
        let parent = target.parent().unwrap_or(&target);
        fs::create_dir_all(parent).map_err(cannot_write)?;
        let scratch = private::scratch_folder_in(parent).map_err(cannot_write)?;
        let draft = scratch.path().join("bundle");
        self.fill(&draft, program)?;
        self.verify(&draft)?;
        renewal::list_contents(&draft).map_err(cannot_write)?;
        if is_bundle {
            let own_data = self.own_data.iter().map(|place| self.place_of(place)).collect();
            return renewal::renew(&target, &draft, &own_data).map_err(cannot_write);
        }
        // An empty folder is filled rather than replaced, since it may be the working one.
        private::create_folder(&target).map_err(cannot_write)?;
        let move_in = |entry: std::io::Result<fs::DirEntry>| {
            entry.and_then(|entry| fs::rename(entry.path(), target.join(entry.file_name())))
        };
        draft.read_dir().and_then(|mut entries| entries.try_for_each(move_in)).map_err(cannot_write)
    }

    fn place_of(&self, path: &Path) -> PathBuf {
        Path::new(PIPELINE_FOLDER).join(self.below_root(path))
    }

    fn below_root<'p>(&self, path: &'p Path) -> &'p Path {
        path.strip_prefix(&self.root).unwrap_or(path.file_name().map_or(path, Path::new))
    }

    fn fill(&self, draft: &Path, program: &Path) -> Result<(), RunError> {
        let put = |place: &Path, write: &dyn Fn(&Path) -> std::io::Result<()>| {
            let path = draft.join(place);
            let written = private::create_folder(path.parent().unwrap_or(draft)).and_then(|()| write(&path));
            written.map_err(|error| RunError::io(format_args!("put {} in the bundle", place.display()), &error))
        };
        let put_text =
            |place: &Path, text: &str| put(place, &|path| private::create_file(path)?.write_all(text.as_bytes()));
        for folder in &self.gathered.folders {
            put(&self.place_of(folder), &private::create_folder)?;
        }
        for (place, original) in &self.gathered.copies {
            put(&self.place_of(place), &|path| self.gathered.portions[original].copy(original, path))?;
        }
        for (place, text) in &self.texts {
            put_text(&self.place_of(place), text)?;
        }
        for (place, text) in &self.image.texts {
            put_text(&Path::new(IMAGE_FOLDER).join(self.place_of(place)), text)?;
        }
        let in_volume = |place: &Path| Path::new(IMAGE_FOLDER).join("output").join(self.below_root(place));
        for place in &self.image.seeds {
            put(&in_volume(place), &|path| private::copy(&draft.join(self.place_of(place)), path))?;
        }
        // A path to one of those may pass through the folder of its pipeline.
        for used in self.gathered.uses.iter().filter(|used| self.image.seeds.contains(&used.place)) {
            put(&in_volume(&places::lexical(&used.anchor)), &private::create_folder)?;
        }
        for (name, text) in launchers::files(self) {
            put_text(Path::new(&name), &text)?;
        }
        put(Path::new("run"), &make_executable)?;
        let binary = format!("bin/weir{}", std::env::consts::EXE_SUFFIX);
        put(Path::new(&binary), &|path| private::copy(program, path).and_then(|()| make_executable(path)))
    }

    /// Checks the copy as the other machine will, so that a bundle never leans on a file that stayed behind.
    fn verify(&self, draft: &Path) -> Result<(), RunError> {
        let refuse = |why: &dyn std::fmt::Display| {
            let why = why.to_string().replace(&draft.join("").display().to_string(), "");
            RunError::new(format!("the bundle would not run: {why}"))
        };
        let copy = Pipeline::load(draft.join(self.place_of(&self.top_file)), &LoadOptions::default());
        let copy = copy.map_err(|error| refuse(&error))?;
        check_exportable(&copy).map_err(|error| refuse(&error))?;
        for node in copy.nodes() {
            let is_carried = |at| self.gathered.settings.contains(&(node.id.clone(), at));
            let mut paths = node.files.paths.iter().filter(|path| is_carried(path.at.clone()));
            if let Some(path) = paths.find(|path| !places::lexical(&path.location.path).starts_with(draft)) {
                return Err(refuse(&format_args!("`{}` would read {} from outside it", node.id, path.location)));
            }
        }
        Ok(())
    }
}

#[cfg(unix)]
fn make_executable(path: &Path) -> std::io::Result<()> {
    fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o700))
}

#[cfg(not(unix))]
fn make_executable(_: &Path) -> std::io::Result<()> {
    Ok(())
}
