//! Finds the rule files, and cuts them into YAML documents.

use std::{
    collections::BTreeSet,
    fs, io,
    path::{Path, PathBuf},
    rc::Rc,
};

use weir_core::{
    fault::TextError,
    yaml::{self, Content, Yaml},
};
use weir_node::{Build, Location};

struct File {
    shown: String,
    text: String,
    line_ends: Vec<usize>,
}

pub struct Document {
    file: Rc<File>,
    /// Its spans count from the start of the file.
    pub yaml: Yaml,
}

impl File {
    fn place(&self, offset: usize) -> String {
        let line = 1 + self.line_ends.partition_point(|end| *end < offset);
        format!("{}:{line}", self.shown)
    }

    fn report(&self, cx: &mut Build<'_>, error: TextError) {
        let message = format!("{}: {}, so this rule is left out", self.place(error.range.start), error.message);
        cx.warning("rules", message).help(error.help);
    }
}

impl Document {
    /// The file and the line of a byte.
    pub fn place(&self, offset: usize) -> String {
        self.file.place(offset)
    }

    pub fn report(&self, cx: &mut Build<'_>, error: TextError) {
        self.file.report(cx, error);
    }
}

/// The documents of all files, in the order of their paths.
pub fn read(cx: &mut Build<'_>, location: &Location) -> Option<Vec<Document>> {
    let root = &location.path;
    let shown = |path: &Path| match path.strip_prefix(root).ok().filter(|inner| !inner.as_os_str().is_empty()) {
        Some(inner) => format!("{}/{}", location.shown.trim_end_matches('/'), inner.display()),
        None => location.shown.clone(),
    };
    let mut paths = Vec::new();
    if let Err((path, error)) = find_files(root, &mut BTreeSet::new(), &mut paths) {
        cx.error("rules", format!("cannot read {}: {error}", shown(&path)));
        return None;
    }
    let mut documents = Vec::new();
    for path in paths {
        let shown = shown(&path);
        match fs::read_to_string(&path) {
            Ok(text) => {
                let line_ends = text.match_indices('\n').map(|(at, _)| at).collect();
                add_documents(cx, &Rc::new(File { shown, text, line_ends }), &mut documents);
                cx.reads_file(path);
            }
            Err(error) => _ = cx.warning("rules", format!("cannot read {shown}, so its rules are left out: {error}")),
        }
    }
    Some(documents)
}

/// `entered` holds the folders so far, since a link may lead back to one.
fn find_files(
    path: &Path,
    entered: &mut BTreeSet<PathBuf>,
    found: &mut Vec<PathBuf>,
) -> Result<(), (PathBuf, io::Error)> {
    let failed = |error| (path.to_owned(), error);
    if path.is_file() {
        found.push(path.to_owned());
        return Ok(());
    }
    if !entered.insert(path.canonicalize().map_err(failed)?) {
        return Ok(());
    }
    let entries = fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let entries: BTreeSet<PathBuf> = entries.map_err(failed)?;
    for entry in entries {
        let name = entry.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let has_ending = |endings: [&str; 2]| endings.iter().any(|ending| name.ends_with(ending));
        let is_rule_file =
            has_ending([".yml", ".yaml"]) && !has_ending([".weir.yaml", ".tests.yaml"]) && entry.is_file();
        if !name.starts_with('.') && (is_rule_file || entry.is_dir()) {
            find_files(&entry, entered, found)?;
        }
    }
    Ok(())
}

/// Each document is parsed by itself, so that one that is no YAML doesn't take the others with it.
fn add_documents(cx: &mut Build<'_>, file: &Rc<File>, documents: &mut Vec<Document>) {
    let text = &file.text;
    let is_marker = |at: &usize| text[at + 3..].chars().next().is_none_or(char::is_whitespace);
    let starts = text.match_indices("\n---").map(|(at, _)| at + 1).filter(is_marker);
    let bounds: Vec<usize> = [0].into_iter().chain(starts).chain([text.len()]).collect();
    let mut global = None;
    let mut previous: Option<Yaml> = None;
    for &[start, end] in bounds.array_windows() {
        let mut yaml = match yaml::parse(&text[start..end]) {
            (_, mut mistakes) if !mistakes.is_empty() => {
                let mistake = mistakes.swap_remove(0);
                file.report(cx, TextError { range: start + mistake.range.start..end, ..mistake });
                continue;
            }
            (Some(yaml), _) if !yaml.is_null() => yaml,
            _ => continue,
        };
        shift(&mut yaml, start);
        // The first version of Sigma lets the rules of a file share their parts.
        let base = match yaml.get("action").and_then(Yaml::text) {
            None => &global,
            Some("repeat") => &previous,
            Some(action) => {
                if !matches!(action, "global" | "reset") {
                    file.report(cx, super::mistake(&yaml, format!("`{action}` is no action of a rule collection")));
                }
                global = (action == "global").then_some(yaml);
                continue;
            }
        };
        base.iter().for_each(|base| fill_in(&mut yaml, base));
        previous = Some(yaml.clone()).filter(|_| end < text.len());
        documents.push(Document { file: file.clone(), yaml });
    }
}

fn shift(yaml: &mut Yaml, by: usize) {
    yaml.span = yaml.span.start + by..yaml.span.end + by;
    match &mut yaml.content {
        Content::Scalar { .. } => {}
        Content::List { items, .. } => items.iter_mut().for_each(|item| shift(item, by)),
        Content::Map { entries, .. } => entries.iter_mut().for_each(|entry| {
            entry.key_span = entry.key_span.start + by..entry.key_span.end + by;
            shift(&mut entry.value, by);
        }),
    }
}

/// Adds the entries of `base` that a map lacks, at any depth.
fn fill_in(yaml: &mut Yaml, base: &Yaml) {
    let Content::Map { entries, .. } = &mut yaml.content else { return };
    for shared in base.entries() {
        match entries.iter_mut().find(|own| own.key == shared.key) {
            Some(own) => fill_in(&mut own.value, &shared.value),
            None => entries.push(shared.clone()),
        }
    }
}
