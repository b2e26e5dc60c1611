//! What a kind is given while it checks its settings and declares its outputs.

use std::{any::Any, collections::BTreeMap, ops::Range, path::PathBuf, sync::Arc};

use regex::Regex;
use weir_core::{
    event::{Field, Micros, Schema},
    expr::Params,
    fault::{Severity, TextError},
    pool::Pool,
};

use super::{
    Belief, ChangeUse, ERRORS, Feedback, PathUse, Port, Resources, Retiming, StateShape, TimeField, setting::Duration,
};

/// Which setting of a node: `"where"`, `("emit", name)`, `("by", 0)`. `At::NODE` is the node as a whole.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct At(pub Vec<String>);

impl At {
    /// The node as a whole.
    pub const NODE: At = At(Vec::new());

    /// The key or the index `step` inside this setting.
    pub fn and(mut self, step: impl ToString) -> At {
        self.0.push(step.to_string());
        self
    }
}

impl From<&str> for At {
    fn from(key: &str) -> At {
        At::NODE.and(key)
    }
}

impl<T: ToString> From<(&str, T)> for At {
    fn from((key, entry): (&str, T)) -> At {
        At::from(key).and(entry)
    }
}

/// A problem that a kind found, not yet placed in the file.
#[derive(Clone, Debug)]
pub struct Finding {
    /// Whether it stops the pipeline from running.
    pub severity: Severity,
    /// The setting that it is about.
    pub at: At,
    /// The part of the setting's text to underline; all of it if `None`.
    pub range: Option<Range<usize>>,
    /// What is wrong, as a clause in lower case.
    pub message: String,
    /// How to put it right.
    pub help: Option<String>,
}

impl Finding {
    /// Says how to put it right.
    pub fn help(&mut self, help: impl Into<Option<String>>) -> &mut Finding {
        self.help = help.into();
        self
    }

    /// Underlines only these bytes of the setting's text.
    pub fn range(&mut self, range: Range<usize>) -> &mut Finding {
        self.range = Some(range);
        self
    }
}

/// One input of a node. A list in `from` is already merged into one input.
#[derive(Clone, Debug)]
pub struct Input {
    /// Its key in `from`; empty if `from` isn't a map.
    pub name: String,
    /// The fields of its events.
    pub schema: Arc<Schema>,
    /// Its wires as `from` spells them.
    #[doc(hidden)]
    pub from: Vec<String>,
    #[doc(hidden)]
    pub time_field: TimeField,
    /// See [`super::Expansion::order`].
    #[doc(hidden)]
    pub order: Option<String>,
}

impl Input {
    #[doc(hidden)]
    pub fn new(name: &str, schema: Arc<Schema>) -> Input {
        Input { name: name.to_owned(), schema, from: Vec::new(), time_field: TimeField::Unknown, order: None }
    }
}

/// What all the nodes of one pipeline file share.
#[derive(Clone)]
#[doc(hidden)]
pub struct FileContext {
    pub params: Params,
    /// Where the file's relative paths start.
    pub folder: PathBuf,
    /// Where they start instead, if a path is wholly one of these parameters, which were set from elsewhere.
    pub param_folders: BTreeMap<String, PathBuf>,
    pub pool: Pool,
    /// Whether a source may survey only the start of a large file.
    pub samples_files: bool,
}

/// What a node reads in place of the outside world, so that a replay or a recovery sees what the first run saw.
#[derive(Clone, Debug, Default)]
pub struct StandIn {
    /// A path as [`super::Location`] shows it, and the copy to read.
    pub file: Option<(String, PathBuf)>,
    /// Its database's answer.
    pub table: Option<PathBuf>,
    /// The folder that takes whatever files it writes.
    pub outputs: Option<PathBuf>,
    /// Whether the node will never connect, as in a replay of a server's history. It may then lack that server's
    /// environment and certificates.
    pub is_offline: bool,
}

/// A table that a node needs from a database.
#[derive(Clone)]
#[doc(hidden)]
pub struct Fetch {
    /// Gives JSON lines, or a reason that holds no secret.
    pub query: Arc<dyn Fn() -> Result<Vec<u8>, String> + Send + Sync>,
    pub refresh: Option<Micros>,
}

