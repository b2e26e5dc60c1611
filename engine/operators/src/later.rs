//! The kinds `delay` and `retime`, which hold events until a later time.

use std::collections::VecDeque;

use schemars::JsonSchema;
use serde::Deserialize;
use weir_core::{
    event::{
        Batch, EventRef, Micros, Moment, Record, Type, Value,
        time::{format_duration, format_instant},
    },
    expr::{Evaluated, EventExpr, EventScope},
    fault::RunError,
};
use weir_node::{
    Arrival, Behaviour, Build, Category, Cause, ERRORS, Feedback, Happening, Inputs, Keyed, Kind, LATE, MAIN, Operator,
    Output, Port, Profile, Retiming, StateTable, Takes, TimeField,
    setting::{Duration, Expression},
    state::{self, Queue, Tables},
};

/// Passes each event on some time later, as an event of that time.
///
/// A pipeline may have a loop if it goes through one of these, so that rules can feed themselves.
#[derive(Deserialize, JsonSchema)]
pub struct Delay {
    /// How much later.
    #[serde(rename = "for")]
    length: Duration,
    /// The run fails if events go round a loop more often than this with nothing new from outside.
    #[serde(default = "usual_max_rounds")]
    #[schemars(range(min = 1))]
    max_rounds: u64,
    /// The run fails if it holds more events than this that have been round a loop.
    #[serde(default = "usual_max_events")]
    #[schemars(range(min = 1))]
    max_events: u64,
}

fn usual_max_rounds() -> u64 {
    10_000
}

fn usual_max_events() -> u64 {
    1_000_000
}

impl Kind for Delay {
    const NAME: &'static str = "delay";
    const SEARCH_WORDS: &'static str = "loop cycle feedback wait later";
    const CATEGORY: Category = Category::Operator;
    const ICON: &'static str = "hourglass";
    const TAKES: Takes = Takes::One;
    const MAY_CLOSE_LOOP: bool = true;
    const PORTS: &'static [&'static str] = &[MAIN];
    const EXAMPLE: &'static str = "reminder: {kind: delay, from: events, for: 5s}\n";

    fn summary(&self) -> String {
        format!("{} later", self.length)
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        let port = cx.output_extending(MAIN, &[]);
        let delay = cx.positive("for", self.length)?;
        cx.feeds_back(Feedback { delay, most_rounds: self.max_rounds });
        cx.takes_time_from(TimeField::None);
        cx.state().remembers(Some(delay)).holds_whole_events(true).ignores(&["max_rounds", "max_events"]);
        Some(Behaviour::operator(Holding { until: Until::Delay(self), port }))
    }
}

/// Gives events a new time, such as that of a log line inside an envelope.
///
/// Their source then puts them in the order of that time, so only nodes without state may stand between the two.
#[derive(Deserialize, JsonSchema)]
pub struct Retime {
    /// The new time: a timestamp, a time as text, or an epoch number.
    time: Expression,
    /// How far an event may lie behind the newest one. One that lies further behind leaves by `late`. By default a file
    /// is wholly sorted, and a live source waits 5s and passes on what is later still.
    slack: Option<Duration>,
}

impl Kind for Retime {
    const NAME: &'static str = "retime";
    const SEARCH_WORDS: &'static str = "timestamp watermark reorder";
    const CATEGORY: Category = Category::Operator;
    const ICON: &'static str = "clock";
    const TAKES: Takes = Takes::One;
    const PORTS: &'static [&'static str] = &[MAIN, LATE, ERRORS];
    const EXAMPLE: &'static str = "begun: {kind: retime, from: events, time: ts - id % 3 * 1000, slack: 5s}\n";

    fn summary(&self) -> String {
        format!("time from {}", self.time.split_whitespace().collect::<Vec<_>>().join(" "))
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        let [port, late] = [MAIN, LATE].map(|name| cx.output_extending(name, &[]));
        let ast = cx.parse("time", &self.time)?;
        cx.takes_time_from(ast.as_name().map_or(TimeField::Unknown, |name| TimeField::Named(name.to_owned())));
        let mut scope = EventScope::new(cx.input());
        let expr = cx.checked("time", |checker| checker.compile(&ast.cast(Type::Timestamp, false), &mut scope))?;
        if self.slack.is_some_and(|slack| slack.0 < 0) {
            cx.error("slack", "the slack cannot be negative");
        }
        let time = EventExpr { expr, scope };
        cx.retimes(Retiming { time: time.clone(), slack: self.slack.map(|slack| slack.0) });
        cx.state().remembers(Some(0)).holds_whole_events(true);
        Some(Behaviour::operator(Holding { until: Until::Time { time, late: self.slack.map(|_| late) }, port }))
    }
}

