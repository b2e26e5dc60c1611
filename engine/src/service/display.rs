//! Gathers from a supervised run's steps what is shown of it: its dashboard, and the counts and results for its history.

use std::sync::{Arc, Mutex};

use weir_core::{
    event::{KeptBatch, json},
    fault::guarded,
    pool::lock,
};
use weir_node::{Behaviour, Collector, DashboardItem};

use super::Edit;
use crate::{
    debug::{Bucket, Density, firing_ports, keeps_its_fields, result_ports, shown_state},
    history::Results,
    plan::{Plan, Wire},
    runtime::{Onlooker, Run, Step},
};

/// The stretch between two kept checkpoints has at most this many buckets on the timeline.
const BUCKETS_PER_STRETCH: i64 = 64;

/// Of a stretch with more results than this, or more bytes of them, the history lists none.
const MOST_RESULTS: usize = 2000;
const MOST_RESULT_BYTES: usize = 1 << 20;

/// What one node has on the dashboard.
#[derive(Clone, Debug)]
pub struct Exhibit {
    pub node: String,
    pub item: DashboardItem,
    /// The fields that tell a table's rows apart.
    pub by: Vec<String>,
}

/// One number of a table.
#[derive(Clone, Debug, PartialEq)]
pub struct Gauge {
    /// The row's values of the table's `by` fields.
    pub labels: Vec<(String, String)>,
    pub value: f64,
}

impl Exhibit {
    /// The numbers in one column of a table: that of each key, or without `by` that of the newest row.
    pub fn gauges(&self, column: &str) -> Vec<Gauge> {
        let DashboardItem::Table(table) = &self.item else { return Vec::new() };
        let mut seen = std::collections::HashSet::new();
        let gauge = |row: &str| {
            let label = |name: &String| Some((name.clone(), json::value(json::member(row, name)?).to_string()));
            let labels: Vec<_> = self.by.iter().filter_map(label).collect();
            let value = match json::member(row, column).filter(|_| seen.insert(labels.clone()))? {
                "true" => 1.0,
                "false" => 0.0,
                number => number.parse().ok()?,
            };
            Some(Gauge { labels, value })
        };
        table.rows.iter().map(|(_, row)| &**row).filter_map(gauge).collect()
    }
}

pub struct Display(Arc<Mutex<Gathered>>);

struct Gathered {
    plan: Arc<Plan>,
    has_dashboard: bool,
    collectors: Vec<(usize, Box<dyn Collector>)>,
    /// `None` if no history is kept.
    density: Option<Density>,
    firing_ports: Vec<Wire>,
    result_ports: Vec<Wire>,
    results: Results,
    /// The events and the bytes of all results of the stretch.
    result_size: (usize, usize),
}

impl Gathered {
    fn begin(&mut self, plan: Arc<Plan>, mut inherited: impl FnMut(usize) -> Option<Box<dyn Collector>>) {
        let collector = |(index, node): (usize, &crate::plan::PlanNode)| match &node.behaviour {
            Behaviour::Sink(sink) if self.has_dashboard => {
                Some((index, inherited(index).or_else(|| sink.collector())?))
            }
            _ => None,
        };
        self.collectors = plan.nodes.iter().enumerate().filter_map(collector).collect();
        self.firing_ports = firing_ports(&plan);
        self.result_ports = result_ports(&plan);
        self.plan = plan;
    }

