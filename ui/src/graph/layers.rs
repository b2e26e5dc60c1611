//! Lays out a connected part of a pipeline in columns, by Sugiyama's method.
//!
//! A wire that skips columns gets a waypoint in each, so that it has a lane of its own and its crossings count.

use std::collections::HashMap;

use egui::{Rect, Vec2, pos2, vec2};
use weir_engine::studio::{COLUMN, columns};

use super::{GRID, Graph};

const SWEEPS: usize = 12;
/// The room that a node leaves below itself, and the height of a wire's lane.
const NODE_GAP: f32 = 22.0;
/// The room between two bands, which the folded wires run through.
const BAND_GAP: f32 = 50.0;
const LANE: f32 = 20.0;
/// The canvas of a small window. A layout that would be shrunk much to fit it is folded into bands, like lines of text.
const CANVAS: Vec2 = vec2(900.0, 450.0);
const MOST_COLUMNS_UNFOLDED: usize = 4;
/// Each wire that crosses a fold has to go all the way back, so more than a few would make a tangle.
const MOST_WIRES_FOLDED: usize = 3;

/// A node, or a waypoint of a wire.
#[derive(Default)]
struct Stop {
    column: usize,
    /// Its height with the gap below it.
    room: f32,
    /// Its neighbours in the columns before and after. Each has how much lower its port is than this stop's.
    neighbours: [Vec<(usize, f32)>; 2],
    top: f32,
}

struct Layers {
    /// The nodes, and then the waypoints.
    stops: Vec<Stop>,
    /// Each column's stops from top to bottom.
    order: Vec<Vec<usize>>,
}

/// A wire between two members, and how far below their tops it leaves and arrives.
struct Edge {
    ends: [usize; 2],
    heights: [f32; 2],
}

/// Where these connected nodes go, from the origin on.
pub fn arrange(graph: &Graph, members: &[usize]) -> Vec<Rect> {
    let edges = forward_edges(graph, members);
    let sizes: Vec<Vec2> = members.iter().map(|node| graph.nodes[*node].rect.size()).collect();
    let mut layers = Layers::new(&sizes, &edges);
    layers.uncross();
    layers.level();
    let zoom = |rects: &Vec<Rect>| {
        let bounds = rects.iter().copied().reduce(Rect::union).unwrap_or(Rect::ZERO);
        (CANVAS / bounds.size()).min_elem().min(1.0)
    };
    let count = layers.order.len();
    let widths = (MOST_COLUMNS_UNFOLDED..count).rev().filter(|width| layers.can_fold_every(*width));
    let better = |best: Vec<Rect>, next: Vec<Rect>| if zoom(&next) > zoom(&best) * 1.1 { next } else { best };
    widths.map(|width| layers.in_bands(width, &sizes)).fold(layers.in_bands(count, &sizes), better)
}

/// The wires among the members, without those that close a cycle.
fn forward_edges(graph: &Graph, members: &[usize]) -> Vec<Edge> {
    let place: HashMap<usize, usize> = members.iter().copied().zip(0..).collect();
    let edge = |link: &super::Link| {
        let heights = [graph.nodes[link.from].port_offset(link.port).y, graph.nodes[link.to].slot_offset(link.slot).y];
        Some(Edge { ends: [*place.get(&link.from)?, *place.get(&link.to)?], heights })
    };
    let mut edges: Vec<Edge> = graph.links.iter().filter_map(edge).collect();
    loop {
        let placed = columns(members.len(), edges.iter().map(|edge| (edge.ends[0], edge.ends[1])));
        let is_stuck = |node: usize| placed[node].is_none();
        let is_entered = |node: usize| edges.iter().any(|edge| edge.ends[1] == node && !is_stuck(edge.ends[0]));
        // A cycle is opened where events enter it.
        let stuck = (0..members.len()).filter(|node| is_stuck(*node));
        let Some(entry) = stuck.min_by_key(|node| !is_entered(*node)) else { return edges };
        edges.retain(|edge| edge.ends[1] != entry || !is_stuck(edge.ends[0]));
    }
}

