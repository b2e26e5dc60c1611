//! The `output` clause: holds rows back, and says when to let them go.

use serde::{Deserialize, Serialize};
use weir_core::event::{GroupKey, KeyMap, Micros, Value};
use weir_node::state::{Table, Tables};

use super::{
    row::{ResultRow, RowRef},
    select::Groups,
    stored::since_version3,
    turn::{Inputs, Turn},
    window::next_on_grid,
};
use crate::epl::{
    plan::{Aggregation, Period, Rate, When},
    syntax::OutputMode,
};

#[derive(Default, Serialize, Deserialize)]
pub struct RateState {
    /// A time on the grid, once a step has started it.
    anchor: Option<Micros>,
    /// When the period ends. There is none while periods are known to give nothing.
    pub due: Option<Micros>,
    /// How many rows have entered and left in this period.
    counts: [u64; 2],
    held: Vec<Option<ResultRow>>,
    /// The groups that had a row in this period; under `last`, with its place in `held`.
    seen: KeyMap<usize>,
    /// For a grouped `first`, when each group last gave a row, and its counts since.
    gates: Table<(Micros, [u64; 2])>,
    #[serde(deserialize_with = "since_version3")]
    history: History,
}

/// What `output after` and `output when` go by.
#[derive(Default, Serialize, Deserialize)]
struct History {
    started_at: Micros,
    /// How many rows have entered and left since then.
    totals: [u64; 2],
    last_output: Option<Micros>,
}

/// A row or a group that a step touched.
pub struct Touch {
    pub key: GroupKey,
    /// How many rows entered and left.
    pub counts: [u64; 2],
    /// `None` if `having` refused it, or if it failed.
    pub outcome: Option<ResultRow>,
}

/// Adds to some counts, and says whether either has reached `limit`. Both then start again.
fn reaches(counts: &mut [u64; 2], added: [u64; 2], limit: u64) -> bool {
    *counts = [counts[0] + added[0], counts[1] + added[1]];
    let is_reached = counts.iter().any(|count| *count >= limit);
    if is_reached {
        *counts = [0, 0];
    }
    is_reached
}

impl Rate {
    /// Whether the rows that steps give matter, or only the state when a period ends.
    pub fn wants_rows(&self, shape: Aggregation) -> bool {
        !matches!((self.mode, shape), (OutputMode::Snapshot, _) | (OutputMode::All, Aggregation::PerGroup))
    }
}

impl RateState {
    pub fn len(&self) -> usize {
        self.held.len()
    }

    pub fn declare_tables(&mut self, tables: &mut Tables<'_>) {
        tables.add("first outputs", &mut self.gates);
    }

    pub fn forget_held(&mut self) {
        self.held.clear();
        self.seen = KeyMap::default();
    }

    /// Whether this period has had no row.
    pub fn is_blank(&self) -> bool {
        self.held.is_empty() && self.seen.is_empty()
    }

    /// Makes sure that the period which is under way just after `time` ends, if periods of time have begun.
    #[inline]
    pub fn resume(&mut self, rate: &Rate, time: Micros) {
        match (self.due, self.anchor, &rate.every) {
            (None, Some(anchor), Period::Time(period)) => self.due = Some(next_on_grid(anchor, *period, time)),
            (None, _, Period::At(calendar)) => self.due = calendar.next_after(time),
            _ => {}
        }
    }

    pub fn start(&mut self, rate: &Rate, now: Micros) {
        self.history.started_at = now;
        self.resume(rate, now);
    }

    /// Whether `output after` still holds back everything.
    pub fn is_delayed(&self, rate: &Rate, now: Micros) -> bool {
        match rate.delay {
            Some(Period::Time(delay)) => now.saturating_sub(self.history.started_at) < delay,
            Some(Period::Events(count)) => self.history.totals[0] <= count,
            _ => false,
        }
    }

