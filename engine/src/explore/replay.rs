//! Runs parts of a pipeline, or of many editions of it, over its whole input.

use std::{collections::HashMap, sync::Arc};

use serde_json::Value;
use weir_core::{
    disk::private,
    event::{Batch, Key, Schema, row_of_change},
    fault::{RunError, did_you_mean, guarded},
    pool::with_full_stack,
};
use weir_node::{Behaviour, DashboardItem};

use super::Change;
use crate::{
    debug::Progress,
    document::Document,
    journal::{Reach, Streams},
    plan::{LoadedFrom, Merger, Narrowing, Pipeline, Plan, Wire},
    runtime::{Run, RunOptions, Step},
    suite::End,
};

/// A pipeline whose input can be had again and again: files, a recording, or what a live session has received.
#[derive(Clone)]
pub struct Replayable {
    pub(super) pipeline: Pipeline,
    pub(super) document: Document,
    streams: Option<Arc<Streams>>,
    /// The folder with the answers of the databases that its lookups ask, so that all editions see the same.
    _tables: Option<Arc<tempfile::TempDir>>,
}

/// One place in one edition, with all that leads to it.
#[derive(Clone)]
pub(super) struct Branch {
    pub plan: Arc<Plan>,
    pub wires: Vec<Wire>,
    pub schema: Arc<Schema>,
    /// What the events must also meet.
    pub condition: Option<String>,
    /// What the events must meet on their way here.
    narrowings: Vec<Narrowing>,
}

impl Branch {
    /// `name` is a node, `node.port`, or a sink, which stands for what it takes.
    pub fn of(pipeline: &Pipeline, name: &str) -> Result<Branch, RunError> {
        let plan = pipeline.runnable_plan()?;
        let Some(End { wires, .. }) = End::named(pipeline, name) else {
            let nodes = || pipeline.nodes().iter().filter(|node| !node.id.contains('/'));
            let own = nodes().filter(|node| name.split('.').next() == Some(&node.id));
            let ports = own.flat_map(|node| node.outputs.iter().map(|port| crate::PortName::new(&node.id, &port.name)));
            let mut known: Vec<String> = ports.map(|port| port.to_string()).collect();
            let what = if known.is_empty() { "node" } else { "port" };
            known.extend(nodes().filter(|_| what == "node").map(|node| node.id.clone()));
            let help = did_you_mean(name, known.iter().map(String::as_str));
            let help = help.unwrap_or_else(|| format!("it has: {}", known.join(", ")));
            return Err(RunError::new(format!("the pipeline has no {what} `{name}`; {help}")));
        };
        let schemas: Vec<_> = wires.iter().map(|wire| plan.nodes[wire.node].ports[wire.port].schema()).collect();
        let schema = match schemas[..] {
            [only] => only.clone(),
            _ => Arc::new(Schema::union(&schemas.iter().map(|schema| &***schema).collect::<Vec<_>>())),
        };
        Ok(Branch { plan, wires, schema, condition: None, narrowings: Vec::new() })
    }

    pub fn meeting(self, condition: Option<&str>) -> Branch {
        Branch { condition: condition.map(str::to_owned), ..self }
    }

    /// Moves a range of time from the sources to the end, so that a window or a rule at its edge has all its events. A
    /// table's rows have no time of their own, so for those it stays.
    fn with_times_last(mut self) -> Branch {
        let is_table =
            self.upstream().any(|node| self.plan.nodes[node].ports.iter().any(|port| port.schema().is_changing));
        let place = self.narrowings.iter().position(|narrowing| narrowing.field.is_none() && !is_table);
        self.condition = place.map(|place| self.narrowings.remove(place).condition);
        self
    }

