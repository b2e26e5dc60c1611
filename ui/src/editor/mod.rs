//! One open pipeline: its document, what is known about it, its run, and what is selected.
//!
//! Panels draw from an `&Editor`, and change it only by sending an [`Action`]. Anything that concerns one panel alone
//! is kept in that panel.

mod checks;
pub mod commands;
pub mod disk;
pub mod edits;
pub mod inside;
mod run;
mod sample;
pub mod saving;
pub mod selection;
pub mod unapplied;

use std::{
    cell::RefCell,
    collections::{BTreeSet, HashMap, VecDeque},
    path::Path,
    rc::Rc,
    sync::Arc,
    time::{Duration, Instant},
};

use egui::{Context, Id, Pos2};
use serde_json::Value;
use weir_engine::{Category, EventId, studio::Document};

pub use run::{ArmState, Consents, END, Figures, Opened, Run};

use crate::{
    action::{Action, Reveal},
    debugger::DebugSetup,
    graph::{
        Graph, Item, Outlet, kind_of,
        value::{self, identifier, text_of},
    },
};
use checks::Checks;
use disk::File;
use edits::{Edit, data};
use sample::Sampler;
use selection::Selection;

/// A pause in typing this long, in seconds, starts a new step of the undo history.
const TYPING_PAUSE: f64 = 1.5;
const LIVE_LOOK_INTERVAL: Duration = Duration::from_secs(1);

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
    pub selection: Selection,
    pub notice: Option<Notice>,
    /// What has been sent and not yet carried out, oldest first.
    actions: RefCell<VecDeque<Action>>,
    /// How many times the files that the pipeline reads may have changed.
    file_changes: u64,
    /// The parts of the file that bear on a run.
    logic: Arc<Value>,
    automatic_places: HashMap<String, Pos2>,
    /// The side ports that are drawn although nothing is wired to them.
    used_ports: BTreeSet<Outlet>,
    inside: Option<String>,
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
            selection: Selection::default(),
            notice: None,
            actions: RefCell::default(),
            file_changes: 0,
            logic: Arc::default(),
            automatic_places: HashMap::new(),
            used_ports: BTreeSet::new(),
            inside: None,
            new_sources: Vec::new(),
            typing: None,
            looked_at: Instant::now(),
        };
        editor.refresh();
        editor
    }

    /// Queues an action. The tab carries it out as soon as the panel that sent it has been drawn.
    pub fn send(&self, action: impl Into<Action>) {
        self.actions.borrow_mut().push_back(action.into());
    }

    pub fn next_action(&mut self) -> Option<Action> {
        self.actions.get_mut().pop_front()
    }

    /// The parts of the document that bear on a run. The `Arc` is replaced only when they change.
    pub fn logic(&self) -> &Arc<Value> {
        &self.logic
    }

    /// Goes up whenever files that the pipeline reads may have changed.
    pub fn file_changes(&self) -> u64 {
        self.file_changes
    }

    /// Takes in what the background has finished and starts what is due. Called once a frame, with the breakpoints
    /// and watches that a run must have from its first event.
    pub fn update(&mut self, ctx: &Context, setup: &DebugSetup) {
        if self.file.has_news(ctx) {
            saving::merge_from_disk(self);
            self.recheck();
        }
        self.follow_attached(ctx);
        data::update_new_sources(self, ctx);
        if self.checks.update(ctx, &self.document, &self.file, self.new_sources.is_empty()) {
            self.refresh();

            self.checks.latest().into_iter().for_each(|pipeline| self.run.learn_sinks(pipeline));
        }

        if let Some(pipeline) = self.checks.previewed() {
            self.sampler.update(ctx, &self.logic, pipeline, &self.file);
        }
        if let Some(pipeline) = self.checks.current()
            && let Err(reason) =
                self.run.follow(ctx, run::Edition { pipeline, stamp: self.checks.stamp, logic: &self.logic }, setup)
        {
            self.complain(reason);
            self.send(Reveal::Problems);
        }
        let last_warning = |run: &Run| run.snapshot().and_then(|snapshot| snapshot.warnings.last().cloned());
        let known = last_warning(&self.run);
        self.run.update();
        if last_warning(&self.run).is_some_and(|warning| Some(warning) != known) {
            self.send(Reveal::Problems);
        }
        self.follow_live_run();
        self.follow_side_ports();
        self.run.send_setup(setup);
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

    /// A port for late or failed events is drawn once it has some, and any other while its events are in the table.
    fn follow_side_ports(&mut self) {
        let is_used = |outlet: &Outlet| {
            let in_sample = || self.sampler.latest.events(outlet).map_or(0, |events| events.total);
            self.run.figures(&outlet.node).map_or_else(in_sample, |figures| figures.count(&outlet.port)) > 0
        };
        let troubled =
            self.graph.nodes.iter().flat_map(|node| ["late", "errors"].map(|port| Outlet::new(&node.id, port)));
        let wanted = troubled.filter(is_used).chain(self.selection.watched.clone()).collect();
        if self.used_ports != wanted {
            self.used_ports = wanted;
            self.refresh();
        }
    }

    /// The sub-pipeline that the canvas shows in place of the pipeline, if one is open.
    pub fn inside(&self) -> Option<&str> {
        self.inside.as_deref()
    }

    /// Opens a sub-pipeline in place, or with `None` goes back to the pipeline. Coming out selects what was left.
    pub fn look_inside(&mut self, parent: Option<String>) {
        let left = std::mem::replace(&mut self.inside, parent);
        self.refresh();
        let holder =
            left.and_then(|id| self.graph.holder_of(&id)).map(|node| Item::Node(self.graph.nodes[node].id.clone()));
        self.select(holder);
    }

    pub fn is_busy(&self) -> bool {
        let is_reading = self.checks.current().is_none() || self.sampler.is_busy() || !self.new_sources.is_empty();
        is_reading || self.run.is_busy()
    }

    /// Checks, samples and tests the pipeline again, because files that it reads may have changed.
    pub fn recheck(&mut self) {
        self.checks.invalidate();
        self.sampler.invalidate();
        self.file_changes += 1;
    }

    /// Whether an edit has outdated the run. One that is live is never outdated: it goes on as it is.
    pub fn is_run_stale(&self) -> bool {
        let is_edited = self.run.logic().is_some_and(|logic| !Arc::ptr_eq(logic, &self.logic) && *logic != self.logic);
        is_edited && !self.run.is_live_and_under_way()
    }

    fn refresh(&mut self) {
        let file = self.document.value();
        let inner =
            self.inside.as_deref().zip(self.checks.latest()).and_then(|(id, pipeline)| inside::graph(pipeline, id));
        self.inside.take_if(|_| inner.is_none());
        let whole = || Graph::read(file, |id| self.checks.sub_pipeline_ports(id), &mut self.automatic_places);
        let mut graph = inner.unwrap_or_else(whole);
        self.used_ports.iter().for_each(|outlet| graph.show_port(outlet));
        self.selection.retain_in(&graph);
        self.graph = Rc::new(graph);
        let logic: Value = ["weir", "params", "functions", "inputs", "nodes"]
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
        if let Some(parent) = self.inside() {
            self.complain(format!("The nodes inside {parent} are defined elsewhere. Go back to the pipeline to edit."));
            return None;
        }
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
    pub fn typed(&mut self, field: Id, now: f64, edit: Edit) {
        let before = self.document.revision();
        edit.apply(self);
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
        self.selection = Selection::of(items);
        self.notice = None;
    }

    /// Whether a live run is going on with something else than the document, or the files that it names, now say.
    pub fn has_unapplied_edits(&self) -> bool {
        // Until the edition that has just been opened is checked, the stamp is that of the one before it.
        self.run.differs_from(self.checks.stamp) && (self.run.attached.is_none() || self.has_unsaved_changes())
    }

    /// Why the unapplied edits cannot be applied to the live run, if they can't.
    pub fn obstacle_to_applying(&self) -> Option<&'static str> {
        self.checks.latest().and_then(run::obstacle)
    }

    pub fn title(&self) -> String {
        let name = text_of(&self.document.value()["name"]);
        match &self.file.path {
            Some(path) => path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            None if name.is_empty() => self.first_file_read().unwrap_or_else(|| "Untitled".into()),
            None => name,
        }
    }

    /// The name of the first file that a source reads, unless it starts like a glob or a variable.
    fn first_file_read(&self) -> Option<String> {
        let nodes = value::entries(&self.document.value()["nodes"]).map(|(_, node)| node);
        let is_source = |node: &&Value| kind_of(node).is_some_and(|kind| kind.category == Category::Source);
        let path = nodes.filter(is_source).find_map(|node| node["path"].as_str())?;
        let name = disk::bare_name(Path::new(path));
        name.starts_with(char::is_alphanumeric).then_some(name)
    }

    /// The pipeline's name, fit for a file.
    pub fn file_stem(&self) -> String {
        let of_title = || identifier(&self.title()).to_lowercase().replace('_', "-");
        self.file.path.as_deref().map_or_else(of_title, disk::bare_name)
    }

    pub fn has_unsaved_changes(&self) -> bool {
        self.document.text() != self.file.saved
    }

    /// The event that the run is paused at, unless an edit has outdated the run.
    pub fn current_event(&self) -> Option<EventId> {
        let focus = self.run.focus().filter(|_| !self.is_run_stale())?;
        focus.after.as_ref().or(focus.before.first()).map(|(_, event)| event.id)
    }
}
