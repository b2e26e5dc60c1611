//! Runs the matcher as a node.

use std::collections::BTreeMap;

use smallvec::SmallVec;
use weir_core::{
    chance::{Chance, Noises},
    event::{Batch, Column, EventRef, GroupKeys, Micros, Moment, RowSet, Value, json},
    expr::{EventExpr, Failures, Shortfall},
    fault::RunError,
};
use weir_node::{
    Arrival, Grouping, Happening, Inputs, Keyed, Keys, Made, Operator, Outages, Output, PREFETCHED, Port, Profile,
    StateTable,
};

use super::{
    Candidate, Clock, Filter, Formula, Found, Listener, Plan, Reading,
    matcher::{PatternState, Waiting},
};

/// How many different reasons a failed event lists.
const MOST_REASONS: usize = 3;

pub struct PatternOperator {
    pub plan: Plan,
    pub type_field: Option<EventExpr>,
    /// By input.
    pub groupings: Vec<Grouping>,
    pub emit: Vec<Formula>,
    /// That of a match of certain events, as `emit` sees it.
    pub confidence: Chance,
    pub matches: Port,
    pub expired: Port,
    pub is_expired_wired: bool,
    /// See [`Plan::implied_key`]. Each key group then runs the whole pattern on its own events.
    pub implied_key: Option<BTreeMap<usize, usize>>,
}

/// What was computed over the columns of one input's batch.
pub struct PreparedInput {
    pub batch: Batch,
    /// By slot of the input's scope.
    columns: Vec<Column>,
    /// The values of `type_field`.
    types: Option<Column>,
    /// For each 64 rows and then by filter, a bit for each row that fits.
    fits: Vec<u64>,
    filters: usize,
    /// The rows that fit any filter, or have failed.
    heeded: RowSet,
    keys: GroupKeys,
    pub failures: Failures,
}

impl PatternOperator {
    fn prepare_input(&self, input: usize, batch: &Batch) -> PreparedInput {
        let columns = self.plan.inputs.get(&input).map(|scope| scope.columns(batch)).unwrap_or_default();
        let types = self.type_field.as_ref().map(|field| field.evaluate(batch).column);
        let mut failures = Vec::new();
        let filters = self.plan.filters.len();
        let mut fits = vec![0; batch.len().div_ceil(64) * filters];
        let mut heeded = RowSet::none(batch.len());
        let mut own = RowSet::default();
        for (index, filter) in self.plan.filters.iter().enumerate().filter(|(_, filter)| filter.input == input) {
            own.set_all(batch.len());
            types.iter().for_each(|types| own.keep_named(types, &filter.name));
            for condition in &filter.own {
                let truths = condition.over_columns(batch.len(), &columns);
                let failed = truths.failures.iter().filter(|(row, _)| own.has(*row as usize));
                failures.extend(failed.map(|(row, reason)| (row, format!("{}: {reason}", filter.name))));
                own.keep_true(&truths.column);
            }
            fits.chunks_mut(filters).zip(own.words()).for_each(|(all_filters, word)| all_filters[index] = *word);
            heeded.add_all(&own);
        }
        if self.plan.acts_at_start || !failures.is_empty() {
            heeded.set_all(batch.len());
        }
        let keys = match self.implied_key.as_ref().and_then(|slots| slots.get(&input)) {
            Some(slot) => GroupKeys::of(&columns[*slot..=*slot], batch.len()),
            None => self.groupings[input].keys(batch),
        };
        PreparedInput {
            batch: batch.clone(),
            columns,
            types,
            fits,
            filters,
            heeded,
            keys,
            failures: Failures::new(failures),
        }
    }

    #[inline]
    pub fn keys(&self) -> Keys {
        match (self.plan.policy.is_keyed, &self.implied_key) {
            (true, _) => Keys::Shown,
            (false, Some(_)) => Keys::Hidden,
            (false, None) => Keys::None,
        }
    }

    pub fn results<'a, 'o>(&'a self, out: &'a mut Output<'o>) -> Results<'a, 'o> {
        Results { operator: self, out, failures: None }
    }

