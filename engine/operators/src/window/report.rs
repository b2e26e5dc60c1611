//! What every type of window shares: reading a batch's keys and arguments, and turning summaries into results.

use std::ops::Range;

use arrow_buffer::ScalarBuffer;
use weir_core::{
    event::{
        Batch, Column, EventRef, GroupKey, GroupKeys, KeyRuns, Micros, Moment, Plain, Record, RowSet, Value, json,
        time::format_instant,
    },
    expr::{
        EventScope, Explained, Expr, Row, RowValues, Shortfall,
        aggregate::{Aggregate, AggregateCalls, Arguments},
    },
};
use weir_node::{Arrival, Cause, Grouping, Happening, Keyed, Output, Port, StateTable};

use super::{
    binding::{END, START},
    contents::{Contents, Span, Unknown},
    coverage::Coverage,
    result_row::ResultRow,
};

/// A window's compiled `by`, `aggregate` and `having`.
pub struct Report {
    pub layout: Layout,
    pub coverage: Coverage,
    pub grouping: Grouping,
    pub calls: AggregateCalls,
    /// The fields read inside aggregates, and those read outside.
    pub arguments: EventScope,
    pub own: EventScope,
    /// What each slot of `results` and `having` holds.
    pub sources: Vec<Source>,
    pub results: Vec<(String, Expr)>,
    pub having: Option<Explained>,
    pub port: Port,
    pub late: Port,
}

/// Which fields a result has besides the aggregates.
#[derive(Clone, Copy)]
pub enum Layout {
    PerWindow { has_bounds: bool, is_marked: bool },
    PerEvent { on_expiry: bool },
}

impl Layout {
    pub fn has_bounds(self) -> bool {
        matches!(self, Layout::PerWindow { has_bounds: true, .. })
    }

    pub fn is_marked(self) -> bool {
        matches!(self, Layout::PerWindow { is_marked: true, .. })
    }

    /// Whether there are results without an event to show their group.
    pub fn gives_key(self) -> bool {
        !matches!(self, Layout::PerEvent { on_expiry: false })
    }
}

#[derive(Clone, Copy)]
pub enum Source {
    Aggregate(usize),
    Key(usize),
    Own(usize),
    Start,
    End,
    Time,
}

/// One batch, ready for the windows.
pub struct Prepared {
    pub keys: GroupKeys,
    pub arguments: Arguments,
    by: Vec<Column>,
    own: Vec<Column>,
    own_times: Option<ScalarBuffer<Micros>>,
    /// The events gathered by key, if each run may be added at once, and the events themselves.
    runs: Option<(KeyRuns, Batch)>,
}

/// Events of one group that belong to the same windows.
#[derive(Clone, Copy)]
pub struct Run<'p> {
    pub rows: &'p [u32],
    pub last: EventRef,
}

impl Prepared {
    /// Gathers the events into runs, if they are all in order, none fails, and their keys are few. `stretch_end` gives
    /// the first time after its argument at which a window begins or ends.
    pub fn with_runs(mut self, batch: &Batch, stretch_end: impl Fn(Micros) -> Micros) -> Prepared {
        if self.own_times.is_none() && self.arguments.failures.is_empty() {
            let keys = batch.keys();
            let end_row = |row: usize| {
                let end = stretch_end(keys[row].time);
                keys.partition_point(|key| key.time < end)
            };
            self.runs = KeyRuns::of(&self.keys, batch.len(), end_row).map(|runs| (runs, batch.clone()));
        }
        self
    }