    /// The places in the plan of the nodes that lead here, the nearest first.
    pub fn upstream(&self) -> impl Iterator<Item = usize> + use<> {
        let mut is_marked = vec![false; self.plan.nodes.len()];
        self.wires.iter().for_each(|wire| is_marked[wire.node] = true);
        self.plan.mark_upstream(&mut is_marked);
        (0..is_marked.len()).rev().filter(move |node| is_marked[*node])
    }
}

/// How far a replay goes, and what it is for.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    pub until: Key,
    /// If not, events are only counted, which is quicker.
    pub reads_events: bool,
}

impl Extent {
    pub const WHOLE: Extent = Extent { until: Key::MAX, reads_events: true };
}

/// The number of a branch's results, and what was made of them.
type Gathered<G> = Result<(u64, G), RunError>;

/// The rows of a changing table that have not been withdrawn.
#[derive(Default)]
struct StandingRows {
    batches: Vec<Batch>,
    places: HashMap<String, Vec<(usize, u32)>>,
}

impl StandingRows {
    fn apply(&mut self, changes: &Batch) {
        let mut added = Vec::new();
        for row in 0..changes.len() {
            let change = changes.json(row);
            let (is_withdrawal, text) = row_of_change(&change);
            let places = self.places.entry(text.to_string()).or_default();
            if !is_withdrawal {
                places.push((self.batches.len(), added.len() as u32));
                added.push(row as u32);
            } else if places.pop().is_some() && places.is_empty() {
                self.places.remove(&*text);
            }
        }
        self.batches.push(changes.take(&added));
    }

    fn into_batches(self) -> impl Iterator<Item = Batch> {
        let mut rows = vec![Vec::new(); self.batches.len()];
        self.places.into_values().flatten().for_each(|(batch, row)| rows[batch].push(row));
        rows.iter_mut().for_each(|rows| rows.sort_unstable());
        self.batches.into_iter().zip(rows).filter(|(_, rows)| !rows.is_empty()).map(|(batch, rows)| batch.take(&rows))
    }
}

impl Replayable {
    /// Fails if the pipeline has errors, or a live source. It asks the databases of lookups, once.
    pub fn of(pipeline: &Pipeline) -> Result<Replayable, RunError> {
        let plan = pipeline.runnable_plan()?;
        if let Some(live) = plan.nodes.iter().find(|node| plan.is_live() && node.edge().is_some()) {
            let why = "its input is live, so it cannot be read again; record it with `weir run --record`, and use the recording";
            return Err(RunError::new(why).in_node(&live.id));
        }
        let asks = plan.nodes.iter().any(|node| node.fetch.is_some());
        let folder = asks.then(private::scratch_folder).transpose();
        let folder = folder.map_err(|error| RunError::io("make a temporary folder", &error))?;
        let pipeline = folder.as_ref().map_or(Ok(pipeline.clone()), |folder| pipeline.with_tables_in(folder.path()))?;
        Ok(Replayable { _tables: folder.map(Arc::new), ..Replayable::reading(pipeline, None) })
    }

    pub(crate) fn reading(pipeline: Pipeline, streams: Option<Arc<Streams>>) -> Replayable {
        Replayable { document: Document::new(pipeline.loaded_from.text.clone()), pipeline, streams, _tables: None }
    }

    pub fn pipeline(&self) -> &Pipeline {
        &self.pipeline
    }

    /// Fails, and says what there is, unless a node, a port or a sink has this name.
    pub fn check_port(&self, name: &str) -> Result<(), RunError> {
        Branch::of(&self.pipeline, name).map(drop)
    }

    /// What the pipeline's file says.
    pub fn file(&self) -> &Value {
        self.document.value()
    }

    /// The pipeline's text after these changes, with its comments and its spelling kept.
    pub fn text_with(&self, changes: &[Change]) -> String {
        self.edited_text(|file| Change::apply(changes, file))
    }

    fn edited_text(&self, edit: impl FnOnce(&mut Value)) -> String {
        let mut wanted = self.file().clone();
        edit(&mut wanted);
        let mut document = self.document.clone();
        match document.update(|file| file.clone_from(&wanted)) {
            Ok(()) => document.text().to_owned(),
            Err(_) => wanted.to_string(),
        }
    }

