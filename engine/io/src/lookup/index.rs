//! Finds a table's rows by key, and adds their columns to events.

use arrow_array::UInt32Array;
use smallvec::SmallVec;
use weir_core::{
    event::{Batch, Column, GroupKey, GroupKeys, KeyMap, Type, Value},
    expr::EventExpr,
};
use weir_node::{Cause, Forward, LookupTable, Port, Transform};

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

/// The rows of each key, in the table's order. A key with a null has none.
#[derive(Default)]
pub struct Index(KeyMap<SmallVec<[u32; 4]>>);

impl Index {
    /// Indexes a table's rows by these columns. It also returns the first key that is in more than one row.
    pub fn of(columns: &[Column], rows: usize) -> (Index, Option<GroupKey>) {
        let keys = GroupKeys::of(columns, rows);
        let mut index = Index::default();
        let mut repeated = None;
        for row in (0..rows).filter(|row| columns.iter().all(|column| !column.get(*row).is_null())) {
            let rows = index.0.get_or_insert_with(keys.get(row), SmallVec::new);
            rows.push(row as u32);
            if rows.len() > 1 {
                repeated.get_or_insert_with(|| GroupKey::from_bytes(keys.get(row)));
            }
        }
        (index, repeated)
    }
}

pub struct Enrichment {
    /// The table as the user named it.
    pub table: String,
    pub criteria: Vec<Criterion>,
    pub index: Index,
    pub rows: LookupTable,
    pub keeps_unmatched: bool,
    pub enriched: Port,
    pub rest: Port,
}

impl Transform for Enrichment {
    fn table(&self) -> Option<&LookupTable> {
        Some(&self.rows)
    }

    fn apply(&self, input: &Batch, out: &mut Forward<'_>) {
        let of_events = |criterion: &Criterion| criterion.comparable(criterion.field.evaluate(input).column);
        let columns: Vec<Column> = self.criteria.iter().map(of_events).collect();
        let keys = GroupKeys::of(&columns, input.len());
        let mut events: Vec<u32> = Vec::with_capacity(input.len());
        let mut partners: Vec<Option<u32>> = Vec::with_capacity(input.len());
        let mut unmatched = Vec::new();
        for event in 0..input.len() as u32 {
            let mut pair = |partner| {
                events.push(event);
                partners.push(partner);
            };
            match self.index.0.get(keys.get(event as usize)) {
                Some(rows) => rows.iter().for_each(|row| pair(Some(*row))),
                None if self.keeps_unmatched => pair(None),
                None => unmatched.push(event),
            }
        }
        let rows: UInt32Array = partners.iter().collect();
        let added = self.rows.added.iter().map(|column| column.take(&rows)).collect();
        out.send(&self.enriched, self.enriched.extend(input.take(&events), added), &events);
        out.add_causes(&self.enriched, |row| {
            partners[row].map(|partner| Cause::TableRow { table: self.table.clone(), row: u64::from(partner) + 1 })
        });
        out.pass(&self.rest, &unmatched);
        out.dropped(&unmatched, |row| {
            let sought = self.criteria.iter().zip(&columns);
            let sought = sought.map(|(criterion, column)| format!("{} = {}", criterion.column_name, column.get(row)));
            format!("no row of {} has {}", self.table, sought.collect::<Vec<_>>().join(" and "))
        });
    }
}
