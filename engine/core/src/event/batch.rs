//! A run of events on one wire, held column by column.

use std::{ops::Range, sync::Arc};

use arrow_array::{Array, StringViewArray, UInt32Array, builder::StringViewBuilder, cast::AsArray};
use arrow_buffer::ScalarBuffer;

use super::{
    Column, INLINE_BYTES, JsonWriter, Key, Micros, Schema, Selection, Slot, Type, deferred::Narrowing, doubts::Doubts,
    is_before_time, json, order::arrival_of, slot::dig_out,
};

/// Events of one schema. On a wire they are in key order. Cloning and slicing share the data.
///
/// Events read from JSON keep their raw text, so unknown fields, big numbers and absent-versus-null pass through.
#[derive(Clone, Debug)]
pub struct Batch {
    schema: Arc<Schema>,
    keys: Arc<Vec<Key>>,
    key_range: Range<usize>,
    pub(super) slots: Vec<Slot>,
    /// Each event's JSON object, valid and on one line; null for an event that has none.
    pub(super) raw: Option<StringViewArray>,
    /// Each event's own time, if any differs from the time in its key. Only a live source makes such events.
    pub(super) own_times: Option<ScalarBuffer<Micros>>,
    /// When each event began, if any is an interval.
    pub(super) starts: Option<ScalarBuffer<Micros>>,
    pub(super) doubts: Option<Doubts>,
}

impl Batch {
    /// Makes a batch from its events' order keys and one column for each field of the schema.
    pub fn new(schema: Arc<Schema>, keys: Vec<Key>, columns: Vec<Column>) -> Batch {
        Batch::from_slots(schema, keys, columns.into_iter().map(Slot::Own).collect(), None)
    }

    #[doc(hidden)]
    pub fn from_slots(schema: Arc<Schema>, keys: Vec<Key>, slots: Vec<Slot>, raw: Option<StringViewArray>) -> Batch {
        debug_assert_eq!(schema.fields.len(), slots.len());
        Batch {
            schema,
            key_range: 0..keys.len(),
            keys: Arc::new(keys),
            slots,
            raw,
            own_times: None,
            starts: None,
            doubts: None,
        }
    }

    /// A batch of no events.
    pub fn empty(schema: Arc<Schema>) -> Batch {
        let columns = schema.fields.iter().map(|field| Column::nulls(field.ty, 0)).collect();
        Batch::new(schema, Vec::new(), columns)
    }

    /// The fields of its events.
    pub fn schema(&self) -> &Arc<Schema> {
        &self.schema
    }

    /// How many events it has.
    #[inline]
    pub fn len(&self) -> usize {
        self.key_range.len()
    }

    /// Whether it has no events.
    pub fn is_empty(&self) -> bool {
        self.key_range.is_empty()
    }

    /// Each event's place in the order.
    #[inline]
    pub fn keys(&self) -> &[Key] {
        &self.keys[self.key_range.clone()]
    }

    /// The event's own time. Its order key has a different time if the event came too late, or from a wrong clock.
    #[inline]
    pub fn time(&self, row: usize) -> Micros {
        self.own_times.as_ref().map_or_else(|| self.keys()[row].time, |times| times[row])
    }

    /// Every event's own time.
    pub fn times(&self) -> ScalarBuffer<Micros> {
        self.own_times.clone().unwrap_or_else(|| self.keys().iter().map(|key| key.time).collect())
    }

    /// Each event's own time, or `None` if every event's time is the time in its order key.
    #[doc(hidden)]
    pub fn own_times(&self) -> Option<&ScalarBuffer<Micros>> {
        self.own_times.as_ref()
    }

    /// Where the event clock stood as the event passed. Unlike own times, these never run backwards.
    pub fn clock(&self, row: usize) -> Micros {
        match self.keys()[row].time {
            place if is_before_time(place) => arrival_of(place),
            place => place,
        }
    }

    /// When the event began. A rule's result begins at its first event; for other events this is their time.
    #[inline]
    pub fn start(&self, row: usize) -> Micros {
        self.starts.as_ref().map_or_else(|| self.time(row), |starts| starts[row])
    }

    /// The values of the schema's field `index`, decoded on first use.
    #[inline]
    pub fn column(&self, index: usize) -> &Column {
        self.slots[index].column(&self.schema.fields[index], self.raw.as_ref(), self.len())
    }

