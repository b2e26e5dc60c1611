//! The one definition of a node kind, from which the checker, palette, inspector and reference are all drawn.

use std::sync::Arc;

use indexmap::IndexMap;
use schemars::{JsonSchema, generate::SchemaSettings};
use serde::de::DeserializeOwned;

use super::{
    AnyOperator, Build, ChangeUse, Expansion, Happening, InnerNode, Location, Operator, Sink, Source, Transform,
    erased::Profiled,
};

/// Where a kind stands in the palette.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub enum Category {
    /// It brings events in.
    Source,
    /// It selects, reshapes, combines or summarises events.
    Operator,
    /// It detects a situation that is made of several events.
    Rule,
    /// It sends events out.
    Sink,
}

/// What a kind's `from` may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Takes {
    /// No input.
    Nothing,
    /// One wire, or a list of wires merged in time order.
    One,
    /// A map of named inputs, each a wire or a list.
    Named,
    /// Either one input or named inputs.
    OneOrNamed,
}

/// Where the sinks of a kind put their events.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WritesTo {
    /// Another program. What was sent cannot be taken back, so a replay never opens such a sink.
    Program,
    /// The standard output.
    StandardOutput,
    /// The files that its `path` names. A live run appends to them, and any other run replaces them.
    Files,
    /// The studio's dashboard, and nowhere else.
    Dashboard,
    /// The dashboard and, if the node has a `path`, a picture that is drawn anew each time.
    Picture,
}

/// A node kind's settings. The struct's doc comment is the kind's help, and each field's is that setting's.
///
/// `kind` and `from` are not fields. Unknown keys, missing keys, wrong types and wrong choices are reported from the
/// schema before the struct is read, and one value is accepted where a list is expected.
pub trait Kind: DeserializeOwned + JsonSchema {
    /// What `kind:` says. A source and a sink may share a name.
    const NAME: &'static str;
    /// Where it stands in the palette.
    const CATEGORY: Category;
    /// The name of a Phosphor icon.
    const ICON: &'static str = "puzzle-piece";
    /// What it is for, which is its heading in the palette.
    const PURPOSE: super::Purpose = super::Purpose::usual(Self::CATEGORY);
    /// The words that someone might search the palette for to find it, beside its name and its help.
    const SEARCH_WORDS: &'static str = "";
    /// What its `from` may be.
    const TAKES: Takes;
    /// The output ports that every node of this kind has, in display order.
    const PORTS: &'static [&'static str];
    /// Entries under `nodes:`, ending with a node of this kind. Unless it is a source, they read from `events`, the
    /// tests' sample. For a built-in kind, the reference shows them and the shared harness runs them.
    const EXAMPLE: &'static str = "";
    /// Whether `build` deals with uncertain inputs. If not, they are refused. A sink writes them as they are.
    #[doc(hidden)]
    const TAKES_UNCERTAIN: bool = matches!(Self::CATEGORY, Category::Sink);
    /// Whether `build` deals with changing wires, whose events add and withdraw rows. If not, they are refused. A sink
    /// gets each change as an event with `_change`.
    const TAKES_CHANGES: bool = matches!(Self::CATEGORY, Category::Sink);
    /// Whether its input may depend on its own output. Its `build` then calls [`Build::feeds_back`].
    #[doc(hidden)]
    const MAY_CLOSE_LOOP: bool = false;
    /// For a sink: where its events go.
    const WRITES_TO: WritesTo = WritesTo::Program;
    /// For a source with a `listen` setting: `tcp` or `udp`, under which a container publishes the port.
    const LISTENS_ON: &'static str = "tcp";
    /// What a node reports to the debugger, which offers a breakpoint for each.
    const HAPPENINGS: &'static [Happening] = usual_happenings(Self::CATEGORY);
    /// Whether only a live run uses its `late` port, so that the canvas may hide the port elsewhere.
    const HAS_OPTIONAL_LATE_PORT: bool = false;
    /// Whether it matches events with the rows of a table, which a test may replace with rows of its own.
    #[doc(hidden)]
    const LOOKS_UP_ROWS: bool = false;
    /// Whether it builds a [`Behaviour::SubPipeline`], so that its ports are known only from another file.
    #[doc(hidden)]
    const IS_SUB_PIPELINE: bool = false;

    /// Whether a node with these settings may wait for events as they come. It is asked when the node cannot be built.
    fn may_be_live(_settings: &serde_json::Value) -> bool {
        Self::CATEGORY == Category::Source
    }

    /// Ports that the settings name, which go before the fixed ones. The settings may be incomplete or wrong.
    fn named_ports(_settings: &serde_json::Value) -> Vec<String> {
        Vec::new()
    }

    /// One short line for the canvas, such as "5× Fail by ip within 1m".
    fn summary(&self) -> String;

    /// Checks the settings against the inputs, declares the outputs and makes the behaviour.
    ///
    /// Report every problem that can be found, and declare what outputs can be known, before giving `None`.
    /// This runs on every edit in the studio: it may read files, but never writes or connects.
    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour>;
}

