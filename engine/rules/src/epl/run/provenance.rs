//! Which input events lie behind an event, a result or a stored value.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use weir_core::event::{EventRef, Micros};
use weir_node::{Cause, Trail};

use crate::pattern::{Lineage, lineage_causes};

/// Where an event or a result came from.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Provenance {
    pub lineage: Lineage,
    /// What didn't happen, from when and to when.
    pub absences: Vec<(String, Micros, Micros)>,
    /// When it began, if it is an interval.
    pub since: Option<Micros>,
    /// In a run that keeps trails, all its causes, of which the other fields may have only the ends.
    #[serde(skip)]
    pub trail: Option<Trail>,
    /// The events that were only looked at, as by `prev`.
    #[serde(skip)]
    pub context: Vec<Cause>,
}

impl Provenance {
    /// How many events a value in shared state names one by one. More are stored as the stretch that they span,
    /// which the debugger resolves by a replay that keeps trails.
    pub const MOST_LISTED: usize = 16;

    /// Like [`Provenance::add`] for a value that may be built up for ever, and which is no interval.
    pub fn absorb(&mut self, other: &Provenance) {
        self.join_trails(other);
        self.lineage.extend_from_slice(&other.lineage);
        self.lineage.sort_unstable();
        self.lineage.dedup_by(|later, earlier| later.1 <= earlier.1);
        if let (true, [(first, _), .., (_, last)]) = (self.lineage.len() > Provenance::MOST_LISTED, &self.lineage[..]) {
            self.lineage = [(*first, *last)].into();
        }
        let room = Provenance::MOST_LISTED.saturating_sub(self.absences.len());
        let new: Vec<_> =
            other.absences.iter().filter(|one| !self.absences.contains(one)).take(room).cloned().collect();
        self.absences.extend(new);
    }

    pub fn of(event: EventRef, since: Option<Micros>) -> Provenance {
        Provenance { lineage: [(event, event)].into(), absences: Vec::new(), since, trail: None, context: Vec::new() }
    }

    pub fn of_causes(causes: impl IntoIterator<Item = Cause>, since: Option<Micros>) -> Provenance {
        let mut origin = Provenance { since, ..Provenance::default() };
        for cause in causes {
            match cause {
                Cause::Event(event) => origin.lineage.push((event, event)),
                Cause::Group { first, last, .. } | Cause::Among { first, last } => origin.lineage.push((first, last)),
                Cause::Absence { what, from, to } => origin.absences.push((what, from, to)),
                Cause::Context { .. } => origin.context.push(cause),
                Cause::TableRow { .. } | Cause::Trail(_) => {}
            }
        }
        origin
    }

    /// Gives it a trail if the run keeps them. Whatever is made from it then has one too.
    pub fn trailed_if(mut self, keeps_trails: bool) -> Provenance {
        self.trail = keeps_trails.then(|| Trail::of(self.causes()));
        self
    }

    #[inline]
    fn join_trails(&mut self, other: &Provenance) {
        if self.trail.is_some() || other.trail.is_some() {
            self.trail = Some(Trail::of([self.causes(), other.causes()].concat()));
        }
    }

    /// The same with every event of its trail in the lineage, for a matcher that knows nothing of trails.
    pub fn unfolded(&self) -> Provenance {
        Provenance::of_causes(Trail::unfold(&self.causes(), &mut HashSet::new()), self.since)
    }

    pub fn add(&mut self, other: &Provenance) {
        self.join_trails(other);
        self.lineage.extend_from_slice(&other.lineage);
        self.absences.extend_from_slice(&other.absences);
        self.context.extend_from_slice(&other.context);
        self.since = self.since.into_iter().chain(other.since).min();
    }

    pub fn causes(&self) -> Vec<Cause> {
        if let Some(trail) = &self.trail {
            return [Cause::Trail(trail.clone())].into_iter().chain(self.context.iter().cloned()).collect();
        }
        let mut lineage = self.lineage.clone();
        lineage.sort_unstable();
        lineage.dedup();
        let absences = self.absences.iter().cloned().map(|(what, from, to)| Cause::Absence { what, from, to });
        lineage_causes(&lineage).chain(absences).chain(self.context.iter().cloned()).collect()
    }

    /// The input events that a note about it names.
    pub fn events(&self) -> Vec<EventRef> {
        self.lineage.iter().map(|(_, last)| *last).collect()
    }
}
