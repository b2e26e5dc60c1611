//! Kinds that learn from the stream, one event at a time and one model per key, and one that scores a trained model.
//!
//! Each judges an event by what came before it, and only then learns from it.

mod anomaly;
mod classify;
mod cluster;
mod drift;
mod forecast;
mod model;
mod per_key;
mod readings;
#[cfg(test)]
mod tests;

use weir_node::NodeKind;

pub fn kinds() -> Vec<NodeKind> {
    vec![
        NodeKind::of::<anomaly::Anomaly>(),
        NodeKind::of::<forecast::Forecast>(),
        NodeKind::of::<drift::Drift>(),
        NodeKind::of::<classify::Classify>(),
        NodeKind::of::<cluster::Cluster>(),
        NodeKind::of::<model::Model>(),
    ]
}
