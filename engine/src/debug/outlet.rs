//! Feeds a session's sinks. However often the debugger goes over an event, a sink gets it once, and not before its turn.

use std::{collections::BTreeMap, io::Write};

use super::position::Position;
use crate::{
    event::{Batch, Key},
    fault::{RunError, guarded},
    node::{Backlog, Behaviour, Collector, Exhibit, Link},
    plan::Plan,
    runtime::{Legacy, Outbox, Printer, Step, Terms},
};

/// What a session's sinks leave to those of the edited pipeline, by id.
#[derive(Default)]
pub struct Bequest {
    pub sinks: BTreeMap<String, Legacy>,
    /// Each with its sink's fingerprint.
    collectors: BTreeMap<String, (u64, Box<dyn Collector>)>,
    printer: Option<Printer>,
}

pub struct Outlet {
    sinks: Vec<OpenSink>,
    /// These are fed whether or not sinks are muted.
    collectors: Vec<(Intake, Box<dyn Collector>)>,
    printer: Printer,
}

/// A sink's inputs, and how far they have been handed on.
struct Intake {
    node: usize,
    fed: Key,
}

impl Intake {
    /// Each input's events in this step that haven't been handed on, as far as `position`; `None` if there are none.
    fn take(&mut self, plan: &Plan, step: &Step, position: Position) -> Option<Vec<Batch>> {
        let through = position.through(self.node).min(step.through());
        step.outcome(self.node).filter(|_| through > self.fed)?;
        let fed = std::mem::replace(&mut self.fed, through);
        let unfed = |events: Batch| {
            let up_to = |last: Key| events.keys().partition_point(|key| *key <= last);
            events.slice(up_to(fed)..up_to(through))
        };
        let inputs: Vec<Batch> =
            plan.nodes[self.node].inputs.iter().map(|input| unfed(step.events_on(input))).collect();
        inputs.iter().any(|events| !events.is_empty()).then_some(inputs)
    }
}

struct OpenSink {
    intake: Intake,
    /// `None` for the standard output.
    writer: Option<Outbox>,
}

impl Outlet {
    pub fn open(
        plan: &Plan,
        is_muted: bool,
        stdout: Option<Box<dyn Write + Send>>,
        mut bequest: Bequest,
    ) -> Result<Outlet, RunError> {
        let is_first = bequest.printer.is_none();
        let printer = bequest.printer.unwrap_or_else(|| Printer::new(stdout));
        let mut outlet = Outlet { sinks: Vec::new(), collectors: Vec::new(), printer };
        let terms = Terms {
            appends: plan.is_live(),
            has_live_source: plan.is_live(),
            is_patient: plan.is_live(),
            ..Terms::default()
        };
        for (index, node) in plan.nodes.iter().enumerate() {
            let Behaviour::Sink(sink) = &node.behaviour else { continue };
            let intake = || Intake { node: index, fed: Key::MIN };
            let inherited =
                bequest.collectors.remove(&node.id).filter(|(fingerprint, _)| *fingerprint == node.fingerprint);
            let collector = inherited.map(|(_, collector)| collector).or_else(|| sink.collector());
            outlet.collectors.extend(collector.map(|collector| (intake(), collector)));
            if is_muted || plan.mutes(node) {
                continue;
            }
            let open = || Outbox::open(node, sink, terms.clone(), bequest.sinks.remove(&node.id));
            let writer =
                (!sink.is_standard_output()).then(open).transpose().map_err(|error| error.in_node(&node.id))?;
            if writer.is_none() && is_first {
                outlet.printer.write(&sink.preamble())?;
            }
            outlet.sinks.push(OpenSink { intake: intake(), writer });
        }
        Ok(outlet)
    }

    /// Gives up its sinks. Nothing may be fed afterwards.
    pub fn bequeath(&mut self, plan: &Plan) -> Bequest {
        let id = |intake: &Intake| plan.nodes[intake.node].id.clone();
        let sinks =
            self.sinks.drain(..).filter_map(|sink| Some((id(&sink.intake), Legacy::Open(Box::new(sink.writer?)))));
        let collectors = self.collectors.drain(..);
        Bequest {
            sinks: sinks.collect(),
            collectors: collectors
                .map(|(intake, kept)| (id(&intake), (plan.nodes[intake.node].fingerprint, kept)))
                .collect(),
            printer: Some(std::mem::replace(&mut self.printer, Printer::new(None))),
        }
    }

    /// The worst among its sinks.
    pub fn backlog(&mut self, plan: &Plan) -> Result<Backlog, RunError> {
        self.sinks.iter_mut().try_fold(Backlog::Empty, |worst, sink| {
            let backlog = sink.writer.as_mut().map_or(Ok(Backlog::Empty), Outbox::backlog);
            Ok(worst.max(backlog.map_err(|error| error.in_node(&plan.nodes[sink.intake.node].id))?))
        })
    }

    pub fn links(&self) -> impl Iterator<Item = (usize, &Link)> {
        self.sinks.iter().filter_map(|sink| Some((sink.intake.node, sink.writer.as_ref()?.link())))
    }

    /// Gives the sinks those events of the step that they haven't had, as far as `position`.
    pub fn feed(&mut self, plan: &Plan, step: &Step, position: Position) -> Result<(), RunError> {
        for (intake, collector) in &mut self.collectors {
            let inputs = intake.take(plan, step, position).unwrap_or_default();
            inputs.iter().enumerate().for_each(|(input, events)| collector.collect(input, events));
        }
        let mut printed = Vec::new();
        for open in &mut self.sinks {
            let node = &plan.nodes[open.intake.node];
            let (Behaviour::Sink(sink), Some(mut inputs)) = (&node.behaviour, open.intake.take(plan, step, position))
            else {
                continue;
            };
            let events = inputs.remove(0);
            let write = || {
                let encoded = sink.encode(&events)?;
                match &mut open.writer {
                    Some(writer) => writer.write(&events, encoded, &inputs)?,
                    None => printed.push((events, encoded)),
                }
                open.writer.iter_mut().filter(|_| plan.is_live()).try_for_each(|writer| writer.flush())
            };
            guarded(write).map_err(|error| error.in_node(&node.id))?;
        }
        self.printer.print(&printed.iter().collect::<Vec<_>>())
    }

    pub fn exhibits(&self, plan: &Plan) -> Vec<(String, Exhibit)> {
        self.collectors
            .iter()
            .map(|(intake, collector)| (plan.nodes[intake.node].id.clone(), collector.exhibit()))
            .collect()
    }

    /// The run has reached its end. Sinks that are still sending are left to it, and later calls do nothing.
    pub fn finish(&mut self, plan: &Plan) -> Result<(), RunError> {
        if self.backlog(plan)? != Backlog::Empty {
            return Ok(());
        }
        for OpenSink { intake: Intake { node, .. }, writer } in self.sinks.drain(..) {
            guarded(|| writer.map_or(Ok(()), Outbox::finish)).map_err(|error| error.in_node(&plan.nodes[node].id))?;
        }
        self.printer.flush()
    }
}
