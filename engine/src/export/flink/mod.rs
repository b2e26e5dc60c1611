//! A pipeline as Flink SQL.
//!
//! Each port becomes a view. Beside the fields, a view has columns of the export's own, listed in [`sql`], which carry
//! what Weir's results depend on and Flink's operators don't keep: the time in microseconds, and the order of ties.

mod context;
mod nodes;
mod sql;
mod stream;
#[cfg(test)]
mod tests;
mod values;
#[allow(missing_docs, reason = "only the studio and the command line use it")]
mod verdict;

use std::{
    collections::HashMap,
    fs, io,
    path::{Path, PathBuf},
};

pub use verdict::{FlinkReason, FlinkStatus, FlinkVerdict};

use weir_core::event::time::DAY;
use weir_node::{Category, ChangeUse, ERRORS};

use self::{
    context::{Context, Job, Mode, Needs, Written},
    nodes::{Input, Ports},
    stream::Stream,
    verdict::{FlinkResult, KEEP_IN_WEIR, reason, refuse},
};
use crate::{
    Pipeline,
    plan::{Plan, PlanNode, Wire},
};

const JOB: &str = "job.sql";
const FIRST_LINE: &str = "-- A Flink job, exported from Weir. Start it with ./submit.";
const PREAMBLE: &str = "\
-- It needs Flink 2.3 or later, and gives the rows that Weir gives, in any order. Floats may differ in their last
-- digits, and an event that Weir would send to an `errors` port stops the job.";

/// A pipeline as a job for Apache Flink, or the reasons why it cannot be one.
///
/// ```no_run
/// use weir_engine::{LoadOptions, Pipeline, studio::{FlinkExport}};
///
/// let export = FlinkExport::of(&Pipeline::load("alerts.weir.yaml", &LoadOptions::default())?, false);
/// for verdict in export.obstacles() {
///     eprintln!("{}: {}", verdict.node, verdict.reasons[0]);
/// }
/// export.write("flink-job")?;
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct FlinkExport {
    verdicts: Vec<FlinkVerdict>,
    allows_differences: bool,
    /// Within the export's folder.
    files: Vec<(PathBuf, String)>,
}

/// What translating one node gave.
struct Translation {
    needs: Needs,
    outcome: FlinkResult<Written>,
}

impl FlinkExport {
    /// Judges every node and prepares the job. It writes nothing. A pipeline with errors gets no verdicts.
    pub fn of(pipeline: &Pipeline, allow_differences: bool) -> FlinkExport {
        let mut export = FlinkExport { verdicts: Vec::new(), allows_differences: allow_differences, files: Vec::new() };
        let Some(plan) = &pipeline.plan else { return export };
        let mode = mode_of(pipeline, plan);
        let wanted = wanted_of(plan, &trial(pipeline, plan, &mode));
        let name = pipeline.name().map(|name| format!("SET 'pipeline.name' = '{}';\n", sql::harmless(name)));
        let mut job = format!("{FIRST_LINE}\n{PREAMBLE}\n\n{}", name.unwrap_or_default());
        let mode_name = if mode == Mode::Batch { "batch" } else { "streaming" };
        job += &format!("SET 'execution.runtime-mode' = '{mode_name}';\nSET 'table.local-time-zone' = 'UTC';\n");
        let mut inserts = String::new();
        for (node, translation) in plan.nodes.iter().zip(translate(pipeline, plan, &mode, &wanted)) {
            let (status, reasons) = match translation.map(|translation| translation.outcome) {
                None => (FlinkStatus::LeftOut, Vec::new()),
                Some(Err(refusal)) => (FlinkStatus::Refused, vec![refusal]),
                Some(Ok(written)) => {
                    job += &format!("\n{}\n", sql::comment(&format!("{} ({})", node.id, node.kind.name)));
                    job.extend(
                        written.differences.iter().map(|why| sql::comment(&format!("Differs: {}", why.message)) + "\n"),
                    );
                    job.extend(written.statements.iter().map(|statement| format!("{statement};\n")));
                    inserts.extend(written.inserts.iter().map(|insert| format!("{insert};\n")));
                    export.files.extend(written.files);
                    (
                        if written.differences.is_empty() { FlinkStatus::Exact } else { FlinkStatus::Differs },
                        written.differences,
                    )
                }
            };
            export.record(verdict_as_written(pipeline, plan, node, status, reasons));
        }
        if !inserts.is_empty() {
            export.files.push((JOB.into(), format!("{job}\nEXECUTE STATEMENT SET BEGIN\n{inserts}END;\n")));
        }
        export
    }

    /// A node that is planned as several has the worst of their verdicts.
    fn record(&mut self, verdict: FlinkVerdict) {
        match self.verdicts.iter_mut().find(|known| known.node == verdict.node) {
            None => self.verdicts.push(verdict),
            Some(known) if known.status < verdict.status => *known = verdict,
            Some(known) if known.status == verdict.status => {
                let new: Vec<_> = verdict.reasons.into_iter().filter(|why| !known.reasons.contains(why)).collect();
                known.reasons.extend(new);
            }
            Some(_) => {}
        }
    }

