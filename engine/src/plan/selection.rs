//! One index for all the nodes on a wire that each want other values of the same field, or seek other text in it.

use std::collections::{BTreeMap, BTreeSet};

use arrow_array::Array;
use smallvec::SmallVec;
use weir_core::{
    event::{Batch, Column, GroupKey, GroupKeys, KeyMap},
    expr::{EventExpr, Interest, SoughtText, Span, pattern::Sieve},
    pool::prefetch_at,
};
use weir_node::Behaviour;

use super::{PlanNode, Wire};

/// Fewer nodes than this test whole columns faster than the index is made.
const NODES_WORTH_AN_INDEX: usize = 8;
/// Searching for many values before using any lets the searches overlap.
const SOUGHT_TOGETHER: usize = 64;

pub struct SharedIndex {
    pub wire: Wire,
    sharers: usize,
    way: Way,
}

enum Way {
    ByValue(ByValue),
    ByText(Box<ByText>),
}

/// One automaton for all that some nodes seek in a text.
struct ByText {
    text: EventExpr,
    sieve: Sieve,
    /// The nodes that want the events in which the text is null.
    minding_null: Vec<usize>,
}

struct ByValue {
    field: usize,
    /// By each value that some node wants.
    claims: KeyMap<Vec<Claim>>,
    /// The fields that the claims' spans are about. A span's place is its field's in this list.
    bounded: Vec<usize>,
}

/// One node wants the events with some value, or those of them within a span.
struct Claim {
    sharer: usize,
    span: Option<Span>,
}

/// A node's part of one of [`super::Plan::indexes`].
#[derive(Clone)]
pub struct Selection {
    pub index: usize,
    /// Which of the nodes that share it this is.
    sharer: usize,
    /// The port by which a transform passes on the other events.
    pub rest: Option<usize>,
}

/// A batch's rows for each node that shares an index, in ascending order.
pub struct Buckets(Vec<SmallVec<[u32; 4]>>);

impl SharedIndex {
    pub fn sort(&self, events: &Batch) -> Buckets {
        let mut buckets = Buckets(vec![SmallVec::new(); self.sharers]);
        match &self.way {
            Way::ByValue(index) => index.sort(events, &mut buckets.0),
            Way::ByText(index) => index.sort(events, &mut buckets.0),
        }
        buckets
    }
}

impl ByText {
    fn sort(&self, events: &Batch, rows: &mut [SmallVec<[u32; 4]>]) {
        let Column::String(texts) = self.text.evaluate(events).column else { unreachable!("only text is searched") };
        let (known, nulls): (Vec<u32>, Vec<u32>) =
            (0..events.len() as u32).partition(|row| texts.is_valid(*row as usize));
        self.sieve.sift(&texts, &known, |sharer, row| {
            if rows[sharer].last() != Some(&row) {
                rows[sharer].push(row);
            }
        });
        self.minding_null.iter().for_each(|sharer| rows[*sharer].extend_from_slice(&nulls));
        for own in rows {
            own.sort();
            own.dedup();
        }
    }
}

impl ByValue {
    fn claim(&mut self, sharer: usize, interest: &Interest) {
        let mut placed = |span: &Span| {
            let known = self.bounded.iter().position(|field| *field == span.place);
            self.bounded.extend(known.is_none().then_some(span.place));
            Some(span.at(known.unwrap_or(self.bounded.len() - 1)))
        };
        let spans: Vec<_> =
            interest.spans.iter().map(&mut placed).chain(interest.spans.is_empty().then_some(None)).collect();
        for value in BTreeSet::from_iter(&interest.values) {
            let claims = self.claims.get_or_insert_with(value.bytes(), Vec::new);
            claims.extend(spans.iter().map(|span| Claim { sharer, span: *span }));
        }
    }

    fn sort(&self, events: &Batch, rows: &mut [SmallVec<[u32; 4]>]) {
        let keys = GroupKeys::of(std::slice::from_ref(events.column(self.field)), events.len());
        let bounded: Vec<Vec<f64>> = self.bounded.iter().map(|field| events.column(*field).numbers()).collect();
        let mut found: [&[Claim]; SOUGHT_TOGETHER] = [&[]; _];
        for first in (0..events.len()).step_by(SOUGHT_TOGETHER) {
            for (claims, row) in found.iter_mut().zip(first..events.len()) {
                *claims = self.claims.get(keys.get(row)).map_or(&[], Vec::as_slice);
                prefetch_at(claims, 0);
            }
            for (claims, row) in found.iter().zip(first..events.len()) {
                for Claim { sharer, span } in *claims {
                    if span.as_ref().is_none_or(|span| span.admits(bounded[span.place][row]))
                        && rows[*sharer].last() != Some(&(row as u32))
                    {
                        rows[*sharer].push(row as u32);
                    }
                }
            }
        }
    }
}