enum Until {
    Delay(Delay),
    /// Without a port for late events, they go on with their new time as their own.
    Time {
        time: EventExpr,
        late: Option<Port>,
    },
}

struct Holding {
    until: Until,
    port: Port,
}

struct Prepared {
    events: Batch,
    times: Option<Evaluated>,
}

impl Keyed for Prepared {}

#[derive(Default, serde::Serialize, Deserialize)]
struct State {
    /// Each event with how often it has been round a loop.
    held: Queue<(Record, EventRef, u64)>,
    /// How many of those have been round at all.
    returned: u64,
    /// The latest moments at which events left, each with the fewest rounds of any of them.
    releases: VecDeque<(Moment, u64)>,
}

impl state::State for State {
    fn tables(&mut self, tables: &mut Tables<'_>) {
        tables.add("events", &mut self.held);
    }

    fn entries(&self) -> u64 {
        self.held.len()
    }
}

impl Delay {
    /// How often an event has been round. What comes at the very moment at which events left was made from those.
    fn rounds(&self, state: &mut State, event: Arrival) -> Result<u64, RunError> {
        while state.releases.pop_front_if(|(moment, _)| moment.key() < event.id.key).is_some() {}
        let rounds = state
            .releases
            .front()
            .filter(|(moment, _)| moment.key() == event.id.key)
            .map_or(0, |(_, rounds)| rounds + 1);
        state.returned += u64::from(rounds > 0);
        let (what, setting) = match () {
            _ if rounds > self.max_rounds => {
                (format!("events have gone round this loop {} times", self.max_rounds), "max_rounds")
            }
            _ if state.returned > self.max_events => {
                (format!("more than {} events are going round this loop", self.max_events), "max_events")
            }
            _ => return Ok(rounds),
        };
        Err(RunError::new(format!(
            "{what}, so it may never end; stop them with a `filter` or a `dedup`, or raise `{setting}`"
        )))
    }
}

impl Operator for Holding {
    type Prepared = Prepared;
    type State = State;

    fn profile(&self) -> Profile {
        Profile::default()
    }

    fn new_state(&self) -> State {
        State::default()
    }

    fn prepare(&self, inputs: &Inputs) -> Prepared {
        let events = inputs.batches()[0].clone();
        let times = if let Until::Time { time, .. } = &self.until { Some(time.evaluate(&events)) } else { None };
        Prepared { events, times }
    }

    fn event(
        &self,
        state: &mut State,
        prepared: &Prepared,
        event: Arrival,
        out: &mut Output<'_>,
    ) -> Result<(), RunError> {
        let now = event.time();
        let (time, rounds) = match (&self.until, prepared.times.as_ref().map(|times| times.get(event.row))) {
            (Until::Delay(delay), _) => (now.saturating_add(delay.length.0), delay.rounds(state, event)?),
            (Until::Time { late: Some(late), .. }, Some(Ok(Value::Timestamp(time)))) if time < now => {
                out.pass(late, []).timed(time);
                out.note(Happening::Dropped, || {
                    (
                        vec![event.id],
                        format!("its time {} is {} too late", format_instant(time), format_duration(now - time)),
                    )
                });
                return Ok(());
            }
            (_, Some(Ok(Value::Timestamp(time)))) => (time, 0),
            (_, failed) => {
                out.fail(failed.and_then(Result::err).unwrap_or("its new time is null"));
                return Ok(());
            }
        };
        if time <= now {
            out.pass(&self.port, []).timed(time);
        } else {
            state.held.set(Moment::due(time), (prepared.events.record(event.row), event.id, rounds));
        }
        Ok(())
    }

    fn next_deadline(&self, state: &State) -> Option<Moment> {
        state.held.next()
    }

    fn fire(&self, state: &mut State, moment: Moment, out: &mut Output<'_>) -> Result<(), RunError> {
        let mut fewest = u64::MAX;
        while let Some((record, id, rounds)) = state.held.pop(moment) {
            fewest = fewest.min(rounds);
            state.returned -= u64::from(rounds > 0);
            out.release(&self.port, record, []).because(|| vec![Cause::Event(id)]);
        }
        if let Until::Delay(delay) = &self.until {
            // What is made from released events comes back within the step, which is shorter than the delay.
            while state.releases.pop_front_if(|(earlier, _)| earlier.time <= moment.time - delay.length.0).is_some() {}
            state.releases.push_back((moment, fewest));
        }
        Ok(())
    }

    fn table(&self, state: &State) -> StateTable {
        let next: Option<Micros> = state.held.next().map(|moment| moment.time);
        let rows = next.map(|time| vec![Value::Int(state.held.len() as i64), Value::Timestamp(time)]);
        StateTable {
            columns: vec!["events held".to_owned(), "the next leaves at".to_owned()],
            rows: rows.into_iter().collect(),
        }
    }
}
