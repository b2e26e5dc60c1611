//! Drives any [`Operator`] through a step, behind a trait that doesn't name its types.

use std::any::Any;

use weir_core::{
    event::{EventRef, GroupKey, Key, Micros, Moment, Phase, Pick},
    fault::{RunError, guarded},
    pool::{prefetch, prefetch_address},
};

use super::{
    Arrival, Inputs, Keyed, Keys, Operator, Outages, Output, Port, Profile, StateTable, TimerUse,
    output::{GroupOutput, Stamp, Trigger},
    state::{AnyTable, State, Tables},
};

/// Keys are hashed into this many groups whatever the number of threads, so a checkpoint fits any machine.
const KEY_GROUPS: usize = 16;

/// How many events an operator prefetches at a time.
pub const PREFETCHED: usize = 64;

/// The state of one key group.
pub type GroupState = Box<dyn Any + Send>;

/// One step's events, ready for the key groups.
pub struct Work {
    pub inputs: Inputs,
    prepared: Box<dyn Any + Send + Sync>,
    /// By key group, the positions of its events in the order of arrival.
    shares: Vec<Vec<u32>>,
}

impl Work {
    pub fn has_events_for(&self, group: usize) -> bool {
        !self.shares[group].is_empty()
    }
}

/// Where one step stands in time, as one node sees it.
#[derive(Clone, Copy, Debug)]
pub struct StepTimes {
    /// The time of the run's first event, in the first step.
    pub starts_at: Option<Micros>,
    /// The step holds every key up to and including this one.
    pub through: Key,
    /// How many events reached the node in earlier steps.
    pub first_arrival: u64,
    /// The last instant of the node's input, in the step where that input ends.
    pub input_ends_at: Option<Micros>,
    pub input_ended_earlier: bool,
    pub is_tracing: bool,
    pub keeps_trails: bool,
    pub is_observed: bool,
    /// See [`Output::defers_changes`].
    pub defers_changes: bool,
}

/// One key group's part of a step.
pub struct GroupStep {
    pub output: GroupOutput,
    /// The time of the last timer that fired after the input ended.
    pub busy_until: Option<Micros>,
    /// How often timers fired.
    pub firings: usize,
}

/// A failure, and where in the order it happened.
pub type Failure = (Key, RunError);

pub trait AnyOperator: Send + Sync {
    fn profile(&self) -> &Profile;
    fn key_groups(&self) -> usize;
    fn new_state(&self) -> GroupState;
    fn prepare(&self, inputs: Inputs, is_tracing: bool) -> Work;
    /// Each event's group key, in the order of arrival; all empty if the node isn't keyed.
    fn group_keys(&self, inputs: &Inputs) -> Vec<GroupKey>;

    /// The rows of one input that [can pair](Keyed::can_pair), each with its group key.
    fn possible_partners(&self, inputs: &Inputs, input: usize) -> Vec<(usize, GroupKey)>;
    fn step(
        &self,
        state: &mut GroupState,
        work: Option<(&Work, usize)>,
        times: StepTimes,
        errors: Option<&Port>,
        outages: &Outages,
    ) -> Result<GroupStep, Failure>;
    fn next_deadline(&self, state: &GroupState) -> Option<Moment>;
    fn is_settled(&self, state: &GroupState) -> bool;
    fn entries(&self, state: &GroupState) -> u64;
    fn figures(&self, state: &GroupState) -> Vec<(String, u64)>;
    fn table(&self, state: &GroupState) -> StateTable;
    /// Shows `visit` each of the state's tables, with its name.
    fn tables(&self, state: &mut GroupState, visit: &mut dyn FnMut(&str, &mut dyn AnyTable));
    fn state_version(&self) -> u32;
    /// Encodes the state apart from its tables' records. The tables must have been flushed.
    fn save_fields(&self, state: &GroupState) -> postcard::Result<Vec<u8>>;
    /// The state with these fields. Its tables have yet to be given their records.
    fn restore_fields(&self, version: u32, saved: &[u8]) -> Option<GroupState>;
}

/// An operator, and the profile that it has given.
pub(super) struct Profiled<O> {
    operator: O,
    profile: Profile,
}

impl<O: Operator> Profiled<O> {
    pub fn new(operator: O) -> Self {
        Profiled { profile: operator.profile(), operator }
    }

    #[inline]
    fn is_keyed(&self) -> bool {
        self.profile.keys != Keys::None
    }

    fn has_no_results_to_come(&self, state: &O::State) -> bool {
        self.profile.timers != TimerUse::GiveResults
            || state.is_settled()
            || self.operator.next_deadline(state).is_none()
    }
}

const OWN_STATE: &str = "an operator is given only what it made";

fn own<O: Operator>(state: &GroupState) -> &O::State {
    state.downcast_ref().expect(OWN_STATE)
}

impl<O: Operator> AnyOperator for Profiled<O> {
    fn profile(&self) -> &Profile {
        &self.profile
    }

