//! Drags on the canvas. The document changes once, when the button is let go.

use egui::{Modifiers, PointerButton, Pos2, Rect, Vec2};

use super::scene::{Hit, Scene};
use crate::{
    action::Action,
    editor::{
        Editor,
        edits::{Attach, Edit},
    },
    graph::{Graph, Inlet, Item, Items, MAIN_PORT_Y, Outlet, SMALLEST_ANNOTATION, Wire, edit, snap},
};

#[derive(Default)]
pub enum Gesture {
    #[default]
    Idle,
    Pan,
    /// A selection box. Its points are in the graph's coordinates, so that panning meanwhile does no harm.
    Select {
        from: Pos2,
        kept: Items,
    },
    Move {
        items: Items,
        grabbed: Item,
        from: Pos2,
        shift: Vec2,
        onto: Option<Wire>,
    },
    Resize {
        item: Item,
        size: Vec2,
    },
    /// A wire being drawn. `lifted` is the existing wire, if one was picked up by its end.
    Connect {
        anchor: End,
        lifted: Option<Wire>,
    },
    Cut {
        stroke: Vec<Pos2>,
    },
}

#[derive(Clone)]
pub enum End {
    Outlet(Outlet),
    Inlet(Inlet),
}

/// What letting go of a wire would do.
pub enum Landing {
    Connect(Wire),
    Refused(String),
    Loose,
}

impl Gesture {
    pub fn start(hit: Hit, at: Pos2, button: PointerButton, modifiers: Modifiers, editor: &Editor) -> Gesture {
        let graph = editor.graph.clone();
        match hit {
            _ if button == PointerButton::Secondary && modifiers.command => Gesture::Cut { stroke: vec![at] },
            _ if button != PointerButton::Primary || modifiers.alt || editor.inside().is_some() => Gesture::Pan,
            Hit::Outlet(outlet) => Gesture::Connect { anchor: End::Outlet(outlet), lifted: None },
            Hit::Inlet(inlet) => {
                let selected = editor.selection.wire.as_ref().filter(|wire| wire.to == inlet);
                match selected.or(graph.wires().rfind(|wire| wire.to == inlet)) {
                    Some(wire) => Gesture::lift(wire.clone()),
                    None => Gesture::Connect { anchor: End::Inlet(inlet), lifted: None },
                }
            }
            Hit::Wire(wire) => Gesture::lift(wire),
            Hit::Corner(item) => {
                Gesture::Resize { size: graph.rect(&item).map_or(Vec2::ZERO, |rect| rect.size()), item }
            }
            Hit::Item(item) => {
                let mut selected = editor.selection.items.clone();
                if !selected.contains(&item) {
                    selected = editor.selection.after_click(item.clone(), modifiers.shift);
                    editor.send(Action::Select(selected.clone()));
                }
                let items = with_framed(&graph, &selected);
                Gesture::Move { items, grabbed: item, from: at, shift: Vec2::ZERO, onto: None }
            }
            Hit::Nothing => Gesture::Select {
                from: at,
                kept: if modifiers.shift { editor.selection.items.clone() } else { Items::new() },
            },
        }
    }

    fn lift(wire: Wire) -> Gesture {
        Gesture::Connect { anchor: End::Outlet(wire.from.clone()), lifted: Some(wire) }
    }

    /// Follows the pointer, which is at `pointer` on screen.
    pub fn follow(&mut self, scene: &Scene<'_>, pointer: Pos2, snaps: bool, editor: &Editor) {
        let graph = scene.graph;
        let at = scene.view.in_graph(pointer);
        let settle = |place: Pos2| if snaps { snap(place) } else { place.round() };
        match self {
            Gesture::Select { from, kept } => {
                let area = Rect::from_two_pos(*from, at);
                let is_caught = |(item, rect): &(Item, Rect)| match item {
                    Item::Frame(_) => area.contains_rect(*rect),
                    _ => area.intersects(*rect),
                };
                let caught = graph.items().filter(is_caught).map(|(item, _)| item);
                editor.send(Action::Select(caught.chain(kept.iter().cloned()).collect()));
            }
            Gesture::Move { items, grabbed, from, shift, onto } => {
                let Some(rect) = graph.rect(grabbed) else { return };
                *shift = settle(rect.min + (at - *from)) - rect.min;
                let can_splice = |id: &String| {
                    let is_free = graph.wires().all(|wire| wire.from.node != *id && wire.to.node != *id);
                    is_free && matches!(edit::ends(editor.document.value(), id), (Some(_), Some(_)))
                };
                *onto = match grabbed {
                    Item::Node(id) if items.len() == 1 && can_splice(id) => {
                        wire_under(scene, pointer, rect.min + *shift)
                    }
                    _ => None,
                };
            }
            Gesture::Resize { item, size } => {
                *size = graph.rect(item).map_or(*size, |rect| (settle(at) - rect.min).max(SMALLEST_ANNOTATION));
            }
            Gesture::Cut { stroke } if stroke.last() != Some(&at) => stroke.push(at),
            _ => {}
        }
    }

