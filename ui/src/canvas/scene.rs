//! Where everything is on screen in this frame, and what is under the pointer.

use egui::{Pos2, Rect, Vec2, pos2, vec2};

use super::{gesture::Gesture, view::View};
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
}

impl<'a> Scene<'a> {
    pub fn new(graph: &'a Graph, view: View, gesture: &Gesture) -> Self {
        let mut scene = Scene {
            graph,
            view,
            nodes: graph.nodes.iter().map(|node| view.rect_on_screen(node.rect)).collect(),
            notes: graph.notes.iter().map(|note| view.rect_on_screen(note.rect)).collect(),
            frames: graph.frames.iter().map(|frame| view.rect_on_screen(frame.rect)).collect(),
        };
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
        let extent = |link: &Link| self.nodes[link.from].union(self.nodes[link.to]).expand(40.0 * self.view.zoom);
        self.graph.links.iter().filter(move |link| extent(link).intersects(area)).map(|link| {
            let from = self.port(link.from, link.port);
            let to = self.slot(link.to, link.slot);
            (link, route(from, to, self.nodes[link.from], self.nodes[link.to], self.view.zoom))
        })
    }

    pub fn wire_at(&self, at: Pos2, reach: f32) -> Option<&'a Wire> {
        let distance =
            |line: &[Pos2]| line.windows(2).map(|pair| distance(at, pair[0], pair[1])).fold(f32::MAX, f32::min);
        let near = self.wires_near(Rect::from_pos(at).expand(reach)).map(|(link, line)| (distance(&line), &link.wire));
        near.filter(|(distance, _)| *distance <= reach).min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, wire)| wire)
    }

    /// The wires that a stroke crosses.
    pub fn wires_crossed(&self, stroke: &[Pos2]) -> Vec<Wire> {
        let side = |line: &[Pos2], point: Pos2| (line[1] - line[0]).rot90().dot(point - line[0]) > 0.0;
        let cross = |a: &[Pos2], b: &[Pos2]| side(a, b[0]) != side(a, b[1]) && side(b, a[0]) != side(b, a[1]);
        let near = self.wires_near(Rect::from_points(stroke));
        let crossed = near.filter(|(_, line)| line.windows(2).any(|a| stroke.windows(2).any(|b| cross(a, b))));
        crossed.map(|(link, _)| link.wire.clone()).collect()
    }

    pub fn hit(&self, at: Pos2) -> Hit {
        // When the view is zoomed far out, a port's usual reach would cover its whole node.
        let reach = PORT_REACH.min(26.0 * self.view.zoom);
        for (index, node) in self.graph.nodes.iter().enumerate().rev() {
            if !self.nodes[index].expand(reach).contains(at) {
                continue;
            }
            let ports = (0..node.ports.len()).map(|port| (self.port(index, port), node.outlet(port).map(Hit::Outlet)));
            let slots = (0..node.slots.len()).map(|slot| (self.slot(index, slot), node.inlet(slot).map(Hit::Inlet)));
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

/// The line of a wire between two ports, which are on `source` and `target`.
pub fn route(from: Pos2, to: Pos2, source: Rect, target: Rect, zoom: f32) -> Vec<Pos2> {
    if to.x < from.x { detour(from, to, source, target, zoom) } else { curve(from, to, zoom) }
}

fn curve(from: Pos2, to: Pos2, zoom: f32) -> Vec<Pos2> {
    let pull = vec2(((to.x - from.x).abs() * 0.5).max(((to.y - from.y).abs() * 0.4).min(50.0 * zoom)), 0.0);
    let steps = if (from.y - to.y).abs() < 0.5 { 1 } else { (from.distance(to) / 4.0).clamp(4.0, 40.0) as usize };
    let point = |t: f32| {
        let a = from.lerp(from + pull, t);
        let b = (from + pull).lerp(to - pull, t);
        let c = (to - pull).lerp(to, t);
        a.lerp(b, t).lerp(b.lerp(c, t), t)
    };
    (0..=steps).map(|step| point(step as f32 / steps as f32)).collect()
}

/// A wire that goes back to the left runs between its two nodes, or else below them.
fn detour(from: Pos2, to: Pos2, source: Rect, target: Rect, zoom: f32) -> Vec<Pos2> {
    let clearance = 22.0 * zoom;
    let (upper, lower) = if source.top() < target.top() { (source, target) } else { (target, source) };
    let gap = lower.top() - upper.bottom();
    let y =
        if gap > 0.0 { lower.top() - (gap / 2.0).min(clearance) } else { source.union(target).bottom() + clearance };
    let right = from.x + clearance;
    let left = to.x - clearance;
    let corners = [from, pos2(right, from.y), pos2(right, y), pos2(left, y), pos2(left, to.y), to];
    let rounded = corners.windows(3).flat_map(|three| {
        let arm = |end: Pos2| {
            let way: Vec2 = end - three[1];
            three[1] + way.normalized() * (way.length() / 2.0).min(12.0 * zoom)
        };
        let start = arm(three[0]);
        let corner = three[1];
        let end = arm(three[2]);
        [0.0, 0.25, 0.5, 0.75, 1.0].map(|t| start.lerp(corner, t).lerp(corner.lerp(end, t), t))
    });
    let mut line: Vec<_> = [from].into_iter().chain(rounded).chain([to]).collect();
    line.dedup();
    line
}

fn distance(point: Pos2, start: Pos2, end: Pos2) -> f32 {
    let along = (point - start).dot(end - start) / start.distance_sq(end).max(f32::EPSILON);
    point.distance(start.lerp(end, along.clamp(0.0, 1.0)))
}
