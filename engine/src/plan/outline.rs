//! Every node that a pipeline declares, sub-pipelines expanded, before anything is wired or built.

use std::{
    collections::HashMap,
    ops::Range,
    path::{Path, PathBuf},
};

use weir_core::fault::Severity;
use weir_node::{At, Behaviour, Build, FileContext, Finding, Location, MAIN, NodeKind, PathUse};

use super::{
    LoadedFrom,
    conform::{conform, conform_value},
    file::{File, Problems},
    params::{self, Given},
    pipeline::read_text,
};
use crate::{
    document::{Entry, SourceText, Yaml},
    kinds::CustomKinds,
};

const MAX_NODES: usize = 10_000;
const MAX_NESTING: usize = 16;
/// What `outputs` calls the port that a bare node id names.
const MAIN_OUTPUT: &str = "main";

pub struct Outline {
    /// The top file comes first.
    pub scopes: Vec<Scope>,
    pub nodes: Vec<Declaration>,
    pub files_read: Vec<PathBuf>,
    pub loaded_from: LoadedFrom,
}

/// One use of one file.
pub struct Scope {
    pub file: File,
    /// The `pipeline` node that uses it.
    pub parent: Option<usize>,
    pub nodes_by_name: HashMap<String, usize>,
}

pub struct Declaration {
    pub scope: usize,
    pub name: String,
    /// What `kind:` says, known or not.
    pub kind_name: String,
    pub kind: Option<&'static NodeKind>,
    pub from: Option<Yaml>,
    pub is_bypassed: bool,
    /// `None` if a required setting is missing or wrong.
    pub settings: Option<serde_json::Value>,
    /// Where its settings were found wrong.
    pub wrong: Vec<At>,
    pub durations: Vec<At>,
    pub expressions: Vec<String>,
    /// `None` if they can't be known.
    pub ports: Option<Vec<String>>,
    /// The scope of a sub-pipeline that could be read.
    pub expansion: Option<usize>,
    /// A sub-pipeline's path.
    pub paths: Vec<PathUse>,
    pub summary: String,
    /// Set for a node that the planner has made.
    pub origin: Option<Origin>,
}

/// Where the problems of a node that the planner has made are shown.
pub struct Origin {
    pub parent: usize,
    /// With `None`, the node has its parent's own settings.
    pub setting: Option<(&'static str, Option<Range<usize>>)>,
}

impl Declaration {
    pub fn is_sub_pipeline(&self) -> bool {
        self.kind.is_some_and(|kind| kind.is_sub_pipeline)
    }
}

pub fn finding(severity: Severity, at: impl Into<At>, message: String, help: Option<String>) -> Finding {
    Finding { severity, at: at.into(), range: None, message, help }
}

impl Outline {
    pub fn new(top: File, mut loaded_from: LoadedFrom, problems: &mut Problems) -> Outline {
        loaded_from.files = loaded_from.options.path.iter().cloned().collect();
        let path = loaded_from.options.path.as_deref();
        let files_read = path.and_then(|path| path.canonicalize().ok()).into_iter().collect::<Vec<_>>();
        let mut within = files_read.clone();
        let mut outline = Outline { scopes: Vec::new(), nodes: Vec::new(), files_read, loaded_from };
        outline.add_file(top, None, &mut within, problems);
        outline
    }

    pub fn file_of(&self, node: usize) -> &File {
        &self.scopes[self.nodes[node].scope].file
    }

    pub fn id(&self, node: usize) -> String {
        format!("{}{}", self.file_of(node).prefix, self.nodes[node].name)
    }

    pub fn report(&self, node: usize, finding: Finding, problems: &mut Problems) {
        match &self.nodes[node].origin {
            None => problems.add(self.file_of(node), &self.nodes[node].name, finding),
            Some(Origin { parent, setting: None }) => self.report(*parent, finding, problems),
            Some(Origin { parent, setting: Some((setting, range)) }) => {
                self.report(*parent, Finding { at: At::from(*setting), range: range.clone(), ..finding }, problems);
            }
        }
    }

