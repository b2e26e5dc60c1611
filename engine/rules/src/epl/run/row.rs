//! What flows inside the node: the rows that statements make of events, and steps of entering and leaving rows.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use weir_core::event::{EventRef, Micros, Value};

use super::{event::Event, ordered::Numbered, provenance::Provenance, stored::since_version3};

/// An event as one side of a statement holds it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Item {
    /// Counts the statement's events from 1.
    pub number: u64,
    pub event: Event,
    /// The values of its side's `prev` and `prior` calls.
    pub looks: Option<Arc<Vec<Value<'static>>>>,
}

impl Numbered for Item {
    type Number = u64;

    #[inline]
    fn number(&self) -> u64 {
        self.number
    }
}

/// Tells a statement's rows apart, and orders them as they entered.
pub type RowId = (u64, u64, u64);

/// One event, or the pair of a join.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Row(pub [Option<Item>; 2]);

/// A row whose events are held elsewhere.
#[derive(Clone, Copy, Default)]
pub struct RowRef<'a>(pub [Option<&'a Item>; 2]);

impl Row {
    #[inline]
    pub fn of(side: usize, item: Item) -> Row {
        Row(if side == 0 { [Some(item), None] } else { [None, Some(item)] })
    }

    #[inline]
    pub fn borrowed(&self) -> RowRef<'_> {
        RowRef([self.0[0].as_ref(), self.0[1].as_ref()])
    }
}

impl<'a> RowRef<'a> {
    #[inline]
    pub fn of(side: usize, item: &'a Item) -> RowRef<'a> {
        RowRef(if side == 0 { [Some(item), None] } else { [None, Some(item)] })
    }

    #[inline]
    pub fn to_row(self) -> Row {
        Row([self.0[0].cloned(), self.0[1].cloned()])
    }

    #[inline]
    pub fn id(self) -> RowId {
        let number = |side: usize| self.0[side].map_or(0, |item| item.number);
        (number(0).max(number(1)), number(0), number(1))
    }

    #[inline]
    pub fn events(self) -> impl DoubleEndedIterator<Item = &'a Event> {
        self.0.into_iter().flatten().map(|item| &item.event)
    }

    pub fn origin(self) -> Provenance {
        let mut origin = Provenance::default();
        self.events().for_each(|event| origin.add(&event.origin()));
        origin
    }

    #[inline]
    pub fn since(self) -> Option<Micros> {
        self.events().filter_map(Event::since).min()
    }

    /// The event by which a timer's result for this row is ordered among those of other key groups.
    #[inline]
    pub fn rank(self) -> Option<EventRef> {
        self.0[0]?.event.last_input()
    }
}

/// What a step holds: the items of one stream, or the rows of a join.
pub trait AsRow {
    fn as_row(&self) -> RowRef<'_>;
}

impl AsRow for Row {
    #[inline]
    fn as_row(&self) -> RowRef<'_> {
        self.borrowed()
    }
}

impl AsRow for Item {
    #[inline]
    fn as_row(&self) -> RowRef<'_> {
        RowRef::of(0, self)
    }
}

/// What one arrival, one instant's expiries or one batch changes.
pub struct Step<T> {
    pub entering: Vec<T>,
    pub leaving: Vec<T>,
    /// The rows that leave the aggregates without counting as leaving.
    pub retracted: Vec<T>,
}

impl<T> Default for Step<T> {
    fn default() -> Self {
        Step { entering: Vec::new(), leaving: Vec::new(), retracted: Vec::new() }
    }
}

impl<T> Step<T> {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.entering.is_empty() && self.leaving.is_empty()
    }

    #[inline]
    pub fn clear(&mut self) {
        self.entering.clear();
        self.leaving.clear();
        self.retracted.clear();
    }
}

/// The steps of one feed in one turn. Their buffers are used again in the next.
#[derive(Default)]
pub struct Steps {
    all: Vec<Step<Item>>,
    len: usize,
}

impl Steps {
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// The step that is being made. It counts only once it is [kept](Steps::keep).
    #[inline]
    pub fn draft(&mut self) -> &mut Step<Item> {
        self.nth(self.len)
    }

    #[inline]
    pub fn keep(&mut self) {
        self.len += 1;
    }

    /// Makes one step of all from this one on.
    pub fn merge_from(&mut self, first: usize) {
        while self.len > first + 1 {
            self.len -= 1;
            let mut last = std::mem::take(&mut self.all[self.len]);
            self.all[self.len - 1].entering.append(&mut last.entering);
            self.all[self.len - 1].leaving.append(&mut last.leaving);
        }
    }

    pub fn into_vec(mut self) -> Vec<Step<Item>> {
        self.all.truncate(self.len);
        self.all
    }

    /// Past the last step, an empty one.
    #[inline]
    pub fn nth(&mut self, index: usize) -> &mut Step<Item> {
        if self.all.len() <= index {
            self.all.resize_with(index + 1, Step::default);
        }
        &mut self.all[index]
    }

    #[inline]
    pub fn clear(&mut self) {
        self.all[..std::mem::take(&mut self.len)].iter_mut().for_each(Step::clear);
    }
}

/// One result of a statement.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ResultRow {
    pub values: Vec<Value<'static>>,
    /// The values of `order by`.
    pub sort_keys: Vec<Value<'static>>,
    /// Where nothing will ask for the rest, only its `since`.
    pub origin: Provenance,
    /// When tracing, each event that an aggregate holds, where `origin` has only the stretch that they span.
    #[serde(skip)]
    pub traced: Option<Box<Provenance>>,
    /// See [`RowRef::rank`].
    #[serde(skip)]
    pub rank: Option<EventRef>,
    #[serde(deserialize_with = "since_version3")]
    pub is_leaving: bool,
}

impl ResultRow {
    pub fn of(values: Vec<Value<'static>>, origin: Provenance) -> ResultRow {
        ResultRow { values, sort_keys: Vec::new(), origin, traced: None, rank: None, is_leaving: false }
    }
}
