//! A source's events as bytes, column by column, for a temporary file that the same run reads back.

use std::sync::{Arc, OnceLock};

use arrow_array::{Array, StringViewArray, builder::StringViewBuilder};
use serde::{Deserialize, Serialize};

use super::{Batch, Column, Demand, Key, Micros, Schema, Slot, Type};

#[derive(Serialize, Deserialize)]
struct Packed {
    keys: Vec<Key>,
    own_times: Option<Vec<Micros>>,
    raw: Option<Values>,
    slots: Vec<PackedSlot>,
}

#[derive(Serialize, Deserialize)]
enum PackedSlot {
    InRaw,
    Own(Values),
    Mixed(Values, Vec<bool>),
}

#[derive(Serialize, Deserialize)]
enum Values {
    Bools(Vec<Option<bool>>),
    Ints(Vec<Option<i64>>),
    Floats(Vec<Option<f64>>),
    /// The length of each text. The texts of all columns stand together before the rest, so that they are copied once.
    Texts(Vec<Option<u32>>),
}

impl Values {
    fn of(column: &Column, bytes: &mut Vec<u8>) -> Values {
        match column {
            Column::Bool(bools) => Values::Bools(bools.iter().collect()),
            Column::Int(ints) | Column::Timestamp(ints) => Values::Ints(ints.iter().collect()),
            Column::Float(floats) => Values::Floats(floats.iter().collect()),
            Column::String(texts) | Column::Json(texts) | Column::Decimal(texts) | Column::Bytes(texts) => {
                Values::of_texts(texts, bytes)
            }
        }
    }

    fn of_texts(texts: &StringViewArray, bytes: &mut Vec<u8>) -> Values {
        // After a sort each text lies somewhere else in memory, so the processor is told of later ones early.
        const ROWS_AHEAD: usize = 12;
        bytes.reserve(texts.lengths().map(|length| length as usize).sum());
        let length = |row: usize| {
            if row + ROWS_AHEAD < texts.len() {
                texts.value(row + ROWS_AHEAD).as_bytes().iter().step_by(64).take(4).for_each(crate::pool::prefetch);
            }
            let text = texts.is_valid(row).then(|| texts.value(row))?;
            bytes.extend_from_slice(text.as_bytes());
            Some(text.len() as u32)
        };
        Values::Texts((0..texts.len()).map(length).collect())
    }

    /// Takes its texts off the front of `texts`. `None` if they are not there.
    fn into_column(self, ty: Type, texts: &mut &str) -> Option<Column> {
        Some(match self {
            Values::Bools(bools) => Column::Bool(bools.into()),
            Values::Ints(ints) if ty == Type::Timestamp => Column::Timestamp(ints.into()),
            Values::Ints(ints) => Column::Int(ints.into()),
            Values::Floats(floats) => Column::Float(floats.into()),
            Values::Texts(lengths) => {
                let total = lengths.iter().flatten().fold(1_u32, |total, length| total.saturating_add(*length));
                let mut views = StringViewBuilder::with_capacity(lengths.len()).with_fixed_block_size(total);
                for length in lengths {
                    let (text, rest) = texts.split_at_checked(length.unwrap_or(0) as usize)?;
                    views.append_option(length.map(|_| text));
                    *texts = rest;
                }
                match ty {
                    Type::Json => Column::Json(views.finish()),
                    Type::Decimal => Column::Decimal(views.finish()),
                    Type::Bytes => Column::Bytes(views.finish()),
                    _ => Column::String(views.finish()),
                }
            }
        })
    }
}

#[doc(hidden)]
impl Batch {
    /// Decodes the fields that its source has left for later, other than those in raw JSON.
    pub fn decode_deferred(&self) {
        let deferred = self.slots.iter().enumerate().filter(|(_, slot)| matches!(slot, Slot::Deferred { .. }));
        deferred.for_each(|(index, _)| _ = self.column(index));
    }

    /// The events as bytes. They must be as a source has decoded them: no interval, and nothing uncertain.
    pub fn pack(&self) -> postcard::Result<Vec<u8>> {
        debug_assert!(self.starts.is_none() && self.doubts.is_none());
        let mut bytes = Vec::new();
        let raw = self.raw.as_ref().map(|raw| Values::of_texts(raw, &mut bytes));
        let slot = |(index, slot): (usize, &Slot)| match slot {
            Slot::InRaw { .. } => PackedSlot::InRaw,
            Slot::Own(_) | Slot::Deferred { .. } => PackedSlot::Own(Values::of(self.column(index), &mut bytes)),
            Slot::Mixed { column, written } => {
                PackedSlot::Mixed(Values::of(column, &mut bytes), written.iter().collect())
            }
        };
        let slots = self.slots.iter().enumerate().map(slot).collect();
        let own_times = self.own_times.as_ref().map(|times| times.to_vec());
        let text_bytes = bytes.len() as u64;
        let mut bytes = postcard::to_extend(&Packed { keys: self.keys().to_vec(), own_times, raw, slots }, bytes)?;
        bytes.extend(text_bytes.to_le_bytes());
        Ok(bytes)
    }

    /// The events that [`Batch::pack`] wrote, or `None` if the bytes are damaged.
    pub fn unpack(schema: &Arc<Schema>, bytes: &[u8]) -> Option<Batch> {
        let (bytes, text_bytes) = bytes.split_last_chunk()?;
        let (texts, rest) = bytes.split_at_checked(u64::from_le_bytes(*text_bytes) as usize)?;
        let texts = &mut str::from_utf8(texts).ok()?;
        let Packed { keys, own_times, raw, slots } = postcard::from_bytes(rest).ok()?;
        let raw = match raw.map(|raw| raw.into_column(Type::Json, texts)) {
            Some(Some(Column::Json(raw))) => Some(raw),
            Some(_) => return None,
            None => None,
        };
        let slot = |(slot, field): (PackedSlot, &super::Field)| {
            Some(match slot {
                PackedSlot::InRaw => Slot::InRaw { decoded: OnceLock::new(), demand: Demand::default() },
                PackedSlot::Own(values) => Slot::Own(values.into_column(field.ty, texts)?),
                PackedSlot::Mixed(values, written) => {
                    Slot::Mixed { column: values.into_column(field.ty, texts)?, written: written.into() }
                }
            })
        };
        let slots = slots.into_iter().zip(&schema.fields).map(slot).collect::<Option<_>>()?;
        let mut batch = Batch::from_slots(schema.clone(), keys, slots, raw);
        batch.own_times = own_times.map(Into::into);
        Some(batch)
    }
}