    /// The fields of a result.
    #[inline]
    pub fn values<'a>(&'a self, reading: &Reading<'a>) -> Result<SmallVec<[Value<'a>; 8]>, String> {
        let mut values = SmallVec::new();
        for (formula, field) in self.emit.iter().zip(&self.matches.schema().fields) {
            values.push(formula.value(reading).map_err(|reason| format!("emit {}: {reason}", field.name))?);
        }
        Ok(values)
    }

    /// Gives a result its place among others, and its beginning.
    #[inline]
    pub fn place(&self, made: &mut Made<'_>, found: Found<'_>) {
        if let Some(event) = found.binding.first_event().or(found.key_opened_by) {
            made.ranked_by(event);
        }
        if let Some(start) = found.binding.start() {
            made.since(start);
        }
    }

    /// Sends to `errors` what is known of a match: its key, and the times of its events.
    pub fn fail_result<'o>(&self, found: Found<'_>, reason: &str, out: &'o mut Output<'_>) -> Made<'o> {
        let names = self.groupings[0].fields.iter().map(|field| field.name.as_str());
        let times = json::list_of(found.binding.events().map(|event| Value::Timestamp(event.id.key.time)));
        let known = json::object_of(names.zip(found.key.values()).chain([("matched_at", times)]));
        let mut made = out.fail_result(known.to_string(), reason);
        made.because(|| found.binding.causes(&self.plan));
        if let Some(event) = found.binding.first_event().or(found.key_opened_by) {
            made.ranked_by(event);
        }
        made
    }

    pub fn table_of(&self, waiting: Vec<Waiting>) -> StateTable {
        let keys = self.groupings[0].fields.iter().map(|field| field.name.as_str());
        let columns = keys.chain(["steps matched", "waiting for", "since", "deadline"]).map(str::to_owned).collect();
        let rows = waiting.into_iter().map(|waiting| {
            let times = [waiting.since, waiting.deadline].map(|time| time.map_or(Value::Null, Value::Timestamp));
            let key = waiting.key.values().map(Value::into_owned);
            key.chain([waiting.steps_matched.into(), waiting.awaited.into()]).chain(times).collect()
        });
        StateTable { columns, rows: rows.collect() }
    }
}

/// Each event's key, and the first filter that it fits.
#[inline(always)]
pub fn sought_by<'p>(prepared: &'p [PreparedInput], events: &[Arrival]) -> [(&'p [u8], usize); PREFETCHED] {
    let mut sought = [(&[][..], 0); PREFETCHED];
    for (sought, event) in sought.iter_mut().zip(events) {
        *sought = (prepared[event.input].keys.get(event.row), Offered::new(prepared, *event).first_fit());
    }
    sought
}

#[inline]
pub fn prefetch_fields(prepared: &[PreparedInput], events: &[Arrival]) {
    for (input, PreparedInput { columns, batch, .. }) in prepared.iter().enumerate() {
        let rows = || events.iter().filter(|event| event.input == input).map(|event| event.row);
        columns.iter().for_each(|column| column.prefetch(rows()));
        batch.prefetch_chances(rows());
    }
}

pub struct Offered<'a> {
    pub input: &'a PreparedInput,
    pub event: Arrival,
    /// By filter; one bit of each is this event's.
    fits: &'a [u64],
}

impl<'a> Offered<'a> {
    #[inline]
    pub fn new(prepared: &'a [PreparedInput], event: Arrival) -> Self {
        let input = &prepared[event.input];
        Offered { input, event, fits: &input.fits[event.row / 64 * input.filters..][..input.filters] }
    }

    /// The first filter that it fits, or else the first of all.
    #[inline]
    fn first_fit(&self) -> usize {
        (0..self.fits.len()).rfold(0, |later, filter| std::hint::select_unpredictable(self.fits(filter), filter, later))
    }
}

impl Candidate for Offered<'_> {
    #[inline]
    fn id(&self) -> EventRef {
        self.event.id
    }

    #[inline]
    fn start(&self) -> Micros {
        self.input.batch.start(self.event.row)
    }

    #[inline]
    fn fits(&self, filter: usize) -> bool {
        self.fits[filter] >> (self.event.row % 64) & 1 != 0
    }

    fn has_type_of(&self, filter: &Filter) -> bool {
        let is_named = |types: &Column| types.get(self.event.row).to_string() == filter.name;
        filter.input == self.event.input && self.input.types.as_ref().is_none_or(is_named)
    }

    #[inline(always)]
    fn field(&self, slot: usize) -> Value<'_> {
        self.input.columns[slot].get(self.event.row)
    }

    #[inline(always)]
    fn copy_field(&self, slot: usize, place: &mut Value<'static>) {
        self.input.columns[slot].copy_into(self.event.row, place);
    }

    #[inline]
    fn noises(&self) -> &Noises {
        self.input.batch.noises(self.event.row)
    }
}

/// Sends what the matcher finds to the node's ports.
pub struct Results<'a, 'o> {
    operator: &'a PatternOperator,
    out: &'a mut Output<'o>,
    /// While an event is handled, why it failed. It goes to `errors` once, however many waiting matches it meets.
    pub failures: Option<Vec<String>>,
}

impl Results<'_, '_> {
    fn emit(&mut self, port: &Port, found: Found<'_>, chance: Option<&Chance>) {
        let reading = Reading { key: Some(found.key), chance, ..Reading::of(found.binding, self.out.time()) };
        match self.operator.values(&reading) {
            Ok(values) => {
                let mut made = self.out.emit(port, values);
                made.because(|| found.binding.causes(&self.operator.plan));
                self.operator.place(&mut made, found);
            }
            // Otherwise the `errors` port would depend on whether anyone is looking.
            Err(_) if chance.is_none() && !self.operator.is_expired_wired => self.out.count(port),
            Err(reason) => _ = self.operator.fail_result(found, &reason, self.out),
        }
    }

