//! What flows inside the node: events, the rows that statements make of them, and steps of entering and leaving rows.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use weir_core::event::{EventRef, Micros, Value};
use weir_node::Cause;

use crate::pattern::{Lineage, lineage_causes};

/// An event of a stream, or a match.
#[derive(Debug, Serialize, Deserialize)]
pub struct Event {
    pub values: Vec<Value<'static>>,
    pub origin: Provenance,
}

/// Where an event or a result came from.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Provenance {
    pub lineage: Lineage,
    /// What didn't happen, from when and to when.
    pub absences: Vec<(String, Micros, Micros)>,
    /// When it began, if it is an interval.
    pub since: Option<Micros>,
}

impl Provenance {
    pub fn of(event: EventRef, since: Option<Micros>) -> Provenance {
        Provenance { lineage: [(event, event)].into(), absences: Vec::new(), since }
    }

    /// Keeps what contributed, and leaves out what was only context.
    pub fn of_causes(causes: impl IntoIterator<Item = Cause>, since: Option<Micros>) -> Provenance {
        let mut origin = Provenance { since, ..Provenance::default() };
        for cause in causes {
            match cause {
                Cause::Event(event) => origin.lineage.push((event, event)),
                Cause::Group { first, last, .. } => origin.lineage.push((first, last)),
                Cause::Absence { what, from, to } => origin.absences.push((what, from, to)),
                Cause::Context { .. } | Cause::TableRow { .. } => {}
            }
        }
        origin
    }

    pub fn add(&mut self, other: &Provenance) {
        self.lineage.extend_from_slice(&other.lineage);
        self.absences.extend_from_slice(&other.absences);
        self.since = self.since.into_iter().chain(other.since).min();
    }

    pub fn causes(&self) -> Vec<Cause> {
        let mut lineage = self.lineage.clone();
        lineage.sort_unstable();
        lineage.dedup();
        let absences = self.absences.iter().cloned().map(|(what, from, to)| Cause::Absence { what, from, to });
        lineage_causes(&lineage).chain(absences).collect()
    }

    /// The input events that a note about it names.
    pub fn events(&self) -> Vec<EventRef> {
        self.lineage.iter().map(|(_, last)| *last).collect()
    }
}

/// An event as one side of a statement holds it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Item {
    /// Counts the statement's events from 1.
    pub number: u64,
    pub event: Arc<Event>,
    /// The values of its side's `prev` and `prior` calls.
    pub looks: Option<Arc<[Value<'static>]>>,
}

/// Tells a statement's rows apart, and orders them as they entered.
pub type RowId = (u64, u64, u64);

/// One event, or the pair of a join.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Row(pub [Option<Item>; 2]);

impl Row {
    pub fn of(side: usize, item: Item) -> Row {
        let mut row = Row::default();
        row.0[side] = Some(item);
        row
    }

    pub fn id(&self) -> RowId {
        let [left, right] = self.0.each_ref().map(|item| item.as_ref().map_or(0, |item| item.number));
        (left.max(right), left, right)
    }

    pub fn events(&self) -> impl Iterator<Item = &Event> {
        self.0.iter().flatten().map(|item| &*item.event)
    }

    pub fn origin(&self) -> Provenance {
        let mut origin = Provenance::default();
        self.events().for_each(|event| origin.add(&event.origin));
        origin
    }
}

/// What one arrival, one instant's expiries or one batch changes.
#[derive(Debug)]
pub struct Step<T> {
    pub entering: SmallVec<[T; 1]>,
    pub leaving: SmallVec<[T; 1]>,
}

impl<T> Default for Step<T> {
    fn default() -> Self {
        Step { entering: SmallVec::new(), leaving: SmallVec::new() }
    }
}

impl<T> Step<T> {
    pub fn entering(item: T) -> Step<T> {
        Step { entering: [item].into(), leaving: SmallVec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.entering.is_empty() && self.leaving.is_empty()
    }
}

pub type Steps<T> = SmallVec<[Step<T>; 1]>;

/// One result of a statement.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ResultRow {
    pub values: Vec<Value<'static>>,
    /// The values of `order by`.
    pub sort_keys: Vec<Value<'static>>,
    pub origin: Provenance,
    /// When tracing, each event that an aggregate holds, where `origin` has only the stretch that they span.
    #[serde(skip)]
    pub traced: Option<Box<Provenance>>,
}
