//! Feeds a session's sinks. However often the debugger goes over an event, a sink gets it once, and not before its turn.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::Write,
};

use weir_core::{
    event::{Batch, Key},
    fault::{RunError, guarded},
};
use weir_node::{Backlog, Behaviour, Collector, DashboardItem, Link};

use super::{position::Position, preview::keeps_its_fields};
use crate::{
    plan::{Plan, PlanNode},
    runtime::{Outbox, PreviousSink, Printer, Step, Terms},
    service::Edit,
};

/// What a session's sinks leave to those of the edited pipeline, by id.
#[derive(Default)]
pub struct OpenSinks {
    sinks: BTreeMap<String, PreviousSink>,
    collectors: BTreeMap<String, Box<dyn Collector>>,
    printer: Option<Printer>,
    introduced: BTreeSet<String>,
}

impl OpenSinks {
    /// Files everything under the new ids, and keeps only the charts and tables that the edit leaves as they were.
    /// Gives the warnings about the sinks that are gone.
    pub fn fit(&mut self, edit: &Edit, old: &Plan, new: &Plan) -> Result<Vec<String>, RunError> {
        let mut collectors = BTreeMap::new();
        let mut introduced = BTreeSet::new();
        for (now, carried) in new.nodes.iter().zip(&edit.carried.nodes) {
            let Some(before) = carried.predecessor.as_ref().and_then(|id| old.index_of(id)) else { continue };
            let before = &old.nodes[before];
            let is_same = before.meaning == now.meaning && keeps_its_fields(before, now);
            collectors
                .extend(self.collectors.remove(&before.id).filter(|_| is_same).map(|kept| (now.id.clone(), kept)));
            introduced.extend(self.introduced.contains(&before.id).then(|| now.id.clone()));
        }
        self.collectors = collectors;
        self.introduced = introduced;
        edit.pass_sinks_on(&mut self.sinks)
    }
}

pub struct Outlet {
    /// A muted sink's intake moves on too, so that arming it never sends what it has passed.
    sinks: Vec<(Intake, Gate)>,
    /// These are fed whether or not sinks are muted.
    collectors: Vec<(Intake, Box<dyn Collector>)>,
    printer: Printer,
    /// The sinks that have printed their preamble, such as a CSV header.
    introduced: BTreeSet<String>,
}

/// A sink's inputs, and how far they have been handed on.
struct Intake {
    node: usize,
    fed: Key,
}

impl Intake {
    /// Moves on as far as `position`, and gives the keys that lie between.
    fn pass(&mut self, step: &Step, position: Position) -> Option<(Key, Key)> {
        let through = position.through(self.node).min(step.through());
        step.outcome(self.node).filter(|_| through > self.fed)?;
        Some((std::mem::replace(&mut self.fed, through), through))
    }

    /// Each input's events in this step that haven't been handed on, as far as `position`; `None` if there are none.
    fn take(&mut self, plan: &Plan, step: &Step, position: Position) -> Option<Vec<Batch>> {
        let (fed, through) = self.pass(step, position)?;
        let unfed = |events: Batch| {
            let up_to = |last: Key| events.keys().partition_point(|key| *key <= last);
            events.slice(up_to(fed)..up_to(through))
        };
        let inputs: Vec<Batch> =
            plan.nodes[self.node].inputs.iter().map(|input| unfed(step.events_on(input))).collect();
        inputs.iter().any(|events| !events.is_empty()).then_some(inputs)
    }
}

/// Where a sink's events go.
enum Gate {
    Muted,
    StandardOutput,
    Writer(Box<Outbox>),
}

impl Gate {
    fn writer(&mut self) -> Option<&mut Outbox> {
        if let Gate::Writer(writer) = self { Some(writer) } else { None }
    }
}

impl Outlet {
    pub fn open(
        plan: &Plan,
        is_armed: impl Fn(&str) -> bool,
        stdout: Option<Box<dyn Write + Send>>,
        open_sinks: OpenSinks,
    ) -> Result<Outlet, RunError> {
        let OpenSinks { sinks: mut previous_sinks, mut collectors, printer, introduced } = open_sinks;
        let printer = printer.unwrap_or_else(|| Printer::new(stdout));
        let mut outlet = Outlet { sinks: Vec::new(), collectors: Vec::new(), printer, introduced };
        for (index, node) in plan.nodes.iter().enumerate() {
            let Behaviour::Sink(sink) = &node.behaviour else { continue };
            let intake = || Intake { node: index, fed: Key::MIN };
            let collector = collectors.remove(&node.id).or_else(|| sink.collector());
            outlet.collectors.extend(collector.map(|collector| (intake(), collector)));
            let gate = match is_armed(&node.id) {
                true => outlet.open_gate(plan, node, previous_sinks.remove(&node.id))?,
                false => Gate::Muted,
            };
            outlet.sinks.push((intake(), gate));
        }
        Ok(outlet)
    }

    fn open_gate(&mut self, plan: &Plan, node: &PlanNode, previous: Option<PreviousSink>) -> Result<Gate, RunError> {
        match &node.behaviour {
            Behaviour::Sink(_) if plan.mutes(node) => Ok(Gate::Muted),
            Behaviour::Sink(sink) if sink.is_standard_output() => {
                if self.introduced.insert(node.id.clone()) {
                    self.printer.write(&sink.preamble())?;
                }
                Ok(Gate::StandardOutput)
            }
            Behaviour::Sink(sink) => {
                let is_live = plan.is_live();
                let terms = Terms {
                    appends: is_live,
                    has_live_source: is_live,
                    is_patient: is_live,
                    is_guest: true,
                    ..Terms::default()
                };
                let writer =
                    Outbox::open(node, sink, &node.id, terms, previous).map_err(|error| error.in_node(&node.id))?;
                Ok(Gate::Writer(Box::new(writer)))
            }
            _ => Ok(Gate::Muted),
        }
    }

