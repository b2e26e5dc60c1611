//! The `final` kind.

use std::sync::OnceLock;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use weir_core::{
    event::time::format_instant,
    event::{Batch, Column, EventRef, Micros, Value},
    expr::Failures,
    fault::RunError,
};
use weir_node::{
    Arrival, Behaviour, Build, Category, Cause, ChangeUse, ERRORS, Happening, Inputs, Keyed, Kind, MAIN, Operator,
    Output, Profile, StateTable, Takes, setting::Expression, state::Table,
};

use super::{
    ordering::{Order, Sortable},
    rows::{Gives, RowPort},
};

/// A changing table's rows are sorted by this many of their first fields where `order` leaves it open.
const TIE_FIELDS: usize = 3;

/// Gives a table's rows once, as they stand when the input ends.
///
/// A `file` or `stdout` sink with `final: true` has one of these before it.
#[derive(Deserialize, JsonSchema)]
pub struct Final {
    /// What to sort by, as in `total desc, route`. By default, a changing table goes by its first fields.
    order: Option<Expression>,
}

impl Kind for Final {
    const NAME: &'static str = "final";
    const PURPOSE: weir_node::Purpose = weir_node::Purpose::Summarise;
    const SEARCH_WORDS: &'static str = "sort order end result";
    const CATEGORY: Category = Category::Operator;
    const ICON: &'static str = "table";
    const TAKES: Takes = Takes::One;
    const TAKES_CHANGES: bool = true;
    const PORTS: &'static [&'static str] = &[MAIN, ERRORS];
    const EXAMPLE: &'static str = "\
totals: {kind: aggregate, from: events, by: [user], aggregate: {total: sum(amount)}, ttl: 1h}
standing: {kind: final, from: totals, order: total desc}
";

    fn summary(&self) -> String {
        "the table at the end".to_owned()
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        cx.uses_changes(ChangeUse::Final);
        let port = RowPort::declare(cx, cx.input(), &[], Gives::Rows)?;
        let order = Order::compile(cx, self.order.as_deref().or(cx.inputs()[0].order.as_deref()))?;
        cx.state().remembers(None);
        port.describe_state(cx);
        let tie_fields = if cx.input().is_changing { TIE_FIELDS } else { 0 };
        Some(Behaviour::operator(Gathering { order, tie_fields, port }))
    }
}

struct Gathering {
    order: Order,
    tie_fields: usize,
    port: RowPort,
}

struct Prepared {
    batch: Batch,
    /// The changes of one instant may be the whole table, and are then never turned into bytes.
    rows: OnceLock<(Sortable, Failures)>,
    withdrawals: Option<arrow_buffer::BooleanBuffer>,
}

impl Gathering {
    fn rows<'p>(&self, prepared: &'p Prepared) -> &'p (Sortable, Failures) {
        prepared.rows.get_or_init(|| self.order.prepare(&prepared.batch, &self.port.layout, self.tie_fields))
    }
}

/// Most comparisons are settled by a key's first bytes, so that the others need not be fetched.
fn start_of(key: &[u8]) -> u128 {
    let mut start = [0; 16];
    start.iter_mut().zip(key).for_each(|(to, byte)| *to = *byte);
    u128::from_be_bytes(start)
}

impl Keyed for Prepared {}

/// What is kept under the bytes of a row's entry.
#[derive(Serialize, Deserialize)]
struct Held {
    count: u64,
    row_len: usize,
    id: EventRef,
}

impl Operator for Gathering {
    type Prepared = Prepared;
    type State = Table<Held>;

    fn profile(&self) -> Profile {
        Profile { finishes_for_good: true, ..Profile::default() }
    }

    fn new_state(&self) -> Table<Held> {
        Table::default()
    }

    fn prepare(&self, inputs: &Inputs) -> Prepared {
        let batch = &inputs.batches()[0];
        let prepared = Prepared { batch: batch.clone(), rows: OnceLock::new(), withdrawals: batch.withdrawals() };
        if batch.keys().first() != batch.keys().last() {
            self.rows(&prepared);
        }
        prepared
    }

