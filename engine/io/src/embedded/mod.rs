//! The `push` source and the `pull` sink, through which a program that embeds the engine exchanges events with a run.

mod pull;
mod push;

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use weir_core::{fault::RunError, pool::lock};
use weir_node::NodeKind;

pub use self::{pull::Results, push::Inbox};

pub fn kinds() -> Vec<NodeKind> {
    vec![NodeKind::of::<push::Push>(), NodeKind::of::<pull::Pull>()]
}

/// The queues of one run. Each `push` and `pull` node that is built with this resource adds its own.
#[derive(Default)]
pub struct Exchange {
    pub inboxes: Queues<Inbox>,
    pub results: Queues<Results>,
}

/// By node.
#[derive(Default)]
pub struct Queues<T>(Mutex<BTreeMap<String, Arc<T>>>);

impl<T: Default> Queues<T> {
    /// A node that is built again, as it is once tables have been fetched, gets the same queue.
    fn of(&self, node: &str) -> Arc<T> {
        lock(&self.0).entry(node.to_owned()).or_default().clone()
    }

    pub fn all(&self) -> BTreeMap<String, Arc<T>> {
        lock(&self.0).clone()
    }
}

fn not_embedded(kind: &str) -> RunError {
    RunError::new(format!("a `{kind}` node works only in a Rust program that starts the pipeline as an `EmbeddedRun`"))
}
