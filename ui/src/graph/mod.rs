//! A pipeline as the canvas sees it. It is read straight from the document's value, however broken or half built,
//! so an edit shows at once and never waits for the checker.

pub mod arrange;
pub mod edit;
pub mod excerpt;
mod layers;
pub mod ungroup;
pub mod value;

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    fmt,
};

use egui::{Pos2, Rect, Vec2, pos2, vec2};
use serde_json::Value;
pub use weir_engine::studio::{HEAD_HEIGHT, MAIN_PORT_Y, NODE_WIDTH, PORT_ROW};
use weir_engine::{Category, NodeKind, Takes, studio::row_y};

use value::{entries, items, text_of};

pub const GRID: f32 = 20.0;
/// The ports that take what a node sets aside, even where the node has no main port.
pub const SIDE_PORTS: [&str; 3] = ["rest", "late", "errors"];

/// An output. The main port's name is empty.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Outlet {
    pub node: String,
    pub port: String,
}

impl Outlet {
    pub fn new(node: &str, port: &str) -> Outlet {
        Outlet { node: node.to_owned(), port: port.to_owned() }
    }

    pub fn parse(text: &str) -> Outlet {
        let (node, port) = text.split_once('.').unwrap_or((text, ""));
        Outlet::new(node, port)
    }
}

impl fmt::Display for Outlet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.port.is_empty() { f.write_str(&self.node) } else { write!(f, "{}.{}", self.node, self.port) }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Slot {
    Main,
    Named(String),
    /// Where a wire makes one more named input.
    New,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Inlet {
    pub node: String,
    pub slot: Slot,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wire {
    pub from: Outlet,
    pub to: Inlet,
}

/// Anything on the canvas that can be selected and moved.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Item {
    Node(String),
    Note(usize),
    Frame(usize),
}

pub type Items = BTreeSet<Item>;

pub struct Node {
    pub id: String,
    /// Its id without the sub-pipelines around it.
    pub title: String,
    /// The node's kind. It is `None` for a kind that doesn't exist, and for a sub-pipeline's own inputs.
    pub kind: Option<&'static NodeKind>,
    pub kind_name: String,
    /// Whether this stands for one of the file's `inputs`.
    pub is_entry: bool,
    pub is_bypassed: bool,
    /// The side ports that have no wire and no trouble to show. They are drawn only under the pointer.
    pub quiet_ports: Vec<String>,
    pub slots: Vec<Slot>,
    pub ports: Vec<String>,
    pub rect: Rect,
}

impl Node {
    fn read(id: &str, settings: &Value, checked_ports: Vec<String>) -> Node {
        let kind = kind_of(settings);
        let named = entries(&settings["from"]).map(|(name, _)| Slot::Named(name.clone())).chain([Slot::New]);
        let slots = match (kind.map(|kind| kind.takes), &settings["from"]) {
            (Some(Takes::Nothing), Value::Null) => Vec::new(),
            (_, Value::Object(_)) | (Some(Takes::Named), Value::Null) => named.collect(),
            (Some(Takes::Named), Value::Array(wires)) if wires.is_empty() => named.collect(),
            _ => vec![Slot::Main],
        };
        let mut ports = kind.map_or_else(|| vec![String::new()], |kind| kind.ports(settings));
        if checked_ports.iter().any(|port| !ports.contains(port)) {
            ports = checked_ports;
        }
        let kind_name = text_of(&settings["kind"]);
        let is_bypassed = settings["bypass"] == true;
        Node { kind_name, is_bypassed, ..Node::new(id, kind, slots, ports) }
    }

    pub fn new(id: &str, kind: Option<&'static NodeKind>, slots: Vec<Slot>, ports: Vec<String>) -> Node {
        let has_main = ports.iter().any(String::is_empty);
        let is_side_port = |port: &&String| has_main && !port.is_empty() || SIDE_PORTS.contains(&port.as_str());
        Node {
            id: id.to_owned(),
            title: id.to_owned(),
            kind,
            kind_name: kind.map_or("", |kind| kind.name).to_owned(),
            is_entry: false,
            is_bypassed: false,
            quiet_ports: ports.iter().filter(is_side_port).cloned().collect(),
            slots,
            ports,
            rect: Rect::ZERO,
        }
    }