    /// The pipeline after `changes`, and then `edit`.
    pub(super) fn edition(&self, changes: &[Change], edit: impl FnOnce(&mut Value)) -> Pipeline {
        let text = self.edited_text(|file| {
            Change::apply(changes, file);
            edit(file);
        });
        let mut loaded_from = LoadedFrom { text, files: Vec::new(), ..LoadedFrom::clone(&self.pipeline.loaded_from) };
        loaded_from.options.params.extend(changes.iter().filter_map(Change::parameter));
        Pipeline::of(loaded_from)
    }

    /// Answers a question that can be watched and cancelled. If the pipeline knows only the start of its files, and the
    /// rest turns out to differ, the question is asked again after a whole survey.
    pub(super) fn ask<T: Send>(
        &self,
        question: impl Fn(&Replayable) -> Result<T, RunError> + Send,
    ) -> Result<T, RunError> {
        let progress = Progress::of_question(&*self.pipeline.runnable_plan()?);
        let answer = move || match guarded(|| question(self)) {
            Err(_) if self.pipeline.rests_on_samples() => {
                guarded(|| question(&Replayable { pipeline: self.pipeline.clone().surveyed_whole(), ..self.clone() }))
            }
            answer => answer,
        };
        with_full_stack(|| progress.watch(answer))
    }

    /// Shows each branch's events to `see`, and gives their numbers. `None` if the branches cannot share a run.
    fn run(
        &self,
        branches: &[Branch],
        extent: Extent,
        mut see: impl FnMut(usize, &Batch),
    ) -> Result<Option<Vec<u64>>, RunError> {
        let mut merger = Merger::default();
        let mut ends = Vec::new();
        // The branches of one plan go in together, so that a loop in it is not copied for each.
        for same in branches.chunk_by(|a, b| Arc::ptr_eq(&a.plan, &b.plan) && a.narrowings == b.narrowings) {
            let wanted: Vec<Wire> = same.iter().flat_map(|branch| branch.wires.clone()).collect();
            let mut wires = merger.add(&same[0].plan, &wanted, &same[0].narrowings).map_err(RunError::new)?.into_iter();
            for Branch { wires: own, condition, .. } in same {
                let narrowed = |wire| condition.as_ref().map_or(Ok(wire), |text| merger.filtered(wire, text));
                let own: Result<Vec<Wire>, String> = wires.by_ref().take(own.len()).map(narrowed).collect();
                ends.push(own.map_err(RunError::new)?);
            }
        }
        if merger.has_rival_sources() {
            return Ok(None);
        }
        let is_read = |branch: usize| extent.reads_events || branches[branch].schema.is_changing;
        let read: Vec<usize> = (0..ends.len()).filter(|branch| is_read(*branch)).collect();
        let plan = merger.finish(read.iter().flat_map(|branch| ends[*branch].clone()));
        // A node may skip its work for a side port that had no wire when it was built, unless the run is observed.
        let is_observed = ends.iter().flatten().any(|wire| plan.name_of(*wire).port != weir_node::MAIN);
        let mut merged = self.pipeline.clone();
        merged.plan = Some(plan);
        let mut options = RunOptions::replaying(&merged);
        if self.streams.is_some() {
            options.setting.streams.clone_from(&self.streams);
            options.setting.reach = Reach::SoFar;
        }
        let mut run = Run::start(&merged, options)?;
        let mut observer = |step: &Arc<Step>| {
            for branch in &read {
                let batches: Vec<&Batch> = ends[*branch].iter().filter_map(|wire| step.batch(*wire)).collect();
                if !batches.is_empty() {
                    see(*branch, &Batch::merge(&branches[*branch].schema, &batches));
                }
            }
        };
        run.set_observed(is_observed);
        while !Progress::advance(&mut run, extent.until, &mut observer)? {}
        run.settle(&mut observer)?;
        let report = run.report();
        let count = |wires: &Vec<Wire>| wires.iter().map(|wire| report.nodes[wire.node].ports[wire.port].events).sum();
        Ok(Some(ends.iter().map(count).collect()))
    }

