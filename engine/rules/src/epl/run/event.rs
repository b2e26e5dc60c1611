//! An event as statements hold it: one allocation, with only the fields that something reads.

use std::borrow::Cow;

use arrayvec::ArrayString;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use triomphe::{Arc, ThinArc};
use weir_core::{
    event::{Column, EventRef, Micros, Value},
    pool::prefetch_address,
};
use weir_node::Cause;

use super::provenance::Provenance;
use crate::epl::plan::FieldSet;

const SHORT_TEXT_BYTES: usize = 16;

/// An event of a stream, or a match. Cloning shares it.
#[derive(Clone)]
pub struct Event(ThinArc<Header, Cell>);

struct Header {
    kept: FieldSet,
    origin: Origin,
}

/// A [`Provenance`] that is small in the commonest case.
enum Origin {
    /// One input event, which is no interval.
    Input(EventRef),
    Other(Box<Provenance>),
}

/// A value that needs no allocation for a short text.
enum Cell {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Timestamp(Micros),
    ShortText(ArrayString<SHORT_TEXT_BYTES>),
    Text(Box<str>),
    Json(Box<str>),
}

impl Cell {
    #[inline(always)]
    fn of(value: Value<'_>) -> Cell {
        match value {
            Value::Null => Cell::Null,
            Value::Bool(truth) => Cell::Bool(truth),
            Value::Int(int) => Cell::Int(int),
            Value::Float(float) => Cell::Float(float),
            Value::Decimal(_) => value.as_f64().map_or(Cell::Null, Cell::Float),
            Value::Timestamp(time) => Cell::Timestamp(time),
            Value::String(text) => {
                ArrayString::from(&text).ok().map_or_else(|| Cell::Text(text.into()), Cell::ShortText)
            }
            Value::Json(text) => Cell::Json(text.into()),
        }
    }

    /// Sets it where it lies, because moving a cell that has just been written stalls the processor.
    #[inline(always)]
    fn set(&mut self, column: &Column, row: usize) {
        match column.get(row) {
            Value::Int(int) => *self = Cell::Int(int),
            Value::Float(float) => *self = Cell::Float(float),
            Value::String(text) if text.len() <= SHORT_TEXT_BYTES => {
                *self = Cell::ShortText(ArrayString::new());
                if let Cell::ShortText(short) = self {
                    short.push_str(&text);
                }
            }
            other => *self = Cell::of(other),
        }
    }

    #[inline(always)]
    fn value(&self) -> Value<'_> {
        match self {
            Cell::Null => Value::Null,
            Cell::Bool(truth) => Value::Bool(*truth),
            Cell::Int(int) => Value::Int(*int),
            Cell::Float(float) => Value::Float(*float),
            Cell::Timestamp(time) => Value::Timestamp(*time),
            Cell::ShortText(text) => Value::String(Cow::Borrowed(text)),
            Cell::Text(text) => Value::String(Cow::Borrowed(text)),
            Cell::Json(text) => Value::Json(Cow::Borrowed(text)),
        }
    }
}

impl Event {
    /// `values` has one for each field that is kept.
    #[inline]
    pub fn new<'v>(kept: FieldSet, values: impl ExactSizeIterator<Item = Value<'v>>, origin: Provenance) -> Event {
        let origin = match (&origin.lineage[..], &origin.absences[..], origin.since) {
            ([(first, last)], [], None) if first == last && origin.trail.is_none() && origin.context.is_empty() => {
                Origin::Input(*first)
            }
            _ => Origin::Other(Box::new(origin)),
        };
        Event(ThinArc::from_header_and_iter(Header { kept, origin }, values.map(Cell::of)))
    }

    /// Like [`Event::new`], for one of the node's input events that is no interval.
    #[inline]
    pub fn of_input(kept: FieldSet, columns: &[Column], row: usize, id: EventRef) -> Event {
        let blanks = columns.iter().map(|_| Cell::Null);
        let mut event = ThinArc::from_header_and_iter(Header { kept, origin: Origin::Input(id) }, blanks);
        event.with_arc_mut(|event| {
            let cells = Arc::get_mut(event).expect("nothing shares a new event").slice_mut();
            cells.iter_mut().zip(columns).for_each(|(cell, column)| cell.set(column, row));
        });
        Event(event)
    }

    /// Has the processor fetch as much of it as a few fields take, without waiting to read how many it has.
    #[inline]
    pub fn prefetch(&self) {
        prefetch_address(self.0.heap_ptr().cast::<(Header, [Cell; 3], [usize; 2])>());
    }

    /// A field that was not kept is null.
    #[inline(always)]
    pub fn get(&self, field: usize) -> Value<'_> {
        let all = &*self.0;
        all.header.header.kept.place_of(field).and_then(|place| all.slice.get(place)).map_or(Value::Null, Cell::value)
    }

    /// The values of the fields that were kept.
    pub fn values(&self) -> impl Iterator<Item = Value<'_>> {
        self.0.slice.iter().map(Cell::value)
    }

    #[inline]
    pub fn origin(&self) -> Cow<'_, Provenance> {
        match &self.0.header.header.origin {
            Origin::Input(id) => Cow::Owned(Provenance::of(*id, None)),
            Origin::Other(origin) => Cow::Borrowed(origin),
        }
    }

    /// The same event, which has looked at these input events.
    pub fn having_read(&self, events: Vec<EventRef>, role: &'static str) -> Event {
        let mut origin = self.origin().into_owned();
        origin.context.extend(events.into_iter().map(|event| Cause::Context { event, role }));
        Event::new(self.0.header.header.kept, self.0.slice.iter().map(Cell::value), origin)
    }

    #[inline]
    pub fn has_trail(&self) -> bool {
        matches!(&self.0.header.header.origin, Origin::Other(origin) if origin.trail.is_some())
    }

    /// When it began, if it is an interval.
    #[inline]
    pub fn since(&self) -> Option<Micros> {
        match &self.0.header.header.origin {
            Origin::Input(_) => None,
            Origin::Other(origin) => origin.since,
        }
    }

    /// The last of the input events behind it. One that a timer alone has caused has none.
    #[inline]
    pub fn last_input(&self) -> Option<EventRef> {
        match &self.0.header.header.origin {
            Origin::Input(id) => Some(*id),
            Origin::Other(origin) => origin.lineage.iter().map(|(_, last)| *last).max(),
        }
    }
}

/// Stands for a field that was not kept, among the stored values of an event. No JSON text is empty.
const NOT_KEPT: Value<'static> = Value::Json(Cow::Borrowed(""));

/// It is stored as a value for each field up to the last that was kept, and its provenance.
impl Serialize for Event {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut values = smallvec::SmallVec::<[Value<'_>; 8]>::new();
        for (field, value) in self.0.header.header.kept.fields().zip(self.values()) {
            values.resize(field, NOT_KEPT);
            values.push(value);
        }
        (values, self.origin()).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Event {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Event, D::Error> {
        let (mut values, origin) = <(Vec<Value<'static>>, Provenance)>::deserialize(deserializer)?;
        let kept = FieldSet::of((0..values.len()).filter(|field| values[*field] != NOT_KEPT));
        values.retain(|value| *value != NOT_KEPT);
        Ok(Event::new(kept, values.into_iter(), origin))
    }
}
