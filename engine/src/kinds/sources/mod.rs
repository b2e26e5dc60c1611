//! Kinds that bring events in.

mod events;
mod file;
mod generator;
pub(super) mod live;
#[cfg(test)]
pub(super) mod live_twin;
pub(super) mod ordering;
pub(super) mod reading;
mod stdin;

pub use reading::compile_regex;

use crate::node::NodeKind;

pub fn kinds() -> Vec<NodeKind> {
    vec![
        NodeKind::of::<file::File>(),
        NodeKind::of::<stdin::Stdin>(),
        NodeKind::of::<generator::Generator>(),
        NodeKind::of::<events::Events>(),
    ]
}
