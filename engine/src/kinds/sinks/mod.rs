//! Kinds that send events out.

mod chart;
mod file;
pub(super) mod spelling;
mod stdout;
mod table;

pub use self::file::salvage_rows;
use crate::node::NodeKind;

pub fn kinds() -> Vec<NodeKind> {
    vec![
        NodeKind::of::<stdout::Stdout>(),
        NodeKind::of::<file::File>(),
        NodeKind::of::<chart::ChartKind>(),
        NodeKind::of::<table::Table>(),
    ]
}