    fn key_groups(&self) -> usize {
        if self.is_keyed() { KEY_GROUPS } else { 1 }
    }

    fn new_state(&self) -> GroupState {
        Box::new(self.operator.new_state())
    }

    fn prepare(&self, inputs: Inputs, is_tracing: bool) -> Work {
        let prepared = self.operator.prepare(&inputs);
        let relevant = |input: usize| prepared.relevant_rows(input).filter(|_| !is_tracing);
        let shares = match (inputs.batches().len(), relevant(0)) {
            (1, Some(rows)) => share(self.is_keyed(), &prepared, rows.len(), rows.iter().map(|row| (row, (0, row)))),
            (1, None) => share(self.is_keyed(), &prepared, inputs.len(), (0..inputs.len()).map(|row| (row, (0, row)))),
            _ => {
                let events = (0..inputs.len()).map(|index| (index, inputs.place(index)));
                let events = events.filter(|(_, (input, row))| relevant(*input).is_none_or(|rows| rows.has(*row)));
                share(self.is_keyed(), &prepared, inputs.len(), events)
            }
        };
        Work { inputs, prepared: Box::new(prepared), shares }
    }

    fn group_keys(&self, inputs: &Inputs) -> Vec<GroupKey> {
        if self.profile.keys != Keys::Shown || inputs.is_empty() {
            return vec![GroupKey::default(); inputs.len()];
        }
        let prepared = self.operator.prepare(inputs);
        let places = (0..inputs.len()).map(|index| inputs.place(index));
        places.map(|(input, row)| GroupKey::from_bytes(prepared.key(input, row))).collect()
    }

    fn possible_partners(&self, inputs: &Inputs, input: usize) -> Vec<(usize, GroupKey)> {
        let prepared = self.operator.prepare(inputs);
        let is_shown = self.profile.keys == Keys::Shown;
        let group = |row| if is_shown { GroupKey::from_bytes(prepared.key(input, row)) } else { GroupKey::default() };
        let rows = (0..inputs.batches()[input].len()).filter(|row| prepared.can_pair(input, *row));
        rows.map(|row| (row, group(row))).collect()
    }

    fn step(
        &self,
        state: &mut GroupState,
        work: Option<(&Work, usize)>,
        times: StepTimes,
        errors: Option<&Port>,
        outages: &Outages,
    ) -> Result<GroupStep, Failure> {
        let out = Output::new(work.map(|(work, _)| &work.inputs), errors, outages, times);
        let mut driver = Driver {
            node: self,
            operator: &self.operator,
            state: state.downcast_mut().expect(OWN_STATE),
            out,
            firings: 0,
        };
        match guarded(|| driver.step(work, times)) {
            Ok(busy_until) => Ok(GroupStep { output: driver.out.collected, busy_until, firings: driver.firings }),
            Err(error) => Err((driver.out.now.key, error)),
        }
    }

    fn next_deadline(&self, state: &GroupState) -> Option<Moment> {
        self.operator.next_deadline(own::<O>(state))
    }

    fn is_settled(&self, state: &GroupState) -> bool {
        self.has_no_results_to_come(own::<O>(state))
    }

    fn entries(&self, state: &GroupState) -> u64 {
        own::<O>(state).entries()
    }

    fn figures(&self, state: &GroupState) -> Vec<(String, u64)> {
        self.operator.figures(own::<O>(state))
    }

    fn table(&self, state: &GroupState) -> StateTable {
        self.operator.table(own::<O>(state))
    }

    fn tables(&self, state: &mut GroupState, visit: &mut dyn FnMut(&str, &mut dyn AnyTable)) {
        state.downcast_mut::<O::State>().expect(OWN_STATE).tables(&mut Tables::new(visit));
    }

    fn state_version(&self) -> u32 {
        O::State::VERSION
    }

    fn save_fields(&self, state: &GroupState) -> postcard::Result<Vec<u8>> {
        postcard::to_stdvec(own::<O>(state))
    }

    fn restore_fields(&self, version: u32, saved: &[u8]) -> Option<GroupState> {
        let is_current = version == O::State::VERSION;
        Some(Box::new(if is_current { postcard::from_bytes(saved).ok()? } else { O::State::migrate(version, saved)? }))
    }
}

/// Deals at most `count` events to their key groups. Each is its index in the order of arrival, and its place.
#[inline(never)]
fn share(
    is_keyed: bool,
    prepared: &impl Keyed,
    count: usize,
    events: impl Iterator<Item = (usize, Pick)>,
) -> Vec<Vec<u32>> {
    if !is_keyed {
        return vec![events.map(|(index, _)| index as u32).collect()];
    }
    let mut shares: [Vec<u32>; KEY_GROUPS] = std::array::from_fn(|_| Vec::with_capacity(count / KEY_GROUPS * 3 / 2));
    events.for_each(|(index, (input, row))| {
        let hash = GroupKey::stable_hash(prepared.key(input, row));
        shares[(hash % KEY_GROUPS as u64) as usize].push(index as u32);
    });
    shares.into()
}

