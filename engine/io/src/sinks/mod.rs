//! Kinds that send events out.

mod chart;
mod file;
mod records;
pub(super) mod spelling;
mod stdout;
mod table;

use weir_node::NodeKind;

pub use self::{
    file::{File, salvage_rows},
    stdout::Stdout,
};

pub fn kinds() -> Vec<NodeKind> {
    vec![
        NodeKind::of::<stdout::Stdout>(),
        NodeKind::of::<file::File>(),
        NodeKind::of::<chart::ChartKind>(),
        NodeKind::of::<table::Table>(),
    ]
}
