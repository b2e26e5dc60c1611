//! Checks that span several nodes: files that would be overwritten or read back, and durations without a clock.

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
};

use weir_core::{
    disk::{self, kept, real},
    fault::{RunError, Severity},
};
use weir_node::{At, Declared, Reach};

use super::{
    Pipeline,
    builder::Built,
    file::Problems,
    outline::{Outline, finding},
};

pub fn check(outline: &Outline, built: &[Built], problems: &mut Problems) {
    check_files(outline, built, problems);
    tell_of_own_files(built);
    for (node, declaration) in outline.nodes.iter().enumerate() {
        let untimed = built[node].untimed_source.filter(|source| *source != node);
        if let (Some(source), Some(at)) = (untimed, declaration.durations.first()) {
            let source = outline.id(source);
            let message = format!("`{source}` has no event time, so its events count as one microsecond apart");
            let help = format!("set `time` on `{source}` to the field that holds it");
            outline.report(node, finding(Severity::Warning, at.clone(), message, Some(help)), problems);
        }
    }
}

/// A file, by whatever name it is reached.
#[derive(PartialEq, Eq, Hash)]
enum Identity {
    /// Hard links have only this in common.
    Existing(u64),
    Named(PathBuf),
}

impl Identity {
    /// `None` for a device such as /dev/null, which is there to be shared.
    fn of(path: &Path) -> Option<Identity> {
        match path.metadata().or_else(|_| real(path).metadata()) {
            Ok(found) if !found.is_file() => None,
            Ok(found) if cfg!(unix) => Some(Identity::Existing(disk::file_id(&found))),
            _ => Some(Identity::Named(real(path))),
        }
    }
}

/// Who has a claim on which files.
#[derive(Default)]
struct Claims {
    /// The end of a sentence about each file.
    files: HashMap<Identity, String>,
    /// By source.
    patterns: Vec<(String, Reach)>,
}

impl Claims {
    fn add(&mut self, path: &Path, user: impl FnOnce() -> String) {
        if let Some(file) = Identity::of(path) {
            self.files.entry(file).or_insert_with(user);
        }
    }

    fn user_of(&self, path: &Path) -> Option<&String> {
        self.files.get(&Identity::of(path)?)
    }

    /// The source whose pattern matches the file, or a link to it.
    fn reader_of(&self, path: &Path) -> Option<&String> {
        Identity::of(path).filter(|_| !self.patterns.is_empty())?;
        let place = |link: PathBuf| real(disk::folder_of(&link)).join(link.file_name().unwrap_or_default());
        let places: Vec<PathBuf> = disk::links_from(path).map(place).collect();
        let (source, _) = self.patterns.iter().find(|(_, reach)| places.iter().any(|place| reach(place)))?;
        Some(source)
    }
}

/// A database and the files that SQLite keeps beside it.
fn with_companions(database: &Path) -> [PathBuf; 4] {
    ["", "-wal", "-shm", "-journal"].map(|ending| {
        let mut path = database.as_os_str().to_owned();
        path.push(ending);
        path.into()
    })
}

fn check_files(outline: &Outline, built: &[Built], problems: &mut Problems) {
    let nodes = || built.iter().map(|built| &built.declared).enumerate();
    let mut refuse = |node: usize, at: &At, message: String, help: Option<String>| {
        outline.report(node, finding(Severity::Error, at.clone(), message, help), problems);
    };
    let mut claims = Claims::default();
    outline.files_read.iter().for_each(|path| claims.add(path, || "is a file of the pipeline itself".to_owned()));
    for (node, declared) in nodes() {
        let reads = || format!("`{}` reads", outline.id(node));
        // A replay reads its recording, whatever the patterns match.
        let reach = declared.uses.reach.clone().filter(|_| outline.loaded_from.recording.is_none());
        claims.patterns.extend(reach.map(|reach| (outline.id(node), reach)));
        // A database may be written to while a lookup reads it.
        let is_database = |path: &&PathBuf| declared.uses.table.as_ref().is_some_and(|read| read.database == **path);
        inputs_of(declared).filter(|path| !is_database(path)).for_each(|path| claims.add(path, reads));
    }
    for (node, declared) in nodes() {
        for (at, path) in &declared.uses.shared {
            if let Some(user) = claims.user_of(path) {
                refuse(node, at, format!("this would write into a file that {user}"), None);
            }
        }
    }
    for (node, declared) in nodes() {
        let read = declared.uses.table.iter().map(|read| (&read.database, "reads"));
        for (database, verb) in read.chain(declared.uses.shared.iter().map(|(_, path)| (path, "writes too"))) {
            with_companions(database)
                .iter()
                .for_each(|path| claims.add(path, || format!("`{}` {verb}", outline.id(node))));
        }
    }
    for (node, declared) in nodes() {
        let overwritten = declared.files_written.iter().find_map(|(at, path)| Some((at, claims.user_of(path)?)));
        let mut made = declared.files_written.iter().chain(&declared.uses.shared).chain(&declared.uses.will_write);
        if let Some((at, user)) = overwritten {
            refuse(node, at, format!("this would overwrite a file that {user}"), None);
        } else if let Some((at, source)) = made.find_map(|(at, path)| Some((at, claims.reader_of(path)?))) {
            let help = format!("write to another folder, or narrow the `path` of `{source}`");
            refuse(node, at, format!("`{source}` would read this output as more input"), Some(help));
        }
        for (_, path) in &declared.files_written {
            claims.add(path, || format!("`{}` writes too", outline.id(node)));
        }
    }
}

