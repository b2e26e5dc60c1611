//! Collects what one key group of an operator emits in one step.

use weir_core::{
    chance::Doubt,
    event::{Column, ColumnBuilder, EventRef, Key, Micros, Record, Value},
    expr::{RowValues, Shortfall},
};

use super::{Arrival, Cause, Happening, Inputs, Margin, Note, Outages, Port, StepTimes, assemble::Unread};

/// Orders the results of one key: own timers that are due, then inputs, then own timers of the instant's end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Trigger {
    Due,
    Event,
    End,
    Finish,
}

/// Where a result goes among those of all key groups. Results with equal stamps stay in the order they were made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Stamp {
    pub key: Key,
    pub trigger: Trigger,
    /// The arrival number of the event that caused the result, or that a timer's result goes back to.
    pub rank: u64,
}

/// The event that a result passes on.
#[derive(Clone, Copy)]
pub(super) enum Base {
    None,
    InputRow(u32),
    Held(u32),
}

pub(super) struct Row {
    pub stamp: Stamp,
    pub base: Base,
    pub start: Option<Micros>,
}

pub(super) struct PortRows {
    pub rows: Vec<Row>,
    pub columns: Vec<ColumnBuilder>,
    pub held: Vec<Record>,
    /// One entry per row, when tracing.
    pub causes: Vec<Vec<Cause>>,
    /// The doubts of the rows that have one of their own, in ascending order of row.
    pub doubts: Vec<(usize, Doubt)>,
    /// Likewise, the rows that were given an event time of their own.
    pub own_times: Vec<(usize, Micros)>,
}

/// All that one key group emitted in one step.
#[derive(Default)]
pub struct GroupOutput {
    pub(super) ports: Vec<Option<PortRows>>,
    /// The key and the columns that [`crate::Operator::all_at_once`] gave.
    pub(super) whole: Option<(Key, Vec<Column>)>,
    pub(super) notes: Vec<Note>,
    pub(super) unread: Unread,
}

/// Where an operator's results go. Each takes its place in the order from the event or timer being handled.
pub struct Output<'a> {
    inputs: Option<&'a Inputs>,
    errors: Option<&'a Port>,
    outages: &'a Outages,
    is_tracing: bool,
    keeps_trails: bool,
    is_observed: bool,
    defers_changes: bool,
    pub(super) now: Stamp,
    pub(super) event: Option<Arrival>,
    pub(super) input_has_ended: bool,
    pub(super) collected: GroupOutput,
}

impl<'a> Output<'a> {
    pub(super) fn new(
        inputs: Option<&'a Inputs>,
        errors: Option<&'a Port>,
        outages: &'a Outages,
        times: StepTimes,
    ) -> Self {
        Output {
            inputs,
            errors,
            outages,
            is_tracing: times.is_tracing,
            keeps_trails: times.keeps_trails,
            is_observed: times.is_observed,
            defers_changes: times.defers_changes,
            now: Stamp { key: Key::MIN, trigger: Trigger::Due, rank: 0 },
            event: None,
            input_has_ended: false,
            collected: GroupOutput::default(),
        }
    }

    /// The event time of whatever is emitted now.
    pub fn time(&self) -> Micros {
        self.now.key.time
    }

