//! Where everything is on screen in this frame, and what is under the pointer.

use std::rc::Rc;

use egui::{Pos2, Rect};

use super::{
    Canvas,
    gesture::{End, Gesture},
    line,
    routes::Routes,
    view::View,
};
use crate::graph::{Graph, Inlet, Item, Link, Outlet, Wire};

pub const FRAME_TITLE_HEIGHT: f32 = 30.0;
/// How near the pointer must be to hit a port, a wire and a corner, in pixels whatever the zoom.
const PORT_REACH: f32 = 13.0;
const WIRE_REACH: f32 = 7.0;
const CORNER_REACH: f32 = 14.0;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Hit {
    Outlet(Outlet),
    Inlet(Inlet),
    Item(Item),
    /// The handle that resizes a note or a frame.
    Corner(Item),
    Wire(Wire),
    #[default]
    Nothing,
}

pub struct Scene<'a> {
    pub graph: &'a Graph,
    pub view: View,
    /// The rectangles of the nodes on screen, as the gesture under way has moved them. The next two fields are the same
    /// for notes and frames.
    pub nodes: Vec<Rect>,
    pub notes: Vec<Rect>,
    pub frames: Vec<Rect>,
    routes: Rc<Routes>,
    /// The nodes that show all their ports: the one under the pointer, and the one that a wire is being drawn from.
    unfolded: Vec<usize>,
}

impl<'a> Scene<'a> {
    pub(super) fn new(graph: &'a Graph, canvas: &mut Canvas) -> Self {
        Rc::make_mut(&mut canvas.routes).update(graph);
        let Canvas { view, ref gesture, .. } = *canvas;
        let anchor = match gesture {
            Gesture::Connect { anchor: End::Outlet(Outlet { node, .. }) | End::Inlet(Inlet { node, .. }), .. } => {
                Some(node)
            }
            _ => None,
        };
        let mut unfolded: Vec<usize> =
            anchor.into_iter().chain(&canvas.pointed).filter_map(|id| graph.index_of(id)).collect();
        unfolded.dedup();
        let mut scene = Scene {
            graph,
            view,
            nodes: graph.nodes.iter().map(|node| view.rect_on_screen(node.rect)).collect(),
            notes: graph.notes.iter().map(|note| view.rect_on_screen(note.rect)).collect(),
            frames: graph.frames.iter().map(|frame| view.rect_on_screen(frame.rect)).collect(),
            routes: canvas.routes.clone(),
            unfolded,
        };
        for &node in &scene.unfolded {
            scene.nodes[node] = Rect::from_min_size(scene.nodes[node].min, graph.nodes[node].size(true) * view.zoom);
        }
        match gesture {
            Gesture::Move { items, shift, .. } => {
                items.iter().for_each(|item| scene.change(item, |rect| rect.translate(*shift * view.zoom)));
            }
            Gesture::Resize { item, size } => {
                scene.change(item, |rect| Rect::from_min_size(rect.min, *size * view.zoom))
            }
            _ => {}
        }
        scene
    }

    fn change(&mut self, item: &Item, change: impl Fn(Rect) -> Rect) {
        let rect = match item {
            Item::Node(id) => self.graph.index_of(id).map(|index| &mut self.nodes[index]),
            Item::Note(index) => self.notes.get_mut(*index),
            Item::Frame(index) => self.frames.get_mut(*index),
        };
        rect.into_iter().for_each(|rect| *rect = change(*rect));
    }

    pub fn port(&self, node: usize, port: usize) -> Pos2 {
        self.nodes[node].min + self.graph.nodes[node].port_offset(port) * self.view.zoom
    }

    pub fn slot(&self, node: usize, slot: usize) -> Pos2 {
        self.nodes[node].min + self.graph.nodes[node].slot_offset(slot) * self.view.zoom
    }

    pub fn outlet(&self, outlet: &Outlet) -> Option<Pos2> {
        let node = self.graph.index_of(&outlet.node)?;
        Some(self.port(node, self.graph.nodes[node].ports.iter().position(|port| *port == outlet.port)?))
    }

    pub fn inlet(&self, inlet: &Inlet) -> Option<Pos2> {
        let node = self.graph.index_of(&inlet.node)?;
        Some(self.slot(node, self.graph.nodes[node].slots.iter().position(|slot| *slot == inlet.slot)?))
    }

