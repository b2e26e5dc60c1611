//! Real events to show while editing, from a short muted run of whatever part of the pipeline is sound.

use std::{collections::HashMap, sync::Arc};

use egui::Context;
use serde_json::Value;
use weir_engine::{Category, Events, LoadOptions, Pipeline, Session, SessionOptions, SessionState, Severity};

use super::disk::File;
use crate::{
    graph::{Graph, Outlet, value},
    job::Job,
};

const EVENTS_READ: u64 = 5_000;
const EVENTS_KEPT: usize = 200;

#[derive(Default)]
pub struct Sample {
    /// The part of the pipeline that was run.
    part: Arc<Value>,
    pipeline: Option<Pipeline>,
    events: HashMap<Outlet, Arc<Events>>,
    /// What the last live run had on the outputs that a sample cannot reach.
    from_live_run: HashMap<Outlet, Arc<Events>>,
    pub events_read: u64,
    /// Whether that was all of the input.
    pub is_whole: bool,
}

impl Sample {
    /// A pipeline that gives all of an output's events, unless those come from a live run.
    pub fn pipeline_of(&self, outlet: &Outlet) -> Option<&Pipeline> {
        self.pipeline.as_ref().filter(|_| self.events.contains_key(outlet))
    }

    /// An output's events, unless only a live run can give any.
    pub fn preview(&self, outlet: &Outlet) -> Option<&Arc<Events>> {
        self.events.get(outlet)
    }

    pub fn events(&self, outlet: &Outlet) -> Option<&Arc<Events>> {
        self.preview(outlet).or_else(|| self.from_live_run.get(outlet))
    }
}

#[derive(Default)]
pub struct Sampler {
    /// The sampling under way. It gives `None` if the part of the pipeline that can run has not changed, as while a
    /// wrong setting is being typed.
    job: Job<Option<Sample>>,
    taken_of: Option<Arc<Value>>,
    /// Whether the last sampling knew only the start of a file, and so must be repeated once all of it is known.
    was_provisional: bool,
    pub latest: Sample,
}

impl Sampler {
    pub fn update(&mut self, ctx: &Context, logic: &Arc<Value>, checked: &Pipeline, file: &File) {
        if let Some(sample) = self.job.take().flatten() {
            self.latest = Sample { from_live_run: std::mem::take(&mut self.latest.from_live_run), ..sample };
        }
        if self.was_provisional && !checked.rests_on_samples() {
            self.invalidate();
        }
        if !self.job.is_running() && self.taken_of.as_ref().is_none_or(|taken_of| !Arc::ptr_eq(taken_of, logic)) {
            let last_part = self.taken_of.replace(logic.clone()).map(|_| self.latest.part.clone());
            let logic = logic.clone();
            let checked = checked.clone();
            self.was_provisional = checked.rests_on_samples();
            let mut options = file.load_options();
            options.samples_files = self.was_provisional;
            self.job.start(ctx, move || match runnable_part((*logic).clone(), checked, &options) {
                Some((part, _)) if last_part.is_some_and(|last| *last == part) => None,
                sound => Some(sound.map(|(part, pipeline)| take(part, &pipeline)).unwrap_or_default()),
            });
        }
    }

    /// Keeps a live run's first events on each output, so that expressions can show their results there too.
    pub fn listen_to(&mut self, session: &Session, pipeline: &Pipeline) {
        for outlet in outlets(pipeline).filter(|outlet| !self.latest.events.contains_key(outlet)) {
            let count = session.count(&outlet.node, &outlet.port);
            let known = self.latest.from_live_run.get(&outlet);
            if known.map_or(count > 0, |known| known.latest.len() < EVENTS_KEPT && known.total != count) {
                let mut events = session.events(&outlet.node, &outlet.port);
                events.latest.truncate(EVENTS_KEPT);
                self.latest.from_live_run.insert(outlet, Arc::new(events));
            }
        }
    }

    pub fn invalidate(&mut self) {
        self.taken_of = None;
    }

    pub fn is_busy(&self) -> bool {
        self.job.is_running()
    }
}

/// The pipeline without its wrong nodes, its live sources, and what they feed. Sampling must never connect or wait.
fn runnable_part(mut file: Value, mut pipeline: Pipeline, options: &LoadOptions) -> Option<(Value, Pipeline)> {
    loop {
        let errors = pipeline.problems().iter().filter(|problem| problem.severity == Severity::Error);
        let live = pipeline.nodes().iter().filter(|node| node.is_live || node.is_slow).map(|node| node.id.as_str());
        let unsound = errors.filter_map(|problem| problem.node.as_deref()).chain(live);
        let unsound: Vec<_> = unsound.filter_map(|id| id.split('/').next()).collect();
        if unsound.is_empty() && pipeline.is_runnable() {
            return Some((file, pipeline));
        }
        let graph = Graph::read(&file, |_| Vec::new(), &mut HashMap::new());
        let is_dropped =
            |node: &usize| graph.nodes[*node].is_entry || unsound.contains(&graph.nodes[*node].id.as_str());
        let dropped = graph.downstream((0..graph.nodes.len()).filter(is_dropped));
        if dropped.is_empty() {
            return None;
        }
        value::remove(&mut file, "inputs");
        dropped.into_iter().for_each(|node| value::remove(value::place(&mut file, &["nodes"]), &graph.nodes[node].id));
        pipeline = Pipeline::parse(&file.to_string(), options);
    }
}

fn outlets(pipeline: &Pipeline) -> impl Iterator<Item = Outlet> {
    let nodes = pipeline.nodes().iter().filter(|node| node.kind.is_none_or(|kind| kind.category != Category::Sink));
    nodes.flat_map(|node| node.outputs.iter().map(|port| Outlet::new(&node.id, &port.name)))
}

fn take(part: Value, pipeline: &Pipeline) -> Sample {
    let mut options = SessionOptions::default();
    options.pause_after = Some(EVENTS_READ);
    options.events_kept = EVENTS_KEPT;
    options.run.muted = true;
    let session = Session::start(pipeline, options);
    session.play();
    let snapshot = session.wait();
    let events = outlets(pipeline).map(|outlet| (outlet.clone(), Arc::new(session.events(&outlet.node, &outlet.port))));
    Sample {
        part: Arc::new(part),
        pipeline: Some(pipeline.clone()).filter(|pipeline| !pipeline.rests_on_samples()),
        events: events.collect(),
        from_live_run: HashMap::new(),
        events_read: snapshot.report.events_read,
        is_whole: snapshot.state == SessionState::Finished,
    }
}
