//! What the user has selected, and which output's events the panels show because of it.

use weir_engine::{Problem, Severity};

use super::{Editor, inside};
use crate::{
    action::{Action, Reveal},
    graph::{Graph, Item, Items, Outlet, Wire, edit},
};

/// Either some items on the canvas, or one wire.
#[derive(Default)]
pub struct Selection {
    pub items: Items,
    pub wire: Option<Wire>,
    /// The output whose events are shown, if the user has picked one.
    pub(super) watched: Option<Outlet>,
}

impl Selection {
    pub fn of(items: impl IntoIterator<Item = Item>) -> Selection {
        Selection { items: items.into_iter().collect(), ..Selection::default() }
    }

    /// The selected item, if there is exactly one.
    pub fn only_item(&self) -> Option<&Item> {
        self.items.first().filter(|_| self.items.len() == 1)
    }

    /// The id of the selected node, if nothing else is selected.
    pub fn only_node(&self) -> Option<&str> {
        if let Item::Node(id) = self.only_item()? { Some(id) } else { None }
    }

    /// The ids of the selected nodes.
    pub fn nodes(&self) -> impl Iterator<Item = &str> {
        self.items.iter().filter_map(|item| if let Item::Node(id) = item { Some(id.as_str()) } else { None })
    }

    /// What a click on `item` selects: that item alone or, with `toggles`, the selection with it added or removed.
    pub fn after_click(&self, item: Item, toggles: bool) -> Items {
        let clicked = Items::from([item]);
        if toggles { &self.items ^ &clicked } else { clicked }
    }

    /// Deselects whatever an edit has removed from the graph.
    pub(super) fn retain_in(&mut self, graph: &Graph) {
        self.items.retain(|item| graph.rect(item).is_some());
        self.wire.take_if(|wire| graph.wires().all(|other| other != wire));
        self.watched.take_if(|outlet| graph.node(&outlet.node).is_none_or(|node| !node.ports.contains(&outlet.port)));
    }
}

/// Shows the events of an output, and selects its node unless the selected node is wired to it.
pub fn watch(editor: &mut Editor, outlet: Outlet) {
    if editor.selection.only_node().is_none_or(|id| !outlets_of(editor, id).contains(&outlet)) {
        editor.select([Item::Node(outlet.node.clone())]);
    }
    editor.selection.watched = Some(outlet);
}

/// What a double click does: opens a sub-pipeline, and renames anything else.
pub fn enter(editor: &mut Editor, item: Item) {
    editor.select([item]);
    match editor.selection.only_node().filter(|id| inside::can_open(editor, id)) {
        Some(id) => editor.look_inside(Some(id.to_owned())),
        None if editor.inside().is_some() => {}
        None => editor.send(Reveal::Name),
    }
}

/// Goes to the field that a problem is about, or else to its place in the text.
pub fn show_problem(editor: &mut Editor, problem: &Problem, in_text: bool) {
    if editor.inside().is_some() {
        editor.look_inside(None);
    }
    let id = problem.node.as_deref().and_then(|id| id.split('/').next()).filter(|id| editor.graph.node(id).is_some());
    let is_nested = problem.node.as_deref() != id;
    match id {
        Some(_) if is_nested => {}
        Some(_) if !in_text => editor.send(Reveal::Setting(problem.setting.clone(), problem.range.clone())),
        _ => editor.send(Reveal::Text(problem.span.clone())),
    }
    editor.select(id.map(|id| Item::Node(id.to_owned())));
    editor.send(Action::ScrollToSelection);
}

/// The output that a node added now would be wired to.
pub fn selected_outlet(editor: &Editor) -> Option<Outlet> {
    let id = editor.selection.only_node()?;
    let own = editor.selection.watched.clone().filter(|outlet| outlet.node == id);
    own.or(edit::ends(editor.document.value(), id).1).or(editor.graph.node(id)?.outlet(0))
}

/// A node's own outputs, then those that feed it.
pub fn outlets_of(editor: &Editor, id: &str) -> Vec<Outlet> {
    let own = editor.graph.node(id).into_iter().flat_map(|node| node.ports.iter().map(|port| Outlet::new(id, port)));
    let mut outlets: Vec<_> = own.collect();
    for wire in editor.graph.wires().filter(|wire| wire.to.node == id) {
        outlets.extend(Some(wire.from.clone()).filter(|from| !outlets.contains(from)));
    }
    outlets
}

/// The output whose events are shown: the selection's, or else the pipeline's result.
pub fn watched_outlet(editor: &Editor) -> Option<Outlet> {
    let of_selection = || {
        let id = editor.selection.only_node()?;
        // A wrong node gives nothing, and what it takes is what its settings are being written about.
        let is_own_error =
            |problem: &Problem| problem.severity == Severity::Error && problem.node.as_deref() == Some(id);
        let is_wrong = editor.checks.problems().iter().any(is_own_error);
        outlets_of(editor, id).into_iter().min_by_key(|outlet| is_wrong && outlet.node == id)
    };
    let into_sink = || {
        let is_sink = |node: usize| editor.graph.nodes[node].category() == Some(weir_engine::Category::Sink);
        editor.graph.links.iter().find(|link| is_sink(link.to)).map(|link| link.wire.from.clone())
    };
    let of_wire = editor.selection.wire.as_ref().map(|wire| wire.from.clone());
    of_wire.or(editor.selection.watched.clone()).or_else(of_selection).or_else(into_sink)
}

/// Selects a running node. If the canvas doesn't show it, the canvas goes to the sub-pipeline or the pipeline that does.
pub fn show_node(editor: &mut Editor, id: &str) {
    if editor.graph.node(id).is_none() {
        editor.look_inside(id.rsplit_once('/').map(|(parent, _)| parent.to_owned()));
    }
    editor.select(editor.graph.node(id).map(|node| Item::Node(node.id.clone())));
    editor.send(Action::ScrollToSelection);
}
