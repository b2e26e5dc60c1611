//! Changing wires, whose events add rows to a table or withdraw them.
//!
//! The sign of a change is an ordinary field, so whatever stores, shows or writes events needs no code for it.

use std::{borrow::Cow, ops::Range, sync::Arc};

use arrow_array::Int64Array;
use arrow_buffer::BooleanBuffer;
use foldhash::HashMap;

use super::{Batch, Column, Field, GroupKey, GroupKeys, Schema, Type, Value, decimal, json};

/// The field of a changing wire that is 1 where a row is added, and -1 where one is withdrawn.
pub const CHANGE: &str = "_change";

impl Schema {
    /// This schema for a wire of changes to a table with these fields.
    #[doc(hidden)]
    pub fn changing(&self) -> Schema {
        Schema { is_changing: true, ..self.with(&[Field::new(CHANGE, Type::Int)]) }
    }

    /// The fields of the table's rows, which are all but the sign of a change.
    #[doc(hidden)]
    pub fn row_fields(&self) -> impl Iterator<Item = (usize, &Field)> {
        self.fields.iter().enumerate().filter(|(_, field)| !self.is_changing || field.name != CHANGE)
    }
}

#[doc(hidden)]
impl Batch {
    /// The signs of a changing wire's events. `None` on any other wire.
    pub fn signs(&self) -> Option<&Column> {
        self.schema().index_of(CHANGE).filter(|_| self.schema().is_changing).map(|index| self.column(index))
    }

    /// The events that withdraw a row, if there are any.
    pub fn withdrawals(&self) -> Option<BooleanBuffer> {
        let Column::Int(signs) = self.signs()? else { return None };
        let withdrawals = BooleanBuffer::collect_bool(signs.len(), |row| signs.values()[row] < 0);
        (withdrawals.count_set_bits() > 0).then_some(withdrawals)
    }

    /// The events of an append-only wire as changes that each add a row.
    pub(super) fn into_additions(self) -> Batch {
        let schema = Arc::new(self.schema().changing());
        let signs = schema.index_of(CHANGE).zip(Some(Column::Int(Int64Array::from_value(1, self.len()))));
        self.with_columns(schema, signs)
    }

    /// The changes that remain when those of one order key have cancelled each other, with each key's withdrawals first.
    /// `None` if there is no withdrawal, so that all remain as they are.
    pub fn netted_rows(&self) -> Option<Vec<u32>> {
        let withdrawals = self.withdrawals()?;
        let mut remaining = Vec::with_capacity(self.len());
        let mut mixed: Vec<Range<usize>> = Vec::new();
        let mut start = 0;
        for run in self.keys().chunk_by(|a, b| a == b) {
            let count = (start..start + run.len()).filter(|row| withdrawals.value(*row)).count();
            mixed.extend((1..run.len()).contains(&count).then_some(start..start + run.len()));
            start += run.len();
        }
        let numbers = |rows: Range<usize>| rows.start as u32..rows.end as u32;
        let compared = self.take(&mixed.iter().cloned().flat_map(numbers).collect::<Vec<_>>());
        let encoded = RowLayout::of(self.schema(), &[]).encode(&compared);
        let mut totals = HashMap::<&[u8], i64>::default();
        let mut done = 0;
        let mut first_encoded = 0;
        for run in mixed {
            remaining.extend(numbers(done..run.start));
            let row_of = |row: usize| encoded.get(first_encoded + row - run.start);
            let sign_of = |row: usize| if withdrawals.value(row) { -1 } else { 1 };
            totals.clear();
            totals.shrink_to(4 * run.len());
            run.clone().for_each(|row| *totals.entry(row_of(row)).or_default() += sign_of(row));
            for sign in [-1, 1] {
                for row in run.clone().filter(|row| sign_of(*row) == sign) {
                    if let Some(total) = totals.get_mut(row_of(row)).filter(|total| total.signum() == sign) {
                        *total -= sign;
                        remaining.push(row as u32);
                    }
                }
            }
            first_encoded += run.len();
            done = run.end;
        }
        remaining.extend(numbers(done..self.len()));
        Some(remaining)
    }
}

/// How the rows of a table are written as bytes, for state to keep and compare.
#[derive(Clone, Debug)]
pub struct RowLayout {
    /// The fields that are kept, each with its place in the schema.
    fields: Vec<(usize, Field)>,
    /// Whether a row ends with its whole event as JSON, for the fields that the schema doesn't list.
    is_open: bool,
    /// Whether 1.0 stays apart from 1 in a `json` field, and 1.50 from 1.5 in a `decimal` one.
    keeps_spelling: bool,
}

impl RowLayout {
    /// The layout of all of a schema's fields but these.
    pub fn of(schema: &Schema, left_out: &[Field]) -> RowLayout {
        let kept = schema.row_fields().filter(|(_, field)| left_out.iter().all(|other| other.name != field.name));
        let fields = kept.map(|(index, field)| (index, field.clone())).collect();
        RowLayout { fields, is_open: schema.open, keeps_spelling: true }
    }