    /// The run that begins with this event, if the node is shown only the first event of each.
    #[inline(always)]
    pub fn run_from(&self, event: Arrival, out: &Output<'_>) -> Option<Run<'_>> {
        let (runs, batch) = self.runs.as_ref().filter(|_| !out.is_tracing())?;
        let rows = runs.run_of(event.row);
        let last = *rows.last()? as usize;
        let arrival = event.id.arrival + (last - event.row) as u64;
        Some(Run { rows, last: EventRef { key: batch.keys()[last], arrival } })
    }

    /// Has the processor fetch what these events will add.
    #[inline]
    pub fn prefetch(&self, events: &[Arrival]) {
        self.arguments.prefetch(events.iter().map(|event| event.row));
    }

    /// The event's own time, if that is not the time of its place in the order.
    #[inline(always)]
    pub fn displaced_from(&self, event: Arrival) -> Option<Micros> {
        self.own_times.as_ref().map(|times| times[event.row]).filter(|time| *time != event.time())
    }

    /// The event's group key; or `None`, after sending it to `errors`.
    #[inline(always)]
    pub fn admit(&self, event: Arrival, out: &mut Output<'_>) -> Option<&[u8]> {
        if let Some(reason) = self.arguments.failures.get(event.row) {
            out.fail(reason);
            return None;
        }
        Some(self.keys.get(event.row))
    }
}

impl Keyed for Prepared {
    #[inline(always)]
    fn key(&self, _: usize, row: usize) -> &[u8] {
        self.keys.get(row)
    }

    fn relevant_rows(&self, _: usize) -> Option<&RowSet> {
        self.runs.as_ref().map(|(runs, _)| runs.firsts())
    }
}

/// Which window of which group a result is for.
pub struct Heading<'a> {
    pub key: &'a [u8],
    pub bounds: Option<Range<Micros>>,
    pub is_provisional: bool,
    /// An earlier event of the group, which places the result among others if the window is empty.
    pub rank: Option<EventRef>,
}

impl<'a> Heading<'a> {
    pub fn of(key: &'a [u8]) -> Heading<'a> {
        Heading { key, bounds: None, is_provisional: false, rank: None }
    }

    pub fn of_time(key: &'a [u8], bounds: Range<Micros>) -> Heading<'a> {
        Heading { bounds: Some(bounds), ..Heading::of(key) }
    }

    pub(super) fn get(&self, source: Source, time: Micros) -> Value<'a> {
        match (source, &self.bounds) {
            (Source::Time, _) => Value::Timestamp(time),
            (Source::Key(index), _) => GroupKey::values_in(self.key).nth(index).unwrap_or_default(),
            (Source::Start, Some(bounds)) => Value::Timestamp(bounds.start),
            (Source::End, Some(bounds)) => Value::Timestamp(bounds.end),
            _ => Value::Null,
        }
    }

    /// Adds the bounds, then the `by` fields.
    #[inline]
    pub(super) fn add_to(&self, values: &mut RowValues<'a>) {
        if let Some(bounds) = &self.bounds {
            values.push_plain(Plain::timestamp(bounds.start));
            values.push_plain(Plain::timestamp(bounds.end));
        }
        match GroupKey::int_in(self.key) {
            Some(int) => values.push_plain(Plain::int(int)),
            None => GroupKey::values_in(self.key).for_each(|value| values.push(value)),
        }
    }
}

impl Report {
    #[inline]
    pub fn aggregates(&self) -> &[Aggregate] {
        self.calls.aggregates()
    }

    pub fn prepare(&self, batch: &Batch) -> Prepared {
        let by = self.grouping.columns(batch);
        let arguments = self.calls.arguments(batch.len(), &|slot| self.arguments.column(batch, slot));
        let own_times = batch.own_times().cloned();
        Prepared {
            keys: GroupKeys::of(&by, batch.len()),
            arguments,
            by,
            own: self.own.columns(batch),
            own_times,
            runs: None,
        }
    }

    /// Sends the event being handled to `late`, since no window is open for its own time.
    pub fn refuse(&self, out: &mut Output<'_>, event: Arrival, time: Micros) {
        out.pass(&self.late, []);
        out.note(Happening::Dropped, || (vec![event.id], format!("no window was open for {}", format_instant(time))));
    }

    /// Whether `having` lets a result through.
    #[inline]
    pub(super) fn admits<'a>(&'a self, row: &impl Row<'a>) -> Result<bool, String> {
        let Some(condition) = &self.having else { return Ok(true) };
        condition.expr.holds(row).map_err(|reason| format!("having: {reason}"))
    }

