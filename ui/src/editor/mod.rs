//! One open pipeline: its document, what is known about it, its run, and what is selected. Panels draw from this.

mod actions;
mod checks;
mod data;
pub mod disk;
pub mod export;
pub mod flink;
mod run;
mod sample;
mod settings;
pub mod shipping;
mod unapplied;

use std::{
    collections::{BTreeSet, HashMap},
    ops::Range,
    rc::Rc,
    sync::Arc,
    time::{Duration, Instant},
};

use egui::{Context, Id, Pos2};
use serde_json::Value;
use weir_engine::{Document, Problem, Severity};

pub use actions::Attach;
pub use run::{Consents, END, Figures, Run, Standing};

use crate::debugger::{self, Debugger};
use crate::graph::{Graph, Item, Items, Outlet, Wire, edit};
use crate::testing::Testing;
use checks::Checks;
use disk::File;
use sample::Sampler;

/// A pause in typing this long, in seconds, starts a new step of the undo history.
const TYPING_PAUSE: f64 = 1.5;
const LIVE_LOOK_INTERVAL: Duration = Duration::from_secs(1);

/// Something that a panel is asked to show and give the keyboard to.
#[derive(Clone, Debug, PartialEq)]
pub enum Reveal {
    /// The name or text of what is selected.
    Name,
    /// A setting of the selected node, and the bytes to select in it.
    Setting(Vec<String>, Option<Range<usize>>),
    /// Bytes of the YAML text.
    Text(Range<usize>),
    Problems,
    Debugger,
    Tests,
    /// The results that the latest edits gained and lost.
    Changes,
    /// A file dialog for saving the events that [`Editor::exporting`] has ready, which are called this.
    Export(String),
    /// The pipeline at this path.
    File(std::path::PathBuf),
    /// A file dialog for this setting of this node.
    Browse(String, Vec<String>),
}

/// A line for the status bar.
#[derive(Clone)]
pub struct Notice {
    pub text: String,
    pub is_error: bool,
}

pub struct Editor {
    pub document: Document,
    pub file: File,
    pub graph: Rc<Graph>,
    pub checks: Checks,
    pub sampler: Sampler,
    pub run: Run,
    pub debugger: Debugger,
    pub shipping: shipping::Shipping,
    pub exporting: export::Exporting,
    pub testing: Testing,
    pub flink: flink::Verdicts,
    pub selection: Items,
    pub wire: Option<Wire>,
    /// The output whose events are shown, if the user has picked one.
    watched: Option<Outlet>,
    pub reveal: Option<Reveal>,
    pub wants_selection_seen: bool,
    pub notice: Option<Notice>,
    /// The parts of the file that bear on a run.
    logic: Arc<Value>,
    automatic_places: HashMap<String, Pos2>,
    /// The nodes whose `late` port is drawn although nothing is wired to it.
    showing_late: BTreeSet<String>,
    new_sources: Vec<data::NewSource>,
    /// The field last typed into, when, and the revision that this made.
    typing: Option<(Id, f64, u64)>,
    looked_at: Instant,
}

impl Editor {
    pub fn new(text: String, file: File) -> Editor {
        let mut editor = Editor {
            document: Document::new(text),
            file,
            graph: Rc::default(),
            checks: Checks::default(),
            sampler: Sampler::default(),
            run: Run::default(),
            debugger: Debugger::default(),
            shipping: Default::default(),
            exporting: Default::default(),
            testing: Testing::default(),
            flink: Default::default(),
            selection: Items::new(),
            wire: None,
            watched: None,
            reveal: None,
            wants_selection_seen: false,
            notice: None,
            logic: Arc::default(),
            automatic_places: HashMap::new(),
            showing_late: BTreeSet::new(),
            new_sources: Vec::new(),
            typing: None,
            looked_at: Instant::now(),
        };
        editor.refresh();
        editor
    }

