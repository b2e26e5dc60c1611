//! Sets a run up: opens its sources and sinks.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
    time::Instant,
};

use crossbeam::{
    channel::unbounded,
    sync::{Parker, Unparker},
};
use weir_core::{
    disk::new_stream_id,
    event::Key,
    fault::RunError,
    pool::{self, Meter, Pool},
};
use weir_io::sources::Retimed;
use weir_node::{AtEnd, Behaviour, Entries, Source, SourceContext};

use super::{Onlooker, Run, RunOptions};
use crate::{
    journal::{Marks, Reach, SourceName, Storage, Streams},
    plan::{Pipeline, Plan},
    runtime::{
        Checkpoint,
        checkpoint::{Lineage, SavedState},
        clock::Clock,
        intake::Intake,
        loops::Loops,
        memory_limit::MemoryLimit,
        metrics::Metrics,
        outbox::{Outbox, PreviousSink, Terms},
        pace::Speed,
        parts::parts,
        printer::Printer,
        scheduler::Scheduler,
        stage::Memory,
        stateful::Stateful,
        step::Part,
        stride::Stride,
    },
};

/// A step costs something at every node, so a graph of very many nodes takes larger ones.
fn default_batch_size(plan: &Plan) -> usize {
    if plan.asks() {
        return crate::runtime::asking::BATCH_SIZE;
    }
    (plan.nodes.len() * 256).clamp(1 << 15, 1 << 18)
}

/// What a run takes over from whatever outlasts it: a supervisor, or a session.
#[derive(Default)]
pub struct Setting {
    /// The journals and connectors to use. By default the run has its own.
    pub streams: Option<Arc<Streams>>,
    pub reach: Reach,
    pub terms: Terms,
    /// What each sink's predecessor left, by the sink's id.
    pub previous_sinks: BTreeMap<String, PreviousSink>,
    pub printer: Option<Printer>,
    /// The positions at which the run pauses, having read exactly that much of each journal.
    pub pauses_at: Option<Marks>,
    /// The positions at which the run ends, with time held still. By default, that is where the recording of this
    /// pipeline was stopped.
    pub ends_at: Option<Marks>,
    /// For each source, an answer that replaces [`Plan::needs_order`], so that a replay holds events back just as the
    /// run before an edit did.
    pub needs_order: BTreeMap<usize, Vec<bool>>,
    /// Is shown every step, also by a run that leaves out the events of ports without wires.
    pub onlooker: Option<Onlooker>,
}

struct Opening<'a> {
    plan: &'a Plan,
    from: Option<&'a Checkpoint>,
    setting: &'a Setting,
    streams: &'a Streams,
    pool: &'a Pool,
    waker: &'a Unparker,
    batch_size: usize,
}

