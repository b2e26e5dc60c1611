//! Events that are kept to be matched later, and the key that says which of them can meet in a match.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use weir_core::{
    chance::{Chance, Doubt, Noises},
    event::{EventRef, GroupKey, Micros, Value},
};

use crate::pattern::{
    Candidate, Formula,
    formula::{Choice, Source, Which},
    plan::Plan,
};

/// An event's `by` key, the event, and the chance that it happened.
pub type Arriving<'a, C> = (&'a [u8], &'a C, &'a Chance);

/// An event as one filter needs it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Stored {
    pub filter: u16,
    pub id: EventRef,
    start: Micros,
    pub doubt: Doubt,
    values: SmallVec<[Value<'static>; 2]>,
}

impl Stored {
    /// One whose values are still to be [filled](Layout::fill) in.
    #[inline(always)]
    pub fn blank(filter: usize, event: &impl Candidate, chance: &Chance) -> Stored {
        let doubt = Doubt { chance: chance.clone(), noises: event.noises().clone() };
        let values = SmallVec::from_buf([Value::Null, Value::Null]);
        Stored { filter: filter as u16, id: event.id(), start: event.start(), doubt, values }
    }

    #[inline]
    pub fn time(&self) -> Micros {
        self.id.key.time
    }
}

/// By filter, the slots of its events that are kept, and those that all the events of a match agree in.
pub struct Layout {
    kept: Vec<Vec<usize>>,
    shared: Vec<Vec<usize>>,
}

impl Layout {
    /// Every match begins with the plan's first filter, and the others come in their order.
    pub fn of(plan: &Plan) -> Layout {
        let mut kept = Vec::new();
        for filter in &plan.filters {
            let own = filter.equalities.iter().map(|(own, _)| own).chain(&filter.residual).chain(&filter.noisy);
            let tagged = filter.tag.iter().flat_map(|tag| &plan.tags[usize::from(*tag)].kept).copied();
            let slots = kept.push_mut(own.flat_map(Formula::offered_slots).chain(tagged).collect::<Vec<usize>>());
            slots.sort_unstable();
            slots.dedup();
        }
        let agreed: Vec<Vec<usize>> = kept[0].iter().filter_map(|slot| equal_slots(plan, *slot)).collect();
        let shared = (0..plan.filters.len()).map(|filter| agreed.iter().map(|slots| slots[filter]).collect()).collect();
        Layout { kept, shared }
    }

    #[inline]
    pub fn store(&self, filter: usize, event: &impl Candidate, chance: &Chance) -> Stored {
        let mut stored = Stored::blank(filter, event, chance);
        self.fill(&mut stored, event);
        stored
    }

    #[inline(always)]
    pub fn fill(&self, stored: &mut Stored, event: &impl Candidate) {
        let slots = &self.kept[usize::from(stored.filter)];
        stored.values.resize(slots.len(), Value::Null);
        slots.iter().zip(&mut stored.values).for_each(|(slot, place)| event.copy_field(*slot, place));
    }

    /// The `by` key, followed by the shared values.
    #[inline(always)]
    pub fn key(&self, by: &[u8], filter: usize, event: &impl Candidate) -> GroupKey {
        let mut key = GroupKey::default();
        if !by.is_empty() {
            key.append(by);
        }
        for slot in &self.shared[filter] {
            event.extend_key(*slot, &mut key);
        }
        key
    }

    /// The `by` part of such a key.
    pub fn by_of(&self, key: &GroupKey) -> GroupKey {
        GroupKey::of(key.values().take(key.values().count() - self.shared[0].len()))
    }

    pub fn offer<'a>(&'a self, stored: &'a Stored) -> impl Candidate + 'a {
        Recalled { stored, slots: &self.kept[usize::from(stored.filter)] }
    }
}

/// For each filter, a slot that must equal this slot of the first; `None` if some filter has none.
fn equal_slots(plan: &Plan, slot: usize) -> Option<Vec<usize>> {
    let mut slots = vec![slot];
    for filter in &plan.filters[1..] {
        let is_known = |earlier: &Formula| {
            let Some(Source::Kept(Choice { tag, which: Which::Nth(_) }, index)) = earlier.bare_source() else {
                return false;
            };
            let slot = plan.tags[usize::from(*tag)].kept[*index];
            let mut tagged = plan.filters.iter().enumerate().filter(|(_, other)| other.tag == Some(*tag));
            tagged.all(|(other, _)| slots.get(other) == Some(&slot))
        };
        let own = filter.equalities.iter().filter(|(_, earlier)| is_known(earlier)).find_map(|(own, _)| {
            match own.bare_source() {
                Some(Source::Offered(slot)) => Some(*slot),
                _ => None,
            }
        });
        slots.push(own?);
    }
    Some(slots)
}

struct Recalled<'a> {
    stored: &'a Stored,
    slots: &'a [usize],
}

impl Candidate for Recalled<'_> {
    fn id(&self) -> EventRef {
        self.stored.id
    }

    fn start(&self) -> Micros {
        self.stored.start
    }

    fn fits(&self, filter: usize) -> bool {
        filter == usize::from(self.stored.filter)
    }

    fn field(&self, slot: usize) -> Value<'_> {
        self.slots
            .iter()
            .position(|kept| *kept == slot)
            .map_or(Value::Null, |index| self.stored.values[index].borrowed())
    }

    fn noises(&self) -> &Noises {
        &self.stored.doubt.noises
    }
}