    /// Takes in what the background has finished and starts what is due. Called once a frame.
    pub fn update(&mut self, ctx: &Context) {
        if self.file.has_news(ctx) {
            self.take_in_disk();
            self.recheck();
        }
        self.update_new_sources(ctx);
        self.update_shipping();
        self.update_exporting();
        if self.checks.update(ctx, &self.document, &self.file) {
            self.refresh();
            self.flink.invalidate();
            self.checks.latest().into_iter().for_each(|pipeline| self.run.learn_sinks(pipeline));
        }
        self.flink.update(ctx, self.checks.current());
        if let Some(pipeline) = self.checks.current() {
            self.sampler.update(ctx, &self.logic, pipeline, &self.file);
            if let Err(reason) =
                self.run.follow(ctx, run::Edition { pipeline, stamp: self.checks.stamp, logic: &self.logic })
            {
                self.complain(reason);
                self.reveal = Some(Reveal::Problems);
            }
        }
        let last_warning = |run: &Run| run.snapshot().and_then(|snapshot| snapshot.warnings.last().cloned());
        let known = last_warning(&self.run);
        self.run.update(&self.graph);
        if last_warning(&self.run).is_some_and(|warning| Some(warning) != known) {
            self.reveal = Some(Reveal::Problems);
        }
        self.follow_live_run();
        self.follow_late_ports();
        self.debugger.follow(self.checks.current(), &self.logic);
        debugger::update(self, ctx);
        Testing::update(self, ctx, &self.logic.clone());
    }

    /// Now and then, looks for edited tables, and takes the latest events as the sample that a live source cannot give.
    fn follow_live_run(&mut self) {
        let (Some(session), Some(pipeline)) =
            (self.run.session().filter(|_| self.run.is_live()), self.checks.current())
        else {
            return;
        };
        if self.looked_at.elapsed() >= LIVE_LOOK_INTERVAL {
            self.looked_at = Instant::now();
            self.sampler.listen_to(session, pipeline);
            if pipeline.stamp() != self.checks.stamp {
                self.recheck();
            }
        }
    }

    /// A window's `late` port is seldom of use, so it shows once it has events, or while its node is selected.
    fn follow_late_ports(&mut self) {
        let has_late_events = |id: &str| {
            let in_sample = || self.sampler.latest.events(&Outlet::new(id, "late")).map_or(0, |events| events.total);
            self.run.figures(id).map_or_else(in_sample, |figures| figures.count("late")) > 0
        };
        let ids = self.graph.nodes.iter().filter(|node| node.has_optional_late_port).map(|node| &node.id);
        let wanted = ids.filter(|id| self.selected_node() == Some(id) || has_late_events(id)).cloned().collect();
        if self.showing_late != wanted {
            self.showing_late = wanted;
            self.refresh();
        }
    }

    pub fn is_busy(&self) -> bool {
        let is_reading = self.checks.current().is_none() || self.sampler.is_busy() || !self.new_sources.is_empty();
        is_reading
            || self.run.is_busy()
            || self.debugger.is_busy()
            || self.shipping.is_busy()
            || self.exporting.is_busy()
            || self.testing.is_busy()
            || self.flink.is_busy()
    }

    /// For when files that the pipeline reads may have changed.
    pub fn recheck(&mut self) {
        self.checks.invalidate();
        self.sampler.invalidate();
        self.testing.invalidate();
    }

    /// Whether an edit has outdated the run. One that is live is never outdated: it goes on as it is.
    pub fn is_run_stale(&self) -> bool {
        let is_edited = self.run.logic().is_some_and(|logic| !Arc::ptr_eq(logic, &self.logic) && *logic != self.logic);
        is_edited && !self.run.is_live_and_under_way()
    }

    fn refresh(&mut self) {
        let file = self.document.value();
        let mut graph = Graph::read(file, |id| self.checks.sub_pipeline_ports(id), &mut self.automatic_places);
        graph.hide_late_ports(|id| !self.showing_late.contains(id));
        self.selection.retain(|item| graph.rect(item).is_some());
        self.wire.take_if(|wire| graph.wires().all(|other| other != wire));
        self.watched.take_if(|outlet| graph.node(&outlet.node).is_none_or(|node| !node.ports.contains(&outlet.port)));
        self.graph = Rc::new(graph);
        let logic: Value = ["weir", "params", "inputs", "nodes"]
            .into_iter()
            .filter_map(|key| Some((key, file.get(key)?.clone())))
            .collect();
        if logic != *self.logic {
            self.logic = Arc::new(logic);
        }
    }

    /// Makes any change to the document, and brings the canvas into line.
    fn change<T>(&mut self, change: impl FnOnce(&mut Document) -> T) -> T {
        let revision = self.document.revision();
        let result = change(&mut self.document);
        if self.document.revision() != revision {
            self.notice = None;
            self.checks.invalidate();
            self.refresh();
        }
        result
    }

    /// Changes the file's value as one step of the history, unless the text is broken.
    pub fn edit<T>(&mut self, change: impl FnOnce(&mut Value) -> T) -> Option<T> {
        let mut result = None;
        match self.change(|document| document.update(|file| result = Some(change(file)))) {
            Ok(()) => result,
            Err(reason) => {
                self.complain(reason);
                None
            }
        }
    }