impl Selection {
    pub fn rows<'b>(&self, sorted: &'b Buckets) -> &'b [u32] {
        &sorted.0[self.sharer]
    }
}

/// Makes the indexes that pay, and gives their nodes a [`PlanNode::selection`].
pub fn share_indexes(nodes: &mut [PlanNode]) -> Vec<SharedIndex> {
    let offers: Vec<_> = nodes.iter().map(|node| offer(node, nodes)).collect();
    let mut wanted = BTreeMap::<(Wire, usize), BTreeSet<&GroupKey>>::new();
    for (wire, interests) in offers.iter().flatten() {
        interests.iter().for_each(|one| wanted.entry((*wire, one.place)).or_default().extend(&one.values));
    }
    // The field with the most values tells the nodes apart best.
    let mut members = BTreeMap::<(Wire, usize), Vec<(usize, &Interest)>>::new();
    for (node, offer) in offers.iter().enumerate() {
        if let Some((wire, interests)) = offer
            && let Some(best) = interests.iter().max_by_key(|one| wanted[&(*wire, one.place)].len())
        {
            members.entry((*wire, best.place)).or_default().push((node, best));
        }
    }
    members.retain(|place, members| members.len().min(wanted[place].len()) >= NODES_WORTH_AN_INDEX);
    let index = |(index, ((wire, field), members)): (usize, (_, Vec<(usize, &Interest)>))| {
        let sharers = members.len();
        let mut shared = ByValue { field, claims: KeyMap::default(), bounded: Vec::new() };
        for (sharer, (node, interest)) in members.into_iter().enumerate() {
            shared.claim(sharer, interest);
            select(&mut nodes[node], index, sharer);
        }
        SharedIndex { wire, sharers, way: Way::ByValue(shared) }
    };
    let mut indexes = members.into_iter().enumerate().map(index).collect();
    share_sieves(nodes, offers.iter().map(|offer| Some(offer.as_ref()?.0)), &mut indexes);
    indexes
}

/// Adds the indexes for nodes that have none yet. `wires` has the only wire of each node that may share one.
fn share_sieves(nodes: &mut [PlanNode], wires: impl Iterator<Item = Option<Wire>>, indexes: &mut Vec<SharedIndex>) {
    let mut members = BTreeMap::<(Wire, String), Vec<(usize, SoughtText)>>::new();
    for (node, wire) in wires.enumerate() {
        if let (Some(wire), Behaviour::Transform(transform), None) =
            (wire, &nodes[node].behaviour, &nodes[node].selection)
            && let Some(sought) = transform.sought_text()
        {
            members.entry((wire, sought.name.clone())).or_default().push((node, sought));
        }
    }
    for ((wire, _), members) in members.into_iter().filter(|(_, members)| members.len() >= Sieve::FEWEST_TESTS) {
        let Some(sieve) = Sieve::new(members.iter().map(|(_, sought)| &sought.needles)) else { continue };
        let sharers = members.len();
        (0..sharers).for_each(|sharer| select(&mut nodes[members[sharer].0], indexes.len(), sharer));
        let minding_null = (0..sharers).filter(|sharer| members[*sharer].1.minds_null).collect();
        let way = Way::ByText(Box::new(ByText { text: members[0].1.text.clone(), sieve, minding_null }));
        indexes.push(SharedIndex { wire, sharers, way });
    }
}

fn select(node: &mut PlanNode, index: usize, sharer: usize) {
    let rest = match &node.behaviour {
        Behaviour::Transform(transform) => transform.interests().map(|(_, rest)| rest.index()),
        _ => None,
    };
    node.selection = Some(Selection { index, sharer, rest });
}

/// The node's only wire, and its interests by field.
fn offer(node: &PlanNode, nodes: &[PlanNode]) -> Option<(Wire, Vec<Interest>)> {
    let [input] = &node.inputs[..] else { return None };
    let [wire] = input.wires[..] else { return None };
    let interests = match &node.behaviour {
        Behaviour::Operator(operator) => operator.profile().interests.clone(),
        Behaviour::Transform(transform) => transform.interests().filter(|(_, rest)| !node.is_wired[rest.index()])?.0,
        _ => return None,
    };
    (*nodes[wire.node].ports[wire.port].schema() == input.schema).then_some((wire, interests))
}