    /// For each branch, the number of its results and what `see` has made of them. A changing table's results are the
    /// rows that stand at the end. A branch that fails doesn't spoil the others, which are run again without it.
    pub(super) fn gather<G>(
        &self,
        branches: &[Branch],
        extent: Extent,
        new: &impl Fn() -> G,
        see: &impl Fn(&mut G, &Batch),
    ) -> Result<Vec<Gathered<G>>, RunError> {
        if branches.is_empty() {
            return Ok(Vec::new());
        }
        let mut all: Vec<(G, StandingRows)> = branches.iter().map(|_| (new(), StandingRows::default())).collect();
        let counts = self.run(branches, extent, |branch, events| match branches[branch].schema.is_changing {
            true => all[branch].1.apply(events),
            false => see(&mut all[branch].0, events),
        });
        let is_source = |id: &str| {
            branches[0].plan.index_of(id).is_some_and(|node| branches[0].plan.nodes[node].source().is_some())
        };
        match counts {
            Ok(Some(counts)) => {
                let finish = |((mut gathered, rows), count): ((G, StandingRows), u64)| {
                    let standing = rows.places.values().map(|places| places.len() as u64).sum();
                    let count = if rows.batches.is_empty() { count } else { standing };
                    rows.into_batches().for_each(|batch| see(&mut gathered, &batch));
                    Ok((count, gathered))
                };
                Ok(all.into_iter().zip(counts).map(finish).collect())
            }
            Err(error) if error.node().is_none_or(is_source) => Err(error),
            Err(error) if branches.len() == 1 => Ok(vec![Err(error)]),
            Ok(None) if branches.len() == 1 => Err(RunError::new("two sources have one id")),
            _ => {
                let (first, second) = branches.split_at(branches.len() / 2);
                let mut gathered = self.gather(first, extent, new, see)?;
                gathered.extend(self.gather(second, extent, new, see)?);
                Ok(gathered)
            }
        }
    }

    pub(super) fn gather_one<G>(
        &self,
        branch: Branch,
        new: impl Fn() -> G,
        see: impl Fn(&mut G, &Batch),
    ) -> Result<(u64, G), RunError> {
        self.gather(&[branch], Extent::WHOLE, &new, &see)?.swap_remove(0)
    }

    /// What each chart and table would show if the input had only the events that meet these conditions.
    pub fn dashboard(&self, narrowings: &[Narrowing]) -> Result<Vec<(String, DashboardItem)>, RunError> {
        self.ask(|this| {
            let plan = this.pipeline.runnable_plan()?;
            let mut collectors = Vec::new();
            let mut inputs = Vec::new();
            let mut branches = Vec::new();
            for node in &plan.nodes {
                let Behaviour::Sink(sink) = &node.behaviour else { continue };
                let Some(collector) = sink.collector() else { continue };
                for (number, input) in node.inputs.iter().cloned().enumerate() {
                    inputs.push((collectors.len(), number));
                    let narrowings = narrowings.to_vec();
                    let branch = Branch {
                        plan: plan.clone(),
                        wires: input.wires,
                        schema: input.schema,
                        condition: None,
                        narrowings,
                    };
                    branches.push(branch.with_times_last());
                }
                collectors.push((node.id.clone(), collector));
            }
            this.run(&branches, Extent::WHOLE, |branch, events| {
                collectors[inputs[branch].0].1.collect(inputs[branch].1, events);
            })?;
            Ok(collectors.into_iter().map(|(id, collector)| (id, collector.exhibit())).collect())
        })
    }
}