    /// The field's values in only these rows, if it has not been decoded for all. They are not kept.
    #[doc(hidden)]
    pub fn decode_only(&self, index: usize, rows: impl Iterator<Item = u32>) -> Option<Column> {
        let slot = Some(&self.slots[index]).filter(|slot| slot.is_undecoded())?;
        let rows = UInt32Array::from_iter_values(rows);
        let mut narrowing = Narrowing::new(|all: &Selection| all.take(rows.values()));
        let numbers = rows.values().iter().map(|row| *row as usize);
        let few = slot.select(|column| column.take(&rows), numbers, &mut narrowing);
        let raw = self.raw.clone().filter(|_| matches!(slot, Slot::InRaw { .. }));
        let raw = raw.map(|raw| Column::Json(raw).take(&rows));
        let raw = raw.as_ref().map(|raw| raw.array().as_string_view());
        Some(few.column(&self.schema.fields[index], raw, rows.len()).clone())
    }

    /// A field as another batch of the same events can hold it, unless it has yet to be read from the raw JSON.
    #[doc(hidden)]
    pub fn as_copy(&self, index: usize) -> Option<Slot> {
        match &self.slots[index] {
            slot @ Slot::Deferred { .. } => Some(slot.clone()),
            slot => (!slot.is_undecoded()).then(|| Slot::Own(self.column(index).clone())),
        }
    }

    /// The values of a field that an open schema doesn't list.
    pub fn unlisted_column(&self, name: &str) -> Column {
        dig_out(self.raw.as_ref(), name, Type::Json, self.len())
    }

    /// The JSON text that the event was read from, if it was.
    #[inline]
    pub fn raw(&self, row: usize) -> Option<&str> {
        self.raw.as_ref().filter(|raw| raw.is_valid(row)).map(|raw| raw.value(row))
    }

    /// Stretches of bytes that hold all the events' raw JSON, and little else. Searching lines that lie side by side in
    /// one go is several times as quick as searching each.
    #[doc(hidden)]
    pub fn raw_stretches(&self) -> impl Iterator<Item = &[u8]> {
        const WIDEST_GAP: usize = 8;
        let parts = |view: &u128| [64, 96, 0].map(|shift| (view >> shift) as u32 as usize);
        self.raw.iter().flat_map(move |raw| {
            let mut row = 0;
            std::iter::from_fn(move || {
                let [buffer, start, len] = parts(raw.views().get(row)?);
                row += 1;
                if len <= INLINE_BYTES {
                    return Some(raw.value(row - 1).as_bytes());
                }
                let mut end = start + len;
                while let Some([next_buffer, next, len]) = raw.views().get(row).map(parts)
                    && (next_buffer == buffer && len > INLINE_BYTES && (end..end + WIDEST_GAP).contains(&next))
                {
                    end = next + len;
                    row += 1;
                }
                Some(&raw.data_buffers()[buffer][start..end])
            })
        })
    }

    /// Whether a sink takes field `index` of this event from its column, and not from its raw JSON.
    #[inline]
    #[doc(hidden)]
    pub fn is_written(&self, index: usize, row: usize) -> bool {
        self.slots[index].is_written(row)
    }

    /// One event as a JSON object, for messages and tables.
    pub fn json(&self, row: usize) -> String {
        json::written(|out| JsonWriter::new(self).write(row, out))
    }

    /// These rows, which share the data.
    pub fn slice(&self, rows: Range<usize>) -> Batch {
        let start = rows.start;
        let len = rows.len();
        let first_key = self.key_range.start + start;
        let mut narrowing = Narrowing::new(|all: &Selection| all.slice(rows.clone()));
        let slot = |slot: &Slot| slot.select(|column| column.slice(start, len), rows.clone(), &mut narrowing);
        Batch {
            schema: self.schema.clone(),
            keys: self.keys.clone(),
            key_range: first_key..first_key + len,
            slots: self.slots.iter().map(slot).collect(),
            raw: self.raw.as_ref().map(|raw| raw.slice(start, len)),
            own_times: self.own_times.as_ref().map(|times| times.slice(start, len)),
            starts: self.starts.as_ref().map(|starts| starts.slice(start, len)),
            doubts: self.doubts.as_ref().map(|doubts| doubts.slice(rows.clone())),
        }
    }

    /// The given rows, in the given order. They may repeat.
    pub fn take(&self, rows: &[u32]) -> Batch {
        let numbers = || rows.iter().map(|row| *row as usize);
        if numbers().eq(0..self.len()) {
            return self.clone();
        }
        let indices = UInt32Array::from(rows.to_vec());
        let keys = self.keys();
        let mut narrowing = Narrowing::new(|all: &Selection| all.take(rows));
        let slot = |slot: &Slot| slot.select(|column| column.take(&indices), numbers(), &mut narrowing);
        let slots = self.slots.iter().map(slot).collect();
        let raw = self.raw.as_ref().map(|raw| {
            arrow_select::take::take(raw, &indices, None).expect("Arrow can take strings").as_string_view().clone()
        });
        let mut taken = Batch::from_slots(self.schema.clone(), numbers().map(|row| keys[row]).collect(), slots, raw);
        taken.own_times = self.own_times.as_ref().map(|times| numbers().map(|row| times[row]).collect());
        taken.starts = self.starts.as_ref().map(|starts| numbers().map(|row| starts[row]).collect());
        taken.doubts = self.doubts.as_ref().map(|doubts| doubts.take(numbers()));
        taken
    }

