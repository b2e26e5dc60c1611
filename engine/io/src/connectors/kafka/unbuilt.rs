//! Stands in for the client in a build without it, where no Kafka node passes the check.

use weir_node::LinkError;

use super::{Cluster, Producer, Subscription};
use crate::connectors::{
    Setup,
    receiving::{Receiver, Reception},
    sending::{Channel, Destination, Dispatch, Failure},
};

const UNBUILT: &str = "this build of Weir has no Kafka client";

impl Cluster {
    pub fn check(&self, setup: &mut Setup<'_, '_>) -> Option<()> {
        setup.cx.error("kind", UNBUILT).help("build one with `cargo build --release --features kafka`".to_owned());
        None
    }
}

impl Receiver for Subscription {
    fn receive(&self, _: &Reception<'_>) -> Result<(), LinkError> {
        Err(LinkError::Fatal(UNBUILT.to_owned()))
    }
}

impl Destination for Producer {
    fn name(&self) -> String {
        self.cluster.shown.clone()
    }

    fn connect(&self, _: &Dispatch) -> Result<Box<dyn Channel + '_>, Failure> {
        Err(Failure::Fatal(UNBUILT.to_owned()))
    }
}