    /// The same layout, in which rows have the same bytes whenever their values are equal.
    pub fn by_value(self) -> RowLayout {
        RowLayout { keeps_spelling: false, ..self }
    }

    pub fn fields(&self) -> impl Iterator<Item = &Field> {
        self.fields.iter().map(|(_, field)| field)
    }

    pub fn is_open(&self) -> bool {
        self.is_open
    }

    /// Each event's row.
    pub fn encode(&self, batch: &Batch) -> GroupKeys {
        let listed = self.fields.iter().map(|(index, _)| batch.column(*index).clone());
        let mut columns: Vec<Column> =
            if self.keeps_spelling { listed.map(as_spelled).collect() } else { listed.collect() };
        if self.is_open {
            let sign = [CHANGE.to_owned()];
            let object = |row| match batch.json(row) {
                whole if batch.schema().is_changing => json::without_members(&whole, &sign).into(),
                whole => whole.into(),
            };
            columns.push(Column::from_values(Type::String, (0..batch.len()).map(object)));
        }
        GroupKeys::of(&columns, batch.len())
    }

    /// The row of a layout that is not open, given a value for each field.
    pub fn encode_values<'v>(&self, values: impl Iterator<Item = Value<'v>>) -> GroupKey {
        let mut row = GroupKey::default();
        self.fields().zip(values).for_each(|(field, value)| push_spelled(&mut row, &value, field.ty));
        row
    }

    /// A row's value for each field, in a form that a column of the field's type takes.
    #[inline]
    pub fn values<'r>(&self, row: &'r [u8]) -> impl Iterator<Item = Value<'r>> {
        self.fields.iter().zip(GroupKey::values_in(row)).map(|((_, field), value)| match value {
            Value::String(text) if self.keeps_spelling && field.ty == Type::Json => Value::Json(text),
            value => value,
        })
    }

    /// The JSON object that a row ends with, if the layout is open.
    pub fn object<'r>(&self, row: &'r [u8]) -> Option<Value<'r>> {
        self.is_open.then(|| GroupKey::values_in(row).last())?
    }

    /// A row as a JSON object, for people to read.
    pub fn describe(&self, row: &[u8]) -> Value<'static> {
        if let Some(Value::String(object)) = self.object(row) {
            return Value::Json(object.into_owned().into());
        }
        let typed =
            |(field, value): (&Field, _)| if self.keeps_spelling { from_spelled(value, field.ty) } else { value };
        json::object_of(
            self.fields().map(|field| field.name.as_str()).zip(self.fields().zip(GroupKey::values_in(row)).map(typed)),
        )
    }
}

/// A column whose group keys keep how each value is written. [`from_spelled`] reads them back.
pub fn as_spelled(column: Column) -> Column {
    match column {
        Column::Json(texts) | Column::Decimal(texts) => Column::String(texts),
        other => other,
    }
}

/// Adds a value to a key as the [`as_spelled`] form of a column of this type would.
#[inline]
pub fn push_spelled(key: &mut GroupKey, value: &Value<'_>, ty: Type) {
    match ty {
        Type::Json if !value.is_null() => key.push(&json::text_of(value).into()),
        Type::Decimal => key.push(&decimal::of(value).map(|exact| exact.to_string()).into()),
        _ => key.push(value),
    }
}

/// The value that a column of this type had, given what the key of its [`as_spelled`] form holds.
#[inline(always)]
pub fn from_spelled(value: Value<'_>, ty: Type) -> Value<'_> {
    match (value, ty) {
        (Value::String(Cow::Borrowed(text)), Type::Json) => json::value(text),
        (Value::String(text), Type::Decimal) => decimal::parse(&text).map_or(Value::Null, Value::Decimal),
        (Value::Int(whole), Type::Float) => Value::Float(whole as f64),
        (value, _) => value,
    }
}

/// Whether the JSON of a change withdraws its row, and the JSON of that row.
pub fn row_of_change(change: &str) -> (bool, std::borrow::Cow<'_, str>) {
    let sign = [super::path::PathStep::Member(CHANGE.to_owned())];
    (super::json::member(change, CHANGE) == Some("-1"), super::path::remove(change, &sign))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::Key;

    #[test]
    fn changes_cancel_only_within_one_key_and_withdrawals_come_first() {
        let changes = [(1, "a", 1), (2, "a", -1), (3, "b", 1), (3, "c", 1), (3, "b", -1), (3, "d", -1), (3, "b", 1)];
        let schema = Arc::new(Schema::closed(vec![Field::new("x", Type::String)]).changing());
        let columns = vec![
            Column::from_values(Type::String, changes.map(|(_, x, _)| x.into())),
            Column::from_values(Type::Int, changes.map(|(.., sign)| Value::Int(sign))),
        ];
        let batch = Batch::new(schema, changes.map(|(time, ..)| Key::of_event(time, 0, 0)).into(), columns);
        assert_eq!(batch.netted_rows(), Some(vec![0, 1, 5, 2, 3]));
        assert_eq!(batch.slice(2..4).netted_rows(), None);
    }
}
