//! Nodes that remember nothing.

use arrow_buffer::BooleanBuffer;
use weir_core::{
    chance::{Chance, Doubt},
    event::{Batch, Column, EventRef, Field, Type},
    expr::{Interest, Shortfall, SoughtText},
};

use super::{Cause, Happening, Margin, Note, Outputs, Port};

/// A stateless node with one input. Its batches are handled on any thread, in any order.
pub trait Transform: Send + Sync + 'static {
    /// What each event gives must not depend on the other events of the batch. `input` is never empty.
    fn apply(&self, input: &Batch, out: &mut Forward<'_>);

    /// The values that an event's fields must have for this node to do anything with it, and the port by which all
    /// other events leave.
    #[doc(hidden)]
    fn interests(&self) -> Option<(Vec<Interest>, &Port)> {
        None
    }

    /// Likewise, what some text must have in it. The other events leave by the port that [`Self::interests`] names.
    #[doc(hidden)]
    fn sought_text(&self) -> Option<SoughtText> {
        None
    }

    /// Set if it asks another program. A run then calls that in place of [`Self::apply`].
    #[doc(hidden)]
    fn asking(&self) -> Option<&dyn super::Asking> {
        None
    }

    /// The table that it looks events up in.
    #[doc(hidden)]
    fn table(&self) -> Option<&LookupTable> {
        None
    }
}

/// A lookup's table, column by column.
pub struct LookupTable {
    /// One for each entry of `match`, in the form that is compared.
    pub keys: Vec<Column>,
    /// What a row adds to an event.
    pub fields: Vec<Field>,
    /// One column for each of those fields.
    pub added: Vec<Column>,
}

/// Where a transform's results go: at most one batch per port.
pub struct Forward<'a> {
    input: &'a Batch,
    errors: Option<&'a Port>,
    readers: Readers<'a>,
    /// How many events reached the node in earlier steps; known only when tracing.
    first_arrival: Option<u64>,
    outputs: Outputs,
    failed: Vec<(u32, String)>,
}

/// Who looks at a node's results.
#[derive(Clone, Copy)]
pub struct Readers<'a> {
    /// For each port, whether a wire leaves it.
    pub is_wired: &'a [bool],
    /// Whether a debugger or a test may look at the other ports too.
    pub is_observed: bool,
}

impl<'a> Forward<'a> {
    /// Runs a transform on one batch. With `first_arrival` it traces.
    #[doc(hidden)]
    pub fn run(
        transform: &dyn Transform,
        input: &'a Batch,
        readers: Readers<'a>,
        errors: Option<&'a Port>,
        first_arrival: Option<u64>,
    ) -> Outputs {
        let mut out = Forward {
            input,
            errors,
            readers,
            first_arrival,
            outputs: Outputs::none(readers.is_wired.len()),
            failed: Vec::new(),
        };
        transform.apply(input, &mut out);
        out.send_failed();
        if input.schema().is_changing {
            out.outputs.net_changes();
        }
        out.outputs
    }

    /// Passes on these input rows, in ascending order, unchanged.
    pub fn pass(&mut self, port: &Port, rows: &[u32]) {
        let Some(last) = rows.last() else { return };
        if self.readers.is_wired[port.index] {
            self.send(port, self.input.take(rows), rows);
        } else if self.readers.is_observed {
            // No node reads the fields of an unwired port.
            self.send(port, self.input.undecoded().take(rows), rows);
        } else {
            self.outputs.unread.add(port, rows.len(), self.input.clock(*last as usize));
        }
    }

    /// Passes on the input rows whose bits are set, unchanged. Those that nothing reads are only counted.
    pub fn pass_where(&mut self, port: &Port, rows: &BooleanBuffer) {
        if self.readers.is_wired[port.index] || self.readers.is_observed {
            self.pass(port, &numbers(rows));
        } else if let count @ 1.. = rows.count_set_bits()
            && let Some(last) = (0..rows.len()).rfind(|row| rows.value(*row))
        {
            self.outputs.unread.add(port, count, self.input.clock(last));
        }
    }

