//! The graph as an SVG picture, for a README. It follows the reader's light or dark theme.

mod arrange;
mod draw;
#[cfg(test)]
mod tests;

use serde_json::Value;
use weir_core::fault::RunError;
use weir_node::Category;

use super::check_exportable;
use crate::{
    document::Document,
    layout::{HEAD_HEIGHT, MAIN_PORT_Y, NODE_WIDTH, PORT_ROW, row_y},
    plan::{NodeInfo, Pipeline},
};

type Point = [f32; 2];

#[derive(Default)]
struct Card {
    id: String,
    kind: String,
    summary: String,
    /// `None` if it is bypassed.
    category: Option<Category>,
    /// Only the named ones that have a wire, each on a row of its own.
    inputs: Vec<String>,
    outputs: Vec<String>,
    at: Point,
}

struct Link {
    from: usize,
    port: String,
    to: usize,
    input: String,
    /// Where it crosses each column between its ends: the column's left edge, and its height there.
    lanes: Vec<Point>,
}

/// A note or a frame.
struct Annotation {
    text: String,
    at: Point,
    size: Point,
}

#[derive(Default)]
struct Picture {
    title: String,
    cards: Vec<Card>,
    links: Vec<Link>,
    notes: Vec<Annotation>,
    frames: Vec<Annotation>,
}

impl Pipeline {
    /// The graph as an SVG document: as the canvas has it if `layout` places every node, and else arranged by itself.
    pub fn to_svg(&self) -> Result<String, RunError> {
        check_exportable(self)?;
        let document = Document::new(self.files.first().map_or("", |file| &file.source.text));
        let mut picture = Picture::of(self, document.value());
        let places: Option<Vec<Point>> =
            picture.cards.iter().map(|card| point(&document.value()["layout"][&card.id])).collect();
        match places {
            Some(places) => {
                picture.cards.iter_mut().zip(places).for_each(|(card, place)| card.at = place);
                [picture.notes, picture.frames] = ["notes", "frames"].map(|key| annotations(&document.value()[key]));
            }
            None => arrange::in_columns(&mut picture),
        }
        Ok(draw::svg(&picture))
    }
}

impl Picture {
    fn of(pipeline: &Pipeline, file: &Value) -> Picture {
        let inputs = file["inputs"].as_array().map_or(std::slice::from_ref(&file["inputs"]), Vec::as_slice);
        let entry = |name: &str| Card {
            id: name.into(),
            kind: "input".into(),
            category: Some(Category::Source),
            ..Card::default()
        };
        let mut cards: Vec<Card> = inputs.iter().filter_map(Value::as_str).map(entry).collect();
        let nodes: Vec<&NodeInfo> = pipeline.nodes().iter().filter(|node| node.files.file == 0).collect();
        let first_node = cards.len();
        cards.extend(nodes.iter().map(|node| Card {
            id: node.id.clone(),
            kind: node.kind_name.clone(),
            summary: if node.is_bypassed { "Bypassed".to_owned() } else { node.summary.clone() },
            category: node.kind.map(|kind| kind.category).filter(|_| !node.is_bypassed),
            inputs: node.inputs.iter().map(|input| input.name.clone()).filter(|name| !name.is_empty()).collect(),
            ..Card::default()
        }));
        let places: foldhash::HashMap<&str, usize> = cards.iter().zip(0..).map(|(card, at)| (&*card.id, at)).collect();
        let mut links = Vec::new();
        for (to, node) in (first_node..).zip(&nodes) {
            for (input, wire) in node.inputs.iter().flat_map(|input| input.from.iter().map(move |wire| (input, wire))) {
                let link = |from: &usize| Link {
                    from: *from,
                    port: wire.port.clone(),
                    to,
                    input: input.name.clone(),
                    lanes: Vec::new(),
                };
                links.extend(places.get(&*wire.node).map(link));
            }
        }
        let wired: foldhash::HashSet<(usize, &str)> = links.iter().map(|link| (link.from, &*link.port)).collect();
        for (at, node) in (first_node..).zip(&nodes) {
            let named = node.outputs.iter().map(|port| &port.name).filter(|name| !name.is_empty());
            cards[at].outputs = named.filter(|name| wired.contains(&(at, name.as_str()))).cloned().collect();
        }
        Picture { title: pipeline.name().unwrap_or("A Weir pipeline").to_owned(), cards, links, ..Picture::default() }
    }

    fn start_of(&self, link: &Link) -> Point {
        let card = &self.cards[link.from];
        [card.at[0] + NODE_WIDTH, card.at[1] + port_y(&card.outputs, &link.port)]
    }

    fn end_of(&self, link: &Link) -> Point {
        let card = &self.cards[link.to];
        [card.at[0], card.at[1] + port_y(&card.inputs, &link.input)]
    }
}

impl Card {
    fn height(&self) -> f32 {
        HEAD_HEIGHT + self.inputs.len().max(self.outputs.len()) as f32 * PORT_ROW + 6.0
    }
}

/// How far below its node's top a port is.
fn port_y(named: &[String], port: &str) -> f32 {
    named.iter().position(|name| name == port).map_or(MAIN_PORT_Y, row_y)
}

fn point(value: &Value) -> Option<Point> {
    let number = |index: usize| Some(value[index].as_f64()?.clamp(-1e6, 1e6) as f32);
    Some([number(0)?, number(1)?])
}

fn annotations(list: &Value) -> Vec<Annotation> {
    let read = |value: &Value| Annotation {
        text: value["text"].as_str().unwrap_or_default().to_owned(),
        at: point(&value["at"]).unwrap_or_default(),
        size: point(&value["size"]).map_or([NODE_WIDTH, 80.0], |[width, height]| [width.max(100.0), height.max(60.0)]),
    };
    list.as_array().into_iter().flatten().map(read).collect()
}
