//! A checked pipeline, as programs and the studio see it.

use std::{
    fmt,
    io::{self, Read},
    path::{Path, PathBuf},
    sync::Arc,
};

use weir_core::{
    event::Schema,
    fault::{RunError, Severity, TextError},
    pool::{self, Pool},
};
use weir_node::{Expansion, FileContext, Kind, NodeKind, Resources};

use super::{
    LoadedFrom, Plan, Wire, builder,
    file::{File, Problems},
    inventory::{self, NodeFiles, PipelineFile},
    outline::Outline,
    params::{self, Given},
};
use crate::{
    document::{MAX_FILE_BYTES, Problem, SourceText, Yaml},
    kinds::CustomKinds,
};

/// Where a pipeline's text comes from, and the values for its parameters.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct LoadOptions {
    /// The pipeline's file, which need not exist yet. Relative paths start at its folder, else at the working one.
    pub path: Option<PathBuf>,
    /// As `--set` gives them. A path given whole this way is relative to the working folder.
    pub params: Vec<(String, String)>,
    /// For surveying data files; by default one per core.
    pub threads: Option<usize>,
    /// A recording to read in place of the live sources, files and databases. A recording's own `pipeline.weir.yaml`
    /// needs no such setting.
    pub replay: Option<PathBuf>,
    /// Whether a replay's files all go into the recording's folder `output`, so that it cannot touch the live run's.
    pub writes_into_recording: bool,
    /// Whether only the start of a large file is surveyed. See [`Pipeline::rests_on_samples`].
    #[doc(hidden)]
    pub samples_files: bool,
    /// Whether the pipeline will only be replayed, muted, so that its connectors may lack their variables.
    #[doc(hidden)]
    pub is_offline: bool,
    /// An edition of a state folder's history, to be read as a recording is.
    pub(crate) kept: Option<Arc<crate::journal::Recording>>,
    pub(crate) kinds: CustomKinds,
    pub(crate) resources: Resources,
}

impl LoadOptions {
    /// Lets the pipelines that are loaded with these options, and their sub-pipelines, use a kind of the program's own.
    ///
    /// It fails if the name is taken, or if the kind has a setting whose name Weir keeps for itself.
    pub fn register<K: Kind + 'static>(&mut self) -> Result<(), RunError> {
        self.kinds.add::<K>().map_err(|why| RunError::new(format!("cannot register the kind `{}`: {why}", K::NAME)))
    }

    /// Hands a value to the registered kinds, which ask for it by its type with [`Build::resource`](crate::kind::Build::resource).
    pub fn provide<T: Send + Sync + 'static>(&mut self, value: Arc<T>) {
        self.resources.insert(value);
    }
}

/// A pipeline, checked. It may be wrong or half built: [`Pipeline::problems`] says, and it describes what it can.
#[derive(Clone)]
pub struct Pipeline {
    name: Option<String>,
    problems: Vec<Problem>,
    nodes: Vec<NodeInfo>,
    pub(crate) plan: Option<Arc<Plan>>,
    pub(crate) files: Vec<PipelineFile>,
    pub(crate) options: LoadOptions,
    pub(crate) loaded_from: Arc<LoadedFrom>,
}

/// One node of a pipeline.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NodeInfo {
    /// Inside a sub-pipeline, `parent/child`.
    pub id: String,
    /// What `kind:` says, known or not.
    pub kind_name: String,
    /// `None` if no kind has that name.
    pub kind: Option<&'static NodeKind>,
    /// One short line; empty if the settings can't be read or the node is bypassed.
    pub summary: String,
    /// Whether it has `bypass: true`, so that events pass it by.
    pub is_bypassed: bool,
    /// Whether running it takes events or a table from outside as they are then, rather than recorded ones.
    pub is_live: bool,
    /// Whether it takes so long over an event that it should run only when the user asks.
    #[doc(hidden)]
    pub is_slow: bool,
    /// In the order of `from`.
    pub inputs: Vec<InputInfo>,
    /// Its ports, in display order.
    pub outputs: Vec<PortInfo>,
    /// Set if it is planned as other nodes, as a `sql` node is.
    #[doc(hidden)]
    pub expansion: Option<Arc<Expansion>>,
    /// What was detected for settings, by their names. A sub-pipeline has the default of each `params.NAME` here.
    pub implied: Vec<(String, String)>,
    pub(crate) files: NodeFiles,
    pub(crate) rests_on_sample: bool,
}