/// Each node's column. A source, and what only passes its events on, stands just before the branch that it joins.
fn columns_of(count: usize, edges: &[Edge]) -> Vec<usize> {
    let earliest = columns(count, edges.iter().map(|edge| (edge.ends[0], edge.ends[1])));
    let mut placed: Vec<usize> = earliest.into_iter().map(Option::unwrap_or_default).collect();
    let mut from_right: Vec<usize> = (0..count).collect();
    from_right.sort_by_key(|node| std::cmp::Reverse(placed[*node]));
    for node in from_right {
        let next: Vec<usize> =
            edges.iter().filter(|edge| edge.ends[0] == node).map(|edge| placed[edge.ends[1]]).collect();
        let inputs = edges.iter().filter(|edge| edge.ends[1] == node).count();
        if let Some(nearest) = next.iter().min().filter(|_| inputs <= next.len()) {
            placed[node] = nearest - 1;
        }
    }
    placed
}

impl Layers {
    fn new(sizes: &[Vec2], edges: &[Edge]) -> Layers {
        let node = |(size, column): (&Vec2, usize)| Stop { column, room: size.y + NODE_GAP, ..Stop::default() };
        let mut stops: Vec<Stop> = sizes.iter().zip(columns_of(sizes.len(), edges)).map(node).collect();
        // The wires of one port share their lanes.
        let mut waypoints = HashMap::new();
        for Edge { ends: [from, to], heights } in edges {
            let mut path = vec![(*from, heights[0])];
            for column in stops[*from].column + 1..stops[*to].column {
                let waypoint = waypoints.entry((*from, heights[0].to_bits(), column)).or_insert_with(|| {
                    stops.push(Stop { column, room: LANE, ..Stop::default() });
                    stops.len() - 1
                });
                path.push((*waypoint, 0.0));
            }
            path.push((*to, heights[1]));
            for pair in path.windows(2) {
                let [(left, leaves), (right, arrives)] = [pair[0], pair[1]];
                if !stops[right].neighbours[0].contains(&(left, leaves - arrives)) {
                    stops[right].neighbours[0].push((left, leaves - arrives));
                    stops[left].neighbours[1].push((right, arrives - leaves));
                }
            }
        }
        let mut order = vec![Vec::new(); stops.iter().map(|stop| stop.column + 1).max().unwrap_or(0)];
        stops.iter().enumerate().for_each(|(index, stop)| order[stop.column].push(index));
        Layers { stops, order }
    }

    fn ranks(&self) -> Vec<f32> {
        let mut ranks = vec![0.0; self.stops.len()];
        self.order
            .iter()
            .flat_map(|column| column.iter().enumerate())
            .for_each(|(rank, stop)| ranks[*stop] = rank as f32);
        ranks
    }

    /// The places in the next or the previous column at which a stop's wires end.
    fn ends<'a>(&'a self, stop: usize, side: usize, ranks: &'a [f32]) -> impl Iterator<Item = f32> + Clone + 'a {
        self.stops[stop].neighbours[side].iter().map(|(other, lower)| ranks[*other] + lower / 1000.0)
    }

    /// How many of the wires on one side of two stops cross while `upper` is above `lower`.
    fn crossings(&self, upper: usize, lower: usize, side: usize, ranks: &[f32]) -> usize {
        self.ends(upper, side, ranks)
            .map(|end| self.ends(lower, side, ranks).filter(|other| *other < end).count())
            .sum()
    }

    fn all_crossings(&self) -> usize {
        let ranks = self.ranks();
        let pairs = self.order.iter().flat_map(|column| {
            (0..column.len())
                .flat_map(move |upper| column[upper + 1..].iter().map(move |lower| (column[upper], *lower)))
        });
        pairs.map(|(upper, lower)| self.crossings(upper, lower, 1, &ranks)).sum()
    }

    /// Sorts each column by where its neighbours are, from the left and the right by turns, and keeps the best order.
    fn uncross(&mut self) {
        let mut best = (usize::MAX, Vec::new());
        for sweep in 0..SWEEPS {
            let side = sweep % 2;
            for step in 0..self.order.len() {
                self.sort_column(if side == 0 { step } else { self.order.len() - 1 - step }, side);
            }
            (0..self.order.len()).for_each(|column| self.swap_neighbours(column));
            match self.all_crossings() {
                0 => return,
                crossings if crossings < best.0 => best = (crossings, self.order.clone()),
                _ => {}
            }
        }
        self.order = best.1;
    }

