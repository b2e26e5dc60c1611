//! Kinds that detect situations made of several events.

mod alarm;
mod correlate;
mod epl;
#[cfg(test)]
mod guide;
mod pattern;
mod row_match;
mod row_pattern;
mod sigma;
#[cfg(test)]
mod storage_tests;
mod version1;

pub use alarm::Alarm;
pub use correlate::Correlate;
pub use epl::Epl;
pub use pattern::{
    EventSyntax, Form, Pattern, PatternEvent, PatternStart, PatternStep, PatternSteps, Syntax, describe_pattern,
};
pub use row_match::RowMatch;
pub use row_pattern::{RowPattern, RowTerm};
pub use sigma::Sigma;

use weir_node::NodeKind;

pub fn kinds() -> Vec<NodeKind> {
    vec![
        NodeKind::of::<alarm::Alarm>(),
        NodeKind::of::<pattern::Pattern>(),
        NodeKind::of::<row_match::RowMatch>(),
        NodeKind::of::<correlate::Correlate>(),
        NodeKind::of::<epl::Epl>(),
        NodeKind::of::<sigma::Sigma>(),
    ]
}