impl Run {
    pub(super) fn open(pipeline: &Pipeline, options: RunOptions, from: Option<&Checkpoint>) -> Result<Run, RunError> {
        let began = Instant::now();
        let plan = pipeline.runnable_plan()?;
        from.map_or(Ok(()), |checkpoint| checkpoint.check_fits(&plan))?;
        let pool = Pool::new(options.threads.unwrap_or_else(pool::cores));
        let batch_size = options.batch_size.unwrap_or_else(|| default_batch_size(&plan)).max(1);
        let parker = Parker::new();
        let mut setting = options.setting;
        setting.terms.appends |= plan.is_live();
        setting.terms.has_live_source = plan.is_live();
        setting.terms.pool = Some(pool.clone());
        setting.terms.all_or_nothing = (!setting.terms.is_patient).then(Default::default);
        if setting.pauses_at.is_none() && setting.ends_at.is_none() {
            setting.ends_at = plan.replay.as_ref().and_then(|replay| replay.stopped_at().cloned());
        }
        let streams = setting.streams.take().unwrap_or_else(|| Streams::new(storage_of(&plan), new_stream_id(), false));
        if options.muted && setting.reach == Reach::Onwards {
            streams.be_guest();
        }

        let spill_folder = setting.terms.state.clone().unwrap_or_else(std::env::temp_dir);
        let memory_limit = MemoryLimit::new(options.memory, spill_folder);

        // Sinks come first, so that no source acknowledges anything to a run that cannot start.
        let mut printer = setting.printer.take().unwrap_or_else(|| Printer::new(options.stdout));
        let lineages: Vec<Lineage> = match from {
            Some(checkpoint) => checkpoint.0.nodes.iter().map(|node| node.lineage.clone()).collect(),
            None => plan.nodes.iter().map(|node| Lineage::first(&node.id)).collect(),
        };
        let mut memories = Vec::new();
        for (index, node) in plan.nodes.iter().enumerate() {
            let saved = from.map(|checkpoint| &checkpoint.0.nodes[index].state);
            let memory = match &node.behaviour {
                Behaviour::Operator(_) if matches!(saved, Some(SavedState::Nothing)) => Ok(Memory::None),
                Behaviour::Operator(operator) => match saved {
                    Some(SavedState::Operator(saved)) => {
                        Stateful::restored(operator.clone(), saved, memory_limit.clone(), &pool)
                    }
                    Some(SavedState::New { joins_at, .. }) => {
                        Ok(Stateful::new(operator.clone(), *joins_at, memory_limit.clone()))
                    }
                    _ => Ok(Stateful::new(operator.clone(), None, memory_limit.clone())),
                }
                .map(Memory::Operator),
                Behaviour::Sink(_) if options.muted || plan.mutes(node) => Ok(Memory::None),
                Behaviour::Sink(sink) if sink.is_standard_output() => match saved {
                    None | Some(SavedState::New { .. }) => printer.write(&sink.preamble()).map(|()| Memory::None),
                    _ => Ok(Memory::None),
                },
                Behaviour::Sink(sink) => Outbox::open(
                    node,
                    sink,
                    &lineages[index].folder,
                    setting.terms.clone(),
                    setting.previous_sinks.remove(&node.id),
                )
                .map(|outbox| Memory::Writer(Box::new(outbox))),
                _ => Ok(Memory::None),
            };
            memories.push(memory.map_err(|error| error.in_node(&node.id))?);
        }
        let links = memories.iter().enumerate().filter_map(|(node, memory)| match memory {
            Memory::Writer(outbox) => Some((node, outbox.link().clone())),
            _ => None,
        });
        let outboxes = links.collect();

        let waker = parker.unparker();
        let opening =
            Opening { plan: &plan, from, setting: &setting, streams: &streams, pool: &pool, waker, batch_size };
        if setting.reach == Reach::Onwards {
            let sources = (0..plan.nodes.len()).filter(|node| plan.nodes[*node].source().is_some());
            let ranks: Vec<u16> = sources.map(|node| opening.rank(node)).collect();
            streams.close_unless(|rank| ranks.contains(&rank));
        }
        let clocks = parts(&plan).into_iter().map(|part| opening.clock(part)).collect::<Result<Vec<_>, _>>()?;
        let sources = clocks.iter().map(|clock| clock.intakes.len()).sum::<usize>() as u16;

        let (finished, step_finished) = unbounded();
        let saved_metrics = from.map(|checkpoint| checkpoint.0.nodes.iter().map(|node| &node.metrics));
        let metrics = Metrics::new(&plan, saved_metrics.into_iter().flatten());
        let max_in_flight = if pool.threads() == 1 { 1 } else { 2 * pool.threads() };
        let mut scheduler = Scheduler::new(plan, pool, memories, lineages, options.muted, finished);
        if options.skips_unseen_changes {
            scheduler.defers_changes = scheduler.plan.leads_only_to_final_tables();
        }
        Ok(Run {
            memory_limit,
            metrics,
            max_in_flight,
            scheduler: Arc::new(scheduler),
            next_rank: from.map_or(sources, |checkpoint| checkpoint.0.next_rank),
            clocks,
            outboxes,
            printer,
            appends: setting.terms.appends,
            flushed: began,
            step_finished,
            parker,
            batch_size,
            speed: options.speed.filter(|times| *times > 0.0).map(|times| Speed { times, skips_silences: false }),
            is_tracing: options.is_tracing,
            keeps_trails: false,
            is_observed: true,
            is_fed_by_caller: false,
            began,
            result: None,
            unhandled: None,
            onlooker: setting.onlooker,
            answers: crate::runtime::asking::answers_for(pipeline, &streams),
            _streams: streams,
        })
    }
}

/// Where the journals of a run are that is neither recorded nor recoverable.
pub fn storage_of(plan: &Plan) -> Storage {
    plan.replay.as_ref().map_or(Storage::Memory, |replay| replay.recording.storage())
}

