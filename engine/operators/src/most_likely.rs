//! The `most_likely` node.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use weir_core::{
    chance::format_probability,
    event::{Batch, EventRef, GroupKeys, Micros, Moment, Record, Schema, Timing, Value},
    fault::RunError,
};
use weir_node::{
    Arrival, Behaviour, Build, Category, Cause, Grouping, Happening, Inputs, Kind, MAIN, Operator, Output, Port,
    Profile, StateTable, Takes,
    setting::{Duration, FieldName},
    state::Table,
    state::{self, Tables},
};

use super::keys::by_text;

/// Keeps only the most probable event of each key and period.
///
/// The event comes out when its period ends, with the probability that it had. Of equally probable ones, the first wins.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MostLikely {
    /// The fields whose values make a key. Each key has its own winner.
    #[serde(default)]
    by: Vec<FieldName>,
    /// How long a period is. Periods are aligned as tumbling windows are. By default, each instant is one.
    period: Option<Duration>,
}

impl Kind for MostLikely {
    const NAME: &'static str = "most_likely";
    const CATEGORY: Category = Category::Operator;
    const ICON: &'static str = "medal";
    const PURPOSE: weir_node::Purpose = weir_node::Purpose::Select;
    const SEARCH_WORDS: &'static str = "probability";
    const TAKES: Takes = Takes::One;
    const TAKES_UNCERTAIN: bool = true;
    const PORTS: &'static [&'static str] = &[MAIN];
    const EXAMPLE: &'static str = "\
guesses: {kind: file, path: events.jsonl, time: ts, probability: 'coalesce(amount, 0) / 1000'}
paid:
  kind: pattern
  from: guesses
  type_field: type
  by: [user]
  pattern: every a=Order -> b=Payment
  within: 1m
  emit: {user: user, order: a.id, payment: b.id}
best: {kind: most_likely, from: paid, by: [user], period: 1m}
";

    fn summary(&self) -> String {
        let period = self.period.map_or("instant".to_owned(), |period| period.to_string());
        format!("one per {period}{}", by_text(&self.by))
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        let mut schema = Schema::clone(cx.input());
        if cx.timing() != Timing::Exact {
            schema.uncertainty.timing = Timing::Unknown;
        }
        let port = cx.output_passing(MAIN, schema);
        let grouping = cx.grouping("by", &self.by, cx.input());
        let period = self.period.map_or(Some(1), |period| cx.positive("period", period))?;
        cx.state().remembers(Some(period)).holds_whole_events(true).withholds_results(true);
        Some(Behaviour::operator(Choosing { grouping: grouping?, period, port }))
    }
}

struct Choosing {
    grouping: Grouping,
    period: Micros,
    port: Port,
}

#[derive(Default, Serialize, Deserialize)]
struct State {
    due: Option<Moment>,
    leaders: Table<Leader>,
}

#[derive(Serialize, Deserialize)]
struct Leader {
    id: EventRef,
    probability: f64,
    record: Record,
}

impl state::State for State {
    fn tables(&mut self, tables: &mut Tables<'_>) {
        tables.add("leaders", &mut self.leaders);
    }

    fn entries(&self) -> u64 {
        self.leaders.len()
    }
}

impl Operator for Choosing {
    type Prepared = (GroupKeys, Batch);
    type State = State;

    fn new_state(&self) -> State {
        State::default()
    }

    fn prepare(&self, inputs: &Inputs) -> (GroupKeys, Batch) {
        (self.grouping.keys(&inputs.batches()[0]), inputs.batches()[0].clone())
    }

    fn profile(&self) -> Profile {
        Profile::by(&self.grouping)
    }

    fn event(
        &self,
        state: &mut State,
        (keys, batch): &(GroupKeys, Batch),
        event: Arrival,
        out: &mut Output<'_>,
    ) -> Result<(), RunError> {
        let key = keys.get(event.row);
        let probability = batch.chance(event.row).probability();
        let time = event.time();
        state.due = Some(Moment::end_of((time - time.rem_euclid(self.period)).saturating_add(self.period - 1)));
        let challenger = || Leader { id: event.id, probability, record: batch.record(event.row) };
        let Some(leader) = state.leaders.get_mut(key) else {
            state.leaders.insert(key, challenger());
            return Ok(());
        };
        let loser =
            if probability > leader.probability { std::mem::replace(leader, challenger()).id } else { event.id };
        out.note(Happening::Dropped, || {
            (
                vec![loser],
                format!("another event of its period has the probability {}", format_probability(leader.probability)),
            )
        });
        Ok(())
    }

    fn next_deadline(&self, state: &State) -> Option<Moment> {
        state.due
    }

    fn fire(&self, state: &mut State, _: Moment, out: &mut Output<'_>) -> Result<(), RunError> {
        state.due = None;
        if out.outages().misses_events_since(out.time() - (self.period - 1)) {
            // The winner may be among the events that were missed.
            state.leaders.drain(|_, _| {});
        }
        state.leaders.drain(|_, Leader { id, record, .. }| {
            out.release(&self.port, record, []).ranked_by(id).because(|| vec![Cause::Event(id)]);
        });
        Ok(())
    }

    fn table(&self, state: &State) -> StateTable {
        let cells = |leader: &Leader| vec![Value::Timestamp(leader.id.key.time), leader.probability.into()];
        self.grouping.state_table(["time", "probability"], state.leaders.sorted(cells))
    }
}
