//! Moves all of a partition's partial matches on by one row.
//!
//! They run side by side in the order that backtracking would try them. Two at one place with equal memories have
//! the same future, so only the preferred one is kept; that is why ambiguous patterns don't blow up.

use super::{
    automaton::{Place, PlaceId},
    followers,
    memory::{Memory, Trial},
    partition::{Attempt, Partition, Rows, Runs, Stage, Trails},
    rule::{Rule, Skip},
    syntax::Variable,
};

/// Buffers that are reused from row to row, and mean nothing in between.
#[derive(Debug, Default)]
pub(super) struct Scratch {
    /// Grows with every row, and with every group of attempts that may stand for one another.
    clock: u64,
    attempts: Vec<Attempt>,
    /// By variable: the clock when its condition was last worked out for a row, and the result.
    verdicts: Vec<(u64, bool)>,
    /// By place: the group that last reached it, and which attempt did so first, unless that is in `memories`.
    visits: Vec<(u64, Option<usize>)>,
    /// Digests of the group, place and memory of attempts that met at a place.
    memories: foldhash::HashSet<u128>,
    bytes: Vec<u8>,
    open_places: Vec<PlaceId>,
    pub trail_places: Vec<u32>,
}

/// What one row did, beyond changing the attempts.
#[derive(Default)]
pub(super) struct Stepped {
    pub has_whole: bool,
    /// Why a condition could not be worked out. It then counts as false.
    pub failure: Option<String>,
    /// When tracing, the first row of each attempt that took this row, and as what.
    pub takers: Vec<(u64, Variable)>,
}

struct Step<'a> {
    rule: &'a Rule,
    rows: &'a Rows,
    trails: &'a mut Trails,
    scratch: &'a mut Scratch,
    row: u64,
    row_clock: u64,
    is_tracing: bool,
    /// The best whole match that begins where the attempts being moved do.
    best: Option<Attempt>,
    stepped: Stepped,
}

impl Rule {
    /// Whether a new attempt begins on the next row, beside these.
    #[inline]
    pub(super) fn begins_another(&self, attempts: &[Attempt]) -> bool {
        !self.tries_starts_in_turn || attempts.is_empty()
    }

    /// An attempt that is about to be offered its first row. It has no memory yet.
    #[inline]
    pub(super) fn attempt_from(&self, row: u64) -> Attempt {
        Attempt { stage: Stage::At(self.automaton.start_at(row)), ..Attempt::new(row, None) }
    }
}

/// Offers the newest of the partition's offered rows to its attempts, and to a new one.
#[inline]
pub(super) fn advance(rule: &Rule, partition: &mut Partition, scratch: &mut Scratch, is_tracing: bool) -> Stepped {
    let Partition { rows, attempts, trails, .. } = partition;
    let row = rows.offered() - 1;
    if rule.begins_another(attempts) {
        attempts.push_mut(rule.attempt_from(row)).memory = Memory::new(rule);
        if rule.policy.is_sql() && rule.automaton.place(rule.automaton.start_at(row)).is_end {
            attempts.push(Attempt { stage: Stage::Whole(row), ..Attempt::new(row, None) });
        }
    }
    let stepped = take_row(rule, (rows, row), attempts, trails, scratch, is_tracing);
    if rule.gathers_followers {
        followers::gather(attempts, &mut scratch.attempts);
    }
    stepped
}

#[inline]
fn take_row(
    rule: &Rule,
    (rows, row): (&Rows, u64),
    attempts: &mut Vec<Attempt>,
    trails: &mut Trails,
    scratch: &mut Scratch,
    is_tracing: bool,
) -> Stepped {
    scratch.begin_row(rule);
    let row_clock = scratch.clock;
    let mut step =
        Step { rule, rows, trails, scratch, row, row_clock, is_tracing, best: None, stepped: Stepped::default() };
    step.move_all(attempts);
    attempts.clear();
    attempts.append(&mut step.scratch.attempts);
    step.stepped
}

/// Which variable took which of an attempt's rows. If its trail is lost, its rows are matched again.
#[inline]
pub(super) fn runs_of(rule: &Rule, attempt: &Attempt, rows: &Rows, trails: &Trails) -> Runs {
    let end = attempt.end().unwrap_or(rows.offered());
    if attempt.trail.is_lost() { retrace(rule, attempt, rows, end) } else { trails.runs(attempt.trail, end) }
}

#[cold]
fn retrace(rule: &Rule, attempt: &Attempt, rows: &Rows, end: u64) -> Runs {
    let mut attempts = vec![Attempt { memory: Memory::new(rule), ..rule.attempt_from(attempt.start) }];
    let mut trails = Trails::default();
    let mut scratch = Scratch::default();
    for row in attempt.start..end {
        take_row(rule, (rows, row), &mut attempts, &mut trails, &mut scratch, false);
    }
    // Only a condition that an edit has changed can lead elsewhere.
    let again = attempts.iter().find(|again| again.is_at_the_point_of(attempt));
    trails.runs(again.unwrap_or(&Attempt::new(attempt.start, None)).trail, end)
}

impl Scratch {
    #[inline]
    fn begin_row(&mut self, rule: &Rule) {
        if self.visits.is_empty() {
            self.visits.resize(rule.automaton.places.len(), (0, None));
            self.verdicts.resize(rule.conditions.len(), (0, false));
        }
        self.clock += 1;
        if !self.memories.is_empty() {
            self.memories.clear();
        }
    }