impl NodeInfo {
    /// Whether any of its settings is a path.
    pub fn names_a_file(&self) -> bool {
        !self.files.paths.is_empty()
    }

    /// Whether it stands for the nodes of another file.
    pub fn is_sub_pipeline(&self) -> bool {
        self.kind.is_some_and(|kind| kind.is_sub_pipeline)
    }
}

/// One input of a node.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct InputInfo {
    /// Its key in `from`; empty if `from` isn't a map.
    pub name: String,
    /// As written, whether or not they exist.
    pub from: Vec<PortName>,
    /// The fields of its events.
    pub schema: Arc<Schema>,
}

/// One output of a node.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PortInfo {
    /// Empty for the main port.
    pub name: String,
    /// Open and perhaps empty where errors hide it.
    pub schema: Arc<Schema>,
    /// The ports of the plan that it stands for.
    pub(crate) wires: Vec<Wire>,
}

/// A node's id and one of its ports. It displays as it is written in `from`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct PortName {
    /// The node's id.
    pub node: String,
    /// Empty for the main port.
    pub port: String,
}

impl PortName {
    /// The port by which a file can take its events. That of an inner node is the outermost node's.
    #[doc(hidden)]
    pub fn as_wired(&self) -> PortName {
        PortName::new(self.node.split('/').next().unwrap_or_default(), &self.port)
    }

    /// `port` is empty for the main port.
    pub fn new(node: &str, port: &str) -> PortName {
        PortName { node: node.to_owned(), port: port.to_owned() }
    }
}

/// Reads `node` or `node.port`.
impl From<&str> for PortName {
    fn from(text: &str) -> PortName {
        let (node, port) = text.split_once('.').unwrap_or((text, ""));
        PortName::new(node, port)
    }
}

impl fmt::Display for PortName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}{}", self.node, if self.port.is_empty() { "" } else { "." }, self.port)
    }
}

impl Pipeline {
    /// Reads and checks a pipeline file. Only a file that can't be read is an error here.
    pub fn load(path: impl AsRef<Path>, options: &LoadOptions) -> io::Result<Pipeline> {
        let text = read_text(path.as_ref())?;
        Ok(Pipeline::parse(&text, &LoadOptions { path: Some(path.as_ref().to_owned()), ..options.clone() }))
    }

    /// Checks a pipeline's text. It reads data files to learn their fields, but never writes or connects.
    pub fn parse(text: &str, options: &LoadOptions) -> Pipeline {
        LoadedFrom::new(text, options).map_or_else(|why| Pipeline::refused(text, options, why), Pipeline::of)
    }

    fn refused(text: &str, options: &LoadOptions, why: String) -> Pipeline {
        let source = Arc::new(SourceText { name: name_of(options), text: text.to_owned() });
        let problems = vec![Problem::new(&source, Severity::Error, TextError::new(0..0, why))];
        Pipeline::unreadable(LoadedFrom { options: options.clone(), ..LoadedFrom::default() }, problems)
    }

    fn unreadable(loaded_from: LoadedFrom, problems: Vec<Problem>) -> Pipeline {
        let options = loaded_from.options.clone();
        let loaded_from = Arc::new(loaded_from);
        Pipeline { name: None, problems, nodes: Vec::new(), plan: None, files: Vec::new(), options, loaded_from }
    }

    pub(crate) fn of(loaded_from: LoadedFrom) -> Pipeline {
        let mut problems = Problems::default();
        let mut pipeline = pool::with_full_stack(|| Pipeline::check(loaded_from, &mut problems));
        // A sub-pipeline used twice has its own mistakes found twice.
        problems.0.sort_by(|a, b| (a.file(), a.span.start).cmp(&(b.file(), b.span.start)));
        problems.0.dedup_by(|a, b| (a.file(), &a.span, &a.message) == (b.file(), &b.span, &b.message));
        pipeline.problems = problems.0;
        pipeline
    }

