//! The rows of one group, and their aggregates.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use smallvec::SmallVec;
use weir_core::{
    event::Value,
    expr::aggregate::{Accumulator, Aggregate},
};

use weir_node::Trail;

use super::{
    event::Event,
    ordered::{Numbered, Ordered},
    provenance::Provenance,
    row::{Row, RowId, RowRef},
    summary::Summary,
};

#[derive(Clone)]
pub struct Group {
    /// The id of the first row that it ever had.
    pub first_seen: RowId,
    /// If rows never leave, only the first and the last.
    rows: Ordered<Member>,
    /// While it has no rows, the one that left last.
    last_to_leave: Row,
    /// By aggregate.
    summaries: Vec<Summary>,
    /// `None` if rows never leave.
    leaves: Option<Leaves>,
    /// If rows never leave, and they have trails, one for them all.
    trail: Option<Trail>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Member {
    row: Row,
    leaf: usize,
}

impl Numbered for Member {
    type Number = RowId;

    #[inline]
    fn number(&self) -> RowId {
        self.row.borrowed().id()
    }
}

/// The leaves of the summaries' trees, which are all of one width.
#[derive(Clone)]
struct Leaves {
    count: usize,
    free: SmallVec<[usize; 2]>,
    /// Those that have changed since a result was last read. If there are too many to list, all count as changed.
    changed: Option<SmallVec<[u32; 4]>>,
}

impl Leaves {
    #[inline]
    fn take_free(&mut self, summaries: &mut [Summary]) -> usize {
        let leaf = self.free.pop().unwrap_or_else(|| self.double(summaries));
        self.note_change(leaf);
        leaf
    }

    /// Gives the first of the new leaves, and frees the others.
    #[cold]
    fn double(&mut self, summaries: &mut [Summary]) -> usize {
        summaries.iter_mut().for_each(Summary::widen);
        let before = self.count;
        self.count *= 2;
        self.free.extend((before + 1..self.count).rev());
        self.changed = None;
        before
    }

    #[inline]
    fn note_change(&mut self, leaf: usize) {
        match &mut self.changed {
            Some(changed) if changed.len() > 2 + self.count / 8 => self.changed = None,
            Some(changed) if changed.last() != Some(&(leaf as u32)) => changed.push(leaf as u32),
            _ => {}
        }
    }
}

impl Group {
    pub fn new(aggregates: &[Aggregate], first_seen: RowId, rows_leave: bool) -> Group {
        let summary = |one: &Aggregate| if rows_leave { Summary::tree_for(one) } else { Summary::Running(one.empty()) };
        Group {
            first_seen,
            rows: Ordered::default(),
            last_to_leave: Row::default(),
            summaries: aggregates.iter().map(summary).collect(),
            leaves: rows_leave.then(|| Leaves { count: 1, free: smallvec::smallvec![0], changed: None }),
            trail: None,
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// Oldest first.
    pub fn rows(&self) -> impl DoubleEndedIterator<Item = RowRef<'_>> {
        self.rows.iter().map(|member| member.row.borrowed())
    }

    pub fn oldest(&self) -> Option<RowRef<'_>> {
        self.rows.first().map(|member| member.row.borrowed())
    }

    pub fn newest(&self) -> Option<RowRef<'_>> {
        self.rows.last().map(|member| member.row.borrowed())
    }

    /// A row from which the group's keys can be read.
    pub fn sample(&self) -> &Row {
        self.rows.last().map_or(&self.last_to_leave, |member| &member.row)
    }

    /// `arguments` has the row's own, one per aggregate, each as an [`Accumulator::Lone`].
    #[inline]
    pub fn add(&mut self, row: RowRef<'_>, arguments: &[Accumulator]) {
        let leaf = self.leaves.as_mut().map_or(0, |leaves| leaves.take_free(&mut self.summaries));
        for (summary, argument) in self.summaries.iter_mut().zip(arguments) {
            if let Accumulator::Lone(value) = argument {
                summary.set(leaf, value);
            }
        }
        if self.leaves.is_none() && row.events().any(Event::has_trail) {
            let mut all = if self.is_empty() { Provenance::default() } else { self.span() };
            all.add(&row.origin());
            self.trail = all.trail;
        }
        match self.rows.len() {
            0 => self.last_to_leave = Row::default(),
            2.. if self.leaves.is_none() => self.rows.remove_last(),
            _ => {}
        }
        self.rows.insert(Member { row: row.to_row(), leaf });
    }

