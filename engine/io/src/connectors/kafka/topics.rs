//! Reads several topics side by side, so that time waits for a partition that is behind in any of them.

use std::{
    collections::BTreeMap,
    sync::{Mutex, OnceLock},
    thread,
};

use weir_core::pool::lock;
use weir_node::LinkError;

use super::{Subscription, consumer::Topic};
use crate::connectors::receiving::{Receiver, Reception};

pub struct Topics {
    count: usize,
    /// The lanes that are behind, for each topic that has been looked at.
    behind: Mutex<BTreeMap<String, Vec<String>>>,
    /// Why the first of them has stopped, which stops the others.
    failure: OnceLock<LinkError>,
}

impl Topics {
    pub fn are_several(&self) -> bool {
        self.count > 1
    }

    /// No record is taken before this, since a topic that has not been looked at may have older ones.
    pub fn have_begun(&self) -> bool {
        lock(&self.behind).len() == self.count
    }

    pub fn check_running(&self) -> Result<(), LinkError> {
        self.failure.get().map_or(Ok(()), |failure| Err(failure.clone()))
    }

    pub fn await_lanes(&self, topic: &str, lanes: Vec<String>, to: &Reception<'_>) -> Result<(), LinkError> {
        let mut behind = lock(&self.behind);
        behind.insert(topic.to_owned(), lanes);
        to.inlet.await_lanes(behind.values().flatten().cloned().collect())
    }
}

impl Receiver for Subscription {
    const CAN_BE_REFUSED: bool = true;

    fn receive(&self, to: &Reception<'_>) -> Result<(), LinkError> {
        let all = &Topics { count: self.clusters.len(), behind: Mutex::default(), failure: OnceLock::new() };
        let read = |cluster| {
            let result = Topic { cluster, reader: &self.reader, all }.receive(to);
            all.failure.get_or_init(|| result.err().unwrap_or(LinkError::Closed));
        };
        thread::scope(|scope| {
            self.clusters.iter().skip(1).for_each(|cluster| _ = scope.spawn(move || read(cluster)));
            self.clusters.iter().take(1).for_each(read);
        });
        all.check_running()
    }
}
