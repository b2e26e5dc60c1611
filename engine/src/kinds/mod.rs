//! The node kinds, and the registry that lists them.

mod uncertain;

use std::sync::LazyLock;

use weir_io::{connectors, lookup::Lookup, sinks, sources};
use weir_node::NodeKind;

static REGISTRY: LazyLock<Vec<NodeKind>> = LazyLock::new(|| {
    let groups = [
        sources::kinds(),
        connectors::sources(),
        weir_operators::kinds(),
        vec![NodeKind::of::<Lookup>()],
        weir_operators::learning_kinds(),
        weir_rules::kinds(),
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
    named.min_by_key(|kind| (kind.takes != weir_node::Takes::Nothing) != has_from)
}