    /// The same events without the decoded copies of raw fields, which makes them cheap to select from.
    #[doc(hidden)]
    pub fn undecoded(&self) -> Batch {
        let mut batch = self.clone();
        for slot in &mut batch.slots {
            if let Slot::InRaw { decoded, .. } = slot {
                decoded.take();
            }
        }
        batch
    }

    /// The same events with new order keys.
    pub fn with_keys(mut self, keys: Vec<Key>) -> Batch {
        debug_assert_eq!(keys.len(), self.len());
        if let Some(Doubts::Independent(_)) = self.doubts {
            let doubts = (0..self.len()).map(|row| self.doubt(row)).collect();
            self = self.with_doubts(doubts);
        }
        self.key_range = 0..keys.len();
        self.keys = Arc::new(keys);
        self
    }

    /// The same events with these event times. Their order keys stay as they are.
    #[doc(hidden)]
    pub fn with_own_times(mut self, times: impl IntoIterator<Item = Micros>) -> Batch {
        let times: ScalarBuffer<Micros> = times.into_iter().collect();
        debug_assert_eq!(times.len(), self.len());
        let differ = self.keys().iter().zip(&times).any(|(key, time)| key.time != *time);
        self.own_times = differ.then_some(times);
        self
    }

    /// The same events as intervals with these beginnings.
    #[doc(hidden)]
    pub fn with_starts(mut self, starts: Vec<Micros>) -> Batch {
        debug_assert_eq!(starts.len(), self.len());
        self.starts = Some(starts.into());
        self
    }

    /// The same events with more fields. `schema` is this batch's [`Schema::with`] the added fields, and each column
    /// comes with its index there.
    #[doc(hidden)]
    pub fn with_columns(self, schema: Arc<Schema>, columns: impl IntoIterator<Item = (usize, Column)>) -> Batch {
        self.with_slots(schema, columns.into_iter().map(|(index, column)| (index, Slot::Own(column))))
    }

    /// Like [`Batch::with_columns`], for fields in any form.
    #[doc(hidden)]
    pub fn with_slots(mut self, schema: Arc<Schema>, slots: impl IntoIterator<Item = (usize, Slot)>) -> Batch {
        for (index, slot) in slots {
            debug_assert!(!matches!(&slot, Slot::Own(column) if column.ty() != schema.fields[index].ty));
            match self.slots.get_mut(index) {
                Some(place) => *place = slot,
                None => self.slots.push(slot),
            }
        }
        debug_assert_eq!(self.slots.len(), schema.fields.len());
        Batch { schema, ..self }
    }

    /// The same events with only these fields.
    #[doc(hidden)]
    pub fn with_only(self, schema: Arc<Schema>, columns: Vec<Column>) -> Batch {
        Batch { schema, slots: columns.into_iter().map(Slot::Own).collect(), raw: None, ..self }
    }

    /// The same events with other raw JSON, from which the fields that are new or `is_changed` are read.
    #[doc(hidden)]
    pub fn with_raw(
        &self,
        schema: Arc<Schema>,
        objects: impl Iterator<Item = String>,
        is_changed: impl Fn(&super::Field) -> bool,
    ) -> Batch {
        let slot = |field: &super::Field| match self.schema.index_of(&field.name).filter(|_| !is_changed(field)) {
            Some(index) => self.slots[index].clone(),
            None => Slot::InRaw { decoded: Default::default(), demand: Default::default() },
        };
        let slots = schema.fields.iter().map(slot).collect();
        Batch { schema, slots, raw: Some(StringViewArray::from_iter_values(objects)), ..self.clone() }
    }

    /// The same events without the named fields, which leave the raw text too. `schema` lists the fields that stay.
    #[doc(hidden)]
    pub fn without(self, schema: Arc<Schema>, names: &[String]) -> Batch {
        let stays = |name: &str| !names.iter().any(|dropped| dropped == name);
        let raw = self.raw.as_ref().map(|raw| {
            let mut builder = StringViewBuilder::with_capacity(raw.len());
            raw.iter()
                .for_each(|object| builder.append_option(object.map(|object| json::without_members(object, names))));
            builder.finish()
        });
        let named = self.slots.iter().zip(self.schema.names());
        let slots = named.filter(|(_, name)| stays(name)).map(|(slot, _)| slot.clone()).collect();
        Batch { schema, slots, raw, ..self }
    }
}