    /// One for each node that runs, in the order that events flow.
    pub fn verdicts(&self) -> &[FlinkVerdict] {
        &self.verdicts
    }

    /// The verdicts that keep the job from being written.
    pub fn obstacles(&self) -> impl Iterator<Item = &FlinkVerdict> {
        let worst_allowed = if self.allows_differences { FlinkStatus::Differs } else { FlinkStatus::Exact };
        self.verdicts.iter().filter(move |verdict| verdict.status > worst_allowed)
    }

    /// The job, unless there are obstacles or nothing to write.
    pub fn sql(&self) -> Option<&str> {
        let job = self.files.iter().find(|(name, _)| name == Path::new(JOB));
        job.filter(|_| self.obstacles().next().is_none()).map(|(_, text)| text.as_str())
    }

    /// Writes `job.sql`, the `submit` script and any lookup tables into a folder that is new, empty or an earlier export.
    pub fn write(&self, folder: impl AsRef<Path>) -> io::Result<()> {
        let folder = folder.as_ref();
        if self.sql().is_none() {
            return Err(io::Error::other(match self.obstacles().next() {
                Some(verdict) => format!("`{}` does not export: {}", verdict.node, verdict.reasons[0]),
                None if self.verdicts.is_empty() => "the pipeline has errors, or no nodes".to_owned(),
                None => "the pipeline writes nothing; add a `file`, `kafka` or `stdout` sink".to_owned(),
            }));
        }
        fs::create_dir_all(folder)?;
        let is_export = fs::read_to_string(folder.join(JOB)).is_ok_and(|job| job.starts_with(FIRST_LINE));
        if !is_export && fs::read_dir(folder)?.next().is_some() {
            return Err(io::Error::other("the folder has other files in it; choose a new or an empty one"));
        }
        for (name, text) in &self.files {
            fs::create_dir_all(folder.join(name).parent().unwrap_or(folder))?;
            fs::write(folder.join(name), text)?;
        }
        fs::write(folder.join("submit.py"), include_str!("submit.py"))?;
        fs::write(folder.join("submit"), include_str!("submit"))?;
        #[cfg(unix)]
        fs::set_permissions(folder.join("submit"), std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
        Ok(())
    }
}

/// A verdict on the node that the user wrote, where the planner has made this one on its behalf.
fn verdict_as_written(
    pipeline: &Pipeline,
    plan: &Plan,
    node: &PlanNode,
    status: FlinkStatus,
    reasons: Vec<FlinkReason>,
) -> FlinkVerdict {
    let is_query = |id: &str| pipeline.nodes().iter().any(|info| info.id == id && info.expansion.is_some());
    match node.id.rsplit_once('/') {
        Some((parent, _)) if is_query(parent) => {
            let step =
                |why: FlinkReason| reason(format!("in its `{}` step, {}", node.kind.name, why.message), why.suggestion);
            FlinkVerdict { node: parent.to_owned(), status, reasons: reasons.into_iter().map(step).collect() }
        }
        Some((parent, _)) if plan.index_of(parent).is_some() => {
            FlinkVerdict { node: parent.to_owned(), status, reasons }
        }
        _ => FlinkVerdict { node: node.id.clone(), status, reasons },
    }
}

/// Batch mode if a final table is written, unless some node needs what only a stream has.
fn mode_of(pipeline: &Pipeline, plan: &Plan) -> Mode {
    let ends_table = |node: &PlanNode| node.change_use == ChangeUse::Final && node.inputs[0].schema.is_changing;
    if !plan.nodes.iter().any(ends_table) {
        return Mode::Streaming;
    }
    let translations = trial(pipeline, plan, &Mode::Batch);
    let mut exported =
        plan.nodes.iter().zip(&translations).filter_map(|(node, done)| Some((node, done.as_ref()?.needs)));
    if !exported.clone().any(|(node, _)| ends_table(node)) {
        return Mode::Streaming;
    }
    let bar = |(node, needs): (&PlanNode, Needs)| {
        let why = match node.source() {
            Some(source) if source.dataset().is_none() => "is not a file that ends",
            Some(_) if node.settings["slack"].as_str().is_some_and(|slack| slack != "auto") => "has a `slack`",
            _ if needs.clock || needs.order => "goes by the time or the order of events",
            _ => return None,
        };
        Some(format!("`{}` {why}", node.id))
    };
    exported.find_map(bar).map_or(Mode::Batch, Mode::BatchBarred)
}

/// A pass that provides everything, and so shows what is needed.
fn trial(pipeline: &Pipeline, plan: &Plan, mode: &Mode) -> Vec<Option<Translation>> {
    translate(pipeline, plan, mode, &vec![Needs { clock: true, order: true, fence: true }; plan.nodes.len()])
}

/// Whether a node sends events out of Weir, as opposed to showing them in the studio.
fn writes(node: &PlanNode) -> bool {
    let is_view = node.kind.is_on_dashboard() && node.settings["path"].is_null();
    node.kind.category == Category::Sink && !is_view
}

/// What the nodes after each one need.
fn wanted_of(plan: &Plan, translations: &[Option<Translation>]) -> Vec<Needs> {
    let mut wanted = vec![Needs::default(); plan.nodes.len()];
    for (index, translation) in translations.iter().enumerate().rev() {
        let Some(Translation { needs, .. }) = translation else { continue };
        for wire in plan.nodes[index].wires() {
            wanted[wire.node].clock |= needs.clock || wanted[index].clock;
            wanted[wire.node].order |= needs.order || wanted[index].order;
            wanted[wire.node].fence |= needs.fence || wanted[index].fence;
        }
    }
    wanted
}

/// By node; `None` for those that lead to no sink.
fn translate(pipeline: &Pipeline, plan: &Plan, mode: &Mode, wanted: &[Needs]) -> Vec<Option<Translation>> {
    let mut used_ports: Vec<Vec<&str>> = vec![Vec::new(); plan.nodes.len()];
    for (index, node) in plan.nodes.iter().enumerate().rev() {
        if writes(node) || !used_ports[index].is_empty() {
            node.wires().for_each(|wire| used_ports[wire.node].push(&plan.nodes[wire.node].port_names[wire.port]));
        }
    }
    let spans: Vec<_> = plan.nodes.iter().filter_map(PlanNode::source).map(|source| source.time_span()).collect();
    let span = spans.iter().copied().reduce(|a, b| a.zip(b).map(|(a, b)| (a.0.min(b.0), a.1.max(b.1)))).flatten();
    let earliest = spans.iter().map(|span| span.map_or(0, |(first, _)| first)).min().unwrap_or(0);
    let clock_lead = if earliest < DAY { (2 - earliest / DAY) * DAY } else { 0 };
    let is_bounded = plan.nodes.iter().filter_map(PlanNode::source).all(|source| source.dataset().is_some());
    let sorting =
        pipeline.nodes().iter().filter(|info| info.expansion.as_ref().is_some_and(|query| query.order.is_some()));
    let sorted = sorting.flat_map(|info| info.outputs[0].wires.iter().copied()).collect();
    let job = Job { plan, span, clock_lead, mode, is_bounded, sorted, names: Default::default() };
    let paths: HashMap<&str, _> =
        pipeline.nodes().iter().map(|info| (info.id.as_str(), &info.files.paths[..])).collect();

    let mut streams: HashMap<Wire, Stream> = HashMap::new();
    let translation = |(index, (node, used_ports)): (usize, (&PlanNode, Vec<&str>))| {
        if used_ports.is_empty() && !writes(node) {
            return None;
        }
        let paths = paths.get(node.id.as_str()).copied().unwrap_or_default();
        let cx = Context {
            job: &job,
            node,
            paths,
            used_ports,
            wanted: wanted[index],
            needs: Default::default(),
            written: Default::default(),
        };
        let ports = translate_node(&cx, &streams);
        for wire in plan.ports_of(index) {
            let stream = ports.iter().flatten().find(|(name, _)| *name == node.port_names[wire.port]);
            streams.insert(
                wire,
                stream.map_or_else(|| Stream::assumed(node.ports[wire.port].schema()), |(_, stream)| stream.clone()),
            );
        }
        Some(Translation { needs: cx.needs.get(), outcome: ports.map(|_| cx.written.into_inner()) })
    };
    plan.nodes.iter().zip(used_ports).enumerate().map(translation).collect()
}

fn translate_node(cx: &Context<'_>, streams: &HashMap<Wire, Stream>) -> FlinkResult<Ports> {
    let mut inputs = Vec::new();
    for input in &cx.node.inputs {
        let wires: Vec<&Stream> = input.wires.iter().map(|wire| &streams[wire]).collect();
        inputs.push(Input { name: input.name.clone(), stream: nodes::merged(cx, &wires, &input.schema)? });
    }
    let mut ports = nodes::translate(cx, &inputs)?;
    if !inputs.is_empty() && !nodes::is_plain_select(cx.node.kind) {
        ports.iter_mut().for_each(|(_, stream)| stream.ends_unevenly = false);
    }
    match cx.used_ports.iter().find(|used| ports.iter().all(|(name, _)| name != *used)) {
        Some(&ERRORS) => refuse(
            "Flink has no `errors` port: a bad event stops the job",
            "test the events with a `filter` first, or use `try_cast`",
        ),
        Some(port) => refuse(format!("Flink cannot give the port `{port}`"), format!("unwire it, or {KEEP_IN_WEIR}")),
        None => Ok(ports),
    }
}
