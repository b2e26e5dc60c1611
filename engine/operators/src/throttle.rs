//! The `throttle` kind.

use std::{collections::VecDeque, num::NonZeroU64};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use weir_core::{
    event::{Batch, EventRef, GroupKeys, Micros, Moment, Record, Value},
    fault::RunError,
};
use weir_node::{
    Arrival, Behaviour, Build, Category, Cause, Grouping, Happening, Inputs, Kind, MAIN, Operator, Output, Port,
    Profile, StateTable, Takes, prefetch_keys,
    setting::{Duration, Extent, FieldName},
    state::ExpiringTable,
    state::{self, Tables},
};

use super::keys::by_text;

const REST: &str = "rest";

/// Limits how often events pass: the first or last of each period, or all of them at its end.
///
/// The events that don't pass leave by the port `rest`.
#[derive(Deserialize, JsonSchema)]
pub struct Throttle {
    /// The period: a duration, aligned to the epoch, or a count per key such as `100 events`.
    every: Extent,
    /// Which events of a period pass.
    #[serde(default)]
    keep: Keep,
    /// How many of the first or last events pass. By default one.
    limit: Option<NonZeroU64>,
    /// The fields whose values make a key. Each key is limited on its own.
    #[serde(default)]
    by: Vec<FieldName>,
    /// Ends a key's unfinished count after this much silence.
    ttl: Option<Duration>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Keep {
    /// The first, as soon as they come.
    #[default]
    First,
    /// The last, when the period ends.
    Last,
    /// Every one, when the period ends.
    All,
}

impl Keep {
    fn name(self) -> &'static str {
        match self {
            Keep::First => "first",
            Keep::Last => "last",
            Keep::All => "all",
        }
    }
}

impl Kind for Throttle {
    const NAME: &'static str = "throttle";
    const CATEGORY: Category = Category::Operator;
    const ICON: &'static str = "gauge";
    const PURPOSE: weir_node::Purpose = weir_node::Purpose::Select;
    const SEARCH_WORDS: &'static str = "rate limit debounce";
    const TAKES: Takes = Takes::One;
    const PORTS: &'static [&'static str] = &[MAIN, REST];
    const EXAMPLE: &'static str = "latest: {kind: throttle, from: events, by: [user], keep: last, every: 10s}\n";

    fn summary(&self) -> String {
        let limit = self.limit.map(|limit| format!(" {limit}")).unwrap_or_default();
        format!("{}{limit} every {}{}", self.keep.name(), self.every, by_text(&self.by))
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        let passed = cx.output_extending(MAIN, &[]);
        let rest = cx.output_extending(REST, &[]);
        let grouping = cx.grouping("by", &self.by, cx.input());
        let limit = match (self.keep, self.limit) {
            (Keep::All, Some(_)) => {
                cx.error("limit", "`limit` does not apply to `keep: all`; it is for `first` and `last`");
                None
            }
            (Keep::All, None) => Some(u64::MAX),
            (_, limit) => Some(limit.map_or(1, NonZeroU64::get)),
        };
        let ttl = match (self.every, self.ttl) {
            (Extent::Events(_), Some(ttl)) => Some(cx.positive("ttl", ttl)?),
            (Extent::Time(_), Some(_)) => {
                cx.error("ttl", "`ttl` does not apply to a period of time; it is for counts");
                return None;
            }
            (Extent::Events(_), None) if !self.by.is_empty() => {
                cx.warning("by", "unfinished counts are remembered for ever, so memory grows with the number of keys")
                    .help("set `ttl` to end a key's count after that much silence".to_owned());
                None
            }
            (_, None) => None,
        };
        let Throttle { every, keep, .. } = self;
        let span = if let Extent::Time(period) = every { Some(period) } else { None };
        cx.state().remembers(span).depends_on("limit", limit).holds_whole_events(keep != Keep::First);
        Some(Behaviour::operator(Throttler { grouping: grouping?, every, keep, limit: limit?, ttl, passed, rest }))
    }
}

struct Throttler {
    grouping: Grouping,
    every: Extent,
    keep: Keep,
    limit: u64,
    ttl: Option<Micros>,
    passed: Port,
    rest: Port,
}

#[derive(Default, Serialize, Deserialize)]
struct State {
    periods: ExpiringTable<Period>,
    held: u64,
}

/// One key's current period.
#[derive(Default, Serialize, Deserialize)]
struct Period {
    seen: u64,
    latest: Micros,
    /// With `keep: first`, the last event that passed.
    passed: Option<EventRef>,
    held: VecDeque<(EventRef, Record)>,
}

impl Throttler {
    fn deadline(&self, latest: Micros) -> Option<Moment> {
        match self.every {
            Extent::Time(period) => Some(Moment::end_of(latest - latest.rem_euclid(period) + period - 1)),
            Extent::Events(_) => self.ttl.map(|ttl| Moment::due(latest + ttl)),
        }
    }

    /// Passes what a period held, and gives the number.
    fn release(&self, period: &mut Period, out: &mut Output<'_>) -> u64 {
        let count = period.held.len() as u64;
        for (event, record) in period.held.drain(..) {
            out.release(&self.passed, record, []).ranked_by(event).because(|| vec![Cause::Event(event)]);
        }
        count
    }

    fn note_dropped(&self, key: &[u8], event: EventRef, out: &mut Output<'_>) {
        out.note(Happening::Dropped, || {
            let keep = self.keep.name();
            let group = self.grouping.describe_key(key);
            (
                vec![event],
                format!("throttled: not among the {keep} {}{group} in its period of {}", self.limit, self.every),
            )
        });
    }
}