/// Everything that a kind said while it was built.
#[derive(Default)]
#[doc(hidden)]
pub struct Declared {
    pub findings: Vec<Finding>,
    /// By port; `None` where the build stopped before declaring it.
    pub ports: Vec<Option<Port>>,
    pub paths: Vec<PathUse>,
    pub implied: Vec<(String, String)>,
    pub files_read: Vec<PathBuf>,
    pub files_written: Vec<(At, PathBuf)>,
    pub uses: super::FileUses,
    pub lacks_event_time: bool,
    pub rests_on_sample: bool,
    pub fetch: Option<Fetch>,
    pub state: StateShape,
    pub change_use: ChangeUse,
    pub time_field: Option<TimeField>,
    pub retiming: Option<Retiming>,
    pub feedback: Option<Feedback>,
    pub takes_late_events: bool,
    /// Set if running it on a sample, while the pipeline is checked, could take long.
    pub is_too_slow_to_sample: bool,
}

/// In a pipeline's tests, declares a node's ports and gives what takes its place; `None` leaves that to its kind.
pub type Double<'a> = &'a dyn Fn(&mut Build<'_>) -> Option<super::Behaviour>;

/// The context of [`super::Kind::build`].
pub struct Build<'a> {
    pub(super) around: &'a FileContext,
    inputs: &'a [Input],
    port_names: &'a [String],
    pub(super) stand_in: StandIn,
    #[doc(hidden)]
    pub double: Option<Double<'a>>,
    /// Gives some of the first events of the first input, where they can be had without connecting or waiting.
    #[doc(hidden)]
    pub sample: Option<&'a dyn Fn() -> Option<weir_core::event::Batch>>,
    pub(super) declared: Declared,
    /// By port, whether anything reads it.
    wired: &'a [bool],
    id: String,
    resources: Resources,
    belief: Belief,
    /// Whether a noisy field may be read as it stands.
    pub(super) shows_readings: bool,
    /// Whether the node must give the same for a row when it is withdrawn as when it was added.
    pub(super) keeps_rows_changing: bool,
    #[doc(hidden)]
    pub is_preceded: bool,
    /// Fields that the node's shared settings name, which a source must list even if it cannot look at its input.
    #[doc(hidden)]
    pub named_fields: Vec<String>,
}

impl<'a> Build<'a> {
    #[doc(hidden)]
    pub fn new(around: &'a FileContext, inputs: &'a [Input], port_names: &'a [String]) -> Self {
        let mut declared = Declared { ports: vec![None; port_names.len()], ..Declared::default() };
        let failed_events = match inputs {
            [] => None,
            [only] => Some(only.schema.clone()),
            _ => Some(Arc::new(Schema::unknown())),
        };
        if let (Some(index), Some(schema)) = (port_names.iter().position(|name| name == ERRORS), failed_events) {
            declared.ports[index] = Some(Port::for_errors(index, schema));
        }
        let belief = Belief { confidence: 1.0, min_probability: 0.0, seed: 0 };
        Build {
            around,
            inputs,
            port_names,
            stand_in: StandIn::default(),
            double: None,
            sample: None,
            named_fields: Vec::new(),
            declared,
            wired: &[],
            id: String::new(),
            resources: Resources::default(),
            belief,
            shows_readings: false,
            keeps_rows_changing: false,
            is_preceded: false,
        }
    }

    #[doc(hidden)]
    pub fn reading(self, stand_in: StandIn) -> Self {
        Build { stand_in, ..self }
    }

    /// Says where the node stands in its pipeline: its id, and which of its ports are read.
    #[doc(hidden)]
    pub fn placed(self, id: &str, wired: &'a [bool]) -> Self {
        Build {
            wired,
            id: id.to_owned(),
            belief: Belief { seed: xxhash_rust::xxh3::xxh3_64(id.as_bytes()), ..self.belief },
            ..self
        }
    }

