//! Runs a [`Plan`] over events and time.
//!
//! Every running subexpression is a [`Run`] in one arena. A run reports to its parent a match, final if it can give no
//! more, or a failure; the parent then stops it, starts others or reports in turn. Runs that wait for an event are
//! indexed by their equality conditions, so an event touches only those that it can advance.

mod arena;
mod consume;
mod crowds;
mod distinct;
mod forks;
mod index;
mod inspect;
mod limit;
mod offer;
mod prefetch;
mod record;
mod signal;
mod start;
mod state;
mod unused;

use serde::{Deserialize, Serialize};
use weir_core::{
    chance::Noises,
    event::{EventRef, GroupKey, KeyMap, Micros, Moment, Value},
    expr::Shortfall,
    fault::RunError,
};
use weir_node::{
    Happening, Outages,
    state::{Timers, version1},
};

use self::{
    arena::{Handle, NO_RUN, Partition, Run, RunId, Slab},
    consume::Holders,
    crowds::Crowds,
    index::{Index, Line},
    offer::ImpliedKey,
    signal::Why,
};
pub use self::{
    forks::{Forks, Search, UncertainMatch},
    inspect::Waiting,
    state::PatternState,
};
use super::{
    binding::{Binding, Lineage, SpareLinks},
    formula::Reading,
    plan::{Filter, Op, Plan},
};

/// The event that is offered to the waiting steps.
pub trait Candidate {
    /// Its `arrival` must differ from that of every other event offered.
    fn id(&self) -> EventRef;
    fn start(&self) -> Micros;
    /// Whether it has this filter's type and meets the filter's own conditions.
    fn fits(&self, filter: usize) -> bool;
    /// Whether it has this filter's type, whatever its values are.
    fn has_type_of(&self, _filter: &Filter) -> bool {
        false
    }
    /// Says whose slots are asked for next, which matters for an event that several inputs have.
    #[inline(always)]
    fn read_as(&self, _input: usize) {}
    /// The value in a slot of its input's scope; see [`Plan::inputs`].
    fn field(&self, slot: usize) -> Value<'_>;
    fn copy_field(&self, slot: usize, place: &mut Value<'static>) {
        *place = self.field(slot).into_owned();
    }
    /// Appends a slot's value to a key, and says whether it is other than null.
    #[inline(always)]
    fn extend_key(&self, slot: usize, key: &mut GroupKey) -> bool {
        let value = &self.field(slot);
        key.push(value);
        !value.is_null()
    }
    /// The input events behind it, unless it is one itself.
    fn lineage(&self) -> Option<&Lineage> {
        None
    }
    fn noises(&self) -> &Noises {
        Noises::none()
    }
}

/// A match, or a partial one.
#[derive(Clone, Copy)]
pub struct Found<'a> {
    pub key: &'a GroupKey,
    pub binding: &'a Binding,
    /// The event that started the pattern for this key.
    pub key_opened_by: Option<EventRef>,
}