    /// Adds a node that the planner has made, as a child of its origin's parent, and gives its index.
    pub fn add_inner(
        &mut self,
        name: &str,
        kind: &'static NodeKind,
        settings: &serde_json::Value,
        origin: Origin,
        problems: &mut Problems,
    ) -> usize {
        let parent = &self.nodes[origin.parent];
        let (conformed_settings, conformed) = conform_value(settings, &kind.settings, kind.name);
        self.nodes.push(Declaration {
            scope: parent.scope,
            name: format!("{}/{name}", parent.name),
            kind_name: kind.name.to_owned(),
            kind: Some(kind),
            from: None,
            is_bypassed: false,
            settings: conformed_settings,
            wrong: Vec::new(),
            durations: Vec::new(),
            expressions: conformed.expressions,
            ports: Some(kind.ports(settings)),
            expansion: None,
            paths: Vec::new(),
            summary: String::new(),
            origin: Some(origin),
        });
        let node = self.nodes.len() - 1;
        conformed.findings.into_iter().for_each(|(finding, _)| self.report(node, finding, problems));
        node
    }

    /// `within` holds the files being expanded, outermost first.
    fn add_file(&mut self, file: File, parent: Option<usize>, within: &mut Vec<PathBuf>, problems: &mut Problems) {
        let scope = self.scopes.len();
        let first = self.nodes.len();
        let mut nodes_by_name = HashMap::new();
        for entry in file.entries_of("nodes") {
            if self.nodes.len() == MAX_NODES {
                problems.error(&file, entry.key_span.clone(), format!("a pipeline may have at most {MAX_NODES} nodes"));
                break;
            }
            nodes_by_name.insert(entry.key.clone(), self.nodes.len());
            self.nodes.push(declare(&file, scope, entry, &self.loaded_from.options.kinds, problems));
        }
        self.scopes.push(Scope { file, parent, nodes_by_name });
        for node in first..self.nodes.len() {
            if self.nodes[node].is_sub_pipeline() && self.nodes.len() < MAX_NODES {
                self.expand(node, within, problems);
            }
        }
    }

    fn expand(&mut self, node: usize, within: &mut Vec<PathBuf>, problems: &mut Problems) -> Option<()> {
        let (location, given) = self.sub_pipeline_settings(node, problems)?;
        let error = |at: At, message, help| finding(Severity::Error, at, message, help);
        let recorded =
            self.loaded_from.sub_pipelines.get(&self.id(node)).map(|text| Ok((location.path.clone(), text.clone())));
        self.loaded_from.files.push(location.path.clone());
        let (path, text) = (recorded.unwrap_or_else(|| read_nested(&location, within)))
            .map_err(|message| self.report(node, error("path".into(), message, None), problems))
            .ok()?;
        self.loaded_from.sub_pipelines.insert(self.id(node), text.clone());
        let around = self.surroundings(node, &location, &given);
        let name = if location.is_secret { location.shown } else { location.path.display().to_string() };
        let mut file = File::read(SourceText { name, text }, around, format!("{}/", self.id(node)), problems)?;
        let (values, unknown) = params::resolve(&file, &given, problems);
        file.around.params = values;
        super::functions::declare(&mut file, problems);
        for (name, help) in unknown {
            let message = format!("the sub-pipeline has no parameter `{name}`");
            self.report(node, error(("params", name).into(), message, help), problems);
        }
        let port = |output: &Entry| if output.key == MAIN_OUTPUT { MAIN.to_owned() } else { output.key.clone() };
        self.nodes[node].ports = Some(file.entries_of("outputs").iter().map(port).collect());
        self.nodes[node].expansion = Some(self.scopes.len());
        self.files_read.push(path.clone());
        within.push(path);
        self.add_file(file, Some(node), within, problems);
        within.pop();
        Some(())
    }

    fn sub_pipeline_settings(
        &mut self,
        node: usize,
        problems: &mut Problems,
    ) -> Option<(Location, Vec<(String, Given)>)> {
        let mut cx = Build::new(&self.file_of(node).around, &[], &[]);
        let (summary, behaviour) = self.nodes[node].kind?.build(self.nodes[node].settings.clone()?, &mut cx).ok()?;
        let declared = cx.into_declared();
        declared.findings.into_iter().for_each(|finding| self.report(node, finding, problems));
        self.nodes[node].summary = summary;
        self.nodes[node].paths = declared.paths;
        let Some(Behaviour::SubPipeline { file, params }) = behaviour else { return None };
        Some((file, params.into_iter().map(|(name, value)| (name, Given::Value(value))).collect()))
    }