    #[doc(hidden)]
    pub fn with_resources(self, resources: Resources) -> Self {
        Build { resources, ..self }
    }

    /// The value of this type that the program has given to `LoadOptions::provide`.
    pub fn resource<T: Any + Send + Sync>(&self) -> Option<Arc<T>> {
        self.resources.get()
    }

    /// The node's id. Inside a sub-pipeline, `parent/child`.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Whether any node reads this port.
    pub fn is_wired(&self, port: &str) -> bool {
        self.port_names.iter().zip(self.wired).any(|(name, is_wired)| name == port && *is_wired)
    }

    /// A rule's `confidence` and `min_probability`.
    #[doc(hidden)]
    pub fn belief(&self) -> Belief {
        self.belief
    }

    /// Applies to the ports that [`Self::output`] declares from now on.
    #[doc(hidden)]
    pub fn believe(&mut self, confidence: f64, min_probability: f64) {
        self.belief = Belief { confidence, min_probability, ..self.belief };
    }

    /// The ports that have been declared so far, each with its name.
    #[doc(hidden)]
    pub fn outputs(&self) -> impl Iterator<Item = (&'a str, &Port)> {
        self.port_names
            .iter()
            .zip(&self.declared.ports)
            .filter_map(|(name, port)| Some((name.as_str(), port.as_ref()?)))
    }

    #[doc(hidden)]
    pub fn into_declared(self) -> Declared {
        self.declared
    }

