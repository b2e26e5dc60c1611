//! The node kinds, and the registry that lists them.

mod connectors;
mod operators;
mod rules;
mod sinks;
mod sources;
mod uncertain;

use std::sync::LazyLock;

pub use connectors::secrets_in_path;
pub use operators::parse_order;
pub use rules::{EventSyntax, Form, RowPattern, RowTerm, Syntax};
pub use rules::{PatternEvent, PatternStart, PatternStep, PatternSteps, describe_pattern};
pub use sinks::salvage_rows;
#[cfg(test)]
pub use sources::live_twin::live_twin;

use crate::node::NodeKind;

static REGISTRY: LazyLock<Vec<NodeKind>> = LazyLock::new(|| {
    let groups = [
        sources::kinds(),
        connectors::sources(),
        operators::kinds(),
        rules::kinds(),
        sinks::kinds(),
        connectors::sinks(),
    ];
    groups.into_iter().flatten().map(uncertain::extend).collect()
});

/// Every kind of node, in the palette's order.
pub fn kinds() -> &'static [NodeKind] {
    &REGISTRY
}

/// The kind that `kind:` names. A source and a sink may share a name, as `file` does: a node with `from` is the sink.
pub fn find_kind(name: &str, has_from: bool) -> Option<&'static NodeKind> {
    let named = kinds().iter().filter(|kind| kind.name == name);
    named.min_by_key(|kind| (kind.takes != crate::node::Takes::Nothing) != has_from)
}