    pub fn entry(name: &str) -> Node {
        Node { kind_name: "input".into(), is_entry: true, ..Node::new(name, None, Vec::new(), vec![String::new()]) }
    }

    /// Whether this stands for an output of a sub-pipeline that is open in place.
    pub fn is_exit(&self) -> bool {
        self.kind.is_none() && self.ports.is_empty()
    }

    pub fn is_on_dashboard(&self) -> bool {
        self.kind.is_some_and(NodeKind::is_on_dashboard)
    }

    pub fn category(&self) -> Option<Category> {
        self.kind
            .map(|kind| kind.category)
            .or(self.is_entry.then_some(Category::Source))
            .or(self.is_exit().then_some(Category::Sink))
    }

    pub fn icon(&self) -> &'static str {
        match self.kind {
            Some(kind) => kind.icon,
            None if self.is_entry => "sign-in",
            None if self.is_exit() => "sign-out",
            None => "question",
        }
    }

    pub fn outlet(&self, port: usize) -> Option<Outlet> {
        self.ports.get(port).map(|port| Outlet::new(&self.id, port))
    }

    pub fn inlet(&self, slot: usize) -> Option<Inlet> {
        self.slots.get(slot).map(|slot| Inlet { node: self.id.clone(), slot: slot.clone() })
    }

    /// Whether a named port is drawn even when the pointer is elsewhere.
    pub fn shows_port(&self, port: usize) -> bool {
        !self.quiet_ports.contains(&self.ports[port])
    }

    /// The slot for one more input is drawn only under the pointer, unless it is the only one.
    pub fn shows_slot(&self, slot: usize) -> bool {
        self.slots[slot] != Slot::New || slot == 0
    }

    /// The position of an output port, relative to the node's top left corner. Quiet ports come last, so that no other
    /// moves when they appear.
    pub fn port_offset(&self, port: usize) -> Vec2 {
        let order = |port: usize| (!self.shows_port(port), port);
        let above = (0..self.ports.len()).filter(|other| !self.ports[*other].is_empty() && order(*other) < order(port));
        vec2(NODE_WIDTH, if self.ports[port].is_empty() { MAIN_PORT_Y } else { row_y(above.count()) })
    }

    pub fn slot_offset(&self, slot: usize) -> Vec2 {
        vec2(0.0, if self.slots[slot] == Slot::Main { MAIN_PORT_Y } else { row_y(slot) })
    }

    /// Its size at rest or, if it `is_unfolded`, with all its ports.
    pub fn size(&self, is_unfolded: bool) -> Vec2 {
        let left = (0..self.slots.len())
            .filter(|slot| self.slots[*slot] != Slot::Main && (is_unfolded || self.shows_slot(*slot)));
        let right = (0..self.ports.len())
            .filter(|port| !self.ports[*port].is_empty() && (is_unfolded || self.shows_port(*port)));
        vec2(NODE_WIDTH, HEAD_HEIGHT + left.count().max(right.count()) as f32 * PORT_ROW + 4.0)
    }
}

/// A name may be both a source's and a sink's; the node with a `from` is the sink.
pub fn kind_of(settings: &Value) -> Option<&'static NodeKind> {
    weir_engine::studio::find_kind(settings["kind"].as_str()?, settings.get("from").is_some())
}

/// A wire, with its ends as positions in the graph's lists.
pub struct Link {
    pub wire: Wire,
    pub from: usize,
    pub port: usize,
    pub to: usize,
    pub slot: usize,
}

/// A note or a frame.
pub struct Annotation {
    pub text: String,
    pub rect: Rect,
}

pub const SMALLEST_ANNOTATION: Vec2 = vec2(100.0, 60.0);

#[derive(Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    pub links: Vec<Link>,
    pub notes: Vec<Annotation>,
    pub frames: Vec<Annotation>,
    index: HashMap<String, usize>,
}