    pub fn set_text(&mut self, text: String) {
        self.change(|document| document.set_text(text));
    }

    /// Makes the change that a key press in `field` asks for. A run of them is one step of the history.
    pub fn typed(&mut self, field: Id, now: f64, change: impl FnOnce(&mut Editor)) {
        let before = self.document.revision();
        change(self);
        if self.document.revision() != before {
            if self
                .typing
                .is_some_and(|(last, then, revision)| (last, revision) == (field, before) && now - then < TYPING_PAUSE)
            {
                self.document.join_last_steps();
            }
            self.typing = Some((field, now, self.document.revision()));
        }
    }

    pub fn inform(&mut self, text: impl Into<String>) {
        self.notice = Some(Notice { text: text.into(), is_error: false });
    }

    pub fn complain(&mut self, text: impl Into<String>) {
        self.notice = Some(Notice { text: text.into(), is_error: true });
    }

    pub fn select(&mut self, items: impl IntoIterator<Item = Item>) {
        (self.selection, self.wire, self.watched, self.notice) = (items.into_iter().collect(), None, None, None);
    }

    /// Selects an item, or with `toggles` adds it to the selection or takes it out.
    pub fn click(&mut self, item: Item, toggles: bool) {
        let kept = if toggles { self.selection.clone() } else { Items::new() };
        self.select(&kept ^ &Items::from([item]));
    }

    pub fn select_wire(&mut self, wire: Wire) {
        self.select([]);
        self.wire = Some(wire);
    }

    /// Shows the events of an output.
    pub fn watch(&mut self, outlet: Outlet) {
        if self.selected_node().is_none_or(|id| !self.outlets_of(id).contains(&outlet)) {
            self.select([Item::Node(outlet.node.clone())]);
        }
        self.watched = Some(outlet);
    }

    pub fn only_selected(&self) -> Option<&Item> {
        self.selection.first().filter(|_| self.selection.len() == 1)
    }

    pub fn selected_node(&self) -> Option<&str> {
        if let Item::Node(id) = self.only_selected()? { Some(id) } else { None }
    }

    /// The output that a node added now would be wired to.
    pub fn selected_outlet(&self) -> Option<Outlet> {
        let id = self.selected_node()?;
        let own = self.watched.clone().filter(|outlet| outlet.node == id);
        own.or(edit::ends(self.document.value(), id).1).or(self.graph.node(id)?.outlet(0))
    }

    /// A node's own outputs, then those that feed it.
    pub fn outlets_of(&self, id: &str) -> Vec<Outlet> {
        let own = self.graph.node(id).into_iter().flat_map(|node| node.ports.iter().map(|port| Outlet::new(id, port)));
        let mut outlets: Vec<_> = own.collect();
        for wire in self.graph.wires().filter(|wire| wire.to.node == id) {
            outlets.extend(Some(wire.from.clone()).filter(|from| !outlets.contains(from)));
        }
        outlets
    }

    /// The output whose events are shown: the selection's, or else the pipeline's result.
    pub fn watched(&self) -> Option<Outlet> {
        let of_selection = || {
            let id = self.selected_node()?;
            // A wrong node gives nothing, and what it takes is what its settings are being written about.
            let is_own_error =
                |problem: &Problem| problem.severity == Severity::Error && problem.node.as_deref() == Some(id);
            let is_wrong = self.checks.problems().iter().any(is_own_error);
            self.outlets_of(id).into_iter().min_by_key(|outlet| is_wrong && outlet.node == id)
        };
        let into_sink = || {
            let is_sink = |node: usize| self.graph.nodes[node].category() == Some(weir_engine::Category::Sink);
            self.graph.links.iter().find(|link| is_sink(link.to)).map(|link| link.wire.from.clone())
        };
        let of_wire = self.wire.as_ref().map(|wire| wire.from.clone());
        of_wire.or(self.watched.clone()).or_else(of_selection).or_else(into_sink)
    }

    /// Goes to the field that a problem is about, or else to its place in the text.
    pub fn show_problem(&mut self, problem: &Problem, in_text: bool) {
        let id = problem.node.as_deref().and_then(|id| id.split('/').next()).filter(|id| self.graph.node(id).is_some());
        let is_nested = problem.node.as_deref() != id;
        self.reveal = match id {
            Some(_) if is_nested => None,
            Some(_) if !in_text => Some(Reveal::Setting(problem.setting.clone(), problem.range.clone())),
            _ => Some(Reveal::Text(problem.span.clone())),
        };
        self.select(id.map(|id| Item::Node(id.to_owned())));
        self.wants_selection_seen = true;
    }
}
