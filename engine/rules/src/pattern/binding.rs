//! What a partial match has gathered so far.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use triomphe::Arc;
use weir_core::{
    chance::Noises,
    event::{EventRef, Key, Micros, Value},
    pool::prefetch,
};
use weir_node::Cause;

use super::plan::{NodeId, Plan};

/// The input events behind an event that a node made for itself, as stretches from a first to a last one.
pub type Lineage = SmallVec<[(EventRef, EventRef); 1]>;

/// The causes that a lineage stands for.
pub fn lineage_causes(lineage: &Lineage) -> impl Iterator<Item = Cause> {
    lineage.iter().map(|&(first, last)| if first == last { Cause::Event(first) } else { Cause::Among { first, last } })
}

/// An event that a step took.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Taken {
    pub tag: Option<u16>,
    pub id: EventRef,
    pub start: Micros,
    /// The fields that its tag keeps.
    pub values: SmallVec<[Value<'static>; 2]>,
    /// Kept apart, so that a link fits two lines of the processor's cache.
    pub rarities: Option<Box<Rarities>>,
}

/// What few events have.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rarities {
    /// Present if the event's `id` doesn't name an input event of the node.
    pub lineage: Option<Lineage>,
    pub noises: Noises,
}

impl Taken {
    pub fn sources(&self) -> Lineage {
        let lineage = self.rarities.as_ref().and_then(|rarities| rarities.lineage.clone());
        lineage.unwrap_or_else(|| [(self.id, self.id)].into())
    }

    pub fn noises(&self) -> &Noises {
        self.rarities.as_ref().map_or(Noises::none(), |rarities| &rarities.noises)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Link {
    Event(Taken),
    /// A timer ran out.
    Wait,
    /// What this `not` forbids didn't happen.
    Absence {
        node: NodeId,
        from: Micros,
        to: Micros,
    },
}

/// It has no weak count, so finding out that nothing else holds it doesn't make the processor wait for earlier writes.
pub type SharedLink = Arc<Link>;

impl Link {
    pub fn shared(self) -> SharedLink {
        Arc::new(self)
    }
}

/// The events, waits and absences of a partial match. A subexpression's match begins with the binding it started with.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Binding(SmallVec<[SharedLink; 2]>);

impl Clone for Binding {
    #[inline]
    fn clone(&self) -> Self {
        let mut copy = Binding::default();
        copy.append(self, 0);
        copy
    }
}

/// A binding without the links that it shares with the start of another, so that those are stored only once.
#[derive(Clone, Serialize, Deserialize)]
pub struct Extension {
    shared: usize,
    rest: Binding,
}

impl Extension {
    /// Undoes [`Binding::beyond`].
    pub fn onto(self, base: &Binding) -> Binding {
        if self.shared == 0 {
            return self.rest;
        }
        Binding(base.0[..self.shared].iter().cloned().chain(self.rest.0).collect())
    }
}

/// The links of partial matches that have just ended. Unlike what the allocator gives, they are still in the cache.
#[derive(Debug, Default)]
pub struct SpareLinks(Vec<SharedLink>);

impl SpareLinks {
    const MOST: usize = 128;

    /// Empties a binding, and keeps the links that nothing else holds.
    #[inline]
    pub fn take_from(&mut self, binding: &mut Binding) {
        while let Some(link) = binding.0.pop() {
            if self.0.len() < SpareLinks::MOST && link.is_unique() {
                self.0.push(link);
            }
        }
    }

    /// A link to an event. `fill` must set all of it, over what an earlier one left.
    #[inline]
    pub fn holding(&mut self, fill: impl FnOnce(&mut Taken)) -> SharedLink {
        let mut link = self.0.pop().filter(|spare| matches!(**spare, Link::Event(_))).unwrap_or_else(blank_link);
        if let Some(Link::Event(taken)) = Arc::get_mut(&mut link) {
            fill(taken);
        }
        link
    }
}

fn blank_link() -> SharedLink {
    let id = EventRef { key: Key::MIN, arrival: 0 };
    Link::Event(Taken { tag: None, id, start: 0, values: SmallVec::new(), rarities: None }).shared()
}

/// A copy has no spares, since a link that two share can't be used again.
impl Clone for SpareLinks {
    fn clone(&self) -> Self {
        SpareLinks::default()
    }
}

impl Binding {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    #[inline]
    pub fn with(mut self, link: SharedLink) -> Binding {
        self.0.push(link);
        self
    }

    /// Appends what `other` holds after its first `shared` links.
    #[inline]
    pub fn append(&mut self, other: &Binding, shared: usize) {
        let links = other.0.get(shared..).unwrap_or_default();
        self.0.reserve(links.len());
        links.iter().for_each(|link| self.0.push(link.clone()));
    }

    /// What it holds after the links that both it and `base` begin with.
    pub fn beyond(&self, base: &Binding) -> Extension {
        let shared = std::iter::zip(&self.0, &base.0).take_while(|(own, other)| Arc::ptr_eq(own, other)).count();
        Extension { shared, rest: Binding(self.0[shared..].iter().cloned().collect()) }
    }

    /// Has the processor fetch its first and last link, which are usually all.
    #[inline]
    pub fn prefetch(&self) {
        if let Some((first, last)) = self.0.first().zip(self.0.last()) {
            prefetch::<Link>(first);
            prefetch::<Link>(last);
        }
    }

    pub fn links(&self) -> impl Iterator<Item = &Link> {
        self.0.iter().map(|link| &**link)
    }

    #[inline]
    pub fn events(&self) -> impl DoubleEndedIterator<Item = &Taken> {
        self.events_after(0)
    }

    #[inline]
    pub fn events_after(&self, shared: usize) -> impl DoubleEndedIterator<Item = &Taken> {
        self.0.get(shared..).unwrap_or_default().iter().filter_map(|link| match &**link {
            Link::Event(taken) => Some(taken),
            _ => None,
        })
    }

    #[inline]
    pub fn tagged(&self, tag: u16) -> impl DoubleEndedIterator<Item = &Taken> {
        self.events().filter(move |taken| taken.tag == Some(tag))
    }

    #[inline]
    pub fn first_event(&self) -> Option<EventRef> {
        self.events().map(|taken| &taken.id).min_by_key(|id| id.arrival).copied()
    }

    pub fn last_time(&self) -> Option<Micros> {
        self.events().map(|taken| taken.id.key.time).max()
    }

    /// When the earliest of its events began.
    pub fn start(&self) -> Option<Micros> {
        self.events().map(|taken| taken.start).min()
    }

    pub fn steps_matched(&self) -> u64 {
        self.0.iter().filter(|link| !matches!(***link, Link::Absence { .. })).count() as u64
    }

    /// The input events behind it, in order and without repeats.
    pub fn lineage(&self) -> Lineage {
        let mut lineage: Lineage = self.events().flat_map(Taken::sources).collect();
        lineage.sort_unstable();
        lineage.dedup();
        lineage
    }

    /// The input events that a note about it names.
    pub fn event_refs(&self) -> Vec<EventRef> {
        self.lineage().into_iter().map(|(_, last)| last).collect()
    }

    pub fn absences<'a>(&'a self, plan: &'a Plan) -> impl Iterator<Item = Cause> + 'a {
        self.0.iter().filter_map(|link| match **link {
            Link::Absence { node, from, to } => {
                Some(Cause::Absence { what: plan.node(plan.node(node).children[0]).text.clone(), from, to })
            }
            _ => None,
        })
    }

    pub fn causes(&self, plan: &Plan) -> Vec<Cause> {
        lineage_causes(&self.lineage()).chain(self.absences(plan)).collect()
    }
}