/// Takes what the matcher finds.
pub trait Listener {
    fn matched(&mut self, found: Found<'_>);
    /// A partial match ran out of time.
    fn expired(&mut self, found: Found<'_>);
    /// An expression could not be computed. A condition then counts as not met.
    fn failed(&mut self, found: Found<'_>, reason: &str);
    fn wants_expired(&self) -> bool {
        true
    }
    /// When the pattern's sources were not listening.
    fn outages(&self) -> Option<&Outages> {
        None
    }
    /// Whether running out of time is a result, and so is an absence that an outage must not cause.
    fn reports_expiry(&self) -> bool {
        false
    }
    fn is_tracing(&self) -> bool;
    fn note(&mut self, what: Happening, events: Vec<EventRef>, reason: String);
    /// Notes that an event fails the conditions of every step that could take it.
    fn note_refusal(&mut self, events: Vec<EventRef>, shortfall: Shortfall) {
        self.note(Happening::Dropped, events, shortfall.reason);
    }
}

/// When something happens to the matcher.
#[derive(Clone, Copy)]
pub struct Clock {
    pub now: Micros,
    /// Whether time only runs on to fire pending timers.
    pub input_has_ended: bool,
}

/// Stands in [`Matcher::keys`] for a key whose pattern has ended and must not start again.
const FINISHED: u32 = u32::MAX;

/// The state of one pattern for any number of keys.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Matcher {
    runs: Slab<Run>,
    partitions: Slab<Partition>,
    /// Each key's partition. A key whose pattern stands as it started has none.
    keys: KeyMap<u32>,
    /// The waiting runs, by partition and by the values that their equalities need.
    index: Index,
    alarms: Timers<Alarm>,
    /// How many alarms there were after the cancelled ones were last swept out.
    alarms_kept: usize,
    /// How many alarms can still give a result.
    live_alarms: u64,
    holders: Holders,
    last_serial: u64,
    partial_matches: u64,
    /// Whether a limit rings only by the alarm that was set for it. Otherwise a cancelled alarm of the same slot and
    /// instant rings it, so the order of limits depends on the slots, which change when a key is stored.
    #[serde(deserialize_with = "version1::or_default")]
    numbers_limits: bool,
    /// By run, the number of its limit's alarm, or 0. A matcher that numbers them is empty whenever it is saved.
    #[serde(skip)]
    limit_numbers: Vec<u64>,
    /// The values of the trees that the host has claimed for itself. It sets them before each turn.
    #[serde(skip)]
    pub outside: Vec<Value<'static>>,
    /// How many of the next alarms have been brought into the cache.
    #[serde(skip)]
    alarms_prefetched: usize,
    #[serde(skip)]
    crowds: Crowds,
    #[serde(skip)]
    spare_links: SpareLinks,
    /// Matches wait here until their turn is over, since they may suppress one another.
    #[serde(skip)]
    finished: Vec<(u32, Binding)>,
    /// The partitions that changed in this turn, if there are keys.
    #[serde(skip)]
    touched: Vec<u32>,
    /// The runs that take the event of this turn.
    #[serde(skip)]
    takers: Vec<Handle>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
enum Alarm {
    /// A run's own timer or guard.
    Due(Handle),
    /// The limit on a whole match. It outlasts the steps that take over the run's slot, so in place of a serial it has
    /// its entry in [`Matcher::limit_numbers`].
    Limit(Handle),
    /// Some key of an `every-distinct` lapses.
    Lapse(Handle),
}

impl Alarm {
    fn run(&self) -> RunId {
        let (Alarm::Due(handle) | Alarm::Lapse(handle) | Alarm::Limit(handle)) = self;
        handle.id
    }
}

impl Matcher {
    pub fn new(plan: &Plan) -> Matcher {
        Matcher { index: Index::new(plan.filters.len()), ..Matcher::default() }
    }

    #[inline]
    fn reading<'a>(&'a self, binding: &'a Binding, now: Micros) -> Reading<'a> {
        Reading { outside: &self.outside, ..Reading::of(binding, now) }
    }

    pub fn has_started(&self) -> bool {
        self.last_serial > 0
    }

    /// Starts a pattern that has no keys.
    pub fn start(&mut self, plan: &Plan, clock: Clock, listener: &mut dyn Listener) -> Result<(), RunError> {
        let mut turn = Turn::new(self, plan, clock, listener);
        turn.open(&[], None);
        turn.conclude()
    }

    /// `key` is the event's value of `by`, or of the key that the plan [relies on](Plan::rely_on), or empty.
    #[inline]
    pub fn offer(
        &mut self,
        plan: &Plan,
        key: &[u8],
        event: &impl Candidate,
        listener: &mut dyn Listener,
    ) -> Result<(), RunError> {
        let clock = Clock { now: event.id().key.time, input_has_ended: false };
        let mut turn = Turn::new(self, plan, clock, listener);
        if !turn.offer(key, event) && turn.is_tracing {
            turn.note_unused(key, event);
        }
        turn.conclude()
    }

    #[inline]
    pub fn next_deadline(&self) -> Option<Moment> {
        self.alarms.next()
    }

    /// Handles all that is due by `clock.now`.
    pub fn fire(&mut self, plan: &Plan, clock: Clock, listener: &mut dyn Listener) -> Result<(), RunError> {
        let mut turn = Turn::new(self, plan, clock, listener);
        while turn.overflow.is_none()
            && let Some(alarm) = turn.state.alarms.pop(Moment::due(clock.now))
        {
            turn.state.prefetch_for_alarms(plan);
            turn.ring(alarm);
        }
        turn.conclude()
    }

    /// Whether no pending timer can give a result.
    pub fn is_settled(&self) -> bool {
        self.live_alarms == 0
    }

    pub fn partial_matches(&self) -> u64 {
        self.partial_matches
    }
}

/// The handling of one event or one instant's timers.
struct Turn<'a> {
    state: &'a mut Matcher,
    plan: &'a Plan,
    clock: Clock,
    listener: &'a mut dyn Listener,
    is_tracing: bool,
    /// That of the event in hand, if the pattern has one and it isn't null.
    implied_key: Option<ImpliedKey<'a>>,
    /// The partition that passed `max_partial_matches`. Nothing is started after that.
    overflow: Option<u32>,
}

impl<'a> Turn<'a> {
    #[inline]
    fn new(state: &'a mut Matcher, plan: &'a Plan, clock: Clock, listener: &'a mut dyn Listener) -> Self {
        Turn { state, plan, clock, is_tracing: listener.is_tracing(), listener, implied_key: None, overflow: None }
    }

    fn open(&mut self, key: &[u8], opened_by: Option<EventRef>) -> u32 {
        let line = if self.plan.policy.is_keyed { self.state.index.lend() } else { Line::COMMON };
        let partition = Partition { key: GroupKey::from_bytes(key), root: NO_RUN, opened_by, partial_matches: 0, line };
        let partition = self.state.partitions.insert(partition);
        self.state.keys.insert(key, partition);
        let root = self.state.add_run(self.plan.root, NO_RUN, partition, Binding::default());
        self.state.partitions[partition].root = root;
        self.begin(root);
        partition
    }

    #[inline]
    fn ring(&mut self, alarm: Alarm) {
        if !self.state.is_pending(alarm, self.clock.now) {
            return;
        }
        let id = alarm.run();
        self.touch(self.state.runs[id].partition);
        match alarm {
            Alarm::Lapse(_) => self.forget_lapsed_keys(id),
            Alarm::Limit(_) => self.reach_limit(id),
            Alarm::Due(_) if matches!(self.op(id), Op::Within { .. }) => {
                let run = &self.state.runs[id];
                self.fail(id, Why::TimedOut(run.due - run.started_at));
            }
            Alarm::Due(_) => match self.postponed(id) {
                Some(due) => self.state.move_timer(id, due),
                None => self.finish_wait(id),
            },
        }
    }

    /// When a `timer:interval` that has come due really ends, if an outage has taken some of its time.
    fn postponed(&mut self, id: RunId) -> Option<Micros> {
        let started_at = self.state.runs[id].started_at;
        let lost = self.listener.outages()?.lost_since(started_at, self.clock.now);
        let (Op::Interval(length), 1..) = (self.op(id), lost) else { return None };
        Some(started_at.saturating_add(self.length(id, length)? + lost)).filter(|due| *due > self.clock.now)
    }

    #[inline]
    fn touch(&mut self, partition: u32) {
        if self.plan.policy.is_keyed && self.state.touched.last() != Some(&partition) {
            self.state.touched.push(partition);
        }
    }

    #[inline]
    fn op(&self, id: RunId) -> &'a Op {
        &self.plan.node(self.state.runs[id].node).op
    }

    #[inline]
    fn conclude(&mut self) -> Result<(), RunError> {
        if !self.state.finished.is_empty() {
            self.deliver();
        }
        if let Some(partition) = self.overflow {
            return Err(self.plan.runaway(&self.state.partitions[partition].key));
        }
        if !self.state.touched.is_empty() {
            self.release_touched();
        }
        self.state.sweep();
        Ok(())
    }

    fn release_touched(&mut self) {
        if self.state.touched.len() > 1 {
            self.state.touched.sort_unstable();
            self.state.touched.dedup();
        }
        while let Some(partition) = self.state.touched.pop() {
            self.release_if_idle(partition);
        }
    }

    /// Frees a key whose pattern has ended or stands as it started.
    fn release_if_idle(&mut self, partition: u32) {
        let Partition { root, partial_matches, line, .. } = self.state.partitions[partition];
        if root == NO_RUN {
            let key = self.state.partitions.remove(partition).key;
            self.state.keys.insert(key.bytes(), FINISHED);
            self.state.index.take_back(line);
        } else if partial_matches == 0 && !self.plan.acts_at_start && self.is_fresh(root, &mut 0) {
            self.state.stop(self.plan, root);
            let key = self.state.partitions.remove(partition).key;
            self.state.keys.remove(key.bytes());
            self.state.index.take_back(line);
        }
    }
}