    /// Adds the entries of `aggregate`.
    #[inline]
    pub(super) fn compute<'a>(&'a self, row: &impl Row<'a>, values: &mut RowValues<'a>) -> Result<(), String> {
        for (name, expr) in &self.results {
            values.compute(expr, row).map_err(|reason| format!("{name}: {reason}"))?;
        }
        Ok(())
    }

    /// Gives a result that is no input event.
    pub fn emit(&self, out: &mut Output<'_>, heading: &Heading<'_>, contents: &impl Contents) {
        if self.coverage.is_partial(heading.bounds.as_ref(), contents, out) {
            return out.note(Happening::Dropped, || {
                let events = contents.span().iter().flat_map(|span| [span.first, span.last]).collect();
                (events, "the node started afresh after this window began, so its result is withheld".to_owned())
            });
        }
        let is_given = self.emit_with(out, heading, contents, &[]);
        let events = || contents.span().iter().flat_map(|span| [span.first, span.last]).collect();
        let time = out.time();
        match is_given {
            _ if heading.is_provisional => {}
            true => out.note(Happening::WindowClosed, || (events(), self.describe_closing(heading))),
            false => out.note_shortfall(Happening::WindowClosed, || {
                let refusal = self.refusal(&ResultRow::new(self, contents, |source| heading.get(source, time)));
                let closing = self.describe_closing(heading);
                (events(), refusal.worded(|reason| format!("{reason}, so {closing} without a result")))
            }),
        }
    }

    /// Gives a sliding window's result after events have left, `oldest` first. `left` lists them when tracing.
    pub fn emit_expiry(
        &self,
        out: &mut Output<'_>,
        key: &[u8],
        oldest: Option<EventRef>,
        left: &[EventRef],
        contents: &impl Contents,
    ) {
        if !self.coverage.is_partial(None, contents, out) {
            self.emit_with(out, &Heading { rank: oldest, ..Heading::of(key) }, contents, left);
        }
    }

    /// Says whether `having` let the result through.
    fn emit_with(
        &self,
        out: &mut Output<'_>,
        heading: &Heading<'_>,
        contents: &impl Contents,
        left: &[EventRef],
    ) -> bool {
        let time = out.time();
        let span = contents.span();
        let row = ResultRow::new(self, contents, |source| heading.get(source, time));
        let admitted = row.check_aggregates().and_then(|()| self.admits(&row));
        if admitted == Ok(false) {
            return false;
        }
        let mut values = RowValues::default();
        heading.add_to(&mut values);
        let mut made = match (admitted.and_then(|_| self.compute(&row, &mut values)), self.layout) {
            (Ok(()), Layout::PerWindow { is_marked, .. }) => {
                if is_marked {
                    values.push_plain(Plain::bool(heading.is_provisional));
                }
                out.emit_row(&self.port, &values)
            }
            (Ok(()), Layout::PerEvent { .. }) => {
                let blank = Record::of_json(Moment::due(time).key(), "{}".to_owned());
                out.release(&self.port, blank, values.iter())
            }
            (Err(reason), _) => {
                let bounds = [START, END].into_iter().filter(|_| heading.bounds.is_some());
                let names = bounds.chain(self.grouping.fields.iter().map(|field| field.name.as_str()));
                out.fail_result(json::object_of(names.zip(values.iter())).to_string(), &reason)
            }
        };
        if let Some(event) = span.map(|span| span.first).or(heading.rank) {
            made.ranked_by(event);
        }
        made.because(|| {
            let absence = heading.bounds.as_ref().filter(|_| span.is_none());
            let absence = absence.map(|at| Cause::Absence { what: "any event".to_owned(), from: at.start, to: at.end });
            let left = left.iter().map(|event| Cause::Context { event: *event, role: "an event that left the window" });
            contribution(heading.key, span).into_iter().chain(absence).chain(left).collect()
        });
        true
    }

    /// Passes on the event being handled, with its window's aggregates. They are null while the window lacks events.
    #[inline]
    pub fn pass(&self, out: &mut Output<'_>, prepared: &Prepared, event: Arrival, contents: &impl Contents) {
        if self.coverage.is_partial(None, contents, out) {
            self.pass_with(out, prepared, event, &Unknown, || contents.span());
        } else {
            self.pass_with(out, prepared, event, contents, || contents.span());
        }
    }

    #[inline]
    fn pass_with(
        &self,
        out: &mut Output<'_>,
        prepared: &Prepared,
        event: Arrival,
        contents: &impl Contents,
        span: impl FnOnce() -> Option<Span>,
    ) {
        let other = |source| match source {
            Source::Key(index) => prepared.by[index].get(event.row),
            Source::Own(slot) => prepared.own[slot].get(event.row),
            _ => Value::Timestamp(prepared.displaced_from(event).unwrap_or(event.time())),
        };
        let row = ResultRow::new(self, contents, other);
        let admitted = row.check_aggregates().and_then(|()| self.admits(&row));
        if admitted == Ok(false) {
            return out.note_shortfall(Happening::Dropped, || (vec![event.id], self.refusal(&row)));
        }
        let mut values = RowValues::default();
        if self.layout.gives_key() {
            prepared.by.iter().for_each(|column| values.push(column.get(event.row)));
        }
        match admitted.and_then(|_| self.compute(&row, &mut values)) {
            Ok(()) => {
                let causes = || contribution(prepared.keys.get(event.row), span()).into_iter().collect();
                out.pass_row(&self.port, &values, 0).because(causes);
            }
            Err(reason) => out.fail(&reason),
        }
    }

    fn refusal<'a>(&'a self, row: &impl Row<'a>) -> Shortfall {
        self.having.as_ref().map_or_else(|| String::new().into(), |having| having.shortfall(row))
    }

    fn describe_closing(&self, heading: &Heading<'_>) -> String {
        let bounds = heading.bounds.as_ref();
        let bounds = bounds.map(|at| format!(" from {} to {}", format_instant(at.start), format_instant(at.end)));
        let group = self.grouping.describe_key(heading.key);
        format!("the window{}{group} closed", bounds.unwrap_or_default())
    }

    /// A row's cells after those that `table` is told of. Results that need more than aggregates are null.
    pub fn table_cells(&self, contents: &impl Contents) -> Vec<Value<'static>> {
        let times = contents.span().map(|span| [span.first, span.last].map(|event| Value::Timestamp(event.key.time)));
        let row = ResultRow::new(self, contents, |_| Value::Null);
        let mut values = RowValues::default();
        let results = match row.check_aggregates().and_then(|()| self.compute(&row, &mut values)) {
            Ok(()) => values.iter().map(Value::into_owned).collect(),
            Err(_) => vec![Value::Null; self.results.len()],
        };
        times.unwrap_or_default().into_iter().chain(results).collect()
    }

    pub fn table<'a>(
        &'a self,
        leading: &[&'a str],
        rows: impl IntoIterator<Item = (GroupKey, Vec<Value<'static>>)>,
    ) -> StateTable {
        let results = self.results.iter().map(|(name, _)| name.as_str());
        self.grouping.state_table(leading.iter().copied().chain(["first event", "last event"]).chain(results), rows)
    }
}

fn contribution(key: &[u8], span: Option<Span>) -> Option<Cause> {
    span.map(|Span { first, last }| Cause::Group { key: GroupKey::from_bytes(key), first, last })
}

/// The part of `Operator` that is the same for every type of window with a `report`.
macro_rules! prepared_by_report {
    () => {
        type Prepared = Prepared;

        fn new_state(&self) -> Self::State {
            Default::default()
        }

        fn prepare(&self, inputs: &Inputs) -> Prepared {
            self.report.prepare(&inputs.batches()[0])
        }
    };
}
pub(super) use prepared_by_report;