    #[doc(hidden)]
    pub fn params(&self) -> &'a Params {
        &self.around.params
    }

    /// Threads for surveying a file.
    #[doc(hidden)]
    pub fn pool(&self) -> &'a Pool {
        &self.around.pool
    }

    /// Whether a source may survey only the start of a large file, since the run can be thrown away if that misleads.
    #[doc(hidden)]
    pub fn samples_files(&self) -> bool {
        self.around.samples_files
    }

    /// In the order of `from`. At least one, unless the kind takes nothing.
    pub fn inputs(&self) -> &'a [Input] {
        self.inputs
    }

    /// The schema of the first input.
    pub fn input(&self) -> &'a Arc<Schema> {
        &self.inputs[0].schema
    }

    /// Declares a port of new events. An operator's `errors` port is declared for it.
    pub fn output(&mut self, name: &str, schema: Schema) -> Port {
        let belief = Some(self.belief).filter(|belief| belief.confidence < 1.0 && name != super::EXPIRED);
        let schema = if belief.is_some() { schema.doubted() } else { schema };
        self.declare(name, |index| Port::of_new_events(index, schema).believed(belief))
    }

    /// Declares a port that passes on events of the first input, with `added` fields of distinct names.
    pub fn output_extending(&mut self, name: &str, added: &[Field]) -> Port {
        let input = self.input().clone();
        self.declare(name, |index| Port::extending(index, input, added))
    }

    /// As [`Self::output_extending`], for the results of a rule, which its `confidence` weighs.
    #[doc(hidden)]
    pub fn output_of_rule(&mut self, name: &str, added: &[Field]) -> Port {
        let belief = Some(self.belief).filter(|belief| belief.confidence < 1.0);
        let input = belief.map_or_else(|| self.input().clone(), |_| Arc::new(Schema::clone(self.input()).doubted()));
        self.declare(name, |index| Port::extending(index, input, added).believed(belief))
    }

    /// Declares a port that passes on events of the first input. `schema` differs only in what is uncertain.
    #[doc(hidden)]
    pub fn output_passing(&mut self, name: &str, schema: Schema) -> Port {
        self.declare(name, |index| Port::extending(index, Arc::new(schema), &[]))
    }

    /// Declares a port whose events the node writes as JSON objects, with the fields in `added` as columns beside them.
    #[doc(hidden)]
    pub fn output_of_objects(&mut self, name: &str, schema: Schema, added: &[Field]) -> Port {
        self.declare(name, |index| Port::extending(index, Arc::new(schema), added))
    }

    /// Whether the node has a port of this name.
    #[doc(hidden)]
    pub fn has_port(&self, name: &str) -> bool {
        self.port_names.iter().any(|port| port == name)
    }

    /// As [`Self::output_extending`] with nothing added, for events that a noisy test may or may not let through.
    #[doc(hidden)]
    pub fn output_doubting(&mut self, name: &str, is_noisy: bool) -> Port {
        match is_noisy {
            true => self.output_passing(name, Schema::clone(self.input()).doubted()),
            false => self.output_extending(name, &[]),
        }
    }

    pub(super) fn declare(&mut self, name: &str, make: impl FnOnce(usize) -> Port) -> Port {
        let index = self.port_names.iter().position(|port| port == name).expect("a kind declares only its own ports");
        self.declared.ports[index].insert(make(index)).clone()
    }

    /// Reports a mistake, which stops the pipeline from running.
    pub fn error(&mut self, at: impl Into<At>, message: impl Into<String>) -> &mut Finding {
        self.find(Severity::Error, at.into(), message.into())
    }

    /// Reports something that is probably not what the user meant.
    pub fn warning(&mut self, at: impl Into<At>, message: impl Into<String>) -> &mut Finding {
        self.find(Severity::Warning, at.into(), message.into())
    }

    /// Reports a mistake inside a setting's text.
    #[doc(hidden)]
    pub fn text_error(&mut self, at: impl Into<At>, error: TextError) {
        self.error(at, error.message).range(error.range).help(error.help);
    }

    fn find(&mut self, severity: Severity, at: At, message: String) -> &mut Finding {
        self.declared.findings.push_mut(Finding { severity, at, range: None, message, help: None })
    }

    /// The duration, unless it is zero or negative.
    pub fn positive(&mut self, at: impl Into<At>, duration: Duration) -> Option<Micros> {
        if duration.0 <= 0 {
            self.error(at, format!("this duration must be more than zero, not {duration}"));
        }
        (duration.0 > 0).then_some(duration.0)
    }

    /// Compiles a regular expression, or says why it cannot be.
    pub fn regex(&mut self, at: impl Into<At>, text: &str) -> Option<Regex> {
        let why = |error: regex::Error| error.to_string().lines().last().unwrap_or_default().replace("error: ", "");
        Regex::new(text)
            .map_err(|error| self.error(at, format!("this is not a regular expression: {}", why(error))))
            .ok()
    }

    /// Says that the node reads this file, so that no sink may overwrite it.
    pub fn reads_file(&mut self, path: PathBuf) {
        self.declared.files_read.push(path);
    }

    /// Says that the node writes this file, which no other node may then read or write.
    pub fn writes_file(&mut self, at: impl Into<At>, path: PathBuf) {
        self.declared.files_written.push((at.into(), path));
    }

    /// The file with a database's answer, as JSON lines. Checking never connects, so it is `None` until a run has called
    /// `query`, which it does again each `refresh`.
    #[doc(hidden)]
    pub fn fetched(
        &mut self,
        query: impl Fn() -> Result<Vec<u8>, String> + Send + Sync + 'static,
        refresh: Option<Micros>,
    ) -> Option<PathBuf> {
        self.declared.fetch = Some(Fetch { query: Arc::new(query), refresh });
        self.stand_in.table.clone()
    }

    /// See [`StandIn::is_offline`].
    #[doc(hidden)]
    pub fn is_offline(&self) -> bool {
        self.stand_in.is_offline
    }

    /// Where a stateful kind says what shapes its state, and how long it remembers.
    pub fn state(&mut self) -> &mut StateShape {
        &mut self.declared.state
    }

    /// Says that this source has surveyed only the start of a file, as [`Build::samples_files`] allows.
    #[doc(hidden)]
    pub fn rests_on_sample(&mut self) {
        self.declared.rests_on_sample = true;
    }

    /// Says that the node must not be run to make a sample for the nodes after it.
    #[doc(hidden)]
    pub fn is_too_slow_to_sample(&mut self) {
        self.declared.is_too_slow_to_sample = true;
    }

    /// Says that this source only numbers its events, so that durations downstream get a warning.
    pub fn lacks_event_time(&mut self) {
        self.declared.lacks_event_time = true;
    }
}
