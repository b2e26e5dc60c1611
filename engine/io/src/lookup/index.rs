//! Finds a table's rows by key, and adds their columns to events.

use std::sync::{Arc, OnceLock};

use arrow_array::UInt32Array;
use weir_core::{
    event::{Batch, Column, Demand, GroupKey, KeyIndex, Remainder, Selection, Slot, Type, Undecoded, Value},
    expr::EventExpr,
};
use weir_node::{Cause, Forward, LookupTable, Port, Transform};

use super::ranges::Ranges;

/// One entry of `match`.
pub struct Criterion {
    pub field: EventExpr,
    pub column_name: String,
    /// Whether the two sides differ in type, and meet as text.
    pub is_textual: bool,
}

impl Criterion {
    /// Either side's values, in the form that is compared.
    pub fn comparable(&self, column: Column) -> Column {
        if !self.is_textual || column.ty() == Type::String {
            return column;
        }
        // A key writes 1.0 as 1.
        let text = |value: Value<'_>| Value::from((!value.is_null()).then(|| GroupKey::of([value]).to_string()));
        Column::from_values(Type::String, column.values().map(text))
    }
}

/// The columns that a table adds. Events refer to their rows, so a value is fetched only where something reads it.
#[derive(Debug)]
pub struct AddedColumns(pub Vec<Column>);

impl Undecoded for AddedColumns {
    fn column(&self, field: usize, rows: &Selection) -> Column {
        let rows: Vec<u32> = (0..rows.len()).map(|index| rows.row(index) as u32).collect();
        let is_matched = |row: &u32| *row != KeyIndex::NONE;
        let rows: UInt32Array = match rows.iter().all(is_matched) {
            true => rows.into(),
            false => rows.into_iter().map(|row| Some(row).filter(is_matched)).collect(),
        };
        self.0[field].take(&rows)
    }
}

pub struct Enrichment {
    /// The table as the user named it.
    pub table: String,
    pub criteria: Vec<Criterion>,
    pub index: KeyIndex,
    pub ranges: Option<Ranges>,
    pub added: Arc<AddedColumns>,
    pub rows: LookupTable,
    pub keeps_unmatched: bool,
    pub enriched: Port,
    pub rest: Port,
}

impl Enrichment {
    /// Given each event's first row in the table: each result's event and row, and the events that have no result.
    fn pair(&self, firsts: Vec<u32>) -> (Vec<u32>, Vec<u32>, Vec<u32>) {
        if self.index.is_unique() && (self.keeps_unmatched || !firsts.contains(&KeyIndex::NONE)) {
            return ((0..firsts.len() as u32).collect(), firsts, Vec::new());
        }
        let mut events = Vec::with_capacity(firsts.len());
        let mut partners = Vec::with_capacity(firsts.len());
        let mut unmatched = Vec::new();
        for (event, first) in (0..).zip(firsts) {
            if first == KeyIndex::NONE && !self.keeps_unmatched {
                unmatched.push(event);
                continue;
            }
            for partner in self.index.rows_from(first) {
                events.push(event);
                partners.push(partner);
            }
        }
        (events, partners, unmatched)
    }

    /// As [`Enrichment::pair`], where a row must also hold the event's `values`.
    fn pair_in(&self, ranges: &Ranges, firsts: Vec<u32>, values: &[Column]) -> (Vec<u32>, Vec<u32>, Vec<u32>) {
        let (mut events, mut partners, mut unmatched) = <(Vec<u32>, Vec<u32>, Vec<u32>)>::default();
        let mut found = Vec::new();
        for (event, first) in (0..).zip(firsts) {
            ranges.find(first, values, event as usize, &mut found);
            if found.is_empty() {
                if self.keeps_unmatched { found.push(KeyIndex::NONE) } else { unmatched.push(event) }
            }
            events.extend(found.iter().map(|_| event));
            partners.extend(&found);
        }
        (events, partners, unmatched)
    }
}

impl Transform for Enrichment {
    fn table(&self) -> Option<&LookupTable> {
        self.ranges.is_none().then_some(&self.rows)
    }

    fn apply(&self, input: &Batch, out: &mut Forward<'_>) {
        let of_events = |criterion: &Criterion| criterion.comparable(criterion.field.evaluate(input).column);
        let columns: Vec<Column> = self.criteria.iter().map(of_events).collect();
        let firsts =
            if columns.is_empty() { vec![0; input.len()] } else { self.index.first_rows(&columns, input.len()) };
        let values = self.ranges.as_ref().map(|ranges| ranges.values(input)).unwrap_or_default();
        let (events, partners, unmatched) = match &self.ranges {
            Some(ranges) => self.pair_in(ranges, firsts, &values),
            None => self.pair(firsts),
        };
        let from = Arc::new(Remainder { piece: self.added.clone(), rows: Selection::List(partners) });
        let slot =
            |field| Slot::Deferred { from: from.clone(), field, decoded: OnceLock::new(), demand: Demand::default() };
        let added = (0..self.added.0.len()).map(slot);
        out.send(&self.enriched, self.enriched.extend_with_slots(input.take(&events), added), &events);
        out.add_causes(&self.enriched, |row| {
            let partner = Some(from.rows.row(row) as u32).filter(|partner| *partner != KeyIndex::NONE)?;
            Some(Cause::TableRow { table: self.table.clone(), row: u64::from(partner) + 1 })
        });
        out.pass(&self.rest, &unmatched);
        out.dropped(&unmatched, |row| {
            let sought = self.criteria.iter().zip(&columns);
            let sought = sought.map(|(criterion, column)| format!("{} = {}", criterion.column_name, column.get(row)));
            let sought = sought.chain(self.ranges.iter().flat_map(|ranges| ranges.describe(&values, row)));
            format!("no row of {} has {}", self.table, sought.collect::<Vec<_>>().join(" and "))
        });
    }
}
