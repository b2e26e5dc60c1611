//! How a table's rows are kept, and the port by which they leave.

use std::sync::Arc;

use smallvec::SmallVec;
use weir_core::{
    event::{
        Batch, CHANGE, Column, Field, GroupKey, GroupKeys, Key, Record, RowLayout, Schema, Type, Value, as_spelled,
        from_spelled,
    },
    expr::EventScope,
};
use weir_node::{At, Build, MAIN, Made, Output, Port};

/// What a node's events say of its table.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Gives {
    /// Each adds or withdraws a row.
    Changes,
    /// Each is a row that is never withdrawn.
    Rows,
    /// Each is a change, as an event of an append-only wire.
    Log,
}

/// The main port of a node that keeps rows as bytes.
pub struct RowPort {
    pub layout: RowLayout,
    pub gives: Gives,
    pub port: Port,
}

/// Refuses fields among which one would be taken for the sign of a change.
pub fn check_names<'f>(cx: &mut Build<'_>, mut fields: impl Iterator<Item = &'f Field>) -> Option<()> {
    if fields.any(|field| field.name == CHANGE) {
        cx.error(
            At::NODE,
            format!("a changing table cannot have a field `{CHANGE}`, since that is the sign of its changes"),
        )
        .help("rename or drop it with a `map` node".to_owned());
        return None;
    }
    Some(())
}

impl RowPort {
    /// Declares the port. Its events have the fields of `rows`, and then the `added` ones.
    pub fn declare(cx: &mut Build<'_>, rows: &Schema, added: &[Field], gives: Gives) -> Option<RowPort> {
        let layout = RowLayout::of(rows, added);
        let fields = layout.fields().chain(added).cloned().collect();
        let schema = Schema { fields, is_changing: false, ..rows.clone() };
        let are_names_free = if gives == Gives::Rows { Some(()) } else { check_names(cx, schema.fields.iter()) };
        let schema = match gives {
            Gives::Changes => schema.changing(),
            Gives::Rows => schema,
            Gives::Log => schema.with(&[Field::new(CHANGE, Type::Int)]),
        };
        let port = cx.output_rows(MAIN, schema);
        are_names_free.map(|()| RowPort { layout, gives, port })
    }

    /// Says that the node's state holds rows of this layout.
    pub fn describe_state(&self, cx: &mut Build<'_>) {
        let fields: Vec<_> = self.layout.fields().map(|field| (&field.name, field.ty)).collect();
        let changing: Vec<bool> = cx.inputs().iter().map(|input| input.schema.is_changing).collect();
        cx.state().depends_on("rows", (fields, self.layout.is_open(), changing));
    }

    /// Gives a row with the added fields' values. A port of [`Gives::Rows`] has no use for the sign.
    #[inline]
    pub fn emit<'o, 'v>(
        &self,
        out: &'o mut Output<'_>,
        row: &'v [u8],
        added: impl IntoIterator<Item = Value<'v>>,
        sign: i64,
    ) -> Made<'o> {
        let values = self.layout.values(row).chain(added).chain([Value::Int(sign)]);
        match self.layout.object(row) {
            Some(object) => out.release(&self.port, Record::of_json(Key::MIN, object.to_string()), values),
            None => out.emit(&self.port, values),
        }
    }
}

/// The values of a scope's slots for one row.
pub type Slots<'r> = SmallVec<[Value<'r>; 8]>;

/// How the slots of a scope are kept as bytes, so that expressions can be worked out on a row later.
pub struct SlotLayout(Vec<Type>);

impl SlotLayout {
    pub fn of(scope: &EventScope, schema: &Arc<Schema>) -> SlotLayout {
        SlotLayout(scope.columns(&Batch::empty(schema.clone())).iter().map(Column::ty).collect())
    }

    /// Each row's bytes, given a column for each slot.
    pub fn encode(columns: Vec<Column>, rows: usize) -> GroupKeys {
        GroupKeys::of(&columns.into_iter().map(as_spelled).collect::<Vec<_>>(), rows)
    }

    /// Each value is made in its place, since copying one that has just been written stalls the processor.
    #[inline(always)]
    pub fn decode<'r>(&self, mut row: &'r [u8]) -> Slots<'r> {
        let mut slots = Slots::new();
        for ty in &self.0 {
            match row.split_first_chunk::<9>().and_then(|(first, rest)| Some((GroupKey::int_in(first)?, rest))) {
                Some((int, rest)) if *ty == Type::Int => {
                    slots.push(Value::Int(int));
                    row = rest;
                }
                _ => slots.push(from_spelled(GroupKey::take_value(&mut row).unwrap_or_default(), *ty)),
            }
        }
        slots
    }
}
