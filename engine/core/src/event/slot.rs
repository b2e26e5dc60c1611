//! Where a batch keeps one field: in a column of its own, or still as its source read it.

use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicU64, Ordering},
};

use arrow_array::{Array, StringViewArray, builder::StringViewBuilder};
use arrow_buffer::BooleanBuffer;

use super::{Column, Field, Remainder, Selection, Type, Value, deferred::Narrowing, json};

/// Counts the values of one field that had to be decoded after their batch was made.
///
/// A source watches it and starts to decode that field up front, so no analysis has to find the fields that a
/// pipeline reads. Both ways give the same column, so this changes only speed.
#[derive(Clone, Debug, Default)]
pub struct Demand(Arc<AtomicU64>);

impl Demand {
    pub fn values_dug_out(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

/// One field of a batch.
#[derive(Clone, Debug)]
pub enum Slot {
    /// The field is the raw JSON's member of that name. A decoded copy must equal what [`Slot::column`] would make.
    InRaw { decoded: OnceLock<Column>, demand: Demand },
    /// The column holds the field's values, and sinks write it in place of any raw member of that name.
    Own(Column),
    /// The same as [`Slot::Own`], but the column is made on first use, from field number `field` of a piece of input.
    Deferred { from: Arc<Remainder>, field: usize, decoded: OnceLock<Column>, demand: Demand },
    /// The column holds the field only on the `written` rows. On the others sinks write the raw member, or nothing if
    /// there is none.
    Mixed { column: Column, written: BooleanBuffer },
}

impl Slot {
    /// A reading of the raw member that needed the source's settings, such as a timestamp in a custom format.
    pub fn reading(column: Column) -> Slot {
        Slot::Mixed { written: BooleanBuffer::new_unset(column.len()), column }
    }

    pub(super) fn column(&self, field: &Field, raw: Option<&StringViewArray>, len: usize) -> &Column {
        match self {
            Slot::Own(column) | Slot::Mixed { column, .. } => column,
            Slot::InRaw { decoded, demand } => decoded.get_or_init(|| {
                demand.0.fetch_add(len as u64, Ordering::Relaxed);
                dig_out(raw, &field.name, field.ty, len)
            }),
            Slot::Deferred { from, field, decoded, demand } => decoded.get_or_init(|| {
                demand.0.fetch_add(len as u64, Ordering::Relaxed);
                from.piece.column(*field, &from.rows)
            }),
        }
    }

    pub(super) fn is_undecoded(&self) -> bool {
        matches!(self, Slot::InRaw { decoded, .. } | Slot::Deferred { decoded, .. } if decoded.get().is_none())
    }

    #[inline]
    pub(super) fn is_written(&self, row: usize) -> bool {
        match self {
            Slot::InRaw { .. } => false,
            Slot::Own(_) | Slot::Deferred { .. } => true,
            Slot::Mixed { written, .. } => written.value(row),
        }
    }

    /// The slot of a selection of rows. `pick` selects from a column; `rows` and `narrowing` select the same rows.
    pub(super) fn select(
        &self,
        pick: impl Fn(&Column) -> Column,
        rows: impl Iterator<Item = usize>,
        narrowing: &mut Narrowing<impl Fn(&Selection) -> Selection>,
    ) -> Slot {
        match self {
            Slot::Deferred { decoded, .. } if let Some(column) = decoded.get() => Slot::Own(pick(column)),
            Slot::Deferred { from, field, demand, .. } => Slot::Deferred {
                from: narrowing.of(from),
                field: *field,
                decoded: OnceLock::new(),
                demand: demand.clone(),
            },
            Slot::InRaw { decoded, demand } => Slot::InRaw {
                decoded: decoded.get().map(pick).map_or_else(OnceLock::new, OnceLock::from),
                demand: demand.clone(),
            },
            Slot::Own(column) => Slot::Own(pick(column)),
            Slot::Mixed { column, written } => {
                Slot::Mixed { column: pick(column), written: rows.map(|row| written.value(row)).collect() }
            }
        }
    }
}

/// Reads one member of every raw object. A `json` column keeps the member's exact text.
pub(super) fn dig_out(raw: Option<&StringViewArray>, name: &str, ty: Type, len: usize) -> Column {
    let Some(raw) = raw else { return Column::nulls(ty, len) };
    let texts = (0..raw.len()).map(|row| raw.is_valid(row).then(|| json::member(raw.value(row), name)).flatten());
    if ty != Type::Json {
        return Column::from_values(ty, texts.map(|text| text.map_or(Value::Null, |text| json::value_for(text, ty))));
    }
    let mut builder = StringViewBuilder::with_capacity(len);
    texts.for_each(|text| builder.append_option(text.filter(|text| *text != "null")));
    Column::Json(builder.finish())
}