    /// When the live sources that feed this node were not listening. Silence in that time is no evidence of anything.
    #[doc(hidden)]
    pub fn outages(&self) -> &'a Outages {
        self.outages
    }

    /// Whether a debugger wants causes and notes.
    pub fn is_tracing(&self) -> bool {
        self.is_tracing
    }

    /// Whether values in the node's state are to remember every event that made them, in a [`Trail`](crate::Trail)
    /// that is never stored. Only the replay for a question asks this, since trails grow without bound.
    #[inline]
    pub fn keeps_trails(&self) -> bool {
        self.keeps_trails
    }

    /// Whether a debugger or a test may look at ports that have no wire.
    #[doc(hidden)]
    pub fn is_observed(&self) -> bool {
        self.is_observed
    }

    /// Whether only the final table is read, so that the node may give its changes whenever that takes least work.
    #[inline]
    #[doc(hidden)]
    pub fn defers_changes(&self) -> bool {
        self.defers_changes && !self.input_has_ended
    }

    /// Counts a result on a port that nobody looks at, without making it.
    #[inline]
    #[doc(hidden)]
    pub fn count(&mut self, port: &Port) {
        self.collected.unread.add(port, 1, self.now.key.time);
    }

    /// Whether time is only running on to fire pending timers. Repeating timers are not set again then.
    pub fn input_has_ended(&self) -> bool {
        self.input_has_ended
    }

    /// Emits a new event, with one value per field of the port.
    #[inline]
    pub fn emit<'v>(&mut self, port: &Port, values: impl IntoIterator<Item = Value<'v>>) -> Made<'_> {
        debug_assert!(port.extends.is_none());
        self.push(port, Base::None, appending(values))
    }

    /// Passes on the event being handled, with one value per field that the port adds.
    #[inline]
    pub fn pass<'v>(&mut self, port: &Port, added: impl IntoIterator<Item = Value<'v>>) -> Made<'_> {
        self.push(port, self.event_in_hand(), appending(added))
    }

    /// Like [`Output::emit`], but faster for numbers.
    #[inline]
    #[doc(hidden)]
    pub fn emit_row(&mut self, port: &Port, values: &RowValues<'_>) -> Made<'_> {
        self.push(port, Base::None, |columns| values.append_to(0, columns))
    }

    /// Like [`Output::pass`], but faster for numbers. The added values begin with number `first`.
    #[inline]
    #[doc(hidden)]
    pub fn pass_row(&mut self, port: &Port, values: &RowValues<'_>, first: usize) -> Made<'_> {
        self.push(port, self.event_in_hand(), |columns| values.append_to(first, columns))
    }

    #[inline]
    fn event_in_hand(&self) -> Base {
        let event = self.event.as_ref().expect("only `event` passes events on");
        debug_assert_eq!(event.input, 0);
        Base::InputRow(event.row as u32)
    }

    /// Passes on an event that was kept, with one value per field that the port adds.
    #[doc(hidden)]
    pub fn release<'v>(&mut self, port: &Port, held: Record, added: impl IntoIterator<Item = Value<'v>>) -> Made<'_> {
        let records = &mut rows_of(&mut self.collected, port).held;
        records.push(held);
        let base = Base::Held(records.len() as u32 - 1);
        self.push(port, base, appending(added))
    }

    /// Sends the event being handled to the `errors` port.
    pub fn fail(&mut self, reason: &str) {
        let (event, inputs) = self.event.zip(self.inputs).expect("only `event` fails events");
        match inputs.batches() {
            [_] => self.pass(self.errors_port(), [reason.into()]),
            batches => self.fail_result(batches[event.input].json(event.row), reason),
        };
    }

    /// Reports on the `errors` port a result that could not be computed. `known` is a JSON object that identifies it.
    pub fn fail_result(&mut self, known: String, reason: &str) -> Made<'_> {
        self.release(self.errors_port(), Record::of_json(self.now.key, known), [reason.into()])
    }

    fn errors_port(&self) -> &'a Port {
        self.errors.expect("a kind whose events can fail has an `errors` port")
    }

    /// When tracing, records a decision: the input events it is about, and the reason in plain words.
    #[inline]
    pub fn note(&mut self, what: Happening, describe: impl FnOnce() -> (Vec<EventRef>, String)) {
        if self.is_tracing {
            let (events, reason) = describe();
            self.collected.notes.push(Note { at: self.now.key, what, events, reason, margin: None });
        }
    }

    /// As [`Output::note`], for a result that was not given, with how near it came.
    #[inline]
    pub fn note_miss(&mut self, what: Happening, describe: impl FnOnce() -> (Vec<EventRef>, String, Margin)) {
        if self.is_tracing {
            let (events, reason, margin) = describe();
            self.collected.notes.push(Note { at: self.now.key, what, events, reason, margin: Some(margin) });
        }
    }

    /// As [`Output::note_miss`], for a condition or a threshold that was not met.
    #[inline]
    #[doc(hidden)]
    pub fn note_shortfall(&mut self, what: Happening, describe: impl FnOnce() -> (Vec<EventRef>, Shortfall)) {
        self.note_miss(what, || {
            let (events, Shortfall { reason, gap }) = describe();
            (events, reason, Margin::Gap(gap))
        });
    }

    #[inline]
    fn push(&mut self, port: &Port, base: Base, append: impl FnOnce(&mut [ColumnBuilder])) -> Made<'_> {
        let rows = rows_of(&mut self.collected, port);
        append(&mut rows.columns);
        let causes = self.event.iter().map(|event| Cause::Event(event.id));
        Made {
            index: rows.rows.len(),
            doubts: &mut rows.doubts,
            own_times: &mut rows.own_times,
            row: rows.rows.push_mut(Row { stamp: self.now, base, start: None }),
            causes: if self.is_tracing { Some(rows.causes.push_mut(causes.collect())) } else { None },
        }
    }
}