struct Driver<'a, O: Operator> {
    node: &'a Profiled<O>,
    operator: &'a O,
    state: &'a mut O::State,
    out: Output<'a>,
    firings: usize,
}

impl<O: Operator> Driver<'_, O> {
    fn step(&mut self, work: Option<(&Work, usize)>, times: StepTimes) -> Result<Option<Micros>, RunError> {
        if let Some(time) = times.starts_at.filter(|_| !self.node.is_keyed()) {
            self.move_to(Moment::due(time).key(), Trigger::Due);
            self.operator.start(self.state, time, &mut self.out)?;
        }
        if let Some(((work, _), time)) = work.zip(times.input_ends_at)
            && times.first_arrival == 0
            && !times.is_tracing
            && let Some(columns) = self.operator.all_at_once(work.prepared.downcast_ref().expect(OWN_STATE))
        {
            self.out.collected.whole = Some((Moment::end_of(time).key(), columns));
            return Ok(None);
        }
        if let Some((work, group)) = work {
            self.events(work, group, times.first_arrival)?;
        }
        if let Some(time) = times.input_ends_at {
            self.fire_while(|moment| moment.time <= time)?;
            self.out.input_has_ended = true;
            self.move_to(Moment::end_of(time).key(), Trigger::Finish);
            self.operator.finish(self.state, time, &mut self.out)?;
        } else if !times.input_ended_earlier {
            return self.fire_while(|moment| moment.key() <= times.through).map(|()| None);
        }
        self.out.input_has_ended = true;
        let mut busy_until = None;
        while !self.node.has_no_results_to_come(self.state)
            && let Some(moment) = self.deadline().filter(|moment| moment.key() <= times.through)
        {
            self.fire(moment)?;
            busy_until = Some(self.out.time());
        }
        Ok(busy_until)
    }

    #[inline(never)]
    fn events(&mut self, work: &Work, group: usize, first_arrival: u64) -> Result<(), RunError> {
        let prepared: &O::Prepared = work.prepared.downcast_ref().expect(OWN_STATE);
        let mut coming =
            [Arrival { input: 0, row: 0, guess: 0, id: EventRef { key: Key::MIN, arrival: 0 } }; PREFETCHED];
        let fires_seldom = self.node.profile.timers == TimerUse::FreeMemory && !self.out.is_tracing();
        let mut later = work.shares[group].chunks(PREFETCHED).skip(1);
        for indexes in work.shares[group].chunks(PREFETCHED) {
            let events = &mut coming[..indexes.len()];
            work.inputs.find_arrivals(indexes, first_arrival, events);
            // A key group's events lie far apart in the batch, where the processor doesn't fetch them unasked.
            for index in later.next().filter(|_| self.node.is_keyed()).unwrap_or_default() {
                let (input, row) = work.inputs.place(*index as usize);
                prefetch(&work.inputs.batches()[input].keys()[row]);
                prefetch_address(prepared.key(input, row).as_ptr());
            }
            if fires_seldom {
                self.operator.fire(self.state, Moment::end_of(events[0].time() - 1), &mut self.out)?;
            }
            self.operator.prefetch(self.state, prepared, events);
            for event in &*events {
                if !fires_seldom && self.deadline().is_some_and(|moment| moment.precedes_events_of(event.time())) {
                    self.fire_while(|moment| moment.precedes_events_of(event.time()))?;
                }
                self.out.now = Stamp { key: event.id.key, trigger: Trigger::Event, rank: event.id.arrival };
                self.out.event = Some(*event);
                self.operator.event(self.state, prepared, *event, &mut self.out)?;
                self.out.event = None;
            }
        }
        Ok(())
    }

    #[inline]
    fn deadline(&self) -> Option<Moment> {
        self.operator.next_deadline(self.state)
    }

    #[inline(never)]
    fn fire_while(&mut self, is_reached: impl Fn(Moment) -> bool) -> Result<(), RunError> {
        while let Some(moment) = self.deadline().filter(|moment| is_reached(*moment)) {
            self.fire(moment)?;
        }
        Ok(())
    }

    #[inline]
    fn fire(&mut self, moment: Moment) -> Result<(), RunError> {
        self.move_to(moment.key(), if moment.phase == Phase::Due { Trigger::Due } else { Trigger::End });
        self.firings += 1;
        self.operator.fire(self.state, moment, &mut self.out)
    }

    /// Time never runs back: a timer set for the past takes the place of whatever set it.
    fn move_to(&mut self, key: Key, trigger: Trigger) {
        if (key, trigger) > (self.out.now.key, self.out.now.trigger) {
            self.out.now = Stamp { key, trigger, rank: 0 };
        }
    }
}