    /// A path that a parent hands down whole is relative to where the parent would have found it.
    fn surroundings(&self, node: usize, location: &Location, given: &[(String, Given)]) -> FileContext {
        let parent = self.file_of(node);
        let written = parent.tree.get("nodes").and_then(|nodes| nodes.get(&self.nodes[node].name)?.get("params"));
        let folder_of = |name: &str| {
            let passed_on = params::whole_name(written?.get(name)?.text()?)?;
            parent.around.param_folders.get(passed_on)
        };
        let anchored =
            |(name, _): &(String, Given)| (name.clone(), folder_of(name).unwrap_or(&parent.around.folder).clone());
        FileContext {
            params: Default::default(),
            folder: location.path.parent().map(Path::to_owned).unwrap_or_default(),
            param_folders: given.iter().map(anchored).collect(),
            pool: parent.around.pool.clone(),
            samples_files: parent.around.samples_files,
        }
    }
}

fn read_nested(location: &Location, within: &[PathBuf]) -> Result<(PathBuf, String), String> {
    let cannot_read = |error| format!("cannot read {location}: {error}");
    let path = location.path.canonicalize().map_err(cannot_read)?;
    if within.contains(&path) {
        return Err(format!("{location} would contain itself"));
    }
    if within.len() >= MAX_NESTING {
        return Err(format!("sub-pipelines may be nested at most {MAX_NESTING} deep"));
    }
    read_text(&path).map(|text| (path, text)).map_err(cannot_read)
}

fn declare(file: &File, scope: usize, entry: &Entry, kinds: &CustomKinds, problems: &mut Problems) -> Declaration {
    let name = entry.key.as_str();
    let node = &entry.value;
    let mut error = |at: At, message, help| problems.add(file, name, finding(Severity::Error, at, message, help));
    if name.trim().is_empty() || name.contains(['.', '/']) {
        let help = "a `.` names a port and a `/` a node of a sub-pipeline".to_owned();
        error(At::NODE, format!("`{name}` cannot be a node's id"), Some(help));
    } else if file.input_names().any(|input| input == name) {
        error(At::NODE, format!("`{name}` is the name of one of this file's inputs"), None);
    }
    let kind_name = node.get("kind").and_then(Yaml::text).unwrap_or_default();
    let kind = kinds.find(kind_name, node.get("from").is_some());
    if kind.is_none() {
        let (message, help) = kinds.explain_unknown(kind_name);
        match kind_name {
            "" => error(At::NODE, format!("`{name}` needs a `kind`"), help),
            _ => error("kind".into(), message, help),
        }
    }
    let bypass = node.get("bypass").map(Yaml::to_json).unwrap_or_default();
    if !bypass.is_boolean() && !bypass.is_null() {
        error("bypass".into(), "`bypass` must be true or false".to_owned(), None);
    }
    let mut declaration = Declaration {
        scope,
        name: name.to_owned(),
        kind_name: kind_name.to_owned(),
        kind,
        from: node.get("from").cloned(),
        is_bypassed: bypass == true,
        settings: None,
        wrong: Vec::new(),
        durations: Vec::new(),
        expressions: Vec::new(),
        ports: None,
        expansion: None,
        paths: Vec::new(),
        summary: String::new(),
        origin: None,
    };
    let Some(kind) = kind else { return declaration };
    let (settings, conformed) = conform(node, &kind.settings, kind.name, &file.around.params);
    for (finding, key_span) in conformed.findings.into_iter().filter(|_| !declaration.is_bypassed) {
        declaration.wrong.push(finding.at.clone());
        match key_span {
            Some(span) => problems.add_at(file, name, span, finding),
            None => problems.add(file, name, finding),
        }
    }
    declaration.ports = (!declaration.is_sub_pipeline()).then(|| kind.ports(&node.to_json()));
    Declaration { settings, durations: conformed.durations, expressions: conformed.expressions, ..declaration }
}