    fn see(&mut self, step: &Step) {
        for (node, collector) in self.collectors.iter_mut().filter(|(node, _)| step.outcome(*node).is_some()) {
            let inputs = self.plan.nodes[*node].inputs.iter().map(|input| step.events_on(input)).enumerate();
            inputs
                .filter(|(_, events)| !events.is_empty())
                .for_each(|(input, events)| collector.collect(input, &events));
        }
        let Some(density) = &mut self.density else { return };
        let sources = step.outcomes().map(|(node, _)| node).filter(|node| self.plan.nodes[*node].source().is_some());
        for batch in sources.filter_map(|node| step.batch(Wire { node, port: 0 })) {
            density.add(batch.keys(), |bucket| &mut bucket.events);
        }
        for batch in self.firing_ports.iter().filter_map(|wire| step.batch(*wire)) {
            density.add(batch.keys(), |bucket| &mut bucket.firings);
        }
        for (wire, batch) in self.result_ports.iter().filter_map(|wire| Some((*wire, step.batch(*wire)?))) {
            self.result_size.0 += batch.len();
            if self.result_size.0 > MOST_RESULTS || self.result_size.1 > MOST_RESULT_BYTES {
                return self.results.clear();
            }
            // They are encoded now, since a batch would pin the input that it came from.
            if let Ok(Ok(bytes)) = guarded(|| Ok(postcard::to_stdvec(&KeptBatch(batch.clone())))) {
                self.result_size.1 += bytes.len();
                self.results.push((self.plan.name_of(wire).to_string(), bytes));
            }
        }
    }
}

impl Display {
    pub fn new(plan: Arc<Plan>, has_dashboard: bool, has_timeline: bool) -> Display {
        let density = has_timeline.then(|| Density::with_at_most(BUCKETS_PER_STRETCH));
        let mut gathered = Gathered {
            plan: plan.clone(),
            has_dashboard,
            collectors: Vec::new(),
            density,
            firing_ports: Vec::new(),
            result_ports: Vec::new(),
            results: Vec::new(),
            result_size: (0, 0),
        };
        gathered.begin(plan, |_| None);
        Display(Arc::new(Mutex::new(gathered)))
    }

    pub fn onlooker(&self) -> Option<Onlooker> {
        let gathered = self.0.clone();
        let is_wanted =
            matches!(&*lock(&self.0), Gathered { has_dashboard: true, .. } | Gathered { density: Some(_), .. });
        is_wanted.then(|| Arc::new(move |step: &Step| lock(&gathered).see(step)) as Onlooker)
    }

    /// Goes over to an edited pipeline. The charts and tables that the edit leaves as they were keep what they show.
    pub fn follow(&self, plan: Arc<Plan>, edit: &Edit) {
        let gathered = &mut *lock(&self.0);
        let old = gathered.plan.clone();
        let mut collectors = std::mem::take(&mut gathered.collectors);
        gathered.begin(plan.clone(), |index| {
            let before = old.index_of(edit.carried.nodes[index].predecessor.as_ref()?)?;
            let at = collectors.iter().position(|(node, _)| *node == before)?;
            let is_same = old.nodes[before].meaning == plan.nodes[index].meaning
                && keeps_its_fields(&old.nodes[before], &plan.nodes[index]);
            is_same.then(|| collectors.swap_remove(at).1)
        });
    }

    /// The counts and the results since the last call.
    pub fn take_stretch(&self) -> (Vec<Bucket>, Results) {
        let gathered = &mut *lock(&self.0);
        let density = gathered.density.replace(Density::with_at_most(BUCKETS_PER_STRETCH));
        gathered.result_size = (0, 0);
        (density.unwrap_or_default().timeline(std::iter::empty()).buckets, std::mem::take(&mut gathered.results))
    }

    pub fn exhibits(&self, run: &Run) -> Vec<Exhibit> {
        let Gathered { plan, collectors, .. } = &*lock(&self.0);
        let of_sink = |(node, collector): &(usize, Box<dyn Collector>)| {
            let node = &plan.nodes[*node];
            let by = &node.settings["by"];
            let names =
                by.as_array().map_or(std::slice::from_ref(by), Vec::as_slice).iter().filter_map(|name| name.as_str());
            Exhibit { node: node.id.clone(), item: collector.exhibit(), by: names.map(str::to_owned).collect() }
        };
        let states = shown_state(plan, run).into_iter().map(|(node, item)| Exhibit { node, item, by: Vec::new() });
        states.chain(collectors.iter().map(of_sink)).collect()
    }
}
