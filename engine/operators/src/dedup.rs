//! The `dedup` kind.

use schemars::JsonSchema;
use serde::Deserialize;
use weir_core::{
    event::{
        EventRef, GroupKeys, Micros, Moment, Value,
        time::{format_duration, format_instant},
    },
    expr::Shortfall,
    fault::RunError,
};
use weir_node::{
    Arrival, Behaviour, Build, Category, Cause, Grouping, Happening, Inputs, Kind, MAIN, Operator, Output, Port,
    Profile, StateTable, Takes, TimerUse, prefetch_keys,
    setting::{Duration, FieldName},
    state::ExpiringTable,
};

use super::keys::by_text;

const DUPLICATES: &str = "duplicates";

/// Passes the first event of each key and sets its repeats aside.
///
/// The repeats leave by the port `duplicates`.
#[derive(Deserialize, JsonSchema)]
pub struct Dedup {
    /// The fields that make two events the same. With none, all events are.
    #[serde(default)]
    by: Vec<FieldName>,
    /// How long after a kept event another counts as its repeat. Repeats don't extend it. By default, for ever.
    within: Option<Duration>,
}

impl Kind for Dedup {
    const NAME: &'static str = "dedup";
    const CATEGORY: Category = Category::Operator;
    const ICON: &'static str = "copy-simple";
    const PURPOSE: weir_node::Purpose = weir_node::Purpose::Select;
    const SEARCH_WORDS: &'static str = "duplicate unique once";
    const TAKES: Takes = Takes::One;
    const PORTS: &'static [&'static str] = &[MAIN, DUPLICATES];
    const EXAMPLE: &'static str = "once: {kind: dedup, from: events, by: [user, type], within: 5s}\n";

    fn summary(&self) -> String {
        format!("first{}{}", by_text(&self.by), self.within.map(|time| format!(" within {time}")).unwrap_or_default())
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        let kept = cx.output_extending(MAIN, &[]);
        let duplicates = cx.output_extending(DUPLICATES, &[]);
        let grouping = cx.grouping("by", &self.by, cx.input());
        let within = match self.within {
            Some(within) => Some(cx.positive("within", within)?),
            None if self.by.is_empty() => {
                cx.warning("by", "without `by` or `within`, only the very first event passes")
                    .help("name the fields that make two events the same, as in `by: [id]`".to_owned());
                None
            }
            None => {
                cx.warning("by", "every key is remembered for ever, so memory grows with the number of keys")
                    .help("set `within` to forget a key after that time".to_owned());
                None
            }
        };
        cx.state().remembers(within);
        let are_duplicates_wired = cx.is_wired(DUPLICATES);
        Some(Behaviour::operator(Deduplicator { grouping: grouping?, within, kept, duplicates, are_duplicates_wired }))
    }
}

struct Deduplicator {
    grouping: Grouping,
    within: Option<Micros>,
    kept: Port,
    duplicates: Port,
    are_duplicates_wired: bool,
}

impl Deduplicator {
    fn expiry(&self, kept: &EventRef) -> Option<Micros> {
        self.within.map(|within| kept.key.time + within)
    }
}

impl Operator for Deduplicator {
    type Prepared = GroupKeys;
    /// The event that was kept for each key.
    type State = ExpiringTable<EventRef>;

    fn new_state(&self) -> Self::State {
        ExpiringTable::default()
    }

    fn prepare(&self, inputs: &Inputs) -> GroupKeys {
        self.grouping.keys(&inputs.batches()[0])
    }

    fn profile(&self) -> Profile {
        Profile::by(&self.grouping).with_timers(TimerUse::Expire)
    }

    #[inline]
    fn prefetch(&self, seen: &mut Self::State, prepared: &Self::Prepared, events: &mut [Arrival]) {
        prefetch_keys(seen, prepared, events);
    }

    fn event(
        &self,
        seen: &mut Self::State,
        keys: &GroupKeys,
        event: Arrival,
        out: &mut Output<'_>,
    ) -> Result<(), RunError> {
        let key = keys.get(event.row);
        let kept = *seen.read_entry(key, || (event.id, self.expiry(&event.id).map(Moment::due)));
        if kept == event.id {
            out.pass(&self.kept, []);
            return Ok(());
        }
        if !self.are_duplicates_wired && !out.is_observed() {
            out.count(&self.duplicates);
            return Ok(());
        }
        out.pass(&self.duplicates, []).because(|| {
            vec![Cause::Event(event.id), Cause::Context { event: kept, role: "the event that it repeats" }]
        });
        out.note_shortfall(Happening::Dropped, || {
            let group = self.grouping.describe_key(key);
            let age = event.time() - kept.key.time;
            let first = format_instant(kept.key.time);
            let reason = format!(
                "suppressed as a repeat: the event{group} at {first} was kept, {} earlier",
                format_duration(age)
            );
            let Some(within) = self.within else { return (vec![event.id], reason.into()) };
            let reason = format!("{reason}; {} later it would have passed", format_duration(within - age));
            (vec![event.id], Shortfall::of_number(reason, age as f64, within as f64))
        });
        Ok(())
    }

    fn next_deadline(&self, seen: &Self::State) -> Option<Moment> {
        seen.next_deadline()
    }

    fn fire(&self, seen: &mut Self::State, moment: Moment, _: &mut Output<'_>) -> Result<(), RunError> {
        seen.drop_expired(moment, |_| moment);
        Ok(())
    }

    fn table(&self, seen: &Self::State) -> StateTable {
        let cells = |kept: &EventRef| {
            vec![Value::Timestamp(kept.key.time), self.expiry(kept).map_or(Value::Null, Value::Timestamp)]
        };
        self.grouping.state_table(["kept at", "until"], seen.sorted(cells))
    }
}

#[cfg(test)]
mod tests {
    use weir_engine::testing::Case;

    fn times(settings: &str, port: &str) -> Vec<i64> {
        let events = [(0, "1"), (3, "1"), (4, "null"), (4, "null"), (5, "1"), (9, "1"), (10, "2")];
        let lines = events.map(|(ts, k)| format!("{{\"ts\":{ts},\"k\":{k}}}\n")).concat();
        let case = Case::new(&format!("out: {{kind: dedup, from: events, {settings}}}")).events("events", &lines);
        case.rows(port).iter().map(|row| row["ts"].as_i64().unwrap()).collect()
    }

    #[test]
    fn the_time_runs_from_the_kept_event_and_its_end_is_outside() {
        assert_eq!(times("by: k, within: 5ms", "out"), [0, 4, 5, 10]);
        assert_eq!(times("by: k, within: 5ms", "out.duplicates"), [3, 4, 9]);
    }

    #[test]
    fn either_setting_may_be_left_out() {
        assert_eq!(times("by: k", "out"), [0, 4, 10]);
        assert_eq!(times("within: 4ms", "out"), [0, 4, 9]);
    }
}