impl Graph {
    /// Reads the graph from a document's value. `automatic` remembers the places given to nodes that the file doesn't
    /// place, so that they stay put.
    pub fn read(
        file: &Value,
        checked_ports: impl Fn(&str) -> Vec<String>,
        automatic: &mut HashMap<String, Pos2>,
    ) -> Graph {
        let inputs = items(&file["inputs"]).iter().filter_map(Value::as_str).map(Node::entry);
        let nodes = inputs.chain(entries(&file["nodes"]).map(|(id, node)| Node::read(id, node, checked_ports(id))));
        let mut wires = Vec::new();
        for (id, node) in entries(&file["nodes"]) {
            for (slot, outlets) in edit::inputs(node) {
                let to = Inlet { node: id.clone(), slot };
                wires.extend(outlets.into_iter().map(|from| Wire { from, to: to.clone() }));
            }
        }
        let graph = Graph::of(nodes, wires, &file["layout"], automatic);
        Graph { notes: annotations(&file["notes"]), frames: annotations(&file["frames"]), ..graph }
    }

    /// Wires the nodes together, and places those that `layout` doesn't.
    pub fn of(
        nodes: impl IntoIterator<Item = Node>,
        wires: Vec<Wire>,
        layout: &Value,
        automatic: &mut HashMap<String, Pos2>,
    ) -> Graph {
        let mut graph = Graph::default();
        for node in nodes {
            if !graph.index.contains_key(&node.id) {
                graph.index.insert(node.id.clone(), graph.nodes.len());
                graph.nodes.push(node);
            }
        }
        wires.into_iter().for_each(|wire| _ = graph.link(wire));
        let mut places: Vec<_> =
            graph.nodes.iter().map(|node| point(&layout[&node.id]).or(automatic.get(&node.id).copied())).collect();
        graph.nodes.iter_mut().for_each(|node| node.rect = Rect::from_min_size(Pos2::ZERO, node.size(false)));
        for index in arrange::place_missing(&graph, &mut places) {
            automatic.extend(places[index].map(|place| (graph.nodes[index].id.clone(), place)));
        }
        for (node, place) in graph.nodes.iter_mut().zip(places) {
            node.rect = node.rect.translate(place.unwrap_or_default().to_vec2());
        }
        graph
    }

    fn link(&mut self, wire: Wire) -> Option<()> {
        let from = self.index_of(&wire.from.node)?;
        let to = self.index_of(&wire.to.node)?;
        let slot = self.nodes[to].slots.iter().position(|slot| *slot == wire.to.slot)?;
        // A wire from a port that doesn't exist is drawn too, so that it can be moved or removed.
        let ports = &mut self.nodes[from].ports;
        let port = ports.iter().position(|port| *port == wire.from.port).unwrap_or_else(|| {
            ports.push(wire.from.port.clone());
            ports.len() - 1
        });
        self.nodes[from].quiet_ports.retain(|port| *port != wire.from.port);
        self.links.push(Link { wire, from, port, to, slot });
        Some(())
    }

    /// Has a side port drawn although nothing is wired to it.
    pub fn show_port(&mut self, outlet: &Outlet) {
        if let Some(node) = self.index_of(&outlet.node).map(|index| &mut self.nodes[index]) {
            node.quiet_ports.retain(|port| *port != outlet.port);
            node.rect = Rect::from_min_size(node.rect.min, node.size(false));
        }
    }

    /// The node that stands for a running one, which may be inside a sub-pipeline: itself, or the nearest around it.
    pub fn holder_of(&self, id: &str) -> Option<usize> {
        let around = std::iter::successors(Some(id), |id| Some(id.rsplit_once('/')?.0));
        around.filter_map(|id| self.index_of(id)).next()
    }

    pub fn index_of(&self, id: &str) -> Option<usize> {
        self.index.get(id).copied()
    }

    pub fn node(&self, id: &str) -> Option<&Node> {
        self.index_of(id).map(|index| &self.nodes[index])
    }

    pub fn wires(&self) -> impl DoubleEndedIterator<Item = &Wire> {
        self.links.iter().map(|link| &link.wire)
    }