/// Appends one of the values to each column.
#[inline]
fn appending<'v>(values: impl IntoIterator<Item = Value<'v>>) -> impl FnOnce(&mut [ColumnBuilder]) {
    move |columns| {
        let mut values = values.into_iter();
        for column in columns {
            column.push(&values.next().expect("one value per field"));
        }
    }
}

#[inline]
fn rows_of<'c>(collected: &'c mut GroupOutput, port: &Port) -> &'c mut PortRows {
    if collected.ports.len() <= port.index {
        collected.ports.resize_with(port.index + 1, || None);
    }
    collected.ports[port.index].get_or_insert_with(|| {
        let columns = port.supplied.iter().map(|index| ColumnBuilder::new(port.schema().fields[*index].ty, 0));
        PortRows {
            rows: Vec::new(),
            columns: columns.collect(),
            held: Vec::new(),
            causes: Vec::new(),
            doubts: Vec::new(),
            own_times: Vec::new(),
        }
    })
}

/// A result just emitted, to say more about.
pub struct Made<'a> {
    index: usize,
    doubts: &'a mut Vec<(usize, Doubt)>,
    own_times: &'a mut Vec<(usize, Micros)>,
    row: &'a mut Row,
    causes: Option<&'a mut Vec<Cause>>,
}

impl Made<'_> {
    /// Orders a timer's result among those of other keys at the same moment, by an input event that belongs to it,
    /// such as a window's first. Every keyed operator must do so. It has no effect on a result of an event.
    #[inline]
    pub fn ranked_by(&mut self, event: EventRef) -> &mut Self {
        if self.row.stamp.trigger != Trigger::Event {
            self.row.stamp.rank = event.arrival;
        }
        self
    }

    /// Makes the result an interval that began at `start`.
    #[inline]
    pub fn since(&mut self, start: Micros) -> &mut Self {
        self.row.start = Some(start);
        self
    }

    /// Gives the result, once, an event time other than that of its place in the order.
    #[inline]
    #[doc(hidden)]
    pub fn timed(&mut self, time: Micros) -> &mut Self {
        self.own_times.push((self.index, time));
        self.since(time)
    }

    /// Says, once, what is uncertain about the result. An event that is passed on keeps its own doubt otherwise.
    #[inline]
    #[doc(hidden)]
    pub fn doubted(&mut self, doubt: Doubt) -> &mut Self {
        self.doubts.push((self.index, doubt));
        self
    }

    /// When tracing, says all that made the result. By default that is the event being handled.
    #[inline]
    pub fn because(&mut self, causes: impl FnOnce() -> Vec<Cause>) -> &mut Self {
        if let Some(slot) = &mut self.causes {
            **slot = causes();
        }
        self
    }
}