/// The files that a node reads, with those that it only names, such as a private key.
fn inputs_of(declared: &Declared) -> impl Iterator<Item = &PathBuf> {
    let is_output = |at: &At| declared.files_written.iter().chain(&declared.uses.shared).any(|(own, _)| own.0 == at.0);
    let named = declared.paths.iter().filter(move |path| !is_output(&path.at)).map(|path| &path.location.path);
    declared.files_read.iter().chain(named.filter(|path| path.is_file()))
}

/// A followed file's rotated copies are found by their names, which an output may resemble.
fn tell_of_own_files(built: &[Built]) {
    let declared = || built.iter().map(|built| &built.declared);
    // The parts of a sink differ from its examples only in their digits.
    let shape = |path: &Path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        real(disk::folder_of(path)).join(name.replace(|c: char| c.is_ascii_digit(), "0"))
    };
    for own_files in declared().filter_map(|declared| declared.uses.own_files.as_ref()) {
        let named = declared().flat_map(|declared| declared.files_written.iter().chain(&declared.uses.shared));
        let named: HashSet<PathBuf> = named.map(|(_, path)| real(path)).collect();
        let parts: HashSet<PathBuf> =
            declared().flat_map(|declared| &declared.uses.will_write).map(|(_, path)| shape(path)).collect();
        _ = own_files.set(Box::new(move |path| named.contains(&real(path)) || parts.contains(&shape(path))));
    }
}

impl Pipeline {
    /// Fails if a file that is written here, beside the pipeline's own results, would harm one that the pipeline uses, a
    /// state folder or a recording, or would be taken for input.
    pub fn check_output(&self, path: &Path) -> Result<(), RunError> {
        let mut claims = Claims::default();
        for file in self.options.path.iter().chain(&self.loaded_from.files) {
            claims.add(file, || "is a file of the pipeline itself".to_owned());
        }
        for node in self.nodes() {
            let databases = node.files.uses.table.iter().map(|read| &read.database);
            let databases = databases.chain(node.files.uses.shared.iter().map(|(_, path)| path));
            let named = node.files.paths.iter().map(|path| &path.location.path);
            let files = named.chain(&node.files.read).chain(&node.files.written).cloned();
            for file in files.chain(databases.flat_map(|database| with_companions(database))) {
                claims.add(&file, || format!("`{}` uses", node.id));
            }
            claims.patterns.extend(node.files.uses.reach.clone().map(|reach| (node.id.clone(), reach)));
        }
        let harm = match (claims.user_of(path), claims.reader_of(path)) {
            (Some(user), _) => format!("would overwrite a file that {user}"),
            (_, Some(source)) => format!("would give `{source}` more input"),
            _ if kept::is_kept(&real(path), Path::new("")) => {
                "would overwrite a file of a state folder or a recording".to_owned()
            }
            _ => return Ok(()),
        };
        Err(RunError::new(format!("writing {} {harm}; choose another path", path.display())))
    }

    /// Fails if a file of the pipeline is where a state folder or a recording at this path keeps its own.
    pub(crate) fn check_folder(&self, folder: &Path) -> Result<(), RunError> {
        let place = real(folder);
        for node in self.nodes() {
            for path in node.files.paths.iter().map(|path| &path.location) {
                if real(&path.path).strip_prefix(&place).is_ok_and(kept::is_own_name) {
                    let why =
                        format!("{path} is where {} keeps a file of its own; choose another folder", folder.display());
                    return Err(RunError::new(why).in_node(&node.id));
                }
            }
        }
        Ok(())
    }
}