    /// Whether no attempt of the current group has reached this place with this memory. One that is new must be pushed.
    #[inline]
    fn is_new(&mut self, place: PlaceId, memory: Option<&Memory>) -> bool {
        let visit = &mut self.visits[place as usize];
        if visit.0 != self.clock {
            *visit = (self.clock, Some(self.attempts.len()));
            return true;
        }
        let Some(memory) = memory else { return false };
        let first = visit.1.take().and_then(|first| self.attempts[first].memory.as_deref());
        let mut remember = |memory: &Memory| {
            self.bytes.clear();
            postcard::to_io(&(self.clock, place, memory), &mut self.bytes).expect("a memory can be saved");
            self.memories.insert(xxhash_rust::xxh3::xxh3_128(&self.bytes))
        };
        first.map(&mut remember);
        remember(memory)
    }
}

impl Step<'_> {
    #[inline]
    fn move_all(&mut self, attempts: &mut [Attempt]) {
        let policy = &self.rule.policy;
        // Under SQL a whole match can only give way to a longer one, so what begins inside it is lost already.
        let drops_overlaps = policy.is_sql() && policy.skip == Skip::PastLastRow;
        let mut start = u64::MAX;
        let mut first_alive = 0;
        for attempt in attempts {
            if attempt.start != start {
                start = attempt.start;
                if let Some(end) = self.keep_best().filter(|_| drops_overlaps) {
                    first_alive = end;
                }
                self.scratch.clock += u64::from(!self.rule.earlier_stands_for_later);
            }
            match attempt.stage {
                _ if start < first_alive => {}
                Stage::Whole(_) => self.offer_whole(std::mem::replace(attempt, Attempt::new(start, None))),
                // They end with the attempts that they follow, and a match of those overlaps them.
                Stage::Followers(_) => {
                    if self.best.is_none() && self.scratch.attempts.last().is_some_and(|last| last.start == start) {
                        self.scratch.attempts.push(std::mem::replace(attempt, Attempt::new(start, None)));
                    }
                }
                // SQL would never try what it prefers less than a match that it has found.
                Stage::At(_) if policy.is_sql() && self.best.is_some() => {}
                Stage::At(place) => self.move_one(attempt, place),
            }
        }
        self.keep_best();
    }

    /// Gives the end of the match that it kept.
    #[inline]
    fn keep_best(&mut self) -> Option<u64> {
        // Taking from an option copies all of it, even if it is empty.
        self.best.as_ref()?;
        self.scratch.attempts.push_mut(self.best.take()?).end()
    }

    fn offer_whole(&mut self, whole: Attempt) {
        self.stepped.has_whole = true;
        if self.rule.policy.reports_all() {
            self.scratch.attempts.push(whole);
        } else if self.best.as_ref().is_none_or(|best| best.end() < whole.end()) {
            self.best = Some(whole);
        }
    }

    #[inline]
    fn move_one(&mut self, attempt: &mut Attempt, from: PlaceId) {
        let rule = self.rule;
        self.scratch.open_places.clear();
        for id in &rule.automaton.place(from).next {
            let place = rule.automaton.place(*id);
            if self.holds(attempt, place.variable) {
                self.scratch.open_places.push(*id);
                if self.may_end_at(place) && rule.policy.is_sql() {
                    break;
                }
            }
        }
        let count = self.scratch.open_places.len();
        for index in 0..count {
            let memory = if index + 1 == count { attempt.memory.take() } else { attempt.memory.clone() };
            self.take_row(attempt, self.scratch.open_places[index], memory);
        }
    }

    #[inline]
    fn take_row(&mut self, attempt: &Attempt, id: PlaceId, mut memory: Option<Box<Memory>>) {
        let place = self.rule.automaton.place(id);
        let start = attempt.start;
        if self.is_tracing {
            self.stepped.takers.push((start, place.variable));
        }
        let goes_on = !place.next.is_empty();
        if let Some(memory) = memory.as_mut().filter(|_| goes_on) {
            memory.take_row(self.rule, self.rows, place.variable, attempt.start, self.row);
        }
        if goes_on && !self.rule.policy.reports_all() && !self.scratch.is_new(id, memory.as_deref()) {
            return;
        }
        let trail = self.trails.extended(attempt.trail, place, self.row);
        if goes_on {
            self.scratch.attempts.push(Attempt { start, stage: Stage::At(id), trail, memory });
        }
        if self.may_end_at(place) {
            self.offer_whole(Attempt { start, stage: Stage::Whole(self.row + 1), trail, memory: None });
        }
    }

    /// A rule with a `$` looks a row ahead, so it is offered the newest row only when no other will come.
    #[inline]
    fn may_end_at(&self, place: &Place) -> bool {
        place.is_end || (place.is_end_on_last_row && self.row + 1 == self.rows.numbers().end)
    }

    #[inline]
    fn holds(&mut self, attempt: &Attempt, variable: Variable) -> bool {
        let Some(condition) = &self.rule.conditions[variable as usize] else { return true };
        let (clock, verdict) = self.scratch.verdicts[variable as usize];
        if clock == self.row_clock && condition.is_of_row {
            return verdict;
        }
        let trial = Trial { rule: self.rule, rows: self.rows, attempt, variable, row: self.row };
        let verdict = trial.holds(&condition.expr).unwrap_or_else(|reason| {
            self.stepped.failure.get_or_insert_with(|| format!("{}: {reason}", self.rule.pattern.name(variable)));
            false
        });
        self.scratch.verdicts[variable as usize] = (self.row_clock, verdict);
        verdict
    }
}
