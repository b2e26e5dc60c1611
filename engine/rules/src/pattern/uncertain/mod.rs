//! The `pattern` node on uncertain events: which search suits a pattern, and the operator that runs it.

mod backlog;
mod chain;
mod imprecise;
mod results;
mod stored;

use serde::{Deserialize, Serialize};
use weir_core::{
    event::{EventRef, Micros, Moment, Timing, Value},
    fault::RunError,
};
use weir_node::{
    Arrival, Behaviour, Belief, Build, EXPIRED, Happening, Inputs, Keyed, Keys, Operator, Output, Profile, StateTable,
    state::{self, Tables},
};

use self::{
    backlog::{Backlog, Deferral},
    chain::Chain,
    imprecise::Recent,
};
use super::{
    Candidate, Clock, Found, Listener,
    matcher::{Forks, Search},
    operator::{Offered, PatternOperator, PreparedInput, prefetch_fields, sought_by},
};

pub struct UncertainPattern {
    certain: PatternOperator,
    way: Way,
    belief: Belief,
    /// Expiries are many, and are worked out only if something reads them.
    wants_expired: bool,
}

enum Way {
    Forking,
    Deferring(Deferral),
    Imprecise(Chain),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct State {
    forks: Forks,
    backlog: Backlog,
    recent: Recent,
    /// How many results there have been, which names each one's confidence.
    results: u64,
}

/// The node for inputs that are uncertain, unless it cannot be done.
pub fn build(certain: PatternOperator, belief: Belief, cx: &mut Build<'_>) -> Option<Behaviour> {
    let plan = &certain.plan;
    let wants_expired = cx.is_wired(EXPIRED);
    for (setting, is_set) in [("consume", plan.policy.consumes), ("suppress_overlaps", plan.policy.suppresses_overlaps)]
    {
        if is_set {
            cx.refuse_uncertain(setting, &format!("a pattern with `{setting}`"));
        }
    }
    let has_noise = cx.inputs().iter().any(|input| input.schema.has_noise());
    let way = match cx.timing() {
        Timing::Exact => Deferral::of(plan).filter(|_| !has_noise).map_or(Way::Forking, Way::Deferring),
        Timing::Within(_) if wants_expired => return refuse(cx, "a pattern whose port `expired` is wired"),
        Timing::Within(error) => match Chain::of(plan, error) {
            Ok(chain) => Way::Imprecise(chain),
            Err((message, help)) => {
                cx.error("pattern", message).help(help.to_owned());
                return None;
            }
        },
        Timing::Unknown => return refuse(cx, "a pattern"),
    };
    Some(Behaviour::operator(UncertainPattern { certain, way, belief, wants_expired }))
}

fn refuse(cx: &mut Build<'_>, what: &str) -> Option<Behaviour> {
    cx.refuse_uncertain("from", what);
    None
}

/// Hears nothing, for a search that is only run to be shown.
struct NullListener;

impl Listener for NullListener {
    fn matched(&mut self, _: Found<'_>) {}

    fn expired(&mut self, _: Found<'_>) {}

    fn failed(&mut self, _: Found<'_>, _: &str) {}

    fn is_tracing(&self) -> bool {
        false
    }

    fn note(&mut self, _: Happening, _: Vec<EventRef>, _: String) {}
}

impl UncertainPattern {
    fn search<'a>(&'a self, clock: Clock, listener: &'a mut dyn Listener) -> Search<'a> {
        let mut belief = self.belief;
        if self.wants_expired {
            belief.confidence = 1.0;
        }
        Search {
            plan: &self.certain.plan,
            clock,
            belief,
            wants_expired: self.wants_expired,
            listener,
            outcomes: Vec::new(),
        }
    }

    /// Runs a search for one event or instant, and gives its results.
    #[inline]
    fn turn(
        &self,
        state: &mut State,
        (now, is_event): (Micros, bool),
        out: &mut Output<'_>,
        act: impl FnOnce(&mut State, &mut Search<'_>) -> Result<(), RunError>,
    ) -> Result<(), RunError> {
        let clock = Clock { now, input_has_ended: out.input_has_ended() };
        let mut results = self.certain.results(out);
        results.failures = is_event.then(Vec::new);
        let mut search = self.search(clock, &mut results);
        act(state, &mut search)?;
        let outcomes = search.outcomes;
        results.conclude();
        if !outcomes.is_empty() {
            self.give(&outcomes, &mut state.results, out);
        }
        Ok(())
    }
}

impl state::State for State {
    fn tables(&mut self, _: &mut Tables<'_>) {}

    fn entries(&self) -> u64 {
        self.forks.partial_matches() + self.backlog.len() + self.recent.len()
    }

    fn is_settled(&self) -> bool {
        self.forks.is_settled() && self.recent.is_settled()
    }
}

impl Operator for UncertainPattern {
    type Prepared = Vec<PreparedInput>;
    type State = State;

    fn new_state(&self) -> State {
        State {
            forks: Forks::new(&self.certain.plan),
            backlog: Backlog::default(),
            recent: Recent::default(),
            results: 0,
        }
    }

    fn prepare(&self, inputs: &Inputs) -> Vec<PreparedInput> {
        self.certain.prepare(inputs)
    }

    fn profile(&self) -> Profile {
        Profile { interests: Vec::new(), ..self.certain.profile() }
    }

    #[inline]
    fn prefetch(&self, state: &mut State, prepared: &Vec<PreparedInput>, events: &mut [Arrival]) {
        if matches!(self.way, Way::Deferring(_)) && self.certain.keys() != Keys::None {
            state.backlog.prefetch(&sought_by(prepared, events)[..events.len()], self.certain.plan.filters.len() - 1);
        }
        prefetch_fields(prepared, events);
    }

    fn start(&self, state: &mut State, now: Micros, out: &mut Output<'_>) -> Result<(), RunError> {
        self.turn(state, (now, false), out, |state, search| state.forks.start(search))
    }

    #[inline]
    fn event(
        &self,
        state: &mut State,
        prepared: &Vec<PreparedInput>,
        event: Arrival,
        out: &mut Output<'_>,
    ) -> Result<(), RunError> {
        let plan = &self.certain.plan;
        let offered = Offered::new(prepared, event);
        if let Some(reason) = offered.input.failures.get(event.row) {
            out.fail(reason);
            return Ok(());
        }
        if !plan.acts_at_start && !(0..plan.filters.len()).any(|filter| offered.fits(filter)) && !out.is_tracing() {
            return Ok(());
        }
        if self.certain.implied_key.is_some() && !state.forks.has_started() {
            self.start(state, event.time(), out)?;
        }
        let key = if self.certain.keys() == Keys::Shown { prepared.key(event.input, event.row) } else { &[] };
        let chance = offered.input.batch.chance(event.row);
        if chance.is_impossible() {
            out.note(Happening::Dropped, || (vec![event.id], "its probability is 0".to_owned()));
            return Ok(());
        }
        self.turn(state, (event.time(), true), out, |state, search| {
            let is_used = match &self.way {
                Way::Forking => state.forks.offer(key, &offered, &chance, search)?,
                Way::Deferring(deferral) => {
                    state.backlog.offer(deferral, &mut state.forks, (key, &offered, &chance), search)?
                }
                Way::Imprecise(chain) => state.recent.add(chain, (key, &offered, &chance), search)?,
            };
            if !is_used && search.listener.is_tracing() {
                state.forks.note_unused(key, &offered, search);
            }
            Ok(())
        })
    }

    #[inline]
    fn next_deadline(&self, state: &State) -> Option<Moment> {
        match (&self.way, state.forks.next_deadline()) {
            (Way::Forking, own) => own,
            (Way::Deferring(deferral), own) => Moment::earlier(own, state.backlog.next_deadline(deferral)),
            (Way::Imprecise(_), _) => state.recent.next_deadline(),
        }
    }

    fn fire(&self, state: &mut State, moment: Moment, out: &mut Output<'_>) -> Result<(), RunError> {
        if let Way::Deferring(deferral) = &self.way {
            state.backlog.forget(deferral, moment.time);
            if state.forks.next_deadline().is_none_or(|own| own > moment) {
                return Ok(());
            }
        }
        self.turn(state, (moment.time, false), out, |state, search| match &self.way {
            Way::Forking | Way::Deferring(_) => state.forks.fire(search),
            Way::Imprecise(chain) => state.recent.fire(chain, moment, search),
        })
    }

    fn table(&self, state: &State) -> StateTable {
        let plan = &self.certain.plan;
        let mut forks = state.forks.clone();
        let waiting = match &self.way {
            Way::Forking => forks.waiting(plan),
            Way::Deferring(deferral) => {
                let mut deaf = NullListener;
                let mut search = self.search(Clock { now: 0, input_has_ended: false }, &mut deaf);
                // A pattern that runs away still shows as far as it got.
                _ = state.backlog.show(deferral, &mut forks, &mut search);
                forks.waiting(plan)
            }
            Way::Imprecise(chain) => state.recent.waiting(chain, plan),
        };
        let (waiting, probabilities): (Vec<_>, Vec<f64>) = waiting.into_iter().unzip();
        let mut table = self.certain.table_of(waiting);
        table.columns.push("probability".to_owned());
        table.rows.iter_mut().zip(probabilities).for_each(|(row, probability)| row.push(Value::Float(probability)));
        table
    }
}
