//! The node kinds, and the registry that lists them.

mod custom;
#[cfg(test)]
mod tests;
mod uncertain;

use std::sync::LazyLock;

use weir_io::{connectors, embedded, lookup::Lookup, sinks, sources};
use weir_node::{NodeKind, Takes};

pub use self::custom::CustomKinds;

static REGISTRY: LazyLock<Vec<NodeKind>> = LazyLock::new(|| {
    let groups = [
        sources::kinds(),
        connectors::sources(),
        weir_operators::kinds(),
        vec![NodeKind::of::<Lookup>(), NodeKind::of::<weir_sql::Sql>()],
        #[cfg(feature = "script")]
        vec![NodeKind::of::<weir_script::Script>()],
        connectors::operators(),
        weir_operators::table_kinds(),
        weir_operators::learning_kinds(),
        weir_rules::kinds(),
        sinks::kinds(),
        connectors::sinks(),
    ];
    groups.into_iter().flatten().map(extend).collect()
});

/// Every build can check, draw and test these, but only an embedding program can run them. So no palette offers them.
static FOR_EMBEDDING: LazyLock<Vec<NodeKind>> = LazyLock::new(|| embedded::kinds().into_iter().map(extend).collect());

fn extend(kind: NodeKind) -> NodeKind {
    uncertain::extend(kind).expect("no built-in kind has a setting of its own about uncertainty")
}

/// The built-in kinds of node, in the palette's order.
pub fn kinds() -> &'static [NodeKind] {
    &REGISTRY
}

fn built_in() -> impl Iterator<Item = &'static NodeKind> {
    REGISTRY.iter().chain(&*FOR_EMBEDDING)
}

/// The built-in kind that `kind:` names.
pub fn find_kind(name: &str, has_from: bool) -> Option<&'static NodeKind> {
    choose(built_in(), name, has_from)
}

/// A source and a sink may share a name, as `file` does: a node with `from` is the sink.
fn choose(among: impl Iterator<Item = &'static NodeKind>, name: &str, has_from: bool) -> Option<&'static NodeKind> {
    among.filter(|kind| kind.name == name).min_by_key(|kind| (kind.takes != Takes::Nothing) != has_from)
}