    #[inline]
    pub fn remove(&mut self, id: RowId) -> Option<Row> {
        let leaves = self.leaves.as_mut()?;
        let Member { row, leaf } = self.rows.remove(id)?;
        self.summaries.iter_mut().for_each(|summary| summary.set(leaf, &Value::Null));
        leaves.free.push(leaf);
        leaves.note_change(leaf);
        if self.rows.is_empty() {
            self.last_to_leave = row.clone();
        }
        Some(row)
    }

    /// Brings the trees up to date, which must be done before a [result](Group::result) is read.
    #[inline]
    pub fn settle(&mut self) {
        let Some(Leaves { changed, .. }) = &mut self.leaves else { return };
        match changed {
            Some(changed) => {
                while let Some(leaf) = changed.pop() {
                    self.summaries.iter_mut().for_each(|summary| summary.settle(leaf as usize));
                }
            }
            None => {
                self.summaries.iter_mut().for_each(Summary::settle_all);
                *changed = Some(SmallVec::new());
            }
        }
    }

    /// Sets `place` to the result of an aggregate.
    #[inline]
    pub fn read(&self, index: usize, aggregate: &Aggregate, place: &mut Value<'static>) -> Result<(), String> {
        let summary = &self.summaries[index];
        match summary.plain_result(aggregate) {
            other if other.is_other() => {
                *place = summary.result(aggregate, self.rows.iter().map(|member| member.leaf))?
            }
            plain => plain.copy_into(place),
        }
        Ok(())
    }

    /// The stretch of input that its rows span. An emptied group has the row that left last.
    pub fn span(&self) -> Provenance {
        let ends = [self.oldest(), self.newest()].map(|row| row.unwrap_or(self.last_to_leave.borrowed()));
        let mut span = None;
        for event in ends.into_iter().flat_map(RowRef::events) {
            for &(first, last) in &event.origin().lineage {
                let (least, most) = span.unwrap_or((first, last));
                span = Some((first.min(least), last.max(most)));
            }
        }
        let trail = match self.leaves {
            _ if !ends[1].events().any(Event::has_trail) => None,
            Some(_) => self.members().unwrap_or_else(|| ends[1].origin()).trail,
            None => self.trail.clone(),
        };
        Provenance { lineage: span.into_iter().collect(), trail, ..Provenance::default() }
    }

    /// All that its rows came from, if it has them all.
    pub fn members(&self) -> Option<Provenance> {
        self.leaves.as_ref().filter(|_| !self.is_empty())?;
        let mut members = Provenance::default();
        let events = self.rows.iter().flat_map(|member| member.row.borrowed().events());
        events.for_each(|event| members.add(&event.origin()));
        Some(members)
    }
}

/// A group as it is stored. `S` and `R` are its sample and its rows, borrowed or owned.
#[derive(Serialize, Deserialize)]
struct StoredGroup<S, R> {
    sample: S,
    first_seen: RowId,
    running: Vec<Accumulator>,
    rows: R,
    tree: Option<StoredTree>,
}

#[derive(Serialize, Deserialize)]
struct StoredTree {
    /// By aggregate, by node.
    nodes: Vec<Vec<Accumulator>>,
    leaves: usize,
    free: SmallVec<[usize; 2]>,
}

impl Serialize for Group {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (running, nodes) = self.summaries.iter().map(Summary::to_stored).unzip();
        let tree = self.leaves.as_ref().map(|all| StoredTree { nodes, leaves: all.count, free: all.free.clone() });
        StoredGroup { sample: self.sample(), first_seen: self.first_seen, running, rows: &self.rows, tree }
            .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Group {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Group, D::Error> {
        let StoredGroup { sample, first_seen, running, rows, tree } =
            StoredGroup::<Row, Ordered<Member>>::deserialize(deserializer)?;
        let (nodes, leaves) = tree
            .map(|tree| (tree.nodes, Leaves { count: tree.leaves, free: tree.free, changed: Some(SmallVec::new()) }))
            .unzip();
        let mut nodes = nodes.into_iter().flatten();
        let summaries = running.into_iter().map(|one| Summary::of_stored(one, nodes.next().unwrap_or_default()));
        let last_to_leave = if rows.is_empty() { sample } else { Row::default() };
        Ok(Group { first_seen, rows, last_to_leave, summaries: summaries.collect(), leaves, trail: None })
    }
}