const fn usual_happenings(category: Category) -> &'static [Happening] {
    use Happening::*;
    match category {
        Category::Rule => &[MatchStarted, MatchAdvanced, MatchFired, MatchKilled, MatchExpired, Dropped],
        Category::Operator => &[Dropped],
        Category::Source | Category::Sink => &[],
    }
}

/// What a built node does.
#[derive(Clone)]
pub enum Behaviour {
    /// See [`Behaviour::source`].
    Source(Arc<dyn Source>),
    /// See [`Behaviour::transform`].
    Transform(Arc<dyn Transform>),
    /// See [`Behaviour::operator`].
    Operator(Arc<dyn AnyOperator>),
    /// See [`Behaviour::sink`].
    Sink(Arc<dyn Sink>),
    /// Stands for the nodes of another file, which take its place in the plan.
    #[doc(hidden)]
    SubPipeline { file: Location, params: IndexMap<String, serde_json::Value> },
    /// Stands for other nodes, which take its place in the plan.
    #[doc(hidden)]
    Expansion(Arc<Expansion>),
    /// Asks for a node before its first input. It is then built again.
    #[doc(hidden)]
    Preceded(Box<InnerNode>),
}

impl Behaviour {
    /// A node that brings events in.
    pub fn source(source: impl Source) -> Behaviour {
        Behaviour::Source(Arc::new(source))
    }

    /// A node that remembers nothing.
    pub fn transform(transform: impl Transform) -> Behaviour {
        Behaviour::Transform(Arc::new(transform))
    }

    /// A node with state.
    pub fn operator(operator: impl Operator) -> Behaviour {
        Behaviour::Operator(Arc::new(Profiled::new(operator)))
    }

    /// Whether it is a node that asks another program about its events.
    #[doc(hidden)]
    pub fn asks(&self) -> bool {
        matches!(self, Behaviour::Transform(transform) if transform.asking().is_some())
    }

    /// A node that sends events out.
    pub fn sink(sink: impl Sink) -> Behaviour {
        Behaviour::Sink(Arc::new(sink))
    }
}

/// Settings that are added to many kinds, and wrap what those build.
#[doc(hidden)]
pub trait Extension: DeserializeOwned + JsonSchema {
    fn build(self, cx: &mut Build<'_>, kind: &mut dyn FnMut(&mut Build<'_>) -> Option<Behaviour>) -> Option<Behaviour>;
}