    /// Gives what a new node should be attached to, if a wire was dropped on empty canvas.
    pub fn finish(self, scene: &Scene<'_>, pointer: Pos2, editor: &Editor) -> Option<Attach> {
        match self {
            Gesture::Move { items, shift, onto, .. } => editor.send(Edit::Move { items, shift, into: onto }),
            Gesture::Resize { item, size } => {
                editor.send(Edit::SetAnnotation { item, key: "size", value: edit::pair(size.to_pos2()) });
            }
            Gesture::Cut { stroke } => {
                let stroke: Vec<_> = stroke.iter().map(|point| scene.view.on_screen(*point)).collect();
                editor.send(Edit::Rewire { removed: scene.wires_crossed(&stroke), added: None });
            }
            Gesture::Connect { anchor, lifted } => match (landing(scene, &anchor, lifted.as_ref(), pointer), anchor) {
                (Landing::Connect(wire), _) if Some(&wire) == lifted.as_ref() => {}
                (Landing::Connect(wire), _) => {
                    editor.send(Edit::Rewire { removed: Vec::from_iter(lifted), added: Some(wire) })
                }
                (Landing::Refused(reason), _) => editor.send(Action::Complain(reason)),
                (Landing::Loose, _) if !scene.view.screen.contains(pointer) => {}
                (Landing::Loose, _) if lifted.is_some() => {
                    editor.send(Edit::Rewire { removed: Vec::from_iter(lifted), added: None })
                }
                (Landing::Loose, End::Outlet(outlet)) => return Some(Attach::After(outlet)),
                (Landing::Loose, End::Inlet(inlet)) => return Some(Attach::Before(inlet)),
            },
            _ => {}
        }
        None
    }
}

/// The wire that a node would be put into: the one under the pointer, or else under the node's name.
pub fn wire_under(scene: &Scene<'_>, pointer: Pos2, corner: Pos2) -> Option<Wire> {
    let head = scene.view.on_screen(corner + Vec2::new(crate::graph::NODE_WIDTH / 2.0, MAIN_PORT_Y));
    let reach = 24.0 * scene.view.zoom;
    scene.wire_at(pointer, reach).or(scene.wire_at(head, reach)).cloned()
}

/// The selection, and what its frames hold.
pub fn with_framed(graph: &Graph, selection: &Items) -> Items {
    let frames = selection.iter().filter(|item| matches!(item, Item::Frame(_)));
    let frames: Vec<_> = frames.filter_map(|frame| graph.rect(frame)).collect();
    let held = graph.items().filter(|(_, rect)| frames.iter().any(|frame| frame.contains_rect(*rect)));
    held.map(|(item, _)| item).chain(selection.iter().cloned()).collect()
}

/// A whole node is a target, not only its ports.
pub fn landing(scene: &Scene<'_>, anchor: &End, lifted: Option<&Wire>, pointer: Pos2) -> Landing {
    let graph = scene.graph;
    let hit = scene.hit(pointer);
    let node = match &hit {
        Hit::Inlet(Inlet { node, .. }) | Hit::Outlet(Outlet { node, .. }) | Hit::Item(Item::Node(node)) => {
            graph.node(node)
        }
        _ => None,
    };
    let Some(node) = node else { return Landing::Loose };
    let (from, to) = match (anchor, hit) {
        (End::Outlet(from), Hit::Inlet(to)) => (from.clone(), Some(to)),
        (End::Inlet(to), Hit::Outlet(from)) => (from, Some(to.clone())),
        (End::Inlet(to), _) => (node.outlet(0).unwrap_or(Outlet::new(&node.id, "")), Some(to.clone())),
        (End::Outlet(from), _) => {
            let inlets = || (0..node.slots.len()).filter_map(|slot| node.inlet(slot));
            let is_free = |inlet: &Inlet| graph.wires().all(|wire| wire.to != *inlet || Some(wire) == lifted);
            (from.clone(), inlets().find(is_free).or(inlets().next()))
        }
    };
    let refusal = graph.refusal(&from, to.as_ref().map_or(&node.id, |to| &to.node), to.as_ref().map(|to| &to.slot));
    match (to.map(|to| Wire { from, to }), refusal) {
        (Some(wire), refusal) if refusal.is_none() || Some(&wire) == lifted => Landing::Connect(wire),
        (_, refusal) => Landing::Refused(refusal.unwrap_or_default()),
    }
}