    /// Sends the event to `errors` if it failed.
    #[inline(always)]
    pub fn conclude(self) {
        if let Some(reasons) = self.failures.filter(|reasons| !reasons.is_empty()) {
            self.out.fail(&reasons.join("; "));
        }
    }
}

impl Listener for Results<'_, '_> {
    fn matched(&mut self, found: Found<'_>) {
        self.emit(&self.operator.matches, found, Some(&self.operator.confidence));
    }

    fn expired(&mut self, found: Found<'_>) {
        if self.operator.is_expired_wired || self.out.is_observed() {
            self.emit(&self.operator.expired, found, None);
        } else {
            self.out.count(&self.operator.expired);
        }
    }

    fn failed(&mut self, found: Found<'_>, reason: &str) {
        match &mut self.failures {
            Some(reasons) if reasons.iter().any(|known| known == reason) || reasons.len() >= MOST_REASONS => {}
            Some(reasons) => reasons.push(reason.to_owned()),
            None => _ = self.operator.fail_result(found, reason, self.out),
        }
    }

    fn outages(&self) -> Option<&Outages> {
        Some(self.out.outages())
    }

    fn reports_expiry(&self) -> bool {
        self.operator.is_expired_wired
    }

    #[inline]
    fn is_tracing(&self) -> bool {
        self.out.is_tracing()
    }

    fn note(&mut self, what: Happening, events: Vec<EventRef>, reason: String) {
        self.out.note(what, || (events, reason));
    }

    fn note_refusal(&mut self, events: Vec<EventRef>, shortfall: Shortfall) {
        self.out.note_shortfall(Happening::Dropped, || (events, shortfall));
    }
}

impl Keyed for PreparedInput {
    #[inline(always)]
    fn key(&self, _: usize, row: usize) -> &[u8] {
        self.keys.get(row)
    }

    #[inline]
    fn relevant_rows(&self, _: usize) -> Option<&RowSet> {
        Some(&self.heeded)
    }
}

impl Operator for PatternOperator {
    type Prepared = Vec<PreparedInput>;
    type State = PatternState;

    fn new_state(&self) -> PatternState {
        PatternState::new(&self.plan)
    }

    fn prepare(&self, inputs: &Inputs) -> Vec<PreparedInput> {
        inputs.batches().iter().enumerate().map(|(input, batch)| self.prepare_input(input, batch)).collect()
    }

    fn profile(&self) -> Profile {
        Profile { keys: self.keys(), tick: self.plan.tick, interests: self.plan.interests(), ..Profile::default() }
    }

    #[inline]
    fn prefetch(&self, state: &mut PatternState, prepared: &Vec<PreparedInput>, events: &mut [Arrival]) {
        if self.keys() != Keys::None && state.matcher.outgrows_cache() {
            state.matcher.prefetch_for_events(&self.plan, &sought_by(prepared, events)[..events.len()]);
        }
        prefetch_fields(prepared, events);
    }

    fn start(&self, state: &mut PatternState, now: Micros, out: &mut Output<'_>) -> Result<(), RunError> {
        state.matcher.start(&self.plan, Clock { now, input_has_ended: false }, &mut self.results(out))
    }

    #[inline]
    fn event(
        &self,
        state: &mut PatternState,
        prepared: &Vec<PreparedInput>,
        event: Arrival,
        out: &mut Output<'_>,
    ) -> Result<(), RunError> {
        let offered = Offered::new(prepared, event);
        if self.implied_key.is_some() && !state.matcher.has_started() {
            self.start(state, event.time(), out)?;
        }
        if let Some(reason) = offered.input.failures.get(event.row) {
            out.fail(reason);
            return Ok(());
        }
        let mut results = Results { failures: Some(Vec::new()), ..self.results(out) };
        let key = prepared.key(event.input, event.row);
        state.ready_key(&self.plan, self.implied_key.as_ref(), key);
        state.matcher.offer(&self.plan, key, &offered, &mut results)?;
        results.conclude();
        Ok(())
    }

    #[inline]
    fn next_deadline(&self, state: &PatternState) -> Option<Moment> {
        state.next_deadline()
    }

    fn fire(&self, state: &mut PatternState, moment: Moment, out: &mut Output<'_>) -> Result<(), RunError> {
        let clock = Clock { now: moment.time, input_has_ended: out.input_has_ended() };
        state.ready_alarms(&self.plan, self.implied_key.as_ref(), moment);
        state.matcher.fire(&self.plan, clock, &mut self.results(out))
    }

    fn table(&self, state: &PatternState) -> StateTable {
        self.table_of(state.waiting(&self.plan))
    }
}