type Extend = fn(
    serde_json::Value,
    &mut Build<'_>,
    &mut dyn FnMut(&mut Build<'_>) -> Option<Behaviour>,
) -> Result<Option<Behaviour>, serde_json::Error>;

fn schema_of<T: JsonSchema>() -> serde_json::Value {
    let mut options = SchemaSettings::draft07();
    options.inline_subschemas = true;
    options.meta_schema = None;
    options.into_generator().into_root_schema_for::<T>().to_value()
}

/// A node's one-line summary, and its behaviour unless it has errors.
type Built = (String, Option<Behaviour>);

/// A kind of node, as the palette and the inspector see it.
#[derive(Debug)]
pub struct NodeKind {
    /// What `kind:` says.
    pub name: &'static str,
    /// Where it stands in the palette.
    pub category: Category,
    /// The name of a Phosphor icon.
    pub icon: &'static str,
    /// [`Kind::PURPOSE`].
    pub purpose: super::Purpose,
    /// [`Kind::SEARCH_WORDS`].
    pub search_words: &'static str,
    /// What its `from` may be.
    pub takes: Takes,
    /// The JSON Schema of the settings, with no references. Its `description`s are the help.
    pub settings: serde_json::Value,
    /// Entries under `nodes:` that show the kind at work.
    pub example: &'static str,
    /// [`Kind::WRITES_TO`], if it is a sink.
    pub writes_to: Option<WritesTo>,
    /// [`Kind::LISTENS_ON`].
    pub listens_on: &'static str,
    /// [`Kind::HAPPENINGS`].
    pub happenings: &'static [Happening],
    /// [`Kind::HAS_OPTIONAL_LATE_PORT`].
    pub has_optional_late_port: bool,
    #[doc(hidden)]
    pub looks_up_rows: bool,
    #[doc(hidden)]
    pub is_sub_pipeline: bool,
    #[doc(hidden)]
    pub may_close_loop: bool,
    may_be_live: fn(&serde_json::Value) -> bool,
    fixed_ports: &'static [&'static str],
    named_ports: fn(&serde_json::Value) -> Vec<String>,
    build: fn(serde_json::Value, &mut Build<'_>) -> Result<Built, serde_json::Error>,
    takes_uncertain: bool,
    takes_changes: bool,
    /// With the names of its settings.
    extension: Option<(Vec<String>, Extend)>,
}

impl NodeKind {
    #[doc(hidden)]
    pub fn of<K: Kind>() -> NodeKind {
        NodeKind {
            name: K::NAME,
            category: K::CATEGORY,
            icon: K::ICON,
            purpose: K::PURPOSE,
            search_words: K::SEARCH_WORDS,
            takes: K::TAKES,
            settings: schema_of::<K>(),
            example: K::EXAMPLE,
            writes_to: (K::CATEGORY == Category::Sink).then_some(K::WRITES_TO),
            listens_on: K::LISTENS_ON,
            happenings: K::HAPPENINGS,
            has_optional_late_port: K::HAS_OPTIONAL_LATE_PORT,
            looks_up_rows: K::LOOKS_UP_ROWS,
            is_sub_pipeline: K::IS_SUB_PIPELINE,
            may_be_live: K::may_be_live,
            fixed_ports: K::PORTS,
            named_ports: K::named_ports,
            build: |settings, cx| {
                let kind = serde_json::from_value::<K>(settings)?;
                Ok((kind.summary(), cx.double.and_then(|double| double(cx)).or_else(|| kind.build(cx))))
            },
            takes_uncertain: K::TAKES_UNCERTAIN,
            takes_changes: K::TAKES_CHANGES,
            may_close_loop: K::MAY_CLOSE_LOOP,
            extension: None,
        }
    }

    /// Fails if the kind has a setting of the same name as one of the extension's.
    #[doc(hidden)]
    pub fn extended<E: Extension>(mut self) -> Result<NodeKind, String> {
        let added = schema_of::<E>()["properties"].as_object().cloned().unwrap_or_default();
        let extend: Extend = |settings, cx, kind| serde_json::from_value::<E>(settings).map(|own| own.build(cx, kind));
        self.extension = Some((added.keys().cloned().collect(), extend));
        for (name, setting) in added {
            if !self.settings["properties"][&name].is_null() {
                return Err(format!("Weir adds the setting `{name}` to it, so it cannot have its own"));
            }
            self.settings["properties"][name] = setting;
        }
        Ok(self)
    }

    /// What the kind does. The first paragraph is one line.
    pub fn help(&self) -> &str {
        self.settings["description"].as_str().unwrap_or_default()
    }

    /// [`Kind::may_be_live`].
    pub fn may_be_live(&self, settings: &serde_json::Value) -> bool {
        (self.may_be_live)(settings)
    }

    /// Whether it is a sink that the studio shows on its dashboard.
    pub fn is_on_dashboard(&self) -> bool {
        matches!(self.writes_to, Some(WritesTo::Dashboard | WritesTo::Picture))
    }

    /// Whether it is a sink that writes to the files of its `path`, if it has one.
    pub fn writes_files(&self) -> bool {
        matches!(self.writes_to, Some(WritesTo::Files | WritesTo::Picture))
    }

    /// Whether one of its settings holds text of this JSON Schema `format`, such as `expression`.
    pub fn has_setting_of_format(&self, format: &str) -> bool {
        let mut settings = self.settings["properties"].as_object().into_iter().flatten();
        settings.any(|(_, setting)| setting["format"] == format)
    }

    /// The output ports of a node with these settings, which may be incomplete. The main port's name is empty.
    pub fn ports(&self, settings: &serde_json::Value) -> Vec<String> {
        let mut ports = (self.named_ports)(settings);
        ports.retain(|name| !self.fixed_ports.contains(&name.as_str()));
        ports.extend(self.fixed_ports.iter().map(|name| (*name).to_owned()));
        ports
    }

    #[doc(hidden)]
    pub fn build(&self, mut settings: serde_json::Value, cx: &mut Build<'_>) -> Result<Built, serde_json::Error> {
        let is_refused = !self.takes_uncertain && cx.has_uncertain_input();
        if is_refused {
            cx.refuse_uncertain("from", &format!("a node of kind `{}`", self.name));
        }
        cx.shows_readings = is_refused || self.category == Category::Sink;
        if !self.takes_changes && cx.has_changing_input() {
            cx.refuse_changes("from", &format!("a node of kind `{}`", self.name));
        }
        cx.keeps_rows_changing = self.takes_changes && self.category != Category::Sink;
        cx.uses_changes(if cx.keeps_rows_changing { ChangeUse::Table } else { ChangeUse::Timed });
        let Some((names, extend)) = &self.extension else { return (self.build)(settings, cx) };
        let added = names.iter().filter_map(|name| settings.as_object_mut()?.shift_remove_entry(name)).collect();
        let mut summary = Ok(String::new());
        let behaviour = extend(added, cx, &mut |cx| match (self.build)(settings.take(), cx) {
            Ok((text, behaviour)) => {
                summary = Ok(text);
                behaviour
            }
            Err(error) => {
                summary = Err(error);
                None
            }
        })?;
        Ok((summary?, behaviour))
    }
}