    /// The values of [`crate::epl::plan::OUTPUT_FACTS`].
    fn facts(&self) -> Vec<Value<'static>> {
        let counts = self.counts.into_iter().chain(self.history.totals).map(|count| Value::Int(count as i64));
        counts.chain([self.history.last_output.map(|time| time.div_euclid(1000)).into()]).collect()
    }

    pub fn holds(&self, when: &When, turn: &mut Turn<'_, '_>) -> bool {
        let facts = self.facts();
        let inputs = Inputs { columns: &facts, ..turn.inputs(RowRef::default()) };
        when.condition.as_ref().is_none_or(|condition| turn.holds(condition, &inputs))
    }

    /// Does what follows the output of a `when`.
    pub fn conclude(&mut self, when: &When, turn: &mut Turn<'_, '_>) {
        let facts = self.facts();
        if let Err(reason) = turn.assign(&when.then, &Inputs { columns: &facts, ..turn.inputs(RowRef::default()) }) {
            turn.fail(RowRef::default(), &reason);
        }
        self.counts = [0, 0];
        self.history.last_output = Some(turn.now);
    }

    fn await_varying(&mut self, rate: &Rate, turn: &mut Turn<'_, '_>) {
        if let (None, Period::Varying(length)) = (self.due, &rate.every) {
            self.due = turn.length(length).filter(|length| *length > 0).map(|length| turn.now.saturating_add(length));
        }
    }

    /// Takes in a step, and says whether the period has ended with it. The rows that pass at once go to `passing`.
    pub fn step(
        &mut self,
        rate: &Rate,
        touches: &mut Vec<Touch>,
        counts: [u64; 2],
        passing: &mut Vec<ResultRow>,
        turn: &mut Turn<'_, '_>,
    ) -> bool {
        let select = &turn.statement.select;
        let is_grouped = !select.group_by.is_empty();
        self.history.totals = [self.history.totals[0] + counts[0], self.history.totals[1] + counts[1]];
        if self.is_delayed(rate, turn.now) {
            touches.clear();
            return false;
        }
        if rate.mode == OutputMode::Last && select.shape == Aggregation::PerGroup {
            // A group's latest row no longer stands once `having` refuses the group.
            let refused = touches.iter().filter(|touch| touch.outcome.is_none());
            refused.filter_map(|touch| self.seen.get(touch.key.bytes())).for_each(|place| self.held[*place] = None);
        }
        let mut rows = touches.drain(..).filter_map(|Touch { key, counts, outcome }| Some((key, counts, outcome?)));
        match rate.mode {
            OutputMode::First if is_grouped && !matches!(rate.every, Period::Time(_) | Period::Events(_)) => {
                let new =
                    rows.filter(|(key, ..)| std::mem::replace(self.seen.get_or_insert_with(key.bytes(), || 0), 1) == 0);
                passing.extend(new.map(|(.., outcome)| outcome));
            }
            OutputMode::First if is_grouped => {
                let open = rows.filter(|(key, counts, _)| self.opens_gate(&rate.every, key, *counts, turn.now));
                passing.extend(open.map(|(.., outcome)| outcome));
                return false;
            }
            OutputMode::First if self.seen.is_empty() => {
                // A period doesn't begin to count before its first row.
                let Some((key, _, outcome)) = rows.next() else { return false };
                self.seen.insert(key.bytes(), 0);
                passing.push(outcome);
                passing.extend(rows.map(|(.., outcome)| outcome));
            }
            OutputMode::First | OutputMode::Snapshot => {}
            OutputMode::Last => rows.for_each(|(key, _, outcome)| {
                let place = *self.seen.get_or_insert_with(key.bytes(), || self.held.len());
                match self.held.get_mut(place) {
                    // What leaves an aggregate in a period is the value that it had before that period.
                    Some(Some(_))
                        if outcome.is_leaving && matches!(select.shape, Aggregation::Total | Aggregation::PerGroup) => {
                    }
                    Some(earlier) => *earlier = Some(outcome),
                    None => self.held.push(Some(outcome)),
                }
            }),
            OutputMode::Plain | OutputMode::All => rows.for_each(|(key, _, outcome)| {
                self.seen.insert(key.bytes(), 0);
                self.held.push(Some(outcome));
            }),
        }
        if let Period::Events(limit) = rate.every {
            return reaches(&mut self.counts, counts, limit);
        }
        self.counts = [self.counts[0] + counts[0], self.counts[1] + counts[1]];
        self.anchor.get_or_insert(turn.now);
        self.resume(rate, turn.now);
        self.await_varying(rate, turn);
        matches!(&rate.every, Period::When(when) if self.holds(when, turn))
    }

    fn opens_gate(&mut self, every: &Period, key: &GroupKey, added: [u64; 2], now: Micros) -> bool {
        let is_open = self.gates.get_mut(key.bytes()).is_none_or(|(last, counts)| match every {
            Period::Time(period) => now.saturating_sub(*last) >= *period,
            Period::Events(limit) => reaches(counts, added, *limit),
            _ => true,
        });
        if is_open {
            self.gates.insert(key.bytes(), (now, [0, 0]));
        }
        is_open
    }

    /// Whether a period ends now. If so the next is set, unless the input has ended.
    pub fn is_due(&mut self, rate: &Rate, turn: &mut Turn<'_, '_>) -> bool {
        let Some(due) = self.due.take_if(|due| *due <= turn.now) else { return false };
        match rate.every {
            _ if turn.out.input_has_ended() => {}
            Period::Time(period) => self.due = due.checked_add(period),
            _ => {
                self.resume(rate, due);
                self.await_varying(rate, turn);
            }
        }
        true
    }

    /// The rows that the end of a period lets go, in any mode but `snapshot`.
    pub fn release(&mut self, rate: &Rate, groups: &mut Groups, turn: &mut Turn<'_, '_>) -> Vec<ResultRow> {
        let select = &turn.statement.select;
        let mut held: Vec<ResultRow> = self.held.drain(..).flatten().collect();
        let seen = std::mem::take(&mut self.seen);
        // `output after` alone only passes rows on.
        let is_silent = matches!(rate.every, Period::When(When { condition: None, .. }));
        match (rate.mode, select.shape) {
            (OutputMode::First, _) => {}
            (OutputMode::Last, Aggregation::Total) if !select.gives_leaving => {
                held = groups.outcome(&GroupKey::default(), RowRef::default(), turn).into_iter().collect();
            }
            (_, Aggregation::Total) if held.is_empty() && !is_silent => {
                held.extend(groups.outcome(&GroupKey::default(), RowRef::default(), turn))
            }
            // Esper repeats a quiet group's last event only among the rows that enter.
            (OutputMode::All, Aggregation::PerEvent) if !select.gives_entering => {}
            (OutputMode::All, _) if !select.group_by.is_empty() => {
                let quiet = groups.listed(false).into_iter().filter(|(key, _)| seen.get(key.bytes()).is_none());
                held.extend(quiet.filter_map(|(key, row)| groups.outcome(&key, row.borrowed(), turn)));
            }
            _ => {}
        }
        held
    }
}
