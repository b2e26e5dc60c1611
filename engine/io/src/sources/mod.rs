//! Kinds that bring events in.

mod events;
mod file;
mod generator;
pub(super) mod live;
pub(super) mod ordering;
pub(super) mod reading;
mod stdin;

use weir_node::NodeKind;

pub use self::{
    file::File,
    ordering::{NewTimes, Retimed},
    stdin::Stdin,
};

pub fn kinds() -> Vec<NodeKind> {
    vec![
        NodeKind::of::<file::File>(),
        NodeKind::of::<stdin::Stdin>(),
        NodeKind::of::<generator::Generator>(),
        NodeKind::of::<events::Events>(),
    ]
}