    fn check(loaded_from: LoadedFrom, problems: &mut Problems) -> Pipeline {
        let options = &loaded_from.options;
        let name = name_of(&loaded_from.options);
        let text = loaded_from.text.clone();
        let set = || loaded_from.recorded_params().chain(&options.params);
        let around = FileContext {
            params: Default::default(),
            folder: loaded_from.folder(),
            param_folders: set().map(|(name, _)| (name.clone(), PathBuf::new())).collect(),
            pool: Pool::new(options.threads.unwrap_or_else(pool::cores)),
            samples_files: options.samples_files,
        };
        let Some(mut file) = File::read(SourceText { name, text }, around, String::new(), problems) else {
            return Pipeline::unreadable(loaded_from, Vec::new());
        };
        let given: Vec<_> = set().map(|(name, text)| (name.clone(), Given::Typed(text.clone()))).collect();
        let (values, unknown) = params::resolve(&file, &given, problems);
        file.around.params = values;
        super::functions::declare(&mut file, problems);
        for (name, help) in
            unknown.into_iter().filter(|(name, _)| options.params.iter().any(|(given, _)| given == name))
        {
            let span = file.tree.entry("params").map_or(0..0, |entry| entry.key_span.clone());
            problems.error(&file, span, format!("`{name}` was set, but the pipeline has no such parameter")).help =
                help;
        }
        let name = file.tree.get("name").and_then(Yaml::text).map(str::to_owned);
        if loaded_from.doubles.is_some() {
            super::doubles::make_inputs_sources(&mut file);
        }
        let mut outline = Outline::new(file, loaded_from, problems);
        let (nodes, plan) = builder::build(&mut outline, problems);
        let files = inventory::files_of(&outline);
        let options = outline.loaded_from.options.clone();
        Pipeline {
            name,
            problems: Vec::new(),
            nodes,
            plan: plan.map(Arc::new),
            files,
            options,
            loaded_from: Arc::new(outline.loaded_from),
        }
    }

    /// Fails with its first error.
    pub(crate) fn runnable_plan(&self) -> Result<Arc<Plan>, RunError> {
        let first = || self.problems.iter().find(|problem| problem.severity == Severity::Error);
        self.plan.clone().ok_or_else(|| RunError::new(first().map(ToString::to_string).unwrap_or_default()))
    }

    /// The same text, checked as if its file were in another folder.
    pub fn moved_to(&self, folder: &Path) -> Pipeline {
        let name = self.options.path.as_deref().and_then(Path::file_name).unwrap_or("pipeline".as_ref());
        let options = LoadOptions { path: Some(folder.join(name)), ..self.options.clone() };
        Pipeline::parse(&self.loaded_from.text, &options)
    }

    /// The same text, checked with whole surveys of its files if it [rests on samples](Pipeline::rests_on_samples).
    #[doc(hidden)]
    pub fn surveyed_whole(mut self) -> Pipeline {
        if !self.rests_on_samples() {
            self.options.samples_files = false;
            Arc::make_mut(&mut self.loaded_from).options.samples_files = false;
            return self;
        }
        Pipeline::parse(&self.loaded_from.text, &LoadOptions { samples_files: false, ..self.options.clone() })
    }

    /// What the file's `name:` says.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// Errors and warnings, by file and position.
    pub fn problems(&self) -> &[Problem] {
        &self.problems
    }

    /// Whether it has no errors.
    pub fn is_runnable(&self) -> bool {
        self.plan.is_some()
    }

    /// Whether it has no errors, and a source that waits for events as they come.
    pub fn is_live(&self) -> bool {
        self.plan.as_ref().is_some_and(|plan| plan.is_live())
    }

    /// The file's nodes as written, then those of its sub-pipelines.
    pub fn nodes(&self) -> &[NodeInfo] {
        &self.nodes
    }

    pub(crate) fn port(&self, node: &str, port: &str) -> Option<&PortInfo> {
        self.nodes.iter().find(|info| info.id == node)?.outputs.iter().find(|info| info.name == port)
    }
}

fn name_of(options: &LoadOptions) -> String {
    options.path.as_ref().map_or("pipeline".to_owned(), |path| path.display().to_string())
}

/// A pipeline file's text: UTF-8, or UTF-16 with a byte order mark, as PowerShell writes it.
pub fn read_text(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > MAX_FILE_BYTES {
        return Err(io::Error::other(format!("a pipeline file may be at most {} MiB", MAX_FILE_BYTES >> 20)));
    }
    if let Some((encoding, _)) =
        encoding_rs::Encoding::for_bom(&bytes).filter(|(found, _)| *found != encoding_rs::UTF_8)
    {
        return Ok(encoding.decode(&bytes).0.into_owned());
    }
    String::from_utf8(bytes).map_err(|error| {
        let line = 1 + memchr::memchr_iter(b'\n', &error.as_bytes()[..error.utf8_error().valid_up_to()]).count();
        io::Error::other(format!("line {line} is not UTF-8 text; save the file as UTF-8"))
    })
}