    /// Passes on each input row in the worlds where it has its chance, and gives the rows for which there are none.
    #[doc(hidden)]
    pub fn pass_if(&mut self, port: &Port, chances: impl Iterator<Item = (u32, Chance)>) -> Vec<u32> {
        let mut rows = Vec::new();
        let mut doubts = Vec::new();
        let mut others = Vec::new();
        for (row, chance) in chances {
            let Doubt { chance: own, noises } = self.input.doubt(row as usize);
            match own.and(&chance) {
                chance if chance.is_impossible() => others.push(row),
                chance => {
                    rows.push(row);
                    doubts.push(Doubt { chance, noises });
                }
            }
        }
        self.send(port, self.input.take(&rows).with_columns(port.schema().clone(), []).with_doubts(doubts), &rows);
        others
    }

    /// Sends events made from the input. `rows` gives each one's input row, and never descends.
    pub fn send(&mut self, port: &Port, events: Batch, rows: &[u32]) {
        debug_assert!(events.len() == rows.len() && rows.is_sorted() && self.outputs.batches[port.index].is_none());
        if self.first_arrival.is_some() {
            self.outputs.causes[port.index] = rows.iter().map(|row| vec![Cause::Event(self.id(*row))]).collect();
        }
        self.outputs.batches[port.index] = Some(events).filter(|events| !events.is_empty());
    }

    /// When tracing, adds a cause to events already sent. `cause` is given each one's row in that batch.
    pub fn add_causes(&mut self, port: &Port, cause: impl Fn(usize) -> Option<Cause>) {
        self.outputs.causes[port.index].iter_mut().enumerate().for_each(|(row, causes)| causes.extend(cause(row)));
    }

    /// Sends an input row to the `errors` port. Of several reasons for one row, the first counts.
    pub fn fail(&mut self, row: u32, reason: impl Into<String>) {
        self.failed.push((row, reason.into()));
    }

    /// When tracing, says in plain words why each of these input rows gave nothing on the main port.
    pub fn dropped<R: Into<Shortfall>>(&mut self, rows: &[u32], reason: impl Fn(usize) -> R) {
        for row in rows.iter().take_while(|_| self.first_arrival.is_some()) {
            let event = self.id(*row);
            let Shortfall { reason, gap } = reason(*row as usize).into();
            let margin = Some(Margin::Gap(gap));
            self.outputs.notes.push(Note {
                at: event.key,
                what: Happening::Dropped,
                events: vec![event],
                reason,
                margin,
            });
        }
    }

    /// As [`Self::dropped`], for the input rows whose bits are set.
    pub fn dropped_where<R: Into<Shortfall>>(&mut self, rows: &BooleanBuffer, reason: impl Fn(usize) -> R) {
        if self.first_arrival.is_some() {
            self.dropped(&numbers(rows), reason);
        }
    }

    fn id(&self, row: u32) -> EventRef {
        EventRef { key: self.input.keys()[row as usize], arrival: self.first_arrival.unwrap_or(0) + u64::from(row) }
    }

    fn send_failed(&mut self) {
        let mut failed = std::mem::take(&mut self.failed);
        if failed.is_empty() {
            return;
        }
        failed.sort_by_key(|(row, _)| *row);
        failed.dedup_by_key(|(row, _)| *row);
        let port = self.errors.expect("a kind whose events can fail has an `errors` port");
        let rows: Vec<u32> = failed.iter().map(|(row, _)| *row).collect();
        let reasons = Column::from_values(Type::String, failed.into_iter().map(|(_, reason)| reason.into()));
        self.send(port, port.extend(self.input.take(&rows), vec![reasons]), &rows);
    }
}

fn numbers(rows: &BooleanBuffer) -> Vec<u32> {
    let mut numbers = Vec::with_capacity(rows.count_set_bits());
    numbers.extend(rows.set_indices_u32());
    numbers
}