fn displaced(event: EventRef, by: EventRef) -> Vec<Cause> {
    vec![Cause::Event(event), Cause::Context { event: by, role: "an event that took its place" }]
}

impl state::State for State {
    fn tables(&mut self, tables: &mut Tables<'_>) {
        tables.add("periods", &mut self.periods);
    }

    fn entries(&self) -> u64 {
        self.held.max(self.periods.len())
    }

    fn is_settled(&self) -> bool {
        self.held == 0
    }
}

impl Operator for Throttler {
    type Prepared = (GroupKeys, Batch);
    type State = State;

    fn new_state(&self) -> State {
        State::default()
    }

    fn prepare(&self, inputs: &Inputs) -> Self::Prepared {
        let batch = &inputs.batches()[0];
        (self.grouping.keys(batch), batch.clone())
    }

    fn profile(&self) -> Profile {
        Profile::by(&self.grouping)
    }

    #[inline]
    fn prefetch(&self, state: &mut Self::State, prepared: &Self::Prepared, events: &mut [Arrival]) {
        prefetch_keys(&state.periods, prepared, events);
    }

    fn event(
        &self,
        state: &mut State,
        (keys, batch): &Self::Prepared,
        event: Arrival,
        out: &mut Output<'_>,
    ) -> Result<(), RunError> {
        let key = keys.get(event.row);
        let period = state.periods.entry(key, || (Period::default(), self.deadline(event.time())));
        period.seen += 1;
        period.latest = event.time();
        if self.keep != Keep::First {
            period.held.push_back((event.id, batch.record(event.row)));
            state.held += 1;
            if period.seen > self.limit
                && let Some((oldest, record)) = period.held.pop_front()
            {
                state.held -= 1;
                out.release(&self.rest, record, []).because(|| displaced(oldest, event.id));
                self.note_dropped(key, oldest, out);
            }
        } else if let Some(passed) = period.passed.filter(|_| period.seen > self.limit) {
            out.pass(&self.rest, []).because(|| displaced(event.id, passed));
            self.note_dropped(key, event.id, out);
        } else {
            period.passed = Some(event.id);
            out.pass(&self.passed, []);
        }
        if self.every == Extent::Events(period.seen) {
            state.held -= self.release(period, out);
            period.seen = 0;
            if self.ttl.is_none() {
                state.periods.remove(key);
            }
        }
        Ok(())
    }

    fn next_deadline(&self, state: &State) -> Option<Moment> {
        state.periods.next_deadline()
    }

    fn fire(&self, state: &mut State, moment: Moment, out: &mut Output<'_>) -> Result<(), RunError> {
        let deadline = |period: &Period| self.deadline(period.latest).unwrap_or(moment);
        while let Some((_, mut period)) = state.periods.take_expired(moment, deadline) {
            state.held -= self.release(&mut period, out);
        }
        Ok(())
    }

    fn finish(&self, state: &mut State, _: Micros, out: &mut Output<'_>) -> Result<(), RunError> {
        if matches!(self.every, Extent::Events(_)) {
            let mut held = Vec::new();
            state.periods.drain(|_, period| held.extend(period.held));
            state.held = 0;
            held.sort_by_key(|(event, _)| event.arrival);
            self.release(&mut Period { held: held.into(), ..Period::default() }, out);
        }
        Ok(())
    }

    fn table(&self, state: &State) -> StateTable {
        let rows = state.periods.sorted(|period| {
            let ends = self.deadline(period.latest).map_or(Value::Null, |end| Value::Timestamp(end.time));
            vec![Value::Int(period.seen as i64), Value::Int(period.held.len() as i64), ends]
        });
        self.grouping.state_table(["events", "held", "until"], rows)
    }
}

#[cfg(test)]
mod tests {
    use weir_engine::testing::Case;

    /// When each event on a port came, and when it left.
    fn times(settings: &str, port: &str) -> Vec<(i64, i64)> {
        let events = [(1, "a"), (2, "b"), (3, "a"), (9, "a"), (10, "a"), (35, "b")];
        let lines = events.map(|(ts, k)| format!("{{\"ts\":{ts},\"k\":\"{k}\"}}\n")).concat();
        let nodes = format!("out: {{kind: throttle, from: events, by: k, {settings}}}");
        let rows = Case::new(&nodes).events("events", &lines).timed_rows(port);
        rows.iter().map(|row| (row["ts"].as_i64().unwrap(), row["_time"].as_i64().unwrap())).collect()
    }

    #[test]
    fn periods_of_time() {
        assert_eq!(times("every: 10ms", "out"), [(1, 1), (2, 2), (10, 10), (35, 35)]);
        assert_eq!(times("every: 10ms, limit: 2", "out.rest"), [(9, 9)]);
        assert_eq!(times("every: 10ms, keep: last", "out"), [(2, 9), (9, 9), (10, 19), (35, 39)]);
        assert_eq!(times("every: 10ms, keep: last", "out.rest"), [(1, 3), (3, 9)]);
        assert_eq!(times("every: 10ms, keep: all", "out"), [(1, 9), (2, 9), (3, 9), (9, 9), (10, 19), (35, 39)]);
    }

    #[test]
    fn periods_that_count_lose_nothing_at_the_end() {
        assert_eq!(times("every: 3 events", "out"), [(1, 1), (2, 2), (10, 10)]);
        assert_eq!(times("every: 3 events, keep: last", "out"), [(9, 9), (10, 35), (35, 35)]);
        assert_eq!(
            times("every: 3 events, keep: all, ttl: 20ms", "out"),
            [(1, 9), (3, 9), (9, 9), (2, 22), (10, 30), (35, 35)]
        );
    }
}
