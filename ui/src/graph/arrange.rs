//! Automatic layout: events flow from left to right, and each node stands level with what feeds it.

use egui::{Pos2, Rect, pos2, vec2};

pub use weir_engine::studio::COLUMN;

use super::{GRID, Graph, layers};

const GAP: f32 = 20.0;

/// Fills in the missing places, clear of the given ones, and says whose they were.
pub fn place_missing(graph: &Graph, places: &mut [Option<Pos2>]) -> Vec<usize> {
    let missing: Vec<_> = (0..places.len()).filter(|node| places[*node].is_none()).collect();
    if missing.is_empty() {
        return missing;
    }
    let parts = parts(graph);
    if missing.len() == places.len() {
        let mut top = 0.0;
        for first in (0..parts.len()).filter(|node| parts[*node] == *node) {
            let members: Vec<_> = (first..parts.len()).filter(|node| parts[*node] == first).collect();
            let rects = layers::arrange(graph, &members);
            members.iter().zip(&rects).for_each(|(node, rect)| places[*node] = Some(rect.min + vec2(0.0, top)));
            top += ((rects.iter().map(Rect::bottom).fold(0.0, f32::max) + 2.0 * GAP) / GRID).ceil() * GRID;
        }
        return missing;
    }
    let depths = depths(graph);
    let rect_at = |node: usize, place| Rect::from_min_size(place, graph.nodes[node].rect.size());
    let mut taken: Vec<_> = (0..places.len()).filter_map(|node| Some(rect_at(node, places[node]?))).collect();
    let mut order = missing.clone();
    order.sort_by_key(|node| (parts[*node], depths[*node]));
    for part in order.chunk_by(|a, b| parts[*a] == parts[*b]) {
        let top = taken.iter().map(|rect| rect.bottom() + 2.0 * GAP).reduce(f32::max).unwrap_or(0.0);
        for column in part.chunk_by(|a, b| depths[*a] == depths[*b]) {
            let wish = |node: usize| {
                let feeds = graph.links.iter().filter(|link| link.to == node);
                let feeds: Vec<_> = feeds.filter_map(|link| Some((places[link.from]?, link.port))).collect();
                let x = feeds.iter().map(|(place, _)| place.x + COLUMN).reduce(f32::max).unwrap_or(0.0);
                let y = feeds.iter().map(|(place, _)| place.y).sum::<f32>() / feeds.len().max(1) as f32;
                (node, pos2(x, if feeds.is_empty() { top } else { y }), feeds.first().map(|(_, port)| *port))
            };
            let mut wishes: Vec<_> = column.iter().copied().map(wish).collect();
            wishes.sort_by(|a, b| a.1.y.total_cmp(&b.1.y).then(a.2.cmp(&b.2)));
            for (node, wish, _) in wishes {
                let rect = first_free(rect_at(node, super::snap(wish)), &taken);
                places[node] = Some(rect.min);
                taken.push(rect);
            }
        }
    }
    missing
}

/// `rect`, moved down until it is clear of the others.
pub fn first_free(mut rect: Rect, taken: &[Rect]) -> Rect {
    while let Some(blocker) = taken.iter().find(|other| other.expand(GAP - 1.0).intersects(rect)) {
        rect = rect.translate(vec2(0.0, ((blocker.bottom() + GAP) / GRID).ceil() * GRID - rect.top()));
    }
    rect
}

/// Each node's column. Nodes in a cycle come last, each in a column of its own.
fn depths(graph: &Graph) -> Vec<usize> {
    let count = graph.nodes.len();
    let columns = weir_engine::studio::columns(count, graph.links.iter().map(|link| (link.from, link.to)));
    columns.into_iter().enumerate().map(|(node, column)| column.unwrap_or(count + node)).collect()
}

/// For each node, the first node that it is connected with in either direction.
fn parts(graph: &Graph) -> Vec<usize> {
    let mut parts: Vec<_> = (0..graph.nodes.len()).collect();
    for link in &graph.links {
        let first = parts[link.from].min(parts[link.to]);
        let second = parts[link.from].max(parts[link.to]);
        parts.iter_mut().filter(|part| **part == second).for_each(|part| *part = first);
    }
    parts
}