    /// The wires that pass near `area`, each with its line.
    pub fn wires_near(&self, area: Rect) -> impl Iterator<Item = (&'a Link, Vec<Pos2>)> {
        let line_of = move |(link, (line, bounds)): (&'a Link, &(Vec<Pos2>, Rect))| {
            let is_dragged = |node: usize| self.nodes[node].min != self.view.on_screen(self.graph.nodes[node].rect.min);
            if is_dragged(link.from) || is_dragged(link.to) {
                let from = self.port(link.from, link.port);
                let to = self.slot(link.to, link.slot);
                return Some((
                    link,
                    line::direct(from, to, self.nodes[link.from], self.nodes[link.to], self.view.zoom),
                ));
            }
            let is_near = self.view.rect_on_screen(bounds.expand(20.0)).intersects(area);
            is_near.then(|| (link, line.iter().map(|point| self.view.on_screen(*point)).collect()))
        };
        self.graph.links.iter().zip(&self.routes.lines).filter_map(line_of)
    }

    /// The nodes from the back to the front. One that is unfolded may cover another, so it comes last.
    pub fn stacked(&self) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.nodes.len()).filter(|node| !self.unfolded.contains(node)).chain(self.unfolded.iter().copied())
    }

    /// The output ports that are drawn on a node.
    pub fn ports_of(&self, node: usize) -> impl Iterator<Item = usize> {
        let own = &self.graph.nodes[node];
        (0..own.ports.len()).filter(move |port| own.shows_port(*port) || self.unfolded.contains(&node))
    }

    /// The inputs that are drawn on a node.
    pub fn slots_of(&self, node: usize) -> impl Iterator<Item = usize> {
        let own = &self.graph.nodes[node];
        (0..own.slots.len()).filter(move |slot| own.shows_slot(*slot) || self.unfolded.contains(&node))
    }

    pub fn wire_at(&self, at: Pos2, reach: f32) -> Option<&'a Wire> {
        let distance =
            |line: &[Pos2]| line.windows(2).map(|pair| distance(at, pair[0], pair[1])).fold(f32::MAX, f32::min);
        let near = self.wires_near(Rect::from_pos(at).expand(reach)).map(|(link, line)| (distance(&line), &link.wire));
        near.filter(|(distance, _)| *distance <= reach).min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, wire)| wire)
    }

    /// The wires that a stroke crosses.
    pub fn wires_crossed(&self, stroke: &[Pos2]) -> Vec<Wire> {
        let near = self.wires_near(Rect::from_points(stroke));
        let crossed = near.filter(|(_, line)| line::cross(line, stroke));
        crossed.map(|(link, _)| link.wire.clone()).collect()
    }

    pub fn hit(&self, at: Pos2) -> Hit {
        // When the view is zoomed far out, a port's usual reach would cover its whole node.
        let reach = PORT_REACH.min(26.0 * self.view.zoom);
        for index in self.stacked().rev() {
            let node = &self.graph.nodes[index];
            if !self.nodes[index].expand(reach).contains(at) {
                continue;
            }
            let ports = self.ports_of(index).map(|port| (self.port(index, port), node.outlet(port).map(Hit::Outlet)));
            let slots = self.slots_of(index).map(|slot| (self.slot(index, slot), node.inlet(slot).map(Hit::Inlet)));
            let near = ports.chain(slots).filter(|(place, _)| place.distance(at) <= reach);
            if let Some((_, Some(hit))) = near.min_by(|a, b| a.0.distance(at).total_cmp(&b.0.distance(at))) {
                return hit;
            } else if self.nodes[index].contains(at) {
                return Hit::Item(Item::Node(node.id.clone()));
            }
        }
        if let Some(wire) = self.wire_at(at, WIRE_REACH) {
            return Hit::Wire(wire.clone());
        }
        let notes = self.notes.iter().enumerate().map(|(index, rect)| (Item::Note(index), *rect, *rect));
        let title = |rect: Rect| rect.with_max_y(rect.top() + (FRAME_TITLE_HEIGHT * self.view.zoom).max(10.0));
        let frames = self.frames.iter().enumerate().map(|(index, rect)| (Item::Frame(index), *rect, title(*rect)));
        let hit = |(item, rect, grip): (Item, Rect, Rect)| match rect.max.distance(at) <= CORNER_REACH {
            true => Some(Hit::Corner(item)),
            false => grip.contains(at).then_some(Hit::Item(item)),
        };
        frames.chain(notes).rev().find_map(hit).unwrap_or_default()
    }
}

fn distance(point: Pos2, start: Pos2, end: Pos2) -> f32 {
    let along = (point - start).dot(end - start) / start.distance_sq(end).max(f32::EPSILON);
    point.distance(start.lerp(end, along.clamp(0.0, 1.0)))
}
