//! Where each partition stands, and which of them time must wait for.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use super::bookmark::Bookmark;

/// Time stops waiting for a partition that gives nothing for this long, such as one that has no leader.
const LONGEST_STALL: Duration = Duration::from_secs(30);

pub struct Partition {
    /// The offset to read next.
    pub next: i64,
    /// As it was when this connection began, and as it is now.
    pub resumed: Bookmark,
    pub bookmark: Bookmark,
    /// Its oldest offset.
    pub first: i64,
    /// Whether the broker has said that it has no more, and has given no record since.
    pub is_at_end: bool,
    /// How far it was last known to reach.
    end: i64,
    moved: Instant,
}

#[derive(Default)]
pub struct Partitions(pub BTreeMap<i32, Partition>);

impl Partitions {
    pub fn add(&mut self, id: i32, bookmark: Bookmark, first: i64, end: i64) {
        let next = bookmark.next;
        let resumed = bookmark.clone();
        let moved = Instant::now();
        // Beyond an open transaction, the broker says nothing until that is over.
        self.0.insert(id, Partition { next, resumed, bookmark, first, is_at_end: next > end, end, moved });
    }

    pub fn advance(&mut self, id: i32, next: i64) {
        if let Some(partition) = self.0.get_mut(&id).filter(|partition| next > partition.next) {
            partition.next = next;
            partition.moved = Instant::now();
        }
    }

    pub fn set_end(&mut self, id: i32, end: i64) {
        if let Some(partition) = self.0.get_mut(&id) {
            if partition.next >= partition.end {
                partition.moved = Instant::now();
            }
            partition.end = end;
        }
    }

    /// Time that is spent on delivering says nothing about a partition.
    pub fn excuse(&mut self, length: Duration) {
        self.0.values_mut().for_each(|partition| partition.moved = (partition.moved + length).min(Instant::now()));
    }

    /// One that has long given neither a record nor word that it has none.
    pub fn stalled(&self) -> Option<i32> {
        let is_stalled = |partition: &Partition| !partition.is_at_end && partition.moved.elapsed() >= LONGEST_STALL;
        self.0.iter().find(|(_, partition)| is_stalled(partition)).map(|(id, _)| *id)
    }

    pub fn behind(&self) -> Vec<i32> {
        let is_behind =
            |partition: &Partition| partition.next < partition.end && partition.moved.elapsed() < LONGEST_STALL;
        self.0.iter().filter(|(_, partition)| is_behind(partition)).map(|(id, _)| *id).collect()
    }
}
