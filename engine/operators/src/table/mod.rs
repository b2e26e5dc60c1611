//! Kinds that take and give changing tables.

mod changelog;
mod debezium;
mod final_table;
mod latest;
mod ordering;
mod over;
pub(crate) mod per_key;
mod rank;
pub(crate) mod rows;
mod set;
#[cfg(test)]
mod tests;

use weir_node::NodeKind;

pub use self::{
    changelog::Changelog,
    final_table::Final,
    latest::Latest,
    over::Over,
    rank::Rank,
    set::{Distinct, Set},
};

pub use crate::window::Grouped as Aggregate;

pub fn kinds() -> Vec<NodeKind> {
    vec![
        NodeKind::of::<Aggregate>(),
        NodeKind::of::<Latest>(),
        NodeKind::of::<debezium::Debezium>(),
        NodeKind::of::<Rank>(),
        NodeKind::of::<Over>(),
        NodeKind::of::<Distinct>(),
        NodeKind::of::<Set>(),
        NodeKind::of::<Changelog>(),
        NodeKind::of::<Final>(),
    ]
}