    /// Lets a sink have the events that it has not yet passed, and that come after `after`.
    ///
    /// A finite run replaces its files at the end. A part of its results must never take their place, so such a sink
    /// stays muted once it has passed anything.
    pub fn arm(&mut self, plan: &Plan, node: usize, after: Key) -> Result<(), RunError> {
        let Some(at) = self.sinks.iter().position(|(intake, gate)| intake.node == node && matches!(gate, Gate::Muted))
        else {
            return Ok(());
        };
        let sends = matches!(&plan.nodes[node].behaviour, Behaviour::Sink(sink) if sink.is_remote() || sink.is_standard_output());
        let fed = self.sinks[at].0.fed;
        if plan.is_live() || sends || fed == Key::MIN {
            let gate = self.open_gate(plan, &plan.nodes[node], None)?;
            self.sinks[at] = (Intake { node, fed: fed.max(after) }, gate);
        }
        Ok(())
    }

    /// Closes a sink, and says what becomes of any events that it had not sent yet. A finite run's earlier output stays whole.
    pub fn mute(&mut self, plan: &Plan, node: usize) -> Result<Option<String>, RunError> {
        let gate = self.sinks.iter_mut().find(|(intake, _)| intake.node == node);
        let Some(Gate::Writer(mut writer)) = gate.map(|(_, gate)| std::mem::replace(gate, Gate::Muted)) else {
            return Ok(None);
        };
        if !plan.is_live() || writer.backlog() != Ok(Backlog::Empty) {
            return Ok(writer.halt());
        }
        guarded(|| writer.finish()).map(|()| None).map_err(|error| error.in_node(&plan.nodes[node].id))
    }

    /// The sinks that are open.
    pub fn armed(&self) -> impl Iterator<Item = usize> {
        self.sinks.iter().filter(|(_, gate)| !matches!(gate, Gate::Muted)).map(|(intake, _)| intake.node)
    }

    /// Gives up its sinks. Nothing may be fed afterwards.
    pub fn hand_over(&mut self, plan: &Plan) -> OpenSinks {
        let id = |intake: &Intake| plan.nodes[intake.node].id.clone();
        let sinks = self.sinks.drain(..).filter_map(|(intake, gate)| match gate {
            Gate::Writer(writer) => Some((id(&intake), PreviousSink::Open(writer))),
            _ => None,
        });
        OpenSinks {
            sinks: sinks.collect(),
            collectors: self.collectors.drain(..).map(|(intake, kept)| (id(&intake), kept)).collect(),
            printer: Some(std::mem::replace(&mut self.printer, Printer::new(None))),
            introduced: std::mem::take(&mut self.introduced),
        }
    }

    /// The worst among its sinks.
    pub fn backlog(&mut self, plan: &Plan) -> Result<Backlog, RunError> {
        self.sinks.iter_mut().try_fold(Backlog::Empty, |worst, (intake, gate)| {
            let backlog = gate.writer().map_or(Ok(Backlog::Empty), Outbox::backlog);
            Ok(worst.max(backlog.map_err(|error| error.in_node(&plan.nodes[intake.node].id))?))
        })
    }

    /// Tells the sinks that no more events will come, so that none waits to fill a batch.
    pub fn wind_down(&mut self) {
        self.sinks.iter_mut().filter_map(|(_, gate)| gate.writer()).for_each(|writer| writer.wind_down(true));
    }

    pub fn links(&self) -> impl Iterator<Item = (usize, &Link)> {
        self.sinks.iter().filter_map(|(intake, gate)| match gate {
            Gate::Writer(writer) => Some((intake.node, writer.link())),
            _ => None,
        })
    }

    /// Gives the sinks those events of the step that they haven't had, as far as `position`.
    pub fn feed(&mut self, plan: &Plan, step: &Step, position: Position) -> Result<(), RunError> {
        for (intake, collector) in &mut self.collectors {
            let inputs = intake.take(plan, step, position).unwrap_or_default();
            inputs.iter().enumerate().for_each(|(input, events)| collector.collect(input, events));
        }
        let mut printed = Vec::new();
        for (intake, gate) in &mut self.sinks {
            if matches!(gate, Gate::Muted) {
                intake.pass(step, position);
                continue;
            }
            let node = &plan.nodes[intake.node];
            let (Behaviour::Sink(sink), Some(mut inputs)) = (&node.behaviour, intake.take(plan, step, position)) else {
                continue;
            };
            let events = inputs.remove(0);
            let write = || {
                let encoded = sink.encode(&events)?;
                match gate.writer() {
                    Some(writer) => writer.write(&events, encoded, &inputs)?,
                    None => printed.push((events, encoded)),
                }
                gate.writer().filter(|_| plan.is_live()).map_or(Ok(()), Outbox::flush)
            };
            guarded(write).map_err(|error| error.in_node(&node.id))?;
        }
        self.printer.print(&printed.iter().collect::<Vec<_>>())
    }

    pub fn exhibits(&self, plan: &Plan) -> Vec<(String, DashboardItem)> {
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
        for (Intake { node, .. }, gate) in self.sinks.drain(..) {
            if let Gate::Writer(writer) = gate {
                guarded(|| writer.finish()).map_err(|error| error.in_node(&plan.nodes[node].id))?;
            }
        }
        self.printer.flush()
    }
}
