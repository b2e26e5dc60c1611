//! Rows in the order that a setting `order` gives.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};
use weir_core::{
    event::{Batch, Direction, EventRef, GroupKeys, RowLayout, sort_keys},
    expr::{Dialect, EventExpr, Failures, Parser},
};
use weir_node::{Arrival, At, Build};

use crate::top::parse_order;

/// A compiled `order`. Rows that tie go by arrival on an append-only input. On a changing one they go by their values,
/// so that the order follows from the table alone.
pub struct Order {
    criteria: Vec<(EventExpr, Direction)>,
    ties_go_by_arrival: bool,
}

/// One batch's rows, ready to be sorted.
pub struct Sortable {
    keys: GroupKeys,
    rows: GroupKeys,
    ties_go_by_arrival: bool,
}

/// A row and its place in the order.
#[derive(Clone, Serialize, Deserialize)]
pub struct Entry {
    /// Its sort key, perhaps its arrival number, and the row.
    bytes: Box<[u8]>,
    key_len: u32,
    row_start: u32,
    pub id: EventRef,
}

impl Order {
    /// With no text, all rows tie.
    pub fn compile(cx: &mut Build<'_>, text: Option<&str>) -> Option<Order> {
        let input = cx.input();
        let parsed = text.map(|text| parse_order(&mut Parser::new(text, Dialect::Sql, cx.params()))).transpose();
        let (asts, directions) = parsed.map_err(|error| cx.text_error("order", error)).ok()?.unwrap_or_default();
        for (ast, direction) in asts.iter().zip(&directions) {
            cx.check_repeatable(&At::from("order"), ast);
            cx.state().depends_on("order", (ast.canonical(), direction)).reads(ast);
        }
        let criteria: Vec<_> =
            cx.checked("order", |checker| asts.iter().map(|ast| EventExpr::sort_key(ast, input, checker)).collect());
        let criteria = criteria.into_iter().zip(directions).map(|(expr, direction)| Some((expr?, direction)));
        Some(Order { criteria: criteria.collect::<Option<_>>()?, ties_go_by_arrival: !input.is_changing })
    }

    /// Sorts by so many of the layout's first fields where the criteria tie.
    pub fn prepare(&self, batch: &Batch, layout: &RowLayout, tie_fields: usize) -> (Sortable, Failures) {
        let (keys, failures) = self.keys(batch, tie_fields);
        (Sortable { keys, rows: layout.encode(batch), ties_go_by_arrival: self.ties_go_by_arrival }, failures)
    }

    /// The sort keys alone.
    pub fn keys(&self, batch: &Batch, tie_fields: usize) -> (GroupKeys, Failures) {
        let mut failures = Failures::default();
        let evaluate = |(expr, direction): &(EventExpr, Direction)| {
            let values = expr.evaluate(batch);
            failures.merge(values.failures);
            (values.column, *direction)
        };
        let fields = batch.schema().row_fields().take(tie_fields);
        let fields = fields.map(|(index, _)| (batch.column(index).clone(), Direction::default()));
        let columns: Vec<_> = self.criteria.iter().map(evaluate).chain(fields).collect();
        (sort_keys(&columns, batch.len()), failures)
    }
}

impl Sortable {
    #[inline]
    pub fn key(&self, row: usize) -> &[u8] {
        self.keys.get(row)
    }

    #[inline]
    pub fn entry(&self, event: Arrival) -> Entry {
        let key = self.keys.get(event.row);
        let arrival = event.id.arrival.to_be_bytes();
        let tie = if self.ties_go_by_arrival { &arrival[..] } else { &[] };
        let bytes = [key, tie, self.rows.get(event.row)].concat().into();
        Entry { bytes, key_len: key.len() as u32, row_start: (key.len() + tie.len()) as u32, id: event.id }
    }
}

impl Entry {
    /// Rows with the same sort key are peers.
    #[inline]
    pub fn key(&self) -> &[u8] {
        &self.bytes[..self.key_len as usize]
    }

    #[inline]
    pub fn row(&self) -> &[u8] {
        &self.bytes[self.row_start as usize..]
    }

    /// Bytes that sort as the entries do, and that are the same for a row and its withdrawal.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }
}

impl Ord for Entry {
    #[inline]
    fn cmp(&self, other: &Entry) -> Ordering {
        self.bytes.cmp(&other.bytes).then_with(|| self.id.arrival.cmp(&other.id.arrival))
    }
}

impl PartialOrd for Entry {
    fn partial_cmp(&self, other: &Entry) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Entry {
    fn eq(&self, other: &Entry) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Entry {}