    /// A stop that has no wire on that side keeps its place.
    fn sort_column(&mut self, column: usize, side: usize) {
        let ranks = self.ranks();
        let centre =
            |stop: usize| self.ends(stop, side, &ranks).sum::<f32>() / self.stops[stop].neighbours[side].len() as f32;
        let is_wired = |stop: &usize| !self.stops[*stop].neighbours[side].is_empty();
        let mut wired: Vec<usize> = self.order[column].iter().copied().filter(is_wired).collect();
        wired.sort_by(|a, b| centre(*a).total_cmp(&centre(*b)));
        let places: Vec<usize> =
            (0..self.order[column].len()).filter(|place| is_wired(&self.order[column][*place])).collect();
        places.into_iter().zip(wired).for_each(|(place, stop)| self.order[column][place] = stop);
    }

    fn swap_neighbours(&mut self, column: usize) {
        let ranks = self.ranks();
        let count = self.order[column].len();
        for place in (1..count).chain((1..count).rev()) {
            let [upper, lower] = [place - 1, place].map(|place| self.order[column][place]);
            let both_sides = |a, b| self.crossings(a, b, 0, &ranks) + self.crossings(a, b, 1, &ranks);
            if both_sides(lower, upper) < both_sides(upper, lower) {
                self.order[column].swap(place - 1, place);
            }
        }
    }

    /// Brings each stop as level with its neighbours as its column allows. It ends by lining stops up with their inputs.
    fn level(&mut self) {
        for sweep in 0..=SWEEPS {
            let side = sweep % 2;
            for step in 0..self.order.len() {
                self.level_column(if side == 0 { step } else { self.order.len() - 1 - step }, side);
            }
        }
    }

    /// Stops that would overlap move as one block, to the median of their wishes, so that one wire is straight.
    fn level_column(&mut self, column: usize, side: usize) {
        let median = |mut values: Vec<f32>| {
            values.sort_by(f32::total_cmp);
            values[(values.len() - 1) / 2]
        };
        let mut blocks: Vec<(Vec<f32>, f32)> = Vec::new();
        let mut offsets = Vec::new();
        let mut offset = 0.0;
        for stop in self.order[column].iter().map(|stop| &self.stops[*stop]) {
            let neighbours =
                if stop.neighbours[side].is_empty() { &stop.neighbours[1 - side] } else { &stop.neighbours[side] };
            let tops: Vec<f32> = neighbours.iter().map(|(other, lower)| self.stops[*other].top + lower).collect();
            let wish = if tops.is_empty() { stop.top } else { median(tops) } - offset;
            let mut block = (vec![wish], wish);
            while let Some((wishes, _)) = blocks.pop_if(|above| above.1 > block.1) {
                block.0.extend(wishes);
                block.1 = -median(block.0.iter().map(|wish| -wish).collect());
            }
            blocks.push(block);
            offsets.push(offset);
            offset += (stop.room / GRID).ceil() * GRID;
        }
        let tops = blocks.iter().flat_map(|(wishes, top)| std::iter::repeat_n(*top, wishes.len()));
        for ((stop, top), offset) in self.order[column].iter().zip(tops).zip(offsets) {
            self.stops[*stop].top = (top / GRID).round() * GRID + offset;
        }
    }

    fn can_fold_every(&self, width: usize) -> bool {
        let wires_into =
            |column: &Vec<usize>| column.iter().map(|stop| self.stops[*stop].neighbours[0].len()).sum::<usize>();
        self.order.iter().step_by(width).all(|column| wires_into(column) <= MOST_WIRES_FOLDED)
    }

    /// The nodes' rectangles, with `width` columns in each band.
    fn in_bands(&self, width: usize, sizes: &[Vec2]) -> Vec<Rect> {
        let mut rects = vec![Rect::ZERO; sizes.len()];
        let mut top = 0.0;
        for band in self.order.chunks(width.max(1)) {
            let nodes = || band.iter().flatten().copied().filter(|stop| *stop < sizes.len());
            let highest = nodes().map(|node| self.stops[node].top).fold(f32::MAX, f32::min);
            for node in nodes() {
                let Stop { column, top: own, .. } = self.stops[node];
                rects[node] =
                    Rect::from_min_size(pos2((column % width) as f32 * COLUMN, top + own - highest), sizes[node]);
            }
            let bottom = nodes().map(|node| rects[node].bottom()).fold(top, f32::max);
            top = ((bottom + BAND_GAP) / GRID).ceil() * GRID;
        }
        rects
    }
}
