//! What the engine's checker last said about the document. It may read data files, so it runs in the background.
//!
//! A large file is first judged by its start, so that its fields and first events show at once. Nothing can be played
//! until a second check has surveyed all of it.

use std::collections::HashMap;

use egui::Context;
use weir_engine::{NodeInfo, Pipeline, Problem, Schema, Severity, studio::Document};

use super::disk::File;
use crate::{
    graph::{Inlet, Outlet, Slot},
    job::Job,
};

#[derive(Default)]
pub struct Checks {
    job: Job<(Pipeline, u64)>,
    /// The second check, and the revision of the document that it was started on.
    survey: Job<(Pipeline, u64)>,
    surveyed_revision: Option<u64>,
    /// The revision of the document that the last check was started on.
    revision: Option<u64>,
    is_current: bool,
    /// Whether the document has no nodes yet, which is not something to be told off for.
    is_blank: bool,
    latest: Option<Pipeline>,
    /// How many checks have finished, so that a panel can tell when there is a new result.
    pub finished: u64,
    /// The stamp of `latest`, as of its check.
    pub stamp: u64,
    nodes: HashMap<String, usize>,
    /// The indices of each node's problems. A problem inside a sub-pipeline counts as a problem of the sub-pipeline's
    /// node.
    problems_by_node: HashMap<String, Vec<usize>>,
}

fn stamped(pipeline: Pipeline) -> (Pipeline, u64) {
    let stamp = pipeline.stamp();
    (pipeline, stamp)
}

impl Checks {
    /// Starts a check if the document has changed, and returns whether a new result has arrived. Unless it
    /// `may_survey`, it puts off reading a large file whole.
    pub fn update(&mut self, ctx: &Context, document: &Document, file: &File, may_survey: bool) -> bool {
        let surveyed = self.survey.take().filter(|_| self.surveyed_revision == self.revision);
        let has_news = self.job.take().or(surveyed).map(|pipeline| self.accept(pipeline)).is_some();
        self.is_blank =
            document.is_yaml() && document.value()["nodes"].as_object().is_some_and(|nodes| nodes.is_empty());
        self.is_current = !self.job.is_running() && self.revision == Some(document.revision());
        if !self.is_current && !self.job.is_running() {
            self.revision = Some(document.revision());
            let text = document.text().to_owned();
            let mut options = file.load_options();
            options.samples_files = true;
            self.surveyed_revision = None;
            self.job.start(ctx, move || stamped(Pipeline::parse(&text, &options)));
        }
        if let Some(sampled) = self.previewed().filter(|pipeline| may_survey && pipeline.rests_on_samples())
            && !self.survey.is_running()
        {
            let sampled = sampled.clone();
            self.surveyed_revision = self.revision;
            self.survey.start(ctx, move || stamped(sampled.surveyed_whole()));
        }
        has_news
    }

    fn accept(&mut self, (pipeline, stamp): (Pipeline, u64)) {
        self.nodes = pipeline.nodes().iter().enumerate().map(|(index, node)| (node.id.clone(), index)).collect();
        self.finished += 1;
        self.problems_by_node.clear();
        for (index, problem) in pipeline.problems().iter().enumerate() {
            if let Some(id) = problem.node.as_deref().and_then(|id| id.split('/').next()) {
                self.problems_by_node.entry(id.to_owned()).or_default().push(index);
            }
        }
        self.latest = Some(pipeline);
        self.stamp = stamp;
    }

    pub fn invalidate(&mut self) {
        self.revision = None;
        self.is_current = false;
    }

    /// The checked pipeline, unless the document has changed since.
    pub fn current(&self) -> Option<&Pipeline> {
        self.previewed().filter(|pipeline| !pipeline.rests_on_samples())
    }

    /// The same as [`Checks::current`], but it may know only the start of its files.
    pub fn previewed(&self) -> Option<&Pipeline> {
        self.latest.as_ref().filter(|_| self.is_current)
    }

    /// The pipeline as it was last checked.
    pub fn latest(&self) -> Option<&Pipeline> {
        self.latest.as_ref()
    }

    pub fn is_live(&self) -> bool {
        self.latest
            .as_ref()
            .is_some_and(|pipeline| pipeline.nodes().iter().any(|node| node.is_live && node.inputs.is_empty()))
    }

    pub fn problems(&self) -> &[Problem] {
        self.latest.as_ref().filter(|_| !self.is_blank).map_or(&[], Pipeline::problems)
    }

    pub fn error_count(&self) -> usize {
        self.problems().iter().filter(|problem| problem.severity == Severity::Error).count()
    }

    pub fn problems_of(&self, id: &str) -> impl Iterator<Item = &Problem> {
        self.problems_by_node.get(id).into_iter().flatten().filter_map(|index| self.problems().get(*index))
    }

    pub fn worst_problem(&self, id: &str) -> Option<&Problem> {
        self.problems_of(id).min_by_key(|problem| problem.severity != Severity::Error)
    }

    pub fn node(&self, id: &str) -> Option<&NodeInfo> {
        self.latest.as_ref()?.nodes().get(*self.nodes.get(id)?)
    }

    pub fn summary(&self, id: &str) -> &str {
        self.node(id).map_or("", |node| &node.summary)
    }

    /// The output ports of a sub-pipeline node. They are defined in another file, so the document alone cannot tell.
    pub fn sub_pipeline_ports(&self, id: &str) -> Vec<String> {
        let node = self.node(id).filter(|node| node.is_sub_pipeline());
        node.into_iter().flat_map(|node| &node.outputs).map(|port| port.name.clone()).collect()
    }

    pub fn output_schema(&self, outlet: &Outlet) -> Option<&Schema> {
        Some(&self.node(&outlet.node)?.outputs.iter().find(|port| port.name == outlet.port)?.schema)
    }

    pub fn input_schema(&self, inlet: &Inlet) -> Option<&Schema> {
        let name = if let Slot::Named(name) = &inlet.slot { name } else { "" };
        Some(&self.node(&inlet.node)?.inputs.iter().find(|input| input.name == name)?.schema)
    }
}