impl Opening<'_> {
    fn saved(&self, node: usize) -> Option<&SavedState> {
        self.from.map(|checkpoint| &checkpoint.0.nodes[node].state)
    }

    /// Ties between sources go by node id, except that a source added by a reload comes after those that were there.
    fn rank(&self, source: usize) -> u16 {
        match self.saved(source) {
            Some(SavedState::Source(saved)) => saved.rank,
            Some(SavedState::New { rank, .. }) => *rank,
            _ => self.plan.first_rank(source),
        }
    }

    fn clock(&self, part: Part) -> Result<Clock, RunError> {
        let taking_part = part.nodes.iter().filter(|node| !matches!(self.saved(**node), Some(SavedState::Nothing)));
        let sources = taking_part.filter_map(|node| Some((*node, self.plan.nodes[*node].source()?)));
        let open = |(node, source)| self.intake(node, source).map_err(|error| error.in_node(&self.plan.nodes[node].id));
        let marks = self.setting.pauses_at.as_ref().or(self.setting.ends_at.as_ref());
        let limits = sources.clone().filter_map(|(node, _)| Some(marks?.get(&self.plan.nodes[node].id)?.through));
        Ok(Clock {
            intakes: sources.clone().map(open).collect::<Result<_, _>>()?,
            position: self.from.map(|checkpoint| checkpoint.0.nodes[part.nodes[0]].position).unwrap_or_default(),
            holds: sources.clone().any(|(_, source)| source.at_end() == AtEnd::Hold),
            limit: limits.min().unwrap_or(Key::MAX),
            ends_at_limit: self.setting.pauses_at.is_none(),
            stride: stride(self.plan, &part),
            loops: Loops::of(self.plan, &part),
            pace: Default::default(),
            in_flight: VecDeque::new(),
            steps_cut: 0,
            part: Arc::new(part),
        })
    }

    fn intake(&self, index: usize, source: &dyn Source) -> Result<Intake, RunError> {
        let node = &self.plan.nodes[index];
        let rank = self.rank(index);
        let meter = Meter::default();
        let (saved, joins_at) = match self.saved(index) {
            Some(SavedState::Source(saved)) => (Some(saved), None),
            Some(SavedState::New { joins_at, .. }) => (None, joins_at.map(|time| time.saturating_add(1))),
            _ => (None, None),
        };
        let pause = self.setting.pauses_at.as_ref().and_then(|marks| marks.get(&node.id));
        let reach = pause.map_or(self.setting.reach, |mark| Reach::Entries(mark.entries));
        let recorded_rank = self.plan.replay.as_ref().map_or(Some(rank), |replay| replay.rank_of(&node.id));
        let name = SourceName { id: &node.id, rank, recorded_rank, meaning: node.meaning };
        let from = saved.and_then(|saved| saved.tape).unwrap_or_default();
        let tape = source.edge().map(|edge| self.streams.tape(name, edge, from, reach, self.waker.clone()));
        let tape = tape.transpose()?.map(Arc::new);
        let cx = SourceContext {
            rank,
            pool: self.pool.metered(meter.clone()),
            waker: self.waker.clone(),
            batch_size: self.batch_size,
            journal: tape.clone().map(|tape| tape as Arc<dyn Entries>),
            joins_at,
            needs_order: self.setting.needs_order.get(&index).cloned().unwrap_or_else(|| self.plan.needs_order(index)),
            keeps_late_times: self.plan.revises_by(index),
        };
        let undone = match (&node.behaviour, saved) {
            (Behaviour::Source(source), Some(saved)) if !node.is_retimed => {
                Retimed::undone(source, node.ports[0].schema(), node.ports.len(), &saved.feed)
            }
            _ => None,
        };
        let feed = undone.as_ref().map_or(source, |undone| undone).open(cx, saved.map(|saved| &saved.feed[..]))?;
        let mut intake = Intake::new(index, rank, feed, tape, meter);
        saved.into_iter().for_each(|saved| intake.restore(saved, &node.ports));
        Ok(intake)
    }
}

fn stride(plan: &Plan, part: &Part) -> Option<Stride> {
    let ticks = part.nodes.iter().filter_map(|node| match &plan.nodes[*node].behaviour {
        Behaviour::Operator(operator) => Some(operator.profile().tick),
        _ => None,
    });
    let ticks: Vec<_> = ticks.collect();
    (!ticks.is_empty()).then(|| Stride::new(ticks.into_iter().flatten().min()))
}