    fn all_at_once(&self, Prepared { batch, withdrawals, .. }: &Prepared) -> Option<Vec<Column>> {
        if withdrawals.is_some() || self.port.layout.is_open() {
            return None;
        }
        let (keys, failures) = self.order.keys(batch, self.tie_fields);
        if !failures.is_empty() {
            return None;
        }
        let mut sorted: Vec<(u128, u32)> = (0..batch.len()).map(|row| (start_of(keys.get(row)), row as u32)).collect();
        let key = |row: u32| keys.get(row as usize);
        sorted.sort_by(|a, b| a.0.cmp(&b.0).then_with(|| key(a.1).cmp(key(b.1))));
        let mut order: Vec<u32> = sorted.iter().map(|(_, row)| *row).collect();
        if batch.schema().is_changing {
            // The rows of a changing table that tie go by their bytes, as the entries of the usual way do.
            let are_tied = |a: &(u128, u32), b: &(u128, u32)| a.0 == b.0 && key(a.1) == key(b.1);
            let mut ties = Vec::new();
            let mut first = 0;
            for tied in sorted.chunk_by(are_tied) {
                ties.extend((first..first + tied.len()).filter(|_| tied.len() > 1).map(|place| (first, place)));
                first += tied.len();
            }
            let rows: Vec<u32> = ties.iter().map(|(_, place)| order[*place]).collect();
            let bytes = self.port.layout.encode(&batch.take(&rows));
            let mut by_bytes: Vec<usize> = (0..ties.len()).collect();
            by_bytes.sort_unstable_by_key(|tie| (ties[*tie].0, bytes.get(*tie)));
            ties.iter().zip(by_bytes).for_each(|((_, place), tie)| order[*place] = rows[tie]);
        }
        let order = order.into();
        Some(batch.schema().row_fields().map(|(index, _)| batch.column(index).take(&order)).collect())
    }

    fn event(
        &self,
        table: &mut Table<Held>,
        prepared: &Prepared,
        event: Arrival,
        out: &mut Output<'_>,
    ) -> Result<(), RunError> {
        let (rows, failures) = self.rows(prepared);
        let entry = rows.entry(event);
        if prepared.withdrawals.as_ref().is_some_and(|withdrawals| withdrawals.value(event.row)) {
            let added = table.get_mut(entry.bytes()).filter(|held| held.count == 1).map(|held| held.id);
            for id in added.into_iter().chain([event.id]) {
                out.note(Happening::Dropped, || {
                    let (row, time) = (self.port.layout.describe(entry.row()), format_instant(event.time()));
                    (vec![id], format!("{row} was withdrawn at {time}, before the input ended"))
                });
            }
            match table.get_mut(entry.bytes()) {
                Some(Held { count: count @ 2.., .. }) => *count -= 1,
                _ => _ = table.remove(entry.bytes()),
            }
        } else if let Some(reason) = failures.get(event.row) {
            out.fail(reason);
        } else {
            table
                .get_or_insert_with(entry.bytes(), || Held { count: 0, row_len: entry.row().len(), id: event.id })
                .count += 1;
        }
        Ok(())
    }

    fn finish(&self, table: &mut Table<Held>, _: Micros, out: &mut Output<'_>) -> Result<(), RunError> {
        let mut bytes = Vec::new();
        let mut rows = Vec::with_capacity(table.len() as usize);
        table.drain(|entry, held| {
            rows.push((start_of(entry), bytes.len()..bytes.len() + entry.len(), held));
            bytes.extend_from_slice(entry);
        });
        rows.sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| bytes[a.1.clone()].cmp(&bytes[b.1.clone()])));
        for (_, entry, held) in rows {
            for _ in 0..held.count {
                self.port
                    .emit(out, &bytes[entry.end - held.row_len..entry.end], [], 1)
                    .because(|| vec![Cause::Event(held.id)]);
            }
        }
        Ok(())
    }

    fn table(&self, table: &Table<Held>) -> StateTable {
        let rows = table.sorted(|held| (held.count, held.row_len)).into_iter().map(|(entry, (count, row_len))| {
            let entry = entry.bytes();
            vec![self.port.layout.describe(&entry[entry.len() - row_len..]), Value::Int(count as i64)]
        });
        StateTable { columns: vec!["row".to_owned(), "times".to_owned()], rows: rows.collect() }
    }
}