    /// Everything, from the back to the front.
    pub fn items(&self) -> impl Iterator<Item = (Item, Rect)> {
        let frames = self.frames.iter().enumerate().map(|(index, frame)| (Item::Frame(index), frame.rect));
        let notes = self.notes.iter().enumerate().map(|(index, note)| (Item::Note(index), note.rect));
        frames.chain(notes).chain(self.nodes.iter().map(|node| (Item::Node(node.id.clone()), node.rect)))
    }

    pub fn rect(&self, item: &Item) -> Option<Rect> {
        match item {
            Item::Node(id) => self.node(id).map(|node| node.rect),
            Item::Note(index) => self.notes.get(*index).map(|note| note.rect),
            Item::Frame(index) => self.frames.get(*index).map(|frame| frame.rect),
        }
    }

    pub fn bounds_of(&self, items: &Items) -> Option<Rect> {
        items.iter().filter_map(|item| self.rect(item)).reduce(Rect::union)
    }

    pub fn bounds(&self) -> Option<Rect> {
        let annotations = self.frames.iter().chain(&self.notes).map(|annotation| annotation.rect);
        annotations.chain(self.nodes.iter().map(|node| node.rect)).reduce(Rect::union)
    }

    /// These nodes and all that they feed.
    pub fn downstream(&self, starts: impl IntoIterator<Item = usize>) -> HashSet<usize> {
        self.reached_from(starts, |_| true)
    }

    /// A cycle is allowed where every way round it has a `delay`.
    fn feeds_without_delay(&self, from: usize, to: usize) -> bool {
        self.reached_from([from], |node| !node.kind.is_some_and(|kind| kind.may_close_loop)).contains(&to)
    }

    fn reached_from(
        &self,
        starts: impl IntoIterator<Item = usize>,
        is_passable: impl Fn(&Node) -> bool,
    ) -> HashSet<usize> {
        let mut pending: Vec<_> = starts.into_iter().collect();
        let mut reached = HashSet::new();
        while let Some(node) = pending.pop() {
            if is_passable(&self.nodes[node]) && reached.insert(node) {
                pending.extend(self.links.iter().filter(|link| link.from == node).map(|link| link.to));
            }
        }
        reached
    }

    /// Why a wire cannot go from `from` to the node `to`, if it can't.
    pub fn refusal(&self, from: &Outlet, to: &str, slot: Option<&Slot>) -> Option<String> {
        let source = self.index_of(&from.node)?;
        let target = self.index_of(to)?;
        let is_sink = self.nodes[source].category() == Some(Category::Sink);
        if !self.nodes[source].ports.contains(&from.port) {
            Some(format!("{} {}has no output", from.node, if is_sink { "is a sink, so it " } else { "" }))
        } else if self.nodes[target].slots.is_empty() {
            Some(format!("{to} is a source, so it takes no input"))
        } else if source == target {
            Some("A node cannot feed itself".into())
        } else if self.feeds_without_delay(target, source) {
            Some(format!("This would make a cycle: {to} already feeds {}, with no delay between", from.node))
        } else {
            let exists =
                self.wires().any(|wire| wire.from == *from && wire.to.node == to && Some(&wire.to.slot) == slot);
            exists.then(|| "These are already connected".into())
        }
    }
}

pub fn point(value: &Value) -> Option<Pos2> {
    // Farther out, a float no longer tells neighbouring pixels apart.
    let number = |index: usize| Some(value[index].as_f64()?.clamp(-1e6, 1e6) as f32);
    Some(pos2(number(0)?, number(1)?))
}

fn annotations(list: &Value) -> Vec<Annotation> {
    let read = |value: &Value| {
        let size = point(&value["size"]).map_or(vec2(NODE_WIDTH, 80.0), Pos2::to_vec2).max(SMALLEST_ANNOTATION);
        let rect = Rect::from_min_size(point(&value["at"]).unwrap_or_default(), size);
        Annotation { text: text_of(&value["text"]), rect }
    };
    list.as_array().into_iter().flatten().map(read).collect()
}

pub fn snap(place: Pos2) -> Pos2 {
    (place / GRID).round() * GRID
}
